//! Divides a run into passes over memory, which alternate between the field and the back buffer.

use crate::{Real, Result, View, ViewMut};

/// The sweep counts of the passes that an algorithm supports.
#[derive(Clone, Copy)]
pub(super) struct PassLimits {
    /// The maximum number of sweeps per pass, a multiple of `granularity`.
    pub max_sweeps: u64,
    /// A pass is fastest if its sweep count is a multiple of this.
    pub granularity: u64,
    /// Up to this sweep count, one pass and a copy are cheaper than two passes.
    pub max_sweeps_with_copy: u64,
}

impl PassLimits {
    /// Returns the limits of an algorithm that has no preferred sweep count.
    pub const fn new(max_sweeps: u64) -> Self {
        Self { max_sweeps, granularity: 1, max_sweeps_with_copy: max_sweeps }
    }

    /// Returns the minimum number of passes for `sweep_count` sweeps.
    pub fn count_passes(self, sweep_count: u64) -> u64 {
        sweep_count.div_ceil(self.max_sweeps)
    }

    /// Returns the sweep count of each of `pass_count` passes, balanced in multiples of `granularity`.
    pub fn distribute_sweeps(self, mut sweep_count: u64, pass_count: u64) -> impl Iterator<Item = usize> {
        (1..=pass_count).rev().map(move |remaining_passes| {
            let balanced = sweep_count.div_ceil(self.granularity).div_ceil(remaining_passes) * self.granularity;
            let pass_sweeps = balanced.min(sweep_count);
            sweep_count -= pass_sweeps;
            pass_sweeps as usize
        })
    }

    /// Returns the sweep counts of an even number of passes, so that the last one writes the field. 0 is a copy.
    pub fn plan_even_passes(self, sweep_count: u64) -> impl Iterator<Item = usize> {
        let needs_copy = (1..=self.max_sweeps_with_copy).contains(&sweep_count);
        let pass_count = if needs_copy { 1 } else { self.count_passes(sweep_count).next_multiple_of(2) };
        self.distribute_sweeps(sweep_count, pass_count).chain(needs_copy.then_some(0))
    }
}

/// Calls `run_pass(source, destination, sweep_count)` for each of `passes`, and swaps the buffers after each.
pub(super) fn run_passes<'a, T: Real>(
    passes: impl Iterator<Item = usize>,
    mut source: ViewMut<'a, T>,
    mut destination: ViewMut<'a, T>,
    run_pass: impl Fn(View<T>, ViewMut<T>, usize) -> Result<()>,
) -> Result<()> {
    for sweep_count in passes {
        match sweep_count {
            0 => destination.copy_from(source.view())?,
            _ => run_pass(source.view(), destination.view_mut(), sweep_count)?,
        }
        std::mem::swap(&mut source, &mut destination);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::PassLimits;

    const PIPELINE: PassLimits = PassLimits { max_sweeps: 20, granularity: 5, max_sweeps_with_copy: 12 };

    #[test]
    fn only_short_runs_end_with_a_copy() {
        let plan = |sweep_count| Vec::from_iter(PIPELINE.plan_even_passes(sweep_count));
        assert_eq!([0, 12, 13, 33, 41].map(plan), [&[][..], &[12, 0], &[10, 3], &[20, 13], &[15, 10, 10, 6]]);
    }

    #[test]
    fn even_passes_apply_every_sweep_within_the_limit() {
        for limits in [PIPELINE, PassLimits::new(10), PassLimits::new(25)] {
            for sweep_count in 0..300 {
                let passes = Vec::from_iter(limits.plan_even_passes(sweep_count));
                assert_eq!(passes.len() as u64, limits.count_passes(sweep_count).next_multiple_of(2));
                assert_eq!(passes.iter().sum::<usize>() as u64, sweep_count);
                assert!(passes.iter().all(|&count| count as u64 <= limits.max_sweeps), "{passes:?}");
            }
        }
    }
}
