//! Uniformly partitioned overlap-save, which transforms each frame once for all partitions.
//!
//! A partition is one hop long, so partition `p` of frame `f` has the inputs of partition 0 of frame `f + p`. The
//! frames of all lines are numbered consecutively, and each line ends with one halo frame per additional partition. For
//! each group of frames, three kernels store the spectra, [accumulate](super::products) them over the partitions, and
//! invert the sums.
//!
//! [One final launch](super::FftVariant::PartitionedCached) recomputes the tiles that fail the error bound, so that no
//! group waits for a direct sum.

use super::{
    FftArgs,
    pass::{pass_count, spectrum_offset},
};
use crate::{
    arch::{Ptr, WARP, dynamic_shared, lane, sync_threads_or, warp_index},
    collective::warp_reduce,
    convolve::{
        Sample,
        fft::{self, Complex, FRAME_LEN, RADIX, THREADS},
    },
    filter::Tile,
    number::Element,
};
use cuda_std::thread;

/// The hop and the partition length: the largest for which the windows fit one frame.
pub const HOP: usize = FRAME_LEN / 2;

/// The outputs per tile, which has one line. Short tiles spread the direct sum over many blocks.
pub const TILE_SPAN: usize = HOP / 4;

/// The number of partial energies per frame: one per warp.
pub const ENERGIES_PER_FRAME: usize = (THREADS / WARP) as usize;

/// The frequency-domain delay line of one group of frames, whose last frame has outputs. The arrays also hold the halo
/// frames after it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SpectrumBuffer<F> {
    pub first_frame: usize,
    pub frame_count: u32,
    /// Includes a line's halo frames.
    pub frames_per_line: usize,
    /// The spectrum of each frame and pass, at its [`spectrum_offset`].
    pub spectra: Ptr<Complex<F>>,
    /// [`ENERGIES_PER_FRAME`] values per frame.
    pub energies: Ptr<f64>,
    /// One flag per tile of the whole array.
    pub needs_fallback: Ptr<bool>,
}

impl<F> SpectrumBuffer<F> {
    /// The value for variants without a cache.
    pub const UNUSED: Self = Self {
        first_frame: 0,
        frame_count: 0,
        frames_per_line: 0,
        spectra: Ptr::NULL,
        energies: Ptr::NULL,
        needs_fallback: Ptr::NULL,
    };

    /// Returns the line of the group's `frame`, and the frame's index in that line.
    #[inline(always)]
    pub(super) fn locate_frame(&self, frame: u32) -> (usize, usize) {
        let (index, frames_per_line) = (self.first_frame + frame as usize, self.frames_per_line.max(1));
        (index / frames_per_line, index % frames_per_line)
    }
}

/// Returns the outputs of the group's `frame`. A halo frame has a span of 0.
#[inline(always)]
fn get_outputs<T: Sample>(args: &FftArgs<T>, frame: u32) -> Tile {
    let (layout, (line, index)) = (args.io.tiling.layout, args.cache.locate_frame(frame));
    let (batch, column, start) = (line / layout.inner.max(1), line % layout.inner.max(1), index * HOP);
    Tile { start, column, ..Tile::from_line(layout, batch, start.min(layout.output_len), HOP as u32, 0) }
}

/// # Safety
/// The launch has one block per pass of each frame of the group and its halo, and
/// [`fft_shared_bytes`](super::fft_shared_bytes).
#[inline(always)]
pub(crate) unsafe fn store_spectra<T: Sample>(args: FftArgs<T>) {
    let (tid, block, pass_count) = (thread::thread_idx_x(), thread::block_idx_x(), pass_count::<T>() as u32);
    let (frame, pass) = (block / pass_count, block % pass_count);
    let line = args.io.line_reader(&get_outputs(&args, frame), 0, 0);
    let load_half = |first: u32| line.read_strided::<RADIX>(first * THREADS + tid, THREADS, RADIX as u32);
    let (lower, upper) = (load_half(0), load_half(RADIX as u32));
    let (mut points, energy) = args.make_points(pass, |i| if i < RADIX { lower[i] } else { upper[i - RADIX] });
    if pass + 1 == pass_count {
        let energy = warp_reduce(energy, WARP, |a, b| a + b);
        if lane() == 0 {
            args.cache.energies.write(frame as usize * ENERGIES_PER_FRAME + warp_index() as usize, energy);
        }
    }
    fft::forward(&mut points, &args.twiddles, dynamic_shared());
    fft::write_column(args.cache.spectra.at(spectrum_offset::<T>(frame as usize, pass)), tid as usize, &points);
}

/// # Safety
/// The cache holds the accumulated spectra. The launch has one block per pass of each frame of the group, and
/// [`fft_shared_bytes`](super::fft_shared_bytes).
#[inline(always)]
pub(crate) unsafe fn invert_spectra<T: Sample>(args: FftArgs<T>) {
    let (tid, block, pass_count) = (thread::thread_idx_x(), thread::block_idx_x(), pass_count::<T>() as u32);
    let (frame, pass) = (block / pass_count, block % pass_count);
    let outputs = get_outputs(&args, frame);
    if outputs.span == 0 {
        return;
    }
    let spectrum = args.cache.spectra.at(spectrum_offset::<T>(frame as usize, pass));
    let points = fft::read_column(spectrum, tid as usize, THREADS as usize);
    let energy = if pass + 1 == pass_count { sum_energies(&args, frame) } else { 0.0 };
    let correlation = args.invert_spectrum((points, energy));
    let item_count = outputs.span.saturating_sub(tid).div_ceil(THREADS) as usize;
    if pass == 0 {
        let (inner, line_offset) = (outputs.layout.inner, outputs.line_offset(0, 0, outputs.layout.output_len));
        let output = args.io.output.at(line_offset + (outputs.start + tid as usize) * inner);
        for i in 0..HOP / THREADS as usize {
            if i < item_count {
                output.write(i * THREADS as usize * inner, T::round_from(correlation.values[i].to_f64()).0);
            }
        }
    }
    if pass + 1 == pass_count {
        let failures = args.find_failures(&correlation) & ((1 << item_count) - 1);
        flag_tiles(&args, &outputs, failures, correlation.has_large_integer::<T>());
    }
}

/// Returns this thread's term of the scaled energy of all the inputs of the group's `frame`, over all partitions.
#[inline(always)]
unsafe fn sum_energies<T: Sample>(args: &FftArgs<T>, frame: u32) -> f64 {
    let energies = args.cache.energies.at(frame as usize * ENERGIES_PER_FRAME);
    let (mut sum, mut index) = (0.0, thread::thread_idx_x());
    while index < args.partition_count * ENERGIES_PER_FRAME as u32 {
        sum += args.scale_energy(energies.read(index as usize), index / ENERGIES_PER_FRAME as u32);
        index += THREADS;
    }
    sum
}

/// Stores `needs_fallback` for each tile of a frame's `outputs`. `failures` has one bit per output of this thread.
#[inline(always)]
unsafe fn flag_tiles<T: Sample>(args: &FftArgs<T>, outputs: &Tile, failures: u32, fail_all: bool) {
    const BITS: usize = TILE_SPAN / THREADS as usize;
    let tiling = &args.io.tiling;
    for tile in 0..HOP / TILE_SPAN {
        let needs_fallback = sync_threads_or(fail_all || failures >> (tile * BITS) & ((1 << BITS) - 1) != 0);
        if thread::thread_idx_x() == 0 && tile * TILE_SPAN < outputs.span as usize {
            let row = outputs.batch * tiling.spans.count as usize + outputs.start / TILE_SPAN + tile;
            args.cache.needs_fallback.write(row * tiling.layout.inner + outputs.column, needs_fallback);
        }
    }
}
