//! Loads and stores, in the form that suits their stride.
//!
//! A contiguous access widens or narrows as it moves. The fields of small records are moved
//! together, and the rest are gathers.

use super::records::Record;
use super::widths::sized;
use super::{Ahead, Cursor, HALVES, Lowerer, Part};
use crate::expr::{AccessId, Graph, Kind, Opaque, Poly, Width};
use crate::region::refusal::{Refusal, Result};
use crate::region::{Access, RegionLoop};
use heliac_ir::{CastOp, Inst, Intrinsic, MdKind, Mve, Op, Ordering, Type, Value};

/// What makes two loads the same: the address, the shape, and the access itself unless any other
/// could stand for it.
pub(super) type LoadKey = (Poly, Ahead, Shape, Option<(AccessId, Ahead)>);

/// What a load gives.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    /// A scalar, or the registers of whole records.
    Plain(Type),
    /// Records of which only the bytes in this set are read.
    Fields(Type, i128),
    Contiguous(Type, Part),
    /// Elements of this width in memory, each extended to a lane.
    Gathered(Width, Part),
}

pub(super) enum Layout {
    Contiguous,
    /// Contiguous, from the last lane to the first.
    Reversed,
    Record(Record),
    Scattered,
    /// The only form of generic IR.
    Shuffled,
}

impl Lowerer<'_> {
    /// Scalar code for a run whose loads may read what it has stored.
    fn accesses_in_order(&mut self, run: &[AccessId]) -> Result<()> {
        for copy in self.copies() {
            self.copy = copy;
            for &id in run {
                if self.region.access(id).is_store {
                    self.scalar_store(id)?;
                } else if self.live.contains(&id) {
                    self.touch(id)?;
                }
            }
        }
        Ok(())
    }

    /// A run of accesses with no loop among them.
    pub(super) fn accesses(&mut self, run: &[AccessId]) -> Result<()> {
        let (region, copies) = (self.region, self.copies());
        if self.lanes.is_none() && run.iter().any(|&id| self.may_meet_in_iteration(id)) {
            return self.accesses_in_order(run);
        }
        let own = run.iter().filter(|&&id| !self.is_serial_access(id));
        let (mut stores, loads): (Vec<AccessId>, Vec<AccessId>) =
            own.partition(|&&id| region.access(id).is_store);
        for &copy in &copies {
            self.copy = copy;
            for &id in &loads {
                let access = region.access(id);
                // A branch around a load can be written only where it stands.
                let is_guarded = access.mask != Graph::TRUE && !self.is_varying(access.value);
                if self.loads_come_first
                    || self.live.contains(&id)
                        && (is_guarded || self.design.safety.ordered.contains(&id))
                {
                    self.touch(id)?;
                }
            }
        }
        let is_sequenced = |id| self.design.safety.sequenced.contains(id);
        if self.lanes.is_some() && stores.iter().any(is_sequenced) {
            return self.store_lane_by_lane(&stores);
        }
        let descends = |id: &AccessId| self.design.safety.descending.contains(id);
        let distance = |a: &AccessId, b: &AccessId| {
            region.access(*a).address.offset_from(&region.access(*b).address)
        };
        for group in stores.chunk_by_mut(|a, b| descends(a) && distance(a, b).is_some()) {
            group.sort_by_key(|&id| -region.access(id).address.constant());
        }
        // Every copy is computed before any is stored, so that no load waits for a store.
        let in_lanes = self.stores_across_copies(&stores);
        let (stores, mut pending) =
            in_lanes.map_or((stores, Vec::new()), |made| (Vec::new(), made));
        for &id in &stores {
            for &copy in &copies {
                self.copy = copy;
                if self.lanes.is_some() {
                    self.prepare_store(id, &stores, &mut pending)?;
                    // There is one predicate register, so a conditional store cannot wait.
                    if region.access(id).mask != Graph::TRUE && self.deferred.is_none() {
                        pending.drain(..).for_each(|store| _ = self.b().insert(store, Type::Void));
                    }
                } else {
                    self.scalar_store(id)?;
                }
            }
        }
        match &mut self.deferred {
            Some(deferred) => deferred.extend(pending),
            None => pending.into_iter().for_each(|store| _ = self.b().insert(store, Type::Void)),
        }
        Ok(())
    }

    pub(super) fn touch(&mut self, id: AccessId) -> Result<()> {
        let access = self.region.access(id);
        if !self.is_varying(access.value) {
            return self.scalar_load(id).map(drop);
        }
        let width = Width::signed(access.ty.bits());
        for &part in self.parts_of(access)? {
            self.loaded(id, part, width, width.bits)?;
        }
        Ok(())
    }

    pub(super) fn parts_of(&self, access: &Access) -> Result<&'static [Part]> {
        match access.ty.bits() {
            _ if self.is_generic() => sized(access.ty, access.origin),
            bits if bits <= self.bits(Part::Whole) => Ok(&[Part::Whole]),
            bits if self.can_split(Part::Whole) && bits == self.bits(Part::Even) => Ok(&HALVES),
            64 => Err(Refusal::UnsupportedType(access.ty, access.origin)),
            _ => Err(Refusal::NoInstruction("an access of this width", access.origin)),
        }
    }

    /// An instruction that stands for an access of the source, and keeps its type-based alias tag.
    pub(super) fn like(&self, access: &Access, op: Op, args: &[Value], align: u32) -> Inst {
        let mut inst = Inst::new(op, args).with_align(align);
        inst.details.origin = access.origin;
        inst.details.metadata.extend(access.tag.map(|tag| (MdKind::Tbaa, tag)));
        inst
    }

    /// What `make` gives if `holds`, and otherwise zero.
    pub(super) fn value_or_zero(
        &mut self,
        holds: Value,
        make: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (value, [skipped, done]) = self.branch_around(holds, make);
        let (ty, after) = (self.func.ty(value), self.block(self.depth()));
        let zero = self.b().zero(ty);
        self.b().phi(after, ty, &[(skipped, zero), (done, value)])
    }

    /// Runs `write` only if `holds`. Returns the blocks from which control then comes.
    pub(super) fn branch_around<T>(
        &mut self,
        holds: Value,
        write: impl FnOnce(&mut Self) -> T,
    ) -> (T, [heliac_ir::Block; 2]) {
        let depth = self.depth();
        let (before, frequency) = (self.block(depth), self.scopes[depth].frequency);
        let (inside, after) = (self.new_block(frequency), self.new_block(frequency));
        self.b().cond_br(holds, inside, after);
        self.scopes[depth].block = Some(after);
        let written = self.at(Cursor::Block(inside), |this| (write(this), this.b().br(after)).0);
        (written, [before, inside])
    }

    pub(super) fn scalar_store(&mut self, id: AccessId) -> Result<()> {
        let access = self.region.access(id);
        let args = [self.typed(access.value, access.ty)?, self.address(&access.address)?];
        let store = self.like(access, Op::Store(Ordering::NotAtomic), &args, access.align);
        let write = |this: &mut Self| _ = this.b().insert(store, Type::Void);
        match access.mask {
            Graph::TRUE => write(self),
            mask => {
                let holds = self.typed(mask, Type::I1)?;
                self.branch_around(holds, write);
            }
        }
        Ok(())
    }

    /// Makes a load once for all the copies and accesses that read the same bytes.
    pub(super) fn shared_load(
        &mut self,
        id: AccessId,
        address: &Poly,
        shape: Shape,
        make: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let access = self.region.access(id);
        let depth = self.graph.depth(access.value);
        let address = self.in_copy(address);
        // Between two runs of accesses, a store may have changed what an ordered load reads.
        let is_own = access.mask != Graph::TRUE
            || self.may_meet_in_iteration(id)
            || self.design.safety.ordered.contains(&id) && !self.scopes[depth].is_one_run;
        let own = is_own.then(|| (id, self.copy.only(self.graph.varies(access.value))));
        let key = (address.clone(), self.copy_for(&address), shape, own);
        if let Some(&known) = self.scopes[depth].known.loads.get(&key) {
            return Ok(known);
        }
        let value = self.at(Cursor::Scope(depth), |this| {
            this.origin = access.origin;
            make(this)
        })?;
        self.scopes[depth].known.loads.insert(key, value);
        Ok(value)
    }

    pub(super) fn scalar_load(&mut self, id: AccessId) -> Result<Value> {
        let access = self.region.access(id);
        self.shared_load(id, &access.address, Shape::Plain(access.ty), |this| {
            let address = this.address(&access.address)?;
            let load = this.like(access, Op::Load(Ordering::NotAtomic), &[address], access.align);
            let read = |this: &mut Self| this.b().insert(load, access.ty);
            if access.mask == Graph::TRUE {
                return Ok(read(this));
            }
            if this.graph.depth(access.value) != this.depth() {
                return Err(Refusal::NoInstruction("this conditional load", access.origin));
            }
            let holds = this.typed(access.mask, Type::I1)?;
            Ok(this.value_or_zero(holds, read))
        })
    }

    /// Whether a loop of `lanes` lanes over `lp` would read bytes after the last that it uses.
    pub(super) fn reads_gaps(&mut self, lp: &RegionLoop, lanes: u32) -> bool {
        let around = self.lanes.replace(super::Lanes { depth: lp.depth, count: lanes, left: None });
        let mut bodies = vec![lp];
        let mut found = false;
        while let Some(body) = bodies.pop() {
            bodies.extend(body.children());
            for id in body.accesses() {
                found |= self.live.contains(&id)
                    && self.region.access(id).mask == Graph::TRUE
                    && match self.layout(id) {
                        Layout::Record(record) => record.has_gap_after,
                        Layout::Shuffled => self.fields(id).is_ok_and(|all| all.has_gap_after()),
                        _ => false,
                    };
            }
        }
        self.lanes = around;
        found
    }

    pub(super) fn layout(&mut self, id: AccessId) -> Layout {
        let (access, lanes) = (self.region.access(id), self.vector_loop());
        let stride =
            self.graph.stride(&access.address, lanes.depth).and_then(|stride| stride.as_int());
        let (size, lane_size) = (access.bytes(), i64::from(self.bits(Part::Whole) / 8));
        let is_masked = lanes.left.is_some() || access.mask != Graph::TRUE;
        match stride {
            _ if self.is_generic() => Layout::Shuffled,
            _ if self.is_serial_access(id) => Layout::Scattered,
            Some(stride) if stride == size && size <= lane_size => Layout::Contiguous,
            // Four lanes are gathered as fast as they are turned round.
            Some(stride)
                if stride == -size && size <= lane_size && lanes.count > 4 && !is_masked =>
            {
                Layout::Reversed
            }
            Some(stride @ ..=16)
                if stride >= size
                    && stride % lane_size == 0
                    && size <= 2 * lane_size
                    && !self.are_copies_lanes =>
            {
                self.record(id, stride, is_masked).map_or(Layout::Scattered, Layout::Record)
            }
            _ => Layout::Scattered,
        }
    }

    pub(super) fn check_alignment(&self, access: &Access, ty: Type, is_gather: bool) -> Result<()> {
        let (target, options) = (self.design.target, self.design.options);
        match is_gather {
            true if !options.gathers => Err(Refusal::SwitchedOff("gathers and scatters")),
            false if !options.masked_accesses => Err(Refusal::SwitchedOff("masked accesses")),
            true if target.is_legal_gather(ty, access.align) => Ok(()),
            false if target.is_legal_masked_access(ty, access.align) => Ok(()),
            _ => Err(Refusal::Misaligned(access.origin)),
        }
    }

    fn lowest_address(&self, access: &Access, layout: &Layout) -> Poly {
        let before = if let Layout::Reversed = layout { self.vector_loop().count - 1 } else { 0 };
        access.address.plus_int(-access.bytes() * i64::from(before))
    }

    /// The lanes within each half are reversed, and then the halves change places.
    fn reversed(&mut self, value: Value) -> Value {
        self.note("reversed accesses");
        let (ty, words) = (self.func.ty(value), self.of_bits(32));
        let (count, poison) = (ty.lanes() as i32, self.b().poison(ty));
        let mirror: Vec<i32> = (0..count).map(|lane| lane ^ (count / 2 - 1)).collect();
        let mirrored = self.b().shuffle(value, poison, &mirror);
        let (mirrored, poison) = (self.b().bitcast(mirrored, words), self.b().poison(words));
        let swapped = self.b().shuffle(mirrored, poison, &[2, 3, 0, 1]);
        self.b().bitcast(swapped, ty)
    }

    pub(super) fn contiguous_load(
        &mut self,
        access: &Access,
        start: &Poly,
        moved: Type,
        part: Part,
    ) -> Result<Value> {
        let (address, mask) = (self.address(start)?, self.active(access.mask, part)?);
        if mask.is_some() || moved.bits() < self.design.unit.bits {
            self.check_alignment(access, moved, false)?;
        }
        let (op, args) = match mask {
            Some(mask) => {
                (Op::Intrinsic(Intrinsic::MaskedLoad), vec![address, mask, self.b().zero(moved)])
            }
            None => (Op::Load(Ordering::NotAtomic), vec![address]),
        };
        let load = self.like(access, op, &args, access.align.min(access.bytes() as u32));
        Ok(self.b().insert(load, moved))
    }

    pub(super) fn loaded(
        &mut self,
        id: AccessId,
        part: Part,
        width: Width,
        needed: u32,
    ) -> Result<Value> {
        let access = self.region.access(id);
        if !self.parts_of(access)?.contains(&part) {
            return Err(Refusal::NoInstruction("an access of this width", access.origin));
        }
        let ty = self.vector_type(part);
        if self.is_serial_access(id) {
            let (is_float, value) = (access.ty.is_float(), access.value);
            if is_float && access.ty.bits() != ty.element_bits() {
                return Err(self.lacks("an access of this width", value));
            }
            let node = if is_float || width.signed { value } else { self.graph.wrap(value, width) };
            let lanes =
                self.assembled(node, part, if is_float { ty.with_element(access.ty) } else { ty })?;
            return Ok(self.b().bitcast(lanes, ty));
        }
        let (stored, bits) = (ty.with_element(Type::Int(width.bits)), ty.element_bits());
        match self.layout(id) {
            layout @ (Layout::Contiguous | Layout::Reversed) => {
                // Floats are loaded as such, so that nothing stands between them and their users.
                let is_float = access.ty.is_float() && stored == ty;
                let moved = if is_float { ty.with_element(access.ty) } else { stored };
                let start = self.lowest_address(access, &layout);
                let value =
                    self.shared_load(id, &start, Shape::Contiguous(moved, part), |this| {
                        this.contiguous_load(access, &start, moved, part)
                    })?;
                let earlier = self.func.users(value).first().copied();
                let value = match earlier.filter(|_| needed <= width.bits) {
                    _ if stored == ty => self.b().bitcast(value, ty),
                    Some(widened) => widened,
                    None => {
                        let at = self.func.after(value);
                        heliac_ir::Builder::new(self.func, at).resize(value, ty, width.signed)
                    }
                };
                Ok(if let Layout::Reversed = layout { self.reversed(value) } else { value })
            }
            Layout::Shuffled => self.shuffled_load(id),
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
                let value = self.gathered(id, part)?;
                let is_ready =
                    stored == ty || needed <= width.bits || self.prefers_signed(id) == width.signed;
                Ok(if is_ready { value } else { self.extended(value, width) })
            }
        }
    }

    pub(super) fn stored(&mut self, access: &Access, part: Part) -> Result<Value> {
        if !access.ty.is_float() {
            return self.low(access.value, part, access.ty.bits());
        }
        match self.graph.kind(access.value) {
            Kind::Load(id, width)
                if width.bits < self.bits(part) && self.is_varying(access.value) =>
            {
                self.loaded(id, part, width, width.bits)
            }
            Kind::Opaque(Opaque {
                op: Op::Cast(CastOp::FpTrunc), operand: Type::Float, ..
            }) if self.bits(part) == 32 => {
                self.check_float(Type::Half, access.value)?;
                let source = self.floats(self.graph.get(access.value).1[0], part)?;
                let (halves, words) = (Type::vector(8, Type::Half), self.of_bits(32));
                let rest = self.b().poison(halves);
                let narrowed = self.mve(Mve::VcvtNarrow, &[rest, source], &[0], halves);
                Ok(self.b().bitcast(narrowed, words))
            }
            _ => self.floats(access.value, part),
        }
    }

    /// Computes the operands of a vector store, and adds the store to `pending`.
    pub(super) fn prepare_store(
        &mut self,
        id: AccessId,
        run: &[AccessId],
        pending: &mut Vec<Inst>,
    ) -> Result<()> {
        let access = self.region.access(id);
        self.origin = access.origin;
        let (parts, bits) = (self.parts_of(access)?, access.ty.bits());
        match self.layout(id) {
            layout @ (Layout::Contiguous | Layout::Reversed) => {
                let mut value = self.stored(access, Part::Whole)?;
                if let Layout::Reversed = layout {
                    value = self.reversed(value);
                }
                let address = self.address(&self.lowest_address(access, &layout))?;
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
                    Op::Store(Ordering::NotAtomic)
                };
                let args: Vec<Value> = [value, address].into_iter().chain(mask).collect();
                pending.push(self.like(access, op, &args, access.align.min(bits / 8)));
            }
            Layout::Record(record) => {
                if run.iter().rfind(|&&other| record.fields.iter().any(|f| f.1 == other))
                    == Some(&id)
                {
                    self.store_record(&record, parts, pending)?;
                }
            }
            Layout::Shuffled => pending.extend(self.shuffled_store(id, run)?),
            Layout::Scattered => self.scatter(access, pending)?,
        }
        Ok(())
    }
}
