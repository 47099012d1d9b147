//! The element types.

use core::{
    fmt,
    ops::{Add, Div, Mul, Neg, Sub},
};

/// Names an [`Element`] type at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dtype {
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// `i32`
    I32,
    /// `i64`
    I64,
}

impl Dtype {
    /// Whether this is `f32` or `f64`.
    #[inline(always)]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

impl fmt::Display for Dtype {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::I32 => "i32",
            Self::I64 => "i64",
        })
    }
}

mod sealed {
    pub trait Sealed {}
}

/// `f32`, `f64`, `i32` or `i64`.
pub trait Element:
    sealed::Sealed
    + bytemuck::Pod
    + Default
    + PartialOrd
    + Send
    + Sync
    + fmt::Debug
    + fmt::Display
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
{
    /// This type's name.
    const DTYPE: Dtype;
    /// 0
    const ZERO: Self;
    /// 1
    const ONE: Self;
    /// Converts as `as` does.
    fn to_f64(self) -> f64;
    /// Converts as `as` does.
    fn from_f64(value: f64) -> Self;
}

/// `f32` or `f64`.
pub trait Real: Element + Div<Output = Self> + Neg<Output = Self> {
    /// The gap between 1 and the next value.
    const EPSILON: Self;
    /// The magnitude.
    fn abs(self) -> Self;
    /// The correctly rounded square root.
    fn sqrt(self) -> Self;
    /// `self × factor + term`, rounded once.
    fn mul_add(self, factor: Self, term: Self) -> Self;
}

macro_rules! elements {
    ($($ty:ty: $dtype:ident),*) => {$(
        impl sealed::Sealed for $ty {}
        impl Element for $ty {
            const DTYPE: Dtype = Dtype::$dtype;
            const ZERO: Self = 0 as $ty;
            const ONE: Self = 1 as $ty;
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $ty
            }
        }
    )*};
}
elements!(f32: F32, f64: F64, i32: I32, i64: I64);

macro_rules! reals {
    ($($ty:ty: $sqrt:ident, $fma:ident);*) => {$(
        impl Real for $ty {
            const EPSILON: Self = <$ty>::EPSILON;
            #[inline(always)]
            fn abs(self) -> Self {
                <$ty>::abs(self)
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                cfg_select! {
                    target_arch = "nvptx64" => core::intrinsics::$sqrt(self),
                    _ => <$ty>::sqrt(self),
                }
            }
            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                cfg_select! {
                    target_arch = "nvptx64" => core::intrinsics::$fma(self, factor, term),
                    _ => <$ty>::mul_add(self, factor, term),
                }
            }
        }
    )*};
}
reals!(f32: sqrtf32, fmaf32; f64: sqrtf64, fmaf64);
