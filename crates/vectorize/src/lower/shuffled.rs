//! The access form of units without Helium's, such as Neon: one wide load or store of whole records,
//! and shuffles. The compiler that finishes the IR finds its structure accesses in those.

use super::access::Shape;
use super::{Lowerer, Part};
use crate::expr::{AccessId, Graph, Poly};
use crate::region::Access;
use crate::region::refusal::{Refusal, Result};
use heliac_ir::{Inst, Op, Ordering, Type, Value};

/// Accesses of one type to the elements of each record of an array.
pub(super) struct Fields {
    start: Poly,
    /// The elements from one record to the next; negative if the array is walked backwards.
    stride: i64,
    /// Each access with the number of its element.
    members: Vec<(i64, AccessId)>,
}

impl Fields {
    pub(super) fn has_gap_after(&self) -> bool {
        self.members.iter().all(|member| member.0 + 1 < self.stride)
    }
}

impl Lowerer<'_> {
    /// The accesses that can be made together with `id`, by one wide access and shuffles.
    pub(super) fn fields(&mut self, id: AccessId) -> Result<Fields> {
        let access = self.region.access(id);
        let (size, lacks) = (access.bytes(), |what| Refusal::NoInstruction(what, access.origin));
        if access.mask != Graph::TRUE {
            return Err(lacks("a conditional access"));
        }
        let stride = self
            .graph
            .stride(&access.address, self.vector_loop().depth)
            .and_then(|stride| stride.as_int());
        let most = self
            .design
            .options
            .max_interleave
            .unwrap_or(u32::MAX)
            .min(self.design.unit.max_interleave)
            .max(1);
        let stride = stride.filter(|stride| stride % size == 0).map(|stride| stride / size);
        let stride = stride
            .filter(|&stride| stride == -1 || (1..=most.into()).contains(&stride))
            .ok_or(lacks("a strided or indexed access"))?;
        let (first, kin) = self.kin(id, stride.abs() * size);
        let members: Vec<(i64, AccessId)> =
            kin.into_iter().map(|(offset, member)| ((offset - first) / size, member)).collect();
        if access.is_store && !members.iter().map(|member| member.0).eq(0..stride.abs()) {
            return Err(lacks("a store with gaps"));
        }
        if access.is_store && self.passes_a_store(&members) {
            return Err(lacks("a record whose fields are stored around another store"));
        }
        let back = if stride < 0 { size * i64::from(self.vector_loop().count - 1) } else { 0 };
        Ok(Fields { start: access.address.plus_int(first - back), stride, members })
    }

    /// Where in the wide access each lane of a field lies.
    fn places(&self, fields: &Fields, field: i64) -> Vec<i32> {
        let lanes = i64::from(self.vector_loop().count);
        let place = |lane: i64| {
            if fields.stride < 0 { lanes - 1 - lane } else { lane * fields.stride + field }
        };
        (0..lanes).map(|lane| place(lane) as i32).collect()
    }

    fn wide_type(&self, access: &Access, fields: &Fields) -> Type {
        Type::vector(
            self.vector_loop().count * fields.stride.unsigned_abs() as u32,
            Type::Int(access.ty.bits()),
        )
    }

    pub(super) fn shuffled_load(&mut self, id: AccessId) -> Result<Value> {
        let (access, fields) = (self.region.access(id), self.fields(id)?);
        let ty = self.wide_type(access, &fields);
        let mut value = self.shared_load(id, &fields.start, Shape::Plain(ty), |this| {
            let address = this.address(&fields.start)?;
            Ok(this.b().load(ty, address, access.align.min(access.bytes() as u32)))
        })?;
        if fields.stride != 1 {
            self.note(if fields.stride < 0 { "reversed accesses" } else { "interleaved accesses" });
            let field =
                fields.members.iter().find(|member| member.1 == id).map_or(0, |member| member.0);
            let (places, poison) = (self.places(&fields, field), self.b().poison(ty));
            value = self.b().shuffle(value, poison, &places);
        }
        Ok(value)
    }

    /// The store of `id` and its fellow fields, if it is the last of them in `run`.
    pub(super) fn shuffled_store(
        &mut self,
        id: AccessId,
        run: &[AccessId],
    ) -> Result<Option<Inst>> {
        let (access, fields) = (self.region.access(id), self.fields(id)?);
        if run.iter().rfind(|&&other| fields.members.iter().any(|member| member.1 == other))
            != Some(&id)
        {
            return Ok(None);
        }
        let (lanes, part) = (self.vector_loop().count as usize, Part::Sized(access.ty.bits()));
        let integers = self.vector_type(part);
        let (mut parts, mut order) = (Vec::new(), vec![0; lanes * fields.members.len()]);
        for (index, &(field, member)) in fields.members.iter().enumerate() {
            let value = self.stored(self.region.access(member), part)?;
            parts.push(self.b().bitcast(value, integers));
            for (lane, place) in self.places(&fields, field).into_iter().enumerate() {
                order[place as usize] = (index * lanes + lane) as i32;
            }
        }
        if fields.stride != 1 {
            self.note(if fields.stride < 0 { "reversed accesses" } else { "interleaved accesses" });
            parts.resize(parts.len().next_power_of_two().max(2), self.b().poison(integers));
            while parts.len() > 2 {
                let both: Vec<i32> = (0..2 * self.func.ty(parts[0]).lanes() as i32).collect();
                parts =
                    parts.chunks(2).map(|pair| self.b().shuffle(pair[0], pair[1], &both)).collect();
            }
            parts = vec![self.b().shuffle(parts[0], parts[1], &order)];
        }
        let store =
            Inst::new(Op::Store(Ordering::NotAtomic), &[parts[0], self.address(&fields.start)?]);
        Ok(Some(store.with_align(access.align.min(access.bytes() as u32))))
    }
}
