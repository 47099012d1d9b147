//! The accumulator for the sum, mean, variance and extrema in one pass.

use super::{Accumulator, ResultSink, Stat, StatOptions, ThreadItems, Value, WideSum};
use crate::collective::ReduceOp;
use crate::number::{Element, Real};
use core::marker::PhantomData;

/// The sums of the deviations from `center` and of their squares. `center` stays near the mean, so a large offset in
/// the data cancels before squaring.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Moments {
    center: f64,
    deviations: f64,
    squares: f64,
}

impl Moments {
    /// Returns the moments of the same `count` values about another `center`.
    #[inline(always)]
    fn with_center(self, center: f64, count: usize) -> Self {
        let shift = self.center - center;
        let deviations = Real::mul_add(count as f64, shift, self.deviations);
        Self { center, deviations, squares: Real::mul_add(shift, self.deviations + deviations, self.squares) }
    }

    #[inline(always)]
    fn combine(self, count: usize, right: Self, right_count: usize) -> Self {
        // Approximate weights need no division, and suffice to keep an outlier from becoming the center of many values.
        let left_center = if right_count > 2 * count { right.center } else { self.center };
        let right_center = if count > 2 * right_count { self.center } else { right.center };
        let center = 0.5 * left_center + 0.5 * right_center;
        let (left, right) = (self.with_center(center, count), right.with_center(center, right_count));
        Self { center, deviations: left.deviations + right.deviations, squares: left.squares + right.squares }
    }

    #[inline(always)]
    fn compute_variance(self, count: usize, options: StatOptions) -> f64 {
        let centered = self.squares - self.deviations * (self.deviations / count as f64);
        // Finite values whose squares overflow have an infinite variance, not NaN.
        let has_overflowed = self.deviations.is_finite() && !self.squares.is_finite();
        let centered = if has_overflowed { f64::INFINITY } else { centered };
        let divisor = count as f64 - options.ddof;
        let degenerate_divisor = if options.skip_nan { f64::NAN } else { 0.0 };
        (if centered < 0.0 { 0.0 } else { centered }) / if divisor > 0.0 { divisor } else { degenerate_divisor }
    }
}

/// Accumulates every statistic of the non-NaN elements. `E` is [`super::MinMax`], or [`super::ArgMinMax`] for indices
/// too. `S` accumulates the sum.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Summary<T, E, S = WideSum<T>> {
    sum: S,
    count: usize,
    moments: Moments,
    extrema: E,
    element: PhantomData<T>,
}

impl<T: Value, E: Accumulator<T>, S: Accumulator<T>> ReduceOp for Summary<T, E, S> {
    const IDENTITY: Self = Self {
        sum: S::IDENTITY,
        count: 0,
        moments: Moments { center: 0.0, deviations: 0.0, squares: 0.0 },
        extrema: E::IDENTITY,
        element: PhantomData,
    };

    #[inline(always)]
    fn combine(left: Self, right: Self) -> Self {
        Self {
            sum: S::combine(left.sum, right.sum),
            count: left.count + right.count,
            moments: left.moments.combine(left.count, right.moments, right.count),
            extrema: E::combine(left.extrema, right.extrema),
            element: PhantomData,
        }
    }
}

impl<T: Value, E: Accumulator<T>, S: Accumulator<T>> Accumulator<T> for Summary<T, E, S> {
    type State = (S::State, Moments, E::State);
    const SKIPS_NAN: bool = true;
    const NEEDS_SAMPLE: bool = true;

    #[inline(always)]
    fn init(sample: T) -> Self::State {
        (S::init(sample), Moments { center: sample.to_f64(), ..Self::IDENTITY.moments }, E::init(sample))
    }

    #[inline(always)]
    fn accumulate((sum, moments, extrema): &mut Self::State, value: T, k: u32, is_valid: bool) {
        let term = if is_valid { value } else { T::ZERO };
        let deviation = if is_valid { term.subtract_center(moments.center) } else { 0.0 };
        S::accumulate(sum, term, k, true);
        moments.deviations += deviation;
        moments.squares = Real::mul_add(deviation, deviation, moments.squares);
        E::accumulate(extrema, value, k, is_valid);
    }

    #[inline(always)]
    fn finish((sum, moments, extrema): Self::State, items: ThreadItems, nan_mask: u64) -> Self {
        let (sum, extrema) = (S::finish(sum, items, nan_mask), E::finish(extrema, items, nan_mask));
        Self { sum, count: (items.count - nan_mask.count_ones()) as usize, moments, extrema, element: PhantomData }
    }

    #[inline(always)]
    fn is_sum_nan(self) -> bool {
        self.sum.is_sum_nan()
    }

    #[inline(always)]
    fn write_results(self, len: usize, options: StatOptions, sink: &mut impl ResultSink) {
        let propagates_nan = T::DTYPE.is_float() && self.count < len && !options.skip_nan;
        let (mut nan_term, count) = (S::init(T::ZERO), if propagates_nan { 0 } else { self.count });
        S::accumulate(&mut nan_term, if propagates_nan { T::NAN_OR_ZERO } else { T::ZERO }, 0, true);
        S::combine(self.sum, S::finish(nan_term, ThreadItems::SINGLE, 0)).write_results(count, options, sink);
        sink.store(Stat::Var, || {
            T::Mean::from_f64(if count == 0 { f64::NAN } else { self.moments.compute_variance(count, options) })
        });
        self.extrema.write_results(count, options, sink);
    }
}
