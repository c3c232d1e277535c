//! Replaces an instruction by an equal one that dominates it, and a load by an earlier load or
//! store of its block when nothing in between can write the same bytes.

use crate::Scope;
use heliac_analysis::{Dominators, may_alias};
use heliac_ir::{Block, Flags, Function, MdKind, ModuleInfo, Op, Ordering, Table, Type, Value};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::hash::BuildHasher;

/// How many accesses of a block are remembered, and how many equal values in other blocks.
const MAX_REMEMBERED: usize = 64;
/// How many instructions are searched between two accesses with different alias tags.
const MAX_BETWEEN: usize = 1000;

type Key = (Op, Type, SmallVec<[Value; 4]>, Option<Block>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Merged {
    Nothing,
    Values,
    /// Phis that were passed already may now be equal.
    OperandsOfPhis,
}

pub fn merge_common_values(func: &mut Function, module: &ModuleInfo) {
    merge_common_values_in(func, module, Scope::Function);
}

pub(super) fn merge_common_values_in(
    func: &mut Function,
    module: &ModuleInfo,
    scope: Scope,
) -> Merged {
    let dominators = Dominators::new(func);
    // By the hashes of their keys, which keeps the table of a large function within the cache.
    let mut latest: FxHashMap<u64, Value> = FxHashMap::default();
    latest.reserve(func.value_count() / 2);
    let mut namesake: Table<Value, Option<Value>> = Table::sized(func.value_count(), None);
    let (mut merged, mut noted, mut accesses) = (Merged::Nothing, Vec::new(), Vec::new());
    for block in scope.blocks(func) {
        accesses.clear();
        let mut next = func.insts(block).next();
        while let Some(inst) = next {
            next = func.next_inst(inst);
            // Arithmetic must set its flags again once they may have been cleared.
            if !noted.is_empty() && func.writes_fpscr(inst) {
                noted.drain(..).for_each(|hash| _ = latest.remove(&hash));
            }
            let earlier = match key_of(func, inst) {
                Some(key) => {
                    let hash = FxBuildHasher.hash_one(&key);
                    noted.extend(func.notes_flushes(inst).then_some(hash));
                    let last = latest.get(&hash).copied();
                    let above = |other: &Value| {
                        func.block_of(*other).is_some_and(|at| dominators.dominates(at, block))
                            && key_of(func, *other).is_some_and(|own| own == key)
                    };
                    let equals = std::iter::successors(last, |&other| namesake[other]);
                    let found = equals.take(MAX_REMEMBERED).find(above);
                    match found {
                        Some(other) => {
                            let kept = func.flags(inst) | !(Flags::POISON | Flags::FAST);
                            func.details_mut(other).flags &= kept;
                        }
                        None => namesake[inst] = latest.insert(hash, inst),
                    }
                    found
                }
                None => remembered(func, module, &mut accesses, inst),
            };
            if let Some(earlier) = earlier.filter(|_| func.may("reused a value", inst)) {
                let feeds_phi = func.users(inst).iter().any(|&user| func.op(user) == Some(Op::Phi));
                merged =
                    merged.max(if feeds_phi { Merged::OperandsOfPhis } else { Merged::Values });
                func.replace(inst, earlier);
            }
        }
    }
    merged
}

/// What identifies an instruction whose result depends on its operands alone.
fn key_of(func: &Function, value: Value) -> Option<Key> {
    let inst = func.inst(value);
    let is_unique = matches!(inst.op, Op::Alloca(_) | Op::Call(_) | Op::Asm(_));
    if is_unique || inst.has_side_effects() || inst.memory_effects().reads {
        return None;
    }
    let mut args = SmallVec::from_slice(&inst.args);
    match inst.op {
        Op::Binary(op) if op.is_commutative() => args.sort(),
        Op::Phi => {
            let mut edges: SmallVec<[_; 4]> = inst.blocks.iter().zip(&inst.args).collect();
            edges.sort();
            args = edges.into_iter().map(|(_, &arg)| arg).collect();
        }
        _ => {}
    }
    Some((inst.op, func.ty(value), args, func.block_of(value).filter(|_| inst.op == Op::Phi)))
}

/// Whether nothing between two accesses of one place writes what `load` reads. That is known of the
/// `earlier` one, but may rest on alias tags that `load` does not have.
fn is_unchanged(func: &Function, module: &ModuleInfo, earlier: Value, load: Value) -> bool {
    let has_tag = |kind| {
        let tag = func.inst(earlier).metadata(kind);
        tag.is_none() || tag == func.inst(load).metadata(kind)
    };
    if [MdKind::Tbaa, MdKind::AliasScope, MdKind::NoAlias].into_iter().all(has_tag) {
        return true;
    }
    let clobbers =
        |inst| func.inst(inst).memory_effects().writes && may_alias(func, module, load, inst);
    let later = std::iter::successors(func.next_inst(earlier), |&inst| func.next_inst(inst));
    later.take(MAX_BETWEEN).find(|&inst| inst == load || clobbers(inst)) == Some(load)
}

/// Notes the effect of `inst` on memory, and returns the value that it reads if that is known.
fn remembered(
    func: &Function,
    module: &ModuleInfo,
    accesses: &mut Vec<Value>,
    inst: Value,
) -> Option<Value> {
    const STORE: Op = Op::Store(Ordering::NotAtomic);
    let data = func.inst(inst);
    let effects = data.memory_effects();
    if effects.writes {
        accesses.retain(|&other| !may_alias(func, module, other, inst));
        if data.op == STORE && !effects.reads {
            accesses.push(inst);
        }
    } else if effects.reads && matches!(data.op, Op::Load(_) | Op::Intrinsic(_)) {
        let found = accesses.iter().rev().find_map(|&other| {
            let earlier = func.inst(other);
            let (value, same) = match (earlier.op, data.op) {
                // A narrow vector is legal only next to its own load or store.
                (STORE, Op::Load(_)) if func.ty(inst).is_vector() && func.ty(inst).bits() < 128 => {
                    return None;
                }
                (STORE, Op::Load(_)) => (earlier.args[0], earlier.args[1] == data.args[0]),
                _ => (other, earlier.op == data.op && earlier.args == data.args),
            };
            (same && func.ty(value) == func.ty(inst) && is_unchanged(func, module, other, inst))
                .then_some(value)
        });
        if found.is_some() {
            return found;
        }
        accesses.push(inst);
    }
    if accesses.len() > MAX_REMEMBERED {
        accesses.remove(0);
    }
    None
}
