//! Which materials each cell holds, and the order in which their values are stored.

use std::{iter::once, ops::Range};

use rayon::prelude::*;

use super::Grid;
use crate::{
    Result,
    error::{check_len, check_len_range},
    memory,
};

/// A validated assignment of materials to the cells of a [`Grid`]. It holds no densities or temperatures.
///
/// An *entry* is one material in one cell. Arrays on a device are in *packed order*, with one value per entry: first
/// each cell's lowest material, its *primary* entry, at the cell's own index; then the *secondary* entries, by cell and
/// by material. [`pack`](Self::pack) and [`unpack`](Self::unpack) convert from and to the *caller's order*, which is
/// that of the fractions from which the mesh was built.
#[derive(Clone)]
pub struct Mesh {
    pub(super) grid: Grid,
    pub(super) materials: Vec<u16>,
    pub(super) fractions: Vec<f64>,
    pub(super) origins: Vec<usize>,
    /// The index of each cell's first secondary entry, followed by the number of entries.
    pub(super) secondary_offsets: Vec<u32>,
    pub(super) caller_len: usize,
}

impl Mesh {
    /// The mesh's geometry.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The number of entries, and so the length of an array in packed order.
    pub fn entry_count(&self) -> usize {
        self.materials.len()
    }

    /// The length of an array in the caller's order.
    pub fn caller_len(&self) -> usize {
        self.caller_len
    }

    /// Returns the highest material index plus 1.
    pub fn material_count(&self) -> usize {
        self.materials.par_iter().max().map_or(0, |&max_material| usize::from(max_material) + 1)
    }

    /// Returns the number of cells with more than one material.
    pub fn count_mixed_cells(&self) -> usize {
        self.secondary_offsets.par_windows(2).filter(|pair| pair[0] < pair[1]).count()
    }

    /// The material of each entry.
    pub fn materials(&self) -> &[u16] {
        &self.materials
    }

    /// The volume fraction of each entry.
    pub fn fractions(&self) -> &[f64] {
        &self.fractions
    }

    /// The index of each entry in the caller's order.
    pub fn origins(&self) -> &[usize] {
        &self.origins
    }

    /// Returns the entry indices of the cell at index `cell`, by ascending material.
    pub fn get_cell_entries(&self, cell: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        once(cell).chain(self.get_secondary_range(cell))
    }

    /// Returns the index of the entry of `material` in the cell at index `cell`, or `None` if it is absent.
    #[inline]
    pub fn entry(&self, cell: usize, material: u16) -> Option<usize> {
        if self.materials[cell] == material {
            return Some(cell);
        }
        let secondaries = self.get_secondary_range(cell);
        self.materials[secondaries.clone()].binary_search(&material).ok().map(|rank| secondaries.start + rank)
    }

    #[inline]
    pub(super) fn get_secondary_range(&self, cell: usize) -> Range<usize> {
        self.secondary_offsets[cell] as usize..self.secondary_offsets[cell + 1] as usize
    }

    pub(super) fn check_constants(&self, constants: &[f64]) -> Result<()> {
        let reason = "each material up to the highest in the mesh needs one";
        check_len_range("constants", constants.len(), self.material_count()..=usize::MAX, reason)
    }

    /// Returns `values`, which are in the caller's order, in packed order.
    pub fn pack(&self, values: &[f64]) -> Result<Vec<f64>> {
        check_len("the array to pack", values.len(), self.caller_len)?;
        let mut packed = memory::zeroed(self.entry_count())?;
        packed.par_iter_mut().zip(&self.origins).for_each(|(packed, &origin)| *packed = values[origin]);
        Ok(packed)
    }

    /// Returns `packed` in the caller's order, with 0 for absent materials.
    pub fn unpack(&self, packed: &[f64]) -> Result<Vec<f64>> {
        check_len("the array to unpack", packed.len(), self.entry_count())?;
        let mut values = memory::zeroed(self.caller_len)?;
        for (&origin, &value) in self.origins.iter().zip(packed) {
            values[origin] = value;
        }
        Ok(values)
    }
}

impl std::fmt::Debug for Mesh {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Mesh").field("grid", &self.grid).field("entries", &self.entry_count()).finish_non_exhaustive()
    }
}
