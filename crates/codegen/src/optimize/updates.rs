//! Moves the instruction that makes a phi's next value below the last use of its present one.
//!
//! ```text
//! n' = sub n, 4; cmp n, 7     =>     cmp n, 7; n' = sub n, 4
//! ```
//!
//! The two values can then share a register, and the edge needs no copy. A pointer that must step
//! earlier serves the later accesses itself, at a lower offset.

use super::share::is_pure;
use heliac_ir::Table;
use heliac_machine::{Inst, MachineFunction, Mods, Opcode, Reg};
use rustc_hash::FxHashMap;

pub(crate) fn sink_updates(func: &mut MachineFunction) {
    let mut replaces: Table<Reg, Option<Reg>> = func.register_table();
    for &block in func.order.iter().rev() {
        let is_header = func[block].in_loop.is_some_and(|holder| func[holder].header == block);
        for phi in func[block].insts[..func[block].phi_count()].iter().filter(|_| is_header) {
            phi.uses().for_each(|next| replaces[next] = Some(phi.reg(0)));
        }
    }
    // Later phis come first, so a value that is merged on its way round a loop finds the header's.
    for &block in func.order.iter().rev() {
        for phi in &func[block].insts[..func[block].phi_count()] {
            if let Some(present) = replaces[phi.reg(0)] {
                phi.uses().for_each(|next| _ = replaces[next].get_or_insert(present));
            }
        }
    }
    let update = |inst: &Inst| {
        let (next, None) = (inst.defs().next()?, inst.defs().nth(1)) else { return None };
        Some((next, replaces[next].filter(|_| is_pure(inst) && inst.mask().is_none())?))
    };
    for block in &mut func.blocks {
        if block.in_loop.is_none() || !block.insts.iter().any(|inst| update(inst).is_some()) {
            continue;
        }
        for at in 0..block.insts.len() {
            if let Some((next, present)) = update(&block.insts[at]) {
                rebase(&mut block.insts[at..], next, present);
            }
        }
        let mut uses: FxHashMap<Reg, (usize, usize)> = FxHashMap::default();
        let body = &block.insts[..block.insts.len() - 1];
        for (at, inst) in body.iter().enumerate().filter(|(_, inst)| inst.op != Opcode::Phi) {
            inst.uses().for_each(|reg| uses.entry(reg).or_insert((at, at)).1 = at);
        }
        let place = |at: usize, inst: &Inst| {
            let (next, present) = update(inst)?;
            let last = uses.get(&present)?.1;
            let is_early_enough = uses.get(&next).is_none_or(|&(first, _)| first > last);
            (last > at && is_early_enough).then_some((last, 1))
        };
        let mut placed: Vec<_> = (std::mem::take(&mut block.insts).into_iter().enumerate())
            .map(|(at, inst)| (place(at, &inst).unwrap_or((at, 0)), inst))
            .collect();
        placed.sort_by_key(|(place, _)| *place);
        block.insts = placed.into_iter().map(|(_, inst)| inst).collect();
    }
}

/// If the first of `insts` steps `present` to `next`, and only accesses still want `present` when
/// `next` is first read, gives them `next` for a base.
fn rebase(insts: &mut [Inst], next: Reg, present: Reg) -> Option<()> {
    let (update, later) = insts.split_first_mut()?;
    let step = match update.op {
        _ if update.operands.get(1)?.read() != Some(present) => return None,
        Opcode::Add => update.operands[2].imm()?,
        Opcode::Sub => update.operands[2].imm()?.checked_neg()?,
        _ => return None,
    };
    let reads = |inst: &Inst, reg| inst.uses().filter(|&own| own == reg).count();
    let first = later.iter().position(|inst| reads(inst, next) > 0)?;
    let rebased = |inst: &Inst| {
        let is_plain = matches!(inst.op, Opcode::Ldr | Opcode::Str) && !inst.writes_back();
        let base = inst.base_index().filter(|_| is_plain && reads(inst, present) == 1)?;
        let offset = inst.operands[base + 1].imm()?.checked_sub(step)?;
        let mut inst = inst.clone();
        let fits = inst.reg(base) == present && inst.allows_offset(offset, Mods::empty());
        inst.operands[base..base + 2].copy_from_slice(&[next.into(), offset.into()]);
        fits.then_some(inst)
    };
    let users = (first..later.len()).filter(|&at| reads(&later[at], present) > 0);
    let users: Vec<_> = users.map(|at| Some((at, rebased(&later[at])?))).collect::<Option<_>>()?;
    users.into_iter().for_each(|(at, inst)| later[at] = inst);
    Some(())
}
