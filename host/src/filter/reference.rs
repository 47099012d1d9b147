//! The naive arithmetic behind `--verify`, the tests and the benchmarks. It shares no code with the filters.

use super::Boundary;

/// Returns the index of the element at `position` of an extended line of `len >= 1` elements, or `None` for `cval`.
#[inline]
pub fn map_position(boundary: Boundary, position: isize, len: usize) -> Option<usize> {
    let last = len as isize - 1;
    let index = match boundary {
        _ if (0..=last).contains(&position) => position,
        Boundary::Constant => return None,
        Boundary::Nearest => position.clamp(0, last),
        Boundary::Wrap => position.rem_euclid(last + 1),
        Boundary::Mirror => last - (position.rem_euclid((2 * last).max(1)) - last).abs(),
        Boundary::Reflect => position.rem_euclid(2 * last + 2).min((-1 - position).rem_euclid(2 * last + 2)),
    };
    Some(index as usize)
}

/// Returns the rounded sum of `terms`, the correction for its rounding errors (Knuth's TwoSum), and their L1 norm.
pub fn compensated_sum(terms: impl Iterator<Item = f64>) -> (f64, f64, f64) {
    terms.fold((0.0, 0.0, 0.0), |(sum, correction, l1_norm), term| {
        let next = sum + term;
        let added = next - sum;
        (next, correction + ((sum - (next - added)) + (term - added)), l1_norm + term.abs())
    })
}
