//! Geometric multigrid for a plate, a problem with one conductivity and no Dirichlet region. Cycles in `f32` correct a
//! field in `f64`.

mod axis;
mod cycle;
mod modes;
mod smooth;

use super::{
    Method, Result,
    discrete::{compute_convection_conductance, has_dirichlet_nodes},
    executor::{Executor, count_nodes},
    solver::IterativeMethod,
    stopping::{StopReason, StoppingCriterion},
};
use crate::DeviceArray;
use cycle::Cycle;
use kernels_gpu::{
    arch::Ptr,
    heat::{
        self as kernels,
        balance::{Conductances, Domain},
        field::AddScalar,
        general::Fine,
        pass::PassReduction,
        plate::Step,
    },
};
use std::ops::RangeInclusive;

/// Below this Biot number, a plate with no Dirichlet wall is too near singular for `f32` to find its mean temperature.
const NEARLY_SINGULAR_BIOT: f64 = 1e-3;
/// The scaled ‖r‖₁ that leaves a cycle well inside the range of `f32`.
const SCALED_NORM_RANGE: RangeInclusive<f64> = 1e-9..=1e15;

/// A cycle seldom reduces the residual by more than this factor. If it does, a solve only runs a cycle too many.
const MAX_CONVERGENCE_FACTOR: f64 = 300.0;
/// The maximum number of cycles queued without reading a residual. More would leave the range of `f32`.
const MAX_UNCHECKED_CYCLES: usize = 3;

pub(super) struct GeometricMultigrid {
    cycle: Cycle,
    /// The field's ping-pong partner.
    back_buffer: DeviceArray<f64>,
    conductivity: f64,
    /// The conductances of whole faces across x and across y.
    faces: [f64; 2],
    /// The uniform temperature shift per unit of net heat; 0 if the cycle finds the mean temperature itself.
    shift_per_heat: f64,
    /// The factor by which the stored residual is scaled.
    scale: f64,
}

impl GeometricMultigrid {
    pub fn new(executor: &Executor, domain: Domain, conductivity: f64) -> Result<Self> {
        let (back_buffer, [dx, dy]) = (executor.device.scratch(count_nodes(domain.nodes))?, domain.spacing);
        let aspect = dx * f64::from(domain.nodes[0] - 1) / (dy * f64::from(domain.nodes[1] - 1));
        let convection = compute_convection_conductance(&domain);
        let is_nearly_singular = !has_dirichlet_nodes(&domain)
            && convection / conductivity * aspect.max(1.0 / aspect) < NEARLY_SINGULAR_BIOT;
        Ok(Self {
            cycle: Cycle::new(executor, &domain, conductivity, is_nearly_singular)?,
            back_buffer,
            conductivity,
            faces: [conductivity * (dy / dx), conductivity * (dx / dy)],
            shift_per_heat: if is_nearly_singular && convection > 0.0 { 1.0 / convection } else { 0.0 },
            scale: 1.0,
        })
    }

    /// Returns the uniform temperature shift that balances the whole plate.
    fn shift(&self, state: &PassReduction) -> f64 {
        self.shift_per_heat * (state.sum + state.convected)
    }

    fn step<const CORRECT: bool>(
        &self,
        domain: Domain,
        [field, corrected]: [Ptr<f64>; 2],
        scale: f64,
    ) -> Step<CORRECT> {
        let (level, unit) = (self.cycle.finest(), 1.0 / (self.scale * self.conductivity));
        Step { domain, faces: self.faces, level, field, corrected, unit, shift: 0.0, scale }
    }
}

impl IterativeMethod for GeometricMultigrid {
    fn method(&self) -> Method {
        Method::Multigrid
    }

    fn workspace(&self) -> Ptr<f64> {
        self.back_buffer.as_ptr()
    }

    fn conductances(&self) -> Conductances {
        Conductances { per_face: Fine { east: Ptr::NULL, north: Ptr::NULL, nodes: [0; 2] }, uniform: self.faces }
    }

    unsafe fn measure(&mut self, executor: &mut Executor, domain: Domain, field: Ptr<f64>) -> Result<PassReduction> {
        self.scale = 1.0 / self.conductivity;
        loop {
            let step = self.step(domain, [field, Ptr::NULL], self.scale);
            // SAFETY: the trait's contract.
            let state = unsafe { executor.run_pass(kernels::plate_measure, step, executor.tile_grid(domain.nodes)) }?;
            if !state.l1_norm.is_normal() || SCALED_NORM_RANGE.contains(&(state.l1_norm * self.scale)) {
                return Ok(state);
            }
            self.scale = 1.0 / state.l1_norm;
        }
    }

    unsafe fn converge(
        &mut self,
        executor: &mut Executor,
        domain: Domain,
        field: Ptr<f64>,
        mut state: PassReduction,
        criterion: &mut StoppingCriterion,
    ) -> Result<(PassReduction, StopReason)> {
        let (whole, mut fields, mut error) =
            (executor.tile_grid(domain.nodes), [field, self.back_buffer.as_ptr()], f64::INFINITY);
        let stop_reason = loop {
            if state.l1_norm == 0.0 || criterion.is_converged(&state, error) {
                break StopReason::Converged;
            } else if criterion.iterations > 0 && criterion.has_stalled(&state, error) {
                break StopReason::Stalled;
            }
            // A direct solve converges far faster than a cycle, and a shift needs the previous state.
            let max_unchecked =
                if self.cycle.is_direct() || self.shift_per_heat != 0.0 { 0 } else { MAX_UNCHECKED_CYCLES };
            for _ in 0..criterion.skip_iterations(&state, error, MAX_CONVERGENCE_FACTOR, max_unchecked) {
                self.cycle.run(executor)?;
                let step = self.step(domain, fields, 1.0 / state.l1_norm);
                // SAFETY: the trait's contract, and the back buffer is as long as the caller's field.
                unsafe { executor.enqueue_pass(kernels::plate_correct, step, whole) }?;
                (self.scale, fields) = (step.scale, [fields[1], fields[0]]);
            }
            self.cycle.run(executor)?;
            let step = Step { shift: self.shift(&state), ..self.step(domain, fields, 1.0 / state.l1_norm) };
            // SAFETY: the trait's contract, and the back buffer is as long as the caller's field.
            let next = unsafe { executor.run_pass(kernels::plate_correct, step, whole) }?;
            // A cycle removes well over half of any error. So the error after it is less than its correction, and the
            // error before it less than twice that.
            error = next.max_abs + self.shift(&next).abs();
            if criterion.iterations == 0 && next.dot.is_finite() && criterion.is_converged(&state, 2.0 * error) {
                break StopReason::Converged;
            } else if criterion.is_out_of_iterations() {
                break StopReason::OutOfIterations;
            }
            criterion.record_iteration(&next)?;
            (state, self.scale, fields) = (next, step.scale, [fields[1], fields[0]]);
        };
        if fields[0].address() != field.address() {
            let copy =
                AddScalar { from: fields[0], to: field, shift: 0.0, columns: domain.nodes[0], round_to_f32: false };
            // SAFETY: as above.
            unsafe { executor.enqueue_pass(kernels::add_scalar, copy, whole) }?;
        }
        Ok((state, stop_reason))
    }
}
