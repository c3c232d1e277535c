//! Predicates: 16 bits in P0, one for each byte of a vector.
//!
//! There is one such register, so a predicate that is cheap or has one user is made where it is
//! used, and not kept from where it is defined.

use super::super::{Selected, Selector};
use super::constants::byte_mask;
use super::lane_type;
use crate::select::conditions::float_condition;
use crate::select::prepare::as_logical;
use heliac_ir::{BinOp, CastOp, Flags, FloatPred, IntPred, Intrinsic, Mve, Op, Type, Value};
use heliac_machine::{Bank, Cond, DataType, Guard, Inst, Number, Opcode, Operand, Reg, Shift};

/// A compare that `vcmp` can make.
#[derive(Clone, Copy)]
struct Test {
    cond: Cond,
    number: Number,
    left: Value,
    right: Value,
}

impl Selector<'_> {
    fn mve_args(&self, value: Value, op: Mve) -> Option<&[Value]> {
        self.func.as_intrinsic(value, Intrinsic::Mve(op))
    }

    /// A number without the casts and masks that leave its low 16 bits alone.
    fn low_bits(&self, mut value: Value) -> Value {
        loop {
            value = match (self.func.op(value), self.func.args(value)) {
                (Some(Op::Cast(CastOp::ZExt | CastOp::Trunc)), &[source])
                    if (16..=32).contains(&self.ty(source).bits()) =>
                {
                    source
                }
                (Some(Op::Binary(BinOp::And)), &[source, mask])
                    if self.int(mask).is_some_and(|mask| mask as u16 == u16::MAX) =>
                {
                    source
                }
                _ => return value,
            };
        }
    }

    /// A predicate without any trip through an integer.
    fn original(&self, mut mask: Value) -> Value {
        while let Some(&[bits]) = self.mve_args(mask, Mve::PredI2v)
            && let Some(&[source]) = self.mve_args(self.low_bits(bits), Mve::PredV2i)
        {
            mask = source;
        }
        mask
    }

    /// The register of a predicate, or `None` if it holds in every lane that counts.
    pub(super) fn active_lanes(&self, mask: Value) -> Option<Reg> {
        let mask = self.original(mask);
        (!self.is_implicit_mask(mask) && self.int(mask) != Some(-1)).then(|| self.predicate(mask))
    }

    pub(super) fn predicate(&self, mask: Value) -> Reg {
        let mask = self.original(mask);
        if self.is_implicit_mask(mask) {
            return self.predicate_of(self.number(0xffff));
        }
        let is_cheap = match self.func.op(mask) {
            Some(Op::Intrinsic(Intrinsic::Mve(op))) => {
                op == Mve::PredI2v || op.vctp_lanes().is_some()
            }
            _ => false,
        };
        let is_local =
            self.func.has_one_use(mask) && self.func.block_of(mask) == Some(self.current.get().1);
        let is_computed =
            matches!(self.func.op(mask), Some(Op::ICmp(_) | Op::FCmp(_) | Op::Binary(_)));
        if (is_cheap || (is_local && is_computed))
            && let Ok(reg) = self.define_predicate(mask)
        {
            return reg;
        }
        self.reg(mask)
    }

    fn predicate_of(&self, bits: Reg) -> Reg {
        self.join_words(&[bits], Bank::Predicate)
    }

    /// A predicate's own 16 bits, in a core register.
    pub(super) fn predicate_bits(&self, mask: Value) -> Reg {
        match self.constant_bits(mask).and_then(|bits| byte_mask(&bits.to_le_bytes())) {
            Some(bits) => self.number(bits),
            None => self.split_words(self.predicate(mask))[0],
        }
    }

    fn inverted(&self, predicate: Reg) -> Reg {
        self.op(Opcode::Vpnot, ops![predicate])
    }

    /// The `vcmp` for a compare, or for its inverse.
    fn as_test(&self, value: Value, inverts: bool) -> Option<Test> {
        let inst = self.func.as_inst(value)?;
        let &[left, right] = &inst.args[..] else { return None };
        let swaps = self.is_splat(left) && !self.is_splat(right);
        let (left, right) = if swaps { (right, left) } else { (left, right) };
        let direct = |cond, number| Some(Test { cond, number, left, right });
        let reversed = |cond, number| Some(Test { cond, number, left: right, right: left });
        if self.ty(left).bits() != 128 || self.ty(left).element_bits() > 32 {
            return None;
        }
        match inst.op {
            Op::ICmp(predicate) => {
                let predicate = if swaps { predicate.swapped() } else { predicate };
                match if inverts { predicate.inverse() } else { predicate } {
                    IntPred::Eq => direct(Cond::Eq, Number::Int),
                    IntPred::Ne => direct(Cond::Ne, Number::Int),
                    IntPred::Ugt => direct(Cond::Hi, Number::Unsigned),
                    IntPred::Uge => direct(Cond::Hs, Number::Unsigned),
                    IntPred::Ult => reversed(Cond::Hi, Number::Unsigned),
                    IntPred::Ule => reversed(Cond::Hs, Number::Unsigned),
                    IntPred::Sgt => direct(Cond::Gt, Number::Signed),
                    IntPred::Sge => direct(Cond::Ge, Number::Signed),
                    IntPred::Slt => direct(Cond::Lt, Number::Signed),
                    IntPred::Sle => direct(Cond::Le, Number::Signed),
                }
            }
            Op::FCmp(predicate) => {
                let predicate = if swaps { predicate.swapped() } else { predicate };
                let no_nan = inst.flags().contains(Flags::NNAN);
                let predicate = if inverts { predicate.inverse() } else { predicate };
                match float_condition(predicate, no_nan) {
                    Some(cond) => direct(cond, Number::Float),
                    None => reversed(float_condition(predicate.swapped(), no_nan)?, Number::Float),
                }
            }
            Op::Intrinsic(Intrinsic::Mve(op)) if !swaps => {
                let conds = [
                    (Mve::CmpEq, Cond::Eq),
                    (Mve::CmpNe, Cond::Ne),
                    (Mve::CmpGe, Cond::Ge),
                    (Mve::CmpGt, Cond::Gt),
                    (Mve::CmpLe, Cond::Le),
                    (Mve::CmpLt, Cond::Lt),
                ];
                let cond = conds.iter().find(|pair| pair.0 == op)?.1;
                direct(if inverts { cond.inverse() } else { cond }, Number::Float)
            }
            _ => None,
        }
    }

    fn compare_lanes(&self, test: Test) -> Inst {
        let second = match self.func.is_zero(test.right) {
            true => Operand::Imm(0),
            false => self.scalar_of(test.right).unwrap_or_else(|| self.reg(test.right)).into(),
        };
        let inst = self.inst(Opcode::Vcmp, ops![self.reg(test.left), second]);
        inst.typed(lane_type(self.ty(test.left), test.number)).on(test.cond)
    }

    /// The lanes of `within` in which a compare holds.
    fn narrowed(&self, within: Reg, compare: Inst) -> Reg {
        self.emit(compare.guarded(Guard::Lanes(within)))
    }

    fn foldable_test(&self, value: Value, inverts: bool) -> Option<Test> {
        self.as_test(value, inverts).filter(|_| self.is_foldable(value))
    }

    fn conjunction(&self, left: Value, right: Value) -> Reg {
        for (first, second) in [(left, right), (right, left)] {
            if self.is_implicit_mask(self.original(first)) {
                return self.predicate(second);
            }
        }
        for (first, second) in [(left, right), (right, left)] {
            let inverse =
                self.func.as_not(second).and_then(|inner| self.foldable_test(inner, true));
            if let Some(test) = self.foldable_test(second, false).or(inverse) {
                let compare = self.compare_lanes(test);
                return self.narrowed(self.predicate(first), compare);
            }
            if let Some(count) = self.count_lanes(second) {
                return self.narrowed(self.predicate(first), count);
            }
        }
        self.through_bits(Opcode::And, left, right)
    }

    /// The lanes in which neither holds, if one is a compare that can narrow the other.
    fn neither(&self, left: Value, right: Value) -> Option<Reg> {
        let mut orders = [(left, right), (right, left)].into_iter();
        let (first, test) = orders.find_map(|(a, b)| Some((a, self.foldable_test(b, true)?)))?;
        let compare = self.compare_lanes(test);
        Some(self.narrowed(self.negation(first), compare))
    }

    fn disjunction(&self, left: Value, right: Value) -> Reg {
        match self.neither(left, right) {
            Some(neither) => self.inverted(neither),
            None => self.through_bits(Opcode::Orr, left, right),
        }
    }

    fn negation(&self, mask: Value) -> Reg {
        if let Some(test) = self.foldable_test(self.original(mask), true) {
            return self.emit(self.compare_lanes(test));
        }
        let neither = self.folded(mask, BinOp::Or).and_then(|(a, b)| self.neither(a, b));
        neither.unwrap_or_else(|| self.inverted(self.predicate(mask)))
    }

    fn through_bits(&self, op: Opcode, left: Value, right: Value) -> Reg {
        self.predicate_of(self.op(op, ops![self.predicate_bits(left), self.predicate_bits(right)]))
    }

    fn count_lanes(&self, value: Value) -> Option<Inst> {
        let Op::Intrinsic(Intrinsic::Mve(op)) = self.func.op(value)? else { return None };
        let ty = DataType::new(Number::Bits, 128 / op.vctp_lanes()?);
        Some(self.inst(Opcode::Vctp, ops![self.reg(self.func.args(value)[0])]).typed(ty))
    }

    /// The float compares that take two instructions.
    fn compare_twice(&self, predicate: FloatPred, left: Value, right: Value) -> Reg {
        let first = match predicate {
            FloatPred::Ueq | FloatPred::One => Cond::Le,
            FloatPred::Uno | FloatPred::Ord => Cond::Lt,
            _ => {
                return self.predicate_of(self.number(if predicate == FloatPred::True {
                    0xffff
                } else {
                    0
                }));
            }
        };
        let test = |cond, left, right| {
            self.compare_lanes(Test { cond, number: Number::Float, left, right })
        };
        let second = test(Cond::Le, right, left);
        let both = self.narrowed(self.emit(test(first, left, right)), second);
        if matches!(predicate, FloatPred::One | FloatPred::Ord) {
            self.inverted(both)
        } else {
            both
        }
    }

    pub(super) fn define_predicate(&self, value: Value) -> Selected<Reg> {
        let (inst, ty) = (self.func.inst(value), self.ty(value));
        let args = &inst.args[..];
        if !matches!(ty.lanes(), 2 | 4 | 8 | 16) {
            return self.no_rule();
        }
        if let Some(test) = self.as_test(value, false) {
            return self.emit_vector(self.compare_lanes(test));
        }
        Ok(match inst.op {
            _ if let Some(count) = self.count_lanes(value) => self.emit(count),
            _ if let Some(inner) = self.func.as_not(value) => self.negation(inner),
            _ if let Some((left, right, true)) = as_logical(self.func, value)
                && self.ty(left).is_mask() =>
            {
                self.conjunction(left, right)
            }
            Op::Binary(BinOp::Or) => self.disjunction(args[0], args[1]),
            Op::Binary(BinOp::Xor | BinOp::Add | BinOp::Sub) => {
                self.through_bits(Opcode::Eor, args[0], args[1])
            }
            Op::FCmp(predicate) if self.ty(args[0]).element_bits() <= 32 => {
                self.compare_twice(predicate, args[0], args[1])
            }
            Op::Intrinsic(Intrinsic::Mve(Mve::PredI2v)) => self.predicate_from_bits(args[0]),
            Op::Select => self.select_predicate(args[0], args[1], args[2]),
            Op::Cast(CastOp::Trunc) if self.ty(args[0]).bits() == 128 && ty.lanes() > 2 => {
                let ones = self.vector_constant(&heliac_ir::Constant::int(self.ty(args[0]), 1));
                let low = self.op(Opcode::Vand, ops![self.reg(args[0]), ones]);
                let inst = self.inst(Opcode::Vcmp, ops![low, 0]).on(Cond::Ne);
                self.emit(inst.typed(lane_type(self.ty(args[0]), Number::Int)))
            }
            Op::Cast(CastOp::Bitcast) => self.number_to_predicate(self.reg(args[0]), ty),
            Op::InsertElement => {
                let (lane, width) =
                    (self.immediate(args[2])? & (ty.lanes() as i32 - 1), 16 / ty.lanes() as i32);
                let bit = self.extended(args[1], super::super::Extension::Sign);
                let inst = self.tied(
                    Opcode::Bfi,
                    self.predicate_bits(args[0]),
                    ops![bit, lane * width, width],
                );
                self.predicate_of(self.emit(inst))
            }
            _ if let Some(bit) = self.func.as_splat(value) => {
                self.predicate_of(self.extended(bit, super::super::Extension::Sign))
            }
            _ => return self.no_rule(),
        })
    }

    fn predicate_from_bits(&self, bits: Value) -> Reg {
        let bits = self.low_bits(bits);
        let as_predicate = |bits| Some(self.mve_args(self.low_bits(bits), Mve::PredV2i)?[0]);
        if let Some(mask) = as_predicate(bits) {
            return self.predicate(mask);
        }
        match (self.func.op(bits), self.func.args(bits)) {
            (Some(Op::Binary(BinOp::Xor)), &[source, all])
                if let Some(mask) = as_predicate(source)
                    .filter(|_| self.int(all).is_some_and(|all| all as u16 == u16::MAX)) =>
            {
                self.negation(mask)
            }
            (Some(Op::Binary(BinOp::And)), &[a, b])
                if let (Some(a), Some(b), true) =
                    (as_predicate(a), as_predicate(b), self.is_in_this_loop(bits)) =>
            {
                self.conjunction(a, b)
            }
            (Some(Op::Binary(BinOp::And)), &[a, b]) if self.is_foldable(bits) => {
                let with_test =
                    |(made, other)| Some((self.foldable_test(as_predicate(made)?, false)?, other));
                let Some((test, other)) = [(a, b), (b, a)].into_iter().find_map(with_test) else {
                    return self.predicate_of(self.reg(bits));
                };
                let compare = self.compare_lanes(test);
                self.narrowed(self.predicate_of(self.reg(other)), compare)
            }
            _ => self.predicate_of(self.reg(bits)),
        }
    }

    fn select_predicate(&self, test: Value, yes: Value, no: Value) -> Reg {
        if self.ty(test).is_mask() && self.int(yes) == Some(-1) {
            return self.disjunction(test, no);
        }
        let (yes, no) = (self.predicate_bits(yes), self.predicate_bits(no));
        self.predicate_of(if self.ty(test).is_mask() {
            let test = self.predicate_bits(test);
            let (yes, no) =
                (self.op(Opcode::And, ops![yes, test]), self.op(Opcode::Bic, ops![no, test]));
            self.op(Opcode::Orr, ops![yes, no])
        } else {
            self.choose(self.flags(test), yes.into(), no.into(), Bank::Core)
        })
    }

    /// One bit for each lane, packed.
    pub(super) fn predicate_to_number(&self, mask: Value) -> Reg {
        let (bits, lanes) = (self.predicate_bits(mask), self.ty(mask).lanes() as i32);
        if lanes == 16 {
            return bits;
        }
        (1..lanes).fold(bits, |packed, lane| {
            let bit = self.shift(Opcode::Lsr, bits, lane * 16 / lanes);
            self.emit(self.tied(Opcode::Bfi, packed, ops![bit, lane, 1]))
        })
    }

    pub(super) fn number_to_predicate(&self, packed: Reg, ty: Type) -> Reg {
        let (lanes, width) = (ty.lanes(), 16 / ty.lanes());
        if width == 1 {
            return self.predicate_of(packed);
        }
        let spread = (0..lanes).fold(self.number(0), |spread, lane| {
            let bit = self.op(Opcode::And, ops![packed, 1 << lane]);
            self.op_shifted(Opcode::Orr, spread, bit, Shift::Lsl, lane * (width - 1))
        });
        self.predicate_of(self.multiply_constant(spread, (1 << width) - 1))
    }
}
