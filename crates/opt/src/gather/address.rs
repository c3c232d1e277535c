//! Folds a chain of address computations into one base and one vector of offsets:
//!
//! `gep i16, (gep i8, p, v), w` has the base `p` and the offsets `v + 2 * w`.
//!
//! Offsets of 32 bits wrap as addresses do. Narrower ones are unsigned, and are used only where
//! ranges show that they fit.

use heliac_analysis::{Interval, signed_range};
use heliac_ir::{BinOp, Builder, CastOp, Constant, Function, Type, Value};

/// `base + constant + Σ index * scale`, where the base and each index is a scalar or a vector.
pub struct Addresses {
    base: Value,
    constant: i32,
    scaled: Vec<(Value, i32)>,
}

/// The range of each lane, read as signed.
fn lane_range(func: &Function, vector: Value) -> Interval {
    let lanes = |constant: &Constant| {
        let each = (0..constant.ty.member_count())
            .map(|lane| constant.member(lane)?.as_int().map(Interval::point));
        each.collect::<Option<Vec<_>>>()?.into_iter().reduce(Interval::hull)
    };
    func.as_const(vector).and_then(lanes).unwrap_or_else(|| signed_range(func, vector))
}

impl Addresses {
    pub fn of(func: &mut Function, pointers: Value) -> Self {
        let mut sum = Self { base: pointers, constant: 0, scaled: Vec::new() };
        while let Some(gep) = func.as_gep(sum.base).filter(|_| func.ty(sum.base).is_vector()) {
            (sum.base, sum.constant) = (gep.base, sum.constant.wrapping_add(gep.constant));
            sum.scaled.extend(
                gep.scaled
                    .iter()
                    .map(|&(index, scale)| (func.as_splat(index).unwrap_or(index), scale)),
            );
        }
        let constant = func.as_const(sum.base).and_then(Constant::splat_value).cloned();
        sum.base = constant
            .map(|base| func.constant(base))
            .or(func.as_splat(sum.base))
            .unwrap_or(sum.base);
        sum
    }

    /// The base, the offsets, and how far the instruction is to shift them, for elements of `size`
    /// bytes.
    pub fn fold(&self, b: &mut Builder, lanes: u32, size: u32) -> Option<(Value, Value, u32)> {
        let ty = Type::vector(lanes, Type::Int(128 / lanes));
        let (vectors, scalars): (Vec<(Value, i32)>, Vec<_>) =
            self.scaled.iter().partition(|term| b.ty(term.0).is_vector());
        let has_base = !b.ty(self.base).is_vector();
        let shift = if has_base && vectors.iter().all(|term| term.1 % size as i32 == 0) {
            size.ilog2()
        } else {
            0
        };
        let mut lowest = 0;
        if lanes > 4 {
            let reach = |&(index, scale): &(Value, i32)| {
                lane_range(b.func, index).times(Interval::point((scale >> shift).into()))
            };
            let range = vectors.iter().map(reach).fold(Interval::point(0), Interval::plus);
            lowest = range.low.min(0);
            if !has_base || !range.minus(Interval::point(lowest)).fits(ty.element_bits(), false) {
                return None;
            }
        }
        let mut base = if has_base { self.base } else { b.zero(Type::Ptr) };
        let mut offsets = (!has_base).then(|| b.cast(CastOp::PtrToInt, self.base, ty));
        for (index, scale) in scalars {
            let offset = scaled(b, index, scale, Type::I32);
            base = b.ptr_add(base, offset);
        }
        let constant = i128::from(self.constant) + (lowest << shift);
        if constant != 0 {
            let constant = b.int(Type::I32, constant);
            base = b.ptr_add(base, constant);
        }
        for (index, scale) in vectors {
            let offset = scaled(b, index, scale >> shift, ty);
            offsets = Some(offsets.map_or(offset, |sum| b.binary(BinOp::Add, sum, offset)));
        }
        let offsets = offsets.unwrap_or_else(|| b.zero(ty));
        Some((
            base,
            if lowest == 0 { offsets } else { b.binary_imm(BinOp::Add, offsets, -lowest) },
            shift,
        ))
    }
}

/// `index * scale` in the type `ty`, without the detour through a wider type that C makes.
fn scaled(b: &mut Builder, index: Value, scale: i32, ty: Type) -> Value {
    let unextended = [(CastOp::ZExt, false), (CastOp::SExt, true)]
        .into_iter()
        .find_map(|(op, signed)| Some((b.func.as_cast(index, op)?, signed)));
    let (index, signed) = unextended.filter(|_| b.ty(index) != ty).unwrap_or((index, true));
    let resized = b.resize(index, ty, signed);
    let resized = if resized == index {
        index
    } else {
        crate::cleanup::simplified(b.func, resized).unwrap_or(resized)
    };
    if scale == 1 { resized } else { b.binary_imm(BinOp::Mul, resized, scale.into()) }
}
