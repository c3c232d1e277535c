//! Rules for Helium.

mod arithmetic;
mod constants;
mod intrinsics;
mod lanes;
mod memory;
mod predicates;
mod reductions;

use super::float::Fused;
use super::{Selected, Selector};
use heliac_ir::{BinOp, CastOp, Constant, Flags, Intrinsic, Op, Type, Value};
use heliac_machine::{Bank, DataType, Guard, Inst, Mods, Number, Opcode, Operand, Reg, Traits};
use heliac_target::Features;
use smallvec::smallvec;

/// The data type of a vector's lanes: `number`, or floating point if they are.
fn lane_type(ty: Type, number: Number) -> DataType {
    DataType::new(if ty.is_float() { Number::Float } else { number }, ty.element_bits())
}

fn signedness(signed: bool) -> Number {
    if signed { Number::Signed } else { Number::Unsigned }
}

impl Selector<'_> {
    pub(super) fn vector(&self, value: Value) -> Selected {
        let (inst, ty) = (self.func.inst(value), self.ty(value));
        let args = &inst.args[..];
        if !self.has(Features::MVE) {
            return self.no_rule();
        }
        let result = match inst.op {
            Op::Load(_) | Op::Intrinsic(Intrinsic::MaskedLoad) => return self.vector_load(value),
            Op::Store(_) | Op::Intrinsic(Intrinsic::MaskedStore) => {
                return self.vector_store(value);
            }
            _ if ty.is_mask() => self.define_predicate(value)?,
            _ if ty.is_vector() && ty.bits() != 128 => return self.no_rule(),
            Op::Cast(CastOp::ZExt | CastOp::SExt) if self.is_narrow_load(args[0]) => {
                // The load defines this value when its turn comes.
                self.promise(args[0]);
                return Ok(smallvec![]);
            }
            Op::Cast(CastOp::Bitcast) => self.predicate_to_number(args[0]),
            Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr) => self.reg(args[0]),
            Op::ExtractElement => return self.extract_lane(value),
            Op::InsertElement => self.insert_lane(args[0], args[1], args[2])?,
            Op::Select => self.vector_select(value),
            _ if let Some(total) = self.reduction(value) => return Ok(total),
            _ if let Some(inst) = self.conditional_operation(value) => self.emit_vector(inst)?,
            _ if let Some(inst) = self.lane_operation(value) => self.emit_vector(inst)?,
            Op::Shuffle(lanes) => self.shuffle(args[0], args[1], &lanes)?,
            Op::Intrinsic(Intrinsic::Mve(op)) => return self.helium_intrinsic(value, op, false),
            Op::Intrinsic(Intrinsic::MvePredicated(op)) => {
                return self.helium_intrinsic(value, op, true);
            }
            _ => return self.no_rule(),
        };
        Ok(smallvec![result])
    }

    /// Appends an instruction, unless it needs floating point that the core's Helium lacks.
    fn emit_vector(&self, inst: Inst) -> Selected<Reg> {
        let is_arithmetic = inst.ty.is_float() && inst.op != Opcode::VmovImm;
        if (is_arithmetic && !self.has(Features::MVE_FP)) || !self.has(inst.op.row().needs) {
            return self.no_rule();
        }
        Ok(self.emit(inst))
    }

    /// The scalar in every lane of `value`, in a core register.
    fn scalar_of(&self, value: Value) -> Option<Reg> {
        if !self.is_splat(value) {
            return None;
        }
        Some(match self.func.as_splat(value) {
            Some(scalar) => self.word(scalar),
            None => self.number(self.repeated_word(value)?),
        })
    }

    /// The bits of the lane that a constant repeats.
    fn repeated_word(&self, value: Value) -> Option<i32> {
        match self.func.as_const(value)?.splat_value()?.kind {
            heliac_ir::ConstKind::Float(bits) => Some(bits as i32),
            heliac_ir::ConstKind::Int(bits) => Some(bits as i32),
            _ => None,
        }
    }

    fn is_splat(&self, value: Value) -> bool {
        self.ty(value).element_bits() <= 32
            && (self.func.as_splat(value).is_some() || self.repeated_word(value).is_some())
    }

    /// An instruction of two sources, with a splat as a scalar where the opcode has that form.
    fn two_source(&self, op: Opcode, left: Value, right: Value) -> Inst {
        let row = op.row();
        let takes_scalar =
            matches!(row.kinds[2], heliac_machine::Kind::Reg(_, set) if set.contains(Reg::r(0)));
        let swaps =
            row.traits.contains(Traits::COMMUTES) && self.is_splat(left) && !self.is_splat(right);
        let (left, right) = if swaps { (right, left) } else { (left, right) };
        match takes_scalar.then(|| self.scalar_of(right)).flatten() {
            Some(scalar) => self.inst(op, ops![self.reg(left), scalar]).with(Mods::SCALAR_OPERAND),
            None => self.inst(op, ops![self.reg(left), self.reg(right)]),
        }
    }

    /// Puts `inst` under `mask`, unless that is known to hold in every lane.
    fn under(&self, inst: Inst, mask: Value) -> Inst {
        match self.active_lanes(mask) {
            Some(mask) => inst.guarded(Guard::Lanes(mask)),
            None => inst,
        }
    }

    /// Makes the lanes that `inst` skips come from `inactive`.
    fn merging(&self, mut inst: Inst, inactive: Value) -> Inst {
        if let (Operand::Def(def), false) = (inst.operands[0], self.func.is_undefined(inactive)) {
            inst.operands[0] = Operand::tied(def, self.reg(inactive));
        }
        inst
    }

    fn vector_select(&self, select: Value) -> Reg {
        let (mut mask, mut yes, mut no) = self.func.as_select(select).expect("it is a select");
        if self.is_merge[select] {
            // `vpsel` would leave the lanes past the end as they were in its own register.
            let moved = || self.tied(Opcode::Vmov, self.reg(no), ops![self.reg(yes)]);
            return self
                .emit(self.under(self.merged_operation(yes, no).unwrap_or_else(moved), mask));
        }
        if let Some(inst) = self.saturating_select(select) {
            return self.emit(inst);
        }
        if !self.ty(mask).is_vector() {
            let (yes, no) = (self.reg(yes), self.reg(no));
            let all =
                self.join_words(&[self.choose_numbers(self.flags(mask), -1, 0)], Bank::Predicate);
            return self.op(Opcode::Vpsel, ops![yes, no, all]);
        }
        if let Some(inverted) = self.func.as_not(mask) {
            (mask, yes, no) = (inverted, no, yes);
        }
        if self.is_implicit_mask(mask) {
            return self.reg(yes);
        }
        if self.ends_at(no, select, yes)
            && let Some(inst) = self.merged_operation(yes, no)
        {
            return self.emit(self.under(inst, mask));
        }
        self.op(Opcode::Vpsel, ops![self.reg(yes), self.reg(no), self.predicate(mask)])
    }

    /// Whether `value` is last used by `select` or by `operation`, so that they may overwrite it.
    fn ends_at(&self, value: Value, select: Value, operation: Value) -> bool {
        let block = self.func.block_of(select);
        let is_earlier = |&user: &Value| {
            user == select
                || user == operation
                || (self.func.block_of(user) == block
                    && self.func.inst(user).op != Op::Phi
                    && heliac_analysis::comes_before(self.func, user, select))
        };
        self.is_made_each_time(value) && self.func.users(value).iter().all(is_earlier)
    }

    /// Whether no later iteration reads the same `value`.
    fn is_made_each_time(&self, value: Value) -> bool {
        let in_loop = self.forest.loop_of(self.current.get().1).is_some();
        self.is_in_this_loop(value) || !in_loop && self.func.params().contains(&value)
    }

    /// Whether the one user of `value` may overwrite it.
    fn is_spare(&self, value: Value) -> bool {
        self.func.has_one_use(value) && self.is_made_each_time(value)
    }

    /// Whether `op` with `value` as its second operand gives its first.
    fn is_neutral(&self, op: BinOp, flags: Flags, value: Value) -> bool {
        let float = self.func.as_const(value).and_then(Constant::as_float);
        match op {
            BinOp::Add | BinOp::Sub | BinOp::Or | BinOp::Xor => self.func.is_zero(value),
            BinOp::Mul => self.func.as_int(value) == Some(1),
            BinOp::And => self.func.as_int(value) == Some(-1),
            BinOp::FMul => float == Some(1.0),
            BinOp::FAdd | BinOp::FSub => float.is_some_and(|zero| {
                zero == 0.0
                    && (flags.contains(Flags::NSZ)
                        || zero.is_sign_negative() == (op == BinOp::FAdd))
            }),
            _ => false,
        }
    }

    /// `x + (p ? y : 0)` and its like, as `x + y` in the lanes of `p`.
    fn conditional_operation(&self, value: Value) -> Option<Inst> {
        let (Op::Binary(op), &[left, right]) = (self.func.op(value)?, self.func.args(value)) else {
            return None;
        };
        let orders = [(left, right), (right, left)];
        let mut orders = orders.into_iter().take(1 + usize::from(op.is_commutative()));
        let (kept, mask, operand) = orders.find_map(|(kept, choice)| {
            let (mask, yes, no) = self.func.as_select(choice)?;
            let applies = self.ty(mask).is_mask()
                && !self.is_implicit_mask(mask)
                && self.is_neutral(op, self.func.flags(value), no)
                && self.is_foldable(choice)
                && self.ends_at(kept, value, value);
            applies.then_some((kept, mask, yes))
        })?;
        let may_fuse =
            (self.func.flags(value) & self.func.flags(operand)).contains(Flags::CONTRACT);
        if let Some((first, second)) = self.folded(operand, BinOp::FMul)
            && may_fuse
            && op != BinOp::FMul
            && self.ty(value).element_bits() <= 32
        {
            let fused = Fused { first, second, addend: kept, subtracts: op == BinOp::FSub };
            return Some(self.under(self.accumulating_fused(fused), mask));
        }
        let inst = self.plain_operation(op, kept, operand)?;
        Some(self.under(self.merging(inst, kept), mask))
    }

    /// The one instruction that computes `value`, made to keep the other lanes of `inactive`.
    fn merged_operation(&self, value: Value, inactive: Value) -> Option<Inst> {
        if !self.is_foldable(value) {
            return None;
        }
        let inst = self.lane_operation(value).filter(|inst| inst.is(Traits::PREDICABLE))?;
        let is_legal = self.has(Features::MVE_FP) || !inst.ty.is_float();
        match inst.operands[0] {
            Operand::Tied { source, .. } => {
                (is_legal && source == self.reg(inactive)).then_some(inst)
            }
            _ => is_legal.then(|| self.merging(inst, inactive)),
        }
    }
}
