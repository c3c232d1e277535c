//! Packs: scalars that could be the lanes of one vector, with the packs of their operands.
//!
//! The search is greedy, and adds all that it can. Pricing then drops what does not pay.

use super::addresses::{Address, plain_access};
use super::segments::{SegmentId, Segments};
use super::sums::Term;
use crate::depend::subnormals::{allows_flushing, is_unsafe_math};
use crate::expr::Opaque;
use heliac_analysis::LoopForest;
use heliac_ir::{
    BinOp, Block, CastOp, Constant, Flags, Function, Id, Intrinsic, Op, Table, Type, Value, id_type,
};
use heliac_opt::Context;
use heliac_target::VectorUnit;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::BTreeMap;

id_type!(
    /// A [`Pack`].
    PackId, "pack"
);

/// How far operands are followed from a seed, and how many packs a function may have.
const MAX_DEPTH: u32 = 64;
pub const MAX_PACKS: usize = 2000;
/// The least constant that leaves every whole number normal when it scales it.
const LEAST_SCALE: f64 = 1e-30;

/// How the lanes of a load or a store lie in memory.
#[derive(Clone, PartialEq, Debug)]
pub enum Layout {
    Contiguous,
    /// A load of fewer lanes than its vector has, before other bytes that the source reads.
    Padded,
    /// Fewer lanes than the vector has, under a predicate.
    Masked,
    /// One or two pairs of neighbouring words.
    Pairs,
    /// At these distances in bytes from the first lane.
    Scattered(Vec<i32>),
}

#[derive(Clone, PartialEq, Debug)]
pub enum Shape {
    /// Its lanes are moved into place: constants, a splat, lanes of other vectors, or scalars.
    Built,
    Load(Layout),
    Store(Layout),
    /// These lanes of its operand.
    Shuffled(Vec<i32>),
    Operation(Op, Flags),
    /// The terms take the operands in turn.
    Sum(Vec<Term>, Flags),
    /// With an operand for each of these predecessors.
    Phi(Vec<Block>),
    /// One scalar, from the lanes of all its operands and from `rest`.
    Reduction(Reduction),
    /// A vector that the source puts together from the lanes of the operand.
    Assembled,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Reduction {
    pub op: Op,
    pub flags: Flags,
    /// For each operand, whether it is subtracted.
    pub subtracts: Vec<bool>,
    /// The terms that stay scalar, likewise.
    pub rest: Vec<(Value, bool)>,
}

#[derive(Clone, Debug)]
pub struct Pack {
    pub lanes: Vec<Value>,
    /// The lanes of its vector, of which the last may be unused.
    pub width: u32,
    pub shape: Shape,
    pub operands: Vec<PackId>,
    /// The instructions that it makes needless: all the lanes that have its operation, and the
    /// inner nodes of their sums. A load stays for any user that needs it, so none is listed.
    pub replaced: Vec<Value>,
    pub segment: SegmentId,
}

/// Why statements that are alike were not packed.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Obstacle {
    Subnormals,
    Overlap,
}

/// Where a pack is asked for.
#[derive(Clone, Copy)]
pub struct Demand {
    pub width: u32,
    pub segment: SegmentId,
    pub depth: u32,
}

pub struct Graph<'a> {
    pub func: &'a mut Function,
    pub forest: &'a LoopForest,
    pub cx: &'a Context<'a>,
    pub unit: VectorUnit,
    pub segments: Segments<'a>,
    pub packs: Vec<Pack>,
    /// The packs that are wanted for their own sake.
    pub roots: Vec<PackId>,
    /// The pack that replaces each instruction.
    pub owners: Table<Value, Option<PackId>>,
    pub obstacles: Vec<(Value, Obstacle)>,
    known: FxHashMap<(Vec<Value>, u32), PackId>,
    pub(super) scores: RefCell<FxHashMap<(Value, Value, u32), u32>>,
    may_flush: bool,
    /// Each segment with packs is to get a guard, so no pack serves another segment.
    pub is_guarded: bool,
    /// The instructions that may be packed only if that guard tests for a flush.
    pub flushing: Table<Value, bool>,
    /// Loads for which packs take an earlier one, with that one.
    pub forwarded: BTreeMap<Value, Value>,
}

impl<'a> Graph<'a> {
    pub fn new(
        func: &'a mut Function,
        forest: &'a LoopForest,
        cx: &'a Context<'a>,
        unit: VectorUnit,
    ) -> Self {
        let segments = Segments::new(func, forest, cx.module, unit.single);
        let (packs, roots, owners, obstacles, known, scores) = Default::default();
        let may_flush = allows_flushing(func);
        Self {
            func,
            forest,
            cx,
            unit,
            segments,
            packs,
            roots,
            owners,
            obstacles,
            known,
            scores,
            may_flush,
            is_guarded: false,
            flushing: Table::default(),
            forwarded: BTreeMap::new(),
        }
    }

    pub fn get(&self, id: PackId) -> &Pack {
        &self.packs[id.index()]
    }

    pub fn address(&self, access: Value) -> Option<Address> {
        self.segments.addresses.of(self.func, access)
    }

    /// The pack that computes `value` as one of its lanes, and which lane.
    pub fn lane_of(&self, value: Value) -> Option<(PackId, usize)> {
        let pack = self.get(self.owners[value]?);
        let has_lanes = matches!(pack.shape, Shape::Operation(..) | Shape::Sum(..) | Shape::Phi(_));
        let lane = pack.lanes.iter().position(|&lane| lane == value).filter(|_| has_lanes)?;
        Some((self.owners[value]?, lane))
    }

    /// Whether these packs need a test for flushes.
    pub fn may_flush_in(&self, packs: &[PackId]) -> bool {
        packs.iter().flat_map(|&id| &self.get(id).replaced).any(|&inst| self.flushing[inst])
    }

    /// Adds a pack without operands yet.
    pub fn add(&mut self, lanes: &[Value], at: Demand, shape: Shape, replaced: &[Value]) -> PackId {
        let id = PackId::from_index(self.packs.len());
        replaced.iter().for_each(|&inst| self.owners[inst] = Some(id));
        self.known.insert((lanes.to_vec(), at.width), id);
        let (lanes, operands, replaced) = (lanes.to_vec(), Vec::new(), replaced.to_vec());
        self.packs.push(Pack {
            lanes,
            width: at.width,
            shape,
            operands,
            replaced,
            segment: at.segment,
        });
        id
    }

    /// What a pack of `segment` takes for an operand: itself, or an earlier load of the same place.
    pub fn forward(&mut self, operand: Value, segment: SegmentId) -> Value {
        let is_own = self.segments.of(operand) == Some(segment);
        let Some(earlier) = self.segments.first_load(self.func, operand).filter(|_| is_own) else {
            return operand;
        };
        // Checks are found from a load's own users, and those of a second step would have none.
        if self.forwarded.values().any(|&target| target == operand) {
            return operand;
        }
        self.forwarded.insert(operand, earlier);
        earlier
    }

    pub fn add_operand(&mut self, id: PackId, lanes: &[Value], at: Demand) {
        let lanes: Vec<Value> = lanes.iter().map(|&lane| self.forward(lane, at.segment)).collect();
        let operand = self.pack(&lanes, Demand { depth: at.depth + 1, ..at });
        self.packs[id.index()].operands.push(operand);
    }

    /// The pack of these lanes. At worst it is built from scalars.
    pub fn pack(&mut self, lanes: &[Value], at: Demand) -> PackId {
        if let Some(&known) = self.known.get(&(lanes.to_vec(), at.width)) {
            return known;
        }
        let is_open = at.depth < MAX_DEPTH && self.packs.len() < MAX_PACKS;
        let made = match is_open && self.holds(self.func.ty(lanes[0]), at.width) {
            true if are_distinct(lanes) => (self.loads(lanes, at))
                .or_else(|| self.phis(lanes, at))
                .or_else(|| self.operation(lanes, at)),
            true if lanes.iter().any(|&lane| lane != lanes[0]) => {
                self.loads(lanes, at).or_else(|| self.operation(lanes, at))
            }
            _ => None,
        };
        made.unwrap_or_else(|| self.add(lanes, at, Shape::Built, &[]))
    }

    /// Whether values of a type can be lanes. Integers may be wider than that on their way.
    fn holds(&self, ty: Type, width: u32) -> bool {
        match ty {
            Type::Int(1 | 8 | 16 | 32 | 64) => ty.bits() * width <= 4 * self.unit.bits,
            Type::Half | Type::Float => self.fits(ty, width),
            _ => false,
        }
    }

    pub fn fits(&self, ty: Type, width: u32) -> bool {
        ty.bits() * width <= self.unit.bits
    }

    /// The one segment of `members`, if vector code there may serve the demand.
    pub fn home(&self, members: &[Value], at: Demand) -> Option<Demand> {
        let segment = self.segments.of(*members.first()?)?;
        let is_one = members.iter().all(|&member| self.segments.of(member) == Some(segment));
        (is_one && self.may_serve(segment, at)).then_some(Demand { segment, ..at })
    }

    fn may_serve(&self, segment: SegmentId, at: Demand) -> bool {
        segment == at.segment
            || !self.is_guarded
                && (self.segments.get(segment).is_unit_on
                    || !self.segments.has_barrier_between(self.func, segment, at.segment))
    }

    pub fn is_whole_loop(&self, segment: SegmentId) -> bool {
        let block = self.segments.get(segment).block;
        self.segments.first(block) == self.segments.last(block)
            && self.forest.headed_by(block).is_some_and(|lp| self.forest.blocks(lp).len() == 1)
    }

    /// Whether no lane has to wait for one of `members`.
    pub fn are_independent(&self, lanes: &[Value], members: &[Value]) -> bool {
        let waits = |&lane: &Value| {
            members.iter().any(|&member| self.segments.depends_on(self.func, lane, member))
        };
        !lanes.iter().any(waits)
    }

    /// How the accesses lie, if one vector can make them all.
    pub fn layout(&self, accesses: &[Value], width: u32) -> Option<Layout> {
        let (ty, _) = plain_access(self.func, accesses[0])?;
        let is_aligned = |&access: &Value| self.func.inst(access).details.align * 8 >= ty.bits();
        let places: Vec<Address> =
            accesses.iter().map(|&access| self.address(access)).collect::<Option<_>>()?;
        let is_element = matches!(ty, Type::Int(8 | 16 | 32) | Type::Half | Type::Float);
        if !(is_element && self.fits(ty, width) && accesses.iter().all(is_aligned)) {
            return None;
        }
        let is_run = |run: &[Address]| run.windows(2).all(|pair| pair[1].follows(pair[0]));
        let is_whole = places.len() == width as usize;
        let are_pairs = ty.bits() == 32 && places.len().is_multiple_of(2);
        let distances = places.iter().map(|place| place.distance_from(places[0]));
        match is_run(&places) {
            true if is_whole => Some(Layout::Contiguous),
            true if self.is_padded(accesses[0], width) => Some(Layout::Padded),
            _ if are_pairs && places.chunks(2).all(is_run) => Some(Layout::Pairs),
            true => self.cx.options.masked_accesses.then_some(Layout::Masked),
            false if is_whole && width == 4 && self.cx.options.gathers => {
                distances.collect::<Option<_>>().map(Layout::Scattered)
            }
            false => None,
        }
    }

    /// Whether a whole vector at a load ends no later than another load nearby.
    fn is_padded(&self, load: Value, width: u32) -> bool {
        let is_load = |inst: Value| matches!(self.func.op(inst), Some(Op::Load(_)));
        let (Some(start), Some(segment)) = (self.address(load), self.segments.of(load)) else {
            return false;
        };
        let last = start.bytes * (width as i32 - 1);
        let is_beyond = |other: Address| {
            other.bytes >= start.bytes
                && other.distance_from(start).is_some_and(|ahead| (last..2 * last).contains(&ahead))
        };
        let others = self.segments.get(segment).insts.iter().filter(|&&inst| is_load(inst));
        is_load(load) && others.filter_map(|&other| self.address(other)).any(is_beyond)
    }

    fn loads(&mut self, lanes: &[Value], at: Demand) -> Option<PackId> {
        if !lanes.iter().all(|&lane| matches!(self.func.op(lane), Some(Op::Load(_)))) {
            return None;
        }
        let at = self.home(lanes, at).filter(|_| self.are_independent(lanes, lanes))?;
        let mut sorted = lanes.to_vec();
        sorted.sort_by_key(|&load| self.address(load));
        if sorted != lanes && self.layout(&sorted, at.width) == Some(Layout::Contiguous) {
            let place = |lane: &Value| sorted.iter().position(|load| load == lane);
            let picks = lanes.iter().filter_map(place).map(|lane| lane as i32).collect();
            let id = self.add(lanes, at, Shape::Shuffled(picks), &[]);
            self.add_operand(id, &sorted, at);
            return Some(id);
        }
        let layout = self.layout(lanes, at.width)?;
        Some(self.add(lanes, at, Shape::Load(layout), &[]))
    }

    fn phis(&mut self, lanes: &[Value], at: Demand) -> Option<PackId> {
        let (func, block) = (&*self.func, self.func.block_of(lanes[0])?);
        let is_free = |&phi: &Value| {
            func.op(phi) == Some(Op::Phi)
                && func.block_of(phi) == Some(block)
                && self.owners[phi].is_none()
        };
        let (ty, segment) = (func.ty(lanes[0]), self.segments.first(block));
        let sources = func.inst(lanes[0]).blocks.to_vec();
        if !(lanes.iter().all(is_free)
            && (!self.is_guarded || segment == at.segment && self.is_whole_loop(segment))
            && !self.segments.get(segment).is_closed
            && ty != Type::I1
            && self.fits(ty, at.width)
            && sources.iter().all(|&from| func.inst(func.terminator(from)).is_branch())
            && (self.is_guarded
                || sources.iter().all(|&from| self.may_serve(self.segments.last(from), at))))
        {
            return None;
        }
        let id = self.add(lanes, Demand { segment, ..at }, Shape::Phi(sources.clone()), lanes);
        for from in sources {
            let incoming = lanes.iter().filter_map(|&phi| self.func.inst(phi).incoming(from));
            let incoming: Vec<Value> = incoming.collect();
            // Ahead of a guarded loop, its first values are only moved into their lanes.
            let depth = if self.is_guarded && from != block { MAX_DEPTH } else { at.depth };
            // No load is forwarded, as the values also come from code that has passed no check.
            let at = Demand { segment: self.segments.last(from), depth: depth + 1, ..at };
            let operand = self.pack(&incoming, at);
            self.packs[id.index()].operands.push(operand);
        }
        Some(id)
    }

    /// Whether Helium does what the instruction does, to the last bit where that is asked for.
    pub fn has_vector_form(&mut self, inst: Value) -> bool {
        use Intrinsic::*;
        let (op, ty) = (self.func.inst(inst).op, self.func.ty(inst));
        let Some(source) = self.func.args(inst).first().map(|&arg| self.func.ty(arg)) else {
            return false;
        };
        let computes = |ty: Type| self.unit.computes(ty) && self.cx.options.vectorize_float;
        match op {
            Op::Select => ty != Type::I1,
            Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt) => ty != Type::I1,
            Op::Cast(CastOp::Bitcast) => !source.is_vector(),
            Op::Cast(CastOp::SiToFp | CastOp::UiToFp) => {
                computes(ty) && (8..=ty.bits()).contains(&source.bits())
            }
            Op::Cast(CastOp::FpToSi | CastOp::FpToUi) => {
                computes(source) && (8..=source.bits()).contains(&ty.bits())
            }
            Op::Cast(CastOp::FpExt | CastOp::FpTrunc) => computes(source) && computes(ty),
            Op::FNeg | Op::Intrinsic(FAbs | Trunc | Round | RoundEven | Rint) => computes(ty),
            Op::FCmp(_)
            | Op::Binary(BinOp::FAdd | BinOp::FSub | BinOp::FMul)
            | Op::Intrinsic(Fma | FMulAdd | MinNum | MaxNum | Floor | Ceil) => {
                computes(source) && self.is_exact(inst, source)
            }
            Op::Binary(BinOp::And | BinOp::Or | BinOp::Xor) => true,
            Op::Binary(op) => ty.is_int() && ty != Type::I1 && !op.is_division(),
            Op::ICmp(_) => matches!(source, Type::Int(8..)),
            Op::Intrinsic(SMin | SMax | UMin | UMax | Abs | Ctlz | Bswap | Fshl | Fshr) => true,
            Op::Intrinsic(SAddSat | UAddSat | SSubSat | USubSat) => true,
            _ => false,
        }
    }

    /// Whether the operation may flush a subnormal number, or cannot meet one.
    fn is_exact(&mut self, inst: Value, operand: Type) -> bool {
        let (func, op) = (&*self.func, self.func.inst(inst).op);
        let size = func.args(inst).get(1).and_then(|&arg| func.as_const(arg)?.as_float());
        let is_ordinary = size.is_some_and(|size| size.abs() >= LEAST_SCALE);
        let is_whole =
            matches!(func.op(func.args(inst)[0]), Some(Op::Cast(CastOp::SiToFp | CastOp::UiToFp)));
        let is_exact = operand == Type::Half
            || self.may_flush
            || is_unsafe_math(Opaque { op, flags: func.flags(inst), operand, result: operand })
            || is_ordinary && matches!(op, Op::FCmp(_))
            || is_ordinary && is_whole && op == Op::Binary(BinOp::FMul);
        if !is_exact {
            self.obstacles.push((inst, Obstacle::Subnormals));
            self.flushing[inst] = true;
        }
        is_exact || self.is_guarded
    }

    /// Whether an instruction could become part of a pack in `segment`.
    pub fn is_free(&mut self, value: Value, segment: SegmentId) -> bool {
        self.segments.of(value) == Some(segment)
            && self.owners[value].is_none()
            && self.has_vector_form(value)
    }

    /// Packs the lanes that have the commonest operation. The others go through it unchanged.
    fn operation(&mut self, lanes: &[Value], at: Demand) -> Option<PackId> {
        let func = &*self.func;
        let key = |&lane: &Value| Some((family(func, lane)?, self.segments.of(lane)?));
        let keys: Vec<_> = lanes.iter().map(key).collect();
        let count = |key: &&(Op, SegmentId)| keys.iter().filter(|own| **own == Some(**key)).count();
        let (op, segment) = *keys.iter().flatten().rev().max_by_key(count)?;
        let alike = lanes.iter().zip(&keys).filter(|(_, key)| **key == Some((op, segment)));
        let mut members: Vec<Value> = alike.map(|(&lane, _)| lane).collect();
        members.retain(|&member| self.is_free(member, segment));
        let (func, at) = (&*self.func, self.home(&members, at)?);
        let sources = |member: Value| func.args(member).iter().map(|&arg| func.ty(arg));
        // A `float` that is only copied may hold other data, which arithmetic would flush.
        let may_pass = |&lane: &Value| {
            self.segments.reaches(func, self.forest, lane, segment)
                && (func.ty(lane).is_int()
                    || func.as_const(lane).is_some_and(|c| c.as_float().is_some())
                    || matches!(func.op(lane), Some(Op::Binary(_))))
                && (func.ty(lane).is_int() || func.flags(members[0]).contains(Flags::FAST))
        };
        if 2 * members.len() < lanes.len()
            || !are_distinct(&members)
            || !members.iter().all(|&member| sources(member).eq(sources(members[0])))
            || !lanes.iter().filter(|lane| !members.contains(lane)).all(may_pass)
            || !self.are_independent(lanes, &members)
        {
            return None;
        }
        match op {
            Op::Binary(BinOp::Add | BinOp::FAdd) => Some(self.sum(lanes, &members, at)),
            _ => self.alike(lanes, &members, at),
        }
    }

    fn alike(&mut self, lanes: &[Value], members: &[Value], at: Demand) -> Option<PackId> {
        let (first, ty) = (self.func.inst(members[0]).op, self.func.ty(lanes[0]));
        let is_uniform = members.iter().all(|&member| self.func.inst(member).op == first);
        let op = if is_uniform { first } else { Op::Binary(BinOp::Mul) };
        let mut flags = common_flags(self.func, members);
        if !is_uniform {
            flags -= Flags::POISON;
        }
        let mut rows: Vec<Vec<Value>> = Vec::new();
        for &lane in lanes {
            let mut row = self.func.args(lane).to_vec();
            if !members.contains(&lane) {
                row = vec![lane, self.func.constant(identity(op, ty)?)];
            } else if self.func.inst(lane).op != op {
                row[1] = self.func.int(ty, 1 << self.func.as_uint(row[1])?);
            }
            if let Some(above) = rows.last().filter(|_| commutes(op)) {
                let score =
                    |a: Value, b: Value| self.likeness(above[0], a) + self.likeness(above[1], b);
                if score(row[1], row[0]) > score(row[0], row[1]) {
                    row.swap(0, 1);
                }
            }
            rows.push(row);
        }
        // Without the promise that their last operand makes, these hold for every lane.
        let has_mode = matches!(op, Op::Intrinsic(Intrinsic::Abs | Intrinsic::Ctlz));
        let id = self.add(lanes, at, Shape::Operation(op, flags), members);
        for index in 0..rows[0].len() - usize::from(has_mode) {
            let column: Vec<Value> = rows.iter().map(|row| row[index]).collect();
            self.add_operand(id, &column, at);
        }
        Some(id)
    }
}

/// The operation that stands for all that can share a pack with that of `value`.
pub fn family(func: &Function, value: Value) -> Option<Op> {
    let is_scaling = || func.as_uint(func.args(value)[1]).is_some_and(|count| count < 31);
    Some(match func.op(value)? {
        Op::Binary(BinOp::Sub) => Op::Binary(BinOp::Add),
        Op::Binary(BinOp::Or) if func.as_sum(value).is_some() => Op::Binary(BinOp::Add),
        Op::Binary(BinOp::FSub) => Op::Binary(BinOp::FAdd),
        Op::Binary(BinOp::Shl) if is_scaling() => Op::Binary(BinOp::Mul),
        op => op,
    })
}

/// Whether the first two operands may change places.
pub fn commutes(op: Op) -> bool {
    use Intrinsic::*;
    match op {
        Op::Binary(op) => op.is_commutative(),
        Op::Intrinsic(SMin | SMax | UMin | UMax | SAddSat | UAddSat | Fma | FMulAdd) => true,
        _ => false,
    }
}

pub fn common_flags(func: &Function, insts: &[Value]) -> Flags {
    insts.iter().fold(Flags::POISON | Flags::FAST, |flags, &inst| flags & func.flags(inst))
}

/// The second operand that makes an operation give its first.
fn identity(op: Op, ty: Type) -> Option<Constant> {
    use BinOp::*;
    match op {
        Op::Binary(Or | Xor | Shl | LShr | AShr) => Some(Constant::int(ty, 0)),
        Op::Binary(And) => Some(Constant::int(ty, -1)),
        Op::Binary(Mul) => Some(Constant::int(ty, 1)),
        Op::Binary(FMul) => Some(Constant::float(ty, 1.0)),
        _ => None,
    }
}

fn are_distinct(values: &[Value]) -> bool {
    values.iter().enumerate().all(|(at, value)| !values[..at].contains(value))
}
