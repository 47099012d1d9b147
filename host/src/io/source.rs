//! Opens input files, and names them in messages.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

/// Returns the name of `path` for messages.
pub(super) fn get_display_name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// Opens a file, and returns its length unless it is a pipe or a device.
pub(super) fn open(path: &Path) -> Result<(File, Option<u64>)> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    ensure!(!metadata.is_dir(), "it is a directory, not a file");
    Ok((file, metadata.is_file().then_some(metadata.len())))
}

/// Reads all the bytes of a file or of standard input.
pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes)?;
    } else {
        let (mut file, len) = open(path)?;
        bytes = crate::memory::zeroed(len.unwrap_or(0).try_into()?)?;
        bytes.clear();
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
