//! Solves a small last level exactly, on the host, by elimination within a band.
//!
//! Each pivot is the sum of its node's remaining conductances, never a difference, so a nearly insulated body keeps its
//! small leak and a fully insulated one gets a last pivot of exactly zero.

use crate::heat::{cpu::CpuThread, executor::count_nodes};
use kernels_gpu::heat::{
    general::{Coarse, Operator, inverse_of},
    grid::Pair,
};
use multiversion::multiversion;
use std::array::from_fn;

/// The most work for a solve: that of 70 × 70 nodes. A coarser last level is quicker, but loses sight of small features.
const MOST_WORK: usize = 430_000;
/// What a node costs apart from its band.
const WORK_PER_NODE: usize = 16;

/// Nodes are taken this many at a time, so that every access is to a whole vector.
const GROUP: usize = 4;

/// A value for each node of a group.
type Group = [f64; GROUP];
/// From each node of one group to each node of another.
type Block = [Group; GROUP];

pub(super) struct Banded {
    nodes: Pair,
    /// For each group in the order of elimination, the shares that it and the groups within [`reach`] take of it.
    shares: Vec<Block>,
    inverse_pivots: Vec<Group>,
    /// A vector in that order.
    ordered: Vec<Group>,
}

fn band(nodes: Pair) -> usize {
    nodes[0].min(nodes[1]) as usize + 1
}

/// The groups, from its own on, that a group can have links to.
fn reach(nodes: Pair) -> usize {
    1 + band(nodes).div_ceil(GROUP)
}

/// A node's place in the order of elimination, which runs along the shorter axis.
fn place([i, j]: Pair, [nx, ny]: Pair) -> usize {
    (if nx <= ny { j * nx + i } else { i * ny + j }) as usize
}

fn each_node([nx, ny]: Pair) -> impl Iterator<Item = Pair> {
    (0..ny).flat_map(move |j| (0..nx).map(move |i| [i, j]))
}

impl Banded {
    /// Whether a level is small enough.
    pub fn suits(nodes: Pair) -> bool {
        count_nodes(nodes).saturating_mul(band(nodes) + WORK_PER_NODE) <= MOST_WORK
    }

    /// # Safety
    /// The operator's arrays are in host memory.
    pub unsafe fn factor(operator: Coarse) -> Self {
        const AROUND: [[i32; 2]; 8] = [[-1, 0], [1, 0], [0, -1], [0, 1], [-1, -1], [1, -1], [-1, 1], [1, 1]];
        let (nodes, groups, reach) =
            (operator.nodes, count_nodes(operator.nodes).div_ceil(GROUP), reach(operator.nodes));
        let (mut links, mut leaks) = (vec![[[0.0; GROUP]; GROUP]; groups * reach], vec![[0.0; GROUP]; groups]);
        for node @ [i, j] in each_node(nodes) {
            // SAFETY: the caller's contract.
            let (stencil, own) =
                (unsafe { operator.stencil(CpuThread::WITHOUT_SHARED_MEMORY, node) }, place(node, nodes));
            leaks.as_flattened_mut()[own] = stencil.leak;
            let (group, thread_rank) = (own / GROUP, own % GROUP);
            for ([di, dj], link) in AROUND.into_iter().zip(stencil.sides.into_iter().chain(stencil.corners)) {
                let other = [i.wrapping_add_signed(di), j.wrapping_add_signed(dj)];
                if other[0] < nodes[0] && other[1] < nodes[1] && place(other, nodes) > own {
                    let other = place(other, nodes);
                    links[group * reach + other / GROUP - group][thread_rank][other % GROUP] = link;
                }
            }
        }
        let inverse_pivots = eliminate(&mut links, &mut leaks, reach);
        Self { nodes, shares: links, inverse_pivots, ordered: leaks }
    }

    /// Replaces a right-hand side by its solution.
    pub fn solve(&mut self, values: &mut [f64]) {
        let (nodes, ordered) = (self.nodes, self.ordered.as_flattened_mut());
        ordered[values.len()..].fill(0.0);
        each_node(nodes).zip(&*values).for_each(|(node, value)| ordered[place(node, nodes)] = *value);
        substitute(&self.shares, &self.inverse_pivots, &mut self.ordered, reach(nodes));
        let ordered = self.ordered.as_flattened();
        each_node(nodes).zip(values).for_each(|(node, value)| *value = ordered[place(node, nodes)]);
    }
}

/// Turns each node's links into shares, and gives the inverse pivots.
#[multiversion(targets("x86_64+avx2+fma"))]
fn eliminate(blocks: &mut [Block], leaks: &mut [Group], reach: usize) -> Vec<Group> {
    let mut inverse_pivots = vec![[0.0; GROUP]; blocks.len() / reach];
    for (group, inverses) in inverse_pivots.iter_mut().enumerate() {
        let (own, later) = blocks[group * reach..].split_at_mut(reach);
        let (own_leaks, later_leaks) = leaks[group..].split_first_mut().expect("each group has leaks");
        for node in 0..GROUP {
            own[0][node][..=node].fill(0.0);
            let sums = own.iter().fold([0.0; GROUP], |sums, block| plus_multiple(sums, 1.0, block[node]));
            inverses[node] = inverse_of(own_leaks[node] + sums.iter().sum::<f64>());
            for next in node + 1..GROUP {
                let share = own[0][node][next] * inverses[node];
                own_leaks[next] += share * own_leaks[node];
                own.iter_mut().for_each(|block| block[next] = plus_multiple(block[next], share, block[node]));
            }
        }
        let shares_of = |links: &Block| from_fn(|node| links[node].map(|link| link * inverses[node]));
        own[0] = shares_of(&own[0]);
        for ((step, targets), leaks) in (1..reach).zip(later.chunks_exact_mut(reach)).zip(later_leaks) {
            let shares: Block = shares_of(&own[step]);
            *leaks = plus_rows(*leaks, *own_leaks, &shares);
            for (target, links) in targets.iter_mut().zip(&own[step..]) {
                for row in 0..GROUP {
                    target[row] = plus_rows(target[row], from_fn(|node| shares[node][row]), links);
                }
            }
            own[step] = shares;
        }
    }
    inverse_pivots
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn substitute(shares: &[Block], inverse_pivots: &[Group], values: &mut [Group], reach: usize) {
    let groups = || shares.chunks_exact(reach).zip(inverse_pivots).enumerate();
    for (group, (shares, _)) in groups() {
        let own = (0..GROUP - 1).fold(values[group], |own, node| plus_multiple(own, own[node], shares[0][node]));
        values[group] = own;
        for (later, shares) in values[group + 1..].iter_mut().zip(&shares[1..]) {
            *later = plus_rows(*later, own, shares);
        }
    }
    for (group, (shares, inverses)) in groups().rev() {
        let mut sums: Block = [[0.0; GROUP]; GROUP];
        // The nearest values were worked out last.
        for (later, shares) in values[group + 1..].iter().zip(&shares[1..]).rev() {
            sums = from_fn(|node| from_fn(|k| sums[node][k] + shares[node][k] * later[k]));
        }
        let own = &mut values[group];
        for node in (0..GROUP).rev() {
            let beyond = own[node] * inverses[node] + sums[node].iter().sum::<f64>();
            own[node] = (node + 1..GROUP).rev().fold(beyond, |sum, next| sum + shares[0][node][next] * own[next]);
        }
    }
}

#[inline(always)]
fn plus_multiple(to: Group, factor: f64, of: Group) -> Group {
    from_fn(|k| to[k] + factor * of[k])
}

/// `to`, and each of `rows` times its factor.
#[inline(always)]
fn plus_rows(to: Group, factors: Group, rows: &Block) -> Group {
    (0..GROUP).fold(to, |sum, row| plus_multiple(sum, factors[row], rows[row]))
}
