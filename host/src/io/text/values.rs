//! Parses the selected columns of a table into an array, in parallel.

use std::ops::Range;

use anyhow::Result;
use bytemuck::cast_slice_mut;
use rayon::prelude::*;

use super::decimal::detect_decimal;
use super::error::{Cause, RowError};
use super::metadata::TextMetadata;
use super::rows::{Cells, find_next_line};
use super::{Decimal, Table, cell, count_lines};
use crate::array::{DynArray, size_of_dtype};
use crate::io::convert::Number;
use crate::{Dtype, Element, dispatch_dtype};

/// The bytes of text that one thread parses at a time.
const CHUNK_BYTES: usize = 1 << 20;

pub(super) struct Parser<'a> {
    table: &'a Table,
    is_numeric: &'a [bool],
    column_count: usize,
    decimal: Decimal,
    allow_missing: bool,
    /// Whether the type is being inferred, so that `2.0` does not convert to an integer.
    infers_dtype: bool,
    /// The values of the `--missing` markers that are numbers: `-99` also matches `-99.0`.
    missing_numbers: Vec<f64>,
    rejects_aggregates: bool,
}

#[derive(Default)]
struct Counts {
    rows: usize,
    missing_cells: usize,
    empty_rows: usize,
    comments: usize,
}

impl<'a> Parser<'a> {
    pub fn read(
        table: &'a Table,
        is_numeric: &'a [bool],
        dtype: Option<Dtype>,
        allow_missing: bool,
    ) -> Result<(DynArray, TextMetadata)> {
        let decimal = table.options.decimal.map_or_else(|| detect_decimal(table, is_numeric), Ok)?;
        let parse_marker = |marker: &String| cell::parse(marker, Decimal::Point).or(cell::parse(marker, decimal))?.to();
        let missing_numbers = table.options.missing.iter().filter_map(parse_marker).collect();
        let column_count = is_numeric.iter().filter(|&&is_numeric| is_numeric).count();
        let (infers_dtype, rejects_aggregates) = (dtype.is_none(), table.rejects_aggregates());
        let parser = Self {
            table,
            is_numeric,
            column_count,
            decimal,
            allow_missing,
            infers_dtype,
            missing_numbers,
            rejects_aggregates,
        };

        let mut dtype = dtype.unwrap_or(Dtype::I64);
        let mut result = parser.parse_as(dtype)?;
        if infers_dtype && matches!(result, Err(RowError(offset, Cause::Cell { .. })) if parser.has_float_from(offset))
        {
            dtype = Dtype::F64;
            result = parser.parse_as(dtype)?;
        }
        let (array, counts) = result.map_err(|error| parser.format_error(error, dtype))?;
        if rejects_aggregates && let Some(offset) = table.find_footer() {
            return Err(parser.format_error(RowError(offset, Cause::NotData), dtype));
        }
        Ok((array, parser.make_metadata(&counts)))
    }

    fn format_error(&self, error: RowError, dtype: Dtype) -> anyhow::Error {
        error.format(self.table, self.decimal, dtype, self.allow_missing, |text| self.is_missing(text))
    }

    fn make_metadata(&self, counts: &Counts) -> TextMetadata {
        let Table { text, body, delimiter, headers, .. } = self.table;
        let header = headers.first().map_or(0..0, |header| header.range.clone());
        // A header in a comment starts after the prefix.
        let above = &text[..text[..header.start].rfind('\n').map_or(0, |offset| offset + 1)];
        let outside = [above, &text[header.end..body.start], &text[body.end..]];
        let mut outside = outside.iter().flat_map(|part| part.split_inclusive('\n'));
        let has_inline_comment =
            text.contains('#') && [" #", "\t#"].iter().any(|prefix| text[body.clone()].contains(prefix));
        TextMetadata {
            missing_count: counts.missing_cells,
            skipped_line_count: outside.clone().count() + counts.empty_rows + counts.comments,
            has_unread_text: outside.any(|line| !Cells::new(line, 0, *delimiter).is_blank())
                || counts.comments > 0
                || has_inline_comment
                || (!text.is_ascii() && text.contains(char::REPLACEMENT_CHARACTER)),
            columns: None,
        }
    }

    /// Returns true if a selected cell at or after `offset` needs a floating-point type.
    fn has_float_from(&self, offset: usize) -> bool {
        let is_float =
            |text| self.is_missing(text) || matches!(cell::parse(text, self.decimal), Some(Number::Float(_)));
        let mut cells = self.table.iter_rows(offset..self.table.body.end).flat_map(|cells| cells.zip(self.is_numeric));
        cells.any(|(cell, &is_numeric)| is_numeric && is_float(cell.text))
    }

    fn parse_as(&self, dtype: Dtype) -> Result<Result<(DynArray, Counts), RowError<'a>>> {
        let chunks = self.split_chunks();
        // A row takes a line, and at least one byte for each column.
        let get_capacity = |chunk: &Range<usize>| {
            count_lines(&self.table.text[chunk.clone()]).min((chunk.len() + 1) / self.table.width())
        };
        let capacities: Vec<usize> = chunks.par_iter().map(get_capacity).collect();
        let mut array = DynArray::zeros(&[capacities.iter().sum(), self.column_count], dtype)?;
        let row_bytes = self.column_count * size_of_dtype(dtype);

        let mut rest = array.bytes_mut();
        let outputs: Vec<_> =
            capacities.iter().filter_map(|capacity| rest.split_off_mut(..capacity * row_bytes)).collect();
        let parse = |(chunk, output): (_, &mut [u8])| dispatch_dtype!(dtype, T => self.parse_chunk::<T>(chunk, cast_slice_mut(output)));
        let results: Vec<_> = chunks.into_par_iter().zip(outputs).map(parse).collect();

        let (mut start, mut total) = (0, Counts::default());
        for (result, capacity) in results.into_iter().zip(capacities) {
            let counts = match result {
                Ok(counts) => counts,
                Err(error) => return Ok(Err(error)),
            };
            array.bytes_mut().copy_within(start * row_bytes..(start + counts.rows) * row_bytes, total.rows * row_bytes);
            start += capacity;
            total.rows += counts.rows;
            total.missing_cells += counts.missing_cells;
            total.empty_rows += counts.empty_rows;
            total.comments += counts.comments;
        }
        let shape = [total.rows, self.column_count];
        Ok(Ok((array.truncate(if self.column_count == 1 { &shape[..1] } else { &shape })?, total)))
    }

    /// Splits the body at line ends. Quoted cells may contain line ends, so a body with quotes is one chunk.
    fn split_chunks(&self) -> Vec<Range<usize>> {
        let (text, mut start) = (&self.table.text[..self.table.body.end], self.table.body.start);
        let min_bytes = if text[start..].contains('"') { text.len() } else { CHUNK_BYTES };
        let mut chunks = Vec::new();
        while start < text.len() {
            let end = find_next_line(text, text.floor_char_boundary(start + min_bytes));
            chunks.push(std::mem::replace(&mut start, end)..end);
        }
        chunks
    }

    fn parse_chunk<T: Element>(&self, chunk: Range<usize>, output: &mut [T]) -> Result<Counts, RowError<'a>> {
        let (mut rows, mut counts) = (self.table.get_rows(chunk), Counts::default());
        while let Some(cells) = rows.next_row() {
            let result = self.parse_row(cells, &mut output[counts.rows * self.column_count..]);
            let result = if cells.has_unclosed_quote { Err(Cause::UnclosedQuote) } else { result };
            counts.missing_cells += result.map_err(|cause| RowError(cells.start, cause))?;
            counts.rows += 1;
        }
        Ok(Counts { empty_rows: rows.empty_count, comments: rows.comment_count, ..counts })
    }

    /// Returns the number of missing values.
    #[inline]
    fn parse_row<T: Element>(&self, cells: &mut Cells<'a>, output: &mut [T]) -> Result<usize, Cause<'a>> {
        let (table, start) = (self.table, cells.start);
        let key_column = self.rejects_aggregates.then_some(table.schema.key_column);
        let (mut output, mut cell_count, mut missing_count) = (output.iter_mut(), 0, 0);
        for (column, cell) in cells.enumerate() {
            let text = cell.text;
            cell_count += 1;
            match self.is_numeric.get(column) {
                None if !text.is_empty() => return Err(Cause::CellCount),
                Some(true) => {
                    let is_marker = !table.options.missing.is_empty() && self.is_missing(text);
                    let value = match cell::parse_canonical(text, self.decimal).filter(|_| !is_marker) {
                        None if is_marker || cell::is_missing(text, &[]) => {
                            missing_count += 1;
                            Number::Float(f64::NAN).to().filter(|_| self.allow_missing)
                        }
                        None => self.parse_number(text),
                        value => value,
                    };
                    *output.next().ok_or(Cause::CellCount)? = value.ok_or(Cause::Cell { column, text })?;
                }
                Some(false) if Some(column) == key_column && table.is_aggregate(text) => {
                    return Err(Cause::NotData);
                }
                _ => {}
            }
        }
        if cell_count < table.width() {
            Err(Cause::CellCount)
        } else if missing_count > 0
            && table.options.empty_rows.is_none()
            && table.get_cells(start..cells.offset).is_blank()
        {
            Err(Cause::EmptyRow)
        } else {
            Ok(missing_count)
        }
    }

    fn parse_number<T: Element>(&self, text: &str) -> Option<T> {
        let is_integer_only = self.infers_dtype && !T::DTYPE.is_float();
        cell::parse(text, self.decimal).filter(|number| !is_integer_only || matches!(number, Number::Integer(_)))?.to()
    }

    fn is_missing(&self, text: &str) -> bool {
        let is_listed = |value: f64| self.missing_numbers.contains(&value);
        cell::is_missing(text, &self.table.options.missing)
            || (!self.missing_numbers.is_empty()
                && cell::parse(text, self.decimal).and_then(Number::to).is_some_and(is_listed))
    }
}
