//! Keeps a place in memory in a register for the length of a loop, which unrolling often makes
//! possible: `for (...) sum[0] += x` loads `sum[0]` once before the loop and stores it once after.
//!
//! The address is invariant, every iteration that could be the last stores to it, and no other
//! access of the loop can touch it. The place becomes a local variable, which is then promoted.
//!
//! The vectoriser also keeps places in variables, but only in its own copy of a nest, where it may
//! rely on a run-time check. This pass changes the loop itself, on any core, and so needs a proof.
//! Both take theirs from [`Collisions`].

use crate::Context;
use crate::collisions::Collisions;
use crate::promote::promote_locals;
use heliac_analysis::alias::split_constant_offset;
use heliac_analysis::{Loop, LoopForest};
use heliac_ir::{Builder, Function, Op, Type, Value};
use indexmap::IndexMap;

/// A loop with more accesses than this is left alone.
const MAX_ACCESSES: usize = 128;

pub(crate) fn run(func: &mut Function, cx: &mut Context) {
    let forest = LoopForest::new(func);
    let mut changed = false;
    for lp in cx.scope.loops(&forest).filter(|&lp| forest.is_innermost(lp)) {
        let budget = cx.target.registers().core as usize * 2 / 3;
        let places = places(func, &forest, lp, cx).unwrap_or_default();
        let (floats, others): (Vec<_>, Vec<_>) =
            places.into_iter().partition(|place| type_of(func, place[0]).is_float());
        for accesses in floats.iter().take(2 * budget).chain(others.iter().take(budget)) {
            if !func.may("kept a place in a register", accesses[0]) {
                break;
            }
            keep_in_variable(func, &forest, lp, accesses);
            cx.passed(func, forest.origin(func, lp), "kept a place in memory in a register");
            changed = true;
        }
    }
    if changed {
        promote_locals(func);
    }
}

fn address_of(func: &Function, access: Value) -> Value {
    func.args(access)[func.args(access).len() - 1]
}

fn type_of(func: &Function, access: Value) -> Type {
    if func.ty(access) == Type::Void { func.ty(func.args(access)[0]) } else { func.ty(access) }
}

/// The accesses of each place that can be kept, a store that always runs first.
fn places(func: &Function, forest: &LoopForest, lp: Loop, cx: &Context) -> Option<Vec<Vec<Value>>> {
    let exiting = forest.exiting_blocks(func, lp);
    if !forest.is_canonical(func, lp) || exiting.is_empty() {
        return None;
    }
    let collisions = Collisions::new(func, cx.module, forest, lp);
    let accesses = collisions.plain_accesses(MAX_ACCESSES)?;
    let mut places: IndexMap<((Value, i32), Type), Vec<Value>> = IndexMap::new();
    for &access in
        accesses.iter().filter(|&&access| !forest.defines(func, lp, address_of(func, access)))
    {
        let place = split_constant_offset(func, address_of(func, access));
        places.entry((place, type_of(func, access))).or_default().push(access);
    }
    let always_stores = |&access: &Value| {
        let dominates =
            |&end| func.block_of(access).is_some_and(|at| forest.dominators().dominates(at, end));
        func.ty(access) == Type::Void && exiting.iter().all(dominates)
    };
    let keep = |((_, ty), mut own): ((_, Type), Vec<Value>)| {
        let is_apart = |&other: &Value| {
            own.contains(&other) || own.iter().all(|&access| collisions.are_apart(access, other))
        };
        if ty.as_scalar().is_none() || ty.is_vector() || !accesses.iter().all(is_apart) {
            return None;
        }
        let store = own.iter().position(always_stores)?;
        own.swap(0, store);
        Some(own)
    };
    Some(places.into_iter().filter_map(keep).collect())
}

fn keep_in_variable(func: &mut Function, forest: &LoopForest, lp: Loop, accesses: &[Value]) {
    let (store, preheader) =
        (accesses[0], forest.preheader(func, lp).expect("the loop is canonical"));
    let (address, ty, mut details) =
        (address_of(func, store), type_of(func, store), func.inst(store).details.clone());
    // Alias scopes may hold only inside the loop.
    details.metadata.retain(|(kind, _)| *kind == heliac_ir::MdKind::Tbaa);
    let mut builder = Builder::new(func, func.start_of(func.entry()));
    let one = builder.i32(1);
    let variable = builder
        .insert(heliac_ir::Inst::new(Op::Alloca(ty), &[one]).with_align(ty.align()), Type::Ptr);
    let mut builder = Builder::at_end(func, preheader);
    let first = builder.load(ty, address, details.align);
    builder.store(first, variable, details.align);
    func.details_mut(first).metadata = details.metadata.clone();
    for exit in forest.exit_blocks(func, lp) {
        let at = func.start_of(exit);
        let mut builder = Builder::new(func, at);
        let value = builder.load(ty, variable, details.align);
        let store = builder.store(value, address, details.align);
        func.details_mut(store).metadata = details.metadata.clone();
    }
    for &access in accesses {
        func.set_arg(access, func.args(access).len() - 1, variable);
    }
}
