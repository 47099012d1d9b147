//! Persistent kernels for grids that fit in the register files: each block keeps one tile in registers for a whole
//! launch.
//!
//! A round is `halo` sweeps. After each round, the blocks exchange halos through global memory.

use super::{
    AxisTile, OverlappedTiling, Span,
    register_tile::{HALO_ROWS_PER_WARP, RegisterTile},
    warp_row::{SharedRows, get_boundary_mask, is_full_tile_boundary},
};
use crate::{
    Kernel,
    arch::{Ptr, WARP, dynamic_shared, lane, shuffle, sync_grid, sync_warp, uniform_warp_index},
    number::Real,
};
use cuda_std::thread;

/// The arguments of a launch, which is cooperative and has `columns.tile_count() * rows.tile_count()` blocks along x.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Args {
    pub field: Ptr<u8>,
    /// As many elements as `field`.
    pub back_buffer: Ptr<u8>,
    /// The counter of [`sync_grid`].
    pub barrier: Ptr<u32>,
    /// Tilings with the tile size of the [`KernelConfig`], and equal halos of at least 1.
    pub columns: OverlappedTiling,
    pub rows: OverlappedTiling,
    /// At least 1.
    pub sweep_count: u32,
}

/// A kernel and its compile-time parameters.
#[derive(Clone, Copy)]
pub struct KernelConfig {
    pub kernel: Kernel<Args>,
    pub width: usize,
    pub height: usize,
    /// Whether the grid may be smaller than the tile, which costs one predicate per item.
    pub allows_partial: bool,
    pub shared_bytes: usize,
}

impl KernelConfig {
    pub const fn new<
        T: Real,
        const PARTIAL: bool,
        const ITEMS: usize,
        const VECTOR_LEN: usize,
        const ROWS: usize,
        const WARPS: usize,
    >(
        kernel: Kernel<Args>,
    ) -> Self {
        let (width, height) = (WARP as usize * ITEMS, ROWS * WARPS);
        let shared_bytes = (ROWS + HALO_ROWS_PER_WARP) * WARPS * SharedRows::<T, ITEMS, VECTOR_LEN>::ROW_BYTES;
        Self { kernel, width, height, allows_partial: PARTIAL, shared_bytes }
    }
}

/// A bit set over the elements that a thread copies between global and shared memory: columns `lane + 32 * chunk` of
/// its warp's rows.
#[derive(Clone, Copy)]
struct ItemMask<const ITEMS: usize, const ROWS: usize>([u32; 8]);

/// Columns and rows of the tile.
type Rectangle = (Span, Span);

impl<const ITEMS: usize, const ROWS: usize> ItemMask<ITEMS, ROWS> {
    #[inline(always)]
    fn from_rectangle((columns, rows): Rectangle, first_row: u32) -> Self {
        let (mut row_bits, mut words) = (0, [0; 8]);
        for chunk in 0..ITEMS {
            row_bits |= u32::from(columns.contains(lane() + WARP * chunk as u32)) << chunk;
        }
        for row in 0..ROWS {
            words[row * ITEMS / 32] |=
                if rows.contains(first_row + row as u32) { row_bits << (row * ITEMS % 32) } else { 0 };
        }
        Self(words)
    }

    #[inline(always)]
    fn subtract(mut self, other: Self) -> Self {
        for word in 0..self.0.len() {
            self.0[word] &= !other.0[word];
        }
        self
    }

    /// Calls `visit(row, chunk)` for each element of the set.
    #[inline(always)]
    fn for_each(mut self, mut visit: impl FnMut(usize, usize)) {
        // The identity shuffle is an optimization barrier. Without it, the compiler keeps every predicate in a register
        // during the sweeps, or merges two loops and so serializes the loads.
        for word in 0..(ROWS * ITEMS).div_ceil(32) {
            self.0[word] = shuffle(self.0[word], lane());
        }
        for item in 0..ROWS * ITEMS {
            if self.0[item / 32] & 1 << (item % 32) != 0 {
                visit(item / ITEMS, item % ITEMS);
            }
        }
    }
}

/// # Safety
/// `field` and `back_buffer` are disjoint arrays of `columns.len * rows.len` elements of `T`. Unless `PARTIAL`, the
/// grid is at least as large as a tile. The launch is as [`Args`] and [`KernelConfig`] specify.
#[inline(always)]
pub unsafe fn run_sweeps<
    T: Real,
    const PARTIAL: bool,
    const ITEMS: usize,
    const VECTOR_LEN: usize,
    const ROWS: usize,
    const WARPS: usize,
>(
    args: Args,
) {
    let tile_count_x = (args.columns.tile_count as u32).max(1);
    let columns = args.columns.get_tile((thread::block_idx_x() % tile_count_x) as usize);
    let rows = args.rows.get_tile((thread::block_idx_x() / tile_count_x) as usize);
    let (pitch, halo) = (args.columns.len as u32, (args.columns.halo as u32).max(1));
    let warp = uniform_warp_index();
    let first_row = warp * ROWS as u32;
    let origin = (rows.start + first_row as usize) * args.columns.len + columns.start + lane() as usize;
    let shared = SharedRows::<T, ITEMS, VECTOR_LEN>(dynamic_shared());
    let (halo_rows, warp_rows) = (shared, shared.at((HALO_ROWS_PER_WARP * WARPS) as u32 + first_row));

    let make_mask = |get_span: fn(AxisTile, u32) -> Span| {
        ItemMask::<ITEMS, ROWS>::from_rectangle((get_span(columns, halo), get_span(rows, halo)), first_row)
    };
    let input_mask = make_mask(|tile, halo| Span {
        start: tile.output.start.saturating_sub(halo),
        end: tile.len.min(tile.output.end + halo),
    });
    let output_mask = make_mask(|tile, _| tile.output);
    let interior_mask =
        make_mask(|tile, halo| Span { start: tile.output.start + halo, end: tile.output.end.saturating_sub(halo) });

    let (mut source, mut load_mask) = (args.field.cast::<T>().at(origin), input_mask);
    let (mut remaining_sweeps, mut remaining_rounds) = (args.sweep_count, args.sweep_count.div_ceil(halo));
    loop {
        let get_row = |field: Ptr<T>, row: usize| field.at(row * pitch as usize);
        let mut staged = [[T::ZERO; ITEMS]; ROWS];
        load_mask.for_each(|row, chunk| staged[row][chunk] = get_row(source, row).read(WARP as usize * chunk));
        sync_warp();
        load_mask.for_each(|row, chunk| warp_rows.at(row as u32).get_column(chunk).write(0, staged[row][chunk]));
        sync_warp();
        // Rounds alternate between the two buffers, such that the last one writes `field`.
        let writes_field = remaining_rounds % 2 == 1;
        if writes_field & (remaining_sweeps == args.sweep_count) {
            sync_grid(args.barrier);
        }

        let sweep_count = remaining_sweeps.min(halo);
        sweep_in_registers::<T, PARTIAL, ITEMS, VECTOR_LEN, ROWS, WARPS>(
            warp_rows,
            halo_rows,
            warp,
            (columns.len, rows.len),
            sweep_count,
        );
        (remaining_sweeps, remaining_rounds) = (remaining_sweeps - sweep_count, remaining_rounds - 1);
        sync_warp();

        let destination = if writes_field { args.field } else { args.back_buffer }.cast::<T>().at(origin);
        let store_mask = if remaining_rounds == 0 { output_mask } else { output_mask.subtract(interior_mask) };
        let mut staged = [[T::ZERO; ITEMS]; ROWS];
        for item in 0..ROWS * ITEMS {
            staged[item / ITEMS][item % ITEMS] = warp_rows.at((item / ITEMS) as u32).get_column(item % ITEMS).read(0);
        }
        sync_warp();
        store_mask.for_each(|row, chunk| get_row(destination, row).write(WARP as usize * chunk, staged[row][chunk]));
        if remaining_rounds == 0 {
            return;
        }
        sync_grid(args.barrier);
        (source, load_mask) = (destination, input_mask.subtract(output_mask));
    }
}

/// Applies `sweep_count` sweeps to the tile, of which this warp's `ROWS` rows are at `warp_rows`.
///
/// # Safety
/// All threads of the block call this, with a barrier since the last call.
#[inline(always)]
unsafe fn sweep_in_registers<
    T: Real,
    const PARTIAL: bool,
    const ITEMS: usize,
    const VECTOR_LEN: usize,
    const ROWS: usize,
    const WARPS: usize,
>(
    warp_rows: SharedRows<T, ITEMS, VECTOR_LEN>,
    halo_rows: SharedRows<T, ITEMS, VECTOR_LEN>,
    warp: u32,
    (width, height): (u32, u32),
    sweep_count: u32,
) {
    let is_fixed = |row: usize, item: usize| {
        let is_bottom_row = (row == 0) & (warp == 0);
        if PARTIAL {
            is_bottom_row
                | (warp * ROWS as u32 + row as u32 >= height - 1)
                | (get_boundary_mask::<ITEMS>(width) & 1 << item != 0)
        } else {
            is_bottom_row | (row == ROWS - 1) & (warp == WARPS as u32 - 1) | is_full_tile_boundary::<ITEMS>(item)
        }
    };
    let mut register_tile = RegisterTile { items: [[T::ZERO; ITEMS]; ROWS], halo_rows, warp, warp_count: WARPS as u32 };
    for row in 0..ROWS {
        register_tile.items[row] = warp_rows.at(row as u32).read();
    }
    register_tile.run_sweeps::<false>(sweep_count, ROWS as u32, is_fixed);
    for row in 0..ROWS {
        warp_rows.at(row as u32).write(&register_tile.items[row]);
    }
}
