//! Solves a plate's coarsest level exactly, in the eigenvectors of its two axes.
//!
//! That is four matrix products, and a thread group computes one row of three of them. It replaces the smallest levels,
//! each of which would cost two launches.

use crate::{
    arch::{Pack, Ptr},
    heat::{
        grid::{Rect, index},
        pass::{Pass, PassReduction, ThreadGroup},
    },
    number::Real,
};

/// The maximum number of columns or rows of the coarsest level: a warp then reads a row in one access.
pub const MAX_MODES: u32 = 128;

/// The terms of a product that one thread adds up. All its loads are in flight together.
const TERMS: u32 = 16;

/// A matrix of at most [`MAX_MODES`] rows and columns.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Matrix {
    /// `pitch` values for each row.
    pub values: Ptr<f32>,
    /// Its rows.
    pub rows: u32,
    /// A multiple of four.
    pub pitch: u32,
}

impl Matrix {
    #[inline(always)]
    fn row(&self, row: u32) -> Ptr<f32> {
        self.values.at(index([0, row], self.pitch))
    }

    /// Passes each entry of `vector` × this matrix to `consume`, which may overwrite the vector.
    #[inline(always)]
    unsafe fn multiply(&self, group: impl ThreadGroup, vector: Ptr<f32>, consume: impl Fn(usize, f32)) {
        let (partial_sums, parts) =
            (group.shared_memory().cast::<f32>().at(MAX_MODES as usize), self.rows.div_ceil(TERMS));
        group.visit(
            Rect::whole([self.pitch / 4, parts]),
            #[inline(always)]
            |[pack, part]| {
                let mut sums = [0.0; 4];
                for term in 0..TERMS {
                    let (row, last) = (part * TERMS + term, self.rows - 1);
                    let Pack::<f32, 4>(entries) = group.read(self.row(row.min(last)).cast(), pack as usize);
                    let weight = group.read(vector, row.min(last) as usize);
                    for k in 0..4 {
                        sums[k] = Real::mul_add(if row <= last { weight } else { 0.0 }, entries[k], sums[k]);
                    }
                }
                group.write(partial_sums.cast(), index([pack, part], MAX_MODES / 4), Pack(sums));
            },
        );
        group.sync();
        group.visit(Rect::whole([self.pitch, 1]), |[column, _]| {
            consume(
                column as usize,
                (0..parts).map(|part| group.read(partial_sums, index([column, part], MAX_MODES))).sum(),
            );
        });
        group.sync();
    }
}

/// Solves for each mode along y. Its area is one column, a row for each mode, in tiles of one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Analyse {
    /// The right-hand side.
    pub rhs: Matrix,
    /// For each mode along y, the weight of each row.
    pub into_y: Matrix,
    /// For each column, its weight in each mode along x.
    pub into_x: Matrix,
    /// The reciprocal eigenvalue of each pair of modes.
    pub inverse_eigenvalues: Matrix,
    /// For each mode along x, its value in each column.
    pub from_x: Matrix,
    /// The output: for each mode along y, its amplitude in each column.
    pub amplitudes: Matrix,
}

impl Pass for Analyse {
    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, Rect { start: [_, mode], .. }: Rect, _: &mut PassReduction) {
        let (row, inverse_eigenvalues) = (group.shared_memory().cast::<f32>(), self.inverse_eigenvalues.row(mode));
        self.rhs.multiply(group, self.into_y.row(mode), |k, value| group.write(row, k, value));
        self.into_x.multiply(group, row, |k, value| group.write(row, k, value * group.read(inverse_eigenvalues, k)));
        self.from_x.multiply(group, row, |k, value| group.write(self.amplitudes.row(mode), k, value));
    }
}

/// Adds up the modes along y. Its area is one column, a row for each of the level's, in tiles of one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Synthesise {
    /// The output of [`Analyse`].
    pub amplitudes: Matrix,
    /// For each row, the value of each mode along y.
    pub from_y: Matrix,
    /// The output.
    pub solution: Matrix,
}

impl Pass for Synthesise {
    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, Rect { start: [_, row], .. }: Rect, _: &mut PassReduction) {
        self.amplitudes.multiply(group, self.from_y.row(row), |k, value| group.write(self.solution.row(row), k, value));
    }
}
