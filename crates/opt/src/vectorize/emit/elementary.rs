//! Quotients, roots and elementary functions of `float`, where fast-math allows approximations and
//! rules out infinities and NaNs.
//!
//! Quotients and roots refine an estimate by Newton's method. The others reduce their argument to a
//! short interval, and evaluate there a polynomial that interpolates at Chebyshev nodes. The tests
//! hold each to the error that `docs/vectoriser.md` states.

use super::Emitter;
use crate::vectorize::graph::Opaque;
use heliac_ir::{BinOp, CastOp, Constant, Flags, FloatPred, Intrinsic, Mve, Op, Type, Value};
use std::f64::consts::{FRAC_1_PI, LN_2, LOG2_E, LOG10_2, LOG10_E, PI};

/// `(exp(r) - 1 - r) / r²` for `|r| <= ln 2 / 2`, from the highest power down.
const EXP: [f64; 5] = [0.00139262681, 0.00836324667, 0.0416665541, 0.166665766, 0.5];
/// `(ln(1 + f) - f) / f²` for `1 + f` between √½ and √2.
const LOG: [f64; 9] = [
    -0.0767522676,
    0.127245713,
    -0.13127883,
    0.142046373,
    -0.166265929,
    0.200012413,
    -0.250007828,
    0.3333333,
    -0.499999976,
];
/// `(sin r - r) / r³` in powers of `r²`, for `|r| <= π / 2`.
const SIN: [f64; 5] =
    [-2.40675577e-08, 2.75359138e-06, -0.000198410792, 0.00833333274, -0.166666667];
/// Below this, the exponential is subnormal or nearly so.
const LEAST_EXPONENT: f64 = -87.0;
/// The bits of √½.
const HALF_ROOT: i128 = 0x3f35_04f3;
const FRACTION_BITS: i128 = 23;

/// Taking the bits of a number, or half of them, from these gives its reciprocal within 5.1%, or
/// that of its square root within 3.5%.
const RECIPROCAL: i128 = 0x7ef3_11c7;
const RECIPROCAL_ROOT: i128 = 0x5f37_5a86;
/// From here on, the hyperbolic tangent rounds to 1.
const TANH_IS_ONE: f64 = 10.0;
/// Stands for the logarithm of 0.
const MINUS_HUGE: f64 = -1e30;

pub(super) fn is_approximated(opaque: Opaque) -> bool {
    use Intrinsic::{Cos, Exp, Log, Log2, Log10, Pow, Sin, Sqrt, Tanh};
    let also = match opaque.op {
        Op::Intrinsic(Exp | Log | Log2 | Log10 | Sin | Cos | Pow | Sqrt | Tanh) => Flags::empty(),
        Op::Binary(BinOp::FDiv) => Flags::ARCP,
        _ => return false,
    };
    opaque.flags.contains(Flags::AFN | Flags::NINF | Flags::NNAN | also)
}

impl Emitter<'_> {
    /// The operands are four lanes of `float`.
    pub(super) fn elementary(&mut self, op: Op, operands: &[Value]) -> Value {
        self.note("approximated functions");
        let x = operands[0];
        match op {
            Op::Binary(_) => self.quotient(x, operands[1]),
            Op::Intrinsic(Intrinsic::Sqrt) => self.square_root(x),
            Op::Intrinsic(Intrinsic::Tanh) => self.hyperbolic_tangent(x),
            Op::Intrinsic(Intrinsic::Pow) => self.power(x, operands[1]),
            Op::Intrinsic(Intrinsic::Exp) => self.exponential(x),
            Op::Intrinsic(Intrinsic::Sin) => self.sine(x, 0.0),
            Op::Intrinsic(Intrinsic::Cos) => self.sine(x, 0.5),
            Op::Intrinsic(Intrinsic::Log2) => self.logarithm(x, 1.0, LOG2_E),
            Op::Intrinsic(Intrinsic::Log10) => self.logarithm(x, LOG10_2, LOG10_E),
            _ => self.logarithm(x, LN_2, 1.0),
        }
    }

    fn number(&mut self, value: f64) -> Value {
        self.func.constant(Constant::float(Type::vector(4, Type::Float), value))
    }

    fn fused(&mut self, a: Value, b: Value, addend: Value) -> Value {
        let ty = self.func.ty(a);
        self.b().intrinsic(Intrinsic::Fma, &[a, b, addend], ty)
    }

    fn with_number(&mut self, op: BinOp, x: Value, number: f64) -> Value {
        let number = self.number(number);
        self.b().binary(op, x, number)
    }

    /// `addend - a * b`
    fn less_product(&mut self, addend: Value, a: Value, b: Value) -> Value {
        let ty = self.func.ty(a);
        let negated = self.b().op(Op::FNeg, &[a], ty);
        self.fused(negated, b, addend)
    }

    /// An operation on the bits of two vectors of `float`.
    fn on_bits(&mut self, op: BinOp, a: Value, b: Value) -> Value {
        let (ty, integers) = (self.func.ty(a), self.of_bits(32));
        let [a, b] = [a, b].map(|value| self.b().bitcast(value, integers));
        let result = self.b().binary(op, a, b);
        self.b().bitcast(result, ty)
    }

    /// `x * y - number`
    fn excess(&mut self, x: Value, y: Value, number: f64) -> Value {
        let number = self.number(-number);
        self.fused(x, y, number)
    }

    /// A step of the third order refines the reciprocal, and one of Newton's the quotient itself,
    /// which is then exact wherever the true one is a `float`.
    fn quotient(&mut self, a: Value, b: Value) -> Value {
        let (ty, integers) = (self.func.ty(a), self.of_bits(32));
        let bits = self.b().bitcast(b, integers);
        let operands =
            [self.func.int(integers, 2 * RECIPROCAL), self.b().binary_imm(BinOp::Shl, bits, 1)];
        let size = self.b().intrinsic(Intrinsic::USubSat, &operands, integers);
        let estimate = self.mve(Mve::Vsri, &[bits, size], &[1], integers);
        let estimate = self.b().bitcast(estimate, ty);
        let error = self.excess(estimate, b, 1.0);
        let step = self.less_product(error, error, error);
        let reciprocal = self.less_product(estimate, step, estimate);
        if a == self.number(1.0) {
            let error = self.excess(b, reciprocal, 1.0);
            return self.less_product(reciprocal, error, reciprocal);
        }
        let quotient = self.b().binary(BinOp::FMul, a, reciprocal);
        let rest = self.less_product(a, b, quotient);
        self.fused(rest, reciprocal, quotient)
    }

    /// The root of `x` and its reciprocal, both within 1.1e-4, and half of the latter. The
    /// reciprocal for 0 is finite.
    fn rough_roots(&mut self, x: Value) -> [Value; 3] {
        let (ty, integers) = (self.func.ty(x), self.of_bits(32));
        let bits = self.b().bitcast(x, integers);
        let doubled = self.b().binary_imm(BinOp::Shl, bits, 1);
        let halved = self.b().binary_imm(BinOp::LShr, doubled, 2);
        let start = self.func.int(integers, RECIPROCAL_ROOT);
        let estimate = self.b().binary(BinOp::Sub, start, halved);
        let estimate = self.b().bitcast(estimate, ty);
        let root = self.b().binary(BinOp::FMul, x, estimate);
        let error = self.excess(root, estimate, 1.0);
        let slope = self.number(0.375);
        let slope = self.excess(error, slope, 0.5);
        let step = self.b().binary(BinOp::FMul, error, estimate);
        let reciprocal = self.fused(step, slope, estimate);
        let bits = self.b().bitcast(reciprocal, integers);
        let half = self.b().binary_imm(BinOp::Add, bits, -(1 << FRACTION_BITS));
        [self.b().binary(BinOp::FMul, x, reciprocal), reciprocal, self.b().bitcast(half, ty)]
    }

    pub(super) fn reciprocal_root(&mut self, x: Value) -> Value {
        self.note("approximated functions");
        let [root, reciprocal, half] = self.rough_roots(x);
        let error = self.excess(root, half, 0.5);
        self.less_product(reciprocal, error, reciprocal)
    }

    /// It is exact wherever the true one is a `float`.
    fn square_root(&mut self, x: Value) -> Value {
        let [root, _, half] = self.rough_roots(x);
        let rest = self.less_product(x, root, root);
        self.fused(rest, half, root)
    }

    /// `exp(y * log |x|)`, with the sign of `x` if `y` is odd.
    fn power(&mut self, x: Value, y: Value) -> Value {
        let (ty, integers) = (self.func.ty(x), self.of_bits(32));
        let size = self.b().intrinsic(Intrinsic::FAbs, &[x], ty);
        let logarithm = self.logarithm(size, LN_2, 1.0);
        let (zero, huge) = (self.number(0.0), self.number(MINUS_HUGE));
        let is_zero = self.b().fcmp(FloatPred::Oeq, size, zero);
        let logarithm = self.b().select(is_zero, huge, logarithm);
        let exponent = self.b().binary(BinOp::FMul, logarithm, y);
        let result = self.exponential(exponent);
        let whole = self.b().intrinsic(Intrinsic::FpToSiSat, &[y], integers);
        let is_odd = self.b().binary_imm(BinOp::Shl, whole, 31);
        let sign = self.on_bits(BinOp::And, x, is_odd);
        self.on_bits(BinOp::Xor, result, sign)
    }

    /// `t / (t + 2)` with `t = exp(2 * |x|) - 1`, which is formed so that nothing cancels.
    fn hyperbolic_tangent(&mut self, x: Value) -> Value {
        let (ty, limit) = (self.func.ty(x), self.number(TANH_IS_ONE));
        let size = self.b().intrinsic(Intrinsic::FAbs, &[x], ty);
        let sign = self.on_bits(BinOp::Xor, x, size);
        let size = self.b().intrinsic(Intrinsic::MinNum, &[size, limit], ty);
        let twice = self.b().binary(BinOp::FAdd, size, size);
        let scaled = self.with_number(BinOp::FMul, twice, LOG2_E);
        let (count, exponent) = self.nearest(scaled);
        let r = self.reduced(twice, count, LN_2);
        let ratio = self.polynomial(r, &[&EXP[..], &[1.0]].concat());
        let excess = self.b().binary(BinOp::FMul, ratio, r);
        let (exponent, one) =
            (self.b().binary_imm(BinOp::Shl, exponent, FRACTION_BITS), self.number(1.0));
        let scale = self.on_bits(BinOp::Add, one, exponent);
        let less_one = self.with_number(BinOp::FAdd, scale, -1.0);
        let t = self.fused(scale, excess, less_one);
        let divisor = self.with_number(BinOp::FAdd, t, 2.0);
        let result = self.quotient(t, divisor);
        self.on_bits(BinOp::Xor, result, sign)
    }

    fn polynomial(&mut self, x: Value, coefficients: &[f64]) -> Value {
        let highest = self.with_number(BinOp::FMul, x, coefficients[0]);
        let start = self.with_number(BinOp::FAdd, highest, coefficients[1]);
        coefficients[2..].iter().fold(start, |sum, &coefficient| {
            let coefficient = self.number(coefficient);
            self.fused(sum, x, coefficient)
        })
    }

    /// The nearest whole number, as a `float` and as an integer.
    fn nearest(&mut self, x: Value) -> (Value, Value) {
        let (ty, integers) = (self.func.ty(x), self.of_bits(32));
        let whole = self.b().intrinsic(Intrinsic::RoundEven, &[x], ty);
        (whole, self.b().cast(CastOp::FpToSi, whole, integers))
    }

    /// `x - count * unit`, with the unit in two parts, as one `float` holds too little of it.
    fn reduced(&mut self, x: Value, count: Value, unit: f64) -> Value {
        let head = f64::from(unit as f32);
        [head, unit - head].into_iter().fold(x, |rest, part| {
            let part = self.number(-part);
            self.fused(count, part, rest)
        })
    }

    fn exponential(&mut self, x: Value) -> Value {
        let (ty, scaled) = (self.func.ty(x), self.with_number(BinOp::FMul, x, LOG2_E));
        let (count, exponent) = self.nearest(scaled);
        let r = self.reduced(x, count, LN_2);
        let power = self.polynomial(r, &[&EXP[..], &[1.0, 1.0]].concat());
        let exponent = self.b().binary_imm(BinOp::Shl, exponent, FRACTION_BITS);
        let integers = self.func.ty(exponent);
        let bits = self.b().bitcast(power, integers);
        let bits = self.b().binary(BinOp::Add, bits, exponent);
        let (result, least, zero) =
            (self.b().bitcast(bits, ty), self.number(LEAST_EXPONENT), self.number(0.0));
        let vanishes = self.b().fcmp(FloatPred::Olt, x, least);
        self.b().select(vanishes, zero, result)
    }

    /// The logarithm to the base in which that of 2 is `of_two`, and that of e is `of_e`.
    fn logarithm(&mut self, x: Value, of_two: f64, of_e: f64) -> Value {
        let (ty, integers) = (self.func.ty(x), self.of_bits(32));
        let bits = self.b().bitcast(x, integers);
        let shifted = self.b().binary_imm(BinOp::Add, bits, -HALF_ROOT);
        let exponent = self.b().binary_imm(BinOp::AShr, shifted, FRACTION_BITS);
        let scale = self.b().binary_imm(BinOp::Shl, exponent, FRACTION_BITS);
        let fraction = self.b().binary(BinOp::Sub, bits, scale);
        let fraction = self.b().bitcast(fraction, ty);
        let f = self.with_number(BinOp::FAdd, fraction, -1.0);
        let coefficients: Vec<f64> =
            LOG.iter().chain(&[1.0]).map(|natural| natural * of_e).collect();
        let ratio = self.polynomial(f, &coefficients);
        let (small, of_two) = (self.b().binary(BinOp::FMul, ratio, f), self.number(of_two));
        let exponent = self.b().cast(CastOp::SiToFp, exponent, ty);
        self.fused(exponent, of_two, small)
    }

    /// The sine of `x` plus so many half turns.
    fn sine(&mut self, x: Value, phase: f64) -> Value {
        let (ty, mut turns) = (self.func.ty(x), self.with_number(BinOp::FMul, x, FRAC_1_PI));
        if phase != 0.0 {
            turns = self.with_number(BinOp::FAdd, turns, phase);
        }
        let (mut count, whole) = self.nearest(turns);
        if phase != 0.0 {
            count = self.with_number(BinOp::FAdd, count, -phase);
        }
        let r = self.reduced(x, count, PI);
        let square = self.b().binary(BinOp::FMul, r, r);
        let ratio = self.polynomial(square, &[&SIN[..], &[1.0]].concat());
        let sine = self.b().binary(BinOp::FMul, ratio, r);
        let (sign, integers) = (self.b().binary_imm(BinOp::Shl, whole, 31), self.func.ty(whole));
        let bits = self.b().bitcast(sine, integers);
        let bits = self.b().binary(BinOp::Xor, bits, sign);
        self.b().bitcast(bits, ty)
    }
}
