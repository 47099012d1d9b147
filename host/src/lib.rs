//! GPU numerics in pure Rust.
//!
//! Each operation is a module, with a function on host slices and a plan for [arrays](DeviceArray) that stay on a [`Device`].

#![warn(missing_docs)]

pub mod array;
#[doc(hidden)]
pub mod bits;
mod error;
#[doc(hidden)]
pub mod memory;
pub mod runtime;

pub mod convolve;
#[doc(hidden)]
pub mod filter;
pub mod heat;
pub mod jacobi;
pub mod multimat;
pub mod reduce;
pub mod stencil;

#[cfg(feature = "tools")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "tools")]
pub mod io;

pub use cust;
pub use error::{ArrayError, Error, ReduceError, Result};
pub use kernels_gpu::number::{Dtype, Element, Real};
pub use runtime::{AsViewMut, Device, DeviceArray, View, ViewMut};
