//! Inline assembly as libraries ship it.

use crate::commands::Folder;
use crate::kit::{Board, Compiler, Program, heliac};

fn assert_prints(source: &str, expected: &str) {
    for level in ["-O0", "-O2", "-Os"] {
        Program::new(Board::M55).c(Compiler::Heliac, level, source).assert_prints(expected, level);
    }
}

#[test]
fn dead_statements_and_calls_are_not_checked() {
    let source = r#"#include <stdio.h>
        __attribute__((error("too long"))) void overflow(void);
        static inline __attribute__((always_inline)) unsigned spread(unsigned v, int by, void *p) {
          if (__builtin_object_size(p, 0) < 4) overflow();
          if (__builtin_constant_p(by) && (by == 8 || by == 16))
            __asm("uxtb16 %0, %1, ror %2" : "=r"(v) : "r"(v), "i"(by));
          else
            v = (v >> by | v << (32 - by)) & 0xff00ff;
          return v;
        }
        volatile unsigned v = 0x11223344;
        void *volatile p;
        int main(void) { printf("%x", spread(v, 8, p)); }"#;
    assert_prints(source, "110033");
}

/// Eight operands come first and would take all of the low registers.
#[test]
fn operands_get_registers_that_their_instructions_can_encode() {
    let source = r#"#include <stdio.h>
        unsigned char bytes[4] = {1, 2, 3, 4};
        volatile int one = 1;
        int main(void) {
          int a = one, b = one, c = one, d = one, e = one, f = one, g = one, h = one, sum;
          __asm volatile("vldrb.u32 q0, [%[p]]\n cbz %[skip], 1f\n vadd.i32 q0, q0, %7\n"
                         "1: vaddv.u32 %[sum], q0"
                         : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h),
                           [sum] "=r"(sum)
                         : [p] "r"(bytes), [skip] "r"(one) : "q0", "memory");
          printf("%d", sum + a + b + c + d + e + f + g + h);
        }"#;
    assert_prints(source, "22");
}

#[test]
fn asm_goto_has_outputs_on_every_edge() {
    let source = r#"#include <stdio.h>
        __attribute__((noinline)) int classify(int x) {
          char small; long long wide; float real; int seen = 1;
          __asm goto("add %0, %4, #1\n mov %Q1, %4\n mov %R1, #2\n vmov %2, %4\n add %3, %3, #4\n"
                     "cmp %4, #1\n beq %l[one]\n bhi %l[many]"
                     : "=&r"(small), "=&r"(wide), "=t"(real), "+&r"(seen) : "r"(x) : "cc" : one, many);
          return small + seen;
        one:
          return 10 * (int)(wide >> 32) + (int)wide + seen;
        many:
          return 100 * small + (real != 0);
        }
        __attribute__((noinline)) int count(int n) {
          int steps = 0;
        again:
          steps++;
          __asm goto("subs %0, #1\n bne %l[again]" : "+r"(n) : : "cc" : again);
          return steps + n;
        }
        __attribute__((noinline)) int named(int x) {
          register int v __asm("r2") = x;
          __asm goto("subs %0, #1\n beq %l[zero]" : "+r"(v) : : "cc" : zero);
          return v;
        zero:
          return v + 7;
        }
        int main(void) {
          printf("%d %d %d %d ", classify(0), classify(1), classify(2), count(5));
          printf("%d %d", named(1), named(4));
        }"#;
    assert_prints(source, "6 26 301 5 7 3");
}

#[test]
fn the_assemblers_messages_name_the_source() {
    let source = "void g(void);\nvoid f(void) {\n  g();\n  __asm(\"nop\\n wrong r0\");\n}";
    let folder = Folder::with(&[("a.c", source), ("top.c", "__asm(\".warning \\\"hm\\\"\");")]);
    for flags in ["-O0", "-O2 -g"] {
        let (status, said) = folder.run(&format!("heliac cc {flags} -c a.c"));
        assert!(status == 1 && said.starts_with("a.c:4:3: error: invalid instruction"), "{said}");
        assert!(said.contains("wrong r0") && !said.contains("<stdin>"), "{said}");
    }
    assert!(folder.succeed("heliac cc -c top.c").starts_with("top.c: warning: hm"));
}

#[test]
fn a_literal_is_in_reach_however_long_the_section() {
    let source = "int f(void) { int v; __asm(\"ldr %0, =0x12345678\" : \"=r\"(v)); return v; }
        void long_one(void) { __asm(\".space 8000\"); }";
    heliac("cc -O2 -c -x c - -o /dev/null", source);
}

#[test]
fn an_output_that_may_be_in_memory_gets_a_register() {
    let source = r#"#include <stdio.h>
        volatile int five = 5;
        struct { int words[5]; } large = {{1, 2, 3, 4, 5}};
        int main(void) {
          int copy, sum = five, plain, stored, other; short small; long long wide = five;
          __asm("" : "=rm"(copy) : "0"(five));
          __asm("add %0, #2\n adds %Q1, #-1\n adc %R1, #0" : "+g"(sum), "+rm"(wide) : : "cc");
          __asm("mov %0, #3\n str %0, %1\n mov %2, #-4\n mov %3, #9"
                : "=&r"(plain), "=m"(stored), "=rm"(small), "=r"(other));
          __asm volatile("" : "+m,m"(large), "+r,m"(copy) : : "memory");
          printf("%d %d %llx %d %d %d %d %d", copy, sum, wide, plain, stored, small, other,
                 large.words[4]);
        }"#;
    assert_prints(source, "5 7 100000004 3 3 -4 9 5");
    let device =
        r#"void f(volatile unsigned *port) { __asm volatile("mrs %0, primask" : "=rm"(*port)); }"#;
    let code = crate::kit::assembly(device, "-O2 -mno-unaligned-access");
    assert!(code.contains("\tstr\t") && !code.contains("strb"), "{code}");
}

#[test]
fn a_predicate_outlives_assembly_that_makes_its_own() {
    let source = r#"#include <arm_mve.h>
        #include <stdio.h>
        int words[8] = {1, 2, 3, 4, 10, 20, 30, 40};
        #define AROUND(name, text) __attribute__((noinline)) int name(int *p) { \
          mve_pred16_t large = vcmpgtq(vld1q(p), 2); \
          int sum = vaddvq_p(vld1q(p), large); \
          __asm volatile(text : : "r"(sum & 1) : "q7", "memory"); \
          return sum + vaddvq_p(vld1q(p + 4), large); }
        AROUND(counts, "vctp.32 %0")
        AROUND(moves, "VMSR P0, %0")
        AROUND(compares, "vmov.i32 q7, #0\n vcmp.i32 eq, q7, %0")
        int main(void) { printf("%d %d %d", counts(words), moves(words), compares(words)); }"#;
    assert_prints(source, "77 77 77");
}

#[test]
fn a_signed_argument_keeps_its_sign_in_an_operand() {
    let source = r#"#include <stdio.h>
        __attribute__((noinline)) int add(signed char a, short b, unsigned char c) {
          int sum;
          __asm("add %0, %1, %2\n add %0, %3" : "=&r"(sum) : "r"(a), "r"(b), "r"(c));
          return sum;
        }
        volatile int minus = -5;
        int main(void) { printf("%d", add(minus, minus, minus)); }"#;
    let program = Program::new(Board::M55).c(Compiler::Heliac, "-O2", source);
    program.assert_prints("241", "-O2");
}

#[test]
fn a_loop_with_a_named_label_is_not_unrolled() {
    let copies = |text: &str| {
        let source = format!(
            "volatile int port; void f(int n) {{
               _Pragma(\"unroll 4\") while (n--) {{ __asm volatile(\"{text}\"); port = n; }} }}"
        );
        heliac("cc -O2 -w -S -x c - -o -", &source).matches("sev").count()
    };
    assert_eq!(copies(".global probe\\nprobe: sev"), 1);
    assert!(copies("1: sev") >= 4 && copies("probe%=: sev") >= 4);
}

#[test]
fn pairs_leave_a_reserved_register_alone() {
    let source = r#"typedef long long wide;
        wide f(wide a, wide b, wide c, wide d) {
          __asm("adds %0, %1, %2\n adc %H0, %3, %4" : "=&r"(a) : "r"(a), "r"(b), "r"(c), "r"(d));
          return a;
        }"#;
    let code = heliac("cc -O2 -frwpi -S -x c - -o -", source);
    assert!(code.contains("adc") && !code.contains("r9"), "{code}");
}

#[test]
fn an_operand_may_be_bound_to_the_stack_pointer() {
    let source = r#"#include <stdio.h>
        #define APART __attribute__((noinline))
        register char *global asm("sp");
        volatile int three = 3;
        int calls;
        _Alignas(8) char other[64];
        __attribute__((used)) void count(void) { calls++; }
        APART int as_input(void) {
          register char *sp asm("sp");
          char *bound, *real;
          __asm volatile("mov %0, %2\n mov %1, sp" : "=&r"(bound), "=r"(real) : "r"(sp));
          return bound == real;
        }
        APART int as_output(void) {
          register char *sp asm("r13");
          char *real;
          __asm("mov %1, sp" : "=r"(sp), "=r"(real));
          return sp == real;
        }
        APART int as_both(int times) {
          register unsigned sp asm("sp");
          for (int i = 1; i <= times; i++) {
            volatile char grown[40 * i];
            grown[0] = i;
            __asm volatile("bl count" : "+r"(sp) :: "r0", "r1", "r2", "r3", "r12", "lr", "cc", "memory");
            calls += grown[0];
          }
          return calls;
        }
        APART int as_global(void) {
          char *real;
          __asm volatile("mov %1, %0" : "+r"(global), "=r"(real));
          return real == global;
        }
        APART int assigned(char *top) {
          register char *sp asm("sp");
          char *old, *seen;
          __asm volatile("mov %0, sp" : "=r"(old));
          sp = top;
          __asm volatile("mov %0, %1\n mov sp, %2" : "=&r"(seen) : "r"(sp), "r"(old));
          return seen == top;
        }
        APART int jumping(int x) {
          register char *sp asm("sp");
          __asm goto("cmp %1, #3\n beq %l[same]" : "+r"(sp) : "r"(x) : "cc" : same);
          return 0;
        same:
          return sp == global;
        }
        int main(void) {
          printf("%d %d %d %d %d %d", as_input(), as_output(), as_both(three), as_global(),
                 assigned(other + 64), jumping(three));
        }"#;
    assert_prints(source, "1 1 9 1 1 1");
}
