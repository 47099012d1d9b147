//! Output files: validated before the computation, and replaced only when all of them are complete.

use std::any::Any;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use atomic_write_file::AtomicWriteFile;
use same_file::Handle;

use super::{AudioSpec, Field, Format, Grid, Lines, TextFormatter, format, npy, npz, plot, text, vti, wav};
use crate::array::HostView;

/// An output path that is invalid whatever the state of the disk.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OutputPathError {
    /// The extension is none of these.
    #[error("the name must end in {}", .0.join(", "))]
    UnsupportedExtension(Vec<&'static str>),
    /// The path names the input that has this role.
    #[error("it is {0}, which would be lost; give -o another name")]
    SameAsInput(String),
}

/// The files that a run will write.
#[derive(Clone, Debug)]
pub struct Outputs {
    files: Vec<(PathBuf, Format)>,
    start_progress: fn() -> Box<dyn Any>,
    print_note: fn(&str),
}

impl Outputs {
    /// Checks that each path has the extension of one of `formats` and is writable. Changes no file.
    pub fn check(paths: &[PathBuf], formats: &[Format]) -> Result<Self> {
        let check_path = |path: &PathBuf| {
            let format = Format::from_path(path).filter(|format| formats.contains(format)).ok_or_else(|| {
                let extensions = formats.iter().flat_map(|format| format.extensions());
                OutputPathError::UnsupportedExtension(extensions.copied().collect())
            })?;
            open_temporary_file(path).map(|_| (path.clone(), format))
        };
        let files = paths.iter().map(|path| check_path(path).with_context(|| describe_failure(path)));
        Ok(Self { files: files.collect::<Result<_>>()?, start_progress: || Box::new(()), print_note: |_| {} })
    }

    /// Sets the callbacks of [`Outputs::write`], which is silent by default. The guard that `start_progress` returns
    /// lives while the files are written. `print_note` receives warnings, such as a peak above full scale.
    pub(crate) fn with_callbacks(self, start_progress: fn() -> Box<dyn Any>, print_note: fn(&str)) -> Self {
        Self { start_progress, print_note, ..self }
    }

    /// Returns an error if an output is the same file as `input`, under any name or link. `-` is standard input.
    /// `role` names the input in the message, such as `the mask`.
    pub fn protect_input(&self, input: &Path, role: &str) -> Result<()> {
        self.protect_input_from(input, role, |_| true)
    }

    /// Like [`Outputs::protect_input`], for only the outputs whose format satisfies `destroys_input`. The others
    /// hold the successor of everything that `input` holds, and may replace it.
    pub fn protect_input_from(&self, input: &Path, role: &str, destroys_input: impl Fn(Format) -> bool) -> Result<()> {
        // Opening a named pipe would block, and no output can replace one.
        let open_handle = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
        let input = if input == Path::new("-") { Handle::stdin().ok() } else { open_handle(input) };
        for (path, format) in &self.files {
            if input.is_some() && destroys_input(*format) && open_handle(path) == input {
                return Err(OutputPathError::SameAsInput(role.to_owned())).context(describe_failure(path));
            }
        }
        Ok(())
    }

    /// Returns true if there are no outputs.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Returns true if an output has this format.
    pub fn has_format(&self, format: Format) -> bool {
        self.files.iter().any(|file| file.1 == format)
    }

    /// Calls `write_contents` for each output, and commits them all once every call has succeeded.
    pub fn write(&self, mut write_contents: impl FnMut(&mut OutputFile) -> Result<()>) -> Result<()> {
        self.write_and_commit(&mut write_contents)
    }

    fn write_and_commit(&self, write_contents: &mut dyn FnMut(&mut OutputFile) -> Result<()>) -> Result<()> {
        let _progress = (self.start_progress)();
        let mut completed = Vec::new();
        for &(ref path, format) in &self.files {
            let mut write_file = || {
                let writer = BufWriter::new(open_temporary_file(path)?);
                let mut file = OutputFile { path, format, writer, print_note: self.print_note };
                if path.exists() {
                    run_with_background_sync(&file.writer.get_ref().try_clone()?, || write_contents(&mut file))?;
                } else {
                    write_contents(&mut file)?;
                }
                anyhow::Ok(file.writer.into_inner().map_err(|error| error.into_error())?)
            };
            completed.push((path, write_file().with_context(|| describe_failure(path))?));
        }
        completed
            .into_iter()
            .try_for_each(|(path, file)| commit_file(file, path).with_context(|| describe_failure(path)))
    }
}

fn describe_failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Gives `file` the name `path`. Syncs only when it replaces a file: a large sync takes longer than most computations.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn commit_file(file: AtomicWriteFile, path: &Path) -> std::io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        use std::os::fd::AsRawFd;

        // Linking fails if `path` exists.
        if linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, path, AtFlags::SYMLINK_FOLLOW).is_ok() {
            return file.discard();
        }
    }
    file.commit()
}

/// Syncs `file` periodically while `write` runs, so that the sync in [`commit_file`] has little left to do.
fn run_with_background_sync(file: &File, write: impl FnOnce() -> Result<()>) -> Result<()> {
    const SYNC_INTERVAL: Duration = Duration::from_millis(20);

    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel::<()>();
        let sync_thread = std::thread::Builder::new().spawn_scoped(scope, move || {
            while receiver.recv_timeout(SYNC_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                file.sync_data()?;
            }
            Ok(())
        })?;
        let status = write();
        drop(sender);
        status.and(sync_thread.join().expect("syncing does not panic"))
    })
}

/// Opens the temporary file that will replace `path`, or its target if it is a symbolic link.
fn open_temporary_file(path: &Path) -> Result<AtomicWriteFile> {
    match path.metadata() {
        Ok(metadata) => {
            ensure!(metadata.is_file(), "it exists and is not a regular file");
            // Renaming would replace even a read-only file.
            File::options().write(true).open(path)?;
            Ok(AtomicWriteFile::open(path.canonicalize()?)?)
        }
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => match path.read_link() {
            Ok(target) => open_temporary_file(&path.with_file_name(target)),
            Err(_) => Ok(AtomicWriteFile::open(path)?),
        },
        Err(error) => Err(error.into()),
    }
}

/// An output that is being written. Call exactly one method, which must match its [`format`](Self::format).
pub struct OutputFile<'a> {
    path: &'a Path,
    format: Format,
    writer: BufWriter<AtomicWriteFile>,
    print_note: fn(&str),
}

impl OutputFile<'_> {
    /// Returns the format that the file's extension selects.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Writes one array as `.npy`, as text, or as `.npz` under the name `result`.
    pub fn array(&mut self, array: HostView) -> Result<()> {
        self.write_arrays(&[("result", array)])
    }

    /// Writes named arrays as `.npz`. Text and `.npy` take one array as it is, and text takes several as named columns.
    pub fn write_arrays(&mut self, arrays: &[(&str, HostView)]) -> Result<()> {
        self.write_formatted(arrays, None)
    }

    /// Like [`OutputFile::write_arrays`], but text is laid out by `formatter` if there is one.
    pub fn write_formatted(
        &mut self,
        arrays: &[(&str, HostView)],
        formatter: Option<&dyn TextFormatter>,
    ) -> Result<()> {
        let separator = match format::get_extension(self.path).as_str() {
            ".csv" => b',',
            ".tsv" => b'\t',
            _ => b' ',
        };
        match (self.format, arrays) {
            (Format::Npz, _) => npz::write(&mut self.writer, arrays),
            (Format::Npy, &[(_, array)]) => npy::write(&mut self.writer, array),
            (Format::Text, _) => text::write_arrays(&mut self.writer, arrays, formatter, separator),
            _ => bail!("this format cannot store {} arrays; use .npz or .csv", arrays.len()),
        }
    }

    /// Writes (frames) or (frames, channels) as `.wav`. If the format of `audio` would clip, floats are written.
    pub fn write_wav(&mut self, samples: HostView, audio: AudioSpec) -> Result<()> {
        if let Some(note) = wav::write(&mut self.writer, samples, audio)? {
            (self.print_note)(&format!("{}: {note}", self.path.display()));
        }
        Ok(())
    }

    /// Plots fields as `.png`, two per row.
    pub fn plot_fields(&mut self, fields: &[Field]) -> Result<()> {
        plot::write_fields(&mut self.writer, fields)
    }

    /// Plots signals as `.png`, in stacked panels with a shared x axis.
    pub fn plot_lines(&mut self, x_label: &str, panels: &[Lines]) -> Result<()> {
        plot::write_lines(&mut self.writer, x_label, panels)
    }

    /// Writes named (ny, nx) arrays as `.vti`.
    pub fn write_vti(&mut self, grid: Grid, arrays: &[(&str, HostView)]) -> Result<()> {
        vti::write(&mut self.writer, grid, arrays)
    }
}
