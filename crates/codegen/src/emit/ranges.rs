//! Places constant pools, and lengthens branches until each reaches.

use super::items::{Item, Span, starts_with_bti};
use heliac_ir::{Id, Table};
use heliac_machine::{BlockId, Guard, Inst, MachineFunction, Opcode, Operand, PoolId};

/// How far ahead of itself an instruction reaches into a pool, with room for alignment.
fn pool_reach(inst: &Inst) -> u32 {
    if inst.op == Opcode::LdrPool { 4088 } else { 1016 }
}

fn padding(func: &MachineFunction, block: BlockId) -> u32 {
    2 * u32::from(func[block].is_aligned)
}

fn size(func: &MachineFunction, item: &Item) -> u32 {
    use {Opcode::*, Span::*};
    match item {
        Item::Label(block) => padding(func, *block) + 4 * u32::from(starts_with_bti(func, *block)),
        Item::Code(insts) => {
            let opener = match insts[0].guard {
                Guard::Always if insts[0].is_jumped_back_to() => 4,
                Guard::Always => 0,
                Guard::If(_) => 2,
                Guard::Lanes(_) => 4,
            };
            opener
                + insts
                    .iter()
                    .map(|inst| func.asm_block(inst).map_or_else(|| inst.size(), |asm| asm.size))
                    .sum::<u32>()
        }
        Item::Pool { entries, is_skipped } => {
            let bytes: u32 = entries.iter().map(|entry| func.pool[entry.index()].bytes()).sum();
            2 + bytes + if *is_skipped { 4 } else { 0 }
        }
        Item::Branch(inst, span) => {
            let entries = inst.blocks().count() as u32;
            match (inst.op, span) {
                (JumpTable, Short) => 4 + entries.next_multiple_of(2),
                (JumpTable, Medium) => 4 + 2 * entries,
                (JumpTable, _) => 8 + 4 * entries,
                (B | BCond | Cbz | Cbnz, Short) => 2,
                (B | Repeat, _) | (BCond, Medium | Long) | (Cbz | Cbnz, Medium) | (_, Short) => 4,
                (BCond, _) | (Cbz | Cbnz, Long) => 6,
                (Cbz | Cbnz, _) => 8,
                _ => 14,
            }
        }
    }
}

/// Whether a branch at `from` reaches all of its targets in this form.
fn reaches(inst: &Inst, span: Span, from: u32, labels: &Table<BlockId, u32>) -> bool {
    use {Opcode::*, Span::*};
    let distance = |target: BlockId| i64::from(labels[target]) - i64::from(from) - 4;
    let range = match (inst.op, span) {
        (JumpTable, Short) => {
            return inst.blocks().all(|target| (0..=510).contains(&distance(target)));
        }
        (JumpTable, Medium) => {
            return inst.blocks().all(|target| (0..=131_070).contains(&distance(target)));
        }
        (B, Short) => -2048..=2046,
        (BCond, Short) => -256..=254,
        (Cbz | Cbnz, Short) => 0..=126,
        (Cbz | Cbnz, Medium) => -252..=254,
        (Wls | Wlstp, Short) => 0..=4094,
        (Le | Letp | Repeat, Short) => -4094..=-4,
        (B | JumpTable, _) | (_, Longest) => return true,
        _ => -1_048_560..=1_048_560,
    };
    inst.blocks().next().is_none_or(|target| range.contains(&distance(target)))
}

fn pool_uses(item: &Item) -> impl Iterator<Item = (PoolId, u32)> + '_ {
    let insts = if let Item::Code(insts) = item { &insts[..] } else { &[] };
    insts.iter().filter_map(|inst| match inst.operands.last() {
        Some(&Operand::Pool(entry, _)) => Some((entry, pool_reach(inst))),
        _ => None,
    })
}

/// The constants that wait for a pool.
#[derive(Default)]
struct Waiting {
    entries: Vec<PoolId>,
    bytes: u32,
    /// The last address at which the pool may start.
    deadline: Option<u32>,
}

impl Waiting {
    fn add(&mut self, func: &MachineFunction, entry: PoolId, limit: u32) {
        if !self.entries.contains(&entry) {
            self.entries.push(entry);
            self.bytes += func.pool[entry.index()].bytes();
        }
        // The entry lies no further into the pool than its present end.
        let limit = limit.saturating_sub(self.bytes + 8);
        self.deadline = Some(self.deadline.map_or(limit, |deadline| deadline.min(limit)));
    }
}

/// The items with pools among them: each as late as its users allow, and where possible at a place
/// that control does not pass.
fn place_pools(func: &MachineFunction, items: Vec<Item>) -> Vec<Item> {
    let sizes: Vec<u32> = items.iter().map(|item| size(func, item)).collect();
    // The bytes from the end of each item to the end of the next one that is a barrier.
    let mut to_barrier = vec![0; items.len()];
    for at in (1..items.len()).rev() {
        to_barrier[at - 1] = sizes[at] + if items[at].is_barrier() { 0 } else { to_barrier[at] };
    }
    let (mut placed, mut waiting, mut address) =
        (Vec::with_capacity(items.len() + 16), Waiting::default(), 0);
    for (at, item) in items.into_iter().enumerate() {
        pool_uses(&item).for_each(|(entry, reach)| waiting.add(func, entry, address + reach));
        let is_barrier = item.is_barrier();
        placed.push(item);
        address += sizes[at];
        let Some(deadline) = waiting.deadline else { continue };
        // The next item may bring constants of its own, which must fit too.
        let is_last_chance =
            sizes.get(at + 1).is_none_or(|next| address + next > deadline) || waiting.bytes > 768;
        if is_last_chance || (is_barrier && address + to_barrier[at] > deadline) {
            let pool = Item::Pool {
                entries: std::mem::take(&mut waiting).entries,
                is_skipped: !is_barrier,
            };
            address += size(func, &pool);
            placed.push(pool);
        }
    }
    placed
}

pub(super) fn settle(func: &MachineFunction, mut items: Vec<Item>) -> Vec<Item> {
    loop {
        let mut placed = if func.pool.is_empty() { items } else { place_pools(func, items) };
        let (mut labels, mut addresses, mut address) = (Table::default(), Vec::new(), 0u32);
        for item in &placed {
            if let Item::Label(block) = item {
                labels[*block] = address + padding(func, *block);
            }
            addresses.push(address);
            address = address.saturating_add(size(func, item));
        }
        let mut changed = false;
        for (item, from) in placed.iter_mut().zip(addresses) {
            let Item::Branch(inst, span) = item else { continue };
            let mut spans = [Span::Short, Span::Medium, Span::Long].into_iter();
            let needed = spans.find(|&wider| wider >= *span && reaches(inst, wider, from, &labels));
            changed |= std::mem::replace(span, needed.unwrap_or(Span::Longest)) != *span;
        }
        if !changed {
            return placed;
        }
        placed.retain(|item| !matches!(item, Item::Pool { .. }));
        items = placed;
    }
}
