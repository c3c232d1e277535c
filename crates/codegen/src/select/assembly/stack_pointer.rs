//! Operands that are bound to `sp`, as by `register uint32_t sp asm("sp")`.
//!
//! In the source such a variable is the stack pointer itself. In IR it is an ordinary variable,
//! which is undefined until something is assigned to it. So an input sets `sp` only if the function
//! gives the variable a value that is not the stack pointer's own.

use super::constraints::{self, Constraint, Direction};
use heliac_ir::{Function, Op, Value};
use rustc_hash::FxHashSet;

/// The inputs of a statement that are bound to `sp`, or tied to an output that is.
fn bound_inputs(func: &Function, statement: Value) -> Vec<Value> {
    let Some(Op::Asm(asm)) = func.op(statement) else { return Vec::new() };
    let all = constraints::parse(&asm.constraints);
    let is_bound = |own: &Constraint<'_>| {
        own.tied_to().map_or(Some(own), |at| all.get(at)).is_some_and(Constraint::is_stack_pointer)
    };
    let passed = all.iter().filter(|own| own.direction == Direction::Input || own.is_indirect);
    passed.zip(func.args(statement)).filter(|(own, _)| is_bound(own)).map(|(_, &arg)| arg).collect()
}

/// Whether a value is an output that is bound to `sp`.
fn is_bound_output(func: &Function, value: Value) -> bool {
    let (statement, index) = match func.op(value) {
        Some(Op::ExtractValue(path)) => (func.args(value)[0], path[0] as usize),
        _ => (value, 0),
    };
    let Some(Op::Asm(asm)) = func.op(statement) else { return false };
    let all = constraints::parse(&asm.constraints);
    let mut results =
        all.iter().filter(|own| own.direction == Direction::Output && !own.is_indirect);
    results.nth(index).is_some_and(Constraint::is_stack_pointer)
}

/// Whether a value is loaded from a variable of the frame that only loads and stores reach.
fn is_variable(func: &Function, value: Value) -> bool {
    let (Some(Op::Load(_)), &[address]) = (func.op(value), func.args(value)) else { return false };
    let is_plain = |&user: &Value| match func.inst(user).op {
        Op::Store(_) => func.args(user)[0] != address,
        op => matches!(op, Op::Load(_)),
    };
    matches!(func.op(address), Some(Op::Alloca(_))) && func.users(address).iter().all(is_plain)
}

/// What was last stored to the variable that is loaded, if something was on each path.
fn reaching_stores(func: &Function, load: Value) -> Option<Vec<Value>> {
    let is_store = |&inst: &Value| {
        matches!(func.inst(inst).op, Op::Store(_)) && func.args(inst)[1] == func.args(load)[0]
    };
    let (mut stored, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![load]);
    while let Some(start) = pending.pop() {
        match std::iter::successors(Some(start), |&inst| func.previous_inst(inst)).find(is_store) {
            Some(store) => stored.push(func.args(store)[0]),
            None => {
                let block = func.block_of(start).filter(|&block| block != func.entry())?;
                let new = func.predecessors(block).iter().filter(|&&from| seen.insert(from));
                pending.extend(new.map(|&from| func.terminator(from)));
            }
        }
    }
    Some(stored)
}

/// The values that an input may be, through phis and variables, unless it may be undefined.
fn sources(func: &Function, input: Value) -> Option<Vec<Value>> {
    let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![input]);
    while let Some(value) = pending.pop() {
        match func.op(value) {
            _ if func.is_undefined(value) => return None,
            _ if !seen.insert(value) => {}
            Some(Op::Phi | Op::Freeze) => pending.extend(func.args(value)),
            Some(_) if is_variable(func, value) => pending.extend(reaching_stores(func, value)?),
            _ => found.push(value),
        }
    }
    Some(found)
}

/// Whether an input that is bound to `sp` must be moved there.
pub(super) fn is_assigned(func: &Function, input: Value) -> bool {
    let inputs = func.all_insts().flat_map(|inst| bound_inputs(func, inst));
    let mut values = inputs.filter_map(|input| sources(func, input)).flatten();
    sources(func, input).is_some() && values.any(|value| !is_bound_output(func, value))
}
