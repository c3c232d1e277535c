//! Removes every instruction on which no side effect depends, cycles of phis included.

use heliac_ir::{Function, Table, Value};

pub fn remove_dead_code(func: &mut Function) {
    let mut live: Table<Value, bool> = Table::sized(func.value_count(), false);
    let mut pending = Vec::new();
    for inst in func.all_insts() {
        if !live[inst] && func.inst(inst).has_side_effects() {
            live[inst] = true;
            pending.push(inst);
        }
        while let Some(value) = pending.pop() {
            for &arg in func.args(value) {
                if !std::mem::replace(&mut live[arg], true) {
                    pending.push(arg);
                }
            }
        }
    }
    for inst in func.all_insts().filter(|&inst| !live[inst]).collect::<Vec<_>>() {
        func.remove(inst);
    }
}
