//! The kernel launches for one layout, and their scratch memory. It may depend on `layout` and `row_range`.

mod planner;
mod tuning;

use super::{
    layout::{Layout, LayoutKind},
    row_range::RowRange,
};
use crate::{
    Device, DeviceArray, Dtype, Result,
    runtime::{Function, GpuStream, LaunchConfig},
};
use bytemuck::Pod;
use kernels_gpu::{
    Kernel,
    arch::{Ptr, WARP},
    reduce::{
        Accumulator, AxisLayout, Output, Value, block_tile,
        entries::{AccumulatorKind, select_kernels},
        order,
        warp_tile::{self, WARPS_PER_BLOCK},
    },
};
use planner::{BlockTileConfig, Planner, prefers_warp_tiles};

/// The algorithm that a [`Plan`](super::Plan) selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// The CPU path.
    Cpu,
    /// The layout has no rows, so no kernel is launched.
    NoLaunch,
    /// Each warp copies a tile of short rows or segments to shared memory, and reduces them there.
    WarpTile,
    /// Blocks reduce long or interleaved rows directly from global memory.
    BlockTile,
    /// Two launches: warp tiles for the short segments, and block tiles for the long ones.
    WarpAndBlockTile,
}

/// The kernels for one element type and accumulator.
#[derive(Clone, Copy)]
pub(super) struct Kernels {
    /// If `None`, `block_tile` reduces rows of any length, and the layout must not be segments.
    warp_tile: Option<Kernel<warp_tile::Args>>,
    block_tile: Kernel<block_tile::Args>,
    element_bytes: usize,
    accumulator_bytes: usize,
}

impl Kernels {
    pub fn new(kind: AccumulatorKind, dtype: Dtype, element_bytes: usize) -> Self {
        let (warp_tile, block_tile, accumulator_bytes) = select_kernels(kind, dtype);
        Self { warp_tile: Some(warp_tile), block_tile, element_bytes, accumulator_bytes }
    }

    /// `block_tile` must reduce elements of type `T` with the accumulator `A`.
    pub fn from_block_tile<T, A>(block_tile: Kernel<block_tile::Args>) -> Self {
        Self { warp_tile: None, block_tile, element_bytes: size_of::<T>(), accumulator_bytes: size_of::<A>() }
    }

    fn make_planner(self, gpu: &GpuStream) -> Planner {
        let Self { element_bytes, accumulator_bytes, .. } = self;
        Planner { sm_count: gpu.properties().multiprocessor_count as usize, element_bytes, accumulator_bytes }
    }
}

/// A kernel launch whose `args` lack only the input and output pointers.
struct Launch<A> {
    function: Function<A>,
    grid: LaunchConfig,
    args: A,
}

/// At most one launch of each kernel. Only segments need both.
#[derive(Default)]
pub(super) struct Launches {
    warp_tile: Option<Launch<warp_tile::Args>>,
    block_tile: Option<Launch<block_tile::Args>>,
    /// The arrays that the launches' arguments point to.
    scratch: Vec<DeviceArray<u8>>,
}

impl Launches {
    pub fn new(device: &Device, gpu: &GpuStream, layout: &Layout, kernels: Kernels) -> Result<Self> {
        let (planner, mut launches) = (kernels.make_planner(gpu), Self::default());
        let (warp_config, block_config) = match layout.kind {
            _ if layout.row_count() == 0 => (None, None),
            LayoutKind::Axis(axis) if kernels.warp_tile.is_some() && prefers_warp_tiles(axis) => {
                (Some(planner.plan_warp_tiles(axis)?), None)
            }
            LayoutKind::Axis(axis) => {
                (None, Some(planner.plan_block_tiles(axis, order::get_item_stride_log2(axis.len))?))
            }
            LayoutKind::Segments(ref offsets) => {
                (Planner::plan_short_segments(offsets)?, planner.plan_long_segments(offsets)?)
            }
        };
        if let (Some(kernel), Some(config)) = (kernels.warp_tile, warp_config) {
            let (mapping, result_bytes) = (config.mapping, layout.row_count() * kernels.element_bytes);
            let args = warp_tile::Args {
                input: Ptr::NULL,
                is_streaming: result_bytes <= gpu.properties().l2_bytes / tuning::STREAMING_L2_DIVISOR,
                mapping,
                segment_tiles: launches.upload_scratch(device, &config.segment_tiles)?,
                segment_ends: launches.upload_scratch(device, &config.segment_ends)?,
                output: Output::NONE,
            };
            let grid = LaunchConfig::new(mapping.tile_count.div_ceil(WARPS_PER_BLOCK) as usize, WARPS_PER_BLOCK * WARP)
                .shared_bytes((WARPS_PER_BLOCK * mapping.count_shared_elements()) as usize * kernels.element_bytes);
            launches.warp_tile = Some(Launch { function: gpu.load_kernel(kernel)?, grid, args });
        }
        if let Some(config) = block_config {
            launches.block_tile = Some(launches.prepare_block_tiles(device, gpu, kernels, config)?);
        }
        Ok(launches)
    }

    /// Allocates the scratch memory for `config`. The returned launch is valid only while `self` exists.
    fn prepare_block_tiles(
        &mut self,
        device: &Device,
        gpu: &GpuStream,
        kernels: Kernels,
        config: BlockTileConfig,
    ) -> Result<Launch<block_tile::Args>> {
        let BlockTileConfig { mapping, block_count, block_threads, .. } = config;
        let counter_count = if mapping.ranges_per_row > 1 { block_count } else { 0 };
        let args = block_tile::Args {
            inputs: [Ptr::NULL; 2],
            mapping,
            segment_ranges: self.upload_scratch(device, &config.segment_ranges)?,
            partials: self.add_scratch(config.count_partials() * kernels.accumulator_bytes, |len| device.zeros(len))?,
            arrival_counters: self.add_scratch(counter_count * size_of::<u32>(), |len| device.zeros(len))?.cast(),
            output: Output::NONE,
            aggregates: Ptr::NULL,
            index_offset: 0,
        };
        let shared_bytes = mapping.count_shared_accumulators(block_threads) * kernels.accumulator_bytes;
        let grid = LaunchConfig::new(block_count, block_threads).shared_bytes(shared_bytes);
        Ok(Launch { function: gpu.load_kernel(kernels.block_tile)?, grid, args })
    }

    /// Returns the address of `allocate(byte_count)` and keeps that array alive, or returns null if `byte_count` is 0.
    fn add_scratch(
        &mut self,
        byte_count: usize,
        allocate: impl FnOnce(usize) -> Result<DeviceArray<u8>>,
    ) -> Result<Ptr<u8>> {
        Ok(if byte_count == 0 { Ptr::NULL } else { self.scratch.push_mut(allocate(byte_count)?).as_ptr() })
    }

    fn upload_scratch<T: Pod>(&mut self, device: &Device, values: &[T]) -> Result<Ptr<T>> {
        Ok(self.add_scratch(size_of_val(values), |_| device.upload(bytemuck::cast_slice(values)))?.cast())
    }

    pub fn algorithm(&self) -> Algorithm {
        match (&self.warp_tile, &self.block_tile) {
            (None, None) => Algorithm::NoLaunch,
            (Some(_), None) => Algorithm::WarpTile,
            (None, Some(_)) => Algorithm::BlockTile,
            (Some(_), Some(_)) => Algorithm::WarpAndBlockTile,
        }
    }

    pub fn count_scratch_bytes(&self) -> usize {
        self.scratch.iter().map(DeviceArray::len).sum()
    }

    /// # Safety
    /// `inputs` match the layout and `output` has one value per row, in the kernels' types and on their GPU.
    pub unsafe fn run(&self, inputs: [Ptr<u8>; 2], output: Output) -> Result<()> {
        if let Some(Launch { function, grid, args }) = &self.block_tile {
            // SAFETY: the caller's contract. The grid and the scratch memory match the mapping, and launches that share
            // that memory are on one stream.
            unsafe { function.launch(*grid, block_tile::Args { inputs, output, ..*args }) }?;
        }
        if let Some(Launch { function, grid, args }) = &self.warp_tile {
            // SAFETY: as above.
            unsafe { function.launch(*grid, warp_tile::Args { input: inputs[0], output, ..*args }) }?;
        }
        Ok(())
    }
}

/// Returns one accumulator per column of `range`, whose elements are packed in `values`. `kind` must identify `A`.
pub(super) fn reduce_range<T: Value, A: Accumulator<T>>(
    values: &DeviceArray<T>,
    gpu: &GpuStream,
    range: RowRange,
    kind: AccumulatorKind,
) -> Result<Vec<A>> {
    let (device, kernels) = (values.device(), Kernels::new(kind, T::DTYPE, size_of::<T>()));
    let layout = AxisLayout { outer: 1, len: range.len, inner: range.columns, stride: range.len * range.columns };
    assert!(kernels.accumulator_bytes == size_of::<A>() && values.len() >= layout.stride);
    let config = kernels.make_planner(gpu).plan_block_tiles(layout, range.item_stride_log2)?;
    let mut launches = Launches::default();
    let Launch { function, grid, args } = launches.prepare_block_tiles(device, gpu, kernels, config)?;
    // Zeroed, because a kernel does not write an accumulator's padding.
    let aggregates = device.zeros::<u8>(range.columns * size_of::<A>())?;
    let (inputs, index_offset) = ([values.view().as_device_ptr(gpu)?.cast(); 2], range.start);
    // SAFETY: the sizes were asserted above, and `launches` outlives the synchronizing read below.
    unsafe {
        function.launch(grid, block_tile::Args { inputs, aggregates: aggregates.as_ptr(), index_offset, ..args })
    }?;
    // SAFETY: accumulators contain only numbers, and have the same `repr(C)` layout on the GPU and the host.
    let decode = |bytes: &[u8]| unsafe { bytes.as_ptr().cast::<A>().read_unaligned() };
    Ok(aggregates.to_vec()?.chunks_exact(size_of::<A>()).map(decode).collect())
}
