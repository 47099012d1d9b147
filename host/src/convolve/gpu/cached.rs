//! The launches of partitioned overlap-save with cached spectra.

use crate::{
    Device, DeviceArray, Result,
    convolve::Sample,
    filter::geometry::FilterGeometry,
    runtime::{Function, GpuStream, LaunchConfig, MemoryBudget},
};
use kernels_gpu::{
    arch::WARP,
    convolve::{
        fft::{Complex, THREADS},
        overlap_save::{
            FftArgs, SpectrumBuffer,
            cached::{ENERGIES_PER_FRAME, HOP},
            fft_shared_bytes, pass_count, products, spectrum_offset,
        },
    },
    filter::Tiling,
};

/// This many frames per multiprocessor occupy it fully, and keep a group's spectra in L2.
const FRAMES_PER_SM: usize = 2;

/// A group is at least this many times as long as its halo, which the next group transforms again.
const MIN_GROUP_IN_HALOS: usize = 4;

/// The frames of all lines. Each line has `output_frames`, followed by one halo frame per additional partition.
#[derive(Clone, Copy)]
pub struct FrameSequence {
    pub line_count: usize,
    pub output_frames: usize,
    pub halo_frames: usize,
}

impl FrameSequence {
    pub fn new(&FilterGeometry { layout, width, .. }: &FilterGeometry) -> Self {
        let (output_frames, halo_frames) = (layout.output_len.div_ceil(HOP), (width - 1) / HOP);
        Self { line_count: layout.outer * layout.inner, output_frames, halo_frames }
    }

    fn frames_per_line(self) -> usize {
        self.output_frames + self.halo_frames
    }

    pub fn frame_count(self) -> usize {
        self.line_count * self.frames_per_line()
    }

    /// Returns the first frame and the length of each group. A group has at most `max_len` frames, and starts and ends
    /// with an output frame.
    fn split_groups(self, max_len: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut first = 0;
        std::iter::from_fn(move || {
            let last = first + max_len.min(self.frame_count() - first).checked_sub(1)?;
            let halo_start = last - last % self.frames_per_line() + self.output_frames;
            let group = (first, (last + 1).min(halo_start) - first);
            first = if last + 1 < halo_start { last + 1 } else { halo_start + self.halo_frames };
            Some(group)
        })
    }
}

pub struct SpectrumCache<T: Sample> {
    frames: FrameSequence,
    max_group_len: usize,
    /// The kernels of [`Sample::CACHED_STAGES`].
    stages: [Function<FftArgs<T>>; 3],
    spectra: DeviceArray<[T::FftReal; 2]>,
    energies: DeviceArray<f64>,
    needs_fallback: DeviceArray<u8>,
}

impl<T: Sample> SpectrumCache<T> {
    pub fn new(device: &Device, gpu: &GpuStream, geometry: &FilterGeometry, tiling: &Tiling) -> Result<Self> {
        let (frames, alignment) = (FrameSequence::new(geometry), products::frames_per_block::<T>());
        let frame_bytes = spectrum_offset::<T>(1, 0) * size_of::<Complex<T::FftReal>>();
        let len = (FRAMES_PER_SM * gpu.properties().multiprocessor_count as usize)
            .max(MIN_GROUP_IN_HALOS * frames.halo_frames);
        let len = if len > alignment { len - len % alignment } else { len };
        let max_len = MemoryBudget::SPECTRA.query_bytes(device)? / frame_bytes;
        let len = len.min(max_len).clamp(1, frames.frame_count() - frames.halo_frames);
        let [forward, products, inverse] = T::CACHED_STAGES.map(|kernel| gpu.load_kernel(kernel));
        Ok(Self {
            frames,
            max_group_len: len,
            stages: [forward?, products?, inverse?],
            spectra: device.scratch(spectrum_offset::<T>(len + frames.halo_frames, 0))?,
            energies: device.scratch((len + frames.halo_frames) * ENERGIES_PER_FRAME)?,
            needs_fallback: device.scratch(tiling.tile_count())?,
        })
    }

    /// Enqueues the launches that store every output, and sets `args.cache` for the final launch.
    ///
    /// # Safety
    /// `args` has this cache's geometry and tiling, and satisfies the kernels' contracts except for `args.cache`.
    pub unsafe fn enqueue_stages(&self, args: &mut FftArgs<T>) -> Result<()> {
        let fft_grid =
            |frames| LaunchConfig::new(frames * pass_count::<T>(), THREADS).shared_bytes(fft_shared_bytes::<T>());
        let products_grid = LaunchConfig::new(spectrum_offset::<T>(1, 0) / WARP as usize, products::THREADS);
        for (first_frame, len) in self.frames.split_groups(self.max_group_len) {
            args.cache = SpectrumBuffer {
                first_frame,
                frame_count: len as u32,
                frames_per_line: self.frames.frames_per_line(),
                spectra: self.spectra.as_ptr().cast(),
                energies: self.energies.as_ptr(),
                needs_fallback: self.needs_fallback.as_ptr().cast(),
            };
            let grids = [fft_grid(len + self.frames.halo_frames), products_grid, fft_grid(len)];
            for (stage, grid) in self.stages.iter().zip(grids) {
                // SAFETY: the group ends with an output frame, so its halo exists, and the arrays hold both.
                unsafe { stage.launch(grid, *args) }?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::FrameSequence;

    #[test]
    fn groups_start_and_end_with_output_frames() {
        let frames = FrameSequence { line_count: 3, output_frames: 3, halo_frames: 2 };
        assert_eq!(Vec::from_iter(frames.split_groups(4)), [(0, 3), (5, 3), (10, 3)]);
        assert_eq!(Vec::from_iter(frames.split_groups(7)), [(0, 7), (7, 6)]);
    }
}
