//! Qualifies every memory access with its state space.
//!
//! Rust's pointers have no address space, so LLVM emits generic accesses, which are slower and may all alias. Addresses
//! of shared memory come only from the `cvta` of `#[address_space]`. This pass propagates them through the
//! registers, removes the conversion, and qualifies each access that they reach. The other accesses are to
//! global memory, where generic and global addresses are the same.

use anyhow::{Result, bail, ensure};
use std::collections::HashMap;

/// A bit set of what a register may hold: a shared address, or any other value.
type Origin = u8;
const SHARED: Origin = 1;
const OTHER: Origin = 2;

const MEMORY_OPCODES: [&str; 4] = ["ld", "st", "atom", "red"];
const SPACES: [&str; 5] = ["global", "shared", "const", "param", "local"];
/// The qualifiers that PTX puts before the state space.
const ORDERING: [&str; 9] = ["weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "cta", "gpu", "sys"];

struct Instruction<'a> {
    opcode: &'a str,
    destinations: &'a str,
    sources: &'a str,
}

impl<'a> Instruction<'a> {
    fn parse(statement: &'a str) -> Self {
        let text = statement.trim_matches([' ', '{', '}', ';']);
        let text = if text.starts_with('@') { text.split_once(' ').map_or(text, |(_, rest)| rest) } else { text };
        let (opcode, operands) = text.split_once(' ').unwrap_or((text, ""));
        let (destinations, sources) = match operands.chars().next() {
            Some('{') => operands.split_once("},"),
            Some('%') => operands.split_once(','),
            _ => None,
        }
        .unwrap_or(("", operands));
        Self { opcode, destinations, sources }
    }

    fn name(&self) -> &'a str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// Returns the origin of the result, given those of the registers so far.
    fn infer_origin(&self, origins: &Origins) -> Origin {
        let operands: Vec<_> = self.sources.split(',').map(|operand| origins.get_origin(operand)).collect();
        let any = |operands: &[Origin]| operands.iter().fold(0, |all, origin| all | origin);
        // An address plus a number is an address.
        let sum = |a: Origin, b: Origin| (a | b) & !OTHER | a & b & OTHER;
        let unknown = |origin: Origin| origin | OTHER;
        match (self.name(), &operands[..]) {
            ("cvta", _) if self.opcode.starts_with("cvta.shared") => SHARED,
            ("ld" | "atom" | "setp" | "ldmatrix", _) => OTHER,
            ("add" | "or" | "and" | "xor", &[a, b]) => sum(a, b),
            ("sub", &[a, b]) => sum(a, unknown(b)),
            ("mad", &[a, b, c]) => sum(unknown(a | b), c),
            ("mov", &[a]) if !self.destinations.starts_with('{') => a,
            ("selp", &[a, b, _]) => a | b,
            _ => unknown(any(&operands)),
        }
    }
}

fn iter_registers(operands: &str) -> impl Iterator<Item = &str> {
    operands.split(|c: char| c != '%' && !c.is_ascii_alphanumeric()).filter(|word| word.starts_with('%'))
}

struct Origins<'a>(HashMap<&'a str, Origin>);

impl<'a> Origins<'a> {
    /// Flow-insensitive, which loses little precision: LLVM writes a register twice only where control flow merges.
    fn propagate(code: &[Instruction<'a>]) -> Self {
        let mut origins = Self(
            code.iter()
                .flat_map(|instruction| iter_registers(instruction.destinations))
                .map(|name| (name, 0))
                .collect(),
        );
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for instruction in code {
                let origin = instruction.infer_origin(&origins);
                for name in iter_registers(instruction.destinations) {
                    let known = origins.0.entry(name).or_default();
                    changed |= origin & !*known != 0;
                    *known |= origin;
                }
            }
        }
        origins
    }

    fn get_origin(&self, operands: &str) -> Origin {
        let origins = iter_registers(operands).map(|name| self.0.get(name).copied().unwrap_or(OTHER));
        origins.reduce(|a, b| a | b).unwrap_or(OTHER)
    }
}

pub fn qualify_state_spaces(code: &str) -> Result<String> {
    let statements: Vec<_> = code.split_inclusive([';', '\n']).collect();
    let instructions: Vec<_> = statements.iter().map(|statement| Instruction::parse(statement.trim())).collect();
    let origins = Origins::propagate(&instructions);
    statements
        .iter()
        .zip(&instructions)
        .map(|(text, instruction)| rewrite_statement(text, instruction, &origins))
        .collect()
}

fn rewrite_statement(text: &str, instruction: &Instruction, origins: &Origins) -> Result<String> {
    let opcode = instruction.opcode;
    if opcode == "cvta.shared.u64" {
        return Ok(text.replacen(opcode, "mov.u64", 1));
    }
    let Some((address, values)) =
        instruction.sources.split_once(']').filter(|_| MEMORY_OPCODES.contains(&instruction.name()))
    else {
        return Ok(text.to_owned());
    };
    ensure!(origins.get_origin(values) & !OTHER == 0, "`{text}` stores an address of shared memory");
    if opcode.split(['.', ':']).any(|part| SPACES.contains(&part)) {
        return Ok(text.to_owned());
    }
    let space = match origins.get_origin(address) {
        SHARED => "shared",
        OTHER => "global",
        _ => bail!("`{text}` is a generic access: its pointer may be shared or global"),
    };
    let mut parts: Vec<_> = opcode.split('.').collect();
    parts.insert(1 + parts[1..].iter().take_while(|part| ORDERING.contains(part)).count(), space);
    Ok(text.replacen(opcode, &parts.join("."), 1))
}

#[cfg(test)]
mod tests {
    use super::qualify_state_spaces;

    const PROLOGUE: &str = "cvta.shared.u64 %rd1, S;\ncvta.shared.u64 %rd2, T;\nld.param.b64 %rd3, [p];\n";

    fn qualify_last_line(code: &str) -> anyhow::Result<String> {
        Ok(qualify_state_spaces(&format!("{PROLOGUE}{code}"))?.lines().last().unwrap_or_default().to_owned())
    }

    #[test]
    fn accesses_get_the_space_of_their_address() {
        for (code, expected) in [
            ("ld.b32 %r1, [%rd1];", "ld.shared.b32 %r1, [%rd1];"),
            ("ld.v2.b32 {%r1, %r2}, [%rd2+8];", "ld.shared.v2.b32 {%r1, %r2}, [%rd2+8];"),
            ("@%p1 atom.relaxed.sys.add.u32 %r3, [%rd3], 1;", "@%p1 atom.relaxed.sys.global.add.u32 %r3, [%rd3], 1;"),
            ("mad.wide.u32 %rd4, %r1, 4, %rd1;\nst.b32 [%rd4], %r1;", "st.shared.b32 [%rd4], %r1;"),
            ("mov.b64 %rd4, %rd1;\nadd.s64 %rd4, %rd4, 4;\nst.b32 [%rd4], 0;", "st.shared.b32 [%rd4], 0;"),
            ("ld.b64 %rd4, [%rd1];\nadd.s64 %rd5, %rd3, %rd4;\nst.b32 [%rd5], 0;", "st.global.b32 [%rd5], 0;"),
        ] {
            assert_eq!(qualify_last_line(code).unwrap(), expected);
        }
        assert!(qualify_state_spaces(PROLOGUE).unwrap().starts_with("mov.u64 %rd1, S;\nmov.u64 %rd2, T;"));
    }

    #[test]
    fn generic_access_to_shared_memory_is_rejected() {
        for code in [
            "selp.b64 %rd4, %rd1, %rd3, %p1;",
            "mov.b64 %rd4, %rd3;\nmov.b64 %rd4, %rd1;",
            "sub.s64 %rd5, %rd3, %rd1;\nadd.s64 %rd4, %rd5, 8;",
            "{ .reg .b32 tmp; mov.b64 {%r1, tmp}, %rd1; }\ncvt.u64.u32 %rd4, %r1;",
        ] {
            let message = qualify_last_line(&format!("{code}\nld.b32 %r9, [%rd4];")).unwrap_err().to_string();
            assert!(message.contains("generic access"), "{code}");
        }
    }

    #[test]
    fn storing_an_address_is_rejected() {
        assert!(qualify_last_line("st.b64 [%rd3], %rd1;").unwrap_err().to_string().contains("stores an address"));
    }
}
