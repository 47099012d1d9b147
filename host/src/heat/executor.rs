//! Runs a pass on either device: as a kernel, or on CPU threads.

use super::cpu::{CPU_SHARED_MEMORY_LEN, run_on_cpu};
use crate::{Device, DeviceArray, Result, View, ViewMut, runtime::LaunchConfig};
use bytemuck::Pod;
use kernels_gpu::{
    Kernel,
    arch::Ptr,
    collective::ReduceOp,
    heat::{
        self as kernels,
        grid::{Pair, Rect, Tiling},
        pass::{Partials, Pass, PassArgs, PassReduction, SHARED_MEMORY_LEN, THREADS},
    },
};

/// The nodes in a CPU tile: enough to amortise scheduling it.
const CPU_TILE_NODES: u32 = 16_384;
/// Columns in a block's tile. Its threads then cover two rows at a time, which share their neighbours in L1.
const BLOCK_COLUMNS: u32 = 128;
/// The number of resident blocks that saturates a multiprocessor.
const TILES_PER_SM: usize = 5;
/// More nodes per thread would leave too few tiles to balance the last wave.
const MAX_NODES_PER_THREAD: usize = 16;

/// Returns the number of nodes in a grid.
pub(super) fn count_nodes(nodes: Pair) -> usize {
    nodes[0] as usize * nodes[1] as usize
}

/// A device, and a buffer on it for partial reductions.
pub(super) struct Executor {
    pub device: Device,
    /// The total, and then one for each tile.
    partials: DeviceArray<PassReduction>,
}

impl Executor {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self { device: device.clone(), partials: device.scratch(0)? })
    }

    /// Returns the address of `view`, which passes must only read, or an error if it is on another device.
    pub fn get_pointer<T: Pod>(&self, view: View<T>) -> Result<Ptr<T>> {
        match self.device.as_gpu() {
            Some(gpu) => view.as_device_ptr(gpu),
            None => Ok(Ptr::new(view.as_host_slice()?.as_ptr().cast_mut())),
        }
    }

    /// Returns the address of `view`, or an error if it is on another device.
    pub fn get_pointer_mut<T: Pod>(&self, mut view: ViewMut<T>) -> Result<Ptr<T>> {
        match self.device.as_gpu() {
            Some(gpu) => view.as_device_ptr(gpu),
            None => Ok(Ptr::new(view.as_host_slice()?.as_mut_ptr())),
        }
    }

    /// Tiles `area` for a pointwise pass.
    pub fn tile_area(&self, area: Rect) -> Tiling {
        let columns = area.size[0].max(1);
        let Some(gpu) = self.device.as_gpu() else {
            return Tiling { area, tile: [columns.min(CPU_TILE_NODES), (CPU_TILE_NODES / columns).max(1)] };
        };
        let resident_threads = gpu.properties().multiprocessor_count as usize * TILES_PER_SM * THREADS as usize;
        let nodes_per_tile =
            THREADS * count_nodes(area.size).div_ceil(resident_threads).clamp(1, MAX_NODES_PER_THREAD) as u32;
        let tile_columns = columns.min(BLOCK_COLUMNS).next_power_of_two();
        let tile_rows = (nodes_per_tile / tile_columns).min(area.size[1].max(1));
        Tiling { area, tile: [tile_columns * (nodes_per_tile / tile_columns / tile_rows), tile_rows] }
    }

    /// Tiles a level for a leg of the general V-cycle.
    pub fn tile_level(&self, nodes: Pair) -> Tiling {
        let scratch = if self.device.is_gpu() { SHARED_MEMORY_LEN } else { CPU_SHARED_MEMORY_LEN };
        Tiling { area: Rect::whole(nodes), tile: kernels::general::cycle_tile(nodes, scratch) }
    }

    /// Tiles a whole grid as [`Executor::tile_area`] does.
    pub fn tile_grid(&self, nodes: Pair) -> Tiling {
        self.tile_area(Rect::whole(nodes))
    }

    /// Runs a pass, and waits for its reduction if it has one.
    ///
    /// # Safety
    /// As [`Pass::run`], for every tile, with arrays on this device.
    pub unsafe fn run_pass<P: Pass>(
        &mut self,
        kernel: Kernel<PassArgs<P>>,
        pass: P,
        tiling: Tiling,
    ) -> Result<PassReduction> {
        // SAFETY: the caller's contract.
        let mut reduction = [unsafe { self.enqueue_pass(kernel, pass, tiling) }?];
        if let Some(gpu) = self.device.as_gpu().filter(|_| P::HAS_REDUCTION) {
            let total = self.partials.as_ptr();
            let partials = Partials { partials: total.at(1), total, count: tiling.count() as u32 };
            // SAFETY: the pass wrote `count` partials.
            unsafe {
                gpu.load_kernel(kernels::reduce_partials)?.launch(LaunchConfig::new(1, Partials::THREADS), partials)
            }?;
            self.partials.view().slice(..1)?.copy_to_slice(&mut reduction)?;
        }
        Ok(reduction[0])
    }

    /// Like [`Executor::run_pass`], but on a GPU it does not wait, and returns the identity.
    ///
    /// # Safety
    /// As [`Executor::run_pass`].
    pub unsafe fn enqueue_pass<P: Pass>(
        &mut self,
        kernel: Kernel<PassArgs<P>>,
        pass: P,
        tiling: Tiling,
    ) -> Result<PassReduction> {
        // SAFETY: the caller's contract.
        let Some(gpu) = self.device.as_gpu() else { return Ok(unsafe { run_on_cpu(pass, tiling) }) };
        if P::HAS_REDUCTION && self.partials.len() <= tiling.count() {
            self.partials = self.device.scratch(1 + tiling.count())?;
        }
        let args = PassArgs { pass, tiling, partials: self.partials.as_ptr().at(1) };
        // SAFETY: the caller's contract, and `partials` has an element for each tile.
        unsafe { gpu.load_kernel(kernel)?.launch(LaunchConfig::new(tiling.count(), THREADS), args) }?;
        Ok(PassReduction::IDENTITY)
    }
}
