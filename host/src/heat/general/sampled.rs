//! A preconditioner for what multigrid cannot see: grains, fibres and thin layers of a far better conductor.
//!
//! It is the approximate elimination of Kyng and Sachdeva. Taking a node out of a network links each pair of its
//! neighbours; a random tree over them stands in for those links, and equals them on average. The network never grows,
//! and the quality does not depend on the conductances. It runs on one core of the host.

use crate::{
    Result,
    heat::{cpu::CpuThread, executor::count_nodes},
    memory,
};
use kernels_gpu::heat::general::{Fine, Operator, inverse_of};
use rayon::prelude::*;

/// Links are numbered in a `u32`, and there are two for each node.
pub(super) const MOST_NODES: usize = (u32::MAX / 2) as usize;
/// The room that it asks for on the host. It takes about 150 while it is made.
pub(super) const BYTES_PER_NODE: usize = 200;

const END: u32 = u32::MAX;

/// A node, by its place in the order of elimination, and a conductance or a share of one.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Arm {
    to: u32,
    weight: f64,
}

/// Each link is listed at the end that is eliminated first.
struct Network {
    firsts: Vec<u32>,
    /// Each link, and the next in its list.
    links: Vec<(Arm, u32)>,
    unused: Vec<u32>,
}

impl Network {
    fn link(&mut self, a: u32, b: u32, weight: f64) {
        let first = &mut self.firsts[a.min(b) as usize];
        let link = (Arm { to: a.max(b), weight }, *first);
        *first = self.unused.pop().unwrap_or(self.links.len() as u32);
        match self.links.get_mut(*first as usize) {
            Some(slot) => *slot = link,
            None => self.links.push(link),
        }
    }

    /// Moves a node's links into `star`, one for each neighbour, from the weakest.
    fn remove(&mut self, node: usize, star: &mut Vec<Arm>) {
        star.clear();
        let mut next = self.firsts[node];
        while next != END {
            self.unused.push(next);
            let arm;
            (arm, next) = self.links[next as usize];
            star.push(arm);
        }
        star.sort_unstable_by_key(|arm| arm.to);
        star.dedup_by(|arm, kept| {
            kept.weight += if arm.to == kept.to { arm.weight } else { 0.0 };
            arm.to == kept.to
        });
        star.sort_unstable_by_key(|arm| arm.weight.to_bits());
    }
}

/// Red-black order, repeated on what is left. Stars stay small, and each round goes through memory in order.
fn round(i: u32, j: u32) -> u32 {
    let level = (i | j).trailing_zeros().min(31);
    2 * level + (1 - (((i ^ j) >> level) & 1))
}

/// A number in [0, 1), by a linear congruence. Its start is fixed, so every run gives the same bits.
fn draw(state: &mut u64) -> f64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
    (*state >> 32) as f64 / (1u64 << 32) as f64
}

pub(super) struct Sampled {
    /// Each node's place in the order of elimination.
    places: Vec<u32>,
    /// The share that each neighbour takes of each node, in that order.
    shares: Vec<Arm>,
    /// For each node, its number of shares and its inverse pivot, or zero for the last node of an insulated body.
    pivots: Vec<Arm>,
    ordered: Vec<f64>,
}

impl Sampled {
    /// # Safety
    /// The operator's arrays are in host memory, and it has at most [`MOST_NODES`].
    pub unsafe fn factor(fine: Fine) -> Result<Self> {
        let ([nx, _], len) = (fine.nodes, count_nodes(fine.nodes));
        let mut order: Vec<_> = (0..len as u32).collect();
        order.par_sort_by_key(|node| round(node % nx, node / nx));
        let (mut places, mut leaks) = (memory::zeroed::<u32>(len)?, memory::zeroed(len)?);
        (0..).zip(order).for_each(|(place, node)| places[node as usize] = place);

        let mut network = Network { firsts: vec![END; len], links: Vec::with_capacity(2 * len), unused: Vec::new() };
        for (node, &place) in (0..).zip(&places) {
            // SAFETY: the caller's contract.
            let stencil = unsafe { fine.stencil(CpuThread::WITHOUT_SHARED_MEMORY, [node % nx, node / nx]) };
            leaks[place as usize] = stencil.leak;
            for (step, weight) in [(1, stencil.sides[1]), (nx, stencil.sides[3])] {
                if weight > 0.0 {
                    network.link(place, places[(node + step) as usize], weight);
                }
            }
        }

        let (mut shares, mut pivots) = (Vec::new(), Vec::with_capacity(len));
        let (mut star, mut sums, mut random) = (Vec::new(), Vec::new(), 1);
        for node in 0..len {
            network.remove(node, &mut star);
            sums.clear();
            star.iter().for_each(|arm| sums.push(sums.last().unwrap_or(&0.0) + arm.weight));
            let total = sums.last().copied().unwrap_or_default();
            let inverse = inverse_of(total + leaks[node]);
            pivots.push(Arm { to: star.len() as u32, weight: inverse });
            for (k, arm) in star.iter().enumerate() {
                let (share, stronger) = (arm.weight * inverse, total - sums[k]);
                shares.push(Arm { to: arm.to, weight: share });
                leaks[arm.to as usize] += share * leaks[node];
                // All its links to stronger arms go to one of them, picked in proportion to its conductance.
                if k + 1 < star.len() {
                    let aim = sums[k] + draw(&mut random) * stronger;
                    let picked = sums.partition_point(|&sum| sum <= aim).min(star.len() - 1);
                    network.link(arm.to, star[picked].to, share * stronger);
                }
            }
        }
        Ok(Self { places, shares, pivots, ordered: leaks })
    }

    /// Replaces a right-hand side by its rough solution. Gives their inner product, and the solution's peak.
    pub fn solve(&mut self, values: &mut [f64]) -> (f64, f64) {
        let Self { places, shares, pivots, ordered } = self;
        places.iter().zip(&*values).for_each(|(&place, &value)| ordered[place as usize] = value);
        let (mut start, mut product, mut peak) = (0, 0.0, 0f64);
        for (node, pivot) in pivots.iter().enumerate() {
            let (own, end) = (ordered[node], start + pivot.to as usize);
            shares[start..end].iter().for_each(|arm| ordered[arm.to as usize] += arm.weight * own);
            (ordered[node], product, start) = (own * pivot.weight, product + own * own * pivot.weight, end);
        }
        for (node, pivot) in pivots.iter().enumerate().rev() {
            let star = &shares[start - pivot.to as usize..start];
            ordered[node] += star.iter().map(|arm| arm.weight * ordered[arm.to as usize]).sum::<f64>();
            (peak, start) = (peak.max(ordered[node].abs()), start - star.len());
        }
        values.par_iter_mut().zip(places).for_each(|(value, place)| *value = ordered[*place as usize]);
        (product, peak)
    }
}
