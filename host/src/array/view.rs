//! Borrowed strided arrays on any device.

use super::{Array, Layout, check_dtype};
use crate::{ArrayError, Dtype, Element, Result, View, ViewMut, memory};
use std::borrow::Cow;

/// A read-only array of `T`: a [`Layout`] over a flat [`View`].
#[derive(Clone)]
pub struct ArrayView<'a, T> {
    pub(super) layout: Cow<'a, Layout>,
    pub(super) buffer: View<'a, T>,
}

/// A writable array of `T`, whose elements have distinct addresses.
pub struct ArrayViewMut<'a, T> {
    pub(super) layout: Cow<'a, Layout>,
    pub(super) buffer: ViewMut<'a, T>,
}

/// An [`ArrayView`] whose element type is known at run time.
#[derive(Clone)]
pub struct DynArrayView<'a> {
    dtype: Dtype,
    layout: Cow<'a, Layout>,
    /// Aligned for `dtype`.
    bytes: View<'a, u8>,
}

/// An [`ArrayViewMut`] whose element type is known at run time.
pub struct DynArrayViewMut<'a>(DynArrayView<'a>);

impl<'a, T: Element> ArrayView<'a, T> {
    /// Returns an error unless the length of `buffer` is [`Layout::required_len`].
    pub fn new(layout: Layout, buffer: View<'a, T>) -> Result<Self> {
        layout.check_buffer_len(buffer.len())?;
        Ok(Self { layout: Cow::Owned(layout), buffer })
    }

    /// Returns the shape and strides.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Returns the flat memory that the layout's offsets index.
    pub fn buffer(&self) -> View<'a, T> {
        self.buffer
    }

    /// Copies the elements to the host, in row-major order.
    pub fn to_array(&self) -> Result<Array<T>> {
        if self.layout.is_contiguous() {
            return Array::new(self.layout.shape(), self.buffer.to_vec()?);
        }
        let buffer =
            self.buffer.as_host_slice().map(Cow::Borrowed).or_else(|_| self.buffer.to_vec().map(Cow::Owned))?;
        let mut values = memory::zeroed(self.layout.len())?;
        values.iter_mut().zip(self.layout.iter_offsets()).for_each(|(value, offset)| *value = buffer[offset]);
        Array::new(self.layout.shape(), values)
    }
}

impl<'a, T: Element> ArrayViewMut<'a, T> {
    /// Like [`ArrayView::new`], and returns an error if elements [may overlap](Layout::may_overlap).
    pub fn new(layout: Layout, buffer: ViewMut<'a, T>) -> Result<Self> {
        layout.check_buffer_len(buffer.len())?;
        if layout.may_overlap() {
            let (shape, strides) = (layout.shape().to_vec(), layout.strides().to_vec());
            return Err(ArrayError::OverlappingElements { shape, strides }.into());
        }
        Ok(Self { layout: Cow::Owned(layout), buffer })
    }

    /// Returns the shape and strides.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Returns the flat memory that the layout's offsets index.
    pub fn buffer_mut(&mut self) -> ViewMut<'_, T> {
        self.buffer.view_mut()
    }
}

impl<'a> DynArrayView<'a> {
    /// Returns the element type.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// Returns the shape and strides.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Returns the bytes of [`ArrayView::buffer`].
    pub fn bytes(&self) -> View<'a, u8> {
        self.bytes
    }

    /// Returns the typed view, or [`ArrayError::DtypeMismatch`].
    pub fn downcast<T: Element>(self) -> Result<ArrayView<'a, T>> {
        check_dtype::<T>(self.dtype)?;
        Ok(ArrayView { layout: self.layout, buffer: self.bytes.cast() })
    }
}

impl<'a> DynArrayViewMut<'a> {
    /// Reborrows the array for reading.
    pub fn view(&self) -> DynArrayView<'_> {
        DynArrayView { layout: Cow::Borrowed(&self.0.layout), ..self.0 }
    }

    /// Returns the bytes of [`ArrayViewMut::buffer_mut`].
    pub fn into_bytes(self) -> ViewMut<'a, u8> {
        // SAFETY: the bytes came from a `ViewMut` of this lifetime, which is consumed here.
        unsafe { ViewMut::from_view(self.0.bytes) }
    }

    /// Returns the typed view, or [`ArrayError::DtypeMismatch`].
    pub fn downcast<T: Element>(self) -> Result<ArrayViewMut<'a, T>> {
        let ArrayView { layout, buffer } = self.0.downcast()?;
        // SAFETY: as in `into_bytes`.
        Ok(ArrayViewMut { layout, buffer: unsafe { ViewMut::from_view(buffer) } })
    }
}

impl<'a, T: Element> From<ArrayView<'a, T>> for DynArrayView<'a> {
    fn from(view: ArrayView<'a, T>) -> Self {
        Self { dtype: T::DTYPE, layout: view.layout, bytes: view.buffer.cast() }
    }
}

impl<'a, T: Element> From<ArrayViewMut<'a, T>> for DynArrayViewMut<'a> {
    fn from(view: ArrayViewMut<'a, T>) -> Self {
        Self(ArrayView { layout: view.layout, buffer: view.buffer.into_view() }.into())
    }
}
