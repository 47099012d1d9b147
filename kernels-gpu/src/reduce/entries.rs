//! The kernel entries: one for each algorithm, accumulator and element type.

use super::{ArgMinMax, MinMax, NormAccumulator, Summary, WideSum, block_tile, warp_tile};
use crate::arch::WARP;
use cuda_std::kernel;

/// Returns the number of loads that a thread keeps in flight: 128 bytes hide the memory latency at half occupancy.
const fn count_loads<T>() -> usize {
    128 / size_of::<T>()
}

/// Identifies an accumulator type at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccumulatorKind {
    /// [`WideSum`].
    Sum,
    /// [`ArgMinMax`].
    ArgMinMax,
    /// [`Summary`] with [`MinMax`].
    Summary,
    /// [`Summary`] with [`ArgMinMax`].
    ArgSummary,
}

macro_rules! statistics_kernels {
    ($($kind:ident, $dtype:ident => $warp:ident, $block:ident: $ty:ty, $accumulator:ty, $blocks:literal;)*) => {
        $(
            /// Runs [`warp_tile`].
            #[kernel(threads = warp_tile::WARPS_PER_BLOCK * WARP, blocks = 2 * $blocks)]
            pub unsafe fn $warp(args: warp_tile::Args) {
                warp_tile::reduce_rows::<$ty, $accumulator, { count_loads::<$ty>() }>(&args)
            }

            /// Runs [`block_tile`].
            #[kernel(threads = $blocks * block_tile::BLOCK_THREADS / 2, blocks = 2)]
            pub unsafe fn $block(args: block_tile::Args) {
                block_tile::reduce_rows::<$ty, $ty, $accumulator, false, { count_loads::<$ty>() }>(&args)
            }
        )*

        /// Returns the two kernels for `kind` and `dtype`, and the size of their accumulator in bytes.
        #[cfg(not(target_arch = "nvptx64"))]
        pub fn select_kernels(
            kind: AccumulatorKind,
            dtype: crate::number::Dtype,
        ) -> (crate::Kernel<warp_tile::Args>, crate::Kernel<block_tile::Args>, usize) {
            match (kind, dtype) {
                $((AccumulatorKind::$kind, crate::number::Dtype::$dtype) => ($warp, $block, size_of::<$accumulator>()),)*
            }
        }
    };
}
// The last column is the number of resident 256-thread blocks per multiprocessor: the maximum without register spills.
// One `block_tile` block may have up to half of those threads.
statistics_kernels! {
    Sum, F32 => warp_sum_f32, block_sum_f32: f32, WideSum<f32>, 4;
    Sum, F64 => warp_sum_f64, block_sum_f64: f64, WideSum<f64>, 4;
    Sum, I32 => warp_sum_i32, block_sum_i32: i32, WideSum<i32>, 4;
    Sum, I64 => warp_sum_i64, block_sum_i64: i64, WideSum<i64>, 4;
    ArgMinMax, F32 => warp_arg_min_max_f32, block_arg_min_max_f32: f32, ArgMinMax<f32>, 3;
    ArgMinMax, F64 => warp_arg_min_max_f64, block_arg_min_max_f64: f64, ArgMinMax<f64>, 3;
    ArgMinMax, I32 => warp_arg_min_max_i32, block_arg_min_max_i32: i32, ArgMinMax<i32>, 3;
    ArgMinMax, I64 => warp_arg_min_max_i64, block_arg_min_max_i64: i64, ArgMinMax<i64>, 3;
    Summary, F32 => warp_summary_f32, block_summary_f32: f32, Summary<f32, MinMax<f32>>, 3;
    Summary, F64 => warp_summary_f64, block_summary_f64: f64, Summary<f64, MinMax<f64>>, 3;
    Summary, I32 => warp_summary_i32, block_summary_i32: i32, Summary<i32, MinMax<i32>>, 3;
    Summary, I64 => warp_summary_i64, block_summary_i64: i64, Summary<i64, MinMax<i64>>, 3;
    ArgSummary, F32 => warp_arg_summary_f32, block_arg_summary_f32: f32, Summary<f32, ArgMinMax<f32>>, 3;
    ArgSummary, F64 => warp_arg_summary_f64, block_arg_summary_f64: f64, Summary<f64, ArgMinMax<f64>>, 3;
    ArgSummary, I32 => warp_arg_summary_i32, block_arg_summary_i32: i32, Summary<i32, ArgMinMax<i32>>, 3;
    ArgSummary, I64 => warp_arg_summary_i64, block_arg_summary_i64: i64, Summary<i64, ArgMinMax<i64>>, 3;
}

macro_rules! vector_kernels {
    ($($dot:ident, $norms:ident: $ty:ty;)*) => {$(
        /// Computes a dot product in `f64`.
        #[kernel(threads = 2 * block_tile::BLOCK_THREADS, blocks = 2)]
        pub unsafe fn $dot(args: block_tile::Args) {
            block_tile::reduce_rows::<$ty, f64, WideSum<f64>, true, { count_loads::<[$ty; 2]>() }>(&args)
        }

        /// Computes the L1, L2 and maximum norms.
        #[kernel(threads = block_tile::BLOCK_THREADS, blocks = 3)]
        pub unsafe fn $norms(args: block_tile::Args) {
            block_tile::reduce_rows::<$ty, $ty, NormAccumulator, false, { count_loads::<$ty>() }>(&args)
        }
    )*};
}
vector_kernels! {
    dot_f32, norms_f32: f32;
    dot_f64, norms_f64: f64;
}
