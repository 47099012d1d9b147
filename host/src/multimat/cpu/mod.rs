//! The CPU implementation, which processes tiles of consecutive cells in parallel.

mod dense;
mod sparse;

use super::{
    Grid, Results,
    results::RunArgs,
    tables::{Layout, Tables},
};
use crate::{Result, View, ViewMut};
use kernels_gpu::multimat::{compute_pressure, sparse::TILE_CELLS};
use std::ops::Range;

/// Smaller tasks would not amortize the cost of scheduling them.
const TILES_PER_TASK: usize = 16;

/// The inputs that the sparse and the dense algorithm share.
#[derive(Clone, Copy)]
struct Inputs<'a> {
    grid: &'a Grid,
    secondary_offsets: &'a [u32],
    materials: &'a [u16],
    constants: &'a [f64],
    density: &'a [f64],
    temperature: &'a [f64],
}

/// One output's values for a range of cells. Both slices are empty if the output is not requested.
#[derive(Default)]
struct OutputSlices<'a> {
    primaries: &'a mut [f64],
    secondaries: &'a mut [f64],
}

impl<'a> OutputSlices<'a> {
    fn from_view(array: Option<ViewMut<'a, f64>>, cell_count: usize) -> Result<Self> {
        let Some(array) = array else { return Ok(Self::default()) };
        let (primaries, secondaries) = array.as_host_slice()?.split_at_mut(cell_count);
        Ok(Self { primaries, secondaries })
    }

    /// Removes and returns the first `cell_count` primary and `secondary_count` secondary values.
    fn split_off(&mut self, cell_count: usize, secondary_count: usize) -> Self {
        Self {
            primaries: self.primaries.split_off_mut(..cell_count).unwrap_or_default(),
            secondaries: self.secondaries.split_off_mut(..secondary_count).unwrap_or_default(),
        }
    }
}

pub(super) fn run(grid: &Grid, tables: &Tables, args: RunArgs) -> Result<()> {
    let inputs = Inputs {
        grid,
        secondary_offsets: tables.secondary_offsets.view().as_host_slice()?,
        materials: tables.materials.view().as_host_slice()?,
        constants: tables.constants.view().as_host_slice()?,
        density: args.density.as_host_slice()?,
        temperature: args.temperature.map_or(Ok(&[][..]), View::as_host_slice)?,
    };
    let Results { average_density, pressure, neighbour_density } = args.results;
    let from_view = |array| OutputSlices::from_view(array, grid.cell_count());
    let outputs = [from_view(average_density)?, from_view(pressure)?, from_view(neighbour_density)?];
    let tiles = 0..grid.cell_count().div_ceil(TILE_CELLS as usize);
    match &tables.layout {
        Layout::Sparse(tables) => inputs.run_tiles(tiles, outputs, &sparse::make_tile_runner(inputs, tables)?),
        Layout::Dense(tables) => inputs.run_tiles(tiles, outputs, &dense::make_tile_runner(inputs, tables)?),
    }
    Ok(())
}

impl Inputs<'_> {
    fn get_cell_range(&self, tiles: Range<usize>) -> Range<usize> {
        tiles.start * TILE_CELLS as usize..self.grid.cell_count().min(tiles.end * TILE_CELLS as usize)
    }

    #[inline(always)]
    fn get_secondary_range(&self, cells: &Range<usize>) -> Range<usize> {
        self.secondary_offsets[cells.start] as usize..self.secondary_offsets[cells.end] as usize
    }

    fn run_tiles(
        &self,
        tiles: Range<usize>,
        mut outputs: [OutputSlices; 3],
        run_tile: &(dyn Fn(usize, [OutputSlices; 3]) + Sync),
    ) {
        let mut split_off = |tiles| {
            let cells = self.get_cell_range(tiles);
            outputs.each_mut().map(|output| output.split_off(cells.len(), self.get_secondary_range(&cells).len()))
        };
        if tiles.len() <= TILES_PER_TASK {
            tiles.for_each(|tile| run_tile(tile, split_off(tile..tile + 1)));
        } else {
            let middle = tiles.start.midpoint(tiles.end);
            let front = split_off(tiles.start..middle);
            rayon::join(
                || self.run_tiles(tiles.start..middle, front, run_tile),
                || self.run_tiles(middle..tiles.end, outputs, run_tile),
            );
        }
    }

    #[inline(always)]
    fn compute_pressure(&self, entry: usize, fraction: f64) -> f64 {
        let constant = self.constants[usize::from(self.materials[entry])];
        compute_pressure(constant, self.density[entry], self.temperature[entry], fraction)
    }
}
