//! The executor of FFT overlap-save.

use super::{cached::SpectrumCache, planner, tables::FftTables};
use crate::{
    Device, DeviceArray, Result,
    convolve::{
        Algorithm, Sample,
        weights::{compute_error_bound, compute_overflow_threshold, is_finite},
    },
    filter::{
        geometry::FilterGeometry,
        gpu::TiledKernel,
        plan::{Executor, Operands},
    },
    runtime::GpuStream,
};
use kernels_gpu::convolve::{
    FftErrorBound, TAPS_PER_STEP,
    fft::POINTS,
    overlap_save::{FftArgs, FftLayout, FftVariant, SpectrumBuffer},
};

pub struct OverlapSave<T: Sample> {
    kernel: TiledKernel<FftArgs<T>>,
    layout: FftLayout,
    weights: DeviceArray<T>,
    tap_count: u32,
    tables: FftTables<T::FftReal>,
    error_bound: FftErrorBound<T>,
    overflow_threshold: T,
    has_finite_weights: bool,
    cache: Option<SpectrumCache<T>>,
}

impl<T: Sample> OverlapSave<T> {
    pub fn new(device: &Device, gpu: &GpuStream, geometry: &FilterGeometry, weights: &[T]) -> Result<Self> {
        let (config, layout) = planner::select_candidate::<T>(geometry, gpu.properties())?;
        let (kernel, partition_len) = (T::OVERLAP_SAVE[layout.variant as usize], layout.partition_len as usize);
        let mut padded_weights = weights.to_vec();
        padded_weights.resize(weights.len().next_multiple_of(TAPS_PER_STEP), T::ZERO);
        let is_cached = layout.variant == FftVariant::PartitionedCached;
        Ok(Self {
            kernel: TiledKernel::new(gpu.load_kernel(kernel)?, config, layout.shared_bytes::<T>()),
            layout,
            weights: device.upload_vec(padded_weights)?,
            tap_count: weights.len() as u32,
            tables: FftTables::new(device, weights, partition_len)?,
            error_bound: compute_error_bound::<T, T::FftReal>(weights, POINTS, partition_len),
            overflow_threshold: compute_overflow_threshold(weights),
            has_finite_weights: is_finite(weights),
            cache: is_cached.then(|| SpectrumCache::new(device, gpu, geometry, &config.tiling)).transpose()?,
        })
    }

    pub fn algorithm(&self) -> Algorithm {
        match self.layout.variant {
            FftVariant::Resident | FftVariant::Streaming => Algorithm::OverlapSave,
            FftVariant::Partitioned => Algorithm::Partitioned,
            FftVariant::PartitionedCached => Algorithm::PartitionedCached,
        }
    }
}

impl<T: Sample> Executor<T, T> for OverlapSave<T> {
    fn run(&mut self, mut operands: Operands<T, T>) -> Result<()> {
        let mut args = FftArgs {
            io: self.kernel.bind_operands(&mut operands)?,
            layout: self.layout,
            weights: self.weights.as_ptr(),
            tap_count: self.tap_count,
            partition_count: self.tables.l1_norms.len() as u32,
            twiddles: self.tables.twiddles(),
            weight_spectra: self.tables.spectra.as_ptr().cast(),
            l1_norms: self.tables.l1_norms.as_ptr(),
            error_bound: self.error_bound,
            overflow_threshold: self.overflow_threshold,
            has_finite_weights: self.has_finite_weights,
            cache: SpectrumBuffer::UNUSED,
        };
        // SAFETY: the operands match the tiling, which fits the layout, and the tables were computed for that layout.
        unsafe {
            if let Some(cache) = &self.cache {
                cache.enqueue_stages(&mut args)?;
            }
            self.kernel.launch(args)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::convolve::tests::assert_fft_computes_outputs;
    use FftVariant::*;

    fn check<T: Sample>(device: &Device, shape: [usize; 3], tap_count: usize, expected: FftVariant) {
        assert_fft_computes_outputs::<T>(device, shape, tap_count, &|geometry, weights| {
            let mut executor = OverlapSave::new(device, device.as_gpu().unwrap(), geometry, weights).unwrap();
            assert_eq!(executor.layout.variant, expected, "{} {shape:?}, {tap_count} taps", T::DTYPE);
            executor.weights.view_mut().set_zero().unwrap();
            Box::new(executor)
        });
    }

    #[test]
    fn fft_needs_no_fallback_on_noise() {
        fn check_variants<T: Sample>(single_partition: FftVariant) {
            let device = Device::emulator().unwrap();
            check::<T>(&device, [2, 9000, 1], 301, single_partition);
            check::<T>(&device, [4, 4500, 1], 6001, Partitioned);
            check::<T>(&device, [1, 9000, 1], 140_001, PartitionedCached);
            check::<T>(&Device::emulator_sm90(), [1, 2600, 32], 1001, Resident);
        }
        check_variants::<f32>(Resident);
        [check_variants::<f64>, check_variants::<i32>, check_variants::<i64>].iter().for_each(|check| check(Streaming));
    }
}
