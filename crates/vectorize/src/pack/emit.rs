//! Writes packs as generic vector IR, in a copy of their function. Nothing is decided here.

use super::addresses::plain_access;
use super::graph::{Graph, Layout, Pack, PackId, Reduction, Shape};
use super::guard::{self, Guard};
use super::order::{Schedule, Step};
use super::overlap::{self, Check};
use super::segments::SegmentId;
use super::sums::{Signed, Term};
use crate::expr::Rotation;
use heliac_ir::{
    BinOp, Builder, CastOp, Constant, Flags, Function, Inst, Intrinsic, MdKind, Mve, Op, Ordering,
    Position, Table, Type, Value,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

struct Emitter<'a> {
    graph: &'a Graph<'a>,
    is_kept: &'a Table<PackId, bool>,
    b: Builder<'a>,
    /// What each pack gives.
    made: FxHashMap<PackId, Value>,
}

pub fn emit(
    graph: &Graph,
    packs: &[PackId],
    is_kept: &Table<PackId, bool>,
    schedule: &Schedule,
    checks: &BTreeMap<SegmentId, Vec<Check>>,
) -> Function {
    let mut func = graph.func.clone();
    let conditions: BTreeMap<SegmentId, Vec<Value>> =
        checks.iter().map(|(&id, all)| (id, overlap::write(&mut func, graph, id, all))).collect();
    for (&segment, _) in schedule.iter().filter(|(_, steps)| steps[0] == Step::ClearFlags) {
        if let Some(blocks) = guard::around_loop(graph, segment) {
            guard::clear_flags_around(&mut func, blocks);
        }
    }
    let entry = func.entry();
    let b = Builder::at_end(&mut func, entry);
    let mut emitter = Emitter { graph, is_kept, b, made: FxHashMap::default() };
    let all = || packs.iter().map(|&id| (id, graph.get(id)));
    let phis = || all().filter(|(_, pack)| matches!(pack.shape, Shape::Phi(_)));
    for (id, pack) in phis() {
        let (block, ty) = (graph.segments.get(pack.segment).block, emitter.type_of(pack));
        let phi = emitter.b.phi(block, ty, &[]);
        emitter.made.insert(id, phi);
    }
    let mut guards = BTreeMap::new();
    for (&segment, steps) in schedule {
        // The guards of a loop may have been put between a segment and its end.
        let last = graph.segments.get(segment).insts.last();
        let end = last.and_then(|&last| emitter.b.func.next_inst(last));
        let end = end.unwrap_or(graph.segments.get(segment).end);
        emitter.b.at = Position::Before(end);
        let conditions = conditions.get(&segment).map_or(&[][..], Vec::as_slice);
        let is_guarded = steps[0] == Step::ClearFlags || !conditions.is_empty();
        let mut shared = Vec::new();
        if is_guarded {
            shared = guard::shared(graph, segment, is_kept);
            let span = (graph.segments.get(segment), end);
            let guard = Guard::open(&mut emitter.b, span, &shared, conditions);
            guards.insert(segment, guard);
        }
        for &step in steps {
            match step {
                Step::ClearFlags if guard::around_loop(graph, segment).is_some() => {}
                Step::ClearFlags => {
                    guards.get_mut(&segment).expect("it was opened").clear_flags(&mut emitter.b)
                }
                Step::TestFlags => {
                    let vectors = emitter.last_to_flush(steps);
                    guards.get_mut(&segment).expect("it was opened").test(&mut emitter.b, &vectors);
                }
                Step::Scalar(inst) if shared.contains(&inst) => {}
                Step::Scalar(inst) => emitter.b.func.move_to(inst, emitter.b.at),
                Step::Vector(id) => emitter.write(id),
            }
        }
    }
    for (id, pack) in phis() {
        // Guards have split blocks, so the scalars now have other predecessors.
        let sources = emitter.b.func.inst(pack.lanes[0]).blocks.to_vec();
        for (&from, &operand) in sources.iter().zip(&pack.operands) {
            let guard = guards.get(&pack.segment).filter(|guard| guard.join == from);
            emitter.b.at = Position::End(guard.map_or(from, Guard::last_packed));
            let mut incoming = emitter.operand(operand);
            if let Some(guard) = guard {
                incoming = guard.merge(&mut emitter.b, incoming, &graph.get(operand).lanes);
            }
            emitter.b.func.set_incoming(emitter.made[&id], from, incoming);
        }
    }
    guards.into_values().for_each(|guard| guard.close(&mut emitter.b));
    emitter.replace_scalars(packs);
    func
}

impl Emitter<'_> {
    fn type_of(&self, pack: &Pack) -> Type {
        Type::vector(pack.width, self.b.ty(pack.lanes[0]))
    }

    fn write(&mut self, id: PackId) {
        let pack = self.graph.get(id);
        let first = *pack.replaced.first().unwrap_or(&pack.lanes[0]);
        self.b.origin = self.b.func.inst(first).details.origin;
        let made = match &pack.shape {
            Shape::Load(layout) => self.load(pack, layout),
            Shape::Store(layout) => self.store(pack, layout),
            Shape::Shuffled(picks) => {
                let source = self.operand(pack.operands[0]);
                let unused = self.b.poison(self.b.ty(source));
                self.b.shuffle(source, unused, picks)
            }
            &Shape::Operation(op, flags) => self.operation(pack, op, flags),
            Shape::Sum(terms, flags) => self.sum(pack, terms, *flags),
            Shape::Reduction(reduction) => self.reduction(pack, reduction),
            Shape::Assembled => self.operand(pack.operands[0]),
            Shape::Built | Shape::Phi(_) => unreachable!("these have no step"),
        };
        self.made.insert(id, made);
    }

    /// The results of the packs that may flush, other than those that another such pack uses.
    fn last_to_flush(&self, steps: &[Step]) -> Vec<Value> {
        let may_flush = |step: &Step| match *step {
            Step::Vector(id) => {
                let computes =
                    matches!(self.graph.get(id).shape, Shape::Sum(..) | Shape::Operation(..));
                (computes && self.b.func.notes_flushes(self.made[&id])).then_some(id)
            }
            _ => None,
        };
        let all: Vec<PackId> = steps.iter().filter_map(may_flush).collect();
        let is_used =
            |id: &&PackId| all.iter().any(|&user| self.graph.get(user).operands.contains(id));
        all.iter().filter(|id| !is_used(id)).map(|id| self.made[id]).collect()
    }

    fn operand(&mut self, id: PackId) -> Value {
        if self.is_kept[id] { self.made[&id] } else { self.build(self.graph.get(id)) }
    }

    /// The vector of type `ty` that holds a scalar, and in which lane.
    fn source_of(&self, scalar: Value, ty: Type) -> Option<(Value, i32)> {
        let func = &*self.b.func;
        let (vector, lane) = match (func.op(scalar)?, func.args(scalar)) {
            (Op::ExtractElement, &[vector, lane]) => (vector, func.as_uint(lane)? as usize),
            _ => {
                let (id, lane) = self.graph.lane_of(scalar).filter(|own| self.is_kept[own.0])?;
                (self.made[&id], lane)
            }
        };
        (func.ty(vector) == ty && lane < ty.lanes() as usize).then_some((vector, lane as i32))
    }

    fn build(&mut self, pack: &Pack) -> Value {
        let (lanes, ty) = (&pack.lanes, self.type_of(pack));
        if lanes.iter().all(|&lane| lane == lanes[0]) {
            return self.b.splat(lanes[0], pack.width);
        }
        let is_number = |c: &&Constant| c.as_uint().is_some() || c.as_float().is_some();
        let number = |&lane: &Value| self.b.func.as_const(lane).filter(is_number).cloned();
        if let Some(mut numbers) = lanes.iter().map(number).collect::<Option<Vec<_>>>() {
            numbers.resize(pack.width as usize, numbers[0].clone());
            return self.b.func.constant(Constant::vector(numbers));
        }
        let (mut sources, mut picks) = (Vec::new(), vec![-1; pack.width as usize]);
        for (pick, &scalar) in picks.iter_mut().zip(lanes) {
            let Some((vector, lane)) = self.source_of(scalar, ty) else { continue };
            if !sources.contains(&vector) && sources.len() < 2 {
                sources.push(vector);
            }
            if let Some(index) = sources.iter().position(|&source| source == vector) {
                *pick = index as i32 * pack.width as i32 + lane;
            }
        }
        let unused = self.b.poison(ty);
        let mut vector = match sources[..] {
            [] => unused,
            [only] if (0..).zip(&picks).all(|(at, &pick)| pick == at || pick < 0) => only,
            _ => self.b.shuffle(sources[0], *sources.get(1).unwrap_or(&unused), &picks),
        };
        for (at, &scalar) in (0..).zip(lanes).filter(|&(at, _)| picks[at as usize] < 0) {
            vector = self.b.insert_lane(vector, scalar, at);
        }
        vector
    }

    /// An access that stands for all of `members`, with what alias analysis knows of them all.
    fn access(&mut self, members: &[Value], op: Op, args: &[Value], ty: Type) -> Value {
        let details = &self.b.func.inst(members[0]).details;
        let is_shared = |&&(kind, node): &&(MdKind, _)| {
            matches!(kind, MdKind::Tbaa | MdKind::AliasScope | MdKind::NoAlias)
                && members.iter().all(|&at| self.b.func.inst(at).metadata(kind) == Some(node))
        };
        let least = members.iter().map(|&at| self.b.func.inst(at).details.align).min();
        let mut inst = Inst::new(op, args).with_align(least.unwrap_or(1));
        inst.details.metadata = details.metadata.iter().filter(is_shared).copied().collect();
        self.b.insert(inst, ty)
    }

    fn pointer(&self, access: Value) -> Value {
        plain_access(self.b.func, access).expect("only plain accesses are packed").1
    }

    /// The mask of the lanes that the pack has.
    fn mask(&mut self, pack: &Pack) -> Value {
        let lane = |at| Constant::int(Type::I1, (at < pack.lanes.len()).into());
        self.b.func.constant(Constant::vector((0..pack.width as usize).map(lane).collect()))
    }

    fn pointers(&mut self, pack: &Pack, distances: &[i32]) -> Value {
        let offset = |&distance: &i32| Constant::int(Type::I32, distance.into());
        let offsets =
            self.b.func.constant(Constant::vector(distances.iter().map(offset).collect()));
        self.b.ptr_add(self.pointer(pack.lanes[0]), offsets)
    }

    fn load(&mut self, pack: &Pack, layout: &Layout) -> Value {
        const LOAD: Op = Op::Load(Ordering::NotAtomic);
        let (lanes, ty) = (&pack.lanes, self.type_of(pack));
        let (pointer, mask, unused) = (self.pointer(lanes[0]), self.mask(pack), self.b.poison(ty));
        match layout {
            Layout::Contiguous => self.access(lanes, LOAD, &[pointer], ty),
            Layout::Padded => self.b.load(ty, pointer, ty.element_bits() / 8),
            Layout::Masked => {
                let zeros = self.b.zero(ty);
                self.access(
                    lanes,
                    Op::Intrinsic(Intrinsic::MaskedLoad),
                    &[pointer, mask, zeros],
                    ty,
                )
            }
            Layout::Pairs => {
                let mut halves = self.b.poison(Type::vector(2, Type::Double));
                for (at, pair) in (0..).zip(lanes.chunks(2)) {
                    let half = self.access(pair, LOAD, &[self.pointer(pair[0])], Type::Double);
                    halves = self.b.insert_lane(halves, half, at);
                }
                self.b.bitcast(halves, ty)
            }
            Layout::Scattered(distances) => {
                let args = [self.pointers(pack, distances), mask, unused];
                self.access(lanes, Op::Intrinsic(Intrinsic::MaskedGather), &args, ty)
            }
        }
    }

    fn store(&mut self, pack: &Pack, layout: &Layout) -> Value {
        const STORE: Op = Op::Store(Ordering::NotAtomic);
        let (lanes, value) = (&pack.lanes, self.operand(pack.operands[0]));
        let (pointer, mask) = (self.pointer(lanes[0]), self.mask(pack));
        let (op, args) = match layout {
            Layout::Contiguous => (STORE, vec![value, pointer]),
            Layout::Masked | Layout::Padded => {
                (Op::Intrinsic(Intrinsic::MaskedStore), vec![value, pointer, mask])
            }
            Layout::Scattered(distances) => {
                let pointers = self.pointers(pack, distances);
                (Op::Intrinsic(Intrinsic::MaskedScatter), vec![value, pointers, mask])
            }
            Layout::Pairs => {
                let halves = self.b.bitcast(value, Type::vector(2, Type::Double));
                for (at, pair) in (0..).zip(lanes.chunks(2)) {
                    let args = [self.b.extract_lane(halves, at), self.pointer(pair[0])];
                    self.access(pair, STORE, &args, Type::Void);
                }
                return halves;
            }
        };
        self.access(lanes, op, &args, Type::Void)
    }

    fn operation(&mut self, pack: &Pack, op: Op, flags: Flags) -> Value {
        let ty = self.type_of(pack);
        let mut args: Vec<Value> = pack.operands.iter().map(|&id| self.operand(id)).collect();
        let as_integers = |ty: Type| ty.with_element(Type::Int(ty.element_bits()));
        match op {
            Op::Intrinsic(Intrinsic::Abs | Intrinsic::Ctlz) => args.push(self.b.int(Type::I1, 0)),
            Op::Cast(cast @ (CastOp::SiToFp | CastOp::UiToFp)) => {
                args[0] = self.b.resize(args[0], as_integers(ty), cast == CastOp::SiToFp);
            }
            Op::Cast(cast @ (CastOp::FpToSi | CastOp::FpToUi)) => {
                let whole = self.b.cast(cast, args[0], as_integers(self.b.ty(args[0])));
                return self.b.resize(whole, ty, false);
            }
            _ => {}
        }
        self.b.insert(Inst::new(op, &args).with_flags(flags), ty)
    }

    fn helium(&mut self, op: Mve, modes: &[i32], operands: &[Value]) -> Value {
        let mut args: Vec<Value> = modes.iter().map(|&mode| self.b.i32(mode)).collect();
        args.extend(operands);
        self.b.intrinsic(Intrinsic::Mve(op), &args, self.b.ty(operands[0]))
    }

    fn sum(&mut self, pack: &Pack, terms: &[Term], flags: Flags) -> Value {
        let (mut operands, mut total) = (pack.operands.iter(), None);
        let mut next =
            |this: &mut Self| this.operand(*operands.next().expect("each term has its own"));
        for term in terms {
            let first = next(self);
            total = Some(match (term, total) {
                (Term::Plain(signs), _) => self.add_signed(total, first, signs, flags),
                (&Term::Rotated(rotation), Some(total)) => {
                    let modes = [1, (rotation == Rotation::ThreeQuarters).into()];
                    self.helium(Mve::Vcaddq, &modes, &[total, first])
                }
                (Term::Rotated(_), None) => unreachable!("a rotated term comes last"),
                (&Term::Product([straight, across]), _) => {
                    let second = next(self);
                    let half = match total {
                        Some(total) => {
                            self.helium(Mve::Vcmlaq, &[straight as i32], &[total, first, second])
                        }
                        None => self.helium(Mve::Vcmulq, &[straight as i32], &[first, second]),
                    };
                    self.helium(Mve::Vcmlaq, &[across as i32], &[half, first, second])
                }
            });
        }
        total.expect("a sum has terms")
    }

    /// `total` plus `term`, or minus it in the lanes that `signs` picks. Multiplying by ±1 is exact.
    fn add_signed(
        &mut self,
        total: Option<Value>,
        term: Value,
        signs: &[bool],
        flags: Flags,
    ) -> Value {
        let ty = self.b.ty(term);
        let [add, subtract, multiply] = match ty.is_float() {
            true => [BinOp::FAdd, BinOp::FSub, BinOp::FMul],
            false => [BinOp::Add, BinOp::Sub, BinOp::Mul],
        };
        if signs.iter().all(|&sign| sign == signs[0]) {
            return match (total, signs[0]) {
                (None, false) => term,
                (None, true) if ty.is_float() => {
                    self.b.insert(Inst::new(Op::FNeg, &[term]).with_flags(flags), ty)
                }
                (total, subtracts) => {
                    let total = total.unwrap_or_else(|| self.b.zero(ty));
                    self.b.binary_with(if subtracts { subtract } else { add }, total, term, flags)
                }
            };
        }
        let unit = |at: usize| match (ty.is_float(), signs.get(at) == Some(&true)) {
            (true, is_negative) => {
                Constant::float(ty.element(), if is_negative { -1.0 } else { 1.0 })
            }
            (false, is_negative) => Constant::int(ty.element(), if is_negative { -1 } else { 1 }),
        };
        let units =
            self.b.func.constant(Constant::vector((0..ty.lanes() as usize).map(unit).collect()));
        match total {
            Some(total) if ty.is_float() => {
                let fused = Inst::new(Op::Intrinsic(Intrinsic::Fma), &[term, units, total]);
                self.b.insert(fused.with_flags(flags), ty)
            }
            _ => {
                let signed = self.b.binary_with(multiply, term, units, flags);
                total.map_or(signed, |total| self.b.binary_with(add, total, signed, flags))
            }
        }
    }

    /// Combines two scalars or vectors, of which one may be missing.
    fn combine(&mut self, reduction: &Reduction, total: Option<Value>, term: Signed) -> Value {
        let ty = self.b.ty(term.0);
        let flags = if ty.is_float() { reduction.flags } else { Flags::empty() };
        match (reduction.op, total) {
            (Op::Binary(BinOp::Add | BinOp::FAdd), _) | (_, None) => {
                self.add_signed(total, term.0, &[term.1], flags)
            }
            (op, Some(total)) => self.b.op(op, &[total, term.0], ty),
        }
    }

    fn reduction(&mut self, pack: &Pack, reduction: &Reduction) -> Value {
        use Intrinsic::*;
        // Integers are summed across lanes at no extra cost, each product as it is made. Vectors
        // from the same loads meet first, since rules may know their sum.
        let is_integer_sum = reduction.op == Op::Binary(BinOp::Add);
        let mut vectors = indexmap::IndexMap::<_, Value>::new();
        let mut scalars = reduction.rest.clone();
        for (&id, &subtracts) in pack.operands.iter().zip(&reduction.subtracts) {
            let operand = self.graph.get(id);
            if !self.is_kept[id] {
                scalars.extend(operand.lanes.iter().map(|&lane| (lane, subtracts)));
                continue;
            }
            let anchor = self.graph.outline(operand.lanes[0]).anchor.filter(|_| is_integer_sum);
            let key = (operand.width, anchor, subtracts && is_integer_sum);
            let term = (self.made[&id], subtracts && !is_integer_sum);
            let sum = self.combine(reduction, vectors.get(&key).copied(), term);
            vectors.insert(key, sum);
        }
        let across = match reduction.op {
            Op::Binary(BinOp::Add) => ReduceAdd,
            Op::Binary(BinOp::And) => ReduceAnd,
            Op::Binary(BinOp::Or) => ReduceOr,
            Op::Binary(BinOp::Xor) => ReduceXor,
            Op::Intrinsic(SMin) => ReduceSMin,
            Op::Intrinsic(SMax) => ReduceSMax,
            Op::Intrinsic(UMin) => ReduceUMin,
            Op::Intrinsic(UMax) => ReduceUMax,
            _ => ReduceFAdd,
        };
        scalars.sort_by_key(|term| term.1);
        let mut total = None;
        for term in scalars {
            total = Some(self.combine(reduction, total, term));
        }
        let ty = self.b.ty(pack.lanes[0]);
        for ((.., subtracts), vector) in vectors {
            let mut inst = Inst::new(Op::Intrinsic(across), &[vector]);
            if ty.is_float() {
                inst.args.insert(0, self.b.func.constant(Constant::float(ty, -0.0)));
                inst.details.flags = reduction.flags;
            }
            let term = self.b.insert(inst, ty);
            total = Some(self.combine(reduction, total, (term, subtracts)));
        }
        total.expect("a reduction has terms")
    }

    /// Gives what is left of the scalar code its values from vectors, and removes the rest.
    fn replace_scalars(&mut self, packs: &[PackId]) {
        let graph = self.graph;
        let is_replaced = |inst: Value| graph.owners[inst].is_some_and(|id| self.is_kept[id]);
        for &id in packs {
            if let Shape::Reduction(_) | Shape::Assembled = graph.get(id).shape {
                let (old, new) = (graph.get(id).lanes[0], self.made[&id]);
                self.b.func.replace_uses(old, new);
                self.made.values_mut().filter(|made| **made == old).for_each(|made| *made = new);
            }
        }
        let func = &mut *self.b.func;
        let replaced = || packs.iter().flat_map(|&id| &graph.get(id).replaced).copied();
        for scalar in replaced() {
            let Some((id, lane)) = graph.lane_of(scalar) else { continue };
            for user in func.users(scalar).to_vec().into_iter().filter(|&user| !is_replaced(user)) {
                let Some(index) = func.args(user).iter().position(|&arg| arg == scalar) else {
                    continue;
                };
                let at = match func.inst(user).op {
                    Op::Phi => Position::End(func.inst(user).blocks[index]),
                    _ => Position::Before(user),
                };
                let extracted = Builder::new(func, at).extract_lane(self.made[&id], lane as u32);
                func.set_arg(user, index, extracted);
            }
        }
        replaced().for_each(|scalar| func.remove(scalar));
    }
}
