//! Removes every instruction on which no side effect depends, cycles of phis included.

use heliac_ir::{Function, Table, Value};

pub fn remove_dead_code(func: &mut Function) {
    let mut live: Table<Value, bool> = Table::sized(func.value_count(), false);
    let mut pending: Vec<Value> =
        func.all_insts().filter(|&inst| func.inst(inst).has_side_effects()).collect();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut live[value], true) {
            pending.extend_from_slice(func.args(value));
        }
    }
    for inst in func.all_insts().filter(|&inst| !live[inst]).collect::<Vec<_>>() {
        func.remove(inst);
    }
}
