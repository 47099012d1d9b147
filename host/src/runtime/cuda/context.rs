//! The primary context of a GPU, and the guard that makes it current for driver calls.

use super::{
    loader::{ResultExt, require_driver},
    pool::MemoryPool,
};
use crate::{
    Error, Result,
    runtime::backend::{DeviceProperties, lock},
};
use cust::{
    CudaFlags,
    context::Context as PrimaryContext,
    device::Device,
    sys::{self, CUdevice_attribute, CUdevice_attribute::*},
};
use std::{
    ptr,
    sync::{Arc, Mutex, Weak},
};

/// CUDA 11.4, of driver 470: the version of `cust`'s bindings.
const MIN_DRIVER_VERSION: i32 = 11_040;
const MIN_COMPUTE_CAPABILITY: (i32, i32) = (7, 5);
const INITIALIZING: &str = "initializing";

/// A GPU has one `Context` in a process, so that one pool accounts for all its memory.
static OPEN_CONTEXTS: Mutex<Vec<(Device, Weak<Context>)>> = Mutex::new(Vec::new());

/// The state that all streams of a GPU share.
pub(super) struct Context {
    pub properties: DeviceProperties,
    // Dropped before the primary context is released.
    pub pool: MemoryPool,
    primary: PrimaryContext,
}

impl Context {
    pub fn from_ordinal(ordinal: usize) -> Result<Arc<Self>> {
        require_driver()?;
        cust::init(CudaFlags::empty()).context(INITIALIZING)?;
        match Device::num_devices().context(INITIALIZING)? as usize {
            0 => Err(Error::NoGpu),
            count if ordinal >= count => Err(Error::GpuOrdinalOutOfRange { ordinal, count }),
            _ => Self::from_device(Device::get_device(ordinal as u32).context(INITIALIZING)?),
        }
    }

    pub fn from_cust(context: &PrimaryContext) -> Result<Arc<Self>> {
        let _guard = ContextGuard::enter(context.as_raw())?;
        Self::from_device(cust::context::CurrentContext::get_device().context(INITIALIZING)?)
    }

    fn from_device(device: Device) -> Result<Arc<Self>> {
        let mut open_contexts = lock(&OPEN_CONTEXTS);
        if let Some(context) = open_contexts.iter().find(|entry| entry.0 == device).and_then(|entry| entry.1.upgrade())
        {
            return Ok(context);
        }
        let properties = query_properties(device)?;
        // `PrimaryContext::new` makes the context current, and the caller may have another.
        let _guard = ContextGuard::save()?;
        let primary = PrimaryContext::new(device).context("creating a context")?;
        let supports_pools = query_attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        let context = Arc::new(Self { properties, pool: MemoryPool::new(device, supports_pools)?, primary });
        open_contexts.retain(|entry| entry.0 != device);
        open_contexts.push((device, Arc::downgrade(&context)));
        Ok(context)
    }

    pub fn as_raw(&self) -> sys::CUcontext {
        self.primary.as_raw()
    }

    /// Makes the context current on this thread until the guard is dropped.
    pub fn enter(&self) -> Result<ContextGuard> {
        ContextGuard::enter(self.as_raw())
    }
}

/// Restores the thread's previous context when dropped. A thread that had none keeps ours, which saves two driver calls
/// for each launch.
pub(super) struct ContextGuard {
    previous: sys::CUcontext,
}

impl ContextGuard {
    fn save() -> Result<Self> {
        let mut previous = ptr::null_mut();
        // SAFETY: the driver only writes the handle.
        unsafe { sys::cuCtxGetCurrent(&mut previous) }.context("querying the current context")?;
        Ok(Self { previous })
    }

    fn enter(context: sys::CUcontext) -> Result<Self> {
        let mut guard = Self::save()?;
        if guard.previous == context {
            guard.previous = ptr::null_mut();
        } else {
            // SAFETY: the caller keeps the context alive.
            unsafe { sys::cuCtxSetCurrent(context) }.context("setting the current context")?;
        }
        Ok(guard)
    }
}

impl Drop for ContextGuard {
    fn drop(&mut self) {
        if !self.previous.is_null() {
            // SAFETY: this context was current on this thread when the guard was created.
            unsafe { sys::cuCtxSetCurrent(self.previous) };
        }
    }
}

/// Calls the driver directly, because `cust`'s enum lacks the newer attributes.
fn query_attribute(device: Device, attribute: CUdevice_attribute) -> Result<i32> {
    let mut value = 0;
    // SAFETY: the driver only writes the value.
    unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device.as_raw()) }.context(INITIALIZING).map(|()| value)
}

/// Returns the properties of `device`, or an error if it or the driver is too old.
fn query_properties(device: Device) -> Result<DeviceProperties> {
    let mut version = 0;
    // SAFETY: the driver only writes the version.
    unsafe { sys::cuDriverGetVersion(&mut version) }.context(INITIALIZING)?;
    if version < MIN_DRIVER_VERSION {
        let (major, minor) = (version / 1000, version % 1000 / 10);
        return Err(Error::DriverTooOld(format!("it supports CUDA {major}.{minor}, and 11.4 is required")));
    }
    let name = device.name().context(INITIALIZING)?;
    let major = query_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = query_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    if (major, minor) < MIN_COMPUTE_CAPABILITY {
        return Err(Error::UnsupportedGpu { name, major, minor });
    }
    Ok(DeviceProperties {
        name,
        capability: (major, minor),
        multiprocessor_count: query_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
        max_shared_bytes: query_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
        l2_bytes: query_attribute(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
        supports_cooperative_launch: query_attribute(device, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
    })
}
