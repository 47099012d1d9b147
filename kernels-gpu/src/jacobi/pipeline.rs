//! Kernels for grids of any size: a block traverses a vertical strip, and its warps form a software pipeline.
//!
//! Each warp is a stage that applies `DEPTH` sweeps, and keeps the last two input rows of each in registers. In one
//! step, every stage reads a batch of rows from shared memory and writes a batch for the next stage, and each warp
//! loads and stores one row of global memory.
//!
//! Rows are traversed from north to south. The newest row is then the last term of the sum, and can reuse the registers
//! of the oldest.

use super::{
    AxisTile, OverlappedTiling,
    warp_row::{SharedRows, apply_update, get_boundary_mask, is_full_tile_boundary, sum_row_neighbours},
};
use crate::{
    Kernel,
    arch::{Ptr, WARP, dynamic_shared, lane, uniform_warp_index},
    number::Real,
};
use core::ops::Range;
use cuda_std::thread;

/// The arguments of one pass. The launch has `columns.tile_count()` × `rows.tile_count()` blocks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Args {
    pub source: Ptr<u8>,
    pub destination: Ptr<u8>,
    /// Tiles of [`KernelConfig::strip_width`] columns.
    pub columns: OverlappedTiling,
    /// Tiles of fewer than 2^30 rows.
    pub rows: OverlappedTiling,
    /// In `1..=depth * stage_count`, and at most the halo of either tiling.
    pub sweep_count: u32,
}

/// A kernel and its compile-time parameters.
#[derive(Clone, Copy)]
pub struct KernelConfig {
    pub kernel: Kernel<Args>,
    pub strip_width: usize,
    pub depth: usize,
    pub stage_count: usize,
    pub shared_bytes: usize,
}

impl KernelConfig {
    pub const fn new<T: Real, const ITEMS: usize, const VECTOR_LEN: usize, const DEPTH: usize, const STAGES: usize>(
        kernel: Kernel<Args>,
    ) -> Self {
        let shared_bytes = 2 * (STAGES + 1) * STAGES * SharedRows::<T, ITEMS, VECTOR_LEN>::ROW_BYTES;
        Self { kernel, strip_width: WARP as usize * ITEMS, depth: DEPTH, stage_count: STAGES, shared_bytes }
    }
}

/// The state of one warp. Row and tile indices increase from north to south.
struct Stage<T, const ITEMS: usize, const VECTOR_LEN: usize, const DEPTH: usize, const STAGES: usize> {
    /// The address of this lane's first element in the next row to load; `destination` is that of the next to store.
    source: Ptr<T>,
    destination: Ptr<T>,
    batch_stride: isize,
    columns: AxisTile,
    output: Range<i32>,
    last_row: i32,
    /// The warp's index, which is also the row of each batch that it loads and stores.
    warp: u32,
    /// The warp's position in the pipeline, in which `stage_count` stages are active.
    stage_index: u32,
    stage_count: u32,
    /// The number of sweeps that this and the later stages apply.
    remaining_sweeps: i32,

    /// The first row of the batch that enters the pipeline in this step.
    input_row: i32,
    /// This warp's row of that batch, loaded one step earlier.
    prefetched: [T; ITEMS],
    /// The half of each double buffer that this step writes.
    parity: u32,
    /// The two most recent input rows of each of the stage's sweeps.
    north: [[T; ITEMS]; DEPTH],
    centre: [[T; ITEMS]; DEPTH],
}

impl<T: Real, const ITEMS: usize, const VECTOR_LEN: usize, const DEPTH: usize, const STAGES: usize>
    Stage<T, ITEMS, VECTOR_LEN, DEPTH, STAGES>
{
    const BATCH_ROWS: i32 = STAGES as i32;

    #[inline(always)]
    fn new(args: Args) -> Self {
        let columns = args.columns.get_tile(thread::block_idx_x() as usize);
        let rows = args.rows.get_tile(thread::block_idx_y() as usize);
        let origin = (args.rows.len - 1 - rows.start) * args.columns.len + columns.start + lane() as usize;
        let warp = uniform_warp_index();
        // Rotated by block, to spread the idle stages of a short pass over the warp schedulers.
        let stage_index = (warp + thread::block_idx_x() + thread::block_idx_y()) % STAGES as u32;
        let (pitch, stage_count) = (-(args.columns.len as isize), args.sweep_count.div_ceil(DEPTH as u32));
        let input_row = rows.output.start.saturating_sub(args.sweep_count) as i32;
        Self {
            source: args.source.cast().at(origin).offset((input_row + warp as i32) as isize * pitch),
            destination: args
                .destination
                .cast()
                .at(origin)
                .offset((input_row + warp as i32 - Self::get_lag(stage_count)) as isize * pitch),
            batch_stride: STAGES as isize * pitch,
            columns,
            output: rows.output.start as i32..rows.output.end as i32,
            last_row: rows.len as i32 - 1,
            warp,
            stage_index,
            stage_count,
            remaining_sweeps: args.sweep_count as i32 - (stage_index * DEPTH as u32) as i32,
            input_row,
            prefetched: [T::ZERO; ITEMS],
            parity: 0,
            north: [[T::ZERO; ITEMS]; DEPTH],
            centre: [[T::ZERO; ITEMS]; DEPTH],
        }
    }

    /// Returns the number of rows by which the input of `stage` trails `input_row`: one per sweep, and one batch per
    /// buffer.
    #[inline(always)]
    fn get_lag(stage: u32) -> i32 {
        stage as i32 * (DEPTH as i32 + Self::BATCH_ROWS) + Self::BATCH_ROWS
    }

    #[inline(always)]
    fn get_input_buffer(stage: u32, parity: u32) -> SharedRows<T, ITEMS, VECTOR_LEN> {
        SharedRows(dynamic_shared()).at((2 * stage + parity) * STAGES as u32)
    }

    /// Advances every batch by one stage. `GUARDED` is required if the step involves the first or last row, a partial
    /// strip, or a stage with fewer than `DEPTH` sweeps.
    ///
    /// # Safety
    /// As for [`run_sweeps`], and all threads of the block call this.
    #[inline(always)]
    unsafe fn run_step<const GUARDED: bool>(&mut self) {
        for chunk in 0..ITEMS {
            Self::get_input_buffer(0, self.parity).at(self.warp).get_column(chunk).write(0, self.prefetched[chunk]);
        }
        self.prefetch_row::<GUARDED>(self.input_row + Self::BATCH_ROWS);
        self.store_row();
        self.sweep_batch::<GUARDED>();
        thread::sync_threads();
        self.input_row += Self::BATCH_ROWS;
        self.destination = self.destination.offset(self.batch_stride);
        self.parity ^= 1;
    }

    /// # Safety
    /// As for [`Self::run_step`].
    #[inline(always)]
    unsafe fn prefetch_row<const GUARDED: bool>(&mut self, batch_start: i32) {
        for chunk in 0..ITEMS {
            if !GUARDED
                || (batch_start + self.warp as i32 <= self.last_row)
                    & (lane() + WARP * (chunk as u32) < self.columns.len)
            {
                self.prefetched[chunk] = self.source.read(WARP as usize * chunk);
            }
        }
        self.source = self.source.offset(self.batch_stride);
    }

    /// # Safety
    /// As for [`Self::run_step`].
    #[inline(always)]
    unsafe fn store_row(&self) {
        let row = self.input_row - Self::get_lag(self.stage_count) + self.warp as i32;
        if !self.output.contains(&row) {
            return;
        }
        let mut items = [T::ZERO; ITEMS];
        for chunk in 0..ITEMS {
            items[chunk] =
                Self::get_input_buffer(self.stage_count, self.parity ^ 1).at(self.warp).get_column(chunk).read(0);
        }
        for chunk in 0..ITEMS {
            if self.columns.output.contains(lane() + WARP * chunk as u32) {
                self.destination.write(WARP as usize * chunk, items[chunk]);
            }
        }
    }

    /// Reads one batch, and writes the batch that is `DEPTH` rows further north, after this stage's sweeps.
    ///
    /// # Safety
    /// As for [`Self::run_step`].
    #[inline(always)]
    unsafe fn sweep_batch<const GUARDED: bool>(&mut self) {
        let first_row = self.input_row - Self::get_lag(self.stage_index);
        let needed_start = (self.output.start - self.remaining_sweeps).max(0);
        let needed_end = self.output.end + (self.stage_count as i32 - self.stage_index as i32) * DEPTH as i32;
        if (self.remaining_sweeps <= 0) | (first_row + Self::BATCH_ROWS <= needed_start) | (first_row >= needed_end) {
            return;
        }
        let boundary_mask = get_boundary_mask::<ITEMS>(self.columns.len);
        for row in 0..STAGES as u32 {
            let mut south = Self::get_input_buffer(self.stage_index, self.parity ^ 1).at(row).read();
            for sweep in 0..DEPTH {
                let (centre, centre_row) = (self.centre[sweep], first_row + row as i32 - 1 - sweep as i32);
                // All ones if any operand is negative. With Booleans, the compiler would test each item twice.
                let fixed_row_mask =
                    ((self.remaining_sweeps - 1 - sweep as i32) | (centre_row - 1) | (self.last_row - 1 - centre_row))
                        >> 31;
                let next = apply_update(
                    centre,
                    &sum_row_neighbours::<T, ITEMS, false>(&south, &centre, &self.north[sweep]),
                    |item| match GUARDED {
                        true => (boundary_mask | fixed_row_mask as u32) & 1 << item != 0,
                        false => is_full_tile_boundary::<ITEMS>(item),
                    },
                );
                (self.north[sweep], self.centre[sweep], south) = (centre, south, next);
            }
            Self::get_input_buffer(self.stage_index + 1, self.parity).at(row).write(&south);
        }
    }
}

/// # Safety
/// `source` and `destination` are disjoint arrays of `columns.len * rows.len` elements of `T`. The launch is as
/// [`Args`] and [`KernelConfig`] specify.
#[inline(always)]
pub unsafe fn run_sweeps<
    T: Real,
    const ITEMS: usize,
    const VECTOR_LEN: usize,
    const DEPTH: usize,
    const STAGES: usize,
>(
    args: Args,
) {
    let get_lag = Stage::<T, ITEMS, VECTOR_LEN, DEPTH, STAGES>::get_lag;
    let mut stage = Stage::<T, ITEMS, VECTOR_LEN, DEPTH, STAGES>::new(args);
    let end = stage.output.end + get_lag(stage.stage_count);
    let is_full = args.sweep_count.is_multiple_of(DEPTH as u32) & (stage.columns.len == WARP * ITEMS as u32);
    let unguarded_start = get_lag(stage.stage_count - 1) + DEPTH as i32 + 1;
    let unguarded_end = if is_full { end.min(stage.last_row + 2 - 2 * STAGES as i32) } else { 0 };

    stage.prefetch_row::<true>(stage.input_row);
    // With a branch in a single loop, the compiler would hoist the code common to both arms, and spill registers.
    while stage.input_row < end {
        stage.run_step::<true>();
        if stage.input_row >= unguarded_start {
            while stage.input_row < unguarded_end {
                stage.run_step::<false>();
            }
        }
    }
}
