//! Writes the chosen recurrences and formulae, and removes what they replace.

use super::candidates::{Candidate, Candidates};
use super::formulae::{Formula, Recipe, Sum};
use super::uses::Uses;
use crate::expand::{self, Expander};
use heliac_analysis::{Atom, Expr, Loop, LoopForest};
use heliac_ir::{BinOp, Builder, Constant, Flags, Function, IntPred, Op, Position, Type, Value};
use rustc_hash::FxHashMap;

/// Returns what the loop now has, for a remark.
pub(super) fn apply(
    func: &mut Function,
    forest: &LoopForest,
    lp: Loop,
    uses: &Uses,
    candidates: &Candidates,
    formulae: &[Formula],
    expander: &mut Expander,
) -> String {
    let mut registers: FxHashMap<usize, Vec<Value>> = FxHashMap::default();
    let mut stepped = 0;
    for number in formulae.iter().filter_map(|formula| formula.candidate) {
        registers.entry(number).or_insert_with(|| {
            let candidate = &candidates.all[number];
            stepped += usize::from(candidate.bumps.iter().all(|bump| bump.folds_into.is_some()));
            write_recurrence(func, forest, lp, candidate, expander)
        });
    }
    func.note_recurrences(forest.header(lp));
    let (mut replaced, mut forwarded) = (Vec::new(), Vec::new());
    for (group, formula) in uses.groups.iter().zip(formulae) {
        let versions = formula.candidate.map_or(&[][..], |number| &registers[&number]);
        let mut made: Vec<Value> = Vec::new();
        for (found, recipe) in group.iter().map(|&index| &uses.all[index]).zip(&formula.recipes) {
            let at = Position::Before(found.at);
            let mut invariant = |func: &mut Function, expr: &Expr| {
                let place = place_for(func, forest, lp, expr, at);
                expander.expand(func, expr, place)
            };
            let value = match recipe {
                Recipe::Make(sum) => write_sum(func, versions, sum, at, invariant),
                Recipe::Near { earlier, offset: 0 } => made[*earlier],
                Recipe::Near { earlier, offset } => {
                    let offset = func.int(Type::I32, (*offset).into());
                    expand::add(&mut Builder::new(func, at), made[*earlier], offset)
                }
                Recipe::Compare(sum, predicate, limit) => {
                    let limit = invariant(func, limit);
                    let value = write_sum(func, versions, sum, at, invariant);
                    Builder::new(func, at).icmp(*predicate, value, limit)
                }
                Recipe::IsPositive => {
                    let (stepped, zero) = (versions[versions.len() - 1], func.int(Type::I32, 0));
                    func.details_mut(stepped).flags |= Flags::NSW;
                    Builder::new(func, at).icmp(IntPred::Sgt, stepped, zero)
                }
                Recipe::Closed(last) => invariant(func, last),
            };
            made.push(value);
            match found.operand {
                Some(operand) => {
                    replaced.push(func.args(found.user)[operand]);
                    func.set_arg(found.user, operand, value);
                }
                None => forwarded.push((found.user, value)),
            }
        }
    }
    forwarded.into_iter().for_each(|(phi, value)| func.replace(phi, value));
    replaced.into_iter().for_each(|old| func.remove_if_dead(old));
    remove_cycles(func, uses);
    format!("{} recurrences, {stepped} of them stepped by an access", registers.len())
}

/// Where to write an invariant of `lp` that is needed at `at`. An exit may also leave a loop around
/// `lp`, whose iteration number cannot be had out there.
fn place_for(
    func: &Function,
    forest: &LoopForest,
    lp: Loop,
    expr: &Expr,
    at: Position,
) -> Position {
    let has_ended = |header| {
        forest.headed_by(header).is_some_and(|outer| !forest.contains(outer, func.block_at(at)))
    };
    match expr.any_atom(&mut |atom| matches!(*atom, Atom::Iteration(header) if has_ended(header))) {
        true => Position::End(forest.preheader(func, lp).expect("the loop is canonical")),
        false => at,
    }
}

/// The old affine values now have no users but each other.
fn remove_cycles(func: &mut Function, uses: &Uses) {
    let mut operands = Vec::new();
    for &old in uses.affine.keys().rev() {
        if func.block_of(old).is_some() {
            debug_assert!(func.users(old).iter().all(|user| uses.affine.contains_key(user)));
            operands.extend_from_slice(func.args(old));
            let poison = func.constant(Constant::poison(func.ty(old)));
            func.replace(old, poison);
        }
    }
    operands.into_iter().for_each(|operand| func.remove_if_dead(operand));
}

/// The phi, and its value after each bump.
fn write_recurrence(
    func: &mut Function,
    forest: &LoopForest,
    lp: Loop,
    candidate: &Candidate,
    expander: &mut Expander,
) -> Vec<Value> {
    let (header, latch) = (forest.header(lp), forest.latch(func, lp).expect("canonical"));
    let preheader = forest.preheader(func, lp).expect("canonical");
    let start = expander.expand(func, &candidate.start, Position::End(preheader));
    let phi = Builder::at_end(func, latch).phi(header, candidate.start.ty(), &[(preheader, start)]);
    let mut versions = vec![phi];
    let mut value = candidate.carried.as_ref().map_or(phi, |carried| carried.last);
    for (bump, by) in candidate.bumps.iter().zip(candidate.additions()) {
        if !by.is_zero() {
            let by = expander.expand(func, &by, Position::End(preheader));
            value = expand::add(&mut Builder::before(func, bump.before), value, by);
        }
        versions.push(value);
    }
    func.set_incoming(phi, latch, value);
    versions
}

fn write_sum(
    func: &mut Function,
    versions: &[Value],
    sum: &Sum,
    at: Position,
    invariant: impl FnOnce(&mut Function, &Expr) -> Value,
) -> Value {
    let register = versions[sum.version];
    if sum.scale == 1 && sum.addend.is_zero() {
        return register;
    }
    let addend = invariant(func, &sum.addend);
    let mut builder = Builder::new(func, at);
    let element = |bytes: i64| match bytes {
        1 | 2 | 4 | 8 => Type::Int(8 * bytes as u32),
        _ => Type::array(bytes as u64, Type::I8),
    };
    if builder.ty(register) == Type::Ptr {
        return builder.op(Op::Gep(element(sum.addend_scale)), &[register, addend], Type::Ptr);
    }
    if builder.ty(addend) == Type::Ptr && sum.scale > 0 {
        return builder.op(Op::Gep(element(sum.scale)), &[addend, register], Type::Ptr);
    }
    let size = sum.scale.unsigned_abs();
    let scaled = match size {
        1 => register,
        _ if size.is_power_of_two() => {
            builder.binary_imm(BinOp::Shl, register, size.ilog2().into())
        }
        _ => builder.binary_imm(BinOp::Mul, register, size.into()),
    };
    match (sum.scale > 0, builder.ty(addend)) {
        (true, _) if sum.addend.is_zero() => scaled,
        (true, _) => builder.binary(BinOp::Add, scaled, addend),
        (false, Type::Ptr) => {
            let zero = builder.i32(0);
            let negated = builder.binary(BinOp::Sub, zero, scaled);
            builder.ptr_add(addend, negated)
        }
        (false, _) => builder.binary(BinOp::Sub, addend, scaled),
    }
}
