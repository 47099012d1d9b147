//! The sum, mean, minimum and maximum of sliding windows, at a cost independent of the width. Depends on `filter`,
//! `arch` and `number` only.

mod args;
pub mod buffered;
pub mod columns;
mod op;
pub mod prepass;
pub mod segment;
pub mod two_range;

pub use args::Args;
pub use op::{Fold, Max, Mean, Min, Sum};

use buffered::{ITEMS_PER_THREAD, LIGHT_ITEMS_PER_THREAD, MAX_THREADS};
use cuda_std::kernel;
use prepass::{DoublingArgs, PrepassArgs};

#[cfg(not(target_arch = "nvptx64"))]
use {crate::Kernel, crate::number::Element};

/// A statistic of windows over `T`: [`Sum`], [`Mean`], [`Min`] or [`Max`].
#[cfg(not(target_arch = "nvptx64"))]
pub trait Op<T: Element>: Fold<T> {
    #[doc(hidden)]
    const BUFFERED: Kernel<Args<T, Self>>;
    /// Only for 8-byte types: a short segment of 4-byte elements has too few bytes in flight.
    #[doc(hidden)]
    const LIGHT: Option<Kernel<Args<T, Self>>> = None;
    #[doc(hidden)]
    const TWO_RANGE: Kernel<Args<T, Self>>;
    #[doc(hidden)]
    const COLUMNS: Kernel<Args<T, Self>>;
    #[doc(hidden)]
    const PREPASS: Kernel<PrepassArgs<T, Self>>;
    #[doc(hidden)]
    const DOUBLING: Kernel<DoublingArgs<Self::Accumulator>>;
}

macro_rules! kernels {
    ($(
        $op:ty, $ty:ty: $buffered:ident, $two_range:ident, $columns:ident,
        $prepass:ident, $doubling:ident $(, $light:ident)?;
    )*) => {$(
        /// Reduces windows that fit a shared-memory buffer.
        #[kernel(threads = MAX_THREADS, blocks = if size_of::<<$op as Fold<$ty>>::Accumulator>() > 8 { 1 } else { 2 })]
        pub unsafe fn $buffered(args: Args<$ty, $op>) {
            buffered::reduce_windows::<_, _, ITEMS_PER_THREAD, { ITEMS_PER_THREAD + 1 }>(args)
        }

        $(
            /// Reduces narrow windows of contiguous tiles. Its shorter segments give higher occupancy and lower
            /// latency.
            #[kernel(threads = MAX_THREADS, blocks = if size_of::<<$op as Fold<$ty>>::Accumulator>() > 8 { 2 } else { 3 })]
            pub unsafe fn $light(args: Args<$ty, $op>) {
                let args = Args { io: args.io.assume_contiguous(), ..args };
                buffered::reduce_windows::<_, _, LIGHT_ITEMS_PER_THREAD, { LIGHT_ITEMS_PER_THREAD + 1 }>(args)
            }
        )?

        /// Reduces windows that are at least as long as a tile.
        #[kernel(threads = two_range::MAX_THREADS, blocks = two_range::blocks_per_sm::<<$op as Fold<$ty>>::Accumulator>())]
        pub unsafe fn $two_range(args: Args<$ty, $op>) {
            two_range::reduce_windows(args)
        }

        /// Reduces the windows of a tile of many columns.
        #[kernel(threads = columns::max_threads(size_of::<<$op as Fold<$ty>>::Accumulator>()), blocks = 2)]
        pub unsafe fn $columns(args: Args<$ty, $op>) {
            columns::reduce_windows(args)
        }

        /// Computes the aggregate of each range.
        #[kernel(threads = prepass::THREADS, blocks = 4)]
        pub unsafe fn $prepass(args: PrepassArgs<$ty, $op>) {
            prepass::reduce_ranges(args)
        }

        /// Doubles the number of ranges in each aggregate.
        #[kernel(threads = prepass::THREADS)]
        pub unsafe fn $doubling(args: DoublingArgs<<$op as Fold<$ty>>::Accumulator>) {
            prepass::double_aggregates::<$ty, $op>(args)
        }

        #[cfg(not(target_arch = "nvptx64"))]
        impl Op<$ty> for $op {
            const BUFFERED: Kernel<Args<$ty, Self>> = $buffered;
            $(const LIGHT: Option<Kernel<Args<$ty, Self>>> = Some($light);)?
            const TWO_RANGE: Kernel<Args<$ty, Self>> = $two_range;
            const COLUMNS: Kernel<Args<$ty, Self>> = $columns;
            const PREPASS: Kernel<PrepassArgs<$ty, Self>> = $prepass;
            const DOUBLING: Kernel<DoublingArgs<Self::Accumulator>> = $doubling;
        }
    )*};
}
kernels! {
    Sum, f32: stencil_buffered_sum_f32, stencil_two_range_sum_f32, stencil_columns_sum_f32,
        stencil_prepass_sum_f32, stencil_doubling_sum_f32;
    Sum, f64: stencil_buffered_sum_f64, stencil_two_range_sum_f64, stencil_columns_sum_f64,
        stencil_prepass_sum_f64, stencil_doubling_sum_f64, stencil_light_sum_f64;
    Sum, i32: stencil_buffered_sum_i32, stencil_two_range_sum_i32, stencil_columns_sum_i32,
        stencil_prepass_sum_i32, stencil_doubling_sum_i32;
    Sum, i64: stencil_buffered_sum_i64, stencil_two_range_sum_i64, stencil_columns_sum_i64,
        stencil_prepass_sum_i64, stencil_doubling_sum_i64, stencil_light_sum_i64;
    Mean, f32: stencil_buffered_mean_f32, stencil_two_range_mean_f32, stencil_columns_mean_f32,
        stencil_prepass_mean_f32, stencil_doubling_mean_f32;
    Mean, f64: stencil_buffered_mean_f64, stencil_two_range_mean_f64, stencil_columns_mean_f64,
        stencil_prepass_mean_f64, stencil_doubling_mean_f64, stencil_light_mean_f64;
    Mean, i32: stencil_buffered_mean_i32, stencil_two_range_mean_i32, stencil_columns_mean_i32,
        stencil_prepass_mean_i32, stencil_doubling_mean_i32;
    Mean, i64: stencil_buffered_mean_i64, stencil_two_range_mean_i64, stencil_columns_mean_i64,
        stencil_prepass_mean_i64, stencil_doubling_mean_i64, stencil_light_mean_i64;
    Min, f32: stencil_buffered_min_f32, stencil_two_range_min_f32, stencil_columns_min_f32,
        stencil_prepass_min_f32, stencil_doubling_min_f32;
    Min, f64: stencil_buffered_min_f64, stencil_two_range_min_f64, stencil_columns_min_f64,
        stencil_prepass_min_f64, stencil_doubling_min_f64, stencil_light_min_f64;
    Min, i32: stencil_buffered_min_i32, stencil_two_range_min_i32, stencil_columns_min_i32,
        stencil_prepass_min_i32, stencil_doubling_min_i32;
    Min, i64: stencil_buffered_min_i64, stencil_two_range_min_i64, stencil_columns_min_i64,
        stencil_prepass_min_i64, stencil_doubling_min_i64, stencil_light_min_i64;
    Max, f32: stencil_buffered_max_f32, stencil_two_range_max_f32, stencil_columns_max_f32,
        stencil_prepass_max_f32, stencil_doubling_max_f32;
    Max, f64: stencil_buffered_max_f64, stencil_two_range_max_f64, stencil_columns_max_f64,
        stencil_prepass_max_f64, stencil_doubling_max_f64, stencil_light_max_f64;
    Max, i32: stencil_buffered_max_i32, stencil_two_range_max_i32, stencil_columns_max_i32,
        stencil_prepass_max_i32, stencil_doubling_max_i32;
    Max, i64: stencil_buffered_max_i64, stencil_two_range_max_i64, stencil_columns_max_i64,
        stencil_prepass_max_i64, stencil_doubling_max_i64, stencil_light_max_i64;
}
