//! Validates a region, and locates it on the grid.

use super::{
    Place, Region, Result, Shape,
    check::{Rule, TOLERANCE_IN_CELLS, validate_shape},
};
use kernels_gpu::heat::{
    field::Disc,
    geometry::{Outline, Overlap, flags},
    grid::{Pair, Rect},
};

/// Where a valid region lies.
pub(super) struct Footprint {
    /// A rectangle and a disc whose intersection holds its nodes; `None` if it lies between nodes.
    pub nodes: Option<(Rect, Disc)>,
    /// `None` for a mask.
    pub outline: Option<Outline>,
}

pub(super) fn locate_region(index: usize, region: &Region, nodes: Pair, spacing: [f64; 2]) -> Result<Footprint> {
    let properties = [
        ("temperature", region.temperature, Rule::Finite, flags::TEMPERATURE),
        ("conductivity", region.conductivity, Rule::Positive, flags::CONDUCTIVITY),
        ("source", region.source, Rule::Finite, flags::SOURCE),
    ];
    let mut property_flags = 0;
    for (key, value, rule, flag) in properties {
        if let Some(value) = value {
            rule.validate_number(Place::Region(index, key), value)?;
            property_flags |= flag;
        }
    }
    let square_counts = nodes.map(|count| f64::from(count - 1));
    let make_outline = |[x0, y0, x1, y1]: [f64; 4], shape_flag: u32| Outline {
        min: [to_grid_units(x0.min(x1), spacing[0]), to_grid_units(y0.min(y1), spacing[1])],
        max: [to_grid_units(x0.max(x1), spacing[0]), to_grid_units(y0.max(y1), spacing[1])],
        conductivity: region.conductivity.unwrap_or_default(),
        source: region.source.unwrap_or_default(),
        id: index as u32 + 1,
        flags: property_flags | shape_flag,
    };
    let (key, footprint) = match &region.shape {
        &Shape::Circle { centre: centre @ [x, y], radius } => {
            let field = Place::Region(index, "circle");
            centre.into_iter().try_for_each(|value| Rule::Finite.validate_number(field, value))?;
            if !Rule::Positive.is_satisfied_by(radius) {
                return field.reject(format!("must have a positive, finite radius, but has {radius}"));
            }
            let outline = make_outline([x - radius, y - radius, x + radius, y + radius], flags::CIRCLE);
            let disc = Disc { spacing, centre, radius: radius + TOLERANCE_IN_CELLS * spacing[0].min(spacing[1]) };
            let nearest = [0, 1].map(|axis| ((centre[axis] / spacing[axis]).round() as u32).min(nodes[axis] - 1));
            let area = find_nodes_within(&outline, nodes).filter(|_| disc.covers(nearest));
            ("circle", Footprint { nodes: area.map(|area| (area, disc)), outline: Some(outline) })
        }
        &Shape::Rectangle(corners) => {
            corners
                .into_iter()
                .try_for_each(|value| Rule::Finite.validate_number(Place::Region(index, "rectangle"), value))?;
            let mut outline = make_outline(corners, 0);
            let area = find_nodes_within(&outline, nodes);
            // A rectangle with no area on the grid is a line or point of nodes, which stand for their control volumes.
            if let Some(Rect { start, size }) = area.filter(|_| !has_area(&outline, square_counts)) {
                outline.min = start.map(|first| f64::from(first) - 0.5);
                outline.max = [0, 1].map(|axis| outline.min[axis] + f64::from(size[axis]));
                outline.flags &= !flags::TEMPERATURE;
            }
            ("rectangle", Footprint { nodes: area.map(|area| (area, Disc::everywhere())), outline: Some(outline) })
        }
        Shape::Mask(mask) => {
            validate_shape(Place::Region(index, "mask"), mask, &[nodes[1] as usize, nodes[0] as usize])?;
            let nodes = mask.values.contains(&true).then_some((Rect::whole(nodes), Disc::everywhere()));
            ("mask", Footprint { nodes, outline: None })
        }
    };
    let is_on_grid = footprint.outline.is_some_and(|outline| has_area(&outline, square_counts));
    let reason = match (footprint.nodes.is_some(), is_on_grid) {
        _ if property_flags == 0 => {
            return Place::Region(index, key).reject("is given no temperature, conductivity or source");
        }
        (true, _) => return Ok(footprint),
        (false, true) if region.temperature.is_none() => return Ok(footprint),
        (false, true) => "covers no node, so it cannot fix a temperature. Use more nodes",
        (false, false) => "covers no node and no area",
    };
    let ([width, height], [dx, dy]) = ([0, 1].map(|axis| spacing[axis] * square_counts[axis]), spacing);
    Place::Region(index, key).reject(format!(
        "{reason}. The grid runs from (0, 0) to ({width:.4e}, {height:.4e}) in steps of {dx:.4e} and {dy:.4e}"
    ))
}

/// Returns `coordinate / step`. A result within rounding of a grid line is put on it, so that no sliver is left.
fn to_grid_units(coordinate: f64, step: f64) -> f64 {
    // Far enough out to be off any grid, and near enough for fourth powers to be finite.
    let position = (coordinate / step).clamp(-1e60, 1e60);
    if (position - position.round()).abs() <= 8.0 * f64::EPSILON * position.abs() { position.round() } else { position }
}

fn has_area(outline: &Outline, square_counts: [f64; 2]) -> bool {
    (0..2).all(|axis| outline.min[axis] < outline.max[axis]) && outline.classify_box(square_counts) != Overlap::Empty
}

/// Returns the nodes within the bounds of `outline`, if there are any.
fn find_nodes_within(outline: &Outline, nodes: Pair) -> Option<Rect> {
    let find_range = |axis: usize| {
        let first = (outline.min[axis] - TOLERANCE_IN_CELLS).ceil().max(0.0);
        let last = (outline.max[axis] + TOLERANCE_IN_CELLS).floor().min(f64::from(nodes[axis] - 1));
        (first <= last).then_some((first as u32, (last - first + 1.0) as u32))
    };
    let ((i, columns), (j, rows)) = (find_range(0)?, find_range(1)?);
    Some(Rect { start: [i, j], size: [columns, rows] })
}

/// Returns the area of the part of `shape` that is on the grid, in grid squares.
pub(super) fn compute_area(shape: &Shape, footprint: &Footprint, nodes: Pair) -> f64 {
    let [width, height] = nodes.map(|count| f64::from(count - 1));
    if let Shape::Mask(mask) = shape {
        let get_extent = |index: usize, count: u32| if index == 0 || index == count as usize - 1 { 0.5 } else { 1.0 };
        let selected = mask.values.iter().enumerate().filter(|(_, is_selected)| **is_selected);
        let columns = nodes[0] as usize;
        return selected
            .map(|(index, _)| get_extent(index % columns, nodes[0]) * get_extent(index / columns, nodes[1]))
            .sum();
    }
    let Some(outline) = footprint.outline else { return 0.0 };
    let crossings =
        [[outline.min[1], outline.max[1]], outline.intersect_vertical(0.0), outline.intersect_vertical(width)];
    let mut levels: Vec<_> =
        crossings.as_flattened().iter().filter(|y| !y.is_nan()).map(|y| y.clamp(0.0, height)).collect();
    levels.sort_by(f64::total_cmp);
    let compute_strip_area = |&[bottom, top]: &[f64; 2]| {
        let [left, right] = outline.compute_mean_span([bottom, top]).map(|x| x.clamp(0.0, width));
        (right - left) * (top - bottom)
    };
    levels.array_windows().map(compute_strip_area).sum()
}
