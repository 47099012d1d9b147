//! The backend for a real GPU, through the CUDA driver API.

mod context;
mod dependent_launch;
mod event;
mod loader;
mod module;
mod pool;
mod staging;
mod stream;
mod symbols;

pub(super) use stream::CudaStream;
