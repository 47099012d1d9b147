//! Windows that fit a shared-memory buffer. Each thread has one [`segment`], whose middle comes from scans of the
//! segments' aggregates.

use super::{Args, Fold, segment};
use crate::{
    arch::{Ptr, WARP, dynamic_shared, shuffle_down, shuffle_up},
    number::Element,
};
use cuda_std::thread;

/// The maximum block size.
pub const MAX_THREADS: u32 = 512;

/// The segment length. It is odd, to avoid bank conflicts.
pub const ITEMS_PER_THREAD: usize = 15;

/// The segment length for narrow windows. It divides [`ITEMS_PER_THREAD`].
pub const LIGHT_ITEMS_PER_THREAD: usize = 5;

/// Returns the maximum number of elements in a tile. The element after the last one must still belong to a thread.
pub const fn tile_capacity(threads: u32, items: usize) -> usize {
    threads as usize * items - 1
}

/// Returns the shared memory of a launch: two accumulators per thread, and the buffer with padding for reads past its
/// end.
pub const fn shared_bytes(threads: u32, items: usize, accumulator_size: usize, output_size: usize) -> usize {
    2 * threads as usize * accumulator_size + (threads as usize + 2) * items * output_size
}

/// # Safety
/// The launch has one block per tile, and [`shared_bytes`]. Tiles with their halos fit [`tile_capacity`].
#[inline(always)]
pub(super) unsafe fn reduce_windows<T: Element, F: Fold<T>, const ITEMS: usize, const COPY_ITEMS: usize>(
    args: Args<T, F>,
) {
    let io = &args.io;
    let Some(tile_index) = io.swizzle.tile_index() else { return };
    let tile = io.tiling.get_tile(tile_index);
    let scan_storage = dynamic_shared::<F::Accumulator>();
    let buffer = scan_storage.at(2 * thread::block_dim_x() as usize).cast::<T>();
    let first = thread::thread_idx_x() * ITEMS as u32;
    let (items, has_outputs) = (buffer.at(first as usize), first < tile.output_end());
    let width = args.width;
    io.load_tile::<COPY_ITEMS>(&tile, 0, tile.span + width - 1, buffer, |_| ());
    thread::sync_threads();

    let element = |index: usize| F::to_accumulator(items.read(index));
    let mut windows;
    if width as usize <= LIGHT_ITEMS_PER_THREAD {
        windows = segment::reduce_directly::<T, F, ITEMS>(element, width as usize);
    } else if (width as usize) < ITEMS * 2 {
        windows = reduce_subsegments::<T, F, ITEMS>(element, width as usize);
    } else {
        let (segment_count, remainder) = (width / ITEMS as u32, width as usize % ITEMS);
        let prefix = segment::reduce_prefix::<T, F, ITEMS>(element, remainder);
        windows = segment::scan_suffixes::<T, F, ITEMS>(element);
        let scans = GroupScans::<T, F>::new(scan_storage, segment_count - 1, windows[0], prefix);
        if has_outputs {
            let middle = scans.reduce_middle(segment_count - 1);
            segment::complete_windows::<T, F, ITEMS>(&mut windows, middle, |index| element(width as usize + index));
        }
    }
    thread::sync_threads();
    args.store_windows::<ITEMS, COPY_ITEMS>(&tile, buffer.cast(), first, &windows);
}

/// Returns the windows of a segment by dividing it into shorter ones, whose middles this thread reduces alone.
#[inline(always)]
fn reduce_subsegments<T: Element, F: Fold<T>, const ITEMS: usize>(
    element: impl Fn(usize) -> F::Accumulator,
    width: usize,
) -> [F::Accumulator; ITEMS] {
    const LEN: usize = LIGHT_ITEMS_PER_THREAD;
    let (mut middles, mut windows) = ([F::IDENTITY; ITEMS], [F::IDENTITY; ITEMS]);
    for index in LEN..width {
        for i in 0..ITEMS / LEN {
            middles[i] = F::combine(middles[i], element(i * LEN + index));
        }
    }
    for i in 0..ITEMS / LEN {
        let first = i * LEN;
        let mut aggregates = segment::scan_suffixes::<T, F, LEN>(|index| element(first + index));
        segment::complete_windows::<T, F, LEN>(&mut aggregates, middles[i], |index| element(first + width + index));
        windows[first..first + LEN].copy_from_slice(&aggregates);
    }
    windows
}

/// Returns the inclusive prefix scan of `prefix` and suffix scan of `suffix`, within aligned groups of `group_size`
/// lanes, a power of two.
#[inline(always)]
pub(super) fn scan_lanes<T: Element, F: Fold<T>>(
    mut prefix: F::Accumulator,
    mut suffix: F::Accumulator,
    group_size: u32,
) -> (F::Accumulator, F::Accumulator) {
    let rank = thread::thread_idx_x() & (group_size - 1);
    let mut distance = 1;
    while distance < group_size {
        let (below, above) = (shuffle_up(prefix, distance), shuffle_down(suffix, distance));
        if rank >= distance {
            prefix = F::combine(below, prefix);
        }
        if rank + distance < group_size {
            suffix = F::combine(suffix, above);
        }
        distance *= 2;
    }
    (prefix, suffix)
}

/// Scans of the segments' aggregates within aligned groups of lanes. A range of at least `group_size` segments is a
/// suffix of one group, some whole groups, and a prefix of another.
struct GroupScans<T: Element, F: Fold<T>> {
    /// For each segment, the aggregate from its start to the end of its group.
    suffixes: Ptr<F::Accumulator>,
    /// For each segment, the aggregate from the start of its group to the end of the segment's own prefix.
    prefixes: Ptr<F::Accumulator>,
    group_size: u32,
}

impl<T: Element, F: Fold<T>> GroupScans<T, F> {
    /// Scans for middles of `count` whole segments and the `prefix` of one more. The whole block calls this.
    #[inline(always)]
    unsafe fn new(storage: Ptr<F::Accumulator>, count: u32, aggregate: F::Accumulator, prefix: F::Accumulator) -> Self {
        let tid = thread::thread_idx_x();
        let group_size = 1 << count.clamp(1, WARP).ilog2();
        let rank = tid & (group_size - 1);
        let (inclusive, suffix) = scan_lanes::<T, F>(aggregate, aggregate, group_size);
        let exclusive = shuffle_up(inclusive, 1);
        let scans = Self { suffixes: storage, prefixes: storage.at(thread::block_dim_x() as usize), group_size };
        scans.suffixes.write(tid as usize, suffix);
        scans.prefixes.write(tid as usize, if rank == 0 { prefix } else { F::combine(exclusive, prefix) });
        thread::sync_threads();
        scans
    }

    /// Returns the aggregate of the `count` segments after this thread's, and the prefix of the next.
    #[inline(always)]
    unsafe fn reduce_middle(&self, count: u32) -> F::Accumulator {
        let mut next = thread::thread_idx_x() + 1;
        let last = next + count;
        let mut aggregate = self.prefixes.read(last as usize);
        while next < last & !(self.group_size - 1) {
            aggregate = F::combine(aggregate, self.suffixes.read(next as usize));
            next = (next | (self.group_size - 1)) + 1;
        }
        aggregate
    }
}
