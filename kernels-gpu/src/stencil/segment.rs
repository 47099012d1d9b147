//! The `N` windows that start in one segment of `N` elements (van Herk–Gil–Werman), for the GPU and the CPU.
//!
//! A window of width `>= N` is a suffix of the segment, a middle that all `N` windows share, and a prefix of the `N`
//! elements after the first window. That takes three operations per output at any width, and no inverse operation.

use super::Fold;
use crate::number::Element;

/// Returns the aggregates of `N` windows, each reduced element by element.
#[inline(always)]
pub(super) fn reduce_directly<T: Element, F: Fold<T>, const N: usize>(
    element: impl Fn(usize) -> F::Accumulator,
    width: usize,
) -> [F::Accumulator; N] {
    let mut windows = [F::IDENTITY; N];
    for i in 0..N {
        windows[i] = element(i);
    }
    for j in 1..width {
        for i in 0..N {
            windows[i] = F::combine(windows[i], element(i + j));
        }
    }
    windows
}

/// Returns the aggregate of the first `count < N` elements.
#[inline(always)]
pub fn reduce_prefix<T: Element, F: Fold<T>, const N: usize>(
    element: impl Fn(usize) -> F::Accumulator,
    count: usize,
) -> F::Accumulator {
    let mut aggregate = F::IDENTITY;
    for i in 0..N - 1 {
        let extended = F::combine(aggregate, element(i));
        if i < count {
            aggregate = extended;
        }
    }
    aggregate
}

/// Returns the inclusive suffix scan of the segment.
#[inline(always)]
pub fn scan_suffixes<T: Element, F: Fold<T>, const N: usize>(
    element: impl Fn(usize) -> F::Accumulator,
) -> [F::Accumulator; N] {
    let (mut suffixes, mut aggregate) = ([F::IDENTITY; N], F::IDENTITY);
    for len in 1..N + 1 {
        aggregate = F::combine(element(N - len), aggregate);
        suffixes[N - len] = aggregate;
    }
    suffixes
}

/// Extends the suffixes in `windows` to whole windows. `trailing(0)` is the element after the first window. Returns the
/// aggregate of `middle` and the first `N - 1` trailing elements.
#[inline(always)]
pub fn complete_windows<T: Element, F: Fold<T>, const N: usize>(
    windows: &mut [F::Accumulator; N],
    middle: F::Accumulator,
    trailing: impl Fn(usize) -> F::Accumulator,
) -> F::Accumulator {
    let mut prefix = middle;
    windows[0] = F::combine(windows[0], prefix);
    for i in 1..N {
        prefix = F::combine(prefix, trailing(i - 1));
        windows[i] = F::combine(windows[i], prefix);
    }
    prefix
}

/// Returns the windows without their middle, from a `head` segment and the `tail` segment one width after it. Also
/// returns the aggregates of the two segments, each combined with `common`.
///
/// In a tile no longer than a window, a segment's middle consists of the later head segments, the elements common to
/// all windows, and the earlier tail segments.
#[inline(always)]
pub(super) fn scan_pair<T: Element, F: Fold<T>, const N: usize>(
    head: impl Fn(usize) -> T,
    tail: impl Fn(usize) -> T,
    common: F::Accumulator,
) -> ([F::Accumulator; N], [F::Accumulator; 2]) {
    let mut windows = scan_suffixes::<T, F, N>(|index| F::to_accumulator(head(index)));
    let head_aggregate = windows[0];
    let prefix = complete_windows::<T, F, N>(&mut windows, F::IDENTITY, |index| F::to_accumulator(tail(index)));
    let head_aggregate = F::combine(head_aggregate, common);
    (windows, [head_aggregate, F::combine(F::combine(prefix, F::to_accumulator(tail(N - 1))), common)])
}
