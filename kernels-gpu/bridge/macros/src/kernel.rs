//! `#[kernel]`: a PTX entry on the GPU, a typed handle on the host.

use proc_macro2::TokenStream;
use quote::quote;
use std::path::Path;
use syn::{Error, Expr, FnArg, ItemFn, Result, Safety, parse::Parser, parse_quote};

pub fn expand(bounds: TokenStream, entry: ItemFn) -> Result<TokenStream> {
    let ItemFn { attrs, vis, sig, block, .. } = entry;
    let (threads, blocks) = parse_bounds(bounds)?;
    let (Some(FnArg::Typed(args)), 1, Safety::Unsafe(_)) = (sig.inputs.first(), sig.inputs.len(), &sig.safety) else {
        return Err(Error::new_spanned(sig, "a kernel is an `unsafe fn` that takes one `#[repr(C)]` struct"));
    };
    let family = family().ok_or_else(|| Error::new_spanned(&sig, "a kernel lives in src/FAMILY/"))?;
    let (name, args_type) = (&sig.ident, &args.ty);
    let (bounds_comment, blocks) = match blocks {
        Some(blocks) => ("// bounds .maxntid {} .minnctapersm {}", quote!(const #blocks,)),
        None => ("// bounds .maxntid {}", quote!()),
    };
    Ok(quote! {
        #(#attrs)*
        #[cfg(target_arch = "nvptx64")]
        #[cfg_attr(family = #family, unsafe(no_mangle))]
        // An unused inline function is never compiled, which keeps other families out of this module.
        #[cfg_attr(not(family = #family), inline)]
        #[allow(clippy::missing_safety_doc)]
        #vis unsafe extern "ptx-kernel" fn #name(#args) {
            // SAFETY: the assembly is a comment.
            unsafe { ::core::arch::asm!(#bounds_comment, const #threads, #blocks options(nomem, nostack)) };
            #block
        }

        #(#attrs)*
        #[cfg(not(target_arch = "nvptx64"))]
        #[allow(non_upper_case_globals)]
        #vis const #name: crate::Kernel<#args_type> = {
            #[allow(dead_code)]
            #[cfg_attr(feature = "emulator", inline(never))]
            #[cfg_attr(not(feature = "emulator"), inline)]
            unsafe fn body(#args) #block
            crate::Kernel {
                family: #family,
                name: stringify!(#name),
                threads: (#threads) as u32,
                #[cfg(feature = "emulator")]
                body: |args| {
                    // SAFETY: the caller of a handle's body passes a pointer to its argument type, and satisfies the
                    // kernel's own contract.
                    unsafe { body(args.cast::<#args_type>().read()) }
                },
                #[cfg(not(feature = "emulator"))]
                body: |_| unreachable!("kernels run on the CPU only with the `emulator` feature"),
                args: ::core::marker::PhantomData,
            }
        };
    })
}

fn parse_bounds(bounds: TokenStream) -> Result<(Expr, Option<Expr>)> {
    let (mut threads, mut blocks) = (parse_quote!(1024), None);
    let parser = syn::meta::parser(|meta| {
        if meta.path.is_ident("threads") {
            threads = meta.value()?.parse()?;
        } else if meta.path.is_ident("blocks") {
            blocks = Some(meta.value()?.parse()?);
        } else {
            return Err(meta.error("expected `threads` or `blocks`"));
        }
        Ok(())
    });
    parser.parse2(bounds)?;
    Ok((threads, blocks))
}

/// Returns the directory under `src` that contains the kernel.
fn family() -> Option<String> {
    let file = proc_macro::Span::call_site().file();
    let directory = Path::new(&file).ancestors().find(|path| path.parent().is_some_and(|up| up.ends_with("src")))?;
    Some(directory.file_name()?.to_str()?.to_owned())
}
