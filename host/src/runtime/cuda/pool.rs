//! Stream-ordered allocation: a cache of small blocks over one of the driver's memory pools.
//!
//! The pool is our own, so that its settings affect no other library in the process. On a device without memory pools,
//! a block that leaves the cache is freed synchronously. The context must be current in every method.

use super::loader::ResultExt;
use crate::{Error, Result, runtime::backend::lock};
use cust::{
    device::Device,
    memory::mem_get_info,
    sys::{self, CUdeviceptr, CUmemPool_attribute::*, CUresult, CUstream},
};
use std::{
    collections::VecDeque,
    ptr,
    sync::Mutex,
    time::{Duration, Instant},
};

/// A cache hit saves two driver calls, which matters only beside the short operations on blocks up to this size.
const MAX_CACHED_BLOCK_BYTES: usize = 256 << 10;
/// Enough for the arrays of several plans, and few enough for a linear search.
const MAX_CACHED_BLOCKS: usize = 64;
/// At a synchronization, the driver releases the pool's unused memory beyond about this much.
const RETAINED_BYTES: usize = 256 << 20;
/// `cuMemGetInfo` takes as long as a small operation, and other processes outdate its result in any case. Our own
/// allocations are always counted exactly.
const CAPACITY_CACHE_DURATION: Duration = Duration::from_millis(1);

pub(super) struct MemoryPool {
    /// `None` if the device does not support memory pools, or the driver could not create one.
    handle: Option<sys::CUmemoryPool>,
    total_bytes: usize,
    state: Mutex<State>,
}

// SAFETY: driver handles may be used from any thread.
unsafe impl Send for MemoryPool {}
// SAFETY: as for `Send`.
unsafe impl Sync for MemoryPool {}

#[derive(Default)]
struct State {
    /// The size of all live arrays, which excludes the cache.
    used_bytes: usize,
    release_threshold: usize,
    /// The bytes that were free or held by this pool, and the time of that query.
    capacity: Option<(usize, Instant)>,
    /// Freed blocks, oldest first.
    cache: VecDeque<Block>,
}

struct Block {
    address: CUdeviceptr,
    size: usize,
    /// The only stream that may have pending operations on the block, and so the only one that may reuse it.
    stream: CUstream,
}

impl MemoryPool {
    pub fn new(device: Device, supports_pools: bool) -> Result<Self> {
        let total_bytes = device.total_memory().context("querying its memory")?;
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: device.as_raw(),
            },
            win32SecurityAttributes: ptr::null_mut(),
            reserved: [0; _],
        };
        let mut handle = ptr::null_mut();
        // SAFETY: the driver only reads the properties and writes the handle.
        let has_pool =
            supports_pools && unsafe { sys::cuMemPoolCreate(&mut handle, &properties) } == CUresult::CUDA_SUCCESS;
        Ok(Self { handle: has_pool.then_some(handle), total_bytes, state: Mutex::default() })
    }

    /// Returns the bytes that the driver has free, plus those that the pool holds and no array uses.
    pub fn query_free_memory(&self) -> Result<usize> {
        const ACTION: &str = "querying its free memory";
        let mut state = lock(&self.state);
        let capacity = match state.capacity {
            Some((capacity, time)) if time.elapsed() < CAPACITY_CACHE_DURATION => capacity,
            _ => {
                let mut reserved_bytes = state.used_bytes + state.cache.iter().map(|block| block.size).sum::<usize>();
                if let Some(pool) = self.handle {
                    let value = (&raw mut reserved_bytes).cast();
                    // SAFETY: this attribute is a 64-bit integer.
                    unsafe { sys::cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, value) }
                        .context(ACTION)?;
                }
                state.capacity.insert((mem_get_info().context(ACTION)?.0 + reserved_bytes, Instant::now())).0
            }
        };
        Ok(capacity.saturating_sub(state.used_bytes))
    }

    /// Allocates `size` bytes for the operations enqueued on `stream` from now on.
    ///
    /// # Safety
    /// `stream` is valid.
    pub unsafe fn allocate(&self, size: usize, stream: CUstream) -> Result<CUdeviceptr> {
        let mut state = lock(&self.state);
        let cache_index = state.cache.iter().rposition(|block| block.size == size && block.stream == stream);
        let address = match cache_index.and_then(|index| state.cache.remove(index)) {
            Some(block) => Some(block.address),
            // The driver would map all the free memory before it failed.
            None if size > self.total_bytes => None,
            // SAFETY: the caller's contract.
            None => match unsafe { self.try_allocate(size, stream) }? {
                None => {
                    self.release_unused_memory(&mut state)?;
                    // SAFETY: the caller's contract.
                    unsafe { self.try_allocate(size, stream) }?
                }
                address => address,
            },
        };
        let Some(address) = address else {
            state.capacity = None;
            drop(state);
            return Err(Error::OutOfGpuMemory { needed: size, free: self.query_free_memory()? });
        };
        state.used_bytes += size;
        self.update_release_threshold(&mut state);
        Ok(address)
    }

    /// Frees a block after the operations enqueued on `stream` so far.
    ///
    /// # Safety
    /// `allocate(size, stream)` returned `address`, and all uses of the block precede this point of `stream`. The stream
    /// stays valid until it is passed to [`MemoryPool::evict_stream`].
    pub unsafe fn free(&self, address: CUdeviceptr, size: usize, stream: CUstream) {
        let (mut state, block) = (lock(&self.state), Block { address, size, stream });
        state.used_bytes -= size;
        self.update_release_threshold(&mut state);
        if size <= MAX_CACHED_BLOCK_BYTES {
            state.cache.push_back(block);
            let excess = state.cache.len().saturating_sub(MAX_CACHED_BLOCKS);
            return state.cache.drain(..excess).for_each(|oldest| self.free_block(&oldest));
        }
        drop(state);
        // The driver releases memory only at a synchronization, and after a program's last operation none may follow.
        // On an idle stream, this one has nothing to wait for but the free itself.
        // SAFETY: the caller's contract.
        let is_idle = unsafe { sys::cuStreamQuery(stream) } == CUresult::CUDA_SUCCESS;
        self.free_block(&block);
        if is_idle {
            // SAFETY: the caller's contract.
            unsafe { sys::cuStreamSynchronize(stream) };
        }
    }

    /// Frees the cached blocks of `stream`, which is about to become invalid.
    pub fn evict_stream(&self, stream: CUstream) {
        let cache = &mut lock(&self.state).cache;
        cache.iter().filter(|block| block.stream == stream).for_each(|block| self.free_block(block));
        cache.retain(|block| block.stream != stream);
    }

    /// Returns `None` if the driver is out of memory.
    ///
    /// # Safety
    /// `stream` is valid.
    unsafe fn try_allocate(&self, size: usize, stream: CUstream) -> Result<Option<CUdeviceptr>> {
        let mut address = 0;
        // SAFETY: the caller's contract, and the driver only writes the address.
        let status = unsafe {
            match self.handle {
                Some(pool) => sys::cuMemAllocFromPoolAsync(&mut address, size, pool, stream),
                None => sys::cuMemAlloc_v2(&mut address, size),
            }
        };
        if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            return Ok(None);
        }
        status.context("allocating memory").map(|()| Some(address))
    }

    /// Ignores errors: a destructor cannot report them, and the next call will.
    fn free_block(&self, block: &Block) {
        // SAFETY: blocks are created only by `free`, whose contract covers these calls.
        unsafe {
            if self.handle.is_some() {
                sys::cuMemFreeAsync(block.address, block.stream);
            } else {
                sys::cuStreamSynchronize(block.stream);
                sys::cuMemFree_v2(block.address);
            }
        }
    }

    /// Completes the pending frees of all streams, and returns all unused memory to the driver.
    fn release_unused_memory(&self, state: &mut State) -> Result<()> {
        state.cache.drain(..).for_each(|block| self.free_block(&block));
        let Some(pool) = self.handle else { return Ok(()) };
        // SAFETY: the context is current, and the pool is valid.
        unsafe {
            sys::cuCtxSynchronize().context("running enqueued operations")?;
            sys::cuMemPoolTrimTo(pool, 0).context("trimming its memory pool")
        }
    }

    /// The driver's threshold counts live allocations too, so it has to follow them. The hysteresis keeps this call off
    /// the path of small arrays.
    fn update_release_threshold(&self, state: &mut State) {
        let mut threshold = state.used_bytes + RETAINED_BYTES;
        if let Some(pool) = self.handle
            && threshold.abs_diff(state.release_threshold) > RETAINED_BYTES / 8
        {
            // SAFETY: this attribute is a 64-bit integer. A failure changes only how much memory is retained.
            unsafe { sys::cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, (&raw mut threshold).cast()) };
            state.release_threshold = threshold;
        }
    }
}

impl Drop for MemoryPool {
    fn drop(&mut self) {
        if let Some(pool) = self.handle {
            // SAFETY: every stream has evicted its blocks, and the driver defers the destruction past pending frees.
            unsafe { sys::cuMemPoolDestroy(pool) };
        }
    }
}
