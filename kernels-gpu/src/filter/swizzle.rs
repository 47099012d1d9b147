//! The mapping of blocks to tiles.

use cuda_std::thread;

/// An L2-aware block order. Blocks start in index order, so input that is reused `period` tiles later may have been
/// evicted. The tiles are therefore arranged in rows of `period`, and each row of the grid traverses one vertical band.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BlockSwizzle {
    pub tile_count: u32,
    pub period: u32,
    /// The base-2 logarithm of a band's width in tiles; 0 for linear order.
    pub band_log2: u32,
}

impl BlockSwizzle {
    /// Returns the linear order of `tile_count` tiles.
    #[inline(always)]
    pub fn linear(tile_count: u32) -> Self {
        Self { tile_count, period: 1, band_log2: 0 }
    }

    /// Returns the grid's x and y dimensions.
    #[inline]
    pub fn grid_dims(&self) -> [usize; 2] {
        let rows = self.tile_count.div_ceil(self.period) as usize;
        [rows << self.band_log2, self.period.div_ceil(1 << self.band_log2) as usize]
    }

    /// Returns the index of this block's tile, or `None` if the block has none.
    #[inline(always)]
    pub(crate) fn tile_index(&self) -> Option<u32> {
        let x = thread::block_idx_x();
        if self.band_log2 == 0 {
            // The last tile starts first: its boundary makes it slow, so it would otherwise delay a small launch.
            return Some(if x == 0 { self.tile_count } else { x } - 1);
        }
        let phase = (thread::block_idx_y() << self.band_log2) + x % (1 << self.band_log2);
        let index = (x >> self.band_log2) * self.period + phase;
        (phase < self.period && index < self.tile_count).then_some(index)
    }
}
