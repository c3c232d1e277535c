//! Call-frame directives, read off the instructions that build and remove the frame.

use heliac_machine::{BlockId, Inst, MachineFunction, Mods, Opcode, Reg};
use std::fmt::Write;

/// Where the caller's stack pointer and registers are.
#[derive(Clone, Default)]
struct State {
    /// How far the stack pointer was from its value on entry, when that last was known.
    depth: i32,
    /// The depth at which r7 was made the frame pointer, while it is that.
    anchor: Option<i32>,
    saved: Vec<(Reg, i32)>,
}

impl State {
    fn rule(&self) -> (Reg, i32) {
        self.anchor.map_or((Reg::SP, self.depth), |depth| (Reg::r(7), depth))
    }

    fn apply(&mut self, inst: &Inst) {
        let regs: Vec<Reg> = inst.operands.iter().filter_map(|operand| operand.reg()).collect();
        let amount = inst.operands.last().and_then(|last| last.imm()).unwrap_or(0);
        match (inst.op, &regs[..]) {
            (Opcode::Push | Opcode::Fpush, _) => {
                for &reg in regs.iter().rev() {
                    self.depth += reg.bank().bytes() as i32;
                    self.saved.push((reg, -self.depth));
                }
            }
            (Opcode::Pop | Opcode::Fpop, _) => {
                self.depth -= regs.iter().map(|reg| reg.bank().bytes() as i32).sum::<i32>();
                self.saved.retain(|(reg, _)| !regs.contains(reg));
            }
            (Opcode::Sub | Opcode::Subw, [Reg::SP, _]) => self.depth += amount,
            (Opcode::Add | Opcode::Addw, [Reg::SP, _]) => self.depth -= amount,
            (Opcode::Mov, &[to, Reg::SP]) if to == Reg::r(7) => self.anchor = Some(self.depth),
            (Opcode::Mov, &[Reg::SP, from]) if from == Reg::r(7) => self.anchor = None,
            _ => {}
        }
    }
}

pub(super) struct Unwinder {
    state: State,
    /// The state between the prologue and any epilogue.
    body: State,
}

impl Unwinder {
    pub fn new(func: &MachineFunction) -> Self {
        let start = &func[func.frame.built_in.unwrap_or(func.order[0])].insts;
        let mut body = State::default();
        start.iter().take(func.frame.prologue_length).for_each(|inst| body.apply(inst));
        Self { state: State::default(), body }
    }

    fn change_to(&mut self, out: &mut String, new: State) {
        let old = std::mem::replace(&mut self.state, new);
        let (base, offset) = self.state.rule();
        if old.rule() != (base, offset) {
            let _ = writeln!(out, "\t.cfi_def_cfa {base}, {offset}");
        }
        for (reg, _) in old.saved.iter().filter(|saved| !self.state.saved.contains(saved)) {
            let _ = writeln!(out, "\t.cfi_restore {reg}");
        }
        for (reg, offset) in self.state.saved.iter().filter(|saved| !old.saved.contains(saved)) {
            let _ = writeln!(out, "\t.cfi_offset {reg}, {offset}");
        }
    }

    /// Appends what describes the frame at the start of a block.
    pub fn enter(&mut self, out: &mut String, func: &MachineFunction, block: BlockId) {
        let is_bare = func[block].is_frameless || block == func.order[0];
        self.change_to(out, if is_bare { State::default() } else { self.body.clone() });
    }

    /// Appends what describes the frame after an instruction.
    pub fn after(&mut self, out: &mut String, inst: &Inst) {
        if inst.has(Mods::FRAME) {
            let mut new = self.state.clone();
            new.apply(inst);
            self.change_to(out, new);
        }
    }
}
