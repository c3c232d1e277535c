//! Replaces values that unrolling has made known: integers by their bits or their evolution, loads
//! from constant tables, and predicates of a constant count.

use heliac_analysis::alias::{is_constant_memory, split_constant_offset};
use heliac_analysis::{Evolution, LoopForest, known_bits};
use heliac_ir::{
    BinOp, ConstKind, Constant, Flags, Function, GlobalKind, Intrinsic, Linkage, ModuleInfo, Op,
    Ordering, Type, Value,
};

/// Only the values from `first_new` on are looked at with scalar evolution. Returns whether any
/// value was replaced.
pub(crate) fn fold_known_values(
    func: &mut Function,
    module: &ModuleInfo,
    first_new: Value,
) -> bool {
    let forest = LoopForest::new(func);
    let evolution = Evolution::new(func, &forest);
    let by_evolution = |inst: Value| {
        let block = func.block_of(inst)?;
        let value = match (func.inst(inst).op, func.as_icmp(inst)) {
            (_, Some((predicate, a, b))) => {
                let (a, b) = (evolution.at(a, block)?, evolution.at(b, block)?);
                let holds = |predicate| evolution.is_known(predicate, &a, &b, block);
                [false, true]
                    .into_iter()
                    .find(|&is| holds(if is { predicate } else { predicate.inverse() }))?
                    .into()
            }
            (Op::Binary(BinOp::Sub), _) => evolution.of(inst)?.as_int()?,
            (Op::Binary(BinOp::And), _) => {
                let (value, mask) =
                    (evolution.at(func.args(inst)[0], block)?, func.as_uint(func.args(inst)[1])?);
                let low = value.resize(mask.checked_ilog2()? + 1, false).as_uint()?;
                (low & mask as u64) as i64
            }
            _ => return None,
        };
        Some((inst, Constant::int(func.ty(inst), value.into())))
    };
    let known: Vec<(Value, Constant)> =
        func.all_insts().filter(|&inst| inst >= first_new).filter_map(by_evolution).collect();
    let mut changed = !known.is_empty();
    for (inst, constant) in known {
        let constant = func.constant(constant);
        func.replace(inst, constant);
    }
    for inst in func.all_insts().collect::<Vec<_>>() {
        let known = constant_of(func, module, inst).map(|constant| func.constant(constant));
        let (simpler, op) =
            (known.or_else(|| crate::cleanup::simplified(func, inst)), func.op(inst));
        match simpler {
            Some(value) => func.replace(inst, value),
            None => drop_full_mask(func, inst),
        }
        changed |= simpler.is_some() || func.block_of(inst).is_none() || func.op(inst) != op;
    }
    changed
}

fn constant_of(func: &Function, module: &ModuleInfo, inst: Value) -> Option<Constant> {
    let (ty, args) = (func.ty(inst), func.args(inst));
    match func.inst(inst).op {
        Op::Binary(BinOp::And) if matches!(ty, Type::Int(..=64)) => {
            Some(Constant::int(ty, known_bits(func, inst).as_constant()? as i128))
        }
        Op::Load(Ordering::NotAtomic) if !func.flags(inst).contains(Flags::VOLATILE) => {
            let (base, offset) = split_constant_offset(func, args[0]);
            let ConstKind::Global(name, start) = func.as_const(base)?.kind else { return None };
            let global =
                module.globals.get(&name).filter(|_| is_constant_memory(func, module, base))?;
            let is_final =
                !matches!(global.linkage, Linkage::Weak | Linkage::LinkOnce | Linkage::Common);
            let GlobalKind::Variable { init: Some(init), .. } = &global.kind else { return None };
            member_at(init, u64::try_from(start.checked_add(offset)?).ok()?, ty)
                .filter(|_| is_final)
        }
        Op::Intrinsic(Intrinsic::Mve(op)) => {
            let is_full = func.as_uint(*args.first()?)? >= op.vctp_lanes()?.into();
            is_full.then(|| Constant::int(ty, -1))
        }
        _ => None,
    }
}

/// The scalar of type `ty` that starts `offset` bytes into `constant`.
fn member_at(constant: &Constant, offset: u64, ty: Type) -> Option<Constant> {
    let index = match constant.ty {
        Type::Array(_, element) => offset.checked_div(element.size())?,
        Type::Struct(body) => {
            (0..body.fields.len()).rfind(|&field| body.offset(field) <= offset)? as u64
        }
        _ => {
            let is_plain = matches!(
                constant.kind,
                ConstKind::Int(_) | ConstKind::Float(_) | ConstKind::Global(..)
            );
            return (offset == 0 && constant.ty == ty && is_plain).then(|| constant.clone());
        }
    };
    member_at(&constant.member(index)?, offset - constant.ty.member(index)?.1, ty)
}

fn drop_full_mask(func: &mut Function, inst: Value) {
    let (op, operands) = match func.inst(inst).op {
        Op::Intrinsic(Intrinsic::MaskedLoad) => (Op::Load(Ordering::NotAtomic), 1),
        Op::Intrinsic(Intrinsic::MaskedStore) => (Op::Store(Ordering::NotAtomic), 2),
        _ => return,
    };
    if func.as_int(func.args(inst)[operands]) == Some(-1) {
        func.edit(inst, |access| {
            access.op = op;
            access.args.truncate(operands);
            access.details.flags = Flags::empty();
            access.details.align = access.details.align.max(1);
        });
    }
}
