//! The sequential fold of one thread's items.

use super::{Accumulator, ThreadItems, Value, order::ITEMS_PER_THREAD};
use crate::arch::optimization_barrier;

/// The number of items that share one branch on NaNs and bounds.
const GROUP_LEN: usize = 4;

/// A fold in progress over one [`ThreadItems`].
#[derive(Clone, Copy)]
pub struct ThreadReduce<T: Value, A: Accumulator<T>> {
    state: A::State,
    /// Bit `k` is set if item `k` is a skipped NaN.
    nan_mask: u64,
}

impl<T: Value, A: Accumulator<T>> ThreadReduce<T, A> {
    /// Starts a fold over `count` items, where item `k` is `load(k)`. `first` is item 0; it is not yet accumulated.
    #[inline(always)]
    pub fn new(first: T, count: u32, load: impl Fn(u32) -> T) -> Self {
        let (mut sample, mut k) = (first, 1);
        while A::NEEDS_SAMPLE && sample.is_nan() && k < count {
            (sample, k) = (load(k), k + 1);
        }
        Self { state: A::init(if sample.is_nan() { T::ZERO } else { sample }), nan_mask: 0 }
    }

    /// Accumulates item `k`. If `is_in_bounds` is false, `value` must be 0.
    #[inline(always)]
    pub fn accumulate(&mut self, value: T, k: u32, is_in_bounds: bool) {
        let is_skipped = A::SKIPS_NAN && value.is_nan();
        self.nan_mask |= if is_skipped { 1u64.wrapping_shl(k) } else { 0 };
        A::accumulate(&mut self.state, value, k, is_in_bounds & !is_skipped);
    }

    /// Accumulates item `k`, which is in bounds and, if `A::SKIPS_NAN`, not NaN.
    #[inline(always)]
    pub fn accumulate_valid(&mut self, value: T, k: u32) {
        A::accumulate(&mut self.state, value, k, true);
    }

    /// Accumulates `values` as the items from `first_item` on. Those from index `count` on are zero padding.
    #[inline(always)]
    fn accumulate_array<const N: usize>(&mut self, values: [T; N], first_item: u32, count: u32) {
        for group in 0..N / GROUP_LEN {
            let (first, mut is_valid) = (group * GROUP_LEN, (group * GROUP_LEN + GROUP_LEN) as u32 <= count);
            for k in first..first + GROUP_LEN {
                is_valid &= !values[k].is_nan();
            }
            // The common case, at half the cost.
            if is_valid || !A::SKIPS_NAN {
                for k in first..first + GROUP_LEN {
                    self.accumulate_valid(values[k], first_item + k as u32);
                }
            } else if first as u32 >= count {
                break;
            } else {
                for k in first..first + GROUP_LEN {
                    self.accumulate(values[k], first_item + k as u32, (k as u32) < count);
                }
            }
        }
    }

    /// Returns the accumulator for `items`, which is not empty.
    #[inline(always)]
    pub fn finish(self, items: ThreadItems) -> A {
        A::finish(self.state, items, self.nan_mask)
    }
}

/// Reduces `items` from global memory. `load(k)` returns item `k`. `load_array(k, count)` returns `LOADS` items from
/// `k` on, with zeros after the first `count`.
#[inline(always)]
pub fn reduce_global_items<T: Value, A: Accumulator<T>, const LOADS: usize>(
    items: ThreadItems,
    load: impl Fn(u32) -> T,
    load_array: impl Fn(u32, u32) -> [T; LOADS],
) -> A {
    if items.count == 0 {
        return A::IDENTITY;
    }
    let (mut fold, mut first) = (ThreadReduce::<T, A>::new(T::ZERO, 0, &load), 0);
    while first < items.count {
        let values = load_array(first, items.count - first);
        if first == 0 {
            fold = ThreadReduce::new(values[0], items.count, &load);
        }
        fold.accumulate_array(values, first, items.count - first);
        // Hides the trip count, which prevents unrolling.
        first = optimization_barrier(first + LOADS as u32);
    }
    fold.finish(items)
}

/// Reduces at most [`ITEMS_PER_THREAD`] items from shared memory, in time proportional to `items.count`.
#[inline(always)]
pub fn reduce_shared_items<T: Value, A: Accumulator<T>>(items: ThreadItems, load: impl Fn(u32) -> T) -> A {
    if items.count == 0 {
        return A::IDENTITY;
    }
    let mut fold = ThreadReduce::<T, A>::new(load(0), items.count, &load);
    let mut accumulate_group = |first: u32, count: u32| {
        let mut values = [T::ZERO; GROUP_LEN];
        for k in 0..GROUP_LEN {
            if (k as u32) < count {
                values[k] = load(first + k as u32);
            }
        }
        fold.accumulate_array(values, first, count);
    };
    // Full groups need no bounds checks. Lanes with different counts then reconverge for their remainders.
    for group in 0..ITEMS_PER_THREAD / GROUP_LEN as u32 {
        if (group + 1) * GROUP_LEN as u32 > items.count {
            break;
        }
        accumulate_group(group * GROUP_LEN as u32, GROUP_LEN as u32);
    }
    let remainder = items.count % GROUP_LEN as u32;
    if remainder > 0 {
        accumulate_group(items.count - remainder, remainder);
    }
    fold.finish(items)
}
