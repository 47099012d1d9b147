//! Steady heat conduction, −∇·(k∇T) = q, on a rectangle, solved to convergence by multigrid.
//!
//! Describe a [`Problem`] and call [`solve`]. To solve for many sources or wall values, or to keep fields on the
//! device, make a [`Solver`].
//!
//! This module may depend only on `runtime`, `memory`, `error` and the `heat` kernels.
//!
//! ```
//! use warpfold::heat::{self, Problem, Side, Wall};
//!
//! # fn main() -> Result<(), heat::Error> {
//! // A bar 0.5 m long and 0.1 m wide, fixed at 300 K at one end, with 2 kW/m² entering at the other.
//! let mut bar = Problem { size: Some([0.5, 0.1]), conductivity: 50.0.into(), ..Problem::new([101, 21]) };
//! bar.walls.left = Wall::Temperature(300.0.into());
//! bar.walls.right = Wall::Flux(2000.0.into());
//!
//! let solution = heat::solve(&warpfold::Device::auto()?, &bar)?;
//! assert!((solution.report.max - 320.0).abs() < 1e-4);
//! assert!((solution.heat.walls[Side::Left as usize] + 200.0).abs() < 1e-3);
//! # Ok(()) }
//! ```

mod check;
mod coarsening;
mod cpu;
mod discrete;
mod error;
mod executor;
mod flows;
mod general;
mod geometry;
mod plate;
mod problem;
#[doc(hidden)]
pub mod reference;
mod region;
mod report;
mod solver;
mod stopping;

pub use error::{Error, Place};
pub use problem::{Array, Problem, Region, Shape, Side, Values, Wall, Walls};
pub use report::{HeatFlow, Method, Report, Solution};
pub use solver::Solver;
pub use stopping::Options;

type Result<T, E = Error> = std::result::Result<T, E>;

/// Solves `problem` to the default accuracy.
pub fn solve(device: &crate::Device, problem: &Problem) -> Result<Solution> {
    Solver::new(device, problem)?.solve(None, &Options::default())
}
