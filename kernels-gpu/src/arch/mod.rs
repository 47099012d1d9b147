//! Device primitives that `cuda_std` lacks, and all inline PTX. This module depends on no other of this crate.

mod divisor;
pub mod global;
mod grid;
#[cfg(target_arch = "nvptx64")]
mod nvptx;
mod optimization;
pub mod param;
mod ptr;

#[cfg(not(target_arch = "nvptx64"))]
use cuda_std::machine;
#[cfg(target_arch = "nvptx64")]
use nvptx as machine;

use cuda_std::thread;
pub use divisor::FastDivisor;
pub use grid::sync_grid;
pub use optimization::optimization_barrier;
pub use ptr::{Pack, Pack8, Ptr};

/// The number of threads in a warp.
pub const WARP: u32 = 32;

/// Returns this thread's index in its warp.
#[inline(always)]
pub fn lane() -> u32 {
    thread::thread_idx_x() % WARP
}

/// Returns this warp's index in its block.
#[inline(always)]
pub fn warp_index() -> u32 {
    thread::thread_idx_x() / WARP
}

/// Returns [`warp_index`] through a shuffle, from which ptxas infers that a branch on it is warp-uniform.
#[inline(always)]
pub fn uniform_warp_index() -> u32 {
    shuffle(warp_index(), 0)
}

/// Returns the block's dynamic shared memory, aligned to 16 bytes.
#[inline(always)]
pub fn dynamic_shared<T>() -> Ptr<T> {
    Ptr::new(machine::dynamic_shared().cast())
}

/// Returns the `value` of lane `source % 32`. As with every warp operation, all lanes that have not exited must call it.
#[inline(always)]
pub fn shuffle<T: Copy>(value: T, source: u32) -> T {
    machine::shuffle(value, source)
}

/// Returns the `value` of lane `lane() - by`, or this lane's if that is out of range.
#[inline(always)]
pub fn shuffle_up<T: Copy>(value: T, by: u32) -> T {
    machine::shuffle_up(value, by)
}

/// Returns the `value` of lane `lane() + by`, or this lane's if that is out of range.
#[inline(always)]
pub fn shuffle_down<T: Copy>(value: T, by: u32) -> T {
    machine::shuffle_down(value, by)
}

/// Returns the `value` of lane `lane() ^ mask`.
#[inline(always)]
pub fn shuffle_xor<T: Copy>(value: T, mask: u32) -> T {
    machine::shuffle_xor(value, mask)
}

/// Returns the mask of the lanes whose `vote` is true.
#[inline(always)]
pub fn ballot(vote: bool) -> u32 {
    machine::ballot(vote)
}

/// Synchronizes the block, as `sync_threads` does, and returns true if any thread's `vote` was true.
#[inline(always)]
pub fn sync_threads_or(vote: bool) -> bool {
    machine::sync_threads_or(vote)
}

/// Orders the warp's accesses to memory, which shuffles do not.
#[inline(always)]
pub fn sync_warp() {
    machine::sync_warp()
}

/// Returns 1 / (a + b). On the GPU its last bit may be wrong.
#[inline(always)]
pub fn approximate_reciprocal_of_sum(a: f32, b: f32) -> f32 {
    cfg_select! {
        target_arch = "nvptx64" => {
            let result;
            // SAFETY: it touches only its registers. It is not `pure`, so that it is not hoisted out of a loop,
            // where its results would take a register each.
            unsafe {
                core::arch::asm!(
                    "add.rn.f32 {result}, {a}, {b};",
                    "rcp.approx.ftz.f32 {result}, {result};",
                    result = out(reg32) result,
                    a = in(reg32) a,
                    b = in(reg32) b,
                    options(nomem, nostack),
                )
            };
            result
        }
        _ => 1.0 / (a + b),
    }
}
