//! The GPU executor: one launch, preceded by a prepass if the windows are much wider than a tile.

mod planner;
mod prepass;

use super::{Algorithm, Op};
use crate::{
    Device, Element, Result,
    filter::{
        geometry::FilterGeometry,
        gpu::TiledKernel,
        plan::{Executor, Operands, Selection},
    },
    runtime::GpuStream,
};
use kernels_gpu::{arch::Ptr, stencil::Args};
use planner::{Candidate, Planner};
use prepass::InteriorPrepass;

struct GpuStencil<T: Element, O: Op<T>> {
    kernel: TiledKernel<Args<T, O>>,
    width: u32,
    prepass: Option<InteriorPrepass<T, O>>,
}

pub fn select_executor<T: Element, O: Op<T>>(
    device: &Device,
    gpu: &GpuStream,
    geometry: &FilterGeometry,
) -> Result<Selection<T, O::Output, Algorithm>> {
    let Candidate { algorithm, is_light, config, shared_bytes } =
        Planner::new::<T, O>(geometry, gpu.properties().max_shared_bytes).select_candidate()?;
    let (kernel, needs_prepass) = match algorithm {
        Algorithm::TwoRange { prepass } => (O::TWO_RANGE, prepass),
        Algorithm::Columns { prepass } => (O::COLUMNS, prepass),
        _ => (O::LIGHT.filter(|_| is_light).unwrap_or(O::BUFFERED), false),
    };
    let prepass = needs_prepass.then(|| InteriorPrepass::new(device, gpu, geometry, &config.tiling)).transpose()?;
    let kernel = TiledKernel::new(gpu.load_kernel(kernel)?, config, shared_bytes);
    Ok((algorithm, Box::new(GpuStencil { kernel, width: geometry.width as u32, prepass })))
}

impl<T: Element, O: Op<T>> Executor<T, O::Output> for GpuStencil<T, O> {
    fn run(&mut self, mut operands: Operands<T, O::Output>) -> Result<()> {
        let io = self.kernel.bind_operands(&mut operands)?;
        let mut args = Args { io, width: self.width, interior_len: 0, interior_aggregates: Ptr::NULL, range_count: 0 };
        if let Some(prepass) = &mut self.prepass {
            prepass.enqueue(&mut operands, &mut args)?;
        }
        // SAFETY: the operands match the tiling, which the planner made for this kernel.
        unsafe { self.kernel.launch(args) }
    }
}
