//! The search for the cheapest formulae.
//!
//! Candidates and invariants are paid for once, however many groups share them, and registers
//! beyond those of the core cost their spills. From two opposite starts the search moves single
//! groups, gathers groups on one candidate and empties candidates, until nothing gains.

use super::candidates::{Candidate, Candidates};
use super::formulae::{self, Formula};
use super::uses::Uses;
use super::{Cost, ONCE, Scope, pressure};
use crate::expand;
use heliac_analysis::{Base, Expr};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

/// How many candidates of its neighbours a group tries.
const MAX_BORROWED: usize = 16;
const MAX_ROUNDS: usize = 6;
/// What a register costs while there are enough: its saving and restoring, and a little more.
const REGISTER: Cost = 3;

/// Something that is paid for once: a candidate or an invariant.
#[derive(Clone, Default)]
struct Shared {
    cost: Cost,
    /// The invariants that a candidate's bumps add.
    needs: Vec<usize>,
    varies: bool,
    takes_register: bool,
    users: u32,
    low_users: u32,
}

struct Choice {
    formula: Formula,
    needs: Vec<usize>,
}

pub(super) struct Problem {
    /// The candidates, and then the invariants.
    shared: Vec<Shared>,
    choices: Vec<Vec<Choice>>,
    /// For each candidate, the groups that can use it.
    takers: Vec<Vec<usize>>,
    chosen: Vec<usize>,
    each_time: Cost,
    spare: i64,
    spare_low: i64,
    cost: Cost,
    varying: i64,
    fixed: i64,
    low: i64,
}

/// What it takes to have an invariant ready on each entry to the loop. If this loop `is_crowded`,
/// whatever the loops around it keep for it lives on the stack.
fn set_up_cost(scope: &Scope, expr: &Expr, is_overwritten: bool, is_crowded: bool) -> Cost {
    let is_literal = expr.terms().is_empty() && !matches!(expr.base(), Some(Base::Value(_)));
    let instructions = Cost::from(expand::cost(expr).max(is_literal.into()));
    let (copy, spill) = (ONCE * Cost::from(is_overwritten), ONCE * Cost::from(is_crowded));
    match scope.forest.parent(scope.lp) {
        None => ONCE * instructions + spill * Cost::from(instructions > 0 && !is_overwritten),
        Some(outer) if scope.evolution.is_invariant(expr, outer) => {
            copy + 2 * instructions + spill / 2 * Cost::from(instructions > 0 && !is_literal)
        }
        // The loop around keeps such a value in a recurrence of its own, or adds it to one.
        Some(outer) if scope.evolution.affine(expr, outer).is_some() => ONCE + 1 + 2 * spill,
        Some(_) => (ONCE * instructions).max(copy),
    }
}

impl Problem {
    pub fn new(scope: &Scope, uses: &Uses, candidates: &Candidates) -> Self {
        let (count, pressure) = (candidates.all.len(), pressure::measure(scope, uses));
        let mut invariants: IndexMap<Expr, Shared, FxBuildHasher> = IndexMap::default();
        let live = Shared { takes_register: true, users: 1, ..Shared::default() };
        for &value in &pressure.invariants {
            invariants.extend(scope.evolution.at(value, scope.header).map(|e| (e, live.clone())));
        }
        let (fixed, registers) = (invariants.len() as i64, scope.target.registers());
        // A low-overhead loop's counter is among the varying values, whether or not it needs to be.
        let hardware = scope.target.hardware_loops().is_some_and(|loops| !loops.takes_register);
        let spare = i64::from(registers.core) + i64::from(hardware) - i64::from(pressure.varying);
        let is_crowded = spare - fixed < uses.groups.len() as i64 + 2;
        let mut number = |expr: &Expr| {
            let entry = invariants.entry(expr.clone());
            let index = count + entry.index();
            let cost = set_up_cost(scope, expr, false, is_crowded);
            entry.or_insert(Shared { cost, takes_register: true, ..Shared::default() });
            index
        };
        let mut shared: Vec<Shared> = candidates
            .all
            .iter()
            .map(|candidate| price(scope, candidate, is_crowded, &mut number))
            .collect();
        let (mut choices, mut takers) = (Vec::new(), vec![Vec::new(); count]);
        for (index, group) in uses.groups.iter().enumerate() {
            let mut found: Vec<Formula> = Vec::new();
            for candidate in offered(uses, candidates, index) {
                let more =
                    formulae::generate(scope, uses, group, (candidate, &candidates.all[candidate]));
                takers[candidate].extend((!more.is_empty()).then_some(index));
                found.extend(more);
            }
            found.extend(formulae::closed(&uses.all[group[0]]));
            let choice = |formula: Formula| Choice {
                needs: formula
                    .invariants
                    .iter()
                    .map(&mut number)
                    .chain(formula.candidate)
                    .collect(),
                formula,
            };
            choices.push(found.into_iter().map(choice).collect());
        }
        shared.extend(invariants.into_values());
        let (chosen, each_time, spare_low) = (Vec::new(), scope.each_time, registers.low.into());
        Self {
            shared,
            choices,
            takers,
            chosen,
            each_time,
            spare,
            spare_low,
            cost: 0,
            varying: 0,
            fixed,
            low: 0,
        }
    }

    /// One formula for each group.
    pub fn solve(&mut self) -> Vec<Formula> {
        let groups = 0..self.choices.len();
        for group in groups.clone() {
            self.chosen.push(0);
            self.count(group, 1);
        }
        let mut best: Option<(Cost, Vec<usize>)> = None;
        for shares in [false, true] {
            for group in groups.clone() {
                let cost = |choice: &Choice| {
                    let candidate = choice.formula.candidate;
                    let alone = choice.needs.iter().map(|&need| self.shared[need].cost + REGISTER);
                    let popularity =
                        candidate.map_or(0, |c| self.takers[c].len()) * usize::from(shares);
                    (std::cmp::Reverse(popularity), choice.formula.cost + alone.sum::<Cost>())
                };
                let first =
                    (0..self.choices[group].len()).min_by_key(|&c| cost(&self.choices[group][c]));
                self.choose(group, first.expect("a group has a formula"));
            }
            self.improve();
            if best.as_ref().is_none_or(|(cost, _)| self.total() < *cost) {
                best = Some((self.total(), self.chosen.clone()));
            }
        }
        let chosen = best.map(|(_, chosen)| chosen).unwrap_or_default();
        self.choices.iter().zip(chosen).map(|(all, index)| all[index].formula.clone()).collect()
    }

    fn improve(&mut self) {
        for _ in 0..MAX_ROUNDS {
            let before = self.total();
            for group in 0..self.choices.len() {
                self.choose_best(group, |_| true);
            }
            for candidate in 0..self.takers.len() {
                let takers = self.takers[candidate].clone();
                self.attempt(&takers, |problem, group| {
                    problem.choose_best(group, |formula| formula.candidate == Some(candidate));
                });
                if self.shared[candidate].users > 0 {
                    self.attempt(&takers, |problem, group| {
                        if problem.formula(group).candidate == Some(candidate) {
                            problem
                                .choose_best(group, |formula| formula.candidate != Some(candidate));
                        }
                    });
                }
            }
            if self.total() >= before {
                break;
            }
        }
    }

    /// Forces a change on `groups`, lets each settle, and undoes it all unless that gains.
    fn attempt(&mut self, groups: &[usize], force: impl Fn(&mut Self, usize)) {
        let (before, old): (Cost, Vec<usize>) =
            (self.total(), groups.iter().map(|&g| self.chosen[g]).collect());
        groups.iter().for_each(|&group| force(self, group));
        if groups.iter().zip(&old).all(|(&group, &choice)| self.chosen[group] == choice) {
            return;
        }
        if groups.len() > 1 {
            groups.iter().for_each(|&group| self.choose_best(group, |_| true));
        }
        if self.total() >= before {
            groups.iter().zip(old).for_each(|(&group, choice)| self.choose(group, choice));
        }
    }

    fn formula(&self, group: usize) -> &Formula {
        &self.choices[group][self.chosen[group]].formula
    }

    fn choose_best(&mut self, group: usize, is_allowed: impl Fn(&Formula) -> bool) {
        let now = if is_allowed(self.formula(group)) { self.total() } else { Cost::MAX };
        let mut best = (now, self.chosen[group]);
        self.count(group, -1);
        let others = self.total();
        for choice in 0..self.choices[group].len() {
            let formula = &self.choices[group][choice].formula;
            // What it shares with others can only add to its own cost.
            if others + formula.cost < best.0 && is_allowed(formula) {
                self.chosen[group] = choice;
                self.count(group, 1);
                if self.total() < best.0 {
                    best = (self.total(), choice);
                }
                self.count(group, -1);
            }
        }
        self.chosen[group] = best.1;
        self.count(group, 1);
    }

    fn choose(&mut self, group: usize, choice: usize) {
        if self.chosen[group] == choice {
            return;
        }
        self.count(group, -1);
        self.chosen[group] = choice;
        self.count(group, 1);
    }

    /// Adds the group's formula to the totals, or with a `sign` of -1 takes it out.
    fn count(&mut self, group: usize, sign: i32) {
        let Formula { cost, candidate, needs_low, .. } = *self.formula(group);
        self.cost += Cost::from(sign) * cost;
        for index in 0..self.choices[group][self.chosen[group]].needs.len() {
            self.share(self.choices[group][self.chosen[group]].needs[index], sign);
        }
        if let Some(candidate) = candidate.filter(|_| needs_low) {
            self.low += i64::from(crosses_zero(&mut self.shared[candidate].low_users, sign));
        }
    }

    fn share(&mut self, index: usize, sign: i32) {
        let item = &mut self.shared[index];
        let change = i64::from(crosses_zero(&mut item.users, sign));
        if change != 0 {
            self.cost += change * item.cost;
            *(if item.varies { &mut self.varying } else { &mut self.fixed }) +=
                change * i64::from(item.takes_register);
            for need in 0..self.shared[index].needs.len() {
                self.share(self.shared[index].needs[need], sign);
            }
        }
    }

    /// A spilled invariant is loaded in each iteration, and a spilled recurrence stored too.
    fn total(&self) -> Cost {
        let loaded = (self.varying + self.fixed - self.spare).max(0);
        let stored = (self.varying - self.spare.max(0)).max(0);
        let moved = 2 * (self.low - self.spare_low).max(0);
        self.cost
            + REGISTER * (self.varying + self.fixed)
            + self.each_time * (loaded + stored + moved)
    }
}

/// Adds `sign` to a count. Returns it if the count left or reached zero, and 0 otherwise.
fn crosses_zero(count: &mut u32, sign: i32) -> i32 {
    let before = std::mem::replace(count, count.wrapping_add_signed(sign));
    if before == 0 || *count == 0 { sign } else { 0 }
}

fn price(
    scope: &Scope,
    candidate: &Candidate,
    is_crowded: bool,
    number: &mut impl FnMut(&Expr) -> usize,
) -> Shared {
    let mut additions = candidate.additions();
    additions.retain(|by| !by.is_zero());
    let cost = set_up_cost(scope, &candidate.start, true, is_crowded)
        + scope.each_time * additions.len() as Cost;
    additions.retain(|by| !by.as_int().is_some_and(|by| scope.target.is_legal_add_immediate(by)));
    let mut needs: Vec<usize> = additions.iter().map(number).collect();
    needs.sort();
    needs.dedup();
    Shared {
        cost,
        needs,
        varies: true,
        takes_register: candidate.carried.is_none(),
        ..Shared::default()
    }
}

/// The group's own candidates, the counters, and some of its nearest neighbours'.
fn offered(uses: &Uses, candidates: &Candidates, group: usize) -> Vec<usize> {
    let first = |group: usize| &uses.all[uses.groups[group][0]];
    let is_test = matches!(first(group).kind, super::uses::Kind::Test(_));
    let is_related = |&other: &usize| {
        let base = first(other).value.start.base();
        is_test || base.is_none() || base == first(group).value.start.base()
    };
    let around = (1..=MAX_BORROWED).flat_map(|by| [group.checked_sub(by), Some(group + by)]);
    let neighbours = around.flatten().filter(|&other| other < uses.groups.len()).filter(is_related);
    let borrowed = neighbours.flat_map(|other| &candidates.own[other]).take(MAX_BORROWED);
    let mut all: Vec<usize> =
        candidates.own[group].iter().chain(&candidates.common).chain(borrowed).copied().collect();
    all.sort();
    all.dedup();
    all
}
