//! The input arrays of the convolution and stencil workloads.

use crate::data;
use anyhow::Result;
use rand::{RngExt, rngs::StdRng};
use warpfold::{
    Device, DeviceArray, Dtype, Element,
    filter::{Boundary, reference::map_position},
};

/// An array of shape `[outer, len, inner]`, filtered along its middle axis.
#[derive(Clone, Copy)]
pub struct Case {
    pub shape: [usize; 3],
    pub boundary: Boundary,
    /// The offset of the views in their arrays, in elements.
    pub offset: usize,
}

impl Case {
    pub fn new(shape: [usize; 3], boundary: Boundary) -> Self {
        Self { shape, boundary, offset: 0 }
    }

    /// Returns one line of `len` elements, padded with zeros.
    pub fn from_len(len: usize) -> Self {
        Self::new([1, len, 1], Boundary::Constant)
    }

    /// Returns shapes of about 2^26 elements that no tiling was tuned for, a small one, and one ten times as large.
    pub fn list_untuned(rng: &mut StdRng) -> Vec<Self> {
        use Boundary::*;
        let (rows, len) = (rng.random_range(3000..9000), rng.random_range(5000..12_000));
        vec![
            Self { offset: 1, ..Self::new([1, 67_108_859, 1], Mirror) },
            Self::new([rows, len, 1], Reflect),
            Self::new([65_537, 1023, 1], Wrap),
            Self::new([1 << 20, 64, 1], Nearest),
            Self::new([5_000_011, 13, 1], Reflect),
            Self::new([1, 8192, 8192], Reflect),
            Self::new([1, rows, len], Constant),
            Self::new([1, 1 << 25, 2], Constant),
            Self::new([4000, 5000, 3], Mirror),
            Self::new([401, 401, 401], Nearest),
            Self::new([1, 17, 4_000_037], Wrap),
            Self::new([1, 1009, 1], Reflect),
            Self::new([1, 671_088_637, 1], Constant),
        ]
    }

    pub fn element_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Returns a name such as `n1000` or `4x1000x3/wrap`.
    pub fn name(&self) -> String {
        let size = match self.shape {
            [1, len, 1] => format!("n{len}"),
            [outer, len, inner] => format!("{outer}x{len}x{inner}"),
        };
        let boundary =
            if self.boundary == Boundary::Constant { String::new() } else { format!("/{:?}", self.boundary) };
        size + &boundary.to_lowercase() + if self.offset == 0 { "" } else { "/unaligned" }
    }

    /// Returns the input and output arrays, each with `offset` leading elements.
    pub fn make_arrays<T: Element, U: Element>(&self, device: &Device) -> Result<(DeviceArray<T>, DeviceArray<U>)> {
        let len = self.offset + self.element_count();
        Ok((device.upload_vec(data::generate_values(len, 0)?)?, device.zeros(len)?))
    }

    /// Returns the inputs in the centered window of output `index`.
    pub fn read_window<T: Element>(&self, index: usize, width: usize) -> impl Iterator<Item = f64> {
        let [_, len, inner] = self.shape;
        let center = index / inner % len;
        let line_offset = self.offset + index - center * inner;
        (center..center + width).map(move |position| {
            let source = map_position(self.boundary, position as isize - (width / 2) as isize, len);
            source.map_or(0.0, |source| data::generate_value::<T>(line_offset + source * inner, 0).to_f64())
        })
    }
}

/// Returns the documented relative tolerance of an output of type `T`.
pub fn get_tolerance<T: Element>() -> f64 {
    if T::DTYPE == Dtype::F32 { 2e-5 } else { 1e-13 }
}
