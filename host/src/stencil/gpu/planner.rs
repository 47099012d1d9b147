//! Selects the kernel and the tiling of a stencil.

use crate::{
    Element, Result,
    filter::{
        geometry::FilterGeometry,
        gpu::{TileConfig, select_cheapest},
        tiling::{TileBudget, make_tiling, pad_pitch, tile_count_error},
    },
    stencil::Algorithm,
};
use kernels_gpu::{
    arch::WARP,
    filter::{AxisLayout, CACHE_LINE, balanced_chunk_size},
    stencil::{
        Op,
        buffered::{self, ITEMS_PER_THREAD, LIGHT_ITEMS_PER_THREAD},
        columns, two_range,
    },
};

/// The block sizes of the buffered kernel that are compared.
const BUFFERED_BLOCK_SIZES: [u32; 3] = [128, 256, buffered::MAX_THREADS];

/// The light kernel's block size, and its maximum width, at which a tenth of a tile is halo.
const LIGHT_THREADS: u32 = 256;
const MAX_LIGHT_WIDTH: usize = 128;

/// The time of a two-range tile, and of each range in its windows, relative to a buffered tile.
const TWO_RANGE_TILE_COST: f64 = 1.6;
const RANGE_COST: f64 = 0.15;

/// With more ranges per window than this, the prepass is faster than reading them through L2.
const MAX_RANGES_WITHOUT_PREPASS: usize = 5;

/// The size of a memory sector: the shortest row that is read efficiently without a buffer.
const SECTOR_BYTES: usize = 32;

/// `(width limit, row bytes)` of a column tile. Reading whole windows through L2 is faster than the prepass while they
/// are a few tiles long, and shorter rows give longer tiles. Widths past the last limit use the prepass.
const COLUMN_ROW_BYTES: [(usize, usize); 2] = [(1024, CACHE_LINE), (2560, CACHE_LINE / 2)];

/// The maximum segments per column of a column tile. Each thread combines one aggregate from each.
const MAX_COLUMN_SEGMENTS: usize = 32;

/// The maximum reuse depth. A larger one would make the swizzle bands too narrow.
const MAX_REUSE_DEPTH: usize = 32;

pub struct Candidate {
    pub algorithm: Algorithm,
    /// True for the light variant of [`Algorithm::Buffered`].
    pub is_light: bool,
    pub config: TileConfig,
    pub shared_bytes: usize,
}

/// The inputs of planning. Types are reduced to their sizes, so that the planner is compiled once.
pub struct Planner {
    layout: AxisLayout,
    width: usize,
    input_size: usize,
    accumulator_size: usize,
    output_size: usize,
    has_light_kernel: bool,
    max_shared_bytes: usize,
}

impl Planner {
    pub fn new<T: Element, O: Op<T>>(geometry: &FilterGeometry, max_shared_bytes: usize) -> Self {
        Self {
            layout: geometry.layout,
            width: geometry.width,
            input_size: size_of::<T>(),
            accumulator_size: size_of::<O::Accumulator>(),
            output_size: size_of::<O::Output>(),
            has_light_kernel: O::LIGHT.is_some(),
            max_shared_bytes,
        }
    }

    pub fn select_candidate(&self) -> Result<Candidate> {
        let Self { layout, width, .. } = *self;
        // A buffer is fastest while it holds all columns and at most a quarter of it is halo.
        let fits_buffer = 4 * width * layout.inner <= buffered::tile_capacity(buffered::MAX_THREADS, ITEMS_PER_THREAD);
        let has_long_rows = layout.inner * self.input_size >= SECTOR_BYTES;
        let candidate = if !fits_buffer && has_long_rows && width >= 2 * columns::ITEMS_PER_THREAD {
            self.plan_columns()
        } else {
            self.plan_light().or_else(|| {
                let buffered = BUFFERED_BLOCK_SIZES.map(|threads| self.plan_buffered(threads, false));
                let candidates = buffered.into_iter().chain([self.plan_two_range()]).flatten();
                select_cheapest(candidates, |candidate| candidate.config.cost)
            })
        };
        candidate.ok_or_else(|| tile_count_error(layout))
    }

    fn plan_light(&self) -> Option<Candidate> {
        let is_applicable = self.has_light_kernel && self.width <= MAX_LIGHT_WIDTH;
        is_applicable
            .then(|| self.plan_buffered(LIGHT_THREADS, true))?
            .filter(|light| light.config.tiling.is_contiguous())
    }

    /// Returns `None` if a window does not fit the buffer, or the buffer does not fit shared memory.
    fn plan_buffered(&self, threads: u32, is_light: bool) -> Option<Candidate> {
        let items = if is_light { LIGHT_ITEMS_PER_THREAD } else { ITEMS_PER_THREAD };
        let capacity = buffered::tile_capacity(threads, items);
        let budget = TileBudget { capacity, halo: self.width - 1, element_size: self.input_size, tile_cost: 1.0 };
        let config = TileConfig::find(self.layout, threads, budget)?;
        let shared_bytes = buffered::shared_bytes(threads, items, self.accumulator_size, self.output_size);
        let candidate = Candidate { algorithm: Algorithm::Buffered, is_light, config, shared_bytes };
        (shared_bytes <= self.max_shared_bytes).then_some(candidate)
    }

    /// Returns `None` if the window is shorter than a warp's segments, or there are more columns than warps.
    fn plan_two_range(&self) -> Option<Candidate> {
        let Self { layout, width, input_size, .. } = *self;
        let warp_span = ITEMS_PER_THREAD * WARP as usize;
        let max_warps = (width / warp_span).min((two_range::MAX_THREADS / WARP) as usize / layout.inner);
        let prepass = width.checked_div(max_warps * warp_span)? > MAX_RANGES_WITHOUT_PREPASS;
        let span = self.select_span(warp_span, max_warps, prepass);
        let pitch = pad_pitch(span, layout.inner, input_size);
        let tiling = make_tiling(layout, [1, span, layout.inner], pitch)?;
        let tile_cost = TWO_RANGE_TILE_COST + RANGE_COST * (width / span).min(MAX_RANGES_WITHOUT_PREPASS) as f64;
        let budget = TileBudget { capacity: pitch * layout.inner, halo: 0, element_size: input_size, tile_cost };
        let config = TileConfig::with_budget(tiling, (span / ITEMS_PER_THREAD * layout.inner) as u32, budget);
        let config = TileConfig { reuse_distance: width / span, ..config };
        let shared_bytes = two_range::shared_bytes(&tiling, self.accumulator_size, input_size);
        Some(Candidate { algorithm: Algorithm::TwoRange { prepass }, is_light: false, config, shared_bytes })
    }

    fn plan_columns(&self) -> Option<Candidate> {
        let Self { layout, width, input_size, .. } = *self;
        let max_threads = columns::max_threads(self.accumulator_size) as usize;
        let row_bytes = COLUMN_ROW_BYTES.into_iter().find(|&(limit, _)| width < limit).map(|(_, bytes)| bytes);
        let (prepass, min_columns) =
            (row_bytes.is_none(), layout.inner.min(row_bytes.unwrap_or(CACHE_LINE) / input_size));
        let max_segments = (width / columns::ITEMS_PER_THREAD).min(max_threads / min_columns).min(MAX_COLUMN_SEGMENTS);
        let span = self.select_span(columns::ITEMS_PER_THREAD, max_segments, prepass);
        let segment_count = span / columns::ITEMS_PER_THREAD;
        // Tiles are aligned to sectors if the rows are.
        let column_count = match max_threads / segment_count {
            max if (layout.inner * input_size).is_multiple_of(SECTOR_BYTES) => layout.inner.min(1 << max.ilog2()),
            max => balanced_chunk_size(layout.inner, max),
        };
        let (tiling, threads) =
            (make_tiling(layout, [1, span, column_count], span)?, (segment_count * column_count) as u32);
        let (reuse_distance, reuse_depth) =
            if width / span < MAX_REUSE_DEPTH { (1, width.div_ceil(span)) } else { (width / span, 2) };
        let config = TileConfig { reuse_distance, reuse_depth, ..TileConfig::new(tiling, threads) };
        let shared_bytes = columns::shared_bytes(threads, self.accumulator_size);
        Some(Candidate { algorithm: Algorithm::Columns { prepass }, is_light: false, config, shared_bytes })
    }

    /// Returns a span of at most `max_units` times `unit`. Short lines get shorter spans, except with the `prepass`,
    /// which would then need many aggregates.
    fn select_span(&self, unit: usize, max_units: usize, prepass: bool) -> usize {
        unit * if prepass { max_units } else { balanced_chunk_size(self.layout.output_len.div_ceil(unit), max_units) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use kernels_gpu::stencil::{Mean, Sum};

    fn select<T: Element, O: Op<T>>(shape: [usize; 3], width: usize, max_shared_bytes: usize) -> Candidate {
        Planner::new::<T, O>(&FilterGeometry::centered(shape, width), max_shared_bytes).select_candidate().unwrap()
    }

    #[test]
    fn light_kernel_is_for_narrow_contiguous_windows_of_wide_types() {
        assert!(select::<f64, Sum>([1, 1 << 20, 1], 128, 64 << 10).is_light);
        assert!(!select::<f64, Sum>([1, 1 << 20, 1], 129, 64 << 10).is_light);
        assert!(!select::<f64, Sum>([1, 1 << 20, 2], 11, 64 << 10).is_light);
        assert!(!select::<f32, Sum>([1, 1 << 20, 1], 11, 64 << 10).is_light);
    }

    #[test]
    fn candidates_satisfy_the_kernel_contracts() {
        for width in (0..24).flat_map(|power| [1 << power, (3 << power) + 1]) {
            for shape in [[1, 1 << 24, 1], [5000, 13, 1], [3, 9001, 3], [1, 4001, 4001], [2, 9, 100]] {
                let candidate = select::<i64, Mean>(shape, width, 64 << 10);
                let (config, span) = (candidate.config, candidate.config.tiling.spans.size as usize);
                assert!(candidate.shared_bytes <= 64 << 10, "{config:?}");
                let is_valid = match candidate.algorithm {
                    Algorithm::TwoRange { prepass } | Algorithm::Columns { prepass } => {
                        config.threads <= 256 && span * (1 + usize::from(prepass)) <= width
                    }
                    _ => span + width - 1 <= config.tiling.pitch as usize,
                };
                assert!(is_valid, "width {width}: {config:?}");
            }
        }
    }
}
