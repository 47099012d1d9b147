//! Tests that are too large or slow for the emulator.

use crate::{assert_same_statistics, support::make_random_values};
use warpfold::{
    Device,
    reduce::{self, Layout, Plan, Request, Stat},
};

#[test]
#[ignore = "needs a GPU"]
fn large_arrays_have_64_bit_indices() {
    const LAST: usize = 1 << 32;
    let device = Device::gpu().unwrap();
    let mut values = device.zeros::<f32>(LAST + 16).unwrap();
    values.view_mut().slice(LAST..=LAST).unwrap().copy_from_slice(&[1.0]).unwrap();
    // Returns the sum and the argmax of `row`, which contains the 1.
    let reduce_row = |layout: warpfold::Result<Layout>, len: usize, row: usize| {
        let plan = Plan::new(&device, layout.unwrap(), Request::new(&[Stat::Sum, Stat::ArgMax])).unwrap();
        let mut results = plan.results().unwrap();
        plan.run(values.view().slice(..len).unwrap(), &mut results).unwrap();
        let sum = results.sum().slice(row..=row).unwrap().to_vec().unwrap()[0];
        (sum, results.argmax().slice(row..=row).unwrap().to_vec().unwrap()[0] as usize)
    };
    assert_eq!(reduce_row(Ok(Layout::all(LAST + 1)), LAST + 1, 0), (1.0, LAST));
    assert_eq!(reduce_row(Layout::segments([0, 3, LAST + 2, LAST + 9]), LAST + 9, 1), (1.0, LAST - 3));
    assert_eq!(reduce_row(Layout::segments([0, LAST - 2, LAST + 9]), LAST + 9, 1), (1.0, 2));
    let len = LAST / 16 + 1;
    assert_eq!(reduce_row(Layout::axis(&[len, 16], 0), LAST + 16, 0), (1.0, len - 1));
    assert_eq!(reduce_row(Layout::axis(&[len, 16], 1), LAST + 16, len - 1), (1.0, 0));
    assert_eq!(reduce_row(Layout::axis(&[16, len], 0), LAST + 16, len - 16), (1.0, 15));
}

#[test]
#[ignore = "needs a GPU"]
fn slow_thousand_runs_give_the_same_bits() {
    let device = Device::gpu().unwrap();
    let (values, request) = (make_random_values::<f64>(6_000_000, -1.0, 1.0, 9), Request::new(&Stat::ALL));
    let array = device.upload(&values).unwrap();
    for layout in [Layout::all(values.len()), Layout::axis(&[60_000, 100], 0).unwrap()] {
        let expected = reduce::statistics(&Device::cpu().unwrap(), &values, &layout, request).unwrap();
        let plan = Plan::new(&device, layout, request).unwrap();
        let mut results = plan.results().unwrap();
        // With a constant input, stale partials would go undetected.
        let zeros = device.zeros(values.len()).unwrap();
        for _ in 0..1000 {
            plan.run(zeros.view(), &mut results).unwrap();
            plan.run(array.view(), &mut results).unwrap();
            assert_same_statistics(&results.read().unwrap(), &expected, "a repeated run");
        }
    }
}
