//! Accesses to global memory that LLVM does not select, with portable equivalents for the CPU.

use super::Ptr;
use bytemuck::Pod;

/// Loads `count` of `N` values that are `stride` apart, and pads with zeros. For `STREAMING`, see [`load_predicated`].
///
/// # Safety
/// Those values are in global memory, and satisfy the contract of [`Ptr::read`].
#[inline(always)]
pub unsafe fn load_strided<T: Pod, const N: usize, const STREAMING: bool>(
    mut address: Ptr<T>,
    stride: usize,
    count: u32,
) -> [T; N] {
    let mut values = [T::zeroed(); N];
    for k in 0..N {
        values[k] = load_predicated::<T, STREAMING>(address, k as u32, count);
        address = address.at(stride);
    }
    values
}

/// Returns the value at `address` if `k < count`, and otherwise 0. There is no branch, so many loads can be in flight.
/// `STREAMING` is for a cache line that is read whole, once: it prefetches all 128 bytes and marks them evict-first,
/// which keeps results and scratch memory in the cache.
///
/// # Safety
/// If `k < count`, `address` is in global memory, and satisfies the contract of [`Ptr::read`].
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn load_predicated<T: Pod, const STREAMING: bool>(address: Ptr<T>, k: u32, count: u32) -> T {
    cfg_select! {
        target_arch = "nvptx64" => {
            macro_rules! read {
                ($bits:ty, $class:ident, $load:literal) => {{
                    let mut bits: $bits = 0;
                    core::arch::asm!(
                        concat!("{{ .reg .pred p; setp.lt.u32 p, {k}, {count}; @p ", $load, " {bits}, [{address}]; }}"),
                        bits = inout($class) bits,
                        address = in(reg64) address.address(),
                        k = in(reg32) k,
                        count = in(reg32) count,
                        options(readonly, nostack),
                    );
                    bytemuck::cast(bits)
                }};
            }
            match (size_of::<T>(), STREAMING) {
                (4, true) => read!(u32, reg32, "ld.global.cs.L2::128B.b32"),
                (4, false) => read!(u32, reg32, "ld.global.b32"),
                (_, true) => read!(u64, reg64, "ld.global.cs.L2::128B.b64"),
                (_, false) => read!(u64, reg64, "ld.global.b64"),
            }
        }
        _ => if k < count { address.read(0) } else { T::zeroed() },
    }
}

/// Loads the word at `address` with relaxed ordering at GPU scope.
///
/// # Safety
/// `address` is in global memory, and other threads write it only through [`store_relaxed`].
#[inline(always)]
pub unsafe fn load_relaxed(address: Ptr<u64>) -> u64 {
    cfg_select! {
        target_arch = "nvptx64" => {
            let word;
            core::arch::asm!("ld.relaxed.gpu.global.b64 {}, [{}];", out(reg64) word, in(reg64) address.address());
            word
        }
        _ => address.read(0),
    }
}

/// Stores `word` for [`load_relaxed`].
///
/// # Safety
/// `address` is in global memory, and other threads only read it through [`load_relaxed`].
#[inline(always)]
pub unsafe fn store_relaxed(address: Ptr<u64>, word: u64) {
    cfg_select! {
        target_arch = "nvptx64" => {
            core::arch::asm!("st.relaxed.gpu.global.b64 [{}], {};", in(reg64) address.address(), in(reg64) word)
        }
        _ => address.write(0, word),
    }
}

/// Atomically increments `counter`, wrapping from `last` to 0, and returns its previous value. If `FENCED`, the
/// ordering is acquire-release, which costs one fence where a relaxed atomic between fences costs two.
///
/// # Safety
/// `counter` is a word of global memory that other threads access only through this function.
#[inline(always)]
pub unsafe fn increment_counter<const FENCED: bool>(counter: Ptr<u32>, last: u32) -> u32 {
    cfg_select! {
        target_arch = "nvptx64" => {
            let address = counter.address();
            let previous;
            if FENCED {
                core::arch::asm!("atom.acq_rel.gpu.global.inc.u32 {}, [{}], {};", out(reg32) previous, in(reg64) address, in(reg32) last);
            } else {
                core::arch::asm!("atom.relaxed.gpu.global.inc.u32 {}, [{}], {};", out(reg32) previous, in(reg64) address, in(reg32) last);
            }
            previous
        }
        _ => {
            let previous = counter.atomic_add(0, 1);
            if previous == last {
                counter.write(0, 0);
            }
            previous
        }
    }
}
