//! `cuda_std`'s attributes, lowered for rustc's own NVPTX back end and for the emulator.
//!
//! What inline assembly cannot express from inside a function is left as a `// declare` or `// bounds` comment, which
//! `cargo xtask build-ptx` moves to where PTX requires it.

mod address_space;
mod kernel;

use proc_macro::TokenStream;
use quote::quote;
use syn::{ItemFn, parse_macro_input};

/// Marks an entry point: `#[kernel(threads = 256, blocks = 2)] pub unsafe fn name(args: Args)`.
///
/// `threads` is the maximum block size. `blocks`, if given, caps the registers so that this many blocks share a
/// multiprocessor. Off the GPU the name becomes a typed handle, `Kernel<Args>`.
#[proc_macro_attribute]
pub fn kernel(bounds: TokenStream, item: TokenStream) -> TokenStream {
    let entry = parse_macro_input!(item as ItemFn);
    kernel::expand(bounds.into(), entry).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Turns a static into a handle that dereferences to a variable in `shared` or `dynamic_shared` memory.
#[proc_macro_attribute]
pub fn address_space(space: TokenStream, item: TokenStream) -> TokenStream {
    address_space::expand(parse_macro_input!(space), parse_macro_input!(item))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Keeps the body of one of `cuda_std`'s functions, and brings into scope what it expects there.
#[proc_macro_attribute]
pub fn gpu_only(_: TokenStream, item: TokenStream) -> TokenStream {
    let ItemFn { attrs, vis, sig, block, .. } = parse_macro_input!(item as ItemFn);
    if sig.ident == "dynamic_shared_mem" {
        // Its body uses an attribute that only the NVVM back end knows.
        return TokenStream::new();
    }
    // LLVM may copy a call to an unknown function into both arms of a branch, so it has to see the barrier itself.
    // This is the unaligned `barrier.sync`, which stays correct even then; `bar.sync` would not.
    let barrier = (sig.ident == "sync_threads").then(|| {
        quote! {
            #[inline(always)]
            unsafe fn __nvvm_block_barrier() {
                unsafe extern "C" {
                    #[link_name = "llvm.nvvm.barrier.cta.sync.all"]
                    fn barrier(id: u32);
                }
                barrier(0)
            }
        }
    });
    quote!(#(#attrs)* #vis #sig {
        #[allow(unused_imports)]
        use ::core::arch::asm;
        #[allow(unused_macros)]
        macro_rules! inbounds { ($read:ident $(, $bound:expr)*) => { unsafe { $read() } } }
        #barrier
        #block
    })
    .into()
}
