//! Plans and launches the pipeline kernels, which support grids of any size and shape.

use super::passes::{PassLimits, run_passes};
use crate::{
    Dtype, Real, Result, View, ViewMut,
    runtime::{Function, GpuStream, LaunchConfig},
};
use kernels_gpu::{
    arch::Ptr,
    jacobi::{
        OverlappedTiling, PIPELINE_F32, PIPELINE_F64,
        pipeline::{Args, KernelConfig},
    },
};

/// Row indices within a tile are 32-bit.
const MAX_TILE_ROWS: usize = 1 << 29;
/// More waves of blocks do not improve the load balance.
const MAX_WAVES: usize = 8;
/// With fewer wide strips, or fewer strip rows per SM, filling the pipelines costs more than the width saves.
const MIN_WIDE_STRIPS: usize = 4;
const MIN_WIDE_ROWS_PER_SM: usize = 400;
/// Split passes fill the pipelines twice more, at about 75 rows for each of up to 3 blocks per SM. With fewer strip
/// rows per SM than this, that is estimated to cost as much as an additional pass.
const MIN_SPLIT_ROWS_PER_SM: usize = 1000;
/// Limits the padding that split passes need to 4% of the field.
const MIN_ROWS_PER_PADDING_ROW: usize = 25;

pub(super) struct Pipeline {
    /// Runs the passes whose sweep count it supports; `deep` runs the others.
    shallow: LoadedKernel,
    deep: LoadedKernel,
    nx: usize,
    ny: usize,
    /// The rows that the back buffer has in addition to `ny`. It is 0 if passes are never split.
    pub padding_rows: usize,
}

struct LoadedKernel {
    function: Function<Args>,
    config: KernelConfig,
    resident_blocks: usize,
}

/// Returns the shallow and the deep kernel for a grid.
fn select_configs(dtype: Dtype, nx: usize, ny: usize, sm_count: usize, max_shared_bytes: usize) -> [KernelConfig; 2] {
    let configs = if dtype == Dtype::F32 { PIPELINE_F32 } else { PIPELINE_F64 };
    let wide = configs[2..].iter().rfind(|config| {
        let strip_count = nx / config.strip_width;
        config.shared_bytes <= max_shared_bytes
            && strip_count >= MIN_WIDE_STRIPS
            && strip_count * ny / sm_count >= MIN_WIDE_ROWS_PER_SM
    });
    [configs[0], *wide.unwrap_or(&configs[1])]
}

/// Returns the padding that [`Pipeline::run_split_passes`] needs, or 0 if the grid is too small to benefit from it.
fn count_padding_rows(deep: KernelConfig, nx: usize, ny: usize, sm_count: usize) -> usize {
    let padding_rows = 8 * deep.depth * deep.stage_count + ny % 2;
    let rows_per_sm = nx.div_ceil(deep.strip_width) * ny / sm_count;
    if ny >= MIN_ROWS_PER_PADDING_ROW * padding_rows && rows_per_sm >= MIN_SPLIT_ROWS_PER_SM { padding_rows } else { 0 }
}

/// Returns the tiling of `ny` rows that minimizes waves × (tile rows + pipeline latency).
fn tile_rows(
    config: KernelConfig,
    resident_blocks: usize,
    strip_count: usize,
    ny: usize,
    halo: usize,
) -> OverlappedTiling {
    let latency = config.stage_count * (config.depth + config.stage_count);
    let candidates = (1..=MAX_WAVES).map(|wave_count| {
        let tile_count = (wave_count * resident_blocks / strip_count).min(ny / config.stage_count);
        OverlappedTiling::split(ny, tile_count.max(ny.div_ceil(MAX_TILE_ROWS)), halo)
    });
    candidates
        .min_by_key(|rows| (strip_count * rows.tile_count()).div_ceil(resident_blocks) * (rows.tile_len() + latency))
        .expect("MAX_WAVES is positive")
}

impl Pipeline {
    pub fn new(gpu: &GpuStream, dtype: Dtype, nx: usize, ny: usize) -> Result<Self> {
        let load_kernel = |config: KernelConfig| -> Result<_> {
            let function = gpu.load_kernel(config.kernel)?;
            let resident_blocks = function.query_resident_blocks(function.max_block_size(), config.shared_bytes)?;
            Ok(LoadedKernel { function, config, resident_blocks })
        };
        let sm_count = gpu.properties().multiprocessor_count as usize;
        let [shallow, deep] = select_configs(dtype, nx, ny, sm_count, gpu.properties().max_shared_bytes);
        let padding_rows = count_padding_rows(deep, nx, ny, sm_count);
        Ok(Self { shallow: load_kernel(shallow)?, deep: load_kernel(deep)?, nx, ny, padding_rows })
    }

    fn get_limits(&self) -> PassLimits {
        let [max_sweeps_with_copy, max_sweeps] =
            [&self.shallow, &self.deep].map(|kernel| (kernel.config.depth * kernel.config.stage_count) as u64);
        PassLimits { max_sweeps, granularity: self.deep.config.depth as u64, max_sweeps_with_copy }
    }

    /// `field` has the plan's size and dtype, and `back_buffer` has `padding_rows` more rows.
    pub fn run<T: Real>(&self, mut field: ViewMut<T>, mut back_buffer: ViewMut<T>, sweep_count: u64) -> Result<()> {
        let (limits, gpu, len) = (self.get_limits(), self.deep.function.gpu(), field.len());
        let run_pass = |source: View<T>, mut destination: ViewMut<T>, sweep_count| {
            // SAFETY: the views are disjoint, and have `ny` rows of the plan's dtype.
            unsafe {
                self.launch(
                    source.as_device_ptr(gpu)?.cast(),
                    destination.as_device_ptr(gpu)?.cast(),
                    self.ny,
                    sweep_count,
                )
            }
        };
        let pass_count = limits.count_passes(sweep_count);
        if self.padding_rows == 0 || pass_count == 1 || pass_count.is_multiple_of(2) {
            return run_passes(limits.plan_even_passes(sweep_count), field, back_buffer.slice(..len)?, run_pass);
        }
        let mut passes = limits.distribute_sweeps(sweep_count, pass_count);
        let first_two = [(); 2].map(|()| passes.next().expect("pass_count is at least 3"));
        self.run_split_passes(field.view_mut(), back_buffer.view_mut(), first_two)?;
        run_passes(passes, back_buffer.slice(..len)?, field, run_pass)
    }

    /// Runs two passes that leave their result in `back_buffer`, so that an odd number of passes can end in `field`.
    ///
    /// The grid is split into two overlapping halves, each swept as a grid of its own. The lower half makes its second
    /// pass within `back_buffer`, and the upper half its first pass within `field`.
    fn run_split_passes<T: Real>(
        &self,
        mut field: ViewMut<T>,
        mut back_buffer: ViewMut<T>,
        passes: [usize; 2],
    ) -> Result<()> {
        let (gpu, nx, [first, second]) = (self.deep.function.gpu(), self.nx, passes);
        let (middle, halo) = (self.ny.div_ceil(2), first + second);
        let (lower_rows, upper_rows) = (middle + 2 * halo, self.ny - middle);
        let (front, back) = (field.as_device_ptr(gpu)?, back_buffer.as_device_ptr(gpu)?);
        let get_row = |buffer: Ptr<T>, row: usize| buffer.at(row * nx).cast();
        // SAFETY: `padding_rows` makes room for `2 * lower_rows`, and is small enough that `lower_rows <= ny`. The
        // ranges of the last launch are disjoint because `upper_rows <= middle`.
        unsafe {
            self.launch(front.cast(), get_row(back, lower_rows), lower_rows, first)?;
            self.launch(get_row(back, lower_rows), back.cast(), lower_rows, second)?;
            self.launch(get_row(front, middle), front.cast(), upper_rows, first)?;
        }
        // The last launch writes the upper half's halo over valid rows of the lower half. Saves and restores them.
        let overlap = middle * nx..(middle + halo) * nx;
        let mut saved = field.slice(overlap.clone())?;
        saved.copy_from(back_buffer.view().slice(overlap.clone())?)?;
        // SAFETY: both ranges end within `ny` rows of different buffers.
        unsafe { self.launch(front.cast(), get_row(back, middle), upper_rows, second) }?;
        back_buffer.slice(overlap)?.copy_from(saved.view())
    }

    /// Enqueues one pass of `sweep_count` sweeps over a grid of `ny` rows.
    ///
    /// # Safety
    /// `source` and `destination` are disjoint arrays of `ny` rows of the plan's width and dtype, on its GPU.
    /// `sweep_count` is in `1..=max_sweeps`.
    unsafe fn launch(&self, source: Ptr<u8>, destination: Ptr<u8>, ny: usize, sweep_count: usize) -> Result<()> {
        let is_shallow = sweep_count <= self.shallow.config.depth * self.shallow.config.stage_count;
        let &LoadedKernel { ref function, config, resident_blocks } =
            if is_shallow { &self.shallow } else { &self.deep };
        let columns =
            OverlappedTiling::new(self.nx, config.strip_width, sweep_count).expect("a strip exceeds its halos");
        let rows = tile_rows(config, resident_blocks, columns.tile_count(), ny, sweep_count);
        let args = Args { source, destination, columns, rows, sweep_count: sweep_count as u32 };
        let grid = LaunchConfig::xy(columns.tile_count(), rows.tile_count(), function.max_block_size());
        // SAFETY: the caller's contract, and both halos equal the sweep count.
        unsafe { function.launch(grid.shared_bytes(config.shared_bytes), args) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_strips_need_a_large_grid_and_shared_memory() {
        let get_width = |nx, ny, kib: usize| select_configs(Dtype::F64, nx, ny, 132, kib << 10)[1].strip_width;
        assert_eq!([get_width(1024, 13_200, 227), get_width(1024, 13_199, 227)], [256, 128]);
        assert_eq!([get_width(1023, 99_999, 227), get_width(8192, 8192, 64)], [128, 128]);
    }

    #[test]
    fn only_large_tall_grids_split_passes() {
        let count = |dtype, nx, ny| count_padding_rows(select_configs(dtype, nx, ny, 132, 227 << 10)[1], nx, ny, 132);
        assert_eq!([count(Dtype::F32, 16_384, 16_384), count(Dtype::F64, 8192, 8191)], [160, 161]);
        assert_eq!([count(Dtype::F32, 99_999, 3998), count(Dtype::F32, 300, 9000)], [0, 0]);
    }

    #[test]
    fn row_tiles_fill_whole_waves() {
        assert_eq!(tile_rows(PIPELINE_F64[2], 264, 38, 8192, 20).tile_count(), 13);
        assert_eq!(tile_rows(PIPELINE_F32[1], 396, 1000, 3, 20).tile_count(), 1);
    }
}
