//! Which bits of an integer are known, from the instructions that compute it.
//!
//! For a vector, the answer holds in every lane. Nothing is known of an integer of over 128 bits.

use heliac_ir::{
    BinOp, CastOp, ConstKind, Constant, Flags, Function, Intrinsic, Mve, Op, ParamAttrs, Value,
    ValueKind, low_mask, sign_extend,
};

/// How many instructions deep a query looks.
pub(crate) const MAX_DEPTH: u32 = 6;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct KnownBits {
    pub zeros: u128,
    pub ones: u128,
    pub width: u32,
}

impl KnownBits {
    pub fn unknown(width: u32) -> Self {
        Self { zeros: 0, ones: 0, width }
    }

    pub fn constant(value: u128, width: u32) -> Self {
        Self { zeros: !value & low_mask(width), ones: value & low_mask(width), width }
    }

    /// A value that is at most `max`, unsigned.
    fn at_most(max: u128, width: u32) -> Self {
        Self { zeros: low_mask(width) & !low_mask(128 - max.leading_zeros()), ones: 0, width }
    }

    pub fn as_constant(self) -> Option<u128> {
        (self.width <= 128 && self.zeros | self.ones == low_mask(self.width)).then_some(self.ones)
    }

    /// The bits that may be set, which is also the largest unsigned value.
    pub fn possible_ones(self) -> u128 {
        !self.zeros & low_mask(self.width)
    }

    pub fn leading_zeros(self) -> u32 {
        self.leading(self.zeros)
    }

    pub fn leading_ones(self) -> u32 {
        self.leading(self.ones)
    }

    fn leading(self, bits: u128) -> u32 {
        if (1..=128).contains(&self.width) {
            (bits << (128 - self.width)).leading_ones()
        } else {
            0
        }
    }

    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    pub fn is_non_negative(self) -> bool {
        self.leading_zeros() > 0
    }

    /// What holds of a value that is either of the two.
    pub fn either(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, width: self.width }
    }

    fn inverted(self) -> Self {
        Self { zeros: self.ones, ones: self.zeros, width: self.width }
    }

    fn map(self, width: u32, change: impl Fn(u128) -> u128) -> Self {
        let mask = low_mask(width);
        Self { zeros: change(self.zeros) & mask, ones: change(self.ones) & mask, width }
    }

    /// A bit of the sum is known where both operands' bits and the carry into it are. The carry is
    /// known where the smallest and the largest sum agree on it.
    fn sum(self, other: Self, carry: u128) -> Self {
        let (left, right) = (self.possible_ones(), other.possible_ones());
        let largest = left.wrapping_add(right).wrapping_add(carry);
        let smallest = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let carries_agree = !((largest ^ left ^ right) ^ (smallest ^ self.ones ^ other.ones));
        let known = carries_agree & (self.zeros | self.ones) & (other.zeros | other.ones);
        Self { zeros: !smallest & known, ones: smallest & known, width: self.width }
    }

    fn shifted(self, op: BinOp, amount: Self) -> Self {
        let width = self.width;
        let least = amount.ones.min(width.into()) as u32;
        match (op, amount.as_constant().is_some() && least < width) {
            (BinOp::Shl, true) => {
                let moved = self.map(width, |bits| bits << least);
                Self { zeros: moved.zeros | low_mask(least), ..moved }
            }
            (BinOp::LShr, true) => {
                let moved = self.map(width, |bits| bits >> least);
                Self { zeros: moved.zeros | low_mask(width) & !(low_mask(width) >> least), ..moved }
            }
            (_, true) => self.map(width, |bits| (sign_extend(bits, width) >> least) as u128),
            (BinOp::Shl, _) => {
                Self { zeros: low_mask((self.trailing_zeros() + least).min(width)), ones: 0, width }
            }
            _ if op == BinOp::LShr || self.is_non_negative() => {
                Self::at_most(self.possible_ones().checked_shr(least).unwrap_or(0), width)
            }
            _ => Self::unknown(width),
        }
    }

    fn binary(self, op: BinOp, other: Self) -> Self {
        let width = self.width;
        match op {
            BinOp::And => {
                Self { zeros: self.zeros | other.zeros, ones: self.ones & other.ones, width }
            }
            BinOp::Or => self.inverted().binary(BinOp::And, other.inverted()).inverted(),
            BinOp::Xor => Self {
                zeros: self.zeros & other.zeros | self.ones & other.ones,
                ones: self.zeros & other.ones | self.ones & other.zeros,
                width,
            },
            BinOp::Add => self.sum(other, 0),
            BinOp::Sub => self.sum(other.inverted(), 1),
            BinOp::Mul => {
                let max = self.possible_ones().saturating_mul(other.possible_ones());
                let low = low_mask((self.trailing_zeros() + other.trailing_zeros()).min(width));
                Self { zeros: Self::at_most(max, width).zeros | low, ones: 0, width }
            }
            BinOp::Shl | BinOp::LShr | BinOp::AShr => self.shifted(op, other),
            BinOp::UDiv => Self::at_most(self.possible_ones() / other.ones.max(1), width),
            BinOp::URem => {
                let below = other.possible_ones().saturating_sub(1);
                Self::at_most(self.possible_ones().min(below), width)
            }
            _ => Self::unknown(width),
        }
    }
}

pub fn known_bits(func: &Function, value: Value) -> KnownBits {
    known_at(func, value, 0)
}

/// How many of the top bits equal the sign bit, counting it: at least 1.
pub fn sign_bits(func: &Function, value: Value) -> u32 {
    let width = func.ty(value).element_bits();
    if !func.ty(value).is_int() || width > 64 {
        let known = known_bits(func, value);
        return known.leading_zeros().max(known.leading_ones()).max(1);
    }
    width + 1 - crate::signed_range(func, value).signed_width()
}

fn of_constant(constant: &Constant, width: u32) -> KnownBits {
    match &constant.kind {
        ConstKind::Int(value) => KnownBits::constant(*value, width),
        ConstKind::Members(lanes) => lanes
            .iter()
            .map(|lane| of_constant(lane, width))
            .reduce(KnownBits::either)
            .unwrap_or(KnownBits::unknown(width)),
        _ => KnownBits::unknown(width),
    }
}

fn of_attributes(attrs: &ParamAttrs, width: u32) -> KnownBits {
    match (attrs.range, attrs.align) {
        (Some((low, end)), _) if low < end => KnownBits::at_most(end - 1, width),
        (_, Some(align)) => KnownBits { zeros: u128::from(align.max(1) - 1), ones: 0, width },
        _ => KnownBits::unknown(width),
    }
}

pub(crate) fn known_at(func: &Function, value: Value, depth: u32) -> KnownBits {
    let ty = func.ty(value);
    let width = ty.element_bits();
    let unknown = KnownBits::unknown(width);
    if !(ty.is_int() || ty.is_ptr()) || width > 128 {
        return unknown;
    }
    let inst = match func.kind(value) {
        ValueKind::Const(constant) => return of_constant(constant, width),
        ValueKind::Param(index) => {
            return of_attributes(&func.signature.params[*index].attrs, width);
        }
        ValueKind::Inst(_) if depth >= MAX_DEPTH => return unknown,
        ValueKind::Inst(inst) => inst,
    };
    let arg = |index: usize| known_at(func, inst.args[index], depth + 1);
    match inst.op {
        Op::Binary(op) => arg(0).binary(op, arg(1)),
        Op::Cast(CastOp::Trunc) => arg(0).map(width, |bits| bits),
        Op::Cast(CastOp::ZExt) => {
            let narrow = arg(0);
            let sign_is_clear = u32::from(inst.flags().contains(Flags::NNEG));
            let high = low_mask(width) & !low_mask(narrow.width - sign_is_clear);
            KnownBits { zeros: narrow.zeros | high, ones: narrow.ones & !high, width }
        }
        Op::Cast(CastOp::SExt) => {
            let narrow = arg(0);
            narrow.map(width, |bits| sign_extend(bits, narrow.width) as u128)
        }
        Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr)
            if func.ty(inst.args[0]).element_bits() == width =>
        {
            arg(0)
        }
        Op::Select => arg(1).either(arg(2)),
        Op::Phi if inst.args.len() <= 4 => {
            // Each operand gets a shallow look, so that a cycle of phis stays cheap.
            let depth = (depth + 1).max(MAX_DEPTH - 2);
            let incoming = inst.args.iter().map(|&arg| known_at(func, arg, depth));
            incoming.reduce(KnownBits::either).unwrap_or(unknown)
        }
        Op::Shuffle(_) => match func.as_splat(value) {
            Some(scalar) => known_at(func, scalar, depth + 1),
            None => arg(0).either(arg(1)),
        },
        Op::ExtractElement => arg(0),
        Op::InsertElement => arg(0).either(arg(1)),
        Op::Alloca(_) => KnownBits { zeros: u128::from(inst.details.align.max(1) - 1), ..unknown },
        Op::Call(signature) => of_attributes(&signature.result.attrs, width),
        Op::Intrinsic(Intrinsic::UMin) => {
            KnownBits::at_most(arg(0).possible_ones().min(arg(1).possible_ones()), width)
        }
        Op::Intrinsic(Intrinsic::SMax) => match (arg(0), arg(1)) {
            (left, right) if left.is_non_negative() || right.is_non_negative() => {
                let common = left.either(right);
                KnownBits { zeros: common.zeros | 1 << (width - 1), ..common }
            }
            (left, right) => left.either(right),
        },
        Op::Intrinsic(Intrinsic::UMax | Intrinsic::SMin) => arg(0).either(arg(1)),
        Op::Intrinsic(Intrinsic::Ctlz | Intrinsic::Cttz | Intrinsic::Ctpop) => {
            KnownBits::at_most(width.into(), width)
        }
        Op::Intrinsic(Intrinsic::Mve(Mve::PredV2i)) => KnownBits::at_most(0xffff, width),
        _ => unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every four-bit pattern of known and unknown bits, with the values that it stands for.
    fn patterns() -> Vec<(KnownBits, Vec<u128>)> {
        let pairs = (0..16).flat_map(|zeros| (0..16).map(move |ones| (zeros, ones)));
        pairs
            .filter(|(zeros, ones)| zeros & ones == 0)
            .map(|(zeros, ones)| {
                let values = (0..16).filter(|value| value & zeros == 0 && value & ones == ones);
                (KnownBits { zeros, ones, width: 4 }, values.collect())
            })
            .collect()
    }

    #[test]
    fn every_operator_is_sound_at_four_bits() {
        use BinOp::*;
        let patterns = patterns();
        for op in [Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, UDiv, URem] {
            for ((left, xs), (right, ys)) in
                patterns.iter().flat_map(|left| patterns.iter().map(move |right| (left, right)))
            {
                let known = left.binary(op, *right);
                for (&x, &y) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))) {
                    if let Some(result) = crate::fold_binary(op, x, y, 4) {
                        assert!(result & known.zeros == 0 && result & known.ones == known.ones);
                    }
                }
            }
        }
    }
}
