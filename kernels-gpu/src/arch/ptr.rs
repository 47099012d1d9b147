//! Pointers to device memory. On the GPU they are raw addresses; the emulator checks every access.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// `N` elements that are read or written by one 16-byte instruction, or by several.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Pack<T, const N: usize>(pub [T; N]);

/// `N` elements that are read or written by one 8-byte instruction.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Pack8<T, const N: usize>(pub [T; N]);

/// An address in global or shared memory. It may point anywhere; only an access has to be in bounds.
#[repr(transparent)]
pub struct Ptr<T>(*mut T);

impl<T> Clone for Ptr<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for Ptr<T> {}
// SAFETY: a `Ptr` is only a number until an unsafe access, whose caller excludes data races.
unsafe impl<T> Send for Ptr<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Ptr<T> {}

macro_rules! check {
    ($address:expr, $access:ident) => {
        #[cfg(not(target_arch = "nvptx64"))]
        cuda_std::memory::check($address, cuda_std::memory::Access::$access);
    };
}

impl<T> Ptr<T> {
    /// The null pointer.
    pub const NULL: Self = Self(core::ptr::null_mut());

    /// Wraps a device address, such as the result of `shared_array!`.
    #[inline(always)]
    pub const fn new(address: *mut T) -> Self {
        Self(address)
    }

    /// Returns the raw address.
    #[inline(always)]
    pub const fn address(self) -> *mut T {
        self.0
    }

    /// Returns true if this is [`Ptr::NULL`].
    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Casts to a pointer of another type.
    #[inline(always)]
    pub fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0.cast())
    }

    /// Adds a signed offset of `count` elements.
    #[inline(always)]
    pub fn offset(self, count: isize) -> Self {
        Self(self.0.wrapping_offset(count))
    }

    /// Adds an offset of `count` elements.
    #[inline(always)]
    pub fn at(self, count: usize) -> Self {
        Self(self.0.wrapping_add(count))
    }

    /// Prefetches this address of global memory into the L2 cache.
    #[inline(always)]
    pub fn prefetch(self) {
        super::machine::prefetch(self.0.cast())
    }

    /// Reads the element at `index`.
    ///
    /// # Safety
    /// It is in bounds and aligned, and no other thread writes it without a barrier between.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn read(self, index: usize) -> T {
        check!(self.at(index).0, Read);
        self.at(index).0.read()
    }

    /// Writes the element at `index`.
    ///
    /// # Safety
    /// It is in bounds and aligned, and no other thread accesses it without a barrier between.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn write(self, index: usize, value: T) {
        check!(self.at(index).0, Write);
        self.at(index).0.write(value)
    }
}

macro_rules! atomics {
    ($ty:ty, $atomic:ty: $($name:ident => $operation:ident),*) => {
        impl Ptr<$ty> {$(
            /// Updates the element at `index` atomically, with relaxed ordering, and returns its previous value.
            ///
            /// # Safety
            /// It is in bounds, and other threads access it only through atomics until the next barrier.
            #[inline(always)]
            #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
            pub unsafe fn $name(self, index: usize, value: $ty) -> $ty {
                check!(self.at(index).0, Atomic);
                <$atomic>::from_ptr(self.at(index).0).$operation(value, Relaxed)
            }
        )*}
    };
}
atomics!(u32, AtomicU32: atomic_add => fetch_add, atomic_or => fetch_or);
atomics!(u64, AtomicU64: atomic_add => fetch_add, atomic_or => fetch_or);
