//! Results as fields with one value per cell, for `.png` and `.vti` outputs.

use crate::{
    array::HostView,
    io::{Colours, Field, Grid, OutputFile},
    memory,
    multimat::{Mesh, Results},
};
use anyhow::Result;
use rayon::prelude::*;

/// The maximum offset of a cell centre from a uniform grid, in cell widths, for which the mesh counts as uniform.
const UNIFORM_GRID_TOLERANCE: f64 = 0.01;

pub(super) struct CellFields<'a> {
    mesh: &'a Mesh,
    results: &'a Results,
    /// The material whose values are shown, or `None` for each cell's dominant material.
    selected_material: Option<u16>,
    /// Each cell's entry with the largest fraction. Ties go to the lowest material.
    dominant_entries: Vec<usize>,
    shape: [usize; 2],
}

impl<'a> CellFields<'a> {
    pub fn new(mesh: &'a Mesh, results: &'a Results, selected_material: Option<u16>) -> Result<Self> {
        let (grid, fractions) = (mesh.grid(), mesh.fractions());
        let select_larger = |best, entry| if fractions[entry] > fractions[best] { entry } else { best };
        let dominant_entries =
            memory::try_from_fn(grid.cell_count(), &|cell| mesh.get_cell_entries(cell).fold(cell, select_larger))?;
        Ok(Self { mesh, results, selected_material, dominant_entries, shape: [grid.ny(), grid.nx()] })
    }

    fn map_cells<T: Send>(&self, compute: &(dyn Fn(usize) -> T + Sync)) -> Result<Vec<T>> {
        Ok(memory::try_from_fn(self.dominant_entries.len(), compute)?)
    }

    /// Returns each cell's element of `packed` for the selected material, or NaN where that is absent.
    fn gather_values(&self, packed: &[f64]) -> Result<Vec<f64>> {
        self.map_cells(&|cell| match self.selected_material {
            Some(material) => self.mesh.entry(cell, material).map_or(f64::NAN, |entry| packed[entry]),
            None => packed[self.dominant_entries[cell]],
        })
    }

    fn gather_dominant_materials(&self) -> Result<Vec<i32>> {
        self.map_cells(&|cell| self.mesh.materials()[self.dominant_entries[cell]].into())
    }

    /// Returns the mesh's coordinates if they form a uniform, axis-aligned grid, and otherwise the cell indices.
    fn fit_grid(&self) -> Grid {
        let ([ny, nx], centres) = (self.shape, self.mesh.grid().centres());
        let (first, last) = (centres[0], centres[centres.len() - 1]);
        let (dx, dy) = ((last.x - first.x) / (nx - 1) as f64, (last.y - first.y) / (ny - 1) as f64);
        // An axis of length 1 takes the spacing of the other axis.
        let (dx, dy) = (if nx == 1 { dy } else { dx }, if ny == 1 { dx } else { dy });
        let is_on_grid = |offset: f64, spacing: f64, index: usize| {
            (offset - spacing * index as f64).abs() < UNIFORM_GRID_TOLERANCE * spacing
        };
        let is_uniform = centres.par_iter().enumerate().all(|(cell, centre)| {
            is_on_grid(centre.x - first.x, dx, cell % nx) && is_on_grid(centre.y - first.y, dy, cell / nx)
        });
        if !is_uniform {
            return Grid::unit_cells(nx, ny);
        }
        Grid { x: [first.x - dx / 2.0, last.x + dx / 2.0], y: [first.y - dy / 2.0, last.y + dy / 2.0], cells: true }
    }

    pub fn write_png(&self, file: &mut OutputFile) -> Result<()> {
        let (results, grid, shape) = (self.results, self.fit_grid(), &self.shape);
        let material = self.selected_material.map_or("the largest material".to_owned(), |id| format!("material {id}"));
        let titles = [format!("Pressure of {material}"), format!("Neighbour density of {material}")];
        let labels: Vec<_> = (0..self.mesh.material_count()).map(|material| material.to_string()).collect();
        let materials = self.gather_dominant_materials()?;
        let pressure = self.gather_values(&results.pressure)?;
        let neighbour_density = self.gather_values(&results.neighbour_density)?;
        let panels = [
            (
                "Largest material in each cell",
                "material",
                HostView::new(shape, &materials),
                Colours::Categories(&labels),
            ),
            ("Average density", "average density", HostView::new(shape, &results.average_density), Colours::Viridis),
            (&titles[0], "pressure", HostView::new(shape, &pressure), Colours::Inferno),
            (&titles[1], "neighbour density", HostView::new(shape, &neighbour_density), Colours::Viridis),
        ];
        file.plot_fields(&panels.map(|(title, quantity, values, colours)| Field {
            title,
            quantity,
            values,
            grid,
            colours,
            isolines: false,
            outlines: &[],
        }))
    }

    pub fn write_vti(&self, file: &mut OutputFile) -> Result<()> {
        let (mesh, results, shape, centres) = (self.mesh, self.results, &self.shape, self.mesh.grid().centres());
        let material_counts = self.map_cells(&|cell| mesh.get_cell_entries(cell).count() as i32)?;
        file.write_vti(
            self.fit_grid(),
            &[
                ("material", HostView::new(shape, &self.gather_dominant_materials()?)),
                ("material_count", HostView::new(shape, &material_counts)),
                ("volume_fraction", HostView::new(shape, &self.gather_values(mesh.fractions())?)),
                ("average_density", HostView::new(shape, &results.average_density)),
                ("pressure", HostView::new(shape, &self.gather_values(&results.pressure)?)),
                ("neighbour_density", HostView::new(shape, &self.gather_values(&results.neighbour_density)?)),
                ("x", HostView::new(shape, &self.map_cells(&|cell| centres[cell].x)?)),
                ("y", HostView::new(shape, &self.map_cells(&|cell| centres[cell].y)?)),
                ("volume", HostView::new(shape, mesh.grid().volumes())),
            ],
        )
    }
}
