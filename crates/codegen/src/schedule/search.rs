//! Improves an order by a random walk that accepts any step that is no worse.
//!
//! A step moves one instruction a few places, and takes along whatever depends on it. The numbers
//! come from a fixed seed and the walk is bounded by steps, so the result is always the same.

use super::list::{Aim, list_order};
use super::region::{Node, POOLS, Region};
use super::simulate::{Core, Registers};
use heliac_machine::Unit;

/// Prices are in this fraction of a cycle.
pub(super) const CYCLE: u32 = 64;
/// A load that meets a store may or may not stall, so it only decides between equal orders.
pub(super) const HAZARD: u32 = 4;
/// The cycles that each missing core, S and predicate register is taken to cost.
pub(super) const SPILL_CYCLES: [u32; POOLS] = [3, 2, 4];

struct Pricer<'a> {
    region: &'a Region,
    core: Core,
    registers: Registers<'a>,
}

impl Pricer<'_> {
    fn price(&mut self, order: &[usize]) -> u32 {
        let cycles = self.core.cycles(&self.region.nodes, order, self.region.repeats);
        if self.region.pressure.traffic.is_empty() {
            return cycles * CYCLE + self.core.hazards * HAZARD;
        }
        self.registers.reset();
        // The extent of a shortage gives the walk a slope, where its depth alone would give none.
        let (mut deepest, mut extent) = ([0; POOLS], 0);
        for &node in order {
            for (pool, free) in self.registers.run(node).into_iter().enumerate() {
                let lacking = (-free).max(0) as u32;
                deepest[pool] = deepest[pool].max(lacking);
                extent += lacking;
            }
        }
        let spills: u32 =
            deepest.iter().zip(SPILL_CYCLES).map(|(lacking, each)| lacking * each).sum();
        (cycles + spills) * CYCLE + self.core.hazards * HAZARD + 4 * extent
    }
}

/// The cycles below which no order can go.
pub(super) fn bound(nodes: &[Node]) -> u32 {
    let costs = || nodes.iter().map(|node| node.cost);
    let busy =
        |unit| costs().filter(|cost| cost.unit == unit).map(|cost| u32::from(cost.busy)).sum();
    let issue = costs().map(|cost| u32::from(cost.issue)).sum();
    Unit::ALL.into_iter().map(busy).fold(issue, u32::max)
}

/// The same numbers on every run.
#[derive(Default)]
pub(super) struct Dice(u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    /// One of `count` places, and another that is usually near it.
    pub fn places(&mut self, count: usize) -> (usize, usize) {
        let (from, reach) = (self.below(count), [3, 6, 16][self.below(3)]);
        (from, (from + self.below(2 * reach + 1)).saturating_sub(reach).min(count - 1))
    }
}

/// Moves the node at `from` to `to`, and takes along those between that it may not pass.
pub(super) fn shift<I: Iterator<Item = usize>>(
    order: &mut [usize],
    from: usize,
    to: usize,
    is_tied: &mut [bool],
    blockers: impl Fn(usize) -> I,
) {
    let window = &mut order[from.min(to)..=from.max(to)];
    if from > to {
        window.reverse();
    }
    let mut moved: smallvec::SmallVec<[usize; 16]> = smallvec::SmallVec::new();
    let mut kept = 0;
    is_tied.fill(false);
    for place in 0..window.len() {
        let node = window[place];
        if place == 0 || is_tied[node] {
            blockers(node).for_each(|other| is_tied[other] = true);
            moved.push(node);
        } else {
            window[kept] = node;
            kept += 1;
        }
    }
    window[kept..].copy_from_slice(&moved);
    if from > to {
        window.reverse();
    }
}

pub(super) fn best_order(region: &Region, steps: usize) -> Vec<usize> {
    let count = region.nodes.len();
    let mut pricer = Pricer {
        region,
        core: Core::new(region.resources),
        registers: Registers::new(&region.pressure),
    };
    let floor = bound(&region.nodes) * CYCLE;
    let mut best: Vec<usize> = (0..count).collect();
    let mut best_price = pricer.price(&best);
    for aim in [Aim::Nearby(4), Aim::Nearby(12), Aim::CriticalPath, Aim::Registers] {
        if best_price <= floor || (aim == Aim::Registers && region.pressure.traffic.is_empty()) {
            break;
        }
        let order = list_order(region, aim);
        let price = pricer.price(&order);
        if price < best_price {
            (best, best_price) = (order, price);
        }
    }
    let (mut walk, mut trial, mut is_tied) = (best.clone(), best.clone(), vec![false; count]);
    let mut dice = Dice::default();
    let (mut left, patience) = (steps * count.min(48), steps * count.min(48) / 2);
    let mut since_gain = 0;
    while left > 0 && since_gain < patience && best_price > floor {
        (left, since_gain) = (left - 1, since_gain + 1);
        let (from, to) = dice.places(count);
        let links = if from < to { &region.after } else { &region.before };
        trial.copy_from_slice(&walk);
        shift(&mut trial, from, to, &mut is_tied, |node| {
            links[node].iter().map(|&other| other.into())
        });
        if trial == walk {
            continue;
        }
        let price = pricer.price(&trial);
        if price < best_price {
            (best_price, since_gain) = (price, 0);
            best.copy_from_slice(&trial);
        }
        if price == best_price {
            std::mem::swap(&mut walk, &mut trial);
        }
    }
    best
}
