//! The naive implementation that `--verify` and the tests compare against.

use crate::Real;
use rayon::prelude::*;

const MIN_NODES_PER_TASK: usize = 1 << 16;

/// Returns the result of `sweep_count` sweeps of `field`, which has rows of `nx` values.
pub fn run_sweeps<T: Real>(field: &[T], nx: usize, sweep_count: u64) -> Vec<T> {
    let (mut old, mut new) = (field.to_vec(), field.to_vec());
    for _ in 0..sweep_count {
        let rows = old.par_chunks(nx).zip(old[nx..].par_chunks(nx)).zip(old[2 * nx..].par_chunks(nx));
        let rows = new[nx..].par_chunks_mut(nx).zip(rows).with_min_len(MIN_NODES_PER_TASK / nx);
        rows.for_each(|(next, ((south, centre), north))| {
            for i in 1..nx - 1 {
                next[i] = T::from_f64(0.25) * (((centre[i + 1] + centre[i - 1]) + north[i]) + south[i]);
            }
        });
        std::mem::swap(&mut old, &mut new);
    }
    old
}
