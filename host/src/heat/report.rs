//! The results of a solve.

use std::fmt;

/// How a problem is solved, which follows from the problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Multigrid cycles alone: for one conductivity and no region of fixed temperature.
    Multigrid,
    /// Conjugate gradients preconditioned by multigrid: for all other problems. If that converges slowly, an
    /// approximate Cholesky factorisation replaces the multigrid.
    MultigridInConjugateGradients,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Multigrid => "multigrid",
            Self::MultigridInConjugateGradients => "conjugate gradients with multigrid",
        })
    }
}

/// The convergence statistics of a solve.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// How it was solved.
    pub method: Method,
    /// Cycles, or steps of conjugate gradients.
    pub iterations: usize,
    /// ‖b − AT‖₂ / ‖b‖₂ over the unknowns, recomputed from the final field. 0 if b is zero.
    pub residual: f64,
    /// The minimum temperature.
    pub min: f64,
    /// The maximum temperature.
    pub max: f64,
    /// Whether the problem fixes the temperature only up to a constant, so that the one with mean 0 was taken.
    pub zero_mean: bool,
}

/// The heat that enters the rectangle, for each unit of depth. Heat that leaves is negative.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HeatFlow {
    /// Through each wall, in the order of [`Side::ALL`](super::Side::ALL).
    pub walls: [f64; 4],
    /// From each of the problem's regions; `None` for one that fixes no temperature.
    pub regions: Vec<Option<f64>>,
    /// From the source, over the whole rectangle.
    pub source: f64,
}

impl HeatFlow {
    /// Returns the sum of all flows, which is zero for the exact solution.
    pub fn imbalance(&self) -> f64 {
        self.walls.iter().chain(self.regions.iter().flatten()).sum::<f64>() + self.source
    }

    /// Returns the largest magnitude of any flow.
    pub(super) fn largest(&self) -> f64 {
        self.walls.iter().chain(self.regions.iter().flatten()).fold(self.source.abs(), |max, flow| max.max(flow.abs()))
    }
}

/// A solved problem.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Solution {
    /// `ny` rows of `nx` values, from the bottom.
    pub temperature: Vec<f64>,
    /// The convergence statistics.
    pub report: Report,
    /// Where the heat enters and leaves.
    pub heat: HeatFlow,
}
