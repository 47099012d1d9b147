//! The runtime: devices, their streams and memory, and kernel launches.
//!
//! This module may depend only on `error`, `memory` and the kernel handles of `kernels-gpu`.

mod array;
mod backend;
mod budget;
mod cuda;
#[cfg(feature = "emulator")]
mod emulator;
mod launch;
mod overflow;
mod stream;
mod stream_set;
mod view;

pub use array::DeviceArray;
pub use view::{AsViewMut, View, ViewMut};
#[doc(hidden)]
pub use {
    backend::DeviceProperties,
    launch::{Function, LaunchConfig},
    stream::GpuStream,
};
pub(crate) use {budget::MemoryBudget, overflow::OverflowFlag};

use crate::{Error, Result};
use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

/// The CPU, or one stream of a GPU. Arrays are allocated on a device, and plans run on one.
///
/// Operations on a GPU are enqueued and run in stream order; reading a result synchronizes. Clones share the stream and
/// may be used from any thread. A device shares its arrays and compiled kernels with the streams that
/// [`Device::new_stream`] and [`Device::with_raw_stream`] derive from it, but not with a separately opened device.
///
/// Two devices are equal if they are the same stream, or both the CPU.
#[derive(Clone)]
pub struct Device(Kind);

#[derive(Clone)]
enum Kind {
    Cpu { fallback_reason: Option<Arc<str>> },
    Gpu(GpuStream),
}

impl Device {
    /// Opens GPU 0, or the CPU if there is no driver or no GPU. A GPU that is present but unusable is an error.
    pub fn auto() -> Result<Self> {
        match Self::gpu() {
            Err(reason @ (Error::NoDriver(_) | Error::NoGpu)) => {
                Ok(Self(Kind::Cpu { fallback_reason: Some(reason.to_string().into()) }))
            }
            result => result,
        }
    }

    /// Opens a new stream on GPU 0.
    pub fn gpu() -> Result<Self> {
        Self::open_gpu(0)
    }

    /// Opens a new stream in the primary context of a GPU. `ordinal` counts the GPUs in `CUDA_VISIBLE_DEVICES`.
    pub fn open_gpu(ordinal: usize) -> Result<Self> {
        Ok(Self::from_backend(cuda::CudaStream::open(ordinal)?))
    }

    /// Returns the CPU, which runs plans in rayon's current thread pool. This never fails.
    pub fn cpu() -> Result<Self> {
        Ok(Self(Kind::Cpu { fallback_reason: None }))
    }

    /// Enqueues on the caller's `stream`, in order with the caller's kernels. The stream must belong to `context`.
    /// See [`View::from_cust`] for buffers.
    pub fn from_cust(context: &cust::context::Context, stream: Arc<cust::stream::Stream>) -> Result<Self> {
        Ok(Self::from_backend(cuda::CudaStream::from_cust(context, stream)?))
    }

    /// Returns an emulated GPU of 4 multiprocessors and 1 GiB, which runs kernel source on the CPU and checks every
    /// memory access.
    #[cfg(feature = "emulator")]
    #[doc(hidden)]
    pub fn emulator() -> Result<Self> {
        Ok(Self::emulator_with(4, 1 << 30))
    }

    /// Returns an emulated GPU of the given size, with the shared memory of sm_75.
    #[cfg(feature = "emulator")]
    #[doc(hidden)]
    pub fn emulator_with(multiprocessor_count: u32, memory_bytes: usize) -> Self {
        Self::from_backend(emulator::Emulator::new(multiprocessor_count, memory_bytes, emulator::SM75_SHARED_BYTES))
    }

    /// Like [`Device::emulator`], with the shared memory of sm_90.
    #[cfg(feature = "emulator")]
    #[doc(hidden)]
    pub fn emulator_sm90() -> Self {
        Self::from_backend(emulator::Emulator::new(4, 1 << 30, emulator::SM90_SHARED_BYTES))
    }

    fn from_backend(backend: impl backend::Backend + 'static) -> Self {
        Self(Kind::Gpu(GpuStream::new(Box::new(backend))))
    }

    /// Creates another stream of this GPU, for operations that should overlap. Either stream accepts the other's arrays,
    /// and first waits for the operations that are enqueued where the array has been used. The CPU returns itself.
    pub fn new_stream(&self) -> Result<Self> {
        let Some(gpu) = self.as_gpu() else { return Ok(self.clone()) };
        Ok(Self(Kind::Gpu(gpu.with_backend(gpu.backend().create_stream()?))))
    }

    /// Like [`Device::new_stream`], but enqueues on the caller's `stream`, which must belong to this GPU's primary
    /// context. Null is the legacy default stream. Reuse the result: its first small copy allocates pinned memory.
    ///
    /// # Safety
    /// `stream` is valid until `owner` is dropped, and is not `CU_STREAM_PER_THREAD`.
    pub unsafe fn with_raw_stream(
        &self,
        stream: cust::sys::CUstream,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        let gpu = self.as_gpu().ok_or(Error::ForeignStream)?;
        // SAFETY: the caller's contract.
        Ok(Self(Kind::Gpu(gpu.with_backend(unsafe { gpu.backend().wrap_stream(stream, Box::new(owner)) }?))))
    }

    /// Returns the GPU's product name, or `CPU (n threads)`.
    pub fn name(&self) -> String {
        match (self.as_gpu(), rayon::current_num_threads()) {
            (Some(gpu), _) => gpu.properties().name.clone(),
            (None, 1) => "CPU (1 thread)".to_owned(),
            (None, thread_count) => format!("CPU ({thread_count} threads)"),
        }
    }

    /// Returns true if this is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.as_gpu().is_some()
    }

    /// Returns the reason for which [`Device::auto`] chose the CPU, if it did.
    pub fn fallback_reason(&self) -> Option<&str> {
        match &self.0 {
            Kind::Cpu { fallback_reason } => fallback_reason.as_deref(),
            Kind::Gpu(_) => None,
        }
    }

    /// Returns the number of bytes that can still be allocated, including those that a GPU's memory pool retains.
    pub fn free_memory(&self) -> Result<usize> {
        self.as_gpu().map_or_else(|| Ok(crate::memory::get_available_bytes()), |gpu| gpu.backend().query_free_memory())
    }

    /// Waits for all enqueued operations.
    pub fn synchronize(&self) -> Result<()> {
        self.as_gpu().map_or(Ok(()), |gpu| gpu.backend().synchronize())
    }

    /// Returns the duration of the operations that `enqueue` enqueues, by the device's clock. Synchronizes.
    pub fn time<E: From<Error>>(&self, enqueue: impl FnOnce() -> Result<(), E>) -> Result<Duration, E> {
        let mut enqueue = Some(enqueue);
        Ok(self.time_iterations(1, || enqueue.take().map_or(Ok(()), |enqueue| enqueue()))?[0])
    }

    /// Like [`Device::time`] for each of `iteration_count` calls of `enqueue`, with no synchronization between them.
    pub fn time_iterations<E: From<Error>>(
        &self,
        iteration_count: usize,
        mut enqueue: impl FnMut() -> Result<(), E>,
    ) -> Result<Vec<Duration>, E> {
        let mut timer: Box<dyn backend::Timer> = match self.as_gpu() {
            Some(gpu) => gpu.backend().create_timer(),
            None => Box::new(Vec::<Instant>::new()),
        };
        timer.record_timestamp()?;
        for _ in 0..iteration_count {
            enqueue()?;
            timer.record_timestamp()?;
        }
        Ok(timer.read_intervals()?)
    }

    /// Returns the stream that launches kernels, if this is a GPU.
    #[doc(hidden)]
    pub fn as_gpu(&self) -> Option<&GpuStream> {
        match &self.0 {
            Kind::Cpu { .. } => None,
            Kind::Gpu(gpu) => Some(gpu),
        }
    }

    /// Drops `owner` after the operations enqueued so far have completed, without waiting for them.
    pub(crate) fn defer_drop(&self, owner: Box<dyn Send + Sync>) {
        if let Some(gpu) = self.as_gpu() {
            gpu.backend().defer_drop(owner);
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.as_gpu() == other.as_gpu()
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}
