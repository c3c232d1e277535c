//! Loads and stores: plain, masked, gathered and scattered.

use super::Pricer;
use crate::cost::LOAD_LATENCY;
use crate::{Access, CostKind, Features, TargetModel};
use heliac_ir::{CastOp, Intrinsic, Op, Type, Value};

/// Testing one lane of a mask and branching on it.
const LANE_TEST: u32 = 5;
/// The same, with the lane's access and its move.
const MASKED_LANE: u32 = 8;

impl Pricer<'_> {
    pub(super) fn access_inst(&self, inst: Value) -> u32 {
        let Some((access, _)) = Access::of(self.func, inst) else { return 1 };
        let converts = match access.is_store {
            true => self.func.as_cast(self.func.args(inst)[0], CastOp::FpTrunc).is_some(),
            false => {
                let extends = |user: Value| self.func.as_cast(user, CastOp::FpExt).is_some();
                matches!(self.func.users(inst), &[user] if extends(user))
            }
        };
        let is_half_vector = self.has(Features::MVE_FP) && access.ty == Type::vector(4, Type::Half);
        match self.kind {
            CostKind::Latency if !access.is_store => LOAD_LATENCY,
            CostKind::Throughput if converts && is_half_vector => self.beats(access.ty),
            _ => self.access(access.ty, access.align, access.is_store),
        }
    }

    fn access(&self, ty: Type, align: u32, is_store: bool) -> u32 {
        if !self.is_throughput() {
            return 1;
        }
        if ty.is_aggregate() {
            return 4;
        }
        let held = self.held(ty);
        if self.has(Features::NEON) && ty.is_vector() && ty.element() == Type::Double && align != 16
        {
            return 4 * held.count;
        }
        let resizes = match self.has(Features::NEON) {
            true => ty.is_int() && !ty.is_mask() && !is_store,
            false => ty.is_int() && ty.lanes() > 2 && !ty.is_mask(),
        };
        let is_partial = held.ty.is_vector() && ty.bits() < held.ty.bits() && !resizes;
        self.beats(ty) * (held.count + if is_partial { self.all_lane_moves(ty) } else { 0 })
    }

    pub(super) fn masked_inst(&self, inst: Value, intrinsic: Intrinsic) -> u32 {
        let (func, args) = (self.func, self.func.args(inst));
        let is_store = func.ty(inst) == Type::Void;
        let ty = func.ty(if is_store { args[0] } else { inst });
        let (align, mask) = (func.inst(inst).details.align.max(1), args[1 + usize::from(is_store)]);
        let is_gather = matches!(intrinsic, Intrinsic::MaskedGather | Intrinsic::MaskedScatter);
        let (lanes, varies) = (ty.lanes(), func.as_const(mask).is_none());
        if is_gather && self.has(Features::MVE) {
            let accesses = lanes * self.held(ty).count;
            return match self.is_one_gather(inst, ty, align, args[usize::from(is_store)]) {
                true => accesses * self.beats(ty),
                false => {
                    accesses + u32::from(varies) * lanes * LANE_TEST + 2 * self.all_lane_moves(ty)
                }
            };
        }
        if !is_gather {
            let is_legal = self.model.is_legal_masked_access(ty, align);
            return if is_legal { self.beats(ty) } else { lanes * MASKED_LANE };
        }
        let addresses = self.all_lane_moves(ty.with_element(Type::Ptr));
        let tests =
            self.all_lane_moves(ty.with_element(Type::I1)) + lanes * (self.branch() + self.phi());
        addresses
            + lanes * self.access(ty.element(), align, is_store)
            + self.all_lane_moves(ty)
            + u32::from(varies) * tests
    }

    /// Lanes narrower than 32 bits need offsets from one base that are as narrow.
    fn is_one_gather(&self, inst: Value, ty: Type, align: u32, pointers: Value) -> bool {
        let func = self.func;
        let resized = match (func.users(inst), func.as_cast(func.args(inst)[0], CastOp::Trunc)) {
            (_, Some(wide)) => func.ty(wide),
            (&[user], _)
                if matches!(func.op(user), Some(Op::Cast(CastOp::ZExt | CastOp::SExt))) =>
            {
                func.ty(user)
            }
            _ => ty,
        };
        let lane = if resized.bits() == 128 { resized.element_bits() } else { ty.element_bits() };
        let has_narrow_offsets = func.as_gep(pointers).is_some_and(|gep| match gep.scaled[..] {
            [(index, scale)] => {
                let offsets = func.as_cast(index, CastOp::ZExt);
                (scale == 1 || scale as u32 * 8 == lane)
                    && offsets.is_some_and(|x| func.ty(x).element_bits() <= lane)
            }
            _ => false,
        });
        self.model.is_legal_gather(ty, align)
            && lane * ty.lanes() == 128
            && ty.lanes() >= 4
            && (lane == 32 || has_narrow_offsets)
    }
}
