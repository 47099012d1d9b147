//! The geometry of a two-dimensional array, for plots, masks and `.vti` files.

use anyhow::{Result, bail};

use crate::array::HostView;

/// The coordinates of the elements of a two-dimensional array. Row 0 is at the bottom.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// The left and right edges.
    pub x: [f64; 2],
    /// The bottom and top edges.
    pub y: [f64; 2],
    /// Whether values belong to cells that fill the rectangle, or to nodes of which the outermost lie on its edges.
    pub cells: bool,
}

impl Grid {
    /// Returns nodes that span `width` × `height` from the origin.
    pub fn nodes(width: f64, height: f64) -> Self {
        Self { x: [0.0, width], y: [0.0, height], cells: false }
    }

    /// Returns unit cells, with cell (i, j) centred on x = i, y = j.
    pub fn unit_cells(nx: usize, ny: usize) -> Self {
        Self { x: [-0.5, nx as f64 - 0.5], y: [-0.5, ny as f64 - 0.5], cells: true }
    }

    /// Returns the number of intervals along an axis that has `count` values.
    pub(super) fn count_intervals(&self, count: usize) -> usize {
        if self.cells { count } else { count.saturating_sub(1) }
    }
}

/// Returns the shape of `array`, or an error unless it is two-dimensional and non-empty.
pub(super) fn get_2d_shape(array: HostView) -> Result<[usize; 2]> {
    match *array.shape() {
        [ny, nx] if !array.is_empty() => Ok([ny, nx]),
        _ => bail!("a two-dimensional array is needed, and this one has the shape {:?}", array.shape()),
    }
}
