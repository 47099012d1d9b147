//! The one pass in `f64`: applies a cycle's correction, and computes the true residual for the next.

use super::level::Level;
use crate::{
    arch::Ptr,
    heat::{
        balance::{Domain, get_uniform_faces},
        grid::{Rect, Site, index},
        pass::{Pass, PassReduction, ThreadGroup, select_max},
    },
};

/// Covers the whole grid and computes every field of the reduction. Unless `CORRECT`, it only measures `field`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Step<const CORRECT: bool> {
    /// The problem.
    pub domain: Domain,
    /// The conductances of whole faces across x and across y.
    pub faces: [f64; 2],
    /// The finest level: its solution is the correction, and its right-hand side receives the residual.
    pub level: Level,
    /// The temperature of each node.
    pub field: Ptr<f64>,
    /// The same, corrected. It is another array, because neighbours still read the first.
    pub corrected: Ptr<f64>,
    /// The factor that converts the correction to a temperature.
    pub unit: f64,
    /// Added to every temperature.
    pub shift: f64,
    /// The factor that scales the residual into the range of `f32`.
    pub scale: f64,
}

impl<const CORRECT: bool> Pass for Step<CORRECT> {
    const HAS_REDUCTION: bool = true;

    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, reduction: &mut PassReduction) {
        let (domain @ &Domain { nodes, .. }, level) = (&self.domain, &self.level);
        let change = |correction: f32| f64::from(correction) * self.unit + self.shift;
        group.visit_sites(
            tile,
            nodes,
            reduction,
            #[inline(always)]
            |site @ Site { node, .. }, reduction| {
                let (in_field, in_level) = (index(node, nodes[0]), index(node, level.pitch));
                let mut own = group.read(self.field, in_field);
                let mut around = group.gather(self.field, site.neighbours(nodes[0]));
                if CORRECT {
                    let corrections = group.gather(level.solution, site.neighbours(level.pitch));
                    for k in 0..4 {
                        around[k] += change(corrections[k]);
                    }
                    let own_change = change(group.read(level.solution, in_level));
                    own += own_change;
                    reduction.max_abs = select_max(reduction.max_abs, own_change.abs());
                }
                let balance = domain.balance(group, site, get_uniform_faces(site, self.faces), own, around);
                let residual = balance.residual(domain.get_wall_constraint(site), reduction);
                // Levels store the residual per unit of area. Each cell fraction s is 1 or ½, so 3 − 2s is 1/s.
                let [width, height] = site.cell_fractions();
                let density = residual * (3.0 - 2.0 * width) * (3.0 - 2.0 * height);
                group.write(level.rhs, in_level, (density * self.scale) as f32);
                if CORRECT {
                    group.write(self.corrected, in_field, own);
                }
                reduction.include_temperature(own);
            },
        );
    }
}
