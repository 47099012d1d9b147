//! Checked conversions between element types. Only floating-point rounding may change a value.

use std::fmt::Display;

use anyhow::{Result, anyhow};
use bytemuck::cast_slice_mut;
use rayon::prelude::*;

use crate::array::{DynArray, size_of_dtype};
use crate::{Dtype, Element, dispatch_dtype};

/// The number of elements that one thread converts at a time: a multiple of the huge page size.
const CHUNK_LEN: usize = 1 << 20;

/// An intermediate value that represents every source type exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Integer(i128),
    Float(f64),
}

impl From<f32> for Number {
    fn from(value: f32) -> Self {
        Self::Float(value.into())
    }
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Number {
            fn from(value: $integer) -> Self {
                Self::Integer(value.into())
            }
        }
    )*};
}
from_integers!(i32, i64, u64);

impl Number {
    /// Returns the number as `T`, or `None` if `T` cannot represent it.
    #[inline]
    pub(super) fn to<T: Element>(self) -> Option<T> {
        let to_integer = || match self {
            Self::Integer(value) => Some(value),
            Self::Float(value) => (value as i128 as f64 == value).then_some(value as i128),
        };
        Some(match (T::DTYPE, self) {
            (Dtype::I32, _) => bytemuck::cast(i32::try_from(to_integer()?).ok()?),
            (Dtype::I64, _) => bytemuck::cast(i64::try_from(to_integer()?).ok()?),
            (Dtype::F32, Self::Integer(value)) => bytemuck::cast(value as f32),
            (Dtype::F64, Self::Integer(value)) => bytemuck::cast(value as f64),
            (Dtype::F32, Self::Float(value)) if value.is_finite() && (value as f32).is_infinite() => return None,
            (Dtype::F32, Self::Float(value)) => bytemuck::cast(value as f32),
            (Dtype::F64, Self::Float(value)) => bytemuck::cast(value),
        })
    }

    /// Returns why `dtype` cannot represent the number, as the predicate of a sentence.
    pub(super) fn describe_conversion_error(self, dtype: Dtype) -> String {
        match self {
            Self::Float(value) if value.fract() != 0.0 => format!("is not a whole number, so {dtype} cannot hold it"),
            _ => format!("would overflow {dtype}; --dtype f64 reads it, rounded if necessary"),
        }
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// Converts `source` into `target`, the bytes of as many values of `dtype`. Errors count indices from `first`.
pub(super) fn convert_slice<S: Copy + Into<Number>>(
    source: &[S],
    first: usize,
    dtype: Dtype,
    target: &mut [u8],
) -> Result<()> {
    dispatch_dtype!(dtype, T => {
        for (index, (&value, element)) in source.iter().zip(cast_slice_mut::<u8, T>(target)).enumerate() {
            *element = value.into().to().ok_or_else(|| make_conversion_error(value.into(), first + index, dtype))?;
        }
    });
    Ok(())
}

/// Changes the element type. Floats are rounded to nearest; a value out of range, or a fraction converted to an
/// integer, is an error.
pub fn convert_array(array: DynArray, dtype: Dtype) -> Result<DynArray> {
    if dtype == array.dtype() {
        return Ok(array);
    }
    let (source, mut converted) = (array.as_host_view(), DynArray::zeros(array.shape(), dtype)?);
    let chunks = converted.bytes_mut().par_chunks_mut(CHUNK_LEN * size_of_dtype(dtype));
    let error = chunks.enumerate().find_map_first(|(chunk_index, target)| {
        let first = chunk_index * CHUNK_LEN;
        dispatch_dtype!(source.dtype(), S => convert_slice(&source.values::<S>()[first..], first, dtype, target)).err()
    });
    error.map_or(Ok(converted), Err)
}

/// Returns the elements as `T`, converted by [`convert_array`] if they have another type.
pub fn convert_to_vec<T: Element>(array: DynArray) -> Result<Vec<T>> {
    Ok(convert_array(array, T::DTYPE)?.downcast()?.into_vec())
}

#[cold]
fn make_conversion_error(number: Number, index: usize, dtype: Dtype) -> anyhow::Error {
    anyhow!("the value {number} at index {index} {}", number.describe_conversion_error(dtype))
}
