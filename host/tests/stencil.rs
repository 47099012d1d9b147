//! Window statistics against the reference, on every device.

#[macro_use]
mod support;
mod windows;

use rand::RngExt;
use support::{make_random_values, make_rng};
use warpfold::{
    Device, Element, Error,
    stencil::{Algorithm, Boundary, Max, Mean, Min, Mode, Op, Options, Plan, Sum, stencil},
};
use windows::{
    BOUNDARIES, LARGE_LEN, Layout, assert_alignment_independent, assert_deterministic, assert_sum, make_large_impulses,
    reserve_device_memory, sample_log_uniform,
};

on_every_device!(
    known_outputs,
    random_shapes_match_reference,
    every_segment_remainder,
    wide_windows,
    windows_along_columns,
    outlier_affects_only_its_windows,
    long_sums_keep_their_accuracy,
    integers_are_exact_or_overflow,
    unaligned_views_match_aligned,
    plans_report_their_algorithm,
    invalid_arguments_are_rejected,
);

/// The reference check of one statistic.
trait Reference<T: Element>: Op<T> {
    const OP: Self;
    fn check(actual: Self::Output, window: &[T], describe: impl Fn() -> String);
}

impl<T: Element> Reference<T> for Sum
where
    Self: Op<T>,
{
    const OP: Self = Sum;
    fn check(actual: Self::Output, window: &[T], describe: impl Fn() -> String) {
        assert_sum(actual, window.iter().map(|value| value.to_f64()), describe);
    }
}

impl<T: Element> Reference<T> for Mean
where
    Self: Op<T>,
{
    const OP: Self = Mean;
    fn check(actual: Self::Output, window: &[T], describe: impl Fn() -> String) {
        assert_sum(actual, window.iter().map(|value| value.to_f64() / window.len() as f64), describe);
    }
}

macro_rules! impl_extrema {
    ($($op:ident: $compare:tt),*) => {$(
        impl<T: Element> Reference<T> for $op where Self: Op<T> {
            const OP: Self = $op;
            fn check(actual: Self::Output, window: &[T], describe: impl Fn() -> String) {
                let values = window.iter().map(|value| value.to_f64());
                let expected = values.reduce(|a, b| if b $compare a || b.is_nan() { b } else { a });
                let (actual, expected) = (actual.to_f64(), expected.unwrap());
                let is_equal = actual == expected || actual.is_nan() && expected.is_nan();
                assert!(is_equal, "{}: got {actual}, expected {expected}", describe());
            }
        }
    )*};
}
impl_extrema!(Min: <, Max: >);

fn valid_mode<T: Element>() -> Options<T> {
    Options { mode: Mode::Valid, ..Options::default() }
}

fn filter_line<T: Element, O: Op<T>>(
    device: &Device,
    signal: &[T],
    op: O,
    width: usize,
    options: Options<T>,
) -> Vec<O::Output> {
    stencil(device, signal, &[signal.len()], op, width, options).unwrap().into_vec()
}

fn check<T: Element, O: Reference<T>>(device: &Device, layout: Layout, signal: &[T], width: usize, mode: Mode) {
    let options = Options { mode, boundary: layout.boundary, cval: T::from_f64(layout.cval), axis: Layout::AXIS };
    let output = stencil(device, signal, &layout.shape, O::OP, width, options).unwrap();
    let len = layout.shape[1];
    let (pad_before, output_len) = if mode == Mode::Same { (width / 2, len) } else { (0, len - width + 1) };
    assert_eq!(output.shape(), [layout.shape[0], output_len, layout.shape[2]]);
    layout.for_each_window(signal, (pad_before, output_len), width, |index, window| {
        let op = std::any::type_name::<O>();
        O::check(output[index], window, || {
            format!("{op} of {} {layout:?}, width {width}, {mode:?}, at {index}", T::DTYPE)
        });
    });
}

fn check_random_signal<T: Element, O: Reference<T>>(device: &Device, layout: Layout, width: usize, mode: Mode) {
    check::<T, O>(device, layout, &make_random_values(layout.element_count(), -40_000.0, 40_000.0, 1), width, mode);
}

type Check = fn(&Device, Layout, usize, Mode);

fn list_checks() -> Vec<Check> {
    macro_rules! for_each_op {
        ($($ty:ty),*) => {
            vec![$(
                check_random_signal::<$ty, Sum>, check_random_signal::<$ty, Mean>,
                check_random_signal::<$ty, Min>, check_random_signal::<$ty, Max>
            ),*]
        };
    }
    for_each_op!(f32, f64, i32, i64)
}

fn known_outputs(device: &Device) {
    let same = Options::default();
    assert_eq!(filter_line(device, &[1, 2, 3, 4], Sum, 3, same), [4, 6, 9, 11]);
    assert_eq!(filter_line(device, &[1, 2, 3, 4], Sum, 2, same), [2, 3, 5, 7]);
    assert_eq!(filter_line(device, &[1, 2, 3, 4], Mean, 2, valid_mode()), [1.5, 2.5, 3.5]);
    assert_eq!(filter_line(device, &[3, 1, 4, 2], Max, 2, valid_mode()), [3, 4, 4]);
    assert_eq!(
        filter_line(device, &[3, 1, 4, 2], Min, 3, Options { boundary: Boundary::Constant, cval: -1, ..same }),
        [-1, 1, 1, -1]
    );
    assert_eq!(filter_line(device, &[1.0; 49], Mean, 49, valid_mode()), [1.0]);
    assert_eq!(filter_line(device, &[0; 0], Sum, 3, same), [0; 0]);
    assert_eq!(
        stencil(device, &[1, 2, 10, 20], &[2, 2], Sum, 2, Options { axis: 0, ..valid_mode() }).unwrap(),
        [11, 22]
    );
}

fn random_shapes_match_reference(device: &Device) {
    let mut rng = make_rng(2);
    for check in list_checks().repeat(7) {
        let layout = Layout::make_random_values(&mut rng, 12_000);
        let width = sample_log_uniform(&mut rng, (40_000 / (layout.shape[0] * layout.shape[2])).min(1500));
        check(device, layout, width, if width <= layout.shape[1] && rng.random() { Mode::Valid } else { Mode::Same });
    }
}

fn every_segment_remainder(device: &Device) {
    list_checks().iter().for_each(|check| check(device, Layout::new([1, 3839, 1], Boundary::Wrap), 9, Mode::Same));
    let around_powers = [60, 120, 240, 256, 480, 960].into_iter().flat_map(|width| [width - 1, width + 15, width + 16]);
    for width in (1..=50).chain(around_powers) {
        check_random_signal::<i32, Sum>(device, Layout::new([1, 3839, 1], Boundary::Wrap), width, Mode::Same);
    }
}

fn wide_windows(device: &Device) {
    let shapes = [
        ([1, 9100, 1], 3840),
        ([2, 2000, 1], 9001),
        ([1, 300, 18], 1503),
        ([2, 1700, 3], 2500),
        ([1, 9, 1], 50_000),
        ([1, 4000, 2], 14_001),
        ([1, 1100, 7], 1001),
    ];
    for (index, check) in list_checks().into_iter().enumerate() {
        let (shape, width) = shapes[index % shapes.len()];
        check(device, Layout::new(shape, BOUNDARIES[index / 2 % 5]), width, Mode::Same);
        // Each statistic of each type has its own prepass kernels.
        check(device, Layout::new([1, 600, 1], BOUNDARIES[index % 5]), 50_000, Mode::Same);
    }
    check_random_signal::<i64, Sum>(device, Layout::new([1, 16_000, 1], Boundary::Wrap), 12_000, Mode::Valid);
    // Enough columns for a banded block order on the emulator.
    check_random_signal::<f64, Sum>(device, Layout::new([1, 1100, 150], Boundary::Mirror), 403, Mode::Valid);
}

fn windows_along_columns(device: &Device) {
    // Windows without a prepass, windows with one, and windows that reflect many times on a short line.
    let cases = [([2, 150, 21], 32), ([1, 700, 37], 100), ([1, 530, 9], 2600), ([1, 40, 300], 333), ([3, 2, 8], 77)];
    for (index, check) in list_checks().into_iter().enumerate() {
        for (case_index, (shape, width)) in cases.into_iter().enumerate().skip(index % 2).step_by(2) {
            let mode = if width < shape[1] && index % 3 == 0 { Mode::Valid } else { Mode::Same };
            check(device, Layout::new(shape, BOUNDARIES[(index / 2 + case_index) % 5]), width, mode);
        }
    }
    let layout = Layout::new([1, 600, 16], Boundary::Mirror);
    let mut signal = make_random_values(layout.element_count(), -1.0, 1.0, 6);
    (signal[1111], signal[7002]) = (f32::NAN, -9e33);
    check::<f32, Sum>(device, layout, &signal, 200, Mode::Same);
    let mut signal = vec![0; layout.element_count()];
    let options = Options { axis: Layout::AXIS, ..valid_mode() };
    (signal[5], signal[200 * 16 + 5]) = (i32::MAX, 1);
    assert!(stencil(device, &signal, &layout.shape, Sum, 200, options).is_ok());
    assert!(matches!(stencil(device, &signal, &layout.shape, Sum, 201, options), Err(Error::Overflow(_))));
}

fn outlier_affects_only_its_windows(device: &Device) {
    let mut ones = [1.0f64; 20];
    ones[5] = f64::NAN;
    let sums = filter_line(device, &ones, Sum, 3, Options::default());
    assert_eq!((0..20).filter(|&index| sums[index].is_nan()).collect::<Vec<_>>(), [4, 5, 6]);
    let ramp = [0.0, 1.0, -9e33, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0];
    assert_eq!(filter_line(device, &ramp, Sum, 5, valid_mode()).last(), Some(&35.0));

    let layout = Layout::new([1, 6000, 1], Boundary::Reflect);
    for (outlier, width) in [(f32::NAN, 11), (f32::NAN, 101), (f32::NAN, 4000), (f32::INFINITY, 600), (-9e33, 600)] {
        let mut signal = make_random_values(6000, -1.0, 1.0, 3);
        signal[1111] = outlier;
        check::<f32, Sum>(device, layout, &signal, width, Mode::Same);
        check::<f32, Min>(device, layout, &signal, width, Mode::Same);
        check::<f32, Max>(device, layout, &signal, width, Mode::Same);
    }
}

fn long_sums_keep_their_accuracy(device: &Device) {
    let layout = Layout::new([1, 20, 1], Boundary::Nearest);
    check::<f32, Sum>(device, layout, &[0.1; 20], 300_000, Mode::Same);
    check::<f64, Mean>(device, layout, &[0.1; 20], 300_000, Mode::Same);
}

fn integers_are_exact_or_overflow(device: &Device) {
    for width in [2, 100, 5000] {
        // Partial sums overflow, and so would windows that straddle two rows.
        let row = [vec![i64::MAX; width / 2], vec![-i64::MAX; width / 2]].concat();
        let mut rows = [row.clone(), row.into_iter().rev().collect()].concat();
        rows[0] -= 7;
        assert_eq!(stencil(device, &rows, &[2, width], Sum, width, valid_mode()).unwrap(), [-7, 0]);
        assert!(matches!(stencil(device, &rows, &[2 * width], Sum, width, valid_mode()), Err(Error::Overflow(_))));

        let mut signal = vec![0; 6000];
        signal[5999] = i32::MAX;
        assert_eq!(filter_line(device, &signal, Sum, width, valid_mode()).last(), Some(&i32::MAX));
        signal[5998] = 1;
        assert!(matches!(stencil(device, &signal, &[6000], Sum, width, valid_mode()), Err(Error::Overflow(_))));
    }
    assert_eq!(filter_line(device, &[i64::MIN; 4], Mean, 4, valid_mode()), [i64::MIN as f64]);
    assert_eq!(filter_line(device, &[i64::MAX, i64::MAX - 1], Min, 2, valid_mode()), [i64::MAX - 1]);
}

fn unaligned_views_match_aligned(device: &Device) {
    for (input_offset, output_offset, width) in [(1, 3, 11), (19, 1, 101), (2, 15, 4500)] {
        let mut plan = Plan::<f64, _>::new(device, &[8000], Sum, width, Options::default()).unwrap();
        assert_alignment_independent(device, [8000, input_offset, output_offset], |input, output| {
            plan.run(input, output)
        });
    }
}

fn plans_report_their_algorithm(device: &Device) {
    use Algorithm::*;
    for (shape, width, on_cpu, on_gpu) in [
        ([1, 1 << 24, 1], 11, Doubling, Buffered),
        ([1, 1 << 24, 1], 1001, Doubling, Buffered),
        ([1, 1 << 24, 1], 9001, Segmented, TwoRange { prepass: false }),
        ([1, 1 << 24, 1], 100_001, Segmented, TwoRange { prepass: true }),
        ([1, 4096, 4096], 11, Doubling, Buffered),
        ([1, 4096, 4096], 1001, Doubling, Columns { prepass: false }),
        ([1, 4096, 4096], 3001, Segmented, Columns { prepass: true }),
    ] {
        let plan = Plan::<f32, _>::new(device, &shape, Sum, width, Options { axis: 1, ..Options::default() }).unwrap();
        assert_eq!(plan.algorithm(), Some(if device.is_gpu() { on_gpu } else { on_cpu }), "{shape:?}, width {width}");
    }
}

fn invalid_arguments_are_rejected(device: &Device) {
    let get_error = |width, options| stencil(device, &[1; 6], &[2, 3], Sum, width, options).unwrap_err().to_string();
    assert!(get_error(0, Options::default()).contains("mask or window is 0"));
    assert!(get_error(4, valid_mode()).contains("no valid result"));
    assert!(get_error(100_000_000, Options::default()).contains("too wide"));
    assert!(get_error(usize::MAX, Options::default()).contains("expected 1..=536870912"));
    assert!(get_error(1, Options { axis: 2, ..valid_mode() }).contains("axis 2 is out of range"));
}

#[test]
fn array_exceeding_device_memory_is_chunked() {
    let device = Device::emulator_with(4, 200_000);
    for (shape, width) in [([1, 30_000, 1], 4000), ([700, 50, 1], 9), ([2, 300, 70], 40)] {
        check_random_signal::<i32, Mean>(&device, Layout::new(shape, Boundary::Mirror), width, Mode::Same);
    }
}

#[test]
fn scratch_is_under_five_percent_of_the_arrays() {
    let device = Device::emulator().unwrap();
    for (shape, width) in [([1, 1 << 24, 1], 100_001), ([1, 1 << 14, 1 << 10], 3001)] {
        let before = device.free_memory().unwrap();
        let _plan =
            Plan::<i32, _>::new(&device, &shape, Sum, width, Options { axis: 1, ..Options::default() }).unwrap();
        assert!(before - device.free_memory().unwrap() < (8 << 24) / 20);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn thousand_repeats_give_the_same_bits() {
    let device = Device::gpu().unwrap();
    for width in [101, 9001] {
        let mut plan = Plan::new(&device, &[50_000], Sum, width, Options::default()).unwrap();
        assert_deterministic(&device, 50_000, |input, output| plan.run(input, output));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn large_signal_uses_64_bit_indices() {
    let device = Device::gpu().unwrap();
    let indices = [6000, (1 << 31) + 1, (1 << 32) + 3];
    let (signal, mut output) = (make_large_impulses::<f32>(&device, &indices), device.zeros(LARGE_LEN).unwrap());
    for radius in [5, 500, 5000] {
        let mut plan = Plan::new(&device, &[LARGE_LEN], Sum, 2 * radius + 1, Options::default()).unwrap();
        plan.run(signal.view(), output.view_mut()).unwrap();
        for index in indices {
            let neighborhood = output.view().slice(index - radius - 1..=index + radius + 1).unwrap();
            assert_eq!(neighborhood.to_vec().unwrap(), [vec![0.0], vec![1.0; 2 * radius + 1], vec![0.0]].concat());
        }
    }
    // The same values as columns, with and without a prepass.
    let (inner, impulse) = (1031, (1 << 32) + 3);
    let (len, (row, column)) = (LARGE_LEN / inner, (impulse / inner, impulse % inner));
    let signal = make_large_impulses::<f32>(&device, &[impulse]);
    for radius in [500, 5000] {
        let options = Options { axis: 0, boundary: Boundary::Constant, ..Options::default() };
        let mut plan = Plan::new(&device, &[len, inner], Sum, 2 * radius + 1, options).unwrap();
        let size = len * inner;
        plan.run(signal.view().slice(..size).unwrap(), output.view_mut().slice(..size).unwrap()).unwrap();
        for output_row in [row - radius - 1, row - radius, len - 1] {
            let index = output_row * inner + column;
            let expected = f32::from(output_row.abs_diff(row) <= radius);
            assert_eq!(output.view().slice(index..=index).unwrap().to_vec().unwrap(), [expected]);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn large_reservation_forces_chunking() {
    let device = Device::gpu().unwrap();
    let _reservation = reserve_device_memory(&device);
    check_random_signal::<f64, Max>(&device, Layout::new([1, 12_000_017, 1], Boundary::Wrap), 5, Mode::Same);
}
