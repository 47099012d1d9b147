//! The reduction order, which depends only on the row's length.
//!
//! A row is split into *chunks* of [`CHUNK_LEN`] elements; the last chunk also has the remainder. A chunk is striped
//! over a power-of-two number of *leaves* ([`ThreadItems`]), and each leaf is folded sequentially. A binary tree over
//! the leaves of the whole row then combines adjacent pairs. Any mapping of this tree to threads gives the same bits.

/// The number of elements in a leaf of a full chunk. Leaves of a row's last chunk have up to twice as many.
pub const ITEMS_PER_THREAD: u32 = 32;
/// The number of leaves in a full chunk. A warp that reduces one chunk reads whole cache lines.
pub const LEAVES_PER_CHUNK: u32 = 32;
/// The number of elements in a full chunk.
pub const CHUNK_LEN: u32 = ITEMS_PER_THREAD * LEAVES_PER_CHUNK;

/// Returns the base-2 logarithm of the stride between a leaf's items in a row of `len` elements. That stride is also
/// the number of leaves per chunk: the smallest power of two that is sufficient.
#[inline(always)]
pub fn get_item_stride_log2(len: usize) -> u32 {
    let last_leaf = (len.clamp(1, CHUNK_LEN as usize) as u32 - 1) / ITEMS_PER_THREAD;
    u32::BITS - last_leaf.leading_zeros()
}

/// Returns the number of chunks in a row of `len` elements.
#[inline(always)]
pub fn count_chunks(len: usize) -> usize {
    (len / CHUNK_LEN as usize).max(1)
}

/// A leaf: the strided elements of a row that one thread folds.
#[derive(Clone, Copy)]
pub struct ThreadItems {
    /// The index in the row of item 0.
    pub first: usize,
    /// The base-2 logarithm of the stride between items.
    pub stride_log2: u32,
    /// The number of items. It is 0 for a leaf past the end of the row.
    pub count: u32,
}

impl ThreadItems {
    /// The only leaf of a row of one element.
    pub const SINGLE: Self = Self { first: 0, stride_log2: 0, count: 1 };

    /// Returns the leaf with index `leaf` of a row that is one chunk of `len` elements.
    #[inline(always)]
    pub fn from_chunk(len: u32, stride_log2: u32, leaf: u32) -> Self {
        Self { first: leaf as usize, stride_log2, count: (len + (1 << stride_log2) - 1 - leaf) >> stride_log2 }
    }

    /// Returns the leaf with index `leaf` of a row of `len` elements.
    #[inline(always)]
    pub fn from_row(len: usize, stride_log2: u32, leaf: usize) -> Self {
        // A row of 2^32 chunks exceeds any memory.
        let (chunk, last_chunk) = ((leaf >> stride_log2) as u32, count_chunks(len) as u32 - 1);
        let last_len = (len as u32).wrapping_sub(last_chunk.wrapping_mul(CHUNK_LEN));
        let chunk_len = if chunk < last_chunk { CHUNK_LEN } else { u32::from(chunk == last_chunk) * last_len };
        let leaf_in_chunk = leaf as u32 & ((1 << stride_log2) - 1);
        Self::from_chunk(chunk_len, stride_log2, leaf_in_chunk).with_offset(chunk as usize * CHUNK_LEN as usize)
    }

    /// Adds `offset` to the index of every item.
    #[inline(always)]
    pub fn with_offset(self, offset: usize) -> Self {
        Self { first: self.first + offset, ..self }
    }

    /// Returns the index in the row of item `k`.
    #[inline(always)]
    pub fn get_index(self, k: u32) -> usize {
        self.first + (k << self.stride_log2) as usize
    }
}

/// Adds subtree `index` to a tree whose equal-sized subtrees arrive in order, like a carry in a binary counter.
/// `combine_pending(level, right)` combines the pending node at `level` with `right`. Returns the resulting node and
/// the level at which the caller must store it; if `is_last`, that node is the root.
#[inline(always)]
pub fn push_subtree<A>(
    mut subtree: A,
    index: usize,
    is_last: bool,
    mut combine_pending: impl FnMut(usize, A) -> A,
) -> (A, usize) {
    let (mut level, mut high_bits) = (0, index);
    while high_bits & 1 == 1 || is_last && high_bits != 0 {
        if high_bits & 1 == 1 {
            subtree = combine_pending(level, subtree);
        }
        (level, high_bits) = (level + 1, high_bits >> 1);
    }
    (subtree, level)
}
