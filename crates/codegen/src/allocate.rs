//! Register allocation.
//!
//! Phis and ties become copies, most of which coalescing removes. Then, in rounds, every virtual
//! register is offered a physical one for its whole life. One that gets none is given a home in
//! memory, or is made again if it is a constant, and is replaced by shorter pieces: one for each
//! loop that uses it, then for each run of nearby uses, then for each use. So what a hot loop needs
//! is loaded before the loop, and what it does not need is out of its way. Last, pieces
//! are joined again where registers are left over, if that proves cheaper.

mod assign;
mod checker;
mod coalesce;
mod copies;
mod early_return;
pub(crate) mod liveness;
mod relax;
mod spill;
mod splats;

pub(crate) use checker::check;
pub(crate) use coalesce::coalesce;
pub(crate) use copies::leave_ssa;
pub(crate) use early_return::split_at_early_return;
pub(crate) use splats::remake_splats;

use crate::Error;
use heliac_ir::Table;
use heliac_machine::{MachineFunction, Reg};
use liveness::Liveness;
use spill::Spiller;

/// With so many, each round goes on from the last one's assignment.
const MANY_REGISTERS: usize = 1000;

/// The bytes of all the vector registers.
const VECTOR_FILE_BYTES: u32 = 128;

type Assignment = Table<Reg, Option<Reg>>;

/// Splits registers until each has a place.
fn settle(
    func: &mut MachineFunction,
    spiller: &mut Spiller,
    mut assignment: Assignment,
    mut may_relax: bool,
) -> Result<(Assignment, Liveness), Error> {
    loop {
        let liveness = Liveness::new(func);
        let failed = assign::assign(func, &liveness, spiller, &mut assignment);
        if failed.is_empty() {
            return Ok((assignment, liveness));
        }
        if let Some(&stuck) = failed.iter().find(|&&reg| spiller.is_minimal(reg)) {
            return Err(out_of_registers(func, stuck));
        }
        if !(std::mem::take(&mut may_relax) && relax::relax(func, &liveness, &failed)) {
            let cuts = spiller.choose_cuts(func, &liveness, &assignment, &failed);
            spiller.split(func, &liveness, &cuts);
        }
        // A small function is worth a fresh start, in which the pieces can all choose.
        if func.reg_count() < MANY_REGISTERS {
            assignment = Table::default();
        }
    }
}

/// The function with pieces joined again, if it then moves values less often.
fn rejoined(
    func: &MachineFunction,
    mut spiller: Spiller,
    (first, liveness): (&Assignment, &Liveness),
) -> Option<(MachineFunction, Assignment)> {
    let overhead =
        |func, given: &Assignment| spill::overhead(func, |reg| given[reg].unwrap_or(reg));
    let mut kept = first.clone();
    let mut trial = spiller.rejoin(func, liveness, &mut kept)?;
    let (second, _) = settle(&mut trial, &mut spiller, kept, false).ok()?;
    let is_better = overhead(&trial, &second) < overhead(func, first);
    is_better.then_some((trial, second))
}

pub(crate) fn allocate(func: &mut MachineFunction, is_thorough: bool) -> Result<(), Error> {
    let mut spiller = Spiller::default();
    let (mut assignment, liveness) = settle(func, &mut spiller, Table::default(), true)?;
    // After `longjmp` a value is only sure to be in its home.
    if is_thorough
        && !func.returns_twice
        && spiller.has_split(func)
        && let Some(better) = rejoined(func, spiller, (&assignment, &liveness))
    {
        (*func, assignment) = better;
    }
    crate::finish::mark_whole_moves(func);
    func.insts_mut().for_each(|inst| inst.map_regs(|reg| assignment[reg].unwrap_or(reg)));
    for block in &mut func.blocks {
        block.insts.retain(|inst| inst.as_copy().is_none_or(|(to, from)| to != from));
    }
    Ok(())
}

fn out_of_registers(func: &MachineFunction, stuck: Reg) -> Error {
    let mut users =
        func.insts().filter(|inst| inst.uses().chain(inst.defs()).any(|reg| reg == stuck));
    match users.find_map(|inst| func.asm_block(inst)) {
        Some(asm) => {
            Error::invalid("inline assembly needs more registers than there are", asm.origin)
        }
        None => Error::Internal { pass: "allocate", message: format!("no register for {stuck}") },
    }
}
