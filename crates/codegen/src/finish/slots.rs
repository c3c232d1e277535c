//! Spill slots: reloads that a register makes needless, stores that nothing reloads, and sharing.

use heliac_ir::{Id, Table};
use heliac_machine::{
    BlockId, Guard, Inst, MachineFunction, Memory, Opcode, Operand, Reg, Slot, SlotId, Traits,
};
use std::collections::{BTreeMap, BTreeSet};

/// A slot that is written while more than so many are live is not shared, which bounds the work.
const MAX_LIVE: usize = 256;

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
    let (mut dead, mut conflicts) = (Vec::new(), Conflicts::default());
    for &block in &func.order {
        let mut places = BTreeSet::new();
        walk(func, block, &mut leaving(&entering, block), |at, slot, live| {
            match live.contains(&slot) {
                true => conflicts.add(slot, live),
                false => _ = places.insert(at),
            }
        });
        dead.push((block, places));
    }
    for (block, places) in dead {
        let mut is_dead = (0..).map(|at| places.contains(&at));
        func[block].insts.retain(|_| is_dead.next() != Some(true));
    }
    let shared = conflicts.homes(&func.frame.slots);
    for inst in func.insts_mut() {
        if let Memory::Private(slot) = &mut inst.memory {
            *slot = shared[slot.index()];
            inst.operands[1] = Operand::Slot(*slot);
        }
    }
}

/// Which slots must not be one.
#[derive(Default)]
struct Conflicts {
    /// Of each slot, those with lower numbers that are live together with it.
    earlier: Table<SlotId, BTreeSet<SlotId>>,
    is_private: Table<SlotId, bool>,
}

impl Conflicts {
    fn add(&mut self, written: SlotId, live: &BTreeSet<SlotId>) {
        if live.len() > MAX_LIVE {
            self.is_private[written] = true;
            return;
        }
        for &other in live.iter().filter(|&&other| other != written) {
            self.earlier[written.max(other)].insert(written.min(other));
        }
    }

    /// For each slot, the first that it can share, or else itself.
    fn homes(&self, slots: &[Slot]) -> Vec<SlotId> {
        let mut open_by_size: BTreeMap<u32, Vec<SlotId>> = BTreeMap::new();
        let mut homes: Vec<SlotId> = Vec::new();
        for (index, slot) in slots.iter().enumerate() {
            let own = SlotId::from_index(index);
            let home = match *slot {
                Slot::Spill { size } if !self.is_private[own] => {
                    let taken: BTreeSet<SlotId> =
                        self.earlier[own].iter().map(|other| homes[other.index()]).collect();
                    let open = open_by_size.entry(size).or_default();
                    let free = open.iter().copied().find(|other| !taken.contains(other));
                    open.extend(free.is_none().then_some(own));
                    free.unwrap_or(own)
                }
                _ => own,
            };
            homes.push(home);
        }
        homes
    }
}
