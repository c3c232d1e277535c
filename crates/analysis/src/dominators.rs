//! The dominator tree, by iterating to a fixed point over reverse postorder.

use heliac_ir::{Block, Function, Position, Table, Value};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    parent: Option<Block>,
    first_child: Option<Block>,
    next_sibling: Option<Block>,
    /// One more than the index in reverse postorder; 0 for an unreachable block.
    rank: u32,
    /// The block's subtree is `enter..leave` in a preorder walk of the tree.
    enter: u32,
    leave: u32,
}

/// Valid until the edges between blocks change. Unreachable blocks neither dominate nor are
/// dominated.
#[derive(Clone, Debug)]
pub struct Dominators {
    nodes: Table<Block, Node>,
    order: Vec<Block>,
}

impl Dominators {
    pub fn new(func: &Function) -> Arc<Self> {
        func.recall().unwrap_or_else(|| func.remember(Self::find(func)))
    }

    fn find(func: &Function) -> Self {
        let nodes = Table::sized(func.block_count(), Node::default());
        let mut tree = Self { nodes, order: func.reverse_postorder() };
        for (rank, &block) in (1..).zip(&tree.order) {
            tree.nodes[block].rank = rank;
        }
        tree.improve_parents(func);
        tree.number(func);
        // The first sweep leaves out the edges that go backwards, and a loop's own change nothing.
        let is_settled = |&block: &Block| {
            let from = func.predecessors(block).iter();
            from.filter(|&&from| tree.rank(from) >= tree.rank(block))
                .all(|&from| tree.dominates(block, from))
        };
        if !tree.order.iter().all(is_settled) {
            while tree.improve_parents(func) {}
            tree.order.iter().for_each(|&block| tree.nodes[block].first_child = None);
            tree.number(func);
        }
        tree
    }

    fn improve_parents(&mut self, func: &Function) -> bool {
        let mut changed = false;
        // The last block for which each was climbed past: it is below the parent found so far.
        let mut passed: Table<Block, Option<Block>> = Table::sized(func.block_count(), None);
        for index in 1..self.order.len() {
            let block = self.order[index];
            let placed = func.predecessors(block).iter().copied();
            let placed = placed.filter(|&from| from == self.order[0] || self.idom(from).is_some());
            let parent = placed.reduce(|mut top, mut other| {
                while top != other && passed[other] != Some(block) {
                    let later =
                        if self.rank(top) > self.rank(other) { &mut top } else { &mut other };
                    passed[*later] = Some(block);
                    *later = self.idom(*later).unwrap_or(self.order[0]);
                }
                top
            });
            changed |= std::mem::replace(&mut self.nodes[block].parent, parent) != parent;
        }
        changed
    }

    fn number(&mut self, func: &Function) {
        // A parent comes before its children in reverse postorder, so two sweeps suffice.
        let mut sizes: Table<Block, u32> = Table::sized(func.block_count(), 1);
        for &block in self.order.iter().rev() {
            if let Some(parent) = self.nodes[block].parent {
                sizes[parent] += sizes[block];
                self.nodes[block].next_sibling = self.nodes[parent].first_child.replace(block);
            }
        }
        let mut next: Table<Block, u32> = Table::sized(func.block_count(), 0);
        for &block in &self.order {
            let mut enter = 0;
            if let Some(parent) = self.nodes[block].parent {
                enter = next[parent];
                next[parent] += sizes[block];
            }
            next[block] = enter + 1;
            (self.nodes[block].enter, self.nodes[block].leave) = (enter, enter + sizes[block]);
        }
    }

    /// The reachable blocks, each after its dominators.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.order
    }

    /// A key that sorts reachable blocks into reverse postorder.
    pub fn rank(&self, block: Block) -> u32 {
        self.nodes[block].rank
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes[block].rank != 0
    }

    /// The immediate dominator.
    pub fn idom(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent
    }

    /// The blocks whose immediate dominator this is, in reverse postorder.
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        let first = self.nodes[block].first_child;
        std::iter::successors(first, |&child| self.nodes[child].next_sibling)
    }

    /// `block` and then each of its dominators, up to the entry.
    pub fn ancestors(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        std::iter::successors(Some(block), |&block| self.idom(block))
    }

    /// Whether every path to `below` passes `above`. A block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (outer, inner) = (&self.nodes[above], &self.nodes[below]);
        inner.rank != 0 && (outer.enter..outer.leave).contains(&inner.enter)
    }

    /// The nearest block that dominates both of two reachable blocks.
    pub fn common(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.rank(a) > self.rank(b) { &mut a } else { &mut b };
            let Some(parent) = self.idom(*later) else { return self.order[0] };
            *later = parent;
        }
        a
    }

    /// Whether an instruction at `at` could use `value`.
    pub fn is_available(&self, func: &Function, value: Value, at: Position) -> bool {
        if func.as_inst(value).is_none() {
            return true;
        }
        let Some(home) = func.block_of(value) else { return false };
        match at {
            _ if home != func.block_at(at) => self.dominates(home, func.block_at(at)),
            Position::End(_) => !func.inst(value).is_terminator(),
            Position::Before(user) => comes_before(func, value, user),
        }
    }
}

/// Whether `first` is strictly earlier than `second` in the block that holds both. The time
/// taken grows with the distance between them.
pub fn comes_before(func: &Function, first: Value, second: Value) -> bool {
    let (mut up, mut down) = (Some(second), Some(second));
    loop {
        if down == Some(first) {
            return false;
        }
        up = up.and_then(|inst| func.previous_inst(inst));
        down = down.and_then(|inst| func.next_inst(inst));
        if up.is_none() || up == Some(first) {
            return up.is_some();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use heliac_ir::{Builder, Signature, Type};

    /// Whether `to` can be reached from the entry without passing `avoided`.
    fn reaches(func: &Function, to: Block, avoided: Option<Block>) -> bool {
        let (mut seen, mut pending) = (Vec::new(), vec![func.entry()]);
        while let Some(block) = pending.pop() {
            if Some(block) != avoided && !seen.contains(&block) {
                seen.push(block);
                pending.extend(func.successors(block));
            }
        }
        seen.contains(&to)
    }

    #[test]
    fn the_tree_agrees_with_the_definition_on_random_graphs() {
        let mut seed = 1_u64;
        for count in (2..12).cycle().take(2000) {
            let mut func = Function::new("f".into(), Signature::plain(Type::Void, &[Type::I1]));
            let blocks: Vec<Block> = (0..count).map(|_| func.add_block()).collect();
            for &block in &blocks {
                let [first, second] = [(); 2].map(|()| {
                    seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
                    blocks[1 + (seed >> 33) as usize % (count - 1)]
                });
                let condition = func.params()[0];
                Builder::at_end(&mut func, block).cond_br(condition, first, second);
            }
            let tree = Dominators::new(&func);
            for (&a, &b) in blocks.iter().flat_map(|a| blocks.iter().map(move |b| (a, b))) {
                let expected = reaches(&func, b, None) && !reaches(&func, b, Some(a));
                assert_eq!(tree.dominates(a, b), expected);
            }
        }
    }
}
