//! Support for the executors' unit tests.

use super::Sample;
use crate::{
    Device,
    filter::{
        geometry::FilterGeometry,
        plan::{Executor, Operands},
    },
    runtime::OverflowFlag,
};

type MakeExecutor<'a, T> = dyn Fn(&FilterGeometry, &[T]) -> Box<dyn Executor<T, T>> + 'a;

/// Asserts that every output of a noise signal comes from the FFT. `make_executor` zeroes the weights that only the
/// direct sum reads, so an output of the fallback is 0.
pub fn assert_fft_computes_outputs<T: Sample>(
    device: &Device,
    shape: [usize; 3],
    tap_count: usize,
    make_executor: &MakeExecutor<T>,
) {
    let make_noise = |len: usize| Vec::from_iter((0..len).map(|i| T::from_f64((i * i % 251 % 9 + 1) as f64)));
    let (geometry, overflow) = (FilterGeometry::centered(shape, tap_count), OverflowFlag::new(device).unwrap());
    let input = device.upload(&make_noise(shape.iter().product())).unwrap();
    let mut output = device.zeros(input.len()).unwrap();
    let operands =
        Operands { input: input.view(), output: output.view_mut(), cval: T::ZERO, overflow: Some(&overflow) };
    make_executor(&geometry, &make_noise(tap_count)).run(operands).unwrap();
    let fallback = output.to_vec().unwrap().iter().position(|value| value.to_f64() < tap_count as f64);
    assert_eq!(fallback, None, "{} {shape:?}, {tap_count} taps", T::DTYPE);
}
