//! The canonical form of loops: a preheader, one latch and dedicated exits; and on request the
//! closed form (LCSSA), in which a value leaves its loop only through a phi in an exit block.

use heliac_analysis::{Dominators, Loop, LoopForest};
use heliac_ir::{Block, Builder, Constant, Function, Op, Table, Value};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Remembered once the loops are as canonical as they can be made.
struct Canonical;

/// Removes unreachable blocks, and makes every loop canonical unless an indirect branch or an
/// `asm goto` is in the way. Returns the loops as they then are.
pub fn canonicalise_loops(func: &mut Function) -> Arc<LoopForest> {
    if func.recall::<Canonical>().is_some() {
        return LoopForest::new(func);
    }
    remove_unreachable_blocks(func);
    let mut forest = LoopForest::new(func);
    for step in [add_preheader_and_latch, dedicate_exits] {
        // A block made for one loop is unknown to the forest, so others of its nest must wait.
        loop {
            let mut touched: Table<Loop, bool> = Table::default();
            let mut changed = false;
            for lp in forest.loops() {
                if touched[lp] || step(func, &forest, lp) {
                    changed = true;
                    forest.ancestors(lp).for_each(|outer| touched[outer] = true);
                }
            }
            if !changed {
                break;
            }
            forest = LoopForest::new(func);
        }
    }
    func.remember(Canonical);
    forest
}

/// Returns whether there were any.
pub fn remove_unreachable_blocks(func: &mut Function) -> bool {
    let dominators = Dominators::new(func);
    let dead: Vec<Block> = func.blocks().filter(|&block| !dominators.is_reachable(block)).collect();
    for &block in &dead {
        if !func.is_address_taken(block) {
            func.remove_block(block);
        } else if func.insts(block).any(|inst| func.op(inst) != Some(Op::Unreachable)) {
            // Its address must stay valid, so only what it holds can go.
            let first = func.insts(block).next().expect("a block has a terminator");
            let rest = func.split_block(first);
            func.remove_block(rest);
            func.edit(func.terminator(block), |jump| {
                jump.op = Op::Unreachable;
                jump.blocks.clear();
            });
        }
    }
    !dead.is_empty()
}

fn distinct_predecessors(func: &Function, block: Block) -> Vec<Block> {
    let mut blocks = func.predecessors(block).to_vec();
    blocks.sort();
    blocks.dedup();
    blocks
}

fn add_preheader_and_latch(func: &mut Function, forest: &LoopForest, lp: Loop) -> bool {
    let header = forest.header(lp);
    let has_own_latch = forest.latch(func, lp).is_some_and(|at| forest.loop_of(at) == Some(lp));
    if has_own_latch && forest.preheader(func, lp).is_some() {
        return false;
    }
    let (inside, outside): (Vec<Block>, Vec<Block>) =
        distinct_predecessors(func, header).iter().partition(|&&from| forest.contains(lp, from));
    let mut changed = false;
    if forest.preheader(func, lp).is_none() {
        changed |= merge_edges(func, &outside, header).is_some();
    }
    // A block that is the latch of two loops could not carry the hints of both.
    let is_shared = |from: Block| forest.loop_of(from) != Some(lp);
    if (inside.len() > 1 || inside.iter().any(|&from| is_shared(from)))
        && let Some(latch) = merge_edges(func, &inside, header)
    {
        for from in inside.into_iter().filter(|&from| !is_shared(from)) {
            if let Some(hints) = func.details_mut(func.terminator(from)).loop_hints.take() {
                func.details_mut(func.terminator(latch)).loop_hints = Some(hints);
            }
        }
        changed = true;
    }
    changed
}

fn dedicate_exits(func: &mut Function, forest: &LoopForest, lp: Loop) -> bool {
    let mut changed = false;
    for exit in forest.exit_blocks(func, lp) {
        if func.predecessors(exit).iter().all(|&from| forest.contains(lp, from)) {
            continue;
        }
        let mut inside = distinct_predecessors(func, exit);
        inside.retain(|&from| forest.contains(lp, from));
        changed |= merge_edges(func, &inside, exit).is_some();
    }
    changed
}

/// Sends the edges from each of `sources` to `to` through one new block, if they can be moved.
pub fn merge_edges(func: &mut Function, sources: &[Block], to: Block) -> Option<Block> {
    let is_fixed =
        |&from: &Block| matches!(func.op(func.terminator(from)), Some(Op::IndirectBr | Op::Asm(_)));
    if sources.iter().any(is_fixed) {
        return None;
    }
    let last = *sources.last()?;
    let middle = func.add_block_after(last);
    let origin = func.inst(func.terminator(last)).details.origin;
    let mut builder = Builder::at_end(func, middle);
    builder.origin = origin;
    builder.br(to);
    for phi in func.phis(to).collect::<Vec<_>>() {
        let arriving = |&from: &Block| Some((from, func.inst(phi).incoming(from)?));
        let incoming: Vec<(Block, Value)> = sources.iter().filter_map(arriving).collect();
        let merged = match incoming[..] {
            [(_, first), ..] if incoming.iter().all(|&(_, value)| value == first) => first,
            _ => {
                let ty = func.ty(phi);
                Builder::at_end(func, middle).phi(middle, ty, &incoming)
            }
        };
        func.set_incoming(phi, middle, merged);
    }
    for &from in sources {
        func.retarget(from, to, middle);
        func.remove_incoming(to, from);
    }
    Some(middle)
}

/// Makes every loop canonical and closed, and returns the loops.
pub fn closed_loops(func: &mut Function) -> Arc<LoopForest> {
    let forest = canonicalise_loops(func);
    close_loops(func, &forest);
    forest
}

/// Puts every loop in closed form. The edges, and so `forest`, do not change.
pub fn close_loops(func: &mut Function, forest: &LoopForest) {
    forest.loops().for_each(|lp| close_loop(func, forest, lp));
}

/// Makes the values of one loop leave it only through phis in its exit blocks.
pub fn close_loop(func: &mut Function, forest: &LoopForest, lp: Loop) {
    let escapes = |&value: &Value| forest.is_used_outside(func, lp, value);
    let below = forest.blocks(lp).iter().flat_map(|&block| forest.dominators().children(block));
    let meetings: Vec<Block> = below.filter(|&block| !forest.contains(lp, block)).collect();
    for value in forest.insts(func, lp).filter(escapes).collect::<Vec<_>>() {
        let (at, open) = Default::default();
        let mut closer = Closer { forest, lp, meetings: &meetings, value, at, open };
        for user in func.users(value).to_vec() {
            for index in 0..func.args(user).len() {
                let inst = func.inst(user);
                let place =
                    if inst.op == Op::Phi { Some(inst.blocks[index]) } else { func.block_of(user) };
                if let Some(block) = place.filter(|_| inst.args[index] == value) {
                    let closed = closer.value_in(func, block);
                    func.set_arg(user, index, closed);
                }
            }
        }
        closer.fill_phis(func);
    }
}

/// Finds what stands for one value of a loop in each block outside it.
struct Closer<'a> {
    forest: &'a LoopForest,
    lp: Loop,
    /// The topmost dominators outside the loop, where paths from its exits meet.
    meetings: &'a [Block],
    value: Value,
    at: FxHashMap<Block, Value>,
    /// Phis that have no operands yet.
    open: Vec<(Block, Value)>,
}

impl Closer<'_> {
    fn value_in(&mut self, func: &mut Function, block: Block) -> Value {
        let (forest, ty) = (self.forest, func.ty(self.value));
        if forest.contains(self.lp, block) {
            return self.value;
        }
        let is_above = |top: &&Block| forest.dominators().dominates(**top, block);
        let Some(&top) = self.meetings.iter().find(is_above) else {
            return func.constant(Constant::poison(ty));
        };
        *self.at.entry(top).or_insert_with(|| {
            let forwards = |&phi: &Value| {
                let inst = func.inst(phi);
                inst.args.iter().all(|&arg| arg == self.value)
                    && inst.blocks.iter().all(|&from| forest.contains(self.lp, from))
            };
            let existing = func.phis(top).find(forwards);
            let phi = existing.unwrap_or_else(|| {
                let phi = Builder::at_end(func, top).phi(top, ty, &[]);
                self.open.push((top, phi));
                phi
            });
            func.note_value_after_loop(self.value, phi);
            phi
        })
    }

    fn fill_phis(&mut self, func: &mut Function) {
        while let Some((block, phi)) = self.open.pop() {
            for from in distinct_predecessors(func, block) {
                let incoming = self.value_in(func, from);
                func.set_incoming(phi, from, incoming);
            }
        }
    }
}

/// Replaces each phi whose operands are all one value by that value, which undoes closed form.
pub fn remove_trivial_phis(func: &mut Function) {
    for &block in Dominators::new(func).reverse_postorder() {
        for phi in func.phis(block).collect::<Vec<_>>() {
            let mut others = func.args(phi).iter().copied().filter(|&arg| arg != phi);
            if let Some(only) = others.next().filter(|&first| others.all(|arg| arg == first)) {
                func.replace(phi, only);
            }
        }
    }
}
