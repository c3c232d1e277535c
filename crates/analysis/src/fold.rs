//! What integer operations compute, on zero-extended values of up to 128 bits.

use heliac_ir::{BinOp, IntPred, Intrinsic, low_mask, sign_extend};

/// `None` where the result is poison or undefined, or the operator is not an integer one.
pub fn fold_binary(op: BinOp, left: u128, right: u128, width: u32) -> Option<u128> {
    let (signed_left, signed_right) = (sign_extend(left, width), sign_extend(right, width));
    let shift = (right < width.into()).then_some(right as u32);
    let result = match op {
        BinOp::Add => left.wrapping_add(right),
        BinOp::Sub => left.wrapping_sub(right),
        BinOp::Mul => left.wrapping_mul(right),
        BinOp::UDiv => left.checked_div(right)?,
        BinOp::URem => left.checked_rem(right)?,
        BinOp::SDiv => signed_left.checked_div(signed_right)? as u128,
        BinOp::SRem => signed_left.checked_rem(signed_right)? as u128,
        BinOp::Shl => left << shift?,
        BinOp::LShr => left >> shift?,
        BinOp::AShr => (signed_left >> shift?) as u128,
        BinOp::And => left & right,
        BinOp::Or => left | right,
        BinOp::Xor => left ^ right,
        _ => return None,
    };
    Some(result & low_mask(width))
}

pub fn fold_compare(predicate: IntPred, left: u128, right: u128, width: u32) -> bool {
    let order = match predicate.is_signed() {
        true => sign_extend(left, width).cmp(&sign_extend(right, width)),
        false => left.cmp(&right),
    };
    match predicate {
        IntPred::Eq => order.is_eq(),
        IntPred::Ne => order.is_ne(),
        IntPred::Ugt | IntPred::Sgt => order.is_gt(),
        IntPred::Uge | IntPred::Sge => order.is_ge(),
        IntPred::Ult | IntPred::Slt => order.is_lt(),
        IntPred::Ule | IntPred::Sle => order.is_le(),
    }
}

/// The minimum or maximum of two values; `None` for any other intrinsic.
pub fn fold_extremum(intrinsic: Intrinsic, left: u128, right: u128, width: u32) -> Option<u128> {
    let keeps_left = match intrinsic {
        Intrinsic::SMin => IntPred::Slt,
        Intrinsic::SMax => IntPred::Sgt,
        Intrinsic::UMin => IntPred::Ult,
        Intrinsic::UMax => IntPred::Ugt,
        _ => return None,
    };
    Some(if fold_compare(keeps_left, left, right, width) { left } else { right })
}
