//! Call-frame directives, read off the instructions that build and remove the frame.

use heliac_machine::{Inst, Mods, Opcode, Reg};
use std::fmt::Write;

#[derive(Clone, Copy)]
struct State {
    /// How far the stack pointer was from its value on entry, when it last was known.
    depth: i32,
    /// The caller's stack pointer is found from r7.
    by_frame_pointer: bool,
}

pub(super) struct Unwinder {
    state: State,
    /// The state of the function's body, while an epilogue changes it.
    body: Option<State>,
    in_prologue: bool,
}

impl Unwinder {
    pub fn new() -> Self {
        Self { state: State { depth: 0, by_frame_pointer: false }, body: None, in_prologue: true }
    }

    /// Appends what must precede an instruction.
    pub fn before(&mut self, out: &mut String, inst: &Inst) {
        let is_frame = inst.has(Mods::FRAME);
        self.in_prologue &= is_frame
            && !matches!(
                inst.op,
                Opcode::Pop | Opcode::Fpop | Opcode::PopReturn | Opcode::Add | Opcode::Addw
            );
        if is_frame && !self.in_prologue && self.body.is_none() && inst.op != Opcode::PopReturn {
            self.body = Some(self.state);
            out.push_str("\t.cfi_remember_state\n");
        }
    }

    /// Appends what describes the frame after an instruction.
    pub fn after(&mut self, out: &mut String, inst: &Inst) {
        if inst.is(heliac_machine::Traits::TERMINATOR) {
            if let Some(body) = self.body.take() {
                self.state = body;
                out.push_str("\t.cfi_restore_state\n");
            }
            return;
        }
        if !inst.has(Mods::FRAME) {
            return;
        }
        let state = &mut self.state;
        let regs: Vec<Reg> = inst.operands.iter().filter_map(|operand| operand.reg()).collect();
        let listed: i32 = regs.iter().map(|reg| reg.bank().bytes() as i32).sum();
        let amount = inst.operands.last().and_then(|last| last.imm()).unwrap_or(0);
        let change = match (inst.op, regs[0]) {
            (Opcode::Push | Opcode::Fpush, _) => listed,
            (Opcode::Pop | Opcode::Fpop, _) => -listed,
            (Opcode::Sub | Opcode::Subw, Reg::SP) => amount,
            (Opcode::Add | Opcode::Addw, Reg::SP) => -amount,
            (Opcode::Mov, _) if regs.contains(&Reg::r(7)) => {
                state.by_frame_pointer = regs[0] != Reg::SP;
                let _ = writeln!(out, "\t.cfi_def_cfa_register {}", regs[0]);
                return;
            }
            _ => return,
        };
        state.depth += change;
        if !state.by_frame_pointer {
            let _ = writeln!(out, "\t.cfi_def_cfa_offset {}", state.depth);
        }
        let mut offset = -state.depth;
        for reg in regs {
            let _ = match inst.op {
                Opcode::Push | Opcode::Fpush => writeln!(out, "\t.cfi_offset {reg}, {offset}"),
                Opcode::Pop | Opcode::Fpop => writeln!(out, "\t.cfi_restore {reg}"),
                _ => Ok(()),
            };
            offset += reg.bank().bytes() as i32;
        }
    }
}
