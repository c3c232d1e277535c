//! The vectoriser and gather lowering.
//!
//! Each C file in `tests/vectoriser` is a program whose output must be that of `clang -O0`. A
//! comment before a function says what must become of it: `remark:` is text that a remark on it
//! has, `lacks remark:` text that none has, `uses:` are mnemonics of its inner loops, and `avoids:`
//! are mnemonics that it lacks.

mod expressions;
mod fixed_point;
mod gathers;
mod neon;

use crate::kit::{
    assembly_and_remarks, assert_runs_like_reference, function_body, inner_loops, project,
};

/// What is wrong with the function that follows an expectation.
fn fault(asm: &str, notes: &[&str], name: &str, expectation: &str) -> Option<String> {
    let (kind, text) = expectation.split_once(": ")?;
    let has =
        |lines: &[String], mnemonic: &str| lines.iter().any(|line| line.starts_with(mnemonic));
    let (body, loops) = (function_body(asm, name), inner_loops(asm, name).concat());
    let holds = match kind {
        "remark" => notes.iter().any(|note| note.contains(text)),
        "lacks remark" => !notes.iter().any(|note| note.contains(text)),
        "uses" => text.split(' ').all(|mnemonic| has(&loops, mnemonic)),
        "avoids" => !text.split(' ').any(|mnemonic| has(&body, mnemonic)),
        _ => return None,
    };
    (!holds).then(|| format!("{name}: {expectation}\n{}\n{}\n", notes.join("\n"), loops.join("; ")))
}

fn check(file: &str, flags: &str, other_flags: &[&str]) {
    let source = std::fs::read_to_string(project(&format!("tests/vectoriser/{file}.c"))).unwrap();
    let (asm, said) = assembly_and_remarks(&source, flags);
    let line_of =
        |remark: &str| remark.strip_prefix("<stdin>:")?.split(':').next()?.parse::<usize>().ok();
    let lines: Vec<&str> = source.lines().collect();
    let mut faults = Vec::new();
    for (start, line) in lines.iter().enumerate().filter(|line| line.1.starts_with("NOINLINE")) {
        let name = line.split('(').next().unwrap().rsplit([' ', '*']).next().unwrap();
        let end = start + lines[start..].iter().position(|line| *line == "}").unwrap();
        let is_inside =
            |remark: &&str| line_of(remark).is_some_and(|at| (start..=end).contains(&(at - 1)));
        let notes: Vec<&str> = said.lines().filter(is_inside).collect();
        let comments = lines[..start].iter().rev().map_while(|line| line.strip_prefix("// "));
        faults.extend(comments.filter_map(|comment| fault(&asm, &notes, name, comment)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_runs_like_reference(&source, &[&[flags], other_flags].concat());
}

#[test]
fn accesses() {
    check("accesses", "-O3", &["-O2", "-Os"]);
}

#[test]
fn overlap() {
    check("overlap", "-O3", &["-O2"]);
}

#[test]
fn bounded_indices() {
    check("bounded", "-O3", &["-O2"]);
}

#[test]
fn parts_of_one_array() {
    check("parts", "-O3", &["-O2"]);
}

#[test]
fn reductions() {
    check("reductions", "-O3", &["-O2", "-Os"]);
}

#[test]
fn places() {
    check("places", "-O3", &["-O2"]);
}

#[test]
fn decisions() {
    check("decisions", "-O3", &["-O2"]);
}

#[test]
fn requantising() {
    check("requantise", "-O3", &["-O2"]);
}

#[test]
fn nests() {
    check("nests", "-O3", &["-O2", "-Os"]);
}

#[test]
fn floating_point_keeps_its_order() {
    check("strict_float", "-O3", &["-O2"]);
}

#[test]
fn fast_math() {
    check("fast_math", "-O3 -ffast-math", &["-O2 -ffast-math"]);
}

#[test]
fn refusals() {
    check("refusals", "-O3", &[]);
}
