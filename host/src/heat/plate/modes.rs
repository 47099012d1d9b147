//! The eigenvectors of an axis, and from two of them the direct solver of a plate's coarsest level.

use super::{axis::Axis, cycle::Aligned};
use crate::{DeviceArray, Result, heat::executor::Executor};
use kernels_gpu::heat::{
    self as kernels,
    grid::{Rect, Tiling},
    plate::{Analyse, Level, Matrix, Synthesise},
};

/// A line whose row sum is this many times its couplings is decoupled: it would dominate the others' eigenvalues.
const STIFF: f64 = 1e8;
/// Wilkinson's shift needs two or three steps for an eigenvalue. This only bounds the loop.
const MAX_QR_STEPS: usize = 60;

/// Solutions of K·v = λ·M·v with vᵀ·M·v = 1, by ascending λ. Each has a value for every line, 0 on Dirichlet lines.
struct Modes {
    eigenvectors: Vec<Vec<f64>>,
    eigenvalues: Vec<f64>,
}

impl Modes {
    fn compute(axis: &Axis) -> Self {
        let is_stiff = |line: usize| axis.row_sums[line] > STIFF * axis.conductances(line)[..2].iter().sum::<f64>();
        let (mut diagonal, mut adjacent, mut eigenvectors) = (Vec::new(), Vec::new(), Vec::new());
        for line in axis.free.clone() {
            diagonal.push(axis.conductances(line).iter().sum::<f64>() / axis.widths[line]);
            let is_coupled = line + 1 < axis.free.end && !is_stiff(line) && !is_stiff(line + 1);
            adjacent.push(if is_coupled {
                -axis.couplings[line] / (axis.widths[line] * axis.widths[line + 1]).sqrt()
            } else {
                0.0
            });
            eigenvectors.push(
                (0..axis.len()).map(|at| if at == line { axis.widths[line].sqrt().recip() } else { 0.0 }).collect(),
            );
        }
        diagonalise(&mut diagonal, &mut adjacent, &mut eigenvectors);
        // As sums of positive terms, small eigenvalues keep digits that the rotations lose.
        let energy = |eigenvector: &[f64]| {
            let along =
                eigenvector.array_windows().zip(&axis.couplings).map(|([a, b], coupling)| coupling * (a - b) * (a - b));
            along
                .chain(eigenvector.iter().zip(&axis.row_sums).map(|(value, row_sum)| row_sum * value * value))
                .sum::<f64>()
        };
        let mut pairs: Vec<_> =
            eigenvectors.into_iter().map(|eigenvector| (energy(&eigenvector), eigenvector)).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (eigenvalues, eigenvectors) = pairs.into_iter().unzip();
        Self { eigenvectors, eigenvalues }
    }

    /// Returns the entry of eigenvector `mode` at `line`, or 0 if either is out of range.
    fn value(&self, mode: usize, line: usize) -> f64 {
        self.eigenvectors.get(mode).and_then(|eigenvector| eigenvector.get(line)).copied().unwrap_or_default()
    }
}

/// The implicit QR algorithm for a symmetric tridiagonal matrix, whose entry (k, k + 1) is `adjacent[k]`. Each rotation
/// is also applied to the rows of `vectors`.
fn diagonalise(diagonal: &mut [f64], adjacent: &mut [f64], vectors: &mut [Vec<f64>]) {
    for last in (1..diagonal.len()).rev() {
        for _ in 0..MAX_QR_STEPS {
            let is_split =
                |k: &usize| adjacent[*k].abs() <= f64::EPSILON * (diagonal[*k].abs() + diagonal[*k + 1].abs());
            let first = (0..last).rev().find(is_split).map_or(0, |k| k + 1);
            if first == last {
                break;
            }
            let (half_gap, coupling) = ((diagonal[last - 1] - diagonal[last]) / 2.0, adjacent[last - 1]);
            let shift = diagonal[last] - coupling * coupling / (half_gap + half_gap.hypot(coupling).copysign(half_gap));
            // Each rotation clears the bulge that the one before it left under the band.
            let (mut pivot, mut bulge) = (diagonal[first] - shift, adjacent[first]);
            for k in first..last {
                let length = (pivot * pivot + bulge * bulge).sqrt();
                let (cos, sin) = (pivot / length, bulge / length);
                if k > first {
                    adjacent[k - 1] = length;
                }
                let rotation_term = sin * (diagonal[k + 1] - diagonal[k]) + 2.0 * cos * adjacent[k];
                diagonal[k] += sin * rotation_term;
                diagonal[k + 1] -= sin * rotation_term;
                adjacent[k] = cos * rotation_term - adjacent[k];
                if k + 1 < last {
                    (pivot, bulge) = (adjacent[k], sin * adjacent[k + 1]);
                    adjacent[k + 1] *= cos;
                }
                let (low, high) = vectors.split_at_mut(k + 1);
                for (a, b) in low[k].iter_mut().zip(&mut high[0]) {
                    (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
                }
            }
        }
    }
}

/// Solves one level exactly.
pub(super) struct Direct {
    analyse: Analyse,
    synthesise: Synthesise,
    _matrices: Vec<DeviceArray<Aligned>>,
}

impl Direct {
    /// If `is_nearly_singular`, the lowest mode, which is constant or nearly so, is omitted.
    pub fn new(executor: &Executor, level: Level, [x, y]: &[Axis; 2], is_nearly_singular: bool) -> Result<Self> {
        let (along_x, along_y) = rayon::join(|| Modes::compute(x), || (x != y).then(|| Modes::compute(y)));
        let along_y = along_y.as_ref().unwrap_or(&along_x);
        let mut matrices = Vec::new();
        let mut matrix = |rows: usize, columns: usize, entry: &dyn Fn(usize, usize) -> f64| -> Result<Matrix> {
            let pitch = columns.next_multiple_of(4);
            let values: Vec<_> = (0..rows * pitch).map(|index| entry(index / pitch, index % pitch) as f32).collect();
            let array = executor.device.upload_vec::<Aligned>(bytemuck::pod_collect_to_vec(&values))?;
            let values = array.as_ptr().cast();
            matrices.push(array);
            Ok(Matrix { values, rows: rows as u32, pitch: pitch as u32 })
        };
        let weight = |axis: &Axis, line: usize| axis.widths.get(line).copied().unwrap_or_default();
        let get_inverse_eigenvalue = |m: usize, n: usize| match (along_y.eigenvalues.get(m), along_x.eigenvalues.get(n))
        {
            (Some(up), Some(across)) if !(is_nearly_singular && m + n == 0) => 1.0 / (up + across),
            _ => 0.0,
        };
        let (nx, ny) = (x.len(), y.len());
        let of_level = |values| Matrix { values, rows: level.nodes[1], pitch: level.pitch };
        let analyse = Analyse {
            rhs: of_level(level.rhs),
            into_y: matrix(ny, ny, &|mode, row| along_y.value(mode, row) * weight(y, row))?,
            into_x: matrix(nx, nx, &|column, mode| along_x.value(mode, column) * weight(x, column))?,
            inverse_eigenvalues: matrix(ny, nx, &get_inverse_eigenvalue)?,
            from_x: matrix(nx, nx, &|mode, column| along_x.value(mode, column))?,
            amplitudes: matrix(ny, nx, &|_, _| 0.0)?,
        };
        let from_y = matrix(ny, ny, &|row, mode| along_y.value(mode, row))?;
        let synthesise = Synthesise { amplitudes: analyse.amplitudes, from_y, solution: of_level(level.solution) };
        Ok(Self { analyse, synthesise, _matrices: matrices })
    }

    /// # Safety
    /// The level's arrays are alive.
    pub unsafe fn solve(&self, executor: &mut Executor) -> Result<()> {
        let rows = Tiling { area: Rect::whole([1, self.analyse.rhs.rows]), tile: [1, 1] };
        // SAFETY: `new` sized the matrices for the level.
        unsafe {
            executor.run_pass(kernels::plate_analyse, self.analyse, rows)?;
            executor.run_pass(kernels::plate_synthesise, self.synthesise, rows)?;
        }
        Ok(())
    }
}
