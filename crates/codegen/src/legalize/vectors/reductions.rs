//! Reductions: the parts are combined lane by lane, and then the lanes of the one that is left.

use super::layout::{Splitter, is_promoted, natural_lanes, predicate_bits};
use super::{Emit, Lowered, is_register};
use heliac_ir::{BinOp, Flags, Inst, IntPred, Intrinsic, Op, Type, Value};
use heliac_target::Features;

/// The operation by which a reduction combines two values.
pub(super) fn step(reduction: Intrinsic) -> Option<Op> {
    use Intrinsic::*;
    Some(match reduction {
        ReduceAdd => Op::Binary(BinOp::Add),
        ReduceMul => Op::Binary(BinOp::Mul),
        ReduceAnd => Op::Binary(BinOp::And),
        ReduceOr => Op::Binary(BinOp::Or),
        ReduceXor => Op::Binary(BinOp::Xor),
        ReduceFAdd => Op::Binary(BinOp::FAdd),
        ReduceFMul => Op::Binary(BinOp::FMul),
        ReduceSMin => Op::Intrinsic(SMin),
        ReduceSMax => Op::Intrinsic(SMax),
        ReduceUMin => Op::Intrinsic(UMin),
        ReduceUMax => Op::Intrinsic(UMax),
        ReduceFMin => Op::Intrinsic(MinNum),
        ReduceFMax => Op::Intrinsic(MaxNum),
        ReduceFMinimum => Op::Intrinsic(Minimum),
        ReduceFMaximum => Op::Intrinsic(Maximum),
        _ => return None,
    })
}

/// Combines values pairwise, which keeps the chain of dependent operations short.
fn tree(e: &mut Emit, model: &Inst, values: &[Value]) -> Value {
    if let [only] = values {
        return *only;
    }
    let (left, right) = values.split_at(values.len() / 2);
    let args = [tree(e, model, left), tree(e, model, right)];
    e.like(model, &args, e.ty(args[0]))
}

impl Splitter {
    pub(super) fn reduce(&mut self, e: &mut Emit, inst: &Inst, reduction: Intrinsic) -> Lowered {
        use Intrinsic::*;
        let (Some(op), Some((&vector, start))) = (step(reduction), inst.args.split_last()) else {
            return Lowered::Kept;
        };
        let (ty, model) = (e.ty(vector), Inst { op, ..inst.clone() });
        let is_direct =
            matches!(reduction, ReduceAdd | ReduceSMin | ReduceSMax | ReduceUMin | ReduceUMax);
        let lanes = self.lanes_of(e, vector).unwrap_or(natural_lanes(ty, e.target));
        let is_ordered = !start.is_empty() && !inst.flags().contains(Flags::REASSOC);
        let has_step = match reduction {
            _ if ty.is_mask() => matches!(reduction, ReduceAnd | ReduceOr),
            ReduceFMinimum | ReduceFMaximum => false,
            _ => ty.is_int() || e.target.has(Features::MVE_FP) && !is_promoted(ty, lanes),
        };
        let in_parts = lanes >= 4 && ty.lanes().is_multiple_of(lanes) && has_step && !is_ordered;
        if in_parts && is_direct && is_register(ty, e.target) && lanes == ty.lanes() {
            return Lowered::Kept;
        }
        let mut scalars: Vec<Value> = if in_parts {
            let parts = match reduction {
                ReduceSMin | ReduceSMax => self.extended(e, vector, lanes, true),
                ReduceUMin | ReduceUMax => self.extended(e, vector, lanes, false),
                _ => self.parts(e, vector, lanes),
            };
            let part = tree(e, &model, &parts);
            let result = across_lanes(e, &model, part, is_direct.then_some(reduction));
            vec![if ty.is_int() { e.fit(result, ty.element_bits()) } else { result }]
        } else {
            (0..ty.lanes()).map(|index| self.element(e, vector, index)).collect()
        };
        let is_neutral = |start: &&Value| {
            let number = e.func.as_const(**start).and_then(|start| start.as_float());
            let zero_is =
                inst.flags().contains(Flags::NSZ) || number.is_some_and(f64::is_sign_negative);
            if reduction == ReduceFAdd {
                number == Some(0.0) && zero_is
            } else {
                number == Some(1.0)
            }
        };
        scalars.splice(0..0, start.iter().filter(|start| !is_neutral(start)).copied());
        Lowered::Scalar(match is_ordered {
            true => scalars[1..]
                .iter()
                .fold(scalars[0], |sum, &next| e.like(&model, &[sum, next], ty.element())),
            false => tree(e, &model, &scalars),
        })
    }
}

/// Reduces one register, by the instruction `direct` if there is one.
fn across_lanes(e: &mut Emit, model: &Inst, mut part: Value, direct: Option<Intrinsic>) -> Value {
    let ty = e.ty(part);
    if let Some(reduction) = direct {
        return e.intrinsic(reduction, &[part], ty.element());
    } else if ty.is_mask() {
        let bits = predicate_bits(e, part);
        // Only the first bit of each lane's field is sure to be the lane's value.
        let firsts: i32 = (0..16).step_by(16 / ty.lanes() as usize).map(|bit| 1 << bit).sum();
        let bits = e.and(bits, firsts);
        let is_any = model.op == Op::Binary(BinOp::Or);
        return if is_any { e.cmp(IntPred::Ne, bits, 0) } else { e.cmp(IntPred::Eq, bits, firsts) };
    }
    // Reversing ever wider groups folds each word into its first lane.
    let mut group = 1;
    while group * ty.element_bits() < Type::I32.bits() {
        group *= 2;
        let picks: Vec<i32> = (0..ty.lanes()).map(|lane| (lane ^ (group - 1)) as i32).collect();
        let unused = e.poison(ty);
        let reversed = e.shuffle(part, unused, &picks);
        part = e.like(model, &[part, reversed], ty);
    }
    let words: Vec<Value> = (0..4).map(|word| e.extract_lane(part, word * group)).collect();
    tree(e, model, &words)
}
