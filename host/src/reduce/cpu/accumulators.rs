//! Accumulators that give the same results as the GPU's, with less work on a CPU.

use bytemuck::cast;
use kernels_gpu::collective::ReduceOp;
use kernels_gpu::reduce::{Accumulator, ResultSink, Stat, StatOptions, ThreadItems, Value, convert_halves_to_f64};

/// The exact sum `low + high × 2⁶⁴` of integers, in 64-bit words because `i128` does not vectorize. `WORDS` is 1 for
/// `i32` and 2 for `i64`. A leaf may have up to 2³¹ items, in any order.
#[derive(Clone, Copy)]
pub(super) struct IntegerSum<const WORDS: usize> {
    low: i64,
    high: i64,
}

impl<const WORDS: usize> ReduceOp for IntegerSum<WORDS> {
    const IDENTITY: Self = Self { low: 0, high: 0 };

    #[inline(always)]
    fn combine(left: Self, right: Self) -> Self {
        let low = left.low.wrapping_add(right.low);
        let carry = i64::from(low < left.low) - i64::from(right.low < 0);
        Self { low, high: left.high.wrapping_add(right.high).wrapping_add(carry) }
    }
}

impl<T: Value, const WORDS: usize> Accumulator<T> for IntegerSum<WORDS> {
    /// The wrapping sum and, for `i64`, the sum of the items' upper halves. Those are biased by 2³¹, because AVX2 has
    /// no arithmetic 64-bit shift.
    type State = [i64; WORDS];

    #[inline(always)]
    fn init(_: T) -> Self::State {
        [0; WORDS]
    }

    #[inline(always)]
    fn accumulate(state: &mut Self::State, value: T, _: u32, _: bool) {
        let value: i64 = if const { WORDS == 1 } { cast::<T, i32>(value).into() } else { cast(value) };
        for (sum, term) in state.iter_mut().zip([value, ((value ^ i64::MIN) as u64 >> 32) as i64]) {
            *sum = sum.wrapping_add(term);
        }
    }

    #[inline(always)]
    fn finish(state: Self::State, items: ThreadItems, _: u64) -> Self {
        // The carry from the lower halves is below 2³¹, so rounding to a multiple of 2³² removes it.
        let bias = (i64::from(items.count) - 1) << 31;
        let compute_high = |upper: &i64| upper.wrapping_sub(bias).wrapping_sub(state[0] >> 32) >> 32;
        Self { low: state[0], high: state.get(1).map_or(0, compute_high) }
    }

    #[inline(always)]
    fn write_results(self, len: usize, _: StatOptions, sink: &mut impl ResultSink) {
        sink.store(Stat::Sum, || self.low);
        sink.store(Stat::Mean, || convert_halves_to_f64(self.high, self.low) / len as f64);
        if self.high != 0 {
            sink.set_overflow();
        }
    }
}

/// The extrema of a `Summary` on the CPU, which finds them in a separate loop.
#[derive(Clone, Copy)]
pub(super) struct NoExtrema;

impl ReduceOp for NoExtrema {
    const IDENTITY: Self = Self;

    fn combine(_: Self, _: Self) -> Self {
        Self
    }
}

impl<T: Value> Accumulator<T> for NoExtrema {
    type State = ();

    fn init(_: T) {}

    fn accumulate((): &mut (), _: T, _: u32, _: bool) {}

    fn finish((): (), _: ThreadItems, _: u64) -> Self {
        Self
    }

    fn write_results(self, _: usize, _: StatOptions, _: &mut impl ResultSink) {}
}
