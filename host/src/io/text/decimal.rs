//! Detects the decimal mark.

use anyhow::{Result, bail};

use super::sample::SAMPLE_ROWS;
use super::{Decimal, Delimiter, Table, cell, get_line_number};

/// Returns the mark of the first cell, in any column, that is a number with only one of the two decimal marks.
pub(super) fn detect_decimal(table: &Table, is_numeric: &[bool]) -> Result<Decimal> {
    let (body, is_semicolon) = (&table.text[table.body.clone()], table.delimiter == Delimiter::Semicolon);
    let has_commas = body.contains(if table.delimiter == Delimiter::Comma { '"' } else { ',' });
    if table.delimiter == Delimiter::Comma && !has_commas {
        return Ok(Decimal::Point);
    }
    let limit = if has_commas || (is_semicolon && body.contains('.')) { usize::MAX } else { SAMPLE_ROWS };
    // Bit sets of columns. A column with both `900` and `12.500` has no consistent decimal format.
    let (mut has_integer, mut has_trailing_zero, mut ambiguous) = (0u64, 0u64, [None; 2]);
    for cells in table.iter_rows(table.body.clone()).take(limit) {
        let offset = cells.start;
        for (column, (cell, &is_numeric)) in cells.zip(is_numeric).take(limit).enumerate() {
            let bit = u64::from(is_numeric) << (column % 64);
            if !cell.text.contains([',', '.']) {
                has_integer |= if cell.text.parse::<i64>().is_ok_and(|value| value != 0) { bit } else { 0 };
                continue;
            }
            match (cell::parse(cell.text, Decimal::Point), cell::parse(cell.text, Decimal::Comma)) {
                _ if cell::is_missing(cell.text, &table.options.missing) => {}
                (Some(_), None) => return Ok(Decimal::Point),
                (None, Some(_)) => return Ok(Decimal::Comma),
                (Some(_), Some(_)) if bit != 0 => {
                    has_trailing_zero |= if cell.text.ends_with('0') { bit } else { 0 };
                    ambiguous[usize::from(cell.text.contains(','))].get_or_insert((offset, cell.text));
                }
                _ => {}
            }
        }
    }
    // Spreadsheets write semicolons where the decimal mark is a comma.
    match (ambiguous, is_semicolon, has_integer & has_trailing_zero != 0) {
        ([None, None], ..) | ([_, None], false, false) => Ok(Decimal::Point),
        ([None, _], true, false) => Ok(Decimal::Comma),
        ([_, Some((offset, text))] | [Some((offset, text)), _], ..) => bail!(
            "line {}: {text:?} is ambiguous, thousands or decimals: give --decimal point or --decimal comma",
            get_line_number(&table.text, offset)
        ),
    }
}
