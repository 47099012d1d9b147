//! Jacobi sweeps of a random field.

use crate::{Prepared, Workload, data};
use anyhow::{Result, ensure};
use rand::{RngExt, rngs::StdRng};
use rayon::prelude::*;
use warpfold::{
    Real, View,
    jacobi::{Jacobi, reference::run_sweeps},
};

/// The width and height of the two corners that are verified.
const CORNER_EXTENT: usize = 48;

pub fn table() -> Vec<Workload> {
    vec![
        make_workload::<f32>(256, 256, 1000),
        make_workload::<f32>(2048, 2048, 1000),
        make_workload::<f32>(16384, 16384, 100),
        make_workload::<f64>(8192, 8192, 100),
    ]
}

pub fn sweep(rng: &mut StdRng) -> Vec<Workload> {
    let mut sizes =
        vec![(3, 3), (61, 59), (257, 255), (509, 521), (727, 701), (1021, 1031), (1447, 1451), (2049, 2047)];
    sizes.extend([(2500, 2500), (5001, 3003), (5120, 3072), (4096, 4096), (4097, 4095)]);
    for short_extent in [3, 9, 31, 67, 83, 131, 163, 263] {
        let long_extent = 15_500_279 / short_extent;
        sizes.extend([(short_extent, long_extent), (long_extent, short_extent)]);
    }
    sizes.extend([(31, 30_011), (30_011, 31), (83, 30_011), (30_011, 83), (163, 30_011), (30_011, 163)]);
    sizes.extend((0..2).map(|_| (rng.random_range(1000..9000), rng.random_range(1000..9000))));
    let make_both_dtypes = |(nx, ny)| [make_workload::<f32>(nx, ny, 200), make_workload::<f64>(nx, ny, 200)];
    let mut workloads: Vec<_> = sizes.into_iter().flat_map(make_both_dtypes).collect();
    for sweep_count in [1, 7, 11, 18, 33] {
        workloads
            .extend([make_workload::<f32>(8191, 8193, sweep_count), make_workload::<f64>(5791, 5801, sweep_count)]);
    }
    workloads.extend([make_workload::<f32>(31, 2_000_003, 1), make_workload::<f32>(2_000_003, 31, 1)]);
    workloads.push(make_workload::<f32>(51_803, 51_817, 100));
    workloads
}

fn make_workload<T: Real>(nx: usize, ny: usize, sweep_count: u64) -> Workload {
    Workload::new(format!("jacobi/{}/{nx}x{ny}/s{sweep_count}", T::DTYPE), move |device| {
        let mut field = device.upload_vec(data::generate_values::<T>(nx * ny, 0)?)?;
        let mut plan = Jacobi::new(device, nx, ny)?;
        plan.run(&mut field, sweep_count)?;
        let result = field.view();
        [false, true]
            .into_par_iter()
            .try_for_each(|is_last_corner| check_corner(result, nx, ny, sweep_count, is_last_corner))?;

        let pass_bytes = 2.0 * (nx * ny * size_of::<T>()) as f64;
        let mut prepared =
            Prepared::new(pass_bytes * sweep_count as f64, move || Ok(plan.run(&mut field, sweep_count)?));
        prepared.minimum_work.bytes = pass_bytes;
        Ok(prepared.with_operations::<T>(4.0 * (nx * ny) as f64 * sweep_count as f64))
    })
}

/// A corner depends only on the nodes within `sweep_count` of it, so the reference on a patch reproduces it bitwise.
fn check_corner<T: Real>(result: View<T>, nx: usize, ny: usize, sweep_count: u64, is_last_corner: bool) -> Result<()> {
    let get_range =
        |extent: usize, len: usize| if is_last_corner { extent - len.min(extent)..extent } else { 0..len.min(extent) };
    let (columns, rows) =
        (get_range(nx, CORNER_EXTENT + sweep_count as usize), get_range(ny, CORNER_EXTENT + sweep_count as usize));
    let initial =
        rows.clone().flat_map(|row| columns.clone().map(move |column| data::generate_value(row * nx + column, 0)));
    let patch = run_sweeps::<T>(&initial.collect::<Vec<_>>(), columns.len(), sweep_count);
    let checked_columns = get_range(nx, CORNER_EXTENT);
    for row in get_range(ny, CORNER_EXTENT) {
        let expected = &patch[(row - rows.start) * columns.len() + checked_columns.start - columns.start..]
            [..checked_columns.len()];
        let actual = result.slice(row * nx + checked_columns.start..row * nx + checked_columns.end)?.to_vec()?;
        ensure!(actual == expected, "row {row} differs from the reference");
    }
    Ok(())
}
