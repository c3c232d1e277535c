//! Builds the code of a schedule: its kernel, and what starts and finishes it.

use super::ring::{Ring, members};
use super::walk::Schedule;
use heliac_ir::Id;
use heliac_machine::{
    Bank, BlockId, Cond, Inst, LoopId, LoopKind, MachineBlock, MachineFunction, MachineLoop, Mods,
    Opcode, Operand, Reg,
};

/// A predicated loop enters its pipelined twin only with more whole vectors than this.
const FEWEST_VECTORS: i32 = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    /// What runs ahead, for the first iteration.
    Prologue,
    Kernel,
    /// The rest, for the last iteration.
    Epilogue,
}

/// The instructions of a part, with each offset made good for where its pointer then is.
fn code(ring: &Ring, schedule: &Schedule, part: Part) -> Vec<Inst> {
    let lead = |node: usize| (schedule.ahead >> node & 1) as i32;
    let is_in =
        |&node: &usize| part == Part::Kernel || (lead(node) == 1) == (part == Part::Prologue);
    let (mut has_run, mut insts) = (vec![false; ring.insts.len()], Vec::new());
    for node in schedule.order.iter().copied().filter(is_in) {
        let mut inst = ring.insts[node].clone();
        if let (Some(stream), Some(base)) =
            (ring.streams[node].filter(|s| s.mover != node), inst.base_index())
        {
            let lead = if part == Part::Prologue { 0 } else { lead(node) - lead(stream.mover) };
            let pending = lead - i32::from(has_run[stream.mover]);
            inst.operands[base + 1] = Operand::Imm(stream.offset + pending * stream.step);
        }
        has_run[node] = true;
        insts.push(inst);
    }
    insts
}

/// Whether every offset of a pipelined schedule can be encoded.
pub(super) fn is_encodable(ring: &Ring, schedule: &Schedule) -> bool {
    let fits = |inst: &Inst| {
        let offset = inst.base_index().and_then(|base| inst.operands[base + 1].imm());
        let is_slot = inst.operands.iter().any(|operand| matches!(operand, Operand::Slot(_)));
        is_slot || offset.is_none_or(|offset| inst.allows_offset(offset, inst.mods))
    };
    [Part::Prologue, Part::Epilogue].iter().all(|&part| code(ring, schedule, part).iter().all(fits))
}

fn set_body(func: &mut MachineFunction, block: BlockId, mut body: Vec<Inst>) {
    body.extend(func[block].insts.pop());
    func[block].insts = body;
}

fn prefer_colours(func: &mut MachineFunction, regs: &[Reg], schedule: &Schedule) {
    for (number, &holders) in (0..).zip(&schedule.colours) {
        members(holders).for_each(|reg| func.prefer(regs[reg], Reg::q(number)));
    }
}

pub(super) fn reorder(func: &mut MachineFunction, id: LoopId, ring: &Ring, flat: &Schedule) {
    set_body(func, func[id].header, code(ring, flat, Part::Kernel));
    prefer_colours(func, &ring.regs, flat);
}

/// Adds an empty block that follows `previous` in the order, and is like `like` otherwise.
fn add_block(func: &mut MachineFunction, previous: BlockId, like: BlockId) -> BlockId {
    let (frequency, in_loop) = (func[like].frequency, func[like].in_loop);
    let block = func.add_block(MachineBlock {
        frequency,
        in_loop,
        dominator: Some(like),
        ..MachineBlock::default()
    });
    let place = func.order.iter().position(|&other| other == previous).unwrap_or(0);
    func.order.insert(place + 1, block);
    block
}

fn arithmetic(op: Opcode, to: Reg, from: Reg, number: i32) -> Inst {
    Inst::new(op, &[Operand::Def(to), from.into(), number.into()])
}

fn branch_if(cond: Cond, taken: BlockId, otherwise: BlockId) -> Inst {
    Inst::new(Opcode::BCond, &[Operand::Block(taken), Operand::Block(otherwise)]).on(cond)
}

pub(super) fn pipeline(
    func: &mut MachineFunction,
    id: LoopId,
    ring: &Ring,
    flat: &Schedule,
    overlapped: &Schedule,
    count: Option<u32>,
) {
    let Some(preheader) = func[id].preheader else { return };
    match func[id].lanes {
        Some(lanes) => add_twin(func, id, preheader, lanes, ring, flat, overlapped),
        None => pipeline_in_place(func, id, preheader, ring, overlapped, count),
    }
}

fn pipeline_in_place(
    func: &mut MachineFunction,
    id: LoopId,
    preheader: BlockId,
    ring: &Ring,
    schedule: &Schedule,
    count: Option<u32>,
) {
    let header = func[id].header;
    let (start, exit) =
        (add_block(func, preheader, preheader), func[header].terminator().operands[1]);
    let left = add_block(func, header, preheader);
    let finish = add_block(func, left, preheader);
    let (mut begin, turns) = (func[preheader].terminator().clone(), func.new_reg(Bank::Core));
    let total = func.new_reg(Bank::Core);
    func[preheader].insts.pop();
    func[preheader].insts.push(Inst::copy(total, begin.reg(0)));
    func[preheader].insts.extend(code(ring, schedule, Part::Prologue));
    // A count of 0 means one iteration, as 1 does.
    let is_several = count.is_some_and(|count| count > 1);
    func[preheader].insts.extend([
        arithmetic(Opcode::Sub, turns, total, 1).with(Mods::SETS_FLAGS.when(!is_several)),
        if is_several { Inst::jump(start) } else { branch_if(Cond::Ls, finish, start) },
    ]);
    begin.operands[0] = turns.into();
    func[start].insts.push(begin);
    set_body(func, header, code(ring, schedule, Part::Kernel));
    func[header].terminator_mut().operands[1] = Operand::Block(left);
    func[left].insts.push(Inst::jump(finish));
    func[finish].insts = code(ring, schedule, Part::Epilogue);
    func[finish].insts.push(Inst::new(Opcode::B, &[exit]));
    prefer_colours(func, &ring.regs, schedule);
    let found = &mut func.loops[id.index()];
    (found.preheader, found.is_pipelined) = (Some(start), true);
}

/// Puts a pipelined loop over whole vectors before a tail-predicated one, and leaves that the last.
fn add_twin(
    func: &mut MachineFunction,
    id: LoopId,
    preheader: BlockId,
    lanes: u32,
    ring: &Ring,
    flat: &Schedule,
    schedule: &Schedule,
) {
    let header = func[id].header;
    let start = add_block(func, preheader, preheader);
    let kernel = add_block(func, start, header);
    let finish = add_block(func, kernel, preheader);
    let remainder = add_block(func, finish, preheader);
    let twin = MachineLoop {
        header: kernel,
        preheader: Some(start),
        kind: LoopKind::Hardware,
        lanes: None,
        is_pipelined: true,
        ..func[id].clone()
    };
    func.loops.push(twin);
    func.loops[id.index()].preheader = Some(remainder);
    func[kernel].in_loop = Some(LoopId::from_index(func.loops.len() - 1));
    func[header].frequency = 2.0 * func[preheader].frequency;

    // Only what lives into or out of the loop is shared with the twin.
    let shared = ring.entering | ring.leaving;
    let own = |(at, &reg): (usize, &Reg)| {
        if shared >> at & 1 == 1 { reg } else { func.new_reg_like(reg) }
    };
    let regs: Vec<Reg> = ring.regs.iter().enumerate().map(own).collect();
    let part = |part| {
        let mut insts = code(ring, schedule, part);
        insts.iter_mut().for_each(|inst| {
            inst.map_regs(|reg| ring.regs.binary_search(&reg).map_or(reg, |at| regs[at]))
        });
        insts
    };
    set_body(func, header, code(ring, flat, Part::Kernel));
    prefer_colours(func, &regs, schedule);

    let mut begin = func[preheader].terminator().clone();
    let [elements, most, vectors, turns, rest] = [(); 5].map(|()| func.new_reg(Bank::Core));
    let lanes = lanes as i32;
    func[preheader].insts.pop();
    func[preheader].insts.extend([
        Inst::copy(elements, begin.reg(0)),
        Inst::new(Opcode::Cmp, &[elements.into(), (FEWEST_VECTORS * lanes).into()]),
        branch_if(Cond::Ls, remainder, start),
    ]);
    // Between 1 and `lanes` elements are left for the predicated loop.
    func[start].insts = vec![
        arithmetic(Opcode::Sub, most, elements, 1),
        arithmetic(Opcode::Lsr, vectors, most, lanes.ilog2() as i32),
        arithmetic(Opcode::Sub, turns, vectors, 1),
        arithmetic(Opcode::And, rest, most, lanes - 1),
        arithmetic(Opcode::Add, elements, rest, 1),
    ];
    func[start].insts.extend(part(Part::Prologue));
    func[start]
        .insts
        .push(Inst::new(Opcode::Dls, &[turns.into(), Operand::Block(kernel)]).at(begin.loc));
    func[kernel].insts = part(Part::Kernel);
    let repeat = Inst::new(Opcode::Le, &[Operand::Block(kernel), Operand::Block(finish)]);
    let loc = func[header].terminator().loc;
    func[kernel].insts.push(repeat.at(loc));
    func[finish].insts = part(Part::Epilogue);
    func[finish].insts.push(Inst::jump(remainder));
    begin.operands[0] = elements.into();
    func[remainder].insts.push(begin);
}
