// May depend on `filter`, `array`, `runtime`, `memory` and `error`.

//! The sum, mean, minimum or maximum of a sliding window along one axis, at a cost independent of its width.
//!
//! ```
//! use warpfold::stencil::{Max, Mean, Options, stencil};
//!
//! let device = warpfold::Device::auto()?;
//! let signal = [1, 4, 1, 7];
//! assert_eq!(stencil(&device, &signal, &[4], Max, 3, Options::default())?, [4, 4, 7, 7]);
//! assert_eq!(stencil(&device, &signal, &[4], Mean, 3, Options::default())?, [2.0, 2.0, 4.0, 5.0]);
//! # Ok::<(), warpfold::Error>(())
//! ```
//!
//! Nothing is ever subtracted, so a NaN, an infinity or a large value affects only the windows that contain it. An
//! integer sum is exact, or the call returns [`Error::Overflow`](crate::Error).

mod cpu;
mod gpu;

pub use crate::filter::Boundary;
pub use kernels_gpu::stencil::{Fold, Max, Mean, Min, Op, Sum};

use crate::{
    Device, Element, Result, View, ViewMut,
    array::Array,
    error::check_range,
    filter::{geometry::FilterGeometry, out_of_core, plan::FilterPlan},
};

/// A line costs its length plus the width, so a window wider than this may be at most four times as long as its line.
const MAX_UNCONDITIONAL_WIDTH: usize = 1 << 24;

/// The extent of the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// One output per input. As in `scipy.ndimage`, an even window extends one element further back than forward.
    #[default]
    Same,
    /// One output per window that lies entirely inside the signal.
    Valid,
}

/// The positions of the windows. The default is the last axis, mode `Same` and boundary `Reflect`.
#[derive(Clone, Copy, Debug)]
pub struct Options<T> {
    /// The extent of the output.
    pub mode: Mode,
    /// How the signal is extended past its ends.
    pub boundary: Boundary,
    /// The value of [`Boundary::Constant`].
    pub cval: T,
    /// The axis to filter along. A negative axis counts from the last.
    pub axis: isize,
}

impl<T: Element> Default for Options<T> {
    fn default() -> Self {
        Self { mode: Mode::Same, boundary: Boundary::Reflect, cval: T::ZERO, axis: -1 }
    }
}

impl<T: Element> Options<T> {
    /// Returns the shape of the output, for a signal of `shape` and windows of `width` elements.
    pub fn output_shape(&self, shape: &[usize], width: usize) -> Result<Vec<usize>> {
        Ok(self.make_geometry(shape, width)?.output_shape)
    }

    fn make_geometry(&self, shape: &[usize], width: usize) -> Result<FilterGeometry> {
        FilterGeometry::new(shape, self.axis, width, self.boundary, &|len| {
            let (max_width, reason) = match self.mode {
                Mode::Same => {
                    (MAX_UNCONDITIONAL_WIDTH.max(4 * len), "a window over four times as long as the axis is too wide")
                }
                Mode::Valid => (len, "a window wider than the axis gives no valid result; mode `same` allows it"),
            };
            check_range("the width of the window", width, 1..=max_width, reason)?;
            Ok(if self.mode == Mode::Same { (width / 2, len) } else { (0, len - width + 1) })
        })
    }
}

/// The algorithm of a [`Plan`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// CPU: one vectorized pass per bit of the width.
    Doubling,
    /// CPU: prefix and suffix scans of segments. Blocks of small integers may still use doubling.
    Segmented,
    /// GPU: a shared-memory buffer holds whole windows.
    Buffered,
    /// GPU: a shared-memory buffer holds the ranges in which a tile's windows start and end.
    TwoRange {
        /// True if a first pass over the input reduces the interior of the windows.
        prepass: bool,
    },
    /// GPU: threads read their columns directly from global memory.
    Columns {
        /// As for `TwoRange`.
        prepass: bool,
    },
}

/// Applies `op` to each window of `width` elements of `signal`, a row-major array of `shape`. A radius `r` is a width
/// of `2r + 1`.
///
/// An array that exceeds the GPU's memory is processed in chunks.
pub fn stencil<T: Element, O: Op<T>>(
    device: &Device,
    signal: &[T],
    shape: &[usize],
    _op: O,
    width: usize,
    options: Options<T>,
) -> Result<Array<O::Output>> {
    let make_plan = |geometry| Ok(Plan::<T, O>::from_geometry(device, geometry, options.cval)?.0);
    out_of_core::filter_slice(device, &options.make_geometry(shape, width)?, (signal, options.cval), &make_plan)
}

/// A stencil of one shape and width, for repeated runs on device arrays.
///
/// ```
/// use warpfold::stencil::{Mode, Options, Plan, Sum};
///
/// let device = warpfold::Device::auto()?;
/// let mut plan = Plan::new(&device, &[2, 3], Sum, 2, Options { mode: Mode::Valid, ..Options::default() })?;
/// let signal = device.upload(&[1, 2, 3, 10, 20, 30])?;
/// let mut output = device.zeros(4)?;
/// plan.run(signal.view(), output.view_mut())?;
/// plan.finish()?;
/// assert_eq!(output.to_vec()?, [3, 5, 30, 50]);
/// # Ok::<(), warpfold::Error>(())
/// ```
pub struct Plan<T: Element, O: Op<T>>(FilterPlan<T, O::Output, Algorithm>);

impl<T: Element, O: Op<T>> Plan<T, O> {
    /// Creates a plan for row-major signals of `shape`.
    pub fn new(device: &Device, shape: &[usize], _op: O, width: usize, options: Options<T>) -> Result<Self> {
        Self::from_geometry(device, options.make_geometry(shape, width)?, options.cval)
    }

    fn from_geometry(device: &Device, geometry: FilterGeometry, cval: T) -> Result<Self> {
        let select = |geometry: &FilterGeometry| match device.as_gpu() {
            None => cpu::select_executor::<T, O>(geometry),
            Some(gpu) => gpu::select_executor::<T, O>(device, gpu, geometry),
        };
        FilterPlan::new(device, geometry, cval, select).map(Self)
    }

    /// Returns the shape of the output.
    pub fn output_shape(&self) -> &[usize] {
        self.0.output_shape()
    }

    /// Returns the selected algorithm, or `None` if the output is empty.
    pub fn algorithm(&self) -> Option<Algorithm> {
        self.0.algorithm()
    }

    /// Enqueues the stencil. On a GPU, this neither allocates nor synchronizes.
    ///
    /// Integer sums are valid only after [`Plan::finish`] has succeeded.
    pub fn run(&mut self, signal: View<T>, output: ViewMut<O::Output>) -> Result<()> {
        self.0.run(signal, output)
    }

    /// Waits for the runs since the last call. Returns [`Error::Overflow`](crate::Error) if an integer sum of any of them overflowed.
    pub fn finish(&mut self) -> Result<()> {
        self.0.finish()
    }
}
