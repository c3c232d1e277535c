//! The search for the best plan of each nest.
//!
//! Every loop is tried as the root of a nest, in each way of reading it, with each of its loops
//! across each number of lanes, and the outermost root that does well is kept. Its best plans get
//! more vectors and jammed outer loops, and the back end prices the best of all.

use super::dependence::{Dependences, Safety};
use super::emit::Design;
use super::expect::is_cold;
use super::graph::Graph;
use super::lift::Source;
use super::nest::{Nest, NestLoop};
use super::plan::{Across, Jam, Plan, Shape, Tail};
use super::price::{Price, Trial, Trips};
use super::readings::readings;
use super::recurrence::{Recurrence, classify};
use super::refusal::{Refusal, Result};
use crate::{Context, OptLevel};
use heliac_analysis::Loop;
use heliac_ir::{Origin, UnrollHint};
use heliac_target::VectorUnit;

/// How many simple plans are developed further, and how many plans the back end sees.
const SEEDS: usize = 4;
const FINALISTS: usize = 6;
/// How much worse than the best a plan's rough score may be, for it to stay in the race.
const SEED_MARGIN: f64 = 0.9;
const FINAL_MARGIN: f64 = 0.2;
/// The same for a whole nest against its inner loops, as only the whole can be jammed.
const ROOT_MARGIN: f64 = 0.15;
/// Scalar loops are yet to be unrolled, which a trial of one does not show.
const UNROLLING_GAIN: f64 = 0.92;
/// A nest with more nodes than this gets only simple plans.
const MAX_COPIED_NODES: usize = 300;

/// Iterations below this, and a vector more, have numbers that fit 16 bits.
const MAX_NUMBERED: i128 = 0xff00;

pub struct Choice {
    pub graph: Graph,
    pub nest: Nest,
    pub plan: Plan,
    pub safety: Safety,
    /// Its speed over that of scalar code, at the longest and the shortest trip counts.
    pub gain: [f64; 2],
    /// The other finalists, in words.
    pub rejected: Vec<String>,
}

#[derive(Default)]
pub struct Outcome {
    pub choices: Vec<Choice>,
    pub refusals: Vec<(Origin, Refusal)>,
}

/// A nest with its simple plans.
struct Entry {
    root: Loop,
    graphs: Vec<Graph>,
    nests: Vec<Nest>,
    candidates: Vec<Candidate>,
}

/// The nests to vectorise in a loop and those inside it.
#[derive(Default)]
struct Best {
    entries: Vec<Entry>,
    refusals: Vec<(Origin, Refusal)>,
    /// What the loop roughly costs with them, and without.
    price: Price,
    scalar: Price,
}

#[derive(Clone)]
struct Candidate {
    reading: usize,
    plan: Plan,
    safety: Safety,
    price: Price,
}

pub struct Search<'a> {
    source: &'a Source<'a>,
    cx: &'a Context<'a>,
    unit: VectorUnit,
    for_size: bool,
    size_weight: f64,
}

/// The plans for one root, in all its readings.
struct Race<'a> {
    search: &'a Search<'a>,
    graphs: Vec<Graph>,
    nests: &'a [Nest],
    dependences: Vec<Dependences<'a>>,
    candidates: Vec<Candidate>,
    /// Why the root itself cannot run across lanes.
    refusal: Option<Refusal>,
}

impl<'a> Search<'a> {
    pub fn new(source: &'a Source<'a>, cx: &'a Context<'a>, unit: VectorUnit) -> Self {
        let for_size = cx.optimises_for_size(source.func);
        let size_weight = match cx.options.level {
            _ if for_size => 2.0,
            OptLevel::O3 => 0.14,
            _ => 0.25,
        };
        Self { source, cx, unit, for_size, size_weight }
    }

    pub fn run(&self) -> Outcome {
        let Source { func, forest, .. } = *self.source;
        let mut outcome = Outcome::default();
        for best in forest.roots().map(|root| self.best(root)) {
            outcome.refusals.extend(best.refusals);
            for entry in best.entries {
                let origin = forest.origin(func, entry.root);
                match self.decide(entry) {
                    Ok(choice) => outcome.choices.push(choice),
                    Err(refusal) => outcome.refusals.push((origin, refusal)),
                }
            }
        }
        outcome
    }

    fn best(&self, lp: Loop) -> Best {
        let Source { func, forest, .. } = *self.source;
        let (mut best, trips) = (Best::default(), self.source.expected[lp]);
        for &child in forest.children(lp) {
            let inner = self.best(child);
            best.entries.extend(inner.entries);
            best.refusals.extend(inner.refusals);
            best.price = best.price.plus(inner.price, trips, 1.0);
            best.scalar = best.scalar.plus(inner.scalar, trips, 1.0);
        }
        let is_done = forest.hints(func, lp).is_some_and(|hints| hints.vectorized);
        if !is_done
            && !is_cold(func, forest, lp)
            && let Err(refusal) = self.widen(lp, &mut best)
            && best.entries.is_empty()
            && refusal != Refusal::AlreadyVector
            && !best.refusals.iter().any(|known| known.1 == refusal)
        {
            best.refusals.push((forest.origin(func, lp), refusal));
        }
        best
    }

    fn race<'n>(
        &'n self,
        graphs: Vec<Graph>,
        nests: &'n [Nest],
        candidates: Vec<Candidate>,
    ) -> Race<'n> {
        let each = graphs
            .iter()
            .zip(nests)
            .map(|(graph, nest)| Dependences::new(self.source, graph, nest));
        Race { search: self, dependences: each.collect(), graphs, nests, candidates, refusal: None }
    }

    /// Replaces the nests inside `root` by the whole, unless that is clearly worse.
    fn widen(&self, root: Loop, best: &mut Best) -> Result<()> {
        let (graphs, nests): (Vec<Graph>, Vec<Nest>) =
            readings(self.source, root, self.for_size)?.into_iter().unzip();
        let mut race = self.race(graphs, &nests, Vec::new());
        race.add_simple_plans();
        let leader =
            race.leaders(1, 0.0).pop().ok_or(race.refusal.unwrap_or(Refusal::Unprofitable))?;
        let scalar = race.trial(0, &Plan::default(), &Safety::default())?.rough_price(self.cx);
        best.price = scalar.plus(best.scalar, Trips::ONCE, -1.0).plus(best.price, Trips::ONCE, 1.0);
        best.scalar = scalar;
        let is_worse =
            leader.price.score(self.size_weight) > best.price.score(self.size_weight) + ROOT_MARGIN;
        if is_worse && !best.entries.is_empty() {
            return Err(Refusal::Unprofitable);
        }
        let Race { graphs, candidates, .. } = race;
        (best.entries, best.price) =
            (vec![Entry { root, graphs, nests, candidates }], leader.price);
        best.refusals.clear();
        Ok(())
    }

    fn decide(&self, entry: Entry) -> Result<Choice> {
        let mut race = self.race(entry.graphs, &entry.nests, entry.candidates);
        race.develop();
        let scalar = race.price_finalists()?;
        let mut finalists = race.leaders(FINALISTS, f64::MAX).into_iter();
        let Candidate { reading, plan, safety, price } =
            finalists.next().ok_or(Refusal::Unprofitable)?;
        let nest = entry.nests[reading].clone();
        let is_forced =
            plan.across.and_then(|across| nest.find(across.header)).is_some_and(is_forced);
        if !is_forced && price.score(self.size_weight) >= scalar.score(self.size_weight) {
            return Err(Refusal::Unprofitable);
        }
        let describe = |loser: Candidate| {
            let [long, short] = loser.price.relative_to(price);
            format!(
                "rejected: {}, modelled as {long:.2} times the cycles when long and {short:.2} \
                 when short, in {:.2} times the bytes",
                loser.plan.display(&entry.nests[loser.reading]).to_string().replace(';', ","),
                loser.price.bytes / price.bytes
            )
        };
        let (rejected, gain) = (finalists.map(describe).collect(), scalar.relative_to(price));
        Ok(Choice { graph: race.graphs.swap_remove(reading), nest, plan, safety, gain, rejected })
    }
}

fn is_forced(lp: &NestLoop) -> bool {
    lp.hints.vectorize == Some(true) || lp.hints.vectorize_width.is_some_and(|width| width > 1)
}

fn is_disabled(lp: &NestLoop) -> bool {
    lp.hints.vectorize == Some(false)
        || lp.hints.vectorize_width == Some(1)
        || lp.children().any(is_disabled)
}

impl Race<'_> {
    fn trial(&mut self, reading: usize, plan: &Plan, safety: &Safety) -> Result<Trial> {
        let Search { source, cx, unit, .. } = *self.search;
        let design = Design {
            nest: &self.nests[reading],
            plan,
            safety,
            target: cx.target,
            unit,
            options: cx.options,
        };
        Trial::new(source.func, source.module, &mut self.graphs[reading], design)
    }

    fn add(&mut self, reading: usize, plan: Plan) -> Result<()> {
        if self.candidates.iter().any(|known| known.reading == reading && known.plan == plan) {
            return Ok(());
        }
        let mut safety = self.dependences[reading].safety(&mut self.graphs[reading], &plan)?;
        self.bound_places(reading, &plan, &mut safety);
        let is_forced = plan
            .across
            .and_then(|across| self.nests[reading].find(across.header))
            .is_some_and(is_forced);
        if self.search.for_size && !safety.checks.is_empty() && !is_forced {
            return Err(Refusal::ChecksForSize);
        }
        let price = self.trial(reading, &plan, &safety)?.rough_price(self.search.cx);
        self.candidates.push(Candidate { reading, plan, safety, price });
        Ok(())
    }

    /// A loop that notes places in eight lanes must be short enough to number them there.
    fn bound_places(&mut self, reading: usize, plan: &Plan, safety: &mut Safety) {
        let (graph, nest) = (&mut self.graphs[reading], &self.nests[reading]);
        let across = plan.across.filter(|&across| lanes_of(across) == 8);
        let Some(lp) =
            across.and_then(|across| nest.find(across.header)).filter(|lp| !lp.carries.is_empty())
        else {
            return;
        };
        let is_place = |found: &(_, Recurrence)| matches!(found.1, Recurrence::Place { .. });
        if graph.depth(lp.trips) == 0
            && classify(graph, nest, lp).is_ok_and(|all| all.iter().any(is_place))
        {
            let limit = graph.int(MAX_NUMBERED);
            let is_short = graph.less(lp.trips, limit);
            safety.checks.extend(Some(is_short).filter(|&check| check != Graph::TRUE));
            safety.is_short = is_short != Graph::FALSE;
        }
    }

    fn add_simple_plans(&mut self) {
        for (reading, nest) in self.nests.iter().enumerate() {
            let loops: Vec<&NestLoop> =
                nest.paths().into_iter().filter_map(|mut path| path.pop()).collect();
            let any_forced = loops.iter().any(|lp| is_forced(lp));
            for lp in loops.into_iter().filter(|lp| is_forced(lp) || !any_forced) {
                let result = if is_disabled(lp) {
                    Err(Refusal::Disabled)
                } else {
                    self.add_lanes(reading, lp)
                };
                if reading == 0 && lp.depth == 1 {
                    self.refusal = result.err();
                }
            }
        }
    }

    /// Adds the plans that run `lp` across lanes, one vector at a time.
    fn add_lanes(&mut self, reading: usize, lp: &NestLoop) -> Result<()> {
        let nest = &self.nests[reading];
        let narrowest = nest.accesses.iter().map(|access| access.ty.bits()).min().unwrap_or(32);
        let asked = lp.hints.vectorize_width.filter(|width| matches!(width, 4 | 8 | 16));
        let counts = [32, 16, 8]
            .into_iter()
            .filter(|&bits| bits >= narrowest.min(32))
            .map(|bits| self.search.unit.bits / bits);
        let counts: Vec<u32> = asked.map_or(counts.collect(), |asked| vec![asked]);
        let plan = |main, tail| Plan {
            across: Some(Across { header: lp.header, main, tail }),
            jams: Vec::new(),
        };
        let (first, mut refusal) = (self.candidates.len(), None::<Refusal>);
        let mut note = |result: Result<()>| {
            refusal =
                refusal.into_iter().chain(result.err()).rev().max_by_key(|refusal| refusal.rank());
        };
        let may_predicate =
            self.search.unit.is_helium && lp.hints.vectorize_predicate != Some(false);
        for &lanes in counts.iter().filter(|_| may_predicate) {
            note(self.add(reading, plan(None, Tail::Predicated(lanes))));
        }
        let short = |candidate: &&Candidate| candidate.price.cycles.0[3] as u64;
        let best_tail =
            self.candidates[first..].iter().min_by_key(short).and_then(|best| best.plan.across);
        let tail = best_tail.map_or(Tail::Scalar, |across| across.tail);
        let wants_main = lp.hints.vectorize_predicate != Some(true) && !self.search.for_size
            || best_tail.is_none();
        for &lanes in counts.iter().filter(|_| wants_main) {
            note(self.add(reading, plan(Some(Shape { lanes, vectors: 1 }), tail)));
        }
        refusal.filter(|_| self.candidates.len() == first).map_or(Ok(()), Err)
    }

    fn sort(&mut self) {
        let weight = self.search.size_weight;
        self.candidates.sort_by(|a, b| a.price.score(weight).total_cmp(&b.price.score(weight)));
    }

    fn leaders(&mut self, count: usize, margin: f64) -> Vec<Candidate> {
        self.sort();
        let score = |candidate: &Candidate| candidate.price.score(self.search.size_weight);
        let limit = self.candidates.first().map_or(0.0, score) + margin;
        self.candidates
            .iter()
            .take(count)
            .filter(|candidate| score(candidate) <= limit)
            .cloned()
            .collect()
    }

    /// Adds plans with several vectors, and with jammed loops, to the most promising.
    fn develop(&mut self) {
        let mut seeds: Vec<Candidate> = Vec::new();
        for leader in self.leaders(usize::MAX, SEED_MARGIN) {
            let key = |c: &Candidate| {
                (c.reading, c.plan.across.map(|across| (across.header, lanes_of(across))))
            };
            if seeds.len() < SEEDS
                && !self.search.for_size
                && seeds.iter().all(|seed| key(seed) != key(&leader))
            {
                seeds.push(leader);
            }
        }
        for Candidate { reading, plan, .. } in seeds {
            let (nest, Some(across)) = (&self.nests[reading], plan.across) else { continue };
            let path =
                nest.paths().into_iter().find(|path| path[path.len() - 1].header == across.header);
            let path = path.expect("the plan names a loop of the nest");
            let (lp, around) = path.split_last().expect("a path has a loop");
            let size = nest.nodes(&self.graphs[reading]).len();
            let may_copy = |lp: &NestLoop| {
                lp.hints.unroll != UnrollHint::Disable
                    && lp.hints.unroll_and_jam != UnrollHint::Disable
            };
            let mut jams = vec![Vec::new()];
            for outer in around
                .iter()
                .rev()
                .take(2)
                .filter(|outer| may_copy(outer) && outer.carries.is_empty())
            {
                jams.extend((2..=4).map(|copies| vec![Jam { header: outer.header, copies }]));
            }
            if let [_, near, _, _, far, ..] = &jams[..] {
                jams.push([&far[..], near].concat());
            }
            let with = |vectors| Across {
                main: Some(Shape { lanes: lanes_of(across), vectors }),
                ..across
            };
            let mut shapes = vec![across];
            match lp.hints.interleave_count {
                Some(vectors @ 2..=8) => {
                    if self
                        .add(reading, Plan { across: Some(with(vectors)), jams: Vec::new() })
                        .is_ok()
                    {
                        self.candidates.retain(|c| {
                            c.plan.across.is_some_and(|a| {
                                a.header != across.header
                                    || a.main.is_some_and(|main| main.vectors == vectors)
                            })
                        });
                    }
                    continue;
                }
                None if may_copy(lp) && lp.hints.vectorize_predicate != Some(true) => {
                    shapes.extend([1, 2, 4].map(with));
                }
                _ => {}
            }
            for jams in jams {
                for &across in &shapes {
                    let copies = jams.iter().map(|jam| jam.copies).product::<u32>()
                        * across.main.map_or(1, |main| main.vectors);
                    if copies <= 6
                        && size * copies as usize <= 4 * MAX_COPIED_NODES
                        && self
                            .add(reading, Plan { across: Some(across), jams: jams.clone() })
                            .is_err()
                    {
                        break;
                    }
                }
            }
        }
    }

    /// Keeps the best plans, at the back end's prices. Returns the price of scalar code.
    fn price_finalists(&mut self) -> Result<Price> {
        let cx = self.search.cx;
        let scalar = self.trial(0, &Plan::default(), &Safety::default())?;
        let mut scalar_price = scalar.rough_price(cx);
        let mut finalists = self.leaders(FINALISTS, FINAL_MARGIN);
        if let Some(exact) = scalar.exact_price(cx) {
            scalar_price = exact;
            finalists.retain_mut(|finalist| {
                let trial = self.trial(finalist.reading, &finalist.plan, &finalist.safety);
                trial
                    .ok()
                    .and_then(|trial| trial.exact_price(cx))
                    .map(|price| finalist.price = price)
                    .is_some()
            });
        }
        for finalist in finalists.iter_mut().filter(|finalist| !finalist.safety.checks.is_empty()) {
            finalist.price.bytes += scalar_price.bytes;
        }
        if !self.search.for_size {
            scalar_price.cycles = scalar_price.cycles.map(|cycles| cycles * UNROLLING_GAIN);
        }
        self.candidates = finalists;
        Ok(scalar_price)
    }
}

fn lanes_of(across: Across) -> u32 {
    match (across.main, across.tail) {
        (Some(Shape { lanes, .. }), _) | (None, Tail::Predicated(lanes)) => lanes,
        (None, Tail::Scalar) => 1,
    }
}
