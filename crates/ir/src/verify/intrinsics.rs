//! The types that target-independent intrinsics take and give.

use super::{Check, require};
use crate::{Function, Intrinsic, Type, Value};

pub(super) fn fits(intrinsic: Intrinsic, args: &[Type], ty: Type) -> bool {
    use Intrinsic::*;
    const PTR: Type = Type::Ptr;
    let uniform = |count: usize| args.len() == count && args.iter().all(|&arg| arg == ty);
    let is_void = ty == Type::Void;
    let mask = |shape: Type| shape.with_element(Type::I1);
    let alike = |a: Type, b: Type| a.with_element(b.element()) == b;
    let is_pair = |first: Type, second: Type| {
        ty.member_count() == 2
            && [(0, first), (1, second)].iter().all(|&(index, wanted)| {
                ty.member_at(&[index]).is_some_and(|(member, _)| member == wanted)
            })
    };
    let addresses = |data: Type| {
        if matches!(intrinsic, MaskedGather | MaskedScatter) { data.with_element(PTR) } else { PTR }
    };
    match (intrinsic, args) {
        (Arm(_) | Mve(_) | MvePredicated(_), _) => super::arm::fits(intrinsic, args, ty),
        (Neon(_) | Unknown(_), _) => true,
        (Ctpop | BitReverse, _) => uniform(1) && ty.is_int(),
        (Bswap, _) => uniform(1) && ty.is_int() && ty.element_bits().is_multiple_of(16),
        (SMin | SMax | UMin | UMax | SAddSat | UAddSat | SSubSat | USubSat, _)
        | (SShlSat | UShlSat | Expect, _) => uniform(2) && ty.is_int(),
        (Fshl | Fshr, _) => uniform(3) && ty.is_int(),
        (Abs | Ctlz | Cttz, &[operand, Type::I1]) => operand == ty && ty.is_int(),
        (SCmp | UCmp, &[a, b]) => a == b && a.is_int() && ty.is_int() && alike(a, ty),
        (SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow, &[a, b])
        | (SMulOverflow | UMulOverflow, &[a, b]) => a == b && a.is_int() && is_pair(a, mask(a)),
        (FAbs | Sqrt | Floor | Ceil | Trunc | Round | RoundEven | Rint | NearbyInt, _)
        | (Canonicalize | Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh, _)
        | (Exp | Exp2 | Exp10 | Log | Log2 | Log10, _) => uniform(1) && ty.is_float(),
        (MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum, _)
        | (CopySign | Atan2 | Pow, _) => uniform(2) && ty.is_float(),
        (Fma | FMulAdd, _) => uniform(3) && ty.is_float(),
        (Lround | Llround | Lrint | Llrint | FpToSiSat | FpToUiSat, &[operand]) => {
            operand.is_float() && ty.is_int() && alike(operand, ty)
        }
        (IsFpClass, &[operand, Type::I32]) => operand.is_float() && ty == mask(operand),
        (Powi | Ldexp, &[base, power]) => base == ty && ty.is_float() && power.is_int(),
        (Sincos | Modf, &[operand]) => operand.is_float() && is_pair(operand, operand),
        (Frexp, &[operand]) => {
            operand.is_float() && is_pair(operand, operand.with_element(Type::I32))
        }
        (ReduceAdd | ReduceMul | ReduceAnd | ReduceOr | ReduceXor, &[vector])
        | (ReduceSMin | ReduceSMax | ReduceUMin | ReduceUMax, &[vector]) => {
            vector.is_vector() && vector.element() == ty && ty.is_int()
        }
        (ReduceFAdd | ReduceFMul, &[start, vector]) => {
            vector.is_vector() && vector.element() == ty && ty.is_float() && start == ty
        }
        (ReduceFMin | ReduceFMax | ReduceFMinimum | ReduceFMaximum, &[vector]) => {
            vector.is_vector() && vector.element() == ty && ty.is_float()
        }
        (ActiveLaneMask, &[base @ Type::Int(_), count]) => base == count && ty.is_mask(),
        (CttzElements, &[lanes, Type::I1]) => {
            lanes.is_vector() && lanes.is_int() && matches!(ty, Type::Int(_))
        }
        (MaskedLoad | MaskedGather | MaskedExpandLoad, &[address, active, rest]) => {
            ty.is_vector() && address == addresses(ty) && active == mask(ty) && rest == ty
        }
        (MaskedStore | MaskedScatter | MaskedCompressStore, &[data, address, active]) => {
            is_void && data.is_vector() && address == addresses(data) && active == mask(data)
        }
        (Memcpy | MemcpyInline | Memmove, &[PTR, PTR, Type::Int(_), Type::I1])
        | (Memset | MemsetInline, &[PTR, Type::I8, Type::Int(_), Type::I1])
        | (LifetimeStart | LifetimeEnd | VaStart | VaEnd | StackRestore, &[PTR])
        | (InvariantEnd, &[PTR, Type::I64, PTR])
        | (Assume, &[Type::I1])
        | (NoAliasScopeDecl, &[Type::Metadata])
        | (SideEffect | DoNothing | Trap | DebugTrap, [])
        | (UbsanTrap, &[Type::I8])
        | (Prefetch, &[PTR, Type::I32, Type::I32, Type::I32])
        | (VaCopy | ClearCache, &[PTR, PTR])
        | (VarAnnotation, &[PTR, ..])
        | (WriteRegister, &[Type::Metadata, Type::Int(_)])
        | (SetRounding, &[Type::I32]) => is_void,
        (InvariantStart, &[Type::I64, PTR])
        | (StackSave, [])
        | (FrameAddress | ReturnAddress, &[Type::I32])
        | (ThreadLocalAddress, &[PTR]) => ty == PTR,
        (ExpectWithProbability, &[a, b, Type::Double]) => a == ty && b == ty,
        (ObjectSize, &[PTR, Type::I1, Type::I1, Type::I1])
        | (ReadRegister | ReadVolatileRegister, &[Type::Metadata]) => matches!(ty, Type::Int(_)),
        (IsConstant, [_]) => ty == Type::I1,
        (FakeUse, [_]) => ty == Type::Void,
        (EhTypeidFor, &[PTR]) => ty == Type::I32,
        (PtrMask, &[pointer, bits]) => {
            pointer == ty && ty.is_ptr() && bits == ty.with_element(Type::I32)
        }
        (ReadCycleCounter, []) => ty == Type::I64,
        (PtrAnnotation | Annotation, &[annotated, ..]) => annotated == ty,
        (SMulFix | UMulFix | SMulFixSat | UMulFixSat, &[a, b, Type::I32])
        | (SDivFix | UDivFix | SDivFixSat | UDivFixSat, &[a, b, Type::I32]) => {
            a == ty && b == ty && ty.is_int()
        }
        (GetRounding, []) => ty == Type::I32,
        _ => false,
    }
}

pub(super) fn check_immediates(func: &Function, intrinsic: Intrinsic, args: &[Value]) -> Check {
    use Intrinsic::*;
    let first = match intrinsic {
        FrameAddress | ReturnAddress | UbsanTrap => 0,
        Abs | Ctlz | Cttz | IsFpClass | ObjectSize | Prefetch => 1,
        SMulFix | UMulFix | SMulFixSat | UMulFixSat => 2,
        SDivFix | UDivFix | SDivFixSat | UDivFixSat => 2,
        Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => 3,
        _ => return super::arm::check_immediates(func, intrinsic, args),
    };
    let are_constant = args.iter().skip(first).all(|&arg| func.as_uint(arg).is_some());
    require(are_constant, "an operand that selects the operation must be a constant")
}
