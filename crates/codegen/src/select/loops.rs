//! Loops, and those among them that the hardware counts.
//!
//! A hardware loop has no counter, decrement or mask in machine IR: its preheader ends in `dls` or
//! `dlstp`, its latch in `le` or `letp`, and the loop itself owns `lr` in between.

use super::Selector;
use heliac_analysis::Loop;
use heliac_ir::{Block, Id, Op, Table, UnrollHint, Value};
use heliac_machine::{
    Bank, DataType, Inst, LoopId, LoopKind, MachineFunction, MachineLoop, Number, Opcode, Operand,
    Reg,
};
use heliac_opt::hardware_loop;
use rustc_hash::FxHashMap;

pub(super) struct CountedLoop {
    preheader: Block,
    latch: Block,
    start: Value,
    step: u32,
    mask: Option<Value>,
}

impl Selector<'_> {
    pub(super) fn create_loops(&mut self) {
        let model = heliac_target::model_for(self.subtarget);
        let mut outermost_first: Vec<Loop> = self.forest.loops().collect();
        outermost_first.sort_by_key(|&lp| self.forest.depth(lp));
        for &lp in outermost_first.iter().rev() {
            let holds_counted = self.forest.hints(self.func, lp).is_some_and(|hints| hints.counted)
                && self.counted.keys().any(|&inner| self.forest.contains_loop(lp, inner));
            if let Ok(found) = hardware_loop::describe(self.func, &self.forest, lp, &*model)
                && let Some(preheader) = self.preheader(lp).filter(|_| !holds_counted)
                && let Some(latch) = self.forest.latch(self.func, lp)
                && self.forest.loop_of(latch) == Some(lp)
                && self.func.args(self.func.terminator(latch)) == [found.compare]
            {
                let (start, step, mask) = (found.start, found.step, found.mask);
                let merges =
                    mask.map(|mask| hardware_loop::merges(self.func, &self.forest, lp, mask));
                merges.into_iter().flatten().for_each(|merge| self.is_merge[merge] = true);
                self.counted.insert(lp, CountedLoop { preheader, latch, start, step, mask });
            }
        }
        let mut ids: FxHashMap<Loop, LoopId> = FxHashMap::default();
        for lp in outermost_first {
            ids.insert(lp, LoopId::from_index(ids.len()));
            let made = MachineLoop {
                header: self.blocks[self.forest.header(lp)],
                preheader: self.preheader(lp).map(|block| self.blocks[block]),
                parent: self.forest.parent(lp).map(|parent| ids[&parent]),
                kind: match self.counted.get(&lp).map(|counted| counted.mask) {
                    None => LoopKind::Plain,
                    Some(None) => LoopKind::Hardware,
                    Some(Some(_)) => LoopKind::TailPredicated,
                },
                lanes: self.counted.get(&lp).and_then(|counted| counted.mask.map(|_| counted.step)),
                is_independent: self
                    .forest
                    .hints(self.func, lp)
                    .is_some_and(|hints| hints.independent),
                may_unroll: (self.forest.hints(self.func, lp)).is_none_or(|hints| {
                    hints.may_rotate
                        || !matches!(hints.unroll, UnrollHint::Disable | UnrollHint::Count(0 | 1))
                }),
                is_pipelined: false,
                origin: self.forest.origin(self.func, lp),
                iterations: self.forest.hints(self.func, lp).and_then(|hints| hints.iterations),
                step: self.forest.hints(self.func, lp).map_or(1, |hints| hints.step()),
                has_prologue: false,
                measured_passes: heliac_opt::expect::measured_passes(self.func, &self.forest, lp),
                most_passes: self.forest.hints(self.func, lp).and_then(|hints| hints.most_passes),
            };
            self.out.get_mut().loops.push(made);
        }
        for &block in self.forest.dominators().reverse_postorder() {
            let holder = self.forest.loop_of(block).map(|lp| ids[&lp]);
            self.out.get_mut()[self.blocks[block]].in_loop = holder;
        }
    }

    fn preheader(&self, lp: Loop) -> Option<Block> {
        let only_jumps = |&block: &Block| self.func.inst(self.func.terminator(block)).op == Op::Br;
        self.forest.preheader(self.func, lp).filter(only_jumps)
    }

    /// The mask that the hardware applies to every vector instruction here.
    fn implicit_mask(&self) -> Option<Value> {
        let mut holders = self.forest.ancestors(self.forest.loop_of(self.current.get().1)?);
        holders.find_map(|holder| self.counted.get(&holder)?.mask)
    }

    pub(super) fn is_implicit_mask(&self, mask: Value) -> bool {
        self.implicit_mask() == Some(mask)
    }

    pub(super) fn in_tail_predicated_loop(&self) -> bool {
        self.implicit_mask().is_some()
    }

    /// The instruction that ends `block`, if it starts or repeats a hardware loop.
    pub(super) fn loop_control(&self, block: Block) -> Option<Inst> {
        let targets = self.func.successors(block);
        let (header, counted) = targets.iter().find_map(|&target| {
            let counted = self.counted.get(&self.forest.headed_by(target)?)?;
            (counted.preheader == block || counted.latch == block).then_some((target, counted))
        })?;
        let to = |block| Operand::Block(self.blocks[block]);
        if counted.latch == block {
            let exit = *targets.iter().find(|&&target| target != header)?;
            let op = if counted.mask.is_some() { Opcode::Letp } else { Opcode::Le };
            return Some(Inst::new(op, &[to(header), to(exit)]));
        }
        let op = if counted.mask.is_some() { Opcode::Dlstp } else { Opcode::Dls };
        let inst = Inst::new(op, ops![self.reg(counted.start), to(header)]);
        Some(inst.typed(DataType::new(Number::Bits, (128 / counted.step).min(64))))
    }
}

/// Marks the vectors whose inactive lanes outlive a tail-predicated loop: those that leave it, and
/// those from which they keep lanes.
pub(super) fn mark_merged_vectors(func: &mut MachineFunction) {
    let mut kept_from: Table<Reg, Option<Vec<Reg>>> = func.register_table();
    let mut home: Table<Reg, Option<LoopId>> = func.register_table();
    for &block in &func.order {
        let is_predicated = |&holder: &LoopId| func[holder].kind == LoopKind::TailPredicated;
        let Some(holder) = func.loops_of(block).find(is_predicated) else { continue };
        for inst in &func[block].insts {
            for operand in &inst.operands {
                let Some(def) = operand.written().filter(|&reg| reg.is_virtual()) else { continue };
                let is_whole = matches!(inst.op, Opcode::Phi | Opcode::Copy);
                let sources = inst.uses().filter(|_| is_whole).chain(operand.read());
                (kept_from[def], home[def]) = (Some(sources.collect()), Some(holder));
            }
        }
    }
    let mut pending = Vec::new();
    for &block in &func.order {
        let leaves = |&reg: &Reg| home[reg].is_some_and(|home| !func.loop_contains(home, block));
        pending.extend(func[block].insts.iter().flat_map(Inst::uses).filter(leaves));
    }
    while let Some(reg) = pending.pop() {
        if func.bank(reg) == Bank::Vector && reg.is_virtual() {
            func.set_all_lanes(reg);
            pending.extend(kept_from[reg].take().unwrap_or_default());
        }
    }
}
