//! Code common to the five tools: flags, process setup, exit codes, the summary and progress.
//!
//! May depend on every other module. Only the tools depend on it.

mod flags;
mod process;
mod progress;
mod summary;

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

pub use flags::{CommonArgs, DeviceChoice, parse_size};
pub use process::Allocator;
pub use progress::Progress;
pub use summary::{Summary, format_duration};

use crate::io::OutputPathError;

/// Parses the command line and calls `run`. Returns the exit status: 0, 1 for a failure, or 2 for a usage error.
pub fn main<A: clap::Parser>(run: fn(A) -> anyhow::Result<()>) -> ExitCode {
    let args = A::parse();
    process::configure_process().and_then(|()| run(args)).map_or_else(report_error, |()| ExitCode::SUCCESS)
}

fn report_error(error: anyhow::Error) -> ExitCode {
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    print_to_stderr(format_args!("error: {error:#}"));
    ExitCode::from(if error.is::<UsageError>() || error.is::<OutputPathError>() { 2 } else { 1 })
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct UsageError(String);

/// Returns a usage error, for invalid arguments that clap cannot detect.
pub fn make_usage_error(message: impl Display) -> anyhow::Error {
    UsageError(message.to_string()).into()
}

/// Prints `message` on standard error, after `note:`.
pub fn print_note(message: impl Display) {
    // A progress bar may occupy the current line.
    let clear_line = if std::io::stderr().is_terminal() { "\r\x1b[K" } else { "" };
    print_to_stderr(format_args!("{clear_line}note: {message}"));
}

/// `eprintln!` would panic on a closed pipe.
fn print_to_stderr(line: impl Display) {
    let _ = writeln!(std::io::stderr().lock(), "{line}");
}
