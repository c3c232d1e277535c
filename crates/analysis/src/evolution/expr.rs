//! Expressions: polynomials modulo 2ⁿ over opaque values and the iteration numbers of loops.
//!
//! The recurrence `{a,+,b}` of a loop is `a + b * Iteration(header)`. Every polynomial has one
//! spelling, so equal expressions compare equal, and sums need no rules of their own.

use heliac_ir::{Block, Symbol, Type, Value, low_mask, sign_extend};
use smallvec::{SmallVec, smallvec};
use std::fmt;
use std::mem::take;
use std::ops::{Add, Mul, Neg, Sub};
use std::rc::Rc;

/// The pointer from which an address is derived.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Base {
    Value(Value),
    Global(Symbol),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Extreme {
    SMin,
    SMax,
    UMin,
    UMax,
}

/// A factor of a term. It has the width of the expression that holds it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Atom {
    /// An integer that is not looked into.
    Value(Value),
    /// A pointer as an integer.
    Address(Base),
    /// A narrower expression extended, or a wider one truncated.
    Resize {
        signed: bool,
        inner: Rc<Expr>,
    },
    UDiv(Rc<Expr>, Rc<Expr>),
    Extreme(Extreme, Rc<Expr>, Rc<Expr>),
    /// How often the loop with this header has gone round: 0, 1, 2, ...
    Iteration(Block),
}

/// `scale` times the product of `factors`, which are sorted and of which there is at least one.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Term {
    pub factors: SmallVec<[Atom; 2]>,
    pub scale: i64,
}

impl Term {
    fn scaled(&self, scale: i64) -> Self {
        // Nearly all have one factor, and a list's own `clone` is slow.
        let factors = match &self.factors[..] {
            [only] => SmallVec::from_buf_and_len([only.clone(), Atom::Iteration(Block(0))], 1),
            _ => self.factors.clone(),
        };
        Self { factors, scale }
    }

    fn times(&self, factor: i64) -> Self {
        self.scaled(self.scale.wrapping_mul(factor))
    }
}

impl Clone for Term {
    fn clone(&self) -> Self {
        self.scaled(self.scale)
    }
}

/// The terms of a polynomial that is being made.
type Terms = SmallVec<[Term; 6]>;

/// An integer of up to 64 bits, or a pointer: a [`Base`] plus a 32-bit polynomial. It borrows
/// nothing, and stays valid as long as the values and loop headers that it names do.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expr {
    bits: u32,
    base: Option<Base>,
    /// Shared among the expressions that differ only in their constants.
    terms: Option<Rc<[Term]>>,
    constant: i64,
    size: u32,
}

fn wrap(value: i64, bits: u32) -> i64 {
    sign_extend(value as u128, bits) as i64
}

impl Atom {
    fn operands(&self) -> impl Iterator<Item = &Expr> {
        match self {
            Self::Resize { inner, .. } => [Some(&**inner), None],
            Self::UDiv(a, b) | Self::Extreme(_, a, b) => [Some(&**a), Some(&**b)],
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    }

    /// Whether `test` holds for this atom or for one inside it.
    pub fn any(&self, test: &mut dyn FnMut(&Atom) -> bool) -> bool {
        test(self)
            || match self {
                Self::Resize { inner, .. } => inner.any_atom(test),
                Self::UDiv(a, b) | Self::Extreme(_, a, b) => a.any_atom(test) || b.any_atom(test),
                _ => false,
            }
    }
}

impl Expr {
    /// Normalises a sum of terms.
    pub fn from_parts(
        bits: u32,
        base: Option<Base>,
        parts: impl IntoIterator<Item = Term>,
        constant: i64,
    ) -> Self {
        let mut terms = Terms::new();
        parts.into_iter().for_each(|term| terms.push(term));
        Self::normalised(bits, base, &mut terms, constant)
    }

    fn normalised(bits: u32, base: Option<Base>, terms: &mut Terms, constant: i64) -> Self {
        terms.sort_unstable_by(|a, b| a.factors.cmp(&b.factors));
        terms.dedup_by(|later, kept| {
            let same = later.factors == kept.factors;
            if same {
                kept.scale = kept.scale.wrapping_add(later.scale);
            }
            same
        });
        // In one bit, 1 and -1 are the same; a bare atom must keep the scale 1.
        let reduce = |scale: i64| if bits == 1 { scale & 1 } else { wrap(scale, bits) };
        terms.iter_mut().for_each(|term| term.scale = reduce(term.scale));
        terms.retain(|term| term.scale != 0);
        let atoms = terms.iter().flat_map(|term| &term.factors);
        let size = atoms.map(|atom| 1 + atom.operands().map(Self::size).sum::<u32>()).sum();
        let take = |term: &mut Term| Term { factors: take(&mut term.factors), scale: term.scale };
        let terms = (!terms.is_empty()).then(|| terms.iter_mut().map(take).collect());
        Self { bits, base, terms, constant: wrap(constant, bits), size }
    }

    /// `self + sign * other`, where at most one has a base, and that is not taken away.
    fn with_multiple(&self, sign: i64, other: &Self) -> Self {
        let terms = self.terms().iter().cloned().chain(other.terms().iter().map(|t| t.times(sign)));
        let constant = self.constant.wrapping_add(other.constant.wrapping_mul(sign));
        Self::from_parts(self.bits, self.base.or(other.base), terms, constant)
    }

    pub fn int(bits: u32, value: i64) -> Self {
        Self { bits, base: None, terms: None, constant: wrap(value, bits), size: 0 }
    }

    pub fn atom(bits: u32, atom: Atom) -> Self {
        let size = 1 + atom.operands().map(Self::size).sum::<u32>();
        let terms: Rc<[Term]> = Rc::new([Term { factors: smallvec![atom], scale: 1 }]);
        Self { bits, base: None, terms: Some(terms), constant: 0, size }
    }

    pub fn pointer(base: Base) -> Self {
        Self { base: Some(base), ..Self::int(32, 0) }
    }

    /// `value`, an integer or a pointer of type `ty`, without looking into it.
    pub fn opaque(value: Value, ty: Type) -> Self {
        match ty {
            Type::Ptr => Self::pointer(Base::Value(value)),
            _ => Self::atom(ty.bits(), Atom::Value(value)),
        }
    }

    /// `start + step * i` in iteration `i` of the loop with this header.
    pub fn recurrence(start: &Self, step: &Self, header: Block) -> Self {
        start + &(step * &Self::atom(start.bits(), Atom::Iteration(header)))
    }

    pub fn bits(&self) -> u32 {
        self.bits
    }

    pub fn ty(&self) -> Type {
        if self.base().is_some() { Type::Ptr } else { Type::Int(self.bits()) }
    }

    pub fn base(&self) -> Option<Base> {
        self.base
    }

    pub fn terms(&self) -> &[Term] {
        self.terms.as_deref().unwrap_or_default()
    }

    /// The constant term, sign-extended.
    pub fn constant(&self) -> i64 {
        self.constant
    }

    /// How many atoms it holds, at any depth.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The sign-extended value, if it is a constant.
    pub fn as_int(&self) -> Option<i64> {
        (self.terms().is_empty() && self.base().is_none()).then_some(self.constant())
    }

    /// The zero-extended value, if it is a constant.
    pub fn as_uint(&self) -> Option<u64> {
        Some(self.as_int()? as u64 & low_mask(self.bits()) as u64)
    }

    pub fn is_zero(&self) -> bool {
        self.as_int() == Some(0)
    }

    /// The atom that is the whole expression.
    pub fn as_atom(&self) -> Option<&Atom> {
        match self.terms() {
            [Term { factors, scale: 1 }] if self.constant() == 0 && self.base().is_none() => {
                factors.first().filter(|_| factors.len() == 1)
            }
            _ => None,
        }
    }

    /// The value that is the whole expression.
    pub fn as_value(&self) -> Option<Value> {
        match (self.base(), self.as_atom()) {
            (Some(Base::Value(value)), _) if self.size() == 0 && self.constant() == 0 => {
                Some(value)
            }
            (_, Some(Atom::Value(value))) => Some(*value),
            _ => None,
        }
    }

    /// `self - other`, if that is a constant and both have one base.
    pub fn offset_from(&self, other: &Self) -> Option<i64> {
        (self.bits() == other.bits()
            && self.base() == other.base()
            && self.size() == other.size()
            && (std::ptr::eq(self.terms(), other.terms()) || self.terms == other.terms))
            .then(|| wrap(self.constant().wrapping_sub(other.constant()), self.bits()))
    }

    pub fn plus(&self, constant: i64) -> Self {
        if constant == 0 {
            return self.clone();
        }
        let constant = wrap(self.constant().wrapping_add(constant), self.bits());
        Self { constant, ..self.clone() }
    }

    pub fn times(&self, factor: i64) -> Self {
        let this = self.to_int();
        if factor == 1 {
            return this;
        }
        if this.terms().is_empty() {
            return Self::int(this.bits(), this.constant().wrapping_mul(factor));
        }
        let terms = this.terms().iter().map(|term| term.times(factor));
        Self::from_parts(this.bits(), None, terms, this.constant().wrapping_mul(factor))
    }

    /// The bytes from a pointer's base; an integer itself.
    pub fn offset(&self) -> Self {
        Self { base: None, ..self.clone() }
    }

    /// The sum of the terms that `keep` picks, without the base and the constant.
    pub fn filter(&self, mut keep: impl FnMut(&Term) -> bool) -> Self {
        let terms = self.terms().iter().filter(|term| keep(term)).cloned();
        Self::from_parts(self.bits(), None, terms, 0)
    }

    /// A pointer's address; an integer itself.
    pub fn to_int(&self) -> Self {
        match self.base() {
            Some(base) => &self.offset() + &Self::atom(32, Atom::Address(base)),
            None => self.clone(),
        }
    }

    /// The expression that gives this one when multiplied by `divisor`, if that divides every
    /// coefficient. It equals the true quotient only where nothing wraps.
    pub fn divided_exactly(&self, divisor: i64) -> Option<Self> {
        let divide = |n: i64| (n.checked_rem(divisor)? == 0).then(|| n / divisor);
        let term = |term: &Term| Some(term.scaled(divide(term.scale)?));
        let terms: Terms = self.terms().iter().map(term).collect::<Option<_>>()?;
        let quotient = Self::from_parts(self.bits(), None, terms, divide(self.constant())?);
        self.base().is_none().then_some(quotient)
    }

    /// Unsigned division, by a divisor that is not zero.
    pub fn udiv(&self, divisor: &Self) -> Self {
        match (self.as_uint(), divisor.as_uint()) {
            (_, Some(1)) | (Some(0), _) => self.to_int(),
            (Some(a), Some(b)) if b != 0 => Self::int(self.bits(), (a / b) as i64),
            _ => Self::atom(self.bits(), Atom::UDiv(self.to_int().into(), divisor.clone().into())),
        }
    }

    pub fn extreme(&self, kind: Extreme, other: &Self) -> Self {
        let (a, b) = (self.to_int(), other.to_int());
        if a != b && (a.as_int().is_none() || b.as_int().is_none()) {
            let (b, a) = if a < b { (a, b) } else { (b, a) };
            return Self::atom(self.bits(), Atom::Extreme(kind, a.into(), b.into()));
        }
        let first_wins = match kind {
            Extreme::SMin => a.as_int() < b.as_int(),
            Extreme::SMax => a.as_int() > b.as_int(),
            Extreme::UMin => a.as_uint() < b.as_uint(),
            Extreme::UMax => a.as_uint() > b.as_uint(),
        };
        if first_wins { a } else { b }
    }

    /// Truncates or extends to `bits`. An extension stays opaque, unlike
    /// [`super::Evolution::extend`]'s.
    pub fn resize(&self, bits: u32, signed: bool) -> Self {
        let this = self.to_int();
        if bits == this.bits() {
            return this;
        }
        if bits < this.bits() {
            return this.map_atoms(bits, &mut |atom| match atom {
                Atom::Iteration(_) => Self::atom(bits, atom.clone()),
                Atom::Resize { signed, inner } => inner.resize(bits, *signed),
                _ => {
                    let inner = Self::atom(this.bits(), atom.clone()).into();
                    Self::atom(bits, Atom::Resize { signed: false, inner })
                }
            });
        }
        match (this.as_uint(), this.as_atom()) {
            (Some(value), _) => {
                Self::int(bits, if signed { this.constant() } else { value as i64 })
            }
            (_, Some(Atom::Resize { signed: first, inner }))
                if inner.bits() < this.bits() && (signed || !first) =>
            {
                inner.resize(bits, *first)
            }
            _ => Self::atom(bits, Atom::Resize { signed, inner: this.into() }),
        }
    }

    /// The same polynomial in `bits` bits, over what `map` makes of each atom. The base is dropped.
    pub(super) fn map_atoms(&self, bits: u32, map: &mut dyn FnMut(&Atom) -> Self) -> Self {
        self.terms().iter().fold(Self::int(bits, self.constant()), |sum, term| {
            let scale = Self::int(bits, term.scale);
            &sum + &term.factors.iter().fold(scale, |product, atom| &product * &map(atom))
        })
    }

    /// Whether `test` holds for an atom at any depth. A base counts as its address.
    pub fn any_atom(&self, test: &mut dyn FnMut(&Atom) -> bool) -> bool {
        self.base().is_some_and(|base| test(&Atom::Address(base)))
            || self.terms().iter().any(|term| term.factors.iter().any(|atom| atom.any(test)))
    }

    /// Whether `test` holds for one of the opaque values.
    pub fn any_value(&self, mut test: impl FnMut(Value) -> bool) -> bool {
        self.any_atom(&mut |atom| match *atom {
            Atom::Value(value) | Atom::Address(Base::Value(value)) => test(value),
            _ => false,
        })
    }

    /// Whether the iteration number of the loop with this header occurs.
    pub fn counts(&self, header: Block) -> bool {
        self.any_atom(&mut |atom| *atom == Atom::Iteration(header))
    }

    /// The expression with `iteration`, an unsigned number, as the loop's iteration number.
    pub fn at_iteration(&self, header: Block, iteration: &Self) -> Self {
        self.substitute(header, &|bits| iteration.resize(bits, false))
    }

    /// The expression `distance` iterations later, if its opaque values stay the same.
    pub fn shifted(&self, header: Block, distance: i64) -> Self {
        self.substitute(header, &|bits| Self::atom(bits, Atom::Iteration(header)).plus(distance))
    }

    fn substitute(&self, header: Block, with: &dyn Fn(u32) -> Self) -> Self {
        if !self.counts(header) {
            return self.clone();
        }
        let (bits, inside) = (self.bits(), |inner: &Self| inner.substitute(header, with));
        let offset = self.map_atoms(bits, &mut |atom| match atom {
            Atom::Iteration(found) if *found == header => with(bits),
            Atom::Resize { signed, inner } => inside(inner).resize(bits, *signed),
            Atom::UDiv(a, b) => inside(a).udiv(&inside(b)),
            Atom::Extreme(kind, a, b) => inside(a).extreme(*kind, &inside(b)),
            _ => Self::atom(bits, atom.clone()),
        });
        self.base().map_or(offset.clone(), |base| &Self::pointer(base) + &offset)
    }

    /// `(rest, step)` such that this is `rest + step * Iteration(header)`. Either part may still
    /// vary in the loop: [`super::Evolution::affine`] rules that out.
    pub fn split(&self, header: Block) -> (Self, Self) {
        self.split_by(&Atom::Iteration(header))
    }

    /// `(rest, step)` such that this is `rest + step * factor`.
    pub fn split_by(&self, factor: &Atom) -> (Self, Self) {
        if !self.terms().iter().any(|term| term.factors.contains(factor)) {
            return (self.clone(), Self::int(self.bits(), 0));
        }
        let (mut rest, mut step, mut constant) = (Terms::new(), Terms::new(), 0);
        for mut term in self.terms().iter().cloned() {
            match term.factors.iter().position(|atom| atom == factor) {
                None => rest.push(term),
                Some(_) if term.factors.len() == 1 => constant = term.scale,
                Some(index) => {
                    term.factors.remove(index);
                    step.push(term);
                }
            }
        }
        let rest = Self::normalised(self.bits(), self.base(), &mut rest, self.constant());
        (rest, Self::normalised(self.bits(), None, &mut step, constant))
    }
}

/// The sum keeps the first base that it finds.
impl Add for &Expr {
    type Output = Expr;

    fn add(self, other: &Expr) -> Expr {
        debug_assert_eq!(self.bits(), other.bits());
        match (self.as_int(), other.as_int()) {
            (_, Some(constant)) => return self.plus(constant),
            (Some(constant), _) => return other.plus(constant),
            _ => {}
        }
        let other = if self.base().is_some() { &other.to_int() } else { other };
        let (base, constant) =
            (self.base.or(other.base), self.constant.wrapping_add(other.constant));
        match (self, other) {
            (only, Expr { terms: None, .. }) | (Expr { terms: None, .. }, only) => {
                Expr { base, constant: wrap(constant, self.bits), ..only.clone() }
            }
            _ => self.with_multiple(1, other),
        }
    }
}

/// The difference of two pointers is an integer.
impl Sub for &Expr {
    type Output = Expr;

    fn sub(self, other: &Expr) -> Expr {
        match (other.as_int(), self.offset_from(other)) {
            (Some(constant), _) => self.plus(constant.wrapping_neg()),
            (_, Some(offset)) => Expr::int(self.bits(), offset),
            _ if other.base().is_some() => self.to_int().with_multiple(-1, &other.to_int()),
            _ => self.with_multiple(-1, other),
        }
    }
}

impl Neg for &Expr {
    type Output = Expr;

    fn neg(self) -> Expr {
        self.times(-1)
    }
}

impl Mul for &Expr {
    type Output = Expr;

    fn mul(self, other: &Expr) -> Expr {
        debug_assert_eq!(self.bits(), other.bits());
        match (self.as_int(), other.as_int()) {
            (_, Some(factor)) => return self.times(factor),
            (Some(factor), _) => return other.times(factor),
            _ => {}
        }
        let (a, b) = (self.to_int(), other.to_int());
        let mut terms = Terms::new();
        for (from, by) in [(&a, b.constant()), (&b, a.constant())] {
            terms.extend(from.terms().iter().filter(|_| by != 0).map(|term| term.times(by)));
        }
        for (x, y) in a.terms().iter().flat_map(|x| b.terms().iter().map(move |y| (x, y))) {
            let mut factors: SmallVec<_> = x.factors.iter().chain(&y.factors).cloned().collect();
            factors.sort();
            terms.push(Term { factors, scale: x.scale.wrapping_mul(y.scale) });
        }
        Expr::normalised(a.bits(), None, &mut terms, a.constant().wrapping_mul(b.constant()))
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |base: Base| match base {
            Base::Value(value) => format!("{value:?}"),
            Base::Global(name) => format!("@{name}"),
        };
        let mut parts: Vec<String> = self.base().map(name).into_iter().collect();
        for term in self.terms() {
            let scale = (term.scale != 1).then(|| term.scale.to_string());
            let factors = term.factors.iter().map(|atom| match atom {
                Atom::Value(value) => format!("{value:?}"),
                Atom::Address(base) => format!("int({})", name(*base)),
                Atom::Resize { inner, .. } if inner.bits() > self.bits() => {
                    format!("trunc({inner:?})")
                }
                Atom::Resize { signed: true, inner } => format!("sext({inner:?})"),
                Atom::Resize { inner, .. } => format!("zext({inner:?})"),
                Atom::UDiv(a, b) => format!("udiv({a:?}, {b:?})"),
                Atom::Extreme(kind, a, b) => format!("{kind:?}({a:?}, {b:?})").to_lowercase(),
                Atom::Iteration(header) => format!("#{header:?}"),
            });
            parts.push(scale.into_iter().chain(factors).collect::<Vec<_>>().join("*"));
        }
        if self.constant() != 0 || parts.is_empty() {
            parts.push(self.constant().to_string());
        }
        f.write_str(&parts.join(" + "))
    }
}
