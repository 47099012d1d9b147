//! The kernel families, and a fingerprint of the source of each. Both `xtask` and the host's build script use it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

/// Each family is a directory of `kernels-gpu/src` and a PTX module. It is listed with the other directories that it uses.
pub const FAMILIES: [(&str, &[&str]); 7] = [
    ("convolve", &["filter"]),
    ("heat", &[]),
    ("jacobi", &[]),
    ("multimat", &[]),
    ("reduce", &[]),
    ("selftest", &[]),
    ("stencil", &["filter"]),
];

/// The line of a PTX module that records what source it was built from.
pub fn fingerprint_line(kernels: &Path, family: &str, uses: &[&str]) -> io::Result<String> {
    let mut files = Vec::new();
    collect(&kernels.join("bridge/macros/src"), &mut files)?;
    for part in ["arch", "collective", "number.rs", family].iter().chain(uses) {
        collect(&kernels.join("src").join(part), &mut files)?;
    }
    // FNV-1a: the standard library's hash may change between compilers.
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    for file in files {
        let source = fs::read_to_string(file)?;
        let code = source.lines().flat_map(|line| strip_comment(line).trim().bytes());
        hash = code.fold(hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    }
    Ok(format!("// Source fingerprint {hash:016x}"))
}

/// Returns `line` without its `//` comment. A `//` after a quote is kept, since it may be inside a string literal.
fn strip_comment(line: &str) -> &str {
    line.split_once("//").map(|(code, _)| code).filter(|code| !code.contains('"')).unwrap_or(line)
}

fn collect(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.is_dir() {
        let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        children.sort();
        children.iter().try_for_each(|child| collect(child, files))?;
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        files.push(path.to_owned());
    }
    Ok(())
}
