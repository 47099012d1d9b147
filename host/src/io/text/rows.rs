//! Splits text into cells. Cells are borrowed one at a time, so a row of any length needs no buffer.

use std::borrow::Cow;

use super::{Delimiter, cell};

/// Returns the text after the comment prefix, if `line` starts with one.
pub(super) fn strip_comment_prefix(line: &str) -> Option<&str> {
    let line = line.trim_start_matches([' ', '\t']);
    let has_prefix = (line.starts_with(['#', '%']) || line.starts_with("//")) && !cell::is_spreadsheet_error(line);
    has_prefix.then(|| line.trim_start_matches(['#', '%', '/']))
}

/// Returns the offset after the line feed that ends the line at `offset`.
pub(super) fn find_next_line(text: &str, offset: usize) -> usize {
    text[offset..].find('\n').map_or(text.len(), |length| offset + length + 1)
}

/// The text of a cell, without padding and enclosing quotes.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell<'a> {
    pub text: &'a str,
    pub is_quoted: bool,
}

impl<'a> Cell<'a> {
    /// Returns the text with each doubled quote replaced by one.
    pub fn unescape(self) -> Cow<'a, str> {
        if self.is_quoted && self.text.contains('"') {
            self.text.replace("\"\"", "\"").into()
        } else {
            self.text.into()
        }
    }
}

/// An iterator over the cells of one row, quoted as in RFC 4180. A row has at least one cell.
#[derive(Clone)]
pub(super) struct Cells<'a> {
    text: &'a str,
    delimiter: u8,
    /// The offset of the row in the text.
    pub start: usize,
    /// The offset of the next cell or, after the last cell, of the next row.
    pub offset: usize,
    is_finished: bool,
    pub has_unclosed_quote: bool,
}

impl<'a> Cells<'a> {
    pub fn new(text: &'a str, start: usize, delimiter: Delimiter) -> Self {
        Self { text, delimiter: delimiter as u8, start, offset: start, is_finished: false, has_unclosed_quote: false }
    }

    /// Returns true if all remaining cells are empty. A single `""` is a missing value, not an empty row.
    pub fn is_blank(&self) -> bool {
        self.clone().all(|cell| cell.text.is_empty() && !cell.is_quoted)
    }

    /// Returns the offset of the quote that closes the one at `opening`.
    fn find_closing_quote(&self, opening: usize) -> Option<usize> {
        let mut offset = opening + 1;
        loop {
            offset += self.text[offset..].find('"')?;
            if !self.text[offset + 1..].starts_with('"') {
                return Some(offset);
            }
            offset += 2;
        }
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'a>> {
        if self.is_finished {
            return None;
        }
        let (bytes, delimiter) = (self.text.as_bytes(), self.delimiter);
        let is_padding = |byte: u8| byte == b' ' || byte == b'\r' || (byte == b'\t' && delimiter != b'\t');
        let start = self.offset + bytes[self.offset..].iter().take_while(|&&byte| is_padding(byte)).count();
        let first_byte = bytes.get(start).copied().unwrap_or(b'\n');
        if delimiter == b' '
            && self.offset > self.start
            && (first_byte == b'\n' || (first_byte == b'#' && !cell::is_spreadsheet_error(&self.text[start..])))
        {
            (self.offset, self.is_finished) = (find_next_line(self.text, self.offset), true);
            return None;
        }
        let closing_quote = if first_byte == b'"' { self.find_closing_quote(start) } else { None };
        let (search_start, alternative) =
            (closing_quote.unwrap_or(start), if delimiter == b' ' { b'\t' } else { b'\n' });
        let is_end = |&byte: &u8| byte == delimiter || byte == b'\n' || byte == alternative;
        let end = bytes[search_start..].iter().position(is_end).map_or(bytes.len(), |length| search_start + length);
        (self.offset, self.is_finished) = (bytes.len().min(end + 1), bytes.get(end).is_none_or(|&byte| byte == b'\n'));

        let text = self.text[start..end].trim_ascii_end();
        if closing_quote.is_some_and(|quote| quote + 1 == start + text.len()) {
            return Some(Cell { text: text[1..text.len() - 1].trim_ascii(), is_quoted: true });
        }
        self.has_unclosed_quote |= first_byte == b'"' && (closing_quote.is_none() || text.contains('\n'));
        Some(Cell { text, is_quoted: false })
    }
}

/// Splits `line` into names. With `joins_units`, `time (s)` stays one name although spaces are the delimiter.
pub(super) fn split_names(line: &str, delimiter: Delimiter, joins_units: bool) -> impl Iterator<Item = Cow<'_, str>> {
    let (mut cells, joins_units) =
        (Cells::new(line, 0, delimiter).peekable(), joins_units && delimiter == Delimiter::Space);
    std::iter::from_fn(move || {
        let name = cells.next()?.unescape();
        let unit = cells.next_if(|cell| joins_units && cell.text.starts_with(['(', '[']));
        Some(unit.map_or(name.clone(), |unit| format!("{name} {}", unit.text).into()))
    })
}
