//! Every driver function that `cust` or this crate calls, with the widths of its arguments. Defining them here lets a
//! program link with no CUDA toolkit and start with no driver.
//!
//! The symbols are hidden. Exported from a shared library, they would interpose on the driver's for other libraries, or
//! be interposed by the driver's, which would bypass [`loader::record_status`].

use super::loader;
use std::sync::LazyLock;

/// A pointer or a handle.
type P = *mut std::ffi::c_void;

macro_rules! forward {
    ($($name:ident($($arg:ident: $ty:ty),*);)*) => {$(
        // Linux is the only ELF system with a CUDA driver, and other object formats have no interposition.
        #[cfg(target_os = "linux")]
        std::arch::global_asm!(concat!(".hidden ", stringify!($name)));

        /// # Safety
        /// That of the driver's function of this name.
        #[unsafe(no_mangle)]
        pub(super) unsafe extern "C" fn $name($($arg: $ty),*) -> u32 {
            type Call = unsafe extern "C" fn($($ty),*) -> u32;
            // SAFETY: `Call` is the function's signature.
            static CALL: LazyLock<Result<Call, u32>> = LazyLock::new(|| unsafe { loader::find_function(stringify!($name)) });
            // SAFETY: the caller's contract.
            loader::record_status(CALL.map_or_else(|code| code, |call| unsafe { call($($arg),*) }))
        }
    )*};
}

forward! {
    cuArray3DCreate_v2(a: P, b: P);
    cuArray3DGetDescriptor_v2(a: P, b: P);
    cuArrayDestroy(a: P);
    cuCtxCreate_v2(a: P, b: u32, c: i32);
    cuCtxDestroy_v2(a: P);
    cuCtxGetApiVersion(a: P, b: P);
    cuCtxGetCacheConfig(a: P);
    cuCtxGetCurrent(a: P);
    cuCtxGetDevice(a: P);
    cuCtxGetFlags(a: P);
    cuCtxGetLimit(a: P, b: u32);
    cuCtxGetSharedMemConfig(a: P);
    cuCtxGetStreamPriorityRange(a: P, b: P);
    cuCtxPopCurrent_v2(a: P);
    cuCtxPushCurrent_v2(a: P);
    cuCtxSetCacheConfig(a: u32);
    cuCtxSetCurrent(a: P);
    cuCtxSetLimit(a: u32, b: usize);
    cuCtxSetSharedMemConfig(a: u32);
    cuCtxSynchronize();
    cuDestroyExternalMemory(a: P);
    cuDeviceGet(a: P, b: i32);
    cuDeviceGetAttribute(a: P, b: u32, c: i32);
    cuDeviceGetCount(a: P);
    cuDeviceGetName(a: P, b: i32, c: i32);
    cuDevicePrimaryCtxRelease_v2(a: i32);
    cuDevicePrimaryCtxReset_v2(a: i32);
    cuDevicePrimaryCtxRetain(a: P, b: i32);
    cuDevicePrimaryCtxSetFlags_v2(a: i32, b: u32);
    cuDeviceTotalMem_v2(a: P, b: i32);
    cuDriverGetVersion(a: P);
    cuEventCreate(a: P, b: u32);
    cuEventDestroy_v2(a: P);
    cuEventElapsedTime(a: P, b: P, c: P);
    cuEventQuery(a: P);
    cuEventRecord(a: P, b: P);
    cuEventSynchronize(a: P);
    cuExternalMemoryGetMappedBuffer(a: P, b: P, c: P);
    cuFuncGetAttribute(a: P, b: u32, c: P);
    cuFuncSetAttribute(a: P, b: u32, c: i32);
    cuFuncSetCacheConfig(a: P, b: u32);
    cuFuncSetSharedMemConfig(a: P, b: u32);
    cuGetErrorString(a: u32, b: P);
    cuGraphAddKernelNode(a: P, b: P, c: P, d: usize, e: P);
    cuGraphCreate(a: P, b: u32);
    cuGraphDebugDotPrint(a: P, b: P, c: u32);
    cuGraphDestroy(a: P);
    cuGraphGetEdges(a: P, b: P, c: P, d: P);
    cuGraphGetNodes(a: P, b: P, c: P);
    cuGraphKernelNodeGetParams(a: P, b: P);
    cuGraphNodeGetType(a: P, b: P);
    cuImportExternalMemory(a: P, b: P);
    cuInit(a: u32);
    cuLaunchCooperativeKernel(a: P, b: u32, c: u32, d: u32, e: u32, f: u32, g: u32, h: u32, i: P, j: P);
    cuLaunchHostFunc(a: P, b: P, c: P);
    cuLaunchKernel(a: P, b: u32, c: u32, d: u32, e: u32, f: u32, g: u32, h: u32, i: P, j: P, k: P);
    cuLaunchKernelEx(a: P, b: P, c: P, d: P);
    cuLinkAddData_v2(a: P, b: u32, c: P, d: usize, e: P, f: u32, g: P, h: P);
    cuLinkComplete(a: P, b: P, c: P);
    cuLinkCreate_v2(a: u32, b: P, c: P, d: P);
    cuLinkDestroy(a: P);
    cuMemAdvise(a: u64, b: usize, c: u32, d: i32);
    cuMemAllocAsync(a: P, b: usize, c: P);
    cuMemAllocFromPoolAsync(a: P, b: usize, c: P, d: P);
    cuMemAllocHost_v2(a: P, b: usize);
    cuMemAllocManaged(a: P, b: usize, c: u32);
    cuMemAlloc_v2(a: P, b: usize);
    cuMemFreeAsync(a: u64, b: P);
    cuMemFreeHost(a: P);
    cuMemFree_v2(a: u64);
    cuMemGetInfo_v2(a: P, b: P);
    cuMemPoolCreate(a: P, b: P);
    cuMemPoolDestroy(a: P);
    cuMemPoolGetAttribute(a: P, b: u32, c: P);
    cuMemPoolSetAttribute(a: P, b: u32, c: P);
    cuMemPoolTrimTo(a: P, b: usize);
    cuMemPrefetchAsync(a: u64, b: usize, c: i32, d: P);
    cuMemcpy2D_v2(a: P);
    cuMemcpyAtoH_v2(a: P, b: P, c: usize, d: usize);
    cuMemcpyDtoDAsync_v2(a: u64, b: u64, c: usize, d: P);
    cuMemcpyDtoD_v2(a: u64, b: u64, c: usize);
    cuMemcpyDtoHAsync_v2(a: P, b: u64, c: usize, d: P);
    cuMemcpyDtoH_v2(a: P, b: u64, c: usize);
    cuMemcpyHtoA_v2(a: P, b: usize, c: P, d: usize);
    cuMemcpyHtoDAsync_v2(a: u64, b: P, c: usize, d: P);
    cuMemcpyHtoD_v2(a: u64, b: P, c: usize);
    cuMemsetD16Async(a: u64, b: u16, c: usize, d: P);
    cuMemsetD16_v2(a: u64, b: u16, c: usize);
    cuMemsetD32Async(a: u64, b: u32, c: usize, d: P);
    cuMemsetD32_v2(a: u64, b: u32, c: usize);
    cuMemsetD8Async(a: u64, b: u8, c: usize, d: P);
    cuMemsetD8_v2(a: u64, b: u8, c: usize);
    cuModuleGetFunction(a: P, b: P, c: P);
    cuModuleGetGlobal_v2(a: P, b: P, c: P, d: P);
    cuModuleLoad(a: P, b: P);
    cuModuleLoadData(a: P, b: P);
    cuModuleLoadDataEx(a: P, b: P, c: u32, d: P, e: P);
    cuModuleUnload(a: P);
    cuOccupancyAvailableDynamicSMemPerBlock(a: P, b: P, c: i32, d: i32);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(a: P, b: P, c: i32, d: usize);
    cuOccupancyMaxPotentialBlockSize(a: P, b: P, c: P, d: P, e: usize, f: i32);
    cuStreamCreateWithPriority(a: P, b: u32, c: i32);
    cuStreamDestroy_v2(a: P);
    cuStreamGetCtx(a: P, b: P);
    cuStreamGetFlags(a: P, b: P);
    cuStreamGetPriority(a: P, b: P);
    cuStreamQuery(a: P);
    cuStreamSynchronize(a: P);
    cuStreamWaitEvent(a: P, b: P, c: u32);
    cuSurfObjectCreate(a: P, b: P);
    cuSurfObjectDestroy(a: u64);
    cuSurfObjectGetResourceDesc(a: P, b: u64);
    cuTexObjectCreate(a: P, b: P, c: P, d: P);
    cuTexObjectDestroy(a: u64);
    cuTexObjectGetResourceDesc(a: P, b: u64);
    cuTexObjectGetResourceViewDesc(a: P, b: u64);
}
