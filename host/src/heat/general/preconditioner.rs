//! Chooses what preconditions a solve: multigrid, and sampled elimination once multigrid has had a fair try.

use super::{
    cycle::Cycle,
    sampled::{self, Sampled},
};
use crate::{
    DeviceArray, Result,
    heat::executor::{Executor, count_nodes},
    memory,
};
use kernels_gpu::{
    arch::Ptr,
    collective::ReduceOp,
    heat::{general::Fine, pass::PassReduction},
};

/// Multigrid gets about as long as elimination would take, so the two together take at most twice the better one. On
/// the CPU that is this many iterations.
const FEWEST_CYCLES: usize = 100;
/// On a GPU, where a cycle's time hardly grows until the grid is large, it is one for each so many nodes,
const NODES_PER_CYCLE: usize = 200;
/// up to half of the default limit on iterations.
const MOST_CYCLES: usize = 5000;

pub(super) struct Preconditioner {
    fine: Fine,
    faces: [DeviceArray<f64>; 2],
    cycle: Cycle,
    /// Made when first needed, with a vector on the host.
    sampled: Option<(Sampled, Vec<f64>)>,
    /// The cycles that this solve has left. Each solve starts with multigrid, so that none depends on those before it.
    cycles_left: Option<usize>,
}

impl Preconditioner {
    /// # Safety
    /// `faces` are the arrays of `fine`.
    pub unsafe fn new(
        executor: &mut Executor,
        fine: Fine,
        faces: [DeviceArray<f64>; 2],
        spacing: [f64; 2],
    ) -> Result<Self> {
        // SAFETY: the arrays live as long as the cycle.
        let cycle = unsafe { Cycle::new(executor, fine, spacing) }?;
        Ok(Self { fine, faces, cycle, sampled: None, cycles_left: None })
    }

    /// Starts a solve.
    pub fn reset(&mut self, executor: &Executor) {
        let on_gpu = (count_nodes(self.fine.nodes) / NODES_PER_CYCLE).clamp(FEWEST_CYCLES, MOST_CYCLES);
        self.cycles_left = Some(if executor.device.is_gpu() { on_gpu } else { FEWEST_CYCLES });
    }

    /// Turns to elimination if it is time and there is room, and says whether it just did.
    pub fn change_if_due(&mut self) -> Result<bool> {
        let len = count_nodes(self.fine.nodes);
        if self.cycles_left != Some(0) {
            return Ok(false);
        }
        if self.sampled.is_none() {
            if len > sampled::MOST_NODES
                || memory::check_available_memory((len * sampled::BYTES_PER_NODE) as u128).is_err()
            {
                self.cycles_left = Some(usize::MAX);
                return Ok(false);
            }
            let (mut east, mut north) = (self.faces[0].to_vec()?, self.faces[1].to_vec()?);
            let on_host = Fine { east: Ptr::new(east.as_mut_ptr()), north: Ptr::new(north.as_mut_ptr()), ..self.fine };
            // SAFETY: these are copies of the operator's arrays.
            self.sampled = Some((unsafe { Sampled::factor(on_host) }?, memory::zeroed(len)?));
        }
        self.cycles_left = None;
        Ok(true)
    }

    /// Makes the correction z from the residual r, and tallies rᵀz and its peak.
    ///
    /// # Safety
    /// Each array has a value for each node.
    pub unsafe fn apply(
        &mut self,
        executor: &mut Executor,
        residual: &DeviceArray<f64>,
        scratch: &mut DeviceArray<f64>,
        correction: &mut DeviceArray<f64>,
    ) -> Result<PassReduction> {
        if let (None, Some((sampled, on_host))) = (self.cycles_left, &mut self.sampled) {
            residual.view().copy_to_slice(on_host)?;
            let (product, peak) = sampled.solve(on_host);
            correction.view_mut().copy_from_slice(on_host)?;
            return Ok(PassReduction { dot: product, max_abs: peak, ..PassReduction::IDENTITY });
        }
        self.cycles_left = self.cycles_left.map(|left| left.saturating_sub(1));
        // SAFETY: the caller's contract.
        unsafe { self.cycle.run(executor, residual.as_ptr(), scratch.as_ptr(), correction.as_ptr()) }
    }
}
