//! Low-overhead loops: the counted form, and the one function that says whether a loop in that
//! form can run on the hardware's counter, with its tail predicated if it counts elements.
//!
//! ```text
//! header:  %left = phi [%start, preheader], [%next, latch]
//!          %mask = vctp(%left)                               ; only if STEP is not 1
//! latch:   %next = add %left, -STEP
//!          br (icmp ugt %left, STEP), header, exit           ; with `LoopHints::counted`
//! ```
//!
//! Nothing else uses `%left` or `%next`, so the selector may replace all of it by the loop itself.

mod form;
mod lanes;
mod refusal;

pub(crate) use form::run;
pub use refusal::Refusal;

use heliac_analysis::{Loop, LoopForest, known_bits};
use heliac_ir::{BinOp, Function, IntPred, Intrinsic, Op, Type, Value};
use heliac_target::TargetModel;

/// The most instructions in a body that is likely to stay within reach of the closing branch.
const MAX_INSTRUCTIONS: usize = 900;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct HardwareLoop {
    /// The phi of the iterations, or elements, that are left.
    pub counter: Value,
    pub next: Value,
    pub compare: Value,
    /// The count on entry. At zero the body runs once, with no lane active.
    pub start: Value,
    /// 1, or the lanes of `mask`.
    pub step: u32,
    /// The `vctp` of the counter, which the hardware applies to every vector instruction. Inside
    /// the loop it then stands for all lanes.
    pub mask: Option<Value>,
}

/// Describes a loop that is marked as counted, or says why the hardware cannot run it.
///
/// With a mask, the loop has one exit, and each vector that leaves it is the next value of a
/// header phi, made from that phi only by operations that keep its inactive lanes. Without one,
/// the loop may have further exits.
pub fn describe(
    func: &Function,
    forest: &LoopForest,
    lp: Loop,
    target: &dyn TargetModel,
) -> Result<HardwareLoop, Refusal> {
    let is_marked = forest.hints(func, lp).is_some_and(|hints| hints.counted);
    let found = counted_form(func, forest, lp).filter(|_| is_marked).ok_or(Refusal::NotCounted)?;
    match found.mask {
        Some(mask) => check_tail_predication(func, forest, lp, mask, target)?,
        None => check_body(func, forest, lp, target)?,
    }
    Ok(found)
}

/// The vectors of a tail-predicated loop whose inactive lanes are read after it. Each must be
/// computed in place on the operand that it keeps them from.
pub fn merges(func: &Function, forest: &LoopForest, lp: Loop, mask: Value) -> Vec<Value> {
    let lanes = lanes::Lanes { func, forest, lp, mask, granule: 1 };
    let leaves =
        |&inst: &Value| func.ty(inst).is_vector() && forest.is_used_outside(func, lp, inst);
    forest.insts(func, lp).filter(leaves).flat_map(|last| lanes.chain(last)).collect()
}

/// Whether the core could count the loop, whatever its trip count.
pub fn check_body(
    func: &Function,
    forest: &LoopForest,
    lp: Loop,
    target: &dyn TargetModel,
) -> Result<(), Refusal> {
    target.hardware_loops().ok_or(Refusal::NoHardware)?;
    let is_counted = |block| {
        let inner = forest.headed_by(block).filter(|&inner| inner != lp);
        inner.and_then(|inner| forest.hints(func, inner)).is_some_and(|hints| hints.counted)
    };
    if forest.blocks(lp).iter().copied().any(is_counted) {
        return Err(Refusal::Nested);
    }
    for (count, inst) in forest.insts(func, lp).enumerate() {
        let at = func.inst(inst).details.origin;
        match func.inst(inst).op {
            _ if count > MAX_INSTRUCTIONS => return Err(Refusal::TooLong),
            Op::Call(_) => return Err(Refusal::Call { at, callee: func.direct_callee(inst) }),
            _ if target.becomes_call(func, inst) => return Err(Refusal::LibraryCall { at }),
            Op::Asm(asm)
                if asm.is_goto || ["{lr}", "{r14}"].iter().any(|r| asm.constraints.contains(r)) =>
            {
                return Err(Refusal::ClobbersCounter { at });
            }
            Op::IndirectBr => return Err(Refusal::Irregular),
            _ => {}
        }
    }
    Ok(())
}

/// Whether the hardware may apply `mask`, a `vctp` in the loop, to every vector instruction. The
/// caller sees to it that only the last iteration has inactive lanes.
pub fn check_tail_predication(
    func: &Function,
    forest: &LoopForest,
    lp: Loop,
    mask: Value,
    target: &dyn TargetModel,
) -> Result<(), Refusal> {
    check_body(func, forest, lp, target)?;
    if !target.hardware_loops().is_some_and(|loops| loops.tail_predication) {
        return Err(Refusal::NoHardware);
    }
    if !forest.is_innermost(lp) || forest.has_irreducible_flow(lp) {
        return Err(Refusal::NotInnermost);
    }
    if forest.exit_edges(func, lp).len() != 1 {
        return Err(Refusal::SeveralExits);
    }
    // A count that is a multiple of 2ⁿ cuts the vector only between groups of 2ⁿ lanes.
    let count = func.args(mask)[0];
    let start = counted_form(func, forest, lp).filter(|found| found.counter == count);
    let zeros = start.map_or(0, |found| known_bits(func, found.start).trailing_zeros());
    let granule = ((16 / func.ty(mask).lanes()) << zeros.min(4)).min(16);
    lanes::Lanes { func, forest, lp, mask, granule }.check()
}

/// The lanes of `value`, if it is a `vctp`.
fn vctp_lanes(func: &Function, value: Value) -> Option<u32> {
    match func.op(value)? {
        Op::Intrinsic(Intrinsic::Mve(op)) => op.vctp_lanes(),
        _ => None,
    }
}

/// The parts of the counted form, whether or not the loop is marked.
pub fn counted_form(func: &Function, forest: &LoopForest, lp: Loop) -> Option<HardwareLoop> {
    let (header, latch) = (forest.header(lp), forest.latch(func, lp)?);
    let branch = func.inst(func.terminator(latch));
    if branch.op != Op::CondBr
        || branch.blocks[0] != header
        || forest.contains(lp, branch.blocks[1])
    {
        return None;
    }
    let compare = branch.args[0];
    let (predicate, counter, limit) = func.as_icmp(compare)?;
    let step = u32::try_from(func.as_uint(limit)?).ok()?;
    let is_phi = func.op(counter) == Some(Op::Phi) && func.block_of(counter) == Some(header);
    if predicate != IntPred::Ugt || !is_phi || func.ty(counter) != Type::I32 {
        return None;
    }
    let start = func.inst(counter).incoming(forest.entering(func, lp)?)?;
    let next = func.inst(counter).incoming(latch)?;
    let (from, by) = func.as_binary(next, BinOp::Add)?;
    let is_mask =
        |&user: &Value| vctp_lanes(func, user) == Some(step) && forest.defines(func, lp, user);
    let mask = func.users(counter).iter().copied().find(is_mask);
    let is_private = func.users(counter).len() == 2 + usize::from(mask.is_some())
        && func.has_one_use(next)
        && func.has_one_use(compare);
    let steps = from == counter && func.as_int(by) == Some(-i128::from(step));
    (is_private && steps && (step == 1 || mask.is_some())).then_some(HardwareLoop {
        counter,
        next,
        compare,
        start,
        step,
        mask,
    })
}
