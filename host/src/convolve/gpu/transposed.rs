//! The executor for many taps along many columns.
//!
//! A buffer that holds such windows has too few columns for coalesced accesses. So chunks of the array are transposed
//! to padded rows, and the rows' outputs are transposed back.

use super::{overlap_save::OverlapSave, planner};
use crate::{
    Device, DeviceArray, Result,
    convolve::Sample,
    filter::{
        geometry::FilterGeometry,
        gpu::{TileConfig, TiledKernel, select_cheapest},
        plan::{Executor, Operands},
        tiling::{make_tiling, pad_pitch, tile_count_error, uncoalesced_penalty},
    },
    runtime::{DeviceProperties, GpuStream, MemoryBudget},
};
use kernels_gpu::{
    convolve::{
        fft::FRAME_LEN,
        transpose::{ITEMS_PER_THREAD, THREADS, TransposeArgs},
    },
    filter::{AxisLayout, Tiling, balanced_chunk_size},
};

/// The scratch rows take at most the size of the input and the output divided by this, unless the halo exceeds a frame.
const SCRATCH_DIVISOR: usize = 25;

/// The columns of a transpose tile. A chunk gains nothing from more.
const TILE_COLUMNS: usize = 32;

/// The idle time of each multiprocessor between a chunk's three launches, in frame transfers.
const LAUNCH_GAP_COST: f64 = 8.0;

/// The batches, outputs and columns of a chunk.
type ChunkShape = [usize; 3];

pub struct Transposed<T: Sample> {
    layout: AxisLayout,
    chunk: ChunkShape,
    row_executor: OverlapSave<T>,
    gather: Transpose<T>,
    scatter: Transpose<T>,
    row_inputs: DeviceArray<T>,
    row_outputs: DeviceArray<T>,
}

impl<T: Sample> Transposed<T> {
    /// Returns `None` if filtering without a transpose is faster.
    pub fn new(device: &Device, gpu: &GpuStream, geometry: &FilterGeometry, weights: &[T]) -> Result<Option<Self>> {
        let (layout, properties) = (geometry.layout, gpu.properties());
        if layout.inner == 1 {
            return Ok(None);
        }
        let untransposed_cost = planner::select_candidate::<T>(geometry, properties)?.0.transfers();
        // A fraction of a small array would not hold halos longer than a frame.
        let has_long_halo = geometry.width - 1 > FRAME_LEN;
        let budget_bytes = if has_long_halo { MemoryBudget::TRANSPOSED_ROWS.query_bytes(device)? } else { 0 };
        let candidates = list_chunk_shapes(geometry, size_of::<T>(), properties.l2_bytes, budget_bytes)
            .filter_map(|chunk| Some((chunk, estimate_cost::<T>(geometry, properties, chunk)?)))
            .filter(|&(_, cost)| cost < untransposed_cost);
        let Some((chunk, _)) = select_cheapest(candidates, |&(_, cost)| cost) else { return Ok(None) };
        let rows = geometry.to_padded_rows(chunk[0] * chunk[2], chunk[1]);
        Ok(Some(Self {
            layout,
            chunk,
            row_executor: OverlapSave::new(device, gpu, &rows, weights)?,
            gather: Transpose::new(gpu, layout, [chunk[0], rows.layout.len, chunk[2]])?,
            scatter: Transpose::new(gpu, layout, chunk)?,
            row_inputs: device.scratch(rows.layout.input_count())?,
            row_outputs: device.scratch(rows.layout.output_count())?,
        }))
    }
}

impl<T: Sample> Executor<T, T> for Transposed<T> {
    fn run(&mut self, mut operands: Operands<T, T>) -> Result<()> {
        let (Operands { cval, overflow, .. }, [batches, span, column_count]) = (&operands, self.chunk);
        let (cval, overflow) = (*cval, *overflow);
        // The transposes write the rows' inputs, and read their outputs.
        let mut rows = Operands { input: self.row_outputs.view(), output: self.row_inputs.view_mut(), cval, overflow };
        let mut make_args = |transpose: &Transpose<T>, to_rows| -> Result<_> {
            let (array, rows) =
                (transpose.array.bind_operands(&mut operands)?, transpose.rows.bind_operands(&mut rows)?);
            Ok(TransposeArgs { array, rows, origin: [0; 3], column_count, to_rows })
        };
        let (gather, scatter) = (make_args(&self.gather, true)?, make_args(&self.scatter, false)?);
        // The last chunk of an axis overlaps the previous one, so that all have the same shape.
        let list_starts =
            |total: usize, size: usize| (0..total).step_by(size).map(move |start| start.min(total - size));
        for batch in list_starts(self.layout.outer, batches) {
            for start in list_starts(self.layout.output_len, span) {
                for column in list_starts(self.layout.inner, column_count) {
                    let origin = [batch, start, column];
                    // SAFETY: the chunk lies inside the output, and `row_inputs` holds its lines with their halos.
                    unsafe { self.gather.array.launch(TransposeArgs { origin, ..gather }) }?;
                    let (input, output) = (self.row_inputs.view(), self.row_outputs.view_mut());
                    self.row_executor.run(Operands { input, output, cval, overflow })?;
                    // SAFETY: the chunk lies inside the output, and `row_outputs` holds its lines.
                    unsafe { self.scatter.array.launch(TransposeArgs { origin, ..scatter }) }?;
                }
            }
        }
        Ok(())
    }
}

/// Returns the candidate shapes of a chunk. Its rows may take `budget_bytes` of L2 regardless of [`SCRATCH_DIVISOR`].
fn list_chunk_shapes(
    geometry: &FilterGeometry,
    element_size: usize,
    l2_bytes: usize,
    budget_bytes: usize,
) -> impl Iterator<Item = ChunkShape> + use<> {
    let (layout, halo) = (geometry.layout, geometry.width - 1);
    // The rows stay in L2, unless they would then consist mostly of halos.
    let cached_len = l2_bytes / 2 / element_size;
    let useful_len = cached_len.max(8 * TILE_COLUMNS * halo);
    let required_len = cached_len.min(budget_bytes / element_size);
    let max_len = ((layout.input_count() + layout.output_count()) / SCRATCH_DIVISOR).clamp(required_len, useful_len);
    let make_shape = move |scratch_len: usize, columns: usize| {
        let span = balanced_chunk_size(layout.output_len, scratch_len.checked_div(columns)?.checked_sub(halo)? / 2);
        let batches = scratch_len / (columns * (2 * span + halo));
        (batches > 0).then(|| [balanced_chunk_size(layout.outer, batches), span, columns])
    };
    // A chunk of down to half the maximum may have less wave quantization.
    (16..=32).map(move |numerator| max_len * numerator / 32).flat_map(move |scratch_len| {
        let whole_lines = scratch_len / (2 * layout.output_len + halo) / 8 * 8;
        let column_counts = [2, 4, 8, 16, TILE_COLUMNS, whole_lines];
        column_counts.into_iter().filter_map(move |columns| make_shape(scratch_len, columns.min(layout.inner)))
    })
}

/// Returns the time of all chunks, in frame transfers.
fn estimate_cost<T: Sample>(
    geometry: &FilterGeometry,
    properties: &DeviceProperties,
    chunk: ChunkShape,
) -> Option<f64> {
    let [batches, span, columns] = chunk;
    let (layout, rows) = (geometry.layout, geometry.to_padded_rows(batches * columns, span));
    let filter_cost = planner::select_candidate::<T>(&rows, properties).ok()?.0.transfers();
    let penalty = 1.0 + uncoalesced_penalty(columns, layout.inner, size_of::<T>());
    let transpose_cost = (rows.layout.input_count() + rows.layout.output_count()) as f64 / FRAME_LEN as f64 * penalty;
    let chunk_count =
        layout.outer.div_ceil(batches) * layout.output_len.div_ceil(span) * layout.inner.div_ceil(columns);
    Some(
        chunk_count as f64
            * (filter_cost + transpose_cost + LAUNCH_GAP_COST * f64::from(properties.multiprocessor_count)),
    )
}

/// The two sides of a copy between a chunk of the array and rows. The grid is that of `array`.
struct Transpose<T> {
    array: TiledKernel<TransposeArgs<T>>,
    rows: TiledKernel<TransposeArgs<T>>,
}

impl<T: Sample> Transpose<T> {
    fn new(gpu: &GpuStream, layout: AxisLayout, [outer, len, inner]: ChunkShape) -> Result<Self> {
        let columns = inner.min(TILE_COLUMNS);
        let span = len.min(THREADS as usize * ITEMS_PER_THREAD / columns.next_power_of_two());
        let (function, pitch) = (gpu.load_kernel(T::TRANSPOSE)?, pad_pitch(span, columns, size_of::<T>()));
        // The tiles cover `extent`, and address an array of `layout`.
        let make_side = |extent: AxisLayout, tile: [usize; 3], pitch: usize, layout: AxisLayout| -> Result<_> {
            let tiling = make_tiling(extent, tile, pitch).ok_or_else(|| tile_count_error(layout))?;
            let config = TileConfig::new(Tiling { layout, ..tiling }, THREADS);
            Ok(TiledKernel::new(function.clone(), config, columns * pitch * size_of::<T>()).without_prefetch())
        };
        let rows = AxisLayout { outer: outer * inner, len, output_len: len, pad_before: 0, inner: 1, ..layout };
        Ok(Self {
            array: make_side(
                AxisLayout { outer, output_len: len, inner, ..layout },
                [1, span, columns],
                pitch,
                layout,
            )?,
            rows: make_side(rows, [columns, span, 1], span, rows)?,
        })
    }
}
