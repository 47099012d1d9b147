//! Sums, extrema, means and variances of whole arrays, of any axis, and of ragged segments; dot products and norms.
//!
//! A result depends only on its own row: it has the same bits on every device, in any batch and any layout.
//!
//! ```
//! use warpfold::reduce::{self, Layout, Request, Stat};
//! # fn main() -> warpfold::Result<()> {
//! let device = warpfold::Device::auto()?;
//! let table = [1.0f64, 20.0, 3.0, 10.0, 5.0, 30.0];
//! assert_eq!(reduce::sum(&device, &table)?, 69.0);
//!
//! let request = Request::new(&[Stat::Mean, Stat::Var, Stat::ArgMin]).ddof(1);
//! let columns = reduce::statistics(&device, &table, &Layout::axis(&[3, 2], 0)?, request)?;
//! assert_eq!((columns.mean, columns.var, columns.argmin), (vec![3.0, 20.0], vec![4.0, 100.0], vec![0, 1]));
//! assert_eq!(columns.shape, [2]);
//! # Ok(()) }
//! ```
//!
//! For arrays that stay on the device, make a [`Plan`], a [`DotPlan`] or a [`NormsPlan`].
//!
//! This module may depend on `array`, `runtime`, `memory`, `error` and the reduction kernels only.

mod cpu;
mod gpu;
mod layout;
mod out_of_core;
mod plan;
#[doc(hidden)]
pub mod reference;
mod request;
mod results;
mod row_range;
mod vector;

pub use gpu::Algorithm;
pub use kernels_gpu::reduce::{Stat, Value};
pub use layout::Layout;
pub use plan::Plan;
pub use request::Request;
pub use results::{Results, Statistics};
pub use vector::{DotPlan, Norms, NormsPlan, dot, norms};

use crate::{Device, Result, View};

/// Returns the statistics of each row of `values`, computed in one pass. `values` may be larger than the GPU's memory.
pub fn statistics<T: Value>(device: &Device, values: &[T], layout: &Layout, request: Request) -> Result<Statistics<T>> {
    if let Some(gpu) = device.as_gpu() {
        request.validate(layout)?;
        layout.validate_input_len(values.len())?;
        return out_of_core::reduce_rows(device, gpu, values, layout, request)?.into_statistics();
    }
    let plan = Plan::new(device, layout.clone(), request)?;
    let mut results = plan.results()?;
    plan.run(View::from_slice(values), &mut results)?;
    results.into_statistics()
}

/// Returns the sum of `values`.
pub fn sum<T: Value>(device: &Device, values: &[T]) -> Result<T::Sum> {
    Ok(statistics(device, values, &Layout::all(values.len()), Request::new(&[Stat::Sum]))?.sum[0])
}
