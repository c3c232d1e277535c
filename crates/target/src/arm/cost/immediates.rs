//! What it takes to put an integer constant in a register, and where none is needed.

use super::Pricer;
use crate::Features;
use crate::arm::Isa;
use crate::immediates::is_shifted_byte;
use heliac_ir::{BinOp, Intrinsic, Op, Value};

impl Pricer<'_> {
    /// The instructions that build one word; three stands for a load from the constant pool.
    fn word(&self, value: u32) -> u32 {
        let model = self.model;
        match model.isa() {
            Isa::Thumb1 if value < 256 => 1,
            Isa::Thumb1 if !value < 256 || is_shifted_byte(value) => 2,
            Isa::Thumb1 => 3,
            _ if value < 1 << 16 || model.is_operand(value) || model.is_operand(!value) => 1,
            _ if self.has(Features::THUMB2) => 2,
            _ => 3,
        }
    }

    pub fn immediate(&self, user: Value, operand: usize) -> u32 {
        let (func, constant) = (self.func, self.func.args(user)[operand]);
        let Some(wide) = func.as_int(constant) else { return 0 };
        if func.ty(constant).element_bits() > 32 {
            return self.word(wide as u32) + self.word((wide >> 32) as u32);
        }
        let (value, model) = (wide as u32, self.model);
        let either = |other: u32| {
            let fits = model.is_operand(value) || model.is_operand(other);
            if fits { 0 } else { self.word(value).min(self.word(other)) }
        };
        match func.inst(user).op {
            // A constant divisor becomes other constants, and an offset a part of the address.
            Op::Binary(op) if op.is_division() && operand == 1 => 0,
            Op::Gep(_) | Op::Binary(BinOp::Shl | BinOp::LShr | BinOp::AShr) if operand != 0 => 0,
            Op::Binary(BinOp::And) if matches!(value, 0xff | 0xffff) => 0,
            Op::Binary(BinOp::Xor) if value == u32::MAX => 0,
            Op::Binary(BinOp::And) if model.isa() != Isa::Thumb1 => either(!value),
            Op::Binary(BinOp::Or | BinOp::Xor)
                if model.isa() != Isa::Thumb1 && model.is_operand(value) =>
            {
                0
            }
            Op::Binary(BinOp::Add | BinOp::Sub)
                if model.isa() == Isa::Thumb2 && wide.abs() < 4096 =>
            {
                0
            }
            Op::Binary(BinOp::Add | BinOp::Sub) => either(value.wrapping_neg()),
            _ if self.is_saturation_bound(user, value) => 0,
            Op::ICmp(_) => either(value.wrapping_neg()),
            _ => self.word(value),
        }
    }

    /// Whether `user` is one side of a clamp to a power of two, which `ssat` or `usat` makes.
    fn is_saturation_bound(&self, user: Value, value: u32) -> bool {
        let func = self.func;
        let bound =
            |inst: Value, side| Some(func.as_int(func.as_intrinsic(inst, side)?[1])? as u32);
        let mut neighbours = func.users(user).iter().chain(func.args(user));
        let is_clamp = |low: Option<u32>, high: Option<u32>| {
            low.zip(high).is_some_and(|(low, high)| {
                high.wrapping_add(1).is_power_of_two() && (low == 0 || low == !high)
            })
        };
        self.has(Features::THUMB2)
            && neighbours.any(|&other| {
                let own = |side| bound(user, side).filter(|&found| found == value);
                is_clamp(own(Intrinsic::SMax), bound(other, Intrinsic::SMin))
                    || is_clamp(bound(other, Intrinsic::SMax), own(Intrinsic::SMin))
            })
    }
}
