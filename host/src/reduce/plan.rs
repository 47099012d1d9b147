//! A reduction that is planned once and run many times.

use super::{
    cpu,
    gpu::{Algorithm, Kernels, Launches},
    layout::Layout,
    request::Request,
    results::Results,
};
use crate::{Device, Error, ReduceError, Result, View};
use kernels_gpu::reduce::Value;
use std::marker::PhantomData;

/// Computes the statistics of arrays of one layout, on one device.
///
/// ```
/// use warpfold::reduce::{Layout, Plan, Request, Stat};
/// # fn main() -> warpfold::Result<()> {
/// let device = warpfold::Device::auto()?;
/// let plan = Plan::new(&device, Layout::segments([0, 1, 4])?, Request::new(&[Stat::Sum, Stat::ArgMax]))?;
/// let mut results = plan.results()?;
///
/// let values = device.upload(&[5i32, 1, 7, 2])?;
/// plan.run(values.view(), &mut results)?; // `results.sum()` can now feed another plan
/// let statistics = results.read()?;
/// assert_eq!((statistics.sum, statistics.argmax), (vec![5, 10], vec![0, 1]));
/// # Ok(()) }
/// ```
pub struct Plan<T> {
    device: Device,
    layout: Layout,
    request: Request,
    /// `None` on the CPU.
    launches: Option<Launches>,
    element: PhantomData<T>,
}

impl<T: Value> Plan<T> {
    /// Plans the launches and allocates their scratch memory. As in NumPy, it is an error to request an extremum of an
    /// empty row, or its index.
    pub fn new(device: &Device, layout: Layout, request: Request) -> Result<Self> {
        request.validate(&layout)?;
        let kernels = Kernels::new(request.select_accumulator(T::DTYPE), T::DTYPE, size_of::<T>());
        let launches = device.as_gpu().map(|gpu| Launches::new(device, gpu, &layout, kernels)).transpose()?;
        Ok(Self { device: device.clone(), layout, request, launches, element: PhantomData })
    }

    /// Allocates the results of one run on the plan's device.
    pub fn results(&self) -> Result<Results<T>> {
        Results::new(&self.device, self.request, &self.layout)
    }

    /// Returns the algorithm that the plan selected. It affects speed only, never a result.
    pub fn algorithm(&self) -> Algorithm {
        self.launches.as_ref().map_or(Algorithm::Cpu, Launches::algorithm)
    }

    /// Returns the number of bytes of device memory that the plan owns.
    pub fn scratch_bytes(&self) -> usize {
        self.launches.as_ref().map_or(0, Launches::count_scratch_bytes)
    }

    /// Enqueues the reduction of `values`. On a GPU it neither synchronizes nor allocates.
    ///
    /// `values` may belong to any stream of the GPU, but `results` must belong to the plan's own.
    pub fn run(&self, values: View<T>, results: &mut Results<T>) -> Result<()> {
        self.layout.validate_input_len(values.len())?;
        if *results.device() != self.device {
            return Err(Error::WrongDevice);
        }
        let expected = (self.request, self.layout.row_count(), self.request.can_overflow(T::DTYPE, &self.layout));
        if (results.request, results.row_count, results.overflow.is_some()) != expected {
            return Err(ReduceError::ResultsMismatch.into());
        }
        self.layout.output_shape().clone_into(&mut results.shape);
        if let Some(flag) = &mut results.overflow {
            flag.clear()?;
        }
        let (Some(gpu), Some(launches)) = (self.device.as_gpu(), &self.launches) else {
            cpu::reduce_rows(values.as_host_slice()?, &self.layout, results);
            return Ok(());
        };
        let values = values.as_device_ptr(gpu)?;
        // SAFETY: `values` matches the layout, and `results` has one value of each statistic's type per row, on this
        // stream.
        unsafe { launches.run([values.cast(); 2], results.as_output()) }
    }
}
