//! End-to-end tests of the behaviour that all tools share.

mod support;

use serde_json::json;
use std::io::Read;
use support::{Run, TestDirectory};

/// Each tool, with its required flags.
const TOOLS: [&str; 5] = ["convolve --mask 1", "laplace", "multimat", "reduce", "stencil --radius 1"];

#[test]
fn help_has_examples_and_the_common_flags() {
    for tool in TOOLS {
        let help = TestDirectory::new().run(&format!("{tool} --help")).assert_success().stdout;
        let substrings = ["Examples:", "--device", "--output", "--dtype", "--verify", "--json"];
        assert!(substrings.iter().all(|substring| help.contains(substring)), "{help}");
    }
}

#[test]
fn a_usage_error_exits_with_2_and_a_failure_with_1() {
    let directory = TestDirectory::new();
    for tool in TOOLS {
        for (flags, status, cause) in [
            ("--device abacus", 2, "abacus"),
            ("-o result.xlsx", 2, "result.xlsx"),
            ("-o absent/result.csv", 1, "absent/result.csv"),
            ("--device gpu absent.npz", 1, "absent.npz"),
            ("--device gpu", 1, "NVIDIA driver"),
        ] {
            directory.run(&format!("{tool} {flags}")).assert_failure(status, cause);
        }
    }
}

#[test]
fn standard_output_has_only_the_result() {
    let directory = TestDirectory::new();
    let run = directory.pipe("1 2 3\n4 5 6\n", "reduce - --axis 1").assert_success();
    assert!(run.stdout == "6\n15\n" && run.stderr.contains("CPU") && run.stderr.contains("no GPU"), "{run:?}");

    assert_eq!(directory.pipe("1\n2\n", "reduce - -o sum.csv").assert_success().stdout, "");
    directory.pipe("1\n2\nx\n", "reduce - -o sum.csv").assert_failure(1, "line 3");
    assert_eq!(directory.read_text("sum.csv"), "3\n");
}

#[test]
fn json_is_one_object_with_the_result() {
    let get_result = |input, command_line: &str| {
        let run = TestDirectory::new().pipe(input, &format!("{command_line} - --json"));
        assert_eq!(run.stderr, "");
        let mut object = run.json();
        assert!(object["device"].is_string() && object["seconds"].is_number(), "{object}");
        object["result"].take()
    };
    assert_eq!(get_result("1\n2\n", "reduce"), json!(3));
    assert_eq!(
        get_result("1 nan\ninf 2\n", "reduce --op min,max --axis 0"),
        json!({"min": [1.0, "NaN"], "max": ["Infinity", "NaN"]})
    );
    assert_eq!(get_result("1 2 3\n4 5 6\n", "convolve --mask 2"), json!([[2, 4, 6], [8, 10, 12]]));
}

#[test]
fn a_closed_pipe_ends_the_run_without_an_error() {
    let (directory, command_line) = (TestDirectory::new(), "reduce - --axis 1");
    let mut child = directory.start(&"100000 1\n".repeat(100_000), command_line);
    let mut first_line = [0; 7];
    child.stdout.take().unwrap().read_exact(&mut first_line).unwrap();
    assert_eq!((&first_line, Run::finish(command_line, child).assert_success().stderr.as_str()), (b"100001\n", ""));
}

/// Runs `command_line` under the shell's `ulimit` with the options `limit`, as on a machine with 64 cores.
#[cfg(target_os = "linux")]
#[track_caller]
fn run_with_limit(directory: &TestDirectory, limit: &str, command_line: &str) -> Run {
    use std::process::{Command, Stdio};

    let tool_directory = std::path::Path::new(env!("CARGO_BIN_EXE_reduce")).parent().unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", &format!("ulimit {limit} && exec \"$0\"/{command_line} --device cpu")]).arg(tool_directory);
    command.current_dir(directory.path("")).env("RAYON_NUM_THREADS", "64");
    Run::finish(command_line, command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
}

/// Creates a file of `header` followed by `zero_count` zero bytes, which take no disk space.
#[cfg(target_os = "linux")]
fn create_sparse_file(directory: &TestDirectory, name: &str, header: &[u8], zero_count: u64) {
    let file = std::fs::File::options().write(true).open(directory.create_file(name, header)).unwrap();
    file.set_len(header.len() as u64 + zero_count).unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn an_address_space_limit_gives_a_result_or_an_error() {
    let directory = TestDirectory::new();
    directory.save("small.npy", &[300, 300], &[1.0f32; 90_000]);
    for command_line in [
        "convolve small.npy --mask 1,2 -o out.csv",
        "laplace --size 65 -o out.png",
        "multimat --size 100 -o out.vti",
        "reduce small.npy -o out.npz",
        "stencil small.npy --radius 1 -o out.npy",
    ] {
        run_with_limit(&directory, "-v 100000", command_line).assert_success();
    }

    // The data length, 2, is the true length modulo 2^32.
    let wav_header = b"RIFF\x26\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x80\x3e\0\0\x02\0\x10\0data\x02\0\0\0";
    create_sparse_file(&directory, "large.wav", wav_header, (1 << 32) + 2);
    run_with_limit(&directory, "-v 100000", "reduce large.wav").assert_failure(1, "out of memory: 8.59 GB");
    let npy_header = b"\x93NUMPY\x01\0\x40\0{'descr': '<f8', 'fortran_order': True, 'shape': (4000, 4000), }";
    create_sparse_file(&directory, "large.npy", npy_header, 128_000_000);
    run_with_limit(&directory, "-v 100000", "reduce large.npy").assert_failure(1, "out of memory: 128.00 MB");

    // These limits are reached at successive stages, from generating the mesh to writing the results.
    let statuses = [40, 50, 60, 70, 80, 160].map(|megabytes| {
        let command_line = "multimat --generate random --size 400 -o out.npz";
        let run = run_with_limit(&directory, &format!("-v {megabytes}000"), command_line);
        assert!(run.status == 0 || run.status == 1 && run.stderr.contains("out of memory"), "{run:?}");
        run.status
    });
    assert!(matches!(statuses, [1, .., 0]), "{statuses:?}");

    // Each FFT buffer of this mask takes 67 MB. A check, not a failed allocation, must report every limit.
    directory.save("signal.npy", &[5_000_000], &vec![1.0f64; 5_000_000]);
    directory.save("mask.npy", &[1_000_000], &vec![1.0f64; 1_000_000]);
    for megabytes in (280..=480).step_by(40) {
        let command_line = "convolve signal.npy --mask mask.npy -o out.npy";
        run_with_limit(&directory, &format!("-v {megabytes}000"), command_line).assert_failure(1, "is available");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_write_gives_one_error_and_preserves_the_old_file() {
    let directory = TestDirectory::new();
    // The small output fails only when its buffer is flushed.
    for len in [1000, 100_000] {
        directory.save("input.npy", &[len], &vec![0.5f32; len]);
        for name in ["out.npz", "out.npy", "out.csv", "out.wav", "out.png"] {
            directory.create_file(name, "old");
            let run = run_with_limit(
                &directory,
                "-f 1",
                &format!("convolve input.npy --mask 1 --sample-rate 8000 -o {name}"),
            );
            assert!(run.stderr.starts_with("error: ") && run.stderr.lines().count() == 1, "{run:?}");
            run.assert_failure(1, &format!("cannot write {name}: File too large"));
            assert_eq!(directory.read_text(name), "old");
        }
    }
}

#[test]
fn a_failed_allocation_exits_with_an_error_message() {
    use std::alloc::{GlobalAlloc, Layout};

    const CHILD_VARIABLE: &str = "WARPFOLD_TEST_IS_CHILD";
    if std::env::var_os(CHILD_VARIABLE).is_some() {
        // SAFETY: the size is not 0.
        std::hint::black_box(unsafe { warpfold::cli::Allocator.alloc(Layout::array::<u8>(1 << 60).unwrap()) });
        return;
    }
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    let output = command.arg("a_failed_allocation").env(CHILD_VARIABLE, "1").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(String::from_utf8_lossy(&output.stderr), "error: out of memory: an allocation of 1.15 EB failed\n");
}
