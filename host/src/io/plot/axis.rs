//! Scales, and their ticks at round numbers.

use super::canvas::{Anchor, Canvas, FOREGROUND, LABEL, Rect, measure_text_width};

const TICK: i32 = 7;
/// From a plot's edge to its tick labels.
const GAP: i32 = TICK + 6;

/// A range of finite numbers, `low < high`.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    low: f64,
    high: f64,
}

/// A tick's position along its scale, from 0 to 1, and its label.
pub(super) type Tick = (f64, String);

impl Scale {
    /// Widens a range that is empty, or so narrow that it would only show rounding.
    pub fn new([low, high]: [f64; 2]) -> Self {
        let size = low.abs().max(high.abs());
        if !(low <= high && size.is_finite()) {
            Self { low: 0.0, high: 1.0 }
        } else if high - low <= (1e-12 * size).max(1e-300) {
            let margin = if size < 1e-290 { 1.0 } else { 0.05 * size };
            Self { low: (low - margin).max(f64::MIN), high: (high + margin).min(f64::MAX) }
        } else {
            Self { low, high }
        }
    }

    /// Returns the minimum and maximum of the finite `values`.
    pub fn find_bounds(values: impl Iterator<Item = f64>) -> [f64; 2] {
        let finite = values.filter(|value| value.is_finite());
        finite.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)])
    }

    /// Returns half of the span, since the span itself may overflow.
    fn half_span(self) -> f64 {
        self.high / 2.0 - self.low / 2.0
    }

    /// Returns the scale with a 5% margin at both ends.
    pub fn padded(self) -> Self {
        let margin = 0.1 * self.half_span();
        Self { low: (self.low - margin).max(f64::MIN), high: (self.high + margin).min(f64::MAX) }
    }

    /// Maps `value` to 0 at the low end and to 1 at the high one.
    pub fn normalize(self, value: f64) -> f64 {
        (value / 2.0 - self.low / 2.0) / self.half_span()
    }

    /// Returns at most `intervals + 1` ticks, at multiples of 1, 2 or 5 times a power of ten; integers if
    /// `is_integral`.
    pub fn make_ticks(self, intervals: i32, is_integral: bool) -> Vec<Tick> {
        let min_step =
            (self.half_span() / f64::from(intervals.max(3)) * 2.0).max(if is_integral { 1.0 } else { 0.0 }) * 0.999;
        let power = min_step.log10().floor() as i32;
        let steps = [(1.0, power), (2.0, power), (5.0, power), (1.0, power + 1)];
        let steps = steps.map(|(digit, power)| (digit * 10f64.powf(power.into()), power));
        let (step, power) = steps.into_iter().find(|&(step, _)| step >= min_step).unwrap_or(steps[3]);
        let label = |value: f64| {
            let label = match (self.low.abs().max(self.high.abs()), value.abs()) {
                (1e-3..1e7, _) => format!("{value:.*}", (-power).max(0) as usize),
                (_, 0.0) => "0".into(),
                (_, size) => {
                    format!("{value:.*e}", ((size * 1.000_000_1).log10().floor() as i32 - power).max(0) as usize)
                }
            };
            label.replace('-', "−")
        };
        let multiples = (self.low / step - 1e-6).ceil() as i64..=(self.high / step + 1e-6).floor() as i64;
        multiples.map(|multiple| multiple as f64 * step).map(|value| (self.normalize(value), label(value))).collect()
    }

    /// Returns as many ticks as have labels that fit side by side in `width` pixels.
    pub fn make_horizontal_ticks(self, width: i32, is_integral: bool) -> Vec<Tick> {
        self.make_ticks((width / (measure_widest_label(&self.make_ticks(10, is_integral)) + 45)).min(10), is_integral)
    }
}

fn measure_widest_label(ticks: &[Tick]) -> i32 {
    ticks.iter().map(|(_, label)| measure_text_width(label, LABEL)).max().unwrap_or(0)
}

/// Returns the width that a vertical axis needs beside its plot, name included.
pub(super) fn measure_side_margin(ticks: &[Tick]) -> i32 {
    GAP + measure_widest_label(ticks) + 60
}

/// The height that an axis needs below its plot.
pub(super) const BOTTOM_MARGIN: i32 = 90;

/// Returns the pixel at `fraction` of a length of `len` pixels.
pub(super) fn to_pixel(fraction: f64, len: i32) -> i32 {
    ((fraction * f64::from(len + 1)).floor() as i32 - 1).clamp(-1, len)
}

pub(super) fn draw_below(canvas: &mut Canvas, plot: Rect, ticks: &[Tick], name: &str) {
    for (fraction, label) in ticks {
        let left = plot.left + to_pixel(*fraction, plot.width);
        canvas.fill(Rect { left, top: plot.bottom(), width: 1, height: TICK }, FOREGROUND);
        canvas.draw_text(label, LABEL, [left, plot.bottom() + GAP + 10], Anchor::Middle);
    }
    canvas.draw_text(name, LABEL, [plot.left + plot.width / 2, plot.bottom() + 58], Anchor::Middle);
}

/// Draws a vertical axis to the left of `plot`, or to the right.
pub(super) fn draw_beside(canvas: &mut Canvas, plot: Rect, ticks: &[Tick], name: &str, right: bool) {
    let (edge, outwards, anchor) = if right { (plot.right(), 1, Anchor::Start) } else { (plot.left, -1, Anchor::End) };
    for (fraction, label) in ticks {
        let top = plot.bottom() - 1 - to_pixel(*fraction, plot.height);
        canvas.fill(Rect { left: edge.min(edge + outwards * TICK), top, width: TICK, height: 1 }, FOREGROUND);
        canvas.draw_text(label, LABEL, [edge + outwards * GAP, top], anchor);
    }
    let middle = [edge + outwards * (GAP + measure_widest_label(ticks) + 26), plot.top + plot.height / 2];
    canvas.draw_text(name, LABEL, middle, Anchor::Vertical);
}
