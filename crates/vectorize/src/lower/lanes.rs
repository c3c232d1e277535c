//! Integers across lanes.
//!
//! A demand names how many low bits must be right. Sums, products and bitwise operations pass
//! that on, so they never need wider lanes. Shifts, comparisons and extrema need their operands in
//! full: where those do not fit, a rule or lanes of twice the width take over.

use super::{Demand, Form, HALVES, Lanes, Lowerer, Part};
use crate::expr::{Graph, Kind, Node, Opaque, Width};
use crate::region::refusal::{Refusal, Result};
use heliac_ir::{BinOp, CastOp, Constant, Inst, Intrinsic, Mve, Op, Type, Value};

/// Half of each lane of a register, as the operand of a widening instruction.
#[derive(Clone, Copy)]
pub(super) struct HalfLanes {
    /// Has lanes of half the width.
    pub register: Value,
    pub is_top: bool,
}

impl Lowerer<'_> {
    pub(super) fn vector_loop(&self) -> Lanes {
        self.lanes.expect("a vector loop is open")
    }

    /// The width of the lanes of a part.
    pub(super) fn bits(&self, part: Part) -> u32 {
        let whole = self.design.unit.bits / self.vector_loop().count;
        match part {
            Part::Whole => whole,
            Part::Even | Part::Odd => 2 * whole,
            Part::Sized(bits) => bits,
        }
    }

    pub(super) fn of_bits(&self, bits: u32) -> Type {
        Type::vector(self.design.unit.bits / bits, Type::Int(bits))
    }

    pub(super) fn vector_type(&self, part: Part) -> Type {
        let lanes = self.vector_loop().count >> u32::from(HALVES.contains(&part));
        Type::vector(lanes, Type::Int(self.bits(part)))
    }

    pub(super) fn can_split(&self, part: Part) -> bool {
        part == Part::Whole && self.bits(part) < 32 && !self.is_generic()
    }

    pub(super) fn is_varying(&self, node: Node) -> bool {
        self.lanes.is_some_and(|lanes| self.graph.varies(node).has(lanes.depth))
    }

    fn form(&self, part: Part, demand: Demand) -> Form {
        let Lanes { depth, count, .. } = self.vector_loop();
        Form::Vector { across: depth, lanes: count, part, demand }
    }

    pub(super) fn in_lanes(
        &mut self,
        node: Node,
        part: Part,
        demand: Demand,
        make: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        self.is_plain &= !HALVES.contains(&part);
        self.remembered(node, self.form(part, demand), |this| {
            make(this).inspect(|&value| this.hoist(value))
        })
    }

    /// Lanes that are right in all their bits.
    pub(super) fn exact(&mut self, node: Node, part: Part) -> Result<Value> {
        self.low(node, part, self.bits(part))
    }

    /// Lanes that are right in their low `needed` bits.
    pub(super) fn low(&mut self, node: Node, part: Part, needed: u32) -> Result<Value> {
        let bits = self.bits(part);
        let needed = if self.is_varying(node) { needed.clamp(1, bits) } else { bits };
        let node = self.graph.low_bits(node, needed);
        let whole =
            (node, self.form(part, Demand::LowBits(bits)), self.copy.only(self.graph.varies(node)));
        if let Some(&Ok(known)) = self.scopes[self.graph.depth(node)].known.values.get(&whole) {
            return Ok(known);
        }
        self.in_lanes(node, part, Demand::LowBits(needed), |this| {
            let ty = this.vector_type(part);
            if let Some(constant) = this.graph.as_int(node) {
                return Ok(this.func.int(ty, constant));
            }
            if !this.is_varying(node) {
                let scalar = this.typed(node, ty.element())?;
                return Ok(this.b().splat(scalar, ty.lanes()));
            }
            if this.is_generic() {
                return this.resized(node, part, needed);
            }
            if let Some(width) = this.narrow_width(node).filter(|_| part != Part::Whole) {
                let register = this.exact(node, Part::Whole)?;
                return Ok(this.widen(
                    HalfLanes { register, is_top: part == Part::Odd },
                    width.signed,
                    needed,
                ));
            }
            match this.make_lanes(node, part, needed) {
                Err(refusal) if this.can_split(part) => {
                    let halves = this.halves(node, needed).map_err(|_| refusal)?;
                    Ok(this.narrow(halves))
                }
                made => made,
            }
        })
    }

    /// Makes two operands. The one that takes longer goes first, so that fewer values wait.
    pub(super) fn tallest_first(
        &mut self,
        [a, b]: [Node; 2],
        make: impl Fn(&mut Self, Node) -> Result<Value>,
    ) -> Result<[Value; 2]> {
        if self.graph.height(b) > self.graph.height(a) {
            let second = make(self, b)?;
            return Ok([make(self, a)?, second]);
        }
        Ok([make(self, a)?, make(self, b)?])
    }

    pub(super) fn halves(&mut self, node: Node, needed: u32) -> Result<[Value; 2]> {
        Ok([self.low(node, Part::Even, needed)?, self.low(node, Part::Odd, needed)?])
    }

    /// How to read `node` if it fits whole lanes, and can be computed in them.
    pub(super) fn narrow_width(&mut self, node: Node) -> Option<Width> {
        let bits = self.bits(Part::Whole);
        self.graph.common_width(&[node], bits).filter(|_| self.stays_narrow(node, bits))
    }

    fn stays_narrow(&mut self, node: Node, bits: u32) -> bool {
        if let Some(&known) = self.narrow.get(&(node, bits)) {
            return known;
        }
        let operands: Vec<Node> = self.graph.operands(node).collect();
        let is_narrow = match self.graph.kind(node) {
            _ if !self.is_varying(node) => return true,
            Kind::Load(_, width) => return width.bits <= bits,
            Kind::ComplexProduct(_) => return false,
            Kind::Call(_) => return true,
            Kind::Carried(_) | Kind::Final(_) => self.held(node).len() == 1,
            Kind::Opaque(Opaque { op: Op::Intrinsic(Intrinsic::Ctlz), .. }) => {
                self.graph.fits(operands[0], Width::unsigned(bits))
            }
            Kind::Opaque(opaque) => opaque.operand.bits().max(opaque.result.bits()) <= bits,
            Kind::Shr | Kind::Rounded | Kind::Abs => {
                self.graph.common_width(&operands[..1], bits).is_some()
            }
            Kind::Less | Kind::Equal if self.graph.common_width(&operands, bits).is_none() => {
                self.narrowed_test(node, bits).is_some()
            }
            Kind::Min | Kind::Max => self.graph.common_width(&operands, bits).is_some(),
            _ => true,
        } && operands.into_iter().all(|operand| self.stays_narrow(operand, bits));
        self.narrow.insert((node, bits), is_narrow);
        is_narrow
    }

    pub(super) fn widen(&mut self, half: HalfLanes, signed: bool, needed: u32) -> Value {
        let bits = self.func.ty(half.register).element_bits();
        let ty = self.of_bits(2 * bits);
        let wide = self.b().bitcast(half.register, ty);
        match half.is_top {
            true => self.shifted_right(wide, bits, signed),
            false if needed <= bits => wide,
            false => self.extended(wide, Width { bits, signed }),
        }
    }

    /// The low halves of the even and the odd lanes, in one register.
    pub(super) fn narrow(&mut self, halves: [Value; 2]) -> Value {
        let ty = self.of_bits(self.func.ty(halves[0]).element_bits() / 2);
        let count = ty.lanes() as i32;
        let lanes: Vec<i32> = (0..count).map(|lane| (lane & !1) + (lane & 1) * count).collect();
        let [even, odd] = halves.map(|half| self.b().bitcast(half, ty));
        self.b().shuffle(even, odd, &lanes)
    }

    pub(super) fn shifted_right(&mut self, value: Value, count: u32, signed: bool) -> Value {
        let bits = self.func.ty(value).element_bits();
        match count {
            0 => value,
            _ if signed => self.b().binary_imm(BinOp::AShr, value, count.min(bits - 1).into()),
            _ if count >= bits => self.func.int(self.func.ty(value), 0),
            _ => self.b().binary_imm(BinOp::LShr, value, count.into()),
        }
    }

    /// Extends the low bits of each lane over the rest of it.
    pub(super) fn extended(&mut self, value: Value, width: Width) -> Value {
        let spare = self.func.ty(value).element_bits() - width.bits;
        if !width.signed {
            return self.b().binary_imm(BinOp::And, value, width.range().high);
        }
        let raised = self.b().binary_imm(BinOp::Shl, value, spare.into());
        self.shifted_right(raised, spare, true)
    }

    /// `start + step * i` in the lane of iteration `i`.
    pub(super) fn ramp(&mut self, part: Part, start: i64, step: i64) -> Value {
        self.by_iteration(part, |iteration| start + step * iteration)
    }

    /// A constant with `value(i)` in the lane of iteration `i`.
    pub(super) fn by_iteration(&mut self, part: Part, value: impl Fn(i64) -> i64) -> Value {
        let ty = self.vector_type(part);
        let iteration = |lane: i64| {
            if HALVES.contains(&part) { 2 * lane + i64::from(part == Part::Odd) } else { lane }
        };
        let lane = |lane: u32| Constant::int(ty.element(), value(iteration(lane.into())).into());
        self.func.constant(Constant::vector((0..ty.lanes()).map(lane).collect()))
    }

    /// `stride * i` in the lane of iteration `i`.
    pub(super) fn spread(&mut self, stride: Node, part: Part) -> Result<Value> {
        if let Some(step) = self.graph.as_int(stride) {
            return Ok(self.ramp(part, 0, step as i64));
        }
        self.in_lanes(stride, part, Demand::Multiples, |this| {
            let (numbers, stride) = (this.ramp(part, 0, 1), this.exact(stride, part)?);
            Ok(this.b().binary(BinOp::Mul, numbers, stride))
        })
    }

    /// A value that is linear in the vector loop's counter is its first lane plus a fixed vector.
    fn linear(&mut self, node: Node, part: Part) -> Option<Result<Value>> {
        let poly = self.graph.poly(node, 32);
        let stride = self.graph.stride(&poly, self.vector_loop().depth).filter(|s| !s.is_zero())?;
        let stride = self.graph.sum_of(&stride);
        Some(self.spread(stride, part).and_then(|spread| {
            let ty = self.vector_type(part);
            let first = self.induction(&poly)?;
            let first = self.as_integer(first);
            let first = self.b().resize(first, ty.element(), false);
            let first = self.b().splat(first, ty.lanes());
            Ok(self.b().binary(BinOp::Add, spread, first))
        }))
    }

    fn make_lanes(&mut self, node: Node, part: Part, needed: u32) -> Result<Value> {
        let (kind, [a, b, c]) = self.graph.get(node);
        let (bits, ty) = (self.bits(part), self.vector_type(part));
        if self.is_assembled(node) {
            return self.assembled(node, part, ty);
        }
        if matches!(kind, Kind::Counter(_) | Kind::Add | Kind::Sub | Kind::Mul)
            && let Some(made) = self.linear(node, part)
        {
            return made;
        }
        if matches!(kind, Kind::Add | Kind::Bitwise(BinOp::Or))
            && let Some(packed) = self.packed(node, part, needed)
        {
            return packed;
        }
        if let Some(made) =
            self.repeating(node, part).or_else(|| self.conditional_update(node, part, needed))
        {
            return made;
        }
        let too_wide = self.lacks("arithmetic of this width", node);
        Ok(match kind {
            Kind::Load(id, width) => self.loaded(id, part, width, needed)?,
            Kind::Final(_) if self.are_copies_lanes => self.variable_across_copies(node, part)?,
            Kind::Carried(_) | Kind::Final(_) => match (&self.held(node)[..], part) {
                (&[whole], Part::Whole) => whole,
                (&[even, _], Part::Even) => even,
                (&[_, odd], Part::Odd) => odd,
                _ => return Err(too_wide),
            },
            Kind::Add => match self.by_rule(node, part, needed) {
                Some(accumulated) => accumulated?,
                None => self.sum(node, part, needed)?,
            },
            Kind::Mul
                if self.is_used_once(a)
                    && self.graph.as_int(b).is_none()
                    && let Some(accumulated) = self.by_rule(node, part, needed) =>
            {
                accumulated?
            }
            Kind::Mul => self.product_lanes(node, part, needed, false)?,
            Kind::Bitwise(op) => {
                let mask = self.graph.range(b);
                let kept = if op == BinOp::And && mask.low >= 0 {
                    mask.signed_width() - 1
                } else {
                    needed
                };
                let bits = |x: Node| if x == b { needed } else { needed.min(kept) };
                let [a, b] = self.tallest_first([a, b], |this, x| this.low(x, part, bits(x)))?;
                self.b().binary(op, a, b)
            }
            Kind::Min | Kind::Max if let Some(clamp) = self.narrowed_limits(node, bits) => {
                self.low(clamp, part, needed)?
            }
            Kind::Shr => {
                let too_wide = self.lacks("a shift of this width", node);
                self.by_rule(node, part, needed).ok_or(too_wide)??
            }
            Kind::Sub
            | Kind::Shl
            | Kind::Rounded
            | Kind::Min
            | Kind::Max
            | Kind::Abs
            | Kind::Wrap(_) => self.by_rule(node, part, needed).ok_or(too_wide)??,
            Kind::Select => {
                let arms = [self.low(b, part, needed)?, self.low(c, part, needed)?];
                self.chosen(a, arms, part)?
            }
            Kind::Opaque(opaque) if opaque.operand.is_float() => {
                self.converted(node, opaque, part, needed)?
            }
            Kind::Opaque(opaque) => self.bit_operation(node, opaque, part)?,
            Kind::Alternating(_) | Kind::RotatedSum(_) => self.paired(node, part, ty)?,
            Kind::ComplexProduct(conjugates) => self.product_part(node, conjugates, part)?,
            _ => return Err(self.lacks("this operation", node)),
        })
    }

    /// An operation that only the scalar unit has.
    pub(super) fn lane_by_lane(&mut self, opaque: Opaque, operands: &[Value]) -> Value {
        let ty = self.func.ty(operands[0]);
        let mut result = self.b().poison(ty);
        for lane in 0..ty.lanes() {
            let each = operands.iter().map(|&vector| {
                self.func.as_splat(vector).unwrap_or_else(|| self.b().extract_lane(vector, lane))
            });
            let inst = Inst::new(opaque.op, &each.collect::<Vec<_>>()).with_flags(opaque.flags);
            let value = self.b().insert(inst, ty.element());
            result = self.b().insert_lane(result, value, lane);
        }
        result
    }

    fn bit_operation(&mut self, node: Node, opaque: Opaque, part: Part) -> Result<Value> {
        let ([a, b, c], ty) = (self.graph.get(node).1, self.vector_type(part));
        let (bits, own) = (ty.element_bits(), opaque.operand.bits());
        let count = self.graph.as_int(c).map(|count| count.rem_euclid(own.into()) as u32);
        match (opaque.op, count) {
            (Op::Cast(CastOp::IntToPtr), _) if bits == 32 => self.exact(a, part),
            (Op::Intrinsic(Intrinsic::Ctlz), _)
                if self.graph.fits(a, Width::unsigned(own.min(bits))) =>
            {
                let operands = [self.exact(a, part)?, self.func.int(Type::I1, 0)];
                let zeros = self.b().intrinsic(Intrinsic::Ctlz, &operands, ty);
                Ok(self.b().binary_imm(BinOp::Add, zeros, i128::from(own) - i128::from(bits)))
            }
            (Op::Intrinsic(op @ (Intrinsic::Bswap | Intrinsic::BitReverse)), _) if own <= bits => {
                let operand = self.low(a, part, own)?;
                let reversed = self.b().intrinsic(op, &[operand], ty);
                Ok(self.shifted_right(reversed, bits - own, true))
            }
            (Op::Intrinsic(op @ (Intrinsic::Fshl | Intrinsic::Fshr)), Some(count @ 1..))
                if own == bits =>
            {
                let up = if op == Intrinsic::Fshl { count } else { bits - count };
                let (high, low) = (self.exact(a, part)?, self.exact(b, part)?);
                let low = self.shifted_right(low, bits - up, false);
                Ok(self.mve(Mve::Vsli, &[low, high], &[up], ty))
            }
            (Op::Intrinsic(Intrinsic::Ctpop), _) if matches!(own, 8 | 16 | 32) => {
                let fits = |&own: &u32| self.graph.fits(a, Width::unsigned(own));
                let count = self
                    .graph
                    .population(a, [8, 16].into_iter().find(fits).unwrap_or(own).min(own));
                self.exact(count, part)
            }
            (Op::Binary(_), _) if let Some(result) = self.by_reciprocal(node, opaque) => {
                self.exact(result, part)
            }
            (Op::Binary(_), _) if own <= 32 && bits == 32 => {
                let (dividend, mut divisor) = (self.exact(a, part)?, self.exact(b, part)?);
                if let Some(exist) = self.active(Graph::TRUE, part)?.filter(|_| self.is_varying(b))
                {
                    let one = self.func.int(ty, 1);
                    divisor = self.b().select(exist, divisor, one);
                }
                let result = self.lane_by_lane(opaque, &[dividend, divisor]);
                Ok(if own < bits { self.extended(result, Width::signed(own)) } else { result })
            }
            (Op::Binary(_), _) => Err(self.lacks("a division", node)),
            _ if own > 32 => {
                Err(Refusal::UnsupportedType(opaque.operand, self.graph.origin_of(node)))
            }
            _ => Err(self.lacks("this operation", node)),
        }
    }

    /// A division by a scalar `d`, as a product. With `m = (2^w - 1) / d`, the high half of `x * m`
    /// is `x / d` or one less, for all `x` and `d` below `2^w`.
    fn by_reciprocal(&mut self, node: Node, opaque: Opaque) -> Option<Node> {
        let [dividend, divisor, _] = self.graph.get(node).1;
        if self.is_varying(divisor) || opaque.operand.bits() > 32 {
            return None;
        }
        let graph = &mut *self.graph;
        let (zero, one, x, size) =
            (graph.int(0), graph.int(1), graph.abs(dividend), graph.abs(divisor));
        let d = graph.max(size, one);
        let mut widths = [16, 32].map(Width::unsigned).into_iter();
        let width = widths.find(|&width| graph.fits(x, width) && graph.fits(d, width))?;
        let division =
            Opaque { op: Op::Binary(BinOp::UDiv), operand: Type::I32, result: Type::I32, ..opaque };
        let most = graph.int(width.range().high);
        let factor = graph.opaque(division, &[most, d]);
        let factor = graph.wrap(factor, width);
        let product = graph.mul(x, factor);
        let (estimate, less) = (graph.shr_int(product, width.bits), graph.negate(d));
        let taken = graph.mul(estimate, less);
        let rest = graph.add(x, taken);
        let rest = graph.within(rest, width.range());
        let (is_short, next) = (graph.at_least(rest, d), graph.add_int(estimate, 1));
        let size = graph.select(is_short, next, estimate);
        let size = graph.within(size, graph.range(x).hull(graph.range(zero)));
        let (is_negative, negated) = (graph.less(dividend, zero), graph.negate(size));
        let signed = graph.select(is_negative, negated, size);
        let result = if matches!(opaque.op, Op::Binary(BinOp::SDiv | BinOp::UDiv)) {
            let (is_negative, minus_one) = (graph.less(divisor, zero), graph.int(-1));
            let sign = graph.select(is_negative, minus_one, one);
            graph.mul(signed, sign)
        } else {
            let taken = graph.mul(signed, less);
            graph.add(dividend, taken)
        };
        Some(graph.wrap(result, Width::signed(opaque.result.bits())))
    }
}
