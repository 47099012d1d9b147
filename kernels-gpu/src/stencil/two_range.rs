//! Windows at least as long as a tile, along few columns. The block buffers only the range in which they start and the
//! range in which they end. Each thread has a pair of segments, and each column has whole warps.

use super::{
    Args, Fold,
    buffered::{ITEMS_PER_THREAD, scan_lanes},
    segment,
};
use crate::{
    arch::{WARP, dynamic_shared, lane, shuffle_down, shuffle_up, warp_index},
    filter::Tiling,
    number::Element,
};
use cuda_std::thread;

/// The maximum block size.
pub const MAX_THREADS: u32 = 256;

/// Returns the number of such blocks that fit the registers of a multiprocessor.
pub const fn blocks_per_sm<Accumulator>() -> u32 {
    match size_of::<Accumulator>() {
        4 => 4,
        8 => 3,
        _ => 2,
    }
}

/// The number of accumulators in shared memory: two per warp.
const WARP_AGGREGATES: usize = 2 * (MAX_THREADS / WARP) as usize;

/// Returns the shared memory of a launch. The two input buffers together also hold the outputs, which may be wider.
#[inline]
pub fn shared_bytes(tiling: &Tiling, accumulator_size: usize, input_size: usize) -> usize {
    WARP_AGGREGATES * accumulator_size + 2 * (tiling.columns.size * tiling.pitch) as usize * input_size
}

/// # Safety
/// The launch has one block per tile, one thread per segment of each column, and [`shared_bytes`]. A full tile has all
/// columns of one batch and whole warps of segments, and `span + interior_len <= width`.
#[inline(always)]
pub(super) unsafe fn reduce_windows<T: Element, F: Fold<T>>(args: Args<T, F>) {
    const ITEMS: usize = ITEMS_PER_THREAD;
    const COPY_ITEMS: usize = ITEMS + 1;
    let io = &args.io;
    let Some(tile_index) = io.swizzle.tile_index() else { return };
    let (tile, span) = (io.tiling.get_tile(tile_index), io.tiling.spans.size);
    let warp_count = span / (ITEMS as u32 * WARP);
    let (column, warp) = (warp_index() / warp_count.max(1), warp_index() % warp_count.max(1));
    let segment_index = warp * WARP + lane();
    let heads = dynamic_shared::<F::Accumulator>().at(WARP_AGGREGATES).cast::<T>();
    let tails = heads.at((tile.column_count * tile.pitch) as usize);

    io.load_tile::<COPY_ITEMS>(&tile, 0, span, heads, |_| ());
    io.load_tile::<COPY_ITEMS>(&tile, args.width as usize, span, tails, |_| ());
    let common = args.reduce_common(&tile, column, segment_index, warp_count * WARP);
    thread::sync_threads();
    let first = column * tile.pitch + segment_index * ITEMS as u32;
    let (head, tail) = (heads.at(first as usize), tails.at(first as usize));
    let (mut windows, aggregates) = segment::scan_pair::<T, F, ITEMS>(|i| head.read(i), |i| tail.read(i), common);

    // The middle is reduced as in `columns`: over the lanes of a warp, and then over the warps of a column.
    let (prefix, suffix) = scan_lanes::<T, F>(aggregates[1], aggregates[0], WARP);
    let (before, after, mut middle) = (shuffle_up(prefix, 1), shuffle_down(suffix, 1), common);
    let warp_aggregates = dynamic_shared::<F::Accumulator>().at((2 * column * warp_count + warp) as usize);
    if lane() == 0 {
        warp_aggregates.write(0, suffix);
    } else {
        middle = F::combine(middle, before);
    }
    if lane() == WARP - 1 {
        warp_aggregates.write(warp_count as usize, prefix);
    } else {
        middle = F::combine(middle, after);
    }
    thread::sync_threads();
    for distance in 1..warp_count {
        middle = F::combine(middle, warp_aggregates.read(distance as usize));
    }
    for i in 0..ITEMS {
        windows[i] = F::combine(windows[i], middle);
    }
    args.store_windows::<ITEMS, COPY_ITEMS>(&tile, heads.cast(), first, &windows);
}
