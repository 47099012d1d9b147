//! Delimited text, as spreadsheets, instruments and scripts write it.
//!
//! `dialect`, `sample` and `header` detect the layout of a `table`, `columns` selects from it, and `values` parses the
//! selection. May depend on `io::{source, convert}`, `array` and `memory`.

mod cell;
mod columns;
mod decimal;
mod dialect;
mod error;
mod header;
mod metadata;
mod rows;
mod sample;
mod table;
mod values;
mod write;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::convert::Number;
use super::source;
use crate::array::DynArray;
pub use metadata::{NamedColumns, TextMetadata};
pub use table::Table;
pub use write::{TextFormatter, TextWriter};
pub(crate) use write::{write_arrays, write_json};

/// Options that resolve an ambiguous table. By default the layout is detected from the text.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Reading input")]
pub struct TextOptions {
    /// The delimiter between the cells of text [default: detected]
    #[arg(long, value_enum, ignore_case = true)]
    pub delimiter: Option<Delimiter>,
    /// The decimal mark of text [default: detected]
    #[arg(long, value_enum, ignore_case = true)]
    pub decimal: Option<Decimal>,
    /// Whether the first row of text names the columns [default: detected]
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(["yes", "no"]).map(|value| value.eq_ignore_ascii_case("yes")))]
    pub header: Option<bool>,
    /// A marker of missing values, besides an empty cell, NA, N/A, #N/A and null; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub missing: Vec<String>,
    /// The meaning of a row of empty cells
    #[arg(long, value_enum, ignore_case = true)]
    pub empty_rows: Option<EmptyRows>,
    /// Ignore the first N lines of text (titles and headers are detected without this)
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub skip_rows: usize,
    /// Ignore the last N lines of text, such as a row of totals; 0 reads such a row as data
    #[arg(long, value_name = "N")]
    pub skip_footer: Option<usize>,
}

impl TextOptions {
    /// Returns the flag of the first option that is set.
    pub(super) fn find_set_flag(&self) -> Option<&'static str> {
        let flags = [
            ("--delimiter", self.delimiter.is_some()),
            ("--decimal", self.decimal.is_some()),
            ("--header", self.header.is_some()),
            ("--missing", !self.missing.is_empty()),
            ("--empty-rows", self.empty_rows.is_some()),
            ("--skip-rows", self.skip_rows > 0),
            ("--skip-footer", self.skip_footer.is_some()),
        ];
        flags.into_iter().find_map(|(flag, is_set)| is_set.then_some(flag))
    }
}

/// The meaning of a row in which all cells are empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum EmptyRows {
    /// It is not data
    Skip,
    /// All of its values are missing
    Missing,
}

/// The delimiter between the cells of a row. `Space` is any run of spaces and tabs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[allow(missing_docs)]
#[repr(u8)]
pub enum Delimiter {
    #[value(alias = ",")]
    Comma = b',',
    #[value(alias = ";")]
    Semicolon = b';',
    #[value(aliases = ["\t", "\\t"])]
    Tab = b'\t',
    #[value(alias = " ")]
    Space = b' ',
    #[value(alias = "|")]
    Pipe = b'|',
}

/// The decimal mark. The other of the two may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[allow(missing_docs)]
pub enum Decimal {
    #[value(aliases = [".", "dot"])]
    Point,
    #[value(alias = ",")]
    Comma,
}

/// Reads a text file, or standard input for `-`: UTF-8, or UTF-16 with its byte-order mark. Errors name the file.
pub(super) fn read_text(path: &Path) -> Result<String> {
    source::read_bytes(path).and_then(decode).with_context(|| source::get_display_name(path))
}

fn decode(bytes: Vec<u8>) -> Result<String> {
    ensure!(!bytes.starts_with(b"PK\x03\x04"), "it is a workbook or another zip archive, not text; save it as .csv");
    ensure!(!bytes.starts_with(b"\x93NUMPY"), "it is NumPy's format, not text; give it as a file named .npy");
    // `Encoding::decode` would abort if its copy did not fit in memory.
    let mut text = String::from_utf8(bytes).or_else(|error| {
        let (mut decoder, mut text) = (encoding_rs::UTF_8.new_decoder(), String::new());
        let capacity = decoder.max_utf8_buffer_length(error.as_bytes().len()).unwrap_or(usize::MAX);
        crate::memory::check_available_memory(capacity as u128)?;
        text.try_reserve_exact(capacity).context("not enough memory")?;
        let _ = decoder.decode_to_string(error.as_bytes(), &mut text, true);
        anyhow::Ok(text)
    })?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    text.shrink_to_fit();
    ensure!(
        !text[..text.floor_char_boundary(16)].contains('\0'),
        "it is binary, or UTF-16 without its byte-order mark"
    );
    Ok(text)
}

/// Parses numbers typed on the command line, such as `1,2,3` or `[0.5 0.5]`.
pub(super) fn parse_list(list: &str) -> Result<DynArray> {
    let list = list.trim().trim_start_matches('[').trim_end_matches(']');
    let delimiter = if list.contains(',') { Delimiter::Comma } else { Delimiter::Space };
    ensure!(!list.trim().is_empty(), "it is empty");
    let parse = |text: &str| cell::parse(text, Decimal::Point).with_context(|| format!("{text:?} is not a number"));
    let list = list.replace('\n', " ");
    let numbers = rows::Cells::new(&list, 0, delimiter).map(|cell| parse(cell.text)).collect::<Result<Vec<_>>>()?;
    if numbers.iter().any(|number| matches!(number, Number::Float(_))) {
        return Ok(Vec::from_iter(numbers.iter().filter_map(|number| number.to::<f64>())).into());
    }
    match numbers.iter().map(|number| number.to::<i64>().ok_or(number)).collect::<Result<Vec<_>, _>>() {
        Ok(integers) => Ok(integers.into()),
        Err(number) => bail!("{number} would overflow i64"),
    }
}

/// Returns the number, from 1, of the line that starts at `offset`.
fn get_line_number(text: &str, offset: usize) -> usize {
    1 + count_lines(&text[..offset])
}

fn count_lines(text: &str) -> usize {
    text.bytes().filter(|&byte| byte == b'\n').count() + usize::from(!text.is_empty() && !text.ends_with('\n'))
}

/// Returns the number and the text of the line that starts at `offset`, for a message.
fn describe_line(text: &str, offset: usize) -> String {
    let line = text[offset..].lines().next().unwrap_or_default();
    format!("line {}: {:?}", get_line_number(text, offset), abbreviate(line))
}

/// Truncates a cell or a line for a message.
pub(super) fn abbreviate(text: &str) -> String {
    let end = text.floor_char_boundary(60);
    if end < text.len() { format!("{}…", &text[..end]) } else { text.to_owned() }
}
