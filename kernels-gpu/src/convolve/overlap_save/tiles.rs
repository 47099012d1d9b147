//! The tiles in a block's buffer.
//!
//! There is usually one. But a frame has a fixed length, which rarely divides a line. So contiguous lines may be
//! concatenated, each with its halo, into one virtual line, of which each block takes one hop.

use super::FftArgs;
use crate::{convolve::Sample, filter::Tile};

#[derive(Clone, Copy)]
pub struct BlockTiles {
    first: Tile,
    /// The buffer index that follows the last possible output.
    pub output_end: u32,
    halo: u32,
}

impl BlockTiles {
    /// Returns the tiles of block `index`, or `None` if it has no outputs.
    #[inline(always)]
    pub fn new<T: Sample>(args: &FftArgs<T>, index: u32) -> Option<Self> {
        let (hop, pitch, halo) = (args.layout.hop, args.layout.concatenation_pitch, args.layout.partition_len - 1);
        if pitch == 0 {
            let first = args.io.tiling.get_tile(index);
            return Some(Self { first, output_end: first.output_end(), halo });
        }
        let (layout, offset) = (args.io.tiling.layout, index as usize * hop as usize);
        let (mut batch, mut start, mut output_end) = (offset / pitch, offset % pitch, hop);
        if start >= layout.output_len {
            output_end = output_end.checked_sub((pitch - start) as u32).filter(|&end| end > 0)?;
            (batch, start) = (batch + 1, 0);
        }
        Some(Self { first: Tile::from_line(layout, batch, start, output_end, halo), output_end, halo })
    }

    /// Calls `visit` with each tile and its offset in the buffer. Returns the number of elements that the tiles occupy.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(&Tile, u32)) -> u32 {
        let (mut tile, mut offset) = (self.first, 0);
        loop {
            visit(&tile, offset);
            offset += tile.line_count() * tile.pitch;
            if offset >= self.output_end || tile.batch + 1 == tile.layout.outer {
                return offset;
            }
            tile = Tile::from_line(tile.layout, tile.batch + 1, 0, self.output_end - offset, self.halo);
        }
    }

    /// Returns true if `buffer_index` is an output of one of the tiles.
    #[inline(always)]
    pub fn is_output(&self, buffer_index: u32) -> bool {
        let mut is_output = false;
        self.for_each(|tile, offset| is_output |= tile.is_output(buffer_index.wrapping_sub(offset)));
        is_output
    }
}
