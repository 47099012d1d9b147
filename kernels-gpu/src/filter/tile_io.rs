//! Tile copies between global and shared memory.
//!
//! The accesses are scalar. That costs a few more instructions than 16-byte accesses, which these kernels can afford,
//! and has the same speed at any alignment of the view, the row or the window.

use super::{BlockSwizzle, LineReader, StridedPtr, ThreadLayout, Tile, Tiling, strided::copy_items};
use crate::{
    arch::{Ptr, WARP, lane, warp_index},
    number::Element,
};
use cuda_std::thread;

/// The size of a cache line in bytes. A warp's access is fastest when aligned to it.
pub const CACHE_LINE: usize = 128;

/// The input, output and tiling of a launch that has one block per tile.
///
/// A small launch stalls on each cache line of its parameters that it reads, so the fields that contiguous tiles need
/// come first, here and in the nested structs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TileIo<T, U> {
    /// Has [`input_count`](super::AxisLayout::input_count) elements, and ends at `input_end`.
    pub input: Ptr<T>,
    pub input_end: Ptr<T>,
    /// Has [`output_count`](super::AxisLayout::output_count) elements.
    pub output: Ptr<U>,
    /// The distance from a tile to the input that its block prefetches into L2, in elements; 0 disables prefetching.
    pub prefetch_distance: usize,
    /// Matches `tiling` and the grid.
    pub swizzle: BlockSwizzle,
    /// The value of a constant boundary.
    pub cval: T,
    pub tiling: Tiling,
    /// Set to 1 if an integer output overflows. May be null for float outputs.
    pub overflow: Ptr<u32>,
    /// [`ThreadLayout::new`] of `tiling` and the block size.
    pub threads: ThreadLayout,
    /// [`ThreadLayout::for_boundary`] of the same.
    pub boundary_threads: ThreadLayout,
    /// [`Tiling::is_contiguous`].
    pub is_contiguous: bool,
}

impl<T: Element, U: Element> TileIo<T, U> {
    /// Returns `self`, which has contiguous tiles in linear order, with the implied fields as compile-time constants.
    #[inline(always)]
    pub(crate) fn assume_contiguous(mut self) -> Self {
        self.is_contiguous = true;
        self.tiling = self.tiling.assume_contiguous();
        self.swizzle = BlockSwizzle::linear(self.swizzle.tile_count);
        self.boundary_threads = ThreadLayout::for_contiguous_boundary(thread::block_dim_x());
        self
    }

    /// Loads `count` elements of each line of `tile` into `buffer`, starting `shift` positions into the first window.
    /// Calls `inspect` with each value that this thread loads, and possibly with zeros.
    ///
    /// # Safety
    /// The whole block calls this, with barriers between it and other accesses to those elements of `buffer`.
    #[inline(always)]
    pub(crate) unsafe fn load_tile<const ITEMS: usize>(
        &self,
        tile: &Tile,
        shift: usize,
        count: u32,
        buffer: Ptr<T>,
        mut inspect: impl FnMut(T),
    ) {
        let layout = &tile.layout;
        let first = tile.first_position() + shift as isize;
        let (before, inside) = tile.clip_range(first, count);
        let origin = self.input.at(tile.line_offset(0, 0, layout.len));
        let source = origin.at(first.max(0) as usize * layout.inner);
        self.prefetch_input(source, tile.line_count() * inside);
        self.distribute_copy::<T, ITEMS>(
            tile,
            source,
            layout.len,
            buffer.at(before as usize),
            inside,
            #[inline(always)]
            |global, shared, range| copy_items::<T, ITEMS>(global, shared, range, &mut inspect),
        );
        if inside == count {
            return;
        }
        let threads = &self.boundary_threads;
        let (first_batch, mut outside, first_column) = threads.thread_coordinates();
        while outside < count - inside {
            let position = if outside < before { outside } else { outside + inside };
            let source = layout.boundary.map_index(first + position as isize, layout.len);
            let mut column = first_column;
            while column < tile.column_count {
                let mut batch = first_batch;
                while batch < tile.batch_count {
                    let value = match source {
                        Some(source) => {
                            origin.read((batch as usize * layout.len + source) * layout.inner + column as usize)
                        }
                        None => self.cval,
                    };
                    inspect(value);
                    buffer.write(((batch * tile.column_count + column) * tile.pitch + position) as usize, value);
                    batch += threads.batches;
                }
                column += threads.columns;
            }
            outside += threads.positions;
        }
    }

    /// Returns a reader of the line at tile-relative `batch` and `column`.
    #[inline(always)]
    pub(crate) fn line_reader(&self, tile: &Tile, batch: u32, column: u32) -> LineReader<T> {
        let start = self.input.at(tile.line_offset(batch, column, tile.layout.len));
        LineReader { start, layout: tile.layout, origin: tile.first_position(), cval: self.cval }
    }

    /// Prefetches `count` elements for a later block, which overlaps its memory latency with this block's arithmetic.
    #[inline(always)]
    fn prefetch_input(&self, source: Ptr<T>, count: u32) {
        let (target, stride) = (source.at(self.prefetch_distance), (CACHE_LINE / size_of::<T>()) as u32);
        if self.prefetch_distance != 0 && target.at(count as usize).address() <= self.input_end.address() {
            // Two cache lines per thread cover any tile.
            for i in 0..2 {
                let index = (i * thread::block_dim_x() + thread::thread_idx_x()) * stride;
                if index < count {
                    target.at(index as usize).prefetch();
                }
            }
        }
    }

    /// Stores the outputs of `tile` from `buffer`.
    ///
    /// # Safety
    /// As for [`TileIo::load_tile`].
    #[inline(always)]
    pub(crate) unsafe fn store_tile<const ITEMS: usize>(&self, tile: &Tile, buffer: Ptr<U>) {
        let layout = &tile.layout;
        let destination = self.output.at(tile.line_offset(0, 0, layout.output_len) + tile.start * layout.inner);
        self.distribute_copy::<U, ITEMS>(
            tile,
            destination,
            layout.output_len,
            buffer,
            tile.span,
            #[inline(always)]
            |global, shared, range| copy_items::<U, ITEMS>(shared, global, range, &mut |_| ()),
        );
    }

    /// Calls `copy` with this thread's items of `count` positions of each line of `tile`. The first is at `global`, in
    /// an array of shape `(outer, len, inner)`, and at `shared`.
    #[inline(always)]
    fn distribute_copy<V, const ITEMS: usize>(
        &self,
        tile: &Tile,
        global: Ptr<V>,
        len: usize,
        shared: Ptr<V>,
        count: u32,
        mut copy: impl FnMut(StridedPtr<V>, StridedPtr<V>, [i32; 3]),
    ) {
        let (threads, inner) = (&self.threads, tile.layout.inner);
        if self.is_contiguous {
            // Warp-striped, and shifted back so that the global accesses are aligned to cache lines.
            let misalignment = global.address().addr() % CACHE_LINE / size_of::<V>();
            let mut first = (warp_index() * WARP * ITEMS as u32 + lane()) as i32 - misalignment as i32;
            while first < count as i32 {
                let striped = |base: Ptr<V>| {
                    let next = base.offset(first as isize);
                    StridedPtr { next, stride: WARP as usize, is_const_stride: true }
                };
                copy(striped(global), striped(shared), [first, WARP as i32, count as i32]);
                first += (thread::block_dim_x() * ITEMS as u32) as i32;
            }
            return;
        }
        // Each loop is `([first, step, end], global stride, shared stride)`.
        let (batch, position, mut column) = threads.thread_coordinates();
        let batches = ([batch, threads.batches, tile.batch_count], len * inner, tile.column_count * tile.pitch);
        let positions = ([position, threads.positions, count], inner, 1);
        let (row_loop, item_loop) = if threads.iterates_batches { (positions, batches) } else { (batches, positions) };
        let ([first_row, row_step, row_end], global_pitch, shared_pitch) = row_loop;
        let ([start, step, end], global_stride, shared_stride) = item_loop;
        while column < tile.column_count && batch < tile.batch_count {
            let mut row = first_row;
            while row < row_end {
                let mut first = start;
                while first < end {
                    let global =
                        global.at(row as usize * global_pitch + first as usize * global_stride + column as usize);
                    let shared = shared.at((row * shared_pitch + first * shared_stride + column * tile.pitch) as usize);
                    copy(
                        StridedPtr { next: global, stride: step as usize * global_stride, is_const_stride: false },
                        StridedPtr { next: shared, stride: (step * shared_stride) as usize, is_const_stride: false },
                        [0, 1, threads.count_items_within(end - 1 - first) as i32],
                    );
                    first += ITEMS as u32 * step;
                }
                row += row_step;
            }
            column += threads.columns;
        }
    }

    /// Sets the overflow flag.
    ///
    /// # Safety
    /// `overflow` points to global memory.
    #[inline(always)]
    pub(crate) unsafe fn report_overflow(&self) {
        self.overflow.atomic_or(0, 1);
    }
}
