//! Trip counts, from the exits that every iteration passes.

use super::bounds::EFFORT;
use super::guards::{Fact, Guards, both_of, other_sign};
use super::{Affine, Evolution, Expr, Extreme, running};
use crate::{Interval, Loop};
use heliac_ir::{Block, Flags, FnFlags, IntPred, Op, Ordering, Type, Value};

/// How often a loop goes round.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct TripCount {
    /// How often the back edge is taken: one less than the runs of the header. It is unsigned, and
    /// invariant in the loop.
    pub backedges: Expr,
    /// The most that `backedges` can be.
    pub max_backedges: u64,
    /// How often the header runs, as an `i32`, if that cannot wrap. It is never zero.
    pub iterations: Option<Expr>,
}

impl TripCount {
    /// How often the header runs, if that is a constant.
    pub fn constant(&self) -> Option<u64> {
        self.backedges.as_uint()?.checked_add(1)
    }
}

/// A trip count that is right where some invariants of the loop lie in given ranges.
#[derive(Clone, Debug)]
pub struct ConditionalCount {
    pub count: TripCount,
    /// Each expression is a word that must be congruent to a number in its range.
    pub conditions: Vec<(Expr, Interval)>,
}

/// The largest step that is known only at run time, and the room that the bound must leave for it.
const MAX_STEP: i128 = 1 << 28;

#[derive(Clone, Default)]
pub(super) struct Exits {
    counted: Vec<(Block, TripCount)>,
    exact: Option<TripCount>,
    max_backedges: Option<u64>,
}

/// A test by which a loop goes on: `counter predicate bound`.
struct Test {
    predicate: IntPred,
    counter: Value,
    /// If the bound moves too, the step is that of the distance between the two.
    recurrence: Affine,
    limit: Value,
    /// In the first iteration.
    bound: Expr,
    bound_step: Expr,
    /// Nothing but this test can end the loop.
    is_sole: bool,
}

impl Evolution<'_> {
    /// The exact count, if every exit has one.
    pub fn trip_count(&self, lp: Loop) -> Option<TripCount> {
        self.exits(lp, |exits| exits.exact.clone())
    }

    /// The count at which the loop leaves from `exiting`, unless it has left elsewhere before.
    pub fn exit_count(&self, lp: Loop, exiting: Block) -> Option<TripCount> {
        self.exits(lp, |exits| Some(exits.counted.iter().find(|e| e.0 == exiting)?.1.clone()))
    }

    /// The most times that the back edge can be taken in one run of the loop.
    pub fn max_backedges(&self, lp: Loop) -> Option<u64> {
        self.exits(lp, |exits| exits.max_backedges)
    }

    /// The count of a loop that only its latch leaves, on conditions if it has none otherwise: a
    /// step that is known only at run time must be positive and must not overshoot the type, and
    /// the loop must not run 2³² times. The count's `iterations` are always known.
    pub fn conditional_trip_count(&self, lp: Loop) -> Option<ConditionalCount> {
        let mut found = match self.trip_count(lp) {
            Some(count) => ConditionalCount { count, conditions: Vec::new() },
            None => self.count_by_run_time_step(lp)?,
        };
        let ConditionalCount { count, conditions } = &mut found;
        if count.iterations.is_none() {
            if count.backedges.bits() != 32 {
                return None;
            }
            count.max_backedges = u64::from(u32::MAX) - 1;
            count.iterations = Some(count.backedges.plus(1));
            conditions.push((count.backedges.plus(1), Interval::new(1, u32::MAX.into())));
        }
        Some(found)
    }

    fn count_by_run_time_step(&self, lp: Loop) -> Option<ConditionalCount> {
        use IntPred::*;
        let (func, forest) = (self.func, self.forest);
        let latch = forest.latch(func, lp)?;
        let branch = func.inst(func.terminator(latch));
        if branch.op != Op::CondBr || forest.exiting_blocks(func, lp) != [latch] {
            return None;
        }
        let test =
            self.test_of(lp, branch.args[0], forest.contains(lp, branch.blocks[0]), false)?;
        let Test { predicate, recurrence: Affine { step, .. }, bound, .. } = &test;
        if !matches!(predicate, Slt | Sle | Ult | Ule) || step.bits() != 32 {
            return None;
        }
        let whole = Interval::of_type(32, predicate.is_signed());
        let steps = Interval::new(1, MAX_STEP);
        let bounds = Interval::new(whole.low, whole.high - MAX_STEP - 1);
        let at_most = if predicate.is_signed() { Sle } else { Ule };
        let mut facts = self.facts_on_entry(lp);
        facts.all.extend([
            Fact::new(Sge, step, &Expr::int(32, 1)),
            Fact::new(Sle, step, &Expr::int(32, steps.high as i64)),
            Fact::new(at_most, bound, &Expr::int(32, bounds.high as i64)),
        ]);
        let count = self.counted(self.solve(lp, &test, &facts)?, &facts, u64::MAX);
        let conditions = vec![(step.clone(), steps), (bound.clone(), bounds)];
        Some(ConditionalCount { count, conditions })
    }

    /// Completes a count, which is known from elsewhere not to exceed `limit`.
    fn counted(&self, backedges: Expr, facts: &Guards, limit: u64) -> TripCount {
        let most = self.bounds_under(&backedges, facts, EFFORT).unsigned.high as u64;
        let max_backedges = most.min(limit);
        let iterations = (max_backedges < u64::from(u32::MAX)).then(|| {
            let fits = i128::from(most) < Interval::of_type(backedges.bits(), false).high;
            match fits {
                true => backedges.plus(1).resize(32, false),
                false => backedges.resize(32, false).plus(1),
            }
        });
        TripCount { backedges, max_backedges, iterations }
    }

    fn exits<T>(&self, lp: Loop, read: impl FnOnce(&Exits) -> T) -> T {
        if let Some(known) = self.trips.borrow().get(&lp) {
            return read(known);
        }
        self.trips.borrow_mut().insert(lp, Exits::default());
        // One loop's count can need another's, and each such step takes more stack than a value's.
        const WEIGHT: u32 = 8;
        let depth = self.depth.replace(self.depth.get() + WEIGHT);
        let exits =
            (depth < super::MAX_DEPTH).then(|| self.count_exits(lp)).flatten().unwrap_or_default();
        self.depth.set(depth);
        let result = read(&exits);
        self.trips.borrow_mut().insert(lp, exits);
        result
    }

    fn count_exits(&self, lp: Loop) -> Option<Exits> {
        let (func, forest) = (self.func, self.forest);
        let (latch, exiting) = (forest.latch(func, lp)?, forest.exiting_blocks(func, lp));
        let may_stop = |inst: Value| match func.inst(inst).op {
            Op::Call(callee) => !callee.attrs.flags.contains(FnFlags::WILLRETURN),
            op => matches!(op, Op::Asm(_)) || func.flags(inst).contains(Flags::VOLATILE),
        };
        let is_sole = exiting.len() == 1 && !forest.insts(func, lp).any(may_stop);
        let mut exits = Exits::default();
        let facts = self.facts_on_entry(lp);
        let finish = |backedges: Expr, limit: u64| self.counted(backedges, &facts, limit);
        for &block in exiting.iter().take(8) {
            let branch = func.inst(func.terminator(block));
            let always_runs =
                forest.loop_of(block) == Some(lp) && forest.dominators().dominates(block, latch);
            if branch.op != Op::CondBr || !always_runs {
                continue;
            }
            let stays_if = forest.contains(lp, branch.blocks[0]);
            let mut counts = Vec::new();
            let mut is_exact =
                self.count((lp, &facts), branch.args[0], stays_if, is_sole, 0, &mut counts);
            if !is_exact
                && let Some(count) = running::backedges(func, forest, lp, branch.args[0], stays_if)
            {
                (counts, is_exact) = (vec![Expr::int(32, count as i64)], true);
            }
            if let Some(count) = counts.into_iter().reduce(|a, b| self.earlier(&a, &b, lp)) {
                let count = finish(count, u64::MAX);
                let most = count.max_backedges;
                exits.max_backedges = Some(exits.max_backedges.map_or(most, |m| m.min(most)));
                exits.counted.extend(is_exact.then_some((block, count)));
            }
        }
        // Addresses are seen through better once the exits' bound is known.
        self.trips.borrow_mut().insert(lp, exits.clone());
        let by_memory = self.bound_by_memory(lp, latch);
        exits.max_backedges = exits.max_backedges.into_iter().chain(by_memory).min();
        let limit = by_memory.filter(|_| is_sole).unwrap_or(u64::MAX);
        for (_, count) in exits.counted.iter_mut().filter(|(_, count)| count.max_backedges > limit)
        {
            *count = finish(count.backedges.clone(), limit);
        }
        if exits.counted.len() == exiting.len() {
            let counts = exits.counted.iter().map(|(_, count)| count.backedges.clone());
            let first = counts.reduce(|a, b| self.earlier(&a, &b, lp));
            exits.exact = match &exits.counted[..] {
                [(_, only)] if only.iterations.is_some() => Some(only.clone()),
                _ => first.map(|first| finish(first, limit)),
            };
        }
        Some(exits)
    }

    fn earlier(&self, a: &Expr, b: &Expr, lp: Loop) -> Expr {
        let bits = a.bits().max(b.bits());
        let at = self.forest.entering(self.func, lp).unwrap_or(self.func.entry());
        self.extreme_at(Extreme::UMin, &a.resize(bits, false), &b.resize(bits, false), at)
    }

    /// The most back edges that the accesses of every iteration allow. No object is larger than
    /// half the address space, and an access never leaves its object.
    pub fn bound_by_memory(&self, lp: Loop, latch: Block) -> Option<u64> {
        let (func, forest) = (self.func, self.forest);
        let every_time =
            forest.dominators().ancestors(latch).take_while(|&b| forest.contains(lp, b));
        let accesses = every_time.flat_map(|block| func.insts(block)).filter(|&inst| {
            matches!(
                func.inst(inst).op,
                Op::Load(Ordering::NotAtomic) | Op::Store(Ordering::NotAtomic)
            ) && !func.flags(inst).contains(Flags::VOLATILE)
        });
        let iterations = |inst: Value| {
            let Affine { start, step } = self.recurrence(*func.args(inst).last()?, lp)?;
            let stride = step.as_int().filter(|&step| step != 0)?.unsigned_abs();
            let moved = if func.ty(inst) == Type::Void { func.args(inst)[0] } else { inst };
            let room = (i32::MAX as u64).checked_sub(func.ty(moved).store_size())?;
            let is_raw = start.any_value(|value| func.as_const(value).is_some());
            (!is_raw).then_some(room / stride + 1)
        };
        let most = accesses.take(8).filter_map(iterations).min()?;
        // The last iteration may leave ahead of the access.
        let may_leave_early = forest.exiting_blocks(func, lp) != [latch];
        Some(most - 1 + u64::from(may_leave_early))
    }

    /// Adds the counts at which parts of `condition` cease to be `stays_if`. Returns whether the
    /// least of them is the count of the whole.
    fn count(
        &self,
        (lp, facts): (Loop, &Guards),
        condition: Value,
        stays_if: bool,
        is_sole: bool,
        depth: u32,
        counts: &mut Vec<Expr>,
    ) -> bool {
        let func = self.func;
        if let Some(negated) = func.as_not(condition).filter(|_| depth < 3) {
            return self.count((lp, facts), negated, !stays_if, is_sole, depth + 1, counts);
        }
        if let Some((a, b)) = both_of(func, condition, stays_if).filter(|_| depth < 3) {
            let first = self.count((lp, facts), a, stays_if, false, depth + 1, counts);
            return self.count((lp, facts), b, stays_if, false, depth + 1, counts) && first;
        }
        let found = if func.as_uint(condition) == Some(u128::from(!stays_if)) {
            Some(Expr::int(32, 0))
        } else {
            self.test_of(lp, condition, stays_if, is_sole).and_then(|mut test| {
                let same_sign = func.flags(condition).contains(Flags::SAMESIGN);
                let plain = self.solve(lp, &test, facts);
                test.predicate = other_sign(test.predicate);
                let other = same_sign.then(|| self.solve(lp, &test, facts)).flatten();
                plain.into_iter().chain(other).min_by_key(Expr::size)
            })
        };
        counts.extend(found.clone());
        found.is_some()
    }

    fn test_of(&self, lp: Loop, condition: Value, stays_if: bool, is_sole: bool) -> Option<Test> {
        let (predicate, left, right) = self.func.as_icmp(condition)?;
        let predicate = if stays_if { predicate } else { predicate.inverse() };
        let (a, b) = (self.recurrence(left, lp)?, self.recurrence(right, lp)?);
        let (predicate, counter, limit, a, b) = match a.step.is_zero() {
            true => (predicate.swapped(), right, left, b, a),
            false => (predicate, left, right, a, b),
        };
        Some(Test {
            predicate,
            counter,
            recurrence: Affine { start: a.start.to_int(), step: &a.step - &b.step },
            limit,
            bound: b.start.to_int(),
            is_sole: is_sole && b.step.is_zero(),
            bound_step: b.step,
        })
    }

    /// The first iteration in which the test fails.
    fn solve(&self, lp: Loop, test: &Test, facts: &Guards) -> Option<Expr> {
        use IntPred::*;
        let Affine { start, step } = &test.recurrence;
        let (bits, signed) = (start.bits(), test.predicate.is_signed());
        let rises = match test.predicate {
            Eq => return None,
            Ne => return self.solve_equality(lp, test),
            predicate => matches!(predicate, Ult | Ule | Slt | Sle),
        };
        if !test.bound_step.is_zero() {
            return self.solve_converging(lp, test, rises);
        }
        let direction = if rises { 1 } else { -1 };
        let of = |expr: &Expr| self.bounds_under(expr, facts, EFFORT);
        let stride = step.times(direction);
        let strides = of(&stride).signed;
        if strides.low <= 0 {
            return None;
        }
        let whole = Interval::of_type(bits, signed);
        let room = |expr: &Expr, ahead: bool| match of(expr).read(signed) {
            range if ahead == rises => whole.high - range.high,
            range => range.low - whole.low,
        };
        let inclusive = i64::from(matches!(test.predicate, Ule | Sle | Uge | Sge));
        // Steps of a power of two that wrapped would meet the same values again, for ever.
        let cannot_wrap = room(&test.bound, true) >= strides.high - 1 + i128::from(inclusive)
            || (inclusive == 0 || test.is_sole) && self.promises(test.counter, lp, signed, rises)
            || stride.as_uint().is_some_and(u64::is_power_of_two) && self.must_end(lp, test);
        if !cannot_wrap {
            return None;
        }
        let (before, last, kind, opposite) = match (rises, signed) {
            (true, true) => (Slt, Sle, Extreme::SMax, Extreme::SMin),
            (true, false) => (Ult, Ule, Extreme::UMax, Extreme::UMin),
            (false, true) => (Sgt, Sge, Extreme::SMin, Extreme::SMax),
            (false, false) => (Ugt, Uge, Extreme::UMin, Extreme::UMax),
        };
        let end = test.bound.plus(direction * inclusive);
        let span = |from: &Expr, to: &Expr| (to - from).times(direction);
        let divide = |span: Expr| self.quotient(&span, &stride, lp);
        // A rotated loop's guard has made its test one step earlier, which spares a maximum.
        let steps_cleanly = room(&(start - step), true) >= strides.high
            || self.steps_from_phi(test.counter, lp, signed, rises);
        let has_room = room(&test.bound, true) >= strides.high + i128::from(inclusive);
        let earlier = steps_cleanly.then(|| (start - step, test.bound.clone()));
        let later = has_room.then(|| (start.clone(), &test.bound + step));
        let entry = if inclusive == 0 { before } else { last };
        let mut shifted = earlier.iter().chain(&later);
        if let Some((from, to)) = shifted.find(|(a, b)| self.proves(&Fact::new(entry, a, b), facts))
        {
            return Some(divide(span(from, &to.plus(direction * inclusive)).plus(-1)));
        }
        // Without a guard, whichever end has moved has room to come back by one.
        let start_moved = earlier.is_some();
        if let Some((from, to)) = earlier.or(later).filter(|_| strides.low > 1) {
            let to = to.plus(direction * inclusive);
            return Some(divide(if start_moved && (rises || room(&to, false) < 1) {
                let first = from.plus(direction);
                span(&first, &to.extreme(kind, &first))
            } else {
                let last = to.plus(-direction);
                span(&from.extreme(opposite, &last), &last)
            }));
        }
        let is_ordered = self.proves(&Fact::new(last, start, &end), facts);
        let distance = span(start, &if is_ordered { end } else { end.extreme(kind, start) });
        if strides.high == 1 {
            return Some(distance);
        }
        let any = distance.extreme(Extreme::UMin, &Expr::int(bits, 1));
        Some(&divide(&distance - &any) + &any)
    }

    /// For two ends that step towards each other, and promise not to wrap.
    fn solve_converging(&self, lp: Loop, test: &Test, rises: bool) -> Option<Expr> {
        use IntPred::*;
        let Affine { start, step } = &test.recurrence;
        let (signed, direction) = (test.predicate.is_signed(), if rises { 1 } else { -1 });
        let own_step = (step + &test.bound_step).as_int()? * direction;
        let bound_step = test.bound_step.as_int()? * -direction;
        let is_sound = [own_step, bound_step].iter().all(|step| (1..=1 << 16).contains(step))
            && start.bits() == 32
            && self.steps_from_phi(test.counter, lp, signed, rises)
            && self.steps_from_phi(test.limit, lp, signed, !rises);
        if !is_sound {
            return None;
        }
        // Each end has just made a step, so it can take one back without wrapping.
        let (low, high) = if rises { (start, &test.bound) } else { (&test.bound, start) };
        let (rise, fall) = if rises { (own_step, bound_step) } else { (bound_step, own_step) };
        let is_inclusive = matches!(test.predicate, Ule | Sle | Uge | Sge);
        let (low, high) = (low.plus(i64::from(!is_inclusive) - rise), high.plus(fall));
        let greater = if signed { Extreme::SMax } else { Extreme::UMax };
        let gap =
            &self.extreme_at(greater, &high, &low, self.forest.entering(self.func, lp)?) - &low;
        Some(self.quotient(&gap, &Expr::int(32, rise + fall), lp))
    }

    /// The steps from a pointer's start to a bound that is an offset in bounds from the same
    /// place. Such an offset has not wrapped, so it can be divided term by term.
    fn steps_to_element(&self, lp: Loop, test: &Test) -> Option<Expr> {
        let (func, header) = (self.func, self.forest.header(lp));
        let Affine { start, step } = &test.recurrence;
        let (gep, step) = (func.as_gep(test.limit)?, step.as_int()?);
        let is_in_bounds = func.flags(test.limit).intersects(Flags::INBOUNDS | Flags::NUSW);
        if !is_in_bounds || !test.is_sole || !self.promises(test.counter, lp, false, step > 0) {
            return None;
        }
        let ahead = self.at(gep.base, header)?.to_int().offset_from(start)?;
        let mut distance = Expr::int(64, ahead + i64::from(gep.constant));
        for (index, scale) in gep.scaled {
            if func.ty(index) != Type::I32 {
                return None;
            }
            distance = &distance + &self.extended(index, 64, true, header, 0).times(scale.into());
        }
        Some(distance.divided_exactly(step)?.resize(32, false))
    }

    fn solve_equality(&self, lp: Loop, test: &Test) -> Option<Expr> {
        let Affine { start, step } = &test.recurrence;
        let (step, bits) = (step.as_int().filter(|&step| step != 0)?, start.bits());
        if let Some(steps) = self.steps_to_element(lp, test) {
            return Some(steps);
        }
        let (distance, stride) = ((&test.bound - start).times(step.signum()), step.unsigned_abs());
        let divides = match distance.as_uint() {
            Some(distance) => distance % stride == 0,
            None => {
                let lands = self.trailing_zeros(&distance, None) >= stride.trailing_zeros();
                let never_wraps = |signed| self.promises(test.counter, lp, signed, step > 0);
                stride.is_power_of_two() && (lands || self.must_end(lp, test))
                    || test.is_sole && (never_wraps(true) || never_wraps(false))
            }
        };
        divides.then(|| self.quotient(&distance, &Expr::int(bits, stride as i64), lp))
    }

    /// Unsigned division, term by term where on entry to `lp` that is the same.
    pub fn quotient(&self, dividend: &Expr, divisor: &Expr, lp: Loop) -> Expr {
        let termwise = || {
            let by = divisor.as_int().filter(|&by| by > 1)?;
            let rest = dividend.constant().rem_euclid(by);
            let quotient = dividend.plus(-rest).divided_exactly(by)?;
            let most = self.bounds_under(&quotient, &self.facts_on_entry(lp), EFFORT).unsigned.high;
            let whole = Interval::of_type(dividend.bits(), false);
            (most * i128::from(by) + i128::from(rest) <= whole.high).then_some(quotient)
        };
        termwise().unwrap_or_else(|| dividend.udiv(divisor))
    }

    /// Whether the language forbids the loop to run for ever, and only `test` can end it.
    fn must_end(&self, lp: Loop, test: &Test) -> bool {
        let func = self.func;
        let is_observable =
            |inst: Value| func.inst(inst).memory_effects() == heliac_ir::MemoryEffects::ANY;
        let promised = func.signature.attrs.flags.contains(FnFlags::MUSTPROGRESS)
            || self.forest.hints(func, lp).is_some_and(|hints| hints.must_progress);
        test.is_sole && promised && !self.forest.insts(func, lp).any(is_observable)
    }

    /// Whether `counter` is a phi of the loop or its next value, whose step promises not to wrap.
    fn promises(&self, counter: Value, lp: Loop, signed: bool, rises: bool) -> bool {
        let func = self.func;
        let next = match func.op(counter) {
            Some(Op::Phi) if func.block_of(counter) == Some(self.forest.header(lp)) => {
                self.forest.latch(func, lp).and_then(|latch| func.inst(counter).incoming(latch))
            }
            _ => Some(counter),
        };
        next.is_some_and(|next| self.steps_from_phi(next, lp, signed, rises))
    }

    /// Whether `next` is a phi's next value, made from it by one step that promises not to wrap.
    fn steps_from_phi(&self, next: Value, lp: Loop, signed: bool, rises: bool) -> bool {
        let func = self.func;
        let Some(latch) = self.forest.latch(func, lp) else { return false };
        let is_its_phi = |&phi: &Value| {
            func.op(phi) == Some(Op::Phi)
                && func.block_of(phi) == Some(self.forest.header(lp))
                && func.inst(phi).incoming(latch) == Some(next)
        };
        let subtracts = func.op(next) == Some(Op::Binary(heliac_ir::BinOp::Sub));
        let promise = match func.ty(next) {
            Type::Ptr if signed => return false,
            Type::Ptr => Flags::INBOUNDS | Flags::NUSW,
            _ if signed => Flags::NSW,
            _ if rises != subtracts => Flags::NUW,
            _ => return false,
        };
        let is_step = func.as_sum(next).is_some() || subtracts || func.ty(next) == Type::Ptr;
        is_step && func.args(next).iter().any(is_its_phi) && func.flags(next).intersects(promise)
    }
}
