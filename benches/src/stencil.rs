//! Workloads of the stencil family.

use crate::{
    Prepared, Workload,
    convolve::case::{Case, get_tolerance},
    data,
};
use rand::rngs::StdRng;
use warpfold::{
    Element,
    stencil::{Boundary, Max, Mean, Min, Op, Options, Plan, Sum},
};

/// An operation, its suffix in a workload's name, and its reference implementation.
type Statistic<O> = (O, &'static str, fn(&[f64]) -> f64);

const SUM: Statistic<Sum> = (Sum, "", |window| window.iter().sum());
const MEAN: Statistic<Mean> = (Mean, "/mean", |window| SUM.2(window) / window.len() as f64);
const MIN: Statistic<Min> = (Min, "/min", |window| window.iter().copied().fold(f64::INFINITY, f64::min));
const MAX: Statistic<Max> = (Max, "/max", |window| window.iter().copied().fold(0.0, f64::max));

pub fn table() -> Vec<Workload> {
    let rows = [(4_000_000, 5), (1 << 27, 5), (1 << 27, 50), (1 << 27, 500)];
    rows.map(|(len, radius)| make_workload::<f64, _>(Case::from_len(len), SUM, radius)).into()
}

pub fn sweep(rng: &mut StdRng) -> Vec<Workload> {
    let mut workloads: Vec<_> =
        Case::list_untuned(rng).into_iter().map(|case| make_workload::<f32, _>(case, SUM, 4)).collect();
    let case = Case::from_len((1 << 26) + 1);
    workloads.extend([1, 8, 200, 1000, 2000, 1_000_000].map(|radius| make_workload::<f64, _>(case, SUM, radius)));
    for radius in [7, 100] {
        workloads.extend([
            make_workload::<f32, _>(case, MAX, radius),
            make_workload::<f32, _>(case, MEAN, radius),
            make_workload::<f64, _>(case, MIN, radius),
            make_workload::<i32, _>(case, SUM, radius),
            make_workload::<i32, _>(case, MEAN, radius),
            make_workload::<i64, _>(case, SUM, radius),
        ]);
    }
    for shape in [[8192, 8191, 1], [1, 8191, 8192]] {
        for radius in [5, 50, 500, 2000] {
            let case = Case::new(shape, Boundary::Reflect);
            workloads.extend([make_workload::<f32, _>(case, MAX, radius), make_workload::<f64, _>(case, SUM, radius)]);
        }
    }
    workloads
}

fn make_workload<T: Element, O: Op<T>>(case: Case, (op, name, reference): Statistic<O>, radius: usize) -> Workload {
    Workload::new(format!("stencil/{}{name}/r{radius}/{}", T::DTYPE, case.name()), move |device| {
        let (width, (signal, mut output)) = (2 * radius + 1, case.make_arrays::<T, O::Output>(device)?);
        let options = Options { boundary: case.boundary, axis: 1, ..Options::default() };
        let mut plan = Plan::new(device, &case.shape, op, width, options)?;
        plan.run(signal.view().slice(case.offset..)?, output.view_mut().slice(case.offset..)?)?;
        plan.finish()?;
        for index in data::sample_indices(case.element_count(), (10_000_000 / width).min(200)) {
            let window: Vec<_> = case.read_window::<T>(index, width).collect();
            data::check_value(output.view(), case.offset + index, reference(&window), get_tolerance::<O::Output>())?;
        }
        let run = move || Ok(plan.run(signal.view().slice(case.offset..)?, output.view_mut().slice(case.offset..)?)?);
        Ok(Prepared::new((case.element_count() * (size_of::<T>() + size_of::<O::Output>())) as f64, run))
    })
}
