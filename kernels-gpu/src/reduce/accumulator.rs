//! The accumulator interface, and its simplest implementation: a sum.

use super::{ThreadItems, Value};
use crate::{collective::ReduceOp, number::Element};

/// A statistic of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stat {
    /// The sum.
    Sum,
    /// The minimum.
    Min,
    /// The maximum.
    Max,
    /// The arithmetic mean.
    Mean,
    /// The variance.
    Var,
    /// The first index of the minimum.
    ArgMin,
    /// The first index of the maximum.
    ArgMax,
}

impl Stat {
    /// All statistics, in discriminant order.
    pub const ALL: [Self; 7] = [Self::Sum, Self::Min, Self::Max, Self::Mean, Self::Var, Self::ArgMin, Self::ArgMax];

    /// Returns NumPy's name for the statistic, such as `argmin`.
    #[inline]
    pub fn name(self) -> &'static str {
        ["sum", "min", "max", "mean", "var", "argmin", "argmax"][self as usize]
    }
}

/// The options for converting an accumulator to statistics.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StatOptions {
    /// Delta degrees of freedom: the divisor of a variance is `count - ddof`.
    pub ddof: f64,
    /// Whether NaNs are omitted.
    pub skip_nan: bool,
}

/// Receives the statistics of one row.
pub trait ResultSink {
    /// Stores `compute_value()` if `stat` is requested. `V` is that statistic's type.
    fn store<V>(&mut self, stat: Stat, compute_value: impl FnOnce() -> V);
    /// Records that the sum overflows its result type, if the sum is requested.
    fn set_overflow(&mut self);
}

/// The partial result for a subset of a row's elements.
pub trait Accumulator<T: Value>: ReduceOp + Copy + Send + Sync {
    /// The state of the sequential fold over one [`ThreadItems`].
    type State: Copy + Send;
    /// Whether NaNs are excluded from the arithmetic, which [`StatOptions::skip_nan`] requires.
    const SKIPS_NAN: bool = false;
    /// Whether `Self` is a sum with the representation of one `f64`.
    const IS_F64: bool = false;
    /// Whether [`Accumulator::init`] uses `sample`.
    const NEEDS_SAMPLE: bool = false;

    /// Returns the initial state. `sample` is the first item that is not NaN.
    fn init(sample: T) -> Self::State;
    /// Adds item `k` to `state`. If `is_valid` is false, `value` is zero padding or a skipped NaN.
    fn accumulate(state: &mut Self::State, value: T, k: u32, is_valid: bool);
    /// Converts the final state for `items`. Bit `k` of `nan_mask` is set if item `k` was skipped.
    fn finish(state: Self::State, items: ThreadItems, nan_mask: u64) -> Self;
    /// Returns true if there is a sum and it is NaN, as it is after a NaN was accumulated as valid.
    #[inline(always)]
    fn is_sum_nan(self) -> bool {
        false
    }
    /// Writes the statistics of a whole row of `len` elements to `sink`.
    fn write_results(self, len: usize, options: StatOptions, sink: &mut impl ResultSink);
}

/// Accumulates the sum and the mean, in `f64` or `i128`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WideSum<T: Value>(pub T::Wide);

impl<T: Value> ReduceOp for WideSum<T> {
    const IDENTITY: Self = Self(T::WIDE_ZERO);

    #[inline(always)]
    fn combine(left: Self, right: Self) -> Self {
        Self(left.0 + right.0)
    }
}

impl<T: Value> Accumulator<T> for WideSum<T> {
    type State = Self;
    const IS_F64: bool = T::DTYPE.is_float();

    #[inline(always)]
    fn init(_: T) -> Self {
        Self::IDENTITY
    }

    #[inline(always)]
    fn accumulate(state: &mut Self, value: T, _: u32, _: bool) {
        state.0 = state.0 + T::Wide::from(value);
    }

    #[inline(always)]
    fn finish(state: Self, _: ThreadItems, _: u64) -> Self {
        state
    }

    #[inline(always)]
    fn is_sum_nan(self) -> bool {
        T::DTYPE.is_float() && T::wide_to_f64(self.0).is_nan()
    }

    #[inline(always)]
    fn write_results(self, len: usize, _: StatOptions, sink: &mut impl ResultSink) {
        let (sum, is_in_range) = T::narrow_sum(self.0);
        sink.store(Stat::Sum, || sum);
        sink.store(Stat::Mean, || T::Mean::from_f64(T::wide_to_f64(self.0) / len as f64));
        if !is_in_range {
            sink.set_overflow();
        }
    }
}
