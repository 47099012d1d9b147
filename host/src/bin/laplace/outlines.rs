//! The boundaries between a problem's materials, for its plot.

use std::ops::Range;
use warpfold::heat::{Problem, Shape, Values};

/// The sample count along the longer side, and the minimum along the shorter: two for each pixel of the plot.
const SAMPLE_COUNTS: [f64; 2] = [1800.0, 240.0];
/// A per-node conductivity with more distinct values than this is a smooth field, and has no outlines.
const MAX_MATERIALS: usize = 16;
/// With more segments for each sample than this, the outlines would hide the field.
const MAX_SEGMENT_DENSITY: f64 = 0.1;

/// Returns the segments, in the problem's coordinates, across which the conductivity, the source or a fixed temperature
/// changes from one region to another. Parts that later regions cover are left out.
pub fn trace_outlines(problem: &Problem) -> Vec<[[f64; 2]; 2]> {
    let (extent, spacing) = (problem.extent(), problem.spacing());
    let counts @ [columns, rows] = [0, 1]
        .map(|axis| (SAMPLE_COUNTS[0] * (extent[axis] / extent[1 - axis]).min(1.0)).max(SAMPLE_COUNTS[1]) as usize);
    let step = [0, 1].map(|axis| extent[axis] / counts[axis] as f64);
    let get_centre = |[column, row]: [usize; 2]| [(column as f64 + 0.5) * step[0], (row as f64 + 0.5) * step[1]];
    let get_node =
        |[x, y]: [f64; 2]| (y / spacing[1]).round() as usize * problem.nodes[0] + (x / spacing[0]).round() as usize;
    // At least one sample, so that a layer of any thickness shows.
    let find_samples = |axis: usize, a: f64, b: f64| -> Range<usize> {
        let start = ((a.min(b) / step[axis]).round() as usize).min(counts[axis] - 1);
        start..((a.max(b) / step[axis]).round() as usize).clamp(start + 1, counts[axis])
    };

    let mut is_boundary = vec![[false; 2]; columns * rows];
    let mut values = vec![None; columns * rows];
    for property in 0..3 {
        let background = [Some(&problem.conductivity), Some(&problem.source), None][property];
        match background {
            Some(Values::PerNode(array)) if property == 0 && has_few_values(&array.values) => {
                let nodes = (0..values.len()).map(|index| get_node(get_centre([index % columns, index / columns])));
                values.iter_mut().zip(nodes).for_each(|(value, node)| *value = Some(array.values[node]));
            }
            Some(&Values::Uniform(value)) => values.fill(Some(value)),
            _ => values.fill(None),
        }
        for region in &problem.regions {
            let Some(value) = [region.conductivity, region.source, region.temperature][property] else { continue };
            let [x0, y0, x1, y1] = match region.shape {
                Shape::Circle { centre: [x, y], radius } => [x - radius, y - radius, x + radius, y + radius],
                Shape::Rectangle(corners) => corners,
                Shape::Mask(_) => [0.0, 0.0, extent[0], extent[1]],
            };
            for row in find_samples(1, y0, y1) {
                for column in find_samples(0, x0, x1) {
                    let point @ [x, y] = get_centre([column, row]);
                    let is_inside = match &region.shape {
                        Shape::Circle { centre, radius } => (x - centre[0]).hypot(y - centre[1]) <= radius.max(step[0]),
                        Shape::Rectangle(_) => true,
                        Shape::Mask(mask) => mask.values[get_node(point)],
                    };
                    if is_inside {
                        values[row * columns + column] = Some(value);
                    }
                }
            }
        }
        for (index, [left, below]) in is_boundary.iter_mut().enumerate() {
            *left |= index % columns > 0 && values[index] != values[index - 1];
            *below |= index >= columns && values[index] != values[index - columns];
        }
    }

    let mut segments = Vec::new();
    for (index, [left, below]) in is_boundary.into_iter().enumerate() {
        let corner @ [x, y] = [(index % columns) as f64 * step[0], (index / columns) as f64 * step[1]];
        segments.extend(left.then_some([corner, [x, y + step[1]]]));
        segments.extend(below.then_some([corner, [x + step[0], y]]));
        if segments.len() as f64 > MAX_SEGMENT_DENSITY * values.len() as f64 {
            return Vec::new();
        }
    }
    segments
}

fn has_few_values(values: &[f64]) -> bool {
    let mut distinct = Vec::new();
    values.iter().all(|value| {
        if !distinct.contains(value) {
            distinct.push(*value);
        }
        distinct.len() <= MAX_MATERIALS
    })
}
