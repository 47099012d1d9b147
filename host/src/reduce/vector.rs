//! Dot products and norms. They are accumulated and returned in `f64`.

use super::{
    Layout, Stat, Value, cpu,
    gpu::{Kernels, Launches},
};
use crate::{Device, Dtype, Real, Result, View, ViewMut};
use kernels_gpu::reduce::{NormAccumulator, Output, WideSum, entries};
use std::marker::PhantomData;

/// Returns the dot product of `x` and `y`, which must have the same length.
///
/// ```
/// # fn main() -> warpfold::Result<()> {
/// let device = warpfold::Device::auto()?;
/// assert_eq!(warpfold::reduce::dot(&device, &[1.0f32, 2.0], &[3.0, 4.0])?, 11.0);
/// assert_eq!(warpfold::reduce::norms(&device, &[3.0, -4.0])?.l2, 5.0);
/// # Ok(()) }
/// ```
pub fn dot<T: Real + Value>(device: &Device, x: &[T], y: &[T]) -> Result<f64> {
    let (plan, mut result) = (DotPlan::new(device, x.len())?, device.scratch(1)?);
    device.with_uploaded(x, |x| {
        device.with_uploaded(y, |y| plan.run(x, y, result.view_mut()).and_then(|()| Ok(result.to_vec()?[0])))
    })
}

/// The norms of a vector. All are NaN if any element is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Norms {
    /// The sum of the absolute values.
    pub l1: f64,
    /// The Euclidean norm. It is accurate even where the squares would overflow or underflow.
    pub l2: f64,
    /// The maximum absolute value.
    pub max: f64,
}

/// Returns the norms of `x`, computed in one pass.
pub fn norms<T: Real + Value>(device: &Device, x: &[T]) -> Result<Norms> {
    let (plan, mut result) = (NormsPlan::new(device, x.len())?, device.scratch(3)?);
    let norms = device.with_uploaded(x, |x| plan.run(x, result.view_mut()).and_then(|()| result.to_vec()))?;
    Ok(Norms { l1: norms[0], l2: norms[1], max: norms[2] })
}

/// Computes dot products of vectors of one length, on one device.
pub struct DotPlan<T>(VectorPlan<T>);

impl<T: Real + Value> DotPlan<T> {
    /// Creates a plan for vectors of `len` elements.
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        let kernel = if T::DTYPE == Dtype::F32 { entries::dot_f32 } else { entries::dot_f64 };
        VectorPlan::new(device, len, Kernels::from_block_tile::<T, WideSum<f64>>(kernel)).map(Self)
    }

    /// Enqueues the dot product of `x` and `y` into `result`, which has one value.
    pub fn run(&self, x: View<T>, y: View<T>, result: ViewMut<f64>) -> Result<()> {
        self.0.run([x, y], result, |[x, y]| [cpu::compute_dot(x, y)])
    }
}

/// Computes the norms of vectors of one length, on one device.
pub struct NormsPlan<T>(VectorPlan<T>);

impl<T: Real + Value> NormsPlan<T> {
    /// Creates a plan for vectors of `len` elements.
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        let kernel = if T::DTYPE == Dtype::F32 { entries::norms_f32 } else { entries::norms_f64 };
        VectorPlan::new(device, len, Kernels::from_block_tile::<T, NormAccumulator>(kernel)).map(Self)
    }

    /// Enqueues the norms of `x` into `result`, which has three values: those of [`Norms`], in order.
    pub fn run(&self, x: View<T>, result: ViewMut<f64>) -> Result<()> {
        self.0.run([x, x], result, |[x, _]| cpu::compute_norms(x))
    }
}

struct VectorPlan<T> {
    device: Device,
    len: usize,
    /// `None` on the CPU.
    launches: Option<Launches>,
    element: PhantomData<T>,
}

impl<T: Value> VectorPlan<T> {
    fn new(device: &Device, len: usize, kernels: Kernels) -> Result<Self> {
        let layout = Layout::rows(1, len, len)?;
        let launches = device.as_gpu().map(|gpu| Launches::new(device, gpu, &layout, kernels)).transpose()?;
        Ok(Self { device: device.clone(), len, launches, element: PhantomData })
    }

    /// The kernel writes the same `N` values that `run_on_cpu` returns.
    fn run<const N: usize>(
        &self,
        [x, y]: [View<T>; 2],
        mut result: ViewMut<f64>,
        run_on_cpu: impl FnOnce([&[T]; 2]) -> [f64; N],
    ) -> Result<()> {
        x.check_len("the vector x", self.len)?;
        y.check_len("the vector y", self.len)?;
        result.view().check_len("the result", N)?;
        let (Some(gpu), Some(launches)) = (self.device.as_gpu(), &self.launches) else {
            result.as_host_slice()?.copy_from_slice(&run_on_cpu([x.as_host_slice()?, y.as_host_slice()?]));
            return Ok(());
        };
        let mut output = Output::NONE;
        output.stats[Stat::Sum as usize] = result.as_device_ptr(gpu)?.cast();
        // SAFETY: the lengths were checked above.
        unsafe { launches.run([x.as_device_ptr(gpu)?.cast(), y.as_device_ptr(gpu)?.cast()], output) }
    }
}
