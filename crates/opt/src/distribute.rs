//! Loop distribution for register pressure: a loop with more accumulators than registers becomes
//! several loops, each with a few of them.
//!
//! ```text
//! for (j) { s0 += a0[j] * x[j]; ... s7 += a7[j] * x[j]; }
//!     =>   for (j) { s0 ... s3 }   for (j) { s4 ... s7 }
//! ```
//!
//! The loop writes nothing and its exit depends only on its induction variables, so each copy runs
//! the same iterations on the same memory, and each accumulator gets its terms in the same order.

use crate::{Context, OptLevel, cleanup, expect};
use heliac_analysis::{Evolution, Loop, LoopForest};
use heliac_ir::{
    Block, Builder, CloneMap, Flags, Function, Intrinsic, MdKind, Op, Type, UnrollHint, Value,
};
use rustc_hash::FxHashSet;

/// The registers that the accumulators of a loop must take, and those of each new loop may.
const CROWDED: u32 = 8;
const PER_LOOP: u32 = 4;
/// By how much the work that several loops need may raise the total.
const MOST_GROWTH: f64 = 1.15;
const LEAST_TRIPS: u64 = 4;
const MAX_INSTS: usize = 400;

/// Accumulators, with the instructions of the loop that they need.
#[derive(Default)]
struct Part {
    variables: Vec<Value>,
    work: FxHashSet<Value>,
    registers: u32,
}

impl Part {
    fn absorb(&mut self, other: Self) {
        self.variables.extend(other.variables);
        self.work.extend(other.work);
        self.registers += other.registers;
    }
}

/// The loops after the first, and for each phi of the exit the loop that computes its value.
struct Plan {
    preheader: Block,
    body: Block,
    exit: Block,
    loops: usize,
    results: Vec<(Value, usize)>,
}

pub(crate) fn run(func: &mut Function, cx: &mut Context) {
    if cx.optimises_for_size(func) || cx.options.level == OptLevel::O1 || !cx.options.unroll {
        return;
    }
    let forest = LoopForest::new(func);
    let evolution = Evolution::new(func, &forest);
    let plans: Vec<_> = forest
        .loops()
        .filter_map(|lp| Some((forest.origin(func, lp), plan(&evolution, lp, cx)?)))
        .collect();
    let mut has_changed = false;
    for (origin, plan) in plans {
        if func.decisions.allow("distributed a loop", origin) {
            let text = format!("split into {} loops, whose sums fit in registers", plan.loops);
            cx.passed(func, origin, text);
            distribute(func, &plan);
            has_changed = true;
        }
    }
    if has_changed {
        cleanup::remove_dead_code(func);
    }
}

/// The scarce registers that a variable takes. A `float` is scarce only as a vector of partial sums.
fn registers(func: &Function, phi: Value, body: Block, cx: &Context) -> u32 {
    match func.ty(phi) {
        Type::Int(bits @ 8..=64) => bits.div_ceil(32),
        ty @ (Type::Float | Type::Half) => {
            let next = func.inst(phi).incoming(body).filter(|&next| func.op(next).is_some());
            let has_lanes =
                cx.target.vector_unit().is_some_and(|unit| unit.is_helium && unit.computes(ty));
            let is_free = next.is_some_and(|next| func.flags(next).contains(Flags::REASSOC));
            (has_lanes && is_free && cx.options.vectorize && cx.options.vectorize_float).into()
        }
        _ => 0,
    }
}

/// The first loop keeps these.
fn is_hint(func: &Function, inst: Value) -> bool {
    matches!(func.op(inst), Some(Op::Intrinsic(Intrinsic::Prefetch | Intrinsic::NoAliasScopeDecl)))
}

fn plan(evolution: &Evolution, lp: Loop, cx: &Context) -> Option<Plan> {
    let Evolution { func, forest, .. } = *evolution;
    let &[body] = forest.blocks(lp) else { return None };
    if func.phis(body).map(|phi| registers(func, phi, body, cx)).sum::<u32>() < CROWDED {
        return None;
    }
    let is_plain = |inst: Value| {
        let data = func.inst(inst);
        data.is_branch()
            || is_hint(func, inst)
            || !data.has_side_effects()
                && !func.uses_vectors(inst)
                && !matches!(data.op, Op::Call(_) | Op::Asm(_) | Op::Alloca(_) | Op::Freeze)
    };
    let is_steered = forest.hints(func, lp).is_some_and(|hints| {
        hints.vectorized || hints.vectorize.is_some() || hints.unroll != UnrollHint::Unspecified
    });
    if is_steered
        || !func.insts(body).all(is_plain)
        || func.insts(body).nth(MAX_INSTS).is_some()
        || func.is_address_taken(body)
        || expect::is_measured_cold(func, forest, lp)
        || evolution.trip_count(lp)?.constant().is_some_and(|trips| trips < LEAST_TRIPS)
    {
        return None;
    }
    let (preheader, [(_, exit)]) = (forest.preheader(func, lp)?, &forest.exit_edges(func, lp)[..])
    else {
        return None;
    };
    let parts = grouped(independent_parts(evolution, lp, cx));
    let all: FxHashSet<&Value> = parts.iter().flat_map(|part| &part.work).collect();
    let repeated: usize = parts.iter().map(|part| part.work.len()).sum();
    if parts.iter().map(|part| part.registers).sum::<u32>() < CROWDED
        || parts.iter().any(|part| part.registers > PER_LOOP)
        || repeated as f64 > MOST_GROWTH * all.len() as f64
        || read_neighbours(evolution, &parts)
    {
        return None;
    }
    // `None` for a value that needs the variables of several loops, as the exit's test must not.
    let home = |value: Value| {
        let work = slice(evolution, lp, value);
        let needs = |index: &usize| parts[*index].variables.iter().any(|phi| work.contains(phi));
        let needed: Vec<usize> = (0..parts.len()).filter(needs).collect();
        (needed.len() <= 1).then(|| needed.first().copied())
    };
    if home(func.terminator(body))?.is_some() {
        return None;
    }
    let result = |phi: Value| Some((phi, home(func.inst(phi).incoming(body)?)?.unwrap_or(0)));
    let results = func.phis(*exit).map(result).collect::<Option<_>>()?;
    Some(Plan { preheader, body, exit: *exit, loops: parts.len(), results })
}

/// What `value` needs of the loop, in any iteration, but for inductions and addresses.
fn slice(evolution: &Evolution, lp: Loop, value: Value) -> FxHashSet<Value> {
    let Evolution { func, forest, .. } = *evolution;
    let (mut found, mut pending) = (FxHashSet::default(), vec![value]);
    while let Some(value) = pending.pop() {
        if forest.defines(func, lp, value) && found.insert(value) {
            pending.extend(func.args(value));
        }
    }
    found.retain(|&inst| evolution.recurrence(inst, lp).is_none());
    found
}

/// Variables share a part if one reads another.
fn independent_parts(evolution: &Evolution, lp: Loop, cx: &Context) -> Vec<Part> {
    let (func, body) = (evolution.func, evolution.forest.header(lp));
    let mut parts: Vec<Part> = Vec::new();
    for phi in func.phis(body).filter(|&phi| evolution.recurrence(phi, lp).is_none()) {
        let (work, registers) = (slice(evolution, lp, phi), registers(func, phi, body, cx));
        let mut own = Part { variables: vec![phi], work, registers };
        let reads = |a: &Part, b: &Part| b.variables.iter().any(|phi| a.work.contains(phi));
        while let Some(at) = parts.iter().position(|old| reads(&own, old) || reads(old, &own)) {
            own.absorb(parts.remove(at));
        }
        parts.push(own);
    }
    parts
}

/// Fills each loop with the parts that share the most work with it.
fn grouped(mut parts: Vec<Part>) -> Vec<Part> {
    let mut loops = Vec::new();
    while let Some(mut own) = parts.pop() {
        while let Some(best) = (0..parts.len())
            .filter(|&at| own.registers + parts[at].registers <= PER_LOOP)
            .max_by_key(|&at| parts[at].work.intersection(&own.work).count())
        {
            own.absorb(parts.remove(best));
        }
        loops.push(own);
    }
    loops
}

/// Whether two loops would read neighbouring elements, which one vector could hold.
fn read_neighbours(evolution: &Evolution, parts: &[Part]) -> bool {
    let func = evolution.func;
    let loads = |part: &Part| {
        let is_narrow = |load: &&Value| {
            matches!(func.op(**load), Some(Op::Load(_))) && func.ty(**load).bits() <= 32
        };
        let place = |&load: &Value| Some((load, evolution.of(func.args(load)[0])?));
        part.work.iter().filter(is_narrow).filter_map(place).collect::<Vec<_>>()
    };
    let loads: Vec<_> = parts.iter().map(loads).collect();
    let pairs = (0..loads.len()).flat_map(|a| (0..loads.len()).map(move |b| (a, b)));
    pairs.filter(|(a, b)| a != b).any(|(a, b)| {
        loads[a].iter().any(|(load, start)| {
            let bytes = func.ty(*load).store_size() as i64;
            loads[b].iter().any(|(_, other)| other.offset_from(start) == Some(bytes))
        })
    })
}

/// Runs whole copies of the loop one after another. What no result needs of each is then dead.
fn distribute(func: &mut Function, &Plan { preheader, body, exit, loops, ref results }: &Plan) {
    // The loops together are already as long as an unrolled one.
    let hints = func.details_mut(func.terminator(body)).loop_hints.get_or_insert_default();
    hints.unroll = UnrollHint::Disable;
    let mut copies = vec![CloneMap::default()];
    for _ in 1..loops {
        let (previous, mut map) = (copies[copies.len() - 1].block(body), CloneMap::default());
        let entry = func.add_block_after(previous);
        map.blocks.insert(preheader, entry);
        func.clone_blocks(&[body], entry, &mut map);
        copies.push(map);
    }
    for pair in copies.windows(2) {
        let (entry, own) = (pair[1].block(preheader), pair[1].block(body));
        let mut b = Builder::at_end(func, entry);
        b.origin = b.func.inst(b.func.terminator(preheader)).details.origin;
        b.br(own);
        func.retarget(pair[0].block(body), exit, entry);
        for inst in func.insts(own).collect::<Vec<_>>() {
            let metadata = &mut func.details_mut(inst).metadata;
            metadata.retain(|(kind, _)| !matches!(kind, MdKind::AliasScope | MdKind::NoAlias));
            if is_hint(func, inst) {
                func.remove(inst);
            }
        }
    }
    let last = copies[loops - 1].block(body);
    for &(phi, home) in results {
        let value = func.inst(phi).incoming(body).expect("a phi lists each predecessor");
        func.set_incoming(phi, last, copies[home].value(value));
    }
    func.remove_incoming(exit, body);
}
