//! Samples the first rows of a table, and infers the structure of its data rows.

use std::ops::Range;

use anyhow::{Context, Result};

use super::cell::Kind;
use super::rows::{Cells, find_next_line, strip_comment_prefix};
use super::{Delimiter, TextOptions};

/// The limits of the sample. The data must start within them.
pub(super) const SAMPLE_ROWS: usize = 1000;
pub(super) const SAMPLE_COLUMNS: usize = 1000;
const SAMPLE_BYTES: usize = 1 << 18;

/// A row with classified cells.
#[derive(Clone, Debug)]
pub(super) struct Row {
    pub range: Range<usize>,
    /// The kinds of the first [`SAMPLE_COLUMNS`] cells.
    pub kinds: Vec<Kind>,
    pub cell_count: usize,
    /// The number of cells up to the last non-empty one.
    pub width: usize,
}

impl Row {
    pub fn new(mut cells: Cells, options: &TextOptions) -> Self {
        let (mut kinds, mut cell_count, mut width) = (Vec::new(), 0, 1);
        for cell in cells.by_ref() {
            kinds.extend((cell_count < SAMPLE_COLUMNS).then(|| Kind::classify(cell.text, &options.missing)));
            cell_count += 1;
            width = if cell.text.is_empty() { width } else { cell_count };
        }
        Self { range: cells.start..cells.offset, kinds, cell_count, width }
    }

    pub fn get_kind(&self, column: usize) -> Kind {
        self.kinds.get(column).copied().unwrap_or(Kind::Empty)
    }

    pub fn has_number(&self) -> bool {
        self.kinds.contains(&Kind::Number)
    }
}

/// Returns the first rows from `start`, without blank lines and comments.
pub(super) fn sample_rows(text: &str, start: usize, delimiter: Delimiter, options: &TextOptions) -> Vec<Row> {
    let sample = |is_comment: fn(&str) -> bool| {
        let (mut rows, mut offset, mut byte_count) = (Vec::new(), start, 0);
        while offset < text.len() && rows.len() < SAMPLE_ROWS && (byte_count < SAMPLE_BYTES || rows.len() < 4) {
            let cells = Cells::new(text, offset, delimiter);
            if strip_comment_prefix(&text[offset..]).is_some_and(is_comment) || cells.is_blank() {
                offset = find_next_line(text, offset);
            } else {
                let row = Row::new(cells, options);
                (byte_count, offset) = (byte_count + row.range.len(), row.range.end);
                rows.push(row);
            }
        }
        rows
    };
    let rows = sample(|_| true);
    // If only lines such as `#ff0000,1` hold numbers, those are rows too.
    if rows.iter().any(Row::has_number) { rows } else { sample(|comment| comment.starts_with(char::is_whitespace)) }
}

/// The structure of a typical data row.
#[derive(Clone, Debug)]
pub(super) struct Schema {
    /// The number of columns, excluding empty ones at the end.
    pub width: usize,
    pub numeric_columns: Vec<usize>,
    /// The first column that is mostly non-empty, and its most frequent kind.
    pub key_column: usize,
    pub key_kind: Kind,
}

impl Schema {
    /// Infers the schema from the last consecutive rows of `sample` that hold numbers.
    pub fn infer(sample: &[Row]) -> Result<Self> {
        let rows = sample.chunk_by(|a, b| a.has_number() == b.has_number()).rfind(|rows| rows[0].has_number());
        let rows = rows.context("it holds no numbers")?;
        let mut cell_counts: Vec<usize> = rows.iter().map(|row| row.cell_count).collect();
        let cell_count = *cell_counts.select_nth_unstable(rows.len() / 2).1;
        let width = sample.iter().filter(|row| row.cell_count == cell_count).map(|row| row.width).max().unwrap_or(1);
        let count = |column, kind| rows.iter().filter(|row| row.get_kind(column) == kind).count();
        let get_mode = |column| {
            let kinds = [Kind::Word, Kind::NumberLike, Kind::Number].into_iter();
            kinds.filter(|&kind| count(column, kind) > 0).max_by_key(|&kind| count(column, kind))
        };
        let columns = 0..width.min(SAMPLE_COLUMNS);
        let key_column = columns.clone().find(|&column| 2 * count(column, Kind::Empty) <= rows.len()).unwrap_or(0);
        let numeric_columns = columns.filter(|&column| get_mode(column) == Some(Kind::Number)).collect();
        Ok(Self { width, numeric_columns, key_column, key_kind: get_mode(key_column).unwrap_or(Kind::Number) })
    }

    /// Returns true if a numeric column of `row` has a cell of `kind`.
    pub fn has_value(&self, row: &Row, kind: Kind) -> bool {
        self.numeric_columns.iter().any(|&column| row.get_kind(column) == kind)
    }

    /// Returns the index in `sample` of the first data row, valid or not.
    pub fn find_first_data_row(&self, sample: &[Row]) -> usize {
        let is_data = |row: &Row| match (row.get_kind(self.key_column), self.key_kind) {
            (Kind::Number, _) => true,
            (Kind::NumberLike, Kind::NumberLike) => row.cell_count >= self.width,
            (Kind::Word, Kind::Number | Kind::NumberLike) => false,
            _ => row.cell_count >= self.width && row.has_number() && !self.has_value(row, Kind::Word),
        };
        let may_be_data = |row: &&Row| {
            row.cell_count >= self.width && (self.has_value(row, Kind::Number) || !self.has_value(row, Kind::Word))
        };
        let index = sample.iter().position(is_data).or(sample.iter().position(Row::has_number)).unwrap_or(0);
        index - sample[..index].iter().rev().take_while(may_be_data).count()
    }
}
