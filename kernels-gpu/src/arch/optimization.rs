//! The optimization barrier.

/// Returns `value`, of 4 or 8 bytes, computed at this point and opaque to the optimizer. Without it LLVM unrolls every
/// loop of constant trip count, sinks long chains of selects, and keeps common subexpressions live until registers spill.
#[inline(always)]
pub fn optimization_barrier<T: Copy>(value: T) -> T {
    const { assert!(matches!(size_of::<T>(), 4 | 8)) };
    cfg_select! {
        target_arch = "nvptx64" => {
            use core::{arch::asm, mem::transmute_copy};
            // SAFETY: the assembly is a comment, and each arm converts between types of one size.
            unsafe {
                if size_of::<T>() == 4 {
                    let mut bits: u32 = transmute_copy(&value);
                    asm!("// {}", inout(reg32) bits, options(nomem, nostack));
                    transmute_copy(&bits)
                } else {
                    // A pointer, so that an address keeps its provenance. Loads and stores keep their order around it.
                    let mut bits: *mut u8 = transmute_copy(&value);
                    asm!("// {}", inout(reg64) bits, options(nostack));
                    transmute_copy(&bits)
                }
            }
        }
        _ => value,
    }
}
