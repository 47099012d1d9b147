//! Kernels for meshes in which most cells are pure.
//!
//! A block first computes its tile as if each cell held only its primary entry, which needs no indirection. It then
//! corrects the affected entries, from lists that the host built, while their data is still in cache.

mod corrections;
mod layout;
mod primary;
mod shared_tile;

use super::{ALL_OUTPUTS, AVERAGE_DENSITY, NEIGHBOUR_DENSITY, NeighbourRecord, OutputFlags, PRESSURE};
use crate::arch::Ptr;
use cuda_std::thread;
pub use layout::{Span, THREADS_PER_BLOCK, TILE_CELLS, TILE_COLUMNS, TILE_ROWS, TileSpans, Tiling};

/// The lookup tables of the sparse kernels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tables {
    /// Maps each block to its cells.
    pub tiling: Tiling,
    /// For a primary entry, the mask of the neighbours with the same primary material. For a secondary entry, 1 if it
    /// has a [`NeighbourRecord`] and otherwise 0.
    pub neighbour_mask: Ptr<u8>,
    /// The volume fraction of each secondary entry, indexed by `entry - cell_count`.
    pub secondary_fractions: Ptr<f64>,

    /// Each block's range of the secondary entries and of the four lists below.
    pub tile_spans: Ptr<TileSpans>,
    /// The cells that have a secondary entry, or a primary fraction other than 1.
    pub mixed_cells: Ptr<u32>,
    /// The primary fraction of each mixed cell.
    pub mixed_fractions: Ptr<f64>,
    /// The secondary entries of each mixed cell.
    pub mixed_secondaries: Ptr<Span>,
    /// One record per entry whose neighbour density involves a secondary entry.
    pub records: Ptr<NeighbourRecord>,
}

type Args = super::Args<Tables>;

/// With `use_shared_tile`, neighbours are loaded through shared memory, which requires `tiling.pitch == nx`.
///
/// # Safety
/// For every unsafe function of this module and its submodules: the launch has one block of [`THREADS_PER_BLOCK`]
/// threads per tile, the arrays are as [`Args`] specifies, and no output overlaps another array.
#[inline(always)]
unsafe fn compute_outputs(args: &Args, outputs: OutputFlags, use_shared_tile: bool) {
    let tile = args.tables.tile_spans.at(thread::block_idx_x() as usize);
    primary::write_primary_outputs(args, outputs, use_shared_tile, tile.read(0));
    // The corrections overwrite outputs that other threads wrote.
    thread::sync_threads();

    // Reloaded from cache, because the primary pass has no free registers.
    let spans = tile.read(0);
    // Each list is short and latency-bound, so each starts on a different warp.
    let rotate_rank =
        |first_thread: u32| (thread::thread_idx_x() + THREADS_PER_BLOCK - first_thread) % THREADS_PER_BLOCK;
    if outputs.neighbours {
        corrections::correct_neighbour_densities(args, spans.records, rotate_rank(0));
    }
    if outputs.average || outputs.pressure {
        corrections::correct_mixed_cells(args, outputs, spans.mixed, rotate_rank(THREADS_PER_BLOCK * 3 / 8));
    }
    if outputs.pressure || outputs.neighbours {
        corrections::write_secondary_outputs(args, outputs, spans.secondaries, rotate_rank(THREADS_PER_BLOCK * 6 / 8));
    }
}

// The `_shared` kernels require `tiling.pitch == nx`, and the others support any tiling.
define_kernels! {
    sparse_average_density(AVERAGE_DENSITY, false), 4 blocks;
    sparse_pressure(PRESSURE, false), 4 blocks;
    sparse_neighbour_density_shared(NEIGHBOUR_DENSITY, true), 4 blocks;
    sparse_neighbour_density_global(NEIGHBOUR_DENSITY, false), 4 blocks;
    // At four blocks per SM it would spill registers, which costs more than the occupancy gains.
    sparse_all_shared(ALL_OUTPUTS, true), 3 blocks;
    sparse_all_global(ALL_OUTPUTS, false), 4 blocks;
}
