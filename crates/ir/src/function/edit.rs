//! Editing a function, with users and predecessors kept up to date.

use super::{Block, BlockData, Function, Uses, Value, ValueKind};
use crate::{Constant, Id, Inst, Op, Symbol, Type};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::collections::hash_map::Entry;

/// A place for a new instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Position {
    Before(Value),
    /// Before the block's terminator, or last if it has none yet.
    End(Block),
}

/// What stands for each original value and block in a copy. Anything else stands for itself.
#[derive(Clone, Debug, Default)]
pub struct CloneMap {
    pub values: FxHashMap<Value, Value>,
    pub blocks: FxHashMap<Block, Block>,
}

impl CloneMap {
    pub fn value(&self, original: Value) -> Value {
        self.values.get(&original).copied().unwrap_or(original)
    }

    pub fn block(&self, original: Block) -> Block {
        self.blocks.get(&original).copied().unwrap_or(original)
    }
}

impl Function {
    /// The place just after the block's phis and its `landingpad`.
    pub fn start_of(&self, block: Block) -> Position {
        self.first_in_body(block).map_or(Position::End(block), Position::Before)
    }

    /// The first instruction of a block before which any other may be placed.
    pub fn first_in_body(&self, block: Block) -> Option<Value> {
        self.insts(block).find(|&inst| !matches!(self.inst(inst).op, Op::Phi | Op::LandingPad(_)))
    }

    /// The first place at which `value` is available.
    pub fn after(&self, value: Value) -> Position {
        match self.block_of(value) {
            None => self.start_of(self.entry()),
            Some(block) if self.inst(value).op == Op::Phi => self.start_of(block),
            Some(_) if self.inst(value).is_invoke() => self.start_of(self.inst(value).blocks[0]),
            Some(block) => self.next_inst(value).map_or(Position::End(block), Position::Before),
        }
    }

    pub fn block_at(&self, position: Position) -> Block {
        match position {
            Position::Before(inst) => self.block_of(inst).expect("the instruction is in a block"),
            Position::End(block) => block,
        }
    }

    /// Makes an instruction that is in no block yet; [`Self::move_to`] places it.
    pub fn create(&mut self, inst: Inst, ty: Type) -> Value {
        let value = self.push_value(ty, ValueKind::Inst(inst));
        self.add_uses(value);
        value
    }

    pub fn insert(&mut self, at: Position, inst: Inst, ty: Type) -> Value {
        let value = self.create(inst, ty);
        self.move_to(value, at);
        value
    }

    pub fn move_to(&mut self, inst: Value, at: Position) {
        if at == Position::Before(inst) {
            return;
        }
        self.unlink(inst);
        let block = self.block_at(at);
        let next = match at {
            Position::Before(next) => Some(next),
            Position::End(_) => self.try_terminator(block),
        };
        let previous = match next {
            Some(next) => self.links[next.index()].previous.replace(inst),
            None => self.blocks[block.index()].last.replace(inst),
        };
        match previous {
            Some(previous) => self.links[previous.index()].next = Some(inst),
            None => self.blocks[block.index()].first = Some(inst),
        }
        let data = &mut self.links[inst.index()];
        (data.block, data.previous, data.next) = (Some(block), previous, next);
        self.add_edges(inst);
    }

    fn unlink(&mut self, inst: Value) {
        self.drop_edges(inst);
        let data = &mut self.links[inst.index()];
        let Some(block) = data.block.take() else { return };
        let (previous, next) = (data.previous.take(), data.next.take());
        match previous {
            Some(previous) => self.links[previous.index()].next = next,
            None => self.blocks[block.index()].first = next,
        }
        match next {
            Some(next) => self.links[next.index()].previous = previous,
            None => self.blocks[block.index()].last = previous,
        }
    }

    /// Takes an instruction out for good. Its users must be changed or removed too. Removing a
    /// terminator leaves the phis of its successors alone.
    pub fn remove(&mut self, inst: Value) {
        self.unlink(inst);
        self.drop_uses(inst);
        let data = self.inst_mut(inst);
        data.args.clear();
        data.blocks.clear();
    }

    /// Removes `value` if it is an unused instruction without side effects, and likewise the
    /// operands that this leaves unused.
    pub fn remove_if_dead(&mut self, value: Value) {
        let mut pending: SmallVec<[Value; 8]> = smallvec![value];
        while let Some(value) = pending.pop() {
            if self.block_of(value).is_some()
                && self.users(value).is_empty()
                && !self.inst(value).has_side_effects()
            {
                pending.extend_from_slice(self.args(value));
                self.remove(value);
            }
        }
    }

    /// Makes every user of `old` use `new`.
    pub fn replace_uses(&mut self, old: Value, new: Value) {
        self.note_replaced(old, new);
        self.replace_uses_if(old, new, |_, _| true);
    }

    /// Makes the users of `old` that `wanted` picks use `new`.
    pub fn replace_uses_if(
        &mut self,
        old: Value,
        new: Value,
        mut wanted: impl FnMut(&Self, Value) -> bool,
    ) {
        if old == new {
            return;
        }
        let (changed, kept): (SmallVec<[Value; 4]>, SmallVec<[Value; 4]>) =
            self.users(old).iter().copied().partition(|&user| wanted(self, user));
        self.uses[old.index()].users = kept;
        for user in changed {
            if let Some(arg) = self.inst_mut(user).args.iter_mut().find(|arg| **arg == old) {
                *arg = new;
                self.add_use(new, user);
            }
        }
    }

    /// Replaces every use of the instruction `old` by `new`, and removes it.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.replace_uses(old, new);
        self.remove(old);
    }

    /// Changes an instruction in place, in any way.
    pub fn edit(&mut self, inst: Value, change: impl FnOnce(&mut Inst)) {
        self.drop_uses(inst);
        self.drop_edges(inst);
        change(self.inst_mut(inst));
        self.add_uses(inst);
        self.add_edges(inst);
    }

    pub fn set_arg(&mut self, inst: Value, index: usize, new: Value) {
        let old = std::mem::replace(&mut self.inst_mut(inst).args[index], new);
        self.drop_use(old, inst);
        self.add_use(new, inst);
    }

    /// Changes the type of an instruction or a parameter. Its users must be made to agree.
    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.values[value.index()].ty = ty;
        if let ValueKind::Param(index) = *self.kind(value) {
            self.signature.params[index].ty = ty;
        }
    }

    /// Sets, or adds, the value that a phi takes from a predecessor.
    pub fn set_incoming(&mut self, phi: Value, from: Block, value: Value) {
        match self.inst(phi).blocks.iter().position(|&block| block == from) {
            Some(index) => self.set_arg(phi, index, value),
            None => {
                let inst = self.inst_mut(phi);
                inst.args.push(value);
                inst.blocks.push(from);
                self.add_use(value, phi);
            }
        }
    }

    /// Makes the phis of `block` forget the predecessor `from`.
    pub fn remove_incoming(&mut self, block: Block, from: Block) {
        for phi in self.phis(block).collect::<Vec<_>>() {
            let inst = self.inst_mut(phi);
            if let Some(index) = inst.blocks.iter().position(|&block| block == from) {
                inst.blocks.remove(index);
                let old = inst.args.remove(index);
                self.drop_use(old, phi);
            }
        }
    }

    /// Makes the phis of `block` take from `new` what they took from `old`.
    pub fn rename_incoming(&mut self, block: Block, old: Block, new: Block) {
        for phi in self.phis(block).collect::<Vec<_>>() {
            rename(&mut self.inst_mut(phi).blocks, old, new);
        }
    }

    /// Sends the edges from `from` to `old` to `new` instead. Phis are left alone.
    pub fn retarget(&mut self, from: Block, old: Block, new: Block) {
        let branch = self.terminator(from);
        if self.inst(branch).op != Op::Switch {
            return self.edit(branch, |inst| rename(&mut inst.blocks, old, new));
        }
        self.forget_flow();
        // A switch may have thousands of edges that stay as they are.
        let moved = self.inst(branch).blocks.iter().filter(|&&to| to == old).count();
        rename(&mut self.inst_mut(branch).blocks, old, new);
        self.blocks[old.index()].predecessors.retain(|block| *block != from);
        self.blocks[new.index()].predecessors.extend(std::iter::repeat_n(from, moved));
    }

    /// Adds an empty block at the end of the function.
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default());
        let block = Block::from_index(self.blocks.len() - 1);
        self.link_block(block, self.last_block);
        block
    }

    pub fn add_block_after(&mut self, previous: Block) -> Block {
        let block = self.add_block();
        self.move_block_after(block, previous);
        block
    }

    pub fn move_block_after(&mut self, block: Block, previous: Block) {
        if block != previous {
            self.unlink_block(block);
            self.link_block(block, Some(previous));
        }
    }

    fn link_block(&mut self, block: Block, previous: Option<Block>) {
        self.forget_flow();
        let next = match previous {
            Some(previous) => self.blocks[previous.index()].next.replace(block),
            None => self.first_block.replace(block),
        };
        match next {
            Some(next) => self.blocks[next.index()].previous = Some(block),
            None => self.last_block = Some(block),
        }
        let data = &mut self.blocks[block.index()];
        (data.previous, data.next) = (previous, next);
    }

    fn unlink_block(&mut self, block: Block) {
        self.forget_flow();
        let data = &mut self.blocks[block.index()];
        let (previous, next) = (data.previous.take(), data.next.take());
        match previous {
            Some(previous) => self.blocks[previous.index()].next = next,
            None => self.first_block = next,
        }
        match next {
            Some(next) => self.blocks[next.index()].previous = previous,
            None => self.last_block = previous,
        }
    }

    pub fn set_block_name(&mut self, block: Block, name: Option<Symbol>) {
        self.blocks[block.index()].name = name;
    }

    pub fn set_address_taken(&mut self, block: Block) {
        self.blocks[block.index()].address_taken = true;
    }

    /// Removes a block and its instructions. The phis of its successors forget it, and other
    /// users of its values get poison.
    pub fn remove_block(&mut self, block: Block) {
        for successor in self.successors(block).to_vec() {
            self.remove_incoming(successor, block);
        }
        for inst in self.insts_reversed(block).collect::<Vec<_>>() {
            if !self.users(inst).is_empty() {
                let poison = self.constant(Constant::poison(self.ty(inst)));
                self.replace_uses(inst, poison);
            }
            self.remove(inst);
        }
        self.unlink_block(block);
        self.blocks[block.index()].removed = true;
    }

    /// Moves `inst` and what follows it to a new block, to which its old block then branches.
    pub fn split_block(&mut self, inst: Value) -> Block {
        let head = self.block_at(Position::Before(inst));
        let tail = self.add_block_after(head);
        let moved: Vec<Value> = std::iter::successors(Some(inst), |&i| self.next_inst(i)).collect();
        for inst in moved {
            self.move_to(inst, Position::End(tail));
        }
        for successor in self.successors(tail).to_vec() {
            self.rename_incoming(successor, head, tail);
        }
        self.jump_like(head, tail, inst);
        tail
    }

    /// Puts a new block on the edges from `from` to `to`.
    pub fn split_edge(&mut self, from: Block, to: Block) -> Block {
        let middle = self.add_block_after(from);
        self.retarget(from, to, middle);
        self.rename_incoming(to, from, middle);
        self.jump_like(middle, to, self.terminator(from));
        middle
    }

    fn jump_like(&mut self, from: Block, to: Block, model: Value) {
        let mut jump = Inst::new(Op::Br, &[]).with_blocks(&[to]);
        jump.details.origin = self.inst(model).details.origin;
        self.insert(Position::End(from), jump, Type::Void);
    }

    /// Copies `blocks` to just after `after`, and adds the copies to `map`. Operands and targets
    /// go through the map, and an instruction that it already holds is not copied. Phis outside
    /// the copy are left alone.
    pub fn clone_blocks(&mut self, blocks: &[Block], mut after: Block, map: &mut CloneMap) {
        let (mut copies, first_copy) = (Vec::new(), self.value_count());
        for &block in blocks {
            after = self.add_block_after(after);
            map.blocks.insert(block, after);
            for original in self.insts(block).collect::<Vec<_>>() {
                if let Entry::Vacant(entry) = map.values.entry(original) {
                    let copy = self.create(Inst::new(Op::Unreachable, &[]), self.ty(original));
                    entry.insert(copy);
                    copies.push((original, copy, after));
                }
            }
        }
        for (original, copy, block) in copies {
            let mut inst = self.inst(original).clone();
            inst.args.iter_mut().for_each(|arg| *arg = map.value(*arg));
            inst.blocks.iter_mut().for_each(|target| *target = map.block(*target));
            self.edit(copy, |placeholder| *placeholder = inst);
            self.move_to(copy, Position::End(block));
        }
        self.note_copied(blocks, &map.values, first_copy);
    }

    fn add_use(&mut self, used: Value, user: Value) {
        if self.block_of(used).is_some() || self.as_const(used).is_none() {
            self.uses[used.index()].users.push(user);
        }
    }

    fn drop_use(&mut self, used: Value, user: Value) {
        const FEW: usize = 32;
        let Uses { users, last_dropped } = &mut self.uses[used.index()];
        let found = if users.len() <= FEW {
            users.iter().rposition(|&other| other == user)
        } else {
            let (near, last) = (users.len().min(*last_dropped as usize), users.len() - 1);
            let places =
                (0..=last).flat_map(|by| [last - by, near + by, near.wrapping_sub(by + 1)]);
            places.into_iter().find(|&index| users.get(index) == Some(&user))
        };
        if let Some(index) = found {
            users.swap_remove(index);
            *last_dropped = index as u32;
        }
    }

    fn add_uses(&mut self, inst: Value) {
        for index in 0..self.args(inst).len() {
            self.add_use(self.args(inst)[index], inst);
        }
    }

    fn drop_uses(&mut self, inst: Value) {
        for index in 0..self.args(inst).len() {
            self.drop_use(self.args(inst)[index], inst);
        }
    }

    fn add_edges(&mut self, inst: Value) {
        let Some(from) = self.block_of(inst).filter(|_| self.inst(inst).is_terminator()) else {
            return;
        };
        self.forget_flow();
        for to in self.inst(inst).blocks.clone() {
            self.blocks[to.index()].predecessors.push(from);
        }
    }

    fn drop_edges(&mut self, inst: Value) {
        let Some(from) = self.block_of(inst).filter(|_| self.inst(inst).is_terminator()) else {
            return;
        };
        self.forget_flow();
        for to in self.inst(inst).blocks.clone() {
            let predecessors = &mut self.blocks[to.index()].predecessors;
            if let Some(index) = predecessors.iter().rposition(|&block| block == from) {
                predecessors.remove(index);
            }
        }
    }
}

fn rename(blocks: &mut [Block], old: Block, new: Block) {
    blocks.iter_mut().filter(|block| **block == old).for_each(|block| *block = new);
}
