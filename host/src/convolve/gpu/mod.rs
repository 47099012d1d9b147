//! The GPU executors.

mod cached;
mod direct;
mod overlap_save;
mod planner;
mod tables;
mod transposed;

use super::{Algorithm, Sample};
use crate::{
    Device, Result,
    filter::{geometry::FilterGeometry, plan::Selection},
    runtime::GpuStream,
};
use {overlap_save::OverlapSave, transposed::Transposed};

pub fn select_executor<T: Sample>(
    device: &Device,
    gpu: &GpuStream,
    geometry: &FilterGeometry,
    weights: &[T],
) -> Result<Selection<T, T, Algorithm>> {
    if weights.len() <= direct::Tuning::of(T::DTYPE).max_taps {
        return Ok((Algorithm::Direct, direct::select_executor(gpu, geometry.layout, weights)?));
    }
    if let Some(executor) = Transposed::new(device, gpu, geometry, weights)? {
        return Ok((Algorithm::Transposed, Box::new(executor)));
    }
    let executor = OverlapSave::new(device, gpu, geometry, weights)?;
    Ok((executor.algorithm(), Box::new(executor)))
}
