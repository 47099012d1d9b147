//! Windows along many columns. Loads are coalesced across the columns, so there is no shared-memory buffer.
//!
//! Each thread has a pair of segments in one column.

use super::{Args, Fold, segment};
use crate::{arch::dynamic_shared, filter::StridedPtr, number::Element};
use cuda_std::thread;

/// The segment length.
pub const ITEMS_PER_THREAD: usize = 16;

/// Returns the maximum block size, which registers limit.
pub const fn max_threads(accumulator_size: usize) -> u32 {
    if accumulator_size == 4 { 512 } else { 256 }
}

/// Returns the shared memory of a launch.
pub const fn shared_bytes(threads: u32, accumulator_size: usize) -> usize {
    2 * threads as usize * accumulator_size
}

/// # Safety
/// The launch has one block per tile, one thread per segment of each column, and [`shared_bytes`]. A full tile has one
/// batch and whole segments, and `span + interior_len <= width`.
#[inline(always)]
pub(super) unsafe fn reduce_windows<T: Element, F: Fold<T>>(args: Args<T, F>) {
    const ITEMS: usize = ITEMS_PER_THREAD;
    let io = &args.io;
    let Some(tile_index) = io.swizzle.tile_index() else { return };
    let (tile, threads) = (io.tiling.get_tile(tile_index), &io.threads);
    let (_, segment_index, thread_column) = threads.thread_coordinates();
    // Threads past the last column repeat it, and store nothing.
    let (column, first) = (thread_column.min(tile.column_count - 1), segment_index * ITEMS as u32);
    let line = io.line_reader(&tile, 0, column);

    let common = args.reduce_common(&tile, column, segment_index, threads.positions);
    let head = line.read_strided::<ITEMS>(first, 1, ITEMS as u32);
    let tail = line.read_strided::<ITEMS>(args.width + first, 1, ITEMS as u32);
    let (windows, aggregates) = segment::scan_pair::<T, F, ITEMS>(|i| head[i], |i| tail[i], common);

    // A column's aggregates are stored in position order, so a middle consists of those between the thread's own two.
    let (tid, block_size) = (thread::thread_idx_x() as usize, thread::block_dim_x() as usize);
    let storage = dynamic_shared::<F::Accumulator>().at(tid);
    storage.write(0, aggregates[0]);
    storage.write(block_size, aggregates[1]);
    thread::sync_threads();
    let mut middle = common;
    for distance in 1..threads.positions {
        middle = F::combine(middle, storage.read((distance * threads.columns) as usize));
    }

    let (layout, count) = (&tile.layout, if thread_column == column { tile.span.saturating_sub(first) } else { 0 });
    let next =
        io.output.at(tile.line_offset(0, column, layout.output_len) + (tile.start + first as usize) * layout.inner);
    let (mut outputs, mut overflowed) = (StridedPtr { next, stride: layout.inner, is_const_stride: false }, false);
    for i in 0..ITEMS {
        let (address, (output, in_range)) = (outputs.advance(), F::finish(F::combine(windows[i], middle), args.width));
        if (i as u32) < count {
            address.write(0, output);
            overflowed |= !in_range;
        }
    }
    if overflowed {
        io.report_overflow();
    }
}
