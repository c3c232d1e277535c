//! Spill slots: reloads that a register makes needless, stores that nothing reloads, and sharing.

use fixedbitset::FixedBitSet;
use heliac_ir::{Id, Table};
use heliac_machine::{
    BlockId, Guard, Inst, MachineBlock, MachineFunction, Memory, Opcode, Operand, Reg, Slot,
    SlotId, Traits,
};
use std::collections::{BTreeMap, BTreeSet};

/// A slot that is written while more than so many are live is not shared, which bounds the work.
const MAX_LIVE: usize = 256;
const VECTOR_BYTES: u32 = 16;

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

/// Walks the accesses of a block backwards from the slots that are read after it, and shows `visit`
/// each store with the slots that are read after that.
fn walk(
    block: &MachineBlock,
    accesses: &[(usize, SlotId)],
    live: &mut FixedBitSet,
    mut visit: impl FnMut(usize, SlotId, &FixedBitSet),
) {
    for &(at, slot) in accesses.iter().rev() {
        let inst = &block.insts[at];
        if !inst.is(Traits::STORE) {
            live.insert(slot.index());
            continue;
        }
        visit(at, slot, live);
        // A vector that is stored by halves starts with the lower.
        if inst.operands[2] == Operand::Imm(0) && inst.guard == Guard::Always {
            live.remove(slot.index());
        }
    }
}

/// Shows `visit` each spill, by its block and place, with the slots that are read after it.
fn each_spill(func: &MachineFunction, mut visit: impl FnMut(BlockId, usize, SlotId, &FixedBitSet)) {
    let accesses_in = |block: &MachineBlock| -> Vec<(usize, SlotId)> {
        let insts = block.insts.iter().enumerate();
        insts.filter_map(|(at, inst)| Some((at, func.spill_slot(inst)?))).collect()
    };
    let accesses: Vec<_> = func.blocks.iter().map(accesses_in).collect();
    let mut live = FixedBitSet::with_capacity(func.frame.slots.len());
    let mut entering = Table::sized(func.blocks.len(), live.clone());
    let leave = |live: &mut FixedBitSet, entering: &Table<BlockId, FixedBitSet>, block: BlockId| {
        live.clear();
        func[block].successors().for_each(|next| live.union_with(&entering[next]));
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in func.order.iter().rev() {
            leave(&mut live, &entering, block);
            walk(&func[block], &accesses[block.index()], &mut live, |_, _, _| {});
            changed |= entering[block] != live;
            std::mem::swap(&mut entering[block], &mut live);
        }
    }
    for &block in &func.order {
        leave(&mut live, &entering, block);
        let visit = |at, slot, live: &FixedBitSet| visit(block, at, slot, live);
        walk(&func[block], &accesses[block.index()], &mut live, visit);
    }
}

/// Removes the spills that are never reloaded, and lets slots that are never live together be one.
pub(super) fn share_slots(func: &mut MachineFunction) {
    if func.returns_twice || !func.frame.slots.iter().any(|slot| matches!(slot, Slot::Spill { .. }))
    {
        return;
    }
    let mut dead: BTreeMap<BlockId, BTreeSet<usize>> = BTreeMap::new();
    let mut conflicts = Conflicts::default();
    each_spill(func, |block, at, slot, live| match live.contains(slot.index()) {
        true => conflicts.add(slot, live),
        false => _ = dead.entry(block).or_default().insert(at),
    });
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

/// Moves small slots into the slots of vectors that are never live with them. After this, a slot no
/// longer stands for one value.
pub(super) fn nest_slots(func: &mut MachineFunction) {
    let used: BTreeSet<SlotId> = func.insts().filter_map(|inst| func.spill_slot(inst)).collect();
    let size = |slot: SlotId| match func.frame.slots[slot.index()] {
        Slot::Spill { size } => size,
        _ => unreachable!("it is a spill slot"),
    };
    let (hosts, guests): (Vec<SlotId>, Vec<SlotId>) =
        used.into_iter().partition(|&slot| size(slot) == VECTOR_BYTES);
    if func.returns_twice || hosts.is_empty() || guests.is_empty() {
        return;
    }
    let mut conflicts = Conflicts::default();
    each_spill(func, |_, _, slot, live| conflicts.add(slot, live));
    let mut places: BTreeMap<SlotId, (SlotId, u32)> = BTreeMap::new();
    for guest in guests {
        let is_free = |&(host, offset): &(SlotId, u32)| {
            let is_in_the_way = |(&other, &(own, start)): (&SlotId, &(SlotId, u32))| {
                own == host
                    && start < offset + size(guest)
                    && offset < start + size(other)
                    && conflicts.between(guest, other)
            };
            !conflicts.between(guest, host) && !places.iter().any(is_in_the_way)
        };
        let offsets = (0..VECTOR_BYTES).step_by(size(guest).max(4) as usize);
        let mut all = hosts.iter().flat_map(|&host| offsets.clone().map(move |at| (host, at)));
        if let Some(place) = all.find(is_free) {
            places.insert(guest, place);
        }
    }
    for inst in func.insts_mut() {
        if let Memory::Private(slot) = inst.memory
            && let Some(&(host, offset)) = places.get(&slot)
        {
            let offset = inst.operands[2].imm().unwrap_or(0) + offset as i32;
            inst.memory = Memory::Private(host);
            inst.operands[1..3].copy_from_slice(&[Operand::Slot(host), offset.into()]);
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
    fn add(&mut self, written: SlotId, live: &FixedBitSet) {
        if live.count_ones(..) > MAX_LIVE {
            self.is_private[written] = true;
            return;
        }
        for other in live.ones().map(SlotId::from_index).filter(|&other| other != written) {
            self.earlier[written.max(other)].insert(written.min(other));
        }
    }

    fn between(&self, a: SlotId, b: SlotId) -> bool {
        self.is_private[a] || self.is_private[b] || self.earlier[a.max(b)].contains(&a.min(b))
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
