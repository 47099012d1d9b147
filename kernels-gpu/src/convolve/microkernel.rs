//! The register-blocked direct sum. Each thread computes `ITEMS` consecutive outputs from inputs held in registers, so
//! that one shared-memory load feeds many multiply-adds.

use super::Sample;
use crate::{
    arch::{Pack, Ptr},
    filter::{Tile, TileIo},
};
use cuda_std::thread;

/// The number of taps in one unrolled step. Weights are padded to a multiple of this; the padding is loaded, not used.
pub const TAPS_PER_STEP: usize = 16;

/// The inputs of one step, for the largest `ITEMS`.
pub const MAX_STEP_INPUTS: usize = 36 + TAPS_PER_STEP;

/// Adds `inputs[i + j] * weights[j]` to `sums[i]`, for each `j < min(tap_count, step)`. `step` is a compile-time
/// multiple of `PACK` up to [`TAPS_PER_STEP`], and `load_weights(k)` returns pack `k` of the weights.
///
/// # Safety
/// `inputs` is aligned to a pack, and has `ITEMS + step` elements.
#[inline(always)]
pub unsafe fn accumulate_step<T: Sample, const PACK: usize, const ITEMS: usize>(
    sums: &mut [T; ITEMS],
    inputs: Ptr<T>,
    load_weights: impl Fn(usize) -> [T; PACK],
    tap_count: usize,
    step: usize,
) {
    let mut window = [T::ZERO; MAX_STEP_INPUTS];
    for pack in 0..(ITEMS + step) / PACK {
        let Pack(values) = inputs.cast::<Pack<T, PACK>>().read(pack);
        for i in 0..PACK {
            window[pack * PACK + i] = values[i];
        }
        let Some(weight_pack) = pack.checked_sub(ITEMS / PACK) else { continue };
        let weights = load_weights(weight_pack);
        for j in 0..PACK {
            // Multiplying by the zero padding would spread a NaN beyond its windows.
            if weight_pack * PACK + j >= tap_count {
                return;
            }
            for i in 0..ITEMS {
                sums[i] = sums[i].add_product(window[weight_pack * PACK + j + i], weights[j]);
            }
        }
    }
}

/// Sets the overflow flag if an integer output of `tile` overflows. `get_operands(buffer_index, tap)` returns the input
/// and the weight of one product.
///
/// # Safety
/// The whole block calls this, and `get_operands` is safe for each output of `tile`.
#[inline(always)]
pub unsafe fn check_overflow<T: Sample>(
    io: &TileIo<T, T>,
    tile: &Tile,
    tap_count: usize,
    get_operands: impl Fn(u32, usize) -> (T, T),
) {
    let mut index = thread::thread_idx_x();
    while index < tile.output_end() {
        if tile.is_output(index)
            && !T::is_sum_in_range(
                tap_count,
                #[inline(always)]
                |tap| get_operands(index, tap),
            )
        {
            return io.report_overflow();
        }
        index += thread::block_dim_x();
    }
}
