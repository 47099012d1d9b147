//! Convolution against the reference, on every device.

#[macro_use]
mod support;
mod windows;

use rand::{RngExt, seq::IndexedRandom};
use support::{make_random_values, make_rng};
use warpfold::{
    Device, Error,
    convolve::{Algorithm, Boundary, Mode, Options, Plan, Sample, convolve},
};
use windows::{
    BOUNDARIES, LARGE_LEN, Layout, assert_alignment_independent, assert_deterministic, assert_sum, make_large_impulses,
    reserve_device_memory, sample_log_uniform,
};

on_every_device!(
    known_outputs,
    random_shapes_match_reference,
    every_step_remainder,
    long_masks,
    masks_in_many_partitions,
    outlier_affects_only_its_windows,
    adversarial_signals_keep_their_accuracy,
    integers_are_exact_or_overflow,
    unaligned_views_match_aligned,
    plans_report_their_algorithm,
    concurrent_plans_keep_their_masks,
    invalid_arguments_are_rejected,
);

fn with_mode<T: Sample>(mode: Mode) -> Options<T> {
    Options { mode, ..Options::default() }
}

fn filter_line<T: Sample>(device: &Device, signal: &[T], mask: &[T], options: Options<T>) -> warpfold::Result<Vec<T>> {
    Ok(convolve(device, signal, &[signal.len()], mask, options)?.into_vec())
}

fn check<T: Sample>(device: &Device, layout: Layout, signal: &[T], mask: &[T], mode: Mode) {
    let (len, tap_count) = (layout.shape[1], mask.len());
    let (boundary, cval) = (layout.boundary, T::from_f64(layout.cval));
    let options = Options { correlate: true, mode, boundary, cval, axis: Layout::AXIS };
    let output = convolve(device, signal, &layout.shape, mask, options).unwrap();
    // Each mode is centered in the full output.
    let full_len = len + tap_count - 1;
    let output_len = match mode {
        Mode::Full => full_len,
        Mode::Same => len,
        Mode::Valid => len.max(tap_count) - len.min(tap_count) + 1,
    };
    assert_eq!(output.shape(), [layout.shape[0], output_len, layout.shape[2]]);
    assert_eq!(output.len(), layout.element_count() / len * output_len);
    layout.for_each_window(
        signal,
        (tap_count - 1 - (full_len - output_len) / 2, output_len),
        tap_count,
        |index, window| {
            let products = window.iter().zip(mask).map(|(input, weight)| input.to_f64() * weight.to_f64());
            assert_sum(output[index], products, || {
                format!("{} {layout:?}, {tap_count} taps, {mode:?}, at {index}", T::DTYPE)
            });
        },
    );
}

fn check_random_signal<T: Sample>(device: &Device, layout: Layout, tap_count: usize, mode: Mode) {
    check::<T>(
        device,
        layout,
        &make_random_values(layout.element_count(), -99.0, 99.0, 1),
        &make_random_values(tap_count, -9.0, 9.0, 2),
        mode,
    );
}

fn check_line<T: Sample>(device: &Device, signal: &[T], mask: &[T]) {
    check(
        device,
        Layout { cval: 0.0, ..Layout::new([1, signal.len(), 1], Boundary::Constant) },
        signal,
        mask,
        Mode::Same,
    );
}

const CHECKS_BY_DTYPE: [fn(&Device, Layout, usize, Mode); 4] =
    [check_random_signal::<f32>, check_random_signal::<f64>, check_random_signal::<i32>, check_random_signal::<i64>];

fn known_outputs(device: &Device) {
    let run = |signal: &[i32], mask: &[i32], options| filter_line(device, signal, mask, options).unwrap();
    let same = Options::default();
    assert_eq!(run(&[1, 2, 3, 4, 5], &[1, 10], same), [1, 12, 23, 34, 45]);
    assert_eq!(run(&[1, 2, 3, 4, 5], &[1, 10], Options { correlate: true, ..same }), [10, 21, 32, 43, 54]);
    assert_eq!(run(&[1, 2, 3], &[1, 10], with_mode(Mode::Full)), [1, 12, 23, 30]);
    assert_eq!(run(&[1, 2, 3], &[1, 10], with_mode(Mode::Valid)), [12, 23]);
    assert_eq!(run(&[1, 10], &[1, 2, 3], with_mode(Mode::Valid)), [12, 23]);
    assert_eq!(run(&[1, 2, 3], &[0, 1, 0, 0, 0], same), [2, 3, 0]);
    assert_eq!(run(&[5], &[1, 1, 1], Options { boundary: Boundary::Mirror, ..same }), [15]);
    assert_eq!(run(&[], &[1, 1, 1], with_mode(Mode::Full)), [0; 0]);
    // This mask copies the positions -4 to -1 to the output.
    let before = [[9, 9, 9, 9], [3, 3, 2, 1], [1, 2, 3, 2], [1, 1, 1, 1], [3, 1, 2, 3]];
    for (boundary, expected) in BOUNDARIES.into_iter().zip(before) {
        let options = Options { boundary, cval: 9, ..with_mode(Mode::Full) };
        assert_eq!(run(&[1, 2, 3], &[0, 0, 0, 0, 1], options)[..4], expected, "{boundary:?}");
    }
}

fn random_shapes_match_reference(device: &Device) {
    let mut rng = make_rng(3);
    for check in CHECKS_BY_DTYPE.repeat(25) {
        let (layout, mode) = (Layout::make_random_values(&mut rng, 12_000), [Mode::Same, Mode::Full, Mode::Valid]);
        let max_taps = 20_000 / (layout.shape[0] * layout.shape[2]);
        check(device, layout, sample_log_uniform(&mut rng, max_taps.min(500)), *mode.choose(&mut rng).unwrap());
    }
}

fn every_step_remainder(device: &Device) {
    for tap_count in (1..=36).chain([92, 143, 144]) {
        for check in CHECKS_BY_DTYPE {
            check(device, Layout::new([1, 6200, 1], Boundary::Wrap), tap_count, Mode::Same);
        }
    }
}

fn long_masks(device: &Device) {
    let cases = [
        ([1, 9000, 1], 65, Boundary::Mirror, Mode::Same),
        ([1, 9000, 1], 256, Boundary::Reflect, Mode::Same),
        ([1, 17_000, 1], 257, Boundary::Constant, Mode::Full),
        ([2, 7000, 1], 1023, Boundary::Wrap, Mode::Same),
        ([1, 3000, 3], 800, Boundary::Mirror, Mode::Valid),
        ([9, 500, 1], 801, Boundary::Nearest, Mode::Same),
        ([5, 4200, 1], 600, Boundary::Constant, Mode::Full),
        ([3, 4000, 1], 6001, Boundary::Mirror, Mode::Same),
        ([1, 4500, 1], 4001, Boundary::Reflect, Mode::Same),
        ([1, 700, 1], 20_011, Boundary::Wrap, Mode::Same),
    ];
    for (shape, tap_count, boundary, mode) in cases {
        CHECKS_BY_DTYPE.iter().for_each(|check| check(device, Layout::new(shape, boundary), tap_count, mode));
    }
}

fn masks_in_many_partitions(device: &Device) {
    check_sparse_mask::<f32>(device, Layout::new([1, 90_001, 1], Boundary::Reflect), 81_921);
    check_sparse_mask::<f32>(device, Layout::new([1, 150_000, 2], Boundary::Nearest), 24_576);
    check_sparse_mask::<f64>(device, Layout::new([1, 290_000, 1], Boundary::Wrap), 100_001);
    check_sparse_mask::<i32>(device, Layout::new([2, 8192, 2], Boundary::Mirror), 70_001);
    check_sparse_mask::<i64>(device, Layout::new([3, 50, 1], Boundary::Constant), 140_000);
    // The emulator transposes these.
    for check in
        [check_sparse_mask::<f32>, check_sparse_mask::<f64>, check_sparse_mask::<i32>, check_sparse_mask::<i64>]
    {
        check(device, Layout::new([1, 13_000, 24], Boundary::Reflect), 16_001);
    }
    // A spike in some windows of one line makes that line fall back to the direct sum.
    fn check_spike<T: Sample>(device: &Device, spike: f64) {
        let layout = Layout::new([1, 140_100, 2], Boundary::Constant);
        let mut signal = make_random_values::<T>(layout.element_count(), -99.0, 99.0, 20);
        signal[101] = T::from_f64(spike);
        check(device, layout, &signal, &make_random_values(140_001, -9.0, 9.0, 21), Mode::Valid);
    }
    check_spike::<f32>(device, f64::NAN);
    check_spike::<f64>(device, 1e30);
    check_spike::<i64>(device, 1e14);
    // Only the first tiles of a frame fail the error bound.
    let mut onset = make_random_values::<f32>(70_000, -1.0, 1.0, 22);
    onset[67_000..].iter_mut().for_each(|value| *value *= 1e7);
    let (layout, mask) =
        (Layout::new([1, onset.len(), 1], Boundary::Constant), make_random_values(65_000, -1.0, 1.0, 23));
    check(device, layout, &onset, &mask, Mode::Valid);
    let overflowing = filter_line(device, &[i32::MAX / 100_000; 140_001], &[1; 140_001], with_mode(Mode::Valid));
    assert!(matches!(overflowing, Err(Error::Overflow(_))));
}

fn outlier_affects_only_its_windows(device: &Device) {
    fn check_dtype<T: Sample>(device: &Device) {
        let mut signal = make_random_values::<T>(1000, -1.0, 1.0, 4);
        signal[400] = T::from_f64(f64::NAN);
        for tap_count in [7, 170, 200, 1023] {
            let output =
                filter_line(device, &signal, &make_random_values(tap_count, -1.0, 1.0, 5), with_mode(Mode::Full))
                    .unwrap();
            assert_eq!(output.iter().filter(|value| value.to_f64().is_nan()).count(), tap_count);
        }
        for (outlier, tap_count) in [(f64::NAN, 5000), (f64::INFINITY, 901), (1e30, 901), (1e4, 901), (-1e30, 31)] {
            let mut signal = make_random_values::<T>(9000, -1.0, 1.0, 6);
            signal[1234] = T::from_f64(outlier);
            check_line(device, &signal, &make_random_values(tap_count, -1.0, 1.0, 7));
        }
        let mut mask = make_random_values::<T>(901, -1.0, 1.0, 8);
        mask[3] = T::from_f64(f64::INFINITY);
        check_line(device, &[T::ZERO; 100], &mask);
    }
    check_dtype::<f32>(device);
    check_dtype::<f64>(device);
}

fn adversarial_signals_keep_their_accuracy(device: &Device) {
    fn check_dtype<T: Sample>(device: &Device, min_scale: f64, max_scale: f64) {
        const TAP_COUNT: usize = 801;
        let tabulate =
            |len: usize, value: &dyn Fn(f64) -> f64| (0..len).map(|i| T::from_f64(value(i as f64))).collect();
        let noise = |i: f64| make_rng(i as u64).random_range(-1.0..1.0);
        let signals: [Vec<T>; 7] = [
            tabulate(5000, &|_| 0.1),
            tabulate(5000, &|i| (i * 0.3).sin()),
            tabulate(5000, &|i| noise(i) * (-i / 400.0).exp()),
            tabulate(5000, &|i| if i < 2500.0 { noise(i) } else { 0.0 }),
            tabulate(5000, &|i| if i < 2500.0 { 1.0 } else { 0.13 }),
            tabulate(5000, &|i| noise(i) * min_scale),
            tabulate(5000, &|i| noise(i).abs() * max_scale),
        ];
        let low_pass = |i: f64| ((i - 400.5) * 0.1).sin() / (i - 400.5) / 8.0;
        let masks: [Vec<T>; 2] = [tabulate(TAP_COUNT, &|_| 1.0 / TAP_COUNT as f64), tabulate(TAP_COUNT, &low_pass)];
        for (signal, mask) in signals.iter().flat_map(|signal| masks.iter().map(move |mask| (signal, mask))) {
            check_line(device, signal, mask);
        }
        // Bursts at both ends of a frame cancel where they wrap around, but must still raise the threshold.
        let bursts = tabulate(8128, &|i| if (1.0..8127.0).contains(&i) { 0.1 } else { 4e4 });
        let peaked: Vec<T> = tabulate(4001, &|i| 2001.0 - (i - 2000.0).abs());
        check(device, Layout::new([1, 8128, 1], Boundary::Wrap), &bursts, &peaked, Mode::Valid);
        // The energy of a spike that meets only a partition of zeros overflows, which must not hide the bursts.
        let bursts = tabulate(17_000, &|i| {
            if i == 0.0 {
                max_scale
            } else if [8000.0, 16_999.0].contains(&i) {
                4e4
            } else {
                0.1
            }
        });
        let delayed: Vec<T> = tabulate(14_001, &|i| (3000.0 - (i - 11_000.0).abs()).max(0.0));
        check(device, Layout::new([1, 17_000, 1], Boundary::Wrap), &bursts, &delayed, Mode::Valid);
        // Enough partitions for several compensated flushes.
        check(
            device,
            Layout::new([1, 30, 1], Boundary::Nearest),
            &tabulate(30, &|_| 0.1),
            &tabulate(300_000, &|_| 0.7),
            Mode::Same,
        );
        // The spikes force the direct sum, in which the rounding errors of equal terms accumulate.
        check_line::<T>(device, &tabulate(3000, &|i| if i < 2900.0 { 0.1 } else { 1e9 }), &tabulate(5000, &|_| 0.7));
    }
    check_dtype::<f32>(device, 1e-33, 1e37);
    check_dtype::<f64>(device, 1e-300, 1e307);
}

fn integers_are_exact_or_overflow(device: &Device) {
    fn is_overflow<T: Sample>(output: warpfold::Result<Vec<T>>) -> bool {
        matches!(output, Err(Error::Overflow(_)))
    }
    assert!(is_overflow(filter_line(device, &[2i64], &[1 << 62], Options::default())));
    assert_eq!(filter_line(device, &[-2i64], &[1 << 62], Options::default()).unwrap(), [i64::MIN]);
    assert!(is_overflow(filter_line(device, &[i32::MIN], &[-1], Options::default())));
    assert!(is_overflow(filter_line(device, &[0, 0], &[1, 1, 1], Options { cval: i32::MAX, ..with_mode(Mode::Full) })));
    // Products of 2^126 overflow even an i128 sum, and then cancel.
    let mask = [[i64::MIN; 4], [i64::MAX; 4], [1; 4]].concat();
    assert_eq!(filter_line(device, &[i64::MIN; 12], &mask, with_mode(Mode::Valid)).unwrap(), [0]);
    // Windows that straddle two rows would overflow, but are not outputs.
    let rows = [i32::MAX, i32::MAX, -i32::MAX, -i32::MAX];
    assert_eq!(convolve(device, &rows, &[2, 2], &[1, -1], with_mode(Mode::Valid)).unwrap(), [0, 0]);

    for tap_count in [2, 300] {
        let mut mask = vec![0; tap_count];
        (mask[0], mask[tap_count - 1]) = (3, -3);
        let mut signal = vec![i32::MAX - 5; 3000];
        signal[2999] += 5;
        let output = filter_line(device, &signal, &mask, with_mode(Mode::Valid)).unwrap();
        assert_eq!(output, [vec![0; 3000 - tap_count], vec![15]].concat());
        signal[1500] = 0;
        assert!(is_overflow(filter_line(device, &signal, &mask, with_mode(Mode::Valid))));
    }
    // Too large for the FFT to round exactly, and just small enough.
    for max_input in [1i64 << 50, 1 << 28] {
        let (signal, mask) =
            (make_random_values::<i64>(2000, 0.0, max_input as f64, 9), make_random_values::<i64>(300, -9.0, 9.0, 10));
        let expected =
            signal.windows(300).map(|inputs| inputs.iter().zip(&mask).map(|(input, weight)| input * weight).sum());
        let options = Options { correlate: true, ..with_mode(Mode::Valid) };
        assert_eq!(filter_line(device, &signal, &mask, options).unwrap(), expected.collect::<Vec<i64>>());
    }

    let mut plan = Plan::new(device, &[1], &[2], Options::default()).unwrap();
    let mut output = device.zeros(1).unwrap();
    for (value, fits) in [(i32::MAX, false), (4, true)] {
        plan.run(device.upload(&[value]).unwrap().view(), output.view_mut()).unwrap();
        assert_eq!(plan.finish().is_ok(), fits);
    }
}

fn unaligned_views_match_aligned(device: &Device) {
    for (input_offset, output_offset, tap_count) in [(1, 3, 8), (35, 1, 33), (2, 31, 900)] {
        let mut plan =
            Plan::<f32>::new(device, &[6000], &make_random_values(tap_count, -1.0, 1.0, 12), Options::default())
                .unwrap();
        assert_alignment_independent(device, [6000, input_offset, output_offset], |input, output| {
            plan.run(input, output)
        });
    }
}

fn plans_report_their_algorithm(device: &Device) {
    use Algorithm::*;
    let max_direct_taps = if device.is_gpu() { [144, 144, 92, 26] } else { [128, 128, 128, 20] };
    let selectors =
        [select_algorithm::<f32>, select_algorithm::<f64>, select_algorithm::<i32>, select_algorithm::<i64>];
    for (select, max_direct_taps) in selectors.into_iter().zip(max_direct_taps) {
        let shape = [1, 1 << 24, 1];
        assert_eq!(select(device, shape, max_direct_taps), Some(Direct));
        assert_eq!(select(device, shape, max_direct_taps + 1), Some(OverlapSave));
        assert_eq!(select(device, shape, 100_001), Some(if device.is_gpu() { PartitionedCached } else { OverlapSave }));
        assert_eq!(select(device, shape, 7001), Some(if device.is_gpu() { Partitioned } else { OverlapSave }));
        assert_eq!(select(device, [1, 0, 1], 7), None);
    }
}

fn select_algorithm<T: Sample>(device: &Device, shape: [usize; 3], tap_count: usize) -> Option<Algorithm> {
    let options = Options { axis: Layout::AXIS, ..Options::default() };
    Plan::new(device, &shape, &vec![T::ONE; tap_count], options).unwrap().algorithm()
}

fn concurrent_plans_keep_their_masks(device: &Device) {
    const TAP_COUNT: usize = 40;
    let signal = device.upload(&[1; 3000]).unwrap();
    let options = Options { boundary: Boundary::Wrap, ..Options::default() };
    let plans = [1, 2, 3, 4, 5, 6, 7, 8]
        .map(|weight| (weight, Plan::new(device, &[3000], &[weight; TAP_COUNT], options).unwrap()));
    std::thread::scope(|scope| {
        for (weight, mut plan) in plans {
            let signal = signal.view();
            scope.spawn(move || {
                let mut output = device.zeros(3000).unwrap();
                for _ in 0..3 {
                    plan.run(signal, output.view_mut()).unwrap();
                    assert_eq!(output.to_vec().unwrap(), [weight * TAP_COUNT as i32; 3000]);
                }
            });
        }
    });
}

fn invalid_arguments_are_rejected(device: &Device) {
    let get_error = |shape: &[usize], mask: &[f32], axis| {
        convolve(device, &[1.0; 6], shape, mask, Options { axis, ..Options::default() }).unwrap_err().to_string()
    };
    assert!(get_error(&[6], &[], -1).contains("mask or window is 0; expected 1..=536870912"));
    assert!(get_error(&[2, 3], &[1.0], 2).contains("axis 2 is out of range"));
    assert!(get_error(&[2, 3], &[1.0], -3).contains("axis -3 is out of range"));
    assert!(get_error(&[], &[1.0], -1).contains("it has no axes"));
    assert!(get_error(&[2, 4], &[1.0], 0).contains("6 values; expected 8"));
    assert!(get_error(&[usize::MAX, 2], &[1.0], 0).contains("too large"));
    let mut plan = Plan::new(device, &[3], &[1.0], Options::default()).unwrap();
    let (signal, mut output) = (device.zeros(3).unwrap(), device.zeros(2).unwrap());
    assert!(plan.run(signal.view(), output.view_mut()).unwrap_err().to_string().contains("the output has 2"));
}

#[test]
fn array_exceeding_device_memory_is_chunked() {
    let device = Device::emulator_with(4, 100_000);
    for (shape, boundary) in [[1, 40_000, 1], [700, 50, 1], [2, 300, 70]].into_iter().zip(&BOUNDARIES[1..]) {
        check_random_signal::<i32>(&device, Layout::new(shape, *boundary), 12, Mode::Full);
    }
}

/// Checks a large array with a mask whose only non-zero weights are the last and one or two per partition.
fn check_sparse_mask<T: Sample>(device: &Device, layout: Layout, tap_count: usize) {
    let (nonzero_taps, mut mask) =
        (Vec::from_iter((0..tap_count - 1).step_by(3001).chain([tap_count - 1])), vec![T::ZERO; tap_count]);
    nonzero_taps.iter().for_each(|&j| mask[j] = T::from_f64(j as f64 % 7.0 + 1.0));
    let (boundary, cval) = (layout.boundary, T::from_f64(layout.cval));
    let options = Options { correlate: true, boundary, cval, axis: Layout::AXIS, ..Options::default() };
    let signal = make_random_values::<T>(layout.element_count(), 50.0, 99.0, 19);
    let output = convolve(device, &signal, &layout.shape, &mask, options).unwrap();
    layout.for_each_window(&signal, (tap_count / 2, layout.shape[1]), tap_count, |index, window| {
        let products = nonzero_taps.iter().map(|&j| window[j].to_f64() * mask[j].to_f64());
        assert_sum(output[index], products, || format!("{} {layout:?}, {tap_count} taps, at {index}", T::DTYPE));
    });
}

/// Checks the same, and returns the plan's memory beyond that for a single line, as a fraction of its input and output.
fn measure_scratch_ratio<T: Sample>(device: &Device, layout: Layout, tap_count: usize) -> f64 {
    check_sparse_mask::<T>(device, layout, tap_count);
    assert_eq!(select_algorithm::<T>(device, layout.shape, tap_count), Some(Algorithm::Transposed));
    let options = Options { axis: Layout::AXIS, ..Options::default() };
    let measure_bytes = |shape: &[usize]| {
        let before = device.free_memory().unwrap();
        let _plan = Plan::new(device, shape, &vec![T::ZERO; tap_count], options).unwrap();
        before as f64 - device.free_memory().unwrap() as f64
    };
    (measure_bytes(&layout.shape) - measure_bytes(&[1, layout.shape[1], 1]))
        / (2 * layout.element_count() * size_of::<T>()) as f64
}

#[test]
fn transposed_plan_needs_little_scratch() {
    let device = Device::emulator_with(1, usize::MAX);
    let whole_lines = measure_scratch_ratio::<i32>(&device, Layout::new([1, 2100, 301], Boundary::Mirror), 1900);
    let spans = measure_scratch_ratio::<f32>(&device, Layout::new([2, 14_001, 35], Boundary::Wrap), 4001);
    for ratio in [whole_lines, spans] {
        assert!((0.02..0.05).contains(&ratio), "{whole_lines} {spans}");
    }
}

/// A real GPU transposes only an array large enough to occupy it.
#[test]
#[ignore = "needs a GPU"]
fn slow_long_mask_along_many_columns() {
    let device = Device::gpu().unwrap();
    assert_eq!(select_algorithm::<f32>(&device, [1, 100_000, 163], 40_001), Some(Algorithm::Transposed));
    check_sparse_mask::<f32>(&device, Layout::new([1, 100_000, 163], Boundary::Reflect), 40_001);
    check_sparse_mask::<i64>(&device, Layout::new([131, 8000, 33], Boundary::Constant), 16_001);
}

/// Needs enough shared memory for several frames per block.
fn check_long_masks_along_columns(device: &Device) {
    let layout = Layout::new([1, 2600, 33], Boundary::Reflect);
    CHECKS_BY_DTYPE.iter().for_each(|check| check(device, layout, 1001, Mode::Same));
    // Each spike makes one frame of a block fall back to the direct sum.
    fn check_spikes<T: Sample>(device: &Device, spike: f64) {
        let layout = Layout::new([1, 2900, 10], Boundary::Mirror);
        let mut signal = make_random_values::<T>(layout.element_count(), -99.0, 99.0, 16);
        signal.iter_mut().step_by(20_011).for_each(|value| *value = T::from_f64(spike));
        check(device, layout, &signal, &make_random_values(301, -9.0, 9.0, 17), Mode::Full);
    }
    check_spikes::<f32>(device, f64::NAN);
    check_spikes::<f64>(device, 1e30);
    check_spikes::<i64>(device, 1e14);
}

#[test]
fn long_masks_along_columns_emulator() {
    check_long_masks_along_columns(&Device::emulator_sm90());
}

#[test]
#[ignore = "needs a GPU"]
fn long_masks_along_columns_gpu() {
    check_long_masks_along_columns(&Device::gpu().unwrap());
}

#[test]
#[ignore = "needs a GPU"]
fn thousand_repeats_give_the_same_bits() {
    let device = Device::gpu().unwrap();
    for tap_count in [31, 1023] {
        let mut plan =
            Plan::new(&device, &[50_000], &make_random_values(tap_count, -1.0, 1.0, 14), Options::default()).unwrap();
        assert_deterministic(&device, 50_000, |input, output| plan.run(input, output));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn large_signal_uses_64_bit_indices() {
    let device = Device::gpu().unwrap();
    let indices = [2000, (1 << 31) + 1, (1 << 32) + 3, LARGE_LEN - 2000];
    let (signal, mut output) = (make_large_impulses::<i32>(&device, &indices), device.zeros(LARGE_LEN).unwrap());
    for tap_count in [7, 301] {
        let mask = make_random_values(tap_count, 1.0, 99.0, 15);
        let mut plan = Plan::new(&device, &[LARGE_LEN], &mask, Options::default()).unwrap();
        plan.run(signal.view(), output.view_mut()).and_then(|()| plan.finish()).unwrap();
        for index in indices {
            let neighborhood = output.view().slice(index - tap_count / 2 - 1..=index + tap_count / 2 + 1).unwrap();
            assert_eq!(neighborhood.to_vec().unwrap(), [&[0], &mask[..], &[0]].concat());
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn large_reservation_forces_chunking() {
    let device = Device::gpu().unwrap();
    let _reservation = reserve_device_memory(&device);
    check_random_signal::<i64>(&device, Layout::new([1, 4001, 3001], Boundary::Reflect), 5, Mode::Full);
}
