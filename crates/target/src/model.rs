//! The questions that passes ask about a core.

use crate::{Access, Address, AddressingMode, Indexing, Subtarget};
use heliac_ir::{Function, Op, Type, Value};

/// The registers that can hold a loop's values.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Registers {
    pub core: u32,
    /// How many of the core registers every instruction can name.
    pub low: u32,
    pub vector: u32,
    /// 0 without a vector unit.
    pub vector_bits: u32,
}

/// What a core's low-overhead loops can do.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct HardwareLoops {
    /// The count takes one of [`Registers::core`].
    pub takes_register: bool,
    /// A loop can switch off the lanes of its last iteration that lie past its element count.
    pub tail_predication: bool,
    /// heliac's back end forms them, rather than the compiler that finishes the IR.
    pub formed_by_heliac: bool,
}

/// What a preference may depend on.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct LoopShape {
    pub blocks: usize,
    pub for_size: bool,
}

/// Answers every question that a pass has about a core. The defaults describe a plain 32-bit
/// load/store machine without vectors, so a model states only what its core adds.
pub trait TargetModel: Sync {
    fn name(&self) -> &str;

    /// The subtarget of a built-in model.
    fn subtarget(&self) -> Option<Subtarget> {
        None
    }

    fn registers(&self) -> Registers {
        Registers { core: 16, low: 16, vector: 0, vector_bits: 0 }
    }

    /// The kind of address that strength reduction should aim for in a loop.
    fn preferred_addressing(&self, _shape: LoopShape) -> AddressingMode {
        AddressingMode::None
    }

    /// Whether the access can itself add `step` bytes, which may be negative, to its base.
    fn is_legal_indexed(&self, _indexing: Indexing, _access: Access, _step: i64) -> bool {
        false
    }

    /// What the address costs beyond a plain base register; `None` if the access lacks the form.
    fn address_cost(&self, _access: Access, address: Address) -> Option<u32> {
        (address.scale == 0 && (-2048..2048).contains(&address.offset)).then_some(0)
    }

    /// Whether the access's base must be one of [`Registers::low`].
    fn needs_low_base(&self, _access: Access) -> bool {
        false
    }

    /// Whether one instruction adds the constant.
    fn is_legal_add_immediate(&self, value: i64) -> bool {
        (-2048..2048).contains(&value)
    }

    /// Whether one instruction adds a register and another that is shifted left.
    fn adds_shifted_operand(&self) -> bool {
        false
    }

    /// Whether one instruction compares with the constant.
    fn is_legal_compare_immediate(&self, value: i64) -> bool {
        (-2048..2048).contains(&value)
    }

    /// The core's low-overhead loops, which count without a compare.
    fn hardware_loops(&self) -> Option<HardwareLoops> {
        None
    }

    /// Whether the instruction is a call, or ends up as one.
    fn becomes_call(&self, func: &Function, inst: Value) -> bool {
        matches!(func.op(inst), Some(Op::Call(_)))
    }

    /// Whether one masked load or store moves `ty`, the type in memory.
    fn is_legal_masked_access(&self, _ty: Type, _align: u32) -> bool {
        false
    }

    /// Whether one gather or scatter moves `ty`, the type in memory.
    fn is_legal_gather(&self, _ty: Type, _align: u32) -> bool {
        false
    }
}
