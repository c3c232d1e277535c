//! Moves to a loop's preheader what gives the same result in every iteration: operations that
//! cannot trap, and loads that every iteration makes and that nothing in the loop can overwrite.

use crate::Scope;
use heliac_analysis::alias::are_always_apart;
use heliac_analysis::{Loop, LoopForest};
use heliac_ir::{BinOp, Block, Function, Intrinsic, ModuleInfo, Op, Ordering, Position, Value};

/// A loop with more writes than this keeps its loads.
const MAX_WRITES: usize = 64;

/// Whether the instruction may run where the program would not have run it.
pub fn is_speculatable(func: &Function, value: Value) -> bool {
    let inst = func.inst(value);
    match inst.op {
        Op::Binary(op) if op.is_division() => func.as_int(inst.args[1]).is_some_and(|divisor| {
            divisor != 0 && (divisor != -1 || matches!(op, BinOp::UDiv | BinOp::URem))
        }),
        Op::Phi | Op::Alloca(_) | Op::Call(_) | Op::Asm(_) => false,
        Op::Intrinsic(Intrinsic::FrameAddress | Intrinsic::ReturnAddress) => false,
        _ => !inst.has_side_effects() && !inst.memory_effects().reads,
    }
}

/// Loops without a preheader are left alone.
pub fn hoist_invariants(func: &mut Function, module: &ModuleInfo, scope: Scope) {
    let forest = LoopForest::new(func);
    for lp in scope.loops(&forest) {
        let Some(preheader) = forest.preheader(func, lp) else { continue };
        let effects: Vec<Value> = forest
            .insts(func, lp)
            .filter(|&inst| func.inst(inst).has_side_effects())
            .filter(|&inst| func.inst(inst).memory_effects().writes || is_call(func, inst))
            .collect();
        let keeps_vectors = forest.insts(func, lp).any(|inst| func.is_vector_barrier(inst));
        let exiting = forest.exiting_blocks(func, lp);
        for &block in forest.blocks(lp).iter().filter(|&&at| forest.loop_of(at) == Some(lp)) {
            let keeps_loads = effects.len() > MAX_WRITES
                || effects.iter().any(|&write| func.inst(write).memory_effects().reads)
                || !always_runs(func, &forest, lp, &exiting, block);
            if is_set_up(func, &forest, lp, block) {
                continue;
            }
            for inst in func.insts(block).collect::<Vec<_>>() {
                let is_fixed_load = || {
                    let data = func.inst(inst);
                    let is_narrow = func.ty(inst).is_vector() && func.ty(inst).bits() < 128;
                    data.op == Op::Load(Ordering::NotAtomic)
                        && !(keeps_loads || is_narrow || data.has_side_effects())
                        && effects.iter().all(|&write| are_always_apart(func, module, inst, write))
                };
                if func.args(inst).iter().all(|&arg| !forest.defines(func, lp, arg))
                    && !(keeps_vectors && func.uses_vectors(inst))
                    && (is_speculatable(func, inst) || is_fixed_load())
                    && func.may("hoisted an instruction", inst)
                {
                    func.move_to(inst, Position::End(preheader));
                }
            }
        }
    }
}

/// Whether a block lies on the way to only one of several vector loops in `lp`. What it computes
/// would wait in the frame while the others run.
fn is_set_up(func: &Function, forest: &LoopForest, lp: Loop, block: Block) -> bool {
    let is_vector =
        |&&inner: &&Loop| forest.hints(func, inner).is_some_and(|hints| hints.vectorized);
    forest.children(lp).iter().filter(is_vector).nth(1).is_some()
        && forest.latch(func, lp).is_some_and(|latch| !forest.dominators().dominates(block, latch))
}

fn is_call(func: &Function, inst: Value) -> bool {
    matches!(func.inst(inst).op, Op::Call(_) | Op::Asm(_))
}

/// Whether the first iteration reaches `block` before it can leave or repeat.
fn always_runs(
    func: &Function,
    forest: &LoopForest,
    lp: Loop,
    exiting: &[Block],
    block: Block,
) -> bool {
    let dominates = |&end: &Block| forest.dominators().dominates(block, end);
    forest.latch(func, lp).is_some_and(|latch| dominates(&latch)) && exiting.iter().all(dominates)
}
