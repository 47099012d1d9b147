//! Finds each row's minimum or maximum and its first index. The result does not depend on the search order.

use super::{
    lines::Lines,
    row_reducer::fold_leaf,
    search::find_extremum,
    simd::{Avx2, Portable, is_better},
    soa_vec::{CAPACITY, SoaVec},
    writer::ResultWriter,
};
use crate::reduce::{request::Request, row_range::RowRange};
use kernels_gpu::reduce::{ArgMinMax, Stat, ThreadItems, Value};
use multiversion::{multiversion, target::target_cfg_f};
use std::{cmp::min_by, hint::select_unpredictable as select, mem::swap, ops::Range};

/// Lanes are combined by scalar code, which needs this many lines to be amortized.
const MIN_LINES_PER_LANE: usize = 64;
/// An index past the end of any row.
const UNKNOWN_INDEX: usize = usize::MAX / 2;

/// Searches non-empty rows for the maximum if `IS_MAX`, and otherwise for the minimum.
#[derive(Default)]
pub(super) struct Extremum<T: Value, const IS_MAX: bool> {
    needs_index: bool,
    skip_nan: bool,
    /// The result of the last search for each row.
    values: SoaVec<T, T>,
    /// The indices of `values`, if `needs_index`.
    indices: SoaVec<usize>,
    /// The extremum of each lane: alone, or with its line index.
    lane_values: SoaVec<T, T>,
    lane_pairs: SoaVec<[T; 2], T>,
}

impl<T: Value, const IS_MAX: bool> Extremum<T, IS_MAX> {
    const STATS: [Stat; 2] = if IS_MAX { [Stat::Max, Stat::ArgMax] } else { [Stat::Min, Stat::ArgMin] };

    /// Returns `None` if neither the extremum nor its index is requested.
    pub fn new(request: &Request) -> Option<Self> {
        let (needs_index, skip_nan) = (request.contains(Self::STATS[1]), request.options().skip_nan);
        request.contains_any(&Self::STATS).then(|| Self { needs_index, skip_nan, ..Self::default() })
    }

    pub fn search_contiguous(&mut self, rows: &[&[T]]) {
        if self.needs_index {
            search_contiguous::<T, IS_MAX, true>(self, rows)
        } else {
            search_contiguous::<T, IS_MAX, false>(self, rows)
        }
    }

    /// `values` starts with the first element of `range`.
    pub fn search_interleaved(&mut self, values: &[T], range: RowRange) {
        if const { T::DTYPE.is_float() } && self.skip_nan {
            search_interleaved::<T, IS_MAX, true>(self, values, range)
        } else {
            search_interleaved::<T, IS_MAX, false>(self, values, range)
        }
    }

    /// Returns the result for `row` as an accumulator, where the searched range began at index `range_start`.
    pub fn get_partial(&self, row: usize, range_start: usize) -> ArgMinMax<T> {
        // An index that was not computed must not win a tie against one that was.
        let index = if self.needs_index { range_start + self.indices.get(row) } else { UNKNOWN_INDEX };
        fold_leaf(ThreadItems::SINGLE.with_offset(index), |_| self.values.get(row))
    }

    /// Writes the results of the last search, which covered whole rows, to `rows`.
    ///
    /// # Safety
    /// No other thread writes `rows`.
    pub unsafe fn write_results(&self, writer: &ResultWriter<T>, rows: Range<usize>) {
        // SAFETY: the caller's contract.
        unsafe { write_extrema(self, writer, rows) }
    }
}

/// A vectorized equivalent of `ArgMinMax::write_results`.
#[multiversion(targets("x86_64+avx2+fma"))]
unsafe fn write_extrema<T: Value, const IS_MAX: bool>(
    extremum: &Extremum<T, IS_MAX>,
    writer: &ResultWriter<T>,
    rows: Range<usize>,
) {
    let ([value_stat, index_stat], get_value) = (Extremum::<T, IS_MAX>::STATS, extremum.values.make_getter(rows.len()));
    // SAFETY: the caller's contract, and an extremum is a `T`.
    unsafe { writer.write_values(value_stat, rows.clone(), |row| get_value(row) + T::ZERO) };
    if extremum.needs_index {
        let (get_index, skip_nan) = (extremum.indices.make_getter(rows.len()), extremum.skip_nan);
        let get_result = |row| select(skip_nan & get_value(row).is_nan(), -1, get_index(row) as i64);
        // SAFETY: the caller's contract, and an index is an `i64`.
        unsafe { writer.write_values(index_stat, rows, get_result) };
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn search_contiguous<T: Value, const IS_MAX: bool, const INDEXED: bool>(
    extremum: &mut Extremum<T, IS_MAX>,
    rows: &[&[T]],
) {
    extremum.values.clear();
    extremum.indices.clear();
    for row in rows {
        // SAFETY: each version uses only its own target's instructions.
        let (value, index) = unsafe {
            match target_cfg_f!(target_feature = "avx2") {
                true => find_extremum::<T, Avx2<T>, IS_MAX, INDEXED>(row, extremum.skip_nan),
                false => find_extremum::<T, Portable<T>, IS_MAX, INDEXED>(row, extremum.skip_nan),
            }
        };
        extremum.values.push(value);
        if INDEXED {
            extremum.indices.push(index);
        }
    }
}

/// If there are few rows, each row's elements are striped over several *lanes*.
#[multiversion(targets("x86_64+avx2+fma"))]
fn search_interleaved<T: Value, const IS_MAX: bool, const SKIP_NAN: bool>(
    extremum: &mut Extremum<T, IS_MAX>,
    values: &[T],
    range: RowRange,
) {
    let Extremum { values: results, indices, lane_values, lane_pairs, .. } = extremum;
    let RowRange { len, inner, columns, .. } = range;
    let lane_count = if columns == inner { (CAPACITY / columns).min(len / MIN_LINES_PER_LANE).max(1) } else { 1 };
    let (width, tail_width) = (lane_count * columns, len % lane_count * columns);
    let lines = Lines { values, stride: lane_count * inner, width, count: len / lane_count, tail_width };
    results.clear();
    indices.clear();

    if !extremum.needs_index {
        // Cheaper than `is_preferred` below, because either of two NaNs is a valid result.
        let combine = |best: T, value: T| {
            let number = if is_better::<T, IS_MAX>(value, best) { value } else { best };
            if (if SKIP_NAN { best } else { value }).is_nan() { value } else { number }
        };
        lines.fold(lane_values, |first| first, |best, value, _| *best = combine(*best, value));
        if lane_count == 1 {
            return swap(results, lane_values);
        }
        let get = lane_values.make_getter(width);
        return results.extend(columns, |column| (column..width).step_by(columns).map(get).fold(get(column), combine));
    }

    let is_preferred = |value: T, best: T| {
        let is_no_better = if IS_MAX { value <= best } else { value >= best };
        !is_no_better & !(if SKIP_NAN { value } else { best }).is_nan()
    };
    let accumulate = |[best, line]: &mut [T; 2], value, k| {
        let is_new_best = is_preferred(value, *best);
        (*best, *line) = (select(is_new_best, value, *best), select(is_new_best, encode_index(k), *line));
    };
    lines.fold(lane_pairs, |first| [first, encode_index(0)], accumulate);
    let get_pair = lane_pairs.make_getter(width);
    if lane_count == 1 {
        results.extend(width, |column| get_pair(column)[0]);
        return indices.extend(width, |column| decode_index(get_pair(column)[1]) as usize);
    }
    for column in 0..columns {
        let get_lane = |lane: usize| {
            let [value, line] = get_pair(lane * columns + column);
            (value, decode_index(line) as usize * lane_count + lane)
        };
        let compare =
            |a: &(T, usize), b: &(T, usize)| is_preferred(b.0, a.0).cmp(&is_preferred(a.0, b.0)).then(a.1.cmp(&b.1));
        let (value, index) = (1..lane_count).map(get_lane).fold(get_lane(0), |a, b| min_by(a, b, compare));
        results.push(value);
        indices.push(index);
    }
}

/// Stores `index` in the bits of a `T`, so that it shares SIMD masks with the values. The result is only ever copied.
#[inline(always)]
fn encode_index<T: Value>(index: u32) -> T {
    if size_of::<T>() == 4 { bytemuck::cast(index) } else { bytemuck::cast(u64::from(index)) }
}

#[inline(always)]
fn decode_index<T: Value>(bits: T) -> u32 {
    if size_of::<T>() == 4 { bytemuck::cast(bits) } else { bytemuck::cast::<T, u64>(bits) as u32 }
}
