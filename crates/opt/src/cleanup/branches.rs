//! Decides branches whose outcome is known, joins blocks that always run together, and steps over
//! empty ones. Preheaders are kept.

use crate::Scope;
use crate::canonical::remove_unreachable_blocks;
use heliac_analysis::Dominators;
use heliac_ir::{Block, Function, Op, Position, Value};

/// How many dominators are searched for a test of the same condition.
const MAX_ANCESTORS: usize = 16;

/// Returns whether anything changed.
pub fn simplify_branches(func: &mut Function) -> bool {
    simplify_branches_in(func, Scope::Function)
}

pub(super) fn simplify_branches_in(func: &mut Function, scope: Scope) -> bool {
    let dominators = Dominators::new(func);
    let decided: Vec<(Block, Block)> = (scope.blocks(func).iter())
        .filter_map(|&block| Some((block, known_target(func, &dominators, block)?)))
        .filter(|&(block, _)| func.may("decided a branch", func.terminator(block)))
        .collect();
    for &(block, target) in &decided {
        jump_only_to(func, block, target);
    }
    let mut changed = remove_unreachable_blocks(func) | !decided.is_empty();
    let dominators = Dominators::new(func);
    let is_header = |func: &Function, block: Block| {
        func.predecessors(block).iter().any(|&from| dominators.dominates(block, from))
    };
    for block in scope.blocks(func) {
        if func.is_removed(block) {
            continue;
        }
        while absorb_successor(func, block) {
            changed = true;
        }
        if let &[target] = func.successors(block)
            && !is_header(func, target)
        {
            changed |= step_over(func, block, target);
        }
    }
    changed
}

fn known_target(func: &Function, dominators: &Dominators, block: Block) -> Option<Block> {
    let branch = func.inst(func.terminator(block));
    match branch.op {
        Op::CondBr if branch.blocks[0] == branch.blocks[1] => Some(branch.blocks[0]),
        Op::CondBr => {
            let holds = match func.as_uint(branch.args[0]) {
                Some(constant) => constant != 0,
                None => tested_above(func, dominators, block, branch.args[0])?,
            };
            Some(branch.blocks[usize::from(!holds)])
        }
        Op::Switch => {
            func.as_uint(branch.args[0])?;
            let case = branch.args[1..].iter().position(|&case| case == branch.args[0]);
            Some(branch.blocks[case.map_or(0, |index| index + 1)])
        }
        _ => None,
    }
}

/// The value of `condition`, if every path to `block` has branched on it the same way.
fn tested_above(
    func: &Function,
    dominators: &Dominators,
    block: Block,
    condition: Value,
) -> Option<bool> {
    dominators.ancestors(block).take(MAX_ANCESTORS).find_map(|above| {
        let &[from] = func.predecessors(above) else { return None };
        let branch = func.inst(func.terminator(from));
        (branch.op == Op::CondBr && branch.args[0] == condition).then(|| branch.blocks[0] == above)
    })
}

fn jump_only_to(func: &mut Function, block: Block, target: Block) {
    for other in func.successors(block).to_vec().into_iter().filter(|&other| other != target) {
        func.remove_incoming(other, block);
    }
    func.edit(func.terminator(block), |branch| {
        branch.op = Op::Br;
        branch.args.clear();
        branch.blocks = [target][..].into();
        branch.details.metadata.clear();
        branch.details.loop_hints = None;
    });
}

fn absorb_successor(func: &mut Function, block: Block) -> bool {
    let jump = func.terminator(block);
    let &[next] = func.successors(block) else { return false };
    let is_only_way_in = func.predecessors(next).len() == 1 && !func.is_address_taken(next);
    if func.op(jump) != Some(Op::Br) || next == block || !is_only_way_in {
        return false;
    }
    func.remove(jump);
    for inst in func.insts(next).collect::<Vec<_>>() {
        match func.inst(inst).op {
            Op::Phi => func.replace(inst, func.args(inst)[0]),
            _ => func.move_to(inst, Position::End(block)),
        }
    }
    for successor in func.successors(block).to_vec() {
        func.rename_incoming(successor, next, block);
    }
    func.remove_block(next);
    true
}

/// Removes a block that holds only a jump, unless the phis of `target` need it to tell two edges
/// from one block apart.
fn step_over(func: &mut Function, block: Block, target: Block) -> bool {
    let jump = func.terminator(block);
    let sources = func.predecessors(block).to_vec();
    let is_movable = |&from: &Block| {
        matches!(func.op(func.terminator(from)), Some(Op::Br | Op::CondBr | Op::Switch))
            && func.phis(target).all(|phi| {
                let phi = func.inst(phi);
                phi.incoming(from).is_none_or(|other| Some(other) == phi.incoming(block))
            })
    };
    let is_empty = func.insts(block).next() == Some(jump) && func.op(jump) == Some(Op::Br);
    if !is_empty || block == func.entry() || func.is_address_taken(block) {
        return false;
    }
    if !sources.iter().all(is_movable) {
        return false;
    }
    for from in sources {
        for phi in func.phis(target).collect::<Vec<_>>() {
            let value = func.inst(phi).incoming(block).expect("a phi lists each predecessor");
            func.set_incoming(phi, from, value);
        }
        func.retarget(from, block, target);
    }
    func.remove_block(block);
    true
}
