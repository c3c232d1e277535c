//! One round of allocation: offers each virtual register a physical one for its whole life.
//!
//! Long lives go first, then those within one block in order. A register that finds none free may
//! move others aside, or evict ones that are used less densely.

mod ascend;
mod hints;
mod occupancy;
mod recolour;

use super::liveness::Liveness;
use super::spill::Spiller;
use heliac_ir::{Id, Table};
use heliac_machine::{MachineFunction, Reg, RegSet, Traits, UNIT_COUNT, each_unit};
use hints::Hints;
use occupancy::Occupancy;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

/// The weight of what cannot be made shorter.
const UNSPILLABLE: f64 = 1e30;
/// Free registers first, then those that 16-bit encodings reach.
const FOR_SPEED: [u32; 14] = [0, 1, 2, 3, 12, 14, 4, 5, 6, 7, 8, 9, 10, 11];
const FOR_SIZE: [u32; 14] = [0, 1, 2, 3, 4, 5, 6, 7, 12, 14, 8, 9, 10, 11];

/// Virtual registers, each with its place among some consecutive physical ones.
type Members = SmallVec<[(Reg, usize); 1]>;

/// A single register, or those of a tuple. The pieces of one member of a tuple share its place.
struct Group {
    members: Members,
    /// The registers that the first member may take.
    choices: RegSet,
    weight: f64,
    priority: (bool, bool, bool, Reverse<u32>, u32),
}

struct Round<'a> {
    func: &'a MachineFunction,
    liveness: &'a Liveness,
    groups: Vec<Group>,
    group_of: Table<Reg, Option<usize>>,
    hints: Hints,
    assigned: Table<Reg, Option<Reg>>,
    /// For each unit.
    taken: Vec<Occupancy>,
}

type Groups = SmallVec<[usize; 4]>;

/// Gives each virtual register a physical one, and lists those that got none. What `assignment`
/// holds from the round before is kept where it still fits.
pub(super) fn assign(
    func: &MachineFunction,
    liveness: &Liveness,
    spiller: &Spiller,
    assignment: &mut Table<Reg, Option<Reg>>,
) -> Vec<Reg> {
    let mut round = Round {
        func,
        liveness,
        groups: Vec::with_capacity(liveness.lives.count()),
        group_of: Table::sized(func.reg_count(), None),
        hints: Hints::of(func),
        assigned: Table::sized(func.reg_count(), None),
        taken: vec![Occupancy::default(); UNIT_COUNT],
    };
    round.form_groups(spiller);
    let entry = |round: &Round<'_>, group: usize| (round.groups[group].priority, Reverse(group));
    let mut waiting = Vec::with_capacity(round.groups.len());
    for group in 0..round.groups.len() {
        let Group { members, choices, .. } = &round.groups[group];
        let fits = |&first: &Reg| choices.contains(first) && round.fits(group, first, &[]);
        match assignment[members[0].0].filter(fits) {
            Some(first) => round.put(group, first),
            None => waiting.push(entry(&round, group)),
        }
    }
    let (mut queue, mut failed) = (BinaryHeap::from(waiting), Vec::new());
    while let Some((_, Reverse(group))) = queue.pop() {
        if round.place_freely(group) || round.place_by_moving(group) {
            continue;
        }
        match round.place_by_evicting(group) {
            Some(evicted) => queue.extend(evicted.into_iter().map(|group| entry(&round, group))),
            None => {
                let members = round.groups[group].members.iter().map(|member| member.0);
                let can_shrink = members.clone().any(|reg| !spiller.is_minimal(reg));
                failed.extend(members.filter(|&reg| !can_shrink || !spiller.is_minimal(reg)));
            }
        }
    }
    if failed.is_empty() {
        round.follow_hints();
        round.recolour();
        round.order_lists();
    }
    *assignment = round.assigned;
    failed
}

/// The registers of each tuple. Instructions that share a register share their tuple.
fn tuples(func: &MachineFunction) -> Vec<Members> {
    let (mut tuples, mut tuple_of) =
        (Vec::<Members>::new(), Table::<Reg, Option<usize>>::default());
    for inst in func.insts().filter(|inst| inst.is(Traits::TUPLE)) {
        let mut members: Members =
            (0..inst.operands.len() - 3).map(|place| (inst.reg(place), place)).collect();
        for known in members.clone().iter().filter_map(|member| tuple_of[member.0]) {
            members.extend(std::mem::take(&mut tuples[known]));
        }
        members.sort_by_key(|&(reg, place)| (place, reg));
        members.dedup();
        members.iter().for_each(|member| tuple_of[member.0] = Some(tuples.len()));
        tuples.push(members);
    }
    tuples.retain(|members| !members.is_empty());
    tuples
}

impl Round<'_> {
    fn form_groups(&mut self, spiller: &Spiller) {
        let (func, usable) = (self.func, RegSet::within(!self.func.reserved));
        for members in tuples(func) {
            let size = members.iter().map(|member| member.1 as u32 + 1).max().unwrap_or(1);
            self.add_group(members, (0..=8 - size).map(Reg::q).collect(), spiller);
        }
        for reg in (Reg::FIRST_VIRTUAL..func.reg_count()).map(Reg::from_index) {
            let life = &self.liveness.lives[reg];
            if !life.mentions.is_empty() && self.group_of[reg].is_none() {
                self.add_group(Members::from_slice(&[(reg, 0)]), life.allowed & usable, spiller);
            }
        }
    }

    fn add_group(&mut self, members: Members, choices: RegSet, spiller: &Spiller) {
        let lives = || members.iter().map(|&(reg, _)| &self.liveness.lives[reg]);
        let length: u32 = lives().map(|life| life.ranges.length()).sum();
        let traffic = |&(reg, _): &(Reg, usize)| spiller.traffic(self.func, self.liveness, reg);
        let weight = if members.iter().all(|&(reg, _)| spiller.is_minimal(reg)) {
            UNSPILLABLE * f64::from(100 - choices.len())
        } else {
            members.iter().map(traffic).sum::<f64>() / f64::from(length + 64)
        };
        let first = &self.liveness.lives[members[0].0];
        let is_global = !first.is_local(self.liveness);
        let bank = self.func.bank(members[0].0);
        let is_confined = choices.len() + 2 < bank.registers().len() || members.len() > 1;
        let order = if is_global { length } else { u32::MAX - first.ranges.0[0].0 };
        members.iter().for_each(|&(reg, _)| self.group_of[reg] = Some(self.groups.len()));
        let is_planned = self.func.preferred(members[0].0).is_some();
        let priority = (is_planned, is_confined, is_global, Reverse(16 - bank.bytes()), order);
        self.groups.push(Group { members, choices, weight, priority });
    }

    fn location(&self, reg: Reg) -> Option<Reg> {
        if reg.is_virtual() { self.assigned[reg] } else { Some(reg) }
    }

    /// What a group gains by starting at each physical register.
    fn gains(&self, group: usize) -> SmallVec<[(Reg, f32); 4]> {
        let mut gains: SmallVec<[(Reg, f32); 4]> = SmallVec::new();
        for &(member, place) in &self.groups[group].members {
            let mut add = |wanted: Reg, gain: f32| {
                let first = Reg::from_index(wanted.index().saturating_sub(place));
                match gains.iter_mut().find(|known| known.0 == first) {
                    Some(known) => known.1 += gain,
                    None => gains.push((first, gain)),
                }
            };
            for &(other, gain) in self.hints[member].iter().take(32) {
                match self.location(other) {
                    Some(wanted) => add(wanted, gain),
                    None => {
                        let wishes = self.hints[other].iter().take(8);
                        wishes.for_each(|&(next, more)| {
                            self.location(next)
                                .into_iter()
                                .for_each(|w| add(w, gain.min(more) / 4.0))
                        });
                    }
                }
            }
        }
        gains.retain(|known| self.groups[group].choices.contains(known.0));
        gains.sort_by(|a, b| b.1.total_cmp(&a.1));
        gains
    }

    /// A group's choices, best first.
    fn candidates(&self, group: usize) -> SmallVec<[Reg; 32]> {
        let choices = self.groups[group].choices;
        let mut order: SmallVec<[Reg; 32]> =
            self.gains(group).iter().map(|known| known.0).collect();
        let rest = choices - order.iter().copied().collect();
        if (rest & RegSet::CORE).is_empty() {
            order.extend(rest.iter());
        } else {
            let has_calls = !self.liveness.calls.is_empty();
            let numbers = if self.func.for_size || has_calls { FOR_SIZE } else { FOR_SPEED };
            order.extend(numbers.into_iter().map(Reg::r).filter(|&reg| rest.contains(reg)));
        }
        order
    }

    /// Shows `visit` the groups in the way until it has seen enough. Also stops at anything fixed.
    fn each_conflict(
        &self,
        group: usize,
        first: Reg,
        mut visit: impl FnMut(usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        for &(member, place) in &self.groups[group].members {
            let ranges = &self.liveness.lives[member].ranges.0[..];
            for unit in each_unit(first.plus(place).units()) {
                let (fixed, taken) = (&self.liveness.fixed[unit], &self.taken[unit]);
                for &(start, end) in ranges {
                    for held in taken.before(end).take_while(|held| held.end > start) {
                        visit(held.group as usize)?;
                    }
                    if fixed.overlaps(start, end) {
                        return ControlFlow::Break(());
                    }
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// Whether nothing is in a group's way but the groups that are `leaving`.
    fn fits(&self, group: usize, first: Reg, leaving: &[usize]) -> bool {
        let visit = |other| match leaving.contains(&other) {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        self.each_conflict(group, first, visit).is_continue()
    }

    /// The groups in the way, unless there are more than `most` or something fixed is.
    fn conflicts(&self, group: usize, first: Reg, most: usize) -> Option<Groups> {
        let mut found = Groups::new();
        let visit = |other| {
            if !found.contains(&other) {
                found.push(other);
            }
            if found.len() > most { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.each_conflict(group, first, visit).is_continue().then_some(found)
    }

    fn put(&mut self, group: usize, first: Reg) {
        for &(member, place) in &self.groups[group].members {
            for unit in each_unit(first.plus(place).units()) {
                for &(start, end) in &self.liveness.lives[member].ranges.0 {
                    self.taken[unit].insert(start, end, group);
                }
            }
            self.assigned[member] = Some(first.plus(place));
        }
    }

    /// Takes a group's registers away, and gives the first that it had.
    fn lift(&mut self, group: usize) -> Option<Reg> {
        let first = self.assigned[self.groups[group].members[0].0]?;
        for &(member, place) in &self.groups[group].members {
            for unit in each_unit(first.plus(place).units()) {
                for &(start, _) in &self.liveness.lives[member].ranges.0 {
                    self.taken[unit].remove(start);
                }
            }
            self.assigned[member] = None;
        }
        Some(first)
    }

    fn place_freely(&mut self, group: usize) -> bool {
        let free = self.candidates(group).into_iter().find(|&first| self.fits(group, first, &[]));
        free.inspect(|&first| self.put(group, first)).is_some()
    }

    /// Puts a group at `first`, if all that are in the way fit elsewhere.
    fn take_over(&mut self, group: usize, first: Reg) -> bool {
        let Some(others) = self.conflicts(group, first, 6) else { return false };
        let is_single = |group: usize| self.groups[group].members.len() == 1;
        let has_somewhere = |&other: &usize| {
            let barred = if is_single(group) && is_single(other) { first.units() } else { 0 };
            let mut choices = self.groups[other].choices.iter();
            choices.any(|own| own.units() & barred == 0 && self.fits(other, own, &others))
        };
        if !others.iter().all(has_somewhere) {
            return false;
        }
        let before: SmallVec<[Option<Reg>; 4]> =
            others.iter().map(|&other| self.lift(other)).collect();
        self.put(group, first);
        if others.iter().all(|&other| self.place_freely(other)) {
            return true;
        }
        others.iter().chain([&group]).for_each(|&lifted| _ = self.lift(lifted));
        for (&other, first) in others.iter().zip(before) {
            first.into_iter().for_each(|first| self.put(other, first));
        }
        false
    }

    fn place_by_moving(&mut self, group: usize) -> bool {
        self.candidates(group).into_iter().any(|first| self.take_over(group, first))
    }

    /// Takes the registers of the lightest groups that are all lighter than this one.
    fn place_by_evicting(&mut self, group: usize) -> Option<Groups> {
        let weight = |&group: &usize| self.groups[group].weight;
        let options = self.candidates(group).into_iter().filter_map(|first| {
            let others = self.conflicts(group, first, 24)?;
            let is_lighter = others.iter().all(|other| weight(other) < weight(&group));
            is_lighter.then(|| (others.iter().map(weight).sum::<f64>(), first, others))
        });
        let (_, first, others) = options.min_by(|a, b| a.0.total_cmp(&b.0))?;
        others.iter().for_each(|&other| _ = self.lift(other));
        self.put(group, first);
        Some(others)
    }

    /// What a group gains where it is now.
    fn gain(&self, group: usize) -> f32 {
        let members = self.groups[group].members.iter();
        let hints = members.flat_map(|&(member, _)| {
            self.hints[member].iter().take(32).map(move |hint| (member, hint))
        });
        hints
            .filter(|(own, hint)| self.location(hint.0) == self.assigned[*own])
            .map(|(_, hint)| hint.1)
            .sum()
    }

    /// Moves groups to the registers that their copies want, where that loses less than it gains.
    fn follow_hints(&mut self) {
        for group in 0..self.groups.len() {
            let Some(&(wanted, gain)) = self.gains(group).first() else { continue };
            let Some(own) =
                self.assigned[self.groups[group].members[0].0].filter(|&own| own != wanted)
            else {
                continue;
            };
            let surplus = gain - self.gain(group);
            self.lift(group);
            let loss = self
                .conflicts(group, wanted, 3)
                .map(|others| others.iter().map(|&o| self.gain(o)).sum::<f32>());
            if !(loss.is_some_and(|loss| loss + 1e-6 < surplus) && self.take_over(group, wanted)) {
                self.put(group, own);
            }
        }
    }
}
