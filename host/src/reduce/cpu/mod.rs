//! Reductions on the CPU, in the fixed order. It may depend on `layout`, `request`, `results` and `row_range`.
//!
//! The entry points are generic, so a program compiles the loops only for the element types that it reduces.

mod accumulators;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod extremum;
mod lines;
mod partition;
mod row_reducer;
mod search;
mod simd;
mod soa_vec;
mod sums;
mod worker;
mod writer;

use super::{layout::Layout, results::Results, row_range::RowRange};
use accumulators::{IntegerSum, NoExtrema};
use kernels_gpu::reduce::{Accumulator, NormAccumulator, Stat, Summary, Value, WideSum};
use multiversion::multiversion;
use partition::{Partition, TASK_LEN, combine_all, map_subranges, run_parallel};
use row_reducer::RowReducer;
use sums::sum_floats;
use worker::Worker;
pub(super) use writer::ResultWriter;

/// Reduces `values`, which must match `layout`, into `results`, which must be on the CPU.
pub(super) fn reduce_rows<T: Value>(values: &[T], layout: &Layout, results: &mut Results<T>) {
    if const { T::DTYPE.is_float() } {
        select_accumulator::<T, WideSum<T>>(values, layout, results)
    } else if const { size_of::<T>() == 4 } {
        select_accumulator::<T, IntegerSum<1>>(values, layout, results)
    } else {
        select_accumulator::<T, IntegerSum<2>>(values, layout, results)
    }
}

/// Runs the cheapest accumulator for the sum, mean and variance. `S` is the accumulator for a plain sum.
fn select_accumulator<T: Value, S: Accumulator<T>>(values: &[T], layout: &Layout, results: &mut Results<T>) {
    let request = results.request;
    let skips_nan = request.options().skip_nan && T::DTYPE.is_float();
    if request.contains(Stat::Var) || skips_nan && request.contains_any(&[Stat::Sum, Stat::Mean]) {
        run_workers::<T, Summary<T, NoExtrema, S>>(values, layout, &ResultWriter::new(results))
    } else {
        run_workers::<T, S>(values, layout, &ResultWriter::new(results))
    }
}

fn run_workers<T: Value, A: Accumulator<T>>(values: &[T], layout: &Layout, writer: &ResultWriter<T>) {
    if layout.row_count() == 0 {
        return;
    }
    let partition = Partition::new(layout, &writer.request, size_of::<T>());
    let unit_count = partition.count_units();
    let units_per_task = (TASK_LEN / (layout.get_required_len() / unit_count).max(1)).max(1);
    run_parallel(unit_count.div_ceil(units_per_task), &|tasks| {
        let units = tasks.start * units_per_task..unit_count.min(tasks.end * units_per_task);
        // SAFETY: the tasks have disjoint units, and `reduce_rows` selected `A` for `T`.
        unsafe { Worker::<T, A>::new(writer) }.run(values, partition, units)
    });
}

/// Returns the dot product of two float arrays of the same length.
pub(super) fn compute_dot<T: Value>(x: &[T], y: &[T]) -> f64 {
    #[multiversion(targets("x86_64+avx2+fma"))]
    fn sum_products<T: Value>(factors: [&[T]; 2]) -> f64 {
        sum_floats(factors)
    }
    let reduce = |RowRange { start, len, .. }| vec![WideSum(sum_products([&x[start..][..len], &y[start..][..len]]))];
    combine_all::<f64, _>(map_subranges(RowRange::new(x.len(), 1, 1), || reduce))[0].0
}

/// Returns the L1, L2 and maximum norms of a float array.
pub(super) fn compute_norms<T: Value>(x: &[T]) -> [f64; 3] {
    let partials = map_subranges(RowRange::new(x.len(), 1, 1), || {
        let mut reducer = RowReducer::<T, NormAccumulator>::new();
        move |range: RowRange| {
            reducer.reduce_interleaved(&x[range.start..], range);
            vec![reducer.aggregates.get(0)]
        }
    });
    combine_all::<T, _>(partials)[0].compute_norms()
}
