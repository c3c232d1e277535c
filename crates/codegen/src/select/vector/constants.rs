//! Vector constants.

use super::super::Selector;
use heliac_ir::{ConstKind, Constant};
use heliac_machine::{Bank, DataType, Inst, Number, Opcode, PoolEntry, Reg, is_float_immediate};
use heliac_target::Features;

/// The bits of a vector's lanes. An undefined lane repeats a defined one.
fn bits_of(constant: &Constant) -> Option<u128> {
    let (lanes, width) = (constant.ty.lanes(), 128 / constant.ty.lanes());
    let lane = |index: u32| match constant.member(index.into())?.kind {
        ConstKind::Int(1) if constant.ty.is_mask() => Some(Some(heliac_ir::low_mask(width))),
        ConstKind::Int(bits) => Some(Some(bits)),
        ConstKind::Float(bits) => Some(Some(bits.into())),
        ConstKind::Undef | ConstKind::Poison => Some(None),
        _ => None,
    };
    let values: Vec<Option<u128>> = (0..lanes).map(lane).collect::<Option<_>>()?;
    let filler = values.iter().find_map(|&value| value).unwrap_or(0);
    Some(
        (0..)
            .zip(values)
            .fold(0, |bits, (at, value)| bits | value.unwrap_or(filler) << (at * width)),
    )
}

/// The low `width` bits, if the whole repeats them.
fn repeated(bits: u128, width: u32) -> Option<u64> {
    (bits.rotate_left(width) == bits).then_some((bits & heliac_ir::low_mask(width)) as u64)
}

/// The lane width and lane of a pattern that has one byte set in each 16 or 32 bits.
pub(super) fn as_shifted_byte(bits: u128) -> Option<(u32, i32)> {
    [16, 32].into_iter().find_map(|width| {
        let lane = repeated(bits, width)?;
        (0..width).step_by(8).any(|at| lane & !(0xff << at) == 0).then_some((width, lane as i32))
    })
}

/// The same, or a byte followed by ones: all that `vmov` and `vmvn` take at 16 and 32 bits.
fn as_move_immediate(bits: u128) -> Option<(u32, i32)> {
    let with_ones =
        repeated(bits, 32).filter(|lane| lane & !0xff00 == 0xff || lane & !0xff_0000 == 0xffff);
    as_shifted_byte(bits).or(with_ones.map(|lane| (32, lane as i32)))
}

/// One bit for each byte, if every byte is all zeros or all ones.
pub(super) fn byte_mask(bytes: &[u8]) -> Option<i32> {
    let bit =
        |(at, &byte): (usize, &u8)| matches!(byte, 0 | 0xff).then_some(i32::from(byte & 1) << at);
    bytes.iter().enumerate().map(bit).sum()
}

impl Selector<'_> {
    pub(super) fn constant_bits(&self, value: heliac_ir::Value) -> Option<u128> {
        bits_of(self.func.as_const(value)?)
    }

    /// The one instruction that makes these bits, if there is one.
    pub(super) fn vector_immediate(&self, bits: u128) -> Option<Inst> {
        let float = repeated(bits, 32)
            .filter(|&lane| is_float_immediate(f32::from_bits(lane as u32).into()));
        let (op, ty, lane) = if let Some((width, lane)) = as_move_immediate(bits) {
            (Opcode::VmovImm, DataType::new(Number::Int, width), lane)
        } else if let Some(byte) = repeated(bits, 8) {
            (Opcode::VmovImm, DataType::new(Number::Int, 8), byte as i32)
        } else if let Some((width, lane)) = as_move_immediate(!bits) {
            (Opcode::VmvnImm, DataType::new(Number::Int, width), lane)
        } else if let Some(lane) = float {
            (Opcode::VmovImm, DataType::float(32), lane as i32)
        } else {
            (
                Opcode::VmovImm,
                DataType::new(Number::Int, 64),
                byte_mask(&repeated(bits, 64)?.to_le_bytes())?,
            )
        };
        Some(self.inst(op, ops![lane]).typed(ty))
    }

    pub(in crate::select) fn vector_constant(&self, constant: &Constant) -> Reg {
        let Some(bits) = bits_of(constant) else {
            let lanes = (0..4).filter_map(|lane| constant.member(lane));
            let words: Vec<Reg> = lanes.map(|lane| self.constant(&lane)[0]).collect();
            return self.join_words(&words, Bank::Vector);
        };
        if constant.ty.is_mask() {
            let mask = byte_mask(&bits.to_le_bytes()).unwrap_or(0);
            return self.join_words(&[self.number(mask)], Bank::Predicate);
        }
        self.vector_of_bits(bits)
    }

    pub(super) fn vector_of_bits(&self, bits: u128) -> Reg {
        if let Some(inst) = self.vector_immediate(bits) {
            return self.emit(inst);
        }
        if let Some((width, lane)) =
            [16, 32].into_iter().find_map(|w| Some((w, repeated(bits, w)?)))
        {
            let inst = self.inst(Opcode::Vdup, ops![self.number(lane as i32)]);
            return self.emit(inst.typed(DataType::new(Number::Bits, width)));
        }
        if let Some(inst) = [32, 16, 8].into_iter().find_map(|width| self.progression(bits, width))
        {
            return self.emit(inst);
        }
        if self.has(Features::EXECUTE_ONLY) {
            let words = [0, 32, 64, 96].map(|at| self.number((bits >> at) as i32));
            return self.join_words(&words, Bank::Vector);
        }
        self.op(Opcode::VldrPool, ops![self.pooled(PoolEntry::Bits { bits, bytes: 16 })])
    }

    /// The opcode and step by which lanes of this width go up or down from the first.
    pub(super) fn as_progression(bits: u128, width: u32) -> Option<(Opcode, i32, i32)> {
        let lane = |at: u32| (bits >> (at * width) & heliac_ir::low_mask(width)) as i64;
        let step = lane(1) - lane(0);
        let is_regular = (2..128 / width).all(|at| lane(at) - lane(at - 1) == step);
        let op = if step > 0 { Opcode::Vidup } else { Opcode::Vddup };
        (is_regular && matches!(step.abs(), 1 | 2 | 4 | 8)).then_some((
            op,
            lane(0) as i32,
            step.abs() as i32,
        ))
    }

    fn progression(&self, bits: u128, width: u32) -> Option<Inst> {
        let (op, first, step) = Self::as_progression(bits, width)?;
        let inst = self.inst(op, ops![self.updating(self.number(first)), step]);
        Some(inst.typed(DataType::int(false, width)))
    }
}
