//! The algorithm for long or interleaved rows: each thread reads its items directly from global memory.
//!
//! A block has `batches_per_tile × row_threads × columns` threads. A *tile* is one [`ThreadItems`] per thread. A block
//! reduces consecutive tiles to one [`BlockRange`] of each of its rows, and `grid_reduce` combines the ranges. If a row
//! has few tiles, a block reduces several *groups* of `batches_per_tile` batches, which amortizes its start-up cost.

use super::{
    Accumulator, AxisLayout, BlockRange, Output, ThreadItems, Value,
    args::div_rem,
    block_reduce::StridedBlockReduce,
    grid_reduce::GridReduce,
    order::{self, LEAVES_PER_CHUNK},
    thread_reduce::reduce_global_items,
};
use crate::arch::{FastDivisor, Ptr, dynamic_shared, global::load_strided, optimization_barrier};
use cuda_std::thread;

/// The default block size. The sum and dot product kernels also accept twice this.
pub const BLOCK_THREADS: u32 = 256;

/// The mapping of blocks and threads to rows.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ThreadMapping {
    /// For segments, only `outer` and `inner` are used, and both are 1.
    pub layout: AxisLayout,
    /// [`order::get_item_stride_log2`] of the whole row.
    pub item_stride_log2: u32,
    /// The number of adjacent rows of a batch in one block.
    pub columns: FastDivisor,
    /// The base-2 logarithm of the number of threads per row in a block.
    pub row_threads_log2: u32,
    /// The number of batches in a tile, and so in a group.
    pub batches_per_tile: u32,
    /// If greater than 1, a block has whole batches, and at most as many rows in all its groups as it has threads.
    pub groups_per_block: u32,
    /// Each aligned group of this many ranks is in one warp.
    pub ranks_per_warp: u32,
    /// The base-2 logarithm of the number of tiles in a [`BlockRange`].
    pub range_tiles_log2: u32,
    /// The number of blocks along the inner axis.
    pub column_blocks: u32,
    /// The number of blocks along a row; for segments, along the longest.
    pub ranges_per_row: u32,
}

impl ThreadMapping {
    /// Returns the number of rows in a tile.
    #[inline(always)]
    pub fn count_tile_rows(&self) -> u32 {
        self.batches_per_tile * self.columns.value
    }

    /// Returns the length of [`StridedBlockReduce::exchange`].
    #[inline(always)]
    fn get_exchange_len(&self, block_threads: u32) -> u32 {
        if 1 << self.row_threads_log2 > self.ranks_per_warp { block_threads } else { 0 }
    }

    /// Returns a block's shared memory size in accumulators: one for a broadcast, then the exchange buffer, the pending
    /// subtrees of each level, and the results of each group.
    #[inline]
    pub fn count_shared_accumulators(&self, block_threads: u32) -> usize {
        let stack_depth = self.range_tiles_log2 + if self.groups_per_block > 1 { self.groups_per_block } else { 0 };
        (1 + self.get_exchange_len(block_threads) + stack_depth * self.count_tile_rows()) as usize
    }
}

/// The kernel arguments.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Args {
    /// The input arrays. Only a dot product reads the second.
    pub inputs: [Ptr<u8>; 2],
    /// The mapping of blocks and threads to rows.
    pub mapping: ThreadMapping,
    /// Each block's range if the rows are segments, and otherwise null.
    pub segment_ranges: Ptr<BlockRange>,
    /// One accumulator per row per block, if `mapping.ranges_per_row > 1`.
    pub partials: Ptr<u8>,
    /// One counter per block, if `mapping.ranges_per_row > 1`. They are zero before and after a launch.
    pub arrival_counters: Ptr<u32>,
    /// The output arrays.
    pub output: Output,
    /// If not null, the rows are ranges of longer rows, and this receives their accumulators instead of `output`.
    pub aggregates: Ptr<u8>,
    /// The index in those longer rows of each range's first element.
    pub index_offset: usize,
}

/// Reduces one array of `S`, where `T` is `S`; or, if `IS_DOT`, the elementwise products in `T` of two arrays.
///
/// # Safety
/// The grid, the shared memory and the arrays have the sizes that `args.mapping` implies.
#[inline(always)]
pub(super) unsafe fn reduce_rows<S, T, A, const IS_DOT: bool, const LOADS: usize>(args: &Args)
where
    S: Value,
    T: Value + From<S>,
    A: Accumulator<T>,
{
    let (mapping, layout, thread) = (&args.mapping, args.mapping.layout, thread::thread_idx_x());
    let (thread_y, column) = mapping.columns.div_rem(thread);
    let (batch, rank) = (thread_y >> mapping.row_threads_log2, thread_y & ((1 << mapping.row_threads_log2) - 1));
    let (range, batch_count, column_count) = locate_block(args);
    // An idle thread gets an out-of-range batch.
    let mut batch = if batch < mapping.batches_per_tile && column < column_count { batch } else { batch_count };
    let mut block_row = batch * mapping.columns.value + column;

    let (shared, exchange_len) = (dynamic_shared::<A>(), mapping.get_exchange_len(thread::block_dim_x()));
    let block_reduce = StridedBlockReduce {
        rank: if batch < batch_count { rank } else { u32::MAX },
        thread_stride: mapping.columns.value,
        ranks_per_warp: mapping.ranks_per_warp,
        exchange: shared.at(1),
    };
    let stack = |depth: u32, row: u32| shared.at((1 + exchange_len + depth * mapping.count_tile_rows() + row) as usize);

    let early_arrival = if A::IS_F64 { make_grid_reduce::<A>(args, range).arrive_early() } else { 0 };

    let first_tile = range.index << mapping.range_tiles_log2;
    let last_leaf = (order::count_chunks(range.row_len) << mapping.item_stride_log2) - 1;
    let tiles = ((last_leaf >> mapping.row_threads_log2) as u32 + 1 - first_tile).min(1 << mapping.range_tiles_log2);
    let mut start = range.row_start + batch as usize * layout.stride + column as usize;

    let (mut group, mut tile) = (0, 0);
    let mut aggregate = loop {
        let (is_last_tile, is_last_group) = (tile + 1 == tiles, group + 1 == mapping.groups_per_block);
        let leaf = (((first_tile + tile) as usize) << mapping.row_threads_log2) | rank as usize;
        let items = ThreadItems::from_row(range.row_len, mapping.item_stride_log2, leaf);
        let items = ThreadItems { count: if batch < batch_count { items.count } else { 0 }, ..items };
        let partial = reduce_items::<S, T, A, IS_DOT, LOADS>(args, items, start + items.first * layout.inner);
        if group + tile > 0 && exchange_len > 0 {
            thread::sync_threads();
        }
        let mut subtree = block_reduce.reduce(partial, 1 << mapping.row_threads_log2);
        if block_reduce.rank == 0 {
            let combine_pending = |level: usize, right| A::combine(stack(level as u32, block_row).read(0), right);
            let level;
            (subtree, level) = order::push_subtree(subtree, tile as usize, is_last_tile, combine_pending);
            if !is_last_tile || mapping.groups_per_block > 1 {
                let depth = if is_last_tile { mapping.range_tiles_log2 + group } else { level as u32 };
                stack(depth, block_row).write(0, subtree);
            }
        }
        tile += 1;
        if is_last_tile {
            if is_last_group {
                break subtree;
            }
            (group, tile) = (group + 1, 0);
            batch += mapping.batches_per_tile;
            start += mapping.batches_per_tile as usize * layout.stride;
        }
    };

    let mut has_result = block_reduce.rank == 0;
    if mapping.groups_per_block > 1 {
        thread::sync_threads();
        (block_row, has_result) = (optimization_barrier(thread), thread < batch_count * mapping.columns.value);
        if has_result {
            aggregate = stack(mapping.range_tiles_log2, block_row).read(0);
        }
    } else if range.count > 1 {
        has_result &= make_grid_reduce(args, range).reduce(&mut aggregate, block_row, block_reduce, early_arrival);
    }

    let row = range.first_row + block_row as usize;
    if has_result && args.aggregates.is_null() {
        args.output.write_row(row, range.row_len, aggregate);
    } else if has_result {
        args.aggregates.cast().write(row, aggregate);
    }
}

/// Reduces `items`, the first of which is at offset `start` in the inputs.
#[inline(always)]
unsafe fn reduce_items<S: Value, T: Value + From<S>, A: Accumulator<T>, const IS_DOT: bool, const LOADS: usize>(
    args: &Args,
    items: ThreadItems,
    start: usize,
) -> A {
    let stride = args.mapping.layout.inner << items.stride_log2;
    let address = |input: usize, k: u32| args.inputs[input].cast::<S>().at(start + k as usize * stride);
    let transform = |x: S, y: S| if IS_DOT { T::from(x) * T::from(y) } else { T::from(x) };
    reduce_global_items::<T, A, LOADS>(
        items.with_offset(args.index_offset),
        |k| transform(address(0, k).read(0), if IS_DOT { address(1, k).read(0) } else { S::ZERO }),
        #[inline(always)]
        |first, count| {
            let load = |input, stride| load_strided::<S, LOADS, true>(address(input, first), stride, count);
            // A constant stride becomes immediate offsets.
            const CONTIGUOUS: usize = LEAVES_PER_CHUNK as usize;
            let x = if stride == CONTIGUOUS && !IS_DOT { load(0, CONTIGUOUS) } else { load(0, stride) };
            let y = if IS_DOT { load(1, stride) } else { x };
            let mut values = [T::ZERO; LOADS];
            for k in 0..LOADS {
                values[k] = transform(x[k], y[k]);
            }
            values
        },
    )
}

/// Returns this block's range, and its numbers of in-bounds batches and columns.
#[inline(always)]
unsafe fn locate_block(args: &Args) -> (BlockRange, u32, u32) {
    let (mapping, layout, block) = (&args.mapping, args.mapping.layout, thread::block_idx_x());
    if !args.segment_ranges.is_null() {
        return (args.segment_ranges.read(block as usize), 1, 1);
    }
    let (block_y, column_block) = div_rem(block, mapping.column_blocks);
    let (batch_block, index) = div_rem(block_y, mapping.ranges_per_row);
    let batches_per_block = (mapping.batches_per_tile * mapping.groups_per_block) as usize;
    let batch = batch_block as usize * batches_per_block;
    let column = column_block as usize * mapping.columns.value as usize;
    let (row_start, first_row) = (batch * layout.stride + column, batch * layout.inner + column);
    let batch_count = (layout.outer - batch).min(batches_per_block) as u32;
    let column_count = (layout.inner - column).min(mapping.columns.value as usize) as u32;
    (
        BlockRange { row_start, row_len: layout.len, first_row, index, count: mapping.ranges_per_row },
        batch_count,
        column_count,
    )
}

#[inline(always)]
fn make_grid_reduce<A>(args: &Args, range: BlockRange) -> GridReduce<A> {
    let (mapping, tile_rows) = (&args.mapping, args.mapping.count_tile_rows() as usize);
    // The barrier forces recomputation at each use, since no register is free to keep the value.
    let first_block = optimization_barrier(thread::block_idx_x() - range.index * mapping.column_blocks) as usize;
    GridReduce {
        range,
        row_threads_log2: mapping.row_threads_log2,
        partials: args.partials.cast::<A>().at(first_block * tile_rows),
        partial_stride: mapping.column_blocks as usize * tile_rows,
        arrival_counters: args.arrival_counters.at(first_block),
        counter_stride: mapping.column_blocks,
        broadcast_word: dynamic_shared(),
    }
}
