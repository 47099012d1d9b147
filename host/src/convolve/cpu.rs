//! The CPU executor: a vectorized direct sum, and for many taps one `f64` FFT per cache block.

use super::{
    Algorithm, Sample,
    weights::{compute_error_bound, compute_l1_norm, compute_overflow_threshold, compute_spectrum, is_finite},
};
use crate::{
    Dtype, Result,
    filter::{
        cpu::{CacheBlock, CpuTiling, INPUT_PADDING, L1_BLOCK_LEN},
        geometry::FilterGeometry,
        plan::{Executor, Operands, Selection},
    },
    memory,
};
use kernels_gpu::convolve::{FLUSH_INTERVAL_TAPS, FftErrorBound};
use multiversion::multiversion;
use rustfft::{Fft, FftPlanner, num_complex::Complex64};
use std::{iter::zip, sync::Arc};

/// Returns the largest tap count for which the direct sum is faster than the FFT, on a long line.
fn max_direct_taps<T: Sample>() -> usize {
    if T::DTYPE == Dtype::I64 { 20 } else { 128 }
}

/// The shortest FFT that amortizes the overhead of a block.
const MIN_FFT_LEN: usize = 1024;

/// The longest FFT whose buffers fit a core's private cache.
const MAX_CACHED_FFT_LEN: usize = 8192;

/// Returns the number of outputs that the direct sum computes at once: eight AVX registers, which hide the FMA latency.
const fn group_len<T>() -> usize {
    8 * 32 / size_of::<T>()
}

struct CpuConvolution<T> {
    weights: Vec<T>,
    overflow_threshold: T,
    has_finite_weights: bool,
    tiling: CpuTiling,
    fft: Option<FftCorrelator<T>>,
}

/// As on the GPU, the two overlapping halves of a block are the real and imaginary parts of one FFT.
struct FftCorrelator<T> {
    forward: Arc<dyn Fft<f64>>,
    spectrum: Vec<Complex64>,
    magnitude_spectrum: Vec<Complex64>,
    /// The number of outputs of each half.
    hop: usize,
    l1_norm: f64,
    error_bound: FftErrorBound<T>,
}

#[derive(Default)]
struct Scratch {
    points: Vec<Complex64>,
    fft_scratch: Vec<Complex64>,
    /// The latest correlation, for each index of the block.
    correlation: Vec<f64>,
    /// For each group of outputs, true if the FFT has computed it within the error bound.
    accepted: Vec<bool>,
}

pub fn select_executor<T: Sample>(geometry: &FilterGeometry, weights: Vec<T>) -> Result<Selection<T, T, Algorithm>> {
    let executor = CpuConvolution::new(geometry, weights)?;
    Ok((if executor.fft.is_some() { Algorithm::OverlapSave } else { Algorithm::Direct }, Box::new(executor)))
}

impl<T: Sample> CpuConvolution<T> {
    fn new(geometry: &FilterGeometry, weights: Vec<T>) -> Result<Self> {
        let (tap_count, output_len) = (geometry.width, geometry.layout.output_len);
        // The FFT also pays for the halo between consecutive lines, which the direct sum skips.
        let direct_cost = tap_count as f64 * (output_len + group_len::<T>().min(tap_count)) as f64;
        let fft = if direct_cost > max_direct_taps::<T>() as f64 * (output_len + tap_count) as f64 {
            let forward = plan_fft(geometry, size_of::<T>())?;
            Some(FftCorrelator {
                spectrum: compute_spectrum(&weights, &*forward, false),
                magnitude_spectrum: if T::DTYPE.is_float() {
                    compute_spectrum(&weights, &*forward, true)
                } else {
                    vec![]
                },
                hop: forward.len() + 1 - tap_count,
                l1_norm: compute_l1_norm(&weights),
                error_bound: compute_error_bound::<T, f64>(&weights, forward.len(), tap_count),
                forward,
            })
        } else {
            None
        };
        Ok(Self {
            tiling: CpuTiling::new(geometry, size_of::<T>(), fft.as_ref().map_or(L1_BLOCK_LEN, |fft| 2 * fft.hop))?,
            overflow_threshold: compute_overflow_threshold(&weights),
            has_finite_weights: is_finite(&weights),
            weights,
            fft,
        })
    }
}

impl<T: Sample> Executor<T, T> for CpuConvolution<T> {
    fn run(&mut self, operands: Operands<T, T>) -> Result<()> {
        let (plan, scratch_bytes) = (&*self, self.fft.as_ref().map_or(0, |fft| 3 * size_of_val(&fft.spectrum[..])));
        plan.tiling.filter_blocks(operands, scratch_bytes, &|| {
            let mut scratch = Scratch::default();
            Box::new(move |block, inputs, outputs| {
                scratch.accepted.clear();
                scratch.accepted.resize(outputs.len().div_ceil(group_len::<T>()), false);
                if let Some(fft) = &plan.fft {
                    correlate_fft(fft, block, inputs, outputs, &mut scratch);
                }
                correlate_direct(plan, block, inputs, outputs, &scratch.accepted)
            })
        })
    }
}

/// Returns the forward FFT of the cheapest length. Not generic or inlined, so that rustfft's planner is compiled once.
#[inline(never)]
fn plan_fft(geometry: &FilterGeometry, element_size: usize) -> Result<Arc<dyn Fft<f64>>> {
    let (tap_count, layout) = (geometry.width, &geometry.layout);
    let concatenated_len = layout.outer * layout.inner * (layout.output_len + tap_count) - tap_count;
    let min_len = (3 * tap_count).max(MIN_FFT_LEN).min(tap_count + concatenated_len / 2).next_power_of_two();
    // A longer FFT costs more per point, but a smaller fraction of it is halo.
    let estimate_cost = |len: usize| -> Result<f64> {
        let block_count = CpuTiling::new(geometry, element_size, 2 * (len + 1 - tap_count))?.count_blocks();
        Ok(block_count as f64 * len as f64 * f64::from(len.ilog2()))
    };
    let is_doubled = 2 * min_len <= MAX_CACHED_FFT_LEN && estimate_cost(2 * min_len)? < estimate_cost(min_len)?;
    let len = if is_doubled { 2 * min_len } else { min_len };
    // The twiddle factors, two spectra, and the scratch memory of the FFT that computes them.
    memory::check_available_memory(4 * size_of::<Complex64>() as u128 * len as u128)?;
    Ok(FftPlanner::new().plan_fft_forward(len))
}

/// Computes by the direct sum each group that is not `accepted`. Returns false if an output overflows.
#[multiversion(targets("x86_64+avx2+fma"))]
fn correlate_direct<T: Sample>(
    plan: &CpuConvolution<T>,
    block: &CacheBlock,
    inputs: &[T],
    outputs: &mut [T],
    accepted: &[bool],
) -> bool {
    let (weights, size) = (&plan.weights[..], group_len::<T>());
    let is_large = inputs.iter().fold(false, |is_large, input| is_large | input.exceeds(plan.overflow_threshold));
    for (first, _) in (0..)
        .step_by(size)
        .zip(accepted)
        .filter(|&(first, accepted)| !accepted && block.may_have_outputs(first..first + size))
    {
        let inputs = &inputs[first..first + size + weights.len() - 1];
        let mut totals = [T::ZERO; INPUT_PADDING];
        if weights.len() <= FLUSH_INTERVAL_TAPS {
            accumulate_taps(&mut totals, inputs, weights);
        } else if !plan.has_finite_weights || inputs.iter().any(|&input| input != T::ZERO) {
            let mut partials = [T::ZERO; INPUT_PADDING];
            for (index, weights) in weights.chunks(FLUSH_INTERVAL_TAPS).enumerate() {
                accumulate_taps(&mut partials, &inputs[index * FLUSH_INTERVAL_TAPS..], weights);
                zip(&mut totals, &mut partials).for_each(|(total, partial)| T::flush_compensated(total, partial));
            }
        }
        // A full group has a constant length, so its copy needs no call to `memcpy`.
        match outputs.get_mut(first..first + size) {
            Some(group_outputs) => group_outputs.copy_from_slice(&totals[..size]),
            None => {
                let remainder = &mut outputs[first..];
                remainder.copy_from_slice(&totals[..remainder.len()]);
            }
        }
        let is_in_range = |i: usize| T::is_sum_in_range(weights.len(), |j| (inputs[i + j], weights[j]));
        if is_large && (0..size.min(outputs.len() - first)).any(|i| !is_in_range(i) && block.is_output(first + i)) {
            return false;
        }
    }
    true
}

#[inline(always)]
fn accumulate_taps<T: Sample>(sums: &mut [T; INPUT_PADDING], inputs: &[T], weights: &[T]) {
    for (window, &weight) in inputs.windows(group_len::<T>()).zip(weights) {
        for i in 0..group_len::<T>() {
            sums[i] = sums[i].add_product(window[i], weight);
        }
    }
}

/// Computes a block's outputs by FFT, and accepts the groups that pass the error bound.
#[multiversion(targets("x86_64+avx2+fma"))]
fn correlate_fft<T: Sample>(
    plan: &FftCorrelator<T>,
    block: &CacheBlock,
    inputs: &[T],
    outputs: &mut [T],
    scratch: &mut Scratch,
) {
    if inputs.iter().fold(false, |is_large, input| is_large | input.exceeds(plan.error_bound.max_input)) {
        return;
    }
    plan.correlate_halves(inputs, |value| value, &plan.spectrum, scratch);
    for (output, &value) in outputs.iter_mut().zip(&scratch.correlation) {
        *output = T::round_from(value).0;
    }
    if const { !T::DTYPE.is_float() } {
        // The direct sum decides whether an output at the limit of the range overflows.
        let limit = T::from_f64(f64::MAX).to_f64();
        return accept_groups::<T>(block, scratch, |value| value.abs() < limit);
    }
    // An output's magnitude is a lower bound on its window's `Σ|x·w|`, which often makes the second FFT unnecessary.
    let threshold =
        plan.error_bound.get_threshold(find_max_abs(inputs.iter().map(|input| input.to_f64())) * plan.l1_norm);
    accept_groups::<T>(block, scratch, |value| value.abs() >= threshold);
    if scratch.accepted.contains(&false) {
        plan.correlate_halves(inputs, f64::abs, &plan.magnitude_spectrum, scratch);
        let find_max = |part: fn(&Complex64) -> f64| find_max_abs(scratch.points.iter().map(part));
        let max_sum = find_max_abs([find_max(|point| point.re), find_max(|point| point.im)].into_iter());
        let threshold = plan.error_bound.get_threshold(max_sum);
        accept_groups::<T>(block, scratch, |magnitude| magnitude >= threshold);
    }
}

/// Returns the largest magnitude, or a NaN. It compares bit patterns, which have the same order and, unlike floats,
/// vectorize.
#[inline(always)]
fn find_max_abs(values: impl Iterator<Item = f64>) -> f64 {
    let mut bits = 0;
    for value in values {
        bits = value.abs().to_bits().cast_signed().max(bits);
    }
    f64::from_bits(bits.cast_unsigned())
}

/// Accepts the groups in which the correlation of every output `is_accurate`.
#[inline(always)]
fn accept_groups<T>(
    block: &CacheBlock,
    Scratch { correlation, accepted, .. }: &mut Scratch,
    is_accurate: impl Fn(f64) -> bool,
) {
    for (index, (accepted, correlation)) in accepted.iter_mut().zip(correlation.chunks(group_len::<T>())).enumerate() {
        let is_acceptable = |(i, &value): (usize, &f64)| is_accurate(value) || !block.is_output(i);
        *accepted = correlation.iter().fold(true, |all, &value| all & is_accurate(value))
            || (index * group_len::<T>()..).zip(correlation).all(is_acceptable);
    }
}

impl<T: Sample> FftCorrelator<T> {
    /// Leaves the circular correlation of the mapped `inputs` in `scratch.points`, with real and imaginary parts
    /// swapped, and its values that did not wrap around in `scratch.correlation`.
    #[inline(always)]
    fn correlate_halves(&self, inputs: &[T], map: impl Fn(f64) -> f64, spectrum: &[Complex64], scratch: &mut Scratch) {
        let Scratch { points, fft_scratch, correlation, .. } = scratch;
        points.resize(spectrum.len(), Complex64::ZERO);
        fft_scratch.resize(self.forward.get_inplace_scratch_len(), Complex64::ZERO);
        correlation.resize(2 * self.hop, 0.0);
        let second_half = inputs.get(self.hop..).unwrap_or_default();
        for (point, (re, im)) in points.iter_mut().zip(inputs.iter().zip(second_half)) {
            *point = Complex64::new(map(re.to_f64()), map(im.to_f64()));
        }
        for (index, point) in points.iter_mut().enumerate().skip(second_half.len()) {
            *point = inputs.get(index).map_or(0.0, |input| map(input.to_f64())).into();
        }
        self.forward.process_with_scratch(points, fft_scratch);
        for (point, factor) in points.iter_mut().zip(spectrum) {
            let product = *point * factor;
            *point = Complex64::new(product.im, product.re);
        }
        self.forward.process_with_scratch(points, fft_scratch);
        let (first, second) = correlation.split_at_mut(self.hop);
        for (point, (first, second)) in points.iter().zip(first.iter_mut().zip(second)) {
            (*first, *second) = (point.im, point.re);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Device, convolve::tests::assert_fft_computes_outputs};

    #[test]
    fn fft_needs_no_fallback_on_noise() {
        fn check<T: Sample>() {
            assert_fft_computes_outputs::<T>(&Device::cpu().unwrap(), [2, 9000, 1], 301, &|geometry, weights| {
                let mut executor = CpuConvolution::new(geometry, weights.to_vec()).unwrap();
                executor.weights.fill(T::ZERO);
                Box::new(executor)
            });
        }
        [check::<f32>, check::<f64>, check::<i32>, check::<i64>].iter().for_each(|check| check());
    }
}
