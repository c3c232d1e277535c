//! Inline assembly.

use crate::kit::{assert_runs_like_reference, refusal};

#[test]
fn inline_assembly_runs_as_with_clang() {
    assert_runs_like_reference(include_str!("programs/assembly.c"), &["-O0", "-O2", "-Os"]);
}

#[test]
fn operands_that_cannot_be_met_are_refused_with_their_place() {
    let outputs: Vec<String> = (0..9).map(|index| format!("\"=l\"(p[{index}])")).collect();
    let cases = [
        (format!("__asm__(\"\" : {});", outputs.join(", ")), "more registers"),
        ("__asm__(\"mov r0, %H0\" :: \"r\"(p));".into(), "is not valid here"),
        ("int a[*p]; __asm__(\"\" :: \"r\"(a) : \"r7\");".into(), "frame needs"),
    ];
    for (statement, expected) in cases {
        let source = format!("void f(int *p) {{\n{statement}\n}}");
        let message = refusal("cc -O2 -g -x c -S - -o -", &source);
        assert!(message.contains(expected) && message.contains(":2:"), "{message}");
    }
}
