//! Intrinsics, parsed once into enums. A name here lacks `llvm.` and its type suffixes.

mod arm;
mod mve;
mod names;
mod neon;

pub use arm::ArmOp;
pub use mve::Mve;
pub use neon::Neon;

use crate::{MemoryEffects, Symbol};

macro_rules! intrinsics {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum Intrinsic {
            $($variant,)*
            /// `llvm.arm.*`, on scalars.
            Arm(ArmOp),
            /// `llvm.arm.mve.*`.
            Mve(Mve),
            /// `llvm.arm.mve.*.predicated`.
            MvePredicated(Mve),
            /// `llvm.arm.neon.*`, on memory.
            Neon(Neon),
            /// Any other, by its whole name. It may do anything.
            Unknown(Symbol),
        }

        impl Intrinsic {
            /// The target-independent intrinsics, with their names.
            pub const GENERIC: &[(Self, &str)] = &[$((Self::$variant, $name),)*];
        }
    };
}

intrinsics! {
    SMin = "smin", SMax = "smax", UMin = "umin", UMax = "umax", Abs = "abs", Ctlz = "ctlz",
    Cttz = "cttz", Ctpop = "ctpop", Bswap = "bswap", BitReverse = "bitreverse", Fshl = "fshl",
    Fshr = "fshr", SCmp = "scmp", UCmp = "ucmp", SAddSat = "sadd.sat", UAddSat = "uadd.sat",
    SSubSat = "ssub.sat", USubSat = "usub.sat", SShlSat = "sshl.sat", UShlSat = "ushl.sat",
    SAddOverflow = "sadd.with.overflow", UAddOverflow = "uadd.with.overflow",
    SSubOverflow = "ssub.with.overflow", USubOverflow = "usub.with.overflow",
    SMulOverflow = "smul.with.overflow", UMulOverflow = "umul.with.overflow", FAbs = "fabs",
    Sqrt = "sqrt", Fma = "fma", FMulAdd = "fmuladd", MinNum = "minnum", MaxNum = "maxnum",
    Minimum = "minimum", Maximum = "maximum", MinimumNum = "minimumnum", MaximumNum = "maximumnum",
    CopySign = "copysign", Floor = "floor", Ceil = "ceil", Trunc = "trunc", Round = "round",
    RoundEven = "roundeven", Rint = "rint", NearbyInt = "nearbyint", Lround = "lround",
    Llround = "llround", Lrint = "lrint", Llrint = "llrint", Canonicalize = "canonicalize",
    IsFpClass = "is.fpclass", FpToSiSat = "fptosi.sat", FpToUiSat = "fptoui.sat", Sin = "sin",
    Cos = "cos", Tan = "tan", Asin = "asin", Acos = "acos", Atan = "atan", Atan2 = "atan2",
    Sinh = "sinh", Cosh = "cosh", Tanh = "tanh", Sincos = "sincos", Exp = "exp", Exp2 = "exp2",
    Exp10 = "exp10", Log = "log", Log2 = "log2", Log10 = "log10", Pow = "pow", Powi = "powi",
    Ldexp = "ldexp", Frexp = "frexp", Modf = "modf", ReduceAdd = "vector.reduce.add",
    ReduceMul = "vector.reduce.mul", ReduceAnd = "vector.reduce.and", ReduceOr = "vector.reduce.or",
    ReduceXor = "vector.reduce.xor", ReduceSMin = "vector.reduce.smin",
    ReduceSMax = "vector.reduce.smax", ReduceUMin = "vector.reduce.umin",
    ReduceUMax = "vector.reduce.umax", ReduceFAdd = "vector.reduce.fadd",
    ReduceFMul = "vector.reduce.fmul", ReduceFMin = "vector.reduce.fmin",
    ReduceFMax = "vector.reduce.fmax", ReduceFMinimum = "vector.reduce.fminimum",
    ReduceFMaximum = "vector.reduce.fmaximum", ActiveLaneMask = "get.active.lane.mask",
    MaskedLoad = "masked.load", MaskedStore = "masked.store", MaskedGather = "masked.gather",
    MaskedScatter = "masked.scatter", MaskedExpandLoad = "masked.expandload",
    MaskedCompressStore = "masked.compressstore", CttzElements = "experimental.cttz.elts",
    Memcpy = "memcpy", MemcpyInline = "memcpy.inline",
    Memmove = "memmove", Memset = "memset", MemsetInline = "memset.inline",
    LifetimeStart = "lifetime.start", LifetimeEnd = "lifetime.end",
    InvariantStart = "invariant.start", InvariantEnd = "invariant.end", Assume = "assume",
    NoAliasScopeDecl = "experimental.noalias.scope.decl", SideEffect = "sideeffect",
    DoNothing = "donothing", Expect = "expect", ExpectWithProbability = "expect.with.probability",
    ObjectSize = "objectsize", IsConstant = "is.constant", PtrMask = "ptrmask",
    Prefetch = "prefetch", Trap = "trap", DebugTrap = "debugtrap", UbsanTrap = "ubsantrap",
    VaStart = "va_start", VaEnd = "va_end", VaCopy = "va_copy", StackSave = "stacksave",
    StackRestore = "stackrestore", FrameAddress = "frameaddress", ReturnAddress = "returnaddress",
    ReadRegister = "read_register", ReadVolatileRegister = "read_volatile_register",
    WriteRegister = "write_register", GetRounding = "get.rounding", SetRounding = "set.rounding",
    ThreadLocalAddress = "threadlocal.address", ClearCache = "clear_cache",
    ReadCycleCounter = "readcyclecounter", VarAnnotation = "var.annotation",
    PtrAnnotation = "ptr.annotation", Annotation = "annotation", SMulFix = "smul.fix",
    UMulFix = "umul.fix", SMulFixSat = "smul.fix.sat", UMulFixSat = "umul.fix.sat",
    SDivFix = "sdiv.fix", UDivFix = "udiv.fix", SDivFixSat = "sdiv.fix.sat",
    UDivFixSat = "udiv.fix.sat", EhTypeidFor = "eh.typeid.for", FakeUse = "fake.use",
}

impl Intrinsic {
    pub fn memory_effects(self) -> MemoryEffects {
        use Intrinsic::*;
        match self {
            MaskedLoad | MaskedExpandLoad => MemoryEffects::READS_ARGUMENTS,
            MaskedStore | MaskedCompressStore | Memset | MemsetInline => {
                MemoryEffects::WRITES_ARGUMENTS
            }
            MaskedGather | GetRounding => MemoryEffects::READS,
            MaskedScatter => MemoryEffects::WRITES,
            Memcpy | MemcpyInline | Memmove | LifetimeStart | LifetimeEnd | InvariantStart
            | InvariantEnd => MemoryEffects::ARGUMENTS,
            Trap | DebugTrap | UbsanTrap | VaStart | VaEnd | VaCopy | StackSave | StackRestore
            | ReadRegister | ReadVolatileRegister | WriteRegister | SetRounding | ClearCache
            | Unknown(_) => MemoryEffects::ANY,
            Neon(op) => op.memory_effects(),
            Arm(op) => op.memory_effects(),
            Mve(op) | MvePredicated(op) => op.memory_effects(),
            _ => MemoryEffects::NONE,
        }
    }

    /// Whether it has no result and touches no memory, yet says something by being there.
    pub fn is_marker(self) -> bool {
        matches!(
            self,
            Self::Assume
                | Self::NoAliasScopeDecl
                | Self::SideEffect
                | Self::Prefetch
                | Self::FakeUse
        )
    }
}
