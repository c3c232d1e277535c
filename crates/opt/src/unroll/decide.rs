//! Whether, and how, one loop is unrolled.

use super::{Stage, folding};
use crate::promote::MAX_ELEMENTS;
use crate::{Context, OptLevel, expand, expect};
use heliac_analysis::{Base, Evolution, Expr, Loop};
use heliac_ir::{Block, FnFlags, Function, Intrinsic, Op, UnrollHint, Value};
use heliac_target::{Access, CostKind, LoopTraits, Unrolling};
use rustc_hash::FxHashMap;
use std::fmt;

/// The largest body, in instructions, that a pragma can ask for.
const PRAGMA_LIMIT: u64 = 16 * 1024;
/// The most instructions worth spending on a trip count.
const MAX_COUNT_COST: u32 = 6;
/// The instructions that a 16-bit conditional branch can jump back over, less some for spills.
const SHORT_BRANCH_REACH: u32 = 100;
/// The most iterations that are unrolled before vectorising without a pragma.
const MAX_EARLY_COPIES: u32 = 16;
/// A longer array that one loop hands to the next would be spilled, and is left to the vectoriser.
const MAX_SCALAR_BUFFER: u64 = 12;

/// Unrolling that folds a third of a loop's work may leave this many times the usual size.
const FOLDING_BOOST: u64 = 4;
const MAX_FOLDED_COPIES: u64 = 128;
/// The most iterations of each loop of a triangular nest whose outer loop is unrolled.
const MAX_TRIANGLE: u64 = 8;

pub(super) enum Plan {
    /// `exits` are the exiting blocks whose iteration is known.
    Full {
        copies: u32,
        exits: Vec<(Block, u64)>,
        is_exact: bool,
    },
    Peel(u32),
    /// Every copy keeps its exit tests.
    Tested(u32),
    Counted {
        iterations: Expr,
        factor: u32,
        straighten_remainder: bool,
        streams: Vec<(Value, usize, Expr)>,
    },
}

pub(super) enum Decision {
    Do(Plan),
    Refuse(String),
    /// Nobody would expect the loop to be unrolled.
    Leave,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full { copies, is_exact: true, .. } => {
                write!(f, "unrolled all {copies} iterations")
            }
            Self::Full { copies, .. } => {
                write!(f, "unrolled to its upper bound of {copies} iterations")
            }
            Self::Peel(copies) => write!(f, "peeled {copies} iterations"),
            Self::Tested(factor) => write!(f, "unrolled by {factor}, keeping every exit test"),
            Self::Counted { factor, iterations, .. } => match iterations.as_uint() {
                Some(_) => write!(f, "unrolled by {factor}"),
                None => write!(f, "unrolled by {factor}, with a remainder at run time"),
            },
        }
    }
}

/// What is known of one loop.
pub(super) struct Facts<'a> {
    evolution: &'a Evolution<'a>,
    lp: Loop,
    traits: LoopTraits,
    /// The size of the body without the counting and addressing that copies do not repeat.
    pub work: u64,
    pub iterations: Option<Expr>,
    indexes_local: bool,
    /// One of those local arrays is small enough to move into registers.
    may_promote: bool,
    pub preference: Unrolling,
}

/// What keeps the loop from being copied, if anything does.
pub(super) fn obstacle(evolution: &Evolution, lp: Loop) -> Option<&'static str> {
    let (func, forest) = (evolution.func, evolution.forest);
    let is_unique = |inst: Value| match func.inst(inst).op {
        Op::Call(callee) => callee
            .attrs
            .flags
            .intersects(FnFlags::NODUPLICATE | FnFlags::CONVERGENT | FnFlags::RETURNS_TWICE),
        Op::Asm(asm) => asm.is_goto || asm.defines_name(),
        op => op == Op::IndirectBr,
    };
    if !forest.is_canonical(func, lp) || forest.blocks(lp).iter().any(|&b| func.is_address_taken(b))
    {
        Some("a computed `goto` leads into or out of it")
    } else {
        forest
            .insts(func, lp)
            .any(is_unique)
            .then_some("it holds a call or a jump that cannot be copied")
    }
}

/// Whether a local array is only walked by `lp` and by the loops beside it.
fn is_buffer(evolution: &Evolution, lp: Loop, local: Value) -> bool {
    let (func, forest) = (evolution.func, evolution.forest);
    func.users(local).iter().all(|&user| match func.inst(user).op {
        Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => true,
        _ => forest
            .loop_of_value(func, user)
            .is_some_and(|own| forest.is_innermost(own) && forest.parent(own) == forest.parent(lp)),
    })
}

fn is_lane_mask(func: &Function, inst: Value) -> bool {
    match func.op(inst) {
        Some(Op::Intrinsic(Intrinsic::Mve(op))) => op.vctp_lanes().is_some(),
        op => op == Some(Op::Intrinsic(Intrinsic::ActiveLaneMask)),
    }
}

impl<'a> Facts<'a> {
    pub fn new(evolution: &'a Evolution<'a>, lp: Loop, cx: &Context) -> Self {
        let (func, forest) = (evolution.func, evolution.forest);
        let insts = || forest.insts(func, lp);
        let size = |inst: Value| u64::from(cx.target.cost(func, inst, CostKind::CodeSize));
        let counts = |inst: Value| {
            let found = evolution.recurrence(inst, lp);
            found.is_some_and(|found| found.step.as_int().is_some())
        };
        let latch = forest.latch(func, lp).expect("the loop is canonical");
        let branch = func.terminator(latch);
        let iterations = evolution.exit_count(lp, latch).and_then(|count| count.iterations);
        let is_test =
            |inst| iterations.is_some() && (inst == branch || func.args(branch) == [inst]);
        let is_work =
            |&inst: &Value| func.op(inst) != Some(Op::Phi) && !counts(inst) && !is_test(inst);
        // The elements of the local array that an access walks through.
        let local_length = |inst: Value| {
            let (access, at) = Access::of(func, inst)?;
            let address = evolution.of(func.args(inst)[at])?;
            let Some(Base::Value(base)) = address.base() else { return None };
            let Some(Op::Alloca(ty)) = func.op(base) else { return None };
            address.counts(forest.header(lp)).then(|| (base, ty.size() / access.bytes().max(1)))
        };
        let locals: Vec<(Value, u64)> = insts().filter_map(local_length).collect();
        let has_lanes = cx.options.vectorize
            && cx.target.vector_unit().is_some_and(|unit| unit.is_helium)
            && func.may_add_vectors();
        let may_promote = |&(local, length): &(Value, u64)| {
            length <= MAX_ELEMENTS as u64
                && !(has_lanes && length > MAX_SCALAR_BUFFER && is_buffer(evolution, lp, local))
        };
        let varies = |outer| iterations.as_ref().is_some_and(|n| !evolution.is_invariant(n, outer));
        let leaving = forest.exit_blocks(func, lp).into_iter().map(|exit| {
            func.phis(exit).filter(|&phi| func.ty(phi) != heliac_ir::Type::Ptr).count()
        });
        let traits = LoopTraits {
            blocks: forest.blocks(lp).len(),
            exits: forest.exiting_blocks(func, lp).len(),
            depth: forest.depth(lp),
            is_innermost: forest.is_innermost(lp),
            cost: insts().map(|inst| cx.target.cost(func, inst, CostKind::SizeAndLatency)).sum(),
            has_call: insts().any(|inst| cx.target.becomes_call(func, inst)),
            is_vectorised: forest.hints(func, lp).is_some_and(|hints| hints.vectorized)
                || insts().any(|inst| func.args(inst).iter().any(|&arg| func.ty(arg).is_vector())),
            has_lane_mask: insts().any(|inst| is_lane_mask(func, inst)),
            live_outs: leaving.max().unwrap_or(0),
            count_varies: forest.parent(lp).is_some_and(varies),
            known_trips: evolution.trip_count(lp).and_then(|count| count.constant()),
            max_trips: evolution.max_backedges(lp).map(|most| most.saturating_add(1)),
            for_size: cx.optimises_for_size(func) || expect::is_measured_cold(func, forest, lp),
        };
        let mut preference = cx.target.unrolling(&traits);
        if !cx.target.has_wide_branches() {
            preference.partial_limit = preference.partial_limit.min(SHORT_BRANCH_REACH);
        }
        Self {
            evolution,
            lp,
            work: insts().filter(is_work).map(size).sum::<u64>().max(1),
            indexes_local: !locals.is_empty(),
            may_promote: locals.iter().any(may_promote),
            preference,
            traits,
            iterations,
        }
    }

    fn full(&self, limit: u64) -> Option<Plan> {
        let (func, forest) = (self.evolution.func, self.evolution.forest);
        let copies = self
            .traits
            .max_trips
            .filter(|&most| most.saturating_mul(self.work) <= limit || most == 1)?;
        let known =
            |block| Some((block, self.evolution.exit_count(self.lp, block)?.backedges.as_uint()?));
        let exits: Vec<_> =
            forest.exiting_blocks(func, self.lp).into_iter().filter_map(known).collect();
        let is_exact = exits.iter().any(|exit| exit.1 + 1 == copies);
        Some(Plan::Full { copies: copies as u32, exits, is_exact })
    }

    fn counted(&self, factor: u32, straighten_remainder: bool) -> Option<Plan> {
        let (func, forest) = (self.evolution.func, self.evolution.forest);
        let stream = |inst: Value| {
            let (_, operand) = Access::of(func, inst)?;
            let address = self.evolution.of(func.args(inst)[operand])?;
            let step = self.evolution.affine(&address, self.lp)?.step;
            (!step.is_zero()).then_some((inst, operand, address))
        };
        let iterations = self.iterations.clone()?;
        let has_rest = iterations.as_uint().is_none() && self.traits.is_innermost;
        let streams = forest.insts(func, self.lp).filter(|_| has_rest).filter_map(stream).collect();
        Some(Plan::Counted { iterations, factor, straighten_remainder, streams })
    }

    fn as_asked(&self, hint: UnrollHint) -> Result<Plan, &'static str> {
        let factor = match hint {
            UnrollHint::Count(factor) => u64::from(factor),
            _ => u64::MAX,
        };
        let is_short = |plan: &Plan| {
            matches!(*plan, Plan::Full { copies, is_exact, .. }
                if u64::from(copies) <= factor && (is_exact || copies <= 64))
        };
        if let Some(full) = self.full(PRAGMA_LIMIT).filter(is_short) {
            return Ok(full);
        }
        let factor = match hint {
            UnrollHint::Count(factor) => factor,
            UnrollHint::Full if self.traits.known_trips.is_none() => {
                return Err(
                    "the pragma asks for all iterations, but their number is not a constant",
                );
            }
            UnrollHint::Full => u32::MAX,
            _ => self.preference.runtime_factor.max(4),
        };
        if u64::from(factor) * self.work > PRAGMA_LIMIT {
            return Err("the copies that the pragma asks for would pass 16,384 instructions");
        }
        Ok(self.counted(factor, false).unwrap_or(Plan::Tested(factor)))
    }

    /// Unrolls fully if the copies are few and small enough.
    fn preferred_full(&self, cx: &Context, stage: Stage) -> Option<Plan> {
        let (traits, preference) = (&self.traits, &self.preference);
        let scale = match cx.options.level {
            OptLevel::O3 => 2,
            _ => 1,
        };
        // A local array whose indices all become constants moves into registers.
        let boost = if self.indexes_local && !traits.for_size { 3 } else { 1 };
        let limit = u64::from(preference.full_limit) * scale;
        if stage == Stage::Early && !traits.is_innermost {
            return self.full(2 * limit);
        }
        let Some(plan) = self.full((limit * boost).max(self.work + 3)) else {
            return self.folded(cx, FOLDING_BOOST * limit).filter(|_| stage == Stage::Late);
        };
        let Plan::Full { copies, is_exact, .. } = plan else { return None };
        let is_brief = copies <= 3 || copies == 4 && traits.depth > 1 && !traits.has_lane_mask;
        let is_wanted = match stage {
            _ if copies == 1 => true,
            Stage::Early => {
                let is_table =
                    || cx.options.level == OptLevel::O3 && is_small_table(self.evolution, self.lp);
                is_exact
                    && (is_brief || self.may_promote && copies <= MAX_EARLY_COPIES || is_table())
            }
            Stage::Late => is_exact || copies <= preference.max_upper_bound,
        };
        (is_wanted && (traits.is_innermost || copies == 1)).then_some(plan)
    }

    /// Unrolls fully if so much then folds away that it is worth a larger body.
    fn folded(&self, cx: &Context, limit: u64) -> Option<Plan> {
        let (func, forest) = (self.evolution.func, self.evolution.forest);
        let trips = self.traits.known_trips.filter(|&trips| trips <= MAX_FOLDED_COPIES)?;
        if self.traits.is_vectorised || self.traits.has_call || self.work > limit / 4 {
            return None;
        }
        let counts = |inst| self.evolution.recurrence(inst, self.lp).is_some();
        let test = func.args(func.terminator(forest.latch(func, self.lp)?));
        let size = |inst: Value| match func.inst(inst).op {
            Op::Phi | Op::Gep(_) => 0,
            _ if counts(inst) || test == [inst] => 0,
            _ => u64::from(cx.target.cost(func, inst, CostKind::CodeSize)),
        };
        let sizes: FxHashMap<Value, u64> =
            forest.insts(func, self.lp).map(|at| (at, size(at))).collect();
        let work =
            folding::work((func, cx.module, forest), self.lp, trips, limit, |at| sizes[&at])?;
        self.full(u64::MAX).filter(|_| 3 * work.unrolled < 2 * work.rolled)
    }

    /// Whether one variable takes over another's value in each iteration, by a copy that unrolling removes.
    fn rotates_values(&self) -> bool {
        let (func, header) = (self.evolution.func, self.evolution.forest.header(self.lp));
        func.phis(header).any(|phi| {
            func.args(phi).iter().any(|&next| func.phis(header).any(|other| other == next))
        })
    }

    fn preferred_partial(&self, has_free_branch: bool) -> Result<Plan, &'static str> {
        let (preference, limit) = (&self.preference, u64::from(self.preference.partial_limit));
        if preference.peel > 0 {
            return Ok(Plan::Peel(preference.peel));
        }
        preference.refusal.map_or(Ok(()), Err)?;
        let fits = |&factor: &u32| u64::from(factor) * self.work <= limit;
        let too_large = "its body is too large to gain; `#pragma unroll` overrides this";
        let count = self.iterations.as_ref().filter(|count| expand::cost(count) <= MAX_COUNT_COST);
        let constant = count.and_then(Expr::as_uint);
        if let Some(trips) = constant {
            let divides =
                |factor: &u32| trips % u64::from(*factor) == 0 && u64::from(*factor) < trips;
            let factors = (3..=2 * preference.runtime_factor).rev().filter(fits);
            if let Some(plan) =
                factors.into_iter().find(divides).and_then(|f| self.counted(f, false))
            {
                return Ok(plan);
            }
        } else if let Some(why) = preference.runtime_refusal {
            return Err(why);
        }
        let halves =
            std::iter::successors(Some(preference.runtime_factor), |factor| Some(factor / 2));
        let measured = expect::measured_passes(self.evolution.func, self.evolution.forest, self.lp);
        let is_reached = |&factor: &u32| {
            self.traits.max_trips.is_none_or(|most| most > u64::from(factor))
                && measured.is_none_or(|passes| passes >= factor)
        };
        if !is_reached(&2) && measured.is_some() {
            return Err("the profile says that it is short, or seldom runs");
        }
        let factor = halves
            .take_while(|&factor| factor > 1)
            .filter(is_reached)
            .find(fits)
            .ok_or(too_large)?;
        match count.and_then(|_| self.counted(factor, preference.straighten_remainder)) {
            Some(plan) => Ok(plan),
            None if preference.without_count && (!has_free_branch || self.rotates_values()) => {
                Ok(Plan::Tested(factor))
            }
            None => Err("its trip count is not known on entry"),
        }
    }
}

fn has_few_trips(evolution: &Evolution, lp: Loop) -> bool {
    let trips = evolution.trip_count(lp).and_then(|count| count.constant());
    trips.is_some_and(|trips| trips <= MAX_TRIANGLE)
}

/// Whether the short loops inside a short loop would get constant counts if that were unrolled.
/// As they are, starting each costs more than its few iterations do.
fn is_small_triangle(evolution: &Evolution, lp: Loop) -> bool {
    let forest = evolution.forest;
    let is_short = |inner| evolution.max_backedges(inner).is_some_and(|most| most < MAX_TRIANGLE);
    let varies = |&inner: &Loop| {
        let count = evolution.trip_count(inner);
        count.is_some_and(|count| !evolution.is_invariant(&count.backedges, lp))
    };
    has_few_trips(evolution, lp)
        && forest.children(lp).iter().copied().all(is_short)
        && forest.children(lp).iter().any(varies)
}

/// Whether a short nest only stores what it computes from its own counters, as when it sets up an
/// identity matrix. Unrolled, it stores constants.
fn is_small_table(evolution: &Evolution, lp: Loop) -> bool {
    let (func, forest) = (evolution.func, evolution.forest);
    let is_short = |lp| has_few_trips(evolution, lp);
    let is_own = |value: &Value| forest.defines(func, lp, *value);
    let are_known =
        |args: &[Value]| args.iter().all(|arg| is_own(arg) || func.as_const(*arg).is_some());
    let folds = |inst: Value| {
        let (data, is_int) = (func.inst(inst), |&value: &Value| func.ty(value).is_int());
        match data.op {
            _ if func.uses_vectors(inst) => false,
            Op::Store(_) => is_own(&data.args[0]),
            Op::Gep(_) => are_known(&data.args[1..]),
            Op::Phi | Op::Select | Op::Br | Op::CondBr => are_known(&data.args),
            Op::Binary(_) | Op::ICmp(_) | Op::Cast(_) => {
                is_int(&inst) && data.args.iter().all(is_int) && are_known(&data.args)
            }
            _ => false,
        }
    };
    forest.insts(func, lp).all(folds)
        && is_short(lp)
        && forest.children(lp).iter().all(|&inner| forest.is_innermost(inner) && is_short(inner))
}

pub(super) fn decide(evolution: &Evolution, lp: Loop, cx: &Context, stage: Stage) -> Decision {
    let (func, forest) = (evolution.func, evolution.forest);
    let hints = forest.hints(func, lp).cloned().unwrap_or_default();
    let is_asked = !matches!(hints.unroll, UnrollHint::Unspecified);
    if matches!(hints.unroll, UnrollHint::Disable | UnrollHint::Count(0 | 1)) || hints.counted {
        return Decision::Leave;
    }
    let is_small_nest = || {
        stage == Stage::Early
            && cx.options.level == OptLevel::O3
            && !cx.optimises_for_size(func)
            && !expect::is_measured_cold(func, forest, lp)
            && (is_small_triangle(evolution, lp) || is_small_table(evolution, lp))
    };
    if !(is_asked || cx.options.unroll && (forest.is_innermost(lp) || is_small_nest())) {
        return Decision::Leave;
    }
    let is_long = || evolution.max_backedges(lp).is_none_or(|most| most >= MAX_EARLY_COPIES.into());
    if stage == Stage::Early && !is_asked && is_long() {
        return Decision::Leave;
    }
    let outcome = obstacle(evolution, lp).map_or(Ok(()), Err).and_then(|()| {
        let facts = Facts::new(evolution, lp, cx);
        match is_asked {
            true => facts.as_asked(hints.unroll),
            false if hints.vectorize == Some(true) && stage == Stage::Early => Err(""),
            false => facts.preferred_full(cx, stage).map_or_else(
                || match cx.options.level {
                    OptLevel::O1 => Err("`-O1` unrolls only short loops of a constant count"),
                    _ if hints.unroll_runtime_disabled => Err("a pragma rules out a remainder"),
                    _ => facts.preferred_partial(cx.target.hardware_loops().is_some()),
                },
                Ok,
            ),
        }
    });
    match outcome {
        Ok(plan) if stage == Stage::Late || matches!(plan, Plan::Full { .. }) => Decision::Do(plan),
        Err(why) if stage == Stage::Late && (is_asked || !hints.vectorized) => {
            Decision::Refuse(format!("not unrolled: {why}"))
        }
        _ => Decision::Leave,
    }
}
