//! Prints the speed table as CSV.

use benches::{Options, Timing, time_workload};
use clap::Parser;

/// Verifies and times the workloads on which Warpfold is compared with its peers.
#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    options: Options,
}

fn main() -> anyhow::Result<()> {
    let options = Cli::parse().options;
    let (workloads, device) = (options.select_workloads(benches::table())?, options.open_device()?);
    let mut failure_count = 0;
    println!("workload,peer,median_us,min_us,gbytes_per_s");
    for workload in workloads {
        match time_workload(&device, &workload, 15) {
            Ok(Timing { median, min, bytes, .. }) => {
                println!("{},warpfold,{:.2},{:.2},{:.1}", workload.name, median * 1e6, min * 1e6, bytes / median / 1e9)
            }
            Err(error) => {
                eprintln!("{}: {error:#}", workload.name);
                println!("{},warpfold,error,,", workload.name);
                failure_count += 1;
            }
        }
    }
    anyhow::ensure!(failure_count == 0, "{failure_count} workloads failed");
    Ok(())
}
