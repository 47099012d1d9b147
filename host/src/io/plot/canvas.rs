//! An RGB image with antialiased text and lines. The origin is at the top left.

use std::io::Write;
use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, Glyph, ScaleFont, point};
use anyhow::Result;

pub(super) type Rgb = [u8; 3];
pub(super) const FOREGROUND: Rgb = [30, 30, 30];
pub(super) const LIGHT_GREY: Rgb = [224, 224, 224];
pub(super) const WHITE: Rgb = [255; 3];

/// Heights of text, in pixels.
pub(super) const TITLE: f32 = 28.0;
pub(super) const LABEL: f32 = 22.0;

static FONT: LazyLock<FontRef<'static>> =
    LazyLock::new(|| FontRef::try_from_slice(dejavu::sans::regular()).expect("the embedded font is valid"));

/// A rectangle of pixels.
#[derive(Clone, Copy)]
pub(super) struct Rect {
    pub left: i32,
    pub top: i32,
    pub width: i32,
    pub height: i32,
}

impl Rect {
    pub fn right(self) -> i32 {
        self.left + self.width
    }

    pub fn bottom(self) -> i32 {
        self.top + self.height
    }
}

/// Which part of a text lies at its position. It is always centred across its direction.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
    /// The middle of a text that reads upwards.
    Vertical,
}

pub(super) struct Canvas {
    width: i32,
    height: i32,
    pixels: Vec<Rgb>,
}

impl Canvas {
    pub fn new(width: i32, height: i32) -> Self {
        Self { width, height, pixels: vec![WHITE; (width * height) as usize] }
    }

    /// Blends `colour` into one pixel, with an opacity of `fraction`.
    pub fn blend(&mut self, x: i32, y: i32, colour: Rgb, fraction: f32) {
        if (0..self.width).contains(&x) && (0..self.height).contains(&y) {
            for (old, new) in self.pixels[(y * self.width + x) as usize].iter_mut().zip(colour) {
                *old = (f32::from(*old) + (f32::from(new) - f32::from(*old)) * fraction.min(1.0) + 0.5) as u8;
            }
        }
    }

    pub fn fill(&mut self, rect: Rect, colour: Rgb) {
        for y in rect.top..rect.bottom() {
            (rect.left..rect.right()).for_each(|x| self.blend(x, y, colour, 1.0));
        }
    }

    /// Draws a line around the outside of `rect`.
    pub fn draw_frame(&mut self, rect: Rect) {
        for top in [rect.top - 1, rect.bottom()] {
            self.fill(Rect { left: rect.left - 1, top, width: rect.width + 2, height: 1 }, FOREGROUND);
        }
        for left in [rect.left - 1, rect.right()] {
            self.fill(Rect { left, width: 1, ..rect }, FOREGROUND);
        }
    }

    /// Draws segments, given relative to the corner of `clip`, as one stroke: where they overlap it is no darker.
    pub fn stroke(&mut self, clip: Rect, segments: &[[[f32; 2]; 2]], width: f32, colour: Rgb, opacity: f32) {
        let mut coverage = vec![0f32; (clip.width * clip.height) as usize];
        let radius = width / 2.0 + 0.5;
        let span =
            |a: f32, b: f32, len: i32| ((a.min(b) - radius) as i32).max(0)..((a.max(b) + radius) as i32 + 1).min(len);
        for &[[x0, y0], [x1, y1]] in segments {
            let (dx, dy) = (x1 - x0, y1 - y0);
            for y in span(y0, y1, clip.height) {
                for x in span(x0, x1, clip.width) {
                    let (px, py) = (x as f32 + 0.5 - x0, y as f32 + 0.5 - y0);
                    let along = ((px * dx + py * dy) / (dx * dx + dy * dy).max(1e-12)).clamp(0.0, 1.0);
                    let pixel = &mut coverage[(y * clip.width + x) as usize];
                    *pixel = pixel.max(radius - (px - along * dx).hypot(py - along * dy));
                }
            }
        }
        for (index, fraction) in (0..).zip(coverage).filter(|&(_, fraction)| fraction > 0.0) {
            self.blend(
                clip.left + index % clip.width,
                clip.top + index / clip.width,
                colour,
                fraction.min(1.0) * opacity,
            );
        }
    }

    pub fn draw_text(&mut self, text: &str, size: f32, [x, y]: [i32; 2], anchor: Anchor) {
        let (glyphs, width) = lay_out(text, size);
        let start = match anchor {
            Anchor::Start => 0,
            Anchor::End => -width,
            Anchor::Middle | Anchor::Vertical => -width / 2,
        };
        for outline in glyphs.into_iter().filter_map(|glyph| FONT.outline_glyph(glyph)) {
            let corner = outline.px_bounds().min;
            outline.draw(|column, row, fraction| {
                let (along, across) = (start + corner.x as i32 + column as i32, corner.y as i32 + row as i32);
                let (dx, dy) = if anchor == Anchor::Vertical { (across, -along) } else { (along, across) };
                self.blend(x + dx, y + dy, FOREGROUND, fraction);
            });
        }
    }

    /// Writes a title above `plot`, smaller if it would be wider than `max_width`.
    pub fn draw_title(&mut self, text: &str, plot: Rect, max_width: i32) {
        let size = TITLE * (max_width as f32 / measure_text_width(text, TITLE).max(1) as f32).clamp(0.5, 1.0);
        let overhang = (measure_text_width(text, size) - plot.width).max(0);
        self.draw_text(text, size, [plot.left + (plot.width + overhang) / 2, plot.top - 32], Anchor::Middle);
    }

    pub fn write_png(&self, writer: &mut dyn Write) -> Result<()> {
        let mut encoder = png::Encoder::new(writer, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        Ok(writer.finish()?)
    }
}

pub(super) fn measure_text_width(text: &str, size: f32) -> i32 {
    lay_out(text, size).1
}

/// Returns the glyphs, with the middle of a digit's height at y = 0, and their total width.
fn lay_out(text: &str, size: f32) -> (Vec<Glyph>, i32) {
    let font = FONT.as_scaled(size);
    let (mut glyphs, mut x) = (Vec::<Glyph>::new(), 0.0);
    for id in text.chars().map(|c| font.glyph_id(c)) {
        x += glyphs.last().map_or(0.0, |last| font.kern(last.id, id));
        glyphs.push(id.with_scale_and_position(size, point(x, (0.32 * size).round())));
        x += font.h_advance(id);
    }
    (glyphs, x.ceil() as i32)
}
