//! Small improvements that need physical registers.

use super::live_units::LiveUnits;
use heliac_ir::Id;
use heliac_machine::{
    Cond, FLAGS_UNIT, Guard, Inst, MachineFunction, Mods, Opcode, Operand, Reg, Traits, Units,
};

/// How many instructions a search for a partner looks through.
const WINDOW: usize = 12;

/// Removes reloads, compares and results that are not needed.
pub(crate) fn tidy(func: &mut MachineFunction) {
    super::slots::forward_spills(func);
    super::slots::share_slots(func);
    for block in &mut func.blocks {
        let mut at = 0;
        while at < block.insts.len() {
            if is_repeated_compare(&block.insts, at)
                || fuse_compare(&mut block.insts, at).is_some()
                || fuse_subtraction(&mut block.insts, at).is_some()
            {
                block.insts.remove(at);
            } else {
                at += 1;
            }
        }
    }
    let live = LiveUnits::new(func, false);
    for block in func.order.clone() {
        let mut after = live.after_each(func, block).into_iter();
        func[block].insts.retain(|inst| {
            let is_read = after.next().is_none_or(|live| inst.units_written() & live != 0);
            let is_idle = inst.op == Opcode::Mov
                && inst.operands[1] == inst.reg(0).into()
                && !inst.writes_flags();
            inst.has_effects() || (is_read && !(is_idle && inst.shift.is_none()))
        });
    }
}

/// Whether the flags hold the result of this very compare already.
fn is_repeated_compare(insts: &[Inst], at: usize) -> bool {
    let compare = &insts[at];
    if !matches!(compare.op, Opcode::Cmp | Opcode::Cmn | Opcode::Tst | Opcode::Fcmp)
        || compare.guard != Guard::Always
    {
        return false;
    }
    let disturbs = |inst: &&Inst| inst.units_written() & (compare.units_read() | FLAGS_UNIT) != 0;
    let earlier = insts[..at].iter().rev().take(WINDOW).find(disturbs);
    earlier.is_some_and(|earlier| earlier.clone().at(compare.loc) == *compare)
}

/// Removes a compare that the only block before has just made, to branch on it.
pub(crate) fn reuse_flags(func: &mut MachineFunction) {
    let predecessors = func.predecessors();
    for block in func.order.clone().into_iter().rev() {
        let &[before] = &predecessors[block.index()][..] else { continue };
        let (earlier, own) = (&func[before].insts, &func[block].insts);
        let Some(at) = own.iter().take(WINDOW).position(Inst::writes_flags) else { continue };
        if func[before].terminator().op == Opcode::BCond
            && own[at].op == Opcode::Cmp
            && !func[block].address_taken
        {
            let both = [&earlier[earlier.len().saturating_sub(WINDOW)..], &own[..=at]].concat();
            if is_repeated_compare(&both, both.len() - 1) {
                func[block].insts.remove(at);
            }
        }
    }
}

/// Makes the instruction that computes a register set the flags that `cmp register, #0` would.
fn fuse_compare(insts: &mut [Inst], at: usize) -> Option<()> {
    let compare = &insts[at];
    let (Opcode::Cmp, Guard::Always, &[Operand::Use(reg, _), Operand::Imm(0)]) =
        (compare.op, compare.guard, &compare.operands[..])
    else {
        return None;
    };
    // Only the zero and negative flags are the same.
    let is_fine = |cond| matches!(cond, Cond::Eq | Cond::Ne | Cond::Mi | Cond::Pl);
    for reader in &insts[at + 1..] {
        let reads_others = match reader.guard {
            _ if matches!(reader.op, Opcode::Adc | Opcode::Sbc | Opcode::Rrx) => true,
            Guard::If(cond) => !is_fine(cond) || reader.writes_flags(),
            _ => reader.reads_flags() && !is_fine(reader.cond),
        };
        if reads_others {
            return None;
        }
        if reader.writes_flags() {
            break;
        }
    }
    let matters =
        |inst: &Inst| inst.reads_flags() || inst.units_written() & (reg.units() | FLAGS_UNIT) != 0;
    let source = insts[..at].iter_mut().rev().take(4 * WINDOW).find(|inst| matters(inst))?;
    let can_set = source.is(Traits::MAY_SET_FLAGS)
        && source.op != Opcode::Mul
        && source.uses().all(|reg| reg != Reg::SP);
    (can_set && source.guard == Guard::Always && source.reg(0) == reg)
        .then(|| source.mods |= Mods::SETS_FLAGS)
}

/// Makes a nearby subtraction of the same operands set the flags that a compare would.
fn fuse_subtraction(insts: &mut [Inst], at: usize) -> Option<()> {
    if (insts[at].op, insts[at].guard) != (Opcode::Cmp, Guard::Always) {
        return None;
    }
    let compare = insts[at].clone();
    let is_same = |inst: &Inst| {
        (inst.op, inst.guard, inst.shift) == (Opcode::Sub, Guard::Always, compare.shift)
            && inst.operands[1..] == compare.operands[..]
            && inst.reg(0) != Reg::SP
    };
    let disturbs = |inst: &Inst| {
        inst.reads_flags() || inst.units_written() & (compare.units_read() | FLAGS_UNIT) != 0
    };
    let matters = |place: &usize| is_same(&insts[*place]) || disturbs(&insts[*place]);
    let later = (at + 1..insts.len()).take(WINDOW).find(matters);
    let earlier =
        (0..at).rev().take(WINDOW).find(matters).filter(|&place| !disturbs(&insts[place]));
    let place = later.into_iter().chain(earlier).find(|&place| is_same(&insts[place]))?;
    insts[place].mods |= Mods::SETS_FLAGS;
    Some(())
}

/// `tst` of one bit, or of the lowest ones, as a 16-bit shift into a register that is dead.
fn test_by_shifting(insts: &mut [Inst], live: Units) -> Option<()> {
    let (test, rest) = insts.split_first_mut()?;
    let (Opcode::Tst, Guard::Always, &[Operand::Use(reg, _), Operand::Imm(mask)]) =
        (test.op, test.guard, &test.operands[..])
    else {
        return None;
    };
    let is_low_bits = mask.wrapping_add(1).count_ones() == 1;
    let scratch = (0..4).map(Reg::r).chain([reg]).find(|scratch| scratch.units() & live == 0)?;
    let count = rest.iter().position(Inst::writes_flags).map_or(rest.len(), |last| last + 1);
    let readers = || rest[..count].iter().filter(|inst| inst.reads_flags());
    let cond = |inst: &Inst| if let Guard::If(cond) = inst.guard { cond } else { inst.cond };
    let is_plain = |inst: &Inst| {
        matches!(cond(inst), Cond::Eq | Cond::Ne)
            && !inst.writes_flags()
            && !matches!(inst.op, Opcode::Fsel | Opcode::Adc | Opcode::Sbc)
    };
    if !reg.is_low()
        || mask <= 0
        || !(is_low_bits || mask.count_ones() == 1)
        || !readers().all(is_plain)
    {
        return None;
    }
    let operands = [Operand::Def(scratch), reg.into(), (mask.leading_zeros() as i32).into()];
    *test = Inst::new(Opcode::Lsl, &operands).with(Mods::SETS_FLAGS).at(test.loc);
    for reader in rest[..count].iter_mut().filter(|inst| inst.reads_flags() && !is_low_bits) {
        let sign = if cond(reader) == Cond::Eq { Cond::Pl } else { Cond::Mi };
        match &mut reader.guard {
            Guard::If(own) => *own = sign,
            _ => reader.cond = sign,
        }
    }
    Some(())
}

/// Lets instructions set the flags where those are dead and that gives a 16-bit encoding.
pub(crate) fn shorten(func: &mut MachineFunction) {
    let live = LiveUnits::new(func, true);
    for block in func.order.clone() {
        let after = live.after_each(func, block);
        for (at, &live) in after.iter().enumerate() {
            test_by_shifting(&mut func[block].insts[at..], live);
        }
        for (inst, live) in func[block].insts.iter_mut().zip(after) {
            if !inst.is(Traits::MAY_SET_FLAGS) {
                continue;
            }
            if inst.is(Traits::COMMUTES)
                && inst.shift.is_none()
                && inst.operands[2] == inst.reg(0).into()
                && inst.reg(1) != Reg::SP
            {
                inst.operands.swap(1, 2);
            }
            if live & FLAGS_UNIT == 0 && inst.guard == Guard::Always && !inst.is_narrow() {
                let setting = inst.clone().with(Mods::SETS_FLAGS);
                if setting.is_narrow() {
                    *inst = setting;
                }
            }
        }
    }
}
