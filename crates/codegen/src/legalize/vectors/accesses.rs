//! Contiguous loads and stores of vectors, widening and narrowing where lanes are promoted.

use super::lanewise::extension_needed;
use super::layout::{Parts, Splitter, container, is_promoted, natural_lanes};
use super::{Emit, Lowered, is_register};
use crate::legalize::emit::{align_at, int_like};
use heliac_ir::{CastOp, Constant, Inst, Intrinsic, Op, Ordering, Type, Value};

/// A base address, and a number of bytes after it.
type Place = (Value, u64);

/// The access `model`, at an offset, and with or without a mask.
fn adjusted(model: &Inst, offset: u64, is_load: bool, is_masked: bool) -> Inst {
    let op = match (is_load, is_masked) {
        (true, true) => Op::Intrinsic(Intrinsic::MaskedLoad),
        (false, true) => Op::Intrinsic(Intrinsic::MaskedStore),
        (true, false) => Op::Load(Ordering::NotAtomic),
        (false, false) => Op::Store(Ordering::NotAtomic),
    };
    Inst { op, ..model.clone() }.with_align(align_at(model.details.align, offset))
}

/// Loads one part, whose type in memory is `memory`. Lanes that a mask switches off become zero.
pub(super) fn load_part(
    e: &mut Emit,
    model: &Inst,
    memory: Type,
    (base, offset): Place,
    mask: Option<Value>,
    signed: bool,
) -> Value {
    let (part, address) = (container(memory, memory.lanes()), e.offset(base, offset));
    let load = adjusted(model, offset, true, mask.is_some());
    let loaded = match memory.bits() {
        128 if u64::from(load.details.align) < memory.element().size().min(4) => {
            Type::vector(16, Type::I8)
        }
        128 => part,
        _ => int_like(memory),
    };
    let value = match mask {
        Some(mask) => {
            let zeros = e.zero(loaded);
            e.like(&load, &[address, mask, zeros], loaded)
        }
        None => e.like(&load, &[address], loaded),
    };
    if loaded.bits() == 128 { e.bitcast(value, part) } else { e.resize(value, part, signed) }
}

/// Stores one part, whose elements in memory are of type `element`.
pub(super) fn store_part(
    e: &mut Emit,
    model: &Inst,
    part: Value,
    element: Type,
    (base, offset): Place,
    mask: Option<Value>,
) {
    let (ty, address) = (e.ty(part), e.offset(base, offset));
    let store = adjusted(model, offset, false, mask.is_some());
    let value = if element.bits() < ty.element_bits() {
        e.cast(CastOp::Trunc, part, ty.with_element(int_like(element)))
    } else if u64::from(store.details.align) < element.size().min(4) {
        e.reinterpret(part, Type::vector(16, Type::I8))
    } else {
        part
    };
    let args: Vec<Value> = [value, address].into_iter().chain(mask).collect();
    e.like(&store, &args, Type::Void);
}

/// Whether a user of a narrow value needs it extended by its sign.
pub(super) fn wants_sign(e: &Emit, value: Value) -> bool {
    let mut users = e.func.users(value).iter();
    users.any(|&user| extension_needed(e.func.inst(user).op, 0) == Some(true))
}

/// The lanes to a part that a value's users would like, if all of them widen it.
fn lanes_after_widening(e: &Emit, value: Value) -> Option<u32> {
    let wanted = |&user: &Value| match e.func.inst(user).op {
        Op::Cast(CastOp::ZExt | CastOp::SExt | CastOp::FpExt) => {
            Some(natural_lanes(e.ty(user), e.target))
        }
        _ => None,
    };
    let all: Option<Vec<u32>> = e.func.users(value).iter().map(wanted).collect();
    all?.into_iter().max().filter(|&lanes| lanes >= 4)
}

/// `wanted` lanes to a part if that can be accessed, or else scalars.
fn accessible(ty: Type, wanted: u32, inst: &Inst) -> u32 {
    let is_aligned = u64::from(inst.details.align) >= ty.element().size();
    let is_masked = matches!(inst.op, Op::Intrinsic(_));
    let is_whole = ty.lanes().is_multiple_of(wanted) || is_masked;
    if is_whole && (is_aligned || !is_promoted(ty, wanted)) { wanted } else { 1 }
}

fn stays(e: &Emit, ty: Type, lanes: u32, inst: &Inst) -> bool {
    let is_aligned = u64::from(inst.details.align) >= ty.element().size().min(4);
    let is_masked = matches!(inst.op, Op::Intrinsic(_));
    is_register(ty, e.target) && lanes == ty.lanes() && (is_aligned || is_masked)
}

impl Splitter {
    /// The mask of each part, with the lanes past the vector's end switched off.
    fn masks(
        &mut self,
        e: &mut Emit,
        mask: Option<Value>,
        ty: Type,
        lanes: u32,
    ) -> Vec<Option<Value>> {
        let Some(mask) = mask else { return vec![None; ty.lanes().div_ceil(lanes) as usize] };
        let mut masks = self.parts(e, mask, lanes);
        if let (used @ 1.., Some(last)) = (ty.lanes() % lanes, masks.last_mut()) {
            let inside = (0..lanes).map(|lane| Constant::int(Type::I1, (lane < used).into()));
            let inside = e.func.constant(Constant::vector(inside.collect()));
            *last = e.and(*last, inside);
        }
        masks.into_iter().map(Some).collect()
    }

    pub(super) fn load(&mut self, e: &mut Emit, value: Value) -> Lowered {
        let (inst, ty) = e.read(value);
        let wanted = lanes_after_widening(e, value).unwrap_or(natural_lanes(ty, e.target));
        let lanes = accessible(ty, wanted, &inst);
        if stays(e, ty, lanes, &inst) {
            return Lowered::Kept;
        }
        let (signed, step) = (wants_sign(e, value), u64::from(lanes) * ty.element().size());
        let masks = self.masks(e, inst.args.get(1).copied(), ty, lanes);
        let part = |(index, mask): (u64, Option<Value>)| match lanes {
            1 => e.load_part(&inst, ty.element(), inst.args[0], index * step),
            _ => load_part(
                e,
                &inst,
                Type::vector(lanes, ty),
                (inst.args[0], index * step),
                mask,
                signed,
            ),
        };
        let values = (0..).zip(masks).map(part).collect();
        Lowered::Vector(Parts { lanes, values, extension: Some(signed) })
    }

    pub(super) fn store(&mut self, e: &mut Emit, inst: &Inst) -> Lowered {
        let (value, ty, mask) = (inst.args[0], e.ty(inst.args[0]), inst.args.get(2).copied());
        let own = self.lanes_of(e, value).filter(|&own| own > 1 || mask.is_none());
        let lanes = accessible(ty, own.unwrap_or(natural_lanes(ty, e.target)), inst);
        if stays(e, ty, lanes, inst) {
            return Lowered::Kept;
        }
        let parts = self.parts(e, value, lanes).into_iter().zip(self.masks(e, mask, ty, lanes));
        for (index, (part, mask)) in (0..).zip(parts) {
            let offset = index * u64::from(lanes) * ty.element().size();
            match lanes {
                1 => _ = e.store_part(inst, part, inst.args[1], offset),
                _ => store_part(e, inst, part, ty.element(), (inst.args[1], offset), mask),
            }
        }
        Lowered::Scalar(e.nothing())
    }
}
