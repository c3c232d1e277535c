//! What the branches on the way to a block say, and comparisons that follow from it.

use super::bounds::EFFORT;
use super::{Atom, Bounds, Evolution, Expr, Extreme};
use crate::{Interval, Loop};
use heliac_ir::{BinOp, Block, Flags, Function, IntPred, Intrinsic, Op, Value};
use rustc_hash::FxHashMap;
use std::cell::{LazyCell, RefCell};
use std::rc::Rc;

/// How many dominators are searched for guards, and how many guards are kept.
const MAX_DOMINATORS: usize = 48;
const MAX_FACTS: usize = 24;

/// `left predicate right`, where the predicate is never a "greater".
#[derive(Clone, Debug)]
pub(super) struct Fact {
    pub predicate: IntPred,
    pub left: Expr,
    pub right: Expr,
    /// `right - left`.
    pub difference: Expr,
}

/// What holds at one place.
#[derive(Default)]
pub(super) struct Guards {
    /// The nearest first.
    pub all: Vec<Fact>,
    /// The bounds that have been found under them, by atom, width and effort.
    pub atoms: RefCell<FxHashMap<(Atom, u32, u32), Bounds>>,
}

impl Fact {
    pub fn new(predicate: IntPred, left: &Expr, right: &Expr) -> Self {
        use IntPred::*;
        if matches!(predicate, Ugt | Uge | Sgt | Sge) {
            return Self::new(predicate.swapped(), right, left);
        }
        let (left, right) = (left.to_int(), right.to_int());
        Self { predicate, difference: &right - &left, left, right }
    }

    /// Whether a side, or their difference, is `expr` plus a constant.
    pub fn is_about(&self, expr: &Expr) -> bool {
        [&self.left, &self.right, &self.difference]
            .iter()
            .any(|own| expr.offset_from(own).is_some())
    }

    pub fn is_strict(&self) -> bool {
        matches!(self.predicate, IntPred::Ult | IntPred::Slt | IntPred::Ne)
    }
}

/// The two conditions that each have the value `holds` whenever `condition` has it.
pub(super) fn both_of(func: &Function, condition: Value, holds: bool) -> Option<(Value, Value)> {
    match func.as_select(condition) {
        Some((a, b, other)) if holds && func.is_zero(other) => Some((a, b)),
        Some((a, other, b)) if !holds && func.as_uint(other) == Some(1) => Some((a, b)),
        _ => func.as_binary(condition, if holds { BinOp::And } else { BinOp::Or }),
    }
}

/// The same order for operands of the other signedness.
pub(super) fn other_sign(predicate: IntPred) -> IntPred {
    use IntPred::*;
    [Eq, Ne, Sgt, Sge, Slt, Sle, Ugt, Uge, Ult, Ule][predicate as usize]
}

impl Evolution<'_> {
    /// Whether `left predicate right` is sure to hold when control is in the block `at`.
    pub fn is_known(&self, predicate: IntPred, left: &Expr, right: &Expr, at: Block) -> bool {
        self.proves(&Fact::new(predicate, left, right), &self.facts_at(at))
    }

    /// The minimum or maximum of two expressions; just one of them if `at`'s guards decide it.
    pub fn extreme_at(&self, kind: Extreme, a: &Expr, b: &Expr, at: Block) -> Expr {
        let wins = match kind {
            Extreme::SMin => IntPred::Sle,
            Extreme::SMax => IntPred::Sge,
            Extreme::UMin => IntPred::Ule,
            Extreme::UMax => IntPred::Uge,
        };
        let winner = [(a, b), (b, a)].into_iter().find(|(x, y)| self.is_known(wins, x, y, at));
        winner.map_or_else(|| a.extreme(kind, b), |(winner, _)| winner.to_int())
    }

    /// Whether the comparison is sure to hold when `lp` is entered.
    pub fn is_known_on_entry(
        &self,
        predicate: IntPred,
        left: &Expr,
        right: &Expr,
        lp: Loop,
    ) -> bool {
        self.proves(&Fact::new(predicate, left, right), &self.facts_on_entry(lp))
    }

    pub(super) fn facts_on_entry(&self, lp: Loop) -> Guards {
        let Some(entering) = self.forest.entering(self.func, lp) else { return Guards::default() };
        let mut facts = self.facts_at(entering);
        self.add_edge_facts(entering, self.forest.header(lp), &mut facts.all);
        facts
    }

    pub(super) fn proves(&self, goal: &Fact, facts: &Guards) -> bool {
        let of = |expr: &Expr| self.bounds_under(expr, facts, EFFORT);
        if goal.difference.is_zero() {
            return !goal.is_strict();
        }
        if goal.predicate.is_equality() {
            let apart = |e: &Expr| of(e).unsigned.low > 0;
            return match goal.predicate {
                IntPred::Eq => of(&goal.difference).unsigned.high == 0,
                _ => apart(&goal.difference) || apart(&-&goal.difference),
            };
        }
        let (signed, gap) = (goal.predicate.is_signed(), i128::from(goal.is_strict()));
        let whole = Interval::of_type(goal.left.bits(), signed);
        let (left, right) = (of(&goal.left).read(signed), of(&goal.right).read(signed));
        let distance = of(&goal.difference).unsigned;
        let fits =
            left.high + distance.high <= whole.high || right.low - distance.high >= whole.low;
        if left.high + gap <= right.low || distance.low >= gap && fits {
            return true;
        }
        // `x + a <= y + b` follows from `x <= y` if neither sum wraps and `a <= b`.
        facts.all.iter().filter(|fact| !fact.predicate.is_equality()).any(|fact| {
            let offsets =
                goal.left.offset_from(&fact.left).zip(goal.right.offset_from(&fact.right));
            offsets.is_some_and(|(a, b)| {
                let (x, y, a, b) = (of(&fact.left), of(&fact.right), i128::from(a), i128::from(b));
                let same_order =
                    fact.predicate.is_signed() == signed || x.signed.low >= 0 && y.signed.low >= 0;
                same_order
                    && x.read(signed).shifted(a).is_within(whole)
                    && y.read(signed).shifted(b).is_within(whole)
                    && a + gap <= b + i128::from(fact.is_strict())
            })
        })
    }

    pub(super) fn facts_at(&self, at: Block) -> Guards {
        let mut facts = Vec::with_capacity(MAX_FACTS + 4);
        for block in self.forest.dominators().ancestors(at).take(MAX_DOMINATORS) {
            // What held inside a loop that has ended spoke of its iteration numbers at that time.
            let is_around = |header| {
                self.forest.headed_by(header).is_some_and(|lp| self.forest.contains(lp, at))
            };
            let is_current = |fact: &&Fact| {
                let stale = &mut |atom: &Atom| matches!(*atom, Atom::Iteration(h) if !is_around(h));
                !fact.left.any_atom(stale) && !fact.right.any_atom(stale)
            };
            if self.forest.loop_of(block).is_none_or(|lp| self.forest.contains(lp, at)) {
                facts.extend(self.own_facts(block).iter().filter(is_current).cloned());
            }
            if facts.len() >= MAX_FACTS {
                break;
            }
        }
        Guards { all: facts, atoms: RefCell::default() }
    }

    /// What holds on entry to `block` and not yet in its immediate dominator.
    fn own_facts(&self, block: Block) -> Rc<[Fact]> {
        if let Some(known) = self.facts.borrow().get(&block) {
            return known.clone();
        }
        self.facts.borrow_mut().insert(block, self.no_facts.clone());
        let (func, mut facts) = (self.func, Vec::new());
        if let Some(above) = self.forest.dominators().idom(block) {
            let assumed = |inst| Some(func.as_intrinsic(inst, Intrinsic::Assume)?[0]);
            for condition in func.insts(above).filter_map(assumed).take(MAX_FACTS) {
                self.add_facts(condition, true, block, 0, &mut facts);
            }
        }
        if let Some(lp) = self.forest.headed_by(block) {
            if let Some(entering) = self.forest.entering(func, lp) {
                self.add_edge_facts(entering, block, &mut facts);
            }
            facts.extend(self.inductive_facts(lp));
        } else if let &[from] = func.predecessors(block) {
            self.add_edge_facts(from, block, &mut facts);
        }
        let facts = if facts.is_empty() { self.no_facts.clone() } else { facts.into() };
        self.facts.borrow_mut().insert(block, facts.clone());
        facts
    }

    fn add_edge_facts(&self, from: Block, to: Block, facts: &mut Vec<Fact>) {
        let branch = self.func.inst(self.func.terminator(from));
        // That a loop has ended says little, and would tie each loop's count to the one before.
        let ends_loop = self.forest.loop_of(from).is_some_and(|lp| !self.forest.contains(lp, to));
        if branch.op == Op::CondBr && branch.blocks[0] != branch.blocks[1] && !ends_loop {
            self.add_facts(branch.args[0], branch.blocks[0] == to, to, 0, facts);
        }
    }

    fn add_facts(
        &self,
        condition: Value,
        holds: bool,
        at: Block,
        depth: u32,
        facts: &mut Vec<Fact>,
    ) {
        let func = self.func;
        if depth > 4 {
            return;
        }
        if let Some(negated) = func.as_not(condition) {
            self.add_facts(negated, !holds, at, depth + 1, facts);
        } else if let Some((a, b)) = both_of(func, condition, holds) {
            self.add_facts(a, holds, at, depth + 1, facts);
            self.add_facts(b, holds, at, depth + 1, facts);
        } else if let Some((predicate, left, right)) = func.as_icmp(condition)
            && let Some((left, right)) = self.at(left, at).zip(self.at(right, at))
        {
            let predicate = if holds { predicate } else { predicate.inverse() };
            facts.push(Fact::new(predicate, &left, &right));
            if func.flags(condition).contains(Flags::SAMESIGN) {
                facts.push(Fact::new(other_sign(predicate), &left, &right));
            }
        }
    }

    /// What the back edge says of the next iteration holds in all, if it holds in the first.
    fn inductive_facts(&self, lp: Loop) -> Vec<Fact> {
        let (header, mut on_back_edge) = (self.forest.header(lp), Vec::new());
        if let Some(latch) = self.forest.latch(self.func, lp) {
            self.add_edge_facts(latch, header, &mut on_back_edge);
        }
        let (mut facts, on_entry) = (Vec::new(), LazyCell::new(|| self.facts_on_entry(lp)));
        for fact in on_back_edge {
            let (left, right) = (fact.left.shifted(header, -1), fact.right.shifted(header, -1));
            let Some((a, b)) = self.affine(&left, lp).zip(self.affine(&right, lp)) else {
                continue;
            };
            // A unit step cannot pass the bound without meeting it.
            let candidates = match (fact.predicate, a.step.as_int(), b.step.as_int()) {
                (IntPred::Ne, Some(1), Some(0)) | (IntPred::Ne, Some(0), Some(-1)) => {
                    &[IntPred::Slt, IntPred::Ult, IntPred::Ne][..]
                }
                (IntPred::Ne, Some(-1), Some(0)) | (IntPred::Ne, Some(0), Some(1)) => {
                    &[IntPred::Sgt, IntPred::Ugt, IntPred::Ne]
                }
                _ => &[fact.predicate],
            };
            let at_first =
                |p: &&IntPred| self.proves(&Fact::new(**p, &a.start, &b.start), &on_entry);
            facts.extend(candidates.iter().find(at_first).map(|&p| Fact::new(p, &left, &right)));
        }
        facts
    }
}
