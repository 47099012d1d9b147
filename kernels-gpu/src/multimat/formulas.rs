//! The formulas for one entry, shared by the CPU and the GPU.

use crate::number::Real;

/// The offset (di, dj) of the neighbour in each direction. Bit `k` of a *neighbour mask* selects direction `k`.
pub const NEIGHBOUR_OFFSETS: [(i32, i32); 8] = [(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)];

/// A cell's centre.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
pub struct Point {
    /// The x coordinate.
    pub x: f64,
    /// The y coordinate.
    pub y: f64,
}

/// Returns the squared distance between `a` and `b`.
#[inline(always)]
pub fn compute_distance_squared(a: Point, b: Point) -> f64 {
    let (dx, dy) = (a.x - b.x, a.y - b.y);
    Real::mul_add(dx, dx, dy * dy)
}

/// Returns 1 / distance² between the centres `a` and `b`: the weight of a neighbour's density.
#[inline(always)]
pub fn compute_weight(a: Point, b: Point) -> f64 {
    compute_reciprocal(compute_distance_squared(a, b))
}

/// Returns the pressure of one entry.
#[inline(always)]
pub fn compute_pressure(constant: f64, density: f64, temperature: f64, fraction: f64) -> f64 {
    constant * density * temperature / fraction
}

/// Returns the mean of weight × density over the directions in `neighbour_mask`, or 0 if it is empty.
/// `get_neighbour(direction)` returns the weight and the density; its result is ignored for the other directions.
#[inline(always)]
pub fn compute_neighbour_mean(neighbour_mask: u8, get_neighbour: impl Fn(usize) -> (f64, f64)) -> f64 {
    compute_weighted_mean(
        neighbour_mask.count_ones(),
        #[inline(always)]
        |direction| {
            let (weight, density) = get_neighbour(direction);
            (neighbour_mask >> direction & 1 != 0, weight, density)
        },
    )
}

/// Returns the mean of weight × density over the `count` neighbours that hold the material. `get_term(direction)`
/// returns `(is_present, weight, density)`: with all three from one call, ptxas issues every load before the first use.
#[inline(always)]
pub(super) fn compute_weighted_mean(count: u32, get_term: impl Fn(usize) -> (bool, f64, f64)) -> f64 {
    let mut sum = 0.0;
    for direction in 0..8 {
        let (is_present, weight, density) = get_term(direction);
        let new_sum = Real::mul_add(density, weight, sum);
        sum = if is_present { new_sum } else { sum };
    }
    sum * compute_reciprocal(f64::from(count.max(1)))
}

/// Returns the index of the neighbour of `cell` in `direction`. It is unspecified if that neighbour is outside the
/// mesh.
#[inline(always)]
pub fn get_neighbour_index(cell: u32, direction: usize, nx: u32) -> u32 {
    let (di, dj) = NEIGHBOUR_OFFSETS[direction];
    cell.wrapping_add_signed(di + dj * nx as i32)
}

/// Returns [`compute_neighbour_mean`] for a material of `cell` that has the entry `entries[direction]` in each
/// neighbour in `neighbour_mask`.
#[inline(always)]
pub fn gather_neighbour_mean(
    (cell, nx): (u32, u32),
    neighbour_mask: u8,
    entries: [u32; 8],
    get_centre: impl Fn(usize) -> Point,
    get_density: impl Fn(usize) -> f64,
) -> f64 {
    let own_centre = get_centre(cell as usize);
    compute_neighbour_mean(
        neighbour_mask,
        #[inline(always)]
        |direction| {
            // Masked-out directions load index 0, which is always cached and so cheaper than a branch.
            let (neighbour_cell, entry) = if neighbour_mask >> direction & 1 != 0 {
                (get_neighbour_index(cell, direction, nx), entries[direction])
            } else {
                (0, 0)
            };
            (compute_weight(own_centre, get_centre(neighbour_cell as usize)), get_density(entry as usize))
        },
    )
}

/// Returns `1 / value` to within 1 ulp, if both are normal numbers.
#[inline(always)]
fn compute_reciprocal(value: f64) -> f64 {
    cfg_select! {
        // Division would branch to handle special values, which grid validation has already rejected.
        target_arch = "nvptx64" => {
            unsafe extern "C" {
                #[link_name = "llvm.nvvm.rcp.approx.ftz.d"]
                safe fn approximate_reciprocal(value: f64) -> f64;
            }
            // The estimate is accurate to about 20 bits, and this step cubes its relative error.
            let estimate = approximate_reciprocal(value);
            let residual = Real::mul_add(-value, estimate, 1.0);
            Real::mul_add(estimate, Real::mul_add(residual, residual, residual), estimate)
        }
        _ => 1.0 / value,
    }
}
