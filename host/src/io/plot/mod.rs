//! PNG plots: fields with a colour bar, and signals as lines.
//!
//! `canvas` and `axis` do not use `plotters` (0.3.7): it draws isolines without antialiasing, gives every tick of a
//! narrow range the same label, and does not return for a range whose span overflows.
//!
//! May depend on `io::grid` and `array`.

mod axis;
mod canvas;
mod field;
mod lines;
mod raster;

pub(super) use field::write_fields;
pub use field::{Colours, Field};
pub use lines::Lines;
pub(super) use lines::write_lines;
