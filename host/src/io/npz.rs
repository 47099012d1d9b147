//! NumPy's `.npz` files: a zip archive of `.npy` files.

use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{npy, source};
use crate::Dtype;
use crate::array::{DynArray, HostView};

/// An open `.npz` file, whose arrays are read on demand. Errors name the file and the array.
pub struct Npz {
    name: String,
    archive: ZipArchive<BufReader<File>>,
}

impl Npz {
    /// Opens the file and reads the archive's directory.
    pub fn open(path: &Path) -> Result<Self> {
        let name = source::get_display_name(path);
        let (file, len) = source::open(path).context(name.clone())?;
        let archive = ZipArchive::new(BufReader::new(file))
            .with_context(|| format!("{name}: truncated ({} bytes) or not an .npz file", len.unwrap_or(0)))?;
        Ok(Self { name, archive })
    }

    /// Returns the names of the arrays, in file order.
    pub fn keys(&self) -> Vec<String> {
        self.archive.file_names().filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned())).collect()
    }

    /// Returns true if there is an array named `key`.
    pub(super) fn contains(&self, key: &str) -> bool {
        self.keys().iter().any(|name| name == key)
    }

    /// Reads the array named `key`, converted to `dtype` if given.
    pub fn read(&mut self, key: &str, dtype: Option<Dtype>) -> Result<DynArray> {
        if !self.contains(key) {
            bail!("{}: there is no array {key:?}; the arrays are {:?}", self.name, self.keys());
        }
        let mut read_entry = || {
            let mut entry = self.archive.by_name(&format!("{key}.npy"))?;
            let len = entry.size();
            let array = npy::read_stream(&mut entry, len, dtype)?;
            // The checksum is verified only when a read reaches the end of the entry.
            std::io::copy(&mut entry, &mut std::io::sink())?;
            anyhow::Ok(array)
        };
        read_entry().with_context(|| format!("{}, array {key:?}", self.name))
    }

    /// Reads the array named `key`, or the only array if `key` is `None`.
    pub(super) fn read_selected(&mut self, key: Option<&str>, dtype: Option<Dtype>) -> Result<DynArray> {
        let key = match (key, &self.keys()[..]) {
            (Some(key), _) => key.to_owned(),
            (None, [key]) => key.clone(),
            (None, []) => bail!("{}: the archive has no arrays", self.name),
            (None, keys) => bail!("{}: the archive has the arrays {keys:?}; select one with --key", self.name),
        };
        self.read(&key, dtype)
    }
}

/// Writes the arrays uncompressed, as `numpy.savez` does.
pub(super) fn write(writer: &mut (impl Write + Seek), arrays: &[(&str, HostView)]) -> Result<()> {
    let mut archive = ZipWriter::new(DeferredErrorWriter { writer, status: Ok(()), position: 0, len: 0 });
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for &(key, array) in arrays {
        archive.start_file(format!("{key}.npy"), options)?;
        npy::write(&mut archive, array)?;
    }
    Ok(archive.finish()?.status?)
}

/// Stores the first I/O error in `status`, and discards all later output. A `ZipWriter` that sees an error tries to
/// finish the archive again when it is dropped, and prints that failure on standard error.
struct DeferredErrorWriter<W> {
    /// Initially empty.
    writer: W,
    status: std::io::Result<()>,
    position: u64,
    len: u64,
}

impl<W> DeferredErrorWriter<W> {
    fn run_unless_failed(&mut self, operation: impl FnOnce(&mut W) -> std::io::Result<()>) {
        if self.status.is_ok() {
            self.status = operation(&mut self.writer);
        }
    }
}

impl<W: Write> Write for DeferredErrorWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.run_unless_failed(|writer| writer.write_all(bytes));
        self.position += bytes.len() as u64;
        self.len = self.len.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.run_unless_failed(W::flush);
        Ok(())
    }
}

impl<W: Seek> Seek for DeferredErrorWriter<W> {
    fn seek(&mut self, target: SeekFrom) -> std::io::Result<u64> {
        self.run_unless_failed(|writer| writer.seek(target).map(drop));
        self.position = match target {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
            SeekFrom::End(offset) => self.len.saturating_add_signed(offset),
        };
        Ok(self.position)
    }
}
