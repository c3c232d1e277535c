//! How long instructions take: a model of an in-order core whose vector units overlap.
//!
//! A Helium instruction works through its four beats in one or more cycles. The next may start one
//! cycle later, unless it needs the same unit or a result that is not ready. The Cortex-M55's
//! units and latencies are those published for it, which LLVM's model of the core has too. The
//! other cores' are estimates from the shape of their pipelines. No memory has wait states here.

use crate::{Inst, Mods, Number, Opcode};
use heliac_target::Core;

/// The kinds of instruction that take the same time.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Timing {
    Free,
    Alu,
    TwoAlu,
    Shift,
    Dsp,
    Mul,
    Divide,
    Load,
    Store,
    /// A register list.
    List,
    Branch,
    Call,
    FloatMove,
    Float,
    FloatFused,
    FloatDivide,
    FloatCompare,
    Predicate,
    LaneMove,
    VectorLoad,
    VectorStore,
    Gather,
    VectorInt,
    /// In the integer unit, or in the floating-point one for floating-point types.
    VectorAdd,
    VectorShift,
    VectorNarrow,
    VectorCompare,
    VectorMul,
    VectorSum,
    VectorDot,
    VectorExtreme,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Unit {
    Scalar,
    LoadStore,
    VectorInteger,
    /// Multiplies, reductions, compares and all floating point.
    Multiply,
}

impl Unit {
    pub const ALL: [Self; 4] = [Self::Scalar, Self::LoadStore, Self::VectorInteger, Self::Multiply];
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Cost {
    pub unit: Unit,
    /// The cycles until any other instruction can start.
    pub issue: u8,
    /// The cycles until another can start in the same unit.
    pub busy: u8,
    /// The cycles until another can start that reads the result.
    pub latency: u8,
}

/// What sets one core's timing apart.
#[derive(Clone, Copy, Debug)]
pub struct Pipeline {
    /// The cycles that the four beats of a vector instruction take.
    pub beat_cycles: u8,
    /// The extra cycles of a branch that is taken.
    pub taken_branch: u8,
    load: u8,
    multiply: u8,
    divide: u8,
    float: u8,
    fused: u8,
    /// The cycles for which double-precision arithmetic holds its unit.
    double: u8,
    /// The extra latency of an operand that is shifted on its way in.
    shifted: u8,
}

const M55: Pipeline = Pipeline {
    beat_cycles: 2,
    taken_branch: 1,
    load: 2,
    multiply: 2,
    divide: 6,
    float: 2,
    fused: 2,
    double: 15,
    shifted: 1,
};
const M85: Pipeline = Pipeline { taken_branch: 0, float: 3, fused: 4, double: 2, ..M55 };
const M52: Pipeline = Pipeline { beat_cycles: 4, ..M55 };
const M7: Pipeline = Pipeline { taken_branch: 0, float: 3, fused: 5, double: 3, ..M55 };
const M33: Pipeline = Pipeline { multiply: 1, fused: 3, shifted: 0, ..M55 };
const M4: Pipeline = Pipeline { taken_branch: 2, ..M33 };

impl Pipeline {
    pub fn of(core: Core) -> Self {
        match core {
            Core::CortexM55 => M55,
            Core::CortexM85 => M85,
            Core::CortexM52 => M52,
            Core::CortexM7 => M7,
            Core::CortexM33 => M33,
            _ => M4,
        }
    }

    pub fn cost(&self, inst: &Inst) -> Cost {
        use Unit::*;
        let once = |unit, latency| Cost { unit, issue: 1, busy: 1, latency };
        let long = |unit, cycles| Cost { unit, issue: cycles, busy: cycles, latency: cycles };
        let beats = |unit, latency| Cost { unit, issue: 1, busy: self.beat_cycles, latency };
        let lanes = (128 / u32::from(inst.ty.bits.max(8))) as u8;
        let is_double = [inst.ty, inst.from].iter().any(|ty| ty.is_float() && ty.bits == 64);
        match inst.op.row().timing {
            Timing::Free => long(Scalar, 0),
            Timing::Alu if inst.shift.is_some() => once(Scalar, 1 + self.shifted),
            Timing::Alu | Timing::Shift | Timing::Predicate => once(Scalar, 1),
            Timing::Branch | Timing::Call => once(Scalar, 1),
            Timing::TwoAlu => long(Scalar, 2),
            Timing::Dsp | Timing::Mul => once(Scalar, self.multiply),
            Timing::Divide => long(Scalar, self.divide),
            Timing::Load => once(LoadStore, self.load),
            Timing::Store => once(LoadStore, 1),
            Timing::List => long(LoadStore, inst.operands.len().div_ceil(2) as u8),
            Timing::FloatMove => once(Multiply, 1),
            Timing::Float | Timing::FloatFused if is_double => long(Multiply, self.double),
            Timing::Float => once(Multiply, self.float),
            Timing::FloatFused => once(Multiply, self.fused),
            Timing::FloatDivide => Cost { issue: 1, ..long(Multiply, inst.ty.bits / 2) },
            Timing::FloatCompare => long(Multiply, 2),
            Timing::LaneMove if inst.op == Opcode::SetLane => once(Multiply, 1),
            Timing::LaneMove => beats(Multiply, 1),
            Timing::VectorLoad | Timing::VectorStore => beats(LoadStore, 1),
            Timing::Gather => Cost { latency: lanes + 2, ..long(LoadStore, lanes.max(2)) },
            Timing::VectorAdd if inst.ty.number == Number::Float => {
                let has_scalar = inst.operands.len() == 3 && inst.has(Mods::SCALAR_OPERAND);
                beats(Multiply, 1 + u8::from(has_scalar))
            }
            Timing::VectorInt | Timing::VectorAdd => beats(VectorInteger, 1),
            Timing::VectorShift => {
                beats(VectorInteger, 1 + u8::from(inst.has(Mods::ROUND | Mods::SATURATE)))
            }
            Timing::VectorNarrow => beats(VectorInteger, 3),
            Timing::VectorCompare => beats(Multiply, 1),
            Timing::VectorSum if inst.op == Opcode::Vabav => beats(VectorInteger, 3),
            Timing::VectorMul | Timing::VectorSum | Timing::VectorDot => beats(Multiply, 2),
            Timing::VectorExtreme if inst.ty.is_float() => beats(Multiply, lanes / 2),
            Timing::VectorExtreme => beats(VectorInteger, lanes.ilog2() as u8),
        }
    }
}
