//! The tables of a mesh in which many cells are mixed.

use super::compute_ranks;
use crate::{
    Device, DeviceArray, Result, memory,
    multimat::{ITEMS_PER_TASK, Mesh},
};
use kernels_gpu::multimat::{NeighbourRecord, PackedRanks};
use rayon::prelude::*;

/// The number of cells that are sampled to select the algorithm.
const SAMPLE_SIZE: usize = 1024;
/// With more secondary entries and neighbour records per cell, the dense kernels are faster than the sparse ones.
const MAX_CORRECTIONS_PER_CELL: f64 = 0.6;

pub(in crate::multimat) struct Dense {
    pub fractions: DeviceArray<f64>,
    pub ranks: DeviceArray<PackedRanks>,
}

/// Returns true if no cell of `mesh` exceeds the maximum rank, and the dense algorithm is estimated to be faster.
pub(super) fn is_applicable(mesh: &Mesh) -> bool {
    let (cell_count, sample_size) = (mesh.grid.cell_count(), mesh.grid.cell_count().min(SAMPLE_SIZE));
    // A golden-ratio sequence does not alias with any mesh width.
    let sample =
        (0..sample_size as u32).map(|k| ((u64::from(k.wrapping_mul(0x9e37_79b9)) * cell_count as u64) >> 32) as usize);
    let count_corrections = |cell: usize| {
        let has_record = |&entry: &usize| {
            compute_ranks(mesh, cell, entry)
                .iter()
                .any(|&rank| u32::from(rank) >= if entry == cell { NeighbourRecord::FIRST_SECONDARY } else { 1 })
        };
        mesh.get_secondary_range(cell).len()
            + mesh.get_cell_entries(cell).take(PackedRanks::MAX_RANK as usize).filter(has_record).count()
    };
    sample.map(count_corrections).sum::<usize>() as f64 > MAX_CORRECTIONS_PER_CELL * sample_size as f64
        && mesh.secondary_offsets.par_windows(2).all(|pair| pair[1] - pair[0] < PackedRanks::MAX_RANK)
}

impl Dense {
    pub(super) fn new(device: &Device, mesh: &Mesh) -> Result<Self> {
        let mut ranks = memory::zeroed(mesh.entry_count())?;
        let (primaries, mut secondaries) = ranks.split_at_mut(mesh.grid.cell_count());
        let batches =
            primaries.chunks_mut(ITEMS_PER_TASK).zip((0..).step_by(ITEMS_PER_TASK)).filter_map(|(primaries, start)| {
                let len = mesh.secondary_offsets[start + primaries.len()] - mesh.secondary_offsets[start];
                Some((start, primaries, secondaries.split_off_mut(..len as usize)?))
            });
        batches.collect::<Vec<_>>().into_par_iter().for_each(|(start, primaries, secondaries)| {
            let mut secondaries = secondaries.iter_mut();
            for (primary, cell) in primaries.iter_mut().zip(start..) {
                *primary = PackedRanks::new(compute_ranks(mesh, cell, cell));
                for (entry, secondary) in mesh.get_secondary_range(cell).zip(&mut secondaries) {
                    *secondary = PackedRanks::new(compute_ranks(mesh, cell, entry));
                }
            }
        });
        Ok(Self { fractions: device.upload(&mesh.fractions)?, ranks: device.upload_vec(ranks)? })
    }
}
