//! A text table: its layout, its data rows and its column names.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::cell::Kind;
use super::dialect::detect_delimiter;
use super::rows::{Cells, find_next_line, strip_comment_prefix};
use super::sample::{Row, Schema, sample_rows};
use super::{Delimiter, EmptyRows, TextOptions, abbreviate, get_line_number};
use crate::Element;
use crate::io::source;

/// Delimited text with a known layout. Only the columns that are read must hold numbers. Errors name the file.
///
/// ```
/// use warpfold::io::{Table, TextOptions};
///
/// let text = "Run 7\nTime (s);Voltage (V)\n0;1,5\n1;2,25\n";
/// let table = Table::parse("run.csv", text.into(), &TextOptions::default())?;
/// assert_eq!(table.column::<f64>("voltage")?, [1.5, 2.25]);
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) name: String,
    pub(super) text: String,
    /// The options, with `empty_rows` set if the layout determines it.
    pub(super) options: TextOptions,
    pub(super) delimiter: Delimiter,
    pub(super) schema: Schema,
    /// The lines that name the columns, the primary one first.
    pub(super) headers: Vec<Row>,
    /// The range of `text` that holds the data rows, with any comments and empty rows between them.
    pub(super) body: Range<usize>,
}

impl Table {
    /// Reads a file, or standard input for `-`.
    pub fn open(path: &Path, options: &TextOptions) -> Result<Self> {
        Self::parse(&source::get_display_name(path), super::read_text(path)?, options)
    }

    /// Detects the layout of `text`. `name` identifies it in errors.
    pub fn parse(name: &str, text: String, options: &TextOptions) -> Result<Self> {
        Self::detect_layout(name, normalize_line_ends(text), options).context(name.to_owned())
    }

    fn detect_layout(name: &str, text: String, options: &TextOptions) -> Result<Self> {
        let start: usize = text.split_inclusive('\n').take(options.skip_rows).map(str::len).sum();
        let mut end = text.len();
        if let Some(line_count @ 1..) = options.skip_footer {
            end = trim_lines(&text, start..end, |line| line.trim().is_empty());
            end -= text[start..end].split_inclusive('\n').rev().take(line_count).map(str::len).sum::<usize>();
        }
        let delimiter = options.delimiter.map_or_else(|| detect_delimiter(&text[..end], start, options), Ok)?;
        let sample = sample_rows(&text[..end], start, delimiter, options);
        let schema = Schema::infer(&sample)?;
        let (name, options, empty_rows) = (name.to_owned(), options.clone(), options.empty_rows);
        let mut table = Self { name, text, options, delimiter, schema, headers: vec![], body: start..end };
        let (headers, data_index) = table.find_headers(&sample)?;
        let (above, data) = sample.split_at(data_index);
        ensure!(!data.is_empty(), "it has no rows below its header");

        let (above_end, data_start) = (above.last().map_or(start, |row| row.range.end), data[0].range.start);
        let has_header_row = !above.is_empty() && headers.iter().any(|header| header.range.end == above_end);
        // The sample omits leading rows whose labels start with a comment prefix.
        let is_row = |line: &&str| {
            let cells = Cells::new(line, 0, delimiter);
            let is_label = strip_comment_prefix(line).is_some_and(|rest| !rest.starts_with(' '));
            is_label && Row::new(cells.clone(), &table.options).has_number() && !table.is_comment(cells)
        };
        let start = if has_header_row { above_end } else { trim_lines(&table.text, above_end..data_start, is_row) };
        let is_blank =
            |line: &&str| empty_rows != Some(EmptyRows::Missing) && Cells::new(line, 0, delimiter).is_blank();
        (table.body, table.headers) = (start..trim_lines(&table.text, start..end, is_blank), headers);
        // Empty rows are layout beside a margin, and in one column if it has no header or they separate all rows.
        let is_double_spaced = above_end < data_start && data.is_sorted_by(|a, b| a.range.end < b.range.start);
        let has_margin = data.iter().all(|row| row.get_kind(0) == Kind::Empty);
        let is_layout = has_margin || (table.width() == 1 && (!has_header_row || is_double_spaced));
        table.options.empty_rows = empty_rows.or(is_layout.then_some(EmptyRows::Skip));
        ensure!(table.iter_rows(table.body.clone()).next().is_some(), "it holds only comments");
        Ok(table)
    }

    /// Returns true if a line with a comment prefix is a comment, and not a row such as `#2,20` or `########`.
    fn is_comment(&self, cells: Cells) -> bool {
        let first_cell = cells.clone().next().unwrap_or_default().text;
        let row = Row::new(cells, &self.options);
        let is_value =
            row.kinds[0] == Kind::Missing || (first_cell.len() > 1 && first_cell.trim_matches('#').is_empty());
        let is_prose = self.schema.has_value(&row, Kind::Word) && first_cell.chars().nth(1) == Some(' ');
        let is_label =
            self.schema.key_kind == Kind::Word && self.schema.key_column == 0 && first_cell.len() > 1 && !is_prose;
        let has_all_cells = row.cell_count >= self.width() && row.width <= self.width();
        !(has_all_cells && (is_value || is_label))
    }

    /// Returns the cells of the first row in `range` of the text.
    pub(super) fn get_cells(&self, range: Range<usize>) -> Cells<'_> {
        Cells::new(&self.text[..range.end], range.start, self.delimiter)
    }

    /// Returns the data rows in `range` of the text. Each is scanned twice, which [`Self::get_rows`] avoids.
    pub(super) fn iter_rows(&self, range: Range<usize>) -> impl Iterator<Item = Cells<'_>> {
        let mut rows = self.get_rows(range);
        std::iter::from_fn(move || rows.next_row().cloned())
    }

    /// Returns a cursor over the data rows in `range` of the text.
    pub(super) fn get_rows(&self, range: Range<usize>) -> DataRows<'_> {
        let text = &self.text[..range.end];
        DataRows { table: self, text, start: range.start, cells: None, empty_count: 0, comment_count: 0 }
    }

    /// Returns the number of columns.
    pub(in crate::io) fn width(&self) -> usize {
        self.schema.width
    }

    /// Returns true if a header names the columns.
    pub(in crate::io) fn has_header(&self) -> bool {
        !self.headers.is_empty()
    }

    /// Returns the names in the primary header, or nothing if there is none.
    pub(in crate::io) fn get_names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.headers.first().into_iter().flat_map(|header| self.parse_names(header))
    }

    /// Returns the index of the column `name`. Without an exact match, case, punctuation and a unit in brackets are ignored.
    pub(in crate::io) fn find(&self, name: &str) -> Result<Option<usize>> {
        let normalize = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let strip_unit = |name: &str| normalize(name.split(['(', '[', '（']).next().unwrap_or(name));
        let (exact, normalized) = (name.trim(), normalize(name));
        let is_match = |leniency: usize, other: &str| match leniency {
            0 => other == exact,
            1 => normalize(other) == normalized,
            _ => strip_unit(other) == normalized,
        };
        for leniency in 0..if normalized.is_empty() { 1 } else { 3 } {
            for header in &self.headers {
                let matches = self.parse_names(header).enumerate().filter(|(_, other)| is_match(leniency, other));
                match matches.map(|(column, _)| column).take(8).collect::<Vec<_>>()[..] {
                    [] => {}
                    [column] => return Ok(Some(column)),
                    ref columns => bail!("{}: the columns {columns:?} are all named {name:?}", self.name),
                }
            }
        }
        Ok(None)
    }

    /// Returns the index of a column given by name or by index from 0. An exact name takes precedence over an index.
    pub(in crate::io) fn get_column_index(&self, name_or_index: &str) -> Result<usize> {
        let key = name_or_index.trim();
        let index = key.parse().ok().filter(|&index| index < self.width() && !self.get_names().any(|name| name == key));
        index.map_or_else(|| self.find(key), |index| Ok(Some(index)))?.with_context(|| {
            let names: Vec<_> = self.get_names().take(30).map(|name| abbreviate(&name)).collect();
            let names = if self.has_header() { format!("the names {names:?}") } else { "no names".into() };
            format!("{}: there is no column {key:?}; it has columns 0 to {}, with {names}", self.name, self.width() - 1)
        })
    }

    /// Returns the values of a column given by name or by index. A missing value is an error.
    pub fn column<T: Element>(&self, name_or_index: &str) -> Result<Vec<T>> {
        Ok(self.read(&[self.get_column_index(name_or_index)?], Some(T::DTYPE))?.0.downcast()?.into_vec())
    }

    /// Returns the line number, from 1, of the data row with index `row`. It takes linear time: use it for messages.
    pub(in crate::io) fn get_row_line_number(&self, row: usize) -> usize {
        let offset = self.iter_rows(self.body.clone()).nth(row).map_or(self.body.start, |cells| cells.start);
        get_line_number(&self.text, offset)
    }
}

/// A cursor over data rows that counts the lines it skips.
pub(super) struct DataRows<'a> {
    table: &'a Table,
    text: &'a str,
    start: usize,
    cells: Option<Cells<'a>>,
    pub empty_count: usize,
    pub comment_count: usize,
}

impl<'a> DataRows<'a> {
    /// Advances to the next data row, and returns its cells.
    #[inline]
    pub fn next_row(&mut self) -> Option<&mut Cells<'a>> {
        if let Some(cells) = &mut self.cells {
            cells.for_each(drop);
            self.start = cells.offset;
        }
        let table = self.table;
        loop {
            let first_byte = self.text.as_bytes().get(self.start)?;
            let cells = Cells::new(self.text, self.start, table.delimiter);
            if matches!(first_byte, b'0'..=b'9' | b'-') {
                return Some(self.cells.insert(cells));
            } else if strip_comment_prefix(&self.text[self.start..]).is_some() && table.is_comment(cells.clone()) {
                self.comment_count += 1;
            } else if cells.is_blank()
                && (table.options.empty_rows == Some(EmptyRows::Skip) || cells.clone().count() != table.width())
            {
                self.empty_count += 1;
            } else {
                return Some(self.cells.insert(cells));
            }
            (self.start, self.cells) = (find_next_line(self.text, self.start), None);
        }
    }
}

/// Returns the end of `range` without the last lines that satisfy `predicate`.
fn trim_lines(text: &str, range: Range<usize>, predicate: impl FnMut(&&str) -> bool) -> usize {
    range.end - text[range].split_inclusive('\n').rev().take_while(predicate).map(str::len).sum::<usize>()
}

/// Replaces each carriage return that no line feed follows with a line feed, in place.
fn normalize_line_ends(text: String) -> String {
    if text.match_indices('\r').all(|(offset, _)| text[offset..].starts_with("\r\n")) {
        return text;
    }
    let mut bytes = text.into_bytes();
    for offset in 0..bytes.len() {
        if bytes[offset] == b'\r' && bytes.get(offset + 1) != Some(&b'\n') {
            bytes[offset] = b'\n';
        }
    }
    String::from_utf8(bytes).expect("only ASCII bytes were replaced")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_numbers_count_blank_lines() {
        let text = (0..200_000).map(|row| format!("{row};{row},5\n{}", ["\n", "", ""][row % 3])).collect();
        let table = Table::parse("a", text, &TextOptions::default()).unwrap();
        assert_eq!([0, 1, 150_000].map(|row| table.get_row_line_number(row)), [1, 3, 200_001]);
    }
}
