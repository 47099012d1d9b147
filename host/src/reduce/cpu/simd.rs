//! SIMD vectors for the search along one row. With auto-vectorized arrays instead of the AVX2 intrinsics, an index
//! search takes up to twice as long.

use kernels_gpu::reduce::Value;
use std::{array, hint::select_unpredictable as select};

/// Returns `value > best` if `IS_MAX`, and otherwise `value < best`. Both are false for a NaN.
#[inline(always)]
pub(super) fn is_better<T: Value, const IS_MAX: bool>(value: T, best: T) -> bool {
    if IS_MAX { value > best } else { value < best }
}

/// A vector of `T` with lane-wise operations.
pub(super) trait Simd<T: Value>: Copy {
    const LANES: usize;

    /// Loads the first `LANES` of `values`.
    ///
    /// # Safety
    /// The CPU supports the vector's instructions. The same holds for [`Simd::splat`].
    unsafe fn load(values: &[T]) -> Self;
    unsafe fn splat(value: T) -> Self;
    fn add(self, other: Self) -> Self;
    /// Returns `then` in the lanes where `self` [`is_better`] than `best`, and `otherwise` in the others.
    fn select_if_better<const IS_MAX: bool>(self, best: Self, then: Self, otherwise: Self) -> Self;
    /// Returns one bit per lane, set where `self == other`.
    fn equal_mask(self, other: Self) -> u32;
    /// Returns the minimum or maximum of the lanes, none of which may be NaN.
    fn reduce_lanes<const IS_MAX: bool>(self) -> T;

    /// Returns the lane-wise minimum or maximum. A NaN in `value` is ignored.
    #[inline(always)]
    fn min_or_max<const IS_MAX: bool>(self, value: Self) -> Self {
        value.select_if_better::<IS_MAX>(self, value, self)
    }
}

impl<T: Value, const N: usize> Simd<T> for [T; N] {
    const LANES: usize = N;

    #[inline(always)]
    unsafe fn load(values: &[T]) -> Self {
        array::from_fn(|lane| values[lane])
    }

    #[inline(always)]
    unsafe fn splat(value: T) -> Self {
        [value; N]
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        array::from_fn(|lane| self[lane] + other[lane])
    }

    #[inline(always)]
    fn select_if_better<const IS_MAX: bool>(self, best: Self, then: Self, otherwise: Self) -> Self {
        array::from_fn(|lane| select(is_better::<T, IS_MAX>(self[lane], best[lane]), then[lane], otherwise[lane]))
    }

    #[inline(always)]
    fn equal_mask(self, other: Self) -> u32 {
        (0..N).fold(0, |bits, lane| bits | u32::from(self[lane] == other[lane]) << lane)
    }

    #[inline(always)]
    fn reduce_lanes<const IS_MAX: bool>(self) -> T {
        self.into_iter().fold(self[0], |best, value| [best].min_or_max::<IS_MAX>([value])[0])
    }
}

/// The vector type for any CPU.
pub(super) type Portable<T> = [T; 4];

cfg_select! {
    target_arch = "x86_64" => {
        pub(super) use super::avx2::Avx2;
    }
    _ => {
        pub(super) type Avx2<T> = Portable<T>;
    }
}
