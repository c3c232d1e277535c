//! Integer sums, which go straight into core registers through the across-lane instructions.
//!
//! A term is taken apart by the ring laws until its pieces fit the lanes. A factor that the loop
//! does not change moves out of the sum: `Σ (x + c) * w` is `Σ x * w + c * Σ w`, so bytes are
//! multiplied as bytes, and one `Σ w` serves every sum that needs it.

mod pairs;

use super::{Ahead, HALVES, Lowerer, Part};
use crate::expr::{CarryId, Graph, Kind, Node, Width};
use crate::region::refusal::{Refusal, Result};
use heliac_ir::{BinOp, Mve, Type, Value};

/// How many pieces the sums of one loop may be taken into.
const MAX_ADDENDS: u32 = 1000;

/// Whose a total is: a variable's own, or that of every variable with this term and mask.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Variable(CarryId, Ahead),
    Term(Node, Node, u32, Ahead),
}

#[derive(Clone)]
struct Total {
    owner: Owner,
    /// One word, or the low and the high one.
    phis: Vec<Value>,
    words: Vec<Value>,
    /// The copies whose terms a shared total holds already.
    added: Vec<Ahead>,
}

#[derive(Clone, Default)]
pub(super) struct Sums {
    totals: Vec<Total>,
    /// What must be added to a variable after the loop: a factor times a shared total.
    shares: Vec<(Owner, Node, usize)>,
    /// Likewise, what its invariant terms come to.
    constants: Vec<(Owner, Node)>,
    addends: u32,
    waiting: Vec<pairs::Half>,
}

impl Sums {
    pub fn next_values(&self) -> impl Iterator<Item = Value> + '_ {
        self.totals.iter().flat_map(|total| total.words.iter().copied())
    }

    pub fn at_start(&self) -> Self {
        let mut earlier = self.clone();
        earlier.totals.iter_mut().for_each(|total| total.words = total.phis.clone());
        earlier
    }
}

/// `factor * node` where `mask` holds, modulo 2 to the `bits`.
#[derive(Clone, Copy)]
pub(super) struct Addend {
    pub variable: CarryId,
    pub node: Node,
    pub factor: Node,
    pub mask: Node,
    pub bits: u32,
}

/// What one instruction adds up.
#[derive(Clone, Copy)]
enum Across {
    Lanes(Value),
    Products(Value, Value),
    Distances(Value, Value),
    /// The sum of the lanes, times a scalar.
    Scaled(Value, Value),
    /// Products of half lanes: whether the second's halves are exchanged, and the odd ones are
    /// subtracted.
    Pairs(Value, Value, [bool; 2]),
}

impl Lowerer<'_> {
    fn outer_copy(&self) -> Ahead {
        self.copy.with(self.vector_loop().depth, 0)
    }

    fn new_total(&mut self, sums: &mut Sums, owner: Owner, start: Value) -> usize {
        let outside = super::Cursor::Scope(self.depth() - 1);
        let words = self.at(outside, |this| match this.func.ty(start).bits() {
            ..=32 => vec![this.b().resize(start, Type::I32, false)],
            _ => {
                let whole = this.b().resize(start, Type::I64, false);
                let high = this.b().binary_imm(BinOp::LShr, whole, 32);
                [whole, high].map(|word| this.b().resize(word, Type::I32, false)).to_vec()
            }
        });
        let phis: Vec<Value> = words.into_iter().map(|word| self.phi(word)).collect();
        sums.totals.push(Total { owner, words: phis.clone(), phis, added: Vec::new() });
        sums.totals.len() - 1
    }

    pub(super) fn start_sum(&mut self, sums: &mut Sums, id: CarryId, copy: Ahead, start: Value) {
        self.new_total(sums, Owner::Variable(id, copy), start);
    }

    pub(super) fn add_up(&mut self, sums: &mut Sums, addend: Addend) -> Result<()> {
        sums.addends += 1;
        if sums.addends > MAX_ADDENDS {
            return Err(Refusal::TooLarge);
        }
        let node = self.graph.low_bits(addend.node, addend.bits);
        let addend = Addend { node, ..addend };
        let (kind, [a, b, c]) = self.graph.get(node);
        let lane_bits = self.bits(Part::Whole);
        let width_of = |this: &Self, nodes: &[Node], bits: u32| {
            this.graph
                .common_width(nodes, bits)
                .or((addend.bits <= bits).then_some(Width::signed(bits)))
        };
        let is_fixed = |this: &Self, node: Node| this.graph.depth(node) < this.vector_loop().depth;
        let scaled = |this: &mut Self, node, by| Addend {
            node,
            factor: this.graph.mul(addend.factor, by),
            ..addend
        };
        match kind {
            Kind::Int(0) => return Ok(()),
            _ if is_fixed(self, node)
                && addend.mask == Graph::TRUE
                && let Some(iterations) = self.scopes[self.vector_loop().depth].iterations =>
            {
                if self.copy == self.outer_copy() {
                    let each = self.graph.mul(addend.factor, node);
                    let owner = Owner::Variable(addend.variable, self.copy);
                    sums.constants.push((owner, self.graph.mul(each, iterations)));
                }
                return Ok(());
            }
            _ if is_fixed(self, node) && self.graph.as_int(node) != Some(1) => {
                let one = self.graph.int(1);
                let count = scaled(self, one, node);
                return self.add_up(sums, count);
            }
            Kind::Select if self.graph.as_int(b) == Some(0) || self.graph.as_int(c) == Some(0) => {
                let (node, holds) =
                    if self.graph.as_int(c) == Some(0) { (b, a) } else { (c, self.graph.not(a)) };
                let mask = self.graph.and(addend.mask, holds);
                return self.add_up(sums, Addend { node, mask, ..addend });
            }
            _ if width_of(self, &[node], lane_bits).is_none()
                && let Some(added) = self.add_places(sums, addend) =>
            {
                return added;
            }
            Kind::Mul if let Some(half) = self.as_half(addend).transpose()? => {
                return self.add_half(sums, half);
            }
            Kind::Mul => {
                let distance = self.graph.abs(a);
                let is_square =
                    self.graph.same(a, b) && self.as_distance(distance, lane_bits).is_some();
                let (x, y) = if is_square && width_of(self, &[a], lane_bits).is_none() {
                    (distance, distance)
                } else {
                    (a, b)
                };
                if let Some(width) = width_of(self, &[x, y], lane_bits) {
                    let products = Across::Products(
                        self.low(x, Part::Whole, addend.bits)?,
                        self.low(y, Part::Whole, addend.bits)?,
                    );
                    return self.accumulate(sums, addend, &[(Part::Whole, products)], width);
                }
                if is_fixed(self, b) {
                    let rest = scaled(self, a, b);
                    return self.add_up(sums, rest);
                }
                for (sum, other) in [(a, b), (b, a)] {
                    let (inner, [x, y, _]) = self.graph.get(sum);
                    if matches!(inner, Kind::Add | Kind::Sub)
                        && is_fixed(self, y)
                        && width_of(self, &[sum], lane_bits).is_none()
                    {
                        let product = self.graph.mul(x, other);
                        self.add_up(sums, Addend { node: product, ..addend })?;
                        let by = if inner == Kind::Sub { self.graph.negate(y) } else { y };
                        let rest = scaled(self, other, by);
                        return self.add_up(sums, rest);
                    }
                }
            }
            _ if addend.bits <= 32 && self.as_distance(node, lane_bits).is_some() => {
                let (a, b, width) = self.as_distance(node, lane_bits).expect("it was tested");
                let distances =
                    Across::Distances(self.exact(a, Part::Whole)?, self.exact(b, Part::Whole)?);
                return self.accumulate(sums, addend, &[(Part::Whole, distances)], width);
            }
            // The two words of a long product are added up apart, and need not be shifted together.
            Kind::Shr
                if let Some(count @ 1..32) = self.graph.as_int(b)
                    && (lane_bits, addend.bits) == (32, 64)
                    && width_of(self, &[node], lane_bits).is_none()
                    && width_of(self, &[a], 2 * lane_bits).is_some()
                    && self.graph.kind(a) == Kind::Mul =>
            {
                let low = self.graph.wrap(a, Width::unsigned(32));
                let node = self.graph.shr(low, b);
                self.add_up(sums, Addend { node, ..addend })?;
                let (high, weight) = (self.graph.shr_int(a, 32), self.graph.int(1 << (32 - count)));
                let rest = scaled(self, high, weight);
                return self.add_up(sums, rest);
            }
            Kind::Add | Kind::Sub
                if width_of(self, &[node], lane_bits).is_none()
                    || [a, b].iter().any(|&x| self.graph.kind(x) == Kind::Mul) =>
            {
                self.add_up(sums, Addend { node: a, ..addend })?;
                let sign = self.graph.int(if kind == Kind::Sub { -1 } else { 1 });
                let rest = scaled(self, b, sign);
                return self.add_up(sums, rest);
            }
            _ => {}
        }
        if let Some(width) = width_of(self, &[node], lane_bits) {
            let lanes = Across::Lanes(self.low(node, Part::Whole, addend.bits)?);
            return self.accumulate(sums, addend, &[(Part::Whole, lanes)], width);
        }
        if self.can_split(Part::Whole) {
            let width = width_of(self, &[node], 2 * lane_bits)
                .ok_or(self.lacks("a sum of this width", node))?;
            let [even, odd] = self.halves(node, addend.bits)?.map(Across::Lanes);
            return self.accumulate(sums, addend, &[(HALVES[0], even), (HALVES[1], odd)], width);
        }
        let (low, high) = (self.exact(node, Part::Whole)?, self.high(node, Part::Whole)?);
        self.accumulate(sums, addend, &[(Part::Whole, Across::Lanes(low))], Width::unsigned(32))?;
        let (word, upper) = (self.graph.int(1 << 32), self.graph.shr_int(node, 32));
        let carried = Addend { bits: 32, ..scaled(self, upper, word) };
        self.accumulate(sums, carried, &[(Part::Whole, Across::Lanes(high))], Width::signed(32))
    }

    /// `Σ (first + step * i) * w` is `first * Σ w + Σ (step * i) * w`, which narrow lanes hold.
    fn add_places(&mut self, sums: &mut Sums, addend: Addend) -> Option<Result<()>> {
        let (lanes, bits, one) = (self.vector_loop(), self.bits(Part::Whole), self.graph.int(1));
        let ways = match self.graph.get(addend.node) {
            _ if addend.bits > 32 => return None,
            (Kind::Mul, [a, b, _]) => vec![(a, b), (b, a)],
            _ => vec![(addend.node, one)],
        };
        let (place, step, weight, width) = ways.into_iter().find_map(|(place, weight)| {
            let place = self.graph.poly(place, 32);
            let step = self.graph.stride(&place, lanes.depth)?.as_int()?;
            let fits = (1..=127).contains(&(step * i64::from(lanes.count - 1)));
            Some((place, step, weight, self.graph.common_width(&[weight], bits).filter(|_| fits)?))
        })?;
        Some((|| {
            let (weights, ramp) =
                (self.exact(weight, Part::Whole)?, self.ramp(Part::Whole, 0, step));
            let first = self.induction(&place)?;
            let first = self.as_integer(first);
            let own =
                if weight == one { Across::Lanes(ramp) } else { Across::Products(weights, ramp) };
            let parts = [own, Across::Scaled(weights, first)].map(|across| (Part::Whole, across));
            self.accumulate(sums, addend, &parts, width)
        })())
    }

    fn accumulate(
        &mut self,
        sums: &mut Sums,
        addend: Addend,
        parts: &[(Part, Across)],
        width: Width,
    ) -> Result<()> {
        let variable = Owner::Variable(addend.variable, self.outer_copy());
        let varies = self.graph.varies(addend.node).with(self.graph.varies(addend.mask));
        let owner = match self.graph.as_int(addend.factor) {
            Some(1) => variable,
            _ => Owner::Term(addend.node, addend.mask, addend.bits, self.outer_copy().only(varies)),
        };
        let index =
            sums.totals.iter().position(|total| total.owner == owner).unwrap_or_else(|| {
                let zero = self.func.int(Type::Int(addend.bits), 0);
                self.new_total(sums, owner, zero)
            });
        if owner != variable {
            if self.copy == self.outer_copy() {
                sums.shares.push((variable, addend.factor, index));
            }
            let vector = Ahead::default().with(0, self.copy.0[self.vector_loop().depth].into());
            if sums.totals[index].added.contains(&vector) {
                return Ok(());
            }
            sums.totals[index].added.push(vector);
        }
        for &(part, across) in parts {
            let mask = self.active(addend.mask, part)?;
            let words = &sums.totals[index].words;
            sums.totals[index].words = self
                .across_lanes(words, across, width, mask)
                .ok_or(self.lacks("a 64-bit sum of bytes", addend.node))?;
        }
        Ok(())
    }

    fn across_lanes(
        &mut self,
        words: &[Value],
        across: Across,
        width: Width,
        mask: Option<Value>,
    ) -> Option<Vec<Value>> {
        let (across, mask, [exchanges, subtracts]) = match across {
            Across::Pairs(a, b, modes) => (Across::Products(a, b), None, modes),
            _ => (across, mask, [false; 2]),
        };
        let [unsigned, subtracts, exchanges] =
            [!width.signed, subtracts, exchanges].map(|mode| self.func.int(Type::I32, mode.into()));
        Some(match (words, across) {
            (&[total], Across::Scaled(lanes, factor)) => {
                let sum = self.mve_where(Mve::Addv, &[lanes, unsigned], &[], mask, Type::I32);
                let product = self.b().binary(BinOp::Mul, sum, factor);
                vec![self.b().binary(BinOp::Add, product, total)]
            }
            (&[total], Across::Lanes(lanes)) => {
                let sum = self.mve_where(Mve::Addv, &[lanes, unsigned], &[], mask, Type::I32);
                vec![self.b().binary(BinOp::Add, sum, total)]
            }
            (&[total], Across::Products(a, b)) => vec![self.mve_where(
                Mve::Vmldava,
                &[unsigned, subtracts, exchanges, total, a, b],
                &[],
                mask,
                Type::I32,
            )],
            (&[total], Across::Distances(a, b)) => {
                vec![self.mve_where(Mve::Vabav, &[unsigned, total, a, b], &[], mask, Type::I32)]
            }
            (_, Across::Lanes(lanes)) => {
                let ones = self.func.int(self.func.ty(lanes), 1);
                return self.across_lanes(words, Across::Products(lanes, ones), width, mask);
            }
            (&[low, high], Across::Products(a, b)) if width.bits > 8 => {
                let pair = self.mve_where(
                    Mve::Vmlldava,
                    &[unsigned, subtracts, exchanges, low, high, a, b],
                    &[],
                    mask,
                    Type::tuple(&[Type::I32; 2]),
                );
                vec![self.b().extract_value(pair, 0), self.b().extract_value(pair, 1)]
            }
            _ => return None,
        })
    }

    pub(super) fn close_sums(&mut self, sums: &Sums) {
        let latch = self.block(self.depth());
        for total in &sums.totals {
            total
                .phis
                .iter()
                .zip(&total.words)
                .for_each(|(&phi, &word)| self.func.set_incoming(phi, latch, word));
        }
    }

    fn joined(&mut self, words: &[Value], ty: Type) -> Value {
        let low = self.b().resize(words[0], ty, false);
        let Some(&high) = words.get(1) else { return low };
        let high = self.b().resize(high, ty, false);
        let high = self.b().binary_imm(BinOp::Shl, high, 32);
        self.b().binary_with(BinOp::Or, high, low, heliac_ir::Flags::DISJOINT)
    }

    /// The variable's value after the loop.
    pub(super) fn finish_sum(&mut self, sums: &Sums, id: CarryId) -> Result<Value> {
        let (owner, ty) = (Owner::Variable(id, self.copy), self.region.carry(id).ty);
        let wide = Type::Int(ty.bits().next_multiple_of(32));
        let own = sums.totals.iter().find(|total| total.owner == owner).expect("it was started");
        let mut sum = self.joined(&own.words, wide);
        for &(_, factor, index) in sums.shares.iter().filter(|share| share.0 == owner) {
            let (total, factor) =
                (self.joined(&sums.totals[index].words, wide), self.scalar(factor, wide.bits())?);
            let share = self.b().binary(BinOp::Mul, total, factor);
            sum = self.b().binary(BinOp::Add, sum, share);
        }
        for &(_, constant) in sums.constants.iter().filter(|constant| constant.0 == owner) {
            let constant = self.scalar(constant, wide.bits())?;
            sum = self.b().binary(BinOp::Add, sum, constant);
        }
        Ok(self.b().resize(sum, ty, false))
    }
}
