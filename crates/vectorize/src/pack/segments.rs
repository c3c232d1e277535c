//! The runs of instructions within which statements may be reordered, and what orders them.

use super::addresses::{Addresses, plain_access};
use heliac_analysis::{Loop, LoopForest, may_alias};
use heliac_ir::{
    BinOp, Block, Flags, Function, Id, Intrinsic, ModuleInfo, Op, Ordering, Table, Type, Value,
    id_type,
};
use std::cell::OnceCell;

id_type!(
    /// A [`Segment`]. Those of a dominating block have lower numbers.
    SegmentId, "segment"
);

/// Dependences take quadratic time, so a longer run is cut.
const MAX_INSTS: usize = 1500;
/// How many blocks are searched for a barrier between two segments.
const MAX_BLOCKS: usize = 32;

/// Part of a block, with no call, volatile access or inline assembly in it, and without the phis.
pub struct Segment {
    pub block: Block,
    pub insts: Vec<Value>,
    /// The instruction after it, which stays in place.
    pub end: Value,
    pub frequency: f64,
    /// The source uses floating point or vectors here, or has done so on every way here.
    pub is_unit_on: bool,
    /// It seldom runs, or is in a loop that must get no packs, so it lists no instructions.
    pub is_closed: bool,
    dependences: OnceCell<Dependences>,
}

/// By the positions of instructions in their segment.
struct Dependences {
    /// The earlier accesses that each must follow.
    accesses: Vec<Vec<Value>>,
    /// A row of bits for each: all that it must follow, however indirectly.
    ancestors: Vec<Vec<u64>>,
    /// Where overlap is to be checked, whether each could be computed ahead of the segment.
    is_early: Vec<bool>,
}

pub struct Segments<'a> {
    module: &'a ModuleInfo,
    all: Vec<Segment>,
    places: Table<Value, Option<(SegmentId, usize)>>,
    /// The first and the last of each block.
    of_block: Table<Block, Option<[SegmentId; 2]>>,
    pub addresses: Addresses,
    /// The blocks whose accesses through different pointers are taken to be apart, as a check is to
    /// show. This is set before any dependence is asked for.
    pub is_checked: Table<Block, bool>,
}

/// Whether an instruction has effects that alias analysis does not describe.
fn is_fence(func: &Function, inst: Value) -> bool {
    use Intrinsic::*;
    let data = func.inst(inst);
    match data.op {
        _ if data.flags().contains(Flags::VOLATILE) => true,
        Op::Call(_) | Op::Asm(_) => true,
        Op::Store(Ordering::NotAtomic) => false,
        Op::Intrinsic(MaskedStore | LifetimeStart | LifetimeEnd) => false,
        Op::Intrinsic(intrinsic) if intrinsic.is_marker() => false,
        _ => data.has_side_effects() || func.writes_fpscr(inst),
    }
}

fn uses_unit(func: &Function, inst: Value, has_floats: bool) -> bool {
    use BinOp::{FAdd, FDiv, FMul, FSub};
    match func.inst(inst).op {
        Op::Binary(FAdd | FSub | FMul | FDiv) | Op::Intrinsic(Intrinsic::FMulAdd)
            if matches!(func.ty(inst), Type::Float | Type::Half) =>
        {
            has_floats
        }
        Op::Binary(_)
        | Op::InsertElement
        | Op::Intrinsic(Intrinsic::Mve(_) | Intrinsic::MvePredicated(_)) => func.uses_vectors(inst),
        _ => false,
    }
}

/// Whether a pragma keeps the loop scalar, or tail predication may switch off its vectors' lanes.
fn is_closed(func: &Function, forest: &LoopForest, lp: Loop) -> bool {
    let counts_lanes = |inst: Value| match func.inst(inst).op {
        Op::Intrinsic(Intrinsic::Mve(op)) => op.vctp_lanes().is_some(),
        op => op == Op::Intrinsic(Intrinsic::ActiveLaneMask),
    };
    let hints = forest.hints(func, lp);
    hints.is_some_and(|hints| hints.vectorize == Some(false) || hints.vectorize_width == Some(1))
        || forest.is_innermost(lp) && forest.insts(func, lp).any(counts_lanes)
}

impl<'a> Segments<'a> {
    /// `has_floats` tells whether scalar `float` runs in the unit.
    pub fn new(
        func: &Function,
        forest: &LoopForest,
        module: &'a ModuleInfo,
        has_floats: bool,
    ) -> Self {
        let (all, of_block, addresses, is_checked) = Default::default();
        let places = Table::sized(func.value_count(), None);
        let mut segments = Self { module, all, places, of_block, addresses, is_checked };
        let trips = heliac_opt::expect::usual_trips(true, false).typical();
        let closed: Vec<Loop> = forest.loops().filter(|&lp| is_closed(func, forest, lp)).collect();
        for &block in forest.dominators().reverse_postorder() {
            let above = forest.dominators().idom(block);
            let mut is_unit_on = above.is_some_and(|at| segments.get(segments.last(at)).is_unit_on);
            let is_closed = forest.loop_of(block).is_some_and(|lp| closed.contains(&lp))
                || func.flags(func.terminator(block)).contains(Flags::COLD);
            let frequency = trips.powi(forest.block_depth(block) as i32);
            let (first, mut insts) = (SegmentId::from_index(segments.all.len()), Vec::new());
            for inst in func.insts(block).filter(|&inst| func.inst(inst).op != Op::Phi) {
                let id = SegmentId::from_index(segments.all.len());
                if is_fence(func, inst) || insts.len() == MAX_INSTS {
                    let (insts, dependences) = (std::mem::take(&mut insts), OnceCell::new());
                    let end = inst;
                    segments.of_block[block] = Some([first, id]);
                    segments.all.push(Segment {
                        block,
                        insts,
                        end,
                        frequency,
                        is_unit_on,
                        is_closed,
                        dependences,
                    });
                } else {
                    is_unit_on = is_unit_on || uses_unit(func, inst, has_floats);
                    if !is_closed {
                        segments.places[inst] = Some((id, insts.len()));
                        insts.push(inst);
                    }
                }
            }
        }
        segments
    }

    pub fn ids(&self) -> impl Iterator<Item = SegmentId> + use<> {
        (0..self.all.len()).map(SegmentId::from_index)
    }

    pub fn get(&self, id: SegmentId) -> &Segment {
        &self.all[id.index()]
    }

    pub fn first(&self, block: Block) -> SegmentId {
        self.of_block[block].expect("the block is reachable")[0]
    }

    pub fn last(&self, block: Block) -> SegmentId {
        self.of_block[block].expect("the block is reachable")[1]
    }

    /// `None` for a phi, a fence, and whatever is no instruction.
    pub fn of(&self, value: Value) -> Option<SegmentId> {
        self.places[value].map(|place| place.0)
    }

    pub fn position(&self, inst: Value) -> usize {
        self.places[inst].map_or(0, |place| place.1)
    }

    /// Whether `value` can be used in a segment, if that is ordered to suit.
    pub fn reaches(
        &self,
        func: &Function,
        forest: &LoopForest,
        value: Value,
        id: SegmentId,
    ) -> bool {
        let own = self.get(id).block;
        match func.block_of(value) {
            Some(block) if block == own => {
                func.op(value) == Some(Op::Phi) || self.of(value).is_some_and(|at| at <= id)
            }
            block => block.is_none_or(|block| forest.dominators().dominates(block, own)),
        }
    }

    /// Whether something may switch the vector unit on between a segment and one that it dominates.
    pub fn has_barrier_between(&self, func: &Function, from: SegmentId, to: SegmentId) -> bool {
        let mut blocks = vec![self.get(to).block];
        let mut next = 0;
        while let Some(&block) = blocks.get(next) {
            next += 1;
            if next > MAX_BLOCKS || func.insts(block).any(|inst| func.is_vector_barrier(inst)) {
                return true;
            }
            if block != self.get(from).block {
                let new = func.predecessors(block).iter().filter(|at| !blocks.contains(at));
                blocks.extend(new.collect::<Vec<_>>());
            }
        }
        false
    }

    /// The earlier accesses of its segment that `inst` must follow.
    pub fn accesses_before(&self, func: &Function, inst: Value) -> &[Value] {
        let Some((id, position)) = self.places[inst] else { return &[] };
        &self.dependences(func, id).accesses[position]
    }

    /// Whether `later` must follow `earlier` within one segment.
    pub fn depends_on(&self, func: &Function, later: Value, earlier: Value) -> bool {
        match (self.places[later], self.places[earlier]) {
            (Some((id, row)), Some((other, bit))) if id == other && bit < row => {
                self.dependences(func, id).ancestors[row][bit / 64] >> (bit % 64) & 1 != 0
            }
            _ => false,
        }
    }

    /// Whether two instructions of one segment may meet, but have no dependence: that needs a check.
    pub fn is_assumed_apart(&self, func: &Function, a: Value, b: Value) -> bool {
        let writes = |inst: Value| func.inst(inst).memory_effects().writes;
        let Some(id) = self.of(a).filter(|_| writes(a) || writes(b)) else { return false };
        self.can_check(func, id, &self.dependences(func, id).is_early, [a, b])
            && self.may_meet(func, a, b)
    }

    /// Where overlap is to be checked, the first load of the segment that gives what `load` does.
    pub fn first_load(&self, func: &Function, load: Value) -> Option<Value> {
        let is_load = |inst: Value| matches!(func.op(inst), Some(Op::Load(_)));
        let (id, position) = self.places[load].filter(|_| is_load(load))?;
        let segment = Some(self.get(id)).filter(|own| self.is_checked[own.block])?;
        let address = self.addresses.of(func, load)?;
        let last_store = self.accesses_before(func, load).last();
        let start = last_store.map_or(0, |&store| self.position(store));
        segment.insts[start..position].iter().copied().find(|&other| {
            is_load(other)
                && func.ty(other) == func.ty(load)
                && self.addresses.of(func, other) == Some(address)
        })
    }

    fn can_check(
        &self,
        func: &Function,
        id: SegmentId,
        is_early: &[bool],
        pair: [Value; 2],
    ) -> bool {
        let base = |access: Value| {
            let (_, pointer) = plain_access(func, access)?;
            let is_known = self.of(pointer) != Some(id) || is_early[self.position(pointer)];
            Some(self.addresses.of(func, access).filter(|_| is_known)?.base)
        };
        self.is_checked[self.get(id).block]
            && base(pair[0]).zip(base(pair[1])).is_some_and(|(a, b)| a != b)
    }

    fn may_meet(&self, func: &Function, a: Value, b: Value) -> bool {
        match (self.addresses.of(func, a), self.addresses.of(func, b)) {
            (Some(a), Some(b)) if a.base == b.base => a.overlaps(b),
            _ => may_alias(func, self.module, a, b),
        }
    }

    fn dependences(&self, func: &Function, id: SegmentId) -> &Dependences {
        let segment = self.get(id);
        segment.dependences.get_or_init(|| {
            let (accesses, ancestors, is_early) = Default::default();
            let mut found = Dependences { accesses, ancestors, is_early };
            let mut seen: Vec<(Value, bool)> = Vec::new();
            for (position, &inst) in segment.insts.iter().enumerate() {
                let (effects, mut before) = (func.inst(inst).memory_effects(), Vec::new());
                if effects.reads || effects.writes {
                    let rivals = seen.iter().filter(|&&(_, writes)| writes || effects.writes);
                    let rivals = rivals.map(|&(other, _)| other);
                    before.extend(rivals.filter(|&other| self.may_meet(func, other, inst)));
                    seen.push((inst, effects.writes));
                }
                if self.is_checked[segment.block] {
                    let is_early = |&arg: &Value| {
                        self.of(arg) != Some(id) || found.is_early[self.position(arg)]
                    };
                    let is_early = before.is_empty()
                        && !func.inst(inst).has_side_effects()
                        && !matches!(func.op(inst), Some(Op::Alloca(_) | Op::Freeze))
                        && func.args(inst).iter().all(is_early);
                    found.is_early.push(is_early);
                    before
                        .retain(|&other| !self.can_check(func, id, &found.is_early, [other, inst]));
                }
                let mut row = vec![0u64; position / 64 + 1];
                let sources = func.args(inst).iter().chain(&before);
                for &source in sources.filter(|&&source| self.of(source) == Some(id)) {
                    let bit = self.position(source);
                    row.iter_mut().zip(&found.ancestors[bit]).for_each(|(own, more)| *own |= more);
                    row[bit / 64] |= 1 << (bit % 64);
                }
                found.accesses.push(before);
                found.ancestors.push(row);
            }
            found
        })
    }
}
