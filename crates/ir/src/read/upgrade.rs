//! Bringing what was read into the one form that the rest of heliac knows: LLVM 22's intrinsics,
//! no casts between pointers, and no constant expressions inside functions.

use crate::{
    ArmOp, Builder, CastOp, ConstKind, Constant, Function, Inst, Intrinsic, Op, Signature, Symbol,
    Type, Value,
};

/// A call of the intrinsic `name`, with the attributes that matter moved into its details.
pub(super) fn intrinsic(
    func: &Function,
    name: Symbol,
    signature: &Signature,
    mut args: Vec<Value>,
) -> Inst {
    use Intrinsic::*;
    let intrinsic = Intrinsic::from_name(name.as_str());
    let stated = |index: usize| signature.params.get(index).and_then(|param| param.attrs.align);
    let mut inst = Inst::new(Op::Intrinsic(intrinsic), &[]);
    if let Some(pointer) = intrinsic.aligned_argument() {
        inst.details.align = stated(pointer).unwrap_or(1);
    }
    inst.details.element_type = signature.params.iter().find_map(|param| param.attrs.element_type);
    match intrinsic {
        Memcpy | MemcpyInline | Memmove => inst.details.source_align = stated(1).unwrap_or(1),
        MaskedLoad | MaskedGather | MaskedStore | MaskedScatter if args.len() == 4 => {
            let align =
                args.remove(if matches!(intrinsic, MaskedLoad | MaskedGather) { 1 } else { 2 });
            // The greatest power of two that divides it, since only those can be printed.
            let align = func.as_uint(align).map_or(1, |align| (align as u32).max(1));
            inst.details.align = 1 << align.trailing_zeros();
        }
        LifetimeStart | LifetimeEnd if args.len() == 2 => _ = args.remove(0),
        Arm(ArmOp::Ldrex | ArmOp::Strex | ArmOp::Ldaex | ArmOp::Stlex) => {
            let bits = name.as_str().rsplit_once(".p0i").and_then(|(_, bits)| bits.parse().ok());
            inst.details.element_type = inst.details.element_type.or(bits.map(Type::Int));
        }
        _ => {}
    }
    inst.args = args.into();
    inst
}

pub(super) fn function(func: &mut Function) {
    let mut markers = Vec::new();
    for inst in func.all_insts().collect::<Vec<_>>() {
        expand_expressions(func, inst);
        match func.inst(inst).op {
            Op::Cast(CastOp::Bitcast) if func.ty(inst) == Type::Ptr => {
                let operand = func.args(inst)[0];
                if func.ty(operand) == Type::Ptr && operand != inst {
                    func.replace(inst, operand);
                }
            }
            Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => markers.push(inst),
            _ => {}
        }
    }
    // A marker must name its `alloca` directly. If one cannot, the others would mislead.
    let slot_of = |&marker: &Value| {
        let pointer = *func.args(marker).first()?;
        let start = func.as_gep(pointer).filter(|gep| gep.constant == 0 && gep.scaled.is_empty());
        let slot = start.map_or(pointer, |gep| gep.base);
        matches!(func.op(slot), Some(Op::Alloca(_))).then_some(slot)
    };
    match markers.iter().map(slot_of).collect::<Option<Vec<Value>>>() {
        Some(slots) => {
            markers.into_iter().zip(slots).for_each(|(at, slot)| func.set_arg(at, 0, slot))
        }
        None => markers.into_iter().for_each(|marker| func.remove(marker)),
    }
}

fn holds_expression(constant: &Constant) -> bool {
    match &constant.kind {
        ConstKind::Expr(..) => true,
        ConstKind::Members(members) => members.iter().any(holds_expression),
        _ => false,
    }
}

fn expand_expressions(func: &mut Function, inst: Value) {
    for index in 0..func.args(inst).len() {
        let constant = func.as_const(func.args(inst)[index]);
        let Some(constant) = constant.filter(|constant| holds_expression(constant)).cloned() else {
            continue;
        };
        let mut builder = match func.inst(inst) {
            Inst { op: Op::Phi, blocks, .. } => Builder::at_end(func, blocks[index]),
            _ => Builder::before(func, inst),
        };
        let value = expand(&mut builder, &constant);
        func.set_arg(inst, index, value);
    }
}

fn expand(builder: &mut Builder, constant: &Constant) -> Value {
    match &constant.kind {
        ConstKind::Expr(op, operands) => {
            let args: Vec<Value> =
                operands.iter().map(|operand| expand(builder, operand)).collect();
            builder.op(*op, &args, constant.ty)
        }
        ConstKind::Members(members) if holds_expression(constant) => {
            let start = builder.poison(constant.ty);
            (0..).zip(members.iter()).fold(start, |whole, (index, member)| {
                let member = expand(builder, member);
                match constant.ty.is_vector() {
                    true => builder.insert_lane(whole, member, index),
                    false => builder.insert_value(whole, member, index),
                }
            })
        }
        _ => builder.func.constant(constant.clone()),
    }
}
