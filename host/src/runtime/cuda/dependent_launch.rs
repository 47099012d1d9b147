//! Programmatic dependent launch: a kernel starts before its predecessor in the stream has completed, which hides part
//! of the launch latency. It must wait for the predecessor before it accesses memory.

use super::symbols;
use crate::runtime::LaunchConfig;
use cust::sys::{CUfunction, CUresult, CUstream};
use std::{ffi::c_void, mem, ptr};

pub(super) const MIN_COMPUTE_CAPABILITY: (i32, i32) = (9, 0);

/// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`
const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;

/// `CUlaunchAttribute`, which is newer than `cust`.
#[repr(C)]
struct Attribute {
    id: u32,
    value: [u64; 8],
}

/// `CUlaunchConfig`
#[repr(C)]
struct Config {
    grid_dim: [u32; 3],
    block_dim: [u32; 3],
    shared_bytes: u32,
    stream: CUstream,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// Returns the PTX of one entry with `griddepcontrol.wait` as its first instruction, a no-op after an ordinary launch.
pub(super) fn insert_dependency_wait(ptx: &str) -> Option<String> {
    let (_, declarations) = ptx.split_once("\n.address_size")?;
    let (head, body) = declarations.split_once("\n{\n")?;
    Some(format!(".version 7.8\n.target sm_90\n.address_size{head}\n{{\ngriddepcontrol.wait;\n{body}"))
}

/// # Safety
/// That of `cuLaunchKernel`, and `function` was compiled from the result of [`insert_dependency_wait`].
pub(super) unsafe fn launch(
    function: CUfunction,
    grid: &LaunchConfig,
    stream: CUstream,
    params: *mut *mut c_void,
) -> CUresult {
    let attribute = Attribute { id: PROGRAMMATIC_STREAM_SERIALIZATION, value: [1, 0, 0, 0, 0, 0, 0, 0] };
    let mut config = Config {
        grid_dim: [grid.grid_dim[0] as u32, grid.grid_dim[1] as u32, 1],
        block_dim: [grid.block_size, 1, 1],
        shared_bytes: grid.shared_bytes as u32,
        stream,
        attributes: &attribute,
        attribute_count: 1,
    };
    // SAFETY: the caller's contract. The forwarding layer returns only values that a `CUresult` has.
    unsafe {
        mem::transmute(symbols::cuLaunchKernelEx(
            (&raw mut config).cast(),
            function.cast(),
            params.cast(),
            ptr::null_mut(),
        ))
    }
}
