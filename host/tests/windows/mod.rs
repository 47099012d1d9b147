//! Support for the convolve and stencil suites: test shapes, reference windows, and the checks that both filters need.

use crate::support::{assert_same_bits, make_random_values};
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use warpfold::{
    Device, DeviceArray, Dtype, Element, Result, View, ViewMut,
    filter::{
        Boundary,
        reference::{compensated_sum, map_position},
    },
};

pub const BOUNDARIES: [Boundary; 5] =
    [Boundary::Constant, Boundary::Reflect, Boundary::Mirror, Boundary::Nearest, Boundary::Wrap];

/// The shape and the boundary of an array that is filtered along [`Layout::AXIS`].
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub shape: [usize; 3],
    pub boundary: Boundary,
    pub cval: f64,
}

impl Layout {
    pub const AXIS: isize = 1;

    pub fn new(shape: [usize; 3], boundary: Boundary) -> Self {
        Self { shape, boundary, cval: 3.0 }
    }

    /// Returns a random shape of up to about `max_elements`.
    pub fn make_random_values(rng: &mut StdRng, max_elements: usize) -> Self {
        let inner = *[1, 1, 1, 2, 3, 8, 33, 70].choose(rng).unwrap();
        let len = sample_log_uniform(rng, max_elements / inner);
        let outer = sample_log_uniform(rng, (max_elements / (inner * len)).min(300));
        Self::new([outer, len, inner], *BOUNDARIES.choose(rng).unwrap())
    }

    pub fn element_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Calls `check` with the index and the window of each output.
    pub fn for_each_window<T: Element>(
        &self,
        signal: &[T],
        (pad_before, output_len): (usize, usize),
        width: usize,
        mut check: impl FnMut(usize, &[T]),
    ) {
        let [outer, len, inner] = self.shape;
        let positions = (0..output_len + width - 1).map(|index| index as isize - pad_before as isize);
        let sources: Vec<_> = positions.map(|position| map_position(self.boundary, position, len)).collect();
        for (batch, column) in (0..outer).flat_map(|batch| (0..inner).map(move |column| (batch, column))) {
            let read = |position: usize| signal[(batch * len + position) * inner + column];
            let padded: Vec<T> = sources.iter().map(|source| source.map_or(T::from_f64(self.cval), read)).collect();
            for (position, window) in padded.windows(width).enumerate() {
                check((batch * output_len + position) * inner + column, window);
            }
        }
    }
}

pub fn sample_log_uniform(rng: &mut StdRng, max: usize) -> usize {
    (max.max(1) as f64).powf(rng.random()).round() as usize
}

/// Asserts that `actual` is the sum of `terms`: exactly for integers and non-finite sums, and otherwise within the
/// documented fraction of their L1 norm.
#[track_caller]
pub fn assert_sum<T: Element>(actual: T, terms: impl Iterator<Item = f64>, describe: impl Fn() -> String) {
    let (actual, (sum, correction, l1_norm)) = (actual.to_f64(), compensated_sum(terms));
    let tolerance = match T::DTYPE {
        Dtype::F32 => 2e-5,
        Dtype::F64 => 1e-13,
        _ => 0.0,
    };
    let is_correct = match sum.is_finite() {
        true => (actual - sum - correction).abs() <= tolerance * l1_norm,
        false => actual == sum || actual.is_nan() && sum.is_nan(),
    };
    assert!(is_correct, "{}: got {actual}, expected {sum}", describe());
}

/// Asserts that `run`, on views of `len` elements at these offsets, gives the bits that it gives on aligned arrays, and
/// writes nothing outside its output.
pub fn assert_alignment_independent<T: Element>(
    device: &Device,
    [len, input_offset, output_offset]: [usize; 3],
    mut run: impl FnMut(View<T>, ViewMut<T>) -> Result<()>,
) {
    let (values, mut expected) = (make_random_values::<T>(len + 100, -1.0, 1.0, 11), vec![T::from_f64(7.0); len + 100]);
    let (inputs, outputs) = (input_offset..input_offset + len, output_offset..output_offset + len);
    let (signal, mut output) = (device.upload(&values).unwrap(), device.upload(&expected).unwrap());
    run(signal.view().slice(inputs.clone()).unwrap(), output.view_mut().slice(outputs.clone()).unwrap()).unwrap();
    let (signal, mut aligned) = (device.upload(&values[inputs]).unwrap(), device.zeros(len).unwrap());
    run(signal.view(), aligned.view_mut()).unwrap();
    expected[outputs].copy_from_slice(&aligned.to_vec().unwrap());
    assert_same_bits(&output.to_vec().unwrap(), &expected, "unaligned views");
}

/// Asserts that a thousand repeats of `run` give the same bits. Each starts from an output of NaNs.
pub fn assert_deterministic(device: &Device, len: usize, mut run: impl FnMut(View<f32>, ViewMut<f32>) -> Result<()>) {
    let (signal, nans) = (device.upload(&make_random_values(len, -1.0, 1.0, 13)).unwrap(), vec![f32::NAN; len]);
    let mut output = device.zeros(len).unwrap();
    let mut compute_output = || {
        output.view_mut().copy_from_slice(&nans).unwrap();
        run(signal.view(), output.view_mut()).and_then(|()| output.to_vec()).unwrap()
    };
    let expected = compute_output();
    assert!(expected.iter().all(|value| value.is_finite()));
    (0..1000).for_each(|repeat| assert_same_bits(&compute_output(), &expected, &format!("repeat {repeat}")));
}

/// A length that needs 64-bit indices.
pub const LARGE_LEN: usize = (1 << 32) + 12_345;

/// Returns [`LARGE_LEN`] zeros, with a 1 at each of `indices`.
pub fn make_large_impulses<T: Element>(device: &Device, indices: &[usize]) -> DeviceArray<T> {
    let mut signal = device.zeros(LARGE_LEN).unwrap();
    for &index in indices {
        signal.view_mut().slice(index..=index).unwrap().copy_from_slice(&[T::ONE]).unwrap();
    }
    signal
}

/// Allocates all but 150 MB of the GPU's free memory.
pub fn reserve_device_memory(device: &Device) -> DeviceArray<u8> {
    device.scratch(device.free_memory().unwrap() - 150_000_000).unwrap()
}
