//! The variants of a region, each of which may or may not pay. A transform picks the loops that it
//! suits, and the nest is lifted again with that choice. Its ranges and variables may then differ, so
//! what a choice rests on is checked again. Rerolling works on the lifted regions.

mod interchange;
mod merge;
mod offsets;
mod reroll;
mod reverse;
#[cfg(test)]
mod tests;

use crate::expr::Graph;
use crate::lift::{Source, lift};
use crate::region::refusal::Result;
use crate::region::{Region, RegionLoop, Variant};
use heliac_analysis::Loop;

/// Each is tried on the variants that those before it have made.
const TRANSFORMS: [fn(&mut Graph, &Region, &mut Variant); 4] =
    [merge::choose, interchange::choose, reverse::choose, offsets::choose];
/// Choices multiply, so later ones are dropped once there are this many variants.
const MAX_VARIANTS: usize = 12;
/// Inner loops with these trip counts are unrolled, with all shorter ones.
const UNROLLED: [std::ops::RangeInclusive<i128>; 2] = [1..=4, 5..=16];

/// The distinct variants, the plain one first.
pub fn variants(source: &Source, root: Loop, for_size: bool) -> Result<Vec<(Graph, Region)>> {
    let mut all = vec![lift(source, root, &Variant::default())?];
    if !all[0].1.exits.is_empty() {
        return Ok(all);
    }
    if !for_size {
        add_unrolled(source, root, &mut all);
    }
    for choose in TRANSFORMS {
        for index in 0..all.len().min(MAX_VARIANTS / 2) {
            let (graph, region) = &mut all[index];
            let mut variant = region.variant.clone();
            choose(graph, region, &mut variant);
            if variant != region.variant
                && let Ok((mut graph, region)) = lift(source, root, &variant)
                && variant.small_offsets == region.has_small_offsets
                && merge::is_sound(&mut graph, &region, source.forest)
                && reverse::is_sound(&mut graph, &region)
            {
                all.push((graph, region));
            }
        }
    }
    for index in 0..all.len() {
        let (graph, region) = &mut all[index];
        if let Some(region) = reroll::rerolled(graph, region) {
            let graph = graph.clone();
            all.push((graph, region));
        }
    }
    Ok(all)
}

fn add_unrolled(source: &Source, root: Loop, all: &mut Vec<(Graph, Region)>) {
    let (graph, region) = &all[0];
    let counts: Vec<i128> = loops(region).skip(1).filter_map(|lp| graph.as_int(lp.trips)).collect();
    for range in UNROLLED {
        if counts.iter().any(|count| range.contains(count)) {
            let variant = Variant { unroll_up_to: *range.end() as u32, ..Variant::default() };
            let unrolled = lift(source, root, &variant).ok();
            all.extend(
                unrolled.filter(|new| all.iter().all(|old| old.1.unrolled != new.1.unrolled)),
            );
        }
    }
}

fn loops(region: &Region) -> impl DoubleEndedIterator<Item = &RegionLoop> {
    region.paths().into_iter().filter_map(|mut path| path.pop())
}
