//! Tiles an array in host memory, and distributes the tiles over threads.
//!
//! A tile's lines are padded and concatenated, so a filter sees one flat signal, which it processes in cache blocks.

mod copy;

pub use copy::{gather_tile, scatter_tile};

use super::{geometry::FilterGeometry, plan::Operands, tiling};
use crate::{Element, Result, memory};
use kernels_gpu::{
    arch::Ptr,
    filter::{Tile, Tiling},
};
use rayon::prelude::*;
use std::{ops::Range, slice};

/// The outputs per cache block for narrow windows, with which the block stays in L1.
pub const L1_BLOCK_LEN: usize = 2048;

/// The number of readable elements after a block's last window, so that loops need no scalar epilogue.
pub const INPUT_PADDING: usize = 64;

/// The minimum outputs per tile that amortize scheduling it on another thread.
const MIN_TILE_LEN: usize = 8192;

/// A tile's last block may be nearly empty, so a tile has up to this many blocks, as long as that leaves
/// [`MIN_TILE_COUNT`] tiles for load balancing.
const MAX_BLOCKS_PER_TILE: usize = 8;
const MIN_TILE_COUNT: usize = 64;

/// The span of a strided tile is at least this many halos, so that few inputs are loaded twice.
const MIN_SPAN_IN_HALOS: usize = 8;

/// The range of a strided tile's row length. Shorter rows waste memory bandwidth; with longer ones, the transposed
/// lines no longer fit L1.
const MIN_ROW_BYTES: usize = 128;
const MAX_ROW_BYTES: usize = 512;

/// Rows are shortened to keep a tile within the target size, and below [`MIN_ROW_BYTES`] only for the maximum.
const TARGET_TILE_BYTES: usize = 256 << 10;
const MAX_TILE_BYTES: usize = 16 << 20;

/// The division of an array into tiles, and of those into cache blocks.
pub struct CpuTiling {
    tiling: Tiling,
    halo: usize,
    /// The maximum outputs per block.
    block_len: usize,
}

/// A range of a tile's buffer. Indices between one line's outputs and the next line's are computed, but discarded.
pub struct CacheBlock<'a> {
    tile: &'a Tile,
    offset: usize,
}

impl CacheBlock<'_> {
    /// Returns true if `index` is an output.
    #[inline(always)]
    pub fn is_output(&self, index: usize) -> bool {
        self.tile.is_output((self.offset + index) as u32)
    }

    /// Returns false only if none of `indices` is an output.
    #[inline(always)]
    pub fn may_have_outputs(&self, indices: Range<usize>) -> bool {
        let (pitch, span) = (self.tile.pitch as usize, self.tile.span as usize);
        pitch - span < indices.len()
            || self.is_output(indices.start)
            || (self.offset + indices.start) % pitch + indices.len() > pitch
    }
}

/// Computes a block's outputs from its inputs, and returns false if one overflows. The inputs are followed by
/// [`INPUT_PADDING`] more. Those that no output needs are zeros or other elements of the signal.
pub type BlockFilter<'a, T, U> = Box<dyn FnMut(&CacheBlock, &[T], &mut [U]) -> bool + 'a>;

impl CpuTiling {
    pub fn new(geometry: &FilterGeometry, element_size: usize, block_len: usize) -> Result<Self> {
        let (layout, halo) = (geometry.layout, geometry.width - 1);
        let blocks_per_tile = (layout.output_count() / block_len / MIN_TILE_COUNT).min(MAX_BLOCKS_PER_TILE);
        let tile_len = block_len * blocks_per_tile.max(MIN_TILE_LEN.div_ceil(block_len));
        let [min_columns, max_columns] = [MIN_ROW_BYTES, MAX_ROW_BYTES].map(|bytes| bytes / element_size);
        let max_span = (tile_len / layout.inner.min(max_columns)).max(MIN_SPAN_IN_HALOS * halo).min(tile_len);
        // Spans of whole blocks waste least on contiguous lines, and balanced spans on strided ones.
        let span_count = layout.output_len.div_ceil(max_span);
        let span =
            if layout.inner == 1 { max_span.min(layout.output_len) } else { layout.output_len.div_ceil(span_count) };

        let line_count = (tile_len + halo) / (span + halo);
        let [target, limit] = [TARGET_TILE_BYTES, MAX_TILE_BYTES].map(|bytes| bytes / element_size / (span + halo));
        let columns = target.clamp(min_columns, max_columns).min(limit).max(line_count);
        let columns = if columns >= layout.inner { layout.inner } else { 1 << columns.ilog2() };
        let batches = if span_count == 1 { (line_count / layout.inner).clamp(1, layout.outer) } else { 1 };
        let tiling = tiling::make_tiling(layout, [batches, span, columns], pad_pitch(span + halo, columns));
        Ok(Self { tiling: tiling.ok_or_else(|| tiling::tile_count_error(layout))?, halo, block_len })
    }

    /// Returns an estimate of the number of cache blocks.
    pub fn count_blocks(&self) -> usize {
        let Tiling { batches, spans, columns, pitch, .. } = self.tiling;
        let tile_len = (batches.size as usize * columns.size as usize - 1) * pitch as usize + spans.size as usize;
        self.tiling.tile_count() * tile_len.div_ceil(self.block_len)
    }

    /// Filters every block. Each worker calls `make_filter` once, for a filter that owns about `scratch_bytes`.
    pub fn filter_blocks<'a, T: Element, U: Element>(
        &self,
        Operands { input, output, cval, overflow }: Operands<T, U>,
        scratch_bytes: usize,
        make_filter: &(dyn Fn() -> BlockFilter<'a, T, U> + Sync),
    ) -> Result<()> {
        let (input, output) = (input.as_host_slice()?, Ptr::new(output.as_host_slice()?.as_mut_ptr()));
        let (tiling, halo) = (&self.tiling, self.halo);
        let buffer_len = tiling.batches.size as usize * tiling.columns.size as usize * tiling.pitch as usize;
        let worker_bytes = buffer_len * (size_of::<T>() + size_of::<U>()) + scratch_bytes;
        let worker_count = rayon::current_num_threads().min(tiling.tile_count());
        memory::check_available_memory(worker_bytes as u128 * worker_count as u128)?;
        for_each_tile(tiling, &|| {
            let (mut input_buffer, mut output_buffer, mut filter) = (Vec::new(), Vec::new(), make_filter());
            Box::new(move |tile| {
                let tile =
                    Tile { pitch: pad_pitch(tile.span as usize + halo, tile.column_count as usize) as u32, ..tile };
                let (layout, first) = (&tile.layout, tile.first_position());
                let (input_len, output_len) =
                    (tile.line_count() as usize * tile.pitch as usize, tile.output_end() as usize);
                // A contiguous tile needs no copy, unless it is near an end of its line.
                let is_contiguous = layout.inner == 1 && tile.batch_count == 1;
                let inputs = if is_contiguous && first >= 0 && first as usize + input_len + INPUT_PADDING <= layout.len
                {
                    &input[tile.line_offset(0, 0, layout.len) + first as usize..]
                } else {
                    input_buffer.resize(input_len + INPUT_PADDING, T::ZERO);
                    input_buffer[input_len..].fill(T::ZERO);
                    gather_tile(&tile, input, cval, &mut input_buffer);
                    &input_buffer[..]
                };
                let outputs = if is_contiguous {
                    let start = output.at(tile.line_offset(0, 0, layout.output_len) + tile.start);
                    // SAFETY: the plan has checked the output's length, and tiles are disjoint.
                    unsafe { slice::from_raw_parts_mut(start.address(), output_len) }
                } else {
                    output_buffer.resize(output_len, U::ZERO);
                    &mut output_buffer[..]
                };
                for (offset, outputs) in (0..).step_by(self.block_len).zip(outputs.chunks_mut(self.block_len)) {
                    let inputs = &inputs[offset..offset + outputs.len() + halo + INPUT_PADDING];
                    if !filter(&CacheBlock { tile: &tile, offset }, inputs, outputs)
                        && let Some(overflow) = overflow
                    {
                        overflow.set();
                    }
                }
                if !is_contiguous {
                    // SAFETY: as above.
                    unsafe { scatter_tile(&tile, outputs, output) };
                }
            })
        });
        Ok(())
    }
}

/// Not generic, so that rayon's iterator is compiled once.
fn for_each_tile<'a>(tiling: &Tiling, make_worker: &(dyn Fn() -> Box<dyn FnMut(Tile) + 'a> + Sync)) {
    let indices = (0..tiling.tile_count() as u32).into_par_iter();
    indices.for_each_init(make_worker, |worker, index| worker(tiling.get_tile(index)));
}

/// An odd pitch keeps the lines of adjacent columns in different cache sets.
fn pad_pitch(len: usize, columns: usize) -> usize {
    len | usize::from(columns > 1)
}
