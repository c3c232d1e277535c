//! Computes a value once: before its loop if it is invariant, and not again where an equal
//! instruction dominates.
//!
//! This is mostly about the constants, addresses and splats that selection makes at each use. The
//! allocator makes a constant again wherever keeping it would cost a spill.

use heliac_ir::{Id, Table};
use heliac_machine::{
    Bank, BlockId, DataType, Inst, LoopId, MachineFunction, Opcode, Operand, Part, Reg, Timing,
    Traits,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many blocks on a constant of one instruction is still worth a register.
const NEARBY_BLOCKS: usize = 5;

/// Whether the instruction's results depend only on its operands.
pub(super) fn is_pure(inst: &Inst) -> bool {
    !inst.has_effects()
        && !inst.is(Traits::LOAD | Traits::ASSEMBLY)
        && !matches!(inst.op, Opcode::Phi | Opcode::Copy | Opcode::Undefined)
        && !inst.reads_flags()
        && !inst.writes_flags()
        && inst.uses().chain(inst.defs()).all(Reg::is_virtual)
}

/// Whether tail predication gives the instruction another meaning, in a way that can be seen.
fn depends_on_tail(func: &MachineFunction, inst: &Inst) -> bool {
    let counts = matches!(inst.op, Opcode::Vidup | Opcode::Vddup);
    inst.is(Traits::PREDICABLE)
        && inst.defs().any(|reg| func.all_lanes(reg) || (func.bank(reg) == Bank::Core && !counts))
}

/// Whether it notes in FPSCR a subnormal that it flushes, so must stay after what clears the note.
fn notes_flushes(inst: &Inst) -> bool {
    inst.is(Traits::PREDICABLE) && inst.ty == DataType::float(32) && !inst.is_constant()
}

fn defines_predicate(func: &MachineFunction, inst: &Inst) -> bool {
    inst.defs().any(|reg| func.bank(reg) == Bank::Predicate)
}

pub(crate) fn hoist_invariants(func: &mut MachineFunction) {
    let mut homes: Table<Reg, Option<BlockId>> = func.register_table();
    let mut members: Vec<Vec<BlockId>> = vec![Vec::new(); func.loops.len()];
    for &block in &func.order {
        let defs = func[block].insts.iter().flat_map(Inst::defs);
        defs.filter(|reg| reg.is_virtual()).for_each(|reg| homes[reg] = Some(block));
        func.loops_of(block).for_each(|holder| members[holder.index()].push(block));
    }
    // Inner loops have the higher numbers.
    for (index, blocks) in members.iter().enumerate().rev() {
        let id = LoopId::from_index(index);
        let Some(preheader) = func[id].preheader else { continue };
        let keeps_predicate = has_one_predicate(func, blocks);
        let mut insts = blocks.iter().flat_map(|&block| &func[block].insts);
        let clears_flags = insts.any(|inst| inst.op == Opcode::WriteFpscr);
        let has_alternatives =
            func.loops.iter().filter(|lp| lp.parent == Some(id)).nth(1).is_some();
        let has_float_unit = is_float_unit_on(func, id, preheader, blocks);
        for &block in blocks {
            if func[block].in_loop != Some(id) || func[block].frequency < func[preheader].frequency
            {
                continue;
            }
            // What only one of several inner loops needs would wait in the frame while the others run.
            let is_set_up =
                has_alternatives && func[block].frequency < func[func[id].header].frequency;
            let is_predicated = func.is_tail_predicated(block);
            let mut kept = Vec::new();
            for inst in std::mem::take(&mut func[block].insts) {
                let is_outside = |reg| homes[reg].is_none_or(|home| !func.loop_contains(id, home));
                let moves = is_pure(&inst)
                    && (!is_set_up || inst.is_constant())
                    && inst.op.row().timing != Timing::Divide
                    && inst.uses().all(is_outside)
                    && !(clears_flags && notes_flushes(&inst))
                    && !(is_predicated && depends_on_tail(func, &inst))
                    && (keeps_predicate || !defines_predicate(func, &inst))
                    && (has_float_unit || !func.uses_float_unit(&inst))
                    && func.decisions.allow("hoisted an instruction", inst.origin());
                if moves {
                    inst.defs().for_each(|reg| homes[reg] = Some(preheader));
                    func[preheader].append(inst.at(None));
                } else {
                    kept.push(inst);
                }
            }
            func[block].insts = kept;
        }
    }
}

/// Whether the floating-point unit is on before a loop if any of its instructions finds it on:
/// nothing in the loop switches it, or it is used right before the loop or right at its start.
fn is_float_unit_on(
    func: &MachineFunction,
    id: LoopId,
    preheader: BlockId,
    blocks: &[BlockId],
) -> bool {
    let tells = |inst: &&Inst| inst.may_switch_float_unit() || func.uses_float_unit(inst);
    let last = func[preheader].insts.iter().rfind(tells);
    let first = func[func[id].header].insts.iter().find(tells);
    last.into_iter().chain(first).any(|inst| !inst.may_switch_float_unit())
        || !blocks.iter().flat_map(|&block| &func[block].insts).any(Inst::may_switch_float_unit)
}

/// Whether P0 could hold one value throughout some blocks.
fn has_one_predicate(func: &MachineFunction, blocks: &[BlockId]) -> bool {
    let insts = || blocks.iter().flat_map(|&block| &func[block].insts);
    let mut made = insts().filter(|inst| defines_predicate(func, inst)).map(key);
    let first = made.next();
    made.all(|other| Some(other) == first) && !insts().any(|inst| inst.is(Traits::CALL))
}

/// The instruction without what tells it from an equal one.
fn key(inst: &Inst) -> Inst {
    let mut key = inst.clone().at(None);
    key.map_defs(|_| Reg::SP);
    key
}

/// An instruction that has been seen, and where.
struct Known {
    results: SmallVec<[Reg; 2]>,
    block: BlockId,
    /// The block's place in the order.
    place: usize,
    /// How many calls, and how many definitions of a predicate, came before its results.
    calls: usize,
    predicates: usize,
    /// Likewise, the instructions that may switch the floating-point unit.
    switches: usize,
}

/// For each block, the range of a preorder walk of the dominator tree that its subtree takes.
fn dominator_ranges(func: &MachineFunction) -> Table<BlockId, (u32, u32)> {
    let mut sizes: Table<BlockId, u32> = Table::filled_with(1);
    for &block in func.order.iter().rev() {
        if let Some(above) = func[block].dominator {
            sizes[above] += sizes[block];
        }
    }
    let (mut ranges, mut next) = (Table::default(), Table::<BlockId, u32>::default());
    for &block in &func.order {
        let start = func[block].dominator.map_or(0, |above| {
            next[above] += sizes[block];
            next[above] - sizes[block]
        });
        (ranges[block], next[block]) = ((start, start + sizes[block]), start + 1);
    }
    ranges
}

/// The register that a move between banks only brings back.
fn round_trip(inst: &Inst, moved_from: &Table<Reg, Option<(Opcode, Reg)>>) -> Option<Reg> {
    let &[Operand::Def(_), Operand::Use(source, Part::Whole)] = &inst.operands[..] else {
        return None;
    };
    let (first, original) = moved_from[source]?;
    matches!(
        (first, inst.op),
        (Opcode::FmovToS, Opcode::FmovToCore) | (Opcode::FmovToCore, Opcode::FmovToS)
    )
    .then_some(original)
}

pub(crate) fn share_values(func: &mut MachineFunction) {
    let ranges = dominator_ranges(func);
    let mut seen: FxHashMap<Inst, SmallVec<[Known; 1]>> = FxHashMap::default();
    let mut replacement: Table<Reg, Option<Reg>> = func.register_table();
    let mut moved_from: Table<Reg, Option<(Opcode, Reg)>> = func.register_table();
    let mut noted: Vec<Inst> = Vec::new();
    let (mut calls, mut predicates, mut switches) = (0, 0, 0);
    for (place, block) in func.order.clone().into_iter().enumerate() {
        let mut kept = Vec::new();
        for mut inst in std::mem::take(&mut func[block].insts) {
            inst.map_uses(|reg| replacement[reg].unwrap_or(reg));
            calls += usize::from(inst.is(Traits::CALL));
            switches += usize::from(inst.may_switch_float_unit());
            if inst.op == Opcode::WriteFpscr {
                noted.drain(..).for_each(|key| _ = seen.remove(&key));
            } else if notes_flushes(&inst) {
                noted.push(key(&inst));
            }
            let is_predicate = defines_predicate(func, &inst);
            if let Some(original) = round_trip(&inst, &moved_from) {
                replacement[inst.reg(0)] = Some(original);
                continue;
            }
            if is_pure(&inst) && !inst.defs().any(|reg| func.all_lanes(reg)) {
                let is_cheap = inst.is_constant() && inst.op.row().timing == Timing::Alu;
                let is_vector = inst.is(Traits::PREDICABLE);
                let is_tied_here = func.is_tail_predicated(block) && depends_on_tail(func, &inst);
                let may_travel = |known: &Known| {
                    let is_near = known.calls == calls && place - known.place <= NEARBY_BLOCKS;
                    !is_predicate && !is_tied_here && (!is_cheap || is_near)
                };
                // Its register would have to be saved, or spilled, while the unit may be off.
                let is_made_afresh = func.uses_float_unit(&inst)
                    && inst.uses().all(|reg| func.bank(reg) == Bank::Core);
                let serves = |known: &&Known| match known.block == block {
                    _ if is_made_afresh && known.switches != switches => false,
                    true if is_predicate => known.predicates == predicates && known.calls == calls,
                    true => !is_cheap || known.calls == calls,
                    false => {
                        (ranges[known.block].0..ranges[known.block].1).contains(&ranges[block].0)
                            && may_travel(known)
                            && !(is_vector && func.is_tail_predicated(known.block))
                    }
                };
                let candidates = seen.entry(key(&inst)).or_default();
                if let Some(known) = candidates.iter().rev().take(8).find(serves)
                    && func.decisions.allow("reused a value", inst.origin())
                {
                    inst.defs()
                        .zip(&known.results)
                        .for_each(|(old, &new)| replacement[old] = Some(new));
                    continue;
                }
                let predicates = predicates + usize::from(is_predicate);
                candidates.push(Known {
                    results: inst.defs().collect(),
                    block,
                    place,
                    calls,
                    predicates,
                    switches,
                });
                if let [Operand::Def(to), Operand::Use(from, Part::Whole)] = inst.operands[..] {
                    moved_from[to] = Some((inst.op, from));
                }
            }
            predicates += usize::from(is_predicate);
            kept.push(inst);
        }
        func[block].insts = kept;
    }
    func.insts_mut().for_each(|inst| inst.map_uses(|reg| replacement[reg].unwrap_or(reg)));
}
