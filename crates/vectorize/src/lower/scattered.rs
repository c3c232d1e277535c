//! Gathers and scatters, and the loads of elements that several neighbouring iterations share.

use super::access::Shape;
use super::{HALVES, Lowerer, Part};
use crate::expr::{AccessId, Graph, Kind, Width};
use crate::region::Access;
use crate::region::refusal::{Refusal, Result};
use heliac_ir::{Inst, Intrinsic, Mve, Op, Type, Value};

/// Iteration `i` of a vector accesses the byte `step * (i >> shift)` after the first does.
#[derive(Clone, Copy)]
struct Periodic {
    shift: u32,
    step: i64,
}

impl Lowerer<'_> {
    /// An address with an index like `i / 2`, where each vector starts at the start of a period.
    fn as_periodic(&mut self, access: &Access) -> Option<Periodic> {
        let lanes = self.vector_loop();
        let varying = access.address.terms_with(|atom| self.is_varying(atom));
        let mut atoms = varying.atoms();
        let index = atoms.next().filter(|_| atoms.next().is_none())?;
        let (Kind::Shr, [number, shift, _]) = self.graph.get(index) else { return None };
        self.graph.common_width(&[number], 32)?;
        let shift = self.graph.as_int(shift).filter(|&shift| shift < 16)? as u32;
        let period = i64::from(lanes.count.min(1 << shift));
        let (number, counter) = (self.graph.poly(number, 32), self.graph.counter(lanes.depth));
        self.graph.stride(&number, lanes.depth).filter(|stride| stride.as_int() == Some(1))?;
        let (first, _) = self.scopes[lanes.depth].progress?;
        let at_first = number.substituted(counter, &self.graph.poly(first, 32));
        at_first.divided_exactly(period)?;
        let step = varying.terms().next()?.0;
        (0..256).contains(&step).then_some(Periodic { shift, step })
    }

    /// A load that is not contiguous, with its lanes extended as the nest mostly reads them.
    pub(super) fn gathered(&mut self, id: AccessId, part: Part) -> Result<Value> {
        let (access, ty) = (self.region.access(id), self.vector_type(part));
        let (bits, signed) = (access.ty.bits(), self.prefers_signed(id));
        self.check_alignment(access, ty.with_element(Type::Int(bits)), true)?;
        self.is_plain = false;
        self.shared_load(
            id,
            &access.address,
            Shape::Gathered(Width { bits, signed }, part),
            |this| {
                if let Some(first) = this.as_one_record(access).filter(|_| part == Part::Whole) {
                    let narrow = ty.with_element(Type::Int(bits));
                    let value = this.contiguous_load(access, &first, narrow, part)?;
                    return Ok(this.b().resize(value, ty, signed));
                }
                if let Some(pairs) = this.load_pairs(access, part) {
                    return pairs;
                }
                let periodic = this.as_periodic(access).filter(|_| access.mask == Graph::TRUE);
                match periodic {
                    Some(Periodic { shift, .. }) if 1 << shift >= this.vector_loop().count => {
                        let element = this.scalar_load(id)?;
                        if access.ty.is_float() && bits == ty.element_bits() {
                            let element = this.b().bitcast(element, access.ty);
                            let lanes = this.b().splat(element, ty.lanes());
                            return Ok(this.b().bitcast(lanes, ty));
                        }
                        let element = this.as_integer(element);
                        let element = this.b().bitcast(element, Type::Int(bits));
                        let element = this.b().resize(element, ty.element(), signed);
                        return Ok(this.b().splat(element, ty.lanes()));
                    }
                    Some(_) if this.can_split(part) => {
                        let even = this.gathered(id, Part::Even)?;
                        let (half, wide) = (ty.element_bits(), this.func.ty(even));
                        let both = this.mve(Mve::Vsli, &[even, even], &[half], wide);
                        return Ok(this.b().bitcast(both, ty));
                    }
                    Some(Periodic { shift: 1, step })
                        if part != Part::Whole && step == access.bytes() =>
                    {
                        let narrow = ty.with_element(Type::Int(bits));
                        let value =
                            this.contiguous_load(access, &access.address, narrow, Part::Even)?;
                        return Ok(this.b().resize(value, ty, signed));
                    }
                    _ => {}
                }
                let (base, offsets, scale) = match this.scattered(access, part) {
                    // Wider lanes hold larger offsets.
                    Err(_) if this.can_split(part) => {
                        let [even, odd] = HALVES.map(|half| this.gathered(id, half));
                        return Ok(this.narrow([even?, odd?]));
                    }
                    found => found?,
                };
                this.note("gathers");
                let modes = [bits, scale, (!signed || bits == ty.element_bits()).into()];
                if let Some(fixed) = this.gather_once(id, [base, offsets], &modes, ty) {
                    return Ok(fixed);
                }
                let mask = this.active(access.mask, part)?;
                Ok(this.mve_where(Mve::VldrGatherOffset, &[base, offsets], &modes, mask, ty))
            },
        )
    }

    /// Whether the nest reads a load as signed.
    pub(super) fn prefers_signed(&self, id: AccessId) -> bool {
        self.uses.contains_key(&self.region.access(id).value)
    }

    /// The base, the offsets and the shift of the offsets, for a gather or a scatter.
    fn scattered(&mut self, access: &Access, part: Part) -> Result<(Value, Value, u32)> {
        let (lanes, bits, size) = (self.vector_loop(), self.bits(part), access.bytes());
        self.is_plain = false;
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
        if let Some(Periodic { shift, step }) = self.as_periodic(access)
            && i128::from(step * i64::from(lanes.count >> shift)) <= reach
        {
            let offsets = self.by_iteration(part, |iteration| step * (iteration >> shift));
            return Ok((self.address(&access.address)?, offsets, 0));
        }
        if let Some(found) = self.as_spaced(access).and_then(|own| self.spaced_offsets(&own, part))
        {
            return found.map(|[base, offsets]| (base, offsets, 0));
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

    pub(super) fn scatter(&mut self, access: &Access, pending: &mut Vec<Inst>) -> Result<()> {
        let (parts, bits) = (self.parts_of(access)?, access.ty.bits());
        // Two scatters would put the odd lanes after the even ones.
        let is_regular =
            self.graph.stride(&access.address, self.vector_loop().depth).and_then(|s| s.as_int());
        if parts.len() > 1 && is_regular.is_none_or(|stride| stride.abs() < access.bytes()) {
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
            let [bits, scale] = [bits, scale].map(|mode| self.func.int(Type::I32, mode.into()));
            let op = if mask.is_some() { Intrinsic::MvePredicated } else { Intrinsic::Mve };
            let args: Vec<Value> =
                [base, offsets, value, bits, scale].into_iter().chain(mask).collect();
            pending.push(self.like(access, Op::Intrinsic(op(Mve::VstrScatterOffset)), &args, 0));
        }
        Ok(())
    }
}
