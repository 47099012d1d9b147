//! The `stencil` tool. May depend on the library, `array_input` and `filtering`.

mod array_input;
mod filtering;

use anyhow::Result;
use array_input::{TypedOperation, dispatch};
use filtering::{BoundaryName, Filter, Flags, Invocation, verify};
use std::{cmp::Ordering, process::ExitCode, time::Duration};
use warpfold::{
    Device, Element, View, ViewMut,
    array::DynArray,
    cli,
    stencil::{Max, Mean, Min, Mode, Op, Options, Plan, Sum, stencil},
};

const EXAMPLES: &str = "Examples:
  stencil prices.csv --column close --op mean --width 20 --mode valid
  stencil log.csv --op mean --radius 2 -o smooth.csv    # each numeric column
  stencil image.npy --op max --radius 3 --axis 0 -o dilated.npy
  stencil voice.wav --op max --radius 400 -o envelope.png
  stencil                   # 4,000,000 doubles and radius 5, timed and verified";

const BUILT_IN_LEN: usize = 4_000_000;
const BUILT_IN_RADIUS: usize = 5;

/// Computes the sum, mean, minimum or maximum of a sliding window of any width, along one axis.
#[derive(clap::Parser)]
#[command(name = "stencil", version, after_help = EXAMPLES)]
struct Args {
    /// The number of elements on each side of the centre: the width is 2R + 1
    #[arg(long, value_name = "R", conflicts_with = "width", allow_negative_numbers = true)]
    radius: Option<usize>,
    /// The number of elements in a window; an even window has one more before the centre than after it
    #[arg(long, value_name = "W", allow_negative_numbers = true)]
    width: Option<std::num::NonZeroUsize>,
    /// The reduction over each window
    #[arg(long, value_enum, ignore_case = true, default_value = "sum")]
    op: OpName,
    /// The extent of the output
    #[arg(long, value_enum, ignore_case = true, default_value = "same")]
    mode: ModeName,
    /// How the signal is extended beyond its ends, as in scipy.ndimage
    #[arg(long, value_enum, ignore_case = true, default_value = "reflect")]
    boundary: BoundaryName,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum OpName {
    Sum,
    Mean,
    Min,
    Max,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ModeName {
    /// One output for each input element
    Same,
    /// One output for each window that lies entirely inside the signal
    Valid,
}

#[global_allocator]
static ALLOCATOR: cli::Allocator = cli::Allocator;

fn main() -> ExitCode {
    cli::main(run)
}

fn run(args: Args) -> Result<()> {
    let radius = args.radius.or(args.flags.signal.is_none().then_some(BUILT_IN_RADIUS));
    let width = args.width.map(usize::from).or(radius.map(|radius| radius.saturating_mul(2) | 1));
    let width = width.ok_or_else(|| cli::make_usage_error("give the window's size: --radius R or --width W"))?;
    let mode = match args.mode {
        ModeName::Same => Mode::Same,
        ModeName::Valid => Mode::Valid,
    };
    let make_ramp = || DynArray::from(Vec::from_iter((0..BUILT_IN_LEN).map(|index| index as f64)));
    let invocation = Invocation::open(args.flags, args.boundary.into(), None, make_ramp)?;
    dispatch(invocation.get_dtype(), Command { invocation, name: args.op, width, mode })
}

struct Command {
    invocation: Invocation,
    name: OpName,
    width: usize,
    mode: Mode,
}

impl TypedOperation for Command {
    type Output = ();

    fn run<T: Element>(self) -> Result<()>
    where
        Sum: Op<T>,
        Mean: Op<T>,
        Min: Op<T>,
        Max: Op<T>,
    {
        let Self { invocation, name, width, mode } = self;
        let options =
            Options::<T> { mode, boundary: invocation.boundary, cval: invocation.get_cval()?, axis: invocation.axis };
        match name {
            OpName::Sum => invocation.run(&Stencil { op: Sum, name, width, options }),
            OpName::Mean => invocation.run(&Stencil { op: Mean, name, width, options }),
            OpName::Min => invocation.run(&Stencil { op: Min, name, width, options }),
            OpName::Max => invocation.run(&Stencil { op: Max, name, width, options }),
        }
    }
}

struct Stencil<T, O> {
    op: O,
    name: OpName,
    width: usize,
    options: Options<T>,
}

impl<T: Element, O: Op<T>> Filter<T> for Stencil<T, O> {
    type Output = O::Output;

    fn width(&self) -> usize {
        self.width
    }

    fn describe(&self) -> String {
        format!("{:?} of {} values", self.name, self.width).to_lowercase()
    }

    fn get_output_shape(&self, shape: &[usize]) -> warpfold::Result<Vec<usize>> {
        self.options.output_shape(shape, self.width)
    }

    fn apply(&self, device: &Device, signal: &[T], shape: &[usize]) -> warpfold::Result<Vec<O::Output>> {
        Ok(stencil(device, signal, shape, self.op, self.width, self.options)?.into_vec())
    }

    fn time_plan(
        &self,
        device: &Device,
        shape: &[usize],
        signal: View<T>,
        mut output: ViewMut<O::Output>,
    ) -> warpfold::Result<Duration> {
        let mut plan = Plan::new(device, shape, self.op, self.width, self.options)?;
        let durations = device.time_iterations(2, || plan.run(signal, output.view_mut()))?;
        plan.finish().map(|()| durations[1])
    }

    fn matches_reference(&self, window: &[T], result: O::Output) -> bool {
        let terms = window.iter().map(|&value| (value, T::ONE));
        match self.name {
            OpName::Sum => verify::is_sum(result, terms, 1.0),
            OpName::Mean => verify::is_sum(result, terms, self.width as f64),
            OpName::Min => verify::is_extremum(bytemuck::cast(result), window, Ordering::Less),
            OpName::Max => verify::is_extremum(bytemuck::cast(result), window, Ordering::Greater),
        }
    }
}
