//! The workloads that `table`, `sweep` and the criterion benchmarks time. They depend only on the library's public API.

pub mod data;
mod timing;

mod convolve;
mod heat;
mod jacobi;
mod multimat;
mod reduce;
mod stencil;

use anyhow::Result;
use rand::{SeedableRng, rngs::StdRng};
pub use timing::{Options, Timing, time_workload};
use warpfold::Device;

/// One problem to time.
pub struct Workload {
    /// For example, `jacobi/f32/256x256/s1000`.
    pub name: String,
    /// Uploads the data, creates the plan, runs it once and verifies the result.
    pub prepare: Box<Prepare>,
}

type Prepare = dyn Fn(&Device) -> Result<Prepared>;

impl Workload {
    pub fn new(name: impl Into<String>, prepare: impl Fn(&Device) -> Result<Prepared> + 'static) -> Self {
        Self { name: name.into(), prepare: Box::new(prepare) }
    }
}

/// A verified workload that is ready to be timed.
pub struct Prepared {
    /// The byte count of the reported bandwidth: each input read once and each output written once.
    pub bytes: f64,
    /// The work that any implementation must do. Its `bytes` defaults to the above.
    pub minimum_work: MinimumWork,
    /// Enqueues one run.
    pub run: Box<dyn FnMut() -> Result<()>>,
}

/// The minimum work of a workload, which determines its floor: the roofline bound on its time.
#[derive(Clone, Copy, Default)]
pub struct MinimumWork {
    pub bytes: f64,
    /// Arithmetic instructions on 32-bit values; a fused multiply-add is one.
    pub operations_32bit: f64,
    /// The same on 64-bit values.
    pub operations_64bit: f64,
}

impl Prepared {
    pub fn new(bytes: f64, run: impl FnMut() -> Result<()> + 'static) -> Self {
        Self { bytes, minimum_work: MinimumWork { bytes, ..MinimumWork::default() }, run: Box::new(run) }
    }

    /// Adds `count` arithmetic instructions on values of type `T` to the minimum work.
    pub fn with_operations<T>(mut self, count: f64) -> Self {
        *if size_of::<T>() == 8 {
            &mut self.minimum_work.operations_64bit
        } else {
            &mut self.minimum_work.operations_32bit
        } += count;
        self
    }
}

/// Returns the workloads on which Warpfold is compared with its peers.
pub fn table() -> Vec<Workload> {
    let families = [jacobi::table, reduce::table, convolve::table, stencil::table, multimat::table, heat::table];
    families.iter().flat_map(|table| table()).collect()
}

/// Returns workloads whose shapes were not used for tuning. `seed` determines the random ones.
pub fn sweep(seed: u64) -> Vec<Workload> {
    let families = [jacobi::sweep, reduce::sweep, convolve::sweep, stencil::sweep, multimat::sweep, heat::sweep];
    families.iter().flat_map(|sweep| sweep(&mut StdRng::seed_from_u64(seed))).collect()
}
