//! Arithmetic, comparisons and selects.

use super::Pricer;
use crate::arm::Isa;
use crate::cost::{DIVISION, FLOAT_LATENCY};
use crate::{CostKind, Features};
use heliac_ir::{BinOp, CastOp, FloatPred, IntPred, Intrinsic, Op, Type, Value};

/// A lane's division by a library call, and eight narrow lanes' by a reciprocal estimate.
const NEON_DIVISION_CALL: u32 = 20;
const NEON_RECIPROCAL: u32 = 10;

impl Pricer<'_> {
    pub(super) fn binary_inst(&self, inst: Value, op: BinOp) -> u32 {
        let (func, ty) = (self.func, self.func.ty(inst));
        let args = func.args(inst);
        let is_free = self.is_shifted_operand(inst, op) || self.is_fused_product(inst);
        if is_free && !self.has(Features::NEON) {
            return 0;
        }
        let varying = args.iter().filter(|&&arg| func.as_const(arg).is_none()).count() as u32;
        let varying = if args[0] == args[1] { varying.min(1) } else { varying };
        let builds_constant = self.has(Features::NEON)
            && !op.is_division()
            && self.held(ty).ty == Type::vector(2, Type::I64)
            && func.as_uint(args[1]).is_some();
        self.binary_of(op, ty, varying) + if builds_constant { 4 } else { 0 }
    }

    /// A shift by a constant that its only user makes for free.
    fn is_shifted_operand(&self, inst: Value, op: BinOp) -> bool {
        use BinOp::*;
        let func = self.func;
        let takes_shift = |user: &Value| {
            matches!(func.op(*user), Some(Op::Binary(Add | Sub | And | Or | Xor) | Op::ICmp(_)))
        };
        matches!(op, Shl | LShr | AShr)
            && self.model.isa() != Isa::Thumb1
            && !func.ty(inst).is_vector()
            && func.as_const(func.args(inst)[1]).is_some()
            && matches!(func.users(inst), [user] if takes_shift(user))
    }

    /// A product of halfwords that only goes into a 64-bit sum, as `smlalbb` makes it.
    fn is_fused_product(&self, inst: Value) -> bool {
        let func = self.func;
        let is_halfword =
            |&arg: &Value| func.as_cast(arg, CastOp::SExt).is_some_and(|x| func.ty(x) == Type::I16);
        let widens = |&user: &Value| {
            func.as_cast(user, CastOp::SExt).is_some() && func.ty(user) == Type::I64
        };
        self.has(Features::DSP)
            && func.as_binary(inst, BinOp::Mul).is_some()
            && func.ty(inst) == Type::I32
            && func.args(inst).iter().all(is_halfword)
            && !func.users(inst).is_empty()
            && func.users(inst).iter().all(widens)
    }

    /// Whether the core computes on floating point that is held as `ty`.
    pub(super) fn computes_float(&self, ty: Type) -> bool {
        match ty {
            Type::Half => self.has(Features::FP16),
            Type::Float => self.has(Features::FP32),
            Type::Double => self.has(Features::FP64),
            _ if !ty.is_vector() || !ty.is_float() || ty.element() == Type::Double => false,
            _ => self.has(Features::MVE_FP) || self.has(Features::NEON),
        }
    }

    /// Whether the back end has a way to do `op` on a register of `ty` as a whole.
    fn is_whole(&self, op: BinOp, ty: Type) -> bool {
        use BinOp::*;
        match op {
            URem | SRem | FRem => false,
            UDiv | SDiv => !ty.is_vector() && self.has(Features::DIVIDE),
            FDiv => !ty.is_vector() && self.computes_float(ty),
            FAdd | FSub | FMul => self.computes_float(ty),
            And | Or | Xor => true,
            _ => {
                !ty.is_vector()
                    || ty.element_bits() <= 32 && !ty.is_mask()
                    || self.has(Features::NEON)
            }
        }
    }

    pub(super) fn binary(&self, op: BinOp, ty: Type) -> u32 {
        self.binary_of(op, ty, 1)
    }

    /// `varying` operands have lanes that would have to be moved out.
    fn binary_of(&self, op: BinOp, ty: Type, varying: u32) -> u32 {
        use BinOp::*;
        let held = self.held(ty);
        if ty == Type::I1 && self.kind == CostKind::CodeSize && self.has(Features::THUMB) {
            // Conditions live in the flags, and combining them takes an `it` block.
            return if op == Or { 3 } else { 2 };
        }
        let by_lanes = || {
            ty.lanes() * self.binary(op, ty.element())
                + (1 + varying.min(if self.has(Features::NEON) { 1 } else { 2 }))
                    * self.all_lane_moves(ty)
        };
        if !self.has(Features::NEON) {
            return match self.is_whole(op, held.ty) || ty.is_float() && held.ty == Type::I32 {
                true => held.count * self.beats(ty),
                false if ty.is_vector() => by_lanes(),
                false => 1,
            };
        }
        let is_narrow = held.ty.bits() == 64 && held.ty.element_bits() <= 16;
        match op {
            UDiv | SDiv if held.ty.is_vector() && is_narrow => held.count * NEON_RECIPROCAL,
            _ if held.ty.is_vector() && op.is_division() => {
                held.count * held.ty.lanes() * NEON_DIVISION_CALL
            }
            _ if !self.is_throughput() && (op.is_division() || matches!(op, FDiv | FRem)) => {
                DIVISION
            }
            _ if self.kind == CostKind::Latency && ty.is_float() => FLOAT_LATENCY,
            _ if !self.is_throughput() => 1,
            Shl | LShr | AShr if held.ty.is_vector() => 2 * held.count,
            Mul if held.ty.bits() == 128 && held.ty.element_bits() > 8 => 2 * held.count,
            UDiv | SDiv => 2 * held.count,
            URem | SRem => 4 * held.count,
            FRem if !ty.is_vector() => 4,
            _ if self.is_whole(op, held.ty) || held.ty == Type::I32 && op != FRem => {
                held.count * (1 + u32::from(ty.is_float()))
            }
            _ if ty.is_vector() => by_lanes(),
            _ => 2,
        }
    }

    pub(super) fn negation(&self, ty: Type) -> u32 {
        self.binary_of(BinOp::FSub, ty, 1)
    }

    /// The minimum, maximum or absolute value that a select computes.
    fn as_extremum(&self, select: Value) -> Option<Intrinsic> {
        let func = self.func;
        let (condition, a, b) = func.as_select(select)?;
        let &[x, y] = func.args(condition) else { return None };
        let negates = |n: Value| {
            func.as_binary(n, BinOp::Sub).is_some_and(|(z, v)| func.is_zero(z) && v == x)
        };
        let picks = (a, b) == (x, y) || (a, b) == (y, x);
        match func.op(condition)? {
            Op::ICmp(IntPred::Slt | IntPred::Sgt)
                if a == x && negates(b) || b == x && negates(a) =>
            {
                Some(Intrinsic::Abs)
            }
            Op::ICmp(predicate) if picks && !predicate.is_equality() => Some(Intrinsic::SMin),
            Op::FCmp(FloatPred::Olt | FloatPred::Ogt | FloatPred::Ole | FloatPred::Oge)
                if picks && func.flags(condition).contains(heliac_ir::Flags::NNAN) =>
            {
                Some(Intrinsic::MinNum)
            }
            _ => None,
        }
    }

    pub(super) fn compare_or_select(&self, inst: Value) -> u32 {
        let func = self.func;
        let (is_select, ty) = (func.op(inst) == Some(Op::Select), func.ty(func.args(inst)[1]));
        let select = match func.users(inst) {
            &[user] if !is_select => user,
            _ => inst,
        };
        match self.as_extremum(select).filter(|_| ty.is_vector()) {
            Some(intrinsic) if is_select => self.intrinsic(intrinsic, ty),
            Some(_) => 0,
            None if is_select => self.select(ty),
            None => self.compare(ty),
        }
    }

    pub(super) fn compare(&self, ty: Type) -> u32 {
        let (held, mask) = (self.held(ty), ty.with_element(Type::I1));
        if self.has(Features::MVE) && ty.is_vector() {
            if ty.is_float() && !self.has(Features::MVE_FP) {
                return self.all_lane_moves(ty) + self.all_lane_moves(mask) + ty.lanes();
            }
            if held.ty.lanes() > 2 {
                // The predicates of several registers are joined lane by lane.
                let joining = if held.count > 1 { self.all_lane_moves(mask) } else { 0 };
                return held.count * self.beats(ty) + joining;
            }
        }
        match held.ty.is_vector() && self.has(Features::NEON) && ty.element() != Type::Double {
            true => held.count,
            false if ty.is_vector() => self.beats(ty) * (self.all_lane_moves(ty) + ty.lanes()),
            false => 1,
        }
    }

    pub(super) fn select(&self, ty: Type) -> u32 {
        let held = self.held(ty);
        if self.kind == CostKind::CodeSize && self.has(Features::THUMB) && !ty.is_vector() {
            return if ty.is_aggregate() { 4 } else { held.count + 1 + u32::from(ty == Type::I1) };
        }
        if self.has(Features::NEON) && ty.is_vector() {
            // A mask must be widened lane by lane to select 64-bit integers in several registers.
            return if ty.element() == Type::I64 && held.count > 1 {
                25 * ty.lanes() / 4
            } else {
                held.count
            };
        }
        match ty.is_vector() && !held.ty.is_vector() {
            true => self.all_lane_moves(ty) + ty.lanes() * self.select(ty.element()),
            false => self.beats(ty) * held.count,
        }
    }
}
