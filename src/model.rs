//! Describing a core that heliac does not know, for [`crate::optimise`] and [`crate::costs`].
//!
//! A [`Model`] answers the questions that the scalar loop passes ask. Each default describes a
//! plain 32-bit load/store machine, so a model states only what its core adds.
//!
//! ```
//! use heliac::model::{Access, Addressing, Indexing, Loop, Model};
//!
//! struct Streaming;
//!
//! impl Model for Streaming {
//!     fn name(&self) -> &str {
//!         "streaming"
//!     }
//!
//!     fn preferred_addressing(&self, _: &Loop) -> Addressing {
//!         Addressing::PostIndexed
//!     }
//!
//!     fn is_legal_indexed(&self, indexing: Indexing, access: &Access, step: i64) -> bool {
//!         indexing == Indexing::Post && step == access.bytes as i64
//!     }
//! }
//!
//! let options = heliac::Options::default().model(Streaming);
//! let ir = heliac::optimise("define void @nothing() {\n  ret void\n}", &options)?;
//! assert!(ir.contains("@nothing"));
//! # Ok::<(), heliac::Error>(())
//! ```

use crate::CostKind;
use heliac_ir::{Function, Op, Type, Value};
use heliac_target as inner;
use std::fmt;
use std::sync::Arc;

/// The kind of address that strength reduction aims for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Addressing {
    /// Whichever takes the fewest instructions and registers.
    None,
    PreIndexed,
    PostIndexed,
}

/// Whether an access adds to its base before it uses it, or after.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Indexing {
    Pre,
    Post,
}

/// A load or a store.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Access {
    pub bytes: u64,
    pub align: u32,
    pub is_float: bool,
    pub is_store: bool,
}

/// What a preference may depend on.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Loop {
    pub blocks: usize,
    pub for_size: bool,
}

/// An instruction whose cost is asked for.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Instruction {
    /// As in IR text, such as `mul`, `load` or `llvm.smax`.
    pub operation: String,
    /// Of one lane of the result, or of the first operand if there is no result.
    pub bits: u32,
    pub lanes: u32,
    pub is_float: bool,
}

/// The questions that passes ask about a core.
pub trait Model: Send + Sync + 'static {
    fn name(&self) -> &str;

    /// How many registers can hold a loop's integers and pointers.
    fn registers(&self) -> u32 {
        16
    }

    fn preferred_addressing(&self, _shape: &Loop) -> Addressing {
        Addressing::None
    }

    /// Whether the access can itself add `step` bytes, which may be negative, to its base.
    fn is_legal_indexed(&self, _indexing: Indexing, _access: &Access, _step: i64) -> bool {
        false
    }

    /// What `base + offset + index * scale` costs beyond a bare base; `None` if the access lacks
    /// that form. A scale of 0 means that there is no index.
    fn address_cost(&self, _access: &Access, offset: i64, scale: i64) -> Option<u32> {
        (scale == 0 && (-2048..2048).contains(&offset)).then_some(0)
    }

    /// Whether one instruction adds the constant, or compares with it.
    fn is_legal_immediate(&self, value: i64) -> bool {
        (-2048..2048).contains(&value)
    }

    /// Whether the compiler that finishes the IR can count a loop without a compare.
    fn has_hardware_loops(&self) -> bool {
        false
    }

    /// By how much to unroll a small innermost loop. 1 leaves it rolled.
    fn unroll_factor(&self, _shape: &Loop) -> u32 {
        1
    }

    /// The instruction's cost, or `None` for that of a plain machine.
    fn cost(&self, _instruction: &Instruction, _kind: CostKind) -> Option<u32> {
        None
    }
}

/// A [`Model`] as the passes see it.
#[derive(Clone)]
pub(crate) struct Outside(pub Arc<dyn Model>);

impl fmt::Debug for Outside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

fn describe(access: inner::Access) -> Access {
    let inner::Access { ty, align, is_store, .. } = access;
    Access { bytes: access.bytes(), align, is_float: ty.is_float(), is_store }
}

fn operation(op: Op) -> String {
    let word = match op {
        Op::Binary(op) => op.keyword(),
        Op::Cast(op) => op.keyword(),
        Op::Intrinsic(intrinsic) => return intrinsic.to_string(),
        Op::Gep(_) => "getelementptr",
        Op::Shuffle(_) => "shufflevector",
        Op::CondBr => "br",
        Op::Asm(_) => "call",
        Op::VaArg => "va_arg",
        _ => {
            return format!("{op:?}")
                .chars()
                .take_while(char::is_ascii_alphabetic)
                .collect::<String>()
                .to_lowercase();
        }
    };
    word.into()
}

impl inner::TargetModel for Outside {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn registers(&self) -> inner::Registers {
        let core = self.0.registers();
        inner::Registers { core, low: core, vector: 0, vector_bits: 0 }
    }

    fn preferred_addressing(&self, shape: inner::LoopShape) -> inner::AddressingMode {
        match self.0.preferred_addressing(&Loop { blocks: shape.blocks, for_size: shape.for_size })
        {
            Addressing::None => inner::AddressingMode::None,
            Addressing::PreIndexed => inner::AddressingMode::PreIndexed,
            Addressing::PostIndexed => inner::AddressingMode::PostIndexed,
        }
    }

    fn is_legal_indexed(
        &self,
        indexing: inner::Indexing,
        access: inner::Access,
        step: i64,
    ) -> bool {
        let indexing =
            if indexing == inner::Indexing::Pre { Indexing::Pre } else { Indexing::Post };
        self.0.is_legal_indexed(indexing, &describe(access), step)
    }

    fn address_cost(&self, access: inner::Access, address: inner::Address) -> Option<u32> {
        let is_bare = address == inner::Address::default();
        if is_bare {
            Some(0)
        } else {
            self.0.address_cost(&describe(access), address.offset, address.scale)
        }
    }

    fn is_legal_add_immediate(&self, value: i64) -> bool {
        self.0.is_legal_immediate(value)
    }

    fn is_legal_compare_immediate(&self, value: i64) -> bool {
        self.0.is_legal_immediate(value)
    }

    fn hardware_loops(&self) -> Option<inner::HardwareLoops> {
        let loops = inner::HardwareLoops {
            takes_register: false,
            tail_predication: false,
            formed_by_heliac: false,
        };
        self.0.has_hardware_loops().then_some(loops)
    }

    fn unrolling(&self, traits: &inner::LoopTraits) -> inner::Unrolling {
        let mut answer = inner::Unrolling::only_full(traits);
        let factor =
            self.0.unroll_factor(&Loop { blocks: traits.blocks, for_size: traits.for_size });
        if factor > 1 {
            (answer.refusal, answer.runtime_factor) = (None, factor.min(64));
        }
        answer
    }

    fn cost(&self, func: &Function, inst: Value, kind: inner::CostKind) -> u32 {
        let operand = func.args(inst).first().filter(|_| func.ty(inst) == Type::Void);
        let ty = func.ty(operand.copied().unwrap_or(inst));
        let instruction = Instruction {
            operation: operation(func.inst(inst).op),
            bits: ty.element_bits(),
            lanes: ty.lanes(),
            is_float: ty.is_float(),
        };
        let own = self.0.cost(&instruction, CostKind::from_inner(kind));
        own.map_or_else(|| inner::plain_cost(self, func, inst, kind), |cost| cost.min(1 << 16))
    }
}
