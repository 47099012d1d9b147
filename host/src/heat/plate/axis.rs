//! One axis of a plate's level: a chain of conductances. The level's matrix is Kx ⊗ My + Mx ⊗ Ky.

use kernels_gpu::heat::{
    balance::Domain,
    plate::{Line, Weights},
};
use std::ops::Range;

/// Lengths are in units of the square root of a cell's area, and conductivity is 1.
#[derive(PartialEq)]
pub(super) struct Axis {
    /// The conductance from each line to the next; zero for the last, and next to a Dirichlet line.
    pub couplings: Vec<f64>,
    /// The conductance from each line to ground: through a convecting wall, or to a Dirichlet line.
    pub row_sums: Vec<f64>,
    /// The width of each line's cells.
    pub widths: Vec<f64>,
    /// The lines that are unknowns.
    pub free: Range<usize>,
}

impl Axis {
    pub fn finest(domain: &Domain, axis: usize, conductivity: f64) -> Self {
        let unit = domain.spacing[0].sqrt() * domain.spacing[1].sqrt();
        let (len, step) = (domain.nodes[axis] as usize, domain.spacing[axis] / unit);
        let (walls, last) = (&domain.walls[2 * axis..], len - 1);
        let (mut couplings, mut row_sums, mut widths) = (vec![1.0 / step; len], vec![0.0; len], vec![step; len]);
        couplings[last] = 0.0;
        for (wall, line, inner) in [(walls[0], 0, 1), (walls[1], last, last - 1)] {
            widths[line] /= 2.0;
            row_sums[line] += wall.h * unit / conductivity;
            if wall.is_dirichlet {
                row_sums[inner] += std::mem::take(&mut couplings[line.min(inner)]);
            }
        }
        Self {
            couplings,
            row_sums,
            widths,
            free: usize::from(walls[0].is_dirichlet)..len - usize::from(walls[1].is_dirichlet),
        }
    }

    /// Returns an axis of one Dirichlet line.
    pub fn new_dirichlet() -> Self {
        Self { couplings: vec![0.0], row_sums: vec![0.0], widths: vec![0.0], free: 0..0 }
    }

    pub fn len(&self) -> usize {
        self.couplings.len()
    }

    /// Returns the conductances to the previous line, to the next line and to ground.
    pub fn conductances(&self, line: usize) -> [f64; 3] {
        [line.checked_sub(1).map_or(0.0, |before| self.couplings[before]), self.couplings[line], self.row_sums[line]]
    }

    /// Returns the table that kernels read. `halved` is whether the next level halves this axis.
    pub fn lines(&self, halved: bool) -> Vec<Line> {
        let line = |index: usize| {
            let [lower, upper, row_sum] = self.conductances(index).map(|conductance| conductance / self.widths[index]);
            let diagonal = lower + upper + row_sum;
            let interpolation_scale = if halved && index % 2 == 1 { 1.0 / diagonal } else { 1.0 };
            Line {
                lower: lower as f32,
                upper: upper as f32,
                diagonal: diagonal as f32,
                interpolation_scale: interpolation_scale as f32,
            }
        };
        (0..=self.len()).map(|index| if self.free.contains(&index) { line(index) } else { Line::INACTIVE }).collect()
    }

    /// Returns the next level's axis and the restriction weights. Halving eliminates the odd lines exactly, and
    /// distributes their widths in the same proportions as their row sums.
    pub fn coarsen(&self, halved: bool) -> (Self, Vec<Weights>) {
        let step = 1 + usize::from(halved);
        // A last Dirichlet line is dropped, so that 2ⁿ + 1 nodes coarsen to a power of two.
        let free = self.free.start.div_ceil(step)..self.free.end.div_ceil(step);
        let len = free.end.max(1);
        let mut coarse = Self { couplings: vec![0.0; len], row_sums: vec![0.0; len], widths: vec![0.0; len], free };
        let mut weights = vec![Weights([0.0; 4]); len];
        for index in coarse.free.clone() {
            let line = index * step;
            let mut widths = [0.0, self.widths[line], 0.0, 0.0];
            (coarse.couplings[index], coarse.row_sums[index]) =
                (if halved { 0.0 } else { self.couplings[line] }, self.row_sums[line]);
            for (side, adjacent) in [(0, line.wrapping_sub(1)), (2, line + 1)] {
                if halved && self.free.contains(&adjacent) {
                    let [before, after, row_sum] = self.conductances(adjacent);
                    let weight = if side == 0 { after } else { before } / (before + after + row_sum);
                    widths[side] = weight * self.widths[adjacent];
                    coarse.row_sums[index] += weight * row_sum;
                    coarse.couplings[index] += if side == 0 { 0.0 } else { weight * after };
                }
            }
            coarse.widths[index] = widths.iter().sum();
            weights[index] = Weights(widths.map(|width| (width / coarse.widths[index]) as f32));
        }
        (coarse, weights)
    }
}
