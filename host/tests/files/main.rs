//! The file readers and writers.

#[path = "../support/mod.rs"]
mod support;

mod numpy;
mod outputs;
mod plots;
mod text;
mod wav;

use proptest::test_runner::{Config, RngSeed};
use support::TestDirectory;
use warpfold::array::DynArray;
use warpfold::io::{self, ReadOptions};

/// Returns a proptest configuration with a fixed seed. `PROPTEST_CASES` sets the number of cases.
fn make_proptest_config() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// Reads `bytes` as a file called `name`, with the command-line `flags`.
fn read(name: &str, bytes: impl AsRef<[u8]>, flags: &str) -> anyhow::Result<DynArray> {
    #[derive(clap::Parser)]
    struct Flags {
        #[command(flatten)]
        common: warpfold::cli::CommonArgs,
        #[command(flatten)]
        read: ReadOptions,
    }
    let flags: Flags = clap::Parser::try_parse_from(["tool"].into_iter().chain(flags.split_whitespace())).unwrap();
    Ok(io::read(&TestDirectory::new().create_file(name, bytes), &flags.read.with_dtype(flags.common.dtype))?.array)
}

fn to_f64_vec(array: &DynArray) -> Vec<f64> {
    let view = array.as_host_view();
    (0..view.len()).map(|index| view.get(index)).collect()
}

#[track_caller]
fn assert_error_contains<T: std::fmt::Debug>(result: anyhow::Result<T>, substrings: &[&str]) {
    let message = format!("{:#}", result.unwrap_err());
    assert!(
        substrings.iter().all(|substring| message.contains(substring)),
        "{message:?} should contain {substrings:?}"
    );
}

/// Overwrites `bytes` with each (index, byte) of `edits`, and truncates them for a quarter of the values of `len_seed`.
fn corrupt_bytes(mut bytes: Vec<u8>, edits: &[(usize, u8)], len_seed: usize) -> Vec<u8> {
    let len = bytes.len();
    edits.iter().for_each(|&(index, byte)| bytes[index % len] = byte);
    bytes.truncate(len_seed % (4 * len));
    bytes
}
