//! Natural loops and their nesting.
//!
//! A loop is a header with the blocks that it dominates and that can reach it again. A cycle with
//! several entries is no loop: its blocks belong to the loop around it, which then reports
//! [`LoopForest::has_irreducible_flow`].

use crate::Dominators;
use heliac_ir::{Block, Function, Id, LoopHints, Origin, Table, Value, id_type};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::sync::Arc;

id_type!(
    /// A loop of one [`LoopForest`]. An inner loop has a smaller number than those around it.
    Loop, "loop"
);

#[derive(Clone, Debug)]
struct LoopData {
    header: Block,
    parent: Option<Loop>,
    children: SmallVec<[Loop; 4]>,
    blocks: SmallVec<[Block; 8]>,
    depth: u32,
    irreducible: bool,
}

/// Valid until the edges between blocks change.
#[derive(Clone, Debug)]
pub struct LoopForest {
    loops: Vec<LoopData>,
    innermost: Table<Block, Option<Loop>>,
    dominators: Arc<Dominators>,
}

impl LoopForest {
    /// The header of a loop that lies more than `most` deep. It takes linear time at any depth.
    pub fn deeper_than(func: &Function, most: u32) -> Option<Block> {
        Self::without_blocks(func).loops.iter().find(|lp| lp.depth == most + 1).map(|lp| lp.header)
    }

    fn without_blocks(func: &Function) -> Self {
        let dominators = Dominators::new(func);
        let innermost = Table::sized(func.block_count(), None);
        let mut forest = Self { loops: Vec::new(), innermost, dominators: dominators.clone() };
        for &header in dominators.reverse_postorder().iter().rev() {
            forest.discover(func, header);
        }
        for index in (0..forest.loops.len()).rev() {
            if let Some(parent) = forest.loops[index].parent {
                forest.loops[index].depth = forest.depth(parent) + 1;
                forest.loops[parent.index()].children.push(Loop::from_index(index));
            }
        }
        forest
    }

    pub fn new(func: &Function) -> Arc<Self> {
        func.recall().unwrap_or_else(|| func.remember(Self::find(func)))
    }

    fn find(func: &Function) -> Self {
        let mut forest = Self::without_blocks(func);
        let dominators = forest.dominators.clone();
        for &block in dominators.reverse_postorder() {
            if forest.innermost[block].is_none() {
                continue;
            }
            let retreats = func.successors(block).iter().any(|&to| {
                dominators.rank(to) <= dominators.rank(block) && !dominators.dominates(to, block)
            });
            let mut around = forest.innermost[block];
            while let Some(lp) = around {
                let data = &mut forest.loops[lp.index()];
                data.blocks.push(block);
                data.irreducible |= retreats;
                around = data.parent;
            }
        }
        forest
    }

    /// Walks back from the latches of `header`, stepping over the inner loops already found.
    fn discover(&mut self, func: &Function, header: Block) {
        let sources = func.predecessors(header).iter().copied();
        let mut pending: SmallVec<[Block; 16]> =
            sources.filter(|&from| self.dominators.dominates(header, from)).collect();
        if pending.is_empty() {
            return;
        }
        let lp = Loop::from_index(self.loops.len());
        let (children, blocks) = Default::default();
        let data =
            LoopData { header, parent: None, children, blocks, depth: 1, irreducible: false };
        self.loops.push(data);
        self.innermost[header] = Some(lp);
        while let Some(mut block) = pending.pop() {
            match self.innermost[block].map(|inner| self.outermost(inner)) {
                Some(found) if found == lp => continue,
                Some(inner) => {
                    self.loops[inner.index()].parent = Some(lp);
                    block = self.header(inner);
                }
                None if !self.dominators.is_reachable(block) => continue,
                None => self.innermost[block] = Some(lp),
            }
            pending.extend_from_slice(func.predecessors(block));
        }
    }

    /// The dominator tree from which the loops were found.
    pub fn dominators(&self) -> &Dominators {
        &self.dominators
    }

    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// Every loop, each before the loops around it. Reverse it to go from the outside in.
    pub fn loops(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        (0..self.loops.len()).map(Loop::from_index)
    }

    /// The loops that lie in no other, in the order of execution.
    pub fn roots(&self) -> impl Iterator<Item = Loop> + '_ {
        self.loops().rev().filter(|&lp| self.parent(lp).is_none())
    }

    /// The innermost loop that holds `block`.
    pub fn loop_of(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    /// The innermost loop that holds the instruction `value`.
    pub fn loop_of_value(&self, func: &Function, value: Value) -> Option<Loop> {
        self.loop_of(func.block_of(value)?)
    }

    /// The loop whose header `block` is.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.loop_of(block).filter(|&lp| self.header(lp) == block)
    }

    pub fn header(&self, lp: Loop) -> Block {
        self.loops[lp.index()].header
    }

    pub fn parent(&self, lp: Loop) -> Option<Loop> {
        self.loops[lp.index()].parent
    }

    /// `lp` and then each loop around it.
    pub fn ancestors(&self, lp: Loop) -> impl Iterator<Item = Loop> + '_ {
        std::iter::successors(Some(lp), |&lp| self.parent(lp))
    }

    pub fn outermost(&self, lp: Loop) -> Loop {
        self.ancestors(lp).last().unwrap_or(lp)
    }

    /// The loops directly inside, in the order of execution.
    pub fn children(&self, lp: Loop) -> &[Loop] {
        &self.loops[lp.index()].children
    }

    pub fn is_innermost(&self, lp: Loop) -> bool {
        self.children(lp).is_empty()
    }

    /// 1 for a loop that lies in no other.
    pub fn depth(&self, lp: Loop) -> u32 {
        self.loops[lp.index()].depth
    }

    /// How many loops hold `block`.
    pub fn block_depth(&self, block: Block) -> u32 {
        self.loop_of(block).map_or(0, |lp| self.depth(lp))
    }

    /// The blocks, those of inner loops too, in reverse postorder: the header is first.
    pub fn blocks(&self, lp: Loop) -> &[Block] {
        &self.loops[lp.index()].blocks
    }

    /// The instructions of [`Self::blocks`].
    pub fn insts<'a>(&'a self, func: &'a Function, lp: Loop) -> impl Iterator<Item = Value> + 'a {
        self.blocks(lp).iter().flat_map(|&block| func.insts(block))
    }

    /// Whether the loop holds a cycle that is not itself a loop.
    pub fn has_irreducible_flow(&self, lp: Loop) -> bool {
        self.loops[lp.index()].irreducible
    }

    /// Whether `inner` is `outer` or lies in it.
    pub fn contains_loop(&self, outer: Loop, inner: Loop) -> bool {
        self.ancestors(inner).take_while(|&lp| lp <= outer).any(|lp| lp == outer)
    }

    pub fn contains(&self, lp: Loop, block: Block) -> bool {
        self.loop_of(block).is_some_and(|inner| self.contains_loop(lp, inner))
    }

    /// Whether `value` is an instruction inside the loop.
    pub fn defines(&self, func: &Function, lp: Loop, value: Value) -> bool {
        func.block_of(value).is_some_and(|block| self.contains(lp, block))
    }

    /// Whether an instruction outside the loop uses `value`.
    pub fn is_used_outside(&self, func: &Function, lp: Loop, value: Value) -> bool {
        func.users(value).iter().any(|&user| !self.defines(func, lp, user))
    }

    /// The only block that branches back to the header.
    pub fn latch(&self, func: &Function, lp: Loop) -> Option<Block> {
        only(func.predecessors(self.header(lp)).iter().filter(|&&from| self.contains(lp, from)))
    }

    /// The only block from which the loop is entered, whatever else it branches to.
    pub fn entering(&self, func: &Function, lp: Loop) -> Option<Block> {
        only(func.predecessors(self.header(lp)).iter().filter(|&&from| !self.contains(lp, from)))
    }

    /// The only block from which the loop is entered, if it branches nowhere else.
    pub fn preheader(&self, func: &Function, lp: Loop) -> Option<Block> {
        let entering = self.entering(func, lp)?;
        (func.op(func.terminator(entering)) == Some(heliac_ir::Op::Br)).then_some(entering)
    }

    /// The edges that leave the loop, each once, as `(inside, outside)`.
    pub fn exit_edges(&self, func: &Function, lp: Loop) -> Vec<(Block, Block)> {
        let (mut edges, mut seen) = (Vec::new(), FxHashSet::default());
        for &from in self.blocks(lp) {
            let successors = func.successors(from);
            // One successor is in the loop, so it takes three for an edge to come twice.
            for &to in successors {
                if !self.contains(lp, to) && (successors.len() < 3 || seen.insert((from, to))) {
                    edges.push((from, to));
                }
            }
        }
        edges
    }

    /// The blocks of the loop that can leave it.
    pub fn exiting_blocks(&self, func: &Function, lp: Loop) -> Vec<Block> {
        let leaves = |&from: &Block| func.successors(from).iter().any(|&to| !self.contains(lp, to));
        self.blocks(lp).iter().copied().filter(leaves).collect()
    }

    /// The blocks outside the loop to which it branches.
    pub fn exit_blocks(&self, func: &Function, lp: Loop) -> Vec<Block> {
        let mut exits: Vec<Block> = self.exit_edges(func, lp).iter().map(|edge| edge.1).collect();
        exits.sort_by_key(|&block| self.dominators.rank(block));
        exits.dedup();
        exits
    }

    /// Whether the loop has a preheader, one latch, and exits that only it reaches.
    pub fn is_canonical(&self, func: &Function, lp: Loop) -> bool {
        let is_dedicated =
            |exit: &Block| func.predecessors(*exit).iter().all(|&from| self.contains(lp, from));
        self.preheader(func, lp).is_some()
            && self.latch(func, lp).is_some()
            && self.exit_blocks(func, lp).iter().all(is_dedicated)
    }

    /// The hints on the latch's branch.
    pub fn hints<'f>(&self, func: &'f Function, lp: Loop) -> Option<&'f LoopHints> {
        func.inst(func.terminator(self.latch(func, lp)?)).details.loop_hints.as_deref()
    }

    /// Where the loop's statement starts, for remarks.
    pub fn origin(&self, func: &Function, lp: Loop) -> Origin {
        let mut origins = self.insts(func, lp).map(|inst| func.inst(inst).details.origin);
        let ir_line = origins.find(|origin| origin.ir_line != 0).map_or(0, |found| found.ir_line);
        let start = self.hints(func, lp).and_then(|hints| hints.start);
        let place = |inst| func.inst(inst).details.origin.source.filter(|at| at.line != 0);
        let first = || self.insts(func, lp).find_map(place);
        Origin { source: start.or_else(first), ir_line }
    }
}

fn only<'a>(mut blocks: impl Iterator<Item = &'a Block>) -> Option<Block> {
    let first = *blocks.next()?;
    blocks.all(|&other| other == first).then_some(first)
}
