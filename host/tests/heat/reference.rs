//! Checks a solution against the reference, and the reference against a closed-form solution.

use crate::compute_max_difference;
pub use warpfold::heat::reference::Network;
use warpfold::{
    Device,
    heat::{HeatFlow, Options, Problem, Solution, Solver},
};

/// Solves with the default options, and checks all that the solution promises against the reference.
#[track_caller]
pub fn solve_and_check(device: &Device, problem: &Problem, start: Option<&[f64]>, case: &str) -> Solution {
    let solved = Solver::new(device, problem).and_then(|mut solver| solver.solve(start, &Options::default()));
    let solution = solved.unwrap_or_else(|error| panic!("{case}: {error}"));
    let (network, Solution { temperature, report, heat, .. }) = (Network::new(problem).unwrap(), &solution);
    let extremes = |field: &[f64]| field.iter().fold([f64::MAX, f64::MIN], |[low, high], &t| [low.min(t), high.max(t)]);
    let (exact, exact_heat) = network.solve_with_flows();
    let ([low, high], error) = (extremes(&exact), compute_max_difference(temperature, &exact));
    let allowed = (1e-6 * (high - low)).max(1e-12 * high.max(-low));
    assert!(error <= allowed, "{case}: the error is {error:e}, past {allowed:e}: {report:?}");
    assert_eq!([report.min, report.max], extremes(temperature), "{case}");

    let residual = network.relative_residual(temperature);
    assert!((report.residual - residual).abs() <= 0.01 * residual + 1e-14, "{case}: {residual:e}, {report:?}");

    let list_flows = |heat: &HeatFlow| -> Vec<f64> {
        heat.walls.iter().chain(heat.regions.iter().flatten()).chain([&heat.source]).copied().collect()
    };
    let largest_flow = list_flows(&exact_heat).iter().fold(0.0, |largest: f64, flow| largest.max(flow.abs()));
    let allowed =
        1e-6 * largest_flow + 1e-13 * (network.compute_gross_flow(temperature) + network.compute_gross_flow(&exact));
    let error = compute_max_difference(&list_flows(heat), &list_flows(&exact_heat));
    assert!(error <= allowed && heat.imbalance().abs() <= allowed, "{case}: {heat:?}, expected {exact_heat:?}");
    solution
}

/// On 3 × 2 nodes of unit spacing, each row is two faces of conductance ½ × 1 and ½ × 3/2 in series. With the ends at
/// 10 and 0, the middle is at 4; a source of 5 gives its half cell 5/2 more, and lifts it by 2.
#[test]
fn the_reference_matches_a_closed_form_solution() {
    let mut problem = Problem { size: Some([2.0, 1.0]), source: 5.0.into(), ..Problem::new([3, 2]) };
    problem.conductivity = problem.sample(|x, _| if x > 1.5 { 3.0 } else { 1.0 }).into();
    (problem.walls.left, problem.walls.right) = (crate::make_fixed_wall(10.0), crate::make_fixed_wall(0.0));
    let network = Network::new(&problem).unwrap();
    assert!(compute_max_difference(&network.solve(), &[10.0, 6.0, 0.0, 10.0, 6.0, 0.0]) < 1e-14);
    assert!((network.relative_residual(&[10.0, 3.0, 0.0, 10.0, 3.0, 0.0]) - 0.5).abs() < 1e-14);
}
