//! The arguments of the window kernels, and the steps that those share.

use super::{Fold, prepass::reduce_strided};
use crate::{
    arch::Ptr,
    filter::{Tile, TileIo},
    number::Element,
};
use cuda_std::thread;

/// The arguments of one launch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Args<T: Element, F: Fold<T>> {
    pub io: TileIo<T, F::Output>,
    /// The number of elements in a window.
    pub width: u32,
    /// The number of positions after a full tile's span that the [prepass](super::prepass) has reduced; 0 without one.
    pub interior_len: u32,
    /// The aggregates of `interior_len` positions from the start of each range, in shape `(outer, range_count, inner)`.
    pub interior_aggregates: Ptr<F::Accumulator>,
    pub range_count: usize,
}

impl<T: Element, F: Fold<T>> Args<T, F> {
    /// Returns the partial aggregate, for thread `rank` of `thread_count`, of the elements that all windows of `column`
    /// contain: those from a full span up to the width.
    ///
    /// # Safety
    /// `tile` has one batch, and contains `column`.
    #[inline(always)]
    pub(super) unsafe fn reduce_common(
        &self,
        tile: &Tile,
        column: u32,
        rank: u32,
        thread_count: u32,
    ) -> F::Accumulator {
        let (line, first) = (self.io.line_reader(tile, 0, column), self.io.tiling.spans.size + self.interior_len);
        let mut interior = F::IDENTITY;
        if self.interior_len > 0 && rank == 0 {
            let range = tile.span_index as usize + 1;
            let index = tile.line_offset(0, column, self.range_count) + range * tile.layout.inner;
            interior = self.interior_aggregates.read(index);
        }
        F::combine(reduce_strided::<T, F>(&line, first + rank, thread_count, self.width), interior)
    }

    /// Stores the outputs of `tile` through `buffer`. This thread has the aggregates `windows`, from buffer index
    /// `first`.
    ///
    /// # Safety
    /// The whole block calls this, with a barrier since the last access to `buffer`, which holds all threads' outputs.
    #[inline(always)]
    pub(super) unsafe fn store_windows<const N: usize, const COPY_ITEMS: usize>(
        &self,
        tile: &Tile,
        buffer: Ptr<F::Output>,
        first: u32,
        windows: &[F::Accumulator; N],
    ) {
        let mut overflow_mask = 0u32;
        for i in 0..N {
            let (output, in_range) = F::finish(windows[i], self.width);
            buffer.at(first as usize).write(i, output);
            overflow_mask |= u32::from(!in_range) << i;
        }
        while overflow_mask != 0 {
            if tile.is_output(first + overflow_mask.trailing_zeros()) {
                self.io.report_overflow();
            }
            overflow_mask &= overflow_mask - 1;
        }
        thread::sync_threads();
        self.io.store_tile::<COPY_ITEMS>(tile, buffer);
    }
}
