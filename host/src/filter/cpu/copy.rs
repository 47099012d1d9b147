//! Copies a tile between its array and a buffer in which each line is contiguous.

use crate::{Element, memory::CACHE_LINE};
use kernels_gpu::{
    arch::Ptr,
    filter::{AxisLayout, Tile},
};
use std::array;

/// The side length of the squares that are transposed in registers.
const SIDE: usize = 4;

/// The length from which `memcpy` is faster than a loop.
const MIN_MEMCPY_LEN: usize = 8;

/// The prefetch distance in rows, whose stride is too large for the hardware prefetcher.
const PREFETCH_ROWS: usize = 8;

/// Fills the whole pitch of each line of `buffer`, from the start of the tile's first window.
pub fn gather_tile<T: Element>(tile: &Tile, input: &[T], cval: T, buffer: &mut [T]) {
    let (layout, first, pitch) = (&tile.layout, tile.first_position(), tile.pitch as usize);
    assert!(input.len() == layout.input_count() && buffer.len() >= tile.line_count() as usize * pitch);
    let (before, inside) = tile.clip_range(first, tile.pitch);
    let (before, inside) = (before as usize, inside as usize);
    // The in-bounds range is first, because it brings the sources of the boundary into the cache.
    for mut positions in [before..before + inside, 0..before, before + inside..pitch] {
        while !positions.is_empty() {
            let range = layout.boundary.map_range(first + positions.start as isize, layout.len);
            let len = range.len.min(positions.len());
            let from = match range.first {
                Some(source) => {
                    let start = input.as_ptr().wrapping_add(tile.line_offset(0, 0, layout.len) + source * layout.inner);
                    Region::in_array(start.cast_mut(), layout, layout.len, range.step)
                }
                None => Region { start: (&raw const cval).cast_mut(), strides: [0; 3] },
            };
            let to = Region::in_buffer(buffer[positions.start..].as_mut_ptr(), tile);
            // SAFETY: `range` stays within the tile's lines and its pitch, and both slices contain those.
            unsafe { copy_region::<T, true>(from, to, [tile.batch_count as usize, tile.column_count as usize, len]) };
            positions.start += len;
        }
    }
}

/// Copies a tile's outputs from `buffer` to `output`.
///
/// # Safety
/// `output` is the whole output array in host memory, and nothing else accesses this tile of it.
pub unsafe fn scatter_tile<U: Element>(tile: &Tile, buffer: &[U], output: Ptr<U>) {
    let layout = &tile.layout;
    let from = Region::in_buffer(buffer[..tile.output_end() as usize].as_ptr().cast_mut(), tile);
    let start = output.at(tile.line_offset(0, 0, layout.output_len) + tile.start * layout.inner).address();
    let to = Region::in_array(start, layout, layout.output_len, 1);
    // SAFETY: the slice of `buffer` contains the region, which in the output is the tile.
    unsafe {
        copy_region::<U, false>(from, to, [tile.batch_count, tile.column_count, tile.span].map(|len| len as usize))
    };
}

/// The origin and the element strides of a region of batches, columns and positions.
#[derive(Clone, Copy)]
struct Region<T> {
    start: *mut T,
    strides: [isize; 3],
}

impl<T> Region<T> {
    fn in_array(start: *mut T, layout: &AxisLayout, len: usize, step: isize) -> Self {
        Self { start, strides: [(len * layout.inner) as isize, 1, step * layout.inner as isize] }
    }

    fn in_buffer(start: *mut T, tile: &Tile) -> Self {
        Self { start, strides: [tile.column_count as isize * tile.pitch as isize, tile.pitch as isize, 1] }
    }

    /// Returns the region that starts `count` indices further along `axis`.
    #[inline(always)]
    fn advance(self, axis: usize, count: usize) -> Self {
        Self { start: self.start.wrapping_offset(self.strides[axis].wrapping_mul(count as isize)), ..self }
    }
}

const BATCH: usize = 0;
const COLUMN: usize = 1;
const POSITION: usize = 2;

/// The buffer is `to` if `GATHER`, and otherwise `from`.
///
/// # Safety
/// A region of `shape` is readable at `from` and writable at `to`, and the two are disjoint.
unsafe fn copy_region<T: Element, const GATHER: bool>(from: Region<T>, to: Region<T>, shape: [usize; 3]) {
    let [batches, columns, positions] = shape;
    let array = if GATHER { from } else { to };
    let square_shape =
        if array.strides[COLUMN] == 1 { [columns, positions].map(|len| len - len % SIDE) } else { [0; 2] };
    let [square_columns, square_positions] = if square_shape.contains(&0) { [0; 2] } else { square_shape };
    let advance_both = |axis, count| (from.advance(axis, count), to.advance(axis, count));
    // SAFETY: the three parts lie in the region, and the columns of the first have unit stride in the array.
    unsafe {
        for (from, to) in (0..batches).map(|batch| advance_both(BATCH, batch)).filter(|_| square_columns > 0) {
            transpose_squares::<T, GATHER>(from, to, [square_columns, square_positions]);
        }
        copy_elements(
            advance_both(POSITION, square_positions),
            [batches, square_columns, positions - square_positions],
        );
        copy_elements(advance_both(COLUMN, square_columns), [batches, columns - square_columns, positions]);
    }
}

/// # Safety
/// As for [`copy_region`], with one batch of whole squares whose columns have unit stride in the array.
#[inline(always)]
unsafe fn transpose_squares<T: Element, const GATHER: bool>(
    from: Region<T>,
    to: Region<T>,
    [columns, positions]: [usize; 2],
) {
    let (array, read_axis, write_axis) = if GATHER { (from, POSITION, COLUMN) } else { (to, COLUMN, POSITION) };
    for position in (0..positions).step_by(SIDE) {
        for row in (0..SIDE).map(|row| array.advance(POSITION, position + PREFETCH_ROWS + row).start.cast::<u8>()) {
            (0..columns * size_of::<T>() + CACHE_LINE)
                .step_by(CACHE_LINE)
                .for_each(|offset| prefetch(row.wrapping_add(offset)));
        }
        for column in (0..columns).step_by(SIDE) {
            let [from, to] = [from, to].map(|region| region.advance(POSITION, position).advance(COLUMN, column));
            // SAFETY: the square is in the region. On each side, the axis that is not iterated has unit stride.
            unsafe {
                let square: [[T; SIDE]; SIDE] =
                    array::from_fn(|index| from.advance(read_axis, index).start.cast::<[T; SIDE]>().read());
                let transposed: [[T; SIDE]; SIDE] = array::from_fn(|index| array::from_fn(|row| square[row][index]));
                for (index, transposed) in transposed.into_iter().enumerate() {
                    to.advance(write_axis, index).start.cast::<[T; SIDE]>().write(transposed);
                }
            }
        }
    }
}

/// # Safety
/// As for [`copy_region`].
unsafe fn copy_elements<T: Element>((from, to): (Region<T>, Region<T>), shape: [usize; 3]) {
    if shape.contains(&0) {
        return;
    }
    let is_contiguous = shape[POSITION] >= MIN_MEMCPY_LEN && from.strides[POSITION] == 1 && to.strides[POSITION] == 1;
    // The longest loop is innermost.
    let mut axes = [BATCH, COLUMN, POSITION];
    axes.sort_unstable_by_key(|&axis| (is_contiguous && axis == POSITION, shape[axis]));
    let [from, to] = [from, to].map(|region| Region { strides: axes.map(|axis| region.strides[axis]), ..region });
    let [outer, middle, inner] = axes.map(|axis| shape[axis]);
    for first in 0..outer {
        for second in 0..middle {
            let (from, to) = (from.advance(0, first).advance(1, second), to.advance(0, first).advance(1, second));
            // SAFETY: the caller's contract.
            unsafe {
                if is_contiguous {
                    to.start.copy_from_nonoverlapping(from.start, inner);
                } else {
                    (0..inner).for_each(|third| to.advance(2, third).start.write(from.advance(2, third).start.read()));
                }
            }
        }
    }
}

#[inline(always)]
fn prefetch(_address: *const u8) {
    // SAFETY: a prefetch of any address has no observable effect, and every x86-64 processor has the instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast())
    };
}
