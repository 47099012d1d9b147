//! FFT overlap-save for many taps, with the direct sum as the fallback for a frame that fails the error bound.
//!
//! Weights that exceed one frame are divided into partitions, whose spectral products are summed before the inverse
//! FFT. With many partitions, the frames' spectra are [`cached`].

pub mod cached;
mod fallback;
mod frame;
mod layout;
mod pass;
pub mod products;
mod tiles;

pub use cached::SpectrumBuffer;
pub use layout::{FLUSH_INTERVAL_PARTITIONS, FftLayout, FftVariant, USABLE_FRAME_LEN, fft_shared_bytes};
pub use pass::{pass_count, spectrum_offset};

use super::{
    FftErrorBound, Sample,
    fft::{Complex, RADIX, THREADS, Twiddles},
};
use crate::{
    arch::{Ptr, dynamic_shared, sync_threads_or},
    filter::TileIo,
};
use cuda_std::thread;
use tiles::BlockTiles;

/// The number of loads in flight per thread. A frame takes two such copies.
const COPY_ITEMS: usize = RADIX;

/// The arguments of the overlap-save kernels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FftArgs<T: Sample> {
    /// The tiles fit `layout`.
    pub io: TileIo<T, T>,
    pub layout: FftLayout,
    /// Padded to a multiple of [`TAPS_PER_STEP`](super::TAPS_PER_STEP). Only the direct sum reads them.
    pub weights: Ptr<T>,
    pub tap_count: u32,
    pub partition_count: u32,
    pub twiddles: Twiddles<T::FftReal>,
    /// The frequency response of each partition and pass, at its [`spectrum_offset`].
    pub weight_spectra: Ptr<Complex<T::FftReal>>,
    /// The `Σ|w|` of each partition.
    pub l1_norms: Ptr<f64>,
    pub error_bound: FftErrorBound<T>,
    /// The largest integer input magnitude with which no output can overflow.
    pub overflow_threshold: T,
    /// True if all weights are finite, so that zero inputs contribute nothing.
    pub has_finite_weights: bool,
    /// Used only by [`FftVariant::PartitionedCached`].
    pub cache: SpectrumBuffer<T::FftReal>,
}

/// The state of one block.
struct Block<'a, T: Sample> {
    args: &'a FftArgs<T>,
    tiles: BlockTiles,
    buffer: Ptr<T>,
}

/// `variant` is `args.layout.variant` as a compile-time constant. The fallback computes `ITEMS` outputs per thread.
///
/// # Safety
/// The launch has one block per tile, or per hop of concatenated lines, and [`FftLayout::shared_bytes`]. For the
/// partitioned variants, `ITEMS * THREADS >= hop`.
#[inline(always)]
pub(super) unsafe fn correlate<T: Sample, const PACK: usize, const ITEMS: usize>(
    mut args: FftArgs<T>,
    variant: FftVariant,
) {
    args.layout.variant = variant;
    let Some(tile_index) = args.io.swizzle.tile_index() else { return };
    if variant == FftVariant::PartitionedCached && !args.cache.needs_fallback.read(tile_index as usize) {
        return;
    }
    let Some(tiles) = BlockTiles::new(&args, tile_index) else { return };
    let buffer = dynamic_shared::<u8>().at(args.layout.buffer_offset::<T>()).cast();
    let block = Block { args: &args, tiles, buffer };
    if variant.is_resident() {
        block.load_inputs(0);
    }
    let (mut start, mut may_overflow) = (0, false);
    loop {
        if variant == FftVariant::PartitionedCached || !block.try_correlate_fft(start) {
            may_overflow |= block.correlate_direct::<PACK, ITEMS>(start);
        }
        start += args.layout.hop;
        if !variant.is_resident() || start >= tiles.output_end {
            break;
        }
    }
    if !T::DTYPE.is_float() && sync_threads_or(may_overflow) {
        block.check_overflow();
    }
    thread::sync_threads();
    tiles.for_each(
        #[inline(always)]
        |tile, offset| args.io.store_tile::<COPY_ITEMS>(tile, buffer.at(offset as usize)),
    );
}

impl<T: Sample> Block<'_, T> {
    /// Loads the buffer with the inputs of the partition that starts at `first_tap`.
    #[inline(always)]
    unsafe fn load_inputs(&self, first_tap: u32) {
        thread::sync_threads();
        // Every element of a frame affects every FFT output, so the whole buffer is initialized.
        let loaded_count = self.tiles.for_each(
            #[inline(always)]
            |tile, offset| {
                let buffer = self.buffer.at(offset as usize);
                self.args.io.load_tile::<COPY_ITEMS>(tile, first_tap as usize, tile.pitch, buffer, |_| ())
            },
        );
        let mut index = loaded_count + thread::thread_idx_x();
        while index < self.args.layout.buffer_len() {
            self.buffer.write(index as usize, T::ZERO);
            index += THREADS;
        }
        thread::sync_threads();
    }
}
