//! The `laplace` tool. May depend only on the library.

mod input;
mod outlines;
mod solve;
mod sweeps;

use anyhow::Result;
use input::Input;
use std::{path::PathBuf, process::ExitCode};
use warpfold::{
    Dtype, Element,
    array::HostView,
    cli::{self, CommonArgs, Summary},
    heat::Problem,
    io::{Colours, Field, Format, Grid, Outputs, TextOptions},
};

const EXAMPLES: &str = "\
Examples:
  laplace                                   solve and check the 256x256 plate
  laplace --size 4097x4097 -o plate.png     a finer plate, as a plot
  laplace chip.toml -o T.npy -o T.vti       your own problem
  laplace --initial field.npy --sweeps 500  Jacobi sweeps of your own field

A problem file:
  conductivity = 1.0    # or \"k.npy\"; so can `source` be
  [grid]
  nodes = [301, 201]
  size = [0.3, 0.2]
  [walls]               # a wall that is left out is insulated
  left = { temperature = 350.0 }
  right = { flux = 500.0 }
  top = { h = 25.0, ambient = 293.0 }
  [[region]]            # circle, rectangle or mask; temperature, conductivity or source
  circle = { centre = [0.1, 0.1], radius = 0.02 }
  temperature = 400.0

Arrays have shape (ny, nx), and row 0 is the bottom. Outputs: .npy, .npz, .csv, .png, .vti.";

/// Solves the steady heat equation, -div(k grad T) = q, on a rectangle.
#[derive(clap::Parser)]
#[command(name = "laplace", version, after_help = EXAMPLES)]
struct Args {
    /// The problem [default: a plate with its left wall at 1 and the others at 0]
    #[arg(value_name = "PROBLEM.toml")]
    problem: Option<PathBuf>,
    /// The node counts along x and y, overriding the problem's [default for the plate: 256x256]
    #[arg(long, value_name = "NXxNY", value_parser = cli::parse_size)]
    size: Option<[usize; 2]>,
    /// The field to start from; for the plate it gives the size, and its boundary gives the walls
    #[arg(long, value_name = "FILE")]
    initial: Option<PathBuf>,
    /// Stop at this relative residual [default: when the error is under 1e-6 of the field's range]
    #[arg(long, allow_negative_numbers = true, value_parser = parse_tolerance)]
    tol: Option<f64>,
    /// Fail if this many iterations are not enough [default: 10000]
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,
    /// Do exactly N Jacobi sweeps instead of solving; in f32 for the plate or an f32 --initial, and otherwise in f64
    #[arg(long, value_name = "N", conflicts_with_all = ["tol", "max_iterations"])]
    sweeps: Option<u64>,
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten, next_help_heading = "Reading --initial as text")]
    text: TextOptions,
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&tolerance: &f64| tolerance > 0.0 && tolerance.is_finite())
        .ok_or("give a positive number, such as 1e-8")
}

#[global_allocator]
static ALLOCATOR: cli::Allocator = cli::Allocator;

fn main() -> ExitCode {
    cli::main(run)
}

fn run(args: Args) -> Result<()> {
    if args.common.dtype.is_some_and(|dtype| !dtype.is_float()) {
        return Err(cli::make_usage_error("temperatures are not integers: --dtype must be f32 or f64"));
    }
    let outputs = args.common.check_outputs(&[Format::Npy, Format::Npz, Format::Text, Format::Png, Format::Vti])?;
    let (device, input) = args.common.open_device_while(|| Input::read(&args))?;
    input.protect_files(&args, &outputs)?;
    let is_f32_sweep = args.sweeps.is_some()
        && input.initial.as_ref().map_or(args.problem.is_none(), |field| field.dtype() == Dtype::F32);
    let dtype = args.common.dtype.unwrap_or(if is_f32_sweep { Dtype::F32 } else { Dtype::F64 });
    let mut summary = Summary::new(&device);
    let [nx, ny] = input.problem().nodes;
    summary.add("problem", input.name.as_str()).add_line("grid", format_args!("{nx}x{ny} nodes, {dtype}"));
    summary.add_json("nx", nx).add_json("ny", ny).add_json("dtype", dtype.to_string());
    if let Some(count) = input.skipped_line_count {
        summary.add_count("skipped_lines", count);
    }
    let invocation = Invocation { args: &args, device, outputs, summary };
    match (args.sweeps, dtype) {
        (None, _) => solve::run(invocation, input, dtype),
        (Some(sweeps), Dtype::F32) => sweeps::run::<f32>(invocation, input, sweeps),
        (Some(sweeps), _) => sweeps::run::<f64>(invocation, input, sweeps),
    }
}

/// The state that a solve and sweeps share.
struct Invocation<'a> {
    args: &'a Args,
    device: warpfold::Device,
    outputs: Outputs,
    summary: Summary,
}

impl Invocation<'_> {
    fn add_extremes(&mut self, min: f64, max: f64) {
        self.summary.add_line("temperature", format_args!("from {} to {}", format_number(min), format_number(max)));
        self.summary.add_json("min", min).add_json("max", max);
    }

    fn finish<T: Element>(self, problem: &Problem, title: &str, field: &[T]) -> Result<()> {
        let (shape, [width, height]) = ([problem.nodes[1], problem.nodes[0]], problem.extent());
        let (values, grid) = (HostView::new(&shape, field), Grid::nodes(width, height));
        let named = [("temperature", values)];
        self.outputs.write(|file| match file.format() {
            Format::Png => file.plot_fields(&[Field {
                title,
                quantity: "Temperature",
                values,
                grid,
                colours: Colours::Inferno,
                isolines: true,
                outlines: &outlines::trace_outlines(problem),
            }]),
            Format::Vti => file.write_vti(grid, &named),
            _ => file.write_arrays(&named),
        })?;
        self.summary.print(&self.args.common)
    }
}

/// Formats `value` to seven significant digits, the accuracy of a default solve.
fn format_number(value: f64) -> String {
    let rounded: f64 = format!("{value:.6e}").parse().unwrap_or(value) + 0.0;
    if rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}
