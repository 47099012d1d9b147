//! Reduction kernels. They may depend on [`crate::arch`] and [`crate::number`] only.
//!
//! [`order`] fixes the reduction order and an [`Accumulator`] defines the operator. [`warp_tile`] and [`block_tile`]
//! are the two algorithms that map threads to rows.

mod accumulator;
mod args;
mod block_reduce;
pub mod block_tile;
pub mod entries;
mod grid_reduce;
mod min_max;
mod norms;
pub mod order;
mod summary;
mod thread_reduce;
mod value;
pub mod warp_tile;

pub use accumulator::{Accumulator, ResultSink, Stat, StatOptions, WideSum};
pub use args::{AxisLayout, BlockRange, Output, SegmentTile};
pub use min_max::{ArgMinMax, MinMax};
pub use norms::NormAccumulator;
pub use order::ThreadItems;
pub use summary::Summary;
pub use thread_reduce::ThreadReduce;
pub use value::{Value, convert_halves_to_f64};
