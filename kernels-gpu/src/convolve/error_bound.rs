//! The a-posteriori test of whether an FFT output is as accurate as the direct sum.
//!
//! An FFT spreads its rounding error over all outputs of a frame, in proportion to the largest `Σ|x·w|` among them. So
//! for floats, the magnitudes are correlated too, which gives the `Σ|x·w|` of each window. An output passes if that is
//! not far below the largest. Integers pass if the error is below 0.5, so that rounding gives the exact sum.

/// The limits within which FFT outputs are accepted.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FftErrorBound<T> {
    /// Floats: the minimum ratio of a window's `Σ|x·w|` to the largest in its frame.
    pub min_ratio: f64,
    /// Floats: the range of the largest `Σ|x·w|` in which nothing underflows or overflows.
    pub range: [f64; 2],
    /// Integers: the maximum input magnitude.
    pub max_input: T,
}

impl<T> FftErrorBound<T> {
    /// Returns the minimum acceptable `Σ|x·w|` in a frame whose largest is `max_sum`, or NaN if none is acceptable.
    #[inline(always)]
    pub fn get_threshold(&self, max_sum: f64) -> f64 {
        if max_sum >= self.range[0] && max_sum <= self.range[1] { max_sum * self.min_ratio } else { f64::NAN }
    }
}
