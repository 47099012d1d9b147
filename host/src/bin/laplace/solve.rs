//! The converged solve, its summary and its check.

use crate::{Invocation, format_number, input::Input};
use anyhow::{Result, ensure};
use serde_json::{Map, json};
use std::time::Instant;
use warpfold::{
    Dtype,
    array::DynArray,
    cli::{Progress, Summary, format_duration},
    heat::{HeatFlow, Options, Problem, Side, Solution, Solver, Values, reference::verify_solution},
};

pub fn run(mut invocation: Invocation, mut input: Input, dtype: Dtype) -> Result<()> {
    let (args, initial) = (invocation.args, input.initial.take());
    let options = Options {
        tolerance: args.tol,
        max_iterations: args.max_iterations.unwrap_or(Options::default().max_iterations),
        round_to_f32: dtype == Dtype::F32,
    };
    let start_time = Instant::now();
    let mut solver = Solver::new(&invocation.device, input.problem()).map_err(|error| input.locate(error))?;
    let setup_time = start_time.elapsed();
    let progress = Progress::new("iterations", None);
    solver.watch(move |iterations, residual| {
        progress.set_position(iterations as u64);
        progress.set_message(format!("residual {residual:.1e}"));
    });
    let solution =
        solver.solve(initial.as_ref().map(DynArray::values), &options).map_err(|error| input.locate(error))?;
    let time = start_time.elapsed() - setup_time;
    drop((solver, initial));

    let (problem, report) = (input.problem(), solution.report);
    let rate = solution.temperature.len() as f64 / time.as_secs_f64();
    (invocation.summary.add("equation", describe_equation(problem)).add("method", report.method.to_string()))
        .add("iterations", report.iterations)
        .add_line("residual", format_args!("{:.2e} of the right-hand side", report.residual))
        .add_json("residual", report.residual)
        .add_line("set-up", format_duration(setup_time))
        .add_json("setup_seconds", setup_time.as_secs_f64())
        .add_time(time, None)
        .add_line("rate", format_args!("{:.1} million nodes/s", rate / 1e6))
        .add_json("nodes_per_s", rate);
    invocation.add_extremes(report.min, report.max);
    if report.zero_mean {
        invocation
            .summary
            .add_line("level", "no wall or region fixes the temperature, so this is the solution with mean 0");
    }
    invocation.summary.add_json("zero_mean", report.zero_mean);
    add_region_areas(&mut invocation.summary, problem)?;
    add_heat(&mut invocation.summary, &solution.heat);
    if args.common.verify || args.has_no_input() {
        let checked = verify(problem, &solution, &options, args.common.verify, args.has_no_input())?;
        invocation.summary.add_line("verified", checked).add_json("verified", true);
    }

    let title = format!("Steady temperature: {}", input.name);
    match dtype {
        Dtype::F32 => {
            invocation.finish(problem, &title, &solution.temperature.iter().map(|&t| t as f32).collect::<Vec<_>>())
        }
        _ => invocation.finish(problem, &title, &solution.temperature),
    }
}

fn describe_equation(problem: &Problem) -> String {
    let describe = |values: &Values, in_regions: bool| match values {
        Values::Uniform(value) if in_regions => format!("{} outside regions", format_number(*value)),
        Values::Uniform(value) => format_number(*value),
        Values::PerNode(_) => "an array".to_owned(),
    };
    let conductivity =
        describe(&problem.conductivity, problem.regions.iter().any(|region| region.conductivity.is_some()));
    let source = describe(&problem.source, problem.regions.iter().any(|region| region.source.is_some()));
    let [width, height] = problem.extent().map(format_number);
    format!("−∇·(k∇T) = q on {width} × {height}, k = {conductivity}, q = {source}")
}

fn add_region_areas(summary: &mut Summary, problem: &Problem) -> Result<()> {
    let areas = problem.compute_region_areas()?;
    if !areas.is_empty() {
        summary.add_line("areas", "inside the walls, with what later regions cover");
    }
    for (number, area) in (1..).zip(&areas) {
        summary.add_line(&format!("  region {number}"), format_number(*area));
    }
    summary.add_json("region_areas", areas);
    Ok(())
}

fn add_heat(summary: &mut Summary, heat: &HeatFlow) {
    summary.add_line("heat in", "for each unit of depth; what leaves is negative");
    let mut flows = Map::new();
    for (side, flow) in Side::ALL.into_iter().zip(heat.walls) {
        summary.add_line(&format!("  {side} wall"), format_number(flow));
        flows.insert(side.to_string(), flow.into());
    }
    for (number, flow) in (1..).zip(&heat.regions) {
        if let Some(flow) = flow {
            summary.add_line(&format!("  region {number}"), format_number(*flow));
        }
    }
    summary
        .add_line("  source", format_number(heat.source))
        .add_line("  imbalance", format_args!("{:.1e}", heat.imbalance()));
    let others =
        [("regions", json!(heat.regions)), ("source", json!(heat.source)), ("imbalance", json!(heat.imbalance()))];
    flows.extend(others.map(|(key, value)| (key.to_owned(), value)));
    summary.add_json("heat", flows);
}

/// Returns a description of what was checked.
fn verify(
    problem: &Problem,
    solution: &Solution,
    options: &Options,
    eliminate: bool,
    is_plate: bool,
) -> Result<String> {
    let verification = verify_solution(problem, solution, options, eliminate)?;
    let mut description = "the residual and the heat balance".to_owned();
    if is_plate && options.tolerance.is_none() {
        // The square plate and its three 90° rotations sum to 1 everywhere.
        let [nx, ny] = problem.nodes;
        let first = (ny / 2 - 1) * nx + nx / 2 - 1;
        let centre: f64 = [0, 1, nx, nx + 1].iter().map(|offset| solution.temperature[first + offset] / 4.0).sum();
        let is_correct = (centre - 0.25).abs() <= verification.allowed_error;
        ensure!(is_correct, "verification failed: the plate's centre is {centre}, not 0.25");
        description += "; the centre is 0.25";
    }
    if let Some(error) = verification.field_error {
        description += &format!("; an exact elimination confirms each flow, and the field to {error:.1e}");
    }
    Ok(description)
}
