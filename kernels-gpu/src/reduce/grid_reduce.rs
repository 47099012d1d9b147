//! Combines the partials of the blocks that share a row, within one launch.
//!
//! Each group of adjacent partials is combined by the last of its blocks to arrive, level by level.
//!
//! In general a block stores its partial and then increments an arrival counter with release ordering: two round trips
//! to memory. An `f64` partial needs no fence, because it is encoded as a non-zero word that the reader can poll. Its
//! first counter is therefore incremented as the block starts, and that latency overlaps the input loads. The last
//! block to start polls only for blocks that are already running, so it cannot deadlock.

use super::{Accumulator, BlockRange, Value, block_reduce::StridedBlockReduce};
use crate::arch::Ptr;
use crate::arch::global::{increment_counter, load_relaxed, store_relaxed};
use core::mem::transmute_copy;
use cuda_std::thread;

/// One block's view of the scratch memory that it shares with the other blocks of its rows.
pub struct GridReduce<A> {
    /// This block's range.
    pub range: BlockRange,
    /// The base-2 logarithm of the number of threads per row in a block.
    pub row_threads_log2: u32,
    /// One accumulator per row per range. They are zero before the first launch.
    pub partials: Ptr<A>,
    /// The stride between the partials of one row.
    pub partial_stride: usize,
    /// One counter per range. They are zero before and after a launch.
    pub arrival_counters: Ptr<u32>,
    /// The stride between the counters.
    pub counter_stride: u32,
    /// A word of shared memory.
    pub broadcast_word: Ptr<u32>,
}

impl<A> GridReduce<A> {
    /// The base-2 logarithm of the number of partials that one thread loads. A level costs over a microsecond, so this
    /// is the maximum that fits in registers.
    const THREAD_PARTIALS_LOG2: u32 = match size_of::<A>() {
        ..=16 => 3,
        17..=32 => 2,
        _ => 1,
    };

    /// Returns the first and last subtree of the group that contains `subtree`, on a level of `0..=last_subtree`.
    #[inline(always)]
    fn find_group(&self, subtree: u32, last_subtree: u32) -> (u32, u32) {
        let mask = (1 << (self.row_threads_log2 + Self::THREAD_PARTIALS_LOG2)) - 1;
        (subtree & !mask, last_subtree.min(subtree | mask))
    }

    /// Returns a group's counter: that of its second subtree's first range, which no other group uses.
    #[inline(always)]
    fn get_counter(&self, first: u32, level: u32) -> Ptr<u32> {
        self.arrival_counters.at((((first + 1) << level) * self.counter_stride) as usize)
    }

    /// Increments the first level's counter at the start of a block, if `A::IS_F64`. Thread 0 gets its previous value.
    ///
    /// # Safety
    /// The result is passed to [`GridReduce::reduce`].
    #[inline(always)]
    pub unsafe fn arrive_early(&self) -> u32 {
        if self.range.count == 1 || thread::thread_idx_x() != 0 {
            return 0;
        }
        let (first, last) = self.find_group(self.range.index, self.range.count - 1);
        if last > first { increment_counter::<false>(self.get_counter(first, 0), last - first) } else { 0 }
    }

    /// Contributes rank 0's `partial` for the block's row `row`. Returns true if `partial` is now the whole row's.
    ///
    /// # Safety
    /// All threads of all the row's blocks call this.
    #[inline(always)]
    pub unsafe fn reduce<T>(&self, partial: &mut A, row: u32, block: StridedBlockReduce<A>, early_arrival: u32) -> bool
    where
        T: Value,
        A: Accumulator<T>,
    {
        let group_log2 = self.row_threads_log2 + Self::THREAD_PARTIALS_LOG2;
        let (mut subtree, mut last_subtree, mut level) = (self.range.index, self.range.count - 1, 0);
        while last_subtree > 0 {
            // A subtree is stored at the index of its first range.
            let address =
                |subtree: u32| self.partials.at((subtree << level) as usize * self.partial_stride + row as usize);
            let (first, last) = self.find_group(subtree, last_subtree);
            if last > first {
                if block.rank == 0 {
                    Self::store_partial(address(subtree), *partial);
                }
                let arrive = || match A::IS_F64 && level == 0 {
                    true => early_arrival,
                    false => increment_counter::<true>(self.get_counter(first, level), last - first),
                };
                if self.broadcast(arrive) != last - first {
                    return false;
                }
                let rank_count = ((last - first) >> Self::THREAD_PARTIALS_LOG2) + 1;
                *partial = A::IDENTITY;
                if block.rank < rank_count {
                    let start = first + (block.rank << Self::THREAD_PARTIALS_LOG2);
                    *partial = Self::combine_partials(address(start), self.partial_stride << level, last + 1 - start);
                }
                *partial = block.reduce(*partial, rank_count.next_power_of_two());
            }
            (subtree, last_subtree, level) = (subtree >> group_log2, last_subtree >> group_log2, level + group_log2);
        }
        true
    }

    #[inline(always)]
    unsafe fn store_partial<T: Value>(address: Ptr<A>, partial: A)
    where
        A: Accumulator<T>,
    {
        if A::IS_F64 {
            // The only value whose complement is 0 is a NaN, and it is stored as another NaN.
            store_relaxed(address.cast(), (!transmute_copy::<A, u64>(&partial)).max(1));
        } else {
            address.write(0, partial);
        }
    }

    /// Loads and combines one thread's partials, which are `stride` apart from `first` on. At most `valid_count` exist.
    #[inline(always)]
    unsafe fn combine_partials<T: Value>(first: Ptr<A>, stride: usize, valid_count: u32) -> A
    where
        A: Accumulator<T>,
    {
        let (mut partials, count) = ([A::IDENTITY; 8], 1 << Self::THREAD_PARTIALS_LOG2);
        // Clamping the index is cheaper than a branch around each load.
        let address = |k: usize| first.at((k as u32).min(valid_count - 1) as usize * stride);
        if A::IS_F64 {
            let mut words = [0; 8];
            let mut poll_words = || {
                let mut is_complete = true;
                for k in 0..count {
                    words[k] = load_relaxed(address(k).cast());
                    is_complete &= words[k] != 0;
                }
                is_complete
            };
            // A spin loop lets the warp's idle lanes diverge, which slows the reduction, so the first poll is peeled.
            if !poll_words() {
                while !poll_words() {}
            }
            for k in 0..count {
                partials[k] = transmute_copy(&!words[k]);
                address(k).cast().write(0, 0u64);
            }
        } else {
            for k in 0..count {
                partials[k] = address(k).read(0);
            }
        }
        for k in 1..count {
            partials[k] = if (k as u32) < valid_count { partials[k] } else { A::IDENTITY };
        }
        for level in 0..Self::THREAD_PARTIALS_LOG2 {
            for k in 0..count >> (level + 1) {
                partials[k] = A::combine(partials[2 * k], partials[2 * k + 1]);
            }
        }
        partials[0]
    }

    /// Calls `compute_value` in thread 0 after a block barrier, and returns its result in all threads.
    #[inline(always)]
    unsafe fn broadcast(&self, compute_value: impl FnOnce() -> u32) -> u32 {
        thread::sync_threads();
        if thread::thread_idx_x() == 0 {
            self.broadcast_word.write(0, compute_value());
        }
        thread::sync_threads();
        self.broadcast_word.read(0)
    }
}
