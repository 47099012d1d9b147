//! The tables of a mesh in which most cells are pure: the correction lists of each tile.

use super::compute_ranks;
use crate::{
    Device, DeviceArray, Result, memory,
    multimat::{ITEMS_PER_TASK, Mesh, tiling},
};
use bytemuck::Pod;
use kernels_gpu::{
    arch::WARP,
    multimat::{
        NEIGHBOUR_OFFSETS, NeighbourRecord, get_neighbour_index,
        sparse::{Span, TILE_COLUMNS, TILE_ROWS, TileSpans, Tiling},
    },
};
use rayon::prelude::*;

pub(in crate::multimat) struct Sparse {
    pub tiling: Tiling,
    pub neighbour_mask: DeviceArray<u8>,
    pub secondary_fractions: DeviceArray<f64>,
    pub tile_spans: DeviceArray<TileSpans>,
    pub mixed_cells: DeviceArray<u32>,
    pub mixed_fractions: DeviceArray<f64>,
    pub mixed_secondaries: DeviceArray<Span>,
    pub records: DeviceArray<NeighbourRecord>,
}

impl Sparse {
    pub(super) fn new(device: &Device, mesh: &Mesh) -> Result<Self> {
        let tiling =
            if device.is_gpu() { tiling::make_gpu_tiling(&mesh.grid) } else { tiling::make_cpu_tiling(&mesh.grid) };
        let (mut neighbour_mask, mixed_masks) = compute_neighbour_masks(mesh)?;
        let make_scratch = || (Vec::new(), Vec::new());
        let lists =
            (0..tiling.swizzle.block_count()).into_par_iter().map_init(make_scratch, |(mixed, records), block| {
                collect_corrections(mesh, tiling, tiling.swizzle.get_tile_index(block), &mixed_masks, mixed, records);
                (mixed.to_vec(), records.to_vec())
            });
        let (mixed_cells, records): (Vec<_>, Vec<_>) = lists.unzip();
        let ((mixed_cells, mixed_spans), (records, record_spans)) = (concatenate(mixed_cells)?, concatenate(records)?);
        let parts = partition_secondaries(mesh, tiling.swizzle.block_count() as usize);
        let make_spans = |((mixed, records), secondaries)| TileSpans { mixed, records, secondaries, padding: 0 };
        let tile_spans = mixed_spans.into_iter().zip(record_spans).zip(parts).map(make_spans).collect();
        for record in records.iter().filter(|record| record.entry != record.cell) {
            neighbour_mask[record.entry as usize] = 1;
        }
        let mixed = mixed_cells.par_iter().map(|&cell| cell as usize);
        let secondaries =
            |cell: usize| Span { start: mesh.secondary_offsets[cell], end: mesh.secondary_offsets[cell + 1] };
        Ok(Self {
            tiling,
            neighbour_mask: device.upload_vec(neighbour_mask)?,
            secondary_fractions: device.upload(&mesh.fractions[mesh.grid.cell_count()..])?,
            tile_spans: device.upload_vec(tile_spans)?,
            mixed_fractions: device.upload_vec(mixed.clone().map(|cell| mesh.fractions[cell]).collect())?,
            mixed_secondaries: device.upload_vec(mixed.map(secondaries).collect())?,
            mixed_cells: device.upload_vec(mixed_cells)?,
            records: device.upload_vec(records)?,
        })
    }
}

/// Returns each block's part of the secondary entries: equal parts, aligned to cache lines. The parts are swizzled like
/// the tiles, so that an entry and its cell are processed at about the same time and share cached data.
fn partition_secondaries(mesh: &Mesh, block_count: usize) -> impl Iterator<Item = Span> {
    let (cells, entries, group_count) =
        (mesh.grid.cell_count(), mesh.entry_count(), tiling::count_swizzle_groups(&mesh.grid) as usize);
    let get_start = move |part: usize| match part {
        0 => cells as u32,
        _ => (cells + (entries - cells) * part / block_count).next_multiple_of(WARP as usize).min(entries) as u32,
    };
    let get_span = move |block: usize| {
        let group = block % group_count;
        let part = group * (block_count / group_count) + group.min(block_count % group_count) + block / group_count;
        Span { start: get_start(part), end: get_start(part + 1) }
    };
    (0..block_count).map(get_span)
}

/// Returns the concatenation of `parts`, and the range of each part in it.
fn concatenate<T: Pod + Send>(parts: Vec<Vec<T>>) -> Result<(Vec<T>, Vec<Span>)> {
    let mut end = 0;
    let mut next = |len: usize| {
        end += len as u32;
        Span { start: end - len as u32, end }
    };
    let spans = parts.iter().map(|part| next(part.len())).collect();
    let mut all = memory::zeroed(end as usize)?;
    let mut rest = &mut all[..];
    let destinations: Vec<_> = parts.iter().filter_map(|part| rest.split_off_mut(..part.len())).collect();
    destinations.into_par_iter().zip(parts).for_each(|(destination, part)| destination.copy_from_slice(&part));
    Ok((all, spans))
}

/// Returns two neighbour masks per cell: the neighbours with the same primary material, and those with secondary
/// entries.
fn compute_neighbour_masks(mesh: &Mesh) -> Result<(Vec<u8>, Vec<u8>)> {
    let (nx, cells) = (mesh.grid.nx(), mesh.grid.cell_count());
    let (mut same_primary, mut mixed) = (memory::zeroed::<u8>(mesh.entry_count())?, memory::zeroed::<u8>(cells)?);
    same_primary.par_chunks_mut(ITEMS_PER_TASK).zip(mixed.par_chunks_mut(ITEMS_PER_TASK)).enumerate().for_each(
        |(batch, (same_primary, mixed))| {
            let (first, len) = (batch * ITEMS_PER_TASK, mixed.len());
            // One direction at a time, so that the loops vectorize.
            for (direction, (di, dj)) in NEIGHBOUR_OFFSETS.into_iter().enumerate() {
                let offset = di as isize + dj as isize * nx as isize;
                let start = first.max(0_usize.saturating_add_signed(-offset));
                let end = (first + len).min(cells.saturating_add_signed(-offset));
                if start < end {
                    let other = start.wrapping_add_signed(offset);
                    let pairs = mesh.materials[start..end].iter().zip(&mesh.materials[other..]);
                    for (neighbour_mask, (own, other_material)) in same_primary[start - first..].iter_mut().zip(pairs) {
                        *neighbour_mask |= u8::from(own == other_material) << direction;
                    }
                    let starts = mesh.secondary_offsets[other..].iter().zip(&mesh.secondary_offsets[other + 1..]);
                    for (neighbour_mask, (start, end)) in mixed[start - first..end - first].iter_mut().zip(starts) {
                        *neighbour_mask |= u8::from(start != end) << direction;
                    }
                }
            }
            // In the first and last column, the offsets above wrap around to an adjacent row.
            for (column, di) in [(0, -1), (nx - 1, 1)] {
                let outside_mask = make_neighbour_mask(|(offset_i, _)| offset_i == di);
                for index in ((column + nx - first % nx) % nx..len).step_by(nx) {
                    same_primary[index] &= !outside_mask;
                    mixed[index] &= !outside_mask;
                }
            }
        },
    );
    Ok((same_primary, mixed))
}

fn make_neighbour_mask(predicate: impl Fn((i32, i32)) -> bool) -> u8 {
    (0..8).map(|direction| u8::from(predicate(NEIGHBOUR_OFFSETS[direction])) << direction).sum()
}

/// Overwrites `mixed` and `records` with the mixed cells and the neighbour records of `tile`.
fn collect_corrections(
    mesh: &Mesh,
    tiling: Tiling,
    tile: u32,
    mixed_masks: &[u8],
    mixed: &mut Vec<u32>,
    records: &mut Vec<NeighbourRecord>,
) {
    mixed.clear();
    records.clear();
    let columns: [u32; TILE_COLUMNS as usize] =
        std::array::from_fn(|column| tiling.get_column_start(tile, column as u32));
    for row in 0..TILE_ROWS {
        for cell in columns.iter().map(|start| start + row * tiling.pitch).filter(|&cell| cell < tiling.cell_count) {
            let (index, secondaries) = (cell as usize, mesh.get_secondary_range(cell as usize));
            if !secondaries.is_empty() || mesh.fractions[index] != 1.0 {
                mixed.push(cell);
            }
            if is_secondary_in_neighbour(mesh, cell, mixed_masks[index]) {
                records.push(make_record(mesh, cell, index));
            }
            records.extend(secondaries.map(|entry| make_record(mesh, cell, entry)).filter(|record| record.ranks != 0));
        }
    }
}

/// Returns true if the primary material of `cell` is secondary in a neighbour in `neighbour_mask`.
fn is_secondary_in_neighbour(mesh: &Mesh, cell: u32, mut neighbour_mask: u8) -> bool {
    while neighbour_mask != 0 {
        let other = get_neighbour_index(cell, neighbour_mask.trailing_zeros() as usize, mesh.grid.nx() as u32) as usize;
        if mesh.entry(other, mesh.materials[cell as usize]).is_some_and(|entry| entry != other) {
            return true;
        }
        neighbour_mask &= neighbour_mask - 1;
    }
    false
}

fn make_record(mesh: &Mesh, cell: u32, entry: usize) -> NeighbourRecord {
    NeighbourRecord { entry: entry as u32, cell, ranks: u64::from_le_bytes(compute_ranks(mesh, cell as usize, entry)) }
}
