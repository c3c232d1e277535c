//! Orders a block that needs more vector registers than there are, so that fewer values are live at
//! once: a butterfly or a transform is then done one part at a time.
//!
//! The back end's scheduler weighs registers too, but it sees a long block only in pieces, and moves
//! instructions by a few places. It starts from this order.

mod late_loads;
mod search;

use crate::Context;
use heliac_analysis::may_alias;
use heliac_ir::{
    BinOp, Block, CastOp, Function, Intrinsic, ModuleInfo, Mve, Op, Position, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};
use search::{Beginning, MAX_NODES, Node, Set};

/// The registers that are left for constants and for what the block does not compute.
const RESERVED: u32 = 2;
const MAX_RELOADS: usize = 12;

pub(crate) fn run(func: &mut Function, cx: &mut Context) {
    if !cx.target.vector_unit().is_some_and(|unit| unit.is_helium) {
        return;
    }
    let free = cx.target.registers().vector - RESERVED;
    if !is_crowded(func, func.all_insts(), free) {
        return;
    }
    late_loads::sink(func, cx.module);
    for block in func.blocks().collect::<Vec<_>>() {
        if !is_crowded(func, func.insts(block), free) {
            continue;
        }
        for stretch in stretches(func, block) {
            let Some(nodes) = nodes(func, cx.module, &stretch) else { continue };
            let mut given = Beginning::default();
            (0..nodes.len()).for_each(|node| given.run(&nodes, node, free));
            if given.most <= free + 1 {
                continue;
            }
            let best = search::best_order(&nodes, free);
            if best.usage.cost < given.cost
                && func.may("ordered a block for its registers", stretch[0])
            {
                let order = best.nodes.iter().map(|&node| nodes[node].inst);
                rearrange(func, &stretch, order);
            }
        }
        for _ in 0..MAX_RELOADS {
            let mut all = stretches(func, block).into_iter();
            if !all.any(|stretch| load_again(func, cx.module, &stretch, free).is_some()) {
                break;
            }
        }
    }
}

fn is_crowded(func: &Function, insts: impl Iterator<Item = Value>, free: u32) -> bool {
    insts.filter(|&inst| func.ty(inst).is_vector()).nth(3 * free as usize).is_some()
}

fn is_vector_load(func: &Function, inst: Value) -> bool {
    matches!(func.op(inst), Some(Op::Load(_) | Op::Intrinsic(Intrinsic::MaskedLoad)))
        && func.ty(inst).is_vector()
        && !func.inst(inst).has_side_effects()
}

/// Frees a register where most are wanted: a loaded vector that waits there for a later use is
/// loaded again for it. That costs what a reload would, and needs no spill.
fn load_again(
    func: &mut Function,
    module: &ModuleInfo,
    stretch: &[Value],
    free: u32,
) -> Option<()> {
    let (nodes, mut state) = (nodes(func, module, stretch)?, Beginning::default());
    let live = (0..nodes.len()).map(|node| {
        state.run(&nodes, node, free);
        (state.live, node)
    });
    let mut crowded: Vec<(u32, usize)> = live.filter(|at| at.0 > free + 1).collect();
    crowded.sort_unstable_by(|a, b| b.cmp(a));
    let writes = |node: &Node| func.inst(node.inst).memory_effects().writes;
    let waiting = |load: usize, peak: usize| {
        let Node { inst, readers, outlives, .. } = nodes[load];
        let next = (peak + 1..nodes.len()).find(|&node| readers.has(node))?;
        let is_kept = || {
            let mut stores = nodes[load..next].iter().filter(|node| writes(node));
            !stores.any(|store| may_alias(func, module, inst, store.inst))
        };
        let is_read = (load..peak).any(|node| readers.has(node)) && !readers.has(peak);
        let is_gather = as_helium(func.op(inst)?) == Some(Mve::VldrGatherOffset)
            && nodes[load].reads.is_empty();
        ((is_vector_load(func, inst) || is_gather)
            && !outlives
            && is_read
            && next > peak + 1
            && is_kept())
        .then_some((next, inst))
    };
    let (next, load) = crowded.iter().find_map(|&(_, peak)| {
        (0..peak).filter_map(|load| waiting(load, peak)).max_by_key(|found| found.0)
    })?;
    // What has no place of its own goes just before its user.
    let start = stretch.iter().position(|&inst| inst == nodes[next - 1].inst)? + 1;
    let (later, chain) = (&stretch[start..], with_views(func, load));
    let held = *chain.last()?;
    let is_later = |user: &Value| later.contains(user);
    let users = func.users(held);
    if users.iter().all(is_later) || !users.iter().any(is_later) {
        return None;
    }
    func.may("loaded a vector again", load).then_some(())?;
    let mut copy = None;
    for inst in chain {
        let mut data = func.inst(inst).clone();
        data.args[0] = copy.unwrap_or(data.args[0]);
        data.details.name = None;
        copy = Some(func.insert(Position::Before(later[0]), data, func.ty(inst)));
    }
    func.replace_uses_if(held, copy?, |_, user| is_later(&user));
    Some(())
}

fn as_helium(op: Op) -> Option<Mve> {
    let Op::Intrinsic(Intrinsic::Mve(op) | Intrinsic::MvePredicated(op)) = op else { return None };
    Some(op)
}

fn is_scattered(op: Op) -> bool {
    use Mve::*;
    matches!(as_helium(op), Some(VldrGatherBase | VldrGatherBaseWb | VldrGatherOffset))
        || matches!(as_helium(op), Some(VstrScatterBase | VstrScatterBaseWb | VstrScatterOffset))
}

/// The runs of instructions between those that nothing may pass.
fn stretches(func: &Function, block: Block) -> Vec<Vec<Value>> {
    let is_fixed = |&inst: &Value| {
        let data = func.inst(inst);
        let effects = data.memory_effects();
        matches!(data.op, Op::Phi | Op::Call(_) | Op::Asm(_) | Op::Alloca(_) | Op::LandingPad(_))
            || data.is_terminator()
            || (effects.reads || effects.writes)
                && !effects.arguments_only
                && !is_scattered(data.op)
            || data.has_side_effects() && !effects.writes
    };
    let insts: Vec<Value> = func.insts(block).collect();
    insts.split(is_fixed).map(<[Value]>::to_vec).collect()
}

/// Whether the instruction leaves its result in the register of its first operand, or is done by
/// the instruction that it follows or leads to.
fn is_view(func: &Function, inst: Value) -> bool {
    use CastOp::{Bitcast, SExt, Trunc, ZExt};
    match func.inst(inst).op {
        Op::Cast(Bitcast | SExt | Trunc | ZExt) => func.ty(func.args(inst)[0]).is_vector(),
        op => matches!(op, Op::ExtractValue(_)),
    }
}

/// A load, and the views that are all that is done with it.
fn with_views(func: &Function, load: Value) -> Vec<Value> {
    let next = |&value: &Value| match *func.users(value) {
        [view] if is_view(func, view) => Some(view),
        _ => None,
    };
    std::iter::successors(Some(load), next).collect()
}

/// Whether the instruction most likely becomes part of its user, or needs no vector register.
fn is_absorbed(func: &Function, inst: Value) -> bool {
    let is_splat = |value| func.as_splat(value).is_some() || func.as_const(value).is_some();
    let is_addend = func.as_binary(inst, BinOp::Mul).is_some_and(|(_, factor)| is_splat(factor))
        && func.has_one_use(inst)
        && func.as_binary(func.users(inst)[0], BinOp::Add).is_some();
    let starts_splat = func.op(inst) == Some(Op::InsertElement)
        && func.users(inst).iter().all(|&user| func.as_splat(user).is_some());
    is_addend || starts_splat || func.as_splat(inst).is_some()
}

fn registers(ty: Type) -> u32 {
    match ty.is_aggregate() {
        true => (0..ty.member_count()).filter_map(|at| ty.member(at)).map(|m| registers(m.0)).sum(),
        false => (ty.is_vector() && !ty.is_mask()).into(),
    }
}

/// `None` if there are too many.
fn nodes(func: &Function, module: &ModuleInfo, stretch: &[Value]) -> Option<Vec<Node>> {
    let members: FxHashSet<Value> = stretch.iter().copied().collect();
    let mut nodes: Vec<Node> = Vec::new();
    // For each instruction, the nodes that it waits for and those whose registers it stands for.
    let mut known: FxHashMap<Value, (Set, Vec<usize>)> = FxHashMap::default();
    let mut accesses: Vec<(usize, bool)> = Vec::new();
    for &inst in stretch {
        let (mut after, mut reads) = (Set::default(), Vec::new());
        for (earlier, held) in func.args(inst).iter().filter_map(|arg| known.get(arg)) {
            after.join(earlier);
            reads.extend(held);
        }
        reads.sort_unstable();
        reads.dedup();
        let effects = func.inst(inst).memory_effects();
        let is_access = effects.reads || effects.writes;
        let is_own = (!reads.is_empty() || func.uses_vectors(inst))
            && !is_view(func, inst)
            && !is_absorbed(func, inst);
        if is_access || is_own {
            let (index, registers) = (nodes.len(), registers(func.ty(inst)));
            if index == MAX_NODES {
                return None;
            }
            for &(other, writes) in accesses.iter().filter(|_| is_access) {
                if (writes || effects.writes) && may_alias(func, module, nodes[other].inst, inst) {
                    after.add(other);
                }
            }
            accesses.extend(is_access.then_some((index, effects.writes)));
            reads.iter().for_each(|&read: &usize| nodes[read].readers.add(index));
            nodes.push(Node {
                inst,
                after,
                reads,
                readers: Set::default(),
                registers,
                outlives: false,
            });
            after.add(index);
            reads = if registers > 0 { vec![index] } else { Vec::new() };
        }
        if func.users(inst).iter().any(|user| !members.contains(user)) {
            reads.iter().for_each(|&held| nodes[held].outlives = true);
        }
        known.insert(inst, (after, reads));
    }
    Some(nodes)
}

fn rearrange(func: &mut Function, stretch: &[Value], nodes: impl Iterator<Item = Value>) {
    let end = stretch.last().and_then(|&last| func.next_inst(last)).expect("a terminator follows");
    let mut waiting: FxHashSet<Value> = stretch.iter().copied().collect();
    for inst in nodes.chain(stretch.iter().copied()) {
        let mut pending = vec![inst];
        while let Some(&next) = pending.last() {
            match func.args(next).iter().find(|arg| waiting.contains(arg)) {
                Some(&operand) => pending.push(operand),
                None if waiting.remove(&next) => func.move_to(next, Position::Before(end)),
                None => _ = pending.pop(),
            }
        }
    }
}
