//! `--sweeps`: a given number of Jacobi sweeps, and how far from converged they leave the field.

use crate::{
    Invocation,
    input::{Input, list_wall_nodes},
};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::{f64::consts::PI, time::Duration};
use warpfold::{
    Device, DeviceArray, Real,
    cli::{self, Progress},
    heat::{Problem, Side, Values, Wall},
    io,
    jacobi::{self, Jacobi, reference::run_sweeps},
    memory,
};

/// The built-in problem is verified without `--verify` up to this many sweeps, which take the reference a fraction of a second.
const MAX_VERIFIED_SWEEPS: u64 = 10_000;
/// The target interval between the synchronizations that update a visible progress bar.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub fn run<T: Real>(mut invocation: Invocation, mut input: Input, sweeps: u64) -> Result<()> {
    let (args, initial) = (invocation.args, input.initial.take());
    let problem = input.problem();
    let walls = get_wall_temperatures(problem).map_err(|feature| {
        let covered =
            "--sweeps covers only square cells of one conductivity, no source, and walls at given temperatures";
        cli::make_usage_error(format!("{covered}, and {} has {feature}. Leave --sweeps out to solve it", input.name))
    })?;
    let [nx, ny] = problem.nodes;
    let node_count = jacobi::count_nodes(nx, ny)?;
    input.check_file()?;
    let verify = args.common.verify || args.has_no_input() && sweeps <= MAX_VERIFIED_SWEEPS;
    let pending_field_count =
        u128::from(initial.is_none()) + u128::from(!invocation.device.is_gpu()) + 2 * u128::from(verify);
    let mut plan = Jacobi::<T>::new(&invocation.device, nx, ny)?;
    memory::check_available_memory(pending_field_count * node_count as u128 * size_of::<T>() as u128)?;

    let mut start = match initial {
        None => memory::zeroed(node_count)?,
        Some(field) => io::convert_to_vec(field)?,
    };
    set_walls(&mut start, problem, walls, &input.name)?;
    let expected = verify.then(|| run_sweeps(&start, nx, sweeps));
    let mut field = invocation.device.upload_vec(start)?;
    let time = sweep_with_progress(&invocation.device, &mut plan, &mut field, sweeps)?;
    drop(plan);
    let field = field.into_vec()?;

    let updates = node_count as f64 * sweeps as f64;
    let rate = updates / time.as_secs_f64().max(1e-9);
    invocation.summary.add("sweeps", sweeps).add_time(time, None);
    invocation
        .summary
        .add_line("rate", format_args!("{:.1} billion cells/s", rate / 1e9))
        .add_json("cells_per_s", rate);
    let [change, negated_min, max] = measure_field(&field, nx);
    invocation.add_extremes(-negated_min, max);
    let error_ratio = compute_slowest_decay(nx, ny).powf(sweeps as f64);
    let progress = format!(
        "another sweep would change a node by {change:.1e}; {:.1}% of the smoothest error is left",
        100.0 * error_ratio
    );
    invocation
        .summary
        .add_line("convergence", progress)
        .add_json("next_change", change)
        .add_json("smoothest_error_left", error_ratio);
    if let Some(expected) = expected {
        if let Some(index) = warpfold::bits::find_first_difference(&field, &expected) {
            anyhow::bail!(
                "verification failed: row {}, column {} is {}, not {}",
                index / nx,
                index % nx,
                field[index],
                expected[index]
            );
        }
        invocation.summary.add_line("verified", "bit for bit against the reference").add_json("verified", true);
    }
    invocation.finish(problem, &format!("After {sweeps} Jacobi sweeps: {}", input.name), &field)
}

/// Returns the temperatures of the four walls, or the feature of `problem` that sweeps do not support.
fn get_wall_temperatures(problem: &Problem) -> Result<[&Values; 4], String> {
    let [dx, dy] = problem.spacing();
    let unsupported_features = [
        (!problem.regions.is_empty(), "regions"),
        (
            !matches!(problem.conductivity, Values::Uniform(k) if k > 0.0),
            "a conductivity that is not one positive number",
        ),
        (problem.source != Values::Uniform(0.0), "a source"),
        ((dx - dy).abs() > 1e-9 * dx, "cells that are not square"),
    ];
    if let Some((_, feature)) = unsupported_features.iter().find(|(present, _)| *present) {
        return Err((*feature).to_owned());
    }
    let [left, right, bottom, top] = Side::ALL.map(|side| match problem.walls.each()[side as usize] {
        Wall::Temperature(values) => Ok(values),
        _ => Err(format!("no temperature on its {side} wall")),
    });
    Ok([left?, right?, bottom?, top?])
}

fn set_walls<T: Real>(field: &mut [T], problem: &Problem, walls: [&Values; 4], name: &str) -> Result<()> {
    // Left and right come last, because they own the corners.
    for side in [Side::Bottom, Side::Top, Side::Left, Side::Right] {
        for (along, node) in list_wall_nodes(side, problem.nodes).enumerate() {
            let value = match walls[side as usize] {
                Values::Uniform(value) => *value,
                Values::PerNode(array) => array.values[along],
            };
            field[node] = T::from_f64(value);
            ensure!(
                field[node].to_f64().is_finite() == value.is_finite(),
                "{name}: `temperature` of the {side} wall is {value:e}, which would overflow f32; give --dtype f64"
            );
        }
    }
    Ok(())
}

fn sweep_with_progress<T: Real>(
    device: &Device,
    plan: &mut Jacobi<T>,
    field: &mut DeviceArray<T>,
    sweeps: u64,
) -> Result<Duration> {
    let progress = Progress::new("sweeps", Some(sweeps));
    // At first, about a tenth of a second of a GPU's or a CPU's work.
    let updates: u64 = if device.is_gpu() { 1 << 38 } else { 1 << 29 };
    let mut batch_size =
        if progress.is_visible() { (updates / field.len().max(1 << 20) as u64).max(20) } else { sweeps };
    let (mut done, mut total) = (0, Duration::ZERO);
    while done < sweeps {
        let count = batch_size.min(sweeps - done);
        let time = device.time(|| plan.run(field, count))?;
        (done, total) = (done + count, total + time);
        progress.set_position(done);
        if time < PROGRESS_INTERVAL {
            batch_size = batch_size.saturating_mul(2);
        }
    }
    Ok(total)
}

/// Returns the largest change that another sweep would make, the negated minimum and the maximum. NaN propagates.
fn measure_field<T: Real>(field: &[T], nx: usize) -> [f64; 3] {
    let max = |a: f64, b: f64| if a < b || b.is_nan() { b } else { a };
    let merge = |a: [f64; 3], b: [f64; 3]| [max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2])];
    let identity = [0.0, f64::NEG_INFINITY, f64::NEG_INFINITY];
    let row = |(j, values): (usize, &[T])| {
        let inner = j > 0 && (j + 1) * nx < field.len();
        (0..nx).fold(identity, |partial, i| {
            let (index, value) = (j * nx + i, values[i].to_f64());
            let neighbours = || {
                [index + 1, index - 1, index + nx, index - nx].iter().map(|&index| field[index].to_f64()).sum::<f64>()
            };
            let change = if inner && i > 0 && i < nx - 1 { (neighbours() / 4.0 - value).abs() } else { 0.0 };
            merge(partial, [change, -value, value])
        })
    };
    field.par_chunks(nx).enumerate().map(row).reduce(|| identity, merge)
}

/// Returns the spectral radius of a sweep: the factor by which it scales the error's smoothest mode.
fn compute_slowest_decay(nx: usize, ny: usize) -> f64 {
    [nx, ny].map(|nodes| (PI / (nodes - 1) as f64).cos() / 2.0).iter().sum()
}
