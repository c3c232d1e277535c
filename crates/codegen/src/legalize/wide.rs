//! Integers of 33 to 63 bits, and of more than 64, as runs of `i64` limbs, lowest first. The bits
//! of the top limb beyond the type's width are undefined.

use super::{Emit, Target};
use crate::Error;
use heliac_ir::{BinOp, CastOp, ConstKind, Function, IntPred, Op, Type, Value};
use rustc_hash::FxHashMap;

type Limbs = Vec<Value>;

fn is_wide(ty: Type) -> bool {
    matches!(ty, Type::Int(33..=63 | 65..))
}

/// Gives whether there was anything to split.
pub(super) fn split(func: &mut Function, target: Target) -> Result<bool, Error> {
    let touches = |func: &Function, inst: Value| {
        func.args(inst).iter().chain([&inst]).any(|&value| is_wide(func.ty(value)))
    };
    if !func.all_insts().any(|inst| touches(func, inst)) {
        return Ok(false);
    }
    let mut insts = super::in_definition_order(func);
    insts.retain(|&inst| touches(func, inst));
    let mut splitter = Splitter::default();
    for &inst in &insts {
        let mut e = Emit::before(func, inst, target);
        let Some(limbs) = splitter.lower(&mut e, inst) else {
            let data = func.inst(inst);
            let what = format!("`{}` on an integer of this width", data.op.keyword());
            return Err(Error::unsupported(what, data.details.origin));
        };
        if is_wide(func.ty(inst)) {
            splitter.limbs.insert(inst, limbs);
        } else {
            func.replace_uses(inst, limbs[0]);
        }
    }
    for &phi in insts.iter().filter(|&&inst| func.inst(inst).op == Op::Phi).collect::<Vec<_>>() {
        let original = func.inst(phi).clone();
        for (&arg, &from) in original.args.iter().zip(&original.blocks) {
            let incoming = splitter.of(&mut Emit::before(func, phi, target), arg);
            for (&limb, value) in splitter.limbs[&phi].iter().zip(incoming) {
                func.set_incoming(limb, from, value);
            }
        }
    }
    insts.into_iter().rev().for_each(|inst| func.remove(inst));
    Ok(true)
}

#[derive(Default)]
struct Splitter {
    limbs: FxHashMap<Value, Limbs>,
}

impl Splitter {
    fn of(&self, e: &mut Emit, value: Value) -> Limbs {
        let count = e.ty(value).bits().div_ceil(64) as usize;
        let word = |e: &Emit, index: usize| match &e.func.as_const(value)?.kind {
            ConstKind::Int(bits) => Some((bits >> (64 * index)) as u64),
            ConstKind::WideInt(words) => Some(words[index]),
            _ => Some(0),
        };
        let limb = |index| match word(e, index) {
            Some(word) => e.int(Type::I64, word.into()),
            None => self.limbs[&value][index],
        };
        (0..count).map(limb).collect()
    }

    /// The limbs of any integer, with the top one properly extended.
    fn extended(&self, e: &mut Emit, value: Value, signed: bool) -> Limbs {
        let ty = e.ty(value);
        if !is_wide(ty) {
            return vec![e.widen(value, 64, signed)];
        }
        let mut limbs = self.of(e, value);
        let top = limbs.len() - 1;
        limbs[top] = e.extend_within(limbs[top], (ty.bits() - 1) % 64 + 1, signed);
        limbs
    }

    /// The limbs of the result, or the result alone if that is not wide.
    fn lower(&self, e: &mut Emit, value: Value) -> Option<Limbs> {
        let (inst, ty) = e.read(value);
        let (args, count) = (&inst.args, ty.bits().div_ceil(64) as usize);
        Some(match inst.op {
            Op::Phi => {
                let block = e.func.block_of(value)?;
                (0..count).map(|_| e.phi(block, Type::I64, &[])).collect()
            }
            Op::Freeze => self
                .of(e, args[0])
                .into_iter()
                .map(|limb| e.op(Op::Freeze, &[limb], Type::I64))
                .collect(),
            Op::Select => {
                let pairs = self.of(e, args[1]).into_iter().zip(self.of(e, args[2]));
                pairs.map(|(a, b)| e.pick(args[0], a, b)).collect()
            }
            Op::Cast(CastOp::Trunc) => {
                let mut limbs =
                    if is_wide(e.ty(args[0])) { self.of(e, args[0]) } else { vec![args[0]] };
                limbs.truncate(count);
                if is_wide(ty) { limbs } else { vec![e.fit(limbs[0], ty.bits())] }
            }
            Op::Cast(op @ (CastOp::ZExt | CastOp::SExt)) => {
                let mut limbs = self.extended(e, args[0], op == CastOp::SExt);
                let fill = fill(e, &limbs, op == CastOp::SExt);
                limbs.resize(count, fill);
                limbs
            }
            Op::ICmp(predicate) => {
                let [a, b] =
                    [0, 1].map(|index| self.extended(e, args[index], predicate.is_signed()));
                vec![compare(e, predicate, &a, &b)]
            }
            Op::Binary(op @ (BinOp::Shl | BinOp::LShr | BinOp::AShr)) => {
                let source = if op == BinOp::Shl {
                    self.of(e, args[0])
                } else {
                    self.extended(e, args[0], op == BinOp::AShr)
                };
                let amount = self.extended(e, args[1], false)[0];
                match count {
                    1 => vec![e.apply(op, source[0], amount)],
                    _ => shift(e, op, &source, e.func.as_uint(amount)?.min(1 << 20) as i64),
                }
            }
            Op::Binary(op) => {
                let (a, b) = (self.of(e, args[0]), self.of(e, args[1]));
                match op {
                    BinOp::Add | BinOp::Sub => add(e, op, &a, &b),
                    BinOp::Mul => multiply(e, &a, &b),
                    _ => a.into_iter().zip(b).map(|(a, b)| e.apply(op, a, b)).collect(),
                }
            }
            _ => return None,
        })
    }
}

/// The limb that extends a number upwards.
fn fill(e: &mut Emit, limbs: &[Value], signed: bool) -> Value {
    if signed { e.ashr(limbs[limbs.len() - 1], 63) } else { e.zero(Type::I64) }
}

fn compare(e: &mut Emit, predicate: IntPred, a: &[Value], b: &[Value]) -> Value {
    use IntPred::*;
    let unsigned = match predicate {
        Sgt => Ugt,
        Sge => Uge,
        Slt => Ult,
        Sle => Ule,
        _ => predicate,
    };
    let at = |index: usize| if index + 1 == a.len() { predicate } else { unsigned };
    let lowest = e.cmp(at(0), a[0], b[0]);
    (1..a.len()).fold(lowest, |below, index| {
        let here = e.cmp(at(index), a[index], b[index]);
        match predicate {
            Eq => e.and(below, here),
            Ne => e.or(below, here),
            _ => {
                let ties = e.cmp(Eq, a[index], b[index]);
                e.pick(ties, below, here)
            }
        }
    })
}

fn shift(e: &mut Emit, op: BinOp, source: &[Value], amount: i64) -> Limbs {
    let (zero, above) = (e.zero(Type::I64), fill(e, source, op == BinOp::AShr));
    let limb =
        |index: i64| usize::try_from(index).map_or(zero, |at| *source.get(at).unwrap_or(&above));
    let from_bit = |index: usize| {
        let start = 64 * index as i64 + if op == BinOp::Shl { -amount } else { amount };
        let (first, skipped) = (start.div_euclid(64), start.rem_euclid(64) as u32);
        if skipped == 0 {
            return limb(first);
        }
        let (low, high) = (e.lshr(limb(first), skipped), e.shl(limb(first + 1), 64 - skipped));
        e.or(low, high)
    };
    (0..source.len()).map(from_bit).collect()
}

fn add(e: &mut Emit, op: BinOp, a: &[Value], b: &[Value]) -> Limbs {
    let step = |e: &mut Emit, a: Value, b: Value| {
        let result = e.apply(op, a, b);
        let wrapped = match op {
            _ if e.func.is_zero(b) => e.zero(Type::I1),
            BinOp::Add => e.cmp(IntPred::Ult, result, a),
            _ => e.cmp(IntPred::Ult, a, b),
        };
        (result, wrapped)
    };
    let mut carry = e.zero(Type::I64);
    let limb = |(&a, &b): (&Value, &Value)| {
        let (partial, first) = step(e, a, b);
        let (result, second) = step(e, partial, carry);
        let either = e.or(first, second);
        carry = e.fit(either, 64);
        result
    };
    a.iter().zip(b).map(limb).collect()
}

/// Long multiplication on 32-bit digits, whose product with two more digits added fits a limb.
fn multiply(e: &mut Emit, a: &[Value], b: &[Value]) -> Limbs {
    if let ([a], [b]) = (a, b) {
        return vec![e.mul(*a, *b)];
    }
    let digits = |e: &mut Emit, limb: Value| {
        let high = e.lshr(limb, 32);
        [limb, high].map(|half| {
            let digit = e.fit(half, 32);
            e.fit(digit, 64)
        })
    };
    let [a, b] =
        [a, b].map(|limbs| limbs.iter().flat_map(|&limb| digits(e, limb)).collect::<Limbs>());
    let zero = e.zero(Type::I64);
    let mut sum = vec![zero; a.len()];
    for (row, &factor) in a.iter().enumerate() {
        let mut carry = zero;
        for (place, &other) in sum[row..].iter_mut().zip(&b) {
            let product = e.mul(factor, other);
            let product = e.add(product, *place);
            let product = e.add(product, carry);
            [*place, carry] = digits(e, product);
        }
    }
    let join = |pair: &[Value]| {
        let high = e.shl(pair[1], 32);
        e.or(high, pair[0])
    };
    sum.chunks(2).map(join).collect()
}
