//! A plate's levels, and the point formulas of its cycle.

use crate::{
    arch::{Ptr, approximate_reciprocal_of_sum},
    heat::{
        grid::{Pair, Rect, Site, index},
        pass::{Pass, PassReduction, ThreadGroup},
    },
    number::Real,
};

/// The factor of each red-black sweep after interpolation; there are none before restriction. Unequal factors damp
/// a wide band of errors, as in Chebyshev iteration. With these a cycle gains two digits, on rough and smooth errors
/// alike, and on cells up to √2:1.
pub const OVER_RELAXATION: [f32; 6] = [1.25, 1.36, 1.63, 1.9, 1.54, 1.04];

/// The halo width that all sweeps consume: one node per colour.
pub const HALO: u32 = 2 * OVER_RELAXATION.len() as u32;

/// A column's or a row's part of the equations, per unit of area.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
pub struct Line {
    /// The coupling to the line before.
    pub lower: f32,
    /// The coupling to the line after.
    pub upper: f32,
    /// Their sum plus the conductance to ground.
    pub diagonal: f32,
    /// The scale of the interpolated correction: 1 on a coarse line, and 1/`diagonal` between two.
    pub interpolation_scale: f32,
}

impl Line {
    /// A line that is Dirichlet or off the grid. Its correction is zero.
    pub const INACTIVE: Self = Self { lower: 0.0, upper: 0.0, diagonal: f32::INFINITY, interpolation_scale: 0.0 };

    /// Returns the correction on a line that the next level has too.
    #[inline(always)]
    pub fn inject(&self, coarse: f32) -> f32 {
        self.interpolation_scale * coarse
    }

    /// Returns the correction on a line between two of the next level.
    #[inline(always)]
    pub fn interpolate(&self, before: f32, after: f32) -> f32 {
        self.interpolation_scale * Real::mul_add(self.lower, before, self.upper * after)
    }
}

/// Returns a node's value after over-relaxation by `factor`, given its west, east, south and north neighbours.
#[inline(always)]
pub fn relax_node(own: f32, around: [f32; 4], rhs: f32, [column, row]: [&Line; 2], factor: f32) -> f32 {
    let across = Real::mul_add(column.lower, around[0], Real::mul_add(column.upper, around[1], rhs));
    let neighbour_sum = Real::mul_add(row.lower, around[2], Real::mul_add(row.upper, around[3], across));
    Real::mul_add(
        factor,
        Real::mul_add(neighbour_sum, approximate_reciprocal_of_sum(column.diagonal, row.diagonal), -own),
        own,
    )
}

/// One grid of the hierarchy.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Level {
    /// The columns' table and the rows', each with a last entry of [`Line::INACTIVE`].
    pub lines: [Ptr<Line>; 2],
    /// `pitch` values for each row.
    pub rhs: Ptr<f32>,
    /// Likewise.
    pub solution: Ptr<f32>,
    /// Columns and rows.
    pub nodes: Pair,
    /// 1 along an axis that the next level halves, and otherwise 0.
    pub halved: Pair,
    /// The column count, rounded up to a multiple of four. The padding is zero.
    pub pitch: u32,
}

impl Level {
    /// Returns a column's or a row's coefficients; past the last, [`Line::INACTIVE`].
    ///
    /// # Safety
    /// The group can read the level's tables.
    #[inline(always)]
    pub unsafe fn line(&self, group: impl ThreadGroup, axis: usize, position: u32) -> Line {
        group.read(self.lines[axis], position.min(self.nodes[axis]) as usize)
    }

    /// Returns the index of the node nearest to `[i, j]`.
    #[inline(always)]
    pub(super) fn get_clamped_index(&self, [i, j]: Pair) -> usize {
        index([i.min(self.nodes[0] - 1), j.min(self.nodes[1] - 1)], self.pitch)
    }
}

/// A coarse line's restriction weights for the fine lines before, on and after it. The fourth value is padding.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
pub struct Weights(pub [f32; 4]);

/// Averages a right-hand side onto the next level, over that level's nodes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Restrict {
    /// The level that is read.
    pub fine: Level,
    /// The level that is written.
    pub coarse: Level,
    /// For each of its columns, and each of its rows.
    pub weights: [Ptr<Weights>; 2],
}

impl Pass for Restrict {
    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, _: &mut PassReduction) {
        let Level { nodes, halved, pitch, rhs, .. } = self.fine;
        let weigh = |Weights(weights): Weights, [before, on, after]: [f32; 3]| {
            Real::mul_add(weights[0], before, Real::mul_add(weights[2], after, weights[1] * on))
        };
        group.visit(
            tile,
            #[inline(always)]
            |coarse @ [x, y]| {
                let (across, up) = (group.read(self.weights[0], x as usize), group.read(self.weights[1], y as usize));
                let node = [x << halved[0], y << halved[1]];
                let (own, [west, east, south, north]) = (index(node, pitch), Site::of(node, nodes).neighbours(pitch));
                let row = |middle: usize| {
                    let read = |index: usize| group.read(rhs, middle + index - own);
                    weigh(across, [read(west), read(own), read(east)])
                };
                group.write(
                    self.coarse.rhs,
                    index(coarse, self.coarse.pitch),
                    weigh(up, [row(south), row(own), row(north)]),
                );
            },
        );
    }
}
