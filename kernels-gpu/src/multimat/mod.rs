//! Average density, pressure and neighbour density of a multi-material mesh.
//!
//! Entry `c` is the *primary* entry of cell `c`: its lowest material. All other entries are *secondary*, and follow the
//! primary ones in CSR order. The [`sparse`] kernels are for meshes with few secondary entries, and the [`dense`]
//! kernels for meshes with many.
//!
//! Depends only on `arch` and `number`.

/// Defines one kernel per line, which calls the module's `compute_outputs` with the given arguments.
macro_rules! define_kernels {
    ($($name:ident($($argument:expr),*), $blocks:literal blocks;)*) => {$(
        #[doc = concat!("Runs `compute_outputs(", stringify!($($argument),*), ")`.")]
        #[cuda_std::kernel(threads = THREADS_PER_BLOCK, blocks = $blocks)]
        pub unsafe fn $name(args: Args) {
            compute_outputs(&args, $($argument),*)
        }
    )*};
}

pub mod dense;
mod formulas;
mod ranks;
pub mod sparse;
mod swizzle;

use crate::arch::Ptr;
pub use formulas::{
    NEIGHBOUR_OFFSETS, Point, compute_distance_squared, compute_neighbour_mean, compute_pressure, compute_weight,
    gather_neighbour_mean, get_neighbour_index,
};
pub use ranks::{NeighbourRecord, PackedRanks};
pub use swizzle::BlockSwizzle;

/// The arguments of every kernel. A kernel accesses only the arrays that its outputs depend on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Args<T> {
    /// The number of cells.
    pub cell_count: u32,
    /// The number of cells per row.
    pub nx: u32,

    /// One per cell.
    pub centres: Ptr<Point>,
    /// One per cell.
    pub volumes: Ptr<f64>,
    /// The index of each cell's first secondary entry, followed by the number of entries.
    pub secondary_offsets: Ptr<u32>,
    /// One per entry.
    pub materials: Ptr<u16>,
    /// One per material.
    pub constants: Ptr<f64>,
    /// The lookup tables of the sparse or the dense kernels.
    pub tables: T,

    /// One per entry.
    pub density: Ptr<f64>,
    /// One per entry.
    pub temperature: Ptr<f64>,
    /// Output, one per cell.
    pub average_density: Ptr<f64>,
    /// Output, one per entry.
    pub pressure: Ptr<f64>,
    /// Output, one per entry.
    pub neighbour_density: Ptr<f64>,
}

/// The outputs of a kernel. It is a compile-time constant, so the code for the other outputs is eliminated.
#[derive(Clone, Copy)]
struct OutputFlags {
    average: bool,
    pressure: bool,
    neighbours: bool,
}

const AVERAGE_DENSITY: OutputFlags = OutputFlags { average: true, pressure: false, neighbours: false };
const PRESSURE: OutputFlags = OutputFlags { average: false, pressure: true, neighbours: false };
const NEIGHBOUR_DENSITY: OutputFlags = OutputFlags { average: false, pressure: false, neighbours: true };
const ALL_OUTPUTS: OutputFlags = OutputFlags { average: true, pressure: true, neighbours: true };
