//! Spill slots: reloads that a register makes needless, stores that nothing reloads, and sharing.

use heliac_ir::{Id, Table};
use heliac_machine::{
    BlockId, Guard, Inst, MachineFunction, Memory, Opcode, Operand, Reg, Slot, SlotId, Traits,
};
use std::collections::BTreeSet;

/// Slots whose values core registers hold.
type Held = Vec<(SlotId, Reg)>;

/// A reload of a slot whose value a core register still holds becomes a move.
pub(super) fn forward_spills(func: &mut MachineFunction) {
    let predecessors = func.predecessors();
    let mut at_end: Table<BlockId, Held> = Table::default();
    for block in func.order.clone() {
        let mut held = match predecessors[block.index()][..] {
            [only] if !func[block].address_taken => at_end[only].clone(),
            _ => Held::new(),
        };
        func[block].insts.iter_mut().for_each(|inst| forward(inst, &mut held));
        // The instructions of a hardware loop change `lr`.
        held.retain(|&(_, reg)| reg != Reg::LR);
        at_end[block] = held;
    }
}

fn forward(inst: &mut Inst, held: &mut Held) {
    let slot = match (inst.op, inst.memory) {
        (Opcode::Ldr | Opcode::Str, Memory::Private(slot)) => Some(slot),
        _ => None,
    };
    let known = held.iter().find(|&&(own, _)| Some(own) == slot).map(|&(_, reg)| reg);
    if let (Opcode::Ldr, Some(source)) = (inst.op, known) {
        *inst = Inst::new(Opcode::Mov, &[inst.operands[0], source.into()])
            .guarded(inst.guard)
            .at(inst.loc);
    }
    let written = inst.units_written();
    held.retain(|&(own, reg)| {
        reg.units() & written == 0 && !(inst.op == Opcode::Str && Some(own) == slot)
    });
    held.extend(slot.filter(|_| inst.guard == Guard::Always).map(|slot| (slot, inst.reg(0))));
}

/// Walks a block backwards from the slots that are read after it, and shows `visit` each store with
/// the slots that are read after that.
fn walk(
    func: &MachineFunction,
    block: BlockId,
    live: &mut BTreeSet<SlotId>,
    mut visit: impl FnMut(usize, SlotId, &BTreeSet<SlotId>),
) {
    for (at, inst) in func[block].insts.iter().enumerate().rev() {
        match func.spill_slot(inst) {
            Some(slot) if inst.is(Traits::STORE) => {
                visit(at, slot, live);
                // A vector that is stored by halves starts with the lower.
                if inst.operands[2] == Operand::Imm(0) {
                    live.remove(&slot);
                }
            }
            Some(slot) => _ = live.insert(slot),
            None => {}
        }
    }
}

/// Removes the spills that are never reloaded, and lets slots that are never live together be one.
pub(super) fn share_slots(func: &mut MachineFunction) {
    if func.returns_twice || !func.frame.slots.iter().any(|slot| matches!(slot, Slot::Spill { .. }))
    {
        return;
    }
    let mut entering: Table<BlockId, BTreeSet<SlotId>> = Table::default();
    let leaving = |entering: &Table<BlockId, BTreeSet<SlotId>>, block: BlockId| {
        func[block].successors().flat_map(|next| entering[next].iter().copied()).collect()
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in func.order.iter().rev() {
            let mut live = leaving(&entering, block);
            walk(func, block, &mut live, |_, _, _| {});
            changed |= std::mem::replace(&mut entering[block], live).len() != entering[block].len();
        }
    }
    let (mut dead, mut neighbours) = (Vec::new(), Table::<SlotId, BTreeSet<SlotId>>::default());
    for &block in &func.order {
        walk(func, block, &mut leaving(&entering, block), |at, slot, live| {
            if !live.contains(&slot) {
                return dead.push((block, at));
            }
            for &other in live {
                neighbours[slot].insert(other);
                neighbours[other].insert(slot);
            }
        });
    }
    dead.into_iter().for_each(|(block, at)| _ = func[block].insts.remove(at));
    let slots = func.frame.slots.clone();
    let mut shared: Vec<SlotId> = Vec::new();
    for (index, slot) in slots.iter().enumerate() {
        let own = SlotId::from_index(index);
        let taken: BTreeSet<SlotId> =
            neighbours[own].range(..own).map(|other| shared[other.index()]).collect();
        let is_free = |&other: &SlotId| {
            matches!(slot, Slot::Spill { .. })
                && slots[other.index()] == *slot
                && !taken.contains(&other)
        };
        shared.push(shared.iter().copied().find(is_free).unwrap_or(own));
    }
    for inst in func.insts_mut() {
        if let Memory::Private(slot) = &mut inst.memory {
            *slot = shared[slot.index()];
            inst.operands[1] = Operand::Slot(*slot);
        }
    }
}
