//! Copies of a loop's body, strung together. The loop is in closed form, so only the phis of its
//! exit blocks need to hear of a copy.

use heliac_analysis::{Loop, LoopForest};
use heliac_ir::{Block, Builder, CloneMap, Function, Intrinsic, MdKind, Op, Value};

/// A loop, described without the forest, which the first copy makes stale.
pub(super) struct Body {
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
    blocks: Vec<Block>,
    pub exits: Vec<(Block, Block)>,
    /// Alias scopes that are declared inside hold within one iteration only.
    declares_scopes: bool,
    /// The block after which the next copy goes.
    pub cursor: Block,
}

impl Body {
    pub fn new(func: &Function, forest: &LoopForest, lp: Loop) -> Self {
        let declares = |inst| func.as_intrinsic(inst, Intrinsic::NoAliasScopeDecl).is_some();
        let preheader = forest.preheader(func, lp).expect("the loop is canonical");
        Self {
            preheader,
            header: forest.header(lp),
            latch: forest.latch(func, lp).expect("the loop is canonical"),
            blocks: forest.blocks(lp).to_vec(),
            exits: forest.exit_edges(func, lp),
            declares_scopes: forest.insts(func, lp).any(declares),
            cursor: preheader,
        }
    }

    pub fn phis(&self, func: &Function) -> Vec<Value> {
        func.phis(self.header).collect()
    }

    /// What the header's phis take from `from`.
    pub fn incoming(&self, func: &Function, from: Block) -> Vec<Value> {
        let value = |phi| func.inst(phi).incoming(from).expect("a phi lists each predecessor");
        func.phis(self.header).map(value).collect()
    }

    /// What the header's phis are after the iteration `map`.
    pub fn outgoing(&self, func: &Function, map: &CloneMap) -> Vec<Value> {
        self.incoming(func, self.latch).into_iter().map(|next| map.value(next)).collect()
    }

    /// Appends an iteration in which the header's phis are `state`, and sends the edge from
    /// `from` to the header to it. Its own back edge goes to the header, whose phis are left alone.
    pub fn append(&mut self, func: &mut Function, from: Block, state: &[Value]) -> CloneMap {
        let mut map = CloneMap::default();
        map.values.extend(func.phis(self.header).zip(state.iter().copied()));
        func.clone_blocks(&self.blocks, self.cursor, &mut map);
        self.cursor = map.block(self.blocks[self.blocks.len() - 1]);
        let (header, latch) = (map.block(self.header), map.block(self.latch));
        func.retarget(latch, header, self.header);
        func.retarget(from, self.header, header);
        func.details_mut(func.terminator(latch)).loop_hints = None;
        for &(inside, outside) in &self.exits {
            for phi in func.phis(outside).collect::<Vec<_>>() {
                let value = func.inst(phi).incoming(inside).expect("a phi lists each predecessor");
                func.set_incoming(phi, map.block(inside), map.value(value));
            }
        }
        for &block in self.blocks.iter().filter(|_| self.declares_scopes) {
            for inst in func.insts(map.block(block)).collect::<Vec<_>>() {
                let metadata = &mut func.details_mut(inst).metadata;
                metadata.retain(|(kind, _)| !matches!(kind, MdKind::AliasScope | MdKind::NoAlias));
            }
        }
        map
    }

    /// Makes the copy of the block `exiting` always leave the loop, or always stay.
    pub fn settle(&self, func: &mut Function, map: &CloneMap, exiting: Block, leaves: bool) {
        let block = map.block(exiting);
        let targets = func.successors(block).to_vec();
        let is_exit = |to: Block| self.exits.contains(&(exiting, to));
        let (kept, dropped) = if is_exit(targets[0]) == leaves { (0, 1) } else { (1, 0) };
        func.remove_incoming(targets[dropped], block);
        func.edit(func.terminator(block), |branch| {
            (branch.op, branch.blocks) = (Op::Br, [targets[kept]][..].into());
            branch.args.clear();
            branch.details.metadata.clear();
        });
    }

    /// Puts `copies` iterations before the loop, and lets `finish` change each.
    pub fn peel_with(
        &mut self,
        func: &mut Function,
        copies: u32,
        mut finish: impl FnMut(&Self, &mut Function, &CloneMap, u32),
    ) {
        let (mut from, mut state) = (self.preheader, self.incoming(func, self.preheader));
        func.remove_incoming(self.header, from);
        for index in 0..copies {
            let map = self.append(func, from, &state);
            (from, state) = (map.block(self.latch), self.outgoing(func, &map));
            finish(self, func, &map, index);
        }
        if func.successors(from).contains(&self.header) {
            for (phi, value) in self.phis(func).into_iter().zip(state) {
                func.set_incoming(phi, from, value);
            }
        }
        self.preheader = from;
    }

    pub fn peel(&mut self, func: &mut Function, copies: u32) {
        self.peel_with(func, copies, |_, _, _, _| {});
    }

    /// The header runs at most `copies` times. Each of `exits` is taken in the given iteration.
    pub fn unroll_fully(&mut self, func: &mut Function, copies: u32, exits: &[(Block, u64)]) {
        self.peel_with(func, copies, |body, func, map, index| {
            let is_last = index + 1 == copies;
            for &(exiting, at) in exits.iter().filter(|exit| !is_last || exit.0 != body.latch) {
                body.settle(func, map, exiting, at == u64::from(index));
            }
            let latch = map.block(body.latch);
            let can_leave = body.exits.iter().any(|exit| exit.0 == body.latch);
            if is_last && can_leave && func.op(func.terminator(latch)) == Some(Op::CondBr) {
                body.settle(func, map, body.latch, true);
            } else if is_last {
                let never = func.add_block_after(latch);
                Builder::at_end(func, never).op(Op::Unreachable, &[], heliac_ir::Type::Void);
                func.retarget(latch, body.header, never);
            }
        });
    }

    /// Starts a new loop with the phis of this one, entered from `from`, whose edge to the header
    /// it takes. Returns its header, which branches to the old one, and its phis.
    pub fn open_loop(
        &mut self,
        func: &mut Function,
        from: Block,
        state: &[Value],
    ) -> (Block, Vec<Value>) {
        let header = func.add_block_after(self.cursor);
        self.cursor = header;
        func.retarget(from, self.header, header);
        let mut builder = Builder::at_end(func, header);
        builder.br(self.header);
        let phi = |&value: &Value| builder.phi(header, builder.ty(value), &[(from, value)]);
        (header, state.iter().map(phi).collect())
    }

    /// Sends the back edge of the last of `factor` copies to `header`, with the old loop's hints.
    pub fn close_loop(
        &self,
        func: &mut Function,
        last: &CloneMap,
        header: Block,
        phis: &[Value],
        factor: u32,
    ) {
        let latch = last.block(self.latch);
        func.retarget(latch, self.header, header);
        for (&phi, value) in phis.iter().zip(self.outgoing(func, last)) {
            func.set_incoming(phi, latch, value);
        }
        let mut hints = func.inst(func.terminator(self.latch)).details.loop_hints.clone();
        if let Some(hints) = &mut hints {
            *hints.iterations.get_or_insert(1) *= factor;
            // What held between neighbouring iterations need not between groups of them.
            hints.independent = false;
        }
        func.details_mut(func.terminator(latch)).loop_hints = hints;
    }

    /// Replaces the loop by one of `factor` copies that each keep their exits.
    pub fn unroll_with_tests(&mut self, func: &mut Function, factor: u32) {
        let start = self.incoming(func, self.preheader);
        func.remove_incoming(self.header, self.preheader);
        let (header, phis) = self.open_loop(func, self.preheader, &start);
        let mut map = self.append(func, header, &phis);
        for _ in 1..factor {
            let state = self.outgoing(func, &map);
            map = self.append(func, map.block(self.latch), &state);
        }
        self.close_loop(func, &map, header, &phis, factor);
    }
}
