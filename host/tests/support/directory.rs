//! A scratch directory, and the tools run in it as a user would.

use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Child, Command, Stdio},
};
use tempfile::TempDir;
use warpfold::{
    Element,
    array::DynArray,
    io::{self, ArrayView, Format, OutputFile, Outputs, ReadOptions},
};

/// A directory that goes when it is dropped.
pub struct TestDirectory(TempDir);

impl TestDirectory {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Makes a file that holds `bytes`.
    pub fn create_file(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    /// Makes a file as the tools do, in the format of its extension.
    pub fn write(
        &self,
        name: &str,
        fill: impl FnMut(&mut OutputFile) -> anyhow::Result<()>,
    ) -> anyhow::Result<PathBuf> {
        let path = self.path(name);
        Outputs::check(std::slice::from_ref(&path), &[Format::from_path(&path).unwrap()])?.write(fill)?;
        Ok(path)
    }

    pub fn save<T: Element>(&self, name: &str, shape: &[usize], values: &[T]) {
        self.write(name, |file| file.array(ArrayView::new(shape, values))).unwrap();
    }

    pub fn read_bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn read_text(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.read_bytes(name)).into_owned()
    }

    pub fn load(&self, name: &str) -> DynArray {
        io::read(&self.path(name), &ReadOptions::default()).unwrap().array
    }

    /// Runs a command line such as `reduce log.csv --op max`. The tool sees no GPU.
    pub fn run(&self, call: &str) -> Run {
        self.pipe("", call)
    }

    /// Like `run`, with `input` on standard input.
    pub fn pipe(&self, input: &str, call: &str) -> Run {
        Run::finish(call, self.start(input, call))
    }

    /// Like `pipe`, without waiting for the end.
    pub fn start(&self, input: &str, call: &str) -> Child {
        let mut child = self.command(call).env("CUDA_VISIBLE_DEVICES", "").spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child
    }

    /// Like `run`, with `--device gpu`.
    pub fn run_on_gpu(&self, call: &str) -> Run {
        Run::finish(call, self.command(call).args(["--device", "gpu"]).spawn().unwrap())
    }

    fn command(&self, call: &str) -> Command {
        let mut words = call.split_whitespace();
        let mut command = Command::new(match words.next() {
            Some("convolve") => env!("CARGO_BIN_EXE_convolve"),
            Some("laplace") => env!("CARGO_BIN_EXE_laplace"),
            Some("multimat") => env!("CARGO_BIN_EXE_multimat"),
            Some("reduce") => env!("CARGO_BIN_EXE_reduce"),
            Some("stencil") => env!("CARGO_BIN_EXE_stencil"),
            _ => panic!("{call:?} names no tool"),
        });
        command.current_dir(&self.0).args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

/// How a tool's run ended.
#[derive(Debug)]
pub struct Run {
    call: String,
    pub status: i32,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

impl Run {
    pub fn finish(call: &str, child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().expect("a signal ended the tool");
        Self { call: call.into(), status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert_eq!(self.status, 0, "{self:?}");
        self
    }

    /// The summary of a run with `--json`, which must have succeeded.
    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.assert_success().stdout).unwrap()
    }

    /// Checks that the run ended with `status`, printed no result, and named `cause`.
    #[track_caller]
    pub fn assert_failure(self, status: i32, cause: &str) {
        let is_expected = self.status == status && self.stdout.is_empty() && self.stderr.contains(cause);
        assert!(is_expected, "expected {status} and {cause:?}: {self:?}");
    }
}
