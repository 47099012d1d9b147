//! Warp-wide and block-wide reductions that follow the tree of [`super::order`].
//!
//! The threads of one row are `thread_stride` apart, and the one of rank 0 receives the result. [`crate::collective`] does
//! not apply: its groups are adjacent lanes, aligned and of equal size.

use super::{Accumulator, Value};
use crate::arch::{Ptr, shuffle_down};
use cuda_std::thread;

/// Reduces rows whose threads are all in one warp. The whole warp must call this. `rank` is the lane's rank among the
/// `row_threads` of its row; `max_row_threads` is warp-uniform.
#[inline(always)]
pub fn reduce_in_warp<T: Value, A: Accumulator<T>>(
    mut partial: A,
    rank: u32,
    row_threads: u32,
    max_row_threads: u32,
    thread_stride: u32,
) -> A {
    let mut distance = 1;
    while distance < max_row_threads {
        let right = shuffle_down(partial, distance * thread_stride);
        if rank + distance < row_threads {
            partial = A::combine(partial, right);
        }
        distance *= 2;
    }
    partial
}

/// One thread's state for a block-wide reduction of rows whose threads are interleaved.
#[derive(Clone, Copy)]
pub struct StridedBlockReduce<A> {
    /// This thread's rank in its row, or `u32::MAX` if it has no row.
    pub rank: u32,
    /// The difference in thread index between consecutive ranks.
    pub thread_stride: u32,
    /// Each aligned group of this many ranks is in one warp.
    pub ranks_per_warp: u32,
    /// Shared memory for one accumulator per thread. It is used only if a row has more than `ranks_per_warp` threads.
    pub exchange: Ptr<A>,
}

impl<A> StridedBlockReduce<A> {
    /// Combines the partials of ranks `0..rank_count`. `rank_count` is a power of two.
    ///
    /// # Safety
    /// The whole block calls this, with the same `rank_count`.
    #[inline(always)]
    pub unsafe fn reduce<T: Value>(self, partial: A, rank_count: u32) -> A
    where
        A: Accumulator<T>,
    {
        let mut distance = rank_count.min(self.ranks_per_warp);
        let mut partial = reduce_in_warp(partial, 0, u32::MAX, distance, self.thread_stride);
        let exchange = self.exchange.at(thread::thread_idx_x() as usize);
        while distance < rank_count {
            let rank_in_subtree = self.rank & (2 * distance - 1);
            if rank_in_subtree == distance {
                exchange.write(0, partial);
            }
            thread::sync_threads();
            if rank_in_subtree == 0 {
                partial = A::combine(partial, exchange.read((distance * self.thread_stride) as usize));
            }
            distance *= 2;
        }
        partial
    }
}
