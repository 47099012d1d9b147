//! One stream of a GPU, and the cache of its context's kernels.

use super::{
    backend::{Backend, DeviceProperties, LoadedKernel, UntypedKernel, lock},
    launch::Function,
};
use crate::Result;
use kernels_gpu::Kernel;
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

type KernelCache = Mutex<HashMap<&'static str, Arc<dyn LoadedKernel>>>;

/// One stream of a real or emulated GPU. Clones share it, and only they compare equal.
#[derive(Clone)]
pub struct GpuStream(Arc<Inner>);

struct Inner {
    backend: Box<dyn Backend>,
    /// Shared by all streams that derive from one opened device.
    kernel_cache: Arc<KernelCache>,
}

impl GpuStream {
    pub(super) fn new(backend: Box<dyn Backend>) -> Self {
        Self(Arc::new(Inner { backend, kernel_cache: Arc::default() }))
    }

    /// Returns the stream `backend`, sharing the kernels and arrays of this one.
    pub(super) fn with_backend(&self, backend: Box<dyn Backend>) -> Self {
        Self(Arc::new(Inner { backend, kernel_cache: Arc::clone(&self.0.kernel_cache) }))
    }

    pub(super) fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    pub(super) fn shares_arrays_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.kernel_cache, &other.0.kernel_cache)
    }

    /// Returns the device properties.
    pub fn properties(&self) -> &DeviceProperties {
        self.backend().properties()
    }

    /// Returns `kernel` bound to this stream. The first call compiles it.
    pub fn load_kernel<A>(&self, kernel: Kernel<A>) -> Result<Function<A>> {
        let untyped = UntypedKernel { family: kernel.family, name: kernel.name, body: kernel.body };
        Ok(Function::new(self.clone(), self.load_cached(untyped)?, kernel))
    }

    fn load_cached(&self, kernel: UntypedKernel) -> Result<Arc<dyn LoadedKernel>> {
        let name = kernel.name;
        if let Some(loaded) = lock(&self.0.kernel_cache).get(name) {
            return Ok(Arc::clone(loaded));
        }
        // The lock is not held here, so that threads can compile different kernels concurrently.
        let loaded = self.backend().load_kernel(kernel)?;
        Ok(Arc::clone(lock(&self.0.kernel_cache).entry(name).or_insert(loaded)))
    }
}

impl PartialEq for GpuStream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
