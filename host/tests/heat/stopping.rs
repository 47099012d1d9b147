//! When a solve stops, and what it then says.

use crate::{
    make_fixed_wall,
    reference::{Network, solve_and_check},
    with_inclusion,
};
use std::sync::mpsc;
use warpfold::{
    Device,
    heat::{self, Error, Options, Problem, Solver, Wall, Walls},
};

/// Too much work for a GPU's race checker, which skips these by name.
mod slow_workloads {
    use super::*;

    on_every_device!(
        a_tolerance_bounds_the_true_residual,
        a_tolerance_out_of_reach_stalls,
        too_few_iterations_leave_the_last_field,
        a_solved_problem_takes_no_iterations,
        flux_on_every_wall_must_balance,
    );
}

/// A problem for each method, just large enough to have coarse levels.
fn make_problem_per_method(walls: Walls) -> [Problem; 2] {
    let plate = |nodes| Problem { walls: walls.clone(), ..Problem::new(nodes) };
    [plate([135, 23]), with_inclusion(plate([85, 68]), 1e6)]
}

fn make_plates() -> [Problem; 2] {
    make_problem_per_method(Walls { left: make_fixed_wall(1.0), right: make_fixed_wall(0.25), ..Walls::default() })
}

fn with_tolerance(tolerance: f64) -> Options {
    Options { tolerance: Some(tolerance), ..Options::default() }
}

fn a_tolerance_bounds_the_true_residual(device: &Device) {
    for problem in make_plates() {
        let (mut solver, network) = (Solver::new(device, &problem).unwrap(), Network::new(&problem).unwrap());
        let iterations = [2.0, 1e-3, 1e-7].map(|tolerance| {
            let solution = solver.solve(None, &with_tolerance(tolerance)).unwrap();
            let residual = network.relative_residual(&solution.temperature);
            assert!(residual <= tolerance && (solution.report.residual / residual - 1.0).abs() < 1e-3, "{residual}");
            solution.report.iterations
        });
        assert!(iterations[0] == 0 && iterations[1] < iterations[2], "{iterations:?}");
    }
}

fn a_tolerance_out_of_reach_stalls(device: &Device) {
    for problem in make_plates() {
        let mut solver = Solver::new(device, &problem).unwrap();
        let error = solver.solve(None, &with_tolerance(1e-30)).unwrap_err();
        assert!(matches!(error, Error::Stalled(report) if report.iterations < 80 && report.residual < 1e-8), "{error}");
        assert!(error.to_string().contains("stalled"));
    }
    let mut solver = Solver::new(device, &Problem::plate([20, 20])).unwrap();
    let error = solver.solve(None, &Options { round_to_f32: true, ..with_tolerance(1e-12) }).unwrap_err();
    assert!(matches!(error, Error::Stalled(report) if report.residual > 1e-9), "{error}");
    let rounded = solver.solve(None, &Options { round_to_f32: true, ..with_tolerance(1e-5) }).unwrap();
    assert!(rounded.temperature.iter().all(|&value| value == f64::from(value as f32)));
}

fn too_few_iterations_leave_the_last_field(device: &Device) {
    for (problem, max_iterations) in make_plates().into_iter().flat_map(|problem| [(problem.clone(), 0), (problem, 1)])
    {
        let (mut solver, (sender, receiver)) = (Solver::new(device, &problem).unwrap(), mpsc::channel());
        solver.watch(move |iterations, _| sender.send(iterations).unwrap());
        let mut field = device.scratch(problem.nodes[0] * problem.nodes[1]).unwrap();
        let outcome = solver.run(None, field.view_mut(), &Options { max_iterations, ..Options::default() });
        let Err(Error::TooFewIterations(report)) = outcome else { panic!("{outcome:?}") };
        assert_eq!((report.iterations, receiver.try_iter().count()), (max_iterations, max_iterations));
        let residual = Network::new(&problem).unwrap().relative_residual(&field.to_vec().unwrap());
        assert!((report.residual / residual - 1.0).abs() < 1e-6, "{report:?}: {residual}");
    }
}

fn a_solved_problem_takes_no_iterations(device: &Device) {
    for (problem, options) in
        make_plates().into_iter().flat_map(|each| [(each.clone(), Options::default()), (each, with_tolerance(1e-7))])
    {
        let exact = Network::new(&problem).unwrap().solve();
        let solution = Solver::new(device, &problem).unwrap().solve(Some(&exact), &options).unwrap();
        assert_eq!(solution.report.iterations, 0);
        assert_eq!(solution.temperature, exact);
    }
    for zero in make_problem_per_method(Walls::all(make_fixed_wall(0.0)))
        .into_iter()
        .chain(make_problem_per_method(Walls::default()))
    {
        let (mut solver, start) = (Solver::new(device, &zero).unwrap(), zero.sample(|x, y| x + y).values);
        for solution in [None, Some(&start[..])].map(|start| solver.solve(start, &Options::default()).unwrap()) {
            assert_eq!((solution.report.iterations, solution.report.residual), (0, 0.0));
            assert!(solution.temperature.iter().all(|&value| value == 0.0));
        }
    }
    for constant in make_problem_per_method(Walls::all(make_fixed_wall(300.0))) {
        solve_and_check(device, &constant, None, "a constant field");
    }
}

fn flux_on_every_wall_must_balance(device: &Device) {
    let walls = Walls { left: Wall::Flux(3.0.into()), right: Wall::Flux((-1.0).into()), ..Walls::default() };
    for mut problem in make_problem_per_method(walls) {
        let (height, error) = (problem.extent()[1], heat::solve(device, &problem).unwrap_err());
        assert!(matches!(error, Error::Unbalanced { net, .. } if (net - 2.0 * height).abs() < 1e-12), "{error}");
        assert!(error.to_string().contains(&format!("{:.6e}", 2.0 * height)));

        problem.source = (-2.0).into();
        for start in [None, Some(problem.sample(|x, _| 1e3 + x).values)] {
            let solution = solve_and_check(device, &problem, start.as_deref(), "balanced");
            let mean = solution.temperature.iter().sum::<f64>() / solution.temperature.len() as f64;
            assert!(solution.report.zero_mean && mean.abs() < 1e-11, "{mean}");
        }
    }
}
