//! The speed table's workloads under criterion, timed with device events.

use clap::Parser;
use criterion::{Criterion, SamplingMode, Throughput};
use std::time::Duration;
use warpfold::Device;

/// Criterion needs a workload's bytes before it applies its own filter, and preparing one takes seconds.
#[derive(Parser)]
#[command(ignore_errors = true, disable_help_flag = true)]
struct Cli {
    #[arg(long)]
    bench: bool,
    filter: Option<String>,
}

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(500))
        .configure_from_args();
    let device = Device::auto()?;
    eprintln!("device: {}", device.name());
    for workload in benches::table() {
        if cli.filter.as_ref().is_some_and(|filter| !workload.name.contains(filter)) {
            continue;
        }
        let mut prepared = (workload.prepare)(&device)?;
        let (family, case) = workload.name.split_once('/').expect("a workload's name starts with its family");
        let mut group = criterion.benchmark_group(family);
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::BytesDecimal(prepared.bytes as u64));
        group.bench_function(case, |bencher| {
            bencher.iter_custom(|call_count| {
                device.time(|| (0..call_count).try_for_each(|_| (prepared.run)())).expect("a verified workload runs")
            })
        });
    }
    criterion.final_summary();
    Ok(())
}
