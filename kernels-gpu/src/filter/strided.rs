//! One thread's part of a tile copy.

use crate::{
    arch::{Ptr, optimization_barrier},
    number::Element,
};

/// The number of stores between two early-exit checks of [`copy_items`].
const EXIT_CHECK_INTERVAL: usize = 5;

/// A cursor over elements with a constant stride.
#[derive(Clone, Copy)]
pub struct StridedPtr<T> {
    pub next: Ptr<T>,
    pub stride: usize,
    /// True if `stride` is a compile-time constant, so that all addresses are immediate offsets from one register.
    pub is_const_stride: bool,
}

impl<T> StridedPtr<T> {
    /// Returns the current address, and moves to the next.
    #[inline(always)]
    pub fn advance(&mut self) -> Ptr<T> {
        // Without the barrier the optimizer keeps a register for each address of a copy.
        let current = if self.is_const_stride { self.next } else { optimization_barrier(self.next) };
        self.next = current.at(self.stride);
        current
    }
}

/// Copies item `i < ITEMS` if `0 <= first + i * step < end`, issuing all loads before the first store. Calls `inspect`
/// with each copied value, and possibly with zeros.
///
/// # Safety
/// `-step <= first < end`, and the copied items are valid for reads and writes.
#[inline(always)]
pub unsafe fn copy_items<T: Element, const ITEMS: usize>(
    mut source: StridedPtr<T>,
    mut destination: StridedPtr<T>,
    [first, step, end]: [i32; 3],
    inspect: &mut impl FnMut(T),
) {
    // The predicates are equivalent. If they were identical, ptxas would keep each in one of its seven predicate
    // registers from the load to the store, which limits the loads in flight.
    let is_loaded = |i: usize| (i > 0 || first >= 0) && end - first > i as i32 * step;
    let is_stored = |i: usize| (i > 0 || first >= 0) && (end - first) as u32 > i as u32 * step as u32;
    let mut values = [T::ZERO; ITEMS];
    for i in 0..ITEMS {
        let address = source.advance();
        if is_loaded(i) {
            values[i] = address.read(0);
        }
    }
    for i in 0..ITEMS {
        // A run-time stride costs instructions even for items that are not copied.
        if !destination.is_const_stride && i > 0 && i.is_multiple_of(EXIT_CHECK_INTERVAL) && !is_stored(i) {
            break;
        }
        let address = destination.advance();
        inspect(values[i]);
        if is_stored(i) {
            address.write(0, values[i]);
        }
    }
}
