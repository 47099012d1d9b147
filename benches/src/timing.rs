//! Times a workload as batches of back-to-back calls between device events.

use crate::{MinimumWork, Workload};
use anyhow::{Result, ensure};
use warpfold::Device;

/// The target duration of a sample, which is a batch of 1 to `MAX_CALLS_PER_SAMPLE` calls.
const SAMPLE_SECONDS: f64 = 2e-3;
const MAX_CALLS_PER_SAMPLE: usize = 200;
/// The sample count drops as far as `MIN_SAMPLES` to fit this duration. A call that takes longer is sampled once.
const BUDGET_SECONDS: f64 = 0.5;
const MIN_SAMPLES: usize = 3;

/// The command line that `table` and `sweep` share.
#[derive(clap::Args)]
pub struct Options {
    /// Prefixes of workload names, such as `jacobi` or `jacobi/f32` [default: all].
    filters: Vec<String>,
    /// Times the CPU path instead of the GPU.
    #[arg(long)]
    cpu: bool,
    /// Skips the workloads whose names specify more than N elements.
    #[arg(long = "most-values", value_name = "N")]
    max_values: Option<usize>,
}

impl Options {
    /// Opens the device and prints its name to standard error.
    pub fn open_device(&self) -> Result<Device> {
        let device = if self.cpu { Device::cpu() } else { Device::gpu() }?;
        eprintln!("device: {}", device.name());
        Ok(device)
    }

    pub fn select_workloads(&self, mut workloads: Vec<Workload>) -> Result<Vec<Workload>> {
        for filter in &self.filters {
            ensure!(
                workloads.iter().any(|workload| workload.name.starts_with(filter)),
                "no workload starts with {filter}"
            );
        }
        if !self.filters.is_empty() {
            workloads.retain(|workload| self.filters.iter().any(|filter| workload.name.starts_with(filter)));
        }
        if let Some(limit) = self.max_values {
            workloads.retain(|workload| {
                workload.name.split('/').filter_map(parse_element_count).all(|count| count <= limit)
            });
        }
        Ok(workloads)
    }
}

/// Returns the element count of a name component such as `n1000` or `4x1000x3`.
fn parse_element_count(component: &str) -> Option<usize> {
    component.trim_start_matches('n').split('x').map(|len| len.parse::<usize>().ok()).product()
}

/// The duration of one call in seconds, and its work.
pub struct Timing {
    pub median: f64,
    pub min: f64,
    pub bytes: f64,
    pub minimum_work: MinimumWork,
}

/// Prepares, verifies, warms up and times `workload`, with at most `max_samples` samples, which is odd.
pub fn time_workload(device: &Device, workload: &Workload, max_samples: usize) -> Result<Timing> {
    let mut prepared = (workload.prepare)(device)?;
    let mut collect_sorted_seconds = |sample_count: usize, call_count: usize| -> Result<Vec<f64>> {
        let durations =
            device.time_iterations(1 + sample_count, || (0..call_count).try_for_each(|_| (prepared.run)()))?;
        let mut seconds: Vec<_> =
            durations[1..].iter().map(|duration| duration.as_secs_f64() / call_count as f64).collect();
        seconds.sort_by(f64::total_cmp);
        Ok(seconds)
    };
    let mut seconds = collect_sorted_seconds(1, 1)?;
    let single_call_seconds = seconds[0];
    if single_call_seconds < BUDGET_SECONDS {
        let sample_count = ((BUDGET_SECONDS / single_call_seconds) as usize).clamp(MIN_SAMPLES, max_samples) | 1;
        seconds = collect_sorted_seconds(
            sample_count,
            ((SAMPLE_SECONDS / single_call_seconds) as usize).clamp(1, MAX_CALLS_PER_SAMPLE),
        )?;
    }
    Ok(Timing {
        median: seconds[seconds.len() / 2],
        min: seconds[0],
        bytes: prepared.bytes,
        minimum_work: prepared.minimum_work,
    })
}
