//! Conversions to and from the `ndarray` crate.

use super::{Array, ArrayView, Layout};
use crate::{ArrayError, Element, Error, Result, View};
use ndarray::{ArrayD, Dimension};

/// Moves the elements without a copy.
impl<T: Element> From<Array<T>> for ArrayD<T> {
    fn from(array: Array<T>) -> Self {
        Self::from_shape_vec(array.shape().to_vec(), array.into_vec()).expect("an array's shape matches its length")
    }
}

/// Borrows the elements without a copy, with the axes in any order and direction. A view with gaps is an error, since
/// the gaps may be borrowed elsewhere; convert its `as_standard_layout()` instead.
impl<'a, T: Element, D: Dimension> TryFrom<ndarray::ArrayView<'a, T, D>> for ArrayView<'a, T> {
    type Error = Error;

    fn try_from(view: ndarray::ArrayView<'a, T, D>) -> Result<Self> {
        let make_error = || ArrayError::NotDense { shape: view.shape().to_vec(), strides: view.strides().to_vec() };
        let buffer = if view.is_empty() { &[] } else { view.to_slice_memory_order().ok_or_else(make_error)? };
        Self::new(Layout::strided(view.shape(), view.strides())?, View::from_slice(buffer))
    }
}
