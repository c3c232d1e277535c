//! Inductions, from a loop's first reading.

use super::Lifter;
use crate::expr::{CarryId, Kind, Node, Poly, Width};
use crate::region::refusal::Result;
use crate::region::{Boundary, Carry};
use heliac_analysis::Interval;
use heliac_ir::{Id, Type, Value};

#[derive(Clone, Debug)]
pub enum Role {
    /// Each iteration adds this.
    Induction(Poly),
    Shifted(Shift),
    /// With its range, if it is only ever a copy of narrower values.
    Other(Option<Interval>),
}

/// What each iteration does to a variable that only hands out its bits.
#[derive(Clone, Copy, Debug)]
pub enum Shift {
    Left(u32),
    Right(u32, Width),
}

impl Lifter<'_> {
    fn as_shift(&mut self, carry: &Carry) -> Option<Shift> {
        let bits = carry.ty.bits();
        let next = self.graph.low_bits(carry.next, bits);
        let (kind, [a, b, _]) = self.graph.get(next);
        let (by, low) = (self.graph.as_int(b)?, self.graph.low_bits(a, bits));
        match kind {
            _ if !self.graph.same(low, carry.current) || by < 1 => None,
            Kind::Mul if by.count_ones() == 1 => Some(Shift::Left(by.ilog2())),
            Kind::Shr => {
                Some(Shift::Right(by.min(32) as u32, self.graph.common_width(&[a], bits)?))
            }
            _ => None,
        }
    }

    pub(super) fn bind_shifted(
        &mut self,
        phi: Value,
        edges: Boundary,
        shift: Shift,
        iteration: Node,
    ) -> Result<()> {
        let (Shift::Left(by) | Shift::Right(by, _)) = shift;
        let (initial, count) =
            (self.incoming(phi, edges.preheader)?, self.graph.mul_int(iteration, by.into()));
        let all = self.graph.int(self.func.ty(phi).bits().into());
        let count = self.graph.min(count, all);
        let value = match shift {
            Shift::Left(_) => self.graph.shl(initial, count),
            Shift::Right(_, width) => {
                let initial = self.graph.wrap(initial, width);
                self.graph.shr(initial, count)
            }
        };
        self.values.insert(phi, value);
        Ok(())
    }

    pub(super) fn role(&mut self, id: CarryId, may_shift: bool) -> Role {
        let carry = self.carries[id.index()].clone();
        let bits = carry.ty.bits();
        if !carry.ty.is_float() && bits <= 32 {
            let step =
                self.graph.poly(carry.next, bits).minus(&self.graph.poly(carry.current, bits));
            if self.graph.poly_depth(&step) < self.depth() {
                return Role::Induction(step);
            }
            if let Some(shift) = self.as_shift(&carry).filter(|_| may_shift) {
                return Role::Shifted(shift);
            }
        }
        let range =
            carry.ty.is_int().then(|| self.sources(carry.last, bits, &mut Vec::new())).flatten();
        Role::Other(range.filter(|range| range.fits(bits, true)))
    }

    /// A variable that is always what an induction was an iteration ago is one itself.
    pub(super) fn find_trailing_inductions(
        &mut self,
        carries: &[CarryId],
        roles: &mut [(Value, Role)],
    ) {
        for index in (0..roles.len()).cycle().take(2 * roles.len()) {
            let carry = self.carries[carries[index].index()].clone();
            if matches!(roles[index].1, Role::Induction(_))
                || carry.ty.is_float()
                || carry.ty.bits() > 32
            {
                continue;
            }
            let known: Vec<_> =
                carries.iter().copied().zip(roles.iter().map(|role| &role.1)).collect();
            let bits = carry.ty.bits();
            let progression = self.progression(carry.next, bits, &known);
            if let Some((first, step)) = progression
                && let Some(step) = step.as_int()
                && first.offset_from(&self.graph.poly(carry.initial, bits)) == Some(step)
            {
                roles[index].1 = Role::Induction(Poly::int(bits, step));
            }
        }
    }

    /// The range of the values that `node` is chosen from, leaving out the variables in `seen`.
    /// A variable of fewer than `bits` bits may wrap what it is given, and is not looked into.
    fn sources(&self, node: Node, bits: u32, seen: &mut Vec<Node>) -> Option<Interval> {
        let (kind, [a, b, c]) = self.graph.get(node);
        let (key, first, second) = match kind {
            Kind::Min | Kind::Max => (self.graph.bare(node), a, b),
            Kind::Select => (self.graph.bare(node), b, c),
            Kind::Final(id) if self.carries[id.index()].ty.bits() >= bits => {
                let carry = &self.carries[id.index()];
                (carry.current, carry.initial, carry.next)
            }
            Kind::Carried(_) if seen.contains(&self.graph.bare(node)) => return None,
            _ => return Some(self.graph.range(node)),
        };
        if seen.contains(&key) {
            return None;
        }
        seen.push(key);
        [self.sources(first, bits, seen), self.sources(second, bits, seen)]
            .into_iter()
            .flatten()
            .reduce(Interval::hull)
    }

    /// The last values of the inductions that leave the open loop, if that is to be merged.
    pub(super) fn exits_of_merged(
        &mut self,
        edges: Boundary,
        trips: Node,
        carries: &[(CarryId, &Role)],
    ) -> Vec<(Value, Node)> {
        let func = self.func;
        if !self.variant.merged.contains(&edges.header) {
            return Vec::new();
        }
        let at_end = |phi: Value| {
            let (value, ty) = (func.args(phi)[0], func.ty(phi));
            let node = self.value(value).ok().filter(|_| matches!(ty, Type::I32 | Type::Ptr))?;
            let (first, step) = self.progression(node, 32, carries)?;
            let backedges = self.graph.poly(trips, 32).plus_int(-1);
            Some((value, self.graph.sum_of(&first.plus(&step.times(&backedges)))))
        };
        func.phis(edges.exit).filter_map(at_end).collect()
    }

    /// The value of `node` in the first iteration, and what each later one adds.
    fn progression(
        &mut self,
        node: Node,
        bits: u32,
        carries: &[(CarryId, &Role)],
    ) -> Option<(Poly, Poly)> {
        let counter = self.graph.counter(self.depth());
        let counter_poly = self.graph.poly(counter, bits);
        let mut poly = self.graph.poly(node, bits);
        for &(id, role) in carries {
            let carry = self.carries[id.index()].clone();
            if let (Role::Induction(step), true) = (role, carry.ty.bits() >= bits) {
                let step = self.graph.sum_of(step);
                let advance = self.graph.poly(step, bits).times(&counter_poly);
                let value = self.graph.poly(carry.initial, bits).plus(&advance);
                poly = poly.substituted(carry.current, &value);
            }
        }
        let (first, step) = poly.split(counter);
        let depth = self.graph.poly_depth(&first).max(self.graph.poly_depth(&step));
        (depth < self.depth() && !step.is_zero()).then_some((first, step))
    }
}
