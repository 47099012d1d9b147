//! The discrete problem on a device: its walls, sources, nodes of fixed temperature and face conductances.

use super::{
    Place, Problem, Result, Shape, Side, Values, Wall, Walls,
    check::{self, ValidatedProblem},
    executor::{Executor, count_nodes},
    geometry::{DeviceGeometry, fill_values, get_pointer},
};
use crate::{DeviceArray, View};
use kernels_gpu::heat::{
    self as kernels,
    balance::{BoundaryCondition, Domain, FIRST_REGION},
    field::FillRegion,
    general::{Fine, padded_len},
    geometry::IntegrateConductances,
    grid::Rect,
};

pub(super) struct Discrete {
    domain: Domain,
    /// For each region that fixes a temperature, a rectangle around its nodes.
    pub dirichlet_areas: Vec<Option<Rect>>,
    /// Each node's source, unless it is uniform.
    pub source: Option<DeviceArray<f64>>,
    /// The left wall's, then the right's, the bottom's and the top's.
    wall_values: DeviceArray<f64>,
    _dirichlet_arrays: (Option<DeviceArray<u32>>, DeviceArray<f64>),
}

/// The arrays of [`Fine`]: the conductances of the east faces, and of the north faces.
pub(super) type Faces = [DeviceArray<f64>; 2];

impl Discrete {
    /// Also returns the conductance of each face, if `with_faces`.
    pub fn new(
        executor: &mut Executor,
        problem: &Problem,
        validated: &ValidatedProblem,
        with_faces: bool,
    ) -> Result<(Self, Option<Faces>)> {
        let (&ValidatedProblem { nodes, spacing, .. }, device) = (validated, executor.device.clone());
        let needs_geometry = with_faces || !problem.regions.is_empty() || matches!(problem.source, Values::PerNode(_));
        let mut geometry = needs_geometry.then(|| DeviceGeometry::new(executor, problem, validated)).transpose()?;
        let source = geometry.as_mut().map_or(Ok(None), |geometry| geometry.integrate_sources(executor, problem))?;

        let has_dirichlet_region = problem.regions.iter().any(|region| region.temperature.is_some());
        let dirichlet_ids = has_dirichlet_region.then(|| device.zeros(count_nodes(nodes))).transpose()?;
        let mut dirichlet_areas = vec![None; problem.regions.len()];
        for (index, (region, footprint)) in problem.regions.iter().zip(&validated.footprints).enumerate() {
            let Some((area, disc)) = region.temperature.and(footprint.nodes) else { continue };
            let mask = match &region.shape {
                Shape::Mask(mask) => Some(device.upload::<u8>(bytemuck::cast_slice(&mask.values))?),
                _ => None,
            };
            let (ids, id) = (get_pointer(&dirichlet_ids), FIRST_REGION + index as u32);
            let pass = FillRegion { disc, mask: get_pointer(&mask), ids, id, ..FillRegion::new(nodes[0]) };
            // SAFETY: the area is on the grid, and each array has a value for each node.
            unsafe { executor.run_pass(kernels::fill_region, pass, executor.tile_area(area)) }?;
            dirichlet_areas[index] = Some(area);
        }

        let dirichlet_values =
            device.upload_vec(problem.regions.iter().map(|region| region.temperature.unwrap_or(0.0)).collect())?;
        let wall_values = device.scratch(2 * (nodes[0] as usize + nodes[1] as usize))?;
        let mut values = wall_values.as_ptr();
        let walls = Side::ALL.map(|side| {
            let (is_dirichlet, h) = problem.walls.each()[side as usize].get_matrix_terms();
            let condition = BoundaryCondition { values, h, is_dirichlet };
            values = values.at(nodes[side.axis()] as usize);
            condition
        });
        let domain = Domain {
            nodes,
            spacing,
            walls,
            source: get_pointer(&source),
            uniform_source: if let Values::Uniform(value) = problem.source { value } else { 0.0 },
            dirichlet_ids: get_pointer(&dirichlet_ids),
            dirichlet_values: dirichlet_values.as_ptr(),
        };
        let mut discrete =
            Self { domain, dirichlet_areas, source, wall_values, _dirichlet_arrays: (dirichlet_ids, dirichlet_values) };
        discrete.set_walls(executor, &problem.walls)?;

        let Some(geometry) = geometry.filter(|_| with_faces) else { return Ok((discrete, None)) };
        let faces = [device.zeros(padded_len(nodes))?, device.zeros(padded_len(nodes))?];
        let fine = Fine { east: faces[0].as_ptr(), north: faces[1].as_ptr(), nodes };
        let pass = IntegrateConductances { domain, geometry: geometry.to_args(), fine };
        // SAFETY: the arrays have the lengths that the pass states, and are alive.
        unsafe { executor.run_pass(kernels::integrate_conductances, pass, executor.tile_grid(nodes)) }?;
        Ok((discrete, Some(faces)))
    }

    /// Returns the passes' argument, with the problem's own source.
    pub fn domain(&self) -> Domain {
        self.domain
    }

    /// Returns the passes' argument, with `source`, if any, replacing the problem's own.
    pub fn with_source(&self, executor: &Executor, source: Option<View<f64>>) -> Result<Domain> {
        let Some(source) = source else { return Ok(self.domain) };
        source.check_len("the source", count_nodes(self.domain.nodes))?;
        Ok(Domain { source: executor.get_pointer(source)?, ..self.domain })
    }

    /// Uploads the walls' values. On an error, none is changed.
    pub fn set_walls(&mut self, executor: &mut Executor, walls: &Walls) -> Result<()> {
        check::validate_walls(walls, self.domain.nodes)?;
        for ((side, wall), condition) in Side::ALL.into_iter().zip(walls.each()).zip(self.domain.walls) {
            if wall.get_matrix_terms() != (condition.is_dirichlet, condition.h) {
                let key = if wall.get_matrix_terms().0 == condition.is_dirichlet { "h" } else { "temperature" };
                return Place::Wall(side, key).reject("changes the matrix, and so needs a new `Solver`");
            }
        }
        let mut start = 0;
        for (side, wall) in Side::ALL.into_iter().zip(walls.each()) {
            let values = match wall {
                Wall::Insulated | Wall::Convection { h: 0.0, .. } => &Values::Uniform(0.0),
                Wall::Temperature(values) | Wall::Flux(values) | Wall::Convection { ambient: values, .. } => values,
            };
            let len = self.domain.nodes[side.axis()];
            fill_values(executor, self.wall_values.view_mut().slice(start..start + len as usize)?, values, [len, 1])?;
            start += len as usize;
        }
        Ok(())
    }
}

/// Returns true if any node has a fixed temperature.
pub(super) fn has_dirichlet_nodes(domain: &Domain) -> bool {
    !domain.dirichlet_ids.is_null() || domain.walls.iter().any(|wall| wall.is_dirichlet)
}

/// Returns the total conductance from the walls to their ambient temperatures.
pub(super) fn compute_convection_conductance(domain: &Domain) -> f64 {
    let length = |axis: usize| domain.spacing[axis] * f64::from(domain.nodes[axis] - 1);
    Side::ALL.into_iter().map(|side| domain.walls[side as usize].h * length(side.axis())).sum()
}

/// Returns true if the solution is determined only up to a constant.
pub(super) fn is_singular(domain: &Domain) -> bool {
    !has_dirichlet_nodes(domain) && compute_convection_conductance(domain) == 0.0
}
