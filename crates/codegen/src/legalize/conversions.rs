//! Conversions to, from and between floating-point types that the core lacks.

use super::Emit;
use super::floats::{computes, letter};
use super::vectors::is_register;
use heliac_ir::{
    BinOp, CastOp, Flags, FloatPred, IntPred, Intrinsic, Mve, Op, Position, Type, Value,
};
use heliac_target::Features;

pub(super) fn expand(e: &mut Emit, value: Value) -> Option<Value> {
    let (operand, to) = (*e.func.args(value).first()?, e.ty(value));
    match e.func.inst(value).op {
        Op::Intrinsic(which @ (Intrinsic::FpToSiSat | Intrinsic::FpToUiSat)) => {
            saturating(e, operand, to, which)
        }
        Op::Cast(op @ (CastOp::FpToSi | CastOp::FpToUi)) => to_integer(e, value, op, operand),
        Op::Cast(op @ (CastOp::SiToFp | CastOp::UiToFp)) => from_integer(e, op, operand, to),
        Op::Cast(CastOp::FpExt | CastOp::FpTrunc) if !to.is_vector() => between(e, operand, to),
        _ => None,
    }
}

fn between(e: &mut Emit, operand: Value, to: Type) -> Option<Value> {
    let (single, double) = (e.target.has(Features::FP32), e.target.has(Features::FP64));
    // libgcc has the half-precision helpers only under these names, which compiler-rt has too.
    Some(match (e.ty(operand), to) {
        (Type::Half, Type::Float) if !single => {
            let bits = e.bits_of(operand);
            let word = e.fit(bits, 32);
            e.helper("__gnu_h2f_ieee", &[word], to)
        }
        (Type::Float, Type::Half) if !single => e.helper("__gnu_f2h_ieee", &[operand], to),
        (Type::Float, Type::Double) if !double => e.helper("__aeabi_f2d", &[operand], to),
        (Type::Double, Type::Float) if !double => e.helper("__aeabi_d2f", &[operand], to),
        _ if e.target.has(Features::FP64 | Features::FPV5) => return None,
        (Type::Half, Type::Double) => {
            let single = e.cast(CastOp::FpExt, operand, Type::Float);
            e.cast(CastOp::FpExt, single, to)
        }
        (Type::Double, Type::Half) => {
            let single = round_to_odd(e, operand);
            e.cast(CastOp::FpTrunc, single, to)
        }
        _ => return None,
    })
}

/// A double as a single, rounded toward zero with its last bit set if anything was lost. Rounding
/// that again gives what rounding once would.
fn round_to_odd(e: &mut Emit, double: Value) -> Value {
    let nearest = e.cast(CastOp::FpTrunc, double, Type::Float);
    let back = e.cast(CastOp::FpExt, nearest, Type::Double);
    let sizes = [back, double].map(|number| e.same(Intrinsic::FAbs, &[number]));
    let (grew, inexact) =
        (e.fcmp(FloatPred::Ogt, sizes[0], sizes[1]), e.fcmp(FloatPred::One, back, double));
    let (bits, grew, inexact) = (e.bits_of(nearest), e.fit(grew, 32), e.fit(inexact, 32));
    let bits = e.sub(bits, grew);
    let bits = e.or(bits, inexact);
    e.reinterpret(bits, Type::Float)
}

/// The width at which lanes of these two types are converted, if it is not what they have.
fn common_width(float: Type, integer: Type) -> Option<u32> {
    let (float, integer) = (float.element_bits(), integer.element_bits());
    (float != integer && float.max(integer) <= 32).then(|| float.max(integer).next_power_of_two())
}

fn float_of_width(shape: Type, bits: u32) -> Type {
    shape.with_element(if bits == 16 { Type::Half } else { Type::Float })
}

fn to_integer(e: &mut Emit, value: Value, op: CastOp, operand: Value) -> Option<Value> {
    let to = e.ty(value);
    let (from, bits) = (e.ty(operand), to.element_bits());
    let through = |e: &mut Emit, float: Type, width: u32| {
        let wider = e.cast(CastOp::FpExt, operand, float);
        let integer = e.cast(op, wider, to.with_element(Type::Int(width)));
        e.fit(integer, bits)
    };
    if to.is_vector() {
        return common_width(from, to).map(|width| through(e, float_of_width(from, width), width));
    }
    Some(match bits {
        ..=32 if computes(from, e.target) => return None,
        _ if from == Type::Half => through(e, Type::Float, bits),
        64 if !e.target.for_size => to_long(e, value, op, operand),
        32 | 64 => by_helper(e, op, operand, to),
        ..64 => through(e, from, bits.next_multiple_of(32)),
        _ => to_wide_integer(e, operand, bits),
    })
}

fn by_helper(e: &mut Emit, op: CastOp, operand: Value, to: Type) -> Value {
    let sign = if op == CastOp::FpToUi { "u" } else { "" };
    let size = if to.bits() == 32 { 'i' } else { 'l' };
    e.helper(&format!("__aeabi_{}2{sign}{size}z", letter(e.ty(operand))), &[operand], to)
}

/// Puts the significand at the top of 64 bits, and shifts it down. The libraries' helpers compute in
/// double precision, which takes several times as long. They still get what may be out of range, as
/// `llrint` and its kin rely on them for the invalid-operation flag.
fn to_long(e: &mut Emit, inst: Value, op: CastOp, operand: Value) -> Value {
    let (width, exponent_bits) = if e.ty(operand) == Type::Double { (64, 11) } else { (32, 8) };
    let (signed, bits) = (op == CastOp::FpToSi, e.bits_of(operand));
    let top = e.lshr(bits, width - 32);
    let top = e.fit(top, 32);
    // Left with its sign, a negative number's exponent is out of range.
    let exponent = e.lshr(top, 31 - exponent_bits);
    let exponent = if signed { e.and(exponent, (1 << exponent_bits) - 1) } else { exponent };
    let unshifted = e.i32((1 << (exponent_bits - 1)) - 1 + 63);
    let down = e.sub(unshifted, exponent);
    let is_large = e.cmp(IntPred::Slt, down, i32::from(signed));
    let (head, join) = e.open_before(inst);
    let [usual, large] = [(); 2].map(|()| e.func.add_block_after(head));
    e.cond_br(is_large, large, usual);

    e.enter(large);
    let helped = by_helper(e, op, operand, Type::I64);
    let jump = e.br(join);
    e.func.details_mut(jump).flags |= Flags::COLD;

    e.enter(usual);
    let wide = e.fit(bits, 64);
    let fraction = e.shl(wide, 64 - width + exponent_bits);
    let (significand, amount) = (e.or(fraction, 1_u64 << 63), e.fit(down, 64));
    let (size, is_lost) = (e.lshr(significand, amount), e.cmp(IntPred::Ugt, down, 63));
    let mut shifted = e.pick(is_lost, 0, size);
    if signed {
        let sign = e.apply(BinOp::AShr, top, 31);
        let sign = e.widen(sign, 64, true);
        let flipped = e.apply(BinOp::Xor, shifted, sign);
        shifted = e.sub(flipped, sign);
    }
    e.br(join);
    e.at = Position::Before(inst);
    e.phi(join, Type::I64, &[(usual, shifted), (large, helped)])
}

/// Shifts the significand into place.
fn to_wide_integer(e: &mut Emit, operand: Value, width: u32) -> Value {
    const UNIT_EXPONENT: i32 = 1023 + 52;
    let double = e.cast(CastOp::FpExt, operand, Type::Double);
    let bits = e.bits_of(double);
    let (exponent, fraction) = (e.lshr(bits, 52), e.and(bits, (1_u64 << 52) - 1));
    let (exponent, significand) = (e.and(exponent, 0x7ff), e.or(fraction, 1_u64 << 52));
    let up = e.sub(exponent, UNIT_EXPONENT);
    let (down, most) = (e.neg(up), e.int(Type::I64, 63));
    let down = e.same(Intrinsic::UMin, &[down, most]);
    let small = e.lshr(significand, down);
    let (small, significand, amount) =
        (e.fit(small, width), e.fit(significand, width), e.fit(up, width));
    let (large, is_small) = (e.shl(significand, amount), e.cmp(IntPred::Slt, up, 0));
    let size = e.pick(is_small, small, large);
    let (is_negative, negated) = (e.cmp(IntPred::Slt, bits, 0), e.neg(size));
    e.pick(is_negative, negated, size)
}

/// Going by way of single precision to half rounds twice only numbers that overflow anyway.
fn from_integer(e: &mut Emit, op: CastOp, operand: Value, to: Type) -> Option<Value> {
    let (bits, signed) = (e.ty(operand).element_bits(), op == CastOp::SiToFp);
    let through = |e: &mut Emit, width: u32, float: Type| {
        let wider = e.widen(operand, width, signed);
        let number = e.cast(op, wider, float);
        e.cast(CastOp::FpTrunc, number, to)
    };
    if to.is_vector() {
        return common_width(to, e.ty(operand))
            .map(|width| through(e, width, float_of_width(to, width)));
    }
    Some(match bits {
        ..=32 if computes(to, e.target) => return None,
        _ if to == Type::Half => through(e, bits, Type::Float),
        32 | 64 => {
            let (sign, size) = (if signed { "" } else { "u" }, if bits == 32 { 'i' } else { 'l' });
            e.helper(&format!("__aeabi_{sign}{size}2{}", letter(to)), &[operand], to)
        }
        ..64 => through(e, bits.next_multiple_of(32), to),
        _ => from_wide_integer(e, operand, to, signed),
    })
}

/// Converts the top 64 bits, with the last one set if any below them is, and scales the result.
fn from_wide_integer(e: &mut Emit, operand: Value, to: Type, signed: bool) -> Value {
    let width = e.ty(operand).bits();
    let size = if signed { e.total(Intrinsic::Abs, operand) } else { operand };
    let (zeros, most) = (e.total(Intrinsic::Ctlz, size), e.i32(width as i32 - 64));
    let zeros = e.fit(zeros, 32);
    let dropped = e.same(Intrinsic::USubSat, &[most, zeros]);
    let amount = e.fit(dropped, width);
    let top = e.lshr(size, amount);
    let back = e.shl(top, amount);
    let inexact = e.cmp(IntPred::Ne, back, size);
    let (top, inexact) = (e.fit(top, 64), e.fit(inexact, 64));
    let top = e.or(top, inexact);
    let number = e.cast(CastOp::UiToFp, top, to);
    let number = e.same(Intrinsic::Ldexp, &[number, dropped]);
    if !signed {
        return number;
    }
    let (is_negative, negated) = (e.cmp(IntPred::Slt, operand, 0), e.op(Op::FNeg, &[number], to));
    e.pick(is_negative, negated, number)
}

/// The core's own conversions saturate, and give 0 for a NaN.
fn saturating(e: &mut Emit, operand: Value, to: Type, which: Intrinsic) -> Option<Value> {
    let (from, bits, signed) = (e.ty(operand), to.element_bits(), which == Intrinsic::FpToSiSat);
    let native = match from.is_vector() {
        true if from.bits() >= 128
            && e.target.has(Features::MVE_FP)
            && from.element_bits() <= 32 =>
        {
            from.element_bits()
        }
        false if computes(from, e.target) => 32,
        true => return None,
        false => 0,
    };
    if bits == native {
        let unsigned = e.i32((!signed).into());
        return is_register(from, e.target)
            .then(|| e.intrinsic(Intrinsic::Mve(Mve::VcvtIntFp), &[operand, unsigned], to));
    } else if bits < native {
        let ty = to.with_element(Type::Int(native));
        let (wide, high) =
            (e.intrinsic(which, &[operand], ty), e.int(ty, (1 << (bits - u32::from(signed))) - 1));
        let mut clamped =
            e.same(if signed { Intrinsic::SMin } else { Intrinsic::UMin }, &[wide, high]);
        if signed {
            let low = e.int(ty, -1 << (bits - 1));
            clamped = e.same(Intrinsic::SMax, &[clamped, low]);
        }
        return Some(e.fit(clamped, bits));
    } else if from.is_vector() {
        return None;
    }
    let number =
        if from == Type::Half { e.cast(CastOp::FpExt, operand, Type::Float) } else { operand };
    let limit = 2_f64.powi((bits - u32::from(signed)) as i32);
    let plain = e.cast(if signed { CastOp::FpToSi } else { CastOp::FpToUi }, number, to);
    let ones = e.int(to, -1);
    let greatest = e.lshr(ones, u32::from(signed));
    let least = e.apply(BinOp::Xor, greatest, -1);
    let too_high = e.compare(FloatPred::Oge, number, limit);
    let too_low = e.compare(FloatPred::Ole, number, if signed { -limit } else { 0.0 });
    let is_nan = e.fcmp(FloatPred::Uno, number, number);
    let result = e.pick(too_high, greatest, plain);
    let result = e.pick(too_low, least, result);
    Some(e.pick(is_nan, 0, result))
}
