//! Turns a word into which a loop shifts one field after another into a reduction:
//!
//! `for (i = 0; i < 16; i++) m = m << 2 | x[i];` becomes `m |= x[i] << 2 * (15 - i);`
//!
//! A left shift distributes over `|`, `^` and `+`. No field may be shifted by the word's width or
//! more, and nothing may read the word before the last iteration has ended.

use heliac_analysis::{Evolution, Loop, LoopForest};
use heliac_ir::{BinOp, Builder, Flags, Function, Op, Type, Value};

/// A shorter loop is better unrolled.
const LEAST_TRIPS: u64 = 12;

/// `next` combines `word << count` with `field`.
struct Packing {
    word: Value,
    next: Value,
    op: BinOp,
    count: u64,
    field: Value,
}

fn packing(func: &Function, forest: &LoopForest, lp: Loop, word: Value) -> Option<Packing> {
    let (&[shifted], next) = (func.users(word), func.inst(word).incoming(forest.header(lp))?)
    else {
        return None;
    };
    let (_, count) =
        func.as_binary(shifted, BinOp::Shl).filter(|_| func.users(shifted) == [next])?;
    let (Op::Binary(op @ (BinOp::Or | BinOp::Xor | BinOp::Add)), &[a, b]) =
        (func.op(next)?, func.args(next))
    else {
        return None;
    };
    let is_read = |&user: &Value| user != word && forest.defines(func, lp, user);
    if !matches!(func.ty(word), Type::Int(16 | 32)) || func.users(next).iter().any(is_read) {
        return None;
    }
    let count = func.as_uint(count)?.try_into().ok().filter(|count| (1..32).contains(count))?;
    Some(Packing { word, next, op, count, field: if a == shifted { b } else { a } })
}

pub fn place_fields(func: &mut Function, forest: &LoopForest, lp: Loop) {
    let (&[body], Some(preheader)) = (forest.blocks(lp), forest.preheader(func, lp)) else {
        return;
    };
    let found: Vec<Packing> =
        func.phis(body).filter_map(|word| packing(func, forest, lp, word)).collect();
    let has_effects = |inst| inst != func.terminator(body) && func.inst(inst).has_side_effects();
    if found.is_empty() || func.insts(body).any(has_effects) {
        return;
    }
    let trips = Evolution::new(func, forest).trip_count(lp).and_then(|count| count.constant());
    let Some(trips) = trips.filter(|trips| (LEAST_TRIPS..=32).contains(trips)) else { return };
    for Packing { word, next, op, count, field } in found {
        let (ty, highest) = (func.ty(word), count * (trips - 1));
        if highest >= ty.bits().into() || !func.may("placed the fields of a word", next) {
            continue;
        }
        let start = func.inst(word).incoming(preheader).expect("a phi lists each predecessor");
        let mut b = Builder::before(func, func.terminator(preheader));
        let start = b.binary_imm(BinOp::Shl, start, highest.into());
        let (start, first) =
            (b.binary_imm(BinOp::Shl, start, count.into()), b.int(ty, highest.into()));
        let mut b = Builder::before(func, next);
        let (total, place) =
            (b.phi(body, ty, &[(preheader, start)]), b.phi(body, ty, &[(preheader, first)]));
        let placed = b.binary(BinOp::Shl, field, place);
        let sum = b.binary(op, total, placed);
        let minus = b.int(ty, -i128::from(count));
        let lower = b.binary_with(BinOp::Add, place, minus, Flags::NSW);
        func.set_incoming(total, body, sum);
        func.set_incoming(place, body, lower);
        func.replace_uses_if(next, sum, |func, user| func.block_of(user) != Some(body));
        let unused = func.constant(heliac_ir::Constant::zero(ty));
        func.set_incoming(word, body, unused);
        func.remove_if_dead(next);
    }
}
