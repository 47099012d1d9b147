//! Selects and launches the kernels.

use super::{
    Grid, Results,
    results::RunArgs,
    tables::{Layout, Tables},
    tiling,
};
use crate::{
    Device, DeviceArray, Result, ViewMut,
    runtime::{self, Function, GpuStream},
};
use kernels_gpu::{
    Kernel,
    arch::Ptr,
    multimat::{Args, BlockSwizzle, Point, dense, sparse},
};

/// The grid's arrays on the GPU, which a rebuild of the plan reuses.
pub(super) struct Geometry {
    centres: DeviceArray<Point>,
    volumes: DeviceArray<f64>,
}

impl Geometry {
    pub fn new(device: &Device, grid: &Grid) -> Result<Self> {
        Ok(Self { centres: device.upload(grid.centres())?, volumes: device.upload(grid.volumes())? })
    }
}

/// The sparse or dense kernels for one mesh.
pub(super) trait Kernels: Send + Sync {
    /// # Safety
    /// `self` was loaded for `grid` and `tables`, `geometry` holds the arrays of `grid`, and the arrays in `run_args`
    /// have the lengths that the mesh requires.
    unsafe fn run(&self, grid: &Grid, geometry: &Geometry, tables: &Tables, run_args: RunArgs) -> Result<()>;
}

struct KernelSet<T> {
    /// The kernels for average density, pressure, neighbour density and all three, in that order.
    functions: [Function<Args<T>>; 4],
    blocks: runtime::LaunchConfig,
    tables: T,
}

pub(super) fn load_kernels(gpu: &GpuStream, grid: &Grid, tables: &Tables) -> Result<Box<dyn Kernels>> {
    match &tables.layout {
        Layout::Sparse(lists) => {
            let tables = sparse::Tables {
                tiling: lists.tiling,
                neighbour_mask: lists.neighbour_mask.as_ptr(),
                secondary_fractions: lists.secondary_fractions.as_ptr(),
                tile_spans: lists.tile_spans.as_ptr(),
                mixed_cells: lists.mixed_cells.as_ptr(),
                mixed_fractions: lists.mixed_fractions.as_ptr(),
                mixed_secondaries: lists.mixed_secondaries.as_ptr(),
                records: lists.records.as_ptr(),
            };
            let (neighbours, all) = match tiling::uses_shared_tile(grid) {
                true => (sparse::sparse_neighbour_density_shared, sparse::sparse_all_shared),
                false => (sparse::sparse_neighbour_density_global, sparse::sparse_all_global),
            };
            let kernels = [sparse::sparse_average_density, sparse::sparse_pressure, neighbours, all];
            Ok(Box::new(KernelSet::new(gpu, kernels, lists.tiling.swizzle, tables)?))
        }
        Layout::Dense(entries) => {
            let tile_count = (grid.cell_count() as u32).div_ceil(dense::THREADS_PER_BLOCK);
            let swizzle = BlockSwizzle::new(tile_count, tiling::count_swizzle_groups(grid));
            let tables =
                dense::Tables { swizzle, fractions: entries.fractions.as_ptr(), ranks: entries.ranks.as_ptr() };
            let kernels =
                [dense::dense_average_density, dense::dense_pressure, dense::dense_neighbour_density, dense::dense_all];
            Ok(Box::new(KernelSet::new(gpu, kernels, swizzle, tables)?))
        }
    }
}

impl<T: Copy> KernelSet<T> {
    fn new(gpu: &GpuStream, kernels: [Kernel<Args<T>>; 4], swizzle: BlockSwizzle, tables: T) -> Result<Self> {
        let [average, pressure, neighbours, all] = kernels.map(|kernel| gpu.load_kernel(kernel));
        let blocks = runtime::LaunchConfig::new(swizzle.block_count() as usize, kernels[0].threads);
        Ok(Self { functions: [average?, pressure?, neighbours?, all?], blocks, tables })
    }
}

impl<T: Copy + Send + Sync> Kernels for KernelSet<T> {
    unsafe fn run(&self, grid: &Grid, geometry: &Geometry, tables: &Tables, run_args: RunArgs) -> Result<()> {
        let Results { average_density, pressure, neighbour_density } = run_args.results;
        let function = match (&average_density, &pressure, &neighbour_density, &self.functions) {
            (Some(_), Some(_), Some(_), [.., all]) => all,
            (Some(_), _, _, [average, ..]) => average,
            (_, Some(_), _, [_, pressure, ..]) => pressure,
            (.., [_, _, neighbours, _]) => neighbours,
        };
        let gpu = function.gpu();
        let get_output_ptr =
            |array: Option<ViewMut<f64>>| array.map_or(Ok(Ptr::NULL), |mut array| array.as_device_ptr(gpu));
        let args = Args {
            cell_count: grid.cell_count() as u32,
            nx: grid.nx() as u32,
            centres: geometry.centres.as_ptr(),
            volumes: geometry.volumes.as_ptr(),
            secondary_offsets: tables.secondary_offsets.as_ptr(),
            materials: tables.materials.as_ptr(),
            constants: tables.constants.as_ptr(),
            tables: self.tables,
            density: run_args.density.as_device_ptr(gpu)?,
            temperature: run_args.temperature.map_or(Ok(Ptr::NULL), |array| array.as_device_ptr(gpu))?,
            average_density: get_output_ptr(average_density)?,
            pressure: get_output_ptr(pressure)?,
            neighbour_density: get_output_ptr(neighbour_density)?,
        };
        // SAFETY: the caller's contract. The tables were built from a validated mesh, and the results are borrowed
        // exclusively.
        unsafe { function.launch(self.blocks, args) }
    }
}
