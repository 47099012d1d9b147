//! Reads and summarises the input array of `reduce`, `convolve` and `stencil`, and dispatches on its dtype.
//!
//! May depend only on the library.

use anyhow::Result;
use std::path::Path;
use warpfold::{
    Dtype,
    array::DynArray,
    cli::{CommonArgs, Progress, Summary},
    convolve, dispatch_dtype,
    io::{self, Input, NamedColumns, ReadOptions},
    memory, reduce,
    stencil::{Max, Mean, Min, Op, Sum},
};

/// An upper bound on the memory that the JSON summary takes for each column, besides the text of its name.
const JSON_BYTES_PER_COLUMN: usize = 256;

/// An operation that is generic over the element type.
pub trait TypedOperation {
    type Output;
    fn run<T: convolve::Sample + reduce::Value>(self) -> Result<Self::Output>
    where
        Sum: Op<T>,
        Mean: Op<T>,
        Min: Op<T>,
        Max: Op<T>;
}

/// Runs `operation` with the element type that `dtype` names.
pub fn dispatch<O: TypedOperation>(dtype: Dtype, operation: O) -> Result<O::Output> {
    dispatch_dtype!(dtype, T => operation.run::<T>())
}

/// Reads `path`, converting to `--dtype`, and shows progress.
pub fn read_input(path: &Path, options: &ReadOptions, common: &CommonArgs) -> Result<Input> {
    Progress::show_while_reading(path, || io::read(path, &options.with_dtype(common.dtype)))
}

/// Wraps a generated array as an input.
pub fn make_input(array: DynArray, description: String) -> Input {
    Input { array, audio: None, text: None, description }
}

/// Returns the columns of `input`, if it is a whole table with a header.
pub fn get_named_columns(input: &Input) -> Option<&NamedColumns> {
    input.text.as_ref()?.columns.as_ref()
}

/// Adds the description of `input` to `summary` and, for text, the counts and names of what is not in its array.
pub fn summarize_input(summary: &mut Summary, input: &Input, common: &CommonArgs) -> Result<()> {
    summary.add("input", input.description.as_str());
    let Some(text) = &input.text else { return Ok(()) };
    summary.add_count("missing_values", text.missing_count).add_count("skipped_lines", text.skipped_line_count);
    let Some(columns) = &text.columns else { return Ok(()) };
    let get_names = |numeric| columns.get_names().filter(move |column| column.1 == numeric).map(|column| column.0);
    if columns.has_labels() {
        let names: Vec<_> = get_names(false).take(10).collect();
        summary.add_line("label columns", format_args!("{names:?}, {} in total", get_names(false).count()));
    }
    if common.json {
        // `serde_json` aborts if an allocation fails, so a fallible one of the same size comes first.
        memory::zeroed::<u8>(columns.get_names().map(|(name, _)| JSON_BYTES_PER_COLUMN + 4 * name.len()).sum())?;
        summary.add_json("columns", get_names(true).collect::<Vec<_>>());
        summary.add_json("label_columns", get_names(false).collect::<Vec<_>>());
    }
    Ok(())
}
