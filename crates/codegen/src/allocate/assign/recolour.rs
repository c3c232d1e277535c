//! Improves a complete assignment of core registers, without changing the code.
//!
//! Hot values want r0 to r7, as only 16-bit instructions issue in pairs, and both sides of a copy
//! want one register. A load wants a register that the instructions just before it do not use, so
//! that it can be scheduled above them.

use super::super::liveness::Mention;
use super::{Groups, Round};
use heliac_ir::Id;
use heliac_machine::{CALLEE_SAVED, Opcode, Reg, RegSet};

/// The most groups that trade registers at once.
const LARGEST_EXCHANGE: usize = 24;
/// The same for the few lives that are longest, and longer than so many positions.
const LARGEST_LONG_EXCHANGE: usize = 1000;
const LONG_LIVES: usize = 12;
const LONG_LIFE: u32 = 4 * 60;
/// How many exchanges are tried in one function.
const MOST_TRIALS: usize = 4000;
/// The cycles, or pairs of bytes, below which a gain is not looked for.
const LEAST_GAIN: f32 = 0.05;
/// The positions before a load in which its register should be free.
const HEADROOM: u32 = 4;

impl Round<'_> {
    pub(super) fn recolour(&mut self) {
        let is_core =
            |&group: &usize| self.register(group).is_some_and(|reg| RegSet::CORE.contains(reg));
        let mut order: Vec<usize> = (0..self.groups.len()).filter(is_core).collect();
        let mut gains = vec![0.0; self.groups.len()];
        order.iter().for_each(|&group| gains[group] = self.low_gain(group));
        order.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
        self.favour_low_registers(&order, &gains);
        let mut trials = MOST_TRIALS;
        for &group in order.iter().chain(&order) {
            self.exchange_best(group, &gains, &mut trials);
        }
        // A long life that gains little by a low register may be in the way of many short ones.
        let length = |round: &Self, group: usize| {
            round.liveness.lives[round.groups[group].members[0].0].ranges.length()
        };
        order.sort_by_key(|&group| std::cmp::Reverse(length(self, group)));
        for &group in order.iter().take(LONG_LIVES) {
            if self.register(group).is_some_and(Reg::is_low) && length(self, group) > LONG_LIFE {
                self.exchange(
                    group,
                    self.groups[group].choices & RegSet::HIGH,
                    &gains,
                    LARGEST_LONG_EXCHANGE,
                );
            }
        }
        order.sort_by_key(|&group| self.start(group));
        order.iter().for_each(|&group| self.make_headroom(group));
    }

    fn register(&self, group: usize) -> Option<Reg> {
        self.assigned[self.groups[group].members[0].0]
    }

    fn start(&self, group: usize) -> u32 {
        self.liveness.lives[self.groups[group].members[0].0].ranges.0[0].0
    }

    /// Whether the function would have to save a register that it does not save yet.
    fn is_unsaved(&self, reg: Reg) -> bool {
        let is_lr = reg == Reg::LR && self.liveness.fixed[reg.index()].0.is_empty();
        (is_lr || reg.units() & CALLEE_SAVED != 0) && self.taken[reg.index()].is_empty()
    }

    /// What a group gains by being in r0 to r7: the instructions that might then take 16 bits.
    fn low_gain(&self, group: usize) -> f32 {
        use Opcode::*;
        let gain = |mention: &Mention| {
            let inst = &self.func[mention.block].insts[self.liveness.place(mention)];
            let is_small =
                inst.operands.iter().all(|at| at.imm().is_none_or(|imm| (0..256).contains(&imm)));
            let has_constant = inst.operands.last().is_some_and(|last| last.imm().is_some());
            // The chance of 16 bits, and the cycles that those are likely to save.
            let (chance, cycles) = match inst.op {
                _ if inst.shift.is_some() || inst.writes_back() || !is_small => (0.0, 0.0),
                Cmp if has_constant => (0.9, 1.0),
                Mov => (0.9, 0.5),
                Spill | Reload | Argument | LdrPool | SlotAddress => (0.9, 0.25),
                Add | Sub if has_constant => (0.7, 0.8),
                Xtb | Xth => (0.6, 0.6),
                Ldr | Str | Lsl | Lsr | Asr | Add | Sub | Mvn | Rev => (0.6, 0.3),
                Tst => (0.6, 1.0),
                And | Orr | Eor | Bic | Adc | Sbc | Mul if inst.uses().count() == 2 => (0.4, 0.3),
                _ => (0.0, 0.0),
            };
            chance
                * if self.func.for_size { 1.0 } else { cycles * self.func[mention.block].frequency }
        };
        self.liveness.lives[self.groups[group].members[0].0].mentions.iter().map(gain).sum()
    }

    /// Gives the low registers to the groups that gain most by them.
    fn favour_low_registers(&mut self, order: &[usize], gains: &[f32]) {
        for &group in order {
            let Some(own) = self.register(group).filter(|own| !own.is_low()) else { continue };
            let surplus = gains[group] - self.gain(group);
            let loss = |low: Reg| {
                let is_new = low.units() & CALLEE_SAVED != 0 && self.taken[low.index()].is_empty();
                let others = self.conflicts(group, low, 4)?;
                let lost: f32 = others.iter().map(|&other| gains[other] + self.gain(other)).sum();
                Some((lost + if is_new { 1.0 } else { 0.0 }, low))
                    .filter(|option| option.0 < surplus)
            };
            let mut options: Vec<(f32, Reg)> =
                (self.groups[group].choices & RegSet::LOW).iter().filter_map(loss).collect();
            options.sort_by(|a, b| a.0.total_cmp(&b.0));
            self.lift(group);
            if !options.iter().take(3).any(|&(_, low)| self.take_over(group, low)) {
                self.put(group, own);
            }
        }
    }

    /// The groups that must trade the registers `own` and `other` with each other if `group` is to
    /// have `other`, and those that copies tie to them.
    fn chain(&self, group: usize, own: Reg, other: Reg, most: usize) -> Option<Groups> {
        let (mut chain, mut next) = (Groups::from_slice(&[group]), 0);
        while let Some(&member) = chain.get(next) {
            next += 1;
            let (has, wants) =
                if self.register(member) == Some(own) { (own, other) } else { (other, own) };
            if !self.groups[member].choices.contains(wants) || chain.len() > most {
                return None;
            }
            let hints = self.hints[self.groups[member].members[0].0].iter().take(8);
            let tied = hints.filter(|hint| {
                hint.0.is_virtual() && hint.1 > 0.3 && self.assigned[hint.0] == Some(has)
            });
            let in_the_way = self.conflicts(member, wants, most)?;
            for found in in_the_way.into_iter().chain(tied.filter_map(|hint| self.group_of[hint.0]))
            {
                chain.extend((!chain.contains(&found)).then_some(found));
            }
        }
        Some(chain)
    }

    /// Offers a group the registers that its copies want, and the low ones.
    fn exchange_best(&mut self, group: usize, gains: &[f32], trials: &mut usize) {
        let Some(own) = self.register(group) else { return };
        let hinted = self.gains(group).into_iter().filter(|hint| hint.1 > LEAST_GAIN);
        let mut wanted: RegSet = hinted.map(|hint| hint.0).collect();
        if !own.is_low() && gains[group] > LEAST_GAIN {
            wanted = wanted | (self.groups[group].choices & RegSet::LOW);
        }
        let wanted = wanted - RegSet::of(own);
        if *trials > 0 {
            *trials = trials.saturating_sub(wanted.len() as usize);
            self.exchange(group, wanted, gains, LARGEST_EXCHANGE);
        }
    }

    /// Gives a group the one of `wanted` that gains most, if any does, with up to `most` others.
    fn exchange(&mut self, group: usize, wanted: RegSet, gains: &[f32], most: usize) {
        let Some(own) = self.register(group) else { return };
        let mut best: Option<(f32, Reg, Groups)> = None;
        for other in wanted.iter() {
            let Some(chain) = self.chain(group, own, other, most) else { continue };
            let worth = |round: &Self| -> f32 {
                let is_low = |member: usize| round.register(member).is_some_and(Reg::is_low);
                chain
                    .iter()
                    .map(|&at| round.gain(at) + if is_low(at) { gains[at] } else { 0.0 })
                    .sum()
            };
            let flip = |round: &mut Self| {
                for &member in &chain {
                    let held = &mut round.assigned[round.groups[member].members[0].0];
                    *held = Some(if *held == Some(own) { other } else { own });
                }
            };
            let before = worth(self);
            flip(self);
            let gain = worth(self) - before - if self.is_unsaved(other) { 2.0 } else { 0.0 };
            flip(self);
            if gain > best.as_ref().map_or(LEAST_GAIN.max(before * 1e-4), |best| best.0) {
                best = Some((gain, other, chain));
            }
        }
        let Some((_, other, chain)) = best else { return };
        let held: Vec<Option<Reg>> = chain.iter().map(|&member| self.lift(member)).collect();
        for (&member, held) in chain.iter().zip(held) {
            self.put(member, if held == Some(own) { other } else { own });
        }
    }

    /// Moves a value that is loaded just before its use to a register that has been free for longer.
    fn make_headroom(&mut self, group: usize) {
        let life = &self.liveness.lives[self.groups[group].members[0].0];
        let (Some(own), [load, user, ..]) = (self.register(group), &life.mentions[..]) else {
            return;
        };
        let inst = &self.func[load.block].insts[self.liveness.place(load)];
        let is_urgent = matches!(inst.op, Opcode::Reload | Opcode::MovWide | Opcode::LdrPool)
            && user.at == load.at + 4;
        if !is_urgent || self.func.for_size || self.gain(group) > LEAST_GAIN {
            return;
        }
        let (start, from) = (self.start(group), load.at.saturating_sub(HEADROOM));
        let is_idle = |reg: Reg| {
            let last = self.taken[reg.index()].before(start).next();
            last.is_none_or(|held| held.end <= from)
                && !self.liveness.fixed[reg.index()].overlaps(from, start)
        };
        let fits = |&reg: &Reg| is_idle(reg) && !self.is_unsaved(reg) && self.fits(group, reg, &[]);
        // The register of the user's own result is free for as long as any.
        let result = self.func[user.block].insts[self.liveness.place(user)].defs().next();
        let result = result
            .and_then(|reg| self.location(reg))
            .filter(|&reg| self.groups[group].choices.contains(reg));
        let mut choices = result.into_iter().chain(self.groups[group].choices.iter());
        if let Some(free) = choices.find(fits).filter(|_| !is_idle(own)) {
            self.lift(group);
            self.put(group, free);
        }
    }
}
