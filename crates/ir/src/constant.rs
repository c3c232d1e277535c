//! Constants. Each has one spelling, so equal constants compare equal.

use crate::{Block, MdId, Op, Symbol, Type};
use std::sync::Arc;

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Constant {
    pub ty: Type,
    pub kind: ConstKind,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum ConstKind {
    /// An integer of up to 128 bits, zero-extended, or a pointer to an absolute address.
    Int(u128),
    /// An integer type of more than 128 bits, least significant word first.
    WideInt(Arc<[u64]>),
    /// The bits of a number, in the format of its type.
    Float(u64),
    Undef,
    Poison,
    /// An array or structure of zeros. Vectors always list their lanes.
    Zero,
    /// The members of an array, a structure or a vector.
    Members(Arc<[Constant]>),
    /// An array of `i8`.
    Bytes(Arc<[u8]>),
    /// The address of a global, plus a byte offset.
    Global(Symbol, i32),
    /// The address of a block of the named function.
    BlockAddress(Symbol, Block),
    /// A cast or a binary operator that the linker resolves. Only initialisers hold these: in a
    /// function, the reader turns them into instructions.
    Expr(Op, Arc<[Constant]>),
    /// An operand of type `metadata`.
    Metadata(MdId),
}

/// The mask of the low `bits` bits.
pub fn low_mask(bits: u32) -> u128 {
    if bits >= 128 { u128::MAX } else { (1 << bits) - 1 }
}

/// The low `bits` bits of `value`, as a signed number.
pub fn sign_extend(value: u128, bits: u32) -> i128 {
    let unused = 128 - bits.clamp(1, 128);
    (value << unused) as i128 >> unused
}

impl Constant {
    /// An integer or pointer of type `ty`, truncated to fit; in every lane, if `ty` is a vector.
    pub fn int(ty: Type, value: i128) -> Self {
        let bits = ty.element_bits();
        let kind = if bits <= 128 {
            ConstKind::Int(value as u128 & low_mask(bits))
        } else {
            let word = |index: u32| {
                (value >> (64 * index).min(127)) as u64 & low_mask(bits - 64 * index) as u64
            };
            ConstKind::WideInt((0..bits.div_ceil(64)).map(word).collect())
        };
        Self { ty: ty.element(), kind }.broadcast(ty)
    }

    /// A number with the given bits; in every lane, if `ty` is a vector.
    pub fn float_bits(ty: Type, bits: u64) -> Self {
        Self { ty: ty.element(), kind: ConstKind::Float(bits) }.broadcast(ty)
    }

    /// The number of type `ty` nearest to `value`; in every lane, if `ty` is a vector.
    pub fn float(ty: Type, value: f64) -> Self {
        use rustc_apfloat::{Float, FloatConvert, ieee};
        let bits = match ty.element() {
            Type::Half => {
                let wide = ieee::Double::from_bits(value.to_bits().into());
                let half: ieee::Half = wide.convert(&mut false).value;
                half.to_bits() as u64
            }
            Type::Float => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        Self::float_bits(ty, bits)
    }

    pub fn zero(ty: Type) -> Self {
        if ty.is_aggregate() {
            Self { ty, kind: ConstKind::Zero }
        } else if ty.is_float() {
            Self::float_bits(ty, 0)
        } else {
            Self::int(ty, 0)
        }
    }

    pub fn undef(ty: Type) -> Self {
        Self { ty, kind: ConstKind::Undef }
    }

    pub fn poison(ty: Type) -> Self {
        Self { ty, kind: ConstKind::Poison }
    }

    pub fn global(name: Symbol, offset: i32) -> Self {
        Self { ty: Type::Ptr, kind: ConstKind::Global(name, offset) }
    }

    /// A vector of the given lanes, of which there is at least one.
    pub fn vector(lanes: Vec<Self>) -> Self {
        let ty = Type::vector(lanes.len() as u32, lanes[0].ty);
        Self { ty, kind: ConstKind::Members(lanes.into()) }
    }

    /// This scalar in the shape of `shape`: in every lane of a vector, or else unchanged.
    pub fn broadcast(self, shape: Type) -> Self {
        match shape {
            Type::Vector(lanes, _) => Self::vector(vec![self; lanes as usize]),
            _ => self,
        }
    }

    /// Whether this is `undef` or `poison` as a whole.
    pub fn is_undefined(&self) -> bool {
        matches!(self.kind, ConstKind::Undef | ConstKind::Poison)
    }

    /// Whether every bit is zero.
    pub fn is_zero(&self) -> bool {
        match &self.kind {
            ConstKind::Int(0) | ConstKind::Float(0) | ConstKind::Zero => true,
            ConstKind::WideInt(words) => words.iter().all(|&word| word == 0),
            ConstKind::Members(members) => members.iter().all(Self::is_zero),
            ConstKind::Bytes(bytes) => bytes.iter().all(|&byte| byte == 0),
            _ => false,
        }
    }

    /// A member of an aggregate, or a lane of a vector.
    pub fn member(&self, index: u64) -> Option<Self> {
        let (ty, _) = self.ty.member(index)?;
        Some(match &self.kind {
            ConstKind::Members(members) => members.get(index as usize)?.clone(),
            ConstKind::Bytes(bytes) => Self::int(ty, (*bytes.get(index as usize)?).into()),
            ConstKind::Zero => Self::zero(ty),
            ConstKind::Undef => Self::undef(ty),
            ConstKind::Poison => Self::poison(ty),
            _ => return None,
        })
    }

    /// A scalar itself, or the lane that a vector repeats.
    pub fn splat_value(&self) -> Option<&Self> {
        match &self.kind {
            ConstKind::Members(lanes) if self.ty.is_vector() => {
                lanes.first().filter(|first| lanes.iter().all(|lane| lane == *first))
            }
            _ if self.ty.is_vector() || self.ty.is_aggregate() => None,
            _ => Some(self),
        }
    }

    /// The zero-extended value of an integer or of a splat of one.
    pub fn as_uint(&self) -> Option<u128> {
        match self.splat_value()?.kind {
            ConstKind::Int(value) => Some(value),
            _ => None,
        }
    }

    /// The sign-extended value of an integer or of a splat of one.
    pub fn as_int(&self) -> Option<i128> {
        Some(sign_extend(self.as_uint()?, self.ty.element_bits()))
    }

    /// The value of a floating-point number or of a splat of one.
    pub fn as_float(&self) -> Option<f64> {
        use rustc_apfloat::{Float, FloatConvert, ieee};
        let ConstKind::Float(bits) = self.splat_value()?.kind else { return None };
        Some(match self.ty.element() {
            Type::Half => {
                let wide: ieee::Double =
                    ieee::Half::from_bits(bits.into()).convert(&mut false).value;
                f64::from_bits(wide.to_bits() as u64)
            }
            Type::Float => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        })
    }
}
