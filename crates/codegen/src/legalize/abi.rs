//! Giving parameters and results types that the calling convention knows.
//!
//! A 64-bit vector travels as a `double`, as the AAPCS says. Other odd types travel as the whole
//! words or vectors that hold their bytes.

use super::vectors::{concatenate, is_register};
use super::{Emit, Target};
use heliac_ir::{Function, Intern, Op, Param, ParamAttrs, ParamFlags, Signature, Type, Value};
use heliac_target::Features;

fn passed_as(ty: Type, target: Target) -> Type {
    let bits = ty.bits();
    let quad = match target.has(Features::MVE) {
        true => Type::vector(4, Type::I32),
        false => Type::array(2, Type::Double),
    };
    match ty {
        Type::Int(33..=64) => Type::I64,
        Type::Int(65..) => Type::array(bits.div_ceil(64).into(), Type::I64),
        Type::Vector(..) if is_register(ty, target) && !ty.is_mask() => ty,
        Type::Vector(..) => match bits {
            ..=32 => Type::I32,
            33..=64 => Type::Double,
            65..=128 => quad,
            _ => Type::array(bits.div_ceil(128).into(), quad),
        },
        Type::Array(length, element) => Type::array(length.into(), passed_as(*element, target)),
        Type::Struct(body) => {
            let fields: Vec<Type> = body.fields.iter().map(|&ty| passed_as(ty, target)).collect();
            if fields == body.fields { ty } else { Type::tuple(&fields) }
        }
        _ => ty,
    }
}

/// The type of each register of a vector that fills a power of two of them.
fn register_of(ty: Type, target: Target) -> Option<Type> {
    let fills =
        ty.bits() > 128 && ty.bits().is_power_of_two() && matches!(ty.element_bits(), 8..=64);
    let part = (ty.is_vector() && fills).then(|| Type::vector(128 / ty.element_bits(), ty))?;
    is_register(part, target).then_some(part)
}

/// Converts between a type and what it is passed as, in either direction.
fn convert(e: &mut Emit, value: Value, to: Type, flags: ParamFlags) -> Value {
    let from = e.ty(value);
    match (from, to) {
        _ if from == to => value,
        (Type::Int(_), Type::Int(bits)) => {
            e.widen(value, bits, flags.contains(ParamFlags::SIGNEXT))
        }
        _ if from.is_aggregate() && to.is_aggregate() => {
            let empty = e.poison(to);
            (0..to.member_count()).fold(empty, |whole, index| {
                let member = e.extract_value(value, index as u32);
                let ty = to.member(index).map_or(to, |(ty, _)| ty);
                let member = convert(e, member, ty, ParamFlags::empty());
                e.insert_value(whole, member, index as u32)
            })
        }
        (Type::Array(count, _), _) if let Some(part) = register_of(to, e.target) => {
            let quad = |index: u32| {
                let quad = e.extract_value(value, index);
                e.reinterpret(quad, part)
            };
            let parts: Vec<Value> = (0..count).map(quad).collect();
            concatenate(e, &parts)
        }
        (_, Type::Array(count, quad)) if let Some(part) = register_of(from, e.target) => {
            let (empty, unused, lanes) = (e.poison(to), e.poison(from), part.lanes() as i32);
            (0..count as i32).fold(empty, |whole, index| {
                let picks: Vec<i32> = (index * lanes..(index + 1) * lanes).collect();
                let part = e.shuffle(value, unused, &picks);
                let part = e.reinterpret(part, *quad);
                e.insert_value(whole, part, index as u32)
            })
        }
        _ if from.bits() == to.bits() => e.reinterpret(value, to),
        _ => {
            let slot = e.slot(from.size().max(to.size()));
            // Padding may reach non-secure code, which must not see what the stack held.
            if to.store_size() > from.store_size() {
                let zeros = e.zero(to);
                e.store(zeros, slot, 8);
            }
            e.store(value, slot, 8);
            e.load(to, slot, 8)
        }
    }
}

/// The signature with the types that are passed, if any differs.
fn rewritten(signature: &Signature, target: Target) -> Option<Signature> {
    let param = |param: &Param| match passed_as(param.ty, target) {
        ty if ty == param.ty => param.clone(),
        ty => Param {
            ty,
            attrs: ParamAttrs { align_stack: param.attrs.align_stack, ..Default::default() },
        },
    };
    let mut all = signature.params.iter().chain([&signature.result]);
    all.any(|param| passed_as(param.ty, target) != param.ty).then(|| Signature {
        result: param(&signature.result),
        params: signature.params.iter().map(param).collect(),
        ..signature.clone()
    })
}

/// Gives `value` the type that it is passed as, and its users a conversion back.
fn receive(func: &mut Function, value: Value, ty: Type, target: Target) {
    let (wanted, users) = (func.ty(value), func.users(value).to_vec());
    func.set_type(value, ty);
    if wanted != ty && !users.is_empty() {
        let at = func.after(value);
        let converted =
            convert(&mut Emit::new(func, at, target), value, wanted, ParamFlags::empty());
        func.replace_uses_if(value, converted, |_, user| users.contains(&user));
    }
}

fn send(func: &mut Function, inst: Value, index: usize, old: &Param, target: Target) {
    let (arg, ty) = (func.args(inst)[index], passed_as(old.ty, target));
    let converted = convert(&mut Emit::before(func, inst, target), arg, ty, old.attrs.flags);
    func.set_arg(inst, index, converted);
}

pub(super) fn rewrite_signatures(func: &mut Function, target: Target) {
    let result = func.signature.result.clone();
    if let Some(own) = rewritten(&func.signature, target) {
        for (index, param) in own.params.iter().enumerate() {
            receive(func, func.params()[index], param.ty, target);
        }
        func.signature = own;
    }
    for inst in func.all_insts().collect::<Vec<_>>() {
        let (old, op) = match func.inst(inst).op {
            Op::Ret if result.ty != Type::Void => {
                send(func, inst, 0, &result, target);
                continue;
            }
            Op::Call(old) => {
                let Some(new) = rewritten(&old, target) else { continue };
                ((*old).clone(), Op::Call(Intern::new(new)))
            }
            Op::Asm(asm) if !asm.is_goto => {
                let Some(signature) = rewritten(&asm.signature, target) else { continue };
                let new = heliac_ir::InlineAsm { signature, ..(*asm).clone() };
                (asm.signature.clone(), Op::Asm(Intern::new(new)))
            }
            _ => continue,
        };
        old.params
            .iter()
            .enumerate()
            .for_each(|(index, param)| send(func, inst, index, param, target));
        func.edit(inst, |call| {
            call.op = op;
            call.details.flags -= heliac_ir::Flags::FAST;
        });
        receive(func, inst, passed_as(old.result.ty, target), target);
    }
}
