//! Accumulators for the minimum and the maximum, with and without their indices.

use super::{Accumulator, ResultSink, Stat, StatOptions, ThreadItems, Value};
use crate::{arch::optimization_barrier, collective::ReduceOp, number::Dtype};

/// The sentinel for a missing index. It is stored as −1.
const NO_INDEX: usize = usize::MAX;

/// The minimum and the maximum. It does not detect NaNs, so it is used only inside another accumulator.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MinMax<T> {
    min: T,
    max: T,
}

impl<T: Value> ReduceOp for MinMax<T> {
    const IDENTITY: Self = Self { min: T::UPPER_BOUND, max: T::LOWER_BOUND };

    #[inline(always)]
    fn combine(left: Self, right: Self) -> Self {
        // `min.f32` and `max.f32` are single instructions. They differ from a comparison only in the sign of a zero.
        if cfg!(target_arch = "nvptx64") && T::DTYPE == Dtype::F32 {
            let [a, b, c, d] = [left.min, right.min, left.max, right.max].map(bytemuck::cast::<T, f32>);
            return Self { min: bytemuck::cast(a.min(b)), max: bytemuck::cast(c.max(d)) };
        }
        Self {
            min: if right.min < left.min { right.min } else { left.min },
            max: if right.max > left.max { right.max } else { left.max },
        }
    }
}

impl<T: Value> Accumulator<T> for MinMax<T> {
    type State = Self;
    const SKIPS_NAN: bool = true;

    #[inline(always)]
    fn init(_: T) -> Self {
        Self::IDENTITY
    }

    #[inline(always)]
    fn accumulate(state: &mut Self, value: T, _: u32, is_valid: bool) {
        if is_valid {
            *state = Self::combine(*state, Self { min: value, max: value });
        }
    }

    #[inline(always)]
    fn finish(state: Self, _: ThreadItems, _: u64) -> Self {
        state
    }

    /// Writes NaN if `len` is 0. A zero is written as +0, so its sign does not depend on the order.
    #[inline(always)]
    fn write_results(self, len: usize, _: StatOptions, sink: &mut impl ResultSink) {
        let normalize = |value: T| if len == 0 { T::NAN_OR_ZERO } else { value + T::ZERO };
        sink.store(Stat::Min, || normalize(self.min));
        sink.store(Stat::Max, || normalize(self.max));
    }
}

/// The minimum and the maximum, with the first index of each and of a NaN.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ArgMinMax<T> {
    values: MinMax<T>,
    min_index: usize,
    max_index: usize,
    nan_index: usize,
}

impl<T: Value> ReduceOp for ArgMinMax<T> {
    const IDENTITY: Self =
        Self { values: MinMax::IDENTITY, min_index: NO_INDEX, max_index: NO_INDEX, nan_index: NO_INDEX };

    #[inline(always)]
    fn combine(left: Self, right: Self) -> Self {
        // Leaves are interleaved, so either operand may have the lower index of a tie.
        let (a, b) = (left.values, right.values);
        let is_right_min = (b.min < a.min) | (b.min == a.min) & (right.min_index < left.min_index);
        let is_right_max = (b.max > a.max) | (b.max == a.max) & (right.max_index < left.max_index);
        Self {
            values: MinMax::combine(a, b),
            min_index: if is_right_min { right.min_index } else { left.min_index },
            max_index: if is_right_max { right.max_index } else { left.max_index },
            nan_index: if T::DTYPE.is_float() { left.nan_index.min(right.nan_index) } else { NO_INDEX },
        }
    }
}

impl<T: Value> Accumulator<T> for ArgMinMax<T> {
    /// The extrema, and the item indices of the minimum and the maximum.
    type State = (MinMax<T>, u32, u32);
    const SKIPS_NAN: bool = true;

    #[inline(always)]
    fn init(_: T) -> Self::State {
        (MinMax::IDENTITY, 0, 0)
    }

    #[inline(always)]
    fn accumulate((values, min_k, max_k): &mut Self::State, value: T, k: u32, is_valid: bool) {
        let previous = *values;
        MinMax::accumulate(values, value, k, is_valid);
        *min_k = optimization_barrier(if values.min != previous.min { k } else { *min_k });
        *max_k = optimization_barrier(if values.max != previous.max { k } else { *max_k });
    }

    #[inline(always)]
    fn finish((values, min_k, max_k): Self::State, items: ThreadItems, nan_mask: u64) -> Self {
        // An extremum that is still the identity equals every non-NaN item, so its index is that of the first one.
        let (first_number, first_nan) = (nan_mask.trailing_ones(), nan_mask.trailing_zeros());
        let to_row_index = |k: u32| if k < items.count { items.get_index(k) } else { NO_INDEX };
        Self {
            values,
            min_index: to_row_index(min_k.max(first_number)),
            max_index: to_row_index(max_k.max(first_number)),
            nan_index: to_row_index(first_nan),
        }
    }

    #[inline(always)]
    fn write_results(self, len: usize, options: StatOptions, sink: &mut impl ResultSink) {
        let propagates_nan = self.nan_index != NO_INDEX && !options.skip_nan;
        self.values.write_results(if propagates_nan || self.min_index == NO_INDEX { 0 } else { len }, options, sink);
        sink.store(Stat::ArgMin, || if propagates_nan { self.nan_index } else { self.min_index } as i64);
        sink.store(Stat::ArgMax, || if propagates_nan { self.nan_index } else { self.max_index } as i64);
    }
}
