//! A mesh's lookup tables and kernels on one device.

use super::{
    Grid, Mesh, Results, cpu,
    gpu::{Geometry, Kernels, load_kernels},
    results::RunArgs,
    tables::{Layout, Tables},
    tiling,
};
use crate::{Device, DeviceArray, Result, View, ViewMut};

/// Runs the three operations on arrays in a [`Mesh`]'s packed order. A run only enqueues work: it neither allocates
/// nor waits. Nothing in a plan depends on density or temperature, so they may change freely between runs.
///
/// ```
/// use warpfold::{Device, multimat::{Pattern, Plan, Sample}};
///
/// # fn main() -> warpfold::Result<()> {
/// let Sample { mesh, constants, density, temperature } = Sample::new(Pattern::Nested, 200, 100)?;
/// let device = Device::auto()?;
/// let plan = Plan::new(&device, &mesh, &constants)?;
/// let density = device.upload(&mesh.pack(&density)?)?;
/// let mut temperature = device.upload(&mesh.pack(&temperature)?)?;
/// let mut results = plan.allocate_results()?;
/// for _step in 0..3 {
///     plan.all(density.view(), temperature.view(), results.view_mut())?;
///     // Your own physics goes here, on the device.
///     temperature.view_mut().copy_from(results.pressure.view())?;
/// }
/// let pressure = mesh.unpack(&results.pressure.to_vec()?)?;
/// # assert_eq!(pressure.len(), mesh.caller_len());
/// # Ok(()) }
/// ```
pub struct Plan {
    device: Device,
    grid: Grid,
    tables: Tables,
    /// `None` on the CPU, which reads the grid's own arrays.
    on_gpu: Option<(Geometry, Box<dyn Kernels>)>,
}

/// The algorithm that a [`Plan`] selected. The choice does not affect the results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// For few mixed cells: computes tiles as if all cells were pure, and then corrects them from lists.
    Sparse,
    /// Like `Sparse`, with the neighbours in shared memory. It needs a GPU and at least 16×16 cells.
    SparseSharedTile,
    /// For many mixed cells: stores the location of each entry's material in all eight neighbours.
    Dense,
}

impl Plan {
    /// Creates a plan for `mesh` on `device`. `constants[m]` is n for material `m`.
    pub fn new(device: &Device, mesh: &Mesh, constants: &[f64]) -> Result<Self> {
        let grid = mesh.grid().clone();
        let tables = Tables::new(device, mesh, constants)?;
        let prepare_gpu =
            |gpu| -> Result<_> { Ok((Geometry::new(device, &grid)?, load_kernels(gpu, &grid, &tables)?)) };
        let on_gpu = device.as_gpu().map(prepare_gpu).transpose()?;
        Ok(Self { device: device.clone(), grid, tables, on_gpu })
    }

    /// Replaces the mesh, and with it the packed order. If `mesh` uses a clone of the current [`Grid`], the centres and
    /// volumes are not uploaded again. On error, the plan is unchanged.
    pub fn rebuild(&mut self, mesh: &Mesh, constants: &[f64]) -> Result<()> {
        if self.grid.shares_geometry_with(mesh.grid()) {
            let tables = Tables::new(&self.device, mesh, constants)?;
            if let (Some(gpu), Some((_, kernels))) = (self.device.as_gpu(), &mut self.on_gpu) {
                *kernels = load_kernels(gpu, &self.grid, &tables)?;
            }
            self.tables = tables;
        } else {
            *self = Self::new(&self.device, mesh, constants)?;
        }
        Ok(())
    }

    /// Returns the algorithm that the plan selected for its current mesh.
    pub fn algorithm(&self) -> Algorithm {
        match self.tables.layout {
            Layout::Dense(_) => Algorithm::Dense,
            Layout::Sparse(_) if self.device.is_gpu() && tiling::uses_shared_tile(&self.grid) => {
                Algorithm::SparseSharedTile
            }
            Layout::Sparse(_) => Algorithm::Sparse,
        }
    }

    /// Allocates the output arrays for [`Plan::all`].
    pub fn allocate_results(&self) -> Result<Results<DeviceArray<f64>>> {
        let entry_count = self.tables.materials.len();
        Ok(Results {
            average_density: self.device.zeros(self.grid.cell_count())?,
            pressure: self.device.zeros(entry_count)?,
            neighbour_density: self.device.zeros(entry_count)?,
        })
    }

    /// Writes Σ density × fraction / volume of each cell to `result`.
    pub fn average_density(&self, density: View<f64>, result: ViewMut<f64>) -> Result<()> {
        let results = Results { average_density: Some(result), pressure: None, neighbour_density: None };
        self.run(RunArgs { density, temperature: None, results })
    }

    /// Writes n × density × temperature / fraction of each entry to `result`.
    pub fn pressure(&self, density: View<f64>, temperature: View<f64>, result: ViewMut<f64>) -> Result<()> {
        let results = Results { average_density: None, pressure: Some(result), neighbour_density: None };
        self.run(RunArgs { density, temperature: Some(temperature), results })
    }

    /// Writes to `result`, for each entry, the mean of density / distance² over those of the eight neighbours that hold
    /// its material, or 0 if there are none.
    pub fn neighbour_density(&self, density: View<f64>, result: ViewMut<f64>) -> Result<()> {
        let results = Results { average_density: None, pressure: None, neighbour_density: Some(result) };
        self.run(RunArgs { density, temperature: None, results })
    }

    /// Computes all three results in one pass. They are bitwise equal to those of the separate operations.
    pub fn all(&self, density: View<f64>, temperature: View<f64>, results: Results<ViewMut<f64>>) -> Result<()> {
        let results = Results {
            average_density: Some(results.average_density),
            pressure: Some(results.pressure),
            neighbour_density: Some(results.neighbour_density),
        };
        self.run(RunArgs { density, temperature: Some(temperature), results })
    }

    fn run(&self, args: RunArgs) -> Result<()> {
        let (cell_count, entry_count) = (self.grid.cell_count(), self.tables.materials.len());
        let Results { average_density, pressure, neighbour_density } = &args.results;
        for (name, array, len) in [
            ("density", Some(args.density), entry_count),
            ("temperature", args.temperature, entry_count),
            ("average_density", average_density.as_ref().map(ViewMut::view), cell_count),
            ("pressure", pressure.as_ref().map(ViewMut::view), entry_count),
            ("neighbour_density", neighbour_density.as_ref().map(ViewMut::view), entry_count),
        ] {
            array.map_or(Ok(()), |array| array.check_len(name, len))?;
        }
        match &self.on_gpu {
            // SAFETY: the plan's fields are created together, and the lengths were checked above.
            Some((geometry, kernels)) => unsafe { kernels.run(&self.grid, geometry, &self.tables, args) },
            None => cpu::run(&self.grid, &self.tables, args),
        }
    }
}

impl std::fmt::Debug for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Plan")
            .field("device", &self.device)
            .field("grid", &self.grid)
            .field("algorithm", &self.algorithm())
            .finish_non_exhaustive()
    }
}
