//! The algorithm for short rows and segments: a warp copies a tile of whole rows to shared memory and reduces it there.
//!
//! The copy is coalesced for any row shape. Each *step* then reduces 32 leaves, one per lane.

use super::{
    Accumulator, AxisLayout, Output, SegmentTile, ThreadItems, Value, args::div_rem, block_reduce::reduce_in_warp,
    order, thread_reduce::reduce_shared_items,
};
use crate::arch::{
    FastDivisor, Ptr, WARP, ballot, dynamic_shared,
    global::{load_predicated, load_strided},
    lane, optimization_barrier, shuffle, shuffle_up, sync_warp, warp_index,
};
use cuda_std::thread;

/// The number of warps in a block.
pub const WARPS_PER_BLOCK: u32 = 4;
/// The maximum number of elements in a tile.
pub const TILE_LEN: u32 = order::CHUNK_LEN;

/// The mapping of tiles to rows. A tile is copied as contiguous *lines*: whole batches, or `columns` elements for each
/// index along the reduced axis of one wide batch.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ThreadMapping {
    /// For segments, only `inner` is used, and it is 1.
    pub layout: AxisLayout,
    /// [`order::get_item_stride_log2`] of a row.
    pub item_stride_log2: u32,
    /// The number of tiles.
    pub tile_count: u32,
    /// The number of batches in a tile.
    pub batches_per_tile: u32,
    /// The number of adjacent rows of a batch in one tile.
    pub columns: FastDivisor,
    /// The number of tiles along the inner axis.
    pub column_tiles: u32,
    /// The number of elements in a line.
    pub line_len: FastDivisor,
    /// The number of elements between consecutive lines in global memory.
    pub global_gap: usize,
    /// The number of elements between consecutive lines in shared memory, which avoids bank conflicts.
    pub shared_padding: u32,
}

impl ThreadMapping {
    /// Returns a warp's shared memory size in elements.
    #[inline(always)]
    pub fn count_shared_elements(&self) -> u32 {
        TILE_LEN + self.line_len.div_rem(TILE_LEN).0 * self.shared_padding
    }
}

/// The kernel arguments.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Args {
    /// The input array.
    pub input: Ptr<u8>,
    /// Whether contiguous tiles are loaded with the evict-first cache policy.
    pub is_streaming: bool,
    /// The mapping of tiles to rows.
    pub mapping: ThreadMapping,
    /// The tiles if the rows are segments, and otherwise null.
    pub segment_tiles: Ptr<SegmentTile>,
    /// Each segment's end offset within its tile.
    pub segment_ends: Ptr<u16>,
    /// The output arrays.
    pub output: Output,
}

/// The rows of one warp.
struct Tile {
    start: usize,
    element_count: u32,
    first_row: usize,
    /// The number of leading rows that the previous tile reduces.
    overlap: u32,
    row_count: u32,
}

/// One lane's work in one step.
struct Step {
    /// The row's index in the tile.
    row: u32,
    /// The row's offset in shared memory.
    begin: u32,
    len: u32,
    item_stride_log2: u32,
    /// The lane's rank in the row, which is the index of its leaf.
    rank: u32,
    /// The number of rows in this step. It is warp-uniform.
    row_count: u32,
    /// An upper bound on the lanes of any of those rows. It is warp-uniform.
    max_row_threads: u32,
}

/// # Safety
/// The grid, the shared memory and the arrays have the sizes that `args.mapping` implies.
#[inline(always)]
pub(super) unsafe fn reduce_rows<T: Value, A: Accumulator<T>, const LOADS: usize>(args: &Args) {
    let (mapping, index) = (&args.mapping, thread::block_idx_x() * WARPS_PER_BLOCK + warp_index());
    if index >= mapping.tile_count {
        return;
    }
    let is_ragged = !args.segment_tiles.is_null();
    let tile = if is_ragged { args.segment_tiles.read(index as usize).into() } else { locate_tile(mapping, index) };
    let (ends, row_count) = (args.segment_ends.at(tile.first_row), tile.row_count);
    let load_end = |row: u32| if is_ragged { ends.read((row + lane()).min(row_count - 1) as usize).into() } else { 0 };
    // Issued first, so that the latency overlaps the tile's loads.
    let mut end = load_end(0);
    if is_ragged {
        ends.at((lane() * (TILE_LEN / WARP)).min(row_count - 1) as usize).prefetch();
    }

    let shared = dynamic_shared::<T>().at((warp_index() * mapping.count_shared_elements()) as usize);
    copy_tile::<T, LOADS>(mapping, args.is_streaming, args.input.cast().at(tile.start), tile.element_count, shared);
    sync_warp();

    // A separate loop for uniform rows lets the compiler hoist most of their index arithmetic.
    let (mut next_row, mut next_begin) = (tile.overlap, 0);
    while is_ragged && next_row < row_count {
        let step = plan_segment_step(next_row, row_count, &mut next_begin, end);
        next_row += step.row_count;
        end = load_end(next_row);
        run_step::<T, A>(&step, shared, 1, &args.output, tile.first_row, next_row.min(row_count));
    }
    while next_row < row_count {
        let step = plan_uniform_step(mapping, next_row, row_count);
        next_row += step.row_count;
        run_step::<T, A>(&step, shared, mapping.columns.value, &args.output, tile.first_row, row_count);
    }
}

/// Reduces rows whose elements are `stride` apart in `shared`, and writes those with `step.row < end_row`.
#[inline(always)]
unsafe fn run_step<T: Value, A: Accumulator<T>>(
    step: &Step,
    shared: Ptr<T>,
    stride: u32,
    output: &Output,
    first_row: usize,
    end_row: u32,
) {
    let first = shared.at((step.begin + step.rank * stride) as usize).cast::<u8>();
    let stride_bytes = optimization_barrier((stride * size_of::<T>() as u32) << step.item_stride_log2);
    let items = ThreadItems::from_chunk(step.len, step.item_stride_log2, step.rank);
    let partial: A = reduce_shared_items(items, |k| first.at((k * stride_bytes) as usize).cast::<T>().read(0));
    let aggregate = reduce_in_warp(partial, step.rank, 1 << step.item_stride_log2, step.max_row_threads, 1);
    if step.row < end_row && step.rank == 0 {
        output.write_row(first_row + step.row as usize, step.len as usize, aggregate);
    }
}

impl From<SegmentTile> for Tile {
    #[inline(always)]
    fn from(tile: SegmentTile) -> Self {
        let (element_count, row_count) = (tile.element_count.into(), tile.segment_count.into());
        Self { start: tile.start, element_count, first_row: tile.first_segment as usize, overlap: 0, row_count }
    }
}

#[inline(always)]
fn locate_tile(mapping: &ThreadMapping, index: u32) -> Tile {
    let (layout, columns) = (mapping.layout, mapping.columns.value);
    let (batch_tile, column_tile) = div_rem(index, mapping.column_tiles);
    let batch = batch_tile as usize * mapping.batches_per_tile as usize;
    // The last tile of a batch overlaps the previous one, so that all lines have the same length.
    let unclamped_column = column_tile as usize * columns as usize;
    let column = unclamped_column.min(layout.inner - columns as usize);
    let row_count = (layout.outer - batch).min(mapping.batches_per_tile as usize) as u32 * columns;
    Tile {
        start: batch * layout.stride + column,
        element_count: row_count * layout.len as u32,
        first_row: batch * layout.inner + column,
        overlap: (unclamped_column - column) as u32,
        row_count,
    }
}

/// Copies `element_count` elements from `global` to `shared`, `LOADS` per lane at a time, and zeroes the tile's rest.
#[inline(always)]
unsafe fn copy_tile<T: Value, const LOADS: usize>(
    mapping: &ThreadMapping,
    is_streaming: bool,
    global: Ptr<T>,
    element_count: u32,
    shared: Ptr<T>,
) {
    for iteration in 0..TILE_LEN / (LOADS as u32 * WARP) {
        let first = iteration * LOADS as u32 * WARP + lane();
        let count = (element_count + WARP - 1).saturating_sub(first) / WARP;
        let get_line = |first: u32, k: usize| mapping.line_len.divide_sum(first, k as u32 * WARP);
        let (global, shared) = (global.at(first as usize), shared.at(first as usize));
        let mut values = [T::ZERO; LOADS];
        if mapping.global_gap == 0 && is_streaming {
            values = load_strided::<T, LOADS, true>(global, WARP as usize, count);
        } else if mapping.global_gap == 0 {
            values = load_strided::<T, LOADS, false>(global, WARP as usize, count);
        } else {
            for k in 0..LOADS {
                let base = global.cast::<u8>().at(get_line(first, k) as usize * (mapping.global_gap * size_of::<T>()));
                values[k] = load_predicated::<T, false>(base.cast::<T>().at(k * WARP as usize), k as u32, count);
            }
        }
        if mapping.shared_padding == 0 {
            for k in 0..LOADS {
                shared.write(k * WARP as usize, values[k]);
            }
        } else {
            let first = optimization_barrier(first);
            for k in 0..LOADS {
                let padding_bytes = get_line(first, k) * (mapping.shared_padding * size_of::<T>() as u32);
                shared.cast::<u8>().at(padding_bytes as usize).cast().write(k * WARP as usize, values[k]);
            }
        }
    }
}

#[inline(always)]
fn plan_uniform_step(mapping: &ThreadMapping, next_row: u32, tile_rows: u32) -> Step {
    let (len, item_stride_log2) = (mapping.layout.len as u32, mapping.item_stride_log2);
    let row = next_row + (lane() >> item_stride_log2);
    // Surplus lanes reduce the last row again.
    let (batch, column) = mapping.columns.div_rem(row.min(tile_rows - 1));
    let begin = batch * (mapping.line_len.value + mapping.shared_padding) + column;
    let max_row_threads = 1 << item_stride_log2;
    let (rank, row_count) = (lane() & (max_row_threads - 1), WARP >> item_stride_log2);
    Step { row, begin, len, item_stride_log2, rank, row_count, max_row_threads }
}

/// Assigns lanes to as many segments from `next_row` on as have at most 32 leaves in total. They start at `next_begin`,
/// which is advanced past them. `end` is the end offset of segment `next_row + lane()`.
#[inline(always)]
fn plan_segment_step(next_row: u32, tile_rows: u32, next_begin: &mut u32, end: u32) -> Step {
    let previous_end = shuffle_up(end, 1);
    let begin = if lane() == 0 { *next_begin } else { previous_end };
    if ballot(end - begin > order::ITEMS_PER_THREAD) == 0 {
        *next_begin = shuffle(end, WARP - 1);
        let (row, len) = (next_row + lane(), end - begin);
        return Step { row, begin, len, item_stride_log2: 0, rank: 0, row_count: WARP, max_row_threads: 1 };
    }
    // An inclusive scan of the leaf counts. Each ballot adds the segments whose count doubles once more.
    let leaf_count = 1 << order::get_item_stride_log2((end - begin) as usize);
    let (mut inclusive_sum, mut max_row_threads) = (lane() + 1, 1);
    while let longer @ 1.. = ballot(leaf_count > max_row_threads) {
        inclusive_sum += max_row_threads * (longer << (WARP - 1 - lane())).count_ones();
        max_row_threads *= 2;
    }
    let is_in_step = inclusive_sum <= WARP && next_row + lane() < tile_rows;
    let row_count = ballot(is_in_step).count_ones();
    *next_begin = shuffle(end, row_count - 1);

    // A binary search for the first segment with `inclusive_sum > lane()`.
    let mut segment = 0;
    for level in (0..WARP.ilog2()).rev() {
        segment += if shuffle(inclusive_sum, segment + (1 << level) - 1) <= lane() { 1 << level } else { 0 };
    }
    let [begin, end, exclusive_sum] = shuffle([begin, end, inclusive_sum - leaf_count], segment);
    let (len, rank) = (end - begin, lane() - exclusive_sum);
    let item_stride_log2 = order::get_item_stride_log2(len as usize);
    Step { row: next_row + segment, begin, len, item_stride_log2, rank, row_count, max_row_threads }
}
