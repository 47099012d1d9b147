//! Accuracy, NaNs, ties, overflow, empty input and invalid arguments.

use crate::{check_reduction, run_twice, support::make_random_values};
use warpfold::{
    Device, Error,
    reduce::{self, Layout, Plan, Request, Stat, Statistics, Value, reference},
};

on_every_device!(
    a_small_example_has_the_known_results,
    an_f32_sum_is_rounded_once,
    variance_is_accurate_with_offsets_and_outliers,
    integer_sums_are_exact_or_overflow,
    nans_propagate_unless_skipped,
    infinities_are_not_skipped,
    ties_select_the_first_index,
    empty_input_matches_numpy,
    results_are_input_to_another_plan,
    results_have_the_output_shape,
    invalid_arguments_are_rejected,
);
on_emulator_and_gpu!(results_of_another_stream_are_rejected);

fn check_single_row<T: Value>(device: &Device, values: &[T], request: Request) -> Statistics<T> {
    check_reduction(device, values, &Layout::all(values.len()), request)
}

#[track_caller]
fn assert_error<T>(result: Result<T, impl std::error::Error>, expected_text: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(expected_text), "{message}");
}

fn make_example_statistics() -> Statistics<i32> {
    Statistics {
        sum: vec![40],
        min: vec![2],
        max: vec![9],
        mean: vec![5.0],
        var: vec![4.0],
        argmin: vec![1],
        argmax: vec![4],
        shape: vec![],
    }
}
const EXAMPLE_VALUES: [i32; 8] = [4, 2, 4, 5, 9, 5, 7, 4];

fn a_small_example_has_the_known_results(device: &Device) {
    assert_eq!(check_single_row(device, &EXAMPLE_VALUES, Request::new(&Stat::ALL)), make_example_statistics());
    assert_eq!(check_single_row(device, &EXAMPLE_VALUES, Request::new(&[Stat::Var]).ddof(1)).var, [32.0 / 7.0]);
    assert_eq!(check_single_row(device, &EXAMPLE_VALUES, Request::new(&[Stat::Var]).ddof(9)).var, [f64::INFINITY]);
    let sum_axis = |axis| {
        check_reduction(device, &EXAMPLE_VALUES, &Layout::axis(&[2, 4], axis).unwrap(), Request::new(&[Stat::Sum])).sum
    };
    assert_eq!((sum_axis(0), sum_axis(1)), (vec![13, 7, 11, 9], vec![15, 25]));
}

#[test]
fn the_reference_detects_an_error_in_each_statistic() {
    let corruptions: [fn(&mut Statistics<i32>); 7] = [
        |actual| actual.sum[0] += 1,
        |actual| actual.min[0] += 1,
        |actual| actual.max[0] += 1,
        |actual| actual.mean[0] += 1e-12,
        |actual| actual.var[0] = f64::NAN,
        |actual| actual.argmin[0] += 1,
        |actual| actual.argmax[0] += 1,
    ];
    for (corrupt, stat) in corruptions.into_iter().zip(Stat::ALL) {
        let mut actual = make_example_statistics();
        corrupt(&mut actual);
        assert_error(
            reference::check_row(EXAMPLE_VALUES.into_iter(), Request::new(&Stat::ALL), &actual, 0),
            stat.name(),
        );
    }
}

fn an_f32_sum_is_rounded_once(device: &Device) {
    let ones = vec![1f32; 1 << 25];
    let actual = reduce::statistics(device, &ones, &Layout::all(ones.len()), Request::new(&[Stat::Mean])).unwrap();
    assert_eq!(actual.mean, [1.0]);

    let integers = make_random_values::<i32>(100_000, 0.0, 1.6e7, 4);
    let floats: Vec<_> = integers.iter().map(|&value| value as f32).collect();
    assert_eq!(reduce::sum(device, &floats).unwrap(), integers.into_iter().map(i64::from).sum::<i64>() as f32);
}

fn variance_is_accurate_with_offsets_and_outliers(device: &Device) {
    let request = Request::new(&[Stat::Var]);
    assert_eq!(check_single_row(device, &[1e15 + 1.0, 1e15 + 3.0].repeat(3000), request).var, [1.0]);
    assert_eq!(check_single_row(device, &[i64::MAX, i64::MAX - 2].repeat(3000), request).var, [1.0]);
    assert_eq!(check_single_row(device, &[0.1f32; 5000], request).var, [0.0]);
    check_single_row(device, &make_random_values::<f64>(20_000, 1e9, 1e9 + 1.0, 5), request);
    for outlier_index in [0, 1 << 16] {
        let mut values = make_random_values::<f64>((1 << 16) + 1, 0.0, 1.0, 6);
        values[outlier_index] = 1.234_567e9;
        check_single_row(device, &values, request);
    }
}

fn integer_sums_are_exact_or_overflow(device: &Device) {
    assert_eq!(reduce::sum(device, &[138, 2_377_900_603_251_717_750i64]).unwrap(), 2_377_900_603_251_717_888);
    assert_eq!(reduce::sum(device, &[i32::MAX; 3]).unwrap(), 3 * i64::from(i32::MAX));
    assert_eq!(reduce::sum(device, &[i64::MAX, i64::MAX, i64::MIN, i64::MIN]).unwrap(), -2);
    for len in [2, 5000] {
        for limit in [i64::MAX, i64::MIN] {
            assert!(matches!(reduce::sum(device, &vec![limit; len]), Err(Error::Overflow(_))));
            let actual =
                check_single_row(device, &vec![limit; len], Request::new(&[Stat::Mean, Stat::ArgMin, Stat::ArgMax]));
            assert_eq!(actual.mean, [limit as f64]);
        }
    }

    // Partial sums overflow i64 many times in both directions, in each layout.
    let near_limits: Vec<_> =
        (0..6000).map(|index| if index < 3000 { i64::MAX - index % 7 } else { i64::MIN + 5 }).collect();
    for shape in [[6000, 1], [2000, 3], [2, 3000], [60, 100]] {
        check_reduction(device, &near_limits, &Layout::axis(&shape, 0).unwrap(), Request::new(&[Stat::Sum]));
    }

    // The next run clears the overflow flag.
    let plan = Plan::new(device, Layout::all(2), Request::new(&[Stat::Sum])).unwrap();
    let mut results = plan.results().unwrap();
    plan.run(device.upload(&[i64::MAX, 1]).unwrap().view(), &mut results).unwrap();
    assert_error(results.check(), "overflow");
    assert_error(results.read(), "overflow");
    plan.run(device.upload(&[i64::MAX, 0]).unwrap().view(), &mut results).unwrap();
    assert_eq!(results.read().unwrap().sum, [i64::MAX]);
}

fn nans_propagate_unless_skipped(device: &Device) {
    let actual = check_single_row(device, &[1.0, f32::NAN, 3.0, f32::NAN], Request::new(&Stat::ALL));
    assert!([actual.sum, actual.min, actual.max, actual.mean, actual.var].concat().into_iter().all(f32::is_nan));
    assert_eq!([actual.argmin, actual.argmax], [[1], [1]]);
    let actual = check_single_row(device, &[f32::NAN, 3.0, f32::NAN, 1.0], Request::new(&Stat::ALL).skip_nan(true));
    assert_eq!([actual.sum, actual.min, actual.max, actual.mean, actual.var].concat(), [4.0, 1.0, 3.0, 2.0, 1.0]);
    assert_eq!([actual.argmin, actual.argmax], [[3], [1]]);

    // This NaN is the only `f64` partial whose encoding in the grid reduction would be 0.
    assert!(reduce::sum(device, &vec![f64::from_bits(u64::MAX); 50_000]).unwrap().is_nan());

    let values_only: [&[Stat]; 3] = [&[Stat::Sum, Stat::Mean], &[Stat::Min, Stat::Max], &Stat::ALL[..5]];
    for nan_fraction in [0.001, 0.5, 0.99, 1.0] {
        let inject_nan = |value: f64| if value < nan_fraction { f64::NAN } else { 1e9 + value };
        let values: Vec<_> = make_random_values(6000, 0.0, 1.0, 7).into_iter().map(inject_nan).collect();
        for layout in [Layout::all(6000), Layout::axis(&[60, 100], 1).unwrap()] {
            check_reduction(device, &values, &layout, Request::new(&Stat::ALL));
            check_reduction(device, &values, &layout, Request::new(&[Stat::ArgMin, Stat::ArgMax]));
            for (stats, skip_nan) in values_only.iter().flat_map(|stats| [(stats, false), (stats, true)]) {
                check_reduction(device, &values, &layout, Request::new(stats).skip_nan(skip_nan).ddof(1));
            }
        }
    }
    let (layout, request) = (Layout::axis(&[2, 1], 1).unwrap(), Request::new(&[Stat::ArgMax]).skip_nan(true));
    assert_error(run_twice(device, &[1.0, f64::NAN], &layout, request), "row 1 has no argmax");
}

fn infinities_are_not_skipped(device: &Device) {
    let (inf, all) = (f64::INFINITY, Request::new(&Stat::ALL).skip_nan(true));
    let actual = check_single_row(device, &[f64::NAN, inf, inf], all);
    assert_eq!((actual.sum[0], actual.min[0], actual.argmin[0], actual.var[0].is_nan()), (inf, inf, 1, true));
    assert!(check_single_row(device, &[1.0, inf, -inf], all).sum[0].is_nan());
    assert_eq!(
        check_single_row(device, &[f64::NAN, inf, inf], Request::new(&[Stat::ArgMin]).skip_nan(true)).argmin,
        [1]
    );
    assert_eq!(check_single_row(device, &vec![-inf; 3000], all).argmax, [0]);
    assert_eq!(check_single_row(device, &[1e200, -1e200].repeat(50), all).var, [inf]);
}

fn ties_select_the_first_index(device: &Device) {
    check_single_row(device, &[0.0f32, -0.0, -0.0].repeat(700), Request::new(&Stat::ALL));
    let values = make_random_values::<i32>(30_000, 0.0, 40.0, 8);
    for shape in [[1, 30_000], [30, 1000], [300, 100]] {
        for axis in [0, 1] {
            check_reduction(
                device,
                &values,
                &Layout::axis(&shape, axis).unwrap(),
                Request::new(&[Stat::ArgMin, Stat::ArgMax]),
            );
        }
    }
}

fn empty_input_matches_numpy(device: &Device) {
    let run = |layout: warpfold::Result<Layout>, stats: &[Stat]| {
        reduce::statistics::<f32>(device, &[], &layout?, Request::new(stats))
    };
    assert!(run(Layout::axis(&[0, 2], 1), &[Stat::Min]).unwrap().min.is_empty());
    assert!(run(Layout::axis(&[3, 2, 0], 1), &[Stat::Min]).unwrap().min.is_empty());
    assert_error(run(Layout::axis(&[0, 2], 0), &[Stat::Min]), "the axis is empty, so it has no min");
    assert_error(run(Ok(Layout::all(0)), &[Stat::Sum, Stat::ArgMax]), "the array is empty, so it has no argmax");
    assert_error(run(Layout::segments([0, 0]), &[Stat::Max]), "segment 0 is empty");
    for shape in [[1, 0, 1], [3, 0, 2], [2, 0, 1500]] {
        let actual = run(Layout::axis(&shape, 1), &[Stat::Sum, Stat::Mean, Stat::Var]).unwrap();
        assert_eq!(actual.sum, vec![0.0; shape[0] * shape[2]]);
        assert!([actual.mean, actual.var].concat().into_iter().all(f32::is_nan));
    }
}

fn results_are_input_to_another_plan(device: &Device) {
    let rows = Plan::new(device, Layout::axis(&[2, 4], 1).unwrap(), Request::new(&[Stat::Sum])).unwrap();
    let max_plan = Plan::new(device, Layout::all(2), Request::new(&[Stat::Max])).unwrap();
    let (mut sums, mut maximum) = (rows.results().unwrap(), max_plan.results().unwrap());
    rows.run(device.upload(&EXAMPLE_VALUES).unwrap().view(), &mut sums).unwrap();
    max_plan.run(sums.sum(), &mut maximum).unwrap();
    assert_eq!(maximum.read().unwrap().max, [25]);
}

fn results_have_the_output_shape(device: &Device) {
    let request = Request::new(&[Stat::Sum]);
    let get_shape = |layout| reduce::statistics(device, &[1; 24], &layout, request).unwrap().shape;
    assert_eq!(get_shape(Layout::all(24)), [0; 0]);
    assert_eq!(get_shape(Layout::axis(&[2, 3, 4], -2).unwrap()), [2, 4]);
    assert_eq!(get_shape(Layout::rows(6, 3, 4).unwrap()), [6]);
    assert_eq!(get_shape(Layout::segments([0, 5, 24]).unwrap()), [2]);

    // Results that two plans share have the shape of the last run.
    let make_plan = |shape: &[usize]| Plan::new(device, Layout::axis(shape, 0).unwrap(), request).unwrap();
    let mut results = make_plan(&[4, 6]).results().unwrap();
    assert_eq!(results.shape(), [6]);
    make_plan(&[4, 2, 3]).run(device.upload(&[1; 24]).unwrap().view(), &mut results).unwrap();
    assert_eq!(results.read().unwrap().shape, [2, 3]);
}

fn invalid_arguments_are_rejected(device: &Device) {
    let sum = Request::new(&[Stat::Sum]);
    let run = |layout: warpfold::Result<Layout>| reduce::statistics(device, &[1.0; 6], &layout?, sum);
    assert_error(run(Layout::axis(&[2, 3], 2)), "axis 2 is out of range for an array of shape [2, 3]; expected -2..=1");
    assert_error(run(Layout::axis(&[2, 3], -3)), "axis -3 is out of range");
    assert_error(run(Layout::axis(&[2, 4], 0)), "the array has 6 values; expected 8");
    assert_error(run(Layout::axis(&[0, usize::MAX, 2], 0)), "too large; expected fewer than 2^56");
    assert_error(run(Layout::rows(2, 3, 2)), "stride is 2; expected at least 3");
    assert_error(run(Layout::rows(2, 3, 4)), "expected 7..=8");
    assert_error(run(Layout::segments([])), "offsets has 0 values");
    assert_error(run(Layout::segments([0, 4, 3])), "offset 2 is 3 after 4");
    assert_error(run(Layout::segments([0, 7])), "at least 7, because that is the last offset");
    assert_error(Plan::<f64>::new(device, Layout::all(usize::MAX), sum), "too large; expected fewer than 2^56");
    assert_error(
        Plan::<f64>::new(device, Layout::all(1), Request::new(&[])),
        "the number of requested statistics is 0",
    );
    assert_error(
        reduce::statistics::<f64>(device, &[], &Layout::axis(&[1 << 50, 0], 1).unwrap(), sum),
        "out of memory",
    );

    let plan = |device, rows| Plan::new(device, Layout::rows(rows, 1, 1).unwrap(), sum).unwrap();
    let (values, other) = (device.upload(&[1.0, 2.0]).unwrap(), Device::emulator().unwrap());
    assert_error(plan(device, 2).run(values.view(), &mut plan(device, 1).results().unwrap()), "another plan");
    assert_error(plan(device, 2).run(values.view(), &mut plan(&other, 2).results().unwrap()), "another device");
    assert_error(plan(&other, 2).run(values.view(), &mut plan(&other, 2).results().unwrap()), "another device");
}

fn results_of_another_stream_are_rejected(device: &Device) {
    let sibling = device.new_stream().unwrap();
    let make_plan = |device: &Device| Plan::new(device, Layout::all(2), Request::new(&[Stat::Sum, Stat::Max])).unwrap();
    let (plan, values) = (make_plan(device), sibling.upload(&[1i64, 2]).unwrap());
    let mut sibling_results = make_plan(&sibling).results().unwrap();
    assert!(matches!(plan.run(values.view(), &mut sibling_results), Err(Error::WrongDevice)));
    let mut results = make_plan(&device.clone()).results().unwrap();
    plan.run(values.view(), &mut results).unwrap();
    assert_eq!(results.read().unwrap().sum, [3]);
}
