//! The sparse algorithm, in the kernels' two steps: a tile as if all its cells were pure, and then the corrections.

use super::{Inputs, OutputSlices};
use crate::{Result, multimat::tables::Sparse};
use kernels_gpu::multimat::{
    NEIGHBOUR_OFFSETS, NeighbourRecord, Point, compute_neighbour_mean, compute_weight, gather_neighbour_mean,
    get_neighbour_index,
    sparse::{Span, TileSpans},
};
use multiversion::multiversion;
use std::ops::Range;

struct TileRunner<'a> {
    inputs: Inputs<'a>,
    neighbour_mask: &'a [u8],
    secondary_fractions: &'a [f64],
    tile_spans: &'a [TileSpans],
    mixed_cells: &'a [u32],
    mixed_fractions: &'a [f64],
    records: &'a [NeighbourRecord],
}

/// Returns a function that writes the outputs of one tile.
pub(super) fn make_tile_runner<'a>(
    inputs: Inputs<'a>,
    tables: &'a Sparse,
) -> Result<impl Fn(usize, [OutputSlices; 3])> {
    let runner = TileRunner {
        inputs,
        neighbour_mask: tables.neighbour_mask.view().as_host_slice()?,
        secondary_fractions: tables.secondary_fractions.view().as_host_slice()?,
        tile_spans: tables.tile_spans.view().as_host_slice()?,
        mixed_cells: tables.mixed_cells.view().as_host_slice()?,
        mixed_fractions: tables.mixed_fractions.view().as_host_slice()?,
        records: tables.records.view().as_host_slice()?,
    };
    Ok(move |tile, outputs: [OutputSlices; 3]| run_tile(&runner, tile, outputs))
}

impl TileRunner<'_> {
    #[inline(always)]
    fn get_mixed_cells(&self, span: Span) -> impl Iterator<Item = (usize, f64)> {
        (span.start as usize..span.end as usize)
            .map(|index| (self.mixed_cells[index] as usize, self.mixed_fractions[index]))
    }

    #[inline(always)]
    fn get_secondary_fraction(&self, entry: usize) -> f64 {
        self.secondary_fractions[entry - self.inputs.grid.cell_count()]
    }

    #[inline(always)]
    fn write_average_densities(&self, cells: Range<usize>, mixed: Span, output: &mut [f64]) {
        let volumes = self.inputs.grid.volumes();
        for ((output, density), volume) in
            output.iter_mut().zip(&self.inputs.density[cells.clone()]).zip(&volumes[cells.clone()])
        {
            *output = density / volume;
        }
        for (cell, fraction) in self.get_mixed_cells(mixed) {
            let add = |mass, entry| mass + self.inputs.density[entry] * self.get_secondary_fraction(entry);
            let mass =
                self.inputs.get_secondary_range(&(cell..cell + 1)).fold(self.inputs.density[cell] * fraction, add);
            output[cell - cells.start] = mass / volumes[cell];
        }
    }

    #[inline(always)]
    fn write_pressures(&self, cells: Range<usize>, mixed: Span, output: OutputSlices) {
        for (output, cell) in output.primaries.iter_mut().zip(cells.clone()) {
            *output = self.inputs.compute_pressure(cell, 1.0);
        }
        for (cell, fraction) in self.get_mixed_cells(mixed) {
            output.primaries[cell - cells.start] = self.inputs.compute_pressure(cell, fraction);
        }
        for (output, entry) in output.secondaries.iter_mut().zip(self.inputs.get_secondary_range(&cells)) {
            *output = self.inputs.compute_pressure(entry, self.get_secondary_fraction(entry));
        }
    }

    #[inline(always)]
    fn load_neighbour_mean(&self, cell: u32, mask: u8, entries: [u32; 8]) -> f64 {
        let (centres, nx) = (self.inputs.grid.centres(), self.inputs.grid.nx() as u32);
        gather_neighbour_mean((cell, nx), mask, entries, |cell| centres[cell], |entry| self.inputs.density[entry])
    }

    /// Returns, for each direction, the index of the neighbour of the first of `cells`, or `cells.start` if all their
    /// neighbours are out of range. Returns `None` if only some of the neighbours in a direction are out of range.
    #[inline(always)]
    fn find_neighbour_starts(&self, cells: &Range<usize>) -> Option<[usize; 8]> {
        let (nx, cell_count) = (self.inputs.grid.nx() as isize, self.inputs.grid.cell_count() as isize);
        let mut starts = [cells.start; 8];
        for (slot, (di, dj)) in starts.iter_mut().zip(NEIGHBOUR_OFFSETS) {
            let [start, end] = [cells.start, cells.end].map(|cell| cell as isize + di as isize + dj as isize * nx);
            if start >= 0 && end <= cell_count {
                *slot = start as usize;
            } else if end > 0 && start < cell_count {
                return None;
            }
        }
        Some(starts)
    }

    /// Writes the neighbour densities of `cells` as if all cells were pure. Their neighbours are contiguous from
    /// `starts`.
    #[inline(always)]
    fn write_primary_means(&self, cells: Range<usize>, starts: [usize; 8], output: &mut [f64]) {
        let len = output.len();
        let points: [&[Point]; 8] = std::array::from_fn(|direction| &self.inputs.grid.centres()[starts[direction]..]);
        let densities: [&[f64]; 8] = std::array::from_fn(|direction| &self.inputs.density[starts[direction]..]);
        let (centres, neighbour_mask) =
            (&self.inputs.grid.centres()[cells.start..][..len], &self.neighbour_mask[cells.start..][..len]);
        assert!(points.iter().all(|points| points.len() >= len) && densities.iter().all(|values| values.len() >= len));
        for index in 0..len {
            // SAFETY: asserted above. With bounds checks, the loop does not vectorize.
            let get_neighbour = |direction: usize| unsafe {
                (
                    compute_weight(centres[index], *points[direction].get_unchecked(index)),
                    *densities[direction].get_unchecked(index),
                )
            };
            output[index] = compute_neighbour_mean(neighbour_mask[index], get_neighbour);
        }
    }

    #[inline(always)]
    fn write_neighbour_densities(&self, cells: Range<usize>, records: Span, output: OutputSlices) {
        let nx = self.inputs.grid.nx() as u32;
        if let Some(starts) = self.find_neighbour_starts(&cells) {
            self.write_primary_means(cells.clone(), starts, output.primaries);
        } else {
            for (output, cell) in output.primaries.iter_mut().zip(cells.start as u32..) {
                let entries = std::array::from_fn(|direction| get_neighbour_index(cell, direction, nx));
                *output = self.load_neighbour_mean(cell, self.neighbour_mask[cell as usize], entries);
            }
        }
        output.secondaries.fill(0.0);
        let first_secondary = self.inputs.get_secondary_range(&cells).start;
        for record in &self.records[records.start as usize..records.end as usize] {
            let secondary_offset = |cell| self.inputs.secondary_offsets[cell as usize];
            let entries = record.find_entries(nx, secondary_offset, |entry| self.inputs.materials[entry as usize]);
            let mean = self.load_neighbour_mean(record.cell, record.get_neighbour_mask(), entries);
            if record.entry == record.cell {
                output.primaries[record.cell as usize - cells.start] = mean;
            } else {
                output.secondaries[record.entry as usize - first_secondary] = mean;
            }
        }
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn run_tile(runner: &TileRunner, tile: usize, outputs: [OutputSlices; 3]) {
    let [average, pressure, neighbours] = outputs;
    let (cells, spans) = (runner.inputs.get_cell_range(tile..tile + 1), runner.tile_spans[tile]);
    if !average.primaries.is_empty() {
        runner.write_average_densities(cells.clone(), spans.mixed, average.primaries);
    }
    if !pressure.primaries.is_empty() {
        runner.write_pressures(cells.clone(), spans.mixed, pressure);
    }
    if !neighbours.primaries.is_empty() {
        runner.write_neighbour_densities(cells, spans.records, neighbours);
    }
}
