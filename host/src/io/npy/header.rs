//! The header of an `.npy` file, as `numpy.lib.format` defines it.

use std::io::{Read, Write};

use anyhow::{Context, Result, bail, ensure};

use crate::Dtype;
use crate::array::Layout;

const MAGIC: &[u8] = b"\x93NUMPY";
/// This and `MAX_AXES` are NumPy's limits.
const MAX_HEADER_BYTES: usize = 10_000;
const MAX_AXES: usize = 64;
const ALIGNMENT: usize = 64;

/// The element type of a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct StoredType {
    /// NumPy's kind code: `b` (Boolean), `i`, `u` or `f`.
    pub kind: char,
    /// Bytes per element.
    pub size: usize,
    /// True if the byte order is not native.
    pub is_swapped: bool,
}

impl StoredType {
    pub fn from_dtype(dtype: Dtype) -> Self {
        let (kind, size) = match dtype {
            Dtype::F32 => ('f', 4),
            Dtype::F64 => ('f', 8),
            Dtype::I32 => ('i', 4),
            Dtype::I64 => ('i', 8),
        };
        Self { kind, size, is_swapped: false }
    }

    /// Returns the narrowest `Dtype` that represents this type.
    pub fn get_default_dtype(self) -> Dtype {
        match (self.kind, self.size) {
            ('f', 8) => Dtype::F64,
            ('f', _) => Dtype::F32,
            (_, 8) | ('u', 4) => Dtype::I64,
            _ => Dtype::I32,
        }
    }

    fn parse(descr: &str) -> Result<Self> {
        let mut code = descr.trim_start_matches(['<', '>', '|', '=']).chars();
        let (kind, size) = (code.next().unwrap_or_default(), code.as_str().parse().unwrap_or(0));
        let category = match (kind, size) {
            ('b', 1) | ('i' | 'u', 1 | 2 | 4 | 8) | ('f', 2 | 4 | 8) => {
                let non_native_order = if cfg!(target_endian = "little") { '>' } else { '<' };
                return Ok(Self { kind, size, is_swapped: descr.starts_with(non_native_order) });
            }
            ('c', _) => "complex",
            ('O', _) => "object",
            ('V', _) => "structured",
            ('S' | 'U', _) => "string",
            ('M' | 'm', _) => "date and time",
            ('f', 12 | 16) => "long double",
            _ => bail!("unknown dtype {descr:?}"),
        };
        bail!("{category} arrays ({descr}) are not supported; save real numbers or integers")
    }
}

#[derive(Debug)]
pub(super) struct Header {
    pub stored_type: StoredType,
    pub fortran_order: bool,
    pub shape: Vec<usize>,
    /// The byte offset of the first element.
    pub offset: u64,
}

impl Header {
    /// Reads the header, and checks that a file of `file_len` bytes has all the elements that it declares.
    pub fn read(reader: &mut dyn Read, file_len: Option<u64>) -> Result<Self> {
        let mut offset = 0;
        let mut read_bytes = |len: usize| {
            let mut bytes = Vec::new();
            let read_len = (&mut *reader).take(len as u64).read_to_end(&mut bytes)?;
            ensure!(
                offset > 0 || MAGIC.starts_with(&bytes[..read_len.min(MAGIC.len())]),
                "not an .npy file: NumPy's magic string is missing"
            );
            ensure!(read_len == len, "truncated: the file ends after {} bytes, inside the header", offset + read_len);
            offset += len;
            Ok(bytes)
        };
        let len_field_size = match read_bytes(MAGIC.len() + 2)?[MAGIC.len()..] {
            [1, 0] => 2,
            [2 | 3, 0] => 4,
            ref version => bail!("unsupported .npy version {}.{}; expected 1.0, 2.0 or 3.0", version[0], version[1]),
        };
        let len = read_bytes(len_field_size)?.iter().rev().fold(0, |len, &byte| len << 8 | usize::from(byte));
        ensure!(len <= MAX_HEADER_BYTES, "the header length is {len} bytes; the limit is {MAX_HEADER_BYTES}");
        let text = read_bytes(len)?;
        let header = Self::parse(String::from_utf8_lossy(&text).trim(), offset as u64)?;

        let shape = &header.shape;
        let element_count = Layout::contiguous(shape)?.len();
        let declared_len = element_count as u128 * header.stored_type.size as u128;
        if let Some(stored_len) = file_len.map(|len| len.saturating_sub(header.offset)) {
            ensure!(
                declared_len <= stored_len.into(),
                "truncated: the header declares {declared_len} bytes of data (shape {shape:?}), and the file has {stored_len}"
            );
        }
        Ok(header)
    }

    fn parse(text: &str, offset: u64) -> Result<Self> {
        ensure!(!text.contains("[("), "structured arrays are not supported; save one field, such as array['name']");
        let describe_error = || format!("invalid header {:?}", text.chars().take(120).collect::<String>());
        let (descr, fortran_order, shape) = parse_fields(text).with_context(describe_error)?;
        ensure!(shape.len() <= MAX_AXES, "the array has {} axes; the limit is {MAX_AXES}", shape.len());
        Ok(Self { stored_type: StoredType::parse(descr)?, fortran_order, shape, offset })
    }
}

/// Parses `descr`, `fortran_order` and `shape` from the Python dictionary literal `text`.
fn parse_fields(text: &str) -> Option<(&str, bool, Vec<usize>)> {
    const QUOTES: [char; 2] = ['\'', '"'];
    let entries = text.strip_prefix('{')?.strip_suffix('}')?;
    let find_value = |key: &str| {
        let (_, after_key) = entries.split_once(key)?;
        Some(after_key.strip_prefix(QUOTES)?.trim_start().strip_prefix(':')?.trim_start())
    };
    // Python 2 wrote Unicode strings with the prefix `u`, and long integers with the suffix `L`.
    let (descr, _) = find_value("descr")?.trim_start_matches('u').strip_prefix(QUOTES)?.split_once(QUOTES)?;
    let fortran_order = match find_value("fortran_order")?.split(',').next()?.trim_end() {
        "True" => true,
        "False" => false,
        _ => return None,
    };
    let (extents, _) = find_value("shape")?.strip_prefix('(')?.split_once(')')?;
    let parse_extent = |extent: &str| extent.trim().trim_end_matches('L').parse().ok();
    let shape = extents.trim().split_terminator(',').map(parse_extent).collect::<Option<_>>()?;
    Some((descr, fortran_order, shape))
}

/// Writes a version 1.0 header for a row-major array in native byte order.
pub(super) fn write_header(writer: &mut dyn Write, shape: &[usize], dtype: Dtype) -> Result<()> {
    let StoredType { kind, size, .. } = StoredType::from_dtype(dtype);
    let order = if cfg!(target_endian = "little") { '<' } else { '>' };
    let shape: String = shape.iter().map(|len| format!("{len}, ")).collect();
    let text = format!("{{'descr': '{order}{kind}{size}', 'fortran_order': False, 'shape': ({shape}), }}");
    let prefix_len = MAGIC.len() + 4;
    let len = (prefix_len + text.len() + 1).next_multiple_of(ALIGNMENT) - prefix_len;
    writer.write_all(&[MAGIC, &[1, 0], &u16::try_from(len)?.to_le_bytes()].concat())?;
    Ok(writeln!(writer, "{text:width$}", width = len - 1)?)
}
