//! The prepass for windows too wide for each block to read in full.
//!
//! Lines are divided into ranges of one tile's span. The whole ranges that lie inside every window of a tile are its
//! interior. The window kernels skip it, and read its aggregate from the array that these kernels compute.

use super::Fold;
use crate::{
    arch::{Ptr, dynamic_shared},
    filter::{LineReader, TileIo},
    number::Element,
};
use cuda_std::thread;

/// The maximum block size.
pub const THREADS: u32 = 256;

/// The number of loads in flight per thread.
pub const LOADS_PER_THREAD: usize = 16;

/// Returns the aggregate of the elements `(first..end).step_by(stride)` of `line`.
///
/// # Safety
/// The line is in the input.
#[inline(always)]
pub(super) unsafe fn reduce_strided<T: Element, F: Fold<T>>(
    line: &LineReader<T>,
    mut first: u32,
    stride: u32,
    end: u32,
) -> F::Accumulator {
    let mut aggregate = F::IDENTITY;
    while first < end {
        let count = (end - first).div_ceil(stride.max(1));
        let items = line.read_strided::<LOADS_PER_THREAD>(first, stride, count);
        for i in 0..LOADS_PER_THREAD {
            if (i as u32) < count {
                aggregate = F::combine(aggregate, F::to_accumulator(items[i]));
            }
        }
        first += LOADS_PER_THREAD as u32 * stride;
    }
    aggregate
}

/// The arguments of a prepass kernel.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PrepassArgs<T: Element, F: Fold<T>> {
    /// Each tile is one whole range of one batch. The output is unused.
    pub io: TileIo<T, F::Output>,
    /// Receives the aggregate of each range, in shape `(outer, range_count, inner)`.
    pub aggregates: Ptr<F::Accumulator>,
}

/// # Safety
/// The launch has one block per tile, equally many threads per column, and shared memory for one accumulator per
/// thread.
#[inline(always)]
pub(super) unsafe fn reduce_ranges<T: Element, F: Fold<T>>(PrepassArgs { io, aggregates }: PrepassArgs<T, F>) {
    let Some(tile_index) = io.swizzle.tile_index() else { return };
    let (tile, threads) = (io.tiling.get_tile(tile_index), &io.threads);
    let (_, rank, thread_column) = threads.thread_coordinates();
    let column = thread_column.min(tile.column_count - 1);
    let mut aggregate = reduce_strided::<T, F>(&io.line_reader(&tile, 0, column), rank, threads.positions, tile.span);
    let storage = dynamic_shared::<F::Accumulator>().at(thread::thread_idx_x() as usize);
    let mut active_count = threads.positions;
    while active_count > 1 {
        let half = active_count.div_ceil(2);
        if (half..active_count).contains(&rank) {
            storage.write(0, aggregate);
        }
        thread::sync_threads();
        if rank + half < active_count {
            aggregate = F::combine(aggregate, storage.read((half * threads.columns) as usize));
        }
        active_count = half;
    }
    if rank == 0 && thread_column == column {
        let line_offset = tile.line_offset(0, column, io.tiling.spans.count as usize);
        aggregates.write(line_offset + tile.span_index as usize * tile.layout.inner, aggregate);
    }
}

/// The arguments of a doubling kernel, which computes aggregates of `2n` or `2n + 1` ranges from those of `n`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DoublingArgs<A> {
    /// The aggregates of `n` ranges.
    pub input: Ptr<A>,
    /// The aggregates of single ranges, for `2n + 1`; null for `2n`.
    pub single_ranges: Ptr<A>,
    pub output: Ptr<A>,
    /// The length of each array.
    pub len: usize,
    /// The index distance of `n` ranges.
    pub distance: usize,
}

/// Aggregates that extend past the end of their line are computed, but never used.
///
/// # Safety
/// The launch has one thread per element.
#[inline(always)]
pub(super) unsafe fn double_aggregates<T: Element, F: Fold<T>>(args: DoublingArgs<F::Accumulator>) {
    let index = thread::block_idx_x() as usize * THREADS as usize + thread::thread_idx_x() as usize;
    if index < args.len {
        let shifted = |steps: usize| (index + steps * args.distance).min(args.len - 1);
        let mut aggregate = F::combine(args.input.read(index), args.input.read(shifted(1)));
        if !args.single_ranges.is_null() {
            aggregate = F::combine(aggregate, args.single_ranges.read(shifted(2)));
        }
        args.output.write(index, aggregate);
    }
}
