//! Computes an invariant of a crowded nest again where it is used, from other invariants.
//!
//! ```text
//! a = lsl n, 2; b = lsl n, 3; loop { use a; use b }     =>     loop { use lsl n, 2; use lsl n, 3 }
//! ```
//!
//! A nest with more invariants than registers spills them, each to a slot of its own. One that is
//! made from another needs none. Nothing is added to an innermost loop.

use super::sink::is_integer_arithmetic;
use heliac_ir::Table;
use heliac_machine::{Bank, BlockId, Inst, LoopId, MachineFunction, Opcode, Reg, Timing};
use std::collections::{BTreeMap, BTreeSet};

/// A nest is crowded if it has more invariants in core registers than this.
const ROOMY: usize = 7;
/// The share by which the instructions that a nest runs may grow.
const BUDGET: f32 = 0.01;
/// Bounds the bytes that one invariant adds.
const MOST_PLACES: usize = 4;

struct Values {
    /// Where each register is made, and how. A constant has neither.
    homes: Table<Reg, Option<(BlockId, Inst)>>,
    /// The block of each use. A phi's is the one that the value comes from.
    uses: Table<Reg, BTreeSet<BlockId>>,
    is_outer: Table<LoopId, bool>,
}

fn uses_in(block: BlockId, inst: &Inst) -> impl Iterator<Item = (Reg, BlockId)> {
    let sources = inst.blocks().filter(|_| inst.op == Opcode::Phi);
    inst.uses().zip(sources.chain(std::iter::repeat(block)))
}

impl Values {
    fn new(func: &MachineFunction, is_outer: Table<LoopId, bool>) -> Self {
        let (mut homes, mut uses) = (Table::default(), Table::<Reg, BTreeSet<BlockId>>::default());
        let is_core = |reg: &Reg| reg.is_virtual() && func.bank(*reg) == Bank::Core;
        for &block in &func.order {
            for inst in &func[block].insts {
                for reg in inst.defs().filter(is_core).filter(|_| !inst.is_constant()) {
                    homes[reg] = Some((block, inst.clone()));
                }
                for (reg, user) in uses_in(block, inst).filter(|(reg, _)| is_core(reg)) {
                    uses[reg].insert(user);
                }
            }
        }
        Self { homes, uses, is_outer }
    }

    /// Where a value is made for a use in `block`: there, or ahead of its innermost loop.
    fn place(&self, func: &MachineFunction, block: BlockId) -> Option<BlockId> {
        match func[block].in_loop.filter(|&holder| !self.is_outer[holder]) {
            Some(innermost) => func[innermost].preheader,
            None => Some(block),
        }
    }

    /// The one quick instruction that makes `reg`, and the other blocks that would need it.
    fn recipe(&self, func: &MachineFunction, reg: Reg) -> Option<(&Inst, BTreeSet<BlockId>)> {
        let (home, inst) = self.homes[reg].as_ref()?;
        let is_quick = is_integer_arithmetic(func, inst)
            && matches!(inst.op.row().timing, Timing::Alu | Timing::Shift | Timing::Mul)
            && inst.defs().count() == 1;
        if !is_quick {
            return None;
        }
        let users = self.uses[reg].iter().filter(|&user| user != home);
        let places: BTreeSet<BlockId> =
            users.map(|&user| self.place(func, user)).collect::<Option<_>>()?;
        let comes_later = |&place: &BlockId| {
            let above = |&block: &BlockId| func[block].dominator;
            std::iter::successors(above(&place), above).any(|block| block == *home)
        };
        (places.len() <= MOST_PLACES && places.iter().all(comes_later)).then_some((inst, places))
    }

    fn invariants(&self, func: &MachineFunction, nest: LoopId) -> BTreeSet<Reg> {
        let is_inside = |block: BlockId| func.loop_contains(nest, block);
        let blocks = func.order.iter().filter(|&&block| is_inside(block));
        let insts = blocks.flat_map(|&block| func[block].insts.iter().map(move |i| (block, i)));
        let used = insts.flat_map(|(block, inst)| uses_in(block, inst));
        let is_invariant = |&(reg, user): &(Reg, BlockId)| {
            is_inside(user) && self.homes[reg].as_ref().is_some_and(|home| !is_inside(home.0))
        };
        used.filter(is_invariant).map(|(reg, _)| reg).collect()
    }

    /// The invariant that is cheapest to do without, and how often it would then be made. All that
    /// it is made from must be at hand or one step from that, or be one value that serves another
    /// invariant too.
    fn cheapest(&self, func: &MachineFunction, invariants: &BTreeSet<Reg>) -> Option<(Reg, f32)> {
        let mut by_missing: BTreeMap<Option<Reg>, Vec<(Reg, f32)>> = BTreeMap::new();
        for &reg in invariants {
            let Some((inst, places)) = self.recipe(func, reg) else { continue };
            let is_at_hand = |own: Reg| self.homes[own].is_none() || invariants.contains(&own);
            let is_near = |own: Reg| {
                self.recipe(func, own).is_some_and(|(inst, _)| inst.uses().all(is_at_hand))
            };
            let missing: BTreeSet<Reg> =
                inst.uses().filter(|&own| !is_at_hand(own) && !is_near(own)).collect();
            if missing.len() <= 1 {
                let cost = places.iter().map(|&place| func[place].frequency).sum();
                by_missing.entry(missing.first().copied()).or_default().push((reg, cost));
            }
        }
        let gainful = by_missing.into_iter().filter(|(new, all)| new.is_none() || all.len() > 1);
        gainful.flat_map(|(_, all)| all).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn rederive(&mut self, func: &mut MachineFunction, reg: Reg) {
        let (inst, places) = self.recipe(func, reg).expect("it was chosen for its recipe");
        let (inst, home) = (inst.clone().at(None), self.homes[reg].as_ref().map(|home| home.0));
        let copies: BTreeMap<BlockId, Reg> =
            places.into_iter().map(|place| (place, func.new_reg_like(reg))).collect();
        let users = std::mem::take(&mut self.uses[reg]);
        let copy_for: BTreeMap<BlockId, Reg> = (users.iter().filter(|&&user| Some(user) != home))
            .filter_map(|&user| Some((user, copies[&self.place(func, user)?])))
            .collect();
        self.uses[reg].extend(home.filter(|home| users.contains(home)));
        let followers = users.iter().flat_map(|&user| func[user].successors());
        for block in users.iter().copied().chain(followers).collect::<BTreeSet<_>>() {
            for user in &mut func[block].insts {
                let mut froms = uses_in(block, user).collect::<Vec<_>>().into_iter();
                user.map_uses(|own| {
                    let copy = froms.next().and_then(|(_, from)| copy_for.get(&from));
                    copy.copied().filter(|_| own == reg).unwrap_or(own)
                });
                if user.uses().any(|own| copies.values().any(|&copy| copy == own)) {
                    for made in
                        user.defs().filter(|&made| self.homes[made].is_some()).collect::<Vec<_>>()
                    {
                        self.homes[made] = Some((block, user.clone()));
                    }
                }
            }
        }
        for (user, copy) in copy_for {
            self.uses[copy].insert(user);
        }
        for (place, copy) in copies {
            let mut made = inst.clone();
            made.map_defs(|_| copy);
            made.uses().for_each(|source| _ = self.uses[source].insert(place));
            self.homes[copy] = Some((place, made.clone()));
            let (phis, insts) = (func[place].phi_count(), &mut func[place].insts);
            let reads = |&at: &usize| insts[at].uses().any(|own| own == copy);
            let at = (phis..insts.len()).find(reads).unwrap_or(insts.len() - 1);
            insts.insert(at, made);
        }
    }
}

pub(crate) fn rederive_invariants(func: &mut MachineFunction) {
    let parents: BTreeSet<LoopId> = func.loops.iter().filter_map(|lp| lp.parent).collect();
    if parents.is_empty() || func.for_size {
        return;
    }
    let mut is_outer = Table::default();
    parents.iter().for_each(|&parent| is_outer[parent] = true);
    let (mut values, mut has_changed) = (Values::new(func, is_outer), false);
    for nest in parents.into_iter().filter(|&nest| func[nest].parent.is_none()).collect::<Vec<_>>()
    {
        let blocks = func.order.iter().filter(|&&block| func.loop_contains(nest, block));
        let work = blocks.map(|&block| func[block].frequency * func[block].insts.len() as f32);
        let mut budget = BUDGET * work.sum::<f32>();
        let mut invariants = values.invariants(func, nest);
        while invariants.len() > ROOMY
            && let Some((reg, cost)) = values.cheapest(func, &invariants)
            && cost <= budget
        {
            let sources = values.homes[reg].iter().flat_map(|(_, inst)| inst.uses());
            invariants.extend(sources.filter(|&source| values.homes[source].is_some()));
            invariants.remove(&reg);
            values.rederive(func, reg);
            (budget, has_changed) = (budget - cost, true);
        }
    }
    if has_changed {
        super::remove_dead_code(func);
    }
}
