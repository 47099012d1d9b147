//! Compiles one kernel of the embedded PTX, and launches it.

use super::{context::Context, dependent_launch, loader::ResultExt};
use crate::{
    Error, Result,
    runtime::{
        LaunchConfig,
        backend::{Backend, LoadedKernel, UntypedKernel},
    },
};
use cust::sys::{self, CUfunction_attribute::*, CUjit_option::*};
use std::{
    ffi::{CStr, CString, c_void},
    ptr,
    sync::Arc,
};

/// Each kernel's name and deflated PTX. The build script omits those whose PTX is stale.
static KERNELS: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

fn find_ptx(kernel_name: &str, uses_dependent_launch: bool) -> Option<String> {
    let (_, compressed) = KERNELS.iter().find(|(name, _)| *name == kernel_name)?;
    let ptx = String::from_utf8(miniz_oxide::inflate::decompress_to_vec(compressed).ok()?).ok()?;
    if uses_dependent_launch { dependent_launch::insert_dependency_wait(&ptx) } else { Some(ptx) }
}

/// A module of one kernel. It calls the driver directly, because `cust`'s module returns no compiler log.
pub(super) struct Module {
    context: Arc<Context>,
    name: &'static str,
    handle: sys::CUmodule,
    function: sys::CUfunction,
    uses_dependent_launch: bool,
}

// SAFETY: driver handles may be used from any thread.
unsafe impl Send for Module {}
// SAFETY: as for `Send`.
unsafe impl Sync for Module {}

impl Module {
    pub fn load(context: Arc<Context>, kernel: &UntypedKernel) -> Result<Self> {
        let (name, action) = (kernel.name, format!("compiling {}", kernel.name));
        let uses_dependent_launch = context.properties.capability >= dependent_launch::MIN_COMPUTE_CAPABILITY;
        let ptx = find_ptx(name, uses_dependent_launch).ok_or_else(|| Error::Gpu {
            action: action.clone(),
            cause: format!("its PTX is stale: run `cargo xtask build-ptx {}`", kernel.family),
        })?;
        let _guard = context.enter()?;
        let handle = compile_ptx(&to_c_string(ptx), &action)?;
        let mut module = Self { context, name, handle, function: ptr::null_mut(), uses_dependent_launch };
        // SAFETY: the module is loaded, and the driver only writes the function handle and the size.
        unsafe {
            sys::cuModuleGetFunction(&mut module.function, handle, to_c_string(name).as_ptr()).context(&action)?;
            let mut static_bytes = 0;
            sys::cuFuncGetAttribute(&mut static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, module.function)
                .context(&action)?;
            // More than 48 KB of shared memory per block requires this opt-in.
            let max_dynamic_bytes = module.context.properties.max_shared_bytes as i32 - static_bytes;
            sys::cuFuncSetAttribute(
                module.function,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                max_dynamic_bytes,
            )
            .context(&action)?;
        }
        Ok(module)
    }
}

fn to_c_string(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).expect("PTX and its symbol names contain no NUL")
}

fn compile_ptx(ptx: &CStr, action: &str) -> Result<sys::CUmodule> {
    let (mut module, mut log) = (ptr::null_mut(), [0u8; 2048]);
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len())];
    // SAFETY: `ptx` is NUL-terminated, and the two options describe `log`.
    let status = unsafe {
        sys::cuModuleLoadDataEx(&mut module, ptx.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
    };
    status.context(action).map(|()| module).map_err(|error| match (error, CStr::from_bytes_until_nul(&log)) {
        (Error::Gpu { action, cause }, Ok(log)) if !log.is_empty() => {
            Error::Gpu { action, cause: format!("{cause}\n{}", log.to_string_lossy()) }
        }
        (error, _) => error,
    })
}

impl LoadedKernel for Module {
    fn query_occupancy(&self, block_size: u32, shared_bytes: usize) -> Result<u32> {
        let (_guard, mut count) = (self.context.enter()?, 0);
        // SAFETY: the function is loaded, and the driver only writes the count.
        unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut count, self.function, block_size as i32, shared_bytes)
        }
        .context("querying occupancy")?;
        Ok(count as u32)
    }

    unsafe fn launch(&self, stream: &dyn Backend, grid: &LaunchConfig, args: *const ()) -> Result<()> {
        let _guard = self.context.enter()?;
        let ([x, y], threads) = (grid.grid_dim.map(|count| count as u32), grid.block_size);
        let (shared, stream) = (grid.shared_bytes as u32, stream.as_raw());
        let mut params = [args.cast_mut().cast::<c_void>()];
        let params = params.as_mut_ptr();
        // SAFETY: the trait's contract. The driver copies the arguments before it returns.
        let status = unsafe {
            if grid.is_cooperative {
                sys::cuLaunchCooperativeKernel(self.function, x, y, 1, threads, 1, 1, shared, stream, params)
            } else if self.uses_dependent_launch {
                dependent_launch::launch(self.function, grid, stream, params)
            } else {
                sys::cuLaunchKernel(self.function, x, y, 1, threads, 1, 1, shared, stream, params, ptr::null_mut())
            }
        };
        if status == sys::CUresult::CUDA_SUCCESS { Ok(()) } else { status.context(&format!("launching {}", self.name)) }
    }
}

/// A cached module is dropped only with the last stream of its device.
impl Drop for Module {
    fn drop(&mut self) {
        if let Ok(_guard) = self.context.enter() {
            // SAFETY: once the context is idle, no stream runs this module's code.
            unsafe {
                sys::cuCtxSynchronize();
                sys::cuModuleUnload(self.handle);
            }
        }
    }
}
