//! Packs statements of straight-line code into vectors: superword-level parallelism, or SLP.
//!
//! ```text
//! q[0] = p[0] * x;  q[1] = p[1] * x;  ...     =>     q[0..4] = p[0..4] * splat(x)
//! ```
//!
//! | Step | Gives |
//! |---|---|
//! | `seeds` | Neighbouring stores, variables of a loop that are updated alike, terms of a long sum |
//! | `graph`, `sums` | Their packs, and those of their operands, through phis and across blocks |
//! | `prices` | The packs that pay, in groups that share values |
//! | `order` | An order for each segment that keeps every dependence |
//! | `overlap` | Where pointers may meet, the run-time checks that this order needs |
//! | `guard` | A scalar copy behind those checks, and behind a test for flushed subnormal numbers |
//! | `guarded` | The segments whose packs pay for that |
//! | `emit` | Generic vector IR, which [`crate::lanewise`] then takes through the rules |

mod addresses;
mod emit;
mod graph;
mod guard;
mod guarded;
mod likeness;
mod order;
mod overlap;
mod prices;
mod seeds;
mod segments;
mod sums;

use crate::lanewise;
use crate::plan::{Choice, Machine};
use crate::price::Price;
use graph::{Graph, Obstacle, PackId, Shape};
use heliac_analysis::{Loop, LoopForest};
use heliac_ir::{Block, FnFlags, Function, Id, Op, Origin, Table, Value};
use heliac_opt::{Context, OptLevel, Pass, RemarkKind, canonical, cleanup};
use prices::{Estimate, Group};
use segments::SegmentId;
use std::collections::BTreeMap;

/// A group must save this share of the scalar code that it replaces. With `CLEAR_GAIN` its rough
/// price settles the matter; in between, the back end is asked if the function is small.
const LEAST_GAIN: f64 = 0.08;
const CLEAR_GAIN: f64 = 0.3;
const MAX_PRICED_INSTS: usize = 600;
const MAX_TRIALS: usize = 3;
/// The cycles that a group must save. It needs more to be the first use of the vector unit.
const LEAST_SAVING: f64 = 2.0;
const LEAST_FIRST_SAVING: f64 = 8.0;
/// The bytes of stack that saving the callee's vector registers takes.
const SAVED_VECTORS: u32 = 64;
/// Where a frame is too large, packs outlast the loops that need all of those.
const LEAST_PLAN_STACK: u32 = 48;

/// Sums are packed across statements if they can be, and else each within itself.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    Statements,
    Reductions,
    /// Statements that need a check for overlap, and perhaps a test for flushes.
    Checked,
    /// Statements that need only that test.
    Guarded,
}

fn may_pack(func: &Function, cx: &Context) -> bool {
    cx.options.vectorize
        && cx.options.slp
        && cx.options.max_frame_growth.is_none_or(|room| room >= SAVED_VECTORS)
        && cx.options.stack_limit.is_none_or(|room| room >= LEAST_PLAN_STACK)
        && cx.target.vector_unit().is_some_and(|unit| unit.is_helium)
        && func.may_add_vectors()
        && !func.signature.attrs.flags.contains(FnFlags::STRICTFP)
}

/// The function's loops must be canonical.
pub fn run(func: &mut Function, cx: &mut Context, machine: Machine) {
    if !may_pack(func, cx) {
        return;
    }
    canonical::remove_trivial_phis(func);
    let mut forest = LoopForest::new(func);
    let (mut remarks, mut obstacles) = (Vec::new(), Vec::new());
    // The blocks whose stores may overlap, and whether any pack might flush.
    let (mut overlapping, mut flushing) = (Vec::new(), false);
    for round in [Round::Statements, Round::Reductions, Round::Checked, Round::Guarded] {
        let is_needed = match round {
            Round::Statements | Round::Reductions => true,
            _ if cx.optimises_for_size(func) => false,
            Round::Checked => !overlapping.is_empty() && cx.options.level != OptLevel::O1,
            Round::Guarded => flushing,
        };
        if !is_needed {
            continue;
        }
        // The scalar copy of a vectorised loop is what runs after a failed check or a flush.
        let is_copy = |lp| forest.hints(func, lp).is_some_and(|hints| hints.vectorized);
        let copies: Vec<Loop> = forest.loops().filter(|&lp| is_copy(lp)).collect();
        let is_own = |block| forest.loop_of(block).is_none_or(|lp| !copies.contains(&lp));
        let is_wanted = |block| match round {
            Round::Statements | Round::Reductions => true,
            Round::Checked => overlapping.contains(&block),
            Round::Guarded => is_own(block),
        };
        let graph = search(func, &forest, cx, machine, round, is_wanted);
        let (packed, groups) = match round {
            Round::Checked | Round::Guarded => guarded::choose(&graph),
            _ => choose(&graph, machine),
        };
        remarks.extend(groups.iter().map(|group| describe(&graph, group)));
        for &(inst, why) in graph.obstacles.iter().filter(|_| !graph.is_guarded) {
            let Some(block) = graph.func.block_of(inst).filter(|&at| is_own(at)) else { continue };
            obstacles.push((graph.func.inst(inst).details.origin, why));
            match why {
                Obstacle::Overlap => overlapping.push(block),
                Obstacle::Subnormals => flushing = true,
            }
        }
        if let Some(packed) = packed {
            *func = packed;
            if round == Round::Checked {
                forest = canonical::canonicalise_loops(func);
            }
        }
    }
    if remarks.is_empty() {
        remarks.extend(obstacles.first().map(|&found| explain(found)));
    }
    for (kind, origin, text) in remarks {
        // What an earlier run left scalar may pay once its loop is unrolled.
        let pass = cx.pass;
        cx.remarks.retain(|old| {
            kind != RemarkKind::Passed
                || (old.pass, old.kind, old.origin) != (pass, RemarkKind::Missed, origin)
        });
        let is_told = |old: &heliac_opt::Remark| old.origin == origin && old.message == text;
        if !cx.remarks.iter().any(is_told) {
            cx.remark(kind, func, origin, text);
        }
    }
}

/// By how much of a score gathers must beat packs. Rows that meet in a bank make them slower.
const GATHER_DOUBT: f64 = 0.25;

/// Whether a loop would gain more from packing each iteration than from a plan across them.
pub fn does_better(
    func: &mut Function,
    forest: &LoopForest,
    choice: &Choice,
    cx: &mut Context,
    machine: Machine,
) -> bool {
    let root = choice.region.root();
    let is_asked = root.hints.vectorize == Some(true) || root.hints.vectorize_width.is_some();
    // A plan that moves whole vectors of neighbours has the lanes that packs would have.
    let is_contiguous = choice.program.is_plain && choice.program.forms.is_empty();
    let across = choice.plan.across.and_then(|across| choice.region.find(across.header));
    let is_rerolled = across.is_some_and(|lp| lp.rerolled > 1);
    let lp = forest.headed_by(root.header);
    let Some(lp) = lp.filter(|_| !is_asked && !is_contiguous && !is_rerolled) else {
        return false;
    };
    if !may_pack(func, cx) || cx.optimises_for_size(func) {
        return false;
    }
    let Some(packed) = packed_iteration(func, forest, lp, cx, machine) else { return false };
    let cycles = match forest.is_innermost(lp) {
        true => root.expected.map(|trips| trips * packed.vector),
        false => choice.scalar.cycles.map(|cycles| cycles * packed.vector / packed.scalar),
    };
    let own = Price { cycles, ..choice.price };
    let is_better = own.score(0.0) < choice.price.score(0.0) + GATHER_DOUBT;
    if is_better {
        let [long, short] = choice.price.relative_to(own);
        let text = format!(
            "rejected for packing each iteration: lanes across iterations, modelled as {long:.2} \
             times the cycles when long and {short:.2} when short"
        );
        cx.remark(RemarkKind::Analysis, func, root.origin, text);
    }
    is_better
}

/// The cycles of an iteration of a loop, if packing its statements clearly gains.
fn packed_iteration(
    func: &mut Function,
    forest: &LoopForest,
    lp: Loop,
    cx: &Context,
    machine: Machine,
) -> Option<Estimate> {
    let graph = search(func, forest, cx, machine, Round::Statements, |at| forest.contains(lp, at));
    let is_clear = |group: &Group| {
        is_worthwhile(&graph, group)
            && group.estimate.saving() >= CLEAR_GAIN * group.estimate.scalar
    };
    let savings = graph.groups().into_iter().filter(is_clear).map(|group| group.estimate.saving());
    let saving = savings.reduce(|a, b| a + b)?;
    let frequency = |block: Block| graph.segments.get(graph.segments.first(block)).frequency;
    // A low-overhead loop counts and branches for nothing.
    let func = &*graph.func;
    let work = |&block: &Block| {
        let branch = func.terminator(block);
        let is_latch = forest.loop_of(block).and_then(|own| forest.latch(func, own)) == Some(block);
        let test = func.args(branch).first().copied().filter(|_| is_latch);
        let counts = |inst: Value| {
            test.is_some_and(|test| {
                inst == branch || inst == test || func.args(test).contains(&inst)
            })
        };
        let prices = func.insts(block).filter(|&inst| !counts(inst));
        frequency(block) * prices.map(|inst| graph.scalar_price(inst)).sum::<f64>()
    };
    let (whole, runs) =
        (forest.blocks(lp).iter().map(work).sum::<f64>(), frequency(forest.header(lp)));
    Some(Estimate { scalar: whole / runs, vector: ((whole - saving) / runs).max(1.0) })
}

fn search<'a>(
    func: &'a mut Function,
    forest: &'a LoopForest,
    cx: &'a Context<'a>,
    (unit, _): Machine,
    round: Round,
    is_wanted: impl Fn(Block) -> bool,
) -> Graph<'a> {
    let mut graph = Graph::new(func, forest, cx, unit);
    graph.is_guarded = matches!(round, Round::Checked | Round::Guarded);
    if round == Round::Checked {
        let wanted = graph.func.blocks().filter(|&block| is_wanted(block));
        wanted.for_each(|block| graph.segments.is_checked[block] = true);
    }
    match round {
        Round::Reductions => graph.seed_reductions(is_wanted),
        _ => graph.seed_statements(is_wanted),
    }
    graph
}

fn is_worthwhile(graph: &Graph, group: &Group) -> bool {
    let packs = || group.packs.iter().map(|&id| graph.get(id));
    let is_unit_on = packs().all(|pack| graph.segments.get(pack.segment).is_unit_on);
    let computes = packs().any(|pack| match pack.shape {
        Shape::Operation(op, _) => !matches!(op, Op::Cast(_)),
        ref shape => matches!(shape, Shape::Sum(..) | Shape::Reduction(_)),
    });
    let saving = group.estimate.saving();
    saving >= LEAST_GAIN * group.estimate.scalar
        && if is_unit_on {
            saving >= LEAST_SAVING
        } else {
            computes && saving >= LEAST_FIRST_SAVING
        }
}

/// The function with the groups that gain, if there are any, and those groups.
fn choose(graph: &Graph, (_, pricer): Machine) -> (Option<Function>, Vec<Group>) {
    let mut groups = graph.groups();
    groups.retain(|group| is_worthwhile(graph, group) && ordered(graph, [group]).is_some());
    groups.retain(|group| graph.func.may("packed statements", first_scalar(graph, group)));
    let is_clear = |group: &Group| {
        group.estimate.saving() >= CLEAR_GAIN * group.estimate.scalar && !is_wide(graph, group)
    };
    let (mut chosen, mut doubtful): (Vec<Group>, Vec<Group>) =
        groups.into_iter().partition(is_clear);
    while !chosen.is_empty() && ordered(graph, &chosen).is_none() {
        chosen.pop();
    }
    let mut best = if chosen.is_empty() { None } else { packed(graph, &chosen) };
    doubtful.sort_by(|a, b| b.estimate.saving().total_cmp(&a.estimate.saving()));
    let pricer = pricer.filter(|_| graph.func.all_insts().nth(MAX_PRICED_INSTS).is_none());
    let mut to_beat = None;
    for group in doubtful.into_iter().take(MAX_TRIALS) {
        let Some(trial) = packed(graph, chosen.iter().chain([&group])) else { continue };
        let so_far = best.as_ref().unwrap_or(graph.func);
        let gains = match pricer {
            _ if lanewise::count_wide(&trial) > lanewise::count_wide(so_far) => false,
            _ if group.estimate.saving() >= CLEAR_GAIN * group.estimate.scalar => {
                to_beat = None;
                true
            }
            Some(pricer) => {
                let before = *to_beat.get_or_insert_with(|| exact_price(graph, so_far, pricer));
                let after = exact_price(graph, &trial, pricer);
                to_beat = Some(before.min(after));
                after < before
            }
            None => false,
        };
        if gains {
            best = Some(trial);
            chosen.push(group);
        }
    }
    (best, chosen)
}

fn is_wide(graph: &Graph, group: &Group) -> bool {
    let mut packs = group.packs.iter().map(|&id| graph.get(id));
    packs.any(|pack| !graph.fits(graph.func.ty(pack.lanes[0]), pack.width))
}

struct Ordered {
    packs: Vec<PackId>,
    is_kept: Table<PackId, bool>,
    schedule: order::Schedule,
    checks: BTreeMap<SegmentId, Vec<overlap::Check>>,
}

fn ordered<'g>(graph: &Graph, groups: impl IntoIterator<Item = &'g Group>) -> Option<Ordered> {
    let packs: Vec<PackId> = groups.into_iter().flat_map(|group| group.packs.clone()).collect();
    let mut is_kept = Table::default();
    packs.iter().for_each(|&id| is_kept[id] = true);
    let (schedule, mut checks) = (order::schedule(graph, &packs, &is_kept)?, BTreeMap::new());
    for (&id, steps) in &schedule {
        if graph.segments.is_checked[graph.segments.get(id).block] {
            checks.insert(id, overlap::checks(graph, id, steps, &is_kept)?);
        }
    }
    Some(Ordered { packs, is_kept, schedule, checks })
}

fn packed<'g>(graph: &Graph, groups: impl IntoIterator<Item = &'g Group>) -> Option<Function> {
    let Ordered { packs, is_kept, schedule, checks } = ordered(graph, groups)?;
    let first_new = Value::from_index(graph.func.value_count());
    let mut func = emit::emit(graph, &packs, &is_kept, &schedule, &checks);
    cleanup::remove_dead_code(&mut func);
    lanewise::lower_packs(&mut func, graph.cx, first_new);
    let mut has_unswitched = false;
    for (&id, checks) in &checks {
        if schedule[&id][0] != order::Step::ClearFlags && overlap::can_leave_loop(graph, id, checks)
        {
            overlap::unswitch(&mut func, graph.segments.get(id).block);
            has_unswitched = true;
        }
    }
    match has_unswitched {
        true => cleanup::clean_up(&mut func, graph.cx.module),
        false => cleanup::merge_common_values(&mut func, graph.cx.module),
    }
    Some(func)
}

/// The back end's cycles for the function, or its bytes when optimising for size.
fn exact_price(graph: &Graph, func: &Function, pricer: &dyn crate::price::Pricer) -> f64 {
    let (cx, mut func) = (graph.cx, func.clone());
    func.decisions = Default::default();
    let mut scratch = Context::new(cx.module, cx.target, cx.options);
    for pass in ["gathers", "licm"].into_iter().filter_map(Pass::named) {
        pass.run(&mut func, &mut scratch);
    }
    let Some(prices) = pricer.price(&func, cx.module) else { return f64::MAX };
    let blocks = || graph.forest.dominators().reverse_postorder().iter().copied();
    if cx.optimises_for_size(&func) {
        return blocks().map(|block| f64::from(prices[block].bytes)).sum();
    }
    let frequency = |block| graph.segments.get(graph.segments.first(block)).frequency;
    // Saving a register and restoring it take a cycle for each eight bytes.
    let saving = f64::from(prices[func.entry()].stack) / 4.0;
    blocks().map(|block| prices[block].cycles * frequency(block)).sum::<f64>() + saving
}

/// The statement by which a group is known.
fn first_scalar(graph: &Graph, group: &Group) -> Value {
    let scalars = || group.packs.iter().flat_map(|&id| &graph.get(id).replaced).copied();
    let first = scalars().find(|&inst| graph.func.op(inst) != Some(Op::Phi));
    first.unwrap_or(graph.get(group.packs[0]).lanes[0])
}

type Remark = (RemarkKind, Origin, String);

fn describe(graph: &Graph, group: &Group) -> Remark {
    let packs = || group.packs.iter().map(|&id| graph.get(id));
    let is_complex = |term: &sums::Term| !matches!(term, sums::Term::Plain(_));
    let has = |test: &dyn Fn(&Shape) -> bool| packs().any(|pack| test(&pack.shape));
    let kinds = [
        ("stores", has(&|shape| matches!(shape, Shape::Store(_)))),
        ("variables", has(&|shape| matches!(shape, Shape::Phi(_)))),
        ("the terms of a reduction", has(&|shape| matches!(shape, Shape::Reduction(_)))),
        ("the lanes of a vector", has(&|shape| matches!(shape, Shape::Assembled))),
        (
            "complex pairs",
            has(&|shape| matches!(shape, Shape::Sum(all, _) if all.iter().any(is_complex))),
        ),
    ];
    let kinds: Vec<&str> = kinds.into_iter().filter(|kind| kind.1).map(|kind| kind.0).collect();
    let what = if kinds.is_empty() { "operations".into() } else { kinds.join(", ") };
    let width = packs().map(|pack| pack.width).max().unwrap_or(0);
    let gain = group.estimate.scalar / group.estimate.vector.max(1.0);
    let measure = if graph.cx.optimises_for_size(graph.func) { "small" } else { "fast" };
    let guard = match (group.checks > 0, graph.may_flush_in(&group.packs)) {
        (true, true) => "; a scalar copy runs if the pointers overlap, or a subnormal is flushed",
        (true, false) => "; a scalar copy runs if the pointers overlap",
        (false, true) => "; a scalar copy runs if Helium flushes a subnormal number",
        (false, false) => "",
    };
    let text = format!(
        "packed straight-line code into {width} lanes: {what}; modelled as {gain:.1} times as \
         {measure} as scalar code{guard}"
    );
    (RemarkKind::Passed, graph.func.inst(first_scalar(graph, group)).details.origin, text)
}

fn explain((origin, obstacle): (Origin, Obstacle)) -> Remark {
    let why = match obstacle {
        Obstacle::Subnormals => {
            "a test for flushed subnormal numbers would not pay; `-fdenormal-fp-math=preserve-sign` \
             allows flushing"
        }
        Obstacle::Overlap => {
            "a statement may read what the one before it stores, and a check would not pay; \
             declare the pointers `restrict`, or load everything first"
        }
    };
    let text = format!("straight-line code not packed: {why}");
    (RemarkKind::Missed, origin, text)
}
