//! Regions mean their exact outlines, on any grid.

use crate::{
    compute_max_difference, is_emulated, make_convective_wall, make_disc, make_fixed_wall, reference::solve_and_check,
    support::make_rng,
};
use rand::{RngExt, seq::SliceRandom};
use std::f64::consts::PI;
use warpfold::{
    Device,
    heat::{self, Problem, Region, Shape, Side, Wall, Walls},
};

on_every_device!(
    a_layer_thinner_than_a_cell_is_exact,
    random_stacks_are_exact_at_every_node,
    layers_along_the_flow_conduct_in_parallel,
    the_total_source_is_exact_where_shapes_overlap,
    the_total_source_of_random_shapes_is_the_same_on_any_grid,
    the_order_of_touching_regions_changes_no_bit,
    masks_and_outlines_overlap_in_order,
    a_rectangle_with_no_area_is_a_line_of_nodes,
    a_cylinder_array_has_its_published_conductivity,
);

fn make_rectangle(corners: [f64; 4]) -> Region {
    Region::new(Shape::Rectangle(corners))
}

fn make_conductor(corners: [f64; 4], conductivity: f64) -> Region {
    Region { conductivity: Some(conductivity), ..make_rectangle(corners) }
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, relative_tolerance: f64) {
    assert!((actual - expected).abs() <= relative_tolerance * expected.abs(), "{actual}, expected {expected}");
}

fn a_layer_thinner_than_a_cell_is_exact(device: &Device) {
    let layers = [(0.0, 1e-3, 400.0), (1e-3, 1.02e-3, 4.0), (1.02e-3, 1.2e-3, 130.0)];
    for (rows, rotation) in [(121, 0), (61, 1), (61, 2), (8, 0), (2, 1)] {
        let mut stack = Problem { size: Some([1e-3, 1.2e-3]), ..Problem::new([11, rows]) };
        stack.regions = layers.map(|(bottom, top, k)| make_conductor([0.0, bottom, 1e-3, top], k)).into();
        stack.regions.rotate_left(rotation);
        (stack.walls.bottom, stack.walls.top) = (make_fixed_wall(0.0), Wall::Flux(1e6.into()));
        let expected = 1e6 * layers.iter().map(|(bottom, top, k)| (top - bottom) / k).sum::<f64>();
        assert_close(solve_and_check(device, &stack, None, &format!("{rows} rows")).report.max, expected, 2e-6);
    }
}

/// Heated layers on a slab of fixed temperature, against the piecewise parabola that solves the differential equation.
fn random_stacks_are_exact_at_every_node(device: &Device) {
    for seed in 0..if is_emulated(device) { 4 } else { 30 } {
        let (mut rng, axis) = (make_rng(seed), seed as usize % 2);
        let mut nodes = [rng.random_range(2..5); 2];
        nodes[axis] = rng.random_range(3..45);
        let mut levels: Vec<f64> = (0..rng.random_range(1..9)).map(|_| rng.random::<f64>()).chain([1.0]).collect();
        levels.sort_by(f64::total_cmp);
        let mut make_layer =
            |&[bottom, top]: &[f64; 2]| (bottom, top, 1e4f64.powf(rng.random()), rng.random_range(0.0..9.0));
        let layers: Vec<_> = levels.array_windows().map(&mut make_layer).collect();
        let get_corners = |start, end| if axis == 0 { [start, 0.0, end, 1.0] } else { [0.0, start, 1.0, end] };
        let mut stack = Problem { size: Some([1.0; 2]), ..Problem::new(nodes) };
        for &(bottom, top, k, source) in &layers {
            stack.regions.push(Region { source: Some(source), ..make_conductor(get_corners(bottom, top), k) });
        }
        stack.regions.push(Region { temperature: Some(5.0), ..make_rectangle(get_corners(0.0, levels[0])) });
        stack.regions.shuffle(&mut rng);
        *[&mut stack.walls.right, &mut stack.walls.top][axis] = Wall::Flux(2.0.into());

        let compute_exact = |position: f64| {
            let (mut flux, mut temperature) = (2.0, 5.0);
            for &(bottom, top, k, source) in layers.iter().rev() {
                flux += source * (top - bottom);
                let depth = position.clamp(bottom, top) - bottom;
                temperature += (flux - 0.5 * source * depth) * depth / k;
            }
            temperature
        };
        let solution = solve_and_check(device, &stack, None, &format!("seed {seed}"));
        let error =
            compute_max_difference(&solution.temperature, &stack.sample(|x, y| compute_exact([x, y][axis])).values);
        assert!(error <= 2e-6 * (compute_exact(1.0) - 5.0), "seed {seed}: {error:e}");
    }
}

fn layers_along_the_flow_conduct_in_parallel(device: &Device) {
    let mut problem = Problem { size: Some([2.0, 1.0]), ..Problem::new([9, 5]) };
    problem.regions = vec![make_conductor([0.0, 0.3, 2.0, 0.301], 1e5), make_conductor([-1.0, 0.55, 3.0, 0.9], 0.01)];
    (problem.walls.left, problem.walls.right) = (make_fixed_wall(1.0), make_fixed_wall(0.0));
    let flow = solve_and_check(device, &problem, None, "layers").heat.walls[Side::Left as usize];
    assert_close(flow, (0.649 + 0.001 * 1e5 + 0.35 * 0.01) / 2.0, 1e-6);
}

fn the_total_source_is_exact_where_shapes_overlap(device: &Device) {
    let heat = |region: Region, source: f64| Region { source: Some(source), ..region };
    // The area of the lens of two circles of radius 0.1 whose centres are 0.1 apart.
    let lens = 0.01 * (2.0 * PI / 3.0 - 0.75f64.sqrt());
    let regions = vec![
        heat(make_disc([0.3, 0.31], 0.1), 7.0),
        heat(make_disc([0.36, 0.39], 0.1), 2.0),
        heat(make_disc([0.71, 0.63], 0.2), 3.0),
        heat(make_rectangle([0.71, 0.63, 2.0, 2.0]), 5.0),
        heat(make_disc([0.0, 0.8], 0.05), 11.0),
        heat(make_disc([0.513, 0.107], 1e-4), 1e6),
        make_conductor([0.25, 0.0, 0.77, 0.33], 40.0),
    ];
    let areas = [0.01 * PI, 0.01 * PI, 0.04 * PI, 0.29 * 0.37, 0.00125 * PI, 1e-8 * PI, 0.52 * 0.33];
    let expected =
        7.0 * (areas[0] - lens) + 2.0 * areas[1] + 2.25 * areas[2] + 5.0 * areas[3] + 11.0 * areas[4] + 1e6 * areas[5];
    for nodes in [[2, 2], [5, 3], [11, 11], [41, 70]] {
        let walls = Walls::all(make_convective_wall(3.0, 0.0));
        let problem = Problem { size: Some([1.0; 2]), walls, regions: regions.clone(), ..Problem::new(nodes) };
        assert_close(solve_and_check(device, &problem, None, &format!("{nodes:?}")).heat.source, expected, 1e-11);
        assert!(compute_max_difference(&problem.compute_region_areas().unwrap(), &areas) < 1e-14, "{nodes:?}");
    }
}

/// Coordinates are multiples of 0.05, so many outlines touch each other or pass through nodes.
fn the_total_source_of_random_shapes_is_the_same_on_any_grid(device: &Device) {
    for seed in 0..if is_emulated(device) { 2 } else { 100 } {
        let mut rng = make_rng(seed);
        let make_region = |index: u32| {
            let [a, b, c, d] = [0; 4].map(|_| 0.05 * f64::from(rng.random_range(1..20)));
            let region =
                if index.is_multiple_of(3) { make_rectangle([a, b, a + c, b + d]) } else { make_disc([a, b], 0.5 * c) };
            Region { source: Some(d), conductivity: index.is_multiple_of(2).then_some(1e6 * c), ..region }
        };
        let regions: Vec<_> = (0..7).map(make_region).collect();
        let [expected, others @ ..] = [[2, 2], [21, 41], [38, 13]].map(|nodes| {
            let problem = Problem { size: Some([1.0; 2]), regions: regions.clone(), ..Problem::plate(nodes) };
            heat::solve(device, &problem).unwrap().heat.source
        });
        others.into_iter().for_each(|actual| assert_close(actual, expected, 1e-11));
    }
}

fn the_order_of_touching_regions_changes_no_bit(device: &Device) {
    let mut problem = Problem::plate([21, 21]);
    problem.regions = vec![
        make_conductor([0.1, 0.1, 0.5, 0.43], 1e3),
        Region { source: Some(9.0), ..make_conductor([0.5, 0.1, 0.87, 0.43], 0.1) },
        make_conductor([0.1, 0.43, 0.87, 0.5], 20.0),
        Region { conductivity: Some(1e5), ..make_disc([0.5, 0.75], 0.25) },
    ];
    let expected = heat::solve(device, &problem).unwrap();
    problem.regions.reverse();
    assert_eq!(heat::solve(device, &problem).unwrap(), expected);
}

/// The mask has the nodes at x = 0.4 and 0.5, whose control volumes span 0.35 to 0.55.
fn masks_and_outlines_overlap_in_order(device: &Device) {
    let mut rod = Problem { size: Some([1.0, 1.0]), ..Problem::new([11, 3]) };
    (rod.walls.left, rod.walls.right) = (make_fixed_wall(1.0), make_fixed_wall(0.0));
    rod.conductivity = rod.sample(|x, _| if x > 0.85 { 2.0 } else { 1.0 }).into();
    let mask =
        Region { conductivity: Some(0.1), ..Region::new(Shape::Mask(rod.sample(|x, _| (0.39..0.51).contains(&x)))) };
    rod.regions = vec![make_conductor([0.52, 0.0, 0.88, 1.0], 8.0), mask];
    for [mask_width, rectangle_width] in [[0.2, 0.33], [0.17, 0.36]] {
        let resistance = 0.35 + mask_width / 0.1 + rectangle_width / 8.0 + 0.12 / 2.0;
        assert_close(solve_and_check(device, &rod, None, "rod").heat.walls[0], 1.0 / resistance, 1e-6);
        rod.regions.reverse();
    }
    assert_close(rod.compute_region_areas().unwrap()[1], 0.2, 1e-14);
}

fn a_rectangle_with_no_area_is_a_line_of_nodes(device: &Device) {
    let mut problem = Problem::plate([11, 11]);
    let set_properties = |region| Region { conductivity: Some(30.0), source: Some(4.0), ..region };
    problem.regions = vec![set_properties(make_rectangle([0.5, 0.0, 0.5, 1.0]))];
    let line = solve_and_check(device, &problem, None, "line");
    assert_close(line.heat.source, 0.4, 1e-14);
    assert_close(problem.compute_region_areas().unwrap()[0], 0.1, 1e-14);
}

/// Perrins, McKenzie and McPhedran (1979) give 2.4155 for an area fraction of 0.5 and a contrast of 10.
fn a_cylinder_array_has_its_published_conductivity(device: &Device) {
    let (side, tolerance) = if is_emulated(device) { (41, 3e-3) } else { (801, 2e-4) };
    let walls = Walls { left: make_fixed_wall(1.0), right: make_fixed_wall(0.0), ..Walls::default() };
    let cylinder = Region { conductivity: Some(10.0), ..make_disc([0.5, 0.5], (0.5 / PI).sqrt()) };
    let problem = Problem { walls, regions: vec![cylinder], ..Problem::new([side, side]) };
    assert_close(heat::solve(device, &problem).unwrap().heat.walls[0], 2.4155, tolerance);
}
