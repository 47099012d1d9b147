//! Interpolation and all smoothing sweeps of one level on the CPU, on a tile that stays in a core's cache.
//!
//! A tile stores its even and odd columns separately, so that the nodes of one colour in a row are contiguous.

use crate::heat::cpu::CpuThread;
use kernels_gpu::{
    arch::Ptr,
    heat::{
        grid::{Pair, Rect, Tiling},
        pass::ThreadGroup,
        plate::{HALO, Level, Line, OVER_RELAXATION, relax_node},
    },
};
use multiversion::multiversion;
use rayon::prelude::*;
use std::ops::Range;

/// With its halo, a tile's values and right-hand sides fit a core's L2 cache. Both sides are even.
const TILE: Pair = [296, 104];
/// A window's columns come in whole vectors of each parity.
const COLUMN_STEP: u32 = 16;
/// A tall level with fewer columns than this is transposed, so that its rows fill vectors.
const NARROW: u32 = 64;

/// Sets the solution of `fine` from that of `coarse`.
///
/// # Safety
/// The levels are consecutive, their arrays are in host memory, and nothing else is using them.
pub(super) unsafe fn smooth(fine: Level, coarse: Level) {
    let is_transposed = fine.nodes[0] < NARROW.min(fine.nodes[1]);
    let [fine, coarse] = [fine, coarse].map(|level| OrientedLevel::new(level, is_transposed));
    // A level with few rows gets wider tiles.
    let tile = [TILE[0] * (TILE[1] / (fine.level.nodes[1] + HALO)).max(1), TILE[1]];
    let tiling = Tiling { area: Rect::whole(fine.level.nodes), tile };
    (0..tiling.count() as u32).into_par_iter().for_each_init(Window::default, |window, tile| {
        // SAFETY: the caller's contract, and the tiles do not overlap.
        unsafe { smooth_tile(window, &fine, &coarse, tiling.nth(tile)) }
    });
}

/// # Safety
/// As [`smooth`], except that other threads may be writing other tiles of the solution.
#[multiversion(targets("x86_64+avx2+fma"))]
unsafe fn smooth_tile(window: &mut Window, fine: &OrientedLevel, coarse: &OrientedLevel, tile: Rect) {
    let expand_by = |axis: usize, halo: u32| {
        tile.start[axis].saturating_sub(halo)..fine.level.nodes[axis].min(tile.start[axis] + tile.size[axis] + halo)
    };
    // SAFETY: the caller's contract. The rows are the level's and the window's.
    unsafe {
        window.reset(&fine.level, expand_by(0, HALO), expand_by(1, HALO));
        for j in expand_by(1, HALO) {
            window.load_row(fine, coarse, j);
        }
        for step in 0..HALO {
            let (factor, colour) = (OVER_RELAXATION[step as usize / 2], 1 - step % 2);
            for j in expand_by(1, HALO - 1 - step) {
                window.relax_row(j, &fine.level.line(CpuThread::WITHOUT_SHARED_MEMORY, 1, j), colour, factor);
            }
        }
        for j in expand_by(1, 0) {
            fine.write_row([tile.start[0], j], window.row(j, expand_by(0, 0)));
        }
    }
}

/// A level, possibly transposed.
struct OrientedLevel {
    level: Level,
    /// The strides of its columns and of its rows.
    steps: [usize; 2],
}

impl OrientedLevel {
    fn new(mut level: Level, is_transposed: bool) -> Self {
        let mut steps = [1, level.pitch as usize];
        if is_transposed {
            steps.reverse();
            level.lines.reverse();
            level.nodes.reverse();
            level.halved.reverse();
        }
        Self { level, steps }
    }

    #[inline(always)]
    fn address(&self, values: Ptr<f32>, [i, j]: Pair) -> Ptr<f32> {
        values.at(i as usize * self.steps[0] + j as usize * self.steps[1])
    }

    /// Sets `to` to `len` values from `node` on. Those that are off the level are zero.
    ///
    /// # Safety
    /// `values` is one of the level's arrays, in host memory, and nothing is writing it.
    #[inline(always)]
    unsafe fn read_row(&self, values: Ptr<f32>, node @ [i, j]: Pair, len: usize, to: &mut Vec<f32>) {
        let on_level = if j < self.level.nodes[1] { self.level.nodes[0].saturating_sub(i) as usize } else { 0 };
        let (first, step) = (self.address(values, node), self.steps[0]);
        to.clear();
        to.resize(len, 0.0);
        for (k, value) in to[..len.min(on_level)].iter_mut().enumerate() {
            // SAFETY: the caller's contract, and the node is on the level.
            *value = unsafe { CpuThread::WITHOUT_SHARED_MEMORY.read(first, k * step) };
        }
    }

    /// Sets the solution from `node` on.
    ///
    /// # Safety
    /// Those nodes are on the level, whose arrays are in host memory, and nothing else is using them.
    #[inline(always)]
    unsafe fn write_row(&self, node: Pair, values: &[f32]) {
        let (first, step) = (self.address(self.level.solution, node), self.steps[0]);
        for (k, &value) in values.iter().enumerate() {
            // SAFETY: the caller's contract.
            unsafe { CpuThread::WITHOUT_SHARED_MEMORY.write(first, k * step, value) };
        }
    }
}

/// The [`Line`]s of a plane's columns, as a structure of arrays.
#[derive(Default)]
struct Columns([Vec<f32>; 4]);

impl Columns {
    /// Returns an accessor for the first `len`, whose bounds checks the compiler can hoist.
    #[inline(always)]
    fn first(&self, len: usize) -> impl Fn(usize) -> Line {
        let [lower, upper, diagonal, interpolation_scale] = &self.0;
        let (lower, upper, diagonal, interpolation_scale) =
            (&lower[..len], &upper[..len], &diagonal[..len], &interpolation_scale[..len]);
        move |k| Line {
            lower: lower[k],
            upper: upper[k],
            diagonal: diagonal[k],
            interpolation_scale: interpolation_scale[k],
        }
    }
}

/// A tile with its halo. Each pair of arrays is a plane for the even columns and one for the odd.
#[derive(Default)]
struct Window {
    /// Its first column, which is even, and its first row.
    start: Pair,
    /// The columns in each plane.
    pairs: usize,
    columns: [Columns; 2],
    /// Padded with zeros on every side.
    values: [Vec<f32>; 2],
    /// Laid out likewise.
    rhs: [Vec<f32>; 2],
    /// Staging for rows that are loaded or stored.
    row_buffers: [Vec<f32>; 2],
}

impl Window {
    #[inline(always)]
    fn pitch(&self) -> usize {
        self.pairs + 2
    }

    /// Returns the offset in a plane of row `j` of the level.
    #[inline(always)]
    fn row_start(&self, j: u32) -> usize {
        (j - self.start[1] + 1) as usize * self.pitch() + 1
    }

    /// # Safety
    /// The level's arrays are in host memory.
    #[inline(always)]
    unsafe fn reset(&mut self, level: &Level, columns: Range<u32>, rows: Range<u32>) {
        let pairs = (columns.end - columns.start).next_multiple_of(COLUMN_STEP) / 2;
        (self.start, self.pairs) = ([columns.start, rows.start], pairs as usize);
        let len = (rows.len() + 2) * self.pitch();
        for plane in self.values.iter_mut().chain(&mut self.rhs) {
            plane.clear();
            plane.resize(len, 0.0);
        }
        for (first, Columns(fields)) in (columns.start..).zip(&mut self.columns) {
            fields.iter_mut().for_each(Vec::clear);
            for pair in 0..pairs {
                // SAFETY: the caller's contract.
                let Line { lower, upper, diagonal, interpolation_scale } =
                    unsafe { level.line(CpuThread::WITHOUT_SHARED_MEMORY, 0, first + 2 * pair) };
                fields
                    .iter_mut()
                    .zip([lower, upper, diagonal, interpolation_scale])
                    .for_each(|(field, value)| field.push(value));
            }
        }
    }

    /// Loads the right-hand sides of row `j`, and interpolates its values.
    ///
    /// # Safety
    /// That of [`smooth_tile`].
    #[inline(always)]
    unsafe fn load_row(&mut self, fine: &OrientedLevel, coarse: &OrientedLevel, j: u32) {
        let ([x, y], first, pairs, start) = (fine.level.halved, self.start[0], self.pairs, self.row_start(j));
        let ([along, above], [even, odd]) = (&mut self.row_buffers, &mut self.rhs);
        // SAFETY: the caller's contract.
        unsafe { fine.read_row(fine.level.rhs, [first, j], 2 * pairs, along) };
        for ((even, odd), pair) in even[start..].iter_mut().zip(&mut odd[start..]).zip(along.as_chunks().0) {
            [*even, *odd] = *pair;
        }

        let len = if x == 1 { pairs + 1 } else { 2 * pairs };
        // SAFETY: the caller's contract.
        let row = unsafe {
            coarse.read_row(coarse.level.solution, [first >> x, j >> y], len, along);
            coarse.read_row(coarse.level.solution, [first >> x, (j + y) >> y], len, above);
            fine.level.line(CpuThread::WITHOUT_SHARED_MEMORY, 1, j)
        };
        for (value, &above) in along.iter_mut().zip(&*above) {
            *value = if j & y == 0 { row.inject(*value) } else { row.interpolate(*value, above) };
        }
        let ([even, odd], even_column, odd_column) =
            (&mut self.values, self.columns[0].first(pairs), self.columns[1].first(pairs));
        let (even, odd) = (&mut even[start..][..pairs], &mut odd[start..][..pairs]);
        if x == 1 {
            let (before, after) = (&along[..pairs], &along[1..][..pairs]);
            for k in 0..pairs {
                (even[k], odd[k]) = (even_column(k).inject(before[k]), odd_column(k).interpolate(before[k], after[k]));
            }
        } else {
            let along = &along.as_chunks::<2>().0[..pairs];
            for k in 0..pairs {
                (even[k], odd[k]) = (even_column(k).inject(along[k][0]), odd_column(k).inject(along[k][1]));
            }
        }
    }

    /// Relaxes the nodes of row `j` whose column and row add up to the parity `colour`.
    #[inline(always)]
    fn relax_row(&mut self, j: u32, row: &Line, colour: u32, factor: f32) {
        let (parity, pairs, pitch, start) = (((j + colour) % 2) as usize, self.pairs, self.pitch(), self.row_start(j));
        let [even, odd] = &mut self.values;
        let (plane, other) = if parity == 0 { (even, &*odd) } else { (odd, &*even) };
        let (before, rest) = plane.split_at_mut(start);
        let (own, after) = rest.split_at_mut(pairs);
        let (south, north) = (&before[start - pitch..][..pairs], &after[pitch - pairs..][..pairs]);
        let (west, east) = (&other[start + parity - 1..][..pairs], &other[start + parity..][..pairs]);
        let (rhs, column) = (&self.rhs[parity][start..][..pairs], self.columns[parity].first(pairs));
        for k in 0..pairs {
            own[k] = relax_node(own[k], [west[k], east[k], south[k], north[k]], rhs[k], [&column(k), row], factor);
        }
    }

    /// Returns the values in `columns` of row `j` of the level.
    #[inline(always)]
    fn row(&mut self, j: u32, columns: Range<u32>) -> &[f32] {
        let (start, [even, odd], [joined, _]) = (self.row_start(j), &self.values, &mut self.row_buffers);
        joined.resize(2 * self.pairs, 0.0);
        for (pair, (&even, &odd)) in joined.as_chunks_mut().0.iter_mut().zip(even[start..].iter().zip(&odd[start..])) {
            *pair = [even, odd];
        }
        &joined[(columns.start - self.start[0]) as usize..][..columns.len()]
    }
}
