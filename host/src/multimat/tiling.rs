//! Selects the tiling of a grid, and the order in which blocks process the tiles.

use super::Grid;
use kernels_gpu::multimat::sparse::{TILE_CELLS, TILE_COLUMNS, TILE_ROWS, Tiling};

/// With fewer columns, a warp's stores are scattered over too many bands; with fewer rows, too many threads of the last
/// band are idle. The minimum row count also keeps the indices past the last band within 32 bits.
const MIN_SHARED_TILE_EXTENT: usize = 16;
/// Blocks are swizzled only on grids whose width exceeds their height by this factor: their rows are too long to stay in
/// cache until the next row is processed.
const MIN_SWIZZLE_ASPECT_RATIO: usize = 16;

/// Returns true if GPU tiles are rectangles of the grid, which are loaded through shared memory.
pub(super) fn uses_shared_tile(grid: &Grid) -> bool {
    grid.nx().min(grid.ny()) >= MIN_SHARED_TILE_EXTENT
}

/// Returns the number of cell ranges that a GPU processes concurrently: the rows of a wide grid, and otherwise 1.
pub(super) fn count_swizzle_groups(grid: &Grid) -> u32 {
    if grid.nx() > (TILE_CELLS as usize).max(MIN_SWIZZLE_ASPECT_RATIO * grid.ny()) { grid.ny() as u32 } else { 1 }
}

pub(super) fn make_gpu_tiling(grid: &Grid) -> Tiling {
    match uses_shared_tile(grid) {
        true => Tiling::new(grid.cell_count() as u32, grid.nx() as u32, count_swizzle_groups(grid).div_ceil(TILE_ROWS)),
        false => Tiling::new(grid.cell_count() as u32, TILE_COLUMNS, count_swizzle_groups(grid)),
    }
}

/// Returns a tiling whose tiles are contiguous ranges of cells.
pub(super) fn make_cpu_tiling(grid: &Grid) -> Tiling {
    Tiling::new(grid.cell_count() as u32, TILE_COLUMNS, 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pitch_and_swizzle_follow_the_shape() {
        let grids = [(16, 16), (15, 99), (1024, 3), (1025, 3), (2000, 125)].map(|(nx, ny)| Grid::unit(nx, ny).unwrap());
        assert_eq!(grids.each_ref().map(|grid| make_gpu_tiling(grid).pitch), [16, 128, 128, 128, 2000]);
        assert_eq!(grids.each_ref().map(count_swizzle_groups), [1, 1, 1, 3, 1]);
    }
}
