//! LANL's `volfrac.dat`: the material count, twice in some copies; the material names; then each cell's fractions.
//! The cells are ordered with i as the slow index: cell (i, j) is number `i * ny + j`.
//!
//! Nearly all fractions are 0, so the file is parsed in chunks and only the nonzero ones are stored.

use super::{InputLayout, MeshInput, describe_input};
use crate::{
    io::source,
    memory,
    multimat::{CellError, CellErrorKind, Grid, Mesh, Record},
};
use anyhow::{Context, Result, bail, ensure};
use std::{io::Read, path::Path};

const MAX_MATERIALS: usize = 1 << u16::BITS;
/// The number of bytes read at a time, and the maximum length of a token.
const CHUNK_LEN: usize = 1 << 16;

/// Returns true if the file starts with an integer that does not begin a table row, and is not a `.csv` or `.tsv`.
pub(super) fn is_volfrac_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    // A pipe cannot be read twice.
    if extension == "csv" || extension == "tsv" || !path.is_file() {
        return false;
    }
    let mut prefix = Vec::new();
    // The table reader reports an I/O error.
    let _ = std::fs::File::open(path).and_then(|file| file.take(CHUNK_LEN as u64).read_to_end(&mut prefix));
    let text = encoding_rs::UTF_8.decode(&prefix).0;
    let first_line = text.trim_start().split(['\n', '\r']).next().unwrap_or_default();
    let tokens: Vec<_> = first_line.split_whitespace().take(6).collect();
    let is_row = tokens.len() == 6 && tokens[..3].iter().all(|token| token.replace(',', ".").parse::<f64>().is_ok());
    !is_row && tokens.first().is_some_and(|token| token.parse::<usize>().is_ok())
}

pub(super) fn read(path: &Path, size: Option<(usize, usize)>) -> Result<MeshInput> {
    parse_file(path).and_then(|parser| parser.build_input(size)).with_context(|| source::get_display_name(path))
}

fn parse_file(path: &Path) -> Result<Parser> {
    let (mut file, mut decoder) = (source::open(path)?.0, encoding_rs::UTF_8.new_decoder());
    let (mut parser, mut bytes, mut text, mut line) = (Parser::default(), vec![0; CHUNK_LEN], String::new(), 1);
    loop {
        let len = file.read(&mut bytes)?;
        text.reserve(decoder.max_utf8_buffer_length(len).context("the text length overflows usize")?);
        let _ = decoder.decode_to_string(&bytes[..len], &mut text, len == 0);
        // The last token may continue in the next chunk.
        let end = if len == 0 { text.len() } else { text.trim_end_matches(|c: char| !c.is_ascii_whitespace()).len() };
        for (index, segment) in text[..end].split('\n').enumerate() {
            line += usize::from(index > 0);
            let mut tokens = segment.split_ascii_whitespace();
            tokens.try_for_each(|token| parser.push_token(token)).with_context(|| format!("line {line}"))?;
        }
        if len == 0 {
            return Ok(parser);
        }
        text.drain(..end);
        ensure!(text.len() < CHUNK_LEN, "line {line}: a token is longer than {CHUNK_LEN} bytes");
    }
}

#[derive(Default)]
struct Parser {
    material_count: usize,
    /// The number of tokens after the material count.
    token_count: usize,
    /// True if the first of those tokens equals the material count.
    repeats_count: bool,
    /// Token number `material_count`: the last name if the count is repeated, and otherwise the first fraction.
    ambiguous_token: String,
    /// The nonzero fractions, each with its token number minus `material_count`.
    nonzero_fractions: Vec<(usize, f64)>,
}

impl Parser {
    #[inline]
    fn push_token(&mut self, token: &str) -> Result<()> {
        if self.material_count == 0 {
            let count = token.parse().ok().filter(|count| (1..=MAX_MATERIALS).contains(count));
            self.material_count =
                count.with_context(|| format!("the material count is {token}; expected 1 to {MAX_MATERIALS}"))?;
            return Ok(());
        }
        match self.token_count.checked_sub(self.material_count) {
            None => self.repeats_count |= self.token_count == 0 && token.parse() == Ok(self.material_count),
            Some(0) => self.ambiguous_token = token.to_owned(),
            Some(index) => self.push_fraction(index, token)?,
        }
        self.token_count += 1;
        Ok(())
    }

    #[inline]
    fn push_fraction(&mut self, index: usize, token: &str) -> Result<()> {
        let fraction: f64 = token.parse().ok().with_context(|| format!("{token:?} is not a number"))?;
        if fraction != 0.0 {
            memory::try_reserve(&mut self.nonzero_fractions, 1)?;
            self.nonzero_fractions.push((index, fraction));
        }
        Ok(())
    }

    fn build_input(mut self, size: Option<(usize, usize)>) -> Result<MeshInput> {
        let (material_count, ambiguous_token) = (self.material_count, std::mem::take(&mut self.ambiguous_token));
        let Some(trailing_count) = self.token_count.checked_sub(material_count + 1) else {
            bail!("truncated: the file ends before the fractions of its {material_count} materials");
        };
        // Names may be numbers too, and then only the number of fractions decides.
        let is_name = self.repeats_count
            && (ambiguous_token.parse::<f64>().is_err() || trailing_count.is_multiple_of(material_count));
        if !is_name {
            self.push_fraction(0, &ambiguous_token).with_context(|| format!("after the {material_count} names"))?;
        }
        let fraction_count = trailing_count + usize::from(!is_name);
        let cell_count = fraction_count / material_count;
        ensure!(
            cell_count > 0 && fraction_count.is_multiple_of(material_count),
            "{fraction_count} fractions are not a positive multiple of the material count, {material_count}"
        );
        let (nx, ny) = size.unwrap_or((cell_count.isqrt(), cell_count.isqrt()));
        match size {
            _ if nx.checked_mul(ny) == Some(cell_count) => {}
            Some(_) => bail!("the file has {cell_count} cells, but --size is {nx}x{ny}"),
            None => bail!("the cell count, {cell_count}, is not a square; give the mesh size with --size NXxNY"),
        }

        let grid = Grid::unit(nx, ny)?;
        let records = memory::try_from_fn(self.nonzero_fractions.len(), &|record| {
            let (index, fraction) = self.nonzero_fractions[record];
            let index = index - usize::from(is_name);
            let (cell, material) = (index / material_count, (index % material_count) as u16);
            Record { i: (cell / ny) as u32, j: (cell % ny) as u32, material, fraction }
        })?;
        drop(self);
        let mut is_occupied = memory::zeroed::<bool>(cell_count)?;
        records.iter().for_each(|record| is_occupied[record.i as usize + nx * record.j as usize] = true);
        if let Some(cell) = is_occupied.iter().position(|is_occupied| !is_occupied) {
            bail!(CellError { cell: grid.cell(cell), kind: CellErrorKind::Empty });
        }
        let (mesh, description) =
            (Mesh::from_records(&grid, &records)?, describe_input("volume fractions", [false; 3], &[]));
        Ok(MeshInput {
            mesh,
            state: None,
            constants: None,
            description,
            skipped_line_count: None,
            layout: InputLayout::Unordered,
        })
    }
}
