//! Guesses at which scalars would make good neighbours in a vector.

use super::graph::{Graph, commutes, family};
use heliac_ir::{BinOp, Op, Value};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// How many levels of operands are compared, and how many make up an outline.
const LOOK_AHEAD: u32 = 4;
const OUTLINE_DEPTH: u32 = 5;

const IN_ORDER: u32 = 64;
const SAME: u32 = 60;
const CONSTANTS: u32 = 48;
/// Loads from one base, or lanes of one vector, in another order.
const RELATED: u32 = 24;
/// What equal operations score, before their operands count.
pub const ALIKE: u32 = 12;

/// What an expression has in common with others that differ only in their offsets.
#[derive(Clone, Copy, Default)]
pub struct Outline {
    pub shape: u64,
    /// The load that orders it among those: whether it is in another block, its base, its offset.
    pub anchor: Option<(bool, usize, i32)>,
    /// The most bits that are loaded, or come from a phi.
    pub widest: u32,
}

impl Graph<'_> {
    /// How well `b` would do in the lane after `a`.
    pub fn likeness(&self, a: Value, b: Value) -> u32 {
        self.likeness_within(a, b, LOOK_AHEAD)
    }

    /// The vector that holds a scalar, in the source or as a pack, and in which lane.
    fn place_in_vector(&self, value: Value) -> Option<(Value, usize)> {
        match (self.func.op(value)?, self.func.args(value)) {
            (Op::ExtractElement, &[vector, lane]) => {
                Some((vector, self.func.as_uint(lane)? as usize))
            }
            _ => self.lane_of(value).map(|(id, lane)| (self.get(id).replaced[0], lane)),
        }
    }

    fn likeness_within(&self, a: Value, b: Value, depth: u32) -> u32 {
        let func = &*self.func;
        if a == b {
            return SAME;
        }
        if func.as_const(a).is_some() && func.as_const(b).is_some() {
            return CONSTANTS;
        }
        if let (Some(first), Some(second)) = (self.place_in_vector(a), self.place_in_vector(b)) {
            return match first.0 == second.0 {
                true if second.1 == first.1 + 1 => IN_ORDER,
                true => RELATED,
                false => ALIKE,
            };
        }
        let Some(op) = family(func, a).filter(|&op| Some(op) == family(func, b)) else { return 0 };
        if func.block_of(a) != func.block_of(b) {
            return 0;
        }
        match (op, self.address(a).zip(self.address(b))) {
            (Op::Load(_), Some((first, second))) if second.follows(first) => IN_ORDER,
            (Op::Load(_), Some((first, second))) if self.is_guarded && second == first => SAME,
            (Op::Load(_), Some((first, second))) if second.base == first.base => RELATED,
            (Op::Phi, _) => RELATED,
            (Op::Load(_) | Op::Call(_), _) => ALIKE,
            _ if depth == 0 => RELATED,
            _ => {
                if let Some(&known) = self.scores.borrow().get(&(a, b, depth)) {
                    return known;
                }
                let score = ALIKE + self.likeness_of_operands(a, b, op, depth - 1) * 3 / 4;
                self.scores.borrow_mut().insert((a, b, depth), score);
                score
            }
        }
    }

    fn likeness_of_operands(&self, a: Value, b: Value, op: Op, depth: u32) -> u32 {
        let (left, right) = (self.func.args(a), self.func.args(b));
        let score = |i: usize, j: usize| self.likeness_within(left[i], right[j], depth);
        let count = left.len().min(right.len());
        let mut total: u32 = (0..count).map(|at| score(at, at)).sum();
        if commutes(op) {
            total =
                total.max(score(0, 1) + score(1, 0) + (2..count).map(|k| score(k, k)).sum::<u32>());
        }
        // The real part of a complex product is the one that subtracts.
        let subtracts = |x| matches!(self.func.op(x), Some(Op::Binary(BinOp::Sub | BinOp::FSub)));
        (total / count.max(1) as u32).saturating_sub(2 * u32::from(subtracts(b) && !subtracts(a)))
    }

    pub fn outline(&self, value: Value) -> Outline {
        self.outline_within(value, value, OUTLINE_DEPTH)
    }

    fn outline_within(&self, value: Value, top: Value, depth: u32) -> Outline {
        let (func, ty) = (&*self.func, self.func.ty(value));
        let leaf = |shape: u64, widest: u32| Outline { shape, anchor: None, widest };
        match family(func, value) {
            None => leaf(func.as_const(value).is_some().into(), 0),
            Some(Op::Load(_)) => {
                let is_apart = func.block_of(value) != func.block_of(top);
                let anchor = self.address(value).map(|at| (is_apart, at.base, at.offset));
                let shape = FxBuildHasher.hash_one((ty, anchor.map(|anchor| anchor.1)));
                Outline { shape, anchor, widest: ty.bits() }
            }
            Some(op @ (Op::Phi | Op::Call(_))) => {
                leaf(FxBuildHasher.hash_one(op.keyword()), ty.bits())
            }
            Some(Op::ExtractElement) => {
                let (vector, lane) = self.place_in_vector(value).unwrap_or((value, 0));
                let offset = 16 * vector.0 as i32 + lane as i32;
                Outline { shape: 2, anchor: Some((true, usize::MAX, offset)), widest: ty.bits() }
            }
            Some(_) if depth == 0 => leaf(3, 0),
            Some(op) => {
                let name = if let Op::Intrinsic(_) = op { "" } else { op.keyword() };
                let mut whole = leaf(FxBuildHasher.hash_one((name, ty)), 0);
                for &arg in func.args(value) {
                    let part = self.outline_within(arg, top, depth - 1);
                    whole.shape = whole.shape.wrapping_add(FxBuildHasher.hash_one(part.shape));
                    whole.anchor = whole.anchor.into_iter().chain(part.anchor).min();
                    whole.widest = whole.widest.max(part.widest);
                }
                whole
            }
        }
    }
}
