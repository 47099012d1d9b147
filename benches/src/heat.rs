//! Workloads of the heat family.

use crate::{Prepared, Workload, data};
use anyhow::{Result, ensure};
use rand::{RngExt, rngs::StdRng};
use rayon::prelude::*;
use warpfold::{
    Device,
    heat::{Options, Problem, Region, Shape, Solver, Wall, Walls},
};

const TOLERANCE: f64 = 1e-8;

/// The source is read once and the field written once.
fn count_bytes([nx, ny]: [usize; 2]) -> f64 {
    (2 * nx * ny * size_of::<f64>()) as f64
}

/// Walls at zero and a random source, solved from zero to a true relative residual of 1e-8. Set-up is not timed.
fn make_poisson_workload(nodes @ [nx, ny]: [usize; 2], aspect: f64) -> Workload {
    let cells = if aspect == 1.0 { String::new() } else { format!("/cells1x{aspect}") };
    Workload::new(format!("poisson/f64/{nx}x{ny}{cells}"), move |device: &Device| {
        let size = Some([(nx - 1) as f64, (ny - 1) as f64 * aspect]);
        let problem = Problem { size, walls: Walls::all(Wall::Temperature(0.0.into())), ..Problem::new(nodes) };
        let mut values = data::generate_values::<f64>(nx * ny, 0)?;
        values.par_iter_mut().for_each(|value| *value = 2.0 * *value - 1.0);
        let (source, mut field) = (device.upload(&values)?, device.scratch(nx * ny)?);
        let (mut solver, options) =
            (Solver::new(device, &problem)?, Options { tolerance: Some(TOLERANCE), ..Options::default() });
        solver.run(Some(source.view()), field.view_mut(), &options)?;
        let residual = compute_relative_residual(&field.to_vec()?, &values, nx, aspect);
        ensure!(residual <= TOLERANCE, "the relative residual is {residual:e}");
        Ok(Prepared::new(count_bytes([nx - 2, ny - 2]), move || {
            solver.run(Some(source.view()), field.view_mut(), &options)?;
            Ok(())
        }))
    })
}

fn compute_relative_residual(t: &[f64], source: &[f64], nx: usize, aspect: f64) -> f64 {
    let squares = |n: usize| {
        let (across, up) = (t[n - 1] + t[n + 1] - 2.0 * t[n], t[n - nx] + t[n + nx] - 2.0 * t[n]);
        [(source[n] + across + up / (aspect * aspect)).powi(2), source[n].powi(2)]
    };
    let inside = (nx..t.len() - nx).into_par_iter().filter(|n| (1..nx - 1).contains(&(n % nx)));
    let [residual, rhs] = inside.map(squares).reduce(|| [0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
    (residual / rhs).sqrt()
}

/// The plate with 10 × 10 discs of conductivity 1e6, one of them fixed at 0.5.
fn make_disc_lattice(nodes: [usize; 2], size: Option<[f64; 2]>) -> Problem {
    let plate = Problem { size, ..Problem::plate(nodes) };
    let [width, height] = plate.extent();
    let disc = |k: u32| {
        let centre = [(f64::from(k % 10) + 0.5) * width / 10.0, (f64::from(k / 10) + 0.5) * height / 10.0];
        let bar = (f64::from(k) + 0.2) / 100.0;
        let shape = match nodes {
            // A thin strip is too narrow for discs, and gets bars across it.
            [..100, _] => Shape::Rectangle([0.2 * width, bar * height, 0.8 * width, (bar + 0.006) * height]),
            [_, ..100] => Shape::Rectangle([bar * width, 0.2 * height, (bar + 0.006) * width, 0.8 * height]),
            _ => Shape::Circle { centre, radius: 0.03 * width.min(height) },
        };
        Region { conductivity: Some(1e6), temperature: (k == 44).then_some(0.5), ..Region::new(shape) }
    };
    Problem { regions: (0..100).map(disc).collect(), ..plate }
}

/// Solved to the default accuracy, with the set-up timed too.
fn make_setup_workload(
    name: &str,
    nodes @ [nx, ny]: [usize; 2],
    max_iterations: usize,
    problem: impl Fn() -> Problem + 'static,
) -> Workload {
    Workload::new(format!("heat/{name}/{nx}x{ny}"), move |device: &Device| {
        let (device, problem, mut field) = (device.clone(), problem(), device.scratch(nx * ny)?);
        let mut solver = Solver::new(&device, &problem)?;
        let report = solver.run(None, field.view_mut(), &Options::default())?;
        let heat = solver.heat_flow(None, field.view())?;
        let largest = heat.walls.iter().fold(0.0, |largest: f64, wall| largest.max(wall.abs()));
        ensure!(
            report.iterations <= max_iterations && heat.imbalance().abs() <= 1e-5 * largest,
            "{report:?}, {heat:?}"
        );
        Ok(Prepared::new(count_bytes(nodes), move || -> Result<()> {
            Solver::new(&device, &problem)?.run(None, field.view_mut(), &Options::default())?;
            Ok(())
        }))
    })
}

fn make_disc_workload(nodes: [usize; 2], size: Option<[f64; 2]>) -> Workload {
    let name = size.map_or("discs".to_owned(), |[width, height]| format!("discs{width}x{height}"));
    make_setup_workload(&name, nodes, 25, move || make_disc_lattice(nodes, size))
}

/// Heat enters on the left and leaves by weak convection at the top.
fn make_convection_workload(nodes: [usize; 2]) -> Workload {
    let walls = Walls {
        left: Wall::Flux(1.0.into()),
        top: Wall::Convection { h: 1e-5, ambient: 293.0.into() },
        ..Walls::default()
    };
    make_setup_workload("convecting", nodes, 10, move || Problem { walls: walls.clone(), ..Problem::new(nodes) })
}

pub fn table() -> Vec<Workload> {
    let plates = [[4097, 4097], [3000, 2000], [1025, 1025]].map(|nodes| make_poisson_workload(nodes, 1.0));
    plates.into_iter().chain([[4097, 4097], [1025, 1025]].map(|nodes| make_disc_workload(nodes, None))).collect()
}

pub fn sweep(rng: &mut StdRng) -> Vec<Workload> {
    let mut random = || [0; 2].map(|_| rng.random_range(1500..4000));
    let square_cells = [[33, 20], [256, 256], [2039, 2053], [4096, 4098], [50_021, 150]];
    let mut workloads: Vec<_> =
        square_cells.into_iter().chain([random()]).map(|nodes| make_poisson_workload(nodes, 1.0)).collect();
    workloads.extend([1.4, 3.0, 100.0, 0.01].map(|aspect| make_poisson_workload([3001, 2999], aspect)));
    workloads.extend([[256, 256], [2039, 2053], [2503, 2521], random()].map(|nodes| make_disc_workload(nodes, None)));
    for [short, long] in [[3, 3_000_017], [9, 1_000_003], [35, 257_003]] {
        workloads.extend([[short, long], [long, short]].map(|nodes| make_poisson_workload(nodes, 1.0)));
    }
    for [short, long] in [[4, 1_575_011], [7, 900_001], [13, 480_013], [21, 300_007], [67, 94_007]] {
        workloads.extend([[short, long], [long, short]].map(|nodes| make_disc_workload(nodes, None)));
    }
    workloads.extend([
        make_disc_workload([301, 30_001], Some([1.0, 1.0])),
        make_convection_workload(random()),
        make_poisson_workload([13_001, 12_999], 1.0),
    ]);
    workloads
}
