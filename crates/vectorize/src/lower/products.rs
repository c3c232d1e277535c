//! Sums and products, which wrap. What is chosen here is where their operands lie: in core registers,
//! or in the halves of lanes that a widening instruction reads.

use super::lanes::HalfLanes;
use super::{Demand, Lowerer, Part};
use crate::expr::{Kind, Node};
use crate::region::refusal::Result;
use heliac_ir::{BinOp, Value};

impl Lowerer<'_> {
    pub(super) fn sum(&mut self, node: Node, part: Part, needed: u32) -> Result<Value> {
        let [a, b, _] = self.graph.get(node).1;
        // A product by a scalar is free in a multiply-accumulate, even a product that is a shift.
        let is_scaled = |this: &Self, x: Node| {
            let (kind, [_, factor, _]) = this.graph.get(x);
            kind == Kind::Mul && this.is_varying(x) && !this.is_varying(factor)
        };
        let as_chain = |this: &Self, x: Node| {
            let (kind, [first, second, _]) = this.graph.get(x);
            let is_own = kind == Kind::Add && this.is_varying(x) && this.is_used_once(x);
            (is_own && is_scaled(this, first) && is_scaled(this, second)).then_some([first, second])
        };
        // One chain of multiply-accumulates needs no addition.
        for (chain, other) in [(b, a), (a, b)] {
            if let Some(terms) = as_chain(self, chain).filter(|_| part == Part::Whole)
                && self.is_varying(other)
                && !is_scaled(self, other)
            {
                let mut sum = self.low(other, part, needed)?;
                for term in terms {
                    let product = |this: &mut Self| this.product_lanes(term, part, needed, true);
                    let product = self.in_lanes(term, part, Demand::Addend(needed), product)?;
                    sum = self.b().binary(BinOp::Add, sum, product);
                }
                return Ok(sum);
            }
        }
        let (a, b) = if is_scaled(self, a) && !is_scaled(self, b) { (b, a) } else { (a, b) };
        let is_added = is_scaled(self, b)
            && a != b
            && self.narrow_width(b).is_none_or(|_| part == Part::Whole);
        let [first, second] = self.tallest_first([a, b], |this, x| match is_added && x == b {
            true => this.in_lanes(b, part, Demand::Addend(needed), |this| {
                this.product_lanes(b, part, needed, true)
            }),
            false => this.low(x, part, needed),
        })?;
        Ok(self.b().binary(BinOp::Add, first, second))
    }

    /// `node` as half of each lane of a register that is there already.
    pub(super) fn as_half_lanes(&mut self, node: Node, part: Part) -> Option<Result<HalfLanes>> {
        if part == Part::Whole {
            let Kind::Load(id, _) = self.graph.kind(node) else { return None };
            return self.packed_field(id);
        }
        self.narrow_width(node)?;
        let is_top = part == Part::Odd;
        Some(self.exact(node, Part::Whole).map(|register| HalfLanes { register, is_top }))
    }

    /// With `is_added`, the product is to be the operand of an addition.
    pub(super) fn product_lanes(
        &mut self,
        node: Node,
        part: Part,
        needed: u32,
        is_added: bool,
    ) -> Result<Value> {
        let [mut a, mut b, _] = self.graph.get(node).1;
        while let (Kind::Mul, [inner, factor, _]) = self.graph.get(a)
            && !self.is_varying(factor)
            && !self.is_varying(b)
        {
            (a, b) = (inner, self.graph.mul(factor, b));
        }
        if let Some(made) = self.widening_product([a, b], part, needed, is_added) {
            return made;
        }
        let (bits, ty) = (self.bits(part), self.vector_type(part));
        let power = self.graph.as_int(b).filter(|&factor| factor > 0 && factor.count_ones() == 1);
        let power = power.map(i128::trailing_zeros).filter(|_| !is_added);
        match power {
            Some(count) if count >= bits => Ok(self.func.int(ty, 0)),
            Some(count) => {
                let value = self.low(a, part, needed.saturating_sub(count))?;
                Ok(self.b().binary_imm(BinOp::Shl, value, count.into()))
            }
            None => {
                let (a, b) = (self.low(a, part, needed)?, self.low(b, part, needed)?);
                Ok(self.b().binary(BinOp::Mul, a, b))
            }
        }
    }
}
