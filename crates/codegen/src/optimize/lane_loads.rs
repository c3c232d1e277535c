//! Loads a float straight into its place in a vector register.
//!
//! ```text
//! vldr d, [p]; vmov q.high, d     =>     vldr q.high, [p]
//! ```
//!
//! The load moves down to the copy, so nothing between the two may change memory.

use heliac_ir::Table;
use heliac_machine::{Bank, Guard, Inst, MachineFunction, Opcode, Operand, Part, Reg};
use rustc_hash::FxHashMap;

/// The register that `inst` copies, whole, into a part of a vector.
fn inserted(inst: &Inst) -> Option<Reg> {
    match (inst.op, inst.guard, &inst.operands[..]) {
        (Opcode::Fmov, Guard::Always, &[to, Operand::Use(from, Part::Whole)])
            if to.is_tied() && to.part() != Part::Whole =>
        {
            Some(from)
        }
        _ => None,
    }
}

pub(crate) fn load_into_lanes(func: &mut MachineFunction) {
    let insts = || func.order.iter().flat_map(|&block| &func[block].insts);
    if !insts().any(|inst| inserted(inst).is_some()) {
        return;
    }
    let mut uses: Table<Reg, u32> = func.register_table();
    insts().flat_map(Inst::uses).for_each(|reg| uses[reg] += 1);
    for block in func.order.clone() {
        let (mut loads, mut moves) = (FxHashMap::default(), Vec::new());
        for (at, inst) in func[block].insts.iter().enumerate() {
            if inst.has_effects() {
                loads.clear();
            } else if inst.op == Opcode::Fldr
                && inst.guard == Guard::Always
                && inst.uses().all(Reg::is_virtual)
                && uses[inst.reg(0)] == 1
            {
                loads.insert(inst.reg(0), at);
            } else if let Some(load) = inserted(inst).and_then(|reg| loads.remove(&reg))
                && func.bank(inst.reg(0)) == Bank::Vector
            {
                moves.push((load, at));
            }
        }
        let insts = &mut func[block].insts;
        for &(load, copy) in &moves {
            let lane = insts[copy].operands[0];
            insts[copy] = insts[load].clone();
            insts[copy].operands[0] = lane;
        }
        moves.sort_unstable();
        let mut places = 0..;
        insts.retain(|_| {
            let at = places.next();
            moves.binary_search_by_key(&at, |&(load, _)| Some(load)).is_err()
        });
    }
}
