//! The primary pass: each thread processes the primary entries of a few vertically adjacent cells.

use super::{
    Args, OutputFlags, TileSpans,
    corrections::{load_neighbour_mean, prefetch_lists},
    layout::{ROWS_PER_THREAD, TILE_COLUMNS},
    shared_tile::SharedTile,
};
use crate::{
    arch::Ptr,
    multimat::{compute_pressure, get_neighbour_index},
};
use cuda_std::thread;

/// The cells of one thread.
#[derive(Clone, Copy)]
pub(super) struct ThreadColumn {
    pub tile: u32,
    /// The column of the cells within the tile.
    pub column: u32,
    /// The row of the first cell within the tile.
    pub row: u32,
    first_cell: u32,
    pitch: u32,
    cell_count: u32,
}

impl ThreadColumn {
    #[inline(always)]
    fn for_current_thread(args: &Args) -> Self {
        let (index, tiling) = (thread::thread_idx_x(), args.tables.tiling);
        let (column, row) = (index % TILE_COLUMNS, index / TILE_COLUMNS * ROWS_PER_THREAD as u32);
        let tile = tiling.swizzle.get_tile_index(thread::block_idx_x());
        let first_cell = tiling.get_column_start(tile, column) + row * tiling.pitch;
        Self { tile, column, row, first_cell, pitch: tiling.pitch, cell_count: tiling.cell_count }
    }

    #[inline(always)]
    fn get_cell(self, dj: i32) -> u32 {
        self.first_cell.wrapping_add(self.pitch.wrapping_mul(dj as u32))
    }

    /// Returns the index of the cell `dj` rows after the first, or another valid index if that is outside the
    /// mesh.
    #[inline(always)]
    pub fn get_clamped_cell(self, dj: i32) -> usize {
        self.get_cell(dj).min(self.cell_count - 1) as usize
    }

    #[inline(always)]
    unsafe fn read<T: Copy + Default>(self, is_needed: bool, array: Ptr<T>) -> [T; ROWS_PER_THREAD] {
        let mut values = [T::default(); ROWS_PER_THREAD];
        if is_needed {
            for dj in 0..ROWS_PER_THREAD {
                values[dj] = array.read(self.get_clamped_cell(dj as i32));
            }
        }
        values
    }

    #[inline(always)]
    pub unsafe fn write(self, array: Ptr<f64>, dj: usize, value: f64) {
        let cell = self.get_cell(dj as i32);
        if cell < self.cell_count {
            array.write(cell as usize, value);
        }
    }
}

/// Writes the outputs that do not depend on neighbours.
#[inline(always)]
unsafe fn write_pointwise_outputs(
    args: &Args,
    outputs: OutputFlags,
    cells: ThreadColumn,
    density: [f64; ROWS_PER_THREAD],
) {
    let material = cells.read(outputs.pressure, args.materials);
    let temperature = cells.read(outputs.pressure, args.temperature);
    let volume = cells.read(outputs.average, args.volumes);
    if outputs.pressure {
        let mut constant = [0.0; ROWS_PER_THREAD];
        for dj in 0..ROWS_PER_THREAD {
            constant[dj] = args.constants.read(material[dj].into());
        }
        for dj in 0..ROWS_PER_THREAD {
            cells.write(args.pressure, dj, compute_pressure(constant[dj], density[dj], temperature[dj], 1.0));
        }
    }
    if outputs.average {
        for dj in 0..ROWS_PER_THREAD {
            cells.write(args.average_density, dj, density[dj] / volume[dj]);
        }
    }
}

/// Writes the outputs of every cell of the tile as if all cells were pure. With `use_shared_tile`, also prefetches the
/// lists at `spans`.
#[inline(always)]
pub(super) unsafe fn write_primary_outputs(args: &Args, outputs: OutputFlags, use_shared_tile: bool, spans: TileSpans) {
    let cells = ThreadColumn::for_current_thread(args);
    let density = cells.read(outputs.average || outputs.pressure || use_shared_tile, args.density);
    let neighbour_mask = cells.read(outputs.neighbours, args.tables.neighbour_mask);
    if use_shared_tile {
        SharedTile::get().load(args, cells, density);
    }
    write_pointwise_outputs(args, outputs, cells, density);
    if use_shared_tile {
        prefetch_lists(args, outputs, spans);
        thread::sync_threads();
        SharedTile::get().write_neighbour_densities(args, cells, neighbour_mask);
    } else if outputs.neighbours {
        for dj in 0..ROWS_PER_THREAD {
            let (cell, neighbour_mask) = (cells.get_clamped_cell(dj as i32) as u32, neighbour_mask[dj]);
            let entries = core::array::from_fn(|direction| get_neighbour_index(cell, direction, args.nx));
            cells.write(args.neighbour_density, dj, load_neighbour_mean(args, cell, neighbour_mask, entries));
        }
    }
}
