//! Places operands for a back end that selects one block at a time, as LLVM's does. heliac's own
//! selector sees the whole function and needs neither pass.

use crate::Context;
use heliac_analysis::LoopForest;
use heliac_ir::{Block, Builder, CastOp, Function, Op, Position, Type, Value};
use heliac_target::CostKind;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// Copies a splat or an extension into the block of each user, if every user absorbs it. If one
/// did not, the value would take a vector register as well as its source.
pub(crate) fn sink_operands(func: &mut Function, cx: &mut Context) {
    let is_absorbed = |&value: &Value| {
        let absorbs = |&user: &Value| {
            let mut places = (0..).zip(func.args(user)).filter(|(_, arg)| **arg == value);
            func.op(user) != Some(Op::Phi)
                && places.all(|(at, _)| cx.target.absorbs_operand(func, user, at))
        };
        func.ty(value).is_vector()
            && !func.users(value).is_empty()
            && func.users(value).iter().all(absorbs)
    };
    for value in func.all_insts().filter(is_absorbed).collect::<Vec<_>>() {
        let mut blocks: Vec<Block> =
            func.users(value).iter().filter_map(|&user| func.block_of(user)).collect();
        blocks.sort();
        blocks.dedup();
        blocks.retain(|&block| Some(block) != func.block_of(value));
        for block in blocks {
            let first = func.insts(block).find(|&inst| func.args(inst).contains(&value));
            let at = Position::Before(first.expect("the block has a user"));
            let mut copy = func.inst(value).clone();
            copy.details.name = None;
            if let Some(scalar) = func.as_splat(value) {
                let mut builder = Builder::new(func, at);
                let empty = builder.poison(builder.ty(copy.args[0]));
                copy.args[0] = builder.insert_lane(empty, scalar, 0);
            }
            let copy = func.insert(at, copy, func.ty(value));
            func.replace_uses_if(value, copy, |func, user| func.block_of(user) == Some(block));
        }
        func.remove_if_dead(value);
    }
}

/// Builds each costly constant once, outside the loops that use it, behind a `bitcast` that keeps
/// it from being folded back. One that is near another is made from that by an addition.
pub(crate) fn hoist_constants(func: &mut Function, cx: &mut Context) {
    let forest = LoopForest::new(func);
    let kind =
        if cx.optimises_for_size(func) { CostKind::CodeSize } else { CostKind::SizeAndLatency };
    let mut uses: IndexMap<i128, Vec<(Value, usize)>> = IndexMap::new();
    for user in func.all_insts() {
        let takes_register = matches!(
            func.inst(user).op,
            Op::Binary(_) | Op::ICmp(_) | Op::Select | Op::Store(_) | Op::Call(_) | Op::Ret
        );
        for (operand, &arg) in func.args(user).iter().enumerate().filter(|_| takes_register) {
            if let Some(value) = func.as_int(arg).filter(|_| func.ty(arg) == Type::I32)
                && cx.target.immediate_cost(func, user, operand, kind) > 1
            {
                uses.entry(value).or_default().push((user, operand));
            }
        }
    }
    uses.sort_keys();
    let mut families: Vec<Vec<i128>> = Vec::new();
    for &value in uses.keys() {
        match families.last_mut() {
            Some(family) if cx.target.is_legal_add_immediate((value - family[0]) as i64) => {
                family.push(value)
            }
            _ => families.push(vec![value]),
        }
    }
    for family in families {
        let users = || family.iter().flat_map(|value| &uses[value]);
        let blocks: Vec<Block> = users().filter_map(|&(user, _)| func.block_of(user)).collect();
        if blocks.len() == 1 && forest.loop_of(blocks[0]).is_none() {
            continue;
        }
        let common = blocks.iter().copied().reduce(|a, b| forest.dominators().common(a, b));
        let above = forest.dominators().ancestors(common.expect("a constant has a use"));
        let Some(home) = above.into_iter().find(|&block| forest.loop_of(block).is_none()) else {
            continue;
        };
        let first = func.insts(home).find(|&inst| users().any(|&(user, _)| user == inst));
        let mut builder = Builder::new(func, first.map_or(Position::End(home), Position::Before));
        let lowest = builder.int(Type::I32, family[0]);
        let base = builder.op(Op::Cast(CastOp::Bitcast), &[lowest], Type::I32);
        let mut made = FxHashMap::from_iter([(family[0], base)]);
        for &value in &family[1..] {
            made.insert(value, builder.binary_imm(heliac_ir::BinOp::Add, base, value - family[0]));
        }
        for value in &family {
            uses[value]
                .iter()
                .for_each(|&(user, operand)| func.set_arg(user, operand, made[value]));
        }
    }
}
