//! Values that are the same in every lane, and addresses. Of a value that differs between lanes
//! only by its counter, these give the first lane.

use super::{Cursor, Form, Lowerer};
use crate::expr::{Class, Depth, Kind, Node, Opaque, Poly, Width};
use crate::region::refusal::Result;
use heliac_ir::{BinOp, CastOp, Inst, IntPred, Intrinsic, Op, Type, Value};

impl Lowerer<'_> {
    /// `node` as a value of an IR type.
    pub(super) fn typed(&mut self, node: Node, ty: Type) -> Result<Value> {
        match (ty, self.graph.class(node)) {
            (Type::Ptr, _) => {
                let address = self.graph.poly(node, 32);
                self.address(&address)
            }
            (_, Class::Bool | Class::Float(_)) => {
                self.remembered(node, Form::Scalar(ty), |this| this.make_other(node))
            }
            (Type::I32 | Type::I64, _) => self.scalar(node, ty.bits()),
            (Type::Int(_), _) if let Some(constant) = self.graph.as_int(node) => {
                Ok(self.func.int(ty, constant))
            }
            _ => self.remembered(node, Form::Scalar(ty), |this| {
                let low = this.graph.low_bits(node, ty.bits());
                let wide = this.scalar(low, ty.bits().next_multiple_of(32))?;
                Ok(this.b().resize(wide, ty, true))
            }),
        }
    }

    /// The low 32 or 64 bits of an integer.
    pub(super) fn scalar(&mut self, node: Node, bits: u32) -> Result<Value> {
        let ty = Type::Int(bits);
        if let Some(constant) = self.graph.as_int(node) {
            return Ok(self.func.int(ty, constant));
        }
        self.remembered(node, Form::Scalar(ty), |this| match this.graph.common_width(&[node], 32) {
            Some(width) if bits == 64 => {
                let narrow = this.scalar(node, 32)?;
                Ok(this.b().resize(narrow, ty, width.signed))
            }
            _ if this.graph.bare(node) != node => this.scalar(this.graph.bare(node), bits),
            _ => this.make_integer(node, ty),
        })
    }

    /// Operands in full, in the narrowest type that holds them all.
    fn in_full(&mut self, nodes: &[Node]) -> Result<(Vec<Value>, Width)> {
        let width = [32, 64].into_iter().find_map(|bits| self.graph.common_width(nodes, bits));
        let width = width.unwrap_or(Width::signed(64));
        let values =
            nodes.iter().map(|&node| self.scalar(node, width.bits)).collect::<Result<_>>()?;
        Ok((values, width))
    }

    fn make_integer(&mut self, node: Node, ty: Type) -> Result<Value> {
        let (kind, [a, b, c]) = self.graph.get(node);
        if let Some(lane) = self.extracted(node, ty) {
            return lane;
        }
        let bits = ty.bits();
        let (value, signed) = match kind {
            Kind::Counter(_) => {
                let poly = self.graph.poly(node, 32);
                (self.induction(&poly)?, false)
            }
            Kind::Add | Kind::Sub | Kind::Mul | Kind::Bitwise(_) => {
                let op = ring_operator(kind);
                let (left, right) = (self.scalar(a, bits)?, self.scalar(b, bits)?);
                return Ok(match self.func.as_uint(right) {
                    Some(factor) if op == BinOp::Mul && factor.is_power_of_two() => {
                        self.b().binary_imm(BinOp::Shl, left, factor.ilog2().into())
                    }
                    _ => self.b().binary(op, left, right),
                });
            }
            Kind::Shl => {
                let wide = if self.graph.range(b).high < bits.into() { bits } else { 64 };
                let (value, count) = (self.scalar(a, wide)?, self.scalar(b, wide)?);
                (self.b().binary(BinOp::Shl, value, count), true)
            }
            Kind::Shr => {
                let (_, mut width) = self.in_full(&[a])?;
                width.bits = if self.graph.range(b).high < 32 { width.bits } else { 64 };
                let (value, count) = (self.scalar(a, width.bits)?, self.scalar(b, width.bits)?);
                let op = if width.signed { BinOp::AShr } else { BinOp::LShr };
                (self.b().binary(op, value, count), width.signed)
            }
            Kind::Rounded => {
                let plain = self.graph.spelled_out(node);
                return self.scalar(plain, bits);
            }
            Kind::Min | Kind::Max => {
                let (operands, width) = self.in_full(&[a, b])?;
                let op = extremum(kind == Kind::Max, width.signed);
                (self.b().intrinsic(op, &operands, Type::Int(width.bits)), width.signed)
            }
            Kind::Abs => {
                let (mut operands, width) = self.in_full(&[a])?;
                operands.push(self.func.int(Type::I1, 0));
                (self.b().intrinsic(Intrinsic::Abs, &operands, Type::Int(width.bits)), false)
            }
            Kind::Wrap(width) if width.bits >= bits => return self.scalar(a, bits),
            Kind::Wrap(width) if !width.signed && width.bits != 32 => {
                let value = self.scalar(a, bits)?;
                let narrow = self.func.as_cast(value, CastOp::SExt);
                return Ok(match narrow.filter(|&own| self.func.ty(own).bits() == width.bits) {
                    Some(narrow) => self.b().resize(narrow, ty, false),
                    None => self.b().binary_imm(BinOp::And, value, width.range().high),
                });
            }
            Kind::Wrap(width) => {
                let value = self.scalar(a, width.bits.next_multiple_of(32))?;
                (self.b().resize(value, Type::Int(width.bits), true), width.signed)
            }
            Kind::Select if self.graph.class(node) == Class::Int => {
                let (condition, a, b) =
                    (self.typed(a, Type::I1)?, self.scalar(b, bits)?, self.scalar(c, bits)?);
                return Ok(self.b().select(condition, a, b));
            }
            Kind::Done(_) => (self.leaf(node)?, false),
            _ => (self.leaf(node)?, !matches!(kind, Kind::Load(_, Width { signed: false, .. }))),
        };
        let value = if self.func.ty(value) == Type::Ptr {
            self.b().cast(CastOp::PtrToInt, value, Type::I32)
        } else {
            value
        };
        Ok(self.b().resize(value, ty, signed))
    }

    /// A node that is not integer arithmetic, in its own type.
    fn leaf(&mut self, node: Node) -> Result<Value> {
        let node = self.graph.bare(node);
        self.remembered(node, Form::Scalar(Type::Void), |this| this.make_other(node))
    }

    fn make_other(&mut self, node: Node) -> Result<Value> {
        let (kind, [a, b, c]) = self.graph.get(node);
        let own = match self.graph.class(node) {
            Class::Float(ty) => Some(ty),
            class => (class == Class::Pointer).then_some(Type::Ptr),
        };
        if let Some(lane) = own.and_then(|ty| self.extracted(node, ty)) {
            return lane;
        }
        Ok(match kind {
            Kind::Call(_) => self.call(node)?,
            Kind::Bool(value) => self.func.int(Type::I1, value.into()),
            Kind::Outer(value) => self.stand_ins[&value],
            Kind::Carried(_) | Kind::Final(_) | Kind::AtPass(_) | Kind::Done(_) => {
                self.held(node)[0]
            }
            Kind::Load(id, _) => self.scalar_load(id)?,
            Kind::Less | Kind::Equal => self.compare(kind, a, b, false)?,
            Kind::Not => match self.graph.get(a) {
                (test @ (Kind::Less | Kind::Equal), [a, b, _]) => self.compare(test, a, b, true)?,
                _ => {
                    let holds = self.typed(a, Type::I1)?;
                    self.b().not(holds)
                }
            },
            Kind::And | Kind::Or => {
                let (a, b) = (self.typed(a, Type::I1)?, self.typed(b, Type::I1)?);
                self.b().binary(if kind == Kind::And { BinOp::And } else { BinOp::Or }, a, b)
            }
            Kind::Select => {
                let ty = if let Class::Float(ty) = self.graph.class(node) { ty } else { Type::Ptr };
                let (condition, a, b) =
                    (self.typed(a, Type::I1)?, self.typed(b, ty)?, self.typed(c, ty)?);
                self.b().select(condition, a, b)
            }
            Kind::Opaque(Opaque { op, flags, operand, result }) => {
                let count = if let Op::Binary(_) = op { 2 } else { 3 };
                let mut args = Vec::new();
                for arg in self.graph.operands(node).take(count) {
                    let ty = if self.graph.class(arg) == Class::Bool { Type::I1 } else { operand };
                    args.push(self.typed(arg, ty)?);
                }
                self.b().insert(Inst::new(op, &args).with_flags(flags), result)
            }
            _ => return Err(self.lacks("this operation", node)),
        })
    }

    fn compare(&mut self, kind: Kind, a: Node, b: Node, negated: bool) -> Result<Value> {
        let (operands, width) = self.in_full(&[a, b])?;
        let predicate = predicate(kind, width.signed);
        Ok(self.b().icmp(
            if negated { predicate.inverse() } else { predicate },
            operands[0],
            operands[1],
        ))
    }

    /// `poly` as it is in the current copy, in terms of the first copy's counters.
    pub(super) fn in_copy(&mut self, poly: &Poly) -> Poly {
        let mut poly = poly.clone();
        for (depth, ahead) in self.copy.0.into_iter().enumerate().filter(|pair| pair.1 != 0) {
            let counter = self.graph.counter(depth);
            let later = self.graph.poly(counter, 32).plus_int(ahead.into());
            poly = poly.substituted(counter, &later);
        }
        poly
    }

    /// The part of the current copy that matters to a polynomial that [`Self::in_copy`] made.
    pub(super) fn copy_for(&self, poly: &Poly) -> super::Ahead {
        let others = poly.terms_with(|atom| !matches!(self.graph.kind(atom), Kind::Counter(_)));
        let others =
            others.atoms().filter(|&atom| !matches!(self.graph.kind(atom), Kind::Counter(_)));
        self.copy
            .only(others.fold(Default::default(), |all, atom| self.graph.varies(atom).with(all)))
    }

    pub(super) fn address(&mut self, poly: &Poly) -> Result<Value> {
        let value = self.induction(poly)?;
        Ok(if self.func.ty(value) == Type::Ptr {
            value
        } else {
            self.b().cast(CastOp::IntToPtr, value, Type::Ptr)
        })
    }

    /// A polynomial, with a phi for what each pass of a loop adds to it. It is a pointer if it has
    /// a base.
    pub(super) fn induction(&mut self, poly: &Poly) -> Result<Value> {
        let poly = self.in_copy(poly);
        self.expand(&poly)
    }

    fn expand(&mut self, poly: &Poly) -> Result<Value> {
        if let Some(constant) = poly.as_int() {
            return Ok(self.func.int(Type::I32, constant.into()));
        }
        let (depth, key) = (self.graph.poly_depth(poly), (poly.clone(), self.copy_for(poly)));
        if let Some(&known) = self.scopes[depth].known.polys.get(&key) {
            return Ok(known);
        }
        let value = self.at(Cursor::Scope(depth), |this| this.make_sum(poly, depth))?;
        self.scopes[depth].known.polys.insert(key, value);
        Ok(value)
    }

    fn make_sum(&mut self, poly: &Poly, depth: Depth) -> Result<Value> {
        let counter = self.graph.counter(depth);
        let mut last = Poly::int(32, poly.constant());
        if last.is_zero()
            && depth > 0
            && let Some(stride) = self
                .graph
                .stride(poly, depth)
                .filter(|s| self.graph.poly_depth(s) < depth && !s.is_zero())
            && self.graph.poly_depth(&poly.split(counter).0) < depth
            && stride.atoms().all(|atom| self.graph.class(atom) == Class::Int)
        {
            let (first, per_pass) = self.scopes[depth].progress.expect("the scope is a loop's");
            let first = self.graph.poly(first, 32);
            let start = self.expand(&poly.substituted(counter, &first))?;
            let step = self.expand(&stride.times_int(per_pass.into()))?;
            let phi = self.phi_at(depth, start);
            self.scopes[depth].inductions.push((phi, step));
            return Ok(phi);
        }
        if last.is_zero() {
            // The term to add last is the one that is known last; the base stays in the rest.
            let base = self.graph.base_of(poly);
            let rank = |factors: &[Node]| {
                let latest = factors
                    .iter()
                    .filter(|&&atom| atom != counter)
                    .map(|&atom| self.graph.depth(atom))
                    .max();
                (Some(factors[0]) != base, latest)
            };
            let terms = poly.terms().map(|(scale, factors)| (scale, factors.collect::<Vec<_>>()));
            let (scale, factors) =
                terms.max_by_key(|term| rank(&term.1)).expect("it is not constant");
            last = factors
                .iter()
                .fold(Poly::int(32, scale), |all, &atom| all.times(&self.graph.poly(atom, 32)));
            if last == *poly {
                return if base.is_some() {
                    self.leaf(factors[0])
                } else {
                    self.product(scale, &factors)
                };
            }
        }
        let (rest, is_pointer) =
            (self.expand(&poly.minus(&last))?, self.graph.base_of(poly).is_some());
        let last = self.expand(&last)?;
        if is_pointer {
            return Ok(self.b().ptr_add(rest, last));
        }
        let [rest, last] = [rest, last].map(|value| self.as_integer(value));
        Ok(self.b().binary(BinOp::Add, rest, last))
    }

    pub(super) fn as_integer(&mut self, value: Value) -> Value {
        if self.func.ty(value) == Type::Ptr {
            self.b().cast(CastOp::PtrToInt, value, Type::I32)
        } else {
            value
        }
    }

    fn product(&mut self, scale: i64, factors: &[Node]) -> Result<Value> {
        let mut product = None;
        for &factor in factors {
            let value = match self.graph.kind(factor) {
                Kind::Counter(_) => {
                    let alone = self.graph.poly(factor, 32);
                    self.expand(&alone)?
                }
                _ => self.scalar(factor, 32)?,
            };
            product =
                Some(product.map_or(value, |so_far| self.b().binary(BinOp::Mul, so_far, value)));
        }
        let product = product.expect("a term has a factor");
        Ok(match scale {
            1 => product,
            2.. if scale.count_ones() == 1 => {
                self.b().binary_imm(BinOp::Shl, product, scale.ilog2().into())
            }
            _ => self.b().binary_imm(BinOp::Mul, product, scale.into()),
        })
    }
}

pub(super) fn extremum(greatest: bool, signed: bool) -> Intrinsic {
    use Intrinsic::*;
    [[UMin, SMin], [UMax, SMax]][usize::from(greatest)][usize::from(signed)]
}

pub(super) fn predicate(kind: Kind, signed: bool) -> IntPred {
    match kind {
        Kind::Equal => IntPred::Eq,
        _ if signed => IntPred::Slt,
        _ => IntPred::Ult,
    }
}

/// The instruction for a sum, a difference, a product or a bitwise operation.
pub(super) fn ring_operator(kind: Kind) -> BinOp {
    match kind {
        Kind::Add => BinOp::Add,
        Kind::Sub => BinOp::Sub,
        Kind::Bitwise(op) => op,
        _ => BinOp::Mul,
    }
}
