//! The part of `cuda_std::thread` that Warpfold's kernels use. Blocks have one dimension, and grids up to two.

use crate::state::{Thread, Wait};

/// Returns this thread's index in its block.
pub fn thread_idx_x() -> u32 {
    Thread::with_current(|thread| thread.index)
}

/// Returns the number of threads in a block.
pub fn block_dim_x() -> u32 {
    Thread::with_current(|thread| thread.launch.block_size)
}

/// Returns this block's index in x.
pub fn block_idx_x() -> u32 {
    Thread::with_current(|thread| thread.block.borrow().index[0])
}

/// Returns this block's index in y.
pub fn block_idx_y() -> u32 {
    Thread::with_current(|thread| thread.block.borrow().index[1])
}

/// Returns the number of blocks in x.
pub fn grid_dim_x() -> u32 {
    Thread::with_current(|thread| thread.launch.grid_dim[0])
}

/// Returns the number of blocks in y.
pub fn grid_dim_y() -> u32 {
    Thread::with_current(|thread| thread.launch.grid_dim[1])
}

/// Waits for the whole block.
pub fn sync_threads() {
    Thread::with_current(|thread| thread.wait_for(Wait::Block))
}

/// Orders this thread's accesses for other blocks. It is a no-op, because emulated threads run one at a time.
pub fn device_fence() {}
