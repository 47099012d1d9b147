//! Classifies and parses the text of one cell.

use std::borrow::Cow;

use super::Decimal;
use crate::io::convert::Number;
use crate::{Dtype, Element};

/// Longer cells are not copied for normalisation. An `f64` in positional notation has up to 1,077 characters.
const MAX_NUMBER_BYTES: usize = 2048;

/// The class of a cell, independent of the decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Number,
    Empty,
    /// A marker of a missing value, such as `NA`.
    Missing,
    /// Text that resembles a value but is not a number: `1.5x`, a date, `-`, `#DIV/0!`.
    NumberLike,
    Word,
}

impl Kind {
    pub fn classify(cell: &str, missing_markers: &[String]) -> Self {
        let unsigned = cell.trim_start_matches(['+', '-', '−', '.', ',', '<', '>', '~', '(', '$', '€', '£', '?']);
        if cell.is_empty() {
            Self::Empty
        } else if is_missing(cell, missing_markers) {
            Self::Missing
        } else if parse(cell, Decimal::Point).or_else(|| parse(cell, Decimal::Comma)).is_some() {
            Self::Number
        } else if unsigned.chars().next().is_none_or(char::is_numeric)
            || ["na", "none", "None"].contains(&cell)
            || is_spreadsheet_error(cell)
        {
            Self::NumberLike
        } else {
            Self::Word
        }
    }

    /// Returns true if a numeric column accepts the cell.
    pub fn is_value(&self) -> bool {
        !matches!(self, Self::Word | Self::NumberLike)
    }
}

/// Returns true if `cell` is empty, a standard marker or one of `markers`. Case matters: `Na` is a column name.
pub(super) fn is_missing(cell: &str, markers: &[String]) -> bool {
    ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL"].contains(&cell) || markers.iter().any(|marker| marker == cell)
}

/// Returns true if `cell` looks like a physical unit.
pub(super) fn is_unit(cell: &str) -> bool {
    const UNITS: &str = "s sec min h m g V A W J N K C F Pa bar Hz Ohm ohm dB dBm eV T mol l L rad deg degC rpm ppm \
                         Volt Volts volt volts Second Seconds second seconds count counts a.u.";
    let is_known = |unit: &str| UNITS.split(' ').any(|known| known == unit);
    let has_symbol = cell.contains(['/', '%', '°', 'µ', 'μ', 'Ω', '^', char::REPLACEMENT_CHARACTER]);
    cell.starts_with(['(', '['])
        || (has_symbol && !cell.contains(['(', '[']))
        || is_known(cell)
        || cell.strip_prefix(['p', 'n', 'u', 'm', 'c', 'h', 'k', 'M', 'G']).is_some_and(is_known)
}

/// Returns true if `text` starts with a value such as `#N/A` or `#DIV/0!`, which is not a comment.
pub(super) fn is_spreadsheet_error(text: &str) -> bool {
    let Some(rest) = text.strip_prefix('#') else { return false };
    let after_name = rest.trim_start_matches(|c: char| c.is_ascii_uppercase() || c == '/' || c == '0');
    ["N/A", "NV"].contains(&&rest[..rest.len() - after_name.len()])
        || (after_name.len() < rest.len() && after_name.starts_with(['!', '?']))
}

/// The fast path: parses a finite number in Rust's syntax. It also avoids rounding an `f32` twice.
#[inline]
pub(super) fn parse_canonical<T: Element>(cell: &str, decimal: Decimal) -> Option<T> {
    match (T::DTYPE, decimal) {
        (Dtype::I32, _) => cell.parse::<i32>().ok().map(bytemuck::cast),
        (Dtype::I64, _) => cell.parse::<i64>().ok().map(bytemuck::cast),
        (Dtype::F32, Decimal::Point) => cell.parse::<f32>().ok().filter(|value| value.is_finite()).map(bytemuck::cast),
        (Dtype::F64, Decimal::Point) => cell.parse::<f64>().ok().filter(|value| value.is_finite()).map(bytemuck::cast),
        _ => None,
    }
}

/// Parses a number that may have thousands separators, Fortran's `D` exponent, a Unicode minus or a trailing comment.
pub(super) fn parse(cell: &str, decimal: Decimal) -> Option<Number> {
    let cell = cell.split_once(" #").map_or(cell, |(number, _comment)| number).trim();
    let mut cell = Cow::from((cell.len() <= MAX_NUMBER_BYTES).then_some(cell)?);
    if cell.contains('−') {
        cell = cell.replace('−', "-").into();
    }
    let (mark, separator) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let separators = [separator, '\'', '’', ' ', '\u{a0}', '\u{202f}'];
    if cell.contains(separators) {
        let (integer_part, rest) = cell.split_at(cell.find(mark).unwrap_or(cell.len()));
        let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
        let mut groups = integer_part.trim_start_matches(['+', '-']).split(separators);
        let leading = groups.next().filter(|group| (1..=3).contains(&group.len()) && !group.starts_with('0'))?;
        if !is_digits(leading) || !groups.all(|group| group.len() == 3 && is_digits(group)) || rest.contains(separators)
        {
            return None;
        }
        cell = (integer_part.replace(separators, "") + rest).into();
    }
    if cell.contains([',', 'd', 'D']) {
        cell = cell.replace(',', ".").replace(['d', 'D'], "e").into();
    }
    if let Ok(integer) = cell.parse() {
        return Some(Number::Integer(integer));
    }
    // Only `inf` and `nan` may be non-finite: digits that overflow are an error.
    let has_digits = cell.contains(|c: char| c.is_ascii_digit());
    cell.parse().ok().filter(|value: &f64| value.is_finite() || !has_digits).map(Number::Float)
}
