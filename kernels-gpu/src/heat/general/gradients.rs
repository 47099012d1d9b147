//! The passes of conjugate gradients. Each covers the whole grid, and each vector has a value for each node.

use super::operator::{Fine, Operator};
use crate::{
    arch::Ptr,
    heat::{
        balance::Domain,
        grid::{Rect, Site, index},
        pass::{Pass, PassReduction, ThreadGroup},
    },
};

/// Works out the true residual. It reduces all but `max_abs`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Measure {
    /// The problem.
    pub domain: Domain,
    /// Its matrix.
    pub fine: Fine,
    /// The temperatures.
    pub field: Ptr<f64>,
    /// What is made.
    pub residual: Ptr<f64>,
}

impl Pass for Measure {
    const HAS_REDUCTION: bool = true;

    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, reduction: &mut PassReduction) {
        let domain @ &Domain { nodes, .. } = &self.domain;
        group.visit_sites(
            tile,
            nodes,
            reduction,
            #[inline(always)]
            |site @ Site { node, .. }, reduction| {
                let index = index(node, nodes[0]);
                let (own, around) =
                    (group.read(self.field, index), group.gather(self.field, site.neighbours(nodes[0])));
                let balance = domain.balance(group, site, self.fine.conductances(group, node), own, around);
                group.write(self.residual, index, balance.residual(domain.get_constraint(group, site), reduction));
                reduction.include_temperature(own);
            },
        );
    }
}

/// Makes the next direction p = z + βp, and reduces pᵀAp into `dot`, from terms that are all positive.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Search {
    /// The matrix.
    pub fine: Fine,
    /// z, the preconditioned residual.
    pub correction: Ptr<f64>,
    /// The last direction.
    pub previous: Ptr<f64>,
    /// What is made.
    pub direction: Ptr<f64>,
    /// β
    pub beta: f64,
}

impl Pass for Search {
    const HAS_REDUCTION: bool = true;

    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, reduction: &mut PassReduction) {
        let nodes = self.fine.nodes;
        let direction = |index| group.read(self.correction, index) + self.beta * group.read(self.previous, index);
        group.visit_sites(
            tile,
            nodes,
            reduction,
            #[inline(always)]
            |site @ Site { node, .. }, reduction| {
                let (index, [_, east, _, north]) = (index(node, nodes[0]), site.neighbours(nodes[0]));
                let (own, stencil) = (direction(index), self.fine.stencil(group, node));
                let (across, up) = (direction(east) - own, direction(north) - own);
                reduction.dot +=
                    stencil.sides[1] * across * across + stencil.sides[3] * up * up + stencil.leak * own * own;
                group.write(self.direction, index, own);
            },
        );
    }
}

/// Steps along a direction. It reduces the residual's square into `dot`, its sum into `sum`, and the temperatures.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Advance {
    /// The matrix.
    pub fine: Fine,
    /// The direction.
    pub direction: Ptr<f64>,
    /// The temperatures.
    pub field: Ptr<f64>,
    /// Their residual.
    pub residual: Ptr<f64>,
    /// The length of the step.
    pub alpha: f64,
    /// Taken from every residual: with flux on every wall, no step can remove their mean.
    pub drift: f64,
}

impl Pass for Advance {
    const HAS_REDUCTION: bool = true;

    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, reduction: &mut PassReduction) {
        let nodes = self.fine.nodes;
        group.visit_sites(
            tile,
            nodes,
            reduction,
            #[inline(always)]
            |site @ Site { node, .. }, reduction| {
                let (index, around) = (index(node, nodes[0]), group.gather(self.direction, site.neighbours(nodes[0])));
                let own = group.read(self.direction, index);
                let inflow = self.fine.stencil(group, node).inflow(own, around, || [0.0; 4]);
                let residual = group.read(self.residual, index) - self.drift + self.alpha * inflow;
                let temperature = group.read(self.field, index) + self.alpha * own;
                group.write(self.residual, index, residual);
                group.write(self.field, index, temperature);
                reduction.dot += residual * residual;
                reduction.sum += residual;
                reduction.include_temperature(temperature);
            },
        );
    }
}
