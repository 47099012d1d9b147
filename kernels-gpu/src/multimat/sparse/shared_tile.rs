//! A tile's centres and primary densities in shared memory, with a halo of one cell.

use super::{
    Args,
    layout::{ROWS_PER_THREAD, TILE_COLUMNS, TILE_ROWS},
    primary::ThreadColumn,
};
use crate::{
    arch::Ptr,
    multimat::{NEIGHBOUR_OFFSETS, Point, compute_neighbour_mean, compute_weight},
};
use cuda_std::{shared_array, thread};

const WIDTH: u32 = TILE_COLUMNS + 2;
const HEIGHT: u32 = TILE_ROWS + 2;
const CAPACITY: usize = (WIDTH * HEIGHT) as usize;

// Each column has two threads, of which each loads the adjacent halo row.
const _: () = assert!(TILE_ROWS as usize == 2 * ROWS_PER_THREAD);

/// Elements outside the mesh hold the values of arbitrary cells, which no neighbour mask selects.
#[derive(Clone, Copy)]
pub(super) struct SharedTile {
    centres: Ptr<Point>,
    densities: Ptr<f64>,
}

impl SharedTile {
    #[inline(always)]
    pub fn get() -> Self {
        Self { centres: Ptr::new(shared_array![Point; CAPACITY]), densities: Ptr::new(shared_array![f64; CAPACITY]) }
    }

    /// Returns the index of the element at (`di`, `dj`) from the first of `cells`.
    #[inline(always)]
    fn get_index(cells: ThreadColumn, di: i32, dj: i32) -> usize {
        let first = ((cells.row + 1) * WIDTH + cells.column + 1) as usize;
        first.wrapping_add_signed((dj * WIDTH as i32 + di) as isize)
    }

    #[inline(always)]
    unsafe fn store(self, index: usize, centre: Point, density: f64) {
        self.centres.write(index, centre);
        self.densities.write(index, density);
    }

    /// Copies this thread's cells and halo to shared memory. All global loads are issued before the first store.
    #[inline(always)]
    pub unsafe fn load(self, args: &Args, cells: ThreadColumn, density: [f64; ROWS_PER_THREAD]) {
        // The first `2 * HEIGHT` threads also load the two halo columns.
        let (row, is_right) = (thread::thread_idx_x() / 2, thread::thread_idx_x() % 2);
        let (mut x, mut y, mut halo_column_density) = (0.0, 0.0, 0.0);
        if row < HEIGHT {
            let tiling = args.tables.tiling;
            let edge_cell = tiling.get_column_start(cells.tile, is_right * (TILE_COLUMNS - 1)) + row * tiling.pitch;
            let cell = (edge_cell + 2 * is_right).wrapping_sub(tiling.pitch + 1).min(tiling.cell_count - 1) as usize;
            (Point { x, y }, halo_column_density) = (args.centres.read(cell), args.density.read(cell));
        }
        let halo_dj = if cells.row == 0 { -1 } else { ROWS_PER_THREAD as i32 };
        let mut centres = [Point { x: 0.0, y: 0.0 }; ROWS_PER_THREAD + 1];
        for dj in 0..ROWS_PER_THREAD + 1 {
            centres[dj] =
                args.centres.read(cells.get_clamped_cell(if dj < ROWS_PER_THREAD { dj as i32 } else { halo_dj }));
        }
        let halo_row_density = args.density.read(cells.get_clamped_cell(halo_dj));

        for dj in 0..ROWS_PER_THREAD {
            self.store(Self::get_index(cells, 0, dj as i32), centres[dj], density[dj]);
        }
        self.store(Self::get_index(cells, 0, halo_dj), centres[ROWS_PER_THREAD], halo_row_density);
        if row < HEIGHT {
            self.store((row * WIDTH + is_right * (WIDTH - 1)) as usize, Point { x, y }, halo_column_density);
        }
    }

    /// Slides a 3×3 register window along the thread's cells. A barrier must separate it from [`Self::load`].
    #[inline(always)]
    pub unsafe fn write_neighbour_densities(
        self,
        args: &Args,
        cells: ThreadColumn,
        neighbour_mask: [u8; ROWS_PER_THREAD],
    ) {
        let read = |di, dj| {
            let index = Self::get_index(cells, di, dj);
            (self.centres.read(index), self.densities.read(index))
        };
        let row = |dj| [read(-1, dj), read(0, dj), read(1, dj)];
        let mut window = [row(-1), row(-1), row(0)];
        for dj in 0..ROWS_PER_THREAD {
            window = [window[1], window[2], row(dj as i32 + 1)];
            let mean = compute_neighbour_mean(neighbour_mask[dj], |direction| {
                let (di, dj) = NEIGHBOUR_OFFSETS[direction];
                let (point, density) = window[(1 + dj) as usize][(1 + di) as usize];
                (compute_weight(window[1][1].0, point), density)
            });
            cells.write(args.neighbour_density, dj, mean);
        }
    }
}
