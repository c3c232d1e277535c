//! Nodes seen as polynomials modulo 2ⁿ, for addresses, inductions and trip counts.
//!
//! The arithmetic is scalar evolution's. Its atoms stand for nodes here, and not for IR values,
//! because a nest may treat as fixed a load that only a run-time check shows to be so.

use super::{Class, Depth, Depths, Graph, Kind, Node};
use heliac_analysis::{Atom, Expr, Term};
use heliac_ir::{BinOp, Value};

/// A polynomial that grows beyond this many factors is left as one atom.
const MAX_FACTORS: u32 = 96;

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Poly(Expr);

fn atom(node: Node) -> Atom {
    Atom::Value(Value(node.0))
}

fn factors(term: &Term) -> impl Iterator<Item = Node> + Clone + '_ {
    term.factors.iter().filter_map(|factor| match factor {
        Atom::Value(value) => Some(Node(value.0)),
        _ => None,
    })
}

impl Poly {
    pub fn int(bits: u32, value: i64) -> Self {
        Self(Expr::int(bits, value))
    }

    pub fn constant(&self) -> i64 {
        self.0.constant()
    }

    pub fn as_int(&self) -> Option<i64> {
        self.0.as_int()
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_zero()
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self(&self.0 + &other.0)
    }

    pub fn minus(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }

    pub fn times(&self, other: &Self) -> Self {
        Self(&self.0 * &other.0)
    }

    pub fn plus_int(&self, constant: i64) -> Self {
        Self(self.0.plus(constant))
    }

    pub fn times_int(&self, factor: i64) -> Self {
        Self(self.0.times(factor))
    }

    pub fn divided_exactly(&self, divisor: i64) -> Option<Self> {
        self.0.divided_exactly(divisor).map(Self)
    }

    /// `self - other`, if that is a constant.
    pub fn offset_from(&self, other: &Self) -> Option<i64> {
        self.0.offset_from(&other.0)
    }

    pub fn without_constant(&self) -> Self {
        self.plus_int(self.constant().wrapping_neg())
    }

    /// Each term but the constant, as a scale and its factors.
    pub fn terms(&self) -> impl Iterator<Item = (i64, impl Iterator<Item = Node> + Clone + '_)> {
        self.0.terms().iter().map(|term| (term.scale, factors(term)))
    }

    pub fn atoms(&self) -> impl Iterator<Item = Node> + '_ {
        self.0.terms().iter().flat_map(factors)
    }

    /// The sum of the terms that have a factor that `test` picks.
    pub fn terms_with(&self, test: impl Fn(Node) -> bool) -> Self {
        Self(self.0.filter(|term| factors(term).any(&test)))
    }

    /// `(rest, step)` such that this is `rest + step * node`. Only `step` can still hold `node`.
    pub fn split(&self, node: Node) -> (Self, Self) {
        let (rest, step) = self.0.split_by(&atom(node));
        (Self(rest), Self(step))
    }

    /// The polynomial with `value` in place of `node`.
    pub fn substituted(&self, node: Node, value: &Self) -> Self {
        match self.split(node) {
            (rest, step) if step.is_zero() => rest,
            (rest, step) => rest.plus(&step.substituted(node, value).times(value)),
        }
    }
}

impl Graph {
    /// `node` modulo 2 to the `bits`, which is at most 32.
    pub fn poly(&mut self, node: Node, bits: u32) -> Poly {
        let node = self.bare(node);
        if let Some(known) = self.polys.get(&(node, bits)) {
            return known.clone();
        }
        let whole = || Poly(Expr::atom(bits, atom(node)));
        let (kind, [a, b, _]) = self.get(node);
        let poly = match kind {
            Kind::Int(value) => Poly::int(bits, value as i64),
            Kind::Add => self.poly(a, bits).plus(&self.poly(b, bits)),
            Kind::Sub => self.poly(a, bits).minus(&self.poly(b, bits)),
            Kind::Mul => self.poly(a, bits).times(&self.poly(b, bits)),
            Kind::Shl if self.as_int(a) != Some(1) => {
                let one = self.int(1);
                let factor = self.shl(one, b);
                self.poly(a, bits).times(&self.poly(factor, bits))
            }
            Kind::Bitwise(BinOp::And)
                if self.as_int(b).is_some_and(|mask| mask.trailing_zeros() >= bits) =>
            {
                Poly::int(bits, 0)
            }
            // Clearing low bits is a shift down and up again.
            Kind::Bitwise(BinOp::And)
                if let Some(mask) = self.as_int(b)
                    && let count @ 1..8 = mask.trailing_zeros()
                    && let filled = mask | ((1 << count) - 1)
                    && self.varies(a) != Depths::default()
                    && (filled == -1
                        || filled & (filled + 1) == 0
                            && self.range(a).low >= 0
                            && self.range(a).high <= filled)
                    && self.common_width(&[a], 32).is_some() =>
            {
                let high = self.shr_int(a, count);
                self.poly(high, bits).times_int(1 << count)
            }
            Kind::Bitwise(BinOp::Or)
                if self.as_int(b) == Some(1)
                    && self.varies(a) != Depths::default()
                    && self.common_width(&[a], 32).is_some() =>
            {
                let high = self.shr_int(a, 1);
                self.poly(high, bits).times_int(2).plus_int(1)
            }
            Kind::Wrap(width) if width.bits >= bits => self.poly(a, bits),
            _ => whole(),
        };
        let poly = if poly.0.size() > MAX_FACTORS { whole() } else { poly };
        self.polys.insert((node, bits), poly.clone());
        poly
    }

    /// A node that is congruent to `poly`.
    pub fn sum_of(&mut self, poly: &Poly) -> Node {
        let mut terms: Vec<(i64, Node)> = Vec::new();
        for (scale, mut factors) in poly.terms() {
            let first = factors.next().expect("a term has a factor");
            terms.push((scale, factors.fold(first, |product, factor| self.mul(product, factor))));
        }
        terms.sort_by_key(|&(scale, product)| (self.depth(product), scale < 0));
        let mut sum = self.int(0);
        for (scale, product) in terms {
            let term = self.mul_int(product, i128::from(scale).abs());
            sum = if scale < 0 { self.sub(sum, term) } else { self.add(sum, term) };
        }
        self.add_int(sum, poly.constant().into())
    }

    pub fn poly_varies(&self, poly: &Poly) -> Depths {
        poly.atoms().fold(Depths::default(), |all, node| all.with(self.varies(node)))
    }

    pub fn poly_depth(&self, poly: &Poly) -> Depth {
        poly.atoms().map(|node| self.depth(node)).max().unwrap_or(0)
    }

    /// What each iteration of the loop at `depth` adds to `poly`, if that is always the same.
    pub fn stride(&mut self, poly: &Poly, depth: Depth) -> Option<Poly> {
        let key = (poly.clone(), depth);
        if let Some(known) = self.strides.get(&key) {
            return known.clone();
        }
        let (rest, step) = poly.split(self.counter(depth));
        let is_fixed = !self.poly_varies(&rest).with(self.poly_varies(&step)).has(depth);
        self.strides.entry(key).or_insert(is_fixed.then_some(step)).clone()
    }

    /// The one pointer that an address is an offset from.
    pub fn base_of(&self, address: &Poly) -> Option<Node> {
        let is_pointer = |node| self.class(node) == Class::Pointer;
        let mut pointers = address.terms().filter(|(_, factors)| factors.clone().any(is_pointer));
        let (scale, mut factors) = pointers.next().filter(|_| pointers.next().is_none())?;
        factors.next().filter(|_| scale == 1 && factors.next().is_none())
    }
}
