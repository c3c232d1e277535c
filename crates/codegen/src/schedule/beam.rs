//! Builds orders from the front, keeping the most promising few beginnings at each length.
//!
//! A beginning is judged by the fewest cycles that any way to finish it can take, and by what its
//! registers cost. With a width of one this is a list scheduler.

use super::pressure::Usage;
use super::region::{Region, Set, members};
use super::search::{CYCLE, doubts};
use super::simulate::{BEGINNING, Core};
use heliac_machine::{Demand, Unit};
use smallvec::SmallVec;

/// Of the instructions that could go next, only so many of the earliest are tried.
const CHOICES: usize = 12;

#[derive(Clone, Copy)]
struct Beginning {
    core: Core,
    usage: Usage,
    /// The nodes that are still to run, and what they ask of the core.
    left: Set,
    demand: Demand,
    /// When each unit was first used; 0 if it has not been.
    first_use: [u32; Unit::ALL.len()],
    /// The fewest cycles that a pass can take, for what the next one waits for.
    recurrence: u32,
    /// How far its nodes are from their places in the first order.
    disorder: u32,
    /// The beginning that it extends, the node that it adds, and when that starts.
    parent: usize,
    node: usize,
    start: u32,
}

struct Beam<'a> {
    region: &'a Region<'a>,
    /// The place of each node in the first order.
    places: Vec<usize>,
    /// The nodes, each with the cycles from its start to the end, the longest first.
    chains: Vec<(u32, usize)>,
    /// For each node, those that wait for it in the next pass, and for how long.
    carried: Vec<SmallVec<[(usize, u32); 2]>>,
}

impl Beam<'_> {
    fn extend(&self, from: &Beginning, parent: usize, node: usize, starts: &[u32]) -> Beginning {
        let cost = self.region.nodes[node].cost;
        let mut next = Beginning { parent, node, left: from.left & !(1 << node), ..*from };
        next.start = next.core.issue(&self.region.nodes[node], starts);
        next.demand = from.demand.with(cost, -1);
        if next.first_use[cost.unit as usize] == 0 {
            next.first_use[cost.unit as usize] = next.start;
        }
        for &(reader, wait) in self.carried[node].iter().filter(|at| from.left >> at.0 & 1 == 0) {
            next.recurrence = next.recurrence.max(next.start + wait - starts[reader]);
        }
        if let Some(pressure) = &self.region.pressure {
            pressure.run(&mut next.usage, node, next.left);
        }
        next
    }

    /// The least that a beginning can come to, then what decides between equal ones.
    fn promise(&self, beginning: &Beginning, longest_chain: u32) -> u64 {
        let Beginning { core, demand, usage, .. } = beginning;
        let mut cycles = core.now - BEGINNING + demand.issue().max(longest_chain);
        cycles = cycles.max(beginning.recurrence);
        let mut load = 0;
        for unit in [Unit::LoadStore, Unit::VectorInteger, Unit::Multiply] {
            let (busy, first) = (demand.busy(unit), beginning.first_use[unit as usize]);
            let free = core.units[unit as usize];
            let ends = if busy == 0 { free } else { free.max(core.now) + busy };
            // In a loop, a unit is wanted again one pass after its first use.
            let needed = match (self.region.repeats, first) {
                (true, 0) => busy,
                (true, _) => ends - first,
                (false, _) => (ends - BEGINNING).saturating_sub(1),
            };
            cycles = cycles.max(needed);
            load += busy * busy;
        }
        let registers = self.region.pressure.as_ref().map_or(0, |pressure| pressure.price(usage));
        let price = cycles * CYCLE + doubts(core) + registers;
        let crowding = (usage.live[1] - 20).max(0).pow(2) + 16 * (usage.live[0] - 10).max(0).pow(2);
        let tie = 64 * (core.now - BEGINNING)
            + 16 * load / (1 + demand.issue())
            + crowding as u32
            + 2 * beginning.disorder;
        u64::from(price) << 32 | u64::from(tie)
    }
}

/// For each node, the fewest cycles from its start to the end of the region.
fn chains(region: &Region<'_>, order: &[usize]) -> Vec<(u32, usize)> {
    let mut lengths = vec![0; order.len()];
    for &node in order.iter().rev() {
        for &(input, wait) in &region.nodes[node].inputs {
            if region.before[node] >> input & 1 == 1 {
                lengths[input as usize] = (lengths[node] + wait).max(lengths[input as usize]);
            }
        }
        for earlier in members(region.before[node]) {
            let costs = [earlier, node].map(|node| region.nodes[node].cost);
            let may_pair = costs[0].pairing.leads(costs[1].pairing);
            let step = if may_pair { 0 } else { u32::from(costs[0].issue) };
            lengths[earlier] = lengths[earlier].max(lengths[node] + step);
        }
    }
    let mut chains: Vec<(u32, usize)> = lengths.into_iter().zip(0..).collect();
    chains.sort_unstable_by(|a, b| b.cmp(a));
    chains
}

/// Up to `width` whole orders, the most promising first. `first` is any legal one.
pub(super) fn orders(region: &Region<'_>, first: &[usize], width: usize) -> Vec<Vec<usize>> {
    let count = first.len();
    let (places, carried) = (vec![0; count], vec![SmallVec::new(); count]);
    let mut beam = Beam { region, places, chains: chains(region, first), carried };
    first.iter().enumerate().for_each(|(place, &node)| beam.places[node] = place);
    for (reader, node) in region.nodes.iter().enumerate().filter(|_| region.repeats) {
        for &(input, wait) in &node.inputs {
            if beam.places[input as usize] > beam.places[reader] {
                beam.carried[input as usize].push((reader, wait));
            }
        }
    }
    let empty = Beginning {
        core: Core::IDLE,
        usage: region.pressure.as_ref().map(|pressure| pressure.at_start()).unwrap_or_default(),
        left: Set::MAX >> (Set::BITS as usize - count),
        demand: Demand::of(region.nodes.iter().map(|node| node.cost)),
        first_use: [0; Unit::ALL.len()],
        recurrence: 0,
        disorder: 0,
        parent: 0,
        node: 0,
        start: 0,
    };
    // Each beginning, and the places in the first order of the nodes that could follow it.
    let free = (0..count).filter(|&place| region.before[first[place]] == 0);
    let mut kept = vec![(empty, free.fold(0, |set: Set, place| set | 1 << place))];
    let (mut starts, mut next_starts, mut next_kept) =
        (vec![0; count], Vec::with_capacity(width * count), Vec::with_capacity(width));
    let most = width * count.min(CHOICES);
    let (mut extended, mut ranks, mut steps) =
        (Vec::with_capacity(most), Vec::with_capacity(most), Vec::with_capacity(width * count));
    let mut levels = Vec::with_capacity(count);
    for length in 0..count {
        extended.clear();
        ranks.clear();
        for (parent, (from, ready)) in kept.iter().enumerate() {
            let mut longest = beam.chains.iter().filter(|chain| from.left >> chain.1 & 1 == 1);
            let longest =
                [longest.next(), longest.next()].map(|chain| *chain.unwrap_or(&(0, count)));
            for place in members(*ready).take(CHOICES) {
                let node = first[place];
                let mut next = beam.extend(from, parent, node, &starts[parent * count..]);
                next.disorder += place.saturating_sub(length) as u32;
                let chain = longest[usize::from(longest[0].1 == node)].0;
                ranks.push((beam.promise(&next, chain), extended.len()));
                extended.push(next);
            }
        }
        ranks.sort_unstable();
        next_starts.clear();
        levels.push(steps.len());
        for next in ranks.iter().map(|&(_, at)| &extended[at]) {
            // Of those that have run the same nodes and leave the same unit busy, one is enough.
            let unit = |beginning: &Beginning| region.nodes[beginning.node].cost.unit;
            let is_same = |other: &Beginning| other.left == next.left && unit(other) == unit(next);
            if next_kept.iter().any(|(other, _)| is_same(other)) {
                continue;
            }
            let freed = members(region.after[next.node])
                .filter(|&later| region.before[later] & next.left == 0);
            let others = kept[next.parent].1 & !(1 << beam.places[next.node]);
            next_kept.push((*next, freed.fold(others, |set, node| set | 1 << beam.places[node])));
            let at = next_starts.len();
            next_starts.extend_from_slice(&starts[next.parent * count..][..count]);
            next_starts[at + next.node] = next.start;
            steps.push((next.parent, next.node));
            if next_kept.len() == width {
                break;
            }
        }
        std::mem::swap(&mut starts, &mut next_starts);
        std::mem::swap(&mut kept, &mut next_kept);
        next_kept.clear();
    }
    let trace = |mut at: usize| {
        let mut order = vec![0; count];
        for (slot, level) in order.iter_mut().zip(&levels).rev() {
            (at, *slot) = steps[level + at];
        }
        order
    };
    (0..kept.len()).map(trace).collect()
}
