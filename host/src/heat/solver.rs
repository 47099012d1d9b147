//! A problem that is set up on a device, and what every solve does before and after its iterations.

use super::{
    Error, HeatFlow, Method, Options, Place, Problem, Report, Result, Solution, Walls,
    check::{self, Rule},
    discrete::{Discrete, is_singular},
    executor::{Executor, count_nodes},
    flows::REFINEMENT_BYTES_PER_NODE,
    general::General,
    plate::GeometricMultigrid,
    stopping::{Monitor, StopReason, StoppingCriterion},
};
use crate::{Device, View, ViewMut, memory};
use kernels_gpu::{
    arch::Ptr,
    heat::{
        self as kernels,
        balance::{Conductances, Domain},
        field::{AddScalar, InitializeField},
        grid::Pair,
        pass::PassReduction,
    },
};
use std::{fmt, mem, ops::RangeInclusive};

/// With flux on every wall, the net heat counts as zero up to this fraction of its L1 norm.
const BALANCE_TOLERANCE: f64 = 1e-8;
/// The ‖b‖₁ whose squares and products neither overflow nor underflow on the way to the solution.
const RHS_NORM_RANGE: RangeInclusive<f64> = 1e-100..=1e100;
/// The minimum memory per node, field included, of a plate and of any other problem.
const MIN_BYTES_PER_NODE: [u128; 2] = [26, 75];

/// What differs between the methods. The contract of the unsafe functions: each `field` has a value for each node, and
/// each `domain` is the one that the method was made for, possibly with other source and boundary values.
pub(super) trait IterativeMethod: Send + Sync {
    fn method(&self) -> Method;

    /// Returns an array of nodes that is unused until [`IterativeMethod::converge`].
    fn workspace(&self) -> Ptr<f64>;

    fn conductances(&self) -> Conductances;

    /// Computes and stores the true residual.
    unsafe fn measure(&mut self, executor: &mut Executor, domain: Domain, field: Ptr<f64>) -> Result<PassReduction>;

    /// Iterates from the field that was last measured, and returns the true state of the final field.
    unsafe fn converge(
        &mut self,
        executor: &mut Executor,
        domain: Domain,
        field: Ptr<f64>,
        state: PassReduction,
        criterion: &mut StoppingCriterion,
    ) -> Result<(PassReduction, StopReason)>;
}

/// A problem that is set up on a device, to be solved for any number of sources and wall values.
///
/// ```
/// use warpfold::heat::{Options, Problem, Solver};
///
/// # fn main() -> Result<(), warpfold::heat::Error> {
/// let (device, plate) = (warpfold::Device::auto()?, Problem::plate([65, 65]));
/// let mut solver = Solver::new(&device, &plate)?;
/// let mut field = device.zeros(65 * 65)?;
/// for power in [10.0, 20.0, 30.0] {
///     let source = device.upload(&plate.sample(|x, y| power * x * y).values)?;
///     // Each solve starts from the last one's field, which stays on the device.
///     let report = solver.run_from(Some(source.view()), field.view_mut(), &Options::default())?;
///     assert!(report.iterations < 10 && report.min == 0.0);
/// }
/// # Ok(()) }
/// ```
pub struct Solver {
    pub(super) executor: Executor,
    pub(super) discrete: Discrete,
    pub(super) method: Box<dyn IterativeMethod>,
    monitor: Monitor,
}

impl Solver {
    /// Checks `problem`, puts it on `device` and builds its coarse levels.
    pub fn new(device: &Device, problem: &Problem) -> Result<Self> {
        let validated = check::validate_problem(problem)?;
        let [min, max] = validated.conductivity;
        let is_plate = min == max && problem.regions.iter().all(|region| region.temperature.is_none());
        check_device_memory(device, count_nodes(validated.nodes) as u128 * MIN_BYTES_PER_NODE[usize::from(!is_plate)])?;
        let mut executor = Executor::new(device)?;
        let (discrete, faces) = Discrete::new(&mut executor, problem, &validated, !is_plate)?;
        let method: Box<dyn IterativeMethod> = match faces {
            None => Box::new(GeometricMultigrid::new(&executor, discrete.domain(), min)?),
            Some(faces) => Box::new(General::new(&mut executor, discrete.domain(), faces, validated.conductivity)?),
        };
        Ok(Self { executor, discrete, method, monitor: Box::new(|_, _| {}) })
    }

    /// Sets a callback that receives the iteration count and the relative residual, after every iteration or few.
    pub fn watch(&mut self, monitor: impl FnMut(usize, f64) + Send + Sync + 'static) {
        self.monitor = Box::new(monitor);
    }

    /// Changes the walls' temperatures, fluxes and ambient temperatures. Each wall's kind and `h` must stay the same.
    pub fn set_walls(&mut self, walls: &Walls) -> Result<()> {
        self.discrete.set_walls(&mut self.executor, walls)
    }

    /// Solves from `start`, or from zero, and copies the result to the host.
    pub fn solve(&mut self, start: Option<&[f64]>, options: &Options) -> Result<Solution> {
        let (device, [nx, ny]) = (&self.executor.device, self.nodes().map(|count| count as usize));
        check_device_memory(device, (nx * ny) as u128 * (8 + REFINEMENT_BYTES_PER_NODE))?;
        let mut field = match start {
            None => device.scratch(nx * ny)?,
            Some(start) if start.len() == nx * ny => {
                Rule::Finite.validate_array(Place::Start, start, &[ny, nx])?;
                device.upload(start)?
            }
            Some(start) => Place::Start.reject(format!("has {} values, but the grid has {nx} x {ny}", start.len()))?,
        };
        let report = self.iterate(None, field.view_mut(), start.is_some(), options)?;
        if options.tolerance.is_none() && !options.round_to_f32 {
            let heat = self.heat_flow(None, field.view())?;
            return Ok(Solution { temperature: field.into_vec()?, report, heat });
        }
        // The flows need a field of the default accuracy, whose iterations are not the caller's.
        let (temperature, monitor) = (field.to_vec()?, mem::replace(&mut self.monitor, Box::new(|_, _| {})));
        let refined = self.run_from(None, field.view_mut(), &Options::default());
        self.monitor = monitor;
        refined?;
        Ok(Solution { temperature, report, heat: self.heat_flow(None, field.view())? })
    }

    /// Solves from zero into `field`. A `source` replaces the problem's own and its regions'. Both have a value for
    /// each node.
    pub fn run(&mut self, source: Option<View<f64>>, field: ViewMut<f64>, options: &Options) -> Result<Report> {
        self.iterate(source, field, false, options)
    }

    /// Like [`Solver::run`], but starts from the values in `field`. Those at fixed temperatures are ignored.
    pub fn run_from(&mut self, source: Option<View<f64>>, field: ViewMut<f64>, options: &Options) -> Result<Report> {
        self.iterate(source, field, true, options)
    }

    /// Returns the heat flows, to 1e-6 of the largest, given a `field` that was solved for `source`. That may take
    /// further iterations, on two temporary arrays of the field's size.
    pub fn heat_flow(&mut self, source: Option<View<f64>>, field: View<f64>) -> Result<HeatFlow> {
        field.check_len("the field", count_nodes(self.nodes()))?;
        let (domain, field) = (self.discrete.with_source(&self.executor, source)?, self.executor.get_pointer(field)?);
        // SAFETY: the lengths were checked.
        unsafe { self.compute_flows(domain, field) }
    }

    fn nodes(&self) -> Pair {
        self.discrete.domain().nodes
    }

    /// Writes the fixed temperatures into `field`, zeroes the others unless `warm`, and measures the residual.
    ///
    /// # Safety
    /// As [`IterativeMethod::measure`].
    pub(super) unsafe fn initialize_field(
        &mut self,
        domain: Domain,
        field: Ptr<f64>,
        warm: bool,
    ) -> Result<PassReduction> {
        // SAFETY: the caller's contract.
        unsafe {
            self.executor.run_pass(
                kernels::initialize_field,
                InitializeField { domain, field, warm },
                self.executor.tile_grid(domain.nodes),
            )?;
            self.method.measure(&mut self.executor, domain, field)
        }
    }

    fn iterate(
        &mut self,
        source: Option<View<f64>>,
        field: ViewMut<f64>,
        warm: bool,
        options: &Options,
    ) -> Result<Report> {
        options.tolerance.map_or(Ok(()), |tolerance| Rule::Positive.validate_number(Place::Tolerance, tolerance))?;
        field.view().check_len("the field", count_nodes(self.nodes()))?;
        let (domain, field) =
            (self.discrete.with_source(&self.executor, source)?, self.executor.get_pointer_mut(field)?);
        let (singular, cold_field) = (is_singular(&domain), if warm { self.method.workspace() } else { field });
        // SAFETY: both fields have a value for each node, as has the source.
        let mut start = |field: Ptr<f64>, warm: bool| unsafe { self.initialize_field(domain, field, warm) };

        let cold = start(cold_field, false)?;
        if source.is_some() && !cold.sum.is_finite() {
            return Place::Source.reject("must be finite, but is not");
        } else if cold.l1_norm != 0.0 && !RHS_NORM_RANGE.contains(&cold.l1_norm) {
            return Err(Error::OutOfRange);
        } else if singular && cold.sum.abs() > BALANCE_TOLERANCE * cold.l1_norm {
            return Err(Error::Unbalanced { net: cold.sum, gross: cold.l1_norm });
        }
        // If b is zero so is the answer, which no iteration would reach exactly.
        let mut state = if warm { start(field, cold.l1_norm != 0.0)? } else { cold };
        if !state.dot.is_finite() {
            return Place::Start.reject("has values that are not finite, or are too large");
        }

        let Self { executor, method, monitor, .. } = self;
        let (mut criterion, mut stop_reason) =
            (StoppingCriterion::new(*options, &cold, monitor), StopReason::Converged);
        if state.l1_norm != 0.0 {
            // SAFETY: as above.
            (state, stop_reason) = unsafe { method.converge(executor, domain, field, state, &mut criterion) }?;
        }
        if singular || options.round_to_f32 {
            let magnitude = state.max.max(-state.min);
            if options.round_to_f32 && magnitude > 0.0 && magnitude < f64::from(f32::MIN_POSITIVE) {
                return Err(Error::OutOfRange);
            }
            // SAFETY: as above.
            state = unsafe {
                finalize_field(executor, field, domain.nodes, singular, options.round_to_f32)?;
                method.measure(executor, domain, field)?
            };
            if !state.dot.is_finite() {
                return Err(Error::OutOfRange);
            } else if stop_reason == StopReason::Converged && !criterion.is_converged(&state, 0.0) {
                stop_reason = StopReason::Stalled;
            }
        }
        let report = Report {
            method: method.method(),
            iterations: criterion.iterations,
            residual: criterion.compute_relative_residual(&state),
            min: state.min,
            max: state.max,
            zero_mean: singular,
        };
        match stop_reason {
            StopReason::Converged => Ok(report),
            StopReason::Stalled => Err(Error::Stalled(report)),
            StopReason::OutOfIterations => Err(Error::TooFewIterations(report)),
        }
    }
}

impl fmt::Debug for Solver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Solver").field("device", &self.executor.device).field("nodes", &self.nodes()).finish()
    }
}

/// Subtracts the mean of `values` if `remove_mean`, and rounds them to `f32` if `round_to_f32`.
///
/// # Safety
/// There is a value for each node.
pub(super) unsafe fn finalize_field(
    executor: &mut Executor,
    values: Ptr<f64>,
    nodes: Pair,
    remove_mean: bool,
    round_to_f32: bool,
) -> Result<()> {
    let mut add_scalar = |shift: f64, round_to_f32: bool| {
        let pass = AddScalar { from: values, to: values, shift, columns: nodes[0], round_to_f32 };
        // SAFETY: the caller's contract.
        unsafe { executor.run_pass(kernels::add_scalar, pass, executor.tile_grid(nodes)) }
    };
    let mean = if remove_mean { add_scalar(0.0, false)?.sum / count_nodes(nodes) as f64 } else { 0.0 };
    add_scalar(-mean, round_to_f32)?;
    Ok(())
}

/// Returns an out-of-memory error if `device` has fewer than `needed` bytes free.
pub(super) fn check_device_memory(device: &Device, needed: u128) -> crate::Result<()> {
    if !device.is_gpu() {
        return memory::check_available_memory(needed);
    }
    let (needed, free) = (usize::try_from(needed).unwrap_or(usize::MAX), device.free_memory()?);
    if needed > free { Err(crate::Error::OutOfGpuMemory { needed, free }) } else { Ok(()) }
}
