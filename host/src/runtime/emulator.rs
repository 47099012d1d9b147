//! The emulator as a backend, so that tests run the real launch planning and the real kernel source.
//!
//! Every operation is synchronous, and no allocation is pooled, so that a launch after a free is out of bounds.

use super::{
    LaunchConfig,
    backend::{Backend, DeviceProperties, LoadedKernel, Timer, UntypedKernel, lock},
};
use crate::{Error, Result};
use cust::sys::CUstream;
use std::{
    collections::BTreeMap,
    ptr,
    sync::{Arc, Mutex},
    time::Instant,
};
use warpfold_emulator::{Launch, memory::Region};

/// The maximum shared memory per block of sm_75, the oldest supported architecture.
pub(super) const SM75_SHARED_BYTES: usize = 64 << 10;
pub(super) const SM90_SHARED_BYTES: usize = 227 << 10;
const MAX_THREADS_PER_MULTIPROCESSOR: u32 = 1024;
/// Low, so that small test problems still occupy every multiprocessor.
const MAX_BLOCKS_PER_MULTIPROCESSOR: u32 = 2;

#[derive(Clone)]
pub(super) struct Emulator(Arc<Context>);

struct Context {
    properties: DeviceProperties,
    memory_bytes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    allocations: BTreeMap<usize, Region>,
    /// Toggled by each launch, so that tests see threads run in both orders.
    reverse_order: bool,
}

impl Emulator {
    pub fn new(multiprocessor_count: u32, memory_bytes: usize, shared_bytes: usize) -> Self {
        let name = "emulator".to_owned();
        let properties = DeviceProperties {
            name,
            capability: (7, 5),
            multiprocessor_count,
            max_shared_bytes: shared_bytes,
            l2_bytes: 1 << 20,
            supports_cooperative_launch: true,
        };
        Self(Arc::new(Context { properties, memory_bytes, state: Mutex::default() }))
    }
}

impl Backend for Emulator {
    fn properties(&self) -> &DeviceProperties {
        &self.0.properties
    }

    fn as_raw(&self) -> CUstream {
        ptr::null_mut()
    }

    fn create_stream(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(self.clone()))
    }

    unsafe fn wrap_stream(&self, _: CUstream, _: Box<dyn Send + Sync>) -> Result<Box<dyn Backend>> {
        Err(Error::ForeignStream)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn wait_for_stream(&self, _: &dyn Backend) -> Result<()> {
        Ok(())
    }

    fn defer_drop(&self, _: Box<dyn Send + Sync>) {}

    fn create_timer(&self) -> Box<dyn Timer> {
        Box::new(Vec::<Instant>::new())
    }

    fn query_free_memory(&self) -> Result<usize> {
        let used: usize = lock(&self.0.state).allocations.values().map(|region| region.addresses().len()).sum();
        Ok(self.0.memory_bytes.saturating_sub(used))
    }

    fn allocate(&self, size: usize) -> Result<*mut u8> {
        let free = self.query_free_memory()?;
        if size > free {
            return Err(Error::OutOfGpuMemory { needed: size, free });
        }
        let region = Region::new(size);
        let start = region.start();
        lock(&self.0.state).allocations.insert(start.addr(), region);
        Ok(start)
    }

    unsafe fn free(&self, address: *mut u8, _: usize) {
        lock(&self.0.state).allocations.remove(&address.addr());
    }

    unsafe fn upload(&self, destination: *mut u8, source: &[u8]) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { self.copy(destination, source.as_ptr(), source.len()) }
    }

    unsafe fn download(&self, destination: &mut [u8], source: *const u8) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { self.copy(destination.as_mut_ptr(), source, destination.len()) }
    }

    unsafe fn copy(&self, destination: *mut u8, source: *const u8, size: usize) -> Result<()> {
        // SAFETY: the trait's contract; emulated memory is host memory.
        unsafe { destination.copy_from(source, size) };
        Ok(())
    }

    unsafe fn set_zero(&self, address: *mut u8, size: usize) -> Result<()> {
        // SAFETY: as in `copy`.
        unsafe { address.write_bytes(0, size) };
        Ok(())
    }

    fn load_kernel(&self, kernel: UntypedKernel) -> Result<Arc<dyn LoadedKernel>> {
        Ok(Arc::new(EmulatedKernel { context: Arc::clone(&self.0), kernel }))
    }
}

struct EmulatedKernel {
    context: Arc<Context>,
    kernel: UntypedKernel,
}

impl LoadedKernel for EmulatedKernel {
    fn query_occupancy(&self, block_size: u32, shared_bytes: usize) -> Result<u32> {
        let shared_memory_limit = (self.context.properties.max_shared_bytes / shared_bytes.max(1)) as u32;
        Ok((MAX_THREADS_PER_MULTIPROCESSOR / block_size).min(shared_memory_limit).min(MAX_BLOCKS_PER_MULTIPROCESSOR))
    }

    unsafe fn launch(&self, _: &dyn Backend, grid: &LaunchConfig, args: *const ()) -> Result<()> {
        let make_error = |cause| Error::Gpu { action: format!("running {}", self.kernel.name), cause };
        let max_resident_blocks =
            self.query_occupancy(grid.block_size, grid.shared_bytes)? * self.context.properties.multiprocessor_count;
        let required_resident_blocks = if grid.is_cooperative { grid.grid_dim[0] * grid.grid_dim[1] } else { 1 };
        if required_resident_blocks > max_resident_blocks as usize {
            return Err(make_error(format!("{grid:?} exceeds the limit of {max_resident_blocks} resident blocks")));
        }
        let mut state = lock(&self.context.state);
        state.reverse_order = !state.reverse_order;
        let global_ranges: Vec<_> = state.allocations.values().map(Region::addresses).collect();
        warpfold_emulator::run_kernel(&Launch {
            grid_dim: grid.grid_dim.map(|count| count as u32),
            block_size: grid.block_size,
            dynamic_shared_bytes: grid.shared_bytes,
            is_cooperative: grid.is_cooperative,
            reverse_order: state.reverse_order,
            global_ranges: &global_ranges,
            // SAFETY: the trait's contract.
            body: &|| unsafe { (self.kernel.body)(args) },
        })
        .map_err(make_error)
    }
}
