//! A `libcuda.so.1` that fails in the way that `FAKE_DRIVER` names, and appends its calls to the file `FAKE_TRACE`.
//! The tests in this directory compile it. It copies nothing and runs no kernel.

use std::{
    env,
    ffi::{c_char, c_void},
    fs::OpenOptions,
    io::Write,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

const OUT_OF_MEMORY: u32 = 2;
const NOT_READY: u32 = 600;

/// Set by a memset, which stands for a long operation, and cleared by a synchronization.
static IS_BUSY: AtomicBool = AtomicBool::new(false);
static IS_TRIMMED: AtomicBool = AtomicBool::new(false);
static NEXT_STREAM: AtomicUsize = AtomicUsize::new(1);
static NEXT_ADDRESS: AtomicUsize = AtomicUsize::new(1 << 20);

fn has_fault(name: &str) -> bool {
    env::var("FAKE_DRIVER").is_ok_and(|fault| fault == name)
}

/// Returns the status that `FAKE_DRIVER=function=status` injects into `function`.
fn get_injected_status(function: &str) -> u32 {
    let fault = env::var("FAKE_DRIVER").unwrap_or_default();
    fault.strip_prefix(function).and_then(|rest| rest.strip_prefix('=')?.parse().ok()).unwrap_or(0)
}

fn trace_call(function: &str, argument: usize) {
    if let Ok(path) = env::var("FAKE_TRACE") {
        writeln!(OpenOptions::new().append(true).open(path).unwrap(), "{function} {argument}").unwrap();
    }
}

/// Output parameters are declared as references, which have the ABI of pointers, and trailing parameters are omitted.
/// A function with `[argument]` is traced with that argument.
macro_rules! export {
    ($($name:ident($($arg:ident: $ty:ty),*) $([$traced:expr])? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($arg: $ty),*) -> u32 {
            $(trace_call(stringify!($name), $traced);)?
            $body;
            get_injected_status(stringify!($name))
        }
    )*};
}

export! {
    cuInit() {}
    cuDriverGetVersion(version: &mut i32) { *version = if has_fault("old driver") { 10_020 } else { 13_000 } }
    cuGetErrorString(_status: u32, text: &mut *const c_char) { *text = c"the fake driver's message".as_ptr() }
    cuDeviceGetCount(count: &mut i32) { *count = 2 }
    cuDeviceGet(device: &mut i32, ordinal: i32) { *device = ordinal }
    cuDeviceGetName(name: &mut [u8; 9]) { *name = *b"Fake GPU\0" }
    cuDeviceTotalMem_v2(size: &mut usize) { *size = 1 << 34 }
    cuDeviceGetAttribute(value: &mut i32, attribute: u32) {
        const CAPABILITY_MAJOR: u32 = 75;
        const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: u32 = 97;
        const MEMORY_POOLS_SUPPORTED: u32 = 115;
        *value = match attribute {
            CAPABILITY_MAJOR => if has_fault("old GPU") { 6 } else { 9 },
            MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => 227 << 10,
            MEMORY_POOLS_SUPPORTED => i32::from(!has_fault("no pools")),
            _ => 1,
        }
    }
    cuDevicePrimaryCtxRetain(context: &mut usize, device: i32) [device as usize] { *context = 1 }
    cuCtxGetCurrent() {}
    cuCtxSetCurrent() {}
    cuCtxSynchronize() [0] { IS_BUSY.store(false, Relaxed) }

    cuStreamCreateWithPriority(stream: &mut usize) { *stream = NEXT_STREAM.fetch_add(1, Relaxed) }
    cuStreamGetCtx(stream: usize, context: &mut usize) { *context = if stream < 100 { 1 } else { 2 } }
    cuStreamSynchronize(stream: usize) [stream] { IS_BUSY.store(false, Relaxed) }
    cuStreamQuery() { if IS_BUSY.load(Relaxed) { return NOT_READY } }
    cuStreamWaitEvent(stream: usize) [stream] {}
    cuEventCreate() {}
    cuEventRecord(_event: usize, stream: usize) [stream] {}
    cuEventQuery() { if IS_BUSY.load(Relaxed) { return NOT_READY } }

    cuMemGetInfo_v2(free: &mut usize) [0] { *free = if env::var("FAKE_TRACE").is_ok() { 1 << 33 } else { 1000 } }
    cuMemPoolCreate() {}
    cuMemPoolGetAttribute(_pool: usize, _attribute: u32, value: &mut usize) { *value = 24 }
    cuMemPoolSetAttribute(_pool: usize, _attribute: u32, value: &usize) [*value >> 20] {}
    cuMemPoolTrimTo(_pool: usize, size: usize) [size] { IS_TRIMMED.store(true, Relaxed) }
    cuMemAllocFromPoolAsync(address: &mut usize, size: usize, _pool: usize, stream: usize) [stream] {
        if has_fault("full pool") && size > 1 << 20 && !IS_TRIMMED.load(Relaxed) {
            return OUT_OF_MEMORY;
        }
        *address = NEXT_ADDRESS.fetch_add(1 << 20, Relaxed)
    }
    cuMemFreeAsync(_address: usize, stream: usize) [stream] {}
    cuMemAlloc_v2(address: &mut usize) [0] { *address = NEXT_ADDRESS.fetch_add(1 << 20, Relaxed) }
    cuMemFree_v2() [0] {}
    cuMemAllocHost_v2(address: &mut *mut c_void, size: usize) [0] { *address = vec![0u8; size].leak().as_mut_ptr().cast() }
    cuMemsetD8Async(_address: usize, _value: u8, _size: usize, stream: usize) [stream] { IS_BUSY.store(true, Relaxed) }
    cuMemcpyHtoDAsync_v2(_destination: usize, _source: usize, _size: usize, stream: usize) [stream] {}
    cuMemcpyDtoHAsync_v2(_destination: usize, _source: usize, _size: usize, stream: usize) [stream] {}
    cuMemcpyDtoDAsync_v2(_destination: usize, _source: usize, _size: usize, stream: usize) [stream] {}

    cuModuleLoadDataEx() [0] {}
    cuModuleGetFunction() {}
    cuFuncGetAttribute() {}
    cuFuncSetAttribute() {}
    cuOccupancyMaxActiveBlocksPerMultiprocessor(count: &mut i32) { *count = 1 }
    cuLaunchKernelEx() [0] {}
}
