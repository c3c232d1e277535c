//! Saves d8 to d15 in the body of a function, where the prologue would be too early.
//!
//! ```text
//! vpush {d8-d9}; bl SystemInit; ...; vpop    =>    bl SystemInit; vstm {d8-d9}; ...; vldm
//! ```
//!
//! A call or a volatile store may be what switches the floating-point unit on. If one can come
//! before the function's first floating-point instruction, the prologue only leaves room. The
//! registers are then saved just before they are first written and restored just after their last
//! use. They stay saved between two uses, unless another path joins there that has not saved them
//! and may have the unit off, as it has not used it since the last call.

use crate::finish::live_units::{LiveUnits, live_before};
use heliac_ir::{Id, Table};
use heliac_machine::{
    BlockId, CALLEE_SAVED, FLOAT_UNITS, Guard, Inst, MachineBlock, MachineFunction, Mods, Opcode,
    Operand, Reg, SlotId, Traits,
};

const KEPT: u64 = CALLEE_SAVED & FLOAT_UNITS;

/// A fact for the point before each instruction of each block.
type Facts = Table<BlockId, Vec<bool>>;

/// The least facts that satisfy a rule, which gets a point, its instruction, and whether the fact
/// holds at any point that can come just before it (`forwards`) or just after it.
fn solve(
    func: &MachineFunction,
    direction: Direction,
    rule: impl Fn((BlockId, usize), &Inst, bool) -> bool,
) -> Facts {
    let predecessors = func.predecessors();
    let (mut facts, mut pending) = (Facts::default(), func.order.clone());
    pending.iter().for_each(|&block| facts[block] = vec![false; func[block].insts.len()]);
    let mut is_pending: Table<BlockId, bool> = Table::filled_with(true);
    if direction == Direction::Forwards {
        pending.reverse();
    }
    while let Some(block) = pending.pop() {
        is_pending[block] = false;
        let (earlier, later) =
            (&predecessors[block.index()], func[block].successors().collect::<Vec<_>>());
        let mut places: Vec<usize> = (0..func[block].insts.len()).collect();
        let (mut holds, dependents): (bool, &[BlockId]) = match direction {
            Direction::Forwards => {
                (earlier.iter().any(|&from| facts[from].last() == Some(&true)), &later)
            }
            Direction::Backwards => {
                places.reverse();
                (func[block].successors().any(|next| facts[next][0]), earlier)
            }
        };
        let mut has_changed = false;
        for at in places {
            holds = rule((block, at), &func[block].insts[at], holds);
            has_changed = std::mem::replace(&mut facts[block][at], holds) != holds;
        }
        for &other in dependents.iter().filter(|_| has_changed) {
            pending.extend((!std::mem::replace(&mut is_pending[other], true)).then_some(other));
        }
    }
    facts
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Forwards,
    Backwards,
}

fn writes_kept(inst: &Inst) -> bool {
    inst.op != Opcode::Undefined && inst.units_written() & KEPT != 0
}

/// The points from which a path meets something that may switch the unit on, and only then an
/// instruction that needs it.
fn may_be_off(func: &MachineFunction) -> Facts {
    let leads_to_use =
        solve(func, Direction::Backwards, |_, inst, later| later || func.uses_float_unit(inst));
    solve(func, Direction::Backwards, |(block, at), inst, later| {
        if func.uses_float_unit(inst) {
            return later && matches!(inst.guard, Guard::If(_));
        }
        later || (inst.may_switch_float_unit() && leads_to_use[block][at])
    })
}

/// The points at which d8 to d15 hold a value that the function reads later.
fn live_points(func: &MachineFunction) -> Facts {
    let (live, mut facts) = (LiveUnits::new(func, false), Facts::default());
    for &block in &func.order {
        let insts = func[block].insts.iter().zip(live.after_each(func, block));
        facts[block] = insts.map(|(inst, after)| live_before(inst, after) & KEPT != 0).collect();
    }
    facts
}

pub(super) struct LateSaves {
    /// The points at which the caller's values are in the frame.
    is_saved: Facts,
}

impl LateSaves {
    /// `None` if the prologue can save the registers.
    pub fn plan(func: &MachineFunction) -> Option<Self> {
        let start = func.frame.built_in.unwrap_or(func.order[0]);
        if func.frame.keeps_float_state || !func.insts().any(writes_kept) {
            return None;
        }
        let may_be_off = may_be_off(func);
        if !may_be_off[start][0] {
            return None;
        }
        let is_live = live_points(func);
        let is_untouched = solve(func, Direction::Forwards, |point, inst, earlier| {
            (earlier || point == (start, 0)) && !writes_kept(inst)
        });
        let is_in_doubt = solve(func, Direction::Forwards, |point, inst, earlier| {
            let needs_unit = func.uses_float_unit(inst) && !matches!(inst.guard, Guard::If(_));
            (earlier || point == (start, 0)) && !needs_unit || inst.may_switch_float_unit()
        });
        let mut is_worth_keeping = solve(func, Direction::Backwards, |(block, at), inst, later| {
            let is_too_early =
                [&is_untouched, &is_in_doubt, &may_be_off].iter().all(|facts| facts[block][at]);
            writes_kept(inst) || is_live[block][at] || (later && !is_too_early)
        });
        // No code can go on the edge of an indirect jump, so all that it joins must agree.
        let is_indirect = |block: &BlockId| func[*block].terminator().op == Opcode::JumpTo;
        let is_joined = |block: BlockId, at: usize| {
            let is_last = at + 1 == func[block].insts.len();
            (is_last && is_indirect(&block)) || (at == 0 && func[block].address_taken)
        };
        let joints = || {
            let points = |&block: &BlockId| [(block, 0), (block, func[block].insts.len() - 1)];
            func.order.iter().flat_map(points).filter(|&(block, at)| is_joined(block, at))
        };
        let is_saved_at_joints =
            joints().any(|(block, at)| is_live[block][at] || writes_kept(&func[block].insts[at]));
        for (block, at) in joints() {
            is_worth_keeping[block][at] = is_saved_at_joints;
        }
        let is_saved = solve(func, Direction::Forwards, |(block, at), inst, earlier| {
            is_worth_keeping[block][at] && (earlier || writes_kept(inst) || is_joined(block, at))
        });
        Some(Self { is_saved })
    }

    /// Adds a save or a restore wherever the state changes.
    pub fn insert(&self, func: &mut MachineFunction, area: SlotId, doubles: &[Reg]) {
        let transfer = |saves: bool| {
            let op = if saves { Opcode::Fstm } else { Opcode::Fldm };
            let mut inst = Inst::new(op, &[Operand::Slot(area), 0.into()]).with(Mods::FRAME);
            let operand = |&reg: &Reg| if saves { reg.into() } else { Operand::Def(reg) };
            inst.operands.extend(doubles.iter().map(operand));
            inst
        };
        let (predecessors, blocks) = (func.predecessors(), func.order.clone());
        for &block in &blocks {
            let states = &self.is_saved[block];
            for at in (1..states.len()).rev().filter(|&at| states[at] != states[at - 1]) {
                func[block].insts.insert(at, transfer(states[at]));
            }
        }
        for &to in &blocks {
            let (state, mut sources) = (self.is_saved[to][0], predecessors[to.index()].clone());
            sources.dedup();
            let count = sources.len();
            sources.retain(|&mut from| self.is_saved[from].last() != Some(&state));
            if count > 0 && sources.len() == count {
                func[to].insts.insert(0, transfer(state));
                continue;
            }
            for from in sources {
                put_on_edge(func, from, to, transfer(state));
            }
        }
    }
}

fn put_on_edge(func: &mut MachineFunction, from: BlockId, to: BlockId, inst: Inst) {
    let end = func[from].terminator();
    if end.blocks().count() == 1 && !end.is(Traits::ASSEMBLY) {
        return func[from].append(inst);
    }
    let in_loop = func.loops_of(from).find(|&holder| func.loop_contains(holder, to));
    let middle = func.add_block(MachineBlock {
        insts: vec![inst, Inst::jump(to)],
        frequency: func[from].frequency.min(func[to].frequency) / 2.0,
        in_loop,
        ..MachineBlock::default()
    });
    func[from].terminator_mut().map_blocks(|target| if target == to { middle } else { target });
    let place = func.order.iter().position(|&block| block == from).map_or(0, |place| place + 1);
    func.order.insert(place, middle);
}
