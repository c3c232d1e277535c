//! Removes a 64-bit compare whose result the flags still hold. Selection makes one for each user.

use heliac_ir::Table;
use heliac_machine::{Guard, Inst, MachineFunction, Opcode, Reg};

pub(crate) fn share_compares(func: &mut MachineFunction) {
    let mut is_read: Table<Reg, bool> = func.register_table();
    func.insts().flat_map(Inst::uses).for_each(|reg| is_read[reg] = true);
    // The operands of `cmp` of the low words and `sbcs` of the high ones, into a dead register.
    let as_compare = |insts: &[Inst]| {
        let [low, high, ..] = insts else { return None };
        let is_plain =
            [low, high].iter().all(|inst| inst.guard == Guard::Always && inst.shift.is_none());
        let is_pair = (low.op, high.op) == (Opcode::Cmp, Opcode::Sbc) && high.writes_flags();
        (is_plain && is_pair && !is_read[high.reg(0)])
            .then(|| [low.operands[0], low.operands[1], high.operands[1], high.operands[2]])
    };
    for block in &mut func.blocks {
        let (mut at, mut held) = (0, None);
        while at < block.insts.len() {
            match as_compare(&block.insts[at..]) {
                same @ Some(_) if same == held => _ = block.insts.drain(at..at + 2),
                new @ Some(_) => (at, held) = (at + 2, new),
                None => (at, held) = (at + 1, held.filter(|_| !block.insts[at].writes_flags())),
            }
        }
    }
}
