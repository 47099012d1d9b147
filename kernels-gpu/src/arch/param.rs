//! Run-time indexing of an array in the kernel parameters.
//!
//! Parameters live in a constant bank, which the GPU can index. But rustc copies an indexed argument to local memory,
//! so these loads are inline PTX.

/// An address in the `.param` state space; on the emulator, an ordinary pointer.
#[derive(Clone, Copy)]
pub struct ParamPtr<T>(pub *const T);

/// Returns the [`ParamPtr`] of `$args.$field`, where `$args` is the parameter of the kernel `$entry`.
macro_rules! param_ptr {
    ($entry:ident($args:ident: $ty:ty).$field:ident) => {
        ParamPtr(cfg_select! {
            target_arch = "nvptx64" => {{
                let base: *const u8;
                // LLVM names an entry's parameters `ENTRY_param_N`.
                core::arch::asm!(
                    concat!("mov.u64 {}, ", stringify!($entry), "_param_0;"),
                    out(reg64) base,
                    options(pure, nomem, nostack),
                );
                base.wrapping_add(core::mem::offset_of!($ty, $field)).cast()
            }}
            _ => (&raw const $args.$field).cast(),
        })
    };
}
pub(crate) use param_ptr;

/// Loads the registers `$word` from `$address`, and returns their bits.
#[cfg(target_arch = "nvptx64")]
macro_rules! load {
    ($operands:literal, $class:ident, $ty:ty, $address:ident => $($word:ident)*) => {{
        $(let $word: $ty;)*
        core::arch::asm!(
            concat!("ld.param.", $operands, ", [{}];"),
            $(out($class) $word,)* in(reg64) $address, options(pure, readonly),
        );
        core::mem::transmute_copy(&[$($word),*])
    }};
}

impl<T: Copy> ParamPtr<T> {
    /// Returns the element at `index`. `T` has 4 or 8 bytes.
    ///
    /// # Safety
    /// The element is inside the parameter.
    #[inline(always)]
    pub unsafe fn read(self, index: usize) -> T {
        let address = self.0.wrapping_add(index);
        cfg_select! {
            target_arch = "nvptx64" => match size_of::<T>() {
                4 => load!("b32 {}", reg32, u32, address => a),
                _ => load!("b64 {}", reg64, u64, address => a),
            },
            _ => address.read(),
        }
    }

    /// Returns the `N` elements from `index`, which have 16 bytes in total.
    ///
    /// # Safety
    /// The elements are inside the parameter, and aligned to 16 bytes.
    #[inline(always)]
    pub unsafe fn read_pack<const N: usize>(self, index: usize) -> [T; N] {
        let address = self.0.wrapping_add(index);
        cfg_select! {
            // The registers match `T`: unpacking wider ones gives the direct sum register bank conflicts.
            target_arch = "nvptx64" => match size_of::<T>() {
                4 => load!("v4.b32 {{{}, {}, {}, {}}}", reg32, u32, address => a b c d),
                _ => load!("v2.b64 {{{}, {}}}", reg64, u64, address => a b),
            },
            _ => address.cast::<[T; N]>().read(),
        }
    }
}
