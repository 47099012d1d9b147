//! The abstraction that lets one piece of code run on a GPU thread block and on a CPU thread.

use super::grid::{Pair, Rect, Site, Tiling};
use crate::{
    arch::{Pack, Ptr, WARP},
    collective::{ReduceOp, block_reduce},
    number::Real,
};
use bytemuck::{Pod, Zeroable};
use cuda_std::{shared_array, thread};

/// Threads in a block.
pub const THREADS: u32 = 256;

/// The `f64`s of shared memory in a block: 65 × 37, the usual tile of a cycle with its halo.
pub const SHARED_MEMORY_LEN: usize = 2406;

/// The fused reductions of a pass. Each pass documents which it computes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct PassReduction {
    /// An inner product.
    pub dot: f64,
    /// A sum.
    pub sum: f64,
    /// A sum of magnitudes.
    pub l1_norm: f64,
    /// The heat that enters by convection.
    pub convected: f64,
    /// The largest magnitude in a correction.
    pub max_abs: f64,
    /// The minimum temperature.
    pub min: f64,
    /// The maximum temperature.
    pub max: f64,
}

/// Cheaper than `f64::max`. It need not propagate NaN, because the sums do.
#[inline(always)]
pub fn select_max(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

#[inline(always)]
fn select_min(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}

impl ReduceOp for PassReduction {
    const IDENTITY: Self = Self {
        dot: 0.0,
        sum: 0.0,
        l1_norm: 0.0,
        convected: 0.0,
        max_abs: 0.0,
        min: f64::INFINITY,
        max: -f64::INFINITY,
    };

    #[inline(always)]
    fn combine(left: Self, right: Self) -> Self {
        Self {
            dot: left.dot + right.dot,
            sum: left.sum + right.sum,
            l1_norm: left.l1_norm + right.l1_norm,
            convected: left.convected + right.convected,
            max_abs: select_max(left.max_abs, right.max_abs),
            min: select_min(left.min, right.min),
            max: select_max(left.max, right.max),
        }
    }
}

impl PassReduction {
    #[inline(always)]
    pub(super) fn include_temperature(&mut self, temperature: f64) {
        (self.min, self.max) = (select_min(self.min, temperature), select_max(self.max, temperature));
    }

    /// # Safety
    /// The whole block calls this, once. Thread 0 holds the result.
    #[inline(always)]
    unsafe fn reduce_block(self, threads: u32) -> Self {
        let shared_memory = Ptr::new(shared_array![PassReduction; (Partials::THREADS / WARP) as usize]);
        block_reduce(self, threads / WARP, shared_memory, Self::combine)
    }
}

/// The threads that process one tile: a GPU block, or one CPU thread.
pub trait ThreadGroup: Copy {
    /// In a tile of at most this many columns, [`ThreadGroup::visit_sites`] visits all nodes in memory order.
    const NARROW: u32;

    /// # Safety
    /// As [`Ptr::read`].
    unsafe fn read<T>(self, from: Ptr<T>, index: usize) -> T;

    /// # Safety
    /// As [`Ptr::write`].
    unsafe fn write<T>(self, to: Ptr<T>, index: usize, value: T);

    /// Returns at least [`SHARED_MEMORY_LEN`] values, aligned to 16 bytes.
    fn shared_memory(self) -> Ptr<f64>;

    /// Calls `visit` for each node of `area`, on any thread of the group and in any order.
    fn visit(self, area: Rect, visit: impl FnMut(Pair));

    /// Likewise, in two steps. `compute` only reads, and nothing that `store` writes for another node, so the CPU can
    /// vectorise it.
    #[inline(always)]
    fn update<T: Real>(self, area: Rect, compute: impl Fn(Pair) -> T, mut store: impl FnMut(Pair, T)) {
        self.visit(
            area,
            #[inline(always)]
            |node| store(node, compute(node)),
        );
    }

    /// Like [`ThreadGroup::visit`], with a reduction. The CPU keeps one per vector lane.
    #[inline(always)]
    fn visit_reducing(
        self,
        area: Rect,
        reduction: &mut PassReduction,
        mut visit: impl FnMut(Pair, &mut PassReduction),
    ) {
        self.visit(
            area,
            #[inline(always)]
            |node| visit(node, reduction),
        );
    }

    /// Likewise, for a tile of a grid of at least 2 × 2 `nodes`. Interior nodes get a loop of their own, from which the
    /// compiler removes every edge test.
    #[inline(always)]
    fn visit_sites(
        self,
        Rect { start, size }: Rect,
        nodes: Pair,
        reduction: &mut PassReduction,
        mut visit: impl FnMut(Site, &mut PassReduction),
    ) {
        let end = [start[0] + size[0], start[1] + size[1]];
        let [left, right, bottom, top] = [start[0] == 0, end[0] == nodes[0], start[1] == 0, end[1] == nodes[1]];
        let (columns, rows) = (u32::from(left) + u32::from(right), u32::from(bottom) + u32::from(top));
        let first = [start[0] + u32::from(left), start[1] + u32::from(bottom)];
        // A narrow tile goes through the boundary loop whole.
        let is_narrow = size[0] <= Self::NARROW;
        let rows = if is_narrow { size[1] } else { rows };
        let inside = Rect { start: first, size: [size[0] - columns, size[1] - rows] };
        self.visit_reducing(
            inside,
            reduction,
            #[inline(always)]
            |node, reduction| visit(Site { node, on: [false; 4] }, reduction),
        );

        // Boundary nodes are numbered along the two rows, and then along the two columns between them.
        let in_rows = rows * size[0];
        self.visit(
            Rect::whole([1, in_rows + columns * inside.size[1]]),
            #[inline(always)]
            |[_, count]| {
                let locate = |count: u32, len: u32, has_low: bool, last: u32| match count.checked_sub(len) {
                    None => (count, if has_low { 0 } else { last }),
                    Some(rest) => (rest, last),
                };
                let node = if is_narrow {
                    [start[0] + count % size[0].max(1), start[1] + count / size[0].max(1)]
                } else if count < in_rows {
                    let (along, j) = locate(count, size[0], bottom, nodes[1] - 1);
                    [start[0] + along, j]
                } else {
                    let (along, i) = locate(count - in_rows, inside.size[1], left, nodes[0] - 1);
                    [i, first[1] + along]
                };
                visit(Site::of(node, nodes), reduction)
            },
        );
    }

    /// Waits until the group's threads can see each other's writes.
    fn sync(self);

    /// Reads four values.
    ///
    /// # Safety
    /// As [`Ptr::read`].
    #[inline(always)]
    unsafe fn gather<T>(self, from: Ptr<T>, [a, b, c, d]: [usize; 4]) -> [T; 4] {
        [self.read(from, a), self.read(from, b), self.read(from, c), self.read(from, d)]
    }
}

/// Work that can be done on the tiles of a grid in any order.
pub trait Pass: Copy + Send + Sync {
    /// Whether it computes a reduction.
    const HAS_REDUCTION: bool = false;

    /// Processes one tile.
    ///
    /// # Safety
    /// The whole group calls this. The tile lies in the area that the pass names, its pointers are to arrays of the
    /// sizes that their fields state, and nothing else accesses what it writes.
    unsafe fn run(&self, group: impl ThreadGroup, tile: Rect, reduction: &mut PassReduction);
}

/// The running block of [`THREADS`] threads.
#[derive(Clone, Copy)]
pub(super) struct Block;

impl ThreadGroup for Block {
    /// Visited separately, the ends of such short rows would make the block access most memory sectors twice.
    const NARROW: u32 = 24;

    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    unsafe fn read<T>(self, from: Ptr<T>, index: usize) -> T {
        from.read(index)
    }

    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    unsafe fn write<T>(self, to: Ptr<T>, index: usize, value: T) {
        to.write(index, value)
    }

    #[inline(always)]
    fn shared_memory(self) -> Ptr<f64> {
        Ptr::new(shared_array![Pack<f64, 2>; SHARED_MEMORY_LEN / 2]).cast()
    }

    /// The threads form a rectangle no wider than the area needs, so that narrow grids keep them all busy.
    #[inline(always)]
    fn visit(self, Rect { start, size }: Rect, mut visit: impl FnMut(Pair)) {
        let shift = u32::BITS - (size[0].clamp(1, THREADS) - 1).leading_zeros();
        let thread_rank = thread::thread_idx_x();
        let mut i = start[0] + thread_rank % (1 << shift);
        while i < start[0] + size[0] {
            let mut j = start[1] + (thread_rank >> shift);
            while j < start[1] + size[1] {
                visit([i, j]);
                j += THREADS >> shift;
            }
            i += 1 << shift;
        }
    }

    #[inline(always)]
    fn sync(self) {
        thread::sync_threads()
    }
}

/// The argument of a pass's kernel.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PassArgs<P> {
    /// The pass.
    pub pass: P,
    /// One block runs each tile.
    pub tiling: Tiling,
    /// Receives each tile's reduction, if the pass has one.
    pub partials: Ptr<PassReduction>,
}

impl<P: Pass> PassArgs<P> {
    #[inline(always)]
    pub(super) unsafe fn run_block(&self) {
        let mut reduction = PassReduction::IDENTITY;
        self.pass.run(Block, self.tiling.nth(thread::block_idx_x()), &mut reduction);
        if P::HAS_REDUCTION {
            let reduction = reduction.reduce_block(THREADS);
            if thread::thread_idx_x() == 0 {
                self.partials.write(thread::block_idx_x() as usize, reduction);
            }
        }
    }
}

/// The reductions of a pass's tiles.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Partials {
    /// One for each tile.
    pub partials: Ptr<PassReduction>,
    /// Receives their total.
    pub total: Ptr<PassReduction>,
    /// The number of tiles.
    pub count: u32,
}

impl Partials {
    /// The block size. The kernel's time is the latency of one thread's serial loads.
    pub const THREADS: u32 = 1024;

    #[inline(always)]
    pub(super) unsafe fn fold(&self) {
        let mut reduction = PassReduction::IDENTITY;
        for tile in (thread::thread_idx_x()..self.count).step_by(Self::THREADS as usize) {
            reduction = PassReduction::combine(reduction, self.partials.read(tile as usize));
        }
        let reduction = reduction.reduce_block(Self::THREADS);
        if thread::thread_idx_x() == 0 {
            self.total.write(0, reduction);
        }
    }
}
