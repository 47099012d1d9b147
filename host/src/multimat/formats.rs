//! The input formats of a mesh. Each constructor only defines how to read one cell.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::{
    Cell, CellError, CellErrorKind, Grid, ITEMS_PER_TASK, MAX_ENTRIES, Mesh,
    build::{MaterialFraction, build_mesh},
};
use crate::{
    Result,
    error::{check_len, check_range},
    memory,
};

/// One material in one cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    /// The cell's column.
    pub i: u32,
    /// The cell's row.
    pub j: u32,
    /// The material, from 0.
    pub material: u16,
    /// The fraction of the cell's volume. 0 means that the material is absent.
    pub fraction: f64,
}

/// The arrays that linked and indexed lists have in common.
///
/// With either, the caller's order is one value for each cell, used where the cell is pure, followed by one for each
/// list entry: `[rho_compact, rho_compact_list].concat()`.
#[derive(Clone, Copy, Debug)]
pub struct Lists<'a> {
    /// For each cell: its material plus 1 if it is pure, and otherwise minus the index at which its list is found.
    pub imaterial: &'a [i32],
    /// The material of each list entry, from 0.
    pub matids: &'a [i32],
    /// The volume fraction of each list entry.
    pub fractions: &'a [f64],
}

/// Given a mixed cell's `-imaterial`, calls a visitor with the index of each of the cell's list entries.
type ListTraversal<'a> =
    &'a (dyn Fn(usize, &mut dyn FnMut(usize) -> Result<(), CellErrorKind>) -> Result<(), CellErrorKind> + Sync);

impl Mesh {
    /// Builds a mesh from one record for each material in each cell. They may come in any order, which becomes the
    /// caller's order.
    pub fn from_records(grid: &Grid, records: &[Record]) -> Result<Self> {
        let (nx, ny) = (grid.nx(), grid.ny());
        check_range("the number of records", records.len(), 0..=MAX_ENTRIES, "")?;
        let cell = |record: &Record| Cell { i: record.i as usize, j: record.j as usize };
        let find_out_of_range = |records: &[Record]| records.iter().map(cell).find(|cell| cell.i >= nx || cell.j >= ny);
        if let Some(cell) = records.par_chunks(ITEMS_PER_TASK).find_map_first(find_out_of_range) {
            return Err(CellError { cell, kind: CellErrorKind::Outside { nx, ny } }.into());
        }
        // Builds a linked list of each cell's records. A link is a record index plus 1, and 0 ends a list.
        let (mut last, mut previous) = (memory::zeroed(grid.cell_count())?, memory::zeroed::<u32>(records.len())?);
        let heads = AtomicU32::from_mut_slice(&mut last);
        previous.par_iter_mut().zip(records).enumerate().for_each(|(index, (previous, record))| {
            *previous = heads[record.i as usize + nx * record.j as usize].swap(index as u32 + 1, Relaxed);
        });

        build_mesh(grid, records.len(), records.len(), &|cell, items| {
            let mut next = last[cell] as usize;
            while let Some(origin) = next.checked_sub(1) {
                let Record { material, fraction, .. } = records[origin];
                items.push(MaterialFraction { material: material.into(), fraction, origin });
                next = previous[origin] as usize;
            }
            if items.is_empty() { Err(CellErrorKind::Missing) } else { Ok(()) }
        })
    }

    /// Builds a mesh from the full matrix, whose element `cell * material_count + material` is that material's fraction.
    /// The caller's order is that of the matrix.
    pub fn from_matrix(grid: &Grid, material_count: usize, fractions: &[f64]) -> Result<Self> {
        check_len("the matrix of fractions", fractions.len(), grid.cell_count().saturating_mul(material_count))?;
        let nonzero_count = fractions.par_iter().filter(|&&fraction| fraction != 0.0).count();
        build_mesh(grid, fractions.len(), nonzero_count, &|cell, items| {
            let first = cell * material_count;
            for (material, &fraction) in fractions[first..][..material_count].iter().enumerate() {
                if fraction != 0.0 {
                    items.push(MaterialFraction { material: material as i64, fraction, origin: first + material });
                }
            }
            Ok(())
        })
    }

    /// Builds a mesh from linked lists. A mixed cell's list starts at the entry `-imaterial` and follows `nextfrac`
    /// until that is negative.
    pub fn from_linked_lists(grid: &Grid, lists: Lists, nextfrac: &[i32]) -> Result<Self> {
        check_len("nextfrac", nextfrac.len(), lists.matids.len())?;
        from_lists(grid, lists, &|first, visit| {
            let mut entry = check_index("imaterial", first as i64, nextfrac.len())?;
            loop {
                visit(entry)?;
                match nextfrac[entry] {
                    ..0 => return Ok(()),
                    next => entry = check_index("nextfrac", next.into(), nextfrac.len())?,
                }
            }
        })
    }

    /// Builds a mesh from indexed lists. With `k = -imaterial`, a mixed cell has the entries
    /// `mmc_index[k]..mmc_index[k + 1]`.
    pub fn from_indexed_lists(grid: &Grid, lists: Lists, mmc_index: &[i32]) -> Result<Self> {
        from_lists(grid, lists, &|list_index, visit| {
            check_index("imaterial", list_index as i64, mmc_index.len().saturating_sub(1))?;
            let end = check_index("mmc_index", mmc_index[list_index + 1].into(), lists.matids.len() + 1)?;
            (check_index("mmc_index", mmc_index[list_index].into(), end + 1)?..end).try_for_each(visit)
        })
    }
}

fn from_lists(grid: &Grid, lists: Lists, traverse: ListTraversal) -> Result<Mesh> {
    let Lists { imaterial, matids, fractions } = lists;
    let cell_count = grid.cell_count();
    check_len("imaterial", imaterial.len(), cell_count)?;
    check_len("the list of fractions", fractions.len(), matids.len())?;
    // For each entry, 1 plus the cell that visited it. A second visit means a cycle, or two lists that merge.
    let mut owners = memory::zeroed(matids.len())?;
    let owners = AtomicU32::from_mut_slice(&mut owners);
    build_mesh(grid, cell_count + matids.len(), cell_count + matids.len(), &|cell, items| {
        if imaterial[cell] > 0 {
            items.push(MaterialFraction { material: i64::from(imaterial[cell]) - 1, fraction: 1.0, origin: cell });
            return Ok(());
        }
        traverse(imaterial[cell].unsigned_abs() as usize, &mut |entry| {
            if let Err(id) = owners[entry].compare_exchange(0, cell as u32 + 1, Relaxed, Relaxed) {
                let (owner, other) = (id as usize - 1, grid.cell(id as usize - 1));
                return Err(if owner == cell {
                    CellErrorKind::Cycle(entry)
                } else {
                    CellErrorKind::Shared { entry, other }
                });
            }
            let (material, fraction) = (matids[entry].into(), fractions[entry]);
            items.push(MaterialFraction { material, fraction, origin: cell_count + entry });
            Ok(())
        })
    })
}

fn check_index(array: &'static str, index: i64, len: usize) -> Result<usize, CellErrorKind> {
    usize::try_from(index).ok().filter(|&index| index < len).ok_or(CellErrorKind::Index { array, index, len })
}
