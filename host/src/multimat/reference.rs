//! The naive implementation behind `--verify`: the definitions, evaluated on the full cell × material matrix.

use rayon::prelude::*;

use super::{Cell, Mesh, Results};
use crate::{Result, error::check_len};

/// The maximum relative error that [`verify`] accepts.
pub const TOLERANCE: f64 = 1e-12;
/// The matrix is expanded for about this many cells at a time, and only for the materials among them.
const WINDOW_CELLS: usize = 256;
const WINDOW_ROWS: usize = 8;

/// The comparison of one value with the reference.
#[derive(Clone, Copy, Debug)]
pub struct Deviation {
    /// The relative error, which is infinite if either value is not finite.
    pub error: f64,
    /// The name of the result.
    pub result: &'static str,
    /// The cell of the value.
    pub cell: Cell,
    /// The material of the value, or `None` for an average density.
    pub material: Option<u16>,
    /// The value under test.
    pub actual: f64,
    /// The reference value.
    pub expected: f64,
}

impl Deviation {
    /// Returns true if `error` is at most [`TOLERANCE`].
    pub fn is_within_tolerance(&self) -> bool {
        self.error <= TOLERANCE
    }

    fn select_worse(self, other: Self) -> Self {
        if other.error > self.error { other } else { self }
    }
}

impl std::fmt::Display for Deviation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { error, result, cell, material, actual, expected } = self;
        let material = material.map_or_else(String::new, |material| format!(" of material {material}"));
        write!(f, "the {result}{material} in {cell} is {actual:?}")?;
        if actual.is_finite() {
            write!(f, " but the reference is {expected:?}, a relative error of {error:.1e}")
        } else {
            write!(f, ", which is not finite")
        }
    }
}

/// Compares `results` with the reference, and returns the largest deviation. All arrays are in packed order.
///
/// The error of a sum is relative to the sum of its terms' magnitudes, which differs only if densities are negative.
pub fn verify(
    mesh: &Mesh,
    constants: &[f64],
    density: &[f64],
    temperature: &[f64],
    results: &Results,
) -> Result<Deviation> {
    mesh.check_constants(constants)?;
    check_len("average_density", results.average_density.len(), mesh.grid.cell_count())?;
    for values in [density, temperature, &results.pressure, &results.neighbour_density] {
        check_len("an array in packed order", values.len(), mesh.entry_count())?;
    }
    let (nx, ny) = (mesh.grid.nx(), mesh.grid.ny());
    let width = nx.min(WINDOW_CELLS / ny.min(WINDOW_ROWS));
    let (height, window_count_x) = (WINDOW_CELLS / width, nx.div_ceil(width));
    let worst = (0..window_count_x * ny.div_ceil(height)).into_par_iter().filter_map(|window| {
        let (i, j) = (window % window_count_x * width, window / window_count_x * height);
        let (columns, rows) = (i..nx.min(i + width), j..ny.min(j + height));
        let matrix = Matrix::expand(mesh, density, add_halo(&columns, nx), add_halo(&rows, ny));
        let mut worst: Option<Deviation> = None;
        for cell in rows.flat_map(|j| columns.clone().map(move |i| Cell { i, j })) {
            let mut compare = |result, material, actual: f64, (expected, scale): (f64, f64)| {
                let error = match (actual - expected).abs() {
                    0.0 => 0.0,
                    difference if difference.is_finite() => difference / scale.max(f64::MIN_POSITIVE),
                    _ => f64::INFINITY,
                };
                let deviation = Deviation { error, result, cell, material, actual, expected };
                worst = Some(worst.map_or(deviation, |worst| worst.select_worse(deviation)));
            };
            let index = cell.i + nx * cell.j;
            compare("average density", None, results.average_density[index], matrix.compute_average_density(cell));
            for (column, &material) in matrix.materials.iter().enumerate() {
                let (fraction, density) = matrix.get_row(cell)[column];
                if let Some(entry) = (fraction > 0.0).then(|| mesh.entry(index, material)).flatten() {
                    let pressure = constants[usize::from(material)] * density * temperature[entry] / fraction;
                    compare("pressure", Some(material), results.pressure[entry], (pressure, pressure.abs()));
                    let mean = matrix.compute_neighbour_mean(cell, column);
                    compare("neighbour density", Some(material), results.neighbour_density[entry], mean);
                }
            }
        }
        worst
    });
    Ok(worst.reduce_with(Deviation::select_worse).expect("a mesh has a cell"))
}

type Range = std::ops::Range<usize>;

fn add_halo(range: &Range, len: usize) -> Range {
    range.start.saturating_sub(1)..len.min(range.end + 1)
}

/// The fraction and density of every one of `materials` in every cell of a window.
struct Matrix<'a> {
    mesh: &'a Mesh,
    columns: Range,
    rows: Range,
    materials: Vec<u16>,
    values: Vec<(f64, f64)>,
}

impl<'a> Matrix<'a> {
    fn expand(mesh: &'a Mesh, density: &[f64], columns: Range, rows: Range) -> Self {
        let cells = rows.clone().flat_map(|j| columns.clone().map(move |i| i + mesh.grid.nx() * j));
        let entries = cells
            .enumerate()
            .flat_map(|(local_cell, cell)| mesh.get_cell_entries(cell).map(move |entry| (local_cell, entry)));
        let mut materials: Vec<u16> = entries.clone().map(|(_, entry)| mesh.materials[entry]).collect();
        materials.sort_unstable();
        materials.dedup();
        let mut values = vec![(0.0, 0.0); columns.len() * rows.len() * materials.len()];
        for (local_cell, entry) in entries {
            let column = materials.partition_point(|&material| material < mesh.materials[entry]);
            values[local_cell * materials.len() + column] = (mesh.fractions[entry], density[entry]);
        }
        Self { mesh, columns, rows, materials, values }
    }

    fn get_row(&self, Cell { i, j }: Cell) -> &[(f64, f64)] {
        let local_cell = i - self.columns.start + self.columns.len() * (j - self.rows.start);
        &self.values[local_cell * self.materials.len()..][..self.materials.len()]
    }

    /// Returns the average density of `cell`, and the scale of its error.
    fn compute_average_density(&self, cell: Cell) -> (f64, f64) {
        let masses = self.get_row(cell).iter().map(|(fraction, density)| density * fraction);
        let (mass, scale) = masses.fold((0.0, 0.0), |(sum, scale), mass| (sum + mass, scale + mass.abs()));
        let volume = self.mesh.grid.volumes()[cell.i + self.mesh.grid.nx() * cell.j];
        (mass / volume, scale / volume)
    }

    /// Returns the neighbour density of the material at `column` in `cell`, and the scale of its error.
    fn compute_neighbour_mean(&self, cell: Cell, column: usize) -> (f64, f64) {
        let grid = &self.mesh.grid;
        let centre = |Cell { i, j }| grid.centres()[i + grid.nx() * j];
        let (mut sum, mut scale, mut count) = (0.0, 0.0, 0.0_f64);
        for j in add_halo(&(cell.j..cell.j + 1), grid.ny()) {
            for i in add_halo(&(cell.i..cell.i + 1), grid.nx()) {
                let other = Cell { i, j };
                let (fraction, density) = self.get_row(other)[column];
                if other != cell && fraction > 0.0 {
                    let (dx, dy) = (centre(cell).x - centre(other).x, centre(cell).y - centre(other).y);
                    let term = density / (dx * dx + dy * dy);
                    (sum, scale, count) = (sum + term, scale + term.abs(), count + 1.0);
                }
            }
        }
        (sum / count.max(1.0), scale / count.max(1.0))
    }
}
