//! Floating point across lanes. Every operation is the source's own, in the source's order, and
//! a product is fused only where the flags of both it and its user allow that.

use super::elementary::is_approximated;
use super::{Demand, HALVES, Lowerer, Part};
use crate::expr::{Class, Kind, Node, Opaque, Width};
use crate::region::refusal::{Refusal, Result};
use heliac_ir::{BinOp, CastOp, Flags, FloatPred, Inst, Intrinsic, Mve, Op, Type, Value};

impl Lowerer<'_> {
    pub(super) fn floats(&mut self, node: Node, part: Part) -> Result<Value> {
        let origin = self.graph.origin_of(node);
        let Class::Float(element) = self.graph.class(node) else {
            return Err(self.lacks("this operation", node));
        };
        if element == Type::Double
            || !self.design.unit.computes(element)
                && (self.is_arithmetic(node) || self.is_generic())
        {
            return Err(Refusal::UnsupportedType(element, origin));
        }
        if element.bits() != self.bits(part) {
            return Err(self.lacks("floating point at this lane width", node));
        }
        if self.is_arithmetic(node) && !self.design.options.vectorize_float {
            return Err(Refusal::FloatDisabled);
        }
        let ty = self.vector_type(part).with_element(element);
        self.in_lanes(node, part, Demand::Whole, |this| {
            if !this.is_varying(node) {
                let scalar = this.typed(node, element)?;
                return Ok(this.b().splat(scalar, ty.lanes()));
            }
            match this.graph.get(node) {
                _ if this.is_assembled(node) => this.assembled(node, part, ty),
                (Kind::Load(id, width), _) => {
                    let bits = this.loaded(id, part, width, width.bits)?;
                    Ok(this.b().bitcast(bits, ty))
                }
                (Kind::Final(_), _) if this.are_copies_lanes => {
                    this.variable_across_copies(node, part)
                }
                (Kind::Carried(_) | Kind::Final(_), _) => {
                    Ok(this.held(node)[usize::from(part == Part::Odd)])
                }
                (Kind::Select, [condition, a, b]) => {
                    let arms = [this.floats(a, part)?, this.floats(b, part)?];
                    this.chosen(condition, arms, part)
                }
                (Kind::Opaque(opaque), _) if this.is_generic() => {
                    this.generic_operation(node, opaque)
                }
                _ if this.is_generic() => Err(this.lacks("this operation", node)),
                (Kind::Opaque(opaque), _) => this.float_operation(node, opaque, part, ty),
                (Kind::Mirrored(symmetry), _) => this.mirrored(node, symmetry, part, ty),
                (Kind::Alternating(_) | Kind::RotatedSum(_) | Kind::RotatedProduct(_), _) => {
                    this.paired(node, part, ty)
                }
                _ => Err(this.lacks("this operation", node)),
            }
        })
    }

    fn is_arithmetic(&self, node: Node) -> bool {
        self.is_varying(node)
            && matches!(
                self.graph.kind(node),
                Kind::Opaque(_) | Kind::RotatedSum(_) | Kind::RotatedProduct(_)
            )
    }

    /// Refuses comparisons and conversions that the unit or the user rules out.
    pub(super) fn check_float(&self, ty: Type, node: Node) -> Result<()> {
        match () {
            _ if !self.design.unit.computes(ty) => {
                Err(Refusal::UnsupportedType(ty, self.graph.origin_of(node)))
            }
            _ if !self.design.options.vectorize_float => Err(Refusal::FloatDisabled),
            _ => Ok(()),
        }
    }

    /// The same for an operation whose result the unit may not get exactly.
    pub(super) fn check_fast(&self, ty: Type, flags: Flags, node: Node) -> Result<()> {
        self.check_float(ty, node)?;
        let is_allowed = !self.design.unit.needs_fast_math || flags.contains(Flags::FAST);
        if is_allowed { Ok(()) } else { Err(Refusal::InexactFloat) }
    }

    /// A conversion to a signed integer that is clamped to a lane, as the instruction does anyway.
    pub(super) fn saturated_conversion(&mut self, node: Node, part: Part) -> Option<Result<Value>> {
        let [source, ..] = self.graph.as_op(node, Op::Cast(CastOp::FpToSi))?;
        let Class::Float(float) = self.graph.class(source) else { return None };
        (float.bits() == self.bits(part)).then(|| {
            self.check_float(float, node)?;
            let (source, ty) = (self.floats(source, part)?, self.vector_type(part));
            Ok(self.b().intrinsic(Intrinsic::FpToSiSat, &[source], ty))
        })
    }

    /// The operand of a rounding to a whole number, and the conversion that rounds so.
    fn as_rounded(&self, node: Node) -> Option<(Node, Mve)> {
        let roundings = [
            (Intrinsic::Round, Mve::Vcvta),
            (Intrinsic::RoundEven, Mve::Vcvtn),
            (Intrinsic::Rint, Mve::Vcvtn),
            (Intrinsic::NearbyInt, Mve::Vcvtn),
            (Intrinsic::Floor, Mve::Vcvtm),
            (Intrinsic::Ceil, Mve::Vcvtp),
        ];
        roundings.into_iter().find_map(|(rounding, op)| {
            Some((self.graph.as_op(node, Op::Intrinsic(rounding))?[0], op))
        })
    }

    /// `(x, k)` of `x * 2^(sign * k)`, where a fixed-point conversion can take over the scaling.
    fn as_scaled(&self, node: Node, sign: f64, bits: u32) -> Option<(Node, u32)> {
        let [x, factor, _] = self.graph.as_op(node, Op::Binary(BinOp::FMul))?;
        let factor = self.graph.as_float(factor)?;
        let count = (1..=bits).find(|&count| 2f64.powf(sign * f64::from(count)) == factor)?;
        // In half precision the conversion alone could overflow, or the scaling be inexact.
        (bits == 32).then_some((x, count))
    }

    /// `addend + term`, or `addend - term`, fused if `term` is a product that may be.
    pub(super) fn float_sum(
        &mut self,
        addend: Value,
        term: Node,
        subtracts: bool,
        flags: Flags,
        part: Part,
    ) -> Result<Value> {
        let ty = self.func.ty(addend);
        if !flags.contains(Flags::CONTRACT) || !self.is_fusable(term) {
            let term = self.floats(term, part)?;
            return Ok(self.b().binary_with(
                if subtracts { BinOp::FSub } else { BinOp::FAdd },
                addend,
                term,
                flags,
            ));
        }
        let [a, b, _] = self.graph.get(term).1;
        let (a, mut b) = if self.is_varying(a) { (a, b) } else { (b, a) };
        let is_earlier = self.graph.depth(b) < self.graph.depth(term);
        let negates_scalar = subtracts && !self.is_varying(b) && is_earlier;
        if negates_scalar {
            b = self.graph.opaque(
                Opaque { op: Op::FNeg, flags, operand: ty.element(), result: ty.element() },
                &[b],
            );
        }
        self.check_float(ty.element(), term)?;
        let is_scalar = !self.is_varying(b);
        let (mut a, mut b) = (self.floats(a, part)?, self.floats(b, part)?);
        if let Some(scalar) =
            self.func.as_splat(b).filter(|_| subtracts && is_scalar && !negates_scalar)
        {
            // It is on its way to a core register, where its sign is a bit like any other.
            let bits = self.b().bitcast(scalar, Type::Int(ty.element_bits()));
            let bits =
                self.b().binary_imm(BinOp::Xor, bits, Width::signed(ty.element_bits()).range().low);
            let negated = self.b().bitcast(bits, ty.element());
            b = self.b().splat(negated, ty.lanes());
        } else if subtracts && !negates_scalar {
            a = self.b().op(Op::FNeg, &[a], ty);
        }
        Ok(self.b().insert(
            Inst::new(Op::Intrinsic(Intrinsic::Fma), &[a, b, addend]).with_flags(flags),
            ty,
        ))
    }

    /// `[p, c, d]` of `p - c + d`, where `p` is a product, and the terms may come in any order.
    fn as_product_less_and_plus(&self, sum: Node) -> Option<[Node; 3]> {
        let is_free = |node: Node| {
            let wanted = Flags::REASSOC | Flags::CONTRACT | Flags::NSZ;
            matches!(self.graph.kind(node), Kind::Opaque(own) if own.flags.contains(wanted))
        };
        let [a, b, _] = self.graph.get(sum).1;
        [(a, b), (b, a)].into_iter().find_map(|(difference, added)| {
            let [product, taken, _] = self.graph.as_op(difference, Op::Binary(BinOp::FSub))?;
            let suits = is_free(sum)
                && is_free(difference)
                && self.is_used_once(difference)
                && self.is_fusable(product)
                && !self.is_fusable(taken)
                && !self.is_fusable(added);
            suits.then_some([product, taken, added])
        })
    }

    fn is_fusable(&self, node: Node) -> bool {
        let Kind::Opaque(opaque) = self.graph.kind(node) else { return false };
        opaque.op == Op::Binary(BinOp::FMul)
            && opaque.flags.contains(Flags::CONTRACT)
            && self.is_varying(node)
            && self.is_used_once(node)
            && !self.is_generic()
    }

    fn float_operation(
        &mut self,
        node: Node,
        opaque: Opaque,
        part: Part,
        ty: Type,
    ) -> Result<Value> {
        use Intrinsic::{
            Ceil, CopySign, FAbs, FMulAdd, Floor, Fma, MaxNum, MinNum, Rint, Round, RoundEven,
            Sqrt, Trunc,
        };
        let ([a, b, _], bits) = (self.graph.get(node).1, self.bits(part));
        let converts = |this: &Self, node: Node| {
            let found = [CastOp::SiToFp, CastOp::UiToFp]
                .into_iter()
                .find_map(|op| this.graph.as_op(node, Op::Cast(op)));
            found.and_then(|[source, ..]| Some((source, this.graph.common_width(&[source], bits)?)))
        };
        if let Some((scaled, count)) = self.as_scaled(node, -1.0, bits)
            && let Some((source, width)) = converts(self, scaled)
        {
            let operands =
                [self.func.int(Type::I32, (!width.signed).into()), self.exact(source, part)?];
            return Ok(self.mve(Mve::VcvtFix, &operands, &[count], ty));
        }
        match opaque.op {
            Op::Cast(CastOp::SiToFp | CastOp::UiToFp) => {
                let (source, width) =
                    converts(self, node).ok_or(self.lacks("a conversion of this width", node))?;
                let source = self.exact(source, part)?;
                Ok(self.b().cast(
                    if width.signed { CastOp::SiToFp } else { CastOp::UiToFp },
                    source,
                    ty,
                ))
            }
            Op::Cast(CastOp::Bitcast) => {
                let source = self.exact(a, part)?;
                Ok(self.b().bitcast(source, ty))
            }
            Op::Cast(CastOp::FpExt) if part != Part::Whole => {
                let source = self.floats(a, Part::Whole)?;
                Ok(self.mve(Mve::VcvtWiden, &[source], &[(part == Part::Odd).into()], ty))
            }
            Op::Cast(CastOp::FpExt)
                if let (Kind::Load(id, width @ Width { bits: 16, .. }), 32) =
                    (self.graph.kind(a), bits) =>
            {
                let words = self.loaded(id, part, width, width.bits)?;
                let source = self.b().bitcast(words, Type::vector(8, Type::Half));
                Ok(self.mve(Mve::VcvtWiden, &[source], &[0], ty))
            }
            Op::Cast(CastOp::FpTrunc) if self.can_split(part) => {
                let mut value = self.b().poison(ty);
                for (top, half) in HALVES.into_iter().enumerate() {
                    let source = self.floats(a, half)?;
                    value = self.mve(Mve::VcvtNarrow, &[value, source], &[top as u32], ty);
                }
                Ok(value)
            }
            // No instruction takes a vector from a product, but one adds a product.
            Op::Binary(BinOp::FAdd)
                if let Some([product, taken, added]) = self.as_product_less_and_plus(node) =>
            {
                let addend = self.floats(added, part)?;
                let rest = self.float_sum(addend, taken, true, opaque.flags, part)?;
                self.float_sum(rest, product, false, opaque.flags, part)
            }
            Op::Binary(op @ (BinOp::FAdd | BinOp::FSub)) => {
                let swaps = op == BinOp::FAdd
                    && (self.is_fusable(a) && !self.is_fusable(b)
                        || !self.is_varying(a) && !self.is_fusable(b));
                let (a, b) = if swaps { (b, a) } else { (a, b) };
                let addend = self.floats(a, part)?;
                self.float_sum(addend, b, op == BinOp::FSub, opaque.flags, part)
            }
            Op::Intrinsic(Intrinsic::NearbyInt) => {
                let operands = self.float_operands(node, part)?;
                Ok(self.b().intrinsic(RoundEven, &operands, ty))
            }
            Op::Intrinsic(CopySign) => {
                let (size, sign) = (self.floats(a, part)?, self.floats(b, part)?);
                Ok(self.with_sign(size, sign))
            }
            // The integer unit can order a number against one whose sign is known.
            Op::Intrinsic(op @ (MinNum | MaxNum))
                if opaque.flags.contains(Flags::NNAN | Flags::NSZ)
                    && let Some(limit) = self.graph.as_float(b).or(self.graph.as_float(a))
                    && !limit.is_nan() =>
            {
                let (operands, integers) = (self.float_operands(node, part)?, self.of_bits(bits));
                let operands = [0, 1].map(|index| self.b().bitcast(operands[index], integers));
                let is_positive = limit.is_sign_positive();
                let op = super::scalar::extremum((op == MaxNum) == is_positive, is_positive);
                let chosen = self.b().intrinsic(op, &operands, integers);
                Ok(self.b().bitcast(chosen, ty))
            }
            Op::Binary(BinOp::FMul)
            | Op::FNeg
            | Op::Intrinsic(
                FAbs | Fma | FMulAdd | MinNum | MaxNum | Floor | Ceil | Trunc | Round | RoundEven
                | Rint,
            ) => {
                let mut args = self.float_operands(node, part)?;
                if opaque.op != Op::FNeg && args.len() > 1 && !self.is_varying(a) {
                    args.swap(0, 1);
                }
                Ok(self.b().insert(Inst::new(opaque.op, &args).with_flags(opaque.flags), ty))
            }
            Op::Binary(BinOp::FDiv)
                if let (Kind::Opaque(root), [square, ..]) = self.graph.get(b)
                    && root.op == Op::Intrinsic(Sqrt)
                    && is_approximated(root)
                    && is_approximated(opaque)
                    && bits == 32
                    && self.is_varying(b) =>
            {
                let square = self.floats(square, part)?;
                let reciprocal = self.reciprocal_root(square, [root, opaque], part)?;
                if self.graph.as_float(a) == Some(1.0) {
                    return Ok(reciprocal);
                }
                let dividend = self.floats(a, part)?;
                Ok(self.b().binary(BinOp::FMul, reciprocal, dividend))
            }
            _ if is_approximated(opaque) && bits == 32 => {
                let operands = self.float_operands(node, part)?;
                self.elementary(opaque, &operands, part)
            }
            // Rounding twice does no harm to these, as `float` has over twice the digits.
            _ if bits == 16
                && (is_approximated(opaque)
                    || matches!(opaque.op, Op::Binary(BinOp::FDiv) | Op::Intrinsic(Sqrt))) =>
            {
                let single = Type::Float;
                let widen = Opaque { op: Op::Cast(CastOp::FpExt), result: single, ..opaque };
                let operands: Vec<Node> = self
                    .graph
                    .operands(node)
                    .map(|half| self.graph.opaque(widen, &[half]))
                    .collect();
                let wide = self
                    .graph
                    .opaque(Opaque { operand: single, result: single, ..opaque }, &operands);
                let narrowed = self.graph.opaque(
                    Opaque { op: Op::Cast(CastOp::FpTrunc), operand: single, ..opaque },
                    &[wide],
                );
                self.floats(narrowed, part)
            }
            // The lanes of a vector of `float` are the scalar unit's registers.
            Op::Binary(BinOp::FDiv) | Op::Intrinsic(Sqrt) if bits == 32 => {
                let operands = self.float_operands(node, part)?;
                Ok(self.lane_by_lane(opaque, &operands))
            }
            Op::Cast(_) if opaque.operand == Type::Double => {
                Err(Refusal::UnsupportedType(Type::Double, self.graph.origin_of(node)))
            }
            Op::Binary(_) => Err(self.lacks("a division", node)),
            _ => Err(self.lacks("this mathematical function", node)),
        }
    }

    fn float_operands(&mut self, node: Node, part: Part) -> Result<Vec<Value>> {
        if let Some(tallest) = self.graph.operands(node).max_by_key(|&x| self.graph.height(x)) {
            self.floats(tallest, part)?;
        }
        self.graph.operands(node).map(|operand| self.floats(operand, part)).collect()
    }

    fn with_sign(&mut self, size: Value, sign: Value) -> Value {
        let float = self.func.ty(size);
        let ty = self.of_bits(float.element_bits());
        let (size, sign) = (self.b().bitcast(size, ty), self.b().bitcast(sign, ty));
        let top = Width::signed(ty.element_bits()).range().low;
        let (size, sign) = (
            self.b().binary_imm(BinOp::And, size, !top),
            self.b().binary_imm(BinOp::And, sign, top),
        );
        let joined = self.b().binary(BinOp::Or, sign, size);
        self.b().bitcast(joined, float)
    }

    /// `(x, h)` of `x + (x > 0 ? h : -h)` with `0 < h < 1`. Truncation hides which
    /// way a zero goes, so `h` can take the sign of `x`.
    fn as_nudged(&self, node: Node) -> Option<(Node, Node)> {
        use FloatPred::*;
        let [a, b, _] = self.graph.as_op(node, Op::Binary(BinOp::FAdd))?;
        let (x, choice) = if self.graph.kind(a) == Kind::Select { (b, a) } else { (a, b) };
        let (Kind::Select, [condition, first, second]) = self.graph.get(choice) else {
            return None;
        };
        let (Kind::Opaque(test), [tested, zero, _]) = self.graph.get(condition) else {
            return None;
        };
        let (up, down) = match test.op {
            Op::FCmp(Ogt | Oge | Ugt | Uge) => (first, second),
            Op::FCmp(Olt | Ole | Ult | Ule) => (second, first),
            _ => return None,
        };
        let size = self.graph.as_float(up).filter(|size| (0.0..1.0).contains(size))?;
        let is_it =
            tested == x && self.graph.as_float(zero)? == 0.0 && self.graph.as_float(down)? == -size;
        is_it.then_some((x, up))
    }

    /// An integer that is made from a floating-point operand.
    pub(super) fn converted(
        &mut self,
        node: Node,
        opaque: Opaque,
        part: Part,
        needed: u32,
    ) -> Result<Value> {
        let (source, ty) = (self.graph.get(node).1[0], self.vector_type(part));
        let (bits, own) = (ty.element_bits(), opaque.result.bits());
        if own > bits {
            return Err(self.lacks("a conversion of this width", node));
        }
        if opaque.operand.bits() < bits
            && part != Part::Whole
            && opaque.op != Op::Cast(CastOp::Bitcast)
        {
            let widen = Opaque { op: Op::Cast(CastOp::FpExt), result: Type::Float, ..opaque };
            let wide = self.graph.opaque(widen, &[source]);
            let converted = self.graph.opaque(Opaque { operand: Type::Float, ..opaque }, &[wide]);
            return self.low(converted, part, needed);
        }
        let cast = match opaque.op {
            Op::Cast(CastOp::Bitcast) => {
                let source = self.floats(source, part)?;
                return Ok(self.b().bitcast(source, ty));
            }
            Op::Cast(cast @ (CastOp::FpToSi | CastOp::FpToUi)) => cast,
            // The conversions that round also saturate.
            Op::Intrinsic(Intrinsic::FpToSiSat)
                if own == bits && self.as_rounded(source).is_some() =>
            {
                CastOp::FpToSi
            }
            Op::Intrinsic(op @ (Intrinsic::FpToSiSat | Intrinsic::FpToUiSat)) if own == bits => {
                self.check_float(opaque.operand, node)?;
                let source = self.floats(source, part)?;
                return Ok(self.b().intrinsic(op, &[source], ty));
            }
            Op::Intrinsic(op @ (Intrinsic::FpToSiSat | Intrinsic::FpToUiSat)) => {
                let to_lane = Opaque {
                    op: Op::Intrinsic(Intrinsic::FpToSiSat),
                    result: ty.element(),
                    ..opaque
                };
                let whole = self.graph.opaque(to_lane, &[source]);
                let bounds = Width { bits: own, signed: op == Intrinsic::FpToSiSat }.range();
                let clamped = self.graph.clamp(whole, bounds);
                let result = self.graph.wrap(clamped, Width::signed(own));
                return self.low(result, part, needed);
            }
            Op::Intrinsic(op @ (Intrinsic::Lround | Intrinsic::Lrint)) => {
                self.check_float(opaque.operand, node)?;
                let operands = [self.func.int(Type::I32, 0), self.floats(source, part)?];
                let op = if op == Intrinsic::Lround { Mve::Vcvta } else { Mve::Vcvtn };
                return Ok(self.mve(op, &operands, &[], ty));
            }
            _ => return Err(self.lacks("this conversion", node)),
        };
        self.check_float(opaque.operand, node)?;
        let unsigned = self.func.int(Type::I32, (cast == CastOp::FpToUi).into());
        let value = if let Some((x, op)) = self.as_rounded(source) {
            let operands = [unsigned, self.floats(x, part)?];
            self.mve(op, &operands, &[], ty)
        } else if let Some((x, count)) = self.as_scaled(source, 1.0, bits) {
            let operands = [unsigned, self.floats(x, part)?];
            self.mve(Mve::VcvtFix, &operands, &[count], ty)
        } else if let Some((x, size)) = self.as_nudged(source) {
            let (x, size) = (self.floats(x, part)?, self.floats(size, part)?);
            let nudge = self.with_sign(size, x);
            let sum = self.b().binary(BinOp::FAdd, x, nudge);
            self.b().cast(cast, sum, ty)
        } else {
            let source = self.floats(source, part)?;
            self.b().cast(cast, source, ty)
        };
        // The node is the result read as signed.
        Ok(if cast == CastOp::FpToUi && own < needed {
            self.extended(value, Width::signed(own))
        } else {
            value
        })
    }
}
