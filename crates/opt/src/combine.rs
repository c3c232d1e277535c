//! Local rewrites: of values that turn out to be known, of the targets' own intrinsics, and of
//! generic vectors that are wider than a register.

mod fields;
mod helium;
mod known;
mod neon;
mod split;
mod sums;

pub(crate) use known::fold_known_values;

use crate::Context;
use heliac_ir::{CastOp, Function, Id, Intrinsic, Op, Value};

/// Applies the rules for the targets' intrinsics, and for wide generic vectors, until none fits.
pub(crate) fn run(func: &mut Function, cx: &mut Context) {
    neon::combine(func, cx.module);
    let has_helium = cx.target.vector_unit().is_some_and(|unit| unit.is_helium);
    let mut pending: Vec<Value> = func.all_insts().collect();
    pending.reverse();
    while let Some(inst) = pending.pop() {
        if func.block_of(inst).is_none() || !func.decisions.remain() {
            continue;
        }
        let (operands, first_new) = (func.args(inst).to_vec(), func.value_count());
        let new = match func.inst(inst).op {
            Op::Cast(CastOp::Trunc) if has_helium && func.ty(inst).is_vector() => {
                split::by_registers(func, inst)
            }
            Op::Intrinsic(Intrinsic::ReduceAdd) if has_helium => {
                sums::widening_sum(func, inst).or_else(|| split::by_registers(func, inst))
            }
            Op::Shuffle(_) if has_helium => fields::before_arithmetic(func, inst),
            _ => helium::combine(func, inst),
        };
        let Some(new) = new else { continue };
        func.may("combined an intrinsic", inst);
        pending.extend_from_slice(func.users(inst));
        if new != inst {
            func.replace(inst, new);
        }
        pending.push(new);
        pending.extend((first_new..func.value_count()).rev().map(Value::from_index));
        operands.into_iter().for_each(|operand| func.remove_if_dead(operand));
    }
}
