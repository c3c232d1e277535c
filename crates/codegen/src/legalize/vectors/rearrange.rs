//! Moves of many lanes at once, which Helium makes best on the way to or from memory.

use super::movement::{as_strided, interleaved_runs};
use super::{Emit, has_lanes_for, is_register};
use crate::legalize::emit::int_like;
use heliac_ir::{CastOp, Constant, IntPred, Intrinsic, Mve, Op, Position, Type, Value};
use heliac_target::Features;

const VECTOR_BYTES: u64 = 16;
/// Up to so many lanes are moved one by one, at two instructions each.
const MAX_MOVED_LANES: usize = 4;

pub(in crate::legalize) fn rearrange(e: &mut Emit, value: Value) -> Option<Value> {
    if !e.target.has(Features::MVE) {
        return None;
    }
    match e.func.inst(value).op {
        Op::Load(_) if e.ty(value).bits() > 128 => deinterleave(e, value),
        Op::Store(_) if e.ty(e.func.args(value)[0]).bits() > 128 => interleave(e, value),
        Op::Cast(CastOp::Bitcast) => spread_bits(e, value),
        Op::ExtractElement => look_up(e, value),
        Op::Shuffle(picks) if e.ty(value).is_mask() => shuffle_mask(e, value, &picks),
        Op::Shuffle(picks) => shuffle_in_memory(e, value, &picks),
        _ => None,
    }
}

/// Whether `vld2` and its kin can make the access, whose fields are vectors of type `field`.
fn has_records(e: &Emit, access: Value, field: Type) -> bool {
    let inst = e.func.inst(access);
    matches!(field.element_bits(), 8 | 16 | 32)
        && !field.is_ptr()
        && field.bits().is_multiple_of(128)
        && 8 * inst.details.align >= field.element_bits()
        && !(inst.memory_effects().reads && inst.memory_effects().writes)
}

/// Joins vectors of one type, of which there are a power of two.
pub(in crate::legalize) fn concatenate(e: &mut Emit, parts: &[Value]) -> Value {
    if let [only] = parts {
        return *only;
    }
    let (low, high) = parts.split_at(parts.len() / 2);
    let (low, high) = (concatenate(e, low), concatenate(e, high));
    let all: Vec<i32> = (0..2 * e.ty(low).lanes() as i32).collect();
    e.shuffle(low, high, &all)
}

/// A load whose users each take every second or every fourth lane.
fn deinterleave(e: &mut Emit, load: Value) -> Option<Value> {
    let users = e.func.users(load).to_vec();
    let (whole, field) = (e.ty(load), e.ty(*users.first()?));
    let count = whole.lanes() / field.lanes();
    let field_of = |&user: &Value| {
        let Op::Shuffle(picks) = e.func.inst(user).op else { return None };
        let first = u32::try_from(picks[0]).ok().filter(|&first| first < count)?;
        let is_regular =
            (0..).zip(picks.iter()).all(|(at, &pick)| pick == (first + at * count) as i32);
        (is_regular && e.ty(user) == field && e.func.args(user)[0] == load).then_some(first)
    };
    let fields: Vec<u32> = users.iter().map(field_of).collect::<Option<_>>()?;
    let (registers, address) = (field.bits() / 128, e.func.args(load)[0]);
    if !(matches!(count, 2 | 4)
        && count * field.lanes() == whole.lanes()
        && has_records(e, load, field)
        && registers.is_power_of_two())
    {
        return None;
    }
    let register = Type::vector(field.lanes() / registers, field);
    let op = Intrinsic::Mve(if count == 2 { Mve::Vld2q } else { Mve::Vld4q });
    let group = |index: u32| {
        let address = e.offset(address, u64::from(index * count) * VECTOR_BYTES);
        e.intrinsic(op, &[address], Type::tuple(&vec![register; count as usize]))
    };
    let groups: Vec<Value> = (0..registers).map(group).collect();
    for (user, field) in users.into_iter().zip(fields) {
        let parts: Vec<Value> = groups.iter().map(|&group| e.extract_value(group, field)).collect();
        let joined = concatenate(e, &parts);
        e.func.replace(user, joined);
    }
    Some(e.poison(whole))
}

/// Whether a shuffle interleaves what was just narrowed, which one move does for each register.
fn is_narrowing_move(e: &Emit, shuffle: Value, picks: &[i32]) -> bool {
    let (args, ty) = (e.func.args(shuffle), e.ty(shuffle));
    let is_narrowed = |&operand: &Value| match e.func.op(operand) {
        Some(Op::Cast(CastOp::Trunc | CastOp::FpTrunc)) => {
            e.ty(e.func.args(operand)[0]).element_bits() == 2 * ty.element_bits()
        }
        _ => e.func.is_undefined(operand),
    };
    args.iter().all(is_narrowed) && interleaved_runs(e.ty(args[0]).lanes(), ty, picks).is_some()
}

/// A store of a shuffle that takes a lane from each of two or four runs in turn.
fn interleave(e: &mut Emit, store: Value) -> Option<Value> {
    let &[value, address] = e.func.args(store) else { return None };
    let (Op::Shuffle(picks), &[first, second]) = (e.func.op(value)?, e.func.args(value)) else {
        return None;
    };
    let is_interleaved = |&count: &usize| {
        let run = |at: usize| picks[at % count] + (at / count) as i32;
        picks.len().is_multiple_of(count)
            && has_records(e, store, Type::vector((picks.len() / count) as u32, e.ty(value)))
            && picks.iter().enumerate().all(|(at, &pick)| pick >= 0 && pick == run(at))
    };
    let count = [2, 4].into_iter().find(is_interleaved)?;
    if is_narrowing_move(e, value, &picks) {
        return None;
    }
    let lanes = 128 / e.ty(value).element_bits() as usize;
    let op = Intrinsic::Mve(if count == 2 { Mve::Vst2q } else { Mve::Vst4q });
    for (index, group) in (0..).zip(picks.chunks(count * lanes)) {
        let mut args = vec![e.offset(address, index * count as u64 * VECTOR_BYTES)];
        for &start in &group[..count] {
            args.push(e.shuffle(first, second, &(start..start + lanes as i32).collect::<Vec<_>>()));
        }
        for stage in 0..count {
            let stage = e.i32(stage as i32);
            e.intrinsic(op, &[&args[..], &[stage]].concat(), Type::Void);
        }
    }
    Some(e.nothing())
}

/// Room on the stack for two vectors, which all of a function's moves share.
pub(super) fn scratch(e: &mut Emit) -> Value {
    let name = Some("heliac.lanes".into());
    let is_scratch = |&inst: &Value| e.func.inst(inst).details.name == name;
    let known = e.func.insts(e.func.entry()).find(is_scratch);
    known.unwrap_or_else(|| {
        let slot = e.slot(2 * VECTOR_BYTES);
        e.func.details_mut(slot).name = name;
        slot
    })
}

/// A cast between a short vector, whose lanes are held wider, and the same bits side by side.
fn spread_bits(e: &mut Emit, cast: Value) -> Option<Value> {
    let (source, to) = (e.func.args(cast)[0], e.ty(cast));
    let from = e.ty(source);
    let is_spread = |ty: Type| {
        matches!((ty.lanes(), ty.element_bits()), (4 | 8, 8) | (4, 16))
            && from.lanes() != to.lanes()
    };
    let is_by_lane = |inst: &Value| matches!(e.func.op(*inst), Some(Op::ExtractElement));
    if !(is_spread(from) || is_spread(to))
        || from.is_mask()
        || to.is_mask()
        || e.func.as_const(source).is_some()
        || e.func.op(source) == Some(Op::InsertElement)
        || e.func.users(cast).iter().all(is_by_lane)
    {
        return None;
    }
    let slot = scratch(e);
    e.store(source, slot, 8);
    Some(e.load(to, slot, 8))
}

/// The lanes of a predicate are moved as those of a vector.
fn shuffle_mask(e: &mut Emit, shuffle: Value, picks: &[i32]) -> Option<Value> {
    let (inst, ty) = e.read(shuffle);
    let is_whole = is_register(ty, e.target) && ty.lanes() > 2 && e.ty(inst.args[0]) == ty;
    if !is_whole || e.func.as_splat(shuffle).is_some() {
        return None;
    }
    let wide = ty.with_element(Type::Int(128 / ty.lanes()));
    let [first, second] = [0, 1].map(|index| match e.func.is_undefined(inst.args[index]) {
        true => e.poison(wide),
        false => e.cast(CastOp::SExt, inst.args[index], wide),
    });
    let moved = e.shuffle(first, second, picks);
    Some(e.cmp(IntPred::Ne, moved, 0))
}

/// Whether selection has a short way to make a shuffle of bytes or halfwords.
fn is_direct(picks: &[i32]) -> bool {
    let count = picks.len() as i32;
    let defined = || (0..).zip(picks.iter().copied()).filter(|pick| pick.1 >= 0);
    let Some((place, lead)) = defined().next() else { return true };
    let moved = |start: i32| defined().filter(|&(at, pick)| pick != start + at).count();
    let group = (place ^ lead) % count + 1;
    let per_word = count / 4;
    let word_of = |at: i32| defined().find(|own| own.0 / per_word == at / per_word);
    let moves_words = defined().all(|(at, pick)| {
        pick % per_word == at % per_word
            && word_of(at).is_some_and(|own| own.1 - own.0 == pick - at)
    });
    moved(0).min(moved(count)) <= MAX_MOVED_LANES
        || moves_words
        || defined().all(|(at, pick)| pick % count == at)
        || defined().all(|(_, pick)| pick == lead)
        || group.count_ones() == 1 && defined().all(|(at, pick)| at ^ pick == place ^ lead)
        || defined().all(|(at, pick)| pick % count / 2 == at / 2)
}

/// Stores the operands, and reads the lanes back by one access.
fn shuffle_in_memory(e: &mut Emit, shuffle: Value, picks: &[i32]) -> Option<Value> {
    let (ty, args) = (e.ty(shuffle), e.func.args(shuffle));
    if !is_register(ty, e.target) || ty.lanes() < 8 || e.ty(args[0]) != ty || is_direct(picks) {
        return None;
    }
    // Tail predication would cut the stores short.
    let counts_lanes = |inst: Value| match e.func.inst(inst).op {
        Op::Intrinsic(Intrinsic::Mve(op)) => op.vctp_lanes().is_some(),
        _ => false,
    };
    if as_strided(e, shuffle, picks).is_some()
        || is_narrowing_move(e, shuffle, picks)
        || e.func.all_insts().any(counts_lanes)
    {
        return None;
    }
    let (mut sources, count) = ([args[0], args[1]], picks.len() as i32);
    let (bytes, slot) = (ty.element_bits() / 8, scratch(e));
    let is_single = picks.iter().all(|&pick| pick < count);
    let (place, &lead) = (0..).zip(picks).find(|pick| *pick.1 >= 0)?;
    let start = (lead - place).rem_euclid(count);
    let follows = |lane: &dyn Fn(i32) -> i32| {
        (0..).zip(picks).all(|(at, &pick)| pick < 0 || pick == lane(at))
    };
    let rotates = is_single && follows(&|at| (start + at) % count);
    if rotates {
        sources[1] = sources[0];
    }
    for (index, source) in (0..).zip(sources).take(if is_single && !rotates { 1 } else { 2 }) {
        let address = e.offset(slot, index * VECTOR_BYTES);
        e.store(source, address, 8);
    }
    if rotates || follows(&|at| start + at) {
        let address = e.offset(slot, u64::from(start as u32 * bytes));
        return Some(e.load(ty, address, bytes));
    }
    let integers = ty.with_element(Type::Int(8 * bytes));
    let offset =
        |&pick: &i32| Constant::int(integers.element(), (pick.max(0) * bytes as i32).into());
    let offsets = e.func.constant(Constant::vector(picks.iter().map(offset).collect()));
    let [bits, shift, unsigned] = [8 * bytes as i32, 0, 1].map(|mode| e.i32(mode));
    let gather = Intrinsic::Mve(Mve::VldrGatherOffset);
    let lanes = e.intrinsic(gather, &[slot, offsets, bits, shift, unsigned], integers);
    Some(e.reinterpret(lanes, ty))
}

/// A vector that is filled, lane by lane, from a table at the lanes of a vector of indices.
/// `first` reads the table for lane 0.
fn look_up(e: &mut Emit, first: Value) -> Option<Value> {
    let func = &*e.func;
    let &[table, index] = func.args(first) else { return None };
    let as_extract = |value: Value| match (func.op(value)?, func.args(value)) {
        (Op::ExtractElement, &[vector, lane]) => Some((vector, lane)),
        _ => None,
    };
    let (indices, ty) = (as_extract(index)?.0, e.ty(table));
    let (integers, mut reads) = (int_like(ty), Vec::new());
    if !is_register(ty, e.target) || !has_lanes_for(ty, e.target) || e.ty(indices) != integers {
        return None;
    }
    let mut filled = first;
    for lane in 0..ty.lanes() {
        let &[insert] = func.users(filled) else { return None };
        let &[before, read, place] = func.args(insert) else { return None };
        let (from, index) = as_extract(read)?;
        let is_lane = |value| func.as_uint(value) == Some(lane.into());
        let is_step = func.op(insert) == Some(Op::InsertElement)
            && e.ty(insert) == ty
            && filled == if lane == 0 { read } else { before }
            && is_lane(place)
            && (from == table && func.has_one_use(read))
            && as_extract(index).is_some_and(|(from, at)| from == indices && is_lane(at));
        if !is_step {
            return None;
        }
        filled = insert;
        reads.push(read);
    }
    let (slot, resume) = (scratch(e), std::mem::replace(&mut e.at, Position::Before(filled)));
    e.store(table, slot, 8);
    // An index past the end gives poison, but must not fault.
    let offsets = e.and(indices, ty.lanes() - 1);
    let modes = [ty.element_bits(), (ty.element_bits() / 8).ilog2(), 1];
    let [bits, shift, unsigned] = modes.map(|mode| e.i32(mode as i32));
    let gather = Intrinsic::Mve(Mve::VldrGatherOffset);
    let lanes = e.intrinsic(gather, &[slot, offsets, bits, shift, unsigned], integers);
    let (lanes, unused) = (e.reinterpret(lanes, ty), e.poison(ty.element()));
    e.at = resume;
    e.func.replace(filled, lanes);
    reads[1..].iter().for_each(|&read| e.func.replace(read, unused));
    Some(unused)
}
