//! Statistics on a device, and on the host.

use super::{Layout, Request, Stat, Value};
use crate::{Device, DeviceArray, Element, ReduceError, Result, View, runtime::OverflowFlag};
use kernels_gpu::{arch::Ptr, reduce::Output};

/// The fields are in the order of [`Stat::ALL`].
macro_rules! define_results {
    ($($field:ident: $ty:ty, $stat:ident, $doc:literal;)*) => {
        /// Statistics on the host, one value per row. Those that were not requested are empty.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Statistics<T: Value> {
            $(#[doc = $doc] pub $field: Vec<$ty>,)*
            /// The [shape](Layout::output_shape) of each requested statistic.
            pub shape: Vec<usize>,
        }

        /// Statistics on a device, one value per row. Those that were not requested are empty.
        ///
        /// The views feed further work on the device, and do not synchronize. Only [`Results::check`] and
        /// [`Results::read`] report an overflow or a missing index.
        #[derive(Debug)]
        pub struct Results<T: Value> {
            $($field: DeviceArray<$ty>,)*
            /// `None` if no requested statistic can overflow.
            pub(super) overflow: Option<OverflowFlag>,
            pub(super) request: Request,
            pub(super) row_count: usize,
            pub(super) shape: Vec<usize>,
        }

        impl<T: Value> Results<T> {
            pub(super) fn new(device: &Device, request: Request, layout: &Layout) -> Result<Self> {
                let row_count = layout.row_count();
                if !device.is_gpu() {
                    let row_bytes = 0 $(+ usize::from(request.contains(Stat::$stat)) * size_of::<$ty>())*;
                    crate::memory::check_available_memory(row_count as u128 * row_bytes as u128)?;
                }
                Ok(Self {
                    $($field: device.scratch(if request.contains(Stat::$stat) { row_count } else { 0 })?,)*
                    overflow: request.can_overflow(T::DTYPE, layout).then(|| OverflowFlag::new(device)).transpose()?,
                    request,
                    row_count,
                    shape: layout.output_shape().to_vec(),
                })
            }

            $(#[doc = $doc] pub fn $field(&self) -> View<'_, $ty> {
                self.$field.view()
            })*

            /// Synchronizes, makes the checks of [`Results::check`], and copies the statistics to the host.
            pub fn read(&self) -> Result<Statistics<T>> {
                self.check_overflow()?;
                Statistics { $($field: self.$field.to_vec()?,)* shape: self.shape.clone() }.validate()
            }

            /// Like [`Results::read`], but on the CPU nothing is copied.
            pub(super) fn into_statistics(self) -> Result<Statistics<T>> {
                self.check_overflow()?;
                Statistics { $($field: self.$field.into_vec()?,)* shape: self.shape }.validate()
            }

            /// Copies `source` into these results, which are on the CPU, starting at `first_row`.
            pub(super) fn copy_rows_from(&mut self, first_row: usize, source: &Self) -> Result<()> {
                source.check_overflow()?;
                $(if !source.$field.is_empty() {
                    let destination = self.$field.view_mut().slice(first_row..first_row + source.row_count)?;
                    source.$field.view().copy_to_slice(destination.as_host_slice()?)?;
                })*
                Ok(())
            }

            /// Returns the output pointers, which are valid only on the results' own stream.
            pub(super) fn as_output(&mut self) -> Output {
                let overflow = self.overflow.as_ref().map_or(Ptr::NULL, OverflowFlag::as_ptr);
                let stats = [$(if self.$field.is_empty() { Ptr::NULL } else { self.$field.as_ptr().cast() }),*];
                Output { stats, overflow, options: self.request.options() }
            }
        }
    };
}
define_results! {
    sum: T::Sum, Sum, "The sums.";
    min: T, Min, "The minima.";
    max: T, Max, "The maxima.";
    mean: T::Mean, Mean, "The means.";
    var: T::Mean, Var, "The variances.";
    argmin: i64, ArgMin, "The first index of the minimum in each row.";
    argmax: i64, ArgMax, "The first index of the maximum in each row.";
}

impl<T: Value> Results<T> {
    /// Returns the [shape](Layout::output_shape) of each requested statistic.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Synchronizes. Returns an error if an integer sum of the last run overflowed, or if it skipped NaNs and an index
    /// was requested for an all-NaN row. On the device such a sum has wrapped, and such an index is −1.
    pub fn check(&self) -> Result<()> {
        self.check_overflow()?;
        if self.request.options().skip_nan {
            validate_indices(&self.argmin.to_vec()?, &self.argmax.to_vec()?)?;
        }
        self.device().synchronize()
    }

    fn check_overflow(&self) -> Result<()> {
        self.overflow.as_ref().map_or(Ok(()), |flag| flag.check(T::Sum::DTYPE))
    }

    pub(super) fn device(&self) -> &Device {
        self.sum.device()
    }
}

impl<T: Value> Statistics<T> {
    fn validate(self) -> Result<Self> {
        validate_indices(&self.argmin, &self.argmax).map(|()| self)
    }
}

fn validate_indices(argmin: &[i64], argmax: &[i64]) -> Result<()> {
    let (stat, indices) = if argmin.is_empty() { (Stat::ArgMax, argmax) } else { (Stat::ArgMin, argmin) };
    let Some(row) = indices.iter().position(|&index| index < 0) else { return Ok(()) };
    Err(ReduceError::AllNan { row, stat }.into())
}
