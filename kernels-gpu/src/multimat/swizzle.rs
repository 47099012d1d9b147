//! The mapping from block indices to tiles.

/// Divides the tiles into equal groups, and assigns consecutive blocks to the groups round-robin. If the groups are the
/// rows of a wide mesh, vertical neighbours are loaded at about the same time, and so only once from DRAM.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BlockSwizzle {
    group_count: u32,
    group_len: u32,
}

impl BlockSwizzle {
    /// Divides `tile_count` tiles into `group_count` groups.
    #[inline]
    pub fn new(tile_count: u32, group_count: u32) -> Self {
        Self { group_count, group_len: tile_count.div_ceil(group_count) }
    }

    /// Returns the number of blocks to launch. Fewer than `group_count` of them map to an index past the last tile.
    #[inline]
    pub fn block_count(self) -> u32 {
        self.group_count * self.group_len
    }

    /// Returns the index of the tile that `block` processes.
    #[inline(always)]
    pub fn get_tile_index(self, block: u32) -> u32 {
        if self.group_count > 1 { block % self.group_count * self.group_len + block / self.group_count } else { block }
    }
}
