//! Solves a long, thin last level exactly, on the device.

use crate::{DeviceArray, Result, heat::executor::Executor};
use kernels_gpu::{
    arch::Ptr,
    heat::{
        self as kernels,
        general::{Coarse, Collect, Factor, ROWS_EACH, RUNG, Restore, Round, Row},
        grid::Pair,
    },
};

pub(super) struct Ladder {
    nodes: Pair,
    rows: DeviceArray<Row>,
}

impl Ladder {
    /// Whether a level is thin enough. Halving such a one again may leave only its held walls.
    pub fn suits(nodes: Pair) -> bool {
        nodes[0].min(nodes[1]) as usize <= RUNG
    }

    /// # Safety
    /// The operator's arrays are on the device, and its level [`Ladder::suits`].
    pub unsafe fn factor(executor: &mut Executor, operator: Coarse) -> Result<Self> {
        let nodes = operator.nodes;
        let ladder = Self { nodes, rows: executor.device.scratch(nodes[0].max(nodes[1]) as usize * ROWS_EACH)? };
        for (round, rungs) in ladder.rounds() {
            // SAFETY: the caller's contract. A round writes only its own rungs, and of others reads only earlier ones.
            unsafe {
                executor.run_pass(kernels::ladder_factor, Factor { round, operator }, executor.tile_grid(rungs))
            }?;
        }
        Ok(ladder)
    }

    /// Each round, and the size of its area.
    fn rounds(&self) -> impl DoubleEndedIterator<Item = (Round, Pair)> {
        let (nodes, length) = (self.nodes, self.nodes[0].max(self.nodes[1]));
        let strides = (0..=length.next_power_of_two().ilog2()).map(|round| 1 << round);
        strides.map(move |stride| (Round { rows: self.rows.as_ptr(), nodes, stride }, [length.div_ceil(stride), 1]))
    }

    /// # Safety
    /// The two arrays are distinct and on the device, and each has a value for each node.
    pub unsafe fn solve(&self, executor: &mut Executor, rhs: Ptr<f64>, solution: Ptr<f64>) -> Result<()> {
        // SAFETY: the caller's contract. No round writes a rung that it reads for another.
        unsafe {
            for (round, rungs) in self.rounds() {
                executor.run_pass(
                    kernels::ladder_collect,
                    Collect { round, rhs, solution },
                    executor.tile_grid(rungs),
                )?;
            }
            for (round, rungs) in self.rounds().rev() {
                executor.run_pass(kernels::ladder_restore, Restore { round, solution }, executor.tile_grid(rungs))?;
            }
        }
        Ok(())
    }
}
