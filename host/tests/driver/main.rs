//! The runtime against a fake driver: its error messages, the calls that it makes, and the symbols that it exports.

#![cfg(target_os = "linux")]

mod calls;
mod exports;

use std::{path::Path, process::Command, sync::LazyLock};

static FAKE_DRIVER_DIRECTORY: LazyLock<&Path> = LazyLock::new(|| {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let status = Command::new("rustc")
        .args(["--edition=2024", "--crate-type=cdylib", "-Dwarnings", "tests/driver/fake.rs", "-o"])
        .arg(directory.join("libcuda.so.1"))
        .status();
    assert!(status.unwrap().success());
    directory
});

/// Returns the exit code and stderr.
fn run_laplace(library_directory: &Path, fault: &str, device: &str) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_laplace"));
    command
        .args(["--sweeps", "1", "--device", device])
        .env("LD_LIBRARY_PATH", library_directory)
        .env("FAKE_DRIVER", fault);
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn unusable_gpu_is_an_error_that_names_the_remedy() {
    for (fault, expected) in [
        ("old driver", "it supports CUDA 10.2, and 11.4 is required. Install driver 470 or later"),
        ("old GPU", "the Fake GPU has compute capability 6.1, and 7.5 or later is required"),
        ("cuInit=803", "do not match (CUDA error 803). Reboot if the driver was just updated"),
        ("cuInit=804", "libraries do not support this GPU (CUDA error 804). Remove the cuda-compat package"),
        ("cuModuleLoadDataEx=222", "cannot read this version of PTX. Install driver 470"),
        // The driver has 1000 bytes free, and the pool holds 24.
        ("cuMemAllocFromPoolAsync=2", "out of memory: 262.14 kB more is needed and 1.02 kB is free"),
        // A status code that is newer than `cust`.
        ("cuDevicePrimaryCtxRetain=46", "creating a context: the fake driver's message (CUDA error 46)"),
    ] {
        let (code, stderr) = run_laplace(&FAKE_DRIVER_DIRECTORY, fault, "auto");
        assert!(code == Some(1) && stderr.contains(expected), "{fault}: {stderr}");
        assert_eq!(stderr.contains("Reboot"), fault == "cuInit=803", "{fault}: {stderr}");
    }
}

#[test]
fn auto_falls_back_to_the_cpu_and_reports_the_reason() {
    let invalid_driver_directory = tempfile::tempdir().unwrap();
    std::fs::write(invalid_driver_directory.path().join("libcuda.so.1"), "not a library").unwrap();
    for (directory, fault, reason) in [
        (invalid_driver_directory.path(), "", "no NVIDIA driver was found"),
        (&FAKE_DRIVER_DIRECTORY, "cuInit=34", "the toolkit's stub"),
        (&FAKE_DRIVER_DIRECTORY, "cuInit=100", "sees no GPU"),
    ] {
        let (code, stderr) = run_laplace(directory, fault, "auto");
        assert!(code == Some(0) && stderr.contains("CPU (") && stderr.contains(reason), "{stderr}");
        let (code, stderr) = run_laplace(directory, fault, "gpu");
        assert!(code == Some(1) && stderr.contains(reason), "{stderr}");
    }
}
