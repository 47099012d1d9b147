//! The passes that gather each face's conductance and each node's source from the squares next to it.

use super::{Geometry, square::Square};
use crate::{
    arch::{Ptr, optimization_barrier},
    heat::{
        balance::{Domain, FREE},
        general::{Fine, padded_index},
        grid::{Rect, Site, index},
        pass::{Pass, PassReduction, ThreadGroup},
    },
};

/// Writes the fine operator, over the whole grid.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct IntegrateConductances {
    /// The walls and the nodes of fixed temperature.
    pub domain: Domain,
    /// The materials.
    pub geometry: Geometry,
    /// The output.
    pub fine: Fine,
}

impl IntegrateConductances {
    /// Returns the operator's entry for the face between `site` and the next node along x, or along y if `is_vertical`.
    #[inline(always)]
    unsafe fn integrate_face(&self, group: impl ThreadGroup, site: Site, is_vertical: bool) -> f64 {
        let (domain, [i, j], [left, right, bottom, top]) = (&self.domain, site.node, site.on);
        let (step_x, step_y) = (u32::from(!is_vertical), u32::from(is_vertical));
        let constraints = [
            domain.get_constraint(group, site),
            domain.get_constraint(group, Site::of([i + step_x, j + step_y], domain.nodes)),
        ];
        let (on_lower_wall, on_upper_wall) = if is_vertical { (left, right) } else { (bottom, top) };
        let mut conductance = 0.0;
        // The edge is the lower one of the square at offset 0, and the upper one of the square before that.
        for offset in u32::from(on_upper_wall)..optimization_barrier(2) - u32::from(on_lower_wall) {
            let square = Square::new(group, &self.geometry, [i - offset * step_y, j - offset * step_x], is_vertical);
            let factor =
                if constraints[0] == constraints[1] { 1.0 } else { square.compute_dirichlet_factor(offset == 1) };
            conductance += factor * square.integrate_conductance(offset == 1);
        }
        let [dx, dy] = domain.spacing;
        conductance *= if is_vertical { dx / dy } else { dy / dx };
        if (constraints[0] == FREE) & (constraints[1] == FREE) { conductance } else { -conductance }
    }
}

impl Pass for IntegrateConductances {
    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, _: &mut PassReduction) {
        let (domain @ &Domain { nodes, .. }, Fine { east, north, .. }) = (&self.domain, self.fine);
        group.visit(
            tile,
            #[inline(always)]
            |node| {
                let (site, own) = (Site::of(node, nodes), padded_index(node, nodes));
                let wall_faces = [(east, own - 1), (east, own), (north, own - nodes[0] as usize - 1), (north, own)];
                for wall in 0..4 {
                    if site.on[wall] {
                        let (faces, index) = wall_faces[wall];
                        group.write(faces, index, -domain.walls[wall].h * domain.get_side_length(site, wall));
                    }
                }
                for axis in 0..optimization_barrier(2) {
                    let is_vertical = axis == 1;
                    if !(is_vertical & site.on[3] | !is_vertical & site.on[1]) {
                        group.write(
                            if is_vertical { north } else { east },
                            own,
                            self.integrate_face(group, site, is_vertical),
                        );
                    }
                }
            },
        );
    }
}

/// Writes each node's source, per unit of its control volume, over the whole grid.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct IntegrateSources {
    /// The sources and materials.
    pub geometry: Geometry,
    /// The output, which is none of the arrays of `geometry`.
    pub source: Ptr<f64>,
}

impl Pass for IntegrateSources {
    #[inline(always)]
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, _: &mut PassReduction) {
        let nodes = self.geometry.nodes;
        group.visit(
            tile,
            #[inline(always)]
            |node @ [i, j]| {
                let mut total = 0.0;
                for corner in 0..optimization_barrier(4) {
                    let origin = [i.wrapping_sub(corner % 2), j.wrapping_sub(corner / 2)];
                    if (origin[0] < nodes[0] - 1) & (origin[1] < nodes[1] - 1) {
                        let square = Square::new(group, &self.geometry, origin, false);
                        total += square.integrate_source([corner % 2 == 1, corner / 2 == 1]);
                    }
                }
                let [width, height] = Site::of(node, nodes).cell_fractions();
                group.write(self.source, index(node, nodes[0]), total / (width * height));
            },
        );
    }
}
