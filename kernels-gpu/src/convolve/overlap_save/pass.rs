//! The input and output steps of an FFT pass, with the checks of [`FftErrorBound`](crate::convolve::FftErrorBound).

use super::FftArgs;
use crate::{
    arch::{WARP, dynamic_shared},
    collective::block_reduce,
    convolve::{
        Sample,
        fft::{self, Complex, FRAME_LEN, POINTS, RADIX, THREADS},
    },
    number::{Element, Real},
};
use cuda_std::thread;

/// The number of elements per thread. Item `i` of thread `t` is element `t + THREADS × i` of the frame.
pub const ITEMS_PER_THREAD: usize = 2 * RADIX;

/// One thread's points of an FFT.
pub type Points<F> = [Complex<F>; RADIX];

/// Returns the number of correlations per frame. Pass 0 correlates the values, and pass 1 their magnitudes.
#[inline(always)]
pub fn pass_count<T: Sample>() -> usize {
    if T::DTYPE.is_float() { 2 } else { 1 }
}

/// Returns the offset of `pass` of spectrum `index` in an array of spectra. Each is a table of `RADIX × THREADS`
/// points.
#[inline(always)]
pub fn spectrum_offset<T: Sample>(index: usize, pass: u32) -> usize {
    (index * pass_count::<T>() + pass as usize) * POINTS
}

/// One thread's part of a frame's correlation.
pub struct Correlation<F> {
    pub values: [F; ITEMS_PER_THREAD],
    /// This thread's term of the [scaled](FftArgs::scale_energy) energy of all partitions' inputs.
    pub energy: f64,
}

impl<F> Correlation<F> {
    /// Returns true if this thread loaded an integer above `max_input`, which invalidates the whole frame.
    #[inline(always)]
    pub fn has_large_integer<T: Sample>(&self) -> bool {
        !T::DTYPE.is_float() && self.energy > 0.0
    }
}

/// Returns the larger operand, or `b` if either is NaN.
#[inline(always)]
fn select_max<F: Real>(a: F, b: F) -> F {
    if a > b { a } else { b }
}

impl<T: Sample> FftArgs<T> {
    /// Returns this thread's FFT input for `pass`, and its energy. For magnitudes, the energy is an upper bound on the
    /// sum of squares. For integers, it is positive if an item exceeds `max_input`.
    #[inline(always)]
    pub(super) fn make_points(&self, pass: u32, get_item: impl Fn(usize) -> T) -> (Points<T::FftReal>, f64) {
        let (mut reals, mut is_large) = ([T::FftReal::ZERO; ITEMS_PER_THREAD], false);
        for i in 0..ITEMS_PER_THREAD {
            let item = get_item(i);
            is_large |= item.exceeds(self.error_bound.max_input);
            reals[i] = T::FftReal::from_f64(item.to_f64());
        }
        let mut energy = f64::from(is_large);
        if T::DTYPE.is_float() && pass > 0 {
            // The squares themselves could overflow or underflow.
            let (mut max, mut sum) = (T::FftReal::ZERO, T::FftReal::ZERO);
            for i in 0..ITEMS_PER_THREAD {
                reals[i] = reals[i].abs();
                (max, sum) = (select_max(reals[i], max), sum + reals[i]);
            }
            energy = max.to_f64() * sum.to_f64();
        }
        let mut points = [Complex::ZERO; RADIX];
        for i in 0..RADIX {
            points[i] = Complex { re: reals[i], im: reals[RADIX + i] };
        }
        (points, energy)
    }

    /// Returns `energy` times the squared L1 norm of `partition` for floats, and `energy` for integers.
    #[inline(always)]
    pub(super) unsafe fn scale_energy(&self, energy: f64, partition: u32) -> f64 {
        let norm = if T::DTYPE.is_float() { self.l1_norms.read(partition as usize) } else { 1.0 };
        energy * norm * norm
    }

    /// Returns the correlation whose spectrum is `points`.
    #[inline(always)]
    pub(super) unsafe fn invert_spectrum(
        &self,
        (mut points, energy): (Points<T::FftReal>, f64),
    ) -> Correlation<T::FftReal> {
        fft::inverse(&mut points, &self.twiddles, dynamic_shared());
        let mut values = [T::FftReal::ZERO; ITEMS_PER_THREAD];
        for i in 0..RADIX {
            (values[i], values[RADIX + i]) = (points[i].re, points[i].im);
        }
        Correlation { values, energy }
    }

    /// Returns a bit mask of the values that fail: float magnitudes below the threshold, or integers out of range.
    #[inline(always)]
    pub(super) unsafe fn find_failures(&self, correlation: &Correlation<T::FftReal>) -> u32 {
        let mut threshold = T::FftReal::ZERO;
        if T::DTYPE.is_float() {
            let mut max = T::FftReal::ZERO;
            for i in 0..ITEMS_PER_THREAD {
                max = select_max(correlation.values[i].abs(), max);
            }
            thread::sync_threads();
            let (max, energy) = block_reduce((max, correlation.energy), THREADS / WARP, dynamic_shared(), |a, b| {
                (select_max(a.0, b.0), a.1 + b.1)
            });
            // Large inputs at both ends of a frame can cancel where they wrap around, but their rounding errors do not.
            // A quarter of the root mean square covers those. It is the second operand, so that a NaN fails the frame.
            let scale = select_max(max.to_f64(), (energy / FRAME_LEN as f64).sqrt() / 4.0);
            threshold = T::FftReal::from_f64(self.error_bound.get_threshold(scale));
        }
        let mut failures = 0;
        for i in 0..ITEMS_PER_THREAD {
            let value = correlation.values[i];
            let passes = if T::DTYPE.is_float() { value >= threshold } else { T::round_from(value.to_f64()).1 };
            failures |= u32::from(!passes) << i;
        }
        failures
    }
}
