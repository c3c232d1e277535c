//! Attributes of functions, calls and parameters.
//!
//! Those that heliac reads are parsed once into fields. The rest keep their text in `other`, so
//! that they print again unchanged.

use crate::{Symbol, Type};
use bitflags::bitflags;

bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct ParamFlags: u16 {
        const ZEROEXT = 1;
        const SIGNEXT = 1 << 1;
        const NOALIAS = 1 << 2;
        const NOUNDEF = 1 << 3;
        const NONNULL = 1 << 4;
        const READONLY = 1 << 5;
        const WRITEONLY = 1 << 6;
        const RETURNED = 1 << 7;
        /// `captures(none)`.
        const NOCAPTURE = 1 << 8;
    }

    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct FnFlags: u32 {
        const NORETURN = 1;
        const NOUNWIND = 1 << 1;
        const WILLRETURN = 1 << 2;
        const NOINLINE = 1 << 3;
        const ALWAYSINLINE = 1 << 4;
        const OPTSIZE = 1 << 5;
        const MINSIZE = 1 << 6;
        const OPTNONE = 1 << 7;
        const NAKED = 1 << 8;
        const RETURNS_TWICE = 1 << 9;
        const COLD = 1 << 10;
        const MUSTPROGRESS = 1 << 11;
        const STRICTFP = 1 << 12;
        const SSP = 1 << 13;
        const SSPSTRONG = 1 << 14;
        const SSPREQ = 1 << 15;
        const NOIMPLICITFLOAT = 1 << 16;
        const UWTABLE = 1 << 17;
        const CONVERGENT = 1 << 18;
        const NODUPLICATE = 1 << 19;
        const SPECULATABLE = 1 << 20;
    }
}

/// The attributes of a parameter, an argument or a result.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct ParamAttrs {
    pub flags: ParamFlags,
    pub align: Option<u32>,
    pub align_stack: Option<u32>,
    pub dereferenceable: u64,
    pub byval: Option<Type>,
    pub sret: Option<Type>,
    pub element_type: Option<Type>,
    /// The half-open range, which may wrap, of zero-extended values.
    pub range: Option<(u128, u128)>,
    pub other: Vec<Symbol>,
}

/// What an instruction or a callee may do to memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct MemoryEffects {
    pub reads: bool,
    pub writes: bool,
    /// Only memory reached through its pointer arguments is touched.
    pub arguments_only: bool,
}

impl MemoryEffects {
    pub const NONE: Self = Self { reads: false, writes: false, arguments_only: true };
    pub const READS_ARGUMENTS: Self = Self { reads: true, ..Self::NONE };
    pub const WRITES_ARGUMENTS: Self = Self { writes: true, ..Self::NONE };
    pub const ARGUMENTS: Self = Self { arguments_only: true, ..Self::ANY };
    pub const READS: Self = Self { writes: false, ..Self::ANY };
    pub const WRITES: Self = Self { reads: false, ..Self::ANY };
    pub const ANY: Self = Self { reads: true, writes: true, arguments_only: false };

    /// The effects that both allow.
    pub fn intersect(self, other: Self) -> Self {
        Self {
            reads: self.reads && other.reads,
            writes: self.writes && other.writes,
            arguments_only: self.arguments_only || other.arguments_only,
        }
    }
}

impl Default for MemoryEffects {
    fn default() -> Self {
        Self::ANY
    }
}

/// The attributes of a function or of a call.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct FnAttrs {
    pub flags: FnFlags,
    /// A summary of the `memory(...)` attribute, whose text is in `other`. On a direct call, the
    /// reader folds in what the callee's declaration says, and its flags too.
    pub memory: MemoryEffects,
    pub align_stack: Option<u32>,
    /// `"key"="value"` attributes.
    pub strings: Vec<(Symbol, Symbol)>,
    pub other: Vec<Symbol>,
}

impl FnAttrs {
    pub fn string(&self, key: &str) -> Option<&'static str> {
        self.strings.iter().find(|(name, _)| name.as_str() == key).map(|(_, value)| value.as_str())
    }

    pub fn optimises_for_size(&self) -> bool {
        self.flags.intersects(FnFlags::OPTSIZE | FnFlags::MINSIZE)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum CallConv {
    /// The convention of the module's triple.
    #[default]
    C,
    Fast,
    Cold,
    /// `arm_aapcscc`: floating point in core registers.
    Aapcs,
    /// `arm_aapcs_vfpcc`: floating point in its own registers.
    AapcsVfp,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Param {
    pub ty: Type,
    pub attrs: ParamAttrs,
}

impl From<Type> for Param {
    fn from(ty: Type) -> Self {
        Self { ty, attrs: ParamAttrs::default() }
    }
}

/// The type, convention and attributes of a function, or of a call as its caller sees it.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Signature {
    pub result: Param,
    /// At a call, one for each argument, the variadic ones included.
    pub params: Vec<Param>,
    /// For a variadic function, how many parameters are named.
    pub variadic_after: Option<usize>,
    pub conv: CallConv,
    pub attrs: FnAttrs,
}

impl Signature {
    /// A signature of the default convention, without attributes.
    pub fn plain(result: Type, params: &[Type]) -> Self {
        Self {
            result: result.into(),
            params: params.iter().map(|&ty| ty.into()).collect(),
            variadic_after: None,
            conv: CallConv::C,
            attrs: FnAttrs::default(),
        }
    }
}
