//! The matrix of each level, stored as a network: conductances between nodes, and from each node to the ground.
//!
//! No diagonal is stored, so a leak a million million times smaller than its neighbours keeps all its digits.

use crate::{
    arch::Ptr,
    heat::{
        grid::{Pair, index},
        pass::{ThreadGroup, select_max},
    },
};

/// The length of an operator's arrays: the grid, a column between rows, and a row below and above.
#[inline]
pub fn padded_len(nodes: Pair) -> usize {
    padded_index([nodes[0], nodes[1]], nodes) + 1
}

/// Where a node lies in them.
#[inline(always)]
pub fn padded_index([i, j]: Pair, nodes: Pair) -> usize {
    index([i + 1, j + 1], nodes[0] + 1)
}

/// The inverse of a pivot, but zero in place of infinity, which pins the last node of an insulated body.
#[inline(always)]
pub fn inverse_of(pivot: f64) -> f64 {
    if pivot > 0.0 { 1.0 / pivot } else { 0.0 }
}

/// A node's row of the matrix.
#[derive(Clone, Copy)]
pub struct Stencil {
    /// The conductances to the west, east, south and north.
    pub sides: [f64; 4],
    /// Those to the south-west, south-east, north-west and north-east.
    pub corners: [f64; 4],
    /// That to the ground: to held nodes and through convecting walls.
    pub leak: f64,
    /// Known when compiling, so that five-point levels do no arithmetic on corners.
    has_corners: bool,
}

#[inline(always)]
fn sum([a, b, c, d]: [f64; 4]) -> f64 {
    (a + b) + (c + d)
}

#[inline(always)]
fn dot(weights: [f64; 4], values: [f64; 4], less: f64) -> f64 {
    let term = |k: usize| weights[k] * (values[k] - less);
    sum([term(0), term(1), term(2), term(3)])
}

impl Stencil {
    #[inline(always)]
    pub(super) fn diagonal(&self) -> f64 {
        let five = sum(self.sides) + self.leak;
        if self.has_corners { five + sum(self.corners) } else { five }
    }

    /// The heat that enters a node at `own` from its neighbours and the ground: a row of −A times a vector.
    #[inline(always)]
    pub(super) fn inflow(&self, own: f64, sides: [f64; 4], corners: impl FnOnce() -> [f64; 4]) -> f64 {
        let five = dot(self.sides, sides, own) - self.leak * own;
        if self.has_corners { five + dot(self.corners, corners(), own) } else { five }
    }

    /// How a node between two coarse nodes along `axis` follows the lower one, the upper one and the ground. The
    /// stencil is summed across the other axis (Dendy's rule), so the node follows the side that conducts best.
    #[inline(always)]
    pub(super) fn weights(&self, axis: usize) -> [f64; 3] {
        let ([west, east, south, north], [sw, se, nw, ne]) = (self.sides, self.corners);
        let [lower, upper] = match (self.has_corners, axis) {
            (false, 0) => [west, east],
            (false, _) => [south, north],
            (true, 0) => [select_max(0.0, west + sw + nw), select_max(0.0, east + se + ne)],
            (true, _) => [select_max(0.0, south + sw + se), select_max(0.0, north + nw + ne)],
        };
        let leak = select_max(0.0, self.leak);
        let total = lower + upper + leak;
        let (lower, inverse) = (if total > 0.0 { lower } else { 1.0 }, 1.0 / if total > 0.0 { total } else { 1.0 });
        [lower * inverse, upper * inverse, leak * inverse]
    }
}

/// The matrix of a level.
pub trait Operator: Copy + Send + Sync {
    /// Whether nodes are linked across corners.
    const CORNERS: bool;

    /// The level's columns and rows.
    fn nodes(&self) -> Pair;

    /// A node's row.
    ///
    /// # Safety
    /// The node is on the grid, and nothing writes the operator's arrays.
    unsafe fn stencil(&self, group: impl ThreadGroup, node: Pair) -> Stencil;
}

/// The problem's own five-point matrix. A face to a held node or through a wall is stored negated: it is a leak.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fine {
    /// The conductance of each node's east face; [`padded_len`] values.
    pub east: Ptr<f64>,
    /// Likewise, of its north face.
    pub north: Ptr<f64>,
    /// Columns and rows.
    pub nodes: Pair,
}

impl Fine {
    #[inline(always)]
    unsafe fn signed(&self, group: impl ThreadGroup, node: Pair) -> [f64; 4] {
        let own = padded_index(node, self.nodes);
        let below = own - (self.nodes[0] + 1) as usize;
        let Self { east, north, .. } = *self;
        [group.read(east, own - 1), group.read(east, own), group.read(north, below), group.read(north, own)]
    }

    #[inline(always)]
    pub(in crate::heat) unsafe fn conductances(&self, group: impl ThreadGroup, node: Pair) -> [f64; 4] {
        let [west, east, south, north] = self.signed(group, node);
        [west.abs(), east.abs(), south.abs(), north.abs()]
    }
}

impl Operator for Fine {
    const CORNERS: bool = false;

    #[inline(always)]
    fn nodes(&self) -> Pair {
        self.nodes
    }

    #[inline(always)]
    unsafe fn stencil(&self, group: impl ThreadGroup, node: Pair) -> Stencil {
        let (mut sides, mut leaks) = (self.signed(group, node), [0.0; 4]);
        for k in 0..4 {
            let link = select_max(0.0, sides[k]);
            (sides[k], leaks[k]) = (link, link - sides[k]);
        }
        Stencil { sides, corners: [0.0; 4], leak: sum(leaks), has_corners: Self::CORNERS }
    }
}

/// A nine-point matrix. Each array has [`padded_len`] values, and is zero off the grid.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Coarse {
    /// Links (i, j) to (i + 1, j).
    pub east: Ptr<f64>,
    /// Links (i, j) to (i, j + 1).
    pub north: Ptr<f64>,
    /// Links (i, j) to (i + 1, j + 1).
    pub rising: Ptr<f64>,
    /// Links (i, j + 1) to (i + 1, j).
    pub falling: Ptr<f64>,
    /// Links (i, j) to the ground.
    pub leak: Ptr<f64>,
    /// Columns and rows.
    pub nodes: Pair,
}

impl Operator for Coarse {
    const CORNERS: bool = true;

    #[inline(always)]
    fn nodes(&self) -> Pair {
        self.nodes
    }

    #[inline(always)]
    unsafe fn stencil(&self, group: impl ThreadGroup, node: Pair) -> Stencil {
        let Self { east, north, rising, falling, leak, nodes } = *self;
        let own = padded_index(node, nodes);
        let below = own - (nodes[0] + 1) as usize;
        let read = |links, index| group.read(links, index);
        Stencil {
            sides: [read(east, own - 1), read(east, own), read(north, below), read(north, own)],
            corners: [read(rising, below - 1), read(falling, below), read(falling, own - 1), read(rising, own)],
            leak: read(leak, own),
            has_corners: Self::CORNERS,
        }
    }
}
