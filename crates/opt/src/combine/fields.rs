//! Takes the fields of loaded records apart before the arithmetic on them:
//!
//! ```text
//! shuffle(load(p) * load(q), 0 2 4 6)     =>     shuffle(load(p), 0 2 4 6) * shuffle(load(q), ..)
//! ```
//!
//! clang prefers the first, which has one shuffle fewer, but `vld2` and `vld4` make those of the
//! second for nothing.

use super::split::pick_lanes;
use heliac_ir::{Builder, Function, Inst, Op, Value};

/// Whether `value` takes every second or every fourth lane of its operand, and fills registers.
fn is_field(func: &Function, value: Value) -> bool {
    let Some(Op::Shuffle(picks)) = func.op(value) else { return false };
    let (whole, field) = (func.ty(func.args(value)[0]), func.ty(value));
    let count = (whole.lanes() / field.lanes()) as i32;
    matches!((count, field.element_bits()), (2 | 4, 8 | 16 | 32))
        && field.bits().is_multiple_of(128)
        && (0..count).contains(&picks[0])
        && (0..).zip(picks.iter()).all(|(at, &pick)| pick == picks[0] + at * count)
}

/// Whether `value` is arithmetic of which only fields are used.
fn is_taken_apart(func: &Function, value: Value) -> bool {
    matches!(func.op(value), Some(Op::Binary(op)) if !op.is_division())
        && func.users(value).iter().all(|&user| is_field(func, user))
}

pub(super) fn before_arithmetic(func: &mut Function, shuffle: Value) -> Option<Value> {
    let (Op::Shuffle(picks), whole) = (func.op(shuffle)?, func.args(shuffle)[0]) else {
        return None;
    };
    let is_record = |&value: &Value| {
        let wants_fields = |&user: &Value| is_field(func, user) || is_taken_apart(func, user);
        matches!(func.op(value), Some(Op::Load(_))) && func.users(value).iter().all(wants_fields)
    };
    let is_free = |arg: &Value| is_record(arg) || func.as_int(*arg).is_some();
    if !is_taken_apart(func, whole)
        || func.block_of(whole) != func.block_of(shuffle)
        || !func.args(whole).iter().all(is_free)
    {
        return None;
    }
    let (inst, ty) = (func.inst(whole).clone(), func.ty(shuffle));
    let mut b = Builder::before(func, shuffle);
    let left = pick_lanes(&mut b, inst.args[0], &picks);
    let right =
        if inst.args[1] == inst.args[0] { left } else { pick_lanes(&mut b, inst.args[1], &picks) };
    Some(b.insert(Inst::new(inst.op, &[left, right]).with_flags(inst.flags()), ty))
}
