//! Lets a function that leaves early do so without building its frame.
//!
//! The blocks from the entry on that need no frame run without one, if some of them return and all
//! their other edges meet in one block. The prologue then goes on the way into that block.

use super::live_units::LiveUnits;
use heliac_ir::{Id, Table};
use heliac_machine::{
    BlockId, CALLEE_SAVED, Guard, Inst, MachineBlock, MachineFunction, Opcode, Operand, Reg, Slot,
    Traits,
};

fn needs_frame(func: &MachineFunction, inst: &Inst) -> bool {
    let is_local = |operand: &Operand| match operand {
        Operand::Slot(slot) => !matches!(func.frame.slots[slot.index()], Slot::Incoming(_)),
        _ => false,
    };
    (inst.units_read() | inst.units_written()) & (CALLEE_SAVED | Reg::LR.units() | Reg::SP.units())
        != 0
        || inst.operands.iter().any(is_local)
        || inst.is(Traits::ASSEMBLY | Traits::STARTS_LOOP)
        || inst.op == Opcode::JumpTo
}

/// The entry block and `onward` with the entry's moves to saved registers done in `onward` instead.
fn sink_moves(func: &MachineFunction, onward: BlockId, live: &LiveUnits) -> (Vec<Inst>, Vec<Inst>) {
    let entry = func.order[0];
    let others = func[entry].successors().filter(|&next| next != onward);
    let elsewhere = others.fold(0, |units, next| units | live.entering(next));
    let (mut kept, mut sunk) = (func[entry].insts.clone(), Vec::new());
    for at in (0..kept.len()).rev() {
        let (inst, rest) = kept[at..].split_first_mut().expect("the place is in the block");
        let is_move = matches!(inst.op, Opcode::Mov | Opcode::Movw)
            && inst.guard == Guard::Always
            && inst.shift.is_none();
        if !is_move
            || inst.writes_flags()
            || !needs_frame(func, inst)
            || inst.units_written() & elsewhere != 0
        {
            continue;
        }
        let (to, from) = (inst.reg(0), inst.operands[1].read());
        let is_in_the_way = |later: &Inst| {
            later.units_written() & (inst.units_read() | to.units()) != 0
                || (later.units_read() & to.units() != 0
                    && (from.is_none() || !matches!(later.op, Opcode::Cmp | Opcode::Tst)))
        };
        if !rest.iter().any(is_in_the_way) {
            rest.iter_mut()
                .for_each(|later| later.map_uses(|reg| from.filter(|_| reg == to).unwrap_or(reg)));
            sunk.insert(0, kept.remove(at));
        }
    }
    (kept, [sunk, func[onward].insts.clone()].concat())
}

/// The blocks that can run without a frame, and the one block that they lead to that cannot.
fn frameless_blocks(func: &MachineFunction) -> Option<(Vec<BlockId>, BlockId)> {
    let is_needy = |block: BlockId| {
        func[block].address_taken || func[block].insts.iter().any(|inst| needs_frame(func, inst))
    };
    let mut is_framed: Table<BlockId, bool> = Table::default();
    let mut pending: Vec<BlockId> =
        func.order.iter().copied().filter(|&block| is_needy(block)).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_framed[block], true) {
            pending.extend(func[block].successors());
        }
    }
    // A short return that both kinds of block lead to is copied.
    let is_short_return = |block: BlockId| {
        func[block].terminator().op == Opcode::Return
            && func[block].insts.len() <= 3
            && !is_needy(block)
    };
    let mut frameless: Vec<BlockId> =
        func.order.iter().copied().filter(|&block| !is_framed[block]).collect();
    let mut targets: Vec<BlockId> =
        frameless.iter().flat_map(|&block| func[block].successors()).collect();
    targets.retain(|&target| is_framed[target]);
    targets.sort();
    targets.dedup();
    frameless.extend(targets.extract_if(.., |target| is_short_return(*target)));
    let leaves = frameless
        .iter()
        .any(|&block| matches!(func[block].terminator().op, Opcode::Return | Opcode::TailCall));
    match targets[..] {
        [only] if leaves && !is_framed[func.order[0]] => Some((frameless, only)),
        _ => None,
    }
}

pub(crate) fn shrink_wrap(func: &mut MachineFunction) {
    let (frame, entry) = (&func.frame, func.order[0]);
    let is_special = frame.needs_prologue_first();
    if func.for_size || is_special || func.reserved & Reg::r(7).units() != 0 {
        return;
    }
    let (predecessors, live) = (func.predecessors(), LiveUnits::new(func, false));
    let mut found = frameless_blocks(func);
    let own: Vec<BlockId> =
        func[entry].successors().filter(|next| predecessors[next.index()][..] == [entry]).collect();
    for onward in own.into_iter().take(2) {
        if found.is_none() {
            let (kept, with_sunk) = sink_moves(func, onward, &live);
            let before = (
                std::mem::replace(&mut func[entry].insts, kept),
                std::mem::replace(&mut func[onward].insts, with_sunk),
            );
            found = frameless_blocks(func);
            if found.is_none() {
                (func[entry].insts, func[onward].insts) = before;
            }
        }
    }
    let Some((frameless, framed)) = found else { return };
    let mut redirect: Table<BlockId, Option<BlockId>> = Table::default();
    for &block in frameless.iter().chain([&framed]) {
        let is_shared = predecessors[block.index()].iter().any(|from| !frameless.contains(from));
        if block != framed && !is_shared {
            func[block].is_frameless = true;
            continue;
        }
        let insts =
            if block == framed { vec![Inst::jump(framed)] } else { func[block].insts.clone() };
        let from = predecessors[block.index()].iter().filter(|from| frameless.contains(from));
        let frequency =
            from.map(|&from| func[from].frequency).sum::<f32>().min(func[block].frequency);
        let frequency = if block == framed { frequency } else { frequency / 4.0 };
        let new = func.add_block(MachineBlock {
            insts,
            frequency,
            is_frameless: true,
            ..MachineBlock::default()
        });
        let place = func.order.iter().position(|&other| other == block).unwrap_or(0);
        func.order.insert(place, new);
        redirect[block] = Some(new);
    }
    func.frame.built_in = redirect[framed];
    for block in frameless {
        func[block].terminator_mut().map_blocks(|target| redirect[target].unwrap_or(target));
    }
}
