//! The four statistics of a window.

use crate::{collective::ReduceOp, number::Element};
use bytemuck::Pod;

/// An associative reduction of a window of `T`.
pub trait Fold<T: Element>: ReduceOp<<Self as Fold<T>>::Accumulator> + Copy + Send + Sync + 'static {
    /// The type of the output.
    type Output: Element;
    /// The type of an aggregate. For integer sums it is wide enough never to overflow.
    #[doc(hidden)]
    type Accumulator: Pod + Send + Sync;
    /// Returns the aggregate of `value` alone.
    #[doc(hidden)]
    fn to_accumulator(value: T) -> Self::Accumulator;
    /// Returns the output for the `aggregate` of a window of `width` elements, and false if it overflows.
    #[doc(hidden)]
    fn finish(aggregate: Self::Accumulator, width: u32) -> (Self::Output, bool);
}

/// The sum, in the input's type. An integer sum is exact, or an overflow error.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// The sum divided by the width: `f32` for `f32`, and otherwise `f64`.
#[derive(Clone, Copy, Debug)]
pub struct Mean;

/// The minimum, or NaN if the window contains one.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// The maximum, or NaN if the window contains one.
#[derive(Clone, Copy, Debug)]
pub struct Max;

macro_rules! impl_reduce_op {
    ($op:ty, $ty:ty, $identity:expr, $combine:expr) => {
        impl ReduceOp<$ty> for $op {
            const IDENTITY: $ty = $identity;
            #[inline(always)]
            fn combine(left: $ty, right: $ty) -> $ty {
                $combine(left, right)
            }
        }
    };
}

macro_rules! impl_fold {
    ($op:ty, $ty:ty => $accumulator:ty => $output:ty, $identity:expr, $combine:expr, $finish:expr) => {
        impl_reduce_op!($op, $accumulator, $identity, $combine);
        impl Fold<$ty> for $op {
            type Output = $output;
            type Accumulator = $accumulator;
            #[inline(always)]
            fn to_accumulator(value: $ty) -> $accumulator {
                value.into()
            }
            #[inline(always)]
            fn finish(aggregate: $accumulator, width: u32) -> ($output, bool) {
                $finish(aggregate, width)
            }
        }
    };
}

macro_rules! floats {
    ($($ty:ty),*) => {$(
        impl_fold!(Sum, $ty => $ty => $ty, -0.0, |a, b| a + b, unchanged);
        impl_fold!(Mean, $ty => $ty => $ty, -0.0, |a, b| a + b, |sum, width| (sum / width as $ty, true));
        impl_fold!(Min, $ty => $ty => $ty, <$ty>::INFINITY, |a: $ty, b| if (a < b) | a.is_nan() { a } else { b }, unchanged);
        impl_fold!(Max, $ty => $ty => $ty, -<$ty>::INFINITY, |a: $ty, b| if (a > b) | a.is_nan() { a } else { b }, unchanged);
    )*};
}
floats!(f32, f64);

macro_rules! integers {
    ($($ty:ty => $wide:ty),*) => {$(
        impl_fold!(Sum, $ty => $wide => $ty, 0, <$wide>::wrapping_add, |sum, _| (sum as $ty, <$ty>::try_from(sum).is_ok()));
        impl_fold!(Mean, $ty => $wide => f64, 0, <$wide>::wrapping_add, integer_mean);
        impl_fold!(Min, $ty => $ty => $ty, <$ty>::MAX, Ord::min, unchanged);
        impl_fold!(Max, $ty => $ty => $ty, <$ty>::MIN, Ord::max, unchanged);
    )*};
}
integers!(i32 => i64, i64 => i128);

#[inline(always)]
fn unchanged<T>(aggregate: T, _width: u32) -> (T, bool) {
    (aggregate, true)
}

/// `sum` has fewer than 96 bits. It is converted in two parts, because a direct cast would be a library call.
#[inline(always)]
fn integer_mean(sum: impl Into<i128>, width: u32) -> (f64, bool) {
    let sum = sum.into();
    let rounded = ((sum >> 32) as i64) as f64 * (1u64 << 32) as f64 + f64::from(sum as u32);
    (rounded / f64::from(width), true)
}
