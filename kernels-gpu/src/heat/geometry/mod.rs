//! Integrates regions, by their exact outlines, into face conductances and node sources.
//!
//! The unit of work is a grid square, the area between four nodes. A square that no outline crosses gives each node the
//! quadrant next to it. Any other is divided into strips, within which no two outlines cross, and each strip into
//! segments of one material. Lengths are in units of the grid spacing.
//!
//! Depends on `grid` and `pass`, and in `passes` on the equation and the operator that it fills.

mod outline;
mod passes;
mod square;

pub use outline::{Outline, Overlap, flags};
pub use passes::{IntegrateConductances, IntegrateSources};

use super::pass::ThreadGroup;
use crate::arch::Ptr;

/// The side of a bin, in squares. Smaller bins shorten each square's list, but take the host longer to fill.
pub const BIN_SIDE: u32 = 32;

/// The values of a property outside all outlines: the problem's own, overwritten by masks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Background {
    /// The value in each node's control volume, or null if it is `uniform` everywhere.
    pub values: Ptr<f64>,
    /// See `values`.
    pub uniform: f64,
    /// For each node, the id of the mask that set its value, or 0. Null if no mask sets this property.
    pub mask_ids: Ptr<u32>,
}

impl Background {
    /// Returns true if the property in the control volume of node `index` comes from `values`: no outline sets it
    /// there, or a mask after the one that sets `outline_value` does.
    #[inline(always)]
    unsafe fn is_per_node(&self, group: impl ThreadGroup, index: usize, outline_value: RegionValue) -> bool {
        let mask_id = if self.mask_ids.is_null() { 0 } else { group.read(self.mask_ids, index) };
        !self.values.is_null() & (outline_value.id <= mask_id)
    }

    /// Returns the property in the control volume of node `index`, where the outlines set `outline_value`.
    #[inline(always)]
    unsafe fn resolve(&self, group: impl ThreadGroup, index: usize, outline_value: RegionValue) -> f64 {
        if self.is_per_node(group, index, outline_value) {
            group.read(self.values, index)
        } else if outline_value.id > 0 {
            outline_value.value
        } else {
            // Without the addition the compiler selects between a parameter's address and a global one.
            self.uniform + 0.0
        }
    }
}

/// A property's value and the id of the region that sets it; id 0 if none does.
#[derive(Clone, Copy, Default)]
struct RegionValue {
    id: u32,
    value: f64,
}

/// The materials and sources of a problem, with the outlines sorted into bins of [`BIN_SIDE`]² squares.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Geometry {
    /// The circles and rectangles.
    pub outlines: Ptr<Outline>,
    /// For each bin, row by row, the start of its range in `bin_entries`; then the total length.
    pub bin_offsets: Ptr<usize>,
    /// The indices of the outlines that are visible in each bin.
    pub bin_entries: Ptr<u32>,
    /// The conductivity outside the outlines.
    pub conductivity: Background,
    /// The source outside the outlines.
    pub source: Background,
    /// The grid's columns and rows of nodes.
    pub nodes: [u32; 2],
}
