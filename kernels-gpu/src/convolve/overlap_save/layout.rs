//! The variants of overlap-save, and the shared-memory layout of a block.

use crate::convolve::{
    Sample,
    fft::{Complex, FRAME_LEN, POINTS},
    microkernel::MAX_STEP_INPUTS,
};

/// The number of inputs in a frame. The remainder is padding, into which the direct sum reads.
pub const USABLE_FRAME_LEN: usize = FRAME_LEN - MAX_STEP_INPUTS.next_multiple_of(32);

/// The number of partitions accumulated between [flushes](Sample::flush_compensated), which bounds the rounding error.
pub const FLUSH_INTERVAL_PARTITIONS: u32 = 16;

/// How a block computes its outputs. One kernel for all variants would spill registers, so each has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum FftVariant {
    /// One partition. The inputs stay in shared memory beside that of the FFT, which allows several frames per block.
    Resident,
    /// One partition. The inputs are reloaded for each pass, and share their memory with the FFT. With an `f64` FFT,
    /// that makes space for a second block per multiprocessor.
    Streaming,
    /// Like `Streaming`, with up to [`FLUSH_INTERVAL_PARTITIONS`] partitions.
    Partitioned,
    /// The [`cached`](super::cached) kernels have stored the outputs. A block only recomputes a tile that they flagged.
    PartitionedCached,
}

impl FftVariant {
    #[inline(always)]
    pub(super) fn is_resident(self) -> bool {
        self == Self::Resident
    }

    #[inline(always)]
    pub(super) fn is_partitioned(self) -> bool {
        self == Self::Partitioned || self == Self::PartitionedCached
    }
}

/// A block processes its buffer in frames that start `hop` apart. A frame's outputs overwrite its first `hop` inputs.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FftLayout {
    /// The taps in each partition but the last. With several partitions, it is a multiple of
    /// [`TAPS_PER_STEP`](crate::convolve::TAPS_PER_STEP).
    pub partition_len: u32,
    /// The outputs per frame: a multiple of 4, whose windows fit [`USABLE_FRAME_LEN`].
    pub hop: u32,
    pub frames_per_block: u32,
    pub variant: FftVariant,
    /// If lines are concatenated, the distance between their starts; otherwise 0.
    pub concatenation_pitch: usize,
}

impl FftLayout {
    /// Returns the number of elements in the buffer.
    #[inline(always)]
    pub(super) const fn buffer_len(&self) -> u32 {
        (self.frames_per_block - 1) * self.hop + FRAME_LEN as u32
    }

    /// Returns the byte offset of the buffer in shared memory. That of the FFT's memory is 0.
    #[inline(always)]
    pub(super) fn buffer_offset<T: Sample>(&self) -> usize {
        if self.variant.is_resident() { fft_shared_bytes::<T>() } else { 0 }
    }

    /// Returns the shared memory of a launch.
    #[inline]
    pub fn shared_bytes<T: Sample>(&self) -> usize {
        fft_shared_bytes::<T>().max(self.buffer_offset::<T>() + self.buffer_len() as usize * size_of::<T>())
    }
}

/// Returns the shared memory of one FFT.
#[inline(always)]
pub const fn fft_shared_bytes<T: Sample>() -> usize {
    POINTS * size_of::<Complex<T::FftReal>>()
}
