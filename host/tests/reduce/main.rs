//! Reductions, on every device.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

mod cpu_loops;
mod edge_cases;
mod large;
mod layouts;
mod tool;
mod vectors;

use support::assert_same_bits;
use warpfold::{
    Device, Result,
    reduce::{Layout, Plan, Request, Statistics, Value, reference},
};

/// Runs a plan twice, on an input that is offset by one element from its allocation.
fn run_twice<T: Value>(device: &Device, values: &[T], layout: &Layout, request: Request) -> Result<Statistics<T>> {
    let plan = Plan::new(device, layout.clone(), request)?;
    let (array, mut results) = (device.upload(&[&[T::ONE], values].concat())?, plan.results()?);
    plan.run(array.view().slice(1..)?, &mut results)?;
    let first = results.read()?;
    // In the second run the emulator reverses its thread order, and the plan's scratch memory has been used.
    let mut results = plan.results()?;
    plan.run(array.view().slice(1..)?, &mut results)?;
    assert_same_statistics(&results.read()?, &first, "a second run");
    Ok(first)
}

/// Checks every row against the reference, and its bits against the CPU's. Returns the statistics.
#[track_caller]
fn check_reduction<T: Value>(device: &Device, values: &[T], layout: &Layout, request: Request) -> Statistics<T> {
    let case = format!("{} {request:?} {:.200}", T::DTYPE, format!("{layout:?}"));
    let actual = run_twice(device, values, layout, request).unwrap_or_else(|error| panic!("{case}: {error}"));
    for row in 0..layout.row_count() {
        let result = reference::check_row(layout.indices(row).map(|index| values[index]), request, &actual, row);
        result.unwrap_or_else(|error| panic!("{case}: {error}"));
    }
    if device.is_gpu() {
        assert_same_statistics(&actual, &run_twice(&Device::cpu().unwrap(), values, layout, request).unwrap(), &case);
    }
    actual
}

#[track_caller]
fn assert_same_statistics<T: Value>(actual: &Statistics<T>, expected: &Statistics<T>, case: &str) {
    assert_same_bits(&actual.sum, &expected.sum, &format!("{case}: sum"));
    assert_same_bits(&actual.min, &expected.min, &format!("{case}: min"));
    assert_same_bits(&actual.max, &expected.max, &format!("{case}: max"));
    assert_same_bits(&actual.mean, &expected.mean, &format!("{case}: mean"));
    assert_same_bits(&actual.var, &expected.var, &format!("{case}: var"));
    assert_same_bits(&actual.argmin, &expected.argmin, &format!("{case}: argmin"));
    assert_same_bits(&actual.argmax, &expected.argmax, &format!("{case}: argmax"));
}
