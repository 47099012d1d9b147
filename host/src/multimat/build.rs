//! Validates each cell's materials and stores them in packed order, for any input format.

use rayon::prelude::*;

use super::{CellErrorKind, Grid, ITEMS_PER_TASK, MAX_ENTRIES, Mesh};
use crate::{Result, error::check_range, memory};

/// The error of a fraction rounded to three decimals, plus a margin for the rounding error of the sum.
const TOLERANCE_PER_FRACTION: f64 = 5.000001e-4;
/// The maximum of |sum - 1| over a cell's fractions, whatever their number.
const MAX_SUM_TOLERANCE: f64 = 0.02;
/// A material, a fraction, an origin and at most one offset.
const BYTES_PER_ENTRY: u128 = 2 + 8 + 8 + 4;

/// One unvalidated material of a cell.
#[derive(Clone, Copy)]
pub(super) struct MaterialFraction {
    pub material: i64,
    pub fraction: f64,
    /// The index in the caller's order.
    pub origin: usize,
}

/// Appends the materials of the cell with the given index.
pub(super) type CellReader<'a> = &'a (dyn Fn(usize, &mut Vec<MaterialFraction>) -> Result<(), CellErrorKind> + Sync);

/// Builds a mesh by calling `read_cell` once per cell. It yields at most `max_entries` nonzero fractions in total. If
/// several cells are invalid, returns the error of the first.
pub(super) fn build_mesh(grid: &Grid, caller_len: usize, max_entries: usize, read_cell: CellReader) -> Result<Mesh> {
    let cell_count = grid.cell_count();
    let capacity = max_entries.max(cell_count);
    memory::check_available_memory(capacity as u128 * BYTES_PER_ENTRY)?;
    let (mut materials, mut fractions, mut origins) =
        (memory::zeroed(capacity)?, memory::zeroed(capacity)?, memory::zeroed(capacity)?);
    // Holds each cell's count of secondary entries, and then their exclusive prefix sum.
    let mut secondary_offsets = memory::zeroed::<u32>(cell_count + 1)?;

    let batches = (
        materials[..cell_count].par_chunks_mut(ITEMS_PER_TASK),
        fractions.par_chunks_mut(ITEMS_PER_TASK),
        origins.par_chunks_mut(ITEMS_PER_TASK),
        secondary_offsets.par_chunks_mut(ITEMS_PER_TASK),
    );
    let batches = batches.into_par_iter().enumerate().map(|(batch, (materials, fractions, origins, counts))| {
        let (mut items, mut secondaries) = (Vec::new(), Vec::new());
        for (index, cell) in (0..materials.len()).zip(batch * ITEMS_PER_TASK..) {
            items.clear();
            read_cell(cell, &mut items)
                .and_then(|()| validate_fractions(&mut items))
                .map_err(|kind| grid.make_error(cell, kind))?;
            let MaterialFraction { material, fraction, origin } = items[0];
            (materials[index], fractions[index], origins[index]) = (material as u16, fraction, origin);
            counts[index] = items.len() as u32 - 1;
            items[1..].iter().for_each(|&item| secondaries.push(item));
        }
        Ok(secondaries)
    });
    let secondaries = batches.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;

    let entry_count = cell_count + secondaries.iter().map(Vec::len).sum::<usize>();
    check_range("the entry count of the mesh", entry_count, 0..=MAX_ENTRIES, "")?;
    rayon::scope(|scope| {
        scope.spawn(|_| append_secondaries(&mut materials, cell_count, &secondaries, |item| item.material as u16));
        scope.spawn(|_| append_secondaries(&mut fractions, cell_count, &secondaries, |item| item.fraction));
        scope.spawn(|_| append_secondaries(&mut origins, cell_count, &secondaries, |item| item.origin));
        secondary_offsets.iter_mut().fold(cell_count as u32, |start, count| start + std::mem::replace(count, start));
    });
    Ok(Mesh { grid: grid.clone(), materials, fractions, origins, secondary_offsets, caller_len })
}

/// Appends one field of `secondaries` after the first `cell_count` of `values`, within its existing capacity.
fn append_secondaries<T>(
    values: &mut Vec<T>,
    cell_count: usize,
    secondaries: &[Vec<MaterialFraction>],
    get_field: impl Fn(&MaterialFraction) -> T,
) {
    values.truncate(cell_count);
    for batch in secondaries {
        values.extend(batch.iter().map(&get_field));
    }
}

/// Removes one cell's zero fractions, sorts the others by material, and validates them.
fn validate_fractions(items: &mut Vec<MaterialFraction>) -> Result<(), CellErrorKind> {
    // Most cells are pure.
    if matches!(items[..], [MaterialFraction { material: 0..=0xffff, fraction: 1.0, .. }]) {
        return Ok(());
    }
    items.retain(|item| item.fraction != 0.0);
    if items.is_empty() {
        return Err(CellErrorKind::Empty);
    }
    items.sort_unstable_by_key(|item| (item.material, item.origin));
    let (mut sum, mut previous) = (0.0, None);
    for &MaterialFraction { material, fraction, .. } in items.iter() {
        let id = u16::try_from(material).map_err(|_| CellErrorKind::Material(material))?;
        if previous.replace(id) == Some(id) {
            return Err(CellErrorKind::Repeated(id));
        }
        if fraction < 0.0 || fraction.is_nan() {
            return Err(CellErrorKind::Fraction { material: id, fraction });
        }
        sum += fraction;
    }
    let tolerance = (items.len() as f64 * TOLERANCE_PER_FRACTION).min(MAX_SUM_TOLERANCE);
    if (sum - 1.0).abs() <= tolerance { Ok(()) } else { Err(CellErrorKind::Sum(sum)) }
}
