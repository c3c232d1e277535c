//! Joins the pieces of a spilled value again, wherever a core register turned out to be free.
//!
//! Each reload, the hottest first, looks back along every path for a piece that held the value.
//! Where a path is much colder than the reload, or has no register to spare, the load moves there.
//! So a value ends up in a register in its hot blocks and in memory around them.

use super::super::liveness::{Liveness, Mention};
use super::{Edit, Scope, Spiller, Splitter, inst_of};
use heliac_ir::{Id, Table};
use heliac_machine::{Bank, BlockId, MachineFunction, Opcode, Predecessors, Reg, RegSet, Traits};
use std::collections::BTreeMap;

/// A path that is taken this much less often than the reload runs gets a load of its own.
const COLD: f32 = 0.15;
/// The new loads must together run less often than this share of the one that they replace.
const WORTHWHILE: f32 = 0.7;
/// Bound the search from one reload.
const MOST_BLOCKS: usize = 32;
const LONGEST_SPAN: u32 = 4 * 200;

/// What it takes to remove one reload.
#[derive(Default)]
struct Plan {
    pieces: Vec<Reg>,
    /// The positions at which the value then needs a register too.
    spans: Vec<(u32, u32)>,
    /// The blocks at whose end it is loaded.
    loads: Vec<BlockId>,
}

struct Joiner<'a> {
    func: &'a MachineFunction,
    liveness: &'a Liveness,
    predecessors: Predecessors,
    /// How many core registers are free at each position.
    free: Vec<i32>,
    /// For each whole value, the position of each instruction that has one of its pieces, in order.
    mentions: Table<Reg, Vec<(u32, Reg)>>,
}

fn free_registers(func: &MachineFunction, liveness: &Liveness) -> Vec<i32> {
    let usable = RegSet::CORE & RegSet::within(!func.reserved);
    let mut free = vec![0; 4 * func.insts().count() + 1];
    free[0] = usable.len() as i32;
    let virtuals = (Reg::FIRST_VIRTUAL..func.reg_count()).map(Reg::from_index);
    let held =
        virtuals.filter(|&reg| func.bank(reg) == Bank::Core).map(|reg| &liveness.lives[reg].ranges);
    for ranges in held.chain(usable.iter().map(|reg| &liveness.fixed[reg.index()])) {
        for &(start, end) in &ranges.0 {
            free[start as usize] -= 1;
            free[end as usize] += 1;
        }
    }
    (1..free.len()).for_each(|at| free[at] += free[at - 1]);
    free
}

impl Joiner<'_> {
    fn has_room(&self, (start, end): (u32, u32)) -> bool {
        end <= start + LONGEST_SPAN && (start..end).all(|at| self.free[at as usize] > 0)
    }

    /// The last piece that a block has before `end`, and the positions between the two.
    fn look_back(&self, whole: Reg, block: BlockId, end: u32) -> (Option<Reg>, (u32, u32)) {
        let (mentions, start) = (&self.mentions[whole], self.liveness.spans[block].0);
        let earlier = &mentions[..mentions.partition_point(|mention| mention.0 + 4 <= end)];
        match earlier.last().filter(|mention| mention.0 >= start) {
            Some(&(at, piece)) => {
                let ranges = &self.liveness.lives[piece].ranges;
                (Some(piece), ((at + 2..end).find(|&at| !ranges.contains(at)).unwrap_or(end), end))
            }
            None => (None, (start, end)),
        }
    }

    fn plan(&self, whole: Reg, reload: &Mention) -> Option<Plan> {
        let frequency =
            |block: BlockId| if self.func.for_size { 1.0 } else { self.func[block].frequency };
        let (mut plan, mut seen, mut cost) = (Plan::default(), Vec::new(), 0.0);
        let (piece, span) = self.look_back(whole, reload.block, reload.at + 2);
        self.has_room(span).then_some(())?;
        plan.spans.push(span);
        plan.pieces.extend(piece);
        let mut entered = Vec::from_iter(piece.is_none().then_some(reload.block));
        while let Some(block) = entered.pop() {
            let sources = &self.predecessors[block.index()];
            (!sources.is_empty() && seen.len() < MOST_BLOCKS).then_some(())?;
            for &from in sources {
                if seen.contains(&from) {
                    continue;
                }
                seen.push(from);
                let end = self.liveness.spans[from].1;
                let (piece, span) = self.look_back(whole, from, end);
                let is_cold = frequency(from) < COLD * frequency(reload.block);
                if self.has_room(span) && (piece.is_some() || !is_cold) {
                    plan.spans.push(span);
                    plan.pieces.extend(piece);
                    entered.extend(piece.is_none().then_some(from));
                    continue;
                }
                // The load's own result needs a register from just before the terminator.
                let span = (end.saturating_sub(5).max(self.liveness.spans[from].0), end);
                cost += frequency(from);
                let is_plain = !self.func[from].terminator().is(Traits::ASSEMBLY | Traits::CALL);
                (is_plain && self.has_room(span) && cost < WORTHWHILE * frequency(reload.block))
                    .then_some(())?;
                plan.spans.push(span);
                plan.loads.push(from);
            }
        }
        Some(plan)
    }
}

/// How often values are moved to and from their homes, and copied.
pub(in crate::allocate) fn overhead(func: &MachineFunction, register: impl Fn(Reg) -> Reg) -> f32 {
    let cost = |inst: &heliac_machine::Inst| match inst.op {
        Opcode::Reload => 1.3,
        Opcode::Spill => 1.0,
        Opcode::Copy => f32::from(register(inst.reg(0)) != register(inst.reg(1))),
        Opcode::MovWide => 2.0,
        _ => f32::from(inst.is_constant()),
    };
    let weight = |block: BlockId| if func.for_size { 1.0 } else { func[block].frequency };
    func.order.iter().map(|&at| weight(at) * func[at].insts.iter().map(cost).sum::<f32>()).sum()
}

impl Spiller {
    pub fn has_split(&self, func: &MachineFunction) -> bool {
        (Reg::FIRST_VIRTUAL..func.reg_count()).any(|at| self.wholes[Reg::from_index(at)].is_some())
    }

    /// The function with pieces joined, if any were. Those that grew lose their place in `assignment`.
    pub fn rejoin(
        &mut self,
        func: &MachineFunction,
        liveness: &Liveness,
        assignment: &mut Table<Reg, Option<Reg>>,
    ) -> Option<MachineFunction> {
        let (mut mentions, mut reloads) = (Table::<Reg, Vec<(u32, Reg)>>::default(), Vec::new());
        for piece in (Reg::FIRST_VIRTUAL..func.reg_count()).map(Reg::from_index) {
            let (Some(whole), Some(home)) = (self.wholes[piece], &self.homes[piece]) else {
                continue;
            };
            for mention in
                liveness.lives[piece].mentions.iter().filter(|_| func.bank(piece) == Bank::Core)
            {
                mentions[whole].push((mention.at, piece));
                if mention.writes.is_some()
                    && home.is_transfer(inst_of(func, liveness, mention), piece)
                {
                    reloads.push((*mention, piece, whole));
                }
            }
        }
        reloads.iter().for_each(|&(_, _, whole)| mentions[whole].sort());
        reloads.sort_by(|a, b| func[b.0.block].frequency.total_cmp(&func[a.0.block].frequency));
        let (predecessors, free) = (func.predecessors(), free_registers(func, liveness));
        let mut joiner = Joiner { func, liveness, predecessors, free, mentions };
        let (mut leaders, mut edits) =
            (Table::<Reg, Option<Reg>>::default(), BTreeMap::<u32, Edit>::new());
        let leader = |leaders: &Table<Reg, Option<Reg>>, piece| {
            std::iter::successors(Some(piece), |&piece| leaders[piece]).last().unwrap_or(piece)
        };
        // Pieces that operands confine are left alone, so any two of the others can be one.
        let is_free = |piece: Reg| liveness.lives[piece].allowed == RegSet::CORE;
        for (reload, piece, whole) in reloads {
            let Some(plan) = joiner.plan(whole, &reload) else { continue };
            if !is_free(piece) || !plan.pieces.iter().copied().all(is_free) {
                continue;
            }
            plan.spans
                .iter()
                .flat_map(|span| span.0..span.1)
                .for_each(|at| joiner.free[at as usize] -= 1);
            let own = leader(&leaders, piece);
            (self.scopes[own], assignment[own]) = (Scope::Run, None);
            for other in plan.pieces {
                let other = leader(&leaders, other);
                leaders[other] = (other != own).then_some(own);
            }
            edits.entry(reload.at).or_default().removed = true;
            for block in plan.loads {
                let terminator = liveness.spans[block].1 - 4;
                let load = self.homes[piece].as_ref().map(|home| home.load(piece));
                edits.entry(terminator).or_default().before.extend(load);
                let known = &mut joiner.mentions[whole];
                known.insert(known.partition_point(|at| at.0 < terminator), (terminator, piece));
            }
        }
        if edits.is_empty() {
            return None;
        }
        let mut joined = func.clone();
        Splitter { func: &mut joined, liveness, exits: Default::default(), edits }.apply();
        joined.insts_mut().for_each(|inst| inst.map_regs(|reg| leader(&leaders, reg)));
        Some(joined)
    }
}
