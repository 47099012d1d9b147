//! A barrier over all the blocks of a cooperative launch.

use super::{Ptr, ballot, lane, machine, uniform_warp_index};
use cuda_std::thread;

/// The counter's top bit flips when the last block arrives, and its other bits are then zero again.
const GENERATION: u32 = 1 << 31;

/// Synchronizes the grid, and makes each block's writes visible to all.
///
/// # Safety
/// Every thread of a cooperative, one-dimensional grid calls this. `counter` is a word of global memory that was zero
/// before its first use, and that only this function and only one grid at a time accesses.
#[inline(always)]
pub unsafe fn sync_grid(counter: Ptr<u32>) {
    // A whole warp waits, not one thread: otherwise ptxas tests for divergence at every later shuffle and barrier.
    let waits = uniform_warp_index() == 0;
    // The generation cannot change before this block has arrived, and reading it early hides the latency.
    let before = if waits { counter.address().read_volatile() } else { 0 };
    thread::sync_threads();
    if waits {
        if lane() == 0 {
            let share = if thread::block_idx_x() == 0 { GENERATION - (thread::grid_dim_x() - 1) } else { 1 };
            machine::add_release(counter.address(), share);
        }
        while ballot((machine::poll_acquire(counter.address()) ^ before) & GENERATION != 0) == 0 {}
    }
    thread::sync_threads();
}
