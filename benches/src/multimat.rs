//! Workloads of the multimat family.

use crate::{Prepared, Workload};
use anyhow::{Result, ensure};
use rand::{RngExt, rngs::StdRng};
use std::{cell::RefCell, rc::Rc};
use warpfold::{
    Device, DeviceArray,
    multimat::{Mesh, Pattern, Plan, Record, Results, Sample, verify},
};

/// The names are those of the original program's loops, whose third is corrected to skip the centre cell.
#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Average,
    Pressure,
    Neighbours,
    All,
    /// Builds a mesh from records in host memory and rebuilds the plan, whose grid is already on the device.
    Rebuild,
}

const LOOPS: [(&str, Operation); 4] = [
    ("loop1", Operation::Average),
    ("loop2", Operation::Pressure),
    ("loop3_skip", Operation::Neighbours),
    ("all_skip", Operation::All),
];
const PATTERNS: [(&str, Pattern); 2] = [("nested", Pattern::Nested), ("random", Pattern::Random)];

pub fn table() -> Vec<Workload> {
    let operations = [&LOOPS[..], &[("rebuild", Operation::Rebuild)]].concat();
    let cache = Rc::default();
    PATTERNS
        .into_iter()
        .flat_map(|(name, pattern)| make_workloads(name, (pattern, 3000, 3000), &operations, &cache))
        .collect()
}

pub fn sweep(rng: &mut StdRng) -> Vec<Workload> {
    let random_size = (rng.random_range(1000..5000), rng.random_range(1000..5000));
    let [nested, random_pattern] = PATTERNS;
    let both_patterns =
        [(3, 3), (257, 255), random_size].into_iter().flat_map(|size| [(nested, size), (random_pattern, size)]);
    let narrow = [1, 3, 17].into_iter().flat_map(|extent| [(extent, 4_999_999 / extent), (4_999_999 / extent, extent)]);
    // Ten times the usual size, and so narrow that most cells are mixed.
    let extremes = [(nested, (9491, 9497)), (nested, (129, 32_767)), (nested, (32_767, 129))];
    let cache = Rc::default();
    let shapes = both_patterns.chain(narrow.map(|size| (random_pattern, size))).chain(extremes);
    shapes
        .flat_map(|((name, pattern), (nx, ny))| {
            make_workloads(&format!("{name}/{nx}x{ny}"), (pattern, nx, ny), &LOOPS, &cache)
        })
        .collect()
}

type Shape = (Pattern, usize, usize);
/// Generating and verifying a mesh takes far longer than timing it, so consecutive workloads share one.
type ProblemCache = Rc<RefCell<Option<(Shape, Rc<VerifiedProblem>)>>>;

fn make_workloads(name: &str, shape: Shape, operations: &[(&str, Operation)], cache: &ProblemCache) -> Vec<Workload> {
    let make_workload = |&(label, operation): &(&str, Operation)| {
        let cache = Rc::clone(cache);
        Workload::new(format!("multimat/f64/{name}/{label}"), move |device| {
            let cached = cache.take().filter(|(cached, _)| *cached == shape);
            let problem =
                cached.map_or_else(|| VerifiedProblem::new(device, shape).map(Rc::new), |(_, problem)| Ok(problem))?;
            cache.replace(Some((shape, Rc::clone(&problem))));
            if operation == Operation::Rebuild { prepare_rebuild(device, problem) } else { prepare(problem, operation) }
        })
    };
    operations.iter().map(make_workload).collect()
}

/// A problem on the device, with results that match the reference.
struct VerifiedProblem {
    sample: Sample,
    plan: Plan,
    density: DeviceArray<f64>,
    temperature: DeviceArray<f64>,
    expected: Results,
}

impl VerifiedProblem {
    fn new(device: &Device, (pattern, nx, ny): Shape) -> Result<Self> {
        let sample = Sample::new(pattern, nx, ny)?;
        let plan = Plan::new(device, &sample.mesh, &sample.constants)?;
        let (density, temperature) = (device.upload(&sample.density)?, device.upload(&sample.temperature)?);
        let mut results = plan.allocate_results()?;
        plan.all(density.view(), temperature.view(), results.view_mut())?;
        let expected = results.into_host()?;
        let deviation = verify(&sample.mesh, &sample.constants, &sample.density, &sample.temperature, &expected)?;
        ensure!(deviation.is_within_tolerance(), "{deviation}");
        Ok(Self { sample, plan, density, temperature, expected })
    }

    fn run(&self, operation: Operation, results: &mut Results<DeviceArray<f64>>) -> Result<()> {
        let (plan, density, temperature, outputs) =
            (&self.plan, self.density.view(), self.temperature.view(), results.view_mut());
        Ok(match operation {
            Operation::Average => plan.average_density(density, outputs.average_density),
            Operation::Pressure => plan.pressure(density, temperature, outputs.pressure),
            Operation::Neighbours => plan.neighbour_density(density, outputs.neighbour_density),
            _ => plan.all(density, temperature, outputs),
        }?)
    }
}

fn prepare(problem: Rc<VerifiedProblem>, operation: Operation) -> Result<Prepared> {
    let mut results = problem.plan.allocate_results()?;
    problem.run(operation, &mut results)?;
    for (separate, actual, expected) in [
        (Operation::Average, &results.average_density, &problem.expected.average_density),
        (Operation::Pressure, &results.pressure, &problem.expected.pressure),
        (Operation::Neighbours, &results.neighbour_density, &problem.expected.neighbour_density),
    ] {
        ensure!(
            operation != separate || actual.to_vec()? == *expected,
            "the result differs from that of the fused pass"
        );
    }

    // Counts each f64 input and output once. Lookup tables and the fractions of pure cells are excluded.
    let mesh = &problem.sample.mesh;
    let (cells, entries) = (mesh.grid().cell_count(), mesh.entry_count());
    let fractions = entries - cells + mesh.count_mixed_cells();
    let value_count = match operation {
        Operation::Average => entries + fractions + 2 * cells,
        Operation::Pressure => 3 * entries + fractions,
        Operation::Neighbours => 2 * entries + 2 * cells,
        _ => 4 * entries + fractions + 4 * cells,
    };
    Ok(Prepared::new((value_count * size_of::<f64>()) as f64, move || problem.run(operation, &mut results)))
}

fn prepare_rebuild(device: &Device, problem: Rc<VerifiedProblem>) -> Result<Prepared> {
    let Sample { mesh, constants, .. } = &problem.sample;
    let get_records = |index: usize| {
        let cell = mesh.grid().cell(index);
        let (i, j) = (cell.i as u32, cell.j as u32);
        let record =
            move |entry: usize| Record { i, j, material: mesh.materials()[entry], fraction: mesh.fractions()[entry] };
        mesh.get_cell_entries(index).map(record)
    };
    let records: Vec<_> = (0..mesh.grid().cell_count()).flat_map(get_records).collect();
    let mut plan = Plan::new(device, mesh, constants)?;
    plan.rebuild(&Mesh::from_records(mesh.grid(), &records)?, constants)?;
    let mut results = plan.allocate_results()?;
    plan.all(problem.density.view(), problem.temperature.view(), results.view_mut())?;
    ensure!(results.into_host()? == problem.expected, "the rebuilt plan gives different results");
    Ok(Prepared::new(size_of_val(&records[..]) as f64, move || {
        let Sample { mesh, constants, .. } = &problem.sample;
        Ok(plan.rebuild(&Mesh::from_records(mesh.grid(), &records)?, constants)?)
    }))
}
