//! Each fixed-point rule at each lane width: on every pair of bytes, and on the pairs of edge
//! values and on random ones for wider lanes.

use crate::kit::{assembly, assert_runs_like_reference, inner_loops};
use std::fmt::Write;

/// An expression, and the instruction that it must become. `a`, `b` and the scalar `s` are signed
/// lanes of `B` bits, `x` and `y` are unsigned ones, `k` is a shift count, and `W` is a wider type.
/// A rule without an instruction is a near miss, which must only give the right values.
const RULES: &[(&str, &str)] = &[
    ("SAT((W)a + b)", "vqadd.s"),
    ("SAT((W)a - b)", "vqsub.s"),
    ("SAT((W)a + s)", "vqadd.s"),
    ("USAT((W)x + y)", "vqadd.u"),
    ("USAT((W)x - y)", "vqsub.u"),
    ("SAT(-(W)a)", "vq"),
    ("a == MIN ? MAX : -a", "vq"),
    ("SAT(ABS((W)a))", "vqabs.s"),
    ("USAT((W)a * 8)", "vqshlu.s"),
    ("SAT((W)a * 8)", "vqshl.s"),
    ("USAT((W)x * 4)", "vqshl.u"),
    ("SAT((W)a * ((W)1 << (k & 7)))", "vqshl.s"),
    ("({ T t = (U)((UW)a << k); t >> k != a ? MAX ^ (a >> (B - 1)) : t; })", "v"),
    ("(W)a * b >> B", "vmulh.s"),
    ("(UW)x * y >> B", "vmulh.u"),
    ("((W)a * b + ((W)1 << (B - 1))) >> B", "vrmulh.s"),
    ("SAT((W)a * b >> (B - 1))", "vqdmulh.s"),
    ("SAT(((W)a * b + ((W)1 << (B - 2))) >> (B - 1))", "vqrdmulh.s"),
    ("SAT((((W)a * b >> (B - 2)) + 1) >> 1)", "vqrdmulh.s"),
    ("((W)a * s + ((W)1 << (B - 2))) >> (B - 1)", "vqrdmulh.s"),
    ("(W)a * (s >> 2) >> (B - 3)", "vqdmulh.s"),
    ("SAT(b + ((W)a * (s >> 1) >> (B - 1)))", "vqdmlah.s"),
    ("((W)a * b + ((W)1 << (B + 1))) >> (B + 2)", "vrshr.s"),
    ("((W)a + b) >> 1", "vhadd.s"),
    ("((W)x + y + 1) >> 1", "vrhadd.u"),
    ("((W)a - b) >> 1", "vhsub.s"),
    ("((W)a + b + 4) >> 3", "vhadd.s"),
    ("((W)a + 4) >> 3", "vrshr.s"),
    ("((W)x + 16) >> 5", "vrshr.u"),
    ("((W)a + ((W)1 << k)) >> (k + 1)", "vrshl.s"),
    ("a > b ? (W)a - b : (W)b - a", "vabd.s"),
    ("ABS((W)x - y)", "vabd.u"),
    ("((W)a * s - (W)(T)((UW)a * s * INVERSE) * 101) >> B", "vmulh.s"),
    ("x / 10", "vmulh.u"),
    ("a / (s == -1 ? -2 : s | !s)", "vmulh.u"),
    ("x / (U)(s | !s)", "vmulh.u"),
    ("a % (s == -1 ? 1 : s | !s)", "vmulh.u"),
    ("SAT(b + ((W)a * s >> (B - 1)))", "vqdmlah.s"),
    ("__builtin_popcount(x)", "vand"),
    ("(a > b) - (a < b)", "v"),
    ("(W)a * b >> (B - 1)", ""),
    ("(W)a * s >> (B - 1)", ""),
    ("((W)a * b + ((W)1 << (B - 2))) >> (B - 1)", ""),
    ("(W)a * b > s ? a : (W)a * s == y", ""),
    ("b > 0 ? a / b : x % (y | 1)", ""),
    ("((W)a * b + ((W)1 << (B - 2)) - 1) >> (B - 1)", ""),
    ("(W)a * y >> B", ""),
    ("(W)a * b >> 3", ""),
    ("(W)a * b >> k", ""),
    ("SAT((W)a * b >> 5)", ""),
    ("USAT((W)a * b >> (B - 2))", ""),
    ("SAT((W)a + y)", ""),
    ("USAT((W)x + b)", ""),
    ("CLAMP((W)a + b, MIN + 1, MAX)", ""),
    ("CLAMP((W)a + b, MIN, (W)MAX + 1)", ""),
    ("((W)a - b + 1) >> 1", ""),
    ("((W)x - y) >> 1", ""),
    ("((W)a + 3) >> 3", ""),
    ("(T)((UW)a + 4) >> 3", ""),
    ("ABS((W)a - y)", ""),
    ("ABS((W)(T)((UW)a - b))", ""),
    ("((W)a * s - (W)(T)((UW)a * s * INVERSE) * 103) >> B", ""),
    ("a / 7 + b % 5 + y / 7", ""),
    ("a / 8 + b % 4", ""),
];

/// Narrowing from lanes of twice the width, which `p` and the unsigned `q` have.
const NARROWING: &[(&str, &str)] = &[
    ("SAT(p)", "vqmovn"),
    ("USAT(p)", "vqmovun"),
    ("USAT(q >> 1)", "vqshrn"),
    ("SAT(p >> 3)", "vqshrn"),
    ("SAT(((W)p + 8) >> 4)", "vqrshrn"),
    ("USAT(((W)p + 2) >> 2)", "vqrshrun"),
    ("SAT((W)q)", ""),
    ("CLAMP(p, MIN, MAX - 1)", ""),
];

const HEAD: &str = r#"
#include "check.h"
#define CLAMP(v, low, high) ({ W v_ = (v); v_ < (low) ? (low) : v_ > (high) ? (high) : v_; })
#define SAT(v) CLAMP(v, MIN, MAX)
#define USAT(v) CLAMP(v, 0, (W)MAX * 2 + 1)
#define ABS(v) ({ W w_ = (v); w_ < 0 ? -w_ : w_; })
#define MAX ((T)((U)-1 >> 1))
#define MIN (-MAX - 1)
#define INVERSE 0x7c32b16du
#define N (B == 8 ? 65536 : 2051)
static const T edges[] = {MIN, MAX, -1, 0, 1, MIN + 1, MAX - 1, MIN / 2, MAX / 2 + 1, 2, -2, 101};
T first[N], second[N], out[N];
P wide[N];
typedef void Rule(T *restrict, const T *restrict, const T *restrict, const P *restrict,
                  T, int, int);
NOINLINE static void run(Rule *rule, int scalars) {
  for (int round = 0; round < scalars; round++) {
    int whole = scalars > 12 ? 256 : N;
    rule(out, first, second, wide, scalars > 12 ? round : edges[round], round % (B - 1), whole);
    show("all", out, whole * sizeof(T));
  }
  for (int n = 0; n < 19; n++) rule(out + 20 * n, first + 77, second + 99, wide, 77, 3, n);
  show("tails", out, 400 * sizeof(T));
}
static void prepare(void) {
  FILL(first), FILL(second), FILL(wide);
  for (int i = 0; i < (B == 8 ? N : 144); i++) {
    first[i] = B == 8 ? i : edges[i % 12], second[i] = B == 8 ? i >> 8 : edges[i / 12];
    wide[i] = B == 8 ? i : (P)first[i] * (i / 12) + i / 12 % 3 - 1;
  }
}
"#;

fn check(bits: u32) {
    let (wide, twice) = (if bits == 32 { 64 } else { 32 }, (2 * bits).min(32));
    let wide = if bits == 16 { 64 } else { wide };
    let mut source = format!(
        "#include <stdint.h>\n#define B {bits}\ntypedef int{bits}_t T; typedef uint{bits}_t U;\n\
         typedef int{wide}_t W; typedef uint{wide}_t UW;\n\
         typedef int{twice}_t P; typedef uint{twice}_t Q;\n{HEAD}"
    );
    let native = RULES.iter().map(|rule| (rule, 128 / bits));
    let narrowing = NARROWING.iter().flat_map(|rule| [(rule, 128 / bits), (rule, 64 / bits)]);
    let rules: Vec<_> = native.chain(narrowing.filter(|_| bits < 32)).collect();
    let mut calls = String::new();
    for (index, ((expression, _), lanes)) in rules.iter().enumerate() {
        writeln!(
            source,
            "void rule{index}(T *restrict o, const T *restrict f, const T *restrict g,
                              const P *restrict h, T s, int k, int n) {{
             #pragma clang loop vectorize_width({lanes})
               for (int i = 0; i < n; i++) {{
                 T a = f[i], b = g[i]; U x = a, y = b; P p = h[i]; Q q = p;
                 o[i] = {expression};
               }}
             }}"
        )
        .unwrap();
        let has = |name| expression.split(|c: char| !c.is_alphabetic()).any(|word| word == name);
        let scalars = match () {
            _ if has("s") && bits == 8 && !has("b") => 256,
            _ if has("s") || has("k") => 7,
            _ => 1,
        };
        writeln!(calls, "puts(\"{expression}\"), run(rule{index}, {scalars});").unwrap();
    }
    writeln!(source, "int main(void) {{ prepare();\n{calls} }}").unwrap();
    let asm = assembly(&source, "-O3");
    let mut missing = Vec::new();
    for (index, ((expression, instruction), lanes)) in rules.iter().enumerate() {
        let code = inner_loops(&asm, &format!("rule{index}")).concat();
        if !code.iter().any(|line| line.starts_with(instruction)) {
            missing.push(format!("{expression} in {lanes} lanes: {}", code.join("; ")));
        }
    }
    assert_runs_like_reference(&source, &["-O3"]);
    assert!(missing.is_empty(), "{}", missing.join("\n"));
}

#[test]
fn bytes() {
    check(8);
}

#[test]
fn halfwords() {
    check(16);
}

#[test]
fn words() {
    check(32);
}
