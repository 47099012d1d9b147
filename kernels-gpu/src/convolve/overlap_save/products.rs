//! Replaces the spectrum of each frame `f` in a [`SpectrumBuffer`](super::SpectrumBuffer) by the sum, over the
//! partitions `p`, of the weight spectrum of `p` times the spectrum of frame `f + p`.
//!
//! That is an independent short correlation for each point. Each lane has one point and each warp has consecutive
//! frames, so that one load feeds many products.

use super::{FLUSH_INTERVAL_PARTITIONS, FftArgs, cached::HOP, spectrum_offset};
use crate::{
    arch::{Ptr, WARP, lane, warp_index},
    convolve::{Sample, fft::Complex},
};
use cuda_std::thread;

/// The block size.
pub const THREADS: u32 = 256;

/// The number of partitions in one unrolled step: a power of two.
const STEP: usize = 8;

/// Returns the number of frames whose sums fit the registers of a warp.
pub const fn frames_per_warp<T: Sample>() -> usize {
    128 / size_of::<Complex<T::FftReal>>()
}

/// Returns the number of frames in one iteration of a block.
pub const fn frames_per_block<T: Sample>() -> usize {
    (THREADS / WARP) as usize * frames_per_warp::<T>()
}

/// The inputs of one step, for the largest [`frames_per_warp`].
const MAX_STEP_INPUTS: usize = frames_per_warp::<f32>() + STEP;

/// `FRAMES` is [`frames_per_warp`].
///
/// # Safety
/// The cache holds the spectra. The launch has one block per 32 points of all passes of one frame.
#[inline(always)]
pub(crate) unsafe fn accumulate_partitions<T: Sample, const FRAMES: usize>(args: FftArgs<T>) {
    let (point, frame_count) = ((thread::block_idx_x() * WARP + lane()) as usize, args.cache.frame_count);
    let mut block_start = 0;
    while block_start < frame_count {
        let first = block_start + warp_index() * FRAMES as u32;
        let count =
            if has_outputs(&args, first, FRAMES) { frame_count.saturating_sub(first).min(FRAMES as u32) } else { 0 };
        let frames = args.cache.spectra.at(spectrum_offset::<T>(first as usize, 0) + point);
        let sums = correlate_point::<T, FRAMES>(&args, frames, args.weight_spectra.at(point), count);
        // Later iterations read only later frames.
        thread::sync_threads();
        for i in 0..FRAMES {
            if (i as u32) < count {
                Complex::write(frames.at(spectrum_offset::<T>(i, 0)), &sums[i..=i]);
            }
        }
        block_start += frames_per_block::<T>() as u32;
    }
}

/// Returns true if any of the `count` frames from `first` is not a halo frame.
#[inline(always)]
fn has_outputs<T: Sample>(args: &FftArgs<T>, first: u32, count: usize) -> bool {
    let (_, index) = args.cache.locate_frame(first);
    index * HOP < args.io.tiling.layout.output_len || index + count > args.cache.frames_per_line
}

/// Returns the sums of one point for the first `count` of `frames`.
#[inline(always)]
unsafe fn correlate_point<T: Sample, const FRAMES: usize>(
    args: &FftArgs<T>,
    frames: Ptr<Complex<T::FftReal>>,
    weights: Ptr<Complex<T::FftReal>>,
    count: u32,
) -> [Complex<T::FftReal>; FRAMES] {
    let (mut totals, mut partials) = ([Complex::ZERO; FRAMES], [Complex::ZERO; FRAMES]);
    let (partition_count, mut partition) = (if count == 0 { 0 } else { args.partition_count as usize }, 0);
    while partition + STEP <= partition_count {
        let start = spectrum_offset::<T>(partition, 0);
        accumulate_step::<T, FRAMES>(&mut partials, frames.at(start), weights.at(start), count, STEP);
        partition += STEP;
        if partition.is_multiple_of(FLUSH_INTERVAL_PARTITIONS as usize) && partition < partition_count {
            for i in 0..FRAMES {
                T::FftReal::flush_compensated(&mut totals[i].re, &mut partials[i].re);
                T::FftReal::flush_compensated(&mut totals[i].im, &mut partials[i].im);
            }
        }
    }
    // Padding the last step with zeros would turn an infinity outside the windows into a NaN.
    for index in 0..STEP.ilog2() {
        let (start, step) = (spectrum_offset::<T>(partition, 0), (STEP / 2) >> index);
        if partition + step <= partition_count {
            accumulate_step::<T, FRAMES>(&mut partials, frames.at(start), weights.at(start), count, step);
            partition += step;
        }
    }
    for i in 0..FRAMES {
        totals[i] = Complex { re: totals[i].re + partials[i].re, im: totals[i].im + partials[i].im };
    }
    totals
}

/// Adds the products of `step` partitions to the first `count` sums. `step` is a compile-time constant up to [`STEP`].
#[inline(always)]
unsafe fn accumulate_step<T: Sample, const FRAMES: usize>(
    sums: &mut [Complex<T::FftReal>; FRAMES],
    frames: Ptr<Complex<T::FftReal>>,
    weights: Ptr<Complex<T::FftReal>>,
    count: u32,
    step: usize,
) {
    let mut window = [Complex::ZERO; MAX_STEP_INPUTS];
    for i in 0..FRAMES + step - 1 {
        if i < step || ((i + 1 - step) as u32) < count {
            Complex::read(frames.at(spectrum_offset::<T>(i, 0)), &mut window[i..=i]);
        }
    }
    for j in 0..step {
        let mut weight = [Complex::ZERO];
        Complex::read(weights.at(spectrum_offset::<T>(j, 0)), &mut weight);
        for i in 0..FRAMES {
            sums[i] = sums[i].add_product(window[i + j], weight[0]);
        }
    }
}
