//! NumPy's `.npy` files, read directly into the destination array.
//!
//! May depend on `io::{source, convert}`, `array` and `memory`.

mod fortran;
mod header;

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Result, anyhow};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::convert::{self, Number};
use super::source;
use crate::Dtype;
use crate::array::{DynArray, HostView, size_of_dtype};
use fortran::Transposer;
use header::{Header, StoredType};

/// The number of elements that one thread reads at a time: enough to fill whole huge pages.
const CHUNK_LEN: usize = 1 << 22;
/// The number of elements converted at a time: few enough to stay in the cache.
const BATCH_LEN: usize = 1 << 14;

/// Reads an array, converted to `dtype` if given. A regular file is read in parallel.
pub(super) fn read_file(path: &Path, dtype: Option<Dtype>) -> Result<DynArray> {
    let (mut file, len) = source::open(path)?;
    let header = Header::read(&mut file, len)?;
    if len.is_none() {
        return read_sequential(&mut file, &header, dtype);
    }
    let dtype = dtype.unwrap_or(header.stored_type.get_default_dtype());
    let mut array = DynArray::zeros(&header.shape, dtype)?;
    let read_range = |first_index: usize, output: &mut [u8]| {
        let offset = header.offset + first_index as u64 * header.stored_type.size as u64;
        read_elements(&mut ReaderAt { file: &file, offset }, header.stored_type, first_index, dtype, output)
    };
    // One thread is limited by copying and page faults, so each reads its own chunk of the file.
    match (is_transposed(&header), size_of_dtype(dtype)) {
        (false, size) => {
            let chunks = array.bytes_mut().par_chunks_mut(CHUNK_LEN * size).enumerate();
            chunks.find_map_first(|(chunk, output)| read_range(chunk * CHUNK_LEN, output).err()).map_or(Ok(()), Err)?
        }
        (true, 4) => {
            Transposer::<u32>::new(&header.shape, cast_slice_mut(array.bytes_mut())).read_parallel(read_range)?
        }
        (true, _) => {
            Transposer::<u64>::new(&header.shape, cast_slice_mut(array.bytes_mut())).read_parallel(read_range)?
        }
    }
    Ok(array)
}

/// Reads from `offset` with positioned reads, so that threads can share the file.
struct ReaderAt<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for ReaderAt<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> std::io::Result<usize> {
        let len = cfg_select! {
            windows => std::os::windows::fs::FileExt::seek_read(self.file, bytes, self.offset),
            _ => std::os::unix::fs::FileExt::read_at(self.file, bytes, self.offset),
        }?;
        self.offset += len as u64;
        Ok(len)
    }
}

/// Reads an array from a stream of `len` bytes.
pub(super) fn read_stream(reader: &mut dyn Read, len: u64, dtype: Option<Dtype>) -> Result<DynArray> {
    let header = Header::read(reader, Some(len))?;
    read_sequential(reader, &header, dtype)
}

pub(super) fn write(writer: &mut dyn Write, array: HostView) -> Result<()> {
    header::write_header(writer, array.shape(), array.dtype())?;
    Ok(writer.write_all(array.bytes())?)
}

fn is_transposed(header: &Header) -> bool {
    header.fortran_order && !header.shape.contains(&0) && header.shape.iter().filter(|&&len| len > 1).count() > 1
}

fn read_sequential(reader: &mut dyn Read, header: &Header, dtype: Option<Dtype>) -> Result<DynArray> {
    let dtype = dtype.unwrap_or(header.stored_type.get_default_dtype());
    let mut array = DynArray::zeros(&header.shape, dtype)?;
    let mut read_range =
        |first_index, output: &mut [u8]| read_elements(reader, header.stored_type, first_index, dtype, output);
    match (is_transposed(header), size_of_dtype(dtype)) {
        (false, _) => read_range(0, array.bytes_mut())?,
        (true, 4) => {
            Transposer::<u32>::new(&header.shape, cast_slice_mut(array.bytes_mut())).read_sequential(read_range)?
        }
        (true, _) => {
            Transposer::<u64>::new(&header.shape, cast_slice_mut(array.bytes_mut())).read_sequential(read_range)?
        }
    }
    Ok(array)
}

/// Fills `output` with the next elements of `reader`, converted to `dtype`. Errors count indices from `first_index`.
fn read_elements(
    reader: &mut dyn Read,
    stored_type: StoredType,
    first_index: usize,
    dtype: Dtype,
    output: &mut [u8],
) -> Result<()> {
    if stored_type == StoredType::from_dtype(dtype) {
        return read_bytes(reader, output);
    }
    let size = size_of_dtype(dtype);
    let mut buffer = vec![0u64; BATCH_LEN.min(output.len() / size)];
    for (batch, output) in output.chunks_mut(BATCH_LEN * size).enumerate() {
        let bytes = &mut cast_slice_mut::<u64, u8>(&mut buffer)[..output.len() / size * stored_type.size];
        read_bytes(reader, bytes)?;
        match (stored_type.is_swapped, stored_type.size) {
            (true, 2) => cast_slice_mut::<u8, u16>(bytes).iter_mut().for_each(|word| *word = word.swap_bytes()),
            (true, 4) => cast_slice_mut::<u8, u32>(bytes).iter_mut().for_each(|word| *word = word.swap_bytes()),
            (true, 8) => cast_slice_mut::<u8, u64>(bytes).iter_mut().for_each(|word| *word = word.swap_bytes()),
            _ => {}
        }
        let batch = Batch { bytes, first_index: first_index + batch * BATCH_LEN, dtype, output };
        match (stored_type.kind, stored_type.size) {
            ('b', _) => batch.widen(|value: u8| i32::from(value != 0)),
            ('i', 1) => batch.widen::<i8, i32>(From::from),
            ('u', 1) => batch.widen::<u8, i32>(From::from),
            ('i', 2) => batch.widen::<i16, i32>(From::from),
            ('u', 2) => batch.widen::<u16, i32>(From::from),
            ('i', 4) => batch.widen::<i32, i32>(From::from),
            ('u', 4) => batch.widen::<u32, i64>(From::from),
            ('i', _) => batch.widen::<i64, i64>(From::from),
            ('u', _) => batch.widen::<u64, u64>(From::from),
            (_, 2) => batch.widen(|bits| half::f16::from_bits(bits).to_f32()),
            (_, 4) => batch.widen::<f32, f32>(From::from),
            _ => batch.widen::<f64, f64>(From::from),
        }?;
    }
    Ok(())
}

/// Elements in native byte order, and their destination.
struct Batch<'a> {
    bytes: &'a [u8],
    first_index: usize,
    dtype: Dtype,
    output: &'a mut [u8],
}

impl Batch<'_> {
    fn widen<S: Pod, Wide: Copy + Into<Number>>(self, widen: impl Fn(S) -> Wide) -> Result<()> {
        let wide: Vec<Wide> = cast_slice(self.bytes).iter().map(|&value| widen(value)).collect();
        convert::convert_slice(&wide, self.first_index, self.dtype, self.output)
    }
}

fn read_bytes(reader: &mut dyn Read, bytes: &mut [u8]) -> Result<()> {
    reader.read_exact(bytes).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!("truncated: the file has fewer elements than the header declares"),
        _ => error.into(),
    })
}
