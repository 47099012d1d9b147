//! Row-major arrays that own host memory.

use super::{ArrayView, ArrayViewMut, DynArrayView, DynArrayViewMut, HostView, Layout, check_dtype};
use crate::{Dtype, Element, Result, View, ViewMut, dispatch_dtype, memory};
use std::{
    any::Any,
    borrow::Cow,
    fmt,
    ops::{Deref, DerefMut},
    slice, vec,
};

/// A row-major array in host memory. It dereferences to, and compares with, the flat slice of its elements.
///
/// ```
/// let array = warpfold::array::Array::new(&[2, 2], vec![1, 2, 3, 4])?;
/// assert_eq!(array.shape(), [2, 2]);
/// assert_eq!(array, [1, 2, 3, 4]);
/// # Ok::<(), warpfold::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Array<T> {
    layout: Layout,
    values: Vec<T>,
}

impl<T: Element> Array<T> {
    /// Takes `values` without a copy. Returns an error unless their number is the product of `shape`.
    pub fn new(shape: &[usize], values: Vec<T>) -> Result<Self> {
        let layout = Layout::contiguous(shape)?;
        layout.check_buffer_len(values.len())?;
        Ok(Self { layout, values })
    }

    /// Allocates an array of zeros.
    pub fn zeros(shape: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(shape)?;
        Ok(Self { values: memory::zeroed(layout.len())?, layout })
    }

    /// Returns the extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// Returns the elements.
    pub fn as_slice(&self) -> &[T] {
        &self.values
    }

    /// Returns the elements without a copy.
    pub fn into_vec(self) -> Vec<T> {
        self.values
    }

    /// Borrows the array.
    pub fn view(&self) -> ArrayView<'_, T> {
        ArrayView { layout: Cow::Borrowed(&self.layout), buffer: View::from_slice(&self.values) }
    }

    /// Borrows the array for writing.
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T> {
        ArrayViewMut { layout: Cow::Borrowed(&self.layout), buffer: ViewMut::from_slice(&mut self.values) }
    }
}

impl<T> Deref for Array<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.values
    }
}

impl<T> DerefMut for Array<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values
    }
}

impl<T> IntoIterator for Array<T> {
    type Item = T;
    type IntoIter = vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.values.into_iter()
    }
}

impl<'a, T> IntoIterator for &'a Array<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.values.iter()
    }
}

macro_rules! impl_flat_equality {
    ($([$($generics:tt)*] $other:ty;)*) => {$(
        impl<T: PartialEq, $($generics)*> PartialEq<$other> for Array<T> {
            fn eq(&self, other: &$other) -> bool {
                self.values[..] == other[..]
            }
        }

        impl<T: PartialEq, $($generics)*> PartialEq<Array<T>> for $other {
            fn eq(&self, other: &Array<T>) -> bool {
                other == self
            }
        }
    )*};
}
impl_flat_equality! {
    [const N: usize] [T; N];
    [] &[T];
    [] Vec<T>;
}

/// Formats the flat elements as a slice does, followed by the shape unless there is one axis.
impl<T: fmt::Debug> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.values.fmt(f)?;
        if let [_] = self.layout.shape() { Ok(()) } else { write!(f, ", shape={:?}", self.layout.shape()) }
    }
}

/// An [`Array`] whose element type is known at run time.
pub struct DynArray {
    dtype: Dtype,
    /// The `Array<T>` for which `T::DTYPE == dtype`.
    array: Box<dyn Any + Send + Sync>,
}

const DTYPE_INVARIANT: &str = "`dtype` is the element type of `array`";

impl DynArray {
    /// Like [`Array::new`].
    pub fn new<T: Element>(shape: &[usize], values: Vec<T>) -> Result<Self> {
        Array::new(shape, values).map(Self::from)
    }

    /// Allocates an array of zeros.
    pub fn zeros(shape: &[usize], dtype: Dtype) -> Result<Self> {
        dispatch_dtype!(dtype, T => Array::<T>::zeros(shape).map(Self::from))
    }

    /// Returns the element type.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// Returns the extent of each axis.
    pub fn shape(&self) -> &[usize] {
        dispatch_dtype!(self.dtype, T => self.as_typed::<T>().shape())
    }

    /// Borrows the array.
    pub fn view(&self) -> DynArrayView<'_> {
        dispatch_dtype!(self.dtype, T => self.as_typed::<T>().view().into())
    }

    /// Borrows the array for writing.
    pub fn view_mut(&mut self) -> DynArrayViewMut<'_> {
        dispatch_dtype!(self.dtype, T => self.as_typed_mut::<T>().view_mut().into())
    }

    /// Borrows the array for indexing on the host.
    pub fn as_host_view(&self) -> HostView<'_> {
        dispatch_dtype!(self.dtype, T => HostView::new(self.shape(), self.as_typed::<T>()))
    }

    /// Like [`HostView::values`], which panics unless `T` is the element type.
    pub fn values<T: Element>(&self) -> &[T] {
        self.as_host_view().values()
    }

    /// Returns the bytes of the elements.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        dispatch_dtype!(self.dtype, T => bytemuck::cast_slice_mut(self.as_typed_mut::<T>()))
    }

    /// Keeps as many leading elements as `shape` describes, without a copy. Returns an error if there are fewer.
    pub fn truncate(self, shape: &[usize]) -> Result<Self> {
        dispatch_dtype!(self.dtype, T => {
            let mut values = self.downcast::<T>()?.into_vec();
            values.truncate(Layout::contiguous(shape)?.len());
            Self::new(shape, values)
        })
    }

    /// Returns the typed array, or [`ArrayError::DtypeMismatch`](crate::ArrayError::DtypeMismatch).
    pub fn downcast<T: Element>(self) -> Result<Array<T>> {
        check_dtype::<T>(self.dtype).map(|()| *self.array.downcast().expect(DTYPE_INVARIANT))
    }

    fn as_typed<T: Element>(&self) -> &Array<T> {
        self.array.downcast_ref().expect(DTYPE_INVARIANT)
    }

    fn as_typed_mut<T: Element>(&mut self) -> &mut Array<T> {
        self.array.downcast_mut().expect(DTYPE_INVARIANT)
    }
}

impl<T: Element> From<Array<T>> for DynArray {
    fn from(array: Array<T>) -> Self {
        Self { dtype: T::DTYPE, array: Box::new(array) }
    }
}

/// Makes a one-dimensional array without a copy.
impl<T: Element> From<Vec<T>> for DynArray {
    fn from(values: Vec<T>) -> Self {
        Self::new(&[values.len()], values).expect("a vector is shorter than `Layout::MAX_LEN`")
    }
}

impl Clone for DynArray {
    fn clone(&self) -> Self {
        dispatch_dtype!(self.dtype, T => self.as_typed::<T>().clone().into())
    }
}

impl fmt::Debug for DynArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DynArray").field("dtype", &self.dtype).field("shape", &self.shape()).finish_non_exhaustive()
    }
}
