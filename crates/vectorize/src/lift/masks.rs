//! If-conversion: the condition on which each block of a body runs, and phis as choices.

use super::Lifter;
use crate::expr::{Class, Graph, Kind, Node, Width};
use crate::region::Carry;
use crate::region::refusal::Result;
use heliac_analysis::Loop;
use heliac_ir::{Block, Id, Op, Value};
use rustc_hash::FxHashMap;

/// What is known of one pass through a loop's body.
pub struct Masks {
    lp: Loop,
    of_block: FxHashMap<Block, Node>,
    /// The condition on which control goes from a block to one that it dominates.
    of_path: FxHashMap<(Block, Block), Node>,
}

impl Masks {
    pub fn new(lp: Loop, header: Block, mask: Node) -> Self {
        Self { lp, of_block: [(header, mask)].into_iter().collect(), of_path: FxHashMap::default() }
    }
}

impl Lifter<'_> {
    /// A block of the body stands for itself, and a block of an inner loop for that loop's header.
    fn stand_in(&self, lp: Loop, block: Block) -> Block {
        let forest = self.source.forest;
        let inner = forest.loop_of(block).into_iter().flat_map(|own| forest.ancestors(own));
        inner.take_while(|&around| around != lp).last().map_or(block, |child| forest.header(child))
    }

    fn dominator(&self, lp: Loop, block: Block) -> Block {
        let above = self.source.forest.dominators().idom(block);
        self.stand_in(lp, above.expect("the header dominates its loop"))
    }

    pub(super) fn block_mask(&mut self, masks: &mut Masks, block: Block) -> Result<Node> {
        if let Some(&mask) = masks.of_block.get(&block) {
            return Ok(mask);
        }
        let above = self.dominator(masks.lp, block);
        let path = self.path(masks, above, block)?;
        let mask = self.graph.and(masks.of_block[&above], path);
        masks.of_block.insert(block, mask);
        Ok(mask)
    }

    /// Whether an iteration that passes `from` can end without passing `to`.
    fn can_avoid(&self, lp: Loop, from: Block, to: Block) -> bool {
        let forest = self.source.forest;
        let (mut seen, mut next) = (vec![from], 0);
        while let Some(&block) = seen.get(next) {
            next += 1;
            for &successor in self.func.successors(block) {
                if successor == forest.header(lp) {
                    return true;
                }
                if successor != to && forest.contains(lp, successor) && !seen.contains(&successor) {
                    seen.push(successor);
                }
            }
        }
        false
    }

    fn path(&mut self, masks: &mut Masks, from: Block, to: Block) -> Result<Node> {
        if let Some(&known) = masks.of_path.get(&(from, to)) {
            return Ok(known);
        }
        let mut condition = Graph::TRUE;
        if from != to && self.can_avoid(masks.lp, from, to) {
            condition = Graph::FALSE;
            for &source in self.func.predecessors(to) {
                if self.stand_in(masks.lp, source) != to {
                    let edge = self.path_by_edge(masks, from, source, to)?;
                    condition = self.graph.or(condition, edge);
                }
            }
        }
        masks.of_path.insert((from, to), condition);
        Ok(condition)
    }

    /// The condition on which control goes from `from` to `source`, and from there to `to`.
    pub(super) fn path_by_edge(
        &mut self,
        masks: &mut Masks,
        from: Block,
        source: Block,
        to: Block,
    ) -> Result<Node> {
        let stand_in = self.stand_in(masks.lp, source);
        let reached = self.path(masks, from, stand_in)?;
        if self.source.forest.loop_of(source) != Some(masks.lp) {
            return Ok(reached);
        }
        let branch = self.func.inst(self.func.terminator(source));
        let mut taken = Graph::FALSE;
        let mut by_default = Graph::TRUE;
        let (default, tests) = match branch.op {
            Op::CondBr => (branch.blocks[1], vec![(self.value(branch.args[0])?, branch.blocks[0])]),
            Op::Switch => {
                let selector = self.exact(branch.args[0], true)?;
                let mut tests = Vec::new();
                for (&case, &target) in branch.args.iter().zip(&branch.blocks).skip(1) {
                    let case = self.value(case)?;
                    tests.push((self.graph.equal(selector, case), target));
                }
                (branch.blocks[0], tests)
            }
            _ => (to, Vec::new()),
        };
        for (test, target) in tests {
            let fails = self.graph.not(test);
            by_default = self.graph.and(by_default, fails);
            taken = if target == to { self.graph.or(taken, test) } else { taken };
        }
        taken = if default == to { self.graph.or(taken, by_default) } else { taken };
        Ok(self.graph.and(reached, taken))
    }

    /// A phi that is not a header's.
    pub(super) fn merge(&mut self, masks: &mut Masks, phi: Value, block: Block) -> Result<Node> {
        self.check_type(phi)?;
        let above = self.dominator(masks.lp, block);
        let mut arms: Vec<(Node, Node)> = Vec::new();
        for &source in &self.func.inst(phi).blocks {
            let condition = self.path_by_edge(masks, above, source, block)?;
            let value = self.incoming(phi, source)?;
            match arms.iter_mut().find(|arm| arm.1 == value) {
                Some(arm) => arm.0 = self.graph.or(arm.0, condition),
                None => arms.push((condition, value)),
            }
        }
        // The arm with the longest condition needs none, and an arm need not repeat that those
        // before it were not taken.
        let is_either = |condition: Node| self.graph.kind(condition) == Kind::Or;
        arms.sort_by_key(|arm| (is_either(arm.0), self.graph.reachable([arm.0]).len()));
        for index in 1..arms.len() {
            for earlier in 0..index {
                let skipped = self.graph.not(arms[earlier].0);
                if let (Kind::And, [a, b, _]) = self.graph.get(arms[index].0)
                    && (a == skipped || b == skipped)
                {
                    arms[index].0 = if a == skipped { b } else { a };
                }
            }
        }
        let (_, mut merged) = arms.pop().expect("a phi has an operand");
        for (condition, value) in arms.into_iter().rev() {
            merged = self.choose(condition, value, merged, phi);
        }
        Ok(merged)
    }

    /// The choice that `inst` makes, with the rules that need to know the nest.
    pub(super) fn choose(&mut self, condition: Node, a: Node, b: Node, inst: Value) -> Node {
        let bits = self.func.ty(inst).bits();
        let opposite = self.graph.not(condition);
        for (test, taken, other) in [(condition, a, b), (opposite, b, a)] {
            // A variable keeps its initial value when its loop is skipped, as far as it holds it.
            if let Kind::Final(id) = self.graph.kind(taken)
                && let Carry { initial, ty, .. } = self.carries[id.index()]
                && initial == other
                && (bits <= ty.bits() || self.graph.fits(other, Width::signed(ty.bits())))
                && self.guard_of_closed(id).is_some_and(|guard| self.graph.implies(guard, test))
            {
                return self.graph.bare(taken);
            }
            if let Some(clamped) = self.graph.simpler_choice(test, [taken, other], bits) {
                return clamped;
            }
        }
        // `c ? p + n : p` is `p + (c ? n : 0)`, which keeps a bumped pointer an induction.
        let is_number = matches!(self.graph.class(a), Class::Int | Class::Pointer);
        if is_number && bits == 32 && self.graph.depth(condition) < self.graph.depth(b) {
            let (first, second) = (self.graph.poly(a, bits), self.graph.poly(b, bits));
            let difference = first.minus(&second);
            let is_offset = difference.atoms().all(|atom| self.graph.class(atom) == Class::Int);
            if is_offset && self.graph.poly_depth(&difference) < self.graph.depth(b) {
                // What an arm promises holds only if it is chosen. So the part that leaves the
                // choice is summed anew, and only from what both arms use.
                let own = second.terms_with(|atom| !first.atoms().any(|other| other == atom));
                let [shared, a, b] = [second.minus(&own), difference.plus(&own), own]
                    .map(|part| self.graph.sum_of(&part));
                let step = self.graph.select(condition, a, b);
                return self.graph.add(shared, step);
            }
        }
        let choice = self
            .float_extremum(condition, [a, b], inst)
            .unwrap_or_else(|| self.graph.select(condition, a, b));
        let ((Kind::Select, operands), Class::Int) =
            (self.graph.get(choice), self.graph.class(choice))
        else {
            return choice;
        };
        let shift = self.graph.shift_idiom(operands, Some(bits));
        shift.or_else(|| self.graph.folded_clamp(condition, a, b, bits)).unwrap_or(choice)
    }
}
