//! Compares, and the selects that read them.
//!
//! The flags hold no value of their own: a compare is made again next to each of its users. A rule
//! fetches its other operands first, then calls [`Selector::flags`].

use super::widths::Extension;
use super::{Regs, Selector};
use heliac_ir::{BinOp, Flags, FloatPred, IntPred, Intrinsic, Op, Type, Value};
use heliac_machine::{
    Bank, Cond, DataType, Guard, Inst, Mods, Opcode, Operand, Part, Reg, is_operand_immediate,
};
use heliac_target::Features;
use smallvec::smallvec;

/// The condition of a scalar or vector compare that is `predicate`, among those that vectors and
/// `vsel` have.
pub(super) fn float_condition(predicate: FloatPred, no_nan: bool) -> Option<Cond> {
    use FloatPred::*;
    Some(match (predicate, no_nan) {
        (Oeq, _) | (Ueq, true) => Cond::Eq,
        (Une, _) | (One, true) => Cond::Ne,
        (Ogt, _) | (Ugt, true) => Cond::Gt,
        (Oge, _) | (Uge, true) => Cond::Ge,
        (Ult, _) | (Olt, true) => Cond::Lt,
        (Ule, _) | (Ole, true) => Cond::Le,
        _ => return None,
    })
}

fn condition(predicate: IntPred) -> Cond {
    use Cond::*;
    [Eq, Ne, Hi, Hs, Lo, Ls, Gt, Ge, Lt, Le][predicate as usize]
}

/// The same test against the neighbouring constant, where there is one.
fn neighbour(predicate: IntPred, constant: i32) -> Option<(IntPred, i32)> {
    use IntPred::*;
    let unsigned = constant as u32;
    Some(match predicate {
        Slt => (Sle, constant.checked_sub(1)?),
        Sge => (Sgt, constant.checked_sub(1)?),
        Sle => (Slt, constant.checked_add(1)?),
        Sgt => (Sge, constant.checked_add(1)?),
        Ult => (Ule, unsigned.checked_sub(1)? as i32),
        Uge => (Ugt, unsigned.checked_sub(1)? as i32),
        Ule => (Ult, unsigned.checked_add(1)? as i32),
        Ugt => (Uge, unsigned.checked_add(1)? as i32),
        Eq | Ne => return None,
    })
}

impl Selector<'_> {
    /// Whether `value` is a compare that is better made again here than kept as a number.
    pub(super) fn is_compare_here(&self, value: Value) -> bool {
        let Some(Op::ICmp(_) | Op::FCmp(_)) = self.func.op(value) else { return false };
        let args = self.func.args(value);
        let is_cheap = self.ty(args[0]).bits() == 32 && self.func.is_zero(args[1]);
        !self.ty(value).is_vector()
            && (self.func.block_of(value) == Some(self.current.get().1)
                || self.is_foldable(value)
                || (is_cheap && !self.ty(args[0]).is_float()))
    }

    /// Sets the flags, and gives the condition under which the `i1` is true.
    pub(super) fn flags(&self, value: Value) -> Cond {
        if self.is_compare_here(value) {
            return self.compare(value);
        }
        if let Some(inverted) = self.func.as_not(value).filter(|&v| self.func.as_not(v).is_none()) {
            return self.flags(inverted).inverse();
        }
        // With one user, any outcome of the test is a frozen one.
        if self.func.op(value) == Some(Op::Freeze) && self.is_foldable(value) {
            return self.flags(self.func.args(value)[0]);
        }
        if let Some(cond) = self.chain_compares(value) {
            return cond;
        }
        if let Some(Op::ExtractValue(_)) = self.func.op(value)
            && let Some(inst) = self.func.as_inst(self.func.args(value)[0])
            && let Op::Intrinsic(
                intrinsic @ (Intrinsic::SAddOverflow
                | Intrinsic::UAddOverflow
                | Intrinsic::SSubOverflow
                | Intrinsic::USubOverflow),
            ) = inst.op
        {
            return self.checked(intrinsic, inst.args[0], inst.args[1]).1;
        }
        let reg = self.reg(value);
        self.emit(match self.extensions[value] {
            Extension::Any => Inst::new(Opcode::Tst, ops![reg, 1]),
            _ => Inst::new(Opcode::Cmp, ops![reg, 0]),
        });
        Cond::Ne
    }

    /// The `and` or `or` of two compares under the same condition: the second is made only where
    /// the first leaves the answer open.
    fn chain_compares(&self, value: Value) -> Option<Cond> {
        let (first, second, is_and) =
            super::prepare::as_logical(self.func, value).filter(|_| self.is_foldable(value))?;
        let is_simple = |test| {
            self.is_compare_here(test)
                && self.func.as_icmp(test).is_some_and(|(_, left, _)| self.ty(left).bits() <= 32)
        };
        if !is_simple(first) || !is_simple(second) {
            return None;
        }
        let start = self.emitted.borrow().len();
        let (cond, other) = (self.compare(first), self.compare(second));
        let mut emitted = self.emitted.borrow_mut();
        if cond != other {
            emitted.truncate(start);
            return None;
        }
        emitted.last_mut()?.guard = Guard::If(if is_and { cond } else { cond.inverse() });
        Some(cond)
    }

    /// A compare's result as 0 or 1.
    pub(super) fn boolean(&self, value: Value) -> Reg {
        if let Some((IntPred::Slt, left, right)) = self.func.as_icmp(value)
            && self.func.is_zero(right)
            && self.ty(left).bits() >= 32
        {
            return self.shift(Opcode::Lsr, *self.regs(left).last().unwrap_or(&Reg::SP), 31);
        }
        self.choose_numbers(self.compare(value), 1, 0)
    }

    fn compare(&self, value: Value) -> Cond {
        let inst = self.func.inst(value);
        let (left, right) = (inst.args[0], inst.args[1]);
        let swaps = self.func.as_const(left).is_some() && self.func.as_const(right).is_none()
            || (self.as_shifted(left).is_some() && self.func.as_const(right).is_none());
        let (left, right) = if swaps { (right, left) } else { (left, right) };
        match inst.op {
            Op::FCmp(predicate) => {
                let predicate = if swaps { predicate.swapped() } else { predicate };
                self.compare_floats(predicate, left, right, inst.flags().contains(Flags::NNAN))
            }
            Op::ICmp(predicate) => {
                let predicate = if swaps { predicate.swapped() } else { predicate };
                if self.ty(left) == Type::I64 {
                    self.compare_wide(predicate, left, right)
                } else {
                    self.compare_words(predicate, left, right)
                }
            }
            _ => unreachable!("only compares are given"),
        }
    }

    fn compare_words(&self, predicate: IntPred, left: Value, right: Value) -> Cond {
        // Either extension keeps the unsigned order.
        let is_signed = |value| self.extensions[value] == Extension::Sign;
        let signed = predicate.is_signed()
            || (is_signed(left) && (is_signed(right) || self.int(right).is_some()));
        let extension = Extension::of(signed);
        let Some(constant) = self.int_as(right, extension) else {
            let inst = Inst::new(Opcode::Cmp, ops![self.extended(left, extension)]);
            self.emit(self.with_flexible(inst, right, extension));
            return condition(predicate);
        };
        // The subtraction's own flags answer this, where it does not overflow.
        if let (IntPred::Sgt | IntPred::Sle, 0) | (IntPred::Slt | IntPred::Sge, 1) =
            (predicate, constant)
            && let Some((whole, step)) = self.func.as_binary(left, BinOp::Add)
            && let Some(step @ -255..0) = self.int(step).filter(|_| self.ty(left) == Type::I32)
            && self.func.flags(left).contains(Flags::NSW)
            && self.func.block_of(left) == Some(self.current.get().1)
        {
            self.emit(Inst::new(Opcode::Cmp, ops![self.reg(whole), -step]));
            return if matches!(predicate, IntPred::Sgt | IntPred::Sge) {
                Cond::Gt
            } else {
                Cond::Le
            };
        }
        if let Some(cond) = self.test_range(predicate, left, right) {
            return cond;
        }
        if constant == 0 && predicate.is_equality() && self.test_bits(left) {
            return condition(predicate);
        }
        if let (IntPred::Slt, 0) | (IntPred::Sgt, -1) = (predicate, constant)
            && !self.is_extended(left, extension)
        {
            self.emit(Inst::new(
                Opcode::Tst,
                ops![self.reg(left), 1 << (self.ty(left).bits() - 1)],
            ));
            return if constant == 0 { Cond::Ne } else { Cond::Eq };
        }
        self.compare_constant(predicate, self.extended(left, extension), constant)
    }

    /// `x + c < n` in a narrow type asks whether `x` lies in a range, or outside one. Where `x` is
    /// extended, a whole register answers that without extending the sum.
    fn test_range(&self, predicate: IntPred, sum: Value, limit: Value) -> Option<Cond> {
        let (source, offset) = self.folded(sum, BinOp::Add).filter(|_| self.ty(sum).bits() < 32)?;
        let (modulus, limit) =
            (1 << self.ty(sum).bits().min(30), self.int_as(limit, Extension::Zero)?);
        let (count, is_inside) = match predicate {
            IntPred::Ult => (limit, true),
            IntPred::Ugt => (limit + 1, false),
            _ => return None,
        };
        let is_possible = self.extensions[source] == Extension::Zero && self.ty(sum).bits() <= 16;
        let start = (-self.int(offset).filter(|_| is_possible)?).rem_euclid(modulus);
        let (start, count, is_inside) = match start + count - modulus {
            ..=0 => (start, count, is_inside),
            end => (end, modulus - count, !is_inside),
        };
        let distance = self.add_constant(self.reg(source), -start);
        let cond = self.compare_constant(IntPred::Ult, distance, count);
        Some(if is_inside { cond } else { cond.inverse() })
    }

    /// Sets the zero flag by `value`, if it is an `and` that nothing else needs.
    fn test_bits(&self, value: Value) -> bool {
        let Some((a, b)) = self.folded(value, BinOp::And) else { return false };
        let inst = match self.int_as(b, Extension::Zero) {
            Some(mask) if is_operand_immediate(mask) => {
                Inst::new(Opcode::Tst, ops![self.reg(a), mask])
            }
            None if self.ty(value) == Type::I32 => {
                self.with_flexible(Inst::new(Opcode::Tst, ops![self.reg(a)]), b, Extension::Any)
            }
            _ => return false,
        };
        self.emit(inst);
        true
    }

    pub(super) fn compare_constant(&self, predicate: IntPred, left: Reg, constant: i32) -> Cond {
        let mut forms: smallvec::SmallVec<[_; 2]> = smallvec![(predicate, constant)];
        forms.extend(neighbour(predicate, constant));
        // A compare with zero may be shared with the instruction that made the value.
        forms.sort_by_key(|&(_, constant)| (constant != 0, !(0..256).contains(&constant)));
        for (predicate, constant) in forms {
            let (op, operand) = match constant.checked_neg() {
                _ if is_operand_immediate(constant) => (Opcode::Cmp, constant),
                Some(negated) if is_operand_immediate(negated) => (Opcode::Cmn, negated),
                _ => continue,
            };
            self.emit(Inst::new(op, ops![left, operand]));
            return match (predicate, constant) {
                (IntPred::Slt, 0) => Cond::Mi,
                (IntPred::Sge, 0) => Cond::Pl,
                (IntPred::Ugt, 0) => Cond::Ne,
                (IntPred::Ule, 0) => Cond::Eq,
                _ => condition(predicate),
            };
        }
        self.emit(Inst::new(Opcode::Cmp, ops![left, self.number(constant)]));
        condition(predicate)
    }

    fn compare_wide(&self, predicate: IntPred, left: Value, right: Value) -> Cond {
        use IntPred::*;
        // Words that are only sign-extended keep both of their orders.
        if [left, right].iter().all(|&side| heliac_analysis::sign_bits(self.func, side) > 32) {
            let low = self.in_register(self.low_half(left));
            return match self.low_half(right) {
                Operand::Imm(constant) => self.compare_constant(predicate, low, constant),
                other => {
                    self.emit(Inst::new(Opcode::Cmp, ops![low, other]));
                    condition(predicate)
                }
            };
        }
        let (a, b) = (self.halves(left), self.halves(right));
        match (predicate, self.func.as_int(right)) {
            (Slt | Sge, Some(0)) | (Sgt | Sle, Some(-1)) => {
                let constant = self.int(right).unwrap_or(0);
                self.compare_constant(predicate, self.in_register(a[1]), constant)
            }
            (Eq | Ne, Some(0)) => {
                let inst = self.inst(Opcode::Orr, ops![self.in_register(a[0]), self.operand(a[1])]);
                self.emit(inst.with(Mods::SETS_FLAGS));
                condition(predicate)
            }
            (Eq | Ne, _) => {
                let [low, high] = [0, 1].map(|half| {
                    Inst::new(Opcode::Cmp, ops![self.in_register(a[half]), self.operand(b[half])])
                });
                self.emit(low);
                self.emit(high.guarded(Guard::If(Cond::Eq)));
                condition(predicate)
            }
            _ => {
                // The zero flag speaks only of the high word, so the test must not read it.
                let swaps = matches!(predicate, Sgt | Sle | Ugt | Ule);
                let (a, b) = if swaps { (b, a) } else { (a, b) };
                let (a, b) =
                    (a.map(|half| self.in_register(half)), b.map(|half| self.operand(half)));
                self.emit(Inst::new(Opcode::Cmp, ops![a[0], b[0]]));
                self.emit(self.inst(Opcode::Sbc, ops![a[1], b[1]]).with(Mods::SETS_FLAGS));
                condition(if swaps { predicate.swapped() } else { predicate })
            }
        }
    }

    fn compare_floats(
        &self,
        predicate: FloatPred,
        left: Value,
        right: Value,
        no_nan: bool,
    ) -> Cond {
        use FloatPred::*;
        if matches!(predicate, True | False) {
            return self.compare_constant(IntPred::Ne, self.number((predicate == True).into()), 0);
        }
        let is_zero = self.func.as_const(right).and_then(|c| c.as_float()) == Some(0.0);
        let second = if is_zero { Operand::Imm(0) } else { self.reg(right).into() };
        let ty = DataType::float(self.ty(left).bits());
        self.emit(Inst::new(Opcode::Fcmp, ops![self.reg(left), second]).typed(ty));
        match predicate {
            _ if let Some(cond) = float_condition(predicate, no_nan) => cond,
            Ord => Cond::Vc,
            Uno => Cond::Vs,
            Olt => Cond::Mi,
            Ole => Cond::Ls,
            Ugt => Cond::Hi,
            Uge => Cond::Pl,
            _ => {
                // Unordered operands are made to look equal.
                let any = self.number(0);
                self.emit(Inst::new(Opcode::Cmp, ops![any, 0]).guarded(Guard::If(Cond::Vs)));
                if predicate == Ueq { Cond::Eq } else { Cond::Ne }
            }
        }
    }

    pub(super) fn choose_numbers(&self, cond: Cond, yes: i32, no: i32) -> Reg {
        self.choose(cond, yes.into(), no.into(), Bank::Core)
    }

    /// `yes` if the flags meet `cond`, or else `no`. In the core bank, either may be a number.
    pub(super) fn choose(&self, cond: Cond, yes: Operand, no: Operand, bank: Bank) -> Reg {
        if bank != Bank::Core {
            return self.choose_float(cond, self.in_register(yes), self.in_register(no), bank);
        }
        if !self.has(Features::V8_1M) {
            let swaps = no.imm().is_some() && yes.imm().is_none();
            let (cond, yes, no) = if swaps { (cond.inverse(), no, yes) } else { (cond, yes, no) };
            let inst = self.tied(Opcode::Mov, self.in_register(no), ops![self.operand(yes)]);
            return self.emit(inst.guarded(Guard::If(cond)));
        }
        let source = |operand| match operand {
            Operand::Imm(0) => operand,
            _ => self.in_register(operand).into(),
        };
        for (cond, yes, no) in [(cond, yes, no), (cond.inverse(), no, yes)] {
            let (op, second) = match (yes, no) {
                (_, Operand::Imm(1)) => (Opcode::Csinc, Operand::Imm(0)),
                (_, Operand::Imm(-1)) => (Opcode::Csinv, Operand::Imm(0)),
                _ => continue,
            };
            return self.emit(self.inst(op, &[source(yes), second]).on(cond));
        }
        self.emit(self.inst(Opcode::Csel, &[source(yes), source(no)]).on(cond))
    }

    fn choose_float(&self, cond: Cond, yes: Reg, no: Reg, bank: Bank) -> Reg {
        let ty = DataType::float(bank.bytes() * 8);
        let is_whole = bank == Bank::Single || self.has(Features::FP64);
        if is_whole && self.has(Features::FPV5) {
            for (cond, yes, no) in [(cond, yes, no), (cond.inverse(), no, yes)] {
                if matches!(cond, Cond::Eq | Cond::Ge | Cond::Gt | Cond::Vs) {
                    let inst = self.inst_in(bank, Opcode::Fsel, ops![yes, no]);
                    return self.emit(inst.typed(ty).on(cond));
                }
            }
        }
        let parts: &[Part] =
            if is_whole { &[Part::Whole] } else { &[Part::Single(0), Part::Single(1)] };
        parts.iter().fold(no, |old, &part| {
            let target = self.updating_part(old, part);
            let inst = self.inst_with(Opcode::Fmov, target, &[Operand::Use(yes, part)]);
            let ty = if is_whole { ty } else { DataType::float(32) };
            self.emit(inst.typed(ty).guarded(Guard::If(cond)))
        })
    }

    /// `sum + 1` where the compare holds, or else `sum`.
    pub(super) fn increment_if(&self, sum: Reg, compare: Value) -> Reg {
        let cond = self.flags(compare);
        self.emit(if self.has(Features::V8_1M) {
            self.inst(Opcode::Csinc, ops![sum, sum]).on(cond.inverse())
        } else {
            self.tied(Opcode::Add, sum, ops![sum, 1]).guarded(Guard::If(cond))
        })
    }

    /// `sum + (test ? term : 0)` as an add in an IT block, unless `csel` is there and the sum would
    /// have to be copied.
    pub(super) fn add_if(&self, sum: Value, choice: Value) -> Option<Reg> {
        let (test, yes, no) = self.func.as_select(choice)?;
        let (term, inverts) = [(yes, no, false), (no, yes, true)]
            .into_iter()
            .find(|arms| self.func.is_zero(arms.1))
            .map(|arms| (arms.0, arms.2))?;
        let is_plain = self.int(term).is_none() && self.as_shifted(term).is_none();
        if is_plain && !self.is_in_this_loop(sum) && self.has(Features::V8_1M) {
            return None;
        }
        let sum = self.reg(sum);
        let inst = match self.int(term) {
            Some(number) => self.tied(Opcode::Add, sum, ops![sum, self.operand(number.into())]),
            None => {
                self.with_flexible(self.tied(Opcode::Add, sum, ops![sum]), term, Extension::Any)
            }
        };
        let cond = self.flags(test);
        Some(self.emit(inst.guarded(Guard::If(if inverts { cond.inverse() } else { cond }))))
    }

    /// `other` as `base + 1`, `!base` or `-base`, which a select can do on the way.
    fn as_variation(&self, other: Value) -> Option<(Opcode, Value)> {
        let inst = self.func.as_inst(other).filter(|_| self.is_foldable(other))?;
        match (inst.op, &inst.args[..]) {
            (Op::Binary(BinOp::Add), &[base, n]) if self.int(n) == Some(1) => {
                Some((Opcode::Csinc, base))
            }
            (Op::Binary(BinOp::Xor), &[base, n]) if self.int(n) == Some(-1) => {
                Some((Opcode::Csinv, base))
            }
            (Op::Binary(BinOp::Sub), &[n, base]) if self.int(n) == Some(0) => {
                Some((Opcode::Csneg, base))
            }
            _ => None,
        }
    }

    /// `other` as `base` with one operation done to it, which an IT block can do in place.
    fn as_update(&self, other: Value, base: Value) -> Option<Inst> {
        let inst = self.func.as_inst(other).filter(|_| self.is_foldable(other))?;
        let Op::Binary(op) = inst.op else { return None };
        let operand = match inst.args[..] {
            [left, right] if left == base => right,
            [left, right] if right == base && op.is_commutative() => left,
            _ => return None,
        };
        let opcode = match op {
            BinOp::Add => Opcode::Add,
            BinOp::Sub => Opcode::Sub,
            BinOp::And => Opcode::And,
            BinOp::Or => Opcode::Orr,
            BinOp::Xor => Opcode::Eor,
            _ => return None,
        };
        let base = self.reg(base);
        Some(match self.int(operand) {
            Some(negative @ -255..0) if op == BinOp::Add => {
                self.tied(Opcode::Sub, base, ops![base, -negative])
            }
            Some(number) => self.tied(opcode, base, ops![base, self.operand(number.into())]),
            None => {
                self.with_flexible(self.tied(opcode, base, ops![base]), operand, Extension::Any)
            }
        })
    }

    fn select_folding(&self, test: Value, yes: Value, no: Value) -> Option<Reg> {
        let cond = |inverts: bool| {
            let cond = self.flags(test);
            if inverts { cond.inverse() } else { cond }
        };
        for (plain, other, inverts) in [(yes, no, false), (no, yes, true)] {
            if let Some((op, base)) = self.as_variation(other).filter(|_| self.has(Features::V8_1M))
            {
                let first =
                    if self.func.is_zero(plain) { 0.into() } else { self.reg(plain).into() };
                let inst = self.inst(op, &[first, self.reg(base).into()]);
                return Some(self.emit(inst.on(cond(inverts))));
            }
            if let Some(inst) = self.as_update(other, plain) {
                return Some(self.emit(inst.guarded(Guard::If(cond(!inverts)))));
            }
        }
        None
    }

    /// The lesser or greater of two numbers that were compared, if neither a NaN nor the sign of a
    /// zero can tell the difference.
    fn float_extremum(&self, value: Value) -> Option<Reg> {
        let ((test, yes, no), ty) = (self.func.as_select(value)?, self.ty(value));
        let (Op::FCmp(predicate), &[left, right]) = (self.func.op(test)?, self.func.args(test))
        else {
            return None;
        };
        let flags = self.func.flags(value) | self.func.flags(test);
        let number = |value| self.func.as_const(value).and_then(|constant| constant.as_float());
        let is_nonzero = |value| number(value).is_some_and(f64::is_normal);
        // Given one quiet NaN the instruction picks the other operand, and so may the select.
        let is_computed = |value| {
            use BinOp::*;
            matches!(self.func.op(value), Some(Op::Binary(FAdd | FSub | FMul | FDiv)))
        };
        let is_ordered =
            matches!(predicate, FloatPred::Olt | FloatPred::Ole | FloatPred::Ogt | FloatPred::Oge);
        let (on_nan, other) = if is_ordered { (no, yes) } else { (yes, no) };
        let is_possible = (flags.contains(Flags::NNAN)
            || (is_nonzero(on_nan) && is_computed(other)))
            && (self.func.ignores_sign_of_zero(value) || is_nonzero(yes) || is_nonzero(no))
            && ty.is_float()
            && self.has_arithmetic(ty)
            && self.has(Features::FPV5)
            && [(left, right), (right, left)].contains(&(yes, no));
        let takes_greater = match float_condition(predicate, true).filter(|_| is_possible)? {
            Cond::Gt | Cond::Ge => yes == left,
            Cond::Lt | Cond::Le => yes == right,
            _ => return None,
        };
        let op = if takes_greater { Opcode::Fmaxnm } else { Opcode::Fminnm };
        Some(self.float_op(op, ty, ops![self.reg(yes), self.reg(no)]))
    }

    pub(super) fn select(&self, value: Value) -> Regs {
        if let Some(extremum) = self.float_extremum(value) {
            return smallvec![extremum];
        }
        let (test, yes, no) = self.func.as_select(value).expect("the value is a select");
        let (ty, extension) = (self.ty(value), self.extensions[value]);
        let is_word = ty.is_int() && ty.bits() <= 32;
        if is_word
            && extension == Extension::Any
            && let Some(result) = self.select_folding(test, yes, no)
        {
            return smallvec![result];
        }
        let operands = |arm: Value| -> smallvec::SmallVec<[Operand; 2]> {
            match self.int_as(arm, extension) {
                Some(number) if ty.bits() <= 32 => smallvec![number.into()],
                _ if ty == Type::I64 => self.halves(arm).into(),
                _ => self.regs_as(arm, extension).into_iter().map(Operand::from).collect(),
            }
        };
        let (yes, no) = (operands(yes), operands(no));
        let cond = self.flags(test);
        let arms = yes.into_iter().zip(no).zip(self.banks(ty));
        arms.map(|((yes, no), bank)| self.choose(cond, yes, no, bank)).collect()
    }
}
