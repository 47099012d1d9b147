//! The requested statistics, and the cheapest GPU accumulator that computes them all.

use super::layout::Layout;
use crate::{Dtype, Result, array, error::check_range};
use kernels_gpu::reduce::{Stat, StatOptions, entries::AccumulatorKind};

/// The statistics to compute in one pass, and their options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    is_requested: [bool; Stat::ALL.len()],
    skip_nan: bool,
    ddof: usize,
}

impl Request {
    /// Requests `stats`. By default NaNs propagate, and `ddof` is 0.
    pub fn new(stats: &[Stat]) -> Self {
        Self { is_requested: Stat::ALL.map(|stat| stats.contains(&stat)), skip_nan: false, ddof: 0 }
    }

    /// Omits NaNs, as NumPy's `nansum` and `nanmin` do. Indices still count them.
    pub fn skip_nan(self, skip_nan: bool) -> Self {
        Self { skip_nan, ..self }
    }

    /// Sets the divisor of a variance to `count - ddof`. A `ddof` of 1 gives the sample variance.
    pub fn ddof(self, ddof: usize) -> Self {
        Self { ddof, ..self }
    }

    /// Returns true if `stat` is requested.
    pub fn contains(&self, stat: Stat) -> bool {
        self.is_requested[stat as usize]
    }

    pub(super) fn contains_any(&self, stats: &[Stat]) -> bool {
        stats.iter().any(|&stat| self.contains(stat))
    }

    pub(super) fn options(&self) -> StatOptions {
        StatOptions { ddof: self.ddof as f64, skip_nan: self.skip_nan }
    }

    /// Returns an error if the request has no result on `layout`, for any input.
    pub(super) fn validate(&self, layout: &Layout) -> Result<()> {
        let stat_count = Stat::ALL.into_iter().filter(|&stat| self.contains(stat)).count();
        check_range("the number of requested statistics", stat_count, 1..=usize::MAX, "")?;
        // `Layout::all` does not validate its length.
        array::Layout::contiguous(&[layout.get_required_len()])?;
        let extremum = [Stat::Min, Stat::Max, Stat::ArgMin, Stat::ArgMax].into_iter().find(|&stat| self.contains(stat));
        extremum.and_then(|stat| layout.find_empty_row(stat)).map_or(Ok(()), |error| Err(error.into()))
    }

    /// Returns false if no input of `dtype` and `layout` makes a requested statistic overflow.
    pub(super) fn can_overflow(&self, dtype: Dtype, layout: &Layout) -> bool {
        let is_bounded = dtype.is_float() || dtype == Dtype::I32 && layout.get_required_len() <= 1 << 32;
        self.contains(Stat::Sum) && !is_bounded
    }

    pub(super) fn select_accumulator(&self, dtype: Dtype) -> AccumulatorKind {
        if !self.contains_any(&[Stat::Sum, Stat::Mean, Stat::Var]) {
            AccumulatorKind::ArgMinMax
        } else if self.contains_any(&[Stat::ArgMin, Stat::ArgMax]) {
            AccumulatorKind::ArgSummary
        } else if self.contains_any(&[Stat::Min, Stat::Max, Stat::Var]) || self.skip_nan && dtype.is_float() {
            AccumulatorKind::Summary
        } else {
            AccumulatorKind::Sum
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_the_cheapest_accumulator() {
        let select = |stats, skip_nan, dtype| Request::new(stats).skip_nan(skip_nan).select_accumulator(dtype);
        assert_eq!(select(&[Stat::Sum, Stat::Mean], false, Dtype::F32), AccumulatorKind::Sum);
        assert_eq!(select(&[Stat::Sum], true, Dtype::I32), AccumulatorKind::Sum);
        assert_eq!(select(&[Stat::Sum], true, Dtype::F32), AccumulatorKind::Summary);
        assert_eq!(select(&[Stat::Var, Stat::Min], false, Dtype::F64), AccumulatorKind::Summary);
        assert_eq!(select(&[Stat::Min, Stat::ArgMax], true, Dtype::F64), AccumulatorKind::ArgMinMax);
        assert_eq!(select(&[Stat::Mean, Stat::ArgMin], false, Dtype::I64), AccumulatorKind::ArgSummary);
    }
}
