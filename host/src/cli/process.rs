//! Process-wide settings, which suit a tool but are not a library's to change.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::sync::Mutex;

use anyhow::{Context, Result};

use crate::{error::Bytes, memory};

/// Under `ulimit -v`, one worker thread is started for this much address space, for its 2 MiB stack and its scratch.
const ADDRESS_SPACE_PER_THREAD: usize = 32 << 20;

/// Configures the process and starts the thread pool. Call it before any other thread exists.
pub(super) fn configure_process() -> Result<()> {
    request_one_gpu_queue();
    #[cfg(unix)]
    // SAFETY: no handler is installed. A write past `ulimit -f` then returns an error and does not kill the process.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };

    let mut pool = rayon::ThreadPoolBuilder::new();
    if let Some(address_space) = memory::get_free_address_space() {
        limit_malloc_arenas(address_space);
        pool = pool.num_threads(get_default_thread_count().min(address_space / ADDRESS_SPACE_PER_THREAD).max(1));
    }
    // On first use, rayon would panic instead.
    pool.build_global().context("cannot start the worker threads; set RAYON_NUM_THREADS to a lower count")
}

/// Returns the thread count that rayon would choose. Asking rayon would start the threads.
fn get_default_thread_count() -> usize {
    let requested = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
    requested.or_else(|| std::thread::available_parallelism().ok()).map_or(1, std::num::NonZero::get)
}

/// glibc reserves 64 MiB of address space for each thread's arena. This allows one arena per GiB of `address_space`.
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(unused_variables))]
fn limit_malloc_arenas(address_space: usize) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes no pointers, and every positive count is valid.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, (address_space >> 30).clamp(1, 1024) as i32)
    };
}

/// A tool uses one stream. The driver would create eight hardware queues, which takes a quarter of a short run.
fn request_one_gpu_queue() {
    const VARIABLE: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
    let is_only_thread = std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1);
    if is_only_thread && std::env::var_os(VARIABLE).is_none() {
        // SAFETY: there is no other thread that could be reading the environment.
        unsafe { std::env::set_var(VARIABLE, "1") };
    }
}

/// A tool's `#[global_allocator]`: the system allocator, except that a failure exits with an error message and
/// status 1, where Rust would abort. It covers the allocations that [`memory`] does not check, such as libraries'.
pub struct Allocator;

// SAFETY: every call is forwarded to `System`, and none unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        exit_if_null(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        exit_if_null(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller's contract.
        exit_if_null(unsafe { System.realloc(pointer, layout, new_size) }, new_size)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Returns `pointer`, the result of an allocation of `size` bytes, unless it is null. Allocates nothing.
fn exit_if_null(pointer: *mut u8, size: usize) -> *mut u8 {
    /// Locked until the exit, so that only the first failing thread prints.
    static EXIT_LOCK: Mutex<()> = Mutex::new(());

    if pointer.is_null() {
        let _guard = EXIT_LOCK.lock();
        let _ = writeln!(std::io::stderr(), "error: out of memory: an allocation of {} failed", Bytes(size as u128));
        // SAFETY: `_exit` has no preconditions. Unlike `exit`, it runs no handlers, which could allocate.
        unsafe { libc::_exit(1) }
    }
    pointer
}
