//! The list scheduler: at each step, the best of the instructions whose predecessors have run.

use super::region::Region;
use super::simulate::{Core, Registers};

/// What the scheduler puts first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Aim {
    /// The longest chain of latencies, among those that can start soonest.
    CriticalPath,
    /// The original order, among those that can start soonest and are at most this far ahead.
    Nearby(usize),
    /// The fewest live registers.
    Registers,
}

/// For each node, the cycles from its start to the end of the region.
fn heights(region: &Region) -> Vec<u32> {
    let mut heights = vec![0; region.nodes.len()];
    for node in (0..region.nodes.len()).rev() {
        let cost = region.nodes[node].cost;
        let below = region.after[node].iter().map(|&later| heights[usize::from(later)]).max();
        heights[node] = below.unwrap_or(0) + u32::from(cost.latency.max(cost.busy));
    }
    heights
}

pub(super) fn list_order(region: &Region, aim: Aim) -> Vec<usize> {
    let heights = heights(region);
    let (mut core, mut registers) = (Core::new(region.resources), Registers::new(&region.pressure));
    let mut waiting: Vec<usize> = region.before.iter().map(|before| before.len()).collect();
    let mut ready: Vec<usize> = (0..waiting.len()).filter(|&node| waiting[node] == 0).collect();
    let mut order = Vec::with_capacity(waiting.len());
    while let Some(&first) = ready.iter().min() {
        let rank = |&node: &usize| {
            let (during, after) = registers.around(node);
            let lacking: i32 = during.iter().map(|&free| (-free).max(0)).sum();
            let start = core.start_of(&region.nodes[node]) as i32;
            // An instruction that holds its unit gives the next one something to hide behind.
            let overlaps = -i32::from(region.nodes[node].cost.busy > region.nodes[node].cost.issue);
            match aim {
                Aim::CriticalPath => (lacking, start, overlaps, -(heights[node] as i32), node),
                Aim::Nearby(reach) => {
                    (i32::from(node > first + reach), lacking, start, overlaps, node)
                }
                Aim::Registers => (lacking, -after.iter().sum::<i32>(), 0, 0, node),
            }
        };
        let node = ready.iter().copied().min_by_key(rank).unwrap_or(first);
        ready.retain(|&other| other != node);
        core.issue(&region.nodes[node]);
        registers.run(node);
        order.push(node);
        for later in region.after[node].iter().map(|&later| usize::from(later)) {
            waiting[later] -= 1;
            ready.extend((waiting[later] == 0).then_some(later));
        }
    }
    order
}
