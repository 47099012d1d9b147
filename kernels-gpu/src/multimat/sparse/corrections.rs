//! The correction passes. In each, `thread_rank` is a permutation of the block's thread indices.

use super::{Args, OutputFlags, Span, THREADS_PER_BLOCK, TileSpans};
use crate::{
    arch::Ptr,
    multimat::{compute_pressure, gather_neighbour_mean},
};
use cuda_std::thread;

/// Calls `visit` with this thread's indices in a block-stride loop over `span`.
#[inline(always)]
fn for_each_index(span: Span, thread_rank: u32, visit: impl Fn(usize)) {
    let mut index = span.start + thread_rank;
    while index < span.end {
        visit(index as usize);
        index += THREADS_PER_BLOCK;
    }
}

#[inline(always)]
unsafe fn load_pressure(args: &Args, entry: usize, fraction: f64) -> f64 {
    let constant = args.constants.read(args.materials.read(entry).into());
    compute_pressure(constant, args.density.read(entry), args.temperature.read(entry), fraction)
}

/// Returns [`gather_neighbour_mean`] of the arrays in `args`.
#[inline(always)]
pub(super) unsafe fn load_neighbour_mean(args: &Args, cell: u32, neighbour_mask: u8, entries: [u32; 8]) -> f64 {
    gather_neighbour_mean(
        (cell, args.nx),
        neighbour_mask,
        entries,
        |cell| args.centres.read(cell),
        |entry| args.density.read(entry),
    )
}

/// Prefetches a tile's lists into L2, so that their latency overlaps the primary pass.
#[inline(always)]
pub(super) fn prefetch_lists(args: &Args, outputs: OutputFlags, spans: TileSpans) {
    /// Each thread prefetches at most 64 bytes.
    #[inline(always)]
    fn prefetch_span<T>(array: Ptr<T>, span: Span) {
        let index = span.start + thread::thread_idx_x() * (64 / size_of::<T>() as u32);
        if index < span.end {
            array.at(index as usize).prefetch();
        }
    }
    if outputs.neighbours {
        prefetch_span(args.tables.records, spans.records);
    }
    if outputs.average {
        prefetch_span(args.tables.mixed_cells, spans.mixed);
        prefetch_span(args.tables.mixed_fractions, spans.mixed);
        prefetch_span(args.tables.mixed_secondaries, spans.mixed);
    }
}

/// Writes the neighbour density of each entry that has a record in `span`.
#[inline(always)]
pub(super) unsafe fn correct_neighbour_densities(args: &Args, span: Span, thread_rank: u32) {
    for_each_index(
        span,
        thread_rank,
        #[inline(always)]
        |index| {
            let record = args.tables.records.read(index);
            let secondary_offset = |cell| args.secondary_offsets.read(cell as usize);
            let entries = record.find_entries(args.nx, secondary_offset, |entry| args.materials.read(entry as usize));
            args.neighbour_density.write(
                record.entry as usize,
                load_neighbour_mean(args, record.cell, record.get_neighbour_mask(), entries),
            );
        },
    );
}

/// Returns `mass` plus density × fraction of each of `secondaries`, added in order.
#[inline(always)]
unsafe fn add_masses(args: &Args, mut mass: f64, secondaries: Span) -> f64 {
    /// The number of entries whose loads are issued together. Few cells have more.
    const BATCH_LEN: usize = 3;
    let mut batch_start = secondaries.start;
    while batch_start < secondaries.end {
        let mut terms = [(0.0, 0.0); BATCH_LEN];
        for step in 0..BATCH_LEN {
            let entry = (batch_start + step as u32).min(secondaries.end - 1);
            let fraction = args.tables.secondary_fractions.read((entry - args.cell_count) as usize);
            terms[step] = (args.density.read(entry as usize), fraction);
        }
        for step in 0..BATCH_LEN {
            let (density, fraction) = terms[step];
            let is_in_range = batch_start < secondaries.end;
            mass = if is_in_range { mass + density * fraction } else { mass };
            // With a constant increment, `ptxas` would unroll the loop and use more registers.
            batch_start += u32::from(is_in_range);
        }
    }
    mass
}

/// Writes the average density and the primary pressure of each mixed cell in `span`.
#[inline(always)]
pub(super) unsafe fn correct_mixed_cells(args: &Args, outputs: OutputFlags, span: Span, thread_rank: u32) {
    for_each_index(span, thread_rank, |index| {
        let (cell, fraction) = (args.tables.mixed_cells.read(index) as usize, args.tables.mixed_fractions.read(index));
        let secondaries =
            if outputs.average { args.tables.mixed_secondaries.read(index) } else { Span { start: 0, end: 0 } };
        let primary_pressure = if outputs.pressure { load_pressure(args, cell, fraction) } else { 0.0 };
        if outputs.average {
            let volume = args.volumes.read(cell);
            args.average_density
                .write(cell, add_masses(args, args.density.read(cell) * fraction, secondaries) / volume);
        }
        if outputs.pressure {
            args.pressure.write(cell, primary_pressure);
        }
    });
}

/// Writes the pressure of the secondary entries in `span`, and a neighbour density of 0 for those without a record.
#[inline(always)]
pub(super) unsafe fn write_secondary_outputs(args: &Args, outputs: OutputFlags, span: Span, thread_rank: u32) {
    for_each_index(span, thread_rank, |entry| {
        let is_isolated = outputs.neighbours && args.tables.neighbour_mask.read(entry) == 0;
        if outputs.pressure {
            let fraction = args.tables.secondary_fractions.read(entry - args.cell_count as usize);
            args.pressure.write(entry, load_pressure(args, entry, fraction));
        }
        if is_isolated {
            args.neighbour_density.write(entry, 0.0);
        }
    });
}
