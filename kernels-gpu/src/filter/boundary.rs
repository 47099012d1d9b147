//! Boundary modes, and the index mapping of each.

/// How a line `a b c d` is extended past its ends. The names are those of `scipy.ndimage`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Boundary {
    /// `k k | a b c d | k k`, where `k` is the option `cval`
    Constant,
    /// `b a | a b c d | d c`
    Reflect,
    /// `c b | a b c d | c b`
    Mirror,
    /// `a a | a b c d | d d`
    Nearest,
    /// `c d | a b c d | a b`
    Wrap,
}

/// The source indices of `len` consecutive positions of an extended line: `first`, `first + step`, and so on.
pub struct IndexRange {
    /// `None` if all the positions hold `cval`.
    pub first: Option<usize>,
    /// 1, 0 or −1.
    pub step: isize,
    pub len: usize,
}

impl Boundary {
    /// Returns the source index of `position` in a line of `len >= 1` elements, or `None` for `cval`.
    #[inline(always)]
    pub(super) fn map_index(self, position: isize, len: usize) -> Option<usize> {
        self.map_range(position, len).first
    }

    /// Returns the source indices from `position` up to the next end of the line.
    #[inline(always)]
    #[doc(hidden)]
    pub fn map_range(self, position: isize, len: usize) -> IndexRange {
        let ascending = |first: usize| IndexRange { first: Some(first), step: 1, len: len - first };
        if (position as usize) < len {
            return ascending(position as usize);
        }
        let repeated =
            |first| IndexRange { first, step: 0, len: if position < 0 { -position } else { isize::MAX } as usize };
        // A `match` would load a jump table from memory, which adds latency to a small launch.
        if self == Self::Constant {
            return repeated(None);
        }
        // Within a period, a phase past the line maps to `reflection - phase`.
        let reflection = 2 * len - 1 - usize::from(self == Self::Mirror);
        let period = if self == Self::Wrap { len } else { (reflection + usize::from(self == Self::Reflect)).max(1) };
        let distance = if position < 0 { !position } else { position } as usize;
        if self == Self::Nearest {
            return repeated(Some(if position < 0 { 0 } else { len - 1 }));
        }
        // Division is slow, and only a window longer than the line needs it.
        let remainder = match distance.checked_sub(period) {
            None => distance,
            Some(excess) if excess < period => excess,
            Some(excess) => excess % period,
        };
        let phase = if position < 0 { period - 1 - remainder } else { remainder };
        if phase < len {
            ascending(phase)
        } else {
            IndexRange { first: Some(reflection - phase), step: -1, len: period - phase }
        }
    }
}
