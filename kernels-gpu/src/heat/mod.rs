//! Steady heat conduction: the passes that the multigrid solvers make over a grid.
//!
//! Most are a [`pass::Pass`], which the CPU path runs unchanged, so a formula exists once for both devices. They depend
//! only on `arch`, `number` and the collectives.

pub mod balance;
pub mod field;
pub mod general;
pub mod geometry;
pub mod grid;
pub mod pass;
pub mod plate;

use cuda_std::kernel;
use pass::{Partials, PassArgs, THREADS};

macro_rules! kernels {
    ($($name:ident: $pass:ty, blocks = $blocks:literal;)*) => {$(
        /// Runs its pass, one block per tile.
        #[kernel(threads = THREADS, blocks = $blocks)]
        pub unsafe fn $name(args: PassArgs<$pass>) {
            args.run_block()
        }
    )*};
}

// `blocks` caps registers. These passes wait on memory, so each asks for as many blocks as it can without much spilling.
kernels! {
    fill_region: field::FillRegion, blocks = 4;
    integrate_conductances: geometry::IntegrateConductances, blocks = 2;
    integrate_sources: geometry::IntegrateSources, blocks = 1;
    initialize_field: field::InitializeField, blocks = 4;
    add_scalar: field::AddScalar, blocks = 4;
    sum_flow: balance::SumFlow, blocks = 4;
    residual_source: balance::ResidualSource, blocks = 4;

    plate_measure: plate::Step<false>, blocks = 5;
    plate_correct: plate::Step<true>, blocks = 5;
    plate_restrict: plate::Restrict, blocks = 6;
    plate_analyse: plate::Analyse, blocks = 2;
    plate_synthesise: plate::Synthesise, blocks = 2;

    coarsen_fine: general::Galerkin<general::Fine>, blocks = 1;
    coarsen_coarse: general::Galerkin<general::Coarse>, blocks = 1;
    descend_fine: general::Descend<general::Fine>, blocks = 4;
    descend_coarse: general::Descend<general::Coarse>, blocks = 4;
    ascend_fine: general::Ascend<general::Fine>, blocks = 4;
    ascend_coarse: general::Ascend<general::Coarse>, blocks = 4;
    ladder_factor: general::Factor, blocks = 1;
    ladder_collect: general::Collect, blocks = 3;
    ladder_restore: general::Restore, blocks = 2;
    measure: general::Measure, blocks = 4;
    search: general::Search, blocks = 5;
    advance: general::Advance, blocks = 5;
}

/// Interpolates a plate's coarse correction and smooths it, in registers.
#[kernel(threads = THREADS, blocks = 2)]
pub unsafe fn plate_smooth(args: plate::Smooth) {
    args.run_thread::<true, true>()
}

/// Likewise, when the next level halves only x.
#[kernel(threads = THREADS, blocks = 2)]
pub unsafe fn plate_smooth_x(args: plate::Smooth) {
    args.run_thread::<true, false>()
}

/// Likewise, when it halves only y.
#[kernel(threads = THREADS, blocks = 2)]
pub unsafe fn plate_smooth_y(args: plate::Smooth) {
    args.run_thread::<false, true>()
}

/// Reduces the partial results of a pass's tiles. It runs as one block.
#[kernel(threads = Partials::THREADS)]
pub unsafe fn reduce_partials(partials: Partials) {
    partials.fold()
}
