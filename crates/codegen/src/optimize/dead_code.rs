//! Removes instructions on which no effect depends. Registers may have several definitions.

use heliac_ir::{Id, Table};
use heliac_machine::{Inst, MachineFunction, Opcode, Reg};
use smallvec::SmallVec;

/// An instruction, by its block and its place there.
type Place = (usize, usize);

fn is_root(inst: &Inst) -> bool {
    inst.has_effects() || inst.defs().any(|reg| !reg.is_virtual()) || inst.op == Opcode::Entry
}

pub(crate) fn remove_dead_code(func: &mut MachineFunction) {
    let mut definitions: Table<Reg, SmallVec<[Place; 1]>> = Table::default();
    let mut needed: Vec<Vec<bool>> =
        func.blocks.iter().map(|b| vec![false; b.insts.len()]).collect();
    let mut pending = Vec::new();
    for &block in &func.order {
        for (at, inst) in func[block].insts.iter().enumerate() {
            let place = (block.index(), at);
            inst.defs().filter(|reg| reg.is_virtual()).for_each(|reg| definitions[reg].push(place));
            pending.extend(is_root(inst).then_some(place));
        }
    }
    while let Some((block, at)) = pending.pop() {
        if std::mem::replace(&mut needed[block][at], true) {
            continue;
        }
        let insts = &func.blocks[block].insts;
        for reg in insts[at].uses().filter(|reg| reg.is_virtual()) {
            pending.extend(std::mem::take(&mut definitions[reg]));
        }
        if insts[at].reads_flags() {
            pending.extend(insts[..at].iter().rposition(Inst::writes_flags).map(|at| (block, at)));
        }
    }
    for (block, needed) in func.blocks.iter_mut().zip(needed) {
        let mut needed = needed.into_iter();
        block.insts.retain(|_| needed.next().unwrap_or(true));
    }
}
