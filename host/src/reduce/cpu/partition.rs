//! Divides a layout into work units and runs them in parallel. No choice made here affects a result.

use super::soa_vec::CAPACITY;
use crate::reduce::{
    layout::{Layout, LayoutKind},
    request::Request,
    row_range::{RowRange, combine_subranges},
};
use kernels_gpu::reduce::{Accumulator, AxisLayout, Stat, Value, order};
use rayon::prelude::*;
use std::{convert::Infallible, mem::take, ops::Range, sync::OnceLock};

/// The number of elements in a task: enough to amortize rayon's overhead, and few enough to balance the load.
pub(super) const TASK_LEN: usize = 1 << 17;
/// The maximum numbers of elements and rows in a pack, which must stay in the L1 and L2 caches.
const MAX_PACK_LEN: usize = 8192;
const MAX_PACK_ROWS: usize = 256;
/// A batch of fewer rows leaves SIMD lanes unused, and is packed with others if it is small.
const MIN_UNPACKED_COLUMNS: usize = 24;
/// The maximum number of elements in such a batch. Index searches gain more from packing than other statistics.
const MAX_PACKED_BATCH_LEN: usize = 128;
const MAX_PACKED_BATCH_LEN_FOR_INDICES: usize = 2048;
/// The same for a contiguous row, for which all statistics except the variance have dedicated loops.
const MAX_PACKED_ROW_LEN: usize = 7;
/// Rows up to this length write about as much as they read. The two overlap only if they alternate in lines of
/// [`WRITE_BOUND_LINE_BYTES`].
const MAX_WRITE_BOUND_ROW_LEN: usize = 4;
const WRITE_BOUND_LINE_BYTES: usize = 1024;
/// To occupy idle threads, a batch is split into units of at least this many rows.
const MIN_UNIT_COLUMNS: usize = 512;
/// A unit's column count is a multiple of this, so that its lines are whole cache lines.
const COLUMN_ALIGNMENT: usize = 16;

/// The definition of one work unit. Consecutive units have consecutive rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Partition<'a> {
    /// One segment.
    Segments(&'a [usize]),
    /// One contiguous row.
    Rows(AxisLayout),
    /// Up to this many small batches.
    Packs(AxisLayout, usize),
    /// Up to this many rows of one batch.
    Columns(AxisLayout, usize),
}

impl<'a> Partition<'a> {
    /// `layout` must have at least one row.
    pub fn new(layout: &'a Layout, request: &Request, element_bytes: usize) -> Self {
        let axis = match layout.kind {
            LayoutKind::Segments(ref offsets) => return Self::Segments(offsets),
            // Rows of one element are already interleaved.
            LayoutKind::Axis(AxisLayout { outer, len: 1, inner, stride }) if stride == inner => {
                AxisLayout { outer: 1, len: 1, inner: outer * inner, stride: outer * inner }
            }
            LayoutKind::Axis(axis) => axis,
        };
        let AxisLayout { outer, len, inner, .. } = axis;
        let max_packed_len = match inner {
            1 if !request.contains(Stat::Var) => MAX_PACKED_ROW_LEN,
            2..MIN_UNPACKED_COLUMNS if request.contains_any(&[Stat::ArgMin, Stat::ArgMax]) => {
                MAX_PACKED_BATCH_LEN_FOR_INDICES
            }
            1..MIN_UNPACKED_COLUMNS => MAX_PACKED_BATCH_LEN,
            _ => 0,
        };
        if outer > 1 && (1..=max_packed_len).contains(&(len * inner)) {
            Self::Packs(axis, ((MAX_PACK_LEN / len).min(MAX_PACK_ROWS) / inner).min(outer))
        } else if inner == 1 {
            Self::Rows(axis)
        } else {
            let threads_per_batch = rayon::current_num_threads() / (outer * order::count_chunks(len));
            let max_columns =
                if len <= MAX_WRITE_BOUND_ROW_LEN { WRITE_BOUND_LINE_BYTES / element_bytes } else { CAPACITY };
            let units_per_batch = inner.div_ceil(max_columns).max(threads_per_batch.min(inner / MIN_UNIT_COLUMNS));
            Self::Columns(axis, inner.div_ceil(units_per_batch).next_multiple_of(COLUMN_ALIGNMENT).min(inner))
        }
    }

    pub fn count_units(self) -> usize {
        match self {
            Self::Segments(offsets) => offsets.len() - 1,
            Self::Rows(axis) => axis.outer,
            Self::Packs(axis, batch_count) => axis.outer.div_ceil(batch_count),
            Self::Columns(axis, columns) => axis.outer * axis.inner.div_ceil(columns),
        }
    }
}

/// Returns the length of the subranges of `range` that are one task each.
#[inline]
fn get_subrange_len(range: RowRange) -> usize {
    (TASK_LEN / range.columns).next_power_of_two().max(order::CHUNK_LEN as usize)
}

#[inline]
pub(super) fn has_multiple_tasks(range: RowRange) -> bool {
    order::count_chunks(range.len) > 1 && range.count_subranges(get_subrange_len(range)) > 1
}

/// Maps the subranges of `range` in parallel, preserving their order. `make_mapper` is called once per thread's share.
pub(super) fn map_subranges<R: Send + Sync, F: FnMut(RowRange) -> R>(
    range: RowRange,
    make_mapper: impl Fn() -> F + Sync,
) -> Vec<R> {
    let subrange_len = get_subrange_len(range);
    let results: Vec<_> = (0..range.count_subranges(subrange_len)).map(|_| OnceLock::new()).collect();
    run_parallel(results.len(), &|indices| {
        let mut mapper = make_mapper();
        indices.for_each(|index| _ = results[index].set(mapper(range.get_subrange(subrange_len, index))));
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Combines the results of [`map_subranges`] into one accumulator per row.
pub(super) fn combine_all<T: Value, A: Accumulator<T>>(mut partials: Vec<Vec<A>>) -> Vec<A> {
    let Ok(aggregates) = combine_subranges(partials.len(), |index| Ok::<_, Infallible>(take(&mut partials[index])));
    aggregates
}

/// Calls `run` on disjoint ranges that cover `0..task_count`, as few as keep all threads busy. A single task runs on
/// the calling thread.
pub(super) fn run_parallel(task_count: usize, run: &(dyn Fn(Range<usize>) + Sync)) {
    let bisect = |Range { start, end }: Range<usize>| match end - start {
        ..=1 => (start..end, None),
        _ => (start..start.midpoint(end), Some(start.midpoint(end)..end)),
    };
    if task_count == 1 { run(0..1) } else { rayon::iter::split(0..task_count, bisect).for_each(run) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_work_unit_depends_on_shape_and_request() {
        let check = |[outer, len, inner]: [usize; 3], stat, make_expected: fn(AxisLayout) -> Partition<'static>| {
            let (layout, axis) =
                (Layout::axis(&[outer, len, inner], 1).unwrap(), AxisLayout { outer, len, inner, stride: len * inner });
            assert_eq!(Partition::new(&layout, &Request::new(&[stat]), 4), make_expected(axis));
        };
        check([1000, 7, 1], Stat::Sum, |axis| Partition::Packs(axis, 256));
        check([1000, 8, 1], Stat::Sum, Partition::Rows);
        check([1000, 128, 1], Stat::Var, |axis| Partition::Packs(axis, 64));
        check([1000, 100, 7], Stat::Max, |axis| Partition::Columns(axis, 7));
        check([1000, 100, 7], Stat::ArgMax, |axis| Partition::Packs(axis, 11));
        check([1000, 4, 4096], Stat::Sum, |axis| Partition::Columns(axis, 256));
        check([1000, 5, 4096], Stat::Sum, |axis| Partition::Columns(axis, 2048));
    }
}
