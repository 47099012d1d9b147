//! The division of an array into lines, and of its output into tiles.

use super::Boundary;
use crate::arch::FastDivisor;

/// An input of shape `(outer, len, inner)`, filtered along its middle axis into shape `(outer, output_len, inner)`.
/// An index of the outer axis is a batch, of the middle axis a position, and of the inner axis a column.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AxisLayout {
    pub len: usize,
    pub output_len: usize,
    /// The window of output `i` starts at position `i - pad_before`.
    pub pad_before: usize,
    /// Defines the positions outside `0..len`.
    pub boundary: Boundary,
    pub outer: usize,
    pub inner: usize,
}

impl AxisLayout {
    /// Returns the number of input elements.
    #[inline(always)]
    pub fn input_count(&self) -> usize {
        self.outer * self.len * self.inner
    }

    /// Returns the number of output elements.
    #[inline(always)]
    pub fn output_count(&self) -> usize {
        self.outer * self.output_len * self.inner
    }
}

/// Returns the smallest chunk size that divides `total` into as few chunks as `max(max_size, 1)` does.
#[inline]
pub fn balanced_chunk_size(total: usize, max_size: usize) -> usize {
    total.div_ceil(total.div_ceil(max_size.max(1)))
}

/// One axis divided into `count` ranges of `size` indices. The last may be shorter.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AxisSplit {
    pub size: u32,
    pub count: u32,
    last_size: u32,
    count_divisor: FastDivisor<31>,
}

impl AxisSplit {
    /// Divides `total >= 1` indices. Returns `None` if `count` would exceed the grid limit.
    #[inline]
    pub fn new(total: usize, size: usize) -> Option<Self> {
        let count = i32::try_from(total.div_ceil(size)).ok()? as u32;
        let last_size = ((total - 1) % size + 1) as u32;
        Some(Self { size: size.try_into().ok()?, count, last_size, count_divisor: FastDivisor::new(count) })
    }

    /// Returns the start and the size of range `index`.
    #[inline(always)]
    fn get_range(&self, index: u32) -> (usize, u32) {
        (index as usize * self.size as usize, if index + 1 == self.count { self.last_size } else { self.size })
    }
}

/// Divides the output into tiles, which are numbered in row-major order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiling {
    /// Divides `output_len`.
    pub spans: AxisSplit,
    /// The distance between the starts of consecutive lines in a buffer, in elements.
    pub pitch: u32,
    pub layout: AxisLayout,
    /// Divides `outer`.
    pub batches: AxisSplit,
    /// Divides `inner`.
    pub columns: AxisSplit,
}

impl Tiling {
    /// Returns the number of tiles.
    #[inline]
    pub fn tile_count(&self) -> usize {
        self.batches.count as usize * self.spans.count as usize * self.columns.count as usize
    }

    /// Returns true if each tile is a unit-stride range of one line.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.batches.size == 1 && self.layout.inner == 1
    }

    /// Returns this contiguous tiling, with the fields that contiguity implies as compile-time constants.
    #[inline(always)]
    pub(super) fn assume_contiguous(mut self) -> Self {
        self.layout.inner = 1;
        (self.batches.size, self.batches.last_size) = (1, 1);
        self.columns = AxisSplit { size: 1, count: 1, last_size: 1, count_divisor: FastDivisor::new(1) };
        self
    }

    /// Returns tile `index`.
    #[inline(always)]
    pub fn get_tile(&self, index: u32) -> Tile {
        let (row, column_index) = self.columns.count_divisor.div_rem(index);
        let (batch_index, span_index) = self.spans.count_divisor.div_rem(row);
        let (batch, batch_count) = self.batches.get_range(batch_index);
        let (start, span) = self.spans.get_range(span_index);
        let (column, column_count) = self.columns.get_range(column_index);
        let (layout, pitch) = (self.layout, self.pitch);
        Tile { layout, pitch, span_index, batch, batch_count, start, span, column, column_count }
    }
}

/// The outputs `start..start + span` of `batch_count × column_count` lines, from `batch` and `column` on. A buffer
/// holds its lines `pitch` apart, ordered by batch and then by column.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub layout: AxisLayout,
    pub pitch: u32,
    /// The number of tiles that precede it on its lines.
    pub span_index: u32,
    pub batch: usize,
    pub batch_count: u32,
    pub start: usize,
    pub span: u32,
    pub column: usize,
    pub column_count: u32,
}

impl Tile {
    /// Returns the tile of at most `max_span` outputs from `start`, in the first column of `batch`.
    #[inline(always)]
    pub(crate) fn from_line(layout: AxisLayout, batch: usize, start: usize, max_span: u32, halo: u32) -> Self {
        let span = (layout.output_len - start).min(max_span as usize) as u32;
        let pitch = span + halo;
        Self { layout, pitch, span_index: 0, batch, batch_count: 1, start, span, column: 0, column_count: 1 }
    }

    /// Returns the number of lines.
    #[inline(always)]
    pub fn line_count(&self) -> u32 {
        self.batch_count * self.column_count
    }

    /// Returns the buffer index that follows the last output.
    #[inline(always)]
    pub fn output_end(&self) -> u32 {
        (self.line_count() - 1) * self.pitch + self.span
    }

    /// Returns true if `buffer_index` is an output of this tile.
    #[inline(always)]
    pub fn is_output(&self, buffer_index: u32) -> bool {
        buffer_index < self.output_end() && buffer_index % self.pitch.max(1) < self.span
    }

    /// Returns the position at which the first window starts.
    #[inline(always)]
    pub fn first_position(&self) -> isize {
        self.start as isize - self.layout.pad_before as isize
    }

    /// Returns how many of the `count` positions from `first` are negative, and how many are in `0..len`.
    #[inline(always)]
    pub fn clip_range(&self, first: isize, count: u32) -> (u32, u32) {
        if first >= 0 && first as usize + count as usize <= self.layout.len {
            return (0, count);
        }
        let count_below = |position: isize| (position - first).max(0).min(count as isize) as u32;
        (count_below(0), count_below(self.layout.len as isize) - count_below(0))
    }

    /// Returns the offset of the line at tile-relative `batch` and `column`, in an array of shape
    /// `(outer, len, inner)`.
    #[inline(always)]
    pub fn line_offset(&self, batch: u32, column: u32, len: usize) -> usize {
        (self.batch + batch as usize) * len * self.layout.inner + self.column + column as usize
    }
}
