//! Every intrinsic of `arm_mve.h` and `arm_acle.h`, on random operands, against clang's build.
//!
//! The Helium tests are generated from the installed header: one function for each intrinsic, which
//! takes its arguments from one buffer and leaves its results in another.

use crate::kit::{Board, Compiler, Program, Random, command, output_of, project};
use std::fmt::Write;

struct Prototype {
    name: String,
    result: String,
    params: Vec<String>,
}

fn prototypes() -> Vec<Prototype> {
    let folder = output_of(&mut command("clang-22 -print-resource-dir"), "");
    let header = std::fs::read_to_string(format!("{}/include/arm_mve.h", folder.trim())).unwrap();
    let lines: Vec<&str> = header.lines().collect();
    let parse = |pair: &[&str]| {
        let (result, rest) = pair[1].split_once(" __arm_")?;
        let (name, params) = rest.strip_suffix(");")?.split_once('(')?;
        let params = params.split(", ").filter(|param| !param.is_empty()).map(String::from);
        let is_own = pair[0].contains("__clang_arm_builtin_alias") && !pair[0].contains("overload");
        is_own.then(|| Prototype {
            name: name.into(),
            result: result.into(),
            params: params.collect(),
        })
    };
    lines.windows(2).filter_map(parse).filter(|found| !found.name.contains("uninit")).collect()
}

/// The bits of a lane of a type such as `int16x8_t`.
fn lane_bits(ty: &str) -> usize {
    let digits = ty.trim_start_matches(|c: char| !c.is_ascii_digit());
    digits.split(['x', '_']).next().unwrap().parse().unwrap_or(32)
}

/// A value for an argument that must be constant, often at an end of its range.
fn immediate(intrinsic: &Prototype, random: &mut Random) -> i64 {
    let name = intrinsic.name.as_str();
    let vector = intrinsic.params.iter().rfind(|param| param.contains('x'));
    let bits = vector.map_or(32, |vector| lane_bits(vector));
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let (low, high) = match () {
        () if has(&["dupq"]) => return 1 << random.below(4),
        () if has(&["_base"]) => return (random.below(21) as i64 - 10) * bits as i64 / 8,
        () if has(&["_lane"]) => (0, 128 / bits - 1),
        () if has(&["vshlcq"]) => (1, 32),
        () if has(&["shrn", "shrun"]) => (1, bits / 2),
        () if has(&["vshlq", "vqshl", "vsliq"]) => (0, bits - 1),
        // clang 22 cannot compile a predicated shift by the whole lane.
        () if has(&["vshrq_m", "vshrq_x"]) => (1, bits - 1),
        () => (1, bits),
    };
    let middle = low + random.below(high - low + 1);
    *random.pick(&[low, high, middle]) as i64
}

fn test_function(intrinsic: &Prototype, random: &mut Random) -> String {
    let Prototype { name, result, params } = intrinsic;
    let (mut body, mut args) = (String::new(), Vec::new());
    let takes_constant = ["vbicq", "vorrq", "vmvnq"].iter().any(|stem| name.starts_with(stem));
    let is_scattered = name.contains("gather") || name.contains("scatter");
    let is_memory = name.starts_with("vld") || name.starts_with("vst");
    for (index, ty) in params.iter().enumerate() {
        let (place, is_scalar) =
            (format!("in[{index}]"), !ty.contains('x') && !ty.contains("pred"));
        let value = ty.trim_end_matches(" *");
        let is_base = name.contains("_base") && index == 0;
        if is_base || (is_scattered && !name.contains("_base") && index == 1) {
            let scale =
                if name.contains("shifted") { 0 } else { "bhwd".find(&name[4..5]).unwrap() };
            let start = if is_base { "MIDDLE" } else { "0" };
            writeln!(body, "  offsets({place}, {}, {scale}, {start});", lane_bits(ty)).unwrap();
        }
        args.push(if ty == "int" {
            immediate(intrinsic, random).to_string()
        } else if name == "vctp64q_m" && ty.contains("pred") {
            // clang 22 reads only the first bit of each lane, where the instruction reads all.
            format!("(*({ty} *){place} & 0x101) * 0xff")
        } else if takes_constant && is_scalar {
            (random.below(128) << (8 * random.below(lane_bits(ty) / 8))).to_string()
        } else if ty.ends_with('*') && is_memory && !is_base {
            format!("({ty})MIDDLE")
        } else if ty.ends_with('*') {
            format!("({ty}){place}")
        } else {
            format!("*({value} *){place}")
        });
    }
    let call = format!("__arm_{name}({})", args.join(", "));
    match result.as_str() {
        "void" => writeln!(body, "  {call};"),
        _ => writeln!(body, "  *({result} *)out = {call};"),
    }
    .unwrap();
    if name.contains("_x_") {
        writeln!(body, "  forget_inactive(out, {});", args.last().unwrap()).unwrap();
    }
    format!("static void t_{name}(Operand *in, void *out) {{\n{body}}}\n")
}

fn check_helium(board: Board, flags: &str, is_wanted: impl Fn(usize, &Prototype) -> bool) {
    let all = prototypes();
    assert!(all.len() > 2400, "the header lists only {} intrinsics", all.len());
    let wanted: Vec<_> =
        all.iter().enumerate().filter(|(at, found)| is_wanted(*at, found)).collect();
    let (mut random, mut source) = (Random(flags.len() as u64), String::new());
    source += "#include <arm_mve.h>\n#include \"programs/intrinsics.h\"\n";
    wanted.iter().for_each(|(_, found)| source += &test_function(found, &mut random));
    source += "const struct Case TABLE[] = {\n";
    wanted.iter().for_each(|(_, found)| source += &format!("  {{\"{0}\", t_{0}}},\n", found.name));
    source += "  {0, 0}};\n";
    let output = Program::new(board)
        .c(Compiler::Heliac, &format!("{flags} -fno-strict-aliasing -DTABLE=ours"), &source)
        .c(Compiler::Clang, "-O1 -fno-strict-aliasing -DTABLE=reference", &source)
        .file(Compiler::Clang, "-O1", &project("tests/suite/programs/intrinsics.c"))
        .output();
    assert_eq!(output, format!("{} compared\n", wanted.len()));
}

#[test]
fn every_helium_intrinsic_agrees_with_clang() {
    check_helium(Board::M55, "-O2", |_, _| true);
}

#[test]
fn helium_intrinsics_agree_without_optimisation() {
    check_helium(Board::M55, "-O0", |place, _| place % 5 == 0);
}

#[test]
fn integer_intrinsics_need_no_floating_point() {
    let is_integer = |found: &Prototype| {
        !found.params.iter().chain([&found.result]).any(|ty| ty.contains("float"))
    };
    check_helium(Board::M55_INTEGER, "-Os", |place, found| place % 5 == 2 && is_integer(found));
}

#[test]
fn scalar_intrinsics_agree_with_clang() {
    let source = include_str!("programs/acle.c");
    Board::M55.assert_runs_like_reference(source, &["-O0", "-O2"]);
    Board::M4.assert_runs_like_reference(source, &["-O2"]);
}
