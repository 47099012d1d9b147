//! The one function that launches kernels.

use super::{GpuStream, backend::LoadedKernel};
use crate::{Error, Result};
use kernels_gpu::Kernel;
use std::sync::Arc;

/// CUDA's maximum grid dimensions in x and y.
const MAX_GRID_DIM: [usize; 2] = [i32::MAX as usize, u16::MAX as usize];

/// A launch configuration.
#[derive(Clone, Copy, Debug)]
pub struct LaunchConfig {
    pub(super) grid_dim: [usize; 2],
    pub(super) block_size: u32,
    pub(super) shared_bytes: usize,
    pub(super) is_cooperative: bool,
}

impl LaunchConfig {
    /// Returns a one-dimensional grid of `block_count` blocks of `block_size` threads.
    pub fn new(block_count: usize, block_size: u32) -> Self {
        Self::xy(block_count, 1, block_size)
    }

    /// Returns a two-dimensional grid. `grid_dim_y` is at most 65,535.
    pub fn xy(grid_dim_x: usize, grid_dim_y: usize, block_size: u32) -> Self {
        Self { grid_dim: [grid_dim_x, grid_dim_y], block_size, shared_bytes: 0, is_cooperative: false }
    }

    /// Sets the size of each block's `arch::dynamic_shared`.
    pub fn shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Makes all blocks co-resident, as `arch::sync_grid` requires. [`Function::query_resident_blocks`] limits their number.
    pub fn cooperative(self) -> Self {
        Self { is_cooperative: true, ..self }
    }
}

/// A loaded kernel with the argument type `A`, bound to a stream.
#[derive(Clone)]
pub struct Function<A> {
    loaded: Arc<dyn LoadedKernel>,
    gpu: GpuStream,
    kernel: Kernel<A>,
}

impl<A> Function<A> {
    pub(super) fn new(gpu: GpuStream, loaded: Arc<dyn LoadedKernel>, kernel: Kernel<A>) -> Self {
        Self { loaded, gpu, kernel }
    }

    /// Returns the stream that it launches on.
    pub fn gpu(&self) -> &GpuStream {
        &self.gpu
    }

    /// Returns the maximum block size.
    pub fn max_block_size(&self) -> u32 {
        self.kernel.threads
    }

    /// Returns the maximum number of co-resident blocks on the whole GPU.
    pub fn query_resident_blocks(&self, block_size: u32, shared_bytes: usize) -> Result<usize> {
        let blocks_per_multiprocessor = self.loaded.query_occupancy(block_size, shared_bytes)?;
        Ok(blocks_per_multiprocessor as usize * self.gpu.properties().multiprocessor_count as usize)
    }
}

impl<A: Copy> Function<A> {
    /// Enqueues the kernel. An empty grid does nothing.
    ///
    /// # Safety
    /// `config` and `args` satisfy the kernel's contract. Each pointer in `args` comes from `as_device_ptr` with this stream or
    /// from an array allocated on it, and that array has not been dropped.
    pub unsafe fn launch(&self, config: LaunchConfig, args: A) -> Result<()> {
        if config.grid_dim.contains(&0) {
            return Ok(());
        }
        validate_config(&config, self.kernel.name, self.kernel.threads)?;
        // SAFETY: `args` has the kernel's argument type, and the rest is the caller's contract.
        unsafe { self.loaded.launch(self.gpu.backend(), &config, (&raw const args).cast()) }
    }
}

fn validate_config(config: &LaunchConfig, kernel_name: &str, max_block_size: u32) -> Result<()> {
    let ([x, y], [max_x, max_y], block_size) = (config.grid_dim, MAX_GRID_DIM, config.block_size);
    if x <= max_x && y <= max_y && (1..=max_block_size).contains(&block_size) {
        return Ok(());
    }
    let cause = format!(
        "a grid of {x} x {y} blocks of {block_size} threads is out of range; expected at most {max_x} x {max_y} blocks \
         of 1..={max_block_size} threads"
    );
    Err(Error::Gpu { action: format!("launching {kernel_name}"), cause })
}
