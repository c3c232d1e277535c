//! Moves integer arithmetic down to the paths that need it.
//!
//! ```text
//! a = lsr x, 8; beq out; use a     =>     beq out; a = lsr x, 8; use a
//! ```
//!
//! Selection folds an instruction into some of its users, and may leave it for a rare one. It stays
//! in its loop, and moves only if that makes no more registers live.

use super::share::is_pure;
use heliac_ir::Table;
use heliac_machine::{Bank, BlockId, Inst, MachineFunction, Opcode, Reg, Traits};
use smallvec::SmallVec;

/// The block that it moves to must run less often than this share of its own.
const RARER: f32 = 0.85;
/// Bounds the work for one register.
const MOST_USES: usize = 12;

#[derive(Default)]
struct Flow {
    /// Each block's place in the order, in which a dominator comes first.
    places: Table<BlockId, usize>,
    /// Where each register is made, unless it is a constant.
    homes: Table<Reg, Option<BlockId>>,
    /// The block of each use. A phi's is the one that the value comes from.
    uses: Table<Reg, SmallVec<[BlockId; 2]>>,
}

impl Flow {
    fn new(func: &MachineFunction) -> Self {
        let mut flow = Self::default();
        for (place, &block) in func.order.iter().enumerate() {
            flow.places[block] = place;
            for inst in &func[block].insts {
                inst.defs()
                    .for_each(|reg| flow.homes[reg] = (!inst.is_constant()).then_some(block));
                if inst.op == Opcode::Phi {
                    inst.uses()
                        .zip(inst.blocks())
                        .for_each(|(reg, from)| flow.uses[reg].push(from));
                } else {
                    inst.uses().for_each(|reg| flow.uses[reg].push(block));
                }
            }
        }
        flow
    }

    fn common_dominator(&self, func: &MachineFunction, a: BlockId, b: BlockId) -> Option<BlockId> {
        let mut pair = [a, b];
        while pair[0] != pair[1] {
            let later = usize::from(self.places[pair[1]] > self.places[pair[0]]);
            pair[later] = func[pair[later]].dominator?;
        }
        Some(pair[0])
    }

    /// The rarer block that an instruction of `home` is better in.
    fn destination(&self, func: &MachineFunction, home: BlockId, inst: &Inst) -> Option<BlockId> {
        let (result, None) = (inst.defs().next()?, inst.defs().nth(1)) else { return None };
        let (&first, others) = self.uses[result].split_first()?;
        if others.len() >= MOST_USES || self.uses[result].contains(&home) {
            return None;
        }
        let needed = others.iter().try_fold(first, |a, &b| self.common_dominator(func, a, b))?;
        let holder = func[home].in_loop;
        let above = std::iter::successors(Some(needed), |&block| func[block].dominator);
        let target = above.take_while(|&block| block != home).find(|&block| {
            func[block].in_loop == holder
                && func[block].frequency < RARER * func[home].frequency
                && !func[block].terminator().is(Traits::CALL | Traits::ASSEMBLY)
        })?;
        let is_live_anyway = |reg: Reg| {
            let is_below =
                |&user: &BlockId| self.common_dominator(func, user, target) == Some(target);
            let is_invariant =
                |made| holder.is_some_and(|holder| !func.loop_contains(holder, made));
            self.homes[reg].is_none_or(is_invariant)
                || self.uses[reg].iter().rev().take(MOST_USES).any(is_below)
        };
        let mut lengthened = inst.uses().filter(|&reg| !is_live_anyway(reg));
        let only = lengthened.next();
        lengthened.all(|reg| Some(reg) == only).then_some(target)
    }
}

pub(super) fn is_integer_arithmetic(func: &MachineFunction, inst: &Inst) -> bool {
    is_pure(inst)
        && !inst.is_constant()
        && !inst.is(Traits::PSEUDO)
        && inst.uses().chain(inst.defs()).all(|reg| func.bank(reg) == Bank::Core)
}

pub(crate) fn sink_to_users(func: &mut MachineFunction) {
    let mut flow = Flow::new(func);
    for home in func.order.clone().into_iter().rev() {
        for at in (0..func[home].insts.len()).rev() {
            let inst = &func[home].insts[at];
            if is_integer_arithmetic(func, inst)
                && let Some(target) = flow.destination(func, home, inst)
                && func.decisions.allow("sank an instruction", inst.origin())
            {
                let inst = func[home].insts.remove(at);
                for reg in inst.uses() {
                    let moved = flow.uses[reg].iter_mut().find(|user| **user == home);
                    *moved.expect("each use is listed") = target;
                }
                let (phis, insts) = (func[target].phi_count(), &mut func[target].insts);
                let reads = |&at: &usize| insts[at].uses().any(|reg| reg == inst.reg(0));
                let place = (phis..insts.len()).find(reads).unwrap_or(insts.len() - 1);
                insts.insert(place, inst);
            }
        }
    }
}
