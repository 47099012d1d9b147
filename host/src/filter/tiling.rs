//! The cost model that selects the shape of a tile.

use crate::Error;
use kernels_gpu::filter::{AxisLayout, AxisSplit, CACHE_LINE, Tiling, balanced_chunk_size};

/// Long spans are multiples of this, so that tiles start on cache lines.
const SPAN_ALIGNMENT: usize = 32;

/// The row length, in bytes, at which a tile of partial rows has half the memory throughput.
const HALF_THROUGHPUT_ROW_BYTES: f64 = 24.0;

/// The total width of the shared-memory banks.
const BANK_BYTES: usize = 128;

/// The capacity and cost of a tile buffer.
#[derive(Clone, Copy)]
pub struct TileBudget {
    /// In elements.
    pub capacity: usize,
    /// The number of inputs that a line needs beyond its outputs.
    pub halo: usize,
    pub element_size: usize,
    /// The time of one tile, in tile transfers (a load and a store of the buffer).
    pub tile_cost: f64,
}

impl TileBudget {
    /// Returns the cheapest tiling of a non-empty `layout`, or `None` if no window fits or there are too many tiles.
    pub fn find_tiling(&self, layout: AxisLayout) -> Option<Tiling> {
        let powers = (0..self.capacity.ilog2()).map(|power| 1usize << power).take_while(|&power| power < layout.inner);
        let balanced = powers.clone().map(|columns| balanced_chunk_size(layout.inner, columns));
        // As many whole lines as fit, in whole memory sectors.
        let line_count = self.capacity / self.pad_pitch(layout.output_len + self.halo, layout.inner) / 8 * 8;
        let line_count = (1..layout.inner).contains(&line_count).then_some(line_count);
        let column_counts = powers.chain(balanced).chain([layout.inner]).chain(line_count);
        let tilings = column_counts.filter_map(|columns| self.tile_columns(layout, columns));
        tilings.min_by(|a, b| self.estimate_cost(a).total_cmp(&self.estimate_cost(b)))
    }

    /// Returns the time of all tiles, in tile transfers.
    pub fn estimate_cost(&self, tiling: &Tiling) -> f64 {
        let penalty = uncoalesced_penalty(tiling.columns.size as usize, tiling.layout.inner, self.element_size);
        tiling.tile_count() as f64 * (self.tile_cost + penalty)
    }

    fn pad_pitch(&self, len: usize, columns: usize) -> usize {
        pad_pitch(len, columns, self.element_size)
    }

    /// Returns the tiling whose tiles have this many `columns`, if a window fits.
    fn tile_columns(&self, layout: AxisLayout, columns: usize) -> Option<Tiling> {
        let max_pitch = self.capacity / columns;
        let max_len = (1..=max_pitch).rev().find(|&len| self.pad_pitch(len, columns) <= max_pitch)?;
        let max_span = max_len.checked_sub(self.halo).filter(|&span| span > 0)?;
        let is_long = columns == 1 && max_span >= 16 * SPAN_ALIGNMENT && layout.output_len > max_span;
        let alignment = if is_long { SPAN_ALIGNMENT } else { 1 };
        let span_count = layout.output_len.div_ceil(max_span - max_span % alignment);
        let span = layout.output_len.div_ceil(span_count).next_multiple_of(alignment);
        let pitch = self.pad_pitch(span + self.halo, columns);
        let has_whole_batches = span_count == 1 && columns == layout.inner;
        let batches = if has_whole_batches { layout.outer.min(self.capacity / (pitch * columns)) } else { 1 };
        make_tiling(layout, [batches, span, columns], pitch)
    }
}

/// Returns the extra cost, in tile transfers, of a tile that has only `columns` of the `inner` columns. It is smaller
/// if a whole row is shorter than a cache line.
pub fn uncoalesced_penalty(columns: usize, inner: usize, element_size: usize) -> f64 {
    let line_ratio = (inner * element_size).min(CACHE_LINE) as f64 / CACHE_LINE as f64;
    if columns == inner { 0.0 } else { line_ratio * HALF_THROUGHPUT_ROW_BYTES / (columns * element_size) as f64 }
}

/// Returns the pitch for lines of `len` elements. An odd multiple of the positions in one warp access avoids bank
/// conflicts between the `columns`; short lines get less padding.
pub fn pad_pitch(len: usize, columns: usize, element_size: usize) -> usize {
    let positions = (BANK_BYTES / element_size / columns).min(len / 64).max(1).next_power_of_two();
    if columns == 1 { len } else { len.next_multiple_of(positions) | positions }
}

/// Returns the tiling with this tile shape, or `None` if the tile count exceeds the grid limit.
pub fn make_tiling(layout: AxisLayout, [batches, span, columns]: [usize; 3], pitch: usize) -> Option<Tiling> {
    let (batches, spans) = (AxisSplit::new(layout.outer, batches)?, AxisSplit::new(layout.output_len, span)?);
    let (columns, pitch) = (AxisSplit::new(layout.inner, columns)?, pitch.try_into().ok()?);
    Some(Tiling { layout, batches, spans, columns, pitch }).filter(|tiling| tiling.tile_count() <= i32::MAX as usize)
}

/// Returns the error for a `layout` that has no tiling.
pub fn tile_count_error(layout: AxisLayout) -> Error {
    Error::TooManyTiles { len: layout.input_count() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::filter::geometry::FilterGeometry;

    const BUDGET: TileBudget = TileBudget { capacity: 2000, halo: 30, element_size: 4, tile_cost: 1.0 };

    fn find_tiling(shape: [usize; 3]) -> Option<Tiling> {
        BUDGET.find_tiling(FilterGeometry::centered(shape, BUDGET.halo + 1).layout)
    }

    #[test]
    fn tiles_fit_the_buffer_and_cover_each_output_once() {
        for shape in [[1, 9001, 1], [301, 7, 1], [3, 500, 37], [1, 2, 4001], [50, 11, 3]] {
            let (tiling, mut counts) = (find_tiling(shape).unwrap(), vec![0; shape.iter().product()]);
            for tile in (0..tiling.tile_count() as u32).map(|index| tiling.get_tile(index)) {
                assert!((tile.line_count() * tile.pitch) as usize <= BUDGET.capacity, "{tile:?}");
                assert!(tile.span as usize + BUDGET.halo <= tile.pitch as usize, "{tile:?}");
                for line in 0..tile.line_count() {
                    let offset = tile.line_offset(line / tile.column_count, line % tile.column_count, shape[1]);
                    (tile.start..tile.start + tile.span as usize).for_each(|at| counts[offset + at * shape[2]] += 1);
                }
            }
            assert!(counts.iter().all(|&count| count == 1), "{shape:?}");
        }
    }

    #[test]
    fn tile_shape_follows_the_array() {
        let long_line = find_tiling([1, 100_001, 1]).unwrap();
        assert!(long_line.is_contiguous() && long_line.spans.size.is_multiple_of(32), "{long_line:?}");
        assert_eq!(find_tiling([1000, 10, 1]).unwrap().batches.size, 50);
        assert!(find_tiling([1, 1000, 1000]).unwrap().columns.size >= 8);
    }

    #[test]
    fn no_tiling_exceeds_the_buffer_or_the_grid() {
        let layout = FilterGeometry::centered([1, 9000, 1], 2001).layout;
        assert!(TileBudget { halo: 2000, ..BUDGET }.find_tiling(layout).is_none());
        assert!(find_tiling([1 << 20, 1 << 24, 1]).is_none());
    }
}
