//! A field resampled to pixels, and its isolines.

use std::ops::Range;

use rayon::prelude::*;

use crate::array::HostView;
use crate::io::Grid;

/// One value per pixel, in row-major order from the top left; NaN where the field is not finite.
pub(super) struct Raster {
    pub width: usize,
    pub values: Vec<f64>,
}

/// The values along one axis that contribute to a pixel, and the weight of the first; the others have equal weights.
struct Footprint(Range<usize>, f64);

impl Footprint {
    /// Averages two or more values per pixel. Otherwise interpolates nodes, and takes the nearest cell.
    fn new(pixel: usize, pixels: usize, count: usize, grid: Grid, blend: bool) -> Self {
        let position = (pixel as f64 + 0.5) / pixels as f64 * grid.count_intervals(count) as f64;
        let below = position as usize;
        if blend && count >= 2 * pixels {
            let range = pixel * count / pixels..(pixel + 1) * count / pixels;
            Self(range.clone(), 1.0 / range.len() as f64)
        } else if blend && !grid.cells && count > 1 {
            Self(below..below + 2, 1.0 - position.fract())
        } else {
            let nearest = if grid.cells { below } else { position.round() as usize };
            Self(nearest..nearest + 1, 1.0)
        }
    }

    fn weights(&self) -> impl Iterator<Item = (usize, f64)> {
        let others = (1.0 - self.1) / (self.0.len() - 1).max(1) as f64;
        self.0.clone().map(move |index| (index, if index == self.0.start { self.1 } else { others }))
    }
}

impl Raster {
    /// Without `blend`, each pixel takes the nearest value, as categories need.
    pub fn new(field: HostView, [ny, nx]: [usize; 2], grid: Grid, [width, height]: [usize; 2], blend: bool) -> Self {
        let columns: Vec<_> = (0..width).map(|x| Footprint::new(x, width, nx, grid, blend)).collect();
        let mut values = vec![0.0; width * height];
        values.par_chunks_mut(width).enumerate().for_each(|(y, pixels)| {
            let rows = Footprint::new(height - 1 - y, height, ny, grid, blend);
            for (pixel, columns) in pixels.iter_mut().zip(&columns) {
                let (mut sum, mut total_weight) = (0.0, 0.0);
                for (j, row_weight) in rows.weights() {
                    for (i, column_weight) in columns.weights() {
                        let (value, weight) = (field.get(j * nx + i), row_weight * column_weight);
                        if value.is_finite() {
                            (sum, total_weight) = (sum + weight * value, total_weight + weight);
                        }
                    }
                }
                *pixel = if total_weight >= 0.5 { sum / total_weight } else { f64::NAN };
            }
        });
        Self { width, values }
    }

    /// Returns the segments of the isoline at `level`, by marching squares between the pixels' centres.
    pub fn trace_isoline(&self, level: f64) -> Vec<[[f32; 2]; 2]> {
        const CORNERS: [[usize; 2]; 4] = [[0, 0], [1, 0], [1, 1], [0, 1]];
        // Just above the level, so that rounding draws nothing on a plateau that lies at it.
        let level = level + 1e-7;
        let mut segments = Vec::new();
        for y in 0..self.values.len() / self.width - 1 {
            for x in 0..self.width - 1 {
                let heights = CORNERS.map(|[dx, dy]| self.values[(y + dy) * self.width + x + dx] - level);
                if heights.iter().any(|height| height.is_nan()) {
                    continue;
                }
                let edges = [(0, 1), (1, 2), (2, 3), (3, 0)].into_iter();
                let mut crossings = edges.filter(|&(a, b)| (heights[a] > 0.0) != (heights[b] > 0.0)).map(|(a, b)| {
                    let fraction = (heights[a] / (heights[a] - heights[b])) as f32;
                    let between =
                        |axis: usize| CORNERS[a][axis] as f32 * (1.0 - fraction) + CORNERS[b][axis] as f32 * fraction;
                    [x as f32 + 0.5 + between(0), y as f32 + 0.5 + between(1)]
                });
                while let (Some(start), Some(end)) = (crossings.next(), crossings.next()) {
                    segments.push([start, end]);
                }
            }
        }
        segments
    }
}
