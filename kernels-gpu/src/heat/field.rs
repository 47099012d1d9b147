//! Passes that set a value at each node.

use super::{
    balance::{Domain, FIRST_REGION, FIRST_WALL, FREE},
    grid::{Rect, index},
    pass::{Pass, PassReduction, ThreadGroup},
};
use crate::arch::Ptr;

/// A circle over a grid.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Disc {
    /// The distance between columns, and between rows.
    pub spacing: [f64; 2],
    /// Its centre.
    pub centre: [f64; 2],
    /// Its radius.
    pub radius: f64,
}

impl Disc {
    /// Returns a disc that covers every node.
    #[inline]
    pub fn everywhere() -> Self {
        Self { spacing: [0.0; 2], centre: [0.0; 2], radius: 0.0 }
    }

    /// Returns true if the node is inside it or on its outline.
    #[inline(always)]
    pub fn covers(&self, [i, j]: [u32; 2]) -> bool {
        let [x, y] = [f64::from(i) * self.spacing[0] - self.centre[0], f64::from(j) * self.spacing[1] - self.centre[1]];
        x * x + y * y <= self.radius * self.radius
    }
}

/// Writes a region's value and id at the nodes of its area that are in both `disc` and `mask`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FillRegion {
    /// The region's circle, or one that covers everything.
    pub disc: Disc,
    /// Nonzero at each of the grid's nodes that is in the region. Null selects all.
    pub mask: Ptr<u8>,
    /// Receives `value`, unless it is null.
    pub values: Ptr<f64>,
    /// See `values`.
    pub value: f64,
    /// Receives `id`, unless it is null.
    pub ids: Ptr<u32>,
    /// See `ids`.
    pub id: u32,
    /// The grid's columns.
    pub columns: u32,
}

impl FillRegion {
    /// Returns a pass that covers every node and writes nothing.
    #[inline]
    pub fn new(columns: u32) -> Self {
        let disc = Disc::everywhere();
        Self { disc, mask: Ptr::NULL, values: Ptr::NULL, value: 0.0, ids: Ptr::NULL, id: 0, columns }
    }
}

impl Pass for FillRegion {
    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, _: &mut PassReduction) {
        group.visit(
            tile,
            #[inline(always)]
            |node| {
                let index = index(node, self.columns);
                if self.disc.covers(node) && (self.mask.is_null() || group.read(self.mask, index) != 0) {
                    if !self.values.is_null() {
                        group.write(self.values, index, self.value);
                    }
                    if !self.ids.is_null() {
                        group.write(self.ids, index, self.id);
                    }
                }
            },
        );
    }
}

/// Sets the temperatures that are fixed, over the whole grid.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct InitializeField {
    /// The problem.
    pub domain: Domain,
    /// The temperature of each node.
    pub field: Ptr<f64>,
    /// Whether the other nodes keep their values, or become zero.
    pub warm: bool,
}

impl Pass for InitializeField {
    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, reduction: &mut PassReduction) {
        let domain = &self.domain;
        group.visit_sites(
            tile,
            domain.nodes,
            reduction,
            #[inline(always)]
            |site, _| {
                let (constraint, mut temperature) = (domain.get_constraint(group, site), 0.0);
                if constraint >= FIRST_REGION {
                    temperature = group.read(domain.dirichlet_values, (constraint - FIRST_REGION) as usize);
                } else if constraint != FREE {
                    for wall in 0..4 {
                        if constraint == FIRST_WALL + wall as u32 {
                            temperature = domain.get_wall_value(group, site, wall);
                        }
                    }
                } else if self.warm {
                    return;
                }
                group.write(self.field, domain.index(site), temperature);
            },
        );
    }
}

/// Copies an array of nodes, possibly in place, adding a constant. It reduces the results into `sum`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AddScalar {
    /// The input.
    pub from: Ptr<f64>,
    /// The output.
    pub to: Ptr<f64>,
    /// The constant.
    pub shift: f64,
    /// The grid's columns.
    pub columns: u32,
    /// Whether each result is rounded to `f32`.
    pub round_to_f32: bool,
}

impl Pass for AddScalar {
    const HAS_REDUCTION: bool = true;

    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, reduction: &mut PassReduction) {
        group.visit(
            tile,
            #[inline(always)]
            |node| {
                let index = index(node, self.columns);
                let value = group.read(self.from, index) + self.shift;
                group.write(self.to, index, if self.round_to_f32 { f64::from(value as f32) } else { value });
                reduction.sum += value;
            },
        );
    }
}
