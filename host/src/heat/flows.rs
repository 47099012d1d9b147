//! The heat through each wall and region, to a guaranteed accuracy.
//!
//! A flow is a conductance times a temperature difference, which next to a very good conductor is smaller than the
//! rounding of the temperatures. So the field's error is solved for as a field of its own, and its flows are added.
//! By the maximum principle, no flow is wrong by more than the L1 norm of the residual that remains.

use super::{
    Error, HeatFlow, Options, Result, Side, Solver,
    discrete::is_singular,
    executor::count_nodes,
    solver::check_device_memory,
    stopping::{Monitor, StoppingCriterion},
};
use kernels_gpu::{
    arch::Ptr,
    heat::{
        self as kernels,
        balance::{BoundaryCondition, Domain, FIRST_REGION, FIRST_WALL, FREE, ResidualSource, SumFlow},
        grid::Rect,
    },
};

/// The error allowed in each flow, as a fraction of the largest: half of the 1e-6 that is promised.
const FLOW_TOLERANCE: f64 = 5e-7;
/// One refinement reduces the residual by at most this factor, which both methods reach before rounding stalls them.
const MAX_REDUCTION: f64 = 1e-7;
/// Three cover the range of `f64`. The rest are for residuals whose L1 norm falls more slowly than their L2 norm.
const MAX_REFINEMENTS: usize = 10;
/// The memory of a refinement: the error and its source.
pub(super) const REFINEMENT_BYTES_PER_NODE: u128 = 16;

impl Solver {
    /// Returns the flows of the exact solution of `domain`, which `field` approximates.
    ///
    /// # Safety
    /// `domain` is the solver's own, perhaps with another source, and `field` has a value for each node.
    pub(super) unsafe fn compute_flows(&mut self, mut domain: Domain, mut field: Ptr<f64>) -> Result<HeatFlow> {
        let (device, nodes) = (self.executor.device.clone(), domain.nodes);
        let regions = self.discrete.dirichlet_areas.iter().map(|area| area.map(|_| 0.0)).collect();
        // SAFETY: the caller's contract, here and below, where the new arrays have a value for each node.
        unsafe {
            let source = self.sum_flow(domain, field, FREE, Rect::whole(nodes))?[0];
            let mut heat = HeatFlow { walls: [0.0; 4], regions, source };
            let mut gross_flow = self.add_flows(domain, field, &mut heat)?;
            let mut error_bound = self.compute_residual_source(domain, field, Ptr::NULL)?;
            gross_flow += error_bound;
            // Where all flows cancel, the rounding of their terms is the limit.
            let get_goal =
                |heat: &HeatFlow, gross_flow: f64| (FLOW_TOLERANCE * heat.largest()).max(f64::EPSILON * gross_flow);
            // With flux on every wall, the flows are given.
            if is_singular(&domain) || error_bound <= get_goal(&heat, gross_flow) {
                return Ok(heat);
            }

            check_device_memory(&device, count_nodes(nodes) as u128 * REFINEMENT_BYTES_PER_NODE)?;
            let (error, error_source) = (device.scratch(count_nodes(nodes))?, device.scratch(count_nodes(nodes))?);
            let zeros = device.zeros(heat.regions.len().max(nodes[0].max(nodes[1]) as usize))?;
            let walls = domain.walls.map(|wall| BoundaryCondition { values: zeros.as_ptr(), ..wall });
            let error_domain =
                Domain { walls, dirichlet_values: zeros.as_ptr(), source: error_source.as_ptr(), ..domain };
            self.compute_residual_source(domain, field, error_source.as_ptr())?;
            (domain, field) = (error_domain, error.as_ptr());
            for _ in 0..MAX_REFINEMENTS {
                let reduction = (0.5 * get_goal(&heat, gross_flow) / error_bound).max(MAX_REDUCTION);
                self.solve_error(domain, field, reduction)?;
                gross_flow += self.add_flows(domain, field, &mut heat)?;
                error_bound = self.compute_residual_source(domain, field, error_source.as_ptr())?;
                if error_bound <= get_goal(&heat, gross_flow) {
                    return Ok(heat);
                }
            }
            Err(Error::InaccurateFlows { error_bound, largest_flow: heat.largest() })
        }
    }

    /// Solves from zero until the residual has shrunk by `reduction`, or stalls.
    ///
    /// # Safety
    /// As [`Solver::compute_flows`].
    unsafe fn solve_error(&mut self, domain: Domain, error: Ptr<f64>, reduction: f64) -> Result<()> {
        // SAFETY: the caller's contract.
        let state = unsafe { self.initialize_field(domain, error, false) }?;
        let mut monitor: Monitor = Box::new(|_, _| {});
        let mut criterion =
            StoppingCriterion::new(Options { tolerance: Some(reduction), ..Options::default() }, &state, &mut monitor);
        // SAFETY: the caller's contract.
        unsafe { self.method.converge(&mut self.executor, domain, error, state, &mut criterion) }.map(drop)
    }

    /// Returns the residual's L1 norm, and writes it per unit of area to `output` unless that is null.
    ///
    /// # Safety
    /// As [`Solver::compute_flows`], and `output` has a value for each node.
    unsafe fn compute_residual_source(&mut self, domain: Domain, field: Ptr<f64>, output: Ptr<f64>) -> Result<f64> {
        let pass = ResidualSource { domain, conductances: self.method.conductances(), field, output };
        // SAFETY: the caller's contract.
        let norm =
            unsafe { self.executor.run_pass(kernels::residual_source, pass, self.executor.tile_grid(domain.nodes)) }?
                .l1_norm;
        if norm.is_finite() { Ok(norm) } else { Err(Error::OutOfRange) }
    }

    /// Adds the flows of `field` through the walls and regions to `heat`, and returns the sum of their terms' magnitudes.
    ///
    /// # Safety
    /// As [`Solver::compute_flows`].
    unsafe fn add_flows(&mut self, domain: Domain, field: Ptr<f64>, heat: &mut HeatFlow) -> Result<f64> {
        let [nx, ny] = domain.nodes;
        let walls = Side::ALL.map(|side| match side {
            Side::Left => Rect { start: [0, 0], size: [1, ny] },
            Side::Right => Rect { start: [nx - 1, 0], size: [1, ny] },
            Side::Bottom => Rect { start: [0, 0], size: [nx, 1] },
            Side::Top => Rect { start: [0, ny - 1], size: [nx, 1] },
        });
        let regions = (FIRST_REGION..).zip(self.discrete.dirichlet_areas.clone());
        let areas = (FIRST_WALL..).zip(walls).chain(regions.filter_map(|(id, area)| Some((id, area?))));
        let mut gross_flow = 0.0;
        for ((id, area), flow) in areas.zip(heat.walls.iter_mut().chain(heat.regions.iter_mut().flatten())) {
            // SAFETY: the caller's contract, and each area is on the grid.
            let [net, gross] = unsafe { self.sum_flow(domain, field, id, area) }?;
            *flow += net;
            gross_flow += gross;
        }
        Ok(gross_flow)
    }

    /// Returns the sum and the L1 norm of the heat that enters the nodes of `area` from the wall or region `from`.
    ///
    /// # Safety
    /// As [`Solver::compute_flows`], and `area` is on the grid.
    unsafe fn sum_flow(&mut self, domain: Domain, field: Ptr<f64>, from: u32, area: Rect) -> Result<[f64; 2]> {
        let pass = SumFlow { domain, conductances: self.method.conductances(), field, from };
        // SAFETY: the caller's contract.
        let sums = unsafe { self.executor.run_pass(kernels::sum_flow, pass, self.executor.tile_area(area)) }?;
        Ok([sums.sum, sums.l1_norm])
    }
}
