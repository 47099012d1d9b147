//! The flags that all tools share.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::{Progress, print_note};
use crate::io::{Format, Outputs};
use crate::{Device, Dtype};

/// The flags that each tool flattens into its arguments.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Running and output")]
pub struct CommonArgs {
    /// Write the result to FILE, in the format of its extension; may be repeated
    #[arg(short, long, value_name = "FILE")]
    pub output: Vec<PathBuf>,
    /// Where to compute; auto selects the GPU if there is one
    #[arg(long, value_enum, ignore_case = true, default_value_t = DeviceChoice::Auto)]
    pub device: DeviceChoice,
    /// The type to compute in
    #[arg(long, ignore_case = true, value_parser = make_dtype_parser())]
    pub dtype: Option<Dtype>,
    /// Compare the result with a naive reference implementation
    #[arg(long)]
    pub verify: bool,
    /// Print the summary as one JSON object on standard output, with the result that would be printed
    #[arg(long)]
    pub json: bool,
}

/// The values of `--device`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[allow(missing_docs)]
pub enum DeviceChoice {
    Auto,
    #[value(alias = "cuda")]
    Gpu,
    Cpu,
}

impl CommonArgs {
    /// Checks that each `-o` has one of `formats` and is writable. Call it before any long computation.
    pub fn check_outputs(&self, formats: &[Format]) -> Result<Outputs> {
        let outputs = Outputs::check(&self.output, formats)?;
        Ok(outputs.with_callbacks(|| Box::new(Progress::start_timer("writing")), |message| print_note(message)))
    }

    /// Opens the device on a second thread while `prepare` reads or generates the input: GPU initialization is slow.
    pub fn open_device_while<T>(&self, prepare: impl FnOnce() -> Result<T>) -> Result<(Device, T)> {
        let open_device = match self.device {
            DeviceChoice::Auto => Device::auto,
            DeviceChoice::Gpu => Device::gpu,
            DeviceChoice::Cpu => Device::cpu,
        };
        let device_thread = std::thread::Builder::new().spawn(open_device).context("cannot start a thread")?;
        let prepared = prepare();
        let device = device_thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        prepared.and_then(|prepared| Ok((device?, prepared)))
    }
}

fn make_dtype_parser() -> impl TypedValueParser<Value = Dtype> {
    let names = [("f32", "float32"), ("f64", "float64"), ("i32", "int32"), ("i64", "int64")];
    let parser = PossibleValuesParser::new(names.map(|(name, numpy_name)| PossibleValue::new(name).alias(numpy_name)));
    parser.map(|name| match (name.starts_with(['f', 'F']), name.ends_with("32")) {
        (true, true) => Dtype::F32,
        (true, false) => Dtype::F64,
        (false, true) => Dtype::I32,
        (false, false) => Dtype::I64,
    })
}

/// Parses `--size NXxNY`, or `N` for a square, as `[nx, ny]`.
pub fn parse_size(text: &str) -> Result<[usize; 2], String> {
    let (nx, ny) = text.split_once(['x', 'X', '×', ',']).unwrap_or((text, text));
    match (nx.trim().parse(), ny.trim().parse()) {
        (Ok(nx @ 1..), Ok(ny @ 1..)) => Ok([nx, ny]),
        _ => Err("expected two positive integers, such as 640x480".into()),
    }
}
