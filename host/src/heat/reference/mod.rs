//! The discrete problem, assembled face by face and solved by elimination: what the tests and `laplace --verify`
//! compare the solvers with. It shares no arithmetic with them, except that next to an outline it takes the
//! conductances and sources that the integration passes give on the CPU.

mod elimination;
mod verify;

pub use verify::{Mismatch, Verification, verify_solution};

use super::{
    HeatFlow, Problem, Result, Shape, Values, Wall,
    check::{self, TOLERANCE_IN_CELLS},
    discrete::Discrete,
    executor::Executor,
};
use crate::Device;
use elimination::Elimination;
use kernels_gpu::heat::general::padded_index;

/// A problem as conductances between its nodes.
pub struct Network {
    nodes: [usize; 2],
    /// Two nodes, and the conductance between them.
    faces: Vec<(usize, usize, f64)>,
    /// The heat made in each control volume.
    sources: Vec<f64>,
    wall_faces: Vec<WallFace>,
    /// For each node of fixed temperature, its wall (0 to 3) or region (from 4), and that temperature.
    constraints: Vec<Option<(usize, f64)>>,
    /// Whether each region fixes a temperature.
    dirichlet_regions: Vec<bool>,
}

/// `heat + conductance × (ambient − T)` enters `node` through `wall`.
struct WallFace {
    wall: usize,
    node: usize,
    heat: f64,
    conductance: f64,
    ambient: f64,
}

impl WallFace {
    fn compute_inflow(&self, field: &[f64]) -> f64 {
        self.heat + self.conductance * (self.ambient - field[self.node])
    }
}

fn get_value(values: &Values, index: usize) -> f64 {
    match values {
        Values::Uniform(value) => *value,
        Values::PerNode(array) => array.values[index],
    }
}

/// Returns the distance from `point` to the outline of `shape`, negative inside, in steps of `spacing`. For a circle on
/// cells that are not square, the step is the longer side if `is_lower_bound`, and otherwise the shorter.
fn compute_signed_distance(shape: &Shape, point: [f64; 2], spacing @ [dx, dy]: [f64; 2], is_lower_bound: bool) -> f64 {
    match *shape {
        Shape::Circle { centre: [x, y], radius } => {
            ((point[0] - x).hypot(point[1] - y) - radius) / if is_lower_bound { dx.max(dy) } else { dx.min(dy) }
        }
        Shape::Rectangle(corners) => {
            let [x, y] = [0, 1].map(|axis| {
                let (a, b) = (corners[axis], corners[axis + 2]);
                (a.min(b) - point[axis]).max(point[axis] - a.max(b)) / spacing[axis]
            });
            x.max(y)
        }
        Shape::Mask(_) => f64::INFINITY,
    }
}

impl Network {
    /// Assembles the network, or returns the error that [`Solver::new`](super::Solver::new) would.
    pub fn new(problem: &Problem) -> Result<Self> {
        let validated = check::validate_problem(problem)?;
        let (discrete, faces) = Discrete::new(&mut Executor::new(&Device::cpu()?)?, problem, &validated, true)?;
        let integrated_faces =
            faces.into_iter().flatten().map(|array| array.into_vec()).collect::<crate::Result<Vec<_>>>()?;
        let integrated_sources = discrete.source.map(|array| array.into_vec()).transpose()?;

        let ([nx, ny], spacing @ [dx, dy]) = (problem.nodes, problem.spacing());
        let width = |i: usize| if i == 0 || i == nx - 1 { dx / 2.0 } else { dx };
        let height = |j: usize| if j == 0 || j == ny - 1 { dy / 2.0 } else { dy };
        let (mut sources, mut wall_faces, mut constraints) = (vec![0.0; nx * ny], Vec::new(), vec![None; nx * ny]);
        let (mut conductivity, mut is_near_outline) = (vec![0.0; nx * ny], vec![false; nx * ny]);
        for node in 0..nx * ny {
            let (i, j) = (node % nx, node / nx);
            let sides = [
                (2, j == 0, i, width(i)),
                (3, j == ny - 1, i, width(i)),
                (0, i == 0, j, height(j)),
                (1, i == nx - 1, j, height(j)),
            ];
            for (wall, _, along, length) in sides.into_iter().filter(|side| side.1) {
                let face = WallFace { wall, node, heat: 0.0, conductance: 0.0, ambient: 0.0 };
                match problem.walls.each()[wall] {
                    Wall::Insulated => {}
                    Wall::Temperature(values) => constraints[node] = Some((wall, get_value(values, along))),
                    Wall::Flux(values) => wall_faces.push(WallFace { heat: length * get_value(values, along), ..face }),
                    Wall::Convection { h, ambient } => wall_faces.push(WallFace {
                        conductance: length * h,
                        ambient: get_value(ambient, along),
                        ..face
                    }),
                }
            }
            let (point, mut source) = ([i as f64 * dx, j as f64 * dy], get_value(&problem.source, node));
            conductivity[node] = get_value(&problem.conductivity, node);
            for (index, region) in problem.regions.iter().enumerate() {
                // The four squares around a node are within √2 steps of it.
                is_near_outline[node] |= compute_signed_distance(&region.shape, point, spacing, true).abs() < 1.6;
                let contains_node = match &region.shape {
                    Shape::Mask(mask) => mask.values[node],
                    shape => compute_signed_distance(shape, point, spacing, false) <= TOLERANCE_IN_CELLS,
                };
                if contains_node {
                    constraints[node] = region.temperature.map(|value| (4 + index, value)).or(constraints[node]);
                    conductivity[node] = region.conductivity.unwrap_or(conductivity[node]);
                    source = region.source.unwrap_or(source);
                }
            }
            let integrated = integrated_sources.as_ref().filter(|_| is_near_outline[node]);
            sources[node] = integrated.map_or(source, |sources| sources[node]) * width(i) * height(j);
        }
        let make_face = |axis: usize, a: usize, b: usize, aspect: f64| match is_near_outline[a] {
            true => {
                (a, b, integrated_faces[axis][padded_index([(a % nx) as u32, (a / nx) as u32], validated.nodes)].abs())
            }
            false => (a, b, aspect * 2.0 / (1.0 / conductivity[a] + 1.0 / conductivity[b])),
        };
        let along_x = (0..nx * ny).filter(|a| a % nx < nx - 1).map(|a| make_face(0, a, a + 1, height(a / nx) / dx));
        let faces = along_x.chain((0..nx * (ny - 1)).map(|a| make_face(1, a, a + nx, width(a % nx) / dy))).collect();
        let dirichlet_regions = problem.regions.iter().map(|region| region.temperature.is_some()).collect();
        Ok(Self { nodes: problem.nodes, faces, sources, wall_faces, constraints, dirichlet_regions })
    }

    /// Returns the net heat that enters each control volume by conduction in `field`, added to `inflows`.
    fn add_conduction(&self, field: &[f64], mut inflows: Vec<f64>) -> Vec<f64> {
        for &(a, b, conductance) in &self.faces {
            inflows[a] += conductance * (field[b] - field[a]);
            inflows[b] += conductance * (field[a] - field[b]);
        }
        inflows
    }

    /// Returns the net heat that enters each control volume, which at a free node is the residual.
    fn compute_inflows(&self, field: &[f64]) -> Vec<f64> {
        let mut inflows = self.sources.clone();
        self.wall_faces.iter().for_each(|face| inflows[face.node] += face.compute_inflow(field));
        self.add_conduction(field, inflows)
    }

    /// Returns the field whose free nodes are 0.
    fn make_initial_field(&self) -> Vec<f64> {
        self.constraints.iter().map(|constraint| constraint.map_or(0.0, |(_, temperature)| temperature)).collect()
    }

    /// Returns ‖b − AT‖₂ / ‖b‖₂, or 0 for a field that is exact, even if b is zero.
    pub fn relative_residual(&self, field: &[f64]) -> f64 {
        let compute_norm = |field: &[f64]| {
            let free =
                self.compute_inflows(field).into_iter().zip(&self.constraints).filter(|(_, fixed)| fixed.is_none());
            free.map(|(residual, _)| residual * residual).sum::<f64>().sqrt()
        };
        let norm = compute_norm(field);
        if norm == 0.0 { 0.0 } else { norm / compute_norm(&self.make_initial_field()) }
    }

    /// Returns the sum of the magnitudes of all terms in the flows and the residual of `field`.
    pub fn compute_gross_flow(&self, field: &[f64]) -> f64 {
        let through_walls = self.wall_faces.iter().map(|face| face.compute_inflow(field));
        self.compute_inflows(field).iter().chain(&self.sources).copied().chain(through_walls).map(f64::abs).sum()
    }

    /// Returns the exact temperatures.
    pub fn solve(&self) -> Vec<f64> {
        self.solve_with_flows().0
    }

    /// Returns the exact temperatures and flows.
    pub fn solve_with_flows(&self) -> (Vec<f64>, HeatFlow) {
        let (elimination, mut field) = (Elimination::new(self), self.make_initial_field());
        for _ in 0..2 {
            let corrections = elimination.solve(&self.compute_inflows(&field));
            field.iter_mut().zip(corrections).for_each(|(value, correction)| *value += correction);
        }
        // Nearly insulated walls magnify the residual's rounding into an offset, which the overall balance removes.
        let wall_conductance: f64 = self.wall_faces.iter().map(|face| face.conductance).sum();
        if wall_conductance > 0.0 && self.constraints.iter().all(Option::is_none) {
            let through_walls: f64 = self.wall_faces.iter().map(|face| face.compute_inflow(&field)).sum();
            let offset = (through_walls + self.sources.iter().sum::<f64>()) / wall_conductance;
            field.iter_mut().for_each(|value| *value += offset);
        }
        // The rounding error of `field`, kept apart from it, carries the flows through very good conductors.
        let inflows = self.compute_inflows(&field);
        let error = elimination.solve(&inflows);
        let mut error_inflows = self.add_conduction(&error, vec![0.0; field.len()]);

        let mut flows = vec![0.0; 4 + self.dirichlet_regions.len()];
        for face in &self.wall_faces {
            error_inflows[face.node] -= face.conductance * error[face.node];
            flows[face.wall] += face.compute_inflow(&field) - face.conductance * error[face.node];
        }
        for (node, constraint) in self.constraints.iter().enumerate() {
            if let Some((id, _)) = *constraint {
                flows[id] -= inflows[node] + error_inflows[node];
            }
        }
        let regions = self.dirichlet_regions.iter().zip(&flows[4..]).map(|(is_fixed, flow)| is_fixed.then_some(*flow));
        let walls = [flows[0], flows[1], flows[2], flows[3]];
        let heat = HeatFlow { walls, regions: regions.collect(), source: self.sources.iter().sum() };
        (field, heat)
    }
}
