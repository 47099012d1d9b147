//! Filters host memory on any device: in one call if it fits the device, and otherwise in chunks.

use super::{
    cpu,
    geometry::FilterGeometry,
    plan::FilterPlan,
    tiling::{TileBudget, tile_count_error},
};
use crate::{Device, Element, Result, View, array::Array, memory, runtime::MemoryBudget};
use kernels_gpu::{arch::Ptr, filter::Tile};

/// The elements per chunk, unless a window needs more: enough to amortize planning, with little host memory.
const CHUNK_LEN: usize = 1 << 24;

/// Returns the filtered `input`. `make_plan` is called with `geometry`, or with the geometry of each chunk.
pub fn filter_slice<T: Element, U: Element, A: Copy>(
    device: &Device,
    geometry: &FilterGeometry,
    (input, cval): (&[T], T),
    make_plan: &dyn Fn(FilterGeometry) -> Result<FilterPlan<T, U, A>>,
) -> Result<Array<U>> {
    let layout = geometry.layout;
    View::from_slice(input).check_len("the signal", layout.input_count())?;
    let run_in_core = |geometry: FilterGeometry, input: &[T]| {
        // The arrays are allocated first, because a plan sizes its scratch memory by what is free.
        let mut output = device.scratch(geometry.layout.output_count())?;
        device.with_uploaded(input, |input| {
            let mut plan = make_plan(geometry)?;
            plan.run(input, output.view_mut())?;
            // The download synchronizes, so only integers need `finish`.
            let output = output.into_vec()?;
            if U::DTYPE.is_float() { Ok(output) } else { plan.finish().map(|()| output) }
        })
    };
    let total_bytes = size_of_val(input) + layout.output_count() * size_of::<U>();
    let output = if !device.is_gpu() || layout.output_count() == 0 {
        run_in_core(geometry.clone(), input)
    } else {
        MemoryBudget::FILTER_OPERANDS.run_operation(device, total_bytes, |budget_bytes| {
            if total_bytes <= budget_bytes {
                return run_in_core(geometry.clone(), input);
            }
            filter_chunks(geometry, (input, cval), budget_bytes, &run_in_core)
        })
    };
    Array::new(&geometry.output_shape, output?)
}

/// Calls `run_in_core` on chunks whose input and output take at most `budget_bytes`, or two windows each.
fn filter_chunks<T: Element, U: Element>(
    geometry: &FilterGeometry,
    (input, cval): (&[T], T),
    budget_bytes: usize,
    run_in_core: &impl Fn(FilterGeometry, &[T]) -> Result<Vec<U>>,
) -> Result<Vec<U>> {
    let layout = geometry.layout;
    let capacity = (budget_bytes / (size_of::<T>() + size_of::<U>())).min(CHUNK_LEN).max(2 * geometry.width);
    let budget = TileBudget { capacity, halo: geometry.width - 1, element_size: size_of::<T>(), tile_cost: 0.5 };
    let tiling = budget.find_tiling(layout).ok_or_else(|| tile_count_error(layout))?;
    let (mut output, mut buffer) = (memory::zeroed(layout.output_count())?, memory::zeroed(capacity)?);
    for index in 0..tiling.tile_count() as u32 {
        // A chunk is a tile, whose lines become padded rows.
        let tile = tiling.get_tile(index);
        let chunk = geometry.to_padded_rows(tile.line_count() as usize, tile.span as usize);
        let rows = chunk.layout;
        cpu::gather_tile(&Tile { pitch: rows.len as u32, ..tile }, input, cval, &mut buffer);
        let chunk_output = run_in_core(chunk, &buffer[..rows.input_count()])?;
        // SAFETY: `output` is the whole output array.
        unsafe { cpu::scatter_tile(&Tile { pitch: tile.span, ..tile }, &chunk_output, Ptr::new(output.as_mut_ptr())) };
    }
    Ok(output)
}
