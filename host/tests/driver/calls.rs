//! The sequence of driver calls behind allocation, copies and streams. A traced call ends with its stream, if it has one.

use crate::FAKE_DRIVER_DIRECTORY;
use std::{env, fs, process::Command, ptr, sync::Arc, thread, time::Duration};
use warpfold::{
    Device, Dtype, Error,
    array::{Access, ForeignArray, Layout},
    convolve::convolve,
    reduce,
    stencil::{Mean, stencil},
};

const MIB: usize = 1 << 20;
const NO_CALLS: [&str; 0] = [];

/// Defines tests that each run in a child process, with the fake driver and the given fault.
macro_rules! with_fake_driver {
    ($(fn $name:ident($fault:literal) $body:block)*) => {$(
        #[test]
        fn $name() {
            if env::var_os("FAKE_TRACE").is_some() $body else {
                run_in_child_process(concat!("calls::", stringify!($name)), $fault);
            }
        }
    )*};
}

fn run_in_child_process(test_name: &str, fault: &str) {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", test_name]).env("LD_LIBRARY_PATH", *FAKE_DRIVER_DIRECTORY);
    let output = command.env("FAKE_DRIVER", fault).env("FAKE_TRACE", trace.path()).output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}");
}

/// Returns the traced calls that `operation` makes.
fn trace_calls(operation: impl FnOnce()) -> Vec<String> {
    let path = env::var("FAKE_TRACE").unwrap();
    fs::write(&path, "").unwrap();
    operation();
    fs::read_to_string(path).unwrap().lines().map(str::to_owned).collect()
}

with_fake_driver! {
    fn ordinal_selects_the_gpu("") {
        assert_eq!(trace_calls(|| drop(Device::open_gpu(1).unwrap())), ["cuDevicePrimaryCtxRetain 1"]);
        let message = Device::open_gpu(2).unwrap_err().to_string();
        assert!(message.contains("GPU ordinal 2 is out of range; expected 0..2"), "{message}");
    }

    fn warm_small_call_makes_one_launch_and_one_synchronization("") {
        let (device, signal) = (Device::gpu().unwrap(), [1.0f32; 4096]);
        let shape = [signal.len()];
        // The argument selects a new mask or width for each call.
        let operations: [&dyn Fn(usize); 4] = [
            &|call| _ = convolve(&device, &signal, &shape, &[call as f32; 9], Default::default()).unwrap(),
            &|call| _ = stencil(&device, &signal, &shape, Mean, 31 + call, Default::default()).unwrap(),
            &|_| _ = reduce::sum(&device, &signal).unwrap(),
            &|_| _ = reduce::sum(&device, &[1i32; 4096]).unwrap(),
        ];
        for (index, operation) in operations.into_iter().enumerate() {
            assert!(trace_calls(|| operation(0)).contains(&"cuModuleLoadDataEx 0".to_owned()), "operation {index}");
            // The runtime caches the free memory for 1 ms, which would hide a query.
            thread::sleep(Duration::from_millis(2));
            // A reduction by several blocks clears its partials and its arrival counters.
            let memsets: &[&str] = if index < 2 { &[] } else { &["cuMemsetD8Async 1"; 2] };
            let remainder = ["cuLaunchKernelEx 0", "cuMemcpyDtoHAsync_v2 1", "cuStreamSynchronize 1"];
            let expected = [&["cuMemcpyHtoDAsync_v2 1"], memsets, &remainder].concat();
            assert_eq!(trace_calls(|| operation(1)), expected, "operation {index}");
        }
        assert_eq!(trace_calls(|| _ = device.free_memory()), ["cuMemGetInfo_v2 0"]);
    }

    fn small_uploads_synchronize_only_when_the_ring_buffer_wraps("") {
        let device = Device::gpu().unwrap();
        let values = [0u8; 64 << 10];
        let calls = trace_calls(|| (0..17).for_each(|_| drop(device.upload(&values).unwrap())));
        let first_synchronization = calls.iter().position(|call| call.contains("Synchronize"));
        assert_eq!(first_synchronization, Some(calls.len() - 2), "{calls:?}");
    }

    fn drop_does_not_wait_for_a_busy_stream("") {
        let device = Device::gpu().unwrap();
        let arrays = [100, MIB].map(|len| device.zeros::<u8>(len).unwrap());
        assert_eq!(trace_calls(|| drop(arrays)), ["cuMemFreeAsync 1"]);
    }

    fn retained_memory_is_bounded("") {
        let device = Device::gpu().unwrap();
        let calls = trace_calls(|| drop(device.scratch::<u8>(1000 * MIB).unwrap()));
        let expected = ["cuMemPoolSetAttribute 1256", "cuMemPoolSetAttribute 256", "cuMemFreeAsync 1", "cuStreamSynchronize 1"];
        assert_eq!(calls[1..], expected);
        let calls = trace_calls(|| (1..=100).for_each(|len| drop(device.scratch::<u8>(len).unwrap())));
        assert_eq!(calls.iter().filter(|call| *call == "cuMemFreeAsync 1").count(), 100 - 64);
    }

    fn failed_allocation_trims_the_pool_and_retries("full pool") {
        let device = Device::gpu().unwrap();
        drop(device.scratch::<u8>(100).unwrap());
        let calls = trace_calls(|| drop(device.scratch::<u8>(2 * MIB).unwrap()));
        let allocation = "cuMemAllocFromPoolAsync 1";
        assert_eq!(calls[..5], [allocation, "cuMemFreeAsync 1", "cuCtxSynchronize 0", "cuMemPoolTrimTo 0", allocation]);
    }

    fn device_without_pools_synchronizes_before_freeing("no pools") {
        let device = Device::gpu().unwrap();
        let calls = trace_calls(|| drop(device.zeros::<u8>(MIB).unwrap()));
        assert_eq!(calls, ["cuMemAlloc_v2 0", "cuMemsetD8Async 1", "cuStreamSynchronize 1", "cuMemFree_v2 0"]);
    }

    fn streams_that_share_an_array_wait_for_each_other("") {
        let first = Device::gpu().unwrap();
        let second = first.new_stream().unwrap();
        let (source, mut destination) = (first.zeros::<u8>(MIB).unwrap(), second.scratch::<u8>(MIB).unwrap());
        let calls = trace_calls(|| destination.view_mut().copy_from(source.view()).unwrap());
        assert_eq!(calls, ["cuEventRecord 1", "cuStreamWaitEvent 2", "cuMemcpyDtoDAsync_v2 2"]);
        assert_eq!(trace_calls(|| _ = source.as_ptr()), ["cuEventRecord 2", "cuStreamWaitEvent 1"]);
        assert_eq!(trace_calls(|| drop(source)), ["cuEventRecord 2", "cuStreamWaitEvent 1", "cuMemFreeAsync 1"]);
        assert_eq!(trace_calls(|| drop(destination)), ["cuMemFreeAsync 2"]);
    }

    fn cached_block_is_reused_only_on_its_stream("") {
        let first = Device::gpu().unwrap();
        let second = first.new_stream().unwrap();
        drop(first.scratch::<u8>(100).unwrap());
        assert_eq!(trace_calls(|| drop(second.scratch::<u8>(100).unwrap())), ["cuMemAllocFromPoolAsync 2"]);
        assert_eq!(trace_calls(|| drop(first.scratch::<u8>(100).unwrap())), NO_CALLS);
        assert_eq!(trace_calls(|| drop(second)), ["cuMemFreeAsync 2"]);
    }

    fn raw_stream_must_be_in_the_context("") {
        let device = Device::gpu().unwrap();
        // SAFETY: the fake driver accepts any handle. Those from 100 on are in another context.
        let wrap_stream = |handle| unsafe { device.with_raw_stream(ptr::without_provenance_mut(handle), ()) };
        assert!(trace_calls(|| drop(wrap_stream(7).unwrap().zeros::<u8>(1))).contains(&"cuMemsetD8Async 7".to_owned()));
        assert!(matches!(wrap_stream(100), Err(Error::ForeignStream)));
    }

    fn foreign_owner_outlives_pending_operations("") {
        let (device, owner) = (Device::gpu().unwrap(), Arc::new(()));
        let (address, layout) = (ptr::without_provenance_mut(256), Layout::contiguous(&[4]).unwrap());
        // SAFETY: the fake driver accesses no memory.
        let mut array = unsafe {
            ForeignArray::from_raw_parts(&device, address, Dtype::F32, layout, Access::ReadWrite, Arc::clone(&owner))
        }
        .unwrap();
        array.view_mut().unwrap().into_bytes().set_zero().unwrap();
        assert_eq!(trace_calls(|| drop(array)), ["cuEventRecord 1"]);
        assert_eq!(Arc::strong_count(&owner), 2);
        device.synchronize().unwrap();
        assert_eq!(Arc::strong_count(&owner), 1);
    }
}
