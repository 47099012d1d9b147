//! Orders the accesses to an array that several streams use.

use super::{GpuStream, backend::lock};
use crate::Result;
use std::sync::Mutex;

/// The streams, other than the one that allocated an array, that may have pending operations on it.
#[derive(Default)]
pub(super) struct StreamSet(Mutex<Vec<GpuStream>>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Borrow {
    /// Another thread may hold the array's address and not yet have enqueued its operation.
    Shared,
    /// Every earlier operation on the array has been enqueued.
    Exclusive,
}

impl StreamSet {
    /// Makes `stream` wait for `allocating_stream` and for the streams of the set, and adds it to the set. An array that
    /// only its allocating stream uses costs no driver call.
    pub fn order_access(&self, allocating_stream: &GpuStream, stream: &GpuStream, borrow: Borrow) -> Result<()> {
        let mut streams = lock(&self.0);
        for other in streams.iter().chain([allocating_stream]).filter(|other| *other != stream) {
            stream.backend().wait_for_stream(other.backend())?;
        }
        if borrow == Borrow::Exclusive {
            // A later wait for `stream` implies a wait for all of these.
            streams.retain(|other| other == stream);
        }
        if stream != allocating_stream && !streams.contains(stream) {
            streams.push(stream.clone());
        }
        Ok(())
    }
}
