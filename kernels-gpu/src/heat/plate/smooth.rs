//! Interpolation and all smoothing sweeps of one level on the GPU, with the tile in registers.
//!
//! A thread holds a patch of nodes. It gets its side neighbours by shuffle, and those below and above through shared
//! memory. At a tile's edge it gets another tile's values, which either affect only the halo or have no coupling.

use super::level::{HALO, Level, Line, OVER_RELAXATION, relax_node};
use crate::{
    arch::{Pack, Pack8, Ptr, WARP, shuffle_down, shuffle_up},
    heat::{
        grid::{Pair, index},
        pass::{Block, THREADS},
    },
};
use cuda_std::{shared_array, thread};

/// A patch's columns: one 16-byte access.
const COLUMNS: usize = 4;
/// A patch's rows: as many as fit in 128 registers beside their right-hand sides and coefficients.
const ROWS: usize = 8;
const PATCH: Pair = [COLUMNS as u32, ROWS as u32];

// Tiles start a whole number of patches' columns apart.
const _: () = assert!(HALO.is_multiple_of(PATCH[0]));

type Patch = [[f32; COLUMNS]; ROWS];

/// The arguments of the `plate_smooth` kernels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Smooth {
    fine: Level,
    coarse: Level,
    /// The base-2 logarithm of a tile's threads along each axis. Narrow grids put several tiles in a block.
    shifts: Pair,
    /// The nodes on each side of a tile that it does not write.
    halo: Pair,
    tiles: Pair,
    factors: Ptr<f32>,
    /// Given at run time, so that the sweeps stay a loop that fits the instruction cache.
    sweeps: u32,
}

impl Smooth {
    /// Plans the work on `fine`. `factors` holds [`OVER_RELAXATION`].
    #[inline]
    pub fn new(fine: Level, coarse: Level, factors: Ptr<f32>) -> Self {
        let sweeps = OVER_RELAXATION.len() as u32;
        let mut plan = Self { fine, coarse, shifts: [0; 2], halo: [0; 2], tiles: [1; 2], factors, sweeps };
        for axis in 0..2 {
            let (needed, max_count) = (fine.nodes[axis].div_ceil(PATCH[axis]), [WARP, THREADS >> plan.shifts[0]][axis]);
            plan.shifts[axis] = needed.min(max_count).next_power_of_two().ilog2();
            if needed > max_count {
                plan.halo[axis] = HALO;
                plan.tiles[axis] = (fine.nodes[axis] - plan.halo[axis]).div_ceil(plan.get_tile_stride(axis)).max(1);
            }
        }
        plan
    }

    /// Returns the number of blocks to launch.
    #[inline]
    pub fn blocks(&self) -> usize {
        let threads = (self.tiles[0] as usize * self.tiles[1] as usize) << (self.shifts[0] + self.shifts[1]);
        threads.div_ceil(THREADS as usize)
    }

    /// Returns the distance between tiles along `axis`.
    #[inline(always)]
    fn get_tile_stride(&self, axis: usize) -> u32 {
        (PATCH[axis] << self.shifts[axis]) - 2 * self.halo[axis]
    }

    /// Returns this thread's first node, and a bit for each row that it writes. An axis's first tile has no leading
    /// halo.
    #[inline(always)]
    fn locate(&self) -> (Pair, u32) {
        let (thread_rank, [x, y]) = (thread::thread_idx_x(), self.shifts);
        let number = thread::block_idx_x() * (THREADS >> (x + y)) + (thread_rank >> (x + y));
        let tile = [number % self.tiles[0].max(1), number / self.tiles[0].max(1)];
        let patch = [thread_rank % (1 << x), (thread_rank >> x) % (1 << y)];
        let (mut first, mut writes) = ([0; 2], [0; 2]);
        for axis in 0..2 {
            let start = tile[axis] * self.get_tile_stride(axis);
            first[axis] = start + patch[axis] * PATCH[axis];
            let from = if tile[axis] == 0 { 0 } else { start + self.halo[axis] };
            let to = self.fine.nodes[axis].min(start + self.halo[axis] + self.get_tile_stride(axis));
            let before = |end: u32| (1u32 << end.saturating_sub(first[axis]).min(PATCH[axis])) - 1;
            writes[axis] = before(to) & !before(from);
        }
        // Tiles that only fill up the last block write nothing.
        (first, if writes[0] != 0 && tile[1] < self.tiles[1] { writes[1] } else { 0 })
    }

    /// Returns row `j` of the next level, interpolated to the columns from `i`.
    #[inline(always)]
    unsafe fn interpolate_row<const X: bool>(&self, [i, j]: Pair, columns: &[Line; COLUMNS]) -> [f32; COLUMNS] {
        let (coarse, [a, b, c, d]) = (&self.coarse, columns);
        if !X {
            let values = read_row(coarse, coarse.solution, [i, j]);
            return [a.inject(values[0]), b.inject(values[1]), c.inject(values[2]), d.inject(values[3])];
        }
        let Pack8([first, second]) = coarse.solution.at(coarse.get_clamped_index([i / 2, j]) & !1).cast().read(0);
        let third = coarse.solution.read(coarse.get_clamped_index([i / 2 + 2, j]));
        [a.inject(first), b.interpolate(first, second), c.inject(second), d.interpolate(second, third)]
    }

    #[inline(always)]
    unsafe fn interpolate<const X: bool, const Y: bool>(
        &self,
        [i, j]: Pair,
        columns: &[Line; COLUMNS],
        rows: &[Line; ROWS],
    ) -> Patch {
        let mut patch = [[0.0; COLUMNS]; ROWS];
        if !Y {
            for row in 0..ROWS {
                let on = self.interpolate_row::<X>([i, j + row as u32], columns);
                for column in 0..COLUMNS {
                    patch[row][column] = rows[row].inject(on[column]);
                }
            }
            return patch;
        }
        let mut before = self.interpolate_row::<X>([i, j / 2], columns);
        for pair in 0..ROWS / 2 {
            let after = self.interpolate_row::<X>([i, j / 2 + pair as u32 + 1], columns);
            for column in 0..COLUMNS {
                patch[2 * pair][column] = rows[2 * pair].inject(before[column]);
                patch[2 * pair + 1][column] = rows[2 * pair + 1].interpolate(before[column], after[column]);
            }
            before = after;
        }
        patch
    }

    /// Exchanges first and last rows with the threads below and above, and returns the values that `COLOUR` needs.
    #[inline(always)]
    unsafe fn exchange_halo<const COLOUR: usize>(&self, patch: &Patch) -> [[f32; 2]; 2] {
        // Each colour has its own buffers, so one barrier a colour is enough.
        let buffers = Ptr::new(shared_array![Pack8<f32, 2>; 4 * THREADS as usize]).at(2 * COLOUR * THREADS as usize);
        let (firsts, lasts, thread_rank) = (buffers, buffers.at(THREADS as usize), thread::thread_idx_x());
        firsts.write(thread_rank as usize, Pack8([patch[0][1 - COLOUR], patch[0][3 - COLOUR]]));
        lasts.write(thread_rank as usize, Pack8([patch[ROWS - 1][COLOUR], patch[ROWS - 1][2 + COLOUR]]));
        thread::sync_threads();
        let (below, above) = (thread_rank.wrapping_sub(1 << self.shifts[0]), thread_rank + (1 << self.shifts[0]));
        [lasts.read((below % THREADS) as usize).0, firsts.read((above % THREADS) as usize).0]
    }

    /// `X` and `Y` say which axes are halved. With no branch between them, all the loads are in flight together.
    #[inline(always)]
    pub(in crate::heat) unsafe fn run_thread<const X: bool, const Y: bool>(&self) {
        let (fine, ([i, j], written_rows)) = (&self.fine, self.locate());
        let (mut columns, mut rows, mut rhs) =
            ([Line::INACTIVE; COLUMNS], [Line::INACTIVE; ROWS], [[0.0; COLUMNS]; ROWS]);
        for row in 0..ROWS {
            rhs[row] = read_row(fine, fine.rhs, [i, j + row as u32]);
            rows[row] = fine.line(Block, 1, j + row as u32);
        }
        for column in 0..COLUMNS {
            columns[column] = fine.line(Block, 0, i + column as u32);
        }
        let mut patch = self.interpolate::<X, Y>([i, j], &columns, &rows);
        // Knowing that there is a sweep, the compiler does not defer loading the right-hand sides until the first.
        for sweep in 0..self.sweeps.max(1) as usize {
            let factor = self.factors.read(sweep);
            let halo_rows = self.exchange_halo::<1>(&patch);
            relax::<1>(&mut patch, halo_rows, &rhs, &columns, &rows, factor);
            let halo_rows = self.exchange_halo::<0>(&patch);
            relax::<0>(&mut patch, halo_rows, &rhs, &columns, &rows, factor);
        }
        let first = fine.solution.at(index([i, j], fine.pitch));
        for row in 0..ROWS {
            if written_rows & (1 << row) != 0 {
                first.at(row * fine.pitch as usize).cast().write(0, Pack(patch[row]));
            }
        }
    }
}

/// Returns the four values from `node`, or the nearest four that exist.
#[inline(always)]
unsafe fn read_row(level: &Level, values: Ptr<f32>, node: Pair) -> [f32; COLUMNS] {
    values.cast::<Pack<f32, COLUMNS>>().read(level.get_clamped_index(node) / COLUMNS).0
}

/// Relaxes the patch's nodes whose column and row add up to the parity `COLOUR`.
#[inline(always)]
fn relax<const COLOUR: usize>(
    patch: &mut Patch,
    [below, above]: [[f32; 2]; 2],
    rhs: &Patch,
    columns: &[Line; COLUMNS],
    rows: &[Line; ROWS],
    factor: f32,
) {
    for row in 0..ROWS {
        let (first, line) = ((row + COLOUR) % 2, patch[row]);
        let adjacent = if first == 0 { shuffle_up(line[COLUMNS - 1], 1) } else { shuffle_down(line[0], 1) };
        for pair in 0..COLUMNS / 2 {
            let column = 2 * pair + first;
            let around = [
                if column == 0 { adjacent } else { line[column - 1] },
                if column == COLUMNS - 1 { adjacent } else { line[column + 1] },
                if row == 0 { below[pair] } else { patch[row - 1][column] },
                if row == ROWS - 1 { above[pair] } else { patch[row + 1][column] },
            ];
            patch[row][column] =
                relax_node(line[column], around, rhs[row][column], [&columns[column], &rows[row]], factor);
        }
    }
}
