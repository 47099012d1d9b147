//! Kernels for meshes with many mixed cells, whose sparse correction lists would be larger than the data.
//!
//! A warp processes 32 consecutive cells: first one primary entry per lane, and then one secondary entry per lane. Each
//! lane keeps the neighbour weights of its cell, and shuffles them to the lanes that process the cell's secondary
//! entries.

use super::{
    ALL_OUTPUTS, AVERAGE_DENSITY, BlockSwizzle, NEIGHBOUR_DENSITY, OutputFlags, PRESSURE, PackedRanks,
    compute_pressure, compute_weight, get_neighbour_index,
};
use crate::arch::{Ptr, WARP, lane, shuffle};
use bytemuck::Zeroable;
use cuda_std::thread;

/// The number of threads, and of cells, per block.
pub const THREADS_PER_BLOCK: u32 = 128;

/// The lookup tables of the dense kernels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tables {
    /// Maps each block to a tile of consecutive cells.
    pub swizzle: BlockSwizzle,
    /// One per entry.
    pub fractions: Ptr<f64>,
    /// One per entry.
    pub ranks: Ptr<PackedRanks>,
}

type Args = super::Args<Tables>;

/// The inputs of one entry. Those that the outputs do not depend on are zero.
#[derive(Clone, Copy)]
struct Entry {
    index: usize,
    ranks: PackedRanks,
    material: u16,
    fraction: f64,
    density: f64,
    temperature: f64,
}

impl Entry {
    #[inline(always)]
    unsafe fn read(args: &Args, outputs: OutputFlags, index: u32) -> Self {
        let (index, needs_own_state) = (index as usize, outputs.average || outputs.pressure);
        Self {
            index,
            ranks: if outputs.neighbours { args.tables.ranks.read(index) } else { PackedRanks::zeroed() },
            material: if outputs.pressure { args.materials.read(index) } else { 0 },
            fraction: if needs_own_state { args.tables.fractions.read(index) } else { 0.0 },
            density: if needs_own_state { args.density.read(index) } else { 0.0 },
            temperature: if outputs.pressure { args.temperature.read(index) } else { 0.0 },
        }
    }

    /// Prefetches the inputs of entry `index` into L2, to overlap the latency of the neighbour loads.
    #[inline(always)]
    fn prefetch(args: &Args, outputs: OutputFlags, index: u32) {
        args.density.at(index as usize).prefetch();
        args.tables.ranks.at(index as usize).prefetch();
        if outputs.pressure {
            args.materials.at(index as usize).prefetch();
            args.temperature.at(index as usize).prefetch();
            args.tables.fractions.at(index as usize).prefetch();
        }
    }

    /// Writes the entry's outputs if `is_valid`. All lanes call `compute_mean`, which returns the neighbour density.
    #[inline(always)]
    unsafe fn write(self, args: &Args, outputs: OutputFlags, is_valid: bool, compute_mean: impl Fn() -> f64) {
        let constant = if outputs.pressure { args.constants.read(self.material.into()) } else { 0.0 };
        if outputs.pressure && is_valid {
            args.pressure.write(self.index, compute_pressure(constant, self.density, self.temperature, self.fraction));
        }
        let mean = if outputs.neighbours { compute_mean() } else { 0.0 };
        if outputs.neighbours && is_valid {
            args.neighbour_density.write(self.index, mean);
        }
    }
}

/// Returns the neighbour density of an entry. `get_neighbour(direction)` returns a cell index and its secondary offset.
#[inline(always)]
unsafe fn gather_density_mean(
    args: &Args,
    ranks: PackedRanks,
    get_neighbour: impl Fn(usize) -> (u32, u32),
    weight: impl Fn(usize) -> f64,
) -> f64 {
    // Issues all loads before the first use.
    let mut densities = [0.0; 8];
    for direction in 0..8 {
        let (cell, secondary_offset) = get_neighbour(direction);
        densities[direction] = args.density.read(ranks.get_entry(direction, cell, secondary_offset) as usize);
    }
    ranks.compute_mean(|direction| (weight(direction), densities[direction]))
}

/// Returns the first lane for which `end > entry`, where `end` is the end of the lane's secondary entries.
#[inline(always)]
fn find_owner_lane(entry: u32, end: u32) -> u32 {
    let mut owner = 0;
    for level in (0..WARP.ilog2()).rev() {
        owner += if shuffle(end, owner + (1 << level) - 1) <= entry { 1 << level } else { 0 };
    }
    owner
}

/// # Safety
/// For every unsafe function of this module: the launch has `swizzle.block_count()` blocks of [`THREADS_PER_BLOCK`]
/// threads, the arrays are as [`Args`] specifies, and no output overlaps another array.
#[inline(always)]
unsafe fn compute_outputs(args: &Args, outputs: OutputFlags) {
    let unclamped =
        args.tables.swizzle.get_tile_index(thread::block_idx_x()) * THREADS_PER_BLOCK + thread::thread_idx_x();
    let (warp_first_cell, last_cell) = (unclamped - lane(), args.cell_count - 1);
    // Lanes past the end repeat the last cell, and write nothing.
    let cell = unclamped.min(last_cell);
    // The shuffle proves to ptxas that the branch is warp-uniform.
    if shuffle(unclamped, 0) > last_cell {
        return;
    }
    let secondary_offset = |cell: u32| args.secondary_offsets.read(cell as usize);
    let get_neighbour = |cell, direction| get_neighbour_index(cell, direction, args.nx).min(last_cell);

    let (start, end, primary) = (secondary_offset(cell), secondary_offset(cell + 1), Entry::read(args, outputs, cell));
    let (mut mass, mut weights, mut offsets) = (primary.density * primary.fraction, [0.0; 8], [0; 8]);
    if outputs.average {
        args.volumes.at(cell as usize).prefetch();
    }
    if outputs.neighbours {
        let centre = args.centres.read(cell as usize);
        // Not clamped to the last cell, because prefetches of the same address serialize.
        args.density.at(if cell + args.nx < args.cell_count { cell + args.nx } else { cell } as usize).prefetch();
        for direction in 0..8 {
            weights[direction] = compute_weight(centre, args.centres.read(get_neighbour(cell, direction) as usize));
            offsets[direction] = secondary_offset(get_neighbour(cell, direction));
        }
        if start < end {
            Entry::prefetch(args, outputs, start);
        }
    }
    let locate = |direction| (get_neighbour(cell, direction), offsets[direction]);
    primary.write(
        args,
        outputs,
        unclamped == cell,
        #[inline(always)]
        || gather_density_mean(args, primary.ranks, locate, |direction| weights[direction]),
    );

    let (mut batch_start, warp_end) = (shuffle(start, 0), shuffle(end, WARP - 1));
    while (outputs.pressure || outputs.neighbours) && batch_start < warp_end {
        let index = (batch_start + lane()).min(warp_end - 1);
        let (secondary, owner) =
            (Entry::read(args, outputs, index), if outputs.neighbours { find_owner_lane(index, end) } else { 0 });
        // The offsets are reloaded from cache, because keeping them would need too many registers.
        let get_cell = |direction| get_neighbour(warp_first_cell + owner, direction);
        let locate = |direction| (get_cell(direction), secondary_offset(get_cell(direction)));
        secondary.write(
            args,
            outputs,
            batch_start + lane() == index,
            #[inline(always)]
            || gather_density_mean(args, secondary.ranks, locate, |direction| shuffle(weights[direction], owner)),
        );
        batch_start += WARP;
    }

    if outputs.average && unclamped == cell {
        let mut entry = start;
        while entry < end {
            mass += args.density.read(entry as usize) * args.tables.fractions.read(entry as usize);
            entry += 1;
        }
        args.average_density.write(cell as usize, mass / args.volumes.read(cell as usize));
    }
}

// `blocks` is the highest occupancy at which the kernel spills no registers.
define_kernels! {
    dense_average_density(AVERAGE_DENSITY), 12 blocks;
    dense_pressure(PRESSURE), 12 blocks;
    dense_neighbour_density(NEIGHBOUR_DENSITY), 8 blocks;
    dense_all(ALL_OUTPUTS), 7 blocks;
}
