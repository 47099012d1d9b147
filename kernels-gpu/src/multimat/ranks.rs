//! Locates a material in the neighbours of a cell. Shared by the CPU and the GPU.
//!
//! The *rank* of a material in a cell is 0 if it is absent, 1 for the primary entry, 2 for the first secondary entry,
//! and so on.

use super::{formulas::compute_weighted_mean, get_neighbour_index};
use bytemuck::{Pod, Zeroable};
use core::hint::select_unpredictable as select;

/// The neighbour ranks of one entry of a sparse mesh. An entry has a record if a neighbour holds its material, and at
/// least one of the two entries is secondary.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct NeighbourRecord {
    /// The index of the entry.
    pub entry: u32,
    /// The index of the entry's cell.
    pub cell: u32,
    /// One byte per direction, clamped to [`Self::SATURATED_RANK`].
    pub ranks: u64,
}

impl NeighbourRecord {
    /// The rank of a cell's first secondary entry.
    pub const FIRST_SECONDARY: u32 = 2;
    /// Represents this and all higher ranks, which are resolved by binary search.
    pub const SATURATED_RANK: u32 = 255;

    /// Returns the rank of the material in the neighbour in `direction`.
    #[inline(always)]
    pub fn get_rank(self, direction: usize) -> u32 {
        u32::from((self.ranks >> (8 * direction)) as u8)
    }

    /// Returns the mask of the neighbours that hold the material.
    #[inline(always)]
    pub fn get_neighbour_mask(self) -> u8 {
        (0..8).fold(0, |mask, direction| mask | u8::from(self.get_rank(direction) != 0) << direction)
    }

    /// Returns the index of the material's entry in each neighbour that holds it.
    #[inline(always)]
    pub fn find_entries(
        self,
        nx: u32,
        secondary_offset: impl Fn(u32) -> u32,
        get_material: impl Fn(u32) -> u16,
    ) -> [u32; 8] {
        let (mut entries, mut is_searching) = ([0; 8], false);
        for direction in 0..8 {
            let (rank, cell) = (self.get_rank(direction), get_neighbour_index(self.cell, direction, nx));
            let offset = secondary_offset(if rank >= Self::FIRST_SECONDARY { cell } else { 0 });
            entries[direction] =
                if rank >= Self::FIRST_SECONDARY { offset + rank - Self::FIRST_SECONDARY } else { cell };
            is_searching |= rank == Self::SATURATED_RANK;
        }
        // Binary search over the maximum number of secondary entries per cell.
        let mut step = 1 << u16::BITS;
        while is_searching {
            (step, is_searching) = (step / 2, false);
            for direction in 0..8 {
                if self.get_rank(direction) == Self::SATURATED_RANK {
                    let candidate = (entries[direction] + step)
                        .min(secondary_offset(get_neighbour_index(self.cell, direction, nx) + 1) - 1);
                    entries[direction] =
                        select(get_material(candidate) <= get_material(self.entry), candidate, entries[direction]);
                    is_searching |= get_material(entries[direction]) != get_material(self.entry);
                }
            }
        }
        entries
    }
}

/// The neighbour ranks of one entry of a dense mesh, in four bits each.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct PackedRanks(u32);

impl PackedRanks {
    /// The maximum rank, which is also the maximum number of materials per cell.
    pub const MAX_RANK: u32 = 15;

    /// Packs one rank per direction.
    #[inline]
    pub fn new(ranks: [u8; 8]) -> Self {
        Self(ranks.iter().rev().fold(0, |packed, &rank| packed << 4 | u32::from(rank)))
    }

    #[inline(always)]
    fn get_rank(self, direction: usize) -> u32 {
        self.0 >> (4 * direction) & Self::MAX_RANK
    }

    /// Returns the index of the material's entry in the neighbour in `direction`, whose index is `cell` and whose
    /// secondary entries start at `secondary_offset`. Returns `cell` if the material is absent, so any valid `cell` may
    /// represent a neighbour outside the mesh.
    #[inline(always)]
    pub fn get_entry(self, direction: usize, cell: u32, secondary_offset: u32) -> u32 {
        let secondary =
            secondary_offset.wrapping_add(self.get_rank(direction)).wrapping_sub(NeighbourRecord::FIRST_SECONDARY);
        select(self.get_rank(direction) >= NeighbourRecord::FIRST_SECONDARY, secondary, cell)
    }

    /// Returns [`compute_neighbour_mean`](super::compute_neighbour_mean) over the neighbours that hold the material.
    #[inline(always)]
    pub fn compute_mean(self, get_neighbour: impl Fn(usize) -> (f64, f64)) -> f64 {
        let pairs = self.0 | self.0 >> 2;
        compute_weighted_mean(
            ((pairs | pairs >> 1) & 0x1111_1111).count_ones(),
            #[inline(always)]
            |direction| {
                let (weight, density) = get_neighbour(direction);
                (self.get_rank(direction) != 0, weight, density)
            },
        )
    }
}
