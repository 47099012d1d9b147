//! The dense algorithm, which computes a cell's neighbour weights once for all its materials.

use super::{Inputs, OutputSlices};
use crate::{Result, multimat::tables::Dense};
use kernels_gpu::multimat::{NEIGHBOUR_OFFSETS, PackedRanks, compute_weight, get_neighbour_index};
use multiversion::multiversion;
use std::ops::Range;

/// The number of entries that are processed together, one direction at a time, so that the loops vectorize.
const BATCH_LEN: usize = 64;
/// Exceeds the number of secondary entries of any cell.
const OWNER_FILL_LEN: usize = PackedRanks::MAX_RANK as usize + 1;

/// Returns a function that writes the outputs of one tile.
pub(super) fn make_tile_runner<'a>(inputs: Inputs<'a>, tables: &'a Dense) -> Result<impl Fn(usize, [OutputSlices; 3])> {
    let (fractions, ranks) = (tables.fractions.view().as_host_slice()?, tables.ranks.view().as_host_slice()?);
    Ok(move |tile, outputs: [OutputSlices; 3]| {
        run_tile(inputs, fractions, ranks, inputs.get_cell_range(tile..tile + 1), outputs)
    })
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn run_tile(inputs: Inputs, fractions: &[f64], ranks: &[PackedRanks], cells: Range<usize>, outputs: [OutputSlices; 3]) {
    let ([average, pressure, neighbours], volumes) = (outputs, inputs.grid.volumes());
    let get_mass = |entry: usize| inputs.density[entry] * fractions[entry];
    for (output, cell) in average.primaries.iter_mut().zip(cells.clone()) {
        let secondaries = inputs.get_secondary_range(&(cell..cell + 1));
        *output = secondaries.fold(get_mass(cell), |sum, entry| sum + get_mass(entry)) / volumes[cell];
    }
    for (output, entries) in
        [(pressure.primaries, cells.clone()), (pressure.secondaries, inputs.get_secondary_range(&cells))]
    {
        for (output, entry) in output.iter_mut().zip(entries) {
            *output = inputs.compute_pressure(entry, fractions[entry]);
        }
    }
    if !neighbours.primaries.is_empty() {
        write_neighbour_densities(inputs, ranks, cells, neighbours);
    }
}

#[inline(always)]
fn write_neighbour_densities(inputs: Inputs, ranks: &[PackedRanks], cells: Range<usize>, mut output: OutputSlices) {
    let (mut primary_data, mut secondary_data, mut owners) = (NeighbourData::EMPTY, NeighbourData::EMPTY, Vec::new());
    for start in cells.clone().step_by(BATCH_LEN) {
        let batch = start..cells.end.min(start + BATCH_LEN);
        let secondaries = inputs.get_secondary_range(&batch);
        let output = output.split_off(batch.len(), secondaries.len());
        primary_data.load(inputs, batch.clone());
        write_batch_densities(inputs, &primary_data, &ranks[batch.clone()], output.primaries);

        // Branch-free: each cell fills a fixed number of owners, and the next cell overwrites the excess.
        owners.resize(secondaries.len() + OWNER_FILL_LEN, 0);
        for (index, &first) in inputs.secondary_offsets[batch].iter().enumerate() {
            owners[first as usize - secondaries.start..][..OWNER_FILL_LEN].fill(index as u8);
        }
        let batches = output.secondaries.chunks_mut(BATCH_LEN).zip(ranks[secondaries].chunks(BATCH_LEN));
        for ((output, ranks), owners) in batches.zip(owners.chunks(BATCH_LEN)) {
            secondary_data.gather_from(&primary_data, &owners[..output.len()]);
            write_batch_densities(inputs, &secondary_data, ranks, output);
        }
    }
}

/// For a batch of entries: their cells, and the weight and secondary offset of the neighbour in each direction.
struct NeighbourData {
    cells: [u32; BATCH_LEN],
    weights: [[f64; BATCH_LEN]; 8],
    secondary_offsets: [[u32; BATCH_LEN]; 8],
}

impl NeighbourData {
    const EMPTY: Self =
        Self { cells: [0; BATCH_LEN], weights: [[0.0; BATCH_LEN]; 8], secondary_offsets: [[0; BATCH_LEN]; 8] };

    /// Loads the data of the primary entries of `cells`. That of neighbours with an index outside the mesh is not
    /// written.
    #[inline(always)]
    fn load(&mut self, inputs: Inputs, cells: Range<usize>) {
        let centres = inputs.grid.centres();
        self.cells.iter_mut().zip(cells.clone()).for_each(|(slot, cell)| *slot = cell as u32);
        for (direction, (di, dj)) in NEIGHBOUR_OFFSETS.into_iter().enumerate() {
            let first = cells.start as isize + di as isize + dj as isize * inputs.grid.nx() as isize;
            let (skipped, first) = (first.min(0).unsigned_abs(), first.max(0) as usize);
            let len = cells.len().saturating_sub(skipped).min(centres.len().saturating_sub(first));
            if len > 0 {
                self.secondary_offsets[direction][skipped..][..len]
                    .copy_from_slice(&inputs.secondary_offsets[first..][..len]);
                let pairs = centres[cells.start + skipped..].iter().zip(&centres[first..][..len]);
                for (slot, (&own, &other)) in self.weights[direction][skipped..].iter_mut().zip(pairs) {
                    *slot = compute_weight(own, other);
                }
            }
        }
    }

    /// Copies element `owners[k]` of `cells` to element `k`.
    #[inline(always)]
    fn gather_from(&mut self, cells: &Self, owners: &[u8]) {
        for (index, &owner) in (0..BATCH_LEN).zip(owners) {
            let owner = usize::from(owner) % BATCH_LEN;
            self.cells[index] = cells.cells[owner];
            for direction in 0..8 {
                self.weights[direction][index] = cells.weights[direction][owner];
                self.secondary_offsets[direction][index] = cells.secondary_offsets[direction][owner];
            }
        }
    }
}

/// Writes the neighbour densities of at most [`BATCH_LEN`] entries to `output`.
#[multiversion(targets("x86_64+avx2+fma"))]
fn write_batch_densities(inputs: Inputs, data: &NeighbourData, ranks: &[PackedRanks], output: &mut [f64]) {
    let (nx, last_cell, len) =
        (inputs.grid.nx() as u32, inputs.grid.cell_count() as u32 - 1, output.len().min(BATCH_LEN));
    let (ranks, mut entries, mut densities) = (&ranks[..len], [0; BATCH_LEN], [[0.0; BATCH_LEN]; 8]);
    for (direction, densities) in densities.iter_mut().enumerate() {
        for index in 0..len {
            let other = get_neighbour_index(data.cells[index], direction, nx).min(last_cell);
            entries[index] = ranks[index].get_entry(direction, other, data.secondary_offsets[direction][index]);
        }
        for (density, &entry) in densities.iter_mut().zip(&entries[..len]) {
            *density = inputs.density[entry as usize];
        }
    }
    for index in 0..len {
        output[index] =
            ranks[index].compute_mean(|direction| (data.weights[direction][index], densities[direction][index]));
    }
}
