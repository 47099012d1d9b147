//! Nodes, rectangles of them, and tiles.

/// A node's column and row, or a count of each.
pub type Pair = [u32; 2];

/// Returns the index of `node` in an array whose rows are `pitch` apart.
#[inline(always)]
pub fn index([i, j]: Pair, pitch: u32) -> usize {
    j as usize * pitch as usize + i as usize
}

/// A node, and the edges of its grid that it lies on.
#[derive(Clone, Copy)]
pub struct Site {
    /// Its column and row.
    pub node: Pair,
    /// Whether it lies on the left, right, bottom and top edge.
    pub on: [bool; 4],
}

impl Site {
    /// Locates `node` on a grid of `nodes`.
    #[inline(always)]
    pub fn of(node @ [i, j]: Pair, nodes: Pair) -> Self {
        Self { node, on: [i == 0, i + 1 == nodes[0], j == 0, j + 1 == nodes[1]] }
    }

    /// Returns the indices of its west, east, south and north neighbours, or its own for one that is off the grid.
    #[inline(always)]
    pub fn neighbours(&self, pitch: u32) -> [usize; 4] {
        let (own, step) = (index(self.node, pitch), |edge: usize, by: u32| if self.on[edge] { 0 } else { by as usize });
        [own - step(0, 1), own + step(1, 1), own - step(2, pitch), own + step(3, pitch)]
    }

    /// Returns the width and height of its cell, as fractions of an interior cell's.
    #[inline(always)]
    pub fn cell_fractions(&self) -> [f64; 2] {
        let [left, right, bottom, top] = self.on;
        [if left | right { 0.5 } else { 1.0 }, if bottom | top { 0.5 } else { 1.0 }]
    }
}

/// A rectangle of nodes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rect {
    /// Its lower left node.
    pub start: Pair,
    /// Its columns and rows.
    pub size: Pair,
}

impl Rect {
    /// The whole of a grid.
    #[inline(always)]
    pub fn whole(size: Pair) -> Self {
        Self { start: [0, 0], size }
    }
}

/// A rectangle divided into tiles, which are numbered row by row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tiling {
    /// The rectangle.
    pub area: Rect,
    /// The size of a full tile.
    pub tile: Pair,
}

impl Tiling {
    /// Returns the number of tiles.
    #[inline]
    pub fn count(&self) -> usize {
        self.area.size[0].div_ceil(self.tile[0]) as usize * self.area.size[1].div_ceil(self.tile[1]) as usize
    }

    /// Returns tile `number`.
    #[inline(always)]
    pub fn nth(&self, number: u32) -> Rect {
        let Self { area: Rect { start, size }, tile } = *self;
        let across = size[0].div_ceil(tile[0].max(1)).max(1);
        let [x, y] = [number % across * tile[0], number / across * tile[1]];
        Rect { start: [start[0] + x, start[1] + y], size: [tile[0].min(size[0] - x), tile[1].min(size[1] - y)] }
    }
}
