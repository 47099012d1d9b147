//! Plans and launches the narrow-grid kernels.

use super::passes::{PassLimits, run_passes};
use crate::{
    Dtype, Real, Result, ViewMut,
    runtime::{Function, GpuStream, LaunchConfig},
};
use kernels_gpu::{
    arch::WARP,
    jacobi::{
        NARROW_GRID_F32, NARROW_GRID_F64, OverlappedTiling,
        narrow_grid::{Args, KernelConfig},
    },
};

// With more sweeps per pass, the redundant work on halos would cost more than the memory traffic that it saves.
const LIMITS_F32: PassLimits = PassLimits::new(25);
const LIMITS_F64: PassLimits = PassLimits::new(20);

pub(super) struct NarrowGrid {
    function: Function<Args>,
    config: KernelConfig,
    long_extent: usize,
    short_extent: usize,
}

/// Returns `None` if the short axis exceeds one block, or the long axis is shorter than one tile.
fn select_config(dtype: Dtype, nx: usize, ny: usize, max_shared_bytes: usize) -> Option<KernelConfig> {
    let configs = if dtype == Dtype::F32 { NARROW_GRID_F32 } else { NARROW_GRID_F64 };
    configs.iter().copied().find(|config| {
        let max_warps = ((config.kernel.threads / WARP) as usize).min(max_shared_bytes / config.shared_bytes_per_warp);
        config.is_tall == (ny > nx) && nx.max(ny) >= config.tile_len && nx.min(ny) <= max_warps * config.rows_per_warp
    })
}

impl NarrowGrid {
    /// Returns `None` if no kernel supports the grid.
    pub fn new(gpu: &GpuStream, dtype: Dtype, nx: usize, ny: usize) -> Result<Option<Self>> {
        let Some(config) = select_config(dtype, nx, ny, gpu.properties().max_shared_bytes) else { return Ok(None) };
        Ok(Some(Self {
            function: gpu.load_kernel(config.kernel)?,
            config,
            long_extent: nx.max(ny),
            short_extent: nx.min(ny),
        }))
    }

    /// `field` and `back_buffer` have the plan's size and dtype.
    pub fn run<T: Real>(&self, field: ViewMut<T>, back_buffer: ViewMut<T>, sweep_count: u64) -> Result<()> {
        let &Self { ref function, config, long_extent, short_extent } = self;
        let (gpu, warp_count) = (function.gpu(), short_extent.div_ceil(config.rows_per_warp));
        let limits = if T::DTYPE == Dtype::F32 { LIMITS_F32 } else { LIMITS_F64 };
        run_passes(limits.plan_even_passes(sweep_count), field, back_buffer, |source, mut destination, halo| {
            let tiling = OverlappedTiling::new(long_extent, config.tile_len, halo).expect("tile_len exceeds 2 * halo");
            let (source, destination) = (source.as_device_ptr(gpu)?.cast(), destination.as_device_ptr(gpu)?.cast());
            let args =
                Args { source, destination, tiling, short_extent: short_extent as u32, sweep_count: halo as u32 };
            let grid = LaunchConfig::new(tiling.tile_count(), warp_count as u32 * WARP);
            // SAFETY: the views are disjoint and have the grid's size and the kernel's dtype, `new` selected `config`
            // for the grid, and the halo equals the sweep count.
            unsafe { function.launch(grid.shared_bytes(warp_count * config.shared_bytes_per_warp), args) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_extent_is_limited_by_block_size_and_shared_memory() {
        let is_tall = |nx, ny, kib: usize| select_config(Dtype::F32, nx, ny, kib << 10).map(|config| config.is_tall);
        assert_eq!(
            [is_tall(160, 9000, 227), is_tall(161, 9000, 227), is_tall(160, 9000, 64)],
            [Some(true), None, None]
        );
        assert_eq!([is_tall(9000, 80, 227), is_tall(9000, 81, 227), is_tall(255, 3, 227)], [Some(false), None, None]);
    }
}
