//! Emulated memory, and the check that every access goes through.

use crate::{
    hazards::{AccessRecord, History},
    state::{Thread, WARP_SIZE},
};
use std::{
    alloc::{self, Layout},
    ops::Range,
    panic::Location,
};

/// The byte that fills new memory: NaN as a float, and −1 as an integer.
pub(crate) const POISON: u8 = 0xff;

/// The alignment of the driver's allocations.
const ALIGNMENT: usize = 256;

/// The size of the gap before each region, so that an out-of-bounds access does not hit an adjacent one.
const GUARD_BYTES: usize = 4096;

/// An emulated device allocation, initially poisoned.
pub struct Region {
    base: *mut u8,
    layout: Layout,
}

// SAFETY: a region owns its bytes and exposes only raw pointers to them.
unsafe impl Send for Region {}
// SAFETY: as for `Send`.
unsafe impl Sync for Region {}

impl Region {
    /// Allocates `bytes`.
    pub fn new(bytes: usize) -> Self {
        let layout = Layout::from_size_align(GUARD_BYTES + bytes, ALIGNMENT).expect("the emulated device is small");
        // SAFETY: the layout is not empty, and the write stays inside it.
        unsafe {
            let base = alloc::alloc(layout);
            if base.is_null() {
                alloc::handle_alloc_error(layout);
            }
            base.add(GUARD_BYTES).write_bytes(POISON, bytes);
            Self { base, layout }
        }
    }

    /// Returns the address of the first byte.
    pub fn start(&self) -> *mut u8 {
        self.base.wrapping_add(GUARD_BYTES)
    }

    /// Returns the address range that a kernel may access.
    pub fn addresses(&self) -> Range<usize> {
        self.start().addr()..self.base.addr() + self.layout.size()
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this with this layout.
        unsafe { alloc::dealloc(self.base, self.layout) }
    }
}

pub(crate) struct SharedArray {
    id: usize,
    region: Region,
    history: History,
}

/// Returns the running block's shared array with this `id`, which the first call allocates.
pub fn get_shared_array(id: usize, bytes: usize) -> *mut u8 {
    Thread::with_current(|thread| {
        let arrays = &mut thread.block.borrow_mut().shared;
        let index = arrays.iter().position(|array| array.id == id).unwrap_or_else(|| {
            arrays.push(SharedArray { id, region: Region::new(bytes), history: History::new(bytes) });
            arrays.len() - 1
        });
        arrays[index].region.start()
    })
}

/// The kind of a memory access.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// A non-atomic load.
    Read,
    /// A non-atomic store.
    Write,
    /// An atomic update, which does not race with another.
    Atomic,
}

/// Aborts the launch if this access is out of bounds, misaligned, or races with another.
#[track_caller]
#[inline(always)]
pub fn check<T>(address: *mut T, access: Access) {
    check_bytes(address.addr(), size_of::<T>(), align_of::<T>(), access, Location::caller())
}

fn check_bytes(address: usize, bytes: usize, alignment: usize, access: Access, location: &Location) {
    Thread::with_current(|thread| {
        let block = &mut *thread.block.borrow_mut();
        let contains_access = |range: &Range<usize>| range.contains(&address) && bytes <= range.end - address;
        let global = thread.launch.global_ranges;
        let violation = if !address.is_multiple_of(alignment) {
            "is misaligned".to_owned()
        } else if let Some(array) = block.shared.iter_mut().find(|array| contains_access(&array.region.addresses())) {
            if access == Access::Atomic {
                return;
            }
            let current =
                AccessRecord::new(thread.index, block.warps[thread.index as usize / WARP_SIZE].epoch, block.epoch);
            let offset = address - array.region.start().addr();
            let Some(other_thread) = array.history.record_access(offset, bytes, access == Access::Write, current)
            else {
                return;
            };
            format!("races with thread {other_thread} at byte {offset} of a shared array: a barrier is missing")
        } else if global.get(global.partition_point(|range| range.end <= address)).is_some_and(contains_access) {
            return;
        } else {
            "is out of bounds".to_owned()
        };
        thread.abort_launch(block, format!("at {location}: a {bytes}-byte access ({access:?}) {violation}"))
    })
}
