//! The types that can be reduced, and the wider types in which they are summed.

use crate::number::{Element, Real};
use core::ops::Add;

/// `f32`, `f64`, `i32` or `i64`, with the types of its statistics.
pub trait Value: Element {
    /// The type of a sum: the same float, or `i64`.
    type Sum: Element;
    /// The type of a mean or a variance: `f32` for `f32`, and otherwise `f64`.
    type Mean: Real;
    /// The type in which a sum is accumulated.
    #[doc(hidden)]
    type Wide: Copy + Send + Sync + Add<Output = Self::Wide> + From<Self>;
    #[doc(hidden)]
    const WIDE_ZERO: Self::Wide;
    #[doc(hidden)]
    const NAN_OR_ZERO: Self;
    /// The identity of the maximum.
    #[doc(hidden)]
    const LOWER_BOUND: Self;
    /// The identity of the minimum.
    #[doc(hidden)]
    const UPPER_BOUND: Self;

    #[doc(hidden)]
    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// Returns `self - center`, with no rounding before the subtraction.
    #[doc(hidden)]
    fn subtract_center(self, center: f64) -> f64;
    /// Converts `sum` to the result type, and returns whether it is in that type's range.
    #[doc(hidden)]
    fn narrow_sum(sum: Self::Wide) -> (Self::Sum, bool);
    #[doc(hidden)]
    fn wide_to_f64(sum: Self::Wide) -> f64;
}

macro_rules! impl_float_value {
    ($($ty:ty),*) => {$(
        impl Value for $ty {
            type Sum = Self;
            type Mean = Self;
            type Wide = f64;
            const WIDE_ZERO: f64 = 0.0;
            const NAN_OR_ZERO: Self = Self::NAN;
            const LOWER_BOUND: Self = Self::NEG_INFINITY;
            const UPPER_BOUND: Self = Self::INFINITY;
            #[inline(always)]
            fn subtract_center(self, center: f64) -> f64 {
                f64::from(self) - center
            }
            #[inline(always)]
            fn narrow_sum(sum: f64) -> (Self, bool) {
                (sum as Self, true)
            }
            #[inline(always)]
            fn wide_to_f64(sum: f64) -> f64 {
                sum
            }
        }
    )*};
}
impl_float_value!(f32, f64);

macro_rules! impl_integer_value {
    ($($ty:ty: |$value:ident, $center:ident| $difference:expr;)*) => {$(
        impl Value for $ty {
            type Sum = i64;
            type Mean = f64;
            type Wide = i128;
            const WIDE_ZERO: i128 = 0;
            const NAN_OR_ZERO: Self = 0;
            const LOWER_BOUND: Self = Self::MIN;
            const UPPER_BOUND: Self = Self::MAX;
            #[inline(always)]
            fn subtract_center(self, $center: f64) -> f64 {
                let $value = self;
                $difference
            }
            #[inline(always)]
            fn narrow_sum(sum: i128) -> (i64, bool) {
                (sum as i64, i128::from(sum as i64) == sum)
            }
            /// Converts each half, since the GPU has no conversion from `i128`. The low half is signed, so that a small
            /// negative sum does not cancel.
            #[inline(always)]
            fn wide_to_f64(sum: i128) -> f64 {
                let low = sum as i64;
                convert_halves_to_f64(((sum - i128::from(low)) >> 64) as i64, low)
            }
        }
    )*};
}
impl_integer_value! {
    i32: |value, center| f64::from(value) - center;
    i64: |value, center| (f64::from((value >> 32) as i32) * TWO_TO_32 - center) + f64::from(value as u32);
}

const TWO_TO_32: f64 = (1u64 << 32) as f64;

/// Returns `high × 2⁶⁴ + low`.
#[inline(always)]
pub fn convert_halves_to_f64(high: i64, low: i64) -> f64 {
    high as f64 * (TWO_TO_32 * TWO_TO_32) + low as f64
}
