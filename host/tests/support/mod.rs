//! Utilities that the test suites share.

// Each suite uses a subset.
#![allow(dead_code, unused_imports, unused_macros)]

mod directory;

pub use directory::{Run, TestDirectory};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use warpfold::Element;

/// For each `fn name(device: &Device)`, defines the tests `name::cpu`, `name::emulator` and `name::gpu`. The last is
/// ignored by default, and fails if there is no GPU.
macro_rules! on_every_device {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn cpu() {
                super::$test(&warpfold::Device::cpu().unwrap());
            }
            emulator_and_gpu_tests!($test);
        }
    )*};
}

/// Like `on_every_device!`, without the CPU.
macro_rules! on_emulator_and_gpu {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            emulator_and_gpu_tests!($test);
        }
    )*};
}

macro_rules! emulator_and_gpu_tests {
    ($test:ident) => {
        #[test]
        fn emulator() {
            super::$test(&warpfold::Device::emulator().unwrap());
        }

        #[test]
        #[ignore = "needs a GPU"]
        fn gpu() {
            super::$test(&warpfold::Device::gpu().unwrap());
        }
    };
}

/// Returns a deterministic random number generator.
pub fn make_rng(seed: u64) -> StdRng {
    StdRng::seed_from_u64(seed)
}

/// Returns `len` uniform values in `low..high`; integers are rounded towards zero.
pub fn make_random_values<T: Element>(len: usize, low: f64, high: f64, seed: u64) -> Vec<T> {
    let mut rng = make_rng(seed);
    (0..len).map(|_| T::from_f64(rng.random_range(low..high))).collect()
}

/// Asserts bitwise equality. All NaNs compare equal, because their payloads differ by device.
#[track_caller]
pub fn assert_same_bits<T: Element>(actual: &[T], expected: &[T], case: &str) {
    assert_eq!(actual.len(), expected.len(), "{case}: lengths");
    if let Some(index) = warpfold::bits::find_first_difference(actual, expected) {
        panic!("{case}: element {index} is {:?}; expected {:?}", actual[index], expected[index]);
    }
}
