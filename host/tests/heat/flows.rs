//! The heat through walls and regions at extreme contrast, and the checks of `--verify`.

use crate::{
    compute_max_difference, make_convective_wall, make_fixed_wall, reference::solve_and_check, with_inclusion,
};
use warpfold::{
    Device,
    heat::{
        self, Options, Problem, Region, Shape, Solution, Solver, Walls,
        reference::{Mismatch, verify_solution},
    },
};

on_every_device!(flows_through_the_best_conductors_are_accurate, flows_are_accurate_whatever_the_options);

/// A unit square from 301 to 300, with a conductivity of 1e12 in each of `ranges` of x.
fn make_layered_square(ranges: &[[f64; 2]]) -> Problem {
    let make_layer =
        |&[x0, x1]: &[f64; 2]| Region { conductivity: Some(1e12), ..Region::new(Shape::Rectangle([x0, 0.0, x1, 1.0])) };
    let walls = Walls { left: make_fixed_wall(301.0), right: make_fixed_wall(300.0), ..Walls::default() };
    Problem { size: Some([1.0; 2]), walls, regions: ranges.iter().map(make_layer).collect(), ..Problem::new([101, 31]) }
}

#[track_caller]
fn assert_flow(solution: &Solution, expected: f64) {
    let error = compute_max_difference(&solution.heat.walls, &[expected, -expected, 0.0, 0.0]);
    assert!(error <= 1e-6 * expected, "{:?}, expected {expected}", solution.heat);
}

/// In the second case both walls' temperature differences round to 0, so the imbalance would not show the error.
fn flows_through_the_best_conductors_are_accurate(device: &Device) {
    for (ranges, resistance) in [(&[[0.0, 0.495]][..], 0.505), (&[[0.0, 0.3], [0.7, 1.0]], 0.4), (&[[0.1, 0.9]], 0.2)] {
        assert_flow(&solve_and_check(device, &make_layered_square(ranges), None, "layers"), 1.0 / resistance);
    }
    let walls =
        Walls { left: make_convective_wall(1e20, 301.0), right: make_convective_wall(1e20, 300.0), ..Walls::default() };
    assert_flow(&solve_and_check(device, &Problem { walls, ..make_layered_square(&[]) }, None, "convection"), 1.0);
}

fn flows_are_accurate_whatever_the_options(device: &Device) {
    let problem = make_layered_square(&[[0.0, 0.495]]);
    let mut solver = Solver::new(device, &problem).unwrap();
    let defaults = Options::default();
    for options in [Options { tolerance: Some(1e-3), ..defaults }, Options { round_to_f32: true, ..defaults }] {
        assert_flow(&solver.solve(None, &options).unwrap(), 1.0 / 0.505);
    }
}

#[test]
fn verification_rejects_each_kind_of_wrong_result() {
    let problem = with_inclusion(Problem::plate([30, 20]), 50.0);
    let solution = heat::solve(&Device::cpu().unwrap(), &problem).unwrap();
    let verify = |corrupt: &dyn Fn(&mut Solution)| {
        let mut solution = solution.clone();
        corrupt(&mut solution);
        verify_solution(&problem, &solution, &Options::default(), true)
    };
    assert!(verify(&|_| {}).unwrap().field_error.is_some());
    assert!(matches!(verify(&|solution| solution.temperature[315] += 1e-3), Err(Mismatch::Residual { .. })));
    assert!(matches!(verify(&|solution| solution.heat.walls[0] *= 1.00001), Err(Mismatch::Imbalance { .. })));
    assert!(matches!(verify(&|solution| solution.heat.walls.swap(1, 2)), Err(Mismatch::Flow { .. })));

    let mut solver = Solver::new(&Device::cpu().unwrap(), &Problem::plate([200, 150])).unwrap();
    let unconverged = solver.solve(None, &Options { tolerance: Some(0.05), ..Options::default() }).unwrap();
    let outcome = verify_solution(&Problem::plate([200, 150]), &unconverged, &Options::default(), true);
    assert!(matches!(outcome, Err(Mismatch::Field { .. })), "{outcome:?}");
}
