//! Vector operations that are first rewritten into simpler ones on the same types.

use super::idioms::Saturation;
use super::layout::natural_lanes;
use super::movement::interleaved_runs;
use super::{Emit, concatenate, has_lanes_for, is_register};
use crate::legalize::emit::align_at;
use heliac_ir::{CastOp, Constant, IntPred, Intrinsic, Mve, Op, Position, Type, Value};

pub(in crate::legalize) fn expand(e: &mut Emit, value: Value) -> Option<Value> {
    use Intrinsic::*;
    let (args, ty) = (e.func.args(value), e.ty(value));
    let is_variable = |index: Value| e.func.as_const(index).is_none();
    match e.func.inst(value).op {
        Op::Gep(_) if ty.is_vector() => addresses(e, value),
        Op::ExtractElement if is_variable(args[1]) => Some(extract_anywhere(e, args[0], args[1])),
        Op::InsertElement if is_variable(args[2]) => {
            Some(insert_anywhere(e, [args[0], args[1], args[2]]))
        }
        Op::Cast(cast @ (CastOp::Trunc | CastOp::FpTrunc))
            if has_lanes_for(ty, e.target) && ty.is_vector() =>
        {
            let source = args[0];
            interleaved_halves(e, source, ty)
                .or_else(|| narrow_then_interleave(e, cast, source, ty))
        }
        Op::Intrinsic(ActiveLaneMask) => Some(lane_mask(e, args[0], args[1], ty)),
        Op::Intrinsic(which @ (MaskedLoad | MaskedStore | MaskedGather | MaskedScatter)) => {
            masked(e, value, which)
        }
        _ => None,
    }
}

/// 0, 1, 2 and so on.
fn lane_numbers(e: &mut Emit, lanes: u32, element: Type) -> Value {
    let numbers = (0..lanes).map(|lane| Constant::int(element, lane.into()));
    e.func.constant(Constant::vector(numbers.collect()))
}

fn addresses(e: &mut Emit, value: Value) -> Option<Value> {
    let (gep, ty) = (e.func.as_gep(value)?, e.ty(value));
    let spread = |e: &mut Emit, word: Value| {
        if e.ty(word).is_vector() { word } else { e.splat(word, ty.lanes()) }
    };
    let base = e.bits_of(gep.base);
    let base = e.add(base, gep.constant);
    let mut sum = spread(e, base);
    for (index, scale) in gep.scaled {
        let index = e.widen(index, 32, true);
        let offset = e.mul(index, scale);
        let offset = spread(e, offset);
        sum = e.add(sum, offset);
    }
    Some(e.reinterpret(sum, ty))
}

fn extract_anywhere(e: &mut Emit, vector: Value, index: Value) -> Value {
    let ty = e.ty(vector);
    let stored = match ty.element() {
        Type::Int(bits) => e.fit(vector, bits.next_power_of_two().max(8)),
        _ => vector,
    };
    let (element, room) = (e.ty(stored).element(), ty.lanes().next_power_of_two());
    let slot = e.slot(element.size() * u64::from(room));
    e.store(stored, slot, 8);
    // An index past the end gives poison, but must not fault.
    let index = e.fit(index, 32);
    let index = e.and(index, room - 1);
    let address = e.op(Op::Gep(element), &[slot, index], Type::Ptr);
    let lane = e.load(element, address, element.align());
    if ty.is_int() { e.fit(lane, ty.element_bits()) } else { lane }
}

fn insert_anywhere(e: &mut Emit, [vector, element, index]: [Value; 3]) -> Value {
    let ty = e.ty(vector);
    let bits =
        ty.element_bits().next_power_of_two().clamp(if ty.lanes() > 256 { 16 } else { 8 }, 32);
    let (index, numbers) = (e.fit(index, bits), lane_numbers(e, ty.lanes(), Type::Int(bits)));
    let (indices, elements) = (e.splat(index, ty.lanes()), e.splat(element, ty.lanes()));
    let here = e.cmp(IntPred::Eq, numbers, indices);
    e.select(here, elements, vector)
}

/// The low halves of the lanes of two registers, interleaved, as one shuffle: a narrowing move.
fn interleaved_halves(e: &mut Emit, source: Value, ty: Type) -> Option<Value> {
    let Op::Shuffle(picks) = e.func.op(source)? else { return None };
    let (args, lanes) = (e.func.args(source).to_vec(), ty.lanes() as i32);
    let interleaves = (0..)
        .zip(picks.iter())
        .all(|(lane, &pick)| pick < 0 || pick == lane / 2 + lane % 2 * lanes / 2);
    let saturates = |&wide: &Value| Saturation::of(e.func, wide, ty.element_bits()).is_some();
    if !interleaves
        || args.iter().any(saturates) && e.func.has_one_use(source)
        || !ty.is_int()
        || !is_register(ty, e.target)
        || e.ty(args[0]).bits() != 128
        || e.ty(args[0]).lanes() * 2 != ty.lanes()
    {
        return None;
    }
    // An operand whose pairs of lanes were swapped gives the top lanes of what was swapped.
    let [(first, first_top), (second, second_top)] = [args[0], args[1]].map(|wide| {
        let narrow = e.reinterpret(wide, ty);
        match e.func.op(narrow) {
            Some(Op::Shuffle(inner))
                if e.ty(e.func.args(narrow)[0]) == ty
                    && (0..).zip(inner.iter()).step_by(2).all(|(lane, &pick)| pick == lane + 1) =>
            {
                (e.func.args(narrow)[0], 1)
            }
            _ => (narrow, 0),
        }
    });
    let pick =
        |lane: i32| if lane % 2 == 0 { lane + first_top } else { lanes + lane - 1 + second_top };
    Some(e.shuffle(first, second, &(0..lanes).map(pick).collect::<Vec<i32>>()))
}

/// Lanes are cheaper to interleave once they are narrow.
fn narrow_then_interleave(e: &mut Emit, cast: CastOp, source: Value, ty: Type) -> Option<Value> {
    let (Op::Shuffle(picks), &[first, second]) = (e.func.op(source)?, e.func.args(source)) else {
        return None;
    };
    if !e.func.has_one_use(source) || e.ty(source).element_bits() != 2 * ty.element_bits() {
        return None;
    }
    interleaved_runs(e.ty(first).lanes(), ty, &picks)?;
    let narrow = e.ty(first).with_element(ty.element());
    let [first, second] = [first, second].map(|wide| match e.func.is_undefined(wide) {
        true => e.func.constant(Constant::undef(narrow)),
        false => e.cast(cast, wide, narrow),
    });
    Some(e.shuffle(first, second, &picks))
}

fn lane_mask(e: &mut Emit, base: Value, count: Value, ty: Type) -> Value {
    let left = e.same(Intrinsic::USubSat, &[count, base]);
    let bits = e.ty(left).bits().max(32);
    let left = e.fit(left, bits);
    if let Some(vctp) = Mve::vctp(ty.lanes()).filter(|_| is_register(ty, e.target) && bits == 32) {
        return e.intrinsic(Intrinsic::Mve(vctp), &[left], ty);
    }
    let (numbers, limit) =
        (lane_numbers(e, ty.lanes(), Type::Int(bits)), e.splat(left, ty.lanes()));
    e.cmp(IntPred::Ult, numbers, limit)
}

fn masked(e: &mut Emit, value: Value, which: Intrinsic) -> Option<Value> {
    use Intrinsic::*;
    let (inst, _) = e.read(value);
    let (args, is_load) = (&inst.args, matches!(which, MaskedLoad | MaskedGather));
    let (address, mask, data) =
        if is_load { (args[0], args[1], args[2]) } else { (args[1], args[2], args[0]) };
    let ty = e.ty(data);
    let is_contiguous = matches!(which, MaskedLoad | MaskedStore);
    // A predicate has a bit for each byte, so a whole register can be moved as narrower lanes.
    let is_aligned = u64::from(inst.details.align) >= ty.element().size()
        || is_contiguous && is_register(ty, e.target);
    let has_form = has_lanes_for(ty, e.target) && is_aligned && natural_lanes(ty, e.target) >= 4;
    if !has_form || !is_contiguous && !ty.lanes().is_power_of_two() {
        return Some(lane_by_lane(e, value, [address, mask, data], is_load));
    }
    let loaded = if !is_contiguous {
        let four_lanes = |start: u32| {
            let operands = [address, mask, data].map(|whole| four_lanes_of(e, whole, start));
            from_addresses(e, operands, is_load)
        };
        let parts: Vec<Value> = (0..ty.lanes()).step_by(4).map(four_lanes).collect();
        if is_load { concatenate(e, &parts) } else { e.nothing() }
    } else if is_load && !e.func.is_undefined(data) && !e.func.is_zero(data) {
        let zeros = e.zero(ty);
        e.like(&inst, &[address, mask, zeros], ty)
    } else {
        return None;
    };
    let needs_merge = is_load && !e.func.is_undefined(data) && !e.func.is_zero(data);
    Some(if needs_merge { e.select(mask, loaded, data) } else { loaded })
}

fn four_lanes_of(e: &mut Emit, whole: Value, start: u32) -> Value {
    if e.ty(whole).lanes() == 4 {
        return whole;
    }
    let (ty, start) = (e.ty(whole), start as i32);
    let unused = e.poison(ty);
    e.shuffle(whole, unused, &[start, start + 1, start + 2, start + 3])
}

/// A gather or scatter of four lanes, whose addresses serve as offsets from zero.
fn from_addresses(e: &mut Emit, [addresses, mask, data]: [Value; 3], is_load: bool) -> Value {
    let (ty, words) = (e.ty(data), Type::vector(4, Type::I32));
    let (base, offsets) = (e.zero(Type::Ptr), e.bits_of(addresses));
    let (bits, shift, unsigned) = (e.i32(ty.element_bits() as i32), e.i32(0), e.i32(1));
    if is_load {
        let gather = Intrinsic::MvePredicated(Mve::VldrGatherOffset);
        let lanes = e.intrinsic(gather, &[base, offsets, bits, shift, unsigned, mask], words);
        let lanes = e.fit(lanes, ty.element_bits());
        return e.reinterpret(lanes, ty);
    }
    let lanes = e.bits_of(data);
    let lanes = e.fit(lanes, 32);
    let scatter = Intrinsic::MvePredicated(Mve::VstrScatterOffset);
    e.intrinsic(scatter, &[base, offsets, lanes, bits, shift, mask], Type::Void)
}

/// A scalar access for each lane, behind a branch unless the lane is known to be active.
fn lane_by_lane(
    e: &mut Emit,
    value: Value,
    [address, mask, mut data]: [Value; 3],
    is_load: bool,
) -> Value {
    let (ty, align) = (e.ty(data), e.func.inst(value).details.align);
    for lane in 0..ty.lanes() {
        let known = e
            .func
            .as_const(mask)
            .map(|mask| mask.member(lane.into()).and_then(|bit| bit.as_uint()) == Some(1));
        let access = |e: &mut Emit| {
            let offset = u64::from(lane) * ty.element().size();
            let (address, align) = match e.ty(address).is_vector() {
                true => (e.extract_lane(address, lane), align.max(1)),
                false => (e.offset(address, offset), align_at(align, offset)),
            };
            if is_load {
                let element = e.load(ty.element(), address, align);
                return e.insert_lane(data, element, lane);
            }
            let element = e.extract_lane(data, lane);
            e.store(element, address, align);
            data
        };
        data = match known {
            Some(false) => data,
            Some(true) => access(e),
            None => {
                let is_active = e.extract_lane(mask, lane);
                let (head, next) = e.open_before(value);
                let active = e.func.add_block_after(head);
                e.cond_br(is_active, active, next);
                e.enter(active);
                let changed = access(e);
                e.br(next);
                e.at = Position::Before(value);
                if is_load { e.phi(next, ty, &[(head, data), (active, changed)]) } else { data }
            }
        };
    }
    if is_load { data } else { e.nothing() }
}
