//! Finds the lines that name the columns. A line that may be either a header or data is an error.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};

use super::cell::{self, Kind};
use super::rows::{Cell, Cells, split_names, strip_comment_prefix};
use super::sample::{Row, SAMPLE_COLUMNS, SAMPLE_ROWS};
use super::{Delimiter, Table, describe_line, get_line_number};

impl Table {
    /// Returns the name of each column in `header`. Names are parsed on demand, because a table may have millions.
    pub(super) fn parse_names(&self, header: &Row) -> impl Iterator<Item = Cow<'_, str>> + use<'_> {
        let (line, has_surplus) = (&self.text[header.range.clone()], header.cell_count > self.width());
        let whole_line = (has_surplus && self.delimiter == Delimiter::Space && self.width() == 1).then(|| line.trim());
        // R writes no name above its row names.
        let first = whole_line.or((header.cell_count < self.width()).then_some(""));
        first.map(Cow::from).into_iter().chain(split_names(line, self.delimiter, has_surplus)).take(self.width())
    }

    /// Returns the lines that name the columns, the primary one first, and the index in `sample` of the first data row.
    pub(super) fn find_headers(&self, sample: &[Row]) -> Result<(Vec<Row>, usize)> {
        if self.options.header == Some(false) {
            return Ok((Vec::new(), 0));
        }
        let (index, is_forced) = (self.schema.find_first_data_row(sample), self.options.header.is_some());
        let (above, data) = sample.split_at(index);
        let ignored = self.find_ignored_headers(data[0].range.start);
        let is_quoted = |row: &Row| self.text[row.range.clone()].starts_with('"');
        let has_row_names =
            |row: &Row| row.cell_count + 1 == self.width() && (is_forced || (is_quoted(row) && is_quoted(&data[0])));
        let has_only_label = |row: &Row| row.kinds[0] == Kind::Word && !row.has_number();
        let range = match above {
            // Below several rows of names, pandas writes the name of the index in a row of its own.
            [.., _, names] if !is_forced && names.kinds[0] == Kind::Empty && has_only_label(&data[0]) => bail!(
                "{} is ambiguous: give --skip-rows {} if it names the row index, or --header yes if it is data",
                describe_line(&self.text, data[0].range.start),
                get_line_number(&self.text, data[0].range.start)
            ),
            [.., names, units] if self.fits(names) && self.fits(units) && self.has_units(units) => index - 2..index,
            [.., names] if self.fits(names) => self.check_not_data(above, &data[0]).map(|()| index - 1..index)?,
            [.., names] if has_row_names(names) => index - 1..index,
            _ => {
                self.check_title(above, &data[0])?;
                let may_be_names = self.has_numeric_names(data);
                // `--header yes` does not consume a row of numbers if a comment has the names.
                let has_comment = ignored.iter().any(|header| header.range.start > self.body.start);
                let is_requested = is_forced
                    && data[0].cell_count + 1 >= self.width()
                    && (!has_comment || may_be_names || data[0].kinds.contains(&Kind::Word));
                let is_header = is_requested || self.has_quoted_names(data);
                ensure!(
                    is_header || !may_be_names,
                    "{} is ambiguous: give --header yes if it names the columns, or --header no if it is data",
                    describe_line(&self.text, data[0].range.start)
                );
                index..index + usize::from(is_header)
            }
        };
        let mut headers = [&sample[range.clone()], &ignored].concat();
        if range.len() < 2 {
            // If the names are in a comment or a skipped line, the row above the data may hold their units.
            headers.sort_by_key(|header| self.has_units(header));
        }
        Ok((headers, range.end))
    }

    /// Returns the comments and skipped lines before `end` that have a name for each column, the nearest first.
    fn find_ignored_headers(&self, mut end: usize) -> Vec<Row> {
        let lines = self.text[..end].split_inclusive('\n').rev().take(SAMPLE_ROWS);
        let parse_header = |line: &str| {
            let text = &self.text[..end];
            end -= line.len();
            let names = strip_comment_prefix(line).or((end < self.body.start).then_some(line))?;
            let row = Row::new(Cells::new(text, text.len() - names.len(), self.delimiter), &self.options);
            let is_names = self.fits(&row) && !self.is_sentence(&row) && names.contains(char::is_alphabetic);
            (is_names && !row.has_number()).then_some(row)
        };
        lines.filter_map(parse_header).collect()
    }

    fn count_names(&self, row: &Row) -> usize {
        split_names(&self.text[row.range.clone()], self.delimiter, true).count()
    }

    /// Returns true if `row` has a cell for each column, and is not a title padded with empty cells.
    fn fits(&self, row: &Row) -> bool {
        let width = self.width();
        if self.delimiter == Delimiter::Space {
            return width == 1 || row.cell_count == width || self.count_names(row) == width;
        }
        let name_count = row.kinds.iter().take(width).filter(|&&kind| kind != Kind::Empty).count();
        row.cell_count >= width && (name_count >= 2 || row.width >= width)
    }

    /// Returns true if `row` has several words above a single column.
    fn is_sentence(&self, row: &Row) -> bool {
        self.width() == 1 && row.width > 1 && self.count_names(row) > 1
    }

    /// Returns the cells in the numeric columns of `row`.
    fn get_values(&self, row: &Row) -> Vec<Cell<'_>> {
        let cells: Vec<_> = self.get_cells(row.range.clone()).take(SAMPLE_COLUMNS).collect();
        self.schema.numeric_columns.iter().map(|&column| cells.get(column).copied().unwrap_or_default()).collect()
    }

    /// Returns true if at least half of the non-empty cells in the numeric columns of `row` are units.
    fn has_units(&self, row: &Row) -> bool {
        let cells = self.get_values(row).into_iter().filter(|cell| !cell.text.is_empty());
        let unit_count = cells.clone().filter(|cell| cell::is_unit(cell.text)).count();
        unit_count > 0 && 2 * unit_count >= cells.count()
    }

    /// Returns true if the first row has only words and needlessly quoted values where the second has bare numbers.
    fn has_quoted_names(&self, rows: &[Row]) -> bool {
        let [first, second, ..] = rows else { return false };
        let is_value = |cell: &Cell| !matches!(Kind::classify(cell.text, &[]), Kind::Word | Kind::Empty);
        let values: Vec<_> = self.get_values(first).into_iter().filter(is_value).collect();
        !values.is_empty()
            && values.iter().all(|cell| cell.is_quoted && !cell.text.contains([',', ' ']))
            && self.get_values(second).iter().all(|cell| !cell.is_quoted)
    }

    /// Returns true if the numbers in the first row may be names: pandas' `0,1,2`, wavelengths or years.
    fn has_numeric_names(&self, rows: &[Row]) -> bool {
        let has_empty_corner = self.width() > 1 && rows[0].get_kind(self.schema.key_column) == Kind::Empty;
        let values: Vec<_> = rows.iter().map(|row| self.get_values(row)).collect();
        let names: Result<Vec<usize>, _> = values[0].iter().map(|cell| cell.text.parse()).collect();
        let Ok(names @ [_, ..]) = names.as_deref() else { return has_empty_corner };
        let is_float_column = |column: usize| {
            let mut cells = values[1..].iter().map(|row| row[column].text);
            cells.clone().any(|text| text.contains(['.', ',', 'e'])) && cells.all(|text| text.parse::<i64>().is_err())
        };
        let mut cells = self.get_cells(rows[0].range.clone()).enumerate();
        let is_range = rows.len() > 1
            && (names.iter().copied().eq(0..names.len())
                || cells.all(|(column, cell)| cell.text.parse() == Ok(column)));
        let is_increasing = names.len() > 1 && names.is_sorted_by(|a, b| a < b);
        let is_years = is_increasing && names.iter().all(|name| (1900..2200).contains(name));
        // pandas writes its names on the first line and without spaces, so `0, 1,2` is data.
        let is_unpadded = self.width() > 1
            && rows[0].range.start == 0
            && rows[0].kinds[0] == Kind::Number
            && !self.text[..rows[0].range.end].contains(' ');
        has_empty_corner
            || (is_range && (is_unpadded || (0..names.len()).any(is_float_column)))
            || (is_increasing && rows.len() > 2 && (0..names.len()).all(is_float_column))
            || (self.schema.key_kind == Kind::Word && (is_range || is_years))
    }

    /// Returns an error if the last row of `above` may be a header with the wrong number of names.
    fn check_title(&self, above: &[Row], first_data_row: &Row) -> Result<()> {
        let (Some(title), width) = (above.last(), self.width()) else { return Ok(()) };
        let is_split = title.width + 1 >= width || (title.width > 1 && self.delimiter != Delimiter::Space);
        let is_adjacent = title.range.end == first_data_row.range.start;
        ensure!(
            !(is_split && is_adjacent) && !above.iter().any(|row| self.fits(row) && !row.has_number()),
            "{} does not name the {width} columns below it: give {}--delimiter if they are split wrongly, or \
             --skip-rows {} if it is not data",
            describe_line(&self.text, title.range.start),
            if title.cell_count + 1 == width { "--header yes if the first column has no name, " } else { "" },
            get_line_number(&self.text, title.range.start)
        );
        Ok(())
    }

    /// Returns an error if the last row of `above` may be a data row of words below the real header.
    fn check_not_data(&self, above: &[Row], first_data_row: &Row) -> Result<()> {
        let last = &above[above.len() - 1];
        // Above two numeric columns, `key,value` settings are common, and names differ and have lower-case letters.
        let is_name_pair =
            matches!(self.get_values(last)[..], [a, b] if a.text != b.text && a.text.contains(char::is_lowercase));
        let is_header = self.schema.key_kind == Kind::NumberLike
            || last.get_kind(self.schema.key_column) == Kind::Empty
            || (self.width() == 2 && is_name_pair)
            || (self.width() == 1 && last.width > 1 && !last.has_number());
        let max_gap = if self.width() == 1 { usize::MAX } else { first_data_row.range.start - last.range.end };
        let block =
            above.array_windows().rev().take_while(|[upper, lower]| lower.range.start - upper.range.end <= max_gap);
        let is_names = |row: &Row| self.fits(row) && !self.is_sentence(row) && !row.has_number();
        let Some([header, row]) = block.filter(|[upper, _]| !is_header && is_names(upper)).last() else {
            return Ok(());
        };
        bail!(
            "{} is ambiguous: give --missing for words such as {:?} if it is data, or --skip-rows {} if the line \
             above it is not the header",
            describe_line(&self.text, row.range.start),
            super::abbreviate(self.get_values(row).first().map_or("", |cell| cell.text)),
            get_line_number(&self.text, header.range.start)
        )
    }
}
