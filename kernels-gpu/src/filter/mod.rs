//! Boundaries, tilings and tile copies, for convolution and window stencils. Depends on `arch` and `number` only.
//!
//! An array is a set of lines along one axis. A block copies a range of one or more lines, each with its halo, end to
//! end into a flat shared-memory buffer. Output `i` of the buffer is then a function of elements `i..i + width`, for
//! any axis and boundary. Outputs whose window straddles two lines are computed too, but never stored.
//!
//! A thread that shares no input with other threads uses a `LineReader` instead of a buffer.

mod boundary;
mod line;
mod strided;
mod swizzle;
mod thread_layout;
mod tile;
mod tile_io;

pub use boundary::Boundary;
pub(crate) use line::LineReader;
pub(crate) use strided::StridedPtr;
pub use swizzle::BlockSwizzle;
pub use thread_layout::ThreadLayout;
pub use tile::{AxisLayout, AxisSplit, Tile, Tiling, balanced_chunk_size};
pub use tile_io::{CACHE_LINE, TileIo};
