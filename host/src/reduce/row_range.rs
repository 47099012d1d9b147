//! Splits long rows into subtrees of the reduction order, for CPU threads and out-of-core transfers.

use kernels_gpu::reduce::{Accumulator, Value, order};

/// The same index range of `columns` adjacent rows. Element `i` of column `c` is at offset `i × inner + c`.
#[derive(Clone, Copy)]
pub(super) struct RowRange {
    /// The index in the whole rows of the range's first element.
    pub start: usize,
    pub len: usize,
    pub inner: usize,
    pub columns: usize,
    /// [`order::get_item_stride_log2`] of the whole rows.
    pub item_stride_log2: u32,
}

impl RowRange {
    /// Returns the range of whole rows of `len` elements.
    #[inline]
    pub fn new(len: usize, inner: usize, columns: usize) -> Self {
        Self { start: 0, len, inner, columns, item_stride_log2: order::get_item_stride_log2(len) }
    }

    #[inline]
    pub fn count_subranges(self, subrange_len: usize) -> usize {
        (order::count_chunks(self.len) * order::CHUNK_LEN as usize).div_ceil(subrange_len)
    }

    /// Returns subrange `index`, a subtree of each row. `subrange_len` is a power of two of at least one chunk.
    /// The last subrange may exceed it by less than a chunk.
    pub fn get_subrange(self, subrange_len: usize, index: usize) -> Self {
        let is_last = index + 1 == self.count_subranges(subrange_len);
        let len = if is_last { self.len - index * subrange_len } else { subrange_len };
        Self { start: self.start + index * subrange_len, len, ..self }
    }
}

/// Combines consecutive subranges, each given as one accumulator per row, and returns one accumulator per row. Only one
/// pending subtree per tree level is kept in memory.
pub(super) fn combine_subranges<T: Value, A: Accumulator<T>, E>(
    count: usize,
    mut reduce_subrange: impl FnMut(usize) -> Result<Vec<A>, E>,
) -> Result<Vec<A>, E> {
    let (mut pending, mut level) = (vec![Vec::<A>::new(); count.bit_width() as usize + 1], 0);
    for index in 0..count {
        let subtrees;
        (subtrees, level) =
            order::push_subtree(reduce_subrange(index)?, index, index + 1 == count, |level, mut rights| {
                rights.iter_mut().zip(&pending[level]).for_each(|(right, left)| *right = A::combine(*left, *right));
                rights
            });
        pending[level] = subtrees;
    }
    Ok(pending.swap_remove(level))
}
