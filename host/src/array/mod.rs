//! Arrays with a shape: a [`Layout`] of signed strides over flat memory, with a static or a run-time element type.
//!
//! | | Element type `T` | Run-time [`Dtype`] |
//! | --- | --- | --- |
//! | Owned, on the host, row-major | [`Array`] | [`DynArray`] |
//! | Borrowed, on any device, strided | [`ArrayView`], [`ArrayViewMut`] | [`DynArrayView`], [`DynArrayViewMut`] |
//! | Borrowed, on the host, row-major | | [`HostView`] |
//! | Owned by another library | | [`ForeignArray`] |
//!
//! This module may depend only on `runtime`, `error` and `memory`.

mod foreign;
mod host;
mod layout;
#[cfg(feature = "ndarray")]
mod ndarray;
mod owned;
mod view;

pub use foreign::{Access, ForeignArray};
pub use host::HostView;
pub use layout::{AxisLayout, Layout};
pub use owned::{Array, DynArray};
pub use view::{ArrayView, ArrayViewMut, DynArrayView, DynArrayViewMut};

use crate::{ArrayError, Dtype, Element, Result};

/// Evaluates an expression with a type alias bound to the element type of a run-time [`Dtype`].
///
/// ```
/// use warpfold::{Dtype, dispatch_dtype};
/// assert_eq!(dispatch_dtype!(Dtype::F64, T => size_of::<T>()), 8);
/// ```
#[macro_export]
macro_rules! dispatch_dtype {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::dispatch_dtype!(@match $dtype, $T, $body, F32: f32, F64: f64, I32: i32, I64: i64)
    };
    (@match $dtype:expr, $T:ident, $body:expr, $($variant:ident: $ty:ty),*) => {
        match $dtype {
            $($crate::Dtype::$variant => {
                type $T = $ty;
                $body
            })*
        }
    };
}

/// Returns the size in bytes of an element of type `dtype`.
#[inline]
pub fn size_of_dtype(dtype: Dtype) -> usize {
    dispatch_dtype!(dtype, T => size_of::<T>())
}

fn check_dtype<T: Element>(actual: Dtype) -> Result<()> {
    if actual == T::DTYPE { Ok(()) } else { Err(ArrayError::DtypeMismatch { actual, expected: T::DTYPE }.into()) }
}
