//! Kernel arguments. None is generic over the element type, so one planner serves all types.

use super::{Accumulator, ResultSink, Stat, StatOptions, Value};
use crate::arch::Ptr;
use bytemuck::{Pod, Zeroable};

/// An array of shape `outer × len × inner`, reduced along its middle axis. A *row* is the `len` elements that give one
/// result, and a *batch* is the `inner` rows that share an outer index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct AxisLayout {
    /// The number of batches.
    pub outer: usize,
    /// The number of elements in a row.
    pub len: usize,
    /// The number of rows in a batch, and the stride between a row's elements.
    pub inner: usize,
    /// The stride between batches, in elements.
    pub stride: usize,
}

/// Returns the quotient and the remainder, without the slow division in the common cases.
#[inline(always)]
pub(super) fn div_rem(dividend: u32, divisor: u32) -> (u32, u32) {
    match divisor {
        0 | 1 => (dividend, 0),
        _ if dividend < divisor => (0, dividend),
        _ => (dividend / divisor, dividend % divisor),
    }
}

/// The output arrays of a reduction.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Output {
    /// For each of [`Stat::ALL`], an array of one value per row, or null if it is not requested.
    pub stats: [Ptr<u8>; Stat::ALL.len()],
    /// Set to 1 if a requested sum overflows.
    pub overflow: Ptr<u32>,
    /// The options for [`Accumulator::write_results`].
    pub options: StatOptions,
}

impl Output {
    /// Requests no statistic.
    pub const NONE: Self = Self {
        stats: [Ptr::NULL; Stat::ALL.len()],
        overflow: Ptr::NULL,
        options: StatOptions { ddof: 0.0, skip_nan: false },
    };

    /// Writes the statistics of the row with index `row`, which has `len` elements.
    ///
    /// # Safety
    /// `row` is in bounds, and each output array has its statistic's type for `T`.
    #[inline(always)]
    pub(super) unsafe fn write_row<T: Value>(&self, row: usize, len: usize, aggregate: impl Accumulator<T>) {
        aggregate.write_results(len, self.options, &mut RowOutput { output: self, row });
    }
}

struct RowOutput<'a> {
    output: &'a Output,
    row: usize,
}

impl ResultSink for RowOutput<'_> {
    #[inline(always)]
    fn store<V>(&mut self, stat: Stat, compute_value: impl FnOnce() -> V) {
        let values = self.output.stats[stat as usize];
        if !values.is_null() {
            // SAFETY: the contract of `Output::write_row`.
            unsafe { values.cast().write(self.row, compute_value()) }
        }
    }

    #[inline(always)]
    fn set_overflow(&mut self) {
        if !self.output.stats[Stat::Sum as usize].is_null() {
            // SAFETY: the flag is one word, and this is the kernel's only access to it.
            unsafe { self.output.overflow.atomic_or(0, 1) };
        }
    }
}

/// Consecutive segments that together fit one warp tile.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct SegmentTile {
    /// The input offset of the first element.
    pub start: usize,
    /// The index of the first segment.
    pub first_segment: u32,
    /// The number of segments.
    pub segment_count: u16,
    /// The number of elements in all the segments.
    pub element_count: u16,
}

/// The range of one or more rows that one block reduces.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct BlockRange {
    /// The input offset of the first row's first element.
    pub row_start: usize,
    /// The length of each whole row.
    pub row_len: usize,
    /// The index of the first row.
    pub first_row: usize,
    /// The index of this range, in `0..count`.
    pub index: u32,
    /// The number of ranges per row.
    pub count: u32,
}
