//! Types and their layout in memory.
//!
//! Every target has 32-bit little-endian pointers and aligns scalars to their size, up to eight
//! bytes, so layout is a property of the type alone.

use crate::Symbol;
use internment::Intern;
use std::fmt;

/// A type that can be a vector's element.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Scalar {
    Int(u32),
    Half,
    Float,
    Double,
    Ptr,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Type {
    Void,
    Int(u32),
    Half,
    Float,
    Double,
    Ptr,
    /// The number of lanes, and their type.
    Vector(u32, Scalar),
    Array(u32, Intern<Type>),
    Struct(Intern<StructType>),
    Metadata,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct StructType {
    pub name: Option<Symbol>,
    pub fields: Vec<Type>,
    pub packed: bool,
    offsets: Vec<u64>,
    size: u64,
    align: u32,
    leaves: u64,
}

impl StructType {
    pub fn new(name: Option<Symbol>, fields: Vec<Type>, packed: bool) -> Self {
        let (mut offsets, mut size, mut align) = (Vec::with_capacity(fields.len()), 0, 1);
        for field in &fields {
            let field_align = if packed { 1 } else { field.align() };
            size = round_up(size, field_align);
            offsets.push(size);
            size = size.saturating_add(field.size());
            align = align.max(field_align);
        }
        let leaves = fields.iter().map(|field| field.leaves()).fold(0, u64::saturating_add).max(1);
        Self { name, fields, packed, offsets, size: round_up(size, align), align, leaves }
    }

    pub fn offset(&self, field: usize) -> u64 {
        self.offsets[field]
    }
}

fn round_up(size: u64, align: u32) -> u64 {
    size.checked_next_multiple_of(u64::from(align)).unwrap_or(u64::MAX)
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Half => 16,
            Self::Float | Self::Ptr => 32,
            Self::Double => 64,
        }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Int(bits) => Self::Int(bits),
            Scalar::Half => Self::Half,
            Scalar::Float => Self::Float,
            Scalar::Double => Self::Double,
            Scalar::Ptr => Self::Ptr,
        }
    }
}

impl Type {
    pub const I1: Self = Self::Int(1);
    pub const I8: Self = Self::Int(8);
    pub const I16: Self = Self::Int(16);
    pub const I32: Self = Self::Int(32);
    pub const I64: Self = Self::Int(64);

    /// A vector of `lanes` of `element`, or of its element if it is a vector itself.
    pub fn vector(lanes: u32, element: Self) -> Self {
        Self::Vector(lanes, element.as_scalar().expect("vector elements are scalars"))
    }

    /// The reader refuses a length that no target's memory could hold.
    pub fn array(length: u64, element: Self) -> Self {
        Self::Array(length.try_into().unwrap_or(u32::MAX), Intern::new(element))
    }

    /// An unnamed, unpacked structure.
    pub fn tuple(fields: &[Self]) -> Self {
        Self::Struct(Intern::new(StructType::new(None, fields.to_vec(), false)))
    }

    /// The type itself if it is a scalar, or a vector's element.
    pub fn as_scalar(self) -> Option<Scalar> {
        Some(match self {
            Self::Int(bits) => Scalar::Int(bits),
            Self::Half => Scalar::Half,
            Self::Float => Scalar::Float,
            Self::Double => Scalar::Double,
            Self::Ptr => Scalar::Ptr,
            Self::Vector(_, element) => element,
            _ => return None,
        })
    }

    /// A vector's element type; any other type is its own.
    pub fn element(self) -> Self {
        match self {
            Self::Vector(_, element) => element.into(),
            _ => self,
        }
    }

    /// `element` in the shape of this type: a vector of as many lanes, or a scalar.
    pub fn with_element(self, element: Self) -> Self {
        match self {
            Self::Vector(lanes, _) => Self::vector(lanes, element),
            _ => element,
        }
    }

    /// A vector's lanes; 1 for any other type.
    pub fn lanes(self) -> u32 {
        match self {
            Self::Vector(lanes, _) => lanes,
            _ => 1,
        }
    }

    /// The bits of a scalar or of one lane; 0 for any other type.
    pub fn element_bits(self) -> u32 {
        self.as_scalar().map_or(0, Scalar::bits)
    }

    /// The bits of a scalar or of a whole vector; 0 for any other type.
    pub fn bits(self) -> u32 {
        self.element_bits().saturating_mul(self.lanes())
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Self::Vector(..))
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self, Self::Array(..) | Self::Struct(_))
    }

    /// An integer, or a vector of them.
    pub fn is_int(self) -> bool {
        matches!(self.element(), Self::Int(_))
    }

    /// A floating-point type, or a vector of one.
    pub fn is_float(self) -> bool {
        matches!(self.element(), Self::Half | Self::Float | Self::Double)
    }

    /// A pointer, or a vector of them.
    pub fn is_ptr(self) -> bool {
        self.element() == Self::Ptr
    }

    /// A vector of `i1`.
    pub fn is_mask(self) -> bool {
        matches!(self, Self::Vector(_, Scalar::Int(1)))
    }

    /// The bytes that a store of this type writes.
    pub fn store_size(self) -> u64 {
        if self.is_aggregate() { self.size() } else { u64::from(self.bits().div_ceil(8)) }
    }

    /// The bytes from one array element of this type to the next.
    pub fn size(self) -> u64 {
        match self {
            Self::Array(length, element) => u64::from(length).saturating_mul(element.size()),
            Self::Struct(fields) => fields.size,
            _ => round_up(self.store_size(), self.align()),
        }
    }

    /// The alignment that the ABI gives this type, in bytes.
    pub fn align(self) -> u32 {
        match self {
            Self::Array(_, element) => element.align(),
            Self::Struct(fields) => fields.align,
            Self::Vector(..) if self.bits() == 128 => 8,
            Self::Vector(..) => self.bits().div_ceil(8).next_power_of_two(),
            _ => self.bits().div_ceil(8).next_power_of_two().min(8),
        }
    }

    /// How many scalars, vectors and empty aggregates it is made of.
    pub fn leaves(self) -> u64 {
        match self {
            Self::Array(length, element) => {
                u64::from(length).max(1).saturating_mul(element.leaves())
            }
            Self::Struct(body) => body.leaves,
            _ => 1,
        }
    }

    /// How many members an aggregate or a vector has.
    pub fn member_count(self) -> u64 {
        match self {
            Self::Array(length, _) => length.into(),
            Self::Struct(fields) => fields.fields.len() as u64,
            Self::Vector(lanes, _) => u64::from(lanes),
            _ => 0,
        }
    }

    /// The type and byte offset of the member of an aggregate that a path of indices leads to.
    pub fn member_at(self, path: &[u32]) -> Option<(Self, u64)> {
        path.first()?;
        path.iter().try_fold((self, 0_u64), |(ty, offset), &index| {
            let (member, inner) = ty.member(index.into()).filter(|_| ty.is_aggregate())?;
            Some((member, offset.saturating_add(inner)))
        })
    }

    /// The type and byte offset of a member of an aggregate or a vector.
    pub fn member(self, index: u64) -> Option<(Self, u64)> {
        if index >= self.member_count() {
            return None;
        }
        Some(match self {
            Self::Array(_, element) => (*element, index.saturating_mul(element.size())),
            Self::Struct(fields) => (fields.fields[index as usize], fields.offset(index as usize)),
            _ => (self.element(), index * self.element().size()),
        })
    }
}

/// LLVM's spelling, for messages.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Half => f.write_str("half"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Ptr => f.write_str("ptr"),
            Self::Metadata => f.write_str("metadata"),
            Self::Vector(lanes, _) => write!(f, "<{lanes} x {}>", self.element()),
            Self::Array(length, element) => write!(f, "[{length} x {element}]"),
            Self::Struct(body) => {
                if let Some(name) = body.name {
                    return write!(f, "%{name}");
                }
                f.write_str(if body.packed { "<{" } else { "{" })?;
                for (index, field) in body.fields.iter().enumerate() {
                    write!(f, "{} {field}", if index == 0 { "" } else { "," })?;
                }
                f.write_str(if body.packed { " }>" } else { " }" })
            }
        }
    }
}
