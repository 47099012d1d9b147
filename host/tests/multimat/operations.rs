//! Compares the three operations with their definitions.

use crate::{
    model::{MeshInput, Model, assert_close, extract_field},
    support::assert_same_bits,
};
use warpfold::{
    Device, DeviceArray, Error, View,
    multimat::{Algorithm, Cell, Grid, Mesh, Pattern, Plan, Results, Sample, evaluate, verify},
};

on_every_device!(
    hand_computed_mesh_matches,
    algorithm_follows_the_mesh,
    every_shape_matches,
    every_format_matches,
    many_materials_match,
    rounded_fractions_are_used_as_given,
    nan_propagates_only_to_dependent_results,
    rebuilt_plan_matches,
    invalid_lengths_are_rejected,
);
on_emulator_and_gpu!(arrays_on_another_device_are_rejected);

/// Returns a material count of up to four for a few clusters of cells, and otherwise 1.
fn count_sparse(cell: usize) -> usize {
    if cell % 83 < 79 { 1 } else { 1 + cell % 4 }
}

/// Returns a material count of up to four for enough cells to select the dense algorithm, with whole warps of pure
/// cells between them.
fn count_dense(cell: usize) -> usize {
    if cell % 211 < 140 { 1 + (cell + 1) % 4 } else { 1 }
}

/// Functions from a cell's index to its material count.
const DISTRIBUTIONS: [fn(usize) -> usize; 2] = [count_sparse, count_dense];

fn algorithm_follows_the_mesh(device: &Device) {
    let select = |model: Model| Plan::new(device, &model.to_matrix().0, &model.constants).unwrap().algorithm();
    let tiled = if device.is_gpu() { Algorithm::SparseSharedTile } else { Algorithm::Sparse };
    for (nx, ny, expected) in
        [(1100, 3, Algorithm::Sparse), (15, 230, Algorithm::Sparse), (20, 20, tiled), (301, 67, tiled)]
    {
        assert_eq!(
            DISTRIBUTIONS.map(|distribution| select(Model::make_random_values(nx, ny, 4, distribution))),
            [expected, Algorithm::Dense]
        );
    }
    assert_eq!(
        [15, 16].map(|count| select(Model::make_random_values(9, 9, 17, |_| count))),
        [Algorithm::Dense, Algorithm::Sparse]
    );
}

#[track_caller]
fn check_model(device: &Device, model: &Model, (mesh, slots): MeshInput, case: &str) {
    // The values of absent materials must not affect the results.
    let density = extract_field(&slots, |entry| entry.density, f64::NAN);
    let temperature = extract_field(&slots, |entry| entry.temperature, f64::NAN);
    let results = evaluate(device, &mesh, &model.constants, &density, &temperature).unwrap();
    assert_close(&results, &model.compute_expected(&slots), case);
}

fn hand_computed_mesh_matches(device: &Device) {
    let grid = Grid::new(2, 2, &[0.0, 2.0, 0.0, 2.0], &[0.0, 0.0, 1.0, 1.0], &[1.0, 2.0, 4.0, 0.5]).unwrap();
    let mesh = Mesh::from_matrix(&grid, 3, &[1.0, 0.0, 0.0, 0.5, 0.5, 0.0, 0.0, 1.0, 0.0, 0.25, 0.25, 0.5]).unwrap();
    let density = [4.0, 0.0, 0.0, 8.0, 10.0, 0.0, 0.0, 20.0, 0.0, 5.0, 4.0, 3.0];
    let expected = Results {
        average_density: vec![4.0, 4.5, 5.0, 7.5],
        pressure: vec![8.0, 0.0, 0.0, 32.0, 80.0, 0.0, 0.0, 80.0, 0.0, 40.0, 64.0, 36.0],
        neighbour_density: vec![1.5, 0.0, 0.0, 3.0, 4.0, 0.0, 0.0, 1.5, 0.0, 4.4, 7.5, 0.0],
    };
    assert_close(&evaluate(device, &mesh, &[1.0, 2.0, 3.0], &density, &[2.0; 12]).unwrap(), &expected, "hand-computed");
}

fn every_shape_matches(device: &Device) {
    let narrow =
        [(1, 1), (1, 2), (2, 1), (3, 3), (1, 3100), (3100, 1), (2, 1601), (1100, 3), (2100, 5), (15, 230), (230, 15)];
    let shared_tile = [(16, 16), (17, 131), (127, 17), (128, 24), (129, 23), (301, 67), (1100, 17)];
    for (nx, ny) in narrow.into_iter().chain(shared_tile) {
        for (materials, distribution) in [(1, DISTRIBUTIONS[0]), (4, count_sparse), (5, count_dense)] {
            let model = Model::make_random_values(nx, ny, materials, distribution);
            check_model(
                device,
                &model,
                model.to_records(&model.build_grid()),
                &format!("{nx}x{ny}, {materials} materials"),
            );
        }
    }
}

fn every_format_matches(device: &Device) {
    let model = Model::make_random_values(37, 29, 6, count_dense);
    check_model(device, &model, model.to_matrix(), "matrix");
    check_model(device, &model, model.to_lists(true), "linked lists");
    check_model(device, &model, model.to_lists(false), "indexed lists");
}

fn many_materials_match(device: &Device) {
    let hundreds =
        Model::make_random_values(17, 16, 400, |cell| if cell % 17 < 3 && cell < 70 { 380 } else { count_dense(cell) });
    check_model(device, &hundreds, hundreds.to_matrix(), "hundreds in a cell");
    let thousands = Model::make_random_values(3, 2, 2100, |cell| 2100 - 200 * cell);
    check_model(device, &thousands, thousands.to_matrix(), "thousands in a cell");
    for count in [15, 16] {
        let full = Model::make_random_values(11, 7, 17, |_| count);
        check_model(device, &full, full.to_matrix(), "at the material limit of the dense algorithm");
    }
    let mut highest = Model::make_random_values(20, 20, 3, count_sparse);
    highest.cells.iter_mut().flatten().for_each(|entry| entry.material += u16::MAX - 2);
    highest.constants = (0..=u16::MAX).map(f64::from).collect();
    check_model(device, &highest, highest.to_lists(true), "the highest materials");
}

fn rounded_fractions_are_used_as_given(device: &Device) {
    for distribution in DISTRIBUTIONS {
        let mut model = Model::make_random_values(20, 20, 4, distribution);
        model.cells.iter_mut().flatten().for_each(|entry| entry.fraction *= 0.9999);
        check_model(device, &model, model.to_matrix(), "fractions that sum to 0.9999");
    }
}

fn nan_propagates_only_to_dependent_results(device: &Device) {
    for (nx, ny, distribution) in [(40, 20, DISTRIBUTIONS[0]), (5, 160, count_sparse), (40, 20, count_dense)] {
        let mut model = Model::make_random_values(nx, ny, 3, distribution);
        for cell in [0, nx - 1, 275, nx * ny - 1] {
            model.cells[cell][0].density = f64::NAN;
        }
        check_model(device, &model, model.to_matrix(), "NaN");
    }
}

/// Each separate operation must match the fused pass bitwise, on unaligned views, and write nothing outside its output.
fn rebuilt_plan_matches(device: &Device) {
    for (nx, ny) in [(70, 35), (7, 350)] {
        let first = Model::make_random_values(nx, ny, 5, count_sparse);
        let grid = first.build_grid();
        let mut plan = Plan::new(device, &first.to_records(&grid).0, &first.constants).unwrap();
        let (remixed, moved) =
            (Model::make_random_values(nx, ny, 3, count_dense), Model::make_random_values(ny, nx, 4, count_sparse));
        for (grid, model) in [(grid, remixed), (moved.build_grid(), moved)] {
            let (mesh, slots) = model.to_records(&grid);
            plan.rebuild(&mesh, &model.constants).unwrap();
            let upload = |values: Vec<f64>| device.upload(&mesh.pack(&values).unwrap()).unwrap();
            let mut density = device.zeros(mesh.entry_count()).unwrap();
            let temperature = upload(extract_field(&slots, |entry| entry.temperature, 0.0));
            let mut results = plan.allocate_results().unwrap();
            plan.all(density.view(), temperature.view(), results.view_mut()).unwrap();
            density.view_mut().copy_from(upload(extract_field(&slots, |entry| entry.density, 0.0)).view()).unwrap();
            plan.all(density.view(), temperature.view(), results.view_mut()).unwrap();
            let Results { average_density, pressure, neighbour_density } = results.into_host().unwrap();

            for (operation, fused) in [&average_density, &pressure, &neighbour_density].into_iter().enumerate() {
                let mut padded = device.upload(&vec![-1.0; fused.len() + 2]).unwrap();
                let output = padded.view_mut().slice(1..=fused.len()).unwrap();
                match operation {
                    0 => plan.average_density(density.view(), output).unwrap(),
                    1 => plan.pressure(density.view(), temperature.view(), output).unwrap(),
                    _ => plan.neighbour_density(density.view(), output).unwrap(),
                }
                assert_same_bits(
                    &padded.to_vec().unwrap(),
                    &[&[-1.0], &fused[..], &[-1.0]].concat(),
                    "separate operation",
                );
            }
            let (pressure, neighbour_density) =
                (mesh.unpack(&pressure).unwrap(), mesh.unpack(&neighbour_density).unwrap());
            assert_close(
                &Results { average_density, pressure, neighbour_density },
                &model.compute_expected(&slots),
                "rebuilt",
            );
        }
    }
}

fn invalid_lengths_are_rejected(device: &Device) {
    let mesh = Mesh::from_matrix(&Grid::unit(2, 1).unwrap(), 2, &[1.0, 0.0, 0.5, 0.5]).unwrap();
    let message = Plan::new(device, &mesh, &[1.0]).unwrap_err().to_string();
    assert_eq!(
        message,
        "constants has 1 values; expected at least 2, because each material up to the highest in the mesh needs one"
    );
    assert!(mesh.pack(&[1.0; 3]).unwrap_err().to_string().contains("3 values; expected 4"));
    let plan = Plan::new(device, &mesh, &[1.0; 2]).unwrap();
    let (three, mut two) = (device.zeros(3).unwrap(), device.zeros(2).unwrap());
    let message = plan.neighbour_density(three.view(), two.view_mut()).unwrap_err().to_string();
    assert_eq!(message, "neighbour_density has 2 values; expected 3");
}

fn arrays_on_another_device_are_rejected(device: &Device) {
    let mesh = Mesh::from_matrix(&Grid::unit(1, 1).unwrap(), 1, &[1.0]).unwrap();
    let (on_cpu, mut output) = (Device::cpu().unwrap().zeros(1).unwrap(), device.zeros(1).unwrap());
    let result = Plan::new(device, &mesh, &[1.0]).unwrap().average_density(on_cpu.view(), output.view_mut());
    assert!(matches!(result, Err(Error::WrongDevice)));
}

#[test]
fn verify_detects_an_error_in_each_result() {
    let Sample { mesh, constants, density, temperature } = Sample::new(Pattern::Nested, 70, 45).unwrap();
    let correct = evaluate(&Device::cpu().unwrap(), &mesh, &constants, &density, &temperature).unwrap();
    let find_deviation = |results: &Results| verify(&mesh, &constants, &density, &temperature, results).unwrap();
    assert!(find_deviation(&correct).is_within_tolerance());
    let cell = 32 + 70 * 8;
    let secondary_entry = mesh.get_cell_entries(cell).last().unwrap();
    for factor in [1.0 + 3e-12, f64::NAN, f64::INFINITY] {
        for result in ["average density", "pressure", "neighbour density"] {
            let mut corrupted = correct.clone();
            *match result {
                "average density" => &mut corrupted.average_density[cell],
                "pressure" => &mut corrupted.pressure[secondary_entry],
                _ => &mut corrupted.neighbour_density[secondary_entry],
            } *= factor;
            let deviation = find_deviation(&corrupted);
            assert_eq!(
                (deviation.is_within_tolerance(), deviation.result, deviation.cell),
                (false, result, Cell { i: 32, j: 8 })
            );
        }
    }
}

#[test]
fn verify_fails_where_the_reference_is_infinite_too() {
    let mesh = Mesh::from_matrix(&Grid::unit(2, 1).unwrap(), 1, &[1.0; 2]).unwrap();
    let (density, temperature) = ([1.0, f64::INFINITY], [1.0; 2]);
    let results = evaluate(&Device::cpu().unwrap(), &mesh, &[1.0], &density, &temperature).unwrap();
    assert!(!verify(&mesh, &[1.0], &density, &temperature, &results).unwrap().is_within_tolerance());
}

#[test]
fn the_samples_have_their_published_counts() {
    for (pattern, mixed, list_entry_count) in
        [(Pattern::Nested, 440_568, 882_000), (Pattern::Random, 1_801_837, 4_505_813)]
    {
        let mesh = Sample::new(pattern, 3000, 3000).unwrap().mesh;
        assert_eq!(
            (mesh.count_mixed_cells(), mesh.entry_count() - 9_000_000 + mixed, mesh.material_count()),
            (mixed, list_entry_count, 50)
        );
    }
}

/// The bound covers the density, the temperature and the results, in addition to the plan's tables.
#[test]
fn device_memory_stays_within_its_bound() {
    for (materials, count) in [(500, 1), (2, 2), (40, 40)] {
        let device = Device::emulator().unwrap();
        let model = Model::make_random_values(40, 30, materials, |_| count);
        let (mesh, free) = (model.to_records(&model.build_grid()).0, device.free_memory().unwrap());
        let plan = Plan::new(&device, &mesh, &model.constants).unwrap();
        let _arrays = (plan.allocate_results().unwrap(), device.zeros::<f64>(2 * mesh.entry_count()).unwrap());
        let used = free - device.free_memory().unwrap();
        assert!(
            (32 * mesh.entry_count()..60 * (mesh.grid().cell_count() + mesh.entry_count())).contains(&used),
            "{used} bytes"
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_thousand_runs_give_the_same_bits() {
    let device = Device::gpu().unwrap();
    for pattern in [Pattern::Nested, Pattern::Random] {
        let Sample { mesh, constants, density, temperature } = Sample::new(pattern, 211, 157).unwrap();
        let first = evaluate(&device, &mesh, &constants, &density, &temperature).unwrap();
        let plan = Plan::new(&device, &mesh, &constants).unwrap();
        let (density, temperature) = (device.upload(&density).unwrap(), device.upload(&temperature).unwrap());
        let mut results = plan.allocate_results().unwrap();
        for _ in 0..1000 {
            for output in [&mut results.average_density, &mut results.pressure, &mut results.neighbour_density] {
                output.view_mut().set_zero().unwrap();
            }
            plan.all(density.view(), temperature.view(), results.view_mut()).unwrap();
            assert_same_bits(&results.average_density.to_vec().unwrap(), &first.average_density, "average density");
            assert_same_bits(&results.pressure.to_vec().unwrap(), &first.pressure, "pressure");
            assert_same_bits(
                &results.neighbour_density.to_vec().unwrap(),
                &first.neighbour_density,
                "neighbour density",
            );
        }
    }
}

/// Every f64 array exceeds 4 GB. The test needs 40 GB of GPU memory and 55 GB of host memory.
#[test]
#[ignore = "needs a GPU"]
fn large_mesh_matches_the_cpu() {
    compare_tails_with_cpu(&Device::gpu().unwrap(), 23_311, 23_297);
}

#[test]
fn nested_mesh_on_the_emulator_matches_the_cpu() {
    compare_tails_with_cpu(&Device::emulator().unwrap(), 233, 101);
}

/// Compares the last cells and the last secondary entries, where indices are largest.
fn compare_tails_with_cpu(device: &Device, nx: usize, ny: usize) {
    let Sample { mesh, constants, density, temperature } = Sample::new(Pattern::Nested, nx, ny).unwrap();
    let get_tails = |device: &Device| {
        let plan = Plan::new(device, &mesh, &constants).unwrap();
        let mut results = plan.allocate_results().unwrap();
        let run = |density: View<f64>| {
            device.with_uploaded(&temperature, |temperature| plan.all(density, temperature, results.view_mut()))
        };
        device.with_uploaded(&density, run).unwrap();
        let get_tails = |array: DeviceArray<f64>| {
            let get_tail = |end: usize| array.view().slice(end - 20 * nx..end).unwrap().to_vec().unwrap();
            [get_tail(nx * ny), get_tail(array.len())].concat()
        };
        Results {
            average_density: get_tails(results.average_density),
            pressure: get_tails(results.pressure),
            neighbour_density: get_tails(results.neighbour_density),
        }
    };
    assert_close(&get_tails(device), &get_tails(&Device::cpu().unwrap()), "tails");
}
