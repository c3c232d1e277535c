//! Calls between heliac's code and clang's or GCC's, in both directions, on generated signatures.

use crate::kit::{Board, Compiler, Program, Random};

const TYPES: &str = "
#include <stdarg.h>
#include \"check.h\"
typedef struct { char a; } S1;
typedef struct { short a; char b[4]; } S6;
typedef struct { int a, b, c; } S12;
typedef struct { long long a; int b, c; } S16;
typedef struct { int a[19]; } S76;
typedef struct { long long a[10]; } S80;
typedef struct __attribute__((packed)) { char a; int b; } P5;
typedef struct { float a; } F1;
typedef struct { float a[3]; } F3;
typedef struct { float a[5]; } F5;
typedef struct { double a, b; } D2;
typedef struct { double a[4]; } D4;
typedef struct { float a; int b; } Mixed;
typedef union { float a; float b[2]; } U2;
typedef float _Complex CF;
typedef double _Complex CD;
typedef enum { SMALL = 200 } E;
typedef int V4 __attribute__((vector_size(16)));
typedef struct { V4 a, b; } VV;
";

/// Types that the default promotions leave alone come first, so that they can be variadic.
#[rustfmt::skip]
const COMMON: &[&str] = &[
    "int", "long long", "double", "void *", "S1", "S6", "S12", "S16", "S76", "S80", "P5", "F1",
    "F3", "F5", "D2", "D4", "Mixed", "U2", "CF", "CD", "float", "float", "float", "double",
    "signed char", "unsigned char", "short", "unsigned short", "E",
];
const PROMOTED: usize = 20;

/// The source of the callees, and that of a `main` which calls them.
fn generate(seed: u64, extra: &[&'static str]) -> (String, String) {
    let (mut random, types) = (Random(seed), [COMMON, extra].concat());
    let (mut callees, mut declarations, mut calls) = (String::new(), String::new(), String::new());
    for number in 0..40 {
        let result = *random.pick(&types);
        let named: Vec<&str> = (0..=random.below(14)).map(|_| *random.pick(&types)).collect();
        let unnamed = if number % 4 == 0 { 1 + random.below(6) } else { 0 };
        let unnamed: Vec<&str> = (0..unnamed).map(|_| *random.pick(&COMMON[..PROMOTED])).collect();
        let params = (0..).zip(&named).map(|(index, ty)| format!("{ty} a{index}"));
        let mut params: Vec<String> = params.collect();
        let mut body = String::new();
        let mut args: Vec<String> = (0..named.len()).map(|index| format!("a{index}")).collect();
        if !unnamed.is_empty() {
            params.push("int last, ...".into());
            args.push("0".into());
            body += "va_list list; va_start(list, last);";
            for (index, ty) in (named.len()..).zip(&unnamed) {
                body += &format!("{ty} a{index} = va_arg(list, {ty});");
                args.push(format!("a{index}"));
            }
        }
        calls += "{";
        for (index, ty) in named.iter().chain(&unnamed).enumerate() {
            calls += &format!("{ty} a{index}; FILL(a{index});");
            body += &format!("show(\"f{number} a{index} {ty}\", &a{index}, sizeof a{index});");
            if ty.ends_with("char") || ty.ends_with("short") {
                body += &format!("printf(\"%d\\n\", a{index});");
            }
        }
        let header = format!("{result} f{number}({})", params.join(", "));
        declarations += &format!("{header};\n");
        callees += &format!("{header} {{ {body} {result} r; FILL(r); return r; }}\n");
        calls +=
            &format!("{result} r{number} = f{number}({}); SHOW(r{number}); }}\n", args.join(", "));
    }
    (format!("{TYPES}{callees}"), format!("{TYPES}{declarations}int main(void) {{\n{calls}}}"))
}

fn check(board: Board, peer: Compiler, seed: u64, extra: &[&'static str]) {
    let (callees, caller) = generate(seed, extra);
    let build = |callee: (Compiler, &str), main: (Compiler, &str)| {
        let flags = |level| format!("{level} -fshort-enums");
        Program::new(board).c(callee.0, &flags(callee.1), &callees).c(
            main.0,
            &flags(main.1),
            &caller,
        )
    };
    let other = (peer, "-O1");
    let expected = build(other, other).output();
    let level = ["-O2", "-O0", "-Os"][seed as usize % 3];
    let own = (Compiler::Heliac, level);
    build(own, other).assert_prints(&expected, &format!("{peer:?} calling heliac {level}"));
    build(other, own).assert_prints(&expected, &format!("heliac {level} calling {peer:?}"));
}

#[test]
fn hard_float_with_gcc() {
    check(Board::M55, Compiler::Gcc, 0, &[]);
    check(Board::M4, Compiler::Gcc, 1, &[]);
}

#[test]
fn hard_float_and_vectors_with_clang() {
    check(Board::M55, Compiler::Clang, 3, &["V4", "V4", "VV", "_Float16", "_Float16"]);
    check(Board::M7, Compiler::Clang, 5, &[]);
}

#[test]
fn floats_in_core_registers() {
    check(Board::M55_SOFTFP, Compiler::Clang, 6, &["V4", "VV", "_Float16"]);
    check(Board::M55_SOFTFP, Compiler::Gcc, 7, &[]);
    check(Board::M4_SOFT, Compiler::Gcc, 9, &[]);
}
