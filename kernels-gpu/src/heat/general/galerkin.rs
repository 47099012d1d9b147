//! Makes a coarse level's matrix, PᵀAP, one coarse cell at a time.
//!
//! Each fine node of a cell is a blend of five terminals: the cell's corners and the ground. A fine link of
//! conductance g between blends that differ by d adds −g·d[a]·d[b] to the link between terminals a and b.

use super::operator::{Coarse, Operator, Stencil, padded_index};
use crate::heat::{
    grid::{Pair, Rect},
    pass::{Pass, PassReduction, ThreadGroup},
};

/// The weights of the south-west, south-east, north-west and north-east corners, and of the ground.
type Blend = [f64; 5];

const GROUND: usize = 4;

#[inline(always)]
fn terminal(which: usize) -> Blend {
    let mut blend = [0.0; 5];
    blend[which] = 1.0;
    blend
}

/// The links between a cell's terminals, lower number first.
struct Network([[f64; 5]; 4]);

impl Network {
    #[inline(always)]
    fn link(&mut self, conductance: f64, from: Blend, to: Blend) {
        for a in 0..4 {
            for b in 0..5 {
                if a < b {
                    self.0[a][b] -= conductance * (from[a] - to[a]) * (from[b] - to[b]);
                }
            }
        }
    }
}

/// Adds the cells of one parity, which share no node, to a coarse matrix. Its area counts those cells.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Galerkin<O> {
    /// The finer matrix.
    pub fine: O,
    /// The coarser one, which starts at zero.
    pub coarse: Coarse,
    /// 1 along an axis that is halved, and otherwise 0.
    pub halved: Pair,
    /// The first cell.
    pub parity: Pair,
}

impl<O: Operator> Galerkin<O> {
    /// The stencil of the nearest node, and 1 if that is the node itself or else 0.
    #[inline(always)]
    unsafe fn nearest(&self, group: impl ThreadGroup, [i, j]: Pair) -> (Stencil, f64) {
        let [columns, rows] = self.fine.nodes();
        let stencil = self.fine.stencil(group, [i.min(columns - 1), j.min(rows - 1)]);
        (stencil, if (i < columns) & (j < rows) { 1.0 } else { 0.0 })
    }

    /// The blend of the node between two corners along `axis`. Where that is not halved, the far corner stands in.
    #[inline(always)]
    unsafe fn edge(&self, group: impl ThreadGroup, node: Pair, axis: usize, [near, far]: [usize; 2]) -> Blend {
        let (weights, mut blend) = (self.nearest(group, node).0.weights(axis), [0.0; 5]);
        let pick = |weight: f64, otherwise: f64| if self.halved[axis] == 1 { weight } else { otherwise };
        (blend[near], blend[far], blend[GROUND]) =
            (pick(weights[0], 0.0), pick(weights[1], 1.0), pick(weights[2], 0.0));
        blend
    }

    /// The blends of the 3 × 3 fine nodes from `[i, j]`, row by row. The centre solves its own equation. Nodes off the
    /// grid get blends that mean nothing, but no link reaches them.
    #[inline(always)]
    unsafe fn blends(&self, group: impl ThreadGroup, [i, j]: Pair) -> [[Blend; 3]; 3] {
        let [far_i, far_j] = [i + 1 + self.halved[0], j + 1 + self.halved[1]];
        let (south, north) = (self.edge(group, [i + 1, j], 0, [0, 1]), self.edge(group, [i + 1, far_j], 0, [2, 3]));
        let (west, east) = (self.edge(group, [i, j + 1], 1, [0, 2]), self.edge(group, [far_i, j + 1], 1, [1, 3]));
        let (stencil, mut centre) = (self.nearest(group, [i + 1, j + 1]).0, [0.0; 5]);
        let ([sw, se, nw, ne], inverse) = (stencil.corners, 1.0 / stencil.diagonal());
        let direct = [sw, se, nw, ne, stencil.leak];
        for k in 0..5 {
            let through_edges = stencil.sides[0] * west[k]
                + stencil.sides[1] * east[k]
                + stencil.sides[2] * south[k]
                + stencil.sides[3] * north[k];
            centre[k] = match self.halved {
                [1, 1] => (direct[k] + through_edges) * inverse,
                [1, _] => north[k],
                _ => east[k],
            };
        }
        [[terminal(0), south, terminal(1)], [west, centre, east], [terminal(2), north, terminal(3)]]
    }

    /// Adds the links in the fine square `[a, b]` of the cell at `origin`.
    #[inline(always)]
    unsafe fn add_square(
        &self,
        group: impl ThreadGroup,
        origin: Pair,
        [a, b]: [usize; 2],
        w: &[[Blend; 3]; 3],
        to: &mut Network,
    ) {
        if a as u32 > self.halved[0] || b as u32 > self.halved[1] {
            return;
        }
        let [i, j] = [origin[0] + a as u32, origin[1] + b as u32];
        let (stencil, exists) = self.nearest(group, [i, j]);
        to.link(exists * stencil.sides[1], w[b][a], w[b][a + 1]);
        to.link(exists * stencil.sides[3], w[b][a], w[b + 1][a]);
        to.link(exists * stencil.leak, w[b][a], terminal(GROUND));
        if O::CORNERS {
            to.link(exists * stencil.corners[3], w[b][a], w[b + 1][a + 1]);
            let (beside, exists) = self.nearest(group, [i + 1, j]);
            to.link(exists * beside.corners[2], w[b][a + 1], w[b + 1][a]);
        }
    }
}

impl<O: Operator> Pass for Galerkin<O> {
    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, _: &mut PassReduction) {
        let Coarse { east, north, rising, falling, leak, nodes } = self.coarse;
        group.visit(
            tile,
            #[inline(always)]
            |[x, y]| {
                let cell = [2 * x + self.parity[0], 2 * y + self.parity[1]];
                let origin = [cell[0] << self.halved[0], cell[1] << self.halved[1]];
                let (blends, mut network) = (self.blends(group, origin), Network([[0.0; 5]; 4]));
                self.add_square(group, origin, [0, 0], &blends, &mut network);
                self.add_square(group, origin, [1, 0], &blends, &mut network);
                self.add_square(group, origin, [0, 1], &blends, &mut network);
                self.add_square(group, origin, [1, 1], &blends, &mut network);

                let (sw, links) = (padded_index(cell, nodes), network.0);
                let nw = sw + nodes[0] as usize + 1;
                let add = |array, index, link: f64| group.write(array, index, group.read(array, index) + link);
                group.write(rising, sw, links[0][3]);
                group.write(falling, sw, links[1][2]);
                add(east, sw, links[0][1]);
                add(east, nw, links[2][3]);
                add(north, sw, links[0][2]);
                add(north, sw + 1, links[1][3]);
                add(leak, sw, links[0][GROUND]);
                add(leak, sw + 1, links[1][GROUND]);
                add(leak, nw, links[2][GROUND]);
                add(leak, nw + 1, links[3][GROUND]);
            },
        );
    }
}
