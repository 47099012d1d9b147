//! The levels of black-box multigrid, and its V-cycle.

use super::{banded::Banded, ladder::Ladder};
use crate::{
    DeviceArray, Result,
    heat::{
        coarsening::select_coarsening,
        executor::{Executor, count_nodes},
    },
};
use kernels_gpu::{
    Kernel,
    arch::Ptr,
    heat::{
        self as kernels,
        general::{Ascend, Coarse, Descend, Fine, Galerkin, Level, Operator, padded_len},
        grid::Pair,
        pass::{PassArgs, PassReduction},
    },
};

/// A level below the finest.
struct Stage {
    operator: Coarse,
    /// Which axes were halved to make it.
    from_halving: Pair,
    /// The operator's five arrays, and then the right-hand side, the solution and the smoothed solution. The
    /// first stage has no room for the last of these: it borrows the cycle's output, which is written after it is done.
    memory: DeviceArray<f64>,
}

impl Stage {
    /// The level below `fine`.
    ///
    /// # Safety
    /// The operator's arrays are on the device.
    unsafe fn below<O: Operator>(
        executor: &mut Executor,
        kernel: Kernel<PassArgs<Galerkin<O>>>,
        fine: O,
        halved: Pair,
    ) -> Result<Self> {
        let nodes = [0, 1].map(|axis| fine.nodes()[axis].div_ceil(1 << halved[axis]));
        let memory =
            executor.device.zeros(5 * padded_len(nodes) + (2 + usize::from(O::CORNERS)) * count_nodes(nodes))?;
        let coarse = operator_at(memory.as_ptr(), nodes);
        for parity in [[0, 0], [1, 0], [0, 1], [1, 1]] {
            let cells = executor.tile_grid([0, 1].map(|axis| (nodes[axis] + 1 - parity[axis]) / 2));
            // SAFETY: the caller's contract, and the cells' corners are in the padded arrays.
            unsafe { executor.run_pass(kernel, Galerkin { fine, coarse, halved, parity }, cells) }?;
        }
        Ok(Self { operator: coarse, from_halving: halved, memory })
    }

    /// Where its vectors start in `memory`.
    fn starts(&self) -> [usize; 3] {
        [0, 1, 2].map(|vector| 5 * padded_len(self.operator.nodes) + vector * count_nodes(self.operator.nodes))
    }

    fn vectors(&self) -> [Ptr<f64>; 3] {
        self.starts().map(|start| self.memory.as_ptr().at(start))
    }

    fn level(&self, next: &Self, borrowed: Option<Ptr<f64>>) -> Level<Coarse> {
        let [rhs, _, smoothed] = self.vectors();
        Level { operator: self.operator, rhs, smoothed: borrowed.unwrap_or(smoothed), halved: next.from_halving }
    }
}

fn operator_at(memory: Ptr<f64>, nodes: Pair) -> Coarse {
    let [east, north, rising, falling, leak] = [0, 1, 2, 3, 4].map(|array| memory.at(array * padded_len(nodes)));
    Coarse { east, north, rising, falling, leak, nodes }
}

pub(super) struct Cycle {
    fine: Fine,
    stages: Vec<Stage>,
    direct: Direct,
}

/// What solves the last stage.
enum Direct {
    Thin(Ladder),
    /// With a vector on the host.
    Small(Banded, Vec<f64>),
}

impl Direct {
    fn suits(nodes: Pair) -> bool {
        Ladder::suits(nodes) || Banded::suits(nodes)
    }

    fn factor(executor: &mut Executor, stage: &Stage) -> Result<Self> {
        let nodes = stage.operator.nodes;
        if Ladder::suits(nodes) {
            // SAFETY: the stage owns its arrays.
            return Ok(Self::Thin(unsafe { Ladder::factor(executor, stage.operator) }?));
        }
        let mut arrays = stage.memory.view().slice(..stage.starts()[0])?.to_vec()?;
        // SAFETY: the operator's arrays are in `arrays`.
        let banded = unsafe { Banded::factor(operator_at(Ptr::new(arrays.as_mut_ptr()), nodes)) };
        Ok(Self::Small(banded, vec![0.0; count_nodes(nodes)]))
    }
}

impl Cycle {
    /// # Safety
    /// The matrix's arrays are on the device, and outlive the cycle.
    pub unsafe fn new(executor: &mut Executor, fine: Fine, mut spacing: [f64; 2]) -> Result<Self> {
        // A grid that can be solved directly is only copied, so that there is always a coarse level.
        let halved = if Direct::suits(fine.nodes) { [0, 0] } else { select_coarsening(fine.nodes, &mut spacing) };
        // SAFETY: the caller's contract.
        let (mut stages, mut last) =
            (Vec::new(), unsafe { Stage::below(executor, kernels::coarsen_fine, fine, halved) }?);
        while !Direct::suits(last.operator.nodes) {
            let halved = select_coarsening(last.operator.nodes, &mut spacing);
            // SAFETY: the stage owns its arrays.
            let next = unsafe { Stage::below(executor, kernels::coarsen_coarse, last.operator, halved) }?;
            stages.push(std::mem::replace(&mut last, next));
        }
        let direct = Direct::factor(executor, &last)?;
        stages.push(last);
        Ok(Self { fine, stages, direct })
    }

    /// Solves roughly for `rhs`, and tallies the solution's peak and its product with `rhs`.
    ///
    /// # Safety
    /// The three arrays are distinct, and each has a value for each node.
    pub unsafe fn run(
        &mut self,
        executor: &mut Executor,
        rhs: Ptr<f64>,
        scratch: Ptr<f64>,
        solution: Ptr<f64>,
    ) -> Result<PassReduction> {
        let [first_rhs, first_solution, _] = self.stages[0].vectors();
        let borrowed = |depth: usize| (depth == 0).then_some(solution);
        let finest = Level { operator: self.fine, rhs, smoothed: scratch, halved: self.stages[0].from_halving };
        // SAFETY: the caller's contract, and each stage owns arrays of its size.
        unsafe {
            executor.run_pass(
                kernels::descend_fine,
                Descend { level: finest, coarse_rhs: first_rhs },
                executor.tile_level(self.fine.nodes),
            )?;
            for (depth, [stage, next]) in self.stages.array_windows().enumerate() {
                let descend = Descend { level: stage.level(next, borrowed(depth)), coarse_rhs: next.vectors()[0] };
                executor.run_pass(kernels::descend_coarse, descend, executor.tile_level(stage.operator.nodes))?;
            }
            self.solve_coarsest(executor)?;
            for (depth, [stage, next]) in self.stages.array_windows().enumerate().rev() {
                let ascend = Ascend {
                    level: stage.level(next, borrowed(depth)),
                    coarse_solution: next.vectors()[1],
                    solution: stage.vectors()[1],
                };
                executor.run_pass(kernels::ascend_coarse, ascend, executor.tile_level(stage.operator.nodes))?;
            }
            let ascend = Ascend { level: finest, coarse_solution: first_solution, solution };
            executor.run_pass(kernels::ascend_fine, ascend, executor.tile_level(self.fine.nodes))
        }
    }

    fn solve_coarsest(&mut self, executor: &mut Executor) -> Result<()> {
        let last = self.stages.last_mut().expect("there is always a coarse level");
        match &mut self.direct {
            // SAFETY: the ladder was made for this stage, which owns the two vectors.
            Direct::Thin(ladder) => unsafe { ladder.solve(executor, last.vectors()[0], last.vectors()[1]) },
            Direct::Small(banded, on_host) => {
                let [rhs, solution, end] = last.starts();
                last.memory.view().slice(rhs..solution)?.copy_to_slice(on_host)?;
                banded.solve(on_host);
                last.memory.view_mut().slice(solution..end)?.copy_from_slice(on_host)
            }
        }
    }
}
