//! The filter tools' `--verify` accepts the library's outputs, and rejects wrong ones.

#[allow(dead_code)]
#[path = "../src/bin/filtering/verify.rs"]
mod verify;

use std::cmp::Ordering;
use verify::{Windows, is_extremum, is_sum};
use warpfold::{
    Device, Element,
    convolve::{self, convolve},
    filter::{Boundary, reference::map_position},
    stencil::{self, Max, Mean, Min, stencil},
};

const SHAPE: [usize; 3] = [2, 5, 2];

/// Asserts that `outputs` pass with `boundary`, but not with `Reflect`, and not with any one of them changed by `corrupt`.
fn assert_errors_are_detected<T: Element>(
    signal: &[T],
    outputs: &[T],
    boundary: Boundary,
    predicate: &(dyn Fn(&[T], T) -> bool + Sync),
    corrupt: fn(T) -> T,
) {
    let check =
        |outputs: &[T], boundary| Windows::new(&SHAPE, 1, 5, 3, boundary).check(signal, T::ZERO, outputs, predicate);
    assert_eq!(check(outputs, boundary).unwrap(), outputs.len());
    assert!(check(outputs, Boundary::Reflect).is_err());
    for index in 0..outputs.len() {
        let mut corrupted = outputs.to_vec();
        corrupted[index] = corrupt(outputs[index]);
        let message = check(&corrupted, boundary).unwrap_err().to_string();
        assert!(message.starts_with(&format!("result {index} ")), "{message}");
    }
}

#[test]
fn wrong_convolution_is_rejected() {
    let (signal, mask) = (Vec::from_iter((1..=20).map(|i| (1i64 << 55) + i)), [1, -2, 5]);
    let options = convolve::Options { correlate: true, boundary: Boundary::Mirror, axis: 1, ..Default::default() };
    let outputs = convolve(&Device::cpu().unwrap(), &signal, &SHAPE, &mask, options).unwrap();
    assert_errors_are_detected(
        &signal,
        &outputs,
        Boundary::Mirror,
        &|window, actual| is_sum(actual, window.iter().copied().zip(mask), 1.0),
        |output| output + 1,
    );
}

#[test]
fn wrong_stencil_is_rejected() {
    let signal = Vec::from_iter((1..=20).map(|i| i as f32));
    let options = stencil::Options { boundary: Boundary::Mirror, axis: 1, ..Default::default() };
    let outputs = stencil(&Device::cpu().unwrap(), &signal, &SHAPE, Mean, 3, options).unwrap();
    for corrupt in [|output| output * 1.000_05, |_| f32::NAN, |_| f32::INFINITY] {
        assert_errors_are_detected(
            &signal,
            &outputs,
            Boundary::Mirror,
            &|window, actual| is_sum(actual, window.iter().map(|&value| (value, 1.0)), 3.0),
            corrupt,
        );
    }
}

#[test]
fn wrong_extremum_is_rejected() {
    let (device, signal) = (Device::cpu().unwrap(), Vec::from_iter((1..=20).map(|i| i as f32)));
    let options = stencil::Options { boundary: Boundary::Wrap, axis: 1, ..Default::default() };
    let minima = stencil(&device, &signal, &SHAPE, Min, 3, options).unwrap();
    let maxima = stencil(&device, &signal, &SHAPE, Max, 3, options).unwrap();
    for (outputs, direction) in [(minima, Ordering::Less), (maxima, Ordering::Greater)] {
        // Neighbours along the axis differ by 2, so one of the first two corruptions is another element of the window.
        for corrupt in [|output| output + 2.0, |output| output - 2.0, |_| f32::NAN] {
            let predicate = |window: &[f32], actual| is_extremum(actual, window, direction);
            assert_errors_are_detected(&signal, &outputs, Boundary::Wrap, &predicate, corrupt);
        }
        let window = [1.0, f32::NAN, 3.0];
        assert_eq!(window.map(|actual| is_extremum(actual, &window, direction)), [false, true, false]);
    }
}

#[test]
fn reference_boundaries_match_scipy() {
    for (boundary, expected) in [
        (Boundary::Constant, "kkkkkkkabckkkkkkk"),
        (Boundary::Reflect, "aabccbaabccbaabcc"),
        (Boundary::Mirror, "bcbabcbabcbabcbab"),
        (Boundary::Nearest, "aaaaaaaabcccccccc"),
        (Boundary::Wrap, "cabcabcabcabcabca"),
    ] {
        let get_name = |position| map_position(boundary, position, 3).map_or('k', |index| ['a', 'b', 'c'][index]);
        assert_eq!(String::from_iter((-7..10).map(get_name)), expected, "{boundary:?}");
        assert_eq!(map_position(boundary, -5, 1), (boundary != Boundary::Constant).then_some(0));
    }
}
