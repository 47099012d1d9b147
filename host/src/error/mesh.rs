//! Mesh validation errors.

use std::fmt;

/// A cell's column `i` and row `j`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// The column, from 0.
    pub i: usize,
    /// The row, from 0.
    pub j: usize,
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cell ({}, {})", self.i, self.j)
    }
}

/// The validation error of one cell.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("{cell} {kind}")]
pub struct CellError {
    /// The invalid cell.
    pub cell: Cell,
    /// The kind of error.
    pub kind: CellErrorKind,
}

/// The kind of a [`CellError`].
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields hold")]
pub enum CellErrorKind {
    /// No record refers to the cell.
    #[error("is missing: no record gives it a material")]
    Missing,
    /// The cell has no positive fraction.
    #[error("is empty: no material has a fraction above 0")]
    Empty,
    /// A record's `i` or `j` is out of range.
    #[error("is out of range for a mesh of {nx}x{ny} cells")]
    Outside { nx: usize, ny: usize },
    /// A fraction is negative or not a number.
    #[error("has the fraction {fraction:?} for material {material}; expected a value in 0..=1")]
    Fraction { material: u16, fraction: f64 },
    /// The sum of the fractions differs from 1 by more than the tolerance.
    #[error("has fractions that add up to {0:?}; expected 1")]
    Sum(f64),
    /// A material occurs twice in the cell.
    #[error("has material {0} repeated")]
    Repeated(u16),
    /// A material index is out of range.
    #[error("has material {0}, which is out of range; expected 0..={max}", max = u16::MAX)]
    Material(i64),
    /// A list index is out of range.
    #[error("has the index {index} in {array}, which is out of range; expected 0..{len}")]
    Index { array: &'static str, index: i64, len: usize },
    /// The cell's linked list has a cycle.
    #[error("has a cycle in its list, at entry {0}")]
    Cycle(usize),
    /// The cell's list has an entry in common with another cell's.
    #[error("shares list entry {entry} with {other}")]
    Shared { entry: usize, other: Cell },
    /// The volume is zero, negative or not finite.
    #[error("has the volume {0:?}; expected a positive, finite value")]
    Volume(f64),
    /// A coordinate is not finite.
    #[error("lies at ({0:?}, {1:?}), which is not a finite point")]
    Position(f64, f64),
    /// A neighbour has the same coordinates.
    #[error("and its neighbour, {0}, lie at the same point")]
    SamePoint(Cell),
    /// The squared distance to a neighbour, or its reciprocal, could overflow or underflow.
    #[error("is {distance:e} from its neighbour, {other}; expected a distance in 1e-150..=1e150")]
    Distance { other: Cell, distance: f64 },
}
