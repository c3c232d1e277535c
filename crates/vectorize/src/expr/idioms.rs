//! Choices that are clamps in disguise. Their arms may be any rising function, which no pattern says.

use super::{Args, Graph, Kind, Node};
use heliac_analysis::Interval;
use heliac_ir::BinOp;

/// How many operations the front end is taken to fold into the arms of a clamp.
const MAX_FOLDED: u32 = 5;

impl Graph {
    pub(super) fn as_disguised_clamp(&mut self, condition: Node, a: Node, b: Node) -> Option<Node> {
        let (Kind::Less, [p, q, _]) = self.get(condition) else {
            return self.shift_idiom([condition, a, b], None);
        };
        if let Some(clamp) = self.clamp_idiom(p, q, a, b) {
            return Some(clamp);
        }
        // A clamp of `-p` is minus a clamp of `p`.
        let (a, b) =
            self.negated_arm(p, a, b).or_else(|| self.negated_arm(p, b, a).map(|(b, a)| (a, b)))?;
        let clamp = self.clamp_idiom(p, q, a, b)?;
        Some(self.negate(clamp))
    }

    /// `change` of a choice between two constants, as a choice between its results.
    pub fn through_choice(
        &mut self,
        node: Node,
        mut change: impl FnMut(&mut Self, Node) -> Node,
    ) -> Option<Node> {
        let (Kind::Select, [condition, a, b]) = self.get(node) else { return None };
        self.as_int(a).and(self.as_int(b))?;
        let (a, b) = (change(self, a), change(self, b));
        Some(self.select(condition, a, b))
    }

    /// The range of `x * u + y * v`, perhaps with a constant among the terms, where the weights
    /// are not negative and their sum is a constant. It is far less than those of both products.
    pub(super) fn blend_range(&mut self, a: Node, b: Node) -> Option<Interval> {
        let product = |node: Node| {
            let (node, constant) = match self.get(node) {
                (Kind::Add, [rest, constant, _]) => (rest, self.as_int(constant)?),
                _ => (node, 0),
            };
            let (Kind::Mul, [p, q, _]) = self.get(node) else { return None };
            self.as_int(q).is_none().then_some(([(p, q), (q, p)], constant))
        };
        let ((first, left), (second, right)) = (product(a)?, product(b)?);
        let is_weight = |range: Interval| range.is_within(Interval::new(0, 1 << 30));
        for ((x, u), (y, v)) in first.into_iter().flat_map(|one| second.map(|other| (one, other))) {
            if is_weight(self.range(u))
                && is_weight(self.range(v))
                && let Some(total) = self.poly(u, 32).plus(&self.poly(v, 32)).as_int()
            {
                let total = Interval::point((total as u32).into());
                let blend = self.range(x).hull(self.range(y)).times(total);
                let whole = self.range(a).plus(self.range(b));
                return Some(blend.plus(Interval::point(left + right)).clamped(whole));
            }
        }
        None
    }

    /// `(p, -c)` for the arms `-p` and `c`.
    fn negated_arm(&mut self, p: Node, falling: Node, constant: Node) -> Option<(Node, Node)> {
        let (Kind::Sub, [zero, inner, _]) = self.get(falling) else { return None };
        let constant = self.as_int(constant)?;
        (self.as_int(zero) == Some(0) && self.same(inner, p)).then(|| (p, self.int(-constant)))
    }

    /// `p < q ? a : b`, where one side is a constant and the other rises with `p` and passes that
    /// constant between `q - 1` and `q`.
    fn clamp_idiom(&mut self, p: Node, q: Node, a: Node, b: Node) -> Option<Node> {
        let edge = self.as_int(q)?;
        let (bound, rising) = if self.as_int(a).is_some() { (a, b) } else { (b, a) };
        let Interval { low, high } = self.range(p);
        let side =
            if bound == a { Interval::new(edge, high) } else { Interval::new(low, edge - 1) };
        let [below, above] = [edge - 1, edge].map(|at| {
            let at = self.int(at);
            self.rising_function(rising, (p, side), at).and_then(|value| self.as_int(value))
        });
        let rising = self.rising_function(rising, (p, side), p)?;
        let passes = (below?..=above?).contains(&self.as_int(bound)?);
        passes.then(|| if bound == a { self.max(rising, bound) } else { self.min(rising, bound) })
    }

    /// Whether `node` equals `of` while that lies in `side`: it may read the same bits another way.
    fn equals_on(&mut self, node: Node, (of, side): (Node, Interval)) -> bool {
        let is_reading = |graph: &Self, x| matches!(graph.kind(x), Kind::Wrap(_) | Kind::Load(..));
        let bits = [8, 16, 32]
            .into_iter()
            .find(|&bits| self.common_width(&[self.bare(node)], bits).is_some());
        let width = bits.and_then(|bits| self.common_width(&[self.bare(node)], bits));
        self.same(node, of)
            || (is_reading(self, node) || is_reading(self, of))
                && width.is_some_and(|width| {
                    let [a, b] = [node, of].map(|x| self.wrap(self.bare(x), width));
                    side.is_within(width.range()) && self.same(a, b)
                })
    }

    /// `p < q ? f(p) : f(q)`, or the other way round, where only `bits` bits matter and the front
    /// end has folded the constant arm. It is `f` of a clamp, whatever `f` does.
    pub fn folded_clamp(&mut self, condition: Node, a: Node, b: Node, bits: u32) -> Option<Node> {
        let (p, q, a, b) = match self.get(condition) {
            (Kind::Not, [inner, ..]) => return self.folded_clamp(inner, b, a, bits),
            (Kind::Less, [p, q, _]) => (p, q, a, b),
            _ => return None,
        };
        let (edge, Interval { low, high }) = (self.as_int(q)?, self.range(p));
        let (bound, function, side) = match (self.as_int(a), self.as_int(b)) {
            (Some(bound), None) => (bound, b, Interval::new(edge, high)),
            (None, Some(bound)) => (bound, a, Interval::new(low, edge - 1)),
            _ => return None,
        };
        let limit = [edge - 1, edge].into_iter().find_map(|at| {
            let at = self.int(at);
            let value = self.function_at(function, (p, side), at, MAX_FOLDED)?;
            ((self.as_int(value)? - bound).trailing_zeros() >= bits).then_some(at)
        })?;
        let clamped = if function == b { self.max(p, limit) } else { self.min(p, limit) };
        self.function_at(function, (p, side), clamped, MAX_FOLDED)
    }

    /// `node` with `at` in place of `of`, if a few operations with constants lie between them.
    fn function_at(
        &mut self,
        node: Node,
        of: (Node, Interval),
        at: Node,
        levels: u32,
    ) -> Option<Node> {
        if self.equals_on(node, of) {
            return Some(at);
        }
        let (kind, [inner, constant, _]) = self.get(node);
        let is_plain = matches!(
            kind,
            Kind::Mul | Kind::Add | Kind::Shr | Kind::Min | Kind::Max | Kind::Bitwise(_)
        );
        let count = match kind {
            Kind::Wrap(_) => 1,
            _ => self.as_int(constant).filter(|_| is_plain).map(|_| 2)?,
        };
        let inner = self.function_at(inner, of, at, levels.checked_sub(1)?)?;
        self.common_width(&[inner], 64)?;
        Some(self.rebuilt(node, &[inner, constant][..count]))
            .filter(|&new| self.common_width(&[new], 64).is_some())
    }

    /// `node` with `at` in place of `of`, if it never falls as that rises. It is chosen only while
    /// `of` lies in `side`. Promises are left out, since they held only there.
    fn rising_function(
        &mut self,
        node: Node,
        (of, side): (Node, Interval),
        at: Node,
    ) -> Option<Node> {
        let (kind, [inner, constant, _]) = self.get(node);
        if self.equals_on(node, (of, side)) {
            return Some(at);
        }
        let rises = match kind {
            Kind::Mul => self.as_int(constant)? > 0,
            Kind::Add | Kind::Shr | Kind::Min | Kind::Max => self.as_int(constant).is_some(),
            _ => false,
        };
        let inner = rises.then(|| self.rising_function(inner, (of, side), at))??;
        self.common_width(&[inner], 64)?;
        Some(self.rebuilt(node, &[inner, constant]))
            .filter(|&new| self.common_width(&[new], 64).is_some())
    }

    /// `x << k >> k == x ? x << k : x < 0 ? MIN : MAX`, which is the shift clamped. If only its low
    /// `bits` are used, the first arm need only be right in those.
    pub fn shift_idiom(&mut self, [condition, a, b]: Args, bits: Option<u32>) -> Option<Node> {
        let (Kind::Equal, [p, q, _]) = self.get(condition) else { return None };
        let (x, shifted, width) = [(p, q), (q, p)].into_iter().find_map(|(back, x)| {
            let (Kind::Shr, [wrapped, count, _]) = self.get(back) else { return None };
            let (Kind::Wrap(width), [shifted, ..]) = self.get(wrapped) else { return None };
            let (Kind::Shl, [operand, by, _]) = self.get(shifted) else { return None };
            let is_it = width.signed && self.same(by, count) && self.fits(x, width);
            let is_exact = self.same(a, wrapped) || self.same(a, shifted) && self.same(operand, x);
            if !is_exact && bits.is_none_or(|bits| bits > width.bits) {
                return None;
            }
            let (operand, low) = (self.low_bits(operand, width.bits), self.low_bits(x, width.bits));
            let result = self.low_bits(a, width.bits);
            (is_it && self.same(operand, low) && self.same(result, shifted))
                .then(|| (x, self.shl(x, count), width))
        })?;
        let (bounds, [first, second, third]) = (width.range(), self.get(b).1);
        let is_bound = match (self.kind(b), self.get(first)) {
            (Kind::Select, (Kind::Less, [tested, zero, _])) => {
                let has_same_sign = self.same(tested, x)
                    || self.kind(x) == Kind::Shr && self.same(self.get(x).1[0], tested);
                has_same_sign
                    && [zero, second, third].map(|node| self.as_int(node))
                        == [0, bounds.low, bounds.high].map(Some)
            }
            (Kind::Bitwise(BinOp::Xor), _) => {
                let sign = self.shr_int(x, width.bits - 1);
                self.same(first, sign) && self.as_int(second) == Some(bounds.high)
            }
            _ => false,
        };
        is_bound.then(|| self.clamp(shifted, bounds))
    }
}
