//! Register allocation.
//!
//! Phis and ties become copies, most of which coalescing removes. Then, in rounds, every virtual
//! register is offered a physical one for its whole life. One that gets none is given a home in
//! memory, or is made again if it is a constant, and is replaced by shorter pieces: one for each
//! loop that uses it, then for each run of nearby uses, then for each use. So what a hot loop needs
//! is loaded before the loop, and what it does not need is out of its way.

mod assign;
mod checker;
mod coalesce;
mod copies;
pub(crate) mod liveness;
mod relax;
mod spill;

pub(crate) use checker::check;
pub(crate) use coalesce::coalesce;
pub(crate) use copies::leave_ssa;

use crate::Error;
use heliac_machine::MachineFunction;
use liveness::Liveness;

pub(crate) fn allocate(func: &mut MachineFunction) -> Result<(), Error> {
    let mut spiller = spill::Spiller::default();
    let mut may_relax = true;
    loop {
        let liveness = Liveness::new(func);
        match assign::assign(func, &liveness, &spiller) {
            Ok(assignment) => {
                crate::finish::mark_whole_moves(func);
                func.insts_mut()
                    .for_each(|inst| inst.map_regs(|reg| assignment[reg].unwrap_or(reg)));
                for block in &mut func.blocks {
                    block.insts.retain(|inst| inst.as_copy().is_none_or(|(to, from)| to != from));
                }
                return Ok(());
            }
            Err(failed) => {
                if let Some(&stuck) = failed.iter().find(|&&reg| spiller.is_minimal(reg)) {
                    return Err(out_of_registers(func, stuck));
                }
                if !(std::mem::take(&mut may_relax) && relax::relax(func, &liveness, &failed)) {
                    spiller.split(func, &liveness, &failed);
                }
            }
        }
    }
}

fn out_of_registers(func: &MachineFunction, stuck: heliac_machine::Reg) -> Error {
    let mut users =
        func.insts().filter(|inst| inst.uses().chain(inst.defs()).any(|reg| reg == stuck));
    match users.find_map(|inst| func.asm_block(inst)) {
        Some(asm) => {
            Error::invalid("inline assembly needs more registers than there are", asm.origin)
        }
        None => Error::Internal { pass: "allocate", message: format!("no register for {stuck}") },
    }
}
