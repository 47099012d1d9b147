//! Any conductivity and any held regions: black-box multigrid inside conjugate gradients, all in `f64`.

mod cycle;
mod galerkin;
mod gradients;
mod ladder;
mod operator;

pub use cycle::{Ascend, Descend, Level, cycle_tile};
pub use galerkin::Galerkin;
pub use gradients::{Advance, Measure, Search};
pub use ladder::{Collect, Factor, ROWS_EACH, RUNG, Restore, Round, Row};
pub use operator::{Coarse, Fine, Operator, Stencil, inverse_of, padded_index, padded_len};
