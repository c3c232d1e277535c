//! Takes the fields of records apart before the arithmetic on them:
//!
//! ```text
//! shuffle(load(p) * load(q), 0 2 4 6)     =>     shuffle(load(p), 0 2 4 6) * shuffle(load(q), ..)
//! ```
//!
//! clang prefers the first, which has one shuffle fewer, but `vld2` and `vld4` make those of the
//! second for nothing. So does an extension, which reads the bottom or the top of each wider lane.

use super::split::pick_lanes;
use heliac_ir::{Builder, CastOp, Function, Inst, Op, Value};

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

fn as_extension(func: &Function, value: Value) -> Option<(CastOp, Value)> {
    let Op::Cast(cast @ (CastOp::SExt | CastOp::ZExt)) = func.op(value)? else { return None };
    Some((cast, func.args(value)[0]))
}

pub(super) fn before_arithmetic(func: &mut Function, shuffle: Value) -> Option<Value> {
    let (Op::Shuffle(picks), whole) = (func.op(shuffle)?, func.args(shuffle)[0]) else {
        return None;
    };
    let is_record = |&value: &Value| {
        let wants_fields = |&user: &Value| is_field(func, user) || is_taken_apart(func, user);
        matches!(func.op(value), Some(Op::Load(_))) && func.users(value).iter().all(wants_fields)
    };
    let is_free = |&arg: &Value| {
        let fills_field = |(_, source)| func.ty(source).bits() == func.ty(shuffle).bits();
        is_record(&arg)
            || func.as_int(arg).is_some()
            || as_extension(func, arg).is_some_and(fills_field)
    };
    if !is_field(func, shuffle)
        || !is_taken_apart(func, whole)
        || func.block_of(whole) != func.block_of(shuffle)
        || !func.args(whole).iter().all(is_free)
    {
        return None;
    }
    let (inst, ty) = (func.inst(whole).clone(), func.ty(shuffle));
    let mut b = Builder::before(func, shuffle);
    let mut field_of = |arg: Value| match as_extension(b.func, arg) {
        Some((cast, source)) => {
            let narrow = pick_lanes(&mut b, source, &picks);
            b.cast(cast, narrow, ty)
        }
        None => pick_lanes(&mut b, arg, &picks),
    };
    let left = field_of(inst.args[0]);
    let right = if inst.args[1] == inst.args[0] { left } else { field_of(inst.args[1]) };
    Some(b.insert(Inst::new(inst.op, &[left, right]).with_flags(inst.flags()), ty))
}
