//! Joins the two sides of a copy into one register, hottest copies first.
//!
//! Two registers interfere if one is live where the other is written, unless it is written with a
//! copy of the first. A pointer that a vector loop steps several times is kept in one register too,
//! so that scheduling cannot make it need two.

use super::liveness::{Liveness, Ranges};
use heliac_ir::Table;
use heliac_machine::{Bank, Guard, MachineBlock, MachineFunction, Opcode, Reg, RegSet, Traits};
use rustc_hash::FxHashMap;

/// Joining must leave at least this many registers to choose from, unless one side had no more.
const FEWEST_CHOICES: u32 = 3;

#[derive(Clone, Default)]
struct Class {
    ranges: Ranges,
    /// Each position at which it is written, with the source if that is by a copy.
    writes: Vec<(u32, Option<Reg>)>,
    allowed: RegSet,
    /// It is an operand of a tuple, of which it can be in only one.
    in_tuple: bool,
}

#[derive(Default)]
struct Classes {
    leader: Table<Reg, Option<Reg>>,
    classes: FxHashMap<Reg, Class>,
}

impl Classes {
    fn find(&self, mut reg: Reg) -> Reg {
        while let Some(next) = self.leader[reg] {
            reg = next;
        }
        reg
    }

    fn is_overwritten(&self, live: Reg, by: Reg) -> bool {
        let is_same = |source: Option<Reg>| {
            source.is_some_and(|source| [live, by].contains(&self.find(source)))
        };
        let ranges = &self.classes[&live].ranges;
        let (first, last) = (ranges.0[0].0, ranges.0[ranges.0.len() - 1].1);
        let writes = &self.classes[&by].writes;
        let near = writes[writes.partition_point(|write| write.0 < first)..]
            .iter()
            .take_while(|write| write.0 < last);
        near.into_iter().any(|&(at, source)| ranges.contains(at) && !is_same(source))
    }

    fn try_join(&mut self, a: Reg, b: Reg) {
        let (a, b) = (self.find(a), self.find(b));
        let (first, second) = (&self.classes[&a], &self.classes[&b]);
        let allowed = first.allowed & second.allowed;
        let is_roomy = allowed.len() >= FEWEST_CHOICES || (first.allowed == second.allowed);
        if a == b || !is_roomy || (first.in_tuple && second.in_tuple) {
            return;
        }
        if self.is_overwritten(a, b) || self.is_overwritten(b, a) {
            return;
        }
        let (kept, lost) = if first.writes.len() >= second.writes.len() { (a, b) } else { (b, a) };
        self.leader[lost] = Some(kept);
        let lost = self.classes.remove(&lost).unwrap_or_default();
        let kept = self.classes.entry(kept).or_default();
        kept.ranges = kept.ranges.union(&lost.ranges);
        kept.writes.extend(lost.writes);
        kept.writes.sort_by_key(|write| write.0);
        (kept.allowed, kept.in_tuple) = (allowed, kept.in_tuple || lost.in_tuple);
    }
}

/// The results and sources of the additions that step a vector loop's pointers.
fn steps_in_loops(func: &MachineFunction) -> impl Iterator<Item = (Reg, Reg)> + '_ {
    let is_vector_loop = |block: &&MachineBlock| {
        block.insts.last().is_some_and(|end| matches!(end.op, Opcode::Le | Opcode::Letp))
            && block.insts.iter().any(|inst| inst.is(Traits::PREDICABLE))
    };
    let insts = func.blocks.iter().filter(is_vector_loop).flat_map(|block| &block.insts);
    let steps = insts.filter(|inst| inst.op == Opcode::Add && inst.guard == Guard::Always);
    let pairs = steps.map(|inst| (inst.reg(0), inst.reg(1)));
    pairs.filter(|(to, from)| to.is_virtual() && from.is_virtual())
}

pub(crate) fn coalesce(func: &mut MachineFunction) {
    // After `longjmp`, a value's home must not have been taken over by a later one.
    if func.returns_twice {
        return;
    }
    let liveness = Liveness::new(func);
    let (mut classes, mut copies) = (Classes::default(), Vec::new());
    for &block in &func.order {
        for (to, from) in func[block].insts.iter().filter_map(|inst| inst.as_copy()) {
            copies.extend((to.is_virtual() && from.is_virtual()).then_some((
                func[block].frequency,
                to,
                from,
            )));
        }
    }
    classes.classes.reserve(2 * copies.len());
    let steps: Vec<(Reg, Reg)> = steps_in_loops(func).collect();
    for reg in
        copies.iter().map(|copy| (copy.1, copy.2)).chain(steps.clone()).flat_map(<[Reg; 2]>::from)
    {
        let life = &liveness.lives[reg];
        if classes.classes.contains_key(&reg) {
            continue;
        }
        let inst = |mention: &super::liveness::Mention| {
            &func[mention.block].insts[liveness.place(mention)]
        };
        let writes = life.mentions.iter().filter_map(|mention| {
            Some((mention.at + mention.writes?, inst(mention).as_copy().map(|(_, from)| from)))
        });
        let class = Class {
            ranges: life.ranges.clone(),
            writes: writes.collect(),
            allowed: life.allowed,
            in_tuple: func.bank(reg) == Bank::Vector
                && life.mentions.iter().any(|m| inst(m).is(Traits::TUPLE)),
        };
        classes.classes.insert(reg, class);
    }
    copies.sort_by(|a, b| b.0.total_cmp(&a.0));
    copies.iter().for_each(|&(_, to, from)| classes.try_join(to, from));
    for (to, from) in steps {
        if classes.classes[&classes.find(from)].writes.len() > 1 {
            classes.try_join(to, from);
        }
    }
    for reg in copies.iter().flat_map(|&(_, to, from)| [to, from]) {
        if func.all_lanes(reg) {
            func.set_all_lanes(classes.find(reg));
        }
    }
    for block in &mut func.blocks {
        block.insts.iter_mut().for_each(|inst| inst.map_regs(|reg| classes.find(reg)));
        block.insts.retain(|inst| inst.as_copy().is_none_or(|(to, from)| to != from));
    }
}
