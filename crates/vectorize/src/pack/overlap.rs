//! The run-time checks on which a segment's accesses through different pointers may change places.
//!
//! The search takes such accesses to be apart. Once the packs have an order, each pair that it has
//! turned round gives a range of distances at which its two pointers must not lie. One comparison
//! tests all the pairs of two pointers, so a call that works in place often passes.

use super::addresses::plain_access;
use super::graph::{Graph, PackId, Shape};
use super::order::Step;
use super::segments::SegmentId;
use crate::prepare::copy::NestCopy;
use heliac_analysis::alias::split_constant_offset;
use heliac_analysis::{Evolution, Expr, Loop};
use heliac_ir::{
    BinOp, Block, Builder, CastOp, Function, IntPred, Op, Position, Table, Type, UnrollHint, Value,
};
use heliac_opt::expand::Expander;
use heliac_opt::{canonical, expect};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// The cycles of a check, and of testing the result of those that a loop cannot change.
const CYCLES: f64 = 3.0;
const FIXED_CYCLES: f64 = 1.0;
const MAX_CHECKS: usize = 8;
/// The widest range of distances. Accesses that are further apart would fail most calls.
const MAX_RANGE: i64 = 1 << 12;

/// The address of `accesses[1]` less that of `accesses[0]` must lie outside `low..=high`.
pub struct Check {
    accesses: [Value; 2],
    low: i64,
    high: i64,
    /// That distance, if the loop around the segment cannot change it.
    fixed: Option<Expr>,
}

pub fn cycles(checks: &[Check]) -> f64 {
    let varying = checks.iter().filter(|check| check.fixed.is_none()).count();
    CYCLES * varying as f64 + if varying < checks.len() { FIXED_CYCLES } else { 0.0 }
}

/// What `steps` rest on. `None` if that is too much to check.
pub fn checks(
    graph: &Graph,
    segment: SegmentId,
    steps: &[Step],
    is_kept: &Table<PackId, bool>,
) -> Option<Vec<Check>> {
    let func = &*graph.func;
    let times = times_of_accesses(graph, steps, is_kept);
    let insts = &graph.segments.get(segment).insts;
    let accesses: Vec<Value> = insts.iter().copied().filter(|at| times.contains_key(at)).collect();
    let mut pairs = Vec::new();
    for (index, &first) in accesses.iter().enumerate() {
        let passes = |later: &&Value| times[later][0] <= times[&first][1];
        pairs.extend(accesses[index + 1..].iter().filter(passes).map(|&later| [first, later]));
    }
    for (&load, &earlier) in &graph.forwarded {
        let is_packed = |&user: &Value| graph.owners[user].is_some_and(|id| is_kept[id]);
        if graph.segments.of(load) == Some(segment) && func.users(load).iter().any(is_packed) {
            let between = graph.segments.position(earlier)..graph.segments.position(load);
            pairs.extend(insts[between].iter().map(|&passed| [passed, load]));
        }
    }
    let mut checks: IndexMap<[usize; 2], Check> = IndexMap::new();
    for mut pair in pairs.into_iter().filter(|&[a, b]| graph.segments.is_assumed_apart(func, a, b))
    {
        pair.sort_by_key(|&access| graph.address(access));
        let [a, b] = [graph.address(pair[0])?, graph.address(pair[1])?];
        let new = Check { accesses: pair, low: i64::MAX, high: i64::MIN, fixed: None };
        let check = checks.entry([a.base, b.base]).or_insert(new);
        let meeting = i64::from(a.distance_from(graph.address(check.accesses[0])?)?)
            - i64::from(b.distance_from(graph.address(check.accesses[1])?)?);
        check.low = check.low.min(meeting - i64::from(b.bytes) + 1);
        check.high = check.high.max(meeting + i64::from(a.bytes) - 1);
    }
    if checks.len() > MAX_CHECKS || checks.values().any(|one| one.high - one.low > MAX_RANGE) {
        return None;
    }
    if let Some((lp, _)) = loop_around(graph, segment) {
        // Distances must not count other loops, as `write` may add code only to preheaders.
        let evolution = Evolution::of_loop(func, graph.forest, lp, &[]);
        for check in checks.values_mut() {
            let [a, b] = check.accesses.map(|access| evolution.of(pointer(func, access)));
            let distance = a.zip(b).map(|(a, b)| &b.to_int() - &a.to_int());
            check.fixed = distance.filter(|distance| evolution.is_invariant(distance, lp));
        }
    }
    Some(checks.into_values().collect())
}

/// With its preheader.
fn loop_around(graph: &Graph, segment: SegmentId) -> Option<(Loop, Block)> {
    let lp = graph.forest.loop_of(graph.segments.get(segment).block)?;
    let preheader = graph.forest.preheader(graph.func, lp)?;
    graph.forest.is_canonical(graph.func, lp).then_some((lp, preheader))
}

fn pointer(func: &Function, access: Value) -> Value {
    plain_access(func, access).expect("only plain accesses are checked").1
}

/// The first and the last step that makes each access. A load that only packs use is made by them.
fn times_of_accesses(
    graph: &Graph,
    steps: &[Step],
    is_kept: &Table<PackId, bool>,
) -> FxHashMap<Value, [usize; 2]> {
    let func = &*graph.func;
    let packs = steps.iter().filter_map(|step| match *step {
        Step::Vector(id) => Some(graph.get(id)),
        _ => None,
    });
    let built = packs.flat_map(|pack| &pack.operands).filter(|&&id| !is_kept[id]);
    let moved_in: FxHashSet<&Value> = built.flat_map(|&id| &graph.get(id).lanes).collect();
    let is_made = |access: Value| {
        let is_scalar = |&user: &Value| {
            graph.owners[user].is_none_or(|id| {
                !is_kept[id]
                    || graph.segments.of(user) != graph.segments.of(access)
                    || plain_access(func, user).is_some_and(|own| own.1 == access)
            })
        };
        matches!(func.op(access), Some(Op::Store(_)))
            || moved_in.contains(&access)
            || func.users(access).iter().any(is_scalar)
    };
    let mut times = FxHashMap::<Value, [usize; 2]>::default();
    for (time, step) in steps.iter().enumerate() {
        let made = match step {
            Step::Scalar(inst) if plain_access(func, *inst).is_some() && is_made(*inst) => {
                std::slice::from_ref(inst)
            }
            &Step::Vector(id)
                if matches!(graph.get(id).shape, Shape::Load(_) | Shape::Store(_)) =>
            {
                &graph.get(id).lanes
            }
            _ => &[],
        };
        made.iter().for_each(|&access| times.entry(access).or_insert([time; 2])[1] = time);
    }
    times
}

impl Check {
    /// The accesses are `distance + offset` bytes apart.
    fn passes(&self, b: &mut Builder, distance: Value, offset: i64) -> Value {
        let beyond = b.binary_imm(BinOp::Add, distance, (offset - self.low).into());
        b.icmp_imm(IntPred::Ugt, beyond, (self.high - self.low).into())
    }
}

/// Writes the checks into `func`, a copy of the graph's function that has no new block yet. Returns
/// the conditions that must hold at the start of the segment. The fixed checks are one, the first.
pub fn write(func: &mut Function, graph: &Graph, id: SegmentId, checks: &[Check]) -> Vec<Value> {
    let segment = graph.segments.get(id);
    let (mut conditions, mut expander) = (Vec::new(), Expander::new(graph.forest));
    for (check, distance) in checks.iter().filter_map(|one| Some((one, one.fixed.as_ref()?))) {
        let (_, preheader) = loop_around(graph, id).expect("the check is fixed in a loop");
        let distance = expander.expand(func, distance, Position::End(preheader));
        let mut b = Builder::before(func, func.terminator(preheader));
        let passes = check.passes(&mut b, distance, 0);
        let all = conditions.pop().map_or(passes, |so_far| b.binary(BinOp::And, so_far, passes));
        conditions.push(all);
    }
    let (mut b, mut copies) = (Builder::before(func, segment.insts[0]), FxHashMap::default());
    for check in checks.iter().filter(|check| check.fixed.is_none()) {
        let [from, to] = check.accesses.map(|access| {
            let (base, offset) = split_constant_offset(graph.func, pointer(graph.func, access));
            let early = copy_ahead(&mut b, graph, id, base, &mut copies);
            (b.cast(CastOp::PtrToInt, early, Type::I32), i64::from(offset))
        });
        let distance = b.binary(BinOp::Sub, to.0, from.0);
        conditions.push(check.passes(&mut b, distance, to.1 - from.1));
    }
    conditions
}

/// An address of the segment, computed again ahead of it.
fn copy_ahead(
    b: &mut Builder,
    graph: &Graph,
    segment: SegmentId,
    value: Value,
    copies: &mut FxHashMap<Value, Value>,
) -> Value {
    if graph.segments.of(value) != Some(segment) {
        return value;
    }
    if !copies.contains_key(&value) {
        let mut inst = graph.func.inst(value).clone();
        inst.args.iter_mut().for_each(|arg| *arg = copy_ahead(b, graph, segment, *arg, copies));
        inst.details.name = None;
        copies.insert(value, b.insert(inst, graph.func.ty(value)));
    }
    copies[&value]
}

/// Whether the segment is all of a loop that can be copied, and can change none of its checks.
pub fn can_leave_loop(graph: &Graph, id: SegmentId, checks: &[Check]) -> bool {
    !checks.is_empty()
        && checks.iter().all(|one| one.fixed.is_some())
        && graph.is_whole_loop(id)
        && !graph.func.is_address_taken(graph.segments.get(id).block)
}

/// Turns a loop whose header branches on its checks into a packed loop and a scalar one.
pub fn unswitch(func: &mut Function, header: Block) {
    let forest = canonical::closed_loops(func);
    let (lp, branch) =
        (forest.headed_by(header).expect("it heads a loop"), func.terminator(header));
    NestCopy::new(func, &forest, lp, &[(func.args(branch)[0], 1)]).settle(func);
    let fails = func.int(Type::I1, 0);
    func.set_arg(branch, 0, fails);
    let latch = forest.latch(func, lp).expect("the loop is canonical");
    let hints = func.details_mut(func.terminator(latch)).loop_hints.get_or_insert_default();
    (hints.vectorized, hints.unroll) = (true, UnrollHint::Disable);
    expect::put_behind_guard(func, &forest, header);
}
