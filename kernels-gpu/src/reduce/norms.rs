//! The accumulator for the L1, L2 and maximum norms.

use super::{Accumulator, ResultSink, Stat, StatOptions, ThreadItems, Value};
use crate::collective::ReduceOp;
use crate::number::Real;

const fn exp2(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// Squares of magnitudes in `1 / MAX_UNSCALED..=MAX_UNSCALED` can be summed without scaling.
const MAX_UNSCALED: f64 = exp2(480);
/// Scales magnitudes outside that range into it.
const SCALE: f64 = exp2(600);
/// Smaller magnitudes are below the rounding error of one above [`MAX_UNSCALED`]. Scaling them down would only produce
/// subnormal numbers, which are slow on a CPU.
const MIN_SCALED_DOWN: f64 = exp2(300);

/// Writes the three values of [`NormAccumulator::compute_norms`] as [`Stat::Sum`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NormAccumulator {
    sum: f64,
    max: f64,
    /// The sums of squares: scaled down, unscaled and scaled up. At least one neither overflows nor underflows.
    squares: [f64; 3],
}

impl ReduceOp for NormAccumulator {
    const IDENTITY: Self = Self { sum: 0.0, max: 0.0, squares: [0.0; 3] };

    #[inline(always)]
    fn combine(left: Self, right: Self) -> Self {
        let (a, b) = (left.squares, right.squares);
        Self {
            sum: left.sum + right.sum,
            max: if right.max > left.max { right.max } else { left.max },
            squares: [a[0] + b[0], a[1] + b[1], a[2] + b[2]],
        }
    }
}

impl<T: Value> Accumulator<T> for NormAccumulator {
    type State = Self;

    #[inline(always)]
    fn init(_: T) -> Self {
        Self::IDENTITY
    }

    #[inline(always)]
    fn accumulate(state: &mut Self, value: T, _: u32, _: bool) {
        let abs = value.to_f64().abs();
        let (down, up) = ((if abs > MIN_SCALED_DOWN { abs } else { 0.0 }) * (1.0 / SCALE), abs * SCALE);
        let item = Self { sum: abs, max: abs, squares: [down * down, abs * abs, up * up] };
        *state = Self::combine(*state, item);
    }

    #[inline(always)]
    fn finish(state: Self, _: ThreadItems, _: u64) -> Self {
        state
    }

    #[inline(always)]
    fn write_results(self, _: usize, _: StatOptions, sink: &mut impl ResultSink) {
        sink.store(Stat::Sum, || self.compute_norms());
    }
}

impl NormAccumulator {
    /// Returns the L1, L2 and maximum norms.
    #[inline(always)]
    pub fn compute_norms(self) -> [f64; 3] {
        let [down, unscaled, up] = self.squares;
        let (squares, scale) = match self.max {
            max if max > MAX_UNSCALED => (down, SCALE),
            max if max < 1.0 / MAX_UNSCALED => (up, 1.0 / SCALE),
            _ => (unscaled, 1.0),
        };
        let norms = [self.sum, Real::sqrt(squares) * scale, self.max];
        if self.sum.is_nan() { [f64::NAN; 3] } else { norms }
    }
}
