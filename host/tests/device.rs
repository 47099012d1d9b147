//! The runtime, the pitfalls of the toolchain, and the emulator's own checks.

#[macro_use]
mod support;

use kernels_gpu::{
    Kernel,
    selftest::{self, Args, BLOCK_SIZE},
};
use warpfold::{
    Device, Error, Result,
    runtime::{Function, LaunchConfig},
};

on_every_device!(array_copies_round_trip, invalid_ranges_are_rejected, out_of_memory_is_recoverable);
on_emulator_and_gpu!(
    barrier_between_divergent_branches_synchronizes,
    inlined_shared_array_is_one_variable,
    collectives_return_expected_values,
    grid_barrier_orders_blocks,
    arrays_of_another_device_are_rejected,
    oversized_launches_are_rejected,
    streams_share_arrays_in_order,
    small_copies_round_trip,
    free_memory_counts_dropped_arrays,
);

const THREAD_COUNT: u32 = BLOCK_SIZE as u32;
const UNWRITTEN: u32 = 7777;

fn launch_function(device: &Device, function: &Function<Args>, grid: LaunchConfig, variant: u32) -> Result<Vec<u32>> {
    let output = device.upload(&[UNWRITTEN; BLOCK_SIZE + 1])?;
    // SAFETY: there is an element for each thread, plus one. The incorrect variants of `reverse` run only on the emulator.
    unsafe { function.launch(grid, Args { output: output.as_ptr(), variant }) }?;
    output.view().slice(..BLOCK_SIZE)?.to_vec()
}

fn run_kernel(device: &Device, kernel: Kernel<Args>, variant: u32) -> Result<Vec<u32>> {
    launch_function(
        device,
        &device.as_gpu().unwrap().load_kernel(kernel)?,
        LaunchConfig::new(1, THREAD_COUNT).shared_bytes(60_000),
        variant,
    )
}

fn map_threads(value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..THREAD_COUNT).map(value).collect()
}

fn array_copies_round_trip(device: &Device) {
    let source = device.upload(&[1, 2, 3, 4, 5]).unwrap();
    let mut destination = device.zeros::<i32>(5).unwrap();
    destination.view_mut().slice(1..4).unwrap().copy_from(source.view().slice(2..).unwrap()).unwrap();
    destination.view_mut().slice(2..=2).unwrap().set_zero().unwrap();
    assert_eq!(destination.into_vec().unwrap(), [0, 3, 0, 5, 0]);
    assert_eq!(device.zeros::<f64>(0).unwrap().to_vec().unwrap(), [0.0; 0]);
    assert_eq!(device.upload::<f64>(&[]).unwrap().to_vec().unwrap(), [0.0; 0]);
}

fn invalid_ranges_are_rejected(device: &Device) {
    let mut array = device.zeros::<f32>(4).unwrap();
    assert!(matches!(array.view().slice(2..5), Err(Error::OutOfRange { actual: 5, .. })));
    assert!(matches!(array.view_mut().copy_from_slice(&[1.0; 5]), Err(Error::LengthMismatch { actual: 4, .. })));
    assert!(matches!(array.view().copy_to_slice(&mut [1.0; 3]), Err(Error::LengthMismatch { actual: 4, .. })));
}

fn out_of_memory_is_recoverable(device: &Device) {
    for len in [1 << 44, usize::MAX] {
        let message = device.zeros::<f64>(len).unwrap_err().to_string();
        assert!(message.contains("out of memory") && message.contains("smaller problem"), "{message}");
    }
    assert_eq!(device.upload(&[1.5]).unwrap().to_vec().unwrap(), [1.5]);
}

fn barrier_between_divergent_branches_synchronizes(device: &Device) {
    let expected = map_threads(|t| if t % 2 == 1 { 1 + (64 - t) + 1000 } else { UNWRITTEN });
    assert_eq!(run_kernel(device, selftest::divergent_barrier, 0).unwrap(), expected);
}

fn inlined_shared_array_is_one_variable(device: &Device) {
    assert_eq!(run_kernel(device, selftest::inlined_shared_array, 100).unwrap(), map_threads(|t| 163 - t));
}

fn collectives_return_expected_values(device: &Device) {
    let expected = [
        map_threads(|t| t / 32 * 32 + 5),
        map_threads(|t| if t % 32 < 3 { t } else { t - 3 }),
        map_threads(|t| if t % 32 > 28 { t } else { t + 3 }),
        map_threads(|_| 0x1111_1111),
        map_threads(|_| 2),
        map_threads(|_| 63 * 64 / 2),
    ];
    for (variant, expected) in (0..).zip(expected) {
        assert_eq!(run_kernel(device, selftest::collectives, variant).unwrap(), expected, "operation {variant}");
    }
}

fn grid_barrier_orders_blocks(device: &Device) {
    let function = device.as_gpu().unwrap().load_kernel(selftest::rotate_blocks).unwrap();
    let blocks = function.query_resident_blocks(THREAD_COUNT, 0).unwrap();
    let mut values: Vec<u32> = (0..(blocks * BLOCK_SIZE) as u32).chain([0]).collect();
    let array = device.upload(&values).unwrap();
    // SAFETY: an element for each thread, then a zero counter.
    unsafe {
        function
            .launch(LaunchConfig::new(blocks, THREAD_COUNT).cooperative(), Args { output: array.as_ptr(), variant: 5 })
    }
    .unwrap();
    values[..blocks * BLOCK_SIZE].rotate_right(5 * BLOCK_SIZE);
    assert_eq!(array.to_vec().unwrap(), values);
}

fn arrays_of_another_device_are_rejected(device: &Device) {
    let mut array = device.zeros::<f32>(3).unwrap();
    for other in [Device::cpu().unwrap(), Device::emulator().unwrap()] {
        assert_ne!(other, *device);
        let foreign = other.zeros(3).unwrap();
        assert!(matches!(array.view_mut().copy_from(foreign.view()), Err(Error::WrongDevice)));
    }
}

fn oversized_launches_are_rejected(device: &Device) {
    let function = device.as_gpu().unwrap().load_kernel(selftest::reverse).unwrap();
    for grid in [
        LaunchConfig::new(1 << 31, THREAD_COUNT),
        LaunchConfig::xy(1, 1 << 16, THREAD_COUNT),
        LaunchConfig::new(1, THREAD_COUNT + 1),
    ] {
        assert!(launch_function(device, &function, grid, 0).unwrap_err().to_string().contains("is out of range"));
    }
}

/// On a GPU the writer is delayed by a backlog of memsets, so a missing wait or an early reuse changes the result.
fn streams_share_arrays_in_order(device: &Device) {
    const LEN: usize = 1000;
    let (writer, reader) = (device, &device.new_stream().unwrap());
    assert!(writer != reader && *writer == writer.clone());
    let mut backlog = [writer, reader].map(|stream| stream.scratch::<u8>(16 << 20).unwrap());
    let mut delay_stream = |index: usize| (0..50).for_each(|_| backlog[index].view_mut().set_zero().unwrap());
    let mut copies = [(); 2].map(|()| reader.zeros::<i32>(LEN).unwrap());
    for value in 1..5 {
        delay_stream(0);
        let source = writer.upload(&[value; LEN]).unwrap();
        copies[0].view_mut().copy_from(source.view()).unwrap();
        delay_stream(1);
        copies[1].view_mut().copy_from(source.view()).unwrap();
        drop(source);
        let _reused_block = writer.zeros::<i32>(LEN).unwrap();
        assert!(copies.iter().all(|copy| copy.to_vec().unwrap() == [value; LEN]), "value {value}");
    }
}

/// The sizes lie on both sides of the limits for staging and caching, and wrap the ring buffer several times.
fn small_copies_round_trip(device: &Device) {
    let sources: Vec<Vec<i32>> =
        (0..100).map(|seed| support::make_random_values(1 + 701 * seed, -1e9, 1e9, seed as u64)).collect();
    let arrays: Vec<_> = sources.iter().map(|values| device.upload(values).unwrap()).collect();
    assert!(arrays.iter().zip(&sources).all(|(array, values)| array.to_vec().unwrap() == *values));
}

/// The tolerance allows for the driver's page tables.
fn free_memory_counts_dropped_arrays(device: &Device) {
    let (size, before) = (200 << 20, device.free_memory().unwrap());
    let array = device.scratch::<u8>(size).unwrap();
    assert!(device.free_memory().unwrap().abs_diff(before - size) < size / 4);
    drop(array);
    assert!(device.free_memory().unwrap().abs_diff(before) < size / 4);
}

/// Returns the errors of two launches, which run the threads in opposite orders.
fn collect_emulator_errors(variant: u32) -> [String; 2] {
    let device = Device::emulator().unwrap();
    assert_eq!(run_kernel(&device, selftest::reverse, 0).unwrap(), map_threads(|t| 63 - t));
    [(); 2].map(|()| run_kernel(&device, selftest::reverse, variant).unwrap_err().to_string())
}

#[test]
fn emulator_detects_a_missing_barrier() {
    for error in collect_emulator_errors(1) {
        assert!(error.contains("a barrier is missing") && error.contains("selftest"), "{error}");
    }
}

#[test]
fn emulator_detects_out_of_bounds_accesses() {
    for (variant, access) in [(2, "Read"), (3, "Write")] {
        for error in collect_emulator_errors(variant) {
            assert!(error.contains(&format!("({access}) is out of bounds")), "{error}");
        }
    }
}

#[test]
fn emulator_detects_use_after_free() {
    let device = Device::emulator().unwrap();
    let function = device.as_gpu().unwrap().load_kernel(selftest::reverse).unwrap();
    let dangling = device.zeros(BLOCK_SIZE + 1).unwrap().as_ptr();
    // SAFETY: the emulator checks each access before it makes it.
    let result = unsafe { function.launch(LaunchConfig::new(1, THREAD_COUNT), Args { output: dangling, variant: 0 }) };
    assert!(result.unwrap_err().to_string().contains("(Write) is out of bounds"));
}

#[test]
fn emulator_poisons_new_memory() {
    assert!(
        Device::emulator().unwrap().scratch::<f64>(9).unwrap().to_vec().unwrap().iter().all(|value| value.is_nan())
    );
}

/// With four threads, copies of at least 64 MiB are double-buffered in pinned memory.
#[test]
#[ignore = "needs a GPU"]
fn double_buffered_copies_round_trip() {
    let values: Vec<i32> = (0..19_000_003).collect();
    rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap().install(|| {
        let array = Device::gpu().unwrap().upload(&values).unwrap();
        assert!(array.view().slice(1..).unwrap().to_vec().unwrap() == values[1..]);
        assert_eq!(array.view().slice(19_000_000..).unwrap().to_vec().unwrap(), values[19_000_000..]);
    });
}
