//! Semi-coarsening. A coarse grid keeps the nodes of even index, so any node count is supported.

use kernels_gpu::heat::grid::Pair;
use std::f64::consts::SQRT_2;

/// Returns 1 for each axis that the next level halves, and otherwise 0, and updates `spacing` to that level's. Point
/// smoothers need nearly square cells, so until the cells are, only their short side grows.
pub(super) fn select_coarsening(nodes: Pair, spacing: &mut [f64; 2]) -> Pair {
    let is_short = |axis: usize| spacing[axis] <= SQRT_2 * spacing[1 - axis] || nodes[1 - axis] == 1;
    let halved = [0, 1].map(|axis| u32::from(nodes[axis] > 1 && is_short(axis)));
    *spacing = [0, 1].map(|axis| spacing[axis] * f64::from(1 << halved[axis]));
    halved
}
