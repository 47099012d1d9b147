//! A banded direct solver for a [`Network`].

use super::Network;

/// The free nodes, eliminated by the star-mesh transform, which subtracts nothing and so is accurate at any contrast.
/// With s nodes along the shorter side, each node takes 8s bytes and s² operations.
pub(super) struct Elimination {
    nodes: [usize; 2],
    bandwidth: usize,
    /// For each row, its conductances to the next `bandwidth` rows when it was eliminated.
    couplings: Vec<f64>,
    /// Infinite at a node of fixed temperature, and 0 at the last node of a singular problem.
    pivots: Vec<f64>,
}

/// Returns the matrix row of `node`. Rows run along the shorter side first.
fn get_row([nx, ny]: [usize; 2], node: usize) -> usize {
    if nx <= ny { node } else { node % nx * ny + node / nx }
}

impl Elimination {
    pub fn new(network @ Network { nodes, constraints, .. }: &Network) -> Self {
        let (len, bandwidth, row_of) = (constraints.len(), nodes[0].min(nodes[1]), |node| get_row(*nodes, node));
        let (mut couplings, mut row_sums) = (vec![0.0; (len + bandwidth) * bandwidth], vec![0.0; len + bandwidth]);
        network.wall_faces.iter().for_each(|face| row_sums[row_of(face.node)] += face.conductance);
        for &(a, b, conductance) in &network.faces {
            if constraints[a].or(constraints[b]).is_none() {
                couplings[row_of(a) * bandwidth + row_of(b) - row_of(a) - 1] = conductance;
            } else {
                row_sums[row_of(a)] += conductance;
                row_sums[row_of(b)] += conductance;
            }
        }
        (0..len).filter(|&node| constraints[node].is_some()).for_each(|node| row_sums[row_of(node)] = f64::INFINITY);
        let mut pivots = vec![0.0; len];
        for row in 0..len {
            let (own, later) = couplings[row * bandwidth..].split_at_mut(bandwidth);
            pivots[row] = row_sums[row] + own.iter().sum::<f64>();
            for offset in (0..bandwidth).filter(|&offset| own[offset] > 0.0) {
                let multiplier = own[offset] / pivots[row];
                row_sums[row + 1 + offset] += multiplier * row_sums[row];
                let pairs = later[offset * bandwidth..].iter_mut().zip(&own[offset + 1..]);
                pairs.for_each(|(coupling, other)| *coupling += multiplier * other);
            }
        }
        Self { nodes: *nodes, bandwidth, couplings, pivots }
    }

    /// Returns the solution for the right-hand side `rhs`: 0 at fixed nodes, and of mean 0 if the problem is singular.
    pub fn solve(&self, rhs: &[f64]) -> Vec<f64> {
        let (len, rows) = (rhs.len(), self.couplings.chunks(self.bandwidth).zip(&self.pivots).enumerate());
        let mut values = vec![0.0; len + self.bandwidth];
        rhs.iter().enumerate().for_each(|(node, value)| values[get_row(self.nodes, node)] = *value);
        for (row, (couplings, pivot)) in rows.clone().filter(|(_, (_, pivot))| **pivot > 0.0) {
            let value = values[row];
            values[row + 1..]
                .iter_mut()
                .zip(couplings)
                .for_each(|(later, coupling)| *later += coupling / pivot * value);
        }
        for (row, (couplings, &pivot)) in rows.rev() {
            let inflow: f64 = couplings.iter().zip(&values[row + 1..]).map(|(coupling, value)| coupling * value).sum();
            values[row] = if pivot > 0.0 { (values[row] + inflow) / pivot } else { 0.0 };
        }
        let mean = if self.pivots[len - 1] > 0.0 { 0.0 } else { values[..len].iter().sum::<f64>() / len as f64 };
        (0..len).map(|node| values[get_row(self.nodes, node)] - mean).collect()
    }
}
