//! Division by a value that is fixed for a launch, as a multiplication and a shift.

/// Divides dividends below `2^DIVIDEND_BITS`. Up to [`SMALL`] bits, the divisor is at most 1,024, and the product has 32
/// bits and a constant shift. Otherwise the divisor is below 2^31, and the product has 64 bits.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct FastDivisor<const DIVIDEND_BITS: u32 = SMALL> {
    /// The divisor.
    pub value: u32,
    multiplier: u32,
    shift: u32,
}

/// The widest dividend whose product fits 32 bits: twice any thread index.
const SMALL: u32 = 11;
const SMALL_SHIFT: u32 = 32 - SMALL;

impl<const DIVIDEND_BITS: u32> FastDivisor<DIVIDEND_BITS> {
    /// Precomputes the multiplier of `value`. If `value` is 0, quotients are unspecified.
    #[inline(always)]
    pub const fn new(value: u32) -> Self {
        let shift = if DIVIDEND_BITS <= SMALL { SMALL_SHIFT } else { 31 + value.next_power_of_two().ilog2() };
        Self { value, multiplier: (1u64 << shift).div_ceil(if value == 0 { 1 } else { value as u64 }) as u32, shift }
    }

    /// Returns the quotient of `base + constant`. Calls with the same `base` share one multiplication.
    #[inline(always)]
    pub fn divide_sum(self, base: u32, constant: u32) -> u32 {
        if DIVIDEND_BITS <= SMALL {
            (base * self.multiplier + constant * self.multiplier) >> SMALL_SHIFT
        } else {
            ((u64::from(base + constant) * u64::from(self.multiplier)) >> self.shift) as u32
        }
    }

    /// Returns the quotient and the remainder.
    #[inline(always)]
    pub fn div_rem(self, dividend: u32) -> (u32, u32) {
        let quotient = self.divide_sum(dividend, 0);
        (quotient, dividend - quotient * self.value)
    }
}
