//! A scalar copy of a segment, which runs instead of its packs if a check for overlap fails, or if
//! FPSCR notes that a subnormal number was flushed. The packed copy stores nothing before those tests.

use super::graph::{Graph, PackId};
use super::segments::{Segment, SegmentId};
use crate::lower::{FLUSH_FLAGS, branch_on_flush, status_after};
use heliac_ir::{
    ArmOp, BinOp, Block, Builder, CloneMap, Flags, Function, Intrinsic, Op, Position, Table, Type,
    Value,
};
use heliac_opt::cleanup::is_speculatable;
use rustc_hash::FxHashSet;

/// The cycles of clearing the flags, testing them, and setting them again; and of an iteration's
/// share of that, if only the test is in its loop.
pub const CYCLES: f64 = 12.0;
pub const LOOP_CYCLES: f64 = 5.0;

pub struct Guard {
    /// The first and the last block of the packed copy.
    packed: [Block; 2],
    scalar_copy: Block,
    pub join: Block,
    /// Each instruction of the segment, with its scalar copy.
    values: Vec<(Value, Value)>,
    /// The flags as they were before, unless they are kept around a whole loop.
    earlier: Option<Value>,
}

/// Whether the segment can be copied.
pub fn can_guard(func: &Function, segment: &Segment) -> bool {
    let is_dynamic = |&inst: &Value| {
        matches!(func.op(inst), Some(Op::Alloca(_)))
            && (segment.block != func.entry() || func.as_const(func.args(inst)[0]).is_none())
    };
    !segment.insts.iter().any(is_dynamic)
}

/// What stays ahead of both copies, in order: the function's own variables, and the integers that
/// later code needs and that follow from earlier ones alone. So a loop keeps its induction variables.
pub fn shared(graph: &Graph, id: SegmentId, is_kept: &Table<PackId, bool>) -> Vec<Value> {
    let (func, insts) = (&*graph.func, &graph.segments.get(id).insts);
    let is_inside = |value: Value| graph.segments.of(value) == Some(id);
    let mut movable = FxHashSet::default();
    for &inst in insts {
        if matches!(func.ty(inst), Type::Int(_) | Type::Ptr)
            && is_speculatable(func, inst)
            && !func.uses_vectors(inst)
            && graph.owners[inst].is_none_or(|owner| !is_kept[owner])
            && func.args(inst).iter().all(|arg| !is_inside(*arg) || movable.contains(arg))
        {
            movable.insert(inst);
        }
    }
    let mut wanted = FxHashSet::default();
    for &inst in insts.iter().rev() {
        let is_wanted = |user: &Value| !is_inside(*user) || wanted.contains(user);
        if matches!(func.op(inst), Some(Op::Alloca(_)))
            || movable.contains(&inst) && func.users(inst).iter().any(is_wanted)
        {
            wanted.insert(inst);
        }
    }
    insts.iter().copied().filter(|inst| wanted.contains(inst)).collect()
}

/// Returns the flags as they were.
fn clear_flags(b: &mut Builder) -> Value {
    let status = b.intrinsic(Intrinsic::Arm(ArmOp::GetFpscr), &[], Type::I32);
    let cleared = b.binary_imm(BinOp::And, status, !FLUSH_FLAGS);
    b.intrinsic(Intrinsic::Arm(ArmOp::SetFpscr), &[cleared], Type::Void);
    b.binary_imm(BinOp::And, status, FLUSH_FLAGS)
}

fn restore_flags(b: &mut Builder, status: Value, earlier: Value) {
    let restored = b.binary(BinOp::Or, status, earlier);
    b.intrinsic(Intrinsic::Arm(ArmOp::SetFpscr), &[restored], Type::Void);
}

/// The preheader and the exit, if the segment is a whole loop.
pub fn around_loop(graph: &Graph, segment: SegmentId) -> Option<[Block; 2]> {
    let (func, forest) = (&*graph.func, graph.forest);
    let lp = forest.headed_by(graph.segments.get(segment).block)?;
    let [exit] = forest.exit_blocks(func, lp)[..] else { return None };
    let suits = graph.is_whole_loop(segment) && forest.is_canonical(func, lp);
    Some([forest.preheader(func, lp).filter(|_| suits)?, exit])
}

/// Clears the flags once for a whole loop. After a flush, all its later iterations are scalar.
pub fn clear_flags_around(func: &mut Function, [preheader, exit]: [Block; 2]) {
    let earlier = clear_flags(&mut Builder::before(func, func.terminator(preheader)));
    let mut b = Builder::new(func, func.start_of(exit));
    let status = b.intrinsic(Intrinsic::Arm(ArmOp::GetFpscr), &[], Type::I32);
    restore_flags(&mut b, status, earlier);
}

impl Guard {
    /// Copies the segment up to `end`, and leaves `b` after the original, which runs if `checks` hold.
    pub fn open(
        b: &mut Builder,
        (segment, end): (&Segment, Value),
        shared: &[Value],
        checks: &[Value],
    ) -> Self {
        let insts: Vec<Value> =
            segment.insts.iter().copied().filter(|inst| !shared.contains(inst)).collect();
        shared.iter().for_each(|&inst| b.func.move_to(inst, Position::Before(insts[0])));
        let mut head = b.func.block_at(Position::Before(insts[0]));
        let (body, join) = (b.func.split_block(insts[0]), b.func.split_block(end));
        let mut copies = CloneMap::default();
        b.func.clone_blocks(&[body], body, &mut copies);
        let scalar_copy = copies.block(body);
        b.func.details_mut(b.func.terminator(scalar_copy)).flags |= Flags::COLD;
        let values = insts.into_iter().map(|inst| (inst, copies.value(inst))).collect();
        for (index, &holds) in checks.iter().enumerate() {
            let next = if index + 1 == checks.len() { body } else { b.func.split_edge(head, body) };
            b.func.edit(b.func.terminator(head), |jump| {
                (jump.op, jump.args) = (Op::CondBr, [holds][..].into());
                jump.blocks = [next, scalar_copy][..].into();
            });
            head = next;
        }
        b.at = Position::Before(b.func.terminator(body));
        Self { packed: [body; 2], scalar_copy, join, values, earlier: None }
    }

    pub fn clear_flags(&mut self, b: &mut Builder) {
        self.earlier = Some(clear_flags(b));
    }

    /// Leaves for the scalar copy if computing `vectors` has flushed. `b` goes on where it has not.
    pub fn test(&mut self, b: &mut Builder, vectors: &[Value]) {
        let status = status_after(b, vectors);
        if let Some(earlier) = self.earlier {
            restore_flags(b, status, earlier);
        }
        let block = b.func.block_at(b.at);
        let rest = b.func.split_block(b.func.terminator(block));
        b.func.remove(b.func.terminator(block));
        branch_on_flush(&mut Builder::at_end(b.func, block), status, self.scalar_copy, rest);
        self.packed[1] = rest;
    }

    pub fn last_packed(&self) -> Block {
        self.packed[1]
    }

    /// The vector of `lanes` after whichever copy ran. The packed one has it in `vector`.
    pub fn merge(&self, b: &mut Builder, vector: Value, lanes: &[Value]) -> Value {
        b.at = Position::Before(b.func.terminator(self.scalar_copy));
        let mut built = b.poison(b.ty(vector));
        for (index, &lane) in (0..).zip(lanes) {
            let copy = self.values.iter().find(|pair| pair.0 == lane).map_or(lane, |pair| pair.1);
            built = b.insert_lane(built, copy, index);
        }
        b.phi(self.join, b.ty(vector), &[(self.packed[1], vector), (self.scalar_copy, built)])
    }

    /// Gives later code the values of whichever copy ran. The packs of all segments must have been
    /// written, as any may use those values.
    pub fn close(self, b: &mut Builder) {
        let is_later = |func: &Function, user: Value| {
            func.block_of(user).is_some_and(|block| !self.packed.contains(&block))
        };
        for &(inst, copy) in &self.values {
            if b.func.users(inst).iter().any(|&user| is_later(b.func, user)) {
                let incoming = [(self.packed[1], inst), (self.scalar_copy, copy)];
                let phi = b.phi(self.join, b.ty(inst), &incoming);
                b.func.replace_uses_if(inst, phi, |func, user| user != phi && is_later(func, user));
            }
        }
    }
}
