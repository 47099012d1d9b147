//! The CPU executor. Narrow windows are doubled from narrower ones, in vector registers. Wide ones use segments, whose
//! middles are themselves windows over the segments' aggregates.

use super::{Algorithm, Fold};
use crate::{
    Element, Result,
    filter::{
        cpu::{CacheBlock, CpuTiling, L1_BLOCK_LEN},
        geometry::FilterGeometry,
        plan::{Executor, Operands, Selection},
    },
};
use kernels_gpu::collective::ReduceOp;
use kernels_gpu::stencil::segment;
use multiversion::multiversion;
use std::{marker::PhantomData, mem};

/// The segment length.
const SEGMENT_LEN: usize = 16;

/// Returns true if doubling, with one pass per bit of `width`, is faster than segments. Wider
/// windows contain at least two segments.
const fn is_doubled<Accumulator>(width: usize) -> bool {
    width
        <= match size_of::<Accumulator>() {
            4 => 1023,
            8 => 63,
            _ => 2 * SEGMENT_LEN - 1,
        }
}

/// The output of the latest pass, and the buffer for the next.
type DoubleBuffer<Accumulator> = [Vec<Accumulator>; 2];

struct CpuStencil<F> {
    tiling: CpuTiling,
    width: usize,
    scratch_bytes: usize,
    op: PhantomData<F>,
}

pub fn select_executor<T: Element, F: Fold<T>>(
    geometry: &FilterGeometry,
) -> Result<Selection<T, F::Output, Algorithm>> {
    let width = geometry.width;
    // With at least twice as many outputs as its halo, a block's cost per output is independent of the width.
    let block_len = L1_BLOCK_LEN.max(2 * width);
    let scratch_bytes = 2 * block_len.min(geometry.layout.output_count()) * size_of::<F::Accumulator>();
    let tiling = CpuTiling::new(geometry, size_of::<T>(), block_len)?;
    let algorithm = if is_doubled::<F::Accumulator>(width) { Algorithm::Doubling } else { Algorithm::Segmented };
    Ok((algorithm, Box::new(CpuStencil::<F> { tiling, width, scratch_bytes, op: PhantomData })))
}

impl<T: Element, F: Fold<T>> Executor<T, F::Output> for CpuStencil<F> {
    fn run(&mut self, operands: Operands<T, F::Output>) -> Result<()> {
        let width = self.width;
        self.tiling.filter_blocks(operands, self.scratch_bytes, &|| {
            let (mut unwidened_buffers, mut buffers) = Default::default();
            Box::new(move |block, inputs, outputs| {
                if const { size_of::<F::Accumulator>() > size_of::<T>() } && is_overflow_free(inputs, width) {
                    filter_block::<T, Unwidened<F>>(block, inputs, outputs, width, &mut unwidened_buffers)
                } else {
                    filter_block::<T, F>(block, inputs, outputs, width, &mut buffers)
                }
            })
        })
    }
}

/// An integer sum or mean that accumulates in the input type, which is faster. It requires [`is_overflow_free`].
#[derive(Clone, Copy)]
struct Unwidened<F>(PhantomData<F>);

impl<T: Element, F> ReduceOp<T> for Unwidened<F> {
    const IDENTITY: T = T::ZERO;

    #[inline(always)]
    fn combine(left: T, right: T) -> T {
        left + right
    }
}

impl<T: Element, F: Fold<T>> Fold<T> for Unwidened<F> {
    type Output = F::Output;
    type Accumulator = T;

    #[inline(always)]
    fn to_accumulator(value: T) -> T {
        value
    }

    #[inline(always)]
    fn finish(aggregate: T, width: u32) -> (F::Output, bool) {
        let is_mean = F::Output::DTYPE.is_float();
        if is_mean {
            (Element::from_f64(aggregate.to_f64() / f64::from(width)), true)
        } else {
            (bytemuck::cast(aggregate), true)
        }
    }
}

/// Returns true if no sum of these integers can overflow their type. No intermediate aggregate, used or not, has as
/// many as `2 * SEGMENT_LEN * width` terms.
#[multiversion(targets("x86_64+avx2+fma"))]
fn is_overflow_free<T: Element>(inputs: &[T], width: usize) -> bool {
    let max = T::from_f64(T::from_f64(f64::MAX).to_f64() / (2 * SEGMENT_LEN * width) as f64);
    let min = T::ZERO - max;
    inputs.iter().fold(true, |in_range, &input| in_range & (min <= input) & (input <= max))
}

/// Computes a block's `outputs`. Returns false if one overflows.
#[multiversion(targets("x86_64+avx2+fma"))]
fn filter_block<T: Element, F: Fold<T>>(
    block: &CacheBlock,
    inputs: &[T],
    outputs: &mut [F::Output],
    width: usize,
    buffers: &mut DoubleBuffer<F::Accumulator>,
) -> bool {
    reduce_windows::<T, F, T>(inputs, F::to_accumulator, outputs.len(), width, buffers);
    let (windows, mut all_in_range) = (&buffers[0][..outputs.len()], true);
    for (output, &window) in outputs.iter_mut().zip(windows) {
        let (value, in_range) = F::finish(window, width as u32);
        (*output, all_in_range) = (value, all_in_range & in_range);
    }
    all_in_range || (0..windows.len()).all(|i| F::finish(windows[i], width as u32).1 || !block.is_output(i))
}

/// Leaves the aggregates of the first `count` windows in `buffers[0]`. `inputs` has two segments of padding.
#[multiversion(targets("x86_64+avx2+fma"))]
fn reduce_windows<T: Element, F: Fold<T>, Input: Copy>(
    inputs: &[Input],
    to_accumulator: impl Fn(Input) -> F::Accumulator + Copy,
    count: usize,
    width: usize,
    buffers: &mut DoubleBuffer<F::Accumulator>,
) {
    if is_doubled::<F::Accumulator>(width) {
        reduce_by_doubling::<T, F, Input>(&inputs[..count + width - 1], to_accumulator, width, buffers);
    } else {
        reduce_by_segments::<T, F, Input>(inputs, to_accumulator, count, width, buffers);
    }
}

/// For each bit of `width`, from the highest, combines two windows of the previous pass, plus an input if it is 1.
#[inline(always)]
fn reduce_by_doubling<T: Element, F: Fold<T>, Input: Copy>(
    inputs: &[Input],
    to_accumulator: impl Fn(Input) -> F::Accumulator,
    width: usize,
    [previous, next]: &mut DoubleBuffer<F::Accumulator>,
) {
    previous.resize(inputs.len(), F::IDENTITY);
    next.resize(inputs.len(), F::IDENTITY);
    for (window, &input) in previous.iter_mut().zip(inputs) {
        *window = to_accumulator(input);
    }
    for pass_width in (0..width.ilog2()).rev().map(|bit| width >> bit) {
        let pairs =
            next[..inputs.len() + 1 - pass_width].iter_mut().zip(previous.iter().zip(&previous[pass_width / 2..]));
        if pass_width % 2 == 0 {
            for (window, (&left, &right)) in pairs {
                *window = F::combine(left, right);
            }
        } else {
            for ((window, (&left, &right)), &input) in pairs.zip(&inputs[pass_width - 1..]) {
                *window = F::combine(F::combine(left, right), to_accumulator(input));
            }
        }
        mem::swap(previous, next);
    }
}

#[inline(always)]
fn reduce_by_segments<T: Element, F: Fold<T>, Input: Copy>(
    inputs: &[Input],
    to_accumulator: impl Fn(Input) -> F::Accumulator + Copy,
    count: usize,
    width: usize,
    buffers: &mut DoubleBuffer<F::Accumulator>,
) {
    let segment_at = |first: usize| {
        let inputs = &inputs[first..first + SEGMENT_LEN];
        move |index: usize| to_accumulator(inputs[index])
    };
    let (segment_count, whole_segments, remainder) =
        (count.div_ceil(SEGMENT_LEN), width / SEGMENT_LEN, width % SEGMENT_LEN);
    let reduce_segment = |inputs: &[Input; SEGMENT_LEN]| {
        inputs.iter().fold(F::IDENTITY, |aggregate, &input| F::combine(aggregate, to_accumulator(input)))
    };
    let mut aggregates: Vec<_> = inputs.as_chunks().0[1..].iter().map(reduce_segment).collect();
    aggregates.extend([F::IDENTITY; 2 * SEGMENT_LEN]);
    reduce_aggregate_windows::<T, F>(&aggregates, segment_count, whole_segments - 1, buffers);
    buffers.swap(0, 1);
    let [windows, middles] = buffers;
    windows.resize(segment_count * SEGMENT_LEN, F::IDENTITY);
    for (first, (outputs, &middle)) in
        (0..).step_by(SEGMENT_LEN).zip(windows.as_chunks_mut().0.iter_mut().zip(&*middles))
    {
        let middle = F::combine(
            middle,
            segment::reduce_prefix::<T, F, SEGMENT_LEN>(segment_at(first + width - remainder), remainder),
        );
        let mut windows = segment::scan_suffixes::<T, F, SEGMENT_LEN>(segment_at(first));
        segment::complete_windows::<T, F, SEGMENT_LEN>(&mut windows, middle, segment_at(first + width));
        *outputs = windows;
    }
}

/// Separate from [`reduce_windows`], so that the recursion has one closure type.
fn reduce_aggregate_windows<T: Element, F: Fold<T>>(
    aggregates: &[F::Accumulator],
    count: usize,
    width: usize,
    buffers: &mut DoubleBuffer<F::Accumulator>,
) {
    reduce_windows::<T, F, F::Accumulator>(aggregates, |aggregate| aggregate, count, width, buffers);
}
