//! Loads and stores, in the form that suits their stride.
//!
//! A contiguous access widens or narrows as it moves. Fields of a record of one, two or four lanes'
//! width are moved together, by a plain or a de-interleaving access. The rest are gathers.

use super::lanes::HalfLanes;
use super::{Ahead, Cursor, Emitter, HALVES, Part};
use crate::vectorize::graph::{AccessId, Graph, Kind, Node, Poly, Width};
use crate::vectorize::nest::{Access, NestLoop};
use crate::vectorize::refusal::{Refusal, Result};
use heliac_ir::{Inst, Intrinsic, MdKind, Mve, Op, Type, Value};

/// What makes two loads the same: the address, the type, the part, and the access itself unless
/// any other could stand for it.
pub(super) type LoadKey = (Poly, Ahead, Type, Option<Part>, Option<(AccessId, Ahead)>);

/// Accesses of one size at the same few offsets in each record of an array.
struct Record {
    /// The address of the first field.
    start: Poly,
    fields: Vec<AccessId>,
    /// How many registers the records of all the lanes fill.
    registers: u32,
    has_gap_after: bool,
}

enum Layout {
    Contiguous,
    Record(Record),
    Scattered,
}

impl Emitter<'_> {
    /// A run of accesses with no loop among them.
    pub(super) fn accesses(&mut self, run: &[AccessId]) -> Result<()> {
        let (nest, copies) = (self.nest, self.copies());
        let (stores, loads): (Vec<AccessId>, Vec<AccessId>) =
            run.iter().partition(|&&id| nest.access(id).is_store);
        for &copy in &copies {
            self.copy = copy;
            for &id in &loads {
                let access = nest.access(id);
                // A branch around a load can be written only where it stands.
                let is_guarded = access.mask != Graph::TRUE && !self.is_varying(access.value);
                if self.live.contains(&id)
                    && (is_guarded || self.design.safety.ordered.contains(&id))
                {
                    self.touch(id)?;
                }
            }
        }
        // Every copy is computed before any is stored, so that no load waits for a store.
        let mut pending = Vec::new();
        for &id in &stores {
            for &copy in &copies {
                self.copy = copy;
                if self.is_generic() {
                    pending.extend(self.generic_store(id, &stores)?);
                } else if self.lanes.is_some() {
                    self.prepare_store(id, &stores, &mut pending)?;
                } else {
                    self.scalar_store(id)?;
                }
            }
        }
        for store in pending {
            self.b().insert(store, Type::Void);
        }
        Ok(())
    }

    fn touch(&mut self, id: AccessId) -> Result<()> {
        let access = self.nest.access(id);
        if !self.is_varying(access.value) {
            return self.scalar_load(id).map(drop);
        }
        if self.is_generic() {
            return self.generic_load(id).map(drop);
        }
        let width = Width::signed(access.ty.bits());
        for &part in self.parts_of(access)? {
            self.loaded(id, part, width, width.bits)?;
        }
        Ok(())
    }

    fn parts_of(&self, access: &Access) -> Result<&'static [Part]> {
        match access.ty.bits() {
            bits if bits <= self.bits(Part::Whole) => Ok(&[Part::Whole]),
            bits if self.can_split(Part::Whole) && bits == self.bits(Part::Even) => Ok(&HALVES),
            64 => Err(Refusal::UnsupportedType(access.ty, access.origin)),
            _ => Err(Refusal::NoInstruction("an access of this width", access.origin)),
        }
    }

    /// An instruction that stands for an access of the source, and keeps its type-based alias tag.
    fn like(&self, access: &Access, op: Op, args: &[Value], align: u32) -> Inst {
        let mut inst = Inst::new(op, args).with_align(align);
        inst.details.origin = access.origin;
        inst.details.metadata.extend(access.tag.map(|tag| (MdKind::Tbaa, tag)));
        inst
    }

    /// Runs `write` only if `condition` holds. Returns the blocks from which control then comes.
    fn only_if<T>(
        &mut self,
        condition: Node,
        write: impl FnOnce(&mut Self) -> T,
    ) -> Result<(T, [heliac_ir::Block; 2])> {
        let (holds, depth) = (self.typed(condition, Type::I1)?, self.depth());
        let (before, frequency) = (self.block(depth), self.scopes[depth].frequency);
        let (inside, after) = (self.new_block(frequency), self.new_block(frequency));
        self.b().cond_br(holds, inside, after);
        self.scopes[depth].block = Some(after);
        let written = self.at(Cursor::Block(inside), |this| (write(this), this.b().br(after)).0);
        Ok((written, [before, inside]))
    }

    fn scalar_store(&mut self, id: AccessId) -> Result<()> {
        let access = self.nest.access(id);
        let args = [self.typed(access.value, access.ty)?, self.address(&access.address)?];
        let store =
            self.like(access, Op::Store(heliac_ir::Ordering::NotAtomic), &args, access.align);
        let write = |this: &mut Self| _ = this.b().insert(store, Type::Void);
        match access.mask {
            Graph::TRUE => write(self),
            mask => self.only_if(mask, write)?.0,
        }
        Ok(())
    }

    /// Makes a load once for all the copies and accesses that read the same bytes.
    pub(super) fn shared_load(
        &mut self,
        id: AccessId,
        address: &Poly,
        shape: (Type, Option<Part>),
        make: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let access = self.nest.access(id);
        let depth = self.graph.depth(access.value);
        let address = self.in_copy(address);
        // Between two runs of accesses, a store may have changed what an ordered load reads.
        let is_own = access.mask != Graph::TRUE
            || self.design.safety.ordered.contains(&id) && !self.scopes[depth].is_one_run;
        let own = is_own.then(|| (id, self.copy.only(self.graph.varies(access.value))));
        let key = (address.clone(), self.copy_for(&address), shape.0, shape.1, own);
        if let Some(&known) = self.scopes[depth].loads.get(&key) {
            return Ok(known);
        }
        let value = self.at(Cursor::Scope(depth), |this| {
            this.origin = access.origin;
            make(this)
        })?;
        self.scopes[depth].loads.insert(key, value);
        Ok(value)
    }

    pub(super) fn scalar_load(&mut self, id: AccessId) -> Result<Value> {
        let access = self.nest.access(id);
        self.shared_load(id, &access.address, (access.ty, None), |this| {
            let address = this.address(&access.address)?;
            let load = this.like(
                access,
                Op::Load(heliac_ir::Ordering::NotAtomic),
                &[address],
                access.align,
            );
            let read = |this: &mut Self| this.b().insert(load, access.ty);
            if access.mask == Graph::TRUE {
                return Ok(read(this));
            }
            if this.graph.depth(access.value) != this.depth() {
                return Err(Refusal::NoInstruction("this conditional load", access.origin));
            }
            let (value, [skipped, done]) = this.only_if(access.mask, read)?;
            let (zero, after) = (this.b().zero(access.ty), this.block(this.depth()));
            Ok(this.b().phi(after, access.ty, &[(skipped, zero), (done, value)]))
        })
    }

    /// Whether a loop of `lanes` lanes over `lp` would read bytes after the last that it uses.
    pub(super) fn reads_gaps(&mut self, lp: &NestLoop, lanes: u32) -> bool {
        let around = self.lanes.replace(super::Lanes { depth: lp.depth, count: lanes, left: None });
        let mut bodies = vec![lp];
        let mut found = false;
        while let Some(body) = bodies.pop() {
            bodies.extend(body.children());
            for id in body.accesses() {
                found |= self.live.contains(&id)
                    && match self.is_generic() {
                        true => self.fields(id).is_ok_and(|fields| fields.has_gap_after()),
                        false => match self.layout(id) {
                            Layout::Record(record) => record.has_gap_after,
                            _ => false,
                        },
                    };
            }
        }
        self.lanes = around;
        found
    }

    fn layout(&mut self, id: AccessId) -> Layout {
        let (access, lanes) = (self.nest.access(id), self.vector_loop());
        let stride =
            self.graph.stride(&access.address, lanes.depth).and_then(|stride| stride.as_int());
        let (size, lane_size) = (access.bytes(), i64::from(self.bits(Part::Whole) / 8));
        let is_masked = lanes.left.is_some() || access.mask != Graph::TRUE;
        match stride {
            Some(stride) if stride == size && size <= lane_size => Layout::Contiguous,
            Some(stride @ 1..)
                if !is_masked && stride % lane_size == 0 && size <= 2 * lane_size =>
            {
                self.record(id, stride, lane_size).map_or(Layout::Scattered, Layout::Record)
            }
            _ => Layout::Scattered,
        }
    }

    /// The accesses like `id` in its record of `stride` bytes, with their offsets from it, and the
    /// offset of the first.
    pub(super) fn kin(&self, id: AccessId, stride: i64) -> (i64, Vec<(i64, AccessId)>) {
        let (nest, access) = (self.nest, self.nest.access(id));
        let size = access.bytes();
        let mut kin: Vec<(i64, AccessId)> = Vec::new();
        for &other in &self.runs[&id] {
            let field = nest.access(other);
            let is_kin = field.is_store == access.is_store
                && field.mask == Graph::TRUE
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

    fn record(&self, id: AccessId, stride: i64, lane_size: i64) -> Option<Record> {
        let access = self.nest.access(id);
        let (size, registers) = (access.bytes(), (stride / lane_size) as u32);
        let most = self
            .design
            .options
            .max_interleave
            .unwrap_or(u32::MAX)
            .min(self.design.unit.max_interleave);
        if !registers.is_power_of_two() || registers > most.max(1) || i64::from(access.align) < size
        {
            return None;
        }
        let (first, kin) = self.kin(id, stride);
        let is_whole =
            kin.iter().map(|field| field.0).eq((first..first + stride).step_by(size as usize));
        let has_gap_after = kin.last()?.0 + size < first + stride;
        let fields = kin.into_iter().map(|field| field.1).collect();
        (is_whole || !access.is_store).then(|| Record {
            start: access.address.plus_int(first),
            fields,
            registers,
            has_gap_after,
        })
    }

    fn check_alignment(&self, access: &Access, ty: Type, is_gather: bool) -> Result<()> {
        let (target, options) = (self.design.target, self.design.options);
        match is_gather {
            true if !options.gathers => Err(Refusal::SwitchedOff("gathers and scatters")),
            false if !options.masked_accesses => Err(Refusal::SwitchedOff("masked accesses")),
            true if target.is_legal_gather(ty, access.align) => Ok(()),
            false if target.is_legal_masked_access(ty, access.align) => Ok(()),
            _ => Err(Refusal::Misaligned(access.origin)),
        }
    }

    /// The register of a record that holds a load's field, and which of the lanes in each of the
    /// loop's lanes it is.
    fn field(&mut self, id: AccessId, record: &Record, part: Part) -> Result<(Value, u32)> {
        let access = self.nest.access(id);
        let ty = self.of_bits(access.ty.bits());
        let shape = if record.registers == 1 {
            ty
        } else {
            Type::tuple(&vec![ty; record.registers as usize])
        };
        let all = self.shared_load(id, &record.start, (shape, None), |this| {
            let address = this.address(&record.start)?;
            let op = match record.registers {
                1 => Op::Load(heliac_ir::Ordering::NotAtomic),
                2 => Op::Intrinsic(Intrinsic::Mve(Mve::Vld2q)),
                _ => Op::Intrinsic(Intrinsic::Mve(Mve::Vld4q)),
            };
            this.note(if record.registers == 1 { "whole records" } else { "interleaved accesses" });
            let align = if record.registers == 1 { access.bytes() as u32 } else { 0 };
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
        let access = self.nest.access(id);
        let is_half =
            2 * access.ty.bits() == self.bits(Part::Whole) && self.is_varying(access.value);
        let Layout::Record(record) = is_half.then(|| self.layout(id))? else { return None };
        Some(
            self.field(id, &record, Part::Whole)
                .map(|(register, lane)| HalfLanes { register, is_top: lane == 1 }),
        )
    }

    pub(super) fn loaded(
        &mut self,
        id: AccessId,
        part: Part,
        width: Width,
        needed: u32,
    ) -> Result<Value> {
        let access = self.nest.access(id);
        if !self.parts_of(access)?.contains(&part) {
            return Err(Refusal::NoInstruction("an access of this width", access.origin));
        }
        let ty = self.vector_type(part);
        let (stored, bits) = (ty.with_element(Type::Int(width.bits)), ty.element_bits());
        match self.layout(id) {
            Layout::Contiguous => {
                // Floats are loaded as such, so that nothing stands between them and their users.
                let moved = if access.ty.is_float() && stored == ty {
                    ty.with_element(access.ty)
                } else {
                    stored
                };
                let value = self.shared_load(id, &access.address, (moved, Some(part)), |this| {
                    let (address, mask) =
                        (this.address(&access.address)?, this.active(access.mask, part)?);
                    if mask.is_some() || stored != ty {
                        this.check_alignment(access, moved, false)?;
                    }
                    let load = match mask {
                        Some(mask) => {
                            let zero = this.b().zero(moved);
                            this.like(
                                access,
                                Op::Intrinsic(Intrinsic::MaskedLoad),
                                &[address, mask, zero],
                                access.align.min(width.bits / 8),
                            )
                        }
                        None => this.like(
                            access,
                            Op::Load(heliac_ir::Ordering::NotAtomic),
                            &[address],
                            access.align.min(width.bits / 8),
                        ),
                    };
                    Ok(this.b().insert(load, moved))
                })?;
                if stored == ty {
                    return Ok(self.b().bitcast(value, ty));
                }
                let earlier =
                    self.func.users(value).first().copied().filter(|_| needed <= width.bits);
                let at = self.func.after(value);
                Ok(earlier.unwrap_or_else(|| {
                    heliac_ir::Builder::new(self.func, at).resize(value, ty, width.signed)
                }))
            }
            Layout::Record(record) => {
                let (register, lane) = self.field(id, &record, part)?;
                let (value, below) = (self.b().bitcast(register, ty), lane * width.bits);
                let value = self.shifted_right(value, below, width.signed);
                Ok(if below + width.bits < bits && needed > width.bits {
                    self.extended(value, width)
                } else {
                    value
                })
            }
            Layout::Scattered => {
                self.check_alignment(access, stored, true)?;
                self.note("gathers");
                let value = self.shared_load(id, &access.address, (ty, Some(part)), |this| {
                    let (base, offsets, scale) = this.scattered(access, part)?;
                    let mask = this.active(access.mask, part)?;
                    let modes =
                        [width.bits, scale, (!this.prefers_signed(id) || stored == ty).into()];
                    Ok(this.mve_where(Mve::VldrGatherOffset, &[base, offsets], &modes, mask, ty))
                })?;
                let is_ready =
                    stored == ty || needed <= width.bits || self.prefers_signed(id) == width.signed;
                Ok(if is_ready { value } else { self.extended(value, width) })
            }
        }
    }

    /// Whether the nest reads a load as signed.
    fn prefers_signed(&self, id: AccessId) -> bool {
        self.uses.contains_key(&self.nest.access(id).value)
    }

    /// The base, the offsets and the shift of the offsets, for a gather or a scatter.
    fn scattered(&mut self, access: &Access, part: Part) -> Result<(Value, Value, u32)> {
        let (lanes, bits, size) = (self.vector_loop(), self.bits(part), access.bytes());
        let too_far =
            Refusal::NoInstruction("offsets as large as these in narrow lanes", access.origin);
        let reach = Width::unsigned(bits).range().high;
        let scale = size.trailing_zeros();
        if let Some(stride) = self.graph.stride(&access.address, lanes.depth) {
            let Some(step) = stride.as_int() else {
                let stride = self.graph.sum_of(&stride);
                let offsets = (bits == 32).then(|| self.spread(stride, part)).ok_or(too_far)??;
                return Ok((self.address(&access.address)?, offsets, 0));
            };
            let back = (step * i64::from(lanes.count - 1)).min(0);
            let farthest = i128::from(step.abs() * i64::from(lanes.count - 1));
            let scale = if farthest > reach && step % size == 0 { scale } else { 0 };
            if bits < 32 && farthest >> scale > reach {
                return Err(too_far);
            }
            let offsets = self.ramp(part, -back >> scale, step >> scale);
            return Ok((self.address(&access.address.plus_int(back))?, offsets, scale));
        }
        let varying = access.address.terms_with(|atom| self.is_varying(atom));
        let (index, scale) =
            varying.divided_exactly(size).map_or((varying.clone(), 0), |index| (index, scale));
        let mut index = self.graph.sum_of(&index);
        let mut base = access.address.minus(&varying);
        if bits < 32 {
            let range = self.graph.range(index);
            if range.high.saturating_sub(range.low.min(0)) > reach {
                return Err(too_far);
            }
            index = self.graph.add_int(index, -range.low.min(0));
            base = base.plus_int((range.low.min(0) as i64) << scale);
        }
        Ok((self.address(&base)?, self.exact(index, part)?, scale))
    }

    fn stored(&mut self, access: &Access, part: Part) -> Result<Value> {
        if !access.ty.is_float() {
            return self.low(access.value, part, access.ty.bits());
        }
        match self.graph.kind(access.value) {
            Kind::Load(id, width)
                if width.bits < self.bits(part) && self.is_varying(access.value) =>
            {
                self.loaded(id, part, width, width.bits)
            }
            _ => self.floats(access.value, part),
        }
    }

    /// Computes the operands of a vector store, and adds the store to `pending`.
    fn prepare_store(
        &mut self,
        id: AccessId,
        run: &[AccessId],
        pending: &mut Vec<Inst>,
    ) -> Result<()> {
        let access = self.nest.access(id);
        self.origin = access.origin;
        let (parts, bits) = (self.parts_of(access)?, access.ty.bits());
        match self.layout(id) {
            Layout::Contiguous => {
                let (mut value, address) =
                    (self.stored(access, Part::Whole)?, self.address(&access.address)?);
                let (ty, mask) = (self.func.ty(value), self.active(access.mask, Part::Whole)?);
                let is_narrowed = bits < ty.element_bits();
                if is_narrowed {
                    value = self.b().resize(value, ty.with_element(Type::Int(bits)), false);
                }
                if mask.is_some() || is_narrowed {
                    self.check_alignment(access, self.func.ty(value), false)?;
                }
                let op = if mask.is_some() {
                    Op::Intrinsic(Intrinsic::MaskedStore)
                } else {
                    Op::Store(heliac_ir::Ordering::NotAtomic)
                };
                let args: Vec<Value> = [value, address].into_iter().chain(mask).collect();
                pending.push(self.like(access, op, &args, access.align.min(bits / 8)));
            }
            Layout::Record(record) => {
                if run.iter().rfind(|other| record.fields.contains(other)) == Some(&id) {
                    self.store_record(&record, parts, pending)?;
                }
            }
            Layout::Scattered => {
                // Two scatters would put the odd lanes after the even ones.
                let is_regular = self
                    .graph
                    .stride(&access.address, self.vector_loop().depth)
                    .and_then(|s| s.as_int());
                if parts.len() > 1 && is_regular.is_none_or(|stride| stride.abs() < access.bytes())
                {
                    return Err(Refusal::NoInstruction("an access of this width", access.origin));
                }
                self.note("scatters");
                for &part in parts {
                    self.check_alignment(
                        access,
                        self.vector_type(part).with_element(Type::Int(bits)),
                        true,
                    )?;
                    let value = self.stored(access, part)?;
                    let (base, offsets, scale) = self.scattered(access, part)?;
                    let mask = self.active(access.mask, part)?;
                    let [bits, scale] =
                        [bits, scale].map(|mode| self.func.int(Type::I32, mode.into()));
                    let op = if mask.is_some() { Intrinsic::MvePredicated } else { Intrinsic::Mve };
                    let args: Vec<Value> =
                        [base, offsets, value, bits, scale].into_iter().chain(mask).collect();
                    pending.push(self.like(
                        access,
                        Op::Intrinsic(op(Mve::VstrScatterOffset)),
                        &args,
                        0,
                    ));
                }
            }
        }
        Ok(())
    }

    fn store_record(
        &mut self,
        record: &Record,
        parts: &[Part],
        pending: &mut Vec<Inst>,
    ) -> Result<()> {
        let mut values = Vec::new();
        for &part in parts {
            for &field in &record.fields {
                let value = self.stored(self.nest.access(field), part)?;
                let ty = self.vector_type(part);
                values.push(self.b().bitcast(value, ty));
            }
        }
        // Fields that are narrower than a lane share one, at the distance of the register count.
        let (count, first) = (record.registers as usize, self.nest.access(record.fields[0]));
        let (bits, ty) = (first.ty.bits(), self.of_bits(first.ty.bits()));
        let mut args = vec![self.address(&record.start)?];
        for register in 0..count {
            let mut packed = values[register];
            for (lane, &field) in values[register..].iter().step_by(count).enumerate().skip(1) {
                packed = self.mve(
                    Mve::Vsli,
                    &[packed, field],
                    &[lane as u32 * bits],
                    self.func.ty(packed),
                );
            }
            args.push(self.b().bitcast(packed, ty));
        }
        self.note(if count == 1 { "whole records" } else { "interleaved accesses" });
        if count == 1 {
            pending.push(
                Inst::new(Op::Store(heliac_ir::Ordering::NotAtomic), &[args[1], args[0]])
                    .with_align(bits / 8),
            );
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
