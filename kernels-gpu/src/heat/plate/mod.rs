//! Geometric multigrid for one conductivity and no Dirichlet region. The matrix separates by axis, so each level needs
//! only a table for each axis, and the cycle runs in `f32` under a residual in `f64`.

mod level;
mod modes;
mod smooth;
mod step;

pub use level::{HALO, Level, Line, OVER_RELAXATION, Restrict, Weights, relax_node};
pub use modes::{Analyse, MAX_MODES, Matrix, Synthesise};
pub use smooth::Smooth;
pub use step::Step;
