//! The lookup tables that replace searches in the kernels. They depend only on the mesh and the constants.

mod dense;
mod sparse;

pub(super) use dense::Dense;
pub(super) use sparse::Sparse;

use super::Mesh;
use crate::{Device, DeviceArray, Result};
use kernels_gpu::multimat::NeighbourRecord;

/// The arrays of the same names in the kernels' arguments.
pub(super) struct Tables {
    pub secondary_offsets: DeviceArray<u32>,
    pub materials: DeviceArray<u16>,
    pub constants: DeviceArray<f64>,
    pub layout: Layout,
}

#[expect(clippy::large_enum_variant, reason = "a plan has one")]
pub(super) enum Layout {
    Sparse(Sparse),
    Dense(Dense),
}

impl Tables {
    pub fn new(device: &Device, mesh: &Mesh, constants: &[f64]) -> Result<Self> {
        mesh.check_constants(constants)?;
        let layout = match dense::is_applicable(mesh) {
            true => Layout::Dense(Dense::new(device, mesh)?),
            false => Layout::Sparse(Sparse::new(device, mesh)?),
        };
        Ok(Self {
            secondary_offsets: device.upload(&mesh.secondary_offsets)?,
            materials: device.upload(&mesh.materials)?,
            constants: device.upload(constants)?,
            layout,
        })
    }
}

/// Returns the rank, in each neighbour of `cell`, of the material of `entry`.
#[inline]
fn compute_ranks(mesh: &Mesh, cell: usize, entry: usize) -> [u8; 8] {
    let rank = |other: usize| match mesh.entry(other, mesh.materials[entry]) {
        None => 0,
        Some(other_entry) if other_entry == other => 1,
        Some(other_entry) => (other_entry as u32 - mesh.secondary_offsets[other] + NeighbourRecord::FIRST_SECONDARY)
            .min(NeighbourRecord::SATURATED_RANK) as u8,
    };
    mesh.grid.get_neighbours(mesh.grid.cell(cell)).map(|other| other.map_or(0, rank))
}
