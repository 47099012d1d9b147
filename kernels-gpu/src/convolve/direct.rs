//! The direct sum for few taps, with the weights in the kernel parameters.

use super::{
    Sample,
    microkernel::{TAPS_PER_STEP, accumulate_step, check_overflow},
};
use crate::{
    arch::{Pack, dynamic_shared, optimization_barrier, param::ParamPtr, sync_threads_or},
    filter::TileIo,
};
use cuda_std::thread;

/// The maximum block size.
pub const MAX_THREADS: u32 = 256;

/// The maximum number of taps. The FFT is faster beyond it, and it is below [`super::FLUSH_INTERVAL_TAPS`].
pub const MAX_TAPS: usize = 144;

/// The 16-byte packs of outputs per thread, for contiguous tiles. Low register use lets many blocks load while others
/// compute, and an odd number avoids bank conflicts.
pub const CONTIGUOUS_PACKS: usize = 3;

/// The same for strided tiles. They have a halo for each of many lines, so a larger tile wastes less.
pub const STRIDED_PACKS: usize = 5;

/// Returns the shared memory of a block whose threads compute `output_count` outputs in total.
pub const fn shared_bytes<T>(output_count: usize, tap_count: usize) -> usize {
    (output_count + tap_count + TAPS_PER_STEP) * size_of::<T>()
}

/// The arguments of the direct kernels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DirectArgs<T, const CAPACITY: usize = MAX_TAPS> {
    /// A copy of the weights after the last full step. At a constant offset, they are operands that need no load.
    pub remainder_weights: [T; TAPS_PER_STEP],
    pub tap_count: u32,
    /// The largest integer input magnitude with which no output can overflow.
    pub overflow_threshold: T,
    /// A tile's outputs fit those of the block's threads.
    pub io: TileIo<T, T>,
    /// The first `tap_count` are used. `CAPACITY` may be 0 if `remainder_weights` has them all.
    pub weights: Pack<T, CAPACITY>,
}

/// Computes `ITEMS` outputs per thread. `COPY_ITEMS` is slightly larger, so that one copy also covers the halo.
///
/// # Safety
/// The launch has one block per tile, and [`shared_bytes`]. `weights` points to all the weights.
#[inline(always)]
pub(super) unsafe fn correlate<
    T: Sample,
    const PACK: usize,
    const ITEMS: usize,
    const COPY_ITEMS: usize,
    const CAPACITY: usize,
>(
    DirectArgs { io, tap_count, overflow_threshold, remainder_weights, .. }: DirectArgs<T, CAPACITY>,
    weights: ParamPtr<T>,
) {
    const STEP: usize = TAPS_PER_STEP;
    let Some(tile_index) = io.swizzle.tile_index() else { return };
    let tile = io.tiling.get_tile(tile_index);
    let (buffer, tap_count) = (dynamic_shared::<T>(), tap_count as usize);
    let mut may_overflow = false;
    let inspect = |value: T| may_overflow |= value.exceeds(overflow_threshold);
    io.load_tile::<COPY_ITEMS>(&tile, 0, tile.span + tap_count as u32 - 1, buffer, inspect);
    if T::DTYPE.is_float() {
        thread::sync_threads();
    } else if sync_threads_or(may_overflow) {
        // With a visible index, ptxas unrolls this cold loop, and the kernel grows by a sixth.
        let get_weight = |tap: usize| weights.read(optimization_barrier(tap as u32) as usize);
        check_overflow(&io, &tile, tap_count, |index, tap| (buffer.read(index as usize + tap), get_weight(tap)));
    }

    let items = buffer.at(thread::thread_idx_x() as usize * ITEMS);
    let mut sums = [T::ZERO; ITEMS];
    let mut tap = 0;
    while tap + STEP <= tap_count {
        accumulate_step(&mut sums, items.at(tap), |pack| weights.read_pack::<PACK>(tap + pack * PACK), STEP, STEP);
        tap += STEP;
    }
    let load_weights = |pack: usize| remainder_weights.as_chunks::<PACK>().0[pack];
    accumulate_step(&mut sums, items.at(tap), load_weights, tap_count % STEP, STEP);

    thread::sync_threads();
    for pack in 0..ITEMS / PACK {
        items.cast().write(pack, Pack(sums.as_chunks::<PACK>().0[pack]));
    }
    thread::sync_threads();
    io.store_tile::<COPY_ITEMS>(&tile, buffer);
}
