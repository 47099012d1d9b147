//! One circle or rectangle, and its intersections with boxes, lines and other outlines.

use crate::number::Real;
use bytemuck::{Pod, Zeroable};

/// The bits of [`Outline::flags`].
pub mod flags {
    /// The region sets the conductivity.
    pub const CONDUCTIVITY: u32 = 1;
    /// The region sets the source.
    pub const SOURCE: u32 = 2;
    /// The region fixes the temperature.
    pub const TEMPERATURE: u32 = 4;
    /// All three properties.
    pub const PROPERTIES: u32 = CONDUCTIVITY | SOURCE | TEMPERATURE;
    /// The region is a circle, which in units of the spacing is the ellipse inscribed in its bounds.
    pub const CIRCLE: u32 = 8;
}

/// A circle or rectangle with its properties.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Outline {
    /// The lower left corner of its bounds, in units of the grid spacing.
    pub min: [f64; 2],
    /// The upper right corner.
    pub max: [f64; 2],
    /// Valid with [`flags::CONDUCTIVITY`].
    pub conductivity: f64,
    /// Valid with [`flags::SOURCE`].
    pub source: f64,
    /// The region's index plus 1. A greater id takes precedence.
    pub id: u32,
    /// See [`flags`].
    pub flags: u32,
}

/// How much of a box an outline covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// No area.
    Empty,
    /// Some, so the outline crosses the box.
    Partial,
    /// All of it.
    Full,
}

impl Outline {
    /// Returns the outline in coordinates whose origin is `origin`, with x and y exchanged if `transpose`.
    #[inline(always)]
    pub fn to_local(self, origin: [u32; 2], transpose: bool) -> Self {
        let convert = |[x, y]: [f64; 2]| {
            let [x, y] = [x - f64::from(origin[0]), y - f64::from(origin[1])];
            [if transpose { y } else { x }, if transpose { x } else { y }]
        };
        Self { min: convert(self.min), max: convert(self.max), ..self }
    }

    #[inline(always)]
    pub(super) fn is_circle(&self) -> bool {
        self.flags & flags::CIRCLE != 0
    }

    #[inline(always)]
    fn centre(&self, axis: usize) -> f64 {
        0.5 * (self.min[axis] + self.max[axis])
    }

    #[inline(always)]
    fn radius(&self, axis: usize) -> f64 {
        0.5 * (self.max[axis] - self.min[axis])
    }

    /// Returns the overlap with the box from the origin to `size`.
    #[inline(always)]
    pub fn classify_box(&self, size: [f64; 2]) -> Overlap {
        let (mut intersects, mut contains) = (true, true);
        for axis in 0..2 {
            intersects &= (self.min[axis] < size[axis]) & (self.max[axis] > 0.0);
            contains &= (self.min[axis] <= 0.0) & (self.max[axis] >= size[axis]);
        }
        if intersects && self.is_circle() {
            // Squared distances to the box, scaled by both radii in place of a division by one.
            let (mut nearest, mut farthest) = (0.0, 0.0);
            for axis in 0..2 {
                let (centre, scale) = (self.centre(axis), self.radius(1 - axis));
                nearest += square(scale * (-centre).max(centre - size[axis]).max(0.0));
                farthest += square(scale * centre.max(size[axis] - centre));
            }
            let limit = square(self.radius(0) * self.radius(1));
            (intersects, contains) = (nearest < limit, farthest <= limit);
        }
        match (intersects, contains) {
            (false, _) => Overlap::Empty,
            (true, false) => Overlap::Partial,
            (true, true) => Overlap::Full,
        }
    }

    /// Returns the height of the unit circle's point at coordinate `position` along `axis`, or 0 outside the bounds.
    #[inline(always)]
    fn compute_half_chord(&self, axis: usize, position: f64) -> f64 {
        Real::sqrt(((position - self.min[axis]) * (self.max[axis] - position)).max(0.0)) / self.radius(axis)
    }

    /// Returns the x range that the outline covers, averaged over y in `bottom..=top`. That interval lies wholly
    /// inside or outside its bounds; outside, the range is empty.
    #[inline(always)]
    pub fn compute_mean_span(&self, [bottom, top]: [f64; 2]) -> [f64; 2] {
        let middle = 0.5 * (bottom + top);
        if (middle < self.min[1]) | (middle >= self.max[1]) {
            return [0.0; 2];
        } else if !self.is_circle() {
            return [self.min[0], self.max[0]];
        }
        // On the unit circle: a trapezoid, and the circular segment over its slanted side.
        let (lower, upper) = (self.compute_half_chord(1, bottom), self.compute_half_chord(1, top));
        let height = (top - bottom) / self.radius(1);
        let bulge =
            if height > 0.0 { compute_segment_area(square(height) + square(upper - lower)) / height } else { 0.0 };
        let half_width = self.radius(0) * (0.5 * (lower + upper) + bulge);
        [self.centre(0) - half_width, self.centre(0) + half_width]
    }

    /// Returns the two y at which this circle crosses the vertical line at `x`; NaN if it does not.
    #[inline(always)]
    pub fn intersect_vertical(&self, x: f64) -> [f64; 2] {
        let half_height = self.radius(1) * self.compute_half_chord(0, x);
        let offset = if half_height > 0.0 { half_height } else { f64::NAN };
        [self.centre(1) - offset, self.centre(1) + offset]
    }

    /// Returns the two y at which this circle crosses the circle `other`; NaN if it does not.
    #[inline(always)]
    pub(super) fn intersect_circle(&self, other: &Self) -> [f64; 2] {
        // In coordinates in which this is the unit circle.
        let dx = (other.centre(0) - self.centre(0)) / self.radius(0);
        let dy = (other.centre(1) - self.centre(1)) / self.radius(1);
        let distance_squared = square(dx) + square(dy);
        let along = 0.5 + 0.5 * (1.0 - square(other.radius(1) / self.radius(1))) / distance_squared;
        let across = Real::sqrt(1.0 / distance_squared - square(along)) * dx;
        [
            self.centre(1) + self.radius(1) * (along * dy - across),
            self.centre(1) + self.radius(1) * (along * dy + across),
        ]
    }
}

#[inline(always)]
fn square(value: f64) -> f64 {
    value * value
}

/// Returns the area between a chord of the unit circle and its shorter arc. Kernels have no `asin`, so this bisects the
/// arc, adding the inscribed triangles, until a short series is exact to rounding.
#[inline(always)]
fn compute_segment_area(chord_squared: f64) -> f64 {
    let (mut area, mut arc_count, mut sine_squared) = (0.0, 1.0, (0.25 * chord_squared).min(1.0));
    while sine_squared > 1e-4 {
        let sagitta = sine_squared / (1.0 + Real::sqrt(1.0 - sine_squared));
        area += arc_count * sagitta * Real::sqrt(sine_squared);
        (arc_count, sine_squared) = (2.0 * arc_count, 0.5 * sagitta);
    }
    let series = 2.0 / 3.0 + sine_squared * (1.0 / 5.0 + sine_squared * (3.0 / 28.0 + sine_squared * (5.0 / 72.0)));
    area + arc_count * sine_squared * Real::sqrt(sine_squared) * series
}
