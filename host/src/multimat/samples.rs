//! Synthetic meshes of 50 materials, for examples and benchmarks.

use rayon::prelude::*;

use super::{
    Grid, Mesh,
    build::{MaterialFraction, build_mesh},
};
use crate::{Result, memory};

const MATERIAL_COUNT: usize = 50;
/// The maximum over both patterns.
const MAX_MATERIALS_PER_CELL: usize = 4;

/// The bytes of the grid, the mesh, and the density and temperature, for a pure cell.
const MIN_BYTES_PER_CELL: u128 = 24 + 22 + 16;

/// How a [`Sample`]'s materials are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Concentric rectangles, split across the middle, that mix in bands three cells wide.
    Nested,
    /// Independent random cells, of which 20% hold two to four materials.
    Random,
}

/// A mesh on the unit square, with values between 1 and 2 for everything that the operations read.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The mesh. Its caller's order equals its packed order.
    pub mesh: Mesh,
    /// One per material.
    pub constants: Vec<f64>,
    /// One per entry.
    pub density: Vec<f64>,
    /// One per entry.
    pub temperature: Vec<f64>,
}

impl Sample {
    /// Generates a sample of `nx` by `ny` cells. It is deterministic and independent of the machine.
    pub fn new(pattern: Pattern, nx: usize, ny: usize) -> Result<Self> {
        let cells = Grid::count_cells(nx, ny)?;
        memory::check_available_memory(cells as u128 * MIN_BYTES_PER_CELL)?;
        let grid = Grid::from_fn(nx, ny, |i, j| [i as f64 / nx as f64, j as f64 / ny as f64, 1.0 / cells as f64])?;
        let get_material_mask = |cell| match pattern {
            Pattern::Nested => get_nested_mask(cell % nx, cell / nx, nx, ny),
            Pattern::Random => get_random_mask(cell),
        };
        let entries = (0..cells).into_par_iter().map(|cell| get_material_mask(cell).count_ones() as usize).sum();
        let mut mesh = build_mesh(&grid, entries, entries, &|cell, cell_fractions| {
            let mut mask = get_material_mask(cell);
            let count = mask.count_ones() as usize;
            for rank in 0..count {
                let fraction = 2.0 * (rank + 1) as f64 / (count * (count + 1)) as f64;
                cell_fractions.push(MaterialFraction {
                    material: mask.trailing_zeros().into(),
                    fraction,
                    origin: cell * MAX_MATERIALS_PER_CELL + rank,
                });
                mask &= mask - 1;
            }
            Ok(())
        })?;
        memory::check_available_memory(mesh.entry_count() as u128 * size_of::<[f64; 2]>() as u128)?;
        let generate_values = |stream: usize| -> Vec<f64> {
            let value = |origin| {
                f64::from(
                    (hash(origin / MAX_MATERIALS_PER_CELL, (stream + origin % MAX_MATERIALS_PER_CELL) as u32) >> 8) + 1,
                )
            };
            mesh.origins.par_iter().map(|&origin| 1.0 + value(origin) / f64::from(1 << 24)).collect()
        };
        let (density, temperature) = (generate_values(5), generate_values(9));
        mesh.origins.par_iter_mut().enumerate().for_each(|(entry, origin)| *origin = entry);

        let constants = (0..MATERIAL_COUNT).map(|material| 1.0 + material as f64 / MATERIAL_COUNT as f64).collect();
        Ok(Self { mesh, constants, density, temperature })
    }
}

/// Returns one bit per material of cell (i, j).
fn get_nested_mask(i: usize, j: usize, nx: usize, ny: usize) -> u64 {
    let ring_width = (nx.min(ny) / MATERIAL_COUNT).max(1);
    let material = |di: usize, dj: usize| {
        let (i, j) = ((i + di).min(nx - 1), (j + dj).min(ny - 1));
        let ring = i.min(j).min(nx - 1 - i).min(ny - 1 - j) / ring_width;
        1 << (ring.min(MATERIAL_COUNT / 2 - 1) + if j >= ny / 2 { MATERIAL_COUNT / 2 } else { 0 })
    };
    material(0, 0) | material(3, 0) | material(0, 3) | material(3, 3)
}

/// Returns one bit per material of `cell`.
fn get_random_mask(cell: usize) -> u64 {
    let count = match hash(cell, 0) % 1000 {
        0..25 => 4,
        25..75 => 3,
        75..200 => 2,
        _ => 1,
    };
    let mut material = hash(cell, 1) as usize % MATERIAL_COUNT;
    (1..count).fold(1 << material, |mask, rank| {
        material = (material + 1 + hash(cell, 1 + rank) as usize % 16) % MATERIAL_COUNT;
        mask | 1 << material
    })
}

/// Returns a 32-bit hash of `index` and `stream`, which is in `0..16`. The benchmarks generate their data with it too.
#[inline]
pub fn hash(index: usize, stream: u32) -> u32 {
    let mut x = (index as u32).wrapping_mul(16).wrapping_add(stream);
    x = (x ^ x >> 16).wrapping_mul(0x7feb_352d);
    x = (x ^ x >> 15).wrapping_mul(0x846c_a68b);
    x ^ x >> 16
}
