//! Loads NVIDIA's driver at run time, and converts its status codes to errors.

use super::symbols;
use crate::{Error, Result};
use cust::{error::CudaResult, sys::CUresult};
use libloading::Library;
use std::{
    cell::Cell,
    ffi::{CStr, c_char},
    ptr,
    sync::LazyLock,
};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

const STUB_LIBRARY: u32 = CUresult::CUDA_ERROR_STUB_LIBRARY as u32;
const NO_DEVICE: u32 = CUresult::CUDA_ERROR_NO_DEVICE as u32;
const UNSUPPORTED_PTX: u32 = CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION as u32;
const NOT_SUPPORTED: u32 = CUresult::CUDA_ERROR_NOT_SUPPORTED as u32;
const DRIVER_MISMATCH: u32 = CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH as u32;
const COMPAT_NOT_SUPPORTED: u32 = CUresult::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE as u32;
const UNKNOWN: u32 = CUresult::CUDA_ERROR_UNKNOWN as u32;

// SAFETY: the driver's library runs no initializer that has preconditions.
static DRIVER: LazyLock<Result<Library, libloading::Error>> = LazyLock::new(|| unsafe { Library::new(LIBRARY) });

thread_local! {
    /// `cust` reports several codes as one unknown error, so the original code is stored here.
    static LAST_ERROR: Cell<u32> = const { Cell::new(0) };
}

pub(super) fn require_driver() -> Result<()> {
    DRIVER.as_ref().map(drop).map_err(|cause| Error::NoDriver(cause.to_string()))
}

/// Returns the driver function `name`, or the status code that its forwarder should return instead.
///
/// # Safety
/// `F` is the function's type.
pub(super) unsafe fn find_function<F: Copy>(name: &str) -> Result<F, u32> {
    let driver = DRIVER.as_ref().map_err(|_| NO_DEVICE)?;
    // SAFETY: the caller's contract; the library is never closed.
    unsafe { driver.get::<F>(name.as_bytes()) }.map(|function| *function).map_err(|_| NOT_SUPPORTED)
}

/// Stores `status` if it is an error, and maps it to a valid `CUresult`, which is a Rust enum of CUDA 11.4's codes.
pub(super) fn record_status(status: u32) -> u32 {
    if status != 0 {
        LAST_ERROR.set(status);
    }
    match status {
        0..=8 | 34 | 100..=102 | 200..=202 | 205..=224 | 300..=304 | 400 | 401 | 500 | 600 => status,
        700..=705 | 708..=720 | 800..=809 | 900..=911 => status,
        _ => UNKNOWN,
    }
}

/// Converts the result of a driver call to an [`Error`]. `action` completes "the GPU failed while …".
pub(super) trait ResultExt<T> {
    fn context(self, action: &str) -> Result<T>;
}

impl<T> ResultExt<T> for CudaResult<T> {
    fn context(self, action: &str) -> Result<T> {
        self.map_err(|_| convert_last_error(action))
    }
}

impl ResultExt<()> for CUresult {
    fn context(self, action: &str) -> Result<()> {
        if self == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(convert_last_error(action)) }
    }
}

fn convert_last_error(action: &str) -> Error {
    match LAST_ERROR.get() {
        STUB_LIBRARY => Error::NoDriver(format!("{LIBRARY} is the toolkit's stub")),
        NO_DEVICE => Error::NoGpu,
        UNSUPPORTED_PTX => Error::DriverTooOld("it cannot read this version of PTX".to_owned()),
        DRIVER_MISMATCH => Error::DriverMismatch,
        COMPAT_NOT_SUPPORTED => Error::ForwardCompatibilityUnsupported,
        status => {
            let mut text: *const c_char = ptr::null();
            // SAFETY: the driver sets `text` to a static string, or to null for a code that it does not know.
            let text = unsafe {
                symbols::cuGetErrorString(status, (&raw mut text).cast());
                if text.is_null() { "unknown error".into() } else { CStr::from_ptr(text).to_string_lossy() }
            };
            Error::Gpu { action: action.to_owned(), cause: format!("{text} (CUDA error {status})") }
        }
    }
}
