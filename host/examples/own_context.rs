//! Uses Warpfold on a program's own `cust` context, stream and buffer, in order with the program's own kernel.
//! It needs a GPU.

use std::{error::Error, sync::Arc};
use warpfold::{
    Device, View,
    cust::{self, launch, prelude::*},
    reduce::{Layout, Plan, Request, Stat},
};

/// `out[i] = i`, for a whole number of blocks.
const IOTA_PTX: &str = "
.version 6.3
.target sm_75
.address_size 64
.visible .entry iota(.param .u64 out) {
    .reg .u32 %block, %width, %i;
    .reg .u64 %address;
    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mov.u32 %i, %tid.x;
    mad.lo.u32 %i, %block, %width, %i;
    ld.param.u64 %address, [out];
    mad.wide.u32 %address, %i, 4, %address;
    st.u32 [%address], %i;
    ret;
}";
const BLOCK_COUNT: u32 = 4096;
const BLOCK_SIZE: u32 = 256;

fn main() -> Result<(), Box<dyn Error>> {
    let context = cust::quick_init().map_err(|error| format!("this example needs a GPU: {error:?}"))?;
    let stream = Arc::new(Stream::new(StreamFlags::DEFAULT, None)?);
    let module = Module::from_ptx(IOTA_PTX, &[])?;
    let len = (BLOCK_COUNT * BLOCK_SIZE) as usize;
    let buffer = DeviceBuffer::<i32>::zeroed(len)?;

    let device = Device::from_cust(&context, Arc::clone(&stream))?;
    let plan = Plan::new(&device, Layout::all(len), Request::new(&[Stat::Sum]))?;
    let mut results = plan.results()?;

    // SAFETY: the buffer has an element for each thread.
    unsafe { launch!(module.iota<<<BLOCK_COUNT, BLOCK_SIZE, 0, stream>>>(buffer.as_device_ptr()))? };
    // SAFETY: the buffer is in the device's context, only this stream uses it, and it outlives the read below.
    plan.run(unsafe { View::from_cust(&device, &buffer) }?, &mut results)?;

    let sum = results.read()?.sum[0];
    println!("on the {}: the sum of 0..{len} is {sum}", device.name());
    assert_eq!(sum as usize, len * (len - 1) / 2);
    Ok(())
}
