//! Solves a long, thin level exactly, by cyclic reduction.
//!
//! The nodes across the level are a rung. Each round takes out every other rung that is left, which links the two
//! beside it. As in all elimination here, a pivot is the sum of its node's remaining conductances, never a difference.

use super::operator::{Coarse, Operator, inverse_of};
use crate::{
    arch::Ptr,
    heat::{
        grid::{Pair, Rect, index},
        pass::{Pass, PassReduction, ThreadGroup},
    },
};

/// The most nodes in a rung. Shorter ones are filled up with nodes that have no links.
pub const RUNG: usize = 4;

/// A value for each node of a rung.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
pub struct Row([f64; RUNG]);

/// What a rung stores: each node's links within it, to the rung before and to the rung after, and then the leaks. When
/// the rung is taken out its links become shares of their node's pivot, which takes the place of the link to itself.
type Links = [[f64; RUNG]; ROWS_EACH];

/// The [`Row`]s that a rung stores.
pub const ROWS_EACH: usize = LEAKS + 1;
const BESIDE: [usize; 2] = [RUNG, 2 * RUNG];
const LEAKS: usize = 3 * RUNG;

/// One round. Its area is a row with a column for each rung that is left.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Round {
    /// [`ROWS_EACH`] for each rung.
    pub rows: Ptr<Row>,
    /// The level's columns and rows, of which one is at most [`RUNG`].
    pub nodes: Pair,
    /// The distance between the rungs that are left: 1, then twice that, until only the first is.
    pub stride: u32,
}

impl Round {
    #[inline(always)]
    fn length(&self) -> u32 {
        self.nodes[0].max(self.nodes[1])
    }

    #[inline(always)]
    fn is_tall(&self) -> bool {
        self.nodes[0] <= self.nodes[1]
    }

    #[inline(always)]
    fn takes_out(&self, rung: u32) -> bool {
        (rung & self.stride != 0) | (self.stride >= self.length())
    }

    /// The rung at `distance` before or after `rung`, if there is one.
    #[inline(always)]
    fn beside(&self, rung: u32, side: usize, distance: u32) -> Option<u32> {
        let other = if side == 0 { rung.wrapping_sub(distance) } else { rung + distance };
        (other < self.length()).then_some(other)
    }

    #[inline(always)]
    fn node(&self, rung: u32, k: usize) -> Option<Pair> {
        let node = if self.is_tall() { [k as u32, rung] } else { [rung, k as u32] };
        ((k as u32) < self.nodes[0].min(self.nodes[1])).then_some(node)
    }

    #[inline(always)]
    unsafe fn row(&self, group: impl ThreadGroup, rung: u32, row: usize) -> [f64; RUNG] {
        group.read(self.rows.at(rung as usize * ROWS_EACH), row).0
    }

    #[inline(always)]
    unsafe fn load(&self, group: impl ThreadGroup, vector: Ptr<f64>, rung: u32) -> [f64; RUNG] {
        let mut values = [0.0; RUNG];
        for k in 0..RUNG {
            if let Some(node) = self.node(rung, k) {
                values[k] = group.read(vector, index(node, self.nodes[0]));
            }
        }
        values
    }

    #[inline(always)]
    unsafe fn store(&self, group: impl ThreadGroup, vector: Ptr<f64>, rung: u32, values: [f64; RUNG]) {
        for k in 0..RUNG {
            if let Some(node) = self.node(rung, k) {
                group.write(vector, index(node, self.nodes[0]), values[k]);
            }
        }
    }
}

#[inline(always)]
fn add_multiple(to: &mut [f64; RUNG], factor: f64, of: [f64; RUNG]) {
    for k in 0..RUNG {
        to[k] += factor * of[k];
    }
}

/// Works out the links of the rungs that are left, and the shares of those that the round takes out.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Factor {
    /// The rounds run in order.
    pub round: Round,
    /// The level's matrix.
    pub operator: Coarse,
}

impl Factor {
    #[inline(always)]
    unsafe fn first_links(&self, group: impl ThreadGroup, rung: u32) -> Links {
        let mut links = [[0.0; RUNG]; ROWS_EACH];
        for k in 0..RUNG {
            let Some(node) = self.round.node(rung, k) else { continue };
            let stencil = self.operator.stencil(group, node);
            let ([west, east, south, north], [sw, se, nw, ne]) = (stencil.sides, stencil.corners);
            let pick = |tall: f64, wide: f64| if self.round.is_tall() { tall } else { wide };
            let (before, after) = (BESIDE[0] + k, BESIDE[1] + k);
            (links[before][k], links[after][k], links[LEAKS][k]) = (pick(south, west), pick(north, east), stencil.leak);
            if k > 0 {
                (links[before][k - 1], links[after][k - 1]) = (sw, pick(nw, se));
            }
            if k + 1 < RUNG {
                (links[k][k + 1], links[before][k + 1], links[after][k + 1]) = (pick(east, north), pick(se, nw), ne);
            }
        }
        links
    }

    /// Adds the links that taking out the rung on one `side` left behind.
    #[inline(always)]
    unsafe fn inherit(&self, group: impl ThreadGroup, rung: u32, side: usize, links: &mut Links) {
        let Some(gone) = self.round.beside(rung, side, self.round.stride / 2) else { return };
        let row = |row: usize| self.round.row(group, gone, row);
        for k in 0..RUNG {
            let (near, far, pivot) = (row(BESIDE[1 - side] + k), row(BESIDE[side] + k), row(k)[k]);
            add_multiple(&mut links[LEAKS], row(LEAKS)[k], near);
            for own in 0..RUNG {
                add_multiple(&mut links[own], near[own] * pivot, near);
                add_multiple(&mut links[BESIDE[side] + own], near[own] * pivot, far);
            }
        }
    }
}

/// Takes out node `K` of a rung. Within a rung, only the links to later nodes count.
#[inline(always)]
fn eliminate<const K: usize>(links: &mut Links) {
    let (star, leak) = ([links[K], links[BESIDE[0] + K], links[BESIDE[1] + K]], links[LEAKS][K]);
    let mut pivot = leak;
    for other in K + 1..3 * RUNG {
        pivot += star[other / RUNG][other % RUNG];
    }
    let inverse = inverse_of(pivot);
    for part in 0..3 {
        for other in 0..RUNG {
            links[part * RUNG + K][other] *= inverse;
        }
        for later in K + 1..RUNG {
            add_multiple(&mut links[part * RUNG + later], star[0][later] * inverse, star[part]);
        }
    }
    for later in K + 1..RUNG {
        links[LEAKS][later] += star[0][later] * inverse * leak;
    }
    links[K][K] = pivot;
}

impl Pass for Factor {
    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, _: &mut PassReduction) {
        let round = &self.round;
        group.visit(
            tile,
            #[inline(always)]
            |[count, _]| {
                let (rung, mut links) = (count * round.stride, [[0.0; RUNG]; ROWS_EACH]);
                if round.stride == 1 {
                    links = self.first_links(group, rung);
                } else {
                    for k in 0..RUNG {
                        links[k] = round.row(group, rung, k);
                    }
                    links[LEAKS] = round.row(group, rung, LEAKS);
                    self.inherit(group, rung, 0, &mut links);
                    self.inherit(group, rung, 1, &mut links);
                }
                if round.takes_out(rung) {
                    eliminate::<0>(&mut links);
                    eliminate::<1>(&mut links);
                    eliminate::<2>(&mut links);
                    eliminate::<3>(&mut links);
                }
                for row in 0..ROWS_EACH {
                    group.write(round.rows.at(rung as usize * ROWS_EACH), row, Row(links[row]));
                }
            },
        );
    }
}

/// Passes the heat of the rungs that were taken out on to those that are left.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Collect {
    /// The rounds run in order, after all those of [`Factor`].
    pub round: Round,
    /// The right-hand side.
    pub rhs: Ptr<f64>,
    /// Takes the heat that each node has when it is taken out.
    pub solution: Ptr<f64>,
}

impl Pass for Collect {
    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, _: &mut PassReduction) {
        let round = &self.round;
        group.visit(
            tile,
            #[inline(always)]
            |[count, _]| {
                let rung = count * round.stride;
                let mut heat = round.load(group, if round.stride == 1 { self.rhs } else { self.solution }, rung);
                for side in 0..2 {
                    if let Some(gone) = round.beside(rung, side, round.stride / 2).filter(|_| round.stride > 1) {
                        let given = round.load(group, self.solution, gone);
                        for k in 0..RUNG {
                            add_multiple(&mut heat, given[k], round.row(group, gone, BESIDE[1 - side] + k));
                        }
                    }
                }
                if round.takes_out(rung) {
                    for k in 0..RUNG {
                        let shares = round.row(group, rung, k);
                        for later in 0..RUNG {
                            if later > k {
                                heat[later] += shares[later] * heat[k];
                            }
                        }
                    }
                }
                round.store(group, self.solution, rung, heat);
            },
        );
    }
}

/// Solves for the rungs that the round took out.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Restore {
    /// The rounds run backwards, after all those of [`Collect`].
    pub round: Round,
    /// What that left, which becomes the solution.
    pub solution: Ptr<f64>,
}

impl Pass for Restore {
    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, _: &mut PassReduction) {
        let round = &self.round;
        group.visit(
            tile,
            #[inline(always)]
            |[count, _]| {
                let rung = count * round.stride;
                if !round.takes_out(rung) {
                    return;
                }
                let mut known = [[0.0; RUNG]; 3];
                for side in 0..2 {
                    if let Some(other) = round.beside(rung, side, round.stride) {
                        known[1 + side] = round.load(group, self.solution, other);
                    }
                }
                let heat = round.load(group, self.solution, rung);
                for k in (0..RUNG).rev() {
                    let mut value = heat[k] * inverse_of(round.row(group, rung, k)[k]);
                    for other in 0..3 * RUNG {
                        if other > k {
                            let (part, node) = (other / RUNG, other % RUNG);
                            value += round.row(group, rung, part * RUNG + k)[node] * known[part][node];
                        }
                    }
                    known[0][k] = value;
                }
                round.store(group, self.solution, rung, known[0]);
            },
        );
    }
}
