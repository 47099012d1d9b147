//! Code common to `convolve` and `stencil`: flags, reading the signal, running a filter, and writing the result.
//!
//! May depend on the library and on `array_input`.

mod table;
pub mod verify;

use crate::array_input::{get_named_columns, make_input, read_input, summarize_input};
use anyhow::{Context, Result, ensure};
use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use table::FilteredTable;
use warpfold::{
    Device, Dtype, Element, View, ViewMut,
    array::{DynArray, HostView},
    cli::{self, CommonArgs, Progress, Summary},
    filter::Boundary,
    io::{self, AudioSpec, Format, Input, Lines, Npz, Outputs, ReadOptions, TextFormatter},
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum BoundaryName {
    /// k k | a b c d | k k, where k is --cval
    Constant,
    /// b a | a b c d | d c
    Reflect,
    /// c b | a b c d | c b
    Mirror,
    /// a a | a b c d | d d
    Nearest,
    /// c d | a b c d | a b
    Wrap,
}

impl From<BoundaryName> for Boundary {
    fn from(name: BoundaryName) -> Self {
        match name {
            BoundaryName::Constant => Self::Constant,
            BoundaryName::Reflect => Self::Reflect,
            BoundaryName::Mirror => Self::Mirror,
            BoundaryName::Nearest => Self::Nearest,
            BoundaryName::Wrap => Self::Wrap,
        }
    }
}

#[derive(clap::Args)]
pub struct Flags {
    /// A .npy, .npz, .wav or text file, or - for standard input; without one, a built-in problem is run and checked
    pub signal: Option<PathBuf>,
    /// The value of a constant boundary [default: 0]
    #[arg(long, value_name = "NUMBER", allow_hyphen_values = true, value_parser = parse_number)]
    cval: Option<DynArray>,
    /// The axis to filter along [default: 0 for a table with a header and for .wav input or output, otherwise -1]
    #[arg(long, allow_negative_numbers = true)]
    axis: Option<isize>,
    /// The sample rate, required to write a .wav from other input
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..))]
    sample_rate: Option<u32>,
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    read: ReadOptions,
}

/// Parses an integer as `i64`, so that it stays exact, and any other number as `f64`.
fn parse_number(text: &str) -> Result<DynArray> {
    Ok(match text.parse::<i64>() {
        Ok(integer) => vec![integer].into(),
        Err(_) => vec![text.parse::<f64>()?].into(),
    })
}

/// A convolution or a stencil, with its options.
pub trait Filter<T: Element>: Sync {
    type Output: Element;
    /// Returns the number of elements in a window.
    fn width(&self) -> usize;
    /// Returns a short description for the summary.
    fn describe(&self) -> String;
    fn get_output_shape(&self, shape: &[usize]) -> warpfold::Result<Vec<usize>>;
    /// Filters `signal` from host memory.
    fn apply(&self, device: &Device, signal: &[T], shape: &[usize]) -> warpfold::Result<Vec<Self::Output>>;
    /// Runs the plan twice on device arrays, and returns the duration of the second run.
    fn time_plan(
        &self,
        device: &Device,
        shape: &[usize],
        signal: View<T>,
        output: ViewMut<Self::Output>,
    ) -> warpfold::Result<Duration>;
    /// Returns true if `result` matches the reference implementation on `window`.
    fn matches_reference(&self, window: &[T], result: Self::Output) -> bool;
}

/// The coefficients of a convolution, and the value of `--mask` that they came from.
pub struct Weights {
    pub source: String,
    pub input: Input,
}

/// One run of a filter tool: the flags, the device, the signal and the checked outputs.
pub struct Invocation {
    flags: Flags,
    device: Device,
    outputs: Outputs,
    input: Input,
    /// The name of the result in an `.npz`.
    output_key: String,
    /// Whether `axis` is -1 only because neither a flag nor a file format determines it.
    is_default_axis: bool,
    pub boundary: Boundary,
    pub axis: isize,
}

impl Invocation {
    /// Reads the signal, or calls `make_built_in`. Integers become `f64` if `weights` or `--cval` has a fraction.
    pub fn open(
        flags: Flags,
        boundary: Boundary,
        weights: Option<&Weights>,
        make_built_in: fn() -> DynArray,
    ) -> Result<Self> {
        let outputs =
            flags.common.check_outputs(&[Format::Npy, Format::Npz, Format::Text, Format::Wav, Format::Png])?;
        let is_audio = flags.signal.as_deref().and_then(Format::from_path) == Some(Format::Wav);
        if outputs.has_format(Format::Wav) && !is_audio && flags.sample_rate.is_none() {
            return Err(cli::make_usage_error("to write a .wav from other input, give --sample-rate"));
        }
        if let Some(weights) = weights {
            outputs.protect_input(Path::new(&weights.source), "the mask")?;
        }
        let output_key =
            flags.signal.as_deref().map_or(Ok(None), |path| protect_signal(path, &flags.read, &outputs))?;
        let cval = flags.cval.as_ref().filter(|_| boundary == Boundary::Constant);
        if flags.cval.is_some() && cval.is_none() {
            cli::print_note("--cval has no effect without --boundary constant");
        }
        let has_fraction = |array: HostView| (0..array.len()).any(|index| array.get(index).fract() != 0.0);
        let needs_float = weights
            .map(|weights| &weights.input.array)
            .into_iter()
            .chain(cval)
            .map(DynArray::as_host_view)
            .any(has_fraction);
        let (device, input) = flags.common.open_device_while(|| {
            let mut input = match &flags.signal {
                Some(path) => read_input(path, &flags.read, &flags.common)?,
                None => make_input(make_built_in(), "the built-in signal".into()),
            };
            let stored = input.array.dtype();
            let dtype =
                flags.common.dtype.unwrap_or(if needs_float && !stored.is_float() { Dtype::F64 } else { stored });
            input.array = io::convert_array(input.array, dtype).with_context(|| input.description.clone())?;
            Ok(input)
        })?;
        if let Some(weights) = weights
            && let Some(AudioSpec { rate: mask_rate, .. }) = weights.input.audio
            && let Some(rate) = input.audio.map(|audio| audio.rate).or(flags.sample_rate)
        {
            let mask = &weights.source;
            ensure!(
                mask_rate == rate,
                "the mask {mask} has a sample rate of {mask_rate} Hz, and the signal {rate} Hz; resample one"
            );
        }
        let has_time_axis = is_audio || outputs.has_format(Format::Wav) || get_named_columns(&input).is_some();
        let axis = flags.axis.unwrap_or(if has_time_axis { 0 } else { -1 });
        let (output_key, is_default_axis) =
            (output_key.unwrap_or("result".into()), flags.axis.is_none() && !has_time_axis);
        Ok(Self { flags, device, outputs, input, output_key, is_default_axis, boundary, axis })
    }

    pub fn get_dtype(&self) -> Dtype {
        self.input.array.dtype()
    }

    pub fn get_cval<T: Element>(&self) -> Result<T> {
        match self.flags.cval.clone().filter(|_| self.boundary == Boundary::Constant) {
            Some(cval) => Ok(io::convert_to_vec(cval).context("--cval")?[0]),
            None => Ok(T::ZERO),
        }
    }

    /// Filters the signal, verifies the result if requested, and writes or prints it.
    pub fn run<T: Element, U: Element>(&self, filter: &dyn Filter<T, Output = U>) -> Result<()> {
        let (device, is_built_in) = (&self.device, self.flags.signal.is_none());
        let (signal, shape) = (self.input.array.values::<T>(), self.input.array.shape());
        let describe_input = || self.input.description.clone();
        ensure!(!shape.is_empty(), "{}: a scalar is not a signal; save it with the shape (1,)", describe_input());
        let output_shape = filter.get_output_shape(shape).with_context(describe_input);
        let output_shape = match (output_shape, self.check_default_axis(filter.width())) {
            (Err(error), Err(axis_error)) => return Err(axis_error.context(format!("{error:#}"))),
            (output_shape, axis_check) => axis_check.with_context(describe_input).and(output_shape)?,
        };
        let axis = self.axis.rem_euclid(shape.len() as isize) as usize;
        self.protect_table(&output_shape)?;
        let mut summary = Summary::new(device);
        summarize_input(&mut summary, &self.input, &self.flags.common)?;

        let start = Instant::now();
        let (result, duration) = if is_built_in {
            let mut output = device.scratch(output_shape.iter().product())?;
            let duration =
                device.with_uploaded(signal, |signal| filter.time_plan(device, shape, signal, output.view_mut()))?;
            (output.into_vec()?, duration)
        } else {
            let result = Progress::show_during("filtering", || filter.apply(device, signal, shape));
            (result.with_context(describe_input)?, start.elapsed())
        };

        summary.add("filter", format!("{}, along axis {axis}", filter.describe()));
        summary.add_line("result", format_args!("{output_shape:?} {}", U::DTYPE));
        summary.add_json("shape", output_shape.clone()).add_json("dtype", U::DTYPE.to_string());
        summary.add_time(duration, Some((size_of_val(signal) + size_of_val(&result[..])) as u64));
        let windows = verify::Windows::new(shape, axis, output_shape[axis], filter.width(), self.boundary);
        if is_built_in || self.flags.common.verify {
            let checked_count = windows
                .check(signal, self.get_cval()?, &result, &|window, output| filter.matches_reference(window, output))?;
            summary
                .add_line("verified", format_args!("{checked_count} of {} results match the reference", result.len()));
            summary.add_json("verified", true).add_json("results_checked", checked_count);
        }
        self.write_result(HostView::new(&output_shape, &result), axis, windows.get_first_centre(), &summary)
    }

    /// Returns an error if the window is longer than an axis that was chosen only by default.
    fn check_default_axis(&self, width: usize) -> Result<()> {
        if let (true, &[_, .., length]) = (self.is_default_axis, self.input.array.shape()) {
            ensure!(
                width <= length,
                "the window of {width} is longer than the last axis, of length {length}; give --axis 0 to filter each \
                 column, or --axis -1 to filter each row"
            );
        }
        Ok(())
    }

    /// Returns an error if an output would replace a text file without reproducing all of its text.
    fn protect_table(&self, output_shape: &[usize]) -> Result<()> {
        let (Some(path), Some(text)) = (&self.flags.signal, &self.input.text) else { return Ok(()) };
        let shape = self.input.array.shape();
        let loses_labels = text.columns.as_ref().is_some_and(|columns| {
            output_shape[1..] != shape[1..] || (columns.has_labels() && output_shape[0] < shape[0])
        });
        let role =
            if loses_labels { "the input, with names or labels" } else { "the input, with text that is not data" };
        self.outputs.protect_input_from(path, role, |_| loses_labels || text.has_unread_text)
    }

    /// Writes or prints `result`, whose element 0 along `axis` is centred on index `first_index` of the signal.
    fn write_result(&self, result: HostView, axis: usize, first_index: isize, summary: &Summary) -> Result<()> {
        // The names no longer apply if the filter changed the number of columns.
        let columns = get_named_columns(&self.input).filter(|_| result.shape()[1..] == self.input.array.shape()[1..]);
        let table =
            columns.map(|columns| FilteredTable { columns, first_row: if axis == 0 { first_index } else { 0 } });
        let formatter = table.as_ref().map(|table| table as &dyn TextFormatter);
        let arrays = [(self.output_key.as_str(), result)];
        let rate = self.flags.sample_rate.or(self.input.audio.map(|audio| audio.rate));
        let audio = rate.map(|rate| AudioSpec { rate, ..self.input.audio.unwrap_or_default() });
        self.outputs.write(|file| match (file.format(), audio) {
            (Format::Wav, Some(audio)) => file.write_wav(result, audio),
            (Format::Png, _) => {
                let (label, step) = rate.map_or(("index", 1.0), |rate| ("seconds", 1.0 / f64::from(rate)));
                let input = Lines { title: "Input", values: self.input.array.as_host_view(), axis, start: 0.0, step };
                let output = Lines { title: "Result", values: result, start: first_index as f64 * step, ..input };
                file.plot_lines(label, &[input, output])
            }
            _ => file.write_formatted(&arrays, formatter),
        })?;
        summary.print_with_results(
            &self.flags.common,
            if self.flags.signal.is_none() { &[] } else { &arrays },
            formatter,
        )
    }
}

/// Returns an error if an output would replace the signal at `path` in another format, or with only a part of it.
/// For an `.npz` that is filtered in place, returns the name of its only array.
fn protect_signal(path: &Path, options: &ReadOptions, outputs: &Outputs) -> Result<Option<String>> {
    let input_format = Format::from_path(path).unwrap_or(Format::Text);
    outputs.protect_input_from(path, "the input", |format| format != input_format)?;
    outputs.protect_input_from(path, "the input, with all its columns", |_| options.column.is_some())?;
    match outputs.protect_input(path, "the input, with several arrays") {
        Err(error) if input_format == Format::Npz => match <[String; 1]>::try_from(Npz::open(path)?.keys()) {
            Ok([key]) => Ok(Some(key)),
            Err(_) => Err(error),
        },
        _ => Ok(None),
    }
}
