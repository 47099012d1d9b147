//! The executor of the direct sum.

use crate::{
    Dtype, Result,
    convolve::{Sample, weights::compute_overflow_threshold},
    filter::{
        gpu::{TileConfig, TiledKernel, select_cheapest},
        plan::{Executor, Operands},
        tiling::{TileBudget, tile_count_error},
    },
    runtime::{Function, GpuStream},
};
use kernels_gpu::{
    arch::Pack,
    convolve::{
        TAPS_PER_STEP,
        direct::{self, CONTIGUOUS_PACKS, DirectArgs, MAX_TAPS, STRIDED_PACKS},
    },
    filter::AxisLayout,
};
use std::array;

/// The speed of the direct sum for one element type, on an H100.
pub struct Tuning {
    /// The largest tap count for which it is faster than the FFT.
    pub max_taps: usize,
    /// The tap count whose arithmetic takes as long as one tile transfer.
    taps_per_transfer: f64,
}

impl Tuning {
    pub const fn of(dtype: Dtype) -> Self {
        match dtype {
            Dtype::F32 | Dtype::F64 => Self { max_taps: MAX_TAPS, taps_per_transfer: 64.0 },
            Dtype::I32 => Self { max_taps: 92, taps_per_transfer: 40.0 },
            Dtype::I64 => Self { max_taps: 26, taps_per_transfer: 16.0 },
        }
    }
}

/// Arithmetic of up to this many tile transfers is hidden by memory latency. On lines of more than
/// [`MIN_MEMORY_BOUND_TILES`] tiles, such a kernel is faster without prefetching, and with half the block size.
const MAX_MEMORY_BOUND_COST: f64 = 0.25;
const MIN_MEMORY_BOUND_TILES: usize = 4;

/// The default block size. It is small, so that some blocks of a multiprocessor load while others compute.
const THREADS: u32 = 128;

pub fn select_executor<T: Sample>(
    gpu: &GpuStream,
    layout: AxisLayout,
    weights: &[T],
) -> Result<Box<dyn Executor<T, T>>> {
    let (tap_count, element_size) = (weights.len(), size_of::<T>());
    let (halo, arithmetic_cost) = (tap_count - 1, tap_count as f64 / Tuning::of(T::DTYPE).taps_per_transfer);
    let count_outputs = |threads: u32, packs: usize| threads as usize * packs * 16 / element_size;
    let shared_bytes = |threads: u32, packs: usize| direct::shared_bytes::<T>(count_outputs(threads, packs), tap_count);
    let find_config = |threads: u32, packs: usize| {
        let (capacity, tile_cost) = (count_outputs(threads, packs) + halo, arithmetic_cost.max(1.0));
        TileConfig::find(layout, threads, TileBudget { capacity, halo, element_size, tile_cost })
    };
    let is_memory_bound = arithmetic_cost <= MAX_MEMORY_BOUND_COST
        && layout.output_len > MIN_MEMORY_BOUND_TILES * count_outputs(THREADS, CONTIGUOUS_PACKS);
    let threads = if is_memory_bound { THREADS / 2 } else { THREADS };
    if let Some(config) = find_config(threads, CONTIGUOUS_PACKS).filter(|config| config.tiling.is_contiguous()) {
        let bytes = shared_bytes(threads, CONTIGUOUS_PACKS);
        return Ok(match tap_count < TAPS_PER_STEP {
            true => make_executor(gpu.load_kernel(T::FEW_TAPS)?, config, bytes, !is_memory_bound, weights),
            false => make_executor(gpu.load_kernel(T::CONTIGUOUS)?, config, bytes, !is_memory_bound, weights),
        });
    }
    let configs = [THREADS, direct::MAX_THREADS].into_iter().flat_map(|threads| find_config(threads, STRIDED_PACKS));
    let config = select_cheapest(configs, |config| config.cost).ok_or_else(|| tile_count_error(layout))?;
    let prefetch = !(is_memory_bound && config.tiling.is_contiguous());
    Ok(make_executor(
        gpu.load_kernel(T::STRIDED)?,
        config,
        shared_bytes(config.threads, STRIDED_PACKS),
        prefetch,
        weights,
    ))
}

struct Direct<T, const CAPACITY: usize> {
    kernel: TiledKernel<DirectArgs<T, CAPACITY>>,
    tap_count: u32,
    overflow_threshold: T,
    remainder_weights: [T; TAPS_PER_STEP],
    weights: Pack<T, CAPACITY>,
}

fn make_executor<T: Sample, const CAPACITY: usize>(
    function: Function<DirectArgs<T, CAPACITY>>,
    config: TileConfig,
    shared_bytes: usize,
    prefetch: bool,
    weights: &[T],
) -> Box<dyn Executor<T, T>> {
    let kernel = TiledKernel::new(function, config, shared_bytes);
    let get_or_zero = |weights: &[T], index: usize| weights.get(index).copied().unwrap_or(T::ZERO);
    Box::new(Direct {
        kernel: if prefetch { kernel } else { kernel.without_prefetch() },
        tap_count: weights.len() as u32,
        overflow_threshold: compute_overflow_threshold(weights),
        remainder_weights: array::from_fn(|index| get_or_zero(weights.as_chunks::<TAPS_PER_STEP>().1, index)),
        weights: Pack(array::from_fn(|index| get_or_zero(weights, index))),
    })
}

impl<T: Sample, const CAPACITY: usize> Executor<T, T> for Direct<T, CAPACITY> {
    fn run(&mut self, mut operands: Operands<T, T>) -> Result<()> {
        let Self { tap_count, overflow_threshold, remainder_weights, weights, .. } = *self;
        let io = self.kernel.bind_operands(&mut operands)?;
        // SAFETY: the operands match the tiling, whose tiles fit the kernel's buffer.
        unsafe { self.kernel.launch(DirectArgs { io, tap_count, overflow_threshold, remainder_weights, weights }) }
    }
}
