//! How much of a GPU's free memory one operation may use.

use super::Device;
use crate::{Error, Result};

/// An operation of up to this size is tried without a query of the free memory, which would dominate its time.
const MAX_UNCHECKED_BYTES: usize = 16 << 20;

/// A share of the free memory.
#[derive(Clone, Copy)]
pub(crate) struct MemoryBudget {
    numerator: usize,
    divisor: usize,
    max_bytes: usize,
}

impl MemoryBudget {
    /// The input and output of a filter. The rest is left for its plan and the driver.
    pub const FILTER_OPERANDS: Self = Self::from_fraction(7, 8);
    /// The transposed rows of a convolution, which are allocated before its spectra.
    pub const TRANSPOSED_ROWS: Self = Self::from_fraction(1, 4);
    /// The cached spectra of a convolution. The rest is left for their halo.
    pub const SPECTRA: Self = Self::from_fraction(1, 2);
    /// One transfer of a reduction. A larger one is no faster, and would take memory from other work.
    pub const REDUCTION_TRANSFER: Self = Self { max_bytes: 512 << 20, ..Self::from_fraction(1, 2) };

    const fn from_fraction(numerator: usize, divisor: usize) -> Self {
        Self { numerator, divisor, max_bytes: usize::MAX }
    }

    /// Returns the size of the budget on `device` now.
    pub fn query_bytes(self, device: &Device) -> Result<usize> {
        Ok((device.free_memory()? / self.divisor * self.numerator).min(self.max_bytes))
    }

    /// Calls `operation` with the size of the budget in bytes. It needs `in_core_bytes` to run in one chunk. If that is
    /// small, the first call assumes that it is free, and a second follows if the GPU runs out of memory.
    pub fn run_operation<R>(
        self,
        device: &Device,
        in_core_bytes: usize,
        operation: impl Fn(usize) -> Result<R>,
    ) -> Result<R> {
        if in_core_bytes <= MAX_UNCHECKED_BYTES {
            match operation(MAX_UNCHECKED_BYTES) {
                Err(Error::OutOfGpuMemory { .. }) => {}
                result => return result,
            }
        }
        operation(self.query_bytes(device)?)
    }
}
