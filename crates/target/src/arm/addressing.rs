//! The addresses that Arm's loads and stores encode.

use super::{ArmModel, Isa};
use crate::{Access, AccessKind, Address, Features, Indexing};
use heliac_ir::Type;

/// The families of instructions that share their address forms.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    /// One core register, of this many bytes in memory.
    Core(i64),
    /// Two core registers.
    Pair,
    /// `vldr` and `vstr`, whose offset counts in units of this many bytes.
    Float(i64),
    /// A Helium vector, whose offset counts in units of this many bytes.
    Helium(i64),
    /// Forms that take no offset, and can only step past what they move.
    Structure,
    BaseOnly,
}

/// Whether `offset` is at most `limit` whole units, in either direction.
fn fits(offset: i64, unit: i64, limit: i64) -> bool {
    offset % unit == 0 && (offset / unit).abs() <= limit
}

impl ArmModel {
    fn family(&self, access: Access) -> Family {
        let ty = access.ty;
        let has_float_registers = self.has(Features::FP_REGS);
        match (access.kind, ty) {
            (AccessKind::BaseOnly, _) => Family::BaseOnly,
            (AccessKind::Interleaved(_), _) => Family::Structure,
            (_, Type::Vector(..)) if self.has(Features::NEON) => Family::Structure,
            (_, Type::Vector(..)) if self.has(Features::MVE) => {
                Family::Helium(i64::from((ty.element_bits() / 8).min(access.align).clamp(1, 4)))
            }
            (_, Type::Half) if self.has(Features::FP16) => Family::Float(2),
            (_, Type::Float | Type::Double) if has_float_registers => Family::Float(4),
            _ if ty.store_size() > 4 => Family::Pair,
            _ => Family::Core(ty.store_size().max(1) as i64),
        }
    }

    pub(super) fn price_address(&self, access: Access, address: Address) -> Option<u32> {
        let Address { offset, scale } = address;
        let signed = access.kind == AccessKind::SignExtending;
        let legal = match (self.family(access), self.isa()) {
            _ if offset == 0 && scale == 0 => true,
            _ if offset != 0 && scale != 0 => false,
            (Family::Core(_), Isa::Thumb1) if scale != 0 => scale == 1,
            (Family::Core(size), Isa::Thumb1) => offset > 0 && fits(offset, size, 31),
            (Family::Core(_), Isa::Thumb2) if scale != 0 => matches!(scale, 1 | 2 | 4 | 8),
            (Family::Core(_), Isa::Thumb2) => (-255..4096).contains(&offset),
            (Family::Core(size), Isa::Arm) if size == 4 || size == 1 && !signed => {
                offset.abs() < 4096 && (scale == 0 || scale.unsigned_abs().is_power_of_two())
            }
            (Family::Core(_) | Family::Pair, Isa::Arm) => offset.abs() < 256 && scale.abs() <= 1,
            _ if scale != 0 => false,
            (Family::Pair, Isa::Thumb1) => offset > 0 && fits(offset, 4, 30),
            (Family::Pair, _) => fits(offset, 4, 255),
            (Family::Float(unit), _) => fits(offset, unit, 255),
            (Family::Helium(unit), _) => fits(offset, unit, 127),
            (Family::Structure | Family::BaseOnly, _) => false,
        };
        // A shifted index rules out the 16-bit encodings, and a subtracted one takes longer.
        legal.then_some(u32::from(scale < 0 || scale > 1 && self.isa() == Isa::Thumb2))
    }

    pub(super) fn writes_back(&self, indexing: Indexing, access: Access, step: i64) -> bool {
        let steps_past = indexing == Indexing::Post && step == access.bytes() as i64;
        match (self.family(access), self.isa()) {
            // A load or store multiple of one register.
            (Family::Core(size), Isa::Thumb1) => size == 4 && steps_past,
            (_, Isa::Thumb1) | (Family::BaseOnly | Family::Float(2), _) => false,
            (Family::Core(4), Isa::Arm) => step.abs() < 4096,
            (Family::Core(_), _) | (Family::Pair, Isa::Arm) => step.abs() < 256,
            (Family::Pair, _) => fits(step, 4, 255),
            (Family::Helium(unit), _) => fits(step, unit, 127),
            // `vldmia` and `vldmdb`, and their stores.
            (Family::Float(_), _) => {
                steps_past || indexing == Indexing::Pre && -step == access.bytes() as i64
            }
            (Family::Structure, _) => steps_past,
        }
    }
}
