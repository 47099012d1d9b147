//! Writes a filtered table with the header and the label columns of its input.

use anyhow::Result;
use warpfold::array::HostView;
use warpfold::io::{NamedColumns, TextFormatter, TextWriter};

/// The label of an output row that is centred outside the input, as with `--mode full`.
const MISSING_LABEL: &str = "NA";

pub struct FilteredTable<'a> {
    pub columns: &'a NamedColumns,
    /// The index of the input row on which output row 0 is centred.
    pub first_row: isize,
}

impl TextFormatter for FilteredTable<'_> {
    fn write_text(&self, writer: &mut TextWriter, arrays: &[(&str, HostView)]) -> Result<()> {
        let (_, result) = arrays[0];
        let mut is_numeric = Vec::new();
        for (name, numeric) in self.columns.get_names() {
            writer.write_name(&name)?;
            warpfold::memory::try_reserve(&mut is_numeric, 1)?;
            is_numeric.push(numeric);
        }
        writer.end_row()?;
        if !self.columns.has_labels() {
            return writer.write_rows(result);
        }
        let mut label_rows = self.columns.get_labels().skip(self.first_row.max(0) as usize);
        let mut index = 0;
        for row in (self.first_row..).take(result.shape()[0]) {
            let mut labels = (row >= 0).then(|| label_rows.next()).flatten().into_iter().flatten();
            for &is_numeric in &is_numeric {
                if is_numeric {
                    writer.write_value(result, index)?;
                    index += 1;
                } else {
                    writer.write_label(labels.next().as_deref().unwrap_or(MISSING_LABEL))?;
                }
            }
            writer.end_row()?;
        }
        Ok(())
    }
}
