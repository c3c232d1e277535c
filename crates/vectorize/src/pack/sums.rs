//! Packs of sums. The front end orders the terms of each lane as it likes, so they are taken apart
//! and matched again. Neighbouring lanes may differ as the parts of a complex number do.

use super::graph::{Demand, Graph, PackId, Shape, common_flags, family};
use super::segments::SegmentId;
use crate::expr::Rotation;
use heliac_ir::{BinOp, Constant, Flags, Op, Value};

/// The most terms of one lane, and the most among which complex products are looked for.
const MAX_TERMS: usize = 24;
const MAX_COMPLEX_TERMS: usize = 9;

/// A scalar, and whether it is subtracted.
pub type Signed = (Value, bool);

/// What a sum does with its next operands.
#[derive(Clone, PartialEq, Debug)]
pub enum Term {
    /// Adds one, or subtracts it in these lanes.
    Plain(Vec<bool>),
    /// Adds one whose pairs of lanes are turned in the complex plane.
    Rotated(Rotation),
    /// Adds the complex product of two, in two steps that turn the second by so much.
    Product([Rotation; 2]),
}

/// One pair of lanes of a complex product.
#[derive(Clone, Copy)]
struct Product {
    factors: [[Value; 2]; 2],
    rotations: [Rotation; 2],
    /// Which terms of the real and of the imaginary part it is made of.
    terms: [[usize; 2]; 2],
}

/// The terms of a tree of one associative operation, and its nodes.
#[derive(Default)]
pub struct Tree {
    pub terms: Vec<Signed>,
    pub nodes: Vec<Value>,
}

impl Graph<'_> {
    /// Whether the operands of an instruction may be regrouped with those of its likes.
    pub fn may_regroup(&self, inst: Value) -> bool {
        self.func.ty(inst).is_int() || self.func.flags(inst).contains(Flags::REASSOC | Flags::NSZ)
    }

    /// Takes apart `root`, and those of its operands' likes that nothing else uses.
    pub fn tree(&mut self, root: Value, segment: SegmentId, most: usize) -> Tree {
        let (op, mut tree) = (family(self.func, root), Tree::default());
        let mut pending = vec![(root, false)];
        while let Some((value, subtracts)) = pending.pop() {
            let negates =
                op == Some(Op::Binary(BinOp::FAdd)) && self.func.op(value) == Some(Op::FNeg);
            let is_node = value == root
                || (negates || family(self.func, value) == op && self.may_regroup(value))
                    && self.may_regroup(root)
                    && self.func.has_one_use(value)
                    && tree.terms.len() + pending.len() + 2 <= most
                    && self.is_free(value, segment);
            if !is_node {
                tree.terms.push((value, subtracts));
                continue;
            }
            tree.nodes.push(value);
            let is_difference =
                matches!(self.func.inst(value).op, Op::Binary(BinOp::Sub | BinOp::FSub));
            for (index, &arg) in self.func.args(value).iter().enumerate().rev() {
                pending.push((arg, subtracts ^ (negates || is_difference && index == 1)));
            }
        }
        tree
    }

    pub fn sum(&mut self, lanes: &[Value], members: &[Value], at: Demand) -> PackId {
        let (mut rows, mut replaced) = (Vec::new(), Vec::new());
        for &lane in lanes {
            let tree = match members.contains(&lane) {
                true => self.tree(lane, at.segment, MAX_TERMS),
                false => Tree { terms: vec![(lane, false)], nodes: Vec::new() },
            };
            replaced.extend(tree.nodes);
            rows.push(tree.terms);
        }
        let (ty, mut flags) = (self.func.ty(lanes[0]), common_flags(self.func, &replaced));
        let first = self.func.inst(members[0]).op;
        let is_as_written = replaced.len() == lanes.len()
            && replaced.iter().all(|&node| self.func.inst(node).op == first);
        if ty.is_int() {
            flags &= if is_as_written { Flags::NSW | Flags::NUW } else { Flags::empty() };
        }
        let mut terms: Vec<(Term, Vec<Vec<Value>>)> = Vec::new();
        while flags.contains(Flags::REASSOC | Flags::CONTRACT)
            && let Some((term, factors, products)) = self.complex_product(&mut rows, at)
        {
            replaced.extend(products);
            terms.push((term, factors));
        }
        let zero = match ty.is_int() {
            true => Constant::int(ty, 0),
            false => Constant::float(ty, -0.0),
        };
        let zero = self.func.constant(zero);
        let columns = self.columns(rows, zero);
        let mut may_rotate = self.fits(ty, at.width) && !self.fits(ty, 2 * at.width);
        may_rotate &= terms.len() + columns.len() > 1;
        for column in columns {
            let rotated = if may_rotate { self.rotated(&column) } else { None };
            let (values, signs) = column.into_iter().unzip();
            // A rotated term needs another to be added to.
            may_rotate &= rotated.is_none();
            terms.push(rotated.unwrap_or((Term::Plain(signs), vec![values])));
        }
        terms.sort_by_key(|(term, operands)| self.turn_of(term, &operands[0]));
        let is_mixed = |term: &Term| match term {
            Term::Plain(signs) => signs.iter().any(|&sign| sign != signs[0]),
            _ => true,
        };
        if ty.is_int() && terms.iter().any(|(term, _)| is_mixed(term)) || terms.len() > 2 {
            flags -= Flags::NSW | Flags::NUW;
        }
        let shape = Shape::Sum(terms.iter().map(|term| term.0.clone()).collect(), flags);
        let id = self.add(lanes, at, shape, &replaced);
        for operand in terms.iter().flat_map(|term| &term.1) {
            self.add_operand(id, operand, at);
        }
        id
    }

    /// Terms are added in this order, so that the first needs no negation and products are fused.
    fn turn_of(&self, term: &Term, lanes: &[Value]) -> (bool, bool, bool) {
        let is_product =
            matches!(family(self.func, lanes[0]), Some(Op::Binary(BinOp::Mul | BinOp::FMul)));
        match term {
            Term::Plain(signs) => (false, signs.contains(&true), is_product),
            Term::Product(_) => (false, false, true),
            Term::Rotated(_) => (true, false, false),
        }
    }

    /// Matches each term with the likest of the lane before. A lane that has too few gets zeros.
    fn columns(&self, rows: Vec<Vec<Signed>>, zero: Value) -> Vec<Vec<Signed>> {
        let count = rows.iter().map(Vec::len).max().unwrap_or(0);
        let mut columns: Vec<Vec<Option<Signed>>> = vec![Vec::new(); count];
        for (lane, row) in rows.into_iter().enumerate() {
            let mut offers = Vec::new();
            for (index, column) in columns.iter().enumerate() {
                let above = column.iter().flatten().next_back();
                for (at, term) in row.iter().enumerate() {
                    let score = above.map_or(0, |above| {
                        4 * self.likeness(above.0, term.0) + 2 * u32::from(above.1 == term.1)
                    });
                    offers.push((std::cmp::Reverse(score + u32::from(at == index)), index, at));
                }
            }
            offers.sort();
            columns.iter_mut().for_each(|column| column.push(None));
            let mut row: Vec<Option<Signed>> = row.into_iter().map(Some).collect();
            for (_, index, at) in offers {
                if columns[index][lane].is_none() {
                    columns[index][lane] = row[at].take();
                }
            }
        }
        let filled = |column: Vec<Option<Signed>>| {
            let sign = column.iter().flatten().all(|term| term.1);
            column.into_iter().map(|term| term.unwrap_or((zero, sign))).collect()
        };
        columns.into_iter().map(filled).collect()
    }

    /// A term whose signs alternate, and whose lanes lie better the other way round.
    fn rotated(&self, column: &[Signed]) -> Option<(Term, Vec<Vec<Value>>)> {
        let (pairs, []) = column.as_chunks::<2>() else { return None };
        let signs = [column[0].1, !column[0].1];
        let alternates = pairs.iter().all(|[re, im]| [re.1, im.1] == signs);
        let forwards: u32 = pairs.iter().map(|[re, im]| self.likeness(re.0, im.0)).sum();
        let backwards: u32 = pairs.iter().map(|[re, im]| self.likeness(im.0, re.0)).sum();
        let rotation = if signs[0] { Rotation::Quarter } else { Rotation::ThreeQuarters };
        let swapped = pairs.iter().flat_map(|[re, im]| [im.0, re.0]).collect();
        (alternates && backwards >= forwards).then(|| (Term::Rotated(rotation), vec![swapped]))
    }

    /// Takes from `rows` the terms of a complex product that each pair of lanes has. Gives its
    /// factors, and the multiplications that it replaces.
    fn complex_product(
        &mut self,
        rows: &mut [Vec<Signed>],
        at: Demand,
    ) -> Option<(Term, Vec<Vec<Value>>, Vec<Value>)> {
        if !rows.len().is_multiple_of(2) || rows.iter().any(|row| row.len() > MAX_COMPLEX_TERMS) {
            return None;
        }
        let mut chosen: Vec<Product> = Vec::new();
        for pair in rows.chunks(2) {
            let found = self.products_in(&pair[0], &pair[1], at);
            let before = chosen.last();
            let score = |product: &Product| {
                let score = |(index, [re, im]): (usize, [Value; 2])| {
                    let link =
                        before.map_or(0, |before| self.likeness(before.factors[index][0], re));
                    4 * self.likeness(re, im) + link
                };
                product.factors.into_iter().enumerate().map(score).sum::<u32>()
            };
            let agrees = |new: &Product| before.is_none_or(|old| old.rotations == new.rotations);
            chosen.push(found.into_iter().filter(agrees).max_by_key(score)?);
        }
        let mut products = Vec::new();
        for (row, [first, second]) in rows.iter_mut().zip(chosen.iter().flat_map(|one| one.terms)) {
            products.extend([first.max(second), first.min(second)].map(|at| row.remove(at).0));
        }
        let factor = |index: usize| chosen.iter().flat_map(|one| one.factors[index]).collect();
        Some((Term::Product(chosen[0].rotations), vec![factor(0), factor(1)], products))
    }

    /// Each way to read terms as `(±p * r ∓ s * q, ±p * q ± s * r)`, for `(p, s)` and `(r, q)`.
    fn products_in(&mut self, real: &[Signed], imaginary: &[Signed], at: Demand) -> Vec<Product> {
        let mut factors = |terms: &[Signed]| {
            let mut found = Vec::new();
            for (index, &(term, subtracts)) in terms.iter().enumerate() {
                if let Some((a, b)) = self.func.as_binary(term, BinOp::FMul)
                    && self.func.has_one_use(term)
                    && self.func.flags(term).contains(Flags::CONTRACT)
                    && self.fits(self.func.ty(term), at.width)
                    && !self.fits(self.func.ty(term), 2 * at.width)
                    && self.is_free(term, at.segment)
                {
                    let [a, b] = [a, b].map(|factor| self.forward(factor, at.segment));
                    found.extend([(index, a, b, subtracts), (index, b, a, subtracts)]);
                }
            }
            found
        };
        let (real, imaginary, mut found) = (factors(real), factors(imaginary), Vec::new());
        for &(i, p, r, first) in &real {
            for &(k, _, q, _) in imaginary.iter().filter(|term| (term.1, term.3) == (p, first)) {
                for &(j, s, _, second) in real.iter().filter(|term| term.2 == q && term.0 != i) {
                    let is_last = |term: &&(usize, Value, Value, bool)| {
                        (term.1, term.2, term.3) == (s, r, !second) && term.0 != k
                    };
                    found.extend(imaginary.iter().find(is_last).map(|&(l, ..)| Product {
                        factors: [[p, s], [r, q]],
                        rotations: [
                            if first { Rotation::Half } else { Rotation::None },
                            if second { Rotation::Quarter } else { Rotation::ThreeQuarters },
                        ],
                        terms: [[i, j], [k, l]],
                    }));
                }
            }
        }
        found
    }
}
