// May depend on `filter`, `array`, `runtime`, `memory` and `error`.

//! Convolution and correlation along one axis, with a mask of any length.
//!
//! ```
//! use warpfold::convolve::{Options, convolve};
//!
//! let device = warpfold::Device::auto()?;
//! let result = convolve(&device, &[1, 2, 3, 4, 5], &[5], &[1, 10], Options::default())?;
//! assert_eq!(result, [1, 12, 23, 34, 45]);
//! # Ok::<(), warpfold::Error>(())
//! ```
//!
//! The error of a float output is at most 2e-5 (`f32`) or 1e-13 (`f64`) times its own window's `Σ|x·m|`. A NaN or an
//! outlier affects only the windows that contain it. An integer output is exact, or the call returns
//! [`Error::Overflow`](crate::Error).

mod cpu;
mod gpu;
#[cfg(test)]
mod tests;
mod weights;

pub use crate::filter::Boundary;
pub use kernels_gpu::convolve::Kernels as Sample;

use crate::{
    Device, Result, View, ViewMut,
    array::Array,
    filter::{geometry::FilterGeometry, out_of_core, plan::FilterPlan},
};

/// The extent of the output, aligned as in `scipy.signal`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// The length of the signal, centered in `Full`.
    #[default]
    Same,
    /// One output for each shift at which the mask and the signal overlap.
    Full,
    /// One output for each shift at which the shorter of the two lies entirely inside the other.
    Valid,
}

/// The parameters of a convolution. The default is the last axis, mode `Same` and zero padding.
#[derive(Clone, Copy, Debug)]
pub struct Options<T> {
    /// Computes the correlation, for which the mask is not reversed.
    pub correlate: bool,
    /// The extent of the output.
    pub mode: Mode,
    /// How the signal is extended past its ends.
    pub boundary: Boundary,
    /// The value of [`Boundary::Constant`].
    pub cval: T,
    /// The axis to filter along. A negative axis counts from the last.
    pub axis: isize,
}

impl<T: Sample> Default for Options<T> {
    fn default() -> Self {
        Self { correlate: false, mode: Mode::Same, boundary: Boundary::Constant, cval: T::ZERO, axis: -1 }
    }
}

impl<T: Sample> Options<T> {
    /// Returns the shape of the output, for a signal of `shape` and a mask of `tap_count` elements.
    pub fn output_shape(&self, shape: &[usize], tap_count: usize) -> Result<Vec<usize>> {
        Ok(self.make_geometry(shape, tap_count)?.output_shape)
    }

    fn make_geometry(&self, shape: &[usize], tap_count: usize) -> Result<FilterGeometry> {
        FilterGeometry::new(shape, self.axis, tap_count, self.boundary, &|len| {
            Ok(match self.mode {
                Mode::Same => (tap_count / 2, len),
                Mode::Full => (tap_count - 1, len + tap_count - 1),
                Mode::Valid => (tap_count.saturating_sub(len), len.abs_diff(tap_count) + 1),
            })
        })
    }
}

/// The algorithm of a [`Plan`]. The FFT algorithms use the direct sum for outputs that fail their error bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// One multiply-add per tap and output.
    Direct,
    /// FFT overlap-save, with the whole mask in one transform.
    OverlapSave,
    /// GPU: overlap-save with the mask in a few partitions, and one forward FFT for each.
    Partitioned,
    /// GPU: overlap-save with the mask in many partitions, which share cached forward FFTs.
    PartitionedCached,
    /// GPU: one of the FFT algorithms on chunks of the array that are transposed to contiguous rows.
    Transposed,
}

/// Convolves `signal`, a row-major array of `shape`, with `mask`.
///
/// An array that exceeds the GPU's memory is processed in chunks.
pub fn convolve<T: Sample>(
    device: &Device,
    signal: &[T],
    shape: &[usize],
    mask: &[T],
    options: Options<T>,
) -> Result<Array<T>> {
    let make_plan = |geometry| Ok(Plan::from_geometry(device, geometry, mask, options)?.0);
    out_of_core::filter_slice(device, &options.make_geometry(shape, mask.len())?, (signal, options.cval), &make_plan)
}

/// A convolution of one shape with one mask, for repeated runs on device arrays.
///
/// Each plan owns a copy of its mask, so any number of plans can run concurrently.
///
/// ```
/// use warpfold::convolve::{Boundary, Options, Plan};
///
/// let device = warpfold::Device::auto()?;
/// let options = Options { axis: 0, boundary: Boundary::Nearest, ..Options::default() };
/// let mut smooth = Plan::new(&device, &[3, 2], &[0.25, 0.5, 0.25], options)?;
/// let signal = device.upload(&[0.0, 8.0, 4.0, 8.0, 0.0, 8.0])?;
/// let mut output = device.zeros(6)?;
/// smooth.run(signal.view(), output.view_mut())?;
/// assert_eq!(output.to_vec()?, [1.0, 8.0, 2.0, 8.0, 1.0, 8.0]);
/// # Ok::<(), warpfold::Error>(())
/// ```
pub struct Plan<T: Sample>(FilterPlan<T, T, Algorithm>);

impl<T: Sample> Plan<T> {
    /// Creates a plan for row-major signals of `shape`.
    pub fn new(device: &Device, shape: &[usize], mask: &[T], options: Options<T>) -> Result<Self> {
        Self::from_geometry(device, options.make_geometry(shape, mask.len())?, mask, options)
    }

    fn from_geometry(device: &Device, geometry: FilterGeometry, mask: &[T], options: Options<T>) -> Result<Self> {
        let select = |geometry: &FilterGeometry| {
            // All executors correlate.
            let weights = if options.correlate { mask.to_vec() } else { mask.iter().rev().copied().collect() };
            match device.as_gpu() {
                None => cpu::select_executor(geometry, weights),
                Some(gpu) => gpu::select_executor(device, gpu, geometry, &weights),
            }
        };
        FilterPlan::new(device, geometry, options.cval, select).map(Self)
    }

    /// Returns the shape of the output.
    pub fn output_shape(&self) -> &[usize] {
        self.0.output_shape()
    }

    /// Returns the selected algorithm, or `None` if the output is empty.
    pub fn algorithm(&self) -> Option<Algorithm> {
        self.0.algorithm()
    }

    /// Enqueues the convolution. On a GPU, this neither allocates nor synchronizes.
    ///
    /// Integer outputs are valid only after [`Plan::finish`] has succeeded.
    pub fn run(&mut self, signal: View<T>, output: ViewMut<T>) -> Result<()> {
        self.0.run(signal, output)
    }

    /// Waits for the runs since the last call. Returns an error if an integer output of any of them overflowed.
    pub fn finish(&mut self) -> Result<()> {
        self.0.finish()
    }
}
