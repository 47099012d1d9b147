//! One thread's part of a reduction. The sums and each extremum process the same rows in turn, while they are in cache.

use super::{
    extremum::Extremum,
    partition::{Partition, combine_all, has_multiple_tasks, map_subranges},
    row_reducer::RowReducer,
    writer::{ResultWriter, write_moments},
};
use crate::{memory::CACHE_LINE, reduce::row_range::RowRange};
use kernels_gpu::collective::ReduceOp;
use kernels_gpu::reduce::{Accumulator, ArgMinMax, AxisLayout, Stat, Value};
use std::{hint::black_box, ops::Range};

/// Contiguous rows are processed in groups that end at this many rows or elements, so that a group stays in cache.
const MAX_GROUP_ROWS: usize = 256;
const MAX_GROUP_LEN: usize = 1 << 15;

/// `A` accumulates the sum, mean and variance. A stage is `None` if none of its statistics is requested.
pub(super) struct Worker<'a, T: Value, A: Accumulator<T>> {
    writer: &'a ResultWriter<'a, T>,
    reducer: Option<RowReducer<T, A>>,
    min: Option<Extremum<T, false>>,
    max: Option<Extremum<T, true>>,
}

impl<'a, T: Value, A: Accumulator<T>> Worker<'a, T, A> {
    /// # Safety
    /// No two workers of `writer` run the same work unit, and `A` stores each statistic in its result type for `T`.
    pub unsafe fn new(writer: &'a ResultWriter<T>) -> Self {
        let request = &writer.request;
        let reducer = request.contains_any(&[Stat::Sum, Stat::Mean, Stat::Var]).then(RowReducer::new);
        Self { writer, reducer, min: Extremum::new(request), max: Extremum::new(request) }
    }

    pub fn run(&mut self, values: &[T], partition: Partition, units: Range<usize>) {
        match partition {
            Partition::Segments(offsets) => self.run_rows(units, |row| &values[offsets[row]..offsets[row + 1]]),
            Partition::Rows(axis) => self.run_rows(units, |row| &values[row * axis.stride..][..axis.len]),
            Partition::Packs(axis, batch_count) => self.run_packs(values, axis, batch_count, units),
            Partition::Columns(axis, columns) => self.run_columns(values, axis, columns, units),
        }
    }

    fn run_rows<'v>(&mut self, mut rows: Range<usize>, get_row: impl Fn(usize) -> &'v [T]) {
        let mut group: [&[T]; _] = [&[]; MAX_GROUP_ROWS];
        let mut lens = [0; MAX_GROUP_ROWS];
        while !rows.is_empty() {
            let (mut row_count, mut element_count) = (0, 0);
            while row_count < rows.len().min(MAX_GROUP_ROWS) && element_count < MAX_GROUP_LEN {
                let row = get_row(rows.start + row_count);
                if row_count > 0 && row.len() > MAX_GROUP_LEN {
                    break;
                }
                (group[row_count], lens[row_count]) = (row, row.len());
                (row_count, element_count) = (row_count + 1, element_count + row.len());
            }
            let first_range = RowRange::new(lens[0], 1, 1);
            if has_multiple_tasks(first_range) {
                self.run_long_rows(group[0], first_range, rows.start);
            } else {
                self.reduce_contiguous(&group[..row_count]);
                self.write_results(rows.start, &lens[..row_count]);
            }
            rows.start += row_count;
        }
    }

    /// Copies `batch_count` small batches at a time into one that is wide enough to fill SIMD vectors.
    fn run_packs(&mut self, values: &[T], axis: AxisLayout, batch_count: usize, units: Range<usize>) {
        let AxisLayout { outer, len, inner, stride } = axis;
        let (mut pack, lens) = (vec![T::ZERO; batch_count * len * inner], vec![len; batch_count * inner]);
        let row_starts: Vec<_> = (0..batch_count).flat_map(|batch| batch * stride..batch * stride + inner).collect();
        for first_batch in units.map(|unit| unit * batch_count) {
            let columns = batch_count.min(outer - first_batch) * inner;
            // The hardware prefetches only sequential reads, so load the batches into cache before the strided copy.
            if size_of::<T>() * len * inner > CACHE_LINE {
                for batch in first_batch..first_batch + columns / inner {
                    let cache_lines = values[batch * stride..][..len * inner].chunks_exact(CACHE_LINE / size_of::<T>());
                    cache_lines.for_each(|line| _ = black_box(line[0]));
                }
            }
            for (k, line) in pack.chunks_exact_mut(columns).take(len).enumerate() {
                let source = &values[first_batch * stride + k * inner..];
                line.iter_mut().zip(&row_starts).for_each(|(value, &start)| *value = source[start]);
            }
            self.reduce_interleaved(&pack, RowRange::new(len, columns, columns));
            self.write_results(first_batch * inner, &lens[..columns]);
        }
    }

    fn run_columns(&mut self, values: &[T], axis: AxisLayout, max_columns: usize, units: Range<usize>) {
        let (units_per_batch, lens) = (axis.inner.div_ceil(max_columns), vec![axis.len; max_columns]);
        for unit in units {
            let (batch, column) = (unit / units_per_batch, unit % units_per_batch * max_columns);
            let range = RowRange::new(axis.len, axis.inner, max_columns.min(axis.inner - column));
            let values = values.get(batch * axis.stride + column..).unwrap_or_default();
            if has_multiple_tasks(range) {
                self.run_long_rows(values, range, batch * axis.inner + column);
            } else {
                self.reduce_interleaved(values, range);
                self.write_results(batch * axis.inner + column, &lens[..range.columns]);
            }
        }
    }

    /// Distributes the subranges of `range` over additional workers.
    fn run_long_rows(&self, values: &[T], range: RowRange, first_row: usize) {
        let writer = self.writer;
        let partials = map_subranges(range, || {
            // SAFETY: this worker runs no work unit, and writes nothing.
            let mut worker = unsafe { Self::new(writer) };
            move |subrange: RowRange| worker.reduce_subrange(&values[subrange.start * range.inner..], subrange)
        });
        let (sums, extrema): (Vec<_>, Vec<_>) = partials.into_iter().unzip();
        for (row, (sums, extrema)) in (first_row..).zip(combine_all(sums).into_iter().zip(combine_all(extrema))) {
            // SAFETY: the contract of `new`, and each row belongs to one work unit.
            unsafe {
                writer.write_row(row, range.len, sums);
                writer.write_row(row, range.len, extrema);
            }
        }
    }

    fn reduce_subrange(&mut self, values: &[T], range: RowRange) -> (Vec<A>, Vec<ArgMinMax<T>>) {
        if range.inner == 1 {
            self.reduce_contiguous(&[&values[..range.len]]);
        } else {
            self.reduce_interleaved(values, range);
        }
        let get_partials = |row| {
            let min = self.min.as_ref().map_or(ArgMinMax::IDENTITY, |min| min.get_partial(row, range.start));
            let max = self.max.as_ref().map_or(ArgMinMax::IDENTITY, |max| max.get_partial(row, range.start));
            (
                self.reducer.as_ref().map_or(A::IDENTITY, |reducer| reducer.aggregates.get(row)),
                ArgMinMax::combine(min, max),
            )
        };
        (0..range.columns).map(get_partials).unzip()
    }

    fn reduce_contiguous(&mut self, rows: &[&[T]]) {
        self.reducer.iter_mut().for_each(|reducer| reducer.reduce_contiguous(rows));
        self.min.iter_mut().for_each(|min| min.search_contiguous(rows));
        self.max.iter_mut().for_each(|max| max.search_contiguous(rows));
    }

    fn reduce_interleaved(&mut self, values: &[T], range: RowRange) {
        self.reducer.iter_mut().for_each(|reducer| reducer.reduce_interleaved(values, range));
        self.min.iter_mut().for_each(|min| min.search_interleaved(values, range));
        self.max.iter_mut().for_each(|max| max.search_interleaved(values, range));
    }

    /// Writes the results of the last reduction to the rows from `first_row` on, whose lengths are `lens`.
    fn write_results(&self, first_row: usize, lens: &[usize]) {
        let rows = first_row..first_row + lens.len();
        // SAFETY: the contract of `new`, and each row belongs to one work unit.
        unsafe {
            self.reducer.iter().for_each(|reducer| write_moments(self.writer, first_row, lens, &reducer.aggregates));
            self.min.iter().for_each(|min| min.write_results(self.writer, rows.clone()));
            self.max.iter().for_each(|max| max.write_results(self.writer, rows.clone()));
        }
    }
}
