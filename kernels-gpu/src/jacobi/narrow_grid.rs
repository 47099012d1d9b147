//! Kernels for narrow grids: a block's register tile spans the short axis, so it needs halos only along the long axis.
//!
//! Lanes are laid out along the long axis and warps along the short one. A warp's rows are therefore columns of a
//! `TALL` grid.

use super::{
    AxisTile, OverlappedTiling,
    register_tile::RegisterTile,
    warp_row::{SharedRows, is_full_tile_boundary},
};
use crate::{
    Kernel,
    arch::{Ptr, WARP, dynamic_shared, lane, sync_warp, uniform_warp_index},
    number::Real,
};
use cuda_std::thread;

/// The arguments of one pass. The launch has one block per tile, of `ceil(short_extent / rows_per_warp)` warps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Args {
    pub source: Ptr<u8>,
    pub destination: Ptr<u8>,
    /// The long axis, of at least [`KernelConfig::tile_len`] nodes, in tiles of that length.
    pub tiling: OverlappedTiling,
    /// The number of nodes along the short axis.
    pub short_extent: u32,
    /// At most the halo of `tiling`.
    pub sweep_count: u32,
}

/// A kernel and its compile-time parameters.
#[derive(Clone, Copy)]
pub struct KernelConfig {
    pub kernel: Kernel<Args>,
    /// Whether the long axis is y.
    pub is_tall: bool,
    pub tile_len: usize,
    pub rows_per_warp: usize,
    pub shared_bytes_per_warp: usize,
}

impl KernelConfig {
    pub const fn new<
        T: Real,
        const TALL: bool,
        const ITEMS: usize,
        const VECTOR_LEN: usize,
        const ROWS: usize,
        const WARPS: usize,
    >(
        kernel: Kernel<Args>,
    ) -> Self {
        let tile_len = WARP as usize * ITEMS;
        let shared_bytes_per_warp = match TALL {
            true => (tile_len * ROWS + WARP as usize) * size_of::<T>(),
            false => ROWS * SharedRows::<T, ITEMS, VECTOR_LEN>::ROW_BYTES,
        };
        Self { kernel, is_tall: TALL, tile_len, rows_per_warp: ROWS, shared_bytes_per_warp }
    }
}

/// Copies a warp's rows between global memory and registers, through shared memory. Rows at or past `short_extent` are
/// loaded with unspecified values, and are not stored.
///
/// The contract of each unsafe method: all threads of the block call it, with a barrier since the last use of shared
/// memory, and `field` has `long_extent * short_extent` elements.
struct TileCopy<const ITEMS: usize, const VECTOR_LEN: usize, const ROWS: usize> {
    extent: AxisTile,
    long_extent: usize,
    short_extent: u32,
    first_row: u32,
}

impl<const ITEMS: usize, const VECTOR_LEN: usize, const ROWS: usize> TileCopy<ITEMS, VECTOR_LEN, ROWS> {
    #[inline(always)]
    fn has_row(&self, row: usize) -> bool {
        self.first_row + (row as u32) < self.short_extent
    }

    /// For a wide grid, returns the global address of this lane's first column of `row`, and the row in shared memory.
    #[inline(always)]
    fn locate_row<T: Real>(&self, field: Ptr<T>, row: usize) -> (Ptr<T>, SharedRows<T, ITEMS, VECTOR_LEN>) {
        let clamped_row = (self.first_row + row as u32).min(self.short_extent - 1) as usize;
        let shared_row = SharedRows(dynamic_shared()).at(self.first_row).at(row as u32);
        (field.at(self.extent.start + lane() as usize).at(clamped_row * self.long_extent), shared_row)
    }

    #[inline(always)]
    unsafe fn load_wide<T: Real>(&self, field: Ptr<T>) -> [[T; ITEMS]; ROWS] {
        let mut items = [[T::ZERO; ITEMS]; ROWS];
        for item in 0..ROWS * ITEMS {
            items[item / ITEMS][item % ITEMS] =
                self.locate_row(field, item / ITEMS).0.read(WARP as usize * (item % ITEMS));
        }
        sync_warp();
        for item in 0..ROWS * ITEMS {
            self.locate_row(field, item / ITEMS).1.get_column(item % ITEMS).write(0, items[item / ITEMS][item % ITEMS]);
        }
        sync_warp();
        for row in 0..ROWS {
            items[row] = self.locate_row(field, row).1.read();
        }
        items
    }

    #[inline(always)]
    unsafe fn store_wide<T: Real>(&self, field: Ptr<T>, items: &[[T; ITEMS]; ROWS]) {
        for row in 0..ROWS {
            self.locate_row(field, row).1.write(&items[row]);
        }
        sync_warp();
        for row in 0..ROWS {
            let (global_row, shared_row) = self.locate_row(field, row);
            if self.has_row(row) {
                for chunk in 0..ITEMS {
                    let value = shared_row.get_column(chunk).read(0);
                    if self.extent.output.contains(lane() + WARP * chunk as u32) {
                        global_row.write(WARP as usize * chunk, value);
                    }
                }
            }
        }
    }

    /// Returns the shared memory address of a segment: the items of `lane` in all warps, which are contiguous in a tall
    /// grid. The stride between segments is odd, to avoid bank conflicts.
    #[inline(always)]
    fn get_segment<T>(lane: u32) -> Ptr<T> {
        dynamic_shared::<T>().at((lane * (Self::ACCESSES as u32 * thread::block_dim_x() + 1)) as usize)
    }

    /// The number of block-wide accesses that copy one segment.
    const ACCESSES: usize = ROWS * ITEMS / WARP as usize;

    /// Returns the offset of this thread's `access` in a segment. It may exceed the segment's length.
    #[inline(always)]
    fn get_offset(access: usize) -> u32 {
        thread::thread_idx_x() + access as u32 * thread::block_dim_x()
    }

    #[inline(always)]
    fn get_item_address<T>(&self, row: usize, item: usize) -> Ptr<T> {
        Self::get_segment(lane()).at((self.first_row + item as u32 * self.short_extent) as usize).at(row)
    }

    #[inline(always)]
    unsafe fn load_tall<T: Real>(&self, field: Ptr<T>) -> [[T; ITEMS]; ROWS] {
        let (tile, segment_len) =
            (field.at(self.extent.start * self.short_extent as usize), ITEMS as u32 * self.short_extent);
        let mut items = [[T::ZERO; ITEMS]; ROWS];
        for index in 0..ROWS * ITEMS {
            let (segment, offset) = ((index / Self::ACCESSES) as u32, Self::get_offset(index % Self::ACCESSES));
            items[index / ITEMS][index % ITEMS] =
                tile.read((segment * segment_len + offset.min(segment_len - 1)) as usize);
        }
        sync_warp();
        for index in 0..ROWS * ITEMS {
            let (segment, offset) = ((index / Self::ACCESSES) as u32, Self::get_offset(index % Self::ACCESSES));
            Self::get_segment(segment).write(offset as usize, items[index / ITEMS][index % ITEMS]);
        }
        thread::sync_threads();
        for item in 0..ROWS * ITEMS {
            items[item / ITEMS][item % ITEMS] = self.get_item_address(item / ITEMS, item % ITEMS).read(0);
        }
        items
    }

    #[inline(always)]
    unsafe fn store_tall<T: Real>(&self, field: Ptr<T>, items: &[[T; ITEMS]; ROWS]) {
        for row in 0..ROWS {
            if self.has_row(row) {
                for item in 0..ITEMS {
                    self.get_item_address(row, item).write(0, items[row][item]);
                }
            }
        }
        thread::sync_threads();
        let (tile, segment_len) =
            (field.at(self.extent.start * self.short_extent as usize), ITEMS as u32 * self.short_extent);
        let output = self.extent.output;
        for segment in output.start / ITEMS as u32..output.end.div_ceil(ITEMS as u32) {
            for access in 0..Self::ACCESSES {
                let offset = Self::get_offset(access);
                let (value, index) =
                    (Self::get_segment::<T>(segment).read(offset as usize), segment * segment_len + offset);
                if (offset < segment_len) & output.scale(self.short_extent).contains(index) {
                    tile.write(index as usize, value);
                }
            }
        }
    }
}

/// # Safety
/// `source` and `destination` are disjoint arrays of `tiling.len * short_extent` elements of `T`. The launch is as
/// [`Args`] and [`KernelConfig`] specify.
#[inline(always)]
pub unsafe fn run_sweeps<
    T: Real,
    const TALL: bool,
    const ITEMS: usize,
    const VECTOR_LEN: usize,
    const ROWS: usize,
    const WARPS: usize,
>(
    args: Args,
) {
    let Args { source, destination, tiling, short_extent, sweep_count } = args;
    let (warp, warp_count) = (uniform_warp_index(), thread::block_dim_x() / WARP);
    let (extent, first_row) = (tiling.get_tile(thread::block_idx_x() as usize), warp * ROWS as u32);
    let tile = TileCopy::<ITEMS, VECTOR_LEN, ROWS> { extent, long_extent: tiling.len, short_extent, first_row };

    let items = if TALL { tile.load_tall::<T>(source.cast()) } else { tile.load_wide(source.cast()) };
    let mut registers =
        RegisterTile::<T, ITEMS, VECTOR_LEN, ROWS> { items, halo_rows: SharedRows(dynamic_shared()), warp, warp_count };
    thread::sync_threads();
    let is_fixed = |row: usize, item: usize| (row == 0) & (warp == 0) | is_full_tile_boundary::<ITEMS>(item);
    registers.run_sweeps::<TALL>(sweep_count, short_extent - 1 - first_row, is_fixed);
    thread::sync_threads();
    if TALL {
        tile.store_tall(destination.cast(), &registers.items)
    } else {
        tile.store_wide(destination.cast(), &registers.items)
    }
}
