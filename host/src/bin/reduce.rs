//! The `reduce` tool. May depend on the library and `array_input`.

mod array_input;

use anyhow::{Context, Result, ensure};
use array_input::{TypedOperation, dispatch, get_named_columns, make_input, read_input, summarize_input};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use rayon::prelude::*;
use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, Instant},
};
use warpfold::{
    Device, Dtype,
    array::{DynArray, HostView},
    cli::{self, CommonArgs, Progress, Summary},
    io::{self, Format, Input, NamedColumns, ReadOptions, TextFormatter, TextWriter},
    reduce::{self, Layout, Plan, Request, Stat, Statistics, Value, reference},
};

/// Sum, min, max, mean, variance, argmin and argmax of an array, of one of its axes, or of ragged segments.
#[derive(clap::Parser)]
#[command(name = "reduce", version, after_help = EXAMPLES)]
struct Args {
    /// A .npy, .npz, .wav or text file, or - for standard input. With none, a built-in problem is run and checked
    array: Option<PathBuf>,
    /// The statistics, all computed in one pass [default: sum]
    #[arg(long, value_name = "OP,...", value_delimiter = ',', ignore_case = true, value_parser = make_stat_parser())]
    op: Vec<Stat>,
    /// Reduce along this axis, where -1 is the last [default: each column of a table with a header, otherwise all axes]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    axis: Option<isize>,
    /// Reduce ragged segments: a file, or a list such as 0,3,10, of one more offset than there are segments
    #[arg(long, value_name = "FILE|LIST", conflicts_with = "axis", requires = "array", allow_hyphen_values = true)]
    offsets: Option<String>,
    /// Ignore NaNs, including missing values
    #[arg(long)]
    skip_nan: bool,
    /// Divide the variance by the count minus N; 1 gives the sample variance
    #[arg(long, value_name = "N", default_value_t = 0)]
    ddof: usize,
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    read: ReadOptions,
}

const EXAMPLES: &str = "Examples:
  reduce log.csv --column volts --op mean,var --ddof 1     two statistics of one column
  reduce log.csv --op min,max --skip-nan                   each numeric column, under its name
  reduce frames.npy --axis 0 --op mean -o mean.npy         the mean frame
  reduce hits.npy --offsets events.npy --op sum,argmax -o events.npz
  reduce                                                   time and verify a built-in problem";

/// The built-in problem: rows of noise on an offset so large that a naive variance would lose every digit.
const BUILT_IN_SHAPE: [usize; 2] = [4096, 16_384];
const BUILT_IN_VALUES: std::ops::Range<f64> = 1e6..1e6 + 100.0;
const BUILT_IN_STATS: [Stat; 5] = [Stat::Sum, Stat::Min, Stat::Max, Stat::Mean, Stat::Var];

fn make_stat_parser() -> impl TypedValueParser<Value = Stat> {
    let find_stat = |name: String| Stat::ALL.into_iter().find(|stat| stat.name().eq_ignore_ascii_case(&name));
    PossibleValuesParser::new(Stat::ALL.map(Stat::name)).try_map(move |name| find_stat(name).ok_or("unknown statistic"))
}

#[global_allocator]
static ALLOCATOR: cli::Allocator = cli::Allocator;

fn main() -> ExitCode {
    cli::main(run)
}

fn run(mut args: Args) -> Result<()> {
    let is_built_in = args.array.is_none();
    if args.op.is_empty() {
        args.op = if is_built_in { BUILT_IN_STATS.to_vec() } else { vec![Stat::Sum] };
    }
    if let Some((_, duplicate)) = args.op.iter().enumerate().find(|(index, stat)| args.op[..*index].contains(stat)) {
        return Err(cli::make_usage_error(format_args!("--op names {} twice", duplicate.name())));
    }
    args.axis = args.axis.or(is_built_in.then_some(-1));
    let outputs = args.common.check_outputs(&[Format::Npy, Format::Npz, Format::Text])?;
    if outputs.has_format(Format::Npy) && args.op.len() > 1 {
        return Err(cli::make_usage_error("a .npy file holds one statistic: write several to .npz or .csv"));
    }
    if let Some(path) = &args.array {
        outputs.protect_input(path, "the input")?;
    }
    if let Some(offsets) = &args.offsets {
        outputs.protect_input(Path::new(offsets), "the file of offsets")?;
    }

    let (device, input) = args.common.open_device_while(|| match &args.array {
        Some(path) => read_input(path, &args.read, &args.common),
        None => dispatch(args.common.dtype.unwrap_or(Dtype::F32), BuiltInInput),
    })?;
    // A table of one column has scalar statistics, like any other one-dimensional array.
    let columns = get_named_columns(&input).filter(|columns| columns.get_names().nth(1).is_some());
    let table = columns.filter(|_| args.axis.is_none() && args.offsets.is_none()).map(ColumnStatistics);
    let (layout, shape) = make_layout(&args, &input, table.is_some())?;
    let mut summary = Summary::new(&device);
    summarize_input(&mut summary, &input, &args.common)?;
    let reduction =
        Reduction { args: &args, device: &device, array: &input.array, layout, shape, summary: &mut summary };
    let results = dispatch(input.array.dtype(), reduction).with_context(|| input.description.clone())?;

    let formatter = table.as_ref().map(|table| table as &dyn TextFormatter);
    let views = results.iter().map(DynArray::as_host_view);
    let arrays: Vec<(&str, HostView)> = args.op.iter().map(|stat| stat.name()).zip(views).collect();
    outputs.write(|file| file.write_formatted(&arrays, formatter))?;
    summary.print_with_results(&args.common, if is_built_in { &[] } else { &arrays }, formatter)
}

/// Writes one row for each statistic under the names of the numeric columns. Several rows get a label column.
struct ColumnStatistics<'a>(&'a NamedColumns);

impl TextFormatter for ColumnStatistics<'_> {
    fn write_text(&self, writer: &mut TextWriter, arrays: &[(&str, HostView)]) -> Result<()> {
        let has_labels = arrays.len() > 1;
        if has_labels {
            writer.write_name("statistic")?;
        }
        self.0.get_names().filter(|(_, is_numeric)| *is_numeric).try_for_each(|(name, _)| writer.write_name(&name))?;
        writer.end_row()?;
        for &(name, array) in arrays {
            if has_labels {
                writer.write_label(name)?;
            }
            (0..array.len()).try_for_each(|index| writer.write_value(array, index))?;
            writer.end_row()?;
        }
        Ok(())
    }
}

/// Generates the input of the built-in problem.
struct BuiltInInput;

impl TypedOperation for BuiltInInput {
    type Output = Input;

    fn run<T: Value>(self) -> Result<Input> {
        let [row_count, row_len] = BUILT_IN_SHAPE;
        let mut values = warpfold::memory::zeroed::<T>(row_count * row_len)?;
        values.par_chunks_mut(row_len).enumerate().for_each(|(seed, row)| {
            let mut rng = SmallRng::seed_from_u64(seed as u64);
            row.fill_with(|| T::from_f64(rng.random_range(BUILT_IN_VALUES)));
        });
        Ok(make_input(DynArray::new(&BUILT_IN_SHAPE, values)?, format!("built in, {row_count}×{row_len} {}", T::DTYPE)))
    }
}

/// Returns the layout that the flags describe, and the shape of each statistic.
fn make_layout(args: &Args, input: &Input, is_per_column: bool) -> Result<(Layout, Vec<usize>)> {
    let mut shape = input.array.shape().to_vec();
    if is_per_column {
        let column_count = shape.get(1).copied().unwrap_or(1);
        return Ok((Layout::axis(&[shape[0], column_count], 0)?, vec![column_count]));
    }
    if let Some(offsets) = &args.offsets {
        let is_flat = shape.iter().filter(|&&len| len != 1).count() <= 1;
        ensure!(is_flat, "{}: --offsets needs one row or column; select one with --column", input.description);
        let layout = read_segments(offsets).with_context(|| format!("--offsets {offsets}"))?;
        let shape = vec![layout.row_count()];
        return Ok((layout, shape));
    }
    let Some(axis) = args.axis else { return Ok((Layout::all(input.array.as_host_view().len()), Vec::new())) };
    let layout = Layout::axis(&shape, axis)
        .map_err(|error| cli::make_usage_error(format_args!("{}: {error}", input.description)))?;
    shape.remove(axis.rem_euclid(shape.len() as isize) as usize);
    Ok((layout, shape))
}

fn read_segments(offsets: &str) -> Result<Layout> {
    let to_offset = |value: i64| usize::try_from(value).ok().with_context(|| format!("the offset {value} is negative"));
    let offsets: Result<Vec<_>> = io::convert_to_vec(io::read_list(offsets)?)?.into_iter().map(to_offset).collect();
    Ok(Layout::segments(offsets?)?)
}

/// Computes the statistics of `array`, each of `shape`, in the order of `--op`.
struct Reduction<'a> {
    args: &'a Args,
    device: &'a Device,
    array: &'a DynArray,
    layout: Layout,
    shape: Vec<usize>,
    summary: &'a mut Summary,
}

impl TypedOperation for Reduction<'_> {
    type Output = Vec<DynArray>;

    fn run<T: Value>(self) -> Result<Vec<DynArray>> {
        let Self { args, device, array, ref layout, ref shape, summary } = self;
        let (values, request) = (array.values::<T>(), Request::new(&args.op).skip_nan(args.skip_nan).ddof(args.ddof));
        let (mut statistics, duration) = if args.array.is_some() {
            let start = Instant::now();
            (
                Progress::show_during("reducing", || reduce::statistics(device, values, layout, request))?,
                start.elapsed(),
            )
        } else {
            time_on_device(device, values, layout, request)?
        };
        summary.add("op", args.op.iter().map(|stat| stat.name()).collect::<Vec<_>>().join(","));
        summary.add("results", layout.row_count()).add_time(duration, Some(size_of_val(values) as u64));

        if args.common.verify || args.array.is_none() {
            let check_row =
                |row| reference::check_row(layout.indices(row).map(|index| values[index]), request, &statistics, row);
            Progress::show_during("verifying", || (0..layout.row_count()).into_par_iter().try_for_each(check_row))
                .context("verification failed")?;
            summary.add("verified", true);
        }
        let take_result = |stat: &Stat| match stat {
            Stat::Sum => DynArray::new(shape, std::mem::take(&mut statistics.sum)),
            Stat::Min => DynArray::new(shape, std::mem::take(&mut statistics.min)),
            Stat::Max => DynArray::new(shape, std::mem::take(&mut statistics.max)),
            Stat::Mean => DynArray::new(shape, std::mem::take(&mut statistics.mean)),
            Stat::Var => DynArray::new(shape, std::mem::take(&mut statistics.var)),
            Stat::ArgMin => DynArray::new(shape, std::mem::take(&mut statistics.argmin)),
            Stat::ArgMax => DynArray::new(shape, std::mem::take(&mut statistics.argmax)),
        };
        Ok(args.op.iter().map(take_result).collect::<Result<_, _>>()?)
    }
}

/// Runs the plan twice on device arrays, and returns the statistics and the duration of the second run.
fn time_on_device<T: Value>(
    device: &Device,
    values: &[T],
    layout: &Layout,
    request: Request,
) -> warpfold::Result<(Statistics<T>, Duration)> {
    let plan = Plan::new(device, layout.clone(), request)?;
    let mut results = plan.results()?;
    let durations =
        device.with_uploaded(values, |values| device.time_iterations(2, || plan.run(values, &mut results)))?;
    Ok((results.read()?, durations[1]))
}
