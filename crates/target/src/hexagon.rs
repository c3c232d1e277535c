//! The model of Hexagon's scalar core, without HVX.

use crate::{
    Access, AccessKind, Address, AddressingMode, Cache, HardwareLoops, Indexing, LoopShape,
    LoopTraits, Registers, Subtarget, TargetModel, Transfer, Unrolling,
};
use heliac_ir::{BinOp, Function, Intrinsic, Op, Type, Value};

/// Below this many iterations, setting up a hardware loop and its pipeline does not pay.
const SHORT_LOOP: u64 = 5;

#[derive(Clone, Copy, Debug)]
pub struct HexagonModel {
    subtarget: Subtarget,
}

impl HexagonModel {
    pub fn new(subtarget: Subtarget) -> Self {
        Self { subtarget }
    }
}

/// Whether `offset` is a whole number of the access's units that fits `bits` signed bits.
fn fits(access: Access, offset: i64, bits: u32) -> bool {
    let unit = access.bytes().clamp(1, 8) as i64;
    let is_plain = matches!(access.kind, AccessKind::Plain | AccessKind::SignExtending);
    is_plain
        && offset % unit == 0
        && (-(1 << (bits - 1))..1 << (bits - 1)).contains(&(offset / unit))
}

impl TargetModel for HexagonModel {
    fn name(&self) -> &str {
        self.subtarget.core.keyword()
    }

    fn subtarget(&self) -> Option<Subtarget> {
        Some(self.subtarget)
    }

    fn registers(&self) -> Registers {
        Registers { core: 29, low: 29, vector: 0, vector_bits: 0 }
    }

    fn preferred_addressing(&self, _shape: LoopShape) -> AddressingMode {
        AddressingMode::PostIndexed
    }

    fn is_legal_indexed(&self, indexing: Indexing, access: Access, step: i64) -> bool {
        indexing == Indexing::Post && access.bytes() <= 8 && fits(access, step, 4)
    }

    fn address_cost(&self, access: Access, address: Address) -> Option<u32> {
        match address {
            Address { offset: 0, scale: 0 } => Some(0),
            Address { offset, scale: 0 } => fits(access, offset, 11).then_some(0),
            Address { offset: 0, scale: 1 | 2 | 4 | 8 } => fits(access, 0, 1).then_some(0),
            _ => None,
        }
    }

    fn is_legal_add_immediate(&self, value: i64) -> bool {
        i16::try_from(value).is_ok()
    }

    fn adds_shifted_operand(&self) -> bool {
        true
    }

    fn is_legal_compare_immediate(&self, value: i64) -> bool {
        (-512..512).contains(&value)
    }

    fn hardware_loops(&self) -> Option<HardwareLoops> {
        Some(HardwareLoops {
            takes_register: false,
            tail_predication: false,
            formed_by_heliac: false,
        })
    }

    fn becomes_call(&self, func: &Function, inst: Value) -> bool {
        use Intrinsic::*;
        let is_double = func.ty(inst).element() == Type::Double;
        match func.inst(inst).op {
            Op::Call(_) | Op::Binary(BinOp::FDiv | BinOp::FRem) => true,
            Op::Binary(op) => op.is_division() && func.as_const(func.args(inst)[1]).is_none(),
            Op::Intrinsic(Fma | MinNum | MaxNum) => is_double,
            Op::Intrinsic(Sqrt | Floor | Ceil | Trunc | Round | RoundEven | Rint | NearbyInt) => {
                true
            }
            Op::Intrinsic(intrinsic) => crate::model::is_library_routine(intrinsic),
            _ => false,
        }
    }

    fn unrolling(&self, traits: &LoopTraits) -> Unrolling {
        let mut answer = Unrolling::only_full(traits);
        if !traits.for_size {
            answer.refusal =
                traits.has_call.then_some("it holds a call, which costs more than its branch");
            answer.runtime_factor = 8;
            let is_short = traits.known_trips.is_none()
                && traits.max_trips.is_some_and(|most| most <= SHORT_LOOP);
            answer.peel = if traits.is_innermost && is_short { 2 } else { 0 };
        }
        answer
    }

    fn inline_transfer(&self, transfer: Transfer) -> Option<Vec<(u64, Type)>> {
        transfer.pieces(&transfer.aligned_integers(8), if transfer.for_size { 4 } else { 6 }, false)
    }

    fn cache(&self) -> Option<Cache> {
        Some(Cache { line_bytes: 32, prefetch_distance: 32 })
    }
}
