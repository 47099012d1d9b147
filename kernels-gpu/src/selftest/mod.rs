//! Small kernels that only tests launch: one for each pitfall of the toolchain, and incorrect ones for the emulator to
//! detect. This module may depend only on `arch` and `collective`.

use crate::{
    arch::{Ptr, ballot, dynamic_shared, lane, shuffle, shuffle_down, shuffle_up, sync_grid, sync_threads_or},
    collective::block_reduce,
};
use cuda_std::{kernel, shared_array, thread};

/// The block size of all these kernels.
pub const BLOCK_SIZE: usize = 64;

/// The arguments of all these kernels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Args {
    /// One element for each thread of the grid, plus one.
    pub output: Ptr<u32>,
    /// Selects the kernel's behaviour at run time, which prevents constant folding.
    pub variant: u32,
}

#[inline(always)]
fn get_thread_index() -> usize {
    thread::thread_idx_x() as usize
}

/// Two equal shared arrays, an access at offset 0, and a barrier between two tests of one divergent condition.
#[kernel(threads = BLOCK_SIZE)]
pub unsafe fn divergent_barrier(args: Args) {
    let (first, second) = (Ptr::new(shared_array![u32; BLOCK_SIZE]), Ptr::new(shared_array![u32; BLOCK_SIZE]));
    let t = get_thread_index();
    let is_odd = t % 2 == 1;
    first.write(t, t as u32 + 1);
    if is_odd {
        second.write(t, 1000);
    }
    thread::sync_threads();
    if is_odd {
        args.output.write(t, first.read(0) + first.read(BLOCK_SIZE - 1 - t) + second.read(BLOCK_SIZE - t));
    }
}

/// One `shared_array!` that is inlined at two call sites must still be one variable.
#[kernel(threads = BLOCK_SIZE)]
pub unsafe fn inlined_shared_array(args: Args) {
    #[inline(always)]
    fn array() -> Ptr<u32> {
        Ptr::new(shared_array![u32; BLOCK_SIZE])
    }
    let t = get_thread_index();
    if args.variant != 0 {
        array().write(t, args.variant + t as u32);
    }
    thread::sync_threads();
    if args.variant > 1 {
        args.output.write(t, array().read(BLOCK_SIZE - 1 - t));
    }
}

/// Writes the result of the warp or block operation that `variant` selects, applied to the threads' indices.
#[kernel(threads = BLOCK_SIZE)]
pub unsafe fn collectives(args: Args) {
    let t = thread::thread_idx_x();
    let result = match args.variant {
        0 => shuffle(t, 5),
        1 => shuffle_up(f64::from(t), 3) as u32,
        2 => shuffle_down([0, t], 3)[1],
        3 => ballot(lane().is_multiple_of(4)),
        4 => 2 * u32::from(sync_threads_or(t == 40)) + u32::from(sync_threads_or(t == 99)),
        _ => block_reduce(t, BLOCK_SIZE as u32 / 32, dynamic_shared(), |a, b| a + b),
    };
    args.output.write(t as usize, result);
}

/// Moves every value to the next block `variant` times, with grid barriers between. The last word is their counter.
#[kernel(threads = BLOCK_SIZE)]
pub unsafe fn rotate_blocks(args: Args) {
    let len = thread::grid_dim_x() as usize * BLOCK_SIZE;
    let index = thread::block_idx_x() as usize * BLOCK_SIZE + get_thread_index();
    for _ in 0..args.variant {
        let value = args.output.read(index);
        sync_grid(args.output.at(len));
        args.output.write((index + BLOCK_SIZE) % len, value);
        sync_grid(args.output.at(len));
    }
}

/// Reverses the threads' indices through shared memory. A `variant` of 1 omits the barrier, 2 reads past the shared
/// array, and 3 writes past the output.
#[kernel(threads = BLOCK_SIZE)]
pub unsafe fn reverse(args: Args) {
    let (tile, t) = (Ptr::new(shared_array![u32; BLOCK_SIZE]), get_thread_index());
    tile.write(t, t as u32);
    if args.variant != 1 {
        thread::sync_threads();
    }
    let value = tile.read(BLOCK_SIZE - 1 - t + usize::from(args.variant == 2));
    args.output.write(t + 2 * usize::from(args.variant == 3), value);
}
