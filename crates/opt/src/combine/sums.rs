//! Sums across lanes that are wider than a register only because their terms were extended:
//!
//! ```text
//! reduce.add(select(p, sext(a) * sext(b), 0))     =>     vmladav(a, b) under p
//! ```
//!
//! Helium's sums extend their terms themselves, so the loop around one can be tail-predicated.

use heliac_analysis::Interval;
use heliac_ir::{BinOp, Builder, CastOp, Flags, Function, Intrinsic, Mve, Op, Type, Value};

/// A vector that is extended, and the numbers that its lanes then stand for.
#[derive(Clone, Copy)]
struct Extended {
    source: Value,
    range: Interval,
}

impl Extended {
    fn of(func: &Function, value: Value) -> Option<Self> {
        let Op::Cast(cast @ (CastOp::SExt | CastOp::ZExt)) = func.op(value)? else { return None };
        let source = func.args(value)[0];
        let bits = func.ty(source).element_bits();
        (bits <= 32).then(|| Self { source, range: Interval::of_type(bits, cast == CastOp::SExt) })
    }
}

/// The factors of a product of two extended vectors.
fn factors(func: &Function, product: Value) -> Option<[Extended; 2]> {
    let (a, b) = func.as_binary(product, BinOp::Mul)?;
    Some([Extended::of(func, a)?, Extended::of(func, b)?])
}

/// The same, if the product is extended further and had not wrapped.
fn extended_factors(func: &Function, term: Value) -> Option<[Extended; 2]> {
    let outer = Extended::of(func, term)?;
    let [a, b] = factors(func, outer.source)?;
    let mut range = a.range.times(b.range);
    if a.source == b.source && a.range == b.range || func.flags(term).contains(Flags::NNEG) {
        // Without wrapping, neither a square nor what `zext nneg` is given is negative.
        let is_exact = range.fits(func.ty(outer.source).element_bits(), true);
        range.low = if is_exact { 0 } else { range.low };
    }
    range.is_within(outer.range).then_some([a, b])
}

pub(super) fn widening_sum(func: &mut Function, sum: Value) -> Option<Value> {
    let (mut term, result) = (func.args(sum)[0], func.ty(sum));
    let lanes = func.ty(term).lanes();
    if !matches!(lanes, 4 | 8 | 16) || func.ty(term).bits() <= 128 || result.bits() > 64 {
        return None;
    }
    let mut mask = None;
    if let Some((test, yes, no)) = func.as_select(term)
        && func.ty(test).is_mask()
        && func.is_zero(no)
    {
        (mask, term) = (Some(test), yes);
    }
    let operands = match factors(func, term).or_else(|| extended_factors(func, term)) {
        Some(both) => both.to_vec(),
        None => vec![Extended::of(func, term)?],
    };
    let width = 128 / lanes;
    let all_fit = |&signed: &bool| operands.iter().all(|each| each.range.fits(width, signed));
    let signed = [false, true].into_iter().find(all_fit)?;
    let mut b = Builder::before(func, sum);
    let register = Type::vector(lanes, Type::Int(width));
    let in_register = |each: &Extended| match b.ty(each.source) == register {
        true => each.source,
        false => b.resize(each.source, register, each.range.low < 0),
    };
    let vectors: Vec<Value> = operands.iter().map(in_register).collect();
    // A word holds any sum of bytes or halfwords, and of the products of bytes.
    let is_long = result.bits() > 32 && width * vectors.len() as u32 >= 32;
    let (unsigned, zero) = (b.i32((!signed).into()), b.i32(0));
    let pair = Type::tuple(&[Type::I32; 2]);
    let (op, mut args, ty) = match (&vectors[..], is_long) {
        (&[x], false) => (Mve::Addv, vec![x, unsigned], Type::I32),
        (&[x], true) => (Mve::Addlv, vec![x, unsigned], Type::I64),
        (_, false) => {
            (Mve::Vmldava, [&[unsigned, zero, zero, zero], &*vectors].concat(), Type::I32)
        }
        (_, true) => {
            (Mve::Vmlldava, [&[unsigned, zero, zero, zero, zero], &*vectors].concat(), pair)
        }
    };
    args.extend(mask);
    let op = if mask.is_some() { Intrinsic::MvePredicated(op) } else { Intrinsic::Mve(op) };
    let mut total = b.intrinsic(op, &args, ty);
    if ty == pair {
        let [low, high] = [0, 1].map(|index| {
            let word = b.extract_value(total, index);
            b.cast(CastOp::ZExt, word, Type::I64)
        });
        let high = b.binary_imm(BinOp::Shl, high, 32);
        total = b.binary(BinOp::Or, high, low);
    }
    Some(if b.ty(total) == result { total } else { b.resize(total, result, signed) })
}
