//! The summary of a run, and its printed result.

use std::fmt::Display;
use std::io::{BufWriter, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::CommonArgs;
use crate::Device;
use crate::array::HostView;
use crate::io::{TextFormatter, text};

/// The summary of a run, both as labelled lines of text and as a JSON object.
#[derive(Clone, Debug)]
pub struct Summary {
    lines: Vec<(String, String)>,
    json: Map<String, Value>,
}

impl Summary {
    /// Creates a summary with the device name, and the reason if `auto` fell back to the CPU.
    pub fn new(device: &Device) -> Self {
        let mut summary = Self { lines: Vec::new(), json: Map::new() };
        summary.add("device", device.name());
        if let Some(reason) = device.fallback_reason() {
            summary.add_line("no GPU", reason).add_json("fallback_reason", reason);
        }
        summary
    }

    /// Adds a line and a JSON field. The label of the line is `key` with spaces for underscores.
    pub fn add(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        let value = value.into();
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.add_line(&key.replace('_', " "), text).add_json(key, value)
    }

    /// Like [`Summary::add`], but omits the line if `count` is 0.
    pub fn add_count(&mut self, key: &str, count: usize) -> &mut Self {
        if count == 0 { self.add_json(key, count) } else { self.add(key, count) }
    }

    /// Adds a line of text only.
    pub fn add_line(&mut self, label: &str, text: impl Display) -> &mut Self {
        self.lines.push((label.to_owned(), text.to_string()));
        self
    }

    /// Adds a JSON field only.
    pub fn add_json(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.json.insert(key.to_owned(), value.into());
        self
    }

    /// Adds the computation time and the throughput for `bytes`: `seconds` and `gbytes_per_s` in JSON.
    pub fn add_time(&mut self, time: Duration, bytes: Option<u64>) -> &mut Self {
        self.add_line("time", format_duration(time)).add_json("seconds", time.as_secs_f64());
        if let Some(bytes) = bytes {
            let rate = bytes as f64 / time.as_nanos().max(1) as f64;
            self.add_line("rate", format_args!("{} GB/s", format_three_digits(rate))).add_json("gbytes_per_s", rate);
        }
        self
    }

    /// Prints the summary on standard error or, with `--json`, as one object on standard output.
    pub fn print(&self, common: &CommonArgs) -> Result<()> {
        self.print_with_results(common, &[], None)
    }

    /// Like [`Summary::print`], and unless there is an `-o`, prints `results` on standard output, laid out by
    /// `formatter` if there is one. In JSON, `result` is the one array, or an object of several.
    pub fn print_with_results(
        &self,
        common: &CommonArgs,
        results: &[(&str, HostView)],
        formatter: Option<&dyn TextFormatter>,
    ) -> Result<()> {
        let results = if common.output.is_empty() { results } else { &[] };
        let mut writer = BufWriter::new(std::io::stdout().lock());
        let status = match results {
            _ if common.json => self.write_json(&mut writer, results),
            [] => Ok(()),
            _ => text::write_arrays(&mut writer, results, formatter, b','),
        };
        status.and_then(|()| Ok(writer.flush()?)).context("cannot write to standard output")?;
        if !common.json {
            let width = self.lines.iter().map(|(label, _)| label.chars().count() + 1).max().unwrap_or(0);
            self.lines
                .iter()
                .for_each(|(label, text)| super::print_to_stderr(format!("{:width$} {text}", format!("{label}:"))));
        }
        Ok(())
    }

    /// The result is streamed: as JSON values, a large one would take many times its own memory.
    fn write_json(&self, writer: &mut dyn Write, results: &[(&str, HostView)]) -> Result<()> {
        let fields = serde_json::to_string(&self.json)?;
        writer.write_all(fields.strip_suffix('}').unwrap_or(&fields).as_bytes())?;
        if let &[(_, array)] = results {
            write!(writer, r#","result":"#)?;
            text::write_json(writer, array)?;
        } else if !results.is_empty() {
            for (index, &(name, array)) in results.iter().enumerate() {
                write!(writer, "{}{}:", if index == 0 { r#","result":{"# } else { "," }, Value::from(name))?;
                text::write_json(writer, array)?;
            }
            write!(writer, "}}")?;
        }
        Ok(writeln!(writer, "}}")?)
    }
}

/// Formats `time` with a unit, such as `1.25 ms`.
pub fn format_duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..1e-3 => format!("{} µs", format_three_digits(seconds * 1e6)),
        seconds @ ..1.0 => format!("{} ms", format_three_digits(seconds * 1e3)),
        seconds => format!("{} s", format_three_digits(seconds)),
    }
}

fn format_three_digits(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize)
}
