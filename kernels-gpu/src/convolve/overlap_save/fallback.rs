//! The correlation of one frame by the direct sum, for frames that fail the error bound.

use super::{Block, FftVariant};
use crate::{
    arch::{Pack, sync_threads_or},
    convolve::{
        FLUSH_INTERVAL_TAPS, Sample,
        fft::THREADS,
        microkernel::{TAPS_PER_STEP, accumulate_step, check_overflow},
    },
};
use cuda_std::thread;

impl<T: Sample> Block<'_, T> {
    /// Writes the outputs of the frame at buffer index `start` to the buffer. Returns true if this thread loaded an
    /// integer above `overflow_threshold`.
    #[inline(always)]
    pub unsafe fn correlate_direct<const PACK: usize, const ITEMS: usize>(&self, start: u32) -> bool {
        let (end, block_items) = (self.tiles.output_end.min(start + self.args.layout.hop), THREADS * ITEMS as u32);
        if self.args.layout.variant == FftVariant::Streaming {
            self.load_inputs(0);
        }
        let (mut may_overflow, mut first) = (false, start);
        while first < end {
            may_overflow |= self.correlate_range::<PACK, ITEMS>(first, (end - first).min(block_items) as usize);
            first += block_items;
        }
        may_overflow
    }

    /// Does the same for the `count` outputs from buffer index `first`, with `ITEMS` outputs per thread.
    #[inline(always)]
    unsafe fn correlate_range<const PACK: usize, const ITEMS: usize>(&self, first: u32, count: usize) -> bool {
        let (tid, args) = (thread::thread_idx_x() as usize, self.args);
        let inputs = self.buffer.at(first as usize);
        let (mut totals, mut partials) = ([T::ZERO; ITEMS], [T::ZERO; ITEMS]);
        // Full steps of the largest `ITEMS` would take too long to compile.
        let step = if ITEMS > 2 * TAPS_PER_STEP { TAPS_PER_STEP / 2 } else { TAPS_PER_STEP };
        let (mut may_overflow, mut first_tap) = (false, 0);
        while first_tap < args.tap_count {
            if args.layout.variant.is_partitioned() {
                self.load_inputs(first_tap);
            }
            let tap_count = args.layout.partition_len.min(args.tap_count - first_tap) as usize;
            let (mut is_nonzero, mut index) = (!args.has_finite_weights, tid);
            while index < count + tap_count - 1 {
                let input = inputs.read(index);
                may_overflow |= input.exceeds(args.overflow_threshold);
                is_nonzero |= input != T::ZERO;
                index += THREADS as usize;
            }
            // Zeros, in the signal or past its ends, are the usual cause of a fallback, and need no arithmetic.
            let mut tap = if sync_threads_or(is_nonzero) && tid * ITEMS < count { 0 } else { tap_count };
            while tap < tap_count {
                let weights = args.weights.at(first_tap as usize + tap).cast::<Pack<T, PACK>>();
                let (items, load_weights) = (inputs.at(tid * ITEMS + tap), |pack| weights.read(pack).0);
                // A small `ITEMS` has too few products to amortize a branch per tap.
                if ITEMS < TAPS_PER_STEP && tap + step <= tap_count {
                    accumulate_step(&mut partials, items, load_weights, step, step);
                } else {
                    accumulate_step(&mut partials, items, load_weights, tap_count - tap, step);
                }
                tap += step;
                if tap.is_multiple_of(FLUSH_INTERVAL_TAPS) || tap >= tap_count {
                    for i in 0..ITEMS {
                        T::flush_compensated(&mut totals[i], &mut partials[i]);
                    }
                }
            }
            thread::sync_threads();
            first_tap += args.layout.partition_len;
        }
        for i in 0..ITEMS {
            if tid * ITEMS + i < count {
                inputs.at(tid * ITEMS).write(i, totals[i]);
            }
        }
        may_overflow
    }

    /// Sets the overflow flag if an integer output of the block overflows.
    #[inline(always)]
    pub unsafe fn check_overflow(&self) {
        let (io, weights) = (&self.args.io, self.args.weights);
        self.tiles.for_each(
            #[inline(always)]
            |tile, _| {
                check_overflow(
                    io,
                    tile,
                    self.args.tap_count as usize,
                    #[inline(always)]
                    |index, tap| {
                        let (pitch, columns) = (tile.pitch.max(1), tile.column_count.max(1));
                        let line = io.line_reader(tile, index / pitch / columns, index / pitch % columns);
                        (line.read((index % pitch) as usize + tap), weights.read(tap))
                    },
                )
            },
        );
    }
}
