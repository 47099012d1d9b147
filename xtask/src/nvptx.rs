//! Compiles the kernel crate with rustc's own NVPTX back end. This module substitutes for `cuda_builder`, and should be
//! replaced when that crate can be used.

use crate::{get_workspace_root, run_command};
use anyhow::{Context, Result};
use std::{fs, process::Command};

/// `cuda_std` enables these only for the `cuda` operating system, together with features that no longer exist.
const CUDA_STD_FLAGS: &str = r#"profile.ptx.package.cuda_std.rustflags=["-Zcrate-attr=no_std","-Zcrate-attr=feature(alloc_error_handler,asm_experimental_arch,link_llvm_intrinsics)"]"#;

/// For every crate: a panic is a bare trap, with no message to format or call to make.
const TARGET_FLAGS: &str = "-Zunstable-options -Cpanic=immediate-abort";

const KERNEL_FLAGS: [&str; 2] = [
    // Arrays stay in registers only if the loops over them are unrolled.
    "-Cllvm-args=-unroll-threshold=20000",
    // This pass copies barriers into both arms of a branch.
    "-Zmir-enable-passes=-JumpThreading",
];

/// The toolchain that compiles the kernels. `-Zbuild-std` needs its `rust-src`, which is why it trails the workspace's.
const TOOLCHAIN: &str = include_str!("../../kernels-gpu/bridge/ptx-toolchain").trim_ascii();

fn make_nvptx_cargo_command(subcommand: &str) -> Command {
    let mut command = Command::new("rustup");
    command
        .current_dir(get_workspace_root())
        .args(["run", TOOLCHAIN, "cargo", subcommand, "--ignore-rust-version"])
        .args(["--quiet", "--package", "kernels-gpu", "--profile", "ptx"])
        .args(["--target", "kernels-gpu/bridge/nvptx64.json", "--target-dir", "target/nvptx"])
        .args(["-Zbuild-std=core,alloc", "-Zjson-target-spec", "-Zprofile-rustflags", "--config", CUDA_STD_FLAGS])
        .envs([("RUSTC_BOOTSTRAP", "1"), ("CUDA_ARCH", "750"), ("RUSTFLAGS", TARGET_FLAGS)])
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTC");
    command
}

/// Returns the PTX of one family, as LLVM emits it.
pub fn compile_family(family: &str) -> Result<String> {
    let output = format!("target/nvptx/{family}.ptx");
    run_command(
        make_nvptx_cargo_command("rustc")
            .args(["--crate-type", "staticlib", "--", "--cfg", &format!("family=\"{family}\"")])
            .arg(format!("--emit=asm={output}"))
            .args(KERNEL_FLAGS),
    )
    .with_context(|| format!("building for the GPU, which needs `rustup toolchain install {TOOLCHAIN} -c rust-src`"))?;
    fs::read_to_string(get_workspace_root().join(&output)).with_context(|| format!("reading {output}"))
}

pub fn run_clippy() -> Result<()> {
    run_command(make_nvptx_cargo_command("clippy").args(["--", "-D", "warnings"])).map(drop)
}
