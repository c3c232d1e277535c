//! Folds the step of a pointer into an access through it.
//!
//! ```text
//! x = ldr [p]; q = p + 4     =>    x, q = ldr [p], #4
//! q = p + 4; x = ldr [q]     =>    x, q = ldr [p, #4]!
//! ```
//!
//! The old pointer must end there, or a copy would replace the add: accesses that follow are
//! rebased on the new pointer, and those that come before on the old one.

use heliac_ir::{Decisions, Table};
use heliac_machine::{BlockId, Inst, LoopId, MachineFunction, Mods, Opcode, Operand, Part, Reg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Bounds the search, which is quadratic in a pointer's users.
const MOST_USERS: usize = 128;

/// `next = pointer + bytes`
#[derive(Clone, Copy)]
struct Step {
    next: Reg,
    pointer: Reg,
    bytes: i32,
}

fn as_step(inst: &Inst) -> Option<Step> {
    let &[Operand::Def(next), Operand::Use(pointer, _), Operand::Imm(bytes)] = &inst.operands[..]
    else {
        return None;
    };
    let bytes = match inst.op {
        Opcode::Add | Opcode::Addw => bytes,
        Opcode::Sub | Opcode::Subw => bytes.wrapping_neg(),
        _ => return None,
    };
    (!inst.writes_flags() && pointer.is_virtual() && next.is_virtual()).then_some(Step {
        next,
        pointer,
        bytes,
    })
}

impl Step {
    /// The offset from the old pointer of an access that uses either pointer only as its base.
    fn offset_of(self, inst: &Inst) -> Option<i32> {
        let base = inst.base_index().filter(|_| !inst.writes_back())?;
        let (reg, offset) = (inst.operands[base].read()?, inst.operands[base + 1].imm()?);
        let is_either = |reg: &Reg| [self.pointer, self.next].contains(reg);
        (is_either(&reg) && inst.uses().filter(is_either).count() == 1)
            .then(|| if reg == self.next { offset.wrapping_add(self.bytes) } else { offset })
    }

    fn indexing(self, inst: &Inst) -> Option<Mods> {
        let mode = match self.offset_of(inst)? {
            0 => Mods::POST_INDEX,
            offset if offset == self.bytes => Mods::PRE_INDEX,
            _ => return None,
        };
        inst.allows_offset(self.bytes, mode).then_some(mode)
    }

    /// Whether `inst` can do with only the new pointer, or with only the old one.
    fn can_follow(self, inst: &Inst, is_after: bool) -> bool {
        let (lost, shift) = if is_after { (self.pointer, self.bytes) } else { (self.next, 0) };
        inst.uses().all(|reg| reg != lost)
            || self
                .offset_of(inst)
                .is_some_and(|offset| inst.allows_offset(offset.wrapping_sub(shift), Mods::empty()))
    }
}

pub(crate) fn merge_write_backs(func: &mut MachineFunction) {
    // The one block that uses each register, if there is one, and the loop that defines it.
    let mut used_in: Table<Reg, Option<Option<BlockId>>> = func.register_table();
    let mut defined_in: Table<Reg, Option<LoopId>> = func.register_table();
    for &block in &func.order {
        for inst in &func[block].insts {
            let here = Some(block).filter(|_| inst.op != Opcode::Phi);
            inst.uses().for_each(|reg| {
                used_in[reg] = Some(used_in[reg].unwrap_or(here).filter(|&b| Some(b) == here))
            });
            inst.defs().for_each(|reg| defined_in[reg] = func[block].in_loop);
        }
    }
    for block in func.order.clone() {
        // A pointer from outside the loop lives on, round it.
        let holder = func[block].in_loop;
        let ends_here =
            |pointer: Reg| used_in[pointer] == Some(Some(block)) && defined_in[pointer] == holder;
        let decisions = func.decisions.clone();
        merge_in_block(&mut func[block].insts, ends_here, |reg| used_in[reg].is_none(), &decisions);
    }
}

fn merge_in_block(
    insts: &mut Vec<Inst>,
    ends_here: impl Fn(Reg) -> bool,
    is_unused: impl Fn(Reg) -> bool,
    decisions: &Decisions,
) {
    if !insts.iter().any(|inst| as_step(inst).is_some_and(|step| ends_here(step.pointer))) {
        return;
    }
    let mut users: FxHashMap<Reg, SmallVec<[usize; 2]>> = FxHashMap::default();
    for (at, inst) in insts.iter().enumerate().filter(|(_, inst)| inst.op != Opcode::Phi) {
        inst.uses().for_each(|reg| users.entry(reg).or_default().push(at));
    }
    let mut merged = vec![false; insts.len()];
    for at in 0..insts.len() {
        let Some(step) = as_step(&insts[at]).filter(|step| ends_here(step.pointer)) else {
            continue;
        };
        let of = |reg| users.get(&reg).map_or(&[][..], |places| places);
        if of(step.pointer).len() + of(step.next).len() > MOST_USERS || !decisions.remain() {
            continue;
        }
        let mut others = [of(step.pointer), of(step.next)].concat();
        others.retain(|&other| other != at && !merged[other]);
        others.sort_unstable();
        others.dedup();
        if let Some(chosen) =
            merge(insts, step, &others).or_else(|| merge_count(insts, step, &others, &is_unused))
        {
            merged[at] = decisions.allow("let an access step its pointer", insts[at].origin());
            others.retain(|&other| other > chosen);
            users.insert(step.next, others.into());
        }
    }
    let mut merged = merged.into_iter();
    insts.retain(|_| merged.next() != Some(true));
}

/// Makes the last of `others` that can take the step take it, and gives its place.
fn merge(insts: &mut [Inst], step: Step, others: &[usize]) -> Option<usize> {
    let (chosen, mode) = others.iter().rev().find_map(|&chosen| {
        let mode = step.indexing(&insts[chosen])?;
        let follows =
            |&other: &usize| other == chosen || step.can_follow(&insts[other], other > chosen);
        others.iter().all(follows).then_some((chosen, mode))
    })?;
    for &at in others {
        let inst = &mut insts[at];
        let (Some(offset), Some(base)) = (step.offset_of(inst), inst.base_index()) else {
            continue;
        };
        let (operand, offset) = match at.cmp(&chosen) {
            std::cmp::Ordering::Less => (Operand::Use(step.pointer, Part::Whole), offset),
            std::cmp::Ordering::Equal => (Operand::tied(step.next, step.pointer), step.bytes),
            std::cmp::Ordering::Greater => (step.next.into(), offset.wrapping_sub(step.bytes)),
        };
        inst.operands[base..base + 2].copy_from_slice(&[operand, offset.into()]);
    }
    insts[chosen].mods |= mode;
    Some(chosen)
}

/// Lets a `vidup` or a `vddup` take the step, if it is the last to read the old count, comes before
/// all that read the new one, and moves the count that far anyway.
fn merge_count(
    insts: &mut [Inst],
    step: Step,
    others: &[usize],
    is_unused: impl Fn(Reg) -> bool,
) -> Option<usize> {
    let reads = |at: usize, reg: Reg| insts[at].uses().any(|used| used == reg);
    let chosen = *others.iter().rfind(|&&at| reads(at, step.pointer))?;
    let inst = &insts[chosen];
    let sign = match inst.op {
        Opcode::Vidup => 1,
        Opcode::Vddup => -1,
        _ => return None,
    };
    let moved = sign * inst.operands[2].imm()? * (128 / i32::from(inst.ty.bits));
    let is_first = others.iter().all(|&at| at > chosen || !reads(at, step.next));
    let is_spare = is_unused(inst.operands[1].written()?);
    (moved == step.bytes && is_first && is_spare && inst.operands[1].read() == Some(step.pointer))
        .then(|| {
            insts[chosen].operands[1] = Operand::tied(step.next, step.pointer);
            chosen
        })
}
