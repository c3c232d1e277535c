//! Loops. Each loop of the nest becomes one or two pieces: a main loop whose passes do a whole
//! block of iterations, and a loop for the rest.

use super::flush::Escape;
use super::reduce::Reducer;
use super::widths::sized;
use super::{Ahead, Cursor, HALVES, Held, Lanes, Lowerer, Part, Scope};
use crate::depend::subnormals::{Recovery, before_last_run};
use crate::expr::{CarryId, Graph, Node, Width};
use crate::region::RegionLoop;
use crate::region::lanes::{Across, Shape, Tail};
use crate::region::refusal::{Refusal, Result};
use heliac_analysis::Interval;
use heliac_ir::{BinOp, Block, Constant, IntPred, LoopHints, Mve, Type, UnrollHint, Value};
use heliac_opt::expect::Trips;

/// The values of a loop's variables, in each copy of the body around it.
pub(super) type Variables = Vec<(CarryId, Ahead, Held)>;

#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub first: Node,
    /// The passes; for a predicated piece, the iterations.
    pub count: Node,
    guard: Node,
    /// 1 for a scalar loop.
    pub lanes: u32,
    pub copies: u32,
    pub is_predicated: bool,
    is_remainder: bool,
    passes: Trips,
}

impl Piece {
    /// One that is not expected to run.
    pub fn scalar_remainder(first: Node, count: Node, guard: Node) -> Self {
        let (is_predicated, is_remainder, passes) = (false, true, Trips::default());
        Self { first, count, guard, lanes: 1, copies: 1, is_predicated, is_remainder, passes }
    }

    fn iterations_per_count(&self) -> u32 {
        if self.is_predicated { 1 } else { self.lanes * self.copies }
    }
}

impl Lowerer<'_> {
    pub(super) fn nested_loop(&mut self, lp: &RegionLoop) -> Result<()> {
        let is_in_step = |depth: usize| {
            self.scopes[depth].copies.len() > 1 || self.lanes.is_some_and(|l| l.depth == depth)
        };
        let control = self.graph.varies(lp.guard).with(self.graph.varies(lp.trips));
        if (1..lp.depth).any(|depth| control.has(depth) && is_in_step(depth)) {
            return Err(Refusal::Divergent(lp.origin));
        }
        let mut variables = Variables::new();
        for copy in self.copies() {
            for &id in &lp.carries {
                self.copy = copy;
                variables.push((id, copy, self.registers(id, self.region.carry(id).initial)?));
            }
        }
        let depth = self.depth();
        let may_resume = self.design.safety.recovery == Recovery::Resume;
        let known_before = may_resume.then(|| self.scopes[depth].known.clone());
        let mut escapes = Vec::new();
        for piece in self.pieces(lp).into_iter().filter(|piece| piece.guard != Graph::FALSE) {
            let (after, escape) = self.piece(lp, &piece, variables)?;
            escapes.extend(escape);
            variables = after;
        }
        if let Some(known) = known_before.filter(|_| !escapes.is_empty()) {
            // What either way has computed since is not available to the other, or after both.
            self.scopes[depth].known = known.clone();
            self.resume(lp, escapes, &mut variables)?;
            self.scopes[depth].known = known;
        }
        for (id, copy, held) in variables {
            self.hold(self.region.carry(id).last, copy, held);
        }
        Ok(())
    }

    fn is_all_main(&self, lp: &RegionLoop, across: Across) -> bool {
        self.graph.as_int(lp.trips).is_some_and(|trips| trips % i128::from(across.block()) == 0)
    }

    fn pieces(&mut self, lp: &RegionLoop) -> Vec<Piece> {
        let plan = self.design.plan;
        let (main, tail) = match plan.across(lp) {
            Some(across)
                if self.is_remainder
                    && across.tail != Tail::Scalar
                    && !self.is_all_main(lp, across) =>
            {
                (None, across.tail)
            }
            Some(across) => (across.main, across.tail),
            None if self.is_remainder || plan.copies(lp) == 1 => (None, Tail::Scalar),
            None => (Some(Shape { lanes: 1, vectors: plan.copies(lp) }), Tail::Scalar),
        };
        let lanes = if let Tail::Predicated(lanes) = tail { lanes } else { 1 };
        let zero = self.graph.int(0);
        let mut rest = Piece {
            first: zero,
            count: lp.trips,
            guard: lp.guard,
            lanes,
            copies: 1,
            is_predicated: lanes > 1,
            is_remainder: false,
            passes: lp.expected.map(|trips| (trips / f64::from(lanes)).ceil()),
        };
        let Some(shape) = main else { return vec![rest] };
        let block = i128::from(shape.lanes * shape.vectors);
        // A load that covers a gap after its last lane needs a later iteration to read past it.
        let kept = i128::from(shape.lanes > 1 && self.reads_gaps(lp, shape.lanes));
        let usable = self.graph.add_int(lp.trips, -kept);
        let count = self.graph.quotient(usable, block);
        rest.first = self.graph.mul_int(count, block);
        rest.count = if block.count_ones() == 1 {
            let over = self.graph.wrap(usable, Width::unsigned(block.trailing_zeros()));
            self.graph.add_int(over, kept)
        } else {
            let over = self.graph.sub(lp.trips, rest.first);
            self.graph.within(over, Interval::new(kept, block - 1 + kept))
        };
        let mut runs = |count: Node| {
            let is_empty = self.graph.equal(count, zero);
            let runs = self.graph.not(is_empty);
            self.graph.and(lp.guard, runs)
        };
        let passes = |trips: f64| ((trips - kept as f64) / block as f64).floor();
        let main = Piece {
            first: zero,
            count,
            guard: runs(count),
            lanes: shape.lanes,
            copies: shape.vectors,
            is_predicated: false,
            is_remainder: false,
            passes: lp.expected.map(passes),
        };
        rest.guard = runs(rest.count);
        rest.is_remainder = shape.lanes == 1;
        rest.passes = lp
            .expected
            .map(|trips| ((trips - passes(trips) * block as f64) / f64::from(lanes)).ceil());
        vec![main, rest]
    }

    /// A variable's registers, holding `node`.
    fn registers(&mut self, id: CarryId, node: Node) -> Result<Held> {
        let carry = self.region.carry(id);
        let is_undefined = node == Graph::NONE;
        if self.lanes.is_none() {
            let value = if is_undefined {
                self.func.constant(Constant::zero(carry.ty))
            } else {
                self.typed(node, carry.ty)?
            };
            return Ok([value][..].into());
        }
        let lane_bits = self.bits(Part::Whole);
        let is_float = carry.ty.is_float();
        let fits = |bits| {
            if is_float {
                carry.ty.bits() == bits
            } else {
                self.graph.common_width(&[carry.current], bits).is_some()
            }
        };
        let parts: &[Part] = match () {
            _ if self.is_generic() => sized(carry.ty, carry.origin)?,
            _ if fits(lane_bits) => &[Part::Whole],
            _ if lane_bits < 32 && fits(2 * lane_bits) => &HALVES,
            _ => return Err(Refusal::UnsupportedType(carry.ty, carry.origin)),
        };
        let node = if is_float || is_undefined {
            node
        } else {
            self.graph.wrap(node, Width::signed(carry.ty.bits()))
        };
        let each = parts.iter().map(|&part| match () {
            _ if is_undefined => {
                let ty = self.vector_type(part);
                Ok(self.func.constant(Constant::zero(if is_float {
                    ty.with_element(carry.ty)
                } else {
                    ty
                })))
            }
            _ if is_float => self.floats(node, part),
            _ => self.exact(node, part),
        });
        each.collect()
    }

    /// Returns the variables after the piece, and its way out after a flush, if it has one.
    pub(super) fn piece(
        &mut self,
        lp: &RegionLoop,
        piece: &Piece,
        before: Variables,
    ) -> Result<(Variables, Option<Escape>)> {
        let (depth, was_remainder) = (self.depth(), self.is_remainder);
        self.is_remainder |= piece.is_remainder;
        self.copy = Ahead::default();
        self.origin = lp.origin;
        let guard =
            (piece.guard != Graph::TRUE).then(|| self.typed(piece.guard, Type::I1)).transpose()?;
        let count = self.scalar(piece.count, 32)?;
        let around = self.scopes[depth].frequency;
        let entered = around.times(piece.passes.map(|passes| passes.min(1.0)));
        let (preheader, frequency) = (self.new_block(entered), around.times(piece.passes));
        let header = self.new_block(frequency);
        let guarding = self.block(depth);
        self.b().br(preheader);
        self.at(Cursor::Block(preheader), |this| this.b().br(header));
        let safety = self.design.safety;
        let ends_early = !safety.exits.is_empty() || safety.recovery == Recovery::Resume;
        let iterations = self.graph.mul_int(piece.count, piece.iterations_per_count().into());
        self.scopes.push(Scope {
            iterations: (!ends_early).then_some(iterations),
            block: Some(header),
            entry: Some((preheader, header)),
            progress: Some((piece.first, piece.lanes * piece.copies)),
            copies: (0..piece.copies).map(|copy| copy * piece.lanes).collect(),
            frequency,
            is_one_run: lp.is_innermost(),
            ..Scope::default()
        });
        self.cursor = Cursor::Scope(depth + 1);
        let left = self.phi(count);
        let mut escape = None;
        let (exit, mut after) = if piece.lanes == 1 {
            let after = self.sequential_body(lp, &before)?;
            (self.close(lp, piece, left, entered), after)
        } else {
            let mask = Mve::vctp(piece.lanes).filter(|_| piece.is_predicated);
            let mask =
                mask.map(|vctp| self.mve(vctp, &[left], &[], Type::vector(piece.lanes, Type::I1)));
            self.lanes = Some(Lanes {
                depth: depth + 1,
                count: piece.lanes,
                left: mask.map(|mask| (left, mask)),
            });
            let early_exit = self.test_exits()?;
            let mut reducer = self.start_recurrences(lp, &before)?;
            let (early, last_run) = lp.body.split_at(before_last_run(lp).len());
            self.body(early)?;
            self.deferred = (self.design.safety.recovery == Recovery::Resume).then(Vec::new);
            self.body(last_run)?;
            self.advance_recurrences(&mut reducer)?;
            let flushed = self.deferred.is_some().then(|| self.commit_pass(&reducer.next_values()));
            self.close_recurrences(&reducer);
            self.end_serial_part();
            if let Some(exit) = early_exit {
                let at_start =
                    |this: &mut Self| this.at_start(&reducer, piece, [count, left], &before);
                let variables = self.at(Cursor::Block(exit.block), at_start)?;
                self.hand_over(exit, &variables)?;
            }
            let exit = self.close(lp, piece, left, entered);
            if let Some(block) = flushed {
                let passed =
                    |this: &mut Self| this.escape(block, &reducer, piece, [count, left], &before);
                escape = Some(self.at(Cursor::Block(block), passed)?);
            }
            let after = self
                .at(Cursor::Block(exit), |this| this.finish_recurrences(reducer, piece, &before))?;
            self.lanes = None;
            (exit, after)
        };
        let join = self.new_block(around);
        self.at(Cursor::Block(exit), |this| this.b().br(join));
        if let Some(guard) = guard {
            let branch = heliac_ir::Inst::new(heliac_ir::Op::CondBr, &[guard])
                .with_blocks(&[preheader, join]);
            self.func.edit(self.func.terminator(guarding), |jump| {
                (jump.op, jump.args, jump.blocks) = (branch.op, branch.args, branch.blocks)
            });
            for ((.., new), (.., old)) in after.iter_mut().zip(&before) {
                for (new, &old) in new.iter_mut().zip(old) {
                    let ty = self.func.ty(old);
                    *new = self.b().phi(join, ty, &[(guarding, old), (exit, *new)]);
                }
            }
        }
        self.scopes[depth].block = Some(join);
        self.is_remainder = was_remainder;
        Ok((after, escape))
    }

    /// The variables of a vector loop at the start of the pass in which `left` of its `count` remain.
    fn at_start(
        &mut self,
        reducer: &Reducer,
        piece: &Piece,
        [count, left]: [Value; 2],
        before: &Variables,
    ) -> Result<Variables> {
        let whole_passes = Piece { is_predicated: false, ..*piece };
        let mut variables = self.finish_recurrences(reducer.at_start(), &whole_passes, before)?;
        let mut b = self.b();
        let is_first = b.icmp(IntPred::Eq, left, count);
        for ((.., new), (.., old)) in variables.iter_mut().zip(before) {
            new[0] = b.select(is_first, old[0], new[0]);
        }
        Ok(variables)
    }

    /// The way out of such a pass, after a flush.
    fn escape(
        &mut self,
        block: Block,
        reducer: &Reducer,
        piece: &Piece,
        [count, left]: [Value; 2],
        before: &Variables,
    ) -> Result<Escape> {
        let variables = self.at_start(reducer, piece, [count, left], before)?;
        self.copy = Ahead::default();
        let (first, mut b) = (self.scalar(piece.first, 32)?, self.b());
        let passed = b.binary(BinOp::Sub, count, left);
        let passed = b.binary_imm(BinOp::Mul, passed, piece.iterations_per_count().into());
        Ok(Escape { block, done: b.binary(BinOp::Add, first, passed), variables })
    }

    /// A phi of the open loop, which starts as `start`.
    pub(super) fn phi(&mut self, start: Value) -> Value {
        self.phi_at(self.depth(), start)
    }

    pub(super) fn phi_at(&mut self, depth: usize, start: Value) -> Value {
        let (preheader, header) = self.scopes[depth].entry.expect("the scope is a loop's");
        let ty = self.func.ty(start);
        self.b().phi(header, ty, &[(preheader, start)])
    }

    /// The body of a loop whose iterations follow one another, or are jammed.
    fn sequential_body(&mut self, lp: &RegionLoop, before: &Variables) -> Result<Variables> {
        let copies = self.scopes[lp.depth].copies.clone();
        if copies.len() > 1 && self.region.body_reads_variables(self.graph, lp) {
            return Err(Refusal::Recurrence(lp.origin));
        }
        if lp.pair.is_some() {
            return Err(Refusal::Recurrence(lp.origin));
        }
        let mut phis = Vec::new();
        for (id, copy, held) in before {
            phis.push(held.iter().map(|&start| self.phi(start)).collect::<Held>());
            self.hold(self.region.carry(*id).current, *copy, phis[phis.len() - 1].clone());
        }
        if let Some(exit) = self.test_exits()? {
            let current = before.iter().zip(&phis).map(|(old, phis)| (old.0, old.1, phis.clone()));
            self.hand_over(exit, &current.collect())?;
        }
        self.body(&lp.body)?;
        // Jammed copies hand the variables on in the source's order.
        let mut after = before.clone();
        for ahead in copies {
            for (id, copy, held) in after.iter().filter(|_| ahead > 0) {
                self.hold(self.region.carry(*id).current, copy.with(lp.depth, ahead), held.clone());
            }
            for (id, copy, held) in &mut after {
                self.copy = copy.with(lp.depth, ahead);
                *held = self.registers(*id, self.region.carry(*id).next)?;
            }
        }
        let latch = self.block(lp.depth);
        for (phis, (.., nexts)) in phis.iter().zip(&after) {
            phis.iter()
                .zip(nexts)
                .for_each(|(&phi, &next)| self.func.set_incoming(phi, latch, next));
        }
        Ok(after)
    }

    /// Writes the latch, and returns the exit block.
    fn close(&mut self, lp: &RegionLoop, piece: &Piece, left: Value, entered: Trips) -> Block {
        self.origin = lp.origin;
        let latch = self.block(lp.depth);
        for (phi, step) in std::mem::take(&mut self.scopes[lp.depth].inductions) {
            let next = if self.func.ty(phi) == Type::Ptr {
                self.b().ptr_add(phi, step)
            } else {
                self.b().binary(BinOp::Add, phi, step)
            };
            self.func.set_incoming(phi, latch, next);
        }
        let step = i128::from(if piece.is_predicated { piece.lanes } else { 1 });
        let next = self.b().binary_imm(BinOp::Add, left, -step);
        self.func.set_incoming(left, latch, next);
        let exit = self.new_block(entered);
        let (_, header) = self.scopes[lp.depth].entry.expect("the scope is a loop's");
        if self.graph.range(piece.count).high <= step {
            self.func.remove_incoming(header, latch);
            self.b().br(exit);
            self.has_single_pass = true;
            return self.leave(exit);
        }
        let repeats = match piece.is_predicated || lp.is_innermost() {
            true => self.b().icmp_imm(IntPred::Ugt, left, step),
            false => self.b().icmp_imm(IntPred::Ne, next, 0),
        };
        let branch = self.b().cond_br(repeats, header, exit);
        let is_lone_scalar =
            self.lanes.is_none() && lp.is_innermost() && self.design.plan.across(lp).is_none();
        let unroll = if is_lone_scalar && !self.is_remainder {
            lp.hints.unroll
        } else {
            UnrollHint::Disable
        };
        let has_lanes = self.design.plan.across.is_some();
        let hints = LoopHints {
            start: lp.hints.start,
            may_rotate: lp.hints.unroll != UnrollHint::Disable && !self.is_remainder,
            most_passes: u32::try_from((self.graph.range(piece.count).high - 1) / step + 1).ok(),
            must_progress: true,
            vectorized: has_lanes,
            unroll_and_jam: if has_lanes { UnrollHint::Unspecified } else { UnrollHint::Disable },
            independent: has_lanes
                && lp.is_innermost()
                && !self.design.safety.recurrent.contains(&lp.header)
                && !self.design.plan.across.is_some_and(|across| across.has_serial_part),
            unroll,
            iterations: Some(
                self.scopes.iter().filter_map(|scope| Some(scope.progress?.1)).product(),
            ),
            outer_iterations: Some(
                self.scopes.iter().rev().skip(1).filter_map(|one| Some(one.progress?.1)).product(),
            ),
            profile: lp.hints.profile,
            ..LoopHints::default()
        };
        self.func.details_mut(branch).loop_hints = Some(Box::new(hints));
        self.leave(exit)
    }

    fn leave(&mut self, exit: Block) -> Block {
        self.scopes.pop();
        self.cursor = Cursor::Scope(self.depth());
        exit
    }
}
