//! Integration over one grid square. Nothing is sorted or stored: each step searches for the next breakpoint.

use super::{BIN_SIDE, Geometry, Outline, Overlap, RegionValue, flags};
use crate::heat::{
    grid::{Pair, index},
    pass::ThreadGroup,
};

/// A line this far inside a square stands for its edge, where an outline may lie exactly.
const EDGE_INSET: f64 = 1e-9;

/// What the outlines over a point set there.
#[derive(Clone, Copy, Default)]
struct Material {
    conductivity: RegionValue,
    source: RegionValue,
    is_dirichlet: bool,
}

impl Material {
    #[inline(always)]
    fn include(&mut self, outline: &Outline) {
        let overwrite = |current: RegionValue, flag: u32, value: f64| {
            let is_later = (outline.flags & flag != 0) & (outline.id > current.id);
            RegionValue {
                id: if is_later { outline.id } else { current.id },
                value: if is_later { value } else { current.value },
            }
        };
        self.conductivity = overwrite(self.conductivity, flags::CONDUCTIVITY, outline.conductivity);
        self.source = overwrite(self.source, flags::SOURCE, outline.source);
        self.is_dirichlet |= outline.flags & flags::TEMPERATURE != 0;
    }
}

/// A part of a strip that has one material.
struct Segment {
    start: f64,
    end: f64,
    material: Material,
    /// The index of the node whose control volume holds it.
    node_index: usize,
}

/// The unit square whose lower left node is `origin`. Strips run along local x.
#[derive(Clone, Copy)]
pub(super) struct Square<'a, T> {
    group: T,
    geometry: &'a Geometry,
    origin: Pair,
    /// Whether local x is the grid's y.
    is_transposed: bool,
    /// The range of its bin in `bin_entries`.
    entries: [usize; 2],
    /// What the outlines that cover all of it set.
    uniform_material: Material,
    /// The flags of the properties that change along an outline inside it.
    varying_properties: u32,
}

impl<'a, T: ThreadGroup> Square<'a, T> {
    /// # Safety
    /// The square is on the grid of `geometry`, whose arrays stay valid while it is in use.
    #[inline(always)]
    pub unsafe fn new(group: T, geometry: &'a Geometry, origin: Pair, is_transposed: bool) -> Self {
        let bin = index([origin[0] / BIN_SIDE, origin[1] / BIN_SIDE], (geometry.nodes[0] - 1).div_ceil(BIN_SIDE));
        let entries = [group.read(geometry.bin_offsets, bin), group.read(geometry.bin_offsets, bin + 1)];
        let mut square = Self {
            group,
            geometry,
            origin,
            is_transposed,
            entries,
            uniform_material: Material::default(),
            varying_properties: 0,
        };
        let mut covered_properties = 0;
        // A bin lists later regions first.
        for entry in entries[0]..entries[1] {
            let outline = square.load_outline(entry);
            match outline.classify_box([1.0; 2]) {
                Overlap::Empty => {}
                Overlap::Partial => {
                    square.varying_properties |= outline.flags & flags::PROPERTIES & !covered_properties
                }
                Overlap::Full => {
                    square.uniform_material.include(&outline);
                    covered_properties |= outline.flags;
                }
            }
        }
        square
    }

    #[inline(always)]
    unsafe fn load_outline(&self, entry: usize) -> Outline {
        let outline = self.group.read(self.geometry.bin_entries, entry) as usize;
        self.group.read(self.geometry.outlines, outline).to_local(self.origin, self.is_transposed)
    }

    /// Visits the outlines that cross the square and set one of `properties`.
    #[inline(always)]
    unsafe fn visit_crossing_outlines(&self, properties: u32, mut visit: impl FnMut(Outline)) {
        for entry in self.entries[0]..self.entries[1] {
            let outline = self.load_outline(entry);
            if outline.flags & properties != 0 && outline.classify_box([1.0; 2]) == Overlap::Partial {
                visit(outline);
            }
        }
    }

    /// Returns the index of the node at the upper or lower end of each local axis.
    #[inline(always)]
    fn get_node_index(&self, [x, y]: [bool; 2]) -> usize {
        let [right, top] = [if self.is_transposed { y } else { x }, if self.is_transposed { x } else { y }];
        index([self.origin[0] + u32::from(right), self.origin[1] + u32::from(top)], self.geometry.nodes[0])
    }

    /// Returns the first boundary between control volumes, or the square's side, past `position`.
    #[inline(always)]
    fn find_background_end(&self, position: f64, properties: u32) -> f64 {
        let source_varies = (properties & flags::SOURCE != 0) & !self.geometry.source.values.is_null();
        if (position < 0.5) & (source_varies | !self.geometry.conductivity.values.is_null()) { 0.5 } else { 1.0 }
    }

    /// Visits the y ranges, from the bottom, within which no outline of `properties` ends or crosses another, a side
    /// of the square or a boundary between control volumes.
    #[inline(always)]
    unsafe fn visit_strips(&self, properties: u32, mut visit: impl FnMut([f64; 2])) {
        let mut bottom = 0.0;
        while bottom < 1.0 {
            let mut top = self.find_background_end(bottom, properties);
            let mut split_at = |candidates: [f64; 2]| {
                for y in candidates {
                    top = if (y > bottom) & (y < top) { y } else { top };
                }
            };
            self.visit_crossing_outlines(
                properties,
                #[inline(always)]
                |outline| {
                    split_at([outline.min[1], outline.max[1]]);
                    if !outline.is_circle() {
                        return;
                    }
                    for x in [0.0, self.find_background_end(0.0, properties), 1.0] {
                        split_at(outline.intersect_vertical(x));
                    }
                    self.visit_crossing_outlines(
                        properties,
                        #[inline(always)]
                        |other| {
                            if other.is_circle() {
                                split_at(outline.intersect_circle(&other));
                            } else {
                                split_at(outline.intersect_vertical(other.min[0]));
                                split_at(outline.intersect_vertical(other.max[0]));
                            }
                        },
                    );
                },
            );
            visit([bottom, top]);
            bottom = top;
        }
    }

    /// Visits the segments of a strip, or of a line if its two y are equal, from the left. Each has its exact mean width.
    #[inline(always)]
    unsafe fn visit_segments(&self, strip: [f64; 2], properties: u32, mut visit: impl FnMut(Segment)) {
        let mut start = 0.0;
        while start < 1.0 {
            let (mut end, mut material) = (self.find_background_end(start, properties), self.uniform_material);
            self.visit_crossing_outlines(
                properties,
                #[inline(always)]
                |outline| {
                    let [left, right] = outline.compute_mean_span(strip);
                    if (left <= start) & (start < right) {
                        material.include(&outline);
                    }
                    let next = if left > start { left } else { right };
                    end = if (next > start) & (next < end) { next } else { end };
                },
            );
            visit(Segment { start, end, material, node_index: self.get_node_index([start >= 0.5, strip[0] >= 0.5]) });
            start = end;
        }
    }

    #[inline(always)]
    unsafe fn get_conductivity(&self, node_index: usize, material: &Material) -> f64 {
        self.geometry.conductivity.resolve(self.group, node_index, material.conductivity)
    }

    /// Returns the part of the square's conductance along local x that joins its two upper or its two lower nodes.
    ///
    /// Segments add in series, and strips in parallel. A strip belongs to each pair of nodes in proportion to the
    /// resistance between it and the other pair, so that a good conductor stays with the nodes that it touches.
    #[inline(always)]
    pub unsafe fn integrate_conductance(&self, is_upper: bool) -> f64 {
        if self.varying_properties & flags::CONDUCTIVITY == 0 {
            let left = self.get_conductivity(self.get_node_index([false, is_upper]), &self.uniform_material);
            let right = self.get_conductivity(self.get_node_index([true, is_upper]), &self.uniform_material);
            return left * (right / (left + right));
        }
        // Sums over the strips so far: along x, across them, and of each strip's conductance times its resistance.
        let (mut conductance, mut resistance, mut weighted_conductance) = (0.0, 0.0, 0.0);
        self.visit_strips(
            flags::CONDUCTIVITY,
            #[inline(always)]
            |strip| {
                let mut resistivity = 0.0;
                self.visit_segments(
                    strip,
                    flags::CONDUCTIVITY,
                    #[inline(always)]
                    |Segment { start, end, material, node_index }| {
                        resistivity += (end - start) / self.get_conductivity(node_index, &material)
                    },
                );
                let height = strip[1] - strip[0];
                let (strip_conductance, strip_resistance) = (height / resistivity, height * resistivity);
                let with_lower_strips =
                    if is_upper { strip_conductance * resistance } else { conductance * strip_resistance };
                weighted_conductance += with_lower_strips + 0.5 * height * height;
                conductance += strip_conductance;
                resistance += strip_resistance;
            },
        );
        weighted_conductance / resistance
    }

    /// Returns the factor by which the conductance along the upper or lower edge grows when the parts of that edge
    /// inside regions of fixed temperature are left out. That puts such a region's boundary on its outline.
    #[inline(always)]
    pub unsafe fn compute_dirichlet_factor(&self, is_upper: bool) -> f64 {
        if self.varying_properties & flags::TEMPERATURE == 0 {
            return 1.0;
        }
        let (mut resistance, mut free_resistance, mut free_length) = (0.0, 0.0, 0.0);
        self.visit_segments(
            [if is_upper { 1.0 - EDGE_INSET } else { EDGE_INSET }; 2],
            flags::CONDUCTIVITY | flags::TEMPERATURE,
            #[inline(always)]
            |Segment { start, end, material, node_index }| {
                let segment_resistance = (end - start) / self.get_conductivity(node_index, &material);
                resistance += segment_resistance;
                if !material.is_dirichlet {
                    free_resistance += segment_resistance;
                    free_length += end - start;
                }
            },
        );
        // Between two such regions that touch, the true conductance is infinite.
        if free_length > EDGE_INSET { resistance / free_resistance } else { 1.0 }
    }

    /// Returns the fraction of the heat made at local `(x, y)` that flows along x to the right or the left side.
    #[inline(always)]
    unsafe fn compute_flow_fraction(&self, [x, y]: [f64; 2], to_right: bool) -> f64 {
        let (mut left_resistance, mut right_resistance) = (0.0, 0.0);
        self.visit_segments(
            [y; 2],
            flags::CONDUCTIVITY | flags::TEMPERATURE,
            #[inline(always)]
            |Segment { start, end, material, node_index }| {
                if !material.is_dirichlet {
                    let (conductivity, split) = (self.get_conductivity(node_index, &material), x.max(start).min(end));
                    left_resistance += (split - start) / conductivity;
                    right_resistance += (end - split) / conductivity;
                }
            },
        );
        let resistance = left_resistance + right_resistance;
        if resistance > 0.0 { (if to_right { left_resistance } else { right_resistance }) / resistance } else { 0.5 }
    }

    /// Returns the part of the square's source, per unit of its area, that goes to the node at `corner`.
    ///
    /// Where an outline crosses the square, heat divides among the nodes as it would flow. A division by control volume
    /// could force a heated conductor's source through a node in the insulator next to it. A per-node source
    /// stays with its node.
    #[inline(always)]
    pub unsafe fn integrate_source(&self, corner: [bool; 2]) -> f64 {
        let get_source =
            |node_index, material: &Material| self.geometry.source.resolve(self.group, node_index, material.source);
        let own_index = self.get_node_index(corner);
        if self.varying_properties == 0 {
            return 0.25 * get_source(own_index, &self.uniform_material);
        }
        let (mut total, transposed) = (0.0, Self { is_transposed: !self.is_transposed, ..*self });
        self.visit_strips(
            flags::PROPERTIES,
            #[inline(always)]
            |strip @ [bottom, top]| {
                self.visit_segments(
                    strip,
                    flags::PROPERTIES,
                    #[inline(always)]
                    |Segment { start, end, material, node_index }| {
                        let heat = get_source(node_index, &material) * ((end - start) * (top - bottom));
                        if self.geometry.source.is_per_node(self.group, node_index, material.source) {
                            total += if node_index == own_index { heat } else { 0.0 };
                        } else if heat != 0.0 {
                            let [x, y] = [0.5 * (start + end), 0.5 * (bottom + top)];
                            total += heat
                                * self.compute_flow_fraction([x, y], corner[0])
                                * transposed.compute_flow_fraction([y, x], corner[1]);
                        }
                    },
                );
            },
        );
        total
    }
}
