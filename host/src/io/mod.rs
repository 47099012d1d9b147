//! File input and output: arrays in `.npy`, `.npz`, text and `.wav`, and results as plots and `.vti`.
//!
//! May depend on `array`, `memory` and `error`; `problem` also on `heat`, and `mesh` on `multimat`. Only `cli` and the
//! tools depend on it. Within it, each layer may depend on the earlier ones:
//!
//! 1. `source`, `format`, `convert` and `grid`;
//! 2. the formats: `npy`, `npz`, `text`, `wav`, `vti` and `plot`;
//! 3. `input` and `output`, which select a format;
//! 4. `problem` and `mesh`.
//!
//! ```
//! use warpfold::io::{self, ArrayView, Format, Outputs, ReadOptions};
//!
//! # let directory = tempfile::tempdir()?;
//! let path = directory.path().join("field.npy");
//! let outputs = Outputs::check(&[path.clone()], &[Format::Npy])?;
//! outputs.write(|file| file.array(ArrayView::new(&[2, 2], &[1.0f32, 2.0, 3.0, 4.0])))?;
//!
//! let field = io::read(&path, &ReadOptions::default())?.array;
//! assert_eq!(field.shape(), [2, 2]);
//! assert_eq!(field.values::<f32>(), [1.0, 2.0, 3.0, 4.0]);
//! # anyhow::Ok(())
//! ```

mod convert;
mod format;
mod grid;
mod input;
pub mod mesh;
mod npy;
mod npz;
mod output;
mod plot;
pub mod problem;
mod source;
pub(crate) mod text;
mod vti;
mod wav;

pub use crate::array::HostView as ArrayView;
pub use convert::{convert_array, convert_to_vec};
pub use format::Format;
pub use grid::Grid;
pub use input::{Input, ReadOptions, read, read_list, read_list_input};
pub use npz::Npz;
pub(crate) use output::OutputPathError;
pub use output::{OutputFile, Outputs};
pub use plot::{Colours, Field, Lines};
pub use text::{
    Decimal, Delimiter, EmptyRows, NamedColumns, Table, TextFormatter, TextMetadata, TextOptions, TextWriter,
};
pub use wav::AudioSpec;
