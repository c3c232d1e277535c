//! The search for the nests to vectorise, and for the best plan of each.
//!
//! The outermost loop that does well as the root of a nest is kept. Its best simple plans get more
//! vectors and jammed outer loops, and the back end decides among those that come close.

mod search;
mod split;
#[cfg(test)]
mod tests;
mod versions;

pub use split::split_loops;
pub use versions::{Version, Versions};

use crate::depend::subnormals::Recovery;
use crate::depend::{Safety, SecondCopy};
use crate::expr::{Graph, Kind};
use crate::lift::Source;
use crate::lower::Program;
use crate::price::{Price, Pricer};
use crate::region::lanes::Plan;
use crate::region::refusal::{Refusal, Result};
use crate::region::{Region, SMALL_BLOCK};
use crate::transform::variants;
use heliac_analysis::Loop;
use heliac_ir::{Block, ConstKind, FnFlags, Heat, Op, Origin};
use heliac_opt::expect::{Trips, is_cold, measured};
use heliac_opt::{Context, OptLevel};
use heliac_target::VectorUnit;
use search::{Candidate, Search, is_forced};

/// How many plans the back end may see, and how many the user is told of.
const FINALISTS: usize = 2;
const REPORTED: usize = 4;
/// The most bytes of code that the back end prices for a close call between plans. Its time grows
/// faster than that, while the stalls that rough prices miss are those of short loops.
const FINAL_BYTES: f64 = 500.0;
/// How much worse than the best a plan's rough score may be, for it to be a finalist.
const FINAL_MARGIN: f64 = 0.2;
/// The same for a whole nest against its inner loops, as only the whole can be jammed.
const ROOT_MARGIN: f64 = 0.15;
/// The cycles of an instruction, where many are folded into others or issued in pairs.
const LEAST_CYCLES: f64 = 0.6;
/// Rough scores settle the matter against scalar code if they are better, or worse, by so much.
const CLEAR_GAIN: f64 = 0.15;
const CLEAR_LOSS: f64 = 0.05;
/// What an inner loop that tests its indices in each pass must gain when it is short.
const TESTED_GAIN: f64 = 1.25;
/// A simple plan that loses to scalar code by this much is not developed.
const HOPELESS: f64 = 0.35;
/// A function of no more instructions spends its time in few loops. Their growth then needs less
/// gain, and their plans are worth a longer search.
const KERNEL_INSTS: usize = 250;
/// Scalar loops are yet to be unrolled, which a trial of one does not show.
const UNROLLING_GAIN: f64 = 0.92;
/// The share of the limit on stack up to which a rough estimate is trusted, and how many plans
/// beyond it the back end is asked about.
const SAFE_STACK: f64 = 0.5;
/// The back end's quick answer is this much too high at worst. The finished frame is checked anyway.
const HOPEFUL_STACK: f64 = 1.25;
const STACK_TRIALS: usize = 6;
/// A second copy of a nest may never run, so its bytes count for more.
const SECOND_COPY_SIZE_WEIGHT: f64 = 0.5;
const UPDATES_SIZE_WEIGHT: f64 = 0.1;

/// The vector unit, and the back end if that is to choose among the best plans.
pub type Machine<'a> = (VectorUnit, Option<&'a dyn Pricer>);

pub struct Choice {
    pub graph: Graph,
    pub region: Region,
    pub plan: Plan,
    pub safety: Safety,
    pub program: Program,
    /// The rough one, and that of scalar code.
    pub price: Price,
    pub scalar: Price,
    /// Its speed over that of scalar code, at the longest and the shortest trip counts.
    pub gain: [f64; 2],
    /// The runners-up, in words.
    pub rejected: Vec<String>,
}

#[derive(Default)]
pub struct Outcome {
    pub choices: Vec<Choice>,
    pub refusals: Vec<(Origin, Refusal)>,
}

/// A nest with its simple plans, the best first.
struct Entry {
    root: Loop,
    graphs: Vec<Graph>,
    regions: Vec<Region>,
    candidates: Vec<Candidate>,
    /// The rough price of scalar code.
    scalar: Price,
    /// What its plans must do lane by lane, which is the reason if they lose.
    obstacle: Option<Refusal>,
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

impl From<Entry> for Best {
    fn from(entry: Entry) -> Self {
        let (price, scalar) = (entry.candidates[0].price, entry.scalar);
        Self { entries: vec![entry], refusals: Vec::new(), price, scalar }
    }
}

pub struct Planner<'a> {
    source: &'a Source<'a>,
    cx: &'a Context<'a>,
    unit: VectorUnit,
    pricer: Option<&'a dyn Pricer>,
    for_size: bool,
    is_kernel: bool,
    size_weight: f64,
    /// How many of the calls reach the code.
    share: f64,
    stack_limit: u32,
    /// The code is for the callers that fail a doubtful check, so it must not have one itself.
    second_copy: Option<SecondCopy>,
}

impl<'a> Planner<'a> {
    pub fn new(source: &'a Source<'a>, cx: &'a Context<'a>, (unit, pricer): Machine<'a>) -> Self {
        let for_size = cx.optimises_for_size(source.func);
        let is_kernel = source.func.all_insts().nth(KERNEL_INSTS).is_none();
        let size_weight = match cx.options.level {
            _ if for_size => 2.0,
            OptLevel::O3 if is_kernel => 0.04,
            OptLevel::O3 => 0.1,
            _ => 0.25,
        };
        let stack_limit = cx.options.plan_allowance(source.func);
        Self {
            source,
            cx,
            unit,
            pricer,
            for_size,
            is_kernel,
            size_weight,
            share: 1.0,
            stack_limit,
            second_copy: None,
        }
    }

    /// For code that only some of the calls reach, whose bytes count for more.
    fn for_share(self, likelihood: f64) -> Self {
        Self {
            size_weight: (self.size_weight / likelihood)
                .min(SECOND_COPY_SIZE_WEIGHT)
                .max(self.size_weight),
            share: likelihood,
            ..self
        }
    }

    /// Looks only for plans without doubtful checks; for overlaps, only for simple and small ones.
    pub fn for_second_copy(self, purpose: SecondCopy) -> Self {
        let size_weight = match purpose {
            SecondCopy::ForOverlaps => SECOND_COPY_SIZE_WEIGHT,
            SecondCopy::ForUpdates => self.size_weight.max(UPDATES_SIZE_WEIGHT),
        };
        Self { second_copy: Some(purpose), size_weight, ..self }
    }

    /// Weighs bytes by how much of a profile's time the loop takes.
    fn by_profile(&self, lp: Loop) -> Self {
        let Source { func, forest, .. } = *self.source;
        let is_asked = matches!(self.cx.options.level, OptLevel::Os | OptLevel::Oz)
            || func.signature.attrs.flags.intersects(FnFlags::MINSIZE | FnFlags::COLD);
        let profile = measured(func, forest, lp).filter(|_| !is_asked);
        match profile.map(|profile| (profile.heat, profile.mean_trips)) {
            Some((Heat::Cold, 0)) => Self { for_size: true, size_weight: 2.0, ..*self },
            Some((Heat::Cold, _)) => Self { for_size: false, size_weight: 0.6, ..*self },
            Some((Heat::Warm, _)) if self.for_size => {
                Self { for_size: false, size_weight: 0.25, ..*self }
            }
            Some((Heat::Hot, _)) => {
                Self { for_size: false, is_kernel: true, size_weight: 0.04, ..*self }
                    .for_share(self.share)
            }
            _ => Self { ..*self },
        }
    }

    pub fn run(&self, roots: impl Iterator<Item = Loop>) -> Outcome {
        self.decide_all(roots.map(|root| self.by_profile(root).best(root)).collect())
    }

    fn decide_all(&self, nests: Vec<Best>) -> Outcome {
        let Source { func, forest, .. } = *self.source;
        let mut outcome = Outcome::default();
        for best in nests {
            outcome.refusals.extend(best.refusals);
            for entry in best.entries {
                let root = entry.root;
                match self.by_profile(root).decide(entry) {
                    Ok(choice) => outcome.choices.push(choice),
                    Err(refusal) => {
                        // An inner loop on its own needs fewer registers.
                        let inner = forest.children(root).iter().copied();
                        let inner =
                            self.run(inner.filter(|_| matches!(refusal, Refusal::Stack { .. })));
                        if inner.choices.is_empty() {
                            outcome.refusals.push((forest.origin(func, root), refusal));
                        }
                        outcome.choices.extend(inner.choices);
                    }
                }
            }
        }
        outcome
    }

    /// Whether a loop on its own has a plan that looks faster than scalar code.
    pub fn gains(&self, lp: Loop) -> bool {
        let entry = self.entry(lp, &|_| false);
        entry.is_ok_and(|entry| self.score(entry.candidates[0].price) < self.to_beat(entry.scalar))
    }

    fn score(&self, price: Price) -> f64 {
        price.score(self.size_weight)
    }

    /// The innermost loop in `lp`, if there is only one.
    fn only_innermost(&self, lp: Loop) -> Option<Block> {
        match *self.source.forest.children(lp) {
            [] => Some(self.source.forest.header(lp)),
            [child] => self.only_innermost(child),
            _ => None,
        }
    }

    fn best(&self, lp: Loop) -> Best {
        let Source { func, forest, .. } = *self.source;
        let is_done = forest.hints(func, lp).is_some_and(|hints| hints.vectorized);
        // Around the loops in it, one that runs once could only add checks.
        let is_idle = !forest.is_innermost(lp) && self.source.expected(lp) == Trips::ONCE;
        let is_open = !is_done && !is_idle && !is_cold(func, forest, lp);
        let innermost = self.only_innermost(lp).filter(|_| is_open);
        // A nest that can run its one innermost loop across lanes has all its parts' plans.
        let covers = |entry: &Entry| {
            entry.candidates.iter().any(|one| one.plan.across.map(|a| a.header) == innermost)
        };
        let whole = match innermost.map(|_| self.entry(lp, &|_| false)) {
            Some(Ok(entry)) if covers(&entry) => return entry.into(),
            whole => whole,
        };
        let (mut best, trips) = (Best::default(), self.source.expected(lp));
        for &child in forest.children(lp) {
            let inner = self.best(child);
            best.entries.extend(inner.entries);
            best.refusals.extend(inner.refusals);
            best.price = best.price.plus(inner.price, trips, 1.0);
            best.scalar = best.scalar.plus(inner.scalar, trips, 1.0);
        }
        let is_wanted = |header: Block| match &best.entries[..] {
            [only] => forest.contains(only.root, header),
            _ => false,
        };
        match whole.or_else(|| is_open.then(|| self.entry(lp, &is_wanted))) {
            Some(Ok(entry)) => {
                let own = self.own_share(lp, entry.scalar.plus(best.scalar, Trips::ONCE, -1.0));
                (best.price, best.scalar) = (own.plus(best.price, Trips::ONCE, 1.0), entry.scalar);
                let has_plain = entry.candidates.iter().any(|one| one.is_plain);
                let margin = match (entry.candidates[0].is_plain, &best.entries[..]) {
                    // Neighbouring loops that read rows would gather from many rows at once.
                    (false, [_, _, ..]) => -ROOT_MARGIN,
                    // More vectors would do little for an inner loop that gathers.
                    (_, [inner]) if has_plain && !inner.candidates[0].is_plain => 2.0 * ROOT_MARGIN,
                    _ => ROOT_MARGIN,
                };
                let limit = self.score(best.price) + margin;
                let is_asked = is_forced(entry.regions[0].root());
                if is_asked
                    || best.entries.is_empty()
                    || self.score(entry.candidates[0].price) <= limit
                {
                    return entry.into();
                }
            }
            Some(Err(refusal))
                if best.entries.is_empty()
                    && refusal != Refusal::AlreadyVector
                    && !best.refusals.iter().any(|known| known.1 == refusal) =>
            {
                best.refusals.push((forest.origin(func, lp), refusal));
            }
            _ => {}
        }
        best
    }

    /// What a loop costs beside the loops in it. The difference of two prices can be far too low.
    fn own_share(&self, lp: Loop, difference: Price) -> Price {
        let Source { func, forest, .. } = *self.source;
        let own = forest.blocks(lp).iter().filter(|&&block| forest.loop_of(block) == Some(lp));
        let insts = own.flat_map(|&block| func.insts(block));
        let count = insts.filter(|&inst| func.op(inst) != Some(Op::Phi)).count() as f64;
        let least = self.source.expected(lp).map(|trips| trips * count * LEAST_CYCLES);
        Price { cycles: difference.cycles.zip(least, f64::max), ..difference }
    }

    fn entry(&self, root: Loop, is_wanted: &dyn Fn(Block) -> bool) -> Result<Entry> {
        let (graphs, regions): (Vec<Graph>, Vec<Region>) =
            variants(self.source, root, self.for_size)?.into_iter().unzip();
        let is_small = regions[0].bytes_moved(&graphs[0]).is_some_and(|bytes| bytes <= SMALL_BLOCK);
        if is_small && !is_forced(regions[0].root()) {
            return Err(Refusal::SmallBlock);
        }
        let mut search = Search::new(self, graphs, &regions);
        search.add_simple_plans(is_wanted);
        let mut obstacle = call_in(&search.graphs[0], &regions[0]);
        if search.candidates.is_empty() && self.may_be_serial(root, search.refusal) {
            obstacle = search.refusal;
            search.add_serial_plans();
        }
        let refusal = search.refusal.or(obstacle).unwrap_or(Refusal::Unprofitable);
        let leader = search.leaders(1, 0.0).pop().ok_or(refusal)?;
        let scalar = search.rough_price(0, &Plan::default(), &Safety::of_source(&regions[0]))?.0;
        let is_lost = self.score(leader.price) > self.to_beat(scalar) + CLEAR_LOSS;
        if let Some(obstacle) = obstacle.filter(|_| is_lost && !is_forced(regions[0].root())) {
            return Err(obstacle);
        }
        let Search { graphs, candidates, .. } = search;
        Ok(Entry { root, graphs, regions, candidates, scalar, obstacle })
    }

    /// Whether what keeps a loop from running across lanes could be done in one after another.
    fn may_be_serial(&self, lp: Loop, refusal: Option<Refusal>) -> bool {
        use Refusal::{Dependence, MayOverlap, OrderedFloat, Recurrence};
        matches!(
            refusal,
            Some(Recurrence(_) | OrderedFloat(_) | Dependence { .. } | MayOverlap { .. })
        ) && self.source.forest.is_innermost(lp)
            && self.unit.is_helium
            && !self.for_size
            && self.second_copy.is_none()
    }

    /// What a plan has to beat: the score of scalar code, once that is unrolled.
    fn to_beat(&self, scalar: Price) -> f64 {
        let gain = if self.for_size { 1.0 } else { UNROLLING_GAIN };
        self.score(Price { cycles: scalar.cycles.map(|cycles| cycles * gain), ..scalar })
    }

    fn decide(&self, entry: Entry) -> Result<Choice> {
        let Entry { root, graphs, regions, candidates, mut scalar, obstacle } = entry;
        let mut search = Search::new(self, graphs, &regions);
        search.candidates = candidates;
        let is_forced = |one: &Candidate| {
            one.plan.across.and_then(|a| regions[one.variant].find(a.header)).is_some_and(is_forced)
        };
        // A plan with checks keeps the scalar code too.
        let whole = |one: &Candidate, scalar: Price| {
            let kept = if one.safety.needs_scalar_copy() { scalar.bytes } else { 0.0 };
            Price { bytes: one.price.bytes + kept, ..one.price }
        };
        let lead = |one: &Candidate, scalar: Price| match is_forced(one) {
            true => f64::MAX,
            false => self.to_beat(scalar) - self.score(whole(one, scalar)),
        };
        if lead(&search.candidates[0], scalar) > -HOPELESS
            && self.second_copy != Some(SecondCopy::ForOverlaps)
        {
            search.develop();
        }
        let mut ranked = search.leaders(usize::MAX, f64::MAX);
        let rank = |all: &mut [Candidate], scalar: Price| {
            all.sort_by(|a, b| {
                self.score(whole(a, scalar)).total_cmp(&self.score(whole(b, scalar)))
            });
        };
        rank(&mut ranked, scalar);
        let (mut ranked, stack) = self.within_stack(&mut search, ranked)?;
        ranked.truncate(REPORTED);
        let rough_lead = lead(&ranked[0], scalar);
        let loss = match self.for_size && ranked[0].safety.recovery != Recovery::Needless {
            true => Refusal::FlushTestForSize,
            false => obstacle.unwrap_or(Refusal::Unprofitable),
        };
        if rough_lead < -CLEAR_LOSS {
            return Err(loss);
        }
        // Rough prices know little of moves between lanes and core registers.
        let is_clear = rough_lead > CLEAR_GAIN && obstacle.is_none();
        let (rough_scalar, mut finalists) = (scalar, self.finalists(&ranked));
        if self.pricer.is_some() && (finalists.len() > 1 || !is_clear) {
            if !is_clear {
                scalar = search.exact_scalar_price().unwrap_or(scalar);
            }
            finalists = self.priced_exactly(&mut search, finalists);
            rank(&mut finalists, scalar);
        }
        let winner = finalists.first().filter(|winner| is_clear || lead(winner, scalar) > 0.0);
        let winner = winner.ok_or(loss)?;
        // Prices are compared only with others of their kind.
        let price_in = |all: &[Candidate], one: &Candidate| {
            let is_it =
                |other: &&Candidate| (other.variant, &other.plan) == (one.variant, &one.plan);
            all.iter().find(is_it).map(|found| found.price)
        };
        let rough = price_in(&ranked, winner).unwrap_or(winner.price);
        let describe = |loser: &Candidate| {
            let (own, best) =
                price_in(&finalists, loser).map_or((loser.price, rough), |own| (own, winner.price));
            let [long, short] = own.relative_to(best);
            format!(
                "rejected: {}, modelled as {long:.2} times the cycles when long and {short:.2} \
                 when short, in {:.2} times the bytes",
                loser.plan.display(&regions[loser.variant]).to_string().replace(';', ","),
                own.bytes / best.bytes
            )
        };
        let is_loser = |one: &&Candidate| price_in(&finalists[..1], one).is_none();
        let rejected = ranked.iter().filter(is_loser).map(describe).collect();
        let gain = if is_clear {
            rough_scalar.relative_to(rough)
        } else {
            scalar.relative_to(winner.price)
        };
        // An inner loop may run only once or twice, as one over channels does.
        let tests_indices = winner.safety.exits.len() > regions[winner.variant].exits.len();
        let is_inner = self.source.forest.parent(root).is_some();
        if tests_indices && is_inner && gain[1] < TESTED_GAIN && !is_forced(winner) {
            return Err(loss);
        }
        let Candidate { variant, plan, mut safety, .. } = winner.clone();
        if !is_forced(winner) {
            let (graph, loses) = (&mut search.graphs[variant], gain[1] < 1.0);
            safety.leave_short_loops(graph, &regions[variant], &plan, loses);
        }
        let program = search.lower(variant, &plan, &safety)?;
        let (graph, region) = (search.graphs.swap_remove(variant), regions[variant].clone());
        Ok(Choice {
            graph,
            region,
            plan,
            safety,
            program,
            price: Price { stack, ..rough },
            scalar: rough_scalar,
            gain,
            rejected,
        })
    }

    /// Drops the leading plans that need too much stack. The back end is asked about those whose
    /// rough estimate comes near the limit. Also returns what the new leader needs.
    fn within_stack(
        &self,
        search: &mut Search,
        mut ranked: Vec<Candidate>,
    ) -> Result<(Vec<Candidate>, f64)> {
        let limit = self.stack_limit;
        // A limit is given when the function's frame has proved too large.
        let is_trusted = self.cx.options.stack_limit.is_none();
        let is_small = |one: &Candidate| one.price.stack <= SAFE_STACK * f64::from(limit);
        let is_safe = |one: &Candidate| is_trusted && is_small(one);
        let mut needed = None;
        for _ in 0..STACK_TRIALS {
            let Some(first) = ranked.first().filter(|first| !is_safe(first)) else { break };

            let price = search
                .exact_price(first.variant, &first.plan, &first.safety)
                .unwrap_or(first.price);
            // The frame would have what scalar code needs in any case.
            let mut scalar = || search.exact_scalar_price();
            let beyond =
                price.stack - f64::from(limit) * if is_trusted { HOPEFUL_STACK } else { 1.0 };
            if beyond <= 0.0
                || is_trusted
                    && beyond <= *needed.get_or_insert_with(|| scalar().map_or(0.0, |p| p.stack))
            {
                let stack = first.price.stack;
                ranked.retain(|one| one.price.stack <= stack);
                return Ok((ranked, price.stack));
            }
            // A plan that is as large, and looks no more frugal, would fail too.
            let Price { bytes, stack, .. } = first.price;
            ranked.retain(|one| one.price.bytes < bytes || one.price.stack < stack);
        }
        ranked.retain(is_safe);
        let stack = ranked.first().ok_or(self.lacks_stack())?.price.stack;
        Ok((ranked, stack))
    }

    fn lacks_stack(&self) -> Refusal {
        Refusal::Stack { limit: self.cx.options.frame_allowance(self.source.func) }
    }

    /// The plans that the rough prices cannot tell from the best.
    fn finalists(&self, ranked: &[Candidate]) -> Vec<Candidate> {
        let limit = self.score(ranked[0].price) + FINAL_MARGIN;
        let mut close = ranked.iter().filter(|one| self.score(one.price) <= limit);
        let mut finalists: Vec<Candidate> = close.by_ref().take(FINALISTS).cloned().collect();
        // Plans of one kind share the errors of their rough prices.
        let kind = |one: &Candidate| {
            (one.variant, one.plan.across.map(|own| (own.header, own.lanes(), own.main.is_some())))
        };
        let is_new = |one: &&Candidate| finalists.iter().all(|known| kind(known) != kind(one));
        finalists.extend(close.find(is_new).cloned());
        let (first, mut bytes) = (finalists.remove(0), ranked[0].price.bytes);
        finalists.retain(|one| {
            let fits = self.is_kernel && bytes + one.price.bytes <= FINAL_BYTES;
            bytes += if fits { one.price.bytes } else { 0.0 };
            fits
        });
        finalists.insert(0, first);
        finalists
    }

    /// Has the back end price the finalists in turn. A rough price is that of code without stalls,
    /// so this ends once the next could not win even then.
    fn priced_exactly(&self, search: &mut Search, finalists: Vec<Candidate>) -> Vec<Candidate> {
        let (mut priced, mut to_beat) = (Vec::new(), f64::MAX);
        for one in finalists {
            if self.score(one.price) > to_beat {
                break;
            }

            let Some(price) = search.exact_price(one.variant, &one.plan, &one.safety) else {
                continue;
            };
            let [stalls, _] = price.relative_to(one.price);
            to_beat = to_beat.min(self.score(one.price) + stalls.ln());
            priced.push(Candidate { price, ..one });
        }
        priced
    }
}

fn call_in(graph: &Graph, region: &Region) -> Option<Refusal> {
    let call = region.call(graph)?;
    let Kind::Outer(callee) = graph.kind(graph.get(call).1[1]) else { return None };
    let ConstKind::Global(name, _) = graph.inputs()[&callee].constant.as_ref()?.kind else {
        return None;
    };
    Some(Refusal::Call(Some(name), graph.origin_of(call)))
}
