//! The plans for one nest, in all its variants.
//!
//! Writing and pricing a plan is what the vectoriser spends its time on, so plans are tried in the
//! order of their promise, and a direction is followed only while it gains.

use super::Planner;
use crate::depend::subnormals::{Flushes, Recovery};
use crate::depend::{Dependences, InPlace, Safety};
use crate::expr::{Graph, Node};
use crate::lower::{Design, Program, lower};
use crate::price::{Price, Trial};
use crate::region::lanes::{Across, Jam, Plan, Shape, Tail};
use crate::region::recurrence::{Recurrence, classify};
use crate::region::refusal::{Refusal, Result};
use crate::region::{Region, RegionLoop, Variant};
use heliac_ir::{Block, UnrollHint};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// How many simple plans are developed, and how much worse than the best their scores may be.
const SEEDS: usize = 2;
const SEED_MARGIN: f64 = 0.7;
/// How much a second vector, and one more jammed copy, may lose for the next step to be tried.
const SHARING_MARGIN: f64 = 0.1;
const JAM_MARGIN: f64 = 0.02;
/// The most copies of a body, and the most nodes in all of them.
const MAX_COPIES: u32 = 6;
const MAX_COPIED_NODES: usize = 1200;
/// A longer body has enough work to hide its stalls without a second vector.
const MAX_STALLING_NODES: usize = 56;
/// A plan is dropped if its rough estimate of stack is this many times the limit.
const STACK_MARGIN: f64 = 2.0;
/// A loop of fewer operations has too little beside its serial part.
const LEAST_SHARED_WORK: usize = 8;
/// A loop that is expected to be shorter than this may lose to one that needs more gathers.
const FILLS_LANES: f64 = 17.0;

#[derive(Clone)]
pub(super) struct Candidate {
    pub variant: usize,
    pub plan: Plan,
    pub safety: Safety,
    pub price: Price,
    /// It has no gathers and no values wider than its lanes, so fewer lanes cannot be better.
    pub is_plain: bool,
}

pub(super) struct Search<'a> {
    planner: &'a Planner<'a>,
    pub graphs: Vec<Graph>,
    regions: &'a [Region],
    /// Made on demand.
    dependences: Vec<Option<Dependences<'a>>>,
    /// For each variant, and each depth that has run across lanes.
    flushes: FxHashMap<(usize, usize), Rc<Flushes>>,
    pub candidates: Vec<Candidate>,
    /// Why the root itself cannot run across lanes.
    pub refusal: Option<Refusal>,
}

pub(super) fn is_forced(lp: &RegionLoop) -> bool {
    lp.hints.vectorize == Some(true) || lp.hints.vectorize_width.is_some_and(|width| width > 1)
}

fn is_disabled(lp: &RegionLoop) -> bool {
    lp.hints.vectorize == Some(false)
        || lp.hints.vectorize_width == Some(1)
        || lp.children().any(is_disabled)
}

fn may_copy(lp: &RegionLoop) -> bool {
    lp.hints.unroll != UnrollHint::Disable && lp.hints.unroll_and_jam != UnrollHint::Disable
}

impl<'a> Search<'a> {
    pub fn new(planner: &'a Planner<'a>, graphs: Vec<Graph>, regions: &'a [Region]) -> Self {
        let dependences = regions.iter().map(|_| None).collect();
        let (flushes, candidates) = Default::default();
        Self { planner, graphs, regions, dependences, flushes, candidates, refusal: None }
    }

    pub fn lower(&mut self, variant: usize, plan: &Plan, safety: &Safety) -> Result<Program> {
        let Planner { source, cx, unit, .. } = *self.planner;
        let (region, target, options) = (&self.regions[variant], cx.target, cx.options);
        let design = Design { region, plan, safety, target, unit, options };
        lower(&mut self.graphs[variant], design, &source.func.signature.attrs)
    }

    fn trial(&self, program: Program) -> Trial {
        Trial::new(program, !self.regions[0].root().is_innermost(), self.planner.cx)
    }

    /// Also returns whether the program is plain.
    pub fn rough_price(
        &mut self,
        variant: usize,
        plan: &Plan,
        safety: &Safety,
    ) -> Result<(Price, bool)> {
        let program = self.lower(variant, plan, safety)?;
        let is_plain = program.is_plain;
        Ok((self.trial(program).rough_price(self.planner.cx), is_plain))
    }

    pub fn exact_price(&mut self, variant: usize, plan: &Plan, safety: &Safety) -> Option<Price> {
        let (pricer, program) = (self.planner.pricer?, self.lower(variant, plan, safety).ok()?);
        self.trial(program).exact_price(self.planner.cx, pricer)
    }

    pub fn exact_scalar_price(&mut self) -> Option<Price> {
        self.exact_price(0, &Plan::default(), &Safety::of_source(&self.regions[0]))
    }

    fn score(&self, candidate: &Candidate) -> f64 {
        candidate.price.score(self.planner.size_weight)
    }

    /// Returns the plan's score.
    fn add(&mut self, variant: usize, plan: Plan) -> Result<f64> {
        let is_same = |known: &&Candidate| known.variant == variant && known.plan == plan;
        if let Some(known) = self.candidates.iter().find(is_same) {
            return Ok(self.score(known));
        }
        let (graph, region) = (&mut self.graphs[variant], &self.regions[variant]);
        let dependences = self.dependences[variant]
            .get_or_insert_with(|| Dependences::new(self.planner.source, graph, region));
        let lp = plan.across.and_then(|across| region.find(across.header));
        let flushes = match lp.filter(|_| self.planner.unit.is_helium) {
            Some(lp) => {
                let new =
                    || Rc::new(Flushes::new(self.planner.source.func, graph, region, lp.depth));
                self.flushes.entry((variant, lp.depth)).or_insert_with(new).clone()
            }
            None => Rc::default(),
        };
        let in_place = match self.planner.second_copy.is_some() || self.planner.for_size {
            true => InPlace::Served,
            false => InPlace::LeftToAnotherCopy,
        };
        let mut safety = dependences.safety(graph, &plan, flushes, in_place)?;
        bound_places(graph, region, &plan, &mut safety);
        let has_tests = !safety.checks.is_empty() || !safety.exits.is_empty();
        if self.planner.for_size && has_tests && !lp.is_some_and(is_forced) {
            let is_exact = safety.recovery == Recovery::Needless;
            return Err(if is_exact { Refusal::ChecksForSize } else { Refusal::FlushTestForSize });
        }
        if self.planner.second_copy.is_some() && safety.is_doubtful {
            return Err(Refusal::Unprofitable);
        }
        let (price, is_plain) = self.rough_price(variant, &plan, &safety)?;
        // The back end may need less than this estimate, and has the last word.
        if price.stack > STACK_MARGIN * f64::from(self.planner.stack_limit) {
            return Err(self.planner.lacks_stack());
        }
        self.candidates.push(Candidate { variant, plan, safety, price, is_plain });
        Ok(price.score(self.planner.size_weight))
    }

    /// Adds the plans that run one loop across lanes, a vector at a time. That loop must hold all
    /// the innermost ones, or else be one that `is_wanted`.
    pub fn add_simple_plans(&mut self, is_wanted: &dyn Fn(Block) -> bool) {
        for (variant, region) in self.regions.iter().enumerate().rev() {
            if self.is_outdone(region) {
                continue;
            }
            let paths = region.paths();
            let any_forced = paths.iter().any(|path| is_forced(path[path.len() - 1]));
            let mut loops = Vec::new();
            for (lp, around) in paths.iter().filter_map(|path| path.split_last()) {
                let holds_all = around.iter().all(|outer| outer.children().count() == 1);
                if if any_forced { is_forced(lp) } else { holds_all || is_wanted(lp.header) } {
                    loops.push((scattered(&mut self.graphs[variant], region, lp, lp.depth), *lp));
                }
            }
            loops.sort_by_key(|found| found.0);
            let mut fewest = usize::MAX;
            for (gathers, lp) in loops {
                if gathers > fewest && !any_forced {
                    break;
                }
                let result = match is_disabled(lp) {
                    true => Err(Refusal::Disabled),
                    false => self.add_lanes(variant, lp),
                };
                if result.is_ok() && lp.expected.0[0] >= FILLS_LANES {
                    fewest = gathers;
                }
                if variant == 0 && lp.depth == 1 {
                    self.refusal = result.err();
                }
            }
        }
    }

    /// Adds the plans that do part of a lone loop lane by lane. Lanes past its end would take part in
    /// that, so its remainder is scalar.
    pub fn add_serial_plans(&mut self) {
        let (region, graph) = (&self.regions[0], &self.graphs[0]);
        let is_work = |&&node: &&Node| graph.depth(node) > 0 && graph.height(node) > 1;
        let lp = region.root();
        if region.nodes(graph).iter().filter(is_work).count() < LEAST_SHARED_WORK || is_disabled(lp)
        {
            return;
        }
        let has_halves = region.accesses.iter().any(|access| access.ty.bits() < 32);
        for lanes in if has_halves { &[4, 8][..] } else { &[4] } {
            let (main, tail) = (Some(Shape { lanes: *lanes, vectors: 1 }), Tail::Scalar);
            let across = Across { header: lp.header, main, tail, has_serial_part: true };
            _ = self.add(0, Plan { across: Some(across), jams: Vec::new() });
        }
    }

    /// Whether the same variant, but with loops merged, has a plan for the merged loop.
    fn is_outdone(&self, region: &Region) -> bool {
        self.candidates.iter().any(|candidate| {
            let other = &self.regions[candidate.variant];
            let lp = candidate.plan.across.and_then(|across| other.find(across.header));
            !other.variant.merged.is_empty()
                && lp.is_some_and(|lp| lp.is_innermost() && lp.rerolled == 1)
                && region.variant == Variant { merged: Vec::new(), ..other.variant.clone() }
                && candidate.is_plain
        })
    }

    fn add_lanes(&mut self, variant: usize, lp: &RegionLoop) -> Result<()> {
        let (region, unit) = (&self.regions[variant], self.planner.unit);
        let narrowest = region.accesses.iter().map(|access| access.ty.bits()).min().unwrap_or(32);
        let asked = lp.hints.vectorize_width.filter(|width| matches!(width, 4 | 8 | 16));
        let widths = [8, 16, 32].into_iter().filter(|&bits| bits >= narrowest.min(32));
        let mut counts: Vec<u32> =
            asked.map_or(widths.map(|bits| unit.bits / bits).collect(), |asked| vec![asked]);
        let plan = |main, tail| Plan {
            across: Some(Across { header: lp.header, main, tail, has_serial_part: false }),
            jams: Vec::new(),
        };
        let (first, mut refusal) = (self.candidates.len(), None::<Refusal>);
        let mut note = |result: Result<f64>| {
            refusal = refusal.into_iter().chain(result.err()).max_by_key(|refusal| refusal.rank());
            result.is_ok()
        };
        let may_predicate = unit.is_helium && lp.hints.vectorize_predicate != Some(false);
        let predicated = if may_predicate { counts.len() } else { 0 };
        for index in 0..predicated {
            if note(self.add(variant, plan(None, Tail::Predicated(counts[index]))))
                && self.candidates.last().is_some_and(|last| last.is_plain)
            {
                // A loop of whole vectors is better off without its predicate.
                let trips = self.graphs[variant].as_int(lp.trips);
                let is_whole = trips.is_some_and(|trips| trips % i128::from(counts[index]) == 0);
                counts.truncate(index + usize::from(is_whole));
                break;
            }
        }
        // What one pass of each predicated loop takes.
        let passes = self.candidates[first..].iter().filter_map(|candidate| {
            let lanes = candidate.plan.across?.lanes();
            Some((
                lanes,
                candidate.price.cycles.0[0] / (lp.expected.0[0] / f64::from(lanes)).ceil(),
            ))
        });
        let passes: Vec<(u32, f64)> = passes.collect();
        let wants_main = lp.hints.vectorize_predicate != Some(true) && !self.planner.for_size
            || passes.is_empty();
        if !wants_main {
            counts.clear();
        }
        for lanes in counts {
            let all_remainders = |&(own, pass): &(u32, f64)| {
                pass * f64::from((1..lanes).map(|left| left.div_ceil(own)).sum::<u32>())
            };
            let best = passes.iter().min_by(|a, b| all_remainders(a).total_cmp(&all_remainders(b)));
            let tail = best.map_or(Tail::Scalar, |best| Tail::Predicated(best.0));
            note(self.add(variant, plan(Some(Shape { lanes, vectors: 1 }), tail)));
        }
        refusal.filter(|_| self.candidates.len() == first).map_or(Ok(()), Err)
    }

    /// The best plans, whose scores lie within `margin` of the first.
    pub fn leaders(&mut self, count: usize, margin: f64) -> Vec<Candidate> {
        let weight = self.planner.size_weight;
        self.candidates.sort_by(|a, b| a.price.score(weight).total_cmp(&b.price.score(weight)));
        let limit = self.candidates.first().map_or(0.0, |best| self.score(best)) + margin;
        let close = self.candidates.iter().take_while(|other| self.score(other) <= limit);
        close.take(count).cloned().collect()
    }

    /// Adds plans with several vectors, and with jammed loops, to the most promising.
    pub fn develop(&mut self) {
        let is_nest = !self.regions[0].root().is_innermost();
        let margin = if is_nest { SEED_MARGIN } else { SEED_MARGIN / 4.0 };
        let (mut seen, mut has_plain) = (Vec::new(), false);
        for seed in self.leaders(usize::MAX, margin) {
            let Some(across) = seed.plan.across.filter(|one| !one.has_serial_part) else {
                continue;
            };
            let key = (seed.variant, across.header, across.lanes());
            // A plain plan gains the most from a second vector, as it has few stalls of its own.
            let is_first_plain = seed.is_plain && !has_plain;
            let most = if self.planner.is_kernel { SEEDS + usize::from(is_first_plain) } else { 1 };
            if seen.len() < most && !self.planner.for_size && !seen.contains(&key) {
                has_plain |= seed.is_plain;
                seen.push(key);
                self.grow(&seed, across);
            }
        }
    }

    fn grow(&mut self, seed: &Candidate, across: Across) {
        let (variant, region) = (seed.variant, &self.regions[seed.variant]);
        let path = region.paths().into_iter().find(|p| p[p.len() - 1].header == across.header);
        let path = path.expect("the plan names a loop of the nest");
        let (lp, around) = path.split_last().expect("a path has a loop");
        let with =
            |vectors| Across { main: Some(Shape { lanes: across.lanes(), vectors }), ..across };
        if let Some(vectors @ 2..=8) = lp.hints.interleave_count {
            if self.add(variant, Plan { across: Some(with(vectors)), jams: Vec::new() }).is_ok() {
                let is_asked = |other: Across| {
                    other.header != across.header
                        || other.main.is_some_and(|main| main.vectors == vectors)
                };
                self.candidates.retain(|other| other.plan.across.is_some_and(is_asked));
            }
            return;
        }
        let size = region.nodes(&self.graphs[variant]).len();
        let most = MAX_COPIES.min((MAX_COPIED_NODES / size.max(1)) as u32);
        let outers = around.iter().rev().filter(|outer| {
            may_copy(outer)
                && outer.expected.0[0] >= 2.0
                && !region.body_reads_variables(&self.graphs[variant], outer)
        });
        let outers: Vec<Block> = outers.take(2).map(|outer| outer.header).collect();
        let mut score = |across: Across, jams: &[Jam]| {
            let plan = Plan { across: Some(across), jams: jams.to_vec() };
            let score = (plan.copies_of_body() <= most.max(1)).then(|| self.add(variant, plan));
            score.and_then(Result::ok).unwrap_or(f64::MAX)
        };
        let mut shapes = vec![(across, score(across, &[]))];
        let is_free = lp.hints.interleave_count.is_none()
            && lp.hints.vectorize_predicate != Some(true)
            && may_copy(lp)
            && (size <= MAX_STALLING_NODES || !lp.is_innermost());
        if is_free {
            let two = score(with(2), &[]);
            if two < shapes[0].1 {
                score(with(4), &[]);
            }
            // Around an inner loop, more vectors share its loads as jammed copies do.
            if !lp.is_innermost() && two < shapes[0].1 + SHARING_MARGIN {
                shapes.push((with(2), two));
            }
        }
        for (shape, unjammed) in shapes {
            let mut gainers = Vec::new();
            for &header in &outers {
                let mut previous = unjammed;
                for copies in 2..=4 {
                    let jammed = score(shape, &[Jam { header, copies }]);
                    if jammed >= previous + JAM_MARGIN {
                        break;
                    }
                    gainers.extend((copies == 2).then_some(Jam { header, copies }));
                    previous = jammed;
                }
            }
            if let [near, far] = gainers[..] {
                score(shape, &[far, near]);
            }
        }
    }
}

/// How many accesses of the innermost loops in `lp` would be gathers or scatters, if the loop at
/// `depth` ran across lanes.
fn scattered(graph: &mut Graph, region: &Region, lp: &RegionLoop, depth: usize) -> usize {
    if !lp.is_innermost() {
        return lp.children().map(|inner| scattered(graph, region, inner, depth)).sum();
    }
    let is_scattered = |&id: &_| {
        let access = region.access(id);
        let stride = graph.stride(&access.address, depth).and_then(|stride| stride.as_int());
        stride.is_none_or(|stride| !(0..=4 * access.bytes()).contains(&stride))
    };
    lp.accesses().filter(is_scattered).count()
}

/// A loop that notes places in eight lanes must be short enough to number them there.
fn bound_places(graph: &mut Graph, region: &Region, plan: &Plan, safety: &mut Safety) {
    /// Iterations below this, and a vector more, have numbers that fit 16 bits.
    const MAX_NUMBERED: i128 = 0xff00;
    let across = plan.across.filter(|across| across.lanes() == 8);
    let lp = across.and_then(|across| region.find(across.header));
    let Some(lp) = lp.filter(|lp| !lp.carries.is_empty()) else { return };
    let is_place = |found: &(_, Recurrence)| matches!(found.1, Recurrence::Place { .. });
    if classify(graph, region, lp).is_ok_and(|all| all.iter().any(is_place)) {
        let limit = graph.int(MAX_NUMBERED);
        let is_short = graph.less(lp.trips, limit);
        if graph.depth(is_short) == 0 && is_short != Graph::FALSE {
            safety.checks.extend(Some(is_short).filter(|&check| check != Graph::TRUE));
            safety.is_short = true;
        }
    }
}
