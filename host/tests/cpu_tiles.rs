//! The CPU filters on arrays of many tiles, for each tile shape.

mod support;
#[allow(dead_code)]
mod windows;

use support::make_random_values;
use warpfold::{
    Device,
    convolve::{self, Sample, convolve},
    stencil::{self, Op, Sum, stencil},
};
use windows::{BOUNDARIES, Layout, assert_sum};

/// Shapes, and the widths of their windows.
const CASES: [([usize; 3], usize); 12] = [
    ([1, 300_007, 1], 9),
    ([3, 30_011, 1], 300),
    ([7001, 13, 1], 8),
    ([61, 701, 1], 511),
    ([41, 10, 1], 1500),
    ([5003, 5, 3], 12),
    ([3001, 1, 2], 5),
    ([2, 20_011, 2], 31),
    ([301, 6, 7], 3),
    ([2, 203, 301], 6),
    ([1, 2, 20_011], 9),
    ([1, 2503, 37], 201),
];

fn check<T: Sample>()
where
    Sum: Op<T, Output = T>,
{
    let (device, axis) = (Device::cpu().unwrap(), Layout::AXIS);
    for ((shape, width), boundary) in CASES.into_iter().flat_map(|case| BOUNDARIES.map(|boundary| (case, boundary))) {
        let layout = Layout::new(shape, boundary);
        let (signal, mask) = (
            make_random_values::<T>(layout.element_count(), -99.0, 99.0, 1),
            make_random_values::<T>(width, -9.0, 9.0, 2),
        );
        let cval = T::from_f64(layout.cval);
        let options = convolve::Options { correlate: true, boundary, cval, axis, ..Default::default() };
        let products = convolve(&device, &signal, &shape, &mask, options).unwrap();
        let options = stencil::Options { boundary, cval, axis, ..Default::default() };
        let sums = stencil(&device, &signal, &shape, Sum, width, options).unwrap();
        layout.for_each_window(&signal, (width / 2, shape[1]), width, |index, window| {
            let (inputs, describe) =
                (window.iter().map(|input| input.to_f64()), || format!("{layout:?}, {width}, at {index}"));
            assert_sum(sums[index], inputs.clone(), describe);
            assert_sum(products[index], inputs.zip(&mask).map(|(input, weight)| input * weight.to_f64()), describe);
        });
    }
}

#[test]
fn f32_tiles_match_reference() {
    check::<f32>();
}

#[test]
fn i64_tiles_match_reference() {
    check::<i64>();
}

/// Windows that straddle two rows would overflow, but are not outputs.
#[test]
fn only_outputs_can_overflow() {
    let (device, shape, signal) =
        (Device::cpu().unwrap(), [5000, 2], [i32::MAX, -i32::MAX, -i32::MAX, i32::MAX].repeat(2500));
    let options = convolve::Options { mode: convolve::Mode::Valid, ..Default::default() };
    assert_eq!(convolve(&device, &signal, &shape, &[1, 1], options).unwrap(), [0; 5000]);
    let options = stencil::Options { mode: stencil::Mode::Valid, ..Default::default() };
    assert_eq!(stencil(&device, &signal, &shape, Sum, 2, options).unwrap(), [0; 5000]);

    let mut signal = signal;
    signal[9999] = -2;
    assert!(stencil(&device, &signal, &shape, Sum, 2, options).is_err());
}
