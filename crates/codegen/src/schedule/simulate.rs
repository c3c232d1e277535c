//! Runs an order of instructions through the timing model, and counts its live registers.

use super::region::{Blocking, Node, POOLS, Pressure};
use heliac_machine::{Cost, Timing, Unit};

/// The state of the core between two instructions.
#[derive(Clone)]
pub(super) struct Core {
    pub now: u32,
    units: [u32; Unit::ALL.len()],
    ready: Vec<u32>,
    /// Whether a store can take each result a cycle before it is ready.
    is_forwarded: Vec<bool>,
    /// The IT or VPT block that is open, and how many more instructions it takes.
    open: (Blocking, u8),
    /// The cycle in which a load would meet the last vector store on its way to memory.
    store_commits: Option<u32>,
    /// How many loads have. Such a load stalls only if both use the same bank of memory.
    pub hazards: u32,
}

impl Core {
    pub fn new(resources: usize) -> Self {
        Self {
            now: 0,
            units: [0; 4],
            ready: vec![0; resources],
            is_forwarded: vec![false; resources],
            open: (Blocking::None, 0),
            store_commits: None,
            hazards: 0,
        }
    }

    pub fn reset(&mut self) {
        (self.now, self.units, self.open) = (0, [0; 4], (Blocking::None, 0));
        self.store_commits = None;
        self.ready.fill(0);
        self.is_forwarded.fill(false);
    }

    fn needs_opener(&self, node: &Node) -> bool {
        matches!(node.blocking, Blocking::Conditional | Blocking::Predicated)
            && (self.open.0 != node.blocking || self.open.1 == 0)
    }

    /// The cycle in which a node would start.
    #[inline]
    pub fn start_of(&self, node: &Node) -> u32 {
        let earliest = (self.now + u32::from(self.needs_opener(node)))
            .max(self.units[node.cost.unit as usize]);
        let ready = |&read: &u16| self.ready[usize::from(read)];
        let (late, early) = node.reads.split_at(node.late_reads);
        let earliest = late.iter().fold(earliest, |start, read| {
            start.max(ready(read) - u32::from(self.is_forwarded[usize::from(*read)]))
        });
        early.iter().fold(earliest, |start, read| start.max(ready(read)))
    }

    #[inline]
    pub fn issue(&mut self, node: &Node) -> u32 {
        let start = self.start_of(node);
        self.open = match node.blocking {
            Blocking::None => (Blocking::None, 0),
            Blocking::Compare => (Blocking::Predicated, 4),
            kind if self.needs_opener(node) => (kind, 3),
            kind => (kind, self.open.1 - 1),
        };
        match node.timing {
            Timing::VectorStore => self.store_commits = Some(start + u32::from(node.cost.busy)),
            Timing::VectorLoad => self.hazards += u32::from(self.store_commits == Some(start)),
            _ => {}
        }
        self.now = start + u32::from(node.cost.issue);
        self.units[node.cost.unit as usize] = start + u32::from(node.cost.busy);
        for &(written, latency) in &node.writes {
            self.ready[usize::from(written)] = start + u32::from(latency);
            self.is_forwarded[usize::from(written)] = latency == 2;
        }
        start
    }

    /// The cycles that an order takes: from the start, or from one pass to the next if it repeats.
    pub fn cycles(&mut self, nodes: &[Node], order: &[usize], repeats: bool) -> u32 {
        self.reset();
        let mut begun = 0;
        for _ in 0..1 + u8::from(repeats) {
            (begun, self.hazards) = (self.now, 0);
            order.iter().for_each(|&node| _ = self.issue(&nodes[node]));
            self.open = (Blocking::None, 0);
        }
        self.now - begun
    }
}

/// How many registers of each pool are free, as nodes are run.
pub(super) struct Registers<'a> {
    pressure: &'a Pressure,
    readers: Vec<u16>,
    pub free: [i32; POOLS],
}

impl<'a> Registers<'a> {
    pub fn new(pressure: &'a Pressure) -> Self {
        let mut registers = Self { pressure, readers: Vec::new(), free: pressure.free };
        registers.reset();
        registers
    }

    pub fn reset(&mut self) {
        self.readers.clear();
        self.readers.extend(self.pressure.values.iter().map(|value| value.readers));
        self.free = self.pressure.free;
    }

    /// What would be free while a node runs, and after it.
    pub fn around(&self, node: usize) -> ([i32; POOLS], [i32; POOLS]) {
        let (mut during, mut after) = (self.free, self.free);
        let Some(traffic) = self.pressure.traffic.get(node) else { return (during, after) };
        for (place, &read) in traffic.reads.iter().enumerate() {
            let value = &self.pressure.values[usize::from(read)];
            let so_far = traffic.reads[..=place].iter().filter(|&&other| other == read).count();
            if usize::from(self.readers[usize::from(read)]) == so_far {
                after[value.pool] += value.size;
                during[value.pool] += if traffic.is_early { 0 } else { value.size };
            }
        }
        for value in
            traffic.writes.iter().map(|&written| &self.pressure.values[usize::from(written)])
        {
            during[value.pool] -= value.size;
            after[value.pool] -= if value.readers == 0 { 0 } else { value.size };
        }
        (during, after)
    }

    /// Runs a node, and gives what was free while it ran.
    pub fn run(&mut self, node: usize) -> [i32; POOLS] {
        let during;
        (during, self.free) = self.around(node);
        for &read in self.pressure.traffic.get(node).map_or(&[][..], |traffic| &traffic.reads) {
            self.readers[usize::from(read)] -= 1;
        }
        during
    }
}

/// When each instruction of a block starts, and what it takes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timeline {
    pub cycles: u32,
    /// For each instruction, its first cycle and its cost.
    pub starts: Vec<(u32, Cost)>,
}

pub(super) fn timeline(nodes: &[Node], repeats: bool) -> Timeline {
    let mut core = Core::new(heliac_machine::UNIT_COUNT);
    for node in nodes.iter().filter(|_| repeats) {
        core.issue(node);
    }
    let begun = core.now;
    let starts = nodes.iter().map(|node| (core.issue(node) - begun, node.cost)).collect();
    Timeline { cycles: core.now - begun, starts }
}
