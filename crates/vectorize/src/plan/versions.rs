//! Versions of a nest: copies that are rewritten for lanes, or specialised for likely values of its
//! invariants. Each is made on trial, and kept if its plan gains enough for its bytes.
//!
//! A version stands ahead of its nest. Where its guard or one of its checks fails, the next version
//! is tried, and last the nest itself.

mod proposals;

use super::{Best, Choice, Entry, Machine, Outcome, Planner};
use crate::lift::Source;
use crate::prepare::copy::NestCopy;
use crate::prepare::inline::Callees;
use crate::prepare::{self, assembly, fields, members};
use crate::price::Price;
use crate::region::Region;
use crate::region::lanes::Plan;
use crate::region::refusal::Refusal;
use heliac_analysis::{Loop, LoopForest};
use heliac_ir::{Block, Function, Op, Origin, Value};
use heliac_opt::{Context, OptLevel, Pass, Scope, canonical, cleanup};
use proposals::{Proposal, Reason};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// How many versions of one function may be tried, and how many of its instructions copied for them.
const MAX_TRIALS: usize = 24;
const MAX_COPIED: usize = 60_000;
/// The logarithm of the least gain for which a version is made.
const LEAST_GAIN: f64 = 0.2;
/// The most instructions of a nest that gets a version only to lose an inner loop.
const SMALL_NEST: usize = 80;
/// What the pipeline has done to the nest, and must do again once it is specialised or has grown.
const PREPARING: [&str; 5] = ["clean-up", "unroll-early", "licm", "promote-memory", "clean-up"];

pub struct Version {
    /// The function with the copy, whose guard is not yet settled.
    pub func: Function,
    pub forest: Arc<LoopForest>,
    pub copy: NestCopy,
    /// The headers of the copy and of the nest.
    pub header: Block,
    pub original: Block,
    pub choices: Vec<Choice>,
    /// What sets it apart, in words.
    pub description: String,
    pub inlined: Vec<Origin>,
    /// The nest itself is needed only where a check fails.
    pub is_last: bool,
    /// Its loops have the bodies of the nest's, and only their steps are known.
    pub fixes_stride: bool,
}

/// What the nest itself would become.
struct General {
    /// The loops that would run across lanes, and whether those are merged with one around them.
    across: Vec<(Block, bool)>,
    price: Price,
}

pub struct Versions<'a> {
    machine: Machine<'a>,
    callees: &'a Callees,
    tried: FxHashSet<(Block, Vec<prepare::copy::Fact>)>,
    /// The loops of versions, which get none of their own.
    settled: FxHashSet<Block>,
    /// The nests whose versions have all been tried.
    finished: FxHashSet<Block>,
    general: FxHashMap<Block, General>,
    copied: usize,
    /// Why nests stay scalar even when they are rewritten.
    pub refusals: Vec<(Origin, Refusal)>,
}

impl<'a> Versions<'a> {
    pub fn new(machine: Machine<'a>, callees: &'a Callees) -> Self {
        let (tried, settled, finished, general, refusals) = Default::default();
        Self { machine, callees, tried, settled, finished, general, copied: 0, refusals }
    }

    /// The next version that pays.
    pub fn next(&mut self, func: &Function, forest: &LoopForest, cx: &Context) -> Option<Version> {
        if cx.optimises_for_size(func) || cx.options.level == OptLevel::O1 {
            return None;
        }
        Source::with(func, forest, cx.module, |source| {
            for nest in proposals::nests(source, cx, self.callees, (&self.settled, &self.finished))
            {
                if let Some(version) = self.next_of(source, cx, nest) {
                    return Some(version);
                }
                self.finished.insert(forest.header(nest));
            }
            None
        })
    }

    fn next_of(&mut self, source: &Source, cx: &Context, nest: Loop) -> Option<Version> {
        let Source { func, forest, .. } = *source;
        // What keeps one value of an invariant from running across lanes keeps the others too.
        let mut hopeless = Vec::new();
        for proposal in proposals::for_nest(source, cx, self.callees, &self.settled, nest) {
            let (header, subject) = (forest.header(proposal.root), proposal.facts.last());
            let key = (header, subject.map(|fact| fact.0));
            if self.tried.len() >= MAX_TRIALS || self.copied > MAX_COPIED {
                return None;
            }
            if hopeless.contains(&key)
                || !cx.options.guarded_versions
                    && !matches!(proposal.reason, Reason::Rewritten { .. })
                || !self.is_needed(source, cx, &proposal)
                || !self.tried.insert((header, proposal.facts.clone()))
            {
                continue;
            }
            self.copied += func.value_count();
            match self.trial(source, cx, &proposal) {
                Ok(version) => return Some(version),
                Err(Loss::Refused(refusal)) => {
                    hopeless.push(key);
                    if let Reason::Rewritten { is_needed: true } = proposal.reason {
                        self.refusals.push((forest.origin(func, proposal.root), refusal));
                    }
                }
                Err(Loss::TooLittle) => {}
            }
        }
        None
    }

    fn general(&mut self, source: &Source, cx: &Context, root: Loop) -> &General {
        self.general.entry(source.forest.header(root)).or_insert_with(|| {
            let planner = Planner::new(source, cx, self.machine);
            let best = planner.best(root);
            let gains = |entry: &&Entry| {
                planner.score(entry.candidates[0].price) < planner.to_beat(entry.scalar)
            };
            General {
                across: best
                    .entries
                    .iter()
                    .filter(gains)
                    .map(leader)
                    .map(|(plan, region)| across(plan, region))
                    .collect(),
                price: best.price,
            }
        })
    }

    /// A guard would be in the way of lanes across a loop around it, and a short inner loop does no
    /// harm to such lanes.
    fn is_needed(&mut self, source: &Source, cx: &Context, proposal: &Proposal) -> bool {
        let (forest, root) = (source.forest, proposal.root);
        let is_around = |&(header, _): &(Block, bool)| {
            forest.headed_by(header).is_some_and(|lp| lp != root && forest.contains_loop(lp, root))
        };
        if forest.parent(root).is_some()
            && self.general(source, cx, forest.outermost(root)).across.iter().any(is_around)
        {
            return false;
        }
        let Reason::Count(inner) = proposal.reason else { return true };
        !self.general(source, cx, proposal.root).across.iter().any(|&(header, is_merged)| {
            let holds = |lp: Loop| forest.contains_loop(lp, inner) && (lp != inner || is_merged);
            forest.headed_by(header).is_some_and(holds)
        })
    }

    fn trial(
        &mut self,
        source: &Source,
        cx: &Context,
        proposal: &Proposal,
    ) -> Result<Version, Loss> {
        let (&Proposal { root, reason, .. }, old) = (proposal, source.forest);
        let mut func = source.func.clone();
        let copy = NestCopy::new(&mut func, old, root, &proposal.facts);
        let (original, header) = (old.header(root), copy.map.block(old.header(root)));
        let forest = self.rewrite(&mut func, header, cx).ok_or(Loss::TooLittle)?;
        let lp = forest.headed_by(header).ok_or(Loss::TooLittle)?;
        let wanted: Vec<Block> =
            proposal.wanted.iter().map(|&lp| copy.map.block(old.header(lp))).collect();
        let short = match reason {
            Reason::Count(inner) => Some(copy.map.block(old.header(inner))),
            _ => None,
        };
        let is_compared = !matches!(reason, Reason::Rewritten { is_needed: true });
        let machine = self.machine;
        let general = is_compared.then(|| self.general(source, cx, root));
        let choices = Source::with(&func, &forest, cx.module, |trial| {
            trial.has_fallback.set(!proposal.facts.is_empty());
            let planner = Planner::new(trial, cx, machine);
            let is_wanted = |plan: &Plan, region: &Region| {
                let (header, is_merged) = across(plan, region);
                wanted.contains(&header) && (Some(header) != short || is_merged)
            };
            let own = Planner::new(trial, cx, machine).for_share(proposal.likelihood);
            let best = own.best(lp);
            if !best.entries.iter().map(leader).any(|(plan, region)| is_wanted(plan, region)) {
                let refusal = best.refusals.first().map(|found| found.1);
                return Err(refusal.map_or(Loss::TooLittle, Loss::Refused));
            }
            if general.is_some_and(|general| !pays(&planner, proposal, general, &best)) {
                return Err(Loss::TooLittle);
            }
            let Outcome { choices, refusals } = own.decide_all(vec![best]);
            if choices.iter().any(|one| is_wanted(&one.plan, &one.region)) {
                return Ok(choices);
            }
            Err(refusals.first().map_or(Loss::TooLittle, |found| Loss::Refused(found.1)))
        });
        let choices = match choices {
            Err(_) if general.is_some_and(|own| saves_set_up(source, cx, proposal, own)) => {
                Vec::new()
            }
            choices => choices?,
        };
        let loops = forest.loops().filter(|&inner| forest.contains_loop(lp, inner));
        self.settled.extend(loops.map(|inner| forest.header(inner)));
        let calls =
            old.insts(source.func, root).filter(|&inst| self.is_inlined(source.func, inst, cx));
        let calls: Vec<Value> = calls.collect();
        Ok(Version {
            description: proposal.description(source, &calls),
            inlined: calls.iter().map(|&call| source.func.inst(call).details.origin).collect(),
            is_last: matches!(reason, Reason::Rewritten { .. }),
            fixes_stride: matches!(reason, Reason::Stride),
            func,
            forest,
            copy,
            header,
            original,
            choices,
        })
    }

    fn is_inlined(&self, func: &Function, inst: Value, cx: &Context) -> bool {
        self.callees.size(func, inst, cx).is_some()
    }

    /// Makes the copy at `header` fit for lanes, and returns the function's loops.
    fn rewrite(&self, func: &mut Function, header: Block, cx: &Context) -> Option<Arc<LoopForest>> {
        let blocks_of = |func: &mut Function| {
            let forest = canonical::canonicalise_loops(func);
            Some(forest.blocks(forest.headed_by(header)?).to_vec())
        };
        let insts_of = |func: &mut Function| -> Option<Vec<Value>> {
            Some(blocks_of(func)?.into_iter().flat_map(|block| func.insts(block)).collect())
        };
        let scope = Scope::Nest(header);
        let mut scratch = Context { scope, ..Context::new(cx.module, cx.target, cx.options) };
        let mut run = |func: &mut Function, names: &[&str]| {
            for name in names {
                Pass::named(name).expect("it names a pass").run(func, &mut scratch);
            }
        };
        let mut calls = insts_of(func)?;
        calls.retain(|&inst| self.is_inlined(func, inst, cx));
        if !calls.is_empty() {
            calls.into_iter().for_each(|call| self.callees.inline(func, call));
            run(func, &["builtins", "exact-floats", "inline-transfers"]);
        }
        let mut statements = insts_of(func)?;
        statements.retain(|&inst| matches!(func.op(inst), Some(Op::Asm(_))));
        if !statements.is_empty() && !assembly::reads_status(func) {
            for inst in statements {
                assembly::parse(func, inst).into_iter().for_each(|known| known.replace(func, inst));
            }
        }
        let blocks = blocks_of(func)?;
        members::split(func, &blocks);
        cleanup::clean_up_in(func, cx.module, scope);
        let blocks = blocks_of(func)?;
        fields::split(func, &blocks);
        run(func, &PREPARING);
        let forest = canonical::closed_loops(func);
        prepare::simplify_variables(func, &forest, scope);
        Some(forest)
    }
}

enum Loss {
    Refused(Refusal),
    TooLittle,
}

fn leader(entry: &Entry) -> (&Plan, &Region) {
    (&entry.candidates[0].plan, &entry.regions[entry.candidates[0].variant])
}

/// The loop that runs across lanes, and whether it is merged with one around it.
fn across(plan: &Plan, region: &Region) -> (Block, bool) {
    (plan.across.expect("a candidate has lanes").header, !region.variant.merged.is_empty())
}

/// Whether a version's gain, as often as it is likely to run, makes up for its bytes.
fn pays(planner: &Planner, proposal: &Proposal, general: &General, version: &Best) -> bool {
    // Lanes across a loop of a few iterations do no better than scalar code.
    let is_scalar = general.across.is_empty() || matches!(proposal.reason, Reason::Count(_));
    let before = if is_scalar { version.scalar } else { general.price };
    let gain = before.score(0.0) - version.price.score(0.0);
    if let Reason::Rewritten { .. } = proposal.reason {
        return gain > LEAST_GAIN;
    }
    let kept = Price { bytes: general.price.bytes + version.scalar.bytes, ..version.price };
    let grown = Price { bytes: kept.bytes + version.price.bytes, ..kept };
    gain > LEAST_GAIN && proposal.likelihood * gain > planner.score(grown) - planner.score(kept)
}

/// Whether a version pays without lanes: deep in a small nest, it saves setting up a vector loop for
/// a single iteration.
fn saves_set_up(source: &Source, cx: &Context, proposal: &Proposal, general: &General) -> bool {
    let (Reason::Count(inner), forest) = (proposal.reason, source.forest) else { return false };
    proposal.facts.last().is_some_and(|fact| fact.1 == 1)
        && cx.options.level == OptLevel::O3
        && forest.depth(inner) > 2
        && forest.insts(source.func, proposal.root).nth(SMALL_NEST).is_none()
        && general.across.contains(&(forest.header(inner), false))
}
