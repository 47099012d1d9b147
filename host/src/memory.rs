//! Fallible host allocation: an error where a plain allocation would abort or get the process killed.
//!
//! This module may depend only on `error`.

use crate::{Error, Result};
use bytemuck::Zeroable;
use rayon::prelude::*;
use sysinfo::{CGroupLimits, MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

/// The size of a CPU cache line in bytes.
pub(crate) const CACHE_LINE: usize = 64;

/// Smaller requests are not compared with physical memory: reading `/proc` would take longer than they do.
const MIN_BYTES_FOR_SYSTEM_CHECK: u128 = 32 << 20;
/// Smaller requests are not compared with the address-space limit either, which takes one system call.
const MIN_BYTES_FOR_ADDRESS_SPACE_CHECK: u128 = 256 << 10;

/// Returns `len` zeros.
pub fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let needed = len as u128 * size_of::<T>() as u128;
    check_available_memory(needed)?;
    let values = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| make_out_of_memory_error(needed))?;
    advise_huge_pages(&values);
    Ok(values)
}

/// Like [`Vec::try_reserve`], but also checks that the added capacity is available.
pub fn try_reserve<T>(values: &mut Vec<T>, additional: usize) -> Result<()> {
    if additional <= values.capacity() - values.len() {
        return Ok(());
    }
    let additional = additional.max(values.len() / 2);
    let needed = additional as u128 * size_of::<T>() as u128;
    check_available_memory(needed)?;
    values.try_reserve_exact(additional).map_err(|_| make_out_of_memory_error(needed))
}

/// Returns `compute(index)` for each index in `0..len`, computed in parallel.
pub fn try_from_fn<T: Send>(len: usize, compute: &(dyn Fn(usize) -> T + Sync)) -> Result<Vec<T>> {
    let mut values = Vec::new();
    try_reserve(&mut values, len)?;
    (0..len).into_par_iter().map(compute).collect_into_vec(&mut values);
    Ok(values)
}

/// Returns [`Error::OutOfHostMemory`] if `needed` bytes are not available. Memory counts as used only once it is
/// written, so a caller that allocates several large arrays checks their total size.
pub fn check_available_memory(needed: u128) -> Result<()> {
    let available = match needed {
        MIN_BYTES_FOR_SYSTEM_CHECK.. => Some(get_available_bytes()),
        MIN_BYTES_FOR_ADDRESS_SPACE_CHECK.. => get_free_address_space(),
        _ => None,
    };
    match available {
        Some(available) if needed > available as u128 => Err(Error::OutOfHostMemory { needed, available }),
        _ => Ok(()),
    }
}

fn make_out_of_memory_error(needed: u128) -> Error {
    Error::OutOfHostMemory { needed, available: get_available_bytes() }
}

/// Returns the number of bytes that this process can still allocate, within its cgroup's limit and `ulimit -v`.
pub fn get_available_bytes() -> usize {
    let physical_bytes = get_free_physical_memory().and_then(|bytes| usize::try_from(bytes).ok());
    physical_bytes.into_iter().chain(get_free_address_space()).min().unwrap_or(usize::MAX)
}

fn get_free_physical_memory() -> Option<u64> {
    let refresh = RefreshKind::nothing().with_memory(MemoryRefreshKind::everything());
    let mut system = System::new_with_specifics(refresh).ok()?;
    // The process's limit is the lowest among its cgroup and the ancestors, as set by Slurm or systemd. The root's
    // usage also counts the other cgroups of a container.
    let cgroups = [get_process_cgroup_limits(&mut system), system.cgroup_limits()];
    // `free_memory` would count the page cache as used, although the kernel reclaims it. `rss` does not.
    let free_in_cgroups = cgroups.into_iter().flatten().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    free_in_cgroups.chain([system.available_memory() + system.free_swap()]).min()
}

fn get_process_cgroup_limits(system: &mut System) -> Option<CGroupLimits> {
    let pid = sysinfo::get_current_pid().ok()?;
    let refresh = ProcessRefreshKind::nothing().without_tasks();
    let _ = system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh);
    system.process(pid)?.cgroup_limits()
}

cfg_select! {
    target_os = "linux" => {
        use rustix::{mm, param::page_size, process};

        /// Returns the number of bytes left for arrays under `ulimit -v`, or `None` if there is no such limit.
        pub(crate) fn get_free_address_space() -> Option<usize> {
            /// Kept free for the allocations that are not checked: I/O buffers, per-thread scratch and thread stacks.
            const RESERVED_BYTES: usize = 16 << 20;

            let limit = usize::try_from(process::getrlimit(process::Resource::As).current?).ok()?;
            let statm = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
            let page_count: usize = statm.split(' ').next().and_then(|field| field.parse().ok()).unwrap_or(0);
            Some(limit.saturating_sub(page_count * page_size() + RESERVED_BYTES))
        }

        /// Faulting in a large array in 4 KiB pages takes longer than most operations on it.
        fn advise_huge_pages<T>(values: &[T]) {
            let offset = values.as_ptr().cast::<u8>().align_offset(page_size());
            if size_of_val(values) >= 4 << 20 {
                let start = values.as_ptr().cast_mut().wrapping_byte_add(offset).cast();
                // SAFETY: the range lies in `values`, and this advice changes no contents. A failure only costs time.
                let _ = unsafe { mm::madvise(start, size_of_val(values) - offset, mm::Advice::LinuxHugepage) };
            }
        }
    }
    _ => {
        pub(crate) fn get_free_address_space() -> Option<usize> {
            None
        }

        fn advise_huge_pages<T>(_: &[T]) {}
    }
}
