//! A table with one row per material in each cell.

use super::{GEOMETRY_NAMES, InputLayout, MAX_IGNORED_NAMES, MeshInput, describe_input};
use crate::{
    Dtype,
    io::{Table, TextOptions, source, text::abbreviate},
    memory,
    multimat::{Cell, CellError, CellErrorKind, Grid, MAX_ENTRIES, Mesh, Record},
};
use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use std::path::Path;

/// The fields of a row. The first six are required.
const FIELDS: [&str; 10] = ["i", "j", "material", "volume_fraction", "density", "temperature", "x", "y", "volume", "n"];
const REQUIRED_COUNT: usize = 6;
const FRACTION: usize = 3;
const DENSITY: usize = 4;
const TEMPERATURE: usize = 5;
const GEOMETRY: [usize; 3] = [6, 7, 8];
const CONSTANT: usize = 9;

pub(super) fn read(path: &Path, size: Option<(usize, usize)>, options: &TextOptions) -> Result<MeshInput> {
    let (table, file_name) = (Table::open(path, options)?, source::get_display_name(path));
    let width = table.width();
    let field_columns = if table.has_header() {
        find_field_columns(&table)?
    } else {
        let expected = FIELDS[..REQUIRED_COUNT].join(",");
        ensure!(
            [6, 9].contains(&width),
            "{file_name}: {width} columns and no header; expected {expected}[,x,y,volume]"
        );
        std::array::from_fn(|field| (field < width).then_some(field))
    };
    let mut columns: Vec<_> = field_columns.into_iter().flatten().collect();
    columns.sort_unstable();
    let ignored_names: Vec<_> = (table.get_names().enumerate())
        .filter(|(column, _)| !columns.contains(column))
        .take(MAX_IGNORED_NAMES)
        .map(
            |(column, name)| {
                if name.is_empty() { format!("column {column}") } else { format!("{:?}", abbreviate(&name)) }
            },
        )
        .collect();
    let description = describe_input("a table", GEOMETRY.map(|field| field_columns[field].is_some()), &ignored_names);
    let (values, metadata) = table.read(&columns, Some(Dtype::F64))?;
    let field_offsets = field_columns.map(|column| columns.iter().position(|&other| Some(other) == column));
    let rows = Rows { table, values: values.downcast()?.into_vec(), row_len: columns.len(), field_offsets };
    rows.build_input(size, description, metadata.skipped_line_count).context(file_name)
}

/// Returns the column of each of [`FIELDS`], by its name in the header.
fn find_field_columns(table: &Table) -> Result<[Option<usize>; FIELDS.len()]> {
    let mut columns = [None; FIELDS.len()];
    for field in 0..REQUIRED_COUNT {
        columns[field] = Some(table.get_column_index(FIELDS[field])?);
    }
    // `v` beside `u` or `U`, and `V` beside `U`, are velocity components.
    let is_upper_case = |column| table.get_names().nth(column).is_some_and(|name| name.starts_with(['U', 'V']));
    let velocity_column = match (table.find("U")?, table.find("v")?) {
        (Some(u), Some(v)) if is_upper_case(u) || !is_upper_case(v) => Some(v),
        _ => None,
    };
    for (field, names) in (REQUIRED_COUNT..).zip(GEOMETRY_NAMES.into_iter().chain([&FIELDS[CONSTANT..]])) {
        for name in names {
            let column = table.find(name)?;
            if column != velocity_column && !columns.contains(&column) {
                columns[field] = column;
                break;
            }
        }
    }
    Ok(columns)
}

struct Rows {
    table: Table,
    /// The fields that the table has, in row-major order.
    values: Vec<f64>,
    row_len: usize,
    /// The offset of each of [`FIELDS`] within a row of `values`.
    field_offsets: [Option<usize>; FIELDS.len()],
}

impl Rows {
    fn build_input(
        self,
        size: Option<(usize, usize)>,
        description: String,
        skipped_line_count: usize,
    ) -> Result<MeshInput> {
        let row_count = self.values.len() / self.row_len;
        if let Some((row, error)) =
            (0..row_count).into_par_iter().find_map_first(|row| Some(row).zip(self.check_row(row).err()))
        {
            return Err(error.context(self.describe_line(row)));
        }
        let records = memory::try_from_fn(row_count, &|row| {
            let [i, j, material, fraction] = std::array::from_fn(|field| self.get_value(row, field));
            Record { i: i as u32, j: j as u32, material: material as u16, fraction }
        })?;
        let (nx, ny) = size.unwrap_or_else(|| {
            records
                .iter()
                .fold((0, 0), |(nx, ny), record| (nx.max(record.i as usize + 1), ny.max(record.j as usize + 1)))
        });
        let mesh = Mesh::from_records(&self.build_grid(&records, nx, ny)?, &records)?;
        let pack_field =
            |field| memory::try_from_fn(mesh.entry_count(), &|entry| self.get_value(mesh.origins()[entry], field));
        let state = Some([pack_field(DENSITY)?, pack_field(TEMPERATURE)?]);
        let constants = self.field_offsets[CONSTANT].map(|_| self.collect_constants(&mesh)).transpose()?;
        let (skipped_line_count, layout) = (Some(skipped_line_count), InputLayout::Table(records));
        Ok(MeshInput { mesh, state, constants, description, skipped_line_count, layout })
    }

    /// Returns a field of a row, or its default if the table lacks it: i for x, j for y, and otherwise 1.
    fn get_value(&self, row: usize, field: usize) -> f64 {
        match self.field_offsets[field] {
            Some(offset) => self.values[row * self.row_len + offset],
            None if field < GEOMETRY[2] => self.get_value(row, field - GEOMETRY[0]),
            None => 1.0,
        }
    }

    fn describe_line(&self, row: usize) -> String {
        format!("line {}", self.table.get_row_line_number(row))
    }

    fn describe_cell(&self, row: usize) -> String {
        format!("cell ({}, {})", self.get_value(row, 0), self.get_value(row, 1))
    }

    /// Checks that no field is NaN, and that i, j and the material are valid indices.
    fn check_row(&self, row: usize) -> Result<()> {
        for (field, name) in FIELDS.into_iter().enumerate() {
            let is_unused = matches!(field, DENSITY | TEMPERATURE | CONSTANT) && self.get_value(row, FRACTION) == 0.0;
            if self.get_value(row, field).is_nan() && !is_unused {
                bail!("{} has no {name}: the value is NaN", self.describe_cell(row));
            }
        }
        for (field, max) in [MAX_ENTRIES as f64, MAX_ENTRIES as f64, u16::MAX.into()].into_iter().enumerate() {
            let (name, value) = (FIELDS[field], self.get_value(row, field));
            ensure!(
                (0.0..=max).contains(&value) && value.fract() == 0.0,
                "{} has {name} = {value}, which is out of range; expected an integer from 0 to {max}",
                self.describe_cell(row)
            );
        }
        Ok(())
    }

    /// Checks that `field` has the same value in `row` as in `first_row`.
    fn check_rows_agree(&self, field: usize, row: usize, first_row: usize) -> Result<()> {
        let (name, actual, expected) = (FIELDS[field], self.get_value(row, field), self.get_value(first_row, field));
        if actual != expected {
            let (line, cell, first_line) =
                (self.describe_line(row), self.describe_cell(row), self.describe_line(first_row));
            bail!("{line}: {cell} has {name} = {actual}, but {expected} on {first_line}");
        }
        Ok(())
    }

    /// Returns n for each material, on which all its rows must agree. It is 1 for a material that no cell has.
    fn collect_constants(&self, mesh: &Mesh) -> Result<Vec<f64>> {
        let mut first_rows = vec![None; mesh.material_count()];
        for (&material, &row) in mesh.materials().iter().zip(mesh.origins()) {
            let first_row = *first_rows[usize::from(material)].get_or_insert(row);
            self.check_rows_agree(CONSTANT, row, first_row)
                .with_context(|| format!("the column n must be constant for material {material}"))?;
        }
        Ok(first_rows.into_iter().map(|row| row.map_or(1.0, |row| self.get_value(row, CONSTANT))).collect())
    }

    /// Takes each cell's geometry from its first row. Its other rows must agree.
    fn build_grid(&self, records: &[Record], nx: usize, ny: usize) -> Result<Grid> {
        // One plus each cell's first row, or 0. With more cells than rows, one of the first `records.len() + 1` is
        // missing, so a huge index does not cause a huge allocation.
        let mut first_rows = memory::zeroed::<usize>(nx.saturating_mul(ny).min(records.len() + 1))?;
        for (row, record) in records.iter().enumerate() {
            let cell = Cell { i: record.i as usize, j: record.j as usize };
            if cell.i >= nx || cell.j >= ny {
                return Err(CellError { cell, kind: CellErrorKind::Outside { nx, ny } })
                    .context(self.describe_line(row));
            }
            match first_rows.get_mut(cell.j.saturating_mul(nx).saturating_add(cell.i)) {
                Some(first_row @ 0) => *first_row = row + 1,
                Some(first_row) => {
                    GEOMETRY.into_iter().try_for_each(|field| self.check_rows_agree(field, row, *first_row - 1))?
                }
                None => {}
            }
        }
        if let Some(index) = first_rows.iter().position(|&first_row| first_row == 0) {
            let error = CellError { cell: Cell { i: index % nx, j: index / nx }, kind: CellErrorKind::Missing };
            bail!("{error} (i and j count from 0, and the mesh has {nx}x{ny} cells)");
        }
        Ok(Grid::from_fn(nx, ny, |i, j| GEOMETRY.map(|field| self.get_value(first_rows[i + nx * j] - 1, field)))?)
    }
}
