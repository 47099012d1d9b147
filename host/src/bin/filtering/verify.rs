//! `--verify`: compares each output with a naive reference for its window.

use anyhow::{Result, bail};
use rayon::prelude::*;
use std::cmp::Ordering;
use warpfold::{
    Dtype, Element,
    cli::Progress,
    filter::{
        Boundary,
        reference::{compensated_sum, map_position},
    },
};

/// If all windows together have more elements than this, only evenly spaced outputs are checked.
const MAX_CHECKED_ELEMENTS: u128 = 1 << 32;

/// The number of updates of the progress bar.
const PROGRESS_STEPS: usize = 100;

/// The position of each output's window.
pub struct Windows {
    len: usize,
    inner: usize,
    output_len: usize,
    width: usize,
    boundary: Boundary,
}

impl Windows {
    pub fn new(shape: &[usize], axis: usize, output_len: usize, width: usize, boundary: Boundary) -> Self {
        Self { len: shape[axis], inner: shape[axis + 1..].iter().product(), output_len, width, boundary }
    }

    /// Returns the start of the first window. Every mode keeps the central windows of those that overlap the signal.
    fn get_first_start(&self) -> isize {
        ((self.len + self.width - 1 - self.output_len) / 2) as isize - (self.width - 1) as isize
    }

    /// Returns the position of the centre of the first window.
    pub fn get_first_centre(&self) -> isize {
        self.get_first_start() + (self.width / 2) as isize
    }

    /// Returns the number of outputs checked, or an error with the index of the first output for which
    /// `matches_reference(window, output)` is false.
    pub fn check<T: Element, U: Element>(
        &self,
        signal: &[T],
        cval: T,
        outputs: &[U],
        matches_reference: &(dyn Fn(&[T], U) -> bool + Sync),
    ) -> Result<usize> {
        let stride = (outputs.len() as u128 * self.width as u128).div_ceil(MAX_CHECKED_ELEMENTS) as usize | 1;
        let count = outputs.len().div_ceil(stride);
        let find_mismatch = |window: &mut Vec<T>, index: usize| {
            let (row, column) = (index / self.inner, index % self.inner);
            let (batch, start) = (row / self.output_len, self.get_first_start() + (row % self.output_len) as isize);
            window.clear();
            window.extend((start..start + self.width as isize).map(|position| {
                let source = map_position(self.boundary, position, self.len);
                source.map_or(cval, |source| signal[(batch * self.len + source) * self.inner + column])
            }));
            (!matches_reference(window, outputs[index])).then_some(index)
        };
        let progress = Progress::new("verifying", Some(PROGRESS_STEPS as u64));
        for step in 0..PROGRESS_STEPS {
            let samples = (count * step / PROGRESS_STEPS..count * (step + 1) / PROGRESS_STEPS).into_par_iter();
            if let Some(index) = samples.map(|sample| sample * stride).map_init(Vec::new, find_mismatch).flatten().min()
            {
                bail!("result {index} is {}, which differs from the reference implementation", outputs[index]);
            }
            progress.set_position(step as u64 + 1);
        }
        Ok(count)
    }
}

/// Returns true if `actual` is the sum of the products of `pairs`, divided by `divisor`, to the documented accuracy.
pub fn is_sum<T: Element, U: Element>(actual: U, pairs: impl Iterator<Item = (T, T)>, divisor: f64) -> bool {
    let (tolerance, min_normal, max_finite) = match U::DTYPE {
        Dtype::F32 => (2e-5, f32::MIN_POSITIVE.into(), f32::MAX.into()),
        Dtype::F64 => (1e-13, f64::MIN_POSITIVE, f64::MAX),
        _ => return to_i128(actual) == pairs.fold(0i128, |sum, (a, b)| sum.wrapping_add(to_i128(a) * to_i128(b))),
    };
    let (sum, correction, l1_norm) = compensated_sum(pairs.map(|(a, b)| a.to_f64() * b.to_f64()));
    let actual = actual.to_f64();
    match actual.is_finite() {
        true => ((actual - (sum + correction) / divisor) * divisor).abs() <= tolerance * l1_norm + min_normal,
        false => l1_norm.is_nan() || l1_norm > max_finite,
    }
}

/// Returns true if `actual` is the minimum of `window` for [`Ordering::Less`], or its maximum for
/// [`Ordering::Greater`]. Either is NaN if any element is.
#[allow(dead_code, reason = "only `stencil` uses it")]
pub fn is_extremum<T: Element>(actual: T, window: &[T], direction: Ordering) -> bool {
    match window.iter().any(|value| value.to_f64().is_nan()) {
        true => actual.to_f64().is_nan(),
        false => window.contains(&actual) && window.iter().all(|value| value.partial_cmp(&actual) != Some(direction)),
    }
}

fn to_i128<T: Element>(value: T) -> i128 {
    bytemuck::try_cast::<T, i32>(value).map_or_else(|_| bytemuck::cast::<T, i64>(value).into(), i128::from)
}
