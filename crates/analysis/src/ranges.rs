//! The range of an integer of up to 64 bits, from the instructions that compute it.

use crate::known_bits::{MAX_DEPTH, known_at};
use heliac_ir::{
    BinOp, CastOp, Flags, Function, Intrinsic, Op, Value, ValueKind, low_mask, sign_extend,
};

/// The whole numbers from `low` to `high`, both included. Arithmetic on intervals is that of
/// unbounded integers, and saturates at the ends of `i128`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    pub fn point(value: i128) -> Self {
        Self::new(value, value)
    }

    /// The values of an integer type of 1 to 126 bits.
    pub fn of_type(width: u32, signed: bool) -> Self {
        let low = if signed { -1 << (width - 1) } else { 0 };
        Self::new(low, low + low_mask(width) as i128)
    }

    pub fn as_point(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn contains(self, value: i128) -> bool {
        (self.low..=self.high).contains(&value)
    }

    pub fn is_within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub fn fits(self, width: u32, signed: bool) -> bool {
        self.is_within(Self::of_type(width, signed))
    }

    /// The fewest bits that hold every value in two's complement.
    pub fn signed_width(self) -> u32 {
        let width = |value: i128| 129 - (value ^ (value >> 127)).leading_zeros();
        width(self.low).max(width(self.high))
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The values of this interval, each moved to the nearest one of `bounds`.
    pub fn clamped(self, bounds: Self) -> Self {
        let clamp = |value: i128| value.max(bounds.low).min(bounds.high);
        Self::new(clamp(self.low), clamp(self.high))
    }

    /// The values, read back from an integer type into which they were truncated.
    pub fn wrapped(self, width: u32, signed: bool) -> Self {
        let whole = Self::of_type(width, signed);
        let lap = |value: i128| value.saturating_sub(whole.low) >> width;
        let is_exact = self.low > i128::MIN >> 1 && self.high < i128::MAX >> 1;
        if !is_exact || lap(self.low) != lap(self.high) {
            return whole;
        }
        self.minus(Self::point(lap(self.low) << width))
    }

    fn corners(self, other: Self, combine: impl Fn(i128, i128) -> i128) -> Self {
        let row = |value| {
            Self::point(combine(value, other.low)).hull(Self::point(combine(value, other.high)))
        };
        row(self.low).hull(row(self.high))
    }

    pub fn plus(self, other: Self) -> Self {
        self.corners(other, i128::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.corners(other, i128::saturating_sub)
    }

    pub fn times(self, other: Self) -> Self {
        self.corners(other, i128::saturating_mul)
    }

    /// Shift counts outside 0 to 126 are taken not to happen.
    pub fn shifted_left(self, counts: Self) -> Self {
        self.corners(counts, |value, count| value.saturating_mul(1 << count.clamp(0, 126)))
    }

    /// Rounds towards minus infinity.
    pub fn shifted_right(self, counts: Self) -> Self {
        self.corners(counts, |value, count| value >> count.clamp(0, 126))
    }

    pub fn least(self, other: Self) -> Self {
        self.corners(other, i128::min)
    }

    pub fn greatest(self, other: Self) -> Self {
        self.corners(other, i128::max)
    }

    pub fn absolute(self) -> Self {
        let (low, high) = (self.low.saturating_abs(), self.high.saturating_abs());
        Self::new(if self.contains(0) { 0 } else { low.min(high) }, low.max(high))
    }

    /// `and`, `or` or `xor`, on two's complement of unbounded width.
    pub fn bitwise(self, op: BinOp, other: Self) -> Self {
        let width = self.hull(other).signed_width().min(126);
        match (op, self.low >= 0, other.low >= 0) {
            (BinOp::And, true, true) => Self::new(0, self.high.min(other.high)),
            (BinOp::And, true, false) => Self::new(0, self.high),
            (BinOp::And, false, true) => Self::new(0, other.high),
            (_, true, true) => Self::new(0, low_mask(width - 1) as i128),
            _ => Self::of_type(width, true),
        }
    }
}

/// The values of an integer of up to 64 bits, or of each lane of a vector of them, read as signed.
pub fn signed_range(func: &Function, value: Value) -> Interval {
    range_at(func, value, 0)
}

/// The same values, read as unsigned.
pub fn unsigned_range(func: &Function, value: Value) -> Interval {
    signed_range(func, value).wrapped(func.ty(value).element_bits().clamp(1, 126), false)
}

fn range_at(func: &Function, value: Value, depth: u32) -> Interval {
    let width = func.ty(value).element_bits();
    if !(1..=64).contains(&width) {
        return Interval::new(i128::MIN, i128::MAX);
    }
    if let Some(constant) = func.as_int(value) {
        return Interval::point(constant);
    }
    let known = known_at(func, value, depth.max(MAX_DEPTH / 2 * depth.min(1)));
    let from_bits = Interval::new(known.ones as i128, known.possible_ones() as i128);
    let from_bits = from_bits.wrapped(width, true);
    match from_structure(func, value, width, depth) {
        Some(range) => range.clamped(from_bits),
        None => from_bits,
    }
}

fn from_structure(func: &Function, value: Value, width: u32, depth: u32) -> Option<Interval> {
    let inst = match func.kind(value) {
        ValueKind::Param(index) => {
            let (low, end) = func.signature.params[*index].attrs.range?;
            let (low, high) = (sign_extend(low, width), sign_extend(end.wrapping_sub(1), width));
            return (low <= high).then_some(Interval::new(low, high));
        }
        ValueKind::Inst(inst) if depth < MAX_DEPTH => inst,
        _ => return None,
    };
    let arg_width = func.ty(*inst.args.first()?).element_bits();
    let signed = |index: usize| range_at(func, inst.args[index], depth + 1);
    let unsigned = |index: usize| signed(index).wrapped(arg_width, false);
    let counts = || unsigned(1).clamped(Interval::new(0, i128::from(width) - 1));
    let whole = Interval::of_type(width, true);
    let arithmetic = |exact: Interval| match inst.flags().contains(Flags::NSW) {
        true => exact.clamped(whole),
        false => exact,
    };
    let exact = match inst.op {
        Op::Binary(BinOp::Add) => arithmetic(signed(0).plus(signed(1))),
        Op::Binary(BinOp::Sub) => arithmetic(signed(0).minus(signed(1))),
        Op::Binary(BinOp::Mul) => arithmetic(signed(0).times(signed(1))),
        Op::Binary(BinOp::Shl) => arithmetic(signed(0).shifted_left(counts())),
        Op::Binary(BinOp::AShr) => signed(0).shifted_right(counts()),
        Op::Binary(BinOp::LShr) => unsigned(0).shifted_right(counts()),
        Op::Binary(op @ (BinOp::And | BinOp::Or | BinOp::Xor)) => signed(0).bitwise(op, signed(1)),
        Op::Binary(BinOp::SRem) => {
            let bound = (signed(1).absolute().high - 1).max(0);
            Interval::new(-bound, bound)
        }
        Op::Cast(CastOp::SExt) => signed(0),
        Op::Cast(CastOp::ZExt) => unsigned(0),
        Op::Cast(CastOp::Trunc) => arithmetic(signed(0)),
        Op::Select => signed(1).hull(signed(2)),
        Op::Shuffle(_) => range_at(func, func.as_splat(value)?, depth + 1),
        Op::Intrinsic(Intrinsic::SMin) => signed(0).least(signed(1)),
        Op::Intrinsic(Intrinsic::SMax) => signed(0).greatest(signed(1)),
        Op::Intrinsic(Intrinsic::UMin) => unsigned(0).least(unsigned(1)),
        Op::Intrinsic(Intrinsic::UMax) => unsigned(0).greatest(unsigned(1)),
        Op::Intrinsic(Intrinsic::Abs) => signed(0).absolute(),
        _ => return None,
    };
    Some(exact.wrapped(width, true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_hold_every_result() {
        let all: Vec<Interval> =
            (-9..9).flat_map(|low| (low..9).map(move |high| Interval::new(low, high))).collect();
        for (&a, &b) in all.iter().step_by(3).flat_map(|a| all.iter().map(move |b| (a, b))) {
            for (x, y) in (a.low..=a.high).flat_map(|x| (b.low..=b.high).map(move |y| (x, y))) {
                assert!(a.minus(b).contains(x - y) && a.times(b).contains(x * y));
                assert!(a.bitwise(BinOp::And, b).contains(x & y));
                assert!(a.bitwise(BinOp::Or, b).contains(x | y));
                assert!(a.bitwise(BinOp::Xor, b).contains(x ^ y));
                assert!(a.absolute().contains(x.abs()) && a.wrapped(3, false).contains(x & 7));
                assert!(a.wrapped(3, true).contains(sign_extend(x as u128, 3)));
                assert!(y < 0 || a.shifted_right(b).contains(x >> y));
            }
        }
    }
}
