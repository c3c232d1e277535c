//! The versions that are worth a trial, found from the shape of a nest.

use crate::lift::{Source, is_pure_call};
use crate::prepare::copy::Fact;
use crate::prepare::inline::Callees;
use crate::prepare::{assembly, fields};
use crate::region::refusal::At;
use heliac_analysis::{Expr, Loop};
use heliac_ir::{BinOp, Block, Function, Intrinsic, Op, Type, Value};
use heliac_opt::expect::{is_cold, is_measured_cold, measured};
use heliac_opt::{Context, OptLevel};
use heliac_target::Access;
use rustc_hash::FxHashSet;

/// The most instructions of a nest with its callees, and of one that is specialised.
const MAX_INSTS: usize = 1500;
const MAX_SPECIALISED: usize = 400;
/// How often a count that sizes records has each small value: mono, RGB, RGBA and stereo, or the
/// first passes of a transform.
const COUNTS: [(i128, f64); 4] = [(1, 0.25), (4, 0.1), (3, 0.1), (2, 0.1)];
/// The same for a count that is made by shifts.
const POWERS: [(i128, f64); 3] = [(1, 0.15), (2, 0.2), (4, 0.2)];
/// How often a stride leaves no gaps.
const DENSE: f64 = 0.3;
const MAX_CASES: usize = 6;
/// A count that more loops within one share is often the length of their rows, and so seldom small.
/// If it is small, they would need too many versions between them.
const MAX_SHARING: usize = 4;

#[derive(Clone, Copy)]
pub enum Reason {
    /// It serves all calls, or all in which a loop is not left at once. It is needed if the nest
    /// could not be vectorised as it is.
    Rewritten {
        is_needed: bool,
    },
    /// This inner loop is short.
    Count(Loop),
    Stride,
    /// A branch or a `switch` goes one way.
    Branch(Value),
}

pub struct Proposal {
    pub root: Loop,
    /// The last is the one that the reason is about.
    pub facts: Vec<Fact>,
    pub reason: Reason,
    pub likelihood: f64,
    /// One of these loops must run across lanes.
    pub wanted: Vec<Loop>,
}

impl Proposal {
    pub fn description(&self, source: &Source, inlined: &[Value]) -> String {
        let Source { func, forest, .. } = *source;
        let constant = self.facts.last().map_or(0, |fact| fact.1);
        let mut parts = vec![match self.reason {
            Reason::Count(inner) => {
                let at = At(forest.origin(func, inner));
                format!("a version for a bound of {constant} in the loop{at}")
            }
            Reason::Stride => format!("a version for a stride of {constant}"),
            Reason::Branch(branch) => {
                format!(
                    "a version for one way of the branch{}",
                    At(func.inst(branch).details.origin)
                )
            }
            Reason::Rewritten { .. } if !self.facts.is_empty() => {
                "a version without the branches that the loop cannot change".to_owned()
            }
            Reason::Rewritten { .. } => String::new(),
        }];
        for name in inlined.iter().filter_map(|&call| func.direct_callee(call)) {
            let part = format!("`{name}` inlined");
            parts.extend((!parts.contains(&part)).then_some(part));
        }
        let insts = || forest.insts(func, self.root);
        if insts().any(|inst| assembly::parse(func, inst).is_some()) {
            parts.push("inline assembly read as arithmetic".to_owned());
        }
        if insts().any(|inst| fields::piece_bits(func, inst).is_some()) {
            parts.push("wide accesses split into fields".to_owned());
        }
        parts.retain(|part| !part.is_empty());
        parts.join("; ")
    }
}

/// What a nest needs before it can run across lanes.
#[derive(Default)]
struct Needs {
    /// These keep it from the blocks that lanes cannot do.
    facts: Vec<Fact>,
    /// The instructions that are to be rewritten, and whether one of them must be.
    rewritten: Vec<Value>,
    is_needed: bool,
    size: usize,
}

struct Proposer<'a> {
    source: &'a Source<'a>,
    cx: &'a Context<'a>,
    callees: &'a Callees,
    settled: &'a FxHashSet<Block>,
    proposals: Vec<Proposal>,
}

/// The outermost loops that are not `finished`, and of which a version could be lifted.
pub fn nests(
    source: &Source,
    cx: &Context,
    callees: &Callees,
    (settled, finished): (&FxHashSet<Block>, &FxHashSet<Block>),
) -> Vec<Loop> {
    let Source { func, forest, .. } = *source;
    let proposer = Proposer { source, cx, callees, settled, proposals: Vec::new() };
    let (mut nests, mut pending) = (Vec::new(), Vec::from_iter(forest.roots()));
    pending.reverse();
    while let Some(lp) = pending.pop() {
        if [settled, finished].iter().any(|set| set.contains(&forest.header(lp)))
            || is_cold(func, forest, lp)
            || is_measured_cold(func, forest, lp)
        {
            continue;
        }
        match proposer.needs(lp) {
            Some(_) => nests.push(lp),
            None => pending.extend(forest.children(lp).iter().rev()),
        }
    }
    nests
}

/// In the order of their guards.
pub fn for_nest(
    source: &Source,
    cx: &Context,
    callees: &Callees,
    settled: &FxHashSet<Block>,
    nest: Loop,
) -> Vec<Proposal> {
    let mut proposer = Proposer { source, cx, callees, settled, proposals: Vec::new() };
    proposer.search(nest);
    proposer.proposals
}

impl Proposer<'_> {
    fn search(&mut self, lp: Loop) {
        let Source { func, forest, .. } = *self.source;
        let Some(needs) = self.needs(lp) else { return };
        let innermost =
            |&inner: &Loop| forest.contains_loop(lp, inner) && forest.is_innermost(inner);
        for inner in forest.loops().filter(innermost) {
            self.specialise_counts(lp, inner);
            if self.cx.options.level == OptLevel::O3 {
                self.specialise_strides(lp, inner);
                self.specialise_branch(lp, inner);
            }
        }
        if !needs.facts.is_empty() || !needs.rewritten.is_empty() {
            let holds_one = |&around: &Loop| {
                forest.contains_loop(lp, around)
                    && (needs.rewritten.is_empty()
                        || needs.rewritten.iter().any(|&inst| forest.defines(func, around, inst)))
            };
            let wanted = forest.loops().filter(holds_one).collect();
            let reason =
                Reason::Rewritten { is_needed: needs.is_needed || !needs.facts.is_empty() };
            self.proposals.push(Proposal {
                root: lp,
                facts: needs.facts,
                reason,
                likelihood: 1.0,
                wanted,
            });
        }
    }

    /// `None` if no version of the nest could be lifted.
    fn needs(&self, root: Loop) -> Option<Needs> {
        let Source { func, forest, .. } = *self.source;
        let loops = || forest.loops().filter(|&lp| forest.contains_loop(root, lp));
        let is_open = |lp: Loop| {
            let is_barred = forest.hints(func, lp).is_some_and(|hints| {
                hints.vectorized
                    || hints.vectorize == Some(false)
                    || hints.vectorize_width == Some(1)
            });
            let is_settled = self.settled.contains(&forest.header(lp));
            !is_barred
                && !is_settled
                && forest.is_canonical(func, lp)
                && !forest.has_irreducible_flow(lp)
        };
        if !loops().all(is_open) || forest.insts(func, root).nth(MAX_INSTS).is_some() {
            return None;
        }
        let mut needs = Needs::default();
        for &block in forest.blocks(root) {
            let is_copyable = |inst| is_copyable(func, inst);
            if func.is_address_taken(block) || !func.insts(block).all(is_copyable) {
                return None;
            }
            if self.note_block(block, &mut needs).is_none() {
                needs.facts.push(self.way_round(root, block)?);
            }
        }
        for lp in loops() {
            let early = forest.exit_edges(func, lp).into_iter();
            for (from, to) in early.filter(|edge| Some(edge.0) != forest.latch(func, lp)) {
                match self.avoiding(root, from, to).or_else(|| self.way_round(root, from)) {
                    Some(fact) => needs.facts.push(fact),
                    None if forest.is_innermost(root) => {}
                    None => return None,
                }
            }
        }
        needs.facts.sort();
        needs.facts.dedup();
        let is_consistent = needs.facts.windows(2).all(|pair| pair[0].0 != pair[1].0);
        (is_consistent && needs.size <= MAX_INSTS).then_some(needs)
    }

    /// `None` if lanes cannot do the block, however it is rewritten.
    fn note_block(&self, block: Block, needs: &mut Needs) -> Option<()> {
        use Intrinsic::{Assume, NoAliasScopeDecl, Prefetch};
        let func = self.source.func;
        for inst in func.insts(block) {
            let (data, ty) = (func.inst(inst), func.ty(inst));
            let (is_rewritten, is_needed) = match data.op {
                _ if func.uses_vectors(inst) => return None,
                _ if let Some(size) = self.callees.size(func, inst, self.cx) => {
                    needs.size += size;
                    (true, true)
                }
                _ if assembly::parse(func, inst).is_some() => (true, true),
                _ if let Some(piece) = fields::piece_bits(func, inst) => {
                    let bits = if ty == Type::Void { func.ty(data.args[0]) } else { ty }.bits();
                    (true, !matches!(bits, 16 | 32) && piece < bits)
                }
                Op::Load(_) | Op::Store(_) if data.memory_effects().arguments_only => {
                    (false, false)
                }
                Op::ExtractValue(_) => {
                    let whole = func.op(data.args[0]);
                    (!matches!(whole, Some(Op::Intrinsic(_) | Op::Call(_))), true)
                }
                Op::Intrinsic(Assume | NoAliasScopeDecl | Prefetch) => (false, false),
                _ if data.is_branch() || is_pure_call(func, inst) => (false, false),
                Op::Call(_) | Op::Asm(_) | Op::Alloca(_) => return None,
                _ if data.has_side_effects() || data.memory_effects().reads => return None,
                _ => (false, false),
            };
            needs.rewritten.extend(is_rewritten.then_some(inst));
            needs.is_needed |= is_rewritten && is_needed;
            needs.size += 1;
        }
        Some(())
    }

    /// The value of a condition from outside the nest on which `from` does not branch to `to`.
    fn avoiding(&self, root: Loop, from: Block, to: Block) -> Option<Fact> {
        let Source { func, forest, .. } = *self.source;
        let branch = func.inst(func.terminator(from));
        let (Op::CondBr, &[condition]) = (branch.op, &branch.args[..]) else { return None };
        let is_fixed = !forest.defines(func, root, condition) && func.as_const(condition).is_none();
        (is_fixed && branch.blocks[0] != branch.blocks[1])
            .then_some((condition, (branch.blocks[1] == to).into()))
    }

    /// The same for a condition on which `block` is not reached, although the loop goes on.
    fn way_round(&self, root: Loop, block: Block) -> Option<Fact> {
        let Source { func, forest, .. } = *self.source;
        let own = forest.loop_of(block)?;
        let latch = forest.latch(func, own)?;
        let dominators = forest.dominators();
        let above = dominators.ancestors(block).take_while(|&at| !dominators.dominates(at, latch));
        above.into_iter().find_map(|at| match *func.predecessors(at) {
            [from] => self.avoiding(root, from, at),
            _ => None,
        })
    }

    /// Proposes the outermost loop in `nest` that holds `inner` and cannot change `fact`.
    fn propose(&mut self, nest: Loop, inner: Loop, fact: Fact, reason: Reason, likelihood: f64) {
        let Source { func, forest, .. } = *self.source;
        let holds =
            |&lp: &Loop| forest.contains_loop(nest, lp) && !forest.defines(func, lp, fact.0);
        let wanted: Vec<Loop> = forest.ancestors(inner).take_while(holds).collect();
        let Some(&root) = wanted.last() else { return };
        let is_outer = root != inner || !matches!(reason, Reason::Count(_));
        let needs = self.needs(root).filter(|needs| is_outer && needs.size <= MAX_SPECIALISED);
        if let Some(Needs { mut facts, .. }) = needs
            && facts.iter().all(|known| known.0 != fact.0)
        {
            facts.push(fact);
            self.proposals.push(Proposal { root, facts, reason, likelihood, wanted });
        }
    }

    fn addresses(&self, lp: Loop) -> Vec<(Access, Expr)> {
        let Source { func, forest, evolution, .. } = *self.source;
        let address = |inst| {
            let (access, at) = Access::of(func, inst)?;
            Some((access, evolution.of(func.args(inst)[at])?))
        };
        forest.insts(func, lp).filter_map(address).collect()
    }

    /// The one value that a loop's count follows from.
    fn bound_of(&self, lp: Loop) -> Option<Value> {
        only_value(&self.source.evolution.trip_count(lp)?.backedges)
    }

    /// A count that is also a distance in memory is the size of a record, or of a butterfly.
    fn specialise_counts(&mut self, nest: Loop, inner: Loop) {
        let Source { func, forest, evolution, .. } = *self.source;
        let around = forest.ancestors(inner).take_while(|&lp| forest.contains_loop(nest, lp));
        let around: Vec<Loop> = around.collect();
        let addresses = self.addresses(inner);
        let Some(bound) =
            self.bound_of(inner).filter(|&bound| matches!(func.ty(bound), Type::Int(8..=32)))
        else {
            return;
        };
        let is_distance = addresses.iter().any(|(_, address)| {
            let has_bound = |lp: Loop| address.split(forest.header(lp)).1.any_value(|v| v == bound);
            // A window that is read backwards only starts at its length.
            let falls = address.split(forest.header(inner)).1.constant() < 0;
            address.any_value(|one| one == bound)
                && (!falls || around.iter().any(|&lp| has_bound(lp)))
        });
        if !is_distance || around[1..].iter().any(|&outer| self.bound_of(outer) == Some(bound)) {
            return;
        }
        let top = forest.outermost(nest);
        let shares = |&lp: &Loop| forest.contains_loop(top, lp) && self.bound_of(lp) == Some(bound);
        if forest.loops().filter(shares).nth(MAX_SHARING).is_some() {
            return;
        }
        let entry = forest.preheader(func, inner).expect("the nest is canonical");
        let range = evolution.of(bound).map(|own| evolution.bounds(&own, entry).signed);
        let most = if self.cx.options.level == OptLevel::O3 { COUNTS.len() } else { 1 };
        let is_shift = |&one: &Value| {
            matches!(func.op(one), Some(Op::Binary(BinOp::Shl | BinOp::LShr | BinOp::AShr)))
                && (func.op(bound) == Some(Op::Phi) || func.as_const(func.args(one)[0]).is_some())
        };
        let is_power = is_shift(&bound)
            || func.op(bound) == Some(Op::Phi) && func.args(bound).iter().any(is_shift);
        let counts = if is_power { &POWERS[..] } else { &COUNTS };
        let possible = counts.iter().filter(|count| range.is_none_or(|r| r.contains(count.0)));
        // A profile may not show the calls that a version of the profiled build has served.
        let seen = measured(func, forest, inner).map(|_| self.source.expected(inner).0);
        for &(count, usual) in possible.take(most) {
            let cases = seen.iter().flatten().filter(|&&trips| trips == count as f64).count();
            let likelihood = usual.max(cases as f64 / 4.0);
            self.propose(nest, inner, (bound, count), Reason::Count(inner), likelihood);
        }
    }

    /// A stride that is no loop's bound, as the width of a matrix is, may leave no gaps.
    fn specialise_strides(&mut self, nest: Loop, inner: Loop) {
        let (forest, addresses) = (self.source.forest, self.addresses(inner));
        for (access, address) in &addresses {
            let step = address.split(forest.header(inner)).1;
            let ([term], 0) = (step.terms(), step.constant()) else { continue };
            let Some(stride) = only_value(&step).filter(|_| term.factors.len() == 1) else {
                continue;
            };
            let is_word = matches!(self.source.func.ty(stride), Type::Int(8..=32));
            let offsets = || addresses.iter().filter_map(|other| other.1.offset_from(address));
            let span = offsets().max().unwrap_or(0) - offsets().min().unwrap_or(0);
            let record = span + access.bytes() as i64;
            let dense = record / term.scale.abs().max(1);
            let is_bound = || forest.loops().any(|lp| self.bound_of(lp) == Some(stride));
            if is_word && record % term.scale == 0 && dense <= 4 && !is_bound() {
                self.propose(nest, inner, (stride, dense.into()), Reason::Stride, DENSE);
            }
        }
    }

    /// Lanes would work out every arm of a branch, of which each call needs one.
    fn specialise_branch(&mut self, nest: Loop, inner: Loop) {
        let Source { func, forest, .. } = *self.source;
        let mut branches = forest.blocks(inner).iter().map(|&block| func.terminator(block));
        let is_fixed = |&branch: &Value| {
            let stays = func.inst(branch).blocks.iter().all(|&to| forest.contains(inner, to));
            let selector = func.args(branch).first().filter(|_| stays);
            selector.is_some_and(|&value| !forest.defines(func, inner, value))
        };
        let Some(branch) = branches.find(is_fixed) else { return };
        let cases: Vec<i128> = match func.args(branch) {
            [_] => vec![1, 0],
            [_, cases @ ..] => cases.iter().filter_map(|&case| func.as_int(case)).collect(),
            [] => return,
        };
        for &case in cases.iter().filter(|_| cases.len() <= MAX_CASES) {
            let (fact, likelihood) = ((func.args(branch)[0], case), 1.0 / cases.len() as f64);
            self.propose(nest, inner, fact, Reason::Branch(branch), likelihood);
        }
    }
}

fn is_copyable(func: &Function, inst: Value) -> bool {
    use heliac_ir::FnFlags;
    match func.inst(inst).op {
        Op::Call(callee) => !callee
            .attrs
            .flags
            .intersects(FnFlags::NODUPLICATE | FnFlags::CONVERGENT | FnFlags::RETURNS_TWICE),
        Op::Asm(_) => assembly::parse(func, inst).is_some(),
        op => op != Op::IndirectBr,
    }
}

/// The one integer that an expression is made of.
fn only_value(expr: &Expr) -> Option<Value> {
    let mut first = None;
    let has_more = expr.any_value(|value| *first.get_or_insert(value) != value);
    first.filter(|_| !has_more && expr.base().is_none())
}
