//! Divisions by one value share its reciprocal, where `-ffast-math` or `-freciprocal-math` allows.
//!
//! ```text
//! x / d, y / d, z / d   =>   r = 1 / d;  x * r, y * r, z * r
//! ```
//!
//! The reciprocal is made in the place of a division that comes before the others on every path, so
//! no path divides more often than it did.

use crate::Context;
use heliac_analysis::Dominators;
use heliac_ir::{BinOp, Builder, Constant, Flags, FnFlags, Function, Position, Type, Value};
use indexmap::IndexMap;

pub(crate) fn share(func: &mut Function, cx: &mut Context) {
    let divisor = |func: &Function, inst: Value| {
        let (_, divisor) = func.as_binary(inst, BinOp::FDiv)?;
        let suits = matches!(func.ty(inst), Type::Float | Type::Double)
            && func.flags(inst).contains(Flags::ARCP)
            && func.as_const(divisor).is_none()
            && !func.has_one_use(divisor);
        suits.then_some(divisor)
    };
    if func.signature.attrs.flags.contains(FnFlags::STRICTFP)
        || cx.optimises_for_size(func)
        || func.all_insts().filter_map(|inst| divisor(func, inst)).nth(1).is_none()
    {
        return;
    }
    let dominators = Dominators::new(func);
    let mut by_divisor: IndexMap<Value, Vec<Value>> = IndexMap::new();
    for inst in dominators.reverse_postorder().iter().flat_map(|&block| func.insts(block)) {
        if let Some(divisor) = divisor(func, inst) {
            by_divisor.entry(divisor).or_default().push(inst);
        }
    }
    for mut rest in by_divisor.into_values() {
        while let Some(&first) = rest.first() {
            let follows = |&other: &Value| {
                other == first || dominators.is_available(func, first, Position::Before(other))
            };
            let sharing: Vec<Value>;
            (sharing, rest) = rest.into_iter().partition(follows);
            if sharing.len() > 1 && func.may("shared a reciprocal", first) {
                let text = format!("{} divisions share one reciprocal", sharing.len());
                cx.passed(func, func.inst(first).details.origin, text);
                multiply(func, &sharing);
            }
        }
    }
}

fn multiply(func: &mut Function, divisions: &[Value]) {
    let (first, ty) = (divisions[0], func.ty(divisions[0]));
    let flags = divisions.iter().fold(Flags::FAST, |flags, &inst| flags & func.flags(inst));
    let (one, divisor) = (func.constant(Constant::float(ty, 1.0)), func.args(first)[1]);
    let reciprocal = Builder::before(func, first).binary_with(BinOp::FDiv, one, divisor, flags);
    for &division in divisions {
        let (dividend, flags) = (func.args(division)[0], func.flags(division));
        let mut b = Builder::before(func, division);
        let product = match dividend == one {
            true => reciprocal,
            false => b.binary_with(BinOp::FMul, dividend, reciprocal, flags),
        };
        func.replace(division, product);
    }
}
