//! The ranges of expressions, by interval arithmetic over the ranges of their atoms.

use super::guards::{Fact, Guards};
use super::{Atom, Evolution, Expr, Extreme};
use crate::Interval;
use heliac_ir::{BinOp, Block, CastOp, IntPred, Intrinsic, Op, Value, ValueKind};
use smallvec::SmallVec;

/// How many guards or operands deep a range is followed.
pub(super) const EFFORT: u32 = 3;

impl Interval {
    pub(super) fn shifted(self, by: i128) -> Self {
        Self::new(self.low + by, self.high + by)
    }

    /// Code that contradictory guards protect never runs, so either interval will do for it.
    fn narrowed(self, other: Self) -> Self {
        let both = Self::new(self.low.max(other.low), self.high.min(other.high));
        if both.low <= both.high { both } else { self }
    }

    fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self::new(self.low.checked_add(other.low)?, self.high.checked_add(other.high)?))
    }

    fn checked_mul(self, other: Self) -> Option<Self> {
        let (a, b) = (self.low.checked_mul(other.low)?, self.low.checked_mul(other.high)?);
        let (c, d) = (self.high.checked_mul(other.low)?, self.high.checked_mul(other.high)?);
        Some(Self::new(a.min(b).min(c).min(d), a.max(b).max(c).max(d)))
    }

    /// The multiple of 2ⁿ that moves the whole interval into the type's range.
    fn shift_into(self, bits: u32, signed: bool) -> Option<i128> {
        let all = Self::of_type(bits, signed);
        let shift = (self.low.checked_sub(all.low)? >> bits << bits).checked_neg()?;
        (self.high.checked_add(shift)? <= all.high).then_some(shift)
    }
}

/// What an integer can be, read either way.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Bounds {
    pub signed: Interval,
    pub unsigned: Interval,
    bits: u32,
}

impl Bounds {
    fn any(bits: u32) -> Self {
        Self {
            signed: Interval::of_type(bits, true),
            unsigned: Interval::of_type(bits, false),
            bits,
        }
    }

    pub fn read(self, signed: bool) -> Interval {
        if signed { self.signed } else { self.unsigned }
    }

    /// Adds the knowledge that the value is congruent to one in `exact`.
    fn within(mut self, exact: Interval) -> Self {
        let narrow = |known: Interval, exact: Interval, signed| {
            let shift = exact.shift_into(self.bits, signed);
            shift.map_or(known, |shift| known.narrowed(exact.shifted(shift)))
        };
        self.signed = narrow(self.signed, exact, true);
        self.unsigned = narrow(narrow(self.unsigned, exact, false), self.signed, false);
        self.signed = narrow(self.signed, self.unsigned, true);
        self
    }

    fn without(self, value: i128) -> Self {
        [self.signed, self.unsigned].into_iter().fold(
            self,
            |bounds, Interval { low: min, high: max }| {
                let hit =
                    |end: i128| i128::from(min < max && (end - value) % (1 << self.bits) == 0);
                bounds.within(Interval::new(min + hit(min), max - hit(max)))
            },
        )
    }

    /// The reading that is nearer to zero.
    fn prefers_signed(self) -> bool {
        self.signed.low < 0
            && self.signed.high - self.signed.low < self.unsigned.high - self.unsigned.low
    }
}

impl Evolution<'_> {
    /// What `expr` can be when control is in the block `at`, by its guards and trip counts.
    pub fn bounds(&self, expr: &Expr, at: Block) -> Bounds {
        self.bounds_under(&expr.to_int(), &self.facts_at(at), EFFORT)
    }

    /// `expr` resized to `bits`. An extension goes inside where, in the block `at`, nothing wraps.
    pub fn extend(&self, expr: &Expr, bits: u32, signed: bool, at: Block) -> Expr {
        let inside = || self.distribute(&expr.to_int(), bits, signed, at);
        (bits > expr.bits()).then(inside).flatten().unwrap_or_else(|| expr.resize(bits, signed))
    }

    pub(super) fn distribute(
        &self,
        expr: &Expr,
        bits: u32,
        signed: bool,
        at: Block,
    ) -> Option<Expr> {
        let (facts, narrow) = (self.facts_at(at), expr.bits());
        let reading = |atom: &Atom| self.read_atom(atom, narrow, signed, &facts, EFFORT);
        let shift = exact_interval(expr, |atom| reading(atom).1)?.shift_into(narrow, signed)?;
        let wide = expr.map_atoms(bits, &mut |atom| match atom {
            Atom::Iteration(_) => Expr::atom(bits, atom.clone()),
            _ => Expr::atom(narrow, atom.clone()).resize(bits, reading(atom).0),
        });
        Some(wide.plus(shift as i64))
    }

    /// Whether to read an atom as signed, and its range when so read. An iteration number is read
    /// whole, however narrow the expression.
    fn read_atom(
        &self,
        atom: &Atom,
        bits: u32,
        signed: bool,
        facts: &Guards,
        effort: u32,
    ) -> (bool, Interval) {
        if let Atom::Iteration(header) = *atom {
            let most = self.forest.headed_by(header).and_then(|lp| self.max_backedges(lp));
            return (false, Interval::new(0, most.map_or(1 << 100, i128::from)));
        }
        let key = (atom.clone(), bits, effort);
        let known = facts.atoms.borrow().get(&key).copied();
        let bounds = known.unwrap_or_else(|| {
            let bounds = self.bounds_under(&Expr::atom(bits, atom.clone()), facts, effort);
            facts.atoms.borrow_mut().insert(key, bounds);
            bounds
        });
        let signed = signed && bounds.signed.low < 0 || bounds.prefers_signed();
        (signed, bounds.read(signed))
    }

    pub(super) fn bounds_under(&self, expr: &Expr, facts: &Guards, effort: u32) -> Bounds {
        let mut bounds = Bounds::any(expr.bits());
        if let Some(value) = expr.as_int() {
            return bounds.within(Interval::point(value.into()));
        }
        match expr.as_atom() {
            Some(Atom::Iteration(_)) | None => {
                let mut is_ambiguous = false;
                for signed in [true, false] {
                    let exact = exact_interval(expr, |atom| {
                        let (as_signed, range) =
                            self.read_atom(atom, expr.bits(), signed, facts, effort);
                        is_ambiguous |= as_signed;
                        range
                    });
                    bounds = exact.map_or(bounds, |exact| bounds.within(exact));
                    if !is_ambiguous {
                        break;
                    }
                }
            }
            Some(atom) => bounds = self.atom_bounds(atom, bounds, facts, effort),
        }
        if effort > 0 {
            // An inequality only trims the ends that the others leave.
            let mut inequalities: SmallVec<[&Fact; 4]> = SmallVec::new();
            for fact in facts.all.iter().filter(|fact| fact.is_about(expr)) {
                match fact.predicate {
                    IntPred::Ne => inequalities.push(fact),
                    _ => bounds = self.apply(fact, expr, bounds, facts, effort - 1),
                }
            }
            for fact in inequalities {
                bounds = self.apply(fact, expr, bounds, facts, effort - 1);
            }
        }
        bounds
    }

    /// Narrows the bounds of `expr` by a fact about it, or about it plus a constant.
    fn apply(
        &self,
        fact: &Fact,
        expr: &Expr,
        mut bounds: Bounds,
        all: &Guards,
        effort: u32,
    ) -> Bounds {
        let signed = fact.predicate.is_signed();
        let of = |side: &Expr| self.bounds_under(side, all, effort).read(signed);
        let gap = i128::from(fact.is_strict());
        let sides = [(&fact.left, &fact.right, true), (&fact.right, &fact.left, false)];
        for (side, other, is_lower) in sides {
            let Some(offset) = expr.offset_from(side).map(i128::from) else { continue };
            let whole = Interval::of_type(side.bits(), signed);
            let exact = match (fact.predicate, other.as_int()) {
                (IntPred::Ne, Some(value)) => return bounds.without(i128::from(value) + offset),
                (IntPred::Ne, None) => continue,
                (IntPred::Eq, _) => of(other),
                _ if is_lower => Interval::new(whole.low, of(other).high - gap),
                _ => Interval::new(of(other).low + gap, whole.high),
            };
            bounds = bounds.within(exact.shifted(offset));
        }
        match (expr.offset_from(&fact.difference).map(i128::from), fact.predicate) {
            (None, _) => bounds,
            (Some(offset), IntPred::Ne) => bounds.without(offset),
            (Some(offset), IntPred::Eq) => bounds.within(Interval::point(offset)),
            (Some(offset), _) => {
                let widest = of(&fact.right).high - of(&fact.left).low;
                bounds.within(Interval::new(gap, widest).shifted(offset))
            }
        }
    }

    fn atom_bounds(&self, atom: &Atom, any: Bounds, facts: &Guards, effort: u32) -> Bounds {
        let of = |expr: &Expr| self.bounds_under(expr, facts, effort);
        let exact = match atom {
            Atom::Value(value) => self.value_interval(*value, facts, effort),
            Atom::Resize { signed, inner } => Some(of(inner).read(*signed)),
            Atom::UDiv(a, b) => Some(quotient(of(a).unsigned, of(b).unsigned)),
            Atom::Extreme(kind, a, b) => Some(extreme(*kind, of(a), of(b))),
            Atom::Address(_) | Atom::Iteration(_) => None,
        };
        exact.map_or(any, |exact| any.within(exact))
    }

    /// The range of an opaque value, from the operation that makes it.
    fn value_interval(&self, value: Value, facts: &Guards, effort: u32) -> Option<Interval> {
        let (func, bits) = (self.func, self.func.ty(value).bits());
        if let ValueKind::Param(index) = *func.kind(value) {
            let (low, high) = func.signature.params[index].attrs.range?;
            let length = high.wrapping_sub(low).wrapping_sub(1) & heliac_ir::low_mask(bits);
            return Some(Interval::new(low as i128, (low + length) as i128));
        }
        let (block, args, effort) =
            (func.block_of(value)?, func.args(value), effort.checked_sub(1)?);
        let of =
            |index: usize| Some(self.bounds_under(&self.at(args[index], block)?, facts, effort));
        let shift = || func.as_uint(args[1]).filter(|&by| by < bits.into());
        let shifted = |range: Interval, by| Interval::new(range.low >> by, range.high >> by);
        Some(match func.op(value)? {
            Op::Binary(BinOp::And) => {
                Interval::new(0, of(0)?.unsigned.high.min(of(1)?.unsigned.high))
            }
            Op::Binary(BinOp::LShr) => match shift() {
                Some(by) => shifted(of(0)?.unsigned, by),
                None => Interval::new(0, of(0)?.unsigned.high),
            },
            Op::Binary(BinOp::AShr) => shifted(of(0)?.signed, shift()?),
            Op::Binary(BinOp::Shl) if func.as_int(args[0]) == Some(1) => {
                Interval::new(1, 1 << of(1)?.unsigned.high.min(i128::from(bits) - 1))
            }
            Op::Binary(BinOp::UDiv) => quotient(of(0)?.unsigned, of(1)?.unsigned),
            Op::Binary(BinOp::SDiv) => {
                let (range, by) = (of(0)?.signed, func.as_int(args[1]).filter(|&by| by > 0)?);
                Interval::new(range.low / by, range.high / by)
            }
            Op::Binary(BinOp::URem) => Interval::new(0, (of(1)?.unsigned.high - 1).max(0)),
            Op::Binary(BinOp::SRem) => {
                let most = func.as_int(args[1]).filter(|&by| by > 0)? - 1;
                Interval::new(if of(0)?.signed.low < 0 { -most } else { 0 }, most)
            }
            Op::Cast(CastOp::ZExt) => of(0)?.unsigned,
            Op::Cast(CastOp::SExt) => of(0)?.signed,
            Op::Select => {
                let (a, b) = (of(1)?.signed, of(2)?.signed);
                Interval::new(a.low.min(b.low), a.high.max(b.high))
            }
            Op::Intrinsic(Intrinsic::SMin) => extreme(Extreme::SMin, of(0)?, of(1)?),
            Op::Intrinsic(Intrinsic::SMax) => extreme(Extreme::SMax, of(0)?, of(1)?),
            Op::Intrinsic(Intrinsic::UMin) => extreme(Extreme::UMin, of(0)?, of(1)?),
            Op::Intrinsic(Intrinsic::UMax) => extreme(Extreme::UMax, of(0)?, of(1)?),
            Op::Intrinsic(Intrinsic::Ctlz | Intrinsic::Cttz | Intrinsic::Ctpop) => {
                Interval::new(0, bits.into())
            }
            _ => return None,
        })
    }
}

/// The range of the polynomial over the integers, without wrapping.
fn exact_interval(expr: &Expr, mut of: impl FnMut(&Atom) -> Interval) -> Option<Interval> {
    expr.terms().iter().try_fold(Interval::point(expr.constant().into()), |sum, term| {
        let scale = Interval::point(term.scale.into());
        sum.checked_add(
            term.factors.iter().try_fold(scale, |product, atom| product.checked_mul(of(atom)))?,
        )
    })
}

fn quotient(dividend: Interval, divisor: Interval) -> Interval {
    Interval::new(dividend.low / divisor.high.max(1), dividend.high / divisor.low.max(1))
}

fn extreme(kind: Extreme, a: Bounds, b: Bounds) -> Interval {
    let signed = matches!(kind, Extreme::SMin | Extreme::SMax);
    let pick = if matches!(kind, Extreme::SMin | Extreme::UMin) { i128::min } else { i128::max };
    let (a, b) = (a.read(signed), b.read(signed));
    Interval::new(pick(a.low, b.low), pick(a.high, b.high))
}
