//! Scheduling, allocation, frames and ranges. Each test that looks at code also runs it.

use crate::kit::{
    Board, Compiler, Program, assembly, assert_kernel, assert_runs_like_reference, command,
    function_body, inner_loops, output_of, project,
};

const SCALE: &str = r#"
#include <arm_mve.h>
void scale(int32_t *QUALIFIER out, const int32_t *QUALIFIER in, int32_t factor, int n) {
  for (; n > 0; n -= 4, in += 4, out += 4) {
    mve_pred16_t p = vctp32q(n);
    int32x4_t x = vqrdmulhq(vmulq(vqrdmulhq(vld1q_z(in, p), factor), factor), 77777777);
    vst1q_p(out, vmaxq(vrshrq(vqaddq(x, x), 3), vqnegq(vabsq(x))), p);
  }
}
#ifdef DRIVER
void drive(int n) {
  scale(S32(n), S32(n), 1234567891, n);
#ifdef OVERLAP
  int32_t *both = S32(n + 4);
  scale(both + 4, both, 1234567891, n);
#endif
}
#endif
"#;

fn ends(assembly: &str, name: &str) -> Vec<String> {
    let end = |body: &Vec<String>| body.last().unwrap().split(' ').next().unwrap().to_owned();
    inner_loops(assembly, name).iter().map(end).collect()
}

#[test]
fn a_predicated_loop_gets_a_pipelined_twin_unless_size_matters() {
    let source = format!("#define QUALIFIER restrict\n{SCALE}");
    assert_eq!(ends(&assembly(&source, "-O3"), "scale"), ["le", "letp"]);
    assert_eq!(ends(&assembly(&source, "-Os"), "scale"), ["letp"]);
    assert_kernel(&source, Compiler::Heliac, &["-O3", "-Os", "-O3 --effort max"]);
}

#[test]
fn a_load_does_not_pass_a_store_that_it_may_read() {
    let source = format!("#define QUALIFIER\n#define OVERLAP\n{SCALE}");
    let body = function_body(&assembly(&source, "-O3"), "scale");
    assert!(body.iter().any(|line| line.starts_with("blo")), "no check: {body:#?}");
    assert_kernel(&source, Compiler::Heliac, &["-O3"]);
}

/// Reads at `AHEAD` and writes at `BEHIND`, through one pointer.
const IN_PLACE: &str = r#"
#include <arm_mve.h>
int32_t step(int32_t *data, int32_t factor, unsigned blocks) {
  int32x4_t last = vdupq_n_s32(3);
  for (; blocks; blocks--, data += 4) {
    int32x4_t x = vmulq(vqrdmulhq(vmulq(vld1q(data + AHEAD), factor), factor), factor);
    last = veorq(vshrq(vaddq(x, factor), 2), x);
    vst1q(data + BEHIND, vabsq(last));
  }
  return vaddvq(last);
}
#ifdef DRIVER
void drive(int n) {
  int32_t *data = S32(4 * n + 12);
  data[0] = step(data, 987654321, n);
}
#endif
"#;

#[test]
fn pipelining_keeps_each_distance_between_a_load_and_a_store() {
    for (ahead, behind) in [(0, 0), (4, 0), (1, 0), (0, 1), (0, 4), (0, 7), (0, 8)] {
        let source = format!("#define AHEAD {ahead}\n#define BEHIND {behind}\n{IN_PLACE}");
        let body = function_body(&assembly(&source, "-O3"), "step");
        let is_pipelined = body.iter().filter(|line| line.starts_with("vldrw")).count() > 1;
        assert_eq!(is_pipelined, !(1..8).contains(&(behind - ahead)), "{body:#?}");
        assert_kernel(&source, Compiler::Heliac, &["-O3"]);
    }
}

/// More vectors, predicates and scalars than there are registers, live out of a predicated loop.
fn crowded(count: usize) -> String {
    let each = |text: &dyn Fn(usize) -> String| (0..count).map(text).collect::<String>();
    let start =
        each(&|at| format!("int32x4_t sum{at} = vld1q(out + 4 * {at}); int k{at} = out[{at}];\n"));
    let tests = each(&|at| format!("mve_pred16_t p{at} = vcmpgtq_m(x, k{at}, p);\n"));
    let sums = each(&|at| {
        format!(
            "sum{at} = vaddq_m(sum{at}, sum{at}, x, {});\n",
            if at % 3 == 0 { format!("p{at}") } else { "p".into() }
        )
    });
    let end = each(&|at| format!("vst1q(out + 4 * {at}, sum{at});\n"));
    format!(
        "#include <arm_mve.h>
        void crowd(int32_t *restrict out, const int32_t *in, int n) {{
          {start}
          for (; n > 0; n -= 4, in += 4) {{
            mve_pred16_t p = vctp32q(n);
            int32x4_t x = vld1q_z(in, p);
            {tests} {sums}
          }}
          {end}
        }}
        #ifdef DRIVER
        void drive(int n) {{ crowd(S32(4 * {count}), S32(n), n); }}
        #endif"
    )
}

#[test]
fn spills_in_a_predicated_loop_keep_inactive_lanes() {
    let spills = |count| {
        let loops = inner_loops(&assembly(&crowded(count), "-Os"), "crowd");
        assert!(loops[0].last().unwrap().starts_with("letp"), "{loops:#?}");
        loops[0].iter().filter(|line| line.contains("[sp")).count()
    };
    assert!(spills(3) == 0 && spills(14) > 0);
    for count in [3, 8, 14] {
        assert_kernel(&crowded(count), Compiler::Heliac, &["-O3", "-Os", "-O0"]);
    }
}

#[test]
fn division_by_constants_is_exact() {
    let divisors = "1 2 3 5 6 7 10 11 14 19 25 100 127 128 255 641 1000 4097 65535 65537 \
        0x3fffffff 0x40000001 0x7ffffffe 0x7fffffff";
    let cases: String = divisors.split(' ').map(|divisor| format!("BY({divisor}) ")).collect();
    let source = format!(
        "#include \"check.h\"
        #define BY(d) {{ uint32_t sum = 0; for (int i = 0; i < 600; i++) {{ \\
          uint32_t u = i < 300 ? rnd() / d * d - i % 2 : (i % 3 << 31) + i / 3 - 150; \\
          int32_t s = u | (d == 1); \\
          sum = sum * 31 + u / d + u % d * 3 + s / d * 5 + s % d * 7 + s / -d * 9 \\
            + u / (2u * d + 1) + (uint16_t)u / (uint16_t)(d | 1) + (int8_t)s / (int8_t)(d | 1); \\
        }} show(#d, &sum, 4); }}
        int main(void) {{ {cases} }}"
    );
    assert_runs_like_reference(&source, &["-O2", "-Os"]);
}

const EARLY_EXIT: &str = r#"
#include "check.h"
NOINLINE int work(int x) { return rnd() % 100 + x; }
NOINLINE int early(int *p, int n, int a, int b, int on_stack) {
  if (n <= 0 || on_stack == 7) return 5;
  return work(p[0]) * work(n) + a + b;
}
NOINLINE int late(int n) {
  int first = work(n);
  return first < 50 ? 5 : work(first) + n;
}
int main(void) {
  int data[] = {9};
  for (int n = -1; n < 9; n++) printf("%d %d\n", early(data, n, 2, 3, n), late(n));
}
"#;

#[test]
fn an_early_exit_builds_no_frame() {
    let code = assembly(EARLY_EXIT, "-O2");
    let (early, late) = (function_body(&code, "early"), function_body(&code, "late"));
    assert!(!early[0].starts_with("push") && early.contains(&"bx lr".into()), "{early:#?}");
    assert!(late[0].starts_with("push"), "{late:#?}");
    assert_runs_like_reference(EARLY_EXIT, &["-O2", "-O2 -g"]);
}

/// Loops, tables and constants in a function far longer than their short forms reach.
#[test]
fn long_functions_keep_everything_in_range() {
    let each =
        |count: usize, text: &dyn Fn(usize) -> String| (0..count).map(text).collect::<String>();
    let floats =
        each(300, &|at| format!("x = x * {}.37f + v; if (x > 9e5f) x = 1.{at}f;\n", at % 7));
    let lanes = each(600, &|at| {
        format!("y = veorq(vmulq(y, {}), vshrq(y, {}));\n", 2 * (at % 3) + 3, at % 13 + 1)
    });
    let cases = each(40, &|at| {
        format!("case {at}: {} break;\n", each(at, &|term| format!("w = w * {term} + sink;")))
    });
    let source = format!(
        "#include <arm_mve.h>
        #include \"check.h\"
        volatile uint32_t sink = 3; volatile float v = 0.5f; uint32_t data[24];
        NOINLINE float pools(float x, unsigned n) {{ while (n--) {{ {floats} }} return x; }}
        NOINLINE void vectors(uint32_t *p, int n) {{
          for (; n > 0; n -= 4, p += 4) {{
            uint32x4_t y = vld1q_z(p, vctp32q(n)); {lanes} vst1q_p(p, y, vctp32q(n));
          }}
        }}
        NOINLINE uint32_t table(uint32_t w, unsigned n) {{
          while (n--) switch (w % 43) {{ {cases} default: w += 77; }}
          return w;
        }}
        NOINLINE float frame(int at) {{
          volatile float near[3], far[3000], farther[40000];
          near[1] = 1, far[2999] = 2, farther[39990] = 3, farther[at] = 4;
          return near[1] + far[2999] * farther[39990] + farther[at];
        }}
        int main(void) {{
          for (int n = 0; n < 20; n += 3) {{
            FILL(data), vectors(data, n), SHOW(data);
            float results[] = {{pools(n, n), table(rnd(), n) % 9999, frame(n)}};
            SHOW(results);
          }}
        }}"
    );
    let flags = ["-O2", "-Os", "-O2 -mexecute-only"];
    Board::M55.assert_runs_like_reference(&source, &flags);
}

#[test]
fn the_first_example_needs_no_other_program() {
    let mut compile = command("heliac compile");
    let code = output_of(compile.arg(project("examples/gather.ll")).env("PATH", ""), "");
    let mnemonic = |line: &String| line.split(' ').next().unwrap().to_owned();
    let body: Vec<String> = inner_loops(&code, "every_fourth")[0].iter().map(mnemonic).collect();
    assert_eq!(body, ["vldrw.u32", "vstrw.32", "letp"]);
    let driver = "#include \"check.h\"
        void every_fourth(int *, const int *, int);
        int main(void) {
          int in[20], out[6] = {0};
          for (int i = 0; i < 20; i++) in[i] = i + 1;
          every_fourth(out, in, 5);
          for (int i = 0; i < 6; i++) printf(\"%d \", out[i]);
        }";
    let program = Program::new(Board::M55).source(Compiler::Clang, "", "s", &code);
    assert_eq!(program.c(Compiler::Clang, "-O1", driver).output(), "1 5 9 13 17 0 ");
}

#[test]
fn neighbouring_words_are_paired_unless_a_store_or_volatile_comes_between() {
    let source = "#include \"check.h\"
        NOINLINE int plain(int *p) { return p[0] * p[1]; }
        NOINLINE int stored(int *p, int *q) { int a = p[0]; *q = 7; return a * p[1]; }
        NOINLINE int device(volatile int *p) { return p[0] * p[1]; }
        NOINLINE int read_back(int *p, int *q, int a) { p[0] = a; int b = *q; p[1] = 3; return b; }
        int main(void) {
          int d[2] = {2, 3}, a = plain(d), b = stored(d, d + 1), c = device(d);
          printf(\"%d %d %d %d\", a, b, c, read_back(d, d, 9));
        }";
    let code = assembly(source, "-O2");
    let is_paired = |name| function_body(&code, name).iter().any(|line| line.contains("rd r"));
    assert_eq!(
        ["plain", "stored", "device", "read_back"].map(is_paired),
        [true, false, false, false]
    );
    assert_runs_like_reference(source, &["-O2"]);
}

#[test]
fn equal_tails_are_kept_once_for_size() {
    // The front end would merge equal tails itself, so the function is given as IR.
    let arm = |name: &str, first: u32, last: &str| {
        format!(
            "{name}:\ncall void @note(i32 {first})\ncall void @note(i32 {last})\nbr label %end\n"
        )
    };
    let arms = arm("a", 1, "77") + &arm("b", 2, "77") + &arm("c", 3, "78");
    let ir = format!(
        "declare void @note(i32)
        define void @pick(i32 %x) #0 {{
          switch i32 %x, label %c [ i32 0, label %a i32 9, label %b ]
          {arms}
        end:
          call void @note(i32 0)
          ret void
        }}"
    );
    let ir = crate::kit::for_board(Board::M55, &ir);
    let driver = "#include \"check.h\"
        void pick(int);
        void note(int x) { printf(\"%d \", x); }
        int main(void) { pick(0), pick(9), pick(4); }";
    for (level, copies) in [("-Os", 1), ("-O2", 2)] {
        let code = crate::kit::heliac(&format!("compile --verify-each {level} -"), &ir);
        assert_eq!(code.matches("#77").count(), copies, "{code}");
        let program = Program::new(Board::M55).source(Compiler::Clang, "", "s", &code);
        assert_eq!(program.c(Compiler::Clang, "-O1", driver).output(), "1 77 0 2 77 0 3 78 0 ");
    }
}

#[test]
fn a_merge_under_any_narrowing_of_the_mask_keeps_its_inactive_lanes() {
    let masks = ["p", "up", "vcmpltq_m(x, 1 << 30, up)", "vcmpneq_m(x, 1, vcmpltq_m(x, 9, up))"];
    for mask in masks {
        let source = format!(
            "#include <arm_mve.h>
            void best_of(const int *in, int *out, int *last, int n) {{
              int32x4_t best = vld1q(last);
              for (; n > 0; n -= 4, in += 4, out += 4) {{
                mve_pred16_t p = vctp32q(n);
                int32x4_t x = vld1q_z(in, p), old = best;
                mve_pred16_t up = vcmpgtq_m(x, best, p);
                best = vpselq(x, best, {mask});
                vst1q_p(out, vsubq(best, old), up);
              }}
              vst1q(last, best);
            }}
            #ifdef DRIVER
            void drive(int n) {{ best_of(S32(n), S32(n), S32(4), n); }}
            #endif"
        );
        assert_eq!(ends(&assembly(&source, "-Os"), "best_of")[0], "letp");
        assert_kernel(&source, Compiler::Heliac, &["-Os", "-O3"]);
    }
}

#[test]
fn a_while_loop_start_does_not_part_a_test_from_its_readers() {
    let source = "
        void mix(int *restrict out, unsigned n, int flag, int x) {
          for (unsigned i = 0; i < n; i++)
            out[i] = ((out[i] ^ (flag & 4 ? x : 0)) & (flag & 4 ? -1 : x)) * (flag & 4 ? x : 1u)
              + (flag & 4 ? 0 : x);
        }
        #ifdef DRIVER
        void drive(int n) { mix(S32(n), n, 1, 77), mix(S32(n), n, 4, 77), mix(S32(n), n, 0, 77); }
        #endif";
    assert_kernel(source, Compiler::Heliac, &["-Os", "-O2"]);
}

/// Each iteration reads what the one before it stored, at offsets that never meet within one.
#[test]
fn a_pipelined_body_is_not_reordered_as_if_it_were_one_iteration() {
    for (first, second) in [(0, 16), (16, 0)] {
        let source = format!(
            "#include <arm_mve.h>
            void feed(uint32_t *a, uint32_t *restrict b, int n, uint32_t k) {{
              for (int i = 0; i < n; i++, a += 4, b += 4) {{
                uint32x4_t x = vld1q(a + {first}), y = vld1q(a + {second}), z = y * vld1q(b) + k;
                z ^= y;
                vst1q(a + 21, z + z * y), vst1q(b, ((x * y) ^ y) + k);
              }}
            }}
            #ifdef DRIVER
            void drive(int n) {{ feed((void *)S32(4 * n + 24), (void *)S32(4 * n), n, 3); }}
            #endif"
        );
        assert_kernel(&source, Compiler::Heliac, &["-O3"]);
    }
}

#[test]
fn floats_survive_a_long_jump_from_a_callee_that_uses_their_registers() {
    let source = "#include \"check.h\"
        #include <setjmp.h>
        jmp_buf place;
        volatile float in = 2.5f;
        NOINLINE void work(void) { float y = in + 100; puts(\"work\"); in = y; longjmp(place, 1); }
        NOINLINE int direct(void) {
          puts(\"start\");
          float x = in;
          if (!setjmp(place)) longjmp(place, 1);
          return x * 2;
        }
        NOINLINE int nested(void) { float x = in; if (!setjmp(place)) work(); return x * 2; }
        NOINLINE int without_floats(void) { if (!setjmp(place)) work(); return 3; }
        int main(void) {
          float kept = in * 4;
          int first = direct(), second = nested(), third = without_floats();
          printf(\"%d %d %d %d\", first, second, third, (int)(kept + in));
        }";
    for level in ["-Og", "-O2", "-Os"] {
        let output = Program::new(Board::M55).c(Compiler::Heliac, level, source).output();
        assert_eq!(output, "start\nwork\nwork\n5 5 3 212", "{level}");
    }
}

#[test]
fn an_invariant_is_not_made_again_ahead_of_the_loop_that_first_makes_it() {
    let source = "#include \"check.h\"
        unsigned seen, table[8] = {3, 5, 6, 9}, data[64], out[64];
        NOINLINE void note(unsigned v) { seen = seen * 31 + v; }
        NOINLINE void f(const unsigned *p, unsigned *o, const unsigned *a, int n, int m,
                        unsigned k1, unsigned k2, unsigned k3, unsigned k4) {
          unsigned x, t;
          do {
            x = *p++, t = x * k1;
            note(t);
            if (x & 1) note(t);
          } while (*p);
          for (int i = 0; i < n; i++) {
            for (int r = 0; r < n; r++)
              for (int j = 0; j < m; j++)
                o[j] = (o[j] ^ k1) * k2 + (a[j] ^ k3) * k4 + (o[j] >> 3 ^ x);
            note(t ^ i);
          }
        }
        volatile int n = 3, m = 9;
        int main(void) { f(table, out, data, n, m, n + 4, n + 8, m, m + 2), SHOW(seen); }";
    Board::M4.assert_runs_like_reference(source, &["-O2"]);
}

/// A comparison from a file with `-ffast-math` may be inlined into a choice from one without.
#[test]
fn only_a_choice_itself_may_ignore_the_sign_of_zero() {
    for (flags, extremes) in [("", 0), ("nsz", 2)] {
        let ir = format!(
            r#"target triple = "thumbv8.1m.main-unknown-none-eabihf"
            define float @one(float %a, float %b) #0 {{
              %less = fcmp nnan nsz olt float %a, %b
              %least = select {flags} i1 %less, float %a, float %b
              ret float %least
            }}
            define void @many(ptr noalias %first, ptr noalias %second) #0 {{
            entry:
              br label %loop
            loop:
              %i = phi i32 [ 0, %entry ], [ %next, %loop ]
              %p = getelementptr inbounds float, ptr %first, i32 %i
              %q = getelementptr inbounds float, ptr %second, i32 %i
              %a = load float, ptr %p
              %b = load float, ptr %q
              %less = fcmp nnan nsz olt float %a, %b
              %least = select {flags} i1 %less, float %a, float %b
              store float %least, ptr %p
              %next = add nuw nsw i32 %i, 1
              %done = icmp eq i32 %next, 400
              br i1 %done, label %exit, label %loop
            exit:
              ret void
            }}
            attributes #0 = {{ "denormal-fp-math"="preserve-sign,preserve-sign" }}"#
        );
        let code = output_of(&mut command("heliac compile -O2 --cpu cortex-m55 - -o -"), &ir);
        let has_extreme = |name: &&str| function_body(&code, name).concat().contains("vminnm");
        assert_eq!(["one", "many"].into_iter().filter(has_extreme).count(), extremes, "{code}");
    }
}
