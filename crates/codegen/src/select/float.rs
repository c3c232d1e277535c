//! Rules for the scalar floating point that the core has.

use super::widths::Extension;
use super::{Selected, Selector};
use heliac_ir::{BinOp, CastOp, Flags, Intrinsic, Op, Type, Value};
use heliac_machine::{Bank, DataType, Mods, Opcode, Operand, Reg};
use heliac_target::Features;

/// The letter by which an instruction names an intrinsic's rounding mode.
pub(super) fn rounding_letter(intrinsic: Intrinsic) -> Option<&'static str> {
    Some(match intrinsic {
        Intrinsic::Floor => "m",
        Intrinsic::Ceil => "p",
        Intrinsic::Trunc => "z",
        Intrinsic::Round => "a",
        Intrinsic::RoundEven => "n",
        Intrinsic::Rint => "x",
        Intrinsic::NearbyInt => "r",
        _ => return None,
    })
}

/// The instruction for an operation that takes its operands as they are.
fn arithmetic_opcode(op: Op) -> Option<Opcode> {
    Some(match op {
        Op::Binary(BinOp::FAdd) => Opcode::Fadd,
        Op::Binary(BinOp::FSub) => Opcode::Fsub,
        Op::Binary(BinOp::FMul) => Opcode::Fmul,
        Op::Binary(BinOp::FDiv) => Opcode::Fdiv,
        Op::Intrinsic(Intrinsic::FAbs) => Opcode::Fabs,
        Op::Intrinsic(Intrinsic::Sqrt) => Opcode::Fsqrt,
        Op::Intrinsic(Intrinsic::MinNum) => Opcode::Fminnm,
        Op::Intrinsic(Intrinsic::MaxNum) => Opcode::Fmaxnm,
        _ => return None,
    })
}

/// `addend ± first * second`.
#[derive(Clone, Copy)]
pub(super) struct Fused {
    pub first: Value,
    pub second: Value,
    pub addend: Value,
    pub subtracts: bool,
}

impl Selector<'_> {
    pub(super) fn has_arithmetic(&self, ty: Type) -> bool {
        self.has(match ty {
            Type::Half => Features::FP16,
            Type::Float => Features::FP32,
            _ => Features::FP64,
        })
    }

    pub(super) fn float_op(&self, op: Opcode, ty: Type, sources: &[Operand]) -> Reg {
        self.emit(self.inst_in(self.banks(ty)[0], op, sources).typed(DataType::float(ty.bits())))
    }

    pub(super) fn as_negation(&self, value: Value) -> Option<Value> {
        (self.func.op(value)? == Op::FNeg).then(|| self.func.args(value)[0])
    }

    /// A fused multiply-add, or a sum that may be made one.
    pub(super) fn as_fused(&self, value: Value) -> Option<Fused> {
        let inst = self.func.inst(value);
        let product = |term: Value| {
            let is_masked =
                |parts: &(Value, _, _)| self.is_implicit_mask(parts.0) && self.is_foldable(term);
            let term = self.func.as_select(term).filter(is_masked).map_or(term, |parts| parts.1);
            let may_fuse = (self.func.flags(term) & inst.flags()).contains(Flags::CONTRACT);
            self.folded(term, BinOp::FMul).filter(|_| may_fuse)
        };
        let ((first, second), addend, subtracts) = match (inst.op, &inst.args[..]) {
            (Op::Intrinsic(Intrinsic::Fma | Intrinsic::FMulAdd), &[a, b, c]) => ((a, b), c, false),
            (Op::Intrinsic(Intrinsic::Mve(heliac_ir::Mve::Fma)), &[a, b, c]) => ((a, b), c, false),
            (Op::Binary(BinOp::FSub), &[a, b]) => (product(b)?, a, true),
            (Op::Binary(BinOp::FAdd), &[a, b]) => match product(b) {
                Some(factors) => (factors, a, false),
                None => (product(a)?, b, false),
            },
            _ => return None,
        };
        Some(self.without_negations(Fused { first, second, addend, subtracts }))
    }

    pub(super) fn without_negations(&self, mut fused: Fused) -> Fused {
        for factor in [&mut fused.first, &mut fused.second] {
            if let Some(plain) = self.as_negation(*factor).filter(|_| self.is_in_this_loop(*factor))
            {
                *factor = plain;
                fused.subtracts ^= true;
            }
        }
        fused
    }

    fn fused(&self, fused: Fused, ty: Type) -> Reg {
        let factors = &[self.source(fused.first), self.source(fused.second)];
        if !self.has(Features::FMA) {
            let product = self.float_op(Opcode::Fmul, ty, factors);
            let op = if fused.subtracts { Opcode::Fsub } else { Opcode::Fadd };
            return self.float_op(op, ty, ops![self.reg(fused.addend), product]);
        }
        // `vfnms` adds the product to the negated addend, and `vfnma` subtracts it.
        let (op, addend, is_s_form) = match self.as_negation(fused.addend) {
            Some(plain) => (Opcode::Ffnma, plain, !fused.subtracts),
            None => (Opcode::Ffma, fused.addend, fused.subtracts),
        };
        let inst = self.tied(op, self.reg(addend), factors).typed(DataType::float(ty.bits()));
        self.emit(inst.with(Mods::SUBTRACT.when(is_s_form)))
    }

    pub(super) fn float(&self, value: Value) -> Selected<Reg> {
        let (inst, ty) = (self.func.inst(value), self.ty(value));
        let args = &inst.args[..];
        match inst.op {
            Op::Cast(cast) => return self.convert(cast, args[0], ty),
            Op::Intrinsic(Intrinsic::FpToSiSat) if ty == Type::I32 => {
                return self.convert(CastOp::FpToSi, args[0], ty);
            }
            Op::Intrinsic(Intrinsic::FpToUiSat) if ty == Type::I32 => {
                return self.convert(CastOp::FpToUi, args[0], ty);
            }
            _ if !ty.is_float() || !self.has_arithmetic(ty) => return self.no_rule(),
            _ => {}
        }
        if let Some(fused) = self.as_fused(value) {
            return Ok(self.fused(fused, ty));
        }
        let op = match inst.op {
            op if let Some(opcode) = arithmetic_opcode(op) => opcode,
            Op::FNeg => match self.folded(args[0], BinOp::FMul) {
                Some((a, b)) => {
                    return Ok(self.float_op(Opcode::Fnmul, ty, ops![self.reg(a), self.reg(b)]));
                }
                None => Opcode::Fneg,
            },
            Op::Intrinsic(intrinsic) => {
                let Some(mode) = rounding_letter(intrinsic) else { return self.no_rule() };
                let sources = &[self.source(args[0]), Operand::word(mode)];
                return Ok(self.float_op(Opcode::Frint, ty, sources));
            }
            _ => return self.no_rule(),
        };
        let sources: Vec<Operand> = args.iter().map(|&arg| self.source(arg)).collect();
        Ok(self.float_op(op, ty, &sources))
    }

    /// Computes a scalar that nothing else uses straight into part of a vector.
    pub(super) fn compute_into(&self, value: Value, part: impl FnOnce() -> Operand) -> Option<Reg> {
        let (op, ty) = (arithmetic_opcode(self.func.op(value)?)?, self.ty(value));
        let is_here = self.func.block_of(value) == Some(self.current.get().1);
        if !(is_here && self.is_foldable(value) && self.has_arithmetic(ty))
            || self.as_fused(value).is_some()
        {
            return None;
        }
        let sources: Vec<Operand> =
            self.func.args(value).iter().map(|&arg| self.source(arg)).collect();
        Some(self.emit(self.inst_with(op, part(), &sources).typed(DataType::float(ty.bits()))))
    }

    /// A source of scalar arithmetic, which reads a vector's lane where it lies.
    fn source(&self, value: Value) -> Operand {
        use heliac_machine::Part;
        let (Some(Op::ExtractElement), &[vector, lane]) =
            (self.func.op(value), self.func.args(value))
        else {
            return self.reg(value).into();
        };
        let part = match (self.ty(value), self.int(lane)) {
            _ if self.func.block_of(value) != Some(self.current.get().1) => None,
            // Half-precision arithmetic reads only the bottom of its registers.
            (Type::Half, Some(lane @ (0 | 2 | 4 | 6))) => Some(Part::Single(lane as u8 / 2)),
            (Type::Float, Some(lane @ 0..4)) => Some(Part::Single(lane as u8)),
            (Type::Double, Some(lane @ 0..2)) => Some(Part::Double(lane as u8)),
            _ => None,
        };
        part.map_or_else(|| self.reg(value).into(), |part| Operand::Use(self.reg(vector), part))
    }

    fn convert(&self, cast: CastOp, source: Value, to: Type) -> Selected<Reg> {
        let from = self.ty(source);
        let float = |ty: Type| DataType::float(ty.bits());
        let signed = matches!(cast, CastOp::SiToFp | CastOp::FpToSi);
        let is_native = |ty: Type| match ty {
            Type::Half if from.is_float() && to.is_float() => self.has(Features::FP32),
            _ if ty.is_float() => self.has_arithmetic(ty),
            _ => ty.bits() <= 32,
        };
        if !is_native(from) || !is_native(to) {
            return self.no_rule();
        }
        Ok(match cast {
            CastOp::SiToFp | CastOp::UiToFp => {
                let int =
                    self.op(Opcode::FmovToS, ops![self.extended(source, Extension::of(signed))]);
                let inst = self.inst_in(self.banks(to)[0], Opcode::Fcvt, ops![int]);
                self.emit(inst.typed(float(to)).converting(DataType::int(signed, 32)))
            }
            CastOp::FpToSi | CastOp::FpToUi => {
                let mode = match self.func.op(source).filter(|_| self.has(Features::FPV5)) {
                    Some(Op::Intrinsic(rounding)) => rounding_letter(rounding),
                    _ => None,
                };
                let inst =
                    match mode.filter(|&mode| "anpm".contains(mode) && self.is_foldable(source)) {
                        Some(mode) => {
                            let exact = self.reg(self.func.args(source)[0]);
                            self.inst(Opcode::FcvtRound, ops![exact, Operand::word(mode)])
                        }
                        None => self.inst_in(Bank::Single, Opcode::Fcvt, ops![self.reg(source)]),
                    };
                let int = self.emit(inst.typed(DataType::int(signed, 32)).converting(float(from)));
                self.op(Opcode::FmovToCore, ops![int])
            }
            _ => {
                let has_half = from == Type::Half || to == Type::Half;
                let op = if has_half { Opcode::FcvtHalf } else { Opcode::Fcvt };
                let inst = self.inst_in(self.banks(to)[0], op, ops![self.reg(source)]);
                self.emit(inst.typed(float(to)).converting(float(from)))
            }
        })
    }
}
