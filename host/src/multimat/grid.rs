//! The geometry of a mesh: its size, and each cell's centre and volume.

use std::sync::Arc;

use kernels_gpu::multimat::{NEIGHBOUR_OFFSETS, Point, compute_distance_squared};
use rayon::prelude::*;

use super::{Cell, CellError, CellErrorKind, ITEMS_PER_TASK, MAX_ENTRIES};
use crate::{
    Error, Result,
    error::{check_len, check_range},
    memory,
};

/// The valid squared distances between neighbours. Their reciprocals are normal numbers too.
const DISTANCE_SQUARED_RANGE: std::ops::RangeInclusive<f64> = 1e-300..=1e300;

/// `nx` by `ny` cells, each with a centre and a volume. Cell (i, j) has the index `i + nx * j`.
///
/// Clones share their arrays, so several meshes can use one grid without copying it.
#[derive(Clone)]
pub struct Grid {
    nx: usize,
    ny: usize,
    geometry: Arc<Geometry>,
}

struct Geometry {
    centres: Vec<Point>,
    volumes: Vec<f64>,
}

impl Grid {
    /// Returns a grid whose cell (i, j) has the centre x = i, y = j and the volume 1.
    pub fn unit(nx: usize, ny: usize) -> Result<Self> {
        Self::from_fn(nx, ny, |i, j| [i as f64, j as f64, 1.0])
    }

    /// Returns a grid with the centres `x`, `y` and the volumes `volume`, which have one value per cell.
    pub fn new(nx: usize, ny: usize, x: &[f64], y: &[f64], volume: &[f64]) -> Result<Self> {
        let cells = Self::count_cells(nx, ny)?;
        for (name, values) in [("x", x), ("y", y), ("volume", volume)] {
            check_len(name, values.len(), cells)?;
        }
        Self::from_fn(nx, ny, |i, j| [x, y, volume].map(|values| values[i + nx * j]))
    }

    /// Returns a grid whose cell (i, j) has the `[x, y, volume]` that `cell(i, j)` returns.
    pub fn from_fn(nx: usize, ny: usize, cell: impl Fn(usize, usize) -> [f64; 3] + Sync) -> Result<Self> {
        let cells = Self::count_cells(nx, ny)?;
        memory::check_available_memory(cells as u128 * size_of::<(Point, f64)>() as u128)?;
        let (mut centres, mut volumes) = (memory::zeroed(cells)?, memory::zeroed(cells)?);
        centres.par_iter_mut().zip(&mut volumes).enumerate().for_each(|(index, slots)| {
            let [x, y, volume] = cell(index % nx, index / nx);
            (*slots.0, *slots.1) = (Point { x, y }, volume);
        });
        Self { nx, ny, geometry: Arc::new(Geometry { centres, volumes }) }.validate()
    }

    /// Returns the cell count `nx * ny`, or an error if it is not in `1..=MAX_ENTRIES`.
    #[doc(hidden)]
    pub fn count_cells(nx: usize, ny: usize) -> Result<usize> {
        const REASON: &str = "a mesh has from 1 to 2^31 - 1 cells";
        check_range("the column count nx", nx, 1..=MAX_ENTRIES, REASON)?;
        check_range("the row count ny", ny, 1..=MAX_ENTRIES / nx, REASON)?;
        Ok(nx * ny)
    }

    /// The number of cells per row.
    pub fn nx(&self) -> usize {
        self.nx
    }

    /// The number of rows.
    pub fn ny(&self) -> usize {
        self.ny
    }

    /// The number of cells.
    pub fn cell_count(&self) -> usize {
        self.nx * self.ny
    }

    /// Returns the column and row of the cell at `index`.
    pub fn cell(&self, index: usize) -> Cell {
        Cell { i: index % self.nx, j: index / self.nx }
    }

    /// Each cell's centre.
    pub fn centres(&self) -> &[Point] {
        &self.geometry.centres
    }

    /// Each cell's volume.
    pub fn volumes(&self) -> &[f64] {
        &self.geometry.volumes
    }

    pub(super) fn shares_geometry_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.geometry, &other.geometry)
    }

    /// Returns the index of the cell's neighbour in each direction, or `None` where that is outside the grid.
    #[inline]
    pub(super) fn get_neighbours(&self, Cell { i, j }: Cell) -> [Option<usize>; 8] {
        std::array::from_fn(|direction| {
            let (di, dj) = NEIGHBOUR_OFFSETS[direction];
            let (i, j) = (i.wrapping_add_signed(di as isize), j.wrapping_add_signed(dj as isize));
            (i < self.nx && j < self.ny).then(|| i + self.nx * j)
        })
    }

    pub(super) fn make_error(&self, index: usize, kind: CellErrorKind) -> Error {
        CellError { cell: self.cell(index), kind }.into()
    }

    fn validate(self) -> Result<Self> {
        let find_error = |batch: usize| {
            let mut cells = batch * ITEMS_PER_TASK..self.cell_count().min((batch + 1) * ITEMS_PER_TASK);
            cells.find_map(|index| self.check_cell(index).map(|kind| self.make_error(index, kind)))
        };
        (0..self.cell_count().div_ceil(ITEMS_PER_TASK)).into_par_iter().find_map_first(find_error).map_or(Ok(self), Err)
    }

    fn check_cell(&self, index: usize) -> Option<CellErrorKind> {
        let (centre, volume) = (self.centres()[index], self.volumes()[index]);
        if !(volume > 0.0 && volume.is_finite()) {
            return Some(CellErrorKind::Volume(volume));
        }
        if !(centre.x.is_finite() && centre.y.is_finite()) {
            return Some(CellErrorKind::Position(centre.x, centre.y));
        }
        // The four preceding neighbours cover each pair once, and their own errors take precedence.
        self.get_neighbours(self.cell(index))[..4].iter().flatten().find_map(|&other| {
            let point = self.centres()[other];
            (!DISTANCE_SQUARED_RANGE.contains(&compute_distance_squared(centre, point))).then(|| {
                match (centre.x - point.x).hypot(centre.y - point.y) {
                    0.0 => CellErrorKind::SamePoint(self.cell(other)),
                    distance => CellErrorKind::Distance { other: self.cell(other), distance },
                }
            })
        })
    }
}

impl std::fmt::Debug for Grid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Grid").field("nx", &self.nx).field("ny", &self.ny).finish_non_exhaustive()
    }
}
