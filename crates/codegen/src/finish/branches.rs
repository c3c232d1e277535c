//! Removes needless blocks and branches, and fuses tests for zero into the branches that have them.

use super::live_units::{LiveUnits, live_before};
use heliac_ir::{Id, Table};
use heliac_machine::{
    BlockId, Cond, FLAGS_UNIT, Guard, Inst, MachineFunction, Opcode, Operand, Reg, Traits,
};

fn as_jump(inst: &Inst) -> Option<BlockId> {
    inst.blocks().next().filter(|_| inst.op == Opcode::B)
}

/// Sends branches past blocks that only jump, and joins a block to its only predecessor.
pub(crate) fn simplify_branches(func: &mut MachineFunction) {
    let mut forward: Table<BlockId, Option<BlockId>> = Table::default();
    let final_target = |forward: &Table<BlockId, Option<BlockId>>, block| {
        std::iter::successors(Some(block), |&block| forward[block]).last().unwrap_or(block)
    };
    for &block in func.order[1..].iter().rev().filter(|&&block| !func[block].address_taken) {
        if let [only] = &func[block].insts[..] {
            forward[block] = as_jump(only)
                .map(|next| final_target(&forward, next))
                .filter(|&next| next != block);
        }
    }
    for block in func.order.clone() {
        let end = func[block].terminator_mut();
        end.map_blocks(|target| final_target(&forward, target));
        if end.op == Opcode::BCond && end.operands[0] == end.operands[1] {
            *end = Inst::new(Opcode::B, &end.operands[..1]).at(end.loc);
        }
    }
    remove_unreached(func);
    let predecessors = func.predecessors();
    for block in func.order.clone() {
        while let Some(next) = func[block].insts.last().and_then(as_jump)
            && predecessors[next.index()].len() == 1
            && next != block
            && !func[next].address_taken
        {
            let rest = std::mem::take(&mut func[next].insts);
            func[block].insts.pop();
            func[block].insts.extend(rest);
        }
    }
    remove_unreached(func);
}

pub(super) fn remove_unreached(func: &mut MachineFunction) {
    let mut reached: Table<BlockId, bool> = Table::default();
    let mut pending: Vec<BlockId> =
        func.order.iter().copied().filter(|&b| func[b].address_taken).collect();
    pending.push(func.order[0]);
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reached[block], true) {
            pending.extend(func[block].successors());
        }
    }
    for block in std::mem::take(&mut func.order) {
        if reached[block] {
            func.order.push(block);
        } else {
            func[block].insts.clear();
        }
    }
}

/// A block that ends by testing a register against zero.
#[derive(Clone, Copy)]
struct ZeroTest {
    /// The place of the compare.
    at: usize,
    reg: Reg,
    if_zero: BlockId,
    otherwise: BlockId,
}

fn zero_test(insts: &[Inst]) -> Option<ZeroTest> {
    let (branch, body) = insts.split_last().filter(|(branch, _)| branch.op == Opcode::BCond)?;
    let at = body.iter().rposition(|inst| inst.writes_flags() || inst.reads_flags())?;
    let compare = &body[at];
    let (Opcode::Cmp, Guard::Always, &[Operand::Use(reg, _), Operand::Imm(0)]) =
        (compare.op, compare.guard, &compare.operands[..])
    else {
        return None;
    };
    let (taken, other) = (branch.blocks().next()?, branch.blocks().last()?);
    let (if_zero, otherwise) = match branch.cond {
        Cond::Eq => (taken, other),
        Cond::Ne => (other, taken),
        _ => return None,
    };
    let is_kept = body[at..].iter().all(|inst| inst.units_written() & reg.units() == 0);
    is_kept.then_some(ZeroTest { at, reg, if_zero, otherwise })
}

pub(super) fn can_test_by_cbz(insts: &[Inst]) -> bool {
    zero_test(insts).is_some_and(|test| test.reg.is_low())
}

/// `cmp n, #0; beq exit; ...; dls lr, n` becomes `wls lr, n, exit; ...`. What came before the `dls`
/// then runs with the loop begun, so it must leave `lr` alone, and vectors too if they are
/// predicated; those are moved above the test where nothing on the other path minds.
fn fuse_while_loop(
    func: &mut MachineFunction,
    block: BlockId,
    test: ZeroTest,
    live: &LiveUnits,
) -> Option<()> {
    let (start, setup) = func[test.otherwise].insts.split_last()?;
    let op = match start.op {
        Opcode::Dls => Opcode::Wls,
        Opcode::Dlstp => Opcode::Wlstp,
        _ => return None,
    };
    // The count may be a copy of the register that is tested.
    let count = start.reg(0);
    let copy = setup.iter().rposition(|inst| inst.units_written() & count.units() != 0);
    let is_copy = |at: usize| {
        let is_intact = setup[..at].iter().all(|inst| inst.units_written() & test.reg.units() == 0);
        setup[at].op == Opcode::Mov
            && setup[at].guard == Guard::Always
            && setup[at].shift.is_none()
            && setup[at].operands[1] == test.reg.into()
            && is_intact
    };
    if !copy.map_or(count == test.reg, is_copy)
        || live.entering(test.if_zero) & Reg::LR.units() != 0
    {
        return None;
    }
    let is_kept = |at: usize| {
        Some(at) != copy || {
            let entering = live.leaving(func, test.otherwise) & !Reg::LR.units();
            setup[at + 1..].iter().rfold(entering, |live, inst| live_before(inst, live))
                & count.units()
                != 0
        }
    };
    let setup: Vec<Inst> =
        (0..setup.len()).filter(|&at| is_kept(at)).map(|at| setup[at].clone()).collect();
    let is_predicated = |inst: &Inst| {
        op == Opcode::Wlstp
            && (inst.is(Traits::PREDICABLE) || matches!(inst.op, Opcode::Vpsel | Opcode::Vpnot))
    };
    let minds_loop = |inst: &Inst| {
        is_predicated(inst) || (inst.units_read() | inst.units_written()) & Reg::LR.units() != 0
    };
    let (early, late) =
        setup.split_at(setup.iter().rposition(minds_loop).map_or(0, |last| last + 1));
    let untouched = live.entering(test.if_zero) | test.reg.units();
    let is_harmless = |inst: &Inst| {
        let is_safe_load = matches!(inst.memory, heliac_machine::Memory::Private(_));
        !inst.has_effects()
            && (!inst.is(Traits::LOAD) || is_safe_load)
            && inst.units_written() & untouched == 0
    };
    // The flags are never live from one block into another.
    let splits_flags = late.iter().rfold(0, |live, inst| live_before(inst, live)) & FLAGS_UNIT != 0;
    if splits_flags
        || !early.iter().all(is_harmless)
        || late.iter().any(|inst| inst.is(Traits::CALL | Traits::ASSEMBLY))
    {
        return None;
    }
    let targets = [test.reg.into(), Operand::Block(test.if_zero), Operand::Block(test.otherwise)];
    let (begin, enter) =
        (Inst::new(op, &targets).typed(start.ty).at(start.loc), Inst::jump(start.blocks().next()?));
    func[test.otherwise].insts = [late, &[enter]].concat();
    let insts = &mut func[block].insts;
    insts.pop();
    insts.remove(test.at);
    insts.extend(early.iter().cloned().chain([begin]));
    Some(())
}

pub(crate) fn form_while_loops(func: &mut MachineFunction) {
    let (predecessors, live) = (func.predecessors(), LiveUnits::new(func, false));
    for block in func.order.clone() {
        let is_guard = |test: &ZeroTest| predecessors[test.otherwise.index()][..] == [block];
        if let Some(test) = zero_test(&func[block].insts).filter(is_guard) {
            fuse_while_loop(func, block, test, &live);
        }
    }
}

/// Makes `cbz` of tests that lead forwards. Emission turns it round, or back, as need be.
pub(crate) fn form_zero_branches(func: &mut MachineFunction) {
    let mut places: Table<BlockId, usize> = Table::default();
    func.order.iter().enumerate().for_each(|(place, &block)| places[block] = place);
    for block in func.order.clone() {
        let Some(test) = zero_test(&func[block].insts) else { continue };
        if test.reg.is_low() && places[test.if_zero].min(places[test.otherwise]) > places[block] {
            let insts = &mut func[block].insts;
            let targets =
                [test.reg.into(), Operand::Block(test.if_zero), Operand::Block(test.otherwise)];
            let Some(branch) = insts.pop() else { continue };
            let odds = if branch.cond == Cond::Eq { branch.odds } else { !branch.odds };
            insts.remove(test.at);
            insts.push(Inst { odds, ..Inst::new(Opcode::Cbz, &targets).at(branch.loc) });
        }
    }
}
