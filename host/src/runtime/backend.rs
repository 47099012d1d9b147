//! The untyped interface that a real or emulated GPU implements. Pointers are device addresses.

use super::LaunchConfig;
use crate::Result;
use cust::sys::CUstream;
use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// The alignment of every device allocation, in bytes.
pub(super) const ALLOCATION_ALIGNMENT: usize = 256;

/// The device properties that launch planning depends on.
#[derive(Clone, Debug)]
pub struct DeviceProperties {
    /// The product name.
    pub name: String,
    /// The compute capability, as (major, minor).
    pub capability: (i32, i32),
    /// The number of multiprocessors.
    pub multiprocessor_count: u32,
    /// The maximum dynamic shared memory of a block that has no static shared memory.
    pub max_shared_bytes: usize,
    /// The size of the L2 cache.
    pub l2_bytes: usize,
    /// Whether [`LaunchConfig::cooperative`] is supported.
    pub supports_cooperative_launch: bool,
}

/// A kernel handle with its argument type erased.
pub(super) struct UntypedKernel {
    pub family: &'static str,
    pub name: &'static str,
    #[cfg_attr(not(feature = "emulator"), allow(dead_code))]
    pub body: unsafe fn(*const ()),
}

/// One stream. The unsafe methods require their device ranges to be non-empty, and allocated at that point of the
/// stream's order.
pub(super) trait Backend: Send + Sync {
    fn properties(&self) -> &DeviceProperties;
    /// Returns the driver's handle of this stream, or null on the emulator.
    fn as_raw(&self) -> CUstream;
    /// Creates another stream in the same context.
    fn create_stream(&self) -> Result<Box<dyn Backend>>;
    /// Wraps another stream of the same context, which is valid until `owner` is dropped.
    unsafe fn wrap_stream(&self, stream: CUstream, owner: Box<dyn Send + Sync>) -> Result<Box<dyn Backend>>;

    fn synchronize(&self) -> Result<()>;
    /// Orders later operations after those enqueued so far on `other`, a stream of the same context. Does not block.
    fn wait_for_stream(&self, other: &dyn Backend) -> Result<()>;
    /// Drops `owner` after the operations enqueued so far have completed. Does not block.
    fn defer_drop(&self, owner: Box<dyn Send + Sync>);
    fn create_timer(&self) -> Box<dyn Timer + '_>;

    fn query_free_memory(&self) -> Result<usize>;
    /// Allocates `size` uninitialized bytes in stream order. `size` is not 0.
    fn allocate(&self, size: usize) -> Result<*mut u8>;
    /// Frees in stream order what `allocate(size)` returned.
    unsafe fn free(&self, address: *mut u8, size: usize);
    /// Enqueues a copy. `source` is not read after the call returns.
    unsafe fn upload(&self, destination: *mut u8, source: &[u8]) -> Result<()>;
    /// Enqueues a copy and synchronizes.
    unsafe fn download(&self, destination: &mut [u8], source: *const u8) -> Result<()>;
    unsafe fn copy(&self, destination: *mut u8, source: *const u8, size: usize) -> Result<()>;
    unsafe fn set_zero(&self, address: *mut u8, size: usize) -> Result<()>;

    /// Compiles one kernel into a module of its own, which any stream of the context can launch.
    fn load_kernel(&self, kernel: UntypedKernel) -> Result<Arc<dyn LoadedKernel>>;
}

pub(super) trait LoadedKernel: Send + Sync {
    /// Returns the maximum number of resident blocks on one multiprocessor.
    fn query_occupancy(&self, block_size: u32, shared_bytes: usize) -> Result<u32>;
    /// # Safety
    /// `stream` is in the kernel's context, `args` points to its argument type, and its own contract holds.
    unsafe fn launch(&self, stream: &dyn Backend, grid: &LaunchConfig, args: *const ()) -> Result<()>;
}

pub(super) trait Timer {
    /// Records the time at which the operations enqueued so far complete.
    fn record_timestamp(&mut self) -> Result<()>;
    /// Synchronizes, and returns the intervals between consecutive timestamps.
    fn read_intervals(&self) -> Result<Vec<Duration>>;
}

/// The timer of synchronous devices.
impl Timer for Vec<Instant> {
    fn record_timestamp(&mut self) -> Result<()> {
        self.push(Instant::now());
        Ok(())
    }

    fn read_intervals(&self) -> Result<Vec<Duration>> {
        Ok(self.array_windows().map(|[start, end]| *end - *start).collect())
    }
}

/// Locks `mutex` and ignores poisoning: destructors take the runtime's locks, and must not panic.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
