//! Warpfold's kernels, with the argument structs, tile sizes and point formulas that the host shares with them.
//!
//! On the GPU target this crate is built to PTX. On any other, `cuda_std` is the emulator, and each kernel's name is
//! a typed [`Kernel`] handle.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx, asm_experimental_arch, core_intrinsics))]
#![cfg_attr(target_arch = "nvptx64", feature(link_llvm_intrinsics, stdarch_nvptx), allow(internal_features))]
// Nearly every line of a kernel touches device memory, so each function states one contract for its whole body.
#![allow(unsafe_op_in_unsafe_fn)]
// Register arrays are indexed by unrolled loop counters, several arrays at a time.
#![allow(clippy::needless_range_loop)]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;
#[cfg(not(target_arch = "nvptx64"))]
extern crate warpfold_emulator as cuda_std;

pub mod arch;
pub mod collective;
pub mod number;

pub mod convolve;
pub mod filter;
pub mod heat;
pub mod jacobi;
pub mod multimat;
pub mod reduce;
pub mod selftest;
pub mod stencil;

/// Names a kernel that takes the arguments `A`. `#[kernel]` makes these.
#[derive(Clone, Copy)]
pub struct Kernel<A> {
    /// The PTX module that holds it.
    pub family: &'static str,
    /// Its entry in that module.
    pub name: &'static str,
    /// The largest block that it may be launched with.
    pub threads: u32,
    /// Runs one thread on the emulator, given a pointer to an `A`.
    pub body: unsafe fn(*const ()),
    args: core::marker::PhantomData<fn(A)>,
}
