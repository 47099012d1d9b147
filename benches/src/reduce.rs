//! Workloads of the reduce family.

use crate::{Prepared, Workload, data};
use anyhow::Result;
use rand::{RngExt, rngs::StdRng};
use warpfold::{
    Device, Real,
    reduce::{DotPlan, Layout, NormsPlan, Plan, Request, Stat, Value, reference},
};

/// The suffix of a workload's name, and the statistics that it denotes.
type Stats = (&'static str, &'static [Stat]);
const SUM: Stats = ("", &[Stat::Sum]);
const ALL_VALUES: Stats = ("/sum+min+max+mean+var", &[Stat::Sum, Stat::Min, Stat::Max, Stat::Mean, Stat::Var]);
const ARGMAX: Stats = ("/argmax", &[Stat::ArgMax]);
const ALL_STATS: Stats = ("/all", &Stat::ALL);

/// The number of f32 elements in a little over 256 MB, which exceeds any cache.
const LARGE_LEN: usize = 70_000_000;

pub fn table() -> Vec<Workload> {
    let mut workloads =
        vec![make_all::<f32>(1 << 16, SUM), make_all::<f32>(1 << 20, SUM), make_all::<f32>(1 << 28, SUM)];
    workloads.push(make_all::<f64>(1 << 27, SUM));
    let shapes = [[1000, 1000], [1 << 22, 13], [1 << 20, 64], [1 << 16, 1000], [4096, 1 << 16], [16, 1 << 24]];
    workloads.extend(shapes.map(|shape| make_axis::<f32>(&shape, 1, SUM)));
    workloads
}

pub fn sweep(random: &mut StdRng) -> Vec<Workload> {
    let mut workloads = Vec::new();
    let mut lens = vec![1, 2, 3, 7, 17, 31, 33, 65, 129, 257, 513, 1025, 2049, 8193, 100_003, 5_000_011];
    lens.extend((0..4).map(|_| 2f64.powf(random.random_range(1.0..22.0)) as usize));
    for len in lens {
        workloads.extend([
            make_axis::<f32>(&[LARGE_LEN / len, len], 1, SUM),
            make_axis::<f32>(&[len, LARGE_LEN / len], 0, SUM),
        ]);
    }
    for columns in [2, 3, 33, 65, 129, 257] {
        workloads.push(make_axis::<f32>(&[LARGE_LEN / columns, columns], 0, SUM));
    }
    for [len, inner] in [[5, 3], [16, 70], [100, 7], [300, 300]] {
        workloads.push(make_axis::<f32>(&[LARGE_LEN / (len * inner), len, inner], 1, SUM));
    }
    for stats in [ALL_VALUES, ARGMAX, ALL_STATS] {
        workloads.extend([make_all::<f32>(LARGE_LEN + 1, stats), make_axis::<f32>(&[8191, 8193], 0, stats)]);
        workloads.extend([1000, 61].map(|len| make_axis::<f32>(&[LARGE_LEN / len, len], 1, stats)));
    }
    for stats in [SUM, ALL_VALUES] {
        workloads.extend([make_axis::<f64>(&[35_003, 1000], 1, stats), make_axis::<f64>(&[5791, 5801], 0, stats)]);
        workloads.extend([make_axis::<i32>(&[70_001, 1000], 1, stats), make_axis::<i64>(&[35_003, 1000], 1, stats)]);
    }
    workloads
        .extend([make_axis::<f64>(&[LARGE_LEN / 22, 11], 1, SUM), make_axis::<i32>(&[LARGE_LEN / 11, 11], 1, SUM)]);
    workloads
        .extend([make_axis::<i64>(&[3, LARGE_LEN / 6], 0, SUM), make_axis::<f64>(&[LARGE_LEN / 34, 17], 1, ARGMAX)]);
    workloads.extend([make_strided(1001, 1024), make_strided(100, 104)]);
    workloads.extend([16, 40, 200, 3000, 1_000_000].map(|max_len| make_ragged(max_len, random.random())));
    workloads.extend([1, 1000, 10_007, 3_000_017, 2_700_000_001].map(|len| make_all::<f32>(len, SUM)));
    workloads.extend([
        make_dot::<f32>(LARGE_LEN + 3),
        make_dot::<f64>(LARGE_LEN / 2 + 3),
        make_norms::<f32>(LARGE_LEN + 3),
        make_norms::<f64>(LARGE_LEN / 2 + 3),
    ]);
    workloads
}

fn make_all<T: Value>(len: usize, stats: Stats) -> Workload {
    make_workload::<T>(format!("n{len}"), stats, len, move || Ok(Layout::all(len)))
}

fn make_axis<T: Value>(shape: &[usize], axis: usize, stats: Stats) -> Workload {
    let mut name = shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
    if axis + 1 < shape.len() {
        name += &format!("/axis{axis}");
    }
    let shape = shape.to_vec();
    make_workload::<T>(name, stats, shape.iter().product(), move || Layout::axis(&shape, axis as isize))
}

fn make_strided(len: usize, stride: usize) -> Workload {
    let rows = LARGE_LEN / len;
    make_workload::<f32>(format!("{rows}x{len}/stride{stride}"), SUM, rows * stride, move || {
        Layout::rows(rows, len, stride)
    })
}

/// Sums segments whose lengths are log-uniform in `0..=max_len`.
fn make_ragged(max_len: usize, seed: u32) -> Workload {
    make_workload::<f32>(format!("ragged{max_len}"), SUM, LARGE_LEN, move || {
        let len =
            |index: usize| (max_len as f64 + 1.0).powf(data::generate_value(index + seed as usize, 3)) as usize - 1;
        let starts = (0..).scan(0, |end, index| Some(std::mem::replace(end, *end + len(index))));
        Layout::segments(starts.take_while(|&start| start < LARGE_LEN).chain([LARGE_LEN]).collect::<Vec<_>>())
    })
}

fn make_workload<T: Value>(
    shape: String,
    (suffix, stats): Stats,
    len: usize,
    make_layout: impl Fn() -> warpfold::Result<Layout> + 'static,
) -> Workload {
    let name = format!("reduce/{}/{shape}{suffix}", T::DTYPE);
    Workload::new(name, move |device| prepare_plan::<T>(device, make_layout()?, len, Request::new(stats)))
}

fn prepare_plan<T: Value>(device: &Device, layout: Layout, len: usize, request: Request) -> Result<Prepared> {
    let values = device.upload_vec(data::generate_values::<T>(len, 0)?)?;
    let plan = Plan::new(device, layout.clone(), request)?;
    let mut results = plan.results()?;
    plan.run(values.view(), &mut results)?;

    let (actual, rows) = (results.read()?, layout.row_count());
    for row in data::sample_indices(rows, (rows * 100_000 / len).clamp(1, 200)) {
        reference::check_row(layout.indices(row).map(|index| data::generate_value(index, 0)), request, &actual, row)?;
    }
    // Segment offsets are not counted.
    let read_bytes = (0..rows).map(|row| layout.indices(row).len()).sum::<usize>() * size_of::<T>();
    let written_bytes = size_of_val(&*actual.sum)
        + (actual.min.len() + actual.max.len()) * size_of::<T>()
        + (actual.mean.len() + actual.var.len()) * size_of::<T::Mean>()
        + (actual.argmin.len() + actual.argmax.len()) * size_of::<i64>();
    Ok(Prepared::new((read_bytes + written_bytes) as f64, move || Ok(plan.run(values.view(), &mut results)?)))
}

fn make_dot<T: Real + Value>(len: usize) -> Workload {
    Workload::new(format!("reduce/{}/n{len}/dot", T::DTYPE), move |device| {
        let (x, y) = (
            device.upload_vec(data::generate_values::<T>(len, 0)?)?,
            device.upload_vec(data::generate_values::<T>(len, 1)?)?,
        );
        let (plan, mut result) = (DotPlan::new(device, len)?, device.scratch(1)?);
        plan.run(x.view(), y.view(), result.view_mut())?;
        let expected =
            (0..len).map(|index| data::generate_value::<f64>(index, 0) * data::generate_value::<f64>(index, 1)).sum();
        data::check_value(result.view(), 0, expected, 1e-9)?;
        Ok(Prepared::new((2 * len * size_of::<T>()) as f64, move || {
            Ok(plan.run(x.view(), y.view(), result.view_mut())?)
        }))
    })
}

fn make_norms<T: Real + Value>(len: usize) -> Workload {
    Workload::new(format!("reduce/{}/n{len}/norms", T::DTYPE), move |device| {
        let x = device.upload_vec(data::generate_values::<T>(len, 0)?)?;
        let (plan, mut result) = (NormsPlan::new(device, len)?, device.scratch(3)?);
        plan.run(x.view(), result.view_mut())?;
        let squares: f64 = (0..len).map(|index| data::generate_value::<f64>(index, 0).powi(2)).sum();
        data::check_value(result.view(), 1, squares.sqrt(), 1e-9)?;
        Ok(Prepared::new((len * size_of::<T>()) as f64, move || Ok(plan.run(x.view(), result.view_mut())?)))
    })
}
