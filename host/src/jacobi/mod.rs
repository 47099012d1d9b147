//! Jacobi sweeps of Laplace's equation on a rectangular grid with fixed boundary values.
//!
//! A field is `ny` rows of `nx` values. One sweep replaces every interior value with
//! `0.25 × (((east + west) + north) + south)`, where north is the next row. Results are bitwise equal on all devices.
//!
//! This module may depend only on `array`, `runtime`, `error` and the kernels.
//!
//! ```
//! # fn main() -> warpfold::Result<()> {
//! use warpfold::{Device, jacobi::Jacobi};
//!
//! let device = Device::auto()?;
//! let mut field = device.upload(&[1.0_f32, 0.0, 0.0].repeat(3))?;
//! let mut plan = Jacobi::new(&device, 3, 3)?;
//! plan.run(&mut field, 10)?;
//! assert_eq!(field.to_vec()?[4], 0.25);
//! # Ok(()) }
//! ```

mod cpu;
mod narrow_grid;
mod passes;
mod persistent;
mod pipeline;
#[doc(hidden)]
pub mod reference;

use crate::{AsViewMut, Device, DeviceArray, Real, Result, View, array::Layout, error::check_range};

/// Applies `sweep_count` sweeps on `device` to `field`, which is `ny` rows of `nx` values in host memory.
pub fn sweep<T: Real>(device: &Device, field: &mut [T], nx: usize, ny: usize, sweep_count: u64) -> Result<()> {
    View::from_slice(field).check_len("field", count_nodes(nx, ny)?)?;
    device.with_uploaded_mut(field, |mut field| Jacobi::new(device, nx, ny)?.run(&mut field, sweep_count))
}

/// A plan for fields of one size. It owns a back buffer, which is at most 4% larger than a field.
pub struct Jacobi<T> {
    node_count: usize,
    back_buffer: DeviceArray<T>,
    executor: Executor,
}

/// The algorithm that a [`Jacobi`] plan selected. The choice does not affect the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// Overlapping tiles, each swept in the cache of a CPU core.
    CpuTiles,
    /// A cooperative kernel that keeps the whole grid in registers.
    Persistent,
    /// Register tiles that span the short axis of a narrow grid.
    NarrowGrid,
    /// Strips that stream through a pipeline of warps.
    Pipeline,
}

enum Executor {
    CpuTiles(cpu::CpuTiles),
    Persistent(persistent::Persistent),
    NarrowGrid(narrow_grid::NarrowGrid),
    Pipeline(pipeline::Pipeline),
}

impl Executor {
    fn select<T: Real>(device: &Device, nx: usize, ny: usize) -> Result<Self> {
        let Some(gpu) = device.as_gpu() else { return Ok(Self::CpuTiles(cpu::CpuTiles::new(size_of::<T>(), nx, ny))) };
        Ok(if let Some(persistent) = persistent::Persistent::new(device, gpu, T::DTYPE, nx, ny)? {
            Self::Persistent(persistent)
        } else if let Some(narrow_grid) = narrow_grid::NarrowGrid::new(gpu, T::DTYPE, nx, ny)? {
            Self::NarrowGrid(narrow_grid)
        } else {
            Self::Pipeline(pipeline::Pipeline::new(gpu, T::DTYPE, nx, ny)?)
        })
    }
}

impl<T: Real> Jacobi<T> {
    /// Creates a plan for `ny` rows of `nx` values. Returns an error unless both are at least 3.
    pub fn new(device: &Device, nx: usize, ny: usize) -> Result<Self> {
        let (node_count, executor) = (count_nodes(nx, ny)?, Executor::select::<T>(device, nx, ny)?);
        let padding = if let Executor::Pipeline(pipeline) = &executor { pipeline.padding_rows * nx } else { 0 };
        Ok(Self { node_count, back_buffer: device.scratch(node_count.saturating_add(padding))?, executor })
    }

    /// Returns the algorithm that the plan selected.
    pub fn algorithm(&self) -> Algorithm {
        match self.executor {
            Executor::CpuTiles(_) => Algorithm::CpuTiles,
            Executor::Persistent(_) => Algorithm::Persistent,
            Executor::NarrowGrid(_) => Algorithm::NarrowGrid,
            Executor::Pipeline(_) => Algorithm::Pipeline,
        }
    }

    /// Enqueues `sweep_count` sweeps of `field`, a [`DeviceArray`] or a [`ViewMut`](crate::ViewMut), in place.
    pub fn run(&mut self, field: &mut impl AsViewMut<T>, sweep_count: u64) -> Result<()> {
        let (field, back_buffer) = (field.as_view_mut(), self.back_buffer.view_mut());
        field.view().check_len("field", self.node_count)?;
        match &self.executor {
            Executor::CpuTiles(executor) => executor.run(field, back_buffer, sweep_count),
            Executor::Persistent(executor) => executor.run(field, back_buffer, sweep_count),
            Executor::NarrowGrid(executor) => executor.run(field, back_buffer, sweep_count),
            Executor::Pipeline(executor) => executor.run(field, back_buffer, sweep_count),
        }
    }
}

/// Returns the node count `nx * ny`, or an error if it is too large or if `nx` or `ny` is less than 3.
#[doc(hidden)]
pub fn count_nodes(nx: usize, ny: usize) -> Result<usize> {
    check_range(
        "the shorter side of the grid",
        nx.min(ny),
        3..=usize::MAX,
        "an interior node needs at least 3x3 nodes",
    )?;
    Ok(Layout::contiguous(&[ny, nx])?.len())
}
