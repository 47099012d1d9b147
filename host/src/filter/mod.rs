//! What [`convolve`](crate::convolve) and [`stencil`](crate::stencil) share: geometry, boundaries, tiling, the plan
//! wrapper and out-of-core execution. May depend on `array`, `runtime`, `memory` and `error`, but on neither filter.

pub(crate) mod cpu;
pub(crate) mod geometry;
pub(crate) mod gpu;
pub(crate) mod out_of_core;
pub(crate) mod plan;
#[doc(hidden)]
pub mod reference;
pub(crate) mod tiling;

pub use kernels_gpu::filter::Boundary;
