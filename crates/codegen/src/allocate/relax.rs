//! Frees a register from the limits of its colder operands.
//!
//! A sum that starts in an even register need not stay in one through its loop. Before such a value
//! is spilled, the instructions that confine it get a register of their own, and a copy.

use super::liveness::{Liveness, Mention};
use heliac_machine::{Inst, MachineFunction, Reg, RegSet, Traits};

/// Relaxes those of `failed` that can be, and says whether there were any.
pub(super) fn relax(func: &mut MachineFunction, liveness: &Liveness, failed: &[Reg]) -> bool {
    let mut confining: Vec<(Mention, Reg)> = Vec::new();
    for &reg in failed {
        let life = &liveness.lives[reg];
        let inst = |mention: &Mention| &func[mention.block].insts[liveness.place(mention)];
        let allowed_by = |mention: &Mention| {
            let places = (0..inst(mention).operands.len())
                .filter(|&at| inst(mention).operands[at].reg() == Some(reg));
            places.fold(RegSet::CORE, |set, at| set & func.constraint(inst(mention), at).0)
        };
        let hottest =
            life.mentions.iter().map(|mention| func[mention.block].frequency).fold(0.0, f32::max);
        let is_hot = |mention: &&Mention| {
            func[mention.block].frequency * 2.0 > hottest || inst(mention).is(Traits::TERMINATOR)
        };
        let needed = life
            .mentions
            .iter()
            .filter(is_hot)
            .fold(RegSet::CORE, |set, mention| set & allowed_by(mention));
        let confines = |mention: &&Mention| !(needed - allowed_by(mention)).is_empty();
        confining.extend(life.mentions.iter().filter(confines).map(|&mention| (mention, reg)));
    }
    confining.sort_by_key(|(mention, _)| std::cmp::Reverse(mention.at));
    for same in confining.chunk_by(|a, b| a.0.at == b.0.at) {
        let (block, mut at) = (same[0].0.block, liveness.place(&same[0].0));
        for &(mention, reg) in same {
            let own = func.new_reg_like(reg);
            let insts = &mut func[block].insts;
            insts[at].map_regs(|other| if other == reg { own } else { other });
            if mention.writes.is_some() {
                insts.insert(at + 1, Inst::copy(reg, own));
            }
            if mention.reads {
                insts.insert(at, Inst::copy(own, reg));
                at += 1;
            }
        }
    }
    !confining.is_empty()
}
