//! A tile row distributed over a warp: each lane holds `ITEMS` consecutive nodes in registers.

use super::{scale_sum, sum_neighbours};
use crate::{
    arch::{Pack, Pack8, Ptr, WARP, lane, shuffle_down, shuffle_up},
    number::Real,
};

/// Returns the neighbour sum of each of this lane's items. All lanes of the warp call this.
///
/// If `TRANSPOSED`, the three arguments are columns of the grid from west to east, and item indices increase
/// northwards.
#[inline(always)]
pub fn sum_row_neighbours<T: Real, const ITEMS: usize, const TRANSPOSED: bool>(
    south: &[T; ITEMS],
    centre: &[T; ITEMS],
    north: &[T; ITEMS],
) -> [T; ITEMS] {
    let (previous_lane, next_lane) = (shuffle_up(centre[ITEMS - 1], 1), shuffle_down(centre[0], 1));
    let mut row_sums = [T::ZERO; ITEMS];
    for item in 0..ITEMS {
        let west = if item == 0 { previous_lane } else { centre[item - 1] };
        let east = if item == ITEMS - 1 { next_lane } else { centre[item + 1] };
        row_sums[item] = match TRANSPOSED {
            false => sum_neighbours(east, west, north[item], south[item]),
            true => sum_neighbours(north[item], south[item], east, west),
        };
    }
    row_sums
}

/// Returns the next values of `items`, given their `row_sums`. Items for which `is_fixed` returns true are unchanged.
#[inline(always)]
pub fn apply_update<T: Real, const ITEMS: usize>(
    mut items: [T; ITEMS],
    row_sums: &[T; ITEMS],
    is_fixed: impl Fn(usize) -> bool,
) -> [T; ITEMS] {
    for item in 0..ITEMS {
        items[item] = core::hint::select_unpredictable(is_fixed(item), items[item], scale_sum(row_sums[item]));
    }
    items
}

/// Returns true if this lane's `item` is the first or last node of a row of `32 * ITEMS` nodes. It is a compile-time
/// false for all but two values of `item`.
#[inline(always)]
pub fn is_full_tile_boundary<const ITEMS: usize>(item: usize) -> bool {
    (item == 0) & (lane() == 0) | (item == ITEMS - 1) & (lane() == WARP - 1)
}

/// Returns one bit per item of this lane, set if the item's column is 0 or at least `len - 1`.
#[inline(always)]
pub fn get_boundary_mask<const ITEMS: usize>(len: u32) -> u32 {
    u32::MAX << (len - 1).saturating_sub(lane() * ITEMS as u32).min(ITEMS as u32) | u32::from(lane() == 0)
}

/// Rows in shared memory, which convert between striped global accesses of any alignment and the lanes' blocked items.
///
/// A lane's items are `ITEMS / VECTOR_LEN` vectors. Vector `k` of every lane is in plane `k`, and the planes are padded
/// so that neither access pattern has bank conflicts.
#[derive(Clone, Copy)]
pub struct SharedRows<T, const ITEMS: usize, const VECTOR_LEN: usize>(pub Ptr<T>);

impl<T: Real, const ITEMS: usize, const VECTOR_LEN: usize> SharedRows<T, ITEMS, VECTOR_LEN> {
    const PLANE_COUNT: usize = ITEMS / VECTOR_LEN;
    const PADDING: usize = if Self::PLANE_COUNT == 1 { 0 } else { 128 / Self::PLANE_COUNT / size_of::<T>() };
    const PLANE_STRIDE: usize = WARP as usize * VECTOR_LEN + Self::PADDING;
    const ROW_STRIDE: usize = Self::PLANE_COUNT * Self::PLANE_STRIDE - Self::PADDING;
    pub const ROW_BYTES: usize = Self::ROW_STRIDE * size_of::<T>();

    /// Returns the rows that start at `row`.
    #[inline(always)]
    pub fn at(self, row: u32) -> Self {
        Self(self.0.at((row * Self::ROW_STRIDE as u32) as usize))
    }

    /// Returns the address of column `lane + 32 * chunk` of the first row.
    #[inline(always)]
    pub fn get_column(self, chunk: usize) -> Ptr<T> {
        let (owner_lane, item) = (lane() as usize / ITEMS, lane() as usize % ITEMS);
        self.0
            .at(item / VECTOR_LEN * Self::PLANE_STRIDE + owner_lane * VECTOR_LEN + item % VECTOR_LEN)
            .at(chunk * (WARP as usize / ITEMS * VECTOR_LEN))
    }

    #[inline(always)]
    fn get_vector(self, plane: usize) -> Ptr<T> {
        self.0.at(lane() as usize * VECTOR_LEN).at(plane * Self::PLANE_STRIDE)
    }

    /// Returns this lane's items of the first row.
    ///
    /// # Safety
    /// As for [`Ptr::read`].
    #[inline(always)]
    pub unsafe fn read(self) -> [T; ITEMS] {
        let mut items = [T::ZERO; ITEMS];
        for plane in 0..Self::PLANE_COUNT {
            let vector = match size_of::<[T; VECTOR_LEN]>() {
                16 => self.get_vector(plane).cast::<Pack<T, VECTOR_LEN>>().read(0).0,
                _ => self.get_vector(plane).cast::<Pack8<T, VECTOR_LEN>>().read(0).0,
            };
            for item in 0..VECTOR_LEN {
                items[plane * VECTOR_LEN + item] = vector[item];
            }
        }
        items
    }

    /// Writes this lane's items of the first row.
    ///
    /// # Safety
    /// As for [`Ptr::write`].
    #[inline(always)]
    pub unsafe fn write(self, items: &[T; ITEMS]) {
        for plane in 0..Self::PLANE_COUNT {
            let mut vector = [T::ZERO; VECTOR_LEN];
            for item in 0..VECTOR_LEN {
                vector[item] = items[plane * VECTOR_LEN + item];
            }
            match size_of::<[T; VECTOR_LEN]>() {
                16 => self.get_vector(plane).cast().write(0, Pack(vector)),
                _ => self.get_vector(plane).cast().write(0, Pack8(vector)),
            }
        }
    }
}
