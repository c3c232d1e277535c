//! Predicates as numbers with a bit for each lane, and the accesses that count their lanes.

use super::layout::predicate_bits;
use super::{Emit, is_register};
use heliac_ir::{CastOp, Inst, IntPred, Intrinsic, Op, Type, Value};

pub(in crate::legalize) fn read_mask(e: &mut Emit, value: Value) -> Option<Value> {
    match e.func.inst(value).op {
        Op::ICmp(IntPred::Eq | IntPred::Ne) => any_or_all(e, value),
        Op::Intrinsic(Intrinsic::Ctpop) => count_lanes(e, value),
        Op::Intrinsic(Intrinsic::CttzElements) => Some(first_lane(e, value)),
        Op::Intrinsic(Intrinsic::MaskedExpandLoad | Intrinsic::MaskedCompressStore) => {
            Some(consecutive_access(e, value))
        }
        _ => None,
    }
}

/// A predicate's lanes as the low bits of a word, whose other bits are zero unless it has 16 lanes.
pub(super) fn packed_bits(e: &mut Emit, mask: Value) -> Value {
    let (lanes, mut bits) = (e.ty(mask).lanes(), predicate_bits(e, mask));
    let stride = 16 / lanes;
    if stride == 1 {
        return bits;
    }
    // Each step closes the gap between two groups of bits.
    for group in (0..=lanes.ilog2()).map(|step| 1 << step) {
        if group > 1 {
            let upper = e.lshr(bits, group / 2 * (stride - 1));
            bits = e.or(bits, upper);
        }
        let starts = (0..16).step_by((group * stride) as usize);
        bits = e.and(bits, starts.map(|start| ((1_u32 << group) - 1) << start).sum::<u32>());
    }
    bits
}

/// The predicate whose lanes are the bits of `number`, if nothing else needs those.
fn as_packed(e: &Emit, number: Value) -> Option<Value> {
    let mask = e.func.as_cast(number, CastOp::Bitcast)?;
    let ty = e.ty(mask);
    let is_whole = ty.is_mask() && is_register(ty, e.target) && ty.lanes() > 2;
    (is_whole && !e.ty(number).is_vector() && e.func.has_one_use(number)).then_some(mask)
}

fn any_or_all(e: &mut Emit, test: Value) -> Option<Value> {
    let (predicate, number, other) = e.func.as_icmp(test)?;
    let mask = as_packed(e, number).filter(|&mask| e.ty(mask).lanes() < 16)?;
    let all = e.func.as_int(other).filter(|other| matches!(other, 0 | -1))?;
    let firsts: i128 = (0..16).step_by(16 / e.ty(mask).lanes() as usize).map(|at| 1 << at).sum();
    let bits = predicate_bits(e, mask);
    let bits = e.and(bits, firsts);
    Some(e.cmp(predicate, bits, all & firsts))
}

fn count_lanes(e: &mut Emit, count: Value) -> Option<Value> {
    let (mask, bits) = (as_packed(e, e.func.args(count)[0])?, e.ty(count).bits());
    let lanes = Type::vector(bits, Type::Int(128 / bits));
    let (ones, zeros) = (e.int(lanes, 1), e.zero(lanes));
    let terms = e.select(mask, ones, zeros);
    let sum = e.intrinsic(Intrinsic::ReduceAdd, &[terms], lanes.element());
    Some(e.fit(sum, bits))
}

/// The number of the first lane that is not zero, or else of all the lanes.
fn first_lane(e: &mut Emit, value: Value) -> Value {
    let (mut mask, bits) = (e.func.args(value)[0], e.ty(value).bits());
    if !e.ty(mask).is_mask() {
        mask = e.cmp(IntPred::Ne, mask, 0);
    }
    let number = Type::Int(e.ty(mask).lanes());
    let packed = e.bitcast(mask, number);
    let zeros = e.total(Intrinsic::Cttz, packed);
    e.fit(zeros, bits)
}

/// The active lanes lie side by side in memory: a gather or a scatter.
fn consecutive_access(e: &mut Emit, value: Value) -> Value {
    let (mut inst, result) = e.read(value);
    let (op, data, at) = match result {
        Type::Void => (Intrinsic::MaskedScatter, e.ty(inst.args[0]), 1),
        _ => (Intrinsic::MaskedGather, result, 0),
    };
    let (mut next, mask) = (inst.args[at], inst.args[at + 1]);
    let mut addresses = e.poison(data.with_element(Type::Ptr));
    for lane in 0..data.lanes() {
        addresses = e.insert_lane(addresses, next, lane);
        let is_active = e.extract_lane(mask, lane);
        let step = e.fit(is_active, 32);
        next = e.op(Op::Gep(data.element()), &[next, step], Type::Ptr);
    }
    inst.args[at] = addresses;
    let align = inst.details.align.clamp(1, data.element().align());
    e.insert(Inst::new(Op::Intrinsic(op), &inst.args).with_align(align), result)
}
