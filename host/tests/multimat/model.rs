//! A mesh as nested vectors, with its expected results and its conversion to each input format.

use crate::support::make_rng;
use rand::{RngExt, seq::SliceRandom};
use warpfold::multimat::{Grid, Lists, Mesh, Record, Results};

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub cell: usize,
    pub material: u16,
    pub fraction: f64,
    pub density: f64,
    pub temperature: f64,
}

pub struct Model {
    pub nx: usize,
    pub ny: usize,
    /// x, y and volume.
    pub geometry: Vec<[f64; 3]>,
    pub cells: Vec<Vec<Entry>>,
    pub constants: Vec<f64>,
}

/// A mesh, and the entry at each index of its caller's order.
pub type MeshInput = (Mesh, Vec<Option<Entry>>);

impl Model {
    /// Returns a distorted grid, in which each cell holds `count(cell)` random materials in random order.
    pub fn make_random_values(nx: usize, ny: usize, materials: usize, count: impl Fn(usize) -> usize) -> Self {
        let mut rng = make_rng((nx * 1000 + ny) as u64);
        let geometry =
            (0..nx * ny).map(|cell| [cell % nx, cell / nx, 1].map(|index| index as f64 + rng.random_range(0.0..0.6)));
        let geometry = geometry.collect();
        let cells = (0..nx * ny).map(|cell| {
            let cell_materials = rand::seq::index::sample(&mut rng, materials, count(cell).min(materials));
            let mut next_value = || rng.random_range(0.1..2.0);
            let entry = |material| Entry {
                cell,
                material: material as u16,
                fraction: next_value(),
                density: next_value(),
                temperature: next_value(),
            };
            let mut entries: Vec<_> = cell_materials.into_iter().map(entry).collect();
            let sum: f64 = entries.iter().map(|entry| entry.fraction).sum();
            entries.iter_mut().for_each(|entry| entry.fraction /= sum);
            entries
        });
        Self {
            nx,
            ny,
            geometry,
            cells: cells.collect(),
            constants: (0..materials).map(|m| 1.0 + m as f64 / 7.0).collect(),
        }
    }

    pub fn build_grid(&self) -> Grid {
        Grid::from_fn(self.nx, self.ny, |i, j| self.geometry[i + self.nx * j]).unwrap()
    }

    pub fn to_records(&self, grid: &Grid) -> MeshInput {
        let mut entries = self.cells.concat();
        entries.shuffle(&mut make_rng(1));
        let record = |&Entry { cell, material, fraction, .. }: &Entry| Record {
            i: (cell % self.nx) as u32,
            j: (cell / self.nx) as u32,
            material,
            fraction,
        };
        let mesh = Mesh::from_records(grid, &entries.iter().map(record).collect::<Vec<_>>()).unwrap();
        (mesh, entries.into_iter().map(Some).collect())
    }

    pub fn to_matrix(&self) -> MeshInput {
        let materials = self.constants.len();
        let mut slots = vec![None; self.cells.len() * materials];
        for entry in self.cells.concat() {
            slots[entry.cell * materials + usize::from(entry.material)] = Some(entry);
        }
        (
            Mesh::from_matrix(&self.build_grid(), materials, &extract_field(&slots, |entry| entry.fraction, 0.0))
                .unwrap(),
            slots,
        )
    }

    /// The lists are filled from the last cell to the first.
    pub fn to_lists(&self, linked: bool) -> MeshInput {
        let cells = self.cells.len();
        let (mut imaterial, mut slots) = (vec![0; cells], vec![None; cells]);
        let (mut nextfrac, mut mmc_index) = (Vec::new(), vec![0]);
        for (cell, entries) in self.cells.iter().enumerate().rev() {
            if let [entry] = entries[..] {
                (imaterial[cell], slots[cell]) = (i32::from(entry.material) + 1, Some(entry));
                continue;
            }
            let (start, end) = (nextfrac.len() as i32, (nextfrac.len() + entries.len()) as i32);
            imaterial[cell] = if linked { 1 - end } else { 1 - mmc_index.len() as i32 };
            nextfrac.extend((start..end).map(|entry| if entry == start { -1 } else { entry - 1 }));
            mmc_index.push(end);
            slots.extend(entries.iter().copied().map(Some));
        }
        let matids: Vec<_> = slots[cells..].iter().flatten().map(|entry| i32::from(entry.material)).collect();
        let fractions = extract_field(&slots[cells..], |entry| entry.fraction, 0.0);
        let lists = Lists { imaterial: &imaterial, matids: &matids, fractions: &fractions };
        let mesh = match linked {
            true => Mesh::from_linked_lists(&self.build_grid(), lists, &nextfrac),
            false => Mesh::from_indexed_lists(&self.build_grid(), lists, &mmc_index),
        };
        (mesh.unwrap(), slots)
    }

    /// Returns the results according to their definitions, in the order of `slots`.
    pub fn compute_expected(&self, slots: &[Option<Entry>]) -> Results {
        let average = |(entries, geometry): (&Vec<Entry>, &[f64; 3])| {
            entries.iter().map(|entry| entry.density * entry.fraction).sum::<f64>() / geometry[2]
        };
        let pressure = |entry: &Entry| {
            self.constants[usize::from(entry.material)] * entry.density * entry.temperature / entry.fraction
        };
        Results {
            average_density: self.cells.iter().zip(&self.geometry).map(average).collect(),
            pressure: extract_field(slots, pressure, 0.0),
            neighbour_density: extract_field(slots, |entry| self.compute_neighbour_density(entry), 0.0),
        }
    }

    fn compute_neighbour_density(&self, own: &Entry) -> f64 {
        let (i, j, [x, y, _]) = (own.cell % self.nx, own.cell / self.nx, self.geometry[own.cell]);
        let mut terms = Vec::new();
        for j in j.saturating_sub(1)..self.ny.min(j + 2) {
            for cell in
                (i.saturating_sub(1)..self.nx.min(i + 2)).map(|i| i + self.nx * j).filter(|&cell| cell != own.cell)
            {
                let squared = (self.geometry[cell][0] - x).powi(2) + (self.geometry[cell][1] - y).powi(2);
                let same = self.cells[cell].iter().find(|other| other.material == own.material);
                terms.extend(same.map(|other| other.density / squared));
            }
        }
        terms.iter().sum::<f64>() / terms.len().max(1) as f64
    }
}

pub fn extract_field(slots: &[Option<Entry>], value: impl Fn(&Entry) -> f64, absent_value: f64) -> Vec<f64> {
    slots.iter().map(|slot| slot.as_ref().map_or(absent_value, &value)).collect()
}

/// Asserts a relative error of at most 1e-14. A NaN matches only a NaN.
#[track_caller]
pub fn assert_close(actual: &Results, expected: &Results, case: &str) {
    for (name, actual, expected) in [
        ("average density", &actual.average_density, &expected.average_density),
        ("pressure", &actual.pressure, &expected.pressure),
        ("neighbour density", &actual.neighbour_density, &expected.neighbour_density),
    ] {
        assert_eq!(actual.len(), expected.len(), "{case}: {name}");
        for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
            let close = (actual - expected).abs() <= 1e-14 * expected.abs() || actual.is_nan() && expected.is_nan();
            assert!(close, "{case}: {name} {index} is {actual}; expected {expected}");
        }
    }
}
