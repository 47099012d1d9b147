//! Reduces a host array on a GPU in transfers that fit its memory. The results have the bits of a single launch.

use super::{
    cpu::ResultWriter,
    gpu,
    layout::{Layout, LayoutKind},
    plan::Plan,
    request::Request,
    results::Results,
    row_range::{RowRange, combine_subranges},
};
use crate::{
    Device, DeviceArray, Result, memory,
    runtime::{GpuStream, MemoryBudget},
};
use kernels_gpu::reduce::{
    Accumulator, ArgMinMax, AxisLayout, MinMax, Summary, Value, WideSum, entries::AccumulatorKind, order::CHUNK_LEN,
};

/// Sufficient for the longest chunk and its accumulator.
const MIN_BUDGET_BYTES: usize = 32 << 10;
/// An upper bound on the size of an accumulator, and on one row's results plus its part of a plan's scratch memory.
const ROW_OVERHEAD_BYTES: usize = 128;

/// Returns results on the CPU. `values` must match `layout`.
pub(super) fn reduce_rows<T: Value>(
    device: &Device,
    gpu: &GpuStream,
    values: &[T],
    layout: &Layout,
    request: Request,
) -> Result<Results<T>> {
    let in_core_bytes = size_of_val(values) + layout.row_count() * ROW_OVERHEAD_BYTES;
    MemoryBudget::REDUCTION_TRANSFER.run_operation(device, in_core_bytes, |budget_bytes| {
        let budget = budget_bytes.max(MIN_BUDGET_BYTES) / size_of::<T>();
        let buffer = device.scratch(budget.min(layout.get_required_len()))?;
        let results = Results::new(&Device::cpu()?, request, layout)?;
        let mut reducer = OutOfCoreReducer { gpu, budget, buffer, results };
        match &layout.kind {
            _ if layout.row_count() == 0 => {}
            LayoutKind::Axis(axis) => reducer.reduce_axis(values, *axis)?,
            LayoutKind::Segments(offsets) => reducer.reduce_segments(values, offsets)?,
        }
        Ok(reducer.results)
    })
}

struct OutOfCoreReducer<'a, T: Value> {
    gpu: &'a GpuStream,
    /// The GPU memory for one transfer, including `buffer`, in elements.
    budget: usize,
    buffer: DeviceArray<T>,
    results: Results<T>,
}

impl<T: Value> OutOfCoreReducer<'_, T> {
    /// [`ROW_OVERHEAD_BYTES`] in elements.
    const ROW_OVERHEAD: usize = ROW_OVERHEAD_BYTES / size_of::<T>();

    fn reduce_axis(&mut self, values: &[T], axis: AxisLayout) -> Result<()> {
        let batches_per_transfer = self.budget / (axis.stride + axis.inner.saturating_mul(Self::ROW_OVERHEAD));
        for batch in (0..axis.outer).step_by(batches_per_transfer.max(1)) {
            let (values, first_row) = (&values[batch * axis.stride..], batch * axis.inner);
            match batches_per_transfer.min(axis.outer - batch) {
                0 => self.reduce_large_batch(values, axis.len, axis.inner, first_row)?,
                outer => self.reduce_whole_rows(values, LayoutKind::Axis(AxisLayout { outer, ..axis }), first_row)?,
            }
        }
        Ok(())
    }

    fn reduce_segments(&mut self, values: &[T], offsets: &[usize]) -> Result<()> {
        let mut first = 0;
        while first + 1 < offsets.len() {
            let start = offsets[first];
            let is_in_budget = |&(count, end): &(usize, usize)| end + count * Self::ROW_OVERHEAD <= self.budget;
            let ends = offsets[first..].iter().map(|offset| offset - start).enumerate().take_while(is_in_budget);
            let transfer_offsets: Vec<_> = ends.map(|(_, end)| end).collect();
            let count = transfer_offsets.len() - 1;
            if count == 0 {
                self.reduce_large_batch(&values[start..], offsets[first + 1] - start, 1, first)?;
            } else {
                self.reduce_whole_rows(&values[start..], LayoutKind::Segments(transfer_offsets.into()), first)?;
            }
            first += count.max(1);
        }
        Ok(())
    }

    fn upload_values(&mut self, values: &[T]) -> Result<()> {
        self.buffer.view_mut().slice(..values.len())?.copy_from_slice(values)
    }

    fn reduce_whole_rows(&mut self, values: &[T], kind: LayoutKind, first_row: usize) -> Result<()> {
        let layout = Layout::from_kind(kind);
        let len = layout.get_required_len();
        self.upload_values(&values[..len])?;
        let plan = Plan::new(self.buffer.device(), layout, self.results.request)?;
        let mut results = plan.results()?;
        plan.run(self.buffer.view().slice(..len)?, &mut results)?;
        self.results.copy_rows_from(first_row, &results)
    }

    /// Splits a batch along its rows into subtrees, and into column groups if one chunk per row exceeds the budget.
    fn reduce_large_batch(&mut self, values: &[T], len: usize, inner: usize, first_row: usize) -> Result<()> {
        let chunk_len = CHUNK_LEN as usize;
        let max_columns = inner.min(self.budget / (len.min(2 * chunk_len) + Self::ROW_OVERHEAD));
        let subrange_len = 1 << (self.budget / max_columns).saturating_sub(chunk_len).max(chunk_len).ilog2();
        let reduce_columns = match self.results.request.select_accumulator(T::DTYPE) {
            AccumulatorKind::Sum => Self::reduce_columns::<WideSum<T>>,
            AccumulatorKind::ArgMinMax => Self::reduce_columns::<ArgMinMax<T>>,
            AccumulatorKind::Summary => Self::reduce_columns::<Summary<T, MinMax<T>>>,
            AccumulatorKind::ArgSummary => Self::reduce_columns::<Summary<T, ArgMinMax<T>>>,
        };
        for column in (0..inner).step_by(max_columns) {
            let range = RowRange::new(len, inner, max_columns.min(inner - column));
            reduce_columns(self, &values[column.min(values.len())..], range, subrange_len, first_row + column)?;
        }
        Ok(())
    }

    /// Reduces `range` with one transfer per subrange. `A` must be the request's accumulator.
    fn reduce_columns<A: Accumulator<T>>(
        &mut self,
        values: &[T],
        range: RowRange,
        subrange_len: usize,
        first_row: usize,
    ) -> Result<()> {
        let RowRange { len, inner, columns, .. } = range;
        let kind = self.results.request.select_accumulator(T::DTYPE);
        let max_len = len.min(subrange_len + CHUNK_LEN as usize);
        let mut gathered = memory::zeroed(if columns < inner { max_len * columns } else { 0 })?;
        let aggregates = combine_subranges(range.count_subranges(subrange_len), |index| {
            let subrange = range.get_subrange(subrange_len, index);
            let values = &values[subrange.start * inner..];
            for (line, source) in gathered.chunks_mut(columns).zip(values.chunks(inner)).take(subrange.len) {
                line.copy_from_slice(&source[..columns]);
            }
            self.upload_values(&(if gathered.is_empty() { values } else { &gathered })[..subrange.len * columns])?;
            gpu::reduce_range::<T, A>(&self.buffer, self.gpu, subrange, kind)
        })?;
        let writer = ResultWriter::new(&mut self.results);
        for (row, aggregate) in (first_row..).zip(aggregates) {
            // SAFETY: only this thread writes, and `A` is an accumulator of statistics.
            unsafe { writer.write_row(row, len, aggregate) };
        }
        Ok(())
    }
}
