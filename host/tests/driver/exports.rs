//! A shared library that links the driver forwarders must not export them.

use std::{fs, path::Path, process::Command};

/// The real forwarders in a crate of their own, which compiles far faster than the whole library.
const FORWARDERS_CRATE: &str = concat!(
    "#[path = \"",
    env!("CARGO_MANIFEST_DIR"),
    "/src/runtime/cuda/symbols.rs\"] mod symbols;
    mod loader {
        pub unsafe fn find_function<F>(_: &str) -> Result<F, u32> { Err(100) }
        pub fn record_status(status: u32) -> u32 { status }
    }"
);

/// Calls a forwarder through an `extern` declaration, as `cust` does.
const LIBRARY_CRATE: &str = r#"
    extern crate forwarders;
    unsafe extern "C" { safe fn cuInit(flags: u32) -> u32; }
    #[unsafe(no_mangle)] pub extern "C" fn initialize_driver() -> u32 { cuInit(0) }"#;

fn run_command(directory: &Path, command_line: &str) -> String {
    let mut words = command_line.split_whitespace();
    // The working directory stays in the workspace, whose toolchain file selects `rustc`.
    let mut command = Command::new(words.next().unwrap());
    let output = command.args(words.map(|word| word.replace("$DIR", directory.to_str().unwrap()))).output().unwrap();
    assert!(output.status.success(), "{command_line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn shared_library_exports_no_driver_symbol() {
    for flags in ["", "-O", "-O -Clto=fat"] {
        let directory = tempfile::tempdir().unwrap();
        let directory = directory.path();
        for (name, source, crate_type) in [("forwarders", FORWARDERS_CRATE, "rlib"), ("user", LIBRARY_CRATE, "cdylib")]
        {
            fs::write(directory.join(name).with_extension("rs"), source).unwrap();
            let options = format!("--edition=2024 --crate-type={crate_type} {flags} -L $DIR --out-dir $DIR");
            run_command(directory, &format!("rustc {options} $DIR/{name}.rs"));
        }
        // Undefined symbols are listed too, so this also shows that the call binds to the forwarder.
        let symbols = run_command(directory, "nm -D $DIR/libuser.so");
        assert!(symbols.contains(" T initialize_driver") && !symbols.contains(" cu"), "flags {flags:?}: {symbols}");
    }
}
