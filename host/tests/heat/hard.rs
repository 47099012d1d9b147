//! Problems that defeat simple solvers, against the exact discrete solution.

use crate::{
    is_emulated, make_convective_wall, make_disc, make_disc_lattice, make_fixed_wall, reference::solve_and_check,
    support::make_rng, with_inclusion,
};
use rand::{RngExt, rngs::StdRng};
use warpfold::{
    Device,
    heat::{self, Problem, Region, Shape, Values, Wall, Walls},
};

on_every_device!(every_coarsening_direction);

/// Too much work for a GPU's race checker, which skips these by name.
mod slow_workloads {
    use super::*;

    on_every_device!(
        any_shape_of_grid_and_cell,
        bars_between_the_dirichlet_walls_of_a_strip,
        nearly_insulated_walls,
        nearly_dirichlet_walls,
        conductivity_jumps,
        any_units,
        random_problems,
        iterations_do_not_grow_with_the_grid,
    );

    #[test]
    fn grains_and_fibres_on_the_cpu() {
        grains_and_fibres_take_few_iterations(&Device::cpu().unwrap());
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn grains_and_fibres_on_the_gpu() {
        grains_and_fibres_take_few_iterations(&Device::gpu().unwrap());
    }
}

/// Plates that halve both axes, x alone and y alone; two coarse levels of the other method; and its thin last level.
fn every_coarsening_direction(device: &Device) {
    let problem = |nodes @ [nx, ny]: [usize; 2], aspect: f64| Problem {
        size: Some([(nx - 1) as f64, (ny - 1) as f64 * aspect]),
        source: 1e-3.into(),
        ..Problem::plate(nodes)
    };
    let make_plates = [problem([140, 70], 1.0), problem([140, 9], 3.0), problem([9, 140], 0.3)];
    let others = [problem([300, 57], 9.0), problem([70, 3], 1.0)].map(|plate| with_inclusion(plate, 50.0));
    for problem in make_plates.iter().chain(&others) {
        solve_and_check(device, problem, None, &format!("{:?}", problem.nodes));
    }
}

/// Through one Dirichlet wall as much heat leaves as enters, so the imbalance has to come down to rounding.
#[test]
fn flows_that_cancel_balance() {
    for seed in [1376, 1610, 1774] {
        let problem = make_random_problem(&mut make_rng(seed), 30_000);
        solve_and_check(&Device::cpu().unwrap(), &problem, None, &format!("seed {seed}"));
    }
}

/// Sizes lie on both sides of each tile, and of the sizes that are solved directly.
fn any_shape_of_grid_and_cell(device: &Device) {
    let small =
        [([2, 2], 1.0), ([3, 2], 100.0), ([2, 700], 0.01), ([1100, 3], 0.01), ([133, 70], 1.0), ([57, 141], 5.0)];
    let large =
        [([129, 129], 1000.0), ([130, 257], 0.001), ([330, 117], 1.4), ([30_011, 2], 1.0), ([5, 20_000], 100.0)];
    for (index, &(nodes @ [nx, ny], aspect)) in small.iter().chain(&large).enumerate() {
        if is_emulated(device) && index >= small.len() {
            break;
        }
        let size = Some([(nx - 1) as f64, (ny - 1) as f64 * aspect]);
        let mut walls =
            [make_fixed_wall(1.0), Wall::Insulated, make_convective_wall(0.01, -2.0), Wall::Flux(0.1.into())];
        walls.rotate_left(index % 4);
        let [left, right, bottom, top] = walls;
        let plate =
            Problem { size, source: 1e-4.into(), walls: Walls { left, right, bottom, top }, ..Problem::new(nodes) };
        let case = format!("{nodes:?} with cells of 1 x {aspect}");
        assert!(solve_and_check(device, &plate, None, &case).report.iterations <= 10, "{case}");
        if nx > 2 {
            assert!(
                solve_and_check(device, &with_inclusion(plate, 1e6), None, &case).report.iterations <= 20,
                "{case}"
            );
        }
    }
}

/// Halving such a strip all the way would leave only its walls, and no level would see the bars.
fn bars_between_the_dirichlet_walls_of_a_strip(device: &Device) {
    let long = if is_emulated(device) { 301 } else { 30_001 };
    for (short, along) in [(3, 1), (4, 0), (7, 1), (7, 0)] {
        if is_emulated(device) && short > 4 {
            break;
        }
        let mut nodes = [short; 2];
        nodes[along] = long;
        let mut strip = Problem { size: Some(nodes.map(|count| count as f64 - 1.0)), ..Problem::plate(nodes) };
        let in_bar = |at: [f64; 2]| at[along] % 100.0 > 40.0 && (at[1 - along] / (short - 1) as f64 - 0.5).abs() < 0.3;
        strip.conductivity = strip.sample(|x, y| if in_bar([x, y]) { 1e6 } else { 1.0 }).into();
        strip.source = strip.sample(|x, y| (x + y).sqrt().sin()).into();
        let report = solve_and_check(device, &strip, None, &format!("{nodes:?}")).report;
        assert!(report.iterations <= 15, "{nodes:?}: {report:?}");
    }
}

fn nearly_insulated_walls(device: &Device) {
    let all = [(1e-9, -0.999), (1e-2, 0.0), (1e-4, -1.0), (1e-8, -1.0), (1e-13, 0.0)];
    for (h, leaving) in all.into_iter().take(if is_emulated(device) { 1 } else { 5 }) {
        let (left, right) = (Wall::Flux(1.0.into()), Wall::Flux(leaving.into()));
        let walls = Walls { left, right, top: make_convective_wall(h, 293.0), ..Walls::default() };
        let plate = Problem { walls, ..Problem::new([140, 60]) };
        solve_and_check(device, &plate, None, &format!("h = {h}"));
        solve_and_check(device, &with_inclusion(plate, 1e6), None, &format!("h = {h}, with a jump"));
    }
}

fn nearly_dirichlet_walls(device: &Device) {
    for (nodes, h) in [([30, 20], 1e20), ([135, 21], 1e9), ([20, 30], 1e7)] {
        let walls =
            Walls { right: make_convective_wall(h, 5.0), bottom: make_convective_wall(h, 4.0), ..Walls::default() };
        let plate = Problem { walls, source: 10.0.into(), ..Problem::new(nodes) };
        solve_and_check(device, &plate, None, &format!("h = {h}"));
        solve_and_check(device, &with_inclusion(plate, 50.0), None, &format!("h = {h}, with a jump"));
    }
}

fn conductivity_jumps(device: &Device) {
    let mut rng = make_rng(1);
    let base = Problem { source: 1.0.into(), ..Problem::plate([97, 80]) };
    let high_where = |high: bool| if high { 1e6f64 } else { 1.0 };
    let patterns = [
        ("checks", base.sample(|x, y| high_where(((x * 7.3) as u32 + (y * 7.3) as u32).is_multiple_of(2)))),
        ("thin layers", base.sample(|_, y| high_where(((y * 40.0) as u32).is_multiple_of(2)))),
        ("slanted fibres", base.sample(|x, y| high_where(((x + 0.6 * y) * 12.0).fract() < 0.3))),
        (
            "a sealed box",
            base.sample(|x, y| 1.0 / high_where((0.2..0.22).contains(&(x - 0.5).abs().max((y - 0.4).abs())))),
        ),
        ("a floating block at 1e12", base.sample(|x, y| high_where((x - 0.5).hypot(y - 0.4) < 0.2).powi(2))),
        ("noise", base.sample(|_, _| 1e6f64.powf(rng.random()))),
    ];
    for (case, conductivity) in patterns.into_iter().take(if is_emulated(device) { 1 } else { 6 }) {
        solve_and_check(device, &Problem { conductivity: conductivity.into(), ..base.clone() }, None, case);
    }
}

/// Multigrid alone takes about a thousand iterations on these, and the emulator too long even for a hundred.
fn grains_and_fibres_take_few_iterations(device: &Device) {
    let mut rng = make_rng(2);
    let (left, right) = (Wall::Flux(1.0.into()), Wall::Flux((-1.0).into()));
    let mut grains = Problem { walls: Walls { left, right, ..Walls::default() }, ..Problem::new([200, 150]) };
    grains.conductivity = grains.sample(|_, _| if rng.random() { 1e6 } else { 1.0 }).into();
    let mut fibres = Problem::plate([21, 2000]);
    fibres.conductivity = fibres.sample(|x, _| if (x * 10.0 + 0.25).fract() > 0.5 { 1e6 } else { 1.0 }).into();
    fibres.source = fibres.sample(|_, _| rng.random()).into();
    for (case, problem) in [("fibres", fibres), ("grains", grains)] {
        let report = solve_and_check(device, &problem, None, case).report;
        assert!(report.iterations <= 300, "{case}: {report:?}");
    }
}

/// Each is far outside the range of `f32`, in which a plate's cycles run.
fn any_units(device: &Device) {
    for (length, conductivity, temperature) in [(1e-9, 1e-30, 1e60), (1e9, 1e40, 1e-70)] {
        let size = Some([length, length / 3.0]);
        let mut plate = Problem { size, conductivity: conductivity.into(), ..Problem::new([40, 13]) };
        (plate.walls.left, plate.walls.top) =
            (make_fixed_wall(temperature), make_convective_wall(conductivity / length, 0.0));
        solve_and_check(device, &plate, None, &format!("{temperature:e}"));
        solve_and_check(device, &with_inclusion(plate, 9.0 * conductivity), None, &format!("{temperature:e}"));
    }
}

fn sample_log_uniform(rng: &mut StdRng, low: f64, high: f64) -> f64 {
    10f64.powf(rng.random_range(low..high))
}

fn make_random_problem(rng: &mut StdRng, max_nodes: usize) -> Problem {
    let short = sample_log_uniform(rng, 0.31, 2.1) as usize;
    let mut nodes = [short, rng.random_range(2..=max_nodes / short)];
    nodes.rotate_left(rng.random_range(0..2));
    let (mut problem, offset) = (Problem::new(nodes), [0.0, 300.0][rng.random_range(0..2)]);
    let aspect = if rng.random() { sample_log_uniform(rng, -2.0, 2.0) } else { 1.0 };
    problem.size = Some([1.0, problem.extent()[1] * aspect]);
    let ([width, height], [dx, dy]) = (problem.extent(), problem.spacing());
    let [left, right, bottom, top] = [nodes[1], nodes[1], nodes[0], nodes[0]].map(|len| {
        let kind = rng.random_range(0..5);
        let mut values = |offset: f64| -> Values {
            let level = offset + rng.random_range(-1.0..1.0);
            if rng.random() {
                level.into()
            } else {
                (0..len).map(|_| level + rng.random::<f64>()).collect::<Vec<_>>().into()
            }
        };
        match kind {
            0 => Wall::Temperature(values(offset)),
            1 => Wall::Flux(values(0.0)),
            2 => Wall::Convection { ambient: values(offset), h: sample_log_uniform(rng, -8.0, 6.0) },
            _ => Wall::Insulated,
        }
    });
    problem.walls = Walls { left, right, bottom, top };
    if !problem.walls.each().iter().any(|wall| matches!(wall, Wall::Temperature(_) | Wall::Convection { .. })) {
        problem.walls.top = make_convective_wall(sample_log_uniform(rng, -8.0, 0.0), offset);
    }
    if rng.random() {
        problem.source = problem.sample(|_, _| rng.random_range(-1.0..2.0)).into();
    }
    for _ in 0..rng.random_range(-4..8) {
        let [x, y] = [(nodes[0], dx), (nodes[1], dy)].map(|(count, step)| rng.random_range(0..count) as f64 * step);
        let extent = sample_log_uniform(rng, -2.0, -0.3);
        let mut region = match rng.random_range(0..5) {
            0 | 1 => make_disc([x, y], extent * width.min(height)),
            2 | 3 => Region::new(Shape::Rectangle([x, y, x + extent * width, y + rng.random::<f64>() * height])),
            _ => Region::new(Shape::Mask(problem.sample(|at, up| (at, up) == (x, y) || rng.random_bool(extent)))),
        };
        match rng.random_range(0..5) {
            0 => region.temperature = Some(offset + rng.random::<f64>()),
            1 => region.source = Some(rng.random_range(-9.0..9.0)),
            2 => region.conductivity = Some(1e6),
            _ => region.conductivity = Some(sample_log_uniform(rng, 0.0, 6.0)),
        }
        problem.regions.push(region);
    }
    problem
}

fn random_problems(device: &Device) {
    let (cases, max_nodes) = if is_emulated(device) { (8, 3000) } else { (40, 30_000) };
    for seed in 0..cases {
        let mut rng = make_rng(seed);
        let problem = make_random_problem(&mut rng, max_nodes);
        let start = seed.is_multiple_of(4).then(|| problem.sample(|_, _| rng.random_range(-500.0..500.0)).values);
        solve_and_check(device, &problem, start.as_deref(), &format!("seed {seed}"));
    }
}

fn iterations_do_not_grow_with_the_grid(device: &Device) {
    for side in if is_emulated(device) { &[101][..] } else { &[200, 513] } {
        let solution = heat::solve(device, &make_disc_lattice(*side)).unwrap();
        assert!(solution.report.iterations <= 14, "{side}: {:?}", solution.report);
        assert!(solution.heat.imbalance().abs() < 1e-6 * solution.heat.walls[0], "{side}: {:?}", solution.heat);
    }
}
