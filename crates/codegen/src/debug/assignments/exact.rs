//! Whether a record's value is still the one that the source computes.
//!
//! The front end's optimiser changes some operations in place, for their users' sake, and leaves
//! their records as they are. Above all it folds a shift into the constants of its operand:
//!
//! ```text
//! v = a << 3 | 19;  return v << 1;    becomes    v = a << 4 | 38;  return v;
//! ```
//!
//! So a value that such a fold may have made is trusted only if the outline has its constants. An
//! operation of which only some bits are used is simplified, narrowed or skipped for those, so such
//! a value is trusted only if it is the very load, call or parameter that the source assigns.

use super::Source;
use super::extract::before_casts;
use super::outline::{Access, Effect, Outline, Position};
use heliac_analysis::demanded_bits;
use heliac_ir::{BinOp, Binding, Function, Input, Op, Symbol, Type, Value, VariableId, low_mask};

/// A value of more operations than this is not looked into.
const MOST_OPERATIONS: usize = 64;

/// The constants of an operation, spelt as the optimiser spells them.
pub(super) fn constants_of(func: &Function, inst: Value) -> impl Iterator<Item = u64> + '_ {
    use BinOp::*;
    let spelt = move |number: u128| match func.inst(inst).op {
        Op::Binary(And | Or | Xor | Shl | LShr | AShr) | Op::Select | Op::Phi => Some(number),
        Op::Binary(Mul | UDiv | SDiv) if number.is_power_of_two() => Some(number.ilog2().into()),
        Op::Binary(URem | SRem) if number.is_power_of_two() => Some(number - 1),
        _ => None,
    };
    func.args(inst).iter().filter_map(move |&arg| Some(spelt(func.as_uint(arg)?)? as u64))
}

/// The constants that the source has at an instruction's position.
fn written_constants(source: &mut Source<'_>, inst: Value) -> Vec<u64> {
    let Some(loc) = source.variables.original().inst(inst).details.origin.source else {
        return Vec::new();
    };
    let position = Position::of(source.module.node(loc.node));
    source.outline_around(loc.node).map_or(Vec::new(), |own| own.constants_at(position).collect())
}

/// The numbers among which a variable's assignments choose.
fn choices(outline: &Outline, variable: usize) -> Vec<u64> {
    let mut all = Vec::new();
    for access in &outline.variables[variable].1 {
        match access.effect {
            Effect::WritesNumber(number) => all.push(number.into()),
            Effect::WritesResult(position) => all.extend(outline.constants_at(position)),
            _ => {}
        }
    }
    all
}

/// Whether a shift can have been folded into every operand of a value, and some operation there is
/// not as it was written.
fn may_be_shifted(source: &mut Source<'_>, value: Value, choices: &[u64]) -> bool {
    use BinOp::*;
    let func = source.variables.original();
    let is_constant = |&own: &Value| func.as_const(own).is_some();
    let is_shift = |&own: &Value| func.as_binary(own, Shl).is_some();
    let (mut seen, mut pending, mut is_changed) = (Vec::new(), vec![value], false);
    while let Some(value) = pending.pop().filter(|_| seen.len() < MOST_OPERATIONS) {
        if is_constant(&value) || seen.contains(&value) {
            continue;
        }
        seen.push(value);
        let Some(op) = func.op(value) else { return false };
        let mut written = written_constants(source, value);
        let is_rewritten = !written.is_empty() && constants_of(func, value).next().is_none();
        match (op, func.args(value)) {
            // Two shifts in opposite directions leave a mask.
            (Op::Binary(Shl | LShr | And), [_, right]) if is_constant(right) => {}
            (Op::Binary(And | Or | Xor), operands) => pending.extend(operands),
            (Op::Phi, operands) | (Op::Select, [_, operands @ ..]) => {
                pending.extend(operands);
                written.extend(choices);
            }
            // A shift of a product moves on to one of its factors.
            (Op::Binary(Mul), factors) if factors.iter().any(is_shift) => {
                pending.extend(factors.iter().copied().filter(is_shift));
            }
            (Op::Cast(_), &[operand]) if func.ty(operand).bits() > 1 => pending.push(operand),
            (Op::Binary(_) | Op::Cast(_), _) if is_rewritten => is_changed = true,
            _ => return false,
        }
        // The operation may have been narrowed.
        let mask = low_mask(func.ty(value).element_bits().min(64)) as u64;
        let is_written = |own| own == 0 || written.iter().any(|one| one & mask == own);
        is_changed |= !constants_of(func, value).all(is_written);
    }
    is_changed
}

/// Whether a record's own arithmetic can be trusted. When the front end removes an operation that
/// it has changed, the changed one goes into the record.
fn has_exact_arithmetic(func: &Function, binding: &Binding) -> bool {
    const INEXACT: [&str; 12] = [
        "plus",
        "plus_uconst",
        "minus",
        "mul",
        "div",
        "mod",
        "and",
        "or",
        "xor",
        "shl",
        "shr",
        "shra",
    ];
    let is_inexact = |word: &Symbol| {
        word.as_str().strip_prefix("DW_OP_").is_some_and(|op| INEXACT.contains(&op))
    };
    match binding.inputs[..] {
        [Input::Value(base), ..] if func.ty(base) == Type::Ptr => true,
        // All of its arithmetic has been simplified away.
        [Input::Value(_)] if binding.expression.len() == 1 => false,
        [_, _, ..] if binding.inputs.iter().any(|own| matches!(own, Input::Constant(_))) => false,
        _ => !binding.expression.iter().any(is_inexact),
    }
}

/// Whether a record extends a value that is narrower than its variable.
fn is_extended(binding: &Binding, bits: u32) -> bool {
    let is_narrower = |pair: &[Symbol]| {
        pair[0].as_str() == "DW_OP_LLVM_convert"
            && pair[1].as_str().parse().is_ok_and(|own: u32| own < bits)
    };
    binding.expression.windows(2).any(is_narrower)
}

/// Whether some assignment gives a value: as the result at its position, or as a copy that
/// `is_copy` accepts.
fn is_assigned(
    source: &mut Source<'_>,
    value: Value,
    id: VariableId,
    is_copy: fn(&Access) -> bool,
) -> bool {
    let func = source.variables.original();
    let loc = func.as_inst(before_casts(func, value)).and_then(|inst| inst.details.origin.source);
    let place = loc.and_then(|loc| source.place(loc.node, id));
    let result = place.map(|place| Effect::WritesResult(place.position));
    let (outline, number) = &source.outlines[&id];
    outline.variables[*number].1.iter().any(|own| Some(own.effect) == result || is_copy(own))
}

fn is_copy(access: &Access) -> bool {
    matches!(access.effect, Effect::Writes | Effect::MayWrite)
}

/// Whether all the `bits` that a record takes from an integer are those that the source assigns.
fn has_all_bits(source: &mut Source<'_>, binding: &Binding, value: Value, bits: u32) -> bool {
    let (func, id) = (source.variables.original(), binding.variable);
    // A conversion that has been removed may have been made to skip its operand's operation.
    let is_converted = binding.expression.iter().any(|word| word.as_str() == "DW_OP_LLVM_convert");
    if is_converted && !is_assigned(source, value, id, |own| own.position == Position::ENTRY) {
        return false;
    }
    let unused = low_mask(bits.min(func.ty(value).bits()).min(128)) & !demanded_bits(func, value);
    let is_arithmetic =
        matches!(func.op(before_casts(func, value)), Some(Op::Binary(_) | Op::Select | Op::Phi));
    (unused == 0 && !is_extended(binding, bits))
        || (!is_arithmetic && is_assigned(source, value, id, is_copy))
}

pub(super) fn is_exact(source: &mut Source<'_>, binding: &Binding) -> bool {
    let func = source.variables.original();
    if !has_exact_arithmetic(func, binding) {
        return false;
    }
    let Some((outline, number)) = source.outlines.get(&binding.variable) else { return true };
    let choices = choices(outline, *number);
    // Zero is what is left of a result whose bits are all unused or shifted out.
    let may_be_zero = choices.contains(&0) || outline.variables[*number].1.iter().any(is_copy);
    let bits = source.bits_of(binding).map_or(u32::MAX, |bits| bits.len() as u32);
    binding.inputs.iter().all(|input| match *input {
        Input::Value(value) if matches!(func.ty(value), Type::Int(_)) => {
            has_all_bits(source, binding, value, bits) && !may_be_shifted(source, value, &choices)
        }
        Input::Value(_) => true,
        Input::Constant(ref number) => {
            !is_extended(binding, bits) && (may_be_zero || number.as_uint() != Some(0))
        }
    })
}
