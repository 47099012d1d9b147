//! The correlation of one frame, by FFTs that the block computes itself.

use super::{
    Block,
    pass::{Correlation, ITEMS_PER_THREAD, Points, pass_count, spectrum_offset},
};
use crate::{
    arch::{dynamic_shared, optimization_barrier, sync_threads_or},
    convolve::{
        Sample,
        fft::{self, Complex, RADIX, THREADS},
    },
    number::{Dtype, Element},
};
use cuda_std::thread;

impl<T: Sample> Block<'_, T> {
    /// Writes the outputs of the frame at buffer index `start` to the buffer. Returns false if it fails the error
    /// bound.
    #[inline(always)]
    pub unsafe fn try_correlate_fft(&self, start: u32) -> bool {
        let (tid, layout) = (thread::thread_idx_x(), &self.args.layout);
        // Items past the hop belong to the next frame, or have wrapped around.
        let output_mask = ((1u64 << layout.hop.saturating_sub(tid).div_ceil(THREADS)) - 1) as u32;
        if !T::DTYPE.is_float() {
            return self.run_pass(start, output_mask, 0, false);
        }
        if T::DTYPE == Dtype::F32 && layout.variant.is_resident() {
            return self.run_pass(start, output_mask, 1, true) && self.run_pass(start, output_mask, 0, false);
        }
        // Unrolling the passes is slightly faster, but the larger kernels would take too long to compile.
        let mut remaining = pass_count::<T>() as u32;
        loop {
            let succeeded = self.run_pass(
                start,
                output_mask,
                optimization_barrier(remaining - 1),
                optimization_barrier(remaining) > 1,
            );
            remaining = optimization_barrier(if succeeded { remaining - 1 } else { 0 });
            if remaining == 0 {
                return succeeded;
            }
        }
    }

    /// Returns false if `pass` fails the error bound. Unless `check_only`, writes the items in `output_mask`.
    #[inline(always)]
    unsafe fn run_pass(&self, start: u32, output_mask: u32, pass: u32, check_only: bool) -> bool {
        let correlation = self.args.invert_spectrum(self.accumulate_spectra(start, pass));
        if check_only {
            return !self.needs_fallback(start, output_mask, &correlation);
        }
        if !T::DTYPE.is_float() && self.needs_fallback(start, output_mask, &correlation) {
            return false;
        }
        if T::DTYPE.is_float() && !self.args.layout.variant.is_resident() {
            thread::sync_threads();
        }
        let outputs = self.buffer.at((start + thread::thread_idx_x()) as usize);
        for i in 0..ITEMS_PER_THREAD {
            if output_mask >> i & 1 == 1 {
                outputs.write(i * THREADS as usize, T::round_from(correlation.values[i].to_f64()).0);
            }
        }
        true
    }

    /// Returns true if an output of any thread fails the error bound. `output_mask` has the items that may be outputs.
    #[inline(always)]
    unsafe fn needs_fallback(&self, start: u32, output_mask: u32, correlation: &Correlation<T::FftReal>) -> bool {
        let mut failures = self.args.find_failures(correlation) & output_mask;
        let mut failed = correlation.has_large_integer::<T>();
        while failures != 0 && !failed {
            failed = self.tiles.is_output(start + thread::thread_idx_x() + failures.trailing_zeros() * THREADS);
            failures &= failures - 1;
        }
        sync_threads_or(failed)
    }

    /// Returns the sums, over the partitions, of the input spectrum times the weight spectrum, and of the scaled
    /// energy.
    #[inline(always)]
    unsafe fn accumulate_spectra(&self, start: u32, pass: u32) -> (Points<T::FftReal>, f64) {
        let (tid, args, variant) = (thread::thread_idx_x() as usize, self.args, self.args.layout.variant);
        let inputs = self.buffer.at(start as usize + tid);
        let (mut sums, mut total_energy, mut partition) = ([Complex::ZERO; RADIX], 0.0, 0);
        loop {
            if !variant.is_resident() {
                self.load_inputs(partition * args.layout.partition_len);
            }
            let (mut points, energy) = args.make_points(pass, |i| inputs.read(i * THREADS as usize));
            total_energy += args.scale_energy(energy, partition);
            if !variant.is_resident() {
                thread::sync_threads();
            }
            fft::forward(&mut points, &args.twiddles, dynamic_shared());
            let spectrum = args.weight_spectra.at(spectrum_offset::<T>(partition as usize, pass));
            let spectrum = fft::read_column::<_, RADIX>(spectrum, tid, THREADS as usize);
            for i in 0..RADIX {
                sums[i] = match variant.is_partitioned() {
                    true => sums[i].add_product(points[i], spectrum[i]),
                    false => points[i].multiply(spectrum[i]),
                };
            }
            partition += 1;
            if !variant.is_partitioned() || partition == args.partition_count {
                return (sums, total_energy);
            }
        }
    }
}
