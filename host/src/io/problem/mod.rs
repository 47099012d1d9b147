//! Heat problems in TOML files.
//!
//! May depend on the rest of `io`, on `heat` and on `memory`.

mod entry;
mod mask;

use super::{ReadOptions, convert_to_vec, read, read_list, text::read_text};
use crate::{
    Dtype,
    heat::{self, Place, Problem, Region, Shape, Side, Values, Wall, Walls},
};
use anyhow::{Context, Error, Result};
use entry::{Entry, get_line_number};
use mask::read_mask;
use std::path::{Path, PathBuf};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

/// A problem, and the position of each value in its file.
#[derive(Clone, Debug)]
pub struct ProblemFile {
    /// Its values are checked only when it is solved; [`ProblemFile::locate`] then finds the line of a bad one.
    pub problem: Problem,
    /// The key and the path of each array and mask that the file names.
    pub referenced_files: Vec<(&'static str, PathBuf)>,
    path: PathBuf,
    text: String,
    offsets: Vec<(Place, usize)>,
}

impl ProblemFile {
    /// Reads a problem and the arrays and masks that it names. Errors give the file, line and key.
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        let mut reader = Reader {
            base_directory: path.parent().unwrap_or(Path::new("")),
            offsets: Vec::new(),
            referenced_files: Vec::new(),
        };
        let problem = reader.parse_problem(&text).with_context(|| path.display().to_string())?;
        Ok(Self {
            problem,
            referenced_files: reader.referenced_files,
            path: path.to_owned(),
            text,
            offsets: reader.offsets,
        })
    }

    /// Adds the file and line to an error about one of the problem's values.
    pub fn locate(&self, error: heat::Error) -> Error {
        let file = self.path.display();
        let context = match &error {
            heat::Error::Invalid { place: field, .. } => match self.offsets.iter().find(|(known, _)| known == field) {
                Some(&(_, offset)) => format!("{file}: line {}", get_line_number(&self.text, offset)),
                None => return error.into(),
            },
            _ => file.to_string(),
        };
        Error::from(error).context(context)
    }
}

fn read_array(path: &Path) -> Result<heat::Array<f64>> {
    let array = read(path, &ReadOptions::default().with_dtype(Some(Dtype::F64)))?.array;
    Ok(heat::Array { shape: array.shape().to_vec(), values: convert_to_vec(array)? })
}

struct Reader<'a> {
    /// Paths in the file are relative to this.
    base_directory: &'a Path,
    referenced_files: Vec<(&'static str, PathBuf)>,
    offsets: Vec<(Place, usize)>,
}

impl Reader<'_> {
    fn parse_problem(&mut self, text: &str) -> Result<Problem> {
        let document = DeTable::parse(text)?;
        let document = Spanned::new(document.span(), DeValue::Table(document.into_inner()));
        let root = Entry::root(text, &document);
        let [conductivity, source, grid, walls, regions] =
            root.parse_table(["conductivity", "source", "grid", "walls", "region"])?;

        let mut problem = self.parse_grid(root.require("[grid]", grid)?)?;
        if let Some(entry) = conductivity {
            problem.conductivity = self.parse_values(Place::Conductivity, entry)?;
        }
        if let Some(entry) = source {
            problem.source = self.parse_values(Place::Source, entry)?;
        }
        if let Some(walls) = walls {
            let entries = walls.parse_table(["left", "right", "bottom", "top"])?;
            let [left, right, bottom, top] = Side::ALL.map(|side| self.parse_wall(side, entries[side as usize]));
            problem.walls = Walls { left: left?, right: right?, bottom: bottom?, top: top? };
        }
        // A single `[region]` is accepted as `[[region]]`.
        let regions = regions.map_or(Vec::new(), |regions| regions.items().unwrap_or(vec![regions]));
        for (index, region) in regions.into_iter().enumerate() {
            problem.regions.push(self.parse_region(index, region)?);
        }
        Ok(problem)
    }

    fn record_offset<'a>(&mut self, field: Place, entry: Entry<'a>) -> Entry<'a> {
        self.offsets.push((field, entry.offset()));
        entry
    }

    fn resolve_path(&mut self, key: &'static str, name: &str) -> PathBuf {
        let path = self.base_directory.join(name);
        self.referenced_files.push((key, path.clone()));
        path
    }

    fn parse_grid(&mut self, grid: Entry) -> Result<Problem> {
        const COUNTS: &str = "two whole numbers, [nx, ny]";
        let [nodes, size] = grid.parse_table(["nodes", "size"])?;
        let nodes = self.record_offset(Place::Nodes, grid.require("nodes", nodes)?);
        let counts = nodes.parse_numbers::<2>(COUNTS)?;
        if counts.iter().any(|count| *count < 0.0 || count.fract() != 0.0) {
            return Err(nodes.make_type_error(COUNTS));
        }
        let size =
            size.map(|size| self.record_offset(Place::Size, size).parse_numbers("[width, height]")).transpose()?;
        Ok(Problem { size, ..Problem::new(counts.map(|count| count as usize)) })
    }

    /// Parses a number or a file name; for a wall, also a list.
    fn parse_values(&mut self, field: Place, entry: Entry) -> Result<Values> {
        self.record_offset(field, entry);
        let along_wall = matches!(field, Place::Wall(..));
        let Some(name) = entry.as_text().filter(|_| entry.as_number().is_none()) else {
            let list = || entry.as_numbers().filter(|_| along_wall).map(Values::from);
            let expected =
                if along_wall { "a number, a list of numbers or a file's name" } else { "a number or a file's name" };
            return entry.as_number().map(Values::from).or_else(list).ok_or_else(|| entry.make_type_error(expected));
        };
        let path = self.resolve_path(entry.key, name);
        let values = match along_wall {
            true => read_list(&path.to_string_lossy()).and_then(convert_to_vec::<f64>).map(Values::from),
            false => read_array(&path).map(Values::from),
        };
        values.with_context(|| entry.describe_location())
    }

    fn parse_wall(&mut self, side: Side, wall: Option<Entry>) -> Result<Wall> {
        let named_insulated = |wall: &Entry| wall.as_text().is_some_and(|text| text.eq_ignore_ascii_case("insulated"));
        let Some(wall) = wall.filter(|wall| !named_insulated(wall)) else { return Ok(Wall::Insulated) };
        let field = |entry: Entry| Place::Wall(side, entry.key);
        Ok(match wall.parse_table(["temperature", "flux", "h", "ambient"])? {
            [None, None, None, None] => Wall::Insulated,
            [Some(temperature), None, None, None] => {
                Wall::Temperature(self.parse_values(field(temperature), temperature)?)
            }
            [None, Some(flux), None, None] => Wall::Flux(self.parse_values(field(flux), flux)?),
            [None, None, Some(h), Some(ambient)] => Wall::Convection {
                h: self.record_offset(field(h), h).parse_number()?,
                ambient: self.parse_values(field(ambient), ambient)?,
            },
            _ => return Err(wall.make_error("takes just one of: `temperature`; `flux`; `h` with `ambient`")),
        })
    }

    fn parse_region(&mut self, index: usize, region: Entry) -> Result<Region> {
        let entries = region.parse_table(["circle", "rectangle", "mask", "temperature", "conductivity", "source"])?;
        let [circle, rectangle, mask, temperature, conductivity, source] =
            entries.map(|entry| entry.map(|entry| self.record_offset(Place::Region(index, entry.key), entry)));
        let shape = match (circle, rectangle, mask) {
            (Some(circle), None, None) => {
                let [centre, radius] = circle.parse_table(["centre", "radius"])?;
                let centre = circle.require("centre", centre)?.parse_numbers("[x, y]")?;
                Shape::Circle { centre, radius: circle.require("radius", radius)?.parse_number()? }
            }
            (None, Some(rectangle), None) => Shape::Rectangle(rectangle.parse_numbers("[x0, y0, x1, y1]")?),
            (None, None, Some(mask)) => {
                let name = mask.as_text().ok_or_else(|| mask.make_type_error("a file's name"))?;
                Shape::Mask(read_mask(&self.resolve_path(mask.key, name)).with_context(|| mask.describe_location())?)
            }
            _ => return Err(region.make_error("takes just one of `circle`, `rectangle` and `mask`")),
        };
        let [temperature, conductivity, source] =
            [temperature, conductivity, source].map(|entry| entry.map(|entry| entry.parse_number()).transpose());
        Ok(Region { shape, temperature: temperature?, conductivity: conductivity?, source: source? })
    }
}
