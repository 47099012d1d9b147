//! Jacobi sweeps of the five-point Laplace stencil, with temporal blocking: many sweeps per pass over memory.
//!
//! The kernels work on overlapping tiles. Each tile holds its outermost nodes fixed, which is correct on the boundary
//! of the grid. Elsewhere the error advances one node per sweep, and stays inside the halo, which is discarded.
//!
//! Depends only on `arch` and `number`.

pub mod narrow_grid;
pub mod persistent;
pub mod pipeline;
mod register_tile;
mod warp_row;

use crate::number::Real;
use cuda_std::kernel;

/// Returns the sum of a node's four neighbours. The order of the additions is part of the interface.
#[inline(always)]
pub fn sum_neighbours<T: Real>(east: T, west: T, north: T, south: T) -> T {
    ((east + west) + north) + south
}

/// Returns a node's next value, given the result of [`sum_neighbours`].
#[inline(always)]
pub fn scale_sum<T: Real>(neighbour_sum: T) -> T {
    T::from_f64(0.25) * neighbour_sum
}

/// Divides an axis of `len` nodes into tiles of `tile_len` that overlap by `2 * halo`. The last tile is shifted back to
/// end on the boundary, so all tiles have the same length.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct OverlappedTiling {
    len: usize,
    tile_len: usize,
    halo: usize,
    tile_count: usize,
}

/// The extent of one tile along one axis.
#[derive(Clone, Copy)]
pub struct AxisTile {
    /// The index of the tile's first node on the axis.
    pub start: usize,
    pub len: u32,
    /// The nodes whose results the tile stores, relative to `start`. The outputs of all tiles partition the axis.
    pub output: Span,
}

/// The node indices `start..end`.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline(always)]
    fn contains(self, index: u32) -> bool {
        (self.start <= index) & (index < self.end)
    }

    #[inline(always)]
    fn scale(self, factor: u32) -> Self {
        Self { start: self.start * factor, end: self.end * factor }
    }
}

impl OverlappedTiling {
    /// Returns `None` if `len > tile_len` and `tile_len <= 2 * halo`.
    #[inline]
    pub fn new(len: usize, tile_len: usize, halo: usize) -> Option<Self> {
        let tile_count = match len.saturating_sub(tile_len) {
            0 => 1,
            remainder => 1 + remainder.div_ceil(tile_len.checked_sub(2 * halo).filter(|&step| step > 0)?),
        };
        Some(Self { len, tile_len: tile_len.min(len), halo, tile_count })
    }

    /// Returns the tiling with the shortest tiles that has at most `tile_count` of them.
    #[inline]
    pub fn split(len: usize, tile_count: usize, halo: usize) -> Self {
        let step = len.saturating_sub(2 * halo).div_ceil(tile_count).max(1);
        Self::new(len, step + 2 * halo, halo).expect("tile_len exceeds 2 * halo")
    }

    /// The number of nodes in each tile, halos included.
    #[inline]
    pub fn tile_len(&self) -> usize {
        self.tile_len
    }

    /// The number of tiles.
    #[inline(always)]
    pub fn tile_count(&self) -> usize {
        self.tile_count
    }

    #[inline(always)]
    pub fn get_tile(&self, index: usize) -> AxisTile {
        let unclamped_start = index * self.tile_len.saturating_sub(2 * self.halo);
        let start = unclamped_start.min(self.len - self.tile_len);
        let output_start = if index == 0 { 0 } else { unclamped_start + self.halo - start };
        let output_end = if index + 1 == self.tile_count { self.tile_len } else { self.tile_len - self.halo };
        AxisTile {
            start,
            len: self.tile_len as u32,
            output: Span { start: output_start as u32, end: output_end as u32 },
        }
    }
}

/// Defines one kernel per line, and a list of their configurations. The literals in angle brackets are the const
/// parameters of the module's `run_sweeps`.
macro_rules! define_kernels {
    ($(#[$doc:meta])* $list:ident: $module:ident, $ty:ty; $($name:ident<$($size:literal),*>, $warps:literal warps, $blocks:literal blocks;)*) => {
        $(#[kernel(threads = 32 * $warps, blocks = $blocks)]
        pub unsafe fn $name(args: $module::Args) {
            $module::run_sweeps::<$ty, $($size),*, $warps>(args)
        })*

        $(#[$doc])*
        #[cfg(not(target_arch = "nvptx64"))]
        pub const $list: &[$module::KernelConfig] = &[$($module::KernelConfig::new::<$ty, $($size),*, $warps>($name)),*];
    };
}

define_kernels! {
    /// Tile areas grow by factors of about two, up to the capacity of the register file. The parameters are `PARTIAL`,
    /// `ITEMS`, `VECTOR_LEN` and `ROWS`.
    PERSISTENT_F32: persistent, f32;
    jacobi_persistent_partial_f32<true, 2, 2, 8>, 8 warps, 1 blocks;
    jacobi_persistent_64x64_f32<false, 2, 2, 8>, 8 warps, 1 blocks;
    jacobi_persistent_128x64_f32<false, 4, 4, 8>, 8 warps, 1 blocks;
    jacobi_persistent_128x128_f32<false, 4, 4, 16>, 8 warps, 1 blocks;
    jacobi_persistent_256x96_f32<false, 8, 4, 12>, 8 warps, 1 blocks;
    jacobi_persistent_256x176_f32<false, 8, 4, 22>, 8 warps, 1 blocks;
}

define_kernels! {
    /// As [`PERSISTENT_F32`].
    PERSISTENT_F64: persistent, f64;
    jacobi_persistent_partial_f64<true, 2, 2, 8>, 8 warps, 1 blocks;
    jacobi_persistent_64x64_f64<false, 2, 2, 8>, 8 warps, 1 blocks;
    jacobi_persistent_128x48_f64<false, 4, 2, 6>, 8 warps, 1 blocks;
    jacobi_persistent_128x96_f64<false, 4, 2, 12>, 8 warps, 1 blocks;
    jacobi_persistent_128x176_f64<false, 4, 2, 22>, 8 warps, 1 blocks;
}

define_kernels! {
    /// Twenty warps fill an SM's register file. Two kernels are limited to ten, above which the pipeline kernel is
    /// faster. The parameters are `TALL`, `ITEMS`, `VECTOR_LEN` and `ROWS`.
    NARROW_GRID_F32: narrow_grid, f32;
    jacobi_narrow_grid_wide_f32<false, 8, 4, 8>, 10 warps, 2 blocks;
    jacobi_narrow_grid_tall_f32<true, 8, 4, 8>, 20 warps, 1 blocks;
}

define_kernels! {
    /// As [`NARROW_GRID_F32`].
    NARROW_GRID_F64: narrow_grid, f64;
    jacobi_narrow_grid_wide_f64<false, 4, 2, 8>, 20 warps, 1 blocks;
    jacobi_narrow_grid_tall_f64<true, 4, 2, 8>, 10 warps, 2 blocks;
}

define_kernels! {
    /// The first kernel is for passes of few sweeps, which are memory-bound and need higher occupancy. The second is
    /// compute-bound at twenty sweeps, the maximum that fits the registers of three blocks per SM. The parameters are
    /// `ITEMS`, `VECTOR_LEN` and `DEPTH`.
    PIPELINE_F32: pipeline, f32;
    jacobi_pipeline_shallow_f32<8, 4, 3>, 4 warps, 4 blocks;
    jacobi_pipeline_f32<8, 4, 5>, 4 warps, 3 blocks;
}

define_kernels! {
    /// As [`PIPELINE_F32`]. The wide strips have less halo overhead, but need 86 KB of shared memory, and a large grid
    /// to occupy the GPU.
    PIPELINE_F64: pipeline, f64;
    jacobi_pipeline_shallow_f64<4, 2, 3>, 4 warps, 4 blocks;
    jacobi_pipeline_f64<4, 2, 4>, 4 warps, 3 blocks;
    jacobi_pipeline_wide_f64<8, 2, 5>, 4 warps, 2 blocks;
}
