//! The `convolve` tool. May depend on the library, `array_input` and `filtering`.

mod array_input;
mod filtering;

use anyhow::{Context, Result};
use array_input::{TypedOperation, dispatch, make_input};
use filtering::{BoundaryName, Filter, Flags, Invocation, Weights, verify};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::{process::ExitCode, time::Duration};
use warpfold::{
    Device, View, ViewMut,
    array::DynArray,
    cli,
    convolve::{Mode, Options, Plan, Sample, convolve},
    io::{self},
};

const EXAMPLES: &str = "Examples:
  convolve data.csv --column volts --mask 0.25,0.5,0.25
  convolve image.npy --mask -1,0,1 --correlate --axis 0 --boundary nearest -o edges.npy
  convolve voice.wav --mask room.wav --mode full -o echo.wav -o echo.png
  convolve                  # 2^20 integers and 7 taps, timed and verified";

/// Convolves or correlates a signal with a mask of any length, along one axis.
#[derive(clap::Parser)]
#[command(name = "convolve", version, after_help = EXAMPLES)]
struct Args {
    /// The mask: a list such as 1,2,3, or a file with one row or column
    #[arg(long, value_name = "FILE|LIST", allow_hyphen_values = true)]
    mask: Option<String>,
    /// Correlate: do not reverse the mask
    #[arg(long)]
    correlate: bool,
    /// The extent of the output, aligned as in scipy.signal
    #[arg(long, value_enum, ignore_case = true, default_value = "same")]
    mode: ModeName,
    /// How the signal is extended beyond its ends, as in scipy.ndimage
    #[arg(long, value_enum, ignore_case = true, default_value = "constant")]
    boundary: BoundaryName,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ModeName {
    /// One output for each input element
    Same,
    /// One output for each position at which mask and signal overlap
    Full,
    /// One output for each position at which the shorter lies entirely inside the longer
    Valid,
}

#[global_allocator]
static ALLOCATOR: cli::Allocator = cli::Allocator;

fn main() -> ExitCode {
    cli::main(run)
}

fn run(args: Args) -> Result<()> {
    let (weights, correlate) = match (args.mask, &args.flags.signal) {
        (Some(source), _) => (read_weights(source)?, args.correlate),
        (None, None) => (Weights { source: String::new(), input: make_input(make_random(7, 10), String::new()) }, true),
        (None, Some(_)) => return Err(cli::make_usage_error("give a mask: --mask 1,2,1 or --mask FILE")),
    };
    let mode = match args.mode {
        ModeName::Same => Mode::Same,
        ModeName::Full => Mode::Full,
        ModeName::Valid => Mode::Valid,
    };
    let invocation = Invocation::open(args.flags, args.boundary.into(), Some(&weights), || make_random(1 << 20, 100))?;
    dispatch(invocation.get_dtype(), Command { invocation, weights, correlate, mode })
}

struct Command {
    invocation: Invocation,
    weights: Weights,
    correlate: bool,
    mode: Mode,
}

impl TypedOperation for Command {
    type Output = ();

    fn run<T: Sample>(self) -> Result<()> {
        let Self { invocation, weights: Weights { source, input }, correlate, mode } = self;
        let describe_error = || format!("the mask {source} does not fit the type {}; choose another --dtype", T::DTYPE);
        let weights = io::convert_to_vec::<T>(input.array).with_context(describe_error)?;
        let (boundary, cval, axis) = (invocation.boundary, invocation.get_cval()?, invocation.axis);
        invocation.run(&Convolution { weights, options: Options { correlate, mode, boundary, cval, axis } })
    }
}

/// Reads `--mask`. An impulse response in a `.wav` is scaled so that full scale is a gain of 1 at any bit depth.
fn read_weights(source: String) -> Result<Weights> {
    let mut input = io::read_list_input(&source)?;
    if let Some(bit_depth) = input.audio.and_then(|audio| audio.integer_bits) {
        let mut weights: Vec<f64> = io::convert_to_vec(input.array)?;
        weights.iter_mut().for_each(|weight| *weight /= 2f64.powi(i32::from(bit_depth) - 1));
        input.array = weights.into();
    }
    Ok(Weights { source, input })
}

/// Returns `len` seeded random integers in `0..end`.
fn make_random(len: usize, end: i32) -> DynArray {
    let mut rng = StdRng::seed_from_u64(len as u64);
    Vec::from_iter((0..len).map(|_| rng.random_range(0..end))).into()
}

struct Convolution<T> {
    weights: Vec<T>,
    options: Options<T>,
}

impl<T: Sample> Filter<T> for Convolution<T> {
    type Output = T;

    fn width(&self) -> usize {
        self.weights.len()
    }

    fn describe(&self) -> String {
        format!("{} with {} taps", if self.options.correlate { "correlation" } else { "convolution" }, self.width())
    }

    fn get_output_shape(&self, shape: &[usize]) -> warpfold::Result<Vec<usize>> {
        self.options.output_shape(shape, self.width())
    }

    fn apply(&self, device: &Device, signal: &[T], shape: &[usize]) -> warpfold::Result<Vec<T>> {
        Ok(convolve(device, signal, shape, &self.weights, self.options)?.into_vec())
    }

    fn time_plan(
        &self,
        device: &Device,
        shape: &[usize],
        signal: View<T>,
        mut output: ViewMut<T>,
    ) -> warpfold::Result<Duration> {
        let mut plan = Plan::new(device, shape, &self.weights, self.options)?;
        let durations = device.time_iterations(2, || plan.run(signal, output.view_mut()))?;
        plan.finish().map(|()| durations[1])
    }

    fn matches_reference(&self, window: &[T], result: T) -> bool {
        let get_weight =
            |index: usize| self.weights[if self.options.correlate { index } else { self.width() - 1 - index }];
        verify::is_sum(result, window.iter().enumerate().map(|(index, &value)| (value, get_weight(index))), 1.0)
    }
}
