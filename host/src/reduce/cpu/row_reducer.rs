//! Reduces rows on one thread, in the fixed order.

use super::{
    lines::Lines,
    soa_vec::{CAPACITY, SoaVec},
    sums::{reduce_pairwise, sum_floats, sum_integers},
};
use crate::reduce::row_range::RowRange;
use kernels_gpu::reduce::{Accumulator, ThreadItems, ThreadReduce, Value, order};
use multiversion::multiversion;
use std::mem::{swap, transmute_copy};

/// A row of at most this many leaves is folded by scalar code, which is cheaper than setting up a tile.
const MAX_SCALAR_LEAVES: usize = 4;

/// Folds leaves that are adjacent in memory together, one per SIMD lane.
pub(super) struct RowReducer<T: Value, A: Accumulator<T>> {
    /// The result of the last call for each row.
    pub aggregates: SoaVec<A>,
    states: SoaVec<A::State>,
    partials: SoaVec<A>,
    back_buffer: SoaVec<A>,
    /// The pending subtrees at each level of the tree.
    pending: Vec<SoaVec<A>>,
}

impl<T: Value, A: Accumulator<T>> RowReducer<T, A> {
    pub fn new() -> Self {
        let (aggregates, states, partials, back_buffer) = Default::default();
        Self { aggregates, states, partials, back_buffer, pending: Vec::new() }
    }

    pub fn reduce_contiguous(&mut self, rows: &[&[T]]) {
        reduce_contiguous(self, rows);
    }

    /// `values` starts with the first element of `range`.
    pub fn reduce_interleaved(&mut self, values: &[T], range: RowRange) {
        if range.len == 0 {
            self.aggregates.clear();
            self.aggregates.extend(range.columns, |_| A::IDENTITY);
        } else {
            reduce_tiles(self, values, range);
            swap(&mut self.aggregates, &mut self.partials);
        }
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn reduce_contiguous<T: Value, A: Accumulator<T>>(reducer: &mut RowReducer<T, A>, rows: &[&[T]]) {
    reducer.aggregates.clear();
    for &row in rows {
        let stride_log2 = order::get_item_stride_log2(row.len());
        let aggregate = if const { A::IS_F64 } {
            // SAFETY: `A` is represented as an `f64`.
            unsafe { transmute_copy(&sum_floats([row])) }
        } else if const { !T::DTYPE.is_float() && !A::SKIPS_NAN } {
            sum_integers(row)
        } else if 1 << stride_log2 <= MAX_SCALAR_LEAVES {
            let mut partials = [A::IDENTITY; MAX_SCALAR_LEAVES];
            for (leaf, partial) in partials[..1 << stride_log2].iter_mut().enumerate() {
                let items = ThreadItems::from_chunk(row.len() as u32, stride_log2, leaf as u32);
                *partial = fold_leaf(items, |k| row[items.get_index(k)]);
            }
            reduce_pairwise(&mut partials, stride_log2, A::combine)
        } else {
            reduce_tiles(reducer, row, RowRange::new(row.len(), 1, 1));
            reducer.partials.get(0)
        };
        reducer.aggregates.push(aggregate);
    }
}

/// Reduces `range`, which is not empty, into `reducer.partials`. A *tile* is a set of leaves that are adjacent in
/// memory: one per row, or several per row if `range` is a whole narrow batch.
#[multiversion(targets("x86_64+avx2+fma"))]
fn reduce_tiles<T: Value, A: Accumulator<T>>(reducer: &mut RowReducer<T, A>, values: &[T], range: RowRange) {
    let RowReducer { states, partials, back_buffer, pending, .. } = reducer;
    let RowRange { len, inner, columns, item_stride_log2, .. } = range;
    let leaves_log2 = if columns == inner { item_stride_log2.min((CAPACITY / columns).ilog2()) } else { 0 };
    let tile_count = order::count_chunks(len) << (item_stride_log2 - leaves_log2);

    for tile in 0..tile_count {
        let items = ThreadItems::from_row(len, item_stride_log2, tile << leaves_log2);
        // In a row's last chunk, the later leaves of a tile may have one item fewer.
        let long_leaves = len - items.get_index(items.count - 1);
        let tail_width = if long_leaves < 1 << leaves_log2 { long_leaves * columns } else { 0 };
        let (width, count) = (columns << leaves_log2, items.count as usize - usize::from(tail_width > 0));
        let (values, stride) = (&values[items.first * inner..], inner << item_stride_log2);
        fold_tile(Lines { values, stride, width, count, tail_width }, states, partials);
        for level in (0..leaves_log2).rev() {
            combine_pairs(partials, back_buffer, 1 << level, columns);
            swap(partials, back_buffer);
        }
        let is_last = tile + 1 == tile_count;
        let ((), level) = order::push_subtree(
            (),
            tile,
            is_last,
            #[inline(always)]
            |level, ()| {
                let get_left = pending[level].make_getter(columns);
                partials.update(
                    columns,
                    #[inline(always)]
                    |column, right| A::combine(get_left(column), right),
                );
            },
        );
        if !is_last {
            pending.resize_with(pending.len().max(level + 1), SoaVec::default);
            swap(&mut pending[level], partials);
        }
    }
}

/// Sets `partials` to the accumulators of a tile's leaves. The fold assumes that there is no NaN, and is repeated for
/// each leaf whose sum is NaN. `A` must not depend on the items' indices.
#[inline(always)]
fn fold_tile<T: Value, A: Accumulator<T>>(lines: Lines<T>, states: &mut SoaVec<A::State>, partials: &mut SoaVec<A>) {
    let Lines { values, stride, width, count, tail_width } = lines;
    let get_items =
        |leaf| ThreadItems { count: (count as u32).wrapping_add(u32::from(leaf < tail_width)), ..ThreadItems::SINGLE };
    lines.fold(
        states,
        A::init,
        #[inline(always)]
        |state, value, k| A::accumulate(state, value, k, true),
    );
    let get_state = states.make_getter(width);
    partials.clear();
    partials.extend(
        width,
        #[inline(always)]
        |leaf| A::finish(get_state(leaf), get_items(leaf), 0),
    );
    if const { A::SKIPS_NAN && T::DTYPE.is_float() } {
        let get_partial = partials.make_getter(width);
        let has_nan = (0..width).fold(false, move |has_nan, leaf| has_nan | get_partial(leaf).is_sum_nan());
        for leaf in 0..if has_nan { width } else { 0 } {
            if partials.get(leaf).is_sum_nan() {
                partials.set(leaf, fold_leaf(get_items(leaf), |k| values[k as usize * stride + leaf]));
            }
        }
    }
}

/// Computes one level of the tree, with `pair_count` nodes for each of `columns` rows.
#[inline(always)]
fn combine_pairs<T: Value, A: Accumulator<T>>(
    input: &SoaVec<A>,
    output: &mut SoaVec<A>,
    pair_count: usize,
    columns: usize,
) {
    let get = input.make_getter(2 * pair_count * columns);
    output.clear();
    if columns == 1 {
        return output.extend(
            pair_count,
            #[inline(always)]
            |pair| A::combine(get(2 * pair), get(2 * pair + 1)),
        );
    }
    for pair in 0..pair_count {
        let (left, right) = (2 * pair * columns, (2 * pair + 1) * columns);
        output.extend(
            columns,
            #[inline(always)]
            |column| A::combine(get(left + column), get(right + column)),
        );
    }
}

/// Folds one leaf with scalar code. Item `k` is `load(k)`.
#[inline(always)]
pub(super) fn fold_leaf<T: Value, A: Accumulator<T>>(items: ThreadItems, load: impl Fn(u32) -> T) -> A {
    if items.count == 0 {
        return A::IDENTITY;
    }
    let mut fold = ThreadReduce::<T, A>::new(load(0), items.count, &load);
    for k in 0..items.count {
        match load(k) {
            nan if A::SKIPS_NAN && nan.is_nan() => fold.accumulate(nan, k, true),
            value => fold.accumulate_valid(value, k),
        }
    }
    fold.finish(items)
}
