//! Multi-material meshes in files: a table, the arrays of an `.npz`, or LANL's `volfrac.dat`.
//!
//! May depend on the rest of `io`, on `multimat` and on `memory`.

mod arrays;
mod cell_fields;
mod results;
mod table;
mod volfrac;

use super::{Format, TextOptions, source};
use crate::multimat::{Mesh, Record, Sample};
use anyhow::{Result, bail};
use std::path::Path;

/// The accepted names of a cell's x, y and volume, in order of precedence.
const GEOMETRY_NAMES: [&[&str]; 3] = [
    &["x", "xc", "cen_x", "x_centre", "x_center", "centre_x", "center_x", "centroid_x", "x_coord"],
    &["y", "yc", "cen_y", "y_centre", "y_center", "centre_y", "center_y", "centroid_y", "y_coord"],
    &["volume", "vol", "cell_volume", "V"],
];

/// The maximum number of ignored columns or arrays that a description names.
const MAX_IGNORED_NAMES: usize = 20;

/// A mesh, with the other inputs that its file contains.
#[derive(Clone, Debug)]
pub struct MeshInput {
    /// The materials and the geometry.
    pub mesh: Mesh,
    /// The density and the temperature in packed order, or `None` if the file has only fractions.
    pub state: Option<[Vec<f64>; 2]>,
    /// The constant n of each material, if the file has it.
    pub constants: Option<Vec<f64>>,
    /// The detected layout, the defaults that apply, and the columns or arrays that were ignored.
    pub description: String,
    /// For a table, the number of lines that are neither data nor the header.
    pub skipped_line_count: Option<usize>,
    layout: InputLayout,
}

/// The layout of the input, in which the results are written too.
#[derive(Clone, Debug)]
enum InputLayout {
    /// The input has no order to preserve.
    Unordered,
    /// The rows of a table.
    Table(Vec<Record>),
    /// The shape of the cell × material matrix, and that of an array with one value per cell.
    Matrix { shape: Vec<usize>, cell_shape: Vec<usize> },
    /// The shape of `imaterial`.
    Lists { cell_shape: Vec<usize> },
}

impl MeshInput {
    /// Reads a file in any of the three formats, or a table from standard input for `-`. `size` is (nx, ny), which
    /// must agree with the file if that has a size too. `options` apply to a table. Errors name the file.
    pub fn read(path: &Path, size: Option<(usize, usize)>, options: &TextOptions) -> Result<Self> {
        let is_npz = Format::from_path(path) == Some(Format::Npz);
        if !is_npz && (options.skip_rows > 0 || !volfrac::is_volfrac_file(path)) {
            return table::read(path, size, options);
        }
        if let Some(flag) = options.find_set_flag() {
            bail!("{}: {flag} applies only to a table", source::get_display_name(path));
        }
        if is_npz { arrays::read(path, size) } else { volfrac::read(path, size) }
    }
}

impl From<Sample> for MeshInput {
    fn from(Sample { mesh, constants, density, temperature }: Sample) -> Self {
        let (state, description) = (Some([density, temperature]), "generated".to_owned());
        Self {
            mesh,
            state,
            constants: Some(constants),
            description,
            skipped_line_count: None,
            layout: InputLayout::Unordered,
        }
    }
}

/// Returns `layout`, followed by the defaults for whichever of x, y and volume the file lacks, and by `ignored_names`.
fn describe_input(layout: &str, has_geometry: [bool; 3], ignored_names: &[String]) -> String {
    let defaults = ["x = i", "y = j", "volume = 1"].into_iter().zip(has_geometry);
    let defaults: Vec<_> = defaults.filter_map(|(default, is_present)| (!is_present).then_some(default)).collect();
    let mut description = layout.to_owned();
    if !defaults.is_empty() {
        description += &format!(", with {}", defaults.join(", "));
    }
    if !ignored_names.is_empty() {
        description +=
            &format!(", ignoring {}", ignored_names[..ignored_names.len().min(MAX_IGNORED_NAMES)].join(", "));
    }
    description
}
