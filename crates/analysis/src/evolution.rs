//! Scalar evolution: integers and pointers as polynomials in the iteration numbers of loops.
//!
//! A value equals its expression wherever it is not poison. Everything is computed on demand and
//! cached, and every search has a fixed bound.

mod bounds;
mod expr;
mod guards;
mod running;
mod trips;

pub use bounds::Bounds;
pub use expr::{Atom, Base, Expr, Extreme, Term};
pub use trips::{ConditionalCount, TripCount};

use crate::{Loop, LoopForest};
use heliac_ir::{BinOp, Block, CastOp, ConstKind, Flags, Function, ModuleInfo, Op, Type, Value};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::rc::Rc;

/// A value that lies deeper than this under the one asked for stays opaque.
const MAX_DEPTH: u32 = 160;
/// So does one whose expression would hold more atoms than this.
const MAX_SIZE: u32 = 48;

/// In order of insertion, so that what was derived from a guess can be taken back.
type Cache<K, V> = RefCell<IndexMap<K, V, FxBuildHasher>>;

fn cache<K, V>(capacity: usize) -> Cache<K, V> {
    RefCell::new(IndexMap::with_capacity_and_hasher(capacity, FxBuildHasher))
}

/// Drops the entries from `mark` on that are `stale`.
fn forget<K: Hash + Eq, V>(cache: &Cache<K, V>, mark: usize, stale: impl Fn(&K, &V) -> bool) {
    let mut cache = cache.borrow_mut();
    for index in (mark..cache.len()).rev() {
        if cache.get_index(index).is_some_and(|(key, value)| stale(key, value)) {
            cache.swap_remove_index(index);
        }
    }
}

/// `start + step * i` in iteration `i` of a loop in which neither part varies.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Affine {
    pub start: Expr,
    pub step: Expr,
}

pub struct Evolution<'a> {
    pub func: &'a Function,
    pub forest: &'a LoopForest,
    values: Cache<Value, Expr>,
    trips: Cache<Loop, trips::Exits>,
    facts: Cache<Block, Rc<[guards::Fact]>>,
    no_facts: Rc<[guards::Fact]>,
    depth: Cell<u32>,
    /// The only loop that is looked at, and those of its values that the caller takes to be fixed.
    focus: Option<(Loop, &'a [Value])>,
}

impl<'a> Evolution<'a> {
    pub fn new(func: &'a Function, forest: &'a LoopForest) -> Self {
        let (values, trips, facts, no_facts) = (cache(64), cache(0), cache(32), Rc::default());
        Self { func, forest, values, trips, facts, no_facts, depth: Cell::new(0), focus: None }
    }

    /// An analysis of `lp` alone. The inductions of other loops are opaque, and `fixed` are values
    /// of `lp` that the caller will prove, or check at run time, to be the same in each iteration.
    pub fn of_loop(
        func: &'a Function,
        forest: &'a LoopForest,
        lp: Loop,
        fixed: &'a [Value],
    ) -> Self {
        Self { focus: Some((lp, fixed)), ..Self::new(func, forest) }
    }

    fn is_taken_as_fixed(&self, value: Value, lp: Loop) -> bool {
        self.focus.is_some_and(|(own, fixed)| own == lp && fixed.contains(&value))
    }

    /// Whether values of the type have expressions.
    pub fn handles(ty: Type) -> bool {
        matches!(ty, Type::Ptr | Type::Int(1..=64))
    }

    /// The expression of a pointer or of a scalar integer of up to 64 bits, where it is defined.
    pub fn of(&self, value: Value) -> Option<Expr> {
        Self::handles(self.func.ty(value)).then(|| self.expr(value))
    }

    /// The expression of `value` as a user in `block` sees it: loops that hold the value but not
    /// the user have ended.
    pub fn at(&self, value: Value, block: Block) -> Option<Expr> {
        Self::handles(self.func.ty(value)).then(|| self.seen_from(value, block))
    }

    /// `value` as a recurrence of `lp`. The step of an invariant is zero.
    pub fn recurrence(&self, value: Value, lp: Loop) -> Option<Affine> {
        let inside = self.forest.defines(self.func, lp, value);
        let expr = if inside { self.of(value) } else { self.at(value, self.forest.header(lp)) };
        self.affine(&expr?, lp)
    }

    /// `expr` as a recurrence of `lp`, if nothing else in it varies there.
    pub fn affine(&self, expr: &Expr, lp: Loop) -> Option<Affine> {
        let (start, step) = expr.split(self.forest.header(lp));
        (self.is_invariant(&start, lp) && self.is_invariant(&step, lp))
            .then_some(Affine { start, step })
    }

    /// Whether `expr` has one value throughout a run of `lp`, inner loops included.
    pub fn is_invariant(&self, expr: &Expr, lp: Loop) -> bool {
        !expr.any_atom(&mut |atom| match *atom {
            Atom::Value(value) | Atom::Address(Base::Value(value)) => {
                self.forest.defines(self.func, lp, value) && !self.is_taken_as_fixed(value, lp)
            }
            Atom::Iteration(header) => self.forest.contains(lp, header),
            _ => false,
        })
    }

    /// `expr` once `lp` has ended, if that can be told from outside.
    pub fn exit_value(&self, expr: &Expr, lp: Loop) -> Option<Expr> {
        if self.is_invariant(expr, lp) {
            return Some(expr.clone());
        }
        let Affine { start, step } = self.affine(expr, lp)?;
        let backedges = self.trip_count(lp)?.backedges;
        Some(
            &start
                + &(&step * &self.extend(&backedges, expr.bits(), false, self.forest.header(lp))),
        )
    }

    /// Whether the integer recurrence `value` passes through no signed, or no unsigned, wrap in
    /// any run of `lp`: its extension is then a recurrence too.
    pub fn never_wraps(&self, value: Value, lp: Loop, signed: bool) -> bool {
        let Type::Int(bits @ ..=32) = self.func.ty(value) else { return false };
        let block = self.func.block_of(value).unwrap_or(self.forest.header(lp));
        self.affine(&self.extended(value, 2 * bits, signed, block, 0), lp).is_some()
    }

    /// How many low bits of `expr` are zero. Globals count only if `module` is given.
    pub fn trailing_zeros(&self, expr: &Expr, module: Option<&ModuleInfo>) -> u32 {
        let of_base = |base: Base| match base {
            Base::Value(value) => self.low_zeros(value, 0),
            Base::Global(name) => {
                let global = module.and_then(|module| module.globals.get(&name));
                let is_data = |global: &&heliac_ir::Global| {
                    matches!(global.kind, heliac_ir::GlobalKind::Variable { .. })
                };
                global.filter(is_data).and_then(|global| global.align).unwrap_or(1).trailing_zeros()
            }
        };
        let of_atom = |atom: &Atom| match atom {
            Atom::Value(value) => self.low_zeros(*value, 0),
            Atom::Address(base) => of_base(*base),
            Atom::Resize { inner, .. } => self.trailing_zeros(inner, module),
            Atom::Extreme(_, a, b) => {
                self.trailing_zeros(a, module).min(self.trailing_zeros(b, module))
            }
            Atom::UDiv(..) | Atom::Iteration(_) => 0,
        };
        let terms = expr.terms().iter();
        let terms =
            terms.map(|t| t.scale.trailing_zeros() + t.factors.iter().map(of_atom).sum::<u32>());
        let constant = expr.constant().trailing_zeros().min(expr.bits());
        terms.chain(expr.base().map(of_base)).fold(constant, u32::min)
    }

    fn low_zeros(&self, value: Value, depth: u32) -> u32 {
        let func = self.func;
        let of = |index: usize| self.low_zeros(func.args(value)[index], depth + 1);
        match (func.kind(value), func.op(value)) {
            (heliac_ir::ValueKind::Param(index), _) => {
                func.signature.params[*index].attrs.align.unwrap_or(1).trailing_zeros()
            }
            (_, None) => func.as_uint(value).map_or(0, |bits| bits.trailing_zeros().min(64)),
            _ if depth > 3 => 0,
            (_, Some(Op::Alloca(_))) => func.inst(value).details.align.max(1).trailing_zeros(),
            (_, Some(Op::Binary(BinOp::And))) => of(0).max(of(1)),
            (_, Some(Op::Binary(BinOp::Shl))) => of(0),
            (_, Some(Op::Select)) => of(1).min(of(2)),
            _ => 0,
        }
    }

    fn opaque(&self, value: Value) -> Expr {
        Expr::opaque(value, self.func.ty(value))
    }

    fn expr(&self, value: Value) -> Expr {
        if let Some(known) = self.values.borrow().get(&value) {
            return known.clone();
        }
        if self.depth.get() >= MAX_DEPTH {
            return self.opaque(value);
        }
        self.depth.set(self.depth.get() + 1);
        let found = self.derive(value).filter(|expr| expr.size() <= MAX_SIZE);
        self.depth.set(self.depth.get() - 1);
        let expr = found.unwrap_or_else(|| self.opaque(value));
        self.values.borrow_mut().insert(value, expr.clone());
        expr
    }

    fn seen_from(&self, value: Value, block: Block) -> Expr {
        let mut expr = self.expr(value);
        let Some(home) = self.forest.loop_of_value(self.func, value) else { return expr };
        for left in self.forest.ancestors(home).take_while(|&lp| !self.forest.contains(lp, block)) {
            match self.exit_value(&expr, left) {
                Some(last) => expr = last,
                None => return self.opaque(value),
            }
        }
        expr
    }

    fn derive(&self, value: Value) -> Option<Expr> {
        let (func, ty) = (self.func, self.func.ty(value));
        if let Some(constant) = func.as_const(value) {
            return match constant.kind {
                ConstKind::Global(name, offset) => {
                    Some(Expr::pointer(Base::Global(name)).plus(offset.into()))
                }
                ConstKind::Int(bits) if ty != Type::Ptr => Some(Expr::int(ty.bits(), bits as i64)),
                _ => None,
            };
        }
        let block = func.block_of(value).filter(|&b| self.forest.dominators().is_reachable(b))?;
        let (args, bits) = (func.args(value), ty.bits());
        let arg = |index: usize| self.at(args[index], block);
        match func.inst(value).op {
            Op::Binary(op) => self.derive_binary(value, op, block),
            Op::Cast(CastOp::Trunc | CastOp::PtrToInt) => Some(arg(0)?.resize(bits, false)),
            Op::Cast(op @ (CastOp::ZExt | CastOp::SExt)) => {
                let extended = |signed| self.extended(args[0], bits, signed, block, 0);
                let plain = extended(op == CastOp::SExt);
                // `zext nneg` is a sign extension too, which may see through more.
                let other = (func.flags(value).contains(Flags::NNEG)).then(|| extended(true));
                Some(
                    other
                        .filter(|e| plain.as_atom().is_some() && e.as_atom().is_none())
                        .unwrap_or(plain),
                )
            }
            Op::Gep(_) => {
                let gep = func.as_gep(value)?;
                let mut sum = arg(0)?.plus(gep.constant.into());
                for (index, scale) in gep.scaled {
                    Self::handles(func.ty(index)).then_some(())?;
                    sum = &sum + &self.extended(index, 32, true, block, 0).times(scale.into());
                }
                Some(sum)
            }
            Op::Phi => match self.forest.headed_by(block) {
                Some(lp) => self.derive_recurrence(value, lp),
                None if args.len() == 1 => {
                    arg(0).filter(|expr| expr.as_value().is_none_or(|v| !self.has_ended(v, block)))
                }
                // Each arm of a branch may make the same step.
                None => {
                    let dominates = |value| {
                        let home = func.block_of(value).filter(|&home| home != block);
                        func.as_inst(value).is_none()
                            || home
                                .is_some_and(|home| self.forest.dominators().dominates(home, block))
                    };
                    let is_sum =
                        |&arm: &Value| matches!(func.op(arm), Some(Op::Binary(_) | Op::Gep(_)));
                    let first = args.iter().all(is_sum).then(|| arg(0))??;
                    let is_same = (1..args.len()).all(|index| arg(index).as_ref() == Some(&first));
                    (is_same && !first.any_value(|value| !dominates(value))).then_some(first)
                }
            },
            _ => None,
        }
    }

    /// Whether `value` lies in a loop that does not hold `block`.
    fn has_ended(&self, value: Value, block: Block) -> bool {
        let home = self.forest.loop_of_value(self.func, value);
        home.is_some_and(|lp| !self.forest.contains(lp, block))
    }

    fn derive_binary(&self, value: Value, op: BinOp, block: Block) -> Option<Expr> {
        let (func, bits) = (self.func, self.func.ty(value).bits());
        let &[left, right] = func.args(value) else { return None };
        let (a, b) = (|| self.seen_from(left, block), || self.seen_from(right, block));
        let constant = func.as_uint(right);
        match op {
            BinOp::Add => Some(&a() + &b()),
            BinOp::Or if func.flags(value).contains(Flags::DISJOINT) => Some(&a() + &b()),
            BinOp::Sub => Some(&a() - &b()),
            BinOp::Mul => {
                let (a, b) = (a(), b());
                ((a.size() + 1) * (b.size() + 1) <= 2 * MAX_SIZE).then(|| &a * &b)
            }
            BinOp::Shl => Some(a().times(1 << constant.filter(|&by| by < bits.into())?)),
            BinOp::Xor if func.as_int(right) == Some(-1) => Some((-&a()).plus(-1)),
            BinOp::Or => {
                let (constant, a) = (constant?, a());
                (constant >> self.trailing_zeros(&a, None) == 0).then(|| a.plus(constant as i64))
            }
            // Shifting a recurrence by less than its step's low zeros only drops constant bits.
            BinOp::LShr | BinOp::AShr => {
                let (by, a) = (constant.filter(|&by| by < bits.min(32).into())?, a());
                a.any_atom(&mut |atom| matches!(atom, Atom::Iteration(_))).then_some(())?;
                a.plus(-a.constant()).divided_exactly(1 << by).filter(|_| bits <= 32)?;
                let exact = self.distribute(&a, 64, op == BinOp::AShr, block)?;
                let dropped = exact.constant().rem_euclid(1 << by);
                Some(exact.plus(-dropped).divided_exactly(1 << by)?.resize(bits, false))
            }
            // A mask that cuts nothing off a recurrence, or that makes it a narrower one.
            BinOp::And
                if constant.is_some_and(|mask| (mask + 1).is_power_of_two() && mask != 0) =>
            {
                let (kept, a) = (constant?.count_ones(), a());
                a.any_atom(&mut |atom| matches!(atom, Atom::Iteration(_))).then_some(())?;
                let low = a.resize(kept, false);
                match low.as_int() {
                    Some(_) => Some(low.resize(bits, false)),
                    None => self.distribute(&low, bits, false, block),
                }
            }
            _ => None,
        }
    }

    /// Evaluates the value on the back edge with the phi held opaque, and then forgets whatever
    /// was found under that assumption.
    fn derive_recurrence(&self, phi: Value, lp: Loop) -> Option<Expr> {
        let (func, forest) = (self.func, self.forest);
        if self.focus.is_some_and(|(own, _)| !forest.contains_loop(own, lp)) {
            return None;
        }
        let (header, latch) = (forest.header(lp), forest.latch(func, lp)?);
        let start = self.seen_from(func.inst(phi).incoming(forest.entering(func, lp)?)?, header);
        let next = func.inst(phi).incoming(latch)?;

        let marks = (self.values.borrow().len(), self.trips.borrow().len());
        let fact_mark = self.facts.borrow().len();
        self.values.borrow_mut().insert(phi, self.opaque(phi));
        let next = self.seen_from(next, latch);
        let step = &next - &self.opaque(phi);
        let keeps_base = next.base() == self.opaque(phi).base();
        let found = if keeps_base && self.is_invariant(&step, lp) {
            Expr::recurrence(&start, &step, header)
        } else {
            // The phi may trail another recurrence by one iteration.
            let Affine { start: second, step } = self.affine(&next, lp)?;
            (&second - &step == start).then(|| Expr::recurrence(&start, &step, header))?
        };
        let follows = |block: Block| forest.dominators().dominates(header, block);
        forget(&self.values, marks.0, |_, expr| expr.any_value(|value| value == phi));
        forget(&self.trips, marks.1, |&other, _| follows(forest.header(other)));
        forget(&self.facts, fact_mark, |&block, _| follows(block));
        Some(found)
    }

    /// `value` resized to `bits`. An extension goes through the operations that promise not to
    /// wrap: where they break the promise, the value is poison anyway.
    fn extended(&self, value: Value, bits: u32, signed: bool, at: Block, depth: u32) -> Expr {
        let narrow = self.seen_from(value, at);
        if bits <= narrow.bits() || narrow.as_int().is_some() || narrow.as_value().is_some() {
            return narrow.resize(bits, signed);
        }
        let by_flags = || {
            (depth < 5 && !self.has_ended(value, at)).then_some(())?;
            self.extended_by_flags(value, bits, signed, at, depth + 1)
        };
        let wide = self.distribute(&narrow, bits, signed, at).or_else(by_flags);
        wide.filter(|wide| wide.size() <= MAX_SIZE).unwrap_or_else(|| narrow.resize(bits, signed))
    }

    fn extended_by_flags(
        &self,
        value: Value,
        bits: u32,
        signed: bool,
        at: Block,
        depth: u32,
    ) -> Option<Expr> {
        let func = self.func;
        let promise = Flags::DISJOINT | if signed { Flags::NSW } else { Flags::NUW };
        let wide = |value: Value| self.extended(value, bits, signed, at, depth);
        let args = func.args(value);
        match func.op(value)? {
            Op::Phi => {
                let lp = self.forest.headed_by(func.block_of(value)?)?;
                let next = func.inst(value).incoming(self.forest.latch(func, lp)?)?;
                let start = func.inst(value).incoming(self.forest.entering(func, lp)?)?;
                let (_, step) = func.as_sum(next).filter(|&(first, _)| first == value)?;
                (func.flags(next).intersects(promise) && !self.forest.defines(func, lp, step))
                    .then(|| Expr::recurrence(&wide(start), &wide(step), self.forest.header(lp)))
            }
            _ if !func.flags(value).intersects(promise) => None,
            Op::Binary(BinOp::Add | BinOp::Or) => Some(&wide(args[0]) + &wide(args[1])),
            Op::Binary(BinOp::Sub) => Some(&wide(args[0]) - &wide(args[1])),
            Op::Binary(BinOp::Mul) => Some(&wide(args[0]) * &wide(args[1])),
            Op::Binary(BinOp::Shl) => {
                let by = func.as_uint(args[1]).filter(|&by| by < func.ty(value).bits().into())?;
                Some(wide(args[0]).times(1 << by))
            }
            Op::Cast(CastOp::Trunc) if Self::handles(func.ty(args[0])) => Some(wide(args[0])),
            _ => None,
        }
    }
}
