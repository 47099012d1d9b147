//! Recognises rows that are not data, and describes invalid rows. No hint names a flag that discards a valid row.

use anyhow::anyhow;

use super::cell::{self, Kind};
use super::rows::{Cells, strip_comment_prefix};
use super::sample::Row;
use super::{Decimal, Table, abbreviate, count_lines, describe_line, get_line_number};
use crate::Dtype;

const MAX_FOOTER_LINES: usize = 5;
/// Labels that mark an aggregate in any row, and first words that mark one in the last rows.
const TOTAL_LABELS: [&str; 5] = ["total", "totals", "subtotal", "grand total", "sum"];
const FOOTER_WORDS: &str = "total totals grand sum summe gesamt all overall average avg mean mittelwert median min max \
                            minimum maximum count std stdev sd var argmin argmax";

/// An invalid row, and its offset in the text.
pub(super) struct RowError<'a>(pub usize, pub Cause<'a>);

pub(super) enum Cause<'a> {
    Cell { column: usize, text: &'a str },
    CellCount,
    NotData,
    EmptyRow,
    UnclosedQuote,
}

fn is_footer_label(label: &str) -> bool {
    let first_word = label.split([' ', ':', '(']).next().unwrap_or_default();
    FOOTER_WORDS.split(' ').any(|word| first_word.eq_ignore_ascii_case(word))
}

impl Table {
    fn get_key<'a>(&self, mut cells: Cells<'a>) -> &'a str {
        cells.nth(self.schema.key_column).unwrap_or_default().text
    }

    /// Returns false with `--skip-footer 0`, and for a table of statistics such as `reduce` and pandas write.
    pub(super) fn rejects_aggregates(&self) -> bool {
        let is_statistics = self.get_names().next().is_some_and(|name| name.is_empty() || name == "statistic")
            && is_footer_label(self.get_key(self.get_cells(self.body.clone())));
        self.options.skip_footer != Some(0) && !is_statistics
    }

    /// Returns true if `key`, the cell in the key column, marks its row as a total or as metadata.
    pub(super) fn is_aggregate(&self, key: &str) -> bool {
        key.starts_with(char::is_alphabetic)
            && match self.schema.key_kind {
                Kind::Word => TOTAL_LABELS.iter().any(|label| key.trim_end_matches(':').eq_ignore_ascii_case(label)),
                _ => Kind::classify(key, &self.options.missing) == Kind::Word,
            }
    }

    /// Returns true if the row is a title, a total or a remark. Only such rows are suggested for skipping.
    fn is_annotation(&self, cells: Cells) -> bool {
        let row = Row::new(cells.clone(), &self.options);
        self.is_aggregate(self.get_key(cells)) || (row.cell_count < self.width() && !row.has_number())
    }

    /// Returns the offset of the last rows that are annotations, have a key such as `Average`, or alone have no key.
    pub(super) fn find_footer(&self) -> Option<usize> {
        let (mut offset, mut footer) = (self.body.end, None);
        for line in self.text[self.body.clone()].split_inclusive('\n').rev().take(MAX_FOOTER_LINES) {
            offset -= line.len();
            let cells = self.get_cells(offset..offset + line.len());
            if cells.is_blank() || strip_comment_prefix(line).is_some() {
                continue;
            }
            let key = self.get_key(cells.clone());
            let is_footer = is_footer_label(key) || self.is_annotation(cells) || (key.is_empty() && self.width() > 1);
            // A line with an unpaired quote is part of a cell.
            if !is_footer || line.matches('"').count() % 2 == 1 {
                break;
            }
            footer = Some((offset, key));
        }
        let (offset, key) = footer.filter(|&(offset, _)| offset > self.body.start)?;
        let mut earlier_rows = self.iter_rows(self.body.start..offset).filter(|cells| !cells.is_blank());
        (!key.is_empty() || earlier_rows.all(|cells| !self.get_key(cells).is_empty())).then_some(offset)
    }
}

impl RowError<'_> {
    /// Returns the message and its hints. The parameters are those with which the row was parsed.
    pub fn format(
        self,
        table: &Table,
        decimal: Decimal,
        dtype: Dtype,
        allow_missing: bool,
        is_missing: impl Fn(&str) -> bool,
    ) -> anyhow::Error {
        let Self(offset, cause) = self;
        let cells = table.get_cells(offset..table.body.end);
        let (line, line_number) = (describe_line(&table.text, offset), get_line_number(&table.text, offset));
        let (cell_count, width) = (cells.clone().count(), table.width());
        let mut hints = Vec::new();
        let message = match cause {
            Cause::UnclosedQuote => return anyhow!("{line} has a quote that is never closed"),
            Cause::EmptyRow => {
                return anyhow!(
                    "{line} is empty; give --empty-rows missing if its values are missing, or --empty-rows skip"
                );
            }
            Cause::NotData => {
                hints.push("--skip-footer 0 if it is data".to_owned());
                format!("{line} looks like a header or a total, not like data")
            }
            Cause::Cell { column, text } if cell_count >= width => {
                let name = table.get_names().nth(column).filter(|name| !name.is_empty());
                let name = name.map_or(column.to_string(), |name| format!("{:?}", abbreviate(&name)));
                let cell = if text.is_empty() { "the empty cell".into() } else { format!("{:?}", abbreviate(text)) };
                let subject = format!("line {line_number}, column {name}: {cell}");
                if is_missing(text) && allow_missing {
                    return anyhow!("{subject} is a missing value, and {dtype} has no NaN; give --dtype f64");
                } else if is_missing(text) {
                    return anyhow!("{subject} is a missing value, and this input needs every value");
                } else if let Some(number) = cell::parse(text, decimal) {
                    return anyhow!("{subject} {}", number.describe_conversion_error(dtype));
                } else if allow_missing && !table.has_header() && !table.schema.numeric_columns.contains(&column) {
                    return anyhow!("{subject} is not a number; give --column to select a numeric column");
                } else if allow_missing && (text.starts_with('#') || !text.contains(char::is_numeric)) {
                    hints.push(format!("--missing {:?} if it marks a missing value", abbreviate(text)));
                }
                format!("{subject} is not a number")
            }
            Cause::Cell { .. } | Cause::CellCount => format!("{line} has {cell_count} cells; expected {width}"),
        };
        let row = Row::new(cells.clone(), &table.options);
        let has_names =
            cell_count + 1 == width || table.is_annotation(cells.clone()) || table.schema.has_value(&row, Kind::Word);
        if offset == table.body.start && has_names && !table.has_header() && table.options.header.is_none() {
            hints.push("--header yes if the line names the columns".into());
        }
        if offset == table.body.start && (table.is_annotation(cells) || !row.has_number()) {
            hints.push(format!("--skip-rows {line_number} if the line is not data"));
        } else if table.find_footer() == Some(offset) {
            let line_count = count_lines(table.text[offset..].trim_end());
            hints.push(format!("--skip-footer {line_count} if the data ends above it"));
        }
        if hints.is_empty() { anyhow!(message) } else { anyhow!("{message}; give {}", hints.join(", or ")) }
    }
}
