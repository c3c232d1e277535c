//! Cheaper floating point with the same results, to the last bit. It needs no `-ffast-math`.
//!
//! ```text
//! (float)i / 255.0f     =>   fma(x, high, x * low)     where high + low is 1 / 255
//! (int)((double)x + 0.5)   =>   (int)(x + 0.49999997f)
//! clamp((int)(x + (x < 0 ? -0.5f : 0.5f)))   =>   clamp((int)roundf(fma(x, tiny, x)))
//! ```
//!
//! If the divisor's significand is an odd `y` times a power of two, no quotient lies nearer to a tie
//! than 2⁻²⁵ / `y` of itself. Before its one rounding, the sum is within 2⁻⁴⁶ of the quotient.

use crate::Context;
use heliac_ir::{
    BinOp, Builder, CastOp, Constant, FloatPred, FnFlags, Function, IntPred, Intrinsic, Op, Type,
    Value,
};

/// The most significant bits of a divisor.
const DIVISOR_BITS: u32 = 20;
/// How many operations are followed back to a conversion.
const MAX_DEPTH: u32 = 4;
/// From here on every `float` is a whole number.
const ALL_WHOLE: i128 = 1 << 23;
/// Just over half of the last place of a number whose digits are all ones.
const TINY_SHARE: f32 = (1.0 + 1.0 / (1 << 20) as f32) / (1 << 25) as f32;
/// Up to here that share carries no other number to a half.
const MOST_NUDGED: i128 = 1 << 18;

pub(crate) fn run(func: &mut Function, cx: &mut Context) {
    if func.signature.attrs.flags.contains(FnFlags::STRICTFP) {
        return;
    }
    for inst in func.all_insts().collect::<Vec<_>>() {
        let cheaper = match func.inst(inst).op {
            Op::Binary(BinOp::FDiv) if !cx.optimises_for_size(func) => quotient(func, cx, inst),
            Op::Cast(cast @ (CastOp::FpToSi | CastOp::FpToUi)) => {
                rounding(func, cx, inst, cast).or_else(|| clamped_rounding(func, cx, inst))
            }
            _ => None,
        };
        if let Some(cheaper) = cheaper {
            func.replace_uses(inst, cheaper);
            func.remove_if_dead(inst);
        }
    }
}

fn float(func: &Function, value: Value) -> Option<f64> {
    func.as_const(value)?.as_float()
}

/// The weight of the lowest set bit of a finite number that is not zero.
fn last_digit(number: f64) -> f64 {
    let unit = number.abs().next_up() - number.abs();
    unit * 2f64.powi(((number.abs() / unit) as u64).trailing_zeros() as i32)
}

/// A power of two of which `value` is a multiple, if it is finite.
fn quantum(func: &Function, value: Value, depth: u32) -> Option<f64> {
    if let Some(constant) = float(func, value) {
        return Some(if constant.is_normal() { last_digit(constant) } else { 1.0 });
    }
    let of = |index: usize| quantum(func, func.args(value)[index], depth.checked_sub(1)?);
    match func.op(value)? {
        Op::Cast(CastOp::SiToFp | CastOp::UiToFp) => Some(1.0),
        Op::FNeg | Op::Intrinsic(Intrinsic::FAbs) => of(0),
        Op::Binary(BinOp::FAdd | BinOp::FSub) => Some(of(0)?.min(of(1)?)),
        Op::Binary(BinOp::FMul) => Some(of(0)? * of(1)?),
        Op::Intrinsic(Intrinsic::FMulAdd | Intrinsic::Fma) => Some((of(0)? * of(1)?).min(of(2)?)),
        _ => None,
    }
}

/// Both parts of the reciprocal have its sign, so zeros and infinities keep theirs.
fn reciprocal(divisor: f64) -> [f32; 2] {
    let whole = divisor.abs().recip();
    let nearest = whole as f32;
    let high = if f64::from(nearest) > whole { nearest.next_down() } else { nearest };
    [high, (whole - f64::from(high)) as f32].map(|part| part.copysign(divisor as f32))
}

fn quotient(func: &mut Function, cx: &Context, division: Value) -> Option<Value> {
    let (x, divisor) = func.as_binary(division, BinOp::FDiv)?;
    let divisor = float(func, divisor).filter(|by| func.ty(x) == Type::Float && by.is_normal())?;
    let [high, low] = reciprocal(divisor);
    let least_product = quantum(func, x, MAX_DEPTH)? * f64::from(low.abs());
    let suits = divisor.abs() / last_digit(divisor) < f64::from(1 << DIVISOR_BITS)
        && high.is_normal()
        && low.is_normal()
        && least_product >= f64::from(f32::MIN_POSITIVE);
    if !suits {
        return None;
    }
    let [high, low] =
        [high, low].map(|part| func.constant(Constant::float(Type::Float, part.into())));
    let mut b = Builder::before(func, division);
    let small = b.binary(BinOp::FMul, x, low);
    let sum = b.intrinsic(Intrinsic::Fma, &[x, high, small], Type::Float);
    if cx.target.becomes_call(func, sum) || !func.may("multiplied by a reciprocal", division) {
        func.remove_if_dead(sum);
        return None;
    }
    Some(sum)
}

/// What is added to a `float` before it is truncated.
enum Nudge {
    Up,
    /// A half of the number's own sign: up if this condition has this value.
    Away(Value, bool),
    /// The same by `copysign`.
    Signed,
}

/// `wide` is `x` as a `double`.
fn nudge(func: &Function, addend: Value, [x, wide]: [Value; 2]) -> Option<Nudge> {
    use FloatPred::*;
    if float(func, addend) == Some(0.5) {
        return Some(Nudge::Up);
    }
    if let (Some(Op::Intrinsic(Intrinsic::CopySign)), &[half, sign]) =
        (func.op(addend), func.args(addend))
    {
        let is_it = float(func, half).map(f64::abs) == Some(0.5) && [x, wide].contains(&sign);
        return is_it.then_some(Nudge::Signed);
    }
    let (test, first, second) = func.as_select(addend)?;
    let is_positive = match func.op(test)? {
        Op::FCmp(Ogt | Oge | Ugt | Uge) => true,
        Op::FCmp(Olt | Ole | Ult | Ule) => false,
        _ => return None,
    };
    let (&[tested, zero], half) = (func.args(test), if is_positive { 0.5 } else { -0.5 }) else {
        return None;
    };
    let is_it = [x, wide].contains(&tested)
        && [zero, first, second].map(|value| float(func, value)) == [0.0, half, -half].map(Some);
    is_it.then_some(Nudge::Away(test, is_positive))
}

/// The greatest `float` below a half carries no number to a whole one that a half would not. It is
/// lost only on a negative number that is so large as to have no fraction.
fn rounding(func: &mut Function, cx: &Context, conversion: Value, cast: CastOp) -> Option<Value> {
    let (sum, ty) = (func.args(conversion)[0], func.ty(conversion));
    let (a, b) = func.as_binary(sum, BinOp::FAdd).filter(|_| func.ty(sum) == Type::Double)?;
    let (x, nudge) = [(a, b), (b, a)].into_iter().find_map(|(wide, addend)| {
        let x = func.as_cast(wide, CastOp::FpExt).filter(|&x| func.ty(x) == Type::Float)?;
        Some((x, nudge(func, addend, [x, wide])?))
    })?;
    let is_helium = cx.target.vector_unit().is_some_and(|unit| unit.is_helium);
    let gains = func.has_one_use(sum) && (is_helium || cx.target.becomes_call(func, sum));
    if ty.bits() > 32 || !gains || !func.may("rounded in single precision", conversion) {
        return None;
    }
    let nearly_half = f64::from(0.5f32.next_down());
    let [up, down] =
        [nearly_half, -nearly_half].map(|by| func.constant(Constant::float(Type::Float, by)));
    let mut b = Builder::before(func, conversion);
    let addend = match nudge {
        Nudge::Up => up,
        Nudge::Signed => b.intrinsic(Intrinsic::CopySign, &[up, x], Type::Float),
        Nudge::Away(test, true) => b.select(test, up, down),
        Nudge::Away(test, false) => b.select(test, down, up),
    };
    let nudged = b.binary(BinOp::FAdd, x, addend);
    let whole = b.cast(cast, nudged, ty);
    if !matches!((nudge, cast), (Nudge::Up, CastOp::FpToSi)) || ty.bits() <= ALL_WHOLE.ilog2() + 1 {
        return Some(whole);
    }
    let is_lost = b.icmp_imm(IntPred::Slt, whole, -ALL_WHOLE);
    let lost = b.cast(CastOp::ZExt, is_lost, ty);
    Some(b.binary(BinOp::Add, whole, lost))
}

/// Whether every use of an integer sees it clamped within [`MOST_NUDGED`].
fn is_clamped(func: &Function, value: Value) -> bool {
    let bound = |user: Value| match (func.op(user)?, func.args(user)) {
        (Op::Intrinsic(op @ (Intrinsic::SMin | Intrinsic::SMax)), &[_, bound]) => {
            func.as_int(bound).filter(|bound| bound.abs() <= MOST_NUDGED).map(|_| op)
        }
        _ => None,
    };
    let is_first_of_two = |&first: &Value| {
        let is_other = |&second: &Value| bound(second).is_some_and(|op| Some(op) != bound(first));
        bound(first).is_some() && func.users(first).iter().all(is_other)
    };
    func.ty(value).bits() <= MOST_NUDGED.ilog2() || func.users(value).iter().all(is_first_of_two)
}

/// Adding a half and truncating differs from `roundf` only for the greatest `float` below a half,
/// which the tiny share carries up to it, and for large numbers that the clamp hides.
fn clamped_rounding(func: &mut Function, cx: &Context, conversion: Value) -> Option<Value> {
    let (sum, ty) = (func.as_cast(conversion, CastOp::FpToSi)?, func.ty(conversion));
    let (a, b) = func.as_binary(sum, BinOp::FAdd).filter(|_| func.ty(sum) == Type::Float)?;
    let (x, _) = [(a, b), (b, a)].into_iter().find(|&(x, addend)| {
        matches!(nudge(func, addend, [x, x]), Some(Nudge::Away(..) | Nudge::Signed))
    })?;
    if ty.bits() > 32 || !func.has_one_use(sum) || !is_clamped(func, conversion) {
        return None;
    }
    let share = func.constant(Constant::float(Type::Float, TINY_SHARE.into()));
    let mut b = Builder::before(func, conversion);
    let nudged = b.intrinsic(Intrinsic::Fma, &[x, share, x], Type::Float);
    let rounded = b.intrinsic(Intrinsic::Round, &[nudged], Type::Float);
    let whole = b.cast(CastOp::FpToSi, rounded, ty);
    if cx.target.becomes_call(func, rounded) || !func.may("rounded by one instruction", conversion)
    {
        func.remove_if_dead(whole);
        return None;
    }
    Some(whole)
}

#[cfg(test)]
mod tests {
    use super::{TINY_SHARE, reciprocal};

    #[test]
    fn a_tiny_share_makes_rounding_agree_with_adding_a_half() {
        for power in [-3, -2, -1, 0, 1, 14, 17, 18] {
            let first = 2f32.powi(power).to_bits();
            for x in (first..first + (1 << 23)).map(f32::from_bits) {
                assert_eq!(x.mul_add(TINY_SHARE, x).round(), (x + 0.5).trunc(), "{x}");
            }
        }
    }

    #[test]
    fn every_significand_gets_the_quotient_of_a_division() {
        for divisor in [3.0f32, -10.0, 127.5, 255.0, 32767.0, 1048575.0] {
            let [high, low] = reciprocal(divisor.into());
            let specials = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX];
            for x in (1 << 23..1 << 24).map(|digits| digits as f32).chain(specials) {
                assert_eq!(x.mul_add(high, x * low).to_bits(), (x / divisor).to_bits(), "{x}");
            }
        }
    }
}
