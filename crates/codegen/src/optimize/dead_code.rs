//! Removes instructions on which no effect depends. Registers may have several definitions.

use heliac_ir::Table;
use heliac_machine::{Inst, MachineFunction, Opcode, Reg};

fn is_root(inst: &Inst) -> bool {
    inst.has_effects() || inst.defs().any(|reg| !reg.is_virtual()) || inst.op == Opcode::Entry
}

/// For each instruction of the function, in order, whether an effect depends on it.
fn needed(func: &MachineFunction) -> Vec<bool> {
    let count = func.order.iter().map(|&block| func[block].insts.len()).sum();
    // Each instruction, and the last one of its block to write the flags before it.
    let mut insts: Vec<(&Inst, Option<u32>)> = Vec::with_capacity(count);
    // The definitions of a register are a list: an instruction, and the entry before.
    let mut definitions: Vec<(u32, Option<u32>)> = Vec::with_capacity(count);
    let mut latest: Table<Reg, Option<u32>> = func.register_table();
    let mut pending = Vec::with_capacity(count);
    for &block in &func.order {
        let mut flags = None;
        for inst in &func[block].insts {
            let at = insts.len() as u32;
            for reg in inst.defs().filter(|reg| reg.is_virtual()) {
                definitions.push((at, latest[reg].replace(definitions.len() as u32)));
            }
            insts.push((inst, flags));
            if inst.writes_flags() {
                flags = Some(at);
            }
            if is_root(inst) {
                pending.push(at);
            }
        }
    }
    let mut needed = vec![false; count];
    while let Some(at) = pending.pop() {
        if std::mem::replace(&mut needed[at as usize], true) {
            continue;
        }
        let (inst, flags) = insts[at as usize];
        for reg in inst.uses() {
            while let Some(entry) = latest[reg] {
                let (definition, earlier) = definitions[entry as usize];
                pending.push(definition);
                latest[reg] = earlier;
            }
        }
        if inst.reads_flags() {
            pending.extend(flags);
        }
    }
    needed
}

pub(crate) fn remove_dead_code(func: &mut MachineFunction) {
    let mut needed = needed(func).into_iter();
    for block in func.order.clone() {
        func[block].insts.retain(|_| needed.next().unwrap_or(true));
    }
}
