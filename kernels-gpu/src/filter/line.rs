//! Loads from one line directly into registers.

use super::{AxisLayout, StridedPtr};
use crate::{arch::Ptr, number::Element};

/// One line of a tile, extended by its boundary mode. Index 0 is the first element of the tile's first window.
pub struct LineReader<T> {
    pub(super) start: Ptr<T>,
    pub(super) layout: AxisLayout,
    /// The position of index 0 on the line.
    pub(super) origin: isize,
    pub(super) cval: T,
}

impl<T: Element> LineReader<T> {
    /// Returns the element at `index`.
    ///
    /// # Safety
    /// The line is in the input.
    #[inline(always)]
    pub unsafe fn read(&self, index: usize) -> T {
        let source = self.layout.boundary.map_index(self.origin + index as isize, self.layout.len);
        source.map_or(self.cval, |source| self.start.read(source * self.layout.inner))
    }

    /// Returns the elements at `first + i * stride` for `i < min(count, N)`, with all loads in flight at once.
    ///
    /// # Safety
    /// The line is in the input.
    #[inline(always)]
    pub unsafe fn read_strided<const N: usize>(&self, first: u32, stride: u32, count: u32) -> [T; N] {
        let (mut values, mut loaded, count) = ([self.cval; N], 0, count.min(N as u32));
        let layout = &self.layout;
        while loaded < count {
            let range = layout.boundary.map_range(self.origin + (first + loaded * stride) as isize, layout.len);
            // Division is slow, and only loads that cross an end of the line need it.
            let covers_all = range.len > ((count - loaded - 1) * stride) as usize;
            let end = if covers_all { count } else { loaded + (range.len as u32).div_ceil(stride.max(1)) };
            if let Some(source) = range.first {
                let step = range.step * (stride as usize * layout.inner) as isize;
                let next = self.start.at(source * layout.inner).offset(-step * loaded as isize);
                let mut pointer = StridedPtr { next, stride: step as usize, is_const_stride: false };
                let load_mask = (1u32 << end) - (1 << loaded);
                for i in 0..N {
                    let address = pointer.advance();
                    if load_mask >> i & 1 == 1 {
                        values[i] = address.read(0);
                    }
                }
            }
            loaded = end;
        }
        values
    }
}
