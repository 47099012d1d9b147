//! Runs kernel source on the CPU, for tests. Off the GPU, `kernels-gpu` imports this crate as `cuda_std`.
//!
//! Each thread is a coroutine. Fresh memory is poisoned, every access is checked for bounds and alignment, and two
//! conflicting accesses to shared memory that no barrier orders are an error. This crate depends on no other of ours
//! but the kernel macros.

// Without the scheduler nothing runs, and the crate only lets kernel source compile.
#![cfg_attr(not(feature = "scheduler"), allow(dead_code))]

mod hazards;
pub mod machine;
pub mod memory;
#[cfg(feature = "scheduler")]
mod scheduler;
mod state;
pub mod thread;

pub use cuda_std_macros::kernel;
#[cfg(feature = "scheduler")]
pub use scheduler::run_kernel;
pub use state::Launch;

/// Returns a pointer to `len` elements of shared memory: one array for each block and each call site.
#[macro_export]
macro_rules! shared_array {
    ($ty:ty; $len:expr) => {{
        // As in `cuda_std`, an inner function: the type and length cannot name the caller's generics.
        #[inline]
        fn shared_array() -> *mut $ty {
            static CALL_SITE: ::core::sync::atomic::AtomicU8 = ::core::sync::atomic::AtomicU8::new(0);
            $crate::memory::get_shared_array(CALL_SITE.as_ptr().addr(), ::core::mem::size_of::<[$ty; $len]>()).cast()
        }
        shared_array()
    }};
}
