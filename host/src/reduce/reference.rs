//! The reference implementation behind `--verify`. It shares no arithmetic with the CPU and GPU paths.

use super::{Request, Stat, Statistics, Value};
use crate::{Element, Real};

/// A statistic that differs from the reference.
#[derive(Debug, thiserror::Error)]
#[error("the {} of row {row} is {}, but the reference gives {}", stat.name(), values[0], values[1])]
pub struct Mismatch {
    stat: Stat,
    row: usize,
    /// The actual and the expected value.
    values: [String; 2],
}

/// Checks the requested `statistics` at index `row` against the row's elements `values`, to the documented accuracy.
pub fn check_row<T: Value>(
    values: impl Iterator<Item = T> + Clone,
    request: Request,
    statistics: &Statistics<T>,
    row: usize,
) -> Result<(), Mismatch> {
    let skip_nan = request.options().skip_nan;
    let included = values.enumerate().filter(move |(_, value)| !(skip_nan && value.is_nan()));
    let numbers = included.clone().map(|(_, value)| value);
    let count = numbers.clone().count() as f64;
    let find_extremum = |compare: fn(&T, &T) -> bool| {
        let is_better = |next: T, best: T| !best.is_nan() && (next.is_nan() || compare(&next, &best));
        let best = included.clone().reduce(|best, next| if is_better(next.1, best.1) { next } else { best });
        best.map_or((-1, T::NAN_OR_ZERO), |(index, value)| (index as i64, value))
    };
    let sum_tolerance = || 64.0 * f64::EPSILON * numbers.clone().map(|value| value.to_f64().abs()).sum::<f64>();
    let float_sum = || sum_compensated(numbers.clone().map(T::to_f64));
    let roundoff = T::Mean::EPSILON.to_f64() / 2.0;

    for stat in Stat::ALL.into_iter().filter(|&stat| request.contains(stat)) {
        let mismatch = match stat {
            Stat::Sum if T::DTYPE.is_float() => {
                compare_within(statistics.sum[row], float_sum(), roundoff, sum_tolerance())
            }
            Stat::Sum => compare_exactly(to_i128(statistics.sum[row]), numbers.clone().map(to_i128).sum()),
            Stat::Mean => compare_within(statistics.mean[row], float_sum() / count, roundoff, sum_tolerance() / count),
            Stat::Var => compare_within(
                statistics.var[row],
                compute_variance(numbers.clone(), count, request),
                roundoff + 1e-12,
                0.0,
            ),
            Stat::Min => compare_exactly(statistics.min[row], find_extremum(T::lt).1),
            Stat::Max => compare_exactly(statistics.max[row], find_extremum(T::gt).1),
            Stat::ArgMin => compare_exactly(statistics.argmin[row], find_extremum(T::lt).0),
            Stat::ArgMax => compare_exactly(statistics.argmax[row], find_extremum(T::gt).0),
        };
        if let Some(values) = mismatch {
            return Err(Mismatch { stat, row, values });
        }
    }
    Ok(())
}

/// Uses two passes over the deviations from the first value, so an offset costs no accuracy.
fn compute_variance<T: Value>(numbers: impl Iterator<Item = T> + Clone, count: f64, request: Request) -> f64 {
    let (options, Some(first)) = (request.options(), numbers.clone().next()) else { return f64::NAN };
    if options.skip_nan && count <= options.ddof {
        return f64::NAN;
    }
    let deviations = numbers.map(move |value| match T::DTYPE.is_float() {
        true => value.to_f64() - first.to_f64(),
        false => (to_i128(value) - to_i128(first)) as f64,
    });
    let mean = sum_compensated(deviations.clone()) / count;
    sum_compensated(deviations.map(|deviation| (deviation - mean).powi(2))) / (count - options.ddof).max(0.0)
}

/// Uses Neumaier's compensated summation.
fn sum_compensated(terms: impl Iterator<Item = f64>) -> f64 {
    let (sum, compensation) = terms.fold((0.0, 0.0), |(sum, compensation): (f64, f64), term| {
        let (large, small) = if sum.abs() >= term.abs() { (sum, term) } else { (term, sum) };
        (sum + term, compensation + (small - ((sum + term) - large)))
    });
    if sum.is_finite() { sum + compensation } else { sum }
}

fn to_i128<T: Element>(value: T) -> i128 {
    if size_of::<T>() == 4 { bytemuck::cast::<T, i32>(value).into() } else { bytemuck::cast::<T, i64>(value).into() }
}

/// Returns both values as text if they differ.
fn compare_exactly<V: PartialOrd + std::fmt::Debug>(actual: V, expected: V) -> Option<[String; 2]> {
    let is_nan = |value: &V| value.partial_cmp(value).is_none();
    let is_equal = actual == expected || is_nan(&actual) && is_nan(&expected);
    (!is_equal).then(|| [actual, expected].map(|value| format!("{value:?}")))
}

fn compare_within<V: Element>(actual: V, expected: f64, relative: f64, absolute: f64) -> Option<[String; 2]> {
    let is_close = expected.is_finite() && (actual.to_f64() - expected).abs() <= relative * expected.abs() + absolute;
    if is_close { None } else { compare_exactly(actual, V::from_f64(expected)) }
}
