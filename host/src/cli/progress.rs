//! Progress bars for long operations.

use std::fmt::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressState, ProgressStyle};

/// An operation that ends sooner shows no bar.
const DISPLAY_DELAY: Duration = Duration::from_millis(300);

/// A progress bar on standard error, if that is a terminal. Dropping it clears the bar.
pub struct Progress {
    bar: ProgressBar,
    start_time: Instant,
}

impl Progress {
    /// Creates a bar for `total` steps, or a step counter if `total` is `None`.
    pub fn new(label: &str, total: Option<u64>) -> Self {
        let template = match total {
            Some(_) => "{prefix} {wide_bar} {percent}%, {eta} left {msg}",
            None => "{prefix} {human_pos}, {elapsed} {msg}",
        };
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::stderr())
            .with_style(parse_style(template))
            .with_prefix(label.to_owned())
            .with_finish(ProgressFinish::AndClear);
        Self { bar, start_time: Instant::now() }
    }

    /// Shows `label` and the elapsed time, for an operation that cannot count its steps.
    pub(super) fn start_timer(label: &'static str) -> Self {
        let write_timer = move |state: &ProgressState, line: &mut dyn Write| {
            if state.elapsed() >= DISPLAY_DELAY {
                let _ = write!(line, "{label}, {:.1} s", state.elapsed().as_secs_f64());
            }
        };
        let progress = Self::new(label, None);
        if progress.is_visible() {
            progress.bar.set_style(parse_style("{timer}").with_key("timer", write_timer));
            progress.bar.enable_steady_tick(Duration::from_millis(100));
        }
        progress
    }

    /// Shows `label` and the elapsed time while `operation` runs.
    pub fn show_during<T>(label: &'static str, operation: impl FnOnce() -> T) -> T {
        let _progress = Self::start_timer(label);
        operation()
    }

    /// Like [`Progress::show_during`], but silent for standard input, which may be the same terminal.
    pub fn show_while_reading<T>(path: &Path, read: impl FnOnce() -> T) -> T {
        if path == Path::new("-") { read() } else { Self::show_during("reading", read) }
    }

    /// Returns true if the bar is displayed. If not, the caller need not synchronize to update it.
    pub fn is_visible(&self) -> bool {
        !self.bar.is_hidden()
    }

    /// Sets the number of completed steps.
    pub fn set_position(&self, step_count: u64) {
        if self.start_time.elapsed() >= DISPLAY_DELAY {
            self.bar.set_position(step_count);
        }
    }

    /// Sets the message after the bar, such as the residual.
    pub fn set_message(&self, message: String) {
        if self.start_time.elapsed() >= DISPLAY_DELAY {
            self.bar.set_message(message);
        }
    }
}

fn parse_style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are well formed")
}
