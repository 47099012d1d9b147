//! The cost and the launch parameters of a kernel that has one block per tile.

use super::{plan::Operands, tiling::TileBudget};
use crate::{
    Element, Result,
    runtime::{Function, LaunchConfig, OverflowFlag},
};
use kernels_gpu::{
    arch::Ptr,
    filter::{AxisLayout, BlockSwizzle, ThreadLayout, TileIo, Tiling},
};

/// The prefetch distance is the L2 size divided by this: 2 MB on an H100. Much further ahead, prefetched lines are
/// evicted before their use.
const PREFETCH_DIVISOR: usize = 25;

/// The L2 capacity budgeted for each tile across a swizzle band: several times its inputs and outputs.
const L2_BYTES_PER_TILE: usize = 192 << 10;

/// A block's time grows as its size to this power, because fewer, larger blocks overlap their phases less.
const BLOCK_SIZE_EXPONENT: f64 = 1.1;

fn block_size_penalty(threads: u32) -> f64 {
    f64::from(threads).powf(BLOCK_SIZE_EXPONENT)
}

/// Returns the slowdown of `block_count` blocks that is due to idle multiprocessors in the last wave.
pub fn wave_quantization(block_count: usize, sm_count: usize) -> f64 {
    block_count.next_multiple_of(sm_count) as f64 / block_count as f64
}

/// A tiling, its block size and its estimated cost.
#[derive(Clone, Copy, Debug)]
pub struct TileConfig {
    pub tiling: Tiling,
    /// The tile count, unless the kernel derives its own tiles.
    pub block_count: usize,
    pub threads: u32,
    /// The distance, in spans, to the tile that rereads most of a tile's halo; 0 if none does.
    pub reuse_distance: usize,
    /// The number of tiles along a band that must stay in L2 for that reuse.
    pub reuse_depth: usize,
    /// The tile transfers of all blocks, times the penalty of the block size.
    pub cost: f64,
}

impl TileConfig {
    /// Returns a configuration with no reuse between tiles, and no cost estimate.
    pub fn new(tiling: Tiling, threads: u32) -> Self {
        Self { tiling, block_count: tiling.tile_count(), threads, reuse_distance: 0, reuse_depth: 1, cost: 0.0 }
    }

    /// Returns a configuration whose consecutive tiles share a halo, with the cost that `budget` estimates.
    pub fn with_budget(tiling: Tiling, threads: u32, budget: TileBudget) -> Self {
        let config = Self { reuse_distance: usize::from(tiling.spans.count > 1), ..Self::new(tiling, threads) };
        config.with_transfers(budget.estimate_cost(&tiling))
    }

    /// Returns the cheapest configuration for blocks of `threads`, or `None` if `budget` has no tiling.
    pub fn find(layout: AxisLayout, threads: u32, budget: TileBudget) -> Option<Self> {
        budget.find_tiling(layout).map(|tiling| Self::with_budget(tiling, threads, budget))
    }

    /// Returns the time of all blocks, in tile transfers.
    pub fn transfers(&self) -> f64 {
        self.cost / block_size_penalty(self.threads)
    }

    pub fn with_transfers(self, transfers: f64) -> Self {
        Self { cost: transfers * block_size_penalty(self.threads), ..self }
    }

    pub fn scale_cost(self, factor: f64) -> Self {
        Self { cost: self.cost * factor, ..self }
    }

    /// Returns a banded order if halos would otherwise be evicted from L2 before their reuse.
    fn select_swizzle(&self, l2_bytes: usize) -> BlockSwizzle {
        let (tile_count, period) = (self.block_count, self.reuse_distance * self.tiling.columns.count as usize);
        // The grid's y dimension is at most 65,535.
        let min_band = (2 * period.div_ceil(u16::MAX.into())).max(2);
        let band_log2 = (l2_bytes / L2_BYTES_PER_TILE / self.reuse_depth).max(min_band).ilog2();
        if period >= 2 << band_log2 && period < tile_count {
            BlockSwizzle { tile_count: tile_count as u32, period: period as u32, band_log2 }
        } else {
            BlockSwizzle::linear(tile_count as u32)
        }
    }
}

/// Returns the first of the `candidates` with the lowest cost.
pub fn select_cheapest<C>(candidates: impl IntoIterator<Item = C>, get_cost: impl Fn(&C) -> f64) -> Option<C> {
    candidates.into_iter().min_by(|a, b| get_cost(a).total_cmp(&get_cost(b)))
}

/// A loaded kernel, and the parameters that all its launches over one tiling share.
pub struct TiledKernel<A> {
    function: Function<A>,
    grid: LaunchConfig,
    pub tiling: Tiling,
    swizzle: BlockSwizzle,
    threads: ThreadLayout,
    boundary_threads: ThreadLayout,
    prefetch_bytes: usize,
}

impl<A: Copy> TiledKernel<A> {
    pub fn new(function: Function<A>, config: TileConfig, shared_bytes: usize) -> Self {
        let l2_bytes = function.gpu().properties().l2_bytes;
        let (tiling, swizzle) = (config.tiling, config.select_swizzle(l2_bytes));
        let [grid_dim_x, grid_dim_y] = swizzle.grid_dims();
        // Only tiles that span all columns are consecutive in memory.
        let is_sequential = tiling.columns.count == 1 && grid_dim_y == 1;
        Self {
            function,
            grid: LaunchConfig::xy(grid_dim_x, grid_dim_y, config.threads).shared_bytes(shared_bytes),
            tiling,
            swizzle,
            threads: ThreadLayout::new(&tiling, config.threads),
            boundary_threads: ThreadLayout::for_boundary(&tiling, config.threads),
            prefetch_bytes: if is_sequential { l2_bytes / PREFETCH_DIVISOR } else { 0 },
        }
    }

    /// Disables prefetching, which costs 2% in a kernel that saturates memory without it.
    pub fn without_prefetch(self) -> Self {
        Self { prefetch_bytes: 0, ..self }
    }

    /// Returns the kernel's descriptor of `operands`.
    pub fn bind_operands<T: Element, U: Element>(&self, operands: &mut Operands<T, U>) -> Result<TileIo<T, U>> {
        let input = operands.input.as_device_ptr(self.function.gpu())?;
        Ok(TileIo {
            input,
            input_end: input.at(operands.input.len()),
            output: operands.output.as_device_ptr(self.function.gpu())?,
            overflow: operands.overflow.map_or(Ptr::NULL, OverflowFlag::as_ptr),
            tiling: self.tiling,
            swizzle: self.swizzle,
            threads: self.threads,
            boundary_threads: self.boundary_threads,
            cval: operands.cval,
            prefetch_distance: self.prefetch_bytes / size_of::<T>(),
            is_contiguous: self.tiling.is_contiguous(),
        })
    }

    /// Enqueues the kernel.
    ///
    /// # Safety
    /// `args` satisfies the kernel's contract for this tiling, and its pointers are on this GPU.
    pub unsafe fn launch(&self, args: A) -> Result<()> {
        // SAFETY: the caller's contract; the grid was derived from the tiling.
        unsafe { self.function.launch(self.grid, args) }
    }
}
