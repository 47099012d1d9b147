//! Results as columns or arrays, in the layout and order of the input.

use super::{InputLayout, MeshInput, cell_fields::CellFields};
use crate::{
    array::HostView,
    io::{Format, OutputFile},
    memory,
    multimat::Results,
};
use anyhow::Result;

impl MeshInput {
    /// The formats that [`MeshInput::write_results`] supports.
    pub const OUTPUT_FORMATS: [Format; 4] = [Format::Npz, Format::Text, Format::Vti, Format::Png];

    /// Writes `results`, which are in packed order. A `.png` or `.vti` has one value per cell: that of `material`, or
    /// that of the cell's largest material if it is `None`.
    pub fn write_results(&self, file: &mut OutputFile, results: &Results, material: Option<u16>) -> Result<()> {
        let (mesh, nx, cell_count) = (&self.mesh, self.mesh.grid().nx(), self.mesh.grid().cell_count());
        let unpack_results = || anyhow::Ok([mesh.unpack(&results.pressure)?, mesh.unpack(&results.neighbour_density)?]);
        match (file.format(), &self.layout) {
            (Format::Png, _) => CellFields::new(mesh, results, material)?.write_png(file),
            (Format::Vti, _) => CellFields::new(mesh, results, material)?.write_vti(file),
            (Format::Npz, InputLayout::Matrix { shape, cell_shape }) => {
                let [pressure, neighbour_density] = unpack_results()?;
                file.write_arrays(&[
                    ("rho_ave", HostView::new(cell_shape, &results.average_density)),
                    ("p", HostView::new(shape, &pressure)),
                    ("rho_mat_ave", HostView::new(shape, &neighbour_density)),
                ])
            }
            (Format::Npz, InputLayout::Lists { cell_shape }) => {
                let [pressure, neighbour_density] = unpack_results()?;
                let list_shape = [pressure.len() - cell_count];
                file.write_arrays(&[
                    ("rho_ave_compact", HostView::new(cell_shape, &results.average_density)),
                    ("p_compact", HostView::new(cell_shape, &pressure[..cell_count])),
                    ("p_compact_list", HostView::new(&list_shape, &pressure[cell_count..])),
                    ("rho_mat_ave_compact", HostView::new(cell_shape, &neighbour_density[..cell_count])),
                    ("rho_mat_ave_compact_list", HostView::new(&list_shape, &neighbour_density[cell_count..])),
                ])
            }
            (_, InputLayout::Table(records)) => {
                let get_key =
                    |row: usize| (records[row].i as usize + nx * records[row].j as usize, records[row].material);
                write_rows(file, nx, &get_key, &results.average_density, unpack_results()?)
            }
            _ => {
                let mut rows = Vec::new();
                memory::try_reserve(&mut rows, mesh.entry_count())?;
                for cell in 0..cell_count {
                    rows.extend(mesh.get_cell_entries(cell).map(|entry| (cell as u32, entry as u32)));
                }
                let gather_rows = |packed: &[f64]| memory::try_from_fn(rows.len(), &|row| packed[rows[row].1 as usize]);
                let columns = [gather_rows(&results.pressure)?, gather_rows(&results.neighbour_density)?];
                let get_key = |row: usize| (rows[row].0 as usize, mesh.materials()[rows[row].1 as usize]);
                write_rows(file, nx, &get_key, &results.average_density, columns)
            }
        }
    }
}

/// Writes six columns. `get_key(row)` returns a row's cell index and material. `average_density` is indexed by cell,
/// and the other two results by row.
fn write_rows(
    file: &mut OutputFile,
    nx: usize,
    get_key: &(dyn Fn(usize) -> (usize, u16) + Sync),
    average_density: &[f64],
    [pressure, neighbour_density]: [Vec<f64>; 2],
) -> Result<()> {
    let shape @ [row_count] = [pressure.len()];
    file.write_arrays(&[
        ("i", HostView::new(&shape, &memory::try_from_fn(row_count, &|row| (get_key(row).0 % nx) as i32)?)),
        ("j", HostView::new(&shape, &memory::try_from_fn(row_count, &|row| (get_key(row).0 / nx) as i32)?)),
        ("material", HostView::new(&shape, &memory::try_from_fn(row_count, &|row| i32::from(get_key(row).1))?)),
        (
            "average_density",
            HostView::new(&shape, &memory::try_from_fn(row_count, &|row| average_density[get_key(row).0])?),
        ),
        ("pressure", HostView::new(&shape, &pressure)),
        ("neighbour_density", HostView::new(&shape, &neighbour_density)),
    ])
}
