//! The twiddle factors and weight spectra of the GPU FFT, in the layout that it reads.

use crate::{
    Device, DeviceArray, Element, Real, Result,
    convolve::{
        Sample,
        weights::{compute_l1_norm, compute_spectrum},
    },
    memory,
};
use kernels_gpu::convolve::{
    fft::{Complex, POINTS, RADIX, STAGE_TWIDDLES, THREADS, TWIDDLE_COLUMNS, Twiddles, table_index},
    overlap_save::{pass_count, spectrum_offset},
};
use rayon::prelude::*;
use rustfft::{FftDirection, algorithm::Radix4, num_complex::Complex64};

/// The angle of every root is a multiple of `2π / ANGLE_STEPS`.
const ANGLE_STEPS: usize = 4 * POINTS;

pub struct FftTables<F: Real> {
    first_twiddles: [Complex<F>; STAGE_TWIDDLES],
    twiddles: DeviceArray<[F; 2]>,
    pub spectra: DeviceArray<[F; 2]>,
    pub l1_norms: DeviceArray<f64>,
}

impl<F: Real> FftTables<F> {
    /// Computes the tables for `weights` in partitions of `partition_len` taps.
    pub fn new<T: Sample>(device: &Device, weights: &[T], partition_len: usize) -> Result<Self> {
        let mut twiddles = vec![[F::ZERO; 2]; STAGE_TWIDDLES * TWIDDLE_COLUMNS];
        let moduli = (0..THREADS as usize).map(|modulus| (8, modulus)).chain((0..RADIX).map(|modulus| (4, modulus)));
        for (column, (depth, modulus)) in moduli.enumerate() {
            for (row, twiddle) in compute_stage_twiddles(depth, modulus).into_iter().enumerate() {
                twiddles[table_index::<F>(row, column, TWIDDLE_COLUMNS)] = twiddle;
            }
        }
        Ok(Self {
            first_twiddles: compute_stage_twiddles(0, 0).map(|[re, im]| Complex { re, im }),
            twiddles: device.upload_vec(twiddles)?,
            spectra: device.upload_vec(compute_spectra(weights, partition_len)?)?,
            l1_norms: device.upload_vec(weights.chunks(partition_len).map(compute_l1_norm).collect())?,
        })
    }

    pub fn twiddles(&self) -> Twiddles<F> {
        Twiddles { first: self.first_twiddles, table: self.twiddles.as_ptr().cast() }
    }
}

/// Returns the angle of `c`, in steps of `2π / ANGLE_STEPS`, where `modulus` after `depth` levels is `x^n − c`.
fn compute_angle(depth: u32, modulus: usize) -> usize {
    (1 + 4 * modulus.reverse_bits().rotate_left(depth)) * (POINTS >> depth)
}

/// Returns the twiddle factors of the four levels from `modulus` on. Each is the `c` of the lower half of its split.
fn compute_stage_twiddles<F: Real>(depth: u32, modulus: usize) -> [[F; 2]; STAGE_TWIDDLES] {
    std::array::from_fn(|index| {
        let level = (2 * index + 1).ilog2();
        let split = (modulus << level) + (2 * index).saturating_sub(1 << level);
        let angle = compute_angle(depth + level + 1, 2 * split);
        // Quadrants are exact. Removing them keeps the remaining angle, and so its rounding error, small.
        let quadrants = (angle + ANGLE_STEPS / 8) / (ANGLE_STEPS / 4);
        let remainder = angle as f64 / ANGLE_STEPS as f64 - quadrants as f64 / 4.0;
        round_complex(Complex64::cis(std::f64::consts::TAU * remainder) * Complex64::I.powu(quadrants as u32))
    })
}

/// Returns the spectrum of each partition and pass: of the weights, and for floats of their magnitudes.
fn compute_spectra<T: Sample, F: Real>(weights: &[T], partition_len: usize) -> Result<Vec<[F; 2]>> {
    let forward = Radix4::new(ANGLE_STEPS, FftDirection::Forward);
    let mut tables = memory::zeroed(spectrum_offset::<T>(weights.len().div_ceil(partition_len), 0))?;
    tables.par_chunks_mut(POINTS).enumerate().for_each(|(index, table)| {
        let (remainder, pass) = (&weights[index / pass_count::<T>() * partition_len..], index % pass_count::<T>());
        let spectrum = compute_spectrum(&remainder[..partition_len.min(remainder.len())], &forward, pass > 0);
        for point in 0..POINTS {
            let value = spectrum[ANGLE_STEPS - compute_angle(POINTS.ilog2(), point)] * (ANGLE_STEPS / POINTS) as f64;
            table[table_index::<F>(point % RADIX, point / RADIX, THREADS as usize)] = round_complex(value);
        }
    });
    Ok(tables)
}

fn round_complex<F: Element>(value: Complex64) -> [F; 2] {
    [value.re, value.im].map(F::from_f64)
}
