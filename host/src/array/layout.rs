//! Shapes, strides and axes.

use crate::{ArrayError, Result};
use std::ops::Range;

/// The shape of an array, and the signed distance in elements between neighbours along each axis.
///
/// An *offset* counts elements from the lowest address that the array uses. Every layout has fewer than
/// [`Layout::MAX_LEN`] elements and offsets, so no product of extents, or size in bytes, overflows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: Vec<usize>,
    strides: Vec<isize>,
}

/// A layout collapsed to three axes. Element `(i, j, k)` is at offset `i * outer_stride + j * inner + k`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisLayout {
    /// The product of the extents before the selected axes.
    pub outer: usize,
    /// The product of the extents of the selected axes.
    pub len: usize,
    /// The product of the extents after the selected axes.
    pub inner: usize,
    /// At least `len * inner`, and equal to it if the layout is contiguous.
    pub outer_stride: usize,
}

impl Layout {
    /// The exclusive limit on the number of elements. No memory is that large.
    pub const MAX_LEN: usize = 1 << 56;

    /// Returns the contiguous row-major layout of `shape`. An empty `shape` describes one element.
    pub fn contiguous(shape: &[usize]) -> Result<Self> {
        let (mut strides, mut stride) = (vec![0; shape.len()], 1isize);
        for (axis, &extent) in shape.iter().enumerate().rev() {
            strides[axis] = stride;
            // `strided` rejects a shape for which this wraps.
            stride = stride.wrapping_mul(extent.max(1) as isize);
        }
        Self::strided(shape, strides)
    }

    /// Returns the layout of `shape` with one stride for each axis. A stride may be negative, or 0 for a broadcast axis.
    pub fn strided(shape: &[usize], strides: impl Into<Vec<isize>>) -> Result<Self> {
        let (shape, strides) = (shape.to_vec(), strides.into());
        if strides.len() != shape.len() {
            return Err(ArrayError::StrideCountMismatch { shape, strides }.into());
        }
        // Empty axes count as 1, so that the product of any subset of the extents is in range.
        let len = shape.iter().fold(1usize, |len, &extent| len.saturating_mul(extent.max(1)));
        let layout = Self { shape, strides };
        if len.max(layout.required_len()) >= Self::MAX_LEN {
            return Err(ArrayError::TooLarge { shape: layout.shape }.into());
        }
        Ok(layout)
    }

    /// Returns the extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Returns the stride of each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// Returns the number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Returns true if an axis has the extent 0.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Returns the length of the shortest buffer that holds every element: the maximum offset plus 1.
    pub fn required_len(&self) -> usize {
        let distances = self.iter_axes().map(|(extent, stride)| (extent - 1).saturating_mul(stride.unsigned_abs()));
        distances.fold(usize::from(!self.is_empty()), usize::saturating_add)
    }

    /// Returns the offset of the element at index `[0, 0, …]`, which is 0 unless a stride is negative.
    pub fn origin(&self) -> usize {
        self.iter_axes().map(|(extent, stride)| (extent - 1) * stride.min(0).unsigned_abs()).sum()
    }

    /// Returns the offset of each element, in row-major order of the indices.
    pub fn iter_offsets(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        let (axes, mut offset): (Vec<_>, _) = (self.iter_axes().collect(), self.origin() as isize);
        let mut indices = vec![0; axes.len()];
        (0..self.len()).map(move |_| {
            let current = offset as usize;
            for (index, &(extent, stride)) in indices.iter_mut().zip(&axes).rev() {
                (*index, offset) = (*index + 1, offset + stride);
                if *index < extent {
                    break;
                }
                (*index, offset) = (0, offset - extent as isize * stride);
            }
            current
        })
    }

    /// Returns true if the offsets are `0..len`, in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.merge_axes(0..self.shape.len(), 1) == Some(1)
    }

    /// Returns false only if all elements have distinct offsets. It is exact for any slice, transpose or broadcast of a
    /// contiguous array.
    pub fn may_overlap(&self) -> bool {
        let mut axes: Vec<_> = self.iter_axes().map(|(extent, stride)| (stride.unsigned_abs(), extent)).collect();
        axes.sort_unstable();
        let extend = |max_offset, (stride, extent)| (stride > max_offset).then(|| max_offset + (extent - 1) * stride);
        axes.into_iter().try_fold(0usize, extend).is_none()
    }

    /// Returns the index of `axis`. As in NumPy, a negative axis counts from the end.
    pub fn resolve_axis(&self, axis: isize) -> Result<usize> {
        let rank = self.shape.len();
        let index = if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis as usize) };
        let make_error = || ArrayError::AxisOutOfRange { axis, shape: self.shape.clone() }.into();
        index.filter(|&index| index < rank).ok_or_else(make_error)
    }

    /// Returns the index of each of `axes`, in the same order, or an error if two are the same axis.
    pub fn resolve_axes(&self, axes: &[isize]) -> Result<Vec<usize>> {
        let mut indices = Vec::with_capacity(axes.len());
        for &axis in axes {
            let index = self.resolve_axis(axis)?;
            if indices.contains(&index) {
                return Err(ArrayError::DuplicateAxis { axis: index, axes: axes.to_vec() }.into());
            }
            indices.push(index);
        }
        Ok(indices)
    }

    /// Collapses the layout to (outer, `axes`, inner). Returns [`ArrayError::NotCollapsible`] if `axes` are not adjacent
    /// or the strides do not allow it; a contiguous layout always collapses around one axis.
    pub fn collapse(&self, axes: &[isize]) -> Result<AxisLayout> {
        let (indices, rank) = (self.resolve_axes(axes)?, self.shape.len());
        let start = indices.iter().copied().min().unwrap_or(rank);
        let end = start + indices.len();
        let [outer, len, inner] = [0..start, start..end, end..rank].map(|axes| self.shape[axes].iter().product());
        let min_outer_stride = (len * inner) as isize;
        match self.merge_axes(0..start, min_outer_stride) {
            Some(outer_stride)
                if outer_stride >= min_outer_stride
                    && indices.iter().all(|&index| index < end)
                    && self.merge_axes(start..rank, 1) == Some(1) =>
            {
                Ok(AxisLayout { outer, len, inner, outer_stride: outer_stride as usize })
            }
            _ => {
                let Self { shape, strides } = self.clone();
                Err(ArrayError::NotCollapsible { shape, strides, axes: axes.to_vec() }.into())
            }
        }
    }

    /// Returns an error unless a buffer of `len` elements has the [required length](Layout::required_len).
    pub(super) fn check_buffer_len(&self, len: usize) -> Result<()> {
        match self.required_len() {
            expected if expected == len => Ok(()),
            expected => Err(ArrayError::LengthMismatch { shape: self.shape.clone(), actual: len, expected }.into()),
        }
    }

    /// Returns the (extent, stride) of each axis whose stride matters: none of an empty array, and none of extent 1.
    fn iter_axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.iter_axes_in(0..self.shape.len())
    }

    fn iter_axes_in(&self, axes: Range<usize>) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        let is_empty = self.is_empty();
        axes.map(|axis| (self.shape[axis], self.strides[axis])).filter(move |&(extent, _)| extent > 1 && !is_empty)
    }

    /// Returns the stride of one axis that is equivalent to `axes`, if there is one; `default` if any stride would do.
    fn merge_axes(&self, axes: Range<usize>, default: isize) -> Option<isize> {
        let mut axes = self.iter_axes_in(axes).rev().peekable();
        let innermost_stride = axes.peek().map_or(default, |&(_, stride)| stride);
        axes.try_fold(innermost_stride, |expected, (extent, stride)| {
            (stride == expected).then(|| stride * extent as isize)
        })
        .map(|_| innermost_stride)
    }
}
