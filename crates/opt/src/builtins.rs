//! Calls of the C library that are a few instructions, although they may set `errno`.
//!
//! ```text
//! lrintf(x)   =>   fptosi.sat(rint(x))
//! sqrtf(x)    =>   x < 0 ? sqrtf(x) : sqrt(x)
//! memcmp(p, q, 6) == 0   =>   (word(p) ^ word(q) | half(p + 4) ^ half(q + 4)) == 0
//! ```
//!
//! C leaves the result of `lrint` and `lround` open where it is out of range, and need not report
//! that. A root reports only a negative operand, which still reaches the library.

use crate::Context;
use heliac_ir::{
    BinOp, Builder, Flags, FloatPred, FnFlags, Function, GlobalKind, Intrinsic, Op, Position,
    Symbol, Type, Value,
};
use heliac_target::{Transfer, TransferKind};

/// The most loads of each operand that a `memcmp` becomes.
const MAX_PIECES: usize = 4;

const ROUTINES: [(&str, Type, Intrinsic); 6] = [
    ("lrintf", Type::Float, Intrinsic::Lrint),
    ("lrint", Type::Double, Intrinsic::Lrint),
    ("lroundf", Type::Float, Intrinsic::Lround),
    ("lround", Type::Double, Intrinsic::Lround),
    ("sqrtf", Type::Float, Intrinsic::Sqrt),
    ("sqrt", Type::Double, Intrinsic::Sqrt),
];

pub(crate) fn run(func: &mut Function, cx: &mut Context) {
    if func.signature.attrs.flags.contains(FnFlags::STRICTFP) {
        return;
    }
    for inst in func.all_insts().collect::<Vec<_>>() {
        let routine = match func.inst(inst).op {
            Op::Intrinsic(intrinsic @ (Intrinsic::Lrint | Intrinsic::Lround)) => Some(intrinsic),
            _ => library_routine(func, cx, inst),
        };
        match routine {
            Some(Intrinsic::Lrint) => convert(func, cx, inst, Intrinsic::Rint),
            Some(Intrinsic::Lround) => convert(func, cx, inst, Intrinsic::Round),
            Some(_) if !cx.optimises_for_size(func) => take_root(func, cx, inst),
            Some(_) => {}
            None => _ = compare_bytes(func, cx, inst),
        }
    }
}

/// Whether a call of `name` means the C library's routine, and may be replaced.
fn is_library_call(func: &Function, cx: &Context, call: Value, name: Symbol) -> bool {
    let (Op::Call(signature), Some(block)) = (func.inst(call).op, func.block_of(call)) else {
        return false;
    };
    let own = &func.signature.attrs;
    let is_switched_off = own.string("no-builtins").is_some()
        || own.string(&format!("no-builtin-{name}")).is_some()
        || signature.attrs.other.iter().any(|attribute| attribute.as_str() == "nobuiltin");
    let kind = cx.module.globals.get(&name).map(|global| &global.kind);
    let is_plain = !func.inst(call).is_invoke()
        && !func.flags(call).contains(Flags::MUSTTAIL)
        && !func.inst(func.terminator(block)).flags().contains(Flags::COLD);
    is_plain
        && !is_switched_off
        && matches!(kind, Some(GlobalKind::Function { defined: false, .. }))
}

fn library_routine(func: &Function, cx: &Context, call: Value) -> Option<Intrinsic> {
    let (Op::Call(_), &[operand, _]) = (func.inst(call).op, func.args(call)) else {
        return None;
    };
    let name = func.direct_callee(call)?;
    let &(_, ty, routine) = ROUTINES.iter().find(|routine| routine.0 == name.as_str())?;
    let result = if routine == Intrinsic::Sqrt { ty } else { Type::I32 };
    let suits = func.ty(operand) == ty && func.ty(call) == result;
    (suits && is_library_call(func, cx, call, name)).then_some(routine)
}

/// Writes out a short `memcmp` that is only asked whether its operands are equal. It takes the
/// pieces in which the target would copy as many bytes.
fn compare_bytes(func: &mut Function, cx: &Context, call: Value) -> Option<()> {
    let (Op::Call(_), &[left, right, length, _]) = (func.inst(call).op, func.args(call)) else {
        return None;
    };
    let name =
        func.direct_callee(call).filter(|name| matches!(name.as_str(), "memcmp" | "bcmp"))?;
    let tests_equality = |&user: &Value| {
        let test = func.as_icmp(user);
        test.is_some_and(|(predicate, _, zero)| predicate.is_equality() && func.is_zero(zero))
    };
    if [left, right, call].map(|value| func.ty(value)) != [Type::Ptr, Type::Ptr, Type::I32]
        || !func.users(call).iter().all(tests_equality)
        || !is_library_call(func, cx, call, name)
    {
        return None;
    }
    let (kind, bytes) = (TransferKind::Copy, func.as_uint(length)?.try_into().ok()?);
    let copy = Transfer { kind, bytes, align: 1, for_size: false, may_use_vectors: false };
    let pieces = cx.target.inline_transfer(copy)?;
    let most = if cx.optimises_for_size(func) { 1 } else { MAX_PIECES };
    if !(1..=most).contains(&pieces.len())
        || !pieces.iter().all(|piece| matches!(piece.1, Type::Int(..=32)))
        || !func.may("replaced a library call", call)
    {
        return None;
    }
    let (mut b, mut differences) = (Builder::before(func, call), None);
    for (offset, ty) in pieces {
        let [own, other] = [left, right].map(|base| {
            let offset = b.i32(offset as i32);
            let address = b.ptr_add(base, offset);
            let piece = b.load(ty, address, 1);
            b.resize(piece, Type::I32, false)
        });
        let new = b.binary(BinOp::Xor, own, other);
        differences = Some(differences.map_or(new, |old| b.binary(BinOp::Or, old, new)));
    }
    func.note_inexact(call);
    func.replace(call, differences?);
    Some(())
}

/// `op` of the call's operand, just before the call, if the core has an instruction for that.
fn instruction(func: &mut Function, cx: &Context, call: Value, op: Intrinsic) -> Option<Value> {
    let operand = func.args(call)[0];
    let ty = func.ty(operand);
    let made = Builder::before(func, call).intrinsic(op, &[operand], ty);
    if cx.target.becomes_call(func, made) || !func.may("replaced a library call", call) {
        func.remove(made);
        return None;
    }
    Some(made)
}

fn convert(func: &mut Function, cx: &Context, call: Value, rounding: Intrinsic) {
    let is_wide = |ty: Type| matches!(ty, Type::Float | Type::Double);
    if func.ty(call) != Type::I32 || !is_wide(func.ty(func.args(call)[0])) {
        return;
    }
    let Some(whole) = instruction(func, cx, call, rounding) else { return };
    let result = Builder::before(func, call).intrinsic(Intrinsic::FpToSiSat, &[whole], Type::I32);
    func.replace(call, result);
}

fn take_root(func: &mut Function, cx: &Context, call: Value) {
    let Some(root) = instruction(func, cx, call, Intrinsic::Sqrt) else { return };
    let (operand, ty) = (func.args(call)[0], func.ty(call));
    let head = func.block_of(call).expect("the call is in a block");
    let tail = func.split_block(call);
    let library = func.add_block_after(head);
    func.remove(func.terminator(head));
    func.move_to(call, Position::End(library));
    let origin = func.inst(call).details.origin;

    let mut b = Builder::at_end(func, head);
    b.origin = origin;
    let zero = b.zero(ty);
    let is_negative = b.fcmp(FloatPred::Olt, operand, zero);
    b.cond_br(is_negative, library, tail);
    let result = b.phi(tail, ty, &[(head, root)]);
    func.replace_uses(call, result);
    func.set_incoming(result, library, call);

    let mut b = Builder::at_end(func, library);
    b.origin = origin;
    let jump = b.br(tail);
    func.details_mut(jump).flags |= Flags::COLD;
}
