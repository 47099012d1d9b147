//! The error types. This module may depend only on `kernels-gpu`.

mod mesh;

pub use mesh::{Cell, CellError, CellErrorKind};

use kernels_gpu::{number::Dtype, reduce::Stat};
use std::{fmt, ops::RangeInclusive};

/// The result type of this library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error type of this library. The message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is out of range.
    #[error("{name} is {actual}; expected {}", describe_range(expected, reason))]
    OutOfRange {
        /// The parameter.
        name: &'static str,
        /// Its value.
        actual: usize,
        /// The valid values.
        expected: RangeInclusive<usize>,
        /// The reason for the limits; empty if it is evident.
        reason: &'static str,
    },
    /// An array has the wrong number of elements.
    #[error("{name} has {actual} values; expected {}", describe_range(expected, reason))]
    LengthMismatch {
        /// The array.
        name: &'static str,
        /// Its length.
        actual: usize,
        /// The valid lengths.
        expected: RangeInclusive<usize>,
        /// The reason for the limits; empty if it is evident.
        reason: &'static str,
    },
    /// An array needs more tiles than one launch has blocks.
    #[error("an array of {len} elements is too large for one plan: it needs over {} tiles", i32::MAX)]
    TooManyTiles {
        /// The number of elements.
        len: usize,
    },
    /// The arguments of a reduction are invalid, or a row has no result.
    #[error(transparent)]
    Reduce(#[from] ReduceError),
    /// The shape, strides, axes or element type of an array are invalid.
    #[error(transparent)]
    Array(#[from] ArrayError),
    /// A cell of a multi-material mesh is invalid.
    #[error(transparent)]
    Mesh(#[from] CellError),
    /// An integer result does not fit this type.
    #[error("integer overflow: a result does not fit {0}; use a wider or a floating-point type, or compute a mean")]
    Overflow(Dtype),
    /// An array was passed to a plan whose stream cannot access it.
    #[error(
        "the array is on another device than the plan: create both from one `Device` or its clones. Its other streams \
         share a `DeviceArray`, but not a reduction's `Results`"
    )]
    WrongDevice,
    /// A caller's stream does not belong to the context of the device.
    #[error("the stream does not belong to the device's CUDA context")]
    ForeignStream,
    /// The GPU has too little free memory. It stays usable.
    #[error(
        "the GPU is out of memory: {} more is needed and {} is free. Use a smaller problem, stop other programs on \
         the GPU, or use the CPU",
        Bytes(*needed as u128),
        Bytes(*free as u128)
    )]
    OutOfGpuMemory {
        /// The size of the allocation, in bytes.
        needed: usize,
        /// The free memory, in bytes.
        free: usize,
    },
    /// The host has too little available memory, or the process is limited to less.
    #[error(
        "out of memory: {} is needed and {} is available. Use a smaller problem, or a machine with more memory",
        Bytes(*needed),
        Bytes(*available as u128)
    )]
    OutOfHostMemory {
        /// The size of the allocation, in bytes.
        needed: u128,
        /// The available memory, in bytes.
        available: usize,
    },
    /// NVIDIA's driver library could not be loaded. The message is the dynamic linker's.
    #[error("no NVIDIA driver was found ({0}). To use a GPU, install driver 470 or later; no CUDA toolkit is needed")]
    NoDriver(String),
    /// The driver reports no GPU.
    #[error("the NVIDIA driver sees no GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES")]
    NoGpu,
    /// There is no GPU with the requested ordinal.
    #[error("GPU ordinal {ordinal} is out of range; expected 0..{count}. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES")]
    GpuOrdinalOutOfRange {
        /// The requested ordinal.
        ordinal: usize,
        /// The number of visible GPUs.
        count: usize,
    },
    /// The driver cannot run Warpfold's kernels. The message names the missing feature.
    #[error("the NVIDIA driver is too old: {0}. Install driver 470 or later, or use the CPU")]
    DriverTooOld(String),
    /// The versions of the driver's library and of its kernel module are incompatible (CUDA error 803).
    #[error(
        "the NVIDIA driver's library and kernel module do not match (CUDA error 803). Reboot if the driver was just \
         updated; otherwise remove any other libcuda, such as that of cuda-compat, from the library path, or use the CPU"
    )]
    DriverMismatch,
    /// The loaded driver library is a forward-compatibility build that does not support this GPU (CUDA error 804).
    #[error(
        "CUDA's forward-compatibility libraries do not support this GPU (CUDA error 804). Remove the cuda-compat \
         package, or its directory from the library path, so that the installed driver's own libcuda is loaded; or \
         use the CPU"
    )]
    ForwardCompatibilityUnsupported,
    /// The GPU is older than Turing.
    #[error(
        "the {name} has compute capability {major}.{minor}, and 7.5 or later is required. Choose another GPU with \
         CUDA_VISIBLE_DEVICES, or use the CPU"
    )]
    UnsupportedGpu {
        /// The GPU's name.
        name: String,
        /// The major version of its compute capability.
        major: i32,
        /// The minor version of its compute capability.
        minor: i32,
    },
    /// Any other failure of the GPU or its driver.
    #[error("the GPU failed while {action}: {cause}")]
    Gpu {
        /// The operation that failed.
        action: String,
        /// The driver's error message.
        cause: String,
    },
}

/// An invalid shape, stride, axis or element type. The fields are the offending arguments.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message documents it and its fields")]
pub enum ArrayError {
    #[error("axis {axis} is out of range for an array of shape {shape:?}; {}", describe_valid_axes(shape.len()))]
    AxisOutOfRange { axis: isize, shape: Vec<usize> },
    #[error("axes {axes:?} contain axis {axis} more than once")]
    DuplicateAxis { axis: usize, axes: Vec<isize> },
    #[error("strides {strides:?} do not match shape {shape:?}; expected one stride for each axis")]
    StrideCountMismatch { shape: Vec<usize>, strides: Vec<isize> },
    #[error("an array of shape {shape:?} is too large; expected fewer than 2^56 elements, gaps included")]
    TooLarge { shape: Vec<usize> },
    #[error("a buffer of {actual} elements does not match an array of shape {shape:?}; expected {expected}")]
    LengthMismatch { shape: Vec<usize>, actual: usize, expected: usize },
    #[error("the array has dtype {actual}; expected {expected}")]
    DtypeMismatch { actual: Dtype, expected: Dtype },
    #[error("shape {shape:?} with strides {strides:?} does not collapse to (outer, axes {axes:?}, inner)")]
    NotCollapsible { shape: Vec<usize>, strides: Vec<isize>, axes: Vec<isize> },
    #[error("shape {shape:?} with strides {strides:?} has gaps or repeated elements; expected a dense array")]
    NotDense { shape: Vec<usize>, strides: Vec<isize> },
    #[error("an output of shape {shape:?} with strides {strides:?} may have overlapping elements")]
    OverlappingElements { shape: Vec<usize>, strides: Vec<isize> },
    #[error("address {address:#x} is null or misaligned for dtype {dtype}")]
    InvalidAddress { address: usize, dtype: Dtype },
    #[error("the output array is read-only")]
    ReadOnly,
}

fn describe_valid_axes(rank: usize) -> String {
    if rank == 0 { "it has no axes".to_owned() } else { format!("expected -{rank}..={}", rank - 1) }
}

/// An invalid argument of a reduction, or a row that has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message documents it and its fields")]
pub enum ReduceError {
    #[error("offsets must be non-decreasing, but offset {index} is {offset} after {previous}")]
    DecreasingOffset { index: usize, offset: usize, previous: usize },
    #[error("the array is empty, so it has no {}", stat.name())]
    EmptyArray { stat: Stat },
    #[error("the axis is empty, so it has no {}", stat.name())]
    EmptyAxis { stat: Stat },
    #[error("segment {index} is empty, so it has no {}", stat.name())]
    EmptySegment { index: usize, stat: Stat },
    #[error("row {row} has no {}: all its elements are NaN, and skip_nan is set", stat.name())]
    AllNan { row: usize, stat: Stat },
    #[error("the results belong to another plan: the request or the layout differs")]
    ResultsMismatch,
}

/// Returns [`Error::OutOfRange`] unless `expected` contains `actual`.
pub fn check_range(
    name: &'static str,
    actual: usize,
    expected: RangeInclusive<usize>,
    reason: &'static str,
) -> Result<()> {
    if expected.contains(&actual) { Ok(()) } else { Err(Error::OutOfRange { name, actual, expected, reason }) }
}

/// Returns [`Error::LengthMismatch`] unless `expected` contains `actual`.
pub fn check_len_range(
    name: &'static str,
    actual: usize,
    expected: RangeInclusive<usize>,
    reason: &'static str,
) -> Result<()> {
    if expected.contains(&actual) { Ok(()) } else { Err(Error::LengthMismatch { name, actual, expected, reason }) }
}

/// Returns [`Error::LengthMismatch`] unless `actual` equals `expected`.
pub fn check_len(name: &'static str, actual: usize, expected: usize) -> Result<()> {
    check_len_range(name, actual, expected..=expected, "")
}

fn describe_range(range: &RangeInclusive<usize>, reason: &str) -> String {
    let separator = if reason.is_empty() { "" } else { ", because " };
    match (range.start(), range.end()) {
        (min, max) if min == max => format!("{min}{separator}{reason}"),
        (min, &usize::MAX) => format!("at least {min}{separator}{reason}"),
        _ => format!("{range:?}{separator}{reason}"),
    }
}

/// Displays a byte count, such as `1.50 GB`.
pub struct Bytes(pub u128);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 6] = ["kB", "MB", "GB", "TB", "PB", "EB"];
        match (self.0.max(1).ilog10() as usize / 3).min(UNITS.len()) {
            0 => write!(f, "{} bytes", self.0),
            power => write!(f, "{:.2} {}", self.0 as f64 / 1000f64.powi(power as i32), UNITS[power - 1]),
        }
    }
}
