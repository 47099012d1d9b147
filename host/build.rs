//! Embeds each kernel's PTX, and warns if it is stale.

#[path = "../kernels-gpu/bridge/families.rs"]
mod families;

use std::{env, fs, io, path::Path};

const ENTRY_PREFIX: &str = "\n.visible .entry ";
/// The fastest level, because this runs after every edit of a kernel.
const COMPRESSION_LEVEL: u8 = 1;

fn main() -> io::Result<()> {
    for input_directory in ["ptx", "../kernels-gpu/src", "../kernels-gpu/bridge"] {
        println!("cargo::rerun-if-changed={input_directory}");
    }
    let output_directory = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    let mut table = String::new();
    for (family, dependencies) in families::FAMILIES {
        let fingerprint = families::fingerprint_line(Path::new("../kernels-gpu"), family, dependencies)?;
        let module = fs::read_to_string(format!("ptx/{family}.ptx"))?;
        if !module.lines().any(|line| line == fingerprint) {
            println!("cargo::warning=host/ptx/{family}.ptx is stale: run `cargo xtask build-ptx {family}`");
            continue;
        }
        // Each entry is stored with only the declarations, because JIT compilation time grows with the size of the PTX.
        let mut parts = module.split(ENTRY_PREFIX);
        let header = parts.next().unwrap_or_default();
        for entry in parts {
            let name = entry.split('(').next().unwrap_or_default();
            let compressed = miniz_oxide::deflate::compress_to_vec(
                [header, ENTRY_PREFIX, entry].concat().as_bytes(),
                COMPRESSION_LEVEL,
            );
            fs::write(Path::new(&output_directory).join(name), compressed)?;
            table += &format!("({name:?}, include_bytes!({name:?})),\n");
        }
    }
    fs::write(Path::new(&output_directory).join("kernels.rs"), format!("[{table}]"))
}
