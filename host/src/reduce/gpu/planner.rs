//! Maps rows to blocks and threads. No choice made here affects a result.

use super::tuning::*;
use crate::{Result, error::check_range, memory};
use kernels_gpu::{
    arch::FastDivisor,
    arch::WARP,
    reduce::{
        AxisLayout, BlockRange, SegmentTile, block_tile,
        order::{self, ITEMS_PER_THREAD, LEAVES_PER_CHUNK},
        warp_tile::{self, TILE_LEN},
    },
};

/// The [`AxisLayout`] that the kernels expect for segments.
const SEGMENT_LAYOUT: AxisLayout = AxisLayout { outer: 1, len: 0, inner: 1, stride: 0 };

/// The launch configuration of a `warp_tile` kernel. The vectors are empty unless the rows are segments.
pub(super) struct WarpTileConfig {
    pub mapping: warp_tile::ThreadMapping,
    pub segment_tiles: Vec<SegmentTile>,
    pub segment_ends: Vec<u16>,
}

/// The launch configuration of a `block_tile` kernel. The vector is empty unless the rows are segments.
pub(super) struct BlockTileConfig {
    pub mapping: block_tile::ThreadMapping,
    pub block_count: usize,
    pub block_threads: u32,
    pub segment_ranges: Vec<BlockRange>,
}

impl BlockTileConfig {
    /// Returns the number of accumulators in the global scratch memory.
    pub fn count_partials(&self) -> usize {
        if self.mapping.ranges_per_row > 1 { self.block_count * self.mapping.count_tile_rows() as usize } else { 0 }
    }
}

/// Returns true if `warp_tile` is faster than `block_tile` for `layout`.
pub(super) fn prefers_warp_tiles(layout: AxisLayout) -> bool {
    layout.len <= MAX_WARP_TILE_ROW_LEN || layout.len * layout.inner <= MAX_WARP_TILE_BATCH_LEN
}

/// The properties of the GPU and the kernel that planning depends on.
#[derive(Clone, Copy)]
pub(super) struct Planner {
    pub sm_count: usize,
    pub element_bytes: usize,
    pub accumulator_bytes: usize,
}

impl Planner {
    pub fn plan_warp_tiles(self, layout: AxisLayout) -> Result<WarpTileConfig> {
        let (AxisLayout { outer, len, inner, stride }, warp) = (layout, WARP as usize);
        let item_stride_log2 = order::get_item_stride_log2(len);
        let row_leaves = 1 << item_stride_log2;
        let balanced_rows = (outer * inner / (self.sm_count * TARGET_WARPS_PER_SM)).max(warp / row_leaves);
        let max_rows = (TILE_LEN as usize / len.max(1)).min(balanced_rows);
        let (batches_per_tile, columns, line_len, global_gap, shared_padding);
        if inner <= max_rows || len > ITEMS_PER_THREAD as usize {
            // An odd multiple of `row_leaves` puts the rows of a step in different banks.
            let padded_len = if len < MIN_PADDED_ROW_LEN { len } else { (len.div_ceil(row_leaves) | 1) * row_leaves };
            (batches_per_tile, columns, line_len) = ((max_rows / inner).max(1), inner, len * inner);
            (global_gap, shared_padding) = (stride - line_len, (padded_len - len) * inner);
        } else {
            // Whole steps, distributed evenly over the tiles of a batch.
            columns = inner.div_ceil(inner.div_ceil(max_rows)).next_multiple_of(warp).min(max_rows / warp * warp);
            (batches_per_tile, line_len, global_gap, shared_padding) = (1, columns, inner - columns, 0);
        }
        let column_tiles = inner.div_ceil(columns);
        let mapping = warp_tile::ThreadMapping {
            layout,
            item_stride_log2,
            tile_count: validate_grid_size(outer.div_ceil(batches_per_tile) * column_tiles)? as u32,
            batches_per_tile: batches_per_tile as u32,
            columns: FastDivisor::new(columns as u32),
            column_tiles: column_tiles as u32,
            line_len: FastDivisor::new(line_len as u32),
            global_gap,
            shared_padding: shared_padding as u32,
        };
        Ok(WarpTileConfig { mapping, segment_tiles: Vec::new(), segment_ends: Vec::new() })
    }

    fn is_light(self) -> bool {
        self.accumulator_bytes <= MAX_LIGHT_ACCUMULATOR_BYTES
    }

    /// Returns a block's threads per row, columns and batches per tile, for rows of `row_leaves` leaves.
    fn select_block_shape(self, layout: AxisLayout, row_leaves: usize) -> [usize; 3] {
        let (AxisLayout { outer, inner, .. }, warp) = (layout, WARP as usize);
        // Smaller blocks let the loads of one overlap the arithmetic of another, which a heavy accumulator needs.
        let mut threads = block_tile::BLOCK_THREADS as usize / if inner == 1 && !self.is_light() { 2 } else { 1 };
        while inner == 1 && threads > MIN_BLOCK_THREADS && outer * row_leaves <= self.sm_count * threads {
            threads /= 2;
        }
        let is_wide = self.is_light() && self.element_bytes == 4 && row_leaves > LEAVES_PER_CHUNK as usize;
        let mut max_columns =
            (threads / row_leaves.next_power_of_two()).max(if is_wide { WIDE_BLOCK_COLUMNS } else { warp });
        let is_large = row_leaves >= MIN_DOUBLED_LEAVES_PER_ROW
            && outer * inner * row_leaves >= self.sm_count * MIN_DOUBLED_LEAVES_PER_SM;
        if self.is_light() && is_large && DOUBLED_COLUMN_BLOCKS.contains(&inner.div_ceil(max_columns)) {
            (threads, max_columns) = (2 * threads, 2 * max_columns);
        }
        let column_blocks = inner.div_ceil(max_columns);
        let columns =
            if column_blocks < MIN_UNBALANCED_COLUMN_BLOCKS { inner.div_ceil(column_blocks) } else { max_columns };
        let is_warp_per_row =
            inner == 1 && outer >= MIN_WARP_ROWS_PER_SM * self.sm_count && row_leaves < WARP_ROW_LEAF_LIMIT;
        let max_row_threads = if is_warp_per_row { warp } else { 1 << (threads / columns).ilog2() };
        let row_threads = row_leaves.next_power_of_two().min(max_row_threads);
        [row_threads, columns, if column_blocks == 1 { (threads / (columns * row_threads)).min(outer) } else { 1 }]
    }

    /// `item_stride_log2` is that of the whole rows, of which `layout` may be a range.
    pub fn plan_block_tiles(self, layout: AxisLayout, item_stride_log2: u32) -> Result<BlockTileConfig> {
        let AxisLayout { outer, len, inner, .. } = layout;
        let row_leaves = order::count_chunks(len) << item_stride_log2;
        let [row_threads, columns, batches_per_tile] = self.select_block_shape(layout, row_leaves);
        let (column_blocks, row_tiles) = (inner.div_ceil(columns), row_leaves.div_ceil(row_threads));
        let max_groups = if column_blocks == 1 && !self.is_light() { row_threads } else { 1 };
        let max_partial_bytes =
            (outer * len * inner * self.element_bytes / SCRATCH_DIVISOR).max(MIN_SCRATCH_LIMIT_BYTES);

        let is_cheap_block =
            self.is_light() && column_blocks < MIN_UNBALANCED_COLUMN_BLOCKS && row_tiles > 1 << DEFAULT_TILES_LOG2;
        let mut tiles_log2 = self
            .get_max_tiles_log2(outer.div_ceil(batches_per_tile) * column_blocks * row_tiles, TARGET_BLOCKS_PER_SM)
            .min(if is_cheap_block { LIGHT_TILES_LOG2 } else { DEFAULT_TILES_LOG2 });
        loop {
            let groups_per_block = ((1 << tiles_log2) / row_tiles).clamp(1, max_groups);
            let range_tiles_log2 = tiles_log2.min(row_tiles.next_power_of_two().ilog2());
            let ranges_per_row = row_tiles.div_ceil(1 << range_tiles_log2);
            let mapping = block_tile::ThreadMapping {
                layout,
                item_stride_log2,
                columns: FastDivisor::new(columns as u32),
                row_threads_log2: row_threads.ilog2(),
                batches_per_tile: batches_per_tile as u32,
                groups_per_block: groups_per_block as u32,
                ranks_per_warp: if columns.is_power_of_two() { (WARP / columns as u32).max(1) } else { 1 },
                range_tiles_log2,
                column_blocks: column_blocks as u32,
                ranges_per_row: ranges_per_row as u32,
            };
            let batch_blocks = outer.div_ceil(batches_per_tile * groups_per_block);
            let block_count = validate_grid_size(batch_blocks * column_blocks * ranges_per_row)?;
            let block_threads = ((batches_per_tile * row_threads * columns) as u32).next_multiple_of(WARP);
            let config = BlockTileConfig { mapping, block_count, block_threads, segment_ranges: Vec::new() };
            if tiles_log2 == MAX_TILES_LOG2 || config.count_partials() * self.accumulator_bytes <= max_partial_bytes {
                return Ok(config);
            }
            tiles_log2 += 1;
        }
    }

    /// Returns the base-2 logarithm of the most tiles per block that still give `blocks_per_sm`.
    fn get_max_tiles_log2(self, tile_count: usize, blocks_per_sm: usize) -> u32 {
        (tile_count / (blocks_per_sm * self.sm_count)).max(1).ilog2()
    }

    /// Packs consecutive segments of at most [`TILE_LEN`] elements into warp tiles. Returns `None` if there are none.
    pub fn plan_short_segments(offsets: &[usize]) -> Result<Option<WarpTileConfig>> {
        let (mut segment_tiles, mut segment_ends) = (Vec::<SegmentTile>::new(), memory::zeroed(offsets.len() - 1)?);
        for (segment, start, len) in iterate_segments(offsets).filter(|&(.., len)| len <= TILE_LEN as usize) {
            let tile = match segment_tiles.last_mut() {
                Some(tile)
                    if tile.first_segment as usize + usize::from(tile.segment_count) == segment
                        && usize::from(tile.element_count) + len <= TILE_LEN as usize
                        && u32::from(tile.segment_count) < TILE_LEN =>
                {
                    tile
                }
                _ => {
                    let first_segment = segment as u32;
                    segment_tiles.push_mut(SegmentTile { start, first_segment, segment_count: 0, element_count: 0 })
                }
            };
            tile.segment_count += 1;
            tile.element_count += len as u16;
            segment_ends[segment] = tile.element_count;
        }
        let mapping = warp_tile::ThreadMapping {
            layout: SEGMENT_LAYOUT,
            tile_count: validate_grid_size(segment_tiles.len())? as u32,
            columns: FastDivisor::new(1),
            line_len: FastDivisor::new(TILE_LEN),
            ..Default::default()
        };
        Ok((mapping.tile_count > 0).then_some(WarpTileConfig { mapping, segment_tiles, segment_ends }))
    }

    /// Splits the longer segments into ranges of similar length, one per block. Returns `None` if there are none.
    pub fn plan_long_segments(self, offsets: &[usize]) -> Result<Option<BlockTileConfig>> {
        let segments = iterate_segments(offsets).filter(|&(.., len)| len > TILE_LEN as usize);
        let block_threads = SEGMENT_BLOCK_THREADS;
        let count_tiles = |len| (order::count_chunks(len) * LEAVES_PER_CHUNK as usize).div_ceil(block_threads as usize);
        let tile_count = segments.clone().map(|(.., len)| count_tiles(len)).sum();
        let range_tiles_log2 =
            self.get_max_tiles_log2(tile_count, TARGET_SEGMENT_BLOCKS_PER_SM).min(DEFAULT_TILES_LOG2);
        let count_ranges = |len| count_tiles(len).div_ceil(1 << range_tiles_log2);
        let block_count = validate_grid_size(segments.clone().map(|(.., len)| count_ranges(len)).sum())?;
        memory::check_available_memory((block_count * size_of::<BlockRange>()) as u128)?;
        let mut segment_ranges = Vec::with_capacity(block_count);
        for (first_row, row_start, row_len) in segments {
            let count = count_ranges(row_len) as u32;
            segment_ranges.extend((0..count).map(|index| BlockRange { row_start, row_len, first_row, index, count }));
        }
        let Some(ranges_per_row) = segment_ranges.iter().map(|range| range.count).max() else { return Ok(None) };
        let mapping = block_tile::ThreadMapping {
            layout: SEGMENT_LAYOUT,
            item_stride_log2: LEAVES_PER_CHUNK.ilog2(),
            columns: FastDivisor::new(1),
            row_threads_log2: block_threads.ilog2(),
            batches_per_tile: 1,
            groups_per_block: 1,
            ranks_per_warp: WARP,
            range_tiles_log2,
            column_blocks: 1,
            ranges_per_row,
        };
        Ok(Some(BlockTileConfig { mapping, block_count, block_threads, segment_ranges }))
    }
}

/// Yields each segment's index, start and length.
fn iterate_segments(offsets: &[usize]) -> impl Iterator<Item = (usize, usize, usize)> + Clone {
    offsets.array_windows().enumerate().map(|(index, &[start, end])| (index, start, end - start))
}

fn validate_grid_size(block_count: usize) -> Result<usize> {
    check_range("the block count of the layout", block_count, 0..=i32::MAX as usize, "that is the limit of a grid")?;
    Ok(block_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUM: Planner = Planner { sm_count: 132, element_bytes: 4, accumulator_bytes: 8 };
    const SUMMARY: Planner = Planner { accumulator_bytes: 48, ..SUM };

    fn make_layout([outer, len, inner]: [usize; 3]) -> AxisLayout {
        AxisLayout { outer, len, inner, stride: len * inner }
    }

    #[test]
    fn warp_tiles_follow_the_tuning() {
        // Tile count, batches per tile, columns and padding.
        for (shape, expected) in [
            ([1 << 20, 64, 1], [65_536, 16, 1, 2]),
            ([1 << 22, 13, 1], [53_774, 78, 1, 0]),
            ([1000, 64, 1], [63, 16, 1, 2]),
            ([1000, 4, 1], [32, 32, 1, 0]),
            ([1, 16, 1 << 20], [16_384, 1, 64, 0]),
        ] {
            let mapping = SUM.plan_warp_tiles(make_layout(shape)).unwrap().mapping;
            let actual = [mapping.tile_count, mapping.batches_per_tile, mapping.columns.value, mapping.shared_padding];
            assert_eq!(actual, expected, "{shape:?}");
        }
    }

    #[test]
    fn block_tiles_follow_the_tuning() {
        // Block size, threads per row, columns, groups per block and ranges per row.
        for (planner, shape, expected) in [
            (SUM, [1, 1 << 16, 1], [64, 64, 1, 1, 32]),
            (SUM, [1, 1 << 28, 1], [256, 256, 1, 1, 16_384]),
            (SUM, [1 << 16, 1000, 1], [256, 32, 1, 1, 1]),
            (SUMMARY, [1 << 16, 1000, 1], [128, 32, 1, 4, 1]),
            (SUM, [1, 1 << 20, 65], [288, 4, 65, 1, 4096]),
            (SUM, [1, 8192, 8192], [256, 4, 64, 1, 16]),
        ] {
            let config = planner.plan_block_tiles(make_layout(shape), order::get_item_stride_log2(shape[1])).unwrap();
            let block_tile::ThreadMapping { row_threads_log2, columns, groups_per_block, ranges_per_row, .. } =
                config.mapping;
            let actual = [config.block_threads, 1 << row_threads_log2, columns.value, groups_per_block, ranges_per_row];
            assert_eq!(actual, expected, "{shape:?}");
        }
    }

    #[test]
    fn segments_are_split_by_length() {
        let offsets = [5, 5, 1029, 1030, 6030, 6032];
        let short = Planner::plan_short_segments(&offsets).unwrap().unwrap();
        let tiles = short.segment_tiles.iter().map(|tile| (tile.start, tile.first_segment, tile.segment_count));
        assert_eq!(Vec::from_iter(tiles), [(5, 0, 2), (1029, 2, 1), (6030, 4, 1)]);
        assert_eq!(short.segment_ends, [0, 1024, 1, 0, 2]);
        let long = SUM.plan_long_segments(&offsets).unwrap().unwrap();
        let ranges = long.segment_ranges.iter().map(|range| (range.first_row, range.index, range.count));
        assert_eq!(Vec::from_iter(ranges), [(3, 0, 2), (3, 1, 2)]);
    }

    #[test]
    fn an_oversized_grid_is_rejected() {
        let error = SUM.plan_block_tiles(make_layout([1 << 40, 1024, 1]), 5).err().unwrap();
        assert!(error.to_string().contains("is 137438953472; expected 0..=2147483647"), "{error}");
    }
}
