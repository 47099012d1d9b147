//! Prints each untuned shape's efficiency relative to its floor, the roofline bound on its time, lowest first.

use benches::{MinimumWork, Options, time_workload};
use clap::Parser;

/// Verifies and times shapes that were not used for tuning. The hardware defaults are those of an H100 SXM.
#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    options: Options,
    /// The seed of the random shapes.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Times the workloads of `table` instead.
    #[arg(long)]
    table: bool,
    /// The memory read bandwidth, in GB/s.
    #[arg(long, default_value_t = 3171.0)]
    bandwidth: f64,
    /// 32-bit arithmetic instructions per nanosecond: lanes × GHz.
    #[arg(long, default_value_t = 132.0 * 128.0 * 1.98)]
    rate_32bit: f64,
    /// 64-bit arithmetic instructions per nanosecond.
    #[arg(long, default_value_t = 132.0 * 64.0 * 1.98)]
    rate_64bit: f64,
    /// The interval between empty kernel launches, in microseconds.
    #[arg(long, default_value_t = 2.0)]
    launch_us: f64,
}

impl Cli {
    /// Returns the floor in seconds, and the name of the bottleneck.
    fn compute_floor(&self, minimum_work: MinimumWork) -> (f64, &'static str) {
        let arithmetic =
            minimum_work.operations_32bit / self.rate_32bit + minimum_work.operations_64bit / self.rate_64bit;
        let nanoseconds = [
            (minimum_work.bytes / self.bandwidth, "memory"),
            (arithmetic, "arithmetic"),
            (self.launch_us * 1e3, "launch"),
        ];
        let (maximum, bottleneck) = nanoseconds.into_iter().fold((0.0, ""), |a, b| if b.0 > a.0 { b } else { a });
        (maximum / 1e9, bottleneck)
    }
}

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    let workloads =
        cli.options.select_workloads(if cli.table { benches::table() } else { benches::sweep(cli.seed) })?;
    let device = cli.options.open_device()?;
    let (mut rows, mut failure_count) = (Vec::new(), 0);
    for workload in workloads {
        match time_workload(&device, &workload, 5) {
            Ok(timing) => {
                let (floor, bottleneck) = cli.compute_floor(timing.minimum_work);
                rows.push((floor / timing.median, workload.name, timing.median, floor, bottleneck));
            }
            Err(error) => {
                eprintln!("{}: {error:#}", workload.name);
                failure_count += 1;
            }
        }
    }
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    println!("workload,share_of_floor,median_us,floor_us,limit");
    for (efficiency, name, median, floor, bottleneck) in rows {
        println!("{name},{efficiency:.3},{:.2},{:.2},{bottleneck}", median * 1e6, floor * 1e6);
    }
    anyhow::ensure!(failure_count == 0, "{failure_count} workloads failed");
    Ok(())
}
