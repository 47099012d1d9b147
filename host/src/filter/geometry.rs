//! The validated shape, axis, padding and boundary of a filter.

use super::Boundary;
use crate::{Result, array, error::check_range};
use kernels_gpu::filter::AxisLayout;

/// The maximum width of a mask or window. A small multiple of it still fits the 32-bit indices of a tile.
const MAX_WIDTH: usize = 1 << 29;

/// The positions of a filter's windows in an array.
#[derive(Clone)]
pub struct FilterGeometry {
    pub layout: AxisLayout,
    /// The number of elements in a window.
    pub width: usize,
    pub output_shape: Vec<usize>,
}

impl FilterGeometry {
    /// `compute_padding` maps the length of a non-empty axis to `(pad_before, output_len)`.
    pub fn new(
        shape: &[usize],
        axis: isize,
        width: usize,
        boundary: Boundary,
        compute_padding: &dyn Fn(usize) -> Result<(usize, usize)>,
    ) -> Result<Self> {
        let input_layout = array::Layout::contiguous(shape)?;
        let array::AxisLayout { outer, len, inner, .. } = input_layout.collapse(&[axis])?;
        check_range("the width of the mask or window", width, 1..=MAX_WIDTH, "")?;
        // The planners count the elements of padded lines.
        array::Layout::contiguous(&[outer, len + width, inner])?;
        let (pad_before, output_len) = if len == 0 { (0, 0) } else { compute_padding(len)? };
        let mut output_shape = shape.to_vec();
        output_shape[input_layout.resolve_axis(axis)?] = output_len;
        Ok(Self { layout: AxisLayout { outer, len, inner, output_len, pad_before, boundary }, width, output_shape })
    }

    /// Returns the same filter on `outer` contiguous rows, each already padded for `output_len` windows.
    pub fn to_padded_rows(&self, outer: usize, output_len: usize) -> Self {
        let len = output_len + self.width - 1;
        let layout = AxisLayout { outer, len, inner: 1, output_len, pad_before: 0, ..self.layout };
        Self { layout, width: self.width, output_shape: vec![outer, output_len] }
    }

    /// Returns the geometry of centered windows along the middle axis of `shape`.
    #[cfg(test)]
    pub fn centered(shape: [usize; 3], width: usize) -> Self {
        Self::new(&shape, 1, width, Boundary::Wrap, &|len| Ok((width / 2, len))).unwrap()
    }
}
