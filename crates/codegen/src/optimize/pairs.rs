//! Joins two accesses of neighbouring words into `ldrd` or `strd`.
//!
//! It runs before write-back is formed, so that a pair can move its pointer, and again once
//! the frame is laid out, for spills and arguments.

use heliac_ir::Id;
use heliac_machine::{
    Bank, BlockId, Guard, Inst, MachineFunction, Memory, Mods, Opcode, Operand, Reg, Traits,
};
use rustc_hash::FxHashSet;

/// How many instructions the search for a partner looks through.
const WINDOW: usize = 8;
/// The same in a vector loop that names so few core registers that all could be live at once.
const WIDE_WINDOW: usize = 24;
const FEW_REGISTERS: usize = 14;

/// The base, which is a register or a slot, the offset and the bytes of a plain access of words.
fn as_words(inst: &Inst) -> Option<(Operand, i32, i32)> {
    let count = match inst.op {
        Opcode::Ldr | Opcode::Str if inst.ty.bits == 32 && inst.has(Mods::WORD_ALIGNED) => 1,
        Opcode::Ldrd | Opcode::Strd => 2,
        _ => return None,
    };
    if inst.has(Mods::VOLATILE) || inst.writes_back() || inst.guard != Guard::Always {
        return None;
    }
    Some((*inst.operands.get(count)?, inst.operands.get(count + 1)?.imm()?, 4 * count as i32))
}

fn as_word(inst: &Inst) -> Option<(Operand, i32)> {
    as_words(inst).filter(|words| words.2 == 4).map(|(base, offset, _)| (base, offset))
}

/// Whether either instruction writes a register that the other reads or writes.
fn are_dependent(a: &Inst, b: &Inst) -> bool {
    let writes_into = |writer: &Inst, other: &Inst| {
        writer.defs().any(|def| other.uses().chain(other.defs()).any(|reg| reg == def))
    };
    writes_into(a, b) || writes_into(b, a)
}

/// Whether `other` is a plain access of other bytes than those of `word`.
fn is_apart(word: &Inst, other: &Inst) -> bool {
    let (Some((base, offset)), Some((own, start, bytes))) = (as_word(word), as_words(other)) else {
        return false;
    };
    match (word.memory, other.memory) {
        _ if base == own => start + bytes <= offset || offset + 4 <= start,
        (Memory::Private(a), Memory::Private(b)) => a != b,
        (Memory::Private(_), Memory::Of(_)) => true,
        _ => false,
    }
}

fn may_pass(word: &Inst, other: &Inst) -> bool {
    let is_ordered = other.has_effects()
        || other.is(Traits::ASSEMBLY)
        || (word.is(Traits::STORE) && other.is(Traits::LOAD));
    !are_dependent(word, other) && (!is_ordered || is_apart(word, other))
}

/// Where the accesses at `first` and `second` can meet. Loads are best at the first place, and
/// stores at the second, when their values are ready.
fn meeting(insts: &[Inst], first: usize, second: usize) -> Option<usize> {
    let can_meet = |&place: &usize| {
        let moved = first + second - place;
        (first..=second).all(|at| at == moved || may_pass(&insts[moved], &insts[at]))
    };
    let places = if insts[first].op == Opcode::Ldr { [first, second] } else { [second, first] };
    places.into_iter().find(can_meet)
}

/// The later accesses that could join the one at `at` if their words were neighbours, each with the
/// place of the pair.
pub(crate) fn partners(insts: &[Inst], at: usize) -> impl Iterator<Item = (usize, usize)> + '_ {
    partners_within(insts, at, WINDOW)
}

fn partners_within(
    insts: &[Inst],
    at: usize,
    window: usize,
) -> impl Iterator<Item = (usize, usize)> + '_ {
    let window = if as_word(&insts[at]).is_some() { window } else { 0 };
    let is_alike =
        move |&place: &usize| insts[place].op == insts[at].op && as_word(&insts[place]).is_some();
    let alike = (at + 1..insts.len()).take(window).filter(is_alike);
    alike.filter_map(move |place| Some((place, meeting(insts, at, place)?)))
}

fn window(func: &MachineFunction, block: BlockId) -> usize {
    let insts = &func.blocks[block.index()].insts;
    if !func.blocks[block.index()].successors().any(|next| next == block) {
        return WINDOW;
    }
    let named = |bank| {
        let all = insts.iter().flat_map(|inst| inst.uses().chain(inst.defs()));
        all.filter(|&reg| func.bank(reg) == bank).collect::<FxHashSet<Reg>>().len()
    };
    let is_roomy = named(Bank::Vector) > 0 && named(Bank::Core) <= FEW_REGISTERS;
    if is_roomy { WIDE_WINDOW } else { WINDOW }
}

pub(crate) fn pair_accesses(func: &mut MachineFunction) {
    for index in 0..func.blocks.len() {
        let (window, block) = (window(func, BlockId::from_index(index)), &mut func.blocks[index]);
        let mut at = 0;
        while at < block.insts.len() {
            let insts = &block.insts;
            let found = partners_within(insts, at, window)
                .find_map(|(place, kept)| Some((place, kept, joined(&insts[at], &insts[place])?)))
                .filter(|(.., pair)| func.decisions.allow("paired two accesses", pair.origin()));
            match found {
                Some((place, kept, pair)) => {
                    block.insts[kept] = pair;
                    block.insts.remove(at + place - kept);
                }
                None => at += 1,
            }
        }
    }
}

fn joined(first: &Inst, second: &Inst) -> Option<Inst> {
    let ((base, offset), (same, other)) = (as_word(first)?, as_word(second)?);
    if base != same || base.read().is_none() || offset.abs_diff(other) != 4 {
        return None;
    }
    let (low, high) = if offset < other { (first, second) } else { (second, first) };
    let operands = [low.operands[0], high.operands[0], base, offset.min(other).into()];
    let op = if first.op == Opcode::Ldr { Opcode::Ldrd } else { Opcode::Strd };
    let pair = Inst::new(op, &operands).at(first.loc);
    pair.allows_offset(offset.min(other), Mods::empty()).then_some(pair)
}
