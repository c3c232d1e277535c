//! Loads, stores and addresses that no instruction has: odd sizes, too little alignment, and
//! indices that are not words.

use super::Emit;
use super::emit::int_like;
use heliac_ir::{CastOp, Inst, Op, Ordering, Type, Value};
use heliac_target::Features;

pub(super) fn reshape(e: &mut Emit, value: Value) -> Option<Value> {
    let args = e.func.args(value);
    match e.func.inst(value).op {
        Op::Load(ordering) => access(e, value, e.ty(value), ordering),
        Op::Store(ordering) => access(e, value, e.ty(args[0]), ordering),
        Op::VaArg => Some(next_argument(e, value)),
        Op::Gep(_) | Op::Alloca(_) => word_indices(e, value),
        Op::Cast(op @ (CastOp::PtrToInt | CastOp::IntToPtr)) => {
            let (operand, ty) = (args[0], e.ty(value));
            if e.ty(operand).bits() == ty.bits() {
                return None;
            }
            let bits = e.bits_of(operand);
            let bits = e.fit(bits, ty.element_bits());
            Some(if op == CastOp::IntToPtr { e.reinterpret(bits, ty) } else { bits })
        }
        _ => None,
    }
}

fn word_indices(e: &mut Emit, value: Value) -> Option<Value> {
    let is_odd = |e: &Emit, arg: Value| matches!(e.ty(arg), Type::Int(bits) if bits != 32);
    if !e.func.args(value).iter().any(|&arg| is_odd(e, arg)) {
        return None;
    }
    let (inst, ty) = e.read(value);
    let signed = matches!(inst.op, Op::Gep(_));
    let word = |&arg: &Value| if is_odd(e, arg) { e.widen(arg, 32, signed) } else { arg };
    let args: Vec<Value> = inst.args.iter().map(word).collect();
    Some(e.like(&inst, &args, ty))
}

fn access(e: &mut Emit, value: Value, ty: Type, ordering: Ordering) -> Option<Value> {
    let (size, align) = (ty.store_size(), u64::from(e.func.inst(value).details.align));
    let is_atomic = ordering != Ordering::NotAtomic;
    let is_strict = e.target.has(Features::STRICT_ALIGN) && !is_atomic;
    let is_misaligned = align < size.min(4);
    let as_integer = match ty {
        Type::Half | Type::Float | Type::Double => is_misaligned || is_atomic,
        Type::Ptr => is_misaligned && is_strict,
        // Lanes that are not whole bytes are packed.
        Type::Vector(..) => u64::from(ty.element_bits()) != 8 * ty.element().size(),
        Type::Int(1 | 8 | 16 | 32 | 64) if !(is_misaligned && is_strict) => return None,
        _ => {
            return Some(in_pieces(
                e,
                value,
                ty,
                if is_strict && is_misaligned { align } else { 8 },
            ));
        }
    };
    if !as_integer {
        return None;
    }
    let (inst, _) = e.read(value);
    let integer = if ty.is_vector() { Type::Int(ty.bits()) } else { int_like(ty) };
    Some(match inst.op {
        Op::Load(_) => {
            let bits = e.like(&inst, &inst.args, integer);
            e.reinterpret(bits, ty)
        }
        _ => {
            let bits = e.reinterpret(inst.args[0], integer);
            e.like(&inst, &[bits, inst.args[1]], Type::Void)
        }
    })
}

/// An access of an integer as accesses of at most `widest` bytes.
fn in_pieces(e: &mut Emit, value: Value, ty: Type, widest: u64) -> Value {
    let (inst, _) = e.read(value);
    let size = ty.store_size();
    let is_load = matches!(inst.op, Op::Load(_));
    // A whole number of the registers that will hold it, which makes the shifts cheap.
    let bits = if size <= 4 { 32 } else { (8 * size as u32).next_multiple_of(64) };
    let mut whole = if is_load { e.zero(Type::Int(bits)) } else { e.fit(inst.args[0], bits) };
    let mut offset = 0;
    while offset < size {
        let piece = 1 << widest.min(size - offset).ilog2();
        if is_load {
            let part = e.load_part(&inst, Type::Int(8 * piece), inst.args[0], offset);
            let part = e.fit(part, bits);
            let part = e.shl(part, 8 * offset);
            whole = e.or(whole, part);
        } else {
            let part = e.lshr(whole, 8 * offset);
            let part = e.fit(part, 8 * piece);
            e.store_part(&inst, part, inst.args[1], offset);
        }
        offset += u64::from(piece);
    }
    if is_load { e.fit(whole, ty.bits()) } else { e.nothing() }
}

fn next_argument(e: &mut Emit, value: Value) -> Value {
    let (Inst { args, .. }, ty) = e.read(value);
    let mut address = e.load(Type::Ptr, args[0], 4);
    if ty.align() > 4 {
        let bits = e.bits_of(address);
        let bits = e.add(bits, 7);
        let bits = e.and(bits, !7);
        address = e.reinterpret(bits, Type::Ptr);
    }
    let next = e.offset(address, ty.size().next_multiple_of(4));
    e.store(next, args[0], 4);
    e.load(ty, address, 4)
}
