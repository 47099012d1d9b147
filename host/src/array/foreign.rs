//! Arrays in memory that another library owns.

use super::{ArrayView, ArrayViewMut, DynArrayView, DynArrayViewMut, Layout, size_of_dtype};
use crate::{ArrayError, Device, Dtype, Element, Result, View, ViewMut, dispatch_dtype};
use kernels_gpu::arch::Ptr;
use std::{borrow::Cow, ptr};

/// Whether foreign memory may be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It may only be read.
    ReadOnly,
    /// It may be read and written.
    ReadWrite,
}

/// An array in foreign memory, for plans on one device.
///
/// Dropping it does not wait. Its owner is dropped once the operations enqueued so far have completed: at the device's
/// next synchronization, download or drop of a foreign array.
pub struct ForeignArray {
    device: Device,
    dtype: Dtype,
    layout: Layout,
    /// The address of offset 0.
    buffer: Ptr<u8>,
    access: Access,
    /// `None` only during the drop.
    owner: Option<Box<dyn Send + Sync>>,
}

impl ForeignArray {
    /// Wraps the array whose element `[0, 0, …]` is at `origin`. Returns an error if the array is not empty and `origin`
    /// is null or misaligned.
    ///
    /// # Safety
    /// Until `owner` is dropped, the whole range from the lowest to the highest element is initialized memory of `device`,
    /// and is writable if `access` says so. While a view exists or an operation on one is pending, nothing else writes
    /// that range, nor reads it if the view is mutable, except in order on the device's stream.
    pub unsafe fn from_raw_parts(
        device: &Device,
        origin: *mut u8,
        dtype: Dtype,
        layout: Layout,
        access: Access,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        let element_size = size_of_dtype(dtype);
        let origin = if layout.is_empty() { ptr::without_provenance_mut(element_size) } else { origin };
        if origin.is_null() || !origin.addr().is_multiple_of(element_size) {
            return Err(ArrayError::InvalidAddress { address: origin.addr(), dtype }.into());
        }
        let buffer = Ptr::new(origin.wrapping_sub(layout.origin() * element_size));
        Ok(Self { device: device.clone(), dtype, layout, buffer, access, owner: Some(Box::new(owner)) })
    }

    /// Borrows the array.
    pub fn view(&self) -> DynArrayView<'_> {
        let layout = Cow::Borrowed(&self.layout);
        dispatch_dtype!(self.dtype, T => ArrayView { layout, buffer: self.borrow_buffer::<T>() }.into())
    }

    /// Borrows the array for writing. Returns an error if it is read-only, or if its elements may overlap.
    pub fn view_mut(&mut self) -> Result<DynArrayViewMut<'_>> {
        if self.access == Access::ReadOnly {
            return Err(ArrayError::ReadOnly.into());
        }
        dispatch_dtype!(self.dtype, T => {
            // SAFETY: the memory is writable, and `self` is borrowed exclusively.
            let buffer = unsafe { ViewMut::from_view(self.borrow_buffer::<T>()) };
            ArrayViewMut::new(self.layout.clone(), buffer).map(Into::into)
        })
    }

    fn borrow_buffer<T: Element>(&self) -> View<'_, T> {
        assert_eq!(T::DTYPE, self.dtype);
        // SAFETY: the contract of `from_raw_parts`, and the owner outlives both the view and its pending operations.
        unsafe { View::from_raw(self.device.as_gpu(), self.buffer.cast(), self.layout.required_len()) }
    }
}

impl Drop for ForeignArray {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.take() {
            self.device.defer_drop(owner);
        }
    }
}
