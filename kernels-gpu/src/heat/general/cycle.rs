//! The two legs of a symmetric V(1,1) cycle. Each is one pass, which smooths a tile and its margin in fast memory.
//!
//! Smoothing is Gauss–Seidel in four colours. The centres of coarse cells come last on the way down, which leaves them
//! no residual to restrict, and first on the way up, which is their interpolation.

use super::operator::{Operator, Stencil};
use crate::{
    arch::Ptr,
    heat::{
        grid::{Pair, Rect, index},
        pass::{Pass, PassReduction, ThreadGroup, select_max},
    },
};

/// How far a wrong value spreads in one leg: towards higher columns and rows, and towards lower ones.
const MARGIN: [Pair; 2] = [[4, 2], [3, 1]];

/// The tile for a team with this much `scratch`. A block's has 56 columns, and with its margin a row of one colour is
/// a warp's work. A grid that is narrower than a tile gets taller ones.
#[inline]
pub fn cycle_tile(nodes: Pair, scratch: usize) -> Pair {
    const ROWS: u32 = 32;
    let border = |axis: usize| MARGIN[0][axis] + MARGIN[1][axis] + 2;
    let longest = |axis: usize, window_across: u32| (scratch as u32 / window_across - border(axis)) & !1;
    match (nodes, longest(0, ROWS + border(1))) {
        ([columns, _], usual) if columns <= usual => [columns, longest(1, columns + 2)],
        ([_, rows], _) if rows <= ROWS => [longest(0, rows + 2), rows],
        (_, usual) => [usual, ROWS],
    }
}

/// A level's matrix and vectors. Each vector has a value for each node.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Level<O> {
    /// The matrix.
    pub operator: O,
    /// The right-hand side.
    pub rhs: Ptr<f64>,
    /// The solution as the way down leaves it.
    pub smoothed: Ptr<f64>,
    /// 1 along an axis that the next level halves, and otherwise 0.
    pub halved: Pair,
}

/// A tile with its margin, inside a ring of zeros.
struct Window<T> {
    group: T,
    area: Rect,
}

impl<T: ThreadGroup> Window<T> {
    #[inline(always)]
    fn around(group: T, tile: Rect, nodes: Pair) -> Self {
        let (mut start, mut size) = (tile.start, tile.size);
        for axis in 0..2 {
            start[axis] = tile.start[axis].saturating_sub(MARGIN[0][axis]);
            size[axis] = nodes[axis].min(tile.start[axis] + tile.size[axis] + MARGIN[1][axis]) - start[axis];
        }
        Self { group, area: Rect { start, size } }
    }

    #[inline(always)]
    fn pitch(&self) -> u32 {
        self.area.size[0] + 2
    }

    #[inline(always)]
    fn place(&self, [i, j]: Pair) -> usize {
        ((j - self.area.start[1] + 1) * self.pitch() + (i - self.area.start[0] + 1)) as usize
    }

    #[inline(always)]
    unsafe fn get(&self, node: Pair) -> f64 {
        self.group.read(self.group.shared_memory(), self.place(node))
    }

    #[inline(always)]
    unsafe fn clear(&self) {
        let all = Rect::whole([self.pitch() * (self.area.size[1] + 2), 1]);
        self.group.visit(all, |[place, _]| self.group.write(self.group.shared_memory(), place as usize, 0.0));
        self.group.sync();
    }

    /// The heat that would enter the node if it were at `own`.
    #[inline(always)]
    unsafe fn inflow(&self, node: Pair, stencil: &Stencil, own: f64) -> f64 {
        let (place, pitch) = (self.place(node), self.pitch() as usize);
        let gather = |places| self.group.gather(self.group.shared_memory(), places);
        let (below, above) = (place - pitch, place + pitch);
        let sides = gather([place - 1, place + 1, below, above]);
        stencil.inflow(own, sides, || gather([below - 1, below + 1, above - 1, above + 1]))
    }

    /// Sets the nodes of one colour: bit 0 is the parity of the column, and bit 1 that of the row.
    #[inline(always)]
    unsafe fn set_colour(&self, colour: u32, value: impl Fn(Pair) -> f64) {
        let (Rect { start, size }, [a, b]) = (self.area, [colour % 2, colour / 2]);
        let node = |[x, y]: Pair| [start[0] + 2 * x + a, start[1] + 2 * y + b];
        self.group.update(
            Rect::whole([(size[0] + 1 - a) / 2, (size[1] + 1 - b) / 2]),
            #[inline(always)]
            |count| value(node(count)),
            #[inline(always)]
            |count, value| self.group.write(self.group.shared_memory(), self.place(node(count)), value),
        );
    }
}

impl<O: Operator> Level<O> {
    #[inline(always)]
    fn index(&self, node: Pair) -> usize {
        index(node, self.operator.nodes()[0])
    }

    #[inline(always)]
    fn coarse_columns(&self) -> u32 {
        (self.operator.nodes()[0] + self.halved[0]) >> self.halved[0]
    }

    #[inline(always)]
    unsafe fn relax(&self, window: &Window<impl ThreadGroup>, colour: u32) {
        window.set_colour(
            colour,
            #[inline(always)]
            |node| {
                let (stencil, rhs) =
                    (self.operator.stencil(window.group, node), window.group.read(self.rhs, self.index(node)));
                (rhs + window.inflow(node, &stencil, 0.0)) / stencil.diagonal()
            },
        );
        window.group.sync();
    }

    #[inline(always)]
    unsafe fn residual(&self, window: &Window<impl ThreadGroup>, node: Pair) -> (f64, Stencil) {
        let stencil = self.operator.stencil(window.group, node);
        (window.group.read(self.rhs, self.index(node)) + window.inflow(node, &stencil, window.get(node)), stencil)
    }

    /// What a coarse node takes of the residuals beside it along `axis`.
    #[inline(always)]
    unsafe fn restrict_along(&self, window: &Window<impl ThreadGroup>, node: Pair, axis: usize) -> f64 {
        let (mut taken, mut before, mut after) = (0.0, node, node);
        (before[axis], after[axis]) = (node[axis].wrapping_sub(1), node[axis] + 1);
        if self.halved[axis] == 1 && node[axis] > 0 {
            let (residual, stencil) = self.residual(window, before);
            taken += stencil.weights(axis)[1] * residual;
        }
        if self.halved[axis] == 1 && after[axis] < self.operator.nodes()[axis] {
            let (residual, stencil) = self.residual(window, after);
            taken += stencil.weights(axis)[0] * residual;
        }
        taken
    }

    /// The coarse correction at a node that lies between two coarse nodes along `axis`.
    #[inline(always)]
    unsafe fn interpolate(&self, group: impl ThreadGroup, node: Pair, axis: usize, lower: Ptr<f64>) -> f64 {
        let step = if axis == 0 { 1 } else { self.coarse_columns() as usize };
        let upper = if node[axis] + 1 < self.operator.nodes()[axis] { step } else { 0 };
        let weights = self.operator.stencil(group, node).weights(axis);
        weights[0] * group.read(lower, 0) + weights[1] * group.read(lower, upper)
    }
}

/// Smooths from zero and restricts the residual, over tiles of [`cycle_tile`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Descend<O> {
    /// The level.
    pub level: Level<O>,
    /// The next level's right-hand side.
    pub coarse_rhs: Ptr<f64>,
}

impl<O: Operator> Pass for Descend<O> {
    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, _: &mut PassReduction) {
        let level @ &Level { halved: [x, y], .. } = &self.level;
        let window = Window::around(group, tile, level.operator.nodes());
        window.clear();
        for colour in 0..4 {
            level.relax(&window, colour);
        }
        group.visit(
            tile,
            #[inline(always)]
            |node| group.write(level.smoothed, level.index(node), window.get(node)),
        );
        let Rect { start, size } = tile;
        let coarse_tile =
            Rect { start: [start[0] >> x, start[1] >> y], size: [(size[0] + x) >> x, (size[1] + y) >> y] };
        group.visit(
            coarse_tile,
            #[inline(always)]
            |coarse| {
                let node = [coarse[0] << x, coarse[1] << y];
                let beside = level.restrict_along(&window, node, 0) + level.restrict_along(&window, node, 1);
                group.write(
                    self.coarse_rhs,
                    index(coarse, level.coarse_columns()),
                    level.residual(&window, node).0 + beside,
                );
            },
        );
    }
}

/// Adds the coarse correction and smooths, over tiles of [`cycle_tile`]. On the finest level it reduces the `product`
/// of the solution and the right-hand side, and the solution's `peak`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Ascend<O> {
    /// The level.
    pub level: Level<O>,
    /// The next level's solution.
    pub coarse_solution: Ptr<f64>,
    /// This level's.
    pub solution: Ptr<f64>,
}

impl<O: Operator> Pass for Ascend<O> {
    const HAS_REDUCTION: bool = !O::CORNERS;

    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, reduction: &mut PassReduction) {
        let level @ &Level { halved: [x, y], .. } = &self.level;
        let window = Window::around(group, tile, level.operator.nodes());
        window.clear();
        for colour in 0..if x & y == 1 { 3 } else { 4 } {
            window.set_colour(
                colour,
                #[inline(always)]
                |node| {
                    let smoothed = group.read(level.smoothed, level.index(node));
                    let lower = self.coarse_solution.at(index([node[0] >> x, node[1] >> y], level.coarse_columns()));
                    let correction = match colour & (x + 2 * y) {
                        0 => group.read(lower, 0),
                        1 => level.interpolate(group, node, 0, lower),
                        _ => level.interpolate(group, node, 1, lower),
                    };
                    smoothed + correction
                },
            );
        }
        group.sync();
        for colour in (0..4).rev() {
            level.relax(&window, colour);
        }
        group.visit(
            tile,
            #[inline(always)]
            |node| {
                let (value, index) = (window.get(node), level.index(node));
                if Self::HAS_REDUCTION {
                    reduction.dot += value * group.read(level.rhs, index);
                    reduction.max_abs = select_max(reduction.max_abs, value.abs());
                }
                group.write(self.solution, index, value);
            },
        );
    }
}
