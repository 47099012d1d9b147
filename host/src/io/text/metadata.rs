//! The parts of a text file that are not in the array read from it.

use std::borrow::Cow;

use super::Table;

/// The counts, names and labels of a text file.
#[derive(Clone, Debug)]
pub struct TextMetadata {
    /// The number of cells that were empty or a marker such as `NA`, and became NaN.
    pub missing_count: usize,
    /// The number of lines that are neither data nor the header.
    pub skipped_line_count: usize,
    /// Whether the file has titles, comments, footers or undecodable bytes, which an output would not reproduce.
    pub has_unread_text: bool,
    /// The names and labels, if all columns of a table with a header were read.
    pub columns: Option<NamedColumns>,
}

/// The header and the label columns of a table whose numeric columns were read.
#[derive(Clone, Debug)]
pub struct NamedColumns {
    pub(super) table: Table,
    pub(super) is_numeric: Vec<bool>,
}

impl NamedColumns {
    /// Returns the name of each column in file order, and whether the column is numeric.
    pub fn get_names(&self) -> impl Iterator<Item = (Cow<'_, str>, bool)> {
        self.table.get_names().zip(self.is_numeric.iter().copied())
    }

    /// Returns true if any column holds dates or labels.
    pub fn has_labels(&self) -> bool {
        self.is_numeric.contains(&false)
    }

    /// Returns the cells in the label columns of each data row.
    pub fn get_labels(&self) -> impl Iterator<Item = impl Iterator<Item = Cow<'_, str>>> {
        let rows = self.table.iter_rows(self.table.body.clone());
        rows.map(|cells| {
            cells.zip(&self.is_numeric).filter(|(_, is_numeric)| !**is_numeric).map(|(cell, _)| cell.unescape())
        })
    }
}
