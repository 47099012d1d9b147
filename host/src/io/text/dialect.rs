//! Detects the delimiter.

use anyhow::{Result, bail};

use super::cell::{self, Kind};
use super::rows::{Cells, split_names, strip_comment_prefix};
use super::sample::{Row, SAMPLE_COLUMNS, sample_rows};
use super::{Decimal, Delimiter, TextOptions, describe_line};

/// The number of lines at the end of the sample that score the delimiters, and the bytes used of each.
const SCORED_LINES: usize = 15;
const SCORED_BYTES: usize = 4096;

/// Returns the delimiter that splits the most lines into numbers or, failing that, into a number and other cells.
pub(super) fn detect_delimiter(text: &str, start: usize, options: &TextOptions) -> Result<Delimiter> {
    let spaced = sample_rows(text, start, Delimiter::Space, options);
    let has_value = |line: &&str| {
        line.contains(char::is_numeric) || ["nan", "inf"].iter().any(|word| line.to_lowercase().contains(word))
    };
    let lines = spaced.iter().rev().map(|row| &text[row.range.clone()]);
    let lines = lines.map(|line| &line[..line.floor_char_boundary(SCORED_BYTES)]).filter(has_value).take(SCORED_LINES);
    let get_score = |&delimiter: &Delimiter| {
        let rows = lines.clone().map(|line| Row::new(Cells::new(line, 0, delimiter), options));
        let rows: Vec<_> = rows.filter(|row| row.cell_count > 1 || delimiter == Delimiter::Space).collect();
        let full_count = rows.iter().filter(|row| row.kinds.iter().all(Kind::is_value)).count();
        let partial_count = rows.iter().filter(|row| row.kinds.iter().any(Kind::is_value)).count();
        // One numeric line in the metadata does not outweigh rows that have labels.
        (if 2 * full_count >= lines.clone().count() { full_count } else { 0 }, partial_count, full_count)
    };
    // The last candidate wins a tie.
    let mut candidates = [Delimiter::Space, Delimiter::Comma, Delimiter::Pipe, Delimiter::Semicolon, Delimiter::Tab];
    if options.decimal == Some(Decimal::Comma) {
        candidates.swap(0, 1);
    }
    match candidates.into_iter().filter(|delimiter| get_score(delimiter).1 > 0).max_by_key(get_score) {
        Some(best @ (Delimiter::Comma | Delimiter::Space)) if options.decimal.is_none() => {
            resolve_commas(text, &spaced, best)
        }
        best => Ok(best.unwrap_or(Delimiter::Comma)),
    }
}

/// Decides whether `1,5` is one number or two, by the line above the last rows in which all commas may be decimal
/// marks. `rows` is the sample split at spaces, and `best` scored highest.
fn resolve_commas(text: &str, rows: &[Row], best: Delimiter) -> Result<Delimiter> {
    let is_number = |text: &str| text.trim_matches(',') == text && cell::parse(text, Decimal::Comma).is_some();
    let may_be_decimal = |row: &&Row| {
        let mut cells = Cells::new(text, row.range.start, Delimiter::Space).take(SAMPLE_COLUMNS);
        row.kinds.iter().any(Kind::is_value)
            && cells.all(|cell| !cell.text.contains(',') || (!cell.is_quoted && is_number(cell.text)))
    };
    let rows: Vec<_> = rows.iter().rev().take_while(may_be_decimal).collect();
    let get_line = |row: &Row| text[row.range.clone()].trim();
    let Some(example) = rows.iter().rfind(|row| get_line(row).contains(',')) else { return Ok(best) };
    let above = text[..rows[rows.len() - 1].range.start].trim_end().lines().next_back().unwrap_or_default();
    let comment = strip_comment_prefix(above);
    let has_names = |delimiter| {
        let (line, width) = (comment.unwrap_or(above), Cells::new(get_line(example), 0, delimiter).count());
        split_names(line, delimiter, true).count() == width && !line.is_empty() && (comment.is_none() || width > 1)
    };
    let is_grouped = example.cell_count > 1 && rows.iter().all(|row| is_number(get_line(row)));
    if has_names(Delimiter::Comma) {
        Ok(Delimiter::Comma)
    } else if has_names(Delimiter::Space) && !above.contains(',') {
        Ok(Delimiter::Space)
    } else if !is_grouped && (best == Delimiter::Space || (rows.len() == 1 && example.cell_count == 1)) {
        Ok(best)
    } else {
        bail!(
            "{} is ambiguous: give --delimiter comma if commas separate columns, or --decimal comma if they are \
             decimal marks{}",
            describe_line(text, example.range.start),
            if is_grouped {
                " and spaces separate columns, or --delimiter semicolon if spaces group thousands"
            } else {
                ""
            }
        )
    }
}
