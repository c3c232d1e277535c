//! Which loops the hardware counts or predicates, why not the others, and that all of them run.

use crate::kit::{
    Board, Compiler, Program, assembly, assert_kernel, command, heliac, output_of, remarks,
};

/// A user's loop over `vctp32`, with the header `head` and the statements `body`.
fn predicated(head: &str, body: &str, tail: &str) -> String {
    format!(
        "#include <arm_mve.h>
uint32_t kernel(const int32_t *in, int32_t *out, int32_t *last, int n) {{
  int32x4_t pad = vdupq_n_s32(-7), acc = vld1q(last);
  uint32_t sum = 0;
  int i = 0, left = n;
  {head} {{
    mve_pred16_t p = vctp32q(left);
    int32x4_t x = vld1q_z(in + i, p);
    {body};
    i += 4, left -= 4;
  }} {tail};
  vst1q(last, acc);
  return sum;
}}
#ifdef DRIVER
void drive(int n) {{ RESULT(uint32_t, kernel(S32(n), S32(n + 4), S32(4), n)); }}
#endif"
    )
}

#[track_caller]
fn assert_outcome(source: &str, flags: &str, remark: &str, instruction: &str) {
    let text = remarks(source, flags);
    assert!(text.contains(remark), "no remark says `{remark}`:\n{text}\n{source}");
    let code = assembly(source, flags);
    let closing =
        ["letp", "le"].into_iter().find(|op| code.split_whitespace().any(|word| word == *op));
    assert_eq!(closing.unwrap_or(""), instruction, "{code}");
}

const PREDICATED: &str = "made a tail-predicated loop of 4 lanes";

#[test]
fn every_usual_way_to_count_elements_is_tail_predicated() {
    for (head, tail) in [
        ("while (left > 0)", ""),
        ("while (i < n)", ""),
        ("while ((unsigned)i < (unsigned)n)", ""),
        ("do", "while (left > 0)"),
        ("do", "while ((int)((unsigned)n - i) > 0)"),
        ("if (n) for (unsigned end = (n + 3u) & ~3u; i != end;)", ""),
        ("n = left = n & 0xffff; if (n) for (unsigned end = (n + 3u) & ~3u; i != end;)", ""),
        ("for (unsigned blocks = (n + 3u) >> 2; blocks; blocks--)", ""),
        ("for (int blocks = (n + 3) / 4; blocks > 0; blocks--)", ""),
        ("for (int block = 0; block < (n + 3) / 4; block++)", ""),
    ] {
        let source = predicated(head, "vst1q_p(out + i, x + x, p)", tail);
        assert_outcome(&source, "-O2", PREDICATED, "letp");
        assert_kernel(&source, Compiler::Heliac, &["-O2"]);
    }
}

#[test]
fn a_loop_that_ends_before_its_elements_do_keeps_its_vctp() {
    for head in ["while (left > 2)", "if (n > 0) for (unsigned end = (n + 3u) & 28; i != end;)"] {
        let source = predicated(head, "vst1q_p(out + i, x, p)", "");
        assert_outcome(&source, "-O2 --no-unroll", "may not end just when the count", "le");
        assert_kernel(&source, Compiler::Heliac, &["-O2"]);
    }
}

#[test]
fn lanes_that_nothing_sees_allow_tail_predication() {
    for body in [
        "acc = vmaxq_m(acc, acc, x, p)",
        "acc += x",
        "sum += vaddvq(x) + vmladavq(x, pad)",
        "sum += vaddvq_p(x + 1, vcmpgtq_m(x, pad, p))",
        "vst1q_p(out + i, vreinterpretq_s32(vrev32q(vreinterpretq_s16(x))), p)",
    ] {
        let source = predicated("while (left > 0)", body, "");
        assert_outcome(&source, "-O2", PREDICATED, "letp");
        assert_kernel(&source, Compiler::Heliac, &["-O2"]);
    }
}

#[test]
fn lanes_that_are_seen_rule_it_out_with_a_reason() {
    for (body, reason) in [
        ("vst1q(out + i, x)", "writes lanes that the `vctp` switches off"),
        ("sum += vaddvq(x + 1)", "reads lanes that the `vctp` switches off"),
        ("acc = vmaxq(acc, x)", "are read after the loop"),
        ("acc = vaddq_m(pad, acc, x, p)", "are read after the loop"),
        ("sum += vgetq_lane(x + pad, 3) * vaddvq(x)", "can read a lane"),
        ("sum += p + vaddvq(x)", "can read a lane"),
        ("vst1q_p(out + i, vrev64q(x), p)", "works on 64 bits at a time"),
        ("__asm volatile(\"nop\"); sum += vaddvq(x)", "inline assembly"),
        ("sum += vaddvq(x); if (sum % 16 == 3) break", "can end early"),
    ] {
        let source = predicated("while (left > 0)", body, "");
        let (text, code) = (remarks(&source, "-O2"), assembly(&source, "-O2"));
        assert!(text.contains(reason) || body.contains("break"), "{body}: {text}");
        assert!(!code.contains("letp"), "{body}: {code}");
        assert_kernel(&source, Compiler::Heliac, &["-O2"]);
    }
}

#[test]
fn the_switches_take_the_loops_away() {
    let source = predicated("while (left > 0)", "sum += vaddvq_p(x, p)", "");
    assert_outcome(&source, "-O2 --tail-predication off", "a switch", "le");
    assert_outcome(&source, "-O2 --tail-predication no-reductions", "it is a reduction", "le");
    assert_outcome(&source, "-O2 --no-low-overhead-loops", "a switch", "");
}

#[test]
fn calls_and_unknown_counts_rule_out_a_low_overhead_loop() {
    let source = |body: &str| {
        format!(
            "float sinf(float); void g(void);
             void f(volatile int *p, long long *w, float *x, double *d, int n) {{
               for (int i = 0; i < n; i++) {{ {body}; }}
             }}"
        )
    };
    let flags = "-O2 --no-unroll --no-vectorize";
    for (body, remark, instruction) in [
        ("*p = i", "made a low-overhead loop", "le"),
        ("d[i] *= 3", "made a low-overhead loop", "le"),
        ("__builtin_memcpy(x + 5 * i, d + i, 12)", "made a low-overhead loop", "le"),
        ("g()", "it calls `g`", ""),
        ("w[i] /= n", "is a library call", ""),
        ("__builtin_memcpy(x + 5 * i, d + i, 300)", "is a library call", ""),
        ("__asm volatile(\"\" ::: \"lr\")", "uses `lr`", ""),
        ("i += *p", "not known on entry", "le"),
    ] {
        assert_outcome(&source(body), flags, remark, instruction);
    }
    let single_precision = format!("{flags} -mcpu=cortex-m55+nofp.dp");
    assert_outcome(&source("d[i] *= 3"), &single_precision, "is a library call", "");
    let wide = "void f(volatile int *p, long long n) { for (long long i = 0; i < n; i++) *p = 1; }";
    assert_outcome(wide, flags, "may not fit 32 bits", "le");
}

#[test]
fn an_outer_loop_takes_the_counter_only_if_no_inner_one_does() {
    let nest = |inner: &str| {
        format!("void f(volatile int *p, int n) {{ for (int i = 0; i < n; i++) {inner}; }}")
    };
    let flags = "-O2 --no-unroll";
    assert_outcome(&nest("for (int j = 0; j < n; j++) *p = i"), flags, "an inner loop has", "le");
    assert_outcome(&nest("while (*p) {}"), flags, "made a low-overhead loop", "le");
}

#[test]
fn wls_replaces_a_test_for_zero() {
    let source = "void f(volatile int *p, unsigned n) { for (*p = n; n; n--) *p = 1; }";
    assert!(assembly(source, "-O2 --no-unroll").contains("wls"));
    assert!(!assembly(source, "-O2 --no-unroll --no-while-loops").contains("wls"));
}

#[test]
fn a_count_of_a_narrow_type_is_tail_predicated() {
    for count in ["(int16_t)(n - 3)", "(uint16_t)n", "(int8_t)(n * 5)"] {
        let head = format!("left = {count} % 64; do");
        let source = predicated(&head, "sum += vaddvq_p(x + 1, p)", "while (left > 0)");
        let source = source.replace("S32(n), S32(n + 4)", "S32(64), S32(4)");
        assert_outcome(&source, "-O2", PREDICATED, "letp");
        assert_kernel(&source, Compiler::Heliac, &["-O2"]);
    }
}

#[test]
fn a_sum_that_widens_under_a_lane_mask_is_tail_predicated() {
    let source = |element: &str, total: &str, term: &str| {
        format!(
            "#include <stdint.h>
            {total} kernel(const {element} *a, const {element} *b, unsigned n) {{
              {total} sum = 0;
              #pragma clang loop vectorize_predicate(enable) interleave_count(1)
              for (unsigned i = 0; i < n; i++) sum += {term};
              return sum;
            }}"
        )
    };
    for (element, total, term, sum) in [
        ("int16_t", "int32_t", "a[i]", "vaddva.s16"),
        ("uint8_t", "uint32_t", "a[i] * b[i]", "vmladava.u8"),
        ("int16_t", "int64_t", "a[i] * b[i]", "vmlaldava.s16"),
        ("uint32_t", "uint64_t", "a[i]", "vaddlva.u32"),
    ] {
        let source = source(element, total, term);
        let clang = "clang-22 --target=arm-none-eabi -mcpu=cortex-m55 -mfloat-abi=hard \
                     -ffreestanding -O2 -S -emit-llvm -xc - -o -";
        let ir = output_of(&mut command(clang), &source);
        assert!(ir.contains("active.lane.mask"), "{ir}");
        let code = heliac("compile --verify-each -", &ir);
        assert!(code.contains("letp") && code.contains(sum), "{code}");
        let driver = format!(
            "#include \"check.h\"
            {total} kernel(const {element} *, const {element} *, unsigned);
            {element} a[40], b[40];
            int main(void) {{
              int wrong = 0;
              for (unsigned n = 0; n <= 40; n++) {{
                FILL(a), FILL(b);
                {total} sum = 0;
                for (unsigned i = 0; i < n; i++) sum += {term};
                wrong += sum != kernel(a, b, n);
              }}
              printf(\"%d\", wrong);
            }}"
        );
        let program = Program::new(Board::M55).source(Compiler::Clang, "", "s", &code);
        program.c(Compiler::Clang, "-O0", &driver).assert_prints("0", &source);
    }
}
