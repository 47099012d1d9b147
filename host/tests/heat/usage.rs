//! One set-up for many solves, repeatability and memory.

use crate::{
    compute_max_difference, is_emulated, make_convective_wall, make_disc_lattice, make_fixed_wall, reference::Network,
    support::assert_same_bits, with_inclusion,
};
use warpfold::{
    Device,
    heat::{self, Options, Problem, Solver, Walls},
};

on_every_device!(one_solver_takes_many_right_hand_sides, repeats_give_the_same_bits);

fn one_solver_takes_many_right_hand_sides(device: &Device) {
    let walls =
        |level: f64| Walls { left: make_fixed_wall(level), top: make_convective_wall(4.0, -level), ..Walls::default() };
    let plate = |nodes| Problem { walls: walls(1.0), source: 99.0.into(), ..Problem::new(nodes) };
    for mut problem in [plate([131, 30]), with_inclusion(plate([80, 70]), 30.0)] {
        let (mut solver, len) = (Solver::new(device, &problem).unwrap(), problem.nodes[0] * problem.nodes[1]);
        // A view need not be aligned to more than its type.
        let mut memory = device.scratch(1 + len).unwrap();
        let mut field = memory.view_mut().slice(1..).unwrap();
        let iterations = [2.0, 2.001].map(|level| {
            let source = problem.sample(|x, y| level * (x - y));
            let on_device = device.upload(&source.values).unwrap();
            (problem.source, problem.walls) = (source.into(), walls(level));
            solver.set_walls(&problem.walls).unwrap();
            let run = if level == 2.0 { Solver::run } else { Solver::run_from };
            let report = run(&mut solver, Some(on_device.view()), field.view_mut(), &Options::default()).unwrap();
            let error =
                compute_max_difference(&field.view().to_vec().unwrap(), &Network::new(&problem).unwrap().solve());
            assert!(error <= 1e-6 * (report.max - report.min), "{error}");
            assert!(solver.heat_flow(Some(on_device.view()), field.view()).unwrap().imbalance().abs() < 1e-6);
            report.iterations
        });
        assert!(iterations[1] < iterations[0], "{iterations:?}");
    }
}

/// The emulator runs alternate launches backwards, and the CPU is given different numbers of threads.
fn repeats_give_the_same_bits(device: &Device) {
    let (side, runs) = if is_emulated(device) { (75, 2) } else { (300, 3) };
    for problem in [Problem::plate([2 * side, side]), make_disc_lattice(side)] {
        let first = heat::solve(device, &problem).unwrap();
        for threads in 1..runs {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(2 * threads - 1).build().unwrap();
            let again = pool.install(|| heat::solve(device, &problem)).unwrap();
            assert_same_bits(&again.temperature, &first.temperature, "the field");
            assert_eq!((again.report, &again.heat), (first.report, &first.heat));
        }
    }
}

/// Only the emulator's count of free memory is exact, and free of other tests' arrays.
#[test]
fn memory_is_within_48_bytes_a_node_for_plates_and_128_otherwise() {
    let device = Device::emulator().unwrap();
    let free = device.free_memory().unwrap();
    for aspect in [1.0, 100.0] {
        let plate = Problem { size: Some([1.0, aspect]), ..Problem::plate([250, 250]) };
        let plate = Problem { source: plate.sample(|x, _| x).into(), ..plate };
        let mut general = with_inclusion(plate.clone(), 2.0);
        general.regions[0].temperature = Some(1.0);
        for (problem, max_bytes) in [(plate, 48), (general, 128)] {
            let _solver = Solver::new(&device, &problem).unwrap();
            let with_field = 8 + (free - device.free_memory().unwrap()) / (250 * 250);
            assert!(with_field <= max_bytes, "{with_field} bytes a node with cells of 1 x {aspect}");
        }
    }
    let strip = with_inclusion(Problem::plate([4, 2001]), 2.0);
    let solver = Solver::new(&device, &strip).unwrap();
    assert!(free - device.free_memory().unwrap() <= 2001 * (4 * (75 - 8) + 700));
    drop(solver);
    assert_eq!(device.free_memory().unwrap(), free);
}

#[test]
#[ignore = "needs a GPU"]
fn a_thousand_solves_give_the_same_bits() {
    let device = Device::gpu().unwrap();
    for problem in [Problem::plate([300, 200]), with_inclusion(Problem::plate([90, 90]), 1e6)] {
        let mut solver = Solver::new(&device, &problem).unwrap();
        let options = Options { tolerance: Some(1e-3), ..Options::default() };
        let first = solver.solve(None, &options).unwrap();
        assert!((0..1000).all(|_| solver.solve(None, &options).unwrap() == first));
    }
}

/// As many nodes as memory holds, which on 80 GB is past 2^31. Between two Dirichlet walls the field is a straight line.
#[test]
#[ignore = "needs a GPU"]
fn a_large_plate_is_solved() {
    let device = Device::gpu().unwrap();
    let side = (device.free_memory().unwrap() / 32).isqrt();
    let walls = Walls { bottom: make_fixed_wall(0.0), top: make_fixed_wall(1.0), ..Walls::default() };
    let mut solver = Solver::new(&device, &Problem { walls, ..Problem::new([side, side]) }).unwrap();
    let mut field = device.scratch(side * side).unwrap();
    solver.run(None, field.view_mut(), &Options::default()).unwrap();
    for row in [1, side / 2, side - 2] {
        let values = field.view().slice(row * side..(row + 1) * side).unwrap().to_vec().unwrap();
        assert!(compute_max_difference(&values, &vec![row as f64 / (side - 1) as f64; side]) < 1e-6, "row {row}");
    }
}
