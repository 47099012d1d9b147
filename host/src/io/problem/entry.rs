//! A value of a TOML file with its line and key, for error messages.

use anyhow::{Error, Result, anyhow};
use std::fmt::Display;
use toml::{Spanned, de::DeValue};

/// Other spellings of the keys. Letter case never matters.
const KEY_ALIASES: [(&str, &str); 3] = [("center", "centre"), ("regions", "region"), ("wall", "walls")];

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    text: &'a str,
    pub key: &'static str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    pub fn root(text: &'a str, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { text, key: "", value }
    }

    /// Returns the value's byte offset in the text; see [`get_line_number`].
    pub fn offset(&self) -> usize {
        self.value.span().start
    }

    /// Returns "line 3: `key`", the subject of an error message.
    pub fn describe_location(&self) -> String {
        match self.key {
            "" => "the file".to_owned(),
            key => format!("line {}: `{key}`", get_line_number(self.text, self.offset())),
        }
    }

    pub fn make_error(&self, predicate: impl Display) -> Error {
        anyhow!("{} {predicate}", self.describe_location())
    }

    pub fn make_type_error(&self, expected: &str) -> Error {
        let written = self.text[self.value.span()].lines().next().unwrap_or_default();
        self.make_error(format_args!("must be {expected}, but is {written}"))
    }

    /// Returns the table's entries under `keys`, or an error if it has any other key.
    pub fn parse_table<const N: usize>(&self, keys: [&'static str; N]) -> Result<[Option<Self>; N]> {
        let known = || keys.map(|key| format!("`{key}`")).join(", ");
        let table =
            self.value.get_ref().as_table().ok_or_else(|| self.make_type_error(&format!("a table of {}", known())))?;
        let mut entries = [None; N];
        for (written, value) in table {
            let lower = written.get_ref().to_lowercase();
            let name =
                KEY_ALIASES.iter().find(|(other, _)| *other == lower).map_or(&*lower, |(_, canonical)| canonical);
            let message = match keys.iter().position(|&key| key == name) {
                Some(index) if entries[index].is_none() => {
                    entries[index] = Some(Self { key: keys[index], value, ..*self });
                    continue;
                }
                Some(_) => "is given twice".to_owned(),
                None if self.key.is_empty() => format!("is not a key of a problem file, which has {}", known()),
                None => format!("is not a key of `{}`, which has {}", self.key, known()),
            };
            return Err(anyhow!("line {}: `{written}` {message}", get_line_number(self.text, written.span().start)));
        }
        Ok(entries)
    }

    /// Returns the `entry` that [`Entry::parse_table`] found under `key`, or an error if there is none.
    pub fn require(&self, key: &str, entry: Option<Self>) -> Result<Self> {
        entry.ok_or_else(|| self.make_error(format_args!("needs `{key}`")))
    }

    pub fn items(&self) -> Option<Vec<Self>> {
        Some(self.value.get_ref().as_array()?.iter().map(|value| Self { value, ..*self }).collect())
    }

    pub fn as_text(&self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn as_number(&self) -> Option<f64> {
        match self.value.get_ref() {
            DeValue::Float(float) => float.as_str().parse().ok(),
            DeValue::Integer(integer) => {
                i128::from_str_radix(integer.as_str(), integer.radix()).ok().map(|integer| integer as f64)
            }
            DeValue::String(quoted) => quoted.trim().parse().ok(),
            _ => None,
        }
    }

    pub fn parse_number(&self) -> Result<f64> {
        self.as_number().ok_or_else(|| self.make_type_error("a number"))
    }

    pub fn as_numbers(&self) -> Option<Vec<f64>> {
        self.items()?.iter().map(Self::as_number).collect()
    }

    /// Parses a list of `N` numbers. `form` describes them in the error message.
    pub fn parse_numbers<const N: usize>(&self, form: &str) -> Result<[f64; N]> {
        self.as_numbers().and_then(|numbers| numbers.try_into().ok()).ok_or_else(|| self.make_type_error(form))
    }
}

pub(super) fn get_line_number(text: &str, offset: usize) -> usize {
    1 + text[..offset].matches('\n').count()
}
