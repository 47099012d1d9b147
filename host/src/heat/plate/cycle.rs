//! A plate's levels and its V-cycle: restriction to the coarsest level, a direct solve, then interpolation and
//! smoothing.

use super::{axis::Axis, modes::Direct, smooth::smooth};
use crate::{
    DeviceArray, Result,
    heat::{
        coarsening::select_coarsening,
        executor::{Executor, count_nodes},
    },
    runtime::LaunchConfig,
};
use bytemuck::Pod;
use kernels_gpu::{
    arch::Ptr,
    heat::{
        self as kernels,
        balance::Domain,
        pass::THREADS,
        plate::{Level, MAX_MODES, OVER_RELAXATION, Restrict, Smooth},
    },
};

/// The CPU has no launches to save, and for it a direct solve of more lines than this costs more than a cycle.
const MAX_MODES_ON_CPU: u32 = 32;

pub(super) struct Cycle {
    /// The restriction from each level to the next.
    steps: Vec<Restrict>,
    finest: Level,
    direct: Direct,
    factors: DeviceArray<f32>,
    _arrays: Arrays,
}

/// Owns the levels' memory.
#[derive(Default)]
struct Arrays(Vec<DeviceArray<Aligned>>);

/// Sixteen bytes that one instruction can read, on the CPU too.
pub(super) type Aligned = kernels::plate::Weights;

impl Arrays {
    fn retain<T>(&mut self, array: DeviceArray<Aligned>) -> Ptr<T> {
        let start = array.as_ptr().cast();
        self.0.push(array);
        start
    }

    fn upload_table<T: Pod>(&mut self, executor: &Executor, values: &[T]) -> Result<Ptr<T>> {
        Ok(self.retain(executor.device.upload(bytemuck::cast_slice(values))?))
    }

    fn level(&mut self, executor: &Executor, axes: &[Axis; 2], halved: [u32; 2]) -> Result<Level> {
        let nodes = axes.each_ref().map(|axis| axis.len() as u32);
        let pitch = nodes[0].next_multiple_of(4);
        let mut vector =
            || Ok::<_, crate::Error>(self.retain(executor.device.zeros(count_nodes([pitch / 4, nodes[1]]))?));
        let (rhs, solution) = (vector()?, vector()?);
        let mut lines = |axis: usize| self.upload_table(executor, &axes[axis].lines(halved[axis] == 1));
        Ok(Level { lines: [lines(0)?, lines(1)?], rhs, solution, nodes, halved, pitch })
    }
}

impl Cycle {
    pub fn new(executor: &Executor, domain: &Domain, conductivity: f64, is_nearly_singular: bool) -> Result<Self> {
        let max_count = if executor.device.is_gpu() { MAX_MODES } else { MAX_MODES_ON_CPU };
        let (mut axes, mut spacing) = ([0, 1].map(|axis| Axis::finest(domain, axis, conductivity)), domain.spacing);
        let (mut arrays, mut levels, mut weights) = (Arrays::default(), Vec::new(), Vec::new());
        loop {
            let nodes = axes.each_ref().map(|axis| axis.len() as u32);
            let halved =
                if nodes[0].max(nodes[1]) > max_count { select_coarsening(nodes, &mut spacing) } else { [0, 0] };
            levels.push(arrays.level(executor, &axes, halved)?);
            if halved == [0, 0] {
                break;
            }
            let [(x, across), (y, up)] = [0, 1].map(|axis| axes[axis].coarsen(halved[axis] == 1));
            weights.push([arrays.upload_table(executor, &across)?, arrays.upload_table(executor, &up)?]);
            // Once one axis has only Dirichlet lines there are no unknowns, however long the other is.
            axes = if x.free.is_empty() || y.free.is_empty() {
                [Axis::new_dirichlet(), Axis::new_dirichlet()]
            } else {
                [x, y]
            };
        }
        let steps =
            levels.array_windows().zip(weights).map(|(&[fine, coarse], weights)| Restrict { fine, coarse, weights });
        Ok(Self {
            steps: steps.collect(),
            finest: levels[0],
            direct: Direct::new(executor, levels[levels.len() - 1], &axes, is_nearly_singular)?,
            factors: executor.device.upload(&OVER_RELAXATION)?,
            _arrays: arrays,
        })
    }

    /// Returns true if the finest level is small enough to be solved directly.
    pub fn is_direct(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn finest(&self) -> Level {
        self.finest
    }

    /// Sets the finest level's solution from its right-hand side.
    pub fn run(&self, executor: &mut Executor) -> Result<()> {
        // SAFETY: the cycle owns every array that its levels point to, and `new` sized them.
        unsafe {
            for &step in &self.steps {
                executor.run_pass(kernels::plate_restrict, step, executor.tile_grid(step.coarse.nodes))?;
            }
            self.direct.solve(executor)?;
            self.steps.iter().rev().try_for_each(|step| self.smooth(executor, step.fine, step.coarse))
        }
    }

    /// # Safety
    /// `fine` and `coarse` are consecutive levels of this cycle.
    unsafe fn smooth(&self, executor: &Executor, fine: Level, coarse: Level) -> Result<()> {
        if let Some(gpu) = executor.device.as_gpu() {
            let kernel = match fine.halved {
                [1, 1] => kernels::plate_smooth,
                [1, _] => kernels::plate_smooth_x,
                _ => kernels::plate_smooth_y,
            };
            let plan = Smooth::new(fine, coarse, self.factors.as_ptr());
            // SAFETY: the caller's contract.
            return unsafe { gpu.load_kernel(kernel)?.launch(LaunchConfig::new(plan.blocks(), THREADS), plan) };
        }
        // SAFETY: the caller's contract.
        unsafe { smooth(fine, coarse) };
        Ok(())
    }
}
