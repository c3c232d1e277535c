//! Which instructions end up as calls of the run-time library.

use super::ArmModel;
use crate::Features;
use heliac_ir::{BinOp, CastOp, Function, Intrinsic, Op, Type, Value};

impl ArmModel {
    /// Whether the core has arithmetic on the elements of `ty`, perhaps by way of a wider type.
    pub(crate) fn computes(&self, ty: Type) -> bool {
        match ty.element() {
            Type::Half | Type::Float => self.has(Features::FP32),
            Type::Double => self.has(Features::FP64),
            _ => true,
        }
    }

    pub(super) fn needs_library(&self, func: &Function, inst: Value) -> bool {
        let (ty, args) = (func.ty(inst), func.args(inst));
        let source = args.first().map_or(ty, |&arg| func.ty(arg));
        let lacks_float = !self.computes(ty) || !self.computes(source);
        let is_wide = |ty: Type| ty.is_int() && ty.element_bits() > 32;
        match func.inst(inst).op {
            Op::Call(_) | Op::Binary(BinOp::FRem) => true,
            Op::Binary(op) if op.is_division() => is_wide(ty) || !self.has(Features::DIVIDE),
            Op::Binary(BinOp::Mul | BinOp::Shl | BinOp::LShr | BinOp::AShr) => {
                is_wide(ty) && !self.has(Features::THUMB2)
            }
            Op::Binary(_) | Op::FCmp(_) => lacks_float,
            Op::Cast(CastOp::FpExt | CastOp::FpTrunc) => lacks_float,
            Op::Cast(CastOp::FpToSi | CastOp::FpToUi | CastOp::SiToFp | CastOp::UiToFp) => {
                lacks_float || is_wide(ty) || is_wide(source)
            }
            Op::Load(ordering) | Op::Store(ordering) => {
                ordering != heliac_ir::Ordering::NotAtomic && ty.bits().max(source.bits()) > 32
            }
            Op::AtomicRmw(..) | Op::CmpXchg { .. } => func.ty(args[1]).bits() > 32 || lacks_float,
            Op::Intrinsic(intrinsic) => {
                let long_conversion = source.is_float() && is_wide(ty);
                self.intrinsic_needs_library(intrinsic, ty, lacks_float || long_conversion)
            }
            _ => false,
        }
    }

    fn intrinsic_needs_library(&self, intrinsic: Intrinsic, ty: Type, lacks_float: bool) -> bool {
        use Intrinsic::*;
        match intrinsic {
            MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum | Floor | Ceil
            | Trunc | Round | RoundEven | Rint | NearbyInt | ReduceFMin | ReduceFMax
            | ReduceFMinimum | ReduceFMaximum => lacks_float || !self.has(Features::FPV5),
            Fma => {
                let widened = ty.element() == Type::Half && !self.has(Features::FP16);
                lacks_float || widened || !self.has(Features::FMA)
            }
            Sqrt | FMulAdd | Canonicalize | FpToSiSat | FpToUiSat | ReduceFAdd | ReduceFMul => {
                lacks_float
            }
            _ => crate::model::is_library_routine(intrinsic),
        }
    }
}
