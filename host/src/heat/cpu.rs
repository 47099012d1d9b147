//! Runs a pass on CPU threads, in loops that vectorise.

use crate::Real;
use kernels_gpu::{
    arch::{Pack, Ptr},
    collective::ReduceOp,
    heat::{
        grid::{Pair, Rect, Tiling},
        pass::{Pass, PassReduction, SHARED_MEMORY_LEN, ThreadGroup},
    },
};
use multiversion::multiversion;
use rayon::prelude::*;
use std::mem::MaybeUninit;

/// The `f64`s that stand for shared memory. They make a cycle's tiles wide enough for their rows to be prefetched.
pub(super) const CPU_SHARED_MEMORY_LEN: usize = 8 * SHARED_MEMORY_LEN;
/// The number of nodes that a thread computes before it stores any.
const BATCH: usize = 64;

/// One CPU thread, working on host memory.
#[derive(Clone, Copy)]
pub(super) struct CpuThread {
    shared_memory: Ptr<f64>,
}

impl CpuThread {
    /// For point formulas, which use no shared memory.
    pub const WITHOUT_SHARED_MEMORY: Self = Self { shared_memory: Ptr::NULL };
}

impl ThreadGroup for CpuThread {
    const NARROW: u32 = 0;

    #[inline(always)]
    unsafe fn read<T>(self, from: Ptr<T>, index: usize) -> T {
        // SAFETY: the trait's contract.
        unsafe { from.at(index).address().read() }
    }

    #[inline(always)]
    unsafe fn write<T>(self, to: Ptr<T>, index: usize, value: T) {
        // SAFETY: the trait's contract.
        unsafe { to.at(index).address().write(value) }
    }

    #[inline(always)]
    fn shared_memory(self) -> Ptr<f64> {
        self.shared_memory
    }

    #[inline(always)]
    fn visit(self, Rect { start, size }: Rect, mut visit: impl FnMut(Pair)) {
        for j in start[1]..start[1] + size[1] {
            for i in start[0]..start[0] + size[0] {
                visit([i, j]);
            }
        }
    }

    #[inline(always)]
    fn update<T: Real>(self, Rect { start, size }: Rect, compute: impl Fn(Pair) -> T, mut store: impl FnMut(Pair, T)) {
        // Nothing can alias this buffer, which lets the first loop vectorise.
        let mut values = [T::ZERO; BATCH];
        for j in start[1]..start[1] + size[1] {
            for first in (start[0]..start[0] + size[0]).step_by(BATCH) {
                let batch = &mut values[..BATCH.min((start[0] + size[0] - first) as usize)];
                for (k, value) in batch.iter_mut().enumerate() {
                    *value = compute([first + k as u32, j]);
                }
                for (k, value) in batch.iter().enumerate() {
                    store([first + k as u32, j], *value);
                }
            }
        }
    }

    #[inline(always)]
    fn visit_reducing(
        self,
        Rect { start, size }: Rect,
        reduction: &mut PassReduction,
        mut visit: impl FnMut(Pair, &mut PassReduction),
    ) {
        let mut partials = BatchReductions::new();
        for j in start[1]..start[1] + size[1] {
            for first in (start[0]..start[0] + size[0]).step_by(BATCH) {
                for k in 0..BATCH.min((start[0] + size[0] - first) as usize) {
                    let mut own = partials.get(k);
                    visit([first + k as u32, j], &mut own);
                    partials.set(k, own);
                }
            }
        }
        *reduction = (0..BATCH).map(|k| partials.get(k)).fold(*reduction, PassReduction::combine);
    }

    #[inline(always)]
    fn sync(self) {}
}

/// One reduction for each node of a batch, as a structure of arrays.
struct BatchReductions([[f64; BATCH]; FIELDS]);

const FIELDS: usize = size_of::<PassReduction>() / size_of::<f64>();

impl BatchReductions {
    #[inline(always)]
    fn new() -> Self {
        Self(bytemuck::cast::<_, [f64; FIELDS]>(PassReduction::IDENTITY).map(|field| [field; BATCH]))
    }

    #[inline(always)]
    fn get(&self, k: usize) -> PassReduction {
        let [dot, sum, l1_norm, convected, max_abs, min, max] = &self.0;
        PassReduction {
            dot: dot[k],
            sum: sum[k],
            l1_norm: l1_norm[k],
            convected: convected[k],
            max_abs: max_abs[k],
            min: min[k],
            max: max[k],
        }
    }

    #[inline(always)]
    fn set(&mut self, k: usize, reduction: PassReduction) {
        let [dot, sum, l1_norm, convected, max_abs, min, max] = &mut self.0;
        PassReduction {
            dot: dot[k],
            sum: sum[k],
            l1_norm: l1_norm[k],
            convected: convected[k],
            max_abs: max_abs[k],
            min: min[k],
            max: max[k],
        } = reduction;
    }
}

/// # Safety
/// As [`Pass::run`].
#[multiversion(targets("x86_64+avx2+fma"))]
unsafe fn run_tile<P: Pass>(pass: P, tile: Rect) -> PassReduction {
    let (mut shared_memory, mut reduction) =
        (MaybeUninit::<Pack<f64, CPU_SHARED_MEMORY_LEN>>::uninit(), PassReduction::IDENTITY);
    // SAFETY: the caller's contract. A pass writes its shared memory before it reads it.
    unsafe { pass.run(CpuThread { shared_memory: Ptr::new(shared_memory.as_mut_ptr().cast()) }, tile, &mut reduction) };
    reduction
}

/// Runs a pass on the CPU. The tiling does not depend on the thread count, so neither do the reduction's bits.
///
/// # Safety
/// As [`Pass::run`], for every tile, with arrays in host memory.
pub(super) unsafe fn run_on_cpu<P: Pass>(pass: P, tiling: Tiling) -> PassReduction {
    // SAFETY: the caller's contract.
    let partials = (0..tiling.count() as u32).into_par_iter().map(|tile| unsafe { run_tile(pass, tiling.nth(tile)) });
    partials.collect::<Vec<_>>().into_iter().fold(PassReduction::IDENTITY, PassReduction::combine)
}
