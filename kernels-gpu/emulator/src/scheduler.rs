//! Schedules the threads. A warp runs until it blocks before the next one starts, which maximizes the skew between
//! warps that the barriers allow.

use crate::state::{Block, CURRENT_THREAD, Launch, Thread, WARP_SIZE, Wait, Warp};
use corosensei::{Coroutine, CoroutineResult, stack::DefaultStack};
use std::{
    cell::RefCell,
    mem::MaybeUninit,
    panic::{self, AssertUnwindSafe},
    ptr,
    rc::Rc,
};

const STACK_BYTES: usize = 256 << 10;

/// The number of scheduling rounds in which threads only poll, after which a deadlock is reported.
const MAX_IDLE_ROUNDS: u32 = 1000;

thread_local! {
    /// Mapping a stack costs more than running most threads.
    static STACK_POOL: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Runs a kernel to completion, or returns the description of its first error.
pub fn run_kernel(launch: &Launch) -> Result<(), String> {
    let [grid_dim_x, grid_dim_y] = launch.grid_dim;
    let mut indices: Vec<_> = (0..grid_dim_y).flat_map(|y| (0..grid_dim_x).map(move |x| [x, y])).collect();
    if launch.reverse_order {
        indices.reverse();
    }
    let resident_block_count = if launch.is_cooperative { indices.len() } else { 1 };
    let result = panic::catch_unwind(AssertUnwindSafe(|| {
        indices.chunks(resident_block_count).try_for_each(|group| run_resident_blocks(launch, group))
    }));
    CURRENT_THREAD.set(ptr::null());
    result.unwrap_or_else(|cause| match cause.downcast::<String>() {
        Ok(message) => Err(*message),
        Err(cause) => Err(cause.downcast_ref::<&str>().map_or("a thread panicked", |text| text).to_owned()),
    })
}

fn run_resident_blocks(launch: &Launch, indices: &[[u32; 2]]) -> Result<(), String> {
    let mut blocks: Vec<_> = indices.iter().map(|&index| RunningBlock::new(launch, index)).collect();
    let mut idle_rounds = 0;
    while !blocks.is_empty() {
        let mut progressed = false;
        for block in &mut blocks {
            progressed |= block.run_to_barrier(launch.reverse_order)?;
        }
        blocks.retain(|block| block.lanes.iter().any(|lane| lane.coroutine.is_some()));
        idle_rounds = if progressed { 0 } else { idle_rounds + 1 };
        if idle_rounds > MAX_IDLE_ROUNDS {
            return Err("deadlock: threads poll a value that no running thread writes".to_owned());
        }
    }
    Ok(())
}

struct Lane {
    /// `None` once the thread has exited.
    coroutine: Option<Coroutine<(), Wait, ()>>,
    waiting: Option<Wait>,
}

impl Lane {
    /// Runs the thread, if it can run, until it waits or exits. Returns whether it exited.
    fn resume(&mut self) -> bool {
        let Some(mut coroutine) = self.coroutine.take_if(|_| matches!(self.waiting, None | Some(Wait::Poll))) else {
            return false;
        };
        match coroutine.resume(()) {
            CoroutineResult::Yield(wait) => (self.coroutine, self.waiting) = (Some(coroutine), Some(wait)),
            CoroutineResult::Return(()) => {
                self.waiting = None;
                STACK_POOL.with_borrow_mut(|stacks| stacks.push(coroutine.into_stack()));
            }
        }
        self.coroutine.is_none()
    }
}

/// Releases `lanes` if all that have not exited wait for `wait`. Returns true if it did.
fn try_release(lanes: &mut [Lane], wait: Wait) -> bool {
    let mut running = lanes.iter().filter(|lane| lane.coroutine.is_some()).peekable();
    let all_arrived = running.peek().is_some() && running.all(|lane| lane.waiting == Some(wait));
    if all_arrived {
        lanes.iter_mut().for_each(|lane| lane.waiting = None);
    }
    all_arrived
}

struct RunningBlock {
    lanes: Vec<Lane>,
    block: Rc<RefCell<Block>>,
}

impl RunningBlock {
    fn new(launch: &Launch, index: [u32; 2]) -> Self {
        let warps = (0..launch.block_size.div_ceil(WARP_SIZE as u32))
            .map(|_| Warp { round: 0, epoch: 0, slots: [[MaybeUninit::uninit(); WARP_SIZE]; 2], active_masks: [0; 2] })
            .collect();
        let block =
            Rc::new(RefCell::new(Block { index, epoch: 0, last_vote_epochs: [None; 2], warps, shared: Vec::new() }));
        let erased = ptr::from_ref(launch).cast::<()>();
        let start = |index| {
            let stack = STACK_POOL.with_borrow_mut(Vec::pop);
            let stack =
                stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("a thread's stack can be mapped"));
            let block = Rc::clone(&block);
            let coroutine = Coroutine::with_stack(stack, move |yielder, ()| {
                // SAFETY: `run_resident_blocks` borrows the launch, and drops every coroutine before it returns.
                let launch = unsafe { &*erased.cast::<Launch>() };
                let thread = Thread { launch, block: &block, index, suspend: &|wait| yielder.suspend(wait) };
                thread.make_current();
                (launch.body)();
            });
            Lane { coroutine: Some(coroutine), waiting: None }
        };
        Self { lanes: (0..launch.block_size).map(start).collect(), block }
    }

    /// Runs every warp up to the next barrier. Returns whether the block passed it, or a thread exited.
    fn run_to_barrier(&mut self, reverse_order: bool) -> Result<bool, String> {
        let iter_scheduled =
            |count: usize| (0..count).map(move |step| if reverse_order { count - 1 - step } else { step });
        let mut progressed = false;
        for warp_index in iter_scheduled(self.lanes.len().div_ceil(WARP_SIZE)) {
            let lanes = self.lanes.chunks_mut(WARP_SIZE).nth(warp_index).expect("the warp exists");
            loop {
                iter_scheduled(lanes.len()).for_each(|lane| progressed |= lanes[lane].resume());
                if !try_release(lanes, Wait::Warp) {
                    break;
                }
                let warp = &mut self.block.borrow_mut().warps[warp_index];
                warp.round += 1;
                warp.active_masks[warp.round % 2] = 0;
            }
            let waits_for = |wait| lanes.iter().any(|lane| lane.waiting == Some(wait));
            if waits_for(Wait::Warp) && waits_for(Wait::Block) {
                let block = self.block.borrow().index;
                return Err(format!("only part of warp {warp_index} of block {block:?} reached a warp operation"));
            }
        }
        if try_release(&mut self.lanes, Wait::Block) {
            self.block.borrow_mut().epoch += 1;
            progressed = true;
        }
        Ok(progressed)
    }
}
