//! Borrowed ranges of flat arrays, on any device.

use super::{
    Device, DeviceArray, GpuStream,
    stream_set::{Borrow, StreamSet},
};
use crate::{
    Error, Result,
    error::{check_len, check_range},
    memory,
};
use bytemuck::Pod;
use cust::memory::{DeviceCopy, DeviceSlice};
use kernels_gpu::arch::Ptr;
use rayon::prelude::*;
use std::{
    marker::PhantomData,
    ops::{Bound, RangeBounds},
    slice,
};

/// One core cannot saturate the memory bus, so host copies are split into parallel chunks of this size.
const COPY_CHUNK_BYTES: usize = 256 << 10;

/// Elements on a device that a plan may read: the counterpart of `&[T]`.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    /// The stream that copies are enqueued on; `None` for host memory.
    gpu: Option<&'a GpuStream>,
    /// `None` for memory that the caller owns, which only `gpu` may access.
    other_streams: Option<&'a StreamSet>,
    start: Ptr<T>,
    len: usize,
    lifetime: PhantomData<&'a [T]>,
}

/// Elements on a device that a plan may write: the counterpart of `&mut [T]`.
pub struct ViewMut<'a, T>(View<'a, T>, PhantomData<&'a mut [T]>);

impl<'a, T: Pod> View<'a, T> {
    /// # Safety
    /// `start` points to `len` elements on `gpu`, or on the host if that is `None`. Nothing else writes or frees them
    /// during `'a`, or before the operations enqueued on the view have completed.
    pub(crate) unsafe fn from_raw(gpu: Option<&'a GpuStream>, start: Ptr<T>, len: usize) -> Self {
        Self { gpu, other_streams: None, start, len, lifetime: PhantomData }
    }

    pub(super) fn with_stream_set(self, other_streams: &'a StreamSet) -> Self {
        Self { other_streams: Some(other_streams), ..self }
    }

    /// Borrows host memory, for plans on the CPU.
    pub fn from_slice(values: &'a [T]) -> Self {
        // SAFETY: the slice is borrowed for `'a`.
        unsafe { Self::from_raw(None, Ptr::new(values.as_ptr().cast_mut()), values.len()) }
    }

    /// Borrows the caller's `buffer`, for plans on a `device` from [`Device::from_cust`].
    ///
    /// # Safety
    /// `buffer` is in the device's context. Until the operations enqueued on this view have completed, it is not freed,
    /// and no other stream writes it.
    pub unsafe fn from_cust(device: &'a Device, buffer: &'a DeviceSlice<T>) -> Result<Self>
    where
        T: DeviceCopy,
    {
        let gpu = device.as_gpu().ok_or(Error::WrongDevice)?;
        // SAFETY: the caller's contract.
        Ok(unsafe { Self::from_raw(Some(gpu), Ptr::new(buffer.as_device_ptr().as_mut_ptr()), buffer.len()) })
    }

    /// Returns the number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns true if there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the elements in `range`, which needs no particular alignment.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let (start, end) = resolve_range(range.start_bound(), range.end_bound(), self.len)?;
        Ok(Self { start: self.start.at(start), len: end - start, ..self })
    }

    /// Reinterprets the bytes as elements of type `U`.
    ///
    /// # Panics
    /// If the view is misaligned for `U`.
    pub(crate) fn cast<U: Pod>(self) -> View<'a, U> {
        let Self { gpu, other_streams, start, len, .. } = self;
        let (start, len) = (start.cast::<U>(), len * size_of::<T>() / size_of::<U>());
        assert!(start.address().is_aligned(), "the view is misaligned for the new element type");
        View { gpu, other_streams, start, len, lifetime: PhantomData }
    }

    /// Copies the elements to the host, after the operations enqueued on them.
    pub fn to_vec(self) -> Result<Vec<T>> {
        let mut values = memory::zeroed(self.len)?;
        self.copy_to_slice(&mut values)?;
        Ok(values)
    }

    /// Copies the elements to `destination`, which has the same length, after the operations enqueued on them.
    pub fn copy_to_slice(self, destination: &mut [T]) -> Result<()> {
        self.check_len("the source", destination.len())?;
        let destination: &mut [u8] = bytemuck::cast_slice_mut(destination);
        match self.gpu {
            _ if destination.is_empty() => {}
            // SAFETY: the view has as many bytes as `destination`.
            Some(gpu) => unsafe { gpu.backend().download(destination, self.as_device_ptr(gpu)?.address().cast()) }?,
            None => copy_on_host(destination, bytemuck::cast_slice(self.as_host_slice()?)),
        }
        Ok(())
    }

    /// Returns the elements, or [`Error::WrongDevice`] if they are not in host memory.
    pub fn as_host_slice(self) -> Result<&'a [T]> {
        if self.gpu.is_some() {
            return Err(Error::WrongDevice);
        }
        // SAFETY: the contract of `from_raw`.
        Ok(unsafe { slice::from_raw_parts(self.start.address(), self.len) })
    }

    /// Returns the address of the first element, for kernels on `gpu` that only read it, and orders `gpu` after the
    /// array's other streams. Call it for each run, and launch while the array is still borrowed.
    #[doc(hidden)]
    pub fn as_device_ptr(self, gpu: &GpuStream) -> Result<Ptr<T>> {
        prepare_access(self.gpu, self.other_streams, gpu, Borrow::Shared).map(|()| self.start)
    }

    /// Returns an error that names the array `name` unless its length is `expected`.
    pub(crate) fn check_len(self, name: &'static str, expected: usize) -> Result<()> {
        check_len(name, self.len, expected)
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// # Safety
    /// The elements are writable, and nothing else accesses them during `'a`.
    pub(crate) unsafe fn from_view(view: View<'a, T>) -> Self {
        Self(view, PhantomData)
    }

    /// Borrows host memory, for plans on the CPU.
    pub fn from_slice(values: &'a mut [T]) -> Self {
        // SAFETY: the slice is borrowed exclusively for `'a`.
        unsafe { Self::from_view(View::from_raw(None, Ptr::new(values.as_mut_ptr()), values.len())) }
    }

    /// Borrows the caller's `buffer`, for plans on a `device` from [`Device::from_cust`].
    ///
    /// # Safety
    /// As for [`View::from_cust`], and no other stream reads the buffer either.
    pub unsafe fn from_cust(device: &'a Device, buffer: &'a mut DeviceSlice<T>) -> Result<Self>
    where
        T: DeviceCopy,
    {
        // SAFETY: the caller's contract.
        Ok(unsafe { Self::from_view(View::from_cust(device, buffer)?) })
    }

    /// Returns the number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Returns true if there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// Reborrows the elements for reading.
    pub fn view(&self) -> View<'_, T> {
        self.0
    }

    pub(crate) fn into_view(self) -> View<'a, T> {
        self.0
    }

    /// Reborrows the elements, so that this view can be used again afterwards.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.0, PhantomData)
    }

    /// Returns the elements in `range`, which needs no particular alignment.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self(self.0.slice(range)?, PhantomData))
    }

    /// Enqueues a copy of `values`, which has the same length.
    pub fn copy_from_slice(&mut self, values: &[T]) -> Result<()> {
        self.0.check_len("the destination", values.len())?;
        let source: &[u8] = bytemuck::cast_slice(values);
        match self.0.gpu {
            _ if source.is_empty() => Ok(()),
            // SAFETY: the view has as many bytes as `source`.
            Some(gpu) => unsafe { gpu.backend().upload(self.as_device_ptr(gpu)?.address().cast(), source) },
            None => View::from_slice(values).copy_to_slice(self.view_mut().as_host_slice()?),
        }
    }

    /// Enqueues a copy of `source`, which has the same length and is accessible from this view's device.
    pub fn copy_from(&mut self, source: View<T>) -> Result<()> {
        self.0.check_len("the destination", source.len)?;
        let Some(gpu) = self.0.gpu else { return self.copy_from_slice(source.as_host_slice()?) };
        let (destination, source) = (self.as_device_ptr(gpu)?.address(), source.as_device_ptr(gpu)?.address());
        match self.len() * size_of::<T>() {
            0 => Ok(()),
            // SAFETY: both views have `size` bytes, and arrays are freed in stream order.
            size => unsafe { gpu.backend().copy(destination.cast(), source.cast(), size) },
        }
    }

    /// Enqueues setting every element to zero.
    pub fn set_zero(&mut self) -> Result<()> {
        match (self.0.gpu, self.len() * size_of::<T>()) {
            (_, 0) => {}
            // SAFETY: the view has `size` bytes, and arrays are freed in stream order.
            (Some(gpu), size) => unsafe { gpu.backend().set_zero(self.as_device_ptr(gpu)?.address().cast(), size) }?,
            (None, _) => set_zero_on_host(bytemuck::cast_slice_mut(self.view_mut().as_host_slice()?)),
        }
        Ok(())
    }

    /// Returns the elements, or [`Error::WrongDevice`] if they are not in host memory.
    pub fn as_host_slice(self) -> Result<&'a mut [T]> {
        if self.0.gpu.is_some() {
            return Err(Error::WrongDevice);
        }
        // SAFETY: the contract of `from_view`.
        Ok(unsafe { slice::from_raw_parts_mut(self.0.start.address(), self.0.len) })
    }

    /// Like [`View::as_device_ptr`], for kernels that write.
    #[doc(hidden)]
    pub fn as_device_ptr(&mut self, gpu: &GpuStream) -> Result<Ptr<T>> {
        prepare_access(self.0.gpu, self.0.other_streams, gpu, Borrow::Exclusive).map(|()| self.0.start)
    }
}

/// Device memory that can be borrowed for writing: a [`DeviceArray`] or a [`ViewMut`].
pub trait AsViewMut<T> {
    /// Borrows all of its values.
    fn as_view_mut(&mut self) -> ViewMut<'_, T>;
}

impl<T: Pod> AsViewMut<T> for DeviceArray<T> {
    fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        self.view_mut()
    }
}

impl<T: Pod> AsViewMut<T> for ViewMut<'_, T> {
    fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        self.view_mut()
    }
}

/// Checks that `stream` may access a view of `view_stream`, and orders it after the array's other streams.
fn prepare_access(
    view_stream: Option<&GpuStream>,
    others: Option<&StreamSet>,
    stream: &GpuStream,
    borrow: Borrow,
) -> Result<()> {
    match (view_stream, others) {
        (Some(own), Some(others)) if own.shares_arrays_with(stream) => others.order_access(own, stream, borrow),
        (Some(own), None) if own == stream => Ok(()),
        _ => Err(Error::WrongDevice),
    }
}

fn resolve_range(start: Bound<&usize>, end: Bound<&usize>, len: usize) -> Result<(usize, usize)> {
    let start = match start {
        Bound::Included(&start) => start,
        Bound::Excluded(&previous) => previous.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match end {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    check_range("the end of the range", end, 0..=len, "it must not exceed the length of the array")?;
    check_range("the start of the range", start, 0..=end, "it must not exceed the end")?;
    Ok((start, end))
}

pub(super) fn copy_on_host(destination: &mut [u8], source: &[u8]) {
    (destination.par_chunks_mut(COPY_CHUNK_BYTES).zip(source.par_chunks(COPY_CHUNK_BYTES)))
        .for_each(|(destination, source)| destination.copy_from_slice(source));
}

fn set_zero_on_host(bytes: &mut [u8]) {
    bytes.par_chunks_mut(COPY_CHUNK_BYTES).for_each(|chunk| chunk.fill(0));
}
