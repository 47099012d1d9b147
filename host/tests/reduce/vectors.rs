//! Dot products and norms.

use crate::support::{assert_same_bits, make_random_values};
use warpfold::{
    Device, Real,
    reduce::{self, Norms, Value},
};

on_every_device!(
    dot_and_norms_match_the_reference,
    l2_norm_is_exact_at_extreme_scales,
    nans_propagate,
    mismatched_lengths_are_rejected
);

fn dot_and_norms_match_the_reference(device: &Device) {
    fn check_type<T: Real + Value>(device: &Device) {
        for len in [0, 1, 33, 1000, 2049, 140_001] {
            let (x, y) = (make_random_values::<T>(len, -1.0, 2.0, 1), make_random_values::<T>(len, 0.5, 1.0, 2));
            let compute = |device| {
                let Norms { l1, l2, max } = reduce::norms(device, &x).unwrap();
                [reduce::dot(device, &x, &y).unwrap(), l1, l2, max]
            };
            let magnitudes = || x.iter().map(|x| x.to_f64().abs());
            let dot = x.iter().zip(&y).map(|(x, y)| x.to_f64() * y.to_f64()).sum();
            let expected = [
                dot,
                magnitudes().sum(),
                magnitudes().map(|x| x * x).sum::<f64>().sqrt(),
                magnitudes().fold(0.0, f64::max),
            ];
            let (actual, cpu) = (compute(device), Device::cpu().unwrap());
            for (actual, expected) in actual.into_iter().zip(expected) {
                assert!((actual - expected).abs() <= 1e-12 * expected.abs(), "{len}: {actual} differs from {expected}");
            }
            assert_same_bits(&actual, &compute(&cpu), "against the CPU");
        }
    }
    check_type::<f32>(device);
    check_type::<f64>(device);
}

fn l2_norm_is_exact_at_extreme_scales(device: &Device) {
    for scale in [f64::from_bits(1), 2f64.powi(-600), 2f64.powi(-482), 1.0, 2f64.powi(479), 2f64.powi(1020)] {
        let expected = Norms { l1: 7.0 * scale, l2: 5.0 * scale, max: 4.0 * scale };
        assert_eq!(reduce::norms(device, &[3.0 * scale, 0.0, -4.0 * scale]).unwrap(), expected);
    }
    assert_eq!(reduce::norms(device, &[1.0, f64::NEG_INFINITY]).unwrap().l2, f64::INFINITY);
}

fn nans_propagate(device: &Device) {
    let Norms { l1, l2, max } = reduce::norms(device, &[1.0, f32::NAN, 2.0]).unwrap();
    let dot = reduce::dot(device, &[f32::INFINITY, 1.0], &[0.0, 1.0]).unwrap();
    assert!([l1, l2, max, dot].into_iter().all(f64::is_nan));
}

fn mismatched_lengths_are_rejected(device: &Device) {
    let message = reduce::dot(device, &[1.0; 3], &[1.0; 2]).unwrap_err().to_string();
    assert_eq!(message, "the vector y has 2 values; expected 3");
}
