//! Puts a problem's materials and sources on a device, in the form that the integration passes read.

use super::{
    Problem, Region, Result, Shape, Values,
    check::ValidatedProblem,
    executor::{Executor, count_nodes},
};
use crate::{DeviceArray, ViewMut};
use bytemuck::Pod;
use kernels_gpu::{
    arch::Ptr,
    heat::{
        self as kernels,
        field::FillRegion,
        geometry::{BIN_SIDE, Background, Geometry, IntegrateSources, Outline, Overlap, flags},
        grid::{Pair, index},
    },
};

/// Owns the arrays of a [`Geometry`].
pub(super) struct DeviceGeometry {
    outlines: DeviceArray<Outline>,
    bin_offsets: DeviceArray<usize>,
    bin_entries: DeviceArray<u32>,
    conductivity: DeviceBackground,
    source: DeviceBackground,
    nodes: Pair,
}

impl DeviceGeometry {
    pub fn new(executor: &mut Executor, problem: &Problem, validated: &ValidatedProblem) -> Result<Self> {
        let outlines: Vec<_> = validated.footprints.iter().filter_map(|footprint| footprint.outline).collect();
        let (bin_offsets, bin_entries) = sort_into_bins(&outlines, validated.nodes);
        let mut upload =
            |values, get_value| DeviceBackground::new(executor, problem, validated.nodes, values, get_value);
        Ok(Self {
            conductivity: upload(&problem.conductivity, |region| region.conductivity)?,
            source: upload(&problem.source, |region| region.source)?,
            outlines: executor.device.upload_vec(outlines)?,
            bin_offsets: executor.device.upload_vec(bin_offsets)?,
            bin_entries: executor.device.upload_vec(bin_entries)?,
            nodes: validated.nodes,
        })
    }

    /// Returns the passes' argument, which is valid while `self` lives.
    pub fn to_args(&self) -> Geometry {
        Geometry {
            outlines: self.outlines.as_ptr(),
            bin_offsets: self.bin_offsets.as_ptr(),
            bin_entries: self.bin_entries.as_ptr(),
            conductivity: self.conductivity.to_args(),
            source: self.source.to_args(),
            nodes: self.nodes,
        }
    }

    /// Returns each node's source per unit of area, or `None` if that is the problem's one value everywhere.
    pub fn integrate_sources(
        &mut self,
        executor: &mut Executor,
        problem: &Problem,
    ) -> Result<Option<DeviceArray<f64>>> {
        let is_zero =
            problem.source == Values::Uniform(0.0) && problem.regions.iter().all(|region| region.source.is_none());
        if is_zero || self.outlines.is_empty() {
            return Ok(self.source.values.take());
        }
        let source = executor.device.scratch(count_nodes(self.nodes))?;
        let pass = IntegrateSources { geometry: self.to_args(), source: source.as_ptr() };
        // SAFETY: `source` has a value for each node, and `self` owns the other arrays.
        unsafe { executor.run_pass(kernels::integrate_sources, pass, executor.tile_grid(self.nodes)) }?;
        self.source.values = None;
        Ok(Some(source))
    }
}

/// Owns the arrays of a [`Background`].
struct DeviceBackground {
    values: Option<DeviceArray<f64>>,
    uniform: f64,
    mask_ids: Option<DeviceArray<u32>>,
}

impl DeviceBackground {
    /// Uploads `base`, and overwrites it in each mask for which `get_value` returns a value.
    fn new(
        executor: &mut Executor,
        problem: &Problem,
        nodes: Pair,
        base: &Values,
        get_value: fn(&Region) -> Option<f64>,
    ) -> Result<Self> {
        let masks: Vec<_> = (problem.regions.iter().zip(1..))
            .filter_map(|(region, id)| match &region.shape {
                Shape::Mask(mask) => Some((mask, id, get_value(region)?)),
                _ => None,
            })
            .collect();
        if let (&Values::Uniform(uniform), []) = (base, &masks[..]) {
            return Ok(Self { values: None, uniform, mask_ids: None });
        }
        let mut values = executor.device.scratch(count_nodes(nodes))?;
        fill_values(executor, values.view_mut(), base, nodes)?;
        let mask_ids = (!masks.is_empty()).then(|| executor.device.zeros(count_nodes(nodes))).transpose()?;
        for (mask, id, value) in masks {
            let mask = executor.device.upload::<u8>(bytemuck::cast_slice(&mask.values))?;
            let (values, ids) = (values.as_ptr(), get_pointer(&mask_ids));
            let pass = FillRegion { mask: mask.as_ptr(), values, value, ids, id, ..FillRegion::new(nodes[0]) };
            // SAFETY: each array has a value for each node.
            unsafe { executor.run_pass(kernels::fill_region, pass, executor.tile_grid(nodes)) }?;
        }
        Ok(Self { values: Some(values), uniform: 0.0, mask_ids })
    }

    fn to_args(&self) -> Background {
        Background { values: get_pointer(&self.values), uniform: self.uniform, mask_ids: get_pointer(&self.mask_ids) }
    }
}

/// Returns the array's address, or null.
pub(super) fn get_pointer<T: Pod>(array: &Option<DeviceArray<T>>) -> Ptr<T> {
    array.as_ref().map_or(Ptr::NULL, DeviceArray::as_ptr)
}

/// Sets `array`, which has a value for each of `nodes`, to `values`.
pub(super) fn fill_values(
    executor: &mut Executor,
    mut array: ViewMut<f64>,
    values: &Values,
    nodes: Pair,
) -> crate::Result<()> {
    array.view().check_len("the array", count_nodes(nodes))?;
    match values {
        Values::PerNode(per_node) => array.copy_from_slice(&per_node.values),
        &Values::Uniform(value) => {
            let pass = FillRegion { values: executor.get_pointer_mut(array)?, value, ..FillRegion::new(nodes[0]) };
            // SAFETY: the array has a value for each node.
            unsafe { executor.run_pass(kernels::fill_region, pass, executor.tile_grid(nodes)) }.map(drop)
        }
    }
}

/// Returns [`Geometry::bin_offsets`] and [`Geometry::bin_entries`]. A bin lists later outlines first, and omits those
/// that are hidden in all of it, so the lists grow with the outlines' length and not with their depth of overlap.
fn sort_into_bins(outlines: &[Outline], nodes: Pair) -> (Vec<usize>, Vec<u32>) {
    let bin_counts = nodes.map(|count| (count - 1).div_ceil(BIN_SIDE));
    let mut covered_properties = vec![0; count_nodes(bin_counts)];
    let (mut offsets, mut pairs) = (vec![0; count_nodes(bin_counts) + 1], Vec::new());
    for (outline_index, outline) in outlines.iter().enumerate().rev() {
        let [columns, rows] = [0, 1].map(|axis| {
            let [first, last] = [outline.min, outline.max].map(|corner| corner[axis] as u32 / BIN_SIDE);
            first..bin_counts[axis].min(last + 1)
        });
        for bin in rows.flat_map(|row| columns.clone().map(move |column| [column, row])) {
            let (bin_index, origin) = (index(bin, bin_counts[0]), bin.map(|count| count * BIN_SIDE));
            if outline.flags & flags::PROPERTIES & !covered_properties[bin_index] == 0 {
                continue;
            }
            let size = [0, 1].map(|axis| f64::from(BIN_SIDE.min(nodes[axis] - 1 - origin[axis])));
            match outline.to_local(origin, false).classify_box(size) {
                Overlap::Empty => continue,
                Overlap::Partial => {}
                Overlap::Full => covered_properties[bin_index] |= outline.flags,
            }
            pairs.push((bin_index, outline_index as u32));
            offsets[bin_index] += 1;
        }
    }
    // A counting sort: each offset moves from the end of its bin to the start.
    for bin_index in 1..offsets.len() {
        offsets[bin_index] += offsets[bin_index - 1];
    }
    let mut entries = vec![0; pairs.len()];
    for &(bin_index, outline_index) in pairs.iter().rev() {
        offsets[bin_index] -= 1;
        entries[offsets[bin_index]] = outline_index;
    }
    (offsets, entries)
}
