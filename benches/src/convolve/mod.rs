//! Workloads of the convolve family.

pub mod case;

use crate::{Prepared, Workload, data};
use case::{Case, get_tolerance};
use rand::rngs::StdRng;
use warpfold::{
    View,
    convolve::{Boundary, Options, Plan, Sample, convolve},
};

/// The approximate multiply-adds per output of the FFT. Partitioned masks need more, so their lower bound is loose.
const FFT_OPERATIONS: usize = 128;

pub fn table() -> Vec<Workload> {
    let integers = [1 << 20, 1 << 28].map(|len| make_workload::<i32>(Case::from_len(len), 7));
    integers
        .into_iter()
        .chain([7, 31, 127, 1023].map(|tap_count| make_workload::<f32>(Case::from_len(1 << 26), tap_count)))
        .collect()
}

pub fn sweep(rng: &mut StdRng) -> Vec<Workload> {
    let mut workloads: Vec<_> = Case::list_untuned(rng).into_iter().map(|case| make_workload::<f32>(case, 9)).collect();
    workloads.extend(
        [1, 8, 33, 200, 257, 4001, 16_001, 100_001, 1_000_001]
            .map(|tap_count| make_workload::<f32>(Case::from_len((1 << 26) + 1), tap_count)),
    );
    for tap_count in [33, 1023] {
        let case = Case::from_len((1 << 26) - 1);
        workloads.extend([
            make_workload::<f64>(case, tap_count),
            make_workload::<i32>(case, tap_count),
            make_workload::<i64>(case, tap_count),
        ]);
    }
    for shape in [[8192, 8191, 1], [1, 8191, 8192]] {
        workloads.extend(
            [31, 127, 1023, 4001].map(|tap_count| make_workload::<f32>(Case::new(shape, Boundary::Reflect), tap_count)),
        );
    }
    workloads.extend(
        [16_001, 100_001]
            .map(|tap_count| make_workload::<f32>(Case::new([1, 1_000_003, 64], Boundary::Wrap), tap_count)),
    );
    // One minute of stereo audio, with an impulse response of two seconds.
    workloads.push(make_workload::<f32>(Case::new([1, 2_880_001, 2], Boundary::Constant), 96_001));
    workloads.extend([make_call_workload::<f32>(4096, 31), make_call_workload::<i32>(4096, 7)]);
    workloads
}

fn make_workload<T: Sample>(case: Case, tap_count: usize) -> Workload {
    Workload::new(format!("conv/{}/k{tap_count}/{}", T::DTYPE, case.name()), move |device| {
        let (mask, (signal, mut output)) =
            (data::generate_values::<T>(tap_count, 1)?, case.make_arrays::<T, T>(device)?);
        let options = Options { correlate: true, boundary: case.boundary, axis: 1, ..Options::default() };
        let mut plan = Plan::new(device, &case.shape, &mask, options)?;
        plan.run(signal.view().slice(case.offset..)?, output.view_mut().slice(case.offset..)?)?;
        plan.finish()?;
        for index in data::sample_indices(case.element_count(), 200) {
            let expected = correlate_window(case, index, &mask);
            data::check_value(output.view(), case.offset + index, expected, get_tolerance::<T>())?;
        }
        let run = move || Ok(plan.run(signal.view().slice(case.offset..)?, output.view_mut().slice(case.offset..)?)?);
        let operations = case.element_count() * tap_count.min(FFT_OPERATIONS);
        Ok(Prepared::new((2 * case.element_count() * size_of::<T>()) as f64, run)
            .with_operations::<T>(operations as f64))
    })
}

/// Times the one-shot call on host slices, including planning and copies, with a different mask in each call.
fn make_call_workload<T: Sample>(len: usize, tap_count: usize) -> Workload {
    Workload::new(format!("call/conv/{}/k{tap_count}/n{len}", T::DTYPE), move |device| {
        let (signal, mut mask) = (data::generate_values::<T>(len, 0)?, data::generate_values::<T>(tap_count, 1)?);
        let (device, options) = (device.clone(), Options { correlate: true, ..Options::default() });
        let output = convolve(&device, &signal, &[len], &mask, options)?;
        for index in data::sample_indices(len, 200) {
            let expected = correlate_window(Case::from_len(len), index, &mask);
            data::check_value(View::from_slice(&output), index, expected, get_tolerance::<T>())?;
        }
        let run = move || {
            mask[0] = mask[0] + T::ONE;
            Ok(convolve(&device, &signal, &[len], &mask, options).map(drop)?)
        };
        Ok(Prepared::new((2 * len * size_of::<T>()) as f64, run))
    })
}

/// Returns the reference value of output `index`.
fn correlate_window<T: Sample>(case: Case, index: usize, mask: &[T]) -> f64 {
    case.read_window::<T>(index, mask.len()).zip(mask).map(|(value, weight)| value * weight.to_f64()).sum()
}
