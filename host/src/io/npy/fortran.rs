//! Transposes a column-major file into a row-major array while reading it, with no second copy.
//!
//! The file is a sequence of planes, one per index of the last axis. A tile is one range of positions in consecutive
//! planes.

use anyhow::Result;
use bytemuck::{Pod, cast_slice_mut};
use kernels_gpu::arch::Ptr;
use rayon::prelude::*;
use std::{marker::PhantomData, ops::Range};

use crate::memory;

/// The number of elements in a tile of a seekable file. The tile fits in a core's cache, where a power of two would
/// cause conflict misses between its planes.
const TILE_LEN: usize = 65_000;
/// The minimum number of planes in such a tile, so that it writes whole cache lines of the array.
const MIN_PLANES_PER_TILE: usize = 32;
/// The number of elements in a tile of a stream, which must be whole planes or part of one plane.
const STREAM_TILE_LEN: usize = 1 << 20;

/// The destination array. `W` is an unsigned integer of the element size.
pub(super) struct Transposer<'a, W> {
    output: Ptr<W>,
    borrow: PhantomData<&'a mut [W]>,
    /// The shape without its axes of length 1, and then without its last axis.
    plane_shape: Vec<usize>,
    plane_len: usize,
    row_len: usize,
}

impl<'a, W: Pod + Send + Sync> Transposer<'a, W> {
    /// `shape` is the shape of `output`, and has at least two axes longer than 1.
    pub fn new(shape: &[usize], output: &'a mut [W]) -> Self {
        let mut plane_shape: Vec<usize> = shape.iter().copied().filter(|&len| len > 1).collect();
        let (row_len, plane_len) = (plane_shape.pop().unwrap_or(1), plane_shape.iter().product());
        assert_eq!(row_len * plane_len, output.len());
        Self { output: Ptr::new(output.as_mut_ptr()), borrow: PhantomData, plane_shape, plane_len, row_len }
    }

    /// Fills the array. `read(index, buffer)` reads the file's elements from `index`, and is called in file order.
    pub fn read_sequential(self, mut read: impl FnMut(usize, &mut [u8]) -> Result<()>) -> Result<()> {
        let mut buffer = Vec::new();
        for planes in split_range(self.row_len, (STREAM_TILE_LEN / self.plane_len).max(1)) {
            for positions in split_range(self.plane_len, STREAM_TILE_LEN) {
                // SAFETY: there is one thread.
                unsafe { self.copy_tile(planes.clone(), positions, &mut buffer, &mut read) }?;
            }
        }
        Ok(())
    }

    /// Like [`Transposer::read_sequential`], but calls `read` in any order and on all threads.
    pub fn read_parallel(self, read: impl Fn(usize, &mut [u8]) -> Result<()> + Sync) -> Result<()> {
        let planes_per_tile = (TILE_LEN / self.plane_len).max(MIN_PLANES_PER_TILE).min(self.row_len);
        let list_tiles = |positions: Range<usize>| {
            split_range(self.row_len, planes_per_tile).map(move |planes| (planes, positions.clone()))
        };
        let tiles: Vec<_> = split_range(self.plane_len, TILE_LEN / planes_per_tile).flat_map(list_tiles).collect();
        let copy_tile = |buffer: &mut _, (planes, positions)| {
            // SAFETY: the tiles are disjoint.
            unsafe { self.copy_tile(planes, positions, buffer, &mut &read) }
        };
        tiles.into_par_iter().map_init(Vec::new, copy_tile).find_map_first(Result::err).map_or(Ok(()), Err)
    }

    /// # Safety
    /// The tile lies within the array, and no other thread is writing any of its elements.
    unsafe fn copy_tile(
        &self,
        planes: Range<usize>,
        positions: Range<usize>,
        buffer: &mut Vec<W>,
        read: &mut dyn FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let (pitch, tile_len) = (positions.len(), planes.len() * positions.len());
        if buffer.len() < tile_len {
            *buffer = memory::zeroed(tile_len)?;
        }
        let contiguous_len = if pitch == self.plane_len { tile_len } else { pitch };
        for (plane, values) in planes.clone().zip(buffer[..tile_len].chunks_mut(contiguous_len)) {
            read(plane * self.plane_len + positions.start, cast_slice_mut(values))?;
        }
        for (offset, position) in positions.enumerate() {
            let start = self.output.at(self.get_row_index(position) * self.row_len + planes.start).address();
            // SAFETY: the caller's contract.
            let output = unsafe { std::slice::from_raw_parts_mut(start, planes.len()) };
            output.iter_mut().zip(buffer[offset..].iter().step_by(pitch)).for_each(|(output, &value)| *output = value);
        }
        Ok(())
    }

    /// Converts the column-major `position` in a plane to the index of a row of the array.
    fn get_row_index(&self, mut position: usize) -> usize {
        let Some((&last_len, leading_shape)) = self.plane_shape.split_last() else { return 0 };
        let row = leading_shape.iter().fold(0, |row, &len| {
            let index = position % len;
            position /= len;
            row * len + index
        });
        row * last_len + position
    }
}

/// Splits `0..len` into ranges of `chunk_len`. The last may be shorter.
fn split_range(len: usize, chunk_len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(chunk_len).map(move |start| start..len.min(start + chunk_len))
}
