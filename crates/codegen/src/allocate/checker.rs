//! Proves that a function with its registers renamed, joined or spilled computes what it did.
//!
//! It shares no logic with the allocator. It knows a set of facts of the form "this location holds
//! what that original register holds", carries them through both versions of each block at once,
//! and keeps at a join only those that hold on every path. Moves, which are copies, spills, reloads
//! and constants, may differ freely between the versions. All other instructions must correspond
//! one to one, and the claim is that each of their sources holds what the original's did.

mod facts;

use facts::{Facts, Thing};
use heliac_ir::{Id, Table};
use heliac_machine::{
    BlockId, CALL_CLOBBERS, Inst, MachineFunction, Opcode, Operand, Reg, RegSet, Traits,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

#[derive(Default)]
struct Checker {
    constants: FxHashMap<Inst, usize>,
}

impl Checker {
    /// The destination and source of a move.
    fn as_move(&mut self, inst: &Inst) -> Option<(Thing, Thing)> {
        match (inst.op, &inst.operands[..]) {
            (Opcode::Copy, _) => Some((Thing::Reg(inst.reg(0)), Thing::Reg(inst.reg(1)))),
            (Opcode::Spill, &[_, Operand::Slot(slot)]) => {
                Some((Thing::Slot(slot), Thing::Reg(inst.reg(0))))
            }
            (Opcode::Reload, &[_, Operand::Slot(slot)]) => {
                Some((Thing::Reg(inst.reg(0)), Thing::Slot(slot)))
            }
            _ if inst.is_constant() => {
                let (mut key, next) = (inst.clone().at(None), self.constants.len());
                key.map_defs(|_| Reg::SP);
                Some((
                    Thing::Reg(inst.reg(0)),
                    Thing::Constant(*self.constants.entry(key).or_insert(next)),
                ))
            }
            _ => None,
        }
    }

    /// Carries the facts through a block, and gives the first instruction that breaks the claim.
    fn run(&mut self, facts: &mut Facts, original: &[Inst], new: &[Inst]) -> Option<String> {
        let (mut original, mut fault) = (original.iter(), None);
        for inst in new {
            if let Some((to, from)) = self.as_move(inst) {
                facts.copy_location(to, from);
                continue;
            }
            let twin = original.find(|twin| {
                let Some((to, from)) = self.as_move(twin) else { return true };
                facts.copy_name(to, from);
                false
            });
            let Some(twin) = twin.filter(|twin| twin.op == inst.op) else {
                return Some(format!("`{inst}` has no counterpart"));
            };
            for (name, location) in
                twin.uses().zip(inst.uses()).filter(|&(name, _)| name != Reg::SP)
            {
                if !facts.holds(Thing::Reg(location), Thing::Reg(name)) {
                    fault.get_or_insert_with(|| {
                        format!("in `{inst}`, {location} does not hold {name} of `{twin}`")
                    });
                }
            }
            let clobbers = match inst.op {
                Opcode::Dls | Opcode::Dlstp | Opcode::Le | Opcode::Letp => Reg::LR.units(),
                _ if inst.is(Traits::CALL) => CALL_CLOBBERS,
                _ => 0,
            };
            if clobbers != 0 {
                RegSet::within(clobbers).iter().for_each(|reg| facts.clobber(Thing::Reg(reg)));
            }
            for (name, location) in twin.defs().zip(inst.defs()) {
                facts.define(Thing::Reg(location), Thing::Reg(name));
            }
        }
        fault
    }
}

/// The original's registers that some block reads before it writes them.
fn names_across_blocks(func: &MachineFunction) -> Table<Reg, bool> {
    let (mut across, mut written_in) = (Table::default(), Table::<Reg, Option<BlockId>>::default());
    for &block in &func.order {
        for inst in &func[block].insts {
            inst.uses()
                .filter(|&reg| written_in[reg] != Some(block))
                .for_each(|reg| across[reg] = true);
            inst.defs().for_each(|reg| written_in[reg] = Some(block));
        }
    }
    across
}

pub(crate) fn check(original: &MachineFunction, new: &MachineFunction) -> Result<(), String> {
    let (mut checker, across) = (Checker::default(), names_across_blocks(original));
    let mut entries: Vec<Option<Facts>> = vec![None; new.blocks.len()];
    let mut faults: Vec<Option<String>> = vec![None; new.blocks.len()];
    entries[new.order[0].index()] = Some(Facts::default());
    let mut pending = BTreeSet::from([new.order[0]]);
    while let Some(block) = pending.pop_first() {
        let mut facts = entries[block.index()].clone().unwrap_or_default();
        faults[block.index()] = checker.run(&mut facts, &original[block].insts, &new[block].insts);
        facts.keep_names(|name| !matches!(name, Thing::Reg(reg) if !across[reg]));
        for target in new[block].successors() {
            let before = entries[target.index()].as_ref().map(Facts::count);
            let known = entries[target.index()].get_or_insert_with(|| facts.clone());
            *known = known.shared_with(&facts);
            pending.extend((before != Some(known.count())).then_some(target));
        }
    }
    for &block in &new.order {
        let forbidden =
            new.reserved | if new.in_hardware_loop(block) { Reg::LR.units() } else { 0 };
        let mut chosen = new[block].insts.iter().filter(|inst| !inst.is(Traits::ASSEMBLY));
        if let Some(inst) = chosen.find(|inst| inst.defs().any(|reg| reg.units() & forbidden != 0))
        {
            return Err(format!("`{inst}` in {block:?} writes a reserved register"));
        }
        if let Some(fault) = &faults[block.index()] {
            return Err(format!("{fault}, in {block:?}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use heliac_ir::Symbol;
    use heliac_machine::{Bank, Cond, MachineBlock, SlotId};
    use heliac_target::{Core, Subtarget};

    fn function(blocks: Vec<Vec<Inst>>) -> MachineFunction {
        let mut func = MachineFunction::new(Symbol::new("f"), Subtarget::of(Core::CortexM55));
        for insts in blocks {
            let block = func.add_block(MachineBlock { insts, ..MachineBlock::default() });
            func.order.push(block);
        }
        (0..3).for_each(|_| _ = func.new_reg(Bank::Core));
        func
    }

    fn virtuals() -> [Reg; 3] {
        [0, 1, 2].map(|number| Reg::from_index(Reg::FIRST_VIRTUAL + number))
    }

    fn load(to: Reg) -> Inst {
        Inst::new(Opcode::Ldr, &[Operand::Def(to), Reg::SP.into(), 0.into()])
    }

    fn store(from: Reg) -> Inst {
        Inst::new(Opcode::Str, &[from.into(), Reg::SP.into(), 0.into()])
    }

    fn number(to: Reg, value: i32) -> Inst {
        Inst::new(Opcode::Mov, &[Operand::Def(to), value.into()])
    }

    /// Loads `first`, does `between`, and stores `last`.
    fn around(first: Reg, between: &[Inst], last: Reg) -> MachineFunction {
        function(vec![
            [&[load(first)], between, &[store(last), Inst::new(Opcode::Return, &[])]].concat(),
        ])
    }

    #[test]
    fn a_value_survives_a_call_only_in_a_saved_register_or_its_own_slot() {
        let ([a, ..], r) = (virtuals(), Reg::r);
        let call = Inst::new(Opcode::Call, &[Operand::Global(Symbol::new("g"), 0)]);
        let spill = Inst::new(Opcode::Spill, &[r(1).into(), Operand::Slot(SlotId(0))]);
        let reload =
            |slot| Inst::new(Opcode::Reload, &[Operand::Def(r(2)), Operand::Slot(SlotId(slot))]);
        let calls = std::slice::from_ref(&call);
        let original = around(a, calls, a);
        let through = |slot| around(r(1), &[spill.clone(), call.clone(), reload(slot)], r(2));
        assert!(check(&original, &around(r(4), calls, r(4))).is_ok());
        assert!(check(&original, &around(r(1), calls, r(1))).is_err());
        assert!(check(&original, &through(0)).is_ok());
        assert!(check(&original, &through(1)).is_err());
    }

    #[test]
    fn registers_that_overlap_overwrite_each_other() {
        let [a, b, _] = virtuals();
        let original = around(a, &[load(b)], a);
        assert!(check(&original, &around(Reg::q(0), &[load(Reg::s(4))], Reg::q(0))).is_ok());
        assert!(check(&original, &around(Reg::q(0), &[load(Reg::s(3))], Reg::q(0))).is_err());
    }

    #[test]
    fn a_constant_may_be_made_again_but_not_changed() {
        let ([a, b, _], r) = (virtuals(), Reg::r);
        let original = around(a, &[number(b, 5)], b);
        assert!(check(&original, &around(r(0), &[number(r(1), 5), number(r(2), 5)], r(2))).is_ok());
        assert!(
            check(&original, &around(r(0), &[number(r(1), 5), number(r(2), 6)], r(2))).is_err()
        );
    }

    #[test]
    fn a_copy_is_known_after_a_join_only_if_every_path_made_it() {
        let ([a, b, _], r) = (virtuals(), Reg::r);
        let copy = |to, from: Reg| Inst::new(Opcode::Copy, &[Operand::Def(to), from.into()]);
        let diamond = |first: Reg, left: Inst, right: Inst, last: Reg| {
            let targets = [Operand::Block(BlockId(1)), Operand::Block(BlockId(2))];
            function(vec![
                vec![load(first), Inst::new(Opcode::BCond, &targets).on(Cond::Ne)],
                vec![left, Inst::jump(BlockId(3))],
                vec![right, Inst::jump(BlockId(3))],
                vec![store(last), Inst::new(Opcode::Return, &[])],
            ])
        };
        let original = diamond(a, copy(b, a), number(b, 5), b);
        let new = |left, right| check(&original, &diamond(r(0), left, right, r(1)));
        assert!(new(copy(r(1), r(0)), number(r(1), 5)).is_ok());
        assert!(new(copy(r(1), r(0)), number(r(1), 6)).is_err());
        assert!(new(copy(r(1), r(0)), copy(r(1), r(0))).is_err());
        assert!(new(number(r(1), 5), copy(r(1), r(0))).is_err());
        assert!(new(copy(r(2), r(0)), number(r(1), 5)).is_err());
    }

    #[test]
    fn what_a_loop_overwrites_is_lost_on_its_second_pass() {
        let looping = |kept: Reg, temporary: Reg| {
            let targets = [Operand::Block(BlockId(1)), Operand::Block(BlockId(2))];
            function(vec![
                vec![load(kept), Inst::jump(BlockId(1))],
                vec![store(kept), load(temporary), Inst::new(Opcode::BCond, &targets).on(Cond::Ne)],
                vec![Inst::new(Opcode::Return, &[])],
            ])
        };
        let original = looping(virtuals()[0], virtuals()[1]);
        assert!(check(&original, &looping(Reg::r(0), Reg::r(1))).is_ok());
        assert!(check(&original, &looping(Reg::r(0), Reg::r(0))).is_err());
    }
}
