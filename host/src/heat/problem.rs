//! A heat problem, as plain data. [`Solver::new`](super::Solver::new) checks it.

use std::fmt;

/// −∇·(k∇T) = q on a rectangle whose lower left corner is the origin. The outermost nodes lie on the walls.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// `[nx, ny]`, each at least 2.
    pub nodes: [usize; 2],
    /// Width and height. `None` is width 1 and square cells.
    pub size: Option<[f64; 2]>,
    /// k, which is positive. A node's value fills its control volume.
    pub conductivity: Values,
    /// q, the heat made in each unit of volume.
    pub source: Values,
    /// The conditions on the walls.
    pub walls: Walls,
    /// Where regions overlap, each property comes from the last region that gives it.
    pub regions: Vec<Region>,
}

impl Problem {
    /// `[nx, ny]` nodes, with conductivity 1, no source and insulated walls.
    pub fn new(nodes: [usize; 2]) -> Self {
        let (walls, regions) = (Walls::default(), Vec::new());
        Self { nodes, size: None, conductivity: 1.0.into(), source: 0.0.into(), walls, regions }
    }

    /// The classic plate: the left wall at 1, and the others at 0.
    pub fn plate(nodes: [usize; 2]) -> Self {
        let walls = Walls { left: Wall::Temperature(1.0.into()), ..Walls::all(Wall::Temperature(0.0.into())) };
        Self { walls, ..Self::new(nodes) }
    }

    /// Returns the validation error that [`Solver::new`](super::Solver::new) would on any device.
    pub fn check(&self) -> Result<(), super::Error> {
        super::check::validate_problem(self).map(drop)
    }

    /// Returns the area of each region that lies within the rectangle, including what later regions cover.
    pub fn compute_region_areas(&self) -> Result<Vec<f64>, super::Error> {
        let super::check::ValidatedProblem { nodes, spacing: [dx, dy], footprints, .. } =
            super::check::validate_problem(self)?;
        let regions = self.regions.iter().zip(&footprints);
        Ok(regions
            .map(|(region, footprint)| super::region::compute_area(&region.shape, footprint, nodes) * dx * dy)
            .collect())
    }

    /// Returns the width and the height.
    pub fn extent(&self) -> [f64; 2] {
        let [across, up] = self.cells();
        self.size.unwrap_or([1.0, up / across])
    }

    /// Returns the distance between columns, and between rows.
    pub fn spacing(&self) -> [f64; 2] {
        let [across, up] = self.cells();
        self.size.map_or([1.0 / across; 2], |[width, height]| [width / across, height / up])
    }

    /// Returns `value(x, y)` at each node.
    pub fn sample<T>(&self, mut value: impl FnMut(f64, f64) -> T) -> Array<T> {
        let ([nx, ny], [dx, dy]) = (self.nodes, self.spacing());
        let values = (0..nx * ny).map(|index| value((index % nx) as f64 * dx, (index / nx) as f64 * dy)).collect();
        Array { shape: vec![ny, nx], values }
    }

    fn cells(&self) -> [f64; 2] {
        self.nodes.map(|count| count as f64 - 1.0)
    }
}

/// A value for each node. Over the grid its shape is `[ny, nx]`, and row 0 is the bottom. Along a wall its shape is
/// `[ny]` or `[nx]`, from the bottom or from the left.
#[derive(Clone, Debug, PartialEq)]
pub struct Array<T> {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// Row by row.
    pub values: Vec<T>,
}

/// A number, or one for each node.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// The same at every node.
    Uniform(f64),
    /// One for each node.
    PerNode(Array<f64>),
}

impl From<f64> for Values {
    fn from(value: f64) -> Self {
        Self::Uniform(value)
    }
}

impl From<Array<f64>> for Values {
    fn from(array: Array<f64>) -> Self {
        Self::PerNode(array)
    }
}

/// The values along a wall.
impl From<Vec<f64>> for Values {
    fn from(values: Vec<f64>) -> Self {
        Self::PerNode(Array { shape: vec![values.len()], values })
    }
}

/// The condition on a wall.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Wall {
    /// No heat crosses it.
    #[default]
    Insulated,
    /// A fixed temperature, corners included. Of two such walls, the left or right one sets the corner.
    Temperature(Values),
    /// This much heat enters through each unit of its area.
    Flux(Values),
    /// h × (ambient − T) enters through each unit of its area.
    Convection {
        /// The heat transfer coefficient, which is not negative.
        h: f64,
        /// The temperature of the surroundings.
        ambient: Values,
    },
}

impl Wall {
    /// Returns whether its temperature is fixed, and its heat transfer coefficient: all that the matrix depends on.
    pub(super) fn get_matrix_terms(&self) -> (bool, f64) {
        (matches!(self, Self::Temperature(_)), if let Self::Convection { h, .. } = self { *h } else { 0.0 })
    }
}

/// Names a wall. As a `usize`, it is the wall's index in arrays of four.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// x = 0
    Left,
    /// x = width
    Right,
    /// y = 0
    Bottom,
    /// y = height
    Top,
}

impl Side {
    /// All four, in order.
    pub const ALL: [Self; 4] = [Self::Left, Self::Right, Self::Bottom, Self::Top];

    /// The axis that the wall runs along.
    pub(super) fn axis(self) -> usize {
        usize::from(matches!(self, Self::Left | Self::Right))
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["left", "right", "bottom", "top"][*self as usize])
    }
}

/// The conditions on all four walls.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Walls {
    /// x = 0
    pub left: Wall,
    /// x = width
    pub right: Wall,
    /// y = 0
    pub bottom: Wall,
    /// y = height
    pub top: Wall,
}

impl Walls {
    /// The same condition on each.
    pub fn all(wall: Wall) -> Self {
        Self { left: wall.clone(), right: wall.clone(), bottom: wall.clone(), top: wall }
    }

    /// In the order of [`Side::ALL`].
    pub fn each(&self) -> [&Wall; 4] {
        [&self.left, &self.right, &self.bottom, &self.top]
    }
}

/// The extent of a region. A circle or rectangle means its exact outline, wherever the nodes lie.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// A disc.
    Circle {
        /// `[x, y]`
        centre: [f64; 2],
        /// Its radius.
        radius: f64,
    },
    /// Two opposite corners, `[x0, y0, x1, y1]`.
    Rectangle([f64; 4]),
    /// The control volumes of the nodes where this is true.
    Mask(Array<bool>),
}

/// A part of the rectangle with properties of its own. It overlaps the rectangle, and gives at least one property.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// Its extent.
    pub shape: Shape,
    /// Fixes its temperature, also on a wall. It must then contain a node; one on its outline counts.
    pub temperature: Option<f64>,
    /// Replaces the conductivity within it.
    pub conductivity: Option<f64>,
    /// Replaces the source within it.
    pub source: Option<f64>,
}

impl Region {
    /// A region that gives no property yet.
    pub fn new(shape: Shape) -> Self {
        Self { shape, temperature: None, conductivity: None, source: None }
    }
}
