//! Packages the executables for a GPU machine that has no Rust toolchain.

use crate::{get_workspace_root, make_cargo_command, run_command};
use anyhow::{Context, Result};
use serde_json::Value;
use std::{fs, path::Path, process::Command};

/// The target arguments of each build, and the kinds of target to keep from it. Tests and criterion are built
/// separately, because development dependencies enable the emulator, which the other programs omit.
const BUILDS: [(&[&str], &[&str]); 2] =
    [(&["--bins"], &["bin"]), (&["--bench", "criterion", "--test", "*"], &["bench", "test"])];

/// Unlike gzip, xz has a window large enough to deduplicate the code that the executables share.
const ARCHIVE: &str = "warpfold.tar.xz";

pub fn create_bundle() -> Result<()> {
    let dist = get_workspace_root().join("dist");
    if dist.exists() {
        fs::remove_dir_all(&dist).context("clearing dist/")?;
    }
    fs::create_dir_all(dist.join("tests"))?;
    for (targets, kinds) in BUILDS {
        let build = "build --release --package host --package benches --message-format json-render-diagnostics";
        for message in run_command(make_cargo_command().args(build.split(' ')).args(targets))?.lines() {
            let message: Value = serde_json::from_str(message)?;
            let target = &message["target"];
            if let (Some(executable), Some(name)) = (message["executable"].as_str(), target["name"].as_str())
                && let Some(kind) = target["kind"][0].as_str().filter(|kind| kinds.contains(kind))
                && (kind != "test" || has_gpu_tests(executable)?)
            {
                let directory = if kind == "test" { "tests" } else { "" };
                let extension = Path::new(executable).extension().unwrap_or_default();
                fs::copy(executable, dist.join(directory).join(name).with_extension(extension))?;
            }
        }
    }
    for file in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
        fs::copy(get_workspace_root().join(file), dist.join(file)).with_context(|| format!("copying {file}"))?;
    }
    let contents = fs::read_dir(&dist)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    run_command(Command::new("tar").current_dir(&dist).args(["-cJf", ARCHIVE]).args(contents))?;
    println!("wrote dist/ and dist/{ARCHIVE}");
    Ok(())
}

/// The tests that need a GPU are the ignored ones.
fn has_gpu_tests(executable: &str) -> Result<bool> {
    Ok(run_command(Command::new(executable).args(["--list", "--ignored"]))?.contains(": test"))
}
