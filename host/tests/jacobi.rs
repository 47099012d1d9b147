//! Compares Jacobi sweeps bitwise with the reference implementation.

#[macro_use]
mod support;

use rand::RngExt;
use support::{assert_same_bits, make_random_values, make_rng};
use warpfold::{
    Device, Error, Real,
    jacobi::{self, Algorithm, Jacobi, reference::run_sweeps},
};

on_every_device!(
    persistent_tiles_match,
    narrow_grids_match,
    special_values_match,
    plan_is_reusable_on_an_unaligned_view,
    invalid_sizes_are_rejected,
);

/// Too slow for a GPU race checker, which skips them by name.
mod slow_workloads {
    use super::*;

    on_every_device!(
        small_grids_match,
        pipeline_matches,
        every_short_extent_matches,
        every_sweep_count_matches,
        random_shapes_match,
        odd_and_even_pass_counts_end_in_the_field,
    );
}

/// Asserts that a run leaves the reference result at the field's original address. Returns the plan's algorithm.
fn check_field<T: Real>(device: &Device, initial: Vec<T>, nx: usize, sweep_count: u64) -> Algorithm {
    let (ny, mut field) = (initial.len() / nx, device.upload(&initial).unwrap());
    let (mut plan, address) = (Jacobi::new(device, nx, ny).unwrap(), field.as_ptr().address());
    plan.run(&mut field, sweep_count).unwrap();
    let case = format!("{} {nx}x{ny}, {sweep_count} sweeps", T::DTYPE);
    assert_eq!(field.as_ptr().address(), address, "{case}: the field was reallocated");
    assert_same_bits(&field.to_vec().unwrap(), &run_sweeps(&initial, nx, sweep_count), &case);
    plan.algorithm()
}

fn check_both_dtypes(device: &Device, nx: usize, ny: usize, sweep_count: u64) -> [Algorithm; 2] {
    [
        check_field::<f32>(device, make_random_values(nx * ny, -1.0, 1.0, sweep_count), nx, sweep_count),
        check_field::<f64>(device, make_random_values(nx * ny, -1.0, 1.0, sweep_count), nx, sweep_count),
    ]
}

/// Like `check_both_dtypes`, and asserts that a GPU selects `algorithm`.
fn check_algorithm(device: &Device, nx: usize, ny: usize, sweep_count: u64, algorithm: Algorithm) {
    let expected = if device.is_gpu() { algorithm } else { Algorithm::CpuTiles };
    assert_eq!(check_both_dtypes(device, nx, ny, sweep_count), [expected; 2], "{nx}x{ny}");
}

#[test]
fn reference_matches_hand_computed_values() {
    let initial = [0.0, 8.0, 4.0, 0.0, 16.0, 0.0, 4.0, 0.0, 0.0, 4.0, 8.0, 0.0];
    let interior = |sweep_count| run_sweeps(&initial, 4, sweep_count)[5..7].to_vec();
    assert_eq!(interior(1), [8.0, 3.0]);
    assert_eq!(interior(2), [7.75, 5.0]);
    // The sum is ((1 + 1e30) - 1e30) + 1 = 1: west absorbs east, north cancels it, and south is added last. Any other
    // order gives 0 or 0.5.
    assert_eq!(run_sweeps(&[0.0, 1.0, 0.0, 1e30, 0.0, 1.0, 0.0, -1e30, 0.0], 3, 1)[4], 0.25);
}

/// One tile, and several that exchange halos.
fn persistent_tiles_match(device: &Device) {
    check_algorithm(device, 63, 9, 5, Algorithm::Persistent);
    check_algorithm(device, 70, 66, 33, Algorithm::Persistent);
}

fn small_grids_match(device: &Device) {
    for (nx, ny) in [(3, 3), (4, 3), (3, 70), (70, 3), (63, 65), (64, 64), (65, 64), (100, 90), (130, 129)] {
        check_both_dtypes(device, nx, ny, 45);
    }
}

/// On the emulator, these are too large for the persistent kernels and too wide for the narrow-grid kernels.
fn pipeline_matches(device: &Device) {
    for (nx, ny) in [(63, 300), (127, 300), (255, 250), (256, 251), (257, 252), (511, 70), (513, 71), (1001, 133)] {
        check_both_dtypes(device, nx, ny, 40);
    }
}

fn get_long_extent(device: &Device) -> usize {
    if device.name() == "emulator" { 300 } else { 9001 }
}

/// Each short extent puts the far boundary in a different row of a warp, or in a different warp.
fn narrow_grids_match(device: &Device) {
    let long_extent = get_long_extent(device);
    for (short_extent, sweep_count) in [(3, 27), (8, 4), (9, 4), (21, 3)] {
        check_algorithm(device, short_extent, long_extent + short_extent, sweep_count, Algorithm::NarrowGrid);
        check_algorithm(device, long_extent + short_extent, short_extent, sweep_count, Algorithm::NarrowGrid);
    }
}

fn every_short_extent_matches(device: &Device) {
    let long_extent = get_long_extent(device);
    for short_extent in (4..=18).step_by(if device.name() == "emulator" { 3 } else { 1 }).chain([41, 55]) {
        check_both_dtypes(device, short_extent, long_extent + short_extent, 27);
        check_both_dtypes(device, long_extent + short_extent, short_extent, 27);
    }
}

fn every_sweep_count_matches(device: &Device) {
    for sweep_count in [0, 1, 2, 3, 4, 7, 12, 13, 19, 21, 44] {
        check_both_dtypes(device, 90, 70, sweep_count);
        check_both_dtypes(device, 300, 11, sweep_count);
        check_both_dtypes(device, 300, 70, sweep_count);
    }
}

/// The minimum pass count is 1 (with and without a copy), 2 and 3 for the GPU algorithms, and 1, 2, 3 and 6 on the CPU.
fn odd_and_even_pass_counts_end_in_the_field(device: &Device) {
    let long_extent = get_long_extent(device);
    let (pipeline_nx, pipeline_ny) = if device.name() == "emulator" { (100, 300) } else { (170, 20_000) };
    for sweep_count in [3, 14, 28, 51] {
        check_algorithm(device, 70, 66, sweep_count, Algorithm::Persistent);
        check_algorithm(device, long_extent, 9, sweep_count, Algorithm::NarrowGrid);
        check_algorithm(device, pipeline_nx, pipeline_ny, sweep_count, Algorithm::Pipeline);
    }
}

/// The smallest grids, with an even and an odd row count, on which the emulator splits two of an odd number of passes.
#[test]
fn slow_split_passes_match() {
    let device = Device::emulator().unwrap();
    for (ny, sweep_count) in [(4000, 60), (4025, 60), (4025, 83)] {
        assert!(measure_plan_bytes::<f32>(&device, 61, ny) >= 61 * (ny + 160) * 4, "the back buffer has no padding");
        assert_eq!(
            check_field::<f32>(&device, make_random_values(61 * ny, -1.0, 1.0, 3), 61, sweep_count),
            Algorithm::Pipeline
        );
    }
}

fn random_shapes_match(device: &Device) {
    let mut rng = make_rng(1);
    for _ in 0..6 {
        check_both_dtypes(device, rng.random_range(3..400), rng.random_range(3..300), rng.random_range(1..50));
    }
}

/// Subnormals, sums that overflow, a negative zero on the boundary, and a NaN that must advance one node per sweep.
fn special_values_match(device: &Device) {
    for (nx, ny) in [(100, 100), (600, 100), (20, 400)] {
        let mut field: Vec<f32> = make_random_values(nx * ny, 0.0, 1e-38, 1);
        field[0] = -0.0;
        field[nx] = f32::INFINITY;
        field[50 * nx + nx / 2..][..3].fill(f32::MAX);
        field[91 * nx - 10] = f32::NAN;
        check_field(device, field, nx, 9);
    }
}

fn plan_is_reusable_on_an_unaligned_view(device: &Device) {
    for (nx, ny) in [(99, 80), (555, 60), (555, 7), (7, 555)] {
        let mut values: Vec<f32> = make_random_values(nx * ny + 4, 0.0, 1.0, 2);
        let (mut array, range) = (device.upload(&values).unwrap(), 1..nx * ny + 1);
        let mut plan = Jacobi::new(device, nx, ny).unwrap();
        for sweep_count in [1, 30, 7] {
            plan.run(&mut array.view_mut().slice(range.clone()).unwrap(), sweep_count).unwrap();
        }
        let (mut on_host, expected) = (values[range.clone()].to_vec(), run_sweeps(&values[range.clone()], nx, 38));
        jacobi::sweep(device, &mut on_host, nx, ny, 38).unwrap();
        assert_same_bits(&on_host, &expected, "one call");
        values[range].copy_from_slice(&expected);
        assert_same_bits(&array.to_vec().unwrap(), &values, "three runs");
    }
}

fn invalid_sizes_are_rejected(device: &Device) {
    let sweep = |nx, ny, len| jacobi::sweep(device, &mut vec![0.0_f32; len], nx, ny, 1);
    assert!(matches!(sweep(2, 5, 10), Err(Error::OutOfRange { actual: 2, .. })));
    assert!(matches!(sweep(5, 0, 0), Err(Error::OutOfRange { actual: 0, .. })));
    assert!(matches!(sweep(4, 4, 15), Err(Error::LengthMismatch { actual: 15, .. })));
    assert!(matches!(sweep(usize::MAX, 3, 9), Err(Error::Array(warpfold::ArrayError::TooLarge { .. }))));
    let mut too_short = device.zeros::<f32>(15).unwrap();
    assert!(matches!(
        Jacobi::new(device, 4, 4).unwrap().run(&mut too_short, 1),
        Err(Error::LengthMismatch { actual: 15, .. })
    ));
}

#[test]
fn plan_allocates_one_back_buffer() {
    let device = Device::emulator().unwrap();
    for (nx, ny) in [(64, 64), (1000, 1000), (1000, 3225)] {
        assert!(measure_plan_bytes::<f64>(&device, nx, ny) <= nx * ny * 8 * 105 / 100);
    }
}

fn measure_plan_bytes<T: Real>(device: &Device, nx: usize, ny: usize) -> usize {
    let free_before = device.free_memory().unwrap();
    let _plan = Jacobi::<T>::new(device, nx, ny).unwrap();
    free_before - device.free_memory().unwrap()
}

/// Many small tiles, whose halos extend beyond the adjacent tiles.
#[test]
fn many_sms_match() {
    let device = Device::emulator_with(30, 1 << 30);
    for (nx, ny) in [(100, 110), (129, 300)] {
        check_both_dtypes(&device, nx, ny, 61);
    }
}

/// Covers the kernels that small grids do not select, at about the smallest sizes at which an H100 selects them.
#[test]
#[ignore = "needs a GPU"]
fn every_kernel_matches() {
    let device = Device::gpu().unwrap();
    let f32_cases = [(700, 701, 2), (1000, 1025, 2), (1400, 1300, 2), (1700, 1700, 2), (170, 9000, 1), (170, 9000, 15)];
    for (nx, ny, sweep_count) in f32_cases {
        check_field::<f32>(&device, make_random_values(nx * ny, -1.0, 1.0, 1), nx, sweep_count);
    }
    let f64_cases =
        [(640, 641, 2), (1000, 1025, 2), (1400, 1300, 2), (90, 9000, 1), (90, 9000, 16), (1025, 13_201, 13)];
    for (nx, ny, sweep_count) in f64_cases {
        check_field::<f64>(&device, make_random_values(nx * ny, -1.0, 1.0, 2), nx, sweep_count);
    }
}

/// Many halo exchanges, and many passes.
#[test]
#[ignore = "needs a GPU"]
fn slow_long_runs_match() {
    let device = Device::gpu().unwrap();
    for (nx, ny) in [(511, 400), (1400, 1300), (2048, 2047), (4001, 4003), (30_000, 80), (9, 300_000), (160, 30_000)] {
        check_both_dtypes(&device, nx, ny, 103);
    }
    // Split passes, with wide strips for f64.
    check_both_dtypes(&device, 8191, 4201, 100);
}

/// A patch in the last corner of a zero field, past index 2^32, has the same result as in a small field.
#[test]
#[ignore = "needs a GPU"]
fn large_grid_matches_past_32_bit_indices() {
    const PATCH: usize = 80;
    let (device, nx, ny) = (Device::gpu().unwrap(), 70_001, 62_000);
    let mut patch = vec![0.0_f32; PATCH * PATCH];
    for row in PATCH / 2..PATCH {
        patch[row * PATCH..][PATCH / 2..PATCH].copy_from_slice(&make_random_values(PATCH / 2, 0.0, 1.0, row as u64));
    }
    let get_row_range = |row: usize| (ny - PATCH + row + 1) * nx - PATCH..(ny - PATCH + row + 1) * nx;
    assert!(get_row_range(0).next().unwrap() > 1 << 32);
    let mut field = device.zeros(nx * ny).unwrap();
    for (row, values) in patch.chunks(PATCH).enumerate() {
        field.view_mut().slice(get_row_range(row)).unwrap().copy_from_slice(values).unwrap();
    }
    Jacobi::new(&device, nx, ny).unwrap().run(&mut field, 33).unwrap();
    let actual: Vec<_> =
        (0..PATCH).flat_map(|row| field.view().slice(get_row_range(row)).unwrap().to_vec().unwrap()).collect();
    assert_same_bits(&actual, &run_sweeps(&patch, PATCH, 33), "the far corner");
}
