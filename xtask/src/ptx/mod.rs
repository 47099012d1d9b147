//! Post-processes LLVM's PTX into the committed module, and rejects code that would be silently slow.
//!
//! The result is a header of declarations, then self-contained entries, so that the host can compile each separately.

mod spaces;

use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;

/// The driver JIT-compiles about this much PTX in a second, at a kernel's first use.
const MAX_ENTRY_BYTES: usize = 450_000;

pub fn postprocess_module(raw: &str) -> Result<String> {
    let (mut header, mut declarations, mut entries) = (Vec::new(), BTreeSet::new(), String::new());
    let mut lines = raw.lines().filter(|line| !line.trim().is_empty());
    while let Some(line) = lines.next() {
        let is_entry = line.starts_with(".visible .entry ");
        if is_entry || line.starts_with('.') && line.contains(".func ") {
            // A function is either a prototype or a definition. None is kept: `postprocess_entry` rejects calls.
            let body: Vec<_> = lines.by_ref().take_while(|line| !matches!(*line, "}" | ";" | ".noreturn;")).collect();
            if is_entry {
                let name = line.trim_start_matches(".visible .entry ").trim_end_matches('(');
                entries +=
                    &postprocess_entry(name, &body, &mut declarations).with_context(|| format!("kernel {name}"))?;
            }
        } else if !line.trim_start().starts_with("//") {
            header.push(line);
        }
    }
    header.extend(declarations);
    Ok(format!("{}\n{entries}", header.join("\n")))
}

/// Moves the `// declare` comments of `#[address_space]` to `declarations`, so that code which the compiler copied
/// still names one variable, and the `// bounds` comment of `#[kernel]` to the entry's head.
fn postprocess_entry<'a>(name: &str, lines: &[&'a str], declarations: &mut BTreeSet<&'a str>) -> Result<String> {
    let comments = |prefix| lines.iter().filter_map(move |line| line.trim().strip_prefix(prefix));
    declarations.extend(comments("// declare "));
    let bounds = comments("// bounds ").next().context("it has no `#[kernel]` attribute")?;

    let code: Vec<String> = (lines.iter())
        .map(|line| line.split("//").next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" "))
        .filter(|line| !line.is_empty())
        .collect();
    ensure!(
        !code.iter().any(|line| line.starts_with(".local")),
        "it uses local memory: index arrays only by unrolled loop counters, and select values, not references"
    );
    ensure!(
        !code.iter().any(|line| line.starts_with("call")),
        "it calls a function: mark device code and its closures `#[inline(always)]`"
    );
    ensure!(
        !code.iter().any(|line| line.contains(".nc.")),
        "it has a non-coherent load, which could run before the previous kernel has module"
    );
    let code = spaces::qualify_state_spaces(&code.join("\n"))?;
    let code = code.replacen("\n{\n", &format!("\n{bounds}\n{{\n"), 1).replace("$L__BB", "$L");
    ensure!(code.len() <= MAX_ENTRY_BYTES, "its {} bytes of PTX would take the driver too long to compile", code.len());
    Ok(format!("\n.visible .entry {name}(\n{}\n}}\n", normalize_labels(&code)))
}

/// Removes the function number from labels, so that adding one kernel does not change all the others.
fn normalize_labels(code: &str) -> String {
    let mut parts = code.split("$L");
    let head = parts.next().unwrap_or_default().to_owned();
    parts.fold(head, |text, part| text + "$L" + part.trim_start_matches(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::postprocess_module;

    fn make_module(body: &str) -> String {
        format!(
            ".version 7.0\n.visible .func helper()\n{{\n\tret;\n}}\n.visible .entry k(\n\t.param .u64 p\n)\n{{\n\
             \t// bounds .maxntid 64\n{body}\n\tret;\n}}\n"
        )
    }

    fn get_error_message(body: &str) -> String {
        format!("{:#}", postprocess_module(&make_module(body)).unwrap_err())
    }

    #[test]
    fn duplicated_declaration_is_hoisted_once() {
        let site = "\t// declare .shared .b8 S[32];\n\tcvta.shared.u64 %rd1, S;";
        let module = postprocess_module(&make_module(&format!("{site}\n{site}"))).unwrap();
        let (header, entry) = module.split_once(".visible .entry").unwrap();
        assert_eq!(header, ".version 7.0\n.shared .b8 S[32];\n\n");
        assert!(entry.contains(")\n.maxntid 64\n{") && !entry.contains(".b8 S"), "{entry}");
    }

    #[test]
    fn local_memory_is_rejected() {
        assert!(
            get_error_message("\t.local .align 4 .b8 __local_depot0[16];").contains("kernel k: it uses local memory")
        );
    }

    #[test]
    fn non_coherent_load_is_rejected() {
        assert!(get_error_message("\tld.global.nc.b32 %r1, [%rd1];").contains("non-coherent"));
    }

    #[test]
    fn call_is_rejected() {
        assert!(get_error_message("\tcall.uni helper, ();").contains("calls a function"));
    }

    #[test]
    fn oversized_entry_is_rejected() {
        assert!(get_error_message(&"\tadd.rn.f32 %r1, %r2, %r3;\n".repeat(20_000)).contains("too long to compile"));
    }
}
