//! `#[address_space]`: variables in shared memory.

use proc_macro2::TokenStream;
use quote::quote;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use syn::{Error, Ident, ItemStatic, Result};

static SHARED_COUNT: AtomicUsize = AtomicUsize::new(0);

pub fn expand(space: Ident, item: ItemStatic) -> Result<TokenStream> {
    let ItemStatic { attrs, vis, ident, ty, .. } = item;
    let size = quote!(size = const ::core::mem::size_of::<#ty>(),);
    let (name, declaration, size) = match space.to_string().as_str() {
        "shared" => {
            // Every `shared_array!` calls its static SHARED.
            let name = format!("{ident}_{}", SHARED_COUNT.fetch_add(1, Relaxed));
            let declaration = format!(".shared .align 16 .b8 {name}[{{size}}];");
            (name, declaration, size)
        }
        "dynamic_shared" => (ident.to_string(), format!(".extern .shared .align 16 .b8 {ident}[];"), quote!()),
        _ => return Err(Error::new_spanned(space, "expected `shared` or `dynamic_shared`")),
    };
    let locate = format!("// declare {declaration}\n\tcvta.shared.u64 {{p}}, {name};");
    Ok(quote! {
        #(#attrs)*
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        #vis struct #ident;

        #[cfg(target_arch = "nvptx64")]
        impl ::core::ops::Deref for #ident {
            type Target = #ty;
            #[inline(always)]
            fn deref(&self) -> &#ty {
                let p: *const #ty;
                // SAFETY: the assembly yields the address of a variable of this size.
                unsafe {
                    ::core::arch::asm!(#locate, p = out(reg64) p, #size options(pure, nomem, nostack));
                    &*p
                }
            }
        }
    })
}
