//! Operations that move lanes: inserting, extracting, shuffling and reinterpreting.

use super::accesses::wants_sign;
use super::layout::{Parts, Splitter, assemble, container, is_promoted, natural_lanes};
use super::layout::{predicate_from, to_lane};
use super::masks::packed_bits;
use super::{Emit, Lowered, is_register};
use heliac_ir::{Constant, Inst, Intrinsic, Mve, Op, Type, Value};
use heliac_target::Features;

/// A constant index that is within the vector.
fn lane_index(e: &Emit, index: Value, ty: Type) -> Option<u32> {
    e.func.as_uint(index).filter(|&index| index < ty.lanes().into()).map(|index| index as u32)
}

/// The first of every `step`th pick, if those count up from a multiple of `lanes`.
fn run_start(picks: &[i32], step: usize, lanes: u32) -> Option<u32> {
    let start = u32::try_from(picks[0]).ok().filter(|start| start.is_multiple_of(lanes))?;
    let mut run = (picks[0]..).zip(picks.iter().step_by(step));
    run.all(|(lane, &pick)| pick < 0 || pick == lane).then_some(start)
}

/// The stride and the first lane of a shuffle that takes the same byte or halfword from each wider
/// lane of whole registers.
pub(super) fn as_strided(e: &Emit, shuffle: Value, picks: &[i32]) -> Option<(u32, u32)> {
    let (source, bits) = (e.ty(e.func.args(shuffle)[0]), e.ty(shuffle).element_bits());
    let (first, count) = (u32::try_from(picks[0]).ok()?, picks.len() as u32);
    let stride = u32::try_from(picks.get(1)? - picks[0]).ok()?;
    let fits = matches!((bits, stride), (8, 2 | 4) | (16, 2))
        && first < stride
        && source.bits().is_multiple_of(128)
        && (count * stride * bits).is_multiple_of(128);
    let is_regular = (0..).zip(picks).all(|(lane, &pick)| pick == (first + lane * stride) as i32);
    (fits && is_regular && e.target.has(Features::MVE)).then_some((stride, first))
}

/// For each register of `ty`, where the runs start that its even and its odd lanes come from. The
/// operands have `count` lanes each.
pub(super) fn interleaved_runs(count: u32, ty: Type, picks: &[i32]) -> Option<Vec<[u32; 2]>> {
    if !matches!(ty.element_bits(), 8 | 16) || !ty.bits().is_multiple_of(128) {
        return None;
    }
    let half = 64 / ty.element_bits();
    let starts = |run: &[i32]| Some([run_start(run, 2, half)?, run_start(&run[1..], 2, half)?]);
    let all: Option<Vec<_>> = picks.chunks(2 * half as usize).map(starts).collect();
    all.filter(|_| count.is_multiple_of(half))
}

impl Splitter {
    /// Whether a vector of data is in one register, in its own type.
    fn is_whole(&self, e: &Emit, value: Value) -> bool {
        let ty = e.ty(value);
        is_register(ty, e.target)
            && !ty.is_mask()
            && self.lanes_of(e, value).is_none_or(|lanes| lanes == ty.lanes())
    }

    pub(super) fn extract(&mut self, e: &mut Emit, inst: &Inst) -> Lowered {
        let (vector, ty) = (inst.args[0], e.ty(inst.args[0]));
        match lane_index(e, inst.args[1], ty) {
            Some(_) if self.is_whole(e, vector) && e.func.as_const(vector).is_none() => {
                Lowered::Kept
            }
            Some(index) => Lowered::Scalar(self.element(e, vector, index)),
            None => Lowered::Scalar(e.poison(ty.element())),
        }
    }

    pub(super) fn insert(&mut self, e: &mut Emit, inst: &Inst, ty: Type) -> Lowered {
        let index = lane_index(e, inst.args[2], ty);
        if self.is_whole(e, inst.args[0]) && index.is_some() {
            return Lowered::Kept;
        }
        let own = self.lanes_of(e, inst.args[0]).unwrap_or(natural_lanes(ty, e.target));
        let lanes = if ty.is_mask() { 1 } else { own };
        let mut values = self.parts(e, inst.args[0], lanes);
        if let Some(index) = index {
            let part = &mut values[(index / lanes) as usize];
            let lane = to_lane(e, inst.args[1], container(ty, lanes));
            *part = if lanes == 1 { lane } else { e.insert_lane(*part, lane, index % lanes) };
        }
        Lowered::Vector(Parts::new(lanes, values))
    }

    pub(super) fn shuffle(&mut self, e: &mut Emit, value: Value, picks: &[i32]) -> Lowered {
        let (inst, ty) = e.read(value);
        let (source, lanes) = (e.ty(inst.args[0]), natural_lanes(ty, e.target));
        if source == ty && is_register(ty, e.target) && !ty.is_mask() {
            let parts =
                self.every_nth(e, value, picks).or_else(|| self.interleaved(e, value, picks));
            return parts.map_or(Lowered::Kept, Lowered::Vector);
        }
        let part = container(ty, lanes);
        if let Some(scalar) = e.func.as_splat(value).filter(|_| lanes > 1) {
            let splat = if ty.is_mask() {
                let bits = e.widen(scalar, 32, true);
                predicate_from(e, bits, lanes)
            } else {
                let lane = to_lane(e, scalar, part);
                e.splat(lane, lanes)
            };
            return Lowered::Vector(Parts::new(
                lanes,
                vec![splat; picks.len().div_ceil(lanes as usize)],
            ));
        }
        let regular = [Self::whole_parts, Self::every_nth, Self::interleaved];
        if let Some(parts) = regular.into_iter().find_map(|rule| rule(self, e, value, picks)) {
            return Lowered::Vector(parts);
        }
        // Each lane of the result, as an operand and a lane of it.
        let origin = |&pick: &i32| {
            let pick = u32::try_from(pick).ok()?;
            Some((inst.args[(pick / source.lanes()) as usize], pick % source.lanes()))
        };
        let origins: Vec<Option<(Value, u32)>> = picks.iter().map(origin).collect();
        let by_elements = lanes == 1 || ty.is_mask() || natural_lanes(source, e.target) == 1;
        let one_part = |run: &[Option<(Value, u32)>]| {
            if by_elements {
                let element = |origin: &Option<(Value, u32)>| match *origin {
                    Some((from, lane)) => self.element(e, from, lane),
                    None => e.poison(ty.element()),
                };
                let elements: Vec<Value> = run.iter().map(element).collect();
                return assemble(e, &elements, part);
            }
            let locate = |origin: &Option<(Value, u32)>| {
                let (from, lane) = origin.filter(|&(from, _)| !e.func.is_undefined(from))?;
                Some((self.parts(e, from, lanes)[(lane / lanes) as usize], lane % lanes))
            };
            let places: Vec<Option<(Value, u32)>> = run.iter().map(locate).collect();
            gather_lanes(e, &places, part)
        };
        Lowered::Vector(Parts::new(lanes, origins.chunks(lanes as usize).map(one_part).collect()))
    }

    /// The part that starts at lane `start` of a shuffle's two operands.
    fn part_at(&mut self, e: &mut Emit, shuffle: Value, start: u32, lanes: u32) -> Value {
        let count = e.ty(e.func.args(shuffle)[0]).lanes();
        let operand = e.func.args(shuffle)[(start / count) as usize];
        self.parts(e, operand, lanes)[(start % count / lanes) as usize]
    }

    /// Joining vectors and cutting them moves no lane, if that is done between their parts.
    fn whole_parts(&mut self, e: &mut Emit, value: Value, picks: &[i32]) -> Option<Parts> {
        let (inst, ty) = e.read(value);
        let held = inst.args.iter().filter_map(|&arg| self.lanes_of(e, arg)).min()?;
        let lanes = held.min(natural_lanes(ty, e.target));
        if lanes < 4 || !e.ty(inst.args[0]).lanes().is_multiple_of(lanes) {
            return None;
        }
        let start = |run: &[i32]| match run.iter().all(|&pick| pick < 0) {
            true => Some(None),
            false => run_start(run, 1, lanes).map(Some),
        };
        let starts: Vec<_> = picks.chunks(lanes as usize).map(start).collect::<Option<_>>()?;
        let part = |start: Option<u32>| match start {
            Some(start) => self.part_at(e, value, start, lanes),
            None => e.func.constant(Constant::undef(container(ty, lanes))),
        };
        Some(Parts::new(lanes, starts.into_iter().map(part).collect()))
    }

    /// Every second or fourth lane of a register is already in place, if lanes are taken as wider.
    fn every_nth(&mut self, e: &mut Emit, value: Value, picks: &[i32]) -> Option<Parts> {
        let ty = e.ty(value);
        let (stride, first) = as_strided(e, value, picks)?;
        let (bits, count) = (ty.element_bits(), 128 / ty.element_bits());
        let (lanes, signed) = (count / stride, wants_sign(e, value));
        let part = |index: u32| {
            let whole = self.part_at(e, value, index * count, count);
            let wide = e.reinterpret(whole, container(ty, lanes));
            if signed { e.ashr(wide, first * bits) } else { e.lshr(wide, first * bits) }
        };
        let values = (0..ty.lanes() / lanes).map(part).collect();
        Some(Parts { lanes, values, extension: (first + 1 == stride).then_some(signed) })
    }

    /// Two parts that have lanes of twice their elements' width interleave by one narrowing move.
    fn interleaved(&mut self, e: &mut Emit, value: Value, picks: &[i32]) -> Option<Parts> {
        let (inst, ty) = e.read(value);
        let starts = interleaved_runs(e.ty(inst.args[0]).lanes(), ty, picks)?;
        let lanes = 128 / ty.element_bits();
        let is_wide = |&arg: &Value| self.lanes_of(e, arg).is_none_or(|own| own <= lanes / 2);
        if !e.target.has(Features::MVE) || !inst.args.iter().all(is_wide) {
            return None;
        }
        let picks: Vec<i32> = (0..lanes).map(|at| ((at & !1) + at % 2 * lanes) as i32).collect();
        let part = |starts: [u32; 2]| {
            let [even, odd] = starts.map(|start| {
                let part = self.part_at(e, value, start, lanes / 2);
                e.reinterpret(part, container(ty, lanes))
            });
            // What narrows into the even lanes of a register can fill the odd ones as well.
            match (e.func.op(odd), e.func.args(odd).to_vec().as_slice()) {
                (
                    Some(Op::Intrinsic(
                        op @ Intrinsic::Mve(Mve::VcvtNarrow | Mve::Vqmovn | Mve::Vshrn),
                    )),
                    &[_, ref middle @ .., half],
                ) if e.func.is_zero(half) => {
                    let top = e.i32(1);
                    e.same(op, &[&[even], middle, &[top]].concat())
                }
                _ => e.shuffle(even, odd, &picks),
            }
        };
        Some(Parts::new(lanes, starts.into_iter().map(part).collect()))
    }

    pub(super) fn bitcast(&mut self, e: &mut Emit, source: Value, to: Type) -> Lowered {
        let from = e.ty(source);
        let lanes = |ty: Type| natural_lanes(ty, e.target);
        let (from_lanes, to_lanes) = (lanes(from), lanes(to));
        let is_dense =
            |ty: Type, lanes: u32| ty.is_vector() && lanes * ty.element_bits() == 128 && lanes > 1;
        let is_same_shape = from.is_vector() && to.is_vector() && from.lanes() == to.lanes();
        if is_dense(from, from_lanes) && is_dense(to, to_lanes) || is_same_shape && from_lanes > 1 {
            if is_register(from, e.target) && is_register(to, e.target) {
                return Lowered::Kept;
            }
            debug_assert_eq!(is_promoted(from, from_lanes), is_promoted(to, to_lanes));
            let parts = self.parts(e, source, from_lanes).into_iter();
            let values = parts.map(|part| e.reinterpret(part, container(to, to_lanes))).collect();
            return Lowered::Vector(Parts::new(to_lanes, values));
        }
        if to.is_mask() && is_register(to, e.target) && !from.is_vector() {
            return Lowered::Kept;
        }
        let pieces = self.pieces(e, source);
        let (piece_bits, bits) = (e.ty(pieces[0]).bits(), to.element_bits());
        let element = |index: u32| {
            let (start, zero) = (index * bits, e.zero(Type::Int(bits)));
            let joined =
                (start / piece_bits..=(start + bits - 1) / piece_bits).fold(zero, |joined, at| {
                    let piece = e.lshr(pieces[at as usize], start.saturating_sub(at * piece_bits));
                    let piece = e.fit(piece, bits);
                    let piece = e.shl(piece, (at * piece_bits).saturating_sub(start));
                    e.or(joined, piece)
                });
            e.reinterpret(joined, to.element())
        };
        let values: Vec<Value> = (0..to.lanes()).map(element).collect();
        if to.is_vector() {
            Lowered::Vector(Parts::new(1, values))
        } else {
            Lowered::Scalar(values[0])
        }
    }

    /// The bits of a value as integers of one width, lowest first.
    fn pieces(&mut self, e: &mut Emit, value: Value) -> Vec<Value> {
        let ty = e.ty(value);
        let predicates = self.lanes_of(e, value).filter(|&lanes| ty.is_mask() && lanes >= 4);
        if !ty.is_vector() {
            vec![e.bits_of(value)]
        } else if let Some(lanes) = predicates {
            let parts = self.parts(e, value, lanes);
            let bits = |part| {
                let word = if e.func.is_undefined(part) { e.i32(0) } else { packed_bits(e, part) };
                e.fit(word, lanes)
            };
            parts.into_iter().map(bits).collect()
        } else if self.is_whole(e, value) && e.func.as_const(value).is_none() {
            let whole = self.parts(e, value, ty.lanes())[0];
            let words = e.reinterpret(whole, Type::vector(4, Type::I32));
            (0..4).map(|lane| e.extract_lane(words, lane)).collect()
        } else {
            let bits = |index| {
                let element = self.element(e, value, index);
                e.bits_of(element)
            };
            (0..ty.lanes()).map(bits).collect()
        }
    }
}

/// One part whose lanes come from the given registers and lanes, by a shuffle for each source
/// after the first.
fn gather_lanes(e: &mut Emit, places: &[Option<(Value, u32)>], part: Type) -> Value {
    let sources: indexmap::IndexSet<Value> =
        places.iter().flatten().map(|&(from, _)| from).collect();
    let lanes = part.lanes() as i32;
    let lane_from = |source: Value, lane: i32| {
        places
            .get(lane as usize)
            .copied()
            .flatten()
            .filter(|&(from, _)| from == source)
            .map(|(_, at)| at as i32)
    };
    let Some(&first) = sources.first() else { return e.func.constant(Constant::undef(part)) };
    let (mut result, mut picks): (Value, Vec<i32>) =
        (first, (0..lanes).map(|lane| lane_from(first, lane).unwrap_or(-1)).collect());
    for &source in sources.iter().skip(1) {
        for (lane, pick) in (0..).zip(&mut picks) {
            *pick = lane_from(source, lane).map_or(*pick, |at| lanes + at);
        }
        result = e.shuffle(result, source, &picks);
        picks = (0..).zip(picks).map(|(lane, pick)| if pick < 0 { -1 } else { lane }).collect();
    }
    if (0..).zip(&picks).all(|(lane, &pick)| pick == lane || pick < 0) {
        return result;
    }
    let unused = e.poison(part);
    e.shuffle(result, unused, &picks)
}
