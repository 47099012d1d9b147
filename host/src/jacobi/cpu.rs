//! The CPU path: overlapping tiles, each swept many times while it is in a core's cache.

use super::passes::{PassLimits, run_passes};
use crate::{Real, Result, View, ViewMut};
use kernels_gpu::{
    arch::Ptr,
    jacobi::{OverlappedTiling, scale_sum, sum_neighbours},
};
use multiversion::multiversion;
use rayon::prelude::*;
use std::{mem, slice};

/// Two tiles fit in a core's L2 cache.
const TILE_BYTES: usize = 128 << 10;
const TILE_WIDTH: usize = 256;
/// With more sweeps per pass, the redundant work on halos would cost more than the memory traffic that it saves.
const LIMITS: PassLimits = PassLimits::new(10);

pub(super) struct CpuTiles {
    nx: usize,
    ny: usize,
    max_tiles_x: usize,
    max_tiles_y: usize,
}

impl CpuTiles {
    pub fn new(element_size: usize, nx: usize, ny: usize) -> Self {
        let (tile_nodes, halo) = (TILE_BYTES / element_size, LIMITS.max_sweeps as usize);
        let count_tiles =
            |len, tile_len| OverlappedTiling::new(len, tile_len, halo).expect("tile_len exceeds 2 * halo").tile_count();
        let max_tiles_x = count_tiles(nx, TILE_WIDTH.max(tile_nodes / ny));
        let max_tiles_y = match count_tiles(ny, tile_nodes / OverlappedTiling::split(nx, max_tiles_x, halo).tile_len())
        {
            1 => 1,
            // Balances the load of the threads.
            several => several.next_multiple_of(rayon::current_num_threads().div_ceil(max_tiles_x)),
        };
        Self { nx, ny, max_tiles_x, max_tiles_y }
    }

    /// `field` and `back_buffer` have the plan's size.
    pub fn run<T: Real>(&self, field: ViewMut<T>, back_buffer: ViewMut<T>, sweep_count: u64) -> Result<()> {
        run_passes(LIMITS.plan_even_passes(sweep_count), field, back_buffer, |source, destination, count| {
            self.run_pass(source, destination, count)
        })
    }

    fn run_pass<T: Real>(&self, source: View<T>, destination: ViewMut<T>, sweep_count: usize) -> Result<()> {
        let Self { nx, ny, max_tiles_x, max_tiles_y } = *self;
        let (source, destination) = (source.as_host_slice()?, Ptr::new(destination.as_host_slice()?.as_mut_ptr()));
        let (tiling_x, tiling_y) = (
            OverlappedTiling::split(nx, max_tiles_x, sweep_count),
            OverlappedTiling::split(ny, max_tiles_y, sweep_count),
        );
        let (width, height) = (tiling_x.tile_len(), tiling_y.tile_len());
        let allocate_tiles = || [(); 2].map(|()| vec![T::ZERO; width * height]);
        (0..tiling_x.tile_count() * tiling_y.tile_count()).into_par_iter().for_each_init(
            allocate_tiles,
            |[tile, next], index| {
                let (columns, rows) = (
                    tiling_x.get_tile(index % tiling_x.tile_count()),
                    tiling_y.get_tile(index / tiling_x.tile_count()),
                );
                let get_row_start = |row: usize| (rows.start + row) * nx + columns.start;
                for (row, values) in tile.chunks_exact_mut(width).enumerate() {
                    values.copy_from_slice(&source[get_row_start(row)..][..width]);
                }
                for _ in 0..sweep_count {
                    sweep_once(tile, next, width);
                    mem::swap(tile, next);
                }
                let output_columns = columns.output.start as usize..columns.output.end as usize;
                for row in rows.output.start as usize..rows.output.end as usize {
                    // SAFETY: the tiles' outputs are disjoint ranges of the field.
                    let target = unsafe {
                        slice::from_raw_parts_mut(
                            destination.at(get_row_start(row) + output_columns.start).address(),
                            output_columns.len(),
                        )
                    };
                    target.copy_from_slice(&tile[row * width..][output_columns.clone()]);
                }
            },
        );
        Ok(())
    }
}

/// Sweeps `tile` as one flat array, so that narrow tiles vectorize too, and then restores its boundary in `next`.
#[multiversion(targets("x86_64+avx2"))]
fn sweep_once<T: Real>(tile: &[T], next: &mut [T], width: usize) {
    let top = tile.len() - width;
    let horizontal = tile[width + 1..].iter().zip(&tile[width - 1..]);
    let vertical = tile[2 * width..].iter().zip(tile);
    for (value, ((&east, &west), (&north, &south))) in next[width..top].iter_mut().zip(horizontal.zip(vertical)) {
        *value = scale_sum(sum_neighbours(east, west, north, south));
    }
    next[..width].copy_from_slice(&tile[..width]);
    next[top..].copy_from_slice(&tile[top..]);
    for (next, old) in next.chunks_exact_mut(width).zip(tile.chunks_exact(width)) {
        (next[0], next[width - 1]) = (old[0], old[width - 1]);
    }
}
