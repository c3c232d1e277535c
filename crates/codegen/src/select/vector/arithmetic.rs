//! Lane-wise operations that are one instruction.
//!
//! Each rule gives its instruction back unemitted, so that a select can put it under a predicate.

use super::super::Selector;
use super::super::float::{Fused, rounding_letter};
use super::constants::as_shifted_byte;
use super::{lane_type, signedness};
use heliac_ir::{BinOp, CastOp, Flags, IntPred, Intrinsic, Op, Value};
use heliac_machine::{DataType, Inst, Mods, Number, Opcode, Operand};

/// The bottom or top half of each lane of `source`, extended to fill the lane.
#[derive(Clone, Copy, PartialEq, Eq)]
struct HalfLanes {
    source: Value,
    signed: bool,
    top: bool,
}

impl Selector<'_> {
    pub(super) fn lane_operation(&self, value: Value) -> Option<Inst> {
        let (inst, ty) = (self.func.as_inst(value)?, self.ty(value));
        let args = &inst.args[..];
        if !ty.is_vector() || ty.bits() != 128 {
            return None;
        }
        if let Op::Binary(op @ (BinOp::And | BinOp::Or | BinOp::Xor)) = inst.op {
            return Some(self.lane_bitwise(value, op, args[0], args[1]));
        }
        if ty.element_bits() > 32 {
            return None;
        }
        if let Some(scalar) = self.func.as_splat(value) {
            let lanes = DataType::new(Number::Bits, ty.element_bits());
            return Some(self.inst(Opcode::Vdup, ops![self.word(scalar)]).typed(lanes));
        }
        if let Some(fused) = self.as_fused(value) {
            return Some(self.lane_fused(fused));
        }
        match inst.op {
            Op::Binary(op) => self.lane_binary(value, op, args[0], args[1]),
            Op::FNeg => Some(self.lane_unary(Opcode::Vneg, args[0])),
            Op::Cast(cast) => self.lane_conversion(value, cast, args[0]),
            Op::Intrinsic(intrinsic) => self.lane_intrinsic(intrinsic, args),
            Op::Shuffle(lanes) => self.lane_shuffle(args[0], args[1], &lanes),
            _ => None,
        }
    }

    fn lane_unary(&self, op: Opcode, source: Value) -> Inst {
        self.inst(op, ops![self.reg(source)]).typed(lane_type(self.ty(source), Number::Signed))
    }

    fn lane_pair(&self, op: Opcode, number: Number, left: Value, right: Value) -> Inst {
        self.two_source(op, left, right).typed(lane_type(self.ty(left), number))
    }

    /// An operation with none of its operands folded in, but for a splat or an inversion.
    pub(super) fn plain_operation(&self, op: BinOp, left: Value, right: Value) -> Option<Inst> {
        let bitwise = |op, right| self.inst(op, ops![self.reg(left), self.reg(right)]);
        let arithmetic = |op| self.lane_pair(op, Number::Int, left, right);
        Some(match (op, self.func.as_not(right)) {
            (BinOp::And, Some(inverted)) => bitwise(Opcode::Vbic, inverted),
            (BinOp::Or, Some(inverted)) => bitwise(Opcode::Vorn, inverted),
            (BinOp::And, _) => bitwise(Opcode::Vand, right),
            (BinOp::Or, _) => bitwise(Opcode::Vorr, right),
            (BinOp::Xor, _) => bitwise(Opcode::Veor, right),
            _ if self.ty(left).element_bits() > 32 => return None,
            (BinOp::Add | BinOp::FAdd, _) => arithmetic(Opcode::Vadd),
            (BinOp::Sub | BinOp::FSub, _) => arithmetic(Opcode::Vsub),
            (BinOp::Mul | BinOp::FMul, _) => arithmetic(Opcode::Vmul),
            _ => return None,
        })
    }

    fn as_half_lanes(&self, value: Value) -> Option<HalfLanes> {
        let half = self.ty(value).element_bits() as i32 / 2;
        let by_half = |value, op| {
            let (source, count) = self.func.as_binary(value, op)?;
            (self.int(count) == Some(half)).then_some(source)
        };
        if !matches!(half, 8 | 16) || !self.is_in_this_loop(value) {
            return None;
        }
        if let Some(source) = by_half(value, BinOp::AShr) {
            let low = by_half(source, BinOp::Shl);
            return Some(HalfLanes {
                source: low.unwrap_or(source),
                signed: true,
                top: low.is_none(),
            });
        }
        if let Some(source) = by_half(value, BinOp::LShr) {
            return Some(HalfLanes { source, signed: false, top: true });
        }
        let (source, mask) = self.func.as_binary(value, BinOp::And)?;
        (self.int(mask) == Some((1 << half) - 1)).then_some(HalfLanes {
            source,
            signed: false,
            top: false,
        })
    }

    /// An instruction whose sources are half as wide as the lanes of `value`.
    fn widening(&self, op: Opcode, value: Value, half: HalfLanes, more: &[Operand]) -> Inst {
        let mut inst = self.inst(op, ops![self.reg(half.source)]).with(Mods::TOP.when(half.top));
        inst.operands.extend_from_slice(more);
        inst.typed(DataType::int(half.signed, self.ty(value).element_bits() / 2))
    }

    fn lane_bitwise(&self, value: Value, op: BinOp, left: Value, right: Value) -> Inst {
        if let Some(half) = self.as_half_lanes(value) {
            return self.widening(Opcode::Vmovl, value, half, &[]);
        }
        if let Some(source) = self.func.as_not(value) {
            return self.inst(Opcode::Vmvn, ops![self.reg(source)]);
        }
        let (plain, inverting, immediate) = match op {
            BinOp::And => (Opcode::Vand, Opcode::Vbic, Opcode::VbicImm),
            BinOp::Or => (Opcode::Vorr, Opcode::Vorn, Opcode::VorrImm),
            _ => return self.inst(Opcode::Veor, ops![self.reg(left), self.reg(right)]),
        };
        let bits =
            self.constant_bits(right).map(|bits| if op == BinOp::And { !bits } else { bits });
        if let Some((width, lane)) = bits.and_then(as_shifted_byte).filter(|_| self.is_spare(left))
        {
            return self
                .tied(immediate, self.reg(left), ops![lane])
                .typed(DataType::new(Number::Int, width));
        }
        for (first, second) in [(left, right), (right, left)] {
            if let Some(inverted) = self.func.as_not(second) {
                return self.inst(inverting, ops![self.reg(first), self.reg(inverted)]);
            }
            if let Some(inst) = self.shift_and_insert(first, second).filter(|_| op == BinOp::Or) {
                return inst;
            }
        }
        self.inst(plain, ops![self.reg(left), self.reg(right)])
    }

    /// `kept | shifted`, where the first has no bits, or has had them cleared, where the second
    /// may.
    fn shift_and_insert(&self, kept: Value, shifted: Value) -> Option<Inst> {
        let (bits, all) =
            (self.ty(kept).element_bits(), heliac_ir::low_mask(self.ty(kept).element_bits()));
        let (op, (source, count)) = match self.folded(shifted, BinOp::Shl) {
            Some(shift) => (Opcode::Vsli, shift),
            None => (Opcode::Vsri, self.folded(shifted, BinOp::LShr)?),
        };
        let count = self.int(count).filter(|count| (1..bits as i32).contains(count))?;
        let stays = all & !if op == Opcode::Vsli { all << count } else { all >> count };
        let target = match self.folded(kept, BinOp::And) {
            Some((whole, mask)) if self.func.as_uint(mask) == Some(stays) => whole,
            _ if heliac_analysis::known_bits(self.func, kept).possible_ones() & !stays == 0 => kept,
            _ => return None,
        };
        self.is_foldable(target).then(|| {
            let inst = self.tied(op, self.reg(target), ops![self.reg(source), count]);
            inst.typed(DataType::new(Number::Bits, bits))
        })
    }

    fn lane_binary(&self, value: Value, op: BinOp, left: Value, right: Value) -> Option<Inst> {
        let plain = |op| self.lane_pair(op, Number::Int, left, right);
        Some(match op {
            BinOp::Add => {
                let mut orders = [(left, right), (right, left)].into_iter();
                orders.find_map(|(a, b)| self.lane_sum(a, b)).unwrap_or_else(|| plain(Opcode::Vadd))
            }
            BinOp::Sub if self.func.is_zero(left) => self.lane_unary(Opcode::Vneg, right),
            BinOp::Sub => {
                self.absolute_difference(left, right).unwrap_or_else(|| plain(Opcode::Vsub))
            }
            BinOp::Mul => match (self.as_half_lanes(left), self.as_half_lanes(right)) {
                (Some(a), Some(b)) if (a.signed, a.top) == (b.signed, b.top) => {
                    self.widening(Opcode::Vmull, value, a, ops![self.reg(b.source)])
                }
                _ => plain(Opcode::Vmul),
            },
            BinOp::FAdd => plain(Opcode::Vadd),
            BinOp::FSub => plain(Opcode::Vsub),
            BinOp::FMul => plain(Opcode::Vmul),
            BinOp::Shl | BinOp::LShr | BinOp::AShr => self.lane_shift(value, op, left, right),
            _ => return None,
        })
    }

    /// `term + other` as a multiply-accumulate, or as lanes that count from a scalar.
    fn lane_sum(&self, term: Value, other: Value) -> Option<Inst> {
        let width = self.ty(term).element_bits();
        if let Some((op, 0, step)) =
            self.constant_bits(term).and_then(|bits| Self::as_progression(bits, width))
        {
            let inst = self.inst(op, ops![self.updating(self.scalar_of(other)?), step]);
            return Some(inst.typed(DataType::int(false, width)));
        }
        let (a, b) = self.folded(term, BinOp::Mul)?;
        let (a, b) = if self.is_splat(a) { (b, a) } else { (a, b) };
        let inst = if self.is_splat(b) && !self.is_splat(other) {
            self.tied(Opcode::Vmla, self.reg(other), ops![self.reg(a), self.scalar_of(b)?])
        } else {
            let addend = self.scalar_of(other)?;
            let (a, b) = if self.is_spare(a) { (a, b) } else { (b, a) };
            if !self.is_spare(a) {
                return None;
            }
            self.tied(Opcode::Vmlas, self.reg(a), ops![self.reg(b), addend])
        };
        Some(inst.typed(DataType::int(true, width)))
    }

    /// `max(a, b) - min(a, b)`
    fn absolute_difference(&self, greater: Value, less: Value) -> Option<Inst> {
        let kinds =
            [(Intrinsic::SMax, Intrinsic::SMin, true), (Intrinsic::UMax, Intrinsic::UMin, false)];
        kinds.into_iter().find_map(|(max, min, signed)| {
            let (high, low) =
                (self.func.as_intrinsic(greater, max)?, self.func.as_intrinsic(less, min)?);
            (high == low || high == [low[1], low[0]])
                .then(|| self.lane_pair(Opcode::Vabd, signedness(signed), high[0], high[1]))
        })
    }

    /// The terms of `a + b + 1`, if both sums have the flag `exact`.
    fn as_rounded_sum(&self, value: Value, exact: Flags) -> Option<(Value, Value)> {
        let terms =
            |sum| self.folded(sum, BinOp::Add).filter(|_| self.func.flags(sum).contains(exact));
        let (left, right) = terms(value)?;
        [(left, right), (right, left)].into_iter().find_map(|(inner, other)| {
            let (a, b) = terms(inner)?;
            match (self.int(b), self.int(other)) {
                (_, Some(1)) => Some((a, b)),
                (Some(1), _) => Some((a, other)),
                _ => None,
            }
        })
    }

    fn lane_shift(&self, value: Value, op: BinOp, source: Value, count: Value) -> Inst {
        let width = self.ty(value).element_bits();
        let ty = DataType::int(op == BinOp::AShr, width);
        if let Some(count) = self.int(count).map(|count| count & (width as i32 - 1)) {
            let exact = if op == BinOp::AShr { Flags::NSW } else { Flags::NUW };
            let exact_pair =
                |op| self.folded(source, op).filter(|_| self.func.flags(source).contains(exact));
            let halved = [(BinOp::Add, Opcode::Vhadd), (BinOp::Sub, Opcode::Vhsub)]
                .into_iter()
                .find_map(|(op, halving)| Some((halving, exact_pair(op)?)));
            return match (op, self.as_half_lanes(source), self.as_half_lanes(value)) {
                (BinOp::Shl, Some(half), _) if (1..=width as i32 / 2).contains(&count) => {
                    self.widening(Opcode::Vshll, value, half, ops![count])
                }
                _ if op == BinOp::Shl || count == 0 => {
                    let inst = self.inst(Opcode::VshlImm, ops![self.reg(source), count]);
                    inst.typed(DataType::new(Number::Int, width))
                }
                (_, _, Some(half)) if !half.top => self.widening(Opcode::Vmovl, value, half, &[]),
                _ if let Some((a, b)) =
                    self.as_rounded_sum(source, exact).filter(|_| count == 1) =>
                {
                    self.inst(Opcode::Vrhadd, ops![self.reg(a), self.reg(b)]).typed(ty)
                }
                _ if let Some((halving, (a, b))) = halved.filter(|_| count == 1) => {
                    self.two_source(halving, a, b).typed(ty)
                }
                _ => self.inst(Opcode::Vshr, ops![self.reg(source), count]).typed(ty),
            };
        }
        // A negative count shifts right.
        if let Some(count) = self.scalar_of(count) {
            let count = if op == BinOp::Shl { count } else { self.op(Opcode::Rsb, ops![count, 0]) };
            return self.tied(Opcode::VshlBy, self.reg(source), ops![count]).typed(ty);
        }
        let counts = if op == BinOp::Shl {
            self.reg(count)
        } else {
            self.emit(self.lane_unary(Opcode::Vneg, count))
        };
        self.inst(Opcode::Vshl, ops![self.reg(source), counts]).typed(ty)
    }

    fn lane_fused(&self, fused: Fused) -> Inst {
        let Fused { first, second, addend, subtracts } = fused;
        let ty = lane_type(self.ty(addend), Number::Float);
        let spare = [(first, second), (second, first)].into_iter().find(|&(a, _)| self.is_spare(a));
        if !subtracts
            && let Some((a, b)) = spare
            && let Some(scalar) = self.scalar_of(addend)
        {
            return self.tied(Opcode::Vfmas, self.reg(a), ops![self.reg(b), scalar]).typed(ty);
        }
        self.accumulating_fused(fused)
    }

    /// The form that works in place on the addend.
    pub(super) fn accumulating_fused(
        &self,
        Fused { first, second, addend, subtracts }: Fused,
    ) -> Inst {
        let ty = lane_type(self.ty(addend), Number::Float);
        let (first, second) = if self.is_splat(first) { (second, first) } else { (first, second) };
        let negated = |scalar| {
            self.in_register(self.bitwise_constant(Opcode::Eor, scalar, 1 << (ty.bits - 1)))
        };
        let (factor, subtracts) = match self.scalar_of(second) {
            Some(scalar) if !subtracts => (scalar, false),
            Some(scalar) if !self.is_in_this_loop(second) => (negated(scalar), false),
            _ => (self.reg(second), subtracts),
        };
        let inst = self.tied(Opcode::Vfma, self.reg(addend), ops![self.reg(first), factor]);
        inst.typed(ty).with(Mods::SUBTRACT.when(subtracts))
    }

    fn lane_conversion(&self, value: Value, cast: CastOp, source: Value) -> Option<Inst> {
        let (to, from) = (self.ty(value), self.ty(source));
        let number = signedness(matches!(cast, CastOp::SiToFp | CastOp::FpToSi | CastOp::SExt));
        let inst = match cast {
            CastOp::ZExt | CastOp::SExt if from.is_mask() => {
                let lane = if cast == CastOp::SExt { -1 } else { 1 };
                let set = self.vector_constant(&heliac_ir::Constant::int(to, lane));
                return Some(self.inst(
                    Opcode::Vpsel,
                    ops![set, self.vector_of_bits(0), self.predicate(source)],
                ));
            }
            _ if to.element_bits() != from.element_bits() => return None,
            CastOp::SiToFp | CastOp::UiToFp => {
                self.inst(Opcode::Vcvt, ops![self.reg(source), Operand::word("")])
            }
            CastOp::FpToSi | CastOp::FpToUi => {
                let mode = match self.func.op(source).filter(|_| self.is_foldable(source)) {
                    Some(Op::Intrinsic(rounding)) => {
                        rounding_letter(rounding).filter(|m| "anpm".contains(m))
                    }
                    _ => None,
                };
                let exact = if mode.is_some() { self.func.args(source)[0] } else { source };
                self.inst(Opcode::Vcvt, ops![self.reg(exact), Operand::word(mode.unwrap_or(""))])
            }
            _ => return None,
        };
        Some(inst.typed(lane_type(to, number)).converting(lane_type(from, number)))
    }

    /// `max` or `min` of a value and another's magnitude, in place.
    fn with_magnitude(&self, op: Opcode, abs: Intrinsic, args: &[Value]) -> Option<Inst> {
        let magnitude = |value| {
            Some(self.func.as_intrinsic(value, abs).filter(|_| self.is_foldable(value))?[0])
        };
        let (first, second) = match (magnitude(args[0]), magnitude(args[1])) {
            (Some(a), Some(b)) if abs == Intrinsic::FAbs => (a, b),
            _ if abs == Intrinsic::FAbs => return None,
            (_, Some(b)) => (args[0], b),
            (a, None) => (args[1], a?),
        };
        let inst = self.tied(op, self.reg(first), ops![self.reg(second)]);
        Some(inst.typed(lane_type(self.ty(first), Number::Signed)))
    }

    fn lane_intrinsic(&self, intrinsic: Intrinsic, args: &[Value]) -> Option<Inst> {
        use Intrinsic::*;
        use Number::{Signed, Unsigned};
        let ty = self.ty(*args.first()?);
        let pair = |op, number| self.lane_pair(op, number, args[0], args[1]);
        let extremum = |op, in_place, abs| {
            self.with_magnitude(in_place, abs, args).unwrap_or_else(|| pair(op, Unsigned))
        };
        let bytes = DataType::new(Number::Bits, 8);
        Some(match intrinsic {
            SMin => pair(Opcode::Vmin, Signed),
            SMax => pair(Opcode::Vmax, Signed),
            UMin => extremum(Opcode::Vmin, Opcode::Vmina, Abs),
            UMax => extremum(Opcode::Vmax, Opcode::Vmaxa, Abs),
            MinNum | Mve(heliac_ir::Mve::Vminnm) => extremum(Opcode::Vminnm, Opcode::Vminnma, FAbs),
            MaxNum | Mve(heliac_ir::Mve::Vmaxnm) => extremum(Opcode::Vmaxnm, Opcode::Vmaxnma, FAbs),
            SSubSat if self.func.is_zero(args[0]) => {
                self.lane_unary(Opcode::Vneg, args[1]).with(Mods::SATURATE)
            }
            SAddSat | UAddSat => {
                pair(Opcode::Vadd, signedness(intrinsic == SAddSat)).with(Mods::SATURATE)
            }
            SSubSat | USubSat => {
                pair(Opcode::Vsub, signedness(intrinsic == SSubSat)).with(Mods::SATURATE)
            }
            Abs | FAbs => {
                let is_small = |value| heliac_analysis::sign_bits(self.func, value) > 1;
                let difference = self.folded(args[0], BinOp::Sub).filter(|&(a, b)| {
                    self.func.flags(args[0]).contains(Flags::NSW) || is_small(a) && is_small(b)
                });
                match difference.or_else(|| self.folded(args[0], BinOp::FSub)) {
                    Some((a, b)) => self.lane_pair(Opcode::Vabd, Signed, a, b),
                    None => self.lane_unary(Opcode::Vabs, args[0]),
                }
            }
            Ctlz => self.lane_unary(Opcode::Vclz, args[0]).typed(lane_type(ty, Number::Int)),
            Bswap if ty.element_bits() == 16 => {
                self.lane_unary(Opcode::Vrev16, args[0]).typed(bytes)
            }
            Bswap => self.lane_unary(Opcode::Vrev32, args[0]).typed(bytes),
            BitReverse => {
                let all = self.number(ty.element_bits() as i32);
                self.inst(Opcode::Vbrsr, ops![self.reg(args[0]), all])
                    .typed(lane_type(ty, Number::Bits))
            }
            FpToSiSat | FpToUiSat if ty.bits() == 128 => {
                let inst = self.inst(Opcode::Vcvt, ops![self.reg(args[0]), Operand::word("")]);
                inst.typed(DataType::int(intrinsic == FpToSiSat, ty.element_bits()))
                    .converting(lane_type(ty, Signed))
            }
            _ => {
                // Vector arithmetic always rounds to nearest.
                let mode = if intrinsic == NearbyInt { "n" } else { rounding_letter(intrinsic)? };
                self.inst(Opcode::Vrint, ops![self.reg(args[0]), Operand::word(mode)])
                    .typed(lane_type(ty, Signed))
            }
        })
    }

    /// `x`, if `value` is `x == MIN ? MAX : -x`.
    fn as_saturating_negation(&self, value: Value) -> Option<Value> {
        let (test, most, negated) = self.func.as_select(value)?;
        let (IntPred::Eq, source, least) = self.func.as_icmp(test)? else { return None };
        let (zero, operand) = self.func.as_binary(negated, BinOp::Sub)?;
        let limit = 1i128 << (self.ty(value).element_bits() - 1);
        let is_saturating =
            self.func.as_int(least) == Some(-limit) && self.func.as_int(most) == Some(limit - 1);
        (is_saturating && operand == source && self.func.is_zero(zero)).then_some(source)
    }

    /// The selects that are `vqneg` and `vqabs`.
    pub(super) fn saturating_select(&self, select: Value) -> Option<Inst> {
        if self.ty(select).element_bits() > 32 {
            return None;
        }
        if let Some(source) = self.as_saturating_negation(select) {
            return Some(self.lane_unary(Opcode::Vneg, source).with(Mods::SATURATE));
        }
        let (test, source, negated) = self.func.as_select(select)?;
        let (IntPred::Sgt, tested, zero) = self.func.as_icmp(test)? else { return None };
        let is_magnitude = tested == source && self.as_saturating_negation(negated) == Some(source);
        (is_magnitude && self.func.is_zero(zero))
            .then(|| self.lane_unary(Opcode::Vabs, source).with(Mods::SATURATE))
    }
}
