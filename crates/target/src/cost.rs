//! The kinds of cost, and the costs of a plain machine, which a model has unless it says more.

use crate::{Access, Address, TargetModel, Transfer, TransferKind};
use heliac_ir::{CastOp, Function, Intrinsic, Op, Type, Value, keyword_enum};

keyword_enum!(
    /// What a cost counts. One plain instruction costs 1 in each.
    CostKind {
        Throughput = "throughput", Latency = "latency", CodeSize = "code-size",
        SizeAndLatency = "size-latency",
    }
);

/// The cycles until a loaded value, a quotient or a floating-point result is ready.
pub(crate) const LOAD_LATENCY: u32 = 4;
pub(crate) const DIVISION: u32 = 4;
pub(crate) const FLOAT_LATENCY: u32 = 3;
/// A call of a library routine, where its time counts.
pub(crate) const LIBRARY_CALL: u32 = 10;

/// A machine of 32-bit registers, which takes vectors lane by lane.
pub fn plain_cost(
    model: &(impl TargetModel + ?Sized),
    func: &Function,
    inst: Value,
    kind: CostKind,
) -> u32 {
    if let Some(cost) = common(model, func, inst) {
        return cost;
    }
    let (op, args) = (func.inst(inst).op, func.args(inst));
    let ty = if let Op::Store(_) | Op::ICmp(_) = op { func.ty(args[0]) } else { func.ty(inst) };
    let each = match (op, kind) {
        (Op::Phi, _) => 0,
        (Op::Cast(CastOp::Trunc), _) if !ty.is_vector() => 0,
        (Op::Cast(CastOp::ZExt | CastOp::SExt), _) if is_only_user_of_load(func, inst) => 0,
        (Op::ExtractElement | Op::InsertElement, _) => return 1,
        (_, CostKind::CodeSize) => 1,
        _ if model.becomes_call(func, inst) => LIBRARY_CALL,
        (Op::Binary(op), _) if op.is_division() => DIVISION,
        (Op::Load(_), CostKind::Latency) => LOAD_LATENCY,
        (Op::Binary(_), CostKind::Latency) if ty.is_float() => FLOAT_LATENCY,
        _ => 1,
    };
    each * ty.lanes().saturating_mul(ty.element_bits().div_ceil(32).max(1)).min(1 << 16)
}

fn is_only_user_of_load(func: &Function, inst: Value) -> bool {
    let source = func.args(inst)[0];
    matches!(func.op(source), Some(Op::Load(_)))
        && func.has_one_use(source)
        && func.ty(inst).bits() <= 32
}

/// The costs that follow from a model's other answers, or that are the same on every core.
pub(crate) fn common(
    model: &(impl TargetModel + ?Sized),
    func: &Function,
    inst: Value,
) -> Option<u32> {
    use Intrinsic::*;
    let (ty, args) = (func.ty(inst), func.args(inst));
    Some(match func.inst(inst).op {
        Op::Freeze | Op::ExtractValue(_) | Op::InsertValue(_) | Op::Unreachable => 0,
        Op::Alloca(_) => u32::from(func.as_const(args[0]).is_none()),
        Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr) if ty.bits() == 32 && !ty.is_vector() => 0,
        Op::Gep(_) => u32::from(!is_folded_address(model, func, inst)),
        // One move for each argument, and the call.
        Op::Call(_) => args.len() as u32,
        Op::Intrinsic(
            Assume
            | NoAliasScopeDecl
            | SideEffect
            | DoNothing
            | LifetimeStart
            | LifetimeEnd
            | InvariantStart
            | InvariantEnd
            | Expect
            | ExpectWithProbability
            | ObjectSize
            | IsConstant,
        ) => 0,
        Op::Intrinsic(Memcpy | MemcpyInline | Memmove | Memset | MemsetInline) => {
            let inline = |transfer: Transfer| {
                let each = if transfer.kind == TransferKind::Fill { 1 } else { 2 };
                Some(each * model.inline_transfer(transfer)?.len() as u32)
            };
            Transfer::of(func, inst).and_then(inline).unwrap_or(4)
        }
        _ => return None,
    })
}

/// Whether the access that uses the address, or else one of the indexed type, can compute it.
fn is_folded_address(model: &(impl TargetModel + ?Sized), func: &Function, gep: Value) -> bool {
    let (Some(offsets), Some(Op::Gep(indexed))) = (func.as_gep(gep), func.op(gep)) else {
        return false;
    };
    let scale = match offsets.scaled[..] {
        [] if offsets.constant == 0 => return true,
        [] => 0,
        [(_, scale)] => scale.into(),
        _ => return false,
    };
    let user = func.users(gep).first().and_then(|&user| Access::of(func, user));
    let guessed = Access::load(if indexed.is_aggregate() { Type::I32 } else { indexed });
    let address = Address { offset: offsets.constant.into(), scale };
    func.as_const(offsets.base).is_none()
        && model.address_cost(user.map_or(guessed, |user| user.0), address).is_some()
}
