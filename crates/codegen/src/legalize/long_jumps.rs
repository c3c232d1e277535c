//! Keeps floats out of d8 to d15 across `setjmp`, as newlib's `longjmp` does not restore those.
//!
//! An empty statement on each side of the call clobbers them. So the function holds its own values
//! in memory there, saves its caller's before the call, and restores them after each return of it.

use heliac_ir::{Builder, FnFlags, Function, InlineAsm, Intern, Op, Signature, Type, Value};
use heliac_target::{Features, Subtarget};

pub(super) fn protect_floats(func: &mut Function, subtarget: &Subtarget) {
    let returns_twice = |&inst: &Value| match func.inst(inst).op {
        Op::Call(callee) => callee.attrs.flags.contains(FnFlags::RETURNS_TWICE),
        _ => false,
    };
    let calls: Vec<Value> = func.all_insts().filter(returns_twice).collect();
    if calls.is_empty() || !subtarget.has(Features::FP_REGS) {
        return;
    }
    let needs_unit = |inst: Value| func.ty(inst).is_float() || func.ty(inst).is_vector();
    if !func.may_add_vectors() && !func.all_insts().any(needs_unit) {
        return;
    }
    let clobbers: Vec<String> = (8..16).map(|number| format!("~{{d{number}}}")).collect();
    let statement = Op::Asm(Intern::new(InlineAsm {
        text: String::new(),
        constraints: clobbers.join(",") + ",~{memory}",
        side_effects: true,
        is_goto: false,
        signature: Signature::plain(Type::Void, &[]),
    }));
    for call in calls {
        let block = func.block_of(call).expect("it was found in one");
        let next = func.insts(block).skip_while(|&inst| inst != call).nth(1);
        for place in [Some(call), next].into_iter().flatten() {
            Builder::before(func, place).op(statement, &[], Type::Void);
        }
    }
}
