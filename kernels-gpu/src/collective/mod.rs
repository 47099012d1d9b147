//! The reduction operator, and warp and block reductions with a deterministic order. May depend only on `arch`.

use crate::arch::{Ptr, WARP, lane, shuffle_xor, warp_index};
use cuda_std::thread;

/// An associative operator on aggregates of type `A`, with its identity. A type that has only one is its own operator.
pub trait ReduceOp<A = Self> {
    /// The aggregate of no elements.
    const IDENTITY: A;
    /// Returns the aggregate of the elements of both `left` and `right`.
    fn combine(left: A, right: A) -> A;
}

/// Reduces each aligned group of `lanes` lanes, a power of two, as a balanced tree over neighbours. The group's first
/// lane holds the result; so do the others if `combine` is commutative. The whole warp must call this.
#[inline(always)]
pub fn warp_reduce<T: Copy>(mut value: T, lanes: u32, combine: impl Fn(T, T) -> T) -> T {
    for step in 0..WARP.ilog2() {
        if 1 << step < lanes {
            value = combine(value, shuffle_xor(value, 1 << step));
        }
    }
    value
}

/// Reduces a block of `warps` whole warps, a power of two, continuing the tree of [`warp_reduce`]. Every warp's first lane
/// holds the result; so do the others if `combine` is commutative.
///
/// # Safety
/// The whole block calls this. `scratch` is `warps` elements of shared memory that nothing else uses until the next
/// barrier after this call.
#[inline(always)]
pub unsafe fn block_reduce<T: Copy>(value: T, warps: u32, scratch: Ptr<T>, combine: impl Fn(T, T) -> T) -> T {
    let warp_aggregate = warp_reduce(value, WARP, &combine);
    if lane() == 0 {
        scratch.write(warp_index() as usize, warp_aggregate);
    }
    thread::sync_threads();
    warp_reduce(scratch.read((lane() % warps) as usize), warps, combine)
}
