//! Vectors of any shape, in terms of Helium's registers or of scalars.
//!
//! A value is held as [`Parts`]: registers of so many lanes each. A lane may be wider than the
//! element in it, which is how `<4 x i8>` is held, and one lane to a part means plain scalars.
//! Each instruction picks the lanes to a part at which it can run, and asks for its operands in
//! that layout, so splitting, promoting and scalarising are one mechanism.

mod accesses;
mod expand;
mod idioms;
mod lanewise;
mod layout;
mod masks;
mod movement;
mod permute;
mod rearrange;
mod reductions;

pub(super) use expand::expand;
pub(super) use idioms::idiom;
pub(super) use masks::read_mask;
pub(super) use permute::permute;
pub(super) use rearrange::{concatenate, rearrange};

use super::{Emit, Target};
use crate::Error;
use heliac_ir::{CastOp, Function, Intrinsic, Op, Scalar, Type, Value};
use heliac_target::Features;
use layout::{Parts, Splitter, natural_lanes};

/// Whether one vector register, or the predicate register, holds the type as it is.
pub(super) fn is_register(ty: Type, target: Target) -> bool {
    target.has(Features::MVE)
        && match ty {
            Type::Vector(lanes, Scalar::Int(1)) => matches!(lanes, 2 | 4 | 8 | 16),
            Type::Vector(lanes, element) => {
                element != Scalar::Ptr && ty.bits() == 128 && matches!(lanes, 2 | 4 | 8 | 16)
            }
            _ => false,
        }
}

/// Whether Helium computes on lanes of exactly this vector's element width.
pub(super) fn has_lanes_for(ty: Type, target: Target) -> bool {
    target.has(Features::MVE) && matches!(ty.element_bits(), 8 | 16 | 32)
}

/// What became of an instruction.
enum Lowered {
    /// It stays, with its operands in their own types.
    Kept,
    Vector(Parts),
    /// It is replaced by a scalar, or has no result.
    Scalar(Value),
}

/// Gives whether anything changed.
pub(super) fn split(func: &mut Function, target: Target) -> Result<bool, Error> {
    let touches = |func: &Function, inst: Value| {
        func.args(inst).iter().chain([&inst]).any(|&value| func.ty(value).is_vector())
    };
    let mut insts = super::in_definition_order(func);
    insts.retain(|&inst| touches(func, inst));
    let (mut splitter, mut replaced, mut phis) = (Splitter::default(), Vec::new(), Vec::new());
    for inst in insts {
        let mut e = Emit::before(func, inst, target);
        if e.func.inst(inst).op == Op::Phi {
            phis.push(inst);
        }
        match splitter.lower(&mut e, inst) {
            Lowered::Kept if e.func.inst(inst).op == Op::Phi => {}
            Lowered::Kept => splitter.keep(&mut e, inst)?,
            Lowered::Vector(parts) => {
                splitter.define(inst, parts);
                replaced.push(inst);
            }
            Lowered::Scalar(value) => {
                func.replace_uses(inst, value);
                replaced.push(inst);
            }
        }
    }
    for phi in phis {
        let (original, lanes) = (func.inst(phi).clone(), natural_lanes(func.ty(phi), target));
        let own = splitter.parts(&mut Emit::before(func, phi, target), phi, lanes);
        for (&arg, &from) in original.args.iter().zip(&original.blocks) {
            let end = func.terminator(from);
            let incoming = splitter.parts(&mut Emit::before(func, end, target), arg, lanes);
            own.iter()
                .zip(incoming)
                .for_each(|(&part, value)| func.set_incoming(part, from, value));
        }
    }
    replaced.iter().rev().for_each(|&inst| func.remove(inst));
    Ok(!replaced.is_empty())
}

impl Splitter {
    fn lower(&mut self, e: &mut Emit, value: Value) -> Lowered {
        use Intrinsic::*;
        let (inst, ty) = e.read(value);
        match inst.op {
            Op::Phi if is_register(ty, e.target) => Lowered::Kept,
            Op::Phi => {
                let lanes = natural_lanes(ty, e.target);
                let block = e.func.block_at(e.at);
                let part = |_| e.phi(block, layout::container(ty, lanes), &[]);
                Lowered::Vector(Parts::new(
                    lanes,
                    (0..ty.lanes().div_ceil(lanes)).map(part).collect(),
                ))
            }
            Op::Load(_) | Op::Intrinsic(MaskedLoad) => self.load(e, value),
            Op::Store(_) | Op::Intrinsic(MaskedStore) => self.store(e, &inst),
            Op::ExtractElement => self.extract(e, &inst),
            Op::InsertElement => self.insert(e, &inst, ty),
            Op::Shuffle(picks) => self.shuffle(e, value, &picks),
            Op::Cast(CastOp::Bitcast) => self.bitcast(e, inst.args[0], ty),
            Op::Intrinsic(intrinsic) if reductions::step(intrinsic).is_some() => {
                self.reduce(e, &inst, intrinsic)
            }
            Op::Intrinsic(FakeUse | Arm(_) | Mve(_) | MvePredicated(_)) => Lowered::Kept,
            Op::Call(_) | Op::Asm(_) | Op::Ret | Op::ExtractValue(_) | Op::InsertValue(_) => {
                Lowered::Kept
            }
            _ if ty.is_vector() => self.lanewise(e, &inst, ty),
            _ => Lowered::Kept,
        }
    }

    /// Gives an instruction that stays its operands whole.
    fn keep(&mut self, e: &mut Emit, value: Value) -> Result<(), Error> {
        let (inst, ty) = e.read(value);
        let types = inst.args.iter().map(|&arg| e.ty(arg)).chain([ty]);
        if let Some(odd) =
            types.into_iter().find(|&ty| ty.is_vector() && !is_register(ty, e.target))
        {
            let what = format!("a `{odd}` in this `{}`", inst.op.keyword());
            return Err(Error::unsupported(what, inst.details.origin));
        }
        for (index, &arg) in inst.args.iter().enumerate() {
            if self.is_replaced(arg) {
                let whole = self.parts(e, arg, e.ty(arg).lanes())[0];
                e.func.set_arg(value, index, whole);
            }
        }
        Ok(())
    }
}
