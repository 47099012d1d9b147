//! Selects the variant, the partitions and the tiling of overlap-save. Costs are in tile transfers.

use super::cached::FrameSequence;
use crate::{
    Result,
    convolve::Sample,
    filter::{
        geometry::FilterGeometry,
        gpu::{TileConfig, select_cheapest, wave_quantization},
        tiling::{TileBudget, make_tiling, tile_count_error},
    },
    runtime::DeviceProperties,
};
use kernels_gpu::convolve::{
    TAPS_PER_STEP,
    fft::THREADS,
    overlap_save::{
        FLUSH_INTERVAL_PARTITIONS, FftLayout, FftVariant, USABLE_FRAME_LEN,
        cached::{HOP, TILE_SPAN},
        pass_count,
    },
};

/// The cost of a forward and an inverse FFT, in transfers of a frame of the FFT's own type.
const FFT_COST: f64 = 1.8;

/// The cost of each additional partition, relative to [`FFT_COST`].
const PARTITION_COST_RATIO: f64 = 0.65;

/// The slowdown of FFTs and of uncoalesced transfers when a multiprocessor has no second block to hide their latency.
const SINGLE_BLOCK_FFT_PENALTY: f64 = 1.1;
const SINGLE_BLOCK_TRANSFER_PENALTY: f64 = 1.7;

/// The costs per pass of the cached variant: a forward FFT, an inverse FFT, and the product with one partition.
const CACHED_STAGE_COSTS: [f64; 3] = [1.8, 2.0, 0.08];

/// The cached variant reads one line at a time, so each element also fetches adjacent columns, up to this many bytes.
const OVERFETCH_BYTES: usize = 96;

/// Hops are multiples of this, so that frames start on cache lines.
const HOP_ALIGNMENT: usize = 32;

/// With this many frames, a buffer holds enough columns to fill whole memory sectors.
const MAX_FRAMES_PER_BLOCK: u32 = 4;

/// A block loads concatenated lines sequentially, so they must be at least this long.
const MIN_CONCATENATION_PITCH: usize = USABLE_FRAME_LEN / 4;

pub type Candidate = (TileConfig, FftLayout);

/// Returns the cheapest candidate.
pub fn select_candidate<T: Sample>(geometry: &FilterGeometry, properties: &DeviceProperties) -> Result<Candidate> {
    let sm_count = properties.multiprocessor_count as usize;
    let single_launch = plan_single_launch::<T>(geometry, properties.max_shared_bytes)
        .map(|(config, layout)| (config.scale_cost(wave_quantization(config.block_count, sm_count)), layout));
    let candidates = single_launch.into_iter().chain(plan_cached::<T>(geometry, sm_count));
    select_cheapest(candidates, |(config, _)| config.cost).ok_or_else(|| tile_count_error(geometry.layout))
}

/// Returns the cheapest candidate without a cache, or `None` if that would need too many partitions.
fn plan_single_launch<T: Sample>(geometry: &FilterGeometry, max_shared_bytes: usize) -> Option<Candidate> {
    let (tap_count, mut candidates) = (geometry.width, Vec::new());
    // Shorter partitions need more FFTs, but give each a longer hop.
    let min_partitions = tap_count.div_ceil(USABLE_FRAME_LEN - HOP_ALIGNMENT);
    for partition_count in min_partitions..=(3 * min_partitions).min(FLUSH_INTERVAL_PARTITIONS as usize) {
        let partition_len = tap_count.div_ceil(partition_count).next_multiple_of(TAPS_PER_STEP).min(tap_count);
        let hop = ((USABLE_FRAME_LEN + 1 - partition_len) / HOP_ALIGNMENT * HOP_ALIGNMENT) as u32;
        let mut add_candidates = |variant, frames_per_block| {
            let partition_len = partition_len as u32;
            let layout = FftLayout { partition_len, hop, frames_per_block, variant, concatenation_pitch: 0 };
            if let Some(config) = find_config::<T>(geometry, &layout, max_shared_bytes) {
                candidates.push((config, layout));
                candidates.extend(concatenate_lines(config, layout));
            }
        };
        if partition_len < tap_count {
            add_candidates(FftVariant::Partitioned, 1);
            continue;
        }
        // Beside an `f32` FFT, a resident buffer already leaves space for a second block.
        if size_of::<T::FftReal>() == 8 {
            add_candidates(FftVariant::Streaming, 1);
        }
        (1..=MAX_FRAMES_PER_BLOCK).for_each(|frames| add_candidates(FftVariant::Resident, frames));
    }
    select_cheapest(candidates, |(config, _)| config.cost)
}

/// Returns the cheapest tiling for `layout`, or `None` if the layout exceeds shared memory.
fn find_config<T: Sample>(
    geometry: &FilterGeometry,
    layout: &FftLayout,
    max_shared_bytes: usize,
) -> Option<TileConfig> {
    let [fft_penalty, transfer_penalty] = match max_shared_bytes / layout.shared_bytes::<T>() {
        0 => return None,
        1 => [SINGLE_BLOCK_FFT_PENALTY, SINGLE_BLOCK_TRANSFER_PENALTY],
        _ => [1.0; 2],
    };
    let (halo, passes) = (layout.partition_len as usize - 1, pass_count::<T>() as f64);
    let partitions = geometry.width.div_ceil(layout.partition_len as usize) as f64;
    let size_ratio = (size_of::<T::FftReal>() / size_of::<T>()) as f64;
    let fft_cost = FFT_COST * size_ratio * passes * (1.0 + PARTITION_COST_RATIO * (partitions - 1.0)) * fft_penalty;
    // A transfer is one load and one store.
    let transfers = if layout.variant == FftVariant::Resident { 1.0 } else { (passes * partitions + 1.0) / 2.0 };
    let (transfers, capacity) = (transfers * transfer_penalty, (layout.frames_per_block * layout.hop) as usize + halo);
    let budget = TileBudget { capacity, halo, element_size: size_of::<T>(), tile_cost: fft_cost / transfers };
    Some(TileConfig::find(geometry.layout, THREADS, budget)?.scale_cost(transfers * f64::from(layout.frames_per_block)))
}

/// Returns the same candidate with concatenated lines, if that is possible and needs fewer blocks.
fn concatenate_lines(config: TileConfig, layout: FftLayout) -> Option<Candidate> {
    let (axes, halo, hop) = (config.tiling.layout, layout.partition_len as usize - 1, layout.hop as usize);
    let pitch = axes.output_len + halo;
    let block_count = (axes.outer * pitch - halo).div_ceil(hop);
    let is_applicable = axes.inner == 1 && layout.frames_per_block == 1 && pitch >= MIN_CONCATENATION_PITCH;
    if !is_applicable || block_count >= config.block_count {
        return None;
    }
    let tiling = make_tiling(axes, [1, hop, 1], hop + halo)?;
    let config =
        TileConfig { tiling, block_count, ..config.scale_cost(block_count as f64 / config.block_count as f64) };
    Some((config, FftLayout { concatenation_pitch: pitch, ..layout }))
}

/// Returns the cached variant's final launch, with the cost of all its launches; or `None` for a single partition.
fn plan_cached<T: Sample>(geometry: &FilterGeometry, sm_count: usize) -> Option<Candidate> {
    let frames = Some(FrameSequence::new(geometry)).filter(|frames| frames.halo_frames > 0)?;
    let scale = (pass_count::<T>() * size_of::<T::FftReal>() / size_of::<T>()) as f64;
    let [forward, inverse, product] = CACHED_STAGE_COSTS.map(|cost| cost * scale);
    let overfetch = 2.0 * (geometry.layout.inner.min(OVERFETCH_BYTES / size_of::<T>()) - 1) as f64;
    let output_cost = inverse + overfetch + product * (frames.halo_frames + 1) as f64;
    let cost = frames.frame_count() as f64 * forward + (frames.line_count * frames.output_frames) as f64 * output_cost;
    let config = TileConfig::new(make_tiling(geometry.layout, [1, TILE_SPAN, 1], TILE_SPAN + HOP - 1)?, THREADS);
    let (partition_len, hop, variant) = (HOP as u32, TILE_SPAN as u32, FftVariant::PartitionedCached);
    let layout = FftLayout { partition_len, hop, frames_per_block: 1, variant, concatenation_pitch: 0 };
    Some((config.with_transfers(cost * wave_quantization(frames.frame_count(), sm_count)), layout))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;

    fn select<T: Sample>(device: &Device, shape: [usize; 3], tap_count: usize) -> Candidate {
        select_candidate::<T>(&FilterGeometry::centered(shape, tap_count), device.as_gpu().unwrap().properties())
            .unwrap()
    }

    #[test]
    fn layouts_satisfy_the_kernel_contracts() {
        for device in [Device::emulator().unwrap(), Device::emulator_sm90()] {
            for tap_count in (5..22).flat_map(|power| [1 << power, (3 << power) + 1]) {
                for shape in [[1, 1 << 24, 1], [500, 3001, 1], [3, 9001, 3], [1, 4001, 4001]] {
                    let (config, layout) = select::<f64>(&device, shape, tap_count);
                    let (hop, partition_len) = (layout.hop as usize, layout.partition_len as usize);
                    assert!(layout.shared_bytes::<f64>() <= device.as_gpu().unwrap().properties().max_shared_bytes);
                    assert!(hop.is_multiple_of(4) && hop + partition_len - 1 <= USABLE_FRAME_LEN, "{layout:?}");
                    assert!(partition_len == tap_count || partition_len.is_multiple_of(TAPS_PER_STEP), "{layout:?}");
                    assert!(config.tiling.spans.size <= layout.frames_per_block * layout.hop, "{config:?}");
                }
            }
        }
    }

    #[test]
    fn rows_are_concatenated_and_columns_share_frames() {
        let device = Device::emulator_sm90();
        assert_eq!(select::<f32>(&device, [8192, 8191, 1], 1023).1.concatenation_pitch, 8191 + 1022);
        assert_eq!(select::<f32>(&device, [1, 1 << 26, 1], 1023).1.concatenation_pitch, 0);
        assert!(select::<f32>(&device, [1, 8191, 8192], 1023).1.frames_per_block > 1);
    }
}
