//! What packs save, and which of them to keep.
//!
//! Prices are rough cycles of a core that overlaps vector instructions in different pipes, or
//! halfwords of code when optimising for size. A pack that is dropped is built from scalars.

use super::graph::{Graph, Layout, Pack, PackId, Shape};
use super::segments::SegmentId;
use super::sums::Term;
use heliac_ir::{BinOp, CastOp, Flags, Id, Intrinsic, Op, Table, Type, Value};
use rustc_hash::FxHashSet;

/// The share of its time for which an instruction keeps others waiting: all in the multiplier, which
/// does floating point, and less in the pipes that it overlaps with.
const FLOAT: f64 = 1.0;
const INTEGER: f64 = 0.7;
const ACCESS: f64 = 0.65;
const GATHER: f64 = 1.6;
/// Moving one lane, setting the predicate, and loading a constant from the code.
const MOVE: f64 = 1.0;
const MASK: f64 = 3.0;
const LITERAL: f64 = 4.5;
/// What a value costs each iteration of a loop that it was made before, by taking a register.
const HELD: f64 = 0.3;
/// A lane of a mask, or of a value wider than its lanes, has no direct way in or out.
const DETOUR: f64 = 6.0;
/// The most packs of one group that are dropped on trial.
const MAX_TRIALS: usize = 400;

/// Packs that share values, and so gain or lose together.
#[derive(Default)]
pub struct Group {
    /// Those that are kept, in the order in which they were found.
    pub packs: Vec<PackId>,
    pub estimate: Estimate,
    /// How many checks for overlap they need.
    pub checks: usize,
}

/// Weighted by how often each block runs.
#[derive(Clone, Copy, Default, Debug)]
pub struct Estimate {
    pub scalar: f64,
    pub vector: f64,
}

impl Estimate {
    pub fn saving(self) -> f64 {
        self.scalar - self.vector
    }
}

impl Graph<'_> {
    /// Each group, with the packs that do not pay dropped.
    pub fn groups(&self) -> Vec<Group> {
        let mut leaders: Vec<usize> = (0..self.packs.len()).collect();
        let find = |leaders: &mut [usize], mut at: usize| {
            while leaders[at] != at {
                (leaders[at], at) = (leaders[leaders[at]], leaders[at]);
            }
            at
        };
        for (index, pack) in self.packs.iter().enumerate() {
            for &operand in &pack.operands {
                let own = self.get(operand);
                let makers = own.lanes.iter().filter_map(|&lane| self.owners[lane]);
                for other in makers.chain((own.shape != Shape::Built).then_some(operand)) {
                    let (a, b) = (find(&mut leaders, index), find(&mut leaders, other.index()));
                    leaders[a.max(b)] = a.min(b);
                }
            }
        }
        let mut roots = indexmap::IndexMap::<usize, Vec<PackId>>::new();
        for &root in &self.roots {
            roots.entry(find(&mut leaders, root.index())).or_default().push(root);
        }
        roots.values().map(|roots| self.pruned(roots)).collect()
    }

    /// Drops one pack after another while that gains, with those that only it needs.
    fn pruned(&self, roots: &[PackId]) -> Group {
        let mut dropped = FxHashSet::default();
        let mut best = self.group_without(roots, &dropped);
        let mut trials = 0;
        loop {
            let before = dropped.len();
            for id in best.packs.clone().into_iter().rev() {
                if trials == MAX_TRIALS || best.packs.binary_search(&id).is_err() {
                    continue;
                }
                trials += 1;
                dropped.insert(id);
                let smaller = self.group_without(roots, &dropped);
                if smaller.estimate.saving() >= best.estimate.saving() {
                    best = smaller;
                } else {
                    dropped.remove(&id);
                }
            }
            if dropped.len() == before {
                return best;
            }
        }
    }

    fn group_without(&self, roots: &[PackId], dropped: &FxHashSet<PackId>) -> Group {
        let (mut is_kept, mut packs) = (Table::<PackId, bool>::default(), Vec::new());
        let mut pending = roots.to_vec();
        while let Some(id) = pending.pop() {
            if !is_kept[id] && !dropped.contains(&id) && self.get(id).shape != Shape::Built {
                is_kept[id] = true;
                packs.push(id);
                pending.extend(&self.get(id).operands);
            }
        }
        packs.sort();
        Group { estimate: self.estimate(&packs, &is_kept), packs, checks: 0 }
    }

    fn for_size(&self) -> bool {
        self.cx.optimises_for_size(self.func)
    }

    fn frequency(&self, segment: SegmentId) -> f64 {
        if self.for_size() { 1.0 } else { self.segments.get(segment).frequency }
    }

    /// A vector instruction that has this share of its time to itself.
    fn vector_price(&self, share: f64) -> f64 {
        match self.for_size() {
            true => 1.4,
            false => (share * f64::from(self.cx.target.vector_cycles())).max(1.0),
        }
    }

    fn estimate(&self, packs: &[PackId], is_kept: &Table<PackId, bool>) -> Estimate {
        let is_replaced = |inst: &Value| self.owners[*inst].is_some_and(|owner| is_kept[owner]);
        let (mut total, mut loads) = (Estimate::default(), Vec::new());
        let (mut built, mut still_scalar) = (FxHashSet::default(), FxHashSet::<Value>::default());
        for pack in packs.iter().map(|&id| self.get(id)) {
            let frequency = self.frequency(pack.segment);
            let scalars = pack.replaced.iter().map(|&inst| self.scalar_price(inst));
            total.scalar += frequency * scalars.sum::<f64>();
            total.vector += frequency * self.own_price(pack, is_kept);
            match &pack.shape {
                Shape::Load(_) => loads.extend(&pack.lanes),
                Shape::Reduction(reduction) => {
                    for &(term, _) in &reduction.rest {
                        still_scalar.insert(term);
                        total.vector += frequency * MOVE * f64::from(is_replaced(&term));
                    }
                }
                Shape::Operation(..) | Shape::Sum(..) | Shape::Phi(_) => {
                    for &lane in pack.lanes.iter().filter(|lane| pack.replaced.contains(lane)) {
                        let users = self.func.users(lane).iter().filter(|user| !is_replaced(user));
                        let each = users.map(|&user| self.extraction_price(pack, lane, user));
                        total.vector += each.fold(0.0, f64::max);
                    }
                }
                _ => {}
            }
            for (index, &id) in pack.operands.iter().enumerate().filter(|(_, id)| !is_kept[**id]) {
                let operand = self.get(id);
                still_scalar.extend(&operand.lanes);
                let place = self.place_of_operand(pack, index);
                if let Shape::Reduction(_) = pack.shape {
                    let lanes = operand.lanes.iter().map(|lane| 1.0 + f64::from(is_replaced(lane)));
                    total.vector += frequency * lanes.sum::<f64>();
                } else if built.insert((id, place)) {
                    total.vector += self.building_price(operand, place, is_kept);
                }
            }
        }
        loads.sort();
        loads.dedup();
        for &load in loads.iter().filter(|load: &&Value| !still_scalar.contains(load)) {
            if let Some(segment) = self.segments.of(load)
                && self.func.users(load).iter().all(is_replaced)
            {
                total.scalar += self.frequency(segment) * self.scalar_price(load);
            }
        }
        total
    }

    /// Where a pack needs one of its operands.
    pub fn place_of_operand(&self, pack: &Pack, index: usize) -> SegmentId {
        match &pack.shape {
            Shape::Phi(sources) => self.segments.last(sources[index]),
            _ => pack.segment,
        }
    }

    pub fn scalar_price(&self, inst: Value) -> f64 {
        use {BinOp::*, Intrinsic::*};
        let (func, ty) = (&*self.func, self.func.ty(inst));
        let only_user = func.has_one_use(inst).then(|| func.inst(func.users(inst)[0]).op);
        let is_constant = |index: usize| func.as_const(func.args(inst)[index]).is_some();
        let is_summed = matches!(only_user, Some(Op::Binary(Add | Sub)));
        let is_loaded = || matches!(func.op(func.args(inst)[0]), Some(Op::Load(_)));
        let words = f64::from(ty.bits().div_ceil(32).max(1));
        match func.inst(inst).op {
            Op::Phi | Op::Gep(_) | Op::Br | Op::Cast(CastOp::Trunc) => 0.0,
            Op::Cast(CastOp::SExt | CastOp::ZExt) if is_loaded() || ty == Type::I64 => 0.0,
            // Neighbouring words are moved in pairs.
            Op::Load(_) if ty == Type::I32 => 0.7,
            Op::Store(_) if func.ty(func.args(inst)[0]) == Type::I32 => 0.7,
            Op::Store(_) if is_constant(0) => 0.7,
            Op::Binary(FMul) if matches!(only_user, Some(Op::Binary(FAdd | FSub))) => {
                let flags = func.flags(inst) & func.flags(func.users(inst)[0]);
                // A sum of two products takes in only one of them.
                let last = func.args(func.users(inst)[0])[1];
                let is_taken_in = last == inst || func.as_binary(last, FMul).is_none();
                f64::from(!(flags.contains(Flags::CONTRACT) && is_taken_in))
            }
            Op::Binary(Mul) if is_summed && ty == Type::I64 => 0.0,
            Op::Binary(Mul) => f64::from(!is_summed) + if is_constant(1) { 0.7 } else { 0.2 },
            Op::Binary(Add | Sub) if ty == Type::I64 => 1.2,
            Op::Binary(Shl | LShr | AShr) if is_constant(1) => match only_user {
                Some(Op::Binary(Add | Sub | And | Or | Xor | Mul)) => 0.3,
                _ => 1.0,
            },
            Op::Intrinsic(Fshl | Fshr) if matches!(only_user, Some(Op::Binary(Add | Xor))) => 0.3,
            Op::Intrinsic(SMin | SMax | UMin | UMax) if is_constant(1) => 0.75 * words,
            Op::Intrinsic(SMin | SMax | UMin | UMax | Abs) | Op::FCmp(_) => 1.0 + words,
            Op::Cast(CastOp::SiToFp | CastOp::UiToFp | CastOp::FpToSi | CastOp::FpToUi) => 2.0,
            Op::Binary(FDiv) | Op::Intrinsic(Sqrt) => 15.0,
            _ => words,
        }
    }

    fn is_wide(&self, pack: &Pack) -> bool {
        let ty = self.func.ty(pack.lanes[0]);
        ty == Type::I1 || !self.fits(ty, pack.width)
    }

    fn extraction_price(&self, pack: &Pack, lane: Value, user: Value) -> f64 {
        let func = &*self.func;
        let mut blocks = func.block_of(user).into_iter().collect::<Vec<_>>();
        if func.op(user) == Some(Op::Phi) {
            let edges = func.inst(user).blocks.iter().zip(func.args(user));
            blocks = edges.filter(|edge| *edge.1 == lane).map(|edge| *edge.0).collect();
        }
        let there = blocks.into_iter().map(|block| self.frequency(self.segments.last(block)));
        let frequency = there.fold(1.0, f64::max).min(self.frequency(pack.segment));
        // Scalar arithmetic reads a lane of `float` where it lies.
        let is_direct =
            func.ty(lane) == Type::Float && matches!(func.op(user), Some(Op::Binary(_)));
        frequency
            * match () {
                _ if self.is_wide(pack) => DETOUR,
                _ if is_direct => 0.6 * MOVE,
                _ if func.ty(lane).is_float() => MOVE,
                _ => 1.5 * MOVE,
            }
    }

    fn building_price(&self, pack: &Pack, place: SegmentId, is_kept: &Table<PackId, bool>) -> f64 {
        let (func, lanes) = (&*self.func, &pack.lanes);
        let source = |lane: Value| match (func.op(lane), func.args(lane)) {
            (Some(Op::ExtractElement), &[vector, at]) => Some((vector, func.as_uint(at)? as usize)),
            _ => {
                let (id, at) = self.lane_of(lane).filter(|own| is_kept[own.0])?;
                Some((self.get(id).replaced[0], at))
            }
        };
        let sources: Option<Vec<(Value, usize)>> = lanes.iter().map(|&lane| source(lane)).collect();
        let picks = sources.filter(|all| all.iter().all(|own| own.0 == all[0].0));
        let variables = lanes.iter().filter(|&&lane| func.as_const(lane).is_none()).count();
        let (ty, is_splat) = (func.ty(lanes[0]), lanes.iter().all(|&lane| lane == lanes[0]));
        let price = match picks {
            _ if is_splat && ty == Type::I1 => MASK + MOVE,
            _ if is_splat && source(lanes[0]).is_some() && self.is_wide(pack) => DETOUR,
            // An operand that is the same in every lane comes from a core register.
            _ if is_splat && matches!(func.op(lanes[0]), Some(Op::Load(_))) => 0.2,
            _ if is_splat => 0.7 * MOVE,
            _ if variables == 0 && ty != Type::I1 => LITERAL,
            _ if self.is_wide(pack) => DETOUR * lanes.len() as f64,
            Some(picks) => self.shuffle_price(picks.iter().map(|pick| pick.1), pack.width),
            None => {
                let moved = lanes.iter().filter(|&&lane| source(lane).is_some()).count();
                MOVE * (lanes.len() + if ty.bits() < 32 { moved } else { 0 }) as f64 + 0.5
            }
        };
        let block = self.segments.get(place).block;
        let is_fixed = |lp| !lanes.iter().any(|&lane| self.forest.defines(func, lp, lane));
        match self.forest.loop_of(block).filter(|&lp| is_fixed(lp) && !self.for_size()) {
            Some(_) => self.frequency(place) * (price / 8.0 + HELD.min(price)),
            None => self.frequency(place) * price,
        }
    }

    fn shuffle_price(&self, picks: impl Iterator<Item = usize> + Clone, width: u32) -> f64 {
        let is_mirrored =
            |group: usize| picks.clone().enumerate().all(|(at, lane)| lane == at ^ group);
        let width = width as usize;
        match () {
            _ if is_mirrored(0) => 0.0,
            _ if (1..width / 2)
                .any(|group| (group + 1).is_power_of_two() && is_mirrored(group)) =>
            {
                self.vector_price(INTEGER)
            }
            _ if is_mirrored(width - 1) => self.vector_price(INTEGER) + 2.0 * MOVE,
            _ => MOVE * width as f64 * if width > 4 { 2.5 } else { 1.0 },
        }
    }

    fn access_price(&self, pack: &Pack, layout: &Layout) -> f64 {
        let in_loop = self.frequency(pack.segment) > 1.0;
        match layout {
            Layout::Contiguous | Layout::Padded => self.vector_price(ACCESS),
            Layout::Masked => self.vector_price(ACCESS) + MASK,
            Layout::Pairs => (1.0 + MOVE) * (pack.lanes.len() / 2) as f64,
            Layout::Scattered(_) => self.vector_price(GATHER) + if in_loop { 0.5 } else { 2.0 },
        }
    }

    /// Whether the pack is a product that the sum around it makes in passing.
    fn is_fused(&self, id: PackId, is_kept: &Table<PackId, bool>) -> bool {
        let pack = self.get(id);
        let is_splat = |&id: &PackId| self.get(id).lanes.windows(2).all(|two| two[0] == two[1]);
        is_kept[id]
            && pack.replaced.iter().all(|&inst| self.func.has_one_use(inst))
            && match pack.shape {
                Shape::Operation(Op::Binary(BinOp::FMul), flags) => flags.contains(Flags::CONTRACT),
                Shape::Operation(Op::Binary(BinOp::Mul), _) => pack.operands.iter().any(is_splat),
                _ => false,
            }
    }

    fn own_price(&self, pack: &Pack, is_kept: &Table<PackId, bool>) -> f64 {
        let ty = self.func.ty(pack.lanes[0]);
        // Rules make one instruction of most that is wider than its lanes, and else it takes two.
        let parts = if ty.bits() * pack.width > self.unit.bits { 1.5 } else { 1.0 };
        let one = parts * self.vector_price(if ty.is_float() { FLOAT } else { INTEGER });
        match &pack.shape {
            Shape::Built | Shape::Phi(_) | Shape::Assembled => 0.0,
            Shape::Load(layout) | Shape::Store(layout) => self.access_price(pack, layout),
            Shape::Shuffled(picks) => {
                self.shuffle_price(picks.iter().map(|&lane| lane as usize), pack.width)
            }
            Shape::Operation(op, _) => match op {
                Op::Cast(CastOp::Trunc | CastOp::Bitcast) => 0.0,
                Op::Cast(CastOp::SExt | CastOp::ZExt) => {
                    let source = self.get(pack.operands[0]);
                    let is_loaded = matches!(source.shape, Shape::Load(_));
                    if parts > 1.0 || is_loaded && is_kept[pack.operands[0]] { 0.0 } else { one }
                }
                Op::Intrinsic(Intrinsic::Fshl | Intrinsic::Fshr) => 2.0 * self.vector_price(FLOAT),
                Op::ICmp(_) | Op::FCmp(_) | Op::Cast(_) => self.vector_price(FLOAT),
                _ => one,
            },
            Shape::Sum(terms, _) => {
                let (mut operands, mut total) = (pack.operands.iter(), 0.0);
                for (index, term) in terms.iter().enumerate() {
                    let is_fused = operands.next().is_some_and(|&id| self.is_fused(id, is_kept));
                    total += match term {
                        Term::Plain(signs) if signs.iter().any(|&sign| sign != signs[0]) => {
                            let constant =
                                if self.frequency(pack.segment) > 1.0 { HELD } else { 2.0 };
                            constant + one * if ty.is_int() && index > 0 { 2.0 } else { 1.0 }
                        }
                        Term::Plain(signs) if index == 0 => one * f64::from(signs[0]),
                        Term::Plain(signs) if is_fused && (ty.is_float() || !signs[0]) => 0.0,
                        Term::Plain(_) | Term::Rotated(_) => one,
                        Term::Product(_) => {
                            operands.next();
                            2.0 * one
                        }
                    };
                }
                total
            }
            Shape::Reduction(reduction) => {
                let kept = pack.operands.iter().filter(|&&id| is_kept[id]);
                let is_product = |id: PackId| {
                    matches!(
                        self.get(id).shape,
                        Shape::Operation(Op::Binary(BinOp::Mul | BinOp::FMul), _)
                    )
                };
                let sums = matches!(reduction.op, Op::Binary(BinOp::Add | BinOp::FAdd));
                let each = kept.map(|&id| if sums && is_product(id) { 0.3 } else { one });
                let across = match reduction.op {
                    Op::Binary(BinOp::Add) => 2.0,
                    _ => 6.0,
                };
                each.sum::<f64>() + across + reduction.rest.len() as f64
            }
        }
    }
}
