//! Which bits of an integer its users look at.
//!
//! Flags are taken at their word: a user with `nsw`, `nuw`, `exact` or the like demands every bit,
//! since changing any could turn it into poison.

use crate::known_bits::MAX_DEPTH;
use heliac_ir::{BinOp, CastOp, Flags, Function, Op, Value, low_mask};

/// A value with more users than this is taken to be needed whole.
const MAX_USERS: usize = 4;

/// The mask of the bits of `value`, or of each of its lanes, on which anything depends.
pub fn demanded_bits(func: &Function, value: Value) -> u128 {
    demanded_at(func, value, 0)
}

fn demanded_at(func: &Function, value: Value, depth: u32) -> u128 {
    let width = func.ty(value).element_bits();
    let users = func.users(value);
    let is_opaque = func.as_const(value).is_some() || width > 128;
    if is_opaque || depth >= MAX_DEPTH || users.len() > MAX_USERS {
        return low_mask(width);
    }
    users.iter().fold(0, |bits, &user| bits | demanded_by(func, value, user, depth))
        & low_mask(width)
}

fn demanded_by(func: &Function, value: Value, user: Value, depth: u32) -> u128 {
    let inst = func.inst(user);
    let width = func.ty(value).element_bits();
    if inst.flags().intersects(Flags::POISON) || func.ty(user).element_bits() > 128 {
        return u128::MAX;
    }
    let result = || demanded_at(func, user, depth + 1);
    let constant = inst.args.get(1).and_then(|&right| func.as_uint(right));
    let shift = constant.filter(|&count| count < width.into());
    let with_sign = |bits: u128, from: u32| bits | u128::from(bits >> from != 0) << (width - 1);
    match (inst.op, shift) {
        (Op::Binary(BinOp::And), _) => result() & constant.unwrap_or(u128::MAX),
        (Op::Binary(BinOp::Or), _) => result() & !constant.unwrap_or(0),
        (Op::Binary(BinOp::Xor) | Op::Cast(CastOp::Trunc | CastOp::ZExt), _) => result(),
        (Op::Binary(BinOp::Add | BinOp::Sub | BinOp::Mul), _) => {
            low_mask(128 - result().leading_zeros())
        }
        (Op::Binary(BinOp::Shl), Some(count)) => result() >> count,
        (Op::Binary(BinOp::LShr), Some(count)) => result() << count,
        (Op::Binary(BinOp::AShr), Some(count)) => {
            let bits = result();
            bits << count | with_sign(bits, width - 1 - count as u32) & 1 << (width - 1)
        }
        (Op::Cast(CastOp::SExt), _) => with_sign(result(), width),
        (Op::Select, _) if inst.args[0] != value => result(),
        _ => u128::MAX,
    }
}
