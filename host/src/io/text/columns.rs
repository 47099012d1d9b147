//! Selects the columns to read.

use anyhow::{Context, Result, ensure};

use super::Table;
use super::cell::Kind;
use super::metadata::{NamedColumns, TextMetadata};
use super::values::Parser;
use crate::array::DynArray;
use crate::{Dtype, memory};

impl Table {
    /// Reads distinct columns in file order, as (rows, columns), or as (rows) if there is one. A missing value is an error.
    ///
    /// Without `dtype`, the result is `i64` if all cells are written as integers, and otherwise `f64`.
    pub(in crate::io) fn read(&self, columns: &[usize], dtype: Option<Dtype>) -> Result<(DynArray, TextMetadata)> {
        Parser::read(self, &self.select_columns(columns)?, dtype, false).context(self.name.clone())
    }

    /// Reads one column, or else all numeric columns.
    pub(in crate::io) fn into_array(
        mut self,
        column: Option<&str>,
        dtype: Option<Dtype>,
        allow_missing: bool,
    ) -> Result<(DynArray, TextMetadata)> {
        let is_numeric = match column {
            Some(column) => self.select_columns(&[self.get_column_index(column)?])?,
            None => self.find_numeric_columns()?,
        };
        let (array, mut metadata) =
            Parser::read(&self, &is_numeric, dtype, allow_missing).context(self.name.clone())?;
        if column.is_none() && self.has_header() {
            // Without labels, only the header is needed from here on.
            if !is_numeric.contains(&false) {
                self.body.end = self.body.start;
                self.text.truncate(self.body.end);
                self.text.shrink_to_fit();
            }
            metadata.columns = Some(NamedColumns { table: self, is_numeric });
        }
        Ok((array, metadata))
    }

    fn make_column_mask(&self) -> Result<Vec<bool>> {
        Ok(memory::try_from_fn(self.width(), &|_| false)?)
    }

    fn select_columns(&self, columns: &[usize]) -> Result<Vec<bool>> {
        ensure!(!columns.is_empty(), "no column is selected");
        let mut is_selected = self.make_column_mask()?;
        for &column in columns {
            ensure!(column < self.width(), "{}: column {column} is out of range 0..{}", self.name, self.width());
            ensure!(!is_selected[column], "{}: column {column} is selected twice", self.name);
            is_selected[column] = true;
        }
        Ok(is_selected)
    }

    /// A column holds labels only if it has no number at all, so one invalid cell never excludes a numeric column.
    /// Without a header, only a margin of empty columns is excluded.
    fn find_numeric_columns(&self) -> Result<Vec<bool>> {
        let (mut is_numeric, mut has_text) = (self.make_column_mask()?, self.make_column_mask()?);
        // Unnamed columns before the first named one are a row index, as pandas and R write it.
        let index_width = self.get_names().position(|name| !name.is_empty()).unwrap_or(0);
        for cells in self.iter_rows(self.body.clone()) {
            for (column, cell) in cells.enumerate().take(self.width()).skip(index_width) {
                if !self.has_header() && !cell.text.is_empty() {
                    is_numeric[column..].fill(true);
                    break;
                } else if !is_numeric[column] {
                    let kind = Kind::classify(cell.text, &self.options.missing);
                    is_numeric[column] = kind == Kind::Number && cell.text.contains(char::is_numeric);
                    has_text[column] |= !kind.is_value();
                }
            }
            if !is_numeric[index_width..].contains(&false) {
                break;
            }
        }
        // A named column of only missing values is numeric.
        for (column, name) in self.get_names().enumerate() {
            is_numeric[column] |= !has_text[column] && !name.is_empty();
        }
        ensure!(is_numeric.contains(&true), "{}: no column holds numbers", self.name);
        Ok(is_numeric)
    }
}
