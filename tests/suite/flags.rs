//! Each flag is obeyed, harmless or refused, and the files beside the output get the user's names.

use crate::commands::Folder;
use crate::kit::{Board, Compiler, Program, assembly, function_body, heliac, refusal};

const TWICE: &str = "int twice(int x) { return 2 * x; }";

#[test]
fn all_refused_flags_are_named_at_once() {
    let message = refusal("cc -mno-movt -fsplit-stack -O2 -fforce-dwarf-frame -c -x c -", TWICE);
    for flag in ["`-mno-movt`", "`-fsplit-stack`", "`-fforce-dwarf-frame`"] {
        assert!(message.contains(flag), "{message}");
    }
}

#[test]
fn only_its_own_opposite_takes_a_flag_back() {
    for flags in ["-fsplit-stack -fno-split-stack", "-marm -mthumb", "-mbig-endian -mlittle-endian"]
    {
        assembly(TWICE, flags);
    }
    let message = refusal("cc -fsplit-stack -fno-stack-clash-protection -S -o - -x c -", TWICE);
    assert!(message.contains("`-fsplit-stack`"), "{message}");
}

#[test]
fn configuration_files_and_xclang_count() {
    let files = [("a.c", TWICE), ("good.cfg", "-ffunction-sections"), ("bad.cfg", "-mno-movt")];
    let folder = Folder::with(&files);
    assert!(folder.succeed("heliac cc --config=./good.cfg -S a.c -o -").contains(".text.twice"));
    for (flags, named) in
        [("--config=./bad.cfg", "no-movt"), ("-Xclang -mbackchain", "-mbackchain")]
    {
        let (status, message) = folder.run(&format!("heliac cc {flags} -c a.c"));
        assert!(status == 1 && message.contains(named), "{message}");
    }
}

#[test]
fn flags_that_only_tune_or_report_change_nothing() {
    let flags = "-Werror -flto -fno-tree-loop-distribute-patterns --param ssp-buffer-size=4 \
        -fcyclomatic-complexity -fno-reorder-functions -fno-printf-return-value -fno-defer-pop \
        -mthumb-interwork -Wa,-a,-ad,-alms=a.lst -falign-loops=8 -moutline -mno-global-merge \
        -fdump-rtl-dfinish -mtp=soft -ftls-model=local-exec -mstack-protector-guard=global";
    let folder = Folder::with(&[("a.c", TWICE)]);
    let plain = folder.succeed("heliac cc -O2 -S a.c -o -");
    assert_eq!(folder.succeed(&format!("heliac cc -O2 {flags} -S a.c -o -")), plain);
    let warned = folder.succeed("heliac cc -Werror -Wlogical-op -c a.c");
    assert!(warned.contains("unknown warning option"), "{warned}");
}

#[test]
fn og_compiles_what_it_keeps_for_the_debugger() {
    Board::M55.assert_runs_like_reference(include_str!("programs/control.c"), &["-Og -g"]);
}

#[test]
fn side_files_are_named_after_the_output() {
    let folder = Folder::with(&[("a.c", TWICE), ("obj/keep", "")]);
    folder.succeed(
        "heliac cc -O2 --coverage -ftime-trace -fsave-optimization-record -MJ obj/entry \
         -save-temps=obj -c a.c -o obj/b.o",
    );
    assert_eq!(folder.names(), "a.c obj");
    assert!(folder.read("obj/b.o").contains("obj/b.gcda"));
    assert!(folder.read("obj/b.json").contains("Frontend"));
    assert!(folder.path("obj/b.gcno").is_file() && folder.path("obj/b.opt.yaml").is_file());
    assert!(folder.read("obj/a.i").contains(TWICE));
    assert!(
        folder.read("obj/a.ll").contains("@twice") && folder.read("obj/a.s").contains("twice:")
    );
    let entry = folder.read("obj/entry");
    let entry: serde_json::Value = serde_json::from_str(entry.trim_end_matches(",\n")).unwrap();
    assert_eq!((&entry["file"], &entry["output"]), (&"a.c".into(), &"obj/b.o".into()));
}

#[test]
fn a_dry_run_shows_the_commands_and_makes_nothing() {
    let folder = Folder::with(&[("a.c", TWICE)]);
    let shown = folder.succeed("heliac cc -### -O2 -MD -save-temps -MJ entry a.c");
    assert!(shown.contains("\"-cc1\"") && shown.contains("\"-lgcc\""), "{shown}");
    assert_eq!(folder.names(), "a.c");
}

#[test]
fn heliac_names_itself() {
    assert!(heliac("cc -dM -E -x c -", "").contains("#define __heliac__ 1"));
    let folder = Folder::with(&[("a.c", TWICE)]);
    folder.succeed("heliac cc -c a.c");
    assert!(folder.succeed("llvm-readelf-22 -p .comment a.o").contains("heliac 0."));
    assert!(!assembly(TWICE, "-fno-ident").contains(".ident"));
}

#[test]
fn options_for_the_code_generator_reach_ir() {
    let load = |attributes: &str| {
        format!(
            "target triple = \"thumbv8.1m.main-none-eabihf\"
            define i32 @f(ptr %p) {attributes} {{\n%v = load i32, ptr %p, align 1\nret i32 %v\n}}"
        )
    };
    let strict = load("\"target-cpu\"=\"cortex-m55\" \"target-features\"=\"+strict-align\"");
    assert!(heliac("compile --cpu cortex-m85 -", &strict).contains("ldrb"));
    assert!(heliac("cc -O2 -mno-unaligned-access -S -x ir - -o -", &load("")).contains("ldrb"));
    let plain = heliac("cc -O2 -S -x ir - -o -", &load(""));
    assert!(!plain.contains("ldrb") && plain.contains("cortex-m55"), "{plain}");
    assert!(refusal("compile --cpu cortex-m3 -", &load("")).contains("-mfloat-abi=soft"));
}

#[test]
fn run_takes_objects_alone() {
    let folder = Folder::with(&[("a.c", "int main(void) { return 3; }")]);
    folder.succeed("heliac cc -c a.c");
    assert_eq!(folder.run("heliac run a.o").0, 3);
}

#[test]
fn the_cortex_m3_never_loads_a_pair_over_its_base() {
    let source = "#include <stdio.h>
        #define F __attribute__((noinline)) long long
        F next(long long *p) { return p[1]; }
        F far_back(volatile long long *p) { return p[-100]; }
        long long table[102] = {[1] = 0x200000001, [2] = 0x400000003};
        int main(void) {
          long long *volatile p = table;
          long long sum = next(p) + far_back(p + 102);
          printf(\"%d %d\\n\", (int)(sum >> 32), (int)sum);
        }";
    for flags in ["-mcpu=cortex-m3", "-march=armv7-m"] {
        let code = assembly(source, &format!("-O2 {flags}"));
        let body = [function_body(&code, "next"), function_body(&code, "far_back")].concat();
        assert!(body.iter().all(|line| !line.starts_with("ldrd r0, r1, [r0")), "{code}");
    }
    Program::new(Board::M3).c(Compiler::Heliac, "-O2", source).assert_prints("6 4\n", "M3");
    assert!(
        refusal("cc -mcpu=cortex-m23 -mfloat-abi=soft -c -x c -", TWICE).contains("cortex-m23")
    );
}

/// clang 22 by itself prints 7 for each.
#[test]
fn a_masked_load_stays_before_a_store() {
    let source = "#include <arm_mve.h>
        #include <stdio.h>
        static int32x4_t choose(int32_t *a, int32x4_t b, mve_pred16_t p) {
          int32x4_t v = vld1q_z(a, p);
          a[0] = 7;
          return vpselq(v, b, p);
        }
        int32_t a[4] = {1}, b[4] = {2};
        volatile mve_pred16_t all = 0xFFFF;
        int main(void) {
          printf(\"%d \", (int)vgetq_lane(choose(a, vdupq_n_s32(9), all), 0));
          printf(\"%d\\n\", (int)vgetq_lane(choose(b, vdupq_n_s32(9), 0xFFFF), 0));
        }";
    for level in ["-O1", "-O3 -g", "-Os"] {
        Program::new(Board::M55).c(Compiler::Heliac, level, source).assert_prints("1 2\n", level);
    }
}

#[test]
fn headers_are_precompiled_without_a_link() {
    let folder =
        Folder::with(&[("a.h", "enum { two = 2 };"), ("a.c", "int f(void) { return two; }")]);
    folder.succeed("heliac cc -O2 a.h");
    assert!(folder.succeed("heliac cc -O2 -include-pch a.h.pch -S a.c -o -").contains("#2"));
}

#[test]
fn og_leaves_text_and_immediate_operands_alone() {
    let text = r#"#include "check.h"
        const char message[] = "call void @llvm.lifetime.start.p0(ptr %x) @llvm.fake.use(";
        int stored;
        int main(void) {
          int größe = 1;
          for (int i = 0; i < 3; i++) größe += 2;
          __asm volatile("str %1, [%0] // @llvm.lifetime.end" :: "r"(&stored), "r"(größe) : "memory");
          printf("%s %d\n", message, stored);
        }"#;
    Board::M55.assert_runs_like_reference(text, &["-Og", "-Og -g -fno-discard-value-names"]);
    let operands = r#"#include "check.h"
        struct request { int number; };
        static inline __attribute__((always_inline)) int made(struct request request) {
          int value;
          __asm("mov %0, %1" : "=r"(value) : "i"(request.number));
          return value;
        }
        int main(void) { struct request request = {5}; printf("%d", made(request)); }"#;
    assert_eq!(Program::new(Board::M55).c(Compiler::Heliac, "-Og -g", operands).output(), "5");
}
