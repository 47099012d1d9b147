//! Stores results in host memory.

use super::soa_vec::SoaVec;
use crate::{
    reduce::{request::Request, results::Results},
    runtime::OverflowFlag,
};
use kernels_gpu::{
    arch::Ptr,
    reduce::{Accumulator, Output, ResultSink, Stat, Value},
};
use multiversion::multiversion;
use std::{marker::PhantomData, ops::Range};

/// Lets several threads write disjoint rows of one `Results<T>` on the CPU.
pub(in crate::reduce) struct ResultWriter<'a, T> {
    pub request: Request,
    output: Output,
    overflow: Option<&'a OverflowFlag>,
    row_count: usize,
    element: PhantomData<T>,
}

impl<'a, T: Value> ResultWriter<'a, T> {
    pub fn new(results: &'a mut Results<T>) -> Self {
        assert!(results.sum().as_host_slice().is_ok());
        let (output, request, row_count) = (results.as_output(), results.request, results.row_count);
        Self { request, output, overflow: results.overflow.as_ref(), row_count, element: PhantomData }
    }

    /// Writes every requested statistic of `aggregate` for one row of `len` elements.
    ///
    /// # Safety
    /// No other thread writes `row`, and `aggregate` stores each statistic in its result type for `T`.
    pub unsafe fn write_row(&self, row: usize, len: usize, aggregate: impl Accumulator<T>) {
        for stat in Stat::ALL {
            // SAFETY: the caller's contract.
            unsafe { self.write_stat(stat, row, &[len], |_| aggregate) }
        }
    }

    /// Writes `stat`, if it is requested, for the rows from `first_row` on, whose lengths are `lens`. With a constant
    /// `stat`, the other statistics are optimized out.
    ///
    /// # Safety
    /// As for [`ResultWriter::write_row`], for each row.
    #[inline(always)]
    unsafe fn write_stat<A: Accumulator<T>>(
        &self,
        stat: Stat,
        first_row: usize,
        lens: &[usize],
        get: impl Fn(usize) -> A,
    ) {
        let Some(array) = self.get_array(stat, first_row + lens.len()) else { return };
        let (mut sink, options) =
            (StatSink { stat, array, row: first_row, has_overflowed: false }, self.output.options);
        for (index, &len) in lens.iter().enumerate() {
            sink.row = first_row.wrapping_add(index);
            get(index).write_results(len, options, &mut sink);
        }
        if stat == Stat::Sum
            && sink.has_overflowed
            && let Some(flag) = self.overflow
        {
            flag.set();
        }
    }

    /// Writes `get(i)` as `stat` of row `rows.start + i`, if `stat` is requested.
    ///
    /// # Safety
    /// No other thread writes `rows`, and `V` is the statistic's type.
    #[inline(always)]
    pub(super) unsafe fn write_values<V>(&self, stat: Stat, rows: Range<usize>, get: impl Fn(usize) -> V) {
        let Some(array) = self.get_array(stat, rows.end) else { return };
        for index in 0..rows.len() {
            // SAFETY: the caller's contract, and `get_array` checked the bounds.
            unsafe { array.cast::<V>().at(rows.start).at(index).address().write(get(index)) }
        }
    }

    /// Returns the output array of `stat`, if it is requested. Panics if it is shorter than `min_len`.
    #[inline(always)]
    fn get_array(&self, stat: Stat, min_len: usize) -> Option<Ptr<u8>> {
        assert!(min_len <= self.row_count);
        Some(self.output.stats[stat as usize]).filter(|array| !array.is_null())
    }
}

/// Writes the requested sums, means and variances.
///
/// # Safety
/// As for [`ResultWriter::write_row`], for each row.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) unsafe fn write_moments<T: Value, A: Accumulator<T>>(
    writer: &ResultWriter<T>,
    first_row: usize,
    lens: &[usize],
    aggregates: &SoaVec<A>,
) {
    let get = aggregates.make_getter(lens.len());
    // SAFETY: the caller's contract.
    unsafe {
        writer.write_stat(Stat::Sum, first_row, lens, get);
        writer.write_stat(Stat::Mean, first_row, lens, get);
        writer.write_stat(Stat::Var, first_row, lens, get);
    }
}

struct StatSink {
    stat: Stat,
    array: Ptr<u8>,
    row: usize,
    has_overflowed: bool,
}

impl ResultSink for StatSink {
    #[inline(always)]
    fn store<V>(&mut self, stat: Stat, compute_value: impl FnOnce() -> V) {
        if stat == self.stat {
            // SAFETY: `ResultWriter::write_stat` checked `row`, and `V` is the statistic's type.
            unsafe { self.array.cast::<V>().at(self.row).address().write(compute_value()) }
        }
    }

    #[inline(always)]
    fn set_overflow(&mut self) {
        self.has_overflowed = true;
    }
}
