//! Searches one contiguous row for its minimum or maximum.

use super::simd::Simd;
use kernels_gpu::reduce::Value;

/// The number of vectors in a group. The search records only the group of the extremum, and then scans that one again.
const GROUP_VECTORS: usize = 4;
/// The number of elements that [`find_first`] tests per branch.
const SCAN_LEN: usize = 32;

/// Returns the extremum of `values`, which is not empty, and its first index if `INDEXED`. The first NaN is the result,
/// unless `skip_nan` is set and there is a non-NaN element.
///
/// # Safety
/// The CPU supports `V`'s instructions.
#[inline(always)]
pub(super) unsafe fn find_extremum<T: Value, V: Simd<T>, const IS_MAX: bool, const INDEXED: bool>(
    values: &[T],
    skip_nan: bool,
) -> (T, usize) {
    // SAFETY: the caller's contract.
    let (best, index, may_contain_nan) = unsafe {
        match values.len() / V::LANES {
            0 => search_groups::<T, [T; 1], IS_MAX, INDEXED, 1>(values),
            1..GROUP_VECTORS => search_groups::<T, V, IS_MAX, INDEXED, 1>(values),
            _ => search_groups::<T, V, IS_MAX, INDEXED, GROUP_VECTORS>(values),
        }
    };
    if may_contain_nan && !skip_nan {
        find_first(values, T::is_nan).map_or((best, index), |index| (values[index], index))
    } else if may_contain_nan && best == get_identity::<T, IS_MAX>() {
        find_first(values, |value| !value.is_nan()).map_or((values[0], 0), |index| (best, index))
    } else {
        (best, index)
    }
}

#[inline(always)]
fn get_identity<T: Value, const IS_MAX: bool>() -> T {
    if IS_MAX { T::LOWER_BOUND } else { T::UPPER_BOUND }
}

/// Returns the extremum of the non-NaN `values`, its index, and whether there may be NaNs. If so, and the extremum
/// is the identity, the index is unspecified. `values.len()` must be in `N * V::LANES..1 << 24`.
///
/// # Safety
/// The CPU supports `V`'s instructions.
#[inline(always)]
unsafe fn search_groups<T: Value, V: Simd<T>, const IS_MAX: bool, const INDEXED: bool, const N: usize>(
    values: &[T],
) -> (T, usize, bool) {
    let (len, is_float) = (N * V::LANES, T::DTYPE.is_float());
    // The last group overlaps the previous one.
    let last_start = values.len().checked_sub(len).expect("values contains at least one group");
    // SAFETY: the caller's contract, and a group that starts at or before `last_start` is in bounds.
    unsafe {
        let (identity, zero, one) = (V::splat(get_identity::<T, IS_MAX>()), V::splat(T::ZERO), V::splat(T::ONE));
        let (mut bests, mut sums, mut best_groups, mut group_index) = (identity, zero, zero, zero);
        for index in 0..values.len().div_ceil(len) {
            let group = values.get_unchecked(index.wrapping_mul(len).min(last_start)..).get_unchecked(..len);
            let mut sum = V::load(group);
            let mut best = if is_float { identity.min_or_max::<IS_MAX>(sum) } else { sum };
            for k in 1..N {
                let vector = V::load(&group[k * V::LANES..]);
                (best, sum) = (best.min_or_max::<IS_MAX>(vector), if is_float { sum.add(vector) } else { sum });
            }
            if INDEXED {
                best_groups = best.select_if_better::<IS_MAX>(bests, group_index, best_groups);
                group_index = group_index.add(one);
            }
            // A sum detects a NaN with fewer instructions than a comparison.
            (bests, sums) = (bests.min_or_max::<IS_MAX>(best), if is_float { sums.add(sum) } else { sums });
        }
        let (best, may_contain_nan) = (bests.reduce_lanes::<IS_MAX>(), sums.equal_mask(sums) != (1 << V::LANES) - 1);
        if !INDEXED {
            return (best, 0, may_contain_nan);
        }
        let target = V::splat(best);
        let best_group = target.select_if_better::<IS_MAX>(bests, group_index, best_groups).reduce_lanes::<false>();
        let (start, mut mask) = ((best_group.to_f64() as u32 as usize * len).min(last_start), 0);
        for k in 0..if len > 1 { N } else { 0 } {
            mask |= V::load(&values[start..][..len][k * V::LANES..]).equal_mask(target) << (k * V::LANES);
        }
        (best, start + if len > 1 { mask.trailing_zeros() as usize } else { 0 }, may_contain_nan)
    }
}

/// A vectorized `Iterator::position`, for a `predicate` that is rarely true.
#[inline(always)]
fn find_first<T: Value>(values: &[T], predicate: impl Fn(T) -> bool) -> Option<usize> {
    let groups = values.as_chunks::<SCAN_LEN>().0.iter();
    let skipped = groups.take_while(|group| !group.iter().fold(false, |any, &value| any | predicate(value))).count();
    (skipped * SCAN_LEN..values.len()).find(|&index| predicate(values[index]))
}
