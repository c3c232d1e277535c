//! Unrolling, jamming and peeling: what each core prefers, pragmas, and that the loops run.

use crate::kit::{
    Compiler, assert_kernel, command, finish, optimised_ir, output_of, remarks, text,
};

fn kernel(body: &str) -> String {
    format!(
        "#include <stdint.h>
void outside(void);
uint32_t kernel(const uint32_t *restrict a, uint32_t *restrict b, int n, int m) {{
  uint32_t sum = 1;
  {body}
  return sum;
}}
#ifdef DRIVER
void outside(void) {{}}
void drive(int n) {{ RESULT(uint32_t, kernel(U32(7 * n + 64), U32(n + 64), n, n % 7)); }}
#endif"
    )
}

const STEP: &str = "b[i] = sum = sum * 5 + a[i];";

/// Checks the remark for the M4, and runs the same loop on the M55's board.
#[track_caller]
fn assert_decision(body: &str, level: &str, remark: &str) {
    let source = kernel(&body.replace('$', STEP));
    let text = remarks(&source, &format!("{level} -mcpu=cortex-m4"));
    assert!(text.contains(remark), "no remark says `{remark}`:\n{text}");
    assert_kernel(&source, Compiler::Heliac, &[&format!("{level} --no-vectorize")]);
}

/// The remarks of the unroller for a core that has no back end.
fn remarks_for(target: &str, body: &str) -> String {
    let front = format!(
        "clang-22 {target} -ffreestanding -O2 -fno-vectorize \
         -mllvm -opt-disable=loop-unroll,loop-unroll-full -S -emit-llvm -x c - -o -"
    );
    let ir = output_of(&mut command(&front), &kernel(&body.replace('$', STEP)));
    let opt = "heliac opt - --passes unroll --verify-each -Rpass -Rpass-missed";
    text(&finish(&mut command(opt), ir.as_bytes()).stderr)
}

#[test]
fn each_kind_of_unrolling_is_made_and_runs() {
    for (body, remark) in [
        ("for (int i = 0; i < 9; i++) $", "unrolled all 9 iterations"),
        ("for (int i = 0; i < (m & 3); i++) $", "upper bound of 3"),
        ("for (int i = 0; i < 63; i++) { $ sum ^= sum >> 3; }", "unrolled by 7 "),
        ("for (int i = 0; i < n; i++) $", "unrolled by 4, with a remainder at run time"),
        ("for (int i = n; i > 0; i--) { $ if (sum % 32 == 1) break; }", "unrolled by 4"),
        ("const uint32_t *p = a; b[0] = 0; while (*p++ % 4 && p != a + 60) sum++;", "unrolled"),
    ] {
        assert_decision(body, "-O2", remark);
    }
}

#[test]
fn refusals_give_their_reason() {
    let exits =
        "if (sum == 7) return 1; if (a[i + 1] == 9) return b[3]; if (a[i + 2] == 3) return a[5];";
    assert_decision("for (int i = 0; i < n; i++) $", "-Os", "optimised for size");
    assert_decision("for (int i = 0; i < n; i++) { $ outside(); }", "-O2", "it holds a call");
    assert_decision(
        &format!("for (int i = 0; i < n; i++) {{ $ {exits} }}"),
        "-O2",
        "more than two exits",
    );
    assert!(
        !remarks(&kernel("for (int i = 0; i < n; i++) b[i] = sum *= 3;"), "-O2 --no-unroll")
            .contains("unrolled by")
    );
}

#[test]
fn a_branch_predictor_keeps_a_loop_of_many_blocks_rolled() {
    let source = kernel(
        "for (int i = 0; i < n; i++) { if (a[i] & 1) b[i] = 1; sum += a[i];
                                       if (sum & 2) b[i + 9] = 2; }",
    );
    assert!(remarks(&source, "-O2 -mcpu=cortex-m4").contains("unrolled by"));
    assert!(remarks(&source, "-O2 -mcpu=cortex-m7").contains("branch predictor"));
}

#[test]
fn low_overhead_loops_keep_a_triangular_inner_loop_rolled() {
    let source = kernel(&format!("for (int j = 0; j < n; j++) for (int i = 0; i < j; i++) {STEP}"));
    assert!(remarks(&source, "-O2 -mcpu=cortex-m4").contains("unrolled by 4"));
    assert!(remarks(&source, "-O2 --no-vectorize").contains("low-overhead loop starts sooner"));
}

#[test]
fn pragmas_are_obeyed_or_answered() {
    for (pragma, bound, level, remark) in [
        ("unroll 3", "n", "-Os", "unrolled by 3, with a remainder"),
        ("unroll", "40", "-Os", "unrolled all 40 iterations"),
        ("clang loop unroll_count(2)", "n && a[i] % 16", "-O2", "unrolled by 2"),
        ("clang loop unroll(full)", "n", "-O2", "their number is not a constant"),
    ] {
        assert_decision(
            &format!("\n#pragma {pragma}\nfor (int i = 0; i < {bound}; i++) $"),
            level,
            remark,
        );
    }
    let kept = kernel(&format!("\n#pragma nounroll\nfor (int i = 0; i < 4; i++) {STEP}"));
    assert_eq!(optimised_ir(&kept, "-O3").matches("store i32").count(), 1);
}

#[test]
fn nests_are_jammed_only_if_nothing_is_reordered() {
    let nest = |pragma: &str, inner: &str| {
        format!(
            "\n{pragma}\nfor (int i = 0; i < n; i++) {{ uint32_t t = 0; \
             for (int j = 0; j <= m; j++) {inner}; b[i] = t; }}"
        )
    };
    let asked = "#pragma unroll_and_jam(3)";
    assert_decision(&nest("", "t = t * 3 + a[j] * a[i + j]"), "-O3", "and jammed");
    assert_decision(&nest(asked, "t = t * 3 + a[i + j]"), "-O3", "unrolled by 3 and jammed");
    assert_decision(&nest(asked, "t = t * 3 + b[j + 1]"), "-O3", "may overlap");
    assert_decision(&nest(asked, "t = sum = sum * 3 + a[j]"), "-O3", "needs the one before it");
    for inner in [
        "if (a[j] & 1) t += a[i + j]",
        "t = (uint64_t)t * a[j] >> 7 ^ a[i + j]",
        "t = t * 0.5 + (a[i + j] & 255)",
        "b[i] += t = t * 3 + a[i + j]",
    ] {
        assert_decision(&nest(asked, inner), "-O3", "unrolled by 3 and jammed");
    }
    assert_decision(&nest(asked, "if (j < i) t += a[j]; else break"), "-O3", "not unrolled and");
    assert_decision(&nest(asked, "outside(), t += a[j]"), "-O3", "calls `outside`");
}

#[test]
fn a_local_array_moves_into_registers_once_its_loops_are_gone() {
    let body = |index: &str| {
        kernel(&format!(
            "uint32_t acc[6] = {{0}};
             for (int i = 0; i < n; i++) for (int j = 0; j < 6; j++) acc[j] = acc[j] * 3 + a[i + j];
             for (int j = 0; j < 6; j++) b[j] = acc[{index}];"
        ))
    };
    assert!(!optimised_ir(&body("j"), "-O2").contains("alloca"));
    assert!(optimised_ir(&body("a[j] % 6"), "-O2").contains("alloca"));
    assert_kernel(&body("j"), Compiler::Heliac, &["-O2"]);
    assert_kernel(&body("a[j] % 6"), Compiler::Heliac, &["-O2"]);
}

#[test]
fn the_cores_without_a_back_end_have_their_own_preferences() {
    let (hexagon, m0) = ("--target=hexagon -mv67", "--target=arm-none-eabi -mcpu=cortex-m0");
    let plain = "for (int i = 0; i < n; i++) $";
    let two_results = "uint32_t t = 0; for (int i = 0; i < n; i++) sum += a[i], t ^= sum; *b = t;";
    let long =
        format!("for (int i = 0; i < n; i++) {{ $ {} }}", "sum ^= sum >> 3; sum *= m; ".repeat(9));
    for (target, body, remark) in [
        (hexagon, plain, "unrolled by 8"),
        (hexagon, "for (int i = 0; i < (unsigned)n % 6; i++) $", "peeled 2 iterations"),
        (hexagon, "for (int i = 0; i < (unsigned)n % 64; i++) $", "unrolled by"),
        (m0, plain, "unrolled by 4"),
        (m0, two_results, "unrolled by 2"),
        (m0, &long, "unrolled by 2"),
        ("--target=arm-none-eabi -mcpu=cortex-a9", plain, "gains nothing"),
    ] {
        let text = remarks_for(target, body);
        assert!(text.contains(remark), "{target} {body}: {text}");
    }
}

#[test]
fn state_in_memory_stays_in_registers_unless_something_else_may_touch_it() {
    let promoted = |other: &str| {
        let source = kernel(&format!(
            "for (int i = 0; i < n; i++) {{ \
             for (int j = 0; j < 3; j++) b[j] = b[j] * 5 + a[i + j]; {other}; }}"
        ));
        assert_kernel(&source, Compiler::Heliac, &["-O2 --no-vectorize"]);
        remarks(&source, "-O2 --no-vectorize").matches("kept a place in memory").count()
    };
    assert_eq!(promoted(""), 3);
    assert_eq!(promoted("sum += b[a[i] & 7]"), 0);
}
