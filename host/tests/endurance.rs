//! Stress tests: every family, run repeatedly from many threads, gives the same bits and leaks no memory.

mod support;

use bytemuck::Pod;
use std::thread;
use support::make_random_values;
use warpfold::{
    Device, Error, convolve,
    heat::{self, Problem, Region, Shape},
    jacobi,
    multimat::{self, Pattern, Sample},
    reduce::{self, Layout, Request, Stat},
    stencil,
};

fn to_bytes<T: Pod>(values: &[T]) -> Vec<u8> {
    bytemuck::cast_slice(values).to_vec()
}

/// Plans, runs and drops one operation of each kind on `side`² elements, and returns the bytes of their results.
fn run_every_family(device: &Device, side: usize, values: &[f32], mesh: &Sample) -> Vec<Vec<u8>> {
    let mut field = values.to_vec();
    jacobi::sweep(device, &mut field, side, side, 50).unwrap();
    let request = Request::new(&[Stat::Sum, Stat::Var]);
    let statistics = reduce::statistics(device, values, &Layout::all(values.len()), request).unwrap();
    let filter = |taps: usize| convolve::convolve(device, values, &[values.len()], &values[..taps], Default::default());
    let windows = stencil::stencil(device, values, &[side, side], stencil::Mean, 31, Default::default()).unwrap();
    let cells = multimat::evaluate(device, &mesh.mesh, &mesh.constants, &mesh.density, &mesh.temperature).unwrap();
    let mut plate = Problem::plate([side, side]);
    let uniform = heat::solve(device, &plate).unwrap();
    plate.regions.push(Region { conductivity: Some(1e3), ..Region::new(Shape::Rectangle([0.2, 0.3, 0.6, 0.5])) });
    let layered = heat::solve(device, &plate).unwrap();
    vec![
        to_bytes(&field),
        [to_bytes(&statistics.sum), to_bytes(&statistics.var)].concat(),
        to_bytes(&filter(9).unwrap()),
        to_bytes(&filter(601).unwrap()),
        to_bytes(&filter(values.len()).unwrap()),
        to_bytes(&windows),
        to_bytes(&[cells.average_density, cells.pressure, cells.neighbour_density].concat()),
        to_bytes(&uniform.temperature),
        to_bytes(&layered.temperature),
    ]
}

/// Repeats every operation in eight threads: four share a stream, two derive their own, and two open another device.
/// Returns the bytes of device memory leaked.
fn run_stress_test(open_device: fn() -> warpfold::Result<Device>, side: usize, repeat_count: usize) -> usize {
    let (device, values) = (open_device().unwrap(), make_random_values(side * side, 0.5, 1.5, 1));
    let mesh = Sample::new(Pattern::Random, side, side).unwrap();
    let run = |device: &Device| run_every_family(device, side, &values, &mesh);
    let expected = run(&device);
    let select_device = |index| match index {
        0..4 => Ok(device.clone()),
        4..6 => device.new_stream(),
        _ => open_device(),
    };
    let run_in_eight_threads = |repeats: usize| {
        thread::scope(|scope| {
            for index in 0..8 {
                let (device, run, expected) = (select_device(index).unwrap(), &run, &expected);
                scope.spawn(move || (0..repeats).for_each(|_| assert!(run(&device) == *expected, "the bits changed")));
            }
        });
        device.free_memory().unwrap()
    };
    // The driver retains some memory for each stream and kernel that has been used.
    let free = run_in_eight_threads(1);
    let oversized = device.scratch::<u8>(free * 2);
    assert!(matches!(oversized, Err(Error::OutOfGpuMemory { .. })));
    free.saturating_sub(run_in_eight_threads(repeat_count))
}

#[test]
fn emulator_repeats_leak_no_memory() {
    assert_eq!(run_stress_test(Device::emulator, 33, 1), 0, "bytes of device memory were leaked");
}

/// Checks only the bits, so that it can share the GPU.
#[test]
#[ignore = "needs a GPU"]
fn gpu_threads_give_the_same_bits() {
    run_stress_test(Device::gpu, 100, 1);
}

/// Other programs on the GPU would change its free memory, as does the sanitizer's `initcheck`.
#[test]
#[ignore = "needs a GPU"]
fn slow_gpu_repeats_leak_no_memory() {
    assert_eq!(run_stress_test(Device::gpu, 300, 125), 0, "bytes of device memory were leaked");
}
