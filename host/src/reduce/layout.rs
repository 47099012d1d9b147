//! The mapping from the elements of a flat array to results.

use crate::{
    ReduceError, Result, array,
    error::{check_len_range, check_range},
};
use kernels_gpu::reduce::{AxisLayout, Stat};
use std::sync::Arc;

/// Divides a flat array into *rows*, each of which gives one result. Arrays and results are in C order.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(super) kind: LayoutKind,
    output_shape: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum LayoutKind {
    Axis(AxisLayout),
    /// The segment offsets. There is at least one.
    Segments(Arc<Vec<usize>>),
}

impl Layout {
    /// One row of all `len` elements.
    pub fn all(len: usize) -> Self {
        Self { kind: LayoutKind::Axis(AxisLayout { outer: 1, len, inner: 1, stride: len }), output_shape: Vec::new() }
    }

    /// The rows along `axis` of an array of shape `shape`. As in NumPy, axis −1 is the last.
    pub fn axis(shape: &[usize], axis: isize) -> Result<Self> {
        let layout = array::Layout::contiguous(shape)?;
        let array::AxisLayout { outer, len, inner, outer_stride: stride } = layout.collapse(&[axis])?;
        let mut output_shape = shape.to_vec();
        output_shape.remove(layout.resolve_axis(axis)?);
        Ok(Self { kind: LayoutKind::Axis(AxisLayout { outer, len, inner, stride }), output_shape })
    }

    /// `rows` contiguous rows of `len` elements, whose starts are `stride` apart. The padding after the last row is
    /// optional. Padding is never read.
    pub fn rows(rows: usize, len: usize, stride: usize) -> Result<Self> {
        check_range("stride", stride, len..=usize::MAX, "a smaller stride makes rows overlap")?;
        array::Layout::contiguous(&[rows, stride])?;
        Ok(Self::from_kind(LayoutKind::Axis(AxisLayout { outer: rows, len, inner: 1, stride })))
    }

    /// Ragged rows: row `i` is the elements `offsets[i]..offsets[i + 1]`. Elements before the first offset or from the
    /// last one on belong to no row.
    pub fn segments(offsets: impl Into<Vec<usize>>) -> Result<Self> {
        let offsets = offsets.into();
        let count = offsets.len();
        check_len_range("offsets", count, 1..=u32::MAX as usize, "it has one more value than there are segments")?;
        if let Some(index) = (1..count).find(|&index| offsets[index - 1] > offsets[index]) {
            let (previous, offset) = (offsets[index - 1], offsets[index]);
            return Err(ReduceError::DecreasingOffset { index, offset, previous }.into());
        }
        array::Layout::contiguous(&[offsets[count - 1]])?;
        Ok(Self::from_kind(LayoutKind::Segments(Arc::new(offsets))))
    }

    /// Returns a layout with one-dimensional results. `kind` must be valid.
    pub(super) fn from_kind(kind: LayoutKind) -> Self {
        let row_count = match &kind {
            LayoutKind::Axis(axis) => axis.outer * axis.inner,
            LayoutKind::Segments(offsets) => offsets.len() - 1,
        };
        Self { kind, output_shape: vec![row_count] }
    }

    /// Returns the shape of each statistic: no axis for `all`, the remaining axes for `axis`, and otherwise one axis.
    pub fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    /// Returns the number of rows, which is the number of results.
    pub fn row_count(&self) -> usize {
        self.output_shape.iter().product()
    }

    /// Returns the array indices of the elements of row `row`, in order.
    ///
    /// # Panics
    /// If `row >= self.row_count()`.
    pub fn indices(&self, row: usize) -> impl ExactSizeIterator<Item = usize> + Clone + use<> {
        assert!(row < self.row_count(), "row {row} is out of range; expected 0..{}", self.row_count());
        let (start, len, stride) = match &self.kind {
            LayoutKind::Axis(axis) => (row / axis.inner * axis.stride + row % axis.inner, axis.len, axis.inner),
            LayoutKind::Segments(offsets) => (offsets[row], offsets[row + 1] - offsets[row], 1),
        };
        (0..len).map(move |index| start + index * stride)
    }

    /// Returns the minimum length of an array that contains all the rows.
    pub(super) fn get_required_len(&self) -> usize {
        match &self.kind {
            LayoutKind::Axis(axis) if axis.outer == 0 => 0,
            LayoutKind::Axis(axis) => (axis.outer - 1) * axis.stride + axis.len * axis.inner,
            LayoutKind::Segments(offsets) => offsets[offsets.len() - 1],
        }
    }

    /// Returns an error if an array of `len` elements does not match this layout.
    pub(super) fn validate_input_len(&self, len: usize) -> Result<()> {
        let min_len = self.get_required_len();
        let (max_len, reason) = match &self.kind {
            LayoutKind::Axis(axis) => (axis.outer * axis.stride, "that is the size of the layout"),
            LayoutKind::Segments(_) => (usize::MAX, "that is the last offset"),
        };
        check_len_range("the array", len, min_len..=max_len, reason)
    }

    /// Returns the error for `stat` of the array, axis or first segment that has length 0, if there is one.
    pub(super) fn find_empty_row(&self, stat: Stat) -> Option<ReduceError> {
        match &self.kind {
            LayoutKind::Axis(axis) if axis.len > 0 => None,
            LayoutKind::Axis(_) if self.row_count() == 1 => Some(ReduceError::EmptyArray { stat }),
            LayoutKind::Axis(_) => Some(ReduceError::EmptyAxis { stat }),
            LayoutKind::Segments(offsets) => {
                let index = offsets.array_windows().position(|[start, end]| start == end)?;
                Some(ReduceError::EmptySegment { index, stat })
            }
        }
    }
}
