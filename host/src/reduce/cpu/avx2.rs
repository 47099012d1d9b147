//! The AVX2 implementation of [`Simd`].

use super::simd::Simd;
use crate::Dtype;
use bytemuck::cast;
use kernels_gpu::reduce::Value;
use std::{arch::x86_64::*, marker::PhantomData, mem::transmute};

/// The bits of a vector, with the minimum alignment of any element type.
type Words = [u32; 8];

/// A value of this type proves that the CPU supports AVX2.
#[derive(Clone, Copy)]
pub(super) struct Avx2<T>(__m256i, PhantomData<T>);

/// Calls an intrinsic on [`Avx2`] operands, and casts the result to the inferred type.
macro_rules! call {
    ($intrinsic:expr, $($vector:expr),+) => {
        // SAFETY: an operand exists, so the CPU supports AVX2.
        cast(unsafe { $intrinsic($(cast($vector.0)),+) })
    };
}

impl<T: Value> Avx2<T> {
    #[inline(always)]
    fn with_bits(self, bits: __m256i) -> Self {
        Self(bits, self.1)
    }
}

impl<T: Value> Simd<T> for Avx2<T> {
    const LANES: usize = size_of::<__m256i>() / size_of::<T>();

    #[inline(always)]
    unsafe fn load(values: &[T]) -> Self {
        // SAFETY: the slice has `LANES` elements. Unlike `read_unaligned`, this is not checked in debug builds.
        Self(unsafe { transmute::<Words, __m256i>(values[..Self::LANES].as_ptr().cast::<Words>().read()) }, PhantomData)
    }

    #[inline(always)]
    unsafe fn splat(value: T) -> Self {
        // SAFETY: the caller's contract.
        let bits = unsafe {
            if size_of::<T>() == 4 { _mm256_set1_epi32(cast(value)) } else { _mm256_set1_epi64x(cast(value)) }
        };
        Self(bits, PhantomData)
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.with_bits(match T::DTYPE {
            Dtype::F32 => call!(_mm256_add_ps, self, other),
            Dtype::F64 => call!(_mm256_add_pd, self, other),
            Dtype::I32 => call!(_mm256_add_epi32, self, other),
            Dtype::I64 => call!(_mm256_add_epi64, self, other),
        })
    }

    #[inline(always)]
    fn select_if_better<const IS_MAX: bool>(self, best: Self, then: Self, otherwise: Self) -> Self {
        let (high, low) = if IS_MAX { (self, best) } else { (best, self) };
        let mask = self.with_bits(match T::DTYPE {
            Dtype::F32 => call!(_mm256_cmp_ps::<_CMP_GT_OQ>, high, low),
            Dtype::F64 => call!(_mm256_cmp_pd::<_CMP_GT_OQ>, high, low),
            Dtype::I32 => call!(_mm256_cmpgt_epi32, high, low),
            Dtype::I64 => call!(_mm256_cmpgt_epi64, high, low),
        });
        self.with_bits(match size_of::<T>() {
            4 => call!(_mm256_blendv_ps, otherwise, then, mask),
            _ => call!(_mm256_blendv_pd, otherwise, then, mask),
        })
    }

    #[inline(always)]
    fn equal_mask(self, other: Self) -> u32 {
        let mask = self.with_bits(match T::DTYPE {
            Dtype::F32 => call!(_mm256_cmp_ps::<_CMP_EQ_OQ>, self, other),
            Dtype::F64 => call!(_mm256_cmp_pd::<_CMP_EQ_OQ>, self, other),
            Dtype::I32 => call!(_mm256_cmpeq_epi32, self, other),
            Dtype::I64 => call!(_mm256_cmpeq_epi64, self, other),
        });
        if size_of::<T>() == 4 { call!(_mm256_movemask_ps, mask) } else { call!(_mm256_movemask_pd, mask) }
    }

    #[inline(always)]
    fn reduce_lanes<const IS_MAX: bool>(self) -> T {
        let halves = self.min_or_max::<IS_MAX>(self.with_bits(call!(_mm256_permute4x64_epi64::<0b01_00_11_10>, self)));
        let quarters =
            halves.min_or_max::<IS_MAX>(self.with_bits(call!(_mm256_shuffle_epi32::<0b01_00_11_10>, halves)));
        if size_of::<T>() == 8 {
            return cast::<_, [T; 4]>(quarters.0)[0];
        }
        let eighths =
            quarters.min_or_max::<IS_MAX>(self.with_bits(call!(_mm256_shuffle_epi32::<0b10_11_00_01>, quarters)));
        cast::<_, [T; 8]>(eighths.0)[0]
    }

    /// These instructions return the second operand if either is NaN.
    #[inline(always)]
    fn min_or_max<const IS_MAX: bool>(self, value: Self) -> Self {
        self.with_bits(match (T::DTYPE, IS_MAX) {
            (Dtype::F32, true) => call!(_mm256_max_ps, value, self),
            (Dtype::F32, false) => call!(_mm256_min_ps, value, self),
            (Dtype::F64, true) => call!(_mm256_max_pd, value, self),
            (Dtype::F64, false) => call!(_mm256_min_pd, value, self),
            (Dtype::I32, true) => call!(_mm256_max_epi32, value, self),
            (Dtype::I32, false) => call!(_mm256_min_epi32, value, self),
            (Dtype::I64, _) => value.select_if_better::<IS_MAX>(self, value, self).0,
        })
    }
}
