//! The flag through which an enqueued operation reports an integer overflow.

use super::{Device, DeviceArray};
use crate::{Dtype, Error, Result};
use kernels_gpu::arch::Ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A flag that a kernel or a CPU loop sets, and that the reader of the result checks. An operation that cannot
/// overflow has none, which saves an allocation and a synchronization.
#[derive(Debug)]
pub struct OverflowFlag {
    /// One word on a GPU, and none on the CPU.
    device_flag: DeviceArray<u32>,
    host_flag: AtomicBool,
}

impl OverflowFlag {
    /// Returns a cleared flag.
    pub fn new(device: &Device) -> Result<Self> {
        let device_flag = device.zeros(usize::from(device.is_gpu()))?;
        Ok(Self { device_flag, host_flag: AtomicBool::new(false) })
    }

    /// Clears the flag in stream order.
    pub fn clear(&mut self) -> Result<()> {
        *self.host_flag.get_mut() = false;
        self.device_flag.view_mut().set_zero()
    }

    /// Sets the flag from the CPU.
    pub fn set(&self) {
        self.host_flag.store(true, Relaxed);
    }

    /// Returns the address of the word that a kernel on the flag's stream sets to a non-zero value.
    pub fn as_ptr(&self) -> Ptr<u32> {
        self.device_flag.as_ptr()
    }

    /// Synchronizes, and returns [`Error::Overflow`] for `dtype` if the flag is set.
    pub fn check(&self, dtype: Dtype) -> Result<()> {
        let is_set = self.host_flag.load(Relaxed) || self.device_flag.to_vec()?.iter().any(|&word| word != 0);
        if is_set { Err(Error::Overflow(dtype)) } else { Ok(()) }
    }
}
