//! A copyable view of a row-major array in host memory.

use super::{Layout, check_dtype, size_of_dtype};
use crate::{Dtype, Element, dispatch_dtype};
use bytemuck::cast_slice;

/// The special case of a [`DynArrayView`](super::DynArrayView) that is contiguous and on the host, so that its elements
/// can be indexed directly. File writers and plots take it.
#[derive(Clone, Copy, Debug)]
pub struct HostView<'a> {
    shape: &'a [usize],
    dtype: Dtype,
    /// Aligned for `dtype`.
    bytes: &'a [u8],
}

impl<'a> HostView<'a> {
    /// # Panics
    /// Unless the length of `values` is the product of `shape`.
    pub fn new<T: Element>(shape: &'a [usize], values: &'a [T]) -> Self {
        let status = Layout::contiguous(shape).and_then(|layout| layout.check_buffer_len(values.len()));
        status.unwrap_or_else(|error| panic!("{error}"));
        Self { shape, dtype: T::DTYPE, bytes: cast_slice(values) }
    }

    /// Returns the extent of each axis.
    pub fn shape(self) -> &'a [usize] {
        self.shape
    }

    /// Returns the element type.
    pub fn dtype(self) -> Dtype {
        self.dtype
    }

    /// Returns the number of elements.
    pub fn len(self) -> usize {
        self.bytes.len() / size_of_dtype(self.dtype)
    }

    /// Returns true if there are no elements.
    pub fn is_empty(self) -> bool {
        self.bytes.is_empty()
    }

    /// Returns the elements.
    ///
    /// # Panics
    /// Unless `T` is the element type.
    pub fn values<T: Element>(self) -> &'a [T] {
        check_dtype::<T>(self.dtype).unwrap_or_else(|error| panic!("{error}"));
        cast_slice(self.bytes)
    }

    /// Returns the element at the flat `index`, as the nearest `f64`.
    #[inline]
    pub fn get(self, index: usize) -> f64 {
        dispatch_dtype!(self.dtype, T => cast_slice::<u8, T>(self.bytes)[index].to_f64())
    }

    /// Returns the bytes of the elements.
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }
}
