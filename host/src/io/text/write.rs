//! Writes numbers as the shortest text that reads back exactly, and labels so that they stay text.

use std::io::Write;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::cell::Kind;
use crate::Dtype;
use crate::array::HostView;

/// The number of items that one thread formats at a time.
const CHUNK_LEN: usize = 1 << 14;
const NON_FINITE: [&str; 3] = ["nan", "inf", "-inf"];

/// A text layout that adds names or labels to arrays.
pub trait TextFormatter {
    /// Writes the named `arrays`.
    fn write_text(&self, writer: &mut TextWriter, arrays: &[(&str, HostView)]) -> Result<()>;
}

/// Writes delimited text, one cell at a time.
pub struct TextWriter<'a> {
    writer: &'a mut dyn Write,
    delimiter: u8,
    is_row_start: bool,
    buffer: Vec<u8>,
}

impl TextWriter<'_> {
    /// Writes a column name. One that resembles a value is quoted, so that the line reads back as a header.
    pub fn write_name(&mut self, name: &str) -> Result<()> {
        self.write_text(name, !matches!(Kind::classify(name, &[]), Kind::Word | Kind::Empty))
    }

    /// Writes a date or a label.
    pub fn write_label(&mut self, label: &str) -> Result<()> {
        self.write_text(label, false)
    }

    /// Text that a spreadsheet would evaluate as a formula gets a leading apostrophe.
    fn write_text(&mut self, text: &str, is_quoted: bool) -> Result<()> {
        let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && !text.parse().is_ok_and(f64::is_finite);
        let is_quoted = is_quoted
            || text.contains(['"', ',', ';', '|', '\t', '\r', '\n', self.delimiter.into()])
            || text.starts_with(['#', '%', '/', '(', '['])
            || (text.is_empty() && self.delimiter == b' ');
        let quote = if is_quoted { "\"" } else { "" };
        self.start_cell()?;
        Ok(write!(self.writer, "{quote}{}{}{quote}", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))?)
    }

    /// Writes the element of `array` at the flat `index`.
    pub fn write_value(&mut self, array: HostView, index: usize) -> Result<()> {
        self.start_cell()?;
        self.buffer.clear();
        format_value(&mut self.buffer, array, index, NON_FINITE);
        Ok(self.writer.write_all(&self.buffer)?)
    }

    fn start_cell(&mut self) -> std::io::Result<()> {
        if std::mem::take(&mut self.is_row_start) { Ok(()) } else { self.writer.write_all(&[self.delimiter]) }
    }

    /// Ends the current row.
    pub fn end_row(&mut self) -> Result<()> {
        self.is_row_start = true;
        Ok(self.writer.write_all(b"\n")?)
    }

    /// Writes `array` with one line for each row along its last axis.
    pub fn write_rows(&mut self, array: HostView) -> Result<()> {
        self.write_rows_padded(array, false)
    }

    fn write_rows_padded(&mut self, array: HostView, pads_first_delimiter: bool) -> Result<()> {
        let (width, delimiter) = (if let [_, .., last] = array.shape() { *last } else { 1 }, self.delimiter);
        write_parallel(self.writer, array.len(), &|text, index| {
            format_value(text, array, index, NON_FINITE);
            text.push(if (index + 1).is_multiple_of(width) { b'\n' } else { delimiter });
            text.extend((pads_first_delimiter && index == 0).then_some(b' '));
        })
    }
}

/// Writes one array as rows, or several as named columns, unless there is a `formatter`.
pub(crate) fn write_arrays(
    writer: &mut dyn Write,
    arrays: &[(&str, HostView)],
    formatter: Option<&dyn TextFormatter>,
    delimiter: u8,
) -> Result<()> {
    let mut writer = TextWriter { writer, delimiter, is_row_start: true, buffer: Vec::new() };
    if let Some(formatter) = formatter {
        return formatter.write_text(&mut writer, arrays);
    } else if let &[(_, array)] = arrays {
        // `1,5` on every line could be decimal commas, and a first row `0,1,2` could be names. `0, 1` is neither.
        let is_ambiguous = match *array.shape() {
            _ if array.dtype().is_float() || delimiter == b' ' => false,
            [_, .., width] if width > 1 && array.len() > width => {
                (width == 2 && delimiter == b',') || (0..width).all(|index| array.get(index) == index as f64)
            }
            _ => false,
        };
        return writer.write_rows_padded(array, is_ambiguous);
    }
    let row_count = arrays.first().map_or(0, |(_, array)| array.len());
    ensure!(arrays.iter().all(|(_, array)| array.len() == row_count), "the columns differ in length");
    arrays.iter().try_for_each(|(name, _)| writer.write_name(name))?;
    writer.end_row()?;
    write_parallel(writer.writer, row_count, &|text, row| {
        for (column, &(_, array)) in arrays.iter().enumerate() {
            format_value(text, array, row, NON_FINITE);
            text.push(if column + 1 == arrays.len() { b'\n' } else { delimiter });
        }
    })
}

/// Writes an array as nested JSON lists. JSON has no NaN or infinity, so they become strings.
pub(crate) fn write_json(writer: &mut dyn Write, array: HostView) -> Result<()> {
    let empty_axis = array.shape().iter().position(|&len| len == 0);
    let shape = &array.shape()[..empty_axis.unwrap_or(array.shape().len())];
    let count = shape.iter().product();
    let strides: Vec<usize> = (0..shape.len()).rev().map(|axis| shape[axis..].iter().product()).collect();
    let count_brackets = |index: usize| strides.iter().take_while(|&&stride| index.is_multiple_of(stride)).count();
    write_parallel(writer, count, &|text, index| {
        text.extend(std::iter::repeat_n(b'[', count_brackets(index)));
        match empty_axis {
            Some(_) => text.extend(b"[]"),
            None => format_value(text, array, index, [r#""NaN""#, r#""Infinity""#, r#""-Infinity""#]),
        }
        text.extend(std::iter::repeat_n(b']', count_brackets(index + 1)));
        text.extend((index + 1 < count).then_some(b','));
    })
}

/// Formats `count` items in parallel, a few chunks at a time, and writes them in order.
fn write_parallel(writer: &mut dyn Write, count: usize, format: &(dyn Fn(&mut Vec<u8>, usize) + Sync)) -> Result<()> {
    let mut buffers = vec![Vec::new(); 4 * rayon::current_num_threads()];
    for start in (0..count).step_by(buffers.len() * CHUNK_LEN) {
        buffers.par_iter_mut().enumerate().for_each(|(chunk_index, buffer)| {
            // A local copy avoids false sharing of the vectors' lengths.
            let mut text = std::mem::take(buffer);
            text.clear();
            (start + chunk_index * CHUNK_LEN..count).take(CHUNK_LEN).for_each(|index| format(&mut text, index));
            *buffer = text;
        });
        buffers.iter().try_for_each(|text| writer.write_all(text))?;
    }
    Ok(())
}

fn format_value(text: &mut Vec<u8>, array: HostView, index: usize, [nan, infinity, minus_infinity]: [&str; 3]) {
    let (mut float, mut integer) = (ryu::Buffer::new(), itoa::Buffer::new());
    let digits = match (array.dtype(), array.get(index)) {
        (Dtype::I32, value) => integer.format(value as i32),
        (Dtype::I64, _) => integer.format(array.values::<i64>()[index]),
        (_, value) if value.is_nan() => nan,
        (_, f64::INFINITY) => infinity,
        (_, f64::NEG_INFINITY) => minus_infinity,
        (Dtype::F32, value) => float.format_finite(value as f32),
        (Dtype::F64, value) => float.format_finite(value),
    };
    text.extend_from_slice(digits.as_bytes());
}
