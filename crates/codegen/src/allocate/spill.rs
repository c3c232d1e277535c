//! Replaces a register that got no physical one by a home and some shorter pieces.
//!
//! A piece is loaded from the home where it starts, and stored there after it changes. All pieces
//! of a value share one home, so a piece that is split again just loses its own loads and stores.

mod furthest;
mod rejoin;

pub(super) use rejoin::overhead;

use super::liveness::{AFTER, Liveness, Mention};
use furthest::Cuts;
use heliac_ir::{Id, Table};
use heliac_machine::{
    BlockId, Inst, LoopId, MachineFunction, Opcode, Operand, Reg, Slot, SlotId, Timing,
};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::rc::Rc;

/// How far apart, in positions, two uses in a block may be and still share a first piece.
const FIRST_GAP: u32 = 4 * 24;

#[derive(Clone)]
enum Home {
    Slot(SlotId),
    /// The instruction that makes the value from nothing.
    Constant(Rc<Inst>),
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum Scope {
    #[default]
    Function,
    Loop(LoopId),
    /// Some instructions of one block.
    Run,
    Instruction,
}

#[derive(Clone, Default)]
pub(super) struct Spiller {
    homes: Table<Reg, Option<Home>>,
    scopes: Table<Reg, Scope>,
    /// For each piece, the register that was first split.
    wholes: Table<Reg, Option<Reg>>,
    /// Found on demand. Allocation changes no edge.
    exits: Option<Exits>,
}

/// For each loop, the blocks that it leaves to, if nothing else leads to them.
type Exits = Rc<[Option<Vec<BlockId>>]>;

/// What is to be put around one instruction.
#[derive(Default)]
struct Edit {
    /// Stores for a loop that was just left, which come before all else.
    first: Vec<Inst>,
    before: Vec<Inst>,
    after: Vec<Inst>,
    removed: bool,
}

struct Splitter<'a> {
    func: &'a mut MachineFunction,
    liveness: &'a Liveness,
    exits: Exits,
    edits: BTreeMap<u32, Edit>,
}

fn inst_of<'f>(func: &'f MachineFunction, liveness: &Liveness, mention: &Mention) -> &'f Inst {
    &func[mention.block].insts[liveness.place(mention)]
}

/// The instruction that gives a register its only value, if that is a constant.
pub(super) fn constant_of<'f>(
    func: &'f MachineFunction,
    liveness: &Liveness,
    reg: Reg,
) -> Option<&'f Inst> {
    let mut writes = liveness.lives[reg].mentions.iter().filter(|mention| mention.writes.is_some());
    let first = inst_of(func, liveness, writes.next()?);
    (first.is_constant() && writes.next().is_none() && !func.all_lanes(reg)).then_some(first)
}

impl Spiller {
    pub fn is_minimal(&self, reg: Reg) -> bool {
        self.scopes[reg] == Scope::Instruction
    }

    /// How many loads and stores it would take to keep a register in memory.
    pub fn traffic(&self, func: &MachineFunction, liveness: &Liveness, reg: Reg) -> f64 {
        let (constant, is_piece) = (constant_of(func, liveness, reg), self.homes[reg].is_some());
        let cost = |mention: &Mention| {
            let frequency = f64::from(func[mention.block].frequency);
            let is_transfer = is_piece
                && matches!(inst_of(func, liveness, mention).op, Opcode::Spill | Opcode::Reload);
            let stores = mention.writes.is_some() && constant.is_none();
            let count = if is_transfer {
                0.0
            } else {
                f64::from(u8::from(mention.reads) + u8::from(stores))
            };
            count * if func.for_size { frequency.sqrt().sqrt() } else { frequency }
        };
        let is_cheap = constant.is_some_and(|inst| inst.op.row().timing == Timing::Alu);
        liveness.lives[reg].mentions.iter().map(cost).sum::<f64>()
            * if is_cheap { 0.5 } else { 1.0 }
    }

    pub fn split(&mut self, func: &mut MachineFunction, liveness: &Liveness, cuts: &Cuts) {
        for &reg in cuts.keys() {
            if self.homes[reg].is_none() {
                self.homes[reg] = Some(match constant_of(func, liveness, reg) {
                    Some(inst) => Home::Constant(Rc::new(inst.clone())),
                    None => Home::Slot(func.add_slot(Slot::Spill { size: func.bank(reg).bytes() })),
                });
            }
        }
        let exits = self.exits.get_or_insert_with(|| dedicated_exits(func).into()).clone();
        let mut splitter = Splitter { func, liveness, exits, edits: BTreeMap::new() };
        cuts.iter().for_each(|(&reg, cuts)| self.split_one(&mut splitter, reg, cuts));
        splitter.apply();
    }

    fn split_one(&mut self, splitter: &mut Splitter<'_>, reg: Reg, cuts: &[u32]) {
        let Some(home) = self.homes[reg].clone() else { return };
        let life = &splitter.liveness.lives[reg];
        let mut in_loops: Vec<(LoopId, Vec<Mention>)> = Vec::new();
        // Each run, and whether a store of the old piece relied on it.
        let mut runs: Vec<(SmallVec<[Mention; 4]>, bool)> = Vec::new();
        let is_transfer = |mention: &Mention| {
            home.is_transfer(inst_of(splitter.func, splitter.liveness, mention), reg)
        };
        let (transfers, real): (Vec<Mention>, Vec<Mention>) =
            life.mentions.iter().partition(|m| is_transfer(m));
        let widest = real.windows(2).map(|pair| pair[1].at - pair[0].at).max().unwrap_or(0);
        let is_local = self.scopes[reg] == Scope::Run || life.is_local(splitter.liveness);
        let gap = if is_local { widest * 2 / 3 } else { FIRST_GAP };
        for &mention in &real {
            if let Some(holder) = splitter.carrying_loop(reg, self.scopes[reg], mention.block) {
                match in_loops.iter_mut().rev().find(|(known, _)| *known == holder) {
                    Some((_, mentions)) => mentions.push(mention),
                    None => in_loops.push((holder, vec![mention])),
                }
                continue;
            }
            let calls = &splitter.liveness.calls;
            let continues = |last: &Mention| {
                let next_call = calls.get(calls.partition_point(|&call| call < last.at));
                let is_near = match cuts {
                    [] => mention.at - last.at <= gap,
                    _ => !cuts.iter().any(|cut| (last.at..mention.at).contains(cut)),
                };
                last.block == mention.block
                    && is_near
                    && next_call.is_none_or(|&call| call >= mention.at)
            };
            match runs.last_mut().filter(|(run, _)| run.last().is_some_and(continues)) {
                Some((run, _)) => run.push(mention),
                None => runs.push(([mention][..].into(), false)),
            }
        }
        for transfer in transfers {
            splitter.edits.entry(transfer.at).or_default().removed = true;
            let started = runs.partition_point(|(run, _)| run[0].at < transfer.at);
            if let Some((run, is_stored)) = runs[..started].last_mut() {
                *is_stored |= transfer.reads && run[0].block == transfer.block;
            }
        }
        for (holder, mentions) in in_loops {
            let piece = self.new_piece(splitter, reg, Scope::Loop(holder), &mentions);
            splitter.surround_loop(reg, piece, &home, holder, &mentions);
        }
        for (run, is_stored) in runs {
            let scope = if run.len() == 1 { Scope::Instruction } else { Scope::Run };
            let piece = self.new_piece(splitter, reg, scope, &run);
            if run[0].reads {
                splitter.edits.entry(run[0].at).or_default().before.push(home.load(piece));
            }
            let is_needed = is_stored || life.ranges.contains(run[run.len() - 1].at + AFTER);
            if let Some(write) =
                run.iter().rfind(|mention| mention.writes.is_some()).filter(|_| is_needed)
            {
                splitter.edits.entry(write.at).or_default().after.extend(home.store(piece));
            }
        }
    }

    fn new_piece(
        &mut self,
        splitter: &mut Splitter<'_>,
        whole: Reg,
        scope: Scope,
        mentions: &[Mention],
    ) -> Reg {
        let piece = splitter.func.new_reg_like(whole);
        (self.homes[piece], self.scopes[piece]) = (self.homes[whole].clone(), scope);
        self.wholes[piece] = self.wholes[whole].or(Some(whole));
        for mention in mentions {
            let inst = &mut splitter.func[mention.block].insts[splitter.liveness.place(mention)];
            inst.map_regs(|reg| if reg == whole { piece } else { reg });
        }
        piece
    }
}

impl Home {
    fn load(&self, to: Reg) -> Inst {
        match self {
            Self::Slot(slot) => {
                Inst::new(Opcode::Reload, &[Operand::Def(to), Operand::Slot(*slot)])
            }
            Self::Constant(inst) => {
                let mut inst = Inst::clone(inst).at(None);
                inst.operands[0] = Operand::Def(to);
                inst
            }
        }
    }

    fn store(&self, from: Reg) -> Option<Inst> {
        let Self::Slot(slot) = self else { return None };
        Some(Inst::new(Opcode::Spill, &[from.into(), Operand::Slot(*slot)]))
    }

    /// Whether an instruction only moves `reg` to or from this home.
    fn is_transfer(&self, inst: &Inst, reg: Reg) -> bool {
        match self {
            Self::Slot(_) => matches!(inst.op, Opcode::Spill | Opcode::Reload),
            Self::Constant(_) => inst.defs().any(|def| def == reg),
        }
    }
}

fn dedicated_exits(func: &MachineFunction) -> Vec<Option<Vec<BlockId>>> {
    let mut exits: Vec<_> =
        func.loops.iter().map(|found| found.preheader.map(|_| Vec::new())).collect();
    let predecessors = func.predecessors();
    for &block in &func.order {
        for target in func[block].successors() {
            for left in
                func.loops_of(block).take_while(|&holder| !func.loop_contains(holder, target))
            {
                let is_dedicated =
                    predecessors[target.index()].iter().all(|&from| func.loop_contains(left, from));
                match &mut exits[left.index()] {
                    Some(known) if is_dedicated => {
                        known.extend((!known.contains(&target)).then_some(target))
                    }
                    known => *known = None,
                }
            }
        }
    }
    exits
}

impl Splitter<'_> {
    /// The outermost loop around a block, inside `scope`, that the register lives into or out of.
    fn carrying_loop(&self, reg: Reg, scope: Scope, block: BlockId) -> Option<LoopId> {
        let is_live = |&block: &BlockId| self.liveness.is_live_in(reg, block);
        let holders =
            self.func.loops_of(block).filter(|_| matches!(scope, Scope::Function | Scope::Loop(_)));
        let carries = |&holder: &LoopId| {
            let exits = self.exits[holder.index()].as_ref();
            exits.is_some_and(|exits| {
                is_live(&self.func[holder].header) || exits.iter().any(is_live)
            })
        };
        holders.take_while(|&holder| scope != Scope::Loop(holder)).filter(carries).last()
    }

    fn surround_loop(
        &mut self,
        whole: Reg,
        piece: Reg,
        home: &Home,
        holder: LoopId,
        mentions: &[Mention],
    ) {
        let is_written = mentions.iter().any(|mention| mention.writes.is_some());
        let found = &self.func[holder];
        let is_entered =
            self.liveness.is_live_in(whole, found.header) || matches!(home, Home::Constant(_));
        if let Some(preheader) = found.preheader.filter(|_| is_entered) {
            let terminator = self.liveness.spans[preheader].1 - 4;
            self.edits.entry(terminator).or_default().before.push(home.load(piece));
        }
        for &exit in self.exits[holder.index()].iter().flatten() {
            if is_written && self.liveness.is_live_in(whole, exit) {
                self.edits
                    .entry(self.liveness.spans[exit].0)
                    .or_default()
                    .first
                    .extend(home.store(piece));
            }
        }
    }

    fn apply(self) {
        let mut edits = self.edits.into_iter().peekable();
        for block in self.func.order.clone() {
            let (start, end) = self.liveness.spans[block];
            if edits.peek().is_none_or(|(at, _)| *at >= end) {
                continue;
            }
            let old = std::mem::take(&mut self.func[block].insts);
            let mut insts = Vec::with_capacity(old.len() + 4);
            for (at, inst) in (start..).step_by(4).zip(old) {
                match edits.next_if(|edit| edit.0 == at) {
                    Some((_, Edit { first, before, after, removed })) => {
                        let kept = (!removed).then_some(inst);
                        insts.extend(first.into_iter().chain(before).chain(kept).chain(after));
                    }
                    None => insts.push(inst),
                }
            }
            self.func[block].insts = insts;
        }
    }
}
