//! The discrete equation: the heat balance of the cell around a node.

use super::{
    general::Fine,
    grid::{Pair, Rect, Site, index},
    pass::{Pass, PassReduction, ThreadGroup},
};
use crate::arch::Ptr;

/// The constraint id of a node whose temperature is unknown.
pub const FREE: u32 = 0;
/// The constraint id of the left wall. Those of the right, bottom and top walls follow.
pub const FIRST_WALL: u32 = 1;
/// The constraint id of the first region.
pub const FIRST_REGION: u32 = 5;

/// The condition on a wall.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BoundaryCondition {
    /// For each node: its temperature if `is_dirichlet`, the ambient temperature if `h` is positive, and otherwise the flux.
    pub values: Ptr<f64>,
    /// The heat transfer coefficient.
    pub h: f64,
    /// Whether its temperature is fixed.
    pub is_dirichlet: bool,
}

/// A problem on a device, but for its conductivity.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Domain {
    /// Columns and rows.
    pub nodes: Pair,
    /// The distance between columns, and between rows.
    pub spacing: [f64; 2],
    /// Left, right, bottom and top.
    pub walls: [BoundaryCondition; 4],
    /// The source at each node, or null if it is `uniform_source` everywhere.
    pub source: Ptr<f64>,
    /// See `source`.
    pub uniform_source: f64,
    /// For each node, the constraint id of the region that fixes its temperature, or [`FREE`]. Null if there is none.
    pub dirichlet_ids: Ptr<u32>,
    /// The temperature of each region.
    pub dirichlet_values: Ptr<f64>,
}

/// The heat that enters a cell, by where it comes from.
#[derive(Clone, Copy)]
pub(super) struct Balance {
    conducted: f64,
    /// From the source and from walls with a given flux.
    supplied: f64,
    convected: f64,
}

impl Balance {
    #[inline(always)]
    fn total(&self) -> f64 {
        self.conducted + self.supplied + self.convected
    }

    /// Adds the residual of a node to `reduction`, and returns it. Conduction is omitted from the net heat: over all
    /// cells it cancels except for rounding, which nearly insulated walls would magnify.
    #[inline(always)]
    pub fn residual(&self, constraint: u32, reduction: &mut PassReduction) -> f64 {
        let residual = if constraint == FREE { self.total() } else { 0.0 };
        reduction.dot += residual * residual;
        reduction.l1_norm += residual.abs();
        reduction.sum += self.supplied;
        reduction.convected += self.convected;
        residual
    }
}

/// Returns the conductances to a node's four neighbours, given those of `whole` faces across x and across y.
#[inline(always)]
pub(super) fn get_uniform_faces(site: Site, whole: [f64; 2]) -> [f64; 4] {
    let [width, height] = site.cell_fractions();
    [whole[0] * height, whole[0] * height, whole[1] * width, whole[1] * width]
}

impl Domain {
    /// Returns the length of the cell's side that faces `wall`.
    #[inline(always)]
    pub(super) fn get_side_length(&self, site: Site, wall: usize) -> f64 {
        let [width, height] = site.cell_fractions();
        if wall < 2 { height * self.spacing[1] } else { width * self.spacing[0] }
    }

    /// Returns the constraint id of the wall that fixes the node's temperature, or [`FREE`].
    #[inline(always)]
    pub(super) fn get_wall_constraint(&self, site: Site) -> u32 {
        let mut constraint = FREE;
        for wall in (0..4).rev() {
            if site.on[wall] & self.walls[wall].is_dirichlet {
                constraint = FIRST_WALL + wall as u32;
            }
        }
        constraint
    }

    /// Returns the constraint id of the region or wall that fixes the node's temperature, or [`FREE`].
    #[inline(always)]
    pub(super) unsafe fn get_constraint(&self, group: impl ThreadGroup, site: Site) -> u32 {
        let region = if self.dirichlet_ids.is_null() { FREE } else { group.read(self.dirichlet_ids, self.index(site)) };
        if region == FREE { self.get_wall_constraint(site) } else { region }
    }

    /// Returns the node's index in an array of nodes.
    #[inline(always)]
    pub(super) fn index(&self, site: Site) -> usize {
        index(site.node, self.nodes[0])
    }

    #[inline(always)]
    pub(super) unsafe fn get_wall_value(&self, group: impl ThreadGroup, site: Site, wall: usize) -> f64 {
        group.read(self.walls[wall].values, site.node[usize::from(wall < 2)] as usize)
    }

    /// Returns the heat that enters the node's cell through `wall`, which has a flux or convects.
    #[inline(always)]
    unsafe fn inflow(&self, group: impl ThreadGroup, site: Site, wall: usize, temperature: f64) -> f64 {
        let (h, value) = (self.walls[wall].h, self.get_wall_value(group, site, wall));
        self.get_side_length(site, wall) * if h > 0.0 { h * (value - temperature) } else { value }
    }

    #[inline(always)]
    unsafe fn compute_source_heat(&self, group: impl ThreadGroup, site: Site) -> f64 {
        // Without the addition the compiler selects between two addresses, and the CPU loop does not vectorise.
        let source =
            if self.source.is_null() { self.uniform_source + 0.0 } else { group.read(self.source, self.index(site)) };
        let [width, height] = site.cell_fractions();
        source * (self.spacing[0] * self.spacing[1] * width * height)
    }

    /// Sums the flux through each face. An assembled diagonal would lose the small conductances beside large ones.
    #[inline(always)]
    pub(super) unsafe fn balance(
        &self,
        group: impl ThreadGroup,
        site: Site,
        faces: [f64; 4],
        own: f64,
        around: [f64; 4],
    ) -> Balance {
        let supplied = self.compute_source_heat(group, site);
        let flux = |face: usize| faces[face] * (around[face] - own);
        // Adding −0 changes nothing, not even a sign, so off the walls those additions compile away.
        let mut balance = Balance { conducted: (flux(0) + flux(1)) + (flux(2) + flux(3)), supplied, convected: -0.0 };
        for wall in 0..4 {
            if site.on[wall] & !self.walls[wall].is_dirichlet {
                let (inflow, convects) = (self.inflow(group, site, wall, own), self.walls[wall].h > 0.0);
                balance.convected += if convects { inflow } else { 0.0 };
                balance.supplied += if convects { 0.0 } else { inflow };
            }
        }
        balance
    }
}

/// The conductances of all faces.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Conductances {
    /// One for each face, unless its pointers are null.
    pub per_face: Fine,
    /// Otherwise, those of whole faces across x and across y.
    pub uniform: [f64; 2],
}

impl Conductances {
    /// Returns the heat balance of `site` in `field`, where its own temperature is `own`.
    #[inline(always)]
    unsafe fn compute_balance(
        &self,
        group: impl ThreadGroup,
        domain: &Domain,
        site: Site,
        field: Ptr<f64>,
        own: f64,
    ) -> Balance {
        let faces = match self.per_face.east.is_null() {
            true => get_uniform_faces(site, self.uniform),
            false => self.per_face.conductances(group, site.node),
        };
        domain.balance(group, site, faces, own, group.gather(field, site.neighbours(domain.nodes[0])))
    }
}

/// Sums the heat that enters from a wall, a region of fixed temperature or the source into `sum`, and its magnitudes
/// into `l1_norm`. Its area contains their nodes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SumFlow {
    /// The problem.
    pub domain: Domain,
    /// Its conductances.
    pub conductances: Conductances,
    /// The temperature of each node.
    pub field: Ptr<f64>,
    /// The constraint id of the wall or region, or [`FREE`] for the source.
    pub from: u32,
}

impl Pass for SumFlow {
    const HAS_REDUCTION: bool = true;

    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, reduction: &mut PassReduction) {
        let domain @ Domain { nodes, .. } = &self.domain;
        let mut add =
            |heat: f64| (reduction.sum, reduction.l1_norm) = (reduction.sum + heat, reduction.l1_norm + heat.abs());
        group.visit(
            tile,
            #[inline(always)]
            |node| {
                let site = Site::of(node, *nodes);
                if self.from == FREE {
                    return add(domain.compute_source_heat(group, site));
                }
                let own = group.read(self.field, domain.index(site));
                if domain.get_constraint(group, site) == self.from {
                    add(-self.conductances.compute_balance(group, domain, site, self.field, own).total());
                }
                for wall in 0..4 {
                    if self.from == FIRST_WALL + wall as u32 && !domain.walls[wall].is_dirichlet {
                        add(domain.inflow(group, site, wall, own));
                    }
                }
            },
        );
    }
}

/// Writes the true residual per unit of area, which is the source of the field's error, over the whole grid. It reduces
/// the residual into `l1_norm`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ResidualSource {
    /// The problem.
    pub domain: Domain,
    /// Its conductances.
    pub conductances: Conductances,
    /// The temperature of each node.
    pub field: Ptr<f64>,
    /// The output, which may be the source of `domain`. If it is null, only the sum is computed.
    pub output: Ptr<f64>,
}

impl Pass for ResidualSource {
    const HAS_REDUCTION: bool = true;

    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, reduction: &mut PassReduction) {
        let domain = &self.domain;
        group.visit_sites(
            tile,
            domain.nodes,
            reduction,
            #[inline(always)]
            |site, reduction| {
                let (index, [width, height]) = (domain.index(site), site.cell_fractions());
                let balance =
                    self.conductances.compute_balance(group, domain, site, self.field, group.read(self.field, index));
                let residual = balance.residual(domain.get_constraint(group, site), reduction);
                if !self.output.is_null() {
                    group.write(
                        self.output,
                        index,
                        residual / (domain.spacing[0] * domain.spacing[1] * width * height),
                    );
                }
            },
        );
    }
}
