//! Turns scalar evolution's expressions back into instructions.
//!
//! Each part goes to the preheader of the outermost loop in which it is invariant, and a
//! recurrence becomes a phi. Nothing that is written can trap or make poison.

use heliac_analysis::{Atom, Base, Expr, Extreme, Loop, LoopForest, Term};
use heliac_ir::{
    BinOp, Block, Builder, CastOp, Constant, Function, Intrinsic, Position, Type, Value,
};
use rustc_hash::FxHashMap;

/// Remembers what it has written, and reuses it where it is available.
///
/// `forest` must know the blocks that are written in. The opaque values of an expression must be
/// available there, and the loops that it counts must hold the place and be canonical.
pub struct Expander<'a> {
    forest: &'a LoopForest,
    written: FxHashMap<Expr, Vec<Value>>,
}

impl<'a> Expander<'a> {
    pub fn new(forest: &'a LoopForest) -> Self {
        Self { forest, written: FxHashMap::default() }
    }

    /// Offers a value that equals `expr`, and is never poison, for reuse.
    pub fn offer(&mut self, expr: Expr, value: Value) {
        self.written.entry(expr).or_default().push(value);
    }

    /// A value that equals `expr` and is available at `at`.
    pub fn expand(&mut self, func: &mut Function, expr: &Expr, at: Position) -> Value {
        if let Some(value) = expr.as_value() {
            return value;
        }
        match (expr.base(), expr.terms()) {
            (None, []) => return func.int(expr.ty(), expr.constant().into()),
            (Some(Base::Global(name)), []) => {
                return func.constant(Constant::global(name, expr.constant() as i32));
            }
            _ => {}
        }
        let is_available =
            |value: &&Value| self.forest.dominators().is_available(func, **value, at);
        if let Some(&value) = self.written.get(expr).and_then(|all| all.iter().find(is_available)) {
            return value;
        }
        let at = self.hoisted(func, expr, at);
        let value = match self.forest.loop_of(func.block_at(at)) {
            Some(lp) => self.write_in_loop(func, expr, lp, at),
            None => self.write_sum(func, expr, at),
        };
        self.offer(expr.clone(), value);
        value
    }

    /// A new phi of `lp` that starts at `start` and grows by `step` just before `step_at`, with
    /// its next value.
    pub fn induction(
        &mut self,
        func: &mut Function,
        lp: Loop,
        (start, step): (&Expr, &Expr),
        step_at: Position,
    ) -> (Value, Value) {
        let entering = self.forest.entering(func, lp).expect("the loop is canonical");
        let latch = self.forest.latch(func, lp).expect("the loop is canonical");
        let header = self.forest.header(lp);
        let first = self.expand(func, start, Position::End(entering));
        let step = self.expand(func, step, Position::End(entering));
        let mut builder = Builder::new(func, step_at);
        let phi = builder.phi(header, start.ty(), &[(entering, first)]);
        let next = add(&mut builder, phi, step);
        func.set_incoming(phi, latch, next);
        (phi, next)
    }

    fn varies(&self, func: &Function, atom: &Atom, lp: Loop) -> bool {
        match *atom {
            Atom::Value(value) | Atom::Address(Base::Value(value)) => {
                self.forest.defines(func, lp, value)
            }
            Atom::Iteration(header) => self.forest.contains(lp, header),
            _ => false,
        }
    }

    fn is_invariant(&self, func: &Function, expr: &Expr, lp: Loop) -> bool {
        !expr.any_atom(&mut |atom| self.varies(func, atom, lp))
    }

    fn hoisted(&self, func: &Function, expr: &Expr, mut at: Position) -> Position {
        while let Some(lp) = self.forest.loop_of(func.block_at(at))
            && self.is_invariant(func, expr, lp)
            && let Some(preheader) = self.forest.preheader(func, lp)
        {
            at = Position::End(preheader);
        }
        at
    }

    /// Writes an expression that varies in `lp` as one recurrence or invariant, plus the rest.
    fn write_in_loop(&mut self, func: &mut Function, expr: &Expr, lp: Loop, at: Position) -> Value {
        let header = self.forest.header(lp);
        let irregular = expr.filter(|term| {
            let counts = |atom: &&Atom| **atom == Atom::Iteration(header);
            let varies = |atom: &Atom| atom.any(&mut |inner| self.varies(func, inner, lp));
            term.factors.iter().filter(counts).count() > 1
                || term.factors.iter().any(|atom| !counts(&atom) && varies(atom))
        });
        let mut regular = expr - &irregular;
        let mut irregular = irregular;
        if let Some(base) = expr.base().filter(|&b| self.varies(func, &Atom::Address(b), lp)) {
            (regular, irregular) = (regular.offset(), &Expr::pointer(base) + &irregular);
        }
        let (start, step) = regular.split(header);
        if irregular.is_zero() && !step.is_zero() {
            let latch = self.forest.latch(func, lp).expect("the loop is canonical");
            return self.induction(func, lp, (&start, &step), before_test(func, latch)).0;
        }
        if irregular.is_zero() || regular.as_int().is_some() {
            return self.write_sum(func, expr, at);
        }
        let (a, b) = (self.expand(func, &regular, at), self.expand(func, &irregular, at));
        add(&mut Builder::new(func, at), a, b)
    }

    fn write_sum(&mut self, func: &mut Function, expr: &Expr, at: Position) -> Value {
        let (bits, constant) = (expr.bits(), expr.constant());
        let mut binary = |op: BinOp, a: &Expr, b: &Expr| {
            let (a, b) = (self.expand(func, a, at), self.expand(func, b, at));
            let mut builder = Builder::new(func, at);
            if op == BinOp::Add { add(&mut builder, a, b) } else { builder.binary(op, a, b) }
        };
        let negative =
            expr.filter(|term| term.scale < 0 && term.scale.wrapping_neg() != term.scale);
        let is_negative = expr.base().is_none() && negative.terms().len() == expr.terms().len();
        let common = expr.terms().iter().map(|term| term.scale.trailing_zeros()).min().unwrap_or(0);
        if is_negative && (-&negative).terms().iter().all(|term| term.scale > 0) {
            return binary(BinOp::Sub, &Expr::int(bits, constant), &-&negative);
        }
        if constant != 0 {
            return binary(
                BinOp::Add,
                &expr.plus(constant.wrapping_neg()),
                &Expr::int(bits, constant),
            );
        }
        if let Some(base) = expr.base() {
            return binary(BinOp::Add, &Expr::pointer(base), &expr.offset());
        }
        if let Some(rest) = expr.divided_exactly(1 << common).filter(|_| common != 0) {
            return binary(BinOp::Shl, &rest, &Expr::int(bits, common.into()));
        }
        match expr.terms() {
            [Term { factors, scale: 1 }] if factors.len() == 1 => {
                self.write_atom(func, &factors[0], bits, at)
            }
            [Term { factors, scale: 1 }] => {
                let (last, rest) = factors.split_last().expect("a term has factors");
                let rest = Term { factors: rest.into(), scale: 1 };
                let rest = Expr::from_parts(bits, None, vec![rest], 0);
                binary(BinOp::Mul, &rest, &Expr::atom(bits, last.clone()))
            }
            [term] => {
                let bare = Expr::from_parts(bits, None, vec![Term { scale: 1, ..term.clone() }], 0);
                binary(BinOp::Mul, &bare, &Expr::int(bits, term.scale))
            }
            terms => match shared_factor(expr) {
                Some((factor, cofactor)) if &factor * &cofactor == *expr => {
                    binary(BinOp::Mul, &cofactor, &factor)
                }
                Some((factor, cofactor)) => {
                    let product = &factor * &cofactor;
                    binary(BinOp::Add, &(expr - &product), &product)
                }
                None if !negative.is_zero() && !is_negative => {
                    binary(BinOp::Sub, &(expr - &negative), &-&negative)
                }
                None => {
                    let last = expr.filter(|term| Some(term) == terms.last());
                    binary(BinOp::Add, &(expr - &last), &last)
                }
            },
        }
    }

    fn write_atom(&mut self, func: &mut Function, atom: &Atom, bits: u32, at: Position) -> Value {
        let ty = Type::Int(bits);
        match atom {
            Atom::Value(value) => *value,
            Atom::Address(base) => {
                let pointer = self.expand(func, &Expr::pointer(*base), at);
                Builder::new(func, at).cast(CastOp::PtrToInt, pointer, ty)
            }
            Atom::Resize { signed, inner } => {
                let inner = self.expand(func, inner, at);
                Builder::new(func, at).resize(inner, ty, *signed)
            }
            Atom::UDiv(a, b) => {
                let a = self.expand(func, a, at);
                if let Some(by) = b.as_uint().filter(|by| by.is_power_of_two()) {
                    return Builder::new(func, at).binary_imm(BinOp::LShr, a, by.ilog2().into());
                }
                // The division may be hoisted past the guard that keeps its divisor from zero.
                let b = self.expand(func, &b.extreme(Extreme::UMax, &Expr::int(bits, 1)), at);
                Builder::new(func, at).binary(BinOp::UDiv, a, b)
            }
            Atom::Extreme(kind, a, b) => {
                let args = [self.expand(func, a, at), self.expand(func, b, at)];
                let intrinsic = match kind {
                    Extreme::SMin => Intrinsic::SMin,
                    Extreme::SMax => Intrinsic::SMax,
                    Extreme::UMin => Intrinsic::UMin,
                    Extreme::UMax => Intrinsic::UMax,
                };
                Builder::new(func, at).intrinsic(intrinsic, &args, ty)
            }
            Atom::Iteration(_) => panic!("an iteration number is expanded only inside its loop"),
        }
    }
}

/// The atom that most terms have, if two do, and what it is multiplied by.
fn shared_factor(expr: &Expr) -> Option<(Expr, Expr)> {
    let count = |atom: &&Atom| expr.terms().iter().filter(|t| t.factors.contains(atom)).count();
    let atoms = expr.terms().iter().flat_map(|term| &term.factors);
    let atom = atoms.max_by_key(count).filter(|atom| count(atom) > 1)?;
    let (mut terms, mut constant) = (Vec::new(), 0);
    for mut term in expr.terms().iter().cloned() {
        let Some(index) = term.factors.iter().position(|factor| factor == atom) else { continue };
        term.factors.remove(index);
        if term.factors.is_empty() { constant = term.scale } else { terms.push(term) }
    }
    let bits = expr.bits();
    Some((Expr::atom(bits, atom.clone()), Expr::from_parts(bits, None, terms, constant)))
}

/// The sum of two integers, or of a pointer and an integer in either order.
pub fn add(builder: &mut Builder, a: Value, b: Value) -> Value {
    match (builder.ty(a), builder.ty(b)) {
        (Type::Ptr, _) => builder.ptr_add(a, b),
        (_, Type::Ptr) => builder.ptr_add(b, a),
        _ => builder.binary(BinOp::Add, a, b),
    }
}

/// The end of `block`, but before a comparison that only its branch uses.
pub fn before_test(func: &Function, block: Block) -> Position {
    let branch = func.terminator(block);
    let is_test = |&test: &Value| func.as_icmp(test).is_some() && func.users(test) == [branch];
    Position::Before(func.previous_inst(branch).filter(is_test).unwrap_or(branch))
}

/// Roughly how many instructions [`Expander::expand`] writes for an expression, with a division
/// counted as several.
pub fn cost(expr: &Expr) -> u32 {
    let atom = |atom: &Atom| match atom {
        Atom::Resize { inner, .. } => 1 + cost(inner),
        Atom::UDiv(a, b) if b.as_uint().is_some_and(u64::is_power_of_two) => 1 + cost(a),
        Atom::UDiv(a, b) => 6 + cost(a) + cost(b),
        Atom::Extreme(_, a, b) => 2 + cost(a) + cost(b),
        _ => 0,
    };
    let term = |term: &Term| {
        let scales = !term.scale.unsigned_abs().is_power_of_two();
        term.factors.len() as u32 + u32::from(scales) + term.factors.iter().map(atom).sum::<u32>()
    };
    let parts = u32::from(expr.base().is_some()) + u32::from(expr.constant() != 0);
    let lone_scale = matches!(expr.terms(), [term] if term.scale != 1 && expr.base().is_none());
    (expr.terms().iter().map(term).sum::<u32>() + parts + u32::from(lone_scale)).saturating_sub(1)
}
