//! The CPU has a loop for each kind of layout and of request. All must agree with the reference, and bit for bit
//! with each other.

use crate::support::{assert_same_bits, make_random_values, make_rng};
use rand::{RngExt, seq::IndexedRandom};
use warpfold::{
    Device,
    reduce::{Layout, Plan, Request, Stat, Statistics, Value, reference},
};

/// The first two have rows that are split into subranges, and the next three have several column groups.
const SHAPES: [[usize; 3]; 19] = [
    [1, 270_001, 1],
    [1, 55_003, 5],
    [2, 37, 2100],
    [2, 3, 700],
    [600, 1, 1],
    [25, 100, 7],
    [300, 3, 1],
    [70, 33, 1],
    [1, 2100, 130],
    [3, 1031, 12],
    [300, 5, 3],
    [40, 9, 2],
    [700, 7, 1],
    [90, 21, 1],
    [60, 50, 1],
    [40, 127, 1],
    [30, 200, 1],
    [20, 515, 1],
    [9, 2500, 1],
];

const REQUESTS: [&[Stat]; 9] = [
    &[Stat::Sum],
    &[Stat::Mean, Stat::Var],
    &[Stat::Var, Stat::Min],
    &[Stat::Min],
    &[Stat::Max],
    &[Stat::ArgMin],
    &[Stat::ArgMax, Stat::Min],
    &[Stat::ArgMin, Stat::Max],
    &[Stat::Min, Stat::Max, Stat::ArgMin, Stat::ArgMax],
];

/// Reads the results through their views, which unlike `read` return −1 for a missing index.
fn compute_statistics<T: Value>(values: &[T], layout: &Layout, request: Request) -> Statistics<T> {
    let plan = Plan::new(&Device::cpu().unwrap(), layout.clone(), request).unwrap();
    let mut results = plan.results().unwrap();
    plan.run(warpfold::View::from_slice(values), &mut results).unwrap();
    macro_rules! read {
        ($($field:ident)*) => { Statistics { $($field: results.$field().to_vec().unwrap(),)* shape: results.shape().to_vec() } };
    }
    read!(sum min max mean var argmin argmax)
}

fn check_requests<T: Value>(values: &[T], layout: &Layout, skip_nan: bool) {
    let full_request = Request::new(&Stat::ALL).skip_nan(skip_nan);
    let all = compute_statistics(values, layout, full_request);
    // Some of the integer sums overflow.
    let verified_request = Request::new(&Stat::ALL[usize::from(!T::DTYPE.is_float())..]).skip_nan(skip_nan);
    for row in 0..layout.row_count() {
        reference::check_row(layout.indices(row).map(|index| values[index]), verified_request, &all, row).unwrap();
    }
    for stats in REQUESTS {
        let subset = compute_statistics(values, layout, Request::new(stats).skip_nan(skip_nan));
        let case = format!("{} {stats:?}, skip_nan {skip_nan}, {:.100}", T::DTYPE, format!("{layout:?}"));
        macro_rules! compare {
            ($($field:ident)*) => {$(
                if !subset.$field.is_empty() {
                    assert_same_bits(&subset.$field, &all.$field, &case);
                }
            )*};
        }
        compare!(sum min max mean var argmin argmax);
    }
}

/// Checks each layout on random input in which none, a few, half or all of the values are from `specials`.
fn check_layouts<T: Value>(magnitude: f64, specials: &[T]) {
    let mut rng = make_rng(1);
    let offsets = [2, 3, 10, 18, 51, 600, 1113, 280_000, 280_004];
    let axes = SHAPES.map(|shape| (Layout::axis(&shape, 1).unwrap(), shape.iter().product()));
    for (layout, len) in axes.into_iter().chain([(Layout::segments(offsets).unwrap(), 280_004)]) {
        let row_len = (len / layout.row_count()) as f64;
        for (probability, specials) in
            [(0.0, specials), (1.0 / row_len, specials), (0.5, specials), (1.0, &specials[..2])]
        {
            let mut values = make_random_values::<T>(len, -magnitude, magnitude, 2);
            for value in &mut values {
                if rng.random_bool(probability) {
                    *value = *specials.choose(&mut rng).unwrap();
                }
            }
            check_requests(&values, &layout, false);
            if T::DTYPE.is_float() {
                check_requests(&values, &layout, true);
            }
        }
    }
}

#[test]
fn floats_match_with_nans_infinities_and_signed_zeros() {
    check_layouts(1e3, &[f32::NAN, f32::NEG_INFINITY, f32::INFINITY]);
    check_layouts(1e3, &[0.0, -0.0, f64::NAN, 2e3, -2e3]);
}

#[test]
fn integers_match_with_ties_and_range_limits() {
    check_layouts(5.0, &[i32::MIN, i32::MAX]);
    check_layouts(1e15, &[i64::MIN, i64::MAX, -1]);
}
