//! Sweeps of a tile that a block holds in registers, `ROWS` rows per warp.

use super::warp_row::{SharedRows, apply_update, sum_row_neighbours};
use crate::number::Real;
use core::mem::MaybeUninit;
use cuda_std::thread;

/// Rows of shared memory per warp for the halo exchange: its first and last row, double-buffered.
pub const HALO_ROWS_PER_WARP: usize = 4;

/// One warp's rows of the tile.
pub struct RegisterTile<T, const ITEMS: usize, const VECTOR_LEN: usize, const ROWS: usize> {
    pub items: [[T; ITEMS]; ROWS],
    /// [`HALO_ROWS_PER_WARP`] rows for each warp of the block.
    pub halo_rows: SharedRows<T, ITEMS, VECTOR_LEN>,
    /// The warp's index in the block.
    pub warp: u32,
    pub warp_count: u32,
}

impl<T: Real, const ITEMS: usize, const VECTOR_LEN: usize, const ROWS: usize> RegisterTile<T, ITEMS, VECTOR_LEN, ROWS> {
    /// Updates the warp's first `active_rows` rows `sweep_count` times, except where `is_fixed(row, item)`.
    /// `TRANSPOSED` is as for [`sum_row_neighbours`].
    ///
    /// # Safety
    /// All threads of the block call this, with a barrier since the last use of `halo_rows`.
    #[inline(always)]
    pub unsafe fn run_sweeps<const TRANSPOSED: bool>(
        &mut self,
        sweep_count: u32,
        active_rows: u32,
        is_fixed: impl Fn(usize, usize) -> bool,
    ) {
        let Self { ref mut items, halo_rows, warp, warp_count } = *self;
        let get_halo_rows = |warp: u32| halo_rows.at(warp * HALO_ROWS_PER_WARP as u32);
        let (below, above) = (get_halo_rows(warp.max(1) - 1), get_halo_rows((warp + 1).min(warp_count - 1)));
        for sweep in 0..sweep_count {
            let buffer_offset = sweep % 2 * 2;
            get_halo_rows(warp).at(buffer_offset).write(&items[0]);
            get_halo_rows(warp).at(buffer_offset + 1).write(&items[ROWS - 1]);
            thread::sync_threads();
            // A row is updated only after the next row has read it, so that it needs no second set of registers.
            let mut pending_sums = MaybeUninit::new(sum_row_neighbours::<T, ITEMS, TRANSPOSED>(
                &below.at(buffer_offset + 1).read(),
                &items[0],
                &items[1],
            ));
            for row in 1..ROWS {
                // All rows after an inactive row are inactive. Zero-initializing, or `break`, costs one move per item.
                let mut next_sums = MaybeUninit::uninit();
                if row as u32 <= active_rows {
                    let north = if row == ROWS - 1 { above.at(buffer_offset).read() } else { items[row + 1] };
                    next_sums.write(sum_row_neighbours::<T, ITEMS, TRANSPOSED>(&items[row - 1], &items[row], &north));
                    items[row - 1] =
                        apply_update(items[row - 1], pending_sums.assume_init_ref(), |item| is_fixed(row - 1, item));
                }
                pending_sums = next_sums;
            }
            if ROWS as u32 <= active_rows {
                items[ROWS - 1] =
                    apply_update(items[ROWS - 1], pending_sums.assume_init_ref(), |item| is_fixed(ROWS - 1, item));
            }
        }
    }
}
