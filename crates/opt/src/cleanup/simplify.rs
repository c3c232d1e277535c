//! Folds constants and applies algebraic identities. No rule adds an instruction.

use crate::Scope;
use heliac_analysis::{fold_binary, fold_compare, fold_extremum};
use heliac_ir::{
    BinOp, CastOp, Constant, Flags, Function, IntPred, Intrinsic, Op, Value, low_mask, sign_extend,
};

/// Simplifies every instruction, and again the users of those that change.
pub fn simplify(func: &mut Function) {
    simplify_in(func, Scope::Function);
}

/// Returns whether anything changed.
pub(super) fn simplify_in(func: &mut Function, scope: Scope) -> bool {
    let mut changed = crate::canonical::remove_unreachable_blocks(func);
    let order = scope.blocks(func);
    let mut pending: Vec<Value> = Vec::with_capacity(func.value_count());
    order.iter().rev().for_each(|&block| pending.extend(func.insts_reversed(block)));
    while let Some(inst) = pending.pop() {
        if func.block_of(inst).is_none() || !func.decisions.remain() {
            continue;
        }
        if let Some(simpler) = simplified(func, inst) {
            func.may("simplified an instruction", inst);
            pending.extend_from_slice(func.users(inst));
            func.replace_uses(inst, simpler);
            func.remove_if_dead(inst);
            changed = true;
        } else if reassociate(func, inst) {
            func.may("reassociated an instruction", inst);
            pending.push(inst);
            changed = true;
        }
    }
    changed
}

/// A constant or an existing value that equals the instruction.
pub fn simplified(func: &mut Function, inst: Value) -> Option<Value> {
    if let Some(constant) = folded(func, inst) {
        return Some(func.constant(constant));
    }
    let (ty, args) = (func.ty(inst), func.args(inst));
    match func.op(inst)? {
        Op::Binary(op) => {
            let (left, right) = (args[0], args[1]);
            let swapped = |func: &mut Function| binary_identity(func, op, right, left);
            binary_identity(func, op, left, right)
                .or_else(|| op.is_commutative().then(|| swapped(func))?)
        }
        Op::ICmp(predicate) => {
            let holds = match predicate {
                _ if args[0] == args[1] => fold_compare(predicate, 0, 0, 1),
                IntPred::Uge | IntPred::Ult if func.is_zero(args[1]) => predicate == IntPred::Uge,
                _ => return None,
            };
            Some(func.int(ty, holds.into()))
        }
        Op::Select if args[1] == args[2] => Some(args[1]),
        Op::Select
            if func.ty(args[0]) == ty
                && func.as_int(args[1]) == Some(-1)
                && func.is_zero(args[2]) =>
        {
            Some(args[0])
        }
        Op::Select => func.as_uint(args[0]).map(|holds| args[2 - holds as usize]),
        Op::Phi => {
            let mut others = args.iter().copied().filter(|&arg| arg != inst);
            others.next().filter(|&first| others.all(|other| other == first))
        }
        Op::Gep(_) if func.ty(args[0]) == ty => {
            args[1..].iter().all(|&index| func.is_zero(index)).then_some(args[0])
        }
        Op::Cast(CastOp::Bitcast) if func.ty(args[0]) == ty => Some(args[0]),
        Op::Cast(op) => {
            let undoes = match func.op(args[0])? {
                Op::Cast(CastOp::ZExt | CastOp::SExt) => op == CastOp::Trunc,
                Op::Cast(CastOp::Bitcast) => op == CastOp::Bitcast,
                _ => false,
            };
            func.args(args[0]).first().copied().filter(|&source| undoes && func.ty(source) == ty)
        }
        Op::ExtractElement => func.as_splat(args[0]),
        Op::Intrinsic(Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax) => {
            (args[0] == args[1]).then_some(args[0])
        }
        _ => None,
    }
}

/// The result of an integer operation on constants, lane by lane.
fn folded(func: &Function, value: Value) -> Option<Constant> {
    let (inst, ty) = (func.as_inst(value)?, func.ty(value));
    let first = func.as_const(*inst.args.first()?)?;
    let width = first.ty.element_bits();
    if !ty.is_int() || !first.ty.is_int() || first.ty.lanes() != ty.lanes() {
        return None;
    }
    let lane = |lane: u32| {
        let operand = |index: usize| {
            let constant = func.as_const(*inst.args.get(index)?)?;
            if ty.is_vector() {
                constant.member(lane.into())?.as_uint()
            } else {
                constant.as_uint()
            }
        };
        let result = match inst.op {
            Op::Binary(op) => fold_binary(op, operand(0)?, operand(1)?, width)?,
            Op::ICmp(predicate) => fold_compare(predicate, operand(0)?, operand(1)?, width).into(),
            Op::Cast(CastOp::Trunc | CastOp::ZExt) => operand(0)?,
            Op::Cast(CastOp::SExt) => sign_extend(operand(0)?, width) as u128,
            Op::Intrinsic(op) => fold_extremum(op, operand(0)?, operand(1)?, width)?,
            _ => return None,
        };
        (ty.element_bits() <= 128).then(|| Constant::int(ty.element(), result as i128))
    };
    match ty.is_vector() {
        true => (0..ty.lanes()).map(lane).collect::<Option<_>>().map(Constant::vector),
        false => lane(0),
    }
}

fn binary_identity(func: &mut Function, op: BinOp, left: Value, right: Value) -> Option<Value> {
    use BinOp::*;
    let ty = func.ty(left);
    let all_ones = Some(low_mask(ty.element_bits()));
    match (op, func.as_uint(right)) {
        (Add | Sub | Or | Xor | Shl | LShr | AShr, Some(0)) => Some(left),
        (Mul | UDiv | SDiv, Some(1)) => Some(left),
        (Mul | And, Some(0)) => Some(right),
        (And, constant) if constant == all_ones => Some(left),
        (Or, constant) if constant == all_ones => Some(right),
        (Shl | LShr | AShr, _) if func.is_zero(left) => Some(left),
        (And | Or, _) if left == right => Some(left),
        (Sub | Xor, _) if left == right => Some(func.int(ty, 0)),
        (Sub, _) => {
            let (a, b) = func.as_sum(left)?;
            [(a, b), (b, a)].into_iter().find(|pair| pair.0 == right).map(|pair| pair.1)
        }
        (Add, _) => func.as_binary(left, Sub).filter(|pair| pair.1 == right).map(|pair| pair.0),
        _ => None,
    }
}

/// Puts a constant on the right, and merges it with that of an operand that nothing else uses:
/// `(x + 1) + 2` becomes `x + 3`.
fn reassociate(func: &mut Function, inst: Value) -> bool {
    let (op, ty) = (func.inst(inst).op, func.ty(inst));
    let &[left, right] = func.args(inst) else {
        return false;
    };
    if let Op::Binary(binary) = op
        && binary.is_commutative()
        && func.as_const(left).is_some()
        && func.as_const(right).is_none()
    {
        func.edit(inst, |inst| inst.args.swap(0, 1));
        return true;
    }
    if func.op(left) != Some(op) || !func.has_one_use(left) {
        return false;
    }
    let &[inner, constant] = func.args(left) else { return false };
    let (Some(a), Some(b)) = (func.as_uint(constant), func.as_uint(right)) else { return false };
    let merge = match op {
        Op::Binary(op) if op.is_commutative() => op,
        Op::Gep(_) if func.ty(constant) == func.ty(right) && func.ty(right).bits() == 32 => {
            BinOp::Add
        }
        _ => return false,
    };
    let merged_ty = if ty.is_ptr() { func.ty(right) } else { ty };
    let Some(merged) = fold_binary(merge, a, b, merged_ty.element_bits()) else { return false };
    let merged = func.int(merged_ty, merged as i128);
    func.edit(inst, |inst| {
        inst.args = [inner, merged][..].into();
        inst.details.flags -= Flags::POISON;
    });
    func.remove_if_dead(left);
    true
}
