//! Detects two accesses to shared memory, at least one a write, that no barrier orders.

use crate::state::WARP_SIZE;

/// The thread and barrier epochs of an access. It is packed so that an empty history is zeroed memory.
#[derive(Clone, Copy)]
pub(crate) struct AccessRecord(u64);

impl AccessRecord {
    pub fn new(thread: u32, warp_epoch: u32, block_epoch: u32) -> Self {
        Self(u64::from(block_epoch + 1) << 36 | u64::from(warp_epoch % (1 << 26)) << 10 | u64::from(thread))
    }

    fn thread(self) -> u32 {
        (self.0 % 1024) as u32
    }

    fn is_same_warp(self, other: Self) -> bool {
        self.thread() / WARP_SIZE as u32 == other.thread() / WARP_SIZE as u32
    }

    fn races_with(self, other: Self) -> bool {
        let same_block_epoch = self.0 >> 36 == other.0 >> 36;
        let same_warp_epoch = self.0 >> 10 == other.0 >> 10;
        same_block_epoch && self.thread() != other.thread() && (same_warp_epoch || !self.is_same_warp(other))
    }
}

/// For each byte at which an access started a word: the last write, the last read, and a read concurrent with that.
pub(crate) struct History(Vec<[u64; 3]>);

impl History {
    pub fn new(bytes: usize) -> Self {
        Self(vec![[0; 3]; bytes])
    }

    /// Records an access, and returns the thread that it races with, if any.
    pub fn record_access(&mut self, offset: usize, bytes: usize, is_write: bool, current: AccessRecord) -> Option<u32> {
        for [written, read, concurrent_read] in self.0[offset..offset + bytes].iter_mut().step_by(4) {
            let records = [*written, *read, *concurrent_read].map(AccessRecord);
            if let Some(record) =
                records[..if is_write { 3 } else { 1 }].iter().find(|record| record.races_with(current))
            {
                return Some(record.thread());
            }
            if is_write {
                *written = current.0;
                continue;
            }
            // Prefer to keep a reader from another warp: `sync_warp` does not order it.
            let has_other_warp = records[2].races_with(current) && !records[2].is_same_warp(current);
            if records[1].races_with(current) && !has_other_warp {
                *concurrent_read = *read;
            }
            *read = current.0;
        }
        None
    }
}
