//! The registers that each virtual one would gain by sharing with, and how much.

use heliac_ir::Id;
use heliac_machine::{MachineFunction, Opcode, Reg};
use std::ops::Index;

/// What following a loop's own colouring is worth: more than any copy.
const PLANNED: f32 = 1e15;
/// What a 16-bit form that works in place is worth to speed: enough to break a tie.
const IN_PLACE: f32 = 1e-7;

pub(super) struct Hints {
    /// Where those of each register start in `all`, and last where they end.
    starts: Vec<u32>,
    all: Vec<(Reg, f32)>,
}

impl Hints {
    pub fn of(func: &MachineFunction) -> Self {
        let found = find(func);
        let mut starts = vec![0; func.reg_count() + 1];
        found.iter().for_each(|(own, _)| starts[own.index()] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut all = vec![(Reg::SP, 0.0); found.len()];
        for &(own, hint) in found.iter().rev() {
            starts[own.index()] -= 1;
            all[starts[own.index()] as usize] = hint;
        }
        Self { starts, all }
    }
}

impl Index<Reg> for Hints {
    type Output = [(Reg, f32)];

    fn index(&self, reg: Reg) -> &Self::Output {
        &self.all[self.starts[reg.index()] as usize..self.starts[reg.index() + 1] as usize]
    }
}

fn find(func: &MachineFunction) -> Vec<(Reg, (Reg, f32))> {
    use Opcode::*;
    let mut found = Vec::with_capacity(func.reg_count());
    for reg in (Reg::FIRST_VIRTUAL..func.reg_count()).map(Reg::from_index) {
        found.extend(func.preferred(reg).map(|planned| (reg, (planned, PLANNED))));
    }
    for &block in &func.order {
        let frequency = if func.for_size { 1.0 } else { func[block].frequency };
        for inst in &func[block].insts {
            let gain = match inst.op {
                Copy => frequency,
                // `dls lr, lr` can be left out.
                Dls => frequency / 2.0,
                // These have a 16-bit form that works in place.
                Add | Sub | And | Orr | Eor | Bic | Adc | Sbc | Mul if func.for_size => 0.3,
                Add | Sub | And | Orr | Eor | Bic | Adc | Sbc | Mul => IN_PLACE,
                _ => continue,
            };
            let result = if inst.op == Dls { Some(Reg::LR) } else { inst.defs().next() };
            let Some((to, from)) = result.zip(inst.uses().next()) else { continue };
            let is_kept = inst.op == Copy && func.frame.body == Some(block);
            if is_kept && to.is_virtual() && from.is_virtual() {
                continue;
            }
            for (own, other) in [(to, from), (from, to)] {
                if own.is_virtual() {
                    found.push((own, (other, gain)));
                }
            }
        }
    }
    found
}
