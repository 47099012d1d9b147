//! The planner's tuning parameters. None of them affects a result. The `sweep` benchmark measures their effect.

use kernels_gpu::{
    arch::WARP,
    reduce::{order::ITEMS_PER_THREAD, warp_tile::TILE_LEN},
};
use std::ops::RangeInclusive;

/// Rows up to this length use warp tiles: with direct loads, a thread would have too few of them in flight.
pub const MAX_WARP_TILE_ROW_LEN: usize = ITEMS_PER_THREAD as usize / 2;
/// Batches up to this length use warp tiles: direct loads by adjacent threads would not cover whole cache lines.
pub const MAX_WARP_TILE_BATCH_LEN: usize = TILE_LEN as usize / 2;
/// A small input gets smaller tiles, down to one step each, until there are this many warps per multiprocessor.
pub const TARGET_WARPS_PER_SM: usize = 16;
/// Shorter rows are not padded in shared memory.
pub const MIN_PADDED_ROW_LEN: usize = 8;
/// Results larger than this fraction (1/n) of the L2 cache cannot all stay in it, so evict-first loads would not help.
pub const STREAMING_L2_DIVISOR: usize = 2;

/// Accumulators up to this size are plain sums, whose arithmetic is hidden by the load latency.
pub const MAX_LIGHT_ACCUMULATOR_BYTES: usize = 16;
/// A small input gets smaller blocks, down to this size, to occupy all multiprocessors.
pub const MIN_BLOCK_THREADS: usize = 2 * WARP as usize;
/// The columns per block for sums of long 4-byte rows. Lines of 256 bytes are read faster than lines of 128, but double
/// the partials.
pub const WIDE_BLOCK_COLUMNS: usize = 2 * WARP as usize;
/// Adjacent column blocks share cache lines. For a large sum with this many, blocks of twice the size read faster.
pub const DOUBLED_COLUMN_BLOCKS: RangeInclusive<usize> = 2..=14;
/// A sum is large in that sense if it has at least this many leaves per row and per multiprocessor.
pub const MIN_DOUBLED_LEAVES_PER_ROW: usize = 16;
pub const MIN_DOUBLED_LEAVES_PER_SM: usize = 4096;
/// With fewer column blocks, a nearly empty last one would matter, so the columns are distributed evenly.
pub const MIN_UNBALANCED_COLUMN_BLOCKS: usize = 8;
/// With at least this many contiguous rows per multiprocessor, each gets one warp: that needs no barrier, and no warp
/// idles in a row's last tile.
pub const MIN_WARP_ROWS_PER_SM: usize = 4;
/// Rows with at least this many leaves are too long for one warp each.
pub const WARP_ROW_LEAF_LIMIT: usize = 64 * WARP as usize;

/// The base-2 logarithm of the tiles per block for light accumulators. Short-lived blocks minimize the idle tail.
pub const LIGHT_TILES_LOG2: u32 = 1;
/// The same where starting a block or combining its partials costs more, or where it then reduces whole rows.
pub const DEFAULT_TILES_LOG2: u32 = 2;
/// The upper limit when partials must shrink. It bounds the shared memory for pending subtrees.
pub const MAX_TILES_LOG2: u32 = 5;
/// A small input gets fewer tiles per block, until there are this many blocks per multiprocessor.
pub const TARGET_BLOCKS_PER_SM: usize = 12;

/// Partials may take `1 / SCRATCH_DIVISOR` of the input's size. With the counters, that is under the documented 1%.
pub const SCRATCH_DIVISOR: usize = 110;
/// Partials may take this many bytes for an input of any size.
pub const MIN_SCRATCH_LIMIT_BYTES: usize = 512 << 10;

/// The block size for long segments. It is small so that a segment of one chunk leaves few threads idle.
pub const SEGMENT_BLOCK_THREADS: u32 = 2 * WARP;
/// [`TARGET_BLOCKS_PER_SM`] for those blocks, which are a quarter of the default size.
pub const TARGET_SEGMENT_BLOCKS_PER_SM: usize = 48;
