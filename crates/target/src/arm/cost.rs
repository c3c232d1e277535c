//! What instructions cost on Arm cores.
//!
//! A type is first brought into registers, as [`Held`]. An operation that the core has for those
//! costs one for each register, times Helium's beat factor. One that it lacks costs what it is
//! built from: other operations, or the lanes one by one with the moves to and from them.

mod arithmetic;
mod casts;
mod immediates;
mod intrinsics;
mod lanes;
mod memory;
mod reductions;

use super::ArmModel;
use crate::{CostKind, Features};
use heliac_ir::{Function, Op, Type, Value};

/// Beyond this a vector's cost says only that it is huge.
const MAX_BITS: u32 = 1 << 16;

/// The registers that hold a value.
#[derive(Clone, Copy, PartialEq, Debug)]
struct Held {
    count: u32,
    ty: Type,
}

/// One kind of cost, on one core, in one function.
#[derive(Clone, Copy)]
pub(super) struct Pricer<'a> {
    pub model: &'a ArmModel,
    pub func: &'a Function,
    pub kind: CostKind,
}

impl Pricer<'_> {
    pub fn inst(&self, inst: Value) -> u32 {
        if let Some(cost) = crate::cost::common(self.model, self.func, inst) {
            return cost;
        }
        let (func, ty, args) = (self.func, self.func.ty(inst), self.func.args(inst));
        if args.iter().chain([&inst]).any(|&value| func.ty(value).bits() > MAX_BITS) {
            return MAX_BITS;
        }
        match func.inst(inst).op {
            Op::Binary(op) => self.binary_inst(inst, op),
            Op::FNeg => self.negation(ty),
            Op::ICmp(_) | Op::FCmp(_) | Op::Select => self.compare_or_select(inst),
            Op::Cast(op) => self.cast_inst(inst, op),
            Op::ExtractElement => self.lane_move(func.ty(args[0])),
            Op::InsertElement => self.lane_move(ty),
            Op::Shuffle(picks) => self.shuffle_inst(inst, &picks),
            Op::Load(_) | Op::Store(_) => self.access_inst(inst),
            Op::Intrinsic(intrinsic) => self.intrinsic_inst(inst, intrinsic),
            Op::Phi => self.phi(),
            Op::Br | Op::CondBr | Op::Switch | Op::Ret | Op::IndirectBr => self.branch(),
            _ => 1,
        }
    }

    fn has(&self, features: Features) -> bool {
        self.model.has(features)
    }

    fn has_vectors(&self) -> bool {
        self.has(Features::MVE) || self.has(Features::NEON)
    }

    fn is_throughput(&self) -> bool {
        self.kind == CostKind::Throughput
    }

    /// Beside vector work, a branch takes no slot of its own.
    fn branch(&self) -> u32 {
        u32::from(!(self.is_throughput() && self.has_vectors()))
    }

    fn phi(&self) -> u32 {
        u32::from(self.is_throughput() && !self.has_vectors())
    }

    /// What one instruction on `ty` costs.
    fn beats(&self, ty: Type) -> u32 {
        let counts = self.has(Features::MVE) && ty.is_vector() && self.kind != CostKind::CodeSize;
        if counts { self.model.tuning().beat_factor } else { 1 }
    }

    fn held(&self, ty: Type) -> Held {
        let (lanes, element) = (ty.lanes().next_power_of_two(), ty.element());
        let bits = element.element_bits().next_power_of_two();
        let is_neon = self.has(Features::NEON);
        let in_vectors =
            self.has_vectors() && lanes > 1 && bits <= 64 && !(is_neon && element == Type::Half);
        if !in_vectors {
            let element = if element == Type::Half && !self.has(Features::FP16) {
                Type::Float
            } else {
                element
            };
            return match element.is_float() && self.has(Features::FP_REGS) {
                true => Held { count: lanes, ty: element },
                false => Held { count: lanes * bits.div_ceil(32), ty: Type::I32 },
            };
        }
        if bits == 1 && !is_neon {
            return Held { count: lanes.div_ceil(16), ty: Type::vector(lanes.min(16), Type::I1) };
        }
        let (bits, least) = (bits.max(8), if is_neon { 64 } else { 128 });
        let size = (lanes * bits).clamp(least, 128);
        let count = (lanes * bits).div_ceil(128);
        // Integers get wider lanes, and floating point more of them.
        match element.is_float() {
            true => Held { count, ty: Type::vector(size / bits, element) },
            false => {
                Held { count, ty: Type::vector(lanes / count, Type::Int(size * count / lanes)) }
            }
        }
    }
}

/// Half of a vector.
fn half(ty: Type) -> Type {
    Type::vector(ty.lanes().div_ceil(2), ty)
}
