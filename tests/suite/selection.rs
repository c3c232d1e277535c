//! Selection's folds. Each case is an expression that must give an instruction, and a near miss that
//! must not; both run on random operands.

use crate::kit::{Board, Compiler, Program, assembly, for_board, function_body, heliac};

/// An instruction, an expression that folds into it, and one that does not.
type Case = (&'static str, &'static str, &'static str);

/// `a`, `b`, `c` and `d` are `uint32_t`, and `s` and `t` are `a` and `b` read as signed.
#[rustfmt::skip]
const SCALAR: &[Case] = &[
    ("ubfx", "a >> 5 & 0x3ff", "a >> 5 & 0x3fd"),
    ("sbfx", "(uint32_t)((int32_t)(a << 3) >> 9)", "(uint32_t)((int32_t)(a << 9) >> 3)"),
    ("bfi", "(a & ~0xff0) | (b << 4 & 0xff0)", "(a & ~0xff0) | (b << 4 & 0x1ff0)"),
    ("bfi", "a >> 24 | (b << 8 & 0xff00)", "a >> 23 | (b << 8 & 0xff00)"),
    ("ssat", "(uint32_t)CLAMP(s, -512, 511)", "(uint32_t)CLAMP(s, -511, 511)"),
    ("usat", "(uint32_t)CLAMP(s >> 20, 0, 255)", "(uint32_t)CLAMP(s >> 20, 0, 254)"),
    ("smlabt", "c + (int16_t)a * (t >> 16)", "c + (int16_t)a * (uint32_t)(t >> 15)"),
    ("uxtab", "a + (uint8_t)b", "a + (b & 0x7f)"),
    ("mls", "c - a * b", "a * b - c"),
    ("smlal", "(uint64_t)((int64_t)s * t) + WIDE", "(uint64_t)((int64_t)s * b) + WIDE"),
    ("umaal", "(uint64_t)a * b + c + d", "(uint64_t)a * b + c + (int32_t)d"),
    ("csneg", "a < b ? c : -d", "a < b ? c : 2 - d"),
    ("bic", "WIDE & ~((uint64_t)a << 32 | b)", "WIDE & -((uint64_t)a << 32 | b)"),
    ("orn", "WIDE * a | ~(WIDE * b)", "WIDE * a | -(WIDE * b)"),
    ("mla", "a * b + 12345", "a * b + 123"),
    ("smulwb", "d ^ (uint32_t)((int64_t)s * (int16_t)b >> 16)", "d ^ (uint32_t)((int64_t)s * (uint16_t)b >> 16)"),
    ("smlawt", "c + (uint32_t)((int64_t)s * (t >> 16) >> 16)", "c + (uint32_t)((int64_t)s * (t >> 16) >> 15)"),
    ("smlawb", "c + (s >> 16) * (int16_t)b + ((s & 0xffff) * (int16_t)b >> 16)",
        "c + (s >> 16) * (int16_t)b + ((s & 0x7fff) * (int16_t)b >> 16)"),
    ("smlad ", "c + (int16_t)a * (int16_t)b + (s >> 16) * (t >> 16)", "c + (int16_t)a * (int16_t)b + (s >> 16) * (int16_t)b"),
    ("smuadx", "(uint32_t)((int16_t)a * (t >> 16) + (s >> 16) * (int16_t)b)",
        "(uint32_t)((int16_t)a * (t >> 16) + (s >> 16) * (int16_t)c)"),
    ("smusd ", "(uint32_t)((int16_t)a * (int16_t)b - (s >> 16) * (t >> 16))",
        "(uint32_t)((s >> 16) * (t >> 16) - (int16_t)a * (int16_t)b)"),
    ("smmla", "c + (uint32_t)((int64_t)s * t >> 32)", "c + (uint32_t)((uint64_t)a * b >> 32)"),
    ("umull", "WIDE / 1000003", "WIDE / (a | 1)"),
    ("cmphi", "a > b && c > d ? a : d", "a > b && c == d ? a : d"),
    ("addmi", "c + (a & 4 ? d >> 2 : 0)", "c + (a & 4 ? d >> 2 : 1)"),
];

/// `x`, `y` and `z` are `int16x8_t`, and `p` is a predicate.
#[rustfmt::skip]
const VECTOR: &[Case] = &[
    ("vmla.", "x * (int16_t)s + y", "x * z + y"),
    ("vmlas.", "x * y + (int16_t)s", "x * y - (int16_t)s * z"),
    ("vabd.", "vmaxq(x, y) - vminq(y, x)", "vmaxq(x, y) - vminq(z, x)"),
    ("vbic", "x & ~y", "x & -y"),
    ("vsli.", "(x & 15) | y << 4", "(x & 31) | y << 4"),
    ("vmullb.", "(x << 8 >> 8) * (y << 8 >> 8)", "(x << 8 >> 8) * (y >> 8)"),
    ("vrev32.", "SHUFFLE(x, y, 1, 0, 3, 2, 5, 4, 7, 6)", "SHUFFLE(x, y, 1, 0, 3, 2, 5, 4, 6, 7)"),
    ("vmovnb.", "SHUFFLE(x, y, 8, 1, 10, 3, 12, 5, 14, 7)", "SHUFFLE(x, y, 8, 1, 10, 3, 12, 5, 15, 7)"),
    ("vcmpt.", "vpselq(x, y, vcmpgtq(x, z) & p)", "vpselq(x, y, vcmpgtq(x, z) + p)"),
    ("vaddva.", "vdupq_n_s16(vaddvq(x) + c >> 3)", "vdupq_n_s16(vaddvq(x) - c >> 3)"),
];

const PRELUDE: &str = "
#include \"check.h\"
#define CLAMP(x, low, high) ((x) < low ? low : (x) > high ? high : (x))
#define WIDE ((uint64_t)c << 32 | d)
#define SHUFFLE __builtin_shufflevector
#define OPERANDS uint32_t a, uint32_t b, uint32_t c, uint32_t d
uint32_t words[16];
";

fn program(cases: &[Case], header: &str, result: &str, locals: &str) -> String {
    let (mut source, mut calls) = (format!("{header}{PRELUDE}"), String::new());
    for (index, (_, hit, miss)) in cases.iter().enumerate() {
        for (name, value) in [(format!("hit{index}"), hit), (format!("miss{index}"), miss)] {
            source += &format!(
                "NOINLINE {result} {name}(OPERANDS) {{ int32_t s = a, t = b; {locals} return {value}; }}\n"
            );
            calls += &format!("RUN({name})\n");
        }
    }
    format!(
        "{source}
        #define RUN(f) {{ {result} all[200]; for (int i = 0; i < 200; i++) {{ \\
          FILL(words); all[i] = f(words[12], words[13], words[14], words[15 - i % 2]); }} \\
          show(#f, all, sizeof all); }}
        int main(void) {{ {calls} }}"
    )
}

fn assert_folds(cases: &[Case], source: &str) {
    let code = assembly(source, "-O2 -w -fwrapv -fno-strict-aliasing");
    let has = |name: String, wanted| {
        function_body(&code, &name).iter().any(|line| line.starts_with(wanted))
    };
    for (index, &(wanted, hit, miss)) in cases.iter().enumerate() {
        let shown = |name: &str| function_body(&code, &format!("{name}{index}"));
        assert!(has(format!("hit{index}"), wanted), "{hit}: {:#?}", shown("hit"));
        assert!(!has(format!("miss{index}"), wanted), "{miss}: {:#?}", shown("miss"));
    }
}

#[test]
fn scalar_folds_and_their_near_misses() {
    let source = program(SCALAR, "", "uint64_t", "");
    assert_folds(SCALAR, &source);
    Board::M55.assert_runs_like_reference(&source, &["-O2", "-Os"]);
    Board::M4.assert_runs_like_reference(&source, &["-O2"]);
}

#[test]
fn vector_folds_and_their_near_misses() {
    let locals =
        "int16x8_t *v = (int16x8_t *)words, x = v[0], y = v[1], z = v[2]; mve_pred16_t p = d;";
    let source = program(VECTOR, "#include <arm_mve.h>\n", "int16x8_t", locals);
    let source = source.replace("uint32_t words[16]", "_Alignas(16) uint32_t words[16]");
    assert_folds(VECTOR, &source);
    Board::M55.assert_runs_like_reference(&source, &["-O2 -fwrapv -fno-strict-aliasing"]);
}

#[test]
fn tests_for_infinity_raise_no_exception() {
    let source = r#"#include <stdio.h>
        #define TESTS(name, T) __attribute__((noinline)) int name(T x, int which) { \
          switch (which) { \
          case 0: return __builtin_isinf(x); \
          case 1: return !__builtin_isinf(x); \
          case 2: return __builtin_isfinite(x); \
          default: return !__builtin_isfinite(x); } }
        TESTS(single, float)
        TESTS(wide, double)
        __attribute__((noinline)) int is_small(float x) { return __builtin_fabsf(x) < 2; }
        volatile float singles[] = {-1.5f, 0x1.fffffep127f, -__builtin_inff(), __builtin_nansf("")};
        volatile double wides[] = {-1.5, 0x1p1023, -__builtin_inf(), __builtin_nans("")};
        int main(void) {
          __builtin_arm_set_fpscr(__builtin_arm_get_fpscr() & ~1);
          for (volatile int i = 0; i < 4; i++, putchar(' '))
            for (volatile int which = 0; which < 4; which++)
              printf("%d", single(singles[i], which) + 2 * wide(wides[i], which));
          printf("%d ", __builtin_arm_get_fpscr() & 1);
          printf("%d%d", is_small(singles[0]), is_small(singles[1]));
        }"#;
    let program = Program::new(Board::M55).c(Compiler::Heliac, "-O2", source);
    program.assert_prints("0330 0330 3003 0303 0 10", "-O2");
}

#[test]
fn a_predicate_chooses_each_byte_of_64_bit_lanes() {
    let ir = "define <2 x i64> @choose(<2 x i64> %a, <2 x i64> %b, i32 %bits) #0 {
          %p = call <2 x i1> @llvm.arm.mve.pred.i2v.v2i1(i32 %bits)
          %r = select <2 x i1> %p, <2 x i64> %a, <2 x i64> %b
          ret <2 x i64> %r
        }";
    let driver = r#"#include <stdio.h>
        typedef unsigned long long pair __attribute__((vector_size(16)));
        pair choose(pair, pair, int);
        int main(void) {
          pair chosen = choose((pair){-1, -1}, (pair){0, 0}, 0x3c01);
          printf("%d %d", chosen[0] == 0xff, chosen[1] == 0xffffffff0000);
        }"#;
    let code = heliac("compile --verify-each -", &for_board(Board::M55, ir));
    let program = Program::new(Board::M55).source(Compiler::Clang, "", "s", &code);
    assert_eq!(program.c(Compiler::Clang, "-O1", driver).output(), "1 1");
}
