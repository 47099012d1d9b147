//! Bitwise comparison of results. This module depends only on the element types.

use crate::Element;

/// Returns the first index at which the bits differ. All NaNs compare equal, because their payloads differ by device.
pub fn find_first_difference<T: Element>(actual: &[T], expected: &[T]) -> Option<usize> {
    let is_nan = |value: &T| value.to_f64().is_nan();
    let is_equal = |(a, b): (&T, &T)| bytemuck::bytes_of(a) == bytemuck::bytes_of(b) || is_nan(a) && is_nan(b);
    actual.iter().zip(expected).position(|pair| !is_equal(pair))
}
