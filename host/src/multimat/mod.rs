//! Multi-material meshes, in which most cells hold one material and a few hold several.
//!
//! | Result | One value for each | Definition |
//! | --- | --- | --- |
//! | average density | cell | Σ density × fraction, over the cell's volume |
//! | pressure | material in a cell | n × density × temperature / fraction |
//! | neighbour density | material in a cell | the mean of density / distance² over the neighbours with the material |
//!
//! [`evaluate`] computes all three once. For a time loop, keep the arrays on the device and use a [`Plan`].
//!
//! This module may depend only on `runtime`, `memory`, `error` and the kernels.
//!
//! ```
//! use warpfold::{Device, multimat::{Grid, Mesh, Record, evaluate}};
//!
//! # fn main() -> warpfold::Result<()> {
//! // Two cells in a row. The second is a quarter material 0.
//! let records = [
//!     Record { i: 0, j: 0, material: 0, fraction: 1.0 },
//!     Record { i: 1, j: 0, material: 0, fraction: 0.25 },
//!     Record { i: 1, j: 0, material: 1, fraction: 0.75 },
//! ];
//! let mesh = Mesh::from_records(&Grid::unit(2, 1)?, &records)?;
//! let (constants, density, temperature) = ([1.0, 3.0], [2.0, 4.0, 8.0], [1.0; 3]);
//! let results = evaluate(&Device::auto()?, &mesh, &constants, &density, &temperature)?;
//! assert_eq!(results.average_density, [2.0, 7.0]);
//! assert_eq!(results.pressure, [2.0, 16.0, 32.0]);
//! assert_eq!(results.neighbour_density, [4.0, 2.0, 0.0]);
//! # Ok(()) }
//! ```

mod build;
mod cpu;
mod formats;
mod gpu;
mod grid;
mod mesh;
mod plan;
mod reference;
mod results;
mod samples;
mod tables;
mod tiling;

pub use crate::error::{Cell, CellError, CellErrorKind};
use crate::{Device, Result};
pub use formats::{Lists, Record};
pub use grid::Grid;
pub use kernels_gpu::multimat::Point;
pub use mesh::Mesh;
pub use plan::{Algorithm, Plan};
#[doc(hidden)]
pub use reference::{Deviation, TOLERANCE, verify};
pub use results::Results;
#[doc(hidden)]
pub use samples::hash;
pub use samples::{Pattern, Sample};

/// The maximum number of entries, and so of cells, in a mesh.
pub const MAX_ENTRIES: usize = i32::MAX as usize;

/// The number of cells or records per parallel task when a mesh or a plan is built.
const ITEMS_PER_TASK: usize = 8192;

/// Computes all three results on `device`. `constants[m]` is n for material `m`. `density`, `temperature` and the
/// per-material results are in the caller's order: that of the fractions from which `mesh` was built.
pub fn evaluate(
    device: &Device,
    mesh: &Mesh,
    constants: &[f64],
    density: &[f64],
    temperature: &[f64],
) -> Result<Results> {
    let (density, temperature) = (device.upload_vec(mesh.pack(density)?)?, device.upload_vec(mesh.pack(temperature)?)?);
    let plan = Plan::new(device, mesh, constants)?;
    let mut results = plan.allocate_results()?;
    plan.all(density.view(), temperature.view(), results.view_mut())?;
    drop((plan, density, temperature));
    let Results { average_density, pressure, neighbour_density } = results.into_host()?;
    Ok(Results {
        average_density,
        pressure: mesh.unpack(&pressure)?,
        neighbour_density: mesh.unpack(&neighbour_density)?,
    })
}
