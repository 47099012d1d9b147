//! Two-dimensional fields, with axes and a colour bar or a legend.

use std::io::Write;

use anyhow::Result;
use rayon::prelude::*;

use super::axis::{self, Scale, Tick};
use super::canvas::{Anchor, Canvas, FOREGROUND, LABEL, LIGHT_GREY, Rect, Rgb, WHITE, measure_text_width};
use super::raster::Raster;
use crate::array::HostView;
use crate::io::grid::{Grid, get_2d_shape};

/// The longer side of a plot in pixels, when it is alone and when it is one of several.
const SIDE: [f64; 2] = [900.0, 700.0];
/// The minimum length of the shorter side, which overrides the aspect ratio.
const MIN_SIDE: f64 = 120.0;
/// Cyan, which neither the heat colour map nor an isoline has.
const OUTLINE: Rgb = [0, 200, 255];
const TOP_MARGIN: i32 = 64;
const LEGEND_GAP: i32 = 36;
const BAR_WIDTH: i32 = 28;
const MIN_LEGEND_HEIGHT: i32 = 320;
const LEGEND_ROW: i32 = 32;

/// One panel of a plot. Values that are not finite are grey.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    /// Written above the panel.
    pub title: &'a str,
    /// The name of the plotted quantity; written beside the colour bar or above the legend.
    pub quantity: &'a str,
    /// (ny, nx), with row 0 at the bottom.
    pub values: HostView<'a>,
    /// The coordinates of the values.
    pub grid: Grid,
    /// The colour map.
    pub colours: Colours<'a>,
    /// Whether to draw an isoline at each tick of the colour bar.
    pub isolines: bool,
    /// Segments to draw over the field, in the coordinates of `grid`.
    pub outlines: &'a [[[f64; 2]; 2]],
}

/// The colour map of a [`Field`].
#[derive(Clone, Copy, Debug)]
pub enum Colours<'a> {
    /// From black through red to yellow.
    Inferno,
    /// From purple through green to yellow.
    Viridis,
    /// Each value is an index into these names.
    Categories(&'a [String]),
}

impl Colours<'_> {
    /// Returns the colour of a category's index, or of a fraction of the range.
    fn map_value(self, value: f64) -> Rgb {
        match self {
            _ if value.is_nan() => LIGHT_GREY,
            Self::Inferno => colorous::INFERNO.eval_continuous(value).into_array(),
            Self::Viridis => colorous::VIRIDIS.eval_continuous(value).into_array(),
            Self::Categories(names) if !(0.0..names.len() as f64).contains(&value) => LIGHT_GREY,
            Self::Categories(names) if names.len() <= 10 => colorous::TABLEAU10[value as usize].into_array(),
            // Steps of the golden ratio keep neighbouring indices far apart in hue.
            Self::Categories(_) => colorous::RAINBOW.eval_continuous((value * 0.618_034).fract()).into_array(),
        }
    }
}

/// A field with its layout.
struct Panel<'a> {
    field: &'a Field<'a>,
    shape: [usize; 2],
    size: [i32; 2],
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
    range: Scale,
    range_ticks: Vec<Tick>,
}

pub(in crate::io) fn write_fields(writer: &mut dyn Write, fields: &[Field]) -> Result<()> {
    let side = SIDE[usize::from(fields.len() > 1)];
    let panels = fields.iter().map(|field| Panel::new(field, side)).collect::<Result<Vec<_>>>()?;
    let get_max = |measure: fn(&Panel) -> i32| panels.iter().map(measure).max().unwrap_or(1);
    let left = get_max(|panel| axis::measure_side_margin(&panel.y_ticks));
    let width = left + get_max(|panel| (panel.size[0] + LEGEND_GAP + panel.get_legend_width()).max(500));
    let height = TOP_MARGIN + get_max(|panel| panel.get_legend_height()) + axis::BOTTOM_MARGIN;
    let count = panels.len().max(1) as i32;
    let mut canvas = Canvas::new(width * count.min(2), height * ((count + 1) / 2));
    for (index, panel) in (0..).zip(&panels) {
        panel.draw(&mut canvas, [index % 2 * width + left, index / 2 * height + TOP_MARGIN], width - left - 10);
    }
    canvas.write_png(writer)
}

impl<'a> Panel<'a> {
    fn new(field: &'a Field<'a>, side: f64) -> Result<Self> {
        let (Grid { x, y, cells }, values) = (field.grid, field.values);
        let shape @ [ny, nx] = get_2d_shape(values)?;
        let aspect = (x[1] - x[0]) / (y[1] - y[0]);
        let size = [side * aspect, side / aspect].map(|len| len.min(side).max(MIN_SIDE).round() as i32);
        let is_integral = |[start, end]: [f64; 2], count: usize| cells && end - start == count as f64;
        let row_bounds = |j: usize| Scale::find_bounds((j * nx..(j + 1) * nx).map(|index| values.get(index)));
        let bounds = (0..ny).into_par_iter().map(row_bounds);
        let range = Scale::new(bounds.reduce_with(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default());
        let x_ticks = Scale::new(x).make_horizontal_ticks(size[0], is_integral(x, nx));
        let y_ticks = Scale::new(y).make_ticks((size[1] / 70).min(10), is_integral(y, ny));
        let range_ticks = range.make_ticks(if size[1] > 450 { 14 } else { 10 }, false);
        Ok(Self { field, shape, size, x_ticks, y_ticks, range, range_ticks })
    }

    fn get_legend_height(&self) -> i32 {
        self.size[1].max(MIN_LEGEND_HEIGHT)
    }

    fn get_legend_width(&self) -> i32 {
        match self.field.colours {
            Colours::Categories(names) => {
                let widths = self
                    .list_legend_rows(names)
                    .into_iter()
                    .map(|(_, name)| BAR_WIDTH + 8 + measure_text_width(&name, LABEL));
                widths.fold(measure_text_width(self.field.quantity, LABEL), i32::max) + 30
            }
            _ => BAR_WIDTH + axis::measure_side_margin(&self.range_ticks),
        }
    }

    /// Returns the rows of the legend that fit.
    fn list_legend_rows(&self, names: &[String]) -> Vec<(Rgb, String)> {
        let max_rows = (self.get_legend_height() / LEGEND_ROW - 1) as usize;
        let shown = if names.len() > max_rows { max_rows - 1 } else { names.len() };
        let row = |index: usize| (self.field.colours.map_value(index as f64), names[index].chars().take(40).collect());
        let more = (shown < names.len()).then(|| (WHITE, format!("and {} more", names.len() - shown)));
        (0..shown).map(row).chain(more).collect()
    }

    fn draw(&self, canvas: &mut Canvas, [left, top]: [i32; 2], max_title_width: i32) {
        let Field { title, quantity, values, grid, colours, isolines, outlines } = *self.field;
        let [width, height] = self.size;
        let plot = Rect { left, top: top + (self.get_legend_height() - height) / 2, width, height };
        let key = Rect { left: plot.right() + LEGEND_GAP, top, width: BAR_WIDTH, height: self.get_legend_height() };

        let continuous = !matches!(colours, Colours::Categories(_));
        let mut raster = Raster::new(values, self.shape, grid, self.size.map(|len| len as usize), continuous);
        if continuous {
            raster.values.iter_mut().for_each(|value| *value = self.range.normalize(*value));
        }
        for (index, &value) in (0..).zip(&raster.values) {
            canvas.blend(plot.left + index % width, plot.top + index / width, colours.map_value(value), 1.0);
        }
        let levels = (self.range_ticks.iter().map(|tick| tick.0))
            .filter(|level| isolines && continuous && (1e-3..0.999).contains(level))
            .map(|level| (level, if level < 0.7 { WHITE } else { FOREGROUND }));
        for (level, colour) in levels.clone() {
            canvas.stroke(plot, &raster.trace_isoline(level), 1.4, colour, 0.8);
        }
        let to_pixels = |[x, y]: [f64; 2]| {
            let fractions = [Scale::new(grid.x).normalize(x), 1.0 - Scale::new(grid.y).normalize(y)];
            [fractions[0] as f32 * width as f32, fractions[1] as f32 * height as f32]
        };
        canvas.stroke(plot, &outlines.iter().map(|ends| ends.map(to_pixels)).collect::<Vec<_>>(), 1.6, OUTLINE, 1.0);
        canvas.draw_frame(plot);
        canvas.draw_title(title, Rect { top, ..plot }, max_title_width);
        axis::draw_below(canvas, plot, &self.x_ticks, "x");
        axis::draw_beside(canvas, plot, &self.y_ticks, "y", false);

        if let Colours::Categories(names) = colours {
            canvas.draw_text(quantity, LABEL, [key.left, top + 10], Anchor::Start);
            for (row, (colour, name)) in (1..).zip(self.list_legend_rows(names)) {
                let swatch = Rect { top: top + row * LEGEND_ROW, height: 22, ..key };
                canvas.fill(swatch, colour);
                canvas.draw_text(&name, LABEL, [swatch.right() + 8, swatch.top + 11], Anchor::Start);
            }
            return;
        }
        for row in 0..key.height {
            let fraction = 1.0 - (f64::from(row) + 0.5) / f64::from(key.height);
            canvas.fill(Rect { top: top + row, height: 1, ..key }, colours.map_value(fraction));
        }
        for (level, colour) in levels {
            canvas.fill(Rect { top: key.bottom() - 1 - axis::to_pixel(level, key.height), height: 1, ..key }, colour);
        }
        canvas.draw_frame(key);
        axis::draw_beside(canvas, key, &self.range_ticks, quantity, true);
    }
}
