//! Induction variables, so that one which a pass has removed can be had from another of its loop.

use crate::{BinOp, Function, Op, Type, Value};

/// How many additions may lie between a phi and its next value.
const MOST_ADDITIONS: usize = 16;

/// A word that is a sum of a value, if any, and a number.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Sum {
    pub value: Option<Value>,
    pub number: i32,
}

/// A phi of one word, which grows by the same step in each iteration.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Recurrence {
    pub phi: Value,
    pub start: Sum,
    pub step: Sum,
}

/// The word `(phi - before) / divisor * factor + after`. The division is signed and exact.
#[derive(Clone, Copy, Debug)]
pub struct Derivation {
    pub phi: Value,
    pub before: Sum,
    pub divisor: i32,
    pub factor: i32,
    pub after: Sum,
}

/// The first operand of an addition, and what is added to it.
fn as_addition(func: &Function, value: Value) -> Option<(Value, Sum)> {
    if let Some(offsets) = func.as_gep(value) {
        let value = match offsets.scaled[..] {
            [] => None,
            [(index, 1)] if func.ty(index) == Type::I32 => Some(index),
            _ => return None,
        };
        return Some((offsets.base, Sum { value, number: offsets.constant }));
    }
    let (left, right) = func.as_binary(value, BinOp::Add)?;
    Some((left, Sum::of_operand(func, right)))
}

impl Sum {
    const ZERO: Self = Self { value: None, number: 0 };

    pub(super) fn map(self, new: impl Fn(Value) -> Option<Value>) -> Option<Self> {
        let Some(old) = self.value else { return Some(self) };
        Some(Self { value: Some(new(old)?), ..self })
    }

    fn of_operand(func: &Function, value: Value) -> Self {
        match func.as_int(value) {
            Some(number) => Self { value: None, number: number as i32 },
            None => Self { value: Some(value), number: 0 },
        }
    }

    fn of(func: &Function, value: Value) -> Self {
        match as_addition(func, value) {
            Some((base, Self { value: None, number })) => Self { value: Some(base), number },
            _ => Self::of_operand(func, value),
        }
    }

    /// What has been added to `from` to make `to`.
    fn between(func: &Function, from: Value, mut to: Value) -> Option<Self> {
        let mut sum = Self::ZERO;
        for _ in 0..MOST_ADDITIONS {
            let (earlier, added) = as_addition(func, to)?;
            if sum.value.is_some() && added.value.is_some() {
                return None;
            }
            sum.value = sum.value.or(added.value);
            sum.number = sum.number.wrapping_add(added.number);
            if earlier == from {
                return Some(sum);
            }
            to = earlier;
        }
        None
    }
}

impl Recurrence {
    pub fn of(func: &Function, phi: Value) -> Option<Self> {
        let (Op::Phi, Type::I32 | Type::Ptr, &[a, b]) =
            (func.op(phi)?, func.ty(phi), func.args(phi))
        else {
            return None;
        };
        let (start, step) = match [a, b].map(|next| Sum::between(func, phi, next)) {
            [None, Some(step)] => (a, step),
            [Some(step), None] => (b, step),
            _ => return None,
        };
        Some(Self { phi, start: Sum::of(func, start), step })
    }

    /// How to compute this from another of the same loop, which has the type `ty`.
    pub fn derive_from(&self, other: &Self, ty: Type) -> Option<Derivation> {
        let (own, theirs) = (self.step.number, other.step.number);
        let (divisor, factor) = match (self.step.value, other.step.value) {
            _ if self.step == other.step => (1, 1),
            (None, None) if own.checked_rem(theirs)? == 0 => (1, own / theirs),
            // An integer may wrap, which loses what the division needs. A pointer stays near.
            (None, None) if ty == Type::Ptr => (theirs, own),
            _ => return None,
        };
        let (mut before, mut after) = (other.start, self.start);
        if (divisor, factor) == (1, 1) && before.value == after.value {
            after = Sum { value: None, number: after.number.wrapping_sub(before.number) };
            before = Sum::ZERO;
        }
        Some(Derivation { phi: other.phi, before, divisor, factor, after })
    }
}
