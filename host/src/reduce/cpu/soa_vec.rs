//! A fixed-capacity structure of arrays, so that loops over small structs vectorize.

use std::{marker::PhantomData, mem::MaybeUninit};

/// The maximum number of items. Interleaved rows are read in lines of this width, which suffices for hardware prefetch.
pub(super) const CAPACITY: usize = 2048;
/// The maximum number of words in an item.
const MAX_WORDS: usize = 6;

/// One word of every item. The padding maps the words of an item to different cache sets.
#[repr(align(64))]
struct WordArray<W>([MaybeUninit<W>; CAPACITY + 48]);

union Item<S: Copy, W: Copy> {
    value: S,
    words: [MaybeUninit<W>; MAX_WORDS],
}

/// Up to [`CAPACITY`] items of type `S`. Each is split into words of type `W`.
pub(super) struct SoaVec<S, W = u64> {
    arrays: Box<[WordArray<W>]>,
    len: usize,
    item: PhantomData<S>,
}

impl<S: Copy, W: Copy> Default for SoaVec<S, W> {
    fn default() -> Self {
        const { assert!(Self::WORD_COUNT <= MAX_WORDS) };
        // SAFETY: a `WordArray` may be uninitialized.
        Self { arrays: unsafe { Box::new_uninit_slice(Self::WORD_COUNT).assume_init() }, len: 0, item: PhantomData }
    }
}

impl<S: Copy, W: Copy> SoaVec<S, W> {
    const WORD_COUNT: usize = size_of::<S>().div_ceil(size_of::<W>());

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Returns a function that gets the item at an index in `0..count`. Its bounds checks can be hoisted out of a loop.
    #[inline(always)]
    pub fn make_getter(&self, count: usize) -> impl Fn(usize) -> S + Copy {
        assert!(count <= self.len && count <= CAPACITY);
        let arrays = &self.arrays[..Self::WORD_COUNT];
        #[inline(always)]
        move |index| {
            assert!(index < count);
            // SAFETY: `index < self.len`.
            unsafe { Self::load(arrays, index) }
        }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> S {
        self.make_getter(self.len)(index)
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, item: S) {
        Self::store(&mut self.arrays[..Self::WORD_COUNT], index, item);
    }

    #[inline(always)]
    pub fn push(&mut self, item: S) {
        self.extend(1, |_| item);
    }

    /// Appends `make_item(0)` to `make_item(count - 1)`.
    #[inline(always)]
    pub fn extend(&mut self, count: usize, make_item: impl Fn(usize) -> S) {
        let (start, arrays) = (self.len, &mut self.arrays[..Self::WORD_COUNT]);
        assert!(count <= CAPACITY && start <= CAPACITY - count);
        for index in 0..count {
            Self::store(arrays, start + index, make_item(index));
        }
        self.len = start + count;
    }

    /// Replaces each of the first `count` items by `transform(index, item)`.
    #[inline(always)]
    pub fn update(&mut self, count: usize, transform: impl Fn(usize, S) -> S) {
        assert!(count <= self.len && count <= CAPACITY);
        let arrays = &mut self.arrays[..Self::WORD_COUNT];
        for index in 0..count {
            // SAFETY: `index < self.len`.
            Self::store(arrays, index, transform(index, unsafe { Self::load(arrays, index) }));
        }
    }

    /// # Safety
    /// An item has been stored at `index`, which is true for every index below `len`.
    #[inline(always)]
    unsafe fn load(arrays: &[WordArray<W>], index: usize) -> S {
        let mut words = [MaybeUninit::uninit(); MAX_WORDS];
        for word in 0..Self::WORD_COUNT {
            words[word] = arrays[word].0[index];
        }
        // SAFETY: these are the words of an `S`.
        unsafe { Item { words }.value }
    }

    #[inline(always)]
    fn store(arrays: &mut [WordArray<W>], index: usize, value: S) {
        // SAFETY: any bytes are valid for `MaybeUninit` words.
        let words = unsafe { Item::<S, W> { value }.words };
        for word in 0..Self::WORD_COUNT {
            arrays[word].0[index] = words[word];
        }
    }
}
