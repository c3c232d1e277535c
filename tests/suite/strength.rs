//! Strength reduction: the shape of loops in each addressing mode, and that they run.

use crate::kit::{Board, Compiler, assembly, assert_kernel, command, heliac, inner_loops};
use crate::kit::{optimised_ir, output_of, remarks};

const FIVE_STREAMS: &str = "
#include <arm_mve.h>
void kernel(const int8_t *w, const int8_t *in, int32_t *out, int rows, int n, int apart) {
  for (int row = 0; row < rows; row++) {
    int32_t a = 0, b = 0, c = 0, d = 0;
    for (int i = 0; i < n; i += 8) {
      mve_pred16_t p = vctp16q(n - i);
      int16x8_t x = vldrbq_z_s16(w + row * n + i, p);
      a = vmladavaq_p(a, x, vldrbq_z_s16(in + i, p), p);
      b = vmladavaq_p(b, x, vldrbq_z_s16(in + apart + i, p), p);
      c = vmladavaq_p(c, x, vldrbq_z_s16(in + 2 * apart + i, p), p);
      d = vmladavaq_p(d, x, vldrbq_z_s16(in + 3 * apart + i, p), p);
    }
    out[row] = a, out[rows + row] = b, out[2 * rows + row] = c, out[3 * rows + row] = d;
  }
}
#ifdef DRIVER
void drive(int n) { kernel(S8(3 * n), S8(4 * n + 9), S32(12), 3, n, n + 3); }
#endif";

const SCALAR_STREAMS: &str = "
#include <stdint.h>
void kernel(const int8_t *w, const int8_t *in, int32_t *out, int rows, int n, int apart) {
  for (int row = 0; row < rows; row++) {
    int32_t a = 0, b = 0;
    for (int i = 0; i < n; i++) {
      int x = w[row * n + i];
      a += x * in[i] + in[apart + i], b += x * in[2 * apart + i] + in[3 * apart + i];
    }
    out[row] = a ^ b;
  }
}
#ifdef DRIVER
void drive(int n) { kernel(S8(3 * n), S8(4 * n + 9), S32(3), 3, n, n + 3); }
#endif";

const ADD: &str = "void kernel(int *restrict to, const int *a, const int *b, int n) {
  for (int i = 0; i < n; i++) to[i] = a[i] + b[i];
}";

/// The inner loop of `kernel` with the most instructions that start with `mnemonic`.
fn loop_with(source: &str, flags: &str, mnemonic: &str) -> Vec<String> {
    let loops = inner_loops(&assembly(source, flags), "kernel");
    loops.into_iter().max_by_key(|body| starting(body, mnemonic).len()).unwrap()
}

fn starting<'a>(body: &'a [String], prefix: &str) -> Vec<&'a String> {
    body.iter().filter(|line| line.starts_with(prefix)).collect()
}

fn is_post_indexed(line: &&String) -> bool {
    line.contains("], #") || line.ends_with("]!") && line.contains('{')
}

#[test]
fn five_byte_streams_in_a_nest_are_post_incrementing_loads() {
    for level in ["-O3", "-Os"] {
        let body = loop_with(FIVE_STREAMS, level, "vldrb");
        let loads = starting(&body, "vldrb");
        assert!(loads.len() == 5 && loads.iter().all(is_post_indexed), "{level}: {body:#?}");
        assert_eq!(body.len(), 5 + 4 + 1, "{level}: only loads, sums and letp: {body:#?}");
    }
    assert_kernel(FIVE_STREAMS, Compiler::Heliac, &["-O3", "-Os"]);
}

#[test]
fn the_mode_decides_whether_streams_share_a_register() {
    let count = |mode: &str| {
        let flags = format!("-O2 --no-vectorize --no-unroll --addressing {mode}");
        let body = loop_with(SCALAR_STREAMS, &flags, "ldrsb");
        let loads = starting(&body, "ldrsb");
        assert_eq!(loads.len(), 5, "{body:#?}");
        let written_back = loads.iter().filter(|line| line.ends_with("]!")).count();
        (loads.iter().copied().filter(is_post_indexed).count(), written_back)
    };
    assert_eq!(count("post-indexed"), (5, 0));
    assert!(matches!(count("pre-indexed"), (0, 2..)));
    assert!(matches!(count("none"), (..=2, 0)));
    let flags = ["none", "pre-indexed", "post-indexed"]
        .map(|mode| format!("-O2 --no-vectorize --addressing {mode}"));
    assert_kernel(SCALAR_STREAMS, Compiler::Heliac, &flags.each_ref().map(String::as_str));
}

#[test]
fn unrolled_loops_use_pre_indexed_write_back_on_thumb2_cores() {
    for board in [Board::M4, Board::M7, Board::M33] {
        let body = loop_with(ADD, &format!("-O3 {}", board.flags), "ldr");
        assert_eq!(body.iter().filter(|line| line.ends_with("#16]!")).count(), 3, "{body:#?}");
        assert_eq!(starting(&body, "add").len(), 4, "only the four sums: {body:#?}");
    }
}

#[test]
fn the_preferred_mode_follows_the_core_the_level_and_the_blocks() {
    let branchy =
        "void g(void); void f(int *a, int n) { for (int i = 0; i < n; i++) if (a[i]) g(); }";
    for (source, flags, mode) in [
        (ADD, "-Os -mcpu=cortex-m55", "post-indexed"),
        (ADD, "-O2 -mcpu=cortex-m4", "pre-indexed"),
        (ADD, "-Os -mcpu=cortex-m4", "none"),
        (branchy, "-O2 -mcpu=cortex-m4", "none"),
    ] {
        let text = remarks(source, flags);
        assert!(text.contains(&format!("preferred addressing {mode}:")), "{flags}: {text}");
    }
}

#[test]
fn streams_on_hexagon_step_their_own_pointers() {
    let front = "clang-22 --target=hexagon -mv67 -O2 -fno-unroll-loops -S -emit-llvm -x c - -o -";
    let ir = heliac("opt - --passes lsr", &output_of(&mut command(front), ADD));
    let code = output_of(&mut command("llc-22 -disable-lsr -enable-pipeliner=false"), &ir);
    assert!(code.matches("++#4").count() == 3 && code.contains("endloop0"), "{code}");
}

#[test]
fn interleaved_accesses_each_step_the_pointer() {
    let source = "
#include <arm_mve.h>
void kernel(const int16_t *in, int16_t *out, int n) {
  for (int i = 0; i < n; i++) {
    int16x8x2_t a = vld2q(in + 32 * i), b = vld2q(in + 32 * i + 16);
    a.val[0] += b.val[1], a.val[1] -= b.val[0];
    vst2q(out + 16 * i, a);
  }
}
#ifdef DRIVER
void drive(int n) { kernel(S16(32 * n), S16(16 * n), n); }
#endif";
    let body = loop_with(source, "-Os", "vld2");
    assert_eq!(body.iter().filter(|line| line.ends_with("]!")).count(), 3, "{body:#?}");
    assert!(starting(&body, "add").is_empty(), "{body:#?}");
    assert_kernel(source, Compiler::Heliac, &["-Os", "-O3"]);
}

#[test]
fn an_outer_pointer_goes_on_from_where_the_inner_loop_ends() {
    let source = "
#include <stdint.h>
void kernel(uint8_t *restrict to, const uint8_t *from, int rows, int n) {
  for (int row = 0; row < rows; row++)
    for (int i = 0; i < n; i++) to[row * n + i] = from[row * n + i] + row;
}
#ifdef DRIVER
void drive(int n) { kernel(U8(3 * n), U8(3 * n), 3, n); }
#endif";
    let flags = "-O2 --no-vectorize --no-unroll";
    let ir = optimised_ir(source, flags);
    assert_eq!(ir.matches("getelementptr").count(), 2, "{ir}");
    assert_kernel(source, Compiler::Heliac, &[flags]);
}

#[test]
fn an_exit_test_is_not_moved_to_a_recurrence_that_would_wrap_first() {
    // The product returns to its start after two iterations, so it cannot count to `n`.
    let source = "
#include <stdint.h>
void kernel(volatile uint32_t *out, uint32_t n) {
  for (uint32_t i = 0; i != n; i++) *out = *out * 3 + i * 0x80000000u + 1;
}
#ifdef DRIVER
void drive(int n) { kernel(U32(1), n); }
#endif";
    assert_kernel(source, Compiler::Heliac, &["-O2 --no-low-overhead-loops --no-unroll"]);
}
