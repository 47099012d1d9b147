//! The machine operations behind `kernels_gpu::arch`, which documents them.

use crate::{
    memory::{self, Access, POISON},
    state::{Slot, Thread, WARP_SIZE, Wait},
};

/// Publishes `value`, waits for the warp, and calls `read` with the lane index, all lanes' slots and the active mask.
fn exchange_in_warp<T: Copy, R>(value: T, read: impl FnOnce(u32, &mut [Slot; WARP_SIZE], u32) -> R) -> R {
    const { assert!(size_of::<T>() <= size_of::<Slot>() && align_of::<T>() <= align_of::<Slot>()) };
    Thread::with_current(|thread| {
        let (warp_index, lane) = (thread.index as usize / WARP_SIZE, thread.index as usize % WARP_SIZE);
        let parity = {
            let warp = &mut thread.block.borrow_mut().warps[warp_index];
            let parity = warp.round % 2;
            // SAFETY: a slot is large enough and aligned for a `T`, as asserted above.
            unsafe { warp.slots[parity][lane].as_mut_ptr().cast::<T>().write(value) };
            warp.active_masks[parity] |= 1 << lane;
            parity
        };
        thread.wait_for(Wait::Warp);
        let warp = &mut thread.block.borrow_mut().warps[warp_index];
        read(lane as u32, &mut warp.slots[parity], warp.active_masks[parity])
    })
}

fn read_from_lane<T: Copy>(value: T, source: impl FnOnce(u32) -> u32) -> T {
    exchange_in_warp(value, |lane, slots, active_mask| {
        let source = source(lane) as usize % WARP_SIZE;
        let slot = slots[source].as_mut_ptr().cast::<T>();
        // SAFETY: the slot holds the `T` that its lane wrote. An exited lane's value is undefined on a GPU too.
        unsafe {
            if active_mask & (1 << source) == 0 {
                slot.write_bytes(POISON, 1);
            }
            slot.read()
        }
    })
}

pub fn shuffle<T: Copy>(value: T, source: u32) -> T {
    read_from_lane(value, |_| source)
}

pub fn shuffle_up<T: Copy>(value: T, delta: u32) -> T {
    read_from_lane(value, |lane| lane.checked_sub(delta).unwrap_or(lane))
}

pub fn shuffle_down<T: Copy>(value: T, delta: u32) -> T {
    read_from_lane(value, |lane| if lane + delta < WARP_SIZE as u32 { lane + delta } else { lane })
}

pub fn shuffle_xor<T: Copy>(value: T, mask: u32) -> T {
    read_from_lane(value, |lane| lane ^ mask)
}

pub fn ballot(vote: bool) -> u32 {
    exchange_in_warp(u8::from(vote), |_, slots, active_mask| {
        // SAFETY: each active lane wrote at least one byte.
        let voted =
            |lane: &usize| active_mask & (1 << lane) != 0 && unsafe { slots[*lane].as_ptr().cast::<u8>().read() } != 0;
        (0..WARP_SIZE).filter(voted).map(|lane| 1 << lane).sum()
    })
}

pub fn sync_warp() {
    Thread::with_current(|thread| {
        let warp = thread.index as usize / WARP_SIZE;
        let next = thread.block.borrow().warps[warp].epoch + 1;
        thread.wait_for(Wait::Warp);
        thread.block.borrow_mut().warps[warp].epoch = next;
    })
}

pub fn sync_threads_or(vote: bool) -> bool {
    Thread::with_current(|thread| {
        let epoch = thread.block.borrow().epoch;
        let slot = epoch as usize % 2;
        if vote {
            thread.block.borrow_mut().last_vote_epochs[slot] = Some(epoch);
        }
        thread.wait_for(Wait::Block);
        thread.block.borrow().last_vote_epochs[slot] == Some(epoch)
    })
}

pub fn prefetch(_: *const u8) {}

pub fn dynamic_shared() -> *mut u8 {
    memory::get_shared_array(0, Thread::with_current(|thread| thread.launch.dynamic_shared_bytes))
}

/// # Safety
/// `counter` is a word of global memory.
pub unsafe fn add_release(counter: *mut u32, amount: u32) {
    memory::check(counter, Access::Atomic);
    // SAFETY: the access was checked, and threads run one at a time.
    unsafe { counter.write(counter.read().wrapping_add(amount)) }
}

/// # Safety
/// `counter` is a word of global memory.
pub unsafe fn poll_acquire(counter: *mut u32) -> u32 {
    memory::check(counter, Access::Atomic);
    Thread::with_current(|thread| thread.wait_for(Wait::Poll));
    // SAFETY: the access was checked, and threads run one at a time.
    unsafe { counter.read() }
}
