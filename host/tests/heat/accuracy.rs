//! Against solutions of the differential equation.

use crate::{compute_max_difference, make_convective_wall, make_disc, make_fixed_wall, with_inclusion};
use std::f64::consts::PI;
use warpfold::{
    Device,
    heat::{self, Method, Problem, Region, Shape, Side, Wall, Walls},
};

on_every_device!(
    the_plate_matches_its_fourier_series,
    manufactured_solutions_converge_at_second_order,
    heat_through_layers_follows_their_resistances,
    a_dirichlet_disc_has_its_shape_factor,
    corners_and_overlaps_follow_precedence,
);

fn the_plate_matches_its_fourier_series(device: &Device) {
    let (side, problem) = (161, Problem::plate([161, 161]));
    let solution = heat::solve(device, &problem).unwrap();
    assert_eq!(solution.report.method, Method::Multigrid);
    assert!((solution.temperature[side * side / 2] - 0.25).abs() < 1e-6);
    for (i, j) in [(16, 80), (40, 40), (80, 144), (144, 16)] {
        let (x, y) = (i as f64 / 160.0, j as f64 / 160.0);
        let term = |n: f64| 4.0 / (n * PI) * (n * PI * y).sin() * (n * PI * (1.0 - x)).sinh() / (n * PI).sinh();
        let series: f64 = (1..200).step_by(2).map(|n| term(f64::from(n))).sum();
        assert!((solution.temperature[j * side + i] - series).abs() < 3e-5, "({i}, {j}): {series}");
    }
}

/// T = sin(2x + 1)·eʸ and k = e^(growth·x), with each kind of wall.
fn manufactured_solutions_converge_at_second_order(device: &Device) {
    for growth in [0.0, 2.0] {
        let (k, t) = (|x: f64| (growth * x).exp(), |x: f64, y: f64| (2.0 * x + 1.0).sin() * y.exp());
        let slope = |x: f64, y: f64| 2.0 * (2.0 * x + 1.0).cos() * y.exp();
        let errors = [1, 2, 4].map(|refinement| {
            let [nx, ny] = [20 * refinement + 1, 12 * refinement + 1];
            let mut problem = Problem { size: Some([1.0, 0.5]), ..Problem::new([nx, ny]) };
            let [dx, dy] = problem.spacing();
            let along = |len: usize, step: f64, f: &dyn Fn(f64) -> f64| {
                (0..len).map(|n| f(n as f64 * step)).collect::<Vec<_>>().into()
            };
            problem.conductivity = problem.sample(|x, _| k(x)).into();
            problem.source = problem.sample(|x, y| k(x) * (3.0 * t(x, y) - growth * slope(x, y))).into();
            problem.walls = Walls {
                left: Wall::Temperature(along(ny, dy, &|y| t(0.0, y))),
                right: Wall::Flux(along(ny, dy, &|y| k(1.0) * slope(1.0, y))),
                bottom: Wall::Flux(along(nx, dx, &|x| -k(x) * t(x, 0.0))),
                top: Wall::Convection { h: 3.0, ambient: along(nx, dx, &|x| t(x, 0.5) * (1.0 + k(x) / 3.0)) },
            };
            let solution = heat::solve(device, &problem).unwrap();
            let through_left = -2.0 * 1f64.cos() * (0.5f64.exp() - 1.0);
            [
                compute_max_difference(&solution.temperature, &problem.sample(t).values),
                solution.heat.walls[0] - through_left,
            ]
        });
        for [coarse, fine] in errors.array_windows() {
            let orders = [0, 1].map(|k| (coarse[k] / fine[k]).log2());
            assert!(orders.iter().all(|order| (order - 2.0).abs() < 0.1), "growth {growth}: {errors:?}");
        }
    }
}

fn heat_through_layers_follows_their_resistances(device: &Device) {
    let mut wall = Problem { size: Some([0.3, 2.0]), conductivity: 0.04.into(), ..Problem::new([31, 9]) };
    wall.regions.push(Region { conductivity: Some(1.7), ..Region::new(Shape::Rectangle([0.1, 2.0, 0.0, 0.0])) });
    (wall.walls.left, wall.walls.right) = (make_fixed_wall(293.0), make_convective_wall(25.0, 263.0));
    let expected = 2.0 * 30.0 / (0.1 / 1.7 + 0.2 / 0.04 + 1.0 / 25.0);
    let heat = heat::solve(device, &wall).unwrap().heat;
    assert!(compute_max_difference(&heat.walls, &[expected, -expected, 0.0, 0.0]) < 1e-6 * expected, "{heat:?}");
    assert_eq!((heat.regions, heat.source), (vec![None], 0.0));
}

/// The shape factor of a disc of diameter d at the centre of a square of side w is 2π / ln(1.0787·w/d).
fn a_dirichlet_disc_has_its_shape_factor(device: &Device) {
    let side = if device.is_gpu() { 81 } else { 301 };
    let mut problem = Problem { walls: Walls::all(make_fixed_wall(0.0)), ..Problem::new([side, side]) };
    problem.regions.push(Region { temperature: Some(1.0), ..make_disc([0.5, 0.5], 0.2) });
    let heat = heat::solve(device, &problem).unwrap().heat;
    let (actual, expected) = (heat.regions[0].unwrap(), 2.0 * PI / (1.0787f64 / 0.4).ln());
    assert!((actual / expected - 1.0).abs() < 2.0 / (side * side) as f64, "{actual}, not {expected}");
    assert!(compute_max_difference(&heat.walls, &[-actual / 4.0; 4]) < 1e-6 * actual, "{heat:?}");
}

fn corners_and_overlaps_follow_precedence(device: &Device) {
    let mut problem = Problem { source: 3.0.into(), ..with_inclusion(Problem::new([5, 5]), 2.0) };
    problem.walls = Walls {
        left: make_fixed_wall(1.0),
        right: Wall::Flux(7.0.into()),
        bottom: make_fixed_wall(2.0),
        top: make_fixed_wall(3.0),
    };
    for (corners, temperature) in [([0.25, 0.25, 0.5, 0.25], 8.0), ([0.5, 0.0, 0.5, 0.25], 9.0)] {
        problem.regions.push(Region { temperature: Some(temperature), ..Region::new(Shape::Rectangle(corners)) });
    }
    let solution = heat::solve(device, &problem).unwrap();
    let (field, heat) = (solution.temperature, solution.heat);
    assert_eq!(
        (&field[..5], &field[5..8], &field[20..]),
        (&[1., 2., 9., 2., 2.][..], &[1., 8., 9.][..], &[1., 3., 3., 3., 3.][..])
    );
    assert!(heat.walls[Side::Right as usize] == 7.0 && (heat.source - 3.0).abs() < 1e-14, "{heat:?}");
    assert!(heat.imbalance().abs() < 1e-9, "{heat:?}");
}
