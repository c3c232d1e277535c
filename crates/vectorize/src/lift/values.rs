//! From IR instructions to nodes.

use super::Lifter;
use crate::expr::{Class, Graph, Input, Kind, Node, Opaque, Width};
use crate::region::refusal::{Refusal, Result};
use heliac_analysis::Interval;
use heliac_ir::{
    ArmOp, BinOp, CastOp, Flags, FloatPred, FnFlags, Function, IntPred, Intrinsic, Op, Ordering,
    Param, ParamFlags, Type, Value, ValueKind,
};

/// How many instructions deep the computation of a value from outside the nest is followed.
const MAX_OUTER_DEPTH: u32 = 6;
/// What an offset to narrow data is taken to lie in, so that the sum fits 16 bits.
const SMALL_OFFSET: Interval = Interval { low: -(1 << 14), high: (1 << 14) - 1 };

impl Lifter<'_> {
    pub(super) fn check_type(&self, value: Value) -> Result<()> {
        match self.func.ty(value) {
            Type::Int(1..=64) | Type::Ptr | Type::Half | Type::Float | Type::Double => Ok(()),
            Type::Void => Ok(()),
            Type::Vector(..) => Err(Refusal::AlreadyVector),
            ty => Err(Refusal::UnsupportedType(ty, self.graph.origin)),
        }
    }

    /// The flags of `value` that can be relied on.
    fn promises(&self, value: Value) -> Flags {
        match self.frozen.contains(&value) {
            true => self.func.flags(value) - Flags::POISON,
            false => self.func.flags(value),
        }
    }

    /// A node that is congruent to `value`.
    pub(super) fn value(&mut self, value: Value) -> Result<Node> {
        self.outer(value, 0)
    }

    /// The node that equals `value`, read as signed or as unsigned.
    pub(super) fn exact(&mut self, value: Value, signed: bool) -> Result<Node> {
        let (node, bits) = (self.value(value)?, self.func.ty(value).bits());
        let node = self.as_number(node);
        Ok(self.graph.wrap(node, Width { bits, signed }))
    }

    pub(super) fn as_number(&mut self, node: Node) -> Node {
        if self.graph.class(node) != Class::Bool {
            return node;
        }
        let (one, zero) = (self.graph.int(1), self.graph.int(0));
        self.graph.select(node, one, zero)
    }

    /// The inverse of [`Self::as_number`], for a value of type `ty`.
    pub(super) fn as_type(&mut self, number: Node, ty: Type) -> Node {
        if ty != Type::I1 {
            return number;
        }
        let (bit, zero) = (self.graph.wrap(number, Width::unsigned(1)), self.graph.int(0));
        let is_clear = self.graph.equal(bit, zero);
        self.graph.not(is_clear)
    }

    /// Values from outside the nest are followed through integer arithmetic, so that relations
    /// between pointers, strides and trip counts show.
    fn outer(&mut self, value: Value, depth: u32) -> Result<Node> {
        if let Some(&node) = self.values.get(&value) {
            return Ok(node);
        }
        self.check_type(value)?;
        let ty = self.func.ty(value);
        let is_followed = !ty.is_float()
            && ty != Type::I1
            && match self.func.op(value) {
                Some(Op::Binary(op)) => !op.is_division(),
                Some(Op::Cast(op)) => matches!(op, CastOp::ZExt | CastOp::SExt | CastOp::Trunc),
                op => matches!(op, Some(Op::Gep(_))),
            }
            && self.func.args(value).iter().all(|&arg| self.check_type(arg).is_ok());
        let node = match self.func.as_int(value) {
            Some(bit) if ty == Type::I1 => [Graph::FALSE, Graph::TRUE][usize::from(bit != 0)],
            Some(constant) if ty.is_int() => self.graph.int(constant),
            _ if self.frozen.contains(&value) => {
                let leaf = self.input(value, Width::signed(ty.bits()).range());
                self.freeze(leaf, ty)
            }
            _ if is_followed && depth < MAX_OUTER_DEPTH => {
                for &arg in self.func.args(value) {
                    self.outer(arg, depth + 1)?;
                }
                let node = self.computed(value, Graph::TRUE)?;
                let (range, width) = (self.outer_range(value), Width::signed(ty.bits()));
                let is_bounded = ty.is_int() && range != width.range();
                let exact = if is_bounded { self.graph.wrap(node, width) } else { node };
                if is_bounded { self.graph.within(exact, range) } else { node }
            }
            _ => self.input(value, self.outer_range(value)),
        };
        self.values.insert(value, node);
        Ok(node)
    }

    fn input(&mut self, value: Value, range: Interval) -> Node {
        let promises = match *self.func.kind(value) {
            ValueKind::Param(index) => self.func.signature.params[index].attrs.flags,
            _ => ParamFlags::empty(),
        };
        let (ty, constant) = (self.func.ty(value), self.func.as_const(value).cloned());
        self.graph.input(value, Input { ty, constant, promises }, range)
    }

    /// One value of the type, whatever `node` is where it is poison.
    fn freeze(&mut self, node: Node, ty: Type) -> Node {
        let freeze = Opaque { op: Op::Freeze, flags: Flags::empty(), operand: ty, result: ty };
        self.graph.opaque(freeze, &[node])
    }

    fn outer_range(&self, value: Value) -> Interval {
        let (ty, evolution) = (self.func.ty(value), self.source.evolution);
        match ty {
            Type::Int(2..) if let Some(expr) = evolution.of(value) => {
                let guarded = evolution.bounds(&expr, self.preheader).signed;
                guarded.clamped(heliac_analysis::signed_range(self.func, value))
            }
            _ => Width::signed(ty.bits()).range(),
        }
    }

    /// Reads an instruction that runs on the condition `mask`; `None` if it has no result.
    pub(super) fn instruction(&mut self, value: Value, mask: Node) -> Result<Option<Node>> {
        let (inst, origin) = (self.func.inst(value), self.graph.origin);
        let is_volatile = inst.flags().contains(Flags::VOLATILE);
        let accessed = if let Op::Store(_) = inst.op { inst.args[0] } else { value };
        match inst.op {
            Op::Call(_) if is_pure_call(self.func, value) => {
                return self.call(value, mask).map(Some);
            }
            Op::Call(_) | Op::Asm(_) => {
                return Err(Refusal::Call(self.func.direct_callee(value), origin));
            }
            Op::Intrinsic(Intrinsic::Mve(_) | Intrinsic::MvePredicated(_)) => {
                return Err(Refusal::AlreadyVector);
            }
            Op::Intrinsic(
                Intrinsic::Assume | Intrinsic::NoAliasScopeDecl | Intrinsic::Prefetch,
            ) => {
                return Ok(None);
            }
            Op::Load(_) | Op::Store(_)
                if !matches!(self.func.ty(accessed).bits(), 8 | 16 | 32 | 64) =>
            {
                self.check_type(accessed)?;
                return Err(Refusal::UnsupportedType(self.func.ty(accessed), origin));
            }
            _ => self.check_type(accessed)?,
        }
        match inst.op {
            Op::Load(Ordering::NotAtomic) if !is_volatile => self.load(value, mask).map(Some),
            Op::Store(Ordering::NotAtomic) if !is_volatile => {
                self.store(value, mask).map(|()| None)
            }
            Op::Load(_) | Op::Store(_) | Op::AtomicRmw(..) | Op::Fence { .. } => {
                Err(Refusal::Volatile(origin))
            }
            Op::Intrinsic(Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset) => {
                Err(Refusal::Unsupported("a block copy or fill", origin))
            }
            Op::Alloca(_) | Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => {
                Err(Refusal::Unsupported("a local array", origin))
            }
            _ if inst.has_side_effects() || inst.memory_effects().reads => {
                Err(Refusal::Unsupported("an operation with side effects", origin))
            }
            _ => self.computed(value, mask).map(Some),
        }
    }

    fn call(&mut self, value: Value, mask: Node) -> Result<Node> {
        let inst = self.func.inst(value);
        let (&callee, arguments) = inst.args.split_last().expect("a call has a callee");
        let mut list = None;
        for &argument in arguments.iter().rev() {
            let operands: Vec<Node> = [self.value(argument)?].into_iter().chain(list).collect();
            list = Some(self.graph.anchored(Kind::List, &operands, Type::I32, 0));
        }
        let operands = [list.expect("a pure call has arguments"), self.value(callee)?, mask];
        Ok(self.graph.anchored(Kind::Call(inst.op), &operands, self.func.ty(value), self.depth()))
    }

    fn computed(&mut self, value: Value, mask: Node) -> Result<Node> {
        let (inst, ty) = (self.func.inst(value), self.func.ty(value));
        let args = &inst.args[..];
        Ok(match inst.op {
            Op::Binary(op) if op.is_division() => return self.division(value, op, mask),
            Op::Binary(op) if ty == Type::I1 => {
                let (a, b) = (self.value(args[0])?, self.value(args[1])?);
                match op {
                    BinOp::And | BinOp::Mul => self.graph.and(a, b),
                    BinOp::Or => self.graph.or(a, b),
                    BinOp::Xor | BinOp::Add | BinOp::Sub => {
                        let opposite = self.graph.not(a);
                        self.graph.select(b, opposite, a)
                    }
                    _ => a,
                }
            }
            Op::Binary(op) if ty.is_int() => return self.binary(value, op),
            Op::ICmp(predicate) => return self.compare(predicate, args[0], args[1]),
            Op::Select => {
                let (a, b) = (self.value(args[1])?, self.value(args[2])?);
                let condition = self.value(args[0])?;
                self.choose(condition, a, b, value)
            }
            Op::Freeze => self.value(args[0])?,
            Op::Cast(CastOp::SExt) => self.exact(args[0], true)?,
            Op::Cast(CastOp::ZExt | CastOp::PtrToInt) => self.exact(args[0], false)?,
            Op::Cast(CastOp::Trunc) => {
                let source = self.value(args[0])?;
                let mut low = self.graph.low_bits(source, ty.bits());
                if self.promises(value).contains(Flags::NSW) && ty != Type::I1 {
                    let whole = self.exact(args[0], true)?;
                    low = self.graph.within(whole, Width::signed(ty.bits()).range());
                }
                self.as_type(low, ty)
            }
            Op::Gep(_) => {
                let unsupported = Refusal::Unsupported("an irregular address", self.graph.origin);
                let gep = self.func.as_gep(value).ok_or(unsupported)?;
                let mut address = self.value(gep.base)?;
                for (index, scale) in gep.scaled {
                    let is_whole = self.func.ty(index).bits() >= 32;
                    let index =
                        if is_whole { self.value(index)? } else { self.exact(index, true)? };
                    let offset = self.graph.mul_int(index, scale.into());
                    address = self.graph.add(address, offset);
                }
                self.graph.add_int(address, gep.constant.into())
            }
            Op::Intrinsic(intrinsic) if ty.is_int() && ty != Type::I1 => {
                match self.intrinsic(value, intrinsic)? {
                    Some(node) => node,
                    None => return self.opaque(value),
                }
            }
            _ => return self.opaque(value),
        })
    }

    fn binary(&mut self, value: Value, op: BinOp) -> Result<Node> {
        let (inst, bits) = (self.func.inst(value), self.func.ty(value).bits());
        let (left, right, promises) = (inst.args[0], inst.args[1], self.promises(value));
        let (a, mut b) = (self.value(left)?, self.value(right)?);
        if matches!(op, BinOp::Shl | BinOp::LShr | BinOp::AShr) {
            let (count, last) = (self.exact(right, false)?, i128::from(bits) - 1);
            b = if self.frozen.contains(&value) {
                self.graph.clamp(count, Interval::new(0, last))
            } else {
                self.graph.within(count, Interval::new(0, last))
            };
        }
        let apply = |this: &mut Self, a: Node, b: Node| match op {
            BinOp::Sub => {
                let b = this.small_offset(b, a);
                this.graph.sub(a, b)
            }
            BinOp::Mul => this.graph.mul(a, b),
            BinOp::Shl => this.graph.shl(a, b),
            _ => {
                let (a, b) = (this.small_offset(a, b), this.small_offset(b, a));
                this.graph.add(a, b)
            }
        };
        if op == BinOp::Add
            && matches!(bits, 16 | 32)
            && let Some(rounded) = self.graph.rounding_sum(a, b, bits)
        {
            return Ok(rounded);
        }
        Ok(match op {
            BinOp::LShr | BinOp::AShr => {
                let a = self.exact(left, op == BinOp::AShr)?;
                self.graph.shr(a, b)
            }
            BinOp::Or if promises.contains(Flags::DISJOINT) => self.graph.add(a, b),
            BinOp::And | BinOp::Or | BinOp::Xor => self.graph.bitwise(op, a, b),
            _ if promises.intersects(Flags::NSW | Flags::NUW) => {
                let width = Width { bits, signed: promises.contains(Flags::NSW) };
                let a = self.graph.wrap(a, width);
                let b = if op == BinOp::Shl { b } else { self.graph.wrap(b, width) };
                let result = apply(self, a, b);
                self.graph.within(result, width.range())
            }
            _ => apply(self, a, b),
        })
    }

    /// `offset`, assumed to be small if it is fixed and is added to `data` of a byte or so.
    fn small_offset(&mut self, offset: Node, data: Node) -> Node {
        let is_data = self.graph.depth(data) > 0
            && self.graph.fits(data, Width::signed(9))
            && matches!(self.graph.kind(data), Kind::Load(..));
        let is_offset = self.graph.depth(offset) == 0
            && self.graph.fits(offset, Width::signed(32))
            && self.graph.range(offset).contains(0)
            && !self.graph.range(offset).is_within(SMALL_OFFSET);
        if !(self.variant.small_offsets
            && is_offset
            && (is_data || self.small_offsets.contains(&offset)))
        {
            return offset;
        }
        self.small_offsets.push(offset);
        self.assume_within(offset, SMALL_OFFSET).unwrap_or(offset)
    }

    fn compare(&mut self, predicate: IntPred, left: Value, right: Value) -> Result<Node> {
        use IntPred::*;
        let (a, b) = (self.value(left)?, self.value(right)?);
        let natural = self.graph.common_width(&[a, b], self.func.ty(left).bits());
        // Equal bits are equal however they are read, so they are read as they are elsewhere.
        let is_zero_extended = |user: &Value| self.func.op(*user) == Some(Op::Cast(CastOp::ZExt));
        let is_free = predicate.is_equality()
            && !(matches!(self.graph.kind(a), Kind::Load(..))
                && self.graph.as_int(b).is_some()
                && self.func.users(left).iter().any(is_zero_extended));
        let signed = predicate.is_signed() || is_free && natural.is_none_or(|width| width.signed);
        let (a, b) = (self.exact(left, signed)?, self.exact(right, signed)?);
        let holds = match predicate {
            Eq | Ne => self.graph.equal(a, b),
            Slt | Ult | Sge | Uge => self.graph.less(a, b),
            Sgt | Ugt | Sle | Ule => self.graph.less(b, a),
        };
        Ok(if matches!(predicate, Ne | Sge | Uge | Sle | Ule) {
            self.graph.not(holds)
        } else {
            holds
        })
    }

    fn division(&mut self, value: Value, op: BinOp, mask: Node) -> Result<Node> {
        let (args, bits) = (self.func.args(value), self.func.ty(value).bits());
        let signed = matches!(op, BinOp::SDiv | BinOp::SRem);
        let (a, b) = (self.exact(args[0], signed)?, self.exact(args[1], signed)?);
        let is_plain = |arm: Node| self.graph.as_int(arm).is_some_and(|divisor| divisor.abs() > 1);
        if let (Kind::Select, [_, first, second]) = self.graph.get(b)
            && matches!(op, BinOp::SDiv | BinOp::UDiv)
            && bits <= 32
            && is_plain(first)
            && is_plain(second)
            && let Some(choice) = self.graph.through_choice(b, |graph, arm| {
                let divisor = graph.as_int(arm).unwrap_or(1);
                let size = graph.quotient(a, divisor.abs());
                graph.mul_int(size, divisor.signum())
            })
        {
            return Ok(choice);
        }
        match self.graph.as_int(b) {
            Some(divisor @ ..-1) if op == BinOp::SDiv && bits <= 32 => {
                let size = self.graph.quotient(a, -divisor);
                Ok(self.graph.negate(size))
            }
            Some(divisor @ 1..) if bits <= 32 || divisor.count_ones() == 1 => {
                let quotient = self.graph.quotient(a, divisor);
                if matches!(op, BinOp::SDiv | BinOp::UDiv) {
                    return Ok(quotient);
                }
                let multiple = self.graph.mul_int(quotient, divisor);
                let remainder = self.graph.sub(a, multiple);
                let low = if self.graph.range(a).low < 0 { 1 - divisor } else { 0 };
                Ok(self.graph.within(remainder, Interval::new(low, divisor - 1)))
            }
            _ => {
                // Where the source does not divide, the divisor must not be 0.
                let (one, ty) = (self.graph.int(1), Type::Int(bits));
                let is_guarded = self.graph.depth(mask) > self.graph.depth(b);
                let zero = self.graph.int(0);
                let is_zero = self.graph.equal(b, zero);
                let is_safe = if is_guarded && !signed { self.graph.not(is_zero) } else { mask };
                let divisor = self.graph.select(is_safe, b, one);
                let kind =
                    Opaque { op: Op::Binary(op), flags: Flags::empty(), operand: ty, result: ty };
                // The counter keeps it in its loop, which may never run.
                let counter = self.graph.counter(self.depth());
                Ok(self.graph.opaque(kind, &[a, divisor, counter]))
            }
        }
    }

    fn intrinsic(&mut self, value: Value, intrinsic: Intrinsic) -> Result<Option<Node>> {
        use Intrinsic::*;
        let (args, bits) = (self.func.args(value), self.func.ty(value).bits());
        if matches!(intrinsic, SCmp | UCmp) {
            let (a, b) =
                (self.exact(args[0], intrinsic == SCmp)?, self.exact(args[1], intrinsic == SCmp)?);
            let (above, below) = (self.graph.less(b, a), self.graph.less(a, b));
            let (above, minus_one) = (self.as_number(above), self.graph.int(-1));
            return Ok(Some(self.graph.select(below, minus_one, above)));
        }
        let signed = !matches!(intrinsic, UMin | UMax | UAddSat | USubSat);
        let saturates = matches!(intrinsic, SAddSat | UAddSat | SSubSat | USubSat);
        if !(saturates && bits <= 32
            || matches!(intrinsic, SMin | SMax | UMin | UMax | Abs)
            || matches!(intrinsic, Arm(ArmOp::Ssat | ArmOp::Usat | ArmOp::Qadd | ArmOp::Qsub)))
        {
            return Ok(None);
        }
        let (a, b) = (self.exact(args[0], signed)?, self.exact(args[1], signed)?);
        let whole = Interval::of_type(bits, signed);
        let (unbounded, bounds) = match (intrinsic, self.graph.as_int(b)) {
            (SMin | UMin, _) => return Ok(Some(self.graph.min(a, b))),
            (SMax | UMax, _) => return Ok(Some(self.graph.max(a, b))),
            (Abs, poisons_least) => {
                let absolute = self.graph.abs(a);
                let is_promised = poisons_least != Some(0) && !self.frozen.contains(&value);
                return Ok(Some(if is_promised {
                    self.graph.within(absolute, whole)
                } else {
                    absolute
                }));
            }
            (SAddSat | UAddSat | Arm(ArmOp::Qadd), _) => (self.graph.add(a, b), whole),
            (SSubSat | USubSat | Arm(ArmOp::Qsub), _) => (self.graph.sub(a, b), whole),
            (Arm(ArmOp::Ssat), Some(bits @ 1..=32)) => (a, Interval::of_type(bits as u32, true)),
            (Arm(ArmOp::Usat), Some(bits @ 1..=31)) => (a, Interval::of_type(bits as u32, false)),
            _ => return Ok(None),
        };
        Ok(Some(self.graph.clamp(unbounded, bounds)))
    }

    fn opaque(&mut self, value: Value) -> Result<Node> {
        let inst = self.func.inst(value);
        let unsupported =
            Refusal::Unsupported("an operation that lanes cannot do", self.graph.origin);
        let operand = self.func.ty(*inst.args.first().ok_or(unsupported)?);
        if let Some(simpler) = self.simpler_float(value)? {
            return Ok(simpler);
        }
        let is_uniform =
            inst.args.iter().all(|&arg| [operand, Type::I1].contains(&self.func.ty(arg)));
        if inst.args.len() > 3 || !is_uniform {
            return Err(unsupported);
        }
        let is_unsigned =
            matches!(inst.op, Op::Cast(CastOp::UiToFp) | Op::Intrinsic(Intrinsic::Ctlz));
        let mut args = Vec::new();
        for &arg in &inst.args {
            args.push(match self.func.ty(arg) {
                Type::Int(2..) => self.exact(arg, !is_unsigned)?,
                _ => self.value(arg)?,
            });
        }
        let (flags, result) = (self.promises(value) & Flags::FAST, self.func.ty(value));
        // A conversion that overflows is poison, so it may as well saturate.
        let op = match inst.op {
            Op::Cast(CastOp::FpToSi) if self.frozen.contains(&value) => {
                Op::Intrinsic(Intrinsic::FpToSiSat)
            }
            Op::Cast(CastOp::FpToUi) if self.frozen.contains(&value) => {
                Op::Intrinsic(Intrinsic::FpToUiSat)
            }
            op => op,
        };
        let kind = Kind::Opaque(Opaque { op, flags, operand, result });
        Ok(self.graph.anchored(kind, &args, result, 0))
    }

    /// Drops the 0 that a sum starts from, and gathers fixed factors.
    fn simpler_float(&mut self, value: Value) -> Result<Option<Node>> {
        let (func, ty) = (self.func, self.func.ty(value));
        let (inst, flags) = (func.inst(value), func.flags(value) & Flags::FAST);
        let like = |op| Opaque { op, flags, operand: ty, result: ty };
        Ok(match (inst.op, &inst.args[..]) {
            (Op::Binary(BinOp::FAdd), &[x, zero] | &[zero, x])
                if flags.contains(Flags::NSZ) && func.is_zero(zero) =>
            {
                Some(self.value(x)?)
            }
            (Op::Intrinsic(Intrinsic::FMulAdd), &[a, b, zero])
                if flags.contains(Flags::NSZ) && func.is_zero(zero) =>
            {
                let factors = [self.value(a)?, self.value(b)?];
                Some(self.graph.opaque(like(Op::Binary(BinOp::FMul)), &factors))
            }
            (Op::Binary(BinOp::FMul), &[a, b]) => {
                let factors = [(self.value(a)?, a), (self.value(b)?, b)];
                self.scaled_reciprocal(factors, like(inst.op))
                    .or_else(|| self.fixed_factors_first(factors, like(inst.op)))
            }
            _ => None,
        })
    }

    /// `(x * p) * q` as `x * (p * q)`, where the loop changes only `x`.
    fn fixed_factors_first(&mut self, [a, b]: [(Node, Value); 2], product: Opaque) -> Option<Node> {
        let by_depth = |a: Node, b: Node| self.graph.depth(a) > self.graph.depth(b);
        let ((inner, value), (q, _)) = if by_depth(a.0, b.0) { (a, b) } else { (b, a) };
        let [x, p, _] = self.graph.as_op(inner, product.op)?;
        let (x, p) = if by_depth(x, p) { (x, p) } else { (p, x) };
        let is_free = self.func.has_one_use(value)
            && (self.func.flags(value) & product.flags).contains(Flags::REASSOC);
        (is_free && by_depth(x, p) && by_depth(x, q)).then(|| {
            let fixed = self.graph.opaque(product, &[p, q]);
            self.graph.opaque(product, &[x, fixed])
        })
    }

    /// A choice between the operands of a comparison, where NaNs and the sign of zero do not count.
    pub(super) fn float_extremum(
        &mut self,
        condition: Node,
        [a, b]: [Node; 2],
        choice: Value,
    ) -> Option<Node> {
        use FloatPred::*;
        let (Kind::Opaque(compare), [p, q, _]) = self.graph.get(condition) else { return None };
        let is_greater = match compare.op {
            Op::FCmp(Ogt | Oge | Ugt | Uge) => true,
            Op::FCmp(Olt | Ole | Ult | Ule) => false,
            _ => return None,
        };
        let other = if a == q { b } else { a };
        let is_max = is_greater == (b == q);
        let op = if is_max { Intrinsic::MaxNum } else { Intrinsic::MinNum };
        // The other arm may be clamped already, at the far side of the limit.
        let is_clamped = || {
            let far = if is_max { Intrinsic::MinNum } else { Intrinsic::MaxNum };
            let [x, limit, _] = self.graph.as_op(other, Op::Intrinsic(far))?;
            let (near, far) = (self.graph.as_float(q)?, self.graph.as_float(limit)?);
            Some(x == p && if is_max { near <= far } else { far <= near })
        };
        let suits = compare.flags.contains(Flags::NNAN | Flags::NSZ)
            && (self.func.ignores_sign_of_zero(choice)
                || self.graph.as_float(q).is_some_and(f64::is_normal))
            && (a == q || b == q)
            && (other == p || is_clamped() == Some(true));
        let extremum = Opaque { op: Op::Intrinsic(op), result: compare.operand, ..compare };
        suits.then(|| self.graph.opaque(extremum, &[other, q]))
    }
}

/// Whether a call only computes a number from numbers, so that it may be made in any order.
pub fn is_pure_call(func: &Function, call: Value) -> bool {
    let (inst, barred) = (func.inst(call), FnFlags::CONVERGENT | FnFlags::NODUPLICATE);
    let Op::Call(signature) = inst.op else { return false };
    let is_number = |param: &Param| {
        matches!(param.ty, Type::Int(1..=64) | Type::Half | Type::Float | Type::Double)
    };
    !inst.has_side_effects()
        && !inst.memory_effects().reads
        && signature.attrs.flags.contains(FnFlags::NOUNWIND)
        && !signature.attrs.flags.intersects(barred)
        && !signature.params.is_empty()
        && signature.params.iter().chain([&signature.result]).all(is_number)
        && func.direct_callee(call).is_some()
}

/// How many low bits of an integer can matter, by way of sums, products and choices.
pub(super) fn used_bits(func: &Function, value: Value) -> u32 {
    const MAX_VALUES: usize = 64;
    let (all, mut most) = (func.ty(value).bits(), 0);
    // Each value, with how far it has been shifted right.
    let (mut seen, mut next) = (vec![(value, 0)], 0);
    while let Some(&(value, dropped)) = seen.get(next) {
        next += 1;
        for &user in func.users(value) {
            let count = func.args(user).get(1).and_then(|&count| func.as_uint(count));
            let found = match (func.inst(user).op, count) {
                _ if dropped >= all || seen.len() > MAX_VALUES => return all,
                (Op::Cast(CastOp::Trunc), _) if !func.flags(user).intersects(Flags::POISON) => {
                    most = most.max(dropped + func.ty(user).bits());
                    continue;
                }
                (Op::Binary(BinOp::Shl), Some(count @ ..64))
                    if !func.flags(user).intersects(Flags::POISON) =>
                {
                    most = most.max(dropped + all - count as u32);
                    continue;
                }
                (Op::Binary(BinOp::LShr | BinOp::AShr), Some(count @ ..64)) => {
                    (user, dropped + count as u32)
                }
                (Op::Phi | Op::Select | Op::Binary(BinOp::Add | BinOp::Sub | BinOp::Mul), _) => {
                    (user, dropped)
                }
                _ => return all,
            };
            if !seen.contains(&found) {
                seen.push(found);
            }
        }
    }
    most
}
