//! Deterministic random data, and spot checks of results.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use warpfold::{Element, View, memory, multimat::hash};

/// Returns element `index` of `stream`: an integer in 1..=100, or a float in (0, 1] that is exact in f32.
pub fn generate_value<T: Element>(index: usize, stream: u32) -> T {
    let bits = hash(index, stream);
    T::from_f64(if T::DTYPE.is_float() {
        f64::from((bits >> 8) + 1) / f64::from(1 << 24)
    } else {
        f64::from(bits % 100 + 1)
    })
}

/// Returns [`generate_value`] for each index in `0..len`.
pub fn generate_values<T: Element>(len: usize, stream: u32) -> Result<Vec<T>> {
    let mut values = memory::zeroed(len)?;
    values.par_iter_mut().enumerate().for_each(|(index, slot)| *slot = generate_value(index, stream));
    Ok(values)
}

/// Returns up to `count` indices in `0..len`: the first, the last, and pseudorandom ones.
pub fn sample_indices(len: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count.min(len)).map(move |k| match k {
        _ if len <= count => k,
        0 => 0,
        1 => len - 1,
        _ => ((u128::from(hash(k, 15)) * len as u128) >> 32) as usize,
    })
}

/// Returns an error unless `result[index]` equals `expected` within the relative `tolerance`.
pub fn check_value<T: Element>(result: View<T>, index: usize, expected: f64, tolerance: f64) -> Result<()> {
    let actual = result.slice(index..=index)?.to_vec()?[0].to_f64();
    ensure!((actual - expected).abs() <= tolerance * expected.abs(), "value {index} is {actual}; expected {expected}");
    Ok(())
}
