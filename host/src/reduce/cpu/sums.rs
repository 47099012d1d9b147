//! Plain sums of contiguous rows, whose state is small enough for all the leaves of a chunk to stay in registers.

use super::partition::TASK_LEN;
use kernels_gpu::reduce::{
    Accumulator, ThreadItems, Value,
    order::{self, CHUNK_LEN, LEAVES_PER_CHUNK},
};

/// The number of levels in the tree over the chunks of a task.
const LEVELS: usize = (TASK_LEN / CHUNK_LEN as usize).ilog2() as usize + 1;

/// Returns the sum, in the fixed order, of one slice or of the products of two. They are at most one task's subrange.
#[inline(always)]
pub(super) fn sum_floats<T: Value, const N: usize>(factors: [&[T]; N]) -> f64 {
    let len = factors[0].len();
    match order::get_item_stride_log2(len) {
        0 => sum_chunk::<T, N, 1>(factors),
        1 => sum_chunk::<T, N, 2>(factors),
        2 => sum_chunk::<T, N, 4>(factors),
        3 => sum_chunk::<T, N, 8>(factors),
        4 => sum_chunk::<T, N, 16>(factors),
        _ => {
            let (chunk_count, mut pending, mut level) = (order::count_chunks(len), [0.0; LEVELS], 0);
            for chunk in 0..chunk_count {
                let (start, is_last) = (chunk * CHUNK_LEN as usize, chunk + 1 == chunk_count);
                let mut slices = factors;
                for values in &mut slices {
                    *values = &values[start..if is_last { len } else { start + CHUNK_LEN as usize }];
                }
                let mut sum = sum_chunk::<T, N, { LEAVES_PER_CHUNK as usize }>(slices);
                (sum, level) = order::push_subtree(sum, chunk, is_last, |level, right| pending[level] + right);
                pending[level] = sum;
            }
            pending[level]
        }
    }
}

#[inline(always)]
fn sum_chunk<T: Value, const N: usize, const LEAVES: usize>(factors: [&[T]; N]) -> f64 {
    let len = factors[0].len();
    let ((xs, x_tail), (ys, y_tail)) = (factors[0].as_chunks::<LEAVES>(), factors[N - 1][..len].as_chunks::<LEAVES>());
    let get_term = |x: T, y: T| if N == 1 { x.to_f64() } else { x.to_f64() * y.to_f64() };
    let mut registers = [0.0; LEAVES];
    for (x, y) in xs.iter().zip(ys) {
        for leaf in 0..LEAVES {
            registers[leaf] += get_term(x[leaf], y[leaf]);
        }
    }
    // The tail indexes the sums at run time, so it works on a copy in memory.
    let mut sums = registers;
    for (sum, (&x, &y)) in sums.iter_mut().zip(x_tail.iter().zip(y_tail)) {
        *sum += get_term(x, y);
    }
    reduce_pairwise(&mut sums, LEAVES.ilog2(), |left, right| left + right)
}

/// Returns the root of the binary tree over the first `1 << levels` of `nodes`, which it overwrites.
#[inline(always)]
pub(super) fn reduce_pairwise<A: Copy>(nodes: &mut [A], levels: u32, combine: impl Fn(A, A) -> A) -> A {
    for level in (0..levels).rev() {
        for pair in 0..1 << level {
            nodes[pair] = combine(nodes[2 * pair], nodes[2 * pair + 1]);
        }
    }
    nodes[0]
}

/// Sums `values` as one leaf. Integer addition is associative, so the compiler may reorder it.
#[inline(always)]
pub(super) fn sum_integers<T: Value, A: Accumulator<T>>(values: &[T]) -> A {
    let mut state = A::init(T::ZERO);
    for &value in values {
        A::accumulate(&mut state, value, 0, true);
    }
    A::finish(state, ThreadItems::from_chunk(values.len() as u32, 0, 0), 0)
}
