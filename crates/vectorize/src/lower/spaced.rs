//! Loads of small records that are any distance apart, as the twiddles of an FFT are, in a loop whose
//! neighbouring iterations take the fields of one record.

use super::{Demand, Lowerer, Part};
use crate::expr::{Graph, Kind, Poly};
use crate::region::Access;
use crate::region::refusal::Result;
use heliac_ir::{BinOp, Constant, Op, Ordering, Type, Value};

/// Iteration `i` of a vector reads at `first + field * i + gap * (i >> shift)`.
pub(super) struct Spaced {
    first: Poly,
    field: i64,
    gap: Poly,
    shift: u32,
}

impl Lowerer<'_> {
    /// Each vector must start at the start of a record.
    pub(super) fn as_spaced(&mut self, access: &Access) -> Option<Spaced> {
        let lanes = self.vector_loop();
        let counter = self.graph.counter(lanes.depth);
        let (index, shift) = access.address.atoms().find_map(|atom| {
            let (kind, [number, shift, _]) = self.graph.get(atom);
            let is_it = kind == Kind::Shr && self.graph.same(number, counter);
            Some((atom, self.graph.as_int(shift).filter(|shift| is_it && *shift <= 2)? as u32))
        })?;
        let (rest, gap) = access.address.split(index);
        let field =
            self.graph.stride(&rest, lanes.depth)?.as_int().filter(|by| (0..=4).contains(by))?;
        let (start, _) = self.scopes[lanes.depth].progress?;
        self.graph.poly(start, 32).divided_exactly(1 << shift)?;
        if self.graph.poly_depth(&gap) >= lanes.depth {
            return None;
        }
        let each = gap.divided_exactly(1 << shift)?;
        let first = rest.plus(&each.times(&self.graph.poly(counter, 32)));
        Some(Spaced { first, field, gap, shift })
    }

    /// The address of a vector that is one whole record.
    pub(super) fn as_one_record(&mut self, access: &Access) -> Option<Poly> {
        let spaced = self.as_spaced(access)?;
        let is_it = spaced.field == access.bytes() && 1 << spaced.shift == self.vector_loop().count;
        is_it.then_some(spaced.first)
    }

    /// Two records of two words take two loads, and no register for offsets.
    pub(super) fn load_pairs(&mut self, access: &Access, part: Part) -> Option<Result<Value>> {
        let lanes = self.vector_loop();
        let suits = part == Part::Whole
            && (lanes.count, access.bytes()) == (4, 4)
            && (lanes.left.is_none() || self.is_last_pair())
            && access.mask == Graph::TRUE
            && self.design.unit.single;
        let spaced =
            self.as_spaced(access).filter(|own| suits && (own.field, own.shift) == (4, 1))?;
        self.note("pairs of words");
        Some(self.pairs_at(access, &spaced))
    }

    /// Whether this is the remainder of a loop over pairs, and just one of them is left.
    fn is_last_pair(&self) -> bool {
        let lp = self.design.plan.across.and_then(|across| self.region.find(across.header));
        let iterations = self.scopes[self.vector_loop().depth].iterations;
        lp.is_some_and(|lp| lp.rerolled == 2)
            && iterations.is_some_and(|count| self.graph.range(count).high < 4)
    }

    fn pairs_at(&mut self, access: &Access, spaced: &Spaced) -> Result<Value> {
        let first = self.address(&spaced.first)?;
        let (ty, mut addresses) = (Type::vector(2, Type::Double), vec![first]);
        let mut halves = self.func.constant(Constant::zero(ty));
        if self.vector_loop().left.is_none() {
            halves = self.b().poison(ty);
            let stride = self.induction(&spaced.gap.plus_int(2 * spaced.field))?;
            let stride = self.as_integer(stride);
            addresses.push(self.b().ptr_add(first, stride));
        }
        for (lane, address) in (0..).zip(addresses) {
            let load = self.like(access, Op::Load(Ordering::NotAtomic), &[address], 4);
            let half = self.b().insert(load, Type::Double);
            halves = self.b().insert_lane(halves, half, lane);
        }
        let words = self.vector_type(Part::Whole);
        Ok(self.b().bitcast(halves, words))
    }

    /// The base and the offsets for a gather, unless the lanes are too narrow for those.
    pub(super) fn spaced_offsets(
        &mut self,
        spaced: &Spaced,
        part: Part,
    ) -> Option<Result<[Value; 2]>> {
        let (&Spaced { field, shift, .. }, bits) = (spaced, self.bits(part));
        let count = i64::from(self.vector_loop().count);
        let offsets = match spaced.gap.as_int() {
            Some(gap)
                if bits == 32
                    || gap >= 0 && (field * count + gap * (count >> shift)) >> bits == 0 =>
            {
                Ok(self.by_iteration(part, |i| field * i + gap * (i >> shift)))
            }
            None if bits == 32 => {
                let gap = self.graph.sum_of(&spaced.gap);
                self.in_lanes(gap, part, Demand::SpacedOffsets { field, shift }, |this| {
                    let (records, gap) =
                        (this.by_iteration(part, |i| i >> shift), this.exact(gap, part)?);
                    let (gaps, fields) =
                        (this.b().binary(BinOp::Mul, records, gap), this.ramp(part, 0, field));
                    Ok(this.b().binary(BinOp::Add, gaps, fields))
                })
            }
            _ => return None,
        };
        Some(offsets.and_then(|offsets| Ok([self.address(&spaced.first)?, offsets])))
    }
}
