//! The constants that Arm's data-processing instructions encode.

use super::{ArmModel, Isa};

/// Eight bits, rotated by an even amount.
pub fn is_arm_operand(value: u32) -> bool {
    (0..16).any(|half| value.rotate_left(2 * half) < 256)
}

/// Eight bits at any place.
pub fn is_shifted_byte(value: u32) -> bool {
    value == 0 || value >> value.trailing_zeros() < 256
}

/// Eight bits at any place, or a byte repeated in alternate bytes or in all four.
pub fn is_thumb2_operand(value: u32) -> bool {
    let (low, second) = (value & 0xff, value & 0xff00);
    is_shifted_byte(value) || [low * 0x1_0001, second * 0x1_0001, low * 0x101_0101].contains(&value)
}

impl ArmModel {
    /// Whether `value` can be the second operand of a data-processing instruction.
    pub(crate) fn is_operand(&self, value: u32) -> bool {
        match self.isa() {
            Isa::Arm => is_arm_operand(value),
            Isa::Thumb1 => value < 256,
            Isa::Thumb2 => is_thumb2_operand(value),
        }
    }
}
