//! Copies a chunk of an array to contiguous rows, or the rows' outputs back.

use crate::{
    arch::dynamic_shared,
    filter::{Tile, TileIo},
    number::Element,
};
use cuda_std::thread;

/// The block size.
pub const THREADS: u32 = 256;

/// The number of elements that each thread copies.
pub const ITEMS_PER_THREAD: usize = 16;

/// The arguments of a transpose kernel, which copies the input of one side to the output of the other.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TransposeArgs<T> {
    /// The layout of the whole array, with single-batch tiles that cover one chunk.
    pub array: TileIo<T, T>,
    /// One row per line of the chunk, with the same tiles.
    pub rows: TileIo<T, T>,
    /// The chunk's first batch, output and column.
    pub origin: [usize; 3],
    /// The chunk's number of columns.
    pub column_count: usize,
    /// True to copy from `array` to `rows`.
    pub to_rows: bool,
}

/// # Safety
/// The launch has one block per tile, and shared memory for the tile. Copied outputs lie inside the array.
#[inline(always)]
pub(super) unsafe fn transpose_tile<T: Element>(args: TransposeArgs<T>) {
    let TransposeArgs { array, rows, origin, column_count, to_rows } = args;
    let Some(tile_index) = array.swizzle.tile_index() else { return };
    let (tile, buffer) = (array.tiling.get_tile(tile_index), dynamic_shared());
    let array_tile =
        Tile { batch: origin[0] + tile.batch, start: origin[1] + tile.start, column: origin[2] + tile.column, ..tile };
    let (layout, batch) = (rows.tiling.layout, tile.batch * column_count + tile.column);
    let row_tile = Tile { layout, batch, batch_count: tile.column_count, column: 0, column_count: 1, ..tile };
    if to_rows {
        array.load_tile::<ITEMS_PER_THREAD>(&array_tile, 0, tile.span, buffer, |_| ());
        thread::sync_threads();
        rows.store_tile::<ITEMS_PER_THREAD>(&row_tile, buffer);
    } else {
        rows.load_tile::<ITEMS_PER_THREAD>(&row_tile, 0, tile.span, buffer, |_| ());
        thread::sync_threads();
        array.store_tile::<ITEMS_PER_THREAD>(&array_tile, buffer);
    }
}
