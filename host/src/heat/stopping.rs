//! The stopping criterion of both methods on both devices.

use super::{Error, Result};
use kernels_gpu::heat::pass::PassReduction;

/// By default a solve ends within this fraction of the field's range of the exact discrete solution,
const RANGE_TOLERANCE: f64 = 1e-6;
/// or within this fraction of its largest magnitude, if that is more.
const MAGNITUDE_TOLERANCE: f64 = 1e-12;
/// A solve has stalled once this many consecutive checks have not halved the distance to its goal.
const MAX_STALLED_ITERATIONS: u32 = 3;

/// How far to solve.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// Stops once ‖b − AT‖₂ / ‖b‖₂ is at most this. With `None`, the default, the solve stops once its estimate of the
    /// error is under 1e-6 of the field's range, or 1e-12 of its size if that is more.
    pub tolerance: Option<f64>,
    /// Fails if this many iterations are not enough.
    pub max_iterations: usize,
    /// Rounds the result to `f32`. The report and the tolerance then refer to the rounded field.
    pub round_to_f32: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { tolerance: None, max_iterations: 10_000, round_to_f32: false }
    }
}

/// Receives the iteration count and the relative residual during a solve.
pub(super) type Monitor = Box<dyn FnMut(usize, f64) + Send + Sync>;

/// Why a method stopped.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StopReason {
    Converged,
    Stalled,
    OutOfIterations,
}

/// Tracks one solve. A `state` is the reduction of a field and its residual.
pub(super) struct StoppingCriterion<'a> {
    options: Options,
    /// ‖b‖₂
    rhs_norm: f64,
    monitor: &'a mut Monitor,
    pub iterations: usize,
    min_distance: f64,
    stalled_iterations: u32,
}

impl<'a> StoppingCriterion<'a> {
    /// `cold` is the state in which every unknown is zero.
    pub fn new(options: Options, cold: &PassReduction, monitor: &'a mut Monitor) -> Self {
        Self {
            options,
            rhs_norm: cold.dot.sqrt(),
            monitor,
            iterations: 0,
            min_distance: f64::INFINITY,
            stalled_iterations: 0,
        }
    }

    /// Returns true if the criterion tests the error estimate, and not the residual.
    pub fn uses_error_estimate(&self) -> bool {
        self.options.tolerance.is_none()
    }

    pub fn compute_relative_residual(&self, state: &PassReduction) -> f64 {
        if self.rhs_norm == 0.0 { 0.0 } else { state.dot.sqrt() / self.rhs_norm }
    }

    /// Returns true if `state` meets the criterion, given the bound `error` on its largest error.
    pub fn is_converged(&self, state: &PassReduction, error: f64) -> bool {
        let (distance, goal) = self.get_distance_and_goal(state, error);
        distance <= goal
    }

    fn get_distance_and_goal(&self, state: &PassReduction, error: f64) -> (f64, f64) {
        let (range, magnitude) = (state.max - state.min, state.max.max(-state.min));
        match self.options.tolerance {
            Some(tolerance) => (self.compute_relative_residual(state), tolerance),
            None => (error, (RANGE_TOLERANCE * range).max(MAGNITUDE_TOLERANCE * magnitude)),
        }
    }

    /// Counts and returns the number of iterations, up to `max_count`, that cannot be the last if each shrinks the
    /// distance to the goal by at most `max_convergence_factor`. They need no convergence check.
    pub fn skip_iterations(
        &mut self,
        state: &PassReduction,
        error: f64,
        max_convergence_factor: f64,
        max_count: usize,
    ) -> usize {
        let (distance, goal) = self.get_distance_and_goal(state, error);
        let allowed = self.options.max_iterations.saturating_sub(self.iterations + 1).min(max_count);
        let skipped = if distance.is_finite() {
            ((distance / goal).log(max_convergence_factor) as usize).min(allowed)
        } else {
            0
        };
        self.iterations += skipped;
        skipped
    }

    pub fn is_out_of_iterations(&self) -> bool {
        self.iterations >= self.options.max_iterations
    }

    /// Counts the iteration that led to `state`.
    pub fn record_iteration(&mut self, state: &PassReduction) -> Result<()> {
        if !state.dot.is_finite() {
            return Err(Error::OutOfRange);
        }
        self.iterations += 1;
        let residual = self.compute_relative_residual(state);
        (self.monitor)(self.iterations, residual);
        Ok(())
    }

    /// Records a true residual that did not meet the criterion, and returns true if convergence has stalled.
    pub fn has_stalled(&mut self, state: &PassReduction, error: f64) -> bool {
        let distance = self.get_distance_and_goal(state, error).0;
        (self.min_distance, self.stalled_iterations) = if distance < self.min_distance / 2.0 {
            (distance, 0)
        } else {
            (self.min_distance, self.stalled_iterations + 1)
        };
        self.stalled_iterations >= MAX_STALLED_ITERATIONS
    }
}
