//! VTK's XML image data, with the values appended as raw bytes.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use quick_xml::escape::escape;

use super::grid::{Grid, get_2d_shape};
use crate::Dtype;
use crate::array::HostView;

/// Writes named (ny, nx) arrays as the point data or cell data of `grid`.
pub(super) fn write(writer: &mut dyn Write, grid: Grid, arrays: &[(&str, HostView)]) -> Result<()> {
    let &(first_name, first) = arrays.first().context("there is no array to write")?;
    let [ny, nx] = get_2d_shape(first)?;
    let (column_count, row_count) = (grid.count_intervals(nx), grid.count_intervals(ny));
    let extent = format!("0 {column_count} 0 {row_count} 0 0");
    let origin = format!("{:?} {:?} 0", grid.x[0], grid.y[0]);
    let get_spacing = |[start, end]: [f64; 2], interval_count: usize| (end - start) / interval_count.max(1) as f64;
    let spacing = format!("{:?} {:?} 1", get_spacing(grid.x, column_count), get_spacing(grid.y, row_count));
    let byte_order = if cfg!(target_endian = "little") { "LittleEndian" } else { "BigEndian" };
    let section = if grid.cells { "CellData" } else { "PointData" };

    writeln!(writer, r#"<?xml version="1.0"?>"#)?;
    writeln!(writer, r#"<VTKFile type="ImageData" version="1.0" byte_order="{byte_order}" header_type="UInt64">"#)?;
    writeln!(writer, r#"  <ImageData WholeExtent="{extent}" Origin="{origin}" Spacing="{spacing}">"#)?;
    writeln!(writer, r#"    <Piece Extent="{extent}">"#)?;
    writeln!(writer, r#"      <{section} Scalars="{}">"#, escape(first_name))?;
    let mut offset = 0;
    for &(name, array) in arrays {
        ensure!(array.shape() == first.shape(), "{name} and {first_name} have different shapes");
        let vtk_type = match array.dtype() {
            Dtype::F32 => "Float32",
            Dtype::F64 => "Float64",
            Dtype::I32 => "Int32",
            Dtype::I64 => "Int64",
        };
        let name = escape(name);
        writeln!(
            writer,
            r#"        <DataArray type="{vtk_type}" Name="{name}" format="appended" offset="{offset}"/>"#
        )?;
        offset += size_of::<u64>() + array.bytes().len();
    }
    write!(writer, "      </{section}>\n    </Piece>\n  </ImageData>\n  <AppendedData encoding=\"raw\">\n_")?;
    for (_, array) in arrays {
        writer.write_all(&(array.bytes().len() as u64).to_ne_bytes())?;
        writer.write_all(array.bytes())?;
    }
    Ok(writeln!(writer, "\n  </AppendedData>\n</VTKFile>")?)
}
