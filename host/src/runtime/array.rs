//! Flat arrays that own memory on a device.

use super::{
    Device, View, ViewMut,
    backend::ALLOCATION_ALIGNMENT,
    stream_set::{Borrow, StreamSet},
};
use crate::{Error, Result, memory};
use bytemuck::Pod;
use kernels_gpu::arch::Ptr;
use std::{fmt, ptr};

/// A flat array on a [`Device`].
///
/// On a GPU it is allocated from a pool, and freed after the operations that use it, on any stream. Neither step
/// synchronizes.
///
/// ```
/// # fn main() -> warpfold::Result<()> {
/// let device = warpfold::Device::auto()?;
/// let array = device.upload(&[1.0, 2.0, 3.0])?;
/// assert_eq!(array.view().slice(1..)?.to_vec()?, [2.0, 3.0]);
/// # Ok(()) }
/// ```
pub struct DeviceArray<T> {
    allocation: Allocation,
    start: Ptr<T>,
    len: usize,
    /// The elements if the device is the CPU, and otherwise empty.
    host_values: Vec<T>,
}

/// The untyped part of an array, which frees its GPU memory.
struct Allocation {
    device: Device,
    address: Ptr<u8>,
    /// The size in bytes; 0 if there is no GPU memory to free.
    size: usize,
    other_streams: StreamSet,
}

impl Allocation {
    fn new(device: &Device, size: usize) -> Result<Self> {
        let address = match device.as_gpu() {
            Some(gpu) if size > 0 => gpu.backend().allocate(size)?,
            _ => ptr::without_provenance_mut(ALLOCATION_ALIGNMENT),
        };
        Ok(Self { device: device.clone(), address: Ptr::new(address), size, other_streams: StreamSet::default() })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // If the wait for another stream fails, leaking is the only safe choice.
        if let Some(gpu) = self.device.as_gpu()
            && self.size > 0
            && self.other_streams.order_access(gpu, gpu, Borrow::Exclusive).is_ok()
        {
            // SAFETY: `new` allocated this range, no view of it remains, and the stream is ordered after all its uses.
            unsafe { gpu.backend().free(self.address.address(), self.size) }
        }
    }
}

impl Device {
    /// Allocates an array of `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<DeviceArray<T>> {
        let mut array = self.scratch(len)?;
        if self.is_gpu() {
            array.view_mut().set_zero()?;
        }
        Ok(array)
    }

    /// Allocates a copy of `values`.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<DeviceArray<T>> {
        let mut array = self.scratch(values.len())?;
        array.view_mut().copy_from_slice(values)?;
        Ok(array)
    }

    /// Moves `values` to this device. On the CPU nothing is copied.
    pub fn upload_vec<T: Pod>(&self, mut values: Vec<T>) -> Result<DeviceArray<T>> {
        if self.is_gpu() {
            return self.upload(&values);
        }
        let (allocation, start) = (Allocation::new(self, 0)?, Ptr::new(values.as_mut_ptr()));
        Ok(DeviceArray { allocation, start, len: values.len(), host_values: values })
    }

    /// Allocates an array of `len` elements with unspecified values, for an output that will be overwritten.
    pub fn scratch<T: Pod>(&self, len: usize) -> Result<DeviceArray<T>> {
        if !self.is_gpu() {
            return self.upload_vec(memory::zeroed(len)?);
        }
        let allocation = Allocation::new(self, len.saturating_mul(size_of::<T>()))?;
        Ok(DeviceArray { start: allocation.address.cast(), allocation, len, host_values: Vec::new() })
    }

    /// Calls `operation` with a temporary copy of `values` on this device. On the CPU nothing is copied.
    pub fn with_uploaded<T: Pod, R, E: From<Error>>(
        &self,
        values: &[T],
        operation: impl FnOnce(View<T>) -> Result<R, E>,
    ) -> Result<R, E> {
        let array = self.is_gpu().then(|| self.upload(values)).transpose()?;
        operation(array.as_ref().map_or(View::from_slice(values), DeviceArray::view))
    }

    /// Like [`Device::with_uploaded`], and then copies the array back to `values`.
    pub fn with_uploaded_mut<T: Pod, R, E: From<Error>>(
        &self,
        values: &mut [T],
        operation: impl FnOnce(ViewMut<T>) -> Result<R, E>,
    ) -> Result<R, E> {
        let mut array = self.is_gpu().then(|| self.upload(values)).transpose()?;
        let result = operation(array.as_mut().map_or(ViewMut::from_slice(values), DeviceArray::view_mut))?;
        if let Some(array) = array {
            array.view().copy_to_slice(values)?;
        }
        Ok(result)
    }
}

impl<T: Pod> DeviceArray<T> {
    /// Returns the device that allocated the array.
    pub fn device(&self) -> &Device {
        &self.allocation.device
    }

    /// Returns the number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns true if there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Borrows the array as a plan's input.
    pub fn view(&self) -> View<'_, T> {
        // SAFETY: the array owns these elements, and is borrowed for the lifetime of the view.
        unsafe { View::from_raw(self.device().as_gpu(), self.start, self.len) }
            .with_stream_set(&self.allocation.other_streams)
    }

    /// Borrows the array as a plan's output.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        // SAFETY: as in `view`, and the borrow is exclusive.
        unsafe { ViewMut::from_view(self.view()) }
    }

    /// Copies the elements to the host, after the operations enqueued on them.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.view().to_vec()
    }

    /// Like [`DeviceArray::to_vec`], but on the CPU nothing is copied.
    pub fn into_vec(self) -> Result<Vec<T>> {
        if self.device().is_gpu() { self.to_vec() } else { Ok(self.host_values) }
    }

    /// Returns the address of the first element, for a kernel on the stream that allocated the array.
    #[doc(hidden)]
    pub fn as_ptr(&self) -> Ptr<T> {
        if let Some(gpu) = self.device().as_gpu() {
            // A wait fails only if the context has, which the launch then reports.
            let _ = self.allocation.other_streams.order_access(gpu, gpu, Borrow::Shared);
        }
        self.start
    }
}

impl<T> fmt::Debug for DeviceArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceArray").field("device", &self.allocation.device).field("len", &self.len).finish()
    }
}
