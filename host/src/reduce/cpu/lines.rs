//! The loop that folds adjacent columns together, in memory order.

use super::soa_vec::SoaVec;

/// The number of lines that are accumulated per load and store of a state.
const UNROLL: usize = 4;

/// A strided 2D view: line `k` is `values[k * stride..][..width]`.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a, T> {
    pub values: &'a [T],
    pub stride: usize,
    pub width: usize,
    /// The number of full lines, at least 1.
    pub count: usize,
    /// The width of one further partial line, or 0.
    pub tail_width: usize,
}

impl<'a, T: Copy> Lines<'a, T> {
    /// Sets `states` to one state per column: `init(first_element)`, then `accumulate(state, element, line_index)` for
    /// every element of the column in order, including the first.
    #[inline(always)]
    pub fn fold<S: Copy, W: Copy>(
        self,
        states: &mut SoaVec<S, W>,
        init: impl Fn(T) -> S,
        accumulate: impl Fn(&mut S, T, u32),
    ) {
        let head_count = (self.count - 1) % UNROLL + 1;
        states.clear();
        match head_count {
            1 => self.fold_head::<S, W, 1>(states, init, &accumulate),
            2 => self.fold_head::<S, W, 2>(states, init, &accumulate),
            3 => self.fold_head::<S, W, 3>(states, init, &accumulate),
            _ => self.fold_head::<S, W, UNROLL>(states, init, &accumulate),
        }
        for first in (head_count..self.count).step_by(UNROLL) {
            states.update(self.width, self.make_step::<S, UNROLL>(first, &accumulate));
        }
        if self.tail_width > 0 {
            let tail = Self { width: self.tail_width, ..self };
            states.update(tail.width, tail.make_step::<S, 1>(self.count, &accumulate));
        }
    }

    #[inline(always)]
    fn fold_head<S: Copy, W: Copy, const N: usize>(
        self,
        states: &mut SoaVec<S, W>,
        init: impl Fn(T) -> S,
        accumulate: &impl Fn(&mut S, T, u32),
    ) {
        let (first_line, step) = (&self.values[..self.width], self.make_step::<S, N>(0, accumulate));
        states.extend(
            self.width,
            #[inline(always)]
            |column| step(column, init(first_line[column])),
        );
    }

    /// Returns a function that accumulates lines `first..first + N` of one column into its state.
    #[inline(always)]
    fn make_step<S, const N: usize>(
        self,
        first: usize,
        accumulate: &impl Fn(&mut S, T, u32),
    ) -> impl Fn(usize, S) -> S {
        let mut lines = [self.values; N];
        for (k, line) in lines.iter_mut().enumerate() {
            *line = &self.values[(first + k) * self.stride..][..self.width];
        }
        #[inline(always)]
        move |column, mut state| {
            for (k, line) in lines.iter().enumerate() {
                accumulate(&mut state, line[column], first.wrapping_add(k) as u32);
            }
            state
        }
    }
}
