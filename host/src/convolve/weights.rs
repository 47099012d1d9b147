//! Properties of the weights that both devices use: norms, spectra and accuracy limits.

use crate::{Dtype, Element, Real};
use kernels_gpu::convolve::{FftErrorBound, overlap_save::FLUSH_INTERVAL_PARTITIONS};
use rustfft::{Fft, num_complex::Complex64};

/// The FFT error of a float output, in unit roundoffs of the frame's largest `Σ|x·w|`. Noise, sinusoids, steps and
/// impulse trains give up to 15.
const FLOAT_ROUNDOFFS: f64 = 32.0;

/// The worst-case error per FFT level, in unit roundoffs of `‖x‖₂‖w‖₂`. In each of the three transforms, a level adds a
/// rounded sum, a complex product and an inexact twiddle factor, which total less than 5.
const INTEGER_ROUNDOFFS: f64 = 16.0;

pub fn is_finite<T: Element>(weights: &[T]) -> bool {
    weights.iter().all(|weight| weight.to_f64().is_finite())
}

pub fn compute_l1_norm<T: Element>(weights: &[T]) -> f64 {
    weights.iter().map(|weight| weight.to_f64().abs()).sum()
}

/// Returns the largest integer input magnitude with which no output can overflow.
pub fn compute_overflow_threshold<T: Element>(weights: &[T]) -> T {
    // The margin covers the rounding of the norm and of the quotient.
    T::from_f64(T::from_f64(f64::MAX).to_f64() / compute_l1_norm(weights) * (1.0 - 1e-6))
}

/// Returns the error bound for an FFT of `fft_len` points of type `F`, with partitions of `partition_len` taps.
pub fn compute_error_bound<T: Element, F: Real>(
    weights: &[T],
    fft_len: usize,
    partition_len: usize,
) -> FftErrorBound<T> {
    let (roundoff, partition_count) = (F::EPSILON.to_f64() / 2.0, weights.len().div_ceil(partition_len) as f64);
    let tolerance = if T::DTYPE == Dtype::F32 { 2e-5 } else { 1e-13 };
    // Far enough inside the range of `F` for the FFT's sums and smallest roundoff, and for an `f64` to hold a square.
    let limit = if F::DTYPE == Dtype::F32 { 1e28 } else { 1e140 };
    let l1_norm = compute_l1_norm(weights);
    let compute_l2_norm = |weights: &[T]| weights.iter().map(|weight| weight.to_f64().powi(2)).sum::<f64>().sqrt();
    let l2_norms = weights.chunks(partition_len).map(compute_l2_norm).sum::<f64>();
    let norm_product = l2_norms.max(1.0) * (2.0 * fft_len as f64).sqrt();
    let error_per_unit = (INTEGER_ROUNDOFFS * f64::from(fft_len.ilog2()) + partition_count) * roundoff * norm_product;
    FftErrorBound {
        min_ratio: (FLOAT_ROUNDOFFS + partition_count.min(FLUSH_INTERVAL_PARTITIONS.into()) / 2.0) * roundoff
            / tolerance,
        range: if l1_norm >= 1.0 / limit {
            [l1_norm.max(1.0) / limit, l1_norm.min(1.0) * limit]
        } else {
            [f64::NAN; 2]
        },
        max_input: T::from_f64(0.5 / error_per_unit),
    }
}

/// Returns the normalized, conjugated spectrum of `weights`, or of their `magnitudes`. Multiplying by it correlates.
pub fn compute_spectrum<T: Element>(weights: &[T], forward: &dyn Fft<f64>, magnitudes: bool) -> Vec<Complex64> {
    let len = forward.len();
    let mut spectrum = vec![Complex64::ZERO; len];
    for (point, weight) in spectrum.iter_mut().zip(weights) {
        point.re = if magnitudes { weight.to_f64().abs() } else { weight.to_f64() };
    }
    forward.process(&mut spectrum);
    spectrum.iter_mut().for_each(|point| *point = point.conj() / len as f64);
    spectrum
}
