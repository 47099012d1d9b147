//! Correlation with any number of weights; convolution is correlation with the weights reversed. Depends on `filter`,
//! `arch`, `fold` and `number` only.

pub mod direct;
mod error_bound;
pub mod fft;
mod microkernel;
pub mod overlap_save;
mod sample;
pub mod transpose;

pub use error_bound::FftErrorBound;
pub use microkernel::TAPS_PER_STEP;
pub use sample::{FLUSH_INTERVAL_TAPS, Sample};

use crate::arch::param::{ParamPtr, param_ptr};
use cuda_std::kernel;
use direct::{CONTIGUOUS_PACKS, DirectArgs, STRIDED_PACKS};
use overlap_save::{FftArgs, FftVariant, cached, products};

/// A type that can be convolved: `f32`, `f64`, `i32` or `i64`.
#[cfg(not(target_arch = "nvptx64"))]
pub trait Kernels: Sample {
    #[doc(hidden)]
    const CONTIGUOUS: crate::Kernel<DirectArgs<Self>>;
    #[doc(hidden)]
    const FEW_TAPS: crate::Kernel<DirectArgs<Self, 0>>;
    #[doc(hidden)]
    const STRIDED: crate::Kernel<DirectArgs<Self>>;
    /// Indexed by [`FftVariant`].
    #[doc(hidden)]
    const OVERLAP_SAVE: [crate::Kernel<FftArgs<Self>>; 4];
    /// The forward FFT, the spectral products and the inverse FFT of [`FftVariant::PartitionedCached`].
    #[doc(hidden)]
    const CACHED_STAGES: [crate::Kernel<FftArgs<Self>>; 3];
    #[doc(hidden)]
    const TRANSPOSE: crate::Kernel<transpose::TransposeArgs<Self>>;
}

/// `fallback_items` are the smallest odd numbers of packs per thread with which a block covers [`cached::TILE_SPAN`],
/// half a frame, and a whole frame. Partitioned sums in `f64` leave registers for only one block per multiprocessor.
macro_rules! kernels {
    ($(
        $ty:ty: $contiguous:ident, $few_taps:ident, $strided:ident, $transpose:ident;
        $resident:ident, $partitioned:ident $(, $streaming:ident)?;
        $forward:ident, $products:ident, $inverse:ident, $recompute:ident;
        pack $pack:literal, fallback_items $tile:literal $half:literal $whole:literal;
    )*) => {$(
        /// Correlates contiguous tiles by the direct sum.
        #[kernel(threads = direct::MAX_THREADS, blocks = 6)]
        pub unsafe fn $contiguous(args: DirectArgs<$ty>) {
            const ITEMS: usize = CONTIGUOUS_PACKS * $pack;
            let weights = param_ptr!($contiguous(args: DirectArgs<$ty>).weights);
            let args = DirectArgs { io: args.io.assume_contiguous(), ..args };
            direct::correlate::<$ty, $pack, ITEMS, { ITEMS + 1 }, _>(args, weights)
        }

        /// The same for fewer than [`TAPS_PER_STEP`] taps. Its smaller parameter shortens a small launch.
        #[kernel(threads = direct::MAX_THREADS, blocks = 6)]
        pub unsafe fn $few_taps(args: DirectArgs<$ty, 0>) {
            const ITEMS: usize = CONTIGUOUS_PACKS * $pack;
            let weights = param_ptr!($few_taps(args: DirectArgs<$ty, 0>).remainder_weights);
            let args = DirectArgs { io: args.io.assume_contiguous(), ..args };
            direct::correlate::<$ty, $pack, ITEMS, { ITEMS + 1 }, _>(args, weights)
        }

        /// Correlates any tiles by the direct sum.
        #[kernel(threads = direct::MAX_THREADS, blocks = 4)]
        pub unsafe fn $strided(args: DirectArgs<$ty>) {
            const ITEMS: usize = STRIDED_PACKS * $pack;
            let weights = param_ptr!($strided(args: DirectArgs<$ty>).weights);
            direct::correlate::<$ty, $pack, ITEMS, { ITEMS + 3 }, _>(args, weights)
        }

        /// See [`FftVariant::Resident`].
        #[kernel(threads = fft::THREADS, blocks = 8 / size_of::<$ty>())]
        pub unsafe fn $resident(args: FftArgs<$ty>) {
            overlap_save::correlate::<$ty, $pack, $half>(args, FftVariant::Resident)
        }

        $(
            /// See [`FftVariant::Streaming`].
            #[kernel(threads = fft::THREADS, blocks = 2)]
            pub unsafe fn $streaming(args: FftArgs<$ty>) {
                overlap_save::correlate::<$ty, $pack, $half>(args, FftVariant::Streaming)
            }
        )?

        /// See [`FftVariant::Partitioned`].
        #[kernel(threads = fft::THREADS, blocks = 8 / size_of::<<$ty as Sample>::FftReal>())]
        pub unsafe fn $partitioned(args: FftArgs<$ty>) {
            overlap_save::correlate::<$ty, $pack, $whole>(args, FftVariant::Partitioned)
        }

        /// Stores the spectrum of each frame.
        #[kernel(threads = fft::THREADS, blocks = 16 / size_of::<<$ty as Sample>::FftReal>())]
        pub unsafe fn $forward(args: FftArgs<$ty>) {
            cached::store_spectra(args)
        }

        /// Accumulates the products of the frames' and the partitions' spectra.
        #[kernel(threads = products::THREADS, blocks = 2)]
        pub unsafe fn $products(args: FftArgs<$ty>) {
            products::accumulate_partitions::<$ty, { products::frames_per_warp::<$ty>() }>(args)
        }

        /// Inverts the accumulated spectra, and stores the outputs.
        #[kernel(threads = fft::THREADS, blocks = 16 / size_of::<<$ty as Sample>::FftReal>())]
        pub unsafe fn $inverse(args: FftArgs<$ty>) {
            cached::invert_spectra(args)
        }

        /// Recomputes by the direct sum the tiles that failed the error bound.
        #[kernel(threads = fft::THREADS, blocks = 4 - size_of::<$ty>() / 4)]
        pub unsafe fn $recompute(args: FftArgs<$ty>) {
            overlap_save::correlate::<$ty, $pack, $tile>(args, FftVariant::PartitionedCached)
        }

        /// Transposes lines to rows, or back.
        #[kernel(threads = transpose::THREADS, blocks = 4)]
        pub unsafe fn $transpose(args: transpose::TransposeArgs<$ty>) {
            transpose::transpose_tile(args)
        }

        #[cfg(not(target_arch = "nvptx64"))]
        impl Kernels for $ty {
            const CONTIGUOUS: crate::Kernel<DirectArgs<Self>> = $contiguous;
            const FEW_TAPS: crate::Kernel<DirectArgs<Self, 0>> = $few_taps;
            const STRIDED: crate::Kernel<DirectArgs<Self>> = $strided;
            // Streaming is the partitioned variant specialized to one partition, so that kernel is its default.
            const OVERLAP_SAVE: [crate::Kernel<FftArgs<Self>>; 4] =
                [$resident, [$($streaming,)? $partitioned][0], $partitioned, $recompute];
            const CACHED_STAGES: [crate::Kernel<FftArgs<Self>>; 3] = [$forward, $products, $inverse];
            const TRANSPOSE: crate::Kernel<transpose::TransposeArgs<Self>> = $transpose;
        }
    )*};
}
kernels! {
    f32: convolve_contiguous_f32, convolve_few_taps_f32, convolve_strided_f32, convolve_transpose_f32;
        convolve_resident_f32, convolve_partitioned_f32;
        convolve_forward_fft_f32, convolve_products_f32, convolve_inverse_fft_f32, convolve_recompute_f32;
        pack 4, fallback_items 4 20 36;
    f64: convolve_contiguous_f64, convolve_few_taps_f64, convolve_strided_f64, convolve_transpose_f64;
        convolve_resident_f64, convolve_partitioned_f64, convolve_streaming_f64;
        convolve_forward_fft_f64, convolve_products_f64, convolve_inverse_fft_f64, convolve_recompute_f64;
        pack 2, fallback_items 6 18 34;
    i32: convolve_contiguous_i32, convolve_few_taps_i32, convolve_strided_i32, convolve_transpose_i32;
        convolve_resident_i32, convolve_partitioned_i32, convolve_streaming_i32;
        convolve_forward_fft_i32, convolve_products_i32, convolve_inverse_fft_i32, convolve_recompute_i32;
        pack 4, fallback_items 4 20 36;
    i64: convolve_contiguous_i64, convolve_few_taps_i64, convolve_strided_i64, convolve_transpose_i64;
        convolve_resident_i64, convolve_partitioned_i64, convolve_streaming_i64;
        convolve_forward_fft_i64, convolve_products_i64, convolve_inverse_fft_i64, convolve_recompute_i64;
        pack 2, fallback_items 6 18 34;
}
