//! The mapping of a block's threads to the elements of a strided tile.

use super::{Tiling, balanced_chunk_size};
use crate::arch::{FastDivisor, WARP};
use cuda_std::thread;

/// The minimum number of consecutive threads per batch, so that their accesses fill one or two memory sectors.
const MIN_THREADS_PER_BATCH: u32 = 16;

/// Arranges the threads as `batches × positions × columns`, which is repeated over the tile. A thread's elements then
/// have a constant stride in global and in shared memory, and a warp's accesses are coalesced.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ThreadLayout {
    pub batches: u32,
    pub positions: u32,
    pub columns: u32,
    /// True if lines are so short that a thread iterates over batches instead of positions.
    pub iterates_batches: bool,
    /// Divide a thread index by `columns`, and the result by `positions`.
    index_divisors: [FastDivisor; 2],
    /// The stride between a thread's elements.
    item_stride: FastDivisor<31>,
}

impl ThreadLayout {
    /// Returns the layout for the in-bounds elements of a tile. `threads` is at most 1,024.
    #[inline]
    pub fn new(tiling: &Tiling, threads: u32) -> Self {
        let balance = |total: u32, max: u32| balanced_chunk_size(total as usize, max as usize) as u32;
        let columns = balance(tiling.columns.size, threads);
        let rows = threads / columns;
        let len = tiling.spans.size.max(tiling.layout.len.min(tiling.pitch as usize) as u32);
        if tiling.batches.size > 1 && len <= rows {
            return Self::from_shape([rows / len, len, columns], true);
        }
        let batches = balance(tiling.batches.size, rows / MIN_THREADS_PER_BATCH.div_ceil(columns));
        Self::from_shape([batches, rows / batches, columns], false)
    }

    /// Returns the layout for the out-of-bounds elements of a tile. Mapping a position to its source is expensive, so
    /// each thread gets few positions and many lines.
    #[inline]
    pub fn for_boundary(tiling: &Tiling, threads: u32) -> Self {
        let columns = tiling.columns.size.min(WARP);
        let (rows, halo) = (threads / columns, tiling.pitch - tiling.spans.size);
        let batches = (rows / halo.max(1)).clamp(1, tiling.batches.size);
        Self::from_shape([batches, rows / batches, columns], false)
    }

    /// Returns [`ThreadLayout::for_boundary`] of a contiguous tile, without any division.
    #[inline(always)]
    pub(super) fn for_contiguous_boundary(positions: u32) -> Self {
        let (index_divisors, item_stride) = ([FastDivisor::new(1), FastDivisor::default()], FastDivisor::default());
        Self { batches: 1, positions, columns: 1, iterates_batches: false, index_divisors, item_stride }
    }

    #[inline]
    fn from_shape([batches, positions, columns]: [u32; 3], iterates_batches: bool) -> Self {
        let item_stride = FastDivisor::new(if iterates_batches { batches } else { positions });
        let index_divisors = [FastDivisor::new(columns), FastDivisor::new(positions)];
        Self { batches, positions, columns, iterates_batches, index_divisors, item_stride }
    }

    /// Returns the number of elements that this thread copies in `0..=distance`.
    #[inline(always)]
    pub(super) fn count_items_within(&self, distance: u32) -> u32 {
        self.item_stride.div_rem(distance).0 + 1
    }

    /// Returns this thread's `(batch, position, column)`. The batch of an unused thread is `u32::MAX`.
    #[inline(always)]
    pub(crate) fn thread_coordinates(&self) -> (u32, u32, u32) {
        let tid = thread::thread_idx_x();
        let row = self.index_divisors[0].div_rem(tid).0;
        let batch = self.index_divisors[1].div_rem(row).0;
        (if batch < self.batches { batch } else { u32::MAX }, row - batch * self.positions, tid - row * self.columns)
    }
}
