//! Instructions.

use crate::{
    Block, FnFlags, Handler, Intrinsic, LoopHints, MdId, MdKind, MemoryEffects, Origin, Signature,
    Symbol, Type, Value,
};
use bitflags::bitflags;
use internment::Intern;
use smallvec::SmallVec;

/// What an instruction does. Each variant's comment gives its `args` and `blocks`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    /// `[left, right]`
    Binary(BinOp),
    /// `[operand]`
    FNeg,
    /// `[left, right]`
    ICmp(IntPred),
    /// `[left, right]`
    FCmp(FloatPred),
    /// `[operand]`
    Cast(CastOp),
    /// `[condition, if true, if false]`
    Select,
    /// `[operand]`
    Freeze,
    /// `args[i]` arrives from `blocks[i]`. A predecessor is listed once, however many edges it has.
    Phi,
    /// `[count]` of the type.
    Alloca(Type),
    /// `[address]`
    Load(Ordering),
    /// `[value, address]`
    Store(Ordering),
    /// `[base, indices...]` into the type.
    Gep(Type),
    /// `[vector, index]`
    ExtractElement,
    /// `[vector, element, index]`
    InsertElement,
    /// `[first, second]`. A negative lane number gives poison.
    Shuffle(Intern<Vec<i32>>),
    /// `[aggregate]`
    ExtractValue(Intern<Vec<u32>>),
    /// `[aggregate, member]`
    InsertValue(Intern<Vec<u32>>),
    /// `[arguments..., callee]`. With blocks `[normal, unwind]` it is an `invoke`, a terminator,
    /// which is the only predecessor of both. Its signature has `noduplicate`, to keep that so.
    Call(Intern<Signature>),
    /// `[]`. It follows the phis of an `invoke`'s unwind block.
    LandingPad(Intern<Handler>),
    /// `[arguments...]`, as LLVM 22 orders them.
    Intrinsic(Intrinsic),
    /// `[arguments...]`. `asm goto` is a terminator, with blocks `[fallthrough, labels...]`.
    Asm(Intern<InlineAsm>),
    /// `[list]`
    VaArg,
    Fence {
        ordering: Ordering,
        single_thread: bool,
    },
    /// `[address, operand]`
    AtomicRmw(RmwOp, Ordering),
    /// `[address, expected, new]`
    CmpXchg {
        success: Ordering,
        failure: Ordering,
        weak: bool,
    },
    /// `[]` or `[result]`
    Ret,
    /// Blocks `[target]`.
    Br,
    /// `[condition]`; blocks `[if true, if false]`.
    CondBr,
    /// `[selector, cases...]`; blocks `[default, targets...]`.
    Switch,
    /// `[address]`; blocks `[targets...]`.
    IndirectBr,
    /// `[exception]`
    Resume,
    Unreachable,
}

impl Op {
    /// The opcode in IR text.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Binary(op) => op.keyword(),
            Self::Cast(op) => op.keyword(),
            Self::FNeg => "fneg",
            Self::ICmp(_) => "icmp",
            Self::FCmp(_) => "fcmp",
            Self::Select => "select",
            Self::Freeze => "freeze",
            Self::Phi => "phi",
            Self::Alloca(_) => "alloca",
            Self::Load(_) => "load",
            Self::Store(_) => "store",
            Self::Gep(_) => "getelementptr",
            Self::ExtractElement => "extractelement",
            Self::InsertElement => "insertelement",
            Self::Shuffle(_) => "shufflevector",
            Self::ExtractValue(_) => "extractvalue",
            Self::InsertValue(_) => "insertvalue",
            Self::Asm(asm) if asm.is_goto => "callbr",
            Self::Call(_) | Self::Intrinsic(_) | Self::Asm(_) => "call",
            Self::VaArg => "va_arg",
            Self::Fence { .. } => "fence",
            Self::AtomicRmw(..) => "atomicrmw",
            Self::CmpXchg { .. } => "cmpxchg",
            Self::Ret => "ret",
            Self::Br | Self::CondBr => "br",
            Self::Switch => "switch",
            Self::IndirectBr => "indirectbr",
            Self::LandingPad(_) => "landingpad",
            Self::Resume => "resume",
            Self::Unreachable => "unreachable",
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct InlineAsm {
    pub text: String,
    pub constraints: String,
    pub side_effects: bool,
    pub is_goto: bool,
    pub signature: Signature,
}

impl InlineAsm {
    /// Whether the text defines a label that a second copy of it would define again. One that is a
    /// number may be repeated, and one with `%=` differs in each copy.
    pub fn defines_name(&self) -> bool {
        let is_name = |label: &str| {
            label.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
                && label.contains(|c: char| !c.is_ascii_digit())
        };
        let labels = self.text.split(['\n', ';']).filter_map(|line| line.split_once(':'));
        labels.map(|(label, _)| label.trim()).any(is_name)
    }
}

/// Declares an enum whose variants have a keyword in IR text.
#[macro_export]
macro_rules! keyword_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum $name { $($variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn keyword(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            pub fn from_keyword(text: &str) -> Option<Self> {
                match text { $($text => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

keyword_enum!(BinOp {
    Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem",
    SRem = "srem", Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
    FAdd = "fadd", FSub = "fsub", FMul = "fmul", FDiv = "fdiv", FRem = "frem",
});

keyword_enum!(CastOp {
    Trunc = "trunc", ZExt = "zext", SExt = "sext", FpTrunc = "fptrunc", FpExt = "fpext",
    FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
    PtrToInt = "ptrtoint", IntToPtr = "inttoptr", Bitcast = "bitcast",
});

keyword_enum!(IntPred {
    Eq = "eq", Ne = "ne", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
    Sgt = "sgt", Sge = "sge", Slt = "slt", Sle = "sle",
});

keyword_enum!(
    /// The discriminant's bits say for which outcomes it holds: equal, greater, less, unordered.
    FloatPred {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole",
        One = "one", Ord = "ord", Uno = "uno", Ueq = "ueq", Ugt = "ugt", Uge = "uge",
        Ult = "ult", Ule = "ule", Une = "une", True = "true",
    }
);

keyword_enum!(Ordering {
    NotAtomic = "", Unordered = "unordered", Monotonic = "monotonic", Acquire = "acquire",
    Release = "release", AcqRel = "acq_rel", SeqCst = "seq_cst",
});

keyword_enum!(RmwOp {
    Xchg = "xchg", Add = "add", Sub = "sub", And = "and", Nand = "nand", Or = "or", Xor = "xor",
    Max = "max", Min = "min", UMax = "umax", UMin = "umin", FAdd = "fadd", FSub = "fsub",
    FMax = "fmax", FMin = "fmin",
});

impl BinOp {
    pub fn is_commutative(self) -> bool {
        use BinOp::*;
        matches!(self, Add | Mul | And | Or | Xor | FAdd | FMul)
    }

    /// Integer division and remainder, which are undefined for some operands.
    pub fn is_division(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }
}

impl IntPred {
    /// The predicate that holds exactly when this one does not.
    pub fn inverse(self) -> Self {
        use IntPred::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// The same test with its operands exchanged.
    pub fn swapped(self) -> Self {
        use IntPred::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Sgt | Self::Sge | Self::Slt | Self::Sle)
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }
}

impl FloatPred {
    /// The predicate that holds exactly when this one does not.
    pub fn inverse(self) -> Self {
        Self::ALL[self as usize ^ 15]
    }

    /// The same test with its operands exchanged.
    pub fn swapped(self) -> Self {
        let bits = self as usize;
        Self::ALL[bits & 9 | (bits & 2) << 1 | (bits & 4) >> 1]
    }
}

bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Flags: u32 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        const INBOUNDS = 1 << 6;
        const NUSW = 1 << 7;
        const NNAN = 1 << 8;
        const NINF = 1 << 9;
        const NSZ = 1 << 10;
        const ARCP = 1 << 11;
        const CONTRACT = 1 << 12;
        const AFN = 1 << 13;
        const REASSOC = 1 << 14;
        const VOLATILE = 1 << 15;
        const TAIL = 1 << 16;
        const MUSTTAIL = 1 << 17;
        const NOTAIL = 1 << 18;
        /// On a terminator: its block seldom runs. It has no spelling in IR text.
        const COLD = 1 << 19;
        /// Every fast-math flag.
        const FAST = 0x7f << 8;
        /// The flags that turn a result into poison when their promise is broken.
        const POISON = 0x3ff;
    }
}

/// The fields keep this order in memory, so that what every pass reads shares a cache line.
#[derive(PartialEq, Debug)]
#[repr(C)]
pub struct Inst {
    pub op: Op,
    pub args: SmallVec<[Value; 4]>,
    pub details: Details,
    pub blocks: SmallVec<[Block; 2]>,
}

/// The derived one would copy the lists element by element.
impl Clone for Inst {
    fn clone(&self) -> Self {
        let (args, blocks) = (SmallVec::from_slice(&self.args), SmallVec::from_slice(&self.blocks));
        Self { op: self.op, args, details: self.details.clone(), blocks }
    }
}

/// The parts of an instruction that can be changed without the function keeping track.
#[derive(Clone, PartialEq, Debug, Default)]
#[repr(C)]
pub struct Details {
    pub flags: Flags,
    /// The alignment in bytes of an `alloca`, or of the first pointer that a load, a store or a
    /// memory intrinsic accesses; 0 elsewhere.
    pub align: u32,
    /// The alignment of the source of `memcpy` and `memmove`.
    pub source_align: u32,
    pub origin: Origin,
    pub metadata: Vec<(MdKind, MdId)>,
    pub loop_hints: Option<Box<LoopHints>>,
    /// The `elementtype` of an intrinsic's pointer argument.
    pub element_type: Option<Type>,
    /// The value's name in IR text, unless that is a number.
    pub name: Option<Symbol>,
}

impl Inst {
    pub fn new(op: Op, args: &[Value]) -> Self {
        Self {
            op,
            args: SmallVec::from_slice(args),
            blocks: SmallVec::new(),
            details: Details::default(),
        }
    }

    pub fn with_blocks(mut self, blocks: &[Block]) -> Self {
        self.blocks = SmallVec::from_slice(blocks);
        self
    }

    pub fn with_flags(mut self, flags: Flags) -> Self {
        self.details.flags = flags;
        self
    }

    pub fn with_align(mut self, align: u32) -> Self {
        self.details.align = align;
        self
    }

    pub fn flags(&self) -> Flags {
        self.details.flags
    }

    pub fn metadata(&self, kind: MdKind) -> Option<MdId> {
        self.details.metadata.iter().find(|(key, _)| *key == kind).map(|&(_, node)| node)
    }

    #[inline]
    pub fn is_terminator(&self) -> bool {
        match self.op {
            Op::Ret | Op::Br | Op::CondBr | Op::Switch | Op::IndirectBr | Op::Unreachable => true,
            Op::Resume => true,
            Op::Asm(asm) => asm.is_goto,
            _ => self.is_invoke(),
        }
    }

    /// Whether it is a terminator that does nothing else, unlike `invoke` and `asm goto`.
    pub fn is_branch(&self) -> bool {
        self.is_terminator() && !matches!(self.op, Op::Call(_) | Op::Asm(_))
    }

    pub fn is_invoke(&self) -> bool {
        matches!(self.op, Op::Call(_)) && !self.blocks.is_empty()
    }

    /// Volatile and atomic accesses count as reading and writing everything, which keeps them in
    /// order.
    #[inline]
    pub fn memory_effects(&self) -> MemoryEffects {
        if self.flags().contains(Flags::VOLATILE) {
            return MemoryEffects::ANY;
        }
        match self.op {
            Op::Load(Ordering::NotAtomic) => MemoryEffects::READS_ARGUMENTS,
            Op::Store(Ordering::NotAtomic) => MemoryEffects::WRITES_ARGUMENTS,
            Op::Load(_) | Op::Store(_) | Op::VaArg | Op::Fence { .. } => MemoryEffects::ANY,
            Op::AtomicRmw(..) | Op::CmpXchg { .. } => MemoryEffects::ANY,
            Op::LandingPad(_) | Op::Resume => MemoryEffects::ANY,
            Op::Call(signature) => signature.attrs.memory,
            Op::Asm(asm) if asm.side_effects => MemoryEffects::ANY,
            Op::Asm(asm) => asm.signature.attrs.memory,
            Op::Intrinsic(intrinsic) => intrinsic.memory_effects(),
            _ => MemoryEffects::NONE,
        }
    }

    /// Whether the instruction must stay even if nothing uses its result.
    #[inline]
    pub fn has_side_effects(&self) -> bool {
        self.is_terminator()
            || self.memory_effects().writes
            || match self.op {
                Op::Call(signature) => !signature.attrs.flags.contains(FnFlags::WILLRETURN),
                Op::Intrinsic(intrinsic) => intrinsic.is_marker(),
                _ => false,
            }
    }

    /// The value that a phi takes from a predecessor.
    pub fn incoming(&self, from: Block) -> Option<Value> {
        self.blocks.iter().position(|&block| block == from).map(|index| self.args[index])
    }
}
