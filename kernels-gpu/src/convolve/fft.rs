//! A block-wide negacyclic FFT of 8,192 real elements.
//!
//! The elements are the coefficients of a polynomial modulo `x^8192 + 1`. Substituting `i` for `x^4096` makes their two
//! halves the real and imaginary parts of 4,096 points modulo `x^4096 − i`. Each of twelve levels splits every modulus
//! `x^2n − w²` into `x^n − w` and `x^n + w`, which leaves the polynomial's value at each root. In a product, the terms
//! that wrap around are negated.

use crate::{
    arch::{Pack, Ptr, sync_warp},
    number::Real,
};
use cuda_std::thread;

/// The number of points per thread. Each of the three stages has four radix-2 levels.
pub const RADIX: usize = 16;
/// The block size.
pub const THREADS: u32 = 256;
/// The number of complex points in a transform, and in its shared memory.
pub const POINTS: usize = RADIX * THREADS as usize;
/// The number of real elements in a transform.
pub const FRAME_LEN: usize = 2 * POINTS;
/// The number of stored twiddle factors per stage. The stage's other seven are one of these times `i`.
pub const STAGE_TWIDDLES: usize = RADIX / 2;
/// The columns of the twiddle table: one per thread for the last stage, then one per 16 threads for the middle stage.
pub const TWIDDLE_COLUMNS: usize = THREADS as usize + RADIX;

/// A complex number.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Complex<F> {
    pub re: F,
    pub im: F,
}

impl<F: Real> Complex<F> {
    pub const ZERO: Self = Self { re: F::ZERO, im: F::ZERO };

    /// The number of values in a 16-byte access.
    const PER_PACK: usize = 16 / size_of::<Self>();

    /// Returns `self + a * b`.
    #[inline(always)]
    pub fn add_product(self, a: Self, b: Self) -> Self {
        Self {
            re: a.re.mul_add(b.re, (-a.im).mul_add(b.im, self.re)),
            im: a.re.mul_add(b.im, a.im.mul_add(b.re, self.im)),
        }
    }

    /// Returns `self * other`.
    #[inline(always)]
    pub fn multiply(self, other: Self) -> Self {
        Self { re: self.re.mul_add(other.re, -(self.im * other.im)), im: self.re.mul_add(other.im, self.im * other.re) }
    }

    /// Loads `values.len()` numbers, either 1 or [`Complex::PER_PACK`], with a single instruction.
    #[inline(always)]
    pub(super) unsafe fn read(address: Ptr<Self>, values: &mut [Self]) {
        match values {
            [first, second] => [*first, *second] = address.cast::<Pack<Self, 2>>().read(0).0,
            _ if Self::PER_PACK == 1 => [values[0]] = address.cast::<Pack<Self, 1>>().read(0).0,
            _ => values[0] = address.read(0),
        }
    }

    /// Stores `values` as [`Complex::read`] loads them.
    #[inline(always)]
    pub(super) unsafe fn write(address: Ptr<Self>, values: &[Self]) {
        match *values {
            [first, second] => address.cast().write(0, Pack([first, second])),
            _ if Self::PER_PACK == 1 => address.cast().write(0, Pack([values[0]])),
            _ => address.write(0, values[0]),
        }
    }
}

/// Returns the index of `(row, column)` in a table, whose layout coalesces a warp's 16-byte accesses.
#[inline(always)]
pub const fn table_index<F: Real>(row: usize, column: usize, columns: usize) -> usize {
    let per_pack = Complex::<F>::PER_PACK;
    (row / per_pack * columns + column) * per_pack + row % per_pack
}

/// Loads one column of a table.
///
/// # Safety
/// `table` is aligned to 16 bytes, and has `ROWS × columns` entries.
#[inline(always)]
pub(super) unsafe fn read_column<F: Real, const ROWS: usize>(
    table: Ptr<Complex<F>>,
    column: usize,
    columns: usize,
) -> [Complex<F>; ROWS] {
    let (mut values, per_pack) = ([Complex::ZERO; ROWS], Complex::<F>::PER_PACK);
    for pack in 0..ROWS / per_pack {
        let row = pack * per_pack;
        Complex::read(table.at(table_index::<F>(row, column, columns)), &mut values[row..row + per_pack]);
    }
    values
}

/// Stores one column of a table that has one column per thread.
///
/// # Safety
/// `table` is aligned to 16 bytes, and has [`RADIX`] rows.
#[inline(always)]
pub(super) unsafe fn write_column<F: Real>(table: Ptr<Complex<F>>, column: usize, values: &[Complex<F>; RADIX]) {
    let per_pack = Complex::<F>::PER_PACK;
    for pack in 0..RADIX / per_pack {
        let row = pack * per_pack;
        Complex::write(table.at(table_index::<F>(row, column, THREADS as usize)), &values[row..row + per_pack]);
    }
}

/// For each modulus that a stage starts from: the `w` of its split, then of every second split at each lower level.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Twiddles<F> {
    /// Those of the first stage, which has one modulus.
    pub first: [Complex<F>; STAGE_TWIDDLES],
    /// [`STAGE_TWIDDLES`] rows of [`TWIDDLE_COLUMNS`].
    pub table: Ptr<Complex<F>>,
}

impl<F: Real> Twiddles<F> {
    #[inline(always)]
    unsafe fn load_stage(&self, stage: usize) -> [Complex<F>; STAGE_TWIDDLES] {
        let tid = thread::thread_idx_x() as usize;
        match stage {
            0 => self.first,
            1 => read_column(self.table, THREADS as usize + tid / RADIX, TWIDDLE_COLUMNS),
            _ => read_column(self.table, tid, TWIDDLE_COLUMNS),
        }
    }
}

/// Returns the two point indices and the twiddle factor of butterfly `index` at `level` of a stage.
#[inline(always)]
fn get_butterfly<F: Real>(
    twiddles: &[Complex<F>; STAGE_TWIDDLES],
    level: usize,
    index: usize,
) -> (usize, usize, Complex<F>) {
    let half = STAGE_TWIDDLES >> level;
    let (modulus, offset) = (index / half, index % half);
    let twiddle = twiddles[((1 << level) + modulus) / 2];
    let lower = 2 * modulus * half + offset;
    (lower, lower + half, if modulus.is_multiple_of(2) { twiddle } else { Complex { re: -twiddle.im, im: twiddle.re } })
}

#[inline(always)]
fn forward_stage<F: Real>(points: &mut [Complex<F>; RADIX], twiddles: [Complex<F>; STAGE_TWIDDLES]) {
    let two = F::ONE + F::ONE;
    for step in 0..4 * STAGE_TWIDDLES {
        let (lower, upper, twiddle) = get_butterfly(&twiddles, step / STAGE_TWIDDLES, step % STAGE_TWIDDLES);
        let (a, sum) = (points[lower], points[lower].add_product(points[upper], twiddle));
        points[lower] = sum;
        points[upper] = Complex { re: two.mul_add(a.re, -sum.re), im: two.mul_add(a.im, -sum.im) };
    }
}

/// Inverts [`forward_stage`], up to a factor of 16.
#[inline(always)]
fn inverse_stage<F: Real>(points: &mut [Complex<F>; RADIX], twiddles: [Complex<F>; STAGE_TWIDDLES]) {
    for step in 0..4 * STAGE_TWIDDLES {
        let (lower, upper, twiddle) = get_butterfly(&twiddles, 3 - step / STAGE_TWIDDLES, step % STAGE_TWIDDLES);
        let (a, b) = (points[lower], points[upper]);
        points[lower] = Complex { re: a.re + b.re, im: a.im + b.im };
        points[upper] =
            Complex { re: a.re - b.re, im: a.im - b.im }.multiply(Complex { re: twiddle.re, im: -twiddle.im });
    }
}

/// Returns the address of this thread's point `i` in `stage`. The transform is in place, so a thread stores only where
/// it has loaded. The packs of each row of 16 are XOR-swizzled to avoid bank conflicts.
#[inline(always)]
fn point_address<F: Real>(shared: Ptr<Complex<F>>, stage: usize, i: usize) -> Ptr<Complex<F>> {
    let (tid, size) = (thread::thread_idx_x() as usize, size_of::<Complex<F>>());
    let (group, rank, row) = (tid / RADIX, tid % RADIX, RADIX * size);
    let bytes = match stage {
        0 => ((tid * size) ^ (group % 8 * 16)) + i * RADIX * row,
        1 => ((group * RADIX * row + rank * size) ^ (i % 8 * 16)) + i * row,
        _ => (tid * row + tid % 8 * 16) ^ (i * size),
    };
    shared.cast::<u8>().at(bytes).cast()
}

/// Redistributes the points from the layout of stage `from` to that of the adjacent stage `to`.
#[inline(always)]
unsafe fn exchange_points<F: Real>(points: &mut [Complex<F>; RADIX], shared: Ptr<Complex<F>>, from: usize, to: usize) {
    let access_len = |stage: usize| if stage == 2 { Complex::<F>::PER_PACK } else { 1 };
    for pack in 0..RADIX / access_len(from) {
        let i = pack * access_len(from);
        Complex::write(point_address(shared, from, i), &points[i..i + access_len(from)]);
    }
    // After the first stage, points move only within groups of 16 threads.
    if from == 0 || to == 0 {
        thread::sync_threads()
    } else {
        sync_warp()
    }
    for pack in 0..RADIX / access_len(to) {
        let i = pack * access_len(to);
        Complex::read(point_address(shared, to, i), &mut points[i..i + access_len(to)]);
    }
}

/// Computes the forward transform. Thread `t` supplies the points `t + THREADS × i`, and receives the values at the
/// roots `RADIX × t + i`. Root `n` has the angle `2π (1 + 4r) / (4 × POINTS)`, where `r` is the 12-bit reversal of `n`.
///
/// # Safety
/// The whole block calls this. `shared` has [`POINTS`] entries, with a barrier between this call and any other access
/// but [`inverse`].
#[inline(always)]
pub(super) unsafe fn forward<F: Real>(
    points: &mut [Complex<F>; RADIX],
    twiddles: &Twiddles<F>,
    shared: Ptr<Complex<F>>,
) {
    forward_stage(points, twiddles.load_stage(0));
    exchange_points(points, shared, 0, 1);
    forward_stage(points, twiddles.load_stage(1));
    exchange_points(points, shared, 1, 2);
    forward_stage(points, twiddles.load_stage(2));
}

/// Inverts [`forward`], up to a factor of [`POINTS`].
///
/// # Safety
/// As for [`forward`], with a barrier between this call and any other access to `shared`.
#[inline(always)]
pub(super) unsafe fn inverse<F: Real>(
    points: &mut [Complex<F>; RADIX],
    twiddles: &Twiddles<F>,
    shared: Ptr<Complex<F>>,
) {
    inverse_stage(points, twiddles.load_stage(2));
    exchange_points(points, shared, 2, 1);
    inverse_stage(points, twiddles.load_stage(1));
    exchange_points(points, shared, 1, 0);
    inverse_stage(points, twiddles.load_stage(0));
}
