//! Under an address-space limit, a table gives a result or an error, and never an abort.

use crate::support::TestDirectory;
use std::process::Command;

const VALUE_COUNT: usize = 3_000_000;

/// Returns the standard output of `reduce`, or `None` if it reported that memory ran out.
fn reduce_with_limit(directory: &TestDirectory, megabytes: usize, arguments: &str) -> Option<String> {
    let script = format!("ulimit -v {} && exec \"$0\" --device cpu {arguments}", megabytes * 1024);
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_reduce")]).current_dir(directory.path(""));
    // Each thread reserves address space for a stack and, with glibc, for an arena.
    let output = command.envs([("RAYON_NUM_THREADS", "2"), ("MALLOC_ARENA_MAX", "1")]).output().unwrap();
    let is_out_of_memory =
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("memory");
    assert!(output.status.success() || is_out_of_memory, "{script}: {output:?}");
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

#[test]
fn one_long_row_fits_in_the_memory_of_one_long_column() {
    let directory = TestDirectory::new();
    directory.create_file("tall.csv", "1\n".repeat(VALUE_COUNT));
    directory.create_file("wide.csv", "1,".repeat(VALUE_COUNT - 1) + "1\n");
    for arguments in ["tall.csv", "wide.csv", "- < wide.csv"] {
        assert_eq!(reduce_with_limit(&directory, 100, arguments), Some(format!("{VALUE_COUNT}\n")), "{arguments}");
    }
}

#[test]
fn a_table_beyond_the_limit_is_an_error() {
    let directory = TestDirectory::new();
    directory.create_file("wide.csv", "1,".repeat(5 * VALUE_COUNT) + "1\n");
    assert_eq!(reduce_with_limit(&directory, 100, "wide.csv"), None);
}
