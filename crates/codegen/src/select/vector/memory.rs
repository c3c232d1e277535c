//! Vector loads and stores: contiguous, gathered and interleaved.

use super::super::memory::NO_ADDRESS;
use super::super::{Regs, Selected, Selector};
use heliac_ir::{CastOp, Intrinsic, Mve, Op, Type, Value};
use heliac_machine::{Bank, DataType, Inst, Mods, Number, Opcode, Operand, Shift};
use smallvec::smallvec;

fn bits(width: u32) -> DataType {
    DataType::new(Number::Bits, width)
}

impl Selector<'_> {
    pub(super) fn is_narrow_load(&self, value: Value) -> bool {
        matches!(self.func.op(value), Some(Op::Load(_) | Op::Intrinsic(Intrinsic::MaskedLoad)))
            && !self.ty(value).is_mask()
    }

    /// The element size at which a whole vector is moved. A predicate has a bit for each byte, so
    /// any size that is aligned and no wider than the lanes would do; the lanes' own is kept under
    /// a mask, and the widest is taken otherwise, as it reaches furthest.
    fn access_width(&self, access: Value, ty: Type, is_masked: bool) -> u32 {
        let aligned = 8 * self.func.inst(access).details.align.clamp(1, 4);
        if is_masked || self.in_tail_predicated_loop() {
            aligned.min(ty.element_bits())
        } else {
            aligned
        }
    }

    pub(super) fn vector_load(&self, load: Value) -> Selected {
        let (args, ty) = (self.func.args(load), self.ty(load));
        let mask = args.get(1).copied();
        let emit = |inst: Inst| {
            let inst = self.at_address(inst, args[0], 0);
            self.emit(mask.into_iter().fold(inst, |inst, mask| self.under(inst, mask)))
        };
        // Inactive lanes are loaded as zero.
        let filler = args
            .get(2)
            .copied()
            .filter(|&filler| !self.func.is_undefined(filler) && !self.func.is_zero(filler));
        if ty.bits() == 128 {
            let width = self.access_width(load, ty, mask.is_some());
            let inst = self.inst(Opcode::Vldr, &NO_ADDRESS).typed(DataType::int(false, width));
            let loaded = emit(inst.converting(bits(width)));
            return Ok(smallvec![match (filler, mask) {
                (Some(filler), Some(mask)) if !self.is_implicit_mask(mask) => {
                    self.op(Opcode::Vpsel, ops![loaded, self.reg(filler), self.predicate(mask)])
                }
                _ => loaded,
            }]);
        }
        let is_aligned = 8 * self.func.inst(load).details.align >= ty.element_bits();
        if ty.is_mask() || filler.is_some() || !is_aligned {
            return self.no_rule();
        }
        let mut widened = [None, None];
        for &user in self.func.users(load) {
            let (Op::Cast(cast @ (CastOp::ZExt | CastOp::SExt)), 128, ..=32) =
                (self.func.inst(user).op, self.ty(user).bits(), self.ty(user).element_bits())
            else {
                return self.no_rule();
            };
            let signed = cast == CastOp::SExt;
            let loaded = *widened[usize::from(signed)].get_or_insert_with(|| {
                let inst =
                    self.inst(Opcode::VldrWiden, &NO_ADDRESS).converting(bits(ty.element_bits()));
                emit(inst.typed(DataType::int(signed, self.ty(user).element_bits())))
            });
            self.define(user, &[loaded]);
        }
        Ok(Regs::new())
    }

    pub(super) fn vector_store(&self, store: Value) -> Selected {
        let args = self.func.args(store);
        let (ty, mask) = (self.ty(args[0]), args.get(2).copied());
        let is_aligned = 8 * self.func.inst(store).details.align >= ty.element_bits();
        let inst = if ty.bits() == 128 {
            let width = self.access_width(store, ty, mask.is_some());
            let inst = self.inst_with(Opcode::Vstr, self.reg(args[0]).into(), &NO_ADDRESS);
            inst.typed(bits(width)).converting(bits(width))
        } else if let Some(wide) =
            self.widened_source(args[0]).filter(|_| is_aligned && !ty.is_mask())
        {
            let inst = self.inst_with(Opcode::VstrNarrow, wide.into(), &NO_ADDRESS);
            inst.typed(bits(128 / ty.lanes())).converting(bits(ty.element_bits()))
        } else {
            return self.no_rule();
        };
        let inst = self.at_address(inst, args[1], 0);
        self.emit(mask.into_iter().fold(inst, |inst, mask| self.under(inst, mask)));
        Ok(Regs::new())
    }

    /// A whole vector whose lanes end in those of a narrow one.
    fn widened_source(&self, narrow: Value) -> Option<heliac_machine::Reg> {
        let lanes = self.ty(narrow).lanes();
        if !matches!(lanes, 4 | 8) {
            return None;
        }
        if let Some(constant) = self.func.as_const(narrow) {
            let lane =
                |at: u32| constant.member(at.into()).and_then(|lane| lane.as_uint()).unwrap_or(0);
            return Some(
                self.vector_of_bits((0..lanes).map(|at| lane(at) << (at * 128 / lanes)).sum()),
            );
        }
        let wide = self.func.as_cast(narrow, CastOp::Trunc)?;
        (self.ty(wide).bits() == 128).then(|| self.reg(wide))
    }

    /// Gathers and scatters, from their arguments without the predicate.
    pub(super) fn scattered_access(&self, value: Value, op: Mve, args: &[Value]) -> Selected<Inst> {
        let reg = |index: usize| self.reg(args[index]);
        let number = |index: usize| self.immediate(args[index]);
        let width = |index: usize| self.ty(args[index]).element_bits();
        let scaled = |inst: Inst, at: usize| {
            let shift = Some((Shift::Uxtw, number(at + 1)? as u8));
            Ok(inst.converting(bits(number(at)? as u32)).shifted(shift))
        };
        let inst = match op {
            Mve::VldrGatherOffset => {
                let lanes = self.ty(value).element_bits();
                let signed = number(4)? == 0 && (number(2)? as u32) < lanes;
                scaled(
                    self.inst(Opcode::Gather, ops![reg(0), reg(1)])
                        .typed(DataType::int(signed, lanes)),
                    2,
                )?
            }
            Mve::VstrScatterOffset => scaled(
                Inst::new(Opcode::Scatter, ops![reg(2), reg(0), reg(1)]).typed(bits(width(2))),
                3,
            )?,
            _ => {
                let moves = matches!(op, Mve::VldrGatherBaseWb | Mve::VstrScatterBaseWb);
                let base = if moves { self.updating(reg(0)) } else { reg(0).into() };
                let inst = match args.get(2) {
                    Some(_) => Inst::new(Opcode::ScatterBase, ops![reg(2), base, number(1)?])
                        .typed(bits(width(0))),
                    None => self
                        .inst(Opcode::GatherBase, ops![base, number(1)?])
                        .typed(DataType::int(false, width(0))),
                };
                inst.converting(bits(width(0))).with(Mods::PRE_INDEX.when(moves))
            }
        };
        Ok(self.as_access(inst))
    }

    pub(super) fn interleaved_load(&self, value: Value, count: usize) -> Regs {
        let op = if count == 2 { Opcode::Vld2 } else { Opcode::Vld4 };
        let width = self.ty(value).member(0).map_or(32, |(vector, _)| vector.element_bits());
        let mut operands: Vec<Operand> = (0..count).map(|_| self.def(Bank::Vector)).collect();
        operands.extend(ops![self.reg(self.func.args(value)[0]), 0, -1]);
        let tuple = self.emit_all(self.as_access(Inst::new(op, &operands).typed(bits(width))));
        tuple.iter().map(|&member| self.copy(member)).collect()
    }

    /// One stage of an interleaved store, or all of them if the others come just before.
    pub(super) fn interleaved_store(&self, store: Value) -> Selected {
        let inst = self.func.inst(store);
        let (&stage, shared) = inst.args.split_last().expect("it has a stage");
        let count = shared.len() - 1;
        let mut earlier = std::iter::successors(self.func.previous_inst(store), |&at| {
            self.func.previous_inst(at)
        });
        let stages: Vec<Value> = (0..count as i32 - 1)
            .rev()
            .map_while(|number| {
                let other = earlier.next().filter(|&other| self.func.inst(other).op == inst.op)?;
                let (&own, same) = self.func.args(other).split_last()?;
                (same == shared && self.int(own) == Some(number)).then_some(other)
            })
            .collect();
        let mut stage = self.immediate(stage)?;
        if stages.len() + 1 == count && stage + 1 == count as i32 {
            stages.iter().for_each(|&other| self.absorbed.borrow_mut()[other] = true);
            stage = -1;
        }
        let mut operands: Vec<Operand> =
            shared[1..].iter().map(|&v| self.copy(self.reg(v)).into()).collect();
        operands.extend(ops![self.reg(shared[0]), 0, stage]);
        let op = if count == 2 { Opcode::Vst2 } else { Opcode::Vst4 };
        self.emit(
            self.as_access(Inst::new(op, &operands).typed(bits(self.ty(shared[1]).element_bits()))),
        );
        Ok(Regs::new())
    }
}
