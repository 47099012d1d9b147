//! The state of a running thread, and of its launch, block and warp.

use crate::memory::SharedArray;
use std::{
    cell::{Cell, RefCell},
    mem::MaybeUninit,
    ops::Range,
    panic, ptr,
};

pub(crate) const WARP_SIZE: usize = 32;

/// The parameters of one kernel launch.
pub struct Launch<'a> {
    /// The number of blocks in x and y.
    pub grid_dim: [u32; 2],
    /// The number of threads in a block.
    pub block_size: u32,
    /// The size of each block's dynamic shared memory.
    pub dynamic_shared_bytes: usize,
    /// Whether all blocks are co-resident, and so may wait for each other.
    pub is_cooperative: bool,
    /// Whether blocks and threads are scheduled last to first.
    pub reverse_order: bool,
    /// The allocated address ranges of global memory, in ascending order.
    pub global_ranges: &'a [Range<usize>],
    /// The function that each thread runs.
    pub body: &'a dyn Fn(),
}

/// The reason for which a thread is suspended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wait {
    Warp,
    Block,
    /// It is polling memory that another thread has to change.
    Poll,
}

/// Storage for the largest value that can be shuffled.
pub(crate) type Slot = MaybeUninit<[u128; 16]>;

pub(crate) struct Warp {
    /// The number of completed warp operations.
    pub round: usize,
    /// The number of completed `sync_warp` calls.
    pub epoch: u32,
    /// Each lane's operand, double-buffered by the parity of `round`: a lane may write again before all have read.
    pub slots: [[Slot; WARP_SIZE]; 2],
    /// The mask of the lanes that wrote their slot.
    pub active_masks: [u32; 2],
}

pub(crate) struct Block {
    pub index: [u32; 2],
    /// The number of completed block barriers.
    pub epoch: u32,
    /// The last even and odd epochs in which a thread voted true.
    pub last_vote_epochs: [Option<u32>; 2],
    pub warps: Vec<Warp>,
    pub shared: Vec<SharedArray>,
}

pub(crate) struct Thread<'a> {
    pub launch: &'a Launch<'a>,
    pub block: &'a RefCell<Block>,
    pub index: u32,
    pub suspend: &'a dyn Fn(Wait),
}

thread_local! {
    pub(crate) static CURRENT_THREAD: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

impl Thread<'_> {
    /// Calls `f` with the running emulated thread.
    pub fn with_current<R>(f: impl FnOnce(&Thread) -> R) -> R {
        // SAFETY: `CURRENT_THREAD` is null, or points into the stack of the coroutine that is running.
        f(unsafe { CURRENT_THREAD.get().cast::<Thread>().as_ref() }.expect("device code runs only inside a kernel"))
    }

    pub fn make_current(&self) {
        CURRENT_THREAD.set(ptr::from_ref(self).cast());
    }

    pub fn wait_for(&self, wait: Wait) {
        (self.suspend)(wait);
        self.make_current();
    }

    /// Aborts the launch with an error.
    pub fn abort_launch(&self, block: &Block, cause: String) -> ! {
        panic::resume_unwind(Box::new(format!("thread {} of block {:?} {cause}", self.index, block.index)))
    }
}
