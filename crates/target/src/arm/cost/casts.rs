//! Extensions, truncations and conversions.

use super::{Pricer, half};
use crate::Features;
use crate::cost::LIBRARY_CALL;
use heliac_ir::{BinOp, CastOp, Intrinsic, Op, Type, Value};

impl Pricer<'_> {
    pub(super) fn cast_inst(&self, inst: Value, op: CastOp) -> u32 {
        let (from, to) = (self.func.ty(self.func.args(inst)[0]), self.func.ty(inst));
        self.in_context(inst, op, from, to).unwrap_or_else(|| self.cast(op, from, to))
    }

    /// Outside throughput, a cast that a table row prices counts as one instruction.
    fn flat(&self, cost: u32) -> u32 {
        if self.is_throughput() { cost } else { cost.min(1) }
    }

    /// The cost of a cast that a load, a store or a widening operation can make.
    fn in_context(&self, inst: Value, op: CastOp, from: Type, to: Type) -> Option<u32> {
        let func = self.func;
        let widens = matches!(op, CastOp::ZExt | CastOp::SExt | CastOp::FpExt);
        let user = if let &[user] = func.users(inst) { func.op(user) } else { None };
        let (narrow, wide, neighbour) = match op {
            _ if widens => (from, to, func.op(func.args(inst)[0])),
            CastOp::Trunc | CastOp::FpTrunc => (to, from, user),
            _ => return None,
        };
        let is_masked = match neighbour {
            Some(Op::Load(_)) if widens => Some(false),
            Some(Op::Store(_)) if !widens => Some(false),
            Some(Op::Intrinsic(Intrinsic::MaskedLoad)) if widens => Some(true),
            Some(Op::Intrinsic(Intrinsic::MaskedStore)) if !widens => Some(true),
            _ => None,
        };
        let (beats, registers) = (self.beats(to), wide.bits().div_ceil(128));
        let is_helium = to.is_vector()
            && self.has(if to.is_float() { Features::MVE_FP } else { Features::MVE });
        let in_lanes =
            is_helium && wide.element_bits() <= 32 && wide.bits() >= 128 && narrow.bits() <= 128;
        match is_masked {
            // The mask would have to be split, so the lanes go one by one.
            Some(true) if is_helium && to.bits() > 128 => return Some(2 * to.lanes() * beats),
            Some(_) if !to.is_vector() && widens && to.is_int() && from.bits() >= 8 => {
                return Some(u32::from(to.bits() > 32));
            }
            // Each further register is a further access.
            Some(_) if in_lanes && to.is_int() => return Some((registers - 1) * beats),
            Some(_) if in_lanes => return Some((2 * registers - 1) * beats),
            _ => {}
        }
        let is_long_operation = self.has(Features::NEON)
            && widens
            && to.is_int()
            && (from.bits(), to.bits()) == (64, 128)
            && to.element_bits() <= 32
            && matches!(user, Some(Op::Binary(BinOp::Add | BinOp::Sub | BinOp::Mul | BinOp::Shl)));
        let is_extending_load = self.has(Features::NEON)
            && is_masked == Some(false)
            && widens
            && to.is_int()
            && to.is_vector()
            && self.held(to).count == 1;
        (is_long_operation || is_extending_load).then_some(0)
    }

    pub(super) fn cast(&self, op: CastOp, from: Type, to: Type) -> u32 {
        let special = match (self.has(Features::NEON), self.has(Features::MVE)) {
            (true, _) => self.neon_cast(op, from, to),
            (_, true) if to.is_vector() => self.helium_cast(op, from, to),
            _ => None,
        };
        if let Some(cost) = special {
            return cost;
        }
        if matches!(op, CastOp::FpExt | CastOp::FpTrunc) {
            let has = |ty: Type| self.computes_float(ty.element());
            return to.lanes() * if has(from) && has(to) { 1 } else { LIBRARY_CALL };
        }
        match (op, from, to) {
            (CastOp::SExt, Type::I16, Type::I64) => self.flat(2),
            (CastOp::Trunc, Type::I64, _) => 0,
            _ => self.flat(self.beats(from) * self.plain_cast(op, from, to)),
        }
    }

    fn helium_cast(&self, op: CastOp, from: Type, to: Type) -> Option<u32> {
        let doublings = (to.element_bits() / from.element_bits()).checked_ilog2();
        let is_one = to.bits() == 128 && to.is_int() && from.element_bits() >= 8;
        match op {
            // `vmovl` for each doubling. There is none to 64 bits, though a mask can zero-extend.
            CastOp::ZExt | CastOp::SExt if is_one && to.lanes() > 2 => {
                Some(doublings? * self.beats(to))
            }
            CastOp::ZExt if is_one => Some(2 * self.beats(to)),
            CastOp::SExt if is_one => {
                Some(if from.element_bits() == 32 { 8 } else { 10 } * self.beats(to))
            }
            CastOp::Trunc if from.element_bits() <= 32 && from.bits() > 128 => {
                Some(2 * from.lanes())
            }
            _ => None,
        }
    }

    fn neon_cast(&self, op: CastOp, from: Type, to: Type) -> Option<u32> {
        use CastOp::*;
        let (narrow, wide) = if from.bits() < to.bits() { (from, to) } else { (to, from) };
        let (float, int) = if from.is_float() { (from, to) } else { (to, from) };
        let is_conversion = matches!(op, FpToSi | FpToUi | SiToFp | UiToFp);
        if float.element() == Type::Half || int.element() == Type::Half {
            return None;
        }
        // Each doubling or halving of the lanes takes an instruction for each register it fills.
        let steps = |narrow: Type, wide: Type| {
            let widths = std::iter::successors(Some(wide.element_bits()), |bits| Some(bits / 2));
            widths
                .take_while(|&bits| bits > narrow.element_bits())
                .map(|bits| (bits * wide.lanes()).div_ceil(128))
                .sum::<u32>()
        };
        Some(self.flat(match op {
            _ if is_conversion && !to.is_vector() => {
                if int.bits() > 32 && from.is_float() || int.bits() > 32 { LIBRARY_CALL } else { 2 }
            }
            _ if !to.is_vector() => return None,
            FpExt | FpTrunc => to.lanes(),
            ZExt | SExt if wide.bits() == 128 && narrow.element_bits() >= 8 => steps(narrow, wide),
            Trunc
                if wide.element_bits() == 32 && narrow.element_bits() == 8 && wide.bits() > 128 =>
            {
                steps(narrow, wide)
            }
            Trunc if (wide.lanes(), wide.element_bits(), narrow.element_bits()) == (4, 32, 16) => 1,
            _ if is_conversion
                && float.element() == Type::Float
                && int.element_bits() <= 32
                && int.element_bits() >= 8 =>
            {
                float.bits().div_ceil(128) + steps(int, float)
            }
            _ if is_conversion
                && float == Type::vector(2, Type::Double)
                && int.element_bits() <= 32 =>
            {
                2 + steps(int, int.with_element(Type::I32))
            }
            _ => return None,
        }))
    }

    /// By the registers on both sides.
    fn plain_cast(&self, op: CastOp, from: Type, to: Type) -> u32 {
        use CastOp::*;
        let (source, result) = (self.held(from), self.held(to));
        let same_size = source.count == result.count && source.ty.bits() == result.ty.bits();
        let is_scalar_int = |ty: Type| matches!(ty, Type::Int(_) | Type::Ptr);
        if matches!(op, Trunc | Bitcast) && same_size && is_scalar_int(from) == is_scalar_int(to)
            || op == Trunc && !to.is_vector()
        {
            return 0;
        }
        let converts = matches!(op, FpToSi | FpToUi | SiToFp | UiToFp);
        let is_whole =
            !result.ty.is_vector() || !converts && op != Bitcast || result.ty.element_bits() <= 32;
        let is_call = converts && from.element() == Type::Double && !self.has(Features::FP64);
        if source.count == result.count && is_whole && !is_call {
            return source.count;
        }
        if !from.is_vector() && !to.is_vector() {
            return 1;
        }
        if from.lanes() != to.lanes() {
            return self.all_lane_moves(from) + self.all_lane_moves(to);
        }
        let splits = |ty: Type| self.held(ty).count > 1;
        let halved = |ty: Type| if ty.lanes() == 2 { ty.element() } else { half(ty) };
        if (splits(from) || splits(to)) && to.lanes() > 2 - u32::from(self.has_vectors()) {
            return u32::from(splits(from) != splits(to))
                + 2 * self.cast(op, halved(from), halved(to));
        }
        2 * self.all_lane_moves(to) + to.lanes() * self.cast(op, from.element(), to.element())
    }
}
