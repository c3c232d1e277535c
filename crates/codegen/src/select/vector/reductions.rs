//! Reductions across lanes, into core registers.

use super::super::{Regs, Selector};
use heliac_ir::{BinOp, CastOp, Intrinsic, Mve, Op, Value};
use heliac_machine::{Bank, DataType, Inst, Mods, Opcode, Operand};

/// A sum over lanes, of one vector or of the products of two.
struct LaneSum<'a> {
    op: Opcode,
    ty: DataType,
    mods: Mods,
    vectors: smallvec::SmallVec<[Value; 2]>,
    /// What it starts from, as words; empty for zero.
    start: &'a [Value],
    mask: Option<Value>,
}

impl Selector<'_> {
    fn as_lane_sum(&self, value: Value) -> Option<LaneSum<'_>> {
        let inst = self.func.as_inst(value)?;
        let (op, args, mask) = match inst.op {
            Op::Intrinsic(Intrinsic::ReduceAdd) => return self.as_generic_sum(inst.args[0]),
            Op::Intrinsic(Intrinsic::Mve(op)) => (op, &inst.args[..], None),
            Op::Intrinsic(Intrinsic::MvePredicated(op)) => {
                inst.args.split_last().map(|(&mask, args)| (op, args, Some(mask)))?
            }
            _ => return None,
        };
        let opcode = match op {
            Mve::Addv => Opcode::Vaddv,
            Mve::Addlv => Opcode::Vaddlv,
            Mve::Vmldava => Opcode::Vmladav,
            Mve::Vmlldava => Opcode::Vmlaldav,
            Mve::Vrmlldavha => Opcode::Vrmlaldavh,
            _ => return None,
        };
        let is_set = |index: usize| !self.func.is_zero(args[index]);
        let (unsigned, mods, start, vectors) = match op {
            Mve::Addv | Mve::Addlv => (is_set(1), Mods::empty(), &args[..0], &args[..1]),
            _ => {
                let (start, vectors) = args[3..].split_at(args.len() - 5);
                (
                    is_set(0),
                    Mods::SUBTRACT.when(is_set(1)) | Mods::EXCHANGE.when(is_set(2)),
                    start,
                    vectors,
                )
            }
        };
        let start = if start.iter().all(|&word| self.func.is_zero(word)) { &[] } else { start };
        let ty = DataType::int(!unsigned, self.ty(vectors[0]).element_bits());
        Some(LaneSum { op: opcode, ty, mods, vectors: vectors.into(), start, mask })
    }

    /// The low bits of a sum do not depend on how its terms are extended.
    fn as_generic_sum(&self, mut vector: Value) -> Option<LaneSum<'_>> {
        let ty = self.ty(vector);
        if ty.bits() != 128 || ty.element_bits() > 32 {
            return None;
        }
        let mut mask = None;
        if let Some((test, yes, no)) = self.func.as_select(vector)
            && self.ty(test).is_mask()
            && self.func.is_zero(no)
            && self.is_foldable(vector)
        {
            (mask, vector) = (Some(test), yes);
        }
        let (op, vectors) = match self.folded(vector, BinOp::Mul) {
            Some((a, b)) => (Opcode::Vmladav, smallvec::smallvec![a, b]),
            None => (Opcode::Vaddv, smallvec::smallvec![vector]),
        };
        let ty = DataType::int(false, ty.element_bits());
        Some(LaneSum { op, ty, mods: Mods::empty(), vectors, start: &[], mask })
    }

    fn emit_lane_sum(&self, sum: &LaneSum<'_>, start: &[heliac_machine::Reg]) -> Regs {
        let words = if matches!(sum.op, Opcode::Vaddv | Opcode::Vmladav) { 1 } else { 2 };
        let result = |word: usize| {
            start.get(word).map_or_else(|| self.def(Bank::Core), |&reg| self.updating(reg))
        };
        let vectors = sum.vectors.iter().map(|&vector| Operand::from(self.reg(vector)));
        let operands: Vec<Operand> = (0..words).map(result).chain(vectors).collect();
        let inst = Inst::new(sum.op, &operands).typed(sum.ty).with(sum.mods);
        self.emit_all(sum.mask.into_iter().fold(inst, |inst, mask| self.under(inst, mask)))
    }

    /// The pair from which an `i64` is put together, as `high << 32 | low`.
    fn as_joined_pair(&self, value: Value) -> Option<Value> {
        let (a, b) = self.func.as_binary(value, BinOp::Or)?;
        let member = |wide, index: u32| {
            let word = self.func.as_cast(wide, CastOp::ZExt)?;
            let Op::ExtractValue(path) = self.func.op(word)? else { return None };
            (path[..] == [index] && self.func.has_one_use(word)).then(|| self.func.args(word)[0])
        };
        [(a, b), (b, a)].into_iter().find_map(|(high, low)| {
            let (high, _) =
                self.func.as_binary(high, BinOp::Shl).filter(|&(_, n)| self.int(n) == Some(32))?;
            member(high, 1)
                .filter(|&pair| member(low, 0) == Some(pair) && self.func.users(pair).len() == 2)
        })
    }

    /// `total + term` in one instruction, if `term` is a sum over lanes from zero.
    pub(in crate::select) fn accumulate_lanes(&self, total: Value, term: Value) -> Option<Regs> {
        let term = self.as_joined_pair(term).unwrap_or(term);
        let is_local = self.func.block_of(term) == Some(self.current.get().1);
        // The rounding form keeps more bits of its total than it shows.
        let sum = self
            .as_lane_sum(term)
            .filter(|sum| sum.start.is_empty() && sum.op != Opcode::Vrmlaldavh)?;
        is_local.then(|| self.emit_lane_sum(&sum, &self.regs(total)))
    }

    pub(super) fn reduction(&self, value: Value) -> Option<Regs> {
        if let Some(sum) = self.as_lane_sum(value) {
            let start: Regs = sum.start.iter().map(|&word| self.reg(word)).collect();
            return Some(self.emit_lane_sum(&sum, &start));
        }
        let (Op::Intrinsic(intrinsic), &[vector]) = (self.func.op(value)?, self.func.args(value))
        else {
            return None;
        };
        let width = self.ty(vector).element_bits();
        if self.ty(vector).bits() != 128 || width > 32 {
            return None;
        }
        // The instruction reads only a lane's width of its scalar.
        let least = 1_i32 << (width - 1);
        let (op, signed, start) = match intrinsic {
            Intrinsic::ReduceSMax => (Opcode::Vmaxv, true, least),
            Intrinsic::ReduceSMin => (Opcode::Vminv, true, least.wrapping_sub(1)),
            Intrinsic::ReduceUMax => (Opcode::Vmaxv, false, 0),
            Intrinsic::ReduceUMin => (Opcode::Vminv, false, -1),
            _ => return None,
        };
        let inst = self.tied(op, self.number(start), ops![self.reg(vector)]);
        Some(self.emit_all(inst.typed(DataType::int(signed, width))))
    }
}
