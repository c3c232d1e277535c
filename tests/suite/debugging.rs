//! Debugging data, as gdb and LLVM's tools read it.

use crate::kit::{
    Board, Compiler, Program, command, finish, heliac, optimised_ir, output_of, scratch, text,
};
use std::path::Path;

const C: &str = r#"#define LIMIT 40
#define TWICE(x) (2 * (x))
enum mode { IDLE, BUSY = -3 };
struct config { int rate; unsigned ready : 1, level : 5; enum mode mode; float gain[2]; const char *name; };
struct config settings = {48000, 1, 9, BUSY, {0.5f, 2}, "line"};
static const int fixed = 12;
volatile int sink;
static inline __attribute__((always_inline)) int scale(int sample, int factor) {
  int product = sample * factor;
  sink = product;
  sink = sample + factor;
  return product + fixed;
}
__attribute__((noinline)) int mix(int input, int count, long long wide, float gain) {
  static int calls = 7;
  int doubled = TWICE(input) + calls++;
  char name[count];
  name[0] = 'x', name[1] = 0;
  __asm volatile("" :: "r"(name) : "memory");
  int scaled = scale(doubled, count);
  sink = wide >> 32, sink = gain, sink = wide;
  return scaled + input + name[0];
}
int main(void) {
  int first = sink + 5;
  return mix(first, sink + 2, 0x300000004 + sink, settings.gain[1]) + first == 0;
}"#;

#[track_caller]
fn assert_shows(session: &str, wanted: &[&str], context: &str) {
    for text in wanted {
        assert!(session.contains(text), "{context}: no `{text}` in:\n{session}");
    }
}

/// For objects: an image also has newlib's data, which has faults of its own.
#[track_caller]
fn assert_verifies(path: &Path) {
    let output = finish(command("llvm-dwarfdump-22 --verify").arg(path), b"");
    let report: String = text(&output.stdout).chars().take(3000).collect();
    assert!(output.status.success(), "{report}");
}

#[test]
fn gdb_shows_variables_types_and_inlined_calls() {
    let commands = [
        "break scale",
        "continue",
        "next",
        "backtrace",
        "info locals",
        "up",
        "info locals",
        "print settings",
        "print settings.gain[1]",
        "print fixed",
        "ptype struct config",
        "up",
        "info locals",
    ];
    let wanted = [
        "#0  scale (",
        "factor=2) at ",
        " mix (input=",
        "wide=",
        "12884901892",
        "gain=",
        " in main () at ",
        "product = 34",
        "calls = 8",
        "doubled = 17",
        "first = 5",
        "{rate = 48000, ready = 1, level = 9, mode = BUSY, gain = {0.5, 2}, name = 0x",
        "$2 = 2\n",
        "$3 = 12\n",
        "unsigned int level : 5;",
    ];
    let formats = [
        "-O0 -g",
        "-Og -g",
        "-O2 -g",
        "-O2 -gdwarf-4 -ffunction-sections",
        "-O0 -gsplit-dwarf -g",
        "-O2 -gsplit-dwarf -g",
        "-O2 -gsplit-dwarf -gdwarf-4",
    ];
    for flags in formats {
        let program = Program::new(Board::M55).c(Compiler::Heliac, flags, C);
        let session = program.debug(&commands);
        assert_shows(&session, &wanted, flags);
        let image = program.link();
        assert_verifies(&image.with_file_name("unit0.o"));
        let split = image.with_file_name("unit0.dwo");
        assert_eq!(split.exists(), flags.contains("split"));
        if !flags.starts_with("-O2") {
            assert_shows(&session, &["name = \"x\"", "sample=17", "gain=2"], flags);
        }
    }
}

#[test]
fn og_keeps_a_value_until_it_is_overwritten() {
    let source = "volatile int sink;
        __attribute__((noinline)) void work(void) { __asm volatile(\"\" ::: \"r0\", \"r1\", \"r2\", \"r3\"); }
        int main(void) {
          int x = sink + 7, unused = sink + 8;
          struct { int a, b; } pair = {sink + 1, sink + 2};
          sink = x;
          work();
          x = sink, pair.a = sink;
          return 0;
        }";
    let program = Program::new(Board::M55).c(Compiler::Heliac, "-Og -g", source);
    let session = program.debug(&["break work", "continue", "up", "info locals"]);
    assert_shows(&session, &["x = 7", "unused = 8", "pair = {a = 1, b = 2}"], "-Og");
}

#[test]
fn floats_are_recovered_from_where_a_callee_saved_them() {
    let source = r#"volatile float sink = 1;
        __attribute__((noinline)) void stop(void) { sink = 0; }
        __attribute__((noinline)) void work(void) {
          __asm volatile("vmov.i32 q4, #0" ::: "q4");
          stop();
          sink = 0;
        }
        int main(void) { float low = sink + 1, high = sink + 2; work(); sink = low, sink = high; }"#;
    let program = Program::new(Board::M55).c(Compiler::Heliac, "-O2 -g", source);
    let session = program.debug(&["break stop", "continue", "up 2", "info locals"]);
    assert_shows(&session, &["low = 2", "high = 3"], "-O2");
}

#[test]
fn a_parameter_that_is_gone_is_recovered_from_its_caller() {
    let source = "volatile int sink;
        __attribute__((noinline)) void leaf(void) { sink = 1; }
        __attribute__((noinline)) void middle(int number, int kept) { sink = number + kept; leaf(); sink = 2; }
        int main(void) { int kept = sink + 9; middle(77, kept); return kept; }";
    for flags in ["-O2 -g", "-O2 -gdwarf-4"] {
        let program = Program::new(Board::M55).c(Compiler::Heliac, flags, source);
        let session = program.debug(&["break leaf", "continue", "backtrace"]);
        assert_shows(&session, &["entry=77", "entry=9"], flags);
    }
}

#[test]
fn gdb_expands_macros_under_g3() {
    for flags in ["-g3", "-g3 -gdwarf-4", "-g3 -gsplit-dwarf"] {
        let program = Program::new(Board::M55).c(Compiler::Heliac, flags, C);
        let session =
            program.debug(&["break mix", "continue", "print TWICE(LIMIT)", "info macro LIMIT"]);
        assert_shows(&session, &["$1 = 80", "unit0.c:1\n#define LIMIT 40"], flags);
    }
}

#[test]
fn gdb_shows_classes_and_templates() {
    let source = "namespace dsp { enum class Kind : unsigned char { low, high = 200 }; int level = 3; }
        using namespace dsp;
        struct Base { virtual int size() const { return 1; } static int made; static constexpr int most = 8; int tag = 4; };
        int Base::made = 6;
        template <class T, int N> struct Buffer : virtual Base {
          T items[N] = {5, 6}; Kind kind = Kind::high; int Base::*field = &Base::tag;
          __attribute__((noinline)) int size() const override { volatile int length = N + made; return length; }
        };
        int main() {
          Buffer<short, 2> buffer; const Base &base = buffer;
          asm(\"\" :: \"r\"(&base) : \"memory\");
          return base.size() + level;
        }";
    let commands = [
        "break Buffer<short, 2>::size",
        "continue",
        "print *this",
        "print N",
        "print level",
        "print tag",
        "backtrace",
    ];
    let wanted = [
        "static made = 6",
        "static most = 8",
        "items = {5, 6}",
        "kind = dsp::Kind::high",
        "field = &Base::tag",
        "$2 = 2",
        "$3 = 3",
        "$4 = 4",
        "Buffer<short, 2>::size (this=",
    ];
    for flags in ["-O0 -g", "-Og -gdwarf-4"] {
        let flags = format!("{flags} -fno-exceptions -fno-rtti");
        let program = Program::new(Board::M55).source(Compiler::Heliac, &flags, "cpp", source);
        assert_shows(&program.debug(&commands), &wanted, &flags);
        assert_verifies(&program.link().with_file_name("unit0.o"));
    }
}

#[test]
fn gdb_shows_rusts_enums_and_slices() {
    let source = "#![no_std]
        pub enum Shape { Dot, Line(u8), Area { width: i32, height: i32 } }
        #[inline(never)]
        fn measure(shape: &Shape, sides: &[u16], limit: &Option<u32>) -> i32 {
            core::hint::black_box((shape, sides, limit));
            match *shape { Shape::Area { width, height } => width.wrapping_mul(height), _ => 0 }
        }
        #[unsafe(no_mangle)]
        extern \"C\" fn main() -> i32 {
            let shape = Shape::Area { width: 3, height: -4 };
            measure(core::hint::black_box(&shape), core::hint::black_box(&[7, 8]), core::hint::black_box(&Some(9)))
        }";
    let rustc = "rustc - --edition 2024 --crate-type lib --crate-name shapes --emit llvm-ir -o - -g \
                 -C opt-level=1 --target thumbv8m.main-none-eabihf -C target-cpu=cortex-m55";
    let ir = output_of(&mut command(rustc), source);
    let program = Program::new(Board::M55).source(Compiler::Heliac, "-O2", "ll", &ir);
    let commands = [
        "break shapes::measure",
        "continue",
        "print *shape",
        "print sides.data_ptr[1]",
        "print *limit",
    ];
    let wanted = ["shapes::Shape::Area{width: 3, height: -4}", "$2 = 8", "::Some(9)"];
    assert_shows(&program.debug(&commands), &wanted, "Rust");
    assert_verifies(&program.link().with_file_name("unit0.o"));
}

#[test]
fn prefix_maps_leave_no_trace_of_the_folder() {
    let folder = scratch();
    let here = folder.path().canonicalize().unwrap().display().to_string();
    std::fs::write(folder.path().join("a.c"), C).unwrap();
    for version in ["-gdwarf-4", "-gdwarf-5 -gsplit-dwarf"] {
        let line =
            format!("heliac cc -O2 {version} -ffile-prefix-map={here}=/mapped -c {here}/a.c");
        output_of(command(&line).current_dir(&folder), "");
        let object = text(&std::fs::read(folder.path().join("a.o")).unwrap());
        assert!(object.contains("/mapped") && !object.contains(&here), "{version}");
        let lines =
            output_of(command("llvm-dwarfdump-22 --debug-line a.o").current_dir(&folder), "");
        assert!(lines.contains(&format!("version: {}", &version[8..9])), "{lines}");
    }
    assert_verifies(&folder.path().join("a.dwo"));
}

#[test]
fn opt_keeps_the_records_of_variables() {
    let ir = optimised_ir(C, "-O2 -g");
    let again = heliac("opt --verify-each -", &ir);
    let checked = finish(&mut command("opt-22 -passes=verify -disable-output"), again.as_bytes());
    assert!(checked.status.success() && checked.stderr.is_empty(), "{}", text(&checked.stderr));
    for compiler in [Compiler::Heliac, Compiler::HeliacThenLlc] {
        let program = Program::new(Board::M55).source(compiler, "-O2", "ll", &again);
        let session =
            program.debug(&["break scale", "continue", "next", "info locals", "up", "info locals"]);
        let wanted = ["doubled = 17", "product = 34"];
        // llc's code has lost the product by then.
        let count = if matches!(compiler, Compiler::Heliac) { 2 } else { 1 };
        assert_shows(&session, &wanted[..count], &format!("{compiler:?}"));
    }
}

#[test]
fn an_older_front_ends_calls_describe_variables_too() {
    let folder = scratch();
    let (source, object) = (folder.path().join("a.c"), folder.path().join("a.o"));
    std::fs::write(&source, C).unwrap();
    let mut cc = command("heliac cc -O2 -g -c");
    output_of(cc.arg(source).arg("-o").arg(&object).env("HELIAC_CLANG", "clang-14"), "");
    let session = Program::new(Board::M55).object(object).debug(&[
        "break scale",
        "continue",
        "up",
        "info locals",
    ]);
    assert_shows(&session, &["doubled = 17"], "clang-14");
}

/// The share of the bytes of their scopes in which variables have a location.
fn coverage(object: &Path) -> f64 {
    let json = output_of(command("llvm-dwarfdump-22 --statistics").arg(object), "");
    let figures: serde_json::Value = serde_json::from_str(&json).unwrap();
    let bytes =
        |what: &str| figures[format!("sum_all_variables(#bytes in {what})")].as_f64().unwrap();
    bytes("parent scope covered by DW_AT_location") / bytes("parent scope")
}

#[test]
fn a_library_verifies_and_has_most_of_clangs_coverage() {
    let folder = scratch();
    std::os::unix::fs::symlink("/usr/include/stb", folder.path().join("stb")).unwrap();
    let source = folder.path().join("library.c");
    std::fs::write(
        &source,
        "#define STB_IMAGE_WRITE_IMPLEMENTATION\n#include <stb/stb_image_write.h>",
    )
    .unwrap();
    let build = |compiler: Compiler, flags: &str| {
        let object = folder.path().join(format!("{compiler:?}{flags}.o"));
        compiler.compile(
            Board::M55,
            &format!("-O2 {flags} -I{}", folder.path().display()),
            &source,
            &object,
        );
        object
    };
    let (own, theirs) = (build(Compiler::Heliac, "-g"), build(Compiler::Clang, "-g"));
    assert_verifies(&own);
    assert!(
        coverage(&own) >= 0.8 * coverage(&theirs),
        "{} against {}",
        coverage(&own),
        coverage(&theirs)
    );
    let code = |object: &Path| {
        finish(command("llvm-objcopy-22 -O binary -j .text").arg(object).arg("-"), b"").stdout
    };
    assert!(code(&own).len() > 10_000 && code(&own) == code(&build(Compiler::Heliac, "")));
}
