//! The assignment of cells to blocks, and each block's ranges of the correction lists.

use crate::multimat::BlockSwizzle;
use bytemuck::{Pod, Zeroable};

/// Columns per tile: 1 KB per row of each f64 array.
pub const TILE_COLUMNS: u32 = 128;
/// Rows per tile. The halo adds 25% to the loads, which L2 serves.
pub const TILE_ROWS: u32 = 8;
/// Cells per tile, and so per block.
pub const TILE_CELLS: u32 = TILE_COLUMNS * TILE_ROWS;
/// Vertically adjacent cells per thread.
pub const ROWS_PER_THREAD: usize = 4;
/// The block size.
pub const THREADS_PER_BLOCK: u32 = TILE_CELLS / ROWS_PER_THREAD as u32;

/// Divides the cells into rows of `pitch`, and the rows into bands of [`TILE_ROWS`]. Columns are numbered consecutively
/// across bands, and a tile is [`TILE_COLUMNS`] consecutive columns, so tiles are full at any mesh width.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiling {
    /// The number of cells.
    pub cell_count: u32,
    /// Either the mesh's width, or [`TILE_COLUMNS`], which makes each tile a contiguous range of cells.
    pub pitch: u32,
    /// Maps each block to a tile, which may be empty.
    pub swizzle: BlockSwizzle,
}

impl Tiling {
    /// Tiles `cell_count` cells in rows of `pitch`, with a [`BlockSwizzle`] of `group_count` groups.
    #[inline]
    pub fn new(cell_count: u32, pitch: u32, group_count: u32) -> Self {
        let tile_count = (cell_count.div_ceil(pitch * TILE_ROWS) * pitch).div_ceil(TILE_COLUMNS);
        Self { cell_count, pitch, swizzle: BlockSwizzle::new(tile_count, group_count) }
    }

    /// Returns the index of the first cell in `column` of `tile`. It, and the column's other cells, may be out of
    /// range.
    #[inline(always)]
    pub fn get_column_start(self, tile: u32, column: u32) -> u32 {
        let column = tile * TILE_COLUMNS + column;
        column + column / self.pitch.max(1) * self.pitch * (TILE_ROWS - 1)
    }
}

/// The indices `start..end`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Span {
    /// The first index.
    pub start: u32,
    /// One past the last index.
    pub end: u32,
}

/// A tile's range of each list.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct TileSpans {
    /// The range of the mixed cells.
    pub mixed: Span,
    /// The range of the neighbour records.
    pub records: Span,
    /// An equal part of all secondary entries, regardless of their tiles.
    pub secondaries: Span,
    /// Pads the struct to a 32-byte sector, so that it takes one memory transaction.
    pub padding: u64,
}
