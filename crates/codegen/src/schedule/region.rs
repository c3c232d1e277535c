//! A stretch of one block, as a graph of what must come before what.

use super::Settings;
use crate::allocate::liveness::{AFTER, Liveness};
use heliac_machine::{
    Bank, BlockId, Cost, FLAGS_UNIT, Guard, Inst, MachineFunction, Memory, Mods, Opcode, Pipeline,
    Reg, Timing, Traits, UNIT_COUNT, each_unit,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// The kinds of register that run out separately: core, floating point, and the predicate.
pub(super) const POOLS: usize = 3;

/// How an instruction takes part in IT and VPT blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blocking {
    None,
    Conditional,
    Predicated,
    /// A vector compare, which can open a VPT block itself.
    Compare,
}

pub(super) struct Node {
    pub cost: Cost,
    pub timing: Timing,
    pub blocking: Blocking,
    /// Physical units, then the virtual registers of the region.
    pub reads: SmallVec<[u16; 8]>,
    /// How many of those, from the first, it stores.
    pub late_reads: usize,
    /// Each with its latency.
    pub writes: SmallVec<[(u16, u8); 4]>,
}

/// One value of a virtual register, from its definition or from the region's start.
pub(super) struct Value {
    pub pool: usize,
    /// In core registers, or in S registers.
    pub size: i32,
    /// How many nodes read it; one more if it outlives the region.
    pub readers: u16,
}

/// What a node does to the number of live registers.
#[derive(Clone, Default)]
pub(super) struct Traffic {
    pub reads: SmallVec<[u16; 4]>,
    pub writes: SmallVec<[u16; 2]>,
    /// Its results cannot take the place of its sources.
    pub is_early: bool,
}

#[derive(Default)]
pub(super) struct Pressure {
    pub values: Vec<Value>,
    pub traffic: Vec<Traffic>,
    /// What is free when the region starts.
    pub free: [i32; POOLS],
}

pub(super) struct Region {
    pub nodes: Vec<Node>,
    pub resources: usize,
    /// For each node, the earlier ones that it must follow, and the later ones that follow it.
    pub before: Vec<SmallVec<[u16; 6]>>,
    pub after: Vec<SmallVec<[u16; 6]>>,
    /// The region is the whole body of a loop.
    pub repeats: bool,
    /// Empty once registers are allocated.
    pub pressure: Pressure,
}

/// The nodes of some instructions, and how many resources they number.
pub(super) fn nodes(
    func: &MachineFunction,
    insts: &[Inst],
    pipeline: &Pipeline,
) -> (Vec<Node>, usize) {
    let mut numbers: FxHashMap<Reg, u16> = FxHashMap::default();
    let mut number = |reg: Reg| {
        let next = (UNIT_COUNT + numbers.len()) as u16;
        *numbers.entry(reg).or_insert(next)
    };
    let node = |inst: &Inst| {
        let mut cost = pipeline.cost(inst);
        if matches!(inst.op, Opcode::Copy) && func.bank(inst.reg(0)) == Bank::Vector {
            cost = pipeline.cost(&Inst::new(Opcode::Vmov, &inst.operands));
        }
        let base = inst.base_index().filter(|_| inst.writes_back()).map(|at| inst.reg(at));
        let base = base.filter(|&base| func.bank(base) == Bank::Core);
        let quick = base.map_or(0, Reg::units) | FLAGS_UNIT;
        let latency = |is_quick: bool| if is_quick { cost.issue } else { cost.latency };
        let mut reads: SmallVec<[u16; 8]> =
            each_unit(inst.units_read()).map(|unit| unit as u16).collect();
        reads.extend(inst.uses().filter(|reg| reg.is_virtual()).map(&mut number));
        // A result of two cycles is forwarded to a store of a whole vector.
        let stored = matches!(inst.op, Opcode::Vstr | Opcode::VstrNarrow).then(|| inst.reg(0));
        let stored_number = stored.filter(|reg| reg.is_virtual()).map(&mut number);
        let is_late = |&read: &u16| {
            Some(read) == stored_number
                || stored.is_some_and(|reg| read < 64 && reg.units() >> read & 1 != 0)
        };
        reads.sort_by_key(|read| !is_late(read));
        let late_reads = reads.iter().filter(|read| is_late(read)).count();
        let units = each_unit(inst.units_written())
            .map(|unit| (unit as u16, latency(quick >> unit & 1 != 0)));
        let virtuals = inst
            .defs()
            .filter(|reg| reg.is_virtual())
            .map(|reg| (number(reg), latency(Some(reg) == base)));
        let blocking = match inst.guard {
            Guard::If(_) => Blocking::Conditional,
            Guard::Lanes(_) => Blocking::Predicated,
            Guard::Always if inst.op == Opcode::Vcmp => Blocking::Compare,
            Guard::Always => Blocking::None,
        };
        Node {
            cost,
            timing: inst.op.row().timing,
            blocking,
            reads,
            late_reads,
            writes: units.chain(virtuals).collect(),
        }
    };
    (insts.iter().map(node).collect(), UNIT_COUNT + numbers.len())
}

pub(super) fn must_stay_ordered(first: &Inst, second: &Inst, settings: &Settings<'_>) -> bool {
    let slot = |inst: &Inst| match (inst.op, inst.memory) {
        (Opcode::Spill | Opcode::Reload, _) => Some(inst.operands[1]),
        (_, Memory::Private(slot)) => Some(heliac_machine::Operand::Slot(slot)),
        _ => None,
    };
    let has_store = first.is(Traits::STORE) || second.is(Traits::STORE);
    match (slot(first), slot(second), first.memory, second.memory) {
        (Some(a), Some(b), ..) => a == b && has_store,
        (Some(_), ..) | (_, Some(_), ..) => false,
        _ if first.has(Mods::VOLATILE) && second.has(Mods::VOLATILE) => true,
        (_, _, Memory::Of(a), Memory::Of(b)) => has_store && (a == b || (settings.may_alias)(a, b)),
        _ => has_store,
    }
}

impl Region {
    pub fn new(
        func: &MachineFunction,
        block: BlockId,
        range: Range<usize>,
        settings: &Settings<'_>,
        liveness: Option<&Liveness>,
    ) -> Self {
        let insts = &func[block].insts[range.clone()];
        let (nodes, resources) = nodes(func, insts, &Pipeline::of(func.subtarget.core));
        let is_whole = insts.len() + 1 == func[block].insts.len();
        let mut region = Self {
            before: vec![SmallVec::new(); nodes.len()],
            after: vec![SmallVec::new(); nodes.len()],
            nodes,
            resources,
            repeats: is_whole && func[block].successors().any(|next| next == block),
            pressure: liveness
                .map(|liveness| pressure(func, block, range, liveness))
                .unwrap_or_default(),
        };
        region.order_registers();
        let accesses: Vec<usize> =
            (0..insts.len()).filter(|&at| insts[at].is(Traits::LOAD | Traits::STORE)).collect();
        for (count, &later) in accesses.iter().enumerate() {
            for &earlier in &accesses[..count] {
                if must_stay_ordered(&insts[earlier], &insts[later], settings) {
                    region.link(earlier, later);
                }
            }
        }
        region
    }

    fn link(&mut self, earlier: usize, later: usize) {
        if earlier != later && !self.before[later].contains(&(earlier as u16)) {
            self.before[later].push(earlier as u16);
            self.after[earlier].push(later as u16);
        }
    }

    fn order_registers(&mut self) {
        let mut writer: Vec<Option<usize>> = vec![None; self.resources];
        let mut readers: Vec<Vec<usize>> = vec![Vec::new(); self.resources];
        for node in 0..self.nodes.len() {
            for resource in self.nodes[node].reads.clone().into_iter().map(usize::from) {
                writer[resource].into_iter().for_each(|earlier| self.link(earlier, node));
                readers[resource].push(node);
            }
            for (resource, _) in self.nodes[node].writes.clone() {
                let resource = usize::from(resource);
                let earlier = readers[resource].drain(..).chain(writer[resource].replace(node));
                earlier.for_each(|earlier| self.link(earlier, node));
            }
        }
    }
}

/// The core registers, S registers and predicates that a block has for its values.
pub(super) fn pool_limits(func: &MachineFunction, block: BlockId) -> [i32; POOLS] {
    let reserved = (func.reserved & 0xffff).count_ones() as i32;
    [14 - i32::from(func.in_hardware_loop(block)) - reserved, 32, 1]
}

fn pressure(
    func: &MachineFunction,
    block: BlockId,
    range: Range<usize>,
    liveness: &Liveness,
) -> Pressure {
    let mut pressure = Pressure { free: pool_limits(func, block), ..Pressure::default() };
    let mut current: FxHashMap<Reg, u16> = FxHashMap::default();
    let new_value = |values: &mut Vec<Value>, reg: Reg| {
        let (pool, size) = match func.bank(reg) {
            Bank::Core => (0, 1),
            Bank::Predicate => (2, 1),
            bank => (1, bank.bytes() as i32 / 4),
        };
        values.push(Value { pool, size, readers: 0 });
        values.len() as u16 - 1
    };
    for inst in &func[block].insts[range.clone()] {
        let mut traffic = Traffic::default();
        for reg in inst.uses().filter(|reg| reg.is_virtual()) {
            let value = *current.entry(reg).or_insert_with(|| {
                let value = new_value(&mut pressure.values, reg);
                let Value { pool, size, .. } = pressure.values[usize::from(value)];
                pressure.free[pool] -= size;
                value
            });
            pressure.values[usize::from(value)].readers += 1;
            traffic.reads.push(value);
        }
        for reg in inst.defs().filter(|reg| reg.is_virtual()) {
            traffic.writes.push(new_value(&mut pressure.values, reg));
            current.extend(traffic.writes.last().map(|&value| (reg, value)));
        }
        traffic.is_early = inst.operands.first().is_some_and(|first| !first.is_tied())
            && func.constraint(inst, 0).1;
        pressure.traffic.push(traffic);
    }
    let end = liveness.spans[block].0 + 4 * (range.end as u32 - 1) + AFTER;
    for (reg, value) in current {
        pressure.values[usize::from(value)].readers +=
            u16::from(liveness.lives[reg].ranges.contains(end));
    }
    pressure
}
