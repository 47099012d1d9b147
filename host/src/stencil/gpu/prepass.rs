//! The launches that reduce the interior ranges of wide windows.

use crate::{
    Device, DeviceArray, Element, Result,
    filter::{
        geometry::FilterGeometry,
        gpu::{TileConfig, TiledKernel},
        plan::Operands,
        tiling::{make_tiling, tile_count_error},
    },
    runtime::{Function, GpuStream, LaunchConfig},
};
use kernels_gpu::{
    arch::Ptr,
    filter::{AxisLayout, Tiling},
    stencil::{
        Args, Op,
        prepass::{DoublingArgs, LOADS_PER_THREAD, PrepassArgs, THREADS},
    },
};

pub struct InteriorPrepass<T: Element, O: Op<T>> {
    /// Has one tile per range.
    range_kernel: TiledKernel<PrepassArgs<T, O>>,
    doubling_kernel: Function<DoublingArgs<O::Accumulator>>,
    /// The number of ranges in a tile's interior.
    interior_ranges: usize,
    /// Three arrays: the aggregates of single ranges, and two ping-pong buffers for doubling.
    aggregates: DeviceArray<O::Accumulator>,
}

impl<T: Element, O: Op<T>> InteriorPrepass<T, O> {
    /// `windows` is the tiling of the window kernel.
    pub fn new(device: &Device, gpu: &GpuStream, geometry: &FilterGeometry, windows: &Tiling) -> Result<Self> {
        let (span, columns) = (windows.spans.size as usize, windows.columns.size.min(THREADS) as usize);
        let interior_ranges = geometry.width / span - 1;
        let layout =
            AxisLayout { output_len: (windows.spans.count as usize + interior_ranges) * span, ..geometry.layout };
        let tiling = make_tiling(layout, [1, span, columns], span).ok_or_else(|| tile_count_error(geometry.layout))?;
        let threads = columns * span.div_ceil(LOADS_PER_THREAD).min(THREADS as usize / columns);
        let config = TileConfig::new(tiling, threads as u32);
        Ok(Self {
            range_kernel: TiledKernel::new(gpu.load_kernel(O::PREPASS)?, config, threads * size_of::<O::Accumulator>()),
            doubling_kernel: gpu.load_kernel(O::DOUBLING)?,
            interior_ranges,
            aggregates: device.scratch(3 * (layout.output_count() / span))?,
        })
    }

    /// Enqueues the computation of the interior aggregates, and sets the fields of `args` that describe them.
    pub fn enqueue(&mut self, operands: &mut Operands<T, O::Output>, args: &mut Args<T, O>) -> Result<()> {
        let io = self.range_kernel.bind_operands(operands)?;
        let (aggregates, len) = (self.aggregates.as_ptr(), self.aggregates.len() / 3);
        // SAFETY: the input matches this tiling too, and `aggregates` has one element per range of each line.
        unsafe { self.range_kernel.launch(PrepassArgs { io, aggregates }) }?;
        let (mut input, grid) = (aggregates, LaunchConfig::new(len.div_ceil(THREADS as usize), THREADS));
        for bit in (0..self.interior_ranges.ilog2() as usize).rev() {
            let single_ranges = if self.interior_ranges >> bit & 1 == 1 { aggregates } else { Ptr::NULL };
            let output = aggregates.at((1 + bit % 2) * len);
            let distance = (self.interior_ranges >> (bit + 1)) * io.tiling.layout.inner;
            // SAFETY: each array is a third of `aggregates`, and `output` differs from the other two.
            unsafe { self.doubling_kernel.launch(grid, DoublingArgs { input, single_ranges, output, len, distance }) }?;
            input = output;
        }
        let ranges = self.range_kernel.tiling.spans;
        args.interior_aggregates = input;
        (args.interior_len, args.range_count) = (self.interior_ranges as u32 * ranges.size, ranges.count as usize);
        Ok(())
    }
}
