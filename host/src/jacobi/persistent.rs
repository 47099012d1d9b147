//! Plans and launches the persistent kernels, for grids that fit in the GPU's register files.

use crate::{
    Device, DeviceArray, Dtype, Real, Result, ViewMut,
    runtime::{Function, GpuStream, LaunchConfig},
};
use kernels_gpu::jacobi::{
    OverlappedTiling, PERSISTENT_F32, PERSISTENT_F64,
    persistent::{Args, KernelConfig},
};

/// Keeps a launch under 0.1 s, well below the timeout of a display's watchdog.
const MAX_SWEEPS_PER_LAUNCH: u64 = 1 << 16;
/// With a narrower halo, the halo exchanges dominate and the pipeline kernel is faster.
const MIN_HALO: usize = 4;

// The cost model, fitted to an H100. A word is 32 bits of a tile.
const SWEEP_WORDS_PER_NS: f64 = 43.0;
const SWEEP_LATENCY_NS: f64 = 160.0;
const PARTIAL_TILE_SLOWDOWN: f64 = 1.2;
const EXCHANGE_WORDS_PER_NS: f64 = 8.0;
const EXCHANGE_LATENCY_NS: f64 = 1400.0;

pub(super) struct Persistent {
    function: Function<Args>,
    layout: Layout,
    barrier: DeviceArray<u32>,
}

#[derive(Clone, Copy)]
struct Layout {
    config: KernelConfig,
    columns: OverlappedTiling,
    rows: OverlappedTiling,
    halo: usize,
}

impl Layout {
    /// Returns the layout with the lowest estimated time, or `None` if the grid does not fit.
    fn select(dtype: Dtype, nx: usize, ny: usize, sm_count: usize, max_shared_bytes: usize) -> Option<Self> {
        let (configs, words_per_node) = if dtype == Dtype::F32 { (PERSISTENT_F32, 1) } else { (PERSISTENT_F64, 2) };
        (configs.iter())
            .filter(|config| config.shared_bytes <= max_shared_bytes)
            .filter(|config| config.allows_partial || nx >= config.width && ny >= config.height)
            .filter_map(|&config| Self::with_widest_halo(config, nx, ny, sm_count))
            .min_by(|a, b| a.estimate_sweep_ns(words_per_node).total_cmp(&b.estimate_sweep_ns(words_per_node)))
    }

    /// Returns the layout with the widest halo that has at most one tile per SM.
    fn with_widest_halo(config: KernelConfig, nx: usize, ny: usize, sm_count: usize) -> Option<Self> {
        let with_halo = |halo| {
            let columns = OverlappedTiling::new(nx, config.width, halo)?;
            let rows = OverlappedTiling::new(ny, config.height, halo)?;
            Some(Self { config, columns, rows, halo }).filter(|layout| layout.count_blocks() <= sm_count)
        };
        // A single tile supports any halo, and so needs no exchange.
        with_halo(MAX_SWEEPS_PER_LAUNCH as usize).or_else(|| (MIN_HALO..config.width).rev().find_map(with_halo))
    }

    fn count_blocks(&self) -> usize {
        self.columns.tile_count() * self.rows.tile_count()
    }

    /// Returns the estimated time of one sweep, including the amortized halo exchange.
    fn estimate_sweep_ns(&self, words_per_node: usize) -> f64 {
        let word_count = (self.config.width * self.config.height * words_per_node) as f64;
        let slowdown = if self.config.allows_partial { PARTIAL_TILE_SLOWDOWN } else { 1.0 };
        let exchange_ns = EXCHANGE_LATENCY_NS + word_count / EXCHANGE_WORDS_PER_NS;
        (word_count / SWEEP_WORDS_PER_NS).max(SWEEP_LATENCY_NS) * slowdown + exchange_ns / self.halo as f64
    }
}

impl Persistent {
    /// Returns `None` if the grid does not fit, or the GPU has no cooperative launch.
    pub fn new(device: &Device, gpu: &GpuStream, dtype: Dtype, nx: usize, ny: usize) -> Result<Option<Self>> {
        let properties = gpu.properties();
        let layout =
            Layout::select(dtype, nx, ny, properties.multiprocessor_count as usize, properties.max_shared_bytes);
        let Some(layout) = layout.filter(|_| properties.supports_cooperative_launch) else { return Ok(None) };
        Ok(Some(Self { function: gpu.load_kernel(layout.config.kernel)?, layout, barrier: device.zeros(1)? }))
    }

    /// `field` and `back_buffer` have the plan's size and dtype.
    pub fn run<T: Real>(&self, mut field: ViewMut<T>, mut back_buffer: ViewMut<T>, sweep_count: u64) -> Result<()> {
        let (gpu, Layout { config, columns, rows, .. }) = (self.function.gpu(), self.layout);
        let (field, back_buffer) = (field.as_device_ptr(gpu)?.cast(), back_buffer.as_device_ptr(gpu)?.cast());
        let grid = LaunchConfig::new(self.layout.count_blocks(), self.function.max_block_size())
            .shared_bytes(config.shared_bytes);
        for completed in (0..sweep_count).step_by(MAX_SWEEPS_PER_LAUNCH as usize) {
            let sweep_count = (sweep_count - completed).min(MAX_SWEEPS_PER_LAUNCH) as u32;
            let args = Args { field, back_buffer, barrier: self.barrier.as_ptr(), columns, rows, sweep_count };
            // SAFETY: the views are disjoint and have the grid's size and the kernel's dtype, `new` selected `config`
            // for the grid, and only this plan's stream uses the barrier.
            unsafe { self.function.launch(grid.cooperative(), args) }?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tile_size_grows_with_the_grid_on_an_h100() {
        let select = |extent| Layout::select(Dtype::F32, extent, extent, 132, 227 << 10);
        let describe = |extent| select(extent).map(|layout| (layout.config.width, layout.config.allows_partial));
        assert_eq!(
            [63, 256, 2048, 2500].map(describe),
            [Some((64, true)), Some((64, false)), Some((256, false)), None]
        );
        assert_eq!(select(64).unwrap().halo as u64, MAX_SWEEPS_PER_LAUNCH);
    }
}
