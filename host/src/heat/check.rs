//! Validates a problem. Each error names the input that is invalid.

use super::{
    Array, Place, Problem, Result, Side, Values, Wall, Walls,
    region::{Footprint, locate_region},
};
use kernels_gpu::heat::grid::Pair;
use rayon::prelude::*;

/// Leaves headroom in a `u32` for tile halos.
const MAX_NODES_PER_AXIS: usize = 1 << 30;
/// The maximum ratio of a cell's sides, and of the conductivities. The tests cover these ranges.
const MAX_ASPECT_RATIO: f64 = 1e3;
const MAX_CONTRAST: f64 = 1e12;
/// A node this many cells outside a shape counts as inside, so that rounding does not decide for one on the outline.
pub(super) const TOLERANCE_IN_CELLS: f64 = 1e-7;

/// What validation derives from a problem.
pub(super) struct ValidatedProblem {
    pub nodes: Pair,
    pub spacing: [f64; 2],
    /// The minimum and the maximum.
    pub conductivity: [f64; 2],
    /// One for each region.
    pub footprints: Vec<Footprint>,
}

#[derive(Clone, Copy)]
pub(super) enum Rule {
    Finite,
    Positive,
    NotNegative,
}

impl Rule {
    pub fn is_satisfied_by(self, value: f64) -> bool {
        value.is_finite()
            && match self {
                Self::Finite => true,
                Self::Positive => value > 0.0,
                Self::NotNegative => value >= 0.0,
            }
    }

    fn reject(self, field: Place, value: f64, position: &str) -> Result<()> {
        let expected = match self {
            Self::Positive if value.is_finite() => "must be positive",
            Self::NotNegative if value.is_finite() => "must not be negative",
            _ => "must be finite",
        };
        field.reject(format!("{expected}, but is {value}{position}"))
    }

    pub fn validate_number(self, field: Place, value: f64) -> Result<()> {
        if self.is_satisfied_by(value) { Ok(()) } else { self.reject(field, value, "") }
    }

    pub fn validate_array(self, field: Place, values: &[f64], shape: &[usize]) -> Result<()> {
        let Some(index) = values.par_iter().position_first(|&value| !self.is_satisfied_by(value)) else {
            return Ok(());
        };
        let position = match shape {
            [_, columns] => format!(" at row {}, column {}", index / columns, index % columns),
            _ => format!(" at index {index}"),
        };
        self.reject(field, values[index], &position)
    }

    fn validate_values(self, field: Place, values: &Values, shape: &[usize]) -> Result<()> {
        match values {
            Values::Uniform(value) => self.validate_number(field, *value),
            Values::PerNode(array) => {
                validate_shape(field, array, shape).and_then(|()| self.validate_array(field, &array.values, shape))
            }
        }
    }
}

pub(super) fn validate_shape<T>(field: Place, array: &Array<T>, expected: &[usize]) -> Result<()> {
    let name = if expected.len() == 2 { "the grid's [ny, nx]" } else { "one value for each node of the wall" };
    match &array.shape {
        shape if shape != expected => field.reject(format!("has shape {shape:?}, but must have {expected:?}, {name}")),
        shape if array.values.len() != shape.iter().product::<usize>() => {
            field.reject(format!("has {} values, which does not fit its shape {shape:?}", array.values.len()))
        }
        _ => Ok(()),
    }
}

pub(super) fn validate_problem(problem: &Problem) -> Result<ValidatedProblem> {
    let ([nx, ny], spacing) = (problem.nodes, problem.spacing());
    if nx.min(ny) < 2 || nx.max(ny) > MAX_NODES_PER_AXIS {
        return Place::Nodes
            .reject(format!("must be from 2 to {MAX_NODES_PER_AXIS} along each axis, but is {nx} x {ny}"));
    }
    problem.extent().into_iter().try_for_each(|length| Rule::Positive.validate_number(Place::Size, length))?;
    let aspect = (spacing[0] / spacing[1]).max(spacing[1] / spacing[0]);
    if aspect.is_nan() || aspect > MAX_ASPECT_RATIO * (1.0 + TOLERANCE_IN_CELLS) {
        let [dx, dy] = spacing;
        let reason =
            format!("makes cells of {dx:.3e} x {dy:.3e}, past the limit of {MAX_ASPECT_RATIO}:1. Change the nodes");
        return Place::Size.reject(reason);
    }
    Rule::Positive.validate_values(Place::Conductivity, &problem.conductivity, &[ny, nx])?;
    Rule::Finite.validate_values(Place::Source, &problem.source, &[ny, nx])?;
    let nodes = [nx as u32, ny as u32];
    validate_walls(&problem.walls, nodes)?;
    let footprints =
        problem.regions.iter().enumerate().map(|(index, region)| locate_region(index, region, nodes, spacing));
    Ok(ValidatedProblem {
        nodes,
        spacing,
        footprints: footprints.collect::<Result<_>>()?,
        conductivity: validate_contrast(problem)?,
    })
}

pub(super) fn validate_walls(walls: &Walls, nodes: Pair) -> Result<()> {
    for (side, wall) in Side::ALL.into_iter().zip(walls.each()) {
        let (key, values) = match wall {
            Wall::Insulated => continue,
            Wall::Temperature(values) => ("temperature", values),
            Wall::Flux(values) => ("flux", values),
            Wall::Convection { ambient, .. } => ("ambient", ambient),
        };
        Rule::NotNegative.validate_number(Place::Wall(side, "h"), wall.get_matrix_terms().1)?;
        Rule::Finite.validate_values(Place::Wall(side, key), values, &[nodes[side.axis()] as usize])?;
    }
    Ok(())
}

fn validate_contrast(problem: &Problem) -> Result<[f64; 2]> {
    let merge_ranges = |a: [f64; 2], b: [f64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
    let check_limit = |field: Place, range @ [min, max]: [f64; 2]| match max / min
        > MAX_CONTRAST * (1.0 + TOLERANCE_IN_CELLS)
    {
        true => field
            .reject(format!("makes conductivities from {min:e} to {max:e}, past the limit of {MAX_CONTRAST:e} to 1")),
        false => Ok(range),
    };
    let mut range = match &problem.conductivity {
        Values::Uniform(value) => [*value; 2],
        Values::PerNode(Array { values, .. }) => check_limit(
            Place::Conductivity,
            values.par_iter().map(|&k| [k; 2]).reduce(|| [values[0]; 2], merge_ranges),
        )?,
    };
    for (index, region) in problem.regions.iter().enumerate() {
        if let Some(value) = region.conductivity {
            range = check_limit(Place::Region(index, "conductivity"), merge_ranges(range, [value; 2]))?;
        }
    }
    Ok(range)
}
