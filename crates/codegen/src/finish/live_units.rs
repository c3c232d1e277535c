//! Which physical units hold something that is read later.

use heliac_ir::{Id, Table};
use heliac_machine::{BlockId, CALLEE_SAVED, Inst, MachineFunction, Opcode, Reg, Traits, Units};

/// What is live before an instruction, given what is after it.
pub(super) fn live_before(inst: &Inst, after: Units) -> Units {
    let (reads, writes) = effect(inst);
    after & !writes | reads
}

/// What an instruction reads, and what it writes.
fn effect(inst: &Inst) -> (Units, Units) {
    let lr = Reg::LR.units();
    let (reads, writes) = match inst.op {
        _ if inst.is(Traits::STARTS_LOOP) => (0, lr),
        Opcode::Le | Opcode::Letp => (lr, 0),
        _ => (0, 0),
    };
    // Callees and interrupts use the stack pointer, wherever they come.
    (inst.units_read() | reads | Reg::SP.units(), inst.units_written() | writes)
}

pub(super) struct LiveUnits {
    entering: Table<BlockId, Units>,
    has_frame: bool,
}

impl LiveUnits {
    /// Before the frame is built, the registers that it will save are not live at a return.
    pub fn new(func: &MachineFunction, has_frame: bool) -> Self {
        let mut live = Self { entering: Table::sized(func.blocks.len(), 0), has_frame };
        // What is live before each block if nothing is after it, and if everything is.
        let mut summaries: Table<BlockId, [Units; 2]> = Table::sized(func.blocks.len(), [0; 2]);
        for &block in &func.order {
            let insts = func[block].insts.iter();
            summaries[block] = insts.rfold([0, !0], |after, inst| {
                let (reads, writes) = effect(inst);
                after.map(|live: Units| live & !writes | reads)
            });
        }
        let (predecessors, mut pending) = (func.predecessors(), func.order.clone());
        let mut is_pending: Table<BlockId, bool> = Table::sized(func.blocks.len(), true);
        while let Some(block) = pending.pop() {
            is_pending[block] = false;
            let [read, passed] = summaries[block];
            let entering = read | passed & live.leaving(func, block);
            if std::mem::replace(&mut live.entering[block], entering) != entering {
                let earlier = predecessors[block.index()].iter();
                pending
                    .extend(earlier.filter(|&&at| !std::mem::replace(&mut is_pending[at], true)));
            }
        }
        live
    }

    pub fn entering(&self, block: BlockId) -> Units {
        self.entering[block]
    }

    pub fn leaving(&self, func: &MachineFunction, block: BlockId) -> Units {
        let returns = self.has_frame && func[block].successors().next().is_none();
        let callers = if returns { CALLEE_SAVED | Reg::LR.units() } else { 0 };
        let always = callers | func.reserved | Reg::SP.units();
        func[block].successors().fold(always, |live, next| live | self.entering[next])
    }

    /// What is live after each instruction of a block.
    pub fn after_each(&self, func: &MachineFunction, block: BlockId) -> Vec<Units> {
        let mut live = self.leaving(func, block);
        let backwards = func[block].insts.iter().rev().map(|inst| {
            let before = live_before(inst, live);
            std::mem::replace(&mut live, before)
        });
        let mut after: Vec<Units> = backwards.collect();
        after.reverse();
        after
    }
}
