//! Reductions: halves are combined while they fill registers, and then lanes.

use super::lanes::Shuffle;
use super::{Pricer, half};
use crate::{CostKind, Features};
use heliac_ir::{BinOp, Intrinsic, Type};

impl Pricer<'_> {
    /// `None` if the intrinsic is no reduction.
    pub(super) fn reduction(
        &self,
        intrinsic: Intrinsic,
        ty: Type,
        is_ordered: bool,
    ) -> Option<u32> {
        use Intrinsic::*;
        let step = |ty: Type| match intrinsic {
            ReduceAdd => Some(self.binary(BinOp::Add, ty)),
            ReduceMul => Some(self.binary(BinOp::Mul, ty)),
            ReduceAnd | ReduceOr | ReduceXor => Some(self.binary(BinOp::And, ty)),
            ReduceFAdd | ReduceFMul => Some(self.binary(BinOp::FAdd, ty)),
            ReduceSMin | ReduceSMax | ReduceUMin | ReduceUMax => Some(self.intrinsic(SMin, ty)),
            ReduceFMin | ReduceFMax | ReduceFMinimum | ReduceFMaximum => {
                Some(self.intrinsic(MinNum, ty))
            }
            _ => None,
        };
        let (scalar, held) = (step(ty.element())?, self.held(ty));
        let step = |ty: Type| step(ty).unwrap_or(scalar);
        let is_across = self.has(Features::MVE) && held.ty.lanes() > 2 && !held.ty.is_mask();
        let is_pairwise = self.has(Features::NEON) && held.ty.bits() == 128 && held.ty.lanes() > 2;
        let has_start = matches!(intrinsic, ReduceFAdd | ReduceFMul);
        Some(match intrinsic {
            ReduceAdd if is_across => held.count * self.beats(ty),
            ReduceSMin | ReduceSMax | ReduceUMin | ReduceUMax if is_across => {
                held.count * self.beats(ty) * held.ty.lanes().ilog2()
            }
            // Pairwise steps, each of which waits for the one before.
            ReduceSMin | ReduceSMax | ReduceUMin | ReduceUMax if is_pairwise => {
                held.count
                    * held.ty.lanes().ilog2()
                    * if self.kind == CostKind::CodeSize { 1 } else { 2 }
            }
            ReduceAnd | ReduceOr | ReduceXor if ty.element_bits() >= 8 => {
                let (mut cost, mut rest) = self.halve(ty, self.has(Features::MVE), &step);
                if self.has(Features::MVE) && rest.element_bits() <= 16 && rest.bits() == 64 {
                    (cost, rest) = (cost + self.beats(ty) + step(rest), half(rest));
                }
                cost + rest.lanes() + (rest.lanes() - 1) * scalar
            }
            _ if ty.is_float() && self.computes_float(ty.element()) => {
                let is_ordered = is_ordered && has_start;
                let (mut cost, mut rest) = if is_ordered {
                    (0, ty)
                } else {
                    self.halve(ty, self.has(Features::MVE_FP), &step)
                };
                // Every second half-precision lane shares its S register with another.
                if ty.element() == Type::Half
                    && !is_ordered
                    && self.has(Features::MVE_FP)
                    && rest.lanes() == 8
                {
                    (cost, rest) = (cost + 2 * self.beats(ty), half(rest));
                } else if ty.element() == Type::Half {
                    cost += rest.lanes() / 2;
                }
                cost + (rest.lanes() - u32::from(!has_start)) * scalar
            }
            _ if is_ordered && has_start => self.all_lane_moves(ty) + ty.lanes() * scalar,
            _ => self.tree(ty, &step),
        })
    }

    /// The cost of combining halves until one register is left, and the type of that.
    fn halve(&self, mut ty: Type, with_helium: bool, step: &dyn Fn(Type) -> u32) -> (u32, Type) {
        let limit = if with_helium {
            128
        } else if self.has(Features::NEON) {
            64
        } else {
            u32::MAX
        };
        let mut cost = 0;
        while ty.lanes().is_power_of_two() && ty.bits() > limit {
            ty = half(ty);
            cost += step(ty);
        }
        (cost, ty)
    }

    /// A shuffle and a step for each halving, and one lane moved out.
    fn tree(&self, mut ty: Type, step: &dyn Fn(Type) -> u32) -> u32 {
        let (mut cost, in_one) = (0, self.held(ty).ty.lanes());
        while ty.lanes() > in_one {
            ty = half(ty);
            cost += self.shuffle(Shuffle::Any, ty) + step(ty);
        }
        cost + ty.lanes().ilog2() * (self.shuffle(Shuffle::Any, ty) + step(ty)) + self.lane_move(ty)
    }
}
