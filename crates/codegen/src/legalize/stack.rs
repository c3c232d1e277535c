//! Local variables in memory: sharing space among those whose lifetimes are apart, and guarding
//! them against overruns.

use super::{Emit, Target};
use heliac_ir::{
    Block, Constant, Flags, FnFlags, Function, Inst, IntPred, Intrinsic, Op, Position, Table, Type,
    Value,
};
use indexmap::IndexMap;
use std::collections::BTreeSet;

/// The most variables among which sharing is looked for, which bounds the time that it takes.
const MAX_SHARED: usize = 256;

/// The size of an `alloca` that is part of the fixed frame.
fn fixed_size(func: &Function, inst: Value) -> Option<u64> {
    let Op::Alloca(ty) = func.op(inst)? else { return None };
    let count =
        func.as_uint(func.args(inst)[0]).filter(|_| func.block_of(inst) == Some(func.entry()))?;
    Some(ty.size().saturating_mul(count as u64))
}

/// The variable whose lifetime the instruction starts (`true`) or ends.
fn marker(func: &Function, inst: Value) -> Option<(Value, bool)> {
    match func.op(inst)? {
        Op::Intrinsic(Intrinsic::LifetimeStart) => Some((func.args(inst)[0], true)),
        Op::Intrinsic(Intrinsic::LifetimeEnd) => Some((func.args(inst)[0], false)),
        _ => None,
    }
}

/// For each candidate, those that may be alive when it starts, and the other way round.
fn conflicts(func: &Function, candidates: &IndexMap<Value, u64>) -> Vec<BTreeSet<usize>> {
    let mut conflicts = vec![BTreeSet::new(); candidates.len()];
    let mut alive_at: Table<Block, BTreeSet<usize>> = Table::default();
    let (order, mut changed) = (func.reverse_postorder(), true);
    while std::mem::take(&mut changed) {
        for &block in &order {
            let mut alive = alive_at[block].clone();
            for (slot, starts) in func.insts(block).filter_map(|inst| marker(func, inst)) {
                let Some(index) = candidates.get_index_of(&slot) else { continue };
                alive.remove(&index);
                if starts {
                    conflicts[index].extend(&alive);
                    alive.iter().for_each(|&other| _ = conflicts[other].insert(index));
                    alive.insert(index);
                }
            }
            for &next in func.successors(block) {
                changed |= !alive.is_subset(&alive_at[next]);
                alive_at[next].extend(&alive);
            }
        }
    }
    conflicts
}

/// Gives variables that are never alive together one `alloca`.
pub(super) fn share_slots(func: &mut Function) {
    let starts =
        |slot: Value| func.users(slot).iter().any(|&user| marker(func, user) == Some((slot, true)));
    let sized = func.insts(func.entry()).filter_map(|slot| Some((slot, fixed_size(func, slot)?)));
    let mut candidates: IndexMap<Value, u64> = sized.filter(|&(slot, _)| starts(slot)).collect();
    // A second return from `setjmp` revives variables in a way that the branches do not show.
    let returns_twice = |inst| match func.inst(inst).op {
        Op::Call(callee) => callee.attrs.flags.contains(FnFlags::RETURNS_TWICE),
        _ => false,
    };
    if candidates.len() < 2 || func.all_insts().any(returns_twice) {
        return;
    }
    candidates.sort_by(|_, a, _, b| b.cmp(a));
    candidates.truncate(MAX_SHARED);
    let conflicts = conflicts(func, &candidates);
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (index, conflicts) in conflicts.iter().enumerate() {
        match groups.iter_mut().find(|group| !group.iter().any(|other| conflicts.contains(other))) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    let slots: Vec<Value> = candidates.into_keys().collect();
    groups.retain(|group| group.len() > 1);
    for group in &groups {
        let largest = slots[group[0]];
        func.move_to(largest, func.start_of(func.entry()));
        for other in group[1..].iter().map(|&index| slots[index]) {
            let align = func.inst(other).details.align.max(func.inst(largest).details.align);
            func.details_mut(largest).align = align;
            func.replace(other, largest);
        }
    }
    if !groups.is_empty() {
        forget_alias_facts(func);
    }
}

/// Accesses that the front end knew to be apart may now share their bytes.
fn forget_alias_facts(func: &mut Function) {
    use heliac_ir::MdKind::{AliasScope, NoAlias, Tbaa};
    for inst in func.all_insts().collect::<Vec<_>>() {
        func.details_mut(inst)
            .metadata
            .retain(|(kind, _)| !matches!(kind, Tbaa | AliasScope | NoAlias));
    }
}

/// Whether `-fstack-protector` guards a variable of this type: it holds `least` characters.
fn holds_buffer(ty: Type, least: u64) -> bool {
    match ty {
        _ if ty.size() < least => false,
        Type::Array(_, element) => *element == Type::I8 || holds_buffer(*element, least),
        Type::Struct(body) => body.fields.iter().any(|&field| holds_buffer(field, least)),
        _ => false,
    }
}

/// Whether a variable is used other than by loading and storing it whole.
fn is_addressed(func: &Function, slot: Value) -> bool {
    func.users(slot).iter().any(|&user| match func.inst(user).op {
        Op::Load(_) => false,
        Op::Store(_) => func.args(user)[0] == slot,
        _ => marker(func, user).is_none(),
    })
}

/// The stack protector. The guarded variables become one block with the guard word at its top, so
/// that an overrun meets it before the saved registers, however the frame is laid out.
pub(super) fn protect(func: &mut Function, target: Target) {
    let flags = func.signature.attrs.flags;
    if flags.contains(FnFlags::NAKED) {
        return;
    }
    let least = func.signature.attrs.string("stack-protector-buffer-size");
    let least = least.and_then(|text| text.parse().ok()).unwrap_or(8).max(1);
    let is_exposed = |&inst: &Value| match func.inst(inst).op {
        Op::Alloca(ty)
            if holds_buffer(ty, least) || func.as_uint(func.args(inst)[0]) != Some(1) =>
        {
            true
        }
        Op::Alloca(_) => !flags.contains(FnFlags::SSP) && is_addressed(func, inst),
        _ => false,
    };
    let exposed: Vec<Value> = func.all_insts().filter(is_exposed).collect();
    if exposed.is_empty() && !flags.contains(FnFlags::SSPREQ) {
        return;
    }
    let (mut size, mut align, mut members) = (0_u64, 4, Vec::new());
    for (slot, bytes) in
        exposed.into_iter().filter_map(|slot| Some((slot, fixed_size(func, slot)?)))
    {
        let own = func.inst(slot).details.align;
        let offset = size.next_multiple_of(own.into());
        members.push((slot, offset));
        (size, align) = (offset + bytes, align.max(own));
    }
    let returns: Vec<Value> =
        func.all_insts().filter(|&inst| func.inst(inst).op == Op::Ret).collect();
    let start = func.start_of(func.entry());
    let mut e = Emit::new(func, start, target);
    e.origin = e.func.origin;
    let size = size.next_multiple_of(4);
    let block = e.slot(size + 4);
    e.func.details_mut(block).align = align;
    let (guard, source) =
        (e.offset(block, size), e.func.constant(Constant::global("__stack_chk_guard".into(), 0)));
    let volatile = |e: &mut Emit, access: Value| {
        e.func.details_mut(access).flags |= Flags::VOLATILE;
        access
    };
    let read = |e: &mut Emit, address: Value| {
        let word = e.load(Type::I32, address, 4);
        volatile(e, word)
    };
    let secret = read(&mut e, source);
    let saved = e.store(secret, guard, 4);
    volatile(&mut e, saved);
    let addresses: Vec<Value> =
        members.iter().map(|&(_, offset)| e.offset(block, offset)).collect();
    members
        .into_iter()
        .zip(addresses)
        .for_each(|((slot, _), address)| e.func.replace(slot, address));
    if returns.is_empty() {
        return;
    }
    let failure = e.func.add_block();
    e.at = Position::End(failure);
    e.library("__stack_chk_fail", &[], Type::Void);
    e.insert(Inst::new(Op::Unreachable, &[]), Type::Void);
    for ret in returns {
        e.origin = e.func.inst(ret).details.origin;
        let call =
            e.func.previous_inst(ret).filter(|&call| e.func.flags(call).contains(Flags::MUSTTAIL));
        let (_, intact) = e.open_before(call.unwrap_or(ret));
        let (secret, found) = (read(&mut e, source), read(&mut e, guard));
        let differs = e.cmp(IntPred::Ne, secret, found);
        e.cond_br(differs, failure, intact);
    }
}
