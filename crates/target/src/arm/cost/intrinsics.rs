//! Intrinsics.

use super::Pricer;
use crate::cost::LIBRARY_CALL;
use crate::{CostKind, Features};
use heliac_ir::{BinOp, CastOp, Flags, Intrinsic, Type, Value};

impl Pricer<'_> {
    pub(super) fn intrinsic_inst(&self, inst: Value, intrinsic: Intrinsic) -> u32 {
        use Intrinsic::*;
        let (func, ty) = (self.func, self.func.ty(inst));
        let last = func.args(inst).last().map_or(ty, |&arg| func.ty(arg));
        let is_ordered = !func.flags(inst).contains(Flags::REASSOC);
        match intrinsic {
            MaskedLoad | MaskedStore | MaskedGather | MaskedScatter => {
                self.masked_inst(inst, intrinsic)
            }
            // It becomes the count of a tail-predicated loop.
            ActiveLaneMask if self.has(Features::MVE) => 0,
            ActiveLaneMask => {
                let indices = ty.with_element(last);
                self.intrinsic(UAddSat, indices) + self.compare(indices)
            }
            FpToSiSat | FpToUiSat => self.saturating_conversion(last, ty, intrinsic == FpToSiSat),
            Mve(_) | MvePredicated(_) | Arm(_) | Neon(_) | Unknown(_) => {
                let vectors = func.args(inst).iter().map(|&arg| func.ty(arg)).chain([ty]);
                vectors.map(|ty| self.beats(ty)).max().unwrap_or(1)
            }
            _ => (self.reduction(intrinsic, last, is_ordered).filter(|_| last.is_vector()))
                .unwrap_or_else(|| {
                    self.intrinsic(
                        intrinsic,
                        ty.member(0).filter(|_| ty.is_aggregate()).map_or(ty, |m| m.0),
                    )
                }),
        }
    }

    /// Whether one instruction does the intrinsic on a register of `ty`.
    fn is_native(&self, intrinsic: Intrinsic, ty: Type) -> bool {
        use Intrinsic::*;
        let in_lanes = ty.is_vector() && ty.is_int() && !ty.is_mask();
        let (is_narrow, is_neon) = (ty.element_bits() <= 32, self.has(Features::NEON));
        let is_float = self.computes_float(ty);
        match intrinsic {
            SAddSat | SSubSat | UAddSat | USubSat => in_lanes && (is_narrow || is_neon),
            SMin | SMax | UMin | UMax | Abs => in_lanes && is_narrow,
            Ctlz | BitReverse => is_narrow && self.has(Features::THUMB2),
            Bswap => is_narrow,
            FAbs | CopySign => is_float,
            Sqrt => is_float && !ty.is_vector(),
            Fma | FMulAdd => is_float && self.has(Features::FMA),
            MinNum | MaxNum | Floor | Ceil | Trunc | Round | RoundEven | Rint => {
                is_float && self.has(Features::FPV5)
            }
            _ => false,
        }
    }

    /// A lane-wise intrinsic whose operands and result have the type `ty`.
    pub(super) fn intrinsic(&self, intrinsic: Intrinsic, ty: Type) -> u32 {
        use Intrinsic::*;
        if ty.as_scalar().is_none() {
            return 1;
        }
        let held = self.held(ty);
        let saturates = matches!(intrinsic, SAddSat | SSubSat | UAddSat | USubSat);
        if self.is_native(intrinsic, held.ty) {
            let is_helium = self.has(Features::MVE) && ty.is_vector();
            // Wider lanes saturate only if the operands are shifted up, and the result down again.
            let shifts = saturates && held.ty.element_bits() != ty.element_bits();
            return match intrinsic {
                FAbs | Fma | FMulAdd | Sqrt => held.count * if held.count > 1 { 2 } else { 1 },
                _ if is_helium => held.count * self.beats(ty) * if shifts { 4 } else { 1 },
                _ => held.count * if held.count > 1 { 2 } else { 1 },
            };
        }
        let (add, choose) = (self.binary(BinOp::Add, ty), || self.compare(ty) + self.select(ty));
        let is_signed = matches!(intrinsic, SAddSat | SSubSat);
        let with_dsp = self.has(Features::DSP);
        match (intrinsic, ty) {
            (_, Type::I32) if is_signed && with_dsp => 1,
            (_, Type::I8 | Type::I16) if saturates && with_dsp => 2,
            _ if saturates && !ty.is_vector() => add + 2 * choose(),
            _ if saturates && with_dsp && held.ty == Type::I32 && is_signed => 2 * held.count,
            (SAddSat | SSubSat, _) => {
                self.intrinsic(SAddOverflow, ty) + self.compare(ty) + 2 * self.select(ty)
            }
            (UAddSat | USubSat, _) => self.intrinsic(UAddOverflow, ty) + self.select(ty),
            (SAddOverflow | SSubOverflow | UAddOverflow | USubOverflow, _)
                if held.ty == Type::I32 =>
            {
                2 * held.count
            }
            (Abs, _) if held.ty == Type::I32 && self.has(Features::THUMB2) => 2 * held.count,
            (SAddOverflow | SSubOverflow, _) => {
                add + 2 * self.compare(ty) + self.binary(BinOp::Xor, ty.with_element(Type::I1))
            }
            (UAddOverflow | USubOverflow, _) => add + self.compare(ty),
            (SMin | SMax | UMin | UMax, _) => choose(),
            (Abs, _) => choose() + add,
            (Fshl | Fshr, Type::I32) => 1 + u32::from(!self.has(Features::THUMB2)),
            (FMulAdd, _) => self.binary(BinOp::FMul, ty) + self.binary(BinOp::FAdd, ty),
            (FAbs | Sqrt, _) if held.ty == Type::I32 => {
                held.count * if held.count > 1 { 2 } else { 1 }
            }
            _ if ty.is_vector() => {
                let operands = if matches!(intrinsic, MinNum | MaxNum) { 2 } else { 1 };
                ty.lanes() * self.intrinsic(intrinsic, ty.element())
                    + (1 + operands) * self.all_lane_moves(ty)
            }
            _ if ty.is_int() => 4 * held.count,
            _ if self.kind == CostKind::CodeSize => 1,
            _ => LIBRARY_CALL,
        }
    }

    /// `vcvt` saturates to the width of its lanes; a narrower result is clamped after it.
    fn saturating_conversion(&self, from: Type, to: Type, signed: bool) -> u32 {
        let held = self.held(from);
        let width = if held.ty.is_vector() { held.ty.element_bits() } else { 32 };
        let is_native =
            self.computes_float(held.ty) && !(held.ty.is_vector() && self.has(Features::NEON));
        if is_native && width >= to.element_bits() {
            let is_exact = width == to.element_bits() && held.ty.is_vector() == to.is_vector();
            let clamp = 2 * self.intrinsic(Intrinsic::SMin, held.ty.with_element(Type::Int(width)));
            return held.count * (self.beats(from) + if is_exact { 0 } else { clamp });
        }
        let clamp = 2 * self.intrinsic(Intrinsic::MinNum, from);
        let zero_for_nan = if signed { self.compare(from) + self.select(to) } else { 0 };
        clamp + self.cast(CastOp::FpToSi, from, to) + zero_for_nan
    }
}
