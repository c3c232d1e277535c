//! Orders the instructions of each block so that the core's units overlap.
//!
//! A beam search builds an order, and in a hot block a random walk improves it. Both run the timing
//! model, across the back edge of a loop. Before allocation an order is also charged for each
//! register that it needs beyond those there are, so a stall is not traded for a spill.

mod beam;
mod modulo;
mod node;
mod pressure;
mod region;
mod search;
mod simulate;

pub(crate) use modulo::schedule_loops;
pub(crate) use search::Effort;
pub(crate) use simulate::Timeline;

use crate::allocate::liveness::{AFTER, Liveness};
use heliac_ir::{Id, Value};
use heliac_machine::{BlockId, Inst, LoopId, MachineFunction, Opcode, Predecessors, Reg, Traits};
use pressure::{Budget, Pressure, SCRATCH_SINGLES};
use region::{Region, Set};
use search::{Dice, Search};
use std::ops::Range;

/// How many instructions of the blocks before and after it a block is timed with.
const NEIGHBOURS: (usize, usize) = (2, 5);
/// Longer stretches are scheduled in pieces.
const LONGEST_REGION: usize = Set::BITS as usize - NEIGHBOURS.0 - NEIGHBOURS.1;

pub(crate) struct Settings<'a> {
    /// Whether two accesses of the middle IR may touch the same byte.
    pub may_alias: &'a dyn Fn(Value, Value) -> bool,
    /// Whether they never do, in any two iterations.
    pub are_always_apart: &'a dyn Fn(Value, Value) -> bool,
    /// Loops may be pipelined, which copies their bodies.
    pub may_grow: bool,
    /// For the hottest blocks.
    pub effort: Effort,
}

impl Settings<'_> {
    /// Runs `with` on the settings for a block of `holder`. A pipelined body mixes iterations, so
    /// what holds within one says nothing there.
    fn in_loop<T>(
        &self,
        func: &MachineFunction,
        holder: Option<LoopId>,
        with: impl FnOnce(&Settings<'_>) -> T,
    ) -> T {
        let across_iterations = |a, b| !(self.are_always_apart)(a, b);
        let mixed = Settings { may_alias: &across_iterations, ..*self };
        with(if holder.is_some_and(|holder| func[holder].is_pipelined) { &mixed } else { self })
    }
}

/// Whether nothing may move across an instruction.
fn is_boundary(inst: &Inst, is_allocated: bool) -> bool {
    let is_fixed = |reg: Reg| !reg.is_virtual() && reg != Reg::SP;
    inst.is(Traits::TERMINATOR | Traits::CALL | Traits::ASSEMBLY)
        || (inst.is(Traits::EFFECTS) && inst.op != Opcode::Barrier)
        || inst.op == Opcode::Phi
        || inst.defs().any(|reg| reg == Reg::SP)
        || (!is_allocated && inst.uses().chain(inst.defs()).any(is_fixed))
}

/// Each stretch of a block between the instructions that stay where they are.
fn stretches(insts: &[Inst], is_allocated: bool) -> Vec<Range<usize>> {
    let (mut found, mut start) = (Vec::new(), 0);
    for (end, inst) in insts.iter().enumerate() {
        let is_boundary = is_boundary(inst, is_allocated);
        if is_boundary || end - start == LONGEST_REGION {
            found.extend((end > start).then_some(start..end));
            start = end + usize::from(is_boundary);
        }
    }
    found
}

/// For each instruction of the function, the S registers that are live after it.
fn live_singles(func: &MachineFunction, liveness: &Liveness) -> Vec<i32> {
    let mut counts = vec![0; func.insts().count() + 1];
    for reg in (Reg::FIRST_VIRTUAL..func.reg_count()).map(Reg::from_index) {
        if let (pressure::FLOAT_POOL, size) = pressure::footprint(func.bank(reg)) {
            for &(start, end) in &liveness.lives[reg].ranges.0 {
                counts[start as usize / 4] += size;
                counts[end as usize / 4] -= size;
            }
        }
    }
    (1..counts.len()).for_each(|at| counts[at] += counts[at - 1]);
    counts
}

/// Schedules virtual registers, hottest blocks first, as those decide how many must be saved.
pub(crate) fn schedule_virtual(func: &mut MachineFunction, settings: &Settings<'_>) {
    let (liveness, scheduler) = (Liveness::new(func), Scheduler::new(func, settings));
    let singles = live_singles(func, &liveness);
    let mut blocks = func.order.clone();
    blocks.sort_by(|&a, &b| func[b].frequency.total_cmp(&func[a].frequency));
    let mut paid = SCRATCH_SINGLES;
    for block in blocks {
        let (first, last) = liveness.spans[block];
        let singles = &singles[first as usize / 4..last as usize / 4];
        if func[block].is_scheduled {
            paid = singles.iter().copied().fold(paid, i32::max);
            continue;
        }
        let effort = scheduler.effort_for(func, block);
        for range in stretches(&func[block].insts, false) {
            let end = first + 4 * (range.end as u32 - 1) + AFTER;
            let outlives = |reg: Reg| liveness.lives[reg].ranges.contains(end);
            let stretch = scheduler.stretch(func, block, range.clone(), effort);
            let budget = Budget::of(func, block, paid);
            let mut pressure = Pressure::new(func, &stretch.insts, stretch.own(), outlives, budget);
            let passing = pressure.leave_room(singles[range.end - 1], stretch.repeats);
            let (order, pressure) = scheduler.best_order(func, &stretch, Some(pressure), effort);
            let most = pressure.map_or(0, |pressure| pressure.after(&order).most_singles());
            paid = paid.max(passing + most);
            stretch.put_back(func, &order);
        }
    }
}

pub(crate) fn schedule_allocated(func: &mut MachineFunction, settings: &Settings<'_>) {
    let scheduler = Scheduler::new(func, settings);
    for block in func.order.clone() {
        let mut effort = scheduler.effort_for(func, block);
        // With the registers fixed there is little choice, except in where spills go.
        if func[block].insts.iter().all(|inst| func.spill_slot(inst).is_none()) {
            (effort.width, effort.steps) = (effort.width.div_ceil(2), effort.steps / 8);
        }
        for range in stretches(&func[block].insts, true) {
            if range.len() == 1 {
                continue;
            }
            let stretch = scheduler.stretch(func, block, range, effort);
            let (order, _) = scheduler.best_order(func, &stretch, None, effort);
            stretch.put_back(func, &order);
        }
    }
}

/// Some instructions of a block, between those that are likely to run before and after them.
struct Stretch {
    block: BlockId,
    range: Range<usize>,
    insts: Vec<Inst>,
    /// How many come before its own.
    lead: usize,
    /// It is the whole body of a loop.
    repeats: bool,
}

impl Stretch {
    fn own(&self) -> Range<usize> {
        self.lead..self.lead + self.range.len()
    }

    fn put_back(mut self, func: &mut MachineFunction, order: &[usize]) {
        let own = &order[self.own()];
        for (slot, &node) in func[self.block].insts[self.range].iter_mut().zip(own) {
            std::mem::swap(slot, &mut self.insts[node]);
        }
    }
}

struct Scheduler<'a> {
    settings: &'a Settings<'a>,
    predecessors: Predecessors,
    hottest: f32,
}

impl<'a> Scheduler<'a> {
    fn new(func: &MachineFunction, settings: &'a Settings<'a>) -> Self {
        let hottest = func.order.iter().map(|&block| func[block].frequency).fold(0.0, f32::max);
        Self { settings, predecessors: func.predecessors(), hottest }
    }

    /// The share of the effort that a block is worth.
    fn effort_for(&self, func: &MachineFunction, block: BlockId) -> Effort {
        let has_vectors = || func[block].insts.iter().any(|inst| inst.is(Traits::PREDICABLE));
        let (is_warm, most) = (func[block].frequency * 200.0 >= self.hottest, self.settings.effort);
        match func[block].in_loop {
            Some(_) if is_warm && func[block].successors().any(|next| next == block) => most,
            _ if is_warm && has_vectors() => Effort { steps: most.steps / 2, ..most },
            Some(_) if is_warm => Effort { width: most.width / 2, steps: most.steps / 16, ..most },
            _ => Effort { width: most.width.div_ceil(8), steps: 0, ..most },
        }
    }

    fn stretch(
        &self,
        func: &MachineFunction,
        block: BlockId,
        range: Range<usize>,
        effort: Effort,
    ) -> Stretch {
        let own = &func[block].insts;
        let (starts, ends) = (range.start == 0, range.end + 1 == own.len());
        let repeats = starts && ends && func[block].successors().any(|next| next == block);
        let has_neighbours = !repeats && effort.width > 1;
        let mut insts = Vec::with_capacity(range.len() + NEIGHBOURS.0 + NEIGHBOURS.1);
        if let ([only], true) = (&self.predecessors[block.index()][..], starts && has_neighbours) {
            let earlier = &func[*only].insts;
            insts.extend_from_slice(&earlier[earlier.len().saturating_sub(NEIGHBOURS.0)..]);
        }
        let lead = insts.len();
        insts.extend_from_slice(&own[range.clone()]);
        if ends && has_neighbours {
            let by_frequency =
                |a: &BlockId, b: &BlockId| func[*a].frequency.total_cmp(&func[*b].frequency);
            let likeliest = func[block].successors().max_by(by_frequency);
            let later = likeliest.into_iter().flat_map(|next| &func[next].insts);
            insts.extend(own.last().into_iter().chain(later).take(NEIGHBOURS.1).cloned());
        }
        Stretch { block, range, insts, lead, repeats }
    }

    /// The best order found, in which the neighbours stay where they are.
    fn best_order(
        &self,
        func: &MachineFunction,
        stretch: &Stretch,
        pressure: Option<Pressure>,
        effort: Effort,
    ) -> (Vec<usize>, Option<Pressure>) {
        let (own, order) = (stretch.own(), (0..stretch.insts.len()).collect::<Vec<_>>());
        if own.len() < 2 {
            return (order, pressure);
        }
        let nodes = node::nodes(func, &stretch.insts, stretch.repeats);
        let mut region = Region::new(&nodes, Vec::new(), stretch.repeats, pressure);
        // Many stretches are as good as they can be, which shows without their dependences.
        let search = Search::new(&region, order, &|_| true);
        let (mut order, is_ideal) = (search.order, search.price.is_ideal);
        let origin = stretch.insts[own.start].origin();
        if !is_ideal && func.decisions.allow("scheduled a region", origin) {
            let among_own = self.settings.in_loop(func, func[stretch.block].in_loop, |settings| {
                region::dependences(func, &stretch.insts[own.clone()], settings)
            });
            let all_before = |node: usize| (1 << node) - 1;
            let before = |node: usize| match own.contains(&node) {
                true => among_own[node - own.start] << own.start | all_before(own.start),
                false => all_before(node),
            };
            let before = (0..nodes.len()).map(before).collect();
            region = Region::new(&nodes, before, stretch.repeats, region.pressure);
            let mut search = Search::new(&region, order, &|_| true);
            search.build(effort.width);
            search.walk(effort.steps, &mut Dice::default());
            order = search.order;
        }
        (order, region.pressure)
    }
}

/// When each instruction of an allocated block starts, in the steady state if the block is a loop.
pub(crate) fn timeline(func: &MachineFunction, block: BlockId) -> Timeline {
    let repeats = func[block].successors().any(|next| next == block);
    simulate::timeline(&node::nodes(func, &func[block].insts, repeats), repeats)
}
