//! CUDA events on raw streams, which `cust`'s events do not accept. The stream's context must be current.

use super::loader::ResultExt;
use crate::Result;
use cust::sys::{self, CUevent_flags, CUresult, CUstream};
use std::{ptr, time::Duration};

/// An event that has been recorded.
pub(super) struct Event(sys::CUevent);

// SAFETY: driver handles may be used from any thread.
unsafe impl Send for Event {}

impl Event {
    /// Records an event that completes after the operations enqueued on `stream` so far.
    ///
    /// # Safety
    /// `stream` is valid.
    pub unsafe fn record(stream: CUstream, flags: CUevent_flags) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the driver only writes the handle.
        unsafe { sys::cuEventCreate(&mut handle, flags as u32) }.context("creating an event")?;
        let event = Self(handle);
        // SAFETY: the caller's contract.
        unsafe { sys::cuEventRecord(handle, stream) }.context("recording an event").map(|()| event)
    }

    pub fn as_raw(&self) -> sys::CUevent {
        self.0
    }

    pub fn is_complete(&self) -> bool {
        // SAFETY: the event is valid.
        unsafe { sys::cuEventQuery(self.0) == CUresult::CUDA_SUCCESS }
    }

    /// Returns the time from `start` to this event. Both must be complete, and have timing enabled.
    pub fn duration_since(&self, start: &Self) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: the events are valid, and the driver only writes the time.
        unsafe { sys::cuEventElapsedTime(&mut milliseconds, start.0, self.0) }.context("reading a timer")?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is valid. The driver defers the destruction of a pending event.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}
