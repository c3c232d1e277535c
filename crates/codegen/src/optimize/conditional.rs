//! Makes the instruction behind one arm of a `csel` conditional, in the other arm's register.
//!
//! ```text
//! x = eor a, b; d = csel x, y, eq     =>     d = y; it eq; eoreq d, a, b
//! ```
//!
//! That is never longer, and an `it` can serve several instructions and start together with another.
//! It is done only where `y` ends, so that its copy vanishes.

use super::share::is_pure;
use heliac_ir::Table;
use heliac_machine::{BlockId, Guard, Inst, MachineFunction, Opcode, Operand, Reg, Timing};

#[derive(Clone, Copy, Default)]
struct Life {
    /// The block and the place of its definition.
    made: Option<(BlockId, usize)>,
    uses: u32,
    /// The place of its last use; `usize::MAX` if a phi or another block has one.
    last_use: usize,
}

fn lives(func: &MachineFunction) -> Table<Reg, Life> {
    let mut lives: Table<Reg, Life> = func.register_table();
    for &block in &func.order {
        for (at, inst) in func[block].insts.iter().enumerate() {
            for reg in inst.uses() {
                let life = &mut lives[reg];
                let is_local = inst.op != Opcode::Phi && life.made.is_some_and(|at| at.0 == block);
                life.last_use = life.last_use.max(if is_local { at } else { usize::MAX });
                life.uses += 1;
            }
            inst.defs().for_each(|reg| lives[reg].made = Some((block, at)));
        }
    }
    lives
}

fn is_simple(inst: &Inst) -> bool {
    is_pure(inst)
        && inst.guard == Guard::Always
        && inst.may_be_conditional()
        && matches!(inst.op.row().timing, Timing::Alu | Timing::Shift)
        && !inst.is(heliac_machine::Traits::PSEUDO)
        && matches!(inst.operands[0], Operand::Def(_))
}

pub(crate) fn make_conditional(func: &mut MachineFunction) {
    if !func.insts().any(|inst| inst.op == Opcode::Csel) {
        return;
    }
    let lives = lives(func);
    for block in func.order.clone() {
        let mut is_merged = vec![false; func[block].insts.len()];
        for at in 0..is_merged.len() {
            let (insts, choice) = (&func[block].insts, &func[block].insts[at]);
            if choice.op != Opcode::Csel {
                continue;
            }
            let orders = [(1, 2, choice.cond), (2, 1, choice.cond.inverse())];
            let merged = orders.into_iter().find_map(|(arm, other, cond)| {
                let (arm, other) = (choice.operands[arm].read()?, choice.operands[other].read()?);
                let (home, place) = lives[arm].made?;
                let is_own = home == block && lives[arm].uses == 1 && lives[other].last_use == at;
                let mut inst = insts.get(place).filter(|inst| is_own && is_simple(inst))?.clone();
                inst.operands[0] = Operand::tied(choice.reg(0), other);
                Some((place, inst.guarded(Guard::If(cond))))
            });
            if let Some((place, inst)) = merged
                && func.decisions.allow("made an instruction conditional", inst.origin())
            {
                (func[block].insts[at], is_merged[place]) = (inst, true);
            }
        }
        let mut is_merged = is_merged.into_iter();
        func[block].insts.retain(|_| is_merged.next() != Some(true));
    }
}
