//! One CUDA stream, as a [`Backend`].

use super::{
    context::Context,
    event::Event,
    loader::ResultExt,
    module::Module,
    staging::{self, RingBuffer},
};
use crate::{
    Error, Result,
    runtime::backend::{Backend, DeviceProperties, LoadedKernel, Timer, UntypedKernel, lock},
};
use cust::{
    stream::{Stream, StreamFlags},
    sys::{self, CUevent_flags::*, CUstream},
};
use std::{
    collections::VecDeque,
    iter, mem, ptr,
    sync::{Arc, Mutex},
    time::Duration,
};

type Owner = Box<dyn Send + Sync>;

pub(in crate::runtime) struct CudaStream {
    handle: CUstream,
    ring_buffer: Mutex<RingBuffer>,
    /// Owners of foreign memory, each with the event after which it may be dropped; oldest first.
    deferred_drops: Mutex<VecDeque<(Event, Owner)>>,
    /// Keeps `handle` valid. Dropped before the context.
    _owner: Owner,
    context: Arc<Context>,
}

// SAFETY: driver handles may be used from any thread, and the pinned buffer is behind a mutex.
unsafe impl Send for CudaStream {}
// SAFETY: as for `Send`.
unsafe impl Sync for CudaStream {}

impl CudaStream {
    pub fn open(ordinal: usize) -> Result<Self> {
        Self::create(Context::from_ordinal(ordinal)?)
    }

    pub fn from_cust(context: &cust::context::Context, stream: Arc<Stream>) -> Result<Self> {
        // SAFETY: the stream is its own owner.
        unsafe { Self::wrap(Context::from_cust(context)?, stream.as_inner(), Box::new(stream)) }
    }

    fn create(context: Arc<Context>) -> Result<Self> {
        let _guard = context.enter()?;
        let stream = Stream::new(StreamFlags::DEFAULT, None).context("creating a stream")?;
        // SAFETY: the stream is its own owner.
        unsafe { Self::wrap(context, stream.as_inner(), Box::new(stream)) }
    }

    /// # Safety
    /// `handle` is valid until `owner` is dropped.
    unsafe fn wrap(context: Arc<Context>, handle: CUstream, owner: Owner) -> Result<Self> {
        let (_guard, mut stream_context) = (context.enter()?, ptr::null_mut());
        // SAFETY: the caller's contract.
        unsafe { sys::cuStreamGetCtx(handle, &mut stream_context) }.context("querying a stream's context")?;
        if stream_context != context.as_raw() {
            return Err(Error::ForeignStream);
        }
        Ok(Self { handle, ring_buffer: Mutex::default(), deferred_drops: Mutex::default(), _owner: owner, context })
    }

    /// Drops the owners whose operations have completed. The context must be current.
    fn drop_completed_owners(&self) {
        // An owner's destructor may call this stream, so it runs with the lock released.
        let pop_completed = || lock(&self.deferred_drops).pop_front_if(|(event, _)| event.is_complete());
        iter::from_fn(pop_completed).for_each(drop);
    }
}

impl Backend for CudaStream {
    fn properties(&self) -> &DeviceProperties {
        &self.context.properties
    }

    fn as_raw(&self) -> CUstream {
        self.handle
    }

    fn create_stream(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(Self::create(Arc::clone(&self.context))?))
    }

    unsafe fn wrap_stream(&self, stream: CUstream, owner: Owner) -> Result<Box<dyn Backend>> {
        // SAFETY: the trait's contract.
        Ok(Box::new(unsafe { Self::wrap(Arc::clone(&self.context), stream, owner) }?))
    }

    fn synchronize(&self) -> Result<()> {
        let _guard = self.context.enter()?;
        // SAFETY: the stream is valid.
        unsafe { staging::synchronize(self.handle) }.map(|()| self.drop_completed_owners())
    }

    fn wait_for_stream(&self, other: &dyn Backend) -> Result<()> {
        let _guard = self.context.enter()?;
        // SAFETY: both streams are valid, and the wait does not depend on the event's lifetime.
        unsafe {
            let event = Event::record(other.as_raw(), CU_EVENT_DISABLE_TIMING)?;
            sys::cuStreamWaitEvent(self.handle, event.as_raw(), 0).context("waiting for another stream")
        }
    }

    fn defer_drop(&self, owner: Owner) {
        // Without an event nothing shows when the operations complete, so the owner has to be leaked.
        let Ok(_guard) = self.context.enter() else { return mem::forget(owner) };
        // SAFETY: the stream is valid.
        match unsafe { Event::record(self.handle, CU_EVENT_DISABLE_TIMING) } {
            Ok(event) => lock(&self.deferred_drops).push_back((event, owner)),
            Err(_) => mem::forget(owner),
        }
        self.drop_completed_owners();
    }

    fn create_timer(&self) -> Box<dyn Timer + '_> {
        Box::new(EventTimer { stream: self, events: Vec::new() })
    }

    fn query_free_memory(&self) -> Result<usize> {
        let _guard = self.context.enter()?;
        self.context.pool.query_free_memory()
    }

    fn allocate(&self, size: usize) -> Result<*mut u8> {
        let _guard = self.context.enter()?;
        // SAFETY: the stream is valid.
        unsafe { self.context.pool.allocate(size, self.handle) }.map(|address| address as *mut u8)
    }

    unsafe fn free(&self, address: *mut u8, size: usize) {
        if let Ok(_guard) = self.context.enter() {
            // SAFETY: the trait's contract, and `drop` evicts the stream.
            unsafe { self.context.pool.free(address as u64, size, self.handle) }
        }
    }

    unsafe fn upload(&self, destination: *mut u8, source: &[u8]) -> Result<()> {
        let _guard = self.context.enter()?;
        // SAFETY: the trait's contract, and the ring buffer is this stream's.
        unsafe { staging::upload(self.handle, &self.ring_buffer, destination as u64, source) }
    }

    unsafe fn download(&self, destination: &mut [u8], source: *const u8) -> Result<()> {
        let _guard = self.context.enter()?;
        // SAFETY: the trait's contract, and the ring buffer is this stream's.
        unsafe { staging::download(self.handle, &self.ring_buffer, destination, source as u64) }?;
        self.drop_completed_owners();
        Ok(())
    }

    unsafe fn copy(&self, destination: *mut u8, source: *const u8, size: usize) -> Result<()> {
        let _guard = self.context.enter()?;
        // SAFETY: the trait's contract.
        unsafe { sys::cuMemcpyDtoDAsync_v2(destination as u64, source as u64, size, self.handle) }
            .context("copying an array")
    }

    unsafe fn set_zero(&self, address: *mut u8, size: usize) -> Result<()> {
        let _guard = self.context.enter()?;
        // SAFETY: the trait's contract.
        unsafe { sys::cuMemsetD8Async(address as u64, 0, size, self.handle) }.context("clearing an array")
    }

    fn load_kernel(&self, kernel: UntypedKernel) -> Result<Arc<dyn LoadedKernel>> {
        Ok(Arc::new(Module::load(Arc::clone(&self.context), &kernel)?))
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        let Ok(_guard) = self.context.enter() else { return };
        self.context.pool.evict_stream(self.handle);
        // Pending operations may still read host or foreign memory that is released with the stream.
        if lock(&self.ring_buffer).has_pending_copies() || !lock(&self.deferred_drops).is_empty() {
            let _ = self.synchronize();
        }
        *lock(&self.ring_buffer) = RingBuffer::default();
    }
}

struct EventTimer<'a> {
    stream: &'a CudaStream,
    events: Vec<Event>,
}

impl Timer for EventTimer<'_> {
    fn record_timestamp(&mut self) -> Result<()> {
        let _guard = self.stream.context.enter()?;
        // SAFETY: the stream is valid.
        self.events.push(unsafe { Event::record(self.stream.handle, CU_EVENT_DEFAULT) }?);
        Ok(())
    }

    fn read_intervals(&self) -> Result<Vec<Duration>> {
        let _guard = self.stream.context.enter()?;
        self.stream.synchronize()?;
        self.events.array_windows().map(|[start, end]| end.duration_since(start)).collect()
    }
}
