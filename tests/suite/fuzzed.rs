//! Inputs on which the fuzzer or csmith found a crash, made small.

use crate::kit::{Board, Compiler, Program, heliac, refusal};

#[test]
fn invalid_input_is_refused_with_its_place() {
    let inputs = [
        ("define i32 @f(i32 %x) naked {\nret i32 %x\n}", "naked function"),
        ("%x = add i32 1, 2", "expected `type`"),
        ("%unused = type { i8 }\nret void\n}", "the end of the definition"),
    ];
    for (input, expected) in inputs {
        let message = refusal("compile -O3 --verify-each -", input);
        assert!(message.starts_with("<stdin>:") && message.contains(expected), "{message}");
    }
}

#[test]
fn constants_of_intrinsics_are_checked() {
    let calls = [
        "V @llvm.arm.mve.vldr.gather.offset.v4i32.p0.v4i32(ptr %p, V %v, i32 3, i32 0, i32 0)",
        "V @llvm.arm.mve.vldr.gather.offset.v4i32.p0.v4i32(ptr %p, V %v, i32 32, i32 1, i32 0)",
        "V @llvm.arm.mve.vldr.gather.base.v4i32.v4i32(V %v, i32 512)",
        "V @llvm.arm.mve.vldr.gather.base.v4i32.v4i32(V %v, i32 3)",
        "void @llvm.arm.mve.vst2q.p0.v4i32(ptr %p, V %v, V %v, i32 2)",
        "i32 @llvm.arm.usat(i32 0, i32 32)",
        "{ i32, V } @llvm.arm.mve.vshlc.v4i32(V %v, i32 0, i32 33)",
        "{ V, i32 } @llvm.arm.mve.vidup.v4i32(i32 0, i32 3)",
    ];
    for call in calls {
        let ty = call.split(" @").next().unwrap();
        let body = match ty {
            "void" => format!("call {call}\nret void"),
            _ => format!("%r = call {call}\nret {ty} %r"),
        };
        let ir = format!("define {ty} @f(ptr %p, V %v) {{\n{body}\n}}").replace('V', "<4 x i32>");
        let message = refusal("compile -O3 --verify-each -", &ir);
        assert!(message.starts_with("<stdin>:2:") && message.contains("its range"), "{message}");
    }
}

#[test]
fn an_old_masked_load_with_an_odd_alignment_prints_as_valid_text() {
    let ir = "
        define <4 x i32> @f(ptr %p, <4 x i1> %m) {
          %v = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr %p, i32 12, <4 x i1> %m, <4 x i32> undef)
          ret <4 x i32> %v
        }";
    let printed = heliac("opt --passes lcssa -", ir);
    assert!(printed.contains("ptr align 4 %p"), "{printed}");
    assert_eq!(heliac("opt --passes lcssa -", &printed), printed);
}

#[test]
fn a_vector_arrives_partly_in_registers_and_partly_on_the_stack() {
    let ir = "
        define i32 @lane(<32 x i32> %all, i32 %at) {
          %one = extractelement <32 x i32> %all, i32 %at
          ret i32 %one
        }
        define i32 @pick(ptr %from, i32 %at) {
          %all = load <32 x i32>, ptr %from, align 4
          %one = call i32 @lane(<32 x i32> %all, i32 %at)
          ret i32 %one
        }";
    let main = r#"
        int pick(int *, int), printf(const char *, ...), all[32] = {[1] = 7, [6] = 8, [31] = 9};
        int main(void) { printf("%d %d %d\n", pick(all, 1), pick(all, 6), pick(all, 31)); }"#;
    let program = Program::new(Board::M55).c(Compiler::Clang, "-O1", main);
    program.source(Compiler::Heliac, "-O2", "ll", ir).assert_prints("7 8 9\n", "a split vector");
}

/// More values are live than may share spill slots, and each vector is passed as a long array.
#[test]
fn very_long_vectors_are_passed_and_spilled() {
    let ir = "
        define void @mix(V %a, V %b, ptr %to) noinline {
          %sum = add V %a, %b
          store volatile V %sum, ptr %to, align 4
          %product = mul V %sum, %a
          %result = xor V %product, %b
          store volatile V %result, ptr %to, align 4
          ret void
        }
        define void @twice(ptr %p, ptr %q, ptr %to) {
          %a = load V, ptr %p, align 4
          %b = load V, ptr %q, align 4
          call void @mix(V %a, V %b, ptr %to)
          %c = load V, ptr %to, align 4
          call void @mix(V %c, V %a, ptr %to)
          %d = load V, ptr %to, align 4
          %e = sub V %d, %b
          store V %e, ptr %to, align 4
          ret void
        }"
    .replace('V', "<1024 x i32>");
    let main = r#"
        int printf(const char *, ...);
        void twice(unsigned *, unsigned *, unsigned *);
        unsigned a[1024], b[1024], out[1024];
        static unsigned mix(unsigned x, unsigned y) { return (x + y) * x ^ y; }
        int main(void) {
          int right = 0;
          for (unsigned i = 0; i < 1024; i++) a[i] = i * 2654435761u + 1, b[i] = i * i + 7;
          twice(a, b, out);
          for (int i = 0; i < 1024; i++) right += out[i] == mix(mix(a[i], b[i]), a[i]) - b[i];
          printf("%d\n", right);
        }"#;
    let program = Program::new(Board::M55).c(Compiler::Clang, "-O1", main);
    program.source(Compiler::Heliac, "-O2", "ll", &ir).assert_prints("1024\n", "long vectors");
}

#[test]
fn a_value_that_counts_with_two_loops_leaves_both_at_once() {
    let ir = "
        define i32 @f(ptr %p, i32 %x) {
        entry:
          br label %outer
        outer:
          %a = phi i32 [ %x, %entry ], [ %a1, %latch ]
          %a1 = add i32 %a, 320
          br label %inner
        inner:
          %b = phi i32 [ %a, %outer ], [ %b1, %body ]
          %i = phi i32 [ 0, %outer ], [ %i1, %body ]
          %done = icmp eq i32 %i, 8
          br i1 %done, label %latch, label %body
        body:
          %b1 = add i32 %b, 40
          %i1 = add i32 %i, 1
          %seen = load volatile i32, ptr %p
          %stop = icmp eq i32 %seen, %i
          br i1 %stop, label %out, label %inner
        latch:
          store volatile i32 3, ptr %p
          br label %outer
        out:
          ret i32 %b1
        }";
    let main = r#"
        int f(int *, int), printf(const char *, ...), limit = 1000;
        int main(void) { printf("%d\n", f(&limit, 7)); }"#;
    let reduced = heliac("opt -O2 --verify-each --passes lsr -", ir);
    let program = Program::new(Board::M55).c(Compiler::Clang, "-O1", main);
    program.source(Compiler::Heliac, "-O0", "ll", &reduced).assert_prints("487\n", "after lsr");
}
