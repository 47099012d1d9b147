//! The problem and the starting field that a command line describes.

use crate::Args;
use anyhow::{Error, Result, bail, ensure};
use std::path::Path;
use warpfold::{
    Dtype,
    array::DynArray,
    heat::{self, Problem, Side, Wall, Walls},
    io::{self, Format, Outputs, ReadOptions, problem::ProblemFile},
};

const DEFAULT_PLATE_NODES: [usize; 2] = [256, 256];

pub struct Input {
    pub name: String,
    origin: Origin,
    /// It has the problem's shape.
    pub initial: Option<DynArray>,
    /// If the initial field is text, the number of its lines that are neither data nor the header.
    pub skipped_line_count: Option<usize>,
}

enum Origin {
    File(ProblemFile),
    Plate(Problem),
}

impl Input {
    pub fn read(args: &Args) -> Result<Self> {
        // A solve computes in f64 for any output type.
        let dtype = if args.sweeps.is_some() { args.common.dtype } else { Some(Dtype::F64) };
        let options = ReadOptions { text: args.text.clone(), dtype, ..ReadOptions::default() };
        let initial =
            args.initial.as_deref().map(|path| read_field(path, &options).map(|field| (path, field))).transpose()?;
        let (name, origin) = match (&args.problem, &initial) {
            (Some(path), _) => {
                ensure!(
                    Format::from_path(path).is_none(),
                    "{} is not a problem file; a field goes after --initial",
                    path.display()
                );
                let mut file = ProblemFile::read(path)?;
                file.problem.nodes = args.size.unwrap_or(file.problem.nodes);
                (get_file_name(path), Origin::File(file))
            }
            (None, Some((path, field))) => (get_file_name(path), Origin::Plate(make_plate_from_boundary(&field.array))),
            (None, None) => {
                ("the plate".to_owned(), Origin::Plate(Problem::plate(args.size.unwrap_or(DEFAULT_PLATE_NODES))))
            }
        };
        let mut input = Self { name, origin, initial: None, skipped_line_count: None };
        if let Some((path, field)) = initial {
            let ([nx, ny], shape) = (args.size.unwrap_or(input.problem().nodes), field.array.shape());
            ensure!(
                shape == [ny, nx],
                "{}: its shape is {shape:?}, and a {nx}x{ny} grid needs [{ny}, {nx}]",
                path.display()
            );
            input.initial = Some(field.array);
            input.skipped_line_count = field.text.map(|text| text.skipped_line_count);
        }
        Ok(input)
    }

    pub fn problem(&self) -> &Problem {
        match &self.origin {
            Origin::File(file) => &file.problem,
            Origin::Plate(problem) => problem,
        }
    }

    /// Returns an error if an output would replace a file that was read. Only the initial field may be replaced, by the
    /// result in the same format.
    pub fn protect_files(&self, args: &Args, outputs: &Outputs) -> Result<()> {
        if let (Origin::File(file), Some(path)) = (&self.origin, &args.problem) {
            outputs.protect_input(path, "the problem file")?;
            for (key, path) in &file.referenced_files {
                outputs.protect_input(path, &format!("the problem's `{key}`"))?;
            }
        }
        let Some(path) = &args.initial else { return Ok(()) };
        let initial_format = Format::from_path(path).unwrap_or(Format::Text);
        outputs.protect_input_from(path, "the initial field", |format| format != initial_format)
    }

    /// Returns an error if the problem file has an invalid value.
    pub fn check_file(&self) -> Result<()> {
        match &self.origin {
            Origin::File(file) => file.problem.check().map_err(|error| file.locate(error)),
            Origin::Plate(_) => Ok(()),
        }
    }

    /// Adds the file name and line number to `error`.
    pub fn locate(&self, error: heat::Error) -> Error {
        match &self.origin {
            Origin::File(file) => file.locate(error),
            Origin::Plate(_) => Error::from(error).context(self.name.clone()),
        }
    }
}

impl Args {
    /// Returns true for the built-in problem, which is always verified.
    pub fn has_no_input(&self) -> bool {
        self.problem.is_none() && self.initial.is_none() && self.size.is_none()
    }
}

fn get_file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

fn read_field(path: &Path, options: &ReadOptions) -> Result<io::Input> {
    let field = io::read(path, options)?;
    match field.array.shape() {
        [(2..), (2..)] => Ok(field),
        shape => bail!("{}: a field has several rows and several columns, and its shape is {shape:?}", path.display()),
    }
}

/// Returns the indices of a wall's nodes in a field, from the bottom or from the left.
pub fn list_wall_nodes(side: Side, [nx, ny]: [usize; 2]) -> impl Iterator<Item = usize> {
    let (first, step, count) = match side {
        Side::Left => (0, nx, ny),
        Side::Right => (nx - 1, nx, ny),
        Side::Bottom => (0, 1, nx),
        Side::Top => ((ny - 1) * nx, 1, nx),
    };
    (0..count).map(move |node| first + node * step)
}

fn make_plate_from_boundary(field: &DynArray) -> Problem {
    let (values, [ny, nx]) = (field.as_host_view(), [0, 1].map(|axis| field.shape()[axis]));
    let [left, right, bottom, top] = Side::ALL.map(|side| {
        Wall::Temperature(list_wall_nodes(side, [nx, ny]).map(|node| values.get(node)).collect::<Vec<_>>().into())
    });
    let walls = Walls { left, right, bottom, top };
    Problem { walls, ..Problem::new([nx, ny]) }
}
