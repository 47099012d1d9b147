//! Solves any problem by conjugate gradients, with a multigrid cycle as the preconditioner.

mod banded;
mod cycle;
mod ladder;
mod preconditioner;
mod sampled;

use super::{
    Error, Method, Result,
    discrete::{Faces, compute_convection_conductance, has_dirichlet_nodes, is_singular},
    executor::{Executor, count_nodes},
    solver::{IterativeMethod, finalize_field},
    stopping::{StopReason, StoppingCriterion},
};
use crate::DeviceArray;
use kernels_gpu::{
    arch::Ptr,
    heat::{
        self as kernels,
        balance::{Conductances, Domain},
        field::AddScalar,
        general::{Advance, Fine, Measure, Search},
        pass::PassReduction,
    },
};
use preconditioner::Preconditioner;

/// An error that the coarse levels can see is at most this many times the correction that a cycle gives for it.
const ERROR_PER_CORRECTION: f64 = 10.0;
/// A run's own residual parts from the true one after shrinking by about this much.
const MOST_REDUCTION: f64 = 1e-15;

pub(super) struct General {
    fine: Fine,
    preconditioner: Preconditioner,
    /// The least and the greatest.
    conductivity: [f64; 2],
    residual: DeviceArray<f64>,
    /// The preconditioned residual.
    correction: DeviceArray<f64>,
    /// The last direction, and scratch for the cycle, which then takes the next direction.
    directions: [DeviceArray<f64>; 2],
}

impl General {
    /// `faces` are those of `domain`, and `conductivity` is the least and the greatest.
    pub fn new(executor: &mut Executor, domain: Domain, faces: Faces, conductivity: [f64; 2]) -> Result<Self> {
        let fine = Fine { east: faces[0].as_ptr(), north: faces[1].as_ptr(), nodes: domain.nodes };
        let vector = || executor.device.scratch(count_nodes(domain.nodes));
        let (residual, correction, directions) = (vector()?, vector()?, [vector()?, vector()?]);
        // SAFETY: `faces` are the arrays of `fine`.
        let preconditioner = unsafe { Preconditioner::new(executor, fine, faces, domain.spacing) }?;
        Ok(Self { fine, preconditioner, conductivity, residual, correction, directions })
    }

    /// Makes the correction z from the residual r, and tallies rᵀz and its peak.
    fn precondition(&mut self, executor: &mut Executor) -> Result<PassReduction> {
        // SAFETY: each has a value for each node.
        let reduction = unsafe {
            self.preconditioner.apply(executor, &self.residual, &mut self.directions[1], &mut self.correction)
        }?;
        if reduction.dot.is_finite() { Ok(reduction) } else { Err(Error::OutOfRange) }
    }

    /// Bounds the error, given the tally of its correction. A good conductor that is too small for the coarse levels
    /// can hide an error, by as much as the ratio of conductivities, so the error's energy is scaled up by that.
    fn error_bound(&self, correction: &PassReduction) -> f64 {
        let [least, greatest] = self.conductivity;
        let hidden = (correction.dot.abs() / least * (greatest / least)).sqrt();
        hidden.max(ERROR_PER_CORRECTION * correction.max_abs)
    }

    /// One run of conjugate gradients, from a true residual and its correction. The residual that it updates goes on
    /// falling where rounding would hold a true one up. Gives whether it got to the end.
    ///
    /// # Safety
    /// As [`IterativeMethod::converge`].
    unsafe fn descend(
        &mut self,
        executor: &mut Executor,
        (field, singular): (Ptr<f64>, bool),
        (start, mut correction): (PassReduction, PassReduction),
        criterion: &mut StoppingCriterion,
    ) -> Result<bool> {
        let (fine, whole) = (self.fine, executor.tile_grid(self.fine.nodes));
        let (mut previous, mut beta, mut drift) = (self.correction.as_ptr(), 0.0, 0.0);
        while !criterion.is_out_of_iterations() {
            self.directions.swap(0, 1);
            let (direction, residual) = (self.directions[0].as_ptr(), self.residual.as_ptr());
            let search = Search { fine, correction: self.correction.as_ptr(), previous, direction, beta };
            // SAFETY: the caller's contract, and the vectors have a value for each node.
            let state = unsafe {
                let energy = executor.run_pass(kernels::search, search, whole)?.dot;
                let alpha = if energy == 0.0 { 0.0 } else { correction.dot / energy };
                executor.run_pass(
                    kernels::advance,
                    Advance { fine, direction, field, residual, alpha, drift },
                    whole,
                )?
            };
            criterion.record_iteration(&state)?;
            // With a tolerance, aim at half of it, to leave room for the true residual to differ.
            let is_spent = state.dot <= start.dot * MOST_REDUCTION * MOST_REDUCTION;
            if !criterion.uses_error_estimate()
                && (is_spent || criterion.is_converged(&PassReduction { dot: 4.0 * state.dot, ..state }, 0.0))
            {
                return Ok(true);
            }
            // Directions that are conjugate under one preconditioner are not under another.
            let restarts = self.preconditioner.change_if_due()?;
            let next = self.precondition(executor)?;
            if next.dot == 0.0
                || criterion.uses_error_estimate() && criterion.is_converged(&state, self.error_bound(&next))
            {
                return Ok(true);
            }
            beta = if restarts { 0.0 } else { next.dot / correction.dot };
            (previous, correction) = (direction, next);
            drift = if singular { state.sum / count_nodes(fine.nodes) as f64 } else { 0.0 };
        }
        Ok(false)
    }
}

impl IterativeMethod for General {
    fn method(&self) -> Method {
        Method::MultigridInConjugateGradients
    }

    fn workspace(&self) -> Ptr<f64> {
        self.correction.as_ptr()
    }

    fn conductances(&self) -> Conductances {
        Conductances { per_face: self.fine, uniform: [0.0; 2] }
    }

    unsafe fn measure(&mut self, executor: &mut Executor, domain: Domain, field: Ptr<f64>) -> Result<PassReduction> {
        let measure = Measure { domain, fine: self.fine, field, residual: self.residual.as_ptr() };
        // SAFETY: the trait's contract.
        Ok(unsafe { executor.run_pass(kernels::measure, measure, executor.tile_grid(domain.nodes)) }?)
    }

    unsafe fn converge(
        &mut self,
        executor: &mut Executor,
        domain: Domain,
        field: Ptr<f64>,
        mut state: PassReduction,
        criterion: &mut StoppingCriterion,
    ) -> Result<(PassReduction, StopReason)> {
        let (singular, mut runs) = (is_singular(&domain), 0);
        self.preconditioner.reset(executor);
        loop {
            // A second run mends what rounding did to the first. What is left is rounding in the residual itself.
            if criterion.is_converged(&state, if runs == 2 { 0.0 } else { f64::INFINITY }) {
                return Ok((state, StopReason::Converged));
            } else if !criterion.uses_error_estimate() && criterion.has_stalled(&state, 0.0) {
                return Ok((state, StopReason::Stalled));
            }
            if singular {
                // SAFETY: the residual has a value for each node.
                unsafe { finalize_field(executor, self.residual.as_ptr(), domain.nodes, true, false) }?;
            }
            let correction = self.precondition(executor)?;
            // After a run nothing is hidden, and the energy in the true residual is that of rounding the field.
            let error =
                if runs == 0 { self.error_bound(&correction) } else { ERROR_PER_CORRECTION * correction.max_abs };
            if criterion.is_converged(&state, error) {
                return Ok((state, StopReason::Converged));
            }
            // SAFETY: the trait's contract.
            let finished = unsafe { self.descend(executor, (field, singular), (state, correction), criterion) }?;
            // SAFETY: the trait's contract.
            state = unsafe { self.measure(executor, domain, field) }?;
            if !finished && !criterion.is_converged(&state, f64::INFINITY) {
                return Ok((state, StopReason::OutOfIterations));
            }
            runs += 1;
            // Over nearly insulated walls that rounding sets the whole field off. The exact balance of heat finds it.
            if runs == 2 && criterion.uses_error_estimate() && !singular && !has_dirichlet_nodes(&domain) {
                let shift = (state.sum + state.convected) / compute_convection_conductance(&domain);
                let lift = AddScalar { from: field, to: field, shift, columns: domain.nodes[0], round_to_f32: false };
                // SAFETY: the trait's contract.
                unsafe {
                    executor.run_pass(kernels::add_scalar, lift, executor.tile_grid(domain.nodes))?;
                    state = self.measure(executor, domain, field)?;
                }
            }
        }
    }
}
