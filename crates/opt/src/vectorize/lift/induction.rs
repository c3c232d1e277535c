//! Inductions and trip counts, from a loop's first reading.

use super::Lifter;
use crate::vectorize::graph::{CarryId, Class, Kind, Node, Poly, Width};
use crate::vectorize::nest::{Boundary, Carry};
use crate::vectorize::refusal::{Refusal, Result};
use heliac_analysis::{Interval, Loop};
use heliac_ir::{Flags, Id, IntPred, Op, Type, Value};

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
        let range = carry.ty.is_int().then(|| self.sources(carry.last, &mut Vec::new())).flatten();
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
    fn sources(&self, node: Node, seen: &mut Vec<Node>) -> Option<Interval> {
        let (kind, [a, b, c]) = self.graph.get(node);
        let (key, first, second) = match kind {
            Kind::Min | Kind::Max => (self.graph.bare(node), a, b),
            Kind::Select => (self.graph.bare(node), b, c),
            Kind::Final(id) => {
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
        [self.sources(first, seen), self.sources(second, seen)]
            .into_iter()
            .flatten()
            .reduce(Interval::hull)
    }

    /// The iterations of the open loop, whose phis are `carries`.
    pub(super) fn trip_count(
        &mut self,
        lp: Loop,
        edges: Boundary,
        carries: &[(CarryId, &Role)],
    ) -> Result<Node> {
        let branch = self.func.inst(self.func.terminator(edges.latch));
        let test = self.func.as_icmp(branch.args[0]).ok_or(Refusal::UnknownTripCount)?;
        let (mut stays, mut moving, mut bound) = test;
        if branch.blocks[0] != edges.header {
            stays = stays.inverse();
        }
        let bound_node = self.value(bound)?;
        if self.graph.depth(bound_node) == self.depth() {
            (stays, moving, bound) = (stays.swapped(), bound, moving);
        }
        if let Some(backedges) = self.converging(stays, [moving, bound], carries) {
            return self.trips_of(lp, backedges);
        }
        let bits = self.func.ty(moving).bits();
        let bound = self.exact(bound, stays.is_signed())?;
        if !(2..=32).contains(&bits) || self.graph.depth(bound) == self.depth() {
            return Err(Refusal::UnknownTripCount);
        }
        let tested = self.value(moving)?;
        let (first, step) =
            self.progression(tested, bits, carries).ok_or(Refusal::UnknownTripCount)?;
        let must_end =
            self.source.forest.hints(self.func, lp).is_some_and(|hints| hints.must_progress);
        let never_wraps = self.never_wraps(moving, stays);
        let backedges = match step.as_int() {
            Some(step) => {
                let never_wraps = never_wraps || must_end && step.unsigned_abs().is_power_of_two();
                self.backedges(&Limit { stays, first, step, bound, bits, never_wraps }, edges)
            }
            None if bits == 32 => self.stepped_backedges(stays, (&first, &step), bound),
            None => None,
        };
        self.trips_of(lp, backedges.ok_or(Refusal::UnknownTripCount)?)
    }

    /// The last values of the inductions that leave the open loop, if that is to be merged.
    pub(super) fn exits_of_merged(
        &mut self,
        edges: Boundary,
        trips: Node,
        carries: &[(CarryId, &Role)],
    ) -> Vec<(Value, Node)> {
        let func = self.func;
        if !self.reading.merged.contains(&edges.header) {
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

    fn never_wraps(&self, value: Value, test: IntPred) -> bool {
        let promise = if test.is_signed() { Flags::NSW } else { Flags::NUW };
        self.func.flags(value).contains(promise)
            || matches!(self.func.op(value), Some(Op::Gep(_)))
                && self.func.flags(value).contains(Flags::INBOUNDS)
    }

    /// How often a loop goes round again while two ends, which have just stepped towards each
    /// other, have not met.
    fn converging(
        &mut self,
        stays: IntPred,
        mut ends: [Value; 2],
        carries: &[(CarryId, &Role)],
    ) -> Option<Node> {
        use IntPred::*;
        ends.rotate_left(usize::from(matches!(stays, Sgt | Sge | Ugt | Uge)));
        let [low, high] = ends.map(|end| {
            let (node, phi) = (self.value(end).ok()?, *self.func.args(end).first()?);
            let is_step = self.func.op(phi) == Some(Op::Phi) && self.func.args(phi).contains(&end);
            let suits = is_step && self.func.ty(end).bits() == 32 && self.never_wraps(end, stays);
            let (first, step) = suits.then(|| self.progression(node, 32, carries))??;
            Some((first, step.as_int()?))
        });
        let ((low, rise @ 1..), (high, fall @ ..0)) = (low?, high?) else { return None };
        let is_pointer = |poly: &Poly| poly.atoms().any(|a| self.graph.class(a) == Class::Pointer);
        let apart = high.minus(&low);
        let gap = match self.func.ty(ends[0]) {
            _ if stays.is_equality() => return None,
            // No object takes half of memory.
            Type::Ptr if !is_pointer(&apart) && !stays.is_signed() => {
                let gap = self.graph.sum_of(&apart);
                self.graph.wrap(gap, Width::signed(32))
            }
            Type::Ptr if stays.is_signed() => return None,
            _ => {
                let [low, high] = [low, high].map(|end| {
                    let end = self.graph.sum_of(&end);
                    self.graph.wrap(end, Width { bits: 32, signed: stays.is_signed() })
                });
                self.graph.sub(high, low)
            }
        };
        let (size, inclusive) = (i128::from(rise - fall), matches!(stays, Sle | Ule | Sge | Uge));
        let least = self.graph.int(1 - size - i128::from(inclusive));
        let gap = self.graph.max(gap, least);
        let gap = self.graph.sub(gap, least);
        // Both ends have made a step without wrapping, so they are at least that much closer.
        let gap = self.graph.within(gap, Interval::new(0, i128::from(u32::MAX)));
        Some(self.graph.quotient(gap, size))
    }

    fn trips_of(&mut self, lp: Loop, backedges: Node) -> Result<Node> {
        let trips = self.graph.poly(backedges, 32).plus_int(1);
        let trips = self.graph.sum_of(&trips);
        let trips = self.graph.wrap(trips, Width::unsigned(32));
        let known = self.source.evolution.max_backedges(lp).unwrap_or(u64::MAX);
        let most = self.graph.range(backedges).high.min(known.into()).min(i128::from(u32::MAX) - 1);
        let trips = self.graph.within(trips, Interval::new(1, most + 1));
        (self.graph.range(trips).low > 0).then_some(trips).ok_or(Refusal::UnknownTripCount)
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

    fn backedges(&mut self, limit: &Limit, edges: Boundary) -> Option<Node> {
        use IntPred::*;
        let Limit { stays, step, bound, bits, never_wraps, .. } = *limit;
        let size = step.unsigned_abs();
        if stays == Ne {
            let distance =
                self.graph.poly(bound, bits).minus(&limit.first).times_int(step.signum());
            // Memory is too small for a pointer to have lost the top bits of a product.
            let is_pointer =
                limit.first.atoms().any(|atom| self.graph.class(atom) == Class::Pointer);
            let exact = distance.divided_exactly(size as i64).filter(|_| is_pointer && never_wraps);
            let distance = self.graph.sum_of(exact.as_ref().unwrap_or(&distance));
            let distance = self.graph.wrap(distance, Width::unsigned(bits));
            let divides = self.graph.as_int(distance).is_some_and(|d| d % i128::from(size) == 0);
            return match exact {
                Some(_) => Some(distance),
                None if size == 1 || never_wraps || divides => {
                    Some(self.graph.quotient(distance, size.into()))
                }
                None => None,
            };
        }
        let rises = matches!(stays, Slt | Sle | Ult | Ule);
        if stays == Eq || rises != (step > 0) {
            return None;
        }
        let width = Width { bits, signed: stays.is_signed() };
        let inclusive = i128::from(matches!(stays, Sle | Ule | Sge | Uge));
        // The last value that is tested lies less than a step beyond the bound.
        let overshoot = (i128::from(size) - 1 + inclusive) * i128::from(step.signum());
        let farthest = self.graph.range(bound).plus(Interval::point(overshoot));
        if !never_wraps && !farthest.is_within(width.range()) {
            return None;
        }
        let first = self.graph.sum_of(&limit.first);
        let first = self.graph.wrap(first, width);
        let (from, to) = if rises { (first, bound) } else { (bound, first) };
        let gap = self.graph.sub(to, from);
        let gap = self.graph.add_int(gap, inclusive + i128::from(size) - 1);
        let zero = self.graph.int(0);
        let gap = match self.graph.range(gap).low >= 0 || self.is_guarded(edges) {
            true => self.graph.within(gap, Interval::new(0, i128::MAX)),
            false => {
                let runs = if inclusive == 1 {
                    self.graph.at_least(to, from)
                } else {
                    self.graph.less(from, to)
                };
                let gap = self.graph.within(gap, Interval::new(0, i128::MAX));
                self.graph.select(runs, gap, zero)
            }
        };
        let gap = self.graph.within(gap, Width::unsigned(bits).range());
        Some(self.graph.quotient(gap, size.into()))
    }

    /// Whether the loop is entered only if its test held for the value before the first.
    fn is_guarded(&self, edges: Boundary) -> bool {
        let evolution = self.source.evolution;
        let Some(lp) = self.source.forest.headed_by(edges.header) else { return false };
        let branch = self.func.inst(self.func.terminator(edges.latch));
        let Some((predicate, left, right)) = self.func.as_icmp(branch.args[0]) else {
            return false;
        };
        let stays = if branch.blocks[0] == edges.header { predicate } else { predicate.inverse() };
        let earlier = |value: Value| {
            let affine = evolution.affine(&evolution.of(value)?, lp)?;
            let is_sound =
                affine.step.is_zero() || evolution.never_wraps(value, lp, stays.is_signed());
            let phi = self.func.args(value).first().and_then(|&phi| evolution.recurrence(phi, lp));
            let is_next = phi.is_some_and(|phi| &phi.start + &phi.step == affine.start);
            let promise = if stays.is_signed() { Flags::NSW } else { Flags::NUW };
            let keeps_order = is_next && self.func.flags(value).contains(promise);
            (is_sound && (affine.step.is_zero() || keeps_order))
                .then(|| &affine.start - &affine.step)
        };
        earlier(left)
            .zip(earlier(right))
            .is_some_and(|(left, right)| evolution.is_known(stays, &left, &right, edges.preheader))
    }
}

/// A latch that goes round again while `first + step * i  stays  bound`.
struct Limit {
    stays: IntPred,
    first: Poly,
    step: i64,
    bound: Node,
    bits: u32,
    never_wraps: bool,
}
