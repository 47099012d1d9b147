//! Reads an array from any supported format.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::source::get_display_name;
use super::{AudioSpec, Format, Npz, Table, TextMetadata, TextOptions, npy, text, wav};
use crate::Dtype;
use crate::array::{DynArray, size_of_dtype};

/// Which part of a file to read, and how. The tools flatten it into their flags.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Reading input")]
pub struct ReadOptions {
    /// Read one column of text, one audio channel or one column of a 2-D array, by name or by index from 0
    #[arg(long, value_name = "NAME|INDEX")]
    pub column: Option<String>,
    /// The array to read from an .npz that holds several
    #[arg(long, value_name = "NAME")]
    pub key: Option<String>,
    /// How to read text.
    #[command(flatten)]
    pub text: TextOptions,
    /// The type to convert to while reading; by default the file's own, widened.
    #[arg(skip)]
    pub dtype: Option<Dtype>,
    /// Whether missing values in text become NaN, as with options parsed from flags. By default they are errors.
    #[arg(skip = true)]
    pub allow_missing: bool,
}

impl ReadOptions {
    /// Returns the same options, converting to `dtype` if there is one.
    pub fn with_dtype(&self, dtype: Option<Dtype>) -> Self {
        Self { dtype, ..self.clone() }
    }
}

/// An array, with the metadata of its file.
#[derive(Clone, Debug)]
pub struct Input {
    /// The values. Audio has the shape (frames) or (frames, channels).
    pub array: DynArray,
    /// The sample rate and format, if the file was a `.wav`.
    pub audio: Option<AudioSpec>,
    /// The names, labels and counts, if the file was text.
    pub text: Option<TextMetadata>,
    /// The file's name, shape and type, and for text the line at which the numbers begin.
    pub description: String,
}

/// Reads an array from `.npy`, `.npz` or `.wav`, or else from text; `-` is standard input. Errors name the file.
pub fn read(path: &Path, options: &ReadOptions) -> Result<Input> {
    let get_name = || get_display_name(path);
    let (mut audio, mut text, mut first_line) = (None, None, String::new());
    let select = |array| select_column(array, options.column.as_deref()).with_context(get_name);
    let format = Format::from_path(path);
    ensure!(options.key.is_none() || format == Some(Format::Npz), "{}: --key is for .npz files", get_name());
    if let (Some(flag), Some(Format::Npy | Format::Npz | Format::Wav)) = (options.text.find_set_flag(), format) {
        bail!("{}: {flag} is for text files", get_name());
    }
    let array = match format {
        Some(Format::Npy) => select(npy::read_file(path, options.dtype).with_context(get_name)?)?,
        Some(Format::Npz) => select(Npz::open(path)?.read_selected(options.key.as_deref(), options.dtype)?)?,
        Some(Format::Wav) => {
            let (array, spec) = wav::read(path, options.dtype).with_context(get_name)?;
            audio = Some(spec);
            select(array)?
        }
        Some(Format::Png | Format::Vti) => bail!("{}: arrays are read from .npy, .npz, .wav or text", get_name()),
        Some(Format::Text) | None => {
            let table = Table::open(path, &options.text)?;
            first_line = format!(", from line {}", table.get_row_line_number(0));
            let (array, metadata) =
                table.into_array(options.column.as_deref(), options.dtype, options.allow_missing)?;
            text = Some(metadata);
            array
        }
    };
    let lengths: Vec<_> = array.shape().iter().map(usize::to_string).collect();
    let shape = if lengths.is_empty() { "1".into() } else { lengths.join("×") };
    let description = format!("{}, {shape} {}{first_line}", get_name(), array.dtype());
    Ok(Input { array, audio, text, description })
}

/// Reads a one-dimensional array that is typed out, as in `1,2,3`, or is the single row or column of a file.
///
/// Typed numbers are `i64` if all are written as integers, and otherwise `f64`.
pub fn read_list(list_or_path: &str) -> Result<DynArray> {
    Ok(read_list_input(list_or_path)?.array)
}

/// Like [`read_list`], with the metadata of the file.
pub fn read_list_input(list_or_path: &str) -> Result<Input> {
    let path = Path::new(list_or_path);
    let is_file = Format::from_path(path).is_some() || list_or_path == "-" || path.exists();
    if !is_file {
        let array = text::parse_list(list_or_path)
            .with_context(|| format!("{list_or_path:?} is neither a file nor a list such as 1,2,3"))?;
        return Ok(Input { array, audio: None, text: None, description: list_or_path.to_owned() });
    }
    let input = read(path, &ReadOptions::default()).map_err(|error| match format!("{error:#}") {
        message if message.contains("give --") => {
            anyhow!("{message} (flags apply to the main input only: edit this file)")
        }
        _ => error,
    })?;
    let (shape, len) = (input.array.shape(), input.array.as_host_view().len());
    let is_vector = shape.iter().filter(|&&len| len != 1).count() <= 1;
    ensure!(is_vector, "{}: expected one row or column, but its shape is {shape:?}", get_display_name(path));
    Ok(Input { array: input.array.truncate(&[len])?, ..input })
}

fn select_column(mut array: DynArray, column: Option<&str>) -> Result<DynArray> {
    let Some(column) = column else { return Ok(array) };
    let (rows, width) = match *array.shape() {
        [rows] => (rows, 1),
        [rows, width] => (rows, width),
        _ => bail!("--column needs rows and columns, and the shape is {:?}", array.shape()),
    };
    let Some(index) = column.parse::<usize>().ok().filter(|&index| index < width) else {
        bail!("there is no column {column:?}: its {width} columns have no names, and indices start at 0");
    };
    let size = size_of_dtype(array.dtype());
    let bytes = array.bytes_mut();
    for row in 0..rows {
        let start = (row * width + index) * size;
        bytes.copy_within(start..start + size, row * size);
    }
    Ok(array.truncate(&[rows])?)
}
