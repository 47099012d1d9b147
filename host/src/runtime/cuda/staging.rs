//! Copies between pageable host memory and the device.
//!
//! Small copies are staged in a pinned ring buffer, so that an upload need not synchronize. Large ones are
//! double-buffered: the driver stages them too, but on one core, at a fraction of the bus bandwidth.
//!
//! # Safety
//! Every function requires that `stream` is valid and its context current, that the device range is as long as the host
//! slice, and that `ring_buffer` is used with no other stream.

use super::loader::ResultExt;
use crate::{
    Result,
    runtime::{backend::lock, view::copy_on_host},
};
use cust::{
    memory::LockedBuffer,
    sys::{self, CUdeviceptr, CUstream},
};
use rayon::prelude::*;
use std::sync::Mutex;

const RING_BUFFER_BYTES: usize = 1 << 20;
/// The ring buffer holds several such copies before it wraps around, which synchronizes.
const MAX_SMALL_COPY_BYTES: usize = RING_BUFFER_BYTES / 8;
/// Each copy starts on a cache line of its own.
const RING_BUFFER_ALIGNMENT: usize = 128;

/// Below these limits, pinning the double buffers takes longer than they save.
const MIN_LARGE_COPY_BYTES: usize = 64 << 20;
const MIN_LARGE_COPY_THREADS: usize = 4;
/// Pinning takes time in proportion to this size, and each chunk costs a synchronization.
const CHUNK_BYTES: usize = 8 << 20;
const MIN_PAGE_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct RingBuffer {
    /// Allocated by the first small copy.
    memory: Option<LockedBuffer<u8>>,
    /// Pending uploads may read `memory[..offset]`.
    offset: usize,
}

impl RingBuffer {
    pub fn has_pending_copies(&self) -> bool {
        self.offset > 0
    }

    /// Returns `size` bytes that no pending copy uses, or `None` if no memory can be pinned.
    unsafe fn reserve(&mut self, stream: CUstream, size: usize) -> Result<Option<&mut [u8]>> {
        if self.offset + size > RING_BUFFER_BYTES {
            // SAFETY: the module's contract.
            unsafe { synchronize(stream) }?;
            self.offset = 0;
        }
        self.memory = self.memory.take().or_else(|| allocate_pinned(RING_BUFFER_BYTES));
        let Some(memory) = &mut self.memory else { return Ok(None) };
        let start = self.offset;
        self.offset += size.next_multiple_of(RING_BUFFER_ALIGNMENT);
        Ok(Some(&mut memory[start..start + size]))
    }
}

pub(super) unsafe fn synchronize(stream: CUstream) -> Result<()> {
    // SAFETY: the module's contract.
    unsafe { sys::cuStreamSynchronize(stream) }.context("running enqueued operations")
}

/// Copies `source` in stream order, and does not read it after returning.
pub(super) unsafe fn upload(
    stream: CUstream,
    ring_buffer: &Mutex<RingBuffer>,
    destination: CUdeviceptr,
    source: &[u8],
) -> Result<()> {
    // SAFETY: the module's contract. No host buffer is modified or freed between a copy and the next synchronization.
    unsafe {
        if source.len() <= MAX_SMALL_COPY_BYTES
            && let Some(buffer) = lock(ring_buffer).reserve(stream, source.len())?
        {
            buffer.copy_from_slice(source);
            return enqueue_upload(stream, destination, buffer);
        }
        let Some(mut buffers) = allocate_double_buffer(source.len()) else {
            enqueue_upload(stream, destination, source)?;
            return synchronize(stream);
        };
        for (index, chunk) in source.chunks(CHUNK_BYTES).enumerate() {
            let buffer = &mut buffers[index % 2][..chunk.len()];
            copy_on_host(buffer, chunk);
            // This releases the other buffer for the next chunk.
            synchronize(stream)?;
            enqueue_upload(stream, destination + (index * CHUNK_BYTES) as u64, buffer)?;
        }
        synchronize(stream)
    }
}

/// Copies to `destination` in stream order, and synchronizes.
pub(super) unsafe fn download(
    stream: CUstream,
    ring_buffer: &Mutex<RingBuffer>,
    destination: &mut [u8],
    source: CUdeviceptr,
) -> Result<()> {
    // SAFETY: the module's contract. No host buffer is accessed between a copy and the next synchronization.
    unsafe {
        if destination.len() <= MAX_SMALL_COPY_BYTES {
            let mut ring_buffer = lock(ring_buffer);
            if let Some(buffer) = ring_buffer.reserve(stream, destination.len())? {
                enqueue_download(stream, buffer, source)?;
                synchronize(stream)?;
                destination.copy_from_slice(buffer);
                ring_buffer.offset = 0;
                return Ok(());
            }
        }
        let Some(mut buffers) = allocate_double_buffer(destination.len()) else {
            enqueue_download(stream, destination, source)?;
            return synchronize(stream);
        };
        // Fault in the whole destination on all cores now: one chunk has too few huge pages to keep them busy.
        (destination.par_chunks_mut(CHUNK_BYTES))
            .for_each(|chunk| chunk.iter_mut().step_by(MIN_PAGE_BYTES).for_each(|byte| *byte = 0));
        let mut previous_chunk: &mut [u8] = &mut [];
        for (index, chunk) in destination.chunks_mut(CHUNK_BYTES).enumerate() {
            let [buffer, previous_buffer] = &mut buffers;
            enqueue_download(stream, &mut buffer[..chunk.len()], source + (index * CHUNK_BYTES) as u64)?;
            copy_on_host(previous_chunk, &previous_buffer[..previous_chunk.len()]);
            synchronize(stream)?;
            buffers.swap(0, 1);
            previous_chunk = chunk;
        }
        copy_on_host(previous_chunk, &buffers[1][..previous_chunk.len()]);
        Ok(())
    }
}

unsafe fn enqueue_upload(stream: CUstream, destination: CUdeviceptr, source: &[u8]) -> Result<()> {
    // SAFETY: the module's contract, and the caller keeps `source` unchanged until the copy completes.
    unsafe { sys::cuMemcpyHtoDAsync_v2(destination, source.as_ptr().cast(), source.len(), stream) }
        .context("copying to the device")
}

unsafe fn enqueue_download(stream: CUstream, destination: &mut [u8], source: CUdeviceptr) -> Result<()> {
    // SAFETY: the module's contract, and the caller does not access `destination` until the copy completes.
    unsafe { sys::cuMemcpyDtoHAsync_v2(destination.as_mut_ptr().cast(), source, destination.len(), stream) }
        .context("running enqueued operations and copying their result")
}

/// Returns `None` if a copy of `size` bytes is better left to the driver, or no memory can be pinned.
fn allocate_double_buffer(size: usize) -> Option<[LockedBuffer<u8>; 2]> {
    if size < MIN_LARGE_COPY_BYTES || rayon::current_num_threads() < MIN_LARGE_COPY_THREADS {
        return None;
    }
    Some([allocate_pinned(CHUNK_BYTES)?, allocate_pinned(CHUNK_BYTES)?])
}

fn allocate_pinned(size: usize) -> Option<LockedBuffer<u8>> {
    // SAFETY: a byte of a staging buffer is read only after a copy has written it.
    unsafe { LockedBuffer::uninitialized(size) }.ok()
}
