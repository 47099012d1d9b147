//! The multiply-accumulate arithmetic of each element type.

use crate::number::{Element, Real};

/// The number of products that a float accumulates between [flushes](Sample::flush_compensated). The error of 256
/// roundings is within the documented tolerance.
pub const FLUSH_INTERVAL_TAPS: usize = 256;

/// Accumulation and overflow checks for sums of products.
pub trait Sample: Element {
    /// The real type of the GPU FFT.
    #[doc(hidden)]
    type FftReal: Real + Sample;

    /// Returns `self + value * weight`. Integers wrap, which leaves a sum exact if its true value is in range.
    #[doc(hidden)]
    fn add_product(self, value: Self, weight: Self) -> Self;

    /// Adds `partial` to `total`, and leaves the rounding error of that addition in `partial`.
    #[doc(hidden)]
    fn flush_compensated(total: &mut Self, partial: &mut Self);

    /// Returns true if this is an integer whose magnitude exceeds `limit >= 0`.
    #[doc(hidden)]
    #[inline(always)]
    fn exceeds(self, _limit: Self) -> bool {
        false
    }

    /// Returns true if the exact sum of the products of `get_operands(0..count)` is in the range of this type.
    #[doc(hidden)]
    #[inline(always)]
    fn is_sum_in_range(_count: usize, _get_operands: impl Fn(usize) -> (Self, Self)) -> bool {
        true
    }

    /// Returns the value nearest to `real`, and false if it is out of range.
    #[doc(hidden)]
    #[inline(always)]
    fn round_from(real: f64) -> (Self, bool) {
        (Self::from_f64(real), true)
    }
}

macro_rules! floats {
    ($($ty:ty),*) => {$(
        impl Sample for $ty {
            type FftReal = Self;

            #[inline(always)]
            fn add_product(self, value: Self, weight: Self) -> Self {
                Real::mul_add(value, weight, self)
            }

            #[inline(always)]
            fn flush_compensated(total: &mut Self, partial: &mut Self) {
                let sum = *total + *partial;
                *partial = if sum.abs() < Self::INFINITY { *partial - (sum - *total) } else { 0.0 };
                *total = sum;
            }
        }
    )*};
}
floats!(f32, f64);

macro_rules! integers {
    ($($ty:ty => $product:ty),*) => {$(
        impl Sample for $ty {
            type FftReal = f64;

            #[inline(always)]
            fn add_product(self, value: Self, weight: Self) -> Self {
                self.wrapping_add(value.wrapping_mul(weight))
            }

            #[inline(always)]
            fn flush_compensated(total: &mut Self, partial: &mut Self) {
                (*total, *partial) = (total.wrapping_add(*partial), 0);
            }

            #[inline(always)]
            fn exceeds(self, limit: Self) -> bool {
                self.wrapping_add(limit).cast_unsigned() > 2 * limit.cast_unsigned()
            }

            #[inline(always)]
            fn is_sum_in_range(count: usize, get_operands: impl Fn(usize) -> (Self, Self)) -> bool {
                // The products' upper and lower halves are summed separately, so that neither sum can overflow.
                const LOWER: $product = (1 << <$ty>::BITS) - 1;
                let (mut upper, mut lower): ($product, $product) = (0, 0);
                for index in 0..count {
                    let (value, weight) = get_operands(index);
                    let product = <$product>::from(value) * <$product>::from(weight);
                    (upper, lower) = (upper + (product >> Self::BITS), lower + (product & LOWER));
                }
                upper + (lower >> Self::BITS) == if (lower as Self) < 0 { -1 } else { 0 }
            }

            #[inline(always)]
            fn round_from(real: f64) -> (Self, bool) {
                let rounded = (real + 0.5f64.copysign(real)) as i64;
                (rounded as Self, Self::try_from(rounded).is_ok())
            }
        }
    )*};
}
integers!(i32 => i64, i64 => i128);
