//! Fields of records of one, two or four lanes' width, which are moved together by a plain or a
//! de-interleaving access. Only the plain one can be predicated, and so skip the gaps.

use super::access::Layout;
use super::access::Shape;
use super::lanes::HalfLanes;
use super::{Lowerer, Part};
use crate::expr::{AccessId, Graph, Poly};
use crate::region::refusal::Result;
use heliac_ir::{BinOp, Inst, Intrinsic, Mve, Op, Ordering, Type, Value};

/// Accesses of one size at the same few offsets in each record of an array.
pub(super) struct Record {
    /// The address of the first field.
    start: Poly,
    /// Each with its offset from there.
    pub fields: Vec<(i64, AccessId)>,
    /// How many registers the records of all the lanes fill.
    registers: u32,
    pub has_gap_after: bool,
    is_whole: bool,
}

impl Lowerer<'_> {
    /// The accesses like `id` in its record of `stride` bytes, with their offsets from it, and the
    /// offset of the first.
    pub(super) fn kin(&self, id: AccessId, stride: i64) -> (i64, Vec<(i64, AccessId)>) {
        let (region, access) = (self.region, self.region.access(id));
        let size = access.bytes();
        let mut kin: Vec<(i64, AccessId)> = Vec::new();
        for &other in self.runs[&id].iter() {
            let field = region.access(other);
            let is_kin = field.is_store == access.is_store
                && field.mask == access.mask
                && field.bytes() == size
                && (field.is_store || other == id || self.live.contains(&other));
            kin.extend(
                field
                    .address
                    .offset_from(&access.address)
                    .filter(|offset| is_kin && offset % size == 0)
                    .map(|offset| (offset, other)),
            );
        }
        kin.sort();
        let mut first = kin[0].0;
        while first + stride <= 0 {
            first = kin.iter().find(|field| field.0 >= first + stride).map_or(0, |field| field.0);
        }
        kin.retain(|field| (first..first + stride).contains(&field.0));
        (first, kin)
    }

    pub(super) fn record(&self, id: AccessId, stride: i64, is_masked: bool) -> Option<Record> {
        let (access, options) = (self.region.access(id), self.design.options);
        let (size, registers) = (access.bytes(), 8 * stride as u32 / self.bits(Part::Whole));
        let most = options.max_interleave.unwrap_or(u32::MAX).min(self.design.unit.max_interleave);
        if !registers.is_power_of_two() || registers > most.max(1) || i64::from(access.align) < size
        {
            return None;
        }
        let (first, mut fields) = self.kin(id, stride);
        fields.iter_mut().for_each(|field| field.0 -= first);
        let is_whole = fields.iter().map(|field| field.0).eq((0..stride).step_by(size as usize));
        let has_gap_after = fields.last()?.0 + size < stride;
        let needs_mask = is_masked || access.is_store && !is_whole;
        let is_reordered = access.is_store
            && (fields.windows(2).any(|pair| pair[0].0 == pair[1].0)
                || self.passes_a_store(&fields));
        // The later iteration that would read past the gap may have left before its load.
        let overruns = has_gap_after && !access.is_store && !self.region.exits.is_empty();
        let suits = !is_reordered
            && !overruns
            && (!needs_mask || registers == 1 && options.masked_accesses);
        let start = access.address.plus_int(first);
        suits.then_some(Record { start, fields, registers, has_gap_after, is_whole })
    }

    /// Whether making stores together, at the last of them, would turn round two that may meet.
    pub(super) fn passes_a_store(&self, fields: &[(i64, AccessId)]) -> bool {
        let is_field = |id: &AccessId| fields.iter().any(|field| field.1 == *id);
        let meets = |field: AccessId, other: AccessId| {
            let (a, b) = (self.region.access(field), self.region.access(other));
            match a.address.offset_from(&b.address) {
                Some(_) => a.shares_bytes(b),
                None => self.design.safety.keeps_as_written(field, other),
            }
        };
        let run = &self.runs[&fields[0].1];
        let before_last = &run[..run.iter().rposition(is_field).unwrap_or(0)];
        before_last.iter().enumerate().any(|(at, &other)| {
            self.region.access(other).is_store
                && !is_field(&other)
                && run[..at].iter().any(|field| is_field(field) && meets(*field, other))
        })
    }

    /// A bit for each byte of a record that is in one of its fields.
    fn bytes_of(&self, record: &Record) -> i128 {
        let field = (1 << self.region.access(record.fields[0].1).bytes()) - 1;
        record.fields.iter().fold(0, |all, (offset, _)| all | field << offset)
    }

    /// The mask and the type for a plain access to records. With `skips_gaps`, it is one of bytes.
    fn record_mask(&mut self, record: &Record, skips_gaps: bool) -> Result<Option<(Value, Type)>> {
        let access = self.region.access(record.fields[0].1);
        let lanes = self.active(access.mask, Part::Whole)?;
        if !skips_gaps {
            return Ok(lanes.map(|mask| (mask, self.vector_type(Part::Whole))));
        }
        self.is_plain = false;
        let one = self.bytes_of(record);
        let every = 0xffff / ((1 << (self.bits(Part::Whole) / 8)) - 1);
        let mut bytes = self.func.int(Type::I32, one * every);
        if let Some(lanes) = lanes {
            let lanes = self.mve(Mve::PredV2i, &[lanes], &[], Type::I32);
            bytes = self.b().binary(BinOp::And, lanes, bytes);
        }
        let mask = self.mve(Mve::PredI2v, &[bytes], &[], Type::vector(16, Type::I1));
        Ok(Some((mask, self.of_bits(8))))
    }

    /// The register of a record that holds a load's field, and which of the lanes in each of the
    /// loop's lanes it is.
    pub(super) fn field(
        &mut self,
        id: AccessId,
        record: &Record,
        part: Part,
    ) -> Result<(Value, u32)> {
        let access = self.region.access(id);
        let ty = self.of_bits(access.ty.bits());
        let shape = if record.registers == 1 {
            ty
        } else {
            Type::tuple(&vec![ty; record.registers as usize])
        };
        let is_masked = self.vector_loop().left.is_some() || access.mask != Graph::TRUE;
        let skips_gaps = is_masked && record.has_gap_after;
        let read = if skips_gaps {
            Shape::Fields(shape, self.bytes_of(record))
        } else {
            Shape::Plain(shape)
        };
        let all = self.shared_load(record.fields[0].1, &record.start, read, |this| {
            let address = this.address(&record.start)?;
            let op = match record.registers {
                1 => Op::Load(Ordering::NotAtomic),
                2 => Op::Intrinsic(Intrinsic::Mve(Mve::Vld2q)),
                _ => Op::Intrinsic(Intrinsic::Mve(Mve::Vld4q)),
            };
            this.note(if record.registers == 1 { "whole records" } else { "interleaved accesses" });
            let align = if record.registers == 1 { access.bytes() as u32 } else { 0 };
            if let Some((mask, moved)) = this.record_mask(record, skips_gaps)? {
                let args = [address, mask, this.b().zero(moved)];
                let load = Inst::new(Op::Intrinsic(Intrinsic::MaskedLoad), &args);
                let value = this.b().insert(load.with_align(align), moved);
                return Ok(this.b().bitcast(value, shape));
            }
            Ok(this.b().insert(Inst::new(op, &[address]).with_align(align), shape))
        })?;
        let fields = self
            .graph
            .stride(&access.address, self.vector_loop().depth)
            .and_then(|s| s.as_int())
            .unwrap_or(0)
            / access.bytes();
        let index = access.address.offset_from(&record.start).unwrap_or(0) / access.bytes();
        let index = (index + if part == Part::Odd { fields } else { 0 }) as u32;
        let register = if record.registers == 1 {
            all
        } else {
            self.b().extract_value(all, index % record.registers)
        };
        Ok((register, index / record.registers))
    }

    /// A load whose field is the bottom or the top half of each lane of a register.
    pub(super) fn packed_field(&mut self, id: AccessId) -> Option<Result<HalfLanes>> {
        let access = self.region.access(id);
        let is_half =
            2 * access.ty.bits() == self.bits(Part::Whole) && self.is_varying(access.value);
        let Layout::Record(record) = is_half.then(|| self.layout(id))? else { return None };
        Some(
            self.field(id, &record, Part::Whole)
                .map(|(register, lane)| HalfLanes { register, is_top: lane == 1 }),
        )
    }

    pub(super) fn store_record(
        &mut self,
        record: &Record,
        parts: &[Part],
        pending: &mut Vec<Inst>,
    ) -> Result<()> {
        let (count, first) = (record.registers as usize, self.region.access(record.fields[0].1));
        let (bits, ty) = (first.ty.bits(), self.of_bits(first.ty.bits()));
        // Fields that are narrower than a lane share one, at the distance of the register count.
        let mut registers: Vec<Value> = Vec::new();
        for (half, &part) in parts.iter().enumerate() {
            for &(offset, field) in &record.fields {
                let (value, lanes) =
                    (self.stored(self.region.access(field), part)?, self.vector_type(part));
                let value = self.b().bitcast(value, lanes);
                let index = half * record.fields.len() + (offset / first.bytes()) as usize;
                match registers.get(index % count) {
                    Some(&packed) => {
                        let below = (index / count) as u32 * bits;
                        registers[index % count] =
                            self.mve(Mve::Vsli, &[packed, value], &[below], lanes);
                    }
                    None => registers.push(value),
                }
            }
        }
        let mut args = vec![self.address(&record.start)?];
        args.extend(registers.into_iter().map(|register| self.b().bitcast(register, ty)));
        self.note(if count == 1 { "whole records" } else { "interleaved accesses" });
        if count == 1 {
            let store = match self.record_mask(record, !record.is_whole)? {
                Some((mask, moved)) => {
                    let value = self.b().bitcast(args[1], moved);
                    Inst::new(Op::Intrinsic(Intrinsic::MaskedStore), &[value, args[0], mask])
                }
                None => Inst::new(Op::Store(Ordering::NotAtomic), &[args[1], args[0]]),
            };
            pending.push(store.with_align(bits / 8));
            return Ok(());
        }
        for stage in 0..count {
            let stage = self.func.int(Type::I32, stage as i128);
            let op =
                Op::Intrinsic(Intrinsic::Mve(if count == 2 { Mve::Vst2q } else { Mve::Vst4q }));
            pending.push(Inst::new(op, &[&args[..], &[stage]].concat()));
        }
        Ok(())
    }
}
