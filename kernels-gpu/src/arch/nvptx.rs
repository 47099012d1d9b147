//! The machine operations on a real GPU. The emulator's `machine` module has the same names.
//!
//! Warp operations are LLVM intrinsics, not `asm!`, so that the optimizer does not move them into a branch.

use core::{
    arch::{asm, nvptx::*},
    mem::MaybeUninit,
};
use cuda_std::address_space;

/// 32 bits of any value, padding included.
type Word = MaybeUninit<u32>;

const ALL_LANES: u32 = !0;

macro_rules! shuffles {
    ($($name:ident: $intrinsic:literal, last lane $clamp:literal;)*) => {$(
        #[inline(always)]
        pub fn $name<T: Copy>(mut value: T, operand: u32) -> T {
            unsafe extern "C" {
                #[link_name = $intrinsic]
                fn shuffle_word(lanes: u32, word: Word, operand: u32, clamp: u32) -> Word;
            }
            const { assert!(size_of::<T>().is_multiple_of(4), "shuffles move whole words") };
            for index in 0..size_of::<T>() / 4 {
                // SAFETY: the word lies inside `value`, and all its words come from one lane's `T`.
                unsafe {
                    let word = (&raw mut value).cast::<Word>().add(index);
                    word.write_unaligned(shuffle_word(ALL_LANES, word.read_unaligned(), operand, $clamp));
                }
            }
            value
        }
    )*};
}
shuffles! {
    shuffle: "llvm.nvvm.shfl.sync.idx.i32", last lane 31;
    shuffle_up: "llvm.nvvm.shfl.sync.up.i32", last lane 0;
    shuffle_down: "llvm.nvvm.shfl.sync.down.i32", last lane 31;
    shuffle_xor: "llvm.nvvm.shfl.sync.bfly.i32", last lane 31;
}

unsafe extern "C" {
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    safe fn vote_ballot(lanes: u32, vote: bool) -> u32;
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    safe fn warp_barrier(lanes: u32);
}

#[inline(always)]
pub fn ballot(vote: bool) -> u32 {
    vote_ballot(ALL_LANES, vote)
}

#[inline(always)]
pub fn sync_warp() {
    warp_barrier(ALL_LANES)
}

#[inline(always)]
pub fn sync_threads_or(vote: bool) -> bool {
    let any: u32;
    // SAFETY: a barrier accesses no memory. It is the unaligned form, which `cuda_std`'s own is not.
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.ne.u32 p, {}, 0; barrier.red.or.pred p, 0, p; selp.u32 {}, 1, 0, p; }}",
            in(reg32) u32::from(vote),
            lateout(reg32) any,
        )
    };
    any != 0
}

#[inline(always)]
pub fn prefetch(address: *const u8) {
    // SAFETY: a prefetch changes no value, and does not fault.
    unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) address.addr(), options(nomem, nostack)) }
}

#[inline(always)]
pub fn dynamic_shared() -> *mut u8 {
    #[address_space(dynamic_shared)]
    static DYNAMIC_SHARED: core::cell::UnsafeCell<()> = ();
    DYNAMIC_SHARED.get().cast()
}

/// # Safety
/// `counter` is a word of global memory.
#[inline(always)]
pub unsafe fn add_release(counter: *mut u32, amount: u32) {
    asm!("red.release.gpu.global.add.u32 [{}], {};", in(reg64) counter, in(reg32) amount)
}

/// # Safety
/// `counter` is a word of global memory.
#[inline(always)]
pub unsafe fn poll_acquire(counter: *mut u32) -> u32 {
    let value;
    asm!("ld.acquire.gpu.global.u32 {}, [{}];", out(reg32) value, in(reg64) counter);
    value
}

// The symbols that `cuda_std` expects its back end to define.

macro_rules! special_registers {
    ($($name:ident => $read:ident in $range:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() -> u32 {
            let value = $read() as u32;
            core::hint::assert_unchecked($range.contains(&value));
            value
        }
    )*};
}
special_registers! {
    __nvvm_thread_idx_x => _thread_idx_x in 0..1024;
    __nvvm_block_dim_x => _block_dim_x in 1..=1024;
    __nvvm_block_idx_x => _block_idx_x in 0..1 << 31;
    __nvvm_block_idx_y => _block_idx_y in 0..1 << 16;
    __nvvm_grid_dim_x => _grid_dim_x in 1..1 << 31;
    __nvvm_grid_dim_y => _grid_dim_y in 1..1 << 16;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __nvvm_device_fence() {
    asm!("fence.acq_rel.gpu;")
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __nvvm_trap() -> ! {
    trap()
}
