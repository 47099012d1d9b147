//! Signals as lines.

use std::io::Write;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::axis::{self, Scale};
use super::canvas::{Canvas, LIGHT_GREY, Rect};
use crate::array::HostView;

const WIDTH: i32 = 1200;
const HEIGHT: i32 = 300;
const TOP_MARGIN: i32 = 64;
const PANEL_GAP: i32 = 40;
const RIGHT_MARGIN: i32 = 60;
/// The maximum number of signals in one panel; more would be indistinguishable.
const MAX_LINES: usize = 8;

/// One panel of a line plot. Values that are not finite leave gaps.
#[derive(Clone, Copy, Debug)]
pub struct Lines<'a> {
    /// Written above the panel.
    pub title: &'a str,
    /// Any shape and size; the first eight signals are drawn.
    pub values: HostView<'a>,
    /// The axis of `values` along which each signal runs.
    pub axis: usize,
    /// The x coordinate of the first sample.
    pub start: f64,
    /// The distance between samples.
    pub step: f64,
}

impl Lines<'_> {
    fn len(&self) -> usize {
        self.values.shape()[self.axis]
    }

    fn count_signals(&self) -> usize {
        self.values.len() / self.len().max(1)
    }

    /// Returns the polyline of `signal`. For a long one it has the extremes in each column of pixels, so no peak is
    /// lost.
    fn compute_points(&self, signal: usize) -> Vec<[f64; 2]> {
        let (len, stride) = (self.len(), self.values.shape()[self.axis + 1..].iter().product::<usize>());
        let first = signal / stride * len * stride + signal % stride;
        let value = |index: usize| self.values.get(first + index * stride);
        let x = |index: usize| self.start + index as f64 * self.step;
        let columns = 2 * WIDTH as usize;
        if len <= 2 * columns {
            return (0..len).map(|index| [x(index), value(index)]).collect();
        }
        let extremes = |column: usize| {
            let (start, end) = (column * len / columns, (column + 1) * len / columns);
            Scale::find_bounds((start..end).map(value)).map(|extreme| [x(start.midpoint(end)), extreme])
        };
        (0..columns).into_par_iter().flat_map_iter(extremes).collect()
    }
}

pub(in crate::io) fn write_lines(writer: &mut dyn Write, x_label: &str, panels: &[Lines]) -> Result<()> {
    ensure!(panels.iter().all(|panel| panel.axis < panel.values.shape().len()), "a single value is not a signal");
    let traces =
        |panel: &Lines| (0..panel.count_signals().min(MAX_LINES)).map(|signal| panel.compute_points(signal)).collect();
    let traces: Vec<Vec<Vec<[f64; 2]>>> = panels.iter().map(traces).collect();
    let ends = |panel: &Lines| [0, panel.len().saturating_sub(1)].map(|index| panel.start + index as f64 * panel.step);
    let x_scale = Scale::new(Scale::find_bounds(panels.iter().flat_map(ends)));
    let x_ticks = x_scale.make_horizontal_ticks(WIDTH, panels.iter().all(|panel| panel.step == 1.0));
    let y_scale =
        |lines: &Vec<Vec<[f64; 2]>>| Scale::new(Scale::find_bounds(lines.iter().flatten().map(|point| point[1])));
    let y_scales: Vec<Scale> = traces.iter().map(|lines| y_scale(lines).padded()).collect();

    let left =
        y_scales.iter().map(|scale| axis::measure_side_margin(&scale.make_ticks(7, false)) - 30).max().unwrap_or(0);
    let pitch = TOP_MARGIN + HEIGHT + PANEL_GAP;
    let mut canvas =
        Canvas::new(left + WIDTH + RIGHT_MARGIN, pitch * panels.len() as i32 + axis::BOTTOM_MARGIN - PANEL_GAP);
    for (index, panel) in panels.iter().enumerate() {
        let plot = Rect { left, top: index as i32 * pitch + TOP_MARGIN, width: WIDTH, height: HEIGHT };
        let y_ticks = y_scales[index].make_ticks(7, false);
        for &(fraction, _) in &x_ticks {
            canvas.fill(Rect { left: left + axis::to_pixel(fraction, WIDTH), width: 1, ..plot }, LIGHT_GREY);
        }
        for &(fraction, _) in &y_ticks {
            canvas.fill(
                Rect { top: plot.bottom() - 1 - axis::to_pixel(fraction, HEIGHT), height: 1, ..plot },
                LIGHT_GREY,
            );
        }
        let to_pixels = |&[x, y]: &[f64; 2]| {
            let fractions = [x_scale.normalize(x), 1.0 - y_scales[index].normalize(y)];
            y.is_finite().then_some([fractions[0] as f32 * WIDTH as f32, fractions[1] as f32 * HEIGHT as f32])
        };
        for (points, colour) in traces[index].iter().zip(colorous::CATEGORY10) {
            let lines: Vec<_> =
                points.windows(2).filter_map(|ends| Some([to_pixels(&ends[0])?, to_pixels(&ends[1])?])).collect();
            let dots: Vec<_> = points.iter().filter_map(to_pixels).map(|point| [point, point]).collect();
            let opacity = if traces[index].len() > 1 { 0.8 } else { 1.0 };
            canvas.stroke(plot, &lines, 1.8, colour.into_array(), opacity);
            canvas.stroke(plot, &dots, if points.len() <= 100 { 8.0 } else { 1.8 }, colour.into_array(), opacity);
        }
        let suffix = if panel.count_signals() > MAX_LINES {
            format!(" (first {MAX_LINES} of {})", panel.count_signals())
        } else {
            String::new()
        };
        canvas.draw_frame(plot);
        canvas.draw_title(&format!("{}{suffix}", panel.title), plot, WIDTH);
        axis::draw_below(&mut canvas, plot, &x_ticks, if index + 1 == panels.len() { x_label } else { "" });
        axis::draw_beside(&mut canvas, plot, &y_ticks, "", false);
    }
    canvas.write_png(writer)
}
