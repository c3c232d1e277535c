//! Operations that treat each lane by itself.

use super::idioms::Saturation;
use super::layout::{Parts, Splitter, container, is_promoted, natural_lanes};
use super::{Emit, Lowered, is_register};
use heliac_ir::{BinOp, CastOp, Constant, Flags, Inst, Intrinsic, Mve, Op, Type, Value};
use heliac_target::Features;

/// Whether Helium does `op` on parts of `lanes` lanes. `source` is the type of the data that it
/// reads, and `ty` that of its result.
fn runs_at(e: &Emit, op: Op, source: Type, ty: Type, lanes: u32) -> bool {
    use Intrinsic::*;
    let promoted = is_promoted(source, lanes);
    let floats = e.target.has(Features::MVE_FP);
    match op {
        Op::Freeze | Op::Binary(BinOp::And | BinOp::Or | BinOp::Xor) => true,
        _ if lanes == 2 => false,
        Op::Select => true,
        Op::Cast(
            CastOp::Trunc | CastOp::ZExt | CastOp::SExt | CastOp::PtrToInt | CastOp::IntToPtr,
        ) => true,
        _ if source.is_mask() => false,
        Op::Cast(CastOp::FpExt | CastOp::FpTrunc) => floats && lanes == 4,
        Op::Cast(_) => floats && !promoted && !is_promoted(ty, lanes),
        Op::Binary(BinOp::FAdd | BinOp::FSub | BinOp::FMul) | Op::FNeg => floats,
        Op::Intrinsic(FAbs | Fma | FMulAdd | MinNum | MaxNum) => floats,
        Op::Intrinsic(Floor | Ceil | Trunc | Round | RoundEven | Rint | NearbyInt) => floats,
        Op::Intrinsic(FpToSiSat | FpToUiSat) => {
            floats && !promoted && source.element_bits() == ty.element_bits()
        }
        Op::FCmp(_) => floats && !promoted,
        Op::Binary(op) => source.is_int() && !op.is_division(),
        Op::ICmp(_) | Op::Intrinsic(SMin | SMax | UMin | UMax | Abs) => true,
        Op::Intrinsic(SAddSat | UAddSat | SSubSat | USubSat) => true,
        Op::Intrinsic(Ctlz | Bswap | BitReverse) => !promoted,
        _ => false,
    }
}

/// How operand `index` must fill a wider lane: by its sign (`true`), with zeros, or anyhow.
pub(super) fn extension_needed(op: Op, index: usize) -> Option<bool> {
    use Intrinsic::*;
    match op {
        Op::Binary(BinOp::Shl | BinOp::AShr) if index == 1 => Some(false),
        Op::Binary(BinOp::AShr) | Op::Cast(CastOp::SExt) | Op::Intrinsic(SMin | SMax | Abs) => {
            Some(true)
        }
        Op::Binary(BinOp::LShr) | Op::Cast(CastOp::ZExt) | Op::Intrinsic(UMin | UMax) => {
            Some(false)
        }
        Op::ICmp(predicate) => Some(predicate.is_signed()),
        _ => None,
    }
}

impl Splitter {
    fn lanes_for(&self, e: &Emit, inst: &Inst, source: Type, ty: Type) -> u32 {
        let held = inst.args.iter().filter(|&&arg| e.ty(arg).is_vector());
        let held = held.filter_map(|&arg| self.lanes_of(e, arg)).min();
        let data = [source, ty].into_iter().filter(|ty| !ty.is_mask());
        let natural = data.map(|ty| natural_lanes(ty, e.target)).min();
        let lanes = match (natural, held) {
            // A truncation costs nothing where the operand already is.
            (Some(natural), Some(held @ 4..)) if inst.op == Op::Cast(CastOp::Trunc) => {
                natural.min(held)
            }
            (Some(lanes), _) | (None, Some(lanes)) => lanes,
            (None, None) => natural_lanes(ty, e.target),
        };
        let moves_whole = inst.op == Op::Select && !e.ty(inst.args[0]).is_vector();
        // Under a predicate that is in its register, lanes of 64 bits are only moved too.
        let selects_pairs = inst.op == Op::Select
            && !ty.is_mask()
            && lanes == 2
            && self.lanes_of(e, inst.args[0]) == Some(2)
            && held == Some(2);
        if moves_whole || selects_pairs || runs_at(e, inst.op, source, ty, lanes) {
            lanes
        } else {
            1
        }
    }

    pub(super) fn lanewise(&mut self, e: &mut Emit, inst: &Inst, ty: Type) -> Lowered {
        let source = e.ty(inst.args[usize::from(inst.op == Op::Select)]);
        let lanes = self.lanes_for(e, inst, source, ty);
        let is_whole = |ty: Type| is_register(ty, e.target) && ty.lanes() == lanes;
        let chooses_masks = inst.op == Op::Select && ty.is_mask() && e.ty(inst.args[0]).is_vector();
        if is_whole(source) && is_whole(ty) && !chooses_masks {
            return Lowered::Kept;
        }
        let count = ty.lanes().div_ceil(lanes) as usize;
        let operand = |(index, &arg): (usize, &Value)| match extension_needed(inst.op, index) {
            _ if !e.ty(arg).is_vector() => vec![arg; count],
            Some(signed) => self.extended(e, arg, lanes, signed),
            None => self.parts(e, arg, lanes),
        };
        let operands: Vec<Vec<Value>> = inst.args.iter().enumerate().map(operand).collect();
        let mut model = inst.clone();
        if is_promoted(source, lanes) || is_promoted(ty, lanes) {
            model.details.flags -= Flags::POISON;
        }
        let part = |index: usize| {
            let args: Vec<Value> = operands.iter().map(|parts| parts[index]).collect();
            match lanes {
                1 => e.like(&model, &args, ty.element()),
                _ if chooses_masks => {
                    let other = e.not(args[0]);
                    let (first, second) = (e.and(args[0], args[1]), e.and(other, args[2]));
                    e.or(first, second)
                }
                _ => one_part(e, &model, &args, ty, lanes),
            }
        };
        let values = (0..count).map(part).collect();
        let extension =
            extension_needed(inst.op, 0).filter(|_| inst.op != Op::Intrinsic(Intrinsic::Abs));
        Lowered::Vector(Parts { lanes, values, extension })
    }
}

fn one_part(e: &mut Emit, model: &Inst, args: &[Value], ty: Type, lanes: u32) -> Value {
    use Intrinsic::*;
    let (part, halves) = (container(ty, lanes), Type::vector(8, Type::Half));
    let spare = part.element_bits() - ty.element_bits();
    // A half in a 32-bit lane is the bottom one of a pair, which conversions can name.
    match model.op {
        Op::Cast(CastOp::FpExt) => {
            let shifted = e.func.as_binary(args[0], BinOp::LShr);
            let top = shifted.filter(|&(_, by)| e.func.as_int(by) == Some(16)).map(|shift| shift.0);
            let args = [e.reinterpret(top.unwrap_or(args[0]), halves), e.i32(top.is_some().into())];
            e.intrinsic(Mve(self::Mve::VcvtWiden), &args, part)
        }
        Op::Cast(CastOp::FpTrunc) => {
            let args = [e.reinterpret(args[0], halves), args[0], e.i32(0)];
            let narrowed = e.same(Mve(self::Mve::VcvtNarrow), &args);
            e.reinterpret(narrowed, part)
        }
        Op::Cast(CastOp::Trunc)
            if spare == ty.element_bits()
                && spare >= 8
                && e.ty(model.args[0]).element_bits() == 2 * spare
                && e.func.has_one_use(model.args[0])
                && let Some(clamp) = Saturation::of(e.func, args[0], spare) =>
        {
            let narrowed = saturate(e, &clamp, Type::vector(2 * lanes, ty));
            e.reinterpret(narrowed, part)
        }
        Op::Cast(_) if e.ty(args[0]) == part => args[0],
        Op::Select | Op::Freeze => e.like(model, args, part),
        _ if spare > 0 && ty.is_float() => {
            let args: Vec<Value> = args.iter().map(|&arg| e.reinterpret(arg, halves)).collect();
            let result = e.like(model, &args, halves);
            e.reinterpret(result, part)
        }
        Op::Intrinsic(SAddSat | UAddSat | SSubSat | USubSat) if spare > 0 => {
            let raised: Vec<Value> = args.iter().map(|&arg| e.shl(arg, spare)).collect();
            let result = e.like(model, &raised, part);
            e.lshr(result, spare)
        }
        _ => e.like(model, args, part),
    }
}

/// Narrows into the even lanes of a `narrow`, with the shift that comes before the clamp.
fn saturate(e: &mut Emit, clamp: &Saturation, narrow: Type) -> Value {
    let kept = e.func.constant(Constant::undef(narrow));
    let modes = [!clamp.to_signed, !clamp.from_signed, false, true];
    let [to_unsigned, from_unsigned, no, yes] = modes.map(|mode| e.i32(mode.into()));
    let shift = if clamp.from_signed { BinOp::AShr } else { BinOp::LShr };
    if let Some((source, count)) = e.func.as_binary(clamp.source, shift)
        && let Some(count) = e.func.as_uint(count)
        && (1..=narrow.element_bits().into()).contains(&count)
    {
        let count = e.i32(count as i32);
        let args = [kept, source, count, yes, no, to_unsigned, from_unsigned, no];
        return e.same(Intrinsic::Mve(Mve::Vshrn), &args);
    }
    e.same(Intrinsic::Mve(Mve::Vqmovn), &[kept, clamp.source, to_unsigned, from_unsigned, no])
}
